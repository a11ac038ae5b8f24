// all.inc: every kernel, for the set that includes it. kernel.h has their contracts.
#include "kernel/sets/primitives.h"

// Each FOR_ macro runs `run(constant)` for the constant that equals its first argument, so that an
// inlined loop is compiled once for each. Booleans count as bytes.
// clang-format off
#define CASE(constant, run) case constant: run(constant); break;
#define INTEGER_CASES(run)                                                                         \
    CASE(HR_STORAGE_I8, run) CASE(HR_STORAGE_I16, run)                                             \
    CASE(HR_STORAGE_I32, run) CASE(HR_STORAGE_I64, run)                                            \
    case HR_STORAGE_BOOL: CASE(HR_STORAGE_U8, run) CASE(HR_STORAGE_U16, run)                       \
    CASE(HR_STORAGE_U32, run) CASE(HR_STORAGE_U64, run)
#define FLOAT_CASES(run) CASE(HR_STORAGE_F32, run) CASE(HR_STORAGE_F64, run)
#define NO_OTHER_CASE default: HR_UNREACHABLE();

#define FOR_INTEGER(storage, run) switch (storage) { INTEGER_CASES(run) NO_OTHER_CASE }
#define FOR_FLOAT(storage, run) switch (storage) { FLOAT_CASES(run) NO_OTHER_CASE }
#define FOR_NUMBER(storage, run)                                                                   \
    switch (storage) { INTEGER_CASES(run) FLOAT_CASES(run) NO_OTHER_CASE }
#define FOR_WIDTH(width, run)                                                                      \
    switch (width) { CASE(1, run) CASE(2, run) CASE(4, run) CASE(8, run) NO_OTHER_CASE }
// clang-format on

// Unlike hr_storage_bytes, this is a constant for a constant storage.
static HR_ALWAYS_INLINE size_t width_of(hr_storage storage) {
    switch (storage) {
    case HR_STORAGE_I8:
    case HR_STORAGE_U8:
        return 1;
    case HR_STORAGE_I16:
    case HR_STORAGE_U16:
        return 2;
    case HR_STORAGE_I32:
    case HR_STORAGE_U32:
    case HR_STORAGE_F32:
        return 4;
    case HR_STORAGE_I128:
        return 16;
    default:
        return 8;
    }
}

static HR_ALWAYS_INLINE bool is_float(hr_storage storage) {
    return storage == HR_STORAGE_F32 || storage == HR_STORAGE_F64;
}

static HR_ALWAYS_INLINE bool has_sign(hr_storage storage) {
    return hr_storage_in(storage, HR_STORAGES_SIGNED);
}

// Floats add up in this many partial sums on every set, since their number decides the rounding.
#define FLOAT_SUMS 8

static HR_ALWAYS_INLINE double add_float_sums(const double partial[FLOAT_SUMS]) {
    return ((partial[0] + partial[4]) + (partial[1] + partial[5])) +
           ((partial[2] + partial[6]) + (partial[3] + partial[7]));
}

#include "kernel/loops/coded.inc"
#include "kernel/loops/compare.inc"
#include "kernel/loops/masks.inc"
#include "kernel/loops/packing.inc"
#include "kernel/loops/segments.inc"
#include "kernel/loops/text.inc"
#include "kernel/loops/wide.inc"

#define KERNEL(name) .name = (name)
#define ALL_KERNELS                                                                                \
    CODED_KERNELS, COMPARE_KERNELS, MASK_KERNELS, PACKING_KERNELS, SEGMENT_KERNELS, TEXT_KERNELS,  \
        WIDE_KERNELS
