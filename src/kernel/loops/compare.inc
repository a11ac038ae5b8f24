// compare.inc: compares a column's values with constants, and with one another.

typedef enum { IS_OUTSIDE_INTEGERS, IS_WITHIN_FLOATS, IS_AS_BEFORE } row_test;

// A bit for each value of the line at `at` that passes the test, whose constants are `a` and `b`.
static HR_ALWAYS_INLINE uint64_t test_line(row_test test, size_t width, const char *at, lanes a,
                                           lanes b) {
    lanes moved[LINE_REGISTERS];
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < LINE_REGISTERS; i++, at += REGISTER_BYTES) {
        if (test == IS_OUTSIDE_INTEGERS) {
            moved[i] = add(width, load(at), a);
        } else {
            bits |= (test == IS_WITHIN_FLOATS ? bits_between(width, load(at), a, b)
                                              : bits_equal(width, load(at), load(at - width)))
                    << i * LANE_COUNT(width);
        }
    }
    return test == IS_OUTSIDE_INTEGERS ? line_bits_greater(width, moved, b) : bits;
}

// The same for 64 values.
static HR_ALWAYS_INLINE uint64_t test_word(row_test test, size_t width, const char *at, lanes a,
                                           lanes b) {
    uint64_t word = 0;
#pragma GCC unroll 8
    for (size_t line = 0; line < width; line++) {
        word |= test_line(test, width, at + line * LINE_BYTES, a, b) << line * LINE_BYTES / width;
    }
    return word;
}

// Clears the rows from `length` on.
static HR_ALWAYS_INLINE void clear_from(hr_mask *mask, size_t length) {
    if (length % 64 != 0) {
        mask->words[length / 64] &= low_bits(length % 64);
    }
    for (size_t i = hr_divide_up(length, 64); i < HR_MASK_WORDS; i++) {
        mask->words[i] = 0;
    }
}

// Sets the bits of the rows that pass the test, or of those that fail it if `flip` is all ones.
static HR_ALWAYS_INLINE void test_column(row_test test, uint64_t flip, size_t width, hr_mask *out,
                                         const char *data, size_t length, lanes a, lanes b) {
    for (size_t row = 0; row < length; row += 64) {
        const char *at = data + row * width;
        const size_t count = HR_MIN(length - row, 64);
        hr_prefetch_stream(at, 64 * width);
        // A word that would read outside the column reads a copy, with a value before it.
        char copy[65 * sizeof(uint64_t)];
        if (HR_UNLIKELY(count < 64 || (test == IS_AS_BEFORE && row == 0))) {
            memcpy(copy, row == 0 ? at : at - width, width);
            memcpy(copy + width, at, count * width);
            memset(copy + (count + 1) * width, 0, (64 - count) * width);
            at = copy + width;
        }
        out->words[row / 64] = test_word(test, width, at, a, b) ^ flip;
    }
    clear_from(out, length);
}

// Lanes compare as signed, so both sides have their top bit flipped.
static void integers_within(hr_mask *out, const void *data, size_t width_bytes, uint32_t length,
                            uint64_t low, uint64_t span) {
    const uint64_t top = UINT64_C(1) << (8 * width_bytes - 1);
#define RUN(width)                                                                                 \
    test_column(IS_OUTSIDE_INTEGERS, UINT64_MAX, width, out, data, length,                         \
                repeat(width, top - low), repeat(width, top ^ span))
    FOR_WIDTH(width_bytes, RUN)
#undef RUN
}

static void floats_within(hr_mask *out, const void *data, size_t width_bytes, uint32_t length,
                          double least, double most) {
    if (width_bytes == sizeof(float)) {
        test_column(IS_WITHIN_FLOATS, 0, sizeof(float), out, data, length,
                    (lanes)((f32_lanes){0} + (float)least), (lanes)((f32_lanes){0} + (float)most));
    } else {
        test_column(IS_WITHIN_FLOATS, 0, sizeof(double), out, data, length,
                    (lanes)((f64_lanes){0} + least), (lanes)((f64_lanes){0} + most));
    }
}

static void find_changes(hr_mask *out, const void *data, size_t width_bytes, uint32_t length) {
    const lanes unused = {0};
#define RUN(width) test_column(IS_AS_BEFORE, UINT64_MAX, width, out, data, length, unused, unused)
    FOR_WIDTH(width_bytes, RUN)
#undef RUN
}

