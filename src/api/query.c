#include "api/query.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "api/engine.h"
#include "api/explain.h"
#include "api/tools.h"
#include "base/clock.h"
#include "exec/execution.h"
#include "output/output.h"

// The process's clock and counters at one moment.
typedef struct {
    uint64_t time_ns;
    struct rusage usage;
} reading;

struct hr_query {
    hr_engine *engine;
    char *sql;
    _Atomic uint32_t references;
    hr_activity activity;
    _Atomic uint64_t rows_returned;

    hr_store store;
    hr_memory *memory;
    hr_arena arena;
    hr_execution *execution; // NULL once stopped.
    bool outgrew_codes;

    reading start; // Each reading is written once, before the flag below it.
    atomic_bool started;
    reading stop;
    atomic_bool stopped;
};

static reading take_reading(void) {
    reading now = {.time_ns = hr_clock_ns()};
    (void)getrusage(RUSAGE_SELF, &now.usage);
    return now;
}

hr_status hr_query_open(hr_engine *engine, const char *sql, hr_query **out, hr_error *err) {
    *out = NULL;
    if (sql == NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a query needs SQL text");
    }
    hr_query *query = calloc(1, sizeof *query);
    char *copy = strdup(sql);
    if (query == NULL || copy == NULL) {
        free(query);
        free(copy);
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    query->engine = hr_engine_retain(engine);
    query->sql = copy;
    query->references = 1;
    *out = query;
    return HR_OK;
}

static hr_status plan(hr_query *query, const hr_plan **out, hr_error *err) {
    hr_sql_context context = {
        .store = &query->store,
        .arena = &query->arena,
        .activity = &query->activity,
        .allow_paths = query->engine->options.allow_paths,
    };
    hr_statement statement;
    HR_TRY(hr_engine_list_tables(query->engine, &query->arena, &context.tables,
                                 &context.table_count, err));
    HR_TRY(hr_sql_plan(&context, query->sql, &statement, err));
    *out = statement.plan;
    return statement.mode == HR_RUN ? HR_OK : hr_explain(&context, &statement, out, err);
}

static hr_status prepare(hr_query *query, const hr_schema **schema, hr_error *err) {
    const hr_engine *engine = query->engine;
    if (engine->options.timeout_ns != 0) {
        query->activity.deadline_ns = query->start.time_ns + engine->options.timeout_ns;
    }
    query->store = engine->store;
    query->store.keep_slices = !engine->expects_last_statement;
    HR_TRY(hr_activity_check(&query->activity, err));
    HR_TRY(hr_memory_open_account(engine->store.memory, SIZE_MAX, &query->memory, err));
    query->arena = hr_arena_make(query->memory);

    const hr_plan *root = NULL;
    HR_TRY(plan(query, &root, err));
    *schema = &root->schema;
    return hr_execution_open(&query->store, query->memory, &query->activity, root, NULL,
                             &query->execution, err);
}

hr_status hr_query_start(hr_query *query, const hr_schema **schema, hr_error *err) {
    if (query->started) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a query runs only once; open another");
    }
    query->start = take_reading();
    query->started = true;
    const hr_status status = prepare(query, schema, err);
    if (status != HR_OK) {
        hr_query_stop(query);
    }
    return status;
}

hr_status hr_query_next(hr_query *query, const hr_chunk **chunk, hr_error *err) {
    HR_TRY(hr_execution_next(query->execution, chunk, err));
    hr_count(&query->rows_returned, *chunk != NULL ? (*chunk)->length : 0);
    return HR_OK;
}

void hr_query_stop(hr_query *query) {
    hr_execution_close(query->execution);
    query->execution = NULL;
    if (!query->stopped) {
        query->stop = take_reading();
        query->stopped = true;
    }
}

static hr_status write_chunks(hr_query *query, hr_output *output, hr_error *err) {
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_query_next(query, &chunk, err));
        if (chunk == NULL) {
            return hr_output_finish(output, err);
        }
        HR_TRY(hr_output_write(output, chunk, err));
    }
}

hr_status hr_query_write(hr_query *query, hr_format format, hr_write_function *write, void *context,
                         hr_error *err) {
    static const hr_output_format formats[] = {
        [HR_FORMAT_TABLE] = HR_OUTPUT_TABLE,
        [HR_FORMAT_CSV] = HR_OUTPUT_CSV,
        [HR_FORMAT_JSON] = HR_OUTPUT_JSON,
        [HR_FORMAT_JSONL] = HR_OUTPUT_JSONL,
        [HR_FORMAT_ARROW_STREAM] = HR_OUTPUT_ARROW_STREAM,
        [HR_FORMAT_ARROW_FILE] = HR_OUTPUT_ARROW_FILE,
        [HR_FORMAT_ARROW_FILE_WIDE] = HR_OUTPUT_ARROW_FILE_WIDE,
    };
    hr_output_options options = {.format = formats[format], .write = write, .context = context};
    HR_TRY(hr_query_start(query, &options.schema, err));
    options.memory = query->memory;
    hr_output *output = NULL;
    hr_status status = hr_output_open(&options, &output, err);
    if (status == HR_OK) {
        status = write_chunks(query, output, err);
        query->outgrew_codes = status != HR_OK && hr_output_outgrew_codes(output);
    }
    hr_output_close(output);
    hr_query_stop(query);
    return status;
}

bool hr_query_outgrew_codes(hr_query *query) {
    return query->outgrew_codes;
}

void hr_query_read_stats(hr_query *query, hr_query_stats *out) {
    const hr_activity *activity = &query->activity;
    const hr_store *store = &query->engine->store;
    *out = (hr_query_stats){
        .rows_scanned = activity->rows_scanned,
        .rows_to_scan = activity->rows_to_scan,
        .rows_returned = query->rows_returned,
        .files_opened = activity->files_opened,
        .bytes_read = activity->bytes_read,
        .metadata_bytes_read = activity->metadata_bytes_read,
        .page_cache_bytes = activity->page_cache_bytes,
        .cache_hit_bytes = activity->cache_hit_bytes,
        .spilled_bytes = activity->spilled_bytes,
        .peak_memory_bytes = hr_memory_peak(store->memory),
    };
    hr_io_name_paths(store->io, activity->io_paths, out->io, sizeof out->io);
    if (!query->started) {
        return;
    }
    const reading end = query->stopped ? query->stop : take_reading();
    const struct rusage *before = &query->start.usage;
    out->wall_s = (double)(end.time_ns - query->start.time_ns) / (double)HR_NS_PER_SECOND;
    out->minor_faults = (uint64_t)(end.usage.ru_minflt - before->ru_minflt);
    out->major_faults = (uint64_t)(end.usage.ru_majflt - before->ru_majflt);
    out->context_switches =
        (uint64_t)(end.usage.ru_nvcsw + end.usage.ru_nivcsw - before->ru_nvcsw - before->ru_nivcsw);
}

hr_memory *hr_query_memory(hr_query *query) {
    return query->memory;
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
    hr_execution_close(query->execution);
    hr_arena_release(&query->arena);
    hr_memory_close(query->memory);
    hr_engine_close(query->engine);
    free(query->sql);
    free(query);
}
