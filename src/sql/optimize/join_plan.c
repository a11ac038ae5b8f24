// join_plan.c: puts joins in their order, finds their keys, and chooses the side that each builds.
#include "sql/condition.h"
#include "sql/optimize/join_order.h"

// A subquery that only answers yes or no is rid of its duplicates first if it is this large.
#define DISTINCT_ROWS_MIN 100000

// ---- One join ----

// Takes the equalities between the two sides out of the conjuncts. A key that the join already
// has stays last, where a null-aware one must be.
static hr_status find_keys(hr_logical *logical, hr_node *join) {
    hr_logical_mark_sides(logical, join->input, join->join.build);
    const hr_join_key *given = join->join.keys.items;
    const uint32_t given_count = join->join.keys.count;
    join->join.keys.count = join->join.keys.capacity = 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < join->conjuncts.count; i++) {
        hr_join_key key;
        bool is_key = hr_condition_is_equality(join->conjuncts.items[i].condition, &key);
        if (is_key && hr_logical_sides_read(logical, key.probe) != HR_SIDE_LEFT) {
            key = hr_join_key_swapped(key);
        }
        is_key = is_key && hr_logical_sides_read(logical, key.probe) == HR_SIDE_LEFT &&
                 hr_logical_sides_read(logical, key.build) == HR_SIDE_RIGHT;
        if (is_key) {
            HR_TRY(hr_join_key_unify(logical, &key, key.nulls_match, &is_key));
        }
        if (is_key) {
            HR_TRY(HR_APPEND(logical->scratch, &join->join.keys, logical->err, key));
        } else {
            join->conjuncts.items[kept++] = join->conjuncts.items[i];
        }
    }
    join->conjuncts.count = kept;
    for (uint32_t i = 0; i < given_count; i++) {
        HR_TRY(HR_APPEND(logical->scratch, &join->join.keys, logical->err, given[i]));
    }
    return HR_OK;
}

// Does nothing to a join that has no mirror image.
static void swap_sides(hr_node *join) {
    switch (join->join.kind) {
    case HR_JOIN_INNER:
    case HR_JOIN_FULL_OUTER:
        break;
    case HR_JOIN_PROBE_OUTER:
        join->join.kind = HR_JOIN_BUILD_OUTER;
        break;
    case HR_JOIN_PROBE_SEMI:
        join->join.kind = HR_JOIN_BUILD_SEMI;
        break;
    case HR_JOIN_PROBE_ANTI:
        if (join->join.null_aware) {
            return;
        }
        join->join.kind = HR_JOIN_BUILD_ANTI;
        break;
    default:
        return;
    }
    hr_node *build = join->input;
    join->input = join->join.build;
    join->join.build = build;
    for (uint32_t i = 0; i < join->join.keys.count; i++) {
        join->join.keys.items[i] = hr_join_key_swapped(join->join.keys.items[i]);
    }
}

static bool only_tests_build(const hr_node *join) {
    return join->join.kind == HR_JOIN_PROBE_SEMI || join->join.kind == HR_JOIN_PROBE_ANTI ||
           join->join.kind == HR_JOIN_MARK;
}

// For a join that only asks which keys the build side has.
static hr_status shrink_build(hr_logical *logical, hr_node *join) {
    hr_node *build = join->join.build;
    const double rows = build->rows;
    const bool has_keys = join->join.keys.count > 0;
    if (has_keys && (rows < DISTINCT_ROWS_MIN || build->kind == HR_PLAN_AGGREGATE)) {
        return HR_OK;
    }
    build = hr_logical_node(logical, has_keys ? HR_PLAN_AGGREGATE : HR_PLAN_LIMIT, build);
    if (build == NULL) {
        return HR_NO_MEMORY;
    }
    join->join.build = build;
    build->rows = has_keys ? rows : 1;
    if (!has_keys) {
        build->limit.count = 1;
    }
    for (uint32_t i = 0; i < join->join.keys.count; i++) {
        const hr_expr **value = &join->join.keys.items[i].build;
        uint32_t column;
        HR_TRY(hr_logical_add_key(logical, build, *value, "key", &column));
        *value = hr_logical_read(logical, column, (*value)->position);
        if (*value == NULL) {
            return HR_NO_MEMORY;
        }
    }
    return HR_OK;
}

