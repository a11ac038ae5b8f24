#include "sql/optimize/eager_aggregation.h"

#include <string.h>

#include "sql/condition.h"
#include "sql/optimize/cardinality.h"
#include "sql/partial_call.h"
#include "sql/rename.h"

#define ROWS_MIN 100000
#define ROWS_PER_GROUP_MIN 4
#define KEYS_MAX 8
#define JOINS_MAX 8
#define SUMMED_DIGITS_MAX 28 // No table has enough rows to overflow a sum of these.
// What a row costs, in about nanoseconds.
#define JOIN_COST 4
#define TEXT_KEY_COST 10 // If it has too many values for a dictionary.
#define CACHED_GROUP_COST 4
#define GROUP_COST 16
#define CACHED_GROUPS_MAX 32768
#define DICTIONARY_VALUES_MAX 4096

// A place for the early grouping: below `join`, on its probe side.
typedef struct {
    hr_logical *logical;
    hr_node *aggregate;
    hr_node *join;
    uint32_t keys[KEYS_MAX]; // The columns of that side that are read above it.
    uint32_t key_count;
    bool is_possible;
    double group_count;
    double gain;
} site;

// The rows that a join would have dropped are aggregated too, so that must not fail.
static bool is_safe(const hr_expr *expr) {
    const hr_type *type = hr_type_value(expr->type);
    return hr_condition_cannot_fail(expr) &&
           (type->kind != HR_TYPE_DECIMAL || type->precision <= SUMMED_DIGITS_MAX);
}

// Only those whose states are small, since there will be more groups than before.
static bool can_split(const hr_aggregate *call) {
    static const char *const names[] = {"count", "sum", "avg", "min", "max"};
    bool holds = false;
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        holds |= strcmp(call->name, names[i]) == 0;
    }
    holds = holds && call->setting_count == 0 && hr_call_can_split(call) &&
            (call->filter == NULL || is_safe(call->filter));
    for (uint32_t i = 0; holds && i < call->argument_count; i++) {
        holds = is_safe(call->arguments[i]);
    }
    return holds;
}

static bool is_below(const hr_logical *logical, const hr_expr *expr) {
    return expr == NULL || (hr_logical_sides_read(logical, expr) & ~(unsigned)HR_SIDE_LEFT) == 0;
}

static bool calls_are_below(const site *s) {
    bool holds = true;
    for (uint32_t i = 0; holds && i < s->aggregate->aggregate.calls.count; i++) {
        const hr_aggregate *call = &s->aggregate->aggregate.calls.items[i];
        holds = is_below(s->logical, call->filter);
        for (uint32_t j = 0; holds && j < call->argument_count; j++) {
            holds = is_below(s->logical, call->arguments[j]);
        }
    }
    return holds;
}

static void note_key(void *context, uint32_t column, int32_t position) {
    (void)position;
    site *s = context;
    if (hr_logical_side_of(s->logical, column) != HR_SIDE_LEFT ||
        hr_columns_find(s->keys, s->key_count, column) != NULL) {
        return;
    }
    s->is_possible &= s->key_count < KEYS_MAX &&
                      hr_equal_means_identical(s->logical->columns.items[column].field.type);
    if (s->is_possible) {
        s->keys[s->key_count] = column;
        s->key_count = hr_columns_sort(s->keys, s->key_count + 1);
    }
}

static double grouping_cost(double group_count) {
    return group_count <= CACHED_GROUPS_MAX ? CACHED_GROUP_COST : GROUP_COST;
}

// Of the columns of a key that come from the tables joined later.
static void add_text_cost(void *context, uint32_t column, int32_t position) {
    (void)position;
    site *s = context;
    const hr_type *type = s->logical->columns.items[column].field.type;
    if (hr_logical_side_of(s->logical, column) != HR_SIDE_LEFT &&
        hr_type_storage(type) == HR_STORAGE_BYTES &&
        hr_estimate_column_values(s->logical, column) > DICTIONARY_VALUES_MAX) {
        s->gain += TEXT_KEY_COST;
    }
}

static void visit_keys(site *s, void (*visit)(void *, uint32_t, int32_t)) {
    for (uint32_t i = 0; i < s->aggregate->aggregate.key_count; i++) {
        const hr_expr *key = s->logical->columns.items[s->aggregate->columns.items[i]].definition;
        s->is_possible &= !key->is_volatile;
        hr_visit_expr_reads((hr_read_visitor){visit, s}, key);
    }
}

