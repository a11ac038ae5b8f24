// write_value.h: turns the values of vectors into Parquet's physical values.
#pragma once

#include "format/parquet/write_schema.h"
#include "vector/vector.h"

// Appends some rows of a flat vector in the plain encoding, but a boolean as a whole byte. Fails if
// the stored type cannot hold one of them exactly.
HR_MUST_USE hr_status hr_parquet_write_values(const hr_parquet_written_leaf *leaf,
                                              const hr_vector *flat, hr_rows rows, hr_buffer *out,
                                              hr_error *err);
