// append.c: walks a vector and an array together, a block of rows at a time, turning each
// parent's rows into its children's.
#include <string.h>

#include "arrow/block.h"
#include "arrow/dictionary.h"
#include "arrow/span.h"

static hr_status append_rows(hr_arrow_array *array, const hr_vector *vector, const uint32_t *rows,
                             uint32_t count, hr_error *err);

// Gathers a child's rows, which may be many more than a block holds.
typedef struct {
    hr_arrow_array *array;
    const hr_vector *vector;
    uint32_t count;
    uint32_t rows[HR_BLOCK_ROWS];
} row_queue;

static void queue_start(row_queue *queue, hr_arrow_array *array, const hr_vector *vector) {
    queue->array = array;
    queue->vector = vector;
    queue->count = 0;
}

static hr_status queue_flush(row_queue *queue, hr_error *err) {
    const uint32_t count = queue->count;
    queue->count = 0;
    return count == 0 ? HR_OK : append_rows(queue->array, queue->vector, queue->rows, count, err);
}

static hr_status queue_push(row_queue *queue, uint32_t row, hr_error *err) {
    queue->rows[queue->count++] = row;
    return queue->count == HR_BLOCK_ROWS ? queue_flush(queue, err) : HR_OK;
}

static const hr_vector *flat_part(const hr_vector *vector) {
    return vector->encoding == HR_DICTIONARY ? &vector->dictionary->values : vector;
}

// Looks through the encoding and the validity, and adds the latter to the array.
static hr_status resolve_block(hr_arrow_array *array, const hr_vector *vector, const uint32_t *rows,
                               uint32_t count, hr_arrow_block *block, hr_error *err) {
    // A dictionary may be empty, and so has no code to fill with.
    const bool fills_with_null = array->field->nullable || array->dictionary != NULL;
    block->flat = flat_part(vector);
    block->count = count;
    uint32_t null_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = rows[i];
        if (!hr_row_has_value(row)) {
            row = fills_with_null ? HR_ROW_NULL : row;
        } else if (hr_vector_is_valid(vector, row)) {
            hr_vector_resolve(vector, &row);
        } else {
            row = HR_ROW_NULL;
        }
        block->rows[i] = row;
        null_count += row == HR_ROW_NULL;
    }
    uint8_t *bits = hr_arrow_extend_bits(&array->validity, array->length, count, err);
    if (bits == NULL) {
        return err->status;
    }
    array->null_count += null_count;
    if (null_count == 0) {
        hr_bits_fill(bits, (size_t)array->length, count, true);
        return HR_OK;
    }
    for (uint32_t i = 0; i < count; i++) {
        const size_t index = (size_t)array->length + i;
        bits[index / 8] |= (uint8_t)((block->rows[i] != HR_ROW_NULL) << (index % 8));
    }
    return HR_OK;
}

static hr_list_entry entry_at(const hr_arrow_block *block, uint32_t position) {
    const uint32_t row = block->rows[position];
    return hr_row_has_value(row) ? ((const hr_list_entry *)block->flat->data)[row]
                                 : (hr_list_entry){0};
}

static hr_status append_list_offsets(hr_arrow_array *array, const hr_arrow_block *block,
                                     hr_error *err) {
    const hr_layout layout = array->field->type->layout;
    const bool is_view = layout == HR_LAYOUT_VIEW || layout == HR_LAYOUT_LARGE_VIEW;
    const size_t size = layout == HR_LAYOUT_LARGE || layout == HR_LAYOUT_LARGE_VIEW ? 8 : 4;
    void *offsets = is_view ? hr_arrow_extend(array, 0, block->count * size, err)
                            : hr_arrow_extend_offsets(array, block->count, size, err);
    void *sizes = NULL;
    if (offsets != NULL && is_view) {
        sizes = hr_arrow_extend(array, 1, block->count * size, err);
    }
    if (offsets == NULL || (is_view && sizes == NULL)) {
        return err->status;
    }
    int64_t end = array->children[0].length;
    for (uint32_t i = 0; i < block->count; i++) {
        const uint32_t item_count = entry_at(block, i).size;
        hr_arrow_store(offsets, i, size, is_view ? end : end + item_count);
        if (is_view) {
            hr_arrow_store(sizes, i, size, item_count);
        }
        end += item_count;
    }
    return hr_arrow_check_offset(array, (uint64_t)end, size, err);
}

