// name.c: what a name in an expression means. In order: a lambda's parameter, a macro's, a column,
// an alias, a column or alias of the queries around a subquery, then a table's whole row.
#include "sql/bind/name.h"

#include <stdlib.h>
#include <string.h>

#include "expr/suggest.h"
#include "sql/bind/expr.h"
#include "sql/bind/group.h"
#include "sql/bind/lambda.h"
#include "sql/bind/macro.h"
#include "sql/bind/nested.h"
#include "sql/bind/system_function.h"
#include "sql/match.h"
#include "sql/schemas.h"

const hr_expr *hr_bind_read(hr_binder *binder, uint32_t column, const char *name,
                            int32_t position) {
    binder->last_name = name;
    binder->met_column = true;
    return hr_expr_column(binder->builder, column, name,
                          binder->logical.columns.items[column].field.type, position);
}

static bool answers_to(const hr_relation *relation, const char *qualifier) {
    return relation->name == NULL || hr_names_match(relation->name, qualifier);
}

static const hr_relation *find_relation(const hr_scope *scope, const char *name) {
    for (uint32_t i = 0; i < scope->relations.count; i++) {
        if (answers_to(&scope->relations.items[i], name)) {
            return &scope->relations.items[i];
        }
    }
    return NULL;
}

static void offer_all(hr_match *match, const hr_output *columns, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        hr_match_offer(match, columns[i].name, columns[i].column);
    }
}

// `qualifier` may be NULL. The match's value is the column.
static hr_match match_column(const hr_scope *scope, const char *qualifier, const char *name) {
    hr_match match = hr_match_start(name);
    if (qualifier == NULL) {
        offer_all(&match, scope->columns.items, scope->columns.count);
    }
    for (uint32_t i = 0; qualifier != NULL && i < scope->relations.count; i++) {
        const hr_relation *relation = &scope->relations.items[i];
        if (answers_to(relation, qualifier)) {
            offer_all(&match, relation->columns, relation->column_count);
        }
    }
    const bool has_real_name = match.found != NULL;
    for (uint32_t i = 0; !has_real_name && i < scope->relations.count; i++) {
        const hr_relation *relation = &scope->relations.items[i];
        if (relation->synonym != NULL && (qualifier == NULL || answers_to(relation, qualifier))) {
            hr_match_offer(&match, relation->synonym, relation->columns[0].column);
        }
    }
    return match;
}

bool hr_scope_has_column(const hr_scope *scope, const char *name) {
    return match_column(scope, NULL, name).found != NULL;
}

const char *hr_spell_column(const hr_scope *scope, const char *name) {
    const char *found = match_column(scope, NULL, name).found;
    return found != NULL ? found : name;
}

// The match's value is the index of the target.
static hr_match match_alias(const hr_place *place, const char *name) {
    hr_match match = hr_match_start(name);
    for (uint32_t i = 0; i < place->target_count; i++) {
        if (place->targets[i].has_alias) {
            hr_match_offer(&match, place->targets[i].name.text, i);
        }
    }
    return match;
}

static hr_name part_of(const hr_ast *reference, size_t index) {
    return hr_name_of(reference->children[index]);
}

static void offer_columns(hr_suggestion *suggestion, const hr_relation *relation) {
    for (uint32_t i = 0; i < relation->column_count; i++) {
        hr_suggest_offer(suggestion, relation->columns[i].name);
    }
}

// `has_star` if .* follows the reference.
static void *fail_unknown(const hr_place *place, const hr_ast *reference, bool has_star) {
    hr_binder *binder = place->binder;
    const hr_name first = part_of(reference, 0);
    const bool is_dotted = reference->count > 1 || has_star;
    const hr_relation *qualified = is_dotted ? find_relation(place->scope, first.text) : NULL;
    for (const hr_place *outer = place->scope->outer;
         is_dotted && qualified == NULL && outer != NULL; outer = outer->scope->outer) {
        qualified = find_relation(outer->scope, first.text);
    }
    if (qualified != NULL && reference->count > 1) {
        const hr_name second = part_of(reference, 1);
        hr_suggestion suggestion = hr_suggest_start(second.text);
        offer_columns(&suggestion, qualified);
        return hr_bind_unknown(binder, "column", second, suggestion.best);
    }
    hr_suggestion suggestion = hr_suggest_start(first.text);
    for (uint32_t i = 0; i < place->scope->relations.count; i++) {
        const hr_relation *relation = &place->scope->relations.items[i];
        if (is_dotted && relation->name != NULL && relation->name[0] != '\0') {
            hr_suggest_offer(&suggestion, relation->name);
        }
        offer_columns(&suggestion, relation);
    }
    for (uint32_t i = 0; i < place->target_count; i++) {
        if (place->targets[i].has_alias) {
            hr_suggest_offer(&suggestion, place->targets[i].name.text);
        }
    }
    if (suggestion.best == NULL && !is_dotted && reference->first->kind == HR_TOKEN_QUOTED) {
        return hr_bind_failed(binder, first.position,
                              "unknown column \"%s\"; if it is a string, write it in single quotes",
                              first.text);
    }
    return hr_bind_unknown(binder, is_dotted ? "table or column" : "column", first,
                           suggestion.best);
}

