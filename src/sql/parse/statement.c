// statement.c: where parsing starts, and the statements that are not queries.
#include <string.h>

#include "sql/deletion.h"
#include "sql/limits.h"
#include "sql/parse/parse.h"
#include "sql/parse/parser.h"

// Whether it begins one of PostgreSQL's or DuckDB's statements other than a query.
static bool starts_command(const hr_token *token) {
    return hr_token_is_any(
        token, "ABORT ALTER ANALYSE ANALYZE ATTACH BEGIN CALL CHECKPOINT CLOSE CLUSTER COMMENT "
               "COMMIT COPY CREATE DEALLOCATE DECLARE DELETE DETACH DISCARD DO DROP END EXECUTE "
               "EXPORT FETCH GRANT IMPORT INSERT INSTALL LISTEN LOAD LOCK MERGE MOVE NOTIFY PRAGMA "
               "PREPARE REFRESH REINDEX RELEASE RESET REVOKE ROLLBACK SAVEPOINT SET START TRUNCATE "
               "UNLISTEN UPDATE USE VACUUM");
}

static const hr_ast *refuse_command(hr_parser *p, const hr_token *first) {
    const bool has_object = hr_token_is_any(first, "CREATE DROP") && p->next->kind == HR_TOKEN_WORD;
    return hr_parse_fail(p, HR_UNSUPPORTED, first,
                         "%s%s%s is not supported as a statement; there are queries, EXPLAIN, "
                         "DELETE, SET, and CREATE and DROP of VIEW and MACRO",
                         first->text, has_object ? " " : "", has_object ? p->next->text : "");
}

// Returns flags.
static uint32_t parse_explain_option(hr_parser *p) {
    if (take_any(p, "ANALYZE ANALYSE")) {
        return !take_any(p, "TRUE ON") && take_any(p, "FALSE OFF") ? 0 : HR_WITH_ANALYZE;
    }
    if (hr_token_is_label(p->next)) {
        hr_parse_fail(p, HR_UNSUPPORTED, p->next,
                      "the option %s of EXPLAIN is not supported; only ANALYZE is", p->next->text);
    }
    hr_parse_expected(p, "ANALYZE");
    return 0;
}

static const hr_ast *parse_explain(hr_parser *p, const hr_token *first) {
    uint32_t flags = 0;
    if (!p->next->opens_query && take(p, "(")) {
        do {
            flags = parse_explain_option(p);
        } while (take(p, ","));
        hr_parse_expect(p, ")");
    }
    while (hr_token_is_any(p->next, "ANALYZE ANALYSE VERBOSE")) {
        flags = parse_explain_option(p);
    }
    if (starts_command(p->next)) {
        return hr_parse_refuse(p, first, "EXPLAIN of a statement other than SELECT");
    }
    hr_ast *node = hr_parse_wrap(p, HR_AST_EXPLAIN, first, hr_parse_query(p));
    node->flags = flags;
    return node;
}

// A word by itself is a string here, as in SET x = on.
static const hr_ast *parse_setting_value(hr_parser *p) {
    const hr_token *first = p->next;
    return hr_token_is_label(first) && hr_token_ends_item(first + 1)
               ? hr_parse_leaf(p, HR_AST_STRING, first, advance(p)->text)
               : hr_parse_expression(p);
}

// SET, or RESET.
static const hr_ast *parse_set(hr_parser *p, const hr_token *first) {
    uint32_t flags = 0;
    if (hr_token_is_label(peek(p, 1)) && !hr_token_is(peek(p, 1), "TO") &&
        !take_any(p, "SESSION GLOBAL")) {
        flags = take(p, "LOCAL") ? HR_WITH_LOCAL : take(p, "VARIABLE") ? HR_WITH_VARIABLE : 0;
    }
    const hr_token *word = p->next;
    const bool is_zone = take(p, "TIME ZONE");
    const hr_ast *name =
        is_zone ? hr_parse_leaf(p, HR_AST_NAME, word, "TimeZone") : hr_parse_label(p);
    const hr_ast *values = NULL;
    if (hr_token_is(first, "SET")) {
        if (!take_any(p, "= TO") && !is_zone) {
            return hr_parse_expected(p, "\"=\" or TO");
        }
        if (!take(p, "DEFAULT") && !(is_zone && take(p, "LOCAL"))) {
            values = hr_parse_list(p, flags & HR_WITH_VARIABLE ? hr_parse_expression
                                                               : parse_setting_value);
        }
    }
    hr_ast *node = hr_parse_pair(p, HR_AST_SET, first, values, name);
    node->flags = flags;
    return node;
}

