// format_time.c: dates, times, timestamps and intervals as text.
#include "text/calendar.h"
#include "text/digits.h"
#include "text/format.h"

#define TIME_TEXT_MAX 64
#define NANOSECONDS_PER_SECOND 1000000000

typedef struct {
    uint64_t seconds;
    uint32_t nanoseconds;
} clock_time;

typedef struct {
    hr_civil_date date;
    clock_time time;
} date_time;

static clock_time split_magnitude(int64_t value, hr_time_unit unit) {
    const uint64_t per_second = (uint64_t)hr_unit_per_second(unit);
    const uint64_t size = hr_magnitude(value);
    return (clock_time){size / per_second,
                        (uint32_t)(size % per_second * (NANOSECONDS_PER_SECOND / per_second))};
}

static HR_ALWAYS_INLINE date_time split_ticks(int64_t value, int64_t per_second) {
    const int64_t seconds = hr_floor_divide(value, per_second);
    const int64_t fraction = hr_floor_modulo(value, per_second);
    return (date_time){
        .date = hr_civil_from_days(hr_floor_divide(seconds, HR_SECONDS_PER_DAY)),
        .time = {(uint64_t)hr_floor_modulo(seconds, HR_SECONDS_PER_DAY),
                 (uint32_t)(fraction * (NANOSECONDS_PER_SECOND / per_second))},
    };
}

// Each case divides by a constant, which compiles to a multiplication.
static date_time split_timestamp(int64_t value, hr_time_unit unit) {
    switch (unit) {
    case HR_UNIT_SECOND:
        return split_ticks(value, 1);
    case HR_UNIT_MILLI:
        return split_ticks(value, 1000);
    case HR_UNIT_MICRO:
        return split_ticks(value, 1000000);
    case HR_UNIT_NANO:
        return split_ticks(value, NANOSECONDS_PER_SECOND);
    }
    HR_UNREACHABLE();
}

static char *put_text(char *at, const char *text) {
    while (*text != '\0') {
        *at++ = *text++;
    }
    return at;
}

static char *put_part(char *at, char separator, uint64_t value) {
    *at = separator;
    hr_digits_put_pair(at + 1, (uint32_t)value);
    return at + 3;
}

// With at least two digits.
static inline char *put_padded(char *at, uint64_t value) {
    if (HR_UNLIKELY(value >= 100)) {
        return hr_digits_put(at, value);
    }
    hr_digits_put_pair(at, (uint32_t)value);
    return at + 2;
}

static char *put_year_month_day(char *at, uint64_t year, hr_civil_date date) {
    at = put_padded(at, year / 100);
    hr_digits_put_pair(at, (uint32_t)(year % 100));
    at += 2;
    return put_part(put_part(at, '-', (uint64_t)date.month), '-', (uint64_t)date.day);
}

static char *put_date(char *at, hr_civil_date date) {
    if (date.year > 0) {
        return put_year_month_day(at, (uint64_t)date.year, date);
    }
    return put_text(put_year_month_day(at, (uint64_t)(1 - date.year), date), " (BC)");
}

static char *put_seconds(char *at, uint64_t seconds) {
    at = put_padded(at, seconds / 3600);
    return put_part(put_part(at, ':', seconds / 60 % 60), ':', seconds % 60);
}

static char *put_nine_digits(char *at, uint32_t nanoseconds) {
    *at = '.';
    return hr_digits_put_fixed(at + 1, nanoseconds, 9);
}

static char *put_time(char *at, clock_time time) {
    at = put_seconds(at, time.seconds);
    if (time.nanoseconds != 0) {
        at = put_nine_digits(at, time.nanoseconds);
        while (at[-1] == '0') {
            at--;
        }
    }
    return at;
}

void hr_text_append_date(hr_buffer *out, int64_t days) {
    char *start = hr_buffer_reserve(out, TIME_TEXT_MAX);
    if (start != NULL) {
        out->size += (size_t)(put_date(start, hr_civil_from_days(days)) - start);
    }
}

void hr_text_append_time(hr_buffer *out, int64_t value, hr_time_unit unit) {
    char *start = hr_buffer_reserve(out, TIME_TEXT_MAX);
    if (start != NULL) {
        *start = '-';
        out->size += (size_t)(put_time(start + (value < 0), split_magnitude(value, unit)) - start);
    }
}

void hr_text_append_timestamp(hr_buffer *out, int64_t value, hr_time_unit unit, bool zoned) {
    char *start = hr_buffer_reserve(out, TIME_TEXT_MAX);
    if (start == NULL) {
        return;
    }
    const date_time parts = split_timestamp(value, unit);
    char *at = put_date(start, parts.date);
    *at++ = ' ';
    at = put_time(at, parts.time);
    out->size += (size_t)(put_text(at, zoned ? "+00" : "") - start);
}

// Years outside 0000 to 9999 take a sign.
static char *put_iso_date(char *at, hr_civil_date date) {
    if (date.year < 0 || date.year > 9999) {
        *at++ = date.year < 0 ? '-' : '+';
    }
    return put_year_month_day(at, hr_magnitude(date.year), date);
}

void hr_text_append_iso_date(hr_buffer *out, int64_t days) {
    char *start = hr_buffer_reserve(out, TIME_TEXT_MAX);
    if (start != NULL) {
        out->size += (size_t)(put_iso_date(start, hr_civil_from_days(days)) - start);
    }
}

void hr_text_append_iso_timestamp(hr_buffer *out, int64_t value, hr_time_unit unit, bool zoned) {
    char *start = hr_buffer_reserve(out, TIME_TEXT_MAX);
    if (start == NULL) {
        return;
    }
    const date_time parts = split_timestamp(value, unit);
    char *at = put_iso_date(start, parts.date);
    *at++ = 'T';
    at = put_nine_digits(put_seconds(at, parts.time.seconds), parts.time.nanoseconds);
    out->size += (size_t)(put_text(at, zoned ? "Z" : "") - start);
}

static void append_quantity(hr_buffer *out, size_t start, int32_t count, const char *noun) {
    if (count == 0) {
        return;
    }
    if (out->size > start) {
        hr_buffer_append_byte(out, ' ');
    }
    hr_text_append_i64(out, count);
    hr_buffer_append_text(out, noun);
    if (count != 1 && count != -1) {
        hr_buffer_append_byte(out, 's');
    }
}

void hr_text_append_interval(hr_buffer *out, hr_interval value) {
    const size_t start = out->size;
    append_quantity(out, start, value.months / 12, " year");
    append_quantity(out, start, value.months % 12, " month");
    append_quantity(out, start, value.days, " day");
    if (out->size > start) {
        if (value.nanoseconds == 0) {
            return;
        }
        hr_buffer_append_byte(out, ' ');
    }
    hr_text_append_time(out, value.nanoseconds, HR_UNIT_NANO);
}
