// token.c: scanning finds where each token ends, and decoding then gives it its text.
#include "sql/parse/token.h"

#include <string.h>
#include <utf8proc.h>

#include "text/parse.h"
#include "text/utf8.h"

// Only words that could not be told from a column's name where an expression may begin or end.
static const char reserved_words[] =
    "ALL AND AS CASE DISTINCT ELSE END EXCEPT FALSE FETCH FOR FROM GROUP HAVING IN INTERSECT INTO "
    "LIMIT NOT NULL OFFSET ON OR ORDER SELECT TABLE THEN TRUE UNION USING WHEN WHERE WINDOW WITH";

// Longest first. Any other character is a sign by itself, so a<-1 is a < -1.
static const char *const long_signs[] = {
    "!~~*", "!~~", "~~*", "~~~", "!~*", "->>", "<->", "<=>", "::", ":=",
    "=>",   "->",  "<=",  ">=",  "<>",  "!=",  "==",  "<<",  ">>", "||",
    "//",   "**",  "~~",  "~*",  "!~",  "@>",  "<@",  "&&",  "^@",
};

// Not <ctype.h>, whose answers depend on the host program's locale.
static int upper(char c) {
    return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c;
}

// Text that is pasted from a page or saved by an editor has no-break spaces and byte order marks.
static size_t space_size(const char *at) {
    if (hr_is_space(*at)) {
        return 1;
    }
    if ((unsigned char)*at < 0x80) {
        return 0;
    }
    if (strncmp(at, "\xC2\xA0", 2) == 0) {
        return 2;
    }
    return strncmp(at, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

static bool is_letter(const char *at) {
    return hr_is_letter(*at) || *at == '_' || ((unsigned char)*at >= 0x80 && space_size(at) == 0);
}

static const char *skip_word(const char *at, bool takes_dollars) {
    while (is_letter(at) || hr_is_digit(*at) || (takes_dollars && *at == '$')) {
        at++;
    }
    return at;
}

// Passes over spaces and the comments that end with their line.
static const char *skip_spaces(const char *at) {
    while (space_size(at) > 0 || (at[0] == '-' && at[1] == '-')) {
        at += *at == '-' ? strcspn(at, "\r\n") : space_size(at);
    }
    return at;
}

// These comments nest. NULL if it has no end.
static const char *skip_block_comment(const char *at) {
    size_t depth = 0;
    do {
        if (*at == '\0') {
            return NULL;
        }
        const bool opens = at[0] == '/' && at[1] == '*';
        const bool closes = at[0] == '*' && at[1] == '/';
        depth = depth + opens - closes;
        at += opens || closes ? 2 : 1;
    } while (depth > 0);
    return at;
}

// Two strings with a line break between them are one. Gives the second's opening quote, or NULL.
static const char *find_continuation(const char *after_quote) {
    const char *next = skip_spaces(after_quote);
    return *next == '\'' && memchr(after_quote, '\n', (size_t)(next - after_quote)) != NULL ? next
                                                                                            : NULL;
}

// From an opening quote to just after the closing one, or NULL.
static const char *skip_quoted(const char *at, bool has_escapes) {
    const char quote = *at++;
    while (*at != '\0') {
        if (*at != quote) {
            at += has_escapes && at[0] == '\\' && at[1] != '\0' ? 2 : 1;
            continue;
        }
        const char *resumed = at[1] == quote  ? at + 1
                              : quote == '\'' ? find_continuation(at + 1)
                                              : NULL;
        if (resumed == NULL) {
            return at + 1;
        }
        at = resumed + 1;
    }
    return NULL;
}

// The size of the $tag$ at a dollar sign, or 0.
static size_t tag_size(const char *at) {
    const char *end = hr_is_digit(at[1]) ? at + 1 : skip_word(at + 1, false);
    return *end == '$' ? (size_t)(end + 1 - at) : 0;
}

// A tag has no dollar sign inside, so no two comparisons overlap by more than one byte.
static const char *skip_dollar_quoted(const char *tag, size_t size) {
    const char *at = strchr(tag + size, '$');
    while (at != NULL && strncmp(at, tag, size) != 0) {
        at = strchr(at + 1, '$');
    }
    return at != NULL ? at + size : NULL;
}

static const char *skip_digits(const char *at) {
    while (hr_is_digit(*at)) {
        at += at[1] == '_' && hr_is_digit(at[2]) ? 2 : 1;
    }
    return at;
}

static const char *skip_number(const char *at) {
    at = skip_digits(at);
    if (*at == '.') {
        at = skip_digits(at + 1);
    }
    if (upper(*at) != 'E') {
        return at;
    }
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    return hr_is_digit(*exponent) ? skip_digits(exponent) : at;
}

static const char *skip_sign(const char *at) {
    for (size_t i = 0; i < HR_COUNT_OF(long_signs); i++) {
        if (long_signs[i][0] == *at && strncmp(at, long_signs[i], strlen(long_signs[i])) == 0) {
            return at + strlen(long_signs[i]);
        }
    }
    return at + 1;
}

// NULL if it has no end.
static const char *skip_token(const char *at, hr_token_kind *kind) {
    *kind = HR_TOKEN_STRING;
    if (*at == '\'') {
        return skip_quoted(at, false);
    }
    if ((upper(*at) == 'E' || upper(*at) == 'N') && at[1] == '\'') {
        return skip_quoted(at + 1, upper(*at) == 'E');
    }
    if (*at == '$' && tag_size(at) > 0) {
        return skip_dollar_quoted(at, tag_size(at));
    }
    if (*at == '"') {
        *kind = HR_TOKEN_QUOTED;
        return skip_quoted(at, false);
    }
    if (is_letter(at)) {
        *kind = HR_TOKEN_WORD;
        return skip_word(at, true);
    }
    if (hr_is_digit(*at) || (*at == '.' && hr_is_digit(at[1]))) {
        *kind = HR_TOKEN_NUMBER;
        return skip_number(at);
    }
    if (*at == '?' || (*at == '$' && (hr_is_digit(at[1]) || is_letter(at + 1)))) {
        *kind = HR_TOKEN_PARAMETER;
        return *at == '?' ? at + 1 + strspn(at + 1, "0123456789") : skip_word(at + 1, false);
    }
    *kind = *at == '\0' ? HR_TOKEN_END : HR_TOKEN_SIGN;
    return *at == '\0' ? at : skip_sign(at);
}

hr_status hr_token_scan(const char *sql, size_t from, hr_token *out, hr_error *err) {
    const char *at = skip_spaces(sql + from);
    while (at[0] == '/' && at[1] == '*') {
        const char *end = skip_block_comment(at);
        if (end == NULL) {
            return hr_fail_at(err, HR_INVALID_SQL, (int32_t)(at - sql),
                              "syntax error: unterminated /* comment");
        }
        at = skip_spaces(end);
    }
    hr_token_kind kind;
    const char *end = skip_token(at, &kind);
    const int32_t position = (int32_t)(at - sql);
    if (end == NULL) {
        return hr_fail_at(err, HR_INVALID_SQL, position, "syntax error: unterminated quoted %s",
                          kind == HR_TOKEN_QUOTED ? "name" : "string");
    }
    if (kind == HR_TOKEN_NUMBER && is_letter(end)) { // Or 0x10 would be 0, with the alias x10.
        return hr_fail_at(err, HR_INVALID_SQL, position,
                          "syntax error: a letter follows this number; put a space between them, "
                          "or double quotes around a name that begins with a digit");
    }
    *out = (hr_token){
        .written = at, .position = position, .size = (uint32_t)(end - at), .kind = (uint8_t)kind};
    return HR_OK;
}

hr_status hr_sql_check_encoding(const char *sql, size_t size, hr_error *err) {
    for (size_t at = 0; at < size;) {
        utf8proc_int32_t code;
        const utf8proc_ssize_t step =
            utf8proc_iterate((const uint8_t *)sql + at, (utf8proc_ssize_t)(size - at), &code);
        if (step < 0) {
            return hr_fail_at(err, HR_INVALID_SQL, (int32_t)at,
                              "the SQL text is not valid UTF-8: found the byte 0x%02X",
                              (unsigned char)sql[at]);
        }
        at += (size_t)step;
    }
    return HR_OK;
}

// Reads up to `count_max` digits in a base up to 16, and returns how many there were.
static int read_digits(const char **at, uint32_t base, int count_max, uint32_t *value) {
    *value = 0;
    int count = 0;
    for (; count < count_max && (uint32_t)hr_hex_digit(**at) < base; count++, (*at)++) {
        *value = *value * base + (uint32_t)hr_hex_digit(**at);
    }
    return count;
}

// From the u of \uXXXX or \UXXXXXXXX. Gives 0 if the digits are too few.
static uint32_t read_code_point(const char **at) {
    const int count = *(*at)++ == 'u' ? 4 : 8;
    uint32_t code;
    return read_digits(at, 16, count, &code) == count ? code : 0;
}

// Decodes what follows a backslash. What makes no character comes out as a zero byte.
static char *decode_escape(const char **at, char *to) {
    static const char letters[] = "bfnrt";
    uint32_t code;
    if (upper(**at) == 'U') {
        code = read_code_point(at);
        if (code >> 10 == 0xD800 >> 10 && (*at)[0] == '\\' && upper((*at)[1]) == 'U') {
            (*at)++;
            const uint32_t low = read_code_point(at);
            code = low >> 10 == 0xDC00 >> 10 ? 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF) : 0;
        }
        return to + utf8proc_encode_char(code <= 0x10FFFF ? (int32_t)code : 0, (uint8_t *)to);
    }
    if (read_digits(at, 8, 3, &code) == 0) {
        const char escaped = *(*at)++;
        const char *letter = strchr(letters, escaped);
        if (escaped != 'x' || read_digits(at, 16, 2, &code) == 0) {
            code = (unsigned char)(letter != NULL ? "\b\f\n\r\t"[letter - letters] : escaped);
        }
    }
    *to = (char)code;
    return to + 1;
}

static char *decode_quoted(const hr_token *token, char *to) {
    const char *last = token->written + token->size - 1;
    const bool has_escapes = upper(token->written[0]) == 'E';
    const char *at = token->written + (token->written[0] == *last ? 1 : 2);
    while (at < last) {
        const char c = *at++;
        if (c == '\\' && has_escapes) {
            to = decode_escape(&at, to);
        } else if (c == *last && *at != c) {
            at = skip_spaces(at) + 1; // The string goes on in a later line.
        } else {
            *to++ = c;
            at += c == *last;
        }
    }
    return to;
}

static char *decode_number(const hr_token *token, char *to) {
    uint32_t at = 0;
    if (strspn(token->written, "0123456789") == token->size) {
        at = HR_MIN((uint32_t)strspn(token->written, "0"), token->size - 1);
    }
    for (; at < token->size; at++) {
        if (token->written[at] != '_') {
            *to++ = token->written[at];
        }
    }
    return to;
}

// Writes the token's text, which is never longer than the token, and returns its end.
static char *decode(const hr_token *token, char *to) {
    if (token->kind == HR_TOKEN_STRING && token->written[0] == '$') {
        const size_t tag = tag_size(token->written);
        return mempcpy(to, token->written + tag, token->size - 2 * tag);
    }
    if (token->kind == HR_TOKEN_STRING || token->kind == HR_TOKEN_QUOTED) {
        return decode_quoted(token, to);
    }
    if (token->kind == HR_TOKEN_NUMBER) {
        return decode_number(token, to);
    }
    const size_t mark = token->kind == HR_TOKEN_PARAMETER;
    return mempcpy(to, token->written + mark, token->size - mark);
}

static hr_status check_text(const hr_token *token, size_t size, hr_error *err) {
    if (token->kind == HR_TOKEN_QUOTED && size == 0) {
        return hr_fail_at(err, HR_INVALID_SQL, token->position,
                          "syntax error: a name in double quotes cannot be empty; a string takes "
                          "single quotes");
    }
    if (token->kind == HR_TOKEN_STRING &&
        (strlen(token->text) < size || !hr_utf8_is_valid(token->text, size))) {
        return hr_fail_at(err, HR_INVALID_SQL, token->position,
                          "the escapes in this string do not make valid UTF-8 without zero bytes; "
                          "write bytes as in '\\xFF'::blob");
    }
    return HR_OK;
}

// While a bracket is open, its `bracket_length` is one more than the index of the one around it.
static void pair_brackets(hr_token *tokens, uint32_t count) {
    uint32_t innermost = 0;
    for (uint32_t i = 0; i <= count; i++) {
        if (hr_token_is(&tokens[i], "(")) {
            tokens[i].bracket_length = innermost;
            innermost = i + 1;
        } else if (innermost > 0 && hr_token_is(&tokens[i], ")")) {
            hr_token *opening = &tokens[innermost - 1];
            innermost = opening->bracket_length;
            opening->bracket_length = (uint32_t)(&tokens[i] - opening);
        }
    }
    while (innermost > 0) {
        hr_token *unclosed = &tokens[innermost - 1];
        innermost = unclosed->bracket_length;
        unclosed->bracket_length = 0;
    }
}

bool hr_token_is_reserved(const hr_token *token) {
    return token->kind == HR_TOKEN_WORD && hr_token_is_any(token, reserved_words);
}

static size_t end_of(const hr_token *token) {
    return (size_t)token->position + token->size;
}

hr_status hr_tokenize(hr_arena *arena, hr_arena *text_arena, const char *sql, hr_token **tokens,
                      uint32_t *count, hr_error *err) {
    // Counting first costs less than an array that grows in an arena.
    hr_token last = {0};
    size_t text_bytes = 0;
    uint32_t total = 0;
    do {
        HR_TRY(hr_token_scan(sql, end_of(&last), &last, err));
        text_bytes += last.size + 1;
        total++;
    } while (last.kind != HR_TOKEN_END);
    hr_token *all = HR_NEW(arena, hr_token, total, err);
    char *text = all != NULL ? hr_arena_alloc(text_arena, text_bytes, err) : NULL;
    if (text == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < total; i++) {
        hr_token *token = &all[i];
        HR_TRY(hr_token_scan(sql, i > 0 ? end_of(token - 1) : 0, token, err));
        token->is_reserved = hr_token_is_reserved(token);
        token->text = text;
        text = decode(token, text);
        *text++ = '\0';
        HR_TRY(check_text(token, (size_t)(text - 1 - token->text), err));
    }
    *tokens = all;
    *count = total - 1;
    pair_brackets(all, *count);
    return HR_OK;
}

// Whether the token is the first word of `words`.
static bool is_first_of(const hr_token *token, const char *words) {
    if (token->kind != HR_TOKEN_WORD && token->kind != HR_TOKEN_SIGN) {
        return false;
    }
    for (uint32_t i = 0; i < token->size; i++) {
        if (upper(token->written[i]) != words[i]) {
            return false;
        }
    }
    return words[token->size] == ' ' || words[token->size] == '\0';
}

uint32_t hr_token_match(const hr_token *token, const char *phrase) {
    for (uint32_t count = 1; is_first_of(token, phrase); count++, token++) {
        phrase += token->size;
        if (*phrase++ == '\0') {
            return count;
        }
    }
    return 0;
}

bool hr_token_is_any(const hr_token *token, const char *choices) {
    if (token->kind != HR_TOKEN_WORD && token->kind != HR_TOKEN_SIGN) {
        return false;
    }
    while (!is_first_of(token, choices)) {
        choices = strchr(choices, ' ');
        if (choices == NULL) {
            return false;
        }
        choices++;
    }
    return true;
}
