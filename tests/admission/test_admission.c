// Who runs, in how many lanes, and with what grant. Claims never wait here, so every order of
// events is exact.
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
    hr_workers *workers;
    size_t held_bytes[QUERIES_MAX];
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
    return hr_memory_open(BUDGET_BYTES, &engine.budget, &err) != HR_OK ||
           hr_workers_open(1, &engine.workers, &err) != HR_OK;
}

static int close_engine(void **state) {
    (void)state;
    for (uint32_t i = 0; i < engine.count; i++) {
        hr_ticket_release(&engine.tickets[i]);
        hr_memory_uncharge(engine.tickets[i].account, engine.held_bytes[i]);
        hr_memory_close(engine.tickets[i].account);
    }
    hr_admission_destroy(&engine.admission);
    hr_workers_close(engine.workers);
    hr_memory_close(engine.budget);
    return 0;
}

static hr_ticket *arrive(const hr_memory_estimate *estimate) {
    const uint32_t index = engine.count++;
    assert_true(index < QUERIES_MAX);
    // Being cancelled, it fails where an allocation would wait.
    engine.activities[index] = (hr_activity){.id = index, .cancelled = true};
    engine.held_bytes[index] = 0;
    hr_ticket *ticket = &engine.tickets[index];
    *ticket = (hr_ticket){.admission = &engine.admission,
                          .activity = &engine.activities[index],
                          .workers = engine.workers};
    hr_error err;
    assert_int_equal(hr_ticket_open_account(ticket, engine.budget, SIZE_MAX, &err), HR_OK);
    assert_int_equal(hr_ticket_claim(ticket, estimate, &err), HR_OK);
    return ticket;
}

// Makes the account hold `size_bytes`, unless it would have to wait. A wait lasts to the test's
// end.
static bool hold(hr_ticket *ticket, size_t size_bytes) {
    size_t *held_bytes = &engine.held_bytes[ticket - engine.tickets];
    hr_error err;
    if (size_bytes < *held_bytes) {
        hr_memory_uncharge(ticket->account, *held_bytes - size_bytes);
    } else if (hr_memory_charge(ticket->account, size_bytes - *held_bytes, &err) != HR_OK) {
        ticket->overdrawn_ns += ticket->overdrawn_ns != 0 ? 1000 * HR_NS_PER_SECOND : 0;
        return false;
    }
    *held_bytes = size_bytes;
    return true;
}

static void end(hr_ticket *ticket) {
    assert_true(hold(ticket, 0));
    hr_ticket_release(ticket);
}

// As the one operator of a query does.
static bool ask(hr_ticket *ticket, size_t size_bytes) {
    return hr_grant_ask(ticket->account, size_bytes, ticket->share_bytes / 2);
}

static size_t ceiling_of(hr_ticket *ticket) {
    return hr_grant_scale(ticket->account, ticket->share_bytes / 2);
}

static void grow_while_allowed(hr_ticket *ticket) {
    for (size_t size_bytes = HR_MIB; ask(ticket, size_bytes); size_bytes += HR_MIB) {
        assert_true(hold(ticket, size_bytes));
    }
}

// Starts such queries, whose operators take all they can, until one must wait; and makes that one
// overdue.
static hr_ticket *fill_with(const hr_memory_estimate *estimate) {
    hr_ticket *ticket = arrive(estimate);
    while (!ticket->is_waiting) {
        if (estimate->has_blocking_operators) {
            grow_while_allowed(ticket);
        }
        ticket = arrive(estimate);
    }
    ticket->waiting_since_ns -= 10 * HR_NS_PER_SECOND;
    return ticket;
}

static hr_ticket *expect_light_query_to_run(void) {
    hr_ticket *ticket = arrive(NULL);
    assert_false(ticket->is_waiting);
    hr_error err;
    assert_int_equal(hr_ticket_claim(ticket, &light, &err), HR_OK);
    assert_false(ticket->is_waiting);
    assert_true(ask(ticket, 8 * HR_MIB) && hold(ticket, 8 * HR_MIB));
    return ticket;
}

// ---- The queue ----

static void light_queries_pass_those_that_wait_for_memory(void **state) {
    (void)state;
    const hr_ticket *overdue = fill_with(&heavy);
    hr_ticket *ticket = expect_light_query_to_run();
    assert_true(overdue->is_waiting);
    // One that turns out to need much must spill, or wait with the rest.
    assert_false(ask(ticket, 100 * HR_MIB));
    assert_false(hold(ticket, 100 * HR_MIB));
}

