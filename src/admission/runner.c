#include "admission/runner.h"

#include "admission/estimate.h"

void hr_runner_start(hr_runner *runner, const hr_plan *plan) {
    runner->plan = plan;
    runner->earlier_rows = runner->ticket->activity->rows_scanned;
    runner->estimate = hr_estimate_memory(plan, &runner->ticket->admission->limits);
}

void hr_runner_stop(hr_runner *runner) {
    hr_execution_close(runner->execution);
    runner->execution = NULL;
    runner->is_running = false;
}

bool hr_runner_can_rewind(const hr_runner *runner) {
    const hr_plan *plan = runner->plan;
    while (plan->kind == HR_PLAN_FILTER || plan->kind == HR_PLAN_PROJECT ||
           plan->kind == HR_PLAN_LIMIT) {
        plan = plan->input;
    }
    return plan->kind == HR_PLAN_SCAN;
}

static hr_status open_execution(hr_runner *runner, uint32_t lane_count, hr_plan_profile *profiles,
                                hr_error *err) {
    hr_activity *activity = runner->ticket->activity;
    activity->rows_scanned = runner->earlier_rows;
    activity->rows_to_scan = runner->earlier_rows;
    return hr_execution_open(runner->store, runner->ticket->account, activity, runner->plan,
                             lane_count, profiles, &runner->execution, err);
}

static uint32_t count_idle_lanes(const hr_runner *runner) {
    return hr_admission_count_lanes(&runner->estimate, hr_memory_limit(runner->ticket->account));
}

hr_status hr_runner_check(hr_runner *runner, hr_error *err) {
    const hr_status status = open_execution(runner, count_idle_lanes(runner), NULL, err);
    return status == HR_NO_MEMORY && hr_ticket_ran_concurrently(runner->ticket) ? HR_OK : status;
}

// An execution that hr_runner_check opened is kept if it was sized as the claim turns out.
static hr_status begin(hr_runner *runner, hr_plan_profile *profiles, hr_error *err) {
    hr_ticket *ticket = runner->ticket;
    HR_TRY(hr_ticket_acquire(ticket, &runner->estimate, err));
    if (ticket->is_lean || ticket->share_bytes != hr_memory_limit(ticket->account) ||
        ticket->lane_count != count_idle_lanes(runner)) {
        hr_runner_stop(runner);
    }
    if (runner->execution != NULL) {
        return HR_OK;
    }
    hr_memory_set_share(ticket->account, ticket->share_bytes);
    ticket->activity->morsel_bytes_max = ticket->is_lean ? HR_LEAN_MORSEL_BYTES : 0;
    // Scans load metadata as they open. It is in no query's account, so they cannot wait for it.
    hr_status status = open_execution(runner, ticket->lane_count, profiles, err);
    while (status == HR_NO_MEMORY && hr_grant_await_room(ticket->account)) {
        status = open_execution(runner, ticket->lane_count, profiles, err);
    }
    return status;
}

static hr_status try_first_chunk(hr_runner *runner, const hr_chunk **chunk, hr_error *err) {
    HR_TRY(begin(runner, NULL, err));
    runner->is_running = true;
    return hr_execution_next(runner->execution, chunk, err);
}

static hr_status take_first_chunk(hr_runner *runner, const hr_chunk **chunk, hr_error *err) {
    runner->ticket->can_start_over = true;
    hr_status status = try_first_chunk(runner, chunk, err);
    while (status == HR_NO_MEMORY && hr_ticket_should_start_over(runner->ticket)) {
        hr_runner_stop(runner);
        status = try_first_chunk(runner, chunk, err);
    }
    runner->ticket->can_start_over = false;
    return status;
}

hr_status hr_runner_next(hr_runner *runner, const hr_chunk **chunk, hr_error *err) {
    const hr_status status = runner->is_running ? hr_execution_next(runner->execution, chunk, err)
                                                : take_first_chunk(runner, chunk, err);
    return hr_ticket_explain(runner->ticket, status, err);
}

hr_status hr_runner_profile(hr_runner *runner, hr_plan_profile *profiles, hr_error *err) {
    hr_status status = begin(runner, profiles, err);
    for (bool has_rows = true; status == HR_OK && has_rows;) {
        const hr_chunk *chunk = NULL;
        status = hr_execution_next(runner->execution, &chunk, err);
        has_rows = chunk != NULL;
    }
    hr_runner_stop(runner);
    return hr_ticket_explain(runner->ticket, status, err);
}
