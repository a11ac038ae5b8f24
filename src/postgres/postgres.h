// postgres.h: the server's side of PostgreSQL's protocol, version 3.0, for one connection.
//
// A session knows no socket. It is fed the bytes that arrive, runs their queries on the same
// thread, and answers through its host. For one thread at a time, except where a function says
// otherwise. README.md has the design.
#pragma once

#include "api/front_end.h"
#include "postgres/secret.h"

#define HR_PG_DATABASE "headrace"

// What a client shows, on another connection, to cancel this one's query.
typedef struct {
    uint32_t process_id;
    uint32_t secret;
} hr_pg_cancel_key;

typedef struct hr_pg_host hr_pg_host;

// What a session needs from the server.
struct hr_pg_host {
    hr_engine *engine;
    hr_pg_cancel_key key;
    uint64_t message_bytes_max;

    // Takes all of the bytes. False if the connection is lost.
    bool (*send)(hr_pg_host *self, const void *data, size_t size);
    // Makes the handshake. NULL if the server has no TLS.
    bool (*start_tls)(hr_pg_host *self);
    void (*cancel)(hr_pg_host *self, hr_pg_cancel_key key);
    // Fails to refuse the client. If the client must prove its password, fills *secret, which
    // otherwise stays zero.
    hr_status (*admit)(hr_pg_host *self, const char *user, hr_pg_secret *secret, hr_error *err);

    // Enqueues the query, and takes it over. Whatever the result, a *job that is not NULL must be
    // ended, and the query is open until then.
    hr_status (*start_job)(hr_pg_host *self, hr_query *query, const char *sql, void **job,
                           hr_error *err);
    // May reword an `outcome` that is a cancellation.
    void (*end_job)(hr_pg_host *self, void *job, bool is_logged, uint64_t result_bytes,
                    hr_error *outcome);
};

typedef struct hr_pg_session hr_pg_session;

// Borrows `host`. On success the caller owns *out.
HR_MUST_USE hr_status hr_pg_session_open(hr_pg_host *host, hr_pg_session **out, hr_error *err);

// Answers each message that these bytes complete, and blocks meanwhile. Returns false once the
// connection should be closed.
bool hr_pg_session_feed(hr_pg_session *session, const char *data, size_t size);

// Whether the client has logged in.
bool hr_pg_session_is_admitted(const hr_pg_session *session);
// Whether it has, and no message is partly received.
bool hr_pg_session_is_between_messages(const hr_pg_session *session);

// From any thread: the id of the query for which the client is waiting, or 0.
uint64_t hr_pg_session_awaited_query(const hr_pg_session *session);

// Tells the client that the server is shutting down.
void hr_pg_session_dismiss(hr_pg_session *session);

// Accepts NULL. Queries that are still under way end as cancelled, for this `reason`.
void hr_pg_session_close(hr_pg_session *session, const char *reason);
