// layout.h: what the parts of a join need to know about its plan. Immutable once made.
#pragma once

#include "exec/operator.h"

// Build rows are numbered from 1. Row 0 is all nulls, and stands for "no match".
#define HR_JOIN_NO_ROW 0

typedef enum { HR_SIDE_PROBE, HR_SIDE_BUILD, HR_SIDE_COUNT } hr_join_side_id;

// A side's rows are held as its input's columns, and then the keys that must be computed.
typedef struct {
    const hr_type **types;
    uint32_t input_count;
    uint32_t column_count;
    const hr_expr **keys;
    uint32_t *key_columns;
} hr_join_side;

typedef struct {
    const hr_exec_context *context;
    const hr_join_plan *plan;
    hr_join_side sides[HR_SIDE_COUNT];
    size_t limit_bytes;    // For the build rows and their indexes.
    uint32_t output_count; // Without the mark.
    bool *nulls_match;     // By key.
    bool *in_condition;    // By column, numbered as in the plan.
    bool *in_output;

    bool gives_pairs;
    bool pads_probe;   // A probe row without a match is paired with nulls.
    bool judges_probe; // Only whether a probe row has a match counts.
    bool marks_build;  // Whether a build row has a match counts.
    bool gives_unmatched[HR_SIDE_COUNT];
    bool has_many_lists;      // A null-aware join whose list depends on the probe row.
    uint32_t split_key_count; // Rows that can affect each other agree on the first so many keys.
} hr_join_layout;

// Borrows its arguments, and allocates from `arena`.
HR_MUST_USE hr_status hr_join_layout_init(hr_join_layout *layout, const hr_exec_context *context,
                                          const hr_plan *plan, hr_arena *arena, hr_error *err);
// Asks for the memory of a table.
bool hr_join_may_hold(const hr_join_layout *layout, size_t size_bytes);
