// pushdown_join.c: which conditions may pass a join, and what they reveal about it.
#include "sql/condition.h"
#include "sql/optimize/disjunction.h"
#include "sql/optimize/pushdown.h"

// Ordering joins and carrying conditions across equalities are quadratic, and can be left undone.
#define COMPARED_TERMS_MAX 256

typedef HR_ARRAY(hr_join_key) equalities;

static hr_status add_all(hr_logical *logical, hr_conjuncts *to, const hr_conjuncts *from) {
    for (uint32_t i = 0; i < from->count; i++) {
        HR_TRY(hr_conjuncts_add(logical, to, from->items[i]));
    }
    return HR_OK;
}

static hr_status fix_mark(hr_logical *logical, hr_node **link, bool has_match) {
    hr_node *join = *link;
    hr_node *projection = hr_logical_node(logical, HR_PLAN_PROJECT, join);
    hr_column *mark = &logical->columns.items[join->columns.items[0]];
    mark->definition = projection != NULL ? hr_expr_bool(&logical->builder, has_match, -1) : NULL;
    if (mark->definition == NULL) {
        return HR_NO_MEMORY;
    }
    mark->source = projection;
    projection->columns = join->columns;
    join->columns.count = 0;
    join->join.kind = has_match ? HR_JOIN_PROBE_SEMI : HR_JOIN_PROBE_ANTI;
    join->join.null_aware &= !has_match;
    *link = projection;
    return HR_OK;
}

hr_status hr_pushdown_resolve_mark(hr_logical *logical, hr_node **link,
                                   const hr_conjuncts *arriving) {
    const hr_node *join = *link;
    if (join->kind != HR_PLAN_JOIN || join->join.kind != HR_JOIN_MARK) {
        return HR_OK;
    }
    for (uint32_t i = 0; i < arriving->count; i++) {
        const hr_expr *condition = arriving->items[i].condition;
        const bool is_negated = hr_condition_calls(condition, "not");
        const hr_expr *tested = is_negated ? condition->arguments[0] : condition;
        if (tested->kind == HR_EXPR_COLUMN && tested->column == join->columns.items[0]) {
            return fix_mark(logical, link, !is_negated);
        }
    }
    return HR_OK;
}

// An outer join need not make up the rows that a condition above it is sure to drop.
static void narrow_kind(hr_logical *logical, hr_node *join, const hr_conjuncts *arriving) {
    const bool is_full = join->join.kind == HR_JOIN_FULL_OUTER;
    if (!is_full && join->join.kind != HR_JOIN_PROBE_OUTER) {
        return;
    }
    hr_logical_mark_sides(logical, join->input, join->join.build);
    unsigned never_null = is_full ? 0 : HR_SIDE_LEFT;
    for (uint32_t i = 0; i < arriving->count; i++) {
        never_null |= hr_condition_rejects_nulls(logical, arriving->items[i].condition);
    }
    if (never_null & HR_SIDE_LEFT) {
        join->join.kind = never_null & HR_SIDE_RIGHT ? HR_JOIN_INNER : HR_JOIN_PROBE_OUTER;
    } else if (never_null & HR_SIDE_RIGHT) {
        hr_node *kept = join->join.build;
        join->join.build = join->input;
        join->input = kept;
        join->join.kind = HR_JOIN_PROBE_OUTER;
    }
}

static hr_status find_equalities(hr_logical *logical, const hr_conjuncts *conjuncts,
                                 equalities *out) {
    for (uint32_t i = 0; i < conjuncts->count && out->count < COMPARED_TERMS_MAX; i++) {
        hr_join_key pair;
        if (hr_condition_is_equality(conjuncts->items[i].condition, &pair) &&
            pair.build->kind != HR_EXPR_CONSTANT) {
            HR_TRY(HR_APPEND(logical->scratch, out, logical->err, pair));
        }
    }
    return HR_OK;
}

