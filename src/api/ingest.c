// The ingest API: an intake, with queries and Arrow streams as its feeds.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/engine.h"
#include "api/front_end.h"
#include "api/ingest_options.h"
#include "api/query.h"
#include "api/query_feed.h"
#include "api/self_reading.h"
#include "arrow/import.h"
#include "base/clock.h"
#include "ingest/commit/bodies.h"
#include "ingest/upkeep/compact.h"
#include "remote/s3.h"

struct hr_ingest {
    hr_engine *engine;
    hr_arena arena;
    hr_intake_options options;
    hr_intake intake;
    hr_ingest_listener listener;
    struct ArrowArrayStream *stream; // Being added, unless a feed has taken it over.

    pthread_mutex_t lock;
    hr_query *query; // Guarded by `lock` against hr_ingest_cancel. The one that runs, or NULL.
};

// Holds a reference to `query`, which may be NULL, in place of the last.
static void set_query(hr_ingest *ingest, hr_query *query) {
    pthread_mutex_lock(&ingest->lock);
    hr_query *last = ingest->query;
    ingest->query = query != NULL ? hr_query_retain(query) : NULL;
    if (query != NULL && ingest->intake.activity->cancelled) {
        hr_query_cancel(query);
    }
    pthread_mutex_unlock(&ingest->lock);
    hr_query_close(last);
}

// ---- What the intake calls ----

static hr_status query_file(hr_ingest *ingest, const char *path, hr_memory *memory, hr_error *err) {
    hr_buffer sql = hr_buffer_make(memory);
    // A query would take a leading tilde for the home folder.
    hr_buffer_printf(&sql, "SELECT * FROM '%s", path[0] == '~' ? "./" : "");
    for (; *path != '\0'; path++) {
        hr_buffer_append_repeated(&sql, *path, *path == '\'' ? 2 : 1);
    }
    hr_buffer_append(&sql, "'", sizeof "'");
    hr_query *query = NULL;
    hr_status status = hr_buffer_check(&sql, err);
    if (status == HR_OK) {
        status = hr_query_open(ingest->engine, sql.data, &query, err);
    }
    hr_buffer_release(&sql);
    set_query(ingest, query);
    hr_query_close(query);
    return status;
}

static hr_status open_feed(void *context, const char *path, hr_memory *memory, hr_feed **out,
                           hr_error *err) {
    hr_ingest *ingest = context;
    struct ArrowArrayStream *stream = ingest->stream;
    if (stream != NULL) {
        ingest->stream = NULL;
        return hr_import_open(stream, memory, out, err);
    }
    if (path != NULL) {
        HR_TRY(query_file(ingest, path, memory, err));
    }
    HR_TRY(hr_query_feed_open(ingest->query, memory, out, err));
    const char *table = ingest->options.destination;
    if (ingest->options.again || !hr_plan_reads_table(hr_query_plan(ingest->query), table)) {
        return HR_OK;
    }
    (*out)->close(*out);
    return path != NULL
               ? hr_fail(err, HR_UNSUPPORTED,
                         "%s: this file is part of %s already, so its rows would be doubled; "
                         "move it out first, or give --again if that is meant",
                         path, table)
               : hr_fail(err, HR_UNSUPPORTED,
                         "the query reads %s, so its rows would be added to those that it read; "
                         "write to another table, or give --again if that is meant",
                         table);
}

static void pass_report(void *context, const hr_intake_report *report) {
    static const hr_input_outcome outcomes[] = {
        [HR_INTAKE_TAKEN] = HR_INPUT_TAKEN,
        [HR_INTAKE_GROWN] = HR_INPUT_GROWN,
        [HR_INTAKE_SKIPPED] = HR_INPUT_SKIPPED,
    };
    const hr_ingest_listener *listener = &((hr_ingest *)context)->listener;
    if (listener->input != NULL) {
        listener->input(listener->context,
                        &(hr_input_report){.name = report->name,
                                           .outcome = outcomes[report->outcome],
                                           .message = report->message,
                                           .rows = report->rows,
                                           .rejected_rows = report->rejected_rows});
    }
}

static void pass_note(void *context, const char *message) {
    const hr_ingest_listener *listener = &((hr_ingest *)context)->listener;
    if (listener->note != NULL) {
        listener->note(listener->context, message);
    }
}

// ---- The API ----

