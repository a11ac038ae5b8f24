#include "arrow/span.h"

#include <string.h>

#include "arrow/block.h"
#include "arrow/dictionary.h"
#include "vector/gather.h"

#define TEXT_ROWS 1024
#define LABEL_COUNT_MAX 256
#define LABEL_BYTES 32

// ---- Types with one buffer of values or codes ----

static void copy_values(char *to, hr_arrow_span from, size_t width) {
    if (from.rows.index == NULL) {
        memcpy(to, (const char *)from.vector->data + from.first * width, from.count * width);
    } else {
        hr_gather_values(to, from.vector->data, width,
                         (hr_rows){from.rows.index + from.first, from.count});
    }
}

static HR_ALWAYS_INLINE void zero_of_width(char *values, size_t width, uint64_t which) {
    for (; which != 0; which &= which - 1) {
        memset(values + (size_t)__builtin_ctzll(which) * width, 0, width);
    }
}

// Zeroes what lies under the nulls among the array's rows from `start` to `end`, and counts them.
static void settle_nulls(hr_arrow_array *array, size_t width, size_t start, size_t end) {
    for (size_t row = start - start % 64; row < end; row += 64) {
        const size_t count = HR_MIN(end - row, 64);
        uint64_t valid = 0;
        memcpy(&valid, array->validity.data + row / 8, hr_bits_size(count));
        const uint64_t nulls =
            ~valid & (UINT64_MAX >> (64 - count)) & (UINT64_MAX << (HR_MAX(row, start) - row));
        array->null_count += __builtin_popcountll(nulls);
        char *values = array->buffers[0].data + row * width;
        switch (width) { // With a constant width, each store is one instruction.
        case 0:
            break;
        case 1:
            zero_of_width(values, 1, nulls);
            break;
        case 2:
            zero_of_width(values, 2, nulls);
            break;
        case 4:
            zero_of_width(values, 4, nulls);
            break;
        case 8:
            zero_of_width(values, 8, nulls);
            break;
        default:
            zero_of_width(values, width, nulls);
        }
    }
}

// Completes the rows whose values have been added. `width` is 0 if their nulls are empty already.
static hr_status finish_span(hr_arrow_array *array, hr_arrow_span from, size_t width,
                             hr_error *err) {
    const size_t start = (size_t)array->length;
    uint8_t *bits = hr_arrow_extend_bits(&array->validity, array->length, from.count, err);
    if (bits == NULL) {
        return err->status;
    }
    array->length += from.count;
    const uint8_t *validity = from.vector->validity;
    if (validity == NULL) {
        hr_bits_fill(bits, start, from.count, true);
        return HR_OK;
    }
    if (from.rows.index == NULL) {
        hr_bits_copy(bits, start, validity, from.first, from.count);
    } else {
        (void)hr_gather_bits(bits, start, validity,
                             (hr_rows){from.rows.index + from.first, from.count});
    }
    settle_nulls(array, width, start, start + from.count);
    return HR_OK;
}

static hr_status append_plain_span(hr_arrow_array *array, hr_arrow_span from, size_t width,
                                   hr_error *err) {
    char *added = hr_arrow_extend(array, 0, from.count * width, err);
    if (added == NULL) {
        return err->status;
    }
    copy_values(added, from, width);
    return finish_span(array, from, width, err);
}

static HR_ALWAYS_INLINE bool recode_widths(char *restrict to, size_t width, hr_arrow_span from,
                                           size_t from_width, const uint32_t *restrict recoded) {
    const char *codes = from.vector->data;
    uint32_t seen = 0;
    for (uint32_t i = 0; i < from.count; i++) {
        uint32_t code = 0;
        memcpy(&code, codes + hr_rows_at(from.rows, from.first + i) * from_width, from_width);
        code = recoded[code];
        seen |= code;
        memcpy(to + i * width, &code, width);
    }
    return seen != HR_CODE_ABSENT; // Real codes leave the top bit clear.
}

static HR_ALWAYS_INLINE bool recode_to_width(char *to, size_t width, hr_arrow_span from,
                                             const uint32_t *recoded) {
    switch (from.vector->code_bytes) {
    case 1:
        return recode_widths(to, width, from, 1, recoded);
    case 2:
        return recode_widths(to, width, from, 2, recoded);
    default:
        return recode_widths(to, width, from, 4, recoded);
    }
}

