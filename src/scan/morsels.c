#include "scan/morsels.h"

#include "load/disk/column.h"

#define MORSEL_ROWS_MIN (16 * 1024)   // However small the table, and however many the lanes.
#define UNREAD_ROWS (4 * 1024 * 1024) // A morsel that reads nothing, as for count(*).
#define PART_MORSELS_MIN 64           // Fewer are cut sooner than a worker could come to help.
#define MORSEL_BYTES_MAX (32 * HR_MIB)
// Even in a large budget, a wider query than this should not wait so long for its first rows.
#define PINNED_BYTES_MAX (256 * HR_MIB)

// What some rows take. Sizes are doubles, since they come from numbers in files that no integer sum
// could hold.
typedef struct {
    double bytes; // Their share of their units.
    double filter_bytes;
    double pinned_bytes; // Those units, counted whole.
    bool is_in_whole;
    bool is_sequential;
    bool needs_headers;
} cost;

typedef struct {
    const hr_store *store;
    const hr_scan_request *request;
    const bool *in_filter;
    bool *const *may_match;
    hr_morsel_list *list;
    uint32_t morsel_rows; // What a morsel should stay under.
    double morsel_bytes;
    double pinned_bytes; // What its units should.

    uint32_t file_index;
    const hr_file *file;
    uint32_t next_group;
    uint32_t end_file;
    uint32_t column_count; // Of those that are read of this file.
} cutter;

// Operators may hold half of the budget. Scans get half of the rest, so that the cache, metadata
// and results have some too.
size_t hr_scan_allowance_bytes(const hr_store *store) {
    return hr_memory_limit(store->memory) / 4;
}

void hr_morsels_release(hr_morsel_list *list) {
    hr_buffer_release(&list->storage);
}

hr_unit_plan hr_morsel_unit(const hr_morsel_list *list, const hr_morsel *morsel,
                            const hr_file *file, uint32_t column, uint64_t row) {
    if (morsel->is_in_whole) {
        return (hr_unit_plan){
            .unit = {file->id, 0, HR_WHOLE_GROUP, morsel->rows.group, column, HR_UNIT_VALUES}};
    }
    hr_unit_limits limits = list->limits;
    limits.bytes >>= morsel->halvings;
    return file->format->find_unit(file, morsel->rows.group, column, row, &limits);
}

// A flag for each of the file's groups; or NULL, if all may match.
static const bool *matches_of(const cutter *self, uint32_t file) {
    return self->may_match != NULL ? self->may_match[file] : NULL;
}

static uint64_t to_bytes(double bytes) {
    return (uint64_t)HR_MIN(bytes, 0x1p40);
}

// Cuts the morsel down to the rows of a sample. False if it has none of them.
static bool trim(hr_morsel *morsel, hr_row_range wanted) {
    const uint64_t first = HR_MAX(morsel->rows.first_row, wanted.first_row);
    const uint64_t end = HR_MIN(hr_rows_end(morsel->rows), hr_rows_end(wanted));
    morsel->rows.first_row = first;
    morsel->rows.row_count = (uint32_t)(end - first);
    morsel->is_open_ended = false;
    return first < end;
}

static void add_morsel(cutter *self, hr_morsel morsel) {
    if (self->request->only != NULL && !trim(&morsel, self->request->only->rows)) {
        return;
    }
    hr_buffer_append(&self->list->storage, &morsel, sizeof morsel);
    self->list->row_count += morsel.rows.row_count;
    self->list->total_bytes += morsel.cost_bytes;
}

// Asking for all the room first makes an absurd number of rows fail at once.
static hr_status reserve(cutter *self, uint64_t rows, uint32_t step, hr_error *err) {
    hr_buffer *storage = &self->list->storage;
    return hr_buffer_reserve(storage, hr_divide_up(rows, step) * sizeof(hr_morsel)) != NULL
               ? HR_OK
               : hr_buffer_check(storage, err);
}

// The reads of small batches bring the gaps between the columns too, and each batch's header.
static double gap_bytes(const cutter *self, const hr_row_group *group) {
    const double range_count = (double)group->batch_count * (self->column_count + 1);
    return HR_MIN(range_count * (HR_FETCH_GAP_BYTES + 2 * HR_PAGE_BYTES),
                  (double)group->stored_bytes);
}

