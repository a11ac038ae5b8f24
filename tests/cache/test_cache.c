#include "engine_support.h"

#include "cache/cache.h"

#define SLICE_BYTES (64 * HR_KIB)
#define BUDGET_BYTES (33 * HR_MIB) // The pool takes 30 MiB of it.
#define CAPACITY 480               // Slices.

typedef struct {
    hr_memory *budget;
    hr_cache *cache;
    _Atomic uint64_t seed;
} fixture;

typedef struct {
    hr_memory *budget;
    hr_unit key;
} slice;

static int set_up(void **state) {
    static fixture made;
    hr_error err;
    made.budget = open_budget(BUDGET_BYTES);
    assert_ok(hr_cache_open(made.budget, &made.cache, &err));
    *state = &made;
    return 0;
}

static int tear_down(void **state) {
    fixture *const test = *state;
    hr_cache_close(test->cache);
    hr_memory_close(test->budget);
    return 0;
}

static hr_unit key_of(uint64_t table, uint64_t number) {
    return (hr_unit){.file_id = table, .first_row = number, .row_count = 1};
}

static hr_slice_presence presence_of(const fixture *test, uint64_t table, uint64_t number) {
    const hr_unit key = key_of(table, number);
    return hr_cache_probe(test->cache, &key);
}

static hr_cache_stats stats_of(const fixture *test) {
    hr_cache_stats stats;
    hr_cache_read_stats(test->cache, &stats);
    return stats;
}

static void free_slice(void *payload) {
    hr_free(((slice *)payload)->budget, payload, SLICE_BYTES);
}

// Returns whether the slice was there already. A new one is left unfinished.
static bool pin_slice(const fixture *test, hr_unit key, hr_pin *pin) {
    bool hit = hr_cache_pin_existing(test->cache, &key, pin);
    if (!hit) {
        hr_error err;
        slice *const offered = hr_alloc(test->budget, SLICE_BYTES, &err);
        HR_ASSERT(offered != NULL);
        *offered = (slice){test->budget, key};
        const hr_status status = hr_cache_pin(test->cache, &key, pin, offered, free_slice, &err);
        HR_ASSERT(status == HR_OK);
        hit = hr_pin_payload(pin) != offered;
        if (hit) {
            free_slice(offered);
        }
    }
    const slice *const found = hr_pin_payload(pin);
    HR_ASSERT(memcmp(&found->key, &key, sizeof key) == 0);
    return hit;
}

typedef struct {
    hr_cache_claim claim;
    uint64_t table;
    _Atomic uint64_t next;
} scan;

static bool scan_needs(const hr_cache_claim *claim, const hr_unit *key) {
    const scan *const running = (const scan *)claim;
    return key->file_id == running->table && key->first_row >= running->next;
}

// Scans a table of `count` slices in order, and returns the percentage that hit.
static uint64_t run_scan(const fixture *test, uint64_t table, uint64_t count) {
    scan running = {.claim.needs = scan_needs, .table = table};
    hr_cache_add_claim(test->cache, &running.claim);
    uint64_t hit_count = 0;
    while (running.next < count) {
        hr_pin pin = {.scan_bytes = count * SLICE_BYTES, .keep = true};
        hit_count += pin_slice(test, key_of(table, running.next++), &pin);
        hr_pin_finish(&pin, SLICE_BYTES);
        hr_pin_release(&pin);
    }
    hr_cache_remove_claim(test->cache, &running.claim);
    return 100 * hit_count / count;
}

static void a_slice_is_shared_from_its_first_pin(void **state) {
    const fixture *const test = *state;
    hr_pin first = {.keep = true};
    hr_pin second = {0};
    assert_int_equal(presence_of(test, 1, 0), HR_SLICE_ABSENT);
    assert_false(pin_slice(test, key_of(1, 0), &first));
    assert_int_equal(presence_of(test, 1, 0), HR_SLICE_LOADING);
    assert_true(pin_slice(test, key_of(1, 0), &second));
    hr_pin_release(&first); // Its query was cancelled; the other goes on.
    hr_pin_finish(&second, SLICE_BYTES);
    assert_int_equal(stats_of(test).pinned_bytes, SLICE_BYTES);
    hr_pin_release(&second);
    hr_pin_release(&second);
    assert_int_equal(presence_of(test, 1, 0), HR_SLICE_RESIDENT);
    const hr_cache_stats expected = {.hits = 1,
                                     .misses = 1,
                                     .hit_bytes = SLICE_BYTES,
                                     .loaded_bytes = SLICE_BYTES,
                                     .resident_bytes = SLICE_BYTES,
                                     .slice_count = 1};
    const hr_cache_stats stats = stats_of(test);
    assert_memory_equal(&stats, &expected, sizeof stats);
}

