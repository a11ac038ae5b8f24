// operator.c: expressions as operands with operators between them, by precedence climbing.
#include <string.h>

#include "sql/parse/parser.h"

// From the loosest to the tightest. They are PostgreSQL's, as are DuckDB's but for ->, which it
// binds more loosely than anything for the sake of lambdas. Here call.c finds those.
typedef enum {
    NO_OPERATOR,
    OR,
    AND,
    NOT,
    IS,
    COMPARISON,
    MATCH, // BETWEEN, IN, LIKE and their kin.
    OTHER, // Every sign that has no level of its own, such as || and ->.
    SUM,
    PRODUCT,
    POWER,
    TIME_ZONE,
    COLLATE,
    NEGATION,
} precedence;

static const hr_ast *parse_from_level(hr_parser *p, precedence lowest);

static precedence precedence_of_sign(const hr_token *token) {
    static const struct {
        const char *signs;
        precedence level;
    } levels[] = {
        {", ) ]", NO_OPERATOR}, // Only to find the commonest case soon.
        {"= < > <= >= <> != ==", COMPARISON},
        {"+ -", SUM},
        {"* / // %", PRODUCT},
        {"^ **", POWER},
        {"|| -> ->> & | << >> ~ !~ ~* !~* ~~ !~~ ~~* !~~* ~~~ ^@ @> <@ && <-> <=>", OTHER},
    };
    if (hr_token_is(token, "%") && hr_token_ends_list(token + 1)) { // LIMIT 10%.
        return NO_OPERATOR;
    }
    for (size_t i = 0; i < HR_COUNT_OF(levels); i++) {
        if (hr_token_is_any(token, levels[i].signs)) {
            return levels[i].level;
        }
    }
    return NO_OPERATOR;
}

static precedence next_precedence(const hr_parser *p) {
    const hr_token *token = p->next;
    if (token->kind != HR_TOKEN_WORD) {
        return precedence_of_sign(token);
    }
    if (hr_token_is_any(token, "ISNULL NOTNULL") || sees(p, "NOT NULL")) {
        return IS;
    }
    if (p->in_item && hr_token_ends_item(token + 1)) {
        return NO_OPERATOR;
    }
    const hr_token *word = token + sees(p, "NOT");
    if (hr_token_is_any(word, "IN BETWEEN LIKE ILIKE GLOB") || hr_token_is(word, "SIMILAR TO")) {
        return MATCH;
    }
    return sees(p, "AND")            ? AND
           : sees(p, "OR")           ? OR
           : sees(p, "IS")           ? IS
           : sees(p, "OPERATOR (")   ? OTHER
           : sees(p, "AT TIME ZONE") ? TIME_ZONE
           : sees(p, "COLLATE")      ? COLLATE
                                     : NO_OPERATOR;
}

// An operator whose left side has been read.
typedef struct {
    const hr_token *first; // Of the left side.
    const hr_token *at;    // The operator.
    const hr_ast *left;    // NULL for a prefix.
} operation;

static const hr_ast *apply_to(hr_parser *p, const operation *op, const char *text,
                              const hr_ast *const *operands, uint32_t count) {
    hr_ast *node = hr_parse_node(p, HR_AST_OPERATOR, op->first, operands, count);
    node->text = text;
    node->position = op->at->position;
    return node;
}

// `right` and `third` may be NULL.
static const hr_ast *apply(hr_parser *p, const operation *op, const char *text, const hr_ast *right,
                           const hr_ast *third) {
    const hr_ast *const operands[] = {op->left, right, third};
    return apply_to(p, op, text, operands, 1U + (right != NULL) + (third != NULL));
}

static const hr_ast *negate_if(hr_parser *p, const operation *op, bool negated,
                               const hr_ast *node) {
    return negated ? apply_to(p, op, "NOT", &node, 1) : node;
}

// A chain of AND, or of OR, is one node however long it is.
static const hr_ast *parse_logic(hr_parser *p, const operation *op, precedence level) {
    hr_nodes terms = {0};
    hr_parse_append(p, &terms, op->left);
    while (next_precedence(p) == level) {
        advance(p);
        hr_parse_append(p, &terms, parse_from_level(p, level + 1));
    }
    return apply_to(p, op, level == AND ? "AND" : "OR", terms.items, terms.count);
}

