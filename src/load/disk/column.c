#include "load/disk/column.h"

#include <string.h>

#include "base/clock.h"
#include "format/record.h"
#include "remote/disk_cache.h"
#include "vector/bloom.h"
#include "vector/hash.h"

// A smaller file is read sooner whole than as an entry for each column.
#define FILE_ROWS_MIN 32768
#define TAIL_BYTES (16 * HR_KIB) // The first read, which has all the index of most columns.
#define LOOK_PAUSE_NS HR_NS_PER_SECOND

struct hr_disk_slots {
    hr_disk_slot *_Atomic *_Atomic by_column; // Made on first use, under the record's lock.
};

// ---- Slots ----

void hr_disk_columns_allow(const hr_store *store, hr_file *file) {
    const bool is_kept =
        store->keeps_disk_columns && (store->caches_local_files || hr_io_file_is_remote(file->io));
    // A file whose writers cannot be seen has a change time of its own each time that it opens.
    const bool is_lasting = hr_io_file_identity(file->io)->changed_ns >= 0;
    if (is_kept && is_lasting && file->rows >= (store->packs_at_once ? 1 : FILE_ROWS_MIN)) {
        hr_error ignored;
        file->disk_slots = HR_NEW(&file->record->arena, hr_disk_slots, 1, &ignored);
    }
}

static hr_disk_slot *find_slot(const hr_file *file, uint32_t column) {
    hr_disk_slot *_Atomic *slots = file->disk_slots != NULL ? file->disk_slots->by_column : NULL;
    return slots != NULL ? slots[column] : NULL;
}

// With the record's lock held.
static hr_disk_slot *add_slot(const hr_file *file, uint32_t column) {
    hr_arena *arena = &file->record->arena;
    hr_error ignored;
    if (file->disk_slots->by_column == NULL) {
        file->disk_slots->by_column =
            HR_NEW(arena, hr_disk_slot * _Atomic, file->column_count, &ignored);
    }
    hr_disk_slot *slot =
        file->disk_slots->by_column != NULL ? HR_NEW(arena, hr_disk_slot, 1, &ignored) : NULL;
    if (slot != NULL) {
        *slot = (hr_disk_slot){.file = file, .column = column};
        file->disk_slots->by_column[column] = slot;
    }
    return slot;
}

hr_disk_slot *hr_disk_slot_of(const hr_file *file, uint32_t column) {
    hr_disk_slot *slot = find_slot(file, column);
    if (slot != NULL || file->disk_slots == NULL ||
        hr_type_storage(file->columns[column].type) > HR_STORAGE_BYTES) {
        return slot;
    }
    pthread_mutex_lock(&file->record->arena_lock);
    slot = find_slot(file, column);
    slot = slot != NULL ? slot : add_slot(file, column);
    pthread_mutex_unlock(&file->record->arena_lock);
    return slot;
}

hr_disk_column *hr_disk_column_of(const hr_file *file, uint32_t column) {
    const hr_disk_slot *slot = find_slot(file, column);
    hr_disk_column *newest = slot != NULL ? slot->newest : NULL;
    return newest != NULL && !newest->is_dropped ? newest : NULL;
}

// ---- Names ----

// The identity of an object is the name of its whole copy. Entries are forgotten by the second
// hash, so all versions of a local file have the same.
hr_disk_entry hr_disk_columns_source(const hr_io_file *file) {
    const hr_file_id *id = hr_io_file_identity(file);
    if (hr_io_file_is_remote(file)) {
        return (hr_disk_entry){{id->device, id->inode}, HR_DISK_COPY};
    }
    const uint64_t of_inode = XXH3_64bits_withSeed(&id->inode, sizeof id->inode, id->device);
    return (hr_disk_entry){{XXH3_64bits(id, sizeof *id), of_inode}, HR_DISK_COPY};
}

// Small batches are joined into groups that suit the budget.
static uint64_t hash_groups(const hr_file *file) {
    uint64_t hash = 0;
    for (const hr_row_group *at = file->groups; at < file->groups + file->group_count; at++) {
        const uint64_t traits[] = {at->rows, at->first_batch, at->batch_count};
        hash = XXH3_64bits_withSeed(traits, sizeof traits, hash);
    }
    return hash;
}

