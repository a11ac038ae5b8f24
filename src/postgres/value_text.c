// value_text.c: values as PostgreSQL's output functions spell them, with DateStyle ISO and
// IntervalStyle postgres. Where that is our own spelling too, text/format.h does the work.
#include <inttypes.h>
#include <math.h>

#include "postgres/value.h"
#include "postgres/wire.h"
#include "text/calendar.h"
#include "text/digits.h"
#include "text/format.h"
#include "text/parse.h"
#include "vector/compare.h"
#include "json/write.h"

#define MICROSECONDS_PER_SECOND 1000000
#define FIRST_DAY_AD (-719162)

static bool is_among(char byte, const char *special) {
    while (*special != '\0' && *special != byte) {
        special++;
    }
    return *special != '\0';
}

bool hr_pg_tail_has(const hr_buffer *out, size_t start, const char *special) {
    for (size_t i = start; i < out->size; i++) {
        if (is_among(out->data[i], special)) {
            return true;
        }
    }
    return false;
}

void hr_pg_escape_tail(hr_buffer *out, size_t start, const char *special, char escape, char quote) {
    size_t from = out->size;
    size_t added = quote != '\0' ? 2 : 0;
    for (size_t i = start; i < from; i++) {
        added += is_among(out->data[i], special);
    }
    if (added == 0 || hr_buffer_extend(out, added) == NULL) {
        return;
    }
    char *to = out->data + out->size;
    if (quote != '\0') {
        *--to = quote;
    }
    while (from > start) {
        const char byte = out->data[--from];
        *--to = byte;
        if (is_among(byte, special)) {
            *--to = escape;
        }
    }
    if (quote != '\0') {
        *--to = quote;
    }
}

