// execution.h: runs one plan on the workers, and hands its rows to the calling thread in order.
#pragma once

#include "plan/plan.h"

typedef struct hr_execution hr_execution;

// Borrows everything. `profiles` is NULL, or zeroed and indexed by plan id; read it only after
// the close. Work starts at the first call for a chunk. On success the caller owns *out.
HR_MUST_USE hr_status hr_execution_open(const hr_store *store, hr_memory *memory,
                                        hr_activity *activity, const hr_plan *plan,
                                        uint32_t lane_count, hr_plan_profile *profiles,
                                        hr_execution **out, hr_error *err);

// Blocks, then lends a chunk until the next call. It has rows, and no selection. NULL at the end.
HR_MUST_USE hr_status hr_execution_next(hr_execution *execution, const hr_chunk **chunk,
                                        hr_error *err);

// The same, but also NULL if it would have to wait past `deadline_ns`. It may be called again.
HR_MUST_USE hr_status hr_execution_next_by(hr_execution *execution, uint64_t deadline_ns,
                                           const hr_chunk **chunk, hr_error *err);

// Accepts NULL. Stops what still runs, and waits for it.
void hr_execution_close(hr_execution *execution);