static hr_status append_lists(hr_arrow_array *array, const hr_arrow_block *block, hr_error *err) {
    const hr_type *type = array->field->type;
    const bool is_fixed = type->layout == HR_LAYOUT_FIXED;
    if (!is_fixed) {
        HR_TRY(append_list_offsets(array, block, err));
    }
    row_queue items;
    queue_start(&items, array->children, block->flat->children);
    for (uint32_t i = 0; i < block->count; i++) {
        const bool has_value = hr_row_has_value(block->rows[i]);
        const hr_list_entry entry = entry_at(block, i);
        const uint32_t size = is_fixed ? (uint32_t)type->fixed_size : entry.size;
        if (has_value && entry.size != size) {
            return hr_arrow_fail_misfit(array, err);
        }
        for (uint32_t item = 0; item < size; item++) {
            HR_TRY(queue_push(&items, has_value ? entry.offset + item : HR_ROW_FILLER, err));
        }
    }
    return queue_flush(&items, err);
}

static hr_status append_structs(hr_arrow_array *array, hr_arrow_block *block, hr_error *err) {
    for (uint32_t i = 0; i < block->count; i++) {
        block->rows[i] = HR_MIN(block->rows[i], HR_ROW_FILLER);
    }
    for (uint32_t i = 0; i < array->child_count; i++) {
        HR_TRY(append_rows(&array->children[i], &block->flat->children[i], block->rows,
                           block->count, err));
    }
    return HR_OK;
}

static hr_status append_codes(hr_arrow_array *array, const hr_vector *vector,
                              const hr_arrow_block *block, hr_error *err) {
    const size_t size = hr_arrow_code_bytes(array);
    void *codes = hr_arrow_extend(array, 0, block->count * size, err);
    if (codes == NULL) {
        return err->status;
    }
    HR_TRY(hr_arrow_dictionary_set_source(
        array->dictionary, vector->encoding == HR_DICTIONARY ? vector->dictionary : NULL, err));
    uint32_t known[HR_BLOCK_ROWS];
    const bool is_looked_up = vector->encoding == HR_FLAT;
    if (is_looked_up) {
        hr_arrow_dictionary_look_up(array->dictionary, vector, block->rows, block->count, known);
    }
    uint32_t last_row = HR_ROW_NULL;
    uint32_t code = 0;
    for (uint32_t i = 0; i < block->count; i++) {
        const uint32_t row = block->rows[i];
        if (is_looked_up && known[i] != HR_CODE_ABSENT) {
            code = known[i];
            last_row = row;
        } else if (hr_row_has_value(row) && row != last_row) {
            HR_TRY(hr_arrow_dictionary_find(array->dictionary, block->flat, row, &code, err));
            last_row = row;
        }
        hr_arrow_store(codes, i, size, hr_row_has_value(row) ? code : 0);
    }
    return HR_OK;
}

// A union has no validity of its own: a null row is a null member, in the same field if possible.
static hr_union_entry member_at(const hr_type *type, const hr_vector *vector, uint32_t row) {
    if (row == HR_ROW_FILLER) {
        return (hr_union_entry){0, HR_ROW_FILLER};
    }
    uint32_t child = 0;
    if (row != HR_ROW_NULL) {
        const bool is_valid = hr_vector_is_valid(vector, row);
        const hr_vector *flat = hr_vector_resolve(vector, &row);
        const hr_union_entry entry = ((const hr_union_entry *)flat->data)[row];
        if (is_valid) {
            return entry;
        }
        child = entry.child < type->field_count ? entry.child : 0;
    }
    for (uint32_t i = 0; i < type->field_count && !type->fields[child].nullable; i++) {
        child = type->fields[i].nullable ? i : child;
    }
    return (hr_union_entry){child, HR_ROW_NULL};
}

static hr_status append_unions(hr_arrow_array *array, const hr_vector *vector, const uint32_t *rows,
                               uint32_t count, hr_error *err) {
    const hr_type *type = array->field->type;
    if (type->field_count == 0) {
        return hr_arrow_fail_misfit(array, err);
    }
    const bool is_dense = type->layout == HR_LAYOUT_DENSE;
    int8_t *ids = hr_arrow_extend(array, 0, count, err);
    int32_t *offsets =
        ids == NULL ? NULL : hr_arrow_extend(array, 1, is_dense ? count * sizeof *offsets : 0, err);
    if (offsets == NULL) {
        return err->status;
    }
    for (uint32_t child = 0; child < type->field_count; child++) {
        hr_arrow_array *members = &array->children[child];
        row_queue queue;
        queue_start(&queue, members, &flat_part(vector)->children[child]);
        for (uint32_t i = 0; i < count; i++) {
            const hr_union_entry member = member_at(type, vector, rows[i]);
            if (member.child == child) {
                ids[i] = type->union_ids[child];
                if (is_dense) {
                    offsets[i] = (int32_t)(members->length + queue.count);
                }
                HR_TRY(queue_push(&queue, member.row, err));
            } else if (!is_dense) {
                HR_TRY(queue_push(&queue, HR_ROW_FILLER, err));
            }
        }
        HR_TRY(queue_flush(&queue, err));
        if (is_dense) {
            HR_TRY(hr_arrow_check_offset(array, (uint64_t)members->length, sizeof *offsets, err));
        }
    }
    return HR_OK;
}

