#include "sql/optimize/join_graph.h"

#include <math.h>

#include "sql/condition.h"
#include "sql/rewrite.h"

// Each estimate goes through all of a graph's conditions. Joins with more stay where they are.
#define CONJUNCTS_MAX 128
#define MEMBERS_MAX (2 * CONJUNCTS_MAX)

// ---- Gathering ----

static bool is_movable_join(const hr_node *node, bool is_filtered) {
    if (node->kind != HR_PLAN_JOIN) {
        return false;
    }
    switch (node->join.kind) {
    case HR_JOIN_INNER:
        return node->join.keys.count == 0;
    case HR_JOIN_SINGLE:
        // A correlated scalar subquery stays, since it fails for rows that another join may have
        // dropped. Any other is one value, by which a condition can filter a table early.
        return is_filtered && node->join.keys.count == 0 && node->conjuncts.count == 0;
    default:
        return node->join.kind != HR_JOIN_FULL_OUTER;
    }
}

static bool has_volatile(const hr_node *node) {
    bool found = false;
    for (uint32_t i = 0; i < node->conjuncts.count; i++) {
        found |= node->conjuncts.items[i].condition->is_volatile;
    }
    for (uint32_t i = 0; node->kind == HR_PLAN_JOIN && i < node->join.keys.count; i++) {
        found |= node->join.keys.items[i].probe->is_volatile;
    }
    return found;
}

static bool only_renames(const hr_logical *logical, const hr_node *node) {
    bool holds = node->kind == HR_PLAN_PROJECT;
    for (uint32_t i = 0; holds && i < node->columns.count; i++) {
        const hr_expr_kind kind = logical->columns.items[node->columns.items[i]].definition->kind;
        holds = kind == HR_EXPR_COLUMN || kind == HR_EXPR_CONSTANT;
    }
    return holds;
}

// Whether `node` is a join that the graph has room for, or leads to one.
static bool can_enter(const hr_join_graph *graph, const hr_node *node) {
    uint32_t count = graph->conjuncts.count;
    for (; !has_volatile(node); node = node->input) {
        count += node->conjuncts.count;
        if (node->kind != HR_PLAN_FILTER && !only_renames(graph->logical, node)) {
            return is_movable_join(node, count > 0) && count <= CONJUNCTS_MAX &&
                   graph->join_count + 1 < HR_RELATIONS_MAX;
        }
    }
    return false;
}

static hr_status gather(hr_join_graph *graph, hr_node **link) {
    hr_logical *logical = graph->logical;
    hr_node *node = *link;
    if (!can_enter(graph, node)) {
        return HR_APPEND(logical->scratch, &graph->relations, logical->err,
                         (hr_join_relation){.link = link});
    }
    if (node->kind == HR_PLAN_PROJECT) {
        HR_TRY(HR_APPEND(logical->scratch, &graph->projections, logical->err, node));
        return gather(graph, &node->input);
    }
    const bool is_join = node->kind == HR_PLAN_JOIN;
    graph->join_count += is_join;
    if (is_join && node->join.kind != HR_JOIN_INNER) {
        HR_TRY(gather(graph, &node->input));
        return HR_APPEND(logical->scratch, &graph->relations, logical->err,
                         (hr_join_relation){.link = &node->join.build, .join = node});
    }
    // They are listed backwards, so that the lowest, which may guard the others, end up first.
    for (uint32_t i = node->conjuncts.count; i-- > 0;) {
        HR_TRY(
            HR_APPEND(logical->scratch, &graph->conjuncts, logical->err, node->conjuncts.items[i]));
    }
    HR_TRY(gather(graph, &node->input));
    return is_join ? gather(graph, &node->join.build) : HR_OK;
}

// Leaves no read of the projection's columns in the graph.
static hr_status lift(hr_join_graph *graph, const hr_node *projection) {
    hr_inlining l = {graph->logical, projection};
    hr_node all = {.kind = HR_PLAN_FILTER, .conjuncts = graph->conjuncts};
    HR_TRY(hr_rewrite_node(graph->logical, &all, hr_inline_column, &l));
    graph->conjuncts = all.conjuncts;
    for (uint32_t i = 0; i < graph->relations.count; i++) {
        hr_node *join = graph->relations.items[i].join;
        HR_TRY(join != NULL ? hr_rewrite_node(graph->logical, join, hr_inline_column, &l) : HR_OK);
    }
    return HR_OK;
}

