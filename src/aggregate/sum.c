#include "aggregate/sum.h"

#include "expr/typing.h"

#define DECIMAL_DIGITS_MAX 38

hr_status hr_sum_overflows(const hr_aggregate *aggregate, hr_error *err) {
    return hr_fail_at(err, HR_INVALID_VALUE, aggregate->position,
                      "overflow: the %s does not fit %s; cast the values to double",
                      aggregate->name, hr_type_name(aggregate->type).text);
}

static hr_status bind_decimal(hr_expr_builder *builder, hr_aggregate *aggregate,
                              const hr_expr **arguments, bool averages) {
    const hr_type *type = hr_type_value(arguments[0]->type);
    const hr_type *widest =
        hr_type_decimal(builder->arena, DECIMAL_DIGITS_MAX, type->scale, builder->err);
    if (widest == NULL) {
        return HR_NO_MEMORY;
    }
    if (hr_type_storage(type) == HR_STORAGE_I256) {
        arguments[0] = hr_expr_cast(builder, arguments[0], widest, false, aggregate->position);
        if (arguments[0] == NULL) {
            return builder->err->status;
        }
    }
    aggregate->function = averages ? &hr_avg_decimals : &hr_sum_decimals;
    aggregate->type = averages ? hr_type_of(HR_TYPE_FLOAT64) : widest;
    return HR_OK;
}

static hr_status bind_either(hr_expr_builder *builder, hr_aggregate *aggregate,
                             const hr_expr **arguments) {
    const bool averages = aggregate->entry->variant;
    const hr_type *type = hr_type_value(arguments[0]->type);
    if (averages && (hr_type_is_moment(type) || type->kind == HR_TYPE_TIME)) {
        return hr_bind_avg_of_times(builder, aggregate, arguments);
    }
    if (type->kind == HR_TYPE_DECIMAL) {
        return bind_decimal(builder, aggregate, arguments, averages);
    }
    if (hr_type_is_integer(type) || type->kind == HR_TYPE_BOOL || type->kind == HR_TYPE_NULL) {
        const hr_type_kind sum_kind = type->kind == HR_TYPE_UINT64 ? HR_TYPE_UINT64 : HR_TYPE_INT64;
        aggregate->function = averages ? &hr_avg_integers : &hr_sum_integers;
        aggregate->type = hr_type_of(averages ? HR_TYPE_FLOAT64 : sum_kind);
    } else if (hr_type_is_float(type)) {
        aggregate->function = averages ? &hr_avg_floats : &hr_sum_floats;
        aggregate->type = hr_type_of(HR_TYPE_FLOAT64);
    } else if (type->kind == HR_TYPE_DURATION) {
        aggregate->function = averages ? &hr_avg_durations : &hr_sum_integers;
        aggregate->type = type;
    } else if (type->kind == HR_TYPE_INTERVAL) {
        aggregate->function = averages ? &hr_avg_intervals : &hr_sum_intervals;
        aggregate->type = hr_type_of(HR_TYPE_INTERVAL);
    } else {
        return hr_aggregate_refuse_type(aggregate, builder->err);
    }
    return HR_OK;
}

static hr_status bind_count_if(hr_expr_builder *builder, hr_aggregate *aggregate,
                               const hr_expr **arguments) {
    arguments[0] = hr_expr_condition(builder, arguments[0], aggregate->name);
    return arguments[0] != NULL ? bind_either(builder, aggregate, arguments) : builder->err->status;
}

// The variant says whether it averages.
const hr_aggregate_entry hr_sum_aggregates[] = {
    /// # totals
    /// `sum(x)`: The sum of numbers, booleans, durations or intervals. Integers give an int64 (a
    ///   uint64 stays so), floats a float64, and decimals a decimal of 38 digits. An exact sum that
    ///   overflows is an error.
    {"sum", 1, 1, bind_either, .adds_floats = true, .variant = false},
    /// `avg(x)`: The average of numbers or booleans, as a float64. It also takes durations,
    ///   intervals, dates, times and timestamps.
    {"avg", 1, 1, bind_either, .adds_floats = true, .variant = true},
    /// `count_if(condition)`: The number of rows for which the condition is true.
    {"count_if", 1, 1, bind_count_if, .variant = false},
    {0},
};
