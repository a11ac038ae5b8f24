// readers.c: finds how far up each column is needed, so that none is read, computed or carried
// any further.
#include "sql/logical.h"

static void note_column(hr_logical *logical, uint32_t column, uint32_t order) {
    uint32_t *reader = &logical->columns.items[column].reader;
    *reader = HR_MIN(*reader, order);
}

// Accepts a NULL `expr`.
static void note_expr(hr_logical *logical, const hr_expr *expr, uint32_t order) {
    if (expr == NULL) {
        return;
    }
    if (expr->kind == HR_EXPR_COLUMN) {
        note_column(logical, expr->column, order);
    }
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        note_expr(logical, expr->arguments[i], order);
    }
}

static void note_aggregate(hr_logical *logical, const hr_node *node) {
    for (uint32_t i = 0; i < node->columns.count; i++) {
        const uint32_t column = node->columns.items[i];
        if (i < node->aggregate.key_count) { // A key shapes the groups even if nothing reads it.
            note_expr(logical, logical->columns.items[column].definition, node->order);
        } else if (hr_logical_is_wanted(logical, node, column)) {
            const hr_aggregate *call = &node->aggregate.calls.items[i - node->aggregate.key_count];
            note_expr(logical, call->filter, node->order);
            for (uint32_t argument = 0; argument < call->argument_count; argument++) {
                note_expr(logical, call->arguments[argument], node->order);
            }
        }
    }
}

static void note_node(hr_logical *logical, const hr_node *node) {
    for (uint32_t i = 0; i < node->conjuncts.count; i++) {
        note_expr(logical, node->conjuncts.items[i].condition, node->order);
    }
    if (node->kind == HR_PLAN_PROJECT) {
        for (uint32_t i = 0; i < node->columns.count; i++) {
            const uint32_t column = node->columns.items[i];
            if (hr_logical_is_wanted(logical, node, column)) {
                note_expr(logical, logical->columns.items[column].definition, node->order);
            }
        }
    } else if (node->kind == HR_PLAN_AGGREGATE) {
        note_aggregate(logical, node);
    } else if (node->kind == HR_PLAN_SORT) {
        for (uint32_t i = 0; i < node->sort.keys.count; i++) {
            note_column(logical, node->sort.keys.items[i].column, node->order);
        }
    }
}

void hr_logical_find_readers(hr_logical *logical, const hr_query_tree *query) {
    uint32_t order = 0;
    for (uint32_t i = 0; i < query->outputs.count; i++) {
        note_column(logical, query->outputs.items[i].column, order);
    }
    for (hr_node *node = query->node; node != NULL; node = node->input) {
        node->order = ++order;
        note_node(logical, node);
    }
}
