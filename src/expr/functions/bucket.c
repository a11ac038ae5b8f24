// date_trunc and time_bucket: the start of the stretch of time in which a moment lies.
#include "expr/functions/date.h"
#include "expr/local_time.h"
#include "expr/node.h"
#include "expr/typing.h"
#include "text/parse.h"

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

static const hr_i128 A_MONDAY_NS = (hr_i128)10959 * HR_NS_PER_DAY; // 2000-01-03.

// What `zone`'s clocks show at an instant, or the other way.
static const hr_expr *at_zone(hr_site *site, const hr_expr *zone, const hr_expr *value) {
    return hr_site_call2(site, "timezone", zone, value);
}

// Makes an instant of the second argument.
static bool accept_instant(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    const hr_time_unit unit = HR_MAX(hr_site_type(site, 1)->unit, HR_UNIT_MICRO);
    return hr_site_cast(
        site, 1, hr_type_temporal(builder->arena, HR_TYPE_TIMESTAMP, unit, "UTC", builder->err));
}

static const hr_expr *truncate_in_zone(hr_site *site, hr_date_part part, const hr_expr *zone) {
    if (!accept_instant(site)) {
        return NULL;
    }
    const hr_expr *local = at_zone(site, zone, site->arguments[1]);
    const hr_expr *start = hr_site_call2(site, "date_trunc", site->arguments[0], local);
    // The clocks show an hour twice when they go back, and the two must stay apart.
    return part >= HR_PART_DAY ? at_zone(site, zone, start)
                               : hr_site_call2(site, "-", site->arguments[1],
                                               hr_site_call2(site, "-", local, start));
}

// An ISO year starts with the week of the fourth of January.
static const hr_expr *truncate_to_iso_year(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    const hr_expr *fourth =
        hr_site_call3(site, "make_date", hr_site_call1(site, "isoyear", site->arguments[1]),
                      hr_expr_number(builder, "1", -1), hr_expr_number(builder, "4", -1));
    return hr_expr_convert(
        builder, hr_site_call2(site, "date_trunc", hr_site_part_name(site, HR_PART_WEEK), fourth),
        hr_type_timestamp_for(builder, hr_site_type(site, 1), HR_UNIT_MICRO));
}

static const hr_expr *bind_date_trunc(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    if (!hr_node_is_value(site->arguments[0])) {
        return hr_site_for_any_part(site);
    }
    hr_date_part part;
    const bool span = site->count == 2 && hr_type_is_span(hr_site_type(site, 1));
    if (!hr_site_length(site, &part) || !hr_site_accept(site, 1, span ? 'v' : 't')) {
        return NULL;
    }
    if (span) {
        part = part == HR_PART_ISO_YEAR ? HR_PART_YEAR : part;
        const hr_routine routine = {
            .row = truncate_interval, .first_operand = 1, .operand_count = 1};
        return hr_site_finish_with(site, hr_type_of(HR_TYPE_INTERVAL), routine, &part, sizeof part);
    }
    if (site->count == 3) {
        return truncate_in_zone(site, part, site->arguments[2]);
    }
    if (hr_is_read_locally(builder, hr_site_type(site, 1))) {
        return truncate_in_zone(site, part, hr_local_zone_name(builder));
    }
    if (part == HR_PART_ISO_YEAR) {
        return truncate_to_iso_year(site);
    }
    if (part >= HR_PART_MONTH) {
        return finish_buckets(site, true, hr_date_part_months(part), 0);
    }
    const hr_type *type = hr_site_type(site, 1);
    const int64_t finest = hr_type_is_date(type) ? HR_NS_PER_MICRO : hr_key_nanoseconds(type);
    return finish_buckets(site, false, HR_MAX(hr_date_part_nanoseconds(part), finest), A_MONDAY_NS);
}

#define BAD_WIDTH                                                                                  \
    "the width of time_bucket must be positive, and cannot mix months with days or hours"