// Sets the keys, and the gain for each row: zero if the site will not do.
static void appraise(site *s) {
    const double rows = s->join->input->rows;
    hr_logical_mark_sides(s->logical, s->join->input, s->join->join.build);
    // Where the joins drop many rows, their runtime filters already save the work.
    s->is_possible =
        rows >= ROWS_MIN && s->aggregate->input->rows >= rows / 2 && calls_are_below(s);
    uint32_t join_count = 0;
    for (const hr_node *join = s->aggregate->input; join != s->join->input; join = join->input) {
        hr_visit_node_reads((hr_read_visitor){note_key, s}, s->logical, join, false);
        join_count++;
    }
    visit_keys(s, note_key);
    s->group_count = s->is_possible && s->key_count > 0;
    for (uint32_t i = 0; s->group_count > 0 && i < s->key_count; i++) {
        s->group_count *= hr_estimate_column_values(s->logical, s->keys[i]);
    }
    if (s->group_count == 0 || s->group_count * ROWS_PER_GROUP_MIN > rows) {
        return;
    }
    s->gain = JOIN_COST * join_count + grouping_cost(s->aggregate->rows);
    visit_keys(s, add_text_cost);
    s->gain = s->gain * (1 - s->group_count / rows) - grouping_cost(s->group_count);
}

static hr_status group_early(const site *s) {
    hr_logical *logical = s->logical;
    hr_node *aggregate = s->aggregate;
    hr_node *early = hr_logical_node(logical, HR_PLAN_AGGREGATE, s->join->input);
    if (early == NULL) {
        return HR_NO_MEMORY;
    }
    early->rows = s->group_count;
    s->join->input = early;
    uint32_t copies[KEYS_MAX];
    for (uint32_t i = 0; i < s->key_count; i++) {
        const hr_expr *key = hr_logical_read(logical, s->keys[i], -1);
        HR_TRY(key != NULL ? hr_logical_add_key(logical, early, key, key->name, &copies[i])
                           : HR_NO_MEMORY);
    }
    for (uint32_t i = 0; i < aggregate->aggregate.calls.count; i++) {
        HR_TRY(hr_call_split(logical, aggregate, i, early));
    }
    for (hr_node *node = aggregate; node != early; node = node->input) {
        HR_TRY(hr_rename_in_node(logical, (hr_renaming){s->keys, copies, s->key_count}, node));
        if (node != aggregate) {
            node->rows = HR_MAX(node->rows * early->rows / early->input->rows, 1);
        }
    }
    return HR_OK;
}

// Whether it does the same for a group of equal rows as it would for each of them.
static bool is_plain_join(const hr_node *node) {
    bool holds = node->kind == HR_PLAN_JOIN && node->join.kind == HR_JOIN_INNER;
    for (uint32_t i = 0; holds && i < node->conjuncts.count; i++) {
        holds = !node->conjuncts.items[i].condition->is_volatile;
    }
    for (uint32_t i = 0; holds && i < node->join.keys.count; i++) {
        holds = !node->join.keys.items[i].probe->is_volatile;
    }
    return holds;
}

// Kept out of line, so that its locals are not part of the recursion.
__attribute__((noinline)) static hr_status try_aggregate(hr_logical *logical, hr_node *aggregate) {
    for (uint32_t i = 0; i < aggregate->aggregate.calls.count; i++) {
        if (!can_split(&aggregate->aggregate.calls.items[i])) {
            return HR_OK;
        }
    }
    site best = {0};
    hr_node *join = aggregate->input;
    for (uint32_t depth = 0; depth < JOINS_MAX && is_plain_join(join); depth++) {
        site next = {.logical = logical, .aggregate = aggregate, .join = join};
        appraise(&next);
        best = next.gain > best.gain ? next : best;
        join = join->input;
    }
    return best.join != NULL ? group_early(&best) : HR_OK;
}

static hr_status try_tree(hr_logical *logical, hr_node *node) {
    hr_node **link;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        HR_TRY(try_tree(logical, *link));
    }
    return node->kind == HR_PLAN_AGGREGATE && node->aggregate.key_count > 0
               ? try_aggregate(logical, node)
               : HR_OK;
}

hr_status hr_logical_aggregate_eagerly(hr_logical *logical, hr_query_tree *query) {
    if (logical->sampler.store == NULL) {
        return HR_OK;
    }
    for (uint32_t i = 0; i < logical->ctes.count; i++) {
        HR_TRY(try_tree(logical, logical->ctes.items[i]->query.node));
    }
    return try_tree(logical, query->node);
}
