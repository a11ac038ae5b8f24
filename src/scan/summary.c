#include "scan/summary.h"

#include <string.h>

typedef struct {
    hr_chunk chunk;
    hr_vector *vectors;
    uint64_t *values;    // Two for each column, at its width.
    uint32_t given_rows; // Of the lane's morsel.
    char own_cache_line[HR_CACHE_LINE_BYTES];
} summary_rows;

struct hr_scan_summary {
    pthread_mutex_t lock;
    hr_extremes *extremes; // By column. Guarded by the lock.
    summary_rows *lanes;
};

static const hr_type *type_of(const hr_scan *scan, uint32_t column) {
    return hr_table_schema(scan->request.table)->fields[scan->request.columns[column]].type;
}

hr_status hr_summary_open(hr_scan *scan, hr_error *err) {
    const hr_scan_request *request = &scan->request;
    const uint32_t count = request->column_count;
    bool suits = request->wants_extremes && !hr_scan_is_filtered(request);
    for (uint32_t i = 0; suits && i < count; i++) {
        suits = hr_storage_in(hr_type_storage(type_of(scan, i)), HR_STORAGES_INTEGER);
    }
    if (!suits) {
        return HR_OK;
    }
    hr_scan_summary *summary = HR_NEW(&scan->arena, hr_scan_summary, 1, err);
    hr_extremes *extremes = HR_NEW(&scan->arena, hr_extremes, count, err);
    summary_rows *lanes = HR_NEW(&scan->arena, summary_rows, request->lane_count, err);
    if (summary == NULL || extremes == NULL || lanes == NULL) {
        return HR_NO_MEMORY;
    }
    for (summary_rows *rows = lanes; rows < lanes + request->lane_count; rows++) {
        rows->vectors = HR_NEW(&scan->arena, hr_vector, count, err);
        rows->values = HR_NEW(&scan->arena, uint64_t, 2 * (size_t)count, err);
        if (rows->vectors == NULL || rows->values == NULL) {
            return HR_NO_MEMORY;
        }
    }
    *summary = (hr_scan_summary){PTHREAD_MUTEX_INITIALIZER, extremes, lanes};
    scan->summary = summary;
    return HR_OK;
}

static bool find_extremes(const hr_scan *scan, const hr_morsel *morsel, uint32_t column,
                          hr_extremes *out) {
    const hr_scan_request *request = &scan->request;
    const hr_file *file = hr_table_file(request->table, morsel->file);
    const hr_column_source source =
        hr_table_source(request->table, morsel->file, request->columns[column]);
    *out = (hr_extremes){0};
    if (source.kind == HR_SOURCE_PARTITION && hr_vector_is_valid(&source.value, 0)) {
        memcpy(&out->min, source.value.data, hr_storage_bytes(source.value.storage));
        out->max = out->min;
        out->has_value = true;
    }
    return source.kind != HR_SOURCE_FILE ||
           (hr_type_same_values(file->columns[source.field].type, type_of(scan, column)) &&
            hr_morsel_extremes(scan, morsel, source.field, out));
}

bool hr_summary_take(hr_scan *scan, const hr_morsel *morsel) {
    const hr_file *file = hr_table_file(scan->request.table, morsel->file);
    const uint32_t group = morsel->rows.group;
    // The rows of a guessed group are not known until its headers are read.
    if (scan->summary == NULL || morsel->rows.row_count < (scan->request.counts_rows ? 2 : 1) ||
        (group != HR_NO_GROUP && file->groups[group].is_guessed)) {
        return false;
    }
    // It does no harm to note some columns of a morsel that is then read after all.
    for (uint32_t i = 0; i < scan->request.column_count; i++) {
        hr_extremes found;
        if (!find_extremes(scan, morsel, i, &found)) {
            return false;
        }
        pthread_mutex_lock(&scan->summary->lock);
        hr_extremes_merge(&scan->summary->extremes[i], &found, hr_type_storage(type_of(scan, i)));
        pthread_mutex_unlock(&scan->summary->lock);
    }
    return true;
}

// The values and the validity of nulls. They are flat, since an aggregate would flatten a constant.
static const uint64_t zeros[HR_CHUNK_ROWS];

static void give_extremes(hr_scan *scan, summary_rows *rows) {
    pthread_mutex_lock(&scan->summary->lock);
    for (uint32_t i = 0; i < scan->request.column_count; i++) {
        const hr_extremes *seen = &scan->summary->extremes[i];
        const hr_storage storage = hr_type_storage(type_of(scan, i));
        const size_t width_bytes = hr_storage_bytes(storage);
        char *values = (char *)&rows->values[2 * (size_t)i];
        memcpy(values, &seen->min, width_bytes);
        memcpy(values + width_bytes, &seen->max, width_bytes);
        rows->vectors[i] = (hr_vector){.storage = storage,
                                       .length = 2,
                                       .data = values,
                                       .validity = seen->has_value ? NULL : (const uint8_t *)zeros};
    }
    pthread_mutex_unlock(&scan->summary->lock);
}

const hr_chunk *hr_summary_rows(hr_scan *scan, uint32_t lane) {
    summary_rows *rows = &scan->summary->lanes[lane];
    const hr_scan_lane *reader = &scan->lanes[lane];
    const uint32_t column_count = scan->request.column_count;
    uint32_t count = 2;
    if (!reader->has_matched) {
        rows->given_rows = 0;
        give_extremes(scan, rows);
    } else if (!scan->request.counts_rows) {
        return NULL;
    } else {
        count = HR_MIN(reader->slot->rows.row_count - rows->given_rows, HR_CHUNK_ROWS);
        for (hr_vector *each = rows->vectors; each < rows->vectors + column_count; each++) {
            each->data = zeros;
            each->length = count;
            each->validity = (const uint8_t *)zeros;
        }
    }
    rows->given_rows += count;
    rows->chunk = (hr_chunk){rows->vectors, column_count, count, hr_rows_all(count)};
    return count > 0 ? &rows->chunk : NULL;
}
