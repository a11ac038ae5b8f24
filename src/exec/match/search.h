// search.h: finds the matches in some partitions, one after another. For one thread at a time.
#pragma once

#include "exec/match/rows.h"

// A search from one row may take back this many rows, and 16 more for each of its partition.
#define HR_SEARCH_RETREATS_BASE 5000000

typedef struct hr_search hr_search;

// Borrows `rows`. It remembers dead ends in about `memory_bytes`. *out lives in `arena`.
HR_MUST_USE hr_status hr_search_open(hr_match_rows *rows, size_t memory_bytes, hr_arena *arena,
                                     hr_search **out, hr_error *err);
// `span` is whole partitions of the reader's page list.
void hr_search_begin(hr_search *self, hr_span span);
// Lends the next match, until the next call. If there is none, it begins at the end of the span.
HR_MUST_USE hr_status hr_search_next(hr_search *self, const hr_row_match **out, hr_error *err);
