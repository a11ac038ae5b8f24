// liveness.h: for each row, the states in which it can be part of a match that finishes, if all
// conditions that depend on the match so far hold. For one thread at a time.
#pragma once

#include "exec/match/rows.h"

typedef struct hr_liveness hr_liveness;

typedef struct {
    hr_span rows;
    uint64_t *states; // A set for each row.
    hr_span *partitions;
    uint32_t partition_count;
} hr_live_page;

// Borrows `rows`. *out lives in `arena`.
HR_MUST_USE hr_status hr_liveness_open(hr_match_rows *rows, hr_arena *arena, hr_liveness **out,
                                       hr_error *err);
// For when the reader has another page list.
void hr_liveness_forget(hr_liveness *self);
// Lends the page that has `position`, until the next call.
HR_MUST_USE hr_status hr_liveness_page(hr_liveness *self, int64_t position,
                                       const hr_live_page **out, hr_error *err);
