#include "expr/key.h"
#include "expr/parse.h"
#include "expr/temporal.h"

typedef struct {
    const char *at;
    const char *end;
} cursor;

static cursor cursor_over(hr_bytes text) {
    text = hr_text_trim_space(text);
    return (cursor){text.data, text.data + text.size};
}

// NUL at the end, which no rule accepts.
static char peek(const cursor *in) {
    return (char)(in->at < in->end ? *in->at : '\0');
}

static bool take(cursor *in, char wanted) {
    const bool found = hr_ascii_lower(peek(in)) == wanted;
    in->at += found;
    return found;
}

static bool take_word(cursor *in, const char *word) {
    const size_t size = strlen(word);
    const bool found =
        (size_t)(in->end - in->at) >= size && hr_text_is_word((hr_bytes){in->at, size}, word);
    in->at += found ? size : 0;
    return found;
}

static void skip_space(cursor *in) {
    while (hr_is_space(peek(in))) {
        in->at++;
    }
}

// From one digit to `digits_max`, which is at most 18.
static bool take_number(cursor *in, int digits_max, int64_t *out) {
    int digits = 0;
    for (*out = 0; digits < digits_max && hr_is_digit(peek(in)); digits++) {
        *out = *out * 10 + (*in->at++ - '0');
    }
    return digits > 0;
}

// Any point and digits after it, in billionths. Further digits are dropped.
static int64_t take_fraction(cursor *in) {
    int64_t billionths = 0;
    if (take(in, '.')) {
        for (int64_t weight = HR_SECOND_NS / 10; hr_is_digit(peek(in)); weight /= 10) {
            billionths += (*in->at++ - '0') * weight;
        }
    }
    return billionths;
}

static bool take_date(cursor *in, int64_t *days) {
    const bool negative = take(in, '-');
    const char *start = in->at;
    int64_t year;
    int64_t month;
    int64_t day;
    if (!take_number(in, 12, &year) || in->at - start < 2) {
        return false;
    }
    const char separator = peek(in) == '/' ? '/' : '-';
    if (!take(in, separator) || !take_number(in, 2, &month) || !take(in, separator) ||
        !take_number(in, 2, &day)) {
        return false;
    }
    if (take_word(in, " (bc)")) {
        if (negative || year == 0) {
            return false;
        }
        year = 1 - year;
    }
    year = negative ? -year : year;
    if (month < 1 || month > 12 || day < 1 || day > hr_days_in_month(year, (int32_t)month)) {
        return false;
    }
    *days = hr_days_from_civil((hr_civil_date){year, (int32_t)month, (int32_t)day});
    return true;
}

// What follows the hours: :MM[:SS[.fraction]].
static bool take_minutes(cursor *in, int64_t *nanoseconds) {
    int64_t minutes;
    int64_t seconds = 0;
    int64_t fraction = 0;
    if (!take(in, ':') || !take_number(in, 2, &minutes)) {
        return false;
    }
    if (take(in, ':')) {
        if (!take_number(in, 2, &seconds)) {
            return false;
        }
        fraction = take_fraction(in);
    }
    *nanoseconds = minutes * HR_NS_PER_MINUTE + seconds * HR_SECOND_NS + fraction;
    return minutes < 60 && seconds < 60;
}

static bool take_offset(cursor *in, int64_t *seconds) {
    skip_space(in);
    if (in->at == in->end || take(in, 'z') || take_word(in, "utc") || take_word(in, "gmt")) {
        return true;
    }
    const bool negative = take(in, '-');
    if (!negative && !take(in, '+')) {
        return false;
    }
    for (int64_t weight = 3600; weight > 0 && (weight == 3600 || in->at < in->end); weight /= 60) {
        int64_t count;
        if (weight < 3600) {
            take(in, ':');
        }
        if (!take_number(in, 2, &count) || count >= 60) {
            return false;
        }
        *seconds += (negative ? -count : count) * weight;
    }
    return true;
}

