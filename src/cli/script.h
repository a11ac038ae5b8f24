// script.h: finds the SQL of `headrace query`: in an argument, in a file or on standard input.
#pragma once

#include "cli/arguments.h"

// Reports its own errors, and returns an exit status. The caller frees *out, whatever the result.
int cli_script_read(const cli_arguments *arguments, char **out);
