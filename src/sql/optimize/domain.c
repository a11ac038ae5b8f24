#include "sql/optimize/domain.h"

#include <inttypes.h>
#include <string.h>

#include "sql/condition.h"

typedef HR_ARRAY(const hr_expr *) expressions;

// Values that are equal may differ in a way that a subquery can see, as 1 month and 30 days do.
// Their text tells them apart.
static bool needs_text(const hr_type *type) {
    type = hr_type_value(type);
    bool needs = !hr_type_is_nested(type) && !hr_equal_means_identical(type);
    for (uint32_t i = 0; hr_type_is_nested(type) && i < type->field_count; i++) {
        needs = needs || needs_text(type->fields[i].type);
    }
    return needs;
}

// Appends the keys that tell the values of a column apart.
static hr_status add_identity(hr_logical *logical, uint32_t column, expressions *out) {
    const hr_expr *value = hr_logical_read(logical, column, -1);
    HR_TRY(value != NULL ? HR_APPEND(logical->scratch, out, logical->err, value) : HR_NO_MEMORY);
    if (!needs_text(value->type)) {
        return HR_OK;
    }
    value = hr_expr_cast(&logical->builder, value, hr_type_of(HR_TYPE_STRING), false, -1);
    return value != NULL ? HR_APPEND(logical->scratch, out, logical->err, value)
                         : hr_logical_failure(logical);
}

static hr_status add_identities(const hr_domain *domain, const uint32_t *copies, expressions *out) {
    for (uint32_t i = 0; i < domain->count; i++) {
        HR_TRY(add_identity(domain->logical, copies[i], out));
    }
    return HR_OK;
}

static const hr_expr *call_pair(hr_logical *logical, const char *name, const hr_expr *left,
                                const hr_expr *right) {
    return hr_expr_call(&logical->builder, name, (const hr_expr *[]){left, right}, 2, -1);
}

// Takes a NULL `condition` for a failure.
static hr_status add_condition(hr_logical *logical, hr_conjuncts *to, const hr_expr *condition) {
    return condition != NULL ? hr_conjuncts_add(logical, to, (hr_conjunct){.condition = condition})
                             : hr_logical_failure(logical);
}

hr_status hr_domain_match(const hr_domain *domain, const uint32_t *left, const uint32_t *right,
                          hr_conjuncts *out) {
    hr_logical *logical = domain->logical;
    expressions keys = {0};
    HR_TRY(add_identities(domain, left, &keys));
    const uint32_t count = keys.count;
    HR_TRY(add_identities(domain, right, &keys));
    for (uint32_t i = 0; i < count; i++) {
        const hr_expr *differ =
            call_pair(logical, "is_distinct_from", keys.items[i], keys.items[count + i]);
        HR_TRY(add_condition(logical, out, hr_expr_call(&logical->builder, "not", &differ, 1, -1)));
    }
    return HR_OK;
}

static uint32_t *new_copies(const hr_domain *domain) {
    return HR_NEW(domain->logical->scratch, uint32_t, domain->count, domain->logical->err);
}

static hr_status add_call(hr_logical *logical, hr_node *aggregate, hr_aggregate call,
                          const char *name, uint32_t *column) {
    HR_TRY(HR_APPEND(logical->scratch, &aggregate->aggregate.calls, logical->err, call));
    return hr_logical_define(logical, aggregate, name, call.type, NULL, column);
}

// A key may come out as another value that is equal to it, so such a column is taken from a row.
static hr_status group_by_column(hr_logical *logical, hr_node *aggregate, uint32_t column,
                                 uint32_t *out) {
    expressions keys = {0};
    HR_TRY(add_identity(logical, column, &keys));
    const char *name = keys.items[0]->name;
    for (uint32_t i = 0; i < keys.count; i++) {
        HR_TRY(hr_logical_add_key(logical, aggregate, keys.items[i], name, out));
    }
    if (keys.count == 1) {
        return HR_OK;
    }
    hr_aggregate first = {
        .name = "first", .arguments = keys.items, .argument_count = 1, .position = -1};
    HR_TRY(hr_aggregate_bind(&logical->builder, &first));
    return add_call(logical, aggregate, first, name, out);
}

