// timeline.h: writes a trace as Chrome's JSON while it is being recorded, on a thread of its own.
#pragma once

#include "api/tools.h"
#include "base/trace.h"
#include "exec/plan.h"

typedef struct hr_timeline hr_timeline;

// Borrows `budget`. On success the caller owns *out.
HR_MUST_USE hr_status hr_timeline_open(hr_memory *budget, hr_write_function *write, void *context,
                                       hr_timeline **out, hr_error *err);
// Lent until the timeline is closed. What is recorded after the finish is dropped.
hr_trace *hr_timeline_trace(hr_timeline *timeline);
// Writes the rest. Only the first call does anything.
HR_MUST_USE hr_status hr_timeline_finish(hr_timeline *timeline, hr_error *err);
// Accepts NULL.
void hr_timeline_close(hr_timeline *timeline);

// Names each operator of `plan` for the trace, by id, in `arena`. NULL on failure.
const char *const *hr_timeline_name_operators(const hr_plan *plan, uint32_t count, hr_arena *arena,
                                              hr_error *err);
