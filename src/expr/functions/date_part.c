// date_part, its shorthands, and conversions to time since 1970.
#include "expr/functions/date.h"
#include "expr/local_time.h"
#include "expr/nested.h"
#include "expr/node.h"
#include "expr/typing.h"
#include "kernel/kernel.h"

typedef struct {
    hr_date_part part;
    hr_day_splitter splitter;
} extraction;

// For parts up to the hour. Those below the second include the seconds.
static HR_ALWAYS_INLINE int64_t part_of_time(hr_date_part part, int64_t nanoseconds) {
    switch (part) {
    case HR_PART_HOUR:
        return nanoseconds / HR_NS_PER_HOUR;
    case HR_PART_MINUTE:
        return nanoseconds / HR_NS_PER_MINUTE % 60;
    case HR_PART_SECOND:
        return nanoseconds / HR_SECOND_NS % 60;
    case HR_PART_MILLISECOND:
        return nanoseconds % HR_NS_PER_MINUTE / HR_NS_PER_MILLI;
    case HR_PART_MICROSECOND:
        return nanoseconds % HR_NS_PER_MINUTE / HR_NS_PER_MICRO;
    default:
        return nanoseconds % HR_NS_PER_MINUTE;
    }
}

// The first century ends with the year 100, and there is none numbered zero.
static int64_t ordinal_of(int64_t year, int64_t years_in_each) {
    return year > 0 ? (year - 1) / years_in_each + 1 : year / years_in_each - 1;
}

static int64_t part_of_date(hr_date_part part, int64_t days) {
    const hr_civil_date date = hr_civil_from_days(days);
    switch (part) {
    case HR_PART_DAY:
        return date.day;
    case HR_PART_WEEK:
        return hr_iso_week_of(days).week;
    case HR_PART_MONTH:
        return date.month;
    case HR_PART_QUARTER:
        return (date.month + 2) / 3;
    case HR_PART_YEAR:
        return date.year;
    case HR_PART_DECADE:
        return date.year / 10;
    case HR_PART_CENTURY:
        return ordinal_of(date.year, 100);
    case HR_PART_MILLENNIUM:
        return ordinal_of(date.year, 1000);
    case HR_PART_DAY_OF_WEEK:
        return hr_day_of_week(days);
    case HR_PART_ISO_DAY_OF_WEEK:
        return (hr_day_of_week(days) + 6) % 7 + 1;
    case HR_PART_DAY_OF_YEAR:
        return hr_day_of_year(days);
    case HR_PART_ISO_YEAR:
        return hr_iso_week_of(days).year;
    case HR_PART_YEAR_WEEK: {
        const hr_iso_week iso = hr_iso_week_of(days);
        return iso.year * 100 + (iso.year > 0 ? iso.week : -iso.week);
    }
    case HR_PART_ERA:
        return date.year > 0;
    default:
        return 0; // The offset of UTC.
    }
}

static HR_ALWAYS_INLINE int64_t moment_at(const hr_vector *vector, uint32_t row) {
    return vector->storage == HR_STORAGE_I32 ? ((const int32_t *)vector->data)[row]
                                             : ((const int64_t *)vector->data)[row];
}

static bool extract_from_moments(const hr_call *call) {
    const extraction wanted = *(const extraction *)call->state;
    const hr_vector in = call->arguments[0];
    int64_t *out = call->out;
    // Events that lie together mostly share their day, so the calendar is seldom consulted.
    int64_t known_day = 0;
    int64_t known_part = part_of_date(wanted.part, known_day);
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const hr_day_time moment = hr_day_split(&wanted.splitter, moment_at(&in, row));
        if (wanted.part <= HR_PART_HOUR) {
            out[row] = part_of_time(wanted.part, moment.nanoseconds);
            continue;
        }
        if (moment.days != known_day) {
            known_day = moment.days;
            known_part = part_of_date(wanted.part, known_day);
        }
        out[row] = known_part;
    }
    return true;
}

static hr_status extract_from_interval(hr_call *call, uint32_t row) {
    const hr_date_part part = ((const extraction *)call->state)->part;
    const hr_interval value = HR_ARGUMENT(call, hr_interval, 0, row);
    HR_RESULT(call, int64_t, row) = part <= HR_PART_HOUR    ? part_of_time(part, value.nanoseconds)
                                    : part == HR_PART_DAY   ? value.days
                                    : part == HR_PART_MONTH ? value.months % 12
                                    : part == HR_PART_QUARTER
                                        ? value.months % 12 / 3 + 1
                                        : value.months / hr_date_part_months(part);
    return HR_OK;
}