const hr_expr *hr_bind_field(hr_binder *binder, const hr_expr *value, hr_name name) {
    if (value == NULL) {
        return NULL;
    }
    const hr_type *type = hr_type_value(value->type);
    hr_match match = hr_match_start(name.text);
    for (uint32_t i = 0; type->kind == HR_TYPE_STRUCT && i < type->field_count; i++) {
        hr_match_offer(&match, type->fields[i].name, i);
    }
    binder->last_name = match.found != NULL ? match.found : name.text;
    return hr_expr_field(binder->builder, value, match.ambiguous ? name.text : binder->last_name,
                         name.position);
}

const hr_expr *hr_bind_target(const hr_place *place, uint32_t index) {
    const hr_target *target = &place->targets[index];
    if (target->written == NULL) {
        hr_binder *binder = place->binder;
        binder->met_column = true;
        return hr_activity_check(binder->context->activity, binder->err) == HR_OK
                   ? hr_bind_row_value(place, target->expanded)
                   : NULL;
    }
    hr_place before = *place;
    before.target_count = index; // So no alias can lead back to itself.
    before.lambdas = NULL;
    before.is_group_key = false;
    return hr_bind_expr(&before, target->written->item->value);
}

// Applies the parts from `first` up to `end` to `value` as fields.
static const hr_expr *bind_fields(hr_binder *binder, const hr_ast *reference, const hr_expr *value,
                                  size_t first, size_t end) {
    for (size_t i = first; i < end && value != NULL; i++) {
        value = hr_bind_field(binder, value, part_of(reference, i));
    }
    return value;
}

static void *fail_ambiguous(const hr_place *place, hr_match match, int32_t position) {
    const hr_relation *first = NULL;
    for (uint32_t i = 0; i < place->scope->relations.count; i++) {
        const hr_relation *relation = &place->scope->relations.items[i];
        hr_match own = hr_match_start(match.wanted);
        offer_all(&own, relation->columns, relation->column_count);
        if (own.found != NULL && first != NULL) {
            return hr_bind_failed(place->binder, position,
                                  "the name \"%s\" is ambiguous: several tables have it; give each "
                                  "its own alias, and write it as in %s.%s",
                                  match.wanted, first->name[0] != '\0' ? first->name : "t",
                                  match.wanted);
        }
        first = own.found != NULL ? relation : first;
    }
    return hr_bind_failed(place->binder, position, "the name \"%s\" is ambiguous: %s", match.wanted,
                          match.exact ? "several columns have it; rename them, as in "
                                        "FROM t AS renamed (a, b)"
                                      : "several columns differ from it only in letter case; "
                                        "spell it exactly as the one that you mean");
}

// Reads the column that the first one or two parts name, and sets *used to their number. It is 0,
// and nothing has failed, if they name none.
static const hr_expr *read_column(const hr_place *place, const hr_ast *reference, size_t *used) {
    hr_binder *binder = place->binder;
    const hr_name first = part_of(reference, 0);
    hr_match match = {0};
    if (reference->count > 1) {
        match = match_column(place->scope, first.text, part_of(reference, 1).text);
        *used = 2;
    }
    if (match.found == NULL) {
        match = match_column(place->scope, NULL, first.text);
        *used = match.found != NULL;
    }
    if (match.found == NULL) {
        return NULL;
    }
    return match.ambiguous ? fail_ambiguous(place, match, first.position)
                           : hr_bind_read(binder, match.value, match.found, first.position);
}

static bool has_name(const hr_place *place, const hr_ast *reference) {
    const char *first = part_of(reference, 0).text;
    return hr_scope_has_column(place->scope, first) || match_alias(place, first).found != NULL ||
           (reference->count > 1 &&
            match_column(place->scope, first, part_of(reference, 1).text).found != NULL);
}

// The innermost query around `place` that has the column or alias, or NULL.
static const hr_place *find_outer(const hr_place *place, const hr_ast *reference) {
    const hr_place *outer = place->scope->outer;
    while (outer != NULL && !has_name(outer, reference)) {
        outer = outer->scope->outer;
    }
    return outer;
}

static bool starts_with_schema(const hr_ast *reference) {
    return hr_names_schema(part_of(reference, 0).text, HR_SCHEMAS_USER | HR_SCHEMAS_SYSTEM);
}

