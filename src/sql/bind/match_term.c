#include "sql/bind/match_term.h"

#include <inttypes.h>
#include <string.h>

#include "sql/bind/call.h"
#include "sql/bind/expr.h"
#include "sql/bind/row_marker.h"
#include "sql/bind/template.h"

#define TERMS_MAX 2000
#define NO_SET UINT32_MAX

// Each set has the HR_FOLDED columns and then those of the rows. After the named sets comes that of
// all variables.
static uint32_t set_width(const hr_match_scope *scope) {
    return HR_FOLDED_INPUTS + scope->rows.count;
}

static uint32_t all_set(const hr_match_scope *scope) {
    return scope->names->sets.count;
}

static hr_status declare_set(hr_match_scope *scope, hr_outputs *out) {
    hr_binder *binder = scope->binder;
    hr_logical *logical = &binder->logical;
    const hr_field classifier = {.name = "classifier", .type = hr_type_of(HR_TYPE_STRING)};
    const hr_field number = {.name = "match_number", .type = hr_type_of(HR_TYPE_INT64)};
    uint32_t column = 0;
    HR_TRY(hr_bind_count_columns(binder, set_width(scope), -1));
    HR_TRY(hr_logical_declare(logical, classifier, &column));
    HR_TRY(hr_logical_declare(logical, number, &column));
    for (uint32_t i = 0; i < scope->rows.count; i++) {
        const hr_output real = scope->rows.items[i];
        HR_TRY(hr_logical_declare(logical, logical->columns.items[real.column].field, &column));
        HR_TRY(HR_APPEND(binder->scratch, out, binder->err, (hr_output){real.name, column}));
    }
    return HR_OK;
}

hr_status hr_match_scope_make(hr_binder *binder, const hr_pattern_names *names,
                              const hr_scope *rows, hr_match_scope *out) {
    *out = (hr_match_scope){.binder = binder,
                            .names = names,
                            .rows = rows->columns,
                            .scope.outer = rows->outer,
                            .first_column = binder->logical.columns.count};
    for (uint32_t i = 0; i < names->sets.count; i++) {
        hr_outputs columns = {0};
        HR_TRY(declare_set(out, &columns));
        HR_TRY(HR_APPEND(binder->scratch, &out->scope.relations, binder->err,
                         (hr_relation){.name = names->sets.items[i].name,
                                       .columns = columns.items,
                                       .column_count = columns.count}));
    }
    return declare_set(out, &out->scope.columns);
}

hr_status hr_match_inputs_add(hr_binder *binder, hr_match_inputs *inputs, const hr_expr *input,
                              uint32_t *index) {
    if (input == NULL) {
        return hr_bind_failure(binder);
    }
    for (*index = 0; *index < inputs->count; ++*index) {
        if (!input->is_volatile && hr_expr_equal(inputs->items[*index], input)) {
            return HR_OK;
        }
    }
    return HR_APPEND(binder->builder->arena, inputs, binder->err, input);
}

const hr_bound_term *hr_match_scope_find(const hr_match_scope *scope, uint32_t column) {
    for (uint32_t i = 0; i < scope->terms.count; i++) {
        if (scope->terms.items[i].column == column) {
            return &scope->terms.items[i];
        }
    }
    return NULL;
}

static const char *name_set(const hr_match_scope *scope, uint64_t variables) {
    for (uint32_t i = 0; i < scope->names->sets.count; i++) {
        if (scope->names->sets.items[i].variables == variables) {
            return scope->names->sets.items[i].name;
        }
    }
    return "";
}

