#include "expr/local_time.h"

#include "expr/temporal.h"
#include "expr/typing.h"

const hr_zone *hr_local_zone(hr_expr_builder *builder) {
    hr_zone *zone = HR_NEW(builder->arena, hr_zone, 1, builder->err);
    const hr_bytes name = hr_bytes_of(builder->time_zone);
    return zone != NULL && hr_zone_load(HR_ZONEINFO_FOLDER, name, builder->arena, zone,
                                        builder->err) == HR_OK
               ? zone
               : NULL;
}

static const hr_expr *text_of(hr_expr_builder *builder, const char *text) {
    return hr_expr_string(builder, hr_bytes_of(text), -1);
}

const hr_expr *hr_local_zone_name(hr_expr_builder *builder) {
    return text_of(builder, builder->time_zone);
}

const hr_expr *hr_local_convert(hr_expr_builder *builder, const hr_expr *value) {
    if (value == NULL) {
        return NULL;
    }
    const hr_expr *const arguments[] = {hr_local_zone_name(builder), value};
    return hr_expr_call(builder, "timezone", arguments, 2, value->position);
}

static bool convert_argument(hr_site *site, uint32_t argument) {
    const hr_expr *converted = hr_local_convert(site->builder, site->arguments[argument]);
    site->arguments[argument] = converted != NULL ? converted : site->arguments[argument];
    return converted != NULL;
}

bool hr_site_localize(hr_site *site, uint32_t argument) {
    return !hr_is_read_locally(site->builder, hr_site_type(site, argument)) ||
           convert_argument(site, argument);
}

bool hr_site_align_zones(hr_site *site) {
    bool has_instant = false;
    for (uint32_t i = 0; i < site->count; i++) {
        has_instant = has_instant || hr_is_read_locally(site->builder, hr_site_type(site, i));
    }
    for (uint32_t i = 0; has_instant && i < site->count; i++) {
        const hr_type *type = hr_site_type(site, i);
        if (hr_type_is_moment(type) && type->timezone == NULL && !convert_argument(site, i)) {
            return false;
        }
    }
    return true;
}

bool hr_cast_is_local(const hr_expr_builder *builder, const hr_type *from, const hr_type *to) {
    from = hr_type_value(from);
    to = hr_type_value(to);
    if (hr_is_read_locally(builder, from)) {
        return to->timezone == NULL &&
               (hr_type_is_moment(to) || to->kind == HR_TYPE_TIME || to->kind == HR_TYPE_STRING);
    }
    return hr_is_read_locally(builder, to) && hr_type_is_moment(from);
}

// Of two types of one shape.
static bool has_local_cast(const hr_expr_builder *builder, const hr_type *from, const hr_type *to) {
    from = hr_type_value(from);
    to = hr_type_value(to);
    for (uint32_t i = 0; i < to->field_count; i++) {
        if (has_local_cast(builder, from->fields[i].type, to->fields[i].type)) {
            return true;
        }
    }
    return hr_cast_is_local(builder, from, to);
}

bool hr_relabels_locally(const hr_expr_builder *builder, const hr_type *from, const hr_type *to) {
    return hr_type_relabels(from, to) && !has_local_cast(builder, from, to);
}

const hr_expr *hr_cast_locally(hr_expr_builder *builder, const hr_expr *value, const hr_type *to,
                               bool null_on_failure, int32_t position) {
    const hr_expr *cast =
        hr_expr_cast(builder, hr_local_convert(builder, value), to, null_on_failure, position);
    if (hr_type_value(to)->kind != HR_TYPE_STRING) {
        return cast;
    }
    const hr_expr *const of_offset[] = {value, text_of(builder, "%z")};
    const hr_expr *const parts[] = {cast,
                                    hr_expr_call(builder, "strftime", of_offset, 2, position)};
    return hr_expr_call(builder, "||", parts, 2, position);
}

typedef struct {
    const hr_zone *zone;
    hr_day_splitter splitter;
    int sign;
} calendar;

// From UTC to the clocks, or back. Both are in steps of the timestamp.
static hr_i128 convert(const calendar *in, hr_i128 value, bool from_local) {
    const int64_t steps = HR_SECOND_NS / in->splitter.step_ns;
    const hr_i128 seconds = value / steps - (value % steps < 0);
    const int64_t offset = hr_zone_period_at(in->zone, (int64_t)seconds, from_local).offset;
    return value + (hr_i128)(from_local ? -offset : offset) * steps;
}

// The same time on the clocks, some months and days later.
static hr_i128 add_days(const calendar *in, int64_t value, int64_t months, int64_t days) {
    const hr_i128 local = convert(in, value, false);
    const int64_t per_day = in->splitter.per_day.divisor;
    const int64_t day = (int64_t)(local / per_day - (local % per_day < 0));
    const hr_i128 step = (hr_i128)(hr_days_add_months(day, months) - day + days) * per_day;
    // Of a time that the clocks show twice, adding days takes the one with the same offset.
    return months == 0 && convert(in, value + step, false) == local + step
               ? value + step
               : convert(in, local + step, true);
}

hr_i128 hr_local_shift(const hr_zone *zone, const hr_day_splitter *splitter, int64_t value,
                       hr_interval by, int64_t sign) {
    const calendar in = {.zone = zone, .splitter = *splitter};
    return add_days(&in, value, sign * by.months, sign * by.days) +
           (hr_i128)sign * (by.nanoseconds / splitter->step_ns);
}

static hr_status shift(hr_call *call, uint32_t row) {
    const calendar *in = call->state;
    return hr_call_return_exact(call, row,
                                hr_local_shift(in->zone, &in->splitter,
                                               HR_ARGUMENT(call, int64_t, 0, row),
                                               HR_ARGUMENT(call, hr_interval, 1, row), in->sign));
}

// The whole days from the earlier to the later, and the time that then remains.
static hr_status subtract(hr_call *call, uint32_t row) {
    const calendar *in = call->state;
    const int64_t a = HR_ARGUMENT(call, int64_t, 0, row);
    const int64_t b = HR_ARGUMENT(call, int64_t, 1, row);
    const int64_t earlier = HR_MIN(a, b);
    const int64_t later = HR_MAX(a, b);
    int64_t days = (int64_t)((convert(in, later, false) - convert(in, earlier, false)) /
                             in->splitter.per_day.divisor);
    days -= days > 0 && add_days(in, earlier, 0, days) > later;
    const hr_i128 rest = (later - add_days(in, earlier, 0, days)) * in->splitter.step_ns;
    const hr_i128 sign = a < b ? -1 : 1;
    return hr_interval_make(0, sign * days, sign * rest, &HR_RESULT(call, hr_interval, row))
               ? HR_OK
               : hr_call_overflow(call, row);
}

static const hr_expr *finish_in_calendar(hr_site *site, const hr_type *type,
                                         hr_row_function *compute, int sign) {
    const calendar in = {hr_local_zone(site->builder), hr_day_splitter_make(hr_site_type(site, 0)),
                         sign};
    return in.zone != NULL
               ? hr_site_finish_with(site, type, (hr_routine){.row = compute}, &in, sizeof in)
               : NULL;
}

const hr_expr *hr_bind_local_shift(hr_site *site, bool subtracts) {
    return finish_in_calendar(site, hr_site_type(site, 0), shift, subtracts ? -1 : 1);
}

const hr_expr *hr_bind_local_difference(hr_site *site) {
    return finish_in_calendar(site, hr_type_of(HR_TYPE_INTERVAL), subtract, -1);
}
