#include "io/fetch.h"

#include <stdlib.h>

#define COPY_GAP_BYTES (4 * HR_KIB) // A system call costs about as much as copying this.
#define MERGED_BYTES_MAX HR_MIB
#define ADOPTED_BYTES_MIN (32 * HR_KIB) // Below this, the rest of its pages would be much waste.

// One read, copy or loan.
typedef struct {
    hr_read read; // Its range and pages serve the other routes too.
    hr_fetch *fetch;
    hr_route route;
    bool is_shared;      // By several extents, or with the earlier fetch.
    const uint8_t *data; // NULL until it is settled.
} block;

struct hr_fetch {
    hr_memory *memory;
    _Atomic uint32_t *unfinished_count;
    hr_io_file *file;
    hr_fetch *earlier; // Held if the first blocks are lent by it; those have `data` but no pages.
    _Atomic uint32_t references;
    hr_gate gate;
    block *blocks;
    size_t block_count;
    size_t block_capacity;
    uint32_t direct_count;

    pthread_mutex_t settle_lock;
    size_t settled_count;
};

static size_t span_of(const block *part) {
    return hr_read_span(part->read.offset, part->read.size_bytes);
}

static int compare_extents(const void *left, const void *right) {
    const uint64_t a = (*(hr_extent *const *)left)->offset;
    const uint64_t b = (*(hr_extent *const *)right)->offset;
    return (a > b) - (a < b);
}

// How many of the sorted `extents` one read should bring. Sets *size_bytes to its size.
static size_t count_neighbours(hr_extent *const *extents, size_t count, size_t gap_bytes,
                               size_t *size_bytes) {
    const uint64_t start = extents[0]->offset;
    uint64_t end = start + extents[0]->size_bytes;
    size_t taken = 1;
    for (; taken < count && extents[0]->size_bytes < HR_FETCH_ALONE_BYTES; taken++) {
        const hr_extent *next = extents[taken];
        const uint64_t next_end = HR_MAX(end, next->offset + next->size_bytes);
        if (next->size_bytes >= HR_FETCH_ALONE_BYTES || next->offset > end + gap_bytes ||
            next_end - start > MERGED_BYTES_MAX) {
            break;
        }
        end = next_end;
    }
    *size_bytes = end - start;
    return taken;
}

static void finish_read(hr_read *read) {
    hr_fetch *fetch = HR_CONTAINER_OF(read, block, read)->fetch;
    _Atomic uint32_t *unfinished_count = fetch->unfinished_count;
    // The count falls only after the release, so whoever sees it fall finds the memory free.
    const bool was_last = hr_gate_let_go(&fetch->gate);
    hr_fetch_release(fetch);
    *unfinished_count -= was_last;
}

static void add_blocks(hr_fetch *fetch, hr_extent **extents, size_t count, hr_route route) {
    const size_t gap_bytes = route == HR_ROUTE_SUBMIT ? HR_FETCH_GAP_BYTES : COPY_GAP_BYTES;
    while (count > 0) {
        block *part = &fetch->blocks[fetch->block_count];
        *part = (block){
            .read = {.file = fetch->file, .offset = extents[0]->offset, .done = finish_read},
            .fetch = fetch,
            .route = route,
        };
        const size_t taken = count_neighbours(extents, count, gap_bytes, &part->read.size_bytes);
        part->is_shared = taken > 1;
        for (size_t i = 0; i < taken; i++) {
            extents[i]->block = (uint32_t)fetch->block_count;
        }
        fetch->block_count++;
        extents += taken;
        count -= taken;
    }
}

static bool holds(const block *part, uint64_t offset, size_t size_bytes) {
    return offset >= part->read.offset &&
           offset + size_bytes <= part->read.offset + part->read.size_bytes;
}

// Finds the block that holds a range, by a binary search for the last that starts at or before it.
// That needs the blocks in file order, which they are unless some are borrowed.
static const block *find_block(const hr_fetch *fetch, uint64_t offset, size_t size_bytes) {
    HR_ASSERT(fetch->earlier == NULL);
    size_t begun_count = 0;
    for (size_t high = fetch->block_count; begun_count < high;) {
        const size_t middle = begun_count + (high - begun_count) / 2;
        if (fetch->blocks[middle].read.offset <= offset) {
            begun_count = middle + 1;
        } else {
            high = middle;
        }
    }
    const block *last = begun_count == 0 ? NULL : &fetch->blocks[begun_count - 1];
    return last != NULL && holds(last, offset, size_bytes) ? last : NULL;
}

