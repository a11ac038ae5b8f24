#include "sql/optimize/cardinality.h"

#include <math.h>

#include "sql/condition.h"
#include "sql/optimize/trial.h"
#include "vector/compare.h"

#define EQUALITY_SHARE 0.1
#define CONDITION_SHARE 0.4
#define FILTER_SHARE_MIN 0.02
#define REMAINDER_SHARE 0.5 // Of an OR whose tables have been filtered already.
#define UNSEEN_RANGE_SHARE 0.05
#define UNMATCHED_SHARE_MIN 0.1
#define GROUPS_PER_ROW 0.1
#define ITEMS_PER_LIST 10
#define HITS_MIN 4 // Fewer rows of a sample say little about a share.
#define SAMPLED_CONJUNCTS_MAX 32
#define UNIQUE_SHARE_MIN 0.9
#define KEY_PARTS_MAX 32
#define DEFINITIONS_MAX 64 // That are followed from one column towards its table.

// ---- Distinct values ----

// How many of a table's values are left in a share of its rows that is picked at random.
static double thin_out(double distinct_count, double rows, double share) {
    return distinct_count * (1 - pow(1 - HR_MIN(share, 1), HR_MAX(rows / distinct_count, 1)));
}

// How many values of a column a condition names as the only ones that pass; or INFINITY.
static double count_named(const hr_expr *condition, uint32_t column) {
    if (condition->kind == HR_EXPR_OR) {
        double count = 0;
        for (uint32_t i = 0; i < condition->argument_count; i++) {
            count += count_named(condition->arguments[i], column);
        }
        return count;
    }
    if (condition->kind == HR_EXPR_AND) {
        double count = INFINITY;
        for (uint32_t i = 0; i < condition->argument_count; i++) {
            count = fmin(count, count_named(condition->arguments[i], column));
        }
        return count;
    }
    const bool names = hr_condition_calls(condition, "=") || hr_condition_calls(condition, "in");
    return names && hr_condition_bounded_column(condition) == column
               ? (double)condition->argument_count - 1
               : (double)INFINITY;
}

static double count_distinct(hr_logical *logical, const hr_expr *expr, uint32_t *steps_left);

// What an estimated node would give if the table below it were not filtered.
static double unfiltered_rows(const hr_node *node) {
    while (node->kind == HR_PLAN_FILTER || node->kind == HR_PLAN_PROJECT) {
        node = node->input;
    }
    return node->kind == HR_PLAN_SCAN ? (double)hr_provider_rows(node->scan.table) : node->rows;
}

static double count_in_column(hr_logical *logical, uint32_t column, uint32_t *steps_left) {
    const hr_column *known = &logical->columns.items[column];
    const hr_node *source = known->source;
    if (*steps_left == 0) {
        return 0;
    }
    --*steps_left;
    double count = 0;
    if (known->definition != NULL) {
        count = count_distinct(logical, known->definition, steps_left);
    } else if (source->kind == HR_PLAN_SCAN) {
        const double rows = HR_MAX(unfiltered_rows(source), 1);
        count = (double)hr_trial_sample(logical, column).distinct_count;
        count = count > 0 ? count
                          : (double)hr_provider_column_statistics(source->scan.table,
                                                                  hr_logical_place(logical, column))
                                .distinct_count;
        count = count > 0 && source->rows > 0 ? thin_out(count, rows, source->rows / rows) : count;
        for (uint32_t i = 0; source->rows > 0 && i < source->conjuncts.count; i++) {
            count = fmin(count, count_named(source->conjuncts.items[i].condition, column));
        }
    } else if (source->kind == HR_PLAN_CTE && source->cte->query.node != NULL) {
        const uint32_t index = column - source->columns.items[0]; // They are numbered in a row.
        count =
            count_in_column(logical, source->cte->query.outputs.items[index].column, steps_left);
    } else if (source->kind == HR_PLAN_UNION_ALL) {
        const uint32_t index = column - source->columns.items[0];
        for (uint32_t i = 0; i < source->branches.count; i++) {
            const double part =
                count_in_column(logical, source->branches.items[i].columns[index], steps_left);
            count = HR_MAX(count, part);
        }
    }
    return source->rows > 0 ? HR_MIN(count, source->rows) : count;
}

