#include "api/query.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "api/client.h"
#include "api/engine.h"
#include "api/explain.h"
#include "api/parameters.h"
#include "api/reviser.h"
#include "api/tools.h"
#include "api/writable.h"
#include "base/checkpoint.h"
#include "base/clock.h"
#include "load/packer.h"

// A query whose reader has been away for this long, and whose lanes have stopped, rests.
#define ABSENCE_NS (100 * HR_NS_PER_MS)

// The process's clock and counters at one moment.
typedef struct {
    uint64_t time_ns;
    struct rusage usage;
} reading;

struct hr_query {
    hr_engine *engine;
    char *sql;
    _Atomic uint32_t references;
    hr_parameters parameters;
    hr_session *session; // The engine's, the client's, or the next.
    hr_session own_session;
    hr_client *client;       // Or NULL.
    const hr_rights *rights; // Or NULL.
    uint64_t timeout_ns;     // Or 0.
    uint64_t memory_bytes_max;
    bool is_command;
    bool is_deletion;
    uint64_t deleted_rows;
    char count_sql[64];
    hr_activity activity;
    _Atomic uint64_t rows_returned;
    hr_ticket ticket;
    hr_store store; // With a group of workers of its own.
    hr_memory *_Atomic memory;
    bool outgrew_codes;
    size_t line_width; // Of a table; or 0.
    hr_error outcome;  // Written once, before the flag below it.
    atomic_bool has_outcome;

    hr_watch watch; // Its lock guards the members down to the readings.
    bool has_started;
    hr_arena arena;
    hr_runner runner;
    uint64_t left_ns;           // When the reader last left.
    uint64_t seen_service_ns;   // The workers' time at the watchdog's last look.
    uint64_t rested_service_ns; // The same when it last shed its read-ahead.
    bool is_resting;
    bool may_rewind; // Only once, so that readers who take turns cannot multiply the work.
    bool is_rewound;

    reading start; // Each reading is written once, before the flag below it.
    atomic_bool enqueued;
    reading stop;
    atomic_bool stopped;
};

static reading take_reading(void) {
    reading now = {.time_ns = hr_clock_ns()};
    (void)getrusage(RUSAGE_SELF, &now.usage);
    return now;
}

static void trace_span(const hr_query *query, hr_event_kind kind, uint64_t start_ns) {
    const hr_activity *activity = &query->activity;
    if (activity->trace != NULL) {
        hr_trace_add(activity->trace, kind, start_ns, activity->id, 0, 0, query->sql);
    }
}

// ---- While the reader is away ----

static bool has_failed(const hr_query *query) {
    hr_error ignored;
    return hr_query_check(query, &ignored) != HR_OK;
}

static bool can_rewind(const hr_query *query) {
    return query->may_rewind && hr_runner_can_rewind(&query->runner);
}

static bool must_rewind(hr_query *query) {
    return query->is_resting && can_rewind(query) &&
           hr_admission_is_starved(&query->engine->admission);
}

static bool is_due(hr_watch *watch, uint64_t now_ns) {
    hr_query *query = HR_CONTAINER_OF(watch, hr_query, watch);
    const uint64_t service_ns = hr_workers_service_ns(query->store.workers);
    const bool is_still = service_ns == query->seen_service_ns;
    query->seen_service_ns = service_ns;
    const bool has_rested = query->is_resting && service_ns == query->rested_service_ns;
    return has_failed(query) || must_rewind(query) ||
           (query->runner.is_running && is_still && !has_rested &&
            now_ns >= query->left_ns + ABSENCE_NS);
}

static void handle(hr_watch *watch) {
    hr_query *query = HR_CONTAINER_OF(watch, hr_query, watch);
    if (has_failed(query)) {
        hr_query_stop(query);
        return;
    }
    if (must_rewind(query)) {
        hr_runner_stop(&query->runner);
        hr_ticket_release(&query->ticket);
        query->is_resting = query->may_rewind = false;
        query->is_rewound = true;
        return;
    }
    query->is_resting = true;
    query->rested_service_ns = query->seen_service_ns;
    hr_ticket_rest(&query->ticket, hr_activity_shed(&query->activity), can_rewind(query));
}

