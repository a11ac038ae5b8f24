// rewrite.c: turns what users write into what PostgreSQL's grammar takes, token by token.
//
// Every token keeps its place in the user's text. So errors point there, and the binder can look
// back to tell TRY_CAST from CAST, // from /, or a path from a table's name.
#include <stdio.h>
#include <string.h>

#include "sql/token.h"

// What is known about the text inside one pair of brackets.
typedef struct {
    bool is_table; // The brackets stand where a table may.
    bool is_query;
    bool in_from;
    uint32_t first; // The first token inside, among those written out.
} bracket;

typedef struct {
    hr_arena *arena;
    hr_arena *word_arena;
    const char *sql;
    const hr_tokens *in;
    uint32_t next; // In `in`.
    hr_tokens *out;
    HR_ARRAY(bracket) brackets; // The statement itself is the first.
    bool expects_table;
    hr_error *err;
} rewriter;

static const hr_token *peek(const rewriter *r, uint32_t ahead) {
    static const hr_token end = {.kind = HR_TOKEN(NUL)};
    return r->next + ahead < r->in->count ? &r->in->items[r->next + ahead] : &end;
}

static int previous_kind(const rewriter *r, uint32_t back) {
    return back <= r->out->count ? r->out->items[r->out->count - back].kind : HR_TOKEN(NUL);
}

static bool is_written(const rewriter *r, const hr_token *token, const char *text) {
    return hr_token_is_written(token, r->sql, text);
}

static hr_status emit(rewriter *r, hr_token token) {
    return HR_APPEND(r->arena, r->out, r->err, token);
}

static hr_status emit_as(rewriter *r, hr_token token, int kind, const char *stand_in) {
    token.kind = kind;
    token.stand_in = stand_in;
    return emit(r, token);
}

static hr_status emit_name(rewriter *r, hr_token token) {
    const char *mark = hr_arena_printf(r->arena, r->err, "\"%c%u\"", HR_NAME_MARK, r->out->count);
    if (mark == NULL) {
        return HR_NO_MEMORY;
    }
    token.reserved = false;
    return emit_as(r, token, HR_TOKEN(IDENT), mark);
}

static hr_status emit_path(rewriter *r, hr_token token) {
    const char *quoted = r->sql + token.start;
    const size_t size = (size_t)(token.end - token.start);
    char *path = hr_arena_alloc(r->word_arena, size, r->err);
    if (path == NULL) {
        return HR_NO_MEMORY;
    }
    token.word = path;
    for (size_t i = 1; i + 1 < size; i++) {
        if (quoted[0] != '\'' || (quoted[i] == '\'' && quoted[++i] != '\'')) {
            return hr_fail_at(r->err, HR_INVALID_SQL, token.start,
                              "write the path in one pair of plain single quotes");
        }
        *path++ = quoted[i];
    }
    *path = '\0';
    return emit_name(r, token);
}

// PostgreSQL reads a!=-1 as one operator, !=-, that does not exist.
static hr_status emit_operator(rewriter *r, hr_token token) {
    const int32_t end = token.end;
    while (token.end - token.start > 1 && strchr("+-", r->sql[token.end - 1]) != NULL) {
        token.end--;
    }
    if (is_written(r, &token, "==")) {
        token.stand_in = "=";
    } else if (is_written(r, &token, "//")) {
        token.stand_in = "/"; // For its precedence.
    } else if (is_written(r, &token, "**")) {
        token.stand_in = "^";
    }
    HR_TRY(emit(r, token));
    for (int32_t at = token.end; at < end; at++) {
        HR_TRY(emit(r, (hr_token){.kind = (unsigned char)r->sql[at], .start = at, .end = at + 1}));
    }
    return HR_OK;
}

// The singular of the unit of time that a token names, or NULL.
static const char *interval_unit(const rewriter *r, const hr_token *token) {
    static const char *const units[] = {
        "microsecond", "millisecond", "second", "minute", "hour",    "day",        "week",
        "month",       "quarter",     "year",   "decade", "century", "millennium",
    };
    for (size_t i = 0; i < HR_COUNT_OF(units); i++) {
        char plural[16];
        snprintf(plural, sizeof plural, "%ss", units[i]);
        if (is_written(r, token, units[i]) || is_written(r, token, plural)) {
            return units[i];
        }
    }
    if (is_written(r, token, "centuries")) {
        return "century";
    }
    return is_written(r, token, "millennia") ? "millennium" : NULL;
}