// As SQL would write it, for EXPLAIN. NULL on failure.
static const char *name_term(const hr_match_scope *scope, const hr_bound_term *bound) {
    hr_binder *binder = scope->binder;
    hr_arena *arena = binder->builder->arena;
    const hr_match_term *term = &bound->term;
    const char *set = name_set(scope, term->variables);
    const char *value = term->kind == HR_TERM_CLASSIFIER     ? "classifier()"
                        : term->kind == HR_TERM_MATCH_NUMBER ? "match_number()"
                        : term->kind == HR_TERM_COUNT        ? "count(*)"
                        : term->kind == HR_TERM_AGGREGATE
                            ? hr_bind_print(binder, NULL, term->aggregate)
                            : hr_bind_print(binder, bound->inputs.items[0], NULL);
    if (value != NULL) {
        value = hr_arena_printf(arena, binder->err, "%s%s%s%s",
                                term->is_final && !scope->is_all_final ? "FINAL " : "", set,
                                *set != '\0' ? "." : "", value);
    }
    if (value != NULL && (term->from_first || term->offset > 0)) {
        value = hr_arena_printf(arena, binder->err, "%s(%s, %" PRId64 ")",
                                term->from_first ? "first" : "last", value, term->offset);
    }
    if (value != NULL && term->shift != 0) {
        value = hr_arena_printf(arena, binder->err, "%s(%s, %" PRId64 ")",
                                term->shift < 0 ? "prev" : "next", value,
                                HR_MAX(term->shift, -term->shift));
    }
    return value;
}

static const hr_expr *append_term(hr_match_scope *scope, hr_bound_term bound) {
    hr_binder *binder = scope->binder;
    if (scope->terms.count == TERMS_MAX) {
        hr_error_set(binder->err, HR_UNSUPPORTED, -1,
                     "MEASURES or DEFINE takes too many different values from a match: the limit "
                     "is %d",
                     TERMS_MAX);
        return NULL;
    }
    bound.term.input_count = bound.inputs.count;
    bound.term.name = name_term(scope, &bound);
    const hr_field field = {.name = bound.term.name, .type = bound.term.type, .nullable = true};
    return field.name != NULL &&
                   hr_logical_declare(&binder->logical, field, &bound.column) == HR_OK &&
                   HR_APPEND(binder->scratch, &scope->terms, binder->err, bound) == HR_OK
               ? hr_logical_read(&binder->logical, bound.column, -1)
               : NULL;
}

const hr_expr *hr_match_scope_add(hr_match_scope *scope, hr_match_term term, const hr_expr *input) {
    // The row on trial is the last of every set that has the variable being defined.
    if (term.kind <= HR_TERM_CLASSIFIER && !term.from_first && term.offset == 0 &&
        (term.variables & scope->defined) != 0) {
        term.variables = HR_ALL_VARIABLES;
    }
    term.is_final |= scope->is_all_final;
    term.type = input != NULL                     ? input->type
                : term.kind == HR_TERM_CLASSIFIER ? hr_type_of(HR_TYPE_STRING)
                                                  : hr_type_of(HR_TYPE_INT64);
    for (uint32_t i = 0; i < scope->terms.count; i++) {
        const hr_bound_term *bound = &scope->terms.items[i];
        const hr_match_term *other = &bound->term;
        if (other->kind == term.kind && other->variables == term.variables &&
            other->is_final == term.is_final && other->from_first == term.from_first &&
            other->offset == term.offset && other->shift == term.shift &&
            (input == NULL || hr_expr_equal(bound->inputs.items[0], input))) {
            return hr_logical_read(&scope->binder->logical, bound->column, -1);
        }
    }
    hr_bound_term bound = {.term = term};
    uint32_t index = 0;
    return input == NULL ||
                   hr_match_inputs_add(scope->binder, &bound.inputs, input, &index) == HR_OK
               ? append_term(scope, bound)
               : NULL;
}

// One expression that is being bound: a whole one, or the arguments of a call.
typedef struct {
    hr_match_scope *scope;
    const hr_ast *call; // That of FIRST, LAST, PREV, NEXT or an aggregate; or NULL.
    uint32_t set;       // The one that the call's columns name, once one has been met.
    hr_bound_term made; // How the call navigates, or the aggregate.
} binding;