hr_status hr_join_graph_gather(hr_logical *logical, hr_node **link, hr_join_graph **out) {
    const hr_join_graph empty = {.logical = logical};
    *out = NULL;
    if (!can_enter(&empty, *link)) {
        return HR_OK;
    }
    hr_join_graph *graph = *out = HR_NEW(logical->scratch, hr_join_graph, 1, logical->err);
    if (graph == NULL) {
        return HR_NO_MEMORY;
    }
    *graph = empty;
    HR_TRY(gather(graph, link));
    for (uint32_t i = 0; i < graph->projections.count; i++) {
        HR_TRY(lift(graph, graph->projections.items[i]));
    }
    return HR_OK;
}

// ---- Connecting ----

typedef struct {
    const hr_join_graph *graph;
    hr_relation_set set;
} reading;

// Each relation takes two stamps, and its nodes are left with the second.
static void stamp_relations(hr_join_graph *graph) {
    graph->first_stamp = graph->logical->stamp + 2;
    for (uint32_t i = 0; i < graph->relations.count; i++) {
        const hr_join_relation *relation = &graph->relations.items[i];
        hr_logical_mark_sides(graph->logical, relation->node, relation->node);
        if (relation->join != NULL) {
            relation->join->stamp = graph->logical->stamp; // For its mark.
        }
    }
}

static void note_relation(void *context, uint32_t column, int32_t position) {
    (void)position;
    reading *r = context;
    const uint32_t stamp = r->graph->logical->columns.items[column].source->stamp;
    const uint32_t index = (stamp - r->graph->first_stamp) / 2;
    HR_ASSERT(index < r->graph->relations.count);
    r->set |= hr_relation_bit(index);
}

static hr_relation_set relations_read(const hr_join_graph *graph, const hr_expr *expr) {
    reading r = {.graph = graph};
    hr_visit_expr_reads((hr_read_visitor){note_relation, &r}, expr);
    return r.set;
}

static void attach(hr_join_graph *graph, uint32_t index) {
    hr_join_relation *relation = &graph->relations.items[index];
    hr_node *join = relation->join;
    reading r = {.graph = graph};
    hr_visit_node_reads((hr_read_visitor){note_relation, &r}, graph->logical, join, false);
    relation->needs = r.set & ~hr_relation_bit(index);
    if (join->join.kind == HR_JOIN_SINGLE) {
        relation->node->rows = 1; // More would be an error.
    }
    // The join is estimated as if it lay right on the first relation that it reads.
    hr_node alone = *join;
    alone.input =
        graph->relations.items[relation->needs != 0 ? __builtin_ctzll(relation->needs) : 0].node;
    hr_estimate_rows(graph->logical, &alone);
    relation->factor = alone.rows / alone.input->rows;
}

static hr_status find_member(hr_join_graph *graph, const hr_expr *value, uint32_t relation,
                             uint32_t *out) {
    for (*out = 0; *out < graph->members.count; ++*out) {
        if (hr_expr_equal(graph->members.items[*out].equated.value, value)) {
            return HR_OK;
        }
    }
    const hr_equated equated = {.value = value, .node = graph->relations.items[relation].node};
    return HR_APPEND(graph->logical->scratch, &graph->members, graph->logical->err,
                     (hr_class_member){.equated = equated, .relation = relation, .class = *out});
}

static hr_status equate(hr_join_graph *graph, hr_join_key pair, const uint32_t *relations) {
    uint32_t a = 0;
    uint32_t b = 0;
    HR_TRY(find_member(graph, pair.probe, relations[0], &a));
    HR_TRY(find_member(graph, pair.build, relations[1], &b));
    hr_class_member *members = graph->members.items;
    const uint32_t kept = HR_MIN(members[a].class, members[b].class);
    const uint32_t merged = HR_MAX(members[a].class, members[b].class);
    for (uint32_t i = 0; i < graph->members.count; i++) {
        members[i].class = members[i].class == merged ? kept : members[i].class;
    }
    return HR_OK;
}

