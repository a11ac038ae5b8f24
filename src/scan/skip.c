// skip.c: rules a morsel out by its zone maps: the min/max that its file stores, or that were
// learned when its units last loaded or were written to a disk column.
#include "scan/skip.h"

#include "scan/disk_columns.h"
#include "zonemap/zone_maps.h"

// The bounds of each column, and then the values that they point at.
size_t hr_lane_bounds_bytes(const hr_scan *scan) {
    return scan->request.column_count * (sizeof(hr_bounds) + sizeof(hr_bounds_room));
}

static bool find_learned(const hr_scan *scan, const hr_morsel *morsel, const hr_file *file,
                         uint32_t column, hr_extremes *out) {
    if (hr_disk_column_extremes(hr_disk_column_of(file, column),
                                hr_type_storage(file->columns[column].type), morsel->rows, out)) {
        return true;
    }
    *out = (hr_extremes){0};
    for (uint64_t row = morsel->rows.first_row; row < hr_rows_end(morsel->rows);) {
        const hr_unit unit = hr_morsel_unit(&scan->list, morsel, file, column, row).unit;
        hr_extremes learned;
        if (!hr_zone_maps_find(scan->store->zone_maps, &unit, &learned)) {
            return false;
        }
        hr_extremes_merge(out, &learned, hr_type_storage(file->columns[column].type));
        row = hr_unit_end(&unit);
    }
    return true;
}

static bool find_stored(const hr_morsel *morsel, const hr_file *file, uint32_t column,
                        hr_extremes *out) {
    return file->format->bounds != NULL && file->format->bounds(file, morsel->rows, column, out);
}

bool hr_morsel_extremes(const hr_scan *scan, const hr_morsel *morsel, uint32_t column,
                        hr_extremes *out) {
    const hr_file *file = hr_table_file(scan->request.table, morsel->file);
    return (file->format->has_exact_bounds && find_stored(morsel, file, column, out)) ||
           find_learned(scan, morsel, file, column, out);
}

// The result points into *room.
static hr_bounds make_bounds(const hr_extremes *extremes, const hr_type *type,
                             hr_bounds_room *room) {
    room->extremes = *extremes;
    const hr_extremes *seen = &room->extremes;
    hr_bounds bounds = {.known = true,
                        .has_null = seen->has_null,
                        .has_nan = seen->has_nan,
                        .has_value = seen->has_value};
    if (seen->has_value && hr_type_storage(type) == HR_STORAGE_BYTES) {
        room->texts[0] = hr_extreme_text(&seen->min);
        room->texts[1] = hr_extreme_text(&seen->max);
        bounds.min = &room->texts[0];
        bounds.max = &room->texts[1];
    } else if (seen->has_value) {
        bounds.min = &seen->min;
        bounds.max = &seen->max;
    }
    return bounds;
}

// For any value but a float.
static hr_bounds bounds_of_partition(const hr_vector *value) {
    const bool has_value = hr_vector_is_valid(value, 0);
    return (hr_bounds){.known = true,
                       .has_null = !has_value,
                       .has_value = has_value,
                       .min = value->data,
                       .max = value->data};
}

static bool may_match(const hr_scan_request *request, uint32_t file, const hr_bounds *columns) {
    bool may = request->filter == NULL || hr_bounds_may_match(request->filter, columns);
    for (uint32_t i = 0; may && i < request->runtime_filter_count; i++) {
        const hr_scan_filter *use = &request->runtime_filters[i];
        const uint32_t column = request->columns[use->column];
        const hr_column_source source = hr_table_source(request->table, file, column);
        hr_bounds bounds = columns[use->column];
        if (source.kind == HR_SOURCE_PARTITION && !hr_storage_is_float(source.value.storage)) {
            bounds = bounds_of_partition(&source.value);
        }
        may = hr_scan_filter_may_match(
            use, hr_type_storage(hr_table_schema(request->table)->fields[column].type), &bounds);
    }
    return may;
}

