// value_binary.c: values in the forms of PostgreSQL's send functions.
#include "postgres/value.h"
#include "postgres/wire.h"
#include "text/calendar.h"
#include "vector/compare.h"
#include "vector/decimal.h"

#define NUMERIC_DIGITS_MAX 21 // For 256 bits, and a first digit that is not full.
#define NUMERIC_SCALE_MAX 16383

size_t hr_pg_word_bytes(const hr_pg_column *column) {
    const int16_t size = column->sent_as.base->size_bytes;
    return !column->sent_as.is_array && size > 0 && size <= 8 ? (size_t)size : 0;
}

static void widen(const hr_vector *flat, uint32_t first, uint32_t count, int64_t *out) {
#define WIDEN(type)                                                                                \
    for (uint32_t i = 0; i < count; i++) {                                                         \
        type value;                                                                                \
        memcpy(&value, (const char *)flat->data + (size_t)(first + i) * sizeof value,              \
               sizeof value);                                                                      \
        out[i] = (int64_t)value;                                                                   \
    }                                                                                              \
    break
    switch (flat->storage) {
    case HR_STORAGE_I8:
        WIDEN(int8_t); // NOLINT(bugprone-signed-char-misuse,cert-str34-c): it is a number.
    case HR_STORAGE_BOOL:
    case HR_STORAGE_U8:
        WIDEN(uint8_t);
    case HR_STORAGE_I16:
        WIDEN(int16_t);
    case HR_STORAGE_U16:
        WIDEN(uint16_t);
    case HR_STORAGE_I32:
        WIDEN(int32_t);
    case HR_STORAGE_U32:
    case HR_STORAGE_F32:
        WIDEN(uint32_t);
    default:
        WIDEN(int64_t);
    }
#undef WIDEN
}

// Each of these returns false if the result does not fit. The least word means minus infinity.
static HR_ALWAYS_INLINE bool to_days(const hr_type *type, int64_t *value) {
    const bool has_days = type->kind == HR_TYPE_DATE32;
    *value =
        (has_days ? *value : hr_floor_divide(*value, HR_MILLISECONDS_PER_DAY)) - HR_PG_EPOCH_DAYS;
    return *value > INT32_MIN && *value < INT32_MAX;
}

static HR_ALWAYS_INLINE bool to_microseconds(const hr_type *type, int64_t *value) {
    const bool is_moment = type->kind == HR_TYPE_TIMESTAMP;
    if (type->unit == HR_UNIT_NANO) {
        *value = is_moment ? hr_floor_divide(*value, 1000) : *value / 1000;
    } else if (type->unit != HR_UNIT_MICRO &&
               __builtin_mul_overflow(*value, type->unit == HR_UNIT_MILLI ? 1000 : 1000000,
                                      value)) {
        return false;
    }
    return !is_moment ||
           (!__builtin_sub_overflow(*value, HR_PG_EPOCH_MICROSECONDS, value) && *value > INT64_MIN);
}

hr_status hr_pg_make_words(const hr_pg_column *column, const hr_vector *flat, uint32_t first,
                           uint32_t count, int64_t *out, hr_error *err) {
    widen(flat, first, count, out);
    const hr_type type = *column->type;
    const bool is_date = column->sent_as.base->oid == HR_PG_DATE;
    if (!is_date && type.kind != HR_TYPE_TIME && type.kind != HR_TYPE_TIMESTAMP &&
        type.kind != HR_TYPE_DURATION) {
        return HR_OK;
    }
    for (uint32_t i = 0; i < count; i++) {
        const bool fits = is_date ? to_days(&type, &out[i]) : to_microseconds(&type, &out[i]);
        if (HR_UNLIKELY(!fits) && hr_vector_is_valid(flat, first + i)) {
            return hr_fail(err, HR_INVALID_VALUE,
                           "a value is out of range for PostgreSQL's %s; cast it to text",
                           column->sent_as.base->name);
        }
    }
    return HR_OK;
}

hr_status hr_pg_interval_at(const hr_pg_column *column, const hr_vector *flat, uint32_t row,
                            hr_pg_interval *out, hr_error *err) {
    *out = (hr_pg_interval){0};
    if (column->type->kind == HR_TYPE_DURATION) {
        return hr_pg_make_words(column, flat, row, 1, &out->microseconds, err);
    }
    const hr_interval value = ((const hr_interval *)flat->data)[row];
    *out = (hr_pg_interval){value.nanoseconds / 1000, value.days, value.months};
    return HR_OK;
}

static hr_i256 exact_at(const hr_vector *flat, uint32_t row) {
    switch (flat->storage) {
    case HR_STORAGE_U64:
        return hr_i256_of(((const uint64_t *)flat->data)[row]);
    case HR_STORAGE_I128:
        return hr_i256_of(((const hr_i128 *)flat->data)[row]);
    default:
        return ((const hr_i256 *)flat->data)[row];
    }
}

