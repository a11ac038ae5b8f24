#include "server/pump.h"

#include <stdlib.h>
#include <string.h>

#include "server/system.h"

// The job ends first: a client that has its answer finds the query in the log and the metrics, and
// its place free.
static void finish(server_pump *pump, hr_status status, const hr_error *err) {
    const hr_error success = {.status = HR_OK, .position = -1};
    server_job_end(&pump->job, status == HR_OK ? &success : err, pump->result_bytes, true);
    server_relay_end(&pump->relay);
}

static hr_status write_result(void *context, const void *data, size_t size, hr_error *err) {
    server_pump *pump = context;
    if (!server_relay_put(&pump->relay, data, size)) {
        return server_fail(err, HR_CANCELLED, "the query was cancelled");
    }
    pump->result_bytes += size;
    return HR_OK;
}

static void *run(void *context) {
    server_pump *pump = context;
    hr_error err;
    finish(pump, hr_query_write(pump->job.query, pump->format, write_result, pump, &err), &err);
    return NULL;
}

static void interrupt(server_job *job) {
    server_relay_interrupt(&((server_pump *)job)->relay);
}

server_pump *server_pump_start(server_jobs *jobs, hr_query *query, const char *sql,
                               hr_format format, const server_origin *origin) {
    server_pump *pump = malloc(sizeof *pump);
    if (pump == NULL || !server_relay_open(&pump->relay)) {
        free(pump);
        hr_query_close(query);
        return NULL;
    }
    memset(pump, 0, offsetof(server_pump, relay)); // A small result leaves the buffer untouched.
    pump->format = format;
    pump->job.interrupt = interrupt;
    hr_error err;
    hr_status status = server_job_begin(jobs, &pump->job, query, sql, origin, &err);
    if (status == HR_OK) {
        status = server_start_thread(&pump->thread, run, pump, &err);
    }
    pump->has_thread = status == HR_OK;
    if (status != HR_OK) {
        finish(pump, status, &err);
    }
    return pump;
}

void server_pump_stop(server_pump *pump, const char *reason) {
    if (pump->has_thread) {
        server_jobs_abandon(pump->job.jobs, pump->job.connection, reason);
        pthread_join(pump->thread, NULL);
        pump->has_thread = false;
    }
}

void server_pump_free(server_pump *pump) {
    server_relay_close(&pump->relay);
    free(pump);
}
