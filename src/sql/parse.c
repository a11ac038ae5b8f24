// parse.c: runs libpg_query over one statement, and words its errors.
#include <string.h>

#include "expr/suggest.h"
#include "memory/buffer.h"
#include "sql/limits.h"
#include "sql/parser_thread.h"
#include "sql/syntax.h"

// About what libpg_query takes from malloc for its own tree and the packed copy.
#define PARSER_BYTES_PER_TOKEN 384
#define PARSER_BYTES_PER_BYTE 8
#define QUOTED_BYTES_MAX 60

typedef struct {
    hr_arena *arena;
    hr_arena *word_arena;
    hr_syntax *syntax;
} parse_job;

static void join_tokens(hr_syntax *syntax, hr_buffer *text) {
    for (uint32_t i = 0; i < syntax->tokens.count; i++) {
        hr_token *token = &syntax->tokens.items[i];
        if (i > 0) {
            hr_buffer_append_byte(text, ' ');
        }
        token->parsed_start = (int32_t)text->size;
        if (token->stand_in != NULL) {
            hr_buffer_append_text(text, token->stand_in);
        } else {
            hr_buffer_append(text, syntax->sql + token->start, (size_t)(token->end - token->start));
        }
    }
    hr_buffer_append_byte(text, '\0');
}

// The keyword that a name may be a mistyping of, or NULL.
static const char *nearest_keyword(const hr_token *token) {
    static const char *const keywords[] = {"SELECT", "DISTINCT", "FROM",    "WHERE",
                                           "GROUP",  "HAVING",   "ORDER",   "LIMIT",
                                           "OFFSET", "BETWEEN",  "EXPLAIN", "DESCRIBE"};
    if (token->kind != HR_TOKEN(IDENT) || strlen(token->word) < 4) {
        return NULL;
    }
    hr_suggestion suggestion = hr_suggest_start(token->word);
    for (size_t i = 0; i < HR_COUNT_OF(keywords); i++) {
        hr_suggest_offer(&suggestion, keywords[i]);
    }
    return suggestion.best;
}

static hr_status fail_at_token(const hr_syntax *syntax, const hr_token *token, hr_error *err) {
    const char *written = syntax->sql + token->start;
    const int size = (int)hr_utf8_valid_prefix(
        written, HR_MIN((size_t)(token->end - token->start), QUOTED_BYTES_MAX));
    const hr_token *previous = token > syntax->tokens.items ? token - 1 : token;
    if (token->kind == '[') {
        return hr_fail_at(err, HR_INVALID_SQL, token->start, "syntax error at \"[\"; %s",
                          previous->kind == ')' ? "to take an item of a call, write (f(x))[1]"
                                                : "a list is written ARRAY[1, 2]");
    }
    if (previous->kind == '*' &&
        (token->kind == HR_TOKEN(EXCLUDE) || token->kind == HR_TOKEN(REPLACE) ||
         token->kind == HR_TOKEN(RENAME))) {
        return hr_fail_at(err, HR_UNSUPPORTED, token->start,
                          "* %.*s is not supported; list the columns", size, written);
    }
    // A mistyped keyword often passes for an alias, and then the error comes a token later.
    const hr_token *mistyped = nearest_keyword(token) != NULL ? token : previous;
    const char *keyword = nearest_keyword(mistyped);
    if (keyword != NULL) {
        return hr_fail_at(err, HR_INVALID_SQL, token->start,
                          "syntax error at \"%.*s\"; did you mean %s for \"%s\"?", size, written,
                          keyword, mistyped->word);
    }
    // In `SELECT order FROM t`, the keyword may begin a clause for all that the grammar knows.
    if ((token->kind == HR_TOKEN(FROM) || token->kind == ',') && previous->reserved &&
        previous > syntax->tokens.items &&
        (previous[-1].kind == HR_TOKEN(SELECT) || previous[-1].kind == ',')) {
        return hr_fail_at(err, HR_INVALID_SQL, previous->start,
                          "syntax error after the keyword %s; as a name it needs double quotes",
                          previous->word);
    }
    if (token->word != NULL && token->kind != HR_TOKEN(IDENT) && token->kind != HR_TOKEN(FROM)) {
        return hr_fail_at(err, HR_INVALID_SQL, token->start,
                          "syntax error at the keyword %.*s; as a name it needs double quotes",
                          size, written);
    }
    return hr_fail_at(err, HR_INVALID_SQL, token->start, "syntax error at \"%.*s\"", size, written);
}

