// The kernels for x86-64 with AVX-512. primitives.h says what each function here does.
#include "kernel/sets/set.h"

#if defined(__x86_64__)
#include <immintrin.h>

HR_TARGET_BEGIN("avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2,avx512vpopcntdq,bmi,bmi2,popcnt")
#define REGISTER_BYTES 64
#include "kernel/sets/lanes.h"

#define COMPARE(relation, width, a, b)                                                             \
    ((width) == 1   ? _mm512_cmp##relation##_epi8_mask((__m512i)(a), (__m512i)(b))                 \
     : (width) == 2 ? _mm512_cmp##relation##_epi16_mask((__m512i)(a), (__m512i)(b))                \
     : (width) == 4 ? _mm512_cmp##relation##_epi32_mask((__m512i)(a), (__m512i)(b))                \
                    : _mm512_cmp##relation##_epi64_mask((__m512i)(a), (__m512i)(b)))

#define bits_equal bits_equal
static HR_ALWAYS_INLINE uint64_t bits_equal(size_t width, lanes a, lanes b) {
    return COMPARE(eq, width, a, b);
}

#define bits_greater bits_greater
static HR_ALWAYS_INLINE uint64_t bits_greater(size_t width, lanes a, lanes b) {
    return COMPARE(gt, width, a, b);
}

#define bits_between bits_between
static HR_ALWAYS_INLINE uint64_t bits_between(size_t width, lanes value, lanes least, lanes most) {
    if (width == sizeof(float)) {
        const __mmask16 above = _mm512_cmp_ps_mask((__m512)value, (__m512)least, _CMP_GE_OQ);
        return _mm512_mask_cmp_ps_mask(above, (__m512)value, (__m512)most, _CMP_LE_OQ);
    }
    const __mmask8 above = _mm512_cmp_pd_mask((__m512d)value, (__m512d)least, _CMP_GE_OQ);
    return _mm512_mask_cmp_pd_mask(above, (__m512d)value, (__m512d)most, _CMP_LE_OQ);
}

#define is_zero is_zero
static HR_ALWAYS_INLINE bool is_zero(lanes value) {
    return _mm512_test_epi64_mask((__m512i)value, (__m512i)value) == 0;
}

#define bytes_of_bits(bits) ((lanes)_mm512_movm_epi8(bits))

#define lanes_of_bits lanes_of_bits
static HR_ALWAYS_INLINE lanes lanes_of_bits(size_t width, const uint8_t *bitmap, size_t first) {
    (void)first; // A register is a whole line.
    const uint64_t bits = hr_word_at(bitmap, 8 / width, 0);
    return (lanes)(width == 2 ? _mm512_movm_epi16((__mmask32)bits)
                              : _mm512_movm_epi32((__mmask16)bits));
}

#define deposit_bits _pdep_u64

#define load_widened load_widened
static HR_ALWAYS_INLINE lanes load_widened(size_t width, const void *at) {
    return (lanes)(width == 8   ? _mm512_cvtepu8_epi64(_mm_loadu_si64(at))
                   : width == 4 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(at))
                                : _mm512_cvtepu8_epi16(_mm256_loadu_si256(at)));
}

#define load_as_doubles(at) ((lanes)_mm512_cvtps_pd(_mm256_loadu_ps(at)))
#define gather(words, numbers) ((lanes)_mm512_i32gather_epi32((__m512i)(numbers), words, 4))

#define places_of_byte places_of_byte
static HR_ALWAYS_INLINE uint64_t places_of_byte(const char *at, size_t size, lanes byte) {
    const __mmask64 inside = low_bits(size); // A masked load does not touch the other bytes.
    return _mm512_mask_cmpeq_epi8_mask(inside, _mm512_maskz_loadu_epi8(inside, at), (__m512i)byte);
}

// Compresses in a register, since compressing straight to memory is very slow on Zen 4.
static HR_ALWAYS_INLINE uint32_t *list_lanes(uint32_t *end, uint16_t bits, lanes rows) {
    store(end, (lanes)_mm512_maskz_compress_epi32(bits, (__m512i)rows));
    return end + __builtin_popcount(bits);
}

#define list_places list_places
static HR_ALWAYS_INLINE uint32_t *list_places(uint32_t *end, uint64_t bits, uint32_t first) {
    u32_lanes rows = (u32_lanes){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first;
#pragma GCC unroll 4
    for (size_t bit = 0; bit < 64; bit += 16, rows += 16) {
        end = list_lanes(end, (uint16_t)(bits >> bit), (lanes)rows);
    }
    return end;
}

#define list_picked list_picked
static HR_ALWAYS_INLINE uint32_t *list_picked(uint32_t *end, uint64_t bits, const uint32_t *rows) {
#pragma GCC unroll 4
    for (size_t bit = 0; bit < 64; bit += 16) {
        end = list_lanes(end, (uint16_t)(bits >> bit), load(rows + bit));
    }
    return end;
}

#define add_where add_where
static HR_ALWAYS_INLINE lanes add_where(size_t width, bool is_double, lanes sums, lanes values,
                                        lanes codes, uint32_t code) {
    const __m512i before = (__m512i)sums;
    const __m512i wanted = (__m512i)repeat(width, code);
    if (width == 4) {
        const __mmask16 own = _mm512_cmpeq_epi32_mask((__m512i)codes, wanted);
        return (lanes)_mm512_mask_add_epi32(before, own, before, (__m512i)values);
    }
    const __mmask8 own = _mm512_cmpeq_epi64_mask((__m512i)codes, wanted);
    return is_double ? (lanes)_mm512_mask_add_pd((__m512d)sums, own, (__m512d)sums, (__m512d)values)
                     : (lanes)_mm512_mask_add_epi64(before, own, before, (__m512i)values);
}

// A flag is -1, so the products are subtracted.
#define add_pairs_where(sums, values, flags)                                                       \
    ((lanes)_mm512_sub_epi32((__m512i)(sums),                                                      \
                             _mm512_madd_epi16((__m512i)(values), (__m512i)(flags))))
#define multiply_small(a, b) ((lanes)_mm512_mul_epi32((__m512i)(a), (__m512i)(b)))
#define low_words(a, b) ((lanes)_mm512_unpacklo_epi64((__m512i)(a), (__m512i)(b)))
#define high_words(a, b) ((lanes)_mm512_unpackhi_epi64((__m512i)(a), (__m512i)(b)))
#define in_row_order(words)                                                                        \
    ((lanes)_mm512_permutexvar_epi64((__m512i)(lanes){0, 2, 4, 6, 1, 3, 5, 7}, (__m512i)(words)))

#include "kernel/loops/all.inc"
HR_TARGET_END

const hr_kernel_set hr_avx512_kernels = {.name = "avx512", ALL_KERNELS};
#endif
