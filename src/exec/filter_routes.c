#include "exec/filter_routes.h"

#include "expr/cast.h"
#include "expr/range.h"

#define STEPS_MAX 1000 // Equal keys fork the way down, and could do so at every join.

struct hr_filter_route {
    const hr_plan *target; // A scan; or a grouping, for a filter on one of its aggregates.
    hr_scan_filter use;
    bool drops_ties;
    hr_filter_route *next;
};

typedef struct {
    hr_filter_routes *routes;
    hr_runtime_filter *filter;
    const hr_plan *sort; // If it sets the filter, which then tightens as the statement runs.
    uint32_t steps_left;
    hr_error *err;
} descent;

// The column whose values `expr` gives unchanged, or HR_NO_COLUMN. A filter orders unsigned 64-bit
// numbers apart from all other integers.
static uint32_t column_behind(const hr_expr *expr) {
    while (hr_expr_widens_integer(expr) && hr_type_storage(expr->type) != HR_STORAGE_U64) {
        expr = expr->arguments[0];
    }
    return expr->kind == HR_EXPR_COLUMN ? expr->column : HR_NO_COLUMN;
}

static hr_status reach(descent *d, const hr_plan *target, uint32_t column, bool is_required) {
    hr_arena *arena = d->routes->arena;
    if (d->filter == NULL) {
        d->filter = HR_NEW(arena, hr_runtime_filter, 1, d->err);
    }
    hr_filter_route *route = HR_NEW(arena, hr_filter_route, 1, d->err);
    if (route == NULL || d->filter == NULL) {
        return HR_NO_MEMORY;
    }
    d->filter->memory = arena->memory;
    *route = (hr_filter_route){target,
                               {d->filter, column, is_required},
                               d->sort != NULL && d->sort->sort.key_count == 1,
                               d->routes->waiting};
    d->routes->waiting = route;
    return HR_OK;
}

static bool takes_cutoff(const hr_plan *grouping, uint32_t column) {
    const uint32_t key_count = grouping->aggregate.key_count;
    return column >= key_count &&
           hr_group_takes_cutoff(&grouping->aggregate.aggregates[column - key_count]);
}

static hr_status descend(descent *d, const hr_plan *plan, uint32_t column, bool is_required);

// Whether the join gives only that side's own rows, and never nulls in their place.
static bool never_pads(hr_join_kind kind, bool is_build) {
    if (kind == HR_JOIN_FULL_OUTER) {
        return false;
    }
    return is_build ? kind != HR_JOIN_PROBE_OUTER && kind != HR_JOIN_SINGLE
                    : kind != HR_JOIN_BUILD_OUTER;
}

static hr_status descend_join(descent *d, const hr_plan *plan, uint32_t column, bool is_required) {
    const hr_join_plan *join = &plan->join;
    if (join->kind == HR_JOIN_MARK && column + 1 == plan->schema.field_count) {
        return HR_OK;
    }
    const uint32_t probe_width = plan->input->schema.field_count;
    const bool is_build = join->columns[column] >= probe_width;
    const uint32_t place = join->columns[column] - (is_build ? probe_width : 0);
    if (!never_pads(join->kind, is_build)) {
        return HR_OK;
    }
    HR_TRY(descend(d, is_build ? join->build : plan->input, place, is_required));
    // Where every row needs a match, the filter holds for the other side's key as well.
    const bool needs_match = join->kind == HR_JOIN_INNER || join->kind == HR_JOIN_PROBE_SEMI ||
                             join->kind == HR_JOIN_BUILD_SEMI;
    for (uint32_t i = 0; needs_match && i < join->key_count; i++) {
        const hr_join_key *key = &join->keys[i];
        if (column_behind(is_build ? key->build : key->probe) == place) {
            HR_TRY(descend(d, is_build ? plan->input : join->build,
                           column_behind(is_build ? key->probe : key->build), is_required));
        }
    }
    return HR_OK;
}

static hr_status descend(descent *d, const hr_plan *plan, uint32_t column, bool is_required) {
    if (column == HR_NO_COLUMN || d->steps_left == 0) {
        return HR_OK;
    }
    d->steps_left--;
    switch (plan->kind) {
    case HR_PLAN_SCAN:
        return reach(d, plan, column, is_required);
    case HR_PLAN_FILTER:
        return descend(d, plan->input, column, is_required);
    case HR_PLAN_PROJECT:
        return descend(d, plan->input, column_behind(plan->project.expressions[column]),
                       is_required);
    case HR_PLAN_AGGREGATE:
        if (d->sort != NULL) { // On a key, it would leave some groups in part.
            return takes_cutoff(plan, column) ? reach(d, plan, column, false) : HR_OK;
        }
        return column < plan->aggregate.key_count
                   ? descend(d, plan->input, column_behind(plan->aggregate.keys[column]), true)
                   : HR_OK;
    case HR_PLAN_JOIN:
        return descend_join(d, plan, column, is_required);
    case HR_PLAN_UNION_ALL:
        for (uint32_t i = 0; i < plan->union_all.input_count; i++) {
            HR_TRY(descend(d, plan->union_all.inputs[i], column, is_required));
        }
        return HR_OK;
    default:
        return HR_OK;
    }
}

