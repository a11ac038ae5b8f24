// server.h: SQL over HTTP and PostgreSQL's protocol. Open, drain, wait until idle or no longer,
// close; all from one thread.
//
// Each connection has a thread, and so has each query over HTTP: see pump.h. The caller must ignore
// SIGPIPE, and block the signals that it waits for before it opens the server.
#pragma once

#include "api/front_end.h"
#include "server/address.h"
#include "server/policy.h"

typedef struct {
    server_address address;
    bool speaks_postgres;
    server_address postgres_address;
    // Where the policy asks for no proof. Otherwise only its own user and root are answered.
    bool allows_anyone;
    const char *const *hosts;         // Further names that a Host header may have. Ends with NULL.
    const char *const *table_options; // For hr_ingest_open, on each writable table.
    uint64_t request_bytes_max;
    uint64_t post_bytes_max; // For a body of rows.
    uint64_t connection_count_max;
    uint64_t idle_s;
} server_options;

typedef struct server server;

// Starts to listen, with TLS if `policy` has a certificate. Borrows `engine` and the options'
// texts, and retains `policy`. Logs each query on standard error.
HR_MUST_USE hr_status server_open(hr_engine *engine, const server_options *options,
                                  server_policy *policy, server **out, hr_error *err);

// Retains `policy`, for the queries and connections that come from now on. It must have a
// certificate just if the last had one.
void server_replace_policy(server *self, server_policy *policy);

// With the ports that were picked, where the options had 0.
const server_options *server_bound_options(const server *self);

// Refuses new connections and new queries.
void server_drain(server *self);

// Whether every query has been answered to the last byte.
bool server_is_idle(server *self);

// Accepts NULL. Cancels the queries that remain.
void server_close(server *self);