hr_status hr_ingest_open(hr_engine *engine, const char *destination, const char *const *options,
                         hr_ingest **out, hr_error *err) {
    *out = NULL;
    hr_ingest *ingest = calloc(1, sizeof *ingest);
    if (ingest == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    ingest->engine = hr_engine_retain(engine);
    ingest->arena = hr_arena_make(engine->store.memory);
    pthread_mutex_init(&ingest->lock, NULL);
    ingest->options = (hr_intake_options){.store = &engine->store,
                                          .open_feed = open_feed,
                                          .report = pass_report,
                                          .note = pass_note,
                                          .context = ingest};
    hr_status status =
        hr_ingest_options_parse(destination, options, &ingest->arena, &ingest->options, err);
    if (status == HR_OK) {
        status = hr_intake_open(&ingest->intake, &ingest->options, err);
    }
    if (status != HR_OK) {
        hr_ingest_close(ingest);
        return status;
    }
    *out = ingest;
    return HR_OK;
}

bool hr_is_ingest_destination(const char *path) {
    char ledger[PATH_MAX];
    snprintf(ledger, sizeof ledger, "%s/" HR_LEDGER_VERSIONS, path);
    return hr_s3_is_url(path) || (strlen(ledger) > strlen(path) && access(ledger, F_OK) == 0);
}

void hr_ingest_listen(hr_ingest *ingest, const hr_ingest_listener *listener) {
    ingest->listener = *listener;
}

static void start_timeout(hr_ingest *ingest) {
    const uint64_t timeout_ns = ingest->engine->options.timeout_ns;
    ingest->intake.activity->deadline_ns = timeout_ns != 0 ? hr_clock_ns() + timeout_ns : 0;
}

hr_status hr_ingest_paths(hr_ingest *ingest, const char *const *paths, size_t count,
                          hr_error *err) {
    start_timeout(ingest);
    const hr_status status = hr_intake_add_paths(&ingest->intake, paths, count, err);
    set_query(ingest, NULL);
    if (status != HR_OK) {
        err->position = -1; // Any SQL was our own.
    }
    return status;
}

hr_status hr_ingest_query(hr_ingest *ingest, hr_query *query, hr_error *err) {
    start_timeout(ingest);
    set_query(ingest, query);
    const hr_status status = hr_intake_add_feed(&ingest->intake, "the query's result", true, err);
    set_query(ingest, NULL);
    return status;
}

hr_status hr_ingest_stream(hr_ingest *ingest, struct ArrowArrayStream *stream, hr_error *err) {
    if (stream == NULL || stream->release == NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "the Arrow stream has been released already");
    }
    start_timeout(ingest);
    ingest->stream = stream;
    const hr_status status = hr_intake_add_feed(&ingest->intake, "the stream", false, err);
    if (ingest->stream != NULL) {
        ingest->stream = NULL;
        stream->release(stream);
    }
    return status;
}

void hr_ingest_bodies(hr_ingest *ingest, hr_ingest_body *bodies, size_t count) {
    static const hr_raw_format formats[] = {[HR_BODY_ANY] = HR_RAW_ANY_FORMAT,
                                            [HR_BODY_CSV] = HR_RAW_CSV,
                                            [HR_BODY_TSV] = HR_RAW_TSV,
                                            [HR_BODY_JSONL] = HR_RAW_JSONL};
    start_timeout(ingest);
    hr_arena arena = hr_arena_make(ingest->intake.memory);
    hr_error err;
    hr_intake_body *taken = HR_NEW(&arena, hr_intake_body, count, &err);
    for (size_t i = 0; i < count && taken != NULL; i++) {
        taken[i] = (hr_intake_body){.name = bodies[i].name,
                                    .bytes = {bodies[i].data, bodies[i].size_bytes},
                                    .format = formats[bodies[i].format],
                                    .key = bodies[i].key};
    }
    hr_intake_add_bodies(&ingest->intake, taken, taken != NULL ? count : 0);
    for (size_t i = 0; i < count; i++) {
        bodies[i].error = taken != NULL ? taken[i].error : err;
        bodies[i].is_repeat = taken != NULL && taken[i].is_repeat;
        bodies[i].rows = taken != NULL ? taken[i].rows : 0;
    }
    hr_arena_release(&arena);
}

hr_status hr_ingest_compact(hr_ingest *ingest, hr_compaction_kind kind, hr_compaction *out,
                            hr_error *err) {
    if (kind == HR_COMPACT_ALL) {
        start_timeout(ingest);
    }
    hr_compaction_counts counts = {0};
    const hr_status status = hr_compact(&ingest->intake, kind == HR_COMPACT_ALL, &counts, err);
    *out = (hr_compaction){.replaced_files = counts.retired_files,
                           .files = counts.files,
                           .bytes_written = counts.written_bytes,
                           .expired_rows = counts.expired_rows,
                           .repeated_rows = counts.repeated_rows};
    return status;
}

void hr_ingest_read_stats(hr_ingest *ingest, hr_ingest_stats *out) {
    const hr_intake_counts *counts = &ingest->intake.counts;
    *out = (hr_ingest_stats){
        .inputs = counts->inputs,
        .skipped_inputs = counts->skipped_inputs,
        .rows = counts->rows - HR_MIN(counts->repeated_rows, counts->rows),
        .repeated_rows = counts->repeated_rows,
        .rejected_rows = counts->rejected_rows,
        .files = counts->files,
        .bytes_written = counts->written_bytes,
        .rows_read = counts->rows + counts->uncommitted_rows,
        .bytes_read = counts->passed_bytes + counts->text.read_bytes,
        .bytes_to_read = counts->listed_bytes,
        .bytes_uploaded = counts->uploaded_bytes,
    };
}

void hr_ingest_cancel(hr_ingest *ingest) {
    pthread_mutex_lock(&ingest->lock);
    ingest->intake.activity->cancelled = true;
    if (ingest->query != NULL) {
        hr_query_cancel(ingest->query);
    }
    pthread_mutex_unlock(&ingest->lock);
}

void hr_ingest_close(hr_ingest *ingest) {
    if (ingest == NULL) {
        return;
    }
    hr_intake_close(&ingest->intake);
    hr_arena_release(&ingest->arena);
    pthread_mutex_destroy(&ingest->lock);
    hr_engine_close(ingest->engine);
    free(ingest);
}
