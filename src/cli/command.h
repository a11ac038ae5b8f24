// command.h: the commands of `headrace`. To add one, define it and list it in main.c.
#pragma once

#include "cli/arguments.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Exit statuses.
enum { STATUS_OK = 0, STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_INTERRUPTED = 130 };

typedef struct {
    const char *name;
    const char *summary;
    const char *help;
    const cli_option *options;        // Ends with a NULL name. May be NULL.
    const hr_option_table *tables[6]; // The library's options that it takes too. NULL ends them.
    // Reports its own errors, and returns the exit status.
    int (*run)(const cli_arguments *arguments);
} cli_command;

extern const cli_command cli_query_command;
extern const cli_command cli_shell_command;
extern const cli_command cli_serve_command;
extern const cli_command cli_ingest_command;
extern const cli_command cli_compact_command;
extern const cli_command cli_warm_command;
extern const cli_command cli_inspect_command;
extern const cli_command cli_gen_command;
extern const cli_command cli_doctor_command;
extern const cli_command cli_secret_command;

// Whether a person is at a terminal.
bool cli_shell_is_possible(void);