// Says whether a row differs from the last run, and remembers it as the last.
static hr_status starts_run(hr_arrow_array *array, const hr_vector *vector, uint32_t row,
                            bool *starts, hr_error *err) {
    hr_buffer *key = &array->key;
    key->size = 0;
    if (hr_row_has_value(row)) {
        hr_vector_append_identity(vector, row, key);
    } else {
        hr_buffer_append(key, &row, sizeof row);
    }
    HR_TRY(hr_buffer_check(key, err));
    const hr_buffer last = array->last_key;
    *starts = key->size != last.size || memcmp(key->data, last.data, last.size) != 0;
    array->last_key = *key;
    *key = last;
    return HR_OK;
}

static hr_status append_runs(hr_arrow_array *array, const hr_vector *vector, const uint32_t *rows,
                             uint32_t count, hr_error *err) {
    hr_arrow_array *ends = &array->children[0];
    const size_t size = hr_storage_bytes(hr_type_storage(ends->field->type));
    HR_TRY(hr_arrow_check_offset(array, (uint64_t)array->length + count, size, err));
    row_queue values;
    queue_start(&values, &array->children[1], vector);
    for (uint32_t i = 0; i < count; i++) {
        bool starts;
        HR_TRY(starts_run(array, vector, rows[i], &starts, err));
        if (starts) {
            if (hr_arrow_extend(ends, 0, size, err) == NULL) {
                return err->status;
            }
            ends->length++;
            HR_TRY(queue_push(&values, rows[i], err));
        }
        hr_arrow_store(ends->buffers[0].data, (size_t)ends->length - 1, size,
                       array->length + i + 1);
    }
    return queue_flush(&values, err);
}

static hr_status append_with_validity(hr_arrow_array *array, const hr_vector *vector,
                                      const uint32_t *rows, uint32_t count, hr_error *err) {
    hr_arrow_block block;
    HR_TRY(resolve_block(array, vector, rows, count, &block, err));
    switch (array->field->type->kind) {
    case HR_TYPE_LIST:
    case HR_TYPE_MAP:
        return append_lists(array, &block, err);
    case HR_TYPE_STRUCT:
        return append_structs(array, &block, err);
    case HR_TYPE_DICTIONARY:
        return append_codes(array, vector, &block, err);
    default:
        return hr_arrow_append_leaf(array, &block, err);
    }
}

// At most a block of `rows`, which may hold HR_ROW_NULL and HR_ROW_FILLER.
static hr_status append_rows(hr_arrow_array *array, const hr_vector *vector, const uint32_t *rows,
                             uint32_t count, hr_error *err) {
    const hr_type *type = array->field->type;
    HR_ASSERT(vector->storage == hr_type_storage(type));
    switch (type->kind) {
    case HR_TYPE_NULL:
        array->null_count += count;
        break;
    case HR_TYPE_UNION:
        HR_TRY(append_unions(array, vector, rows, count, err));
        break;
    case HR_TYPE_RUN_END:
        HR_TRY(append_runs(array, vector, rows, count, err));
        break;
    default:
        HR_TRY(append_with_validity(array, vector, rows, count, err));
    }
    array->length += count;
    return HR_OK;
}

hr_status hr_arrow_array_append(hr_arrow_array *array, const hr_vector *vector, hr_rows rows,
                                uint32_t first, uint32_t count, hr_error *err) {
    HR_ASSERT(vector->storage == hr_type_storage(array->field->type));
    if (hr_arrow_takes_spans(array, vector)) {
        return hr_arrow_append_span(array, (hr_arrow_span){vector, rows, first, count}, err);
    }
    uint32_t block_rows[HR_BLOCK_ROWS];
    for (uint32_t done = 0; done < count; done += HR_BLOCK_ROWS) {
        const uint32_t size = HR_MIN(count - done, HR_BLOCK_ROWS);
        for (uint32_t i = 0; i < size; i++) {
            block_rows[i] = hr_rows_at(rows, first + done + i);
        }
        HR_TRY(append_rows(array, vector, block_rows, size, err));
    }
    return HR_OK;
}