// For a join that has its keys and its estimate.
static hr_status choose_sides(hr_logical *logical, hr_node *join) {
    // A probe row stops at its first match, while build rows are marked by finding every pair.
    const bool must_probe = only_tests_build(join) && join->join.keys.count == 0;
    // The rows of a semi or anti join are wide, while its subquery has little but the keys.
    const double handicap = only_tests_build(join) ? 2 : 1;
    if (join->input->rows * handicap < join->join.build->rows && !must_probe) {
        swap_sides(join);
    }
    return only_tests_build(join) && join->conjuncts.count == 0 ? shrink_build(logical, join)
                                                                : HR_OK;
}

// ---- A graph of joins ----

typedef struct {
    const hr_join_graph *graph;
    bool *is_placed;    // By predicate.
    uint32_t *equal_to; // By member: the first that the joins so far have made it equal to.
} assembly;

static hr_status equate_members(assembly *a, uint32_t left, uint32_t right, hr_conjuncts *to) {
    hr_logical *logical = a->graph->logical;
    const hr_class_member *members = a->graph->members.items;
    const uint32_t merged = a->equal_to[right];
    for (uint32_t i = 0; i < a->graph->members.count; i++) {
        a->equal_to[i] = a->equal_to[i] == merged ? a->equal_to[left] : a->equal_to[i];
    }
    const hr_expr *values[] = {members[left].equated.value, members[right].equated.value};
    const hr_expr *equality = hr_expr_call(&logical->builder, "=", values, 2, values[0]->position);
    return equality != NULL ? hr_conjuncts_add(logical, to, (hr_conjunct){.condition = equality})
                            : hr_logical_failure(logical);
}

// Adds just enough equalities to make the members of each class in the tree equal.
static hr_status add_equalities(assembly *a, const hr_join_tree *tree, hr_conjuncts *to) {
    const hr_class_member *members = a->graph->members.items;
    for (uint32_t left = 0; left < a->graph->members.count; left++) {
        const bool is_left = tree->left->set & hr_relation_bit(members[left].relation);
        for (uint32_t right = 0; is_left && right < a->graph->members.count; right++) {
            if (members[left].class == members[right].class &&
                a->equal_to[left] != a->equal_to[right] &&
                (tree->right->set & hr_relation_bit(members[right].relation))) {
                HR_TRY(equate_members(a, left, right, to));
            }
        }
    }
    return HR_OK;
}

static hr_status add_predicates(assembly *a, const hr_join_tree *tree, hr_conjuncts *to) {
    for (uint32_t i = 0; i < a->graph->predicates.count; i++) {
        const hr_predicate *predicate = &a->graph->predicates.items[i];
        if (!a->is_placed[i] && (predicate->reads & ~tree->set) == 0) {
            a->is_placed[i] = true;
            HR_TRY(hr_conjuncts_add(a->graph->logical, to, predicate->conjunct));
        }
    }
    return HR_OK;
}

