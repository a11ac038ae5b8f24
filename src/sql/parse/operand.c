// operand.c: what operators apply to: names, stars, brackets and CASE, with the fields,
// subscripts and casts that follow them.
#include "sql/parse/parser.h"

hr_ast *hr_parse_subquery(hr_parser *p, const hr_token *first, hr_subquery_variant variant,
                          const hr_ast *tested) {
    hr_ast *node = hr_parse_pair(p, HR_AST_SUBQUERY, first, tested, hr_parse_bracketed_query(p));
    node->variant = variant;
    return node;
}

static const hr_ast *parse_brackets(hr_parser *p) {
    const hr_token *first = p->next;
    if (first->opens_query) {
        return hr_parse_subquery(p, first, HR_SUBQUERY_SCALAR, NULL);
    }
    advance(p);
    const hr_ast *inside = hr_parse_expression(p);
    if (take(p, ")")) {
        return inside;
    }
    inside = hr_parse_list_after(p, first, inside, hr_parse_expression);
    hr_parse_expect(p, ")");
    return hr_parse_spread(p, HR_AST_ROW, first, inside);
}

__attribute__((noinline)) static const hr_ast *parse_case(hr_parser *p) {
    const hr_token *first = advance(p);
    hr_ast_choice choice = {.subject = sees(p, "WHEN") ? NULL : hr_parse_expression(p)};
    hr_nodes branches = {0};
    do {
        const hr_token *when = p->next;
        hr_parse_expect(p, "WHEN");
        const hr_ast *condition = hr_parse_expression(p);
        hr_parse_expect(p, "THEN");
        const hr_ast *value = hr_parse_expression(p);
        hr_parse_append(p, &branches, hr_parse_pair(p, HR_AST_PAIR, when, condition, value));
    } while (sees(p, "WHEN"));
    choice.branches = hr_parse_node(p, HR_AST_LIST, first, branches.items, branches.count);
    choice.otherwise = take(p, "ELSE") ? hr_parse_expression(p) : NULL;
    if (!take(p, "END")) {
        return hr_parse_expected(p, choice.otherwise != NULL ? "END" : "WHEN, ELSE or END");
    }
    return hr_parse_node(p, HR_AST_CASE, first, HR_AST_CHILDREN(choice));
}

// `value` reads what stands before AS.
static const hr_ast *parse_as(hr_parser *p, hr_rule value) {
    const hr_token *first = p->next;
    const hr_ast *named = value(p);
    hr_parse_expect(p, "AS");
    return hr_parse_pair(p, HR_AST_ITEM, first, named, hr_parse_label(p));
}

static const hr_ast *parse_replacement(hr_parser *p) {
    return parse_as(p, hr_parse_expression);
}

static const hr_ast *parse_renaming(hr_parser *p) {
    return parse_as(p, hr_parse_dotted_name);
}

// From the star itself on.
__attribute__((noinline)) static const hr_ast *parse_star(hr_parser *p, const hr_token *first,
                                                          const hr_ast *qualifier) {
    advance(p);
    hr_ast_star star = {.qualifier = qualifier};
    if (take(p, "EXCLUDE")) {
        star.exclude = hr_parse_one_or_bracketed(p, hr_parse_dotted_name);
    }
    if (take(p, "REPLACE")) {
        star.replace = hr_parse_one_or_bracketed(p, parse_replacement);
    }
    if (take(p, "RENAME")) {
        star.rename = hr_parse_one_or_bracketed(p, parse_renaming);
    }
    return hr_parse_node(p, HR_AST_STAR, first, HR_AST_CHILDREN(star));
}

// What begins with a name.
static const hr_ast *parse_named(hr_parser *p) {
    const hr_token *first = p->next;
    if (hr_token_is(peek(p, 3), "(")) {
        hr_parse_skip_schema(p, HR_SCHEMAS_BUILT_IN);
    }
    const hr_ast *special = hr_parse_special_call(p);
    if (special != NULL) {
        return special;
    }
    return hr_token_is(peek(p, 1), "(") ? hr_parse_call(p, first, NULL) : hr_parse_dotted_name(p);
}