// INTERVAL 2 HOURS and INTERVAL '2' HOUR become INTERVAL '2 hour'. The grammar knows few units and
// no plurals, and would take any other for the column's label.
static hr_status emit_interval_amount(rewriter *r, hr_token token) {
    const char *unit = interval_unit(r, peek(r, 0));
    if (unit == NULL || peek(r, 1)->kind == HR_TOKEN(TO) || peek(r, 1)->kind == '(') {
        return emit(r, token);
    }
    const int quoted = token.kind == HR_TOKEN(SCONST);
    const char *amount = r->sql + token.start + quoted;
    const int size = token.end - token.start - 2 * quoted;
    const char *allowed = strcmp(unit, "second") == 0 ? " +-0123456789." : " +-0123456789";
    if (strspn(amount, allowed) < (size_t)size) {
        return hr_fail_at(r->err, HR_INVALID_SQL, token.start,
                          "the amount before a unit must be a whole number; put anything else "
                          "inside the quotes, as in INTERVAL '1.5 hours'");
    }
    const char *text = hr_arena_printf(r->arena, r->err, "'%.*s %s'", size, amount, unit);
    if (text == NULL) {
        return HR_NO_MEMORY;
    }
    token.end = peek(r, 0)->end;
    r->next++;
    return emit_as(r, token, HR_TOKEN(SCONST), text);
}

static bool is_name(const rewriter *r, const hr_token *token) {
    if (token->word == NULL) {
        return false;
    }
    switch (token->kind) {
    case HR_TOKEN(IDENT):
    // There are no users or catalogs here, and `user` is a common name for a column.
    case HR_TOKEN(USER):
    case HR_TOKEN(CURRENT_USER):
    case HR_TOKEN(SESSION_USER):
    case HR_TOKEN(CURRENT_ROLE):
    case HR_TOKEN(CURRENT_CATALOG):
    case HR_TOKEN(CURRENT_SCHEMA):
        return true;
    case HR_TOKEN(ALL): // The binder knows GROUP BY ALL and ORDER BY ALL by this name.
        if (previous_kind(r, 1) == HR_TOKEN(BY) &&
            (previous_kind(r, 2) == HR_TOKEN(ORDER) || hr_token_ends_clause(peek(r, 0)->kind))) {
            return true;
        }
        break;
    case HR_TOKEN(NOT):
        if (peek(r, 0)->kind == HR_TOKEN(MATERIALIZED)) {
            return false;
        }
        break;
    default:
        break;
    }
    return previous_kind(r, 1) == '.' || (previous_kind(r, 1) == HR_TOKEN(AS) && token->reserved);
}

// Whether a word that the grammar would take for an alias begins one of DuckDB's kinds of join.
static bool starts_other_join(const rewriter *r, const hr_token *token, const hr_token *next) {
    if (is_written(r, token, "asof") && next->kind == HR_TOKEN(LEFT)) {
        return true;
    }
    return next->kind == HR_TOKEN(JOIN) &&
           (is_written(r, token, "semi") || is_written(r, token, "anti") ||
            is_written(r, token, "asof") || is_written(r, token, "positional"));
}

// a SEMI JOIN b becomes a LEFT JOIN semi CROSS JOIN b, where the binder knows the table `semi` by
// its taking up no text. The same goes for ANTI.
static hr_status emit_other_join(rewriter *r, hr_token token) {
    if (!is_written(r, &token, "semi") && !is_written(r, &token, "anti")) {
        return hr_fail_at(r->err, HR_UNSUPPORTED, token.start, "%s JOIN is not supported",
                          is_written(r, &token, "asof") ? "ASOF" : "POSITIONAL");
    }
    const hr_token join = r->in->items[r->next++];
    const hr_token added = {.start = join.end, .end = join.end};
    if (previous_kind(r, 1) != HR_TOKEN(LEFT)) {
        HR_TRY(emit_as(r, token, HR_TOKEN(LEFT), "LEFT"));
    }
    HR_TRY(emit(r, join));
    HR_TRY(emit_name(r, (hr_token){.start = join.end, .end = join.end, .word = token.word}));
    HR_TRY(emit_as(r, added, HR_TOKEN(CROSS), "CROSS"));
    r->expects_table = true;
    return emit_as(r, added, HR_TOKEN(JOIN), "JOIN");
}

