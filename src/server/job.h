// job.h: queries that run on threads of their own, and the list of them.
//
// The engine pushes a result and libmicrohttpd pulls one, so each needs a thread, with a relay
// between them. That also leaves the connection's thread free to notice a client that hangs up.
#pragma once

#include <sys/queue.h>

#include "server/metrics.h"
#include "server/relay.h"

#define SERVER_HISTORY_COUNT 256

typedef struct server_jobs server_jobs;

typedef struct server_job {
    server_jobs *jobs;
    hr_format format;
    pthread_t thread;
    bool has_thread;
    uint64_t result_bytes; // For the job's thread.

    // Guarded by the list's lock until the relay has ended, and constant after that.
    TAILQ_ENTRY(server_job) link;
    hr_query *query;       // NULL once the job has left the list.
    hr_error cancellation; // What to report in place of HR_CANCELLED, unless HR_OK.
    server_record record;

    server_relay relay;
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

// Takes over `query`, whatever the result. A query that is refused a place is a job like any
// other: its relay has ended, and its record says why. NULL if the system lacks the means.
server_job *server_job_start(server_jobs *jobs, hr_query *query, const char *sql, hr_format format,
                             const struct sockaddr *client);

// Stops the job if it still runs, with `reason` as its error, and waits for it.
void server_job_stop(server_job *job, const char *reason);
// After server_job_stop.
void server_job_free(server_job *job);

// Returns false if no query of that id is queued or running.
bool server_jobs_cancel(server_jobs *jobs, uint64_t id);
// Also refuses all later ones.
void server_jobs_cancel_all(server_jobs *jobs);

// Looks among the live queries and the last that ended.
bool server_jobs_find(server_jobs *jobs, uint64_t id, server_record *out);
// The live queries as a JSON array. `out` must not block.
void server_jobs_print(server_jobs *jobs, FILE *out);
server_totals server_jobs_totals(server_jobs *jobs);
