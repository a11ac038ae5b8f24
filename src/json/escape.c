#include "json/escape.h"

#include <string.h>
#include <utf8proc.h>

#include "text/format.h"
#include "text/span.h"

#define REPLACEMENT_CHARACTER 0xfffd

static inline uint64_t mark_special(uint64_t word) {
    return hr_marks_below(word, ' ') | hr_marks_past_ascii(word) | hr_marks_equal(word, '"') |
           hr_marks_equal(word, '\\');
}

static bool is_invisible(int32_t code_point) {
    return hr_text_is_control(code_point) || utf8proc_category(code_point) == UTF8PROC_CATEGORY_CF;
}

static void append_escape(hr_buffer *out, int32_t code_point) {
    if (code_point > 0xffff) { // A surrogate pair.
        hr_buffer_printf(out, "\\u%04x", 0xd800 + ((code_point - 0x10000) >> 10));
        code_point = 0xdc00 + (code_point & 0x3ff);
    }
    hr_buffer_printf(out, "\\u%04x", code_point);
}

// Returns how many bytes of `text` it took.
static size_t append_special(hr_buffer *out, hr_bytes text, bool (*is_escaped)(int32_t)) {
    static const char named[] = "\"\\\n\r\t\b\f";
    const bool is_ascii = (uint8_t)text.data[0] < 0x80;
    const char *found = is_ascii ? memchr(named, text.data[0], sizeof named - 1) : NULL;
    if (found != NULL) {
        hr_buffer_append_byte(out, '\\');
        hr_buffer_append_byte(out, "\"\\nrtbf"[found - named]);
        return 1;
    }
    int32_t code_point;
    const utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &code_point);
    if (is_escaped == NULL && size > 0 && code_point < ' ') {
        hr_buffer_printf(out, "\\u%04X", code_point); // In capitals, as DuckDB's values have it.
    } else if (size > 0 && (is_escaped == NULL || !is_escaped(code_point))) {
        hr_buffer_append(out, text.data, (size_t)size);
    } else {
        append_escape(out, size > 0 ? code_point : REPLACEMENT_CHARACTER);
    }
    return size > 0 ? (size_t)size : 1;
}

static void append_quoted(hr_buffer *out, hr_bytes text, bool (*is_escaped)(int32_t)) {
    hr_buffer_append_byte(out, '"');
    for (size_t at = 0; at < text.size;) {
        const size_t plain = hr_text_span((hr_bytes){text.data + at, text.size - at}, mark_special);
        hr_buffer_append(out, text.data + at, plain);
        at += plain;
        if (at < text.size) {
            at += append_special(out, (hr_bytes){text.data + at, text.size - at}, is_escaped);
        }
    }
    hr_buffer_append_byte(out, '"');
}

void hr_json_append_value_string(hr_buffer *out, hr_bytes text) {
    append_quoted(out, text, NULL);
}

void hr_json_append_string(hr_buffer *out, hr_bytes text) {
    append_quoted(out, text, hr_text_is_control);
}

void hr_json_append_label(hr_buffer *out, const char *text) {
    append_quoted(out, (hr_bytes){text, strlen(text)}, is_invisible);
}
