#include "load/disk/writer.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "load/disk/compression.h"
#include "load/disk/statistics.h"
#include "load/load.h"
#include "remote/pause.h"
#include "remote/reader.h"
#include "vector/builder.h"
#include "vector/encode.h"

// A unit takes a few milliseconds, so beside queries the writer has a few hundredths of one core.
#define BUSY_PAUSE_NS (100 * HR_NS_PER_MS)
#define BLOCK_BYTES (256 * HR_KIB) // For sequential units.

typedef struct {
    const hr_disk_writing *how;
    hr_store store; // Keeps no slices.
    const hr_file *file;
    uint32_t column;
    const hr_type *type;
    hr_unit_limits limits;

    hr_load_context loading;
    hr_load load;
    hr_decoder_lease lease;
    sem_t woken;
    hr_arena arena; // For one unit.

    hr_disk_draft draft;
    hr_buffer pending; // Follows what the draft has.
    hr_buffer units;
    hr_buffer dictionaries;
    hr_dictionary *last_dictionary; // Retained.
    hr_disk_footer footer;
} writer;

// ---- Loading ----

static void wake_for_load(hr_watcher *watcher) {
    (void)sem_post(&HR_CONTAINER_OF(watcher, writer, load.watcher)->woken);
}

static void wake_for_decoder(hr_watcher *watcher) {
    (void)sem_post(&HR_CONTAINER_OF(watcher, writer, lease.watcher)->woken);
}

static hr_status wait_for_wake(writer *self, hr_error *err) {
    const struct timespec until =
        hr_clock_timespec(hr_clock_ns() + HR_PAUSE_STEP_MS * HR_NS_PER_MS);
    (void)sem_clockwait(&self->woken, CLOCK_MONOTONIC, &until);
    return hr_activity_check(self->how->activity, err);
}

static hr_status load_unit(writer *self, const hr_unit_plan *plan, uint32_t *item, hr_error *err) {
    hr_load_state state = HR_LOAD_SPOILED;
    while (state != HR_LOAD_READY) {
        if (state == HR_LOAD_SPOILED) {
            bool is_new = false;
            hr_load_clear(&self->load);
            *item = HR_NO_ITEM;
            HR_TRY(hr_load_add(&self->load, self->file, plan, 0, item, &is_new, err));
        }
        HR_TRY(hr_load_advance(&self->load, true, &state, err));
        HR_TRY(state == HR_LOAD_WAITING ? wait_for_wake(self, err) : HR_OK);
    }
    while (!hr_load_has_column(&self->load, *item)) {
        bool is_waiting = false;
        HR_TRY(hr_load_decode_next(&self->load, *item, &self->lease, &is_waiting, err));
        HR_TRY(is_waiting ? wait_for_wake(self, err) : HR_OK);
    }
    return HR_OK;
}

// Gives the rows of a slice in a form that can be packed, with a dictionary wherever one pays.
static hr_status take_rows(writer *self, const hr_slice *slice, const hr_vector **pieces,
                           uint32_t *count, hr_error *err) {
    *pieces = slice->pieces;
    *count = slice->piece_count;
    if (slice->packed != NULL) {
        hr_vector *all = HR_NEW(&self->arena, hr_vector, 1, err);
        *pieces = all;
        HR_TRY(all == NULL ? HR_NO_MEMORY
                           : hr_packed_unpack(slice->packed, slice->pieces->dictionary, 0,
                                              slice->row_count, &self->arena, all, err));
    } else if (!hr_can_pack(*pieces, *count)) {
        hr_builder *builder = NULL;
        HR_TRY(hr_builder_open_in(&self->arena, self->type, &builder, err));
        for (const hr_vector *piece = *pieces; piece < *pieces + *count; piece++) {
            HR_TRY(hr_builder_append(builder, piece, hr_rows_all(piece->length), err));
        }
        *pieces = hr_builder_vector(builder);
        *count = 1;
    }
    if ((*pieces)->storage == HR_STORAGE_BYTES && (*pieces)->encoding == HR_FLAT) {
        const hr_vector *encoded = hr_encode_texts(*pieces, *count, true, &self->arena);
        *pieces = encoded != NULL ? encoded : *pieces;
    }
    return HR_OK;
}

