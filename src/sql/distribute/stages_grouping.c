// stages_grouping.c: an AGGREGATE over rows that are divided, in one of three ways.
//
// States travel if all can: each engine groups its own rows, and the states of a key are merged
// where its hash sends them. With DISTINCT, the first grouping is also by the distinct values, and
// if those are one expression their hash spreads them too, so that even one giant group is counted
// by every engine. Otherwise the aggregates' arguments travel, row by row, by the hash of the key.
#include "aggregate/partial.h"
#include "sql/distribute/cutter.h"

// Values that one operator computes, for the next to read as its first columns.
typedef struct {
    HR_ARRAY(const hr_expr *) values;
    HR_ARRAY(hr_field) fields;
} handover;

// The parts of an AGGREGATE, over the columns of the top.
typedef struct {
    const hr_expr **keys;
    hr_aggregate *aggregates; // The whole ones, but for their arguments.
    const hr_expr **states;   // By aggregate: what to merge, or NULL if it has yet to see its rows.
} grouping_left;

static const char *name_of(hr_cutter *cutter, const hr_expr *value, const hr_aggregate *aggregate) {
    return aggregate != NULL
               ? hr_arena_printf(cutter->arena, cutter->err, "partial %s", aggregate->name)
               : hr_expr_text(value, cutter->arena, cutter->err);
}

// Adds a field, and sets *out to its column.
static hr_status add_field(hr_cutter *cutter, handover *list, const char *name, const hr_type *type,
                           const hr_expr **out) {
    *out =
        name != NULL ? hr_expr_column(&cutter->builder, list->fields.count, name, type, -1) : NULL;
    const hr_field field = {.name = name, .type = type, .nullable = true};
    return *out != NULL ? HR_APPEND(cutter->arena, &list->fields, cutter->err, field)
                        : HR_NO_MEMORY;
}

// Replaces *value with the column that will hold it.
static hr_status hand_over(hr_cutter *cutter, handover *list, const hr_expr **value) {
    const hr_expr *wanted = *value;
    for (uint32_t i = 0; i < list->values.count; i++) {
        if (hr_expr_equal(list->values.items[i], wanted)) {
            *value = hr_expr_column(&cutter->builder, i, list->fields.items[i].name, wanted->type,
                                    wanted->position);
            return *value != NULL ? HR_OK : HR_NO_MEMORY;
        }
    }
    HR_TRY(HR_APPEND(cutter->arena, &list->values, cutter->err, wanted));
    return add_field(cutter, list, name_of(cutter, wanted, NULL), wanted->type, value);
}

static hr_status hand_over_keys(hr_cutter *cutter, const hr_plan *plan, grouping_left *rest,
                                handover *list) {
    for (uint32_t i = 0; i < plan->aggregate.key_count; i++) {
        HR_TRY(hand_over(cutter, list, &rest->keys[i]));
    }
    return HR_OK;
}

static hr_status hand_over_arguments(hr_cutter *cutter, handover *list, hr_aggregate *aggregate) {
    const hr_expr **arguments =
        HR_NEW(cutter->arena, const hr_expr *, aggregate->argument_count, cutter->err);
    if (arguments == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < aggregate->argument_count; i++) {
        arguments[i] = aggregate->arguments[i];
        HR_TRY(hand_over(cutter, list, &arguments[i]));
    }
    aggregate->arguments = arguments;
    return aggregate->filter != NULL ? hand_over(cutter, list, &aggregate->filter) : HR_OK;
}

static hr_schema schema_of(const handover *list) {
    return (hr_schema){.fields = list->fields.items, .field_count = list->fields.count};
}

static hr_status send_rows(hr_cutter *cutter, const hr_plan *plan, grouping_left *rest) {
    handover list = {0};
    HR_TRY(hand_over_keys(cutter, plan, rest, &list));
    const uint32_t key_count = list.values.count;
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        HR_TRY(hand_over_arguments(cutter, &list, &rest->aggregates[i]));
    }
    HR_TRY(hr_cutter_project(cutter, list.values.items, schema_of(&list)));
    return hr_cutter_exchange(cutter, key_count);
}

static hr_status make_step(hr_cutter *cutter, const grouping_left *rest, uint32_t index,
                           bool is_last, hr_aggregate *out) {
    // A step borrows its whole, so that must not be one whose arguments will be replaced.
    hr_aggregate *whole = HR_NEW(cutter->arena, hr_aggregate, 1, cutter->err);
    if (whole == NULL) {
        return HR_NO_MEMORY;
    }
    *whole = rest->aggregates[index];
    return hr_aggregate_step(whole, rest->states[index], is_last, cutter->arena, out, cutter->err);
}

