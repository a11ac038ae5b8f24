// server.c: the daemon, and each request up to the point where its route answers it.
#include <gnutls/abstract.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/access.h"
#include "server/request.h"
#include "server/system.h"
#include "server/tls.h"

// For a request's headers, and for one chunk of its answer.
#define CONNECTION_BYTES ((size_t)32 * 1024)
// GET /tables reads schemas on it, and those nest.
#define CONNECTION_STACK_BYTES ((size_t)1024 * 1024)
// A client may not look for the answer until it has sent all, so this much of a refused body is
// read and dropped.
#define DISCARDED_BYTES_MAX ((uint64_t)64 * 1024 * 1024)
// At the close, cancelled queries get this long to tell their clients.
#define FAREWELL_MS 500
#define FAREWELL_STEP_MS 5

static const char *header(const server_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool server_count_connection(server *self) {
    if (++self->connection_count <= self->options.connection_count_max) {
        return true;
    }
    self->connection_count--;
    return false;
}

server_policy *server_current_policy(server *self) {
    pthread_mutex_lock(&self->lock);
    server_policy *policy = server_policy_retain(self->policy);
    pthread_mutex_unlock(&self->lock);
    return policy;
}

hr_pg_secret server_secret_of(const server *self, const server_user *user, const char *name) {
    return user != NULL && user->password.iterations > 0
               ? user->password
               : hr_pg_secret_decoy(self->decoy_key, name);
}

void server_replace_policy(server *self, server_policy *policy) {
    pthread_mutex_lock(&self->lock);
    server_policy *last = self->policy;
    self->policy = server_policy_retain(policy);
    pthread_mutex_unlock(&self->lock);
    server_policy_release(last);
}

typedef struct {
    bool is_counted;       // It came within the limit.
    server_policy *policy; // For its certificate.
} connection_state;

// NULL if there is no memory.
static connection_state *open_connection(server *self, struct MHD_Connection *connection) {
    connection_state *state = malloc(sizeof *state);
    if (state == NULL) {
        return NULL;
    }
    *state = (connection_state){server_count_connection(self), server_current_policy(self)};
    if (state->policy->certificate != NULL) {
        gnutls_credentials_set(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
            GNUTLS_CRD_CERTIFICATE, state->policy->certificate);
    }
    return state;
}

static void track_connection(void *context, struct MHD_Connection *connection,
                             void **socket_context, enum MHD_ConnectionNotificationCode event) {
    server *self = context;
    connection_state *state = *socket_context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *socket_context = open_connection(self, connection);
    } else if (state != NULL) {
        self->connection_count -= state->is_counted;
        server_policy_release(state->policy);
        free(state);
    }
}

// libmicrohttpd wants a certificate or a source of them from the start, and cannot replace either.
// So it gets a source that has none, and open_connection gives each connection the current one.
// NOLINTBEGIN(readability-non-const-parameter): GnuTLS fixes the signature.
static int offer_no_certificate(gnutls_session_t session, const gnutls_datum_t *authorities,
                                int authority_count, const gnutls_pk_algorithm_t *algorithms,
                                int algorithm_count, gnutls_pcert_st **chain, unsigned *length,
                                gnutls_privkey_t *key) {
    (void)session, (void)authorities, (void)authority_count, (void)algorithms;
    (void)algorithm_count, (void)chain, (void)length, (void)key;
    return -1;
}
// NOLINTEND(readability-non-const-parameter)

static bool refuse_for_now(server_request *request, const char *reason) {
    server_refuse(&request->refusal, MHD_HTTP_SERVICE_UNAVAILABLE, "busy", "%s", reason);
    request->refusal.head.header = MHD_HTTP_HEADER_CONNECTION;
    request->refusal.head.header_value = "close";
    return false;
}

static bool check_size(server_request *request, uint64_t size_bytes) {
    const server_options *options = &request->owner->options;
    const bool has_rows = request->route->takes_rows;
    const uint64_t limit = has_rows ? options->post_bytes_max : options->request_bytes_max;
    if (size_bytes > limit) {
        return server_refuse(&request->refusal, MHD_HTTP_CONTENT_TOO_LARGE, "too_large",
                             "the request's body is over the limit of %" PRIu64
                             " bytes, which --max-%s-bytes sets",
                             limit, has_rows ? "post" : "request");
    }
    return !has_rows || server_rows_make_room(request, size_bytes);
}

