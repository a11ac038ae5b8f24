// path.h: the match so far of a search that may back up, and the conditions that depend on it. For
// one thread at a time.
#pragma once

#include "exec/match/rows.h"

#define HR_PATH_CONTEXT_WORDS_MAX 30

typedef struct hr_path hr_path;

// Borrows `rows`, and `match`, whose length and labels the caller keeps up. *out lives in `arena`.
HR_MUST_USE hr_status hr_path_open(hr_match_rows *rows, const hr_row_match *match, hr_arena *arena,
                                   hr_path **out, hr_error *err);
// The variables of which the path must hear, through hr_path_push.
uint64_t hr_path_watched(const hr_path *self);
// The match has gained its last row.
HR_MUST_USE hr_status hr_path_push(hr_path *self, hr_error *err);
// The match has lost some rows, or all.
void hr_path_cut(hr_path *self);
// The last row has `state`. Sets *until past that row if it is in time for its own deadlines and
// for those that lie ahead. Rows before *until would be in time too, counted from the same rows.
HR_MUST_USE hr_status hr_path_time_left(hr_path *self, const hr_pattern_state *state,
                                        int64_t *until, hr_error *err);
// Whether the last row meets the dependent condition of its variable, which has one.
HR_MUST_USE hr_status hr_path_test(hr_path *self, bool *holds, hr_error *err);

uint32_t hr_path_context_words(const hr_path *self);
// Writes that many words, which are equal for two paths that end on one row only if no condition of
// the `later` variables can tell them apart. False if so few words cannot say that.
bool hr_path_context(const hr_path *self, uint64_t later, uint64_t *words);