// 0 if nothing is known. For a function, this is the most that its arguments allow.
static double count_distinct(hr_logical *logical, const hr_expr *expr, uint32_t *steps_left) {
    if (expr->kind == HR_EXPR_COLUMN) {
        return count_in_column(logical, expr->column, steps_left);
    }
    double count = 1;
    for (uint32_t i = 0; count > 0 && i < expr->argument_count; i++) {
        count = HR_MIN(count * count_distinct(logical, expr->arguments[i], steps_left), 1e30);
    }
    return count;
}

static const hr_expr *look_through_projections(const hr_logical *logical, const hr_expr *expr) {
    while (expr->kind == HR_EXPR_COLUMN &&
           logical->columns.items[expr->column].source->kind == HR_PLAN_PROJECT) {
        expr = logical->columns.items[expr->column].definition;
    }
    return expr;
}

// Unless the sample shows otherwise, a function is taken to keep its arguments' values apart.
static double distinct_values(hr_logical *logical, const hr_expr *expr) {
    const double most = count_distinct(logical, expr, &(uint32_t){DEFINITIONS_MAX});
    expr = look_through_projections(logical, expr);
    const double sampled = expr->kind == HR_EXPR_COLUMN ? 0 : hr_trial_count_values(logical, expr);
    return sampled > 0 && sampled < most ? sampled : most;
}

double hr_estimate_column_values(hr_logical *logical, uint32_t column) {
    return count_in_column(logical, column, &(uint32_t){DEFINITIONS_MAX});
}

bool hr_equated_is_unique(const hr_equated *value) {
    return value->distinct_count >= UNIQUE_SHARE_MIN * value->node->rows;
}

// The width of the range that the sample of an integer column covers. It is 0 for any other value,
// and for one that a condition on its scan bounds.
static double sampled_range(hr_logical *logical, const hr_expr *expr) {
    expr = look_through_projections(logical, expr);
    const hr_node *scan =
        expr->kind == HR_EXPR_COLUMN ? logical->columns.items[expr->column].source : NULL;
    if (scan == NULL || scan->kind != HR_PLAN_SCAN ||
        logical->columns.items[expr->column].definition != NULL ||
        !hr_storage_in(hr_type_storage(expr->type), HR_STORAGES_INTEGER)) {
        return 0;
    }
    for (uint32_t i = 0; i < scan->conjuncts.count; i++) {
        if (hr_condition_bounded_column(scan->conjuncts.items[i].condition) == expr->column) {
            return 0;
        }
    }
    const hr_vector sample = hr_trial_sample(logical, expr->column).values;
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (uint32_t i = 0; i < sample.length; i++) {
        uint32_t row = i;
        const hr_vector *flat = hr_vector_resolve(&sample, &row);
        if (hr_vector_is_valid(&sample, i)) {
            least = HR_MIN(least, hr_number_order(flat->storage, flat->data, row));
            greatest = HR_MAX(greatest, hr_number_order(flat->storage, flat->data, row));
        }
    }
    return least <= greatest ? (double)(greatest - least) + 1 : 0;
}

// Where a table refers to few keys of a lookup, a filter on the lookup may still keep most of
// those, as a year of a long calendar does. But if they lie all over the lookup, it keeps only its
// own share of them. So the domain is the part of the lookup that the other values range over.
static double count_domain(hr_logical *logical, const hr_equated *values, uint32_t count,
                           const hr_equated *key) {
    const double rows = unfiltered_rows(key->node);
    const bool is_filtered_key = key->node->rows < rows && hr_equated_is_unique(key);
    const double own_range = is_filtered_key ? sampled_range(logical, key->value) : 0;
    const double range = HR_MAX(own_range, rows); // A sample of sorted keys may miss their ends.
    double share = 1;
    for (const hr_equated *other = values; own_range > 0 && other < values + count; other++) {
        share = other == key ? share : fmin(share, sampled_range(logical, other->value) / range);
    }
    return own_range > 0 ? HR_MAX(rows * share, key->distinct_count) : key->distinct_count;
}