// Whole microseconds are rounded only once, which agrees with DuckDB.
static double seconds_of(int64_t nanoseconds) {
    if (nanoseconds > -(INT64_C(1) << 53) && nanoseconds < INT64_C(1) << 53) {
        return (double)nanoseconds / 1e9;
    }
    const int64_t micros = nanoseconds / HR_NS_PER_MICRO;
    return (double)micros / 1e6 + (double)(nanoseconds % HR_NS_PER_MICRO) / 1e9;
}

static bool seconds_of_moments(const hr_call *call) {
    const int64_t step_ns = ((const extraction *)call->state)->splitter.step_ns;
    const double steps_per_second = 1e9 / (double)step_ns;
    const hr_vector in = call->arguments[0];
    double *out = call->out;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const int64_t value = moment_at(&in, row);
        out[row] = step_ns == 1               ? seconds_of(value)
                   : step_ns == HR_NS_PER_DAY ? (double)(value * HR_SECONDS_PER_DAY)
                                              : (double)value / steps_per_second;
    }
    return true;
}

// Here a year is 365.25 days, and any other month 30.
static double seconds_of_interval(hr_interval value) {
    const int64_t quarter_days =
        value.months / 12 * INT64_C(1461) + (value.months % 12 * 30 + (int64_t)value.days) * 4;
    const int64_t seconds = quarter_days * (HR_SECONDS_PER_DAY / 4);
    return (double)seconds + seconds_of(value.nanoseconds);
}

static bool seconds_of_intervals(const hr_call *call) {
    const hr_interval *in = call->arguments[0].data;
    double *out = call->out;
    for (uint32_t row = 0, count = call->count; row < count;) {
        row += hr_kernels()->interval_seconds(in + row, count - row, out + row);
        // The kernel stops at long intervals, and where there is one there may well be more.
        for (const uint32_t end = HR_MIN(row + 16, count); row < end; row++) {
            out[row] = seconds_of_interval(in[row]);
        }
    }
    return true;
}

// Accepts the last argument as a date, timestamp, time or interval.
static bool accept_temporal(hr_site *site) {
    const uint32_t last = site->count - 1;
    const hr_type *type = hr_site_type(site, last);
    return type->kind == HR_TYPE_TIME ||
           hr_site_accept(site, last, hr_type_is_span(type) ? 'v' : 't');
}

static const hr_expr *integer(hr_site *site, int64_t value) {
    return hr_node_constant(site->builder, hr_type_of(HR_TYPE_INT64), &value, site->position);
}

// How far the local clocks are ahead of UTC.
static const hr_expr *offset_of(hr_site *site, const hr_expr *instant, hr_date_part part) {
    const hr_expr *micros = hr_site_call2(
        site, "-", hr_site_call1(site, "epoch_us", hr_local_convert(site->builder, instant)),
        hr_site_call1(site, "epoch_us", instant));
    const int64_t seconds = part == HR_PART_TIMEZONE        ? 1
                            : part == HR_PART_TIMEZONE_HOUR ? 3600
                                                            : 60;
    const hr_expr *count = hr_site_call2(site, "//", micros, integer(site, seconds * 1000000));
    return part == HR_PART_TIMEZONE_MINUTE ? hr_site_call2(site, "%", count, integer(site, 60))
                                           : count;
}

