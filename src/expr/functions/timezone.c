// AT TIME ZONE. A timestamp with a zone becomes what that zone's clocks show, and one without is
// taken to be on those clocks.
#include "expr/functions/date.h"
#include "expr/local_time.h"
#include "expr/node.h"
#include "expr/temporal.h"
#include "expr/typing.h"
#include "expr/zone.h"

typedef struct {
    hr_zone zone;
    hr_divider per_second;
    bool from_local;
} conversion;

// Values from `first` to `first + span` all move by `shift`, in steps of the timestamp.
typedef struct {
    uint64_t first;
    uint64_t span;
    int64_t shift;
} stretch;

static stretch stretch_at(const conversion *how, int64_t value) {
    const int64_t steps = how->per_second.divisor;
    const hr_zone_period period =
        hr_zone_period_at(&how->zone, hr_divider_floor(how->per_second, value), how->from_local);
    const uint64_t first = (uint64_t)HR_MAX((hr_i128)period.first * steps, INT64_MIN);
    const uint64_t last = (uint64_t)HR_MIN((hr_i128)period.last * steps + steps - 1, INT64_MAX);
    return (stretch){first, last - first,
                     (how->from_local ? -period.offset : period.offset) * steps};
}

static hr_status convert_row(hr_call *call, uint32_t row) {
    const int64_t value = HR_ARGUMENT(call, int64_t, 0, row);
    return hr_call_return_exact(call, row, (hr_i128)value + stretch_at(call->state, value).shift);
}

// An offset lasts for months, so the zone is seldom searched.
static bool convert_all(const hr_call *call) {
    const int64_t *in = call->arguments[0].data;
    int64_t *restrict out = call->out;
    stretch known = stretch_at(call->state, in[0]);
    bool overflow = false;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        if (HR_UNLIKELY((uint64_t)in[row] - known.first > known.span)) {
            known = stretch_at(call->state, in[row]);
        }
        overflow |= __builtin_add_overflow(in[row], known.shift, &out[row]);
    }
    return !overflow;
}

static const hr_expr *bind_timezone(hr_site *site) {
    if (site->count == 1) {
        return hr_site_call2(site, "date_part", hr_site_part_name(site, HR_PART_TIMEZONE),
                             site->arguments[0]);
    }
    if (!hr_site_accept(site, 0, 's') || !hr_site_accept(site, 1, 't')) {
        return NULL;
    }
    hr_expr_builder *builder = site->builder;
    const hr_type *from = hr_type_timestamp_for(builder, hr_site_type(site, 1), HR_UNIT_MICRO);
    if (hr_node_is_null(site->arguments[0])) {
        return hr_site_null(site, from);
    }
    hr_bytes name;
    if (!hr_site_cast(site, 1, from) || !hr_site_constant_text(site, 0, "zone", &name)) {
        return NULL;
    }
    conversion how = {.per_second = hr_divider_make(hr_unit_per_second(from->unit)),
                      .from_local = from->timezone == NULL};
    if (hr_zone_load(HR_ZONEINFO_FOLDER, name, builder->arena, &how.zone, builder->err) != HR_OK) {
        builder->err->position = site->arguments[0]->position;
        return NULL;
    }
    const hr_type *to = hr_type_temporal(builder->arena, HR_TYPE_TIMESTAMP, from->unit,
                                         how.from_local ? "UTC" : NULL, builder->err);
    const bool fixed = how.zone.count == 1;
    if (fixed && how.zone.changes[0].offset == 0) {
        hr_expr_builder in_utc = {.arena = builder->arena, .err = builder->err};
        return hr_expr_cast(&in_utc, site->arguments[1], to, false, site->position);
    }
    const hr_routine routine = {.row = convert_row,
                                .loop = convert_all,
                                .form = fixed ? HR_FORM_ASCENDING : HR_FORM_OPAQUE,
                                .first_operand = 1,
                                .operand_count = 1};
    return hr_site_finish_with(site, to, routine, &how, sizeof how);
}

const hr_function hr_timezone_functions[] = {
    /// # times
    /// `timezone(zone, t)`, `t AT TIME ZONE zone`: The time converted to or from that zone's
    ///   clocks.
    {"timezone", ".?.", .bind = bind_timezone},
    {0},
};
