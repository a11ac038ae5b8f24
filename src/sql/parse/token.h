// token.h: SQL text as tokens. A keyword is just a word; the parser decides what it means there.
#pragma once

#include "memory/arena.h"

typedef enum {
    HR_TOKEN_END,
    HR_TOKEN_WORD,      // A keyword, or a name without quotes.
    HR_TOKEN_QUOTED,    // A name in double quotes.
    HR_TOKEN_STRING,    // 'text', E'text' or $$text$$.
    HR_TOKEN_NUMBER,    // Without a sign.
    HR_TOKEN_PARAMETER, // $1, $name, ? or ?1.
    HR_TOKEN_SIGN,      // An operator or punctuation.
} hr_token_kind;

typedef struct {
    const char *written; // Points into the SQL text.
    const char *text;    // Without its quotes, escapes, digit separators, or a parameter's mark.
    int32_t position;    // Of its first byte in the SQL text.
    uint32_t size;       // Of `written`.
    uint32_t bracket_length; // For "(": how many tokens on its ")" is, or 0 if it has none.
    uint16_t origin;         // The number of its hr_origin, or 0 in the statement's own text.
    uint8_t kind;            // An hr_token_kind.
    bool is_reserved;        // A word that needs quotes to name a column.
    bool opens_query;        // For "(": what it holds is a query. The parser sets this.
} hr_token;

// Fails unless `sql` is UTF-8.
HR_MUST_USE hr_status hr_sql_check_encoding(const char *sql, size_t size, hr_error *err);

// Finds the first token from byte `from` on, passing over spaces and comments. It sets only
// `written`, `position`, `size` and `kind`.
HR_MUST_USE hr_status hr_token_scan(const char *sql, size_t from, hr_token *out, hr_error *err);

// All the tokens of `sql`, which they borrow. After the *count of them comes one of kind END. They
// live in `arena`, and their texts in `text_arena`.
HR_MUST_USE hr_status hr_tokenize(hr_arena *arena, hr_arena *text_arena, const char *sql,
                                  hr_token **tokens, uint32_t *count, hr_error *err);

// These take keywords in upper case, or signs, with one space between them, as in "GROUP BY".

// How many tokens `phrase` has if those from `token` on spell it, and otherwise 0.
uint32_t hr_token_match(const hr_token *token, const char *phrase);
// Whether the token is one of `choices`.
bool hr_token_is_any(const hr_token *token, const char *choices);

static inline bool hr_token_is(const hr_token *token, const char *phrase) {
    return hr_token_match(token, phrase) > 0;
}

// For a token that has only been scanned.
bool hr_token_is_reserved(const hr_token *token);

// Whether it may be a name anywhere, and not only after a dot or AS.
static inline bool hr_token_is_name(const hr_token *token) {
    return token->kind == HR_TOKEN_QUOTED || (token->kind == HR_TOKEN_WORD && !token->is_reserved);
}

static inline bool hr_token_is_label(const hr_token *token) {
    return token->kind == HR_TOKEN_QUOTED || token->kind == HR_TOKEN_WORD;
}
