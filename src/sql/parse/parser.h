// parser.h: what the files of the parser share. It is recursive descent, with a precedence loop
// for operators.
//
// It never backs up. Each choice is made from the next few tokens, or from those after a bracket,
// whose end the tokeniser has found; so its time is linear. Few words are reserved, and that
// look-ahead is also what tells a keyword from a name.
//
// The first failure is kept in the parser, which then skips to the end of the text. Every loop
// ends there, and every function returns some harmless node, so none has to check for failure.
#pragma once

#include "sql/array.h"
#include "sql/parse/ast.h"
#include "sql/schemas.h"

typedef struct {
    hr_arena *arena;
    hr_arena *text_arena;
    const hr_token *start;
    const hr_token *next;
    const hr_token *end; // The token of kind END.
    uint32_t depth;
    bool in_item;                // An alias without AS may follow the expression being read.
    bool in_recognize;           // RUNNING or FINAL may come before a call.
    uint32_t question_marks;     // Parameters that were written ?.
    bool has_labelled_parameter; // One was written with a number or a name.
    hr_status status;
    hr_error *err;
    hr_ast placeholder; // An empty LIST, which stands for any node after a failure.
} hr_parser;

typedef HR_ARRAY(const hr_ast *) hr_nodes;
typedef const hr_ast *(*hr_rule)(hr_parser *p);

// Reading tokens. Phrases are as in token.h.

static inline const hr_token *peek(const hr_parser *p, uint32_t ahead) {
    return ahead < p->end - p->next ? p->next + ahead : p->end;
}

static inline const hr_token *advance(hr_parser *p) {
    return p->next < p->end ? p->next++ : p->end;
}

static inline bool sees(const hr_parser *p, const char *phrase) {
    return hr_token_is(p->next, phrase);
}

static inline bool take(hr_parser *p, const char *phrase) {
    const uint32_t count = hr_token_match(p->next, phrase);
    p->next += count;
    return count > 0;
}

// Takes one token if it is among `choices`.
static inline bool take_any(hr_parser *p, const char *choices) {
    const bool found = hr_token_is_any(p->next, choices);
    p->next += found;
    return found;
}

// The token after a bracket and what it holds; or `token` itself, if that is no closed bracket.
static inline const hr_token *past_bracket(const hr_token *token) {
    return token->bracket_length > 0 ? token + token->bracket_length + 1 : token;
}

// parser.c

// Takes the phrase, or fails.
void hr_parse_expect(hr_parser *p, const char *phrase);
// These fail, and return the placeholder. `what` is as "an expression", and `feature` is the
// subject of "is not supported".
hr_ast *hr_parse_expected(hr_parser *p, const char *what);
hr_ast *hr_parse_refuse(hr_parser *p, const hr_token *at, const char *feature);
HR_PRINTF(4, 5)
hr_ast *hr_parse_fail(hr_parser *p, hr_status status, const hr_token *at, const char *format, ...);

// Calls a rule that may lead back to its caller, within the limit on depth.
const hr_ast *hr_parse_nested(hr_parser *p, hr_rule rule);
// Adds to the depth, which the caller restores. Fails past the limit.
void hr_parse_deepen(hr_parser *p, uint32_t cost);

// These make a node that was written from `first` up to the next token.
hr_ast *hr_parse_node(hr_parser *p, hr_ast_kind kind, const hr_token *first, const void *children,
                      uint32_t count);
hr_ast *hr_parse_leaf(hr_parser *p, hr_ast_kind kind, const hr_token *first, const char *text);
hr_ast *hr_parse_wrap(hr_parser *p, hr_ast_kind kind, const hr_token *first, const hr_ast *operand);
hr_ast *hr_parse_pair(hr_parser *p, hr_ast_kind kind, const hr_token *first, const hr_ast *left,
                      const hr_ast *right);
// With the children of `list`, which may be absent.
hr_ast *hr_parse_spread(hr_parser *p, hr_ast_kind kind, const hr_token *first, const hr_ast *list);
void hr_parse_append(hr_parser *p, hr_nodes *nodes, const hr_ast *node);
// Text that lives as long as that of the tokens. It is empty after a failure.
char *hr_parse_join_text(hr_parser *p, const char *prefix, const char *rest);

// One or more with commas between them, and perhaps one after the last.
const hr_ast *hr_parse_list(hr_parser *p, hr_rule rule);
// The rest of such a list, after its `head`.
const hr_ast *hr_parse_list_after(hr_parser *p, const hr_token *first, const hr_ast *head,
                                  hr_rule rule);
