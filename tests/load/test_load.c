// Many queries on one engine: admission, readers that stall, and what the engine says of them.
#include "events_support.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "arrow/abi.h"

#define ROWS 150000
#define PATIENCE_MS 120000 // Only a failing test waits this long.

static char path[] = "/var/tmp/headrace-load-XXXXXX";

// The first column of each is an int64 without nulls.
static const char *const statements[] = {
    "SELECT count(*) FROM events",
    "SELECT sum(bytes) FROM events WHERE play_ms > 500 GROUP BY cdn ORDER BY cdn",
    "SELECT count(*), max(cdn), avg(play_ms) FROM events GROUP BY ts, user_id, session_id",
    "SELECT bytes, * FROM events ORDER BY user_id, ts",
    "SELECT count(DISTINCT user_id + bytes) FROM events GROUP BY country",
    "SELECT bytes, * FROM events",
};
enum { COUNT_ALL, FEW_GROUPS, MANY_GROUPS, SORT_ALL, DISTINCT, EVERY_ROW, STATEMENT_COUNT };

static int64_t answers[STATEMENT_COUNT]; // The sums of those columns, from an idle engine.

static hr_status discard(void *context, const void *data, size_t size, hr_error *err) {
    (void)context, (void)data, (void)size, (void)err;
    return HR_OK;
}

#define open_engine(...) open_with((const char *const[]){"threads", "4", __VA_ARGS__, NULL})

static hr_engine *open_with(const char *const *options) {
    hr_engine *engine = NULL;
    hr_error err;
    assert_ok(hr_engine_open(options, &engine, &err));
    assert_ok(hr_engine_register(engine, "events", path, &err));
    return engine;
}

static hr_query *open_query(hr_engine *engine, const char *sql) {
    hr_query *query = NULL;
    hr_error err;
    HR_ASSERT(hr_query_open(engine, sql, &query, &err) == HR_OK);
    return query;
}

typedef struct {
    hr_query *query;
    struct ArrowArrayStream stream;
    int64_t sum;
    int code; // An errno.
    bool has_ended;
} reader;

static reader start_query(hr_query *query) {
    reader self = {.query = query};
    hr_error err;
    const hr_status status = hr_query_stream(self.query, &self.stream, &err);
    HR_ASSERT(status == HR_OK || status == HR_BUSY);
    self.code = status == HR_BUSY ? EBUSY : 0;
    self.has_ended = status != HR_OK;
    return self;
}

static reader start_reading(hr_engine *engine, size_t statement) {
    return start_query(open_query(engine, statements[statement]));
}

static void read_batch(reader *self) {
    if (self->has_ended) {
        return;
    }
    struct ArrowArray batch;
    self->code = self->stream.get_next(&self->stream, &batch);
    self->has_ended = self->code != 0 || batch.release == NULL;
    if (!self->has_ended) {
        const int64_t *values = batch.children[0]->buffers[1];
        for (int64_t row = 0; row < batch.length; row++) {
            self->sum += values[row];
        }
        batch.release(&batch);
    } else if (self->code != 0 && self->code != EBUSY && self->code != ECANCELED &&
               self->code != ETIMEDOUT) {
        (void)fprintf(stderr, "%s\n", self->stream.get_last_error(&self->stream));
    }
}

static void stop_reading(reader *self) {
    if (self->stream.release != NULL) {
        self->stream.release(&self->stream);
    }
    hr_query_close(self->query);
}

// The sum, or minus an errno.
static int64_t finish_reading(reader *self) {
    while (!self->has_ended) {
        read_batch(self);
    }
    stop_reading(self);
    return self->code == 0 ? self->sum : -self->code;
}

static int64_t ask(hr_engine *engine, size_t statement) {
    reader self = start_reading(engine, statement);
    return finish_reading(&self);
}

static hr_engine_stats stats_of(hr_engine *engine) {
    hr_engine_stats stats;
    hr_engine_read_stats(engine, &stats);
    return stats;
}

static hr_query_stats query_stats_of(hr_query *query) {
    hr_query_stats stats;
    hr_query_read_stats(query, &stats);
    return stats;
}

#define await(condition)                                                                           \
    for (int waited_ms = 0; !(condition); waited_ms++) {                                           \
        assert_true(waited_ms < PATIENCE_MS);                                                      \
        (void)usleep(1000);                                                                        \
    }

