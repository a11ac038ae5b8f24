// plan.h: a tree of operators, made by the planner and only read by the executor.
// An operator's expressions name the columns of its input by position.
#pragma once

#include "aggregate/aggregate.h"
#include "expr/zone.h"
#include "plan/window.h"
#include "provider/provider.h"

#define HR_NO_LIMIT UINT64_MAX

typedef enum {
    HR_PLAN_SCAN,
    HR_PLAN_VALUES,
    HR_PLAN_FILTER,
    HR_PLAN_PROJECT,
    HR_PLAN_AGGREGATE, // Gives the keys, then the aggregates. With no aggregates it is DISTINCT.
    HR_PLAN_SORT,      // Stable: ties keep the input's order.
    HR_PLAN_LIMIT,
    HR_PLAN_WINDOW,
    HR_PLAN_JOIN,
    HR_PLAN_UNION_ALL,
    // A use of a materialized CTE. All uses have the same `input`, which runs once.
    HR_PLAN_CTE,
    HR_PLAN_RANGE,
    HR_PLAN_UNNEST,
    HR_PLAN_EXPAND,
    HR_PLAN_ASOF,
    // A recursive CTE. Its first input runs once, and its second until that gives no more rows.
    HR_PLAN_RECURSION,
    HR_PLAN_WORKING_TABLE, // The rows of the last iteration. Always the input of an HR_PLAN_CTE.
    HR_PLAN_SEND,    // Ends a stage (sql/distribute). Each row is a part's number and a packet.
    HR_PLAN_RECEIVE, // Starts the next.
} hr_plan_kind;

typedef struct {
    uint32_t column;
    bool descending;
    bool nulls_first;
} hr_sort_key;

// A join holds its build side, which should be the smaller, and streams its probe side past it.
// A pair of rows matches when its keys are equal and the condition is true.
typedef enum {
    // These give the matching pairs. An outer side also gives each row that has no match, with
    // nulls for the other side.
    HR_JOIN_INNER,
    HR_JOIN_PROBE_OUTER,
    HR_JOIN_BUILD_OUTER,
    HR_JOIN_FULL_OUTER,
    HR_JOIN_SINGLE, // As PROBE_OUTER, but a probe row's second match is an error.
    // These give rows of one side, at most once: those with a match (semi) or without (anti).
    HR_JOIN_PROBE_SEMI,
    HR_JOIN_PROBE_ANTI,
    HR_JOIN_BUILD_SEMI,
    HR_JOIN_BUILD_ANTI,
    HR_JOIN_MARK, // Every probe row, and a last column that says whether it has a match.
} hr_join_kind;

static inline bool hr_join_gives_unmatched_probe(hr_join_kind kind) {
    return kind == HR_JOIN_PROBE_OUTER || kind == HR_JOIN_FULL_OUTER || kind == HR_JOIN_SINGLE ||
           kind == HR_JOIN_PROBE_ANTI || kind == HR_JOIN_MARK;
}

// The two values are of any one type, up to hr_type_same_values, and compare as compare.h says.
typedef struct {
    const hr_expr *probe; // Over the probe side's columns.
    const hr_expr *build; // Over the build side's.
    bool nulls_match;     // IS NOT DISTINCT FROM. Otherwise a null matches nothing.
} hr_join_key;

#define HR_JOIN_ALTERNATIVES_MAX 32

// What follows from a join's condition, by which it can search for matches. Either the hints are
// one or two inequalities, which all hold for a match; or they are the keys of some alternatives,
// and a match has all the keys of at least one. The values are as those of a key.
typedef struct {
    hr_join_key key;
    bool build_is_greater; // Or equal. Otherwise it is less or equal.
    uint32_t alternative;  // These ascend.
} hr_join_hint;

// In an ASOF join the last key is a time, and a probe row matches at most one build row: of those
// whose other keys are equal, the nearest in time. The kind is INNER, an OUTER, PROBE_SEMI or
// PROBE_ANTI, every key is a column, and there is no condition.
typedef struct {
    bool looks_ahead; // The build row's time is the later one.
    bool is_strict;   // The two times may not be equal.
} hr_asof;

typedef struct hr_plan hr_plan;

// `condition` and `columns` number the probe side's columns first, then the build side's.
typedef struct {
    hr_join_kind kind;
    const hr_plan *build; // The probe side is the plan's `input`.
    const hr_join_key *keys;
    uint32_t key_count;       // With none, every pair is tried.
    const hr_expr *condition; // Or NULL.
    const hr_join_hint *hints;
    uint32_t hint_count;
    uint32_t alternative_count; // 0 for inequalities. Otherwise the join has no keys.
    const uint32_t *columns;    // One for each field of the schema but the mark.
    // For MARK and PROBE_ANTI: the last key is the comparison of an IN, and the other keys and the
    // condition choose the rows of its list. A probe row without a match is unknown if its list
    // holds a null, or if it is null itself and its list is not empty. Then its mark is null, and
    // PROBE_ANTI drops it.
    bool null_aware;
    bool filters_probe; // The keys that are built become runtime filters for the probe side.
    // A PROBE_SEMI that only saves work for the operator above. If its build side does not fit, it
    // passes every row rather than spill, and so it always keeps their order.
    bool is_reducer;
    hr_asof asof;
} hr_join_plan;

// One column of a RANGE.
typedef struct {
    int64_t first;
    int64_t step;
} hr_progression;

// What gives an UNNEST the values of one column, for each row of its input.
typedef enum {
    HR_GENERATE_ITEMS,      // Of one argument, a list.
    HR_GENERATE_RANGE,      // Of a start, an end that is left out, and a step; see expr/series.h.
    HR_GENERATE_SERIES,     // The same, with the end.
    HR_GENERATE_ORDINALITY, // Counts the others' values from 1. No arguments.
} hr_generator_kind;

