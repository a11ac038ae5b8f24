// syntax.h: one statement as PostgreSQL's parse tree, and the way back to what the user wrote.
//
// The tree is that of rewritten text. So a `location` in it must go through hr_syntax_position,
// and a name through hr_syntax_name or hr_syntax_word.
#pragma once

#include "sql/token.h"

typedef PgQuery__Node hr_ast;
#define HR_AST(name) PG_QUERY__NODE__NODE_##name

typedef struct {
    const char *sql;
    hr_tokens tokens;
    const hr_ast *root;
    bool describe; // The statement is DESCRIBE, and `root` is what it describes.
} hr_syntax;

typedef struct {
    const char *text;
    int32_t position;
} hr_name;

// Borrows `sql`. Names live in `word_arena`, and all else in `arena`.
HR_MUST_USE hr_status hr_syntax_parse(hr_arena *arena, hr_arena *word_arena, const char *sql,
                                      hr_syntax *out, hr_error *err);

// The token at a location. The grammar gives -1 to nodes that it makes up; their token has the
// kind NUL and starts at -1.
const hr_token *hr_syntax_token(const hr_syntax *syntax, int32_t location);
int32_t hr_syntax_position(const hr_syntax *syntax, int32_t location);
// Whether the user wrote the token at a location as `text`, in any letter case and unquoted.
bool hr_syntax_is_written(const hr_syntax *syntax, int32_t location, const char *text);
// For clauses that have no location: the position of the first token of a kind from `position`
// on, leaving aside those in brackets that open on the way if there is another.
int32_t hr_syntax_find(const hr_syntax *syntax, int kind, int32_t position);
// The position of a node or, for an operator, of the operator; -1 for kinds that have none.
int32_t hr_syntax_locate(const hr_syntax *syntax, const hr_ast *node);

// Whether the first brackets to open from each of two locations hold the same tokens.
bool hr_syntax_same_brackets(const hr_syntax *syntax, int32_t first, int32_t second);

// The name of a column, table or alias that the user wrote at or after `position`.
hr_name hr_syntax_name(const hr_syntax *syntax, const char *parsed, int32_t position);
// The name of a function or type, which the grammar may have made up. Lives as long as the tree.
const char *hr_syntax_word(const hr_syntax *syntax, const char *parsed);

// The last token of the item of a SELECT list that begins at `first`.
const hr_token *hr_syntax_item_end(const hr_syntax *syntax, const hr_token *first);
// What the user wrote from one token to another, with each run of spaces and comments as one
// space. NULL on failure.
const char *hr_syntax_text(const hr_syntax *syntax, const hr_token *first, const hr_token *last,
                           hr_arena *arena, hr_error *err);
