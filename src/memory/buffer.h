// buffer.h: a growing run of bytes. For one thread at a time.
//
// Appends do not report failure one by one: the first failure sticks, later appends do nothing,
// and hr_buffer_check reports it. Check before using the contents.
#pragma once

#include "memory/arena.h"

typedef struct {
    hr_memory *memory;
    char *data; // Aligned to 16 bytes; NULL until the first append. Moves when it grows.
    size_t size;
    size_t capacity;
    bool failed;
    size_t refused_bytes; // The request that failed.
} hr_buffer;

#define HR_HEAP_BUFFER_ALIGNMENT 64

// With a NULL `memory` the buffer is on the heap, outside any budget: only for bytes that are made
// to be handed to the library's caller. Its data and capacity are then aligned as above, and
// whoever takes the data may pass it to free().
static inline hr_buffer hr_buffer_make(hr_memory *memory) {
    return (hr_buffer){.memory = memory};
}

// Returns room for `size` more bytes, without counting them; or NULL after a failure.
HR_MUST_USE char *hr_buffer_reserve(hr_buffer *buffer, size_t size);
// Adds `size` uninitialised bytes and returns them; or NULL after a failure.
HR_MUST_USE void *hr_buffer_extend(hr_buffer *buffer, size_t size);

void hr_buffer_append(hr_buffer *buffer, const void *data, size_t size);
void hr_buffer_append_text(hr_buffer *buffer, const char *text);
void hr_buffer_append_repeated(hr_buffer *buffer, char byte, size_t count);
// Between two of `quote`, with each one inside it doubled, as SQL has it.
void hr_buffer_append_quoted(hr_buffer *buffer, hr_bytes text, char quote);
HR_PRINTF(2, 3) void hr_buffer_printf(hr_buffer *buffer, const char *format, ...);

static inline void hr_buffer_append_byte(hr_buffer *buffer, char byte) {
    if (HR_LIKELY(buffer->size < buffer->capacity && !buffer->failed)) {
        buffer->data[buffer->size++] = byte;
    } else {
        hr_buffer_append(buffer, &byte, 1);
    }
}

HR_MUST_USE hr_status hr_buffer_check(const hr_buffer *buffer, hr_error *err);

// Ends the bytes of a buffer on the heap with a zero, and returns them; or NULL after a failure.
char *hr_buffer_take_text(hr_buffer *buffer);

// Copies the bytes into `arena` as a string, and releases the buffer. NULL with `err` filled on
// failure, be it that of an earlier append.
HR_MUST_USE char *hr_buffer_move_text(hr_buffer *buffer, hr_arena *arena, hr_error *err);

// Frees the bytes. The buffer is then empty, and may be used again.
void hr_buffer_release(hr_buffer *buffer);
