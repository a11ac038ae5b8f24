#include "server/job.h"

#include <stdlib.h>
#include <string.h>

// Planning recurses as deep as the SQL nests. Only the pages that it touches cost memory.
#define STACK_BYTES ((size_t)8 * 1024 * 1024)

void server_jobs_open(server_jobs *jobs) {
    pthread_mutex_init(&jobs->lock, NULL);
    TAILQ_INIT(&jobs->live);
}

void server_jobs_close(server_jobs *jobs) {
    pthread_mutex_destroy(&jobs->lock);
}

static hr_status fail(hr_error *err, hr_status status, const char *message) {
    *err = (hr_error){.status = status, .position = -1};
    snprintf(err->message, sizeof err->message, "%s", message);
    return status;
}

// All of this precedes the end of the relay: a client that has its answer finds the query in the
// log and the metrics, and its place free.
static void end_job(server_job *job, hr_status status, const hr_error *err) {
    server_jobs *jobs = job->jobs;
    server_record *record = &job->record;
    hr_query *query = job->query;
    hr_query_stats stats;
    hr_query_read_stats(query, &stats);

    pthread_mutex_lock(&jobs->lock);
    TAILQ_REMOVE(&jobs->live, job, link);
    job->query = NULL;
    record->has_ended = true;
    record->stats = stats;
    record->result_bytes = job->result_bytes;
    if (status != HR_OK) {
        const bool has_reason = status == HR_CANCELLED && job->cancellation.status != HR_OK;
        record->outcome = has_reason ? job->cancellation : *err;
    }
    server_totals_add(&jobs->totals, record);
    jobs->history[jobs->ended_count++ % SERVER_HISTORY_COUNT] = *record;
    pthread_mutex_unlock(&jobs->lock);

    hr_query_close(query);
    server_record_log(record);
    server_relay_end(&job->relay);
}

static hr_status write_result(void *context, const void *data, size_t size, hr_error *err) {
    server_job *job = context;
    if (!server_relay_put(&job->relay, data, size)) {
        return fail(err, HR_CANCELLED, "the query was cancelled");
    }
    job->result_bytes += size;
    return HR_OK;
}

static void *run_job(void *context) {
    server_job *job = context;
    hr_error err;
    end_job(job, hr_query_write(job->query, job->format, write_result, job, &err), &err);
    return NULL;
}

static hr_status start_thread(server_job *job, hr_error *err) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    job->has_thread = pthread_create(&job->thread, &attributes, run_job, job) == 0;
    pthread_attr_destroy(&attributes);
    return job->has_thread ? HR_OK : fail(err, HR_BUSY, "the system allows no more threads");
}

server_job *server_job_start(server_jobs *jobs, hr_query *query, const char *sql, hr_format format,
                             const struct sockaddr *client) {
    server_job *job = malloc(sizeof *job);
    if (job == NULL || !server_relay_open(&job->relay)) {
        free(job);
        hr_query_close(query);
        return NULL;
    }
    memset(job, 0, offsetof(server_job, relay)); // A small result leaves the buffer untouched.
    job->jobs = jobs;
    job->format = format;
    job->query = query;
    server_record_begin(&job->record, hr_query_id(query), client, sql);

    hr_error err;
    hr_status status = hr_query_enqueue(query, &err);
    pthread_mutex_lock(&jobs->lock);
    TAILQ_INSERT_TAIL(&jobs->live, job, link);
    if (jobs->closure.status != HR_OK) {
        err = jobs->closure;
        status = err.status;
    }
    pthread_mutex_unlock(&jobs->lock);
    if (status == HR_OK) {
        status = start_thread(job, &err);
    }
    if (status != HR_OK) {
        end_job(job, status, &err);
    }
    return job;
}

// With the list's lock held. The first reason stands.
static void cancel(server_job *job, hr_status status, const char *reason) {
    if (job->query != NULL && job->cancellation.status == HR_OK) {
        fail(&job->cancellation, status, reason);
        hr_query_cancel(job->query);
        server_relay_interrupt(&job->relay);
    }
}

void server_job_stop(server_job *job, const char *reason) {
    if (job->has_thread) {
        pthread_mutex_lock(&job->jobs->lock);
        cancel(job, HR_CANCELLED, reason);
        pthread_mutex_unlock(&job->jobs->lock);
        pthread_join(job->thread, NULL);
        job->has_thread = false;
    }
}

void server_job_free(server_job *job) {
    server_relay_close(&job->relay);
    free(job);
}

static server_job *find_live(server_jobs *jobs, uint64_t id) {
    server_job *job = TAILQ_FIRST(&jobs->live);
    while (job != NULL && job->record.id != id) {
        job = TAILQ_NEXT(job, link);
    }
    return job;
}

bool server_jobs_cancel(server_jobs *jobs, uint64_t id) {
    pthread_mutex_lock(&jobs->lock);
    server_job *job = find_live(jobs, id);
    if (job != NULL) {
        cancel(job, HR_CANCELLED, "the query was cancelled on request");
    }
    pthread_mutex_unlock(&jobs->lock);
    return job != NULL;
}

void server_jobs_cancel_all(server_jobs *jobs) {
    pthread_mutex_lock(&jobs->lock);
    fail(&jobs->closure, HR_BUSY, "the server is shutting down");
    for (server_job *job = TAILQ_FIRST(&jobs->live); job != NULL; job = TAILQ_NEXT(job, link)) {
        cancel(job, jobs->closure.status, jobs->closure.message);
    }
    pthread_mutex_unlock(&jobs->lock);
}

static const server_record *refreshed_record(server_job *job) {
    hr_query_read_stats(job->query, &job->record.stats);
    return &job->record;
}

bool server_jobs_find(server_jobs *jobs, uint64_t id, server_record *out) {
    pthread_mutex_lock(&jobs->lock);
    server_job *job = find_live(jobs, id);
    const server_record *found = job == NULL ? NULL : refreshed_record(job);
    for (size_t i = 0; found == NULL && i < SERVER_HISTORY_COUNT && i < jobs->ended_count; i++) {
        found = jobs->history[i].id == id ? &jobs->history[i] : NULL;
    }
    if (found != NULL) {
        *out = *found;
    }
    pthread_mutex_unlock(&jobs->lock);
    return found != NULL;
}

void server_jobs_print(server_jobs *jobs, FILE *out) {
    fputc('[', out);
    pthread_mutex_lock(&jobs->lock);
    for (server_job *job = TAILQ_FIRST(&jobs->live); job != NULL; job = TAILQ_NEXT(job, link)) {
        server_record_print(refreshed_record(job), out);
        fputs(TAILQ_NEXT(job, link) == NULL ? "" : ",\n", out);
    }
    pthread_mutex_unlock(&jobs->lock);
    fputs("]\n", out);
}

server_totals server_jobs_totals(server_jobs *jobs) {
    pthread_mutex_lock(&jobs->lock);
    const server_totals totals = jobs->totals;
    pthread_mutex_unlock(&jobs->lock);
    return totals;
}
