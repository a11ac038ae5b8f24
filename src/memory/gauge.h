// gauge.h: a count of bytes that any thread may raise and lower, and its highest value so far.
#pragma once

#include <stdatomic.h>

#include "base/base.h"

typedef struct {
    _Atomic size_t bytes;
    _Atomic size_t peak_bytes;
} hr_gauge;

// Fails, changing nothing, if the sum would pass `limit_bytes`.
static inline bool hr_gauge_raise(hr_gauge *gauge, size_t size_bytes, size_t limit_bytes) {
    size_t bytes = atomic_load_explicit(&gauge->bytes, memory_order_relaxed);
    do {
        if (size_bytes > limit_bytes || bytes > limit_bytes - size_bytes) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&gauge->bytes, &bytes, bytes + size_bytes));
    bytes += size_bytes;
    size_t peak = atomic_load_explicit(&gauge->peak_bytes, memory_order_relaxed);
    while (peak < bytes && !atomic_compare_exchange_weak(&gauge->peak_bytes, &peak, bytes)) {
    }
    return true;
}

static inline void hr_gauge_lower(hr_gauge *gauge, size_t size_bytes) {
    const size_t before = atomic_fetch_sub(&gauge->bytes, size_bytes);
    HR_ASSERT(before >= size_bytes);
}
