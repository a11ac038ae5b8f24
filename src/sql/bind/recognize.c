// recognize.c: MATCH_RECOGNIZE as a window (plan/recognition.h), with a projection above it that
// computes the measures from their terms.
#include "sql/bind/recognize.h"

#include "sql/bind/define.h"
#include "sql/bind/expr.h"
#include "sql/bind/from.h"
#include "sql/bind/window.h"

typedef struct {
    hr_binder *binder;
    const hr_ast_recognize *clause;
    hr_from from;
    hr_pattern_names names;
    hr_match_scope scope;
    hr_recognition *recognition;
    hr_node *window;
    hr_node *projection;
    hr_outputs outputs;
} binding;

static hr_status bind_skip(binding *b) {
    const hr_ast *skip = b->clause->skip;
    if (skip == NULL || hr_ast_operand(skip) == NULL) {
        b->recognition->skip = skip == NULL ? HR_SKIP_PAST_LAST_ROW : HR_SKIP_TO_NEXT_ROW;
        return HR_OK;
    }
    uint32_t index = 0;
    HR_TRY(hr_bind_variable(b->binder, &b->names, hr_ast_operand(skip), true, &index));
    const hr_variable_set set = b->names.sets.items[index];
    const char *name = hr_arena_printf(b->binder->builder->arena, b->binder->err, "%s %s",
                                       skip->variant ? "FIRST" : "LAST", set.name);
    b->recognition->skip = HR_SKIP_TO_VARIABLE;
    b->recognition->skip_target =
        (hr_match_term){.name = name, .variables = set.variables, .from_first = skip->variant};
    return name != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status add_call(binding *b, hr_window_call call, const hr_match_inputs *inputs) {
    call.function = HR_WINDOW_MATCH;
    call.call.name = "MATCH_RECOGNIZE";
    call.call.position = b->recognition->position;
    call.call.arguments = inputs->items;
    call.call.argument_count = inputs->count;
    return HR_APPEND(b->binder->scratch, &b->window->window.calls, b->binder->err, call);
}

// A call that nothing reads is dropped, and this one must stay, so a filter reads it.
static hr_status add_pattern_call(binding *b) {
    hr_logical *logical = &b->binder->logical;
    const hr_type *type = hr_type_of(HR_TYPE_BOOL);
    hr_match_inputs inputs = {0};
    HR_TRY(hr_bind_definitions(&b->scope, &b->window->window.over, b->clause->definitions,
                               b->recognition, &inputs));
    HR_TRY(
        add_call(b, (hr_window_call){.call.type = type, .recognition = b->recognition}, &inputs));
    uint32_t column = 0;
    HR_TRY(hr_logical_define(logical, b->window, "recognized", type, NULL, &column));
    const hr_expr *read = hr_logical_read(logical, column, -1);
    hr_node *filter = read != NULL ? hr_logical_node(logical, HR_PLAN_FILTER, b->window) : NULL;
    b->projection = filter != NULL ? hr_logical_node(logical, HR_PLAN_PROJECT, filter) : NULL;
    return b->projection != NULL
               ? hr_conjuncts_add(logical, &filter->conjuncts, (hr_conjunct){.condition = read})
               : hr_bind_failure(b->binder);
}

static hr_status add_term_calls(binding *b) {
    hr_binder *binder = b->binder;
    for (uint32_t i = 0; i < b->scope.terms.count; i++) {
        const hr_bound_term *bound = &b->scope.terms.items[i];
        hr_match_term *term = HR_NEW(binder->builder->arena, hr_match_term, 1, binder->err);
        if (term == NULL) {
            return HR_NO_MEMORY;
        }
        *term = bound->term;
        HR_TRY(
            add_call(b, (hr_window_call){.call.type = term->type, .term = term}, &bound->inputs));
        binder->logical.columns.items[bound->column].source = b->window;
        HR_TRY(HR_APPEND(binder->scratch, &b->window->columns, binder->err, bound->column));
    }
    return HR_OK;
}

static hr_status add_computed(binding *b, const char *name, const hr_expr *value) {
    hr_binder *binder = b->binder;
    if (name == NULL || value == NULL) {
        return hr_bind_failure(binder);
    }
    hr_output output = {.name = name};
    HR_TRY(hr_logical_define(&binder->logical, b->projection, name, value->type, value,
                             &output.column));
    return HR_APPEND(binder->scratch, &b->outputs, binder->err, output);
}

// Gives the column of the input that `value` is, unless it has been given. Says whether it is one.
static hr_status add_passed(binding *b, const hr_expr *value, bool *is_given, bool *is_column) {
    const hr_outputs *rows = &b->from.scope.columns;
    uint32_t index = value->kind == HR_EXPR_COLUMN ? 0 : rows->count;
    while (index < rows->count && rows->items[index].column != value->column) {
        index++;
    }
    *is_column = index < rows->count;
    if (!*is_column || is_given[index]) {
        return HR_OK;
    }
    is_given[index] = true;
    return HR_APPEND(b->binder->scratch, &b->outputs, b->binder->err, rows->items[index]);
}

static hr_status add_measure(binding *b, const hr_ast_item *item) {
    hr_binder *binder = b->binder;
    const hr_expr *value = hr_bind_over_match(&b->scope, item->value);
    if (value != NULL && b->recognition->rows == HR_ALL_ROWS_AND_UNMATCHED) {
        const hr_match_term number = {.kind = HR_TERM_MATCH_NUMBER, .variables = HR_ALL_VARIABLES};
        const hr_expr *const parts[] = {
            hr_bind_unary(binder, "is_not_null", hr_match_scope_add(&b->scope, number, NULL), -1),
            value, hr_expr_null(binder->builder, -1)};
        value = hr_expr_case(binder->builder, parts, HR_COUNT_OF(parts), value->position);
    }
    return add_computed(b, item->name->text, value);
}

// The partition's keys; with ALL ROWS the order's; the measures; and with ALL ROWS the rest.
static hr_status add_outputs(binding *b) {
    hr_binder *binder = b->binder;
    const hr_window *over = &b->window->window.over;
    const hr_outputs *rows = &b->from.scope.columns;
    const bool gives_all = b->recognition->rows != HR_ONE_ROW;
    bool *is_given = HR_NEW(binder->scratch, bool, rows->count, binder->err);
    if (is_given == NULL) {
        return HR_NO_MEMORY;
    }
    bool is_column = false;
    for (uint32_t i = 0; i < over->partition_count; i++) {
        HR_TRY(add_passed(b, over->partition[i], is_given, &is_column));
        if (!is_column) {
            const hr_ast *key = b->clause->partition->children[i];
            HR_TRY(add_computed(b, hr_ast_written(key, binder->builder->arena, binder->err),
                                over->partition[i]));
        }
    }
    for (uint32_t i = 0; gives_all && i < over->order_count; i++) {
        HR_TRY(add_passed(b, over->order[i].value, is_given, &is_column));
    }
    b->scope.is_all_final = !gives_all;
    for (uint32_t i = 0; i < hr_ast_count(b->clause->measures); i++) {
        HR_TRY(add_measure(b, b->clause->measures->children[i]->item));
    }
    for (uint32_t i = 0; gives_all && i < rows->count; i++) {
        if (!is_given[i]) {
            HR_TRY(HR_APPEND(binder->scratch, &b->outputs, binder->err, rows->items[i]));
        }
    }
    return b->outputs.count > 0
               ? HR_OK
               : hr_bind_fail(binder, b->recognition->position,
                              "MATCH_RECOGNIZE gives no column; add MEASURES or PARTITION BY");
}

static hr_status bind_window(binding *b) {
    const hr_place place = {
        .binder = b->binder, .scope = &b->from.scope, .clause = "the keys of MATCH_RECOGNIZE"};
    const hr_ast_window keys = {.partition = b->clause->partition, .order = b->clause->order};
    hr_window over;
    HR_TRY(hr_bind_over(&place, &keys, &over));
    for (uint32_t i = 0; i < over.partition_count; i++) {
        if (over.partition[i]->is_volatile) { // The result would show another value.
            return hr_bind_refuse(b->binder, keys.partition->children[i]->position,
                                  "a random key in the PARTITION BY of MATCH_RECOGNIZE");
        }
    }
    b->window = hr_bind_window_node(b->binder, over, b->from.node, b->recognition->position);
    return b->window != NULL ? HR_OK : hr_bind_failure(b->binder);
}

// Not inlined, to keep its locals out of the recursion over sources.
__attribute__((noinline)) static hr_status bind_clause(hr_binder *binder, const hr_ast *node,
                                                       const hr_from *from, hr_query_tree *out) {
    static const hr_rows_per_match rows[] = {[HR_GIVES_ONE_ROW] = HR_ONE_ROW,
                                             [HR_GIVES_ALL_ROWS] = HR_ALL_ROWS,
                                             [HR_GIVES_NO_EMPTY_MATCHES] = HR_ALL_ROWS_BUT_EMPTY,
                                             [HR_GIVES_UNMATCHED_ROWS] = HR_ALL_ROWS_AND_UNMATCHED};
    hr_arena *arena = binder->builder->arena;
    binding b = {.binder = binder,
                 .clause = node->recognize,
                 .from = *from,
                 .recognition = HR_NEW(arena, hr_recognition, 1, binder->err)};
    const char *written = hr_ast_written(b.clause->pattern, arena, binder->err);
    if (b.recognition == NULL || written == NULL) {
        return HR_NO_MEMORY;
    }
    *b.recognition = (hr_recognition){
        .rows = rows[node->variant], .written = written, .position = node->position};
    HR_TRY(bind_window(&b));
    HR_TRY(hr_bind_pattern(binder, node, &b.names, &b.recognition->automaton));
    HR_TRY(bind_skip(&b));
    HR_TRY(hr_match_scope_make(binder, &b.names, &b.from.scope, &b.scope));
    HR_TRY(add_pattern_call(&b));
    HR_TRY(add_outputs(&b));
    *out = (hr_query_tree){b.projection, b.outputs};
    return add_term_calls(&b);
}

hr_status hr_bind_recognize(hr_binder *binder, const hr_ast *node, const hr_setting *setting,
                            hr_query_tree *out) {
    // The conditions around it are on matches, and must skip no file of its rows.
    const hr_setting inside = {.ctes = setting->ctes, .outer = setting->outer};
    hr_from from = {0};
    HR_TRY(hr_bind_count_depth(binder, 1, node->position));
    binder->query_depth++;
    const hr_status status = hr_bind_source(binder, node->recognize->source, &inside, &from);
    binder->query_depth--;
    from.scope.outer = setting->outer;
    return status == HR_OK ? bind_clause(binder, node, &from, out) : status;
}