// Replaces *copies with those that the aggregate gives.
static hr_status group_by(const hr_domain *domain, hr_node *aggregate, const uint32_t **copies) {
    uint32_t *keys = new_copies(domain);
    if (keys == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < domain->count; i++) {
        HR_TRY(group_by_column(domain->logical, aggregate, (*copies)[i], &keys[i]));
    }
    *copies = keys;
    return HR_OK;
}

static hr_status add_outputs(const hr_domain *domain, const uint32_t *copies, hr_cte *cte) {
    hr_logical *logical = domain->logical;
    for (uint32_t i = 0; i < domain->count; i++) {
        HR_TRY(HR_APPEND(logical->scratch, &cte->query.outputs, logical->err,
                         (hr_output){logical->columns.items[copies[i]].field.name, copies[i]}));
    }
    return HR_OK;
}

hr_status hr_domain_fill(hr_domain *domain, hr_node *rows, const uint32_t *copies) {
    hr_logical *logical = domain->logical;
    hr_node *distinct = hr_logical_node(logical, HR_PLAN_AGGREGATE, rows);
    domain->values = HR_NEW(logical->scratch, hr_cte, 1, logical->err);
    if (distinct == NULL || domain->values == NULL) {
        return HR_NO_MEMORY;
    }
    *domain->values = (hr_cte){.name = "outer_values", .query.node = distinct};
    HR_TRY(group_by(domain, distinct, &copies));
    return add_outputs(domain, copies, domain->values);
}

typedef struct {
    const hr_domain *domain;
    bool reads_domain;
    bool reads_left;
    bool reads_others; // Columns that are in neither side nor the domain.
    const hr_logical *logical;
} search;

static void note_read(void *context, uint32_t column, int32_t position) {
    (void)position;
    search *s = context;
    if (s->domain != NULL && hr_columns_find(s->domain->columns, s->domain->count, column)) {
        s->reads_domain = true;
        return;
    }
    const unsigned side = hr_logical_side_of(s->logical, column);
    s->reads_left |= side == HR_SIDE_LEFT;
    s->reads_others |= side == HR_SIDE_NEITHER;
}

static search search_tree(const hr_logical *logical, const hr_domain *domain, hr_node *node) {
    search s = {.domain = domain, .logical = logical};
    hr_visit_tree_reads((hr_read_visitor){note_read, &s}, logical, node);
    return s;
}

bool hr_domain_is_read(const hr_domain *domain, hr_node *node) {
    return search_tree(domain->logical, domain, node).reads_domain;
}

// Whether the build side of a join reads columns of its other side. Marks the sides.
static bool is_dependent(hr_logical *logical, hr_node *join) {
    hr_logical_mark_sides(logical, join->input, join->join.build);
    return search_tree(logical, NULL, join->join.build).reads_left;
}

static hr_renaming to_copies(const hr_domain *domain, const uint32_t *copies) {
    return (hr_renaming){domain->columns, copies, domain->count};
}

// Puts a new node on top of *link. NULL on failure.
static hr_node *stack(hr_logical *logical, hr_plan_kind kind, hr_node **link) {
    hr_node *node = hr_logical_node(logical, kind, *link);
    *link = node != NULL ? node : *link;
    return node;
}

// Gives the node's column at `index` a new number, and has `projection` define the old one as a
// copy of it, so that the nodes above need not change.
static hr_status renumber(hr_logical *logical, hr_node *node, uint32_t index, hr_node *projection) {
    const uint32_t old = node->columns.items[index];
    uint32_t *column = &node->columns.items[index];
    HR_TRY(hr_logical_declare(logical, logical->columns.items[old].field, column));
    logical->columns.items[*column].source = node;
    logical->columns.items[old].source = projection;
    logical->columns.items[old].definition = hr_logical_read(logical, *column, -1);
    return logical->columns.items[old].definition != NULL
               ? HR_APPEND(logical->scratch, &projection->columns, logical->err, old)
               : HR_NO_MEMORY;
}

