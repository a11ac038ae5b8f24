#include "scan/order.h"

#include <stdlib.h>

#include "remote/object.h"
#include "scan/sync.h"

#define PROBED_TOGETHER 256 // Morsels that one worker looks for in the cache, as a scan opens.

enum { MARK_TAKEN = 1, MARK_PINNED = 2, MARK_IN_MEMORY = 4, MARK_ON_DISK = 8, MARK_IN_PART = 16 };

struct hr_order_file {
    uint64_t id;
    uint64_t first_index;
    uint64_t end_index;
};

static int compare_files(const void *left, const void *right) {
    const uint64_t a = ((const hr_order_file *)left)->id;
    const uint64_t b = ((const hr_order_file *)right)->id;
    return (a > b) - (a < b);
}

// The number of a file's morsels, and of all before them, that start before `row` of `group`.
static uint64_t count_before(const hr_order *order, const hr_order_file *file, uint32_t group,
                             uint64_t row) {
    uint64_t low = file->first_index;
    for (uint64_t high = file->end_index; low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        const hr_row_range rows = order->list->morsels[middle].rows;
        if (rows.group != group ? rows.group < group : rows.first_row < row) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

// Finds the last morsel of a group that starts before `end_row`.
static bool find_last(const hr_order *order, uint64_t file_id, uint32_t group, uint64_t end_row,
                      uint64_t *index) {
    const hr_order_file wanted = {.id = file_id};
    const hr_order_file *file =
        bsearch(&wanted, order->files, order->file_count, sizeof wanted, compare_files);
    if (file == NULL) {
        return false;
    }
    const uint64_t count = count_before(order, file, group, end_row);
    *index = count - 1;
    return count > file->first_index && order->list->morsels[*index].rows.group == group;
}

// The morsels that share a unit are mostly pinned in order, so the last of them is asked about.
static bool needs_unit(const hr_cache_claim *claim, const hr_unit *unit) {
    const hr_order *order = HR_CONTAINER_OF(claim, hr_order, claim);
    uint64_t index = 0;
    if (unit->kind != HR_UNIT_VALUES ||
        !find_last(order, unit->file_id, unit->group, hr_unit_end(unit), &index) ||
        (order->marks[index] & MARK_PINNED) != 0) {
        return false;
    }
    const hr_morsel *morsel = &order->list->morsels[index];
    const hr_file *file = hr_table_file(order->request->table, morsel->file);
    for (hr_column_walk walk = hr_columns_of(order->request, morsel->file);
         hr_columns_next(&walk);) {
        if (walk.column == unit->column) {
            const hr_unit own = hr_morsel_unit(order->list, morsel, file, walk.column,
                                               HR_MAX(unit->first_row, morsel->rows.first_row))
                                    .unit;
            return own.first_row == unit->first_row && own.row_count == unit->row_count;
        }
    }
    return false;
}

static bool is_in_memory(const hr_order *order, const hr_morsel *morsel, const hr_file *file,
                         uint32_t column) {
    const hr_unit unit =
        hr_morsel_unit(order->list, morsel, file, column, morsel->rows.first_row).unit;
    return hr_cache_probe(order->store->cache, &unit) != HR_SLICE_ABSENT;
}

// It looks where the morsel would begin if all rows were of one size.
static bool is_on_disk(const hr_morsel *morsel, const hr_file *file, uint32_t column) {
    const hr_row_range rows = morsel->rows;
    const hr_extent extent = file->format->locate(file, rows.group, 0, column);
    const hr_u128 before =
        (hr_u128)extent.size_bytes * rows.first_row / file->groups[rows.group].rows;
    return extent.size_bytes == 0 || hr_remote_object_is_cached(hr_remote_object_of(file->io),
                                                                extent.offset + (uint64_t)before);
}

// Whether all, or else any, of a morsel's columns start with a unit that is loading or resident, or
// with MARK_ON_DISK that needs no download. A sequential row group is joined only at its start.
static bool is_present(const hr_order *order, uint64_t index, uint8_t where, bool all) {
    const hr_morsel *morsel = &order->list->morsels[index];
    const hr_file *file = hr_table_file(order->request->table, morsel->file);
    if (morsel->rows.group == HR_NO_GROUP ||
        (morsel->is_sequential && morsel->rows.first_row > 0) ||
        (where == MARK_ON_DISK && file->format->locate == NULL)) {
        return false;
    }
    for (hr_column_walk walk = hr_columns_of(order->request, morsel->file);
         hr_columns_next(&walk);) {
        if ((where == MARK_ON_DISK ? is_on_disk(morsel, file, walk.column)
                                   : is_in_memory(order, morsel, file, walk.column)) != all) {
            return !all;
        }
    }
    return all;
}

typedef struct {
    hr_order *order;
    uint8_t where;
} search;

static hr_status mark_present(void *context, size_t block, hr_error *err) {
    (void)err;
    hr_order *order = ((const search *)context)->order;
    const uint8_t where = ((const search *)context)->where;
    const uint64_t end = HR_MIN((block + 1) * PROBED_TOGETHER, order->list->count);
    for (uint64_t index = block * PROBED_TOGETHER; index < end; index++) {
        if (order->marks[index] == 0 && is_present(order, index, where, true)) {
            order->marks[index] = where;
        } else if (order->marks[index] == 0 && is_present(order, index, where, false)) {
            order->marks[index] = where | MARK_IN_PART;
        }
    }
    return HR_OK;
}

static void list_marked(hr_order *order, uint8_t marks) {
    for (uint64_t index = 0; index < order->list->count; index++) {
        if (order->marks[index] == marks) {
            order->present[order->present_count++] = index;
        }
    }
}

// Looking on the disk may wait, which workers must not.
static hr_status list_present(hr_order *order, uint8_t where, hr_error *err) {
    HR_TRY(hr_workers_for_each(where == MARK_IN_MEMORY ? order->store->workers : NULL,
                               hr_divide_up(order->list->count, PROBED_TOGETHER), mark_present,
                               &(search){order, where}, err));
    list_marked(order, where);
    list_marked(order, where | MARK_IN_PART);
    return HR_OK;
}

static bool may_overflow_disk(const hr_order *order) {
    const hr_table *table = order->request->table;
    if (hr_table_remote(table, 0) == NULL) {
        return false;
    }
    hr_u128 total_bytes = 0;
    for (uint32_t i = 0; i < hr_table_file_count(table); i++) {
        total_bytes += hr_table_file(table, i)->size_bytes;
    }
    const hr_cache_folder_stats disk = hr_disk_cache_read_stats(order->store->disk_cache).folder;
    return total_bytes > disk.limit_bytes / 2;
}

static hr_status index_files(hr_order *order, hr_arena *arena, hr_error *err) {
    const hr_table *table = order->request->table;
    order->files = HR_NEW(arena, hr_order_file, hr_table_file_count(table), err);
    if (order->files == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_morsel *morsels = order->list->morsels;
    for (uint64_t index = 0; index < order->list->count; index++) {
        if (index == 0 || morsels[index].file != morsels[index - 1].file) {
            order->files[order->file_count++] =
                (hr_order_file){hr_table_file(table, morsels[index].file)->id, index, index};
        }
        order->files[order->file_count - 1].end_index++;
    }
    qsort(order->files, order->file_count, sizeof *order->files, compare_files);
    return HR_OK;
}

hr_status hr_order_open(hr_order *order, const hr_store *store, const hr_scan_request *request,
                        const hr_morsel_list *list, hr_arena *arena, hr_error *err) {
    *order = (hr_order){.claim = {.needs = needs_unit, .scan_bytes = list->total_bytes},
                        .store = store,
                        .request = request,
                        .list = list,
                        .unreserved_count = list->count,
                        .join_lock = PTHREAD_MUTEX_INITIALIZER};
    order->marks = HR_NEW(arena, _Atomic uint8_t, list->count, err);
    if (order->marks == NULL) {
        return HR_NO_MEMORY;
    }
    if (list->total_bytes == 0) {
        return HR_OK;
    }
    HR_TRY(index_files(order, arena, err));
    hr_cache_add_claim(store->cache, &order->claim);
    order->has_claim = true;
    if (!request->ordered) {
        order->present = HR_NEW(arena, uint64_t, list->count, err);
        if (order->present == NULL) {
            return HR_NO_MEMORY;
        }
        order->is_free = true;
        order->followed_count = order->seen_count = store->scans->reported_count;
        HR_TRY(list_present(order, MARK_IN_MEMORY, err));
        if (may_overflow_disk(order)) {
            HR_TRY(list_present(order, MARK_ON_DISK, err));
        }
    }
    return HR_OK;
}

void hr_order_close(hr_order *order) {
    if (order->has_claim) {
        hr_cache_remove_claim(order->store->cache, &order->claim);
        pthread_mutex_destroy(&order->join_lock);
        order->has_claim = false;
    }
}

static bool is_taken(const hr_order *order, uint64_t index) {
    return (order->marks[index] & MARK_TAKEN) != 0;
}

// This runs under a shard's lock, so the cache is asked again only if its answer may have changed.
static bool can_share(const hr_order *order, uint64_t index) {
    const uint8_t marks = order->marks[index];
    const bool has_stayed = (marks & MARK_ON_DISK) != 0 ||
                            (marks == MARK_IN_MEMORY && !hr_cache_is_evicting(order->store->cache));
    return !is_taken(order, index) &&
           (has_stayed || is_present(order, index, MARK_IN_MEMORY, false));
}

// False if it was taken already.
static bool try_take(hr_order *order, uint64_t index) {
    return (atomic_fetch_or(&order->marks[index], MARK_TAKEN) & MARK_TAKEN) == 0;
}

static bool take_present(hr_order *order, uint64_t *index) {
    while (order->present_taken < order->present_count) {
        const uint64_t place = order->present_taken++;
        if (place < order->present_count && can_share(order, order->present[place]) &&
            try_take(order, order->present[place])) {
            *index = order->present[place];
            return true;
        }
    }
    return false;
}

// With the lock held: the next morsel that a report names, and that is not taken.
static bool follow_reports(hr_order *order, uint64_t *index) {
    for (;;) {
        while (order->join_index < order->join_end) {
            *index = order->join_index++;
            if (!is_taken(order, *index)) {
                return true;
            }
        }
        hr_scan_position at;
        if (!hr_scan_sync_read(order->store->scans, &order->seen_count, &at)) {
            return false;
        }
        uint64_t last = 0;
        if (find_last(order, at.file_id, at.rows.group, hr_rows_end(at.rows), &last) &&
            find_last(order, at.file_id, at.rows.group, at.rows.first_row + 1,
                      &order->join_index)) {
            order->join_end = last + 1;
        }
    }
}

// A scan that is alone has only its own reports, and takes no lock to pass over them.
static bool take_joined(hr_order *order, uint64_t *index) {
    const uint64_t own_count = order->own_report_count;
    const uint64_t others_count = order->store->scans->reported_count - own_count;
    if (others_count == order->followed_count) {
        return false;
    }
    bool is_found = false;
    do {
        pthread_mutex_lock(&order->join_lock);
        is_found = follow_reports(order, index);
        if (!is_found) {
            order->followed_count = others_count;
        }
        pthread_mutex_unlock(&order->join_lock);
    } while (is_found && !(can_share(order, *index) && try_take(order, *index)));
    return is_found;
}

static bool take_next(hr_order *order, uint64_t *index) {
    do {
        *index = order->next_index++;
    } while (*index < order->list->count && !try_take(order, *index));
    return *index < order->list->count;
}

bool hr_order_reserve(hr_order *order) {
    uint64_t count = order->unreserved_count;
    while (count > 0 &&
           !atomic_compare_exchange_weak(&order->unreserved_count, &count, count - 1)) {
    }
    return count > 0;
}

void hr_order_take(hr_order *order, uint64_t *index, uint64_t *count) {
    *count = (order->is_free && (take_present(order, index) || take_joined(order, index))) ||
             take_next(order, index);
    if (*count == 0) {
        return;
    }
    const hr_morsel *first = &order->list->morsels[*index];
    while (first->is_sequential && *index + *count < order->list->count &&
           first[*count].rows.first_row > 0) {
        order->marks[*index + (*count)++] |= MARK_TAKEN;
    }
}

void hr_order_note_pinned(hr_order *order, uint64_t index, const hr_row_range *new_rows) {
    order->marks[index] |= MARK_PINNED;
    if (new_rows != NULL && order->has_claim) {
        const hr_file *file =
            hr_table_file(order->request->table, order->list->morsels[index].file);
        hr_scan_sync_report(order->store->scans, (hr_scan_position){file->id, *new_rows});
        order->own_report_count++;
    }
}
