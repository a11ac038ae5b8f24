// Who runs, and in how many lanes. Claims never wait here, so every order of events is exact.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "admission/admission.h"
#include "base/clock.h"

#define BUDGET_BYTES (512 * HR_MIB)
#define LANES 16
#define SLOTS 32
#define QUERIES_MAX 128

static const hr_memory_estimate heavy = {.base_bytes = 12 * HR_MIB,
                                         .lane_bytes = HR_MIB / 2,
                                         .lane_count = LANES,
                                         .lane_share_bytes = 4 * HR_MIB,
                                         .has_blocking_operators = true};
static const hr_memory_estimate narrow_scan = {.base_bytes = HR_MIB, .lane_count = LANES};
static const hr_memory_estimate light = {.base_bytes = 2 * HR_MIB,
                                         .lane_bytes = HR_MIB / 2,
                                         .lane_count = 4,
                                         .reads_little = true,
                                         .has_blocking_operators = true};

static struct {
    hr_memory *budget;
    hr_admission admission;
    hr_activity activities[QUERIES_MAX];
    hr_ticket tickets[QUERIES_MAX];
    uint32_t count;
} engine;

static int open_engine(void **state) {
    (void)state;
    const hr_admission_limits limits = {.running_max = SLOTS,
                                        .queued_max = QUERIES_MAX,
                                        .lane_count = LANES,
                                        .budget_bytes = BUDGET_BYTES,
                                        .query_bytes = BUDGET_BYTES};
    hr_admission_init(&engine.admission, &limits);
    engine.count = 0;
    hr_error err;
    return hr_memory_open(BUDGET_BYTES, &engine.budget, &err) != HR_OK;
}

static int close_engine(void **state) {
    (void)state;
    for (uint32_t i = 0; i < engine.count; i++) {
        hr_ticket_release(&engine.tickets[i]);
        hr_memory_close(engine.tickets[i].account);
    }
    hr_admission_destroy(&engine.admission);
    hr_memory_close(engine.budget);
    return 0;
}

static hr_ticket *arrive(hr_claim claim, const hr_memory_estimate *estimate) {
    const uint32_t index = engine.count++;
    assert_true(index < QUERIES_MAX);
    engine.activities[index] = (hr_activity){.id = index};
    hr_ticket *ticket = &engine.tickets[index];
    *ticket = (hr_ticket){.admission = &engine.admission, .activity = &engine.activities[index]};
    hr_error err;
    assert_int_equal(hr_memory_open_account(engine.budget, SIZE_MAX, &ticket->account, &err),
                     HR_OK);
    assert_int_equal(hr_ticket_claim(ticket, claim, estimate, &err), HR_OK);
    return ticket;
}

// Starts such queries until one must wait, and makes that one overdue.
static hr_ticket *fill_with(hr_claim claim, const hr_memory_estimate *estimate) {
    hr_ticket *ticket = arrive(claim, estimate);
    while (!ticket->is_waiting) {
        ticket = arrive(claim, estimate);
    }
    ticket->waiting_since_ns -= 10 * HR_NS_PER_SECOND;
    return ticket;
}

static bool can_hold(hr_ticket *ticket, size_t size_bytes) {
    hr_error err;
    const bool fits = hr_memory_charge(ticket->account, size_bytes, &err) == HR_OK;
    if (fits) {
        hr_memory_uncharge(ticket->account, size_bytes);
    }
    return fits;
}

static hr_ticket *expect_light_query_to_run(void) {
    hr_ticket *ticket = arrive(HR_CLAIM_SLOT, NULL);
    assert_false(ticket->is_waiting);
    hr_error err;
    assert_int_equal(hr_ticket_claim(ticket, HR_CLAIM_OPTIMISTIC, &light, &err), HR_OK);
    assert_false(ticket->is_waiting);
    assert_true(can_hold(ticket, 8 * HR_MIB));
    return ticket;
}

static void light_queries_pass_those_that_wait_for_memory(void **state) {
    (void)state;
    fill_with(HR_CLAIM_GUARANTEED, &heavy);
    const hr_ticket *overdue = fill_with(HR_CLAIM_OPTIMISTIC, &heavy);
    hr_ticket *ticket = expect_light_query_to_run();
    assert_true(overdue->is_waiting);
    // One that turns out to need much must queue with the rest.
    assert_false(can_hold(ticket, 100 * HR_MIB));
    assert_true(ticket->activity->outgrown);
}

static void light_queries_pass_those_that_wait_for_a_slot(void **state) {
    (void)state;
    const hr_ticket *waiting = fill_with(HR_CLAIM_OPTIMISTIC, &narrow_scan);
    expect_light_query_to_run();
    hr_ticket_release(&engine.tickets[0]);
    assert_false(waiting->is_waiting);
}

static void a_large_scan_that_holds_little_starts_beside_heavy_queries(void **state) {
    (void)state;
    fill_with(HR_CLAIM_GUARANTEED, &heavy);
    hr_ticket *ticket = arrive(HR_CLAIM_OPTIMISTIC, &heavy);
    assert_false(ticket->is_waiting);
    assert_true(can_hold(ticket, 10 * HR_MIB));
}

static void light_queries_do_not_starve_one_that_must_run_alone(void **state) {
    (void)state;
    hr_ticket *first = arrive(HR_CLAIM_GUARANTEED, &heavy);
    hr_ticket *alone = fill_with(HR_CLAIM_EXCLUSIVE, &heavy);
    hr_ticket *early = expect_light_query_to_run();
    assert_true(arrive(HR_CLAIM_OPTIMISTIC, &narrow_scan)->is_waiting);
    hr_ticket_release(first);
    const hr_ticket *late = arrive(HR_CLAIM_OPTIMISTIC, &light);
    assert_true(late->is_waiting);
    hr_ticket_release(early);
    assert_false(alone->is_waiting);
    hr_ticket_release(alone);
    assert_false(late->is_waiting);
}

static void scans_do_not_starve_one_that_needs_an_extra(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 16; i++) {
        assert_false(arrive(HR_CLAIM_OPTIMISTIC, &heavy)->is_waiting);
    }
    const hr_ticket *large = fill_with(HR_CLAIM_FULL, &heavy);
    for (uint32_t i = 0; large->is_waiting; i++) {
        assert_true(i < 16);
        assert_true(arrive(HR_CLAIM_OPTIMISTIC, &heavy)->is_waiting);
        hr_ticket_release(&engine.tickets[i]);
    }
}

static void lanes_follow_the_share(void **state) {
    (void)state;
    assert_int_equal(arrive(HR_CLAIM_GUARANTEED, &heavy)->lane_count, LANES);
    const hr_ticket *last = fill_with(HR_CLAIM_GUARANTEED, &heavy) - 1;
    assert_in_range(last->lane_count, 2, last->share_bytes / heavy.lane_share_bytes);
    assert_true(last->lane_count < LANES);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_engine, close_engine)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(light_queries_pass_those_that_wait_for_memory),
        TEST(light_queries_pass_those_that_wait_for_a_slot),
        TEST(a_large_scan_that_holds_little_starts_beside_heavy_queries),
        TEST(light_queries_do_not_starve_one_that_must_run_alone),
        TEST(scans_do_not_starve_one_that_needs_an_extra),
        TEST(lanes_follow_the_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
