// type.c: types as they are written. The binder knows which exist.
#include "sql/parse/parser.h"

// SQL's spellings that are not a type's own name, longest first.
static const char *const spellings[][2] = {
    {"DOUBLE PRECISION", "double"},
    {"NATIONAL CHARACTER VARYING", "varchar"},
    {"NATIONAL CHAR VARYING", "varchar"},
    {"NATIONAL CHARACTER", "varchar"},
    {"NATIONAL CHAR", "varchar"},
    {"CHARACTER VARYING", "varchar"},
    {"CHAR VARYING", "varchar"},
    {"NCHAR VARYING", "varchar"},
    {"BIT VARYING", "varbit"},
    {"CHARACTER", "varchar"},
    {"CHAR", "varchar"},
    {"NCHAR", "varchar"},
    {"DEC", "decimal"},
};

// How many tokens the name of a type has.
static uint32_t match_name(const hr_token *token, const char **name) {
    for (size_t i = 0; i < HR_COUNT_OF(spellings); i++) {
        const uint32_t count = hr_token_match(token, spellings[i][0]);
        if (count > 0) {
            *name = spellings[i][1];
            return count;
        }
    }
    *name = token->text;
    return 1;
}

bool hr_parse_sees_typed_string(const hr_parser *p) {
    if (!hr_token_is_name(p->next)) {
        return false;
    }
    const char *name;
    const hr_token *after = past_bracket(p->next + match_name(p->next, &name));
    if (hr_token_is_any(p->next, "TIME TIMESTAMP")) {
        after +=
            hr_token_match(after, "WITH TIME ZONE") + hr_token_match(after, "WITHOUT TIME ZONE");
    }
    return after->kind == HR_TOKEN_STRING;
}

static const hr_ast *parse_field(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *name = hr_parse_label(p);
    return hr_parse_pair(p, HR_AST_ITEM, first, hr_parse_type(p), name);
}

static const hr_ast *parse_named_type(hr_parser *p) {
    hr_parse_skip_schema(p, HR_SCHEMAS_BUILT_IN);
    const hr_token *first = p->next;
    if (!hr_token_is_name(first) && !sees(p, "UNION (")) {
        return hr_parse_expected(p, "a type");
    }
    if (sees(p, "SETOF")) {
        return hr_parse_refuse(p, first, "SETOF");
    }
    const char *name;
    p->next += match_name(first, &name);
    if (sees(p, ".") && !hr_token_is(peek(p, 2), "(")) {
        return hr_parse_refuse(p, first, "a type name with a dot");
    }
    const hr_ast *arguments = NULL;
    if (sees(p, "(")) {
        arguments =
            hr_parse_bracketed(p, hr_token_is_any(first, "STRUCT ROW UNION") ? parse_field
                                  : hr_token_is_any(first, "MAP LIST")       ? hr_parse_type
                                                                             : hr_parse_expression);
    }
    if (hr_token_is_any(first, "TIME TIMESTAMP") && !take(p, "WITHOUT TIME ZONE") &&
        take(p, "WITH TIME ZONE")) {
        name = hr_token_is(first, "TIME") ? "timetz" : "timestamptz";
    }
    if (hr_token_is(first, "INTERVAL") &&
        (arguments != NULL || hr_token_is_any(p->next, "YEAR MONTH DAY HOUR MINUTE SECOND"))) {
        return hr_parse_refuse(p, first, "an interval with a range of units or a precision");
    }
    hr_ast *node = hr_parse_spread(p, HR_AST_TYPE, first, arguments);
    node->text = name;
    return node;
}

const hr_ast *hr_parse_type(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *type = hr_parse_nested(p, parse_named_type);
    while (take(p, "ARRAY") || sees(p, "[")) {
        const hr_ast *size = NULL;
        if (take(p, "[")) {
            size = p->next->kind == HR_TOKEN_NUMBER ? hr_parse_literal(p) : NULL;
            hr_parse_expect(p, "]");
        }
        type = hr_parse_pair(p, HR_AST_LIST_TYPE, first, type, size);
    }
    return type;
}
