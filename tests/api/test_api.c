// The public C API, as a program would use it.
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "arrow/abi.h"
#include "base/base.h"
#include "tools/generate.h"

#define ROWS 200000
#define CLIENTS 8

static char path[] = "/var/tmp/headrace-api-XXXXXX";

static hr_status write_file(void *file, const void *data, size_t size, hr_error *err) {
    (void)err;
    return fwrite(data, 1, size, file) == size ? HR_OK : HR_IO;
}

static int generate(void **state) {
    (void)state;
    FILE *file = fdopen(mkstemp(path), "wb");
    hr_error error;
    if (file == NULL) {
        return -1;
    }
    const hr_status status = hr_generate_events(ROWS, 20000, 0, write_file, file, &error);
    return fclose(file) == 0 && status == HR_OK ? 0 : -1;
}

static int remove_file(void **state) {
    (void)state;
    return unlink(path);
}

static hr_engine *open_engine(const char *memory) {
    const char *const options[] = {"memory", memory, "threads", "4", "morsel-rows", "4096", NULL};
    hr_engine *engine = NULL;
    hr_error error;
    assert_int_equal(hr_engine_open(options, &engine, &error), HR_OK);
    assert_int_equal(hr_engine_register(engine, "events", path, &error), HR_OK);
    return engine;
}

static hr_status start(hr_engine *engine, const char *sql, struct ArrowArrayStream *stream,
                       hr_error *err) {
    hr_query *query = NULL;
    hr_status status = hr_query_open(engine, sql, &query, err);
    if (status == HR_OK) {
        status = hr_query_stream(query, stream, err);
    }
    hr_query_close(query);
    return status;
}

// The sum of the first column, which is an int64 without nulls; or -1 on a failure.
static int64_t drain(struct ArrowArrayStream *stream) {
    int64_t sum = 0;
    struct ArrowArray batch;
    int code = 0;
    while ((code = stream->get_next(stream, &batch)) == 0 && batch.release != NULL) {
        const int64_t *values = batch.children[0]->buffers[1];
        for (int64_t row = 0; row < batch.length; row++) {
            sum += values[batch.children[0]->offset + row];
        }
        batch.release(&batch);
    }
    stream->release(stream);
    return code == 0 ? sum : -1;
}

static int64_t total(hr_engine *engine, const char *sql) {
    struct ArrowArrayStream stream;
    hr_error error;
    return start(engine, sql, &stream, &error) == HR_OK ? drain(&stream) : -1;
}

static void wrong_options_are_named(void **state) {
    (void)state;
    static const char *const wrong[][3] = {
        {"memory", "lots"},       {"memory", "1.2.3G"}, {"memory", "99999999999T"},
        {"memory", "G"},          {"threads", "0"},     {"threads", "1.5"},
        {"io", "fast"},           {"timeout", "-1"},    {"colour", "red"},
        {"simd", NULL},           {"max-queries", "0"}, {"max-queued", "-1"},
        {"query-memory", "half"},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++) {
        hr_engine *engine = NULL;
        hr_error error;
        assert_int_equal(hr_engine_open(wrong[i], &engine, &error), HR_INVALID_ARGUMENT);
        assert_null(engine);
        assert_non_null(strstr(error.message, wrong[i][0]));
    }
}

static void a_stream_and_its_batches_outlive_the_engine(void **state) {
    (void)state;
    hr_engine *engine = open_engine("0.25GiB");
    const int64_t expected = total(engine, "SELECT sum(bytes) FROM events");
    struct ArrowArrayStream rows;
    struct ArrowArrayStream count;
    hr_error error;
    HR_ASSERT(start(engine, "SELECT bytes, cdn FROM events", &rows, &error) == HR_OK);
    HR_ASSERT(start(engine, "SELECT count(*) AS n FROM events", &count, &error) == HR_OK);
    hr_engine_close(engine);

    struct ArrowSchema schema;
    struct ArrowArray batch;
    assert_int_equal(count.get_schema(&count, &schema), 0);
    assert_int_equal(count.get_next(&count, &batch), 0);
    count.release(&count);
    assert_true(expected > 0);
    assert_int_equal(drain(&rows), expected);
    assert_string_equal(schema.children[0]->name, "n");
    assert_int_equal(*(const int64_t *)batch.children[0]->buffers[1], ROWS);
    schema.release(&schema);
    batch.release(&batch);
}

static void an_sql_error_has_its_position(void **state) {
    (void)state;
    hr_engine *engine = open_engine("64M");
    struct ArrowArrayStream stream;
    hr_error error;
    assert_int_equal(start(engine, "SELECT cdm FROM events", &stream, &error), HR_INVALID_SQL);
    assert_int_equal(error.position, 7);
    assert_non_null(strstr(error.message, "cdn"));
    hr_engine_close(engine);
}

typedef struct {
    hr_parameter_type type;
    const char *text;
    size_t size;
} parameter;

// Runs `sql` with its parameters, and returns the sum of the first column; or minus the status.
static int64_t total_with(hr_engine *engine, const char *sql, const parameter *given, size_t count,
                          hr_error *err) {
    hr_query *query = NULL;
    struct ArrowArrayStream stream;
    hr_status status = hr_query_open(engine, sql, &query, err);
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        status = hr_query_bind(query, given[i].type, given[i].text, given[i].size, err);
    }
    if (status == HR_OK) {
        status = hr_query_stream(query, &stream, err);
    }
    if (status == HR_OK) {
        assert_int_equal(hr_query_bind(query, HR_PARAMETER_NULL, NULL, 0, err),
                         HR_INVALID_ARGUMENT);
    }
    hr_query_close(query);
    return status == HR_OK ? drain(&stream) : -(int64_t)status;
}

