// probe.c: rules row groups out before a scan starts, where the filter wants a few values of a
// column and the file's format can tell that a group has none of them.
#include "scan/state.h"

#include "expr/wanted.h"

// Probing takes reads, and common values are in every group. So it stops for a column once this
// many groups were asked, and none was ruled out.
#define FRUITLESS_GROUPS_MAX 32

typedef struct {
    hr_scan *scan;
    uint32_t column; // Of the table.
    hr_wanted_values wanted;
    uint64_t asked_count; // Of groups.
    bool has_paid;
    hr_error *err;
} prober;

// For the morsels of one file, from `first` up to `end`. `may_hold` has a zero for each group.
static hr_status probe_morsels(prober *self, uint64_t first, uint64_t end, uint32_t field,
                               bool *may_hold) {
    hr_scan *scan = self->scan;
    const hr_morsel *morsels = scan->list.morsels;
    const hr_file *file = hr_table_file(scan->request.table, morsels[first].file);
    for (uint64_t i = first; i < end; i++) {
        // No lane polls yet, so the scratch space of the first is free.
        scan->is_ruled_out[i] = hr_lane_can_skip(scan, &scan->lanes[0], &morsels[i]);
        self->asked_count += !scan->is_ruled_out[i] && !may_hold[morsels[i].rows.group];
        may_hold[morsels[i].rows.group] |= !scan->is_ruled_out[i];
    }
    HR_TRY(file->format->probe(file, field, &self->wanted, may_hold, scan->request.activity,
                               self->err));
    for (uint64_t i = first; i < end; i++) {
        self->has_paid |= !scan->is_ruled_out[i] && !may_hold[morsels[i].rows.group];
        scan->is_ruled_out[i] |= !may_hold[morsels[i].rows.group];
    }
    return HR_OK;
}

static hr_status probe_file(prober *self, uint64_t first, uint64_t end) {
    hr_scan *scan = self->scan;
    const hr_table *table = scan->request.table;
    const uint32_t file_index = scan->list.morsels[first].file;
    const hr_file *file = hr_table_file(table, file_index);
    const hr_column_source source = hr_table_source(table, file_index, self->column);
    if (file->format->probe == NULL || source.kind != HR_SOURCE_FILE ||
        !hr_type_same_values(file->columns[source.field].type,
                             hr_table_schema(table)->fields[self->column].type)) {
        return HR_OK;
    }
    if (scan->is_ruled_out == NULL) {
        scan->is_ruled_out = HR_NEW(&scan->arena, bool, scan->list.count, self->err);
    }
    bool *may_hold = scan->is_ruled_out == NULL
                         ? NULL
                         : hr_alloc_zeroed(scan->request.memory, file->group_count, self->err);
    if (may_hold == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_status status = probe_morsels(self, first, end, source.field, may_hold);
    hr_free(scan->request.memory, may_hold, file->group_count);
    return status;
}

static hr_status probe_column(prober *self) {
    const hr_morsel_list *list = &self->scan->list;
    for (uint64_t first = 0, end = 0;
         first < list->count && (self->has_paid || self->asked_count < FRUITLESS_GROUPS_MAX);
         first = end) {
        while (end < list->count && list->morsels[end].file == list->morsels[first].file) {
            end++;
        }
        HR_TRY(probe_file(self, first, end));
    }
    return HR_OK;
}

hr_status hr_scan_probe(hr_scan *scan, hr_error *err) {
    const hr_scan_request *request = &scan->request;
    hr_status status = HR_OK;
    for (uint32_t i = 0; status == HR_OK && request->filter != NULL && i < request->column_count;
         i++) {
        if (scan->in_filter[i]) {
            prober self = {.scan = scan, .column = request->columns[i], .err = err};
            status = hr_find_wanted_values(request->filter, i, &self.wanted) ? probe_column(&self)
                                                                             : HR_OK;
        }
    }
    hr_lane_release(scan, &scan->lanes[0]);
    return status;
}