static void append_float(const hr_type *type, const hr_vector *flat, uint32_t row, hr_buffer *out) {
    const double value = flat->storage == HR_STORAGE_F32 ? ((const float *)flat->data)[row]
                                                         : ((const double *)flat->data)[row];
    if (!isfinite(value)) {
        hr_buffer_append_text(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    hr_text_append_value(out, type, flat, row);
    if (!out->failed && memcmp(out->data + out->size - 2, ".0", 2) == 0) {
        out->size -= 2;
    }
}

static void append_bytea(hr_bytes value, hr_buffer *out) {
    hr_buffer_append_text(out, "\\x");
    hr_text_append_hex(out, value);
}

// Returns what must follow the whole value.
static const char *append_date(int64_t days, hr_buffer *out) {
    if (days >= FIRST_DAY_AD) {
        hr_text_append_date(out, days);
        return "";
    }
    const hr_civil_date date = hr_civil_from_days(days);
    hr_buffer_printf(out, "%04" PRId64 "-%02d-%02d", 1 - date.year, date.month, date.day);
    return " BC";
}

// +02, +05:30 or -04:56:02.
static void append_offset(int64_t seconds, hr_buffer *out) {
    const uint32_t size = (uint32_t)hr_magnitude(seconds);
    char text[] = "+00:00:00";
    text[0] = seconds < 0 ? '-' : '+';
    hr_digits_put_pair(text + 1, size / 3600 % 100);
    hr_digits_put_pair(text + 4, size / 60 % 60);
    hr_digits_put_pair(text + 7, size % 60);
    hr_buffer_append(out, text, size % 60 != 0 ? 9 : size % 3600 != 0 ? 6 : 3);
}

static void append_timestamp(hr_pg_speller *speller, int64_t word, bool is_zoned, hr_buffer *out) {
    int64_t seconds =
        hr_floor_divide(word, MICROSECONDS_PER_SECOND) + HR_PG_EPOCH_DAYS * HR_SECONDS_PER_DAY;
    int64_t offset = 0;
    if (is_zoned && speller->zone != NULL) {
        if (seconds < speller->period.first || seconds > speller->period.last) {
            speller->period = hr_zone_period_at(speller->zone, seconds, false);
        }
        offset = speller->period.offset;
    }
    seconds += offset;
    const char *era = append_date(hr_floor_divide(seconds, HR_SECONDS_PER_DAY), out);
    hr_buffer_append_byte(out, ' ');
    hr_text_append_time(out,
                        hr_floor_modulo(seconds, HR_SECONDS_PER_DAY) * MICROSECONDS_PER_SECOND +
                            hr_floor_modulo(word, MICROSECONDS_PER_SECOND),
                        HR_UNIT_MICRO);
    if (is_zoned) {
        append_offset(offset, out);
    }
    hr_buffer_append_text(out, era);
}

// 1 year 2 mons -3 days +04:05:06.5: a part that follows a negative one shows its sign.
static void append_interval(hr_pg_interval value, hr_buffer *out) {
    const int32_t counts[] = {value.months / 12, value.months % 12, value.days};
    static const char *const nouns[] = {"year", "mon", "day"};
    const char *space = "";
    bool follows_negative = false;
    for (size_t i = 0; i < HR_COUNT_OF(counts); i++) {
        if (counts[i] != 0) {
            hr_buffer_printf(out, "%s%s%d %s%s", space,
                             follows_negative && counts[i] > 0 ? "+" : "", counts[i], nouns[i],
                             counts[i] != 1 ? "s" : "");
            space = " ";
            follows_negative = counts[i] < 0;
        }
    }
    if (value.microseconds != 0 || space[0] == '\0') {
        hr_buffer_append_text(out, follows_negative && value.microseconds > 0 ? " +" : space);
        hr_text_append_time(out, value.microseconds, HR_UNIT_MICRO);
    }
}

static hr_status append_temporal(hr_pg_speller *speller, const hr_pg_column *column,
                                 const hr_vector *flat, uint32_t row, hr_buffer *out) {
    const uint32_t oid = column->sent_as.base->oid;
    if (oid == HR_PG_INTERVAL) {
        hr_pg_interval value;
        HR_TRY(hr_pg_interval_at(column, flat, row, &value, speller->err));
        append_interval(value, out);
        return HR_OK;
    }
    int64_t word;
    HR_TRY(hr_pg_make_words(column, flat, row, 1, &word, speller->err));
    if (oid == HR_PG_DATE) {
        hr_buffer_append_text(out, append_date(word + HR_PG_EPOCH_DAYS, out));
    } else if (oid == HR_PG_TIME) {
        hr_text_append_time(out, word, HR_UNIT_MICRO);
    } else {
        append_timestamp(speller, word, oid == HR_PG_TIMESTAMPTZ, out);
    }
    return HR_OK;
}

static hr_status append_array(hr_pg_speller *speller, const hr_pg_column *column,
                              const hr_vector *flat, uint32_t row, hr_buffer *out) {
    const hr_pg_column item = hr_pg_column_of(column->type->fields[0].type);
    const hr_list_entry entry = ((const hr_list_entry *)flat->data)[row];
    hr_buffer_append_byte(out, '{');
    for (uint32_t i = 0; i < entry.size && hr_vector_walk_may_append(out); i++) {
        hr_buffer_append_text(out, i > 0 ? "," : "");
        if (!hr_vector_is_valid(flat->children, entry.offset + i)) {
            hr_buffer_append_text(out, "NULL");
            continue;
        }
        const size_t start = out->size;
        HR_TRY(hr_pg_append_text(speller, &item, flat->children, entry.offset + i, out));
        if (out->size == start || hr_pg_tail_has(out, start, "{},\"\\ \t\n\r\v\f") ||
            hr_text_is_word((hr_bytes){out->data + start, out->size - start}, "null")) {
            hr_pg_escape_tail(out, start, "\"\\", '\\', '"');
        }
    }
    hr_buffer_append_byte(out, '}');
    return HR_OK;
}

static hr_status append_json(hr_pg_speller *speller, const hr_type *type, const hr_vector *vector,
                             uint32_t row, hr_buffer *out) {
    speller->json.err = speller->err;
    hr_json_write_row(&speller->json, type, vector, row, out);
    return speller->json.status == HR_INVALID_VALUE
               ? hr_fail(speller->err, HR_INVALID_VALUE,
                         "a nested value holds JSON that is malformed; cast it to text")
               : speller->json.status;
}

hr_status hr_pg_append_text(hr_pg_speller *speller, const hr_pg_column *column,
                            const hr_vector *vector, uint32_t row, hr_buffer *out) {
    const hr_type *type = column->type;
    const hr_vector *flat = hr_vector_resolve(vector, &row);
    if (column->sent_as.is_array) {
        return append_array(speller, column, flat, row, out);
    }
    switch (column->sent_as.base->oid) {
    case HR_PG_BOOL:
        hr_buffer_append_byte(out, ((const uint8_t *)flat->data)[row] ? 't' : 'f');
        return HR_OK;
    case HR_PG_FLOAT4:
    case HR_PG_FLOAT8:
        append_float(type, flat, row, out);
        return HR_OK;
    case HR_PG_BYTEA:
        append_bytea(((const hr_bytes *)flat->data)[row], out);
        return HR_OK;
    case HR_PG_DATE:
    case HR_PG_TIME:
    case HR_PG_TIMESTAMP:
    case HR_PG_TIMESTAMPTZ:
    case HR_PG_INTERVAL:
        return append_temporal(speller, column, flat, row, out);
    case HR_PG_NUMERIC: {
        hr_type widest = *type; // Ours has no zero before the point if the type has no room for it.
        widest.precision = INT32_MAX;
        hr_text_append_value(out, &widest, flat, row);
        return HR_OK;
    }
    default:
        if (hr_type_is_nested(type)) {
            return append_json(speller, type, flat, row, out);
        }
        hr_text_append_value(out, type, flat, row);
        return HR_OK;
    }
}
