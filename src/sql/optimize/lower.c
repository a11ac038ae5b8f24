// lower.c: makes the executor's plan, in which columns go by position rather than by number.
#include <string.h>

#include "sql/condition.h"
#include "sql/optimize/aggregates.h"
#include "sql/optimize/join_hints.h"

// The columns of an operator's output, in order.
typedef HR_ARRAY(uint32_t) layout;

typedef struct {
    hr_plan *plan;
    layout columns;
} lowered;

typedef struct {
    hr_logical *logical;
    hr_arena *arena;
    hr_error *err;
    uint32_t *places; // By column: its position in the input of the operator being made.
    uint32_t plan_count;
} lowering;

static void set_places(lowering *l, const layout *columns) {
    for (uint32_t i = 0; i < columns->count; i++) {
        l->places[columns->items[i]] = i;
    }
}

static hr_status add_column(lowering *l, layout *columns, uint32_t column) {
    return HR_APPEND(l->logical->scratch, columns, l->err, column);
}

static hr_status read_place(lowering *l, uint32_t column, int32_t position, const hr_expr **out) {
    const hr_field *field = &l->logical->columns.items[column].field;
    *out =
        hr_expr_column(&l->logical->builder, l->places[column], field->name, field->type, position);
    return *out != NULL ? HR_OK : hr_logical_failure(l->logical);
}

static hr_status renumber(void *context, const hr_expr *expr, const hr_expr **out) {
    return expr->kind == HR_EXPR_COLUMN ? read_place(context, expr->column, expr->position, out)
                                        : HR_OK;
}

static hr_status lower_expr(lowering *l, const hr_expr *expr, const hr_expr **out) {
    *out = hr_expr_rewrite(&l->logical->builder, expr, renumber, l);
    return *out != NULL ? HR_OK : hr_logical_failure(l->logical);
}

static hr_status lower_conjuncts(lowering *l, const hr_conjuncts *conjuncts, const hr_expr **out) {
    const hr_expr **terms = HR_NEW(l->arena, const hr_expr *, conjuncts->count, l->err);
    if (terms == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < conjuncts->count; i++) {
        HR_TRY(lower_expr(l, conjuncts->items[i].condition, &terms[i]));
    }
    *out = conjuncts->count == 1 ? terms[0]
                                 : hr_expr_call(&l->logical->builder, "and", terms,
                                                conjuncts->count, terms[0]->position);
    return *out != NULL ? HR_OK : hr_logical_failure(l->logical);
}

// Puts a new operator that gives `columns` on top of `top`.
static hr_status add_operator(lowering *l, hr_plan_kind kind, layout columns, lowered *top) {
    hr_plan *plan = HR_NEW(l->arena, hr_plan, 1, l->err);
    hr_field *fields = plan != NULL ? HR_NEW(l->arena, hr_field, columns.count, l->err) : NULL;
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < columns.count; i++) {
        fields[i] = l->logical->columns.items[columns.items[i]].field;
    }
    plan->kind = kind;
    plan->id = l->plan_count++;
    plan->schema = (hr_schema){.fields = fields, .field_count = columns.count};
    plan->input = top->plan;
    plan->estimated_rows = top->plan != NULL ? top->plan->estimated_rows : 0;
    *top = (lowered){.plan = plan, .columns = columns};
    return HR_OK;
}