static bool are_linked(hr_logical *logical, hr_node *left, hr_node *right,
                       const equalities *links) {
    hr_logical_mark_sides(logical, left, right);
    for (uint32_t i = 0; i < links->count; i++) {
        const unsigned first = hr_logical_sides_read(logical, links->items[i].probe);
        const unsigned second = hr_logical_sides_read(logical, links->items[i].build);
        if ((first == HR_SIDE_LEFT && second == HR_SIDE_RIGHT) ||
            (first == HR_SIDE_RIGHT && second == HR_SIDE_LEFT)) {
            return true;
        }
    }
    return false;
}

// Gives `top` the conditions of the whole chain of inner joins that it ends. Their tables stay in
// the written order, except that one with no equality to those before it waits for one that has.
static hr_status place_joins(hr_logical *logical, hr_node *top, const hr_conjuncts *arriving) {
    HR_ARRAY(hr_node *) chain = {0};
    for (hr_node *node = top;
         node->kind == HR_PLAN_JOIN && node->join.kind == HR_JOIN_INNER && !node->join.is_placed;
         node = node->input) {
        node->join.is_placed = true;
        HR_TRY(HR_APPEND(logical->scratch, &chain, logical->err, node));
    }
    if (chain.count < 2) {
        return add_all(logical, &top->conjuncts, arriving);
    }
    hr_conjuncts all = {0};
    for (uint32_t i = chain.count; i-- > 0;) {
        HR_TRY(hr_disjunctions_factor(logical, &chain.items[i]->conjuncts));
        HR_TRY(add_all(logical, &all, &chain.items[i]->conjuncts));
        chain.items[i]->conjuncts.count = 0;
    }
    HR_TRY(add_all(logical, &all, arriving));
    top->conjuncts = all;
    equalities links = {0};
    HR_TRY(find_equalities(logical, &all, &links));
    for (uint32_t i = chain.count; i-- > 1 && links.count > 0;) {
        hr_node *next = chain.items[i];
        for (uint32_t later = i + 1; later-- > 0;) {
            hr_node *table = chain.items[later]->join.build;
            if (are_linked(logical, next->input, table, &links)) {
                chain.items[later]->join.build = next->join.build;
                next->join.build = table;
                break;
            }
        }
    }
    return HR_OK;
}

static hr_status replace_column(void *context, const hr_expr *expr, const hr_expr **out) {
    const hr_join_key *pair = context;
    *out = expr->kind == HR_EXPR_COLUMN ? pair->build : NULL;
    return HR_OK;
}

// From a = b and a > 5 in `from`, adds b > 5 to `to`.
static hr_status carry_over(hr_logical *logical, hr_join_key pair, const hr_conjuncts *from,
                            hr_conjuncts *to) {
    if (pair.probe->kind != HR_EXPR_COLUMN || pair.build->kind != HR_EXPR_COLUMN ||
        !hr_equal_means_identical(pair.probe->type) ||
        !hr_type_same_values(pair.probe->type, pair.build->type)) {
        return HR_OK;
    }
    for (uint32_t i = 0; i < from->count && to->count < COMPARED_TERMS_MAX; i++) {
        hr_conjunct copy = from->items[i];
        if (hr_condition_bounded_column(copy.condition) != pair.probe->column) {
            continue;
        }
        copy.condition = hr_expr_rewrite(&logical->builder, copy.condition, replace_column, &pair);
        if (copy.condition == NULL) {
            return hr_logical_failure(logical);
        }
        if (!hr_conjuncts_contain(to, copy.condition)) {
            HR_TRY(hr_conjuncts_add(logical, to, copy));
        }
    }
    return HR_OK;
}