// Adds copies to a node whose columns must be numbered in a row.
static hr_status widen(const hr_domain *domain, hr_node **link, const uint32_t **copies) {
    hr_logical *logical = domain->logical;
    hr_node *node = *link;
    hr_node *projection = stack(logical, HR_PLAN_PROJECT, link);
    const uint32_t width = node->columns.count;
    if (projection == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < width; i++) {
        HR_TRY(renumber(logical, node, i, projection));
    }
    for (uint32_t i = 0; i < domain->count; i++) {
        const uint32_t like = node->kind == HR_PLAN_CTE
                                  ? node->cte->query.outputs.items[width + i].column
                                  : domain->columns[i];
        const hr_field field = logical->columns.items[like].field;
        const hr_type *type = node->kind == HR_PLAN_CTE ? field.type : hr_type_value(field.type);
        uint32_t column;
        HR_TRY(hr_logical_define(logical, node, field.name, type, NULL, &column));
    }
    *copies = node->columns.items + width;
    return HR_OK;
}

// Puts at *link a join of its rows with the domain's.
static hr_status join_values(const hr_domain *domain, hr_node **link, const uint32_t **copies) {
    hr_node *values = hr_logical_use_cte(domain->logical, domain->values);
    hr_node *join =
        values != NULL ? hr_logical_join(domain->logical, HR_JOIN_INNER, *link, values) : NULL;
    if (join == NULL) {
        return HR_NO_MEMORY;
    }
    *link = join;
    *copies = values->columns.items;
    return HR_OK;
}

static hr_status read_null(void *context, const hr_expr *expr, const hr_expr **out) {
    hr_logical *logical = context;
    if (expr->kind != HR_EXPR_COLUMN) {
        return HR_OK;
    }
    *out = hr_expr_cast(&logical->builder, hr_expr_null(&logical->builder, -1),
                        hr_type_value(expr->type), false, -1);
    return *out != NULL ? HR_OK : hr_logical_failure(logical);
}

// Joins the rows at *link with what the call gives for no rows, and sets *out to that.
static hr_status join_empty_result(hr_logical *logical, hr_aggregate call, hr_node **link,
                                   const hr_expr **out) {
    const hr_expr **arguments =
        HR_NEW(logical->builder.arena, const hr_expr *, call.argument_count, logical->err);
    hr_node *top = hr_logical_node(logical, HR_PLAN_VALUES, NULL);
    if (arguments == NULL || top == NULL || stack(logical, HR_PLAN_LIMIT, &top) == NULL ||
        stack(logical, HR_PLAN_AGGREGATE, &top) == NULL) {
        return HR_NO_MEMORY;
    }
    top->input->input->values.row_count = 1;
    for (uint32_t i = 0; i < call.argument_count; i++) {
        arguments[i] = hr_expr_rewrite(&logical->builder, call.arguments[i], read_null, logical);
        if (arguments[i] == NULL) {
            return hr_logical_failure(logical);
        }
    }
    call.arguments = arguments;
    call.filter = NULL;
    uint32_t column = 0;
    HR_TRY(add_call(logical, top, call, call.name, &column));
    *link = hr_logical_join(logical, HR_JOIN_INNER, *link, top);
    *out = hr_logical_read(logical, column, -1);
    return *link != NULL && *out != NULL ? HR_OK : HR_NO_MEMORY;
}

