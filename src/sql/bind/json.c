#include "sql/bind/json.h"

#include "expr/nested.h"
#include "expr/node.h"
#include "sql/bind/call.h"
#include "sql/bind/expr.h"
#include "sql/bind/literal.h"
#include "sql/bind/type.h"
#include "sql/parse/parse.h"
#include "json/reader.h"

/// # json
/// `json_group_array(x)`, `json_group_object(key, x)`: Aggregates that make an array or an object
///   from a group's rows. They take the same clauses as `array_agg`.
static bool is_aggregate(const char *name) {
    return strcmp(name, "json_group_array") == 0 || strcmp(name, "json_group_object") == 0;
}

/// `from_json(j, structure)`, `json_transform`: The value as structs and lists of a constant shape.
///   Whatever is missing or does not convert is NULL.
bool hr_is_json_call(const char *name) {
    return is_aggregate(name) || strcmp(name, "from_json") == 0 ||
           strcmp(name, "json_transform") == 0;
}

// The call becomes one of list(), with all its clauses: of the values, or of pairs of key and
// value.
static const hr_expr *bind_group(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    hr_arena *arena = binder->builder->arena;
    const bool has_keys = strcmp(node->text, "json_group_object") == 0;
    hr_ast_call call = *node->call;
    if (call.arguments->count != 1U + has_keys) {
        return hr_bind_failed(binder, node->position, "%s takes %s", node->text,
                              has_keys ? "a key and a value" : "one value");
    }
    if (has_keys) {
        hr_ast like = *call.arguments;
        like.kind = HR_AST_ROW;
        const hr_ast *pair = hr_ast_make(arena, &like, call.arguments->children, 2, binder->err);
        call.arguments =
            pair != NULL ? hr_ast_make(arena, call.arguments, &pair, 1, binder->err) : NULL;
    }
    hr_ast *list = call.arguments != NULL
                       ? hr_ast_make(arena, node, HR_AST_CHILDREN(call), binder->err)
                       : NULL;
    if (list == NULL) {
        return NULL;
    }
    list->text = "list";
    return hr_bind_unary(binder, has_keys ? "json_object of pairs" : "to_json",
                         hr_bind_call(place, list), node->position);
}

typedef struct {
    hr_binder *binder;
    hr_json_reader reader;
    int32_t position;
} structure_reader;

static const char *keep_text(structure_reader *self, hr_json_string string) {
    const hr_bytes text = hr_json_string_text(&self->reader, string);
    return hr_arena_copy_text(self->binder->builder->arena, text.data, text.size,
                              self->binder->err);
}

// The parser reads the name as the type of a cast, so it may be any that SQL knows.
static const hr_type *named_type(structure_reader *self, const char *name) {
    hr_binder *binder = self->binder;
    hr_arena *arena = binder->builder->arena;
    if (name == NULL || strcmp(name, "NULL") == 0) { // json_structure saw only nulls here.
        return name != NULL ? hr_type_json() : NULL;
    }
    const char *sql = hr_arena_printf(arena, binder->err, "SELECT CAST(NULL AS %s)", name);
    hr_syntax syntax;
    const hr_type *type = NULL;
    if (sql != NULL && hr_parse(arena, arena, sql, &syntax, binder->err) == HR_OK) {
        const hr_ast *items =
            syntax.root->kind == HR_AST_SELECT ? syntax.root->select->items : NULL;
        const hr_ast *item = items != NULL && items->count == 1 ? items->children[0] : NULL;
        const hr_ast *cast = item != NULL && item->kind == HR_AST_ITEM ? item->item->value : NULL;
        type = cast != NULL && cast->kind == HR_AST_CAST
                   ? hr_bind_type_name(binder, cast->cast->type)
                   : NULL;
    }
    return type != NULL || binder->err->status == HR_NO_MEMORY
               ? type
               : hr_bind_failed(binder, self->position,
                                "the structure names \"%s\", which is not a supported type", name);
}

static const hr_type *type_at(structure_reader *self, const char *at) {
    hr_binder *binder = self->binder;
    hr_json_reader *reader = &self->reader;
    if (*at == '"') {
        return named_type(self, keep_text(self, hr_json_string_of(hr_json_value_at(reader, at))));
    }
    const int64_t count = hr_json_is_nested(at) ? hr_json_count_members(reader, at, 0) : 0;
    if (count == 0 || count > (*at == '[' ? 1 : HR_STRUCT_FIELDS_MAX)) {
        return hr_bind_failed(binder, self->position,
                              "each part of a structure is the name of a type, an array of one "
                              "part, or an object of 1 to %d",
                              HR_STRUCT_FIELDS_MAX);
    }
    const char **names = HR_NEW(binder->builder->arena, const char *, (size_t)count, binder->err);
    const hr_type **types =
        HR_NEW(binder->builder->arena, const hr_type *, (size_t)count, binder->err);
    if (names == NULL || types == NULL) {
        return NULL;
    }
    hr_json_member each;
    hr_json_enter(reader, at, &each);
    for (int64_t i = 0; i < count && each.value != NULL; i++, hr_json_pass(reader, &each)) {
        names[i] = each.is_object ? keep_text(self, each.key) : "";
        types[i] = names[i] != NULL ? type_at(self, each.value) : NULL;
        if (types[i] == NULL) {
            return NULL;
        }
    }
    return each.is_object ? hr_nested_struct_type(binder->builder, names, types, (uint32_t)count,
                                                  self->position)
                          : hr_nested_list_type(binder->builder, types[0], self->position);
}