// Rows are first counted 64 at a time, with one branch for all of them.
static HR_ALWAYS_INLINE uint32_t select_ranks_as(hr_storage storage, const void *data,
                                                 size_t length, uint64_t flip, uint64_t bound,
                                                 uint32_t *kept) {
    uint32_t count = 0;
    for (size_t start = 0; start < length; start += 64) {
        const size_t end = HR_MIN(start + 64, length);
        hr_prefetch_stream((const char *)data + start * width_of(storage), 64 * width_of(storage));
        uint64_t passed = 0;
        for (size_t row = start; row < end; row++) {
            passed += (hr_number_order(storage, data, row) ^ flip) <= bound;
        }
        for (size_t row = start; passed > 0 && row < end; row++) {
            kept[count] = (uint32_t)row;
            count += (hr_number_order(storage, data, row) ^ flip) <= bound;
        }
    }
    return count;
}

static uint32_t select_ranks(hr_storage storage, const void *data, uint32_t length, uint64_t flip,
                             uint64_t bound, uint32_t *kept) {
    uint32_t count = 0;
#define RUN(constant) count = select_ranks_as(constant, data, length, flip, bound, kept)
    FOR_NUMBER(storage, RUN)
#undef RUN
    return count;
}

#define HR_IS_NAN(value) false
#define HR_T int8_t
#define HR_NAME widen_i8
#define HR_LEAST INT8_MIN
#define HR_GREATEST INT8_MAX
#include "kernel/loops/bounds.inc"
#define HR_T int16_t
#define HR_NAME widen_i16
#define HR_LEAST INT16_MIN
#define HR_GREATEST INT16_MAX
#include "kernel/loops/bounds.inc"
#define HR_T int32_t
#define HR_NAME widen_i32
#define HR_LEAST INT32_MIN
#define HR_GREATEST INT32_MAX
#include "kernel/loops/bounds.inc"
#define HR_T int64_t
#define HR_NAME widen_i64
#define HR_LEAST INT64_MIN
#define HR_GREATEST INT64_MAX
#include "kernel/loops/bounds.inc"
#define HR_T uint8_t
#define HR_NAME widen_u8
#define HR_LEAST 0
#define HR_GREATEST UINT8_MAX
#include "kernel/loops/bounds.inc"
#define HR_T uint16_t
#define HR_NAME widen_u16
#define HR_LEAST 0
#define HR_GREATEST UINT16_MAX
#include "kernel/loops/bounds.inc"
#define HR_T uint32_t
#define HR_NAME widen_u32
#define HR_LEAST 0
#define HR_GREATEST UINT32_MAX
#include "kernel/loops/bounds.inc"
#define HR_T uint64_t
#define HR_NAME widen_u64
#define HR_LEAST 0
#define HR_GREATEST UINT64_MAX
#include "kernel/loops/bounds.inc"
#undef HR_IS_NAN

#define HR_IS_NAN(value) (isnan(value) != 0)
#define HR_T float
#define HR_NAME widen_f32
#define HR_LEAST (-INFINITY)
#define HR_GREATEST INFINITY
#include "kernel/loops/bounds.inc"
#define HR_T double
#define HR_NAME widen_f64
#define HR_LEAST (-INFINITY)
#define HR_GREATEST INFINITY
#include "kernel/loops/bounds.inc"
#undef HR_IS_NAN

static void widen_bounds(hr_number_bounds *bounds, hr_storage storage, const void *data,
                         size_t count) {
    static void (*const widen[])(hr_number_bounds *, const void *, size_t) = {
        [HR_STORAGE_BOOL] = widen_u8, [HR_STORAGE_I8] = widen_i8,   [HR_STORAGE_I16] = widen_i16,
        [HR_STORAGE_I32] = widen_i32, [HR_STORAGE_I64] = widen_i64, [HR_STORAGE_U8] = widen_u8,
        [HR_STORAGE_U16] = widen_u16, [HR_STORAGE_U32] = widen_u32, [HR_STORAGE_U64] = widen_u64,
        [HR_STORAGE_F32] = widen_f32, [HR_STORAGE_F64] = widen_f64};
    HR_ASSERT(storage < HR_COUNT_OF(widen));
    widen[storage](bounds, data, count);
}

#define COMPARE_KERNELS                                                                            \
    KERNEL(integers_within), KERNEL(floats_within), KERNEL(find_changes), KERNEL(select_ranks),    \
        KERNEL(widen_bounds)
