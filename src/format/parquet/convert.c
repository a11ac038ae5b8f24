#include "format/parquet/convert.h"

#include <string.h>

#include "format/parquet/encoding.h"
#include "ipc/flat_reader.h"
#include "text/utf8.h"
#include "vector/decimal.h"
#include "vector/half.h"

#define JULIAN_DAY_OF_1970 2440588

static int64_t integer_at(const char *stored, size_t width_bytes, size_t index) {
    int64_t wide = 0;
    if (width_bytes == sizeof(int32_t)) {
        return (int32_t)hr_load_u32(stored + index * width_bytes);
    }
    memcpy(&wide, stored + index * width_bytes, sizeof wide);
    return wide;
}

// Checks as many values as it can in one pass, together with the lengths between them. A length
// whose bytes are ASCII can neither spoil a value nor mend one.
static bool is_text(const hr_bytes *values, size_t count) {
    for (size_t first = 0, end = 1; first < count; first = end++) {
        // Where nothing lies between two values, no character may reach from one into the next.
        while (end < count && (values[end].size & 0x80808080) == 0 &&
               (values[end].size == 0 || !hr_utf8_is_continuation(*values[end].data))) {
            end++;
        }
        const char *start = values[first].data;
        if (!hr_utf8_is_valid(start,
                              (size_t)(values[end - 1].data - start) + values[end - 1].size)) {
            return false;
        }
    }
    return true;
}

static hr_status convert_bytes(const hr_parquet_leaf *leaf, const void *stored, size_t count,
                               hr_bytes *out, hr_error *err) {
    for (size_t i = 0; i < count; i++) {
        out[i] = hr_parquet_value_bytes(leaf, stored, i);
    }
    const char *end = out[count - 1].data + out[count - 1].size;
    return leaf->type->kind != HR_TYPE_STRING ||
                   hr_is_ascii(out->data, (size_t)(end - out->data)) || is_text(out, count)
               ? HR_OK
               : hr_fail(err, HR_CORRUPT, "a string is not valid UTF-8");
}

// From big-endian two's complement of any length. Returns false if it does not fit.
static bool widen_decimal(hr_bytes value, size_t width_bytes, uint8_t *out) {
    const uint8_t *digits = (const uint8_t *)value.data;
    const uint8_t sign = value.size > 0 && digits[0] >= 0x80 ? 0xFF : 0;
    for (; value.size > width_bytes && digits[0] == sign; value.size--) {
        digits++;
    }
    if (value.size > width_bytes) {
        return false;
    }
    memset(out, sign, width_bytes);
    for (size_t i = 0; i < value.size; i++) {
        out[i] = digits[value.size - 1 - i];
    }
    return (out[width_bytes - 1] ^ sign) < 0x80;
}

static hr_status convert_decimals(const hr_parquet_leaf *leaf, const void *stored, size_t count,
                                  void *out, hr_error *err) {
    const bool is_wide = hr_type_storage(leaf->type) == HR_STORAGE_I256;
    const size_t width = leaf->width_bytes;
    size_t i = 0;
    // Short ones are loaded a word at a time, for as long as a whole word is left.
    if (leaf->physical == HR_PARQUET_FIXED_BYTES && width <= sizeof(int64_t) && !is_wide) {
        for (; i * width + sizeof(int64_t) <= count * width; i++) {
            const int64_t word = integer_at((const char *)stored + i * width, sizeof word, 0);
            ((hr_i128 *)out)[i] = (int64_t)__builtin_bswap64((uint64_t)word) >> (64 - 8 * width);
        }
    }
    for (; leaf->physical == HR_PARQUET_INT32 && !is_wide && i < count; i++) {
        ((hr_i128 *)out)[i] = integer_at(stored, sizeof(int32_t), i);
    }
    for (; leaf->physical == HR_PARQUET_INT64 && !is_wide && i < count; i++) {
        ((hr_i128 *)out)[i] = integer_at(stored, sizeof(int64_t), i);
    }
    for (; i < count; i++) {
        if (leaf->physical < HR_PARQUET_BYTE_ARRAY) {
            ((hr_i256 *)out)[i] = hr_i256_of(integer_at(stored, width, i));
        } else {
            const size_t size = is_wide ? sizeof(hr_i256) : sizeof(hr_i128);
            if (!widen_decimal(hr_parquet_value_bytes(leaf, stored, i), size,
                               (uint8_t *)out + i * size)) {
                return hr_fail(err, HR_CORRUPT, "a decimal is too large for its type");
            }
        }
    }
    return HR_OK;
}

