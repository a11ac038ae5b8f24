// Dates and times from text in a format of strptime.
#include "text/cursor.h"
#include "text/date_part.h"
#include "vector/decimal.h"

// What the text has said so far. A field that it leaves out is that of 1900-01-01 00:00.
typedef struct {
    int64_t year, month, day;
    bool has_year, has_month, has_day;
    int64_t day_of_year;                 // 0 if not given.
    int64_t iso_year, iso_week, weekday; // Each is -1 if not given.
    int64_t week, week_start; // Of %U or %W: -1 if not given; the weekday that begins it.
    int64_t hour, minute, second, nanosecond;
    int64_t half_day; // 0 for AM, 1 for PM, or -1.
    hr_written_time written;
} reading;

static bool take_within(hr_text_cursor *in, int digits_max, int64_t low, int64_t high,
                        int64_t *out) {
    return hr_take_number(in, digits_max, out) && *out >= low && *out <= high;
}

static bool take_fraction(hr_text_cursor *in, int digits_max, int64_t *nanoseconds) {
    const char *start = in->at;
    const bool found = hr_take_number(in, digits_max, nanoseconds);
    *nanoseconds *= (int64_t)hr_power_of_ten(9 - (in->at - start));
    return found;
}

bool hr_take_name(hr_text_cursor *in, const char *const *names, int count, bool whole,
                  int64_t *out) {
    const char first = hr_ascii_lower(hr_peek(in));
    for (*out = 1; *out <= count; ++*out) {
        const char *name = names[*out - 1];
        if (hr_ascii_lower(name[0]) != first) {
            continue;
        }
        const size_t size = whole ? strlen(name) : 3;
        hr_text_cursor attempt = *in;
        size_t same = 0;
        while (same < size && hr_take(&attempt, hr_ascii_lower(name[same]))) {
            same++;
        }
        if (same == size) {
            *in = attempt;
            return true;
        }
    }
    return false;
}

static bool take_formatted(hr_text_cursor *in, hr_bytes format, reading *out);

static bool take_date_field(hr_text_cursor *in, char letter, reading *out) {
    out->has_year |= letter == 'Y' || letter == 'y';
    out->has_month |= strchr("mbBh", letter) != NULL;
    out->has_day |= letter == 'd';
    switch (letter) {
    case 'Y':
        return hr_take_number(in, 4, &out->year);
    case 'y': {
        const bool found = hr_take_number(in, 2, &out->year);
        out->year += out->year < 69 ? 2000 : 1900;
        return found;
    }
    case 'm':
        return take_within(in, 2, 1, 12, &out->month);
    case 'd':
        return take_within(in, 2, 1, 31, &out->day);
    case 'j':
        return take_within(in, 3, 1, 366, &out->day_of_year);
    case 'G':
        return hr_take_number(in, 4, &out->iso_year);
    case 'V':
        return take_within(in, 2, 1, 53, &out->iso_week);
    case 'U':
    case 'W':
        out->week_start = letter == 'W';
        return take_within(in, 2, 0, 53, &out->week);
    case 'u':
        return take_within(in, 1, 1, 7, &out->weekday);
    case 'w':
        return take_within(in, 1, 0, 6, &out->weekday);
    case 'a':
    case 'A': {
        const bool found = hr_take_name(in, HR_DAY_NAMES, 7, letter == 'A', &out->weekday);
        out->weekday--; // The names start with Sunday, which is 0.
        return found;
    }
    default:
        return hr_take_name(in, HR_MONTH_NAMES, 12, letter == 'B', &out->month);
    }
}

static bool take_field(hr_text_cursor *in, char letter, reading *out) {
    const char *longer = hr_format_shorthand(letter);
    if (longer != NULL) {
        return take_formatted(in, hr_bytes_of(longer), out);
    }
    switch (letter) {
    case 'H':
        return take_within(in, 2, 0, 23, &out->hour);
    case 'I':
        return take_within(in, 2, 1, 12, &out->hour);
    case 'M':
        return take_within(in, 2, 0, 59, &out->minute);
    case 'S':
        return take_within(in, 2, 0, 59, &out->second);
    case 'g':
    case 'f':
    case 'n':
        return take_fraction(in, letter == 'g' ? 3 : letter == 'f' ? 6 : 9, &out->nanosecond);
    case 'p':
        out->half_day = hr_take_word(in, "am") ? 0 : hr_take_word(in, "pm") ? 1 : -1;
        return out->half_day >= 0;
    case 'z':
        out->written.has_offset = true;
        return hr_take_offset(in, &out->written.offset_seconds);
    case 'Z':
        return hr_take_zone(in, &out->written);
    case '%':
        return hr_take(in, '%');
    default:
        return take_date_field(in, letter, out);
    }
}

