#include "expr/mask.h"

#include <string.h>

#include "kernel/kernel.h"
#include "vector/gather.h"

uint32_t hr_mask_count(const hr_mask *mask) {
    return hr_kernels()->mask_count(mask);
}

void hr_mask_from_bytes(hr_mask *out, const uint8_t *bytes, uint32_t count) {
    hr_kernels()->mask_from_bytes(out, bytes, count);
}

void hr_mask_from_rows(hr_mask *out, hr_rows rows) {
    if (rows.index == NULL && rows.count == HR_CHUNK_ROWS) {
        memset(out, 0xFF, sizeof *out);
        return;
    }
    if (rows.index == NULL) {
        *out = (hr_mask){0};
        hr_bits_fill((uint8_t *)out->words, 0, rows.count, true);
        return;
    }
    // Through bytes, since setting neighbouring bits would make each store wait for the last.
    uint8_t bytes[HR_CHUNK_ROWS] = {0};
    for (uint32_t i = 0; i < rows.count; i++) {
        bytes[rows.index[i]] = 1;
    }
    hr_mask_from_bytes(out, bytes, HR_CHUNK_ROWS);
}

void hr_mask_keep_valid(hr_mask *mask, const hr_vector *vector, uint32_t length) {
    if (vector->validity == NULL) {
        return;
    }
    hr_mask valid = {0};
    if (vector->encoding != HR_CONSTANT) {
        memcpy(valid.words, vector->validity, hr_bits_size(length));
    } else if (hr_vector_is_valid(vector, 0)) {
        return;
    }
    hr_mask_and(mask, mask, &valid);
}

void hr_mask_to_index(const hr_mask *mask, uint32_t count, uint32_t *index) {
    hr_kernels()->mask_to_index(mask, count, index);
}

hr_status hr_mask_list(const hr_mask *mask, uint32_t count, hr_arena *arena, hr_rows *out,
                       hr_error *err) {
    uint32_t *index = hr_arena_alloc(arena, (count + HR_MASK_INDEX_SLACK) * sizeof *index, err);
    if (index == NULL) {
        return HR_NO_MEMORY;
    }
    hr_mask_to_index(mask, count, index);
    *out = (hr_rows){index, count};
    return HR_OK;
}

uint32_t hr_flags_to_index(const uint8_t *flags, uint32_t count, uint32_t *index) {
    hr_mask mask;
    hr_mask_from_bytes(&mask, flags, count);
    const uint32_t set_count = hr_mask_count(&mask);
    hr_mask_to_index(&mask, set_count, index);
    return set_count;
}

void hr_mask_to_bytes(const hr_mask *mask, hr_rows rows, uint8_t *bytes) {
    hr_gather_flags(bytes, (const uint8_t *)mask->words, rows);
}

void hr_mask_gather(hr_mask *out, const hr_mask *mask, hr_rows rows) {
    hr_kernels()->mask_gather(out, mask, rows);
}

void hr_mask_spread(hr_mask *mask, const hr_mask *places) {
    hr_kernels()->mask_spread(mask, places);
}
