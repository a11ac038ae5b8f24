#include "sql/optimize/cardinality.h"

#include <math.h>

#include "expr/evaluator.h"
#include "sql/condition.h"

#define EQUALITY_SHARE 0.1
#define CONDITION_SHARE 0.4
#define FILTER_SHARE_MIN 0.02
#define REMAINDER_SHARE 0.5 // Of an OR whose tables have been filtered already.
#define UNSEEN_RANGE_SHARE 0.05
#define UNMATCHED_SHARE_MIN 0.1
#define GROUPS_PER_ROW 0.1
#define ITEMS_PER_LIST 10
#define HITS_MIN 4             // Fewer rows of a sample say little about a share.
#define SAMPLED_COLUMNS_MAX 16 // In one condition.
#define SAMPLED_CONJUNCTS_MAX 32
#define DEFINITIONS_MAX 64 // That are followed from one column towards its table.

// ---- Distinct values ----

// Has no rows if there is none.
static hr_column_sample sample_of(hr_logical *logical, uint32_t column) {
    const hr_node *scan = logical->columns.items[column].source;
    return logical->sampler.store != NULL ? hr_provider_sample(scan->scan.table, &logical->sampler,
                                                               hr_logical_place(logical, column))
                                          : (hr_column_sample){0};
}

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
        const double rows = HR_MAX(hr_estimate_unfiltered_rows(source), 1);
        count = (double)sample_of(logical, column).distinct_count;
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

// 0 if nothing is known. A function is taken to keep all the values of its arguments apart.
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

static double distinct_values(hr_logical *logical, const hr_expr *expr) {
    return count_distinct(logical, expr, &(uint32_t){DEFINITIONS_MAX});
}

double hr_estimate_column_values(hr_logical *logical, uint32_t column) {
    return count_in_column(logical, column, &(uint32_t){DEFINITIONS_MAX});
}

double hr_estimate_unfiltered_rows(const hr_node *node) {
    while (node->kind == HR_PLAN_FILTER || node->kind == HR_PLAN_PROJECT) {
        node = node->input;
    }
    return node->kind == HR_PLAN_SCAN ? (double)hr_provider_rows(node->scan.table) : node->rows;
}

void hr_estimate_distinct(hr_logical *logical, hr_equated *values, uint32_t count) {
    double key_count = INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        key_count = HR_MIN(key_count, hr_estimate_unfiltered_rows(values[i].node));
    }
    for (uint32_t i = 0; i < count; i++) {
        const double known = distinct_values(logical, values[i].value);
        const double bounded = HR_MIN(known > 0 ? known : key_count, values[i].node->rows);
        values[i].distinct_count = HR_MAX(bounded, 1);
    }
}

double hr_estimate_compound_key(double product, double largest, const hr_node *a,
                                const hr_node *b) {
    const double rows = HR_MIN(hr_estimate_unfiltered_rows(a), hr_estimate_unfiltered_rows(b));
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

// A condition, and the samples of the columns that it reads, as a chunk.
typedef struct {
    hr_logical *logical;
    hr_expr_builder builder;
    hr_vector vectors[SAMPLED_COLUMNS_MAX];
    uint32_t columns[SAMPLED_COLUMNS_MAX];
    uint32_t column_count;
    uint32_t row_count; // Of every sample so far, in this condition or an earlier one.
    bool is_spread;
} trial;

static hr_status read_sample(void *context, const hr_expr *expr, const hr_expr **out) {
    trial *t = context;
    if (expr->kind != HR_EXPR_COLUMN) {
        return HR_OK;
    }
    uint32_t place = 0;
    while (place < t->column_count && t->columns[place] != expr->column) {
        place++;
    }
    if (place == t->column_count) {
        const hr_column_sample sample = sample_of(t->logical, expr->column);
        const uint32_t length = sample.values.length;
        if (place == SAMPLED_COLUMNS_MAX || length == 0 ||
            (t->row_count > 0 && length != t->row_count)) {
            return hr_fail(t->builder.err, HR_UNSUPPORTED, "%s has no sample", expr->name);
        }
        t->row_count = length;
        t->is_spread = sample.is_spread;
        t->vectors[place] = sample.values;
        t->columns[t->column_count++] = expr->column;
    }
    *out = hr_expr_column(&t->builder, place, expr->name, expr->type, expr->position);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

// False if the condition cannot be computed for the sample.
static bool try_on_sample(trial *t, const hr_expr *condition, hr_mask *hits) {
    t->column_count = 0;
    condition =
        condition->is_volatile ? NULL : hr_expr_rewrite(&t->builder, condition, read_sample, t);
    hr_evaluator *evaluator = NULL;
    const hr_chunk chunk = {t->vectors, t->column_count, t->row_count, hr_rows_all(t->row_count)};
    const bool is_done =
        condition != NULL && t->column_count > 0 &&
        hr_evaluator_open(t->builder.arena->memory, &evaluator, t->builder.err) == HR_OK &&
        hr_evaluate_mask(evaluator, condition, &chunk, hits, t->builder.err) == HR_OK;
    hr_evaluator_close(evaluator);
    return is_done;
}

// For a condition that next to no row of the sample meets.
static double rare_share(const trial *t, const hr_expr *condition) {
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
    trial t = {.logical = logical, .builder = logical->builder};
    t.builder.arena = logical->scratch;
    t.builder.err = &ignored;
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
        if (i >= SAMPLED_CONJUNCTS_MAX || !try_on_sample(&t, condition, &hits)) {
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
        const double count = HR_MAX(sides[0].distinct_count, sides[1].distinct_count);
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

static double group_count(hr_logical *logical, const hr_node *aggregate) {
    const double rows = aggregate->input->rows;
    double count = 1;
    for (uint32_t i = 0; i < aggregate->aggregate.key_count && count < rows; i++) {
        const double values = distinct_values(
            logical, logical->columns.items[aggregate->columns.items[i]].definition);
        if (values == 0) {
            return HR_MAX(count, rows * GROUPS_PER_ROW);
        }
        count *= values;
    }
    return HR_MIN(count, rows);
}

static double estimate(hr_logical *logical, hr_node *node) {
    double rows = 0;
    hr_node **link;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        rows += (*link)->rows;
    }
    switch (node->kind) {
    case HR_PLAN_SCAN:
        return hr_estimate_unfiltered_rows(node) * share_scanned(logical, node);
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
