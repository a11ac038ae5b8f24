#include "engine_support.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "memory/arena.h"
#include "memory/buffer.h"
#include "memory/poison.h"
#include "memory/pool.h"
#include "memory/seats.h"
#include "topology_support.h"

#define SLICE_BYTES (512 * HR_KIB + HR_PAGE_BYTES)

typedef struct {
    unsigned char *data;
    size_t size;
    unsigned char mark;
} block;

// A stand-in for the cache, which evicts at random and so leaves the pool in fragments.
typedef struct {
    hr_memory *budget;
    pthread_mutex_t lock;
    uint64_t seed;
    block blocks[4096];
    size_t count;
} hoard;

static size_t evict_one(void *context, size_t wanted_bytes) {
    (void)wanted_bytes;
    hoard *const held = context;
    block victim = {0};
    pthread_mutex_lock(&held->lock);
    if (held->count > 0) {
        block *const place = &held->blocks[random_below(&held->seed, held->count)];
        victim = *place;
        *place = held->blocks[--held->count];
    }
    pthread_mutex_unlock(&held->lock);
    hr_free(held->budget, victim.data, victim.size);
    return victim.size;
}

static void hoard_block(hoard *held, size_t size) {
    hr_error err;
    unsigned char *const data = hr_alloc(held->budget, size, &err);
    HR_ASSERT(data != NULL);
    pthread_mutex_lock(&held->lock);
    HR_ASSERT(held->count < HR_COUNT_OF(held->blocks));
    held->blocks[held->count++] = (block){.data = data, .size = size};
    pthread_mutex_unlock(&held->lock);
}

static void open_hoard(hoard *held, size_t limit_bytes) {
    *held = (hoard){.budget = open_budget(limit_bytes), .lock = PTHREAD_MUTEX_INITIALIZER};
    hr_memory_add_reclaimer(held->budget, evict_one, held);
}

static void close_hoard(hoard *held) {
    while (evict_one(held, 1) > 0) {
    }
    hr_memory_close(held->budget);
}

// A few bytes in every page are enough to catch blocks that overlap.
static void mark_block(const block *marked) {
    for (size_t i = 0; i < marked->size; i += 1021) {
        marked->data[i] = marked->mark;
    }
}

static void check_marks(const block *marked, size_t size) {
    for (size_t i = 0; i < size; i += 1021) {
        HR_ASSERT(marked->data[i] == marked->mark);
    }
}

static size_t random_size(uint64_t *seed, unsigned bits_max) {
    return random_below(seed, UINT64_C(1) << random_below(seed, bits_max + 1));
}

static void blocks_keep_their_bytes_through_resizes_and_shortage(void **state) {
    (void)state;
    const size_t limit_bytes = 12 * HR_MIB;
    hr_memory *const budget = open_budget(limit_bytes);
    block blocks[96] = {0};
    uint64_t seed = 1;
    size_t refusal_count = 0;
    for (int step = 0; step < 6000; step++) {
        block *const chosen = &blocks[random_below(&seed, HR_COUNT_OF(blocks))];
        const size_t size = random_size(&seed, 23);
        hr_error err;
        unsigned char *const data = hr_resize(budget, chosen->data, chosen->size, size, &err);
        if (data == NULL) {
            // Fragmentation is never the reason, but for pages that the system cannot split.
            const size_t slack_bytes = (size_t)getpagesize() * 2 * HR_COUNT_OF(blocks);
            assert_true(hr_memory_used(budget) + size + slack_bytes > limit_bytes);
            check_marks(chosen, chosen->size);
            refusal_count++;
            continue;
        }
        assert_int_equal((uintptr_t)data % 16, 0);
        chosen->data = data;
        check_marks(chosen, HR_MIN(size, chosen->size));
        *chosen = (block){data, size, (unsigned char)step};
        mark_block(chosen);
        assert_in_range(hr_memory_resident(budget), hr_memory_used(budget), limit_bytes);
    }
    assert_true(refusal_count > 0);
    for (size_t i = 0; i < HR_COUNT_OF(blocks); i++) {
        hr_free(budget, blocks[i].data, blocks[i].size);
    }
    hr_memory_close(budget);
}