// name [type] [:= default]. As no macro is chosen by type, a type is refused.
static const hr_ast *parse_macro_parameter(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *name = hr_parse_name(p);
    if (hr_token_is_name(p->next)) {
        return hr_parse_refuse(p, p->next, "a type for a macro's parameter");
    }
    const hr_ast *value = take_any(p, ":= =>") ? hr_parse_expression(p) : NULL;
    return hr_parse_pair(p, HR_AST_ITEM, first, value, name);
}

static const hr_ast *parse_macro(hr_parser *p) {
    const hr_token *first = p->next;
    const hr_ast *parameters = take(p, "( )") ? NULL : hr_parse_bracketed(p, parse_macro_parameter);
    hr_parse_expect(p, "AS");
    const bool is_table = take(p, "TABLE");
    hr_ast *node = hr_parse_pair(p, HR_AST_MACRO, first, parameters,
                                 is_table ? hr_parse_query(p) : hr_parse_expression(p));
    node->flags = is_table ? HR_WITH_TABLE : 0;
    return node;
}

static const hr_ast *parse_create(hr_parser *p, const hr_token *first) {
    uint32_t flags = take(p, "OR REPLACE") ? HR_WITH_OR_REPLACE : 0;
    take_any(p, "TEMP TEMPORARY"); // Nothing outlives the engine, so everything is temporary.
    const bool is_view = take(p, "VIEW");
    if (!is_view && !take_any(p, "MACRO FUNCTION")) {
        return refuse_command(p, first);
    }
    flags |= take(p, "IF NOT EXISTS") ? HR_WITH_IF : 0;
    hr_parse_skip_schema(p, HR_SCHEMAS_USER);
    hr_ast_definition definition = {.name = hr_parse_name(p)};
    if (is_view) {
        definition.columns = sees(p, "(") ? hr_parse_bracketed(p, hr_parse_label) : NULL;
        hr_parse_expect(p, "AS");
    }
    definition.body = is_view ? hr_parse_query(p) : hr_parse_list(p, parse_macro);
    hr_ast *node = hr_parse_node(p, is_view ? HR_AST_CREATE_VIEW : HR_AST_CREATE_MACRO, first,
                                 HR_AST_CHILDREN(definition));
    node->flags = flags;
    return node;
}

static const hr_ast *parse_drop(hr_parser *p, const hr_token *first) {
    const bool is_view = take(p, "VIEW");
    if (!is_view && !take_any(p, "MACRO FUNCTION")) {
        return refuse_command(p, first);
    }
    uint32_t flags = !is_view && take(p, "TABLE") ? HR_WITH_TABLE : 0;
    flags |= take(p, "IF EXISTS") ? HR_WITH_IF : 0;
    hr_parse_skip_schema(p, HR_SCHEMAS_USER);
    hr_ast *node =
        hr_parse_wrap(p, is_view ? HR_AST_DROP_VIEW : HR_AST_DROP_MACRO, first, hr_parse_name(p));
    node->flags = flags;
    return node;
}

static const hr_ast *parse_statement(hr_parser *p) {
    const hr_token *first = p->next;
    if (take(p, "EXPLAIN")) {
        return parse_explain(p, first);
    }
    if (take_any(p, "SET RESET")) {
        return parse_set(p, first);
    }
    if (take(p, "CREATE")) {
        return parse_create(p, first);
    }
    if (take(p, "DROP")) {
        return parse_drop(p, first);
    }
    if (sees(p, "DELETE")) {
        return hr_parse_refuse(p, first, "DELETE in this place");
    }
    return starts_command(first) ? refuse_command(p, first) : hr_parse_query(p);
}

// A pair of the table, perhaps under an ALIAS, and the condition or NULL.
static const hr_ast *parse_delete(hr_parser *p) {
    const hr_token *first = p->next;
    hr_parse_expect(p, "DELETE");
    hr_parse_expect(p, "FROM");
    hr_parse_skip_schema(p, HR_SCHEMAS_USER);
    const hr_token *start = p->next;
    hr_ast_definition alias = {.body = start->kind == HR_TOKEN_STRING ? hr_parse_table(p)
                                                                      : hr_parse_name(p)};
    if (take(p, "AS") ||
        (hr_token_is_name(p->next) && !hr_token_is_any(p->next, "USING RETURNING"))) {
        alias.name = hr_parse_label(p);
    }
    const hr_ast *table = hr_parse_node(p, HR_AST_ALIAS, start, HR_AST_CHILDREN(alias));
    if (sees(p, "USING")) {
        return hr_parse_refuse(p, p->next, "DELETE with USING, in place of a subquery,");
    }
    const hr_ast *condition = take(p, "WHERE") ? hr_parse_expression(p) : NULL;
    return sees(p, "RETURNING") ? hr_parse_refuse(p, p->next, "RETURNING")
                                : hr_parse_pair(p, HR_AST_LIST, first, table, condition);
}

