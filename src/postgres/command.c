#include "postgres/command.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "postgres/settings.h"
#include "sql/parse/parser.h"
#include "text/parse.h"

#define PARAMETER_COUNT_MAX UINT16_MAX

// The parser's failures stick, so these rules check nothing. Its `text_arena` outlasts the parse.

// The next token's text, in lower case unless it is in quotes.
static const char *take_folded(hr_parser *p) {
    const hr_token *token = advance(p);
    char *text = hr_parse_join_text(p, "", token->kind != HR_TOKEN_END ? token->text : "");
    for (char *at = text; token->kind == HR_TOKEN_WORD && *at != '\0'; at++) {
        *at = hr_ascii_lower(*at);
    }
    return text;
}

static const char *parse_name(hr_parser *p) {
    if (!hr_token_is_label(p->next)) {
        hr_parse_expected(p, "a name");
    }
    return take_folded(p);
}

static const char *parse_name_or_all(hr_parser *p) {
    return take(p, "ALL") ? NULL : parse_name(p);
}

// The statement's own text, from one token up to another.
static const char *written_between(hr_parser *p, const hr_token *first, const hr_token *end) {
    const size_t size = end > first ? (size_t)(end[-1].written - first->written) + end[-1].size : 0;
    const char *text =
        hr_arena_copy_text(p->text_arena, end > first ? first->written : "", size, p->err);
    if (text == NULL) {
        hr_parse_fail(p, HR_NO_MEMORY, first, "out of memory");
    }
    return text != NULL ? text : "";
}

static void take_query(hr_parser *p, const hr_token *end, hr_pg_command *out) {
    if (!hr_token_starts_query(p->next)) {
        hr_parse_expected(p, "a query");
        return;
    }
    out->query = written_between(p, p->next, end);
    out->query_offset = p->next->position;
    p->next = p->status == HR_OK ? end : p->end;
}

// ---- Transactions and settings ----

static void parse_modes(hr_parser *p, const char *prefix, hr_pg_command *out) {
    const bool is_local = prefix[0] == '\0';
    do {
        if (take(p, "ISOLATION LEVEL")) {
            const char *level = take(p, "READ COMMITTED")     ? "read committed"
                                : take(p, "READ UNCOMMITTED") ? "read uncommitted"
                                : take(p, "REPEATABLE READ")  ? "repeatable read"
                                                              : parse_name(p);
            out->assignments[0] = (hr_pg_assignment){
                hr_parse_join_text(p, prefix, "transaction_isolation"), level, is_local};
        } else if (take(p, "READ ONLY") || take(p, "READ WRITE")) {
            out->assignments[1] =
                (hr_pg_assignment){hr_parse_join_text(p, prefix, "transaction_read_only"),
                                   hr_token_is(p->next - 1, "ONLY") ? "on" : "off", is_local};
        } else if (!take(p, "DEFERRABLE") && !take(p, "NOT DEFERRABLE")) {
            return;
        }
        take(p, ",");
    } while (p->next < p->end);
}

static void parse_begin(hr_parser *p, hr_pg_command *out) {
    take_any(p, "WORK TRANSACTION");
    parse_modes(p, "", out);
}

static void parse_ending(hr_parser *p, hr_pg_command *out) {
    take_any(p, "WORK TRANSACTION");
    if (out->kind == HR_PG_ROLLBACK && take(p, "TO")) {
        take(p, "SAVEPOINT");
        out->kind = HR_PG_ROLLBACK_TO;
        out->name = parse_name(p);
    }
    take(p, "AND NO CHAIN");
}

static void parse_savepoint(hr_parser *p, hr_pg_command *out) {
    if (peek(p, 1) != p->end) {
        take(p, "SAVEPOINT");
    }
    out->name = parse_name(p);
}

// NULL for ALL.
static const char *parse_setting_name(hr_parser *p) {
    if (take(p, "TIME ZONE")) {
        return "TimeZone";
    }
    if (take(p, "TRANSACTION ISOLATION LEVEL")) {
        return "transaction_isolation";
    }
    if (take(p, "SESSION AUTHORIZATION")) {
        return "session_authorization";
    }
    return parse_name_or_all(p);
}

// Words, strings and numbers, with commas between them. NULL for DEFAULT.
static const char *parse_setting_value(hr_parser *p) {
    if (take_any(p, "DEFAULT LOCAL")) {
        return NULL;
    }
    const char *value = "";
    for (;;) {
        const char *sign = take_any(p, "+ -") ? p->next[-1].text : "";
        if (p->next->kind == HR_TOKEN_END || p->next->kind == HR_TOKEN_SIGN ||
            p->next->kind == HR_TOKEN_PARAMETER) {
            hr_parse_expected(p, "a value");
            return value;
        }
        value = hr_parse_join_text(p, hr_parse_join_text(p, value, sign), advance(p)->text);
        if (!take(p, ",")) {
            return value;
        }
        if (strlen(value) > HR_PG_SETTING_BYTES) {
            hr_parse_refuse(p, p->next, "a list of this length");
        }
        value = hr_parse_join_text(p, value, ", ");
    }
}