static hr_status lower_scan(lowering *l, const hr_node *node, lowered *top) {
    layout given = {0};
    layout in_table = {0};
    const bool applies_filter = node->scan.table->methods->applies_filter;
    for (int filter_only = 0; filter_only <= 1; filter_only++) {
        for (uint32_t i = 0; i < node->columns.count; i++) {
            const uint32_t column = node->columns.items[i];
            const uint32_t reader = l->logical->columns.items[column].reader;
            if (filter_only ? reader != node->order : reader >= node->order) {
                continue;
            }
            HR_TRY(hr_provider_check_column(node->scan.table, i, l->err));
            l->places[column] = in_table.count;
            HR_TRY(HR_APPEND(l->arena, &in_table, l->err, i));
            if (!filter_only || !applies_filter) {
                HR_TRY(add_column(l, &given, column));
            }
        }
    }
    HR_TRY(add_operator(l, HR_PLAN_SCAN, given, top));
    hr_plan *plan = top->plan;
    plan->scan.table = node->scan.table;
    plan->scan.name = node->scan.name;
    plan->scan.columns = in_table.items;
    plan->scan.column_count = in_table.count;
    if (node->conjuncts.count == 0) {
        return HR_OK;
    }
    HR_TRY(applies_filter ? HR_OK : add_operator(l, HR_PLAN_FILTER, given, top));
    return lower_conjuncts(l, &node->conjuncts,
                           applies_filter ? &plan->scan.filter : &top->plan->filter.condition);
}

static hr_status add_wanted(lowering *l, const hr_node *node, const uint32_t *columns,
                            uint32_t count, layout *out) {
    for (uint32_t i = 0; i < count; i++) {
        if (hr_logical_is_wanted(l->logical, node, columns[i])) {
            HR_TRY(add_column(l, out, columns[i]));
        }
    }
    return HR_OK;
}

static hr_status lower_values(lowering *l, const hr_node *node, lowered *top) {
    layout given = {0};
    HR_TRY(add_wanted(l, node, node->columns.items, node->columns.count, &given));
    const size_t row_count = node->values.row_count;
    const hr_expr **cells = HR_NEW(l->arena, const hr_expr *, row_count *given.count, l->err);
    if (cells == NULL) {
        return HR_NO_MEMORY;
    }
    size_t kept = 0;
    for (size_t i = 0; i < row_count * node->columns.count; i++) {
        if (hr_logical_is_wanted(l->logical, node, node->columns.items[i % node->columns.count])) {
            cells[kept++] = node->values.cells[i];
        }
    }
    HR_TRY(add_operator(l, HR_PLAN_VALUES, given, top));
    top->plan->values.cells = cells;
    top->plan->values.row_count = node->values.row_count;
    return HR_OK;
}

// Computes those of `given` that `source` defines, and passes on the others.
static hr_status add_projection(lowering *l, const hr_node *source, layout given, lowered *top) {
    const hr_expr **expressions = HR_NEW(l->arena, const hr_expr *, given.count, l->err);
    if (expressions == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < given.count; i++) {
        const hr_column *column = &l->logical->columns.items[given.items[i]];
        HR_TRY(source != NULL && column->source == source
                   ? lower_expr(l, column->definition, &expressions[i])
                   : read_place(l, given.items[i], -1, &expressions[i]));
    }
    HR_TRY(add_operator(l, HR_PLAN_PROJECT, given, top));
    top->plan->project.expressions = expressions;
    return HR_OK;
}

static hr_status lower_project(lowering *l, const hr_node *node, lowered *top) {
    layout given = {0};
    HR_TRY(add_wanted(l, node, top->columns.items, top->columns.count, &given));
    const uint32_t passed_count = given.count;
    HR_TRY(add_wanted(l, node, node->columns.items, node->columns.count, &given));
    return given.count > passed_count ? add_projection(l, node, given, top) : HR_OK;
}

static hr_status lower_call(lowering *l, const hr_aggregate *call, hr_aggregate *out) {
    const hr_expr **arguments = HR_NEW(l->arena, const hr_expr *, call->argument_count, l->err);
    if (arguments == NULL) {
        return HR_NO_MEMORY;
    }
    *out = *call;
    out->arguments = arguments;
    for (uint32_t i = 0; i < call->argument_count; i++) {
        HR_TRY(lower_expr(l, call->arguments[i], &arguments[i]));
    }
    return call->filter != NULL ? lower_expr(l, call->filter, &out->filter) : HR_OK;
}

