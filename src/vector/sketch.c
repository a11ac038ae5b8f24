// The count is by Ertl's estimator, which needs no table of corrections.
#include "vector/sketch.h"

#include <math.h>

void hr_sketch_merge(uint8_t *restrict levels, const uint8_t *restrict others,
                     uint32_t register_bits) {
    for (size_t i = 0; i < (size_t)1 << register_bits; i++) {
        levels[i] = HR_MAX(levels[i], others[i]);
    }
}

// What the empty registers stand for, given their share, which is below 1.
static double weigh_empty(double share) {
    double sum = share;
    for (int power = 0; share > 0; power++) {
        share *= share;
        sum += ldexp(share, power);
    }
    return sum;
}

// The estimator's term for full registers is left out: it matters only near 2^64 values.
uint64_t hr_sketch_count(const uint8_t *levels, uint32_t register_bits) {
    const uint32_t register_count = 1U << register_bits;
    uint32_t counts[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < register_count; i++) {
        counts[levels[i]]++;
    }
    if (counts[0] == register_count) {
        return 0;
    }
    double sum = 0;
    for (uint32_t level = 64 - register_bits + 1; level > 0; level--) {
        sum = (sum + counts[level]) / 2;
    }
    const double registers = register_count;
    sum += registers * weigh_empty(counts[0] / registers);
    return (uint64_t)llround(fmin(registers * registers / (2 * M_LN2 * sum), 0x1p62));
}
