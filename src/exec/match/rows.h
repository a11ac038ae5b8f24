// rows.h: what the parts of one lane's matcher share: the rows, and the matches found in them.
#pragma once

#include "exec/window/fetch.h"
#include "expr/evaluator.h"
#include "plan/recognition.h"

typedef struct {
    const hr_recognition *recognition;
    const uint32_t *inputs; // The column of the pages for each input of the conditions.
    uint32_t marks_column;
    hr_page_reader reader;
    hr_evaluator *evaluator; // Whoever uses it resets it, so no result outlasts a call.
    uint64_t step_count;     // Of rows passed backwards, and of moves tried.
} hr_match_rows;

// A label is a row's variable, and this bit.
#define HR_LABEL_EXCLUDED 0x80

static inline uint32_t hr_label_variable(uint8_t label) {
    return label & (HR_PATTERN_VARIABLES_MAX - 1);
}

// A match, or as much of one as has been found.
typedef struct {
    hr_span partition;
    int64_t begin;
    int64_t length;
    int64_t number;        // From 1 in each partition. 0 stands for an unmatched row.
    const uint8_t *labels; // One for each row.
} hr_row_match;

// The row of the match, counted from 0, that a term has reached before its shift; or -1.
static inline int64_t hr_term_row(const hr_match_term *term, const hr_row_match *match) {
    const int64_t last = match->length - 1;
    const bool sees_all = term->variables == HR_ALL_VARIABLES;
    int64_t left = sees_all ? 0 : term->offset;
    for (int64_t i = sees_all ? term->offset : 0; i <= last; i++) {
        const int64_t row = term->from_first ? i : last - i;
        if (hr_match_term_sees(term, hr_label_variable(match->labels[row])) && left-- == 0) {
            return row;
        }
    }
    return -1;
}

// Shifts a term from such a row. Gives the position of a value, or the variable of a classifier,
// or -1 if there is none.
static inline int64_t hr_term_target(const hr_match_term *term, const hr_row_match *match,
                                     int64_t row) {
    const int64_t shifted = row + term->shift;
    if (row < 0) {
        return -1;
    }
    if (term->kind == HR_TERM_CLASSIFIER) {
        return shifted >= 0 && shifted < match->length
                   ? (int64_t)hr_label_variable(match->labels[shifted])
                   : -1;
    }
    const int64_t position = match->begin + shifted;
    return position >= match->partition.begin && position < match->partition.end ? position : -1;
}

// The values of a term that is no aggregate, from `count` of these: what hr_term_target gives, a
// count, or a match number; -1 is null. `inputs` has the columns of its call's arguments. *out
// lives in `arena`, and may borrow from `targets` and `builder`, which only an HR_TERM_VALUE needs.
HR_MUST_USE hr_status hr_term_values(hr_match_rows *rows, const hr_match_term *term,
                                     const uint32_t *inputs, const int64_t *targets, uint32_t count,
                                     hr_builder *builder, hr_arena *arena, hr_vector *out,
                                     hr_error *err);

// Opens a builder in `arena` for each value that the conditions read. *out has one for each term.
HR_MUST_USE hr_status hr_term_builders_open(const hr_recognition *recognition, hr_arena *arena,
                                            hr_builder ***out, hr_error *err);
