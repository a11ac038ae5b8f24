#include "sql/optimize/late_columns.h"

#include "expr/range.h"
#include "expr/typing.h"
#include "sql/condition.h"
#include "sql/rename.h"

#define KEPT_ROWS_MAX 1024 // The winners of a larger top-N lie in most morsels.
#define KEYS_MAX 4
#define TABLE_ROWS_MIN 500000 // A smaller table has too few morsels to skip any.
#define LATE_BYTES_MIN 32     // Of a row. Fewer are read as quickly as the keys are read again.
#define REPEATS_MAX 1000      // A first key that repeats more often picks out too many rows.
#define PARTITION_ROWS_MIN 4  // On average. With fewer, too many rows are the first of theirs.

// A scan of which only some rows will win, and the keys that decide which.
typedef struct {
    hr_logical *logical;
    hr_node **link; // To the scan.
    hr_node *scan;
    uint32_t places[KEYS_MAX]; // Of the keys, in the scan.
    uint32_t key_count;
} candidate;

static hr_node **skip_projections(hr_node **link) {
    while ((*link)->kind == HR_PLAN_PROJECT) {
        link = &(*link)->input;
    }
    return link;
}

// False unless the rows of `node` come straight from a large table.
static bool find_scan(hr_logical *logical, hr_node *node, candidate *out) {
    hr_node **link = skip_projections(&node->input);
    *out = (candidate){.logical = logical, .link = link, .scan = *link};
    return out->scan->kind == HR_PLAN_SCAN && out->scan->scan.table->methods->applies_filter &&
           hr_provider_rows(out->scan->scan.table) >= TABLE_ROWS_MIN;
}

static const hr_type *type_at(const candidate *t, uint32_t place) {
    return t->logical->columns.items[t->scan->columns.items[place]].field.type;
}

// False if there is no room, or the scan does not give the column.
static bool add_key(candidate *t, uint32_t column) {
    column = hr_logical_original(t->logical, column);
    if (t->key_count == KEYS_MAX || t->logical->columns.items[column].source != t->scan) {
        return false;
    }
    t->places[t->key_count++] = hr_logical_place(t->logical, column);
    return true;
}

static const hr_type *last_key_type(const candidate *t) {
    return type_at(t, t->places[t->key_count - 1]);
}

// 0 if nothing is known.
static double count_key_values(const candidate *t, uint32_t key) {
    return (double)hr_provider_sample(t->scan->scan.table, &t->logical->sampler, t->places[key])
        .distinct_count;
}

// Roughly, for one row. Strings and nested values count as wide.
static size_t count_late_bytes(const candidate *t) {
    size_t size_bytes = 0;
    for (uint32_t place = 0; place < t->scan->columns.count; place++) {
        bool is_late = hr_logical_is_wanted(t->logical, t->scan, t->scan->columns.items[place]);
        for (uint32_t i = 0; i < t->key_count; i++) {
            is_late &= t->places[i] != place;
        }
        const hr_type *type = type_at(t, place);
        const bool is_wide = hr_type_is_nested(type) || hr_type_storage(type) == HR_STORAGE_BYTES;
        size_bytes += !is_late  ? 0
                      : is_wide ? LATE_BYTES_MIN
                                : hr_storage_bytes(hr_type_storage(type));
    }
    return size_bytes;
}

// The same rows, in columns of other numbers.
static hr_status copy_scan(hr_logical *logical, const hr_node *scan, hr_node **out) {
    hr_node *copy = *out = hr_logical_node(logical, HR_PLAN_SCAN, NULL);
    const uint32_t count = scan->columns.count;
    uint32_t *from = HR_NEW(logical->scratch, uint32_t, count, logical->err);
    uint32_t *to = HR_NEW(logical->scratch, uint32_t, count, logical->err);
    if (copy == NULL || from == NULL || to == NULL) {
        return HR_NO_MEMORY;
    }
    copy->scan = scan->scan;
    copy->rows = scan->rows;
    for (uint32_t i = 0; i < count; i++) {
        from[i] = scan->columns.items[i];
    }
    hr_columns_sort(from, count);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t column = scan->columns.items[i];
        uint32_t *own = &to[hr_columns_find(from, count, column) - from];
        HR_TRY(hr_logical_declare(logical, logical->columns.items[column].field, own));
        logical->columns.items[*own].source = copy;
        HR_TRY(HR_APPEND(logical->scratch, &copy->columns, logical->err, *own));
    }
    for (uint32_t i = 0; i < scan->conjuncts.count; i++) {
        HR_TRY(hr_conjuncts_add(logical, &copy->conjuncts, scan->conjuncts.items[i]));
    }
    return hr_rename_in_node(logical, (hr_renaming){from, to, count}, copy);
}

