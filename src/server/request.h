// request.h: one request, from its headers to the last byte of its answer, and the server behind
// it. A request is touched only by its connection's thread, and by the server's close.
#pragma once

#include <stdatomic.h>

#include "server/console.h"
#include "server/postgres.h"
#include "server/pump.h"
#include "server/reply.h"
#include "server/server.h"
#include "server/writer.h"

// So many connections beyond the limit are told why they are refused. Further ones are just closed.
#define SERVER_SPARE_CONNECTION_COUNT 64

#define SERVER_TABLE_NAME_BYTES 256

typedef struct server_route server_route;

typedef struct server_request {
    server *owner;
    struct MHD_Connection *connection;
    int socket_fd;
    bool takes_chunks; // HTTP/1.0 does not.
    const server_route *route;
    uint64_t query_id; // These two are from the path.
    char table[SERVER_TABLE_NAME_BYTES];
    const server_console_file *console_file;
    server_policy *policy;
    const server_user *user; // Of that policy. NULL if the route is public.
    bool is_refused;
    server_refusal refusal;

    char *body;         // NULL while empty; else ends with a NUL.
    uint64_t body_size; // Counts what is discarded after a refusal, too.
    size_t body_capacity;
    uint64_t held_bytes; // Its part of the server's.

    server_pump *pump;

    // Written under the server's lock.
    bool is_listed;
    bool is_unframed; // The answer has no length and no chunks, and ends when the connection does.
    TAILQ_ENTRY(server_request) link;
} server_request;

struct server {
    hr_engine *engine;
    server_options options;
    struct MHD_Daemon *daemon;
    int listen_fd;
    server_postgres *postgres; // Or NULL.
    atomic_bool is_draining;
    _Atomic uint64_t connection_count;
    _Atomic uint64_t refused_requests;
    server_writers *writers;
    _Atomic uint64_t held_bytes; // Of the bodies of rows.

    uint8_t decoy_key[HR_PG_KEY_BYTES]; // See hr_pg_secret_decoy.

    pthread_mutex_t lock;
    server_policy *policy;
    TAILQ_HEAD(, server_request) queries; // And posts of rows, until they are answered.

    server_jobs jobs;
};

struct server_route {
    const char *method;
    const char *path; // An id follows one that ends in a slash. NULL for the console's files.
    bool is_public;
    bool is_query;
    bool takes_rows; // "NAME/rows" follows its path, in place of an id.
    enum MHD_Result (*answer)(server_request *request);
};

// server.c: counts a new connection of either protocol, if it comes within the limit.
bool server_count_connection(server *self);
// The caller releases it.
server_policy *server_current_policy(server *self);
// The password of `user`; or a decoy for `name`, if the user is NULL or has none.
hr_pg_secret server_secret_of(const server *self, const server_user *user, const char *name);

// routes.c: sets `route` and what its path names, or the refusal.
bool server_route_find(server_request *request, const char *method, const char *path);

// rows.c: POST /tables/NAME/rows. The first two set the refusal if they return false.
bool server_rows_check(server_request *request);
// For a body of that size in all.
bool server_rows_make_room(server_request *request, uint64_t size_bytes);
enum MHD_Result server_rows_answer(server_request *request);

// query.c: POST /query.
enum MHD_Result server_query_answer(server_request *request);
// Makes sure that the client takes what it has of the answer for broken. From any thread.
void server_query_break_off(const server_request *request);
// While this holds, the client also sees an error if the process dies.
void server_query_reset_on_close(const server_request *request, bool resets);
