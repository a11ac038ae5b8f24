// Casts among dates, times, timestamps, durations and intervals.
#include "expr/cast.h"
#include "expr/temporal.h"
#include "expr/typing.h"

static hr_i128 floor_divide(hr_i128 value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

hr_status hr_cast_return_nanoseconds(hr_call *call, uint32_t row, hr_i128 nanoseconds) {
    const hr_type *type = call->expr->type;
    const int64_t step = hr_key_nanoseconds(type);
    if (hr_type_is_date(type)) {
        const hr_i128 days = floor_divide(nanoseconds, HR_NS_PER_DAY);
        return hr_call_return_exact(call, row, days * (HR_NS_PER_DAY / step));
    }
    return hr_call_return_exact(call, row,
                                type->kind == HR_TYPE_TIME ? floor_divide(nanoseconds, step)
                                                           : hr_divide_rounding(nanoseconds, step));
}

static hr_i128 nanoseconds_argument(const hr_call *call, uint32_t row) {
    return hr_call_key(call, 0, row) * hr_key_nanoseconds(hr_cast_source(call));
}

static hr_status change_unit(hr_call *call, uint32_t row) {
    return hr_cast_return_nanoseconds(call, row, nanoseconds_argument(call, row));
}

static hr_status timestamp_to_time(hr_call *call, uint32_t row) {
    const hr_i128 nanoseconds = nanoseconds_argument(call, row);
    return hr_cast_return_nanoseconds(
        call, row, nanoseconds - floor_divide(nanoseconds, HR_NS_PER_DAY) * HR_NS_PER_DAY);
}

static hr_status duration_to_interval(hr_call *call, uint32_t row) {
    return hr_interval_make(0, 0, nanoseconds_argument(call, row),
                            &HR_RESULT(call, hr_interval, row))
               ? HR_OK
               : hr_call_overflow(call, row);
}

// From a date32 or a 64-bit value, to a 64-bit one of a finer unit.
static bool refine_unit(const hr_call *call) {
    const int64_t factor =
        hr_key_nanoseconds(hr_cast_source(call)) / hr_key_nanoseconds(call->expr->type);
    const void *in = call->arguments[0].data;
    const bool narrow = call->arguments[0].storage == HR_STORAGE_I32;
    int64_t *out = call->out;
    bool overflow = false;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const int64_t value = narrow ? ((const int32_t *)in)[row] : ((const int64_t *)in)[row];
        overflow |= __builtin_mul_overflow(value, factor, &out[row]);
    }
    return !overflow;
}

static bool moment_to_date32(const hr_call *call) {
    const hr_divider per_day = hr_day_splitter_make(hr_cast_source(call)).per_day;
    const int64_t *in = call->arguments[0].data;
    int32_t *out = call->out;
    int64_t lost = 0;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const int64_t days = hr_divider_floor(per_day, in[row]);
        out[row] = (int32_t)days;
        lost |= days ^ (int32_t)days;
    }
    return lost == 0;
}

hr_routine hr_cast_temporal_routine(const hr_type *from, const hr_type *to) {
    if (from->kind == HR_TYPE_TIMESTAMP && to->kind == HR_TYPE_TIME) {
        return (hr_routine){.row = timestamp_to_time};
    }
    if (from->kind == HR_TYPE_DURATION && to->kind == HR_TYPE_INTERVAL) {
        return (hr_routine){.row = to->layout == HR_LAYOUT_DEFAULT ? duration_to_interval : NULL};
    }
    if (!(hr_type_is_moment(from) && hr_type_is_moment(to)) &&
        !(hr_type_is_span(from) && to->kind == HR_TYPE_DURATION) &&
        !(from->kind == HR_TYPE_TIME && to->kind == HR_TYPE_TIME)) {
        return (hr_routine){0};
    }
    hr_routine routine = {.row = change_unit, .form = HR_FORM_ASCENDING};
    if (to->kind == HR_TYPE_DATE32) {
        routine.loop = moment_to_date32;
    } else if (hr_key_nanoseconds(from) > hr_key_nanoseconds(to) && to->kind != HR_TYPE_DATE64 &&
               hr_type_storage(to) == HR_STORAGE_I64) {
        routine.loop = refine_unit;
    }
    return routine;
}