static uint64_t variables_of(const hr_match_scope *scope, uint32_t set) {
    return set < all_set(scope) ? scope->names->sets.items[set].variables : HR_ALL_VARIABLES;
}

// The column of the scope that `expr` is, or is a field of; or NULL. Taking a field with its column
// keeps the rest of a struct from being read.
static const hr_expr *find_scope_column(const hr_match_scope *scope, const hr_expr *expr) {
    for (uint32_t field = 0; hr_expr_is_field(expr, &field);) {
        expr = expr->arguments[0];
    }
    const uint32_t count = (all_set(scope) + 1) * set_width(scope);
    return expr->kind == HR_EXPR_COLUMN && expr->column - scope->first_column < count ? expr : NULL;
}

static uint32_t place_in_set(const hr_match_scope *scope, const hr_expr *column) {
    return (column->column - scope->first_column) % set_width(scope);
}

static hr_status to_real_column(void *context, const hr_expr *expr, const hr_expr **out) {
    const hr_match_scope *scope = context;
    if (expr->kind != HR_EXPR_COLUMN) {
        return HR_OK;
    }
    const hr_output real = scope->rows.items[place_in_set(scope, expr) - HR_FOLDED_INPUTS];
    *out = hr_logical_read(&scope->binder->logical, real.column, expr->position);
    return *out != NULL ? HR_OK : hr_bind_failure(scope->binder);
}

static hr_status note_set(binding *b, const hr_expr *column) {
    const uint32_t set = (column->column - b->scope->first_column) / set_width(b->scope);
    if (place_in_set(b->scope, column) == HR_FOLDED_MATCH_NUMBER) {
        return HR_OK;
    }
    if (b->call != NULL && b->set != NO_SET && b->set != set) {
        return hr_bind_fail(b->scope->binder, b->call->position,
                            "all the columns inside %s must name the same pattern variable, or "
                            "else none",
                            b->call->text);
    }
    b->set = set;
    return HR_OK;
}

static hr_status to_term(void *context, const hr_expr *expr, const hr_expr **out) {
    binding *b = context;
    hr_match_scope *scope = b->scope;
    const hr_expr *column = find_scope_column(scope, expr);
    if (column == NULL) {
        return HR_OK;
    }
    HR_TRY(note_set(b, column));
    hr_match_term term = b->made.term;
    term.variables = variables_of(scope, b->set);
    if (place_in_set(scope, column) == HR_FOLDED_MATCH_NUMBER) {
        term = (hr_match_term){.kind = HR_TERM_MATCH_NUMBER, .variables = HR_ALL_VARIABLES};
        *out = hr_match_scope_add(scope, term, NULL);
    } else if (place_in_set(scope, column) == HR_FOLDED_CLASSIFIER) {
        term.kind = HR_TERM_CLASSIFIER;
        *out = hr_match_scope_add(scope, term, NULL);
    } else {
        const hr_expr *input = hr_expr_rewrite(scope->binder->builder, expr, to_real_column, scope);
        *out = input != NULL ? hr_match_scope_add(scope, term, input) : NULL;
    }
    return *out != NULL ? HR_OK : hr_bind_failure(scope->binder);
}

static hr_status to_folded_column(void *context, const hr_expr *expr, const hr_expr **out) {
    binding *b = context;
    hr_binder *binder = b->scope->binder;
    const hr_expr *column = find_scope_column(b->scope, expr);
    if (column == NULL && expr->kind != HR_EXPR_COLUMN) {
        return HR_OK;
    }
    HR_TRY(column != NULL ? note_set(b, column) : HR_OK);
    uint32_t place = column != NULL ? place_in_set(b->scope, column) : HR_FOLDED_INPUTS;
    if (place >= HR_FOLDED_INPUTS) {
        const hr_expr *input =
            column != NULL ? hr_expr_rewrite(binder->builder, expr, to_real_column, b->scope)
                           : expr;
        HR_TRY(hr_match_inputs_add(binder, &b->made.inputs, input, &place));
        place += HR_FOLDED_INPUTS;
    }
    const char *name = hr_bind_print(binder, expr, NULL);
    *out = name != NULL ? hr_expr_column(binder->builder, place, name, expr->type, expr->position)
                        : NULL;
    return *out != NULL ? HR_OK : hr_bind_failure(binder);
}