// `drops_left` if a row of the left side that has no match is dropped.
static hr_status carry_all_over(hr_logical *logical, const hr_node *join, bool drops_left,
                                hr_routes *routes) {
    equalities pairs = {0};
    for (uint32_t i = 0; !join->join.null_aware && i < join->join.keys.count; i++) {
        HR_TRY(HR_APPEND(logical->scratch, &pairs, logical->err, join->join.keys.items[i]));
    }
    HR_TRY(find_equalities(logical, &join->conjuncts, &pairs));
    for (uint32_t i = 0; i < HR_MIN(pairs.count, COMPARED_TERMS_MAX); i++) {
        hr_join_key pair = pairs.items[i];
        if (hr_logical_sides_read(logical, pair.probe) != HR_SIDE_LEFT) {
            pair = hr_join_key_swapped(pair);
        }
        if (hr_logical_sides_read(logical, pair.build) != HR_SIDE_RIGHT ||
            hr_logical_sides_read(logical, pair.probe) != HR_SIDE_LEFT) {
            continue;
        }
        HR_TRY(carry_over(logical, pair, &routes->input, &routes->build));
        if (drops_left) {
            HR_TRY(carry_over(logical, hr_join_key_swapped(pair), &routes->build, &routes->input));
        }
    }
    return HR_OK;
}

static bool reads_left(const void *logical, const hr_expr *term) {
    return hr_logical_sides_read(logical, term) == HR_SIDE_LEFT;
}

static bool reads_right(const void *logical, const hr_expr *term) {
    return hr_logical_sides_read(logical, term) == HR_SIDE_RIGHT;
}

// For a conjunct that cannot go below the join. What it implies for the given sides can.
static hr_status keep_back(hr_logical *logical, hr_conjunct conjunct, unsigned sides,
                           hr_routes *routes, hr_conjuncts *to) {
    HR_TRY(sides & HR_SIDE_LEFT
               ? hr_disjunction_imply(logical, &conjunct, reads_left, logical, &routes->input)
               : HR_OK);
    HR_TRY(sides & HR_SIDE_RIGHT
               ? hr_disjunction_imply(logical, &conjunct, reads_right, logical, &routes->build)
               : HR_OK);
    return conjunct.is_implied ? HR_OK : hr_conjuncts_add(logical, to, conjunct);
}

hr_status hr_pushdown_route_join(hr_logical *logical, hr_node *join, const hr_conjuncts *arriving,
                                 hr_routes *routes) {
    narrow_kind(logical, join, arriving);
    const hr_join_kind kind = join->join.kind;
    if (kind == HR_JOIN_FULL_OUTER) {
        return add_all(logical, &routes->above, arriving);
    }
    if (kind == HR_JOIN_INNER) {
        HR_TRY(place_joins(logical, join, arriving));
    }
    hr_logical_mark_sides(logical, join->input, join->join.build);
    const bool drops_left = kind == HR_JOIN_INNER || kind == HR_JOIN_PROBE_SEMI;
    const hr_conjuncts own = join->conjuncts;
    join->conjuncts = (hr_conjuncts){0};
    for (uint32_t i = 0; i < own.count; i++) {
        const hr_expr *condition = own.items[i].condition;
        // A volatile condition is tested for each pair of rows.
        const unsigned sides = condition->is_volatile ? HR_SIDE_LEFT | HR_SIDE_RIGHT
                                                      : hr_logical_sides_read(logical, condition);
        hr_conjuncts *to = &join->conjuncts;
        if (drops_left && (sides == HR_SIDE_LEFT || sides == 0)) {
            to = &routes->input;
        } else if (sides == HR_SIDE_RIGHT || sides == 0) {
            to = &routes->build;
        }
        HR_TRY(to == &join->conjuncts
                   ? keep_back(logical, own.items[i],
                               (drops_left ? HR_SIDE_LEFT : 0) | HR_SIDE_RIGHT, routes, to)
                   : hr_conjuncts_add(logical, to, own.items[i]));
    }
    for (uint32_t i = 0; kind != HR_JOIN_INNER && i < arriving->count; i++) {
        const unsigned sides = hr_logical_sides_read(logical, arriving->items[i].condition);
        const bool passes = sides == HR_SIDE_LEFT || sides == 0;
        HR_TRY(passes
                   ? hr_conjuncts_add(logical, &routes->input, arriving->items[i])
                   : keep_back(logical, arriving->items[i], HR_SIDE_LEFT, routes, &routes->above));
    }
    return carry_all_over(logical, join, drops_left, routes);
}
