// compare.h: SQL's order and equality of values. NaN equals NaN and is the largest number, -0.0
// equals 0.0, bytes compare as unsigned, and an interval's month is 30 days of 24 hours. Inside
// lists, structs and unions, null equals null and is larger than any value.
#pragma once

#include "memory/buffer.h"
#include "vector/vector.h"

int hr_bytes_compare(hr_bytes a, hr_bytes b);
// The length of an interval in nanoseconds, by which intervals compare.
hr_i128 hr_interval_span(hr_interval interval);

// Negative, zero or positive. The vectors have one storage and any encodings. Nulls are largest.
int hr_vector_compare(const hr_vector *a, uint32_t a_row, const hr_vector *b, uint32_t b_row);

// Appends bytes whose memcmp order is that of hr_vector_compare. Equal values give equal bytes,
// and no value's bytes are a prefix of another's, so keys of several columns may be joined.
void hr_vector_append_key(const hr_vector *vector, uint32_t row, hr_buffer *key);
