#include "sql/bind/system_function.h"

#include "sql/bind/expr.h"
#include "sql/bind/macro.h"
#include "sql/bind/system.h"
#include "sql/bind/template.h"
#include "sql/match.h"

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
           column->first->kind == HR_TOKEN_WORD && hr_name_is_any(column->children[0]->text, words);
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
           hr_name_is_any(node->cast->type->text, types);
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
    return node->kind == HR_AST_CAST ? translate_cast(binder, node) : node;
}
