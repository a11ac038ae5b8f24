#include "vector/weight.h"

// A few entries are quicker to look through than the rows.
static bool has_short_entries(const hr_vector *vector, hr_rows rows) {
    const hr_vector *values = &vector->dictionary->values;
    if (values->length > rows.count) {
        return false;
    }
    size_t sizes = 0;
    for (uint32_t i = 0; i < values->length; i++) {
        sizes |= ((const hr_bytes *)values->data)[i].size;
    }
    return sizes < HR_KIB;
}

static bool holds_strings(const hr_vector *vector) {
    const hr_vector *flat =
        vector->encoding == HR_DICTIONARY ? &vector->dictionary->values : vector;
    bool found = flat->storage == HR_STORAGE_BYTES;
    for (uint32_t i = 0; i < flat->child_count && !found; i++) {
        found = holds_strings(&flat->children[i]);
    }
    return found;
}

// Rows may share their items too, so it stops counting once the chunk is known to be heavy.
static size_t weight_of_lists(const hr_vector *vector, hr_rows rows) {
    size_t weight = 0;
    for (uint32_t i = 0; i < rows.count && weight <= HR_HEAVY_CHUNK_BYTES; i++) {
        uint32_t row = hr_rows_at(rows, i);
        if (!hr_vector_is_valid(vector, row)) {
            continue;
        }
        const hr_vector *flat = hr_vector_resolve(vector, &row);
        const hr_list_entry list = ((const hr_list_entry *)flat->data)[row];
        for (uint32_t item = list.offset;
             item < list.offset + list.size && weight <= HR_HEAVY_CHUNK_BYTES; item++) {
            weight += sizeof(hr_bytes) + hr_vectors_weight(flat->children, 1, (hr_rows){&item, 1});
        }
    }
    return weight;
}

static size_t weight_of(const hr_vector *vector, hr_rows rows) {
    if (vector->storage == HR_STORAGE_STRUCT && vector->encoding == HR_FLAT) {
        return hr_vectors_weight(vector->children, vector->child_count, rows);
    }
    if (vector->storage == HR_STORAGE_LIST) {
        return holds_strings(vector) ? weight_of_lists(vector, rows) : 0;
    }
    if (vector->storage != HR_STORAGE_BYTES ||
        (vector->encoding == HR_DICTIONARY && has_short_entries(vector, rows))) {
        return 0;
    }
    if (vector->encoding == HR_CONSTANT) {
        return ((const hr_bytes *)vector->data)->size * rows.count;
    }
    size_t weight = 0;
    if (vector->encoding == HR_FLAT) {
        for (uint32_t i = 0; i < rows.count; i++) {
            weight += ((const hr_bytes *)vector->data)[hr_rows_at(rows, i)].size;
        }
        return weight;
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t row = hr_rows_at(rows, i);
        const hr_bytes *texts = hr_vector_resolve(vector, &row)->data;
        weight += texts[row].size;
    }
    return weight;
}

size_t hr_vectors_weight(const hr_vector *vectors, uint32_t count, hr_rows rows) {
    size_t weight = 0;
    for (uint32_t i = 0; i < count; i++) {
        weight += weight_of(&vectors[i], rows);
    }
    return weight;
}
