// fold.h: one aggregate over rows of matches. For one thread at a time.
//
// Rows and requests for results wait in a queue, so that many short matches are computed together.
#pragma once

#include "exec/match/rows.h"

typedef struct hr_match_fold hr_match_fold;

// Borrows its arguments. `inputs` has the columns of the arguments of the term's call. *out lives
// in `arena`.
HR_MUST_USE hr_status hr_match_fold_open(hr_match_rows *rows, const hr_match_term *term,
                                         const uint32_t *inputs, hr_arena *arena,
                                         hr_match_fold **out, hr_error *err);
// Begins a group that has no rows.
HR_MUST_USE hr_status hr_match_fold_restart(hr_match_fold *self, hr_error *err);
// Adds to the group those of the match's rows from `first` to before `end` that the term sees.
HR_MUST_USE hr_status hr_match_fold_add(hr_match_fold *self, const hr_row_match *match,
                                        int64_t first, int64_t end, hr_error *err);
// Asks for the result over the group's rows so far. *index is its place among the results.
HR_MUST_USE hr_status hr_match_fold_ask(hr_match_fold *self, int64_t *index, hr_error *err);
// Lends the results that were asked for, until it is cleared.
HR_MUST_USE hr_status hr_match_fold_results(hr_match_fold *self, const hr_vector **out,
                                            hr_error *err);
// Drops the results, which must have been taken if it `keeps_group`.
void hr_match_fold_clear(hr_match_fold *self, bool keeps_group);
