// packing.h: the layout of bit-packed codes, for the kernels of loops/packing.inc and their
// callers.
#pragma once

#include <string.h>

#include "base/base.h"

// Codes are packed so many at a time. A stripe takes 64 bytes for each bit of a code.
#define HR_STRIPE_ROWS 512

// The kernel that fills runs may write this far past its rows.
#define HR_RUN_SLACK_BYTES 128

// 1.5 * 2^52. Adding it to a double below 2^51 rounds that to an integer, in the low bits.
#define HR_ROUNDING_BIAS 6755399441055744.0

// The size of the lane that holds a code of up to 64 bits.
static HR_ALWAYS_INLINE size_t hr_code_bytes(uint32_t bits) {
    return bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
}

// Whether the kernels add up such codes as they lie. They take lanes of 2 bytes as signed, and need
// spare bits in those of 4. Codes of one byte cost little to unpack first.
static inline bool hr_can_sum_codes(uint32_t bits) {
    return bits > 8 && bits != 16 && bits <= 28;
}

// An element of an array of unsigned integers of 1, 2, 4 or 8 bytes, or the bits of a float.
static HR_ALWAYS_INLINE uint64_t hr_word_at(const void *words, size_t width_bytes, size_t index) {
    const char *at = (const char *)words + index * width_bytes;
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (width_bytes) {
    case 1:
        return *(const uint8_t *)at;
    case 2:
        memcpy(&two, at, sizeof two);
        return two;
    case 4:
        memcpy(&four, at, sizeof four);
        return four;
    default:
        memcpy(&eight, at, sizeof eight);
        return eight;
    }
}

// Stores the low bytes of `value` in such an array.
static HR_ALWAYS_INLINE void hr_word_put(void *words, size_t width_bytes, size_t index,
                                         uint64_t value) {
    char *at = (char *)words + index * width_bytes;
    const uint16_t two = (uint16_t)value;
    const uint32_t four = (uint32_t)value;
    switch (width_bytes) {
    case 1:
        *(uint8_t *)at = (uint8_t)value;
        break;
    case 2:
        memcpy(at, &two, sizeof two);
        break;
    case 4:
        memcpy(at, &four, sizeof four);
        break;
    default:
        memcpy(at, &value, sizeof value);
    }
}

// One code of some stripes, with `bits` from 1 to 64.
static HR_ALWAYS_INLINE uint64_t hr_packed_code_at(const void *stripes, size_t lane_bytes,
                                                   uint32_t bits, size_t row) {
    const size_t lane_count = 64 / lane_bytes;
    const size_t lane_bits = 8 * lane_bytes;
    const size_t first_bit = row / lane_count * bits;
    const size_t lane = row % lane_count;
    const size_t shift = first_bit % lane_bits;
    const uint64_t first =
        hr_word_at(stripes, lane_bytes, first_bit / lane_bits * lane_count + lane);
    // If the code lies in one word, this is that word again, and is shifted out of the code's way.
    const uint64_t last =
        hr_word_at(stripes, lane_bytes, (first_bit + bits - 1) / lane_bits * lane_count + lane);
    return (first >> shift | last << 1 << (lane_bits - 1 - shift)) & UINT64_MAX >> (64 - bits);
}

// Turns the bits of a float, extended with their sign, into a signed integer that has the order of
// the floats, with -0.0 just below 0.0. It also turns that integer back into the bits.
static HR_ALWAYS_INLINE uint64_t hr_flip_negative(uint64_t bits, size_t width_bytes) {
    return bits ^ (uint64_t)((int64_t)bits >> 63) >> (65 - 8 * width_bytes);
}