// ---- Writing ----

static uint64_t pad_to(writer *self, size_t alignment) {
    const uint64_t end = self->draft.size_bytes + self->pending.size;
    hr_buffer_append_repeated(&self->pending, 0, hr_align_up(end, alignment) - end);
    return hr_align_up(end, alignment);
}

static hr_status write_pending(writer *self, hr_error *err) {
    HR_TRY(hr_buffer_check(&self->pending, err));
    const hr_bytes bytes = {self->pending.data, self->pending.size};
    self->pending.size = 0;
    return hr_disk_draft_append(&self->draft, bytes, err);
}

// Packs the pieces onto the pending bytes, and says so in *unit.
static hr_status add_segment(writer *self, const hr_vector *pieces, uint32_t count,
                             hr_disk_unit *unit, hr_error *err) {
    hr_packed *packed = NULL;
    HR_TRY(hr_pack(pieces, count, HR_PACK_FOR_SIZE, self->store.memory, &packed, err));
    const hr_bytes segment = {(const char *)packed, hr_packed_size_bytes(packed)};
    hr_bytes stored = segment;
    const hr_status status = pieces->storage == HR_STORAGE_BYTES && pieces->encoding == HR_FLAT
                                 ? hr_disk_compress(segment, &self->arena, &stored, err)
                                 : HR_OK;
    unit->flags |= stored.data != segment.data ? HR_DISK_UNIT_IS_COMPRESSED : 0;
    unit->offset = pad_to(self, HR_DISK_SEGMENT_ALIGNMENT);
    unit->size_bytes = (uint32_t)stored.size;
    unit->row_count = hr_packed_row_count(packed);
    unit->checksum = XXH3_64bits(stored.data, stored.size);
    hr_buffer_append(&self->pending, stored.data, stored.size);
    hr_packed_free(self->store.memory, packed);
    return status == HR_OK ? hr_buffer_check(&self->pending, err) : status;
}

// Makes `dictionary` the last of the column's, unless that has the same entries.
static hr_status add_dictionary(writer *self, hr_dictionary *dictionary, hr_error *err) {
    if (dictionary == self->last_dictionary) {
        return HR_OK;
    }
    hr_dictionary_release(self->last_dictionary);
    self->last_dictionary = hr_dictionary_retain(dictionary);
    const size_t size_before = self->pending.size;
    hr_disk_unit added = {.dictionary = HR_DISK_NO_DICTIONARY};
    HR_TRY(add_segment(self, &dictionary->values, 1, &added, err));
    const hr_disk_unit *known = (const hr_disk_unit *)self->dictionaries.data;
    const uint32_t count = self->footer.dictionary_count;
    if (count > 0 && known[count - 1].checksum == added.checksum) {
        self->pending.size = size_before;
        return HR_OK;
    }
    self->footer.dictionary_count++;
    hr_buffer_append(&self->dictionaries, &added, sizeof added);
    return hr_buffer_check(&self->dictionaries, err);
}

