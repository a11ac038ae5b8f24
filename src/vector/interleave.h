// interleave.h: gathers one column's rows from many vectors at once. For one thread at a time.
#pragma once

#include "vector/vector.h"

typedef struct {
    uint32_t source;
    uint32_t row;
} hr_pick;

typedef struct hr_interleaver hr_interleaver;

// Source i is tables[i][column], in any encoding. Borrows the vectors; *out lives in `arena`.
HR_MUST_USE hr_status hr_interleaver_open(hr_arena *arena, const hr_type *type,
                                          const hr_vector *const *tables, uint32_t table_count,
                                          uint32_t column, hr_interleaver **out, hr_error *err);

// If the sources are strings in several dictionaries, makes one of them all, so that results stay
// encoded. It does so only if that is cheap beside the `row_count` rows that will be picked.
// `arena` is the interleaver's own.
HR_MUST_USE hr_status hr_interleaver_unite(hr_interleaver *interleaver, uint32_t row_count,
                                           hr_arena *arena, hr_error *err);

// *out borrows from the sources and from `arena`, and is lent until the next call. It stays
// encoded when all sources share one dictionary or were united, and is flat otherwise. The same
// goes for its fields and items.
HR_MUST_USE hr_status hr_interleave(hr_interleaver *interleaver, const hr_pick *picks,
                                    uint32_t count, hr_arena *arena, hr_vector *out, hr_error *err);
