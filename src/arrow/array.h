// array.h: a growing array in Arrow's own layout, made from vectors of any encoding. The
// type is kept exactly, and every byte is defined: what lies under a null is zero or empty.
// For one thread at a time. batch.h is the way in; its users only read these arrays.
#pragma once

#include "memory/buffer.h"
#include "vector/vector.h"

// Why rows that are fine in themselves did not fit. Later reasons outrank earlier ones.
typedef enum {
    HR_OVERFLOW_NONE,
    HR_OVERFLOW_ROOM,    // The bytes allowed for one batch.
    HR_OVERFLOW_OFFSETS, // The range of offsets or run ends.
    HR_OVERFLOW_CODES,   // The range of dictionary codes.
} hr_arrow_overflow;

typedef struct hr_arrow_dictionary hr_arrow_dictionary;

// What the arrays of one batch share.
typedef struct {
    hr_arena arena;
    size_t room_bytes;
    hr_arrow_overflow overflow; // Of the last append that failed.
    // A source dictionary within these sizes is copied whole, so that it keeps its order.
    uint32_t whole_entries_max;
    size_t whole_bytes_max;
    // Each comes after those nested in its values, and otherwise in the order of the fields.
    hr_arrow_dictionary *dictionaries;
    hr_arrow_dictionary *last_dictionary;
} hr_arrow_context;

typedef struct hr_arrow_array hr_arrow_array;

struct hr_arrow_array {
    const hr_field *field;
    int64_t length;
    int64_t null_count;
    hr_arrow_array *children;
    uint32_t child_count;
    hr_arrow_dictionary *dictionary; // NULL for other types.

    // The rest is for the files that build arrays.
    hr_arrow_context *context;
    hr_buffer validity;
    hr_buffer buffers[2];
    bool is_placed[2];  // The buffer lies in memory that is not its own, and moves out to grow.
    hr_buffer key;      // Run-end: the identity of the value in hand,
    hr_buffer last_key; // and of the last run, or empty if that may not be continued.
    struct {
        int64_t length;
        int64_t null_count;
        size_t sizes[3];
    } mark;
};

#define HR_ARROW_BUFFERS_MAX 3

// The array's own buffers in Arrow's order, lent until it changes. Returns their count. Validity
// is empty when no row is null, and a view type has exactly one data buffer.
uint32_t hr_arrow_array_buffers(const hr_arrow_array *array, hr_bytes out[HR_ARROW_BUFFERS_MAX]);

// Whether the first buffer of such an array is its validity.
bool hr_arrow_has_validity(const hr_type *type);
bool hr_arrow_has_views(const hr_type *type);

// Borrows `field`. The array is freed with the context's arena, also if this fails.
HR_MUST_USE hr_status hr_arrow_array_init(hr_arrow_array *array, const hr_field *field,
                                          hr_arrow_context *context, hr_error *err);

// Adds `count` of `rows`, at least one, from position `first`.
// After a failure, the array may only be rolled back or cleared.
HR_MUST_USE hr_status hr_arrow_array_append(hr_arrow_array *array, const hr_vector *vector,
                                            hr_rows rows, uint32_t first, uint32_t count,
                                            hr_error *err);

// These reach children, but not dictionaries.
void hr_arrow_array_mark(hr_arrow_array *array);
void hr_arrow_array_roll_back(hr_arrow_array *array);
void hr_arrow_array_clear(hr_arrow_array *array);

// Writes the low `size_bytes` of `value` as item `index`. Arrow's order is the machine's.
static inline void hr_arrow_store(void *items, size_t index, size_t size_bytes, int64_t value) {
    switch (size_bytes) {
    case 1:
        ((int8_t *)items)[index] = (int8_t)value;
        break;
    case 2:
        ((int16_t *)items)[index] = (int16_t)value;
        break;
    case 4:
        ((int32_t *)items)[index] = (int32_t)value;
        break;
    default:
        ((int64_t *)items)[index] = value;
    }
}
