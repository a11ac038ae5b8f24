// shared_bits.h: for a loop that sets bits all over one array, such as a Bloom filter.
#pragma once

#include "task/workers.h"

// An atomic write costs several plain ones, so fewer workers than this would gain nothing.
#define HR_SHARED_BITS_WORKERS_MIN 8

// The workers to spread such a loop over, or NULL if its caller should run it alone.
static inline hr_workers *hr_workers_for_shared_bits(hr_workers *workers) {
    return workers != NULL && hr_workers_count(workers) >= HR_SHARED_BITS_WORKERS_MIN ? workers
                                                                                      : NULL;
}

// Sets `bits` in *word, and says whether all were set already.
static HR_ALWAYS_INLINE bool hr_set_bits(uint64_t *word, uint64_t bits, bool is_shared) {
    if (is_shared) {
        return (__atomic_fetch_or(word, bits, __ATOMIC_RELAXED) & bits) == bits;
    }
    const bool were_set = (*word & bits) == bits;
    *word |= bits;
    return were_set;
}
