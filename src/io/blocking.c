// Blocking reads of small, unaligned ranges. Those that the page cache is to serve are copied at
// once. The rest gather in a window of whole pages, which is read directly, all at a time, and
// copied out.
#include <semaphore.h>
#include <string.h>

#include "io/mapped.h"
#include "io/page_cache.h"
#include "io/state.h"

#define WINDOW_PARTS_MAX 256
#define WINDOW_BYTES_MAX (2 * HR_MIB)
#define WINDOW_BYTES_MIN (64 * HR_KIB)
#define MERGED_GAP_BYTES_MAX HR_PAGE_BYTES

typedef struct read_window read_window;

// One range, or as much of it as fits the window. `read` is unused if it joined an earlier one.
typedef struct {
    hr_read read;
    read_window *window;
    const char *from;
    char *into;
    size_t size_bytes;
} window_part;

struct read_window {
    hr_io_file *file;
    hr_activity *activity;
    char *pages; // Allocated when first needed.
    size_t capacity_bytes;
    size_t used_bytes;
    window_part *parts;
    size_t part_capacity;
    size_t part_count;
    hr_read *last_read;
    _Atomic size_t pending_count;
    sem_t finished;
};

static void end_read(hr_read *read) {
    read_window *const window = HR_CONTAINER_OF(read, window_part, read)->window;
    if (atomic_fetch_sub(&window->pending_count, 1) == 1) {
        sem_post(&window->finished);
    }
}

// A lone read is quicker on this thread than through another.
static void read_here(read_window *window, hr_read *read) {
    hr_piece piece = {.file = read->file,
                      .offset = hr_align_down(read->offset, HR_PAGE_BYTES),
                      .size_bytes = hr_read_span(read->offset, read->size_bytes),
                      .into = read->pages,
                      .access = HR_ACCESS_DIRECT};
    hr_piece_read(&piece);
    read->failure = piece.failure;
    hr_io_count_stored(read->file->io, window->activity, 0, hr_piece_wanted_bytes(&piece));
}

static void read_together(read_window *window) {
    hr_read_queue queue;
    hr_read_queue_open(window->file->io, window->activity, &queue);
    queue.for_metadata = true;
    sem_init(&window->finished, 0, 0);
    window->pending_count = 1;
    for (size_t i = 0; i < window->part_count; i++) {
        if (window->parts[i].read.file != NULL) {
            window->pending_count++;
            hr_read_submit(&queue, &window->parts[i].read);
        }
    }
    if (atomic_fetch_sub(&window->pending_count, 1) > 1) {
        while (sem_wait(&window->finished) != 0) {
        }
    }
    sem_destroy(&window->finished);
    hr_read_queue_close(&queue);
}

// Reads the window, copies it out and empties it. Returns a failure.
static int flush_window(read_window *window) {
    if (window->part_count == 0) {
        return 0;
    }
    if (window->last_read == &window->parts[0].read) {
        read_here(window, window->last_read);
    } else {
        read_together(window);
    }
    int failure = 0;
    for (size_t i = 0; i < window->part_count && failure == 0; i++) {
        const window_part *const part = &window->parts[i];
        if (part->read.file != NULL) {
            failure = part->read.failure;
            hr_page_cache_undo_probe(window->file, part->read.offset);
        }
        memcpy(part->into, part->from, part->size_bytes);
    }
    window->part_count = 0;
    window->used_bytes = 0;
    window->last_read = NULL;
    return failure;
}

static bool joins_last_read(const read_window *window, uint64_t offset) {
    const hr_read *const read = window->last_read;
    return read != NULL && offset >= read->offset &&
           offset <= read->offset + read->size_bytes + MERGED_GAP_BYTES_MAX;
}

// Adds as much of the range as fits, and returns how much that is.
static size_t add_part(read_window *window, hr_file_range range) {
    const bool joins = joins_last_read(window, range.offset);
    char *const pages = joins ? window->last_read->pages : window->pages + window->used_bytes;
    const uint64_t start = joins ? window->last_read->offset : range.offset;
    const size_t lead_bytes = range.offset - hr_align_down(start, HR_PAGE_BYTES);
    const size_t position = (size_t)(pages - window->pages) + lead_bytes;
    if (position >= window->capacity_bytes || window->part_count == window->part_capacity) {
        return 0;
    }
    window_part *const part = &window->parts[window->part_count++];
    *part =
        (window_part){.window = window,
                      .from = window->pages + position,
                      .into = range.into,
                      .size_bytes = HR_MIN(range.size_bytes, window->capacity_bytes - position)};
    if (!joins) {
        part->read =
            (hr_read){.file = window->file, .offset = start, .pages = pages, .done = end_read};
        window->last_read = &part->read;
    }
    hr_read *const read = window->last_read;
    read->size_bytes = HR_MAX(read->size_bytes, range.offset + part->size_bytes - start);
    window->used_bytes = (size_t)(pages - window->pages) + hr_read_span(start, read->size_bytes);
    return part->size_bytes;
}

