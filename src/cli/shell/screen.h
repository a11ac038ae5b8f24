// screen.h: where the shell's results go: to the terminal if they fit it, and else to a pager.
// Open, write, close.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "api/front_end.h"

typedef struct {
    size_t columns;
    size_t rows;
} cli_screen_size;

cli_screen_size cli_screen_measure(void);

typedef struct {
    cli_screen_size size;
    FILE *out;         // Standard output or the pager; NULL while it is not known which.
    bool is_dismissed; // The reader has left the pager, and wants no more.
    char *held;        // What came before that was known.
    size_t held_size;
    size_t held_rows;
    size_t held_cells; // In the last of those rows.
} cli_screen;

cli_screen cli_screen_open(bool may_page);

// An hr_write_function, whose context is the screen. The text must be safe for a terminal.
HR_MUST_USE hr_status cli_screen_write(void *context, const void *data, size_t size, hr_error *err);

// Shows what is held, or waits for the reader to leave the pager. Reports its own errors.
void cli_screen_close(cli_screen *screen);
