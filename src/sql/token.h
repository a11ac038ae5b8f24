// token.h: SQL as tokens, on its way to the parser. Scan, rewrite, then check the depth.
#pragma once

#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>

#include "sql/array.h"

// A token's kind is one of these, or the character itself for punctuation.
#define HR_TOKEN(name) PG_QUERY__TOKEN__##name

// The parser sees a name as this and the number of its token, in double quotes. It would
// otherwise lose the name's letter case, its position and all but 63 bytes of it.
#define HR_NAME_MARK '#'

typedef struct {
    int kind;
    bool reserved; // A keyword that cannot name a column as it stands.
    int32_t start; // The bytes that the user wrote. There are none for an added token.
    int32_t end;
    int32_t parsed_start; // Where it starts in the text that the parser is given.
    const char *word;     // A keyword or name as the user spelled it, without quotes; or NULL.
    const char *stand_in; // What the parser is given in place of the user's bytes; or NULL.
} hr_token;

typedef HR_ARRAY(hr_token) hr_tokens;

// Leaves out comments. The tokens live in `arena` and their words in `word_arena`; if that is
// NULL, they get no words. Only for a parser thread.
HR_MUST_USE hr_status hr_tokens_scan(hr_arena *arena, hr_arena *word_arena, const char *sql,
                                     hr_tokens *out, hr_error *err);

// Puts one statement's tokens into PostgreSQL's grammar. A leading DESCRIBE is dropped, and sets
// *describe.
HR_MUST_USE hr_status hr_tokens_rewrite(hr_arena *arena, hr_arena *word_arena, const char *sql,
                                        const hr_tokens *tokens, hr_tokens *out, bool *describe,
                                        hr_error *err);

// Fails if the tree of these rewritten tokens could be too deep for the parser's stack.
HR_MUST_USE hr_status hr_tokens_check_depth(hr_arena *arena, const hr_tokens *tokens,
                                            hr_error *err);

// Whether the user wrote a token as `lower_case`, in any letter case and without quotes.
bool hr_token_is_written(const hr_token *token, const char *sql, const char *lower_case);
// Whether a FROM that follows these two kinds of token is that of IS [NOT] DISTINCT FROM.
bool hr_token_is_distinct_from(int second_last_kind, int last_kind);
// Whether a token of this kind ends the clause before it, wherever in a SELECT that is.
bool hr_token_ends_clause(int kind);

// Makes protobuf-c allocate in an arena. It must stay where it is while in use.
typedef struct {
    ProtobufCAllocator allocator;
    hr_arena *arena;
    hr_error *err;
} hr_unpacker;

void hr_unpacker_init(hr_unpacker *unpacker, hr_arena *arena, hr_error *err);

// The byte of `text` that a libpg_query error points at, or -1.
int32_t hr_parser_error_offset(const PgQueryError *error, const char *text);

// The offset of the first byte that is not valid UTF-8, or `size`.
size_t hr_utf8_valid_prefix(const char *text, size_t size);
