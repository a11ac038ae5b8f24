// serve_settings.h: what the command line and the configuration file together ask of a server.
// Functions that return an int report their own errors, and return an exit status.
#pragma once

#include "cli/config.h"
#include "server/server.h"

#define CLI_SERVE_ADDRESS "127.0.0.1:8642"

typedef struct {
    cli_config config;
    cli_arguments arguments; // The file's options, and then the command line's, which so prevail.
    server_options options;
    uint64_t drain_s;
    const char **hosts;
    const char **table_options;
    server_policy *policy;
    hr_relation *relations;
    size_t relation_count;
} cli_serve_settings;

// Borrows `command_line`. Release *out whatever the result.
int cli_serve_settings_read(const cli_arguments *command_line, cli_serve_settings *out);
void cli_serve_settings_release(cli_serve_settings *settings);

// Fails if `next` differs in anything that a running server cannot change.
int cli_serve_settings_check_reload(const cli_serve_settings *first,
                                    const cli_serve_settings *next);
