// report.h: what the commands say on standard error. Messages may quote names and values from
// files, so they are always made safe for a terminal. Each int is the exit status that fits.
#pragma once

#include "api/front_end.h"

#define CLI_PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

// Fills `err` with the message, a colon and the text of the errno value `code`. Returns HR_IO.
CLI_PRINTF(3, 4) hr_status cli_fail_errno(hr_error *err, int code, const char *format, ...);

CLI_PRINTF(1, 2) void cli_report_note(const char *format, ...);
CLI_PRINTF(1, 2) int cli_report_failure(const char *format, ...);
int cli_report_error(const hr_error *err);
int cli_report_no_memory(void);

// Points to the help of `command`, or of the whole program if that is NULL.
CLI_PRINTF(2, 3) int cli_report_usage(const char *command, const char *format, ...);

// If `err` has a position, counted from script[offset], shows that line with a caret under it.
int cli_report_sql_error(const hr_error *err, const char *script, size_t offset);

void cli_report_stats(const hr_query_stats *stats, bool as_json);

// For people: 512 B, 1.5 GB. Use as cli_size(bytes).text.
typedef struct {
    char text[16];
} cli_size_text;
cli_size_text cli_size(uint64_t size_bytes);

// Whether a byte of UTF-8 is not the first of its character.
static inline bool cli_continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}
