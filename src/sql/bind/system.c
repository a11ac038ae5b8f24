#include "sql/bind/system.h"

#include <ctype.h>
#include <string.h>

#include "sql/bind/expr.h"
#include "sql/bind/macro.h"
#include "sql/bind/query.h"
#include "sql/bind/template.h"
#include "sql/match.h"

#define INFORMATION_SCHEMA "information_schema"
#define NUMERIC_DIGITS 38
#define INEXACT_NUMERIC_SCALE 12

const hr_definition *hr_system_find(const hr_binder *binder, const char *prefix, const char *name,
                                    bool is_macro) {
    const hr_system *system = binder->context->system;
    const size_t size = strlen(prefix);
    for (size_t i = 0; system != NULL && i < system->definition_count; i++) {
        const hr_definition *each = &system->definitions[i];
        if (each->is_macro == is_macro && strncmp(each->name, prefix, size) == 0 &&
            hr_names_match(each->name + size, name)) {
            return each;
        }
    }
    return NULL;
}

static bool is_one_of(const char *name, const char *const *names) {
    while (*names != NULL && !hr_names_match(*names, name)) {
        names++;
    }
    return *names != NULL;
}

bool hr_system_is_client_sql(const hr_binder *binder) {
    const hr_sql_context *context = binder->context;
    return context->system != NULL &&
           (binder->expansion == NULL || binder->expansion->definition->layer == context->layer);
}

// ---- Sources ----

static bool is_in_system(const hr_binder *binder) {
    return binder->expansion != NULL && binder->expansion->definition->is_system;
}

bool hr_system_has_table(const hr_binder *binder, const hr_ast *table) {
    const hr_sql_context *context = binder->context;
    const char *first = table->children[0]->text;
    if (context->system == NULL || table->count > 2) {
        return false;
    }
    if (table->count == 2 || is_in_system(binder)) {
        return table->count == 1 ||
               is_one_of(first, (const char *[]){"pg_catalog", INFORMATION_SCHEMA, NULL});
    }
    for (size_t i = 0; i < context->table_count; i++) {
        if (hr_names_match(context->tables[i].name, first)) {
            return false;
        }
    }
    return hr_find_definition(binder, first, false) == NULL &&
           hr_system_find(binder, "", first, false) != NULL;
}

hr_status hr_system_bind_table(hr_binder *binder, const hr_ast *table, const hr_setting *setting,
                               hr_from_item *out) {
    const hr_system *system = binder->context->system;
    const hr_ast *name = table->children[table->count - 1];
    const bool is_standard = hr_names_match(table->children[0]->text, INFORMATION_SCHEMA);
    const hr_definition *view =
        hr_system_find(binder, is_standard ? INFORMATION_SCHEMA "." : "", name->text, false);
    if (view != NULL) {
        HR_TRY(hr_bind_saved_query(binder, view, name, setting, out));
        out->name = name->text;
        return HR_OK;
    }
    if (!is_in_system(binder)) {
        hr_bind_unknown(binder, "table", hr_name_of(name), NULL);
        return HR_INVALID_SQL;
    }
    // To a system view, the system's tables are the registered ones, and need no rights.
    const hr_sql_context *outside = binder->context;
    hr_sql_context inside = *outside;
    inside.tables = system->tables;
    inside.table_count = system->table_count;
    inside.rights = NULL;
    binder->context = &inside;
    const hr_status status = hr_bind_registered(binder, name, setting, out);
    binder->context = outside;
    return status;
}

bool hr_system_is_scalar_source(const hr_binder *binder, const hr_ast *function) {
    const hr_ast *call = hr_ast_operand(function);
    const hr_definition *macro = hr_find_macro(binder, call);
    if (macro != NULL) {
        return macro->is_system && strstr(macro->sql, " AS TABLE") == NULL;
    }
    return binder->context->system != NULL && hr_function_exists(call->text) &&
           !is_one_of(call->text, (const char *[]){"range", "generate_series", NULL});
}

hr_status hr_system_bind_scalar_source(hr_binder *binder, const hr_ast *function,
                                       const hr_setting *setting, hr_from_item *out) {
    const hr_ast *call = hr_ast_operand(function);
    const hr_ast *query = hr_fill_query(binder, call, "SELECT $1", HR_PARTS(call));
    HR_TRY(query != NULL ? hr_bind_query(binder, query, setting, &out->query)
                         : hr_bind_failure(binder));
    out->name = out->query.outputs.items[0].name = call->text;
    return HR_OK;
}

// ---- Calls ----