static bool skip_semicolons(hr_parser *p) {
    const hr_token *first = p->next;
    while (sees(p, ";")) {
        advance(p);
    }
    return p->next > first;
}

static hr_status parse_whole(const hr_ast *(*rule)(hr_parser *p), hr_arena *arena,
                             hr_arena *text_arena, const char *sql, const hr_origin *origin,
                             hr_syntax *out, hr_error *err) {
    const size_t size = strlen(sql);
    if (size > HR_SQL_STATEMENT_BYTES_MAX) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "the statement is too long: it has %zu bytes, and the limit is %zu", size,
                       HR_SQL_STATEMENT_BYTES_MAX);
    }
    HR_TRY(hr_sql_check_encoding(sql, size, err));
    hr_token *tokens;
    HR_TRY(hr_tokenize(arena, text_arena, sql, &tokens, &out->token_count, err));
    for (uint32_t i = 0; origin != NULL && i <= out->token_count; i++) {
        tokens[i].origin = origin->number;
        tokens[i].position = origin->position;
    }
    hr_mark_query_brackets(tokens, out->token_count);
    hr_parser p = {.arena = arena,
                   .text_arena = text_arena,
                   .start = tokens,
                   .next = tokens,
                   .end = tokens + out->token_count,
                   .err = err,
                   .placeholder.kind = HR_AST_LIST};
    skip_semicolons(&p);
    if (p.next == p.end) {
        return hr_fail(err, HR_INVALID_SQL, "there is no SQL statement");
    }
    const hr_ast *root = rule(&p);
    if (skip_semicolons(&p) && p.next < p.end) {
        hr_parse_fail(&p, HR_INVALID_SQL, p.next,
                      "a query is one statement, but a second begins here");
    } else if (p.next < p.end) {
        hr_parse_expected(&p, "a further clause, or the end of the statement");
    }
    out->root = p.status == HR_OK ? root : NULL;
    return p.status;
}

hr_status hr_parse(hr_arena *arena, hr_arena *text_arena, const char *sql, hr_syntax *out,
                   hr_error *err) {
    return hr_parse_from_origin(arena, text_arena, sql, NULL, out, err);
}

hr_status hr_parse_from_origin(hr_arena *arena, hr_arena *text_arena, const char *sql,
                               const hr_origin *origin, hr_syntax *out, hr_error *err) {
    return parse_whole(parse_statement, arena, text_arena, sql, origin, out, err);
}

bool hr_sql_is_deletion(const char *sql) {
    hr_token token = {0};
    hr_error ignored; // Planning reports it.
    do {
        if (hr_token_scan(sql, (size_t)token.position + token.size, &token, &ignored) != HR_OK) {
            return false;
        }
    } while (hr_token_is(&token, ";"));
    return hr_token_is(&token, "DELETE");
}

hr_status hr_sql_read_deletion(hr_arena *arena, const char *sql, hr_deletion *out, hr_error *err) {
    *out = (hr_deletion){.condition = "true"};
    hr_syntax syntax;
    HR_TRY(parse_whole(parse_delete, arena, arena, sql, NULL, &syntax, err));
    const hr_ast_definition *table = syntax.root->pair->left->definition;
    const hr_ast *condition = syntax.root->pair->right;
    out->table = table->body->text;
    out->is_path = table->body->kind == HR_AST_PATH;
    out->position = table->body->position;
    out->alias = table->name != NULL ? table->name->text : out->table;
    if (condition != NULL) {
        // It starts after WHERE, and its node may leave out brackets.
        const hr_token *first = syntax.root->pair->left->end + 1;
        const hr_token *last = syntax.root->end - 1;
        out->condition_position = first->position;
        out->condition = hr_arena_copy_text(
            arena, first->written, (size_t)(last->written - first->written) + last->size, err);
    }
    return out->condition != NULL ? HR_OK : HR_NO_MEMORY;
}