void hr_estimate_distinct(hr_logical *logical, hr_equated *values, uint32_t count) {
    double key_count = INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        key_count = HR_MIN(key_count, unfiltered_rows(values[i].node));
    }
    for (uint32_t i = 0; i < count; i++) {
        const double known = distinct_values(logical, values[i].value);
        const double bounded = HR_MIN(known > 0 ? known : key_count, values[i].node->rows);
        values[i].distinct_count = HR_MAX(bounded, 1);
    }
    for (uint32_t i = 0; i < count; i++) {
        values[i].domain_count = count_domain(logical, values, count, &values[i]);
    }
}

double hr_estimate_compound_key(double product, double largest, const hr_node *a,
                                const hr_node *b) {
    const double rows = HR_MIN(unfiltered_rows(a), unfiltered_rows(b));
    return HR_MIN(product, HR_MAX(largest, rows));
}

// ---- Filters ----

double hr_estimate_share(hr_logical *logical, hr_conjunct conjunct) {
    const hr_expr *condition = conjunct.condition;
    if (conjunct.has_implied) {
        return REMAINDER_SHARE;
    }
    const bool is_list = hr_condition_calls(condition, "in");
    hr_join_key pair = {0};
    if (!is_list && !hr_condition_is_equality(condition, &pair)) {
        return hr_condition_calls(condition, "<>") ? 1 - EQUALITY_SHARE : CONDITION_SHARE;
    }
    const double left = distinct_values(logical, is_list ? condition->arguments[0] : pair.probe);
    const double right = is_list ? 0 : distinct_values(logical, pair.build);
    const double each = HR_MAX(left, right) > 1 ? 1 / HR_MAX(left, right) : EQUALITY_SHARE;
    return is_list ? HR_MIN(each * (condition->argument_count - 1), 1 - EQUALITY_SHARE) : each;
}

// For a condition that next to no row of the sample meets.
static double rare_share(const hr_trial *t, const hr_expr *condition) {
    const double seen = (double)HITS_MIN / t->row_count;
    if (hr_condition_calls(condition, "=") || hr_condition_calls(condition, "in")) {
        const double share = hr_estimate_share(t->logical, (hr_conjunct){.condition = condition});
        return t->is_spread ? HR_MIN(share, seen) : share;
    }
    // In a sorted column, a range may lie between the stretches that were sampled.
    const bool is_range = hr_condition_bounded_column(condition) != HR_NO_COLUMN;
    return is_range && !t->is_spread ? UNSEEN_RANGE_SHARE : seen / 2;
}

// Its files are already skipped, so their rows are not in the count.
static bool bounds_partition(const hr_node *scan, const hr_expr *condition) {
    const uint32_t column = hr_condition_bounded_column(condition);
    return column >= scan->scan.first_partition_column &&
           column - scan->scan.first_partition_column <
               hr_provider_partition_count(scan->scan.table);
}

static double share_scanned(hr_logical *logical, const hr_node *scan) {
    hr_error ignored;
    hr_trial t = hr_trial_start(logical, logical->scratch, &ignored);
    double guessed = 1;
    double independent = 1;
    uint32_t tried_count = 0;
    hr_mask all_hits = {0};
    for (uint32_t i = 0; i < scan->conjuncts.count; i++) {
        const hr_expr *condition = scan->conjuncts.items[i].condition;
        hr_mask hits;
        if (bounds_partition(scan, condition)) {
            continue;
        }
        if (i >= SAMPLED_CONJUNCTS_MAX || !hr_trial_test(&t, condition, &hits)) {
            guessed *= hr_estimate_share(logical, scan->conjuncts.items[i]);
            continue;
        }
        const double count = hr_mask_count(&hits);
        independent *= count >= HITS_MIN ? count / t.row_count : rare_share(&t, condition);
        hr_mask_and(&all_hits, &hits, tried_count++ > 0 ? &all_hits : &hits);
    }
    guessed = HR_MAX(guessed, FILTER_SHARE_MIN);
    if (tried_count == 0) {
        return guessed;
    }
    const double count = hr_mask_count(&all_hits);
    if (count >= HITS_MIN || t.row_count == hr_provider_rows(scan->scan.table)) {
        return guessed * count / t.row_count;
    }
    return guessed *
           (t.is_spread ? HR_MIN(independent, (double)HITS_MIN / t.row_count) : independent);
}

