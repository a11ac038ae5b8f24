// Subtracting and making dates, timestamps and intervals.
#include "expr/functions/date.h"

#include "expr/local_time.h"
#include "expr/nested.h"
#include "expr/node.h"
#include "expr/typing.h"

#define YEAR_MAX 1000000000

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

const hr_expr *hr_site_time_as_timestamp(hr_site *site, const hr_expr *value) {
    if (hr_type_value(value->type)->kind != HR_TYPE_TIME) {
        return value;
    }
    const hr_expr *day =
        hr_node_constant(site->builder, hr_type_of(HR_TYPE_DATE32), &(int32_t){0}, -1);
    return hr_site_call2(site, "+", day, value);
}

// Makes the last two arguments dates or timestamps. `on_clocks` says whether the local clocks
// count, and not the time that passes.
static bool accept_ends(hr_site *site, bool on_clocks) {
    for (uint32_t i = site->count - 2; i < site->count; i++) {
        site->arguments[i] = hr_site_time_as_timestamp(site, site->arguments[i]);
        if (site->arguments[i] == NULL || !hr_site_accept(site, i, 't')) {
            return false;
        }
    }
    return on_clocks
               ? hr_site_localize(site, site->count - 2) && hr_site_localize(site, site->count - 1)
               : hr_site_align_zones(site);
}

