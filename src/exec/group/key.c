#include "exec/group/key.h"

#include "aggregate/packed_value.h"
#include "base/checkpoint.h"
#include "expr/mask.h"
#include "vector/compare.h"
#include "vector/gather.h"

#define PREFETCH_ROWS 16

// Where one column of the keys goes.
typedef struct {
    char *keys;
    size_t key_bytes;
    hr_key_column column;
} key_target;

static HR_ALWAYS_INLINE void put_fixed(key_target to, const char *values, hr_rows rows,
                                       size_t width_bytes) {
    char *slot = to.keys + to.column.offset;
    for (uint32_t i = 0; i < rows.count; i++, slot += to.key_bytes) {
        memcpy(slot, values + hr_rows_at(rows, i) * width_bytes, width_bytes);
    }
}

static void put_floats(key_target to, const hr_vector *flat, hr_rows rows) {
    char *slot = to.keys + to.column.offset;
    for (uint32_t i = 0; i < rows.count; i++, slot += to.key_bytes) {
        if (flat->storage == HR_STORAGE_F32) {
            const float value = ((const float *)flat->data)[hr_rows_at(rows, i)];
            const float canonical = hr_f32_canonical(value);
            memcpy(slot, &canonical, sizeof canonical);
        } else {
            const double value = ((const double *)flat->data)[hr_rows_at(rows, i)];
            const double canonical = hr_f64_canonical(value);
            memcpy(slot, &canonical, sizeof canonical);
        }
    }
}

static void put_intervals(key_target to, const hr_interval *values, hr_rows rows) {
    char *key = to.keys;
    for (uint32_t i = 0; i < rows.count; i++, key += to.key_bytes) {
        const hr_interval value = values[hr_rows_at(rows, i)];
        const hr_i128 span = hr_interval_span(value);
        memcpy(key + to.column.offset, &span, sizeof span);
        memcpy(key + to.column.carried_offset, &value, sizeof value);
    }
}

// Up to 8 bytes as a word, by overlapping loads that stay within them.
static inline uint64_t load_partial(const char *bytes, size_t size) {
    if (size >= 4) {
        uint32_t first = 0;
        uint32_t last = 0;
        memcpy(&first, bytes, sizeof first);
        memcpy(&last, bytes + size - sizeof last, sizeof last);
        return first | (uint64_t)last << (8 * (size - sizeof last));
    }
    uint64_t word = 0;
    for (size_t i = 0; i < size; i++) {
        word |= (uint64_t)(uint8_t)bytes[i] << (8 * i);
    }
    return word;
}

static HR_ALWAYS_INLINE hr_text_slot text_slot(const hr_key_column *column, hr_bytes text) {
    if (text.size > HR_SHORT_TEXT_MAX) {
        const hr_bytes compared = {text.data, hr_compared_text_size(column, text.size)};
        return (hr_text_slot){{hr_hash_bytes(compared), HR_LONG_TEXT_TAG + text.size}};
    }
    const uint64_t size_byte = (uint64_t)text.size << 56;
    if (text.size < sizeof(uint64_t)) {
        return (hr_text_slot){{load_partial(text.data, text.size), size_byte}};
    }
    // The last word overlaps the first. Two shifts drop the overlap, as that may be all 64 bits.
    const uint64_t last = load_partial(text.data + text.size - sizeof last, sizeof last);
    const uint64_t tail = last >> 8 >> (8 * (HR_SHORT_TEXT_MAX - text.size));
    return (hr_text_slot){{load_partial(text.data, sizeof last), tail | size_byte}};
}

static inline void put_text(key_target to, uint32_t position, hr_text_slot slot, const char *data) {
    char *key = to.keys + position * to.key_bytes;
    // Word by word, since one wide copy of two fresh words stalls until they have been stored.
    memcpy(key + to.column.offset, &slot.words[0], sizeof *slot.words);
    memcpy(key + to.column.offset + sizeof *slot.words, &slot.words[1], sizeof *slot.words);
    *hr_long_text_pointer(&to.column, key) = data;
}

static void put_flat_texts(key_target to, const hr_bytes *texts, hr_rows rows) {
    for (uint32_t i = 0; i < rows.count; i++) {
        const hr_bytes later = texts[hr_rows_at(rows, HR_MIN(i + PREFETCH_ROWS, rows.count - 1))];
        __builtin_prefetch(later.data);
        __builtin_prefetch(later.data + later.size);
        const hr_bytes text = texts[hr_rows_at(rows, i)];
        put_text(to, i, text_slot(&to.column, text), text.data);
    }
}

