// match_term.h: the expressions of MEASURES and DEFINE, and the terms that they take from a match.
//
// Each variable and subset is a table in their scope, with columns of its own that no node gives.
// So names mean what they do anywhere else, and each such column is afterwards replaced by a term.
#pragma once

#include "sql/bind/pattern.h"

typedef HR_ARRAY(const hr_expr *) hr_match_inputs;

typedef struct {
    hr_match_term term;
    hr_match_inputs inputs; // Over the rows that are matched.
    uint32_t column;        // Stands for it in expressions.
} hr_bound_term;

typedef struct {
    hr_binder *binder;
    const hr_pattern_names *names;
    hr_outputs rows; // The columns of the rows that are matched.
    hr_scope scope;
    uint32_t first_column; // Of those of the scope, which are numbered in a row.
    HR_ARRAY(hr_bound_term) terms;

    // The caller sets these before each expression.
    uint64_t defined;  // The variable whose condition it is, as a set; or 0 for a measure.
    bool is_all_final; // Only the last row of a match is given.
} hr_match_scope;

HR_MUST_USE hr_status hr_match_scope_make(hr_binder *binder, const hr_pattern_names *names,
                                          const hr_scope *rows, hr_match_scope *out);
// The result reads the columns of scope->terms, to which it adds, and those of outer queries.
const hr_expr *hr_bind_over_match(hr_match_scope *scope, const hr_ast *node);
// Adds a term that is not an aggregate, unless it is there, and returns a read of its column.
// `input` is NULL for all but an HR_TERM_VALUE.
const hr_expr *hr_match_scope_add(hr_match_scope *scope, hr_match_term term, const hr_expr *input);
// The term that has this column, or NULL.
const hr_bound_term *hr_match_scope_find(const hr_match_scope *scope, uint32_t column);
// Sets *index to the place of `input` among the inputs, to which it is added if need be.
HR_MUST_USE hr_status hr_match_inputs_add(hr_binder *binder, hr_match_inputs *inputs,
                                          const hr_expr *input, uint32_t *index);