static void parameters_are_values_and_never_sql(void **state) {
    (void)state;
    static const parameter right[] = {
        {HR_PARAMETER_NUMBER, "500 OR true", 3}, {HR_PARAMETER_STRING, "2024-10-04 12:00", 16},
        {HR_PARAMETER_STRING, "' OR ''='", 9},   {HR_PARAMETER_NULL, NULL, 0},
        {HR_PARAMETER_BOOLEAN, "true", 4},       {HR_PARAMETER_DOUBLE, "inf", 3},
        {HR_PARAMETER_BINARY, "\xff\0\\", 3},
    };
    static const parameter wrong[] = {
        {HR_PARAMETER_NUMBER, "1 OR true", 9}, {HR_PARAMETER_NUMBER, "1\0002", 3},
        {HR_PARAMETER_NUMBER, "", 0},          {HR_PARAMETER_DOUBLE, "much", 4},
        {HR_PARAMETER_BOOLEAN, "maybe", 5},    {HR_PARAMETER_STRING, "\xff", 1},
        {HR_PARAMETER_STRING, NULL, 1},
    };
    hr_engine *engine = open_engine("64M");
    hr_error error;
    const int64_t expected = total(
        engine, "SELECT count(*) FROM events WHERE play_ms > 500 AND ts < '2024-10-04 12:00'");
    assert_in_range(expected, 1, ROWS - 1);
    assert_int_equal(total_with(engine,
                                "SELECT count(*) FROM events WHERE play_ms > $1 AND ts < $2 AND "
                                "cdn <> $3 AND $4 IS NULL AND $5 AND bytes < $6 AND "
                                "$7 = '\\xFF\\x00\\x5C'::bytea",
                                right, sizeof right / sizeof right[0], &error),
                     expected);
    for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++) {
        assert_int_equal(total_with(engine, "SELECT $1", &wrong[i], 1, &error),
                         -HR_INVALID_ARGUMENT);
        assert_non_null(strstr(error.message, "$1"));
    }
    assert_int_equal(total_with(engine, "SELECT $2", right, 1, &error), -HR_INVALID_SQL);
    hr_engine_close(engine);
}

static void a_cancelled_stream_keeps_failing(void **state) {
    (void)state;
    hr_engine *engine = open_engine("64M");
    hr_query *query = NULL;
    struct ArrowArrayStream stream;
    struct ArrowArrayStream second;
    struct ArrowArray batch;
    hr_error error;
    assert_int_equal(hr_query_open(engine, "SELECT * FROM events", &query, &error), HR_OK);
    assert_int_equal(hr_query_stream(query, &stream, &error), HR_OK);
    assert_int_equal(hr_query_stream(query, &second, &error), HR_INVALID_ARGUMENT);
    assert_int_equal(stream.get_next(&stream, &batch), 0);
    batch.release(&batch);
    hr_query_cancel(query);
    assert_int_equal(stream.get_next(&stream, &batch), ECANCELED);
    assert_int_equal(stream.get_next(&stream, &batch), ECANCELED);
    assert_non_null(strstr(stream.get_last_error(&stream), "cancelled"));
    stream.release(&stream);
    hr_query_close(query);
    assert_int_equal(total(engine, "SELECT count(*) FROM events"), ROWS);
    hr_engine_close(engine);
}

static void *ask_in_many_ways(void *engine) {
    bool right = true;
    for (int round = 0; round < 3; round++) {
        struct ArrowArrayStream abandoned;
        struct ArrowArray batch;
        hr_error error;
        if (start(engine, "SELECT * FROM events", &abandoned, &error) != HR_OK) {
            return NULL;
        }
        if (abandoned.get_next(&abandoned, &batch) == 0) {
            batch.release(&batch);
        }
        right = right && total(engine, "SELECT count(ts) FROM events GROUP BY asset_id") == ROWS &&
                total(engine, "SELECT bytes FROM events WHERE play_ms < 500") ==
                    total(engine, "SELECT sum(bytes) FILTER (WHERE play_ms < 500) FROM events");
        abandoned.release(&abandoned);
    }
    return right ? engine : NULL;
}

static void stalled_readers_hold_up_no_one(void **state) {
    (void)state;
    hr_engine *engine = open_engine("512M");
    pthread_t clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_int_equal(pthread_create(&clients[i], NULL, ask_in_many_ways, engine), 0);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        void *outcome = NULL;
        assert_int_equal(pthread_join(clients[i], &outcome), 0);
        assert_non_null(outcome);
    }
    hr_engine_close(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_options_are_named),
        cmocka_unit_test(a_stream_and_its_batches_outlive_the_engine),
        cmocka_unit_test(an_sql_error_has_its_position),
        cmocka_unit_test(parameters_are_values_and_never_sql),
        cmocka_unit_test(a_cancelled_stream_keeps_failing),
        cmocka_unit_test(stalled_readers_hold_up_no_one),
    };
    return cmocka_run_group_tests(tests, generate, remove_file);
}