static hr_status add(hr_filter_routes *routes, const hr_plan *input, uint32_t column,
                     const hr_plan *sort, hr_runtime_filter **out, hr_error *err) {
    descent d = {routes, NULL, sort, STEPS_MAX, err};
    HR_TRY(descend(&d, input, column, false));
    *out = d.filter;
    return HR_OK;
}

hr_status hr_filter_routes_add_sort(hr_filter_routes *routes, const hr_plan *sort,
                                    hr_runtime_filter **out, hr_error *err) {
    return add(routes, sort->input, sort->sort.keys->column, sort, out, err);
}

static hr_status add_condition(hr_filter_routes *routes, const hr_plan *grouping,
                               const hr_expr *condition, hr_error *err) {
    for (uint32_t i = 0; condition->kind == HR_EXPR_AND && i < condition->argument_count; i++) {
        HR_TRY(add_condition(routes, grouping, condition->arguments[i], err));
    }
    const hr_key_range *range = hr_expr_range(condition);
    if (range == NULL || range->negated || range->low <= 1 ||
        condition->arguments[0]->kind != HR_EXPR_COLUMN ||
        !takes_cutoff(grouping, condition->arguments[0]->column)) {
        return HR_OK;
    }
    descent d = {.routes = routes, .err = err};
    HR_TRY(reach(&d, grouping, condition->arguments[0]->column, false));
    const int64_t least = (int64_t)HR_MIN(range->low, INT64_MAX);
    hr_runtime_filter_set_range(d.filter, hr_runtime_filter_order(HR_STORAGE_I64, &least, 0),
                                UINT64_MAX, false);
    return HR_OK;
}

hr_status hr_filter_routes_add_having(hr_filter_routes *routes, const hr_plan *plan,
                                      hr_error *err) {
    return plan->kind == HR_PLAN_FILTER && plan->input->kind == HR_PLAN_AGGREGATE
               ? add_condition(routes, plan->input, plan->filter.condition, err)
               : HR_OK;
}

hr_status hr_filter_routes_add_join(hr_filter_routes *routes, const hr_plan *join,
                                    hr_runtime_filter ***out, hr_error *err) {
    const hr_join_plan *plan = &join->join;
    *out = HR_NEW(routes->arena, hr_runtime_filter *, plan->key_count, err);
    if (*out == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; plan->filters_probe && i < plan->key_count; i++) {
        const hr_expr *key = plan->keys[i].probe;
        if (!hr_type_is_nested(key->type)) {
            HR_TRY(add(routes, join->input, column_behind(key), NULL, &(*out)[i], err));
        }
    }
    return HR_OK;
}

bool hr_filter_routes_reach(const hr_filter_routes *routes, const hr_plan *target) {
    const hr_filter_route *route = routes->waiting;
    while (route != NULL && route->target != target) {
        route = route->next;
    }
    return route != NULL;
}

hr_status hr_filter_routes_take(hr_filter_routes *routes, const hr_plan *scan,
                                hr_provider_request *request, hr_error *err) {
    uint32_t count = 0;
    for (const hr_filter_route *route = routes->waiting; route != NULL; route = route->next) {
        count += route->target == scan;
    }
    hr_scan_filter *filters = HR_NEW(routes->arena, hr_scan_filter, count, err);
    if (filters == NULL) {
        return HR_NO_MEMORY;
    }
    request->runtime_filters = filters;
    request->runtime_filter_count = count;
    for (hr_filter_route **link = &routes->waiting; *link != NULL;) {
        if ((*link)->target == scan) {
            *filters++ = (*link)->use;
            *link = (*link)->next;
        } else {
            link = &(*link)->next;
        }
    }
    return HR_OK;
}

// A top-N's route is the oldest, and so comes last. Its threshold has passed any HAVING.
hr_group_cutoff hr_filter_routes_take_cutoff(hr_filter_routes *routes, const hr_plan *grouping) {
    hr_group_cutoff cutoff = {0};
    for (hr_filter_route **link = &routes->waiting; *link != NULL;) {
        const hr_filter_route *route = *link;
        if (route->target == grouping) {
            cutoff = (hr_group_cutoff){route->use.filter,
                                       route->use.column - grouping->aggregate.key_count,
                                       route->drops_ties};
            *link = route->next;
        } else {
            link = &(*link)->next;
        }
    }
    return cutoff;
}
