#include "memory/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checkpoint.h"

#define FIRST_CAPACITY 64
#define DOUBLING_CAPACITY_MAX (4 * HR_MIB)

// Rounds *capacity up. realloc would lose the alignment.
static char *move_on_heap(const hr_buffer *buffer, size_t *capacity) {
    if (*capacity > SIZE_MAX / 2) {
        return NULL;
    }
    *capacity = hr_align_up(*capacity, HR_HEAP_BUFFER_ALIGNMENT);
    char *const data = aligned_alloc(HR_HEAP_BUFFER_ALIGNMENT, *capacity);
    if (data != NULL && buffer->data != NULL) {
        memcpy(data, buffer->data, buffer->size);
        free(buffer->data);
    }
    return data;
}

static bool resize_to(hr_buffer *buffer, size_t capacity) {
    hr_error ignored; // hr_buffer_check words it again, so that a buffer stays small.
    char *const data = buffer->memory == NULL ? move_on_heap(buffer, &capacity)
                                              : hr_resize(buffer->memory, buffer->data,
                                                          buffer->capacity, capacity, &ignored);
    if (data == NULL) {
        buffer->failed = true;
        buffer->refused_bytes = capacity;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

static bool grow(hr_buffer *buffer, size_t size) {
    const size_t needed = size > SIZE_MAX - buffer->size ? SIZE_MAX : buffer->size + size;
    // Spare room counts against the budget, so a large buffer grows by a quarter and does not
    // double. That still makes an append take constant time on average.
    const size_t step =
        buffer->capacity < DOUBLING_CAPACITY_MAX ? buffer->capacity : buffer->capacity / 4;
    const size_t ample = HR_MAX(buffer->capacity + step, FIRST_CAPACITY);
    return resize_to(buffer, HR_MAX(needed, ample));
}

char *hr_buffer_reserve(hr_buffer *buffer, size_t size) {
    if (HR_UNLIKELY(buffer->failed)) {
        return NULL;
    }
    const bool has_room = buffer->data != NULL && size <= buffer->capacity - buffer->size;
    return HR_LIKELY(has_room) || grow(buffer, size) ? buffer->data + buffer->size : NULL;
}

void *hr_buffer_extend(hr_buffer *buffer, size_t size) {
    char *const room = hr_buffer_reserve(buffer, size);
    if (room != NULL) {
        buffer->size += size;
    }
    return room;
}

void hr_buffer_append(hr_buffer *buffer, const void *data, size_t size) {
    char *const room = hr_buffer_extend(buffer, size);
    if (room != NULL && size > 0) {
        memcpy(room, data, size);
    }
}

void hr_buffer_append_text(hr_buffer *buffer, const char *text) {
    hr_buffer_append(buffer, text, strlen(text));
}

void hr_buffer_append_repeated(hr_buffer *buffer, char byte, size_t count) {
    char *const room = hr_buffer_extend(buffer, count);
    if (room != NULL) {
        memset(room, byte, count);
    }
}

void hr_buffer_append_quoted(hr_buffer *buffer, hr_bytes text, char quote) {
    hr_buffer_append_byte(buffer, quote);
    for (size_t i = 0; i < text.size; i++) {
        hr_buffer_append_repeated(buffer, text.data[i], text.data[i] == quote ? 2 : 1);
    }
    hr_buffer_append_byte(buffer, quote);
}

void hr_buffer_printf(hr_buffer *buffer, const char *format, ...) {
    // If the text does not fit the spare room, the first try gives its size for a second.
    for (size_t wanted = 1; hr_buffer_reserve(buffer, wanted) != NULL;) {
        const size_t spare = buffer->capacity - buffer->size;
        va_list values;
        va_start(values, format);
        const int size = vsnprintf(buffer->data + buffer->size, spare, format, values);
        va_end(values);
        if (size >= 0 && (size_t)size < spare) {
            buffer->size += (size_t)size;
            return;
        }
        wanted = size < 0 ? SIZE_MAX : (size_t)size + 1;
    }
}

hr_status hr_buffer_check(const hr_buffer *buffer, hr_error *err) {
    // A long walk fails its buffer when its statement must stop.
    HR_TRY(buffer->failed ? hr_checkpoint(0, err) : HR_OK);
    if (buffer->failed && buffer->memory == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "the system has no %zu bytes left for a result",
                       buffer->refused_bytes);
    }
    return buffer->failed ? hr_memory_fail(buffer->memory, buffer->refused_bytes, err) : HR_OK;
}

char *hr_buffer_move_text(hr_buffer *buffer, hr_arena *arena, hr_error *err) {
    const char *data = buffer->size > 0 ? buffer->data : "";
    char *text = hr_buffer_check(buffer, err) == HR_OK
                     ? hr_arena_copy_text(arena, data, buffer->size, err)
                     : NULL;
    hr_buffer_release(buffer);
    return text;
}

void hr_buffer_release(hr_buffer *buffer) {
    if (buffer->memory == NULL) {
        free(buffer->data);
    } else {
        hr_free(buffer->memory, buffer->data, buffer->capacity);
    }
    *buffer = hr_buffer_make(buffer->memory);
}

char *hr_buffer_take_text(hr_buffer *buffer) {
    hr_buffer_append_byte(buffer, '\0');
    if (buffer->failed) {
        hr_buffer_release(buffer);
        return NULL;
    }
    return buffer->data;
}
