// set.h: what the file of each instruction set starts with. Every header that the loops need comes
// in here, ahead of HR_TARGET_BEGIN, so that its functions stay those of the rest of the program.
#pragma once

#include <math.h>
#include <string.h>

#include "base/cpu.h"
#include "kernel/kernel.h"
#include "kernel/packing.h"
#include "vector/compare.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read as Arrow bitmaps");

extern const hr_kernel_set hr_portable_kernels, hr_avx2_kernels, hr_avx512_kernels, hr_neon_kernels;

// The functions between these two may use the named features of the CPU.
#define HR_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define HR_TARGET_BEGIN(features)                                                                  \
    HR_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define HR_TARGET_END HR_PRAGMA(clang attribute pop)
#else
#define HR_TARGET_BEGIN(features) HR_PRAGMA(GCC push_options) HR_PRAGMA(GCC target(features))
#define HR_TARGET_END HR_PRAGMA(GCC pop_options)
#endif
