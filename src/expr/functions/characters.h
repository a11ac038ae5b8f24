// characters.h: searching and stepping through valid UTF-8. A character is a code point.
#pragma once

#include <string.h>

#include "memory/buffer.h"
#include "text/utf8.h"

#define HR_NOT_FOUND SIZE_MAX

static inline hr_bytes hr_bytes_between(hr_bytes text, size_t start, size_t end) {
    return (hr_bytes){text.data + start, end - start};
}

static inline hr_bytes hr_bytes_after(hr_bytes text, size_t start) {
    return hr_bytes_between(text, start, text.size);
}

// The byte at which `needle` first occurs, or HR_NOT_FOUND. Linear in the size of `text`.
size_t hr_bytes_find(hr_bytes text, hr_bytes needle);

// Where the character that starts at byte `at` ends.
static inline size_t hr_character_end(hr_bytes text, size_t at) {
    do {
        at++;
    } while (at < text.size && hr_utf8_is_continuation(text.data[at]));
    return at;
}

// Where the character that ends at byte `end` starts.
static inline size_t hr_character_start(hr_bytes text, size_t end) {
    do {
        end--;
    } while (end > 0 && hr_utf8_is_continuation(text.data[end]));
    return end;
}

int64_t hr_character_count(hr_bytes text);
// The size of the first `count` characters, or of all if there are fewer.
size_t hr_characters_size(hr_bytes text, int64_t count);
// The code point that starts the text, which is not empty.
int32_t hr_first_code_point(hr_bytes text);

void hr_append_code_point(hr_buffer *out, int32_t code_point);
// Maps each character by itself, so the result has as many.
void hr_append_in_case(hr_buffer *out, hr_bytes text, bool upper);
// The same, with checkpoints.
HR_MUST_USE hr_status hr_append_long_in_case(hr_buffer *out, hr_bytes text, bool upper,
                                             hr_error *err);
