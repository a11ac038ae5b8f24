// vector.h: a run of one column's values: the one form that every operator reads.
//
// A vector is a view, and owns nothing: whoever lends it says how long it lasts. It knows its
// storage but not its type. Any encoding may stand for any type, at any depth. Rules:
// 1. Fixed-width data is aligned to its values, up to 8 bytes. Nothing past the end may be read.
// 2. What lies under a null is meaningless but safe: bools are 0 or 1, bytes and list and union
//    entries are in bounds, codes are below the dictionary's length. Numbers may be anything.
// 3. A row is null exactly when its validity says so. A code that names a null entry, a union row
//    whose member is null, and a struct's field under a null parent are all marked null.
// 4. A dictionary's values are flat, and there is at least one. They may repeat.
// 5. Strings are valid UTF-8.
#pragma once

#include <stdatomic.h>

#include "base/bits.h"
#include "vector/type.h"

// Operators work on at most this many rows at a time, so that their inputs stay in the CPU cache.
#define HR_CHUNK_ROWS 2048

typedef struct {
    uint64_t words[4]; // Two's complement, least significant first.
} hr_i256;

typedef struct {
    int32_t months;
    int32_t days;
    int64_t nanoseconds;
} hr_interval;

typedef struct {
    uint32_t offset; // Into the child. Entries may overlap, and come in any order.
    uint32_t size;
} hr_list_entry;

typedef struct {
    uint32_t child; // The position of the field, not its type id.
    uint32_t row;
} hr_union_entry;

typedef enum {
    HR_FLAT,       // One value for each row.
    HR_CONSTANT,   // Data, validity and children are those of a flat vector of one row.
    HR_DICTIONARY, // Data holds unsigned codes, validity is per row, and there are no children.
} hr_encoding;

typedef struct hr_dictionary hr_dictionary;
typedef struct hr_vector hr_vector;

struct hr_vector {
    hr_storage storage; // Of the values, whatever the encoding.
    hr_encoding encoding;
    uint32_t length;
    uint32_t code_bytes;     // HR_DICTIONARY: 1, 2 or 4.
    const uint8_t *validity; // NULL when no row is null.
    const void *data;
    hr_dictionary *dictionary;
    const hr_vector *children;
    uint32_t child_count;
};

// Immutable once shared. To remember work done per entry, retain the dictionary and compare
// pointers.
struct hr_dictionary {
    hr_vector values;
    hr_arena arena; // Holds the values.
    _Atomic uint32_t references;
};

// Some rows of a vector. Selections made by filters ascend; gathers take any order, and repeats.
typedef struct {
    const uint32_t *index; // NULL for the rows 0 to count - 1.
    uint32_t count;
} hr_rows;

// Vectors of one length, at most HR_CHUNK_ROWS, and the rows of them that count.
typedef struct {
    const hr_vector *columns;
    uint32_t column_count;
    uint32_t length;
    hr_rows rows;
} hr_chunk;

static inline hr_rows hr_rows_all(uint32_t count) {
    return (hr_rows){.count = count};
}

static inline uint32_t hr_rows_at(hr_rows rows, uint32_t position) {
    return rows.index == NULL ? position : rows.index[position];
}

static inline bool hr_vector_is_valid(const hr_vector *vector, uint32_t row) {
    return vector->validity == NULL ||
           hr_bit_get(vector->validity, vector->encoding == HR_CONSTANT ? 0 : row);
}

static inline uint32_t hr_vector_code(const hr_vector *vector, uint32_t row) {
    switch (vector->code_bytes) {
    case 1:
        return ((const uint8_t *)vector->data)[row];
    case 2:
        return ((const uint16_t *)vector->data)[row];
    default:
        return ((const uint32_t *)vector->data)[row];
    }
}

// The size of one element of `data`: a code or a value.
static inline size_t hr_vector_row_bytes(const hr_vector *vector) {
    return vector->encoding == HR_DICTIONARY ? vector->code_bytes
                                             : hr_storage_bytes(vector->storage);
}

// For code that goes value by value: returns the vector whose data and children hold the value of
// *row, and changes *row to its place there. Ask for validity first.
static inline const hr_vector *hr_vector_resolve(const hr_vector *vector, uint32_t *row) {
    if (vector->encoding == HR_DICTIONARY) {
        *row = hr_vector_code(vector, *row);
        return &vector->dictionary->values;
    }
    if (vector->encoding == HR_CONSTANT) {
        *row = 0;
    }
    return vector;
}

// An empty dictionary with one reference, for the caller to fill. NULL on failure.
HR_MUST_USE hr_dictionary *hr_dictionary_create(hr_memory *memory, hr_error *err);
hr_dictionary *hr_dictionary_retain(hr_dictionary *dictionary);
// Accepts NULL.
void hr_dictionary_release(hr_dictionary *dictionary);
// Retains `dictionary` until `arena` is reset or released.
HR_MUST_USE hr_status hr_dictionary_hold(hr_dictionary *dictionary, hr_arena *arena, hr_error *err);

// In what follows, *out lives in `arena` and may also borrow from the input, which it may replace.

// A constant null of any type.
HR_MUST_USE hr_status hr_vector_null(const hr_type *type, uint32_t length, hr_arena *arena,
                                     hr_vector *out, hr_error *err);

// Rows [offset, offset + length). Allocates only for a struct, or for validity when `offset` is
// not a multiple of 8.
HR_MUST_USE hr_status hr_vector_slice(const hr_vector *vector, uint32_t offset, uint32_t length,
                                      hr_arena *arena, hr_vector *out, hr_error *err);

// The given rows, in the same encoding. Free when `rows` has no index.
HR_MUST_USE hr_status hr_vector_gather(const hr_vector *vector, hr_rows rows, hr_arena *arena,
                                       hr_vector *out, hr_error *err);

// The given rows, with HR_FLAT at the top. Children may keep any encoding.
HR_MUST_USE hr_status hr_vector_flatten(const hr_vector *vector, hr_rows rows, hr_arena *arena,
                                        hr_vector *out, hr_error *err);

// The given rows, borrowing nothing: bytes and children are copied, and dictionaries held. A
// dictionary far larger than the rows is decoded instead, so a copy never keeps much more memory
// alive than its rows are worth.
HR_MUST_USE hr_status hr_vector_copy(const hr_vector *vector, hr_rows rows, hr_arena *arena,
                                     hr_vector *out, hr_error *err);

// Those of `rows` that are not null. `kept` has room for rows.count, and may be rows.index; it is
// used only if some row may be null.
hr_rows hr_vector_valid_rows(const hr_vector *vector, hr_rows rows, uint32_t *kept);