static hr_place place_of(const hr_match_scope *scope) {
    return (hr_place){.binder = scope->binder,
                      .scope = &scope->scope,
                      .clause = scope->defined != 0 ? "DEFINE" : "MEASURES"};
}

static bool is_call_of(const hr_ast *node, const char *a, const char *b) {
    return node->kind == HR_AST_CALL && node->call->window == NULL &&
           (strcmp(node->text, a) == 0 || strcmp(node->text, b) == 0);
}

static hr_status check_call(hr_binder *binder, const hr_ast *call, uint32_t count_min,
                            uint32_t count_max, const char *usage) {
    const uint32_t count = call->call->arguments->count;
    if (count < count_min || count > count_max || call->call->order != NULL ||
        call->call->filter != NULL ||
        (call->flags & ~(uint32_t)(HR_WITH_RUNNING | HR_WITH_FINAL))) {
        return hr_bind_fail(binder, call->position, "in MATCH_RECOGNIZE, write %s(%s)", call->text,
                            usage);
    }
    return HR_OK;
}

// `variable` is a COLUMN that names a variable or a subset; or NULL for all variables.
static hr_status bind_set(const hr_match_scope *scope, const hr_ast *variable, uint32_t *set) {
    *set = all_set(scope);
    if (variable == NULL) {
        return HR_OK;
    }
    const hr_ast *name = hr_ast_bare_name(variable);
    return name != NULL ? hr_bind_variable(scope->binder, scope->names, name, true, set)
                        : hr_bind_fail(scope->binder, variable->position,
                                       "this must be a pattern variable or a subset");
}

// CLASSIFIER and MATCH_NUMBER are columns of the scope that no name finds.
static hr_status bind_hidden_column(hr_match_scope *scope, const hr_ast *call,
                                    const hr_expr **out) {
    const bool is_classifier = strcmp(call->text, "classifier") == 0;
    const hr_ast *arguments = call->call->arguments;
    HR_TRY(check_call(scope->binder, call, 0, is_classifier, is_classifier ? "[variable]" : ""));
    uint32_t set = 0;
    HR_TRY(bind_set(scope, arguments->count > 0 ? arguments->children[0] : NULL, &set));
    const uint32_t column = scope->first_column + (set * set_width(scope)) +
                            (is_classifier ? HR_FOLDED_CLASSIFIER : HR_FOLDED_MATCH_NUMBER);
    *out = hr_logical_read(&scope->binder->logical, column, call->position);
    return HR_OK;
}

static hr_status replace_call(void *context, const hr_ast *node, const hr_ast **out);

static hr_status replace_calls(binding *b, const hr_ast *node, const hr_ast **out) {
    hr_binder *binder = b->scope->binder;
    return hr_ast_rewrite(binder->scratch, node, replace_call, b, out, binder->err);
}

// With the columns of the scope still in it.
static const hr_expr *bind_value(binding *b, const hr_ast *node) {
    const hr_place place = place_of(b->scope);
    return replace_calls(b, node, &node) == HR_OK ? hr_bind_expr(&place, node) : NULL;
}

static hr_status bind_semantics(const hr_match_scope *scope, const hr_ast *call,
                                hr_match_term *term) {
    term->is_final = (call->flags & HR_WITH_FINAL) || scope->is_all_final;
    return term->is_final && scope->defined != 0
               ? hr_bind_fail(scope->binder, call->position,
                              "FINAL cannot be used in DEFINE, which sees only the rows so far")
               : HR_OK;
}

