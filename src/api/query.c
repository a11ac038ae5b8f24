#include "api/query.h"

#include <stdlib.h>
#include <string.h>

#include "api/engine.h"
#include "api/front_end.h"
#include "api/query_state.h"
#include "base/checkpoint.h"
#include "base/clock.h"
#include "load/packer.h"

// A query whose reader has been away for this long, and whose lanes have stopped, rests.
#define ABSENCE_NS (100 * HR_NS_PER_MS)

static hr_reading take_reading(void) {
    hr_reading now = {.time_ns = hr_clock_ns()};
    (void)getrusage(RUSAGE_SELF, &now.usage);
    return now;
}

void hr_query_trace(const hr_query *query, hr_event_kind kind, uint64_t start_ns) {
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
    const bool has_rested = query->is_resting && service_ns == query->rested_service_ns &&
                            query->ticket.grant.ceiling_bytes == query->rested_ceiling_bytes &&
                            !hr_admission_is_starved(&query->engine->admission);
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
    const size_t ceiling_bytes = query->ticket.grant.ceiling_bytes;
    const uint64_t spilled_bytes = query->activity.spilled_bytes;
    hr_ticket_rest(&query->ticket, hr_activity_shed(&query->activity), can_rewind(query));
    query->rested_ceiling_bytes =
        query->activity.spilled_bytes == spilled_bytes ? ceiling_bytes : 0;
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
    *count = query->deleted.row_count;
    return query->deleted.is_deletion;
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

static hr_status begin(hr_query *query, hr_reviser *reviser, const hr_schema **schema,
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
    HR_TRY(hr_query_prepare(query, reviser, err));
    *schema = hr_query_schema(query);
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
    const hr_status status = begin(query, reviser, schema, err);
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
    hr_query_trace(query, HR_EVENT_QUERY, query->start.time_ns);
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
    const hr_reading end = stopped ? query->stop : take_reading();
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
