// instant_reads.c: the CPU time of the I/O path, without that of the kernel's reads.
//
// It fetches ranges of FILE as a scan's loads do, from a driver that completes each piece at once,
// and prints the bytes fetched and the CPU seconds of all threads. The file may be sparse, and must
// not be in the page cache.
#include <stdio.h>

#include "io/fetch.h"
#include "io/state.h"
#include "probe.h"
#include "task/thread.h"

#define TOTAL_BYTES (21 * UINT64_C(1000000000))
#define FETCH_COUNT 8 // Under way at once.
#define BATCH_MAX 31

// A morsel of Q1: 128 Ki rows of six columns, of these widths.
#define MORSEL_ROWS (128 * HR_KIB)
static const size_t column_widths[] = {1, 4, 4, 4, 8, 8};
#define COLUMN_COUNT HR_COUNT_OF(column_widths)

static void *serve(void *context) {
    hr_io_thread *const thread = context;
    hr_piece storage[BATCH_MAX];
    hr_piece *pieces[BATCH_MAX];
    for (size_t i = 0; i < BATCH_MAX; i++) {
        pieces[i] = &storage[i];
    }
    while (!thread->io->closing) {
        const size_t count = hr_schedule_take(thread, pieces, BATCH_MAX);
        if (count == 0) {
            (void)sem_wait(&thread->semaphore);
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            hr_descriptor *const descriptor = hr_piece_borrow(pieces[i]);
            HR_ASSERT(descriptor != NULL);
            hr_descriptor_return(descriptor);
            (void)hr_piece_advance(pieces[i], (int64_t)pieces[i]->size_bytes);
        }
        hr_schedule_finish(thread, pieces, count);
    }
    return NULL;
}

static hr_status start(hr_io_thread *thread, hr_error *err) {
    sem_init(&thread->semaphore, 0, 0);
    return hr_thread_start(&thread->handle, "hr-instant", serve, thread, err);
}

static void wake(hr_io_thread *thread) {
    hr_pread_driver.wake(thread);
}

static void clean_up(hr_io_thread *thread) {
    hr_pread_driver.clean_up(thread);
}

// It takes the place of the library's, which the linker then has no reason to bring in.
const hr_io_driver hr_uring_driver = {.path = HR_PATH_URING,
                                      .depth = 256,
                                      .default_thread_count = 1,
                                      .thread_bytes = SIZE_MAX,
                                      .start = start,
                                      .wake = wake,
                                      .clean_up = clean_up};

typedef struct {
    hr_watcher watcher;
    sem_t arrived;
} waiter;

static void post_arrival(hr_watcher *watcher) {
    sem_post(&HR_CONTAINER_OF(watcher, waiter, watcher)->arrived);
}

static hr_status finish_fetch(hr_fetch *fetch, hr_activity *activity, hr_error *err) {
    waiter self = {.watcher.wake = post_arrival};
    sem_init(&self.arrived, 0, 0);
    if (hr_gate_watch(hr_fetch_gate(fetch), &self.watcher)) {
        (void)sem_wait(&self.arrived);
        hr_watcher_stop(&self.watcher);
    }
    const hr_status status = hr_fetch_settle(fetch, activity, err);
    hr_fetch_release(fetch);
    return status;
}

static hr_status fetch_all(hr_reader *reader, hr_io_file *file, hr_error *err) {
    hr_extent extents[COLUMN_COUNT];
    hr_extent *pointers[COLUMN_COUNT];
    hr_fetch *fetches[FETCH_COUNT] = {0};
    for (size_t i = 0; reader->activity->bytes_read < TOTAL_BYTES; i = (i + 1) % FETCH_COUNT) {
        HR_TRY(fetches[i] != NULL ? finish_fetch(fetches[i], reader->activity, err) : HR_OK);
        for (size_t column = 0; column < COLUMN_COUNT; column++) {
            extents[column] = (hr_extent){.offset = column * hr_io_file_size(file) / COLUMN_COUNT,
                                          .size_bytes = column_widths[column] * MORSEL_ROWS};
            pointers[column] = &extents[column];
        }
        HR_TRY(hr_fetch_start(reader, file, pointers, COLUMN_COUNT, NULL, &fetches[i], err));
        if (hr_fetch_is_local(fetches[i])) {
            return hr_fail(err, HR_INVALID_ARGUMENT, "the file is in the page cache");
        }
    }
    return HR_OK;
}

// All is left for the end of the process to release.
static hr_status measure(const char *path, hr_error *err) {
    static hr_activity activity;
    static _Atomic uint32_t unfinished_count;
    static hr_reader reader = {.activity = &activity, .unfinished_count = &unfinished_count};
    hr_io *io = NULL;
    hr_io_file *file = NULL;
    HR_TRY(hr_memory_open(HR_GIB, &reader.memory, err));
    HR_TRY(hr_io_open(reader.memory, &(hr_io_options){.method = HR_IO_AUTO}, &io, err));
    HR_TRY(hr_io_file_open(io, path, NULL, &file, err));
    hr_read_queue_open(io, &activity, &reader.queue);
    const uint64_t start_ns = probe_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    HR_TRY(fetch_all(&reader, file, err));
    hr_io_drain(io);
    const uint64_t cpu_ns = probe_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
    printf("%.0f %f\n", (double)activity.bytes_read, (double)cpu_ns / 1e9);
    return HR_OK;
}

int main(int count, char **arguments) {
    hr_error err = {.message = "usage: instant_reads FILE"};
    if (count != 2 || measure(arguments[1], &err) != HR_OK) {
        (void)fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    return 0;
}
