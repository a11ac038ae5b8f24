// expr.c: the recursion over expressions, and the kinds of node that need little else.
#include "sql/bind/expr.h"

#include "sql/bind/call.h"
#include "sql/bind/group.h"
#include "sql/bind/lambda.h"
#include "sql/bind/literal.h"
#include "sql/bind/macro.h"
#include "sql/bind/name.h"
#include "sql/bind/nested.h"
#include "sql/bind/operator.h"
#include "sql/bind/subquery.h"
#include "sql/bind/system_function.h"
#include "sql/bind/system_literal.h"
#include "sql/bind/type.h"
#include "sql/limits.h"

const hr_expr **hr_bind_list(const hr_place *place, const hr_ast *const *nodes, size_t count,
                             size_t room) {
    hr_binder *binder = place->binder;
    const hr_expr **list =
        HR_NEW(binder->builder->arena, const hr_expr *, room + count, binder->err);
    for (size_t i = 0; list != NULL && i < count; i++) {
        list[room + i] = hr_bind_expr(place, nodes[i]);
        if (list[room + i] == NULL) {
            return NULL;
        }
    }
    return list;
}

const hr_expr *hr_bind_unary(hr_binder *binder, const char *name, const hr_expr *value,
                             int32_t position) {
    const hr_expr **argument =
        value != NULL ? HR_NEW(binder->builder->arena, const hr_expr *, 1, binder->err) : NULL;
    if (argument == NULL) {
        return NULL;
    }
    *argument = value;
    return hr_expr_call(binder->builder, name, argument, 1, position);
}

const hr_expr *hr_bind_pair(hr_binder *binder, const char *name, const hr_expr *left,
                            const hr_expr *right, int32_t position) {
    const hr_expr *const arguments[] = {left, right};
    return hr_expr_call(binder->builder, name, arguments, 2, position);
}

const hr_expr *hr_bind_function(const hr_place *place, const char *name, const hr_ast *parent,
                                int32_t position) {
    const hr_expr **arguments = hr_bind_list(place, parent->children, parent->count, 0);
    return arguments != NULL
               ? hr_expr_call(place->binder->builder, name, arguments, parent->count, position)
               : NULL;
}

const hr_expr *hr_bind_condition(const hr_place *place, const hr_ast *node, const char *clause) {
    return hr_expr_condition(place->binder->builder, hr_bind_expr(place, node), clause);
}

static const hr_expr *bind_case(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const hr_ast_choice *choice = node->choice;
    const uint32_t count = 2 * choice->branches->count + 1;
    const hr_expr **arguments = hr_bind_list(place, NULL, 0, count);
    if (arguments == NULL) {
        return NULL;
    }
    const hr_expr *subject = NULL;
    for (size_t i = 0; i < choice->branches->count; i++) {
        const hr_ast *when = choice->branches->children[i];
        // A volatile subject has one value. Any other is bound each time, to count its terms.
        if (choice->subject != NULL && (subject == NULL || !subject->is_volatile)) {
            subject = hr_bind_expr(place, choice->subject);
            if (subject == NULL) {
                return NULL;
            }
        }
        arguments[2 * i] = subject != NULL
                               ? hr_bind_pair(binder, "=", subject,
                                              hr_bind_expr(place, when->pair->left), when->position)
                               : hr_bind_condition(place, when->pair->left, "WHEN");
        arguments[2 * i + 1] =
            arguments[2 * i] != NULL ? hr_bind_expr(place, when->pair->right) : NULL;
        if (arguments[2 * i + 1] == NULL) {
            return NULL;
        }
    }
    arguments[count - 1] = choice->otherwise != NULL
                               ? hr_bind_expr(place, choice->otherwise)
                               : hr_expr_null(binder->builder, node->position);
    return hr_expr_case(binder->builder, arguments, count, node->position);
}

static const hr_expr *bind_cast(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const hr_expr *value = hr_bind_expr(place, node->cast->value);
    if (value == NULL) {
        return NULL;
    }
    const hr_type *type = hr_system_is_open_numeric(binder, node->cast->type)
                              ? hr_system_numeric_for(binder, value->type)
                              : hr_bind_type_name(binder, node->cast->type);
    return type != NULL ? hr_expr_cast(binder->builder, hr_system_fit_text(binder, value, type),
                                       type, node->flags & HR_WITH_TRY, node->position)
                        : NULL;
}

static const hr_expr *bind_node(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    node = binder->context->system != NULL ? hr_system_translate(binder, node) : node;
    if (node == NULL) {
        return NULL;
    }
    switch (node->kind) {
    case HR_AST_NULL:
    case HR_AST_BOOLEAN:
    case HR_AST_NUMBER:
    case HR_AST_STRING:
    case HR_AST_PARAMETER:
        return hr_bind_literal(binder, node);
    case HR_AST_INTERVAL:
        return hr_bind_interval(place, node);
    case HR_AST_COLUMN:
        return hr_bind_column(place, node);
    case HR_AST_OPERATOR:
        return hr_bind_operator(place, node);
    case HR_AST_CALL:
        return hr_find_macro(binder, node) != NULL ? hr_bind_macro(place, node)
                                                   : hr_bind_call(place, node);
    case HR_AST_SUBQUERY:
        return hr_bind_before_lambdas(place, node, hr_bind_subquery, "a subquery");
    case HR_AST_CASE:
        return bind_case(place, node);
    case HR_AST_CAST:
        return bind_cast(place, node);
    case HR_AST_FIELD:
    case HR_AST_SUBSCRIPT:
    case HR_AST_SLICE:
    case HR_AST_ROW:
    case HR_AST_ARRAY:
    case HR_AST_STRUCT:
    case HR_AST_MAP:
    case HR_AST_LAMBDA:
    case HR_AST_COMPREHENSION:
    case HR_AST_QUANTIFIED:
        return hr_bind_nested(place, node);
    case HR_AST_STAR:
        return hr_bind_failed(binder, node->position,
                              "* can only be an item of a SELECT list, or in count(*)");
    case HR_AST_ALL:
        return hr_bind_failed(binder, node->position,
                              "ALL can be a key only in a query's own ORDER BY");
    case HR_AST_COLUMNS:
    case HR_AST_UNPACK:
        return hr_bind_failed(
            binder, node->position,
            node->kind == HR_AST_COLUMNS
                ? "COLUMNS can be used only in items, WHERE, DISTINCT ON and ORDER BY"
                : "*COLUMNS and UNPACK can stand only among arguments, or in a list");
    case HR_AST_COLUMN_NUMBER:
        return hr_bind_column_number(place, node);
    case HR_AST_ITEM:
        return hr_bind_refused(binder, node->position, "a named argument");
    default:
        HR_UNREACHABLE();
    }
}

const hr_expr *hr_bind_expr(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const int32_t position = node->position;
    if (binder->expression_depth >= HR_SQL_EXPRESSION_DEPTH_MAX) {
        hr_error_set(binder->err, HR_UNSUPPORTED, position,
                     "the expression is nested too deeply: the limit is %d levels, with aliases "
                     "expanded",
                     HR_SQL_EXPRESSION_DEPTH_MAX);
        return NULL;
    }
    const hr_expr *bound = NULL;
    if (hr_bind_count_term(binder, position) != HR_OK ||
        hr_bind_as_key(place, node, &bound) != HR_OK || bound != NULL) {
        return bound;
    }
    binder->expression_depth++;
    bound = bind_node(place, node);
    binder->expression_depth--;
    return bound;
}