// The c of public.t.c, where `public` is nothing else. A table goes by its last name alone.
static const hr_expr *bind_without_schema(const hr_place *place, const hr_ast *reference) {
    const hr_ast *rest = hr_ast_make(place->binder->scratch, reference, reference->children + 1,
                                     reference->count - 1, place->binder->err);
    return rest != NULL ? hr_bind_expr(place, rest) : NULL;
}

// A reference to the whole row of a table, here or in a query around.
static const hr_expr *bind_whole_row(const hr_place *place, const hr_ast *reference) {
    const hr_name name = part_of(reference, 0);
    for (const hr_place *at = place; reference->count == 1 && at != NULL; at = at->scope->outer) {
        const hr_relation *whole = find_relation(at->scope, name.text);
        if (whole != NULL && whole->name != NULL) {
            return hr_bind_whole_row(at, whole, name.position);
        }
    }
    return hr_system_is_bare_call(place->binder, reference)
               ? hr_system_bind_bare_call(place, reference)
               : fail_unknown(place, reference, false);
}

static hr_status find_nearest(const hr_place *place, const hr_ast *node, uint32_t level,
                              uint32_t *levels);

// A macro's parameter reads what its argument does.
static hr_status find_nearest_in_argument(const hr_place *place, uint32_t index, uint32_t level,
                                          uint32_t *levels) {
    hr_binder *binder = place->binder;
    const hr_expansion *e = binder->expansion;
    for (; place != NULL && place->scope != &e->hidden; place = place->scope->outer) {
        level++;
    }
    if (place == NULL) {
        return HR_OK;
    }
    binder->expansion = e->caller;
    const hr_status status = find_nearest(e->site, e->arguments[index], level, levels);
    binder->expansion = e;
    return status;
}

// Lowers *levels to the number of queries between `place` and the nearest whose columns `node`
// reads, plus `level`. Each node counts as a term, since a tree may share its parts.
static hr_status find_nearest(const hr_place *place, const hr_ast *node, uint32_t level,
                              uint32_t *levels) {
    if (node == NULL || *levels == 0) {
        return HR_OK;
    }
    HR_TRY(hr_bind_count_term(place->binder, node->position));
    if (node->kind == HR_AST_COLUMN) {
        uint32_t parameter;
        if (node->variant != HR_COLUMN_RESOLVED &&
            hr_find_macro_parameter(place->binder, part_of(node, 0).text, &parameter)) {
            return find_nearest_in_argument(place, parameter, level, levels);
        }
        for (; place != NULL && node->variant != HR_COLUMN_RESOLVED && !has_name(place, node);
             place = place->scope->outer) {
            level++;
        }
        *levels = place != NULL ? HR_MIN(*levels, level) : *levels;
        return HR_OK;
    }
    if (node->kind == HR_AST_SUBQUERY) {
        *levels = 0;
    }
    for (uint32_t i = 0; i < node->count; i++) {
        HR_TRY(find_nearest(place, node->children[i], level, levels));
    }
    return HR_OK;
}

const hr_expr *hr_bind_owned_aggregate(const hr_place *place, const hr_ast *call) {
    uint32_t levels = UINT32_MAX;
    if ((place->scope->outer != NULL || place->binder->expansion != NULL) &&
        find_nearest(place, call, 0, &levels) != HR_OK) {
        return NULL;
    }
    for (; levels != UINT32_MAX && levels > 0; levels--) {
        if (place->scope->outer == NULL) {
            return hr_bind_refused(
                place->binder, call->position,
                "in a macro, an aggregate of a query around the one that calls it");
        }
        place = place->scope->outer;
    }
    return hr_bind_aggregate(place, call);
}