static bool is_width(hr_interval width) {
    return hr_interval_span(width) > 0 &&
           (width.months == 0 || (width.days == 0 && width.nanoseconds == 0));
}

// A moment in months, or else in nanoseconds.
static hr_i128 place_of(const hr_type *type, int64_t value, bool in_months) {
    const hr_day_splitter splitter = hr_day_splitter_make(type);
    return in_months ? hr_month_number(hr_civil_from_days(hr_day_split(&splitter, value).days))
                     : (hr_i128)value * splitter.step_ns;
}

static hr_i128 default_origin(bool in_months) {
    return in_months ? (hr_i128)2000 * 12 : A_MONDAY_NS;
}

// For a width or an origin that differs from row to row.
static hr_status bucket_of_any_width(hr_call *call, uint32_t row) {
    const hr_interval interval = HR_ARGUMENT(call, hr_interval, 0, row);
    if (!is_width(interval)) {
        return hr_call_fail(call, row, "fails: " BAD_WIDTH);
    }
    const bool in_months = interval.months != 0;
    const hr_i128 width = in_months ? interval.months : hr_interval_span(interval);
    const hr_i128 place = place_of(call->expr->type, HR_ARGUMENT(call, int64_t, 1, row), in_months);
    const hr_i128 origin = call->argument_count == 2
                               ? default_origin(in_months)
                               : place_of(hr_type_value(call->expr->arguments[2]->type),
                                          (int64_t)hr_call_key(call, 2, row), in_months);
    hr_i128 start = place - ((place - origin) % width + width) % width;
    start = in_months ? (hr_i128)hr_days_from_civil(hr_month_start((int64_t)start)) * HR_NS_PER_DAY
                      : start;
    return hr_call_return_exact(call, row, start / hr_key_nanoseconds(call->expr->type));
}

// Without an offset or a zone, and with the result still a timestamp.
static const hr_expr *bind_plain_buckets(hr_site *site) {
    for (uint32_t i = 0; i < site->count; i += 2) {
        if (!hr_node_is_value(site->arguments[i])) {
            const hr_type *type =
                hr_type_timestamp_for(site->builder, hr_site_type(site, 1), HR_UNIT_MICRO);
            return hr_site_cast(site, 1, type)
                       ? hr_site_finish(site, type, (hr_routine){.row = bucket_of_any_width})
                       : NULL;
        }
    }
    const hr_interval width = *(const hr_interval *)site->arguments[0]->value.data;
    const bool in_months = width.months != 0;
    if (!is_width(width)) {
        return hr_site_fail(site, HR_INVALID_VALUE, BAD_WIDTH);
    }
    hr_i128 origin = default_origin(in_months);
    if (site->count == 3) {
        const hr_vector *value = &site->arguments[2]->value;
        origin = place_of(hr_site_type(site, 2), (int64_t)hr_key_at(value->storage, value->data, 0),
                          in_months);
    }
    return finish_buckets(site, in_months, in_months ? width.months : hr_interval_span(width),
                          origin);
}

static const hr_expr *bucket_with(hr_site *site, const hr_expr *value, const hr_expr *shift) {
    return shift != NULL ? hr_site_call3(site, "time_bucket", site->arguments[0], value, shift)
                         : hr_site_call2(site, "time_bucket", site->arguments[0], value);
}