static hr_status put_texts(key_target to, const hr_vector *vector, hr_rows rows, hr_arena *scratch,
                           hr_error *err) {
    if (vector->encoding == HR_FLAT) {
        put_flat_texts(to, vector->data, rows);
        return HR_OK;
    }
    if (vector->encoding == HR_CONSTANT || vector->dictionary->values.length > rows.count / 2) {
        for (uint32_t i = 0; i < rows.count; i++) {
            uint32_t row = hr_rows_at(rows, i);
            const hr_bytes *texts = hr_vector_resolve(vector, &row)->data;
            put_text(to, i, text_slot(&to.column, texts[row]), texts[row].data);
        }
        return HR_OK;
    }
    const hr_vector *entries = &vector->dictionary->values;
    const hr_bytes *texts = entries->data;
    hr_text_slot *slots = hr_arena_alloc(scratch, entries->length * sizeof *slots, err);
    if (slots == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t code = 0; code < entries->length; code++) {
        slots[code] = text_slot(&to.column, texts[code]);
    }
    uint32_t codes[HR_CHUNK_ROWS];
    hr_gather_codes(codes, vector, rows);
    for (uint32_t i = 0; i < rows.count; i++) {
        put_text(to, i, slots[codes[i]], texts[codes[i]].data);
    }
    return HR_OK;
}

static hr_status put_values(key_target to, const hr_vector *vector, hr_rows rows, hr_arena *scratch,
                            hr_error *err) {
    if (vector->storage == HR_STORAGE_BYTES) {
        return put_texts(to, vector, rows, scratch, err);
    }
    hr_vector flat = *vector;
    if (flat.encoding != HR_FLAT) {
        HR_TRY(hr_vector_flatten(vector, rows, scratch, &flat, err));
        rows = hr_rows_all(rows.count);
    }
    const size_t width_bytes = hr_storage_bytes(flat.storage);
    if (flat.storage == HR_STORAGE_F32 || flat.storage == HR_STORAGE_F64) {
        put_floats(to, &flat, rows);
    } else if (flat.storage == HR_STORAGE_INTERVAL) {
        put_intervals(to, flat.data, rows);
    } else if (width_bytes == 8) {
        put_fixed(to, flat.data, rows, 8);
    } else if (width_bytes == 4) {
        put_fixed(to, flat.data, rows, 4);
    } else if (width_bytes == 2) {
        put_fixed(to, flat.data, rows, 2);
    } else if (width_bytes == 1) {
        put_fixed(to, flat.data, rows, 1);
    } else {
        put_fixed(to, flat.data, rows, width_bytes);
    }
    return HR_OK;
}

// The nulls are listed first, since a branch on each row would often be mispredicted.
static void put_nulls(key_target to, const hr_vector *vector, hr_rows rows, size_t null_bit) {
    uint8_t flags[HR_CHUNK_ROWS];
    if (vector->encoding == HR_CONSTANT) {
        memset(flags, hr_vector_is_valid(vector, 0), rows.count);
    } else {
        hr_gather_flags(flags, vector->validity, rows);
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        flags[i] ^= 1; // Now 1 for a null.
    }
    uint32_t nulls[HR_CHUNK_ROWS + HR_MASK_INDEX_SLACK];
    const uint32_t null_count = hr_flags_to_index(flags, rows.count, nulls);
    const size_t width_bytes = hr_storage_bytes(vector->storage);
    for (const uint32_t *at = nulls; at < nulls + null_count; at++) {
        char *key = to.keys + *at * to.key_bytes;
        memset(key + to.column.offset, 0, width_bytes);
        if (vector->storage == HR_STORAGE_BYTES) {
            key[to.column.offset + HR_SHORT_TEXT_MAX] = HR_NULL_TEXT_TAG;
        } else {
            hr_bit_set((uint8_t *)key, null_bit);
        }
    }
}

// A null is packed like any other value, so the strings have none.
static hr_status pack_column(const hr_key_column *column, hr_rows rows, hr_buffer *packed,
                             hr_arena *scratch, hr_vector *vector, hr_error *err) {
    const uint32_t length = vector->length;
    hr_bytes *texts = HR_NEW(scratch, hr_bytes, length, err);
    if (texts == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < length; row++) {
        texts[row].data = "";
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint32_t row = hr_rows_at(rows, i);
        packed->size = 0;
        hr_value_pack_canonical(vector, row, packed);
        if (column->carries_spelling) {
            // A short text is compared whole, but then it has no room for an interval.
            const bool is_short = 2 * packed->size <= HR_SHORT_TEXT_MAX;
            (is_short ? hr_value_pack_canonical : hr_value_pack)(vector, row, packed);
        }
        HR_TRY(hr_buffer_check(packed, err));
        HR_TRY(hr_checkpoint(packed->size, err));
        if (packed->size > UINT32_MAX) {
            return hr_fail(err, HR_UNSUPPORTED, "a value of 4 GiB or more cannot be grouped");
        }
        texts[row] =
            (hr_bytes){hr_arena_copy_text(scratch, packed->data, packed->size, err), packed->size};
        if (texts[row].data == NULL) {
            return HR_NO_MEMORY;
        }
    }
    *vector = (hr_vector){.storage = HR_STORAGE_BYTES, .length = length, .data = texts};
    return HR_OK;
}