void hr_query_enter(hr_query *query) {
    pthread_mutex_lock(&query->watch.lock);
    if (query->is_resting) {
        query->is_resting = false;
        hr_ticket_resume(&query->ticket);
    }
}

void hr_query_leave(hr_query *query) {
    query->left_ns = hr_clock_ns();
    pthread_mutex_unlock(&query->watch.lock);
}

bool hr_query_take_rewind(hr_query *query) {
    if (!query->is_rewound) {
        return false;
    }
    query->is_rewound = false;
    query->rows_returned = 0;
    return true;
}

// ---- Before it starts ----

hr_status hr_query_open(hr_engine *engine, const char *sql, hr_query **out, hr_error *err) {
    *out = NULL;
    if (sql == NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a query needs SQL text");
    }
    hr_query *query = calloc(1, sizeof *query);
    char *copy = strdup(sql);
    hr_workers *group = NULL;
    if (query == NULL || copy == NULL ||
        hr_workers_open_group(engine->store.workers, &group, err) != HR_OK) {
        free(query);
        free(copy);
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    query->engine = hr_engine_retain(engine);
    query->sql = copy;
    query->session = &engine->session;
    hr_session_init(&query->own_session, &engine->session);
    query->timeout_ns = engine->options.timeout_ns;
    query->memory_bytes_max = engine->options.query_memory_bytes;
    query->references = 1;
    query->activity.id = atomic_fetch_add(&engine->query_count, 1) + 1;
    query->ticket = (hr_ticket){
        .admission = &engine->admission, .activity = &query->activity, .workers = group};
    query->store = engine->store;
    query->store.workers = group;
    query->watch = (hr_watch){.is_due = is_due, .handle = handle};
    query->runner = (hr_runner){.store = &query->store, .ticket = &query->ticket};
    *out = query;
    return HR_OK;
}

hr_status hr_query_bind(hr_query *query, hr_parameter_type type, const char *text, size_t size,
                        hr_error *err) {
    if (query->has_started) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "parameters are bound before a query starts");
    }
    return hr_parameters_add(&query->parameters, type, text, size, err);
}

void hr_query_isolate(hr_query *query) {
    query->session = &query->own_session;
}

// In both, 0 stands for no limit.
static void tighten(uint64_t *limit, uint64_t other) {
    *limit = other != 0 && (*limit == 0 || other < *limit) ? other : *limit;
}

void hr_query_attach(hr_query *query, hr_client *client) {
    query->client = client;
    query->session = client->session;
    tighten(&query->timeout_ns, client->timeout_ns);
}

void hr_query_restrict(hr_query *query, const hr_rights *rights) {
    query->rights = rights;
    if (rights != NULL) {
        tighten(&query->timeout_ns, rights->timeout_ns);
        tighten(&query->memory_bytes_max, rights->memory_bytes);
    }
}

bool hr_query_is_command(const hr_query *query) {
    return query->is_command;
}

bool hr_query_is_deletion(const hr_query *query, uint64_t *count) {
    *count = query->deleted_rows;
    return query->is_deletion;
}

void hr_query_allow_rewind(hr_query *query) {
    query->may_rewind = true;
}

hr_status hr_query_enqueue(hr_query *query, hr_error *err) {
    if (query->stopped) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a query runs only once; open another");
    }
    if (query->enqueued) {
        return HR_OK;
    }
    const uint64_t timeout_ns = query->timeout_ns;
    query->start = take_reading();
    query->activity.deadline_ns = timeout_ns != 0 ? query->start.time_ns + timeout_ns : 0;
    query->activity.trace = query->engine->trace;
    query->enqueued = true;
    const hr_status status = hr_ticket_claim(&query->ticket, NULL, err);
    if (status != HR_OK) {
        hr_query_stop(query);
    }
    return status;
}

// ---- Running ----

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
    trace_span(query, HR_EVENT_PLAN, start_ns);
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

