// sink.h: where output goes. Open, write, commit, close; at most two at a time.
//
// A regular file is written under no name, or a hidden one, and takes its place only at the commit.
// Until then any file of that name is untouched, and may be read by the query. Standard output,
// pipes and devices are written directly.
#pragma once

#include <limits.h>

#include "api/front_end.h"

typedef struct {
    int fd;
    const char *name; // For messages.
    bool is_terminal; // What is written is then made safe, but for line feeds.
    bool is_staged;
    char path[PATH_MAX];        // Staged: the final name, after any symbolic links.
    char hidden_path[PATH_MAX]; // Staged: the name meanwhile, or empty.
} cli_sink;

// Borrows `path`, which is NULL or "-" for standard output. Close the sink even if this fails.
HR_MUST_USE hr_status cli_sink_open(cli_sink *sink, const char *path, hr_error *err);

// An hr_write_function, whose context is the sink.
HR_MUST_USE hr_status cli_sink_write(void *context, const void *data, size_t size, hr_error *err);

// Empties a staged sink.
HR_MUST_USE hr_status cli_sink_rewind(cli_sink *sink, hr_error *err);

HR_MUST_USE hr_status cli_sink_commit(cli_sink *sink, hr_error *err);

// Discards a staged file that was not committed.
void cli_sink_close(cli_sink *sink);

// Writes text to standard output, reports any failure, and returns the exit status.
int cli_print(const char *text);