static const hr_expr *finish_extraction(hr_site *site, hr_date_part part) {
    const uint32_t last = site->count - 1;
    const bool is_offset = part >= HR_PART_TIMEZONE && part <= HR_PART_TIMEZONE_MINUTE;
    if (!accept_temporal(site)) {
        return NULL;
    }
    if (is_offset && hr_is_read_locally(site->builder, hr_site_type(site, last))) {
        return offset_of(site, site->arguments[last], part);
    }
    if (part != HR_PART_EPOCH && !hr_site_localize(site, last)) {
        return NULL;
    }
    if (part == HR_PART_JULIAN && hr_type_is_moment(hr_site_type(site, last))) {
        const hr_expr *seconds = hr_site_call1(site, "epoch", site->arguments[last]);
        return hr_site_call2(site, "+",
                             hr_site_call2(site, "/", seconds, integer(site, HR_SECONDS_PER_DAY)),
                             integer(site, HR_JULIAN_DAY_OF_1970));
    }
    const hr_type *type = hr_site_type(site, site->count - 1);
    const bool interval = type->kind == HR_TYPE_INTERVAL;
    const extraction wanted = {part, hr_day_splitter_make(type)};
    hr_routine routine = {.first_operand = site->count - 1, .operand_count = 1};
    if (part == HR_PART_EPOCH) {
        routine.loop = interval ? seconds_of_intervals : seconds_of_moments;
    } else if ((interval && (part == HR_PART_WEEK || part > HR_PART_MILLENNIUM)) ||
               (type->kind == HR_TYPE_TIME && part > HR_PART_HOUR && !is_offset)) {
        return hr_site_fail(site, HR_INVALID_SQL, "a value of type %s has no such part",
                            hr_type_name(type).text);
    } else if (interval) {
        routine.row = extract_from_interval;
    } else {
        routine.loop = extract_from_moments;
    }
    const hr_type *result = hr_type_of(part == HR_PART_EPOCH ? HR_TYPE_FLOAT64 : HR_TYPE_INT64);
    return hr_site_finish_with(site, result, routine, &wanted, sizeof wanted);
}

// A struct with a field for each part in a list.
static const hr_expr *bind_parts(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    hr_bytes *parts;
    uint32_t count;
    if (!hr_site_constant_texts(site, 0, "parts", &parts, &count)) {
        return NULL;
    }
    const char **names = HR_NEW(builder->arena, const char *, count, builder->err);
    const hr_expr **values = HR_NEW(builder->arena, const hr_expr *, count, builder->err);
    if (names == NULL || values == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        names[i] = hr_arena_copy_text(builder->arena, parts[i].data, parts[i].size, builder->err);
        values[i] =
            hr_site_call2(site, "date_part", hr_expr_string(builder, parts[i], site->position),
                          site->arguments[1]);
        if (names[i] == NULL || values[i] == NULL) {
            return NULL;
        }
    }
    return hr_site_call3(site, "if", hr_site_call1(site, "is_null", site->arguments[1]),
                         hr_expr_null(builder, site->position),
                         hr_expr_struct(builder, names, values, count, site->position));
}

static const hr_expr *bind_date_part(hr_site *site) {
    if (hr_site_type(site, 0)->kind == HR_TYPE_LIST) {
        return bind_parts(site);
    }
    if (!hr_site_accept(site, 0, 's')) {
        return NULL;
    }
    if (!hr_node_is_value(site->arguments[0])) {
        return hr_site_for_any_part(site);
    }
    hr_date_part part;
    return hr_site_date_part(site, &part) ? finish_extraction(site, part) : NULL;
}

static const hr_expr *bind_shorthand(hr_site *site) {
    return finish_extraction(site, (hr_date_part)site->function->variant);
}

// The variant is the length of the wanted unit in nanoseconds.
static hr_status count_since_epoch(hr_call *call, uint32_t row) {
    const hr_type *type = hr_type_value(call->expr->arguments[0]->type);
    const int64_t step_ns = hr_key_nanoseconds(type);
    const int64_t unit_ns = call->expr->function->variant;
    const hr_i128 value = hr_call_key(call, 0, row);
    if (step_ns >= unit_ns) {
        return hr_call_return_exact(call, row, value * (step_ns / unit_ns));
    }
    return hr_call_return_exact(call, row,
                                type->kind == HR_TYPE_TIMESTAMP
                                    ? hr_divide_rounding(value, unit_ns / step_ns)
                                    : value / (unit_ns / step_ns));
}

static bool count_all_since_epoch(const hr_call *call) {
    const hr_type *type = hr_type_value(call->expr->arguments[0]->type);
    const int64_t step_ns = hr_key_nanoseconds(type);
    const int64_t unit_ns = call->expr->function->variant;
    const int64_t factor = HR_MAX(step_ns / unit_ns, 1);
    const hr_divider divider = hr_divider_make(HR_MAX(unit_ns / step_ns, 1));
    const int64_t half = type->kind == HR_TYPE_TIMESTAMP ? divider.divisor / 2 : 0;
    const hr_vector in = call->arguments[0];
    int64_t *restrict out = call->out;
    bool failed = false;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        int64_t value;
        if (in.storage == HR_STORAGE_INTERVAL) {
            const hr_interval span = ((const hr_interval *)in.data)[row];
            failed |= __builtin_mul_overflow(span.months * INT64_C(30) + span.days, HR_NS_PER_DAY,
                                             &value);
            failed |= __builtin_add_overflow(value, span.nanoseconds, &value);
        } else {
            value = moment_at(&in, row);
        }
        failed |= __builtin_mul_overflow(value, factor, &value);
        // Rounding down becomes rounding of the magnitude.
        failed |=
            __builtin_add_overflow(value, value < 0 ? divider.divisor - 1 - half : half, &value);
        out[row] = hr_divider_floor(divider, value);
    }
    return !failed;
}

