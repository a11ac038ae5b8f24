// config.h: a server's configuration file, in YAML. Functions that return an int report their own
// errors, with the line, and return an exit status.
#pragma once

#include <yaml.h>

#include "cli/command.h"
#include "server/policy.h"

// Zero is closed.
typedef struct {
    const char *path;
    yaml_document_t document;
    bool is_open;
} cli_config;

// Close it whatever the result.
int cli_config_open(const char *path, cli_config *out);
void cli_config_close(cli_config *config);

// No fewer than its options, tables and views.
size_t cli_config_size(cli_config *config);

// These two append to arrays that have room. What they add borrows from the file.
int cli_config_read_options(cli_config *config, const cli_command *command, cli_arguments *out);
int cli_config_read_relations(cli_config *config, hr_relation *out, size_t *count);

// The policy gets copies.
int cli_config_read_users(cli_config *config, server_policy *policy);
