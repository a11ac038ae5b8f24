// terminal.h: users' text, made safe to show.
#pragma once

#include <stddef.h>

// A copy that is safe to show on a terminal, and its width in cells. The caller frees it. NULL if
// there is no memory.
char *hr_terminal_text(const char *text, size_t size, size_t *width);
// The same as a JSON string, with its quotes.
char *hr_json_text(const char *text);
