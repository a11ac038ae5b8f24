// watch.h: runs a query into a sink while another thread watches: it draws the progress bar, and
// ends the process if the reader of a pipe goes away, even when there is nothing to write yet.
#pragma once

#include "cli/sink.h"

HR_MUST_USE hr_status cli_watch_query(hr_query *query, hr_format format, cli_sink *sink,
                                      hr_error *err);