static double share_kept(hr_logical *logical, const hr_conjuncts *conjuncts) {
    double share = 1;
    for (uint32_t i = 0; i < conjuncts->count && share > FILTER_SHARE_MIN; i++) {
        share *= hr_estimate_share(logical, conjuncts->items[i]);
    }
    return HR_MAX(share, FILTER_SHARE_MIN);
}

// ---- Nodes ----

static double join_rows(hr_logical *logical, const hr_node *join) {
    const hr_node *probe = join->input;
    const hr_node *build = join->join.build;
    double product = 1;
    double largest = 1;
    double matched_share = 1;
    for (uint32_t i = 0; i < join->join.keys.count; i++) {
        const hr_join_key key = join->join.keys.items[i];
        hr_equated sides[] = {{.value = key.probe, .node = probe},
                              {.value = key.build, .node = build}};
        hr_estimate_distinct(logical, sides, 2);
        const double count = HR_MAX(sides[0].domain_count, sides[1].domain_count);
        product *= count;
        largest = HR_MAX(largest, count);
        // The probe rows are a part of their table, whose values the build side picks from.
        const double domain = distinct_values(logical, key.probe);
        const double share = domain > 0 ? sides[1].distinct_count / domain : CONDITION_SHARE;
        matched_share = HR_MIN(matched_share, share);
    }
    const double kept = share_kept(logical, &join->conjuncts);
    const double pairs =
        probe->rows * build->rows * kept / hr_estimate_compound_key(product, largest, probe, build);
    switch (join->join.kind) {
    case HR_JOIN_INNER:
        return pairs;
    case HR_JOIN_PROBE_OUTER:
        return HR_MAX(pairs, probe->rows);
    case HR_JOIN_FULL_OUTER:
        return HR_MAX(pairs, HR_MAX(probe->rows, build->rows));
    case HR_JOIN_PROBE_SEMI:
        return probe->rows * matched_share * kept;
    case HR_JOIN_PROBE_ANTI:
        return probe->rows * HR_MAX(1 - matched_share * kept, UNMATCHED_SHARE_MIN);
    default:
        return probe->rows;
    }
}

// A key of an aggregate, or a part of one, that comes from a single node.
typedef struct {
    const hr_expr *value;
    const hr_node *source;
} key_part;

typedef struct {
    hr_logical *logical;
    key_part parts[KEY_PARTS_MAX];
    uint32_t count;
    uint32_t steps_left;
    bool is_unknown; // Some part is not listed, or nothing is known of its values.
} grouping;

static bool is_grouped(const grouping *g, const hr_expr *value) {
    value = look_through_projections(g->logical, value);
    bool is_found = false;
    for (uint32_t i = 0; !is_found && i < g->count; i++) {
        is_found = hr_expr_equal(g->parts[i].value, value);
    }
    return is_found;
}

static void add_key_parts(grouping *g, const hr_expr *value) {
    if (g->steps_left == 0 || g->count == KEY_PARTS_MAX) {
        g->is_unknown = true;
        return;
    }
    g->steps_left--;
    value = look_through_projections(g->logical, value);
    const hr_node *source = value->kind == HR_EXPR_COLUMN
                                ? g->logical->columns.items[value->column].source
                                : hr_trial_find_scan(g->logical, value);
    for (uint32_t i = 0; source == NULL && i < value->argument_count; i++) {
        add_key_parts(g, value->arguments[i]);
    }
    if (source != NULL && !is_grouped(g, value)) {
        g->parts[g->count++] = (key_part){value, source};
    }
}

