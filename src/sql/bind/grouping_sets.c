#include "sql/bind/grouping_sets.h"

#include "sql/bind/expr.h"
#include "sql/bind/generator.h"
#include "sql/bind/group.h"
#include "sql/partial_call.h"

#define SETS_MAX 4096
#define GROUPING_ARGUMENTS_MAX 63 // Each is a bit of a signed integer.

typedef HR_ARRAY(uint32_t) key_set; // Places among the aggregate's keys. They may repeat.
typedef HR_ARRAY(key_set) key_sets;

struct hr_grouping_sets {
    hr_node *expand; // Has its first columns, but no keys yet.
    uint32_t set_count;
    uint32_t key_count;  // The number of the set is the key after them.
    const bool *has_key; // By set, then by key.
};

// ---- Listing the sets ----

typedef struct {
    const hr_place *place;
    hr_binder *binder;
    hr_group_clause *grouping;
} listing;

static bool is_bracketed(const hr_ast *node) {
    return node->kind == HR_AST_ROW && !(node->flags & HR_WITH_ROW);
}

bool hr_has_grouping_sets(const hr_ast *keys) {
    for (uint32_t i = 0; i < hr_ast_count(keys); i++) {
        if (keys->children[i]->kind == HR_AST_GROUPING) {
            return true;
        }
    }
    return false;
}

// Adds the union of two sets to `out`.
static hr_status add_set(const listing *l, key_set first, key_set second, int32_t position,
                         key_sets *out) {
    hr_binder *binder = l->binder;
    if (out->count == SETS_MAX) {
        return hr_fail_at(binder->err, HR_UNSUPPORTED, position,
                          "GROUP BY has too many grouping sets: the limit is %d", SETS_MAX);
    }
    HR_TRY(hr_bind_count_columns(binder, (size_t)first.count + second.count, position));
    key_set both = {0};
    for (uint32_t i = 0; i < first.count + second.count; i++) {
        HR_TRY(HR_APPEND(binder->scratch, &both, binder->err,
                         i < first.count ? first.items[i] : second.items[i - first.count]));
    }
    return HR_APPEND(binder->scratch, out, binder->err, both);
}

// A key, or several in brackets.
static hr_status bind_unit(const listing *l, const hr_ast *node, key_set *out) {
    if (is_bracketed(node)) {
        for (uint32_t i = 0; i < node->count; i++) {
            HR_TRY(bind_unit(l, node->children[i], out));
        }
        return HR_OK;
    }
    uint32_t index = 0;
    HR_TRY(hr_bind_key(l->place, node, l->grouping, &index));
    return HR_APPEND(l->binder->scratch, out, l->binder->err, index);
}

// Adds the sets that one element of GROUP BY stands for.
static hr_status list_sets(const listing *l, const hr_ast *node, key_sets *out) {
    const key_set none = {0};
    key_set unit = {0};
    if (node->kind != HR_AST_GROUPING) {
        HR_TRY(bind_unit(l, node, &unit));
        return add_set(l, unit, none, node->position, out);
    }
    const uint32_t first = out->count;
    HR_TRY(node->variant != HR_GROUPING_SETS ? add_set(l, none, none, node->position, out) : HR_OK);
    for (uint32_t i = 0; i < node->count; i++) {
        if (node->variant == HR_GROUPING_SETS) {
            HR_TRY(list_sets(l, node->children[i], out));
            continue;
        }
        unit = none;
        HR_TRY(bind_unit(l, node->children[i], &unit));
        // ROLLUP adds the unit to its last set so far, and CUBE to each.
        const uint32_t end = out->count;
        for (uint32_t set = node->variant == HR_CUBE ? first : end - 1; set < end; set++) {
            HR_TRY(add_set(l, out->items[set], unit, node->position, out));
        }
    }
    return HR_OK;
}

static hr_status list_product(const listing *l, const hr_ast *keys, key_sets *out) {
    HR_TRY(add_set(l, (key_set){0}, (key_set){0}, keys->position, out));
    for (uint32_t i = 0; i < keys->count; i++) {
        key_sets factor = {0};
        key_sets product = {0};
        HR_TRY(list_sets(l, keys->children[i], &factor));
        for (uint32_t pair = 0; pair < out->count * factor.count; pair++) {
            HR_TRY(add_set(l, out->items[pair / factor.count], factor.items[pair % factor.count],
                           keys->children[i]->position, &product));
        }
        *out = product;
    }
    return HR_OK;
}

