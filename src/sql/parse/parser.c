// parser.c: the parser's errors, and how it makes nodes, lists and names.
#include "sql/parse/parser.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "expr/suggest.h"
#include "sql/limits.h"
#include "text/utf8.h"

#define QUOTED_BYTES_MAX 60

// After the error has been worded.
static hr_ast *stop(hr_parser *p, hr_status status) {
    p->status = status;
    p->next = p->end;
    return &p->placeholder;
}

// Just after the last token if the text has ended, and not after any comment that follows.
static int32_t position_of(const hr_parser *p, const hr_token *token) {
    return token == p->end && token > p->start ? token[-1].position + (int32_t)token[-1].size
                                               : token->position;
}

hr_ast *hr_parse_fail(hr_parser *p, hr_status status, const hr_token *at, const char *format, ...) {
    if (p->status != HR_OK) {
        return &p->placeholder;
    }
    char message[sizeof p->err->message];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    return stop(p, hr_fail_at(p->err, status, position_of(p, at), "%s", message));
}

hr_ast *hr_parse_refuse(hr_parser *p, const hr_token *at, const char *feature) {
    return hr_parse_fail(p, HR_UNSUPPORTED, at, "%s is not supported", feature);
}

// The keyword that a word may be a mistyping of, or NULL.
static const char *nearest_keyword(const hr_token *token) {
    static const char *const keywords[] = {"SELECT",  "DISTINCT", "FROM",   "WHERE",  "GROUP",
                                           "HAVING",  "ORDER",    "LIMIT",  "OFFSET", "BETWEEN",
                                           "EXPLAIN", "DESCRIBE", "QUALIFY"};
    if (token->kind != HR_TOKEN_WORD || token->is_reserved || token->size < 4) {
        return NULL;
    }
    hr_suggestion suggestion = hr_suggest_start(token->text);
    for (size_t i = 0; i < HR_COUNT_OF(keywords); i++) {
        hr_suggest_offer(&suggestion, keywords[i]);
    }
    return suggestion.best != NULL && !hr_token_is(token, suggestion.best) ? suggestion.best : NULL;
}

// Whether a reserved word stands where a name in a list would.
static bool is_misused_keyword(const hr_parser *p, const hr_token *token) {
    return token->is_reserved && token > p->start &&
           (token[-1].kind == HR_TOKEN_SIGN
                ? !hr_token_is_any(token - 1, ") ] } * ;")
                : hr_token_is_any(token - 1, "SELECT BY WHERE AND OR")) &&
           (token[1].kind == HR_TOKEN_SIGN || token[1].kind == HR_TOKEN_END ||
            hr_token_is_any(token + 1, "FROM AS IS ASC DESC")) &&
           !hr_token_is_any(token, "NULL TRUE FALSE DISTINCT") && !hr_token_is(token + 1, "(");
}

hr_ast *hr_parse_expected(hr_parser *p, const char *what) {
    const hr_token *token = p->next;
    if (token == p->end) {
        return hr_parse_fail(p, HR_INVALID_SQL, token,
                             "syntax error: the statement ends too soon; expected %s", what);
    }
    // A word that is at fault often passes for an alias or a clause, and the error comes after it.
    const hr_token *previous = token > p->start ? token - 1 : token;
    const hr_token *keyword = is_misused_keyword(p, previous) ? previous : token;
    if (is_misused_keyword(p, keyword)) {
        return hr_parse_fail(p, HR_INVALID_SQL, keyword,
                             "syntax error at the keyword %s; as a name it needs double quotes",
                             keyword->text);
    }
    int size = (int)HR_MIN(token->size, QUOTED_BYTES_MAX);
    while (hr_utf8_is_continuation(token->written[size])) {
        size--;
    }
    const hr_token *mistyped = nearest_keyword(token) != NULL ? token : previous;
    if (nearest_keyword(mistyped) != NULL) {
        return hr_parse_fail(p, HR_INVALID_SQL, token,
                             "syntax error at \"%.*s\": expected %s; did you mean %s for \"%s\"?",
                             size, token->written, what, nearest_keyword(mistyped), mistyped->text);
    }
    return hr_parse_fail(p, HR_INVALID_SQL, token, "syntax error at \"%.*s\": expected %s", size,
                         token->written, what);
}

