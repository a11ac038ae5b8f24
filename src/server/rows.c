// rows.c: POST /tables/NAME/rows.
#include <inttypes.h>
#include <string.h>

#include "server/request.h"

#define KEY_HEADER "Idempotency-Key"
#define KEY_BYTES_MAX 255
// Bodies are held outside the memory budget: all together, up to so many of the largest.
#define HELD_BODIES_MAX 8

static const char *header(const server_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

// Any other type leaves it to the content, since curl calls every body a form.
static hr_body_format format_of(const char *content_type) {
    static const struct {
        const char *type;
        hr_body_format format;
    } types[] = {{"application/x-ndjson", HR_BODY_JSONL},
                 {"application/jsonl", HR_BODY_JSONL},
                 {"application/json", HR_BODY_JSONL},
                 {"text/csv", HR_BODY_CSV},
                 {"text/tab-separated-values", HR_BODY_TSV}};
    for (size_t i = 0; i < sizeof types / sizeof *types && content_type != NULL; i++) {
        const size_t size = strcspn(content_type, "; ");
        if (size == strlen(types[i].type) && strncasecmp(content_type, types[i].type, size) == 0) {
            return types[i].format;
        }
    }
    return HR_BODY_ANY;
}

bool server_rows_check(server_request *request) {
    server_refusal *refusal = &request->refusal;
    if (!hr_rights_may_write(&request->user->rights, request->table)) {
        return server_refuse(refusal, MHD_HTTP_FORBIDDEN, "forbidden",
                             "no table \"%s\" is writable for this user; see --writable",
                             request->table);
    }
    const char *key = header(request, KEY_HEADER);
    if (key != NULL && (key[0] == '\0' || strlen(key) > KEY_BYTES_MAX)) {
        return server_refuse(refusal, MHD_HTTP_BAD_REQUEST, "invalid_argument",
                             "an " KEY_HEADER " has from 1 to %d bytes", KEY_BYTES_MAX);
    }
    const char *encoding = header(request, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding != NULL && strcasecmp(encoding, "gzip") != 0 &&
        strcasecmp(encoding, "zstd") != 0 && strcasecmp(encoding, "identity") != 0) {
        return server_refuse(refusal, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "unsupported",
                             "rows may be in gzip or zstd, not in \"%.100s\"", encoding);
    }
    return MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL) == 0 ||
           server_refuse(refusal, MHD_HTTP_BAD_REQUEST, "invalid_argument",
                         "/tables/NAME/rows takes no arguments");
}

bool server_rows_make_room(server_request *request, uint64_t size_bytes) {
    server *self = request->owner;
    if (size_bytes <= request->held_bytes) {
        return true;
    }
    const uint64_t more_bytes = size_bytes - request->held_bytes;
    const uint64_t total = atomic_fetch_add(&self->held_bytes, more_bytes) + more_bytes;
    request->held_bytes = size_bytes;
    if (total <= HELD_BODIES_MAX * self->options.post_bytes_max) {
        return true;
    }
    self->held_bytes -= request->held_bytes;
    request->held_bytes = 0;
    return server_refuse(&request->refusal, MHD_HTTP_SERVICE_UNAVAILABLE, "busy",
                         "too many rows are waiting to be written");
}

static void print_result(void *context, FILE *out) {
    const hr_ingest_body *body = context;
    fprintf(out, "{\"rows\":%" PRIu64 ",\"replayed\":%s}\n", body->rows,
            body->is_repeat ? "true" : "false");
}

enum MHD_Result server_rows_answer(server_request *request) {
    hr_ingest_body body = {.name = "the request",
                           .data = request->body,
                           .size_bytes = request->body_size,
                           .format = format_of(header(request, MHD_HTTP_HEADER_CONTENT_TYPE)),
                           .key = header(request, KEY_HEADER)};
    server_writers_post(request->owner->writers, request->table, &body);
    if (body.error.status != HR_OK) {
        request->refusal = server_refusal_of(&body.error);
        return server_reply_refusal(request->connection, &request->refusal);
    }
    const server_head head = {.status = MHD_HTTP_OK, .content_type = SERVER_JSON_TYPE};
    return server_reply_printed(request->connection, head, print_result, &body);
}