static hr_status lower_aggregate(lowering *l, const hr_node *node, lowered *top) {
    const uint32_t key_count = node->aggregate.key_count;
    const hr_expr **keys = HR_NEW(l->arena, const hr_expr *, key_count, l->err);
    hr_aggregate *calls = HR_NEW(l->arena, hr_aggregate, node->aggregate.calls.count, l->err);
    if (keys == NULL || calls == NULL) {
        return HR_NO_MEMORY;
    }
    layout given = {0};
    for (uint32_t i = 0; i < key_count; i++) {
        const uint32_t column = node->columns.items[i];
        HR_TRY(lower_expr(l, l->logical->columns.items[column].definition, &keys[i]));
        HR_TRY(add_column(l, &given, column));
    }
    for (uint32_t i = 0; i < node->aggregate.calls.count; i++) {
        const uint32_t column = node->columns.items[key_count + i];
        if (hr_logical_is_wanted(l->logical, node, column)) {
            HR_TRY(lower_call(l, &node->aggregate.calls.items[i], &calls[given.count - key_count]));
            HR_TRY(add_column(l, &given, column));
        }
    }
    if (given.count == 0) { // All that is left of it is that it gives one row.
        top->plan = NULL;
        return lower_values(l, &(hr_node){.values.row_count = 1}, top);
    }
    HR_ASSERT(top->plan != NULL); // An aggregate has an input.
    if (top->plan->kind == HR_PLAN_SCAN && top->plan->scan.filter == NULL && key_count == 0 &&
        !l->logical->keeps_as_written) {
        top->plan->scan.wants_extremes =
            hr_calls_are_extremes(calls, given.count, &top->plan->scan.counts_rows);
    }
    HR_TRY(add_operator(l, HR_PLAN_AGGREGATE, given, top));
    top->plan->aggregate.keys = keys;
    top->plan->aggregate.wanted_groups = node->aggregate.wanted_groups;
    top->plan->aggregate.key_count = key_count;
    top->plan->aggregate.aggregates = calls;
    top->plan->aggregate.aggregate_count = given.count - key_count;
    return HR_OK;
}

static hr_status lower_sort(lowering *l, const hr_node *node, lowered *top) {
    hr_sort_key *keys = HR_NEW(l->arena, hr_sort_key, node->sort.keys.count, l->err);
    if (keys == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < node->sort.keys.count; i++) {
        keys[i] = node->sort.keys.items[i];
        keys[i].column = l->places[keys[i].column];
    }
    HR_TRY(add_operator(l, HR_PLAN_SORT, top->columns, top));
    top->plan->sort.keys = keys;
    top->plan->sort.key_count = node->sort.keys.count;
    top->plan->sort.keep = node->sort.keep;
    top->plan->sort.filters_input = node->sort.keep != HR_NO_LIMIT && !l->logical->keeps_as_written;
    return HR_OK;
}

// Makes `top` give exactly these columns.
static hr_status select_columns(lowering *l, layout given, lowered *top) {
    const bool is_same = given.count == top->columns.count &&
                         (given.count == 0 || memcmp(given.items, top->columns.items,
                                                     given.count * sizeof *given.items) == 0);
    set_places(l, &top->columns);
    return is_same ? HR_OK : add_projection(l, NULL, given, top);
}

// Drops the columns that only the operators below `node` needed, since it would store them.
static hr_status trim(lowering *l, const hr_node *node, lowered *top) {
    layout given = {0};
    for (uint32_t i = 0; i < top->columns.count; i++) {
        if (l->logical->columns.items[top->columns.items[i]].reader <= node->order) {
            HR_TRY(add_column(l, &given, top->columns.items[i]));
        }
    }
    return select_columns(l, given, top);
}

// NULL on failure.
static const uint32_t *list_places(lowering *l, const layout *columns) {
    uint32_t *places = HR_NEW(l->arena, uint32_t, columns->count, l->err);
    for (uint32_t i = 0; places != NULL && i < columns->count; i++) {
        places[i] = l->places[columns->items[i]];
    }
    return places;
}