bool hr_lane_can_skip(const hr_scan *scan, hr_scan_lane *lane, const hr_morsel *morsel) {
    const hr_scan_request *request = &scan->request;
    if (!hr_scan_is_filtered(request)) {
        return false;
    }
    if (morsel->is_ruled_out || hr_scan_lacks_values(scan, morsel)) {
        return true;
    }
    if (lane->bounds == NULL) {
        hr_error ignored; // Without the memory the morsel is read.
        lane->bounds = hr_alloc(request->memory, hr_lane_bounds_bytes(scan), &ignored);
        if (lane->bounds == NULL) {
            return false;
        }
    }
    hr_bounds_room *rooms = (hr_bounds_room *)(lane->bounds + request->column_count);
    const hr_file *file = hr_table_file(request->table, morsel->file);
    const hr_field *fields = hr_table_schema(request->table)->fields;
    // Either kind of bounds may be the tighter. So the filter is tried with the file's, and again
    // with the learned ones in their place wherever there are any.
    for (int is_learned = 0; is_learned < 2; is_learned++) {
        for (uint32_t i = 0; i < request->column_count; i++) {
            const hr_column_source source =
                hr_table_source(request->table, morsel->file, request->columns[i]);
            if (!is_learned) {
                lane->bounds[i] =
                    (hr_bounds){.known = source.kind == HR_SOURCE_MISSING, .has_null = true};
            }
            if (!scan->in_filter[i] || source.kind != HR_SOURCE_FILE ||
                !hr_type_same_values(file->columns[source.field].type,
                                     fields[request->columns[i]].type)) {
                continue;
            }
            hr_extremes found;
            if (is_learned ? find_learned(scan, morsel, file, source.field, &found)
                           : find_stored(morsel, file, source.field, &found)) {
                lane->bounds[i] = make_bounds(&found, file->columns[source.field].type, &rooms[i]);
            }
        }
        if (!may_match(request, morsel->file, lane->bounds)) {
            return true;
        }
    }
    return false;
}

// Widens *out by what is stored, or else was learned, of all the rows of a group.
static bool merge_group(const hr_store *store, hr_activity *activity, const hr_file *file,
                        hr_row_range rows, uint32_t column, hr_extremes *out) {
    const hr_file_format *format = file->format;
    const hr_storage storage = hr_type_storage(file->columns[column].type);
    hr_extremes found;
    if ((format->bounds != NULL && format->bounds(file, rows, column, &found)) ||
        hr_disk_column_extremes(hr_disk_column_of(file, column), storage, rows, &found)) {
        hr_extremes_merge(out, &found, storage);
        return true;
    }
    hr_error ignored; // The scan will meet it again.
    if (!hr_storage_in(storage, HR_STORAGES_NUMBER) ||
        (format->prepare != NULL &&
         format->prepare(file, column, NULL, activity, &ignored) != HR_OK)) {
        return false;
    }
    const hr_unit_limits limits =
        hr_unit_limits_make(hr_memory_limit(store->memory), store->morsel_rows);
    for (uint64_t row = 0; row < rows.row_count;) {
        const hr_unit unit = format->find_unit(file, rows.group, column, row, &limits).unit;
        if (unit.row_count == 0 || !hr_zone_maps_find(store->zone_maps, &unit, &found)) {
            return false;
        }
        hr_extremes_merge(out, &found, storage);
        row = hr_unit_end(&unit);
    }
    return true;
}

hr_bounds hr_table_file_bounds(const hr_store *store, hr_activity *activity, const hr_table *table,
                               uint32_t file, uint32_t column, hr_bounds_room *room) {
    const hr_column_source source = hr_table_source(table, file, column);
    if (source.kind == HR_SOURCE_PARTITION && !hr_storage_is_float(source.value.storage)) {
        return bounds_of_partition(&source.value);
    }
    if (source.kind != HR_SOURCE_FILE) {
        return (hr_bounds){.known = source.kind == HR_SOURCE_MISSING, .has_null = true};
    }
    const hr_file *opened = hr_table_file(table, file);
    const hr_type *type = opened->columns[source.field].type;
    bool is_known = hr_type_same_values(type, hr_table_schema(table)->fields[column].type);
    hr_extremes all = {0};
    for (uint32_t group = 0; is_known && group < opened->group_count; group++) {
        uint64_t count = 0;
        is_known = hr_file_count_group(opened, group, &count) && count <= UINT32_MAX &&
                   merge_group(store, activity, opened, (hr_row_range){0, (uint32_t)count, group},
                               source.field, &all);
    }
    return is_known ? make_bounds(&all, type, room) : (hr_bounds){0};
}
