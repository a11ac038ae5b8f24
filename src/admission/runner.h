// runner.h: executes a plan under admission. For one thread at a time.
#pragma once

#include "admission/admission.h"
#include "exec/execution.h"

// Its owner zeroes it and sets the first two members, which it borrows.
typedef struct {
    const hr_store *store;
    hr_ticket *ticket;

    const hr_plan *plan;
    hr_memory_estimate estimate;
    uint64_t earlier_rows; // Scanned before this plan.
    hr_execution *execution;
    bool is_running; // It has been admitted, and asked for a chunk.
} hr_runner;

// Does no work, and claims no memory, before the first call for a chunk. Borrows `plan`.
void hr_runner_start(hr_runner *runner, const hr_plan *plan);
// Optional, before the first call for a chunk: fails now if the plan cannot be executed at all.
HR_MUST_USE hr_status hr_runner_check(hr_runner *runner, hr_error *err);
// As hr_execution_next. Before the first chunk it may start over, to end a deadlock over memory.
HR_MUST_USE hr_status hr_runner_next(hr_runner *runner, const hr_chunk **chunk, hr_error *err);
// In place of hr_runner_next: runs to the end for the sake of `profiles`, zeroed, one for each
// plan id.
HR_MUST_USE hr_status hr_runner_profile(hr_runner *runner, hr_plan_profile *profiles,
                                        hr_error *err);
// Whether every run gives the same rows in the same order, and does no more work than a scan.
bool hr_runner_can_rewind(const hr_runner *runner);
// Stops and frees the execution, but leaves the ticket as it is. May be called at any time. The
// next chunk is then the first again.
void hr_runner_stop(hr_runner *runner);
