// Several scans of one engine, driven step by step from this thread, so that the test decides
// which of them runs, stalls or closes.
#include "events_support.h"
#include "io_support.h"

#include <sched.h>

#include "api/engine.h"
#include "memory/seats.h"
#include "scan/scan.h"
#include "topology_support.h"

#define ROWS 600000
#define MORSEL_ROWS 4096
#define MORSELS ((ROWS + MORSEL_ROWS - 1) / MORSEL_ROWS)
#define BYTES_PER_ROW 32

static const uint32_t COLUMNS[] = {0, 1, 2, 12}; // The four of 64-bit integers.
static char path[] = "/var/tmp/headrace-scan-XXXXXX";
static uint64_t expected_sum;

typedef struct {
    hr_engine *engine;
    hr_activity activity;
    hr_table *table;
    hr_scan *scan;
    uint32_t lane_count;
    uint32_t lane; // The one that takes the next morsel.
    hr_task task;  // Never started, so waking it does nothing.
    uint64_t sum;
    uint64_t morsel_count;
    bool seen[MORSELS];
    bool is_done;
} query;

static hr_engine *open_engine(const char *io, const char *memory) {
    hr_error err;
    hr_engine *engine = NULL;
    const char *const options[] = {"io", io, "memory", memory, "threads", "1", NULL};
    assert_ok(hr_engine_open(options, &engine, &err));
    engine->store.morsel_rows = MORSEL_ROWS;
    return engine;
}

static void open_lanes(query *self, hr_engine *engine, bool ordered, uint32_t lane_count) {
    hr_error err;
    const hr_store *store = &engine->store;
    *self = (query){.engine = engine, .lane_count = lane_count};
    assert_ok(hr_table_list(store, store->memory, &self->activity, NULL, path, &self->table, &err));
    assert_ok(hr_table_open(self->table, false, &err));
    const hr_scan_request request = {.table = self->table,
                                     .columns = COLUMNS,
                                     .column_count = HR_COUNT_OF(COLUMNS),
                                     .output_count = HR_COUNT_OF(COLUMNS),
                                     .ordered = ordered,
                                     .lane_count = lane_count,
                                     .memory = store->memory,
                                     .activity = &self->activity};
    assert_ok(hr_scan_open(store, &request, &self->scan, &err));
}

static void open_query(query *self, hr_engine *engine, bool ordered) {
    open_lanes(self, engine, ordered, 1);
}

static void close_query(query *self) {
    for (uint32_t lane = 0; lane < self->lane_count; lane++) {
        hr_scan_leave(self->scan, lane);
    }
    hr_scan_close(self->scan);
    hr_table_close(self->table);
}

static uint64_t sum_chunk(const hr_chunk *chunk) {
    uint64_t sum = 0;
    for (uint32_t column = 0; column < chunk->column_count; column++) {
        for (uint32_t row = 0; row < chunk->length; row++) {
            sum += ((const uint64_t *)chunk->columns[column].data)[row] * (column + 1);
        }
    }
    return sum;
}

// Waits for one morsel and adds it up, or finds that there are no more.
static hr_status take_morsel(query *self, hr_error *err) {
    hr_scan_state state = HR_SCAN_PENDING;
    uint64_t place = 0;
    for (; state == HR_SCAN_PENDING; sched_yield()) {
        HR_TRY(hr_scan_poll(self->scan, self->lane, &self->task, &state, &place, err));
    }
    self->is_done = state == HR_SCAN_DONE;
    if (self->is_done) {
        return HR_OK;
    }
    assert_true(place < MORSELS && !self->seen[place]);
    self->seen[place] = true;
    self->morsel_count++;
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_scan_next_chunk(self->scan, self->lane, &chunk, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        self->sum += sum_chunk(chunk);
    }
}

static hr_status take_all(query *self, hr_error *err) {
    while (!self->is_done) {
        HR_TRY(take_morsel(self, err));
    }
    return HR_OK;
}

// Returns how many times over it read the columns.
static double finish_query(query *self) {
    hr_error err;
    assert_ok(take_all(self, &err));
    assert_int_equal(self->morsel_count, MORSELS);
    assert_int_equal(self->sum, expected_sum);
    close_query(self);
    // Slices this small are read with one page to spare.
    const size_t pass_bytes = ROWS * BYTES_PER_ROW + MORSELS * HR_COUNT_OF(COLUMNS) * HR_PAGE_BYTES;
    return (double)(self->activity.bytes_read - self->activity.metadata_bytes_read) /
           (double)pass_bytes;
}