static const hr_ast *parse_is(hr_parser *p, const operation *op) {
    static const char *const tests[] = {"IS NULL", "IS TRUE", "IS FALSE", "IS UNKNOWN"};
    if (take(p, "ISNULL")) {
        return apply(p, op, "IS NULL", NULL, NULL);
    }
    if (take(p, "IS NOT NULL") || take(p, "NOT NULL") || take(p, "NOTNULL")) {
        return apply(p, op, "IS NOT NULL", NULL, NULL);
    }
    advance(p);
    const bool negated = take(p, "NOT");
    for (size_t i = 0; i < HR_COUNT_OF(tests); i++) {
        if (take(p, tests[i] + strlen("IS "))) {
            return negate_if(p, op, negated, apply(p, op, tests[i], NULL, NULL));
        }
    }
    if (take(p, "DISTINCT FROM")) {
        const hr_ast *right = parse_from_level(p, IS + 1);
        return negate_if(p, op, negated, apply(p, op, "IS DISTINCT FROM", right, NULL));
    }
    return hr_token_is_any(p->next, "NORMALIZED NFC NFD NFKC NFKD")
               ? hr_parse_refuse(p, op->at, "IS NORMALIZED")
               : hr_parse_expected(p, "NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM");
}

static bool sees_quantifier(const hr_parser *p) {
    return hr_token_is_any(p->next, "ANY SOME ALL") && hr_token_is(peek(p, 1), "(");
}

// What stands in the brackets of ANY or ALL, or those of IN if it is a query.
static const hr_ast *parse_quantified(hr_parser *p, const operation *op, const char *sign,
                                      hr_subquery_variant variant) {
    hr_ast *node;
    if (p->next->opens_query) {
        node = hr_parse_subquery(p, op->first, variant, op->left);
    } else {
        hr_parse_expect(p, "(");
        const hr_ast *list = hr_parse_expression(p);
        hr_parse_expect(p, ")");
        node = hr_parse_pair(p, HR_AST_QUANTIFIED, op->first, op->left, list);
        node->variant = variant;
    }
    node->text = sign;
    node->position = op->at->position;
    return node;
}

static hr_subquery_variant take_quantifier(hr_parser *p) {
    return hr_token_is(advance(p), "ALL") ? HR_SUBQUERY_ALL : HR_SUBQUERY_ANY;
}

static const hr_ast *parse_in(hr_parser *p, const operation *op) {
    if (p->next->opens_query) {
        return parse_quantified(p, op, "=", HR_SUBQUERY_ANY);
    }
    if (!take(p, "(")) {
        return apply(p, op, "IN LIST", parse_from_level(p, MATCH + 1), NULL);
    }
    hr_nodes operands = {0};
    hr_parse_append(p, &operands, op->left);
    do {
        hr_parse_append(p, &operands, hr_parse_expression(p));
    } while (take(p, ",") && !sees(p, ")"));
    hr_parse_expect(p, ")");
    return apply_to(p, op, "IN", operands.items, operands.count);
}

static const hr_ast *parse_between(hr_parser *p, const operation *op) {
    const bool symmetric = take(p, "SYMMETRIC");
    take(p, "ASYMMETRIC");
    const hr_ast *low = parse_from_level(p, IS);
    hr_parse_expect(p, "AND");
    const hr_ast *high = parse_from_level(p, MATCH + 1);
    return apply(p, op, symmetric ? "BETWEEN SYMMETRIC" : "BETWEEN", low, high);
}

static const hr_ast *parse_match(hr_parser *p, const operation *op) {
    const bool negated = take(p, "NOT");
    if (take(p, "IN")) {
        return negate_if(p, op, negated, parse_in(p, op));
    }
    if (take(p, "BETWEEN")) {
        return negate_if(p, op, negated, parse_between(p, op));
    }
    if (take(p, "GLOB")) {
        return negate_if(p, op, negated, apply(p, op, "GLOB", parse_from_level(p, OTHER), NULL));
    }
    const char *text = take(p, "SIMILAR TO")             ? "SIMILAR TO"
                       : hr_token_is(advance(p), "LIKE") ? "LIKE"
                                                         : "ILIKE";
    if (text[0] != 'S' && sees_quantifier(p)) { // NOT goes with each comparison, as in a sign.
        const char *sign = text[0] == 'L' ? "!~~" : "!~~*";
        return parse_quantified(p, op, negated ? sign : sign + 1, take_quantifier(p));
    }
    const hr_ast *pattern = parse_from_level(p, OTHER);
    const bool has_escape = !hr_token_ends_item(peek(p, 1)) && take(p, "ESCAPE");
    const hr_ast *escape = has_escape ? parse_from_level(p, OTHER) : NULL;
    return negate_if(p, op, negated, apply(p, op, text, pattern, escape));
}

