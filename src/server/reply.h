// reply.h: answers whose body is known at once. Each returns what the request's handler must.
#pragma once

#include <microhttpd.h>
#include <stdbool.h>
#include <stdio.h>

#include "headrace.h"

#define SERVER_JSON_TYPE "application/json"

typedef struct {
    unsigned status;
    const char *content_type;
    // One further header, or NULLs.
    const char *header;
    const char *header_value;
} server_head;

// An error, as a client sees it.
typedef struct {
    server_head head;
    const char *code; // A word for programs to match.
    hr_error error;   // Only its message and position count.
} server_refusal;

// Fills *out, with no further header. Returns false, for a check to return in turn.
__attribute__((format(printf, 4, 5))) bool server_refuse(server_refusal *out, unsigned status,
                                                         const char *code, const char *format, ...);

// The HTTP status and the word for each of the engine's statuses.
server_refusal server_refusal_of(const hr_error *err);
const char *server_status_name(hr_status status);

// Takes over `response`, which may be NULL if there was no memory for it.
enum MHD_Result server_reply(struct MHD_Connection *connection, server_head head,
                             struct MHD_Response *response);

typedef void server_print_function(void *context, FILE *out);

// NULL if there is no memory.
struct MHD_Response *server_response_printed(server_print_function *print, void *context);

enum MHD_Result server_reply_printed(struct MHD_Connection *connection, server_head head,
                                     server_print_function *print, void *context);

enum MHD_Result server_reply_refusal(struct MHD_Connection *connection, server_refusal *refusal);