// Planning has no reservation, and seldom needs much. If it lacks memory beside other
// queries, it claims the most that any query is granted, and they shed or end to make that free.
static hr_status plan_with_room(hr_query *query, const char *sql, const hr_reviser *reviser,
                                hr_statement *out, hr_error *err) {
    const hr_status status = plan(query, sql, reviser, out, err);
    if (status != HR_NO_MEMORY || !hr_ticket_ran_concurrently(&query->ticket) ||
        hr_memory_demand(query->memory) > query->memory_bytes_max) {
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

// If the statement is a DELETE, carries it out, and writes the query that gives its count.
static hr_status run_deletion(hr_query *query, hr_error *err) {
    hr_deletion deletion;
    HR_TRY(hr_sql_read_deletion(&query->arena, query->sql, &deletion, err));
    if (deletion.table == NULL) {
        return HR_OK;
    }
    hr_sql_context context;
    HR_TRY(make_context(query, NULL, &context, err));
    query->store.partials = NULL; // What it deletes is always found by reading.
    const bool only_plans = query->client != NULL && query->client->only_plans;
    HR_TRY(
        hr_deletion_run(query->engine, &context, &deletion, only_plans, &query->deleted_rows, err));
    query->is_deletion = true;
    snprintf(query->count_sql, sizeof query->count_sql, "SELECT %" PRIu64 "::BIGINT AS count",
             query->deleted_rows);
    return HR_OK;
}

static hr_status prepare(hr_query *query, hr_reviser *reviser, const hr_schema **schema,
                         hr_error *err) {
    hr_engine *engine = query->engine;
    query->store.keep_slices = !engine->expects_last_statement;
    HR_TRY(hr_ticket_wait(&query->ticket, err));
    HR_TRY(hr_activity_check(&query->activity, err));
    if (!engine->expects_last_statement) { // Otherwise no other query could use its memory.
        HR_TRY(hr_watchdog_add(&engine->watchdog, &query->watch, err));
    }
    HR_TRY(
        hr_ticket_open_account(&query->ticket, engine->store.memory, query->memory_bytes_max, err));
    query->memory = query->ticket.account;
    query->arena = hr_arena_make(query->memory);

    hr_statement statement;
    HR_TRY(query->session == &query->own_session ? run_commands(query, err) : HR_OK);
    HR_TRY(reviser == NULL ? run_deletion(query, err) : HR_OK);
    HR_TRY(plan_with_room(query, query->is_deletion ? query->count_sql : query->sql, reviser,
                          &statement, err));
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
    *schema = &root->schema;
    return HR_OK;
}

hr_status hr_query_start(hr_query *query, const hr_schema **schema, hr_error *err) {
    return hr_query_start_revised(query, NULL, schema, err);
}

hr_status hr_query_start_revised(hr_query *query, hr_reviser *reviser, const hr_schema **schema,
                                 hr_error *err) {
    if (query->has_started) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a query runs only once; open another");
    }
    query->has_started = true;
    HR_TRY(hr_query_enqueue(query, err));
    const hr_status status = prepare(query, reviser, schema, err);
    if (status != HR_OK) {
        hr_query_stop(query);
    }
    return status;
}

void hr_query_give_up_place(hr_query *query) {
    hr_ticket_release(&query->ticket);
}

hr_status hr_query_set_aside(hr_query *query, hr_error *err) {
    const hr_status status = hr_runner_check(&query->runner, err);
    hr_ticket_release(&query->ticket);
    if (status != HR_OK) {
        hr_query_stop(query);
    }
    return status;
}

hr_status hr_query_next(hr_query *query, const hr_chunk **chunk, hr_error *err) {
    if (query->stopped) {
        HR_TRY(hr_query_check(query, err));
        HR_UNREACHABLE(); // Only a failure makes the watchdog stop a query.
    }
    HR_TRY(hr_runner_next(&query->runner, chunk, err));
    hr_count(&query->rows_returned, *chunk != NULL ? (*chunk)->length : 0);
    return HR_OK;
}

void hr_query_keep_outcome(hr_query *query, const hr_error *outcome) {
    query->outcome = *outcome;
    query->has_outcome = true;
}

hr_status hr_query_next_by(hr_query *query, uint64_t deadline_ns, const hr_chunk **chunk,
                           hr_error *err) {
    const hr_status status = hr_execution_next_by(query->runner.execution, deadline_ns, chunk, err);
    HR_TRY(hr_ticket_explain(&query->ticket, status, err));
    hr_count(&query->rows_returned, *chunk != NULL ? (*chunk)->length : 0);
    return HR_OK;
}

void hr_query_stop(hr_query *query) {
    if (query->stopped || !query->enqueued) {
        return;
    }
    hr_watchdog_remove(&query->engine->watchdog, &query->watch);
    hr_runner_stop(&query->runner);
    hr_ticket_release(&query->ticket);
    query->is_resting = false;
    query->stop = take_reading();
    query->stopped = true;
    trace_span(query, HR_EVENT_QUERY, query->start.time_ns);
    hr_packer_offer_time(&query->store);
}

// ---- Writing the result ----

typedef struct {
    hr_query *query;
    hr_write_function *write;
    void *context;
} destination;

// The bytes are the output's own, so they last even if the query is stopped meanwhile. The chunk
// does not, and the failure keeps the output from going on with it.
static hr_status write_outside(void *context, const void *data, size_t size, hr_error *err) {
    const destination *to = context;
    hr_query_leave(to->query);
    const hr_status status = to->write(to->context, data, size, err);
    hr_query_enter(to->query);
    return status == HR_OK && to->query->stopped ? hr_query_check(to->query, err) : status;
}

static hr_status write_chunks(hr_query *query, hr_output_options *options,
                              hr_output_writer **output, hr_error *err) {
    const hr_chunk *chunk = NULL;
    HR_TRY(hr_query_next(query, &chunk, err));
    options->workers = query->store.workers;
    options->memory = query->memory; // Only now is the query's share settled.
    HR_TRY(hr_output_open(options, output, err));
    while (chunk != NULL) {
        hr_checkpoint_enter(&query->activity, NULL); // Rows may share more text than memory holds.
        const hr_status status = hr_output_write(*output, chunk, err);
        hr_checkpoint_leave();
        HR_TRY(status);
        HR_TRY(hr_query_next(query, &chunk, err));
    }
    hr_runner_stop(&query->runner);
    return hr_output_finish(*output, err);
}

hr_status hr_query_output(hr_query *query, hr_output_options *options, hr_error *err) {
    hr_output_writer *output = NULL;
    const hr_status status = write_chunks(query, options, &output, err);
    query->outgrew_codes = status != HR_OK && output != NULL && hr_output_outgrew_codes(output);
    hr_output_close(output);
    return hr_ticket_explain(&query->ticket, status, err);
}

hr_status hr_query_write(hr_query *query, hr_format format, hr_write_function *write, void *context,
                         hr_error *err) {
    static const hr_output_format formats[] = {
        [HR_FORMAT_TABLE] = HR_OUTPUT_TABLE,
        [HR_FORMAT_VERTICAL] = HR_OUTPUT_VERTICAL,
        [HR_FORMAT_CSV] = HR_OUTPUT_CSV,
        [HR_FORMAT_JSON] = HR_OUTPUT_JSON,
        [HR_FORMAT_JSONL] = HR_OUTPUT_JSONL,
        [HR_FORMAT_ARROW_STREAM] = HR_OUTPUT_ARROW_STREAM,
        [HR_FORMAT_ARROW_FILE] = HR_OUTPUT_ARROW_FILE,
        [HR_FORMAT_ARROW_FILE_WIDE] = HR_OUTPUT_ARROW_FILE_WIDE,
        [HR_FORMAT_PARQUET] = HR_OUTPUT_PARQUET,
    };
    destination to = {query, write, context};
    hr_output_options options = {.format = formats[format],
                                 .write = write_outside,
                                 .context = &to,
                                 .line_width_max = query->line_width};
    hr_query_enter(query);
    hr_status status = hr_query_start(query, &options.schema, err);
    if (status == HR_OK) {
        status = query->is_command ? HR_OK : hr_query_output(query, &options, err);
        hr_query_stop(query);
    }
    hr_query_leave(query);
    return status;
}

void hr_query_fit_table(hr_query *query, size_t line_width) {
    query->line_width = line_width;
}

bool hr_query_outgrew_codes(hr_query *query) {
    return query->outgrew_codes;
}

// ---- From any thread ----

uint64_t hr_query_id(const hr_query *query) {
    return query->activity.id;
}

hr_status hr_query_check(const hr_query *query, hr_error *err) {
    return hr_activity_check(&query->activity, err);
}

hr_status hr_query_failure(hr_query *query, hr_error *err) {
    if (!query->has_outcome || query->outcome.status == HR_OK) {
        return HR_OK;
    }
    *err = query->outcome;
    return err->status;
}

bool hr_query_is_complete(const hr_query *query) {
    return query->has_outcome && query->outcome.status == HR_OK;
}

static double to_seconds(uint64_t time_ns) {
    return (double)time_ns / (double)HR_NS_PER_SECOND;
}

static void read_times(const hr_query *query, hr_query_stats *out) {
    const bool is_waiting = query->ticket.is_waiting;
    const uint64_t waiting_since_ns = query->ticket.waiting_since_ns;
    const bool stopped = query->stopped;
    const reading end = stopped ? query->stop : take_reading();
    const struct rusage *before = &query->start.usage;
    out->state = is_waiting ? HR_QUERY_QUEUED : HR_QUERY_RUNNING;
    out->state = stopped ? HR_QUERY_ENDED : out->state;
    out->wall_s = to_seconds(end.time_ns - query->start.time_ns);
    const uint64_t waiting_ns = out->state == HR_QUERY_QUEUED ? end.time_ns - waiting_since_ns : 0;
    const double queued_s = to_seconds(query->ticket.waited_ns + waiting_ns);
    out->queued_s = HR_MIN(queued_s, out->wall_s);
    out->minor_faults = (uint64_t)(end.usage.ru_minflt - before->ru_minflt);
    out->major_faults = (uint64_t)(end.usage.ru_majflt - before->ru_majflt);
    out->context_switches =
        (uint64_t)(end.usage.ru_nvcsw + end.usage.ru_nivcsw - before->ru_nvcsw - before->ru_nivcsw);
}

void hr_query_read_stats(hr_query *query, hr_query_stats *out) {
    const hr_activity *activity = &query->activity;
    const hr_store *store = &query->engine->store;
    const hr_memory *account = query->memory;
    *out = (hr_query_stats){
        .cpu_s = to_seconds(hr_workers_service_ns(query->store.workers)),
        .rows_scanned = activity->rows_scanned,
        .rows_to_scan = activity->rows_to_scan,
        .rows_returned = query->rows_returned,
        .files_opened = activity->files_opened,
        .bytes_read = activity->bytes_read,
        .metadata_bytes_read = activity->metadata_bytes_read,
        .page_cache_bytes = activity->page_cache_bytes,
        .cache_hit_bytes = activity->cache_hit_bytes,
        .spilled_bytes = activity->spilled_bytes,
        .downloaded_bytes = activity->downloaded_bytes,
        .bytes_to_download = activity->bytes_to_download,
        .memory_bytes = account != NULL ? hr_memory_used(account) : 0,
        .peak_memory_bytes = hr_memory_peak(store->memory),
    };
    hr_io_name_paths(store->io, activity->io_paths, out->io, sizeof out->io);
    if (query->enqueued) {
        read_times(query, out);
    }
}

const hr_schema *hr_query_schema(const hr_query *query) {
    return &query->runner.plan->schema;
}

const hr_plan *hr_query_plan(const hr_query *query) {
    return query->runner.plan;
}

hr_memory *hr_query_memory(hr_query *query) {
    return query->memory;
}

hr_activity *hr_query_activity(hr_query *query) {
    return &query->activity;
}

void hr_query_cancel(hr_query *query) {
    query->activity.cancelled = true;
}

hr_query *hr_query_retain(hr_query *query) {
    atomic_fetch_add(&query->references, 1);
    return query;
}

void hr_query_close(hr_query *query) {
    if (query == NULL || atomic_fetch_sub(&query->references, 1) != 1) {
        return;
    }
    hr_query_enter(query);
    hr_query_stop(query);
    hr_query_leave(query);
    hr_arena_release(&query->arena);
    hr_memory_close(query->memory);
    hr_session_destroy(&query->own_session);
    hr_parameters_release(&query->parameters);
    hr_workers_close(query->store.workers);
    hr_engine_close(query->engine);
    free(query->sql);
    free(query);
}
