#include "arrow/block.h"

#include <string.h>

static void *extend(hr_buffer *buffer, size_t size, hr_error *err) {
    void *added = hr_buffer_extend(buffer, size);
    return hr_buffer_check(buffer, err) == HR_OK ? added : NULL;
}

void *hr_arrow_extend(hr_arrow_array *array, uint32_t buffer, size_t size, hr_error *err) {
    hr_arrow_context *context = array->context;
    if (size > context->room_bytes) {
        context->overflow = HR_OVERFLOW_ROOM;
        hr_error_set(err, HR_UNSUPPORTED, -1, "the rows are too large for one Arrow batch");
        return NULL;
    }
    context->room_bytes -= size;
    hr_buffer *bytes = &array->buffers[buffer];
    if (array->is_placed[buffer] && size > bytes->capacity - bytes->size) {
        const hr_buffer placed = *bytes;
        array->is_placed[buffer] = false;
        *bytes = hr_buffer_make(placed.memory);
        if (hr_buffer_reserve(bytes, 2 * placed.size + size) != NULL) {
            hr_buffer_append(bytes, placed.data, placed.size);
        }
    }
    return extend(bytes, size, err);
}

void *hr_arrow_extend_offsets(hr_arrow_array *array, size_t count, size_t offset_bytes,
                              hr_error *err) {
    const size_t leading_bytes = array->buffers[0].size == 0 ? offset_bytes : 0;
    char *added = hr_arrow_extend(array, 0, leading_bytes + count * offset_bytes, err);
    if (added == NULL) {
        return NULL;
    }
    memset(added, 0, leading_bytes);
    return added + leading_bytes;
}

uint8_t *hr_arrow_extend_bits(hr_buffer *bits, int64_t length, size_t count, hr_error *err) {
    const size_t size = hr_bits_size((size_t)length + count) - bits->size;
    void *added = extend(bits, size, err);
    if (added == NULL) {
        return NULL;
    }
    memset(added, 0, size);
    return (uint8_t *)bits->data;
}

hr_status hr_arrow_check_offset(hr_arrow_array *array, uint64_t offset, size_t offset_bytes,
                                hr_error *err) {
    if (offset >> (8 * offset_bytes - 1) == 0) {
        return HR_OK;
    }
    array->context->overflow = HR_OVERFLOW_OFFSETS;
    return hr_fail(err, HR_UNSUPPORTED,
                   "a value of \"%s\" is too large for the %zu-bit offsets of Arrow's %s",
                   array->field->name, 8 * offset_bytes, hr_type_name(array->field->type).text);
}

hr_status hr_arrow_fail_misfit(const hr_arrow_array *array, hr_error *err) {
    return hr_fail(err, HR_INVALID_VALUE,
                   "a value of \"%s\" does not fit its Arrow type, %s; cast it to a wider type",
                   array->field->name, hr_type_name(array->field->type).text);
}
