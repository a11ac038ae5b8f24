// sum.h: sum and avg, which share their states, for each kind of number.
#pragma once

#include "aggregate/function.h"

// Integers and booleans; durations too, though their average is again a duration.
extern const hr_aggregate_function hr_sum_integers, hr_avg_integers, hr_avg_durations;
extern const hr_aggregate_function hr_sum_floats, hr_avg_floats;
extern const hr_aggregate_function hr_sum_decimals, hr_avg_decimals;
extern const hr_aggregate_function hr_sum_intervals, hr_avg_intervals;

// What they all have, in a file that has included fold.inc for its `sum_state`.
#define HR_SHARED_SUM                                                                              \
    .state_bytes = sizeof(sum_state), .shares_state = true, .update = update, .merge = merge

// For dates, timestamps and times.
hr_aggregate_binder hr_bind_avg_of_times;

HR_MUST_USE hr_status hr_sum_overflows(const hr_aggregate *aggregate, hr_error *err);
