// Truncating, bucketing, subtracting and making dates and timestamps.
#include "expr/functions/date.h"

#include "expr/node.h"
#include "expr/typing.h"

#define YEAR_MAX 1000000000
#define BLOCK_ROWS 32

// Timestamps cut into buckets of a fixed length, or of some months.
typedef struct {
    hr_day_splitter splitter;
    bool in_months;
    hr_divider width; // In steps of the timestamp, or in months.
    int64_t phase;    // Where a bucket starts, modulo the width.
} bucketing;

static HR_ALWAYS_INLINE int64_t past_bucket_start(const bucketing *buckets, int64_t value) {
    const hr_divider width = buckets->width;
    const int64_t past =
        hr_divider_rest(width, value, hr_divider_floor(width, value)) - buckets->phase;
    return past < 0 ? past + width.divisor : past;
}

static hr_i128 month_bucket_of(const bucketing *buckets, int64_t days) {
    const int64_t month = hr_month_number(hr_civil_from_days(days));
    const int64_t first_day =
        hr_days_from_civil(hr_month_start(month - past_bucket_start(buckets, month)));
    return (hr_i128)first_day * buckets->splitter.per_day.divisor;
}

static hr_status bucket_of_row(hr_call *call, uint32_t row) {
    const bucketing *buckets = call->state;
    const int64_t value = HR_ARGUMENT(call, int64_t, 0, row);
    return hr_call_return_exact(
        call, row,
        buckets->in_months
            ? month_bucket_of(buckets, hr_divider_floor(buckets->splitter.per_day, value))
            : (hr_i128)value - past_bucket_start(buckets, value));
}

// Whether all values lie within `width` steps from `start`.
static bool all_within(const int64_t *values, uint32_t count, int64_t start, int64_t width) {
    uint64_t signs = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t past = (uint64_t)values[i] - (uint64_t)start;
        signs |= past | ((uint64_t)width - 1 - past) | ((uint64_t)values[i] ^ (uint64_t)start);
    }
    return signs >> 63 == 0;
}

// Events that lie together mostly share their bucket, which is quicker to confirm than to compute.
static bool fixed_buckets(const hr_call *call) {
    const bucketing buckets = *(const bucketing *)call->state;
    const int64_t width = buckets.width.divisor;
    bool overflow = false;
    for (uint32_t first = 0; first < call->count; first += BLOCK_ROWS) {
        const uint32_t count = HR_MIN(call->count - first, BLOCK_ROWS);
        const int64_t *in = (const int64_t *)call->arguments[0].data + first;
        int64_t *restrict out = (int64_t *)call->out + first;
        int64_t start;
        overflow |= __builtin_sub_overflow(in[0], past_bucket_start(&buckets, in[0]), &start);
        if (count == BLOCK_ROWS && all_within(in + BLOCK_ROWS - 1, 1, start, width) &&
            all_within(in, BLOCK_ROWS, start, width)) {
            for (uint32_t i = 0; i < BLOCK_ROWS; i++) {
                out[i] = start;
            }
            continue;
        }
        for (uint32_t i = 0; i < count; i++) {
            overflow |= __builtin_sub_overflow(in[i], past_bucket_start(&buckets, in[i]), &out[i]);
        }
    }
    return !overflow;
}

static bool month_buckets(const hr_call *call) {
    const bucketing buckets = *(const bucketing *)call->state;
    const int64_t *in = call->arguments[0].data;
    int64_t *restrict out = call->out;
    int64_t known_day = 0;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const int64_t day = hr_divider_floor(buckets.splitter.per_day, in[row]);
        if (row > 0 && day == known_day) {
            out[row] = out[row - 1];
            continue;
        }
        const hr_i128 start = month_bucket_of(&buckets, day);
        if (start != (int64_t)start) {
            return false;
        }
        known_day = day;
        out[row] = (int64_t)start;
    }
    return true;
}

