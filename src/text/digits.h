// digits.h: decimal digits of integers, for the files that implement format.h.
#pragma once

#include <string.h>

#include "base/base.h"

#define HR_U64_DIGITS_MAX 20

// `value` is below 100.
static inline void hr_digits_put_pair(char *at, uint32_t value) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    memcpy(at, pairs + (size_t)value * 2, 2);
}

static inline uint32_t hr_digits_count(uint64_t value) {
    // The least number with so many digits and one more.
    static const uint64_t limits[HR_U64_DIGITS_MAX] = {0,
                                                       10U,
                                                       100U,
                                                       1000U,
                                                       10000U,
                                                       100000U,
                                                       1000000U,
                                                       10000000U,
                                                       100000000U,
                                                       1000000000U,
                                                       10000000000U,
                                                       100000000000U,
                                                       1000000000000U,
                                                       10000000000000U,
                                                       100000000000000U,
                                                       1000000000000000U,
                                                       10000000000000000U,
                                                       100000000000000000U,
                                                       1000000000000000000U,
                                                       10000000000000000000U};
    const uint32_t fewer = (uint32_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12; // log10(2)
    return fewer + (value >= limits[fewer]);
}

// The eight digits of a `value` below 10^8, as the bytes of a word. Each step halves all of the
// parts at once, with a multiplication for the division.
static inline uint64_t hr_digits_eight(uint32_t value) {
    const uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    const uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007F0000007F);
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000F000F000F000F);
    return (tens | (twos - 10 * tens) << 8) + UINT64_C(0x3030303030303030);
}

// Writes `value` as `count` digits, at most 24, with zeros before it if need be. Returns their end.
// It writes eight bytes even if `count` is less.
static inline char *hr_digits_put_fixed(char *at, uint64_t value, uint32_t count) {
    const uint64_t group = 100000000;
    uint64_t groups[2];
    uint32_t group_count = 0;
    for (; count > 8 && group_count < HR_COUNT_OF(groups); count -= 8, value /= group) {
        groups[group_count++] = hr_digits_eight((uint32_t)(value % group));
    }
    const uint64_t first = hr_digits_eight((uint32_t)value) >> (8 * (8 - count) % 64);
    memcpy(at, &first, sizeof first);
    for (at += count; group_count > 0; at += sizeof *groups) {
        memcpy(at, &groups[--group_count], sizeof *groups);
    }
    return at;
}

static inline char *hr_digits_put(char *at, uint64_t value) {
    if (value < 100) {
        const uint32_t is_pair = value >= 10;
        hr_digits_put_pair(at, (uint32_t)(is_pair ? value : 10 * value));
        return at + 1 + is_pair;
    }
    return hr_digits_put_fixed(at, value, hr_digits_count(value));
}

// Defined for INT64_MIN too.
static inline uint64_t hr_magnitude(int64_t value) {
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}
