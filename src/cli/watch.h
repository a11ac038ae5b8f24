// watch.h: runs a query into a sink while another thread watches: it draws the progress bar, and
// ends the process if the reader of a pipe goes away, even when there is nothing to write yet.
#pragma once

#include "cli/sink.h"

typedef struct {
    hr_write_function *write;
    void *context;
    int pipe_fd;  // Whose reader may go away; or -1.
    bool is_seen; // What is written appears on the screen, or may do so through a pager.
} cli_outlet;

HR_MUST_USE hr_status cli_watch_outlet(hr_query *query, hr_format format, cli_outlet outlet,
                                       hr_error *err);

HR_MUST_USE hr_status cli_watch_query(hr_query *query, hr_format format, cli_sink *sink,
                                      hr_error *err);