// A unit from a disk column takes only what its segment does, unless that has to be expanded.
static double unit_bytes(const hr_file *file, const hr_unit_plan *plan) {
    const hr_disk_unit *packed =
        hr_disk_column_find(hr_disk_column_of(file, plan->unit.column), &plan->unit);
    return packed != NULL && !hr_disk_unit_is_compressed(packed)
               ? (double)hr_read_span(packed->offset, packed->size_bytes)
               : plan->bytes;
}

static cost measure(const cutter *self, const hr_morsel *morsel, uint64_t group_rows) {
    const hr_row_range rows = morsel->rows;
    cost total = {.is_in_whole = true};
    for (hr_column_walk walk = hr_columns_of(self->request, self->file_index);
         hr_columns_next(&walk);) {
        for (uint64_t row = rows.first_row; row < hr_rows_end(rows);) {
            const hr_unit_plan plan =
                hr_morsel_unit(self->list, morsel, self->file, walk.column, row);
            if (plan.unit.row_count == 0) {
                return (cost){.needs_headers = true};
            }
            const bool is_whole = plan.unit.row_count == HR_WHOLE_GROUP;
            const double whole_bytes = unit_bytes(self->file, &plan);
            const double bytes = whole_bytes * hr_rows_in_unit(rows, &plan.unit) /
                                 (double)(is_whole ? group_rows : plan.unit.row_count);
            total.bytes += bytes;
            total.filter_bytes += self->in_filter[walk.requested] ? bytes : 0;
            total.pinned_bytes += whole_bytes;
            total.is_in_whole &= is_whole;
            total.is_sequential |= plan.is_sequential;
            row = hr_unit_end(&plan.unit);
        }
    }
    return total;
}

// Makes the morsel short enough, and then, if it must, its units.
static cost fit(const cutter *self, hr_morsel *morsel, uint32_t *step, uint64_t group_rows) {
    for (;;) {
        morsel->rows.row_count = (uint32_t)HR_MIN(*step, group_rows - morsel->rows.first_row);
        const cost found = measure(self, morsel, group_rows);
        // If the units are still too large when their limits add up to a quarter of the room, then
        // they are single rows or pages, which the format cannot cut.
        const double limits_bytes =
            (double)(self->list->limits.bytes >> morsel->halvings) * self->column_count;
        if (found.bytes > self->morsel_bytes && *step > 1 && self->store->morsel_rows == 0) {
            *step /= 2;
        } else if (found.pinned_bytes > self->pinned_bytes &&
                   limits_bytes > self->pinned_bytes / 4) {
            morsel->halvings++;
        } else {
            return found;
        }
    }
}

// Sets *needs_headers, and adds nothing, if the group cannot be cut without them.
static hr_status cut_group(cutter *self, uint32_t group, bool *needs_headers, hr_error *err) {
    uint64_t rows = 0;
    const bool is_guessed = !hr_file_count_group(self->file, group, &rows);
    HR_TRY(reserve(self, rows, self->morsel_rows, err));
    const double gaps = gap_bytes(self, &self->file->groups[group]);
    const size_t start = self->list->storage.size;
    hr_morsel morsel = {.rows.group = group, .file = self->file_index};
    const bool *may_match = matches_of(self, self->file_index);
    morsel.is_in_whole = morsel.is_ruled_out = may_match != NULL && !may_match[group];
    uint32_t step = self->morsel_rows;
    cost found = {0};
    bool is_sequential = false;
    for (; morsel.rows.first_row < rows; morsel.rows.first_row += morsel.rows.row_count) {
        // Whole units cost the same in every row, so they are measured once.
        if (morsel.is_in_whole) {
            morsel.rows.row_count = (uint32_t)HR_MIN(step, rows - morsel.rows.first_row);
        } else {
            // After a stretch of wide rows morsels grow again, and stay on the grid of the units.
            step *= step < self->morsel_rows && morsel.rows.first_row / step % 2 == 0 ? 2 : 1;
            found = fit(self, &morsel, &step, rows);
            *needs_headers = found.needs_headers || (is_guessed && !found.is_in_whole);
            if (*needs_headers) {
                return HR_OK;
            }
            const double share = gaps * morsel.rows.row_count / (double)rows;
            morsel.is_in_whole = found.is_in_whole;
            morsel.cost_bytes = to_bytes(found.bytes + share);
            morsel.filter_bytes = to_bytes(found.filter_bytes + share);
            self->list->largest_bytes =
                HR_MAX(self->list->largest_bytes, to_bytes(found.pinned_bytes + gaps));
            is_sequential |= found.is_sequential;
        }
        morsel.is_open_ended = is_guessed && hr_rows_end(morsel.rows) == rows;
        add_morsel(self, morsel);
        HR_TRY(hr_buffer_check(&self->list->storage, err));
    }
    if (is_sequential && self->request->only != NULL && self->request->only->rows.first_row > 0) {
        return hr_fail(err, HR_UNSUPPORTED, "%s can only be decoded in order", self->file->path);
    }
    self->list->has_sequential |= is_sequential;
    for (size_t at = start; is_sequential && at < self->list->storage.size; at += sizeof morsel) {
        ((hr_morsel *)(self->list->storage.data + at))->is_sequential = true;
    }
    return HR_OK;
}