hr_status hr_keys_pack_nested(const hr_group_layout *layout, const hr_vector **columns,
                              hr_rows rows, hr_arena *scratch, hr_error *err) {
    hr_vector *replaced = HR_NEW(scratch, hr_vector, layout->column_count, err);
    if (replaced == NULL) {
        return HR_NO_MEMORY;
    }
    hr_buffer packed = hr_buffer_make(scratch->memory);
    hr_status status = HR_OK;
    for (uint32_t i = 0; status == HR_OK && i < layout->column_count; i++) {
        replaced[i] = (*columns)[i];
        if (layout->columns[i].nested != NULL) {
            status = pack_column(&layout->columns[i], rows, &packed, scratch, &replaced[i], err);
        }
    }
    hr_buffer_release(&packed);
    *columns = replaced;
    return status;
}

hr_status hr_keys_encode(const hr_group_layout *layout, const hr_vector *columns, hr_rows rows,
                         hr_arena *scratch, char *keys, hr_error *err) {
    if (layout->nulls_offset < layout->compared_words * sizeof(uint64_t)) { // Not all is values.
        memset(keys, 0, (size_t)rows.count * layout->key_bytes);
    }
    for (uint32_t column = 0; column < layout->column_count; column++) {
        const key_target to = {keys, layout->key_bytes, layout->columns[column]};
        const hr_vector *vector = &columns[column];
        HR_TRY(put_values(to, vector, rows, scratch, err));
        if (vector->validity != NULL && layout->may_be_null) {
            put_nulls(to, vector, rows, (size_t)layout->nulls_offset * 8 + column);
        }
    }
    return HR_OK;
}

static HR_ALWAYS_INLINE void get_fixed(char *values, char *const *groups, uint32_t count,
                                       size_t offset, size_t width_bytes) {
    for (uint32_t i = 0; i < count; i++) {
        memcpy(values + i * width_bytes, groups[i] + offset, width_bytes);
    }
}

static void get_values(const hr_key_column *column, char *const *groups, uint32_t count,
                       void *values) {
    const size_t width_bytes = hr_storage_bytes(column->storage);
    if (column->storage == HR_STORAGE_BYTES) {
        for (uint32_t i = 0; i < count; i++) {
            const char *slot = groups[i] + column->offset;
            const size_t long_size = hr_long_text_size(column, groups[i]);
            ((hr_bytes *)values)[i] =
                long_size > 0
                    ? (hr_bytes){*hr_long_text_pointer(column, groups[i]), long_size}
                    : (hr_bytes){slot, (uint8_t)slot[HR_SHORT_TEXT_MAX] % HR_NULL_TEXT_TAG};
        }
    } else if (column->storage == HR_STORAGE_INTERVAL) {
        get_fixed(values, groups, count, column->carried_offset, sizeof(hr_interval));
    } else if (width_bytes == 8) {
        get_fixed(values, groups, count, column->offset, 8);
    } else if (width_bytes == 4) {
        get_fixed(values, groups, count, column->offset, 4);
    } else {
        get_fixed(values, groups, count, column->offset, width_bytes);
    }
}

static hr_status unpack_column(const hr_key_column *column, hr_arena *arena, hr_vector *vector,
                               hr_error *err) {
    const hr_bytes *texts = vector->data;
    const char **packed = HR_NEW(arena, const char *, vector->length, err);
    if (packed == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < vector->length; i++) {
        packed[i] = texts[i].data + (column->carries_spelling ? texts[i].size / 2 : 0);
    }
    return hr_values_unpack(column->nested, packed, vector->length, arena, vector, err);
}

static bool is_null(const hr_group_layout *layout, uint32_t column, const char *key) {
    return layout->columns[column].storage == HR_STORAGE_BYTES
               ? key[layout->columns[column].offset + HR_SHORT_TEXT_MAX] == HR_NULL_TEXT_TAG
               : hr_bit_get((const uint8_t *)key + layout->nulls_offset, column);
}

hr_status hr_keys_decode(const hr_group_layout *layout, char *const *groups, uint32_t count,
                         hr_arena *arena, hr_vector *columns, hr_error *err) {
    for (uint32_t column = 0; column < layout->column_count; column++) {
        const hr_storage storage = layout->columns[column].storage;
        void *values = hr_arena_alloc(arena, count * hr_storage_bytes(storage), err);
        uint8_t *validity = hr_arena_alloc(arena, hr_bits_size(count), err);
        if (values == NULL || validity == NULL) {
            return HR_NO_MEMORY;
        }
        get_values(&layout->columns[column], groups, count, values);
        memset(validity, 0xFF, hr_bits_size(count));
        columns[column] = (hr_vector){.storage = storage, .length = count, .data = values};
        for (uint32_t i = 0; layout->may_be_null && i < count; i++) {
            if (is_null(layout, column, groups[i])) {
                hr_bit_clear(validity, i);
                columns[column].validity = validity;
            }
        }
        if (layout->columns[column].nested != NULL) {
            HR_TRY(unpack_column(&layout->columns[column], arena, &columns[column], err));
        }
    }
    return HR_OK;
}