// Closing the engine also asserts that no memory is left.
static void close_idle(hr_engine *engine) {
    const hr_engine_stats stats = stats_of(engine);
    assert_int_equal(stats.running_queries + stats.resting_queries + stats.queued_queries, 0);
    assert_int_equal(stats.memory_reserved_bytes, 0);
    await(stats_of(engine).cache_pinned_bytes == 0); // A slice is pinned while it is packed.
    assert_int_equal(stats.temp_bytes, 0);
    assert_true(stats.memory_peak_bytes <= stats.memory_limit_bytes);
    hr_engine_close(engine);
}

static int set_up(void **state) {
    (void)state;
    write_events(fdopen(mkstemp(path), "wb"), ROWS, 20000, 0);
    hr_engine *engine = open_engine("memory", "1G");
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        answers[i] = ask(engine, i);
        assert_true(answers[i] > 0);
    }
    assert_int_equal(answers[COUNT_ALL], ROWS);
    assert_int_equal(answers[MANY_GROUPS], ROWS);
    assert_int_equal(answers[SORT_ALL], answers[EVERY_ROW]);
    close_idle(engine);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    return unlink(path);
}

// ---- The queue ----

static void the_queue_is_bounded_and_in_order(void **state) {
    (void)state;
    hr_error err;
    hr_engine *engine = open_engine("max-queries", "1", "max-queued", "2");
    hr_query *queries[4];
    for (size_t i = 0; i < 4; i++) {
        queries[i] = open_query(engine, statements[COUNT_ALL]);
        assert_int_equal(hr_query_id(queries[i]), i + 1);
        assert_int_equal(query_stats_of(queries[i]).state, HR_QUERY_NEW);
        assert_int_equal(hr_query_enqueue(queries[i], &err), i < 3 ? HR_OK : HR_BUSY);
    }
    assert_says("1 running and 2 waiting");
    assert_int_equal(stats_of(engine).refused_queries, 1);
    assert_int_equal(query_stats_of(queries[0]).state, HR_QUERY_RUNNING);
    assert_int_equal(query_stats_of(queries[1]).state, HR_QUERY_QUEUED);

    assert_ok(hr_query_write(queries[0], HR_FORMAT_CSV, discard, NULL, &err));
    assert_int_equal(query_stats_of(queries[0]).state, HR_QUERY_ENDED);
    assert_int_equal(query_stats_of(queries[1]).state, HR_QUERY_RUNNING);
    assert_true(query_stats_of(queries[1]).queued_s > 0);
    assert_int_equal(query_stats_of(queries[2]).state, HR_QUERY_QUEUED);
    hr_query_cancel(queries[2]);
    assert_int_equal(hr_query_write(queries[2], HR_FORMAT_CSV, discard, NULL, &err), HR_CANCELLED);
    for (size_t i = 0; i < 4; i++) {
        hr_query_close(queries[i]);
    }
    close_idle(engine);
}

static void the_timeout_counts_in_the_queue(void **state) {
    (void)state;
    hr_error err;
    hr_engine *engine = open_engine("max-queries", "1", "timeout", "0.05");
    hr_query *first = open_query(engine, "SELECT 1");
    hr_query *second = open_query(engine, "SELECT 2");
    assert_ok(hr_query_enqueue(first, &err));
    assert_int_equal(hr_query_write(second, HR_FORMAT_CSV, discard, NULL, &err), HR_TIMED_OUT);
    hr_query_close(first);
    hr_query_close(second);
    close_idle(engine);
}

// ---- Memory ----

static uint64_t spilled_by(hr_engine *engine, const char *sql) {
    hr_error err;
    hr_query *query = open_query(engine, sql);
    assert_ok(hr_query_write(query, HR_FORMAT_ARROW_STREAM, discard, NULL, &err));
    const uint64_t spilled_bytes = query_stats_of(query).spilled_bytes;
    hr_query_close(query);
    return spilled_bytes;
}