static void a_very_large_block_grows_without_room_for_a_copy(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(64 * HR_MIB);
    char *data = hr_alloc_zeroed(budget, 40 * HR_MIB, &err);
    assert_non_null(data);
    assert_int_equal(data[39 * HR_MIB], 0);
    data[35 * HR_MIB] = 7;
    data = hr_resize(budget, data, 40 * HR_MIB, 60 * HR_MIB, &err);
    assert_non_null(data);
    data = hr_resize(budget, data, 60 * HR_MIB, 36 * HR_MIB, &err);
    assert_int_equal(data[35 * HR_MIB], 7);
    assert_int_equal(hr_memory_used(budget), 36 * HR_MIB);
    assert_int_equal(hr_memory_peak(budget), 60 * HR_MIB);
    hr_free(budget, data, 36 * HR_MIB);
    hr_memory_close(budget);
}

static void a_pool_block_grows_in_place(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(16 * HR_MIB);
    void *const data = hr_alloc(budget, HR_MIB, &err);
    assert_ptr_equal(hr_resize(budget, data, HR_MIB, 12 * HR_MIB, &err), data);
    hr_free(budget, data, 12 * HR_MIB);
    hr_memory_close(budget);
}

static void slices_pack_tightly_and_are_reused(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(HR_GIB);
    void *slices[300]; // More than one region holds.
    size_t first_resident_bytes = 0;
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < HR_COUNT_OF(slices); i++) {
            slices[i] = hr_alloc_pages(budget, SLICE_BYTES, &err);
            assert_non_null(slices[i]);
            assert_int_equal((uintptr_t)slices[i] % HR_PAGE_BYTES, 0);
        }
        first_resident_bytes = round == 0 ? hr_memory_resident(budget) : first_resident_bytes;
        assert_int_equal(hr_memory_resident(budget), first_resident_bytes);
        assert_true(first_resident_bytes < hr_memory_used(budget) + 3 * HR_MIB);
        for (size_t i = 0; i < HR_COUNT_OF(slices); i++) {
            hr_free_pages(budget, slices[i * 7 % HR_COUNT_OF(slices)], SLICE_BYTES);
        }
    }
    hr_memory_close(budget);
}

static size_t bytes_in_core(unsigned char *start, size_t size) {
    static unsigned char states[8192];
    const size_t page_bytes = (size_t)getpagesize();
    assert_int_equal(mincore(start, size, states), 0);
    size_t count = 0;
    for (size_t i = 0; i < size / page_bytes; i++) {
        count += states[i] & 1;
    }
    return count * page_bytes;
}

static void long_lived_blocks_do_not_spread_without_bound(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(32 * HR_MIB);
    const size_t kept_size = 32 * HR_KIB;
    char *kept[600];
    uintptr_t huge_pages[HR_COUNT_OF(kept)];
    size_t huge_page_count = 0;
    for (size_t i = 0; i < HR_COUNT_OF(kept); i++) {
        // Each lands in a huge page that the charge then breaks.
        void *const passing = hr_alloc(budget, 2 * HR_MIB - kept_size, &err);
        kept[i] = hr_alloc(budget, kept_size, &err);
        assert_non_null(passing);
        assert_non_null(kept[i]);
        hr_free(budget, passing, 2 * HR_MIB - kept_size);
        const size_t rest = 32 * HR_MIB - hr_memory_used(budget) - 256 * HR_KIB;
        assert_ok(hr_memory_charge(budget, rest, &err));
        hr_memory_uncharge(budget, rest);
        huge_pages[huge_page_count] = (uintptr_t)kept[i] / (2 * HR_MIB);
        size_t first = 0;
        while (huge_pages[first] != huge_pages[huge_page_count]) {
            first++;
        }
        huge_page_count += first == huge_page_count;
    }
    assert_in_range(huge_page_count, 1, 256);
    // Only broken huge pages are left to use, and a block that is freed there stays resident.
    void *const passing = hr_alloc(budget, HR_MIB, &err);
    const size_t resident_bytes = hr_memory_resident(budget);
    hr_free(budget, passing, HR_MIB);
    assert_int_equal(hr_memory_resident(budget), resident_bytes);
    for (size_t i = 0; i < HR_COUNT_OF(kept); i++) {
        hr_free(budget, kept[i], kept_size);
    }
    hr_memory_close(budget);
}

