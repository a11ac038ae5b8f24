// parse.h: values from text, whatever the locale. Space around a value is ignored. Each function
// returns false if the text does not spell such a value.
#pragma once

#include "vector/vector.h"

// A number in decimal digits, found but not yet converted.
typedef struct {
    hr_bytes digits; // With any point and underscores.
    int64_t whole_digits;
    int64_t fraction_digits;
    int64_t exponent; // Saturates far beyond the range of any type.
    bool negative;
    bool has_point;
    bool has_exponent;
} hr_numeral;

bool hr_numeral_scan(hr_bytes text, hr_numeral *out);
// The number times ten to the power of `scale`, with halves rounded away from zero. False if that
// does not fit.
bool hr_numeral_to_exact(const hr_numeral *numeral, int64_t scale, hr_i128 *out);

// 0x1F or 0b101.
bool hr_text_to_radix_integer(hr_bytes text, hr_i128 *out);
// Correctly rounded. These also read inf, infinity and nan.
bool hr_text_to_f32(hr_bytes text, float *out);
bool hr_text_to_f64(hr_bytes text, double *out);
bool hr_text_to_bool(hr_bytes text, bool *out);

// A date and time as written.
typedef struct {
    int64_t days;
    int64_t nanoseconds; // Into the day; 24:00:00 is allowed.
    int64_t offset_seconds;
    bool has_offset;
    hr_bytes zone; // A name in place of the offset, if its size is not 0.
} hr_written_time;

// A date, then perhaps a time, then perhaps an offset from UTC or the name of a zone.
bool hr_text_to_moment(hr_bytes text, hr_written_time *out);
// The same, in a format of strptime. The letters that may follow a % are these.
#define HR_MOMENT_SPECIFIERS "YymdjGVUWuwHIMSgfnaAbBhpzZFxTXc%"
bool hr_text_to_moment_as(hr_bytes text, hr_bytes format, hr_written_time *out);
// The letter of the specifier that starts at format[*at], or NUL. Leaves *at on it.
char hr_format_specifier_at(hr_bytes format, size_t *at);
// A time, then perhaps an offset; or a whole moment.
bool hr_text_to_time(hr_bytes text, hr_written_time *out);
bool hr_text_to_interval(hr_bytes text, hr_interval *out);

hr_bytes hr_text_trim_space(hr_bytes text);
// `word` is in lower case; the text may be in any.
bool hr_text_is_word(hr_bytes text, const char *word);

static inline bool hr_is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static inline bool hr_is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline char hr_ascii_lower(char byte) {
    return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

static inline bool hr_is_letter(char byte) {
    return hr_ascii_lower(byte) >= 'a' && hr_ascii_lower(byte) <= 'z';
}

// From 0 to 15, or -1.
static inline int hr_hex_digit(char byte) {
    const char letter = hr_ascii_lower(byte);
    return hr_is_digit(byte) ? byte - '0' : letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

// The byte that two hexadecimal digits spell, or -1. It does not read past a NUL.
static inline int hr_hex_byte(const char *digits) {
    const int high = hr_hex_digit(digits[0]);
    const int low = high >= 0 ? hr_hex_digit(digits[1]) : -1;
    return low >= 0 ? high * 16 + low : -1;
}
