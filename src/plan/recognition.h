// recognition.h: MATCH_RECOGNIZE, as the planner sees it.
//
// It is a window whose calls are all HR_WINDOW_MATCH, and which gives the rows of its matches in
// place of each row once. The first call has the hr_recognition, and as its arguments all that the
// conditions read; its value is true. Each of the others is one term of the measures. So the
// planner sees only the arguments of calls, and the expressions here are never renumbered.
#pragma once

#include "plan/automaton.h"
#include "plan/window.h"

#define HR_ALL_VARIABLES UINT64_MAX

typedef enum {
    HR_TERM_VALUE,      // Its one input, at the row that it navigates to.
    HR_TERM_CLASSIFIER, // The variable of that row.
    HR_TERM_MATCH_NUMBER,
    HR_TERM_COUNT, // Of rows.
    HR_TERM_AGGREGATE,
} hr_match_term_kind;

// The columns that the arguments and the filter of a term's aggregate read.
enum { HR_FOLDED_CLASSIFIER, HR_FOLDED_MATCH_NUMBER, HR_FOLDED_INPUTS };

// A value that is taken from a match, such as PREV(FIRST(A.x)) or sum(B.y).
struct hr_match_term {
    hr_match_term_kind kind;
    const hr_type *type;
    const char *name;
    uint64_t variables; // It looks at the rows that are mapped to these.
    bool is_final;      // It sees the whole match, and not only the rows so far.
    // It passes over `offset` of those rows, from the first or the last, and then moves by `shift`
    // rows of the partition.
    bool from_first;
    int64_t offset;
    int64_t shift;
    uint32_t first_input; // Among the arguments of its call.
    uint32_t input_count;
    const hr_aggregate *aggregate;
    const hr_type *const *input_types; // Of an aggregate.
    // The variables whose conditions of these two kinds read it.
    uint64_t nearby_readers;
    uint64_t dependent_readers;
};

// A row may be mapped to a variable if it meets all three conditions. Any may be absent.
typedef struct {
    hr_bytes name;
    uint32_t own_input; // The one that reads only the row, as an argument; or HR_NO_COLUMN.
    // The columns of these are the terms. The first reads only rows at fixed distances.
    const hr_expr *nearby;
    const hr_expr *dependent;
} hr_pattern_variable;

// A further condition of some variables, such as `ts <= A.ts + INTERVAL 1 HOUR`, where the rows
// ascend by `ts`. Once a row misses it, so do all later rows, for as long as `A.ts` stays the same.
typedef struct {
    uint64_t variables;
    uint32_t term; // The earlier value, a 64-bit integer as it is stored.
    int64_t steps; // The most by which the row's own value may exceed it.
} hr_deadline;

typedef enum {
    HR_ONE_ROW,
    HR_ALL_ROWS,
    HR_ALL_ROWS_BUT_EMPTY,
    HR_ALL_ROWS_AND_UNMATCHED, // The match number of an unmatched row is null.
} hr_rows_per_match;

typedef enum { HR_SKIP_PAST_LAST_ROW, HR_SKIP_TO_NEXT_ROW, HR_SKIP_TO_VARIABLE } hr_skip_kind;

struct hr_recognition {
    hr_automaton automaton;
    const hr_pattern_variable *variables;
    uint32_t variable_count;
    const hr_match_term *terms; // Of the conditions.
    uint32_t term_count;
    const hr_deadline *deadlines;
    uint32_t deadline_count;
    hr_rows_per_match rows;
    hr_skip_kind skip;
    hr_match_term skip_target; // Navigates to the row of HR_SKIP_TO_VARIABLE.
    const char *written;       // The pattern, for EXPLAIN.
    int32_t position;
};

static inline bool hr_match_term_sees(const hr_match_term *term, uint32_t variable) {
    return (term->variables >> variable) & 1;
}

// Takes any window. Matches that overlap give a row more than once.
static inline bool hr_window_may_repeat_rows(const hr_window_plan *plan) {
    const hr_recognition *recognition = plan->calls->recognition;
    return recognition != NULL && recognition->rows != HR_ONE_ROW &&
           recognition->skip != HR_SKIP_PAST_LAST_ROW;
}

// Appends the calls of such a window, for EXPLAIN.
void hr_recognition_print(const hr_window_plan *plan, hr_buffer *out);