static hr_status lower_over(lowering *l, const hr_window *over, hr_window *out) {
    const hr_expr **partition = HR_NEW(l->arena, const hr_expr *, over->partition_count, l->err);
    hr_window_key *order = HR_NEW(l->arena, hr_window_key, over->order_count, l->err);
    if (partition == NULL || order == NULL) {
        return HR_NO_MEMORY;
    }
    *out = *over;
    out->partition = partition;
    out->order = order;
    for (uint32_t i = 0; i < over->partition_count; i++) {
        HR_TRY(lower_expr(l, over->partition[i], &partition[i]));
    }
    for (uint32_t i = 0; i < over->order_count; i++) {
        order[i] = over->order[i];
        HR_TRY(lower_expr(l, over->order[i].value, &order[i].value));
    }
    return HR_OK;
}

static hr_status lower_bound(lowering *l, hr_frame_bound *bound) {
    return bound->offset != NULL ? lower_expr(l, bound->offset, &bound->offset) : HR_OK;
}

static hr_status lower_window(lowering *l, const hr_node *node, lowered *top) {
    layout given = {0};
    HR_TRY(add_wanted(l, node, top->columns.items, top->columns.count, &given));
    hr_window_call *calls = HR_NEW(l->arena, hr_window_call, node->columns.count, l->err);
    hr_window_plan window = {.calls = calls, .columns = list_places(l, &given)};
    if (calls == NULL || window.columns == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(lower_over(l, &node->window.over, &window.over));
    for (uint32_t i = 0; i < node->columns.count; i++) {
        if (hr_logical_is_wanted(l->logical, node, node->columns.items[i])) {
            hr_window_call *call = &calls[window.call_count++];
            *call = node->window.calls.items[i];
            HR_TRY(lower_call(l, &node->window.calls.items[i].call, &call->call));
            HR_TRY(lower_bound(l, &call->frame.start));
            HR_TRY(lower_bound(l, &call->frame.end));
            HR_TRY(add_column(l, &given, node->columns.items[i]));
        }
    }
    HR_TRY(add_operator(l, HR_PLAN_WINDOW, given, top));
    top->plan->window = window;
    return HR_OK;
}

static hr_status lower_key(lowering *l, hr_join_key *key) {
    HR_TRY(lower_expr(l, key->probe, &key->probe));
    return lower_expr(l, key->build, &key->build);
}

static hr_status lower_hints(lowering *l, const hr_node *node, hr_join_plan *join) {
    hr_join_hints hints = {0};
    HR_TRY(hr_join_hints_find(l->logical, node, &hints));
    for (uint32_t i = 0; i < hints.list.count; i++) {
        HR_TRY(lower_key(l, &hints.list.items[i].key));
    }
    join->hints = hints.list.items;
    join->hint_count = hints.list.count;
    join->alternative_count = hints.alternative_count;
    return HR_OK;
}

__attribute__((noinline)) static hr_status lower_join(lowering *l, const hr_node *node,
                                                      lowered *top, lowered *build) {
    HR_TRY(trim(l, node, top));
    HR_TRY(trim(l, node, build));
    hr_join_key *keys = HR_NEW(l->arena, hr_join_key, node->join.keys.count, l->err);
    if (keys == NULL) {
        return HR_NO_MEMORY;
    }
    hr_join_plan join = {.kind = node->join.kind,
                         .build = build->plan,
                         .keys = keys,
                         .key_count = node->join.keys.count,
                         .filters_probe = node->kind == HR_PLAN_JOIN &&
                                          !l->logical->keeps_as_written &&
                                          !hr_join_gives_unmatched_probe(node->join.kind),
                         .null_aware = node->join.null_aware,
                         .is_reducer = node->join.is_reducer,
                         .asof = node->join.asof};
    set_places(l, &top->columns); // No column is on both sides.
    set_places(l, &build->columns);
    for (uint32_t i = 0; i < join.key_count; i++) {
        keys[i] = node->join.keys.items[i];
        HR_TRY(lower_key(l, &keys[i]));
    }
    HR_TRY(lower_hints(l, node, &join));
    for (uint32_t i = 0; i < build->columns.count; i++) {
        l->places[build->columns.items[i]] += top->columns.count;
    }
    if (node->conjuncts.count > 0) {
        HR_TRY(lower_conjuncts(l, &node->conjuncts, &join.condition));
    }
    layout given = {0};
    HR_TRY(add_wanted(l, node, top->columns.items, top->columns.count, &given));
    HR_TRY(add_wanted(l, node, build->columns.items, build->columns.count, &given));
    join.columns = list_places(l, &given);
    if (join.columns == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(add_wanted(l, node, node->columns.items, node->columns.count, &given));
    HR_TRY(add_operator(l, node->kind, given, top));
    top->plan->join = join;
    return HR_OK;
}

static hr_status lower_range(lowering *l, const hr_node *node, lowered *top) {
    layout given = {0};
    HR_TRY(add_wanted(l, node, node->columns.items, node->columns.count, &given));
    hr_progression *columns = HR_NEW(l->arena, hr_progression, given.count, l->err);
    HR_TRY(columns != NULL ? add_operator(l, HR_PLAN_RANGE, given, top) : HR_NO_MEMORY);
    for (uint32_t i = 0; i < given.count; i++) {
        const bool is_ordinality = given.items[i] != node->columns.items[0];
        columns[i] = is_ordinality ? (hr_progression){1, 1} : node->range.values;
    }
    top->plan->range.columns = columns;
    top->plan->range.row_count = node->range.row_count;
    return HR_OK;
}

// Whether a column is wanted above the node, or by its own conditions.
static bool is_given(const lowering *l, const hr_node *node, uint32_t column) {
    return l->logical->columns.items[column].reader < node->order + (node->conjuncts.count > 0);
}

// Adds an operator that gives `own`, and then passes on columns of its input. Sets *arguments to
// the places of the node's.
static hr_status add_passing(lowering *l, const hr_node *node, layout own,
                             const uint32_t **arguments, lowered *top) {
    layout passed = {0};
    for (uint32_t i = 0; i < top->columns.count; i++) {
        if (is_given(l, node, top->columns.items[i])) {
            HR_TRY(add_column(l, &passed, top->columns.items[i]));
            HR_TRY(add_column(l, &own, top->columns.items[i]));
        }
    }
    *arguments = list_places(l, &(layout){node->arguments.items, node->arguments.count, 0});
    const uint32_t *places = *arguments != NULL ? list_places(l, &passed) : NULL;
    HR_TRY(places != NULL ? add_operator(l, node->kind, own, top) : HR_NO_MEMORY);
    top->plan->passed = places;
    top->plan->passed_count = passed.count;
    return HR_OK;
}

static hr_status lower_unnest(lowering *l, const hr_node *node, lowered *top) {
    hr_generator *generators = HR_NEW(l->arena, hr_generator, node->columns.count, l->err);
    if (generators == NULL) {
        return HR_NO_MEMORY;
    }
    layout own = {0};
    for (uint32_t i = 0; i < node->columns.count; i++) {
        generators[i].is_given = is_given(l, node, node->columns.items[i]);
        HR_TRY(generators[i].is_given ? add_column(l, &own, node->columns.items[i]) : HR_OK);
    }
    const uint32_t *arguments = NULL;
    HR_TRY(add_passing(l, node, own, &arguments, top));
    for (uint32_t i = 0; i < node->columns.count; i++) {
        generators[i].kind = node->unnest.generators.items[i];
        generators[i].arguments = arguments;
        arguments += hr_generator_argument_count(generators[i].kind);
    }
    hr_unnest_plan *unnest = &top->plan->unnest;
    *unnest = (hr_unnest_plan){generators, node->columns.count, node->unnest.is_outer, NULL,
                               node->unnest.zone};
    set_places(l, &top->columns);
    return node->conjuncts.count > 0 ? lower_conjuncts(l, &node->conjuncts, &unnest->condition)
                                     : HR_OK;
}

static hr_status add_all(lowering *l, const hr_node *node, layout *out) {
    for (uint32_t i = 0; i < node->columns.count; i++) {
        HR_TRY(add_column(l, out, node->columns.items[i]));
    }
    return HR_OK;
}

static hr_status lower_expand(lowering *l, const hr_node *node, lowered *top) {
    layout own = {0};
    hr_expand_plan expand = node->expand;
    HR_TRY(add_all(l, node, &own));
    HR_TRY(add_passing(l, node, own, &expand.keys, top));
    top->plan->expand = expand;
    return HR_OK;
}

// Kept out of line, so that its locals are not part of the recursion.
__attribute__((noinline)) static hr_status lower_one(lowering *l, const hr_node *node,
                                                     lowered *top) {
    set_places(l, &top->columns);
    switch (node->kind) {
    case HR_PLAN_SCAN:
        return lower_scan(l, node, top);
    case HR_PLAN_VALUES:
        return lower_values(l, node, top);
    case HR_PLAN_FILTER:
        HR_TRY(add_operator(l, HR_PLAN_FILTER, top->columns, top));
        return lower_conjuncts(l, &node->conjuncts, &top->plan->filter.condition);
    case HR_PLAN_PROJECT:
        return lower_project(l, node, top);
    case HR_PLAN_AGGREGATE:
        return lower_aggregate(l, node, top);
    case HR_PLAN_SORT:
        return lower_sort(l, node, top);
    case HR_PLAN_WINDOW:
        return lower_window(l, node, top);
    case HR_PLAN_RANGE:
        return lower_range(l, node, top);
    case HR_PLAN_UNNEST:
        return lower_unnest(l, node, top);
    case HR_PLAN_EXPAND:
        return lower_expand(l, node, top);
    case HR_PLAN_LIMIT:
        if (node->limit.is_barrier) {
            return HR_OK;
        }
        HR_TRY(add_operator(l, HR_PLAN_LIMIT, top->columns, top));
        top->plan->limit.offset = node->limit.offset;
        top->plan->limit.count = node->limit.count;
        return HR_OK;
    default:
        HR_UNREACHABLE();
    }
}

static hr_status lower(lowering *l, const hr_node *node, lowered *top);

__attribute__((noinline)) static hr_status lower_union(lowering *l, const hr_node *node,
                                                       lowered *top) {
    const hr_plan **inputs = HR_NEW(l->arena, const hr_plan *, node->branches.count, l->err);
    if (inputs == NULL) {
        return HR_NO_MEMORY;
    }
    const bool recurs = node->kind == HR_PLAN_RECURSION;
    layout own = {0};
    HR_TRY(recurs ? add_all(l, node, &own)
                  : add_wanted(l, node, node->columns.items, node->columns.count, &own));
    lowered working_table = {0};
    if (recurs) {
        HR_TRY(add_operator(l, HR_PLAN_WORKING_TABLE, own, &working_table));
        node->working_table->plan = working_table.plan;
    }
    for (uint32_t i = 0; i < node->branches.count; i++) {
        const hr_branch *branch = &node->branches.items[i];
        layout given = {0};
        for (uint32_t column = 0; column < node->columns.count; column++) {
            if (recurs || hr_logical_is_wanted(l->logical, node, node->columns.items[column])) {
                HR_TRY(add_column(l, &given, branch->columns[column]));
            }
        }
        lowered input = {0};
        HR_TRY(lower(l, branch->node, &input));
        HR_TRY(select_columns(l, given, &input));
        inputs[i] = input.plan;
    }
    HR_TRY(add_operator(l, node->kind, own, top));
    top->plan->union_all.working_table = working_table.plan;
    top->plan->union_all.is_distinct = node->is_distinct;
    top->plan->union_all.inputs = inputs;
    top->plan->union_all.input_count = node->branches.count;
    return HR_OK;
}

// Every use gives all the columns that are stored, which are those that any use wants.
__attribute__((noinline)) static hr_status lower_cte(lowering *l, const hr_node *use,
                                                     lowered *top) {
    hr_cte *cte = use->cte;
    layout stored = {0};
    layout given = {0};
    for (uint32_t i = 0; i < use->columns.count; i++) {
        const uint32_t column = cte->query.outputs.items[i].column;
        if (l->logical->columns.items[column].reader == 0) {
            HR_TRY(add_column(l, &stored, column));
            HR_TRY(add_column(l, &given, use->columns.items[i]));
        }
    }
    const bool is_first_use = cte->plan == NULL;
    if (is_first_use) {
        HR_TRY(lower(l, cte->query.node, top));
        HR_TRY(select_columns(l, stored, top));
        cte->plan = top->plan;
    }
    top->plan = cte->plan;
    HR_TRY(add_operator(l, HR_PLAN_CTE, given, top));
    top->plan->cte.name = cte->name;
    top->plan->cte.is_first_use = is_first_use;
    return HR_OK;
}

static hr_status lower_node(lowering *l, const hr_node *node, lowered *top) {
    if (node->kind == HR_PLAN_CTE) {
        return lower_cte(l, node, top);
    }
    if (hr_plan_kind_has_branches(node->kind)) {
        return lower_union(l, node, top);
    }
    if (node->input != NULL) {
        HR_TRY(lower(l, node->input, top));
    }
    if (!hr_plan_kind_has_build(node->kind)) {
        return lower_one(l, node, top);
    }
    lowered build = {0};
    HR_TRY(lower(l, node->join.build, &build));
    return lower_join(l, node, top, &build);
}

static hr_status lower(lowering *l, const hr_node *node, lowered *top) {
    HR_TRY(lower_node(l, node, top));
    HR_ASSERT(top->plan != NULL);
    top->plan->estimated_rows = (uint64_t)(node->rows + 0.5);
    return HR_OK;
}

// Makes `top` give exactly the query's columns, in their order.
static hr_status arrange(lowering *l, const hr_query_tree *query, lowered *top) {
    layout given = {0};
    bool arranged = top->columns.count == query->outputs.count;
    for (uint32_t i = 0; i < query->outputs.count; i++) {
        HR_TRY(add_column(l, &given, query->outputs.items[i].column));
        arranged = arranged && top->columns.items[i] == given.items[i];
    }
    set_places(l, &top->columns);
    if (arranged) {
        return HR_OK;
    }
    if (top->plan->kind != HR_PLAN_PROJECT || given.count != top->columns.count) {
        return add_projection(l, NULL, given, top);
    }
    // A projection that gives the right columns need only be put in order.
    const hr_expr **expressions = HR_NEW(l->arena, const hr_expr *, given.count, l->err);
    if (expressions == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < given.count; i++) {
        expressions[i] = top->plan->project.expressions[l->places[given.items[i]]];
    }
    top->plan->project.expressions = expressions;
    return HR_OK;
}

hr_status hr_logical_lower(hr_logical *logical, const hr_query_tree *query, const hr_plan **plan,
                           uint32_t *plan_count) {
    lowering l = {.logical = logical, .arena = logical->builder.arena, .err = logical->err};
    l.places = HR_NEW(logical->scratch, uint32_t, logical->columns.count, l.err);
    hr_field *fields = HR_NEW(l.arena, hr_field, query->outputs.count, l.err);
    if (l.places == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    lowered top = {0};
    HR_TRY(lower(&l, query->node, &top));
    HR_TRY(arrange(&l, query, &top));
    for (uint32_t i = 0; i < query->outputs.count; i++) {
        fields[i] = logical->columns.items[query->outputs.items[i].column].field;
        fields[i].name = query->outputs.items[i].name;
    }
    top.plan->schema.fields = fields;
    *plan = top.plan;
    *plan_count = l.plan_count;
    return HR_OK;
}
