// pushdown.c: moves conditions towards the scans, where they skip files and reads.
#include "sql/logical.h"

// Going below a projection puts definitions in the place of columns, which could double a
// condition at every level. One that would gain more terms than this stays where it is.
#define GROWTH_MAX 200

typedef struct {
    hr_logical *logical;
    const hr_node *node;
} crossing;

// Stops counting soon after GROWTH_MAX.
static uint32_t count_terms(const hr_expr *expr, uint32_t count) {
    count++;
    for (uint32_t i = 0; i < expr->argument_count && count <= GROWTH_MAX; i++) {
        count = count_terms(expr->arguments[i], count);
    }
    return count;
}

// Values that group together may still differ, as 0.0 and -0.0 do, or 1 day and 24 hours. A
// condition that tells them apart would split the group.
static bool groups_only_identical_values(const hr_type *type) {
    return !hr_type_is_float(type) && !hr_type_is_nested(type) &&
           hr_type_value(type)->kind != HR_TYPE_INTERVAL;
}

// Whether `expr` can be computed below the node. Adds the terms that it would gain to *growth.
static bool can_cross(const crossing *at, const hr_expr *expr, uint32_t *growth) {
    if (expr->kind == HR_EXPR_COLUMN) {
        const hr_column *column = &at->logical->columns.items[expr->column];
        if (column->source != at->node) {
            return true;
        }
        if (column->definition == NULL || (at->node->kind == HR_PLAN_AGGREGATE &&
                                           !groups_only_identical_values(column->field.type))) {
            return false;
        }
        *growth += count_terms(column->definition, 0) - 1;
        return *growth < GROWTH_MAX;
    }
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        if (!can_cross(at, expr->arguments[i], growth)) {
            return false;
        }
    }
    return true;
}

static hr_status substitute(void *context, const hr_expr *expr, const hr_expr **out) {
    const crossing *at = context;
    if (expr->kind == HR_EXPR_COLUMN) {
        const hr_column *column = &at->logical->columns.items[expr->column];
        *out = column->source == at->node ? column->definition : expr;
    }
    return HR_OK;
}

static bool lets_conditions_through(const hr_node *node) {
    switch (node->kind) {
    case HR_PLAN_PROJECT:
        return true;
    case HR_PLAN_SORT:
        return node->sort.keep == HR_NO_LIMIT;
    case HR_PLAN_AGGREGATE: // Without keys it gives a row even when it gets none.
        return node->aggregate.key_count > 0;
    default:
        return false;
    }
}

// Parts the conditions that arrive at `node` into those that go below it and those that stay.
static hr_status part(hr_logical *logical, const hr_node *node, const hr_conjuncts *arriving,
                      hr_conjuncts *below, hr_conjuncts *above) {
    crossing at = {.logical = logical, .node = node};
    for (uint32_t i = 0; i < arriving->count; i++) {
        hr_conjunct moved = arriving->items[i];
        if (!lets_conditions_through(node) || !can_cross(&at, moved.condition, &moved.growth)) {
            HR_TRY(hr_conjuncts_add(logical, above, arriving->items[i]));
            continue;
        }
        moved.condition = hr_expr_rewrite(&logical->builder, moved.condition, substitute, &at);
        if (moved.condition == NULL) {
            return hr_logical_failure(logical);
        }
        HR_TRY(hr_conjuncts_add(logical, below, moved));
    }
    return HR_OK;
}

// Applies `arriving` to the rows of *link, which it may replace.
static hr_status push(hr_logical *logical, hr_node **link, const hr_conjuncts *arriving) {
    hr_node *node = *link;
    if (node->kind == HR_PLAN_SCAN || node->kind == HR_PLAN_FILTER) {
        // Its own conditions stay first, since they may guard the others against errors.
        for (uint32_t i = 0; i < arriving->count; i++) {
            HR_TRY(hr_conjuncts_add(logical, &node->conjuncts, arriving->items[i]));
        }
        if (node->kind == HR_PLAN_SCAN) {
            return HR_OK;
        }
        *link = node->input;
        return push(logical, link, &node->conjuncts);
    }
    hr_conjuncts below = {0};
    hr_conjuncts above = {0};
    HR_TRY(part(logical, node, arriving, &below, &above));
    if (above.count > 0) {
        hr_node *filter = hr_logical_node(logical, HR_PLAN_FILTER, node);
        if (filter == NULL) {
            return hr_logical_failure(logical);
        }
        filter->conjuncts = above;
        *link = filter;
    }
    return node->input != NULL ? push(logical, &node->input, &below) : HR_OK;
}

hr_status hr_logical_push_filters(hr_logical *logical, hr_query_tree *query) {
    return push(logical, &query->node, &(hr_conjuncts){0});
}