// Leaves *offset as it is if the call has none.
static hr_status bind_offset(const hr_match_scope *scope, const hr_ast *call, int64_t *offset) {
    hr_binder *binder = scope->binder;
    HR_TRY(check_call(binder, call, 1, 2, "value[, offset]"));
    if (call->call->arguments->count == 1) {
        return HR_OK;
    }
    const hr_ast *written = call->call->arguments->children[1];
    const hr_place place = place_of(scope);
    const hr_expr *value = hr_bind_expr(&place, written);
    const bool is_integer = value != NULL && hr_type_is_integer(value->type);
    if (is_integer) {
        value = hr_expr_cast(binder->builder, value, hr_type_of(HR_TYPE_INT64), true, -1);
    }
    if (value == NULL) {
        return hr_bind_failure(binder);
    }
    const bool is_number =
        is_integer && value->kind == HR_EXPR_CONSTANT && hr_vector_is_valid(&value->value, 0);
    *offset = is_number ? *(const int64_t *)value->value.data : -1;
    return *offset >= 0 && *offset <= INT32_MAX
               ? HR_OK
               : hr_bind_fail(binder, written->position,
                              "the offset of %s must be a constant whole number from 0 to %d",
                              call->text, INT32_MAX);
}

// The value is computed from the columns at the row that is navigated to, so no other row can make
// it fail. If there is no such row it is null, even if it is a call such as coalesce.
static hr_status bind_navigation(hr_match_scope *scope, const hr_ast *call, const hr_expr **out) {
    hr_expr_builder *builder = scope->binder->builder;
    binding b = {.scope = scope, .call = call, .set = NO_SET};
    hr_match_term *term = &b.made.term;
    const hr_ast *node = call;
    if (is_call_of(node, "prev", "next")) {
        term->shift = 1;
        HR_TRY(bind_offset(scope, node, &term->shift));
        term->shift *= strcmp(node->text, "prev") == 0 ? -1 : 1;
        node = node->call->arguments->children[0];
    }
    if (is_call_of(node, "first", "last")) {
        term->from_first = strcmp(node->text, "first") == 0;
        HR_TRY(bind_semantics(scope, node, term));
        HR_TRY(bind_offset(scope, node, &term->offset));
        node = node->call->arguments->children[0];
    }
    const hr_expr *value = bind_value(&b, node);
    *out = value != NULL ? hr_expr_rewrite(builder, value, to_term, &b) : NULL;
    if (*out == NULL || (find_scope_column(scope, value) != NULL && b.set != NO_SET)) {
        return HR_OK;
    }
    term->variables = variables_of(scope, b.set);
    const hr_expr *yes = hr_expr_bool(builder, true, -1);
    const hr_expr *const parts[] = {yes != NULL ? hr_match_scope_add(scope, *term, yes) : NULL,
                                    *out, hr_expr_null(builder, -1)};
    *out = hr_expr_case(builder, parts, HR_COUNT_OF(parts), call->position);
    return HR_OK;
}

static hr_status fold_arguments(binding *b, hr_aggregate *aggregate) {
    hr_binder *binder = b->scope->binder;
    const uint32_t count = aggregate->argument_count;
    const hr_expr **arguments = HR_NEW(binder->builder->arena, const hr_expr *, count, binder->err);
    if (arguments == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count + (aggregate->filter != NULL); i++) {
        const hr_expr **into = i < count ? &arguments[i] : &aggregate->filter;
        *into = hr_expr_rewrite(binder->builder, i < count ? aggregate->arguments[i] : *into,
                                to_folded_column, b);
        if (*into == NULL) {
            return hr_bind_failure(binder);
        }
    }
    aggregate->arguments = arguments;
    return hr_aggregate_bind(binder->builder, aggregate);
}