static const hr_ast *make_call(hr_binder *binder, const hr_ast *like, const char *name,
                               const hr_ast *const *arguments, uint32_t count) {
    const hr_ast_call call = {hr_make_node(binder, like, HR_AST_LIST, NULL, arguments, count), NULL,
                              NULL, NULL};
    const hr_ast model = {.kind = HR_AST_CALL,
                          .text = name,
                          .position = like->position,
                          .first = like->first,
                          .end = like->end};
    return name != NULL && call.arguments != NULL
               ? hr_ast_make(binder->scratch, &model, HR_AST_CHILDREN(call), binder->err)
               : NULL;
}

bool hr_system_is_bare_call(const hr_binder *binder, const hr_ast *column) {
    static const char *const words[] = {"current_catalog",
                                        "current_role",
                                        "current_schema",
                                        "current_user",
                                        "session_user",
                                        "user",
                                        NULL};
    return binder->context->system != NULL && column->count == 1 &&
           column->first->kind == HR_TOKEN_WORD && is_one_of(column->children[0]->text, words);
}

const hr_expr *hr_system_bind_bare_call(const hr_place *place, const hr_ast *column) {
    const char *name = column->children[0]->text;
    const hr_ast *call = make_call(place->binder, column, name, NULL, 0);
    const hr_expr *value = call != NULL ? hr_bind_expr(place, call) : NULL;
    place->binder->last_name = name;
    return value;
}

static bool is_cast_to(const hr_ast *node, const char *const *types) {
    return node->kind == HR_AST_CAST && node->cast->type->kind == HR_AST_TYPE &&
           is_one_of(node->cast->type->text, types);
}

static bool is_object_cast(const hr_ast *node) {
    return is_cast_to(
        node, (const char *[]){"regclass", "regnamespace", "regproc", "regrole", "regtype", NULL});
}

// A value of these types is both a number and a name, and ours can be only one. A macro such as
// regclass_oid or regclass_name finds either from either.
static const hr_ast *look_up_object(hr_binder *binder, const hr_ast *cast, bool wants_name) {
    const char *macro = hr_arena_printf(binder->scratch, binder->err, "%s_%s",
                                        cast->cast->type->text, wants_name ? "name" : "oid");
    return make_call(binder, cast, macro, HR_PARTS(cast->cast->value));
}

// A cast around it says which is wanted. Otherwise a column holds numbers, whose names are wanted,
// and anything else is a name to look up.
static const hr_ast *translate_cast(hr_binder *binder, const hr_ast *node) {
    const hr_ast *value = node->cast->value;
    if (is_object_cast(node)) {
        return look_up_object(binder, node, value->kind == HR_AST_COLUMN);
    }
    if (!is_object_cast(value)) {
        return node;
    }
    const bool wants_name = is_cast_to(node, (const char *[]){"text", "varchar", "name", NULL});
    const hr_ast_cast cast = {look_up_object(binder, value, wants_name), node->cast->type};
    return cast.value != NULL
               ? hr_ast_make(binder->scratch, node, HR_AST_CHILDREN(cast), binder->err)
               : NULL;
}

// Each of %s, %I and %L becomes the %s of printf, and its argument goes through the macro of that
// name. Any other text is for our own format(), which takes braces.
static const hr_ast *translate_format(hr_binder *binder, const hr_ast *node) {
    const hr_ast *given = node->call->arguments;
    const hr_ast *pattern = given->count > 1 ? given->children[0] : NULL;
    if (pattern == NULL || pattern->kind != HR_AST_STRING || strchr(pattern->text, '{') != NULL ||
        !hr_system_is_client_sql(binder) || hr_find_macro(binder, node) != NULL) {
        return node;
    }
    char *text = hr_arena_printf(binder->scratch, binder->err, "%s", pattern->text);
    const hr_ast **arguments = HR_NEW(binder->scratch, const hr_ast *, given->count, binder->err);
    if (text == NULL || arguments == NULL) {
        return NULL;
    }
    uint32_t count = 1;
    for (char *at = strchr(text, '%'); at != NULL; at = strchr(at + 2, '%')) {
        if (at[1] == '%') {
            continue;
        }
        if (at[1] == '\0' || strchr("sIL", at[1]) == NULL || count == given->count) {
            return hr_bind_failed(binder, pattern->position,
                                  "format needs an argument for each %%s, %%I or %%L, and knows no "
                                  "other specifier");
        }
        const char *macro = at[1] == 's' ? "%s" : at[1] == 'I' ? "quote_ident" : "quote_nullable";
        arguments[count] = make_call(binder, node, macro, HR_PARTS(given->children[count]));
        count++;
        at[1] = 's';
    }
    arguments[0] = hr_make_string(binder, pattern, text);
    return make_call(binder, node, "printf", arguments, count);
}

