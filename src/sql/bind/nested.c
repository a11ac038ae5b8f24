// nested.c: the syntax that makes lists, structs and maps, or reaches into them.
#include "sql/bind/nested.h"

#include <string.h>

#include "aggregate/over_list.h"
#include "expr/function.h"
#include "expr/nested.h"
#include "sql/bind/expr.h"
#include "sql/bind/group.h"
#include "sql/bind/lambda.h"
#include "sql/bind/name.h"
#include "sql/bind/system_literal.h"
#include "sql/bind/type.h"
#include "sql/match.h"

// Types outlive the syntax tree.
static const char *keep_name(hr_binder *binder, const char *name) {
    return hr_arena_copy_text(binder->builder->arena, name, strlen(name), binder->err);
}

// A struct of ITEMs. A column or a field may stand without a name, and then gives its own.
static const hr_expr *bind_struct(const hr_place *place, const hr_ast *const *items, uint32_t count,
                                  int32_t position) {
    hr_binder *binder = place->binder;
    const char **names = HR_NEW(binder->scratch, const char *, count, binder->err);
    const hr_expr **values = HR_NEW(binder->scratch, const hr_expr *, count, binder->err);
    if (names == NULL || values == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        const hr_ast *item = items[i];
        const bool has_name = item->kind == HR_AST_ITEM;
        if (!has_name && item->kind != HR_AST_COLUMN && item->kind != HR_AST_FIELD) {
            return hr_bind_failed(binder, item->position, "this field needs a name, as in a := 1");
        }
        values[i] = hr_bind_expr(place, has_name ? item->item->value : item);
        if (values[i] == NULL) {
            return NULL;
        }
        names[i] = keep_name(binder, has_name ? item->item->name->text : binder->last_name);
        if (names[i] == NULL) {
            return NULL;
        }
    }
    return hr_expr_struct(binder->builder, names, values, count, position);
}

static const hr_expr *bind_map(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const hr_expr **keys = hr_bind_list(place, NULL, 0, 2 * (size_t)node->count);
    if (keys == NULL) {
        return NULL;
    }
    const hr_expr **values = keys + node->count;
    for (uint32_t i = 0; i < node->count; i++) {
        keys[i] = hr_bind_expr(place, node->children[i]->pair->left);
        values[i] = keys[i] != NULL ? hr_bind_expr(place, node->children[i]->pair->right) : NULL;
        if (values[i] == NULL) {
            return NULL;
        }
    }
    const hr_expr *key_list =
        hr_expr_call(binder->builder, "list_value", keys, node->count, node->position);
    const hr_expr *value_list = key_list != NULL ? hr_expr_call(binder->builder, "list_value",
                                                                values, node->count, node->position)
                                                 : NULL;
    return hr_bind_pair(binder, "map", key_list, value_list, node->position);
}

// A bound that is left out is the first item or the last, whichever the step leads from or to.
static const hr_expr *bind_slice_bound(const hr_place *place, const hr_ast *node, bool is_end) {
    const hr_ast *written = is_end ? node->slice->end : node->slice->begin;
    if (written != NULL) {
        return hr_bind_expr(place, written);
    }
    hr_expr_builder *builder = place->binder->builder;
    const int32_t position = node->position;
    const hr_expr *forwards = hr_expr_number(builder, is_end ? "-1" : "1", position);
    if (node->slice->step == NULL) {
        return forwards;
    }
    const hr_expr *const choice[] = {
        hr_bind_pair(place->binder, "<", hr_bind_expr(place, node->slice->step),
                     hr_expr_number(builder, "0", position), position),
        hr_expr_number(builder, is_end ? "1" : "-1", position), forwards};
    return hr_expr_case(builder, choice, HR_COUNT_OF(choice), position);
}

static const hr_expr *bind_slice(const hr_place *place, const hr_ast *node) {
    const hr_ast *step = node->slice->step;
    const hr_expr *parts[4] = {hr_bind_expr(place, node->slice->value)};
    parts[1] = parts[0] != NULL ? bind_slice_bound(place, node, false) : NULL;
    parts[2] = parts[1] != NULL ? bind_slice_bound(place, node, true) : NULL;
    parts[3] = parts[2] != NULL && step != NULL ? hr_bind_expr(place, step) : NULL;
    return hr_expr_call(place->binder->builder, "list_slice", parts, step != NULL ? 4 : 3,
                        node->position);
}

