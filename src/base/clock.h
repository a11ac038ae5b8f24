// clock.h: time for deadlines and profiles.
#pragma once

#include <time.h>

#include "base/base.h"

#define HR_NS_PER_SECOND UINT64_C(1000000000)
#define HR_NS_PER_MS UINT64_C(1000000)

// Wraps for a file's time that is centuries away.
static inline int64_t hr_timespec_ns(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * HR_NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

static inline int64_t hr_clock_read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return hr_timespec_ns(now);
}

// CLOCK_MONOTONIC, in nanoseconds.
static inline uint64_t hr_clock_ns(void) {
    return (uint64_t)hr_clock_read_ns(CLOCK_MONOTONIC);
}

// A time of hr_clock_ns, as timed waits take it.
static inline struct timespec hr_clock_timespec(uint64_t time_ns) {
    return (struct timespec){.tv_sec = (time_t)(time_ns / HR_NS_PER_SECOND),
                             .tv_nsec = (long)(time_ns % HR_NS_PER_SECOND)};
}