static const hr_type *read_structure(hr_binder *binder, const hr_expr *structure) {
    structure_reader self = {binder,
                             hr_json_reader_make(binder->builder->arena->memory, binder->err),
                             structure->position};
    hr_bytes value;
    const hr_type *type = hr_json_check(&self.reader, hr_node_bytes(structure), &value) == HR_OK
                              ? type_at(&self, value.data)
                              : NULL;
    hr_json_reader_release(&self.reader);
    if (self.reader.status == HR_INVALID_VALUE) {
        return hr_bind_failed(binder, self.position, "the structure is not JSON: %s",
                              self.reader.fault.problem);
    }
    return self.reader.status == HR_OK ? type : NULL;
}

// It is TRY_CAST, but that the text must be JSON, and a string loses its quotes.
static const hr_expr *bind_transform(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const hr_ast *list = node->call->arguments;
    const hr_expr **arguments = hr_bind_list(place, list->children, list->count, 0);
    if (arguments == NULL) {
        return NULL;
    }
    if (list->count != 2 || node->flags != 0 || node->call->order != NULL ||
        node->call->filter != NULL || node->call->window != NULL ||
        !hr_node_is_value(arguments[1]) ||
        hr_type_value(arguments[1]->type)->kind != HR_TYPE_STRING) {
        return hr_bind_failed(
            binder, node->position,
            "%s takes only JSON and a constant structure, such as '{\"id\": \"BIGINT\"}'",
            node->text);
    }
    const hr_type *type = read_structure(binder, arguments[1]);
    if (type != NULL && type->kind == HR_TYPE_STRING) {
        const hr_expr *root = hr_expr_string(binder->builder, (hr_bytes){"$", 1}, node->position);
        return hr_bind_pair(binder, type->is_json ? "->" : "->>", arguments[0], root,
                            node->position);
    }
    const hr_expr *json = type != NULL ? hr_expr_cast(binder->builder, arguments[0], hr_type_json(),
                                                      false, node->position)
                                       : NULL;
    return hr_expr_cast(binder->builder, json, type, true, node->position);
}

const hr_expr *hr_bind_json_call(const hr_place *place, const hr_ast *node) {
    return is_aggregate(node->text) ? bind_group(place, node) : bind_transform(place, node);
}

// One of three lists, as `kind`, the result of json_type, is an object, an array or a scalar.
static const hr_expr *choose_by_kind(hr_binder *binder, const hr_expr *kind,
                                     const hr_expr *of_object, const hr_expr *of_array,
                                     const hr_expr *scalar, int32_t at) {
    const hr_expr *const choice[] = {
        hr_bind_pair(binder, "=", kind, hr_bind_string(binder, "OBJECT", at), at),
        of_object,
        hr_bind_pair(binder, "=", kind, hr_bind_string(binder, "ARRAY", at), at),
        of_array,
        hr_bind_unary(binder, "is_not_null", kind, at),
        hr_bind_unary(binder, "list_value", scalar, at),
        hr_expr_null(binder->builder, at)};
    return hr_expr_case(binder->builder, choice, HR_COUNT_OF(choice), at);
}

hr_status hr_bind_json_members(hr_binder *binder, const hr_ast *call,
                               const hr_expr *const *arguments,
                               const hr_expr *lists[HR_JSON_EACH_COLUMNS],
                               const char *names[HR_JSON_EACH_COLUMNS]) {
    const int32_t at = call->position;
    const uint32_t count = call->call->arguments->count;
    const hr_expr *json = NULL;
    if (count == 1 || count == 2) {
        json = hr_bind_pair(binder, "->", arguments[0],
                            count == 2 ? arguments[1] : hr_bind_string(binder, "$", at), at);
        HR_TRY(json != NULL ? HR_OK : hr_bind_failure(binder));
    }
    if (json == NULL || hr_type_is_nested(hr_type_value(json->type))) {
        return hr_bind_fail(binder, at,
                            "json_each takes JSON, and perhaps one path without wildcards");
    }
    const hr_expr *kind = hr_bind_unary(binder, "json_type", json, at);
    const hr_expr *members = hr_bind_string(binder, "$.*", at);
    const hr_expr *items = hr_bind_string(binder, "$[*]", at);
    const hr_expr *indexes = hr_bind_unary(
        binder, "range",
        hr_bind_unary(binder, "len", hr_bind_pair(binder, "json_type", json, items, at), at), at);
    const hr_type *texts = hr_nested_list_type(binder->builder, hr_type_of(HR_TYPE_STRING), at);
    names[0] = "key";
    lists[0] = choose_by_kind(binder, kind, hr_bind_unary(binder, "json_keys", json, at),
                              hr_expr_cast(binder->builder, indexes, texts, false, at),
                              hr_expr_null(binder->builder, at), at);
    names[1] = "value";
    lists[1] = choose_by_kind(binder, kind, hr_bind_pair(binder, "->", json, members, at),
                              hr_bind_pair(binder, "->", json, items, at), json, at);
    names[2] = "type";
    lists[2] = choose_by_kind(binder, kind, hr_bind_pair(binder, "json_type", json, members, at),
                              hr_bind_pair(binder, "json_type", json, items, at), kind, at);
    return lists[0] != NULL && lists[1] != NULL && lists[2] != NULL ? HR_OK
                                                                    : hr_bind_failure(binder);
}
