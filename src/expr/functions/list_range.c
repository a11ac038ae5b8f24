// range and generate_series, as lists. Only the second includes its end.
#include "expr/functions/list.h"
#include "expr/local_time.h"
#include "expr/series.h"
#include "expr/typing.h"

static bool includes_end(const hr_call *call) {
    return call->expr->function->variant;
}

static hr_status add_items(hr_call *call, hr_series *series) {
    int64_t *items = hr_list_add_numbers(call, series->count);
    if (items == NULL) {
        return call->err->status;
    }
    hr_series_take(series, (uint32_t)series->count, items);
    return HR_OK;
}

static hr_status add_integers(hr_call *call, uint32_t row) {
    const uint32_t count = call->argument_count;
    hr_series series =
        hr_series_of_steps(count > 1 ? HR_ARGUMENT(call, int64_t, 0, row) : 0,
                           HR_ARGUMENT(call, int64_t, count > 1 ? 1 : 0, row),
                           count > 2 ? HR_ARGUMENT(call, int64_t, 2, row) : 1, includes_end(call));
    return add_items(call, &series);
}

static hr_status add_timestamps(hr_call *call, uint32_t row) {
    const hr_interval by = HR_ARGUMENT(call, hr_interval, 2, row);
    if (!hr_interval_has_one_sign(by)) {
        return hr_call_fail(call, row, "fails: the parts of the step must have one sign");
    }
    hr_series series;
    HR_TRY(hr_series_of_times(call->state, HR_ARGUMENT(call, int64_t, 0, row),
                              HR_ARGUMENT(call, int64_t, 1, row), by, includes_end(call), &series,
                              call->err));
    return add_items(call, &series);
}

static hr_status make_ranges(hr_call *call, hr_vector *out) {
    return hr_list_number_rows(call, call->state != NULL ? add_timestamps : add_integers, out);
}

static const hr_expr *bind_timestamps(hr_site *site) {
    if (!hr_site_accept(site, 0, 't') || !hr_site_accept(site, 1, 't') ||
        !hr_site_accept(site, 2, 'v')) {
        return NULL;
    }
    const hr_type *type =
        hr_expr_common_type(site->builder, site->arguments, 2, site->function->name);
    type = type != NULL ? hr_type_timestamp_for(site->builder, type, HR_UNIT_MICRO) : NULL;
    if (!hr_site_cast(site, 0, type) || !hr_site_cast(site, 1, type)) {
        return NULL;
    }
    hr_series_calendar calendar = {.splitter = hr_day_splitter_make(type)};
    if (hr_is_read_locally(site->builder, type) &&
        (calendar.zone = hr_local_zone(site->builder)) == NULL) {
        return NULL;
    }
    return hr_site_finish_with(site, hr_site_list_of(site, type),
                               (hr_routine){.vector = make_ranges}, &calendar, sizeof calendar);
}

static const hr_expr *bind_range(hr_site *site) {
    if (site->count == 3 &&
        (hr_type_is_moment(hr_site_type(site, 0)) || hr_type_is_moment(hr_site_type(site, 1)) ||
         hr_type_is_span(hr_site_type(site, 2)))) {
        return bind_timestamps(site);
    }
    for (uint32_t i = 0; i < site->count; i++) {
        if (!hr_site_accept(site, i, 'i')) {
            return NULL;
        }
    }
    return hr_site_finish(site, hr_site_list_of(site, hr_type_of(HR_TYPE_INT64)),
                          (hr_routine){.vector = make_ranges});
}

const hr_function hr_list_range_functions[] = {
    /// # lists
    /// `range([start, ]end[, step])`, `generate_series`: A list of integers, or of timestamps if
    ///   the step is an interval. Only `generate_series` includes the end.
    {"range", ".?..", .bind = bind_range, .variant = false},
    {"generate_series", ".?..", .bind = bind_range, .variant = true},
    {0},
};