// Kept out of line, so that its locals are not part of the recursion through aliases. Sets *out
// if the reference is to a column, and otherwise *alias.
__attribute__((noinline)) static hr_status resolve(const hr_place *place, const hr_ast *reference,
                                                   const hr_expr **out, uint32_t *alias) {
    hr_binder *binder = place->binder;
    const hr_name first = part_of(reference, 0);
    HR_TRY(hr_bind_parameter(place, first, out));
    uint32_t parameter;
    if (*out != NULL || hr_find_macro_parameter(binder, first.text, &parameter)) {
        const char *name = *out != NULL ? (*out)->name : first.text;
        *out = *out != NULL ? *out : hr_bind_macro_argument(place, parameter);
        binder->last_name = name;
        *out = bind_fields(binder, reference, *out, 1, reference->count);
        return *out != NULL ? HR_OK : hr_bind_failure(binder);
    }
    size_t used = 0;
    const hr_expr *value = read_column(place, reference, &used);
    if (value == NULL && used > 0) {
        return hr_bind_failure(binder);
    }
    const hr_match match = used == 2 ? (hr_match){0} : match_alias(place, first.text);
    if (value != NULL) {
        // Either the column or any field on the way may be a key.
        uint32_t key;
        while (used < reference->count && !hr_grouping_find_key(place, value, &key)) {
            value = hr_bind_field(binder, value, part_of(reference, used++));
            if (value == NULL) {
                return hr_bind_failure(binder);
            }
        }
        // Where the column is out of reach, an alias of the same name is what was meant.
        const bool is_grouped = place->grouping != NULL && place->grouping->active;
        if (match.found == NULL || !is_grouped || hr_grouping_find_key(place, value, &key)) {
            *out = bind_fields(binder, reference, hr_bind_row_value(place, value), used,
                               reference->count);
            return *out != NULL ? HR_OK : hr_bind_failure(binder);
        }
    }
    if (match.found == NULL) {
        const hr_place *outer = find_outer(place, reference);
        *out = outer != NULL ? hr_bind_column(outer, reference)
               : reference->count > 2 && starts_with_schema(reference)
                   ? bind_without_schema(place, reference)
                   : bind_whole_row(place, reference);
        return *out != NULL ? HR_OK : hr_bind_failure(binder);
    }
    if (match.ambiguous) {
        return hr_bind_fail(binder, first.position,
                            "the name \"%s\" is ambiguous: several aliases have it", first.text);
    }
    *alias = match.value;
    return HR_OK;
}

// As the argument of a macro, it may have been taken into a subquery.
static const hr_expr *bind_resolved(const hr_place *place, const hr_ast *reference) {
    hr_binder *binder = place->binder;
    const hr_name name = part_of(reference, 0);
    while (place != NULL && place->scope->columns.count == 0) {
        place = place->scope->outer;
    }
    if (place == NULL) {
        return hr_bind_failed(binder, name.position, "the column \"%s\" cannot be read here",
                              name.text);
    }
    binder->last_name = name.text;
    binder->met_column = true;
    return hr_bind_row_value(place, binder->resolved.items[reference->flags]);
}

const hr_expr *hr_bind_column(const hr_place *place, const hr_ast *reference) {
    hr_binder *binder = place->binder;
    if (reference->variant == HR_COLUMN_RESOLVED) {
        return bind_resolved(place, reference);
    }
    const hr_expr *value = NULL;
    uint32_t alias = 0;
    if (resolve(place, reference, &value, &alias) != HR_OK || value != NULL) {
        return value;
    }
    value = hr_bind_target(place, alias);
    // The item is bound afresh here, so it would draw other values. Of a key, it reads the group's.
    if (value != NULL && value->is_volatile && !place->is_group_key) {
        hr_error_set(binder->err, HR_UNSUPPORTED, reference->position,
                     "reading \"%s\", the alias of a random value, is not supported here; compute "
                     "it in a subquery",
                     place->targets[alias].name.text);
        return NULL;
    }
    binder->last_name = place->targets[alias].name.text;
    return bind_fields(binder, reference, value, 1, reference->count);
}

const hr_expr *hr_bind_column_number(const hr_place *place, const hr_ast *node) {
    const hr_outputs *columns = &place->scope->columns;
    const unsigned long long number = strtoull(node->text, NULL, 10);
    if (node->text[strspn(node->text, "0123456789")] != '\0' || number < 1 ||
        number > columns->count) {
        return hr_bind_failed(place->binder, node->position,
                              "#%s counts the columns of FROM from 1, and it has %u", node->text,
                              columns->count);
    }
    const hr_output *column = &columns->items[number - 1];
    const hr_expr *value =
        hr_bind_read(place->binder, column->column, column->name, node->position);
    return value != NULL ? hr_bind_row_value(place, value) : NULL;
}

hr_status hr_bind_qualifier(hr_binder *binder, const hr_scope *scope, const hr_ast *reference,
                            const hr_relation **relation, const hr_expr **value) {
    const bool has_schema = reference->count == 2 && starts_with_schema(reference) &&
                            !has_name(&(hr_place){.scope = scope}, reference);
    const char *qualifier = part_of(reference, has_schema).text;
    *relation = reference->count == 1U + has_schema ? find_relation(scope, qualifier) : NULL;
    if (*relation == NULL) {
        const hr_place place = {.binder = binder, .scope = scope};
        size_t used = 0;
        *value = read_column(&place, reference, &used);
        *value = used > 0 ? bind_fields(binder, reference, *value, used, reference->count)
                          : fail_unknown(&place, reference, true);
        return *value != NULL ? HR_OK : hr_bind_failure(binder);
    }
    const hr_relation *end = scope->relations.items + scope->relations.count;
    for (const hr_relation *other = *relation + 1; other < end; other++) {
        if (answers_to(other, qualifier)) {
            return hr_bind_fail(
                binder, reference->position,
                "the name \"%s\" is ambiguous: several tables have it; give each its own alias",
                qualifier);
        }
    }
    return HR_OK;
}