static inline const char *hr_generator_name(hr_generator_kind kind) {
    static const char *const names[] = {[HR_GENERATE_ITEMS] = "unnest",
                                        [HR_GENERATE_RANGE] = "range",
                                        [HR_GENERATE_SERIES] = "generate_series",
                                        [HR_GENERATE_ORDINALITY] = "ordinality"};
    return names[kind];
}

static inline uint32_t hr_generator_argument_count(hr_generator_kind kind) {
    return kind == HR_GENERATE_ORDINALITY ? 0 : kind == HR_GENERATE_ITEMS ? 1 : 3;
}

typedef struct {
    hr_generator_kind kind;
    const uint32_t *arguments; // Columns of the input.
    bool is_given;             // Otherwise it has no column, and only bears on the number of rows.
} hr_generator;

// Repeats each row, in order, as often as its longest generator has values. The shorter ones are
// padded with nulls.
typedef struct {
    const hr_generator *generators;
    uint32_t generator_count;
    bool is_outer;            // A row that would give none gives one, with nulls, as in LEFT JOIN.
    const hr_expr *condition; // The ON of such a join, over the output's columns; or NULL.
    const hr_zone *zone;      // For series of timestamps; or NULL.
} hr_unnest_plan;

// Gives each row once for each grouping set, with the keys that the set lacks as nulls. Its own
// columns are these two, and then the keys.
enum { HR_EXPAND_SET_NUMBER, HR_EXPAND_IS_REAL, HR_EXPAND_FIRST_KEY };

typedef struct {
    uint32_t set_count;
    uint32_t key_count;
    const uint32_t *keys; // Columns of the input.
    const bool *has_key;  // By set, then by key.
    // A set without keys has a group even if there are no rows. So it also gets a row of nulls,
    // which is not real, and which the aggregates must pass over.
    bool has_empty_set;
} hr_expand_plan;

// In these two, the members below the gap are set for each run of the stage.
typedef struct {
    uint32_t key_count; // The hash of the input's first so many columns picks a row's part.
    bool has_file;      // The input's last column is no data, but the number of the row's file.

    uint32_t part_count; // 1 if there are no keys.
    uint64_t stamp;      // See exchange/parcel.h.
} hr_send_plan;

typedef struct {
    const hr_plan *sender; // Not an input: other engines run it.

    const hr_bytes *parcels;
    size_t parcel_count;
} hr_receive_plan;

struct hr_plan {
    hr_plan_kind kind;
    uint32_t id;             // Unique within a statement, counted from 0.
    hr_schema schema;        // Of the output.
    uint64_t estimated_rows; // Or 0, in a statement without joins.
    const hr_plan *input;
    // UNNEST and EXPAND give their own columns, and then these of the input.
    const uint32_t *passed;
    uint32_t passed_count;
    union {
        struct {
            const hr_provider *table;
            const char *name;
            const uint32_t *columns; // The output's columns, then those that only the filter reads.
            uint32_t column_count;
            const hr_expr *filter; // Over `columns`, by position; or NULL.
            bool wants_extremes;   // These two are as in hr_provider_request.
            bool counts_rows;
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
            uint64_t wanted_groups; // If not 0, it may give any so many of the groups, or more.
        } aggregate;
        struct {
            const hr_sort_key *keys;
            uint32_t key_count;
            uint64_t keep;      // Only the first so many rows are given; or HR_NO_LIMIT.
            bool filters_input; // The last of those so far is a runtime filter for the input.
        } sort;
        struct {
            uint64_t offset;
            uint64_t count; // Or HR_NO_LIMIT.
        } limit;
        hr_window_plan window;
        // Keeps the probe side's order unless it spills. The build side's own rows come last.
        hr_join_plan join; // JOIN and ASOF.
        // Gives one input after another. Their types are the schema's, up to hr_type_same_values.
        struct {
            const hr_plan *const *inputs; // The plan's `input` is NULL.
            uint32_t input_count;         // At least one.
            // For a RECURSION, which has two inputs.
            const hr_plan *working_table;
            bool is_distinct; // UNION: a row that was given before is dropped.
        } union_all;
        struct {
            const hr_progression *columns; // One for each field of the schema.
            uint64_t row_count;
        } range;
        hr_unnest_plan unnest;
        hr_expand_plan expand;
        struct {
            const char *name;
            bool is_first_use;
        } cte;
        hr_send_plan send;
        hr_receive_plan receive;
    };
};

static inline bool hr_plan_kind_has_branches(hr_plan_kind kind) {
    return kind == HR_PLAN_UNION_ALL || kind == HR_PLAN_RECURSION;
}

static inline bool hr_plan_kind_has_build(hr_plan_kind kind) {
    return kind == HR_PLAN_JOIN || kind == HR_PLAN_ASOF;
}

// The operator's inputs in turn, then NULL. A join's are its probe side and its build side.
static inline const hr_plan *hr_plan_input_at(const hr_plan *plan, uint32_t index) {
    if (hr_plan_kind_has_branches(plan->kind)) {
        return index < plan->union_all.input_count ? plan->union_all.inputs[index] : NULL;
    }
    if (hr_plan_kind_has_build(plan->kind) && index == 1) {
        return plan->join.build;
    }
    return index == 0 ? plan->input : NULL;
}

// What one operator did, summed over threads, for EXPLAIN ANALYZE.
typedef struct {
    uint64_t rows;
    uint64_t busy_ns;
} hr_plan_profile;
