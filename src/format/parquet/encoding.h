// encoding.h: decodes the values of a page that does not use the dictionary.
#pragma once

#include "format/parquet/schema.h"

// Sets *out to `count` physical values, at least one, of leaf->width_bytes each. Byte arrays lie in
// order in one run of memory, and only their hr_bytes are sure to be aligned. The array is in
// `bytes`, or in `scratch`, or, if it holds the bytes of strings, in `arena`.
HR_MUST_USE hr_status hr_parquet_decode_values(const hr_parquet_leaf *leaf, int32_t encoding,
                                               hr_bytes bytes, size_t count, hr_arena *arena,
                                               hr_arena *scratch, const void **out, hr_error *err);

// The bytes of one of those values.
static inline hr_bytes hr_parquet_value_bytes(const hr_parquet_leaf *leaf, const void *values,
                                              size_t index) {
    return leaf->physical == HR_PARQUET_BYTE_ARRAY
               ? ((const hr_bytes *)values)[index]
               : (hr_bytes){(const char *)values + index * leaf->width_bytes, leaf->width_bytes};
}
