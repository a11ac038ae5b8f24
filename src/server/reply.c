#include "server/reply.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "server/json.h"

#define RETRY_AFTER_S "1"

typedef struct {
    const char *name;
    unsigned http_status;
} meaning;

static meaning meaning_of(hr_status status) {
    switch (status) {
    case HR_OK:
        return (meaning){"ok", MHD_HTTP_OK};
    case HR_INVALID_ARGUMENT:
        return (meaning){"invalid_argument", MHD_HTTP_BAD_REQUEST};
    case HR_INVALID_SQL:
        return (meaning){"invalid_sql", MHD_HTTP_BAD_REQUEST};
    case HR_UNSUPPORTED:
        return (meaning){"unsupported", MHD_HTTP_BAD_REQUEST};
    case HR_INVALID_VALUE:
        return (meaning){"invalid_value", MHD_HTTP_BAD_REQUEST};
    case HR_CORRUPT:
        return (meaning){"corrupt", MHD_HTTP_INTERNAL_SERVER_ERROR};
    case HR_IO:
        return (meaning){"io", MHD_HTTP_INTERNAL_SERVER_ERROR};
    case HR_NO_MEMORY:
        return (meaning){"no_memory", MHD_HTTP_INSUFFICIENT_STORAGE};
    case HR_CANCELLED:
        return (meaning){"cancelled", MHD_HTTP_CONFLICT};
    case HR_TIMED_OUT:
        return (meaning){"timed_out", MHD_HTTP_GATEWAY_TIMEOUT};
    case HR_FORBIDDEN:
        return (meaning){"forbidden", MHD_HTTP_FORBIDDEN};
    case HR_BUSY:
        return (meaning){"busy", MHD_HTTP_SERVICE_UNAVAILABLE};
    }
    return (meaning){"unknown", MHD_HTTP_INTERNAL_SERVER_ERROR};
}

const char *server_status_name(hr_status status) {
    return meaning_of(status).name;
}

server_refusal server_refusal_of(const hr_error *err) {
    const meaning found = meaning_of(err->status);
    return (server_refusal){
        .head = {.status = found.http_status, .content_type = SERVER_JSON_TYPE},
        .code = found.name,
        .error = *err,
    };
}

bool server_refuse(server_refusal *out, unsigned status, const char *code, const char *format,
                   ...) {
    *out = (server_refusal){
        .head = {.status = status, .content_type = SERVER_JSON_TYPE},
        .code = code,
        .error = {.position = -1},
    };
    va_list values;
    va_start(values, format);
    vsnprintf(out->error.message, sizeof out->error.message, format, values);
    va_end(values);
    return false;
}

static bool add_header(struct MHD_Response *response, const char *name, const char *value) {
    return name == NULL || MHD_add_response_header(response, name, value) == MHD_YES;
}

enum MHD_Result server_reply(struct MHD_Connection *connection, server_head head,
                             struct MHD_Response *response) {
    if (response == NULL) {
        return MHD_NO;
    }
    const bool is_temporary = head.status == MHD_HTTP_SERVICE_UNAVAILABLE;
    // Without nosniff, a browser might take data for a page, and run it.
    const bool has_headers =
        add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, head.content_type) &&
        add_header(response, "X-Content-Type-Options", "nosniff") &&
        add_header(response, is_temporary ? MHD_HTTP_HEADER_RETRY_AFTER : NULL, RETRY_AFTER_S) &&
        add_header(response, head.header, head.header_value);
    const enum MHD_Result result =
        has_headers ? MHD_queue_response(connection, head.status, response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

struct MHD_Response *server_response_printed(server_print_function *print, void *context) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out == NULL) {
        return NULL;
    }
    print(context, out);
    const bool has_failed = ferror(out);
    struct MHD_Response *response =
        fclose(out) != 0 || has_failed
            ? NULL
            : MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);
    free(text);
    return response;
}

enum MHD_Result server_reply_printed(struct MHD_Connection *connection, server_head head,
                                     server_print_function *print, void *context) {
    return server_reply(connection, head, server_response_printed(print, context));
}

static void print_refusal(void *context, FILE *out) {
    const server_refusal *refusal = context;
    fputs("{\"error\":", out);
    server_json_string(out, refusal->error.message);
    fprintf(out, ",\"code\":\"%s\"", refusal->code);
    if (refusal->error.position >= 0) {
        fprintf(out, ",\"position\":%" PRId32, refusal->error.position);
    }
    fputs("}\n", out);
}

enum MHD_Result server_reply_refusal(struct MHD_Connection *connection, server_refusal *refusal) {
    return server_reply_printed(connection, refusal->head, print_refusal, refusal);
}