// An aggregate without keys gives a row even for outer values that have no rows, and so no group.
static hr_status add_empty_groups(const hr_domain *domain, hr_node **link, uint32_t call_count,
                                  const uint32_t **copies) {
    hr_logical *logical = domain->logical;
    hr_node *aggregate = *link;
    hr_node *values = hr_logical_use_cte(logical, domain->values);
    hr_node *join = hr_logical_join(logical, HR_JOIN_PROBE_OUTER, values, aggregate);
    hr_node *projection = *link = hr_logical_node(logical, HR_PLAN_PROJECT, join);
    if (values == NULL || join == NULL || projection == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_domain_match(domain, values->columns.items, *copies, &join->conjuncts));
    *copies = values->columns.items;
    for (uint32_t i = 0; i < call_count; i++) {
        const hr_aggregate *call = &aggregate->aggregate.calls.items[i];
        if (hr_aggregate_empty_result(call) == HR_EMPTY_NULL) {
            continue;
        }
        const hr_expr *empty = hr_expr_number(&logical->builder, "0", -1);
        if (hr_aggregate_empty_result(call) == HR_EMPTY_OTHER) {
            HR_TRY(join_empty_result(logical, *call, &projection->input, &empty));
        }
        const uint32_t index = aggregate->aggregate.key_count + i;
        const uint32_t result = aggregate->columns.items[index];
        HR_TRY(renumber(logical, aggregate, index, projection));
        const hr_expr **value = &logical->columns.items[result].definition;
        *value = call_pair(logical, "coalesce", *value, empty);
        if (*value == NULL) {
            return hr_logical_failure(logical);
        }
    }
    return HR_OK;
}

static hr_status pass_aggregate(const hr_domain *domain, hr_node **link, const uint32_t **copies) {
    const bool has_keys = (*link)->aggregate.key_count > 0;
    const uint32_t call_count = (*link)->aggregate.calls.count;
    HR_TRY(group_by(domain, *link, copies));
    return has_keys ? HR_OK : add_empty_groups(domain, link, call_count, copies);
}

static hr_status partition_by(const hr_domain *domain, const uint32_t *copies, hr_window *over) {
    expressions keys = {0};
    HR_TRY(add_identities(domain, copies, &keys));
    for (uint32_t i = 0; i < over->partition_count; i++) {
        HR_TRY(
            HR_APPEND(domain->logical->scratch, &keys, domain->logical->err, over->partition[i]));
    }
    over->partition = keys.items;
    over->partition_count = keys.count;
    return HR_OK;
}

// Takes the sort that a limit cuts short out of the tree, and has `over` order its rows so.
static hr_status take_sort(hr_logical *logical, hr_node *limit, hr_window *over) {
    hr_node **link = &limit->input;
    while ((*link)->kind == HR_PLAN_PROJECT) {
        link = &(*link)->input;
    }
    const hr_node *sort = *link;
    if (sort->kind != HR_PLAN_SORT) {
        return HR_OK;
    }
    *link = sort->input;
    hr_window_key *order =
        HR_NEW(logical->scratch, hr_window_key, sort->sort.keys.count, logical->err);
    if (order == NULL) {
        return HR_NO_MEMORY;
    }
    *over = (hr_window){.order = order, .order_count = sort->sort.keys.count};
    for (uint32_t i = 0; i < over->order_count; i++) {
        const hr_sort_key key = sort->sort.keys.items[i];
        order[i] = (hr_window_key){hr_logical_read(logical, key.column, -1), key.descending,
                                   key.nulls_first};
        if (order[i].value == NULL) {
            return HR_NO_MEMORY;
        }
    }
    return HR_OK;
}

static hr_status bound_number(hr_logical *logical, hr_node *filter, uint32_t number,
                              const char *sign, uint64_t bound) {
    const char *digits = hr_arena_printf(logical->builder.arena, logical->err, "%" PRIu64,
                                         HR_MIN(bound, (uint64_t)INT64_MAX));
    return digits != NULL
               ? add_condition(logical, &filter->conjuncts,
                               call_pair(logical, sign, hr_logical_read(logical, number, -1),
                                         hr_expr_number(&logical->builder, digits, -1)))
               : HR_NO_MEMORY;
}

