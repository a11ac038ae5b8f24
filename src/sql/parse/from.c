// from.c: FROM: sources, their aliases and samples, and the joins between them.
#include "sql/parse/parser.h"

typedef struct {
    hr_join_variant variant;
    uint32_t flags;
    const hr_token *join; // The word JOIN; NULL if these tokens do not begin a join.
} join_words;

static join_words match_join(const hr_token *token) {
    static const struct {
        const char *phrase;
        hr_join_variant variant;
    } kinds[] = {
        {"JOIN", HR_INNER_JOIN},       {"INNER JOIN", HR_INNER_JOIN},
        {"LEFT JOIN", HR_LEFT_JOIN},   {"LEFT OUTER JOIN", HR_LEFT_JOIN},
        {"RIGHT JOIN", HR_RIGHT_JOIN}, {"RIGHT OUTER JOIN", HR_RIGHT_JOIN},
        {"FULL JOIN", HR_FULL_JOIN},   {"FULL OUTER JOIN", HR_FULL_JOIN},
        {"SEMI JOIN", HR_SEMI_JOIN},   {"LEFT SEMI JOIN", HR_SEMI_JOIN},
        {"ANTI JOIN", HR_ANTI_JOIN},   {"LEFT ANTI JOIN", HR_ANTI_JOIN},
        {"CROSS JOIN", HR_CROSS_JOIN}, {"POSITIONAL JOIN", HR_POSITIONAL_JOIN},
    };
    const uint32_t flags = hr_token_is(token, "NATURAL") ? HR_WITH_NATURAL
                           : hr_token_is(token, "ASOF")  ? HR_WITH_ASOF
                                                         : 0;
    token += flags != 0;
    for (size_t i = 0; i < HR_COUNT_OF(kinds); i++) {
        const uint32_t count = hr_token_match(token, kinds[i].phrase);
        if (count > 0 && (flags == 0 || kinds[i].variant < HR_CROSS_JOIN)) {
            return (join_words){kinds[i].variant, flags, token + count - 1};
        }
    }
    return (join_words){0};
}

bool hr_token_starts_join(const hr_token *token) {
    return match_join(token).join != NULL;
}

const hr_ast *hr_parse_table(hr_parser *p) {
    const hr_token *first = p->next;
    if (first->kind == HR_TOKEN_STRING) {
        return hr_parse_leaf(p, HR_AST_PATH, first, advance(p)->text);
    }
    return hr_token_is_name(first)
               ? hr_parse_spread(p, HR_AST_TABLE, first, hr_parse_dotted_name(p))
               : hr_parse_expected(p, "a table, a path or a subquery");
}

static const hr_ast *parse_sample_size(hr_parser *p, uint32_t *flags) {
    const bool is_value = p->next->kind == HR_TOKEN_NUMBER || p->next->kind == HR_TOKEN_PARAMETER;
    const hr_ast *size = is_value ? hr_parse_literal(p) : hr_parse_expected(p, "a number");
    *flags = take_any(p, "% PERCENT") ? HR_WITH_PERCENT : take(p, "ROWS") ? HR_WITH_ROWS : 0;
    return size;
}

// size [(method [, seed])], or [method] (size) [REPEATABLE (seed)].
const hr_ast *hr_parse_sample(hr_parser *p, const hr_token *first, const hr_ast *source) {
    const hr_token *keyword = advance(p);
    if (hr_token_is(keyword, "USING")) {
        advance(p);
    }
    hr_ast_sample sample = {.source = source};
    uint32_t flags;
    sample.method = hr_token_is_name(p->next) ? hr_parse_name(p) : NULL;
    if (sample.method != NULL || sees(p, "(")) {
        hr_parse_expect(p, "(");
        sample.size = parse_sample_size(p, &flags);
        hr_parse_expect(p, ")");
    } else {
        sample.size = parse_sample_size(p, &flags);
        if (take(p, "(")) {
            sample.method = hr_parse_name(p);
            sample.seed = take(p, ",") ? hr_parse_expression(p) : NULL;
            hr_parse_expect(p, ")");
        }
    }
    if (sample.seed == NULL && take(p, "REPEATABLE (")) {
        sample.seed = hr_parse_expression(p);
        hr_parse_expect(p, ")");
    }
    hr_ast *node = hr_parse_node(p, HR_AST_SAMPLE, first, HR_AST_CHILDREN(sample));
    node->flags = flags;
    node->position = keyword->position;
    return node;
}

// In `t match_recognize (a, b)`, it is an alias with names for the columns.
static bool sees_recognize(const hr_parser *p) {
    return sees(p, "MATCH_RECOGNIZE (") && !hr_token_is_any(peek(p, 3), ", )");
}

// A word of a join is no alias even where no join follows, or `a OUTER JOIN b` would be inner.
static bool sees_bare_alias(const hr_parser *p) {
    return hr_token_is_name(p->next) && !hr_token_starts_join(p->next) &&
           !hr_token_is_any(p->next, "INNER LEFT RIGHT FULL OUTER CROSS NATURAL TABLESAMPLE") &&
           !hr_parse_sees_qualify(p) && !hr_parse_sees_pivot_clause(p) && !sees_recognize(p);
}