static const hr_ast *parse_primary(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *literal = hr_parse_literal(p);
    if (literal != NULL) {
        return literal;
    }
    if (hr_token_is_name(first)) {
        const hr_ast *call = hr_parse_running_or_final(p);
        return call != NULL ? call : parse_named(p);
    }
    if (sees(p, "(")) {
        return parse_brackets(p);
    }
    if (sees(p, "CASE")) {
        return parse_case(p);
    }
    if (sees(p, "* COLUMNS (")) {
        advance(p);
        return hr_parse_wrap(p, HR_AST_UNPACK, first, hr_parse_special_call(p));
    }
    if (sees(p, "*")) {
        return parse_star(p, first, NULL);
    }
    if (peek(p, 1)->kind == HR_TOKEN_NUMBER && take(p, "#")) {
        return hr_parse_leaf(p, HR_AST_COLUMN_NUMBER, first, advance(p)->text);
    }
    return hr_parse_expected(p, "an expression");
}

// NULL if it is left out. DuckDB writes an open end before a step as a minus sign.
static const hr_ast *parse_slice_part(hr_parser *p) {
    if (sees(p, "- :")) {
        advance(p);
    }
    return hr_token_is_any(p->next, ": :: ]") ? NULL : hr_parse_expression(p);
}

__attribute__((noinline)) static const hr_ast *parse_subscript(hr_parser *p, const hr_token *first,
                                                               const hr_ast *value) {
    const hr_token *bracket = advance(p);
    hr_ast_slice slice = {.value = value};
    slice.begin = sees(p, "]") ? hr_parse_expected(p, "an expression") : parse_slice_part(p);
    if (take(p, "]")) {
        hr_ast *node = hr_parse_pair(p, HR_AST_SUBSCRIPT, first, value, slice.begin);
        node->position = value->position;
        return node;
    }
    if (!sees(p, "::")) {
        if (!take(p, ":")) {
            return hr_parse_expected(p, "\"]\" or \":\"");
        }
        slice.end = parse_slice_part(p);
    }
    slice.step = take_any(p, ": ::") ? parse_slice_part(p) : NULL;
    hr_parse_expect(p, "]");
    hr_ast *node = hr_parse_node(p, HR_AST_SLICE, first, HR_AST_CHILDREN(slice));
    node->position = bracket->position;
    return node;
}

// From after the dot on.
static const hr_ast *parse_member(hr_parser *p, const hr_token *first, const hr_ast *value) {
    if (sees(p, "*")) {
        return parse_star(p, first, value);
    }
    if (!hr_token_is_label(p->next)) {
        return hr_parse_expected(p, "a name or * after the dot");
    }
    if (hr_token_is(peek(p, 1), "(")) {
        return hr_parse_call(p, first, value);
    }
    hr_ast *node = hr_parse_pair(p, HR_AST_FIELD, first, value, hr_parse_label(p));
    node->position = value->position;
    return node;
}

const hr_ast *hr_parse_operand(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *value = parse_primary(p);
    for (const hr_token *at = p->next; hr_token_is_any(at, ". [ :: !"); at = p->next) {
        if (sees(p, "[")) {
            value = parse_subscript(p, first, value);
        } else if (take(p, ".")) {
            value = parse_member(p, first, value);
        } else if (take(p, "::")) {
            hr_ast *cast = hr_parse_pair(p, HR_AST_CAST, first, value, hr_parse_type(p));
            cast->position = at->position;
            value = cast;
        } else {
            advance(p);
            value = hr_parse_plain_call(p, first, "factorial",
                                        hr_parse_wrap(p, HR_AST_LIST, first, value));
        }
    }
    return value;
}
