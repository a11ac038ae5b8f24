// bind_operator.c: operators, both those written as signs and those written as words.
#include <string.h>

#include "sql/binder.h"

#define KIND(name) PG_QUERY__A__EXPR__KIND__AEXPR_##name

static const char *sign_of(const PgQuery__AExpr *operation) {
    return operation->name[0]->string->sval;
}

static const hr_expr *negate_if(hr_binder *binder, bool negated, const hr_expr *value,
                                int32_t position) {
    return negated ? hr_bind_unary(binder, "not", value, position) : value;
}

// a ~* b.
static const hr_expr *bind_caseless_search(const hr_place *place, const PgQuery__AExpr *operation,
                                           int32_t position) {
    const hr_expr **arguments = hr_bind_list(place, NULL, 0, 3);
    if (arguments == NULL) {
        return NULL;
    }
    hr_expr_builder *builder = place->binder->builder;
    arguments[0] = hr_bind_expr(place, operation->lexpr);
    arguments[1] = arguments[0] != NULL ? hr_bind_expr(place, operation->rexpr) : NULL;
    arguments[2] =
        arguments[1] != NULL ? hr_expr_string(builder, (hr_bytes){"i", 1}, position) : NULL;
    return hr_expr_call(builder, "regexp_matches", arguments, 3, position);
}

static const hr_expr *bind_sign(const hr_place *place, const PgQuery__AExpr *operation,
                                int32_t position) {
    static const struct {
        const char *sign;
        const char *function;
        bool negated;
    } signs[] = {
        {"=", "=", false},
        {"<>", "<>", false},
        {"<", "<", false},
        {"<=", "<=", false},
        {">", ">", false},
        {">=", ">=", false},
        {"+", "+", false},
        {"-", "-", false},
        {"*", "*", false},
        {"/", "/", false},
        {"//", "//", false},
        {"%", "%", false},
        {"^", "pow", false},
        {"||", "||", false},
        {"~~", "like", false},
        {"!~~", "like", true},
        {"~~*", "ilike", false},
        {"!~~*", "ilike", true},
        {"&", "&", false},
        {"|", "|", false},
        {"<<", "<<", false},
        {">>", ">>", false},
        {"~", "regexp_matches", false},
        {"!~", "regexp_matches", true},
    };
    hr_binder *binder = place->binder;
    if (hr_syntax_is_written(binder->syntax, operation->location, "operator")) {
        return hr_bind_refused(binder, position, "OPERATOR(...)");
    }
    const char *sign =
        hr_syntax_is_written(binder->syntax, operation->location, "//") ? "//" : sign_of(operation);
    if (operation->lexpr == NULL && (strcmp(sign, "+") == 0 || strcmp(sign, "-") == 0)) {
        return hr_bind_unary(binder, sign[0] == '+' ? "+" : "-",
                             hr_bind_expr(place, operation->rexpr), position);
    }
    if (operation->lexpr != NULL && (strcmp(sign, "~*") == 0 || strcmp(sign, "!~*") == 0)) {
        return negate_if(binder, sign[0] == '!', bind_caseless_search(place, operation, position),
                         position);
    }
    for (size_t i = 0; operation->lexpr != NULL && i < HR_COUNT_OF(signs); i++) {
        if (strcmp(sign, signs[i].sign) == 0) {
            const hr_expr *value = hr_bind_binary(place, signs[i].function, operation->lexpr,
                                                  operation->rexpr, position);
            return negate_if(binder, signs[i].negated, value, position);
        }
    }
    hr_error_set(binder->err, HR_UNSUPPORTED, position, "the %soperator %s is not supported",
                 operation->lexpr == NULL ? "prefix " : "", sign);
    return NULL;
}

// Calls a function on the left operand, followed by `rest`.
static const hr_expr *bind_with_rest(const hr_place *place, const char *function,
                                     const hr_ast *left, hr_ast *const *rest, size_t rest_count,
                                     int32_t position) {
    const hr_expr *value = hr_bind_expr(place, left);
    const hr_expr **arguments = value != NULL ? hr_bind_list(place, rest, rest_count, 1) : NULL;
    if (arguments == NULL) {
        return NULL;
    }
    arguments[0] = value;
    return hr_expr_call(place->binder->builder, function, arguments, (uint32_t)rest_count + 1,
                        position);
}

