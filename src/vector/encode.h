// encode.h: gives a dictionary to plain strings that have few distinct values.
//
// Hashing each string once costs about as much as one comparison or grouping of it would. After
// that the column takes a byte or two a row, and expressions are computed once for each value.
#pragma once

#include "vector/vector.h"

typedef struct hr_workers hr_workers;

// When a dictionary is worth having.
typedef struct {
    uint32_t entry_count_max; // At most 65,536.
    bool takes_long;          // Strings of over 16 bytes cost more to hash than one use repays.
} hr_encode_limits;

// `pieces` are flat vectors of HR_STORAGE_BYTES. *out is as many vectors with the same rows, which
// share one dictionary, live in `arena` and borrow nothing; or NULL if they pass the limits. After
// a failure `arena` may hold waste. `workers` help with a long piece, unless that is NULL.
HR_MUST_USE hr_status hr_encode_strings(const hr_vector *pieces, uint32_t piece_count,
                                        hr_encode_limits limits, hr_workers *workers,
                                        hr_arena *arena, const hr_vector **out, hr_error *err);

// The same within the limits that suit a slice as it loads. Returns NULL also on a failure.
const hr_vector *hr_encode_texts(const hr_vector *pieces, uint32_t piece_count, bool takes_long,
                                 hr_arena *arena);
