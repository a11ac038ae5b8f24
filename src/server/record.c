#include "server/record.h"

#include <inttypes.h>
#include <string.h>

#include "server/json.h"
#include "server/reply.h"

#define NS_PER_MS 1000000

void server_record_begin(server_record *record, uint64_t id, const struct sockaddr *client,
                         const server_user *user, const char *sql) {
    *record = (server_record){.id = id, .client = server_address_show(client)};
    snprintf(record->user, sizeof record->user, "%s", user->rights.user);
    clock_gettime(CLOCK_REALTIME, &record->arrival);
    size_t size = strnlen(sql, SERVER_SQL_EXCERPT_BYTES);
    while (size > 0 && ((unsigned char)sql[size] & 0xc0) == 0x80) { // Inside a character.
        size--;
    }
    snprintf(record->sql, sizeof record->sql, "%.*s%s", (int)size, sql,
             sql[size] == '\0' ? "" : "...");
}

bool server_record_is_for(const server_record *record, const server_user *user) {
    return user->is_admin || strcmp(record->user, user->rights.user) == 0;
}

static const char *state_name(const server_record *record) {
    if (record->has_ended) {
        return server_status_name(record->outcome.status);
    }
    switch (record->stats.state) {
    case HR_QUERY_NEW:
    case HR_QUERY_QUEUED:
        return "queued";
    case HR_QUERY_RUNNING:
        return "running";
    case HR_QUERY_ENDED:
        break;
    }
    return "ending";
}

static void print_counts(const server_record *record, FILE *out) {
    const hr_query_stats *stats = &record->stats;
    const struct {
        const char *name;
        uint64_t value;
        bool applies;
    } counts[] = {
        {"rows_scanned", stats->rows_scanned, true},
        {"rows_to_scan", stats->rows_to_scan, !record->has_ended},
        {"rows_returned", stats->rows_returned, true},
        {"bytes_read", stats->bytes_read, true},
        {"page_cache_bytes", stats->page_cache_bytes, true},
        {"cache_hit_bytes", stats->cache_hit_bytes, true},
        {"spilled_bytes", stats->spilled_bytes, true},
        {"memory_bytes", stats->memory_bytes, !record->has_ended},
        {"result_bytes", record->result_bytes, record->has_ended},
    };
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        if (counts[i].applies) {
            fprintf(out, ",\"%s\":%" PRIu64, counts[i].name, counts[i].value);
        }
    }
}

static void print_time(struct timespec time, FILE *out) {
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&time.tv_sec, &parts));
    fprintf(out, "\"time\":\"%s.%03ldZ\"", text, time.tv_nsec / NS_PER_MS);
}

void server_record_print(const server_record *record, FILE *out) {
    fprintf(out, "{\"id\":%" PRIu64 ",", record->id);
    print_time(record->arrival, out);
    fprintf(out, ",\"client\":\"%s\",\"state\":\"%s\"", record->client.text, state_name(record));
    if (record->user[0] != '\0') {
        fputs(",\"user\":", out);
        server_json_string(out, record->user);
    }
    fprintf(out, ",\"wall_s\":%.6f,\"queued_s\":%.6f,\"cpu_s\":%.6f", record->stats.wall_s,
            record->stats.queued_s, record->stats.cpu_s);
    print_counts(record, out);
    if (record->has_ended && record->outcome.status != HR_OK) {
        fputs(",\"error\":", out);
        server_json_string(out, record->outcome.message);
    }
    fputs(",\"sql\":", out);
    server_json_string(out, record->sql);
    fputc('}', out);
}

void server_record_log(const server_record *record) {
    flockfile(stderr);
    server_record_print(record, stderr);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void server_log_table(const char *path, const char *message) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    flockfile(stderr);
    fputc('{', stderr);
    print_time(now, stderr);
    fputs(",\"table\":", stderr);
    server_json_string(stderr, path);
    fputs(",\"message\":", stderr);
    server_json_string(stderr, message);
    fputs("}\n", stderr);
    funlockfile(stderr);
}