// A limit for each outer value is a filter on row numbers.
static hr_status pass_limit(const hr_domain *domain, hr_node **link, const uint32_t *copies) {
    hr_logical *logical = domain->logical;
    hr_node *limit = *link;
    hr_window over = {0};
    HR_TRY(take_sort(logical, limit, &over));
    HR_TRY(partition_by(domain, copies, &over));
    *link = limit->input;
    hr_node *window = stack(logical, HR_PLAN_WINDOW, link);
    hr_node *filter = stack(logical, HR_PLAN_FILTER, link);
    if (window == NULL || filter == NULL) {
        return HR_NO_MEMORY;
    }
    window->window.over = over;
    hr_window_call call = {.call = {.name = "row_number", .position = -1},
                           .frame.end.kind = HR_BOUND_CURRENT_ROW};
    uint32_t number = 0;
    HR_TRY(hr_window_bind(&logical->builder, &over, &call));
    HR_TRY(HR_APPEND(logical->scratch, &window->window.calls, logical->err, call));
    HR_TRY(hr_logical_define(logical, window, call.call.name, call.call.type, NULL, &number));
    if (limit->limit.offset > 0) {
        HR_TRY(bound_number(logical, filter, number, ">", limit->limit.offset));
    }
    if (limit->limit.count != HR_NO_LIMIT) {
        HR_TRY(
            bound_number(logical, filter, number, "<=", limit->limit.offset + limit->limit.count));
    }
    if (over.order_count == 0 || limit->limit.count == 1) {
        return HR_OK;
    }
    // A window keeps no order, and a list of these rows would show it.
    hr_node *sort = stack(logical, HR_PLAN_SORT, link);
    if (sort == NULL) {
        return HR_NO_MEMORY;
    }
    sort->sort.keep = HR_NO_LIMIT;
    return HR_APPEND(logical->scratch, &sort->sort.keys, logical->err,
                     (hr_sort_key){.column = number});
}

static hr_status push_into_union(const hr_domain *domain, hr_node **link, const uint32_t **copies) {
    hr_logical *logical = domain->logical;
    const hr_node *node = *link;
    const uint32_t width = node->columns.count;
    for (uint32_t i = 0; i < node->branches.count; i++) {
        hr_branch *branch = &node->branches.items[i];
        uint32_t *columns = HR_NEW(logical->scratch, uint32_t, width + domain->count, logical->err);
        HR_TRY(columns != NULL ? hr_domain_push(domain, &branch->node, copies) : HR_NO_MEMORY);
        for (uint32_t index = 0; index < width + domain->count; index++) {
            columns[index] = index < width ? branch->columns[index] : (*copies)[index - width];
        }
        branch->columns = columns;
    }
    return widen(domain, link, copies);
}

// After a full join, the copies are on whichever side a row has.
static hr_status merge_copies(const hr_domain *domain, hr_node **link, const uint32_t *right,
                              const uint32_t **copies) {
    hr_logical *logical = domain->logical;
    uint32_t *merged = new_copies(domain);
    if (merged == NULL || stack(logical, HR_PLAN_PROJECT, link) == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < domain->count; i++) {
        const hr_expr *left = hr_logical_read(logical, (*copies)[i], -1);
        const hr_expr *either =
            call_pair(logical, "coalesce", left, hr_logical_read(logical, right[i], -1));
        HR_TRY(either != NULL
                   ? hr_logical_define(logical, *link, left->name, either->type, either, &merged[i])
                   : hr_logical_failure(logical));
    }
    *copies = merged;
    return HR_OK;
}

