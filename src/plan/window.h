// window.h: the window functions, as the planner sees them.
#pragma once

#include "aggregate/aggregate.h"

typedef struct {
    const hr_expr *value; // Over the input's columns.
    bool descending;
    bool nulls_first;
} hr_window_key;

// How rows are parted and ordered. Calls that agree on this can share an operator.
typedef struct {
    const hr_expr *const *partition; // Over the input's columns.
    uint32_t partition_count;
    const hr_window_key *order;
    uint32_t order_count;
} hr_window;

typedef enum {
    HR_BOUND_UNBOUNDED_PRECEDING,
    HR_BOUND_PRECEDING,
    HR_BOUND_CURRENT_ROW,
    HR_BOUND_FOLLOWING,
    HR_BOUND_UNBOUNDED_FOLLOWING,
} hr_frame_bound_kind;

typedef struct {
    hr_frame_bound_kind kind;
    const hr_expr *offset; // PRECEDING and FOLLOWING. Over the input's columns.
} hr_frame_bound;

typedef enum { HR_FRAME_RANGE, HR_FRAME_ROWS, HR_FRAME_GROUPS } hr_frame_unit;

typedef enum {
    HR_EXCLUDE_NO_OTHERS,
    HR_EXCLUDE_CURRENT_ROW,
    HR_EXCLUDE_GROUP,
    HR_EXCLUDE_TIES,
} hr_frame_exclusion;

// With no frame written, it is RANGE from UNBOUNDED PRECEDING to CURRENT ROW.
typedef struct {
    hr_frame_unit unit;
    hr_frame_bound start;
    hr_frame_bound end;
    hr_frame_exclusion exclusion;
    const char
        *time_zone; // The one that offsets count days in, as in hr_expr_builder. Set by binding.
} hr_window_frame;

typedef enum {
    HR_WINDOW_AGGREGATE,
    HR_WINDOW_ROW_NUMBER,
    HR_WINDOW_RANK,
    HR_WINDOW_DENSE_RANK,
    HR_WINDOW_PERCENT_RANK,
    HR_WINDOW_CUME_DIST,
    HR_WINDOW_NTILE,
    HR_WINDOW_LAG,
    HR_WINDOW_LEAD,
    HR_WINDOW_FIRST_VALUE,
    HR_WINDOW_LAST_VALUE,
    HR_WINDOW_NTH_VALUE,
    HR_WINDOW_MATCH, // A part of MATCH_RECOGNIZE; see recognition.h.
} hr_window_function;

typedef struct hr_recognition hr_recognition;
typedef struct hr_match_term hr_match_term;

// The caller fills the members above the gap, and zeroes the rest. After binding, only
// call.arguments, call.filter and the frame's offsets read columns, and call.type is the type of
// the result. If it is not an aggregate, the arguments are then whichever it has of: the value, the
// default, the number if that varies, and the values of its own ORDER BY.
typedef struct {
    hr_aggregate call; // As it is written, and not bound, whether an aggregate or not.
    hr_window_frame frame;
    bool ignores_nulls;

    hr_window_function function;
    int64_t number;     // The argument of lag, lead, ntile or nth_value,
    bool number_varies; // unless it is not a constant, or is null.
    bool has_default;
    const hr_recognition *recognition; // HR_WINDOW_MATCH has one of these two.
    const hr_match_term *term;
} hr_window_call;

// The operator gives the input's `columns`, then one for each call. Its rows come in no set order.
typedef struct {
    hr_window over;
    const hr_window_call *calls;
    uint32_t call_count;     // At least one.
    const uint32_t *columns; // One for each field of the schema that is not a call.
} hr_window_plan;

// Whether a lower-case name is that of a function which needs OVER. Any aggregate may have it too.
bool hr_window_function_exists(const char *name);
// For suggestions: each such name in turn, then NULL.
const char *hr_window_function_name_at(size_t index);

// Checks the call and its frame, casts its arguments as needed, and sets the members below the gap.
HR_MUST_USE hr_status hr_window_bind(hr_expr_builder *builder, const hr_window *over,
                                     hr_window_call *call);

bool hr_window_equal(const hr_window *a, const hr_window *b);
// Takes calls that are bound over equal windows.
bool hr_window_call_equal(const hr_window_call *a, const hr_window_call *b);
// Whether its result depends on its frame, as that of an aggregate does and a rank's does not.
bool hr_window_call_reads_frame(const hr_window_call *call);
// As SQL spells it.
const char *hr_frame_bound_name(hr_frame_bound_kind kind);
// Appends the calls and their window, for EXPLAIN.
void hr_window_print(const hr_window_plan *plan, hr_buffer *out);
