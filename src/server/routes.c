// routes.c: the table of routes, and all of them but the POSTs.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/json.h"
#include "server/request.h"

static const server_head json_head = {.status = MHD_HTTP_OK, .content_type = SERVER_JSON_TYPE};

static void print_health(void *context, FILE *out) {
    (void)context;
    fputs("{\"status\":\"ok\"}\n", out);
}

static enum MHD_Result answer_health(server_request *request) {
    if (request->owner->is_draining) {
        server_refuse(&request->refusal, MHD_HTTP_SERVICE_UNAVAILABLE, "busy",
                      "the server is shutting down");
        return server_reply_refusal(request->connection, &request->refusal);
    }
    return server_reply_printed(request->connection, json_head, print_health, NULL);
}

static void print_metrics(void *context, FILE *out) {
    server *self = context;
    server_metrics metrics = {
        .totals = server_jobs_totals(&self->jobs),
        .writes = server_writers_totals(self->writers),
        .connection_count = self->connection_count,
        .refused_requests = self->refused_requests,
    };
    hr_engine_read_stats(self->engine, &metrics.engine);
    server_metrics_print(&metrics, out);
}

static enum MHD_Result answer_metrics(server_request *request) {
    const server_head head = {.status = MHD_HTTP_OK,
                              .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    return server_reply_printed(request->connection, head, print_metrics, request->owner);
}

typedef struct {
    hr_engine *engine;
    const server_user *user;
    FILE *out;
    size_t count;
    hr_status status;
    hr_error error;
} table_listing;

static void print_columns(const hr_table_info *table, FILE *out) {
    for (uint32_t i = 0; i < table->column_count; i++) {
        fputs(i == 0 ? "{\"name\":" : ",{\"name\":", out);
        server_json_string(out, table->columns[i].name);
        fputs(",\"type\":", out);
        server_json_string(out, table->columns[i].type);
        fprintf(out, ",\"nullable\":%s}", table->columns[i].nullable ? "true" : "false");
    }
}

static hr_status print_table(void *context, const hr_table_info *table, hr_error *err) {
    (void)err;
    table_listing *listing = context;
    FILE *out = listing->out;
    fputs(listing->count++ == 0 ? "{\"name\":" : ",\n{\"name\":", out);
    server_json_string(out, table->name);
    fputs(",\"path\":", out);
    server_json_string(out, table->path);
    if (table->error != NULL) {
        fputs(",\"error\":", out);
        server_json_string(out, table->error->message);
    } else {
        fprintf(out, ",\"files\":%" PRIu32 ",\"rows\":%" PRIu64 ",\"columns\":[", table->file_count,
                table->rows);
        print_columns(table, out);
        fputc(']', out);
    }
    fputc('}', out);
    return HR_OK;
}

static void print_tables(void *context, FILE *out) {
    table_listing *listing = context;
    listing->out = out;
    fputc('[', out);
    listing->status = hr_engine_visit_tables(listing->engine, &listing->user->rights, print_table,
                                             listing, &listing->error);
    fputs("]\n", out);
}

static enum MHD_Result answer_tables(server_request *request) {
    table_listing listing = {.engine = request->owner->engine, .user = request->user};
    struct MHD_Response *response = server_response_printed(print_tables, &listing);
    if (response != NULL && listing.status != HR_OK) {
        MHD_destroy_response(response);
        request->refusal = server_refusal_of(&listing.error);
        return server_reply_refusal(request->connection, &request->refusal);
    }
    return server_reply(request->connection, json_head, response);
}

static void print_queries(void *context, FILE *out) {
    const server_request *request = context;
    server_jobs_print(&request->owner->jobs, request->user, out);
}

static enum MHD_Result answer_queries(server_request *request) {
    return server_reply_printed(request->connection, json_head, print_queries, request);
}

static void print_record(void *context, FILE *out) {
    server_record_print(context, out);
    fputc('\n', out);
}

static enum MHD_Result answer_record(server_request *request) {
    server_record record;
    if (!server_jobs_find(&request->owner->jobs, request->user, request->query_id, &record)) {
        server_refuse(&request->refusal, MHD_HTTP_NOT_FOUND, "not_found",
                      "query %" PRIu64 " is neither under way nor among the last %d to end",
                      request->query_id, SERVER_HISTORY_COUNT);
        return server_reply_refusal(request->connection, &request->refusal);
    }
    return server_reply_printed(request->connection, json_head, print_record, &record);
}

static void print_cancelled(void *context, FILE *out) {
    const server_request *request = context;
    fprintf(out, "{\"cancelled\":%" PRIu64 "}\n", request->query_id);
}

static enum MHD_Result answer_cancel(server_request *request) {
    if (!server_jobs_cancel(&request->owner->jobs, request->user, request->query_id)) {
        server_refuse(&request->refusal, MHD_HTTP_NOT_FOUND, "not_found",
                      "query %" PRIu64 " is neither queued nor running", request->query_id);
        return server_reply_refusal(request->connection, &request->refusal);
    }
    return server_reply_printed(request->connection, json_head, print_cancelled, request);
}

static enum MHD_Result answer_console(server_request *request) {
    return server_console_reply(request->connection, request->console_file);
}

static const server_route routes[] = {
    {.method = "POST", .path = "/query", .answer = server_query_answer, .is_query = true},
    {.method = "GET", .path = "/health", .answer = answer_health, .is_public = true},
    {.method = "GET", .path = "/metrics", .answer = answer_metrics, .is_public = true},
    {.method = "GET", .path = "/tables", .answer = answer_tables},
    {.method = "POST", .path = "/tables/", .answer = server_rows_answer, .takes_rows = true},
    {.method = "GET", .path = "/queries", .answer = answer_queries},
    {.method = "GET", .path = "/queries/", .answer = answer_record},
    {.method = "DELETE", .path = "/queries/", .answer = answer_cancel},
    {.method = "GET", .answer = answer_console, .is_public = true},
};

static bool takes_id(const server_route *route) {
    return route->path != NULL && !route->takes_rows && route->path[strlen(route->path) - 1] == '/';
}

static bool has_path(const server_route *route, const char *path, server_request *request) {
    if (route->path == NULL) {
        request->console_file = server_console_find(path);
        return request->console_file != NULL;
    }
    const size_t size = strlen(route->path);
    if (strncmp(path, route->path, size) != 0) {
        return false;
    }
    if (route->takes_rows) {
        const size_t name_size = strcspn(path + size, "/");
        snprintf(request->table, sizeof request->table, "%.*s", (int)name_size, path + size);
        return name_size < sizeof request->table && strcmp(path + size + name_size, "/rows") == 0;
    }
    if (!takes_id(route)) {
        return path[size] == '\0';
    }
    char *end;
    errno = 0;
    request->query_id = strtoull(path + size, &end, 10);
    return path[size] >= '0' && path[size] <= '9' && *end == '\0' && errno == 0;
}

bool server_route_find(server_request *request, const char *method, const char *path) {
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    const char *allowed = NULL;
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        if (!has_path(&routes[i], path, request)) {
            continue;
        }
        if (strcmp(routes[i].method, wanted) == 0) {
            request->route = &routes[i];
            return true;
        }
        allowed = takes_id(&routes[i]) ? "GET, DELETE" : routes[i].method;
    }
    if (allowed == NULL) {
        return server_refuse(
            &request->refusal, MHD_HTTP_NOT_FOUND, "not_found",
            "there is no %.200s: the routes are POST /query and /tables/NAME/rows, GET /, /health, "
            "/tables, /metrics, /queries and /queries/ID, and DELETE /queries/ID",
            path);
    }
    server_refuse(&request->refusal, MHD_HTTP_METHOD_NOT_ALLOWED, "method_not_allowed",
                  "%.200s takes %s, not %.20s", path, allowed, method);
    request->refusal.head.header = MHD_HTTP_HEADER_ALLOW;
    request->refusal.head.header_value = allowed;
    return false;
}