static hr_status push_into_join(const hr_domain *domain, hr_node **link, const uint32_t **copies) {
    hr_logical *logical = domain->logical;
    hr_node *join = *link;
    if (is_dependent(logical, join)) { // Its own domain will take the copies in.
        HR_TRY(hr_domain_push(domain, &join->input, copies));
        HR_TRY(hr_rename_in_tree(logical, to_copies(domain, *copies), join->join.build));
        return hr_rename_in_node(logical, to_copies(domain, *copies), join);
    }
    const bool is_full = join->join.kind == HR_JOIN_FULL_OUTER;
    const bool enters_right = is_full || hr_domain_is_read(domain, join->join.build);
    const bool enters_left =
        !enters_right || join->join.kind != HR_JOIN_INNER || hr_domain_is_read(domain, join->input);
    HR_TRY(hr_domain_push(domain, enters_left ? &join->input : &join->join.build, copies));
    HR_TRY(hr_rename_in_node(logical, to_copies(domain, *copies), join));
    if (!enters_left || !enters_right) {
        return HR_OK;
    }
    const uint32_t *right = NULL;
    HR_TRY(hr_domain_push(domain, &join->join.build, &right));
    HR_TRY(hr_domain_match(domain, *copies, right, &join->conjuncts));
    return is_full ? merge_copies(domain, link, right, copies) : HR_OK;
}

