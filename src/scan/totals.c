#include "scan/totals.h"

#include <string.h>

#include "base/cpu.h"
#include "kernel/kernel.h"

hr_status hr_totaller_open(uint32_t column_count, hr_arena *arena, hr_totaller **out,
                           hr_error *err) {
    hr_totaller *self = *out = HR_NEW(arena, hr_totaller, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->column_count = column_count;
    self->sums = hr_arena_array(arena, column_count, sizeof *self->sums, err);
    return self->sums != NULL ? HR_OK : HR_NO_MEMORY;
}

void hr_totaller_start(hr_totaller *totaller, uint32_t code_count) {
    HR_ASSERT(code_count <= HR_CODED_GROUPS_MAX);
    totaller->code_count = code_count;
    memset(totaller->row_counts, 0, sizeof totaller->row_counts);
    memset(totaller->sums, 0, totaller->column_count * sizeof *totaller->sums);
}

// Nulls have the code that follows those of the entries.
static void code_nulls(const hr_vector *key, uint8_t *codes) {
    hr_mask nulls;
    hr_mask_from_rows(&nulls, hr_rows_all(key->length));
    hr_mask valid = nulls;
    hr_mask_keep_valid(&valid, key, key->length);
    hr_mask_minus(&nulls, &nulls, &valid);
    uint32_t rows[HR_CHUNK_ROWS + HR_MASK_INDEX_SLACK];
    const uint32_t count = hr_mask_count(&nulls);
    const uint8_t null_code = (uint8_t)key->dictionary->values.length;
    hr_mask_to_index(&nulls, count, rows);
    for (uint32_t i = 0; i < count; i++) {
        codes[rows[i]] = null_code;
    }
}

void hr_totaller_take_rows(hr_totaller *totaller, const hr_masked_chunk *chunk,
                           const hr_vector *key) {
    totaller->chunk = chunk;
    if (key == NULL) {
        totaller->row_counts[0] += chunk->chunk.rows.count;
        return;
    }
    hr_coded_rows *coded = &totaller->coded;
    const uint32_t length = coded->length = key->length;
    coded->code_count = totaller->code_count;
    hr_kernels()->add_base(coded->codes, sizeof *coded->codes, key->data, key->code_bytes, length,
                           0);
    hr_prefetch_stream(key->data, (size_t)length * key->code_bytes);
    memset(coded->codes + length, HR_NO_ROW_CODE, HR_CHUNK_ROWS - length);
    if (key->validity != NULL) {
        code_nulls(key, coded->codes);
    }
    hr_kernels()->narrow_coded(coded, &chunk->mask);
    for (uint32_t code = 0; code < coded->code_count; code++) {
        totaller->row_counts[code] += coded->counts[code];
    }
}

void hr_totaller_add(hr_totaller *totaller, uint32_t column, const hr_packed *packed,
                     uint32_t first) {
    if (totaller->code_count == 0) {
        hr_packed_sum(packed, first, totaller->chunk, totaller->sums[column]);
    } else {
        hr_packed_sum_coded(packed, first, &totaller->coded, totaller->sums[column]);
    }
}

const hr_totals *hr_totaller_finish(hr_totaller *totaller, hr_vector *columns, hr_vector *key) {
    const uint32_t entry_count = key != NULL ? key->dictionary->values.length : 1;
    uint32_t count = 0;
    bool has_null = false;
    for (uint32_t code = 0; code < HR_CODED_GROUPS_MAX; code++) {
        if (totaller->row_counts[code] == 0) {
            continue;
        }
        for (uint32_t column = 0; column < totaller->column_count; column++) {
            totaller->sums[column][count] = totaller->sums[column][code];
        }
        has_null = code == entry_count;
        totaller->key_codes[count] = has_null ? 0 : (uint8_t)code;
        totaller->row_counts[count++] = totaller->row_counts[code];
    }
    for (uint32_t column = 0; column < totaller->column_count; column++) {
        columns[column].length = count;
    }
    if (key != NULL) {
        totaller->key_validity = (uint8_t)((1U << (count - has_null)) - 1); // The null is last.
        key->data = totaller->key_codes;
        key->code_bytes = sizeof *totaller->key_codes;
        key->validity = has_null ? &totaller->key_validity : NULL;
    }
    totaller->result = (hr_totals){{columns, totaller->column_count, count, hr_rows_all(count)},
                                   totaller->row_counts,
                                   totaller->sums};
    return &totaller->result;
}
