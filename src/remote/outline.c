#include "remote/outline.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "memory/buffer.h"
#include "remote/copies.h"
#include "remote/pause.h"
#include "task/workers.h"

#define MAGIC "HROUTLN1"
#define MAGIC_BYTES 8
#define KEPT_BYTES_MAX (16 * HR_MIB)
#define KEPT_SHARE 128               // Of the budget; several files are opened at once.
#define GAP_BYTES (32 * HR_KIB)      // Ranges that lie this close share a request.
#define REQUEST_BYTES (256 * HR_KIB) // What a request is taken to cost, at the least.
#define REQUESTERS_MAX 8
#define CLAIM_RETRY_NS (2 * HR_NS_PER_MS)
// An outline is small and spares many requests, so it outlives copies that were used up to this
// much later.
#define STAMP_BONUS_NS (24 * 3600 * (int64_t)HR_NS_PER_SECOND)

// In the file, the bytes follow it.
typedef struct {
    uint64_t offset;
    uint64_t size_bytes;
} extent;

struct hr_remote_outline {
    hr_disk_cache *cache;
    const hr_remote_file *file;
    hr_io *io;
    hr_activity *activity;
    hr_disk_draft draft;
    hr_disk_want want;
    hr_io_file *copy; // Of the whole object. Once there is one, it serves every read.
    uint64_t cost_bytes;

    hr_buffer kept;    // The magic, and then extents.
    size_t saved_size; // So much of it came from the disk.
    size_t next; // Where to look first, since reads come in the order in which they were kept.
};

// Neighbouring ranges, which ascend, and one request for them.
typedef struct {
    const hr_remote_outline *outline;
    const hr_file_range *ranges;
    size_t count;
    size_t filled_count;
} span;

static uint64_t end_of(const hr_file_range *range) {
    return range->offset + range->size_bytes;
}

static uint64_t span_bytes(const span *self) {
    return end_of(&self->ranges[self->count - 1]) - self->ranges[0].offset;
}

// ---- What is kept ----

static size_t kept_bytes_max(const hr_remote_outline *self) {
    return HR_MIN(hr_memory_limit(self->cache->memory) / KEPT_SHARE, KEPT_BYTES_MAX);
}

static extent extent_at(const char *data) {
    extent found;
    memcpy(&found, data, sizeof found);
    return found;
}

// `size` leaves out the checksum at the end.
static bool is_sound(const char *data, size_t size) {
    const XXH64_hash_t checksum = XXH3_64bits(data, size);
    if (memcmp(data, MAGIC, MAGIC_BYTES) != 0 ||
        memcmp(data + size, &checksum, sizeof checksum) != 0) {
        return false;
    }
    for (size_t at = MAGIC_BYTES; at < size;
         at += sizeof(extent) + extent_at(data + at).size_bytes) {
        if (size - at < sizeof(extent) ||
            extent_at(data + at).size_bytes > size - at - sizeof(extent)) {
            return false;
        }
    }
    return true;
}

// An outline that is missing or damaged is as good as an empty one.
static hr_status load(hr_remote_outline *self, hr_error *err) {
    char path[PATH_MAX];
    hr_disk_entry_locate(self->cache->folder, self->draft.entry, path);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && hr_disk_entry_is_ours(&status) &&
        (size_t)status.st_size >= MAGIC_BYTES + sizeof(XXH64_hash_t) &&
        (size_t)status.st_size <= kept_bytes_max(self) + sizeof(XXH64_hash_t)) {
        const size_t size = (size_t)status.st_size - sizeof(XXH64_hash_t);
        char *data = hr_buffer_reserve(&self->kept, (size_t)status.st_size);
        if (data != NULL && read(descriptor, data, (size_t)status.st_size) == status.st_size &&
            is_sound(data, size)) {
            self->kept.size = size;
            (void)hr_disk_entry_stamp(self->cache->folder, self->draft.entry,
                                      hr_disk_entry_clock_ns() + STAMP_BONUS_NS);
        }
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
    if (self->kept.size == 0) {
        hr_buffer_append_text(&self->kept, MAGIC);
    }
    self->next = MAGIC_BYTES;
    self->saved_size = self->kept.size;
    return hr_buffer_check(&self->kept, err);
}

