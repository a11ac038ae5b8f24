// format.h: values as text, spelt as DuckDB's CAST to VARCHAR spells them, whatever the locale.
// Everything appends to a buffer, whose failure sticks: call hr_buffer_check before using it.
#pragma once

#include "memory/buffer.h"
#include "vector/vector.h"

// One row of a vector of `type`, in any encoding. A null is spelt NULL.
void hr_text_append_value(hr_buffer *out, const hr_type *type, const hr_vector *vector,
                          uint32_t row);

// The same for a row of a flat vector that is not null. `type` has no wrapper. A loop over many
// rows chooses its speller once.
typedef void hr_speller(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row);
hr_speller *hr_speller_of(const hr_type *type);

void hr_text_append_i64(hr_buffer *out, int64_t value);
void hr_text_append_u64(hr_buffer *out, uint64_t value);
// The fewest digits that read back as the same value: 1.0, 0.1, 1e+16, nan, -inf.
void hr_text_append_f32(hr_buffer *out, float value);
void hr_text_append_f64(hr_buffer *out, double value);
// The same with exponents where JavaScript has them: 10000000000000000.0, 1e21, 1e-7.
void hr_text_append_json_f64(hr_buffer *out, double value);
// `value` times ten to the power of minus `scale`, with no exponent unless that is beyond 76.
void hr_text_append_decimal128(hr_buffer *out, hr_i128 value, int32_t scale);
void hr_text_append_decimal256(hr_buffer *out, hr_i256 value, int32_t scale);

// 2024-02-29, or 0044-03-15 (BC).
void hr_text_append_date(hr_buffer *out, int64_t days);
// 13:05:09.25. Fractions keep every digit but the zeros at their end.
void hr_text_append_time(hr_buffer *out, int64_t value, hr_time_unit unit);
// 2024-02-29 13:05:09.25, and +00 after it if `zoned`.
void hr_text_append_timestamp(hr_buffer *out, int64_t value, hr_time_unit unit, bool zoned);
// ISO 8601: 2024-02-29, or -0043-03-15.
void hr_text_append_iso_date(hr_buffer *out, int64_t days);
// ISO 8601, with nine digits: 2024-02-29T13:05:09.250000000, and Z after it if `zoned`.
void hr_text_append_iso_timestamp(hr_buffer *out, int64_t value, hr_time_unit unit, bool zoned);
// 1 year 2 months 3 days 04:05:06.5.
void hr_text_append_interval(hr_buffer *out, hr_interval value);
// Two hexadecimal digits for each byte, in lower case.
void hr_text_append_hex(hr_buffer *out, hr_bytes value);
#define HR_UPPER_HEX_DIGITS "0123456789ABCDEF"

// One character as a terminal should get it. What a terminal would obey rather than show becomes
// an escape such as \n, \x1b or \u202e: control codes, marks that reorder or break lines, and
// bytes that are not UTF-8.
typedef struct {
    char text[8];
    uint8_t size;
    uint8_t source_size; // The bytes of the input that it stands for.
    uint8_t width;       // In terminal cells.
} hr_shown_character;

// The first character of `text`, which is not empty.
hr_shown_character hr_text_show_character(hr_bytes text);
// Appends every character of `text` in that way, and returns their width.
size_t hr_text_append_safe(hr_buffer *out, hr_bytes text);
// The same, but past `width_max`, which is at least 1, the text is cut and ends in an ellipsis.
size_t hr_text_append_cut(hr_buffer *out, hr_bytes text, size_t width_max);
// Whether a terminal would obey this code point rather than show it. All such are below U+10000.
bool hr_text_is_control(int32_t code_point);