// Gives a subquery in FROM the alias that the grammar demands.
static hr_status close_bracket(rewriter *r, hr_token token) {
    HR_TRY(emit(r, token));
    if (r->brackets.count == 1) {
        return HR_OK;
    }
    const bracket closed = r->brackets.items[--r->brackets.count];
    bracket *outer = &r->brackets.items[r->brackets.count - 1];
    const hr_token *next = peek(r, 0);
    if (!closed.is_table || !closed.is_query) {
        return HR_OK;
    }
    if (outer->is_table && outer->first + 1 == closed.first && hr_token_ends_clause(next->kind)) {
        // As in ((SELECT ...) UNION ...): the outer brackets are the subquery.
        outer->is_query = true;
        outer->in_from = false;
        return HR_OK;
    }
    const bool is_alias = (next->word != NULL && !next->reserved) || is_name(r, next);
    if (next->kind == HR_TOKEN(AS) || (is_alias && !starts_other_join(r, next, peek(r, 1)))) {
        return HR_OK;
    }
    return emit_name(r, (hr_token){.start = token.end, .end = token.end, .word = ""});
}

// Follows the clauses far enough to know where a table is expected.
static void follow_clause(rewriter *r, int kind) {
    bracket *top = &r->brackets.items[r->brackets.count - 1];
    const bool first = r->out->count == top->first;
    if (kind == HR_TOKEN(SELECT) || kind == HR_TOKEN(TABLE) ||
        (first && (kind == HR_TOKEN(WITH) || kind == HR_TOKEN(VALUES)))) {
        top->is_query = true;
        top->in_from = false;
        r->expects_table = kind == HR_TOKEN(TABLE);
    } else if (kind == HR_TOKEN(FROM)) {
        if (top->is_query && !hr_token_is_distinct_from(previous_kind(r, 2), previous_kind(r, 1))) {
            top->in_from = true;
            r->expects_table = true;
        }
    } else if (kind == ',' || kind == HR_TOKEN(JOIN) || kind == HR_TOKEN(LATERAL_P)) {
        r->expects_table = top->in_from;
    } else if (hr_token_ends_clause(kind)) {
        top->in_from = false;
    }
}

// Clauses of other dialects, which the grammar would reject some tokens later; or NULL.
static const char *name_foreign_clause(const rewriter *r, const hr_token *token, bool at_table) {
    if (previous_kind(r, 1) == HR_TOKEN(AS) || previous_kind(r, 1) == '.' || at_table) {
        return NULL;
    }
    if (is_written(r, token, "ignore") && is_written(r, peek(r, 0), "nulls") &&
        !is_written(r, peek(r, 1), "first") && !is_written(r, peek(r, 1), "last")) {
        return "IGNORE NULLS is not supported";
    }
    // After a column or alias of that name, there would be a keyword or a sign.
    if (is_written(r, token, "qualify") && peek(r, 0)->kind == HR_TOKEN(IDENT) &&
        previous_kind(r, 1) != ',' && previous_kind(r, 1) != HR_TOKEN(SELECT) &&
        peek(r, 1)->kind != ',' && peek(r, 1)->kind != HR_TOKEN(FROM) &&
        !starts_other_join(r, peek(r, 0), peek(r, 1))) {
        return "QUALIFY is not supported; filter on the window in a query around this one";
    }
    return NULL;
}