// Writes the codes if every entry that they name has been looked up before. Says whether it did.
static bool recode_known(char *to, size_t width, hr_arrow_span from,
                         const hr_arrow_dictionary *dictionary) {
    const uint32_t *recoded = (const uint32_t *)dictionary->recoded.data;
    switch (dictionary->recoded.size == 0 ? 0 : width) {
    case 1:
        return recode_to_width(to, 1, from, recoded);
    case 2:
        return recode_to_width(to, 2, from, recoded);
    case 4:
        return recode_to_width(to, 4, from, recoded);
    default:
        return false;
    }
}

static hr_status append_code_span(hr_arrow_array *array, hr_arrow_span from, hr_error *err) {
    const hr_vector *vector = from.vector;
    const size_t width = hr_arrow_code_bytes(array);
    char *added = hr_arrow_extend(array, 0, from.count * width, err);
    if (added == NULL) {
        return err->status;
    }
    HR_TRY(hr_arrow_dictionary_set_source(array->dictionary, vector->dictionary, err));
    if (!recode_known(added, width, from, array->dictionary)) {
        uint32_t last_entry = HR_CODE_ABSENT;
        uint32_t code = 0;
        for (uint32_t i = 0; i < from.count; i++) {
            const uint32_t row = hr_rows_at(from.rows, from.first + i);
            const uint32_t entry = hr_vector_code(vector, row);
            if (entry != last_entry && hr_vector_is_valid(vector, row)) {
                HR_TRY(hr_arrow_dictionary_find(array->dictionary, &vector->dictionary->values,
                                                entry, &code, err));
                last_entry = entry;
            }
            hr_arrow_store(added, i, width, code);
        }
    }
    return finish_span(array, from, width, err);
}

// ---- Booleans ----

static hr_status append_bool_span(hr_arrow_array *array, hr_arrow_span from, hr_error *err) {
    uint8_t *bits = hr_arrow_extend_bits(&array->buffers[0], array->length, from.count, err);
    if (bits == NULL) {
        return err->status;
    }
    const hr_vector vector = *from.vector;
    size_t index = (size_t)array->length;
    for (uint32_t i = 0; i < from.count;) {
        uint8_t *byte = &bits[index / 8];
        uint32_t packed = *byte;
        do {
            const uint32_t row = hr_rows_at(from.rows, from.first + i);
            const uint32_t value = ((const uint8_t *)vector.data)[row];
            packed |= (value & hr_vector_is_valid(&vector, row)) << (index % 8);
        } while (++i < from.count && ++index % 8 != 0);
        *byte = (uint8_t)packed;
    }
    return finish_span(array, from, 0, err);
}

// ---- Strings and binaries with offsets ----

// A span's values, by position.
typedef struct {
    const hr_bytes *values;
    uint32_t count;
    uint32_t entries[TEXT_ROWS]; // Among `values`.
    size_t ends[TEXT_ROWS + 1];  // After a zero. A null takes no bytes.
} text_run;

// `code_bytes` is 0 for a flat vector.
static HR_ALWAYS_INLINE void measure_entries(hr_arrow_span from, text_run *restrict run,
                                             size_t code_bytes) {
    const char *codes = from.vector->data;
    const uint8_t *validity = from.vector->validity;
    const hr_bytes *values = run->values;
    size_t end = run->ends[0] = 0;
    for (uint32_t i = 0; i < from.count; i++) {
        const uint32_t row = hr_rows_at(from.rows, from.first + i);
        uint32_t entry = code_bytes == 0 ? row : 0;
        memcpy(&entry, codes + row * code_bytes, code_bytes);
        const size_t is_valid = validity == NULL || hr_bit_get(validity, row);
        end += values[entry].size & (0 - is_valid);
        run->entries[i] = entry;
        run->ends[i + 1] = end;
    }
}

static void measure_texts(hr_arrow_span from, text_run *run) {
    const hr_vector *vector = from.vector;
    run->values = vector->encoding == HR_FLAT ? vector->data : vector->dictionary->values.data;
    run->count = from.count;
    if (vector->encoding == HR_FLAT) {
        measure_entries(from, run, 0);
    } else if (vector->code_bytes == 1) {
        measure_entries(from, run, 1);
    } else if (vector->code_bytes == 2) {
        measure_entries(from, run, 2);
    } else {
        measure_entries(from, run, 4);
    }
}