static void a_query_spills_only_for_others_or_for_its_own_limit(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "88M");
    assert_int_equal(spilled_by(engine, statements[SORT_ALL]), 0);
    reader holders[3];
    for (size_t i = 0; i < HR_COUNT_OF(holders); i++) {
        holders[i] = start_reading(engine, SORT_ALL);
        read_batch(&holders[i]);
    }
    // Which of them must spill depends on which have come to rest.
    uint64_t spilled_bytes = spilled_by(engine, statements[SORT_ALL]);
    for (size_t i = 0; i < HR_COUNT_OF(holders); i++) {
        spilled_bytes += query_stats_of(holders[i].query).spilled_bytes;
        assert_int_equal(finish_reading(&holders[i]), answers[SORT_ALL]);
    }
    assert_true(spilled_bytes > 0);
    assert_int_equal(spilled_by(engine, statements[SORT_ALL]), 0);
    close_idle(engine);

    engine = open_engine("memory", "1G", "query-memory", "16M");
    assert_true(spilled_by(engine, statements[SORT_ALL]) > 0);
    close_idle(engine);

    hr_error err;
    engine = open_engine("query-memory", "20K");
    hr_query *query = open_query(engine, statements[MANY_GROUPS]);
    assert_int_equal(hr_query_write(query, HR_FORMAT_CSV, discard, NULL, &err), HR_NO_MEMORY);
    assert_says("--query-memory");
    hr_query_close(query);
    close_idle(engine);
}

typedef struct {
    hr_engine *engine;
    int rounds;
    bool may_be_busy;
    _Atomic uint64_t client_count;
    _Atomic uint32_t answered_count;
    _Atomic uint32_t wrong_count;
} crowd;

static void *ask_at_random(void *context) {
    crowd *all = context;
    uint64_t seed = ++all->client_count * 7919;
    for (int round = 0; round < all->rounds; round++) {
        const size_t statement = random_below(&seed, STATEMENT_COUNT);
        const uint64_t whim = random_below(&seed, 8);
        reader self = start_reading(all->engine, statement);
        read_batch(&self);
        if (whim == 0) {
            stop_reading(&self);
            continue;
        }
        if (whim == 1) {
            hr_query_cancel(self.query);
        } else if (whim == 2) {
            (void)usleep(200000);
        }
        const int64_t got = finish_reading(&self);
        all->answered_count += got == answers[statement];
        all->wrong_count += got != answers[statement] && !(whim == 1 && got == -ECANCELED) &&
                            !(all->may_be_busy && got == -EBUSY);
    }
    return NULL;
}

static void check_crowd(hr_engine *engine, size_t client_count, int rounds, bool may_be_busy) {
    crowd all = {.engine = engine, .rounds = rounds, .may_be_busy = may_be_busy};
    run_on_threads(client_count, ask_at_random, &all);
    assert_int_equal(all.wrong_count, 0);
    assert_true(all.answered_count > 0);
    close_idle(engine);
}

static void queries_never_fail_because_of_each_other(void **state) {
    (void)state;
    check_crowd(open_engine("memory", "16M"), 12, 3, false);
    check_crowd(open_engine("memory", "48M", "io", "pread"), 24, 2, false);
}

static void a_full_queue_only_refuses(void **state) {
    (void)state;
    check_crowd(open_engine("memory", "64M", "max-queries", "2", "max-queued", "3"), 16, 3, true);
}

// ---- Readers that stall ----

static void one_thread_may_hold_many_unread_streams(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "64M", "max-queries", "2");
    reader readers[100];
    for (size_t i = 0; i < HR_COUNT_OF(readers); i++) {
        readers[i] = start_reading(engine, i % STATEMENT_COUNT);
        assert_int_equal(readers[i].code, 0);
    }
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        read_batch(&readers[i]);
    }
    for (size_t i = HR_COUNT_OF(readers); i-- > STATEMENT_COUNT;) {
        stop_reading(&readers[i]);
    }
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        assert_int_equal(finish_reading(&readers[i]), answers[i]);
    }
    close_idle(engine);
}

static void streams_that_fill_the_budget_make_the_next_busy(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "16M");
    reader readers[64];
    size_t count = 0;
    do {
        assert_true(count < HR_COUNT_OF(readers));
        readers[count] = start_reading(engine, EVERY_ROW);
        read_batch(&readers[count]);
    } while (readers[count++].code == 0);
    reader *last = &readers[count - 1];
    assert_int_equal(last->code, EBUSY);
    assert_non_null(strstr(last->stream.get_last_error(&last->stream), "not being read"));
    stop_reading(last);
    assert_true(count > 2);
    for (size_t i = 0; i + 1 < count; i++) {
        assert_int_equal(finish_reading(&readers[i]), answers[EVERY_ROW]);
    }
    close_idle(engine);
}