// Buckets the second argument. `width` and `origin` are in months, or else in nanoseconds.
static const hr_expr *finish_buckets(hr_site *site, bool in_months, hr_i128 width, hr_i128 origin) {
    const hr_type *type = hr_site_type(site, 1);
    // The timestamp keeps its unit, unless buckets start between its steps.
    hr_time_unit unit = hr_type_is_date(type) ? HR_UNIT_MICRO : type->unit;
    int64_t step = in_months ? 1 : HR_SECOND_NS / hr_unit_per_second(unit);
    for (; width % step != 0 || origin % step != 0; step /= 1000) {
        unit++;
    }
    if (width / step > INT64_MAX) {
        return hr_site_fail(site, HR_INVALID_VALUE, "the buckets are too wide for %s",
                            hr_type_name(type).text);
    }
    type = hr_type_timestamp_for(site->builder, type, unit);
    if (!hr_site_cast(site, 1, type)) {
        return NULL;
    }
    const bucketing buckets = {.splitter = hr_day_splitter_make(type),
                               .in_months = in_months,
                               .width = hr_divider_make((int64_t)(width / step)),
                               .phase = (int64_t)((origin % width + width) % width / step)};
    const hr_routine routine = {.row = bucket_of_row,
                                .loop = in_months ? month_buckets : fixed_buckets,
                                .form = HR_FORM_ASCENDING,
                                .first_operand = 1,
                                .operand_count = 1};
    return hr_site_finish_with(site, type, routine, &buckets, sizeof buckets);
}

static hr_status truncate_interval(hr_call *call, uint32_t row) {
    const hr_date_part part = *(const hr_date_part *)call->state;
    hr_interval value = HR_ARGUMENT(call, hr_interval, 0, row);
    if (part >= HR_PART_MONTH) {
        value = (hr_interval){.months =
                                  value.months - value.months % (int32_t)hr_date_part_months(part)};
    } else if (part >= HR_PART_DAY) {
        value.days -= part == HR_PART_WEEK ? value.days % 7 : 0;
        value.nanoseconds = 0;
    } else {
        value.nanoseconds -= value.nanoseconds % hr_date_part_nanoseconds(part);
    }
    HR_RESULT(call, hr_interval, row) = value;
    return HR_OK;
}

static bool accept_length(hr_site *site, hr_date_part *part) {
    if (!hr_site_date_part(site, part)) {
        return false;
    }
    if (*part > HR_PART_MILLENNIUM) {
        hr_error_set(site->builder->err, HR_INVALID_SQL, site->arguments[0]->position,
                     "%s needs a length of time, such as hour, day or month", site->function->name);
    }
    return *part <= HR_PART_MILLENNIUM;
}

static const hr_i128 A_MONDAY_NS = (hr_i128)10959 * HR_NS_PER_DAY; // 2000-01-03.

static const hr_expr *bind_date_trunc(hr_site *site) {
    hr_date_part part;
    const bool span = hr_type_is_span(hr_site_type(site, 1));
    if (!accept_length(site, &part) || !hr_site_accept(site, 1, span ? 'v' : 't')) {
        return NULL;
    }
    if (span) {
        const hr_routine routine = {
            .row = truncate_interval, .first_operand = 1, .operand_count = 1};
        return hr_site_finish_with(site, hr_type_of(HR_TYPE_INTERVAL), routine, &part, sizeof part);
    }
    if (part >= HR_PART_MONTH) {
        return finish_buckets(site, true, hr_date_part_months(part), 0);
    }
    const hr_type *type = hr_site_type(site, 1);
    const int64_t finest = hr_type_is_date(type) ? HR_NS_PER_MICRO : hr_key_nanoseconds(type);
    return finish_buckets(site, false, HR_MAX(hr_date_part_nanoseconds(part), finest), A_MONDAY_NS);
}

// Without an offset, and with the result still a timestamp.
static const hr_expr *bind_plain_buckets(hr_site *site) {
    for (uint32_t i = 0; i < site->count; i += 2) {
        if (hr_node_is_null(site->arguments[i])) {
            return hr_site_null(site, hr_site_type(site, 1));
        }
        if (!hr_node_is_value(site->arguments[i])) {
            return hr_site_fail(site, HR_UNSUPPORTED,
                                "the width and origin of time_bucket must be valid constants");
        }
    }
    const hr_interval width = *(const hr_interval *)site->arguments[0]->value.data;
    const bool in_months = width.months != 0;
    if (hr_interval_span(width) <= 0 ||
        (in_months && (width.days != 0 || width.nanoseconds != 0))) {
        return hr_site_fail(site, HR_INVALID_VALUE,
                            "the width of time_bucket must be positive, and cannot mix months with "
                            "days or hours");
    }
    hr_i128 origin = in_months ? (hr_i128)2000 * 12 : A_MONDAY_NS;
    if (site->count == 3) {
        const hr_vector *value = &site->arguments[2]->value;
        const hr_day_splitter splitter = hr_day_splitter_make(hr_site_type(site, 2));
        const int64_t steps = (int64_t)hr_key_at(value->storage, value->data, 0);
        origin = in_months
                     ? hr_month_number(hr_civil_from_days(hr_day_split(&splitter, steps).days))
                     : (hr_i128)steps * splitter.step_ns;
    }
    return finish_buckets(site, in_months, in_months ? width.months : hr_interval_span(width),
                          origin);
}