// The conditions that it makes testable go in a filter above it, since they are not part of its ON.
static hr_status attach(assembly *a, const hr_join_tree *tree, const hr_join_relation *relation,
                        hr_node **top) {
    hr_logical *logical = a->graph->logical;
    hr_conjuncts above = {0};
    hr_node *join = relation->join;
    join->input = *top;
    join->rows = HR_MIN(HR_MAX(tree->left->rows * relation->factor, 1), HR_ESTIMATE_MAX);
    HR_TRY(choose_sides(logical, join));
    HR_TRY(add_predicates(a, tree, &above));
    *top = above.count > 0 ? hr_logical_node(logical, HR_PLAN_FILTER, join) : join;
    if (*top != NULL && above.count > 0) {
        (*top)->conjuncts = above;
        (*top)->rows = tree->rows;
    }
    return *top != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status assemble(assembly *a, const hr_join_tree *tree, hr_node **top) {
    hr_logical *logical = a->graph->logical;
    if (tree->left == NULL) {
        *top = hr_join_tree_relation(a->graph, tree)->node;
        return HR_OK;
    }
    HR_TRY(assemble(a, tree->left, top));
    const hr_join_relation *relation = hr_join_tree_relation(a->graph, tree->right);
    if (relation != NULL && relation->join != NULL) {
        return attach(a, tree, relation, top);
    }
    hr_node *join = *top = hr_logical_join(logical, HR_JOIN_INNER, *top, NULL);
    HR_TRY(join != NULL ? assemble(a, tree->right, &join->join.build) : HR_NO_MEMORY);
    join->rows = tree->rows;
    HR_TRY(add_equalities(a, tree, &join->conjuncts));
    HR_TRY(add_predicates(a, tree, &join->conjuncts));
    HR_TRY(find_keys(logical, join));
    return choose_sides(logical, join);
}

// Kept out of line, so that its locals are not part of the recursion.
__attribute__((noinline)) static hr_status reorder(hr_join_graph *graph, hr_node **link) {
    hr_logical *logical = graph->logical;
    for (uint32_t i = 0; i < graph->relations.count; i++) {
        hr_join_relation *relation = &graph->relations.items[i];
        relation->node = *relation->link;
        HR_TRY(relation->join != NULL ? find_keys(logical, relation->join) : HR_OK);
    }
    const hr_join_tree *tree = NULL;
    HR_TRY(hr_join_graph_connect(graph));
    HR_TRY(hr_join_order(graph, &tree));
    assembly a = {graph, HR_NEW(logical->scratch, bool, graph->predicates.count, logical->err),
                  HR_NEW(logical->scratch, uint32_t, graph->members.count, logical->err)};
    if (a.is_placed == NULL || a.equal_to == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < graph->members.count; i++) {
        a.equal_to[i] = i;
    }
    HR_TRY(assemble(&a, tree, link));
    for (uint32_t i = graph->projections.count; i-- > 0;) {
        hr_node *projection = graph->projections.items[i];
        projection->input = *link;
        projection->rows = (*link)->rows;
        *link = projection;
    }
    return HR_OK;
}

// ---- The tree ----

static hr_status plan_tree(hr_logical *logical, hr_node **link, bool is_joined) {
    hr_join_graph *graph = NULL;
    HR_TRY(logical->keeps_as_written ? HR_OK : hr_join_graph_gather(logical, link, &graph));
    if (graph != NULL) {
        for (uint32_t i = 0; i < graph->relations.count; i++) {
            HR_TRY(plan_tree(logical, graph->relations.items[i].link, true));
        }
        return reorder(graph, link);
    }
    hr_node *node = *link;
    const bool is_join = node->kind == HR_PLAN_JOIN;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        HR_TRY(plan_tree(logical, link, is_joined || is_join));
    }
    HR_TRY(is_join ? find_keys(logical, node) : HR_OK);
    // No choice rests on an estimate above the last join, so that is not worth reading a sample
    // for.
    const hr_store *store = logical->sampler.store;
    logical->sampler.store = is_joined || is_join ? store : NULL;
    hr_estimate_rows(logical, node);
    logical->sampler.store = store;
    return is_join ? choose_sides(logical, node) : HR_OK;
}

static bool has_join(hr_node *node) {
    bool is_found = node->kind == HR_PLAN_JOIN;
    hr_node **link;
    for (uint32_t i = 0; !is_found && (link = hr_node_link(node, i)) != NULL; i++) {
        is_found = has_join(*link);
    }
    return is_found;
}

hr_status hr_logical_plan_joins(hr_logical *logical, hr_query_tree *query) {
    bool has_any = logical->shows_estimates || has_join(query->node);
    for (uint32_t i = 0; i < logical->ctes.count; i++) {
        has_any = has_any || has_join(logical->ctes.items[i]->query.node);
    }
    for (uint32_t i = 0; has_any && i < logical->ctes.count; i++) {
        hr_cte *cte = logical->ctes.items[i];
        HR_TRY(plan_tree(logical, &cte->query.node, true));
        cte->rows = cte->query.node->rows;
    }
    return has_any ? plan_tree(logical, &query->node, logical->shows_estimates) : HR_OK;
}