// A sign, or OPERATOR(schema.sign), in its usual spelling.
static const char *take_sign(hr_parser *p) {
    const bool is_wrapped = take(p, "OPERATOR (");
    if (is_wrapped) {
        hr_parse_skip_schema(p, HR_SCHEMAS_BUILT_IN);
        if (precedence_of_sign(p->next) == NO_OPERATOR && !sees(p, "%")) {
            hr_parse_expected(p, "an operator");
        }
    }
    const char *sign = sees(p, "==")   ? "="
                       : sees(p, "!=") ? "<>"
                       : sees(p, "**") ? "^"
                                       : p->next->text;
    advance(p);
    if (is_wrapped) {
        hr_parse_expect(p, ")");
    }
    return sign;
}

static const hr_ast *parse_sign(hr_parser *p, const operation *op, precedence level) {
    const char *sign = take_sign(p);
    if (sees_quantifier(p)) {
        return parse_quantified(p, op, sign, take_quantifier(p));
    }
    const hr_ast *right = parse_from_level(p, level + 1);
    if (level == COMPARISON && next_precedence(p) == COMPARISON) {
        return hr_parse_fail(p, HR_INVALID_SQL, p->next,
                             "syntax error: comparisons do not chain; join them with AND");
    }
    return apply(p, op, sign, right, NULL);
}

static const hr_ast *parse_time_zone(hr_parser *p, const operation *op) {
    take(p, "AT TIME ZONE");
    const hr_ast *zone = parse_from_level(p, TIME_ZONE + 1);
    hr_ast *call = hr_parse_plain_call(p, op->first, "timezone",
                                       hr_parse_pair(p, HR_AST_LIST, op->first, zone, op->left));
    call->position = op->at->position;
    return call;
}

// Kept out of line, so that its locals are no part of the recursion through operands.
__attribute__((noinline)) static const hr_ast *parse_infix(hr_parser *p, const hr_token *first,
                                                           const hr_ast *left, precedence level) {
    const operation op = {first, p->next, left};
    switch (level) {
    case OR:
    case AND:
        return parse_logic(p, &op, level);
    case IS:
        return parse_is(p, &op);
    case MATCH:
        return parse_match(p, &op);
    case TIME_ZONE:
        return parse_time_zone(p, &op);
    case COLLATE:
        advance(p);
        return apply(p, &op, "COLLATE", hr_parse_dotted_name(p), NULL);
    default:
        return parse_sign(p, &op, level);
    }
}

// The sign becomes part of a number, so that the least value of a type can be written.
static const hr_ast *negate_number(hr_parser *p, const hr_token *first, const char *digits) {
    return hr_parse_leaf(p, HR_AST_NUMBER, first,
                         digits[0] == '-' ? digits + 1 : hr_parse_join_text(p, "-", digits));
}

__attribute__((noinline)) static const hr_ast *parse_prefix(hr_parser *p) {
    const operation op = {p->next, p->next, NULL};
    const bool is_not = take(p, "NOT");
    const precedence level = is_not ? NOT : hr_token_is_any(p->next, "- +") ? NEGATION : OTHER + 1;
    const char *text = is_not ? "NOT" : take_sign(p);
    const hr_ast *operand = parse_from_level(p, level);
    return operand->kind == HR_AST_NUMBER && strcmp(text, "-") == 0
               ? negate_number(p, op.first, operand->text)
               : apply_to(p, &op, text, &operand, 1);
}

// An expression with no operator, outside brackets, that is looser than `lowest`.
static const hr_ast *climb(hr_parser *p, precedence lowest) {
    const hr_token *first = p->next;
    const bool has_prefix = hr_token_is_any(first, "- + NOT ~ @") || sees(p, "OPERATOR (");
    const hr_ast *left = has_prefix ? parse_prefix(p) : hr_parse_operand(p);
    for (precedence level; (level = next_precedence(p)) >= lowest;) {
        left = parse_infix(p, first, left, level);
    }
    return left;
}

static const hr_ast *parse_from_level(hr_parser *p, precedence lowest) {
    hr_parse_deepen(p, 1);
    const hr_ast *node = climb(p, lowest);
    p->depth--;
    return node;
}

static const hr_ast *whole_expression(hr_parser *p) {
    return climb(p, OR);
}

static const hr_ast *item_value(hr_parser *p) {
    p->in_item = true;
    return climb(p, OR);
}

static const hr_ast *term(hr_parser *p) {
    return climb(p, OTHER);
}

const hr_ast *hr_parse_expression(hr_parser *p) {
    return hr_parse_nested(p, whole_expression);
}

const hr_ast *hr_parse_item_value(hr_parser *p) {
    return hr_parse_nested(p, item_value);
}

const hr_ast *hr_parse_term(hr_parser *p) {
    return hr_parse_nested(p, term);
}