static bool has_body(const server_route *route) {
    return route->is_query || route->takes_rows;
}

static uint64_t declared_size(const server_request *request) {
    const char *length = header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length == NULL ? 0 : strtoull(length, NULL, 10);
}

static bool check_headers(server_request *request, const char *method, const char *path) {
    server *self = request->owner;
    const connection_state *state =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
            ->socket_context;
    if (state == NULL || !state->is_counted) {
        return refuse_for_now(request, SERVER_CROWDED);
    }
    // A refusal of access replaces one of the route, so that strangers learn nothing.
    const bool has_route = server_route_find(request, method, path);
    if (!server_access_check(request, has_route && request->route->is_public) || !has_route ||
        (request->route->takes_rows && !server_rows_check(request)) ||
        !check_size(request, declared_size(request))) {
        return false;
    }
    if (!has_body(request->route)) {
        return true;
    }
    pthread_mutex_lock(&self->lock);
    request->is_listed = !self->is_draining;
    if (request->is_listed) {
        TAILQ_INSERT_TAIL(&self->queries, request, link);
    }
    pthread_mutex_unlock(&self->lock);
    return request->is_listed || refuse_for_now(request, SERVER_SHUTTING_DOWN);
}

static enum MHD_Result answer(server_request *request) {
    if (!request->is_refused) {
        return request->route->answer(request);
    }
    request->owner->refused_requests++;
    return server_reply_refusal(request->connection, &request->refusal);
}

static bool keep_body(server_request *request, const char *data, size_t size) {
    const size_t needed = request->body_size + size + 1;
    if (needed > request->body_capacity) {
        const size_t doubled = 2 * request->body_capacity;
        request->body_capacity = needed > doubled ? needed : doubled;
        char *grown = realloc(request->body, request->body_capacity);
        if (grown == NULL) {
            return refuse_for_now(request, "the server is out of memory");
        }
        request->body = grown;
    }
    memcpy(request->body + request->body_size, data, size);
    request->body[needed - 1] = '\0';
    return true;
}

static enum MHD_Result take_body(server_request *request, const char *data, size_t size) {
    if (!request->is_refused) {
        request->is_refused = !check_size(request, request->body_size + size) ||
                              (has_body(request->route) && !keep_body(request, data, size));
    }
    if (request->is_refused) {
        free(request->body);
        request->body = NULL;
    }
    request->body_size += size;
    return request->is_refused && request->body_size > DISCARDED_BYTES_MAX ? MHD_NO : MHD_YES;
}

// Called once for the headers, then for each piece of the body, then once more.
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *data_size, void **request_context) {
    server_request *request = *request_context;
    if (request != NULL) {
        const size_t size = *data_size;
        *data_size = 0;
        return size == 0 ? answer(request) : take_body(request, data, size);
    }
    request = malloc(sizeof *request);
    if (request == NULL) {
        return MHD_NO;
    }
    *request_context = request;
    *request = (server_request){
        .owner = context,
        .policy = server_current_policy(context),
        .connection = connection,
        .socket_fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .takes_chunks = strcmp(version, MHD_HTTP_VERSION_1_0) != 0,
    };
    request->is_refused = !check_headers(request, method, path);
    const bool skips_body = header(request, MHD_HTTP_HEADER_EXPECT) != NULL ||
                            declared_size(request) > DISCARDED_BYTES_MAX;
    return request->is_refused && skips_body ? answer(request) : MHD_YES;
}

static void finish_request(void *context, struct MHD_Connection *connection, void **request_context,
                           enum MHD_RequestTerminationCode ending) {
    (void)connection;
    server *self = context;
    server_request *request = *request_context;
    if (request == NULL) {
        return;
    }
    if (ending != MHD_REQUEST_TERMINATED_COMPLETED_OK) {
        server_query_break_off(request);
    } else if (request->is_unframed) {
        server_query_reset_on_close(request, false);
    }
    if (request->pump != NULL) {
        server_pump_stop(request->pump, ending == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED
                                            ? SERVER_STALLED
                                            : SERVER_HUNG_UP);
        server_pump_free(request->pump);
    }
    if (request->is_listed) {
        pthread_mutex_lock(&self->lock);
        TAILQ_REMOVE(&self->queries, request, link);
        pthread_mutex_unlock(&self->lock);
    }
    self->held_bytes -= request->held_bytes;
    server_policy_release(request->policy);
    free(request->body);
    free(request);
    *request_context = NULL;
}