// An inner join's combinations, from those of its sides. Where one side is grouped by the join's
// key, it keeps only the values that the other side has, and each of those brings few rows with it.
static double combine_sides(const grouping *g, const hr_node *join, const double *counts) {
    double count = counts[0] * counts[1];
    for (uint32_t i = 0; i < join->join.keys.count; i++) {
        const hr_join_key key = join->join.keys.items[i];
        hr_equated sides[] = {{.value = key.probe, .node = join->input},
                              {.value = key.build, .node = join->join.build}};
        for (uint32_t side = 0; side < 2; side++) {
            if (is_grouped(g, sides[side].value)) {
                hr_estimate_distinct(g->logical, sides, 2);
                const hr_equated *other = &sides[1 - side];
                const double kept = HR_MIN(other->distinct_count / sides[side].distinct_count, 1);
                const double each = other->node->rows / other->distinct_count;
                count = HR_MIN(count, counts[side] * kept * HR_MIN(each, counts[1 - side]));
            }
        }
    }
    return HR_MAX(count, 1);
}

// Of the values of those parts that come from this tree. No node gives more than it has
// rows, so that many columns of one small table do not multiply.
static double count_combinations(grouping *g, hr_node *node) {
    double below[] = {1, 1};
    hr_node **link;
    const bool passes_on =
        node->kind != HR_PLAN_AGGREGATE && !hr_plan_kind_has_branches(node->kind);
    for (uint32_t i = 0; passes_on && (link = hr_node_link(node, i)) != NULL; i++) {
        below[i] = count_combinations(g, *link);
    }
    const bool is_inner = node->kind == HR_PLAN_JOIN && node->join.kind == HR_JOIN_INNER;
    double count = is_inner ? combine_sides(g, node, below) : below[0] * below[1];
    for (uint32_t i = 0; i < g->count && count < node->rows; i++) {
        if (g->parts[i].source == node) {
            const double values = distinct_values(g->logical, g->parts[i].value);
            g->is_unknown |= values == 0;
            count *= HR_MAX(values, 1);
        }
    }
    return HR_MIN(count, node->rows);
}

static double group_count(hr_logical *logical, const hr_node *aggregate) {
    grouping g = {.logical = logical, .steps_left = DEFINITIONS_MAX};
    for (uint32_t i = 0; i < aggregate->aggregate.key_count; i++) {
        add_key_parts(&g, logical->columns.items[aggregate->columns.items[i]].definition);
    }
    const double count = g.count > 0 ? count_combinations(&g, aggregate->input) : 1;
    return g.is_unknown ? HR_MAX(count, aggregate->input->rows * GROUPS_PER_ROW) : count;
}

static double estimate(hr_logical *logical, hr_node *node) {
    double rows = 0;
    hr_node **link;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        rows += (*link)->rows;
    }
    switch (node->kind) {
    case HR_PLAN_SCAN:
        return unfiltered_rows(node) * share_scanned(logical, node);
    case HR_PLAN_VALUES:
        return node->values.row_count;
    case HR_PLAN_RANGE:
        return (double)node->range.row_count;
    case HR_PLAN_UNNEST:
        return rows * ITEMS_PER_LIST;
    case HR_PLAN_EXPAND:
        return rows * node->expand.set_count;
    case HR_PLAN_CTE:
        return node->cte->rows;
    case HR_PLAN_FILTER:
        return rows * share_kept(logical, &node->conjuncts);
    case HR_PLAN_AGGREGATE:
        return group_count(logical, node);
    case HR_PLAN_SORT:
        return HR_MIN(rows, (double)node->sort.keep);
    case HR_PLAN_LIMIT:
        return HR_MIN(rows, (double)node->limit.count);
    case HR_PLAN_JOIN:
        return join_rows(logical, node);
    case HR_PLAN_ASOF:
        return node->input->rows;
    default:
        return rows;
    }
}

void hr_estimate_rows(hr_logical *logical, hr_node *node) {
    const double rows = estimate(logical, node);
    node->rows = HR_MIN(HR_MAX(rows, 1), HR_ESTIMATE_MAX);
}