hr_status hr_bind_grouping_sets(const hr_place *place, const hr_ast *keys,
                                hr_group_clause *grouping) {
    hr_binder *binder = place->binder;
    hr_logical *logical = &binder->logical;
    key_sets listed = {0};
    HR_TRY(list_product(&(listing){place, binder, grouping}, keys, &listed));
    grouping->active = true;
    if (listed.count == 1) {
        return HR_OK;
    }
    const uint32_t key_count = grouping->node->aggregate.key_count;
    HR_TRY(hr_bind_count_columns(binder, (size_t)listed.count * key_count, keys->position));
    bool *has_key = HR_NEW(binder->scratch, bool, (size_t)listed.count *key_count, binder->err);
    hr_node *expand = hr_logical_node(logical, HR_PLAN_EXPAND, NULL);
    grouping->sets = HR_NEW(binder->scratch, hr_grouping_sets, 1, binder->err);
    if (has_key == NULL || expand == NULL || grouping->sets == NULL) {
        return HR_NO_MEMORY;
    }
    *grouping->sets = (hr_grouping_sets){expand, listed.count, key_count, has_key};
    for (uint32_t set = 0; set < listed.count; set++) {
        expand->expand.has_empty_set |= listed.items[set].count == 0;
        for (uint32_t i = 0; i < listed.items[set].count; i++) {
            has_key[set * key_count + listed.items[set].items[i]] = true;
        }
    }
    uint32_t number = 0;
    uint32_t column = 0;
    HR_TRY(hr_logical_define(logical, expand, "grouping set", hr_type_of(HR_TYPE_INT32), NULL,
                             &number));
    HR_TRY(hr_logical_define(logical, expand, "is real", hr_type_of(HR_TYPE_BOOL), NULL, &column));
    const hr_expr *read = hr_logical_read(logical, number, -1);
    return read != NULL ? hr_logical_add_key(logical, grouping->node, read, read->name, &column)
                        : HR_NO_MEMORY;
}

// ---- grouping() ----

// Adds one more bit to the value for each set.
static hr_status add_bit(const hr_place *place, const hr_ast *argument, int64_t *values) {
    hr_binder *binder = place->binder;
    const hr_grouping_sets *sets = place->grouping->sets;
    hr_place rows = *place;
    rows.grouping = NULL;
    rows.allows_windows = false;
    rows.is_trial = true;
    rows.clause = "grouping";
    const hr_expr *value = hr_bind_expr(&rows, argument);
    uint32_t column = 0;
    HR_TRY(value != NULL ? HR_OK : hr_bind_failure(binder));
    if (!hr_grouping_find_key(place, value, &column)) {
        return hr_bind_fail(binder, argument->position,
                            "each argument of grouping must be a key of GROUP BY");
    }
    uint32_t key = 0;
    while (place->grouping->node->columns.items[key] != column) {
        key++;
    }
    for (uint32_t set = 0; sets != NULL && set < sets->set_count; set++) {
        values[set] = 2 * values[set] + !sets->has_key[set * sets->key_count + key];
    }
    return HR_OK;
}

const hr_expr *hr_bind_grouping_call(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const int32_t position = node->position;
    const hr_ast *arguments = node->call->arguments;
    if (place->grouping == NULL) {
        binder->met_aggregate = true;
        return hr_bind_failed(binder, position, "%s cannot be used in %s", node->text,
                              place->clause);
    }
    if (arguments->count == 0 || arguments->count > GROUPING_ARGUMENTS_MAX) {
        return hr_bind_failed(binder, position, "%s takes from 1 to %d keys of GROUP BY",
                              node->text, GROUPING_ARGUMENTS_MAX);
    }
    const hr_grouping_sets *sets = place->grouping->sets;
    const uint32_t count = sets != NULL ? sets->set_count : 1;
    int64_t *values = HR_NEW(binder->scratch, int64_t, count, binder->err);
    const hr_expr **items = values != NULL ? hr_bind_list(place, NULL, 0, count + 1) : NULL;
    hr_status status =
        items != NULL ? hr_bind_count_columns(binder, count, position) : HR_NO_MEMORY;
    for (uint32_t i = 0; status == HR_OK && i < arguments->count; i++) {
        status = add_bit(place, arguments->children[i], values);
    }
    if (status != HR_OK || sets == NULL) {
        return status == HR_OK ? hr_bind_bigint(binder, 0, position) : NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        items[i] = hr_bind_bigint(binder, values[i], position);
    }
    const hr_expr *number = hr_logical_read(
        &binder->logical, place->grouping->node->columns.items[sets->key_count], position);
    return hr_bind_pair(
        binder, "subscript", hr_expr_call(binder->builder, "list_value", items, count, position),
        hr_bind_pair(binder, "+", number, hr_bind_bigint(binder, 1, position), position), position);
}

// ---- The operators ----

static bool is_in_every_set(const hr_grouping_sets *sets, uint32_t key) {
    uint32_t set = 0;
    while (set < sets->set_count && sets->has_key[set * sets->key_count + key]) {
        set++;
    }
    return set == sets->set_count;
}

