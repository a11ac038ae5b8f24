// gather.h: the loops that move rows, into memory that the caller provides.
#pragma once

#include "vector/vector.h"

// Calls `kernel` with a width of 1, 2, 4 or 8 bytes, as a constant, after its other arguments.
#define HR_FOR_WIDTH(width_bytes, kernel, ...)                                                     \
    ((width_bytes) == 1   ? kernel(__VA_ARGS__, 1)                                                 \
     : (width_bytes) == 2 ? kernel(__VA_ARGS__, 2)                                                 \
     : (width_bytes) == 4 ? kernel(__VA_ARGS__, 4)                                                 \
                          : kernel(__VA_ARGS__, 8))

// Writes the given rows of `from` to `to`. `width_bytes` is 1, 2, 4, 8, 16 or 32; or 0, for
// nothing.
void hr_gather_values(void *restrict to, const void *restrict from, size_t width_bytes,
                      hr_rows rows);

// Writes the given bits of `from` to `to`, from bit `to_index` on, and says whether all are set.
// Earlier bits of `to` keep their values; the rest of the last byte is zeroed.
bool hr_gather_bits(uint8_t *restrict to, size_t to_index, const uint8_t *restrict from,
                    hr_rows rows);

// Writes the given bits of `from` as bytes, each 0 or 1.
void hr_gather_flags(uint8_t *restrict to, const uint8_t *restrict from, hr_rows rows);

// Writes the codes of the given rows of an HR_DICTIONARY vector.
void hr_gather_codes(uint32_t *restrict to, const hr_vector *vector, hr_rows rows);

// Copies what `values` point at into `arena`, and points them there. Values that are null, by the
// bits of `validity` from `validity_index` on, become empty.
HR_MUST_USE hr_status hr_own_bytes(hr_bytes *values, uint32_t count, const uint8_t *validity,
                                   size_t validity_index, hr_arena *arena, hr_error *err);

// These two prepare a deep copy. `vector` is flat, and `entries` is a copy of its data. They set
// *out, which lives in `scratch`, to the child rows that the entries use, and point the
// entries at the places that those rows will have when appended to `base` others. Lists that
// overlap go on sharing their items, so the rows never outnumber those of the child.
typedef struct {
    hr_vector vector;
    hr_rows rows;
} hr_child_rows;
HR_MUST_USE hr_status hr_pack_lists(const hr_vector *vector, hr_list_entry *entries, uint32_t base,
                                    hr_arena *scratch, hr_child_rows *out, hr_error *err);
HR_MUST_USE hr_status hr_pack_member(const hr_vector *vector, uint32_t member,
                                     hr_union_entry *entries, uint32_t base, hr_arena *scratch,
                                     hr_child_rows *out, hr_error *err);

// Fails unless a vector of `length` rows has room for `count` more.
HR_MUST_USE hr_status hr_check_growth(uint32_t length, uint64_t count, hr_error *err);
