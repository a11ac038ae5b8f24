// query.c: POST /query.
//
// The status line cannot be taken back, so it is held while there is hope that the query ends
// first. Most do, and get a true status and a length. The rest are streamed, and if one of those
// fails, the transfer is broken off in a way that every client reports.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "server/formats.h"
#include "server/request.h"

#define HOLD_MS 100 // The longest that first rows wait for the end of their query.
#define ID_HEADER "Headrace-Query-Id"

typedef struct {
    server_request *request;
    hr_query *query;
    const server_format *format;
    bool is_valid;
} query_arguments;

static bool take_argument(query_arguments *arguments, const char *name, const char *value) {
    server_refusal *refusal = &arguments->request->refusal;
    if (strcmp(name, "format") == 0) {
        arguments->format = server_format_named(value);
        return arguments->format != NULL ||
               server_refuse(refusal, MHD_HTTP_BAD_REQUEST, "invalid_argument",
                             "format is json, jsonl, csv, table or arrow, not \"%.100s\"", value);
    }
    if (strcmp(name, "param") != 0) {
        return server_refuse(refusal, MHD_HTTP_BAD_REQUEST, "invalid_argument",
                             "/query takes the arguments format and param, not \"%.100s\"; the SQL "
                             "is the request's body",
                             name);
    }
    hr_error err;
    if (hr_query_bind(arguments->query, HR_PARAMETER_STRING, value, strlen(value), &err) != HR_OK) {
        *refusal = server_refusal_of(&err);
        return false;
    }
    return true;
}

static enum MHD_Result visit_argument(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t value_size) {
    (void)kind;
    query_arguments *arguments = context;
    value = value == NULL ? "" : value;
    if (strlen(name) != name_size || strlen(value) != value_size) {
        arguments->is_valid = server_refuse(&arguments->request->refusal, MHD_HTTP_BAD_REQUEST,
                                            "invalid_argument", "an argument holds a NUL byte");
    } else if (name_size > 0) {
        arguments->is_valid = take_argument(arguments, name, value);
    }
    return arguments->is_valid ? MHD_YES : MHD_NO;
}

static bool open_query(server_request *request, query_arguments *out) {
    if (request->body == NULL) {
        server_refuse(&request->refusal, MHD_HTTP_BAD_REQUEST, "invalid_argument",
                      "the request has no body: send the SQL as the body");
        return false;
    }
    const size_t text_size = strlen(request->body);
    if (text_size != request->body_size) {
        server_refuse(&request->refusal, MHD_HTTP_BAD_REQUEST, "invalid_sql",
                      "the SQL holds a NUL byte");
        request->refusal.error.position = (int32_t)text_size;
        return false;
    }
    const char *accept =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT);
    *out = (query_arguments){
        .request = request, .format = server_format_accepted(accept), .is_valid = true};
    hr_error err;
    if (hr_query_open(request->owner->engine, request->body, &out->query, &err) != HR_OK) {
        request->refusal = server_refusal_of(&err);
        return false;
    }
    hr_query_isolate(out->query);
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, visit_argument, out);
    if (!out->is_valid) {
        hr_query_close(out->query);
    }
    return out->is_valid;
}

static bool start_job(server_request *request, const server_format **format) {
    query_arguments arguments = {0};
    if (!open_query(request, &arguments)) {
        return false;
    }
    *format = arguments.format;
    const server_origin origin = {
        .connection = request,
        .user = request->user,
        .address = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                       ->client_addr};
    request->pump = server_pump_start(&request->owner->jobs, arguments.query, request->body,
                                      arguments.format->format, &origin);
    free(request->body);
    request->body = NULL;
    return request->pump != NULL ||
           server_refuse(&request->refusal, MHD_HTTP_SERVICE_UNAVAILABLE, "busy",
                         "the server is out of memory or file descriptors");
}

// If the client hangs up meanwhile, stops the job, so that the state is SERVER_RELAY_ENDED.
static server_relay_state await(server_request *request, server_relay_state wanted,
                                int timeout_ms) {
    server_relay_state state;
    if (server_relay_wait(&request->pump->relay, wanted, request->socket_fd, timeout_ms, &state)) {
        return state;
    }
    server_pump_stop(request->pump, SERVER_HUNG_UP);
    return SERVER_RELAY_ENDED;
}

static void set_idle_limit(server_request *request, uint64_t idle_s) {
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)idle_s);
}

// Returning 0 would make libmicrohttpd spin.
static ssize_t read_result(void *context, uint64_t position, char *out, size_t capacity) {
    (void)position;
    server_request *request = context;
    server_pump *pump = request->pump;
    for (;;) {
        bool is_exhausted;
        const size_t size = server_relay_take(&pump->relay, out, capacity, &is_exhausted);
        if (size > 0) {
            return (ssize_t)size;
        }
        if (is_exhausted && pump->job.record.outcome.status == HR_OK) {
            return MHD_CONTENT_READER_END_OF_STREAM;
        }
        if (is_exhausted) {
            server_query_break_off(request);
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
        set_idle_limit(request, 0); // A client that waits for rows is not idle.
        await(request, SERVER_RELAY_STARTED, -1);
        set_idle_limit(request, request->owner->options.idle_s);
    }
}

// A chunked body that lacks its last chunk is broken already. Any other needs a TCP reset, since
// an orderly close would end it well. Connecting to no address sends one at once.
void server_query_break_off(const server_request *request) {
    if (request->is_unframed) {
        const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
        (void)connect(request->socket_fd, &nowhere, sizeof nowhere);
    }
}

static struct MHD_Response *whole_response(server_relay *relay) {
    char body[SERVER_RELAY_BYTES];
    bool is_exhausted;
    const size_t size = server_relay_take(relay, body, sizeof body, &is_exhausted);
    return MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_COPY);
}

static struct MHD_Response *streamed_response(server_request *request) {
    if (!request->takes_chunks) {
        pthread_mutex_lock(&request->owner->lock);
        request->is_unframed = true;
        pthread_mutex_unlock(&request->owner->lock);
        server_query_reset_on_close(request, true);
    }
    return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, SERVER_RELAY_BYTES, read_result,
                                             request, NULL);
}

void server_query_reset_on_close(const server_request *request, bool resets) {
    const struct linger linger = {.l_onoff = resets};
    setsockopt(request->socket_fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

enum MHD_Result server_query_answer(server_request *request) {
    const server_format *format = NULL;
    if (!start_job(request, &format)) {
        request->owner->refused_requests++;
        return server_reply_refusal(request->connection, &request->refusal);
    }
    // Waiting first for the later state spares a quick query the wake for its first rows.
    server_relay_state state = await(request, SERVER_RELAY_FULL, HOLD_MS);
    if (state == SERVER_RELAY_EMPTY) {
        await(request, SERVER_RELAY_STARTED, -1);
        state = await(request, SERVER_RELAY_FULL, HOLD_MS);
    }
    server_pump *pump = request->pump;
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, pump->job.record.id);
    if (state == SERVER_RELAY_ENDED && pump->job.record.outcome.status != HR_OK) {
        server_refusal refusal = server_refusal_of(&pump->job.record.outcome);
        refusal.head.header = ID_HEADER;
        refusal.head.header_value = id;
        return server_reply_refusal(request->connection, &refusal);
    }
    const server_head head = {MHD_HTTP_OK, format->content_type, ID_HEADER, id};
    return server_reply(request->connection, head,
                        state == SERVER_RELAY_ENDED ? whole_response(&pump->relay)
                                                    : streamed_response(request));
}
