#include "remote/reader.h"

#include <string.h>

#include "remote/object.h"

typedef struct held_range held_range;
typedef struct split_read split_read;
typedef struct part part;

struct part {
    hr_read read; // Of the range's copy.
    split_read *whole;
    held_range *range;
    STAILQ_ENTRY(part) in_list;
};

typedef STAILQ_HEAD(, part) part_list;

// It lasts while it has parts that have not ended.
struct held_range {
    TAILQ_ENTRY(held_range) in_list;
    hr_disk_entry entry;
    hr_disk_want want;
    hr_io_file *copy;
    part_list waiting;
    uint32_t part_count;
    bool is_ready;
};

struct split_read {
    hr_remote_reader *remote;
    hr_read *read;
    uint32_t unfinished_count; // Its parts, and one more while they are being made.
};

// It lasts until it is closed and its reads have ended.
struct hr_remote_reader {
    hr_disk_watcher watcher;
    hr_disk_cache *cache;
    hr_memory *memory;
    hr_reader *reader;

    // Guards what follows, and the ranges and reads. It is taken before the disk cache's lock, and
    // no read is started or ended under it.
    pthread_mutex_t lock;
    TAILQ_HEAD(range_list, held_range) ranges; // Oldest first.
    uint32_t references;
    hr_error failure; // Its status is HR_OK while there is none.
};

// ---- Ending ----

static void release(hr_remote_reader *self) {
    pthread_mutex_lock(&self->lock);
    const bool is_last = --self->references == 0;
    pthread_mutex_unlock(&self->lock);
    if (is_last) {
        pthread_mutex_destroy(&self->lock);
        hr_free(self->memory, self, sizeof *self);
    }
}

static void free_range(hr_remote_reader *self, held_range *range) {
    hr_io_file_release(range->copy);
    hr_disk_want_drop(&range->want);
    hr_free(self->memory, range, sizeof *range);
}

// Ends one of the things that a read waits for. `outcome` is as for hr_read_inherit.
static void count_down(split_read *whole, const hr_read *outcome) {
    hr_remote_reader *self = whole->remote;
    hr_read *read = whole->read;
    pthread_mutex_lock(&self->lock);
    hr_read_inherit(read, outcome);
    const bool is_last = --whole->unfinished_count == 0;
    pthread_mutex_unlock(&self->lock);
    if (is_last) {
        hr_free(self->memory, whole, sizeof *whole);
        release(self);
        read->done(read);
    }
}

static void end_part(part *ended, bool was_read) {
    split_read *whole = ended->whole;
    hr_remote_reader *self = whole->remote;
    held_range *range = ended->range;
    pthread_mutex_lock(&self->lock);
    if (--range->part_count == 0) {
        TAILQ_REMOVE(&self->ranges, range, in_list);
        free_range(self, range);
    }
    pthread_mutex_unlock(&self->lock);
    const hr_read outcome = ended->read;
    hr_free(self->memory, ended, sizeof *ended);
    count_down(whole, was_read ? &outcome : NULL);
}

static void finish_part(hr_read *read) {
    end_part(HR_CONTAINER_OF(read, part, read), true);
}

// ---- Starting ----

static void fail(hr_remote_reader *self, const hr_error *err) {
    pthread_mutex_lock(&self->lock);
    if (self->failure.status == HR_OK) {
        self->failure = *err;
    }
    pthread_mutex_unlock(&self->lock);
}

// Its range is on disk.
static void start_part(hr_remote_reader *self, part *next) {
    hr_read *read = &next->read;
    hr_route route = HR_ROUTE_SUBMIT;
    hr_error err;
    hr_status status = hr_io_file_route(read->file, read->offset, read->size_bytes, &route, &err);
    if (status == HR_OK && route == HR_ROUTE_SUBMIT) {
        hr_read_submit(&self->reader->queue, read);
        return;
    }
    if (status == HR_OK) {
        status = hr_io_file_copy(read->file, read->offset, read->size_bytes, hr_read_data(read),
                                 self->reader->activity, &err);
    }
    if (status != HR_OK) {
        fail(self, &err);
    }
    end_part(next, status == HR_OK);
}

// With the lock held. Takes out the parts that need wait no longer.
static void sort_out(hr_remote_reader *self, part_list *ready, part_list *cancelled) {
    bool is_oldest = true;
    held_range *range;
    TAILQ_FOREACH(range, &self->ranges, in_list) {
        if (!range->is_ready && self->failure.status == HR_OK) {
            (void)!hr_disk_want_poll(&range->want, is_oldest, &range->is_ready, &self->failure);
            is_oldest &= range->is_ready;
            if (range->is_ready) {
                hr_count(&self->reader->activity->bytes_to_download, range->want.downloaded_bytes);
            }
        }
        if (range->is_ready) {
            STAILQ_CONCAT(ready, &range->waiting);
        } else if (self->failure.status != HR_OK) {
            STAILQ_CONCAT(cancelled, &range->waiting);
        }
    }
}