static void parse_set(hr_parser *p, hr_pg_command *out) {
    if (take(p, "SESSION CHARACTERISTICS AS TRANSACTION")) {
        parse_modes(p, "default_", out);
        return;
    }
    const bool is_local =
        !sees(p, "SESSION AUTHORIZATION") && !take(p, "SESSION") && take(p, "LOCAL");
    if (take(p, "TRANSACTION")) {
        parse_modes(p, "", out);
        return;
    }
    const char *name = take(p, "NAMES")    ? "client_encoding"
                       : take(p, "SCHEMA") ? "search_path"
                       : sees(p, "ALL")    ? parse_name(p)
                                           : parse_setting_name(p);
    take_any(p, "= TO");
    out->assignments[0] = (hr_pg_assignment){name, parse_setting_value(p), is_local};
}

static void parse_reset(hr_parser *p, hr_pg_command *out) {
    out->assignments[0].name = parse_setting_name(p);
    out->kind = out->assignments[0].name != NULL ? HR_PG_SET : HR_PG_RESET_ALL;
}

// The engine has a SHOW of its own, for tables.
static void parse_show(hr_parser *p, hr_pg_command *out) {
    size_t unused;
    out->name = hr_token_is_label(p->next) ? parse_setting_name(p) : "";
    if (p->next < p->end || (out->name != NULL && !hr_pg_setting_find(out->name, &unused))) {
        out->kind = HR_PG_QUERY;
        out->tag = "SELECT";
        p->next = p->start;
        take_query(p, p->end, out);
    }
}

// ---- Cursors and prepared statements ----

static void parse_declare(hr_parser *p, hr_pg_command *out) {
    out->name = parse_name(p);
    for (bool has_more = true; has_more;) {
        out->is_binary = out->is_binary || sees(p, "BINARY");
        has_more = take_any(p, "BINARY INSENSITIVE ASENSITIVE") || take(p, "NO SCROLL");
    }
    if (sees(p, "SCROLL")) {
        hr_parse_refuse(p, p->next, "a cursor that scrolls");
    }
    hr_parse_expect(p, "CURSOR");
    out->is_held = !take(p, "WITHOUT HOLD") && take(p, "WITH HOLD");
    hr_parse_expect(p, "FOR");
    take_query(p, p->end, out);
}

static void parse_fetch(hr_parser *p, hr_pg_command *out) {
    out->rows = 1;
    const bool has_direction = peek(p, 1) != p->end;
    if (has_direction && !take(p, "NEXT")) {
        take(p, "FORWARD");
        if (take(p, "ALL")) {
            out->rows = HR_PG_ALL_ROWS;
        } else if (p->next->kind == HR_TOKEN_NUMBER) {
            char *end;
            out->rows = strtoull(p->next->text, &end, 10);
            if (*end != '\0' || (out->rows == 0 && out->kind == HR_PG_FETCH)) {
                hr_parse_expected(p, "a whole number of rows, from 1");
            }
            advance(p);
        } else if (hr_token_is_any(p->next, "- BACKWARD PRIOR FIRST LAST ABSOLUTE RELATIVE")) {
            hr_parse_refuse(p, p->next, "moving a cursor other than forward");
        }
    }
    take_any(p, "FROM IN");
    out->name = parse_name(p);
}

static void parse_close(hr_parser *p, hr_pg_command *out) {
    out->name = parse_name_or_all(p);
}

static void parse_deallocate(hr_parser *p, hr_pg_command *out) {
    take(p, "PREPARE");
    out->name = parse_name_or_all(p);
    out->tag = out->name != NULL ? out->tag : "DEALLOCATE ALL";
}

// ---- COPY ----

static const char *parse_option_text(hr_parser *p) {
    take(p, "AS");
    if (p->next->kind != HR_TOKEN_STRING) {
        hr_parse_expected(p, "a string");
    }
    return take_folded(p);
}

static char parse_option_byte(hr_parser *p) {
    const hr_token *first = p->next;
    const char *text = parse_option_text(p);
    if (strlen(text) != 1 || text[0] == '\n' || text[0] == '\r') {
        hr_parse_refuse(p, first, "anything here but one byte that is no line break");
    }
    return text[0];
}