static void fragments_go_back_to_the_kernel_when_room_is_needed(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(17 * HR_MIB);
    const size_t size = 64 * HR_KIB;
    unsigned char *blocks[256];
    for (size_t i = 0; i < HR_COUNT_OF(blocks); i++) {
        blocks[i] = hr_alloc(budget, size, &err);
        assert_ptr_equal(blocks[i], blocks[0] + i * size);
        memset(blocks[i], 1, size);
    }
    for (size_t i = 0; i < HR_COUNT_OF(blocks); i++) {
        if (i % 16 != 0) { // Every huge page keeps two blocks.
            hr_free(budget, blocks[i], size);
        }
    }
    assert_ok(hr_memory_charge(budget, 16 * HR_MIB, &err));
    assert_true(bytes_in_core(blocks[0], 16 * HR_MIB) <= HR_MIB);
    hr_memory_uncharge(budget, 16 * HR_MIB);
    for (size_t i = 0; i < HR_COUNT_OF(blocks); i += 16) {
        assert_int_equal(blocks[i][size - 1], 1);
        hr_free(budget, blocks[i], size);
    }
    // The huge pages are whole again, and used first.
    void *const again = hr_alloc(budget, size, &err);
    assert_ptr_equal(again, blocks[0]);
    assert_int_equal(hr_memory_resident(budget), 2 * HR_MIB);
    hr_free(budget, again, size);
    hr_memory_close(budget);
}

// Fills half of a 32 MiB budget with one block, and returns how many page faults that took.
static long faults_to_fill(hr_memory *budget) {
    hr_error err;
    const block filled = {.data = hr_alloc(budget, 16 * HR_MIB, &err), .size = 16 * HR_MIB};
    struct rusage before;
    struct rusage after;
    getrusage(RUSAGE_SELF, &before);
    mark_block(&filled);
    getrusage(RUSAGE_SELF, &after);
    hr_free(budget, filled.data, filled.size);
    return after.ru_minflt - before.ru_minflt;
}

static void broken_huge_pages_come_back_as_huge_pages(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(32 * HR_MIB);
    if (faults_to_fill(budget) > 100) {
        hr_memory_close(budget);
        skip(); // The system grants no huge pages.
    }
    void *blocks[16];
    for (size_t i = 0; i < HR_COUNT_OF(blocks); i++) {
        blocks[i] = hr_alloc(budget, HR_MIB, &err);
    }
    for (size_t i = 0; i < HR_COUNT_OF(blocks); i += 2) {
        hr_free(budget, blocks[i], HR_MIB);
    }
    assert_ok(hr_memory_charge(budget, 24 * HR_MIB, &err));
    hr_memory_uncharge(budget, 24 * HR_MIB);
    for (size_t i = 1; i < HR_COUNT_OF(blocks); i += 2) {
        hr_free(budget, blocks[i], HR_MIB);
    }
    assert_true(faults_to_fill(budget) < 3000); // Small pages would take 4,096.
    hr_memory_close(budget);
}

static void a_budget_below_a_huge_page_works(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(HR_MIB);
    void *const pages = hr_alloc_pages(budget, HR_MIB, &err);
    assert_non_null(pages);
    assert_null(hr_alloc(budget, 0, &err));
    hr_free_pages(budget, pages, HR_MIB);
    hr_memory_close(budget);
}

