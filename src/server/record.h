// record.h: what is known of one query: a line of the log, and an item of GET /queries.
#pragma once

#include <stdio.h>
#include <time.h>

#include "api/front_end.h"
#include "server/address.h"
#include "server/policy.h"

#define SERVER_SQL_EXCERPT_BYTES 1024

typedef struct {
    uint64_t id;
    struct timespec arrival; // Since 1970.
    server_address_text client;
    char user[SERVER_USER_NAME_BYTES_MAX + 1]; // Empty for the owner.
    char sql[SERVER_SQL_EXCERPT_BYTES + sizeof "..."];
    hr_query_stats stats;

    bool has_ended;
    uint64_t result_bytes;
    hr_error outcome; // Once it has ended; HR_OK for a whole result.
} server_record;

void server_record_begin(server_record *record, uint64_t id, const struct sockaddr *client,
                         const server_user *user, const char *sql);

// Whether `user` may see the query, and cancel it.
bool server_record_is_for(const server_record *record, const server_user *user);

// One JSON object, without a line feed.
void server_record_print(const server_record *record, FILE *out);

// Writes it as one line on standard error.
void server_record_log(const server_record *record);

// The log's other kind of line, which is about a table that is written.
void server_log_table(const char *path, const char *message);
