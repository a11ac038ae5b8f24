// tables.h: makes a table of each path that the shell is started with.
#pragma once

#include "cli/arguments.h"

// Registers each operand under the name of its file or folder, and says what each table holds.
// Reports its own errors, and returns an exit status.
int cli_shell_add_tables(const cli_arguments *arguments, hr_engine *engine);
