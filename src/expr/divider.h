// divider.h: divides by a number known before the loop, with a multiplication and a shift.
#pragma once

#include "base/base.h"

typedef struct {
    int64_t divisor;
    uint64_t multiplier;
    uint32_t shift;
} hr_divider;

// `divisor` is positive. With 2^shift the first power of two not below it, the multiplier is
// 2^(63 + shift) / divisor rounded up. Its error, times a dividend below 2^63, stays under one
// step.
static inline hr_divider hr_divider_make(int64_t divisor) {
    const uint32_t shift = divisor == 1 ? 0 : 64 - (uint32_t)__builtin_clzll((uint64_t)divisor - 1);
    const hr_u128 scaled = ((hr_u128)1 << (63 + shift)) + (uint64_t)divisor - 1;
    return (hr_divider){divisor, (uint64_t)(scaled / (uint64_t)divisor), shift};
}

// Rounds towards minus infinity. For a negative value that is the complement of the quotient of
// its complement.
static inline int64_t hr_divider_floor(hr_divider divider, int64_t value) {
    const uint64_t sign = value < 0 ? UINT64_MAX : 0;
    const uint64_t doubled = ((uint64_t)value ^ sign) * 2;
    const uint64_t high = (uint64_t)(((hr_u128)doubled * divider.multiplier) >> 64);
    return (int64_t)((high >> divider.shift) ^ sign);
}

// What is left over after `quotient`, which hr_divider_floor gave: from 0 to the divisor less one.
static inline int64_t hr_divider_rest(hr_divider divider, int64_t value, int64_t quotient) {
    return (int64_t)((uint64_t)value - (uint64_t)quotient * (uint64_t)divider.divisor);
}