// `name` is that of `name: source`, or NULL.
static const hr_ast *parse_alias(hr_parser *p, const hr_token *first, const hr_ast *source,
                                 const hr_ast *name) {
    hr_ast_definition alias = {.name = name, .body = source};
    if (name == NULL) {
        if (!take(p, "AS") && !sees_bare_alias(p)) {
            return source;
        }
        alias.name = hr_parse_label(p);
        alias.columns = sees(p, "(") ? hr_parse_bracketed(p, hr_parse_label) : NULL;
    }
    return hr_parse_node(p, HR_AST_ALIAS, first, HR_AST_CHILDREN(alias));
}

static const hr_ast *parse_table_function(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *call = hr_parse_call(p, first, NULL);
    const bool has_ordinality = take(p, "WITH ORDINALITY");
    hr_ast *node = hr_parse_wrap(p, HR_AST_TABLE_FUNCTION, first, call);
    node->flags = has_ordinality ? HR_WITH_ORDINALITY : 0;
    return node;
}

static const hr_ast *parse_bare_source(hr_parser *p) {
    if (p->next->opens_query) {
        return hr_parse_bracketed_query(p);
    }
    if (sees(p, "VALUES (")) {
        return hr_parse_values(p);
    }
    if (take(p, "(")) {
        const hr_ast *source = hr_parse_source(p);
        hr_parse_expect(p, ")");
        return source;
    }
    if (sees(p, "ONLY") && hr_token_is_name(peek(p, 1))) {
        return hr_parse_refuse(p, p->next, "ONLY");
    }
    if (hr_token_is(peek(p, 3), "(")) {
        hr_parse_skip_schema(p, HR_SCHEMAS_BUILT_IN);
    }
    const bool is_call = hr_token_is_name(p->next) && hr_token_is(peek(p, 1), "(");
    return is_call ? parse_table_function(p) : hr_parse_table(p);
}

// One side of a join: a source with its alias and sample.
static const hr_ast *parse_side(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *name = NULL;
    if (hr_token_is(peek(p, 1), ":")) {
        name = hr_parse_label(p);
        advance(p);
    }
    const bool is_lateral =
        (hr_token_is(peek(p, 1), "(") || hr_token_is_name(peek(p, 1))) && take(p, "LATERAL");
    const hr_ast *source = parse_bare_source(p);
    if (is_lateral) {
        source = hr_parse_wrap(p, HR_AST_LATERAL, first, source);
    }
    source = parse_alias(p, first, source, name);
    while (sees_recognize(p)) {
        source = parse_alias(p, first, hr_parse_recognize(p, first, source), NULL);
    }
    return sees(p, "TABLESAMPLE") ? hr_parse_sample(p, first, source) : source;
}

static hr_ast *make_join(hr_parser *p, const hr_token *first, const hr_ast_join *join,
                         join_words words) {
    hr_ast *node = hr_parse_node(p, HR_AST_JOIN, first, HR_AST_CHILDREN(*join));
    node->variant = words.variant;
    node->flags = words.flags;
    node->position = words.join->position;
    return node;
}

static const hr_ast *parse_join(hr_parser *p, const hr_token *first, const hr_ast *left) {
    const join_words words = match_join(p->next);
    p->next = words.join + 1;
    hr_ast_join join = {.left = left};
    if (words.variant >= HR_CROSS_JOIN || (words.flags & HR_WITH_NATURAL)) {
        join.right = parse_side(p);
        return make_join(p, first, &join, words);
    }
    join.right = hr_parse_source(p); // As in a JOIN b JOIN c ON x ON y.
    if (take(p, "ON")) {
        join.on = hr_parse_expression(p);
    } else if (take(p, "USING")) {
        join.using = hr_parse_bracketed(p, hr_parse_name);
        if (sees(p, "AS")) {
            return hr_parse_refuse(p, peek(p, 1), "an alias for the columns of USING");
        }
    } else {
        return hr_parse_expected(p, "ON or USING");
    }
    return make_join(p, first, &join, words);
}

static const hr_ast *parse_source(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *source = parse_side(p);
    while (true) {
        if (hr_token_starts_join(p->next)) {
            source = parse_join(p, first, source);
        } else if (hr_parse_sees_pivot_clause(p)) {
            source = parse_alias(p, first, hr_parse_pivot_clause(p, first, source), NULL);
        } else {
            return source;
        }
    }
}

const hr_ast *hr_parse_source(hr_parser *p) {
    return hr_parse_nested(p, parse_source);
}

const hr_ast *hr_parse_from(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *source = hr_parse_source(p);
    for (const hr_token *comma = p->next;
         take(p, ",") && !hr_token_ends_list(p->next) && !sees(p, "SELECT"); comma = p->next) {
        const hr_ast_join join = {.left = source, .right = hr_parse_source(p)};
        source = make_join(p, first, &join, (join_words){HR_CROSS_JOIN, 0, comma});
    }
    return source;
}
