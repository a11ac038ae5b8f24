#include "exec/join/column.h"

#include "vector/encode.h"

#define LONG_STRING_BYTES 512

hr_status hr_join_column_open(hr_join_column *column, hr_memory *memory, const hr_type *type,
                              hr_error *err) {
    *column = (hr_join_column){.arena = hr_arena_make(memory)};
    HR_TRY(hr_builder_open(memory, type, &column->builder, err));
    return hr_builder_append_nulls(column->builder, 1, err);
}

static void set_vectors(hr_join_column *column, const hr_vector *padded) {
    column->padded = column->plain = *padded;
    if (hr_bits_count(padded->validity, padded->length) == padded->length - 1) {
        column->plain.validity = NULL;
    }
}

static bool has_long_strings(const hr_vector *vector) {
    for (uint32_t i = 0; vector->storage == HR_STORAGE_STRUCT && i < vector->child_count; i++) {
        if (has_long_strings(&vector->children[i])) {
            return true;
        }
    }
    size_t sizes = 0;
    for (uint32_t i = 0; vector->storage == HR_STORAGE_BYTES && i < vector->length; i++) {
        sizes |= ((const hr_bytes *)vector->data)[i].size;
    }
    return sizes >= LONG_STRING_BYTES;
}

void hr_join_column_seal(hr_join_column *column) {
    set_vectors(column, hr_builder_vector(column->builder));
    column->has_long_strings = has_long_strings(&column->padded);
}

hr_status hr_join_column_encode(hr_join_column *column, bool keeps_flat, hr_workers *workers,
                                hr_error *err) {
    if (column->padded.storage != HR_STORAGE_BYTES) {
        return HR_OK;
    }
    const hr_encode_limits limits = {HR_MIN(column->padded.length, UINT16_MAX), .takes_long = true};
    const hr_vector *encoded;
    HR_TRY(hr_encode_strings(&column->padded, 1, limits, workers, &column->arena, &encoded, err));
    if (encoded == NULL) {
        return HR_OK;
    }
    set_vectors(column, encoded);
    if (!keeps_flat) {
        hr_builder_close(column->builder);
        column->builder = NULL;
    }
    return HR_OK;
}

void hr_join_column_release(hr_join_column *column) {
    hr_builder_close(column->builder);
    hr_arena_release(&column->arena);
}
