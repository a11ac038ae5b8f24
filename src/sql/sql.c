// sql.c: one statement from end to end: what kind it is, and which query is planned for it.
#include "sql/sql.h"

#include "base/clock.h"
#include "sql/bind/macro.h"
#include "sql/command.h"
#include "sql/match.h"
#include "sql/parse/parse.h"
#include "sql/planning.h"

#define READ_VIEWS_MAX 20

// Plans the view's query, as it will be once the view exists, so that its faults show now.
static hr_status check_view(const hr_planning *statement, const hr_command *command,
                            hr_error *err) {
    const hr_ast_definition *view = statement->query->definition;
    hr_sql_context context = *statement->context;
    for (size_t i = 0; i < context.table_count; i++) {
        if (hr_names_match(context.tables[i].name, view->name->text)) {
            return hr_fail_at(err, HR_INVALID_SQL, view->name->position,
                              "\"%s\" is the name of a table", view->name->text);
        }
    }
    hr_definition *list =
        HR_NEW(statement->memo->arena, hr_definition, context.definition_count + 1, err);
    if (list == NULL) {
        return HR_NO_MEMORY;
    }
    list[0] = command->definition;
    list[0].layer = context.layer;
    for (size_t i = 0; i < context.definition_count; i++) {
        list[i + 1] = context.definitions[i];
    }
    context.definitions = list;
    context.definition_count++;
    const hr_expansion expansion = {.definition = list};
    const hr_planning body = {
        .context = &context, .memo = statement->memo, .query = view->body, .expansion = &expansion};
    hr_statement planned = {0};
    HR_TRY(hr_plan_query(&body, &planned, err));
    if (hr_ast_count(view->columns) > planned.plan->schema.field_count) {
        return hr_fail_at(err, HR_INVALID_SQL, view->name->position,
                          "the view \"%s\" has more names than columns", view->name->text);
    }
    return HR_OK;
}

static hr_status plan(const hr_sql_context *context, hr_memo *memo, const char *sql,
                      hr_statement *out, hr_error *err) {
    hr_syntax syntax;
    HR_TRY(hr_parse(memo->arena, context->arena, sql, &syntax, err));
    memo->token_count = syntax.token_count;
    hr_planning p = {.context = context, .memo = memo, .query = syntax.root};
    HR_TRY(hr_command_read(memo->arena, sql, p.query, &out->command, err));
    if (out->command.kind != HR_COMMAND_NONE) {
        HR_TRY(p.query->kind == HR_AST_CREATE_VIEW ? check_view(&p, &out->command, err) : HR_OK);
        HR_TRY(
            hr_parse(memo->arena, context->arena, "SELECT true AS success LIMIT 0", &syntax, err));
        p.query = syntax.root;
    }
    if (p.query->kind == HR_AST_EXPLAIN) {
        out->mode = p.query->flags & HR_WITH_ANALYZE ? HR_EXPLAIN_ANALYZE : HR_EXPLAIN;
        p.shows_estimates = out->mode == HR_EXPLAIN_ANALYZE;
        p.query = hr_ast_operand(p.query);
    }
    // It is planned as far as the files that it skips, since they bear on its columns.
    p.describes = p.query->kind == HR_AST_DESCRIBE;
    if (p.describes) {
        p.query = hr_ast_operand(p.query);
    }
    return hr_plan_query(&p, out, err);
}

int64_t hr_sql_now_us(void) {
    return hr_clock_read_ns(CLOCK_REALTIME) / 1000;
}

// Forgets all that came of the read view. Other tables stay listed, since a pipe is read only once.
static void renew_memo(hr_memo *memo) {
    *memo = (hr_memo){.arena = memo->arena,
                      .now_us = memo->now_us,
                      .tables = memo->tables,
                      .view = {.arena = memo->arena}};
    uint32_t count = 0;
    for (uint32_t i = 0; i < memo->tables.count; i++) {
        memo->tables.items[count] = memo->tables.items[i];
        count += !memo->tables.items[i].has_ledger;
    }
    memo->tables.count = count;
}

hr_status hr_sql_plan(const hr_sql_context *context, const char *sql, hr_statement *out,
                      hr_error *err) {
    hr_arena arena = hr_arena_make(context->arena->memory);
    hr_memo memo = {.arena = &arena,
                    .now_us = context->now_us != 0 ? context->now_us : hr_sql_now_us()};
    hr_status status;
    uint32_t try_count = 0;
    do {
        renew_memo(&memo);
        *out = (hr_statement){.mode = HR_RUN};
        status = plan(context, &memo, sql, out, err);
    } while (status == HR_BUSY && memo.view.is_lost && ++try_count < READ_VIEWS_MAX);
    hr_arena_release(&arena);
    return status;
}

hr_status hr_sql_read_command(hr_arena *arena, const char *sql, hr_command *out, hr_error *err) {
    hr_syntax syntax;
    *out = (hr_command){0};
    HR_TRY(hr_parse(arena, arena, sql, &syntax, err));
    HR_TRY(hr_command_read(arena, sql, syntax.root, out, err));
    return out->kind != HR_COMMAND_NONE
               ? HR_OK
               : hr_fail_at(err, HR_INVALID_SQL, 0, "only CREATE, DROP and SET can stand here");
}
