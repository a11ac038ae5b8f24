// aggregates.h: algebra on an aggregate's keys and calls. What can be computed once for each group,
// from the other keys and from fewer calls, moves to a projection above it. Under a LIMIT
// with no order, it is told how few groups will do.
#pragma once

#include "sql/logical.h"

// Runs once the filters are pushed down. Every column keeps its number, its type and its errors.
HR_MUST_USE hr_status hr_logical_simplify_aggregates(hr_logical *logical, hr_query_tree *query);

// Whether some calls are the min or the max of a column of integers or times, and the rest
// count(*).
bool hr_calls_are_extremes(const hr_aggregate *calls, uint32_t count, bool *has_count);