static hr_status save(hr_remote_outline *self, hr_error *err) {
    const XXH64_hash_t checksum = XXH3_64bits(self->kept.data, self->kept.size);
    hr_buffer_append(&self->kept, &checksum, sizeof checksum);
    HR_TRY(hr_buffer_check(&self->kept, err));
    HR_TRY(hr_disk_draft_begin(&self->draft, self->kept.size, HR_ROOM_WAIT, err));
    if (self->draft.part < 0) {
        return HR_OK;
    }
    HR_TRY(hr_disk_draft_write(&self->draft, 0, (hr_bytes){self->kept.data, self->kept.size}, err));
    return hr_disk_draft_publish(&self->draft, hr_disk_entry_clock_ns() + STAMP_BONUS_NS, err);
}

static bool recall(hr_remote_outline *self, const hr_file_range *range) {
    for (size_t seen = MAGIC_BYTES; seen < self->saved_size;) {
        const char *data = self->kept.data + self->next;
        const extent found = extent_at(data);
        if (found.offset <= range->offset && end_of(range) - found.offset <= found.size_bytes) {
            memcpy(range->into, data + sizeof found + (range->offset - found.offset),
                   range->size_bytes);
            return true;
        }
        seen += sizeof found + found.size_bytes;
        self->next += sizeof found + found.size_bytes;
        self->next = self->next == self->saved_size ? MAGIC_BYTES : self->next;
    }
    return false;
}

static void keep(hr_remote_outline *self, const hr_file_range *range) {
    const extent added = {range->offset, range->size_bytes};
    if (self->kept.size + sizeof added + range->size_bytes <= kept_bytes_max(self)) {
        hr_buffer_append(&self->kept, &added, sizeof added);
        hr_buffer_append(&self->kept, range->into, range->size_bytes);
    }
}

// ---- What is fetched ----

static hr_status fill_ranges(void *context, uint64_t offset, hr_bytes bytes, hr_error *err) {
    (void)err;
    span *self = context;
    hr_count(&self->outline->activity->downloaded_bytes, bytes.size);
    hr_count(&self->outline->cache->downloaded_bytes, bytes.size);
    const uint64_t end = offset + bytes.size;
    for (size_t i = self->filled_count; i < self->count && self->ranges[i].offset < end; i++) {
        const hr_file_range *range = &self->ranges[i];
        const uint64_t from = HR_MAX(range->offset, offset);
        memcpy((char *)range->into + (from - range->offset), bytes.data + (from - offset),
               HR_MIN(end_of(range), end) - from);
        self->filled_count += end_of(range) <= end;
    }
    return HR_OK;
}

static hr_status fetch_span(void *spans, size_t index, hr_error *err) {
    span *self = (span *)spans + index;
    const hr_remote_outline *outline = self->outline;
    hr_count(&outline->activity->bytes_to_download, span_bytes(self));
    return hr_s3_read(outline->cache->s3, outline->activity, outline->file->bucket,
                      &outline->file->object, self->ranges[0].offset, span_bytes(self), fill_ranges,
                      self, err);
}

static hr_status fetch_spans(hr_remote_outline *self, span *spans, size_t count, hr_error *err) {
    hr_workers *requesters = NULL;
    if (count > 1) {
        HR_TRY(hr_workers_open((uint32_t)HR_MIN(count, REQUESTERS_MAX), &requesters, err));
    }
    const hr_status status = hr_workers_for_each(requesters, count, fetch_span, spans, err);
    hr_workers_close(requesters);
    HR_TRY(status);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < spans[i].count; j++) {
            keep(self, &spans[i].ranges[j]);
        }
    }
    return hr_buffer_check(&self->kept, err);
}

// Fills the ranges that were kept, and returns how many spans the others make.
static size_t gather(hr_remote_outline *self, const hr_file_range *ranges, size_t count,
                     span *spans) {
    size_t span_count = 0;
    bool may_join = false;
    for (const hr_file_range *range = ranges; range < ranges + count; range++) {
        const bool is_missing = range->size_bytes > 0 && !recall(self, range);
        if (is_missing && may_join && range->offset >= end_of(range - 1) &&
            range->offset - end_of(range - 1) <= GAP_BYTES) {
            spans[span_count - 1].count++;
        } else if (is_missing) {
            spans[span_count++] = (span){self, range, .count = 1};
        }
        may_join = is_missing;
    }
    for (size_t i = 0; i < span_count; i++) {
        self->cost_bytes += HR_MAX(span_bytes(&spans[i]), REQUEST_BYTES);
    }
    return span_count;
}

