#include "format/arrow/deferred.h"

#include <inttypes.h>

#include "format/arrow/builder.h"
#include "ipc/decode.h"

// Fewer headers than this are read in the time of one.
#define DEFERRED_COUNT_MIN 64
// Beside a larger body, a read for its header costs little.
#define BODY_BYTES_MAX (512 * HR_KIB)
// A batch is like its model if their bodies differ by no more than this part, and by no more than
// is cheaper to read in vain than a header is.
#define LIKENESS_SHARE 8
#define DIFFERENCE_BYTES_MAX (16 * HR_KIB)

struct hr_deferred {
    const hr_ipc_shape *shape;
    const hr_ipc_block *blocks;
    const uint32_t *models;
    _Atomic uint32_t unread_count;
    atomic_bool *is_read; // Each publishes one of the batches.

    // Guarded by the lock of the record's arena.
    hr_ipc_batch *batches;
    uint64_t read_rows;
};

// ---- Opening ----

// Without such a column, the size of a body says nothing about its rows.
static bool rows_take_room(const hr_schema *schema) {
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (hr_ipc_value_bytes(schema->fields[i].type) > 0) {
            return true;
        }
    }
    return false;
}

static bool is_like(const hr_ipc_block *block, const hr_ipc_block *model) {
    const uint64_t least = HR_MIN(block->body_bytes, model->body_bytes);
    const uint64_t most = HR_MAX(block->body_bytes, model->body_bytes);
    return block->metadata_bytes == model->metadata_bytes && most <= BODY_BYTES_MAX &&
           most - least <= HR_MIN(model->body_bytes / LIKENESS_SHARE, DIFFERENCE_BYTES_MAX);
}

bool hr_deferred_choose(const hr_schema *schema, const hr_ipc_block *blocks, uint32_t count,
                        uint32_t *models) {
    uint32_t deferred_count = 0;
    uint32_t model = 0;
    for (uint32_t i = 0; i < count; i++) {
        // The last batch is mostly a remainder, and with it read the guess of rows is mostly exact.
        if (i + 1 == count || !is_like(&blocks[i], &blocks[model])) {
            model = i;
        }
        models[i] = model;
        deferred_count += model != i;
    }
    return deferred_count >= HR_MAX(DEFERRED_COUNT_MIN, count / 2) && rows_take_room(schema);
}

// The size of a compressed body says little about where its columns lie, or about its rows.
static bool is_useful(const hr_ipc_batch *model) {
    return model->codec == HR_CODEC_NONE && model->rows > 0 && model->rows <= HR_MODEL_ROWS_MAX;
}

hr_status hr_deferred_attach(hr_arrow_file *file, const hr_ipc_shape *shape,
                             const hr_ipc_block *blocks, const uint32_t *models,
                             hr_activity *activity, hr_error *err) {
    hr_arena *arena = &file->common.record->arena;
    hr_deferred *self = HR_NEW(arena, hr_deferred, 1, err);
    atomic_bool *is_read = self == NULL ? NULL : HR_NEW(arena, atomic_bool, file->batch_count, err);
    if (is_read == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_deferred){.shape = shape,
                          .blocks = blocks,
                          .models = models,
                          .is_read = is_read,
                          .batches = (hr_ipc_batch *)file->batches,
                          .read_rows = file->common.rows};
    file->deferred = self;
    bool can_guess = true;
    for (uint32_t i = 0; i < file->batch_count; i++) {
        if (models[i] == i) {
            is_read[i] = true;
        } else {
            can_guess &= is_useful(&file->batches[models[i]]);
            file->common.rows += file->batches[models[i]].rows;
            self->unread_count++;
        }
    }
    if (!can_guess) {
        HR_TRY(hr_deferred_read_all(&file->common, activity, err));
        file->common.rows = self->read_rows;
        file->deferred = NULL;
        for (uint32_t i = 0; i < file->batch_count; i++) {
            file->has_compression |= file->batches[i].codec != HR_CODEC_NONE;
        }
    }
    return HR_OK;
}

// ---- What is known ----

hr_batch_guess hr_deferred_guess(const hr_arrow_file *file, uint32_t batch) {
    const hr_deferred *self = file->deferred;
    if (self == NULL || self->models[batch] == batch) {
        return (hr_batch_guess){.model = &file->batches[batch], .body = file->batches[batch].body};
    }
    const hr_ipc_block *block = &self->blocks[batch];
    return (hr_batch_guess){.model = &file->batches[self->models[batch]],
                            .header = {block->offset, block->metadata_bytes},
                            .body = {block->offset + block->metadata_bytes, block->body_bytes}};
}

bool hr_deferred_has_headers(const hr_arrow_file *file, uint32_t first, uint32_t count) {
    const hr_deferred *self = file->deferred;
    if (self == NULL || self->unread_count == 0) {
        return true;
    }
    for (uint32_t i = first; i < first + count; i++) {
        if (!self->is_read[i]) {
            return false;
        }
    }
    return true;
}

