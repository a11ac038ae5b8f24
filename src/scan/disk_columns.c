#include "scan/disk_columns.h"

#include <string.h>

#include "catalog/file_index.h"
#include "load/disk/statistics.h"

// Common values are in every unit. So unless the Bloom filters of so many files rule some unit out,
// those of the others are not read.
#define TRIAL_FILES 4

// What a probe found of one column of one file.
struct hr_probed_column {
    hr_disk_column *column;
    bool *may_hold; // For each of its units.
    bool *is_asked;
    hr_probed_column *next; // Of the same file.
};

// The files that a scan reads.
static uint32_t first_file(const hr_scan *scan) {
    return scan->request.only != NULL ? scan->request.only->file : 0;
}

static uint32_t end_file(const hr_scan *scan) {
    return scan->request.only != NULL ? scan->request.only->file + 1
                                      : hr_table_file_count(scan->request.table);
}

static bool has_flag(const bool *flags, uint32_t first, uint32_t end) {
    return memchr(flags + first, true, end - first) != NULL;
}

// ---- Opening ----

typedef struct {
    const hr_store *store;
    hr_activity *activity;
    hr_buffer slots;
} opening;

// Returns whether the file has that disk column, or is about to.
static bool want_column(opening *self, const hr_file *file, uint32_t column) {
    hr_disk_slot *slot = hr_disk_slot_of(file, column);
    const bool is_new = slot != NULL && hr_disk_slot_should_open(self->store, slot);
    if (is_new) {
        hr_buffer_append(&self->slots, (const void *)&slot, sizeof(void *));
    }
    return is_new || hr_disk_column_of(file, column) != NULL;
}

static hr_status open_slot(void *context, size_t index, hr_error *err) {
    const opening *self = context;
    (void)hr_disk_slot_open(self->store, ((hr_disk_slot **)self->slots.data)[index],
                            self->activity);
    return hr_activity_check(self->activity, err);
}

static hr_status open_wanted(opening *self, hr_error *err) {
    const size_t count = self->slots.size / sizeof(void *);
    const hr_status status = hr_files_visit(self->store, count, count, open_slot, self, err);
    hr_buffer_release(&self->slots);
    return status;
}

hr_status hr_scan_open_disk_columns(hr_scan *scan, bool of_filter, bool *const *may_match,
                                    hr_error *err) {
    opening self = {scan->store, scan->request.activity, hr_buffer_make(scan->request.memory)};
    for (uint32_t i = first_file(scan); i < end_file(scan); i++) {
        const hr_file *file = hr_table_file(scan->request.table, i);
        const bool *flags = may_match != NULL ? may_match[i] : NULL;
        if (file->disk_slots == NULL || (flags != NULL && !has_flag(flags, 0, file->group_count))) {
            continue;
        }
        scan->may_use_disk = true;
        for (hr_column_walk walk = hr_columns_of(&scan->request, i); hr_columns_next(&walk);) {
            if (scan->in_filter[walk.requested] == of_filter) {
                (void)want_column(&self, file, walk.column);
            }
        }
    }
    return open_wanted(&self, err);
}

void hr_scan_rest_disk_columns(const hr_scan *scan) {
    for (uint32_t i = first_file(scan); scan->may_use_disk && i < end_file(scan); i++) {
        for (hr_column_walk walk = hr_columns_of(&scan->request, i); hr_columns_next(&walk);) {
            hr_disk_column_rest(hr_table_file(scan->request.table, i), walk.column);
        }
    }
}

bool hr_scan_filters_disk_column(const hr_scan *scan, uint32_t file) {
    for (hr_column_walk walk = hr_columns_of(&scan->request, file);
         scan->may_use_disk && hr_columns_next(&walk);) {
        if (scan->in_filter[walk.requested] &&
            hr_disk_column_of(hr_table_file(scan->request.table, file), walk.column) != NULL) {
            return true;
        }
    }
    return false;
}

// ---- Counting ----

// Whether the values of a column of the table are those that the file stores.
static bool is_stored_as_is(const hr_table *table, uint32_t file, uint32_t column,
                            uint32_t *stored) {
    const hr_column_source source = hr_table_source(table, file, column);
    *stored = source.field;
    return source.kind == HR_SOURCE_FILE &&
           hr_type_same_values(hr_table_file(table, file)->columns[source.field].type,
                               hr_table_schema(table)->fields[column].type);
}

hr_status hr_table_count_distinct(const hr_store *store, hr_activity *activity,
                                  const hr_table *table, uint32_t column, uint64_t *count,
                                  hr_error *err) {
    const uint32_t file_count = hr_table_file_count(table);
    opening self = {store, activity, hr_buffer_make(store->memory)};
    uint32_t stored = 0;
    bool has_all = true;
    for (uint32_t i = 0; has_all && i < file_count; i++) {
        has_all = is_stored_as_is(table, i, column, &stored) &&
                  want_column(&self, hr_table_file(table, i), stored);
    }
    HR_TRY(open_wanted(&self, err));
    hr_sketch all = {0};
    for (uint32_t i = 0; has_all && i < file_count; i++) {
        const hr_disk_column *disk =
            hr_disk_column_of(hr_table_file(table, i), hr_table_source(table, i, column).field);
        has_all = disk != NULL;
        if (has_all) {
            hr_sketch_merge(all.levels, disk->footer.distinct.levels, HR_SKETCH_BITS);
        }
    }
    if (has_all && file_count > 0) {
        *count = hr_sketch_count(all.levels, HR_SKETCH_BITS);
    }
    return HR_OK;
}

// ---- Probing ----

