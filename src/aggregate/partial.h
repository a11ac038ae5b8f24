// partial.h: an aggregate in steps, between which its states travel as a column.
#pragma once

#include "aggregate/aggregate.h"

// Whether the steps below are possible. If not, its rows must be brought together.
bool hr_aggregate_state_travels(const hr_aggregate *aggregate);

// The first aggregate whose state can serve aggregates[index]; it may be that one.
uint32_t hr_aggregate_find_keeper(const hr_aggregate *aggregates, uint32_t index);

// *out is one step of `whole`, which it borrows. With `states`, it merges the partial results in
// that column. Otherwise it reads the arguments of `whole`, which the caller may then replace.
// It gives the result of `whole` if `is_last`, and otherwise a partial one of type out->type.
HR_MUST_USE hr_status hr_aggregate_step(const hr_aggregate *whole, const hr_expr *states,
                                        bool is_last, hr_arena *arena, hr_aggregate *out,
                                        hr_error *err);