// Reads to the end of the text.
static bool take_time(cursor *in, hr_written_time *out) {
    int64_t hours;
    if (!take_number(in, 2, &hours) || !take_minutes(in, &out->nanoseconds)) {
        return false;
    }
    out->nanoseconds += hours * HR_NS_PER_HOUR;
    return out->nanoseconds <= HR_NS_PER_DAY && take_offset(in, &out->offset_seconds) &&
           in->at == in->end;
}

bool hr_text_to_moment(hr_bytes text, hr_written_time *out) {
    cursor in = cursor_over(text);
    *out = (hr_written_time){0};
    if (take_word(&in, "epoch")) {
        return in.at == in.end;
    }
    if (!take_date(&in, &out->days)) {
        return false;
    }
    if (in.at == in.end) {
        return true;
    }
    if (!take(&in, 't') && !take(&in, ' ')) {
        return false;
    }
    skip_space(&in);
    return take_time(&in, out);
}

bool hr_text_to_time(hr_bytes text, hr_written_time *out) {
    cursor in = cursor_over(text);
    *out = (hr_written_time){0};
    return take_time(&in, out) || hr_text_to_moment(text, out);
}

// Wide, so that overflow is judged on the total.
typedef struct {
    hr_i128 months;
    hr_i128 days;
    hr_i128 nanoseconds;
} interval_sum;

// Adds `billionths` of `unit`. A fraction goes into the next smaller field, as in DuckDB.
static void add_term(interval_sum *sum, hr_i128 billionths, hr_date_part unit) {
    const hr_i128 billion = HR_SECOND_NS;
    if (unit >= HR_PART_MONTH) {
        billionths *= hr_date_part_months(unit);
        sum->months += billionths / billion;
        sum->days += unit <= HR_PART_QUARTER ? billionths % billion * 30 / billion : 0;
        return;
    }
    if (unit >= HR_PART_DAY) {
        billionths *= unit == HR_PART_WEEK ? 7 : 1;
        sum->days += billionths / billion;
        billionths %= billion;
        unit = HR_PART_DAY;
    }
    const int64_t length = hr_date_part_nanoseconds(unit);
    sum->nanoseconds += billionths / billion * length + billionths % billion * length / billion;
}

// A count and its unit, or H:MM:SS. A count that stands alone is in seconds.
static bool take_term(cursor *in, bool first, interval_sum *sum) {
    const int sign = take(in, '-') ? -1 : 1;
    int64_t count;
    if (sign > 0) {
        take(in, '+');
    }
    if (!take_number(in, 18, &count) || hr_is_digit(peek(in))) {
        return false;
    }
    if (peek(in) == ':') {
        int64_t rest = 0;
        const bool found = take_minutes(in, &rest);
        sum->nanoseconds += sign * ((hr_i128)count * HR_NS_PER_HOUR + rest);
        return found;
    }
    const hr_i128 billionths = sign * ((hr_i128)count * HR_SECOND_NS + take_fraction(in));
    skip_space(in);
    hr_bytes name = {in->at, 0};
    for (; hr_ascii_lower(peek(in)) >= 'a' && hr_ascii_lower(peek(in)) <= 'z'; in->at++) {
        name.size++;
    }
    hr_date_part unit = HR_PART_SECOND;
    const bool alone = first && name.size == 0 && in->at == in->end;
    if (!alone && (!hr_date_part_find(name, &unit) || unit > HR_PART_MILLENNIUM)) {
        return false;
    }
    add_term(sum, billionths, unit);
    return true;
}

bool hr_text_to_interval(hr_bytes text, hr_interval *out) {
    cursor in = cursor_over(text);
    interval_sum sum = {0};
    int sign = 1;
    take(&in, '@');
    skip_space(&in);
    for (bool first = true; first || (in.at < in.end && sign > 0); first = false) {
        if (!take_term(&in, first, &sum) || sum.nanoseconds > HR_I128_MAX / 2 ||
            sum.nanoseconds < -HR_I128_MAX / 2) {
            return false;
        }
        skip_space(&in);
        sign = take_word(&in, "ago") ? -1 : 1;
    }
    return in.at == in.end &&
           hr_interval_make(sign * sum.months, sign * sum.days, sign * sum.nanoseconds, out);
}
