// prepare.c: from a query's text to the plan of its result.
#include <string.h>

#include "api/explain.h"
#include "api/query_state.h"
#include "base/checkpoint.h"
#include "base/clock.h"

#define REPLANNING_NS HR_NS_PER_SECOND

static hr_status take_chunks(hr_runner *runner, hr_chunk_function *take, void *context,
                             hr_error *err) {
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_runner_next(runner, &chunk, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        HR_TRY(take(context, chunk, err));
    }
}

static hr_status run_while_planning(void *self, const hr_plan *plan, hr_chunk_function *take,
                                    void *context, hr_error *err) {
    hr_query *query = self;
    hr_checkpoint_leave();
    hr_runner_start(&query->runner, plan);
    const hr_status status = take_chunks(&query->runner, take, context, err);
    hr_runner_stop(&query->runner);
    hr_checkpoint_enter(&query->activity, NULL);
    return status;
}

static hr_sql_context sql_context_of(hr_query *query) {
    return (hr_sql_context){.store = &query->store,
                            .arena = &query->arena,
                            .activity = &query->activity,
                            .rights = query->rights,
                            .allow_paths = query->engine->options.allow_paths,
                            .keeps_as_written = !query->engine->options.optimizer};
}

static hr_status take_tables(const char *const *texts, hr_sql_context *context, hr_error *err) {
    while (texts[2 * context->table_count] != NULL) {
        context->table_count++;
    }
    hr_named_table *tables = HR_NEW(context->arena, hr_named_table, context->table_count, err);
    for (size_t i = 0; tables != NULL && i < context->table_count; i++) {
        tables[i] = (hr_named_table){.name = texts[2 * i], .path = texts[2 * i + 1]};
    }
    context->tables = tables;
    return tables != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status make_context(hr_query *query, const hr_reviser *reviser, hr_sql_context *context,
                              hr_error *err) {
    *context = sql_context_of(query);
    if (reviser != NULL) {
        context->now_us = reviser->now_us;
        context->is_for_cluster = true;
        HR_TRY(take_tables(reviser->tables, context, err));
    } else {
        context->run = run_while_planning;
        context->runner = query;
        HR_TRY(hr_catalog_list(&query->engine->catalog, &query->arena, &context->tables,
                               &context->table_count, err));
    }
    HR_TRY(hr_session_lend(query->session, context, err));
    HR_TRY(hr_parameters_bind(&query->parameters, context, err));
    return query->client != NULL ? query->client->complete(query->client, context, err) : HR_OK;
}

// A DELETE is carried out here, and leaves a query for its count to be planned.
static hr_status run_deletion(hr_query *query, hr_error *err) {
    hr_sql_context context;
    HR_TRY(make_context(query, NULL, &context, err));
    query->store.partials = NULL; // What it deletes is always found by reading.
    const bool only_plans = query->client != NULL && query->client->only_plans;
    return hr_deletion_run(query->engine, &context, query->sql, only_plans, &query->deleted, err);
}

static hr_status plan(hr_query *query, const char *sql, const hr_reviser *reviser,
                      hr_statement *out, hr_error *err) {
    const uint64_t start_ns = hr_clock_ns();
    hr_sql_context context;
    HR_TRY(make_context(query, reviser, &context, err));
    query->store.partials = reviser == NULL ? query->engine->partials : NULL;
    query->store.time_zone = context.time_zone;
    hr_checkpoint_enter(&query->activity, NULL); // Constants are computed as they are bound.
    const hr_status status = hr_sql_plan(&context, sql, out, err);
    hr_checkpoint_leave();
    HR_TRY(status);
    hr_query_trace(query, HR_EVENT_PLAN, start_ns);
    return HR_OK;
}

static hr_status name_operators(hr_query *query, const hr_statement *statement, hr_error *err) {
    if (query->activity.trace == NULL) {
        return HR_OK;
    }
    query->activity.operator_names =
        hr_explain_name_operators(statement->plan, statement->plan_count, &query->arena, err);
    return query->activity.operator_names != NULL ? HR_OK : HR_NO_MEMORY;
}

static bool may_blame_others(hr_query *query, hr_status status) {
    return status == HR_NO_MEMORY && hr_ticket_ran_concurrently(&query->ticket) &&
           hr_memory_demand(query->memory) <= query->memory_bytes_max;
}

// Planning has no reservation, and seldom needs much. The metadata that it loads cannot wait for
// memory, so it tries again for a while, as other queries shed. After that it claims the most that
// any query is granted, and they shed or end to make that free.
static hr_status plan_with_room(hr_query *query, const char *sql, const hr_reviser *reviser,
                                hr_statement *out, hr_error *err) {
    const uint64_t end_ns = hr_clock_ns() + REPLANNING_NS;
    hr_status status = plan(query, sql, reviser, out, err);
    while (may_blame_others(query, status) && hr_clock_ns() < end_ns &&
           hr_grant_await_room(query->memory)) {
        hr_arena_release(&query->arena);
        status = plan(query, sql, reviser, out, err);
    }
    if (!may_blame_others(query, status)) {
        return status;
    }
    hr_arena_release(&query->arena);
    const hr_memory_estimate room = {.base_bytes = hr_memory_limit(query->store.memory) / 4 * 3};
    HR_TRY(hr_ticket_acquire(&query->ticket, &room, err));
    return plan(query, sql, reviser, out, err);
}

static hr_status run_command(hr_query *query, hr_arena *arena, hr_sql_span span, hr_error *err) {
    const char *sql = hr_arena_copy_text(arena, query->sql + span.offset, span.size, err);
    hr_statement statement;
    HR_TRY(sql != NULL ? plan_with_room(query, sql, NULL, &statement, err) : HR_NO_MEMORY);
    if (statement.command.kind == HR_COMMAND_NONE) {
        return hr_fail_at(err, HR_INVALID_SQL, 0,
                          "there is one statement with a result, and it must come last; only "
                          "CREATE, DROP and SET can come before it");
    }
    HR_TRY(hr_session_apply(query->session, &statement.command, err));
    hr_arena_release(&query->arena);
    return HR_OK;
}

// Runs all statements but the last, and blanks them out, so that the last keeps its positions.
static hr_status run_commands(hr_query *query, hr_error *err) {
    hr_arena arena = hr_arena_make(query->memory);
    hr_sql_span *spans = NULL;
    size_t count = 0;
    hr_status status = hr_sql_split(&arena, query->sql, &spans, &count, err);
    for (size_t i = 0; status == HR_OK && i + 1 < count; i++) {
        status = run_command(query, &arena, spans[i], err);
        if (status != HR_OK && err->position >= 0) {
            err->position += (int32_t)spans[i].offset;
        }
        memset(query->sql + spans[i].offset, ' ', spans[i].size);
    }
    hr_arena_release(&arena);
    return status;
}

hr_status hr_query_prepare(hr_query *query, hr_reviser *reviser, hr_error *err) {
    hr_statement statement;
    HR_TRY(query->session == &query->own_session ? run_commands(query, err) : HR_OK);
    HR_TRY(reviser == NULL && hr_sql_is_deletion(query->sql) ? run_deletion(query, err) : HR_OK);
    HR_TRY(plan_with_room(query, query->deleted.is_deletion ? query->deleted.count_sql : query->sql,
                          reviser, &statement, err));
    if (query->client != NULL && query->client->only_plans) {
        statement.command.kind = HR_COMMAND_NONE;
        statement.mode = statement.mode == HR_EXPLAIN_ANALYZE ? HR_EXPLAIN : statement.mode;
    }
    query->is_command = statement.command.kind != HR_COMMAND_NONE;
    if (query->is_command) {
        HR_TRY(reviser == NULL ? hr_session_apply(query->session, &statement.command, err)
                               : hr_fail(err, HR_UNSUPPORTED,
                                         "CREATE, DROP and SET are not supported on a cluster; put "
                                         "them in a file for the option init"));
    }
    if (reviser != NULL) {
        HR_TRY(reviser->revise(reviser, &query->runner, &statement, &query->arena, err));
    }
    HR_TRY(name_operators(query, &statement, err));
    const hr_plan *root = statement.plan;
    if (statement.mode != HR_RUN) {
        HR_TRY(hr_explain(&query->runner, &statement, &query->arena, &root, err));
    }
    hr_runner_start(&query->runner, root);
    return HR_OK;
}