hr_disk_entry hr_disk_slot_entry(const hr_store *store, const hr_disk_slot *slot) {
    const hr_file *file = slot->file;
    uint64_t part = 0;
    for (const hr_file *at = file->record->first_part; at != file; at = at->next_part) {
        part++;
    }
    const hr_unit_limits limits =
        hr_unit_limits_make(hr_memory_limit(store->memory), store->morsel_rows);
    // The release is hashed as a Bloom filter's keys are, so a build that hashes otherwise cannot
    // misread the filters of this one.
    const uint64_t release = hr_hash_bytes((hr_bytes){store->release, strlen(store->release)});
    const uint64_t key[] = {XXH3_64bits(HR_DISK_COLUMN_MAGIC, strlen(HR_DISK_COLUMN_MAGIC)),
                            release,
                            hr_bloom_bits(hr_hash_word(release)),
                            part,
                            slot->column,
                            hr_type_storage(file->columns[slot->column].type),
                            hash_groups(file),
                            limits.rows,
                            limits.compressed_rows,
                            limits.bytes};
    hr_disk_entry entry = hr_disk_entry_derive(hr_disk_columns_source(file->io), key, sizeof key);
    entry.kind = HR_DISK_COLUMN;
    return entry;
}

// ---- Opening ----

// Names the entry of a slot, and says whether it exists.
static bool find_entry(const hr_store *store, const hr_disk_slot *slot, hr_disk_column *out) {
    hr_error ignored; // No query needs the folder for this, and `warm` reports it.
    *out = (hr_disk_column){.file = slot->file,
                            .entry = hr_disk_slot_entry(store, slot),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    return hr_disk_cache_use_folder(store->disk_cache, &out->folder, &ignored) == HR_OK &&
           hr_disk_entry_measure(out->folder, out->entry, &out->size_bytes);
}

bool hr_disk_slot_should_open(const hr_store *store, hr_disk_slot *slot) {
    if (hr_disk_column_of(slot->file, slot->column) != NULL) {
        return false;
    }
    const uint64_t now_ns = hr_clock_ns();
    if (now_ns < slot->next_look_ns) {
        return false;
    }
    hr_disk_column found;
    const bool exists = find_entry(store, slot, &found);
    slot->next_look_ns = exists ? 0 : now_ns + LOOK_PAUSE_NS;
    return exists;
}

static hr_status fail_index(hr_error *err) {
    return hr_fail(err, HR_CORRUPT, "the index of a disk column is damaged");
}

static bool lies_before(const hr_disk_unit *unit, uint64_t end) {
    const uint64_t bloom_bytes = (uint64_t)unit->bloom_block_count * sizeof(hr_disk_bloom_block);
    return unit->row_count > 0 && unit->size_bytes > 0 && unit->offset <= end &&
           unit->offset % HR_DISK_SEGMENT_ALIGNMENT == 0 &&
           (bloom_bytes > 0 ? hr_disk_bloom_offset(unit) + bloom_bytes
                            : unit->offset + unit->size_bytes) <= end;
}

// The units must cover each group of the file, in order, and nothing else.
static bool has_sound_units(const hr_disk_column *column, uint64_t index_offset) {
    const hr_disk_footer *footer = &column->footer;
    const hr_disk_unit *unit = column->units;
    const hr_disk_unit *end = unit + footer->unit_count;
    for (uint32_t group = 0; group < column->file->group_count; group++) {
        uint64_t row = 0;
        for (; unit < end && unit->group == group; row += unit++->row_count) {
            if (unit->first_row != row || !lies_before(unit, index_offset) ||
                (unit->dictionary >= footer->dictionary_count &&
                 unit->dictionary != HR_DISK_NO_DICTIONARY)) {
                return false;
            }
        }
        uint64_t rows = 0;
        if (hr_file_count_group(column->file, group, &rows) && row != rows) {
            return false;
        }
    }
    bool is_sound = unit == end;
    for (uint32_t i = 0; i < footer->dictionary_count; i++) {
        is_sound &=
            lies_before(&end[i], index_offset) && end[i].dictionary == HR_DISK_NO_DICTIONARY;
    }
    return is_sound;
}

// Sets the footer and the units, which lie in `scratch`.
static hr_status read_index(hr_disk_column *column, hr_io_file *io, hr_arena *scratch,
                            hr_activity *activity, hr_error *err) {
    hr_disk_footer *footer = &column->footer;
    const uint64_t size_bytes = column->size_bytes;
    char tail[TAIL_BYTES];
    const size_t tail_bytes = HR_MIN(size_bytes, sizeof tail);
    if (tail_bytes < sizeof *footer) {
        return fail_index(err);
    }
    HR_TRY(hr_io_file_read(io, size_bytes - tail_bytes, tail_bytes, tail, activity, err));
    memcpy(footer, tail + tail_bytes - sizeof *footer, sizeof *footer);
    const uint64_t index_bytes =
        ((uint64_t)footer->unit_count + footer->dictionary_count) * sizeof(hr_disk_unit) +
        footer->path_bytes + sizeof *footer;
    if (footer->path_bytes > PATH_MAX || index_bytes > size_bytes) {
        return fail_index(err);
    }
    char *index = hr_arena_alloc(scratch, index_bytes, err);
    if (index == NULL) {
        return HR_NO_MEMORY;
    }
    const size_t known_bytes = HR_MIN(index_bytes, tail_bytes);
    const size_t other_bytes = index_bytes - known_bytes;
    memcpy(index + other_bytes, tail + tail_bytes - known_bytes, known_bytes);
    if (other_bytes > 0) {
        HR_TRY(hr_io_file_read(io, size_bytes - index_bytes, other_bytes, index, activity, err));
    }
    column->units = (const hr_disk_unit *)index;
    const bool is_sound =
        footer->checksum == hr_disk_index_checksum(column->entry, index, index_bytes) &&
        hr_file_id_equal(&footer->source, hr_io_file_identity(column->file->io)) &&
        has_sound_units(column, size_bytes - index_bytes);
    return is_sound ? HR_OK : fail_index(err);
}

// No other thread has the column. A reclaimer may run this, and so it takes no lock.
static void end_column(void *context) {
    hr_disk_column *column = context;
    hr_io_file_release(atomic_exchange(&column->io, NULL));
    pthread_mutex_destroy(&column->lock);
}

static void close_entry(hr_disk_column *column) {
    pthread_mutex_lock(&column->lock);
    hr_io_file *io = atomic_exchange(&column->io, NULL);
    pthread_mutex_unlock(&column->lock);
    hr_io_file_release(io);
}

// With the record's lock held. An entry that is evicted and made again mostly has the same bytes,
// and then takes no more of the record's memory.
static hr_disk_column *keep_column(hr_disk_slot *slot, const hr_disk_column *found) {
    hr_disk_column *newest = slot->newest;
    if (newest != NULL && newest->footer.checksum == found->footer.checksum) {
        newest->is_doomed = false;
        newest->is_dropped = false;
        return newest;
    }
    hr_arena *arena = &slot->file->record->arena;
    const size_t count = (size_t)found->footer.unit_count + found->footer.dictionary_count;
    hr_error ignored;
    hr_disk_column *kept = HR_NEW(arena, hr_disk_column, 1, &ignored);
    hr_disk_unit *units = HR_NEW(arena, hr_disk_unit, count, &ignored);
    if (kept == NULL || units == NULL) {
        return NULL;
    }
    *kept = *found;
    pthread_mutex_init(&kept->lock, NULL);
    kept->units = memcpy(units, found->units, count * sizeof *units);
    if (hr_arena_defer(arena, end_column, kept, &ignored) != HR_OK) {
        return NULL;
    }
    slot->newest = kept;
    return kept;
}

static bool is_damage(hr_status status) {
    return status == HR_CORRUPT || status == HR_IO;
}

hr_disk_column *hr_disk_slot_open(const hr_store *store, hr_disk_slot *slot,
                                  hr_activity *activity) {
    hr_disk_column found;
    hr_io_file *io = NULL;
    hr_error ignored;
    if (!find_entry(store, slot, &found) ||
        hr_disk_column_use(&found, store->io, &io, &ignored) != HR_OK) {
        return NULL;
    }
    hr_arena scratch = hr_arena_make(store->memory);
    const hr_status status = read_index(&found, io, &scratch, activity, &ignored);
    hr_io_file_release(io);
    end_column(&found);
    hr_disk_column *kept = NULL;
    if (status == HR_OK) {
        pthread_mutex_lock(&slot->file->record->arena_lock);
        kept = keep_column(slot, &found);
        pthread_mutex_unlock(&slot->file->record->arena_lock);
    } else if (is_damage(status)) {
        hr_disk_entry_delete(found.folder, found.entry);
    }
    hr_arena_release(&scratch);
    return kept;
}

// ---- Its index ----

// How many units start at or before a row of a group.
static uint32_t count_begun(const hr_disk_column *column, uint32_t group, uint64_t row) {
    uint32_t low = 0;
    for (uint32_t high = column->footer.unit_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        const hr_disk_unit *unit = &column->units[middle];
        if (unit->group != group ? unit->group < group : unit->first_row <= row) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

hr_disk_span hr_disk_column_span(const hr_disk_column *column, hr_row_range rows) {
    const bool is_guessed = column->file->groups[rows.group].is_guessed;
    const uint64_t last_row = is_guessed ? UINT64_MAX : rows.first_row + rows.row_count - 1;
    const uint32_t begun = count_begun(column, rows.group, is_guessed ? 0 : rows.first_row);
    const bool has_group = begun > 0 && column->units[begun - 1].group == rows.group;
    return has_group ? (hr_disk_span){begun - 1, count_begun(column, rows.group, last_row)}
                     : (hr_disk_span){0};
}

const hr_disk_unit *hr_disk_column_find(const hr_disk_column *column, const hr_unit *unit) {
    const uint32_t begun = column != NULL ? count_begun(column, unit->group, unit->first_row) : 0;
    if (begun == 0) {
        return NULL;
    }
    const hr_disk_unit *found = &column->units[begun - 1];
    const bool is_whole = (found->flags & HR_DISK_UNIT_IS_WHOLE) != 0;
    const bool is_same = found->group == unit->group && found->first_row == unit->first_row &&
                         unit->row_count == (is_whole ? HR_WHOLE_GROUP : found->row_count);
    return is_same ? found : NULL;
}

const hr_disk_unit *hr_disk_column_dictionary(const hr_disk_column *column,
                                              const hr_disk_unit *unit) {
    return unit->dictionary != HR_DISK_NO_DICTIONARY
               ? &column->units[(size_t)column->footer.unit_count + unit->dictionary]
               : NULL;
}

bool hr_disk_unit_extremes(const hr_disk_unit *unit, hr_extremes *out) {
    *out = (hr_extremes){.min = unit->min,
                         .max = unit->max,
                         .has_value = (unit->flags & HR_DISK_UNIT_HAS_VALUE) != 0,
                         .has_null = (unit->flags & HR_DISK_UNIT_HAS_NULL) != 0,
                         .has_nan = (unit->flags & HR_DISK_UNIT_HAS_NAN) != 0};
    return (unit->flags & HR_DISK_UNIT_HAS_BOUNDS) != 0;
}

bool hr_disk_column_extremes(const hr_disk_column *column, hr_storage storage, hr_row_range rows,
                             hr_extremes *out) {
    const hr_disk_span span =
        column != NULL ? hr_disk_column_span(column, rows) : (hr_disk_span){0};
    *out = (hr_extremes){0};
    for (uint32_t i = span.first; i < span.end; i++) {
        hr_extremes found;
        if (!hr_disk_unit_extremes(&column->units[i], &found)) {
            return false;
        }
        hr_extremes_merge(out, &found, storage);
    }
    return span.first < span.end;
}

// ---- Its bytes ----

hr_status hr_disk_column_use(hr_disk_column *column, hr_io *io, hr_io_file **out, hr_error *err) {
    hr_status status = HR_OK;
    pthread_mutex_lock(&column->lock);
    *out = column->io;
    if (*out == NULL) {
        (void)hr_disk_entry_stamp(column->folder, column->entry, hr_disk_entry_clock_ns());
        status = hr_disk_entry_open(column->folder, column->entry, column->size_bytes, io,
                                    column->file->path, out, err);
        column->io = *out;
    }
    if (status == HR_OK) {
        hr_io_file_retain(*out);
    }
    pthread_mutex_unlock(&column->lock);
    return status;
}

bool hr_disk_column_drop_for(hr_disk_column *column, hr_status status) {
    if (is_damage(status) && !atomic_exchange(&column->is_dropped, true)) {
        column->is_doomed = true;
    }
    return is_damage(status);
}

void hr_disk_column_rest(const hr_file *file, uint32_t column) {
    const hr_disk_slot *slot = find_slot(file, column);
    hr_disk_column *newest = slot != NULL ? slot->newest : NULL;
    if (newest != NULL && newest->io != NULL) {
        close_entry(newest);
    }
    if (newest != NULL && newest->is_doomed && atomic_exchange(&newest->is_doomed, false)) {
        hr_disk_entry_delete(newest->folder, newest->entry);
    }
}