static const hr_expr *bind_quantified(const hr_place *place, const hr_ast *node) {
    static const char *const tests[][2] = {
        {"=", "="},   {"<>", "<>"},     {"<", "<"},         {"<=", "<="},   {">", ">"},
        {">=", ">="}, {"LIKE", "like"}, {"ILIKE", "ilike"}, {"~~", "like"}, {"~~*", "ilike"}};
    for (size_t i = 0; i < HR_COUNT_OF(tests); i++) {
        if (strcmp(tests[i][0], node->text) == 0) {
            const hr_expr **sides = hr_bind_list(place, node->children, 2, 0);
            const hr_expr *list =
                sides != NULL ? hr_system_fit_items(place->binder, sides[1], sides[0]->type) : NULL;
            return list != NULL
                       ? hr_expr_quantified(place->binder->builder, sides[0], tests[i][1],
                                            node->variant == HR_SUBQUERY_ALL, list, node->position)
                       : NULL;
        }
    }
    return hr_bind_refused(place->binder, node->position, "this comparison with ANY or ALL");
}

const hr_expr *hr_bind_nested(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    switch (node->kind) {
    case HR_AST_FIELD:
        return hr_bind_field(binder, hr_bind_expr(place, node->pair->left),
                             hr_name_of(node->pair->right));
    case HR_AST_SUBSCRIPT:
        return hr_bind_function(place, "subscript", node, node->position);
    case HR_AST_ARRAY:
        return hr_bind_function(place, "list_value", node, node->position);
    case HR_AST_SLICE:
        return bind_slice(place, node);
    case HR_AST_ROW:
        return hr_bind_function(place, "row", node, node->position);
    case HR_AST_STRUCT:
        return bind_struct(place, node->children, node->count, node->position);
    case HR_AST_MAP:
        return bind_map(place, node);
    case HR_AST_LAMBDA:
        return hr_bind_failed(binder, node->position,
                              "a lambda can only be the second argument of list_transform, "
                              "list_filter or list_reduce");
    case HR_AST_COMPREHENSION:
        return hr_bind_comprehension(place, node);
    case HR_AST_QUANTIFIED:
        return bind_quantified(place, node);
    default:
        HR_UNREACHABLE();
    }
}

static bool takes_lambda(const char *name) {
    const hr_function *function = hr_function_find(name);
    return function != NULL && function->takes_lambda;
}

static bool adds_fields(const char *name) {
    return strcmp(name, "struct_insert") == 0 || strcmp(name, "struct_update") == 0;
}

/// # lists
/// `list_aggregate(l, 'name'[, constants])`, `list_aggr`, `array_aggregate`, `array_aggr`,
///   `aggregate`: Any aggregate function, over the items. `list_sum(l)`, `list_min(l)`,
///   `list_max(l)`, `list_median(l)` and so on are short for it.
bool hr_is_nested_call(const char *name) {
    return strcmp(name, "struct_pack") == 0 || adds_fields(name) || takes_lambda(name) ||
           hr_list_aggregate_exists(name);
}

const hr_expr *hr_bind_nested_call(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const hr_ast *list = node->call->arguments;
    if (takes_lambda(node->text)) {
        return hr_bind_lambda_call(place, node);
    }
    if (hr_list_aggregate_exists(node->text)) {
        const hr_expr **arguments = hr_bind_list(place, list->children, list->count, 0);
        return arguments != NULL ? hr_list_aggregate_call(binder->builder, node->text, arguments,
                                                          list->count, node->position)
                                 : NULL;
    }
    if (!adds_fields(node->text)) {
        return bind_struct(place, list->children, list->count, node->position);
    }
    if (list->count < 2) {
        return hr_bind_failed(binder, node->position, "write %s(struct, name := value, ...)",
                              node->text);
    }
    const hr_expr *old = hr_bind_expr(place, list->children[0]);
    const hr_expr *added =
        old != NULL ? bind_struct(place, list->children + 1, list->count - 1, node->position)
                    : NULL;
    return hr_bind_pair(binder, node->text, old, added, node->position);
}

