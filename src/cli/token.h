// token.h: the secret that a server asks of its clients.
#pragma once

#include "cli/arguments.h"

#define CLI_TOKEN_BYTES_MAX 4096

// From --token-file, or else from HEADRACE_TOKEN. `out` is empty if neither is given.
int cli_token_read(const cli_arguments *arguments, char out[CLI_TOKEN_BYTES_MAX + 1]);