static hr_status cut_unread(cutter *self, hr_error *err) {
    HR_TRY(hr_file_read_headers(self->file, self->request->activity, err));
    const uint32_t step = self->store->morsel_rows > 0 ? self->morsel_rows : UNREAD_ROWS;
    const uint64_t rows = hr_file_count_rows(self->file);
    HR_TRY(reserve(self, rows, step, err));
    for (uint64_t first = 0; first < rows; first += step) {
        const hr_row_range range = {first, (uint32_t)HR_MIN(step, rows - first), HR_NO_GROUP};
        add_morsel(self, (hr_morsel){.rows = range, .file = self->file_index});
    }
    return HR_OK;
}

static hr_status prepare_file(const cutter *self, uint32_t index, hr_error *err) {
    const hr_file *file = hr_table_file(self->request->table, index);
    for (hr_column_walk walk = hr_columns_of(self->request, index);
         file->format->prepare != NULL && hr_columns_next(&walk);) {
        HR_TRY(file->format->prepare(file, walk.column, matches_of(self, index),
                                     self->request->activity, err));
    }
    return HR_OK;
}

// Goes on from `next_group`. Unless it `may_block`, it stops where it would have to read headers.
static hr_status cut_file(cutter *self, bool may_block, bool *has_stopped, hr_error *err) {
    const hr_file *file = self->file = hr_table_file(self->request->table, self->file_index);
    hr_activity *activity = self->request->activity;
    hr_column_walk walk = hr_columns_of(self->request, self->file_index);
    while (hr_columns_next(&walk)) {
    }
    self->column_count = walk.ordinal;
    self->list->column_count_max = HR_MAX(self->list->column_count_max, self->column_count);
    if (self->column_count == 0) {
        *has_stopped = !may_block;
        return may_block ? cut_unread(self, err) : HR_OK;
    }
    const hr_file_rows *only = self->request->only;
    const uint32_t end = only != NULL ? only->rows.group + 1 : file->group_count;
    while (self->next_group < end) {
        bool needs_headers = false;
        HR_TRY(cut_group(self, self->next_group, &needs_headers, err));
        if (needs_headers && !may_block) {
            *has_stopped = true;
            return HR_OK;
        }
        HR_TRY(needs_headers ? hr_file_read_headers(file, activity, err)
                             : hr_activity_check(activity, err));
        self->next_group += !needs_headers;
    }
    return HR_OK;
}

static hr_status cut_files(cutter *self, bool may_block, hr_error *err) {
    for (; self->file_index < self->end_file; self->file_index++, self->next_group = 0) {
        bool has_stopped = false;
        HR_TRY(cut_file(self, may_block, &has_stopped, err));
        if (has_stopped) {
            break;
        }
    }
    return hr_buffer_check(&self->list->storage, err);
}

// Some neighbouring files, which a worker cuts into a list of their own.
typedef struct {
    cutter cutter;
    hr_morsel_list list;
    char own_cache_line[64];
} part;

static hr_status cut_part(void *context, size_t index, hr_error *err) {
    return cut_files(&((part *)context)[index].cutter, false, err);
}

