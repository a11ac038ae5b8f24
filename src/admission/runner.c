#include "admission/runner.h"

#include <string.h>

#include "admission/estimate.h"

void hr_runner_start(hr_runner *runner, const hr_plan *plan) {
    runner->plan = plan;
    runner->earlier_rows = runner->ticket->activity->rows_scanned;
    runner->estimate = hr_estimate_memory(plan, &runner->ticket->admission->limits);
}

void hr_runner_stop(hr_runner *runner) {
    hr_execution_close(runner->execution);
    runner->execution = NULL;
}

bool hr_runner_can_rewind(const hr_runner *runner) {
    const hr_plan *plan = runner->plan;
    while (plan->kind == HR_PLAN_FILTER || plan->kind == HR_PLAN_PROJECT ||
           plan->kind == HR_PLAN_LIMIT) {
        plan = plan->input;
    }
    return plan->kind == HR_PLAN_SCAN;
}

void hr_runner_rewind(hr_runner *runner) {
    hr_runner_stop(runner);
    hr_ticket_release(runner->ticket);
    runner->has_given_rows = false;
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
static hr_status begin_attempt(hr_runner *runner, hr_claim claim, hr_plan_profile *profiles,
                               hr_error *err) {
    hr_ticket *ticket = runner->ticket;
    HR_TRY(hr_ticket_acquire(ticket, claim, &runner->estimate, err));
    if (ticket->is_lean || ticket->share_bytes != hr_memory_limit(ticket->account) ||
        ticket->lane_count != count_idle_lanes(runner)) {
        hr_runner_stop(runner);
    }
    if (runner->execution != NULL) {
        return HR_OK;
    }
    hr_memory_set_share(ticket->account, ticket->share_bytes);
    ticket->activity->morsel_bytes_max = ticket->is_lean ? HR_LEAN_MORSEL_BYTES : 0;
    return open_execution(runner, ticket->lane_count, profiles, err);
}

// After a failed attempt: whether to make another, and with which claim. If not, *status is final.
static bool choose_retry(hr_runner *runner, hr_claim *claim, hr_status *status, hr_error *err) {
    hr_ticket *ticket = runner->ticket;
    hr_runner_stop(runner);
    if (*status != HR_NO_MEMORY) {
        return false;
    }
    if (ticket->activity->outgrown) {
        (*claim)++;
        return true;
    }
    const hr_admission_limits *limits = &ticket->admission->limits;
    // A retry is of use only if it could get more. A share is cut from what is free, so one within
    // a sixteenth of the limit is as good as whole. And read-ahead may take a quarter of the
    // budget, so a demand for more than the rest would fail on an idle engine too.
    const bool had_whole_share = ticket->share_bytes >= limits->query_bytes / 16 * 15;
    const bool is_too_large = hr_memory_demand(ticket->account) >
                              HR_MIN(limits->query_bytes, limits->budget_bytes / 4 * 3);
    if (had_whole_share && (is_too_large || !hr_ticket_ran_concurrently(ticket))) {
        return false;
    }
    if (*claim == HR_CLAIM_EXCLUSIVE) {
        *status = hr_ticket_blame_resting(ticket, err) == HR_OK ? *status : HR_BUSY;
        return false;
    }
    *claim = *claim == HR_CLAIM_FULL ? HR_CLAIM_EXCLUSIVE : HR_CLAIM_FULL;
    return true;
}

static hr_status try_first_chunk(hr_runner *runner, hr_claim claim, const hr_chunk **chunk,
                                 hr_error *err) {
    HR_TRY(begin_attempt(runner, claim, NULL, err));
    HR_TRY(hr_execution_next(runner->execution, chunk, err));
    return hr_ticket_commit(runner->ticket) ? HR_OK
                                            : hr_activity_check(runner->ticket->activity, err);
}

hr_status hr_runner_next(hr_runner *runner, const hr_chunk **chunk, hr_error *err) {
    if (runner->has_given_rows) {
        return hr_execution_next(runner->execution, chunk, err);
    }
    hr_claim claim = runner->estimate.grows_late ? HR_CLAIM_GUARANTEED : HR_CLAIM_OPTIMISTIC;
    hr_status status = HR_OK;
    do {
        status = try_first_chunk(runner, claim, chunk, err);
    } while (status != HR_OK && choose_retry(runner, &claim, &status, err));
    runner->has_given_rows = status == HR_OK;
    return status;
}

static hr_status try_to_end(hr_runner *runner, hr_claim claim, hr_plan_profile *profiles,
                            hr_error *err) {
    HR_TRY(begin_attempt(runner, claim, profiles, err));
    const hr_chunk *chunk = NULL;
    do {
        HR_TRY(hr_execution_next(runner->execution, &chunk, err));
    } while (chunk != NULL);
    hr_runner_stop(runner);
    return hr_ticket_commit(runner->ticket) ? HR_OK
                                            : hr_activity_check(runner->ticket->activity, err);
}

hr_status hr_runner_profile(hr_runner *runner, hr_plan_profile *profiles, uint32_t count,
                            hr_error *err) {
    hr_claim claim = HR_CLAIM_OPTIMISTIC;
    hr_status status = HR_OK;
    do {
        memset(profiles, 0, count * sizeof *profiles);
        status = try_to_end(runner, claim, profiles, err);
    } while (status != HR_OK && choose_retry(runner, &claim, &status, err));
    return status;
}
