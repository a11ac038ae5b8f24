// fuzz_sql.c: takes any text through splitting, planning and running. Every input must give a
// result or an error that points inside it, and leave the engine fit for the next.
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "tools/generate.h"

#define OUTPUT_BYTES_MAX (256 * HR_KIB)
#define EVENT_ROWS 50
#define EVENT_DAY 20152 // 2025-03-05.

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The table `t` has two partitions, and only one of them has the column `extra`.
#define SAMPLE_ROWS                                                                                \
    " i::int AS i, big::bigint AS big, u::ubigint AS u, f::double AS f, d::decimal(10, 2) AS d,"   \
    " s, s::blob AS raw, b, ts::timestamp AS ts, ts::timestamp::date AS day, l,"                   \
    " i * INTERVAL '1 day' AS span FROM (VALUES"                                                   \
    " (1, '9223372036854775807', '0', 'NaN', '1.25', 'one', true, '2025-03-05', ARRAY[1, 2]),"     \
    " (0, '-9223372036854775808', '18446744073709551615', '-0.0', '0', '', false,"                 \
    "  '1969-12-31 23:59:59.5', ARRAY[NULL, 3]),"                                                  \
    " (-7, '5', '5', '1e308', '-99999999.99', '12', true, '9999-12-31', ARRAY[4]),"                \
    " (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)) AS v (i, big, u, f, d, s, b, ts, l)"

static hr_engine *engine;
static char folder[PATH_MAX];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void clean_up(void) {
    hr_engine_close(engine);
    HR_ASSERT(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

// Valid until the next call.
static const char *path_of(const char *name) {
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static hr_status write_file(void *file, const void *data, size_t size, hr_error *err) {
    (void)err;
    HR_ASSERT(fwrite(data, 1, size, file) == size);
    return HR_OK;
}

// With no `sql`, writes sample events.
static void make_file(const char *name, const char *sql) {
    FILE *file = fopen(path_of(name), "wb");
    HR_ASSERT(file != NULL);
    hr_error err;
    if (sql == NULL) {
        HR_ASSERT(hr_generate_events(EVENT_ROWS, EVENT_DAY, 0, write_file, file, &err) == HR_OK);
    } else {
        hr_query *query = NULL;
        HR_ASSERT(hr_query_open(engine, sql, &query, &err) == HR_OK);
        HR_ASSERT(hr_query_write(query, HR_FORMAT_ARROW_FILE, write_file, file, &err) == HR_OK);
        hr_query_close(query);
    }
    HR_ASSERT(fclose(file) == 0);
}

static hr_status discard(void *context, const void *data, size_t size, hr_error *err) {
    (void)data;
    size_t *written_bytes = context;
    if (size > OUTPUT_BYTES_MAX - *written_bytes) {
        return hr_fail(err, HR_IO, "that is enough output");
    }
    *written_bytes += size;
    return HR_OK;
}

// Without this, an input could name any file of the machine.
static void check_paths_are_off(void) {
    char sql[3 * PATH_MAX];
    snprintf(sql, sizeof sql, "TABLE '%s'", path_of("events.arrow"));
    hr_error err;
    hr_query *query = NULL;
    HR_ASSERT(hr_query_open(engine, sql, &query, &err) == HR_OK);
    size_t written_bytes = 0;
    HR_ASSERT(hr_query_write(query, HR_FORMAT_CSV, discard, &written_bytes, &err) ==
              HR_INVALID_SQL);
    HR_ASSERT(strstr(err.message, "not allowed") != NULL);
    hr_query_close(query);
}

static void set_up(void) {
    const char *const options[] = {"memory", "64M",         "threads", "1", "timeout",
                                   "2",      "allow-paths", "off",     NULL};
    hr_error err;
    HR_ASSERT(hr_engine_open(options, &engine, &err) == HR_OK);
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/fuzz_sql.XXXXXX", parent != NULL ? parent : "/tmp");
    HR_ASSERT(mkdtemp(folder) != NULL && atexit(clean_up) == 0);
    HR_ASSERT(mkdir(path_of("t"), 0700) == 0 && mkdir(path_of("t/part=1"), 0700) == 0 &&
              mkdir(path_of("t/part=2"), 0700) == 0);
    make_file("t/part=1/0.arrow", "SELECT" SAMPLE_ROWS);
    make_file("t/part=2/0.arrow", "SELECT 1 AS extra," SAMPLE_ROWS);
    make_file("events.arrow", NULL);
    HR_ASSERT(hr_engine_register(engine, "t", path_of("t"), &err) == HR_OK);
    HR_ASSERT(hr_engine_register(engine, "events", path_of("events.arrow"), &err) == HR_OK);
    check_paths_are_off();
}

static void check_outcome(hr_status status, const hr_error *err, const char *sql) {
    if (status != HR_OK) {
        HR_ASSERT(err->status == status && err->message[0] != '\0');
        HR_ASSERT(err->position >= -1 && err->position <= (int64_t)strlen(sql));
    }
}

static void split(const char *sql) {
    hr_error err = {0};
    hr_statement_span *spans = NULL;
    size_t count = 0;
    const hr_status status = hr_engine_split(engine, sql, &spans, &count, &err);
    check_outcome(status, &err, sql);
    size_t end = 0;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        HR_ASSERT(spans[i].offset >= end && spans[i].size > 0);
        end = spans[i].offset + spans[i].size;
    }
    HR_ASSERT(end <= strlen(sql));
    free(spans);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const hr_format formats[] = {HR_FORMAT_CSV, HR_FORMAT_JSON, HR_FORMAT_ARROW_STREAM};
    if (engine == NULL) {
        set_up();
    }
    char *sql = strndup((const char *)data, size);
    HR_ASSERT(sql != NULL);
    split(sql);
    hr_error err = {0};
    hr_query *query = NULL;
    hr_status status = hr_query_open(engine, sql, &query, &err);
    if (status == HR_OK) {
        // An input can then use the macros that it makes, and a finding needs no earlier input.
        hr_query_isolate(query);
        size_t written_bytes = 0;
        status = hr_query_write(query, formats[size % HR_COUNT_OF(formats)], discard,
                                &written_bytes, &err);
    }
    check_outcome(status, &err, sql);
    hr_query_close(query);
    free(sql);
    return 0;
}