bool hr_deferred_count_group(const hr_file *common, uint32_t group, uint64_t *rows) {
    const hr_arrow_file *file = hr_arrow_file_of(common);
    const hr_row_group *joined = &common->groups[group];
    if (!hr_deferred_has_headers(file, joined->first_batch, joined->batch_count)) {
        return false;
    }
    *rows = 0;
    for (uint32_t i = 0; i < joined->batch_count; i++) {
        *rows += file->batches[joined->first_batch + i].rows;
    }
    return true;
}

// ---- Taking headers in ----

// With the lock held.
static hr_status decode_header(const hr_arrow_file *file, uint32_t batch, const void *bytes,
                               hr_buffer *scratch, hr_error *err) {
    hr_deferred *self = file->deferred;
    const hr_ipc_block *block = &self->blocks[batch];
    hr_ipc_message message;
    hr_bytes metadata;
    HR_TRY(hr_ipc_block_open(block, HR_IPC_HEADER_BATCH, bytes, &message, &metadata, err));
    const hr_ipc_batch_context context = {.shape = self->shape,
                                          .body_offset = block->offset + block->metadata_bytes,
                                          .previous = &self->batches[self->models[batch]],
                                          .arena = &file->common.record->arena,
                                          .scratch = scratch};
    HR_TRY(hr_ipc_batch_decode(&message, &context, &self->batches[batch], err));
    HR_TRY(hr_file_check_rows(self->read_rows + self->batches[batch].rows, err));
    self->read_rows += self->batches[batch].rows;
    self->is_read[batch] = true;
    self->unread_count--;
    return HR_OK;
}

// `ranges` has the header of each deferred batch from `first` up to `end`.
static hr_status decode_headers(const hr_arrow_file *file, uint32_t first, uint32_t end,
                                const hr_file_range *ranges, hr_error *err) {
    hr_deferred *self = file->deferred;
    hr_buffer scratch = hr_buffer_make(file->common.record->arena.memory);
    hr_status status = HR_OK;
    pthread_mutex_lock(&file->common.record->arena_lock);
    for (uint32_t i = first; i < end && status == HR_OK; i++) {
        if (!self->is_read[i]) {
            status = decode_header(file, i, ranges->into, &scratch, err);
        }
        if (status == HR_CORRUPT || status == HR_UNSUPPORTED) {
            hr_error_prefix(err, "%s: the message at byte %" PRIu64, file->common.path,
                            ranges->offset);
        }
        ranges += self->models[i] != i;
    }
    pthread_mutex_unlock(&file->common.record->arena_lock);
    hr_buffer_release(&scratch);
    return status;
}

// Takes as many headers from *next as may be held at once, and moves on past them.
static hr_status take_some(const hr_arrow_file *file, uint32_t *next, uint32_t end, hr_buffer *room,
                           hr_headers_reader *read, void *context, hr_error *err) {
    const size_t bytes_max = hr_arrow_ahead_bytes_max(file->common.record->arena.memory);
    const uint32_t first = *next;
    size_t count = 0;
    size_t total_bytes = 0;
    for (; *next < end && (count == 0 || total_bytes < bytes_max); ++*next) {
        const size_t size_bytes = hr_deferred_guess(file, *next).header.size_bytes;
        count += size_bytes > 0;
        total_bytes += size_bytes;
    }
    if (hr_deferred_has_headers(file, first, *next - first)) {
        return HR_OK;
    }
    // The ranges, followed by the bytes that they point at.
    room->size = 0;
    hr_file_range *ranges = hr_buffer_extend(room, count * sizeof *ranges + total_bytes);
    HR_TRY(hr_buffer_check(room, err));
    char *into = (char *)(ranges + count);
    for (uint32_t i = first, listed = 0; i < *next; i++) {
        const hr_ipc_range header = hr_deferred_guess(file, i).header;
        if (header.size_bytes > 0) {
            ranges[listed++] = (hr_file_range){header.offset, header.size_bytes, into};
            into += header.size_bytes;
        }
    }
    HR_TRY(read(context, ranges, count, err));
    return decode_headers(file, first, *next, ranges, err);
}

hr_status hr_deferred_take_headers(const hr_arrow_file *file, uint32_t first, uint32_t count,
                                   hr_headers_reader *read, void *context, hr_error *err) {
    if (hr_deferred_has_headers(file, first, count)) {
        return HR_OK;
    }
    hr_buffer room = hr_buffer_make(file->common.record->arena.memory);
    hr_status status = HR_OK;
    for (uint32_t next = first; next < first + count && status == HR_OK;) {
        status = take_some(file, &next, first + count, &room, read, context, err);
    }
    hr_buffer_release(&room);
    return status;
}

typedef struct {
    hr_io_file *io;
    hr_activity *activity;
} blocking_source;

static hr_status read_blocking(void *context, const hr_file_range *ranges, size_t count,
                               hr_error *err) {
    const blocking_source *source = context;
    return hr_io_file_read_many(source->io, ranges, count, source->activity, err);
}

hr_status hr_deferred_read_all(const hr_file *common, hr_activity *activity, hr_error *err) {
    const hr_arrow_file *file = hr_arrow_file_of(common);
    blocking_source source = {common->io, activity};
    const hr_status status =
        hr_deferred_take_headers(file, 0, file->batch_count, read_blocking, &source, err);
    if (status == HR_NO_MEMORY) {
        hr_error_prefix(err, "%s", file->common.path);
    }
    return status;
}
