// sketch.h: HyperLogLog, which counts distinct hashes in fixed room. The leading bits of a hash
// choose a register, which keeps the highest level seen: the place of the first 1 in the rest.
#pragma once

#include "base/base.h"

#define HR_SKETCH_BITS 10

// Zero is empty. Its count is within about 3%.
typedef struct {
    uint8_t levels[1U << HR_SKETCH_BITS];
} hr_sketch;

static HR_ALWAYS_INLINE uint32_t hr_sketch_level(uint64_t hash, uint32_t register_bits) {
    const uint64_t rest = hash << register_bits | UINT64_C(1) << (register_bits - 1);
    return (uint32_t)__builtin_clzll(rest) + 1;
}

static HR_ALWAYS_INLINE void hr_sketch_add(hr_sketch *sketch, uint64_t hash) {
    uint8_t *level = &sketch->levels[hash >> (64 - HR_SKETCH_BITS)];
    *level = (uint8_t)HR_MAX(*level, hr_sketch_level(hash, HR_SKETCH_BITS));
}

// These two take 2^register_bits registers.
void hr_sketch_merge(uint8_t *restrict levels, const uint8_t *restrict others,
                     uint32_t register_bits);
uint64_t hr_sketch_count(const uint8_t *levels, uint32_t register_bits);