static struct MHD_Daemon *start_daemon(server *self) {
    // A thread for each connection may block as it likes. With suspended connections instead,
    // libmicrohttpd notices no hang-up, and aborts if it is stopped.
    const bool has_tls = self->policy->certificate != NULL;
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD |
                           MHD_USE_POLL | MHD_USE_ITC | (has_tls ? MHD_USE_TLS : 0);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, self->listen_fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT,
         (intptr_t)self->options.connection_count_max + SERVER_SPARE_CONNECTION_COUNT, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (intptr_t)self->options.idle_s, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, CONNECTION_STACK_BYTES, NULL},
        // Without TLS, the list ends here.
        {has_tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, SERVER_TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)offer_no_certificate},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(flags, 0, NULL, NULL, handle, self, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_NOTIFY_CONNECTION, track_connection, self,
                            MHD_OPTION_NOTIFY_COMPLETED, finish_request, self, MHD_OPTION_END);
}

static hr_status start_listening(server *self, hr_error *err) {
    server_options *options = &self->options;
    if (hr_pg_random(self->decoy_key, sizeof self->decoy_key, err) != HR_OK ||
        (options->speaks_postgres && server_postgres_open(self, &self->postgres, err) != HR_OK)) {
        return err->status;
    }
    self->listen_fd = server_address_listen(&options->address);
    self->daemon = self->listen_fd < 0 ? NULL : start_daemon(self);
    // A socket is left open: it depends on the step that failed whether the daemon closed it.
    return self->daemon != NULL ? HR_OK : server_fail_to_listen(&options->address, err);
}

hr_status server_open(hr_engine *engine, const server_options *options, server_policy *policy,
                      server **out, hr_error *err) {
    *out = NULL;
    server *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return server_fail(err, HR_NO_MEMORY, "out of memory");
    }
    self->engine = engine;
    self->options = *options;
    self->policy = server_policy_retain(policy);
    pthread_mutex_init(&self->lock, NULL);
    TAILQ_INIT(&self->queries);
    server_jobs_open(&self->jobs);
    hr_status status = server_writers_open(engine, options->table_options, &self->writers, err);
    if (status == HR_OK) {
        status = start_listening(self, err);
    }
    if (status != HR_OK) {
        server_close(self);
        return status;
    }
    *out = self;
    return HR_OK;
}

const server_options *server_bound_options(const server *self) {
    return &self->options;
}

void server_drain(server *self) {
    if (!atomic_exchange(&self->is_draining, true)) {
        // The socket is ours again, but the listening thread may use its number until it stops.
        MHD_quiesce_daemon(self->daemon);
        shutdown(self->listen_fd, SHUT_RDWR);
        server_postgres_drain(self->postgres);
    }
}

bool server_is_idle(server *self) {
    pthread_mutex_lock(&self->lock);
    const bool is_idle = TAILQ_EMPTY(&self->queries);
    pthread_mutex_unlock(&self->lock);
    return is_idle && server_postgres_is_idle(self->postgres);
}

static void stop_daemon(server *self) {
    server_drain(self);
    server_jobs_cancel_all(&self->jobs);
    server_writers_stop(self->writers);
    for (int ms = 0; ms < FAREWELL_MS && !server_is_idle(self); ms += FAREWELL_STEP_MS) {
        usleep(FAREWELL_STEP_MS * 1000);
    }
    pthread_mutex_lock(&self->lock);
    for (const server_request *request = TAILQ_FIRST(&self->queries); request != NULL;
         request = TAILQ_NEXT(request, link)) {
        server_query_break_off(request);
    }
    pthread_mutex_unlock(&self->lock);
    MHD_stop_daemon(self->daemon);
    close(self->listen_fd);
}

void server_close(server *self) {
    if (self == NULL) {
        return;
    }
    if (self->daemon != NULL) {
        stop_daemon(self);
    }
    server_postgres_close(self->postgres);
    server_writers_close(self->writers);
    server_jobs_close(&self->jobs);
    server_policy_release(self->policy);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
