// convert.h: turns Parquet's physical values into those of a vector.
#pragma once

#include "format/parquet/schema.h"

// `stored` is `count` values, at least one, as encoding.h gives them. Writes them to `out` in the
// storage of the leaf's type, having checked them. Strings go on pointing at the same bytes.
HR_MUST_USE hr_status hr_parquet_convert(const hr_parquet_leaf *leaf, const void *stored,
                                         size_t count, void *out, hr_error *err);

// Cuts integers of 32 bits, at any alignment, down to 1, 2 or 4 bytes.
void hr_parquet_narrow(const void *restrict wide, size_t count, size_t width_bytes,
                       void *restrict out);