static void scans_that_may_rewind_make_room_and_lose_no_row(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "16M");
    reader readers[24];
    for (size_t i = 0; i < HR_COUNT_OF(readers); i++) {
        hr_query *query = open_query(engine, statements[EVERY_ROW]);
        hr_query_allow_rewind(query);
        readers[i] = start_query(query);
        for (size_t batch = 0; batch <= i % 3; batch++) {
            read_batch(&readers[i]);
        }
        assert_int_equal(readers[i].code, 0);
    }
    const hr_engine_stats stats = stats_of(engine);
    assert_true(stats.running_queries + stats.resting_queries < HR_COUNT_OF(readers));
    for (size_t i = 0; i < HR_COUNT_OF(readers); i += 2) {
        hr_query_cancel(readers[i].query);
        assert_int_equal(finish_reading(&readers[i]), -ECANCELED);
    }
    for (size_t i = 1; i < HR_COUNT_OF(readers); i += 2) {
        assert_int_equal(finish_reading(&readers[i]), answers[EVERY_ROW]);
    }
    close_idle(engine);
}

static void progress_is_whole_only_for_a_result_that_was_read(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "64M");
    hr_query *query = open_query(engine, "SELECT nothing FROM events");
    struct ArrowArrayStream stream;
    hr_error err;
    assert_int_equal(hr_query_stream(query, &stream, &err), HR_INVALID_SQL);
    assert_true(hr_query_progress(query) == 0);
    hr_query_close(query);

    reader abandoned = start_reading(engine, EVERY_ROW);
    abandoned.stream.release(&abandoned.stream);
    assert_true(hr_query_progress(abandoned.query) == 0);
    stop_reading(&abandoned);

    reader limited = start_query(open_query(engine, "SELECT bytes FROM events LIMIT 1"));
    while (!limited.has_ended) {
        read_batch(&limited);
    }
    assert_true(hr_query_progress(limited.query) == 1);
    assert_ok(hr_query_failure(limited.query, &err));
    stop_reading(&limited);
    close_idle(engine);
}

static void a_stalled_stream_gives_back_its_place_and_read_ahead(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "128M", "morsel-rows", "4096", "max-queries", "1");
    reader stalled = start_reading(engine, EVERY_ROW);
    read_batch(&stalled);
    await(stats_of(engine).resting_queries == 1 &&
          stats_of(engine).cache_pinned_bytes < 3 * HR_MIB);
    assert_int_equal(ask(engine, FEW_GROUPS), answers[FEW_GROUPS]);
    assert_int_equal(finish_reading(&stalled), answers[EVERY_ROW]);
    close_idle(engine);
}

static void a_stalled_sort_spills_for_a_query_that_lacks_memory(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "88M");
    reader stalled = start_reading(engine, SORT_ALL);
    read_batch(&stalled);
    await(stats_of(engine).resting_queries == 1);
    const hr_query_stats before = query_stats_of(stalled.query);
    assert_int_equal(before.spilled_bytes, 0);
    reader second = start_reading(engine, SORT_ALL);
    read_batch(&second);
    await(stats_of(engine).resting_queries == 2);
    assert_int_equal(ask(engine, SORT_ALL), answers[SORT_ALL]);
    assert_int_equal(finish_reading(&second), answers[SORT_ALL]);
    await(query_stats_of(stalled.query).memory_bytes < before.memory_bytes / 4 * 3);
    assert_true(query_stats_of(stalled.query).spilled_bytes > 0);
    assert_int_equal(finish_reading(&stalled), answers[SORT_ALL]);
    close_idle(engine);
}

typedef struct {
    hr_query *query;
    hr_format format;
    sem_t blocked;
    sem_t released;
    hr_status status;
} stalled_writer;

static hr_status block(void *context, const void *data, size_t size, hr_error *err) {
    (void)err;
    stalled_writer *self = context;
    const char last = ((const char *)data)[size - 1];
    (void)sem_post(&self->blocked);
    (void)sem_wait(&self->released);
    HR_ASSERT(((const char *)data)[size - 1] == last);
    return HR_OK;
}

static void *write_stalling(void *context) {
    stalled_writer *self = context;
    hr_error err;
    self->status = hr_query_write(self->query, self->format, block, self, &err);
    return NULL;
}

