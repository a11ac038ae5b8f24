// recognize.c: MATCH_RECOGNIZE, and its patterns.
#include <string.h>

#include "sql/parse/parser.h"

static const hr_ast *parse_pattern(hr_parser *p);

static hr_ast *make_pattern(hr_parser *p, hr_pattern_variant variant, const hr_token *first,
                            const void *children, uint32_t count) {
    hr_ast *node = hr_parse_node(p, HR_AST_PATTERN, first, children, count);
    node->variant = variant;
    return node;
}

// The tokeniser takes a question mark for a parameter.
static bool take_question_mark(hr_parser *p) {
    const bool found =
        p->next->kind == HR_TOKEN_PARAMETER && p->next->size == 1 && p->next->written[0] == '?';
    p->next += found;
    return found;
}

// A name may have dollar signs in it, but here one at its end is the anchor.
static const hr_ast *parse_variable(hr_parser *p) {
    const hr_token *first = advance(p);
    char *name = hr_parse_join_text(p, "", first->text);
    const size_t size = strlen(name);
    const bool is_anchored = first->kind == HR_TOKEN_WORD && size > 0 && name[size - 1] == '$';
    if (is_anchored) {
        name[size - 1] = '\0';
    }
    const hr_ast *variable = hr_parse_leaf(p, HR_AST_NAME, first, name);
    if (!is_anchored) {
        return variable;
    }
    const hr_ast *const parts[] = {variable, make_pattern(p, HR_ROWS_AT_END, first, NULL, 0)};
    return make_pattern(p, HR_ROWS_IN_SEQUENCE, first, HR_AST_CHILDREN(parts));
}

static const hr_ast *parse_primary(hr_parser *p) {
    const hr_token *first = p->next;
    if (take_any(p, "^ $")) {
        return make_pattern(p, hr_token_is(first, "^") ? HR_ROWS_AT_BEGIN : HR_ROWS_AT_END, first,
                            NULL, 0);
    }
    if (take(p, "( )")) {
        return make_pattern(p, HR_ROWS_IN_SEQUENCE, first, NULL, 0);
    }
    if (sees(p, "PERMUTE (")) {
        advance(p);
        const hr_ast *parts = hr_parse_bracketed(p, parse_pattern);
        return make_pattern(p, HR_ROWS_PERMUTED, first, parts->children, parts->count);
    }
    if (take(p, "(")) {
        const hr_ast *inside = parse_pattern(p);
        hr_parse_expect(p, ")");
        return inside;
    }
    if (take(p, "{ -")) {
        const hr_ast *inside = parse_pattern(p);
        hr_parse_expect(p, "- }");
        return make_pattern(p, HR_ROWS_EXCLUDED, first, &inside, 1);
    }
    return hr_token_is_name(first) ? parse_variable(p) : hr_parse_expected(p, "a pattern variable");
}

// NULL if none comes next.
static const hr_ast *parse_count(hr_parser *p) {
    return p->next->kind == HR_TOKEN_NUMBER ? hr_parse_literal(p) : NULL;
}

static const hr_ast *parse_repeat(hr_parser *p) {
    const hr_token *first = p->next;
    hr_ast_repeat repeat = {.part = parse_primary(p)};
    const hr_token *sign = p->next;
    if (take(p, "+")) {
        repeat.min = hr_parse_leaf(p, HR_AST_NUMBER, sign, "1");
    } else if (take_question_mark(p)) {
        repeat.max = hr_parse_leaf(p, HR_AST_NUMBER, sign, "1");
    } else if (!sees(p, "{ -") && take(p, "{")) {
        repeat.min = parse_count(p);
        repeat.max = take(p, ",")         ? parse_count(p)
                     : repeat.min != NULL ? repeat.min
                                          : hr_parse_expected(p, "a number of repeats");
        hr_parse_expect(p, "}");
    } else if (!take(p, "*")) {
        return repeat.part;
    }
    const bool is_reluctant = take_question_mark(p);
    hr_ast *node = make_pattern(p, is_reluctant ? HR_ROWS_RELUCTANT : HR_ROWS_GREEDY, first,
                                HR_AST_CHILDREN(repeat));
    node->position = sign->position;
    return node;
}

static const hr_ast *join_patterns(hr_parser *p, hr_pattern_variant variant, const hr_token *first,
                                   const hr_nodes *parts) {
    return parts->count == 1 ? parts->items[0]
                             : make_pattern(p, variant, first, parts->items, parts->count);
}

static const hr_ast *parse_sequence(hr_parser *p) {
    const hr_token *first = p->next;
    hr_nodes parts = {0};
    do {
        hr_parse_append(p, &parts, parse_repeat(p));
    } while (hr_token_is_name(p->next) || hr_token_is_any(p->next, "( ^ $") || sees(p, "{ -"));
    return join_patterns(p, HR_ROWS_IN_SEQUENCE, first, &parts);
}