// Serves what it can of the sorted `extents` from `earlier`. Returns how many are left, at the
// front.
static size_t borrow_blocks(hr_fetch *fetch, hr_fetch *earlier, hr_extent **extents, size_t count) {
    const block *lender = NULL;
    size_t left_count = 0;
    for (size_t i = 0; i < count; i++) {
        hr_extent *extent = extents[i];
        if (lender == NULL || !holds(lender, extent->offset, extent->size_bytes)) {
            const block *found = find_block(earlier, extent->offset, extent->size_bytes);
            if (found == NULL) {
                extents[left_count++] = extent;
                continue;
            }
            lender = found;
            fetch->blocks[fetch->block_count++] = (block){
                .read = {.offset = lender->read.offset, .size_bytes = lender->read.size_bytes},
                .route = lender->route,
                .is_shared = true,
                .data = lender->data};
        }
        extent->block = (uint32_t)fetch->block_count - 1;
    }
    fetch->settled_count = fetch->block_count;
    fetch->earlier = lender == NULL ? NULL : hr_fetch_retain(earlier);
    return left_count;
}

static hr_status prepare_blocks(hr_fetch *fetch, hr_extent **extents, size_t count,
                                hr_fetch *earlier, hr_error *err) {
    fetch->blocks = hr_alloc(fetch->memory, count * sizeof *fetch->blocks, err);
    if (fetch->blocks == NULL) {
        return HR_NO_MEMORY;
    }
    fetch->block_capacity = count;
    qsort(extents, count, sizeof(void *), compare_extents);
    if (earlier != NULL) {
        count = borrow_blocks(fetch, earlier, extents, count);
    }
    for (size_t at = 0; at < count;) {
        size_t size_bytes = 0;
        const size_t taken =
            count_neighbours(extents + at, count - at, HR_FETCH_GAP_BYTES, &size_bytes);
        hr_route route = HR_ROUTE_SUBMIT;
        HR_TRY(hr_io_file_route(fetch->file, extents[at]->offset, size_bytes, &route, err));
        add_blocks(fetch, extents + at, taken, route);
        at += taken;
    }
    for (size_t i = fetch->settled_count; i < fetch->block_count; i++) {
        block *part = &fetch->blocks[i];
        if (part->route == HR_ROUTE_SUBMIT) {
            part->read.pages = hr_alloc_pages(fetch->memory, span_of(part), err);
            if (part->read.pages == NULL) {
                return HR_NO_MEMORY;
            }
            fetch->direct_count++;
        }
    }
    return HR_OK;
}

// After a failure, the reads that are left end at once.
static hr_status submit_blocks(hr_reader *reader, hr_fetch *fetch, hr_error *err) {
    hr_status status = HR_OK;
    for (size_t i = fetch->settled_count; i < fetch->block_count; i++) {
        hr_read *read = &fetch->blocks[i].read;
        if (status != HR_OK) {
            finish_read(read);
        } else if (hr_io_file_is_remote(fetch->file)) {
            status = reader->submit_remote(reader->remote, read, err);
        } else if (fetch->blocks[i].route == HR_ROUTE_SUBMIT) {
            hr_read_submit(&reader->queue, read);
        }
    }
    return status;
}

hr_status hr_fetch_start(hr_reader *reader, hr_io_file *file, hr_extent **extents, size_t count,
                         hr_fetch *earlier, hr_fetch **out, hr_error *err) {
    *out = NULL;
    hr_fetch *fetch = hr_alloc(reader->memory, sizeof *fetch, err);
    if (fetch == NULL) {
        return HR_NO_MEMORY;
    }
    *fetch = (hr_fetch){.memory = reader->memory,
                        .unfinished_count = reader->unfinished_count,
                        .file = hr_io_file_retain(file),
                        .references = 1};
    pthread_mutex_init(&fetch->settle_lock, NULL);
    hr_status status = prepare_blocks(fetch, extents, count, earlier, err);
    hr_gate_init(&fetch->gate, fetch->direct_count);
    if (status == HR_OK) {
        fetch->references += fetch->direct_count;
        *fetch->unfinished_count += fetch->direct_count > 0;
        status = submit_blocks(reader, fetch, err);
    }
    if (status != HR_OK) {
        hr_fetch_release(fetch);
        return status;
    }
    *out = fetch;
    return HR_OK;
}

hr_fetch *hr_fetch_retain(hr_fetch *fetch) {
    atomic_fetch_add_explicit(&fetch->references, 1, memory_order_relaxed);
    return fetch;
}

