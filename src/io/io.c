#include "io/io.h"

#include <stdio.h>
#include <stdlib.h>

#include "io/state.h"

#define ADDED_THREAD_COUNT_MAX 256

static void stop_threads(hr_io *io) {
    io->closing = true;
    for (uint32_t i = 0; i < io->thread_count; i++) {
        io->driver->wake(&io->threads[i]);
    }
    for (uint32_t i = 0; i < io->thread_count; i++) {
        pthread_join(io->threads[i].handle, NULL);
    }
    for (uint32_t i = 0; i < io->thread_count; i++) {
        io->driver->clean_up(&io->threads[i]);
    }
    free(io->threads);
    io->threads = NULL;
    io->thread_count = 0;
    SLIST_INIT(&io->schedule.listeners);
    io->closing = false;
}

static hr_status grow_threads(hr_io *io, uint32_t count, hr_error *err) {
    for (; io->thread_count < count; io->thread_count++) {
        io->threads[io->thread_count] = (hr_io_thread){.io = io};
        HR_TRY(io->driver->start(&io->threads[io->thread_count], err));
    }
    return HR_OK;
}

// A `count` of 0 lets more be added later. On failure no thread is left.
static hr_status start_threads(hr_io *io, const hr_io_driver *driver, uint32_t count,
                               hr_error *err) {
    io->driver = driver;
    io->thread_count_max = count == 0 ? ADDED_THREAD_COUNT_MAX : count;
    io->threads = malloc(io->thread_count_max * sizeof *io->threads);
    if (io->threads == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory for the I/O threads");
    }
    const hr_status status =
        grow_threads(io, count == 0 ? driver->default_thread_count : count, err);
    if (status != HR_OK) {
        stop_threads(io);
    }
    return status;
}

void hr_io_add_threads(hr_io *io, size_t in_flight_bytes) {
    if (io->driver != NULL) {
        const uint64_t count = hr_divide_up(in_flight_bytes, io->driver->thread_bytes);
        hr_error ignored; // The threads that there are can do all the reads, if more slowly.
        (void)grow_threads(io, (uint32_t)HR_MIN(count, io->thread_count_max), &ignored);
    }
}

size_t hr_io_affordable_bytes(const hr_io *io) {
    return HR_MAX(hr_memory_limit(io->budget) / 8, HR_MIB);
}

size_t hr_io_in_flight_bytes_max(const hr_io *io) {
    return io->schedule.in_flight_bytes_max;
}

static hr_status start_method(hr_io *io, uint32_t thread_count, hr_error *err) {
    switch (io->method) {
    case HR_IO_URING:
        return start_threads(io, &hr_uring_driver, thread_count, err);
    case HR_IO_PREAD:
        return start_threads(io, &hr_pread_driver, thread_count, err);
    case HR_IO_MMAP:
        return HR_OK;
    case HR_IO_AUTO:
        if (start_threads(io, &hr_uring_driver, thread_count, err) == HR_OK) {
            return HR_OK;
        }
        // io_uring is refused. One ring has many reads in flight but a blocking thread has one, so
        // the number of threads that was asked for is now far too small.
        thread_count = thread_count > hr_pread_driver.default_thread_count ? thread_count : 0;
        return start_threads(io, &hr_pread_driver, thread_count, err);
    }
    HR_UNREACHABLE();
}

hr_status hr_io_open(hr_memory *budget, const hr_io_options *options, hr_io **out, hr_error *err) {
    *out = NULL;
    hr_io *const io = hr_alloc(budget, sizeof *io, err);
    if (io == NULL) {
        return HR_NO_MEMORY;
    }
    *io =
        (hr_io){.budget = budget,
                .method = options->method,
                .volumes = {.device_folder = options->device_folder != NULL ? options->device_folder
                                                                            : "/sys/dev/block",
                            .is_sized_by_user = options->in_flight_bytes != 0,
                            .lock = PTHREAD_MUTEX_INITIALIZER}};
    hr_descriptors_init(&io->descriptors, options->descriptor_max);
    hr_schedule_init(io, options->in_flight_bytes == 0
                             ? HR_MIN(HR_DRIVE_IN_FLIGHT_BYTES, hr_io_affordable_bytes(io))
                             : options->in_flight_bytes);
    const hr_status status = start_method(io, options->thread_count, err);
    if (status != HR_OK) {
        hr_io_close(io);
        return status;
    }
    *out = io;
    return HR_OK;
}

void hr_io_close(hr_io *io) {
    if (io == NULL) {
        return;
    }
    hr_io_drain(io);
    stop_threads(io);
    hr_schedule_destroy(io);
    pthread_mutex_destroy(&io->volumes.lock);
    hr_descriptors_destroy(&io->descriptors);
    hr_free(io->budget, io, sizeof *io);
}

void hr_io_name_paths(const hr_io *io, uint32_t paths, char *name, size_t capacity) {
    static const struct {
        uint32_t path;
        const char *name;
    } names[] = {
        {HR_PATH_URING, "uring"},       {HR_PATH_PREAD, "pread"},           {HR_PATH_MMAP, "mmap"},
        {HR_PATH_BUFFERED, "buffered"}, {HR_PATH_PAGE_CACHE, "page-cache"},
    };
    if (paths == 0) {
        paths = io->driver == NULL ? HR_PATH_MMAP : io->driver->path;
    }
    size_t size = 0;
    for (size_t i = 0; i < HR_COUNT_OF(names) && size < capacity; i++) {
        if ((paths & names[i].path) != 0) {
            size += (size_t)snprintf(name + size, capacity - size, "%s%s", size == 0 ? "" : "+",
                                     names[i].name);
        }
    }
}

static void note_path(hr_activity *activity, uint32_t path) {
    if ((atomic_load_explicit(&activity->io_paths, memory_order_relaxed) & path) != path) {
        atomic_fetch_or_explicit(&activity->io_paths, path, memory_order_relaxed);
    }
}

void hr_io_count_stored(hr_io *io, hr_activity *activity, uint32_t path, uint64_t size_bytes) {
    hr_count(&io->read_bytes, size_bytes);
    hr_count(&io->read_count, 1);
    if (activity == NULL) {
        return;
    }
    hr_count(&activity->bytes_read, size_bytes);
    if (path == 0) {
        hr_count(&activity->metadata_bytes_read, size_bytes);
    }
    note_path(activity, path);
}

void hr_io_count_cached(hr_activity *activity, uint32_t path, uint64_t size_bytes) {
    if (activity != NULL) {
        hr_count(&activity->page_cache_bytes, size_bytes);
        note_path(activity, path);
    }
}

void hr_io_read_stats(hr_io *io, hr_io_stats *out) {
    pthread_mutex_lock(&io->schedule.lock);
    *out = (hr_io_stats){
        .read_bytes = io->read_bytes,
        .read_count = io->read_count,
        .in_flight_bytes = io->schedule.in_flight_bytes,
        .queued_count = io->schedule.queued_count,
        .descriptor_count = io->descriptors.count,
    };
    pthread_mutex_unlock(&io->schedule.lock);
}

void hr_io_set_trace(hr_io *io, hr_trace *trace) {
    io->trace = trace;
}

hr_fault *hr_io_fault(hr_io *io, hr_read_fault kind) {
    return &io->faults[kind];
}