static void a_large_request_evicts_little_more_than_it_needs(void **state) {
    (void)state;
    static hoard held;
    open_hoard(&held, 128 * HR_MIB);
    for (int i = 0; i < 3000; i++) {
        hoard_block(&held, 68 * HR_KIB);
    }
    assert_true(hr_memory_used(held.budget) > 120 * HR_MIB);
    hr_error err;
    void *const large = hr_alloc(held.budget, 16 * HR_MIB, &err);
    assert_non_null(large);
    assert_true(hr_memory_used(held.budget) > 100 * HR_MIB);
    hr_free(held.budget, large, 16 * HR_MIB);
    close_hoard(&held);
}

static void *hoard_at_random(void *context) {
    hoard *const held = context;
    uint64_t seed = (uint64_t)gettid();
    for (int i = 0; i < 1500; i++) {
        hoard_block(held, 8 * HR_KIB + random_below(&seed, 900 * HR_KIB));
    }
    return NULL;
}

// Eight requests of under 1 MiB always fit in 8 MiB, if all that is evictable is found.
static void racing_threads_never_fail_while_there_is_something_to_evict(void **state) {
    (void)state;
    static hoard held;
    open_hoard(&held, 8 * HR_MIB);
    run_on_threads(8, hoard_at_random, &held);
    assert_in_range(hr_memory_peak(held.budget), 4 * HR_MIB, 8 * HR_MIB);
    close_hoard(&held);
}

enum { SEAT_COUNT = 8 };

static void seat_workers(hr_memory *budget, uint32_t node_count) {
    hr_error err;
    const hr_topology topology = make_up_topology(node_count);
    assert_ok(hr_memory_seat_workers(budget, &topology, SEAT_COUNT, &err));
}

static void take_next_seat(const hr_memory *budget) {
    static _Atomic uint32_t taken_count;
    hr_seat_take(hr_memory_topology(budget), taken_count++ % SEAT_COUNT, SEAT_COUNT);
}

static void *hoard_as_worker(void *context) {
    take_next_seat(((hoard *)context)->budget);
    return hoard_at_random(context);
}

static void workers_on_several_nodes_never_fail_either(void **state) {
    (void)state;
    static hoard held;
    open_hoard(&held, 8 * HR_MIB);
    seat_workers(held.budget, 4);
    run_on_threads(SEAT_COUNT, hoard_as_worker, &held);
    assert_true(hr_memory_resident(held.budget) <= 8 * HR_MIB);
    close_hoard(&held);
}

static void *churn_as_worker(void *context) {
    hr_memory *const budget = context;
    take_next_seat(budget);
    uint64_t seed = hr_seat_of_thread().number;
    block blocks[16] = {0};
    for (size_t step = 0; step < 2000; step++) {
        block *const chosen = &blocks[step % HR_COUNT_OF(blocks)];
        check_marks(chosen, chosen->size);
        hr_free(budget, chosen->data, chosen->size);
        hr_error err;
        *chosen = (block){.size = 1 + random_size(&seed, 18), .mark = (unsigned char)(seed >> 32)};
        chosen->data = hr_alloc(budget, chosen->size, &err);
        HR_ASSERT(chosen->data != NULL);
        HR_ASSERT(chosen->size < 32 * HR_KIB ||
                  hr_pool_node_of(chosen->data) == hr_seat_of_thread().node);
        mark_block(chosen);
    }
    for (size_t i = 0; i < HR_COUNT_OF(blocks); i++) {
        hr_free(budget, blocks[i].data, blocks[i].size);
    }
    return NULL;
}