static void serve_parts(hr_disk_watcher *watcher) {
    hr_remote_reader *self = HR_CONTAINER_OF(watcher, hr_remote_reader, watcher);
    part_list ready = STAILQ_HEAD_INITIALIZER(ready);
    part_list cancelled = STAILQ_HEAD_INITIALIZER(cancelled);
    pthread_mutex_lock(&self->lock);
    sort_out(self, &ready, &cancelled);
    pthread_mutex_unlock(&self->lock);
    for (part *each = STAILQ_FIRST(&ready), *next = NULL; each != NULL; each = next) {
        next = STAILQ_NEXT(each, in_list);
        start_part(self, each);
    }
    for (part *each = STAILQ_FIRST(&cancelled), *next = NULL; each != NULL; each = next) {
        next = STAILQ_NEXT(each, in_list);
        end_part(each, false);
    }
}

// With the lock held. Reads mostly move forwards, so the search starts from the newest.
static hr_status hold_range(hr_remote_reader *self, const hr_remote_object *object,
                            hr_object_range wanted, held_range **out, hr_error *err) {
    if (self->failure.status != HR_OK) {
        *err = self->failure;
        return self->failure.status;
    }
    const hr_disk_entry entry = hr_object_range_entry(self->cache, &object->file, wanted);
    TAILQ_FOREACH_REVERSE(*out, &self->ranges, range_list, in_list) {
        if (memcmp((*out)->entry.hash, entry.hash, sizeof entry.hash) == 0) {
            return HR_OK;
        }
    }
    held_range *range = hr_alloc(self->memory, sizeof *range, err);
    if (range == NULL) {
        return HR_NO_MEMORY;
    }
    *range = (held_range){.entry = entry,
                          .want = {.activity = self->reader->activity},
                          .waiting = STAILQ_HEAD_INITIALIZER(range->waiting)};
    hr_status status =
        hr_disk_entry_open(hr_disk_cache_folder(self->cache), entry, wanted.size_bytes, object->io,
                           object->file.url, &range->copy, err);
    if (status == HR_OK) {
        status = hr_disk_want_start(self->cache, &object->file, wanted, &range->want, err);
    }
    if (status != HR_OK) {
        free_range(self, range);
        return status;
    }
    TAILQ_INSERT_TAIL(&self->ranges, range, in_list);
    *out = range;
    return HR_OK;
}

// Adds the part that starts at *offset, and moves that on to its end.
static hr_status add_part(split_read *whole, uint64_t *offset, hr_error *err) {
    hr_remote_reader *self = whole->remote;
    const hr_read *read = whole->read;
    const hr_remote_object *object = hr_remote_object_of(read->file);
    const hr_object_range found = hr_remote_object_find_range(object, *offset);
    const uint64_t end = HR_MIN(read->offset + read->size_bytes, found.offset + found.size_bytes);
    part *added = hr_alloc(self->memory, sizeof *added, err);
    if (added == NULL) {
        return HR_NO_MEMORY;
    }
    held_range *range = NULL;
    pthread_mutex_lock(&self->lock);
    const hr_status status = hold_range(self, object, found, &range, err);
    if (status == HR_OK) {
        const uint64_t page_count = *offset / HR_PAGE_BYTES - read->offset / HR_PAGE_BYTES;
        *added = (part){.read = {.file = range->copy,
                                 .offset = *offset - found.offset,
                                 .size_bytes = end - *offset,
                                 .pages = (char *)read->pages + page_count * HR_PAGE_BYTES,
                                 .done = finish_part},
                        .whole = whole,
                        .range = range};
        STAILQ_INSERT_TAIL(&range->waiting, added, in_list);
        range->part_count++;
        whole->unfinished_count++;
    }
    pthread_mutex_unlock(&self->lock);
    if (status != HR_OK) {
        hr_free(self->memory, added, sizeof *added);
    }
    *offset = end;
    return status;
}

static hr_status submit(void *remote, hr_read *read, hr_error *err) {
    hr_remote_reader *self = remote;
    split_read *whole = hr_alloc(self->memory, sizeof *whole, err);
    if (whole == NULL) {
        read->done(read);
        return HR_NO_MEMORY;
    }
    *whole = (split_read){self, read, .unfinished_count = 1};
    pthread_mutex_lock(&self->lock);
    self->references++;
    pthread_mutex_unlock(&self->lock);
    hr_status status = HR_OK;
    for (uint64_t at = read->offset; status == HR_OK && at < read->offset + read->size_bytes;) {
        status = add_part(whole, &at, err);
    }
    serve_parts(&self->watcher);
    count_down(whole, &(hr_read){0});
    return status;
}

hr_status hr_remote_reader_open(hr_disk_cache *cache, hr_reader *reader, hr_remote_reader **out,
                                hr_error *err) {
    hr_remote_reader *self = *out = hr_alloc(reader->memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_remote_reader){.watcher = {.wake = serve_parts},
                               .cache = cache,
                               .memory = reader->memory,
                               .reader = reader,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .ranges = TAILQ_HEAD_INITIALIZER(self->ranges),
                               .references = 1};
    reader->submit_remote = submit;
    reader->remote = self;
    hr_disk_cache_watch(cache, &self->watcher);
    return HR_OK;
}

void hr_remote_reader_close(hr_remote_reader *remote) {
    if (remote == NULL) {
        return;
    }
    hr_disk_cache_unwatch(remote->cache, &remote->watcher);
    fail(remote, &(hr_error){.status = HR_CANCELLED});
    serve_parts(&remote->watcher);
    release(remote);
}