static const hr_expr *bind_time_bucket(hr_site *site) {
    const bool of_date = hr_type_is_date(hr_site_type(site, 1));
    const hr_expr *start;
    if (site->count == 3 && hr_type_is_span(hr_site_type(site, 2))) {
        const hr_expr *offset = site->arguments[2];
        const hr_expr *shifted = hr_site_call2(site, "-", site->arguments[1], offset);
        start = hr_site_call2(
            site, "+", hr_site_call2(site, "time_bucket", site->arguments[0], shifted), offset);
    } else {
        start = site->count == 2 || hr_site_accept(site, 2, 't') ? bind_plain_buckets(site) : NULL;
    }
    return of_date ? hr_expr_convert(site->builder, start, hr_type_of(HR_TYPE_DATE32)) : start;
}

typedef struct {
    hr_date_part part;
    hr_day_splitter splitters[2];
} difference;

// How many times the part has ticked since some fixed moment.
static hr_i128 ticks_at(hr_date_part part, hr_day_time moment) {
    if (part >= HR_PART_MONTH) {
        return hr_floor_divide(hr_month_number(hr_civil_from_days(moment.days)),
                               hr_date_part_months(part));
    }
    if (part >= HR_PART_DAY) {
        return moment.days;
    }
    const int64_t length = hr_date_part_nanoseconds(part);
    return (hr_i128)moment.days * (HR_NS_PER_DAY / length) + moment.nanoseconds / length;
}

// Counts the boundaries that are crossed; but for weeks, as DuckDB does, whole sevens of days.
static hr_status date_diff(hr_call *call, uint32_t row) {
    const difference *wanted = call->state;
    hr_i128 ticks[2];
    for (uint32_t i = 0; i < 2; i++) {
        ticks[i] = ticks_at(
            wanted->part, hr_day_split(&wanted->splitters[i], (int64_t)hr_call_key(call, i, row)));
    }
    const hr_i128 crossed = ticks[1] - ticks[0];
    return hr_call_return_exact(call, row, wanted->part == HR_PART_WEEK ? crossed / 7 : crossed);
}

// For timestamps, and a length from their step up to a day.
static bool count_boundaries(const hr_call *call) {
    const difference *wanted = call->state;
    const int64_t length = hr_date_part_nanoseconds(wanted->part);
    const hr_divider from_steps = hr_divider_make(length / wanted->splitters[0].step_ns);
    const hr_divider to_steps = hr_divider_make(length / wanted->splitters[1].step_ns);
    const int64_t *from = call->arguments[0].data;
    const int64_t *to = call->arguments[1].data;
    int64_t *restrict out = call->out;
    bool overflow = false;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        overflow |= __builtin_sub_overflow(hr_divider_floor(to_steps, to[row]),
                                           hr_divider_floor(from_steps, from[row]), &out[row]);
    }
    return !overflow;
}

static hr_i128 nanoseconds_between(hr_day_time from, hr_day_time to) {
    return (hr_i128)(to.days - from.days) * HR_NS_PER_DAY + to.nanoseconds - from.nanoseconds;
}

// Counts whole lengths. A month has passed once adding it to the earlier moment reaches no further
// than the later.
static hr_status date_sub(hr_call *call, uint32_t row) {
    const difference *wanted = call->state;
    hr_day_time ends[2];
    for (uint32_t i = 0; i < 2; i++) {
        ends[i] = hr_day_split(&wanted->splitters[i], (int64_t)hr_call_key(call, i, row));
    }
    const hr_i128 span = nanoseconds_between(ends[0], ends[1]);
    if (wanted->part < HR_PART_MONTH) {
        return hr_call_return_exact(call, row, span / hr_date_part_nanoseconds(wanted->part));
    }
    hr_day_time earlier = ends[span < 0];
    const hr_day_time later = ends[span >= 0];
    int64_t months = (int64_t)(ticks_at(HR_PART_MONTH, later) - ticks_at(HR_PART_MONTH, earlier));
    earlier.days = hr_days_add_months(earlier.days, months);
    months -= nanoseconds_between(earlier, later) < 0;
    return hr_call_return_exact(call, row,
                                (span < 0 ? -months : months) / hr_date_part_months(wanted->part));
}