static const hr_ast *parse_choice(hr_parser *p) {
    const hr_token *first = p->next;
    hr_nodes parts = {0};
    do {
        hr_parse_append(p, &parts, parse_sequence(p));
    } while (take(p, "|"));
    return join_patterns(p, HR_ROWS_OF_EITHER, first, &parts);
}

static const hr_ast *parse_pattern(hr_parser *p) {
    return hr_parse_nested(p, parse_choice);
}

static const hr_ast *parse_measure(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *value = hr_parse_expression(p);
    hr_parse_expect(p, "AS");
    return hr_parse_pair(p, HR_AST_ITEM, first, value, hr_parse_label(p));
}

static const hr_ast *parse_subset(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *name = hr_parse_name(p);
    hr_parse_expect(p, "=");
    return hr_parse_pair(p, HR_AST_ITEM, first, hr_parse_bracketed(p, hr_parse_name), name);
}

static const hr_ast *parse_definition(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *name = hr_parse_name(p);
    hr_parse_expect(p, "AS");
    return hr_parse_pair(p, HR_AST_ITEM, first, hr_parse_expression(p), name);
}

static hr_recognize_variant parse_rows_per_match(hr_parser *p) {
    if (!take(p, "ALL")) {
        if (take(p, "ONE")) {
            hr_parse_expect(p, "ROW PER MATCH");
        }
        return HR_GIVES_ONE_ROW;
    }
    hr_parse_expect(p, "ROWS PER MATCH");
    if (take(p, "OMIT EMPTY MATCHES")) {
        return HR_GIVES_NO_EMPTY_MATCHES;
    }
    return !take(p, "SHOW EMPTY MATCHES") && take(p, "WITH UNMATCHED ROWS")
               ? HR_GIVES_UNMATCHED_ROWS
               : HR_GIVES_ALL_ROWS;
}

// NULL for the default, which is PAST LAST ROW.
static const hr_ast *parse_skip(hr_parser *p) {
    const hr_token *first = p->next;
    if (!take(p, "AFTER")) {
        return NULL;
    }
    hr_parse_expect(p, "MATCH SKIP");
    if (take(p, "PAST LAST ROW")) {
        return NULL;
    }
    if (!take(p, "TO")) {
        return hr_parse_expected(p, "PAST LAST ROW or TO");
    }
    if (take(p, "NEXT ROW")) {
        return hr_parse_wrap(p, HR_AST_SKIP, first, NULL);
    }
    const bool has_end = !hr_token_is(peek(p, 1), "PATTERN (") && take_any(p, "FIRST LAST");
    const bool is_first = has_end && hr_token_is(p->next - 1, "FIRST");
    hr_ast *node = hr_parse_wrap(p, HR_AST_SKIP, first, hr_parse_name(p));
    node->variant = is_first;
    return node;
}

const hr_ast *hr_parse_recognize(hr_parser *p, const hr_token *first, const hr_ast *source) {
    const hr_token *keyword = advance(p);
    const bool was_inside = p->in_recognize;
    p->in_recognize = true;
    hr_parse_expect(p, "(");
    hr_ast_recognize parts = {.source = source};
    parts.partition = take(p, "PARTITION BY") ? hr_parse_list(p, hr_parse_expression) : NULL;
    parts.order = hr_parse_order_by(p);
    parts.measures = take(p, "MEASURES") ? hr_parse_list(p, parse_measure) : NULL;
    const hr_recognize_variant rows = parse_rows_per_match(p);
    parts.skip = parse_skip(p);
    hr_parse_expect(p, "PATTERN");
    hr_parse_expect(p, "(");
    parts.pattern = parse_pattern(p);
    hr_parse_expect(p, ")");
    parts.subsets = take(p, "SUBSET") ? hr_parse_list(p, parse_subset) : NULL;
    parts.definitions = take(p, "DEFINE") ? hr_parse_list(p, parse_definition) : NULL;
    hr_parse_expect(p, ")");
    p->in_recognize = was_inside;
    hr_ast *node = hr_parse_node(p, HR_AST_RECOGNIZE, first, HR_AST_CHILDREN(parts));
    node->variant = rows;
    node->position = keyword->position;
    return node;
}

const hr_ast *hr_parse_running_or_final(hr_parser *p) {
    const hr_token *first = p->next;
    if (!p->in_recognize || !hr_token_is_any(first, "RUNNING FINAL") ||
        !hr_token_is_plain_name(peek(p, 1)) || !hr_token_is(peek(p, 2), "(") ||
        hr_token_is(peek(p, 1), "PATTERN")) {
        return NULL;
    }
    advance(p);
    const hr_ast *call = hr_parse_call(p, first, NULL);
    hr_ast *node = hr_parse_spread(p, HR_AST_CALL, first, call);
    node->text = call->text;
    node->flags = call->flags | (hr_token_is(first, "FINAL") ? HR_WITH_FINAL : HR_WITH_RUNNING);
    return node;
}