// Days and months are those of the zone's calendar. Shorter buckets all have one length, and are
// counted from the origin on the zone's clocks. A fourth argument is an origin or an offset.
static const hr_expr *bind_buckets_in_zone(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    const hr_expr *zone = site->arguments[2];
    const bool has_offset = site->count == 4 && hr_type_is_span(hr_site_type(site, 3));
    if (!accept_instant(site) ||
        (site->count == 4 && !has_offset && !hr_site_accept(site, 3, 't'))) {
        return NULL;
    }
    const hr_expr *shift = site->count == 4 ? site->arguments[3] : NULL;
    if (site->count == 4 && hr_site_type(site, 3)->timezone != NULL) {
        shift = at_zone(site, zone, shift);
        if (shift == NULL) {
            return NULL;
        }
    }
    const int64_t monday_us = (int64_t)(A_MONDAY_NS / HR_NS_PER_MICRO);
    const hr_expr *origin =
        hr_node_constant(builder, hr_type_of(HR_TYPE_TIMESTAMP), &monday_us, -1);
    origin = has_offset ? hr_site_call2(site, "+", origin, shift) : shift != NULL ? shift : origin;
    const hr_expr *width = site->arguments[0];
    const hr_expr *by_calendar =
        at_zone(site, zone, bucket_with(site, at_zone(site, zone, site->arguments[1]), shift));
    const hr_expr *by_length =
        hr_site_call3(site, "time_bucket", width, site->arguments[1], at_zone(site, zone, origin));
    const hr_expr *is_of_days = hr_site_call2(
        site, "=", width,
        hr_site_call2(site, "date_trunc", hr_site_part_name(site, HR_PART_DAY), width));
    if (is_of_days != NULL && hr_node_is_value(is_of_days)) {
        return *(const uint8_t *)is_of_days->value.data ? by_calendar : by_length;
    }
    return hr_site_call3(site, "if", is_of_days, by_calendar, by_length);
}

// A string that does not start as a date does.
static bool names_zone(const hr_expr *value) {
    if (hr_type_value(value->type)->kind != HR_TYPE_STRING) {
        return false;
    }
    const hr_bytes text =
        hr_node_is_value(value) ? hr_text_trim_space(hr_node_bytes(value)) : (hr_bytes){"", 0};
    return text.size == 0 || !hr_is_digit(text.data[0]);
}

static const hr_expr *bind_time_bucket(hr_site *site) {
    const hr_type *type = hr_site_type(site, 1);
    if (type->kind == HR_TYPE_TIME && site->count < 4) {
        const hr_expr *shift =
            site->count == 3 ? hr_site_time_as_timestamp(site, site->arguments[2]) : NULL;
        const hr_expr *value = hr_site_time_as_timestamp(site, site->arguments[1]);
        return site->count == 3 && shift == NULL
                   ? NULL
                   : hr_expr_convert(site->builder, bucket_with(site, value, shift), type);
    }
    if (!hr_site_accept(site, 1, 't')) {
        return NULL;
    }
    if (site->count == 4 || (site->count == 3 && names_zone(site->arguments[2]))) {
        return bind_buckets_in_zone(site);
    }
    const hr_expr *start;
    if (site->count == 3 && hr_type_is_span(hr_site_type(site, 2))) {
        const hr_expr *offset = site->arguments[2];
        const hr_expr *shifted = hr_site_call2(site, "-", site->arguments[1], offset);
        start = hr_site_call2(site, "+", bucket_with(site, shifted, NULL), offset);
    } else if (site->count == 3 && type->timezone != NULL &&
               hr_node_is_string_literal(site->arguments[2])) {
        start = hr_site_cast(site, 2, type) ? bind_plain_buckets(site) : NULL;
    } else {
        const bool is_sound =
            site->count == 2 || (hr_site_accept(site, 2, 't') && hr_site_align_zones(site));
        start = is_sound ? bind_plain_buckets(site) : NULL;
    }
    return hr_type_is_date(type) ? hr_expr_convert(site->builder, start, hr_type_of(HR_TYPE_DATE32))
                                 : start;
}

const hr_function hr_bucket_functions[] = {
    /// # times
    /// `date_trunc(unit, t[, zone])`: The start of the hour, day or other unit in which `t` lies.
    ///   It also takes an interval.
    {"date_trunc", "s.?s", .bind = bind_date_trunc},
    /// `time_bucket(width, t[, zone][, origin or offset])`: The start of the bucket in which `t`
    ///   lies. Buckets count from 2000-01-03, or from 2000-01-01 if the width is in months. With a
    ///   zone they follow its clocks, where a day need not have 24 hours.
    {"time_bucket", "v.?..", .bind = bind_time_bucket},
    {0},
};
