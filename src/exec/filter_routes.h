// filter_routes.h: leads runtime filters from the operators that set them to the scans below.
//
// An operator routes its filters before its inputs are compiled, and each scan then takes those
// that have reached it. A filter on an aggregate stops at its grouping.
#pragma once

#include "exec/group/cutoff.h"

typedef struct hr_filter_route hr_filter_route;

// Its owner zeroes it and sets `arena`, which holds the filters too.
typedef struct {
    hr_arena *arena;
    hr_filter_route *waiting;
} hr_filter_routes;

// *out is the filter on a top-N's first key, which the sort retains while it may set it; or NULL,
// if it would reach nothing.
HR_MUST_USE hr_status hr_filter_routes_add_sort(hr_filter_routes *routes, const hr_plan *sort,
                                                hr_runtime_filter **out, hr_error *err);
// If `plan` is a filter on a grouping's results, gives the grouping the least that it passes.
HR_MUST_USE hr_status hr_filter_routes_add_having(hr_filter_routes *routes, const hr_plan *plan,
                                                  hr_error *err);
// *out has a filter or NULL for each key of a join.
HR_MUST_USE hr_status hr_filter_routes_add_join(hr_filter_routes *routes, const hr_plan *join,
                                                hr_runtime_filter ***out, hr_error *err);
// Whether any filter waits for that operator.
bool hr_filter_routes_reach(const hr_filter_routes *routes, const hr_plan *target);
// Gives `request` the filters that wait for its scan.
HR_MUST_USE hr_status hr_filter_routes_take(hr_filter_routes *routes, const hr_plan *scan,
                                            hr_provider_request *request, hr_error *err);
// The cutoff that waits for an AGGREGATE plan, if one does.
hr_group_cutoff hr_filter_routes_take_cutoff(hr_filter_routes *routes, const hr_plan *grouping);
