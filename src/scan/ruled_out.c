#include "scan/ruled_out.h"

#include <string.h>

#include "cache/partials.h"
#include "scan/keys.h"

// Less than this is scanned about as fast as its keys are made and looked up.
#define SCAN_ROWS_MIN (1 << 21)

enum { UNKNOWN, RECALLED, FOUND }; // What is known of a morsel.

// A file's ranges are stored in order, and no two touch.
typedef struct {
    uint64_t group;
    uint64_t first_row;
    uint64_t end_row;
} row_range;

struct hr_ruled_out {
    hr_scan_keys keys;
    uint8_t *states; // By morsel.
};

static row_range range_of(const hr_morsel *morsel) {
    return (row_range){morsel->rows.group, morsel->rows.first_row,
                       morsel->is_open_ended ? UINT64_MAX : hr_rows_end(morsel->rows)};
}

// The morsel after the last that is of the same file as `first`.
static uint64_t end_of_file(const hr_morsel_list *list, uint64_t first) {
    uint64_t end = first + 1;
    while (end < list->count && list->morsels[end].file == list->morsels[first].file) {
        end++;
    }
    return end;
}

static void mark_recalled(hr_scan *scan, uint64_t first, uint64_t end, hr_bytes stored) {
    for (size_t at = 0; first < end && at < stored.size;) {
        row_range known;
        memcpy(&known, stored.data + at, sizeof known);
        const row_range own = range_of(&scan->list.morsels[first]);
        if (known.group < own.group || (known.group == own.group && known.end_row < own.end_row)) {
            at += sizeof known;
            continue;
        }
        const bool is_inside = known.group == own.group && known.first_row <= own.first_row;
        scan->ruled_out->states[first++] = is_inside ? RECALLED : UNKNOWN;
    }
}

static hr_status recall(hr_scan *scan, hr_error *err) {
    for (uint64_t first = 0, end = 0; first < scan->list.count; first = end) {
        end = end_of_file(&scan->list, first);
        hr_bytes key;
        hr_bytes stored = {0};
        if (hr_scan_key_of_file(&scan->ruled_out->keys, scan->list.morsels[first].file, &key)) {
            HR_TRY(hr_partials_find(scan->store->partials, key, &scan->arena, &stored, err));
        }
        mark_recalled(scan, first, end, stored);
    }
    return HR_OK;
}

hr_status hr_ruled_out_open(hr_scan *scan, hr_error *err) {
    const hr_store *store = scan->store;
    const hr_scan_request *request = &scan->request;
    if (store->partials == NULL || request->filter == NULL || request->only != NULL ||
        (!store->reuses_always && scan->list.row_count < SCAN_ROWS_MIN)) {
        return HR_OK;
    }
    hr_ruled_out *self = HR_NEW(&scan->arena, hr_ruled_out, 1, err);
    uint8_t *states = HR_NEW(&scan->arena, uint8_t, scan->list.count, err);
    if (self == NULL || states == NULL) {
        return HR_NO_MEMORY;
    }
    self->states = states;
    HR_TRY(hr_scan_keys_init(&self->keys, store, request, HR_KEYS_OF_RULED_OUT_ROWS, &scan->arena,
                             err));
    scan->ruled_out = hr_scan_keys_seal(&self->keys) ? self : NULL;
    return scan->ruled_out != NULL && !hr_partials_is_empty(store->partials) ? recall(scan, err)
                                                                             : HR_OK;
}

bool hr_ruled_out_has(const hr_scan *scan, uint64_t morsel) {
    return scan->ruled_out != NULL && scan->ruled_out->states[morsel] != UNKNOWN;
}

// A runtime filter may have dropped rows that the scan's own lets pass.
void hr_ruled_out_note(const hr_scan *scan, uint64_t morsel) {
    if (scan->ruled_out != NULL && scan->request.runtime_filter_count == 0) {
        scan->ruled_out->states[morsel] = FOUND;
    }
}

static void keep_file(hr_scan *scan, uint64_t first, uint64_t end) {
    hr_buffer ranges = hr_buffer_make(scan->request.memory);
    for (uint64_t i = first; i < end; i++) {
        if (!hr_ruled_out_has(scan, i)) {
            continue;
        }
        const row_range own = range_of(&scan->list.morsels[i]);
        row_range *last = ranges.size > 0 ? (row_range *)(ranges.data + ranges.size) - 1 : NULL;
        if (last != NULL && last->group == own.group && last->end_row == own.first_row) {
            last->end_row = own.end_row;
        } else {
            hr_buffer_append(&ranges, &own, sizeof own);
        }
    }
    // The key is made again, since the scan may have learned bounds that make it more general.
    hr_bytes key;
    if (!ranges.failed &&
        hr_scan_key_of_file(&scan->ruled_out->keys, scan->list.morsels[first].file, &key)) {
        hr_partials_put(scan->store->partials, key, (hr_bytes){ranges.data, ranges.size});
    }
    hr_buffer_release(&ranges);
}

void hr_ruled_out_keep(hr_scan *scan) {
    if (scan->ruled_out == NULL || !scan->store->keep_slices) {
        return;
    }
    for (uint64_t first = 0, end = 0; first < scan->list.count; first = end) {
        end = end_of_file(&scan->list, first);
        if (memchr(scan->ruled_out->states + first, FOUND, end - first) != NULL) {
            keep_file(scan, first, end);
        }
    }
}