char hr_format_specifier_at(hr_bytes format, size_t *at) {
    *at += 1 + (*at + 1 < format.size && format.data[*at + 1] == '-');
    return (char)(*at < format.size ? format.data[*at] : '\0');
}

// Any run of space stands for any other.
static bool take_formatted(hr_text_cursor *in, hr_bytes format, reading *out) {
    for (size_t at = 0; at < format.size; at++) {
        const char byte = format.data[at];
        if (byte == '%') {
            if (!take_field(in, hr_format_specifier_at(format, &at), out)) {
                return false;
            }
        } else if (hr_is_space(byte)) {
            if (!hr_is_space(hr_peek(in)) && !hr_is_space(format.data[at - 1])) {
                return false;
            }
            hr_skip_space(in);
        } else if (in->at == in->end || *in->at++ != byte) {
            return false;
        }
    }
    return true;
}

// Week 1 begins on the year's first Sunday or Monday, and week 0 is the one before it.
static int64_t day_in_week(const reading *read) {
    const int64_t new_year = hr_days_from_civil((hr_civil_date){read->year, 1, 1});
    const int64_t first = new_year + (7 + read->week_start - hr_day_of_week(new_year)) % 7;
    const int64_t weekday = read->weekday >= 0 ? read->weekday : read->week_start;
    return first + (read->week - 1) * 7 + (7 + weekday - read->week_start) % 7;
}

// A format may say the date in several ways. One that is complete wins over one that is not, and
// otherwise the order is: month and day, day of the year, ISO week, other week.
static bool settle_date(const reading *read, int64_t *days) {
    const bool by_calendar = read->has_year && read->has_month && read->has_day;
    const bool by_ordinal = read->has_year && read->day_of_year > 0;
    const bool has_part =
        read->has_year || read->has_month || read->has_day || read->day_of_year > 0;
    if (!by_calendar && !by_ordinal &&
        (read->iso_week >= 0 || (read->iso_year >= 0 && !has_part))) {
        const int64_t year = read->iso_year >= 0 ? read->iso_year : read->year;
        const int64_t in_first_week = hr_days_from_civil((hr_civil_date){year, 1, 4});
        const int64_t monday = in_first_week - (hr_day_of_week(in_first_week) + 6) % 7;
        const int64_t after_monday = read->weekday >= 0 ? (read->weekday + 6) % 7 : 0;
        *days = monday + (HR_MAX(read->iso_week, 1) - 1) * 7 + after_monday;
        return hr_iso_week_of(*days).year == year;
    }
    if (!by_calendar && read->day_of_year > 0) {
        *days = hr_days_from_civil((hr_civil_date){read->year, 1, 1}) + read->day_of_year - 1;
        return read->day_of_year <= 365 + hr_is_leap_year(read->year);
    }
    if (read->week >= 0 && !(read->has_month && read->has_day)) {
        *days = day_in_week(read);
        return true;
    }
    const hr_civil_date date = {read->year, (int32_t)read->month, (int32_t)read->day};
    *days = hr_days_from_civil(date);
    return hr_civil_is_valid(date);
}

bool hr_text_to_moment_as(hr_bytes text, hr_bytes format, hr_written_time *out) {
    reading read = {.year = 1900,
                    .month = 1,
                    .day = 1,
                    .iso_year = -1,
                    .iso_week = -1,
                    .weekday = -1,
                    .week = -1,
                    .half_day = -1};
    hr_text_cursor in = hr_text_cursor_over(text);
    if (!take_formatted(&in, hr_text_trim_space(format), &read) || in.at != in.end ||
        (read.half_day >= 0 && read.hour > 12)) {
        return false;
    }
    const int64_t hour = read.half_day < 0 ? read.hour : read.hour % 12 + read.half_day * 12;
    *out = read.written;
    out->nanoseconds =
        ((hour * 60 + read.minute) * 60 + read.second) * HR_SECOND_NS + read.nanosecond;
    return settle_date(&read, &out->days);
}