static void a_stalled_scan_delays_no_other(void **state) {
    (void)state;
    hr_error err;
    hr_engine *engine = open_engine("pread", "64M");
    query stalled;
    query running;
    open_query(&stalled, engine, true);
    assert_ok(take_morsel(&stalled, &err));
    open_query(&running, engine, true);
    const double passes = finish_query(&running) + finish_query(&stalled);
    assert_true(passes > 0.9 && passes < 1.05);
    hr_engine_close(engine);
}

// So many lanes have several shards, each of which has taken up morsels by the time one is left.
static void one_lane_finishes_what_many_began(void **state) {
    (void)state;
    enum { LANES = 64 };
    hr_error err;
    hr_engine *engine = open_engine("pread", "256M");
    for (int turn = 0; turn < 2; turn++) { // Loading, then cached.
        query many;
        open_lanes(&many, engine, false, LANES);
        for (many.lane = LANES - 1; many.lane > 0; many.lane--) {
            assert_ok(take_morsel(&many, &err));
        }
        assert_true(finish_query(&many) < (turn == 0 ? 1.05 : 0.01));
    }
    hr_engine_close(engine);
}

// Each shard would read ahead more than is left of the budget.
static void shards_take_turns_in_a_full_budget(void **state) {
    (void)state;
    enum { LANES = 64 };
    hr_error err;
    hr_engine *engine = open_engine("pread", "64M");
    query many;
    open_lanes(&many, engine, false, LANES);
    const size_t taken_bytes = 61 * HR_MIB - hr_memory_used(engine->store.memory);
    assert_ok(hr_memory_charge(engine->store.memory, taken_bytes, &err));
    for (many.lane = 0; !many.is_done; many.lane = (many.lane + 1) % 4) {
        assert_ok(take_morsel(&many, &err));
    }
    finish_query(&many);
    hr_memory_uncharge(engine->store.memory, taken_bytes);
    hr_engine_close(engine);
}

// Counts the morsels at even places among the first few that a lane on `node` is handed.
static size_t count_even_morsels(hr_engine *engine, uint32_t node, size_t count) {
    hr_error err;
    hr_seat_take(hr_memory_topology(engine->store.memory), node, 2);
    query some;
    open_query(&some, engine, false);
    for (size_t i = 0; i < count; i++) {
        assert_ok(take_morsel(&some, &err));
    }
    size_t even_count = 0;
    for (size_t place = 0; place < MORSELS; place += 2) {
        even_count += some.seen[place];
    }
    finish_query(&some); // The other node's morsels come too, once there are no nearer ones.
    return even_count;
}

static void lanes_prefer_the_morsels_of_their_own_node(void **state) {
    (void)state;
    enum { COUNT = 6 };
    hr_error err;
    hr_engine *engine = open_engine("pread", "256M");
    const hr_topology topology = make_up_topology(2);
    hr_workers_close(engine->store.workers); // They read the topology as they start.
    assert_ok(hr_memory_seat_workers(engine->store.memory, &topology, 2, &err));
    assert_ok(hr_workers_open(1, &engine->store.workers, &err));
    (void)count_even_morsels(engine, 0, 0); // So that no order depends on the disk.
    const size_t counts[] = {count_even_morsels(engine, 1, COUNT),
                             count_even_morsels(engine, 0, COUNT)};
    assert_int_equal(HR_MIN(counts[0], counts[1]), 0);
    assert_int_equal(HR_MAX(counts[0], counts[1]), COUNT);
    hr_engine_close(engine);
}

static void reads_of_a_closed_scan_are_taken_over(void **state) {
    (void)state;
    hr_error err;
    for (int turn = 0; turn < 4; turn++) {
        hr_engine *engine = open_engine("pread", "128M");
        query queries[2];
        for (size_t i = 0; i < HR_COUNT_OF(queries); i++) {
            hr_scan_state polled = HR_SCAN_DONE;
            uint64_t place = 0;
            open_query(&queries[i], engine, true);
            if (i == 0) {
                assert_ok(
                    hr_scan_poll(queries[i].scan, 0, &queries[i].task, &polled, &place, &err));
            } else {
                assert_ok(take_morsel(&queries[i], &err));
            }
        }
        close_query(&queries[0]);
        finish_query(&queries[1]);
        hr_engine_close(engine);
    }
}