void hr_parse_expect(hr_parser *p, const char *phrase) {
    if (!take(p, phrase)) {
        char what[32];
        const char *quote = phrase[0] >= 'A' && phrase[0] <= 'Z' ? "" : "\"";
        snprintf(what, sizeof what, "%s%s%s", quote, phrase, quote);
        hr_parse_expected(p, what);
    }
}

void hr_parse_deepen(hr_parser *p, uint32_t cost) {
    p->depth += cost;
    if (p->depth > HR_SQL_SYNTAX_DEPTH_MAX && p->status == HR_OK) {
        stop(p, hr_ast_fail_too_deep(p->next->position, p->err));
    }
}

const hr_ast *hr_parse_nested(hr_parser *p, hr_rule rule) {
    const bool in_item = p->in_item;
    p->in_item = false;
    hr_parse_deepen(p, HR_SQL_BRACKET_DEPTH);
    const hr_ast *node = p->status == HR_OK ? rule(p) : &p->placeholder;
    p->depth -= HR_SQL_BRACKET_DEPTH;
    p->in_item = in_item;
    return node;
}

hr_ast *hr_parse_node(hr_parser *p, hr_ast_kind kind, const hr_token *first, const void *children,
                      uint32_t count) {
    if (p->status != HR_OK) {
        return &p->placeholder;
    }
    const hr_ast like = {.kind = kind, .position = first->position, .first = first, .end = p->next};
    hr_ast *node = hr_ast_make(p->arena, &like, children, count, p->err);
    return node != NULL ? node : stop(p, p->err->status);
}

hr_ast *hr_parse_leaf(hr_parser *p, hr_ast_kind kind, const hr_token *first, const char *text) {
    hr_ast *node = hr_parse_node(p, kind, first, NULL, 0);
    node->text = text;
    return node;
}

hr_ast *hr_parse_wrap(hr_parser *p, hr_ast_kind kind, const hr_token *first,
                      const hr_ast *operand) {
    return hr_parse_node(p, kind, first, &operand, 1);
}

hr_ast *hr_parse_pair(hr_parser *p, hr_ast_kind kind, const hr_token *first, const hr_ast *left,
                      const hr_ast *right) {
    const hr_ast_pair pair = {left, right};
    return hr_parse_node(p, kind, first, HR_AST_CHILDREN(pair));
}

hr_ast *hr_parse_spread(hr_parser *p, hr_ast_kind kind, const hr_token *first, const hr_ast *list) {
    return hr_parse_node(p, kind, first, list != NULL ? list->children : NULL, hr_ast_count(list));
}

void hr_parse_append(hr_parser *p, hr_nodes *nodes, const hr_ast *node) {
    if (p->status == HR_OK && HR_APPEND(p->arena, nodes, p->err, node) != HR_OK) {
        stop(p, HR_NO_MEMORY);
    }
}

char *hr_parse_join_text(hr_parser *p, const char *prefix, const char *rest) {
    static char empty[1];
    char *text =
        p->status == HR_OK ? hr_arena_printf(p->text_arena, p->err, "%s%s", prefix, rest) : empty;
    if (text == NULL) {
        stop(p, HR_NO_MEMORY);
        return empty;
    }
    return text;
}

bool hr_token_ends_list(const hr_token *token) {
    if (token->kind != HR_TOKEN_WORD) {
        return token->kind == HR_TOKEN_END || hr_token_is_any(token, ") ] } ;");
    }
    return token->is_reserved &&
           (hr_token_is_any(token, "FROM WHERE HAVING WINDOW LIMIT OFFSET FETCH UNION INTERSECT "
                                   "EXCEPT INTO FOR USING") ||
            hr_token_is(token, "GROUP BY") || hr_token_is(token, "ORDER BY"));
}

