// bind_expr.c: the recursion over expressions, and the kinds of node that need little else.
#include <inttypes.h>
#include <string.h>

#include "sql/binder.h"
#include "sql/limits.h"
#include "vector/utf8.h"

const hr_expr **hr_bind_list(const hr_place *place, hr_ast *const *nodes, size_t count,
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

const hr_expr *hr_bind_binary(const hr_place *place, const char *name, const hr_ast *left,
                              const hr_ast *right, int32_t position) {
    const hr_expr *first = hr_bind_expr(place, left);
    const hr_expr *second = first != NULL ? hr_bind_expr(place, right) : NULL;
    return hr_bind_pair(place->binder, name, first, second, position);
}

static const hr_expr *bind_variadic(const hr_place *place, const char *name, hr_ast *const *nodes,
                                    size_t count, int32_t position) {
    const hr_expr **arguments = hr_bind_list(place, nodes, count, 0);
    return arguments != NULL
               ? hr_expr_call(place->binder->builder, name, arguments, (uint32_t)count, position)
               : NULL;
}

const hr_expr *hr_bind_condition(const hr_place *place, const hr_ast *node, const char *clause) {
    return hr_expr_condition(place->binder->builder, hr_bind_expr(place, node), clause);
}

static const hr_expr *bind_string(hr_binder *binder, const PgQuery__AConst *constant,
                                  int32_t position) {
    const hr_token *token = hr_syntax_token(binder->syntax, constant->location);
    // The grammar makes a string of the name in extract(name FROM ...).
    const char *text = token->kind == HR_TOKEN(IDENT) ? token->word : constant->sval->sval;
    const size_t size = strlen(text);
    if (!hr_utf8_is_valid(text, size)) {
        return hr_bind_failed(binder, position,
                              "the escapes in this string do not make valid UTF-8; write bytes as "
                              "in '\\xFF'::blob");
    }
    const char *copy = hr_arena_copy_text(binder->builder->arena, text, size, binder->err);
    return copy != NULL ? hr_expr_string(binder->builder, (hr_bytes){copy, size}, position) : NULL;
}

static const hr_expr *bind_constant(hr_binder *binder, const PgQuery__AConst *constant,
                                    int32_t position) {
    if (constant->isnull) {
        return hr_expr_null(binder->builder, position);
    }
    hr_arena *arena = binder->builder->arena;
    const char *number;
    switch (constant->val_case) {
    case PG_QUERY__A__CONST__VAL_BOOLVAL:
        return hr_expr_bool(binder->builder, constant->boolval->boolval, position);
    case PG_QUERY__A__CONST__VAL_SVAL:
        return bind_string(binder, constant, position);
    case PG_QUERY__A__CONST__VAL_IVAL:
        number = hr_arena_printf(arena, binder->err, "%" PRId32, constant->ival->ival);
        break;
    case PG_QUERY__A__CONST__VAL_FVAL: // Also any integer beyond 32 bits.
        number = hr_arena_printf(arena, binder->err, "%s", constant->fval->fval);
        break;
    default:
        return hr_bind_refused(binder, position, "a bit string");
    }
    return number != NULL ? hr_expr_number(binder->builder, number, position) : NULL;
}

static const hr_expr *bind_parameter(hr_binder *binder, int32_t number, int32_t position) {
    const size_t count = binder->context->parameter_count;
    // The parser's own number wraps around if it is long.
    const char *digits = binder->syntax->sql + position + 1;
    if (strspn(digits, "0123456789") > 9 || number < 1 || (size_t)number > count) {
        return hr_bind_failed(binder, position,
                              "this parameter has no value: they count from $1, and %zu %s given",
                              count, count == 1 ? "was" : "were");
    }
    hr_expr *value = HR_NEW(binder->builder->arena, hr_expr, 1, binder->err);
    if (value != NULL) {
        *value = *binder->context->parameters[number - 1];
        value->position = position;
    }
    return value;
}

static const hr_expr *bind_logic(const hr_place *place, const PgQuery__BoolExpr *logic,
                                 int32_t position) {
    const char *name = logic->boolop == PG_QUERY__BOOL_EXPR_TYPE__AND_EXPR  ? "and"
                       : logic->boolop == PG_QUERY__BOOL_EXPR_TYPE__OR_EXPR ? "or"
                                                                            : "not";
    return bind_variadic(place, name, logic->args, logic->n_args, position);
}

static const hr_expr *bind_truth_test(const hr_place *place, const PgQuery__BooleanTest *test,
                                      int32_t position) {
    static const struct {
        const char *clause;
        const char *function;
        bool negated;
    } tests[] = {
        [PG_QUERY__BOOL_TEST_TYPE__IS_TRUE] = {"IS TRUE", "is_true", false},
        [PG_QUERY__BOOL_TEST_TYPE__IS_NOT_TRUE] = {"IS NOT TRUE", "is_true", true},
        [PG_QUERY__BOOL_TEST_TYPE__IS_FALSE] = {"IS FALSE", "is_false", false},
        [PG_QUERY__BOOL_TEST_TYPE__IS_NOT_FALSE] = {"IS NOT FALSE", "is_false", true},
        [PG_QUERY__BOOL_TEST_TYPE__IS_UNKNOWN] = {"IS UNKNOWN", "is_null", false},
        [PG_QUERY__BOOL_TEST_TYPE__IS_NOT_UNKNOWN] = {"IS NOT UNKNOWN", "is_not_null", false},
    };
    const size_t kind = test->booltesttype;
    const hr_expr *value = hr_bind_condition(place, test->arg, tests[kind].clause);
    value = hr_bind_unary(place->binder, tests[kind].function, value, position);
    return tests[kind].negated ? hr_bind_unary(place->binder, "not", value, position) : value;
}

static const hr_expr *bind_null_test(const hr_place *place, const PgQuery__NullTest *test,
                                     int32_t position) {
    const bool is_null = test->nulltesttype == PG_QUERY__NULL_TEST_TYPE__IS_NULL;
    return bind_variadic(place, is_null ? "is_null" : "is_not_null", &test->arg, 1, position);
}

static const hr_expr *bind_case(const hr_place *place, const PgQuery__CaseExpr *choice,
                                int32_t position) {
    hr_binder *binder = place->binder;
    const size_t count = 2 * choice->n_args + 1;
    const hr_expr **arguments = hr_bind_list(place, NULL, 0, count);
    if (arguments == NULL) {
        return NULL;
    }
    for (size_t i = 0; i < choice->n_args; i++) {
        const PgQuery__CaseWhen *when = choice->args[i]->case_when;
        arguments[2 * i] = choice->arg != NULL
                               ? hr_bind_binary(place, "=", choice->arg, when->expr,
                                                hr_bind_position(binder, when->location))
                               : hr_bind_condition(place, when->expr, "WHEN");
        arguments[2 * i + 1] = arguments[2 * i] != NULL ? hr_bind_expr(place, when->result) : NULL;
        if (arguments[2 * i + 1] == NULL) {
            return NULL;
        }
    }
    arguments[count - 1] = choice->defresult != NULL ? hr_bind_expr(place, choice->defresult)
                                                     : hr_expr_null(binder->builder, position);
    return hr_expr_case(binder->builder, arguments, (uint32_t)count, position);
}

static const hr_expr *bind_cast(const hr_place *place, const PgQuery__TypeCast *cast,
                                int32_t position) {
    hr_binder *binder = place->binder;
    const hr_expr *value = hr_bind_expr(place, cast->arg);
    const hr_type *type = value != NULL ? hr_bind_type_name(binder, cast->type_name) : NULL;
    if (type == NULL) {
        return NULL;
    }
    return hr_expr_cast(binder->builder, value, type,
                        hr_syntax_is_written(binder->syntax, cast->location, "try_cast"), position);
}

// All of a.b[1].c but its last step, as a node of its own, since that may be a key of GROUP BY.
static const hr_ast *drop_last_step(hr_binder *binder, const PgQuery__AIndirection *path) {
    if (path->n_indirection == 1) {
        return path->arg;
    }
    hr_ast *node = HR_NEW(binder->scratch, hr_ast, 1, binder->err);
    PgQuery__AIndirection *shorter = HR_NEW(binder->scratch, PgQuery__AIndirection, 1, binder->err);
    if (node == NULL || shorter == NULL) {
        return NULL;
    }
    *shorter = *path;
    shorter->n_indirection--;
    pg_query__node__init(node);
    node->node_case = HR_AST(A_INDIRECTION);
    node->a_indirection = shorter;
    return node;
}

static const hr_expr *bind_path(const hr_place *place, const PgQuery__AIndirection *path,
                                int32_t position) {
    hr_binder *binder = place->binder;
    const hr_ast *last = path->indirection[path->n_indirection - 1];
    if (last->node_case == HR_AST(A_STAR)) {
        return hr_bind_refused(binder, position, ".* after an expression");
    }
    if (last->node_case == HR_AST(A_INDICES) && last->a_indices->is_slice) {
        return hr_bind_refused(binder, hr_syntax_find(binder->syntax, '[', position),
                               "a slice of a list");
    }
    const hr_ast *rest = drop_last_step(binder, path);
    if (rest == NULL) {
        return NULL;
    }
    if (last->node_case == HR_AST(A_INDICES)) {
        return hr_bind_binary(place, "subscript", rest, last->a_indices->uidx, position);
    }
    return hr_bind_field(binder, hr_bind_expr(place, rest),
                         hr_syntax_name(binder->syntax, last->string->sval, position));
}

static const char *name_unsupported(const hr_ast *node) {
    switch (node->node_case) {
    case HR_AST(ROW_EXPR):
        return "a row constructor";
    case HR_AST(COLLATE_CLAUSE):
        return "COLLATE";
    case HR_AST(GROUPING_FUNC):
        return "GROUPING";
    case HR_AST(GROUPING_SET):
        return "GROUP BY with ROLLUP, CUBE or GROUPING SETS";
    case HR_AST(NAMED_ARG_EXPR):
        return "a named argument";
    case HR_AST(SET_TO_DEFAULT):
        return "DEFAULT";
    case HR_AST(XML_EXPR):
    case HR_AST(XML_SERIALIZE):
        return "XML";
    default:
        return "this kind of expression";
    }
}

static const hr_expr *bind_node(const hr_place *place, const hr_ast *node, int32_t position) {
    switch (node->node_case) {
    case HR_AST(A_CONST):
        return bind_constant(place->binder, node->a_const, position);
    case HR_AST(PARAM_REF):
        return bind_parameter(place->binder, node->param_ref->number, position);
    case HR_AST(COLUMN_REF):
        return hr_bind_column(place, node->column_ref);
    case HR_AST(A_EXPR):
        return hr_bind_operator(place, node->a_expr);
    case HR_AST(FUNC_CALL):
        return hr_bind_call(place, node->func_call);
    case HR_AST(SUB_LINK):
        return hr_bind_subquery(place, node->sub_link);
    case HR_AST(SQLVALUE_FUNCTION):
        return hr_bind_clock(place->binder, node->sqlvalue_function);
    case HR_AST(BOOL_EXPR):
        return bind_logic(place, node->bool_expr, position);
    case HR_AST(BOOLEAN_TEST):
        return bind_truth_test(place, node->boolean_test, position);
    case HR_AST(NULL_TEST):
        return bind_null_test(place, node->null_test, position);
    case HR_AST(CASE_EXPR):
        return bind_case(place, node->case_expr, position);
    case HR_AST(TYPE_CAST):
        return bind_cast(place, node->type_cast, position);
    case HR_AST(A_INDIRECTION):
        return bind_path(place, node->a_indirection, position);
    case HR_AST(COALESCE_EXPR):
        return bind_variadic(place, "coalesce", node->coalesce_expr->args,
                             node->coalesce_expr->n_args, position);
    case HR_AST(MIN_MAX_EXPR):
        return bind_variadic(
            place, node->min_max_expr->op == PG_QUERY__MIN_MAX_OP__IS_LEAST ? "least" : "greatest",
            node->min_max_expr->args, node->min_max_expr->n_args, position);
    case HR_AST(A_ARRAY_EXPR):
        return bind_variadic(place, "list_value", node->a_array_expr->elements,
                             node->a_array_expr->n_elements, position);
    default:
        return hr_bind_refused(place->binder, position, name_unsupported(node));
    }
}

const hr_expr *hr_bind_expr(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const int32_t position = hr_syntax_locate(binder->syntax, node);
    if (binder->expression_depth == HR_SQL_EXPRESSION_DEPTH_MAX) {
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
    bound = bind_node(place, node, position);
    binder->expression_depth--;
    return bound;
}