static hr_status take_copy(hr_remote_outline *self, bool is_missing, hr_error *err) {
    const uint64_t expected_bytes = is_missing ? self->file->object.size_bytes : 0;
    const hr_object_range whole = {0, self->file->object.size_bytes};
    self->want = (hr_disk_want){.activity = self->activity};
    HR_TRY(hr_disk_want_start(self->cache, self->file, whole, &self->want, err));
    hr_count(&self->activity->bytes_to_download, expected_bytes);
    HR_TRY(hr_disk_want_wait(&self->want, err));
    hr_count(&self->activity->bytes_to_download, self->want.downloaded_bytes - expected_bytes);
    return hr_disk_entry_open(self->cache->folder, self->want.copy->entry, whole.size_bytes,
                              self->io, self->file->url, &self->copy, err);
}

// Fills the ranges, or else gets the whole copy.
static hr_status read_by_ranges(hr_remote_outline *self, const hr_file_range *ranges, size_t count,
                                hr_error *err) {
    span *spans = hr_alloc(self->cache->memory, count * sizeof *spans, err);
    if (spans == NULL) {
        return HR_NO_MEMORY;
    }
    const size_t span_count = gather(self, ranges, count, spans);
    const bool is_dear =
        self->file->may_come_early && self->cost_bytes > self->file->object.size_bytes / 2;
    const hr_status status =
        is_dear ? take_copy(self, true, err) : fetch_spans(self, spans, span_count, err);
    hr_free(self->cache->memory, spans, count * sizeof *spans);
    return status;
}

hr_status hr_remote_outline_read(void *outline, const hr_file_range *ranges, size_t count,
                                 hr_activity *activity, hr_error *err) {
    hr_remote_outline *self = outline;
    HR_TRY(self->copy == NULL ? read_by_ranges(self, ranges, count, err) : HR_OK);
    return self->copy != NULL ? hr_io_file_read_many(self->copy, ranges, count, activity, err)
                              : HR_OK;
}

static hr_status prepare(hr_remote_outline *self, hr_error *err) {
    hr_cache_folder *folder = self->cache->folder;
    const hr_disk_entry copy = hr_remote_file_entry(self->cache, self->file, HR_DISK_COPY);
    const hr_disk_entry outline = hr_remote_file_entry(self->cache, self->file, HR_DISK_OUTLINE);
    while (!hr_disk_entry_exists(folder, copy, self->file->object.size_bytes)) {
        if (self->draft.folder != NULL) {
            return load(self, err);
        }
        HR_TRY(hr_disk_draft_claim(folder, outline, &self->draft, err));
        HR_TRY(self->draft.folder == NULL ? hr_pause(self->activity, CLAIM_RETRY_NS, err) : HR_OK);
    }
    return take_copy(self, false, err);
}

hr_status hr_remote_outline_open(hr_disk_cache *cache, hr_io *io, const hr_remote_file *file,
                                 hr_activity *activity, hr_remote_outline **out, hr_error *err) {
    *out = NULL;
    hr_remote_outline *self = hr_alloc(cache->memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_remote_outline){cache, file, io, activity, .kept = hr_buffer_make(cache->memory)};
    const hr_status status = prepare(self, err);
    if (status != HR_OK) {
        hr_remote_outline_close(self);
        return status;
    }
    *out = self;
    return HR_OK;
}

void hr_remote_outline_close(hr_remote_outline *outline) {
    if (outline == NULL) {
        return;
    }
    if (outline->kept.size > outline->saved_size && outline->want.copy == NULL) {
        hr_error ignored; // It only saves time.
        (void)!save(outline, &ignored);
    }
    hr_io_file_release(outline->copy);
    hr_disk_want_drop(&outline->want);
    hr_disk_draft_end(&outline->draft);
    hr_buffer_release(&outline->kept);
    hr_free(outline->cache->memory, outline, sizeof *outline);
}