static hr_status fail_to_parse(const hr_syntax *syntax, const PgQueryError *error, const char *text,
                               hr_error *err) {
    const int32_t offset = hr_parser_error_offset(error, text);
    const hr_token *token = hr_syntax_token(syntax, offset);
    if (offset < 0 || strncmp(error->message, "syntax error", strlen("syntax error")) != 0) {
        // Any quotation is of the rewritten text.
        const char *quotation = strstr(error->message, " at or near ");
        const size_t size =
            quotation != NULL ? (size_t)(quotation - error->message) : strlen(error->message);
        return hr_fail_at(err, HR_INVALID_SQL, token->start, "%.*s", (int)size, error->message);
    }
    if (text[offset] == '\0' || token->start == token->end) {
        return hr_fail_at(err, HR_INVALID_SQL, token->end,
                          "syntax error: the statement ends too soon");
    }
    return fail_at_token(syntax, token, err);
}

static hr_status unpack(hr_arena *arena, PgQueryProtobuf packed, hr_syntax *syntax, hr_error *err) {
    hr_unpacker unpacker;
    hr_unpacker_init(&unpacker, arena, err);
    const PgQuery__ParseResult *tree =
        pg_query__parse_result__unpack(&unpacker.allocator, packed.len, (uint8_t *)packed.data);
    if (tree == NULL) {
        return HR_NO_MEMORY;
    }
    HR_ASSERT(tree->n_stmts == 1); // There are tokens, and none is a semicolon.
    syntax->root = tree->stmts[0]->stmt;
    return HR_OK;
}

static hr_status parse_text(hr_arena *arena, const hr_buffer *text, hr_syntax *syntax,
                            hr_error *err) {
    HR_TRY(hr_buffer_check(text, err));
    const size_t charge_bytes =
        (size_t)syntax->tokens.count * PARSER_BYTES_PER_TOKEN + text->size * PARSER_BYTES_PER_BYTE;
    HR_TRY(hr_memory_charge(arena->memory, charge_bytes, err));
    const PgQueryProtobufParseResult result = pg_query_parse_protobuf(text->data);
    // By now it holds only the packed tree, which is small beside the unpacked one.
    hr_memory_uncharge(arena->memory, charge_bytes);
    const hr_status status = result.error != NULL
                                 ? fail_to_parse(syntax, result.error, text->data, err)
                                 : unpack(arena, result.parse_tree, syntax, err);
    pg_query_free_protobuf_parse_result(result);
    return status;
}

static hr_status parse(void *context, hr_error *err) {
    const parse_job *job = context;
    hr_syntax *syntax = job->syntax;
    hr_tokens written;
    HR_TRY(hr_tokens_scan(job->arena, job->word_arena, syntax->sql, &written, err));
    HR_TRY(hr_tokens_rewrite(job->arena, job->word_arena, syntax->sql, &written, &syntax->tokens,
                             &syntax->describe, err));
    HR_TRY(hr_tokens_check_depth(job->arena, &syntax->tokens, err));
    hr_buffer text = hr_buffer_make(job->arena->memory);
    join_tokens(syntax, &text);
    const hr_status status = parse_text(job->arena, &text, syntax, err);
    hr_buffer_release(&text);
    return status;
}

hr_status hr_syntax_parse(hr_arena *arena, hr_arena *word_arena, const char *sql, hr_syntax *out,
                          hr_error *err) {
    const size_t size = strlen(sql);
    if (size > HR_SQL_STATEMENT_BYTES_MAX) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "the statement is too long: it has %zu bytes, and the limit is %zu", size,
                       HR_SQL_STATEMENT_BYTES_MAX);
    }
    *out = (hr_syntax){.sql = sql};
    parse_job job = {.arena = arena, .word_arena = word_arena, .syntax = out};
    return hr_parser_thread_run(parse, &job, err);
}
