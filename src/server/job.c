#include "server/job.h"

#include "server/system.h"

void server_jobs_open(server_jobs *jobs) {
    pthread_mutex_init(&jobs->lock, NULL);
    TAILQ_INIT(&jobs->live);
}

void server_jobs_close(server_jobs *jobs) {
    pthread_mutex_destroy(&jobs->lock);
}

hr_status server_job_begin(server_jobs *jobs, server_job *job, hr_query *query, const char *sql,
                           const server_origin *origin, hr_error *err) {
    job->jobs = jobs;
    job->connection = origin->connection;
    job->query = query;
    server_record_begin(&job->record, hr_query_id(query), origin->address, sql);

    hr_status status = hr_query_enqueue(query, err);
    pthread_mutex_lock(&jobs->lock);
    TAILQ_INSERT_TAIL(&jobs->live, job, link);
    if (jobs->closure.status != HR_OK) {
        *err = jobs->closure;
        status = err->status;
    }
    pthread_mutex_unlock(&jobs->lock);
    return status;
}

void server_job_end(server_job *job, const hr_error *outcome, uint64_t result_bytes,
                    bool is_logged) {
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
    record->result_bytes = result_bytes;
    const bool has_reason = outcome->status == HR_CANCELLED && job->cancellation.status != HR_OK;
    record->outcome = has_reason ? job->cancellation : *outcome;
    if (is_logged) {
        server_totals_add(&jobs->totals, record);
        jobs->history[jobs->ended_count++ % SERVER_HISTORY_COUNT] = *record;
    }
    pthread_mutex_unlock(&jobs->lock);

    hr_query_close(query);
    if (is_logged) {
        server_record_log(record);
    }
}

// With the list's lock held. The first reason stands.
static void cancel(server_job *job, hr_status status, const char *reason) {
    if (job->cancellation.status == HR_OK) {
        server_fail(&job->cancellation, status, "%s", reason);
        hr_query_cancel(job->query);
        if (job->interrupt != NULL) {
            job->interrupt(job);
        }
    }
}

void server_jobs_abandon(server_jobs *jobs, const void *connection, const char *reason) {
    pthread_mutex_lock(&jobs->lock);
    for (server_job *job = TAILQ_FIRST(&jobs->live); job != NULL; job = TAILQ_NEXT(job, link)) {
        if (job->connection == connection) {
            cancel(job, HR_CANCELLED, reason);
        }
    }
    pthread_mutex_unlock(&jobs->lock);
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
    server_fail(&jobs->closure, HR_BUSY, SERVER_SHUTTING_DOWN);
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