static hr_status read_directly(read_window *window, hr_file_range range, hr_error *err) {
    hr_memory *const budget = window->file->io->budget;
    if (window->pages == NULL) {
        window->parts = hr_alloc(budget, window->part_capacity * sizeof(window_part), err);
        window->pages =
            window->parts == NULL ? NULL : hr_alloc_pages(budget, window->capacity_bytes, err);
        if (window->pages == NULL) {
            return HR_NO_MEMORY;
        }
    }
    while (range.size_bytes > 0) {
        const size_t added_bytes = add_part(window, range);
        const int failure = added_bytes == 0 ? flush_window(window) : 0;
        if (failure != 0) {
            return hr_io_file_conclude(window->file, failure, err);
        }
        range = (hr_file_range){range.offset + added_bytes, range.size_bytes - added_bytes,
                                (char *)range.into + added_bytes};
    }
    return HR_OK;
}

static hr_status read_buffered(const read_window *window, hr_file_range range, hr_error *err) {
    hr_piece piece = {.file = window->file,
                      .offset = range.offset,
                      .size_bytes = range.size_bytes,
                      .into = range.into,
                      .access = HR_ACCESS_BUFFERED};
    hr_piece_read(&piece);
    hr_mapped_count(window->file, window->activity, 0, range.size_bytes);
    return piece.failure == 0 ? HR_OK : hr_io_file_conclude(window->file, piece.failure, err);
}

static bool wants_page_cache(const read_window *window, hr_file_range range) {
    const hr_io_method method = window->file->io->method;
    if (window->file->adopted || method == HR_IO_MMAP) {
        return true;
    }
    return method == HR_IO_AUTO && !joins_last_read(window, range.offset) &&
           hr_page_cache_holds(window->file, range.offset, range.size_bytes);
}

// Runs before each group of ranges, so that with mmap too, many reads are in flight.
static hr_status start_group(const read_window *window, const hr_file_range *ranges, size_t count,
                             hr_error *err) {
    if (window->activity != NULL) {
        HR_TRY(hr_activity_check(window->activity, err));
    }
    for (size_t i = 0; i < count && window->file->io->method == HR_IO_MMAP; i++) {
        if (ranges[i].size_bytes > 0) {
            hr_mapped_read_ahead(window->file, ranges[i].offset, ranges[i].size_bytes);
        }
    }
    return HR_OK;
}

static hr_status read_ranges(read_window *window, const hr_file_range *ranges, size_t count,
                             hr_error *err) {
    for (size_t i = 0; i < count; i++) {
        if (i % WINDOW_PARTS_MAX == 0) {
            HR_TRY(start_group(window, &ranges[i], HR_MIN(count - i, WINDOW_PARTS_MAX), err));
        }
        if (ranges[i].size_bytes > 0) {
            HR_TRY(wants_page_cache(window, ranges[i]) ? read_buffered(window, ranges[i], err)
                                                       : read_directly(window, ranges[i], err));
        }
    }
    return hr_io_file_conclude(window->file, flush_window(window), err);
}

hr_status hr_io_file_read_many(hr_io_file *file, const hr_file_range *ranges, size_t count,
                               hr_activity *activity, hr_error *err) {
    hr_memory *const budget = file->io->budget;
    // Every worker may have a window at once, so one takes only 1/256 of the budget.
    const size_t share_bytes = hr_align_down(hr_memory_limit(budget) / 256, HR_PAGE_BYTES);
    const size_t capacity_max = HR_MAX(HR_MIN(share_bytes, WINDOW_BYTES_MAX), WINDOW_BYTES_MIN);
    read_window window = {
        .file = file, .activity = activity, .part_capacity = HR_MIN(count, WINDOW_PARTS_MAX)};
    for (size_t i = 0; i < count; i++) {
        HR_TRY(hr_io_file_check_range(file, ranges[i].offset, ranges[i].size_bytes, err));
        const size_t span_bytes = hr_read_span(ranges[i].offset, ranges[i].size_bytes);
        window.capacity_bytes = HR_MIN(window.capacity_bytes + span_bytes, capacity_max);
    }
    if (file->diversion != NULL) {
        return file->diversion(file->diversion_context, ranges, count, activity, err);
    }
    const hr_status status = read_ranges(&window, ranges, count, err);
    hr_free_pages(budget, window.pages, window.capacity_bytes);
    hr_free(budget, window.parts, window.part_capacity * sizeof(window_part));
    return status;
}

hr_status hr_io_file_read(hr_io_file *file, uint64_t offset, size_t size_bytes, void *into,
                          hr_activity *activity, hr_error *err) {
    const hr_file_range range = {.offset = offset, .size_bytes = size_bytes, .into = into};
    return hr_io_file_read_many(file, &range, 1, activity, err);
}

void hr_io_file_divert(hr_io_file *file, hr_ranges_function *read, void *context) {
    file->diversion = read;
    file->diversion_context = context;
}

void *hr_io_file_diversion_context(const hr_io_file *file) {
    return file->diversion_context;
}