static void slices_that_are_unfinished_or_unwanted_go_with_their_last_pin(void **state) {
    const fixture *const test = *state;
    const size_t used_bytes = hr_memory_used(test->budget);
    hr_pin unfinished = {.keep = true};
    hr_pin unwanted = {.keep = false};
    assert_false(pin_slice(test, key_of(1, 0), &unfinished));
    assert_false(pin_slice(test, key_of(1, 1), &unwanted));
    hr_pin_finish(&unwanted, SLICE_BYTES);
    hr_pin_release(&unfinished);
    hr_pin_release(&unwanted);
    assert_int_equal(hr_memory_used(test->budget), used_bytes);
}

static void an_allocation_takes_all_but_what_is_pinned(void **state) {
    const fixture *const test = *state;
    hr_error err;
    run_scan(test, 1, CAPACITY);
    hr_pin pin = {0};
    assert_true(pin_slice(test, key_of(1, 100), &pin));
    assert_null(hr_alloc(test->budget, BUDGET_BYTES - SLICE_BYTES, &err));
    assert_int_equal(stats_of(test).slice_count, 1);
    assert_int_equal(stats_of(test).evictions, CAPACITY - 1);
    assert_int_equal(presence_of(test, 1, 100), HR_SLICE_RESIDENT);
    hr_pin_release(&pin);
}

static void a_loop_of_twice_the_cache_hits_half_the_time(void **state) {
    assert_int_equal(run_scan(*state, 1, 2 * CAPACITY), 0);
    for (int pass = 0; pass < 6; pass++) {
        assert_in_range(run_scan(*state, 1, 2 * CAPACITY), 48, 50);
    }
}

static void large_scans_leave_a_hot_table_alone_until_it_goes_cold(void **state) {
    enum { HOT = 1, LARGE = 2, OTHER = 3 };
    run_scan(*state, LARGE, 3 * CAPACITY);
    run_scan(*state, HOT, CAPACITY / 10);
    for (int pass = 0; pass < 5; pass++) {
        run_scan(*state, pass % 3 < 2 ? LARGE : OTHER, 3 * CAPACITY);
        assert_int_equal(run_scan(*state, HOT, CAPACITY / 10), 100);
    }
    for (int pass = 0; pass < 6; pass++) {
        run_scan(*state, LARGE, 3 * CAPACITY);
    }
    assert_int_equal(run_scan(*state, HOT, CAPACITY / 10), 0);
}

static void a_table_that_fits_is_warm_at_its_second_scan(void **state) {
    for (uint64_t table = 1; table < 5; table++) {
        assert_int_equal(run_scan(*state, table, CAPACITY * 9 / 10), 0);
        assert_int_equal(run_scan(*state, table, CAPACITY * 9 / 10), 100);
    }
}

static void a_claim_protects_until_it_lapses(void **state) {
    const fixture *const test = *state;
    run_scan(test, 1, CAPACITY / 2);
    scan stalled = {.claim.needs = scan_needs, .table = 1};
    hr_cache_add_claim(test->cache, &stalled.claim);
    for (uint64_t table = 2; table < 6; table++) {
        run_scan(test, table, CAPACITY / 2);
    }
    for (uint64_t i = 0; i < CAPACITY / 2; i++) {
        assert_int_equal(presence_of(test, 1, i), HR_SLICE_RESIDENT);
    }
    hr_cache_remove_claim(test->cache, &stalled.claim);
    for (uint64_t table = 6; table < 12; table++) {
        run_scan(test, table, CAPACITY / 2);
    }
    assert_int_equal(run_scan(test, 1, CAPACITY / 2), 0);
}

static void *scan_at_random(void *context) {
    fixture *const test = context;
    uint64_t seed = test->seed++;
    for (int i = 0; i < 12; i++) {
        run_scan(test, random_below(&seed, 3), 1 + random_below(&seed, CAPACITY));
    }
    return NULL;
}

static void concurrent_scans_keep_the_books_straight(void **state) {
    run_on_threads(8, scan_at_random, *state);
    const hr_cache_stats stats = stats_of(*state);
    assert_true(stats.hits > 0 && stats.evictions > 0);
    assert_int_equal(stats.misses, stats.evictions + stats.slice_count);
    assert_int_equal(stats.loaded_bytes, stats.evicted_bytes + stats.resident_bytes);
    assert_int_equal(stats.pinned_bytes, 0);
}

static void count_free(void *payload) {
    ++*(size_t *)payload;
}

static void many_small_slices_are_found_even_if_allocations_fail(void **state) {
    const fixture *const test = *state;
    enum { COUNT = 20000 };
    static size_t freed_count;
    hr_error err;
    for (uint64_t i = 0; i < COUNT; i++) {
        const hr_unit key = key_of(1, i);
        hr_pin pin = {.keep = true};
        hr_fault_arm(hr_memory_fault(test->budget), (int64_t)(i % 3), false);
        if (hr_cache_pin(test->cache, &key, &pin, &freed_count, count_free, &err) == HR_OK) {
            hr_pin_finish(&pin, 0);
        }
        hr_pin_release(&pin);
    }
    hr_fault_arm(hr_memory_fault(test->budget), 0, false);
    for (uint64_t i = 0; i < COUNT; i++) {
        assert_int_equal(presence_of(test, 1, i), i % 3 == 1 ? HR_SLICE_ABSENT : HR_SLICE_RESIDENT);
    }
    assert_int_equal(freed_count, 0);
}