// Its keys must be columns, and the last is the time.
static hr_status push_into_asof(const hr_domain *domain, hr_node **link, const uint32_t **copies) {
    hr_logical *logical = domain->logical;
    hr_node *join = *link;
    const uint32_t *right = NULL;
    expressions probes = {0};
    expressions builds = {0};
    HR_TRY(hr_domain_push(domain, &join->input, copies));
    HR_TRY(hr_domain_push(domain, &join->join.build, &right));
    HR_TRY(add_identities(domain, *copies, &probes));
    HR_TRY(add_identities(domain, right, &builds));
    if (stack(logical, HR_PLAN_PROJECT, &join->input) == NULL ||
        stack(logical, HR_PLAN_PROJECT, &join->join.build) == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_join_key times = join->join.keys.items[--join->join.keys.count];
    for (uint32_t i = 0; i < probes.count; i++) {
        const hr_join_key key = {hr_logical_project(logical, join->input, probes.items[i]),
                                 hr_logical_project(logical, join->join.build, builds.items[i]),
                                 .nulls_match = true};
        HR_TRY(key.probe != NULL && key.build != NULL
                   ? HR_APPEND(logical->scratch, &join->join.keys, logical->err, key)
                   : HR_NO_MEMORY);
    }
    HR_TRY(HR_APPEND(logical->scratch, &join->join.keys, logical->err, times));
    const bool keeps_right =
        join->join.kind == HR_JOIN_BUILD_OUTER || join->join.kind == HR_JOIN_FULL_OUTER;
    return keeps_right ? merge_copies(domain, link, right, copies) : HR_OK;
}

// Whether a CTE that is not correlated reads the working table, and so could not pick its rows.
static bool hides_use(hr_node *node, const hr_cte *table, bool is_hidden) {
    if (node->kind == HR_PLAN_CTE) {
        return node->cte == table
                   ? is_hidden
                   : node->cte->query.node != NULL && hides_use(node->cte->query.node, table, true);
    }
    bool hides = false;
    hr_node **link;
    for (uint32_t i = 0; !hides && (link = hr_node_link(node, i)) != NULL; i++) {
        hides = hides_use(*link, table, is_hidden);
    }
    return hides;
}

// The working table holds the copies too, and its uses pick their rows as a correlated CTE's do.
static hr_status push_into_recursion(const hr_domain *domain, hr_node **link,
                                     const uint32_t **copies) {
    hr_logical *logical = domain->logical;
    hr_node *node = *link;
    uint32_t *stored = new_copies(domain);
    if (stored == NULL) {
        return HR_NO_MEMORY;
    }
    if (hides_use(node, node->working_table, false)) {
        return hr_fail(logical->err, HR_UNSUPPORTED,
                       "a column of an outer query is not supported in a recursive CTE that is "
                       "read by a materialized CTE inside it");
    }
    for (uint32_t i = 0; i < domain->count; i++) {
        const hr_field *outer = &logical->columns.items[domain->columns[i]].field;
        const hr_field field = {
            .name = outer->name, .type = hr_type_value(outer->type), .nullable = true};
        HR_TRY(hr_logical_declare(logical, field, &stored[i]));
        logical->columns.items[stored[i]].reader = 0; // Each is stored, whoever reads it.
    }
    HR_TRY(add_outputs(domain, stored, node->working_table));
    HR_TRY(hr_domain_enter_ctes(domain, link));
    return push_into_union(domain, link, copies);
}

static const hr_expr *make_int32(hr_logical *logical, int64_t number) {
    const char *digits = hr_arena_printf(logical->builder.arena, logical->err, "%" PRId64, number);
    return hr_expr_cast(&logical->builder,
                        digits != NULL ? hr_expr_number(&logical->builder, digits, -1) : NULL,
                        hr_type_of(HR_TYPE_INT32), false, -1);
}

// A row for each grouping set without keys, with its number, and one that no set has.
static hr_status list_empty_sets(hr_logical *logical, const hr_expand_plan *expand, hr_node **out) {
    hr_node *sets = *out = hr_logical_node(logical, HR_PLAN_VALUES, NULL);
    expressions cells = {0};
    for (uint32_t set = 0; set < expand->set_count; set++) {
        const bool *has_key = expand->has_key + ((size_t)set * expand->key_count);
        for (int i = 0; i < 2 && memchr(has_key, true, expand->key_count) == NULL; i++) {
            const hr_expr *cell = make_int32(logical, i == 0 ? set : INT64_C(-1));
            HR_TRY(cell != NULL ? HR_APPEND(logical->scratch, &cells, logical->err, cell)
                                : HR_NO_MEMORY);
        }
    }
    if (sets == NULL) {
        return HR_NO_MEMORY;
    }
    sets->values.cells = cells.items;
    sets->values.row_count = cells.count / 2;
    const hr_type *type = hr_type_of(HR_TYPE_INT32);
    uint32_t column;
    HR_TRY(hr_logical_define(logical, sets, "empty set", type, NULL, &column));
    return hr_logical_define(logical, sets, "no set", type, NULL, &column);
}

// Each outer value needs its own row of nulls in a grouping set without keys. A full join in which
// nothing matches adds those.
static hr_status add_empty_sets(const hr_domain *domain, hr_node **link, const uint32_t **copies) {
    hr_logical *logical = domain->logical;
    hr_node *expand = *link;
    hr_node *rows = NULL;
    const uint32_t *right = NULL;
    expand->expand.has_empty_set = false;
    HR_TRY(list_empty_sets(logical, &expand->expand, &rows));
    const uint32_t *numbers = rows->columns.items;
    HR_TRY(join_values(domain, &rows, &right));
    hr_node *join = *link = hr_logical_join(logical, HR_JOIN_FULL_OUTER, expand, rows);
    HR_TRY(join != NULL ? merge_copies(domain, link, right, copies) : HR_NO_MEMORY);
    const uint32_t set = expand->columns.items[HR_EXPAND_SET_NUMBER];
    HR_TRY(renumber(logical, expand, HR_EXPAND_SET_NUMBER, *link));
    const hr_expr **number = &logical->columns.items[set].definition;
    HR_TRY(
        add_condition(logical, &join->conjuncts,
                      call_pair(logical, "=", *number, hr_logical_read(logical, numbers[1], -1))));
    *number = call_pair(logical, "coalesce", *number, hr_logical_read(logical, numbers[0], -1));
    return *number != NULL ? HR_OK : hr_logical_failure(logical);
}

// For a node whose one input has the copies. Kept out of line, so that its locals are not part of
// the recursion.
__attribute__((noinline)) static hr_status pass(const hr_domain *domain, hr_node **link,
                                                const uint32_t **copies) {
    hr_node *node = *link;
    HR_TRY(hr_rename_in_node(domain->logical, to_copies(domain, *copies), node));
    switch (node->kind) {
    case HR_PLAN_AGGREGATE:
        return pass_aggregate(domain, link, copies);
    case HR_PLAN_WINDOW:
        return partition_by(domain, *copies, &node->window.over);
    case HR_PLAN_LIMIT:
        return pass_limit(domain, link, *copies);
    case HR_PLAN_SORT:
        node->sort.keep = HR_NO_LIMIT;
        return HR_OK;
    case HR_PLAN_FILTER:
    case HR_PLAN_PROJECT:
    case HR_PLAN_UNNEST:
        return HR_OK;
    case HR_PLAN_EXPAND:
        return node->expand.has_empty_set ? add_empty_sets(domain, link, copies) : HR_OK;
    default:
        HR_UNREACHABLE();
    }
}

static bool is_sorted(const hr_node *node) {
    while (node->kind == HR_PLAN_PROJECT || node->kind == HR_PLAN_FILTER) {
        node = node->input;
    }
    return node->kind == HR_PLAN_SORT;
}

hr_status hr_domain_push(const hr_domain *domain, hr_node **link, const uint32_t **copies) {
    hr_node *node = *link;
    // A join would not keep the order, on which a limit or a list above may rely.
    if (!hr_domain_is_read(domain, node) && !is_sorted(node)) {
        return join_values(domain, link, copies);
    }
    if (node->kind == HR_PLAN_ASOF) {
        return push_into_asof(domain, link, copies);
    }
    if (node->kind == HR_PLAN_RECURSION) {
        return push_into_recursion(domain, link, copies);
    }
    if (node->kind == HR_PLAN_JOIN) {
        return push_into_join(domain, link, copies);
    }
    if (node->kind == HR_PLAN_UNION_ALL) {
        return push_into_union(domain, link, copies);
    }
    HR_TRY(hr_domain_push(domain, &node->input, copies));
    return pass(domain, link, copies);
}

// Marks the tree as the right side, with the correlated CTEs in it.
static void mark_own(const hr_logical *logical, hr_node *node) {
    node->stamp = logical->stamp;
    if (node->kind == HR_PLAN_CTE && node->cte->is_correlated) {
        mark_own(logical, node->cte->query.node);
    }
    hr_node **link;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        mark_own(logical, *link);
    }
}

