// packing.h: Parquet's packed integers: the hybrid of runs and bit-packing, and packed deltas.
// Each function decodes exactly `count` values from untrusted bytes, or returns false.
#pragma once

#include "base/base.h"

// The bits that it takes to hold `value`.
static inline uint32_t hr_parquet_bit_width(uint32_t value) {
    return value == 0 ? 0 : 32 - (uint32_t)__builtin_clz(value);
}

// The hybrid, with values of at most 8 bits.
bool hr_parquet_decode_levels(hr_bytes bytes, uint32_t width, size_t count, uint8_t *out);

// Where the codes of a dictionary go: as the entries that they name, or, if `entries` is NULL, as
// they are. Either takes `width_bytes` in `out`.
typedef struct {
    const void *entries;
    uint32_t entry_count;
    size_t width_bytes;
    void *out;
} hr_parquet_code_target;

// The hybrid, with codes of at most 32 bits. It also fails for a code that names no entry.
bool hr_parquet_decode_codes(hr_bytes bytes, uint32_t width, size_t count,
                             hr_parquet_code_target target);

// DELTA_BINARY_PACKED, into integers of 4 or 8 bytes. Moves *bytes past what it reads.
bool hr_parquet_decode_deltas(hr_bytes *bytes, size_t count, size_t value_bytes, void *out);
