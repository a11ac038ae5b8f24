#include "zonemap/extremes.h"

#include <string.h>

#include "expr/mask.h"
#include "kernel/kernel.h"
#include "vector/compare.h"
#include "vector/gather.h"

static void widen_numbers(const hr_vector *vector, hr_extremes *seen) {
    hr_number_bounds bounds = {(uint64_t)seen->min.number, (uint64_t)seen->max.number,
                               seen->has_value, seen->has_nan};
    hr_kernels()->widen_bounds(&bounds, vector->storage, vector->data, vector->length);
    seen->min.number = bounds.least;
    seen->max.number = bounds.greatest;
    seen->has_value = bounds.has_value;
    seen->has_nan = bounds.has_nan;
}

static void widen_i128(const hr_vector *vector, hr_extremes *seen) {
    const hr_i128 *values = vector->data;
    for (uint32_t row = 0; row < vector->length; row++) {
        const hr_i128 value = values[row];
        seen->min.number = seen->has_value ? HR_MIN(seen->min.number, value) : value;
        seen->max.number = seen->has_value ? HR_MAX(seen->max.number, value) : value;
        seen->has_value = true;
    }
}

static hr_extreme cut_text(hr_bytes text, bool is_greatest) {
    hr_extreme cut = {.text = {.size = (uint8_t)HR_MIN(text.size, HR_EXTREME_TEXT_BYTES)}};
    memcpy(cut.text.data, text.data, cut.text.size);
    if (is_greatest && text.size > HR_EXTREME_TEXT_BYTES) {
        cut.text.data[HR_EXTREME_TEXT_BYTES - 1] = (char)0xFF;
    }
    return cut;
}

static void widen_text(const hr_vector *vector, hr_extremes *seen) {
    const hr_bytes *values = vector->data;
    for (uint32_t row = 0; row < vector->length; row++) {
        if (!seen->has_value || hr_bytes_compare(values[row], hr_extreme_text(&seen->min)) < 0) {
            seen->min = cut_text(values[row], false);
        }
        if (!seen->has_value || hr_bytes_compare(values[row], hr_extreme_text(&seen->max)) > 0) {
            seen->max = cut_text(values[row], true);
        }
        seen->has_value = true;
    }
}

static void widen_without_nulls(hr_extremes *seen, const hr_vector *vector) {
    if (vector->storage == HR_STORAGE_I128) {
        widen_i128(vector, seen);
    } else if (vector->storage == HR_STORAGE_BYTES) {
        widen_text(vector, seen);
    } else {
        widen_numbers(vector, seen);
    }
}

void hr_extremes_widen(hr_extremes *seen, const hr_vector *flat) {
    HR_ASSERT(flat->encoding == HR_FLAT);
    if (flat->validity == NULL) {
        widen_without_nulls(seen, flat);
        return;
    }
    // Gathering the values is quicker than a branch on each row.
    const size_t width_bytes = hr_storage_bytes(flat->storage);
    hr_i128 values[HR_CHUNK_ROWS];
    uint32_t index[HR_CHUNK_ROWS + HR_MASK_INDEX_SLACK];
    for (size_t first = 0; first < flat->length; first += HR_CHUNK_ROWS) {
        const uint32_t length = (uint32_t)HR_MIN(flat->length - first, HR_CHUNK_ROWS);
        hr_mask valid = {0};
        hr_bits_copy((uint8_t *)valid.words, 0, flat->validity, first, length);
        const uint32_t count = hr_mask_count(&valid);
        hr_mask_to_index(&valid, count, index);
        hr_gather_values(values, (const char *)flat->data + first * width_bytes, width_bytes,
                         (hr_rows){index, count});
        seen->has_null |= count < length;
        widen_without_nulls(
            seen, &(hr_vector){.storage = flat->storage, .length = count, .data = values});
    }
}

static int compare(const hr_extreme *a, const hr_extreme *b, hr_storage storage) {
    if (storage == HR_STORAGE_BYTES) {
        return hr_bytes_compare(hr_extreme_text(a), hr_extreme_text(b));
    }
    const hr_vector left = {.storage = storage, .length = 1, .data = a};
    const hr_vector right = {.storage = storage, .length = 1, .data = b};
    return hr_vector_compare(&left, 0, &right, 0);
}

bool hr_extremes_enclose(const hr_extremes *seen, const hr_vector *value) {
    const hr_bytes texts[] = {hr_extreme_text(&seen->min), hr_extreme_text(&seen->max)};
    const bool is_text = value->storage == HR_STORAGE_BYTES;
    hr_vector min = {.storage = value->storage, .length = 1};
    hr_vector max = min;
    min.data = is_text ? (const void *)&texts[0] : &seen->min;
    max.data = is_text ? (const void *)&texts[1] : &seen->max;
    return seen->has_value && hr_vector_compare(&min, 0, value, 0) <= 0 &&
           hr_vector_compare(value, 0, &max, 0) <= 0;
}

void hr_extremes_merge(hr_extremes *seen, const hr_extremes *other, hr_storage storage) {
    if (other->has_value && (!seen->has_value || compare(&other->min, &seen->min, storage) < 0)) {
        seen->min = other->min;
    }
    if (other->has_value && (!seen->has_value || compare(&other->max, &seen->max, storage) > 0)) {
        seen->max = other->max;
    }
    seen->has_value |= other->has_value;
    seen->has_null |= other->has_null;
    seen->has_nan |= other->has_nan;
}
