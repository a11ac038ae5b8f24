// Dates and times as people write them.
#include "ingest/text/value.h"
#include "text/cursor.h"
#include "text/date_part.h"

#define MOMENT_BYTES_MAX 64
#define FRACTION_DIGITS_MAX 9
#define YEAR_OF_TWO_DIGITS_MIN 69 // As in strptime.
#define RECENT_YEAR_MIN 2020

static bool take_digits(hr_text_cursor *in, int least, int most, int64_t *out) {
    const char *start = in->at;
    return hr_take_number(in, most, out) && in->at - start >= least && !hr_is_digit(hr_peek(in));
}

static bool take_month_name(hr_text_cursor *in, int32_t *month) {
    hr_text_cursor whole = *in;
    int64_t place;
    bool found = hr_take_name(in, HR_MONTH_NAMES, 12, false, &place);
    if (found && hr_is_letter(hr_peek(in))) {
        found = hr_take_name(&whole, HR_MONTH_NAMES, 12, true, &place);
        *in = whole;
    }
    *month = (int32_t)place;
    return found;
}

// Two digits are a year only where a date is expected, since 1.2.10 and 10/12/14 are often none.
static bool take_year(hr_text_cursor *in, const hr_raw_spelling *spelling, int64_t *year) {
    const char *start = in->at;
    if (!take_digits(in, 2, 4, year) || in->at - start != 2) {
        return in->at - start == 4 && !hr_is_digit(hr_peek(in));
    }
    *year += *year < YEAR_OF_TWO_DIGITS_MIN ? 2000 : 1900;
    return spelling->is_time || spelling->options->date_order != HR_RAW_ANY_ORDER;
}

// Whether a date of three pairs of digits is as likely to start with its year, as 26-03-14 does.
static bool may_start_with_year(int64_t first, char separator, int64_t year) {
    return first > 12 && year % 100 >= 1 && year % 100 <= 31 &&
           (separator == '-' || year < RECENT_YEAR_MIN);
}

// The rest of 03/04/2026, after its first number and separator.
static bool take_numeric_date(hr_text_cursor *in, int64_t first, char separator,
                              const hr_raw_spelling *spelling, hr_raw_reading reading,
                              hr_civil_date *date, hr_raw_traits *traits) {
    const hr_raw_date_order order = spelling->options->date_order;
    int64_t second;
    if (!take_digits(in, 1, 2, &second) || !hr_take(in, separator)) {
        return false;
    }
    const char *year_start = in->at;
    if (!take_year(in, spelling, &date->year) ||
        (in->at - year_start == 2 && order == HR_RAW_ANY_ORDER &&
         may_start_with_year(first, separator, date->year))) {
        return false;
    }
    bool month_leads = order == HR_RAW_MONTH_FIRST;
    if (first > 12 || second > 12) {
        month_leads = second > 12;
        *traits |= month_leads ? HR_RAW_MONTH_LEADS : HR_RAW_DAY_LEADS;
    } else if (order == HR_RAW_ANY_ORDER && first != second) {
        // Those who write dates with points put the day first.
        month_leads = separator != '.' && reading.month_leads;
        *traits |= separator == '.' ? HR_RAW_DAY_LEADS : HR_RAW_ORDER_UNSURE;
    }
    date->month = (int32_t)(month_leads ? first : second);
    date->day = (int32_t)(month_leads ? second : first);
    return true;
}

static bool take_date(hr_text_cursor *in, const hr_raw_spelling *spelling, hr_raw_reading reading,
                      hr_civil_date *date, hr_raw_traits *traits) {
    const char *start = in->at;
    int64_t first;
    if (hr_is_letter(hr_peek(in))) { // Mar 4, 2026
        if (!take_month_name(in, &date->month) || !hr_take(in, ' ') ||
            !take_digits(in, 1, 2, &first)) {
            return false;
        }
        date->day = (int32_t)first;
        return (hr_take_word(in, ", ") || hr_take(in, ' ')) && take_year(in, spelling, &date->year);
    }
    if (!take_digits(in, 1, 4, &first) || in->at == in->end) {
        return false;
    }
    const ptrdiff_t digits = in->at - start;
    const char separator = *in->at++;
    if (digits == 4) { // 2026-03-04
        in->at = start;
        return hr_take_civil_date(in, date);
    }
    if (digits == 3 || separator == '\0' || strchr("/.- ", separator) == NULL) {
        return false;
    }
    if (hr_is_letter(hr_peek(in))) { // 4 Mar 2026
        date->day = (int32_t)first;
        return take_month_name(in, &date->month) && hr_take(in, separator) &&
               take_year(in, spelling, &date->year);
    }
    return separator != ' ' &&
           take_numeric_date(in, first, separator, spelling, reading, date, traits);
}

