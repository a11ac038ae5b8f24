// probe.c: rules row groups out before a scan cuts them, which can take reads of its own. It asks
// their zone maps; and where the filter wants a few values of a column, whether they have any.
#include "scan/state.h"

#include "expr/wanted.h"
#include "scan/disk_columns.h"

// Probing takes reads, and common values are in every group. So it stops for a column once this
// many groups were asked, and none was ruled out.
#define FRUITLESS_GROUPS_MAX 32

static uint32_t count_flags(const bool *flags, uint32_t count) {
    uint32_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        total += flags[i];
    }
    return total;
}

static hr_status ask_zone_maps(hr_scan *scan, uint32_t file_index, bool **out, hr_error *err) {
    const hr_file *file = hr_table_file(scan->request.table, file_index);
    bool *may_match = *out = HR_NEW(&scan->arena, bool, file->group_count, err);
    if (may_match == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t group = 0; group < file->group_count; group++) {
        const uint64_t rows = file->groups[group].rows;
        const hr_morsel whole = {{0, (uint32_t)rows, group}, file_index, .is_in_whole = true};
        // No lane polls yet, so the scratch space of the first is free.
        may_match[group] = rows > INT32_MAX || !hr_lane_can_skip(scan, &scan->lanes[0], &whole);
    }
    return HR_OK;
}

// `column` is the table's.
static hr_status probe_column(const hr_scan *scan, uint32_t column, const hr_wanted_values *wanted,
                              bool **may_match, hr_error *err) {
    const hr_table *table = scan->request.table;
    uint64_t asked_count = 0;
    bool has_paid = false;
    for (uint32_t i = 0;
         i < hr_table_file_count(table) && (has_paid || asked_count < FRUITLESS_GROUPS_MAX); i++) {
        const hr_file *file = hr_table_file(table, i);
        const hr_column_source source = hr_table_source(table, i, column);
        if (file->format->probe != NULL && source.kind == HR_SOURCE_FILE &&
            hr_type_same_values(file->columns[source.field].type,
                                hr_table_schema(table)->fields[column].type)) {
            const uint32_t count = count_flags(may_match[i], file->group_count);
            HR_TRY(file->format->probe(file, source.field, wanted, may_match[i],
                                       scan->request.activity, err));
            asked_count += count;
            has_paid |= count_flags(may_match[i], file->group_count) < count;
        }
    }
    return HR_OK;
}

static hr_status probe_files(hr_scan *scan, bool **may_match, hr_error *err) {
    const hr_scan_request *request = &scan->request;
    HR_TRY(hr_scan_open_disk_columns(scan, true, NULL, err));
    for (uint32_t i = 0; i < hr_table_file_count(request->table); i++) {
        if (hr_table_file(request->table, i)->format->probe != NULL ||
            hr_scan_filters_disk_column(scan, i)) {
            HR_TRY(ask_zone_maps(scan, i, &may_match[i], err));
        }
    }
    for (uint32_t i = 0; request->filter != NULL && i < request->column_count; i++) {
        hr_wanted_values wanted = {0};
        if (scan->in_filter[i] && hr_find_wanted_values(request->filter, i, &wanted)) {
            HR_TRY(hr_scan_probe_disk_columns(scan, request->columns[i], &wanted, may_match, err));
            HR_TRY(probe_column(scan, request->columns[i], &wanted, may_match, err));
        }
    }
    return HR_OK;
}

hr_status hr_scan_probe(hr_scan *scan, bool ***may_match, hr_error *err) {
    *may_match = NULL;
    if (!hr_scan_is_filtered(&scan->request)) {
        return HR_OK;
    }
    *may_match = HR_NEW(&scan->arena, bool *, hr_table_file_count(scan->request.table), err);
    const hr_status status = *may_match != NULL ? probe_files(scan, *may_match, err) : HR_NO_MEMORY;
    hr_lane_release(scan, &scan->lanes[0]);
    return status;
}
