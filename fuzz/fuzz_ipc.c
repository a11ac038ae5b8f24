// fuzz_ipc.c: takes any bytes as an Arrow or Parquet file through metadata, decoding and an output
// format. Every input must give a result or an error, and leave the engine fit for the next.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "tools/inspect.h"

// A few bytes can rightly describe billions of nulls, so the result is cut short.
#define OUTPUT_BYTES_MAX (256 * HR_KIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The engine waits out the clock's tick after a file is written, lest a second write go unseen.
// No input is written twice, and the wait would take most of the time, so this replaces libc's.
int usleep(useconds_t useconds) {
    (void)useconds;
    return 0;
}

// One engine slices batches finely, and the other as it would by default.
static hr_engine *engines[2];

static void close_engines(void) {
    for (size_t i = 0; i < HR_COUNT_OF(engines); i++) {
        hr_engine_close(engines[i]);
    }
}

static void open_engines(void) {
    for (size_t i = 0; i < HR_COUNT_OF(engines); i++) {
        const char *const options[] = {
            "memory", "64M", "threads", "1", "timeout", "2", i == 0 ? "morsel-rows" : NULL,
            "3",      NULL};
        hr_error err;
        HR_ASSERT(hr_engine_open(options, &engines[i], &err) == HR_OK);
    }
    HR_ASSERT(atexit(close_engines) == 0);
}

static hr_status discard(void *context, const void *data, size_t size, hr_error *err) {
    size_t *written_bytes = context;
    if (size > OUTPUT_BYTES_MAX - *written_bytes) {
        return hr_fail(err, HR_IO, "that is enough output");
    }
    *written_bytes += size;
    // Touching each byte lets the sanitizer see one that is out of bounds.
    for (size_t i = 0; i < size; i++) {
        (void)((const volatile char *)data)[i];
    }
    return HR_OK;
}

static void check_outcome(hr_status status, const hr_error *err) {
    HR_ASSERT(status == HR_OK || (err->status == status && err->message[0] != '\0'));
}

static void run(hr_engine *engine, const char *sql, hr_format format) {
    hr_error err = {0};
    hr_query *query = NULL;
    HR_ASSERT(hr_query_open(engine, sql, &query, &err) == HR_OK);
    size_t written_bytes = 0;
    check_outcome(hr_query_write(query, format, discard, &written_bytes, &err), &err);
    hr_query_close(query);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (engines[0] == NULL) {
        open_engines();
    }
    const int descriptor = memfd_create("input", MFD_CLOEXEC);
    HR_ASSERT(descriptor >= 0 && write(descriptor, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    // The input itself picks the settings, so that a saved one fails again in the same way.
    size_t choice = 0;
    for (size_t i = 0; i < size; i++) {
        choice += data[i];
    }
    hr_engine *engine = engines[choice % HR_COUNT_OF(engines)];
    const hr_format format = choice / HR_COUNT_OF(engines) % (HR_FORMAT_PARQUET + 1);

    hr_error err = {0};
    size_t written_bytes = 0;
    const hr_status status = hr_engine_inspect(engine, path, discard, &written_bytes, &err);
    check_outcome(status, &err);
    if (status == HR_OK) {
        HR_ASSERT(hr_engine_register(engine, "input", path, &err) == HR_OK);
        // The columns of the seed that has statistics. First, since a scan learns better ones.
        if (memmem(data, size, "headrace.statistics", strlen("headrace.statistics")) != NULL) {
            run(engine, "SELECT id FROM input WHERE id > 9 AND ratio < 20 AND key > 'k4'", format);
        }
        // Those of the Parquet seeds that have Bloom filters, dictionaries and bounds of pages.
        if (memmem(data, size, "wanted", strlen("wanted")) != NULL) {
            run(engine, "SELECT * FROM input WHERE wanted IN ('1', '7')", format);
        }
        run(engine, "SELECT * FROM input", format);
    }
    close(descriptor);
    return 0;
}
