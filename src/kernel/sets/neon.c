// The kernels for aarch64 with NEON. primitives.h says what each function here does.
#include "kernel/sets/set.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define REGISTER_BYTES 16
#include "kernel/sets/lanes.h"

// Each lane keeps a different bit, and one instruction adds up the lanes.
#define bits_of bits_of
static HR_ALWAYS_INLINE uint64_t bits_of(size_t width, lanes flags) {
    switch (width) {
    case 1: {
        const uint8x16_t weighed = (uint8x16_t)(flags & UINT64_C(0x8040201008040201));
        return vaddvq_u16((uint16x8_t)vzip1q_u8(weighed, vextq_u8(weighed, weighed, 8)));
    }
    case 2:
        return vaddvq_u16(
            (uint16x8_t)((u16_lanes)flags & (u16_lanes){1, 2, 4, 8, 16, 32, 64, 128}));
    case 4:
        return vaddvq_u32((uint32x4_t)((u32_lanes)flags & (u32_lanes){1, 2, 4, 8}));
    default:
        return vaddvq_u64((uint64x2_t)(flags & (lanes){1, 2}));
    }
}

#define is_zero(value) (vmaxvq_u32((uint32x4_t)(value)) == 0)

#define load_widened load_widened
static HR_ALWAYS_INLINE lanes load_widened(size_t width, const void *at) {
    uint64_t word = 0;
    memcpy(&word, at, LANE_COUNT(width));
    if (width == 2) {
        return (lanes)vmovl_u8(vcreate_u8(word));
    }
    // A table lookup gives zero for a place that is past the table.
    const lanes places = width == 4 ? (lanes)((u32_lanes){0, 1, 2, 3} | ~UINT32_C(0xFF))
                                    : (lanes){0, 1} | ~UINT64_C(0xFF);
    return (lanes)vqtbl1q_u8((uint8x16_t)vdupq_n_u64(word), (uint8x16_t)places);
}

#define load_as_doubles(at) ((lanes)vcvt_f64_f32(vld1_f32(at)))
#define add_pairs_where(sums, values, flags)                                                       \
    ((lanes)vpadalq_s16((int32x4_t)(sums), (int16x8_t)((values) & (flags))))
#define multiply_small(a, b)                                                                       \
    ((lanes)vmull_s32(vmovn_s64((int64x2_t)(a)), vmovn_s64((int64x2_t)(b))))

#include "kernel/loops/all.inc"

const hr_kernel_set hr_neon_kernels = {.name = "neon", ALL_KERNELS};
#endif
