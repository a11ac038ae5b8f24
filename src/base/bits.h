// bits.h: Arrow's bitmaps: bit i is bit i % 8 of byte i / 8.
#pragma once

#include "base/base.h"

static inline size_t hr_bits_size(size_t count) {
    return (count + 7) / 8;
}

static inline bool hr_bit_get(const uint8_t *bits, size_t index) {
    return (bits[index / 8] >> (index % 8)) & 1;
}

static inline void hr_bit_set(uint8_t *bits, size_t index) {
    bits[index / 8] |= (uint8_t)(1U << (index % 8));
}

static inline void hr_bit_clear(uint8_t *bits, size_t index) {
    bits[index / 8] &= (uint8_t) ~(1U << (index % 8));
}

// For each byte, the positions of its set bits, one to a byte.
extern const uint64_t hr_bit_places[256];

// Counts the set bits among the first `count`.
size_t hr_bits_count(const uint8_t *bits, size_t count);

// Copies `count` bits between any two bit positions. Other bits of `to` keep their values.
void hr_bits_copy(uint8_t *to, size_t to_index, const uint8_t *from, size_t from_index,
                  size_t count);

// Sets or clears `count` bits from `index`.
void hr_bits_fill(uint8_t *bits, size_t index, size_t count, bool value);