static const hr_expr *bind_in(const hr_place *place, const PgQuery__AExpr *operation,
                              int32_t position) {
    const PgQuery__List *items = operation->rexpr->list;
    const hr_expr *value =
        bind_with_rest(place, "in", operation->lexpr, items->items, items->n_items, position);
    return negate_if(place->binder, strcmp(sign_of(operation), "<>") == 0, value, position);
}

static const hr_expr *bind_like(const hr_place *place, const PgQuery__AExpr *operation,
                                int32_t position) {
    hr_ast *const *rest = &operation->rexpr;
    size_t rest_count = 1;
    // The grammar writes `pattern ESCAPE e` as a call that has the operator's own location.
    if (operation->rexpr->node_case == HR_AST(FUNC_CALL) &&
        operation->rexpr->func_call->location == operation->location) {
        rest = operation->rexpr->func_call->args;
        rest_count = operation->rexpr->func_call->n_args;
    }
    const hr_expr *value = bind_with_rest(place, operation->kind == KIND(LIKE) ? "like" : "ilike",
                                          operation->lexpr, rest, rest_count, position);
    return negate_if(place->binder, sign_of(operation)[0] == '!', value, position);
}

static const hr_expr *bind_range(const hr_place *place, const hr_ast *value, const hr_ast *low,
                                 const hr_ast *high, int32_t position) {
    const hr_expr **ends = hr_bind_list(place, NULL, 0, 2);
    if (ends == NULL) {
        return NULL;
    }
    ends[0] = hr_bind_binary(place, ">=", value, low, position);
    ends[1] = ends[0] != NULL ? hr_bind_binary(place, "<=", value, high, position) : NULL;
    return hr_expr_call(place->binder->builder, "and", ends, 2, position);
}

static const hr_expr *bind_between(const hr_place *place, const PgQuery__AExpr *operation,
                                   int32_t position) {
    hr_ast *const *ends = operation->rexpr->list->items;
    const hr_expr *value = bind_range(place, operation->lexpr, ends[0], ends[1], position);
    if (operation->kind == KIND(BETWEEN_SYM) || operation->kind == KIND(NOT_BETWEEN_SYM)) {
        const hr_expr **orders = value != NULL ? hr_bind_list(place, NULL, 0, 2) : NULL;
        if (orders == NULL) {
            return NULL;
        }
        orders[0] = value;
        orders[1] = bind_range(place, operation->lexpr, ends[1], ends[0], position);
        value = hr_expr_call(place->binder->builder, "or", orders, 2, position);
    }
    const bool negated =
        operation->kind == KIND(NOT_BETWEEN) || operation->kind == KIND(NOT_BETWEEN_SYM);
    return negate_if(place->binder, negated, value, position);
}

const hr_expr *hr_bind_operator(const hr_place *place, const PgQuery__AExpr *operation) {
    hr_binder *binder = place->binder;
    const int32_t position = hr_bind_position(binder, operation->location);
    switch (operation->kind) {
    case KIND(OP):
        return bind_sign(place, operation, position);
    case KIND(DISTINCT):
    case KIND(NOT_DISTINCT):
        return negate_if(
            binder, operation->kind == KIND(NOT_DISTINCT),
            hr_bind_binary(place, "is_distinct_from", operation->lexpr, operation->rexpr, position),
            position);
    case KIND(NULLIF):
        return hr_bind_binary(place, "nullif", operation->lexpr, operation->rexpr, position);
    case KIND(IN):
        return bind_in(place, operation, position);
    case KIND(LIKE):
    case KIND(ILIKE):
        return bind_like(place, operation, position);
    case KIND(BETWEEN):
    case KIND(NOT_BETWEEN):
    case KIND(BETWEEN_SYM):
    case KIND(NOT_BETWEEN_SYM):
        return bind_between(place, operation, position);
    case KIND(OP_ANY):
        return hr_bind_refused(binder, position, "an operator with ANY or SOME");
    case KIND(OP_ALL):
        return hr_bind_refused(binder, position, "an operator with ALL");
    case KIND(SIMILAR):
        return hr_bind_refused(binder, position, "SIMILAR TO");
    default:
        return hr_bind_refused(binder, position, "this operator");
    }
}