static void light_queries_pass_those_that_wait_for_a_slot(void **state) {
    (void)state;
    const hr_ticket *waiting = fill_with(&narrow_scan);
    expect_light_query_to_run();
    hr_ticket_release(&engine.tickets[0]);
    assert_false(waiting->is_waiting);
}

static void queries_that_outgrow_the_light_eighth_do_not_fill_the_budget(void **state) {
    (void)state;
    hr_ticket *ticket = arrive(&light);
    for (; !ticket->is_waiting; ticket = arrive(&light)) {
        assert_true(hold(ticket, ticket->tolerated_bytes = 40 * HR_MIB));
    }
    assert_true(hr_memory_used(engine.budget) <= BUDGET_BYTES / 8 * 7);
    assert_false(
        arrive(&(hr_memory_estimate){.base_bytes = HR_MIB, .reads_little = true})->is_waiting);
}

static void a_large_scan_that_holds_little_starts_beside_heavy_queries(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 4; i++) {
        grow_while_allowed(arrive(&heavy));
        for (hr_ticket *each = engine.tickets; each <= engine.tickets + i; each++) {
            assert_true(hold(each, HR_MIN(hr_memory_used(each->account), ceiling_of(each))));
        }
    }
    hr_ticket *ticket = arrive(&heavy);
    assert_false(ticket->is_waiting);
    assert_true(hold(ticket, 10 * HR_MIB));
}

static void light_queries_do_not_starve_one_that_must_run_alone(void **state) {
    (void)state;
    hr_ticket *first = arrive(&heavy);
    hr_ticket *alone = fill_with(&(hr_memory_estimate){.base_bytes = BUDGET_BYTES / 8 * 7});
    hr_ticket *early = expect_light_query_to_run();
    assert_true(arrive(&narrow_scan)->is_waiting);
    end(first);
    const hr_ticket *late = arrive(&light);
    assert_true(late->is_waiting);
    end(early);
    assert_false(alone->is_waiting);
    end(alone);
    assert_false(late->is_waiting);
}

static void scans_do_not_starve_one_that_needs_much(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 12; i++) {
        assert_false(arrive(&heavy)->is_waiting);
    }
    const hr_ticket *large = fill_with(&(hr_memory_estimate){.base_bytes = BUDGET_BYTES / 2});
    for (uint32_t i = 0; large->is_waiting; i++) {
        assert_true(i < 12);
        assert_true(arrive(&heavy)->is_waiting);
        hr_ticket_release(&engine.tickets[i]);
    }
}

static void lanes_follow_the_share(void **state) {
    (void)state;
    assert_int_equal(arrive(&heavy)->lane_count, LANES);
    const hr_ticket *last = fill_with(&heavy) - 1;
    assert_in_range(last->lane_count, 2, last->share_bytes / heavy.lane_share_bytes);
    assert_true(last->lane_count < LANES);
}

// ---- Grants ----

static void a_query_that_is_alone_has_its_limits_whole(void **state) {
    (void)state;
    hr_ticket *ticket = arrive(&heavy);
    grow_while_allowed(ticket);
    assert_int_equal(hr_memory_used(ticket->account), BUDGET_BYTES / 2);
    assert_int_equal(ceiling_of(ticket), BUDGET_BYTES / 2);
    assert_true(hold(ticket, BUDGET_BYTES - HR_MIB));
}

static void memory_is_handed_on_only_once_it_is_shed(void **state) {
    (void)state;
    hr_ticket *first = arrive(&heavy);
    grow_while_allowed(first);
    hr_ticket *second = arrive(&heavy);
    assert_false(ask(second, 160 * HR_MIB));
    const size_t left_bytes = ceiling_of(first);
    assert_in_range(left_bytes, 160 * HR_MIB, 200 * HR_MIB);
    assert_false(ask(first, left_bytes + HR_MIB));
    assert_false(ask(second, 160 * HR_MIB));
    assert_true(hold(first, 100 * HR_MIB));
    assert_true(ask(second, 160 * HR_MIB));
    end(second);
    assert_true(ask(first, BUDGET_BYTES / 2));
}

static void one_query_at_a_time_overdraws_and_the_oldest_is_next(void **state) {
    (void)state;
    hr_ticket *oldest = arrive(&heavy);
    hr_ticket *younger = arrive(&heavy);
    hr_ticket *quickest = arrive(&heavy);
    assert_true(hold(quickest, 200 * HR_MIB));
    assert_false(hold(younger, 150 * HR_MIB));
    assert_false(hold(oldest, 150 * HR_MIB));
    assert_true(arrive(&narrow_scan)->is_waiting);
    expect_light_query_to_run();
    assert_true(hold(quickest, 450 * HR_MIB));
    end(quickest);
    assert_false(hold(younger, 150 * HR_MIB));
    assert_true(hold(oldest, 150 * HR_MIB));
}

