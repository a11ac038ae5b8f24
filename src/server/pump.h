// pump.h: a query that came over HTTP, on a thread of its own.
//
// The engine pushes a result and libmicrohttpd pulls one, so each needs a thread, with a relay
// between them. That also leaves the connection's thread free to notice a client that hangs up.
#pragma once

#include "server/job.h"
#include "server/relay.h"

typedef struct {
    server_job job; // It has ended once the relay has.
    hr_format format;
    pthread_t thread;
    bool has_thread;
    uint64_t result_bytes; // For that thread.
    server_relay relay;
} server_pump;

// Takes over `query`, whatever the result. If the query is refused a place, the relay has ended,
// and the job's record says why. NULL if the system lacks the means.
server_pump *server_pump_start(server_jobs *jobs, hr_query *query, const char *sql,
                               hr_format format, const server_origin *origin);

// Stops the query if it still runs, with `reason` as its error, and waits for it.
void server_pump_stop(server_pump *pump, const char *reason);
// After server_pump_stop.
void server_pump_free(server_pump *pump);