// Such a list in round brackets.
const hr_ast *hr_parse_bracketed(hr_parser *p, hr_rule rule);
// The same, or one alone without brackets.
const hr_ast *hr_parse_one_or_bracketed(hr_parser *p, hr_rule rule);
// Whether a token is a closing bracket, the end, or the start of a clause of a query.
bool hr_token_ends_list(const hr_token *token);
// The same, or a comma.
bool hr_token_ends_item(const hr_token *token);
// Whether it is a name, and not one such as LIKE that may continue an expression before it.
bool hr_token_is_plain_name(const hr_token *token);

const hr_ast *hr_parse_name(hr_parser *p);
// A name where even a reserved word or a string is one, as after AS.
const hr_ast *hr_parse_label(hr_parser *p);
// a.b.c, as a COLUMN.
const hr_ast *hr_parse_dotted_name(hr_parser *p);
// Passes over one of `schemas` and its dot, before a name.
void hr_parse_skip_schema(hr_parser *p, unsigned schemas);

// operator.c

const hr_ast *hr_parse_expression(hr_parser *p);
// The same, where a word that comes last is an alias even if it could be an operator.
const hr_ast *hr_parse_item_value(hr_parser *p);
// An expression that stops before IN, comparisons and logic.
const hr_ast *hr_parse_term(hr_parser *p);

// operand.c

// What binds more tightly than any operator, with its fields, subscripts and casts.
const hr_ast *hr_parse_operand(hr_parser *p);
// Reads (query), and makes a subquery of it.
hr_ast *hr_parse_subquery(hr_parser *p, const hr_token *first, hr_subquery_variant variant,
                          const hr_ast *tested);

// literal.c

// A constant, a parameter, or a list, struct or map; NULL if none comes next.
const hr_ast *hr_parse_literal(hr_parser *p);

// call.c

// From the function's name on. `receiver` is the x of x.f(), or NULL.
const hr_ast *hr_parse_call(hr_parser *p, const hr_token *first, const hr_ast *receiver);
// A call with a syntax of its own, such as CAST or extract; NULL if none comes next.
const hr_ast *hr_parse_special_call(hr_parser *p);
// Makes a call that has nothing but a LIST of arguments.
hr_ast *hr_parse_plain_call(hr_parser *p, const hr_token *first, const char *name,
                            const hr_ast *arguments);

// window.c

// What follows OVER.
const hr_ast *hr_parse_over(hr_parser *p);
// name AS (window).
const hr_ast *hr_parse_named_window(hr_parser *p);

// type.c

const hr_ast *hr_parse_type(hr_parser *p);
// Whether a type and a string come next, as in DATE '2025-03-05'.
bool hr_parse_sees_typed_string(const hr_parser *p);

// query.c

// Sets `opens_query` on every bracket that holds one.
void hr_mark_query_brackets(hr_token *tokens, uint32_t count);
// Whether a word that may begin a query is there, or a bracket that holds one.
bool hr_token_starts_query(const hr_token *token);
const hr_ast *hr_parse_query(hr_parser *p);
const hr_ast *hr_parse_bracketed_query(hr_parser *p);
const hr_ast *hr_parse_values(hr_parser *p);
// NULL if no ORDER BY comes next.
const hr_ast *hr_parse_order_by(hr_parser *p);

// select.c

// From SELECT or FROM, up to any set operation or ORDER BY.
const hr_ast *hr_parse_select(hr_parser *p);
// An expression with an optional alias.
const hr_ast *hr_parse_item(hr_parser *p);
// Makes the items of SELECT *.
const hr_ast *hr_parse_implied_star(hr_parser *p, const hr_token *first);
// Whether QUALIFY comes next, as a clause and not an alias.
bool hr_parse_sees_qualify(const hr_parser *p);

// from.c

// What follows FROM.
const hr_ast *hr_parse_from(hr_parser *p);
// One source with its joins.
const hr_ast *hr_parse_source(hr_parser *p);
// A table's name or a path.
const hr_ast *hr_parse_table(hr_parser *p);
// Reads USING SAMPLE or TABLESAMPLE, and puts it around `source`.
const hr_ast *hr_parse_sample(hr_parser *p, const hr_token *first, const hr_ast *source);
bool hr_token_starts_join(const hr_token *token);

// recognize.c

// Reads MATCH_RECOGNIZE and its brackets, and puts it around `source`.
const hr_ast *hr_parse_recognize(hr_parser *p, const hr_token *first, const hr_ast *source);
// A call with one of those words before it; NULL if none comes next.
const hr_ast *hr_parse_running_or_final(hr_parser *p);

// pivot.c

// PIVOT or UNPIVOT as a query.
const hr_ast *hr_parse_pivot_query(hr_parser *p);
// Whether PIVOT or UNPIVOT comes next, as a clause after a source and not its alias.
bool hr_parse_sees_pivot_clause(const hr_parser *p);
const hr_ast *hr_parse_pivot_clause(hr_parser *p, const hr_token *first, const hr_ast *source);