static hr_status rewrite_token(rewriter *r, hr_token token) {
    const bool at_table = r->expects_table;
    r->expects_table = false;
    if (is_written(r, &token, "try_cast") && peek(r, 0)->kind == '(') {
        return emit_as(r, token, HR_TOKEN(CAST), "CAST");
    }
    const char *refusal = name_foreign_clause(r, &token, at_table);
    if (refusal != NULL) {
        return hr_fail_at(r->err, HR_UNSUPPORTED, token.start, "%s", refusal);
    }
    if (!at_table && previous_kind(r, 1) != HR_TOKEN(AS) && previous_kind(r, 1) != '.' &&
        starts_other_join(r, &token, peek(r, 0))) {
        return emit_other_join(r, token);
    }
    if (is_name(r, &token)) {
        return emit_name(r, token);
    }
    switch (token.kind) {
    case HR_TOKEN(UIDENT):
        return hr_fail_at(r->err, HR_UNSUPPORTED, token.start,
                          "a name in U&\"...\" is not supported; write its characters as they are");
    case HR_TOKEN(SCONST):
    case HR_TOKEN(ICONST):
    case HR_TOKEN(FCONST):
        if (at_table && token.kind == HR_TOKEN(SCONST)) {
            return emit_path(r, token);
        }
        return previous_kind(r, 1) == HR_TOKEN(INTERVAL) ? emit_interval_amount(r, token)
                                                         : emit(r, token);
    case HR_TOKEN(Op):
        return emit_operator(r, token);
    case '(':
    case '[':
        HR_TRY(emit(r, token));
        r->expects_table = at_table;
        return HR_APPEND(
            r->arena, &r->brackets, r->err,
            (bracket){.is_table = at_table, .in_from = at_table, .first = r->out->count});
    case ')':
    case ']':
        return close_bracket(r, token);
    default:
        follow_clause(r, token.kind);
        return emit(r, token);
    }
}

static bool starts_query(int kind) {
    return kind == HR_TOKEN(SELECT) || kind == HR_TOKEN(WITH) || kind == HR_TOKEN(VALUES) ||
           kind == HR_TOKEN(TABLE) || kind == '(';
}

static hr_status start_statement(rewriter *r, bool *describe) {
    const hr_token *first = peek(r, 0);
    *describe = is_written(r, first, "describe") || first->kind == HR_TOKEN(DESC);
    if (*describe) {
        r->next++;
        if (starts_query(peek(r, 0)->kind)) {
            return HR_OK;
        }
        r->expects_table = true;
        return emit_as(r, *first, HR_TOKEN(TABLE), "TABLE");
    }
    if (first->kind == HR_TOKEN(NUL)) {
        return hr_fail(r->err, HR_INVALID_SQL, "there is no SQL statement");
    }
    if (first->word != NULL && first->kind != HR_TOKEN(IDENT) && first->kind != HR_TOKEN(EXPLAIN) &&
        !starts_query(first->kind)) {
        return hr_fail_at(r->err, HR_UNSUPPORTED, first->start,
                          "%s is not supported as a statement; use SELECT, WITH, VALUES, EXPLAIN "
                          "or DESCRIBE",
                          first->word);
    }
    return HR_OK;
}

static void skip_semicolons(rewriter *r) {
    while (peek(r, 0)->kind == ';') {
        r->next++;
    }
}

hr_status hr_tokens_rewrite(hr_arena *arena, hr_arena *word_arena, const char *sql,
                            const hr_tokens *tokens, hr_tokens *out, bool *describe,
                            hr_error *err) {
    *out = (hr_tokens){0};
    rewriter r = {
        .arena = arena, .word_arena = word_arena, .sql = sql, .in = tokens, .out = out, .err = err};
    HR_TRY(HR_APPEND(arena, &r.brackets, err, (bracket){0}));
    skip_semicolons(&r);
    HR_TRY(start_statement(&r, describe));
    while (r.next < tokens->count && peek(&r, 0)->kind != ';') {
        HR_TRY(rewrite_token(&r, tokens->items[r.next++]));
    }
    skip_semicolons(&r);
    if (r.next < tokens->count) {
        return hr_fail_at(err, HR_INVALID_SQL, peek(&r, 0)->start,
                          "a query is one statement, but a second begins here");
    }
    return HR_OK;
}