static const hr_expr *bind_difference(hr_site *site) {
    difference wanted = {.splitters = {hr_day_splitter_make(hr_site_type(site, 1)),
                                       hr_day_splitter_make(hr_site_type(site, 2))}};
    if (!accept_length(site, &wanted.part)) {
        return NULL;
    }
    hr_routine routine = {.row = site->function->row, .first_operand = 1, .operand_count = 2};
    bool loops = routine.row == date_diff && wanted.part <= HR_PART_DAY;
    for (uint32_t i = 0; i < 2; i++) {
        loops = loops && hr_site_type(site, i + 1)->kind == HR_TYPE_TIMESTAMP &&
                wanted.splitters[i].step_ns <= hr_date_part_nanoseconds(wanted.part);
    }
    routine.loop = loops ? count_boundaries : NULL;
    return hr_site_finish_with(site, hr_type_of(HR_TYPE_INT64), routine, &wanted, sizeof wanted);
}

static const hr_expr *bind_date_add(hr_site *site) {
    return hr_site_call2(site, "+", site->arguments[0], site->arguments[1]);
}

static hr_status from_seconds(hr_call *call, uint32_t row) {
    const double micros = nearbyint(HR_ARGUMENT(call, double, 0, row) * 1e6);
    return fabs(micros) < 0x1p63 ? hr_call_return_exact(call, row, (int64_t)micros)
                                 : hr_call_overflow(call, row);
}

static const hr_type *timestamp_type(hr_site *site, hr_time_unit unit, const char *timezone) {
    return hr_type_temporal(site->builder->arena, HR_TYPE_TIMESTAMP, unit, timezone,
                            site->builder->err);
}

static const hr_expr *bind_to_timestamp(hr_site *site) {
    return hr_site_finish(site, timestamp_type(site, HR_UNIT_MICRO, "UTC"),
                          (hr_routine){.row = from_seconds});
}

// The variant is the unit of the count.
static const hr_expr *bind_from_count(hr_site *site) {
    const hr_time_unit unit = (hr_time_unit)site->function->variant;
    const hr_expr *timestamp = hr_site_finish(site, timestamp_type(site, unit, NULL),
                                              (hr_routine){.form = HR_FORM_RELABEL});
    return unit >= HR_UNIT_MICRO
               ? timestamp
               : hr_expr_convert(site->builder, timestamp, hr_type_of(HR_TYPE_TIMESTAMP));
}

// From hours, minutes and seconds, the last three arguments.
static hr_status time_from_fields(hr_call *call, uint32_t row, int64_t *micros) {
    const uint32_t first = call->argument_count - 3;
    const int64_t hour = HR_ARGUMENT(call, int64_t, first, row);
    const int64_t minute = HR_ARGUMENT(call, int64_t, first + 1, row);
    const double seconds = HR_ARGUMENT(call, double, first + 2, row);
    const bool ends_day = hour == 24 && minute == 0 && seconds == 0;
    if (!ends_day &&
        (hour < 0 || hour > 23 || minute < 0 || minute > 59 || !(seconds >= 0 && seconds <= 60))) {
        return hr_call_fail(call, row, "fails: there is no such time of day");
    }
    *micros = (hour * 60 + minute) * 60000000 + (int64_t)round(seconds * 1e6);
    return HR_OK;
}

static hr_status make_time(hr_call *call, uint32_t row) {
    return time_from_fields(call, row, &HR_RESULT(call, int64_t, row));
}

static const hr_expr *bind_make_time(hr_site *site) {
    return hr_site_finish(site, hr_type_of(HR_TYPE_TIME), (hr_routine){.row = make_time});
}

// From a year, month and day; and for a timestamp, hours, minutes and seconds.
static hr_status from_fields(hr_call *call, uint32_t row) {
    const int64_t year = HR_ARGUMENT(call, int64_t, 0, row);
    const int64_t month = HR_ARGUMENT(call, int64_t, 1, row);
    const int64_t day = HR_ARGUMENT(call, int64_t, 2, row);
    if (year < -YEAR_MAX || year > YEAR_MAX || month < 1 || month > 12 || day < 1 ||
        day > hr_days_in_month(year, (int32_t)month)) {
        return hr_call_fail(call, row, "fails: there is no such date");
    }
    const hr_i128 days = hr_days_from_civil((hr_civil_date){year, (int32_t)month, (int32_t)day});
    if (call->argument_count == 3) {
        return hr_call_return_exact(call, row, days);
    }
    int64_t micros = 0;
    HR_TRY(time_from_fields(call, row, &micros));
    return hr_call_return_exact(call, row, days * (HR_NS_PER_DAY / HR_NS_PER_MICRO) + micros);
}

