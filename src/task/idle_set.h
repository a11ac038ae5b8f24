// idle_set.h: which of some workers or lanes wait to be woken. For any thread, with no lock.
//
// One that runs out of work adds itself, and then looks for work once more before it sleeps.
// Whoever makes work publishes it, and then claims a member to wake. Both sides use sequentially
// consistent atomics, so at least one of them sees the other.
#pragma once

#include "task/workers.h"

#define HR_IDLE_WORD_BITS 64

// Zero is empty.
typedef struct {
    _Atomic uint64_t words[HR_WORKER_COUNT_MAX / HR_IDLE_WORD_BITS];
} hr_idle_set;

static inline void hr_idle_add(hr_idle_set *set, uint32_t member) {
    set->words[member / HR_IDLE_WORD_BITS] |= UINT64_C(1) << member % HR_IDLE_WORD_BITS;
}

// Says whether it was there. Of several callers, only one is told so.
static inline bool hr_idle_remove(hr_idle_set *set, uint32_t member) {
    _Atomic uint64_t *const word = &set->words[member / HR_IDLE_WORD_BITS];
    const uint64_t bit = UINT64_C(1) << member % HR_IDLE_WORD_BITS;
    return (*word & bit) != 0 && (atomic_fetch_and(word, ~bit) & bit) != 0;
}

// Finds the first member from `preferred` on, wrapping round. Members are below `count`.
static inline bool hr_idle_find(const hr_idle_set *set, uint32_t count, uint32_t preferred,
                                uint32_t *member) {
    const uint32_t word_count = (uint32_t)hr_divide_up(count, HR_IDLE_WORD_BITS);
    uint64_t mask = UINT64_MAX << preferred % HR_IDLE_WORD_BITS;
    for (uint32_t i = 0; i <= word_count; i++, mask = UINT64_MAX) {
        const uint32_t at = (preferred / HR_IDLE_WORD_BITS + i) % word_count;
        const uint64_t bits = set->words[at] & mask;
        if (bits != 0) {
            *member = at * HR_IDLE_WORD_BITS + (uint32_t)__builtin_ctzll(bits);
            return true;
        }
    }
    return false;
}

// Finds a member and removes it. The caller must wake it.
static inline bool hr_idle_claim(hr_idle_set *set, uint32_t count, uint32_t preferred,
                                 uint32_t *member) {
    while (hr_idle_find(set, count, preferred, member)) {
        if (hr_idle_remove(set, *member)) {
            return true;
        }
    }
    return false;
}