// A scan tries its own filter before those of a join. So conditions that may be slow move above
// the join at *link, where few rows are left.
static hr_status lift_conditions(hr_logical *logical, hr_node *scan, hr_node **link) {
    hr_conjuncts lifted = {0};
    uint32_t kept = 0;
    for (uint32_t i = 0; i < scan->conjuncts.count; i++) {
        const hr_conjunct conjunct = scan->conjuncts.items[i];
        if (hr_condition_bounded_column(conjunct.condition) != HR_NO_COLUMN) {
            scan->conjuncts.items[kept++] = conjunct;
        } else {
            HR_TRY(hr_conjuncts_add(logical, &lifted, conjunct));
        }
    }
    scan->conjuncts.count = kept;
    if (lifted.count == 0) {
        return HR_OK;
    }
    hr_node *filter = hr_logical_node(logical, HR_PLAN_FILTER, *link);
    if (filter == NULL) {
        return HR_NO_MEMORY;
    }
    filter->conjuncts = lifted;
    filter->rows = (*link)->rows;
    *link = filter;
    return HR_OK;
}

// Keeps the rows of the scan whose keys are among the `columns` of `winners`.
static hr_status join_winners(const candidate *t, hr_node *winners, const uint32_t *columns) {
    hr_logical *logical = t->logical;
    hr_node *join = hr_logical_join(logical, HR_JOIN_PROBE_SEMI, t->scan, winners);
    if (join == NULL) {
        return HR_NO_MEMORY;
    }
    join->join.is_reducer = true;
    join->rows = winners->rows;
    for (uint32_t i = 0; i < t->key_count; i++) {
        const hr_join_key key = {
            .probe = hr_logical_read(logical, t->scan->columns.items[t->places[i]], -1),
            .build = hr_logical_read(logical, columns[i], -1),
            .nulls_match = true};
        HR_TRY(key.probe != NULL && key.build != NULL ? HR_OK : HR_NO_MEMORY);
        HR_TRY(HR_APPEND(logical->scratch, &join->join.keys, logical->err, key));
    }
    *t->link = join;
    return lift_conditions(logical, t->scan, t->link);
}

// ---- A top-N ----

static bool suits_top_n(candidate *t, const hr_node *sort) {
    for (uint32_t i = 0; i < sort->sort.keys.count && add_key(t, sort->sort.keys.items[i].column);
         i++) {
        if (!hr_storage_in(hr_type_storage(last_key_type(t)), HR_STORAGES_WORD)) {
            t->key_count--;
            break;
        }
    }
    return t->key_count > 0 && count_late_bytes(t) >= LATE_BYTES_MIN &&
           count_key_values(t, 0) * REPEATS_MAX >= (double)hr_provider_rows(t->scan->scan.table);
}

// Kept out of line, so that its locals are not part of the recursion.
__attribute__((noinline)) static hr_status delay_top_n(hr_logical *logical, hr_node *sort,
                                                       bool *has_changed) {
    candidate t;
    if (sort->sort.keep == 0 || sort->sort.keep > KEPT_ROWS_MAX || !find_scan(logical, sort, &t) ||
        !suits_top_n(&t, sort)) {
        return HR_OK;
    }
    *has_changed = true;
    hr_node *narrow = NULL;
    HR_TRY(copy_scan(logical, t.scan, &narrow));
    hr_node *winners = hr_logical_node(logical, HR_PLAN_SORT, narrow);
    if (winners == NULL) {
        return HR_NO_MEMORY;
    }
    winners->sort.keep = sort->sort.keep;
    winners->rows = sort->rows;
    uint32_t columns[KEYS_MAX];
    for (uint32_t i = 0; i < t.key_count; i++) {
        hr_sort_key order = sort->sort.keys.items[i];
        order.column = columns[i] = narrow->columns.items[t.places[i]];
        HR_TRY(HR_APPEND(logical->scratch, &winners->sort.keys, logical->err, order));
    }
    return join_winners(&t, winners, columns);
}

// ---- The first row of each partition ----

// Whether the filter wants only rank 1, and the window's results do not depend on later rows.
static bool keeps_firsts(const hr_logical *logical, const hr_node *filter, const hr_node *window) {
    for (uint32_t i = 0; i < window->window.calls.count; i++) {
        const hr_window_function function = window->window.calls.items[i].function;
        if (function != HR_WINDOW_ROW_NUMBER && function != HR_WINDOW_RANK &&
            function != HR_WINDOW_DENSE_RANK) {
            return false;
        }
    }
    for (uint32_t i = 0; i < filter->conjuncts.count; i++) {
        const hr_expr *condition = filter->conjuncts.items[i].condition;
        const hr_key_range *range = hr_expr_range(condition);
        if (range != NULL && !range->negated && range->high <= 1 &&
            condition->arguments[0]->kind == HR_EXPR_COLUMN) {
            const uint32_t column = hr_logical_original(logical, condition->arguments[0]->column);
            if (logical->columns.items[column].source == window) {
                return true;
            }
        }
    }
    return false;
}

