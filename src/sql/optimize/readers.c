// readers.c: finds how far up each column is needed, so that none is read, computed or carried
// any further.
#include "sql/logical.h"

void hr_visit_expr_reads(hr_read_visitor visitor, const hr_expr *expr) {
    if (expr == NULL) {
        return;
    }
    if (expr->kind == HR_EXPR_COLUMN) {
        visitor.visit(visitor.context, expr->column, expr->position);
    }
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        hr_visit_expr_reads(visitor, expr->arguments[i]);
    }
}

static void visit_call(hr_read_visitor visitor, const hr_aggregate *call) {
    hr_visit_expr_reads(visitor, call->filter);
    for (uint32_t i = 0; i < call->argument_count; i++) {
        hr_visit_expr_reads(visitor, call->arguments[i]);
    }
}

// What goes into one of the node's own columns.
static void visit_column(hr_read_visitor visitor, const hr_logical *logical, const hr_node *node,
                         uint32_t index) {
    const hr_expr *definition = logical->columns.items[node->columns.items[index]].definition;
    if (definition != NULL) {
        hr_visit_expr_reads(visitor, definition);
    } else if (node->kind == HR_PLAN_AGGREGATE) {
        visit_call(visitor, &node->aggregate.calls.items[index - node->aggregate.key_count]);
    } else if (node->kind == HR_PLAN_WINDOW) {
        const hr_window_call *call = &node->window.calls.items[index];
        visit_call(visitor, &call->call);
        hr_visit_expr_reads(visitor, call->frame.start.offset);
        hr_visit_expr_reads(visitor, call->frame.end.offset);
    } else if (hr_plan_kind_has_branches(node->kind)) {
        for (uint32_t i = 0; i < node->branches.count; i++) {
            visitor.visit(visitor.context, node->branches.items[i].columns[index], -1);
        }
    }
}

void hr_visit_node_reads(hr_read_visitor visitor, const hr_logical *logical, const hr_node *node,
                         bool only_wanted) {
    for (uint32_t i = 0; i < node->conjuncts.count; i++) {
        hr_visit_expr_reads(visitor, node->conjuncts.items[i].condition);
    }
    for (uint32_t i = 0; i < node->arguments.count; i++) {
        visitor.visit(visitor.context, node->arguments.items[i], -1);
    }
    // A key shapes the groups even if nothing reads it, and a recursion reads its own columns.
    const uint32_t key_count = node->kind == HR_PLAN_AGGREGATE ? node->aggregate.key_count : 0;
    only_wanted &= node->kind != HR_PLAN_RECURSION;
    for (uint32_t i = 0; i < node->columns.count; i++) {
        if (i < key_count || !only_wanted ||
            hr_logical_is_wanted(logical, node, node->columns.items[i])) {
            visit_column(visitor, logical, node, i);
        }
    }
    if (node->kind == HR_PLAN_SORT) {
        for (uint32_t i = 0; i < node->sort.keys.count; i++) {
            visitor.visit(visitor.context, node->sort.keys.items[i].column, -1);
        }
    } else if (hr_plan_kind_has_build(node->kind)) {
        for (uint32_t i = 0; i < node->join.keys.count; i++) {
            hr_visit_expr_reads(visitor, node->join.keys.items[i].probe);
            hr_visit_expr_reads(visitor, node->join.keys.items[i].build);
        }
    } else if (node->kind == HR_PLAN_WINDOW) {
        for (uint32_t i = 0; i < node->window.over.partition_count; i++) {
            hr_visit_expr_reads(visitor, node->window.over.partition[i]);
        }
        for (uint32_t i = 0; i < node->window.over.order_count; i++) {
            hr_visit_expr_reads(visitor, node->window.over.order[i].value);
        }
    }
}

typedef struct {
    hr_logical *logical;
    uint32_t order;
} search;

static void note_column(void *context, uint32_t column, int32_t position) {
    (void)position;
    const search *s = context;
    uint32_t *reader = &s->logical->columns.items[column].reader;
    *reader = HR_MIN(*reader, s->order);
}

// Whether all that it does is add columns, and none of them is read.
static bool is_idle(const hr_logical *logical, const hr_node *node) {
    const bool is_mark = node->kind == HR_PLAN_JOIN && node->join.kind == HR_JOIN_MARK;
    bool idle = is_mark || node->kind == HR_PLAN_WINDOW;
    for (uint32_t i = 0; idle && i < node->columns.count; i++) {
        idle = logical->columns.items[node->columns.items[i]].reader == HR_NO_READER;
    }
    return idle;
}

// What any use of a CTE wants is read from the top of its tree, as a result is.
static void note_cte_outputs(hr_logical *logical, const hr_node *use) {
    for (uint32_t i = 0; i < use->columns.count; i++) {
        if (hr_logical_is_wanted(logical, use, use->columns.items[i])) {
            logical->columns.items[use->cte->query.outputs.items[i].column].reader = 0;
        }
    }
}

// A column's readers all lie on the way from the top to its source, so their orders compare.
static void note_tree(search *s, hr_node **link) {
    while (is_idle(s->logical, *link)) {
        *link = (*link)->input;
    }
    hr_node *node = *link;
    node->order = ++s->order;
    hr_visit_node_reads((hr_read_visitor){note_column, s}, s->logical, node, true);
    if (node->kind == HR_PLAN_CTE) {
        note_cte_outputs(s->logical, node);
    }
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        note_tree(s, link);
    }
}

void hr_logical_find_readers(hr_logical *logical, hr_query_tree *query) {
    search s = {.logical = logical};
    // Orders from an earlier search are stale. Zero is none of them: it marks what is always kept.
    for (uint32_t i = 0; i < logical->columns.count; i++) {
        uint32_t *reader = &logical->columns.items[i].reader;
        *reader = *reader == 0 ? 0 : HR_NO_READER;
    }
    for (uint32_t i = 0; i < query->outputs.count; i++) {
        note_column(&s, query->outputs.items[i].column, -1);
    }
    note_tree(&s, &query->node);
    for (uint32_t i = logical->ctes.count; i-- > 0;) {
        note_tree(&s, &logical->ctes.items[i]->query.node);
    }
}