const hr_ast *hr_system_translate(hr_binder *binder, const hr_ast *node) {
    if (node->kind == HR_AST_CALL && strcmp(node->text, "format") == 0) {
        return translate_format(binder, node);
    }
    if (node->kind == HR_AST_CALL && strcmp(node->text, "json_build_object") == 0) {
        const hr_ast *given = node->call->arguments;
        return make_call(binder, node, "json_object", given->children, given->count);
    }
    return node->kind == HR_AST_CAST ? translate_cast(binder, node) : node;
}

// ---- Types ----

bool hr_system_is_open_numeric(const hr_binder *binder, const hr_ast *type) {
    return hr_system_is_client_sql(binder) && type->kind == HR_AST_TYPE && type->count == 0 &&
           is_one_of(type->text, (const char *[]){"numeric", "decimal", NULL});
}

const hr_type *hr_system_numeric_for(hr_binder *binder, const hr_type *source) {
    source = hr_type_value(source);
    return source->kind == HR_TYPE_DECIMAL
               ? source
               : hr_type_decimal(binder->builder->arena, NUMERIC_DIGITS,
                                 hr_type_is_integer(source) ? 0 : INEXACT_NUMERIC_SCALE,
                                 binder->err);
}

// ---- Literals ----

static bool is_literal(const hr_binder *binder, const hr_expr *value) {
    return binder->context->system != NULL && value->kind == HR_EXPR_CONSTANT &&
           hr_vector_is_valid(&value->value, 0);
}

// Our own spelling has \x before each byte, and PostgreSQL's only before the first.
static const hr_expr *fit_bytes(hr_binder *binder, const hr_expr *value, hr_bytes text) {
    bool is_hex = text.size >= 2 && text.size % 2 == 0 && memcmp(text.data, "\\x", 2) == 0;
    for (size_t i = 2; is_hex && i < text.size; i++) {
        is_hex = isxdigit((unsigned char)text.data[i]) != 0;
    }
    if (!is_hex || !hr_system_is_client_sql(binder)) {
        return value;
    }
    const hr_expr *digits =
        hr_expr_string(binder->builder, (hr_bytes){text.data + 2, text.size - 2}, value->position);
    return hr_bind_unary(binder, "unhex", digits, value->position);
}

const hr_expr *hr_system_fit_text(hr_binder *binder, const hr_expr *value, const hr_type *wanted) {
    if (!is_literal(binder, value) || value->type->kind != HR_TYPE_STRING) {
        return value;
    }
    const hr_bytes text = *(const hr_bytes *)value->value.data;
    const hr_type_kind kind = hr_type_value(wanted)->kind;
    if (kind == HR_TYPE_BINARY) {
        return fit_bytes(binder, value, text);
    }
    return kind == HR_TYPE_LIST && text.size > 0 && text.data[0] == '{'
               ? hr_expr_cast(binder->builder,
                              binder->context->system->read_array(binder->builder, text), wanted,
                              false, value->position)
               : value;
}

const hr_expr *hr_system_fit_items(hr_binder *binder, const hr_expr *value, const hr_type *item) {
    if (!is_literal(binder, value)) {
        return value;
    }
    const hr_type *list = hr_type_list(binder->builder->arena, hr_type_value(item), binder->err);
    return list != NULL ? hr_system_fit_text(binder, value, list) : NULL;
}

const hr_expr *hr_system_fit_operand(hr_binder *binder, const hr_expr *value,
                                     const hr_expr *other) {
    static const char *const functions[] = {"typanalyze", "typinput",     "typmodin",
                                            "typmodout",  "typoutput",    "typreceive",
                                            "typsend",    "typsubscript", NULL};
    if (is_literal(binder, value) && value->value.storage == HR_STORAGE_I32 &&
        *(const int32_t *)value->value.data == 0 && other->kind == HR_EXPR_COLUMN &&
        other->type->kind == HR_TYPE_STRING && other->name != NULL &&
        is_one_of(other->name, functions)) {
        return hr_expr_string(binder->builder, (hr_bytes){"-", 1}, value->position);
    }
    return hr_system_fit_text(binder, value, other->type);
}

// A constant with no backslash means the same either way, so it keeps the plain call.
bool hr_system_implies_escape(const hr_binder *binder, const char *function,
                              const hr_expr *pattern) {
    if (pattern == NULL || !hr_system_is_client_sql(binder) ||
        !is_one_of(function, (const char *[]){"like", "ilike", NULL})) {
        return false;
    }
    if (!is_literal(binder, pattern) || pattern->type->kind != HR_TYPE_STRING) {
        return pattern->kind != HR_EXPR_CONSTANT;
    }
    const hr_bytes text = *(const hr_bytes *)pattern->value.data;
    return text.size > 0 && memchr(text.data, '\\', text.size) != NULL;
}