static void link_relations(hr_join_graph *graph, uint32_t a, uint32_t b) {
    graph->relations.items[a].neighbours |= hr_relation_bit(b);
    graph->relations.items[b].neighbours |= hr_relation_bit(a);
}

// Whether the two sides of an equality each read one relation, and not the same.
static bool links_two(const hr_join_graph *graph, hr_join_key pair, uint32_t *relations) {
    const hr_relation_set a = relations_read(graph, pair.probe);
    const hr_relation_set b = relations_read(graph, pair.build);
    if (a == b || __builtin_popcountll(a) != 1 || __builtin_popcountll(b) != 1) {
        return false;
    }
    relations[0] = (uint32_t)__builtin_ctzll(a);
    relations[1] = (uint32_t)__builtin_ctzll(b);
    return true;
}

static hr_status add_conjunct(hr_join_graph *graph, hr_conjunct conjunct) {
    hr_predicate predicate = {conjunct, relations_read(graph, conjunct.condition), 1, false};
    hr_join_key pair;
    uint32_t ends[2];
    if (!hr_condition_is_equality(conjunct.condition, &pair) || !links_two(graph, pair, ends)) {
        predicate.share = hr_estimate_share(graph->logical, conjunct);
        return HR_APPEND(graph->logical->scratch, &graph->predicates, graph->logical->err,
                         predicate);
    }
    const hr_join_relation *a = &graph->relations.items[ends[0]];
    const hr_join_relation *b = &graph->relations.items[ends[1]];
    // Equality between different types need not be transitive, since it may round.
    if (!pair.nulls_match && a->join == NULL && b->join == NULL &&
        hr_type_same_values(pair.probe->type, pair.build->type) &&
        !hr_type_is_nested(pair.probe->type)) {
        return equate(graph, pair, ends);
    }
    hr_equated sides[] = {{.value = pair.probe, .node = a->node},
                          {.value = pair.build, .node = b->node}};
    hr_estimate_distinct(graph->logical, sides, 2);
    // A second key between two relations is seldom independent of the first.
    if ((a->neighbours & hr_relation_bit(ends[1])) == 0) {
        predicate.share = 1 / HR_MAX(sides[0].domain_count, sides[1].domain_count);
    }
    link_relations(graph, ends[0], ends[1]);
    predicate.is_key = true;
    return HR_APPEND(graph->logical->scratch, &graph->predicates, graph->logical->err, predicate);
}

static void measure_class(hr_join_graph *graph, uint32_t class) {
    hr_class_member *members = graph->members.items;
    hr_equated values[MEMBERS_MAX];
    uint32_t count = 0;
    for (uint32_t i = class; i < graph->members.count; i++) {
        values[count] = members[i].equated;
        count += members[i].class == class;
    }
    hr_estimate_distinct(graph->logical, values, count);
    for (uint32_t i = graph->members.count; i-- > class;) {
        if (members[i].class == class) {
            members[i].equated = values[--count];
        }
    }
}

// Links two relations if they share a class, and notes it if they share several.
static hr_status relate(hr_join_graph *graph, uint32_t a, uint32_t b) {
    const hr_class_member *end = graph->members.items + graph->members.count;
    double product = 1;
    double largest = 0;
    for (const hr_class_member *own = graph->members.items; own < end; own++) {
        for (const hr_class_member *other = graph->members.items; own->relation == a && other < end;
             other++) {
            if (other->relation == b && other->class == own->class) {
                const double count = HR_MAX(own->equated.domain_count, other->equated.domain_count);
                product = HR_MIN(product * count, HR_ESTIMATE_MAX);
                largest = HR_MAX(largest, count);
                link_relations(graph, a, b);
            }
        }
    }
    const double factor =
        product / hr_estimate_compound_key(product, largest, graph->relations.items[a].node,
                                           graph->relations.items[b].node);
    return factor > 1
               ? HR_APPEND(graph->logical->scratch, &graph->correlations, graph->logical->err,
                           (hr_correlation){hr_relation_bit(a) | hr_relation_bit(b), factor})
               : HR_OK;
}

