// pushdown.c: moves conditions towards the scans, where they skip files and reads.
#include "sql/optimize/pushdown.h"

#include "sql/condition.h"
#include "sql/optimize/disjunction.h"

// Going below a projection puts definitions in the place of columns, which could double a
// condition at every level. One that would gain more terms than this stays where it is.
#define GROWTH_MAX 200
// Each branch of a union gets a copy of a condition, until a statement has made this many terms so.
#define COPIED_TERMS_MAX 1000000

typedef struct {
    hr_logical *logical;
    const hr_node *node;
} crossing;

// Stops counting soon after `most`.
static uint32_t count_terms(const hr_expr *expr, uint32_t count, uint32_t most) {
    count++;
    for (uint32_t i = 0; i < expr->argument_count && count <= most; i++) {
        count = count_terms(expr->arguments[i], count, most);
    }
    return count;
}

// Whether `expr` has one value for all the rows of a partition.
static bool follows_from_partition(const hr_window *over, const hr_expr *expr) {
    for (uint32_t i = 0; i < over->partition_count; i++) {
        if (hr_expr_equal(over->partition[i], expr) && hr_equal_means_identical(expr->type)) {
            return true;
        }
    }
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        if (!follows_from_partition(over, expr->arguments[i])) {
            return false;
        }
    }
    return expr->kind != HR_EXPR_COLUMN;
}

// Whether `expr` can be computed below the node. Adds the terms that it would gain to *growth.
static bool can_cross(const crossing *at, const hr_expr *expr, uint32_t *growth) {
    if (expr->kind == HR_EXPR_COLUMN) {
        const hr_column *column = &at->logical->columns.items[expr->column];
        if (column->source != at->node) {
            return true;
        }
        if (column->definition == NULL || column->definition->is_volatile ||
            (at->node->kind == HR_PLAN_AGGREGATE &&
             !hr_equal_means_identical(column->field.type))) {
            return false;
        }
        *growth += count_terms(column->definition, 0, GROWTH_MAX) - 1;
        return *growth < GROWTH_MAX;
    }
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        if (!can_cross(at, expr->arguments[i], growth)) {
            return false;
        }
    }
    return true;
}

static bool lets_through(const hr_logical *logical, const hr_node *node, const hr_expr *condition) {
    switch (node->kind) {
    case HR_PLAN_PROJECT:
    case HR_PLAN_UNNEST:
        return true;
    case HR_PLAN_EXPAND:
        return !node->expand.has_empty_set;
    case HR_PLAN_ASOF: // Dropping a build row would hand its matches to another.
        return node->join.kind != HR_JOIN_BUILD_OUTER && node->join.kind != HR_JOIN_FULL_OUTER &&
               (hr_logical_sides_read(logical, condition) & ~(unsigned)HR_SIDE_LEFT) == 0;
    case HR_PLAN_LIMIT: // Comparing a column with constants cannot fail.
        return node->limit.is_barrier && hr_condition_bounded_column(condition) != HR_NO_COLUMN;
    case HR_PLAN_SORT:
        return node->sort.keep == HR_NO_LIMIT;
    case HR_PLAN_AGGREGATE: // Without keys it gives a row even when it gets none.
        return node->aggregate.key_count > 0;
    case HR_PLAN_WINDOW:
        return follows_from_partition(&node->window.over, condition);
    default:
        return false;
    }
}

// Grouping keys are all computed for every row, so a term that cannot fail above them cannot below.
static bool tests_only_keys(const void *context, const hr_expr *term) {
    const crossing *at = context;
    return at->node->kind == HR_PLAN_AGGREGATE && lets_through(at->logical, at->node, term) &&
           can_cross(at, term, &(uint32_t){0});
}

// Sends the conjunct below the node if it can go there, and says in *has_crossed whether it could.
static hr_status try_crossing(const crossing *at, hr_conjunct conjunct, hr_routes *routes,
                              bool *has_crossed) {
    *has_crossed = lets_through(at->logical, at->node, conjunct.condition) &&
                   can_cross(at, conjunct.condition, &conjunct.growth);
    if (!*has_crossed) {
        return HR_OK;
    }
    conjunct.condition = hr_logical_inline(at->logical, at->node, conjunct.condition);
    return conjunct.condition != NULL ? hr_conjuncts_add(at->logical, &routes->input, conjunct)
                                      : hr_logical_failure(at->logical);
}

static hr_status route_single(hr_logical *logical, const hr_node *node,
                              const hr_conjuncts *arriving, hr_routes *routes) {
    const crossing at = {.logical = logical, .node = node};
    if (node->kind == HR_PLAN_ASOF) {
        hr_logical_mark_sides(logical, node->input, node->join.build);
    }
    for (uint32_t i = 0; i < arriving->count; i++) {
        hr_conjunct conjunct = arriving->items[i];
        hr_conjuncts implied = {0};
        bool has_crossed = false;
        HR_TRY(try_crossing(&at, conjunct, routes, &has_crossed));
        if (has_crossed) {
            continue;
        }
        HR_TRY(hr_disjunction_imply(logical, &conjunct, tests_only_keys, &at, &implied));
        HR_TRY(hr_conjuncts_add(logical, &routes->above, conjunct));
        for (uint32_t term = 0; term < implied.count; term++) {
            HR_TRY(try_crossing(&at, implied.items[term], routes, &has_crossed));
        }
    }
    return HR_OK;
}

static hr_status route_union(hr_logical *logical, const hr_node *node, const hr_conjuncts *arriving,
                             hr_routes *routes) {
    for (uint32_t i = 0; i < arriving->count; i++) {
        const uint64_t size = count_terms(arriving->items[i].condition, 0, COPIED_TERMS_MAX);
        const uint64_t total = logical->copied_terms + size * node->branches.count;
        const bool crosses = total <= COPIED_TERMS_MAX;
        logical->copied_terms = crosses ? total : logical->copied_terms;
        HR_TRY(hr_conjuncts_add(logical, crosses ? &routes->input : &routes->above,
                                arriving->items[i]));
    }
    return HR_OK;
}

