// cpu.h: kernels for AVX2 are compiled beside the portable ones and picked at run time.
#pragma once

#include "base/base.h"

#if defined(__x86_64__)
#define HR_HAS_AVX2_KERNELS 1
#define HR_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#else
#define HR_HAS_AVX2_KERNELS 0
#endif

// Whether functions marked HR_AVX2 may run. The engine asks once, and passes down `bool simd`.
static inline bool hr_cpu_has_avx2(void) {
#if HR_HAS_AVX2_KERNELS
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}