// A large table may refer to few rows of a lookup, as some years of sales do to a long calendar.
static void find_user(hr_join_graph *graph, const hr_class_member *key) {
    hr_class_member *const first = graph->members.items;
    hr_class_member *const end = first + graph->members.count;
    const double rows = key->equated.node->rows;
    const hr_class_member *user = key;
    for (const hr_class_member *other = first; other < end; other++) {
        if (other->class == key->class && other->equated.node->rows > rows &&
            other->equated.distinct_count < user->equated.distinct_count) {
            user = other;
        }
    }
    const bool is_unique = hr_equated_is_unique(&key->equated);
    for (hr_class_member *other = first; is_unique && user != key && other < end; other++) {
        if (other->relation == key->relation && other != key) {
            other->user = hr_relation_bit(user->relation);
            other->used_count = HR_MIN(user->equated.distinct_count, other->equated.distinct_count);
        }
    }
}

hr_status hr_join_graph_connect(hr_join_graph *graph) {
    stamp_relations(graph);
    for (uint32_t i = graph->conjuncts.count; i-- > 0;) {
        HR_TRY(add_conjunct(graph, graph->conjuncts.items[i]));
    }
    for (uint32_t i = 0; i < graph->members.count; i++) {
        if (graph->members.items[i].class == i) {
            measure_class(graph, i);
        }
    }
    for (uint32_t i = 0; i < graph->members.count; i++) {
        find_user(graph, &graph->members.items[i]);
    }
    for (uint32_t i = 0; i < graph->relations.count; i++) {
        hr_join_relation *relation = &graph->relations.items[i];
        relation->factor = relation->node->rows;
        if (relation->join != NULL) {
            attach(graph, i);
        }
        for (uint32_t earlier = 0; graph->members.count > 0 && earlier < i; earlier++) {
            HR_TRY(relate(graph, earlier, i));
        }
    }
    return HR_OK;
}

// ---- Estimating ----

// Of a class's members, the one with the fewest values is taken to have them all in the others.
static long double share_of_classes(const hr_join_graph *graph, hr_relation_set set) {
    double fewest[MEMBERS_MAX];
    long double share = 1;
    for (uint32_t i = 0; i < graph->members.count; i++) {
        const hr_class_member *member = &graph->members.items[i];
        double *least = &fewest[member->class];
        fewest[i] = INFINITY;
        if (set & hr_relation_bit(member->relation)) {
            const double count =
                set & member->user ? member->used_count : member->equated.domain_count;
            share /= isinf(*least) ? 1 : HR_MAX(count, *least);
            *least = HR_MIN(count, *least);
        }
    }
    return share;
}

// The products here can pass the range of a double before they come back to it.
double hr_join_graph_rows(const hr_join_graph *graph, hr_relation_set set) {
    long double rows = share_of_classes(graph, set);
    for (hr_relation_set left = set; left != 0; left &= left - 1) {
        rows *= graph->relations.items[__builtin_ctzll(left)].factor;
    }
    for (uint32_t i = 0; i < graph->predicates.count; i++) {
        const hr_predicate *predicate = &graph->predicates.items[i];
        rows *= (predicate->reads & ~set) == 0 ? predicate->share : 1;
    }
    // A relation that shares one compound key with several others is corrected only once.
    hr_relation_set corrected = 0;
    for (uint32_t i = 0; i < graph->correlations.count; i++) {
        const hr_correlation *correlation = &graph->correlations.items[i];
        const hr_relation_set later = correlation->pair & (correlation->pair - 1);
        if ((correlation->pair & ~set) == 0 && (corrected & later) == 0) {
            rows *= correlation->factor;
            corrected |= later;
        }
    }
    return (double)HR_MIN(HR_MAX(rows, 1), HR_ESTIMATE_MAX);
}
