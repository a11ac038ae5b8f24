#include "sql/token.h"

#include <string.h>
#include <utf8proc.h>

#include "vector/utf8.h"

// What libpg_query's scanner takes from malloc when every byte is a token.
#define SCANNER_BYTES_PER_BYTE 64

static void *allocate(void *context, size_t size_bytes) {
    hr_unpacker *unpacker = context;
    return hr_arena_alloc(unpacker->arena, size_bytes, unpacker->err);
}

static void leave_to_arena(void *context, void *block) {
    (void)context;
    (void)block;
}

void hr_unpacker_init(hr_unpacker *unpacker, hr_arena *arena, hr_error *err) {
    *unpacker = (hr_unpacker){
        .allocator = {.alloc = allocate, .free = leave_to_arena, .allocator_data = unpacker},
        .arena = arena,
        .err = err,
    };
}

size_t hr_utf8_valid_prefix(const char *text, size_t size) {
    size_t at = 0;
    while (at < size) {
        utf8proc_int32_t code;
        const utf8proc_ssize_t step =
            utf8proc_iterate((const uint8_t *)text + at, (utf8proc_ssize_t)(size - at), &code);
        if (step < 0) {
            break;
        }
        at += (size_t)step;
    }
    return at;
}

int32_t hr_parser_error_offset(const PgQueryError *error, const char *text) {
    if (error->cursorpos <= 0) {
        return -1;
    }
    // The library counts characters, from 1.
    int32_t at = 0;
    for (int left = error->cursorpos - 1; left > 0 && text[at] != '\0'; left--) {
        do {
            at++;
        } while (hr_utf8_is_continuation(text[at]));
    }
    return at;
}

// Not strncasecmp, whose answer depends on the host program's locale.
bool hr_token_is_written(const hr_token *token, const char *sql, const char *lower_case) {
    for (int32_t at = token->start; at < token->end; at++) {
        const int folded = sql[at] >= 'A' && sql[at] <= 'Z' ? sql[at] - 'A' + 'a' : sql[at];
        if (folded != *lower_case++) {
            return false;
        }
    }
    return *lower_case == '\0';
}

bool hr_token_is_distinct_from(int second_last_kind, int last_kind) {
    return last_kind == HR_TOKEN(DISTINCT) &&
           (second_last_kind == HR_TOKEN(IS) || second_last_kind == HR_TOKEN(NOT));
}

bool hr_token_ends_clause(int kind) {
    switch (kind) {
    case ')':
    case ';':
    case HR_TOKEN(NUL):
    case HR_TOKEN(INTO):
    case HR_TOKEN(WHERE):
    case HR_TOKEN(GROUP_P):
    case HR_TOKEN(HAVING):
    case HR_TOKEN(WINDOW):
    case HR_TOKEN(ORDER):
    case HR_TOKEN(LIMIT):
    case HR_TOKEN(OFFSET):
    case HR_TOKEN(FETCH):
    case HR_TOKEN(FOR):
    case HR_TOKEN(UNION):
    case HR_TOKEN(INTERSECT):
    case HR_TOKEN(EXCEPT):
        return true;
    default:
        return false;
    }
}

// Copies a word to `to`, undoing any double quotes, and returns the byte after its NUL.
static char *copy_word(const char *from, size_t size, char *to) {
    const bool quoted = from[0] == '"';
    for (size_t i = quoted; i < size - quoted; i++) {
        *to++ = from[i];
        i += from[i] == '"';
    }
    *to = '\0';
    return to + 1;
}

// `words` is NULL, or has room for all of them.
static void convert(const PgQuery__ScanResult *scan, const char *sql, size_t size, char *words,
                    hr_tokens *out) {
    for (size_t i = 0; i < scan->n_tokens; i++) {
        const PgQuery__ScanToken *raw = scan->tokens[i];
        if (raw->token == HR_TOKEN(SQL_COMMENT) || raw->token == HR_TOKEN(C_COMMENT)) {
            continue;
        }
        // The scanner gives some kinds of token a wrong end, but every start is right.
        int32_t end = i + 1 < scan->n_tokens ? scan->tokens[i + 1]->start : (int32_t)size;
        while (end > raw->start + 1 && strchr(" \t\n\r\f\v", sql[end - 1]) != NULL) {
            end--;
        }
        hr_token *token = &out->items[out->count++];
        *token = (hr_token){
            .kind = (int)raw->token,
            .reserved = raw->keyword_kind == PG_QUERY__KEYWORD_KIND__RESERVED_KEYWORD ||
                        raw->keyword_kind == PG_QUERY__KEYWORD_KIND__TYPE_FUNC_NAME_KEYWORD,
            .start = raw->start,
            .end = end,
        };
        const bool is_keyword = raw->keyword_kind != PG_QUERY__KEYWORD_KIND__NO_KEYWORD;
        if (words != NULL && (is_keyword || raw->token == HR_TOKEN(IDENT))) {
            token->word = words;
            words = copy_word(sql + raw->start, (size_t)(end - raw->start), words);
        }
    }
}

static hr_status fail_to_scan(const PgQueryError *error, const char *sql, hr_error *err) {
    // The message goes on to quote the token, which may be all the rest of the text.
    const char *quotation = strstr(error->message, " at or near ");
    const size_t size =
        quotation != NULL ? (size_t)(quotation - error->message) : strlen(error->message);
    return hr_fail_at(err, HR_INVALID_SQL, hr_parser_error_offset(error, sql), "syntax error: %.*s",
                      (int)size, error->message);
}

static hr_status unpack(hr_arena *arena, hr_arena *word_arena, const char *sql, size_t size,
                        PgQueryProtobuf packed, hr_tokens *out, hr_error *err) {
    hr_arena unpacked = hr_arena_make(arena->memory);
    hr_unpacker unpacker;
    hr_unpacker_init(&unpacker, &unpacked, err);
    const PgQuery__ScanResult *scan =
        pg_query__scan_result__unpack(&unpacker.allocator, packed.len, (uint8_t *)packed.data);
    char *words = NULL;
    bool failed = scan == NULL;
    if (!failed) {
        *out = (hr_tokens){.items = HR_NEW(arena, hr_token, scan->n_tokens, err),
                           .capacity = (uint32_t)scan->n_tokens};
        failed = out->items == NULL;
    }
    if (!failed && word_arena != NULL) {
        words = hr_arena_alloc(word_arena, size + scan->n_tokens, err);
        failed = words == NULL;
    }
    if (!failed) {
        convert(scan, sql, size, words, out);
    }
    hr_arena_release(&unpacked);
    return failed ? HR_NO_MEMORY : HR_OK;
}

hr_status hr_tokens_scan(hr_arena *arena, hr_arena *word_arena, const char *sql, hr_tokens *out,
                         hr_error *err) {
    const size_t size = strlen(sql);
    const size_t valid = hr_utf8_valid_prefix(sql, size);
    if (valid < size) {
        return hr_fail_at(err, HR_INVALID_SQL, (int32_t)valid,
                          "the SQL text is not valid UTF-8: found the byte 0x%02X",
                          (unsigned char)sql[valid]);
    }
    HR_TRY(hr_memory_charge(arena->memory, size * SCANNER_BYTES_PER_BYTE, err));
    const PgQueryScanResult result = pg_query_scan(sql);
    const hr_status status = result.error != NULL
                                 ? fail_to_scan(result.error, sql, err)
                                 : unpack(arena, word_arena, sql, size, result.pbuf, out, err);
    pg_query_free_scan_result(result);
    hr_memory_uncharge(arena->memory, size * SCANNER_BYTES_PER_BYTE);
    return status;
}
