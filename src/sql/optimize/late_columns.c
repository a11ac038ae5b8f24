#include "sql/optimize/late_columns.h"

#include "sql/condition.h"
#include "sql/rename.h"

// The join keeps the order of ties only while it does not spill, so its keys are few and narrow.
#define KEPT_ROWS_MAX 1024
#define KEYS_MAX 4
#define TABLE_ROWS_MIN 500000 // A smaller table has too few morsels to skip any.
#define LATE_BYTES_MIN 32     // Of a row. Fewer are read as quickly as the keys are read again.
#define REPEATS_MAX 1000      // A first key that repeats more often picks out too many rows.

typedef struct {
    hr_logical *logical;
    hr_node *sort;
    hr_node **link; // To the scan.
    hr_node *scan;
    uint32_t places[KEYS_MAX]; // In the scan, of the sort's first keys.
    uint32_t key_count;
} top_n;

static const hr_type *type_at(const top_n *t, uint32_t place) {
    return t->logical->columns.items[t->scan->columns.items[place]].field.type;
}

static void find_keys(top_n *t) {
    for (; t->key_count < HR_MIN(t->sort->sort.keys.count, KEYS_MAX); t->key_count++) {
        const uint32_t column =
            hr_logical_original(t->logical, t->sort->sort.keys.items[t->key_count].column);
        if (t->logical->columns.items[column].source != t->scan) {
            return;
        }
        t->places[t->key_count] = hr_logical_place(t->logical, column);
        const hr_type *type = type_at(t, t->places[t->key_count]);
        if (!hr_storage_in(hr_type_storage(type), HR_STORAGES_WORD)) {
            return;
        }
    }
}

// Roughly, for one row. Strings and nested values count as wide.
static size_t count_late_bytes(const top_n *t) {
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

static bool is_worthwhile(const top_n *t) {
    const hr_provider *table = t->scan->scan.table;
    const uint64_t rows = hr_provider_rows(table);
    return t->key_count > 0 && table->methods->applies_filter && rows >= TABLE_ROWS_MIN &&
           count_late_bytes(t) >= LATE_BYTES_MIN &&
           hr_provider_sample(table, &t->logical->sampler, t->places[0]).distinct_count >=
               rows / REPEATS_MAX;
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

// A scan tries its own filter before any runtime filter. So conditions that may be slow move above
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

static hr_status join_winners(const top_n *t) {
    hr_logical *logical = t->logical;
    hr_node *narrow = NULL;
    HR_TRY(copy_scan(logical, t->scan, &narrow));
    hr_node *winners = hr_logical_node(logical, HR_PLAN_SORT, narrow);
    hr_node *join = hr_logical_join(logical, HR_JOIN_PROBE_SEMI, t->scan, winners);
    if (winners == NULL || join == NULL) {
        return HR_NO_MEMORY;
    }
    winners->sort.keep = t->sort->sort.keep;
    join->rows = winners->rows = t->sort->rows;
    for (uint32_t i = 0; i < t->key_count; i++) {
        hr_sort_key order = t->sort->sort.keys.items[i];
        order.column = narrow->columns.items[t->places[i]];
        const hr_join_key key = {
            .probe = hr_logical_read(logical, t->scan->columns.items[t->places[i]], -1),
            .build = hr_logical_read(logical, order.column, -1),
            .nulls_match = true};
        HR_TRY(key.probe != NULL && key.build != NULL ? HR_OK : HR_NO_MEMORY);
        HR_TRY(HR_APPEND(logical->scratch, &winners->sort.keys, logical->err, order));
        HR_TRY(HR_APPEND(logical->scratch, &join->join.keys, logical->err, key));
    }
    *t->link = join;
    return lift_conditions(logical, t->scan, t->link);
}

// Kept out of line, so that its locals are not part of the recursion.
__attribute__((noinline)) static hr_status delay(hr_logical *logical, hr_node *sort,
                                                 bool *has_changed) {
    top_n t = {.logical = logical, .sort = sort, .link = &sort->input};
    while ((*t.link)->kind == HR_PLAN_PROJECT) {
        t.link = &(*t.link)->input;
    }
    t.scan = *t.link;
    if (t.scan->kind != HR_PLAN_SCAN) {
        return HR_OK;
    }
    find_keys(&t);
    if (!is_worthwhile(&t)) {
        return HR_OK;
    }
    *has_changed = true;
    return join_winners(&t);
}

static hr_status delay_in_tree(hr_logical *logical, hr_node *node, bool *has_changed) {
    hr_node **link;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        HR_TRY(delay_in_tree(logical, *link, has_changed));
    }
    const bool is_top_n =
        node->kind == HR_PLAN_SORT && node->sort.keep > 0 && node->sort.keep <= KEPT_ROWS_MAX;
    return is_top_n ? delay(logical, node, has_changed) : HR_OK;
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
