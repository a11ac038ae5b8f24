// parser_thread.h: the only threads that may call libpg_query.
//
// Every thread that parses takes a pthread key and never returns it, and deep trees need more
// stack than a caller's thread may have. So a few threads with large stacks start on demand and
// last as long as the process. They block signals, and start afresh in a forked child.
#pragma once

#include "base/error.h"

typedef hr_status hr_parser_job(void *context, hr_error *err);

// Blocks until `job` has run on a parser thread, and returns its status.
HR_MUST_USE hr_status hr_parser_thread_run(hr_parser_job *job, void *context, hr_error *err);