static void parse_format(hr_parser *p, hr_pg_layout *layout) {
    const hr_token *first = p->next;
    const char *name = take_folded(p);
    layout->framing = strcasecmp(name, "csv") == 0      ? HR_PG_COPY_CSV
                      : strcasecmp(name, "binary") == 0 ? HR_PG_COPY_BINARY
                                                        : HR_PG_COPY_TEXT;
    if (layout->framing == HR_PG_COPY_TEXT && strcasecmp(name, "text") != 0) {
        hr_parse_refuse(p, first, "a format other than text, csv or binary");
    }
}

// In the form with brackets, or in the older one without.
static void parse_copy_option(hr_parser *p, hr_pg_layout *layout) {
    if (take(p, "FORMAT") || hr_token_is_any(p->next, "CSV BINARY")) {
        parse_format(p, layout);
    } else if (take(p, "HEADER")) {
        const bool has_value = hr_token_is_any(p->next, "TRUE FALSE ON OFF") ||
                               p->next->kind == HR_TOKEN_NUMBER || p->next->kind == HR_TOKEN_STRING;
        const char *value = has_value ? take_folded(p) : "on";
        layout->has_header = strcasecmp(value, "false") != 0 && strcasecmp(value, "off") != 0 &&
                             strcmp(value, "0") != 0;
    } else if (take(p, "DELIMITER")) {
        layout->delimiter = parse_option_byte(p);
    } else if (take(p, "QUOTE")) {
        layout->quote = parse_option_byte(p);
    } else if (take(p, "ESCAPE")) {
        layout->escape = parse_option_byte(p);
    } else if (take(p, "NULL")) {
        layout->null_text = parse_option_text(p);
    } else if (take(p, "FORCE_QUOTE *") || take(p, "FORCE QUOTE *")) {
        layout->quotes_all = true;
    } else {
        hr_parse_expected(p, "FORMAT, HEADER, DELIMITER, NULL, QUOTE, ESCAPE or FORCE_QUOTE *");
    }
}

// Fills in the defaults. Refuses options that have no effect, or whose output could not be read.
static void settle_layout(hr_parser *p, const hr_token *first, hr_pg_layout *layout) {
    const bool is_csv = layout->framing == HR_PG_COPY_CSV;
    bool fits =
        (is_csv || (layout->quote == '\0' && layout->escape == '\0' && !layout->quotes_all)) &&
        (layout->framing != HR_PG_COPY_BINARY ||
         (layout->delimiter == '\0' && layout->null_text == NULL && !layout->has_header));
    layout->delimiter = (char)(layout->delimiter != '\0' ? layout->delimiter : is_csv ? ',' : '\t');
    layout->quote = (char)(layout->quote != '\0' ? layout->quote : '"');
    layout->escape = (char)(layout->escape != '\0' ? layout->escape : layout->quote);
    layout->null_text = layout->null_text != NULL ? layout->null_text : is_csv ? "" : "\\N";
    const char special[] = {'\n', '\r', layout->delimiter, (char)(is_csv ? layout->quote : '\0'),
                            '\0'};
    fits = fits && strpbrk(layout->null_text, special) == NULL &&
           (is_csv ? layout->delimiter != layout->quote
                   : strchr("\\.abcdefghijklmnopqrstuvwxyz0123456789", layout->delimiter) == NULL);
    if (!fits) {
        hr_parse_fail(p, HR_INVALID_ARGUMENT, first,
                      "these options of COPY do not fit its format, or each other");
    }
}

static void parse_copied_table(hr_parser *p, hr_pg_command *out) {
    const hr_token *first = p->next;
    hr_parse_dotted_name(p);
    const char *from = hr_parse_join_text(p, " FROM ", written_between(p, first, p->next));
    const char *columns = "*";
    if (sees(p, "(")) {
        first = p->next + 1;
        hr_parse_bracketed(p, hr_parse_label);
        columns = written_between(p, first, p->next - 1);
    }
    out->query = hr_parse_join_text(p, hr_parse_join_text(p, "SELECT ", columns), from);
}

static void parse_copy(hr_parser *p, hr_pg_command *out) {
    const hr_token *bracket = p->next;
    if (take(p, "(")) {
        take_query(p, bracket->bracket_length > 0 ? past_bracket(bracket) - 1 : p->end, out);
        hr_parse_expect(p, ")");
    } else {
        parse_copied_table(p, out);
    }
    if (!take(p, "TO STDOUT")) {
        hr_parse_refuse(p, p->next, "COPY other than TO STDOUT");
    }
    take(p, "WITH");
    const hr_token *first = p->next;
    out->layout.framing = HR_PG_COPY_TEXT;
    if (take(p, "(")) {
        do {
            parse_copy_option(p, &out->layout);
        } while (take(p, ","));
        hr_parse_expect(p, ")");
    }
    while (p->next < p->end) {
        parse_copy_option(p, &out->layout);
    }
    settle_layout(p, first, &out->layout);
}

// ---- Any statement ----

static void parse_nothing(hr_parser *p, hr_pg_command *out) {
    (void)p;
    (void)out;
}

