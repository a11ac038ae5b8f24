// operator.c: operators, both those written as signs and those written as words.
#include "sql/bind/operator.h"

#include <string.h>

#include "sql/bind/collation.h"
#include "sql/bind/expr.h"
#include "sql/bind/system_literal.h"

// An operator that is one call of a function.
typedef struct {
    const char *text;
    const char *function;
    bool negated;
} spelling;

static const spelling unary_operators[] = {
    {"+", "+", false},
    {"-", "-", false},
    {"~", "bit_not", false},
    {"@", "abs", false},
    {"NOT", "not", false},
    {"IS NULL", "is_null", false},
    {"IS NOT NULL", "is_not_null", false},
};

// Their operand must be a condition.
static const spelling truth_tests[] = {
    {"IS TRUE", "is_true", false},
    {"IS FALSE", "is_false", false},
    {"IS UNKNOWN", "is_null", false},
};

static const spelling infix_operators[] = {
    {"AND", "and", false},
    {"OR", "or", false},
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
    {"||", "||", false},
    {"->", "->", false},
    {"->>", "->>", false},
    {"&", "&", false},
    {"|", "|", false},
    {"<<", "<<", false},
    {">>", ">>", false},
    {"^", "pow", false},
    {"&&", "list_has_any", false},
    {"@>", "list_has_all", false},
    {"<@", "<@", false},
    {"<->", "list_distance", false},
    {"<=>", "list_cosine_distance", false},
    {"IN LIST", "in_list", false},
    {"IN", "in", false},
    {"IS DISTINCT FROM", "is_distinct_from", false},
    {"LIKE", "like", false},
    {"~~", "like", false},
    {"!~~", "like", true},
    {"ILIKE", "ilike", false},
    {"~~*", "ilike", false},
    {"!~~*", "ilike", true},
    {"GLOB", "glob", false},
    {"~~~", "glob", false},
    {"SIMILAR TO", "regexp_full_match", false},
    {"^@", "starts_with", false},
    {"~", "regexp_matches", false},
    {"!~", "regexp_matches", true},
};

static const spelling *find_spelling(const spelling *spellings, size_t count, const char *text) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(text, spellings[i].text) == 0) {
            return &spellings[i];
        }
    }
    return NULL;
}

static const hr_expr *negate_if(hr_binder *binder, bool negated, const hr_expr *value,
                                int32_t position) {
    return negated ? hr_bind_unary(binder, "not", value, position) : value;
}

// a ~* b.
static const hr_expr *bind_caseless_search(const hr_place *place, const hr_ast *node) {
    const hr_expr **arguments = hr_bind_list(place, NULL, 0, 3);
    if (arguments == NULL) {
        return NULL;
    }
    hr_expr_builder *builder = place->binder->builder;
    arguments[0] = hr_bind_expr(place, node->children[0]);
    arguments[1] = arguments[0] != NULL ? hr_bind_expr(place, node->children[1]) : NULL;
    arguments[2] =
        arguments[1] != NULL ? hr_expr_string(builder, (hr_bytes){"i", 1}, node->position) : NULL;
    return hr_expr_call(builder, "regexp_matches", arguments, 3, node->position);
}

static const hr_expr *in_range(hr_binder *binder, const hr_expr *value, const hr_expr *low,
                               const hr_expr *high, int32_t position) {
    const hr_expr *above = hr_bind_pair(binder, ">=", value, low, position);
    const hr_expr *below = above != NULL ? hr_bind_pair(binder, "<=", value, high, position) : NULL;
    return hr_bind_pair(binder, "and", above, below, position);
}

// Each operand is bound once, so that a volatile one has one value.
static const hr_expr *bind_between(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const hr_expr **of = hr_bind_operands(place, node);
    const hr_expr *value =
        of != NULL ? in_range(binder, of[0], of[1], of[2], node->position) : NULL;
    return value != NULL && hr_ast_is_operator(node, "BETWEEN SYMMETRIC")
               ? hr_bind_pair(binder, "or", value,
                              in_range(binder, of[0], of[2], of[1], node->position), node->position)
               : value;
}

static const hr_expr *bind_as_call(const hr_place *place, const hr_ast *node,
                                   const char *function) {
    hr_binder *binder = place->binder;
    const hr_expr **operands = hr_bind_operands(place, node);
    if (operands == NULL) {
        return NULL;
    }
    if (node->count == 2) {
        operands[1] = hr_system_fit_operand(binder, operands[1], operands[0]);
        if (hr_system_implies_escape(binder, function, operands[1])) {
            const hr_expr *const arguments[] = {
                operands[0], operands[1],
                hr_expr_string(binder->builder, (hr_bytes){"\\", 1}, node->position)};
            return hr_expr_call(binder->builder, function, arguments, 3, node->position);
        }
    }
    return hr_expr_call(binder->builder, function, operands, node->count, node->position);
}

const hr_expr *hr_bind_operator(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const spelling *found =
        node->count == 1 ? find_spelling(unary_operators, HR_COUNT_OF(unary_operators), node->text)
                         : find_spelling(infix_operators, HR_COUNT_OF(infix_operators), node->text);
    if (found != NULL) {
        return negate_if(binder, found->negated, bind_as_call(place, node, found->function),
                         node->position);
    }
    found = find_spelling(truth_tests, HR_COUNT_OF(truth_tests), node->text);
    if (found != NULL) {
        return hr_bind_unary(binder, found->function,
                             hr_bind_condition(place, hr_ast_operand(node), node->text),
                             node->position);
    }
    if (hr_ast_is_operator(node, "BETWEEN") || hr_ast_is_operator(node, "BETWEEN SYMMETRIC")) {
        return bind_between(place, node);
    }
    if (node->count == 2 && (hr_ast_is_operator(node, "~*") || hr_ast_is_operator(node, "!~*"))) {
        return negate_if(binder, node->text[0] == '!', bind_caseless_search(place, node),
                         node->position);
    }
    if (hr_ast_is_operator(node, "COLLATE")) {
        return hr_bind_collate(place, node);
    }
    hr_error_set(binder->err, HR_UNSUPPORTED, node->position, "the %soperator %s is not supported",
                 node->count == 1 ? "prefix " : "", node->text);
    return NULL;
}