static const hr_expr *bind_difference(hr_site *site) {
    if (!hr_node_is_value(site->arguments[0])) {
        return hr_site_for_any_part(site);
    }
    difference wanted;
    if (!hr_site_length(site, &wanted.part) || !accept_ends(site, wanted.part >= HR_PART_DAY)) {
        return NULL;
    }
    const bool counts_boundaries = site->function->row == date_diff;
    if (wanted.part == HR_PART_ISO_YEAR && counts_boundaries) {
        return hr_site_call2(site, "-", hr_site_call1(site, "isoyear", site->arguments[2]),
                             hr_site_call1(site, "isoyear", site->arguments[1]));
    }
    wanted.part = wanted.part == HR_PART_ISO_YEAR ? HR_PART_YEAR : wanted.part;
    for (uint32_t i = 1; i < 3; i++) {
        // A zone's hours need not start with those of UTC.
        if (counts_boundaries && wanted.part == HR_PART_HOUR &&
            hr_is_read_locally(site->builder, hr_site_type(site, i))) {
            site->arguments[i] =
                hr_site_call2(site, "date_trunc", site->arguments[0], site->arguments[i]);
        }
        if (site->arguments[i] == NULL) {
            return NULL;
        }
        wanted.splitters[i - 1] = hr_day_splitter_make(hr_site_type(site, i));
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

// Subtracts field by field. A day that is borrowed comes from the month of the earlier moment.
static hr_status age(hr_call *call, uint32_t row) {
    const hr_day_splitter *splitters = call->state;
    const hr_day_time ends[] = {hr_day_split(&splitters[0], (int64_t)hr_call_key(call, 0, row)),
                                hr_day_split(&splitters[1], (int64_t)hr_call_key(call, 1, row))};
    const bool is_negative = nanoseconds_between(ends[1], ends[0]) < 0;
    const hr_civil_date from = hr_civil_from_days(ends[!is_negative].days);
    const hr_civil_date to = hr_civil_from_days(ends[is_negative].days);
    const int64_t time = ends[is_negative].nanoseconds - ends[!is_negative].nanoseconds;
    const int64_t days = to.day - from.day - (time < 0);
    const int64_t months = hr_month_number(to) - hr_month_number(from) - (days < 0);
    const hr_i128 sign = is_negative ? -1 : 1;
    return hr_interval_make(
               sign * months,
               sign * (days < 0 ? days + hr_days_in_month(from.year, from.month) : days),
               sign * hr_floor_modulo(time, HR_NS_PER_DAY), &HR_RESULT(call, hr_interval, row))
               ? HR_OK
               : hr_call_overflow(call, row);
}

static const hr_expr *bind_age(hr_site *site) {
    if (!accept_ends(site, true)) {
        return NULL;
    }
    const hr_day_splitter splitters[] = {hr_day_splitter_make(hr_site_type(site, 0)),
                                         hr_day_splitter_make(hr_site_type(site, 1))};
    return hr_site_finish_with(site, hr_type_of(HR_TYPE_INTERVAL), (hr_routine){.row = age},
                               splitters, sizeof splitters);
}

static const hr_expr *bind_date_add(hr_site *site) {
    return hr_site_call2(site, "+", site->arguments[0], site->arguments[1]);
}

static hr_status from_seconds(hr_call *call, uint32_t row) {
    const double micros = nearbyint(HR_ARGUMENT(call, double, 0, row) * 1e6);
    return fabs(micros) < 0x1p63 ? hr_call_return_exact(call, row, (int64_t)micros)
                                 : hr_call_overflow(call, row);
}

static const hr_type *timestamp_type(hr_site *site, hr_time_unit unit, const char *zone) {
    return hr_type_temporal(site->builder->arena, HR_TYPE_TIMESTAMP, unit, zone,
                            site->builder->err);
}

static const hr_expr *bind_to_timestamp(hr_site *site) {
    if (site->count == 2) {
        return hr_bind_text_in_pattern(site);
    }
    if (!hr_site_accept(site, 0, 'd')) {
        return NULL;
    }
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

// From microseconds since 1970, or from the fields of make_timestamp and perhaps a zone.
static const hr_expr *bind_make_instant(hr_site *site) {
    const hr_type *type = timestamp_type(site, HR_UNIT_MICRO, "UTC");
    if (site->count == 1) {
        return hr_site_finish(site, type, (hr_routine){.form = HR_FORM_RELABEL});
    }
    const hr_expr *local = hr_expr_call(site->builder, "make_timestamp", site->arguments,
                                        HR_MIN(site->count, 6), site->position);
    return site->count == 7 ? hr_site_call2(site, "timezone", site->arguments[6], local)
                            : hr_expr_cast(site->builder, local, type, false, site->position);
}

// From days since 1970, or from a year, month and day, which may be the fields of a struct.
static const hr_expr *bind_make_date(hr_site *site) {
    const hr_type *date = hr_type_of(HR_TYPE_DATE32);
    const hr_type *type = hr_site_type(site, 0);
    if (site->count == 1 && type->kind == HR_TYPE_STRUCT && type->field_count == 3) {
        static const char *const NAMES[] = {"year", "month", "day"};
        const hr_expr *fields[3];
        for (uint32_t i = 0; i < 3; i++) {
            fields[i] =
                type->is_tuple
                    ? hr_expr_field_at(site->builder, site->arguments[0], i, site->position)
                    : hr_expr_field(site->builder, site->arguments[0], NAMES[i], site->position);
        }
        return hr_expr_call(site->builder, "make_date", fields, 3, site->position);
    }
    if (site->count == 2 || !hr_site_accept(site, 0, 'i')) {
        return hr_site_mismatch(site);
    }
    return site->count == 3
               ? hr_site_finish(site, date, (hr_routine){.row = from_fields})
               : hr_site_call2(site, "+", hr_node_constant(site->builder, date, &(int32_t){0}, -1),
                               site->arguments[0]);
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

// Whole days of the time, and then thirties of days, are carried upwards.
static hr_status normalize_interval(hr_call *call, uint32_t row) {
    const hr_interval value = HR_ARGUMENT(call, hr_interval, 0, row);
    const int64_t days = value.days + hr_floor_divide(value.nanoseconds, HR_NS_PER_DAY);
    return hr_interval_make(value.months + hr_floor_divide(days, 30), hr_floor_modulo(days, 30),
                            hr_floor_modulo(value.nanoseconds, HR_NS_PER_DAY),
                            &HR_RESULT(call, hr_interval, row))
               ? HR_OK
               : hr_call_overflow(call, row);
}

const hr_function hr_date_functions[] = {
    /// # times
    /// `date_diff(unit, from, to)`: How many boundaries of the unit lie between the two. For weeks,
    ///   it counts whole runs of seven days.
    {"date_diff", "s..", .row = date_diff, .bind = bind_difference},
    /// `date_sub(unit, from, to)`: How many whole units have passed. To go back in time, write `t -
    ///   interval` instead.
    {"date_sub", "s..", .row = date_sub, .bind = bind_difference},
    /// `date_add(t, interval)`: The same as `t + interval`.
    {"date_add", "..", .bind = bind_date_add},
    /// `age([to, ]from)`: The years, months, days and time between the two, or from `from` until
    ///   today.
    {"age", "tt", .bind = bind_age},
    /// # making times
    /// `to_timestamp(seconds)`: The timestamp that is so many seconds after the start of 1970.
    {"to_timestamp", ".?s", .bind = bind_to_timestamp},
    /// `make_timestamp(y, m, d, h, min, s)`, `make_timestamptz(y, m, d, h, min, s[, zone])`: A
    ///   timestamp from its parts, without a zone or with one.
    {"make_timestamp", "i?iiiid", .bind = bind_make_timestamp, .variant = HR_UNIT_MICRO},
    /// `make_timestamp_ms(n)`, `make_timestamp(n)`, `make_timestamp_ns(n)`: The timestamp that is
    ///   `n` milliseconds, microseconds or nanoseconds after the start of 1970.
    {"make_timestamp_ms", "i", .bind = bind_from_count, .variant = HR_UNIT_MILLI},
    {"make_timestamp_ns", "i", .bind = bind_from_count, .variant = HR_UNIT_NANO},
    {"make_timestamptz", "i?iiiids", .bind = bind_make_instant},
    /// `make_date(y, m, d)`, `make_time(h, min, s)`: A date, or a time of day, from its parts.
    {"make_date", ".?ii", .bind = bind_make_date},
    {"make_time", "iid", .bind = bind_make_time},
    /// # times
    /// `last_day(t)`: The last day of the month of `t`.
    {"last_day", "t", .bind = bind_last_day},
    /// `normalized_interval(interval)`: The interval with every 24 hours counted as a day, and
    ///   every 30 days as a month.
    {"normalized_interval", "v:v", .row = normalize_interval},
    /// # making times
    /// `to_millennia(n)`, `to_centuries`, `to_decades`, `to_years`, `to_quarters`, `to_months`,
    ///   `to_weeks`, `to_days`, `to_hours`, `to_minutes`, `to_seconds`, `to_milliseconds`,
    ///   `to_microseconds`: An interval of `n` such units.
    {"to_millennia", "i:v", .row = interval_of, .variant = HR_PART_MILLENNIUM},
    {"to_centuries", "i:v", .row = interval_of, .variant = HR_PART_CENTURY},
    {"to_decades", "i:v", .row = interval_of, .variant = HR_PART_DECADE},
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