static void parse_definition(hr_parser *p, hr_pg_command *out) {
    take(p, "OR REPLACE");
    take_any(p, "TEMP TEMPORARY");
    out->tag = hr_parse_join_text(p, out->tag, sees(p, "VIEW") ? " VIEW" : " FUNCTION");
    out->query = written_between(p, p->start, p->end);
    out->query_offset = p->start->position;
    p->next = p->end;
}

typedef struct {
    const char *opening;
    hr_pg_command_kind kind;
    const char *tag;
    void (*parse)(hr_parser *p, hr_pg_command *out); // What follows. NULL if the engine does.
} form;

static const form forms[] = {
    {"BEGIN", HR_PG_BEGIN, "BEGIN", parse_begin},
    {"START", HR_PG_BEGIN, "START TRANSACTION", parse_begin},
    {"COMMIT", HR_PG_COMMIT, "COMMIT", parse_ending},
    {"END", HR_PG_COMMIT, "COMMIT", parse_ending},
    {"ROLLBACK", HR_PG_ROLLBACK, "ROLLBACK", parse_ending},
    {"ABORT", HR_PG_ROLLBACK, "ROLLBACK", parse_ending},
    {"SAVEPOINT", HR_PG_SAVEPOINT, "SAVEPOINT", parse_savepoint},
    {"RELEASE", HR_PG_RELEASE, "RELEASE", parse_savepoint},
    {"SET", HR_PG_SET, "SET", parse_set},
    {"RESET", HR_PG_SET, "RESET", parse_reset},
    {"SHOW", HR_PG_SHOW, "SHOW", parse_show},
    {"DECLARE", HR_PG_DECLARE, "DECLARE CURSOR", parse_declare},
    {"FETCH", HR_PG_FETCH, "FETCH", parse_fetch},
    {"MOVE", HR_PG_MOVE, "MOVE", parse_fetch},
    {"CLOSE", HR_PG_CLOSE, "CLOSE CURSOR", parse_close},
    {"DEALLOCATE", HR_PG_DEALLOCATE, "DEALLOCATE", parse_deallocate},
    {"DISCARD ALL", HR_PG_DISCARD_ALL, "DISCARD ALL", parse_nothing},
    {"COPY", HR_PG_COPY, "COPY", parse_copy},
    {"CREATE", HR_PG_DEFINE, "CREATE", parse_definition},
    {"DROP", HR_PG_DEFINE, "DROP", parse_definition},
    {"DELETE", HR_PG_WRITE, "DELETE", NULL},
};

// The highest number that is written, where each ? takes the next.
static hr_status count_parameters(const hr_parser *p, uint32_t *out) {
    *out = 0;
    for (const hr_token *token = p->start; token < p->end; token++) {
        if (token->kind != HR_TOKEN_PARAMETER) {
            continue;
        }
        const unsigned long number = token->size == 1 ? *out + 1 : strtoul(token->text, NULL, 10);
        if (number > PARAMETER_COUNT_MAX) {
            return hr_fail_at(p->err, HR_UNSUPPORTED, token->position,
                              "a statement has at most %d parameters", PARAMETER_COUNT_MAX);
        }
        *out = HR_MAX(*out, (uint32_t)number);
    }
    return HR_OK;
}

static hr_status parse(hr_parser *p, const char *sql, hr_pg_command *out) {
    hr_token *tokens;
    uint32_t count;
    HR_TRY(hr_tokenize(p->arena, p->arena, sql, &tokens, &count, p->err));
    hr_mark_query_brackets(tokens, count);
    p->start = p->next = tokens;
    p->end = tokens + count;
    *out = (hr_pg_command){.kind = count > 0 ? HR_PG_QUERY : HR_PG_EMPTY,
                           .tag = "SELECT",
                           .query = count > 0 ? sql : NULL};
    for (const form *each = forms; each < forms + HR_COUNT_OF(forms); each++) {
        if (!take(p, each->opening)) {
            continue;
        }
        out->kind = each->kind;
        out->tag = each->tag;
        if (each->parse != NULL) {
            out->query = NULL;
            out->query_offset = -1;
            each->parse(p, out);
            if (p->next < p->end) {
                hr_parse_expected(p, "the end of the statement");
            }
        }
        break;
    }
    HR_TRY(p->status);
    return count_parameters(p, &out->parameter_count);
}

hr_status hr_pg_command_parse(hr_arena *arena, const char *sql, hr_pg_command *out, hr_error *err) {
    hr_arena scratch = hr_arena_make(arena->memory);
    hr_parser p = {
        .arena = &scratch, .text_arena = arena, .err = err, .placeholder.kind = HR_AST_LIST};
    const hr_status status = parse(&p, sql, out);
    hr_arena_release(&scratch);
    return status;
}
