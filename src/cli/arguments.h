// arguments.h: the words after a command's name. Options and operands may come in any order.
// Functions that return an int report their own errors, and return an exit status.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api/front_end.h"

// An option that the command reads itself. Those of the library come in an hr_option_table.
typedef struct {
    const char *name;
    char letter; // Or 0.
    // If not NULL, the value when none follows an equals sign; the next word is then never taken.
    const char *implied_value;
} cli_option;

typedef struct {
    const char *option;           // Its name; NULL for an operand.
    const hr_option_table *table; // That has the option; or NULL.
    const char *value;
} cli_argument;

typedef struct {
    const char *command;
    cli_argument *items;
    size_t count;
    bool wants_help;
} cli_arguments;

// Borrows everything. `tables` is NULL, or ends with NULL. The caller frees out->items, whatever
// the result.
int cli_arguments_parse(char **words, size_t word_count, const cli_option *options,
                        const hr_option_table *const *tables, cli_arguments *out);

bool cli_argument_is(cli_argument argument, const char *name);

// The last value given for an option, or NULL.
const char *cli_arguments_value(const cli_arguments *arguments, const char *name);

// Leaves *out as it is if the option was not given.
int cli_arguments_number(const cli_arguments *arguments, const char *name, uint64_t min,
                         uint64_t max, uint64_t *out);

// Gives the one operand, or NULL if there is none. `what` names it if there are several.
int cli_arguments_operand(const cli_arguments *arguments, const char *what, const char **out);

// The names and values of the engine's options, or else of the other tables', as the library takes
// them. The caller frees the array, which has room for one more pair. NULL if there is no memory.
const char **cli_arguments_pairs(const cli_arguments *arguments, bool of_engine);

// Reports HR_INVALID_ARGUMENT as wrong usage, and any other error as a failure.
int cli_arguments_report_error(const cli_arguments *arguments, const hr_error *err);

// Opens an engine with the engine options, and registers each `--table`. Unless it
// `allows_paths`, SQL reaches only those. The caller closes *out, whatever the result.
int cli_arguments_open_engine(const cli_arguments *arguments, bool allows_paths, hr_engine **out);