static void a_slice_is_replaced_only_after_its_last_pin(void **state) {
    const fixture *const test = *state;
    hr_error err;
    hr_pin reader = {.keep = true};
    hr_pin packer = {0};
    assert_false(pin_slice(test, key_of(1, 0), &reader));
    hr_pin_finish(&reader, SLICE_BYTES);
    const void *const old = hr_pin_payload(&reader);
    const size_t used_bytes = hr_memory_used(test->budget);
    slice *const successor = hr_alloc(test->budget, SLICE_BYTES, &err);
    *successor = (slice){test->budget, key_of(1, 0)};

    assert_true(pin_slice(test, key_of(1, 0), &packer));
    hr_pin_replace(&packer, successor, SLICE_BYTES / 4);
    hr_pin_release(&packer);
    assert_ptr_equal(hr_pin_payload(&reader), old);
    hr_pin_release(&reader);
    assert_int_equal(hr_memory_used(test->budget), used_bytes);
    assert_int_equal(stats_of(test).resident_bytes, SLICE_BYTES / 4);
    assert_true(pin_slice(test, key_of(1, 0), &reader));
    assert_ptr_equal(hr_pin_payload(&reader), successor);
    assert_int_equal(stats_of(test).hit_bytes, 2 * SLICE_BYTES);
    hr_pin_release(&reader);
}

static void a_mark_is_taken_once_and_leaves_with_its_slice(void **state) {
    const fixture *const test = *state;
    hr_pin pin = {.keep = true};
    for (uint64_t i = 0; i < 2; i++) {
        assert_false(pin_slice(test, key_of(1, i), &pin));
        hr_pin_finish(&pin, SLICE_BYTES);
        hr_pin_mark(&pin, i == 0 ? HR_MARK_DUE : HR_MARK_SPARE);
        hr_pin_mark(&pin, HR_MARK_SPARE);
        hr_pin_release(&pin);
    }
    assert_true(hr_cache_pin_marked(test->cache, HR_MARK_DUE, &pin));
    assert_int_equal(((const slice *)hr_pin_payload(&pin))->key.first_row, 0);
    hr_pin_release(&pin);
    assert_false(hr_cache_pin_marked(test->cache, HR_MARK_DUE, &pin));
    assert_int_equal(presence_of(test, 1, 0), HR_SLICE_RESIDENT);
    assert_true(hr_cache_has_marks(test->cache));
    assert_false(hr_cache_is_evicting(test->cache));

    for (uint64_t table = 2; table < 12; table++) {
        (void)run_scan(test, table, CAPACITY);
    }
    assert_int_equal(presence_of(test, 1, 1), HR_SLICE_ABSENT);
    assert_false(hr_cache_has_marks(test->cache));
    assert_true(hr_cache_is_evicting(test->cache));
}

static void it_shows_for_a_while_that_a_shrunk_slice_has_left(void **state) {
    const fixture *const test = *state;
    hr_pin pin = {.keep = true, .scan_bytes = SLICE_BYTES};
    assert_false(pin_slice(test, key_of(1, 0), &pin));
    hr_pin_finish(&pin, SLICE_BYTES);
    slice *const successor = hr_alloc(test->budget, SLICE_BYTES, &(hr_error){0});
    *successor = (slice){test->budget, key_of(1, 0)};
    hr_pin_replace(&pin, successor, SLICE_BYTES / 4);
    hr_pin_release(&pin);
    assert_false(hr_cache_is_evicting_shrunk(test->cache));

    uint64_t table = 2;
    while (presence_of(test, 1, 0) == HR_SLICE_RESIDENT) {
        (void)run_scan(test, table++, 1);
    }
    assert_true(hr_cache_is_evicting(test->cache));
    assert_true(hr_cache_is_evicting_shrunk(test->cache));

    (void)run_scan(test, table, 2 * CAPACITY);
    assert_false(hr_cache_is_evicting_shrunk(test->cache));
}

#define CACHE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(a_slice_is_shared_from_its_first_pin),
        CACHE_TEST(slices_that_are_unfinished_or_unwanted_go_with_their_last_pin),
        CACHE_TEST(an_allocation_takes_all_but_what_is_pinned),
        CACHE_TEST(a_loop_of_twice_the_cache_hits_half_the_time),
        CACHE_TEST(large_scans_leave_a_hot_table_alone_until_it_goes_cold),
        CACHE_TEST(a_table_that_fits_is_warm_at_its_second_scan),
        CACHE_TEST(a_claim_protects_until_it_lapses),
        CACHE_TEST(concurrent_scans_keep_the_books_straight),
        CACHE_TEST(many_small_slices_are_found_even_if_allocations_fail),
        CACHE_TEST(a_slice_is_replaced_only_after_its_last_pin),
        CACHE_TEST(a_mark_is_taken_once_and_leaves_with_its_slice),
        CACHE_TEST(it_shows_for_a_while_that_a_shrunk_slice_has_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