void hr_fetch_release(hr_fetch *fetch) {
    if (fetch == NULL || --fetch->references > 0) {
        return;
    }
    for (size_t i = 0; i < fetch->block_count; i++) {
        if (fetch->blocks[i].read.pages != NULL) {
            hr_free_pages(fetch->memory, fetch->blocks[i].read.pages, span_of(&fetch->blocks[i]));
        }
    }
    hr_free(fetch->memory, fetch->blocks, fetch->block_capacity * sizeof *fetch->blocks);
    hr_fetch_release(fetch->earlier);
    hr_io_file_release(fetch->file);
    hr_gate_destroy(&fetch->gate);
    pthread_mutex_destroy(&fetch->settle_lock);
    hr_free(fetch->memory, fetch, sizeof *fetch);
}

static void release_fetch(void *fetch) {
    hr_fetch_release(fetch);
}

hr_status hr_fetch_hold(hr_fetch *fetch, hr_arena *arena, hr_error *err) {
    return hr_arena_defer(arena, release_fetch, hr_fetch_retain(fetch), err);
}

hr_gate *hr_fetch_gate(hr_fetch *fetch) {
    return &fetch->gate;
}

bool hr_fetch_is_local(const hr_fetch *fetch) {
    return fetch->direct_count == 0;
}

bool hr_fetch_is_mapped(const hr_fetch *fetch) {
    return fetch->blocks[0].route == HR_ROUTE_LEND;
}

static hr_status settle_block(hr_fetch *fetch, block *part, hr_activity *activity, hr_error *err) {
    hr_read *read = &part->read;
    if (part->route == HR_ROUTE_LEND) {
        const void *data = NULL;
        HR_TRY(hr_io_file_lend(fetch->file, read->offset, read->size_bytes, activity, &data, err));
        part->data = data;
        return HR_OK;
    }
    if (part->route == HR_ROUTE_SUBMIT) {
        HR_TRY(hr_read_check(read, err));
    } else {
        if (read->pages == NULL) {
            read->pages = hr_alloc_pages(fetch->memory, span_of(part), err);
        }
        if (read->pages == NULL) {
            return HR_NO_MEMORY;
        }
        HR_TRY(hr_io_file_copy(fetch->file, read->offset, read->size_bytes, hr_read_data(read),
                               activity, err));
    }
    part->data = hr_read_data(read);
    return HR_OK;
}

hr_status hr_fetch_settle(hr_fetch *fetch, hr_activity *activity, hr_error *err) {
    // The lock is seldom contended: only when two queries each finish some of one morsel's slices.
    hr_status status = HR_OK;
    pthread_mutex_lock(&fetch->settle_lock);
    while (status == HR_OK && fetch->settled_count < fetch->block_count) {
        status = settle_block(fetch, &fetch->blocks[fetch->settled_count], activity, err);
        fetch->settled_count += status == HR_OK;
    }
    pthread_mutex_unlock(&fetch->settle_lock);
    return status;
}

const uint8_t *hr_fetch_data(const hr_fetch *fetch, const hr_extent *extent) {
    const block *part = &fetch->blocks[extent->block];
    return part->data + (extent->offset - part->read.offset);
}

bool hr_fetch_can_adopt(const hr_fetch *fetch, const hr_extent *extent) {
    const block *part = &fetch->blocks[extent->block];
    return part->route == HR_ROUTE_LEND ||
           (!part->is_shared && extent->size_bytes >= ADOPTED_BYTES_MIN);
}

typedef struct {
    hr_memory *memory;
    void *pages;
    size_t size_bytes;
} adopted_pages;

static void free_adopted(void *context) {
    const adopted_pages *adopted = context;
    hr_free_pages(adopted->memory, adopted->pages, adopted->size_bytes);
}

static void release_mapping(void *file) {
    hr_io_file_release(file);
}

hr_status hr_fetch_adopt(hr_fetch *fetch, const hr_extent *extent, hr_arena *arena,
                         size_t *size_bytes, hr_error *err) {
    block *part = &fetch->blocks[extent->block];
    if (part->route == HR_ROUTE_LEND) {
        return hr_arena_defer(arena, release_mapping, hr_io_file_retain(fetch->file), err);
    }
    adopted_pages *adopted = HR_NEW(arena, adopted_pages, 1, err);
    if (adopted == NULL) {
        return HR_NO_MEMORY;
    }
    *adopted = (adopted_pages){fetch->memory, part->read.pages, span_of(part)};
    part->read.pages = NULL;
    *size_bytes += adopted->size_bytes;
    return hr_arena_defer(arena, free_adopted, adopted, err);
}
