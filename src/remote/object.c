#include "remote/object.h"

#include <stdlib.h>
#include <string.h>

#include "memory/buffer.h"
#include "remote/outline.h"

// A column of this size has a range to itself, and smaller ones are joined until they reach it.
#define RANGE_BYTES_MIN (128 * HR_KIB)
#define RANGE_BYTES_MAX (4 * HR_MIB)

typedef struct {
    hr_buffer borders;
    uint64_t start; // Of the range that is growing.
    uint64_t end;
} cutter;

static void end_range(cutter *self) {
    const uint64_t size_bytes = self->end - self->start;
    const uint64_t count = hr_divide_up(size_bytes, RANGE_BYTES_MAX);
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t border =
            i == 0 ? self->start
                   : hr_align_down(self->start + size_bytes / count * i, HR_PAGE_BYTES);
        hr_buffer_append(&self->borders, &border, sizeof border);
    }
    self->start = self->end;
}

// Takes the bytes up to `end`, among which no column begins.
static void take_until(cutter *self, uint64_t end) {
    if (end - self->end >= RANGE_BYTES_MIN || self->end - self->start >= RANGE_BYTES_MIN) {
        end_range(self);
    }
    self->end = end;
}

static int compare_offsets(const void *left, const void *right) {
    const uint64_t a = ((const hr_extent *)left)->offset;
    const uint64_t b = ((const hr_extent *)right)->offset;
    return (a > b) - (a < b);
}

// Padding and headers go with the column before them, but a wide gap, as for a dictionary or the
// footer, is a range of its own.
static void cut(cutter *self, const hr_extent *columns, size_t count, uint64_t object_bytes) {
    uint64_t columns_end = 0;
    for (size_t i = 0; i <= count; i++) {
        const uint64_t next = i < count ? columns[i].offset : object_bytes;
        if (next >= columns_end + RANGE_BYTES_MIN) {
            take_until(self, columns_end);
        }
        take_until(self, next);
        columns_end = i < count ? HR_MAX(columns_end, next + columns[i].size_bytes) : columns_end;
    }
    end_range(self);
    hr_buffer_append(&self->borders, &object_bytes, sizeof object_bytes);
}

static hr_status find_borders(hr_remote_object *object, hr_extent *columns, size_t count,
                              hr_arena *arena, hr_error *err) {
    if (count > 0) {
        qsort(columns, count, sizeof *columns, compare_offsets);
    }
    cutter self = {.borders = hr_buffer_make(arena->memory)};
    cut(&self, columns, count, object->file.object.size_bytes);
    uint64_t *borders = hr_buffer_check(&self.borders, err) == HR_OK
                            ? hr_arena_alloc(arena, self.borders.size, err)
                            : NULL;
    if (borders != NULL) {
        object->borders = memcpy(borders, self.borders.data, self.borders.size);
        object->range_count = self.borders.size / sizeof *borders - 1;
    }
    hr_buffer_release(&self.borders);
    return borders != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status read_metadata(void *context, const hr_file_range *ranges, size_t count,
                               hr_activity *activity, hr_error *err) {
    const hr_remote_object *object = context;
    hr_remote_outline *outline = NULL;
    HR_TRY(
        hr_remote_outline_open(object->cache, object->io, &object->file, activity, &outline, err));
    const hr_status status = hr_remote_outline_read(outline, ranges, count, activity, err);
    hr_remote_outline_close(outline);
    return status;
}

hr_status hr_remote_object_attach(hr_disk_cache *cache, hr_io *io, const hr_remote_file *file,
                                  hr_io_file *io_file, hr_extent *columns, size_t count,
                                  hr_arena *arena, hr_error *err) {
    hr_remote_object *object = HR_NEW(arena, hr_remote_object, 1, err);
    if (object == NULL) {
        return HR_NO_MEMORY;
    }
    *object = (hr_remote_object){.cache = cache,
                                 .io = io,
                                 .file = *file,
                                 .whole = hr_remote_file_entry(cache, file, HR_DISK_COPY)};
    hr_remote_file *kept = &object->file;
    kept->url = hr_io_file_path(io_file);
    kept->may_come_early = false;
    const char **texts[] = {&kept->bucket, &kept->object.key, &kept->object.etag};
    for (size_t i = 0; i < HR_COUNT_OF(texts); i++) {
        *texts[i] = hr_arena_copy_text(arena, *texts[i], strlen(*texts[i]), err);
        if (*texts[i] == NULL) {
            return HR_NO_MEMORY;
        }
    }
    HR_TRY(find_borders(object, columns, count, arena, err));
    hr_io_file_divert(io_file, read_metadata, object);
    return HR_OK;
}

const hr_remote_object *hr_remote_object_of(const hr_io_file *io_file) {
    HR_ASSERT(hr_io_file_is_remote(io_file));
    return hr_io_file_diversion_context(io_file);
}

hr_object_range hr_remote_object_find_range(const hr_remote_object *object, uint64_t offset) {
    const uint64_t object_bytes = object->file.object.size_bytes;
    if (hr_disk_entry_exists(hr_disk_cache_folder(object->cache), object->whole, object_bytes)) {
        return (hr_object_range){0, object_bytes};
    }
    size_t low = 0;
    for (size_t high = object->range_count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        *(object->borders[middle] <= offset ? &low : &high) = middle;
    }
    const uint64_t start = hr_align_down(object->borders[low], HR_PAGE_BYTES);
    const uint64_t end = hr_align_up(object->borders[low + 1], HR_PAGE_BYTES);
    return (hr_object_range){start, HR_MIN(end, object_bytes) - start};
}

bool hr_remote_object_is_cached(const hr_remote_object *object, uint64_t offset) {
    const hr_object_range range = hr_remote_object_find_range(object, offset);
    return hr_disk_entry_exists(hr_disk_cache_folder(object->cache),
                                hr_object_range_entry(object->cache, &object->file, range),
                                range.size_bytes);
}