static const hr_expr *bind_epoch(hr_site *site) {
    // Given a number, epoch_ms goes the other way.
    if (site->function->variant == HR_NS_PER_MILLI && hr_type_is_numeric(hr_site_type(site, 0))) {
        return hr_site_call1(site, "make_timestamp_ms", site->arguments[0]);
    }
    return accept_temporal(site) ? hr_site_finish(site, hr_type_of(HR_TYPE_INT64),
                                                  (hr_routine){.row = count_since_epoch,
                                                               .loop = count_all_since_epoch,
                                                               .form = HR_FORM_ASCENDING})
                                 : NULL;
}

#define SHORTHAND(name, part)                                                                      \
    { name, ".", .bind = bind_shorthand, .variant = (part) }

const hr_function hr_date_part_functions[] = {
    /// # times
    /// `date_part(part, t)`, `extract(part FROM t)`: That part as an int64, or for `epoch` the
    ///   seconds as a float64. Parts below the second include the seconds. A list of parts gives a
    ///   struct.
    {"date_part", "..", .bind = bind_date_part},
    /// `year(t)`, `quarter`, `month`, `week`, `day`, `hour`, `minute`, `second`, `millisecond`,
    ///   `microsecond`, `nanosecond`, `decade`, `century`, `millennium`, `dayofweek`, `isodow`,
    ///   `dayofyear`, `isoyear`, `yearweek`, `era`, `julian`, `timezone_hour`, `timezone_minute`,
    ///   `epoch`: Short for `date_part` with that part.
    SHORTHAND("nanosecond", HR_PART_NANOSECOND),
    SHORTHAND("microsecond", HR_PART_MICROSECOND),
    SHORTHAND("millisecond", HR_PART_MILLISECOND),
    SHORTHAND("second", HR_PART_SECOND),
    SHORTHAND("minute", HR_PART_MINUTE),
    SHORTHAND("hour", HR_PART_HOUR),
    SHORTHAND("day", HR_PART_DAY),
    SHORTHAND("week", HR_PART_WEEK),
    SHORTHAND("month", HR_PART_MONTH),
    SHORTHAND("quarter", HR_PART_QUARTER),
    SHORTHAND("year", HR_PART_YEAR),
    SHORTHAND("decade", HR_PART_DECADE),
    SHORTHAND("century", HR_PART_CENTURY),
    SHORTHAND("millennium", HR_PART_MILLENNIUM),
    SHORTHAND("dayofweek", HR_PART_DAY_OF_WEEK),
    SHORTHAND("isodow", HR_PART_ISO_DAY_OF_WEEK),
    SHORTHAND("dayofyear", HR_PART_DAY_OF_YEAR),
    SHORTHAND("isoyear", HR_PART_ISO_YEAR),
    SHORTHAND("yearweek", HR_PART_YEAR_WEEK),
    SHORTHAND("era", HR_PART_ERA),
    SHORTHAND("timezone_hour", HR_PART_TIMEZONE_HOUR),
    SHORTHAND("timezone_minute", HR_PART_TIMEZONE_MINUTE),
    SHORTHAND("julian", HR_PART_JULIAN),
    SHORTHAND("epoch", HR_PART_EPOCH),
    /// `epoch_ms(t)`, `epoch_us(t)`, `epoch_ns(t)`: The milliseconds, microseconds or nanoseconds
    ///   since 1970. Given an integer, `epoch_ms` gives the timestamp instead.
    {"epoch_ms", ".", .bind = bind_epoch, .variant = HR_NS_PER_MILLI},
    {"epoch_us", ".", .bind = bind_epoch, .variant = HR_NS_PER_MICRO},
    {"epoch_ns", ".", .bind = bind_epoch, .variant = 1},
    {0},
};