static hr_status add_unit(writer *self, const hr_unit_plan *plan, hr_error *err) {
    uint32_t item = HR_NO_ITEM;
    const hr_vector *pieces = NULL;
    uint32_t count = 0;
    HR_TRY(load_unit(self, plan, &item, err));
    HR_TRY(take_rows(self, hr_load_slice(&self->load, item), &pieces, &count, err));
    hr_disk_unit unit = {.first_row = plan->unit.first_row,
                         .group = plan->unit.group,
                         .dictionary = HR_DISK_NO_DICTIONARY,
                         .flags =
                             plan->unit.row_count == HR_WHOLE_GROUP ? HR_DISK_UNIT_IS_WHOLE : 0};
    if (pieces->encoding == HR_DICTIONARY) {
        HR_TRY(add_dictionary(self, pieces->dictionary, err));
        unit.dictionary = self->footer.dictionary_count - 1;
    }
    HR_TRY(add_segment(self, pieces, count, &unit, err));
    hr_disk_bloom_block *blocks = NULL;
    HR_TRY(hr_disk_unit_study(pieces, count, self->type, &self->arena, &unit,
                              &self->footer.distinct, &blocks, err));
    if (unit.bloom_block_count > 0) {
        (void)pad_to(self, sizeof *blocks);
        hr_buffer_append(&self->pending, blocks, unit.bloom_block_count * sizeof *blocks);
    }
    self->footer.unit_count++;
    hr_buffer_append(&self->units, &unit, sizeof unit);
    HR_TRY(hr_buffer_check(&self->units, err));
    hr_arena_reset(&self->arena);
    hr_load_clear(&self->load);
    return self->pending.size >= self->limits.bytes / 2 ? write_pending(self, err) : HR_OK;
}

static hr_status add_units(writer *self, hr_error *err) {
    const hr_disk_writing *how = self->how;
    const hr_file *file = self->file;
    HR_TRY(hr_file_read_headers(file, how->activity, err));
    if (file->format->prepare != NULL) {
        HR_TRY(file->format->prepare(file, self->column, NULL, how->activity, err));
    }
    for (uint32_t group = 0; group < file->group_count; group++) {
        uint64_t rows = 0;
        const bool has_headers = hr_file_count_group(file, group, &rows);
        HR_ASSERT(has_headers);
        for (uint64_t row = 0; row < rows;) {
            const bool is_busy = how->busy_count != NULL && *how->busy_count > 0;
            HR_TRY(hr_pause(how->activity, is_busy ? BUSY_PAUSE_NS : 0, err));
            const hr_unit_plan plan =
                file->format->find_unit(file, group, self->column, row, &self->limits);
            HR_TRY(add_unit(self, &plan, err));
            row = hr_unit_end(&plan.unit);
        }
        hr_decoder_lease_end(&self->lease);
    }
    return HR_OK;
}

// Gives an object's URL, or the whole path of a local file, which must still be the version that
// was read.
static hr_status locate_source(const writer *self, char path[PATH_MAX], hr_error *err) {
    const hr_file *file = self->file;
    if (hr_io_file_is_remote(file->io)) {
        (void)snprintf(path, PATH_MAX, "%s", file->path);
        return HR_OK;
    }
    if (realpath(file->path, path) == NULL) {
        return hr_fail_errno(err, errno, "cannot open %s", file->path);
    }
    hr_file_id now;
    HR_TRY(hr_io_file_identify(path, &now, err));
    return hr_file_id_equal(&now, &self->footer.source)
               ? HR_OK
               : hr_fail(err, HR_IO, "%s: the file changed while it was being read; try again",
                         file->path);
}

static hr_status add_index(writer *self, hr_error *err) {
    hr_disk_footer *footer = &self->footer;
    char path[PATH_MAX];
    HR_TRY(locate_source(self, path, err));
    footer->path_bytes = strlen(path) + 1;
    memcpy(footer->magic, HR_DISK_COLUMN_MAGIC, sizeof footer->magic);
    hr_buffer *index = &self->units;
    hr_buffer_append(index, self->dictionaries.data, self->dictionaries.size);
    hr_buffer_append(index, path, footer->path_bytes);
    hr_buffer_append(index, footer, sizeof *footer);
    HR_TRY(hr_buffer_check(index, err));
    const uint64_t checksum = hr_disk_index_checksum(self->draft.entry, index->data, index->size);
    hr_buffer_append(&self->pending, index->data, index->size - sizeof checksum);
    hr_buffer_append(&self->pending, &checksum, sizeof checksum);
    return write_pending(self, err);
}

