// editor.h: reads the shell's lines, with editing, history and completion. One to a process.
#pragma once

#include "headrace.h"

typedef struct cli_editor cli_editor;

// Call this before any thread starts, since it sets the locale.
void cli_editor_prepare(void);

// Borrows `engine`, whose names it completes. NULL if there is no memory.
cli_editor *cli_editor_open(hr_engine *engine);

typedef enum { CLI_EDITOR_LINE, CLI_EDITOR_INTERRUPTED, CLI_EDITOR_ENDED } cli_editor_event;

// `earlier` is the statement's lines so far, or empty. *line ends with a line feed, and is lent
// until the next call.
cli_editor_event cli_editor_read(cli_editor *editor, const char *earlier, const char **line);

// Adds a whole statement to the history, for this shell and later ones.
void cli_editor_remember(cli_editor *editor, const char *statement);

// Accepts NULL.
void cli_editor_close(cli_editor *editor);