static hr_status append_part(hr_morsel_list *all, part *next, hr_error *err) {
    HR_TRY(cut_files(&next->cutter, true, err));
    const hr_morsel_list *list = &next->list;
    if (list->storage.size > 0) {
        hr_buffer_append(&all->storage, list->storage.data, list->storage.size);
    }
    all->row_count += list->row_count;
    all->total_bytes += list->total_bytes;
    all->largest_bytes = HR_MAX(all->largest_bytes, list->largest_bytes);
    all->column_count_max = HR_MAX(all->column_count_max, list->column_count_max);
    all->has_sequential |= list->has_sequential;
    return hr_buffer_check(&all->storage, err);
}

static hr_status cut_in_parts(const cutter *self, uint32_t count, hr_error *err) {
    part *parts = hr_alloc(self->request->memory, count * sizeof *parts, err);
    if (parts == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        parts[i] = (part){.cutter = *self, .list = *self->list};
        parts[i].cutter.list = &parts[i].list;
        parts[i].cutter.file_index = (uint32_t)((uint64_t)self->end_file * i / count);
        parts[i].cutter.end_file = (uint32_t)((uint64_t)self->end_file * (i + 1) / count);
    }
    hr_status status = hr_workers_for_each(self->store->workers, count, cut_part, parts, err);
    for (uint32_t i = 0; i < count; i++) {
        status = status == HR_OK ? append_part(self->list, &parts[i], err) : status;
        hr_morsels_release(&parts[i].list);
    }
    hr_free(self->request->memory, parts, count * sizeof *parts);
    return status;
}

static uint32_t count_parts(const cutter *self) {
    const uint64_t morsel_count = hr_table_rows(self->request->table) / self->morsel_rows;
    const uint32_t hand_count = HR_MIN(self->end_file, self->request->lane_count);
    return self->request->only != NULL
               ? 1
               : (uint32_t)HR_MIN(morsel_count / PART_MORSELS_MIN, hand_count);
}

static void choose_sizes(cutter *self) {
    // Each worker should have one morsel in hand and one on its way, with a few more to spare. But
    // in a small budget some of many workers go without, rather than all have too little to do.
    const double allowance = (double)hr_scan_allowance_bytes(self->store);
    const uint32_t workers = hr_workers_count(self->store->workers);
    const double least = HR_MIN(allowance / 4, 2 * HR_MIB);
    self->morsel_bytes = HR_MIN(HR_MAX(allowance / (2 * workers + 4), least), MORSEL_BYTES_MAX);
    const size_t admitted_bytes = self->request->activity->morsel_bytes_max;
    if (admitted_bytes != 0) {
        self->morsel_bytes = HR_MIN(self->morsel_bytes, (double)admitted_bytes);
    }
    // Half, so that the next units can be read while these are in use.
    self->pinned_bytes = HR_MIN(allowance / 2, PINNED_BYTES_MAX);
    // A small table is cut finer, so that every worker gets two morsels.
    self->morsel_rows = self->list->limits.rows;
    while (self->store->morsel_rows == 0 && self->morsel_rows > MORSEL_ROWS_MIN &&
           hr_table_rows(self->request->table) / self->morsel_rows < 2 * workers) {
        self->morsel_rows /= 2;
    }
}

hr_status hr_morsels_cut(const hr_store *store, const hr_scan_request *request,
                         const bool *in_filter, bool *const *may_match, hr_morsel_list *out,
                         hr_error *err) {
    *out = (hr_morsel_list){
        .limits = hr_unit_limits_make(hr_memory_limit(store->memory), store->morsel_rows),
        .storage = hr_buffer_make(request->memory)};
    cutter self = {.store = store,
                   .request = request,
                   .in_filter = in_filter,
                   .may_match = may_match,
                   .list = out};
    choose_sizes(&self);
    const hr_file_rows *only = request->only;
    self.file_index = only != NULL ? only->file : 0;
    self.next_group = only != NULL ? only->rows.group : 0;
    self.end_file = only != NULL ? only->file + 1 : hr_table_file_count(request->table);
    for (uint32_t i = self.file_index; i < self.end_file; i++) {
        HR_TRY(prepare_file(&self, i, err));
    }
    const uint32_t part_count = count_parts(&self);
    HR_TRY(part_count > 1 ? cut_in_parts(&self, part_count, err) : cut_files(&self, true, err));
    out->morsels = (const hr_morsel *)out->storage.data;
    out->count = out->storage.size / sizeof *out->morsels;
    return HR_OK;
}