static void a_cancelled_query_is_freed_while_its_writer_blocks(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "128M");
    for (hr_format format = HR_FORMAT_CSV; format <= HR_FORMAT_ARROW_STREAM; format++) {
        stalled_writer writer = {.query = open_query(engine, statements[SORT_ALL]),
                                 .format = format};
        (void)sem_init(&writer.blocked, 0, 0);
        (void)sem_init(&writer.released, 0, 0);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, write_stalling, &writer), 0);
        (void)sem_wait(&writer.blocked);
        const uint64_t held_bytes = query_stats_of(writer.query).memory_bytes;
        hr_query_cancel(writer.query);
        await(query_stats_of(writer.query).state == HR_QUERY_ENDED);
        assert_true(query_stats_of(writer.query).memory_bytes < held_bytes / 2);
        assert_int_equal(stats_of(engine).memory_reserved_bytes, 0);
        (void)sem_post(&writer.released);
        pthread_join(thread, NULL);
        assert_int_equal(writer.status, HR_CANCELLED);
        hr_query_close(writer.query);
    }
    close_idle(engine);
}

static void an_unread_stream_times_out_by_itself(void **state) {
    (void)state;
    hr_engine *engine = open_engine("memory", "64M", "timeout", "1");
    reader stalled = start_reading(engine, EVERY_ROW);
    read_batch(&stalled);
    await(query_stats_of(stalled.query).state == HR_QUERY_ENDED);
    assert_true(query_stats_of(stalled.query).memory_bytes < 256 * HR_KIB);
    await(stats_of(engine).cache_pinned_bytes == 0);
    assert_int_equal(finish_reading(&stalled), -ETIMEDOUT);
    close_idle(engine);
}

// ---- Counters ----

static hr_status note_table(void *context, const hr_table_info *table, hr_error *err) {
    (void)err;
    *(int *)context += 1;
    if (strcmp(table->name, "gone") == 0) {
        assert_non_null(strstr(table->error->message, table->path));
        return HR_OK;
    }
    assert_null(table->error);
    assert_int_equal(table->rows, ROWS);
    assert_int_equal(table->file_count, 1);
    assert_string_equal(table->columns[0].name, "ts");
    assert_non_null(strstr(table->columns[0].type, "timestamp"));
    return HR_OK;
}

static void the_engine_counts_reads_and_lists_tables(void **state) {
    (void)state;
    hr_error err;
    hr_engine *engine = open_engine("memory", "128M", "io", "pread");
    assert_int_equal(ask(engine, FEW_GROUPS), answers[FEW_GROUPS]);
    const hr_engine_stats cold = stats_of(engine);
    assert_int_equal(ask(engine, FEW_GROUPS), answers[FEW_GROUPS]);
    const hr_engine_stats warm = stats_of(engine);
    assert_true(cold.read_bytes > ROWS * sizeof(int64_t) && cold.cache_misses > 0);
    assert_int_equal(warm.read_bytes, cold.read_bytes);
    assert_int_equal(warm.cache_misses, cold.cache_misses);
    assert_true(warm.cache_hits > cold.cache_hits);

    int table_count = 0;
    assert_ok(hr_engine_register(engine, "gone", "/nonexistent/table", &err));
    assert_ok(hr_engine_visit_tables(engine, NULL, note_table, &table_count, &err));
    assert_int_equal(table_count, 2);
    close_idle(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_queue_is_bounded_and_in_order),
        cmocka_unit_test(the_timeout_counts_in_the_queue),
        cmocka_unit_test(a_query_spills_only_for_others_or_for_its_own_limit),
        cmocka_unit_test(queries_never_fail_because_of_each_other),
        cmocka_unit_test(a_full_queue_only_refuses),
        cmocka_unit_test(one_thread_may_hold_many_unread_streams),
        cmocka_unit_test(streams_that_fill_the_budget_make_the_next_busy),
        cmocka_unit_test(scans_that_may_rewind_make_room_and_lose_no_row),
        cmocka_unit_test(progress_is_whole_only_for_a_result_that_was_read),
        cmocka_unit_test(a_stalled_stream_gives_back_its_place_and_read_ahead),
        cmocka_unit_test(a_stalled_sort_spills_for_a_query_that_lacks_memory),
        cmocka_unit_test(a_cancelled_query_is_freed_while_its_writer_blocks),
        cmocka_unit_test(an_unread_stream_times_out_by_itself),
        cmocka_unit_test(the_engine_counts_reads_and_lists_tables),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