static hr_status enter_cte(const hr_domain *domain, hr_cte *cte) {
    hr_logical *logical = domain->logical;
    HR_TRY(hr_domain_enter_ctes(domain, &cte->query.node));
    logical->stamp += 2; // No node is on the left side.
    mark_own(logical, cte->query.node);
    if (search_tree(logical, domain, cte->query.node).reads_others) {
        return HR_OK; // It is written in a subquery further in, whose turn is to come.
    }
    cte->is_correlated = false;
    const uint32_t *copies = NULL;
    HR_TRY(hr_domain_push(domain, &cte->query.node, &copies));
    return add_outputs(domain, copies, cte);
}

hr_status hr_domain_enter_ctes(const hr_domain *domain, hr_node **link) {
    hr_node *node = *link;
    hr_node **below;
    for (uint32_t i = 0; (below = hr_node_link(node, i)) != NULL; i++) {
        HR_TRY(hr_domain_enter_ctes(domain, below));
    }
    if (node->kind != HR_PLAN_CTE) {
        return HR_OK;
    }
    HR_TRY(node->cte->is_correlated ? enter_cte(domain, node->cte) : HR_OK);
    if (node->columns.count == node->cte->query.outputs.count) {
        return HR_OK;
    }
    const uint32_t *copies = NULL;
    HR_TRY(widen(domain, link, &copies));
    hr_node *filter = stack(domain->logical, HR_PLAN_FILTER, link);
    return filter != NULL ? hr_domain_match(domain, domain->columns, copies, &filter->conjuncts)
                          : HR_NO_MEMORY;
}