static hr_status bind_aggregate(hr_match_scope *scope, const hr_ast *call, const hr_expr **out) {
    hr_binder *binder = scope->binder;
    binding b = {.scope = scope, .call = call, .set = NO_SET};
    hr_match_term *term = &b.made.term;
    HR_TRY(bind_semantics(scope, call, term));
    hr_ast_call parts = *call->call;
    if (hr_counts_table_rows(call)) {
        HR_TRY(bind_set(scope, parts.arguments->children[0]->star->qualifier, &b.set));
        parts.arguments = hr_make_list(binder, call, &(hr_ast_array){0});
        HR_TRY(parts.arguments != NULL ? HR_OK : HR_NO_MEMORY);
    }
    HR_TRY(replace_calls(&b, parts.arguments, &parts.arguments));
    HR_TRY(replace_calls(&b, parts.order, &parts.order));
    HR_TRY(replace_calls(&b, parts.filter, &parts.filter));
    const hr_ast *plain = hr_ast_make(binder->scratch, call, HR_AST_CHILDREN(parts), binder->err);
    hr_aggregate *aggregate = HR_NEW(binder->builder->arena, hr_aggregate, 1, binder->err);
    if (plain == NULL || aggregate == NULL) {
        return hr_bind_failure(binder);
    }
    const hr_place place = place_of(scope);
    HR_TRY(hr_bind_call_parts(&place, plain, aggregate));
    const bool counts_rows = strcmp(call->text, "count") == 0 && aggregate->argument_count == 0 &&
                             aggregate->filter == NULL;
    HR_TRY(fold_arguments(&b, aggregate));
    term->kind = counts_rows ? HR_TERM_COUNT : HR_TERM_AGGREGATE;
    term->variables = variables_of(scope, b.set);
    term->type = aggregate->type;
    term->aggregate = aggregate;
    const hr_type **types =
        HR_NEW(binder->builder->arena, const hr_type *, b.made.inputs.count, binder->err);
    if (types == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < b.made.inputs.count; i++) {
        types[i] = b.made.inputs.items[i]->type;
    }
    term->input_types = types;
    *out = counts_rows ? hr_match_scope_add(scope, *term, NULL) : append_term(scope, b.made);
    return HR_OK;
}

// Puts a column in the place of each call that only MATCH_RECOGNIZE can compute.
static hr_status replace_call(void *context, const hr_ast *node, const hr_ast **out) {
    const binding *b = context;
    hr_binder *binder = b->scope->binder;
    if (node->kind != HR_AST_CALL) {
        *out = hr_ast_is_query(node) ? node : NULL;
        return HR_OK;
    }
    const bool is_shift = is_call_of(node, "prev", "next");
    const bool is_end = is_call_of(node, "first", "last");
    const bool is_aggregate = node->call->window == NULL && hr_aggregate_exists(node->text);
    if ((node->flags & (HR_WITH_RUNNING | HR_WITH_FINAL)) && !is_end && !is_aggregate) {
        return hr_bind_fail(binder, node->position,
                            "RUNNING and FINAL can stand only before FIRST, LAST or an aggregate");
    }
    const hr_expr *value = NULL;
    if (is_call_of(node, "classifier", "match_number")) {
        HR_TRY(bind_hidden_column(b->scope, node, &value));
    } else if (!is_shift && !is_end && !is_aggregate) {
        return HR_OK;
    } else if (b->call != NULL) {
        return hr_bind_fail(binder, node->position,
                            "%s cannot be inside %s; only FIRST or LAST can be inside another such "
                            "call, as the whole argument of PREV or NEXT",
                            node->text, b->call->text);
    } else {
        HR_TRY(is_shift || is_end ? bind_navigation(b->scope, node, &value)
                                  : bind_aggregate(b->scope, node, &value));
    }
    *out = hr_make_resolved(binder, node, node->text, value);
    return *out != NULL ? HR_OK : hr_bind_failure(binder);
}

const hr_expr *hr_bind_over_match(hr_match_scope *scope, const hr_ast *node) {
    binding b = {.scope = scope, .set = NO_SET};
    const hr_expr *value = bind_value(&b, node);
    return value != NULL ? hr_expr_rewrite(scope->binder->builder, value, to_term, &b) : NULL;
}