static hr_status fill_draft(writer *self, hr_error *err) {
    hr_reader *reader = &self->loading.reader;
    hr_remote_reader *remote = NULL;
    hr_load_init(&self->load, &self->loading);
    self->load.watcher.wake = wake_for_load;
    (void)sem_init(&self->woken, 0, 0);
    hr_read_queue_open(self->store.io, reader->activity, &reader->queue);
    hr_status status = hr_io_file_is_remote(self->file->io)
                           ? hr_remote_reader_open(self->store.disk_cache, reader, &remote, err)
                           : HR_OK;
    status = status == HR_OK ? add_units(self, err) : status;
    status = status == HR_OK ? add_index(self, err) : status;
    hr_load_clear(&self->load);
    hr_decoder_lease_end(&self->lease);
    hr_remote_reader_close(remote);
    hr_read_queue_close(&reader->queue);
    (void)sem_destroy(&self->woken);
    hr_dictionary_release(self->last_dictionary);
    hr_arena_release(&self->arena);
    hr_buffer_release(&self->pending);
    hr_buffer_release(&self->units);
    hr_buffer_release(&self->dictionaries);
    return status;
}

static hr_status write_claimed(const hr_disk_writing *how, const hr_disk_slot *slot,
                               hr_disk_draft *draft, hr_error *err) {
    hr_memory *memory = how->store->memory;
    writer self = {
        .how = how,
        .store = *how->store,
        .file = slot->file,
        .column = slot->column,
        .type = hr_type_value(slot->file->columns[slot->column].type),
        .limits = hr_unit_limits_make(hr_memory_limit(memory), how->store->morsel_rows),
        .loading = {.store = &self.store,
                    .reader = {.memory = memory,
                               .activity = how->activity,
                               .unfinished_count = how->unfinished_count},
                    .scan_bytes = slot->file->size_bytes,
                    .block_bytes = BLOCK_BYTES},
        .lease.watcher.wake = wake_for_decoder,
        .arena = hr_arena_make(memory),
        .draft = *draft,
        .pending = hr_buffer_make(memory),
        .units = hr_buffer_make(memory),
        .dictionaries = hr_buffer_make(memory),
        .footer.source = *hr_io_file_identity(slot->file->io),
    };
    self.store.keep_slices = false;
    const hr_status status = fill_draft(&self, err);
    *draft = self.draft;
    return status == HR_OK ? hr_disk_draft_publish(draft, hr_disk_entry_clock_ns(), err) : status;
}

hr_status hr_disk_column_write(const hr_disk_writing *how, hr_disk_slot *slot,
                               hr_disk_outcome *outcome, uint64_t *size_bytes, hr_error *err) {
    hr_cache_folder *folder = NULL;
    HR_TRY(hr_disk_cache_use_folder(how->store->disk_cache, &folder, err));
    const hr_disk_entry entry = hr_disk_slot_entry(how->store, slot);
    hr_disk_draft draft;
    HR_TRY(hr_disk_draft_claim(folder, entry, &draft, err));
    *outcome = HR_DISK_CLAIMED;
    if (draft.folder == NULL) {
        return HR_OK;
    }
    // If the file's rows are deleted meanwhile, letting go of this hold deletes the entry.
    bool is_held = false;
    hr_status status = hr_disk_entry_hold(folder, entry, &is_held, err);
    if (status == HR_OK) {
        const hr_disk_column *present = hr_disk_slot_open(how->store, slot, how->activity);
        status = present == NULL ? write_claimed(how, slot, &draft, err) : HR_OK;
        *outcome = present == NULL ? HR_DISK_WRITTEN : HR_DISK_PRESENT;
        *size_bytes = present == NULL ? draft.size_bytes : present->size_bytes;
        slot->next_look_ns = 0;
    }
    hr_disk_draft_end(&draft);
    hr_disk_entry_let_go(folder, entry);
    return status;
}
