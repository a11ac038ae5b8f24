// job.h: the queries of both protocols: those under way, and the last that ended. For any thread.
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "server/metrics.h"

#define SERVER_HISTORY_COUNT 256

// Why a query ends, or is refused.
#define SERVER_HUNG_UP "the client hung up"
#define SERVER_STALLED "the client read nothing for --idle-timeout seconds"
#define SERVER_SHUTTING_DOWN "the server is shutting down"
#define SERVER_CROWDED "the server has as many connections as --max-connections allows"

typedef struct server_jobs server_jobs;

// Who sent a query.
typedef struct {
    const void *connection; // Only compared.
    const struct sockaddr *address;
    const server_user *user; // It must last until the job has ended.
} server_origin;

typedef struct server_job {
    server_jobs *jobs;
    const void *connection;

    // Guarded by the list's lock until the job has ended, and constant after that.
    TAILQ_ENTRY(server_job) link;
    hr_query *query;       // NULL once the job has left the list.
    bool is_counted;       // Against its user's limit.
    hr_error cancellation; // What to report in place of HR_CANCELLED, unless HR_OK.
    server_record record;

    // Called under that lock when the job is cancelled; or NULL.
    void (*interrupt)(struct server_job *job);
} server_job;

struct server_jobs {
    pthread_mutex_t lock; // Guards the rest. Taken before a relay's.
    TAILQ_HEAD(, server_job) live;
    hr_error closure; // Why no job may start, unless HR_OK.
    server_totals totals;
    uint64_t ended_count;
    server_record history[SERVER_HISTORY_COUNT]; // A ring of the last to end.
};

// `jobs` starts as zeros.
void server_jobs_open(server_jobs *jobs);
void server_jobs_close(server_jobs *jobs);

// `job` starts as zeros, but for `interrupt`. Holds `query` to its user's rights, enqueues it, and
// takes it over. A query that is refused a place is a job like any other, so end the job whatever
// the result.
HR_MUST_USE hr_status server_job_begin(server_jobs *jobs, server_job *job, hr_query *query,
                                       const char *sql, const server_origin *origin, hr_error *err);

// Closes the query. `outcome` is HR_OK for a whole result; the record has it as it is to be
// reported. Unless it `is_logged`, the job leaves no trace.
void server_job_end(server_job *job, const hr_error *outcome, uint64_t result_bytes,
                    bool is_logged);

// Cancels the queries of one connection, with `reason` as their error.
void server_jobs_abandon(server_jobs *jobs, const void *connection, const char *reason);
// Also refuses all later ones.
void server_jobs_cancel_all(server_jobs *jobs);

// To these three, only the queries that `user` may see exist.

// Returns false if no query of that id is queued or running. A NULL `user` stands for the server.
bool server_jobs_cancel(server_jobs *jobs, const server_user *user, uint64_t id);
// Looks among the live queries and the last that ended.
bool server_jobs_find(server_jobs *jobs, const server_user *user, uint64_t id, server_record *out);
// The live queries as a JSON array. `out` must not block.
void server_jobs_print(server_jobs *jobs, const server_user *user, FILE *out);

server_totals server_jobs_totals(server_jobs *jobs);
