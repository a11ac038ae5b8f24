#include "cli/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "tools/terminal.h"

#define MESSAGE_BYTES_MAX 2048
#define EXCERPT_BYTES 60 // Of a long line of SQL, on each side of the caret.

hr_status cli_fail_errno(hr_error *err, int code, const char *format, ...) {
    char reason[128];
    *err = (hr_error){.status = HR_IO, .position = -1};
    va_list values;
    va_start(values, format);
    vsnprintf(err->message, sizeof err->message - sizeof reason, format, values);
    va_end(values);
    const size_t size = strlen(err->message);
    snprintf(err->message + size, sizeof err->message - size, ": %s",
             strerror_r(code, reason, sizeof reason));
    return HR_IO;
}

CLI_PRINTF(2, 0) static void print_message(const char *ending, const char *format, va_list values) {
    char message[MESSAGE_BYTES_MAX];
    vsnprintf(message, sizeof message, format, values);
    size_t width;
    char *safe = hr_terminal_text(message, strlen(message), &width);
    fprintf(stderr, "headrace: %s%s\n", safe == NULL ? "out of memory" : safe, ending);
    free(safe);
}

void cli_report_note(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_message("", format, values);
    va_end(values);
}

int cli_report_failure(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_message("", format, values);
    va_end(values);
    return STATUS_FAILED;
}

int cli_report_error(const hr_error *err) {
    return cli_report_failure("%s", err->message);
}

int cli_report_no_memory(void) {
    return cli_report_failure("out of memory");
}

int cli_report_usage(const char *command, const char *format, ...) {
    char ending[64];
    snprintf(ending, sizeof ending, " (see `headrace %s%s--help`)", command == NULL ? "" : command,
             command == NULL ? "" : " ");
    va_list values;
    va_start(values, format);
    print_message(ending, format, values);
    va_end(values);
    return STATUS_USAGE;
}

// Prints at most EXCERPT_BYTES of SQL, and returns their width.
static size_t print_excerpt(const char *start, const char *end) {
    char text[EXCERPT_BYTES];
    size_t size = 0;
    for (const char *at = start; at < end; at++) {
        text[size++] = (char)(*at == '\t' ? ' ' : *at);
    }
    size_t width = 0;
    char *safe = hr_terminal_text(text, size, &width);
    fputs(safe == NULL ? "" : safe, stderr);
    free(safe);
    return width;
}

static void print_place(const char *script, const char *place) {
    size_t number = 1;
    const char *line = script;
    for (const char *at = script; at < place; at++) {
        if (*at == '\n' || *at == '\r') {
            number += *at == '\n';
            line = at + 1;
        }
    }
    const char *line_end = place + strcspn(place, "\r\n");
    const char *start = place - line > EXCERPT_BYTES ? place - EXCERPT_BYTES : line;
    const char *end = line_end - place > EXCERPT_BYTES ? place + EXCERPT_BYTES : line_end;
    while (start > line && start < place && cli_continues_character(*start)) {
        start++;
    }
    while (end > place && cli_continues_character(*end)) {
        end--;
    }
    int indent = fprintf(stderr, "LINE %zu: %s", number, start > line ? "..." : "");
    indent += (int)print_excerpt(start, place);
    print_excerpt(place, end);
    fprintf(stderr, "%s\n%*s^\n", end < line_end ? "..." : "", indent, "");
}

int cli_report_sql_error(const hr_error *err, const char *script, size_t offset) {
    const int status = cli_report_error(err);
    if (err->position >= 0) {
        const char *place = script + strnlen(script, offset + (size_t)err->position);
        // A script that ends too soon is at fault after its last word, not on the line below.
        if (*place == '\0') {
            while (place > script && strchr(" \t\r\n", place[-1]) != NULL) {
                place--;
            }
        }
        print_place(script, place);
    }
    return status;
}

cli_size_text cli_size(uint64_t size_bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 999.95; unit++) {
        size /= 1000;
    }
    cli_size_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, size, units[unit]);
    return result;
}

static void print_json_stats(const hr_query_stats *stats) {
    const hr_query_counts counts = hr_query_counts_of(stats);
    fprintf(stderr, "{\"wall_s\":%.6f,\"io\":\"%s\"", stats->wall_s, stats->io);
    for (const hr_named_count *count = counts.items; count->name != NULL; count++) {
        fprintf(stderr, ",\"%s\":%" PRIu64, count->name, count->value);
    }
    fputs("}\n", stderr);
}

void cli_report_stats(const hr_query_stats *stats, bool as_json) {
    if (as_json) {
        print_json_stats(stats);
        return;
    }
    const double rate = stats->wall_s > 0 ? (double)stats->bytes_read / stats->wall_s : 0;
    fprintf(stderr, "time     %.3f s\n", stats->wall_s);
    fprintf(stderr, "rows     %" PRIu64 " scanned, %" PRIu64 " returned\n", stats->rows_scanned,
            stats->rows_returned);
    fprintf(stderr, "io       %s, files opened: %" PRIu64 "\n", stats->io, stats->files_opened);
    fprintf(stderr, "read     %s from storage (%s/s), %s from the page cache, %s from the cache\n",
            cli_size(stats->bytes_read).text, cli_size((uint64_t)rate).text,
            cli_size(stats->page_cache_bytes).text, cli_size(stats->cache_hit_bytes).text);
    if (stats->downloaded_bytes > 0) {
        fprintf(stderr, "fetched  %s from object storage\n",
                cli_size(stats->downloaded_bytes).text);
    }
    fprintf(stderr, "memory   %s at the peak, %s spilled\n",
            cli_size(stats->peak_memory_bytes).text, cli_size(stats->spilled_bytes).text);
    fprintf(stderr,
            "process  %" PRIu64 " minor and %" PRIu64 " major faults, %" PRIu64
            " context switches\n",
            stats->minor_faults, stats->major_faults, stats->context_switches);
}
