// fault_sweep FAULT MODE PATH SQL [OPTION VALUE]...
//
// Makes the Nth allocation or read fail, or revokes the grant at the Nth ask, for every N, while
// SQL runs over PATH as table `t`. Each try must give the fault's own error or the right answer,
// and the same engine must then give the right answer. Closing the engine asserts that nothing
// leaked. Prints the number of tries, and of errors. MODE is "once", or "always" to fail every
// later operation too.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/engine.h"
#include "api/front_end.h"

#define TRIES_MAX 100000

typedef struct {
    const char *name;
    hr_status status; // What a query may fail with; HR_OK if it must recover.
    hr_read_fault read_fault;
} fault_kind;

static const fault_kind kinds[] = {
    {"allocation", HR_NO_MEMORY, HR_READ_FAULT_COUNT},
    {"revocation", HR_OK, HR_READ_FAULT_COUNT},
    {"error", HR_IO, HR_READ_FAULT_ERROR},
    {"end", HR_IO, HR_READ_FAULT_END},
    {"short", HR_OK, HR_READ_FAULT_SHORT},
    {"retry", HR_OK, HR_READ_FAULT_RETRY},
};

typedef struct {
    const fault_kind *kind;
    bool persistent;
    const char *path;
    const char *sql;
    const char *const *options;
} sweep;

typedef struct {
    hr_status status;
    hr_error error;
    char *text;
    size_t size;
} answer;

static void require(bool condition, long nth, const char *what, const char *detail) {
    if (!condition) {
        (void)fprintf(stderr, "at fault %ld: %s: %s\n", nth, what, detail);
        _Exit(EXIT_FAILURE);
    }
}

static hr_status collect(void *stream, const void *data, size_t size, hr_error *err) {
    return fwrite(data, 1, size, stream) == size ? HR_OK : hr_fail(err, HR_IO, "out of memory");
}

static answer ask(hr_engine *engine, const char *sql) {
    answer got = {0};
    FILE *stream = open_memstream(&got.text, &got.size);
    require(stream != NULL, 0, "open_memstream", "failed");
    hr_query *query = NULL;
    got.status = hr_query_open(engine, sql, &query, &got.error);
    if (got.status == HR_OK) {
        got.status = hr_query_write(query, HR_FORMAT_JSONL, collect, stream, &got.error);
    }
    hr_query_close(query);
    require(fclose(stream) == 0, 0, "fclose", "failed");
    return got;
}

static hr_engine *open_engine(const sweep *job) {
    hr_engine *engine = NULL;
    hr_error error;
    require(hr_engine_open(job->options, &engine, &error) == HR_OK &&
                hr_engine_register(engine, "t", job->path, &error) == HR_OK,
            0, "no engine", error.message);
    return engine;
}

static void require_right(const answer *got, const answer *right, long nth, const char *when) {
    require(got->status == HR_OK, nth, when, got->error.message);
    require(strcmp(got->text, right->text) == 0, nth, when, "a wrong answer");
}

static hr_fault *fault_of(hr_engine *engine, const fault_kind *kind) {
    if (kind->read_fault != HR_READ_FAULT_COUNT) {
        return hr_io_fault(engine->store.io, kind->read_fault);
    }
    return kind->status == HR_NO_MEMORY ? hr_memory_fault(engine->store.memory)
                                        : &engine->admission.revocation;
}

// Returns whether the fault was reached.
static bool try_fault(const sweep *job, const answer *right, long nth, long *error_count) {
    hr_engine *engine = open_engine(job);
    hr_fault *fault = fault_of(engine, job->kind);
    hr_fault_arm(fault, nth, job->persistent);
    const answer struck = ask(engine, job->sql);
    hr_io_drain(engine->store.io);
    const bool fired = fault->fired;
    hr_fault_arm(fault, 0, false);
    if (struck.status == HR_OK) {
        require_right(&struck, right, nth, "during the fault");
    } else {
        require(fired && struck.status == job->kind->status &&
                    struck.error.status == struck.status && struck.error.message[0] != '\0',
                nth, "not the fault's error", struck.error.message);
        ++*error_count;
    }
    const answer after = ask(engine, job->sql);
    require_right(&after, right, nth, "after the fault");
    free(struck.text);
    free(after.text);
    hr_engine_close(engine);
    return fired;
}

int main(int argc, char **argv) {
    require(argc >= 5, 0, "usage", "fault_sweep FAULT MODE PATH SQL [OPTION VALUE]...");
    sweep job = {.persistent = strcmp(argv[2], "always") == 0,
                 .path = argv[3],
                 .sql = argv[4],
                 .options = (const char *const *)argv + 5};
    for (size_t i = 0; i < HR_COUNT_OF(kinds); i++) {
        job.kind = strcmp(argv[1], kinds[i].name) == 0 ? &kinds[i] : job.kind;
    }
    require(job.kind != NULL, 0, "unknown fault", argv[1]);

    hr_engine *engine = open_engine(&job);
    const answer right = ask(engine, job.sql);
    require(right.status == HR_OK, 0, "with no fault", right.error.message);
    hr_engine_close(engine);

    long nth = 1;
    long error_count = 0;
    for (; try_fault(&job, &right, nth, &error_count); nth++) {
        require(nth < TRIES_MAX, nth, "too many tries", "use a smaller query");
    }
    free(right.text);
    return printf("%ld %ld\n", nth - 1, error_count) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