static const hr_expr *bind_make_timestamp(hr_site *site) {
    if (site->count == 1) {
        return bind_from_count(site);
    }
    return site->count == 6 ? hr_site_finish(site, hr_type_of(HR_TYPE_TIMESTAMP),
                                             (hr_routine){.row = from_fields})
                            : hr_site_mismatch(site);
}

static hr_status last_day(hr_call *call, uint32_t row) {
    const hr_civil_date date = hr_civil_from_days(HR_ARGUMENT(call, int32_t, 0, row));
    return hr_call_return_exact(call, row,
                                hr_days_from_civil(hr_month_start(hr_month_number(date) + 1)) - 1);
}

static const hr_expr *bind_last_day(hr_site *site) {
    const hr_type *date = hr_type_of(HR_TYPE_DATE32);
    return hr_site_cast(site, 0, date) ? hr_site_finish(site, date, (hr_routine){.row = last_day})
                                       : NULL;
}

static hr_status interval_of(hr_call *call, uint32_t row) {
    const hr_date_part part = (hr_date_part)call->expr->function->variant;
    const hr_i128 count = hr_call_key(call, 0, row);
    const hr_i128 length = hr_date_part_nanoseconds(part);
    const bool in_days = part >= HR_PART_DAY;
    return hr_interval_make(count * hr_date_part_months(part),
                            in_days ? count * (length / HR_NS_PER_DAY) : 0,
                            in_days ? 0 : count * length, &HR_RESULT(call, hr_interval, row))
               ? HR_OK
               : hr_call_overflow(call, row);
}

static hr_status interval_of_real(hr_call *call, uint32_t row) {
    const int64_t unit_us =
        hr_date_part_nanoseconds((hr_date_part)call->expr->function->variant) / HR_NS_PER_MICRO;
    const double micros = nearbyint(HR_ARGUMENT(call, double, 0, row) * (double)unit_us);
    return fabs(micros) < 0x1p63 && hr_interval_make(0, 0, (hr_i128)micros * HR_NS_PER_MICRO,
                                                     &HR_RESULT(call, hr_interval, row))
               ? HR_OK
               : hr_call_overflow(call, row);
}

const hr_function hr_date_functions[] = {
    {"date_trunc", "s.", .bind = bind_date_trunc},
    {"time_bucket", "vt?.", .bind = bind_time_bucket},
    {"date_diff", "stt", .row = date_diff, .bind = bind_difference},
    {"date_sub", "stt", .row = date_sub, .bind = bind_difference},
    {"date_add", "..", .bind = bind_date_add},
    {"to_timestamp", "d", .bind = bind_to_timestamp},
    {"make_timestamp", "i?iiiid", .bind = bind_make_timestamp, .variant = HR_UNIT_MICRO},
    {"make_timestamp_ms", "i", .bind = bind_from_count, .variant = HR_UNIT_MILLI},
    {"make_timestamp_ns", "i", .bind = bind_from_count, .variant = HR_UNIT_NANO},
    {"make_date", "iii:D", .row = from_fields},
    {"make_time", "iid", .bind = bind_make_time},
    {"last_day", "t", .bind = bind_last_day},
    {"to_years", "i:v", .row = interval_of, .variant = HR_PART_YEAR},
    {"to_quarters", "i:v", .row = interval_of, .variant = HR_PART_QUARTER},
    {"to_months", "i:v", .row = interval_of, .variant = HR_PART_MONTH},
    {"to_weeks", "i:v", .row = interval_of, .variant = HR_PART_WEEK},
    {"to_days", "i:v", .row = interval_of, .variant = HR_PART_DAY},
    {"to_hours", "i:v", .row = interval_of, .variant = HR_PART_HOUR},
    {"to_minutes", "i:v", .row = interval_of, .variant = HR_PART_MINUTE},
    {"to_seconds", "d:v", .row = interval_of_real, .variant = HR_PART_SECOND},
    {"to_milliseconds", "d:v", .row = interval_of_real, .variant = HR_PART_MILLISECOND},
    {"to_microseconds", "i:v", .row = interval_of, .variant = HR_PART_MICROSECOND},
    {0},
};