// Values that lie one after the other, as they mostly do, are copied together.
static void copy_texts(char *to, const text_run *run) {
    const char *origin = "";
    size_t copied = 0; // `origin` is where the bytes from here on come from.
    for (uint32_t i = 0; i < run->count; i++) {
        const size_t start = run->ends[i];
        const char *data = run->values[run->entries[i]].data;
        const uintptr_t gap = (uintptr_t)data - ((uintptr_t)origin + (start - copied));
        if (HR_MIN(gap, run->ends[i + 1] - start) != 0) { // An empty value may lie anywhere.
            memcpy(to + copied, origin, start - copied);
            origin = data;
            copied = start;
        }
    }
    memcpy(to + copied, origin, run->ends[run->count] - copied);
}

// If a dictionary has a few short entries, each is padded, and then copied by one instruction. Says
// whether it did that.
static bool copy_labels(char *to, const text_run *run, uint32_t entry_count) {
    char labels[LABEL_COUNT_MAX][LABEL_BYTES];
    if (entry_count > HR_MIN(LABEL_COUNT_MAX, run->count)) {
        return false;
    }
    memset(labels, 0, (size_t)entry_count * LABEL_BYTES);
    for (uint32_t i = 0; i < entry_count; i++) {
        const hr_bytes entry = run->values[i];
        if (entry.size > LABEL_BYTES) {
            return false;
        }
        memcpy(labels[i], entry.size > 0 ? entry.data : "", entry.size);
    }
    uint32_t i = 0;
    for (; i < run->count && run->ends[i] + LABEL_BYTES <= run->ends[run->count]; i++) {
        memcpy(to + run->ends[i], labels[run->entries[i]], LABEL_BYTES);
    }
    for (; i < run->count; i++) {
        memcpy(to + run->ends[i], labels[run->entries[i]], run->ends[i + 1] - run->ends[i]);
    }
    return true;
}

static HR_ALWAYS_INLINE void store_ends(void *offsets, const text_run *run, size_t base,
                                        size_t offset_bytes) {
    for (uint32_t i = 0; i < run->count; i++) {
        hr_arrow_store(offsets, i, offset_bytes, (int64_t)(base + run->ends[i + 1]));
    }
}

static hr_status append_text_span(hr_arrow_array *array, hr_arrow_span from, hr_error *err) {
    text_run run;
    measure_texts(from, &run);
    const size_t base = array->buffers[1].size;
    const size_t offset_bytes = array->field->type->layout == HR_LAYOUT_LARGE ? 8 : 4;
    HR_TRY(hr_arrow_check_offset(array, base + run.ends[run.count], offset_bytes, err));
    char *to = hr_arrow_extend(array, 1, run.ends[run.count], err);
    void *offsets =
        to != NULL ? hr_arrow_extend_offsets(array, run.count, offset_bytes, err) : NULL;
    if (offsets == NULL) {
        return err->status;
    }
    if (offset_bytes == 4) {
        store_ends(offsets, &run, base, 4);
    } else {
        store_ends(offsets, &run, base, 8);
    }
    if (from.vector->encoding == HR_FLAT ||
        !copy_labels(to, &run, from.vector->dictionary->values.length)) {
        copy_texts(to, &run);
    }
    return finish_span(array, from, 0, err);
}

// ---- Choosing ----

static bool has_text_offsets(const hr_type *type) {
    return (type->kind == HR_TYPE_STRING || type->kind == HR_TYPE_BINARY) &&
           (type->layout == HR_LAYOUT_DEFAULT || type->layout == HR_LAYOUT_LARGE);
}

bool hr_arrow_takes_spans(const hr_arrow_array *array, const hr_vector *vector) {
    const hr_type *type = array->field->type;
    if (vector->encoding == HR_DICTIONARY) {
        return array->dictionary != NULL || has_text_offsets(type);
    }
    return vector->encoding == HR_FLAT && (hr_arrow_plain_bytes(type) != 0 ||
                                           type->kind == HR_TYPE_BOOL || has_text_offsets(type));
}

hr_status hr_arrow_append_span(hr_arrow_array *array, hr_arrow_span from, hr_error *err) {
    const size_t width = hr_arrow_plain_bytes(array->field->type);
    if (width != 0) {
        return append_plain_span(array, from, width, err);
    }
    if (array->dictionary != NULL) {
        return append_code_span(array, from, err);
    }
    if (array->field->type->kind == HR_TYPE_BOOL) {
        return append_bool_span(array, from, err);
    }
    for (uint32_t left = from.count; left > 0; left -= from.count, from.first += from.count) {
        from.count = HR_MIN(left, TEXT_ROWS);
        HR_TRY(append_text_span(array, from, err));
    }
    return HR_OK;
}
