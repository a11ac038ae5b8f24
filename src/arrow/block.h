// block.h: the unit in which append.c and leaf.c convert rows.
#pragma once

#include "arrow/array.h"

// Small, because each level of nesting keeps a block on the stack.
#define HR_BLOCK_ROWS 256

// Stand in for row numbers. A filler is a slot that the layout demands and no reader looks at,
// such as a field of a null struct: a null if the field allows it, or else zero or empty.
#define HR_ROW_NULL UINT32_MAX
#define HR_ROW_FILLER (UINT32_MAX - 1)

typedef struct {
    const hr_vector *flat; // Holds the data and children.
    uint32_t count;
    uint32_t rows[HR_BLOCK_ROWS];
} hr_arrow_block;

static inline bool hr_row_has_value(uint32_t row) {
    return row < HR_ROW_FILLER;
}

static inline size_t hr_arrow_code_bytes(const hr_arrow_array *array) {
    return hr_storage_bytes(hr_type_storage(hr_type_of(array->field->type->index_kind)));
}

// Each of these returns NULL, with `err` filled, on failure.

// Adds uninitialised bytes to one of the array's buffers, if the batch has room for them.
HR_MUST_USE void *hr_arrow_extend(hr_arrow_array *array, uint32_t buffer, size_t size,
                                  hr_error *err);
// Adds `count` offsets to the first buffer, after the leading zero.
HR_MUST_USE void *hr_arrow_extend_offsets(hr_arrow_array *array, size_t count, size_t offset_bytes,
                                          hr_error *err);
// Adds `count` clear bits to a bitmap of `length`, and returns the start of the bitmap.
HR_MUST_USE uint8_t *hr_arrow_extend_bits(hr_buffer *bits, int64_t length, size_t count,
                                          hr_error *err);

// Fails if `offset` is too large for a signed integer of `offset_bytes`.
HR_MUST_USE hr_status hr_arrow_check_offset(hr_arrow_array *array, uint64_t offset,
                                            size_t offset_bytes, hr_error *err);
// Fails, for a value that is outside its column's type.
HR_MUST_USE hr_status hr_arrow_fail_misfit(const hr_arrow_array *array, hr_error *err);

// The size of a value if Arrow lays it out just as a vector does; or else 0.
size_t hr_arrow_plain_bytes(const hr_type *type);

// Adds the values of a type that has no children. Validity and length are left to the caller.
HR_MUST_USE hr_status hr_arrow_append_leaf(hr_arrow_array *array, const hr_arrow_block *block,
                                           hr_error *err);