typedef struct {
    hr_logical *logical;
    uint32_t first_column; // A union's columns are numbered in a row.
    const hr_branch *branch;
} branching;

static hr_status read_branch(void *context, const hr_expr *expr, const hr_expr **out) {
    const branching *b = context;
    if (expr->kind != HR_EXPR_COLUMN) {
        return HR_OK;
    }
    *out = hr_logical_read(b->logical, b->branch->columns[expr->column - b->first_column],
                           expr->position);
    return *out != NULL ? HR_OK : hr_logical_failure(b->logical);
}

static hr_status push(hr_logical *logical, hr_node **link, const hr_conjuncts *arriving);

static hr_status push_into_branches(hr_logical *logical, const hr_node *node,
                                    const hr_conjuncts *arriving) {
    for (uint32_t i = 0; i < node->branches.count; i++) {
        branching b = {logical, node->columns.items[0], &node->branches.items[i]};
        hr_conjuncts copies = {0};
        for (uint32_t term = 0; term < arriving->count; term++) {
            hr_conjunct copy = arriving->items[term];
            copy.condition = hr_expr_rewrite(&logical->builder, copy.condition, read_branch, &b);
            HR_TRY(copy.condition != NULL ? hr_conjuncts_add(logical, &copies, copy)
                                          : hr_logical_failure(logical));
        }
        HR_TRY(push(logical, &node->branches.items[i].node, &copies));
    }
    return HR_OK;
}

// Fills `routes`, and puts a filter at *link for the conditions that go no further. Kept out of
// line, so that its locals are not part of the recursion.
__attribute__((noinline)) static hr_status route(hr_logical *logical, hr_node **link,
                                                 const hr_conjuncts *arriving, hr_routes *routes) {
    hr_node *node = *link;
    if (node->kind == HR_PLAN_JOIN) {
        HR_TRY(hr_pushdown_route_join(logical, node, arriving, routes));
    } else if (node->kind == HR_PLAN_UNION_ALL) {
        HR_TRY(route_union(logical, node, arriving, routes));
    } else if (node->kind == HR_PLAN_CTE) {
        HR_TRY(hr_pushdown_note_use(logical, node, arriving));
        routes->above = *arriving;
    } else {
        HR_TRY(route_single(logical, node, arriving, routes));
    }
    if (routes->above.count > 0) {
        *link = hr_logical_node(logical, HR_PLAN_FILTER, node);
        if (*link == NULL) {
            return HR_NO_MEMORY;
        }
        (*link)->conjuncts = routes->above;
    }
    return HR_OK;
}

// A volatile condition must be tested once, and on the rows that it was written for. This puts a
// filter for any such at **link, and moves *link below it. *rest is the other conditions.
__attribute__((noinline)) static hr_status hold_volatile(hr_logical *logical, hr_node ***link,
                                                         const hr_conjuncts *arriving,
                                                         hr_conjuncts *rest) {
    hr_conjuncts held = {0};
    for (uint32_t i = 0; i < arriving->count; i++) {
        const hr_conjunct next = arriving->items[i];
        HR_TRY(hr_conjuncts_add(logical, next.condition->is_volatile ? &held : rest, next));
    }
    if (held.count == 0) {
        return HR_OK;
    }
    hr_node *filter = hr_logical_node(logical, HR_PLAN_FILTER, **link);
    if (filter == NULL) {
        return HR_NO_MEMORY;
    }
    filter->conjuncts = held;
    **link = filter;
    *link = &filter->input;
    return HR_OK;
}

// Applies `arriving` to the rows of *link, which it may replace.
static hr_status push(hr_logical *logical, hr_node **link, const hr_conjuncts *arriving) {
    hr_conjuncts stable = {0};
    HR_TRY(hold_volatile(logical, &link, arriving, &stable));
    HR_TRY((*link)->kind == HR_PLAN_FILTER || (*link)->kind == HR_PLAN_JOIN
               ? hr_disjunctions_factor(logical, &(*link)->conjuncts)
               : HR_OK);
    arriving = &stable;
    HR_TRY(hr_pushdown_resolve_mark(logical, link, arriving));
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
    hr_routes routes = {0};
    HR_TRY(route(logical, link, arriving, &routes));
    if (hr_plan_kind_has_branches(node->kind)) {
        return push_into_branches(logical, node, &routes.input);
    }
    if (hr_plan_kind_has_build(node->kind)) {
        HR_TRY(push(logical, &node->join.build, &routes.build));
    }
    return node->input != NULL ? push(logical, &node->input, &routes.input) : HR_OK;
}

hr_status hr_logical_push_filters(hr_logical *logical, hr_query_tree *query) {
    HR_TRY(push(logical, &query->node, &(hr_conjuncts){0}));
    for (uint32_t i = logical->ctes.count; i-- > 0;) {
        hr_cte *cte = logical->ctes.items[i];
        hr_conjuncts wanted = {0};
        HR_TRY(cte->uses.count > 0 ? hr_pushdown_merge_uses(logical, cte, &wanted) : HR_OK);
        HR_TRY(push(logical, &cte->query.node, &wanted));
    }
    return HR_OK;
}

bool hr_conjuncts_contain(const hr_conjuncts *conjuncts, const hr_expr *condition) {
    for (uint32_t i = 0; i < conjuncts->count; i++) {
        if (hr_expr_equal(conjuncts->items[i].condition, condition)) {
            return true;
        }
    }
    return false;
}
