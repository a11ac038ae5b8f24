// timeline.h: what `--trace` writes.
#pragma once

#include "api/front_end.h"

// Sends a timeline of queries, reads and the workers' steps to `write`, as Chrome's JSON, from a
// thread of its own. Call it before the first query, and once.
HR_MUST_USE hr_status hr_engine_start_trace(hr_engine *engine, hr_write_function *write,
                                            void *context, hr_error *err);
// Ends the timeline, and reports any failure of `write`, which is not called afterwards. Does
// nothing if no trace is under way.
HR_MUST_USE hr_status hr_engine_finish_trace(hr_engine *engine, hr_error *err);