// Divides, and returns the remainder. Most numbers have one word, which divides far faster.
static HR_ALWAYS_INLINE uint16_t take_digit(hr_i256 *magnitude, uint64_t base) {
    if ((magnitude->words[1] | magnitude->words[2] | magnitude->words[3]) != 0) {
        return (uint16_t)hr_i256_divide(magnitude, base);
    }
    const uint64_t digit = magnitude->words[0] % base;
    magnitude->words[0] /= base;
    return (uint16_t)digit;
}

// The digits are aligned to the decimal point, so the last may have fewer than four places.
static hr_status append_numeric(hr_i256 value, int32_t scale, hr_buffer *out, hr_error *err) {
    static const uint16_t powers[] = {1, 10, 100, 1000, HR_PG_NUMERIC_BASE};
    if (scale > NUMERIC_SCALE_MAX || scale < -NUMERIC_SCALE_MAX) {
        return hr_fail(err, HR_INVALID_VALUE,
                       "a scale of %d is out of range for PostgreSQL's numeric; cast it to text",
                       scale);
    }
    const bool is_negative = value.words[3] >> 63;
    value = hr_i256_negated_if(value, is_negative);
    uint16_t digits[NUMERIC_DIGITS_MAX]; // The least first.
    int32_t count = 0;
    const int64_t places = hr_floor_modulo(scale, 4);
    if (places > 0) {
        digits[count++] = (uint16_t)(take_digit(&value, powers[places]) * powers[4 - places]);
    }
    while (!hr_i256_is_zero(value)) {
        digits[count++] = take_digit(&value, HR_PG_NUMERIC_BASE);
    }
    int32_t last = 0;
    while (last < count && digits[last] == 0) {
        last++;
    }
    const int64_t weight = last == count ? 0 : count - 1 - hr_floor_divide(scale + 3, 4);
    char *at = hr_buffer_extend(out, 2 * (size_t)(4 + count - last));
    if (at != NULL) {
        at = hr_pg_store(at, (uint64_t)(count - last), 2);
        at = hr_pg_store(at, (uint64_t)weight, 2);
        at = hr_pg_store(at, is_negative ? HR_PG_NUMERIC_MINUS : HR_PG_NUMERIC_PLUS, 2);
        at = hr_pg_store(at, (uint64_t)HR_MAX(scale, 0), 2);
        while (count > last) {
            at = hr_pg_store(at, digits[--count], 2);
        }
    }
    return HR_OK;
}

static hr_status append_array(hr_pg_speller *speller, const hr_pg_column *column,
                              const hr_vector *flat, uint32_t row, hr_buffer *out) {
    const hr_pg_column item = hr_pg_column_of(column->type->fields[0].type);
    const hr_list_entry entry = ((const hr_list_entry *)flat->data)[row];
    bool has_null = false;
    for (uint32_t i = 0; i < entry.size && !has_null; i++) {
        has_null = !hr_vector_is_valid(flat->children, entry.offset + i);
    }
    hr_pg_put(out, entry.size > 0, 4); // An empty array has no dimension.
    hr_pg_put(out, has_null, 4);
    hr_pg_put(out, item.sent_as.base->oid, 4);
    if (entry.size > 0) {
        hr_pg_put(out, entry.size, 4);
        hr_pg_put(out, 1, 4); // The first subscript.
    }
    for (uint32_t i = 0; i < entry.size && hr_vector_walk_may_append(out); i++) {
        if (!hr_vector_is_valid(flat->children, entry.offset + i)) {
            hr_pg_put(out, UINT32_MAX, 4);
            continue;
        }
        const size_t place = hr_pg_begin_value(out);
        HR_TRY(hr_pg_append_binary(speller, &item, flat->children, entry.offset + i, out));
        hr_pg_end_value(out, place);
    }
    return HR_OK;
}

hr_status hr_pg_append_binary(hr_pg_speller *speller, const hr_pg_column *column,
                              const hr_vector *vector, uint32_t row, hr_buffer *out) {
    const uint32_t oid = hr_pg_oid_of(column->sent_as);
    if (oid == HR_PG_JSON) {
        return hr_pg_append_text(speller, column, vector, row, out);
    }
    const hr_vector *flat = hr_vector_resolve(vector, &row);
    if (column->sent_as.is_array) {
        return append_array(speller, column, flat, row, out);
    }
    if (oid == HR_PG_NUMERIC) {
        return append_numeric(exact_at(flat, row), column->type->scale, out, speller->err);
    }
    if (oid == HR_PG_INTERVAL) {
        hr_pg_interval value;
        HR_TRY(hr_pg_interval_at(column, flat, row, &value, speller->err));
        hr_pg_put(out, (uint64_t)value.microseconds, 8);
        hr_pg_put(out, (uint64_t)value.days, 4);
        hr_pg_put(out, (uint64_t)value.months, 4);
    } else if (flat->storage == HR_STORAGE_BYTES) {
        const hr_bytes value = ((const hr_bytes *)flat->data)[row];
        hr_buffer_append(out, value.data, value.size);
    } else {
        int64_t word;
        HR_TRY(hr_pg_make_words(column, flat, row, 1, &word, speller->err));
        hr_pg_put(out, (uint64_t)word, (size_t)column->sent_as.base->size_bytes);
    }
    return HR_OK;
}
