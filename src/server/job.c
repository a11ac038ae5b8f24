#include "server/job.h"

#include <string.h>

#include "server/system.h"

void server_jobs_open(server_jobs *jobs) {
    pthread_mutex_init(&jobs->lock, NULL);
    TAILQ_INIT(&jobs->live);
}

void server_jobs_close(server_jobs *jobs) {
    pthread_mutex_destroy(&jobs->lock);
}

// With the list's lock held.
static hr_status check_room(server_jobs *jobs, const server_user *user, hr_error *err) {
    if (jobs->closure.status != HR_OK) {
        *err = jobs->closure;
        return err->status;
    }
    if (user->query_count_max == 0) {
        return HR_OK;
    }
    uint32_t count = 0;
    for (server_job *job = TAILQ_FIRST(&jobs->live); job != NULL; job = TAILQ_NEXT(job, link)) {
        count += job->is_counted && strcmp(job->record.user, user->rights.user) == 0;
    }
    return count < user->query_count_max
               ? HR_OK
               : server_fail(err, HR_BUSY,
                             "the user \"%s\" has as many queries under way as its max-queries "
                             "allows, which is %u",
                             user->rights.user, user->query_count_max);
}

hr_status server_job_begin(server_jobs *jobs, server_job *job, hr_query *query, const char *sql,
                           const server_origin *origin, hr_error *err) {
    job->jobs = jobs;
    job->connection = origin->connection;
    job->query = query;
    const server_user *user = origin->user;
    server_record_begin(&job->record, hr_query_id(query), origin->address, user, sql);
    hr_query_restrict(query, user->rights.user[0] != '\0' ? &user->rights : NULL);

    pthread_mutex_lock(&jobs->lock);
    const hr_status status = check_room(jobs, user, err);
    job->is_counted = status == HR_OK;
    TAILQ_INSERT_TAIL(&jobs->live, job, link);
    pthread_mutex_unlock(&jobs->lock);
    return status == HR_OK ? hr_query_enqueue(query, err) : status;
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

bool server_jobs_cancel(server_jobs *jobs, const server_user *user, uint64_t id) {
    pthread_mutex_lock(&jobs->lock);
    server_job *job = find_live(jobs, id);
    const bool is_found = job != NULL && (user == NULL || server_record_is_for(&job->record, user));
    if (is_found) {
        cancel(job, HR_CANCELLED, "the query was cancelled on request");
    }
    pthread_mutex_unlock(&jobs->lock);
    return is_found;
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

bool server_jobs_find(server_jobs *jobs, const server_user *user, uint64_t id, server_record *out) {
    pthread_mutex_lock(&jobs->lock);
    server_job *job = find_live(jobs, id);
    const server_record *found = job == NULL ? NULL : refreshed_record(job);
    for (size_t i = 0; found == NULL && i < SERVER_HISTORY_COUNT && i < jobs->ended_count; i++) {
        found = jobs->history[i].id == id ? &jobs->history[i] : NULL;
    }
    found = found != NULL && server_record_is_for(found, user) ? found : NULL;
    if (found != NULL) {
        *out = *found;
    }
    pthread_mutex_unlock(&jobs->lock);
    return found != NULL;
}

void server_jobs_print(server_jobs *jobs, const server_user *user, FILE *out) {
    const char *separator = "";
    fputc('[', out);
    pthread_mutex_lock(&jobs->lock);
    for (server_job *job = TAILQ_FIRST(&jobs->live); job != NULL; job = TAILQ_NEXT(job, link)) {
        if (server_record_is_for(&job->record, user)) {
            fputs(separator, out);
            server_record_print(refreshed_record(job), out);
            separator = ",\n";
        }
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