static void workers_take_from_their_own_node_and_keep_nothing_from_others(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(HR_GIB);
    seat_workers(budget, 2);
    run_on_threads(SEAT_COUNT, churn_as_worker, budget);
    assert_int_equal(hr_memory_used(budget), 0);
    // Only if every stock and pool gives up all that it has does this fit.
    void *const whole = hr_alloc_pages(budget, HR_GIB, &err);
    assert_non_null(whole);
    hr_free_pages(budget, whole, HR_GIB);
    hr_memory_close(budget);
}

static void errors_name_the_limit_that_was_reached(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(8 * HR_MIB);
    hr_memory *account = NULL;
    assert_ok(hr_memory_open_account(budget, HR_MIB, &account, &err));
    assert_int_equal(hr_memory_limit(account), HR_MIB);
    assert_null(hr_alloc(account, 2 * HR_MIB, &err));
    assert_says("2 MiB more does not fit this query's memory limit of 1 MiB");
    assert_null(hr_alloc(budget, 9 * HR_MIB, &err));
    assert_int_equal(err.status, HR_NO_MEMORY);
    assert_says("9 MiB more does not fit the memory budget of 8 MiB");
    assert_says("--memory");
    assert_null(hr_alloc(budget, SIZE_MAX, &err));
    assert_int_equal(hr_memory_charge(account, SIZE_MAX, &err), HR_NO_MEMORY);

    hr_fault_arm(hr_memory_fault(budget), 2, false);
    assert_ok(hr_memory_charge(account, 1000, &err));
    assert_null(hr_alloc_pages(account, 1, &err));
    assert_int_equal(hr_memory_used(account), 1000);
    hr_memory_uncharge(account, 1000);
    hr_memory_close(account);
    hr_memory_close(budget);
}

static void arena_allocations_are_disjoint_and_resets_stop_allocating(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(256 * HR_MIB);
    hr_arena arena = hr_arena_make(budget);
    for (int turn = 0; turn < 6; turn++) {
        hr_fault_arm(hr_memory_fault(budget), turn < 3 ? 0 : 1, true);
        uint64_t seed = 2;
        block blocks[200];
        for (size_t i = 0; i < HR_COUNT_OF(blocks); i++) {
            const size_t size = random_size(&seed, 16);
            blocks[i] = (block){hr_arena_alloc(&arena, size, &err), size, (unsigned char)i};
            assert_non_null(blocks[i].data);
            assert_int_equal((uintptr_t)blocks[i].data % 16, 0);
            memset(blocks[i].data, blocks[i].mark, size);
            assert_string_equal(hr_arena_copy_text(&arena, "abc", 2, &err), "ab");
        }
        for (size_t i = 0; i < HR_COUNT_OF(blocks); i++) {
            check_marks(&blocks[i], blocks[i].size);
        }
        assert_string_equal(hr_arena_printf(&arena, &err, "%d%s", 4, "2"), "42");
        hr_arena_reset(&arena);
    }
    assert_null(hr_arena_array(&arena, SIZE_MAX / 2, 4, &err));
    assert_null(hr_arena_alloc(&arena, SIZE_MAX, &err));
    hr_arena_release(&arena);
    hr_memory_close(budget);
}

static void an_arena_that_knows_its_size_takes_whole_pages(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(16 * HR_MIB);
    hr_arena arena = hr_arena_make(budget);
    hr_arena_expect(&arena, 19 * HR_KIB);
    assert_non_null(hr_arena_alloc(&arena, HR_KIB, &err));
    assert_non_null(hr_arena_alloc(&arena, 18 * HR_KIB, &err));
    assert_int_equal(hr_memory_used(budget), 20 * HR_KIB);
    hr_arena_release(&arena);
    hr_arena_expect(&arena, 16 * HR_KIB); // With its header it would waste most of a page.
    assert_non_null(hr_arena_alloc(&arena, 16 * HR_KIB, &err));
    assert_true(hr_memory_used(budget) < 17 * HR_KIB);
    hr_arena_release(&arena);
    hr_memory_close(budget);
}

static void double_it(void *number) {
    *(int *)number *= 2;
}

