// plan.h: a tree of operators, made by the planner and only read by the executor.
// An operator's expressions name the columns of its input by position.
#pragma once

#include "exec/aggregate.h"
#include "table/table.h"

#define HR_NO_LIMIT UINT64_MAX

typedef enum {
    HR_PLAN_SCAN,
    HR_PLAN_VALUES,
    HR_PLAN_FILTER,
    HR_PLAN_PROJECT,
    HR_PLAN_AGGREGATE, // Gives the keys, then the aggregates. With no aggregates it is DISTINCT.
    HR_PLAN_SORT,      // Stable: ties keep the input's order.
    HR_PLAN_LIMIT,
} hr_plan_kind;

typedef struct {
    uint32_t column;
    bool descending;
    bool nulls_first;
} hr_sort_key;

typedef struct hr_plan hr_plan;

struct hr_plan {
    hr_plan_kind kind;
    uint32_t id;      // Unique within a statement, counted from 0.
    hr_schema schema; // Of the output.
    const hr_plan *input;
    union {
        struct {
            const hr_table *table;
            const char *name;
            const uint32_t *columns; // The output's columns, then those that only the filter reads.
            uint32_t column_count;
            const hr_expr *filter; // Over `columns`, by position; or NULL.
        } scan;
        struct {
            const hr_expr *const *cells; // Row after row. They read no column.
            uint32_t row_count;
        } values;
        struct {
            const hr_expr *condition;
        } filter;
        struct {
            const hr_expr *const *expressions; // One for each field of the schema.
        } project;
        struct {
            const hr_expr *const *keys;
            uint32_t key_count;
            const hr_aggregate *aggregates;
            uint32_t aggregate_count;
        } aggregate;
        struct {
            const hr_sort_key *keys;
            uint32_t key_count;
            uint64_t keep; // Only the first so many rows are given; or HR_NO_LIMIT.
        } sort;
        struct {
            uint64_t offset;
            uint64_t count; // Or HR_NO_LIMIT.
        } limit;
    };
};

// What one operator did, summed over threads, for EXPLAIN ANALYZE.
typedef struct {
    uint64_t rows;
    uint64_t busy_ns;
} hr_plan_profile;