// Computes the keys in `below`, and takes those that some set lacks through the EXPAND.
static hr_status route_keys(hr_logical *logical, const hr_group_clause *grouping, hr_node *below) {
    const hr_grouping_sets *sets = grouping->sets;
    hr_node *expand = sets->expand;
    key_set nulled = {0};
    for (uint32_t key = 0; key < sets->key_count; key++) {
        const uint32_t own = grouping->node->columns.items[key];
        const hr_column before = logical->columns.items[own];
        uint32_t column = 0;
        HR_TRY(
            below->kind == HR_PLAN_AGGREGATE
                ? hr_logical_add_key(logical, below, before.definition, before.field.name, &column)
                : hr_logical_define(logical, below, before.field.name, before.field.type,
                                    before.definition, &column));
        if (!is_in_every_set(sets, key)) {
            HR_TRY(HR_APPEND(logical->scratch, &nulled, logical->err, key));
            HR_TRY(HR_APPEND(logical->scratch, &expand->arguments, logical->err, column));
            HR_TRY(hr_logical_define(logical, expand, before.field.name, before.field.type, NULL,
                                     &column));
            logical->columns.items[own].field.nullable = true;
        }
        logical->columns.items[own].definition = hr_logical_read(logical, column, -1);
        HR_TRY(logical->columns.items[own].definition != NULL ? HR_OK : HR_NO_MEMORY);
    }
    const uint32_t size = sets->set_count * nulled.count;
    bool *has_key = HR_NEW(logical->builder.arena, bool, size, logical->err);
    for (uint32_t i = 0; has_key != NULL && i < size; i++) {
        has_key[i] =
            sets->has_key[i / nulled.count * sets->key_count + nulled.items[i % nulled.count]];
    }
    expand->expand.set_count = sets->set_count;
    expand->expand.key_count = nulled.count;
    expand->expand.has_key = has_key;
    return has_key != NULL ? HR_OK : HR_NO_MEMORY;
}

// Computes the call's arguments in `below`, once for all sets, and has it pass over rows that are
// not real.
static hr_status feed_call(hr_binder *binder, hr_node *below, const hr_node *expand,
                           hr_aggregate *call) {
    hr_logical *logical = &binder->logical;
    const hr_expr **arguments =
        HR_NEW(logical->builder.arena, const hr_expr *, call->argument_count, logical->err);
    HR_TRY(arguments != NULL ? HR_OK : HR_NO_MEMORY);
    for (uint32_t i = 0; i < call->argument_count; i++) {
        arguments[i] = hr_logical_project(logical, below, call->arguments[i]);
        HR_TRY(arguments[i] != NULL ? HR_OK : hr_bind_failure(binder));
    }
    call->arguments = arguments;
    if (call->filter != NULL) { // It is null in those rows.
        call->filter = hr_logical_project(logical, below, call->filter);
    } else if (expand->expand.has_empty_set) {
        call->filter = hr_logical_read(logical, expand->columns.items[HR_EXPAND_IS_REAL], -1);
    } else {
        return HR_OK;
    }
    return call->filter != NULL ? HR_OK : hr_bind_failure(binder);
}

// Whether the rows can be grouped once by all keys, so that only those groups are expanded.
static bool merges_groups(const hr_node *aggregate) {
    for (uint32_t i = 0; i < aggregate->aggregate.calls.count; i++) {
        if (!hr_call_can_split(&aggregate->aggregate.calls.items[i])) {
            return false;
        }
    }
    return true;
}

hr_status hr_stack_grouping(hr_binder *binder, const hr_group_clause *grouping, hr_node **top) {
    hr_logical *logical = &binder->logical;
    hr_node *aggregate = grouping->node;
    aggregate->input = *top;
    *top = aggregate;
    if (grouping->sets == NULL) {
        return HR_OK;
    }
    const bool merges = merges_groups(aggregate);
    hr_node *expand = grouping->sets->expand;
    hr_node *below =
        hr_logical_node(logical, merges ? HR_PLAN_AGGREGATE : HR_PLAN_PROJECT, aggregate->input);
    HR_TRY(below != NULL ? route_keys(logical, grouping, below) : HR_NO_MEMORY);
    expand->input = below;
    aggregate->input = expand;
    for (uint32_t i = 0; i < aggregate->aggregate.calls.count; i++) {
        hr_aggregate *call = &aggregate->aggregate.calls.items[i];
        // A row that is not real has a null state.
        HR_TRY(merges ? hr_call_split(logical, aggregate, i, below)
                      : feed_call(binder, below, expand, call));
    }
    return HR_OK;
}