typedef struct {
    hr_scan *scan;
    hr_storage storage;
    const hr_wanted_values *wanted;
    hr_probed_column **asked; // Those whose Bloom filters are to be read.
    size_t asked_count;
} probing;

// A unit that is in memory is searched sooner than its filter is read.
static bool should_ask(const hr_scan *scan, const hr_disk_column *disk, uint32_t column,
                       const hr_disk_unit *unit) {
    const bool is_whole = (unit->flags & HR_DISK_UNIT_IS_WHOLE) != 0;
    const hr_unit key = {.file_id = disk->file->id,
                         .first_row = unit->first_row,
                         .row_count = is_whole ? HR_WHOLE_GROUP : unit->row_count,
                         .group = unit->group,
                         .column = column,
                         .kind = HR_UNIT_VALUES};
    return unit->bloom_block_count > 0 &&
           hr_cache_probe(scan->store->cache, &key) == HR_SLICE_ABSENT;
}

// Does what takes no read. `column` is the file's.
static hr_status begin_probe(probing *self, uint32_t file, uint32_t column, const bool *may_match,
                             hr_error *err) {
    hr_scan *scan = self->scan;
    hr_disk_column *disk = hr_disk_column_of(hr_table_file(scan->request.table, file), column);
    if (disk == NULL || !has_flag(may_match, 0, disk->file->group_count)) {
        return HR_OK;
    }
    const uint32_t count = disk->footer.unit_count;
    hr_probed_column *probed = HR_NEW(&scan->arena, hr_probed_column, 1, err);
    bool *flags = HR_NEW(&scan->arena, bool, 2 * (size_t)count, err);
    if (probed == NULL || flags == NULL) {
        return HR_NO_MEMORY;
    }
    *probed = (hr_probed_column){disk, flags, flags + count, scan->probed[file]};
    scan->probed[file] = probed;
    for (uint32_t i = 0; i < count; i++) {
        probed->may_hold[i] = may_match[disk->units[i].group];
    }
    hr_disk_column_bound_values(disk, self->storage, self->wanted, probed->may_hold);
    for (uint32_t i = 0; i < count; i++) {
        probed->is_asked[i] =
            probed->may_hold[i] && should_ask(scan, disk, column, &disk->units[i]);
    }
    if (has_flag(probed->is_asked, 0, count)) {
        self->asked[self->asked_count++] = probed;
    }
    return HR_OK;
}

static hr_status read_filters(void *context, size_t index, hr_error *err) {
    const probing *self = context;
    const hr_probed_column *probed = self->asked[index];
    hr_activity *activity = self->scan->request.activity;
    hr_disk_column_probe(self->scan->store, probed->column, self->storage, self->wanted,
                         probed->is_asked, probed->may_hold, activity);
    return hr_activity_check(activity, err);
}

static hr_status read_while_it_pays(probing *self, hr_error *err) {
    const hr_store *store = self->scan->store;
    const size_t tried_count = HR_MIN(self->asked_count, TRIAL_FILES);
    HR_TRY(hr_files_visit(store, tried_count, tried_count, read_filters, self, err));
    bool has_paid = false;
    for (size_t i = 0; i < tried_count; i++) {
        const hr_probed_column *probed = self->asked[i];
        for (uint32_t unit = 0; unit < probed->column->footer.unit_count; unit++) {
            has_paid |= probed->is_asked[unit] && !probed->may_hold[unit];
        }
    }
    self->asked += tried_count;
    const size_t count = has_paid ? self->asked_count - tried_count : 0;
    return hr_files_visit(store, count, count, read_filters, self, err);
}

hr_status hr_scan_probe_disk_columns(hr_scan *scan, uint32_t column, const hr_wanted_values *wanted,
                                     bool **may_match, hr_error *err) {
    if (!scan->may_use_disk) {
        return HR_OK;
    }
    const hr_table *table = scan->request.table;
    const uint32_t file_count = hr_table_file_count(table);
    const hr_type *type = hr_table_schema(table)->fields[column].type;
    probing self = {scan, hr_type_storage(type), wanted,
                    .asked = HR_NEW(&scan->arena, hr_probed_column *, file_count, err)};
    if (scan->probed == NULL) {
        scan->probed = HR_NEW(&scan->arena, hr_probed_column *, file_count, err);
    }
    if (self.asked == NULL || scan->probed == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < file_count; i++) {
        uint32_t stored = 0;
        if (may_match[i] != NULL && is_stored_as_is(table, i, column, &stored)) {
            HR_TRY(begin_probe(&self, i, stored, may_match[i], err));
        }
    }
    HR_TRY(read_while_it_pays(&self, err));
    for (uint32_t i = 0; i < file_count; i++) {
        const hr_file *file = hr_table_file(table, i);
        for (uint32_t group = 0; may_match[i] != NULL && group < file->group_count; group++) {
            const uint64_t rows = file->groups[group].rows;
            const hr_morsel whole = {{0, (uint32_t)rows, group}, .file = i};
            may_match[i][group] &= rows > INT32_MAX || !hr_scan_lacks_values(scan, &whole);
        }
    }
    return HR_OK;
}

bool hr_scan_lacks_values(const hr_scan *scan, const hr_morsel *morsel) {
    const hr_probed_column *probed = scan->probed != NULL ? scan->probed[morsel->file] : NULL;
    for (; probed != NULL; probed = probed->next) {
        const hr_disk_span span = hr_disk_column_span(probed->column, morsel->rows);
        if (span.first < span.end && !has_flag(probed->may_hold, span.first, span.end)) {
            return true;
        }
    }
    return false;
}