static void add_one(void *number) {
    *(int *)number += 1;
}

static void arena_cleanups_run_newest_first_or_at_once(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(HR_MIB);
    hr_arena arena = hr_arena_make(budget);
    int number = 0;
    hr_fault_arm(hr_memory_fault(budget), 1, false);
    assert_int_equal(hr_arena_defer(&arena, add_one, &number, &err), HR_NO_MEMORY);
    assert_int_equal(number, 1);
    assert_ok(hr_arena_defer(&arena, double_it, &number, &err));
    assert_ok(hr_arena_defer(&arena, add_one, &number, &err));
    hr_arena_reset(&arena);
    hr_arena_release(&arena);
    assert_int_equal(number, 4);
    hr_memory_close(budget);
}

static void a_buffer_grows_and_its_first_failure_sticks(void **state) {
    (void)state;
    hr_error err;
    hr_memory *const budget = open_budget(HR_MIB);
    hr_buffer buffer = hr_buffer_make(budget);
    assert_non_null(hr_buffer_reserve(&buffer, 0));
    hr_buffer_append_text(&buffer, "ab");
    hr_buffer_printf(&buffer, "%100000d", 7);
    hr_buffer_append_repeated(&buffer, '-', 2);
    hr_buffer_append_byte(&buffer, '!');
    assert_ok(hr_buffer_check(&buffer, &err));
    assert_int_equal(buffer.size, 100005);
    assert_memory_equal(buffer.data, "ab ", 3);
    assert_memory_equal(buffer.data + 100000, " 7--!", 5);

    assert_null(hr_buffer_extend(&buffer, SIZE_MAX));
    hr_buffer_append_byte(&buffer, '?');
    assert_int_equal(buffer.size, 100005);
    assert_int_equal(hr_buffer_check(&buffer, &err), HR_NO_MEMORY);
    assert_says("--memory");
    hr_buffer_release(&buffer);
    hr_memory_close(budget);
}

static void the_sanitizer_sees_the_bounds_of_pool_blocks(void **state) {
    (void)state;
#if HR_POISONING
    hr_error err;
    hr_memory *const budget = open_budget(8 * HR_MIB);
    char *const data = hr_alloc(budget, 40000, &err);
    assert_ptr_equal(__asan_region_is_poisoned(data, 50000), data + 40000);
    hr_free(budget, data, 40000);
    assert_true(__asan_address_is_poisoned(data));
    hr_memory_close(budget);
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_keep_their_bytes_through_resizes_and_shortage),
        cmocka_unit_test(a_very_large_block_grows_without_room_for_a_copy),
        cmocka_unit_test(a_pool_block_grows_in_place),
        cmocka_unit_test(slices_pack_tightly_and_are_reused),
        cmocka_unit_test(long_lived_blocks_do_not_spread_without_bound),
        cmocka_unit_test(fragments_go_back_to_the_kernel_when_room_is_needed),
        cmocka_unit_test(broken_huge_pages_come_back_as_huge_pages),
        cmocka_unit_test(a_budget_below_a_huge_page_works),
        cmocka_unit_test(a_large_request_evicts_little_more_than_it_needs),
        cmocka_unit_test(racing_threads_never_fail_while_there_is_something_to_evict),
        cmocka_unit_test(workers_on_several_nodes_never_fail_either),
        cmocka_unit_test(workers_take_from_their_own_node_and_keep_nothing_from_others),
        cmocka_unit_test(errors_name_the_limit_that_was_reached),
        cmocka_unit_test(arena_allocations_are_disjoint_and_resets_stop_allocating),
        cmocka_unit_test(an_arena_that_knows_its_size_takes_whole_pages),
        cmocka_unit_test(arena_cleanups_run_newest_first_or_at_once),
        cmocka_unit_test(a_buffer_grows_and_its_first_failure_sticks),
        cmocka_unit_test(the_sanitizer_sees_the_bounds_of_pool_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
