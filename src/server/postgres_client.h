// postgres_client.h: one connection in PostgreSQL's protocol, and the port that it came to.
#pragma once

#include "postgres/postgres.h"
#include "server/request.h"
#include "server/tls.h"

typedef struct server_client {
    hr_pg_host host; // First, so that the session's calls find the rest.
    server_postgres *port;
    server_link link;
    server_address address;
    bool is_counted; // It came within the limit on connections.
    pthread_t thread;
    hr_pg_session *session;
    atomic_bool has_hung_up;

    // For its thread.
    server_policy *policy;                     // As it was when the client came.
    char user[SERVER_USER_NAME_BYTES_MAX + 2]; // Cut so that a longer name is still nobody's.
    server_digest fingerprint;                 // Of the password that it was asked for.
    bool is_revoked;                           // That password no longer counts.
    const char *parting_reason;

    LIST_ENTRY(server_client) entry; // Guarded by the port's lock.
} server_client;

struct server_postgres {
    server *owner;
    int listen_fd;
    int poll_fd;  // An epoll of `listen_fd`, `reap_fd`, and the clients' hang-ups.
    int reap_fd;  // An eventfd that is readable when a client has ended, or the port is closing.
    int drain_fd; // An eventfd that stays readable once the port drains.
    pthread_t thread;
    bool has_thread;
    uint32_t last_process_id; // For that thread.
    uint64_t client_count;    // The same.

    pthread_mutex_t lock; // Guards the rest. Taken before that of the jobs.
    LIST_HEAD(, server_client) live;
    LIST_HEAD(, server_client) ended; // Their threads are yet to be joined.
    bool is_closing;
};

// postgres_client.c

// Fills in the host, and opens the session.
HR_MUST_USE hr_status server_client_open(server_client *client, hr_error *err);
// Answers the client until either side has had enough.
void server_client_converse(server_client *client);
// After its session is closed. Leaves the socket open.
void server_client_close(server_client *client);

// postgres.c

// Cancels the query for which the connection with this key is waiting, if there is one.
void server_postgres_cancel(server_postgres *self, hr_pg_cancel_key key);
