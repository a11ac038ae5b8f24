// fault.h: makes the Nth of some operation fail, so that tests can walk every error path.
#pragma once

#include <stdatomic.h>

#include "base/base.h"

// Zero is disarmed, and costs one relaxed load.
typedef struct {
    _Atomic int64_t countdown; // Operations until the failure, that one included.
    atomic_bool persistent;    // Every later operation fails too.
    atomic_bool fired;
} hr_fault;

// `nth` counts from 1; 0 disarms.
static inline void hr_fault_arm(hr_fault *fault, int64_t nth, bool persistent) {
    fault->fired = false;
    fault->persistent = persistent;
    fault->countdown = nth;
}

// Counts one operation, and says whether it must fail.
static inline bool hr_fault_strikes(hr_fault *fault) {
    int64_t left = atomic_load_explicit(&fault->countdown, memory_order_relaxed);
    while (HR_UNLIKELY(left > 0)) {
        const int64_t next = left == 1 && fault->persistent ? 1 : left - 1;
        if (atomic_compare_exchange_weak(&fault->countdown, &left, next)) {
            if (left == 1) {
                fault->fired = true;
            }
            return left == 1;
        }
    }
    return false;
}