static void staggered_scans_share_their_reads(void **state) {
    (void)state;
    hr_error err;
    hr_engine *engine = open_engine("pread", "8M");
    query queries[8];
    size_t open_count = 0;
    for (size_t turn = 0; turn <= MORSELS + 4 * HR_COUNT_OF(queries); turn++) {
        if (turn % 4 == 0 && open_count < HR_COUNT_OF(queries)) {
            open_query(&queries[open_count++], engine, false);
        }
        for (size_t i = 0; i < open_count; i++) {
            assert_ok(take_morsel(&queries[i], &err));
        }
    }
    double passes = 0;
    for (size_t i = 0; i < open_count; i++) {
        passes += finish_query(&queries[i]);
    }
    assert_true(passes < 1.3);
    hr_engine_close(engine);
}

static void a_late_scan_joins_one_that_is_under_way(void **state) {
    (void)state;
    hr_error err;
    hr_engine *engine = open_engine("pread", "8M");
    query early;
    query late;
    open_query(&early, engine, false);
    while (early.morsel_count < MORSELS / 2) {
        assert_ok(take_morsel(&early, &err));
    }
    open_query(&late, engine, false);
    while (!early.is_done) {
        assert_ok(take_morsel(&early, &err));
        assert_ok(take_morsel(&late, &err));
    }
    const double passes = finish_query(&early) + finish_query(&late);
    assert_true(passes < 1.5);
    hr_engine_close(engine);
}

static void a_repeated_scan_of_twice_the_budget_hits(void **state) {
    (void)state;
    for (int ordered = 0; ordered < 2; ordered++) {
        hr_engine *engine = open_engine("pread", "10M");
        for (int turn = 0; turn < 3; turn++) {
            query repeated;
            open_query(&repeated, engine, ordered);
            const double passes = finish_query(&repeated);
            assert_true(turn == 0 || passes < (ordered ? 0.8 : 0.65));
        }
        hr_engine_close(engine);
    }
}

static void a_file_written_to_during_a_scan_fails_it(void **state) {
    (void)state;
    static const char *const methods[] = {"auto", "pread", "mmap"};
    hr_error err;
    for (size_t i = 0; i < HR_COUNT_OF(methods); i++) {
        hr_engine *engine = open_engine(methods[i], "8M");
        query spoilt;
        open_query(&spoilt, engine, true);
        assert_ok(take_morsel(&spoilt, &err));
        const int descriptor = open(path, O_WRONLY);
        assert_int_equal(pwrite(descriptor, "A", 1, 0), 1); // The byte that was there.
        assert_int_equal(futimens(descriptor, (struct timespec[]){{0}, {(time_t)i, 0}}), 0);
        close(descriptor);
        assert_int_equal(take_all(&spoilt, &err), HR_IO);
        assert_says(path);
        close_query(&spoilt);

        query afresh;
        open_query(&afresh, engine, false);
        finish_query(&afresh);
        hr_engine_close(engine);
    }
}

// The values themselves are compared with pyarrow's elsewhere; here every scan must match a lone
// one.
static int make_file(void **state) {
    (void)state;
    hr_error err;
    write_events(fdopen(mkstemp(path), "wb"), ROWS, 0, 0);
    hr_engine *engine = open_engine("mmap", "64M");
    query lone;
    open_query(&lone, engine, true);
    assert_ok(take_all(&lone, &err));
    expected_sum = lone.sum;
    close_query(&lone);
    hr_engine_close(engine);
    return 0;
}

static int remove_file(void **state) {
    (void)state;
    return unlink(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_scan_delays_no_other),
        cmocka_unit_test(reads_of_a_closed_scan_are_taken_over),
        cmocka_unit_test(staggered_scans_share_their_reads),
        cmocka_unit_test(a_late_scan_joins_one_that_is_under_way),
        cmocka_unit_test(a_repeated_scan_of_twice_the_budget_hits),
        cmocka_unit_test(a_file_written_to_during_a_scan_fails_it),
        cmocka_unit_test(one_lane_finishes_what_many_began),
        cmocka_unit_test(shards_take_turns_in_a_full_budget),
        cmocka_unit_test(lanes_prefer_the_morsels_of_their_own_node),
    };
    return cmocka_run_group_tests(tests, make_file, remove_file);
}