// Whether no digit is lost in nanoseconds. Turns a comma before the fraction into a point.
static bool mend_fraction(char *time, size_t size) {
    size_t at = 0;
    while (at < size && (hr_is_digit(time[at]) || time[at] == ':')) {
        at++;
    }
    if (at == size || (time[at] != '.' && time[at] != ',')) {
        return true;
    }
    time[at++] = '.';
    for (size_t digits = 1; at < size && hr_is_digit(time[at]); at++, digits++) {
        if (digits > FRACTION_DIGITS_MAX && time[at] != '0') {
            return false;
        }
    }
    return true;
}

// What follows a date, or stands alone: 13:05:09.25+01:00, or 1:05 PM.
static bool read_clock(hr_bytes text, hr_written_time *out, hr_raw_traits *traits) {
    char time[MOMENT_BYTES_MAX];
    memcpy(time, text.data, text.size);
    const hr_bytes ending = {text.data + text.size - HR_MIN(text.size, 2), HR_MIN(text.size, 2)};
    const bool is_pm = hr_text_is_word(ending, "pm");
    const bool has_half = is_pm || hr_text_is_word(ending, "am");
    const hr_bytes clock = {time, text.size - (has_half ? 2 : 0)};
    if (clock.size < 4 || (time[1] != ':' && time[2] != ':') || !mend_fraction(time, clock.size) ||
        !hr_text_to_time(clock, out)) {
        return false;
    }
    for (size_t i = 0; i < clock.size; i++) {
        *traits |= time[i] == '+' || time[i] == '-' || hr_is_letter(time[i]) ? HR_RAW_ZONED : 0;
    }
    if (!has_half) {
        return true;
    }
    const int64_t half_ns = HR_NS_PER_DAY / 2;
    const int64_t hour = out->nanoseconds / HR_NS_PER_HOUR;
    out->nanoseconds = out->nanoseconds % half_ns + (is_pm ? half_ns : 0);
    return hour >= 1 && hour <= 12;
}

static void set_instant(const hr_written_time *written, hr_raw_value *out) {
    out->seconds = written->days * HR_SECONDS_PER_DAY + written->nanoseconds / HR_SECOND_NS -
                   written->offset_seconds;
    out->nanoseconds = written->nanoseconds % HR_SECOND_NS;
    out->traits |= hr_raw_instant_traits(out->seconds, out->nanoseconds);
}

static bool has_specifier(const char *format, const char *letters) {
    for (const char *at = strchr(format, '%'); at != NULL; at = strchr(at + 1, '%')) {
        at += 1 + (at[1] == '-'); // The format has been checked.
        if (strchr(letters, *at) != NULL) {
            return true;
        }
    }
    return false;
}

static bool read_formatted(hr_bytes text, const hr_raw_spelling *spelling, hr_raw_value *out) {
    const char *format = spelling->options->time_format;
    hr_written_time written;
    hr_numeral numeral;
    // A format such as %Y%m%d would fit other columns by chance.
    if (format == NULL || (!spelling->is_time && hr_numeral_scan(text, &numeral)) ||
        !hr_text_to_moment_as(text, hr_bytes_of(format), &written) || written.zone.size > 0) {
        return false;
    }
    out->traits = (has_specifier(format, "HIMSTXczZ") ? HR_RAW_TIME_OF_DAY : 0) |
                  (has_specifier(format, "zZ") ? HR_RAW_ZONED : 0);
    set_instant(&written, out);
    return true;
}

// Only with seconds, since 12:30 may as well be minutes and seconds.
static bool read_time_alone(hr_bytes text, hr_raw_value *out) {
    hr_written_time written;
    if (text.size < 8 || text.data[2] != ':' || text.data[5] != ':' ||
        !read_clock(text, &written, &out->traits) || (out->traits & HR_RAW_ZONED) != 0 ||
        written.nanoseconds == HR_NS_PER_DAY) {
        return false;
    }
    out->seconds = written.nanoseconds / HR_SECOND_NS;
    out->nanoseconds = written.nanoseconds % HR_SECOND_NS;
    out->traits = HR_RAW_CLOCK | (out->nanoseconds % 1000 != 0 ? HR_RAW_NANOSECONDS : 0);
    return true;
}

bool hr_raw_read_moment(hr_bytes text, const hr_raw_spelling *spelling, hr_raw_reading reading,
                        hr_raw_value *out) {
    if (read_formatted(text, spelling, out)) {
        return true;
    }
    if (text.size > MOMENT_BYTES_MAX) {
        return false;
    }
    out->traits = 0;
    hr_text_cursor in = {text.data, text.data + text.size};
    hr_civil_date date;
    if (!take_date(&in, spelling, reading, &date, &out->traits)) {
        return read_time_alone(text, out);
    }
    if (!hr_civil_is_valid(date)) {
        return false;
    }
    hr_written_time written = {0};
    if (in.at < in.end) {
        out->traits |= HR_RAW_TIME_OF_DAY;
        if (!(hr_take(&in, 't') || hr_take(&in, ' ') || hr_take_word(&in, ", ")) ||
            !read_clock((hr_bytes){in.at, (size_t)(in.end - in.at)}, &written, &out->traits)) {
            return false;
        }
    }
    written.days = hr_days_from_civil(date);
    set_instant(&written, out);
    return true;
}