// The first key that orders rows within a partition; or NULL. DISTINCT ON has others before it.
static const hr_window_key *find_order(const hr_window *over) {
    for (uint32_t i = 0; i < over->order_count; i++) {
        bool is_constant = false;
        for (uint32_t j = 0; j < over->partition_count; j++) {
            is_constant |= hr_expr_equal(over->order[i].value, over->partition[j]);
        }
        if (!is_constant) {
            return &over->order[i];
        }
    }
    return NULL;
}

static bool add_plain_key(candidate *t, const hr_expr *value) {
    return value->kind == HR_EXPR_COLUMN && !hr_type_is_nested(hr_type_value(value->type)) &&
           hr_equal_means_identical(value->type) && add_key(t, value->column);
}

// The keys become the partition's, and then `order`. Sets the number of partitions to expect.
static bool suits_firsts(candidate *t, const hr_window *over, const hr_window_key *order,
                         double *partition_count) {
    for (uint32_t i = 0; i < over->partition_count; i++) {
        if (!add_plain_key(t, over->partition[i])) {
            return false;
        }
    }
    // min and max pass nulls over, so they find the first row only if nulls come last.
    if (order == NULL || order->nulls_first || !add_plain_key(t, order->value) ||
        !(hr_type_is_integer(last_key_type(t)) || hr_type_is_moment(last_key_type(t))) ||
        count_late_bytes(t) < LATE_BYTES_MIN) {
        return false;
    }
    *partition_count = 1;
    for (uint32_t i = 0; i < over->partition_count; i++) {
        *partition_count *= count_key_values(t, i);
    }
    return *partition_count > 0 &&
           *partition_count * PARTITION_ROWS_MIN <= (double)hr_provider_rows(t->scan->scan.table);
}

// Groups by all keys but the last, and gives the extreme of that.
static hr_status group_firsts(const candidate *t, const char *extreme, hr_node **out) {
    hr_logical *logical = t->logical;
    hr_node *narrow = NULL;
    HR_TRY(copy_scan(logical, t->scan, &narrow));
    hr_node *groups = *out = hr_logical_node(logical, HR_PLAN_AGGREGATE, narrow);
    const hr_expr **values =
        HR_NEW(logical->builder.arena, const hr_expr *, t->key_count, logical->err);
    if (groups == NULL || values == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < t->key_count; i++) {
        values[i] = hr_logical_read(logical, narrow->columns.items[t->places[i]], -1);
        HR_TRY(values[i] != NULL ? HR_OK : HR_NO_MEMORY);
    }
    const uint32_t last = t->key_count - 1;
    uint32_t column = 0;
    for (uint32_t i = 0; i < last; i++) {
        HR_TRY(hr_logical_add_key(logical, groups, values[i], values[i]->name, &column));
    }
    hr_aggregate call = {
        .name = extreme, .arguments = &values[last], .argument_count = 1, .position = -1};
    HR_TRY(hr_aggregate_bind(&logical->builder, &call));
    HR_TRY(HR_APPEND(logical->scratch, &groups->aggregate.calls, logical->err, call));
    return hr_logical_define(logical, groups, extreme, call.type, NULL, &column);
}

// Kept out of line, so that its locals are not part of the recursion.
__attribute__((noinline)) static hr_status delay_firsts(hr_logical *logical, hr_node *filter,
                                                        bool *has_changed) {
    hr_node *window = *skip_projections(&filter->input);
    candidate t;
    if (window->kind != HR_PLAN_WINDOW || !keeps_firsts(logical, filter, window) ||
        !find_scan(logical, window, &t)) {
        return HR_OK;
    }
    const hr_window_key *order = find_order(&window->window.over);
    double partition_count = 0;
    if (!suits_firsts(&t, &window->window.over, order, &partition_count)) {
        return HR_OK;
    }
    *has_changed = true;
    hr_node *firsts = NULL;
    HR_TRY(group_firsts(&t, order->descending ? "max" : "min", &firsts));
    filter->rows = window->rows = firsts->rows = HR_MIN(partition_count, t.scan->rows);
    return join_winners(&t, firsts, firsts->columns.items);
}

// ---- The tree ----

static hr_status delay_in_tree(hr_logical *logical, hr_node *node, bool *has_changed) {
    hr_node **link;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        HR_TRY(delay_in_tree(logical, *link, has_changed));
    }
    return node->kind == HR_PLAN_SORT     ? delay_top_n(logical, node, has_changed)
           : node->kind == HR_PLAN_FILTER ? delay_firsts(logical, node, has_changed)
                                          : HR_OK;
}

hr_status hr_logical_delay_columns(hr_logical *logical, hr_query_tree *query) {
    if (logical->sampler.store == NULL) {
        return HR_OK;
    }
    bool has_changed = false;
    for (uint32_t i = 0; i < logical->ctes.count; i++) {
        HR_TRY(delay_in_tree(logical, logical->ctes.items[i]->query.node, &has_changed));
    }
    HR_TRY(delay_in_tree(logical, query->node, &has_changed));
    if (has_changed) {
        hr_logical_find_readers(logical, query);
    }
    return HR_OK;
}