// Nanoseconds of the day, and then a Julian day.
static hr_status convert_int96(const hr_parquet_leaf *leaf, const char *stored, size_t count,
                               int64_t *out, hr_error *err) {
    const int64_t per_second = hr_unit_per_second(leaf->type->unit);
    const bool is_nano = leaf->type->unit == HR_UNIT_NANO;
    for (size_t i = 0; i < count; i++, stored += leaf->width_bytes) {
        const int64_t nanoseconds = integer_at(stored, sizeof(int64_t), 0);
        const int64_t day = integer_at(stored + sizeof(int64_t), sizeof(int32_t), 0);
        const hr_i128 value = (hr_i128)(day - JULIAN_DAY_OF_1970) * 86400 * per_second +
                              (is_nano ? nanoseconds : nanoseconds / 1000);
        // Spark's own sum wraps for its very last years, and wrapping again undoes that.
        out[i] = (int64_t)value;
        if (is_nano && out[i] != value) {
            return hr_fail(err, HR_UNSUPPORTED,
                           "an INT96 timestamp lies outside the years 1677 to 2262, which are all "
                           "that nanoseconds can hold");
        }
    }
    return HR_OK;
}

// Months, days and milliseconds.
static void convert_intervals(const char *stored, size_t count, hr_interval *out) {
    for (size_t i = 0; i < count; i++, stored += 3 * sizeof(uint32_t)) {
        out[i] = (hr_interval){(int32_t)hr_load_u32(stored), (int32_t)hr_load_u32(stored + 4),
                               (int64_t)hr_load_u32(stored + 8) * 1000000};
    }
}

void hr_parquet_narrow(const void *restrict wide, size_t count, size_t width_bytes,
                       void *restrict out) {
    const char *stored = wide;
    if (width_bytes == sizeof(uint32_t)) {
        memcpy(out, stored, count * width_bytes);
    }
    for (size_t i = 0; width_bytes == 1 && i < count; i++) {
        ((uint8_t *)out)[i] = (uint8_t)hr_load_u32(stored + i * sizeof(uint32_t));
    }
    for (size_t i = 0; width_bytes == 2 && i < count; i++) {
        ((uint16_t *)out)[i] = (uint16_t)hr_load_u32(stored + i * sizeof(uint32_t));
    }
}

hr_status hr_parquet_convert(const hr_parquet_leaf *leaf, const void *stored, size_t count,
                             void *out, hr_error *err) {
    const hr_type_kind kind = leaf->type->kind;
    const hr_storage storage = hr_type_storage(leaf->type);
    const size_t width_bytes = hr_storage_bytes(storage);
    if (kind == HR_TYPE_NULL) {
        return hr_fail(err, HR_CORRUPT, "a column of the null type has a value");
    }
    if (storage == HR_STORAGE_BYTES) {
        return convert_bytes(leaf, stored, count, out, err);
    }
    if (kind == HR_TYPE_DECIMAL) {
        return convert_decimals(leaf, stored, count, out, err);
    }
    if (leaf->physical == HR_PARQUET_INT96) {
        return convert_int96(leaf, stored, count, out, err);
    }
    if (kind == HR_TYPE_INTERVAL) {
        convert_intervals(stored, count, out);
    } else if (kind == HR_TYPE_FLOAT16) {
        for (size_t i = 0; i < count; i++) {
            uint16_t half;
            memcpy(&half, (const char *)stored + i * sizeof half, sizeof half);
            ((float *)out)[i] = hr_half_widen(half);
        }
    } else if (width_bytes < leaf->width_bytes) {
        hr_parquet_narrow(stored, count, width_bytes, out);
    } else {
        memcpy(out, stored, count * width_bytes);
    }
    return HR_OK;
}