static void an_overdraft_waits_for_others_to_shed(void **state) {
    (void)state;
    hr_ticket *sorter = arrive(&heavy);
    grow_while_allowed(sorter);
    hr_ticket *collector = arrive(&heavy);
    assert_false(hold(collector, 300 * HR_MIB));
    assert_true(ceiling_of(sorter) < 32 * HR_MIB);
    assert_true(hold(sorter, ceiling_of(sorter)));
    assert_true(hold(collector, 300 * HR_MIB));
}

static void an_overdraft_does_not_hold_up_the_queue_for_ever(void **state) {
    (void)state;
    const hr_ticket *endless = arrive(&narrow_scan);
    hr_ticket *collector = arrive(&heavy);
    assert_false(hold(collector, BUDGET_BYTES - HR_MIB));
    // As if the allocation still waited, and had done so for a minute.
    hr_memory_set_grant(collector->account, NULL);
    assert_true(hold(collector, BUDGET_BYTES - HR_MIB));
    collector->overdrawn_since_ns -= 60 * HR_NS_PER_SECOND;
    assert_int_equal(collector->grant.cover(&collector->grant), HR_GRANT_WAIT);

    collector->overdrawn_ns += 1000 * HR_NS_PER_SECOND;
    const hr_ticket *queued = arrive(&narrow_scan);
    assert_true(queued->is_waiting);
    assert_int_equal(collector->grant.cover(&collector->grant), HR_GRANT_FAIL);
    end(collector);
    assert_true(endless->is_active && queued->is_active);
}

static void a_query_that_is_being_planned_waits_for_a_full_budget(void **state) {
    (void)state;
    hr_ticket *sorter = arrive(&heavy);
    grow_while_allowed(sorter);
    // Read-ahead has taken the rest.
    hr_error err;
    size_t taken_bytes = 0;
    for (size_t size_bytes = BUDGET_BYTES; size_bytes > 0; size_bytes /= 2) {
        taken_bytes += hr_memory_charge(engine.budget, size_bytes, &err) == HR_OK ? size_bytes : 0;
    }
    hr_ticket *planned = arrive(NULL);
    assert_false(hold(planned, HR_KIB));
    assert_true(hr_grant_make_room(planned->account));
    assert_true(ceiling_of(sorter) < 32 * HR_MIB);
    hr_memory_uncharge(engine.budget, taken_bytes);
}

static void a_deadlock_is_ended_by_a_query_that_can_start_over(void **state) {
    (void)state;
    hr_ticket *fresh = arrive(&heavy);
    hr_ticket *streaming = arrive(&heavy);
    fresh->can_start_over = true;
    // Both have found the budget full, and nothing has happened for two seconds.
    fresh->short_ns = engine.admission.last_wait_ns = hr_clock_ns() + 1000 * HR_NS_PER_SECOND;
    streaming->short_ns = fresh->short_ns;
    assert_true(hr_grant_make_room(streaming->account));
    streaming->short_ns = engine.admission.last_wait_ns = fresh->short_ns;
    engine.admission.quiet_since_ns -= 2 * HR_NS_PER_SECOND;
    assert_true(hr_grant_make_room(streaming->account));
    assert_true(hr_ticket_should_start_over(fresh));
    assert_false(hr_ticket_should_start_over(streaming));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_engine, close_engine)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(light_queries_pass_those_that_wait_for_memory),
        TEST(light_queries_pass_those_that_wait_for_a_slot),
        TEST(queries_that_outgrow_the_light_eighth_do_not_fill_the_budget),
        TEST(a_large_scan_that_holds_little_starts_beside_heavy_queries),
        TEST(light_queries_do_not_starve_one_that_must_run_alone),
        TEST(scans_do_not_starve_one_that_needs_much),
        TEST(lanes_follow_the_share),
        TEST(a_query_that_is_alone_has_its_limits_whole),
        TEST(memory_is_handed_on_only_once_it_is_shed),
        TEST(one_query_at_a_time_overdraws_and_the_oldest_is_next),
        TEST(an_overdraft_waits_for_others_to_shed),
        TEST(a_deadlock_is_ended_by_a_query_that_can_start_over),
        TEST(a_query_that_is_being_planned_waits_for_a_full_budget),
        TEST(an_overdraft_does_not_hold_up_the_queue_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