bool hr_token_ends_item(const hr_token *token) {
    return hr_token_is(token, ",") || hr_token_ends_list(token);
}

bool hr_token_is_plain_name(const hr_token *token) {
    return hr_token_is_name(token) &&
           !hr_token_is_any(token, "IS ISNULL NOTNULL BETWEEN LIKE ILIKE GLOB SIMILAR AT COLLATE "
                                   "OPERATOR ASC DESC NULLS");
}

// After a comma, QUALIFY may as well be a column, with an operator or an alias after it.
static bool has_trailing_comma(const hr_parser *p) {
    return hr_token_ends_list(p->next) ||
           (sees(p, "QUALIFY") && hr_token_is_plain_name(peek(p, 1)) &&
            !hr_token_ends_item(peek(p, 2)));
}

const hr_ast *hr_parse_list_after(hr_parser *p, const hr_token *first, const hr_ast *head,
                                  hr_rule rule) {
    if (!sees(p, ",")) {
        return hr_parse_wrap(p, HR_AST_LIST, first, head);
    }
    hr_nodes nodes = {0};
    hr_parse_append(p, &nodes, head);
    while (take(p, ",") && !has_trailing_comma(p)) {
        hr_parse_append(p, &nodes, rule(p));
    }
    return hr_parse_node(p, HR_AST_LIST, first, nodes.items, nodes.count);
}

const hr_ast *hr_parse_list(hr_parser *p, hr_rule rule) {
    const hr_token *first = p->next;
    return hr_parse_list_after(p, first, rule(p), rule);
}

const hr_ast *hr_parse_bracketed(hr_parser *p, hr_rule rule) {
    hr_parse_expect(p, "(");
    const hr_ast *list = hr_parse_list(p, rule);
    if (!take(p, ")")) {
        hr_parse_expected(p, "\",\" or \")\"");
    }
    return list;
}

const hr_ast *hr_parse_one_or_bracketed(hr_parser *p, hr_rule rule) {
    const hr_token *first = p->next;
    return sees(p, "(") ? hr_parse_bracketed(p, rule)
                        : hr_parse_wrap(p, HR_AST_LIST, first, rule(p));
}

static const hr_ast *take_name_if(hr_parser *p, bool is_name) {
    if (!is_name) {
        return hr_parse_expected(p, "a name");
    }
    const hr_token *token = advance(p);
    return hr_parse_leaf(p, HR_AST_NAME, token, token->text);
}

const hr_ast *hr_parse_name(hr_parser *p) {
    return take_name_if(p, hr_token_is_name(p->next));
}

const hr_ast *hr_parse_label(hr_parser *p) {
    return take_name_if(p, hr_token_is_label(p->next) ||
                               (p->next->kind == HR_TOKEN_STRING && p->next->text[0] != '\0'));
}

const hr_ast *hr_parse_dotted_name(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *name = hr_parse_name(p);
    if (!sees(p, ".")) {
        return hr_parse_wrap(p, HR_AST_COLUMN, first, name);
    }
    hr_nodes parts = {0};
    hr_parse_append(p, &parts, name);
    // It stops before .* and before the call in a.b.f().
    while (sees(p, ".") && hr_token_is_label(peek(p, 1)) && !hr_token_is(peek(p, 2), "(")) {
        advance(p);
        hr_parse_append(p, &parts, hr_parse_label(p));
    }
    return hr_parse_node(p, HR_AST_COLUMN, first, parts.items, parts.count);
}

void hr_parse_skip_schema(hr_parser *p, unsigned schemas) {
    if (p->next->kind == HR_TOKEN_WORD && hr_token_is(peek(p, 1), ".") &&
        hr_names_schema(p->next->text, schemas)) {
        p->next += 2;
    }
}