// Groups by the values of `list`, and sends the states of the aggregates: of all, or with
// `skips_distinct` only of the plain ones.
static hr_status send_states(hr_cutter *cutter, const hr_plan *plan, grouping_left *rest,
                             handover *list, bool skips_distinct, uint32_t hashed_count) {
    hr_aggregate *steps =
        HR_NEW(cutter->arena, hr_aggregate, plan->aggregate.aggregate_count, cutter->err);
    if (steps == NULL) {
        return HR_NO_MEMORY;
    }
    hr_plan partial = {.kind = HR_PLAN_AGGREGATE,
                       .aggregate = {.keys = list->values.items,
                                     .key_count = list->values.count,
                                     .aggregates = steps}};
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        if (!skips_distinct || !rest->aggregates[i].distinct) {
            hr_aggregate *step = &steps[partial.aggregate.aggregate_count++];
            HR_TRY(make_step(cutter, rest, i, false, step));
            HR_TRY(
                add_field(cutter, list, name_of(cutter, NULL, step), step->type, &rest->states[i]));
        }
    }
    partial.schema = schema_of(list);
    return hr_cutter_add(cutter, &partial) != NULL ? hr_cutter_exchange(cutter, hashed_count)
                                                   : HR_NO_MEMORY;
}

static hr_status send_groups(hr_cutter *cutter, const hr_plan *plan, grouping_left *rest) {
    handover list = {0};
    HR_TRY(hand_over_keys(cutter, plan, rest, &list));
    return send_states(cutter, plan, rest, &list, false, list.values.count);
}

// The one value that all DISTINCT aggregates take; or NULL.
static const hr_expr *shared_distinct_value(const hr_plan *plan) {
    const hr_expr *value = NULL;
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        const hr_aggregate *aggregate = &plan->aggregate.aggregates[i];
        if (!aggregate->distinct) {
            continue;
        }
        if (aggregate->argument_count != 1 ||
            (value != NULL && !hr_expr_equal(value, aggregate->arguments[0]))) {
            return NULL;
        }
        value = aggregate->arguments[0];
    }
    return value;
}

static hr_status send_distinct_values(hr_cutter *cutter, const hr_plan *plan, grouping_left *rest) {
    handover list = {0};
    HR_TRY(hand_over_keys(cutter, plan, rest, &list));
    const uint32_t key_count = list.values.count;
    const hr_expr *shared = shared_distinct_value(plan);
    HR_TRY(shared != NULL ? hand_over(cutter, &list, &shared) : HR_OK);
    const uint32_t hashed_count = list.values.count;
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        if (rest->aggregates[i].distinct) {
            HR_TRY(hand_over_arguments(cutter, &list, &rest->aggregates[i]));
        }
    }
    HR_TRY(send_states(cutter, plan, rest, &list, true, hashed_count));
    // No value is on two engines now, so their states of one group add up to the whole.
    return cutter->is_divided && hashed_count > key_count ? send_groups(cutter, plan, rest) : HR_OK;
}

static hr_status finish(hr_cutter *cutter, const hr_plan *plan, const grouping_left *rest) {
    hr_aggregate *steps =
        HR_NEW(cutter->arena, hr_aggregate, plan->aggregate.aggregate_count, cutter->err);
    hr_plan *last = steps != NULL ? hr_cutter_add(cutter, plan) : NULL;
    if (last == NULL) {
        return HR_NO_MEMORY;
    }
    last->aggregate.keys = rest->keys;
    last->aggregate.aggregates = steps;
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        HR_TRY(make_step(cutter, rest, i, true, &steps[i]));
    }
    return HR_OK;
}

bool hr_grouping_uses_order(const hr_plan *plan) {
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        if (hr_aggregate_uses_order(&plan->aggregate.aggregates[i])) {
            return true;
        }
    }
    return false;
}

hr_status hr_cut_grouping(hr_cutter *cutter, const hr_plan *plan) {
    const uint32_t count = plan->aggregate.aggregate_count;
    grouping_left rest = {
        .keys = HR_NEW(cutter->arena, const hr_expr *, plan->aggregate.key_count, cutter->err),
        .aggregates = HR_NEW(cutter->arena, hr_aggregate, count, cutter->err),
        .states = HR_NEW(cutter->arena, const hr_expr *, count, cutter->err),
    };
    if (rest.keys == NULL || rest.aggregates == NULL || rest.states == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < plan->aggregate.key_count; i++) {
        rest.keys[i] = plan->aggregate.keys[i];
    }
    bool states_travel = true;
    bool has_distinct = false;
    bool may_vary = hr_grouping_uses_order(plan) && !hr_plan_has_fixed_order(plan->input);
    for (uint32_t i = 0; i < count; i++) {
        const hr_aggregate *aggregate = &plan->aggregate.aggregates[i];
        rest.aggregates[i] = *aggregate;
        states_travel = states_travel && hr_aggregate_state_travels(aggregate);
        has_distinct = has_distinct || aggregate->distinct;
        may_vary = may_vary || hr_aggregate_rounds(aggregate);
    }
    HR_TRY(!states_travel ? send_rows(cutter, plan, &rest)
           : has_distinct ? send_distinct_values(cutter, plan, &rest)
                          : send_groups(cutter, plan, &rest));
    cutter->may_vary = cutter->may_vary || may_vary;
    return finish(cutter, plan, &rest);
}