const hr_expr *hr_bind_whole_row(const hr_place *place, const hr_relation *relation,
                                 int32_t position) {
    hr_binder *binder = place->binder;
    const uint32_t count = relation->column_count;
    const char **names = HR_NEW(binder->scratch, const char *, count, binder->err);
    const hr_expr **values = HR_NEW(binder->scratch, const hr_expr *, count, binder->err);
    if (names == NULL || values == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        const hr_output *column = &relation->columns[i];
        names[i] = keep_name(binder, column->name);
        values[i] = hr_bind_read(binder, column->column, column->name, position);
        if (names[i] == NULL || values[i] == NULL ||
            hr_bind_count_term(binder, position) != HR_OK) {
            return NULL;
        }
    }
    binder->last_name = relation->name;
    const hr_expr *row = hr_expr_struct(binder->builder, names, values, count, position);
    uint32_t key;
    if (row == NULL || hr_grouping_find_key(place, row, &key)) {
        return row != NULL ? hr_bind_row_value(place, row) : NULL;
    }
    for (uint32_t i = 0; i < count; i++) { // Each column may be a key by itself.
        values[i] = hr_bind_row_value(place, values[i]);
        if (values[i] == NULL) {
            return NULL;
        }
    }
    return hr_expr_struct(binder->builder, names, values, count, position);
}

static bool is_named(const hr_ast *written, const char *name) {
    return written->kind == HR_AST_TYPE && hr_names_match(written->text, name);
}

bool hr_is_nested_type(const hr_ast *written) {
    return written->kind == HR_AST_LIST_TYPE || is_named(written, "struct") ||
           is_named(written, "row") || is_named(written, "map") || is_named(written, "list");
}

static const hr_type *bind_list_type(hr_binder *binder, const hr_ast *written) {
    const hr_ast *size_node = written->pair->right;
    int32_t size = 0;
    if (size_node != NULL && (!hr_ast_is_whole_number(size_node, &size) || size == 0)) {
        return hr_bind_failed(binder, size_node->position,
                              "the size of a list is a whole number from 1");
    }
    const hr_type *item = hr_bind_type_name(binder, written->pair->left);
    return size_node != NULL ? hr_nested_array_type(binder->builder, item, size, written->position)
                             : hr_nested_list_type(binder->builder, item, written->position);
}

const hr_type *hr_bind_nested_type(hr_binder *binder, const hr_ast *written) {
    if (written->kind == HR_AST_LIST_TYPE) {
        return bind_list_type(binder, written);
    }
    const bool is_map = is_named(written, "map");
    const bool is_list = is_named(written, "list");
    const uint32_t count = written->count;
    // The parser reads what is in the brackets by the type's name, unless that is in quotes.
    if (count == 0 || (is_map && count != 2) || (is_list && count != 1) ||
        written->first->kind == HR_TOKEN_QUOTED) {
        return hr_bind_failed(binder, written->position, "write this type as %s",
                              is_map    ? "MAP(key type, value type)"
                              : is_list ? "LIST(type)"
                                        : "STRUCT(name type, ...)");
    }
    const char **names = HR_NEW(binder->scratch, const char *, count, binder->err);
    const hr_type **types = HR_NEW(binder->scratch, const hr_type *, count, binder->err);
    if (names == NULL || types == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        const hr_ast *part = written->children[i];
        const bool has_name = part->kind == HR_AST_ITEM;
        types[i] = hr_bind_type_name(binder, has_name ? part->item->value : part);
        names[i] = types[i] != NULL && has_name ? keep_name(binder, part->item->name->text) : NULL;
        if (types[i] == NULL || (has_name && names[i] == NULL)) {
            return NULL;
        }
    }
    hr_expr_builder *builder = binder->builder;
    return is_map    ? hr_nested_map_type(builder, types[0], types[1], written->position)
           : is_list ? hr_nested_list_type(builder, types[0], written->position)
                     : hr_nested_struct_type(builder, names, types, count, written->position);
}
