// The kernels for x86-64 with AVX2 and BMI2. primitives.h says what each function here does.
#include "kernel/sets/set.h"

#if defined(__x86_64__)
#include <immintrin.h>

HR_TARGET_BEGIN("avx2,bmi,bmi2,popcnt")
#define REGISTER_BYTES 32
#include "kernel/sets/lanes.h"

#define bits_of bits_of
static HR_ALWAYS_INLINE uint64_t bits_of(size_t width, lanes flags) {
    const __m256i all = (__m256i)flags;
    switch (width) {
    case 1:
        return (uint32_t)_mm256_movemask_epi8(all);
    case 2:
        return (uint32_t)_mm_movemask_epi8(
            _mm_packs_epi16(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1)));
    case 4:
        return (uint32_t)_mm256_movemask_ps((__m256)all);
    default:
        return (uint32_t)_mm256_movemask_pd((__m256d)all);
    }
}

#define line_bits_greater line_bits_greater
static HR_ALWAYS_INLINE uint64_t line_bits_greater(size_t width, const lanes *line, lanes limit) {
    const lanes first = greater(width, line[0], limit);
    const lanes second = greater(width, line[1], limit);
    if (width != 2) {
        return bits_of(width, first) | bits_of(width, second) << LANE_COUNT(width);
    }
    const __m256i bytes = _mm256_packs_epi16((__m256i)first, (__m256i)second);
    return bits_of(1, (lanes)_mm256_permute4x64_epi64(bytes, 0xD8));
}

#define is_zero is_zero
static HR_ALWAYS_INLINE bool is_zero(lanes value) {
    return _mm256_testz_si256((__m256i)value, (__m256i)value);
}

#define bytes_of_bits bytes_of_bits
static HR_ALWAYS_INLINE lanes bytes_of_bits(uint64_t bits) {
    const lanes sources = (lanes){0, 1, 2, 3} * UINT64_C(0x0101010101010101);
    const lanes own_bits = repeat(8, UINT64_C(0x8040201008040201));
    const lanes copies = (lanes)_mm256_shuffle_epi8((__m256i)repeat(4, bits), (__m256i)sources);
    return equal(1, copies & own_bits, own_bits);
}

#define deposit_bits _pdep_u64

#define load_widened load_widened
static HR_ALWAYS_INLINE lanes load_widened(size_t width, const void *at) {
    if (width == 8) {
        int32_t four;
        memcpy(&four, at, sizeof four);
        return (lanes)_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(four));
    }
    return (lanes)(width == 4 ? _mm256_cvtepu8_epi32(_mm_loadu_si64(at))
                              : _mm256_cvtepu8_epi16(_mm_loadu_si128(at)));
}

#define load_as_doubles(at) ((lanes)_mm256_cvtps_pd(_mm_loadu_ps(at)))
#define gather(words, numbers)                                                                     \
    ((lanes)_mm256_i32gather_epi32((const void *)(words), (__m256i)(numbers), 4))

#define list_picked list_picked
static HR_ALWAYS_INLINE uint32_t *list_picked(uint32_t *end, uint64_t bits, const uint32_t *rows) {
#pragma GCC unroll 8
    for (size_t first = 0; first < 64; first += 8, bits >>= 8) {
        const lanes places = load_widened(4, &hr_bit_places[bits & 0xFF]);
        store(end,
              (lanes)_mm256_permutevar8x32_epi32((__m256i)load(rows + first), (__m256i)places));
        end += __builtin_popcountll(bits & 0xFF);
    }
    return end;
}

#define add_where add_where
static HR_ALWAYS_INLINE lanes add_where(size_t width, bool is_double, lanes sums, lanes values,
                                        lanes codes, uint32_t code) {
    const lanes own = values & equal(width, codes, repeat(width, code));
    return is_double ? (lanes)((f64_lanes)sums + (f64_lanes)own) : add(width, sums, own);
}

// A flag is -1, so the products are subtracted.
#define add_pairs_where(sums, values, flags)                                                       \
    ((lanes)_mm256_sub_epi32((__m256i)(sums),                                                      \
                             _mm256_madd_epi16((__m256i)(values), (__m256i)(flags))))
#define multiply_small(a, b) ((lanes)_mm256_mul_epi32((__m256i)(a), (__m256i)(b)))
#define low_words(a, b) ((lanes)_mm256_unpacklo_epi64((__m256i)(a), (__m256i)(b)))
#define high_words(a, b) ((lanes)_mm256_unpackhi_epi64((__m256i)(a), (__m256i)(b)))
#define in_row_order(words) ((lanes)_mm256_permute4x64_epi64((__m256i)(words), 0xD8))

#include "kernel/loops/all.inc"
HR_TARGET_END

const hr_kernel_set hr_avx2_kernels = {.name = "avx2", ALL_KERNELS};
#endif
