// Functions that need Unicode's tables: normal forms, and the clusters of code points that a reader
// takes for one character.
#include <utf8proc.h>

#include "expr/function.h"
#include "expr/functions/characters.h"
#include "expr/functions/spelling.h"

// utf8proc puts marks in order in time that grows with the square of their number. Unicode's own
// stream-safe form allows 30.
#define CLUSTER_BYTES_MAX 4096

// Where the cluster that starts at byte `at` ends.
static size_t cluster_end(hr_bytes text, size_t at) {
    utf8proc_int32_t state = 0;
    int32_t previous = hr_first_code_point(hr_bytes_after(text, at));
    for (at = hr_character_end(text, at); at < text.size; at = hr_character_end(text, at)) {
        const int32_t next = hr_first_code_point(hr_bytes_after(text, at));
        if (utf8proc_grapheme_break_stateful(previous, next, &state)) {
            break;
        }
        previous = next;
    }
    return at;
}

static hr_status append_normalized(hr_call *call, hr_bytes cluster, utf8proc_option_t options) {
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)cluster.data;
    const utf8proc_ssize_t size = (utf8proc_ssize_t)cluster.size;
    utf8proc_ssize_t count = utf8proc_decompose(bytes, size, NULL, 0, options);
    HR_ASSERT(count >= 0); // Strings are valid UTF-8.
    utf8proc_int32_t *points = hr_call_spare_zeros(call, (size_t)count * sizeof *points);
    if (points == NULL) {
        return HR_NO_MEMORY;
    }
    count = utf8proc_decompose(bytes, size, points, count, options);
    count = utf8proc_normalize_utf32(points, count, options);
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        hr_append_code_point(call->text, points[i]);
    }
    return HR_OK;
}

// The variant holds the options that it adds to composing.
static hr_status normalize(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    if (hr_is_ascii(text.data, text.size)) {
        HR_RESULT(call, hr_bytes, row) = text;
        return HR_OK;
    }
    const int options = UTF8PROC_STABLE | UTF8PROC_COMPOSE | call->expr->function->variant;
    for (size_t at = 0, end; at < text.size; at = end) {
        end = cluster_end(text, at);
        if (end - at > CLUSTER_BYTES_MAX) {
            return hr_call_fail(call, row, "fails: one character has thousands of marks");
        }
        HR_TRY(
            append_normalized(call, hr_bytes_between(text, at, end), (utf8proc_option_t)options));
        HR_TRY(hr_checkpoint((end - at) * (end - at), call->err));
    }
    return hr_call_return_text(call, row);
}

// Passes at most *count clusters from byte *at, and sets *count to how many it passed.
static hr_status pass_clusters(hr_bytes text, size_t *at, hr_i128 *count, hr_error *err) {
    int64_t passed = 0;
    for (; passed < *count && *at < text.size; passed++) {
        const size_t start = *at;
        *at = cluster_end(text, start);
        HR_TRY(hr_checkpoint(*at - start, err));
    }
    *count = passed;
    return HR_OK;
}

typedef enum { LENGTH, LEFT, RIGHT, SUBSTRING } cluster_use;

// Positions mean what they do in left, right and substring.
static hr_status of_clusters(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    const cluster_use use = (cluster_use)call->expr->function->variant;
    hr_i128 length = INT64_MAX;
    HR_TRY(pass_clusters(text, &(size_t){0}, &length, call->err));
    if (use == LENGTH) {
        return hr_call_return_exact(call, row, length);
    }
    const hr_i128 n = hr_call_key(call, 1, row);
    hr_i128 from = 0;
    hr_i128 to = length;
    if (use == LEFT) {
        to = n >= 0 ? n : length + n;
    } else if (use == RIGHT) {
        from = n >= 0 ? length - n : -n;
    } else {
        const hr_i128 start = n >= 0 ? n - 1 : length + n;
        const hr_i128 end =
            call->argument_count == 3 ? start + hr_call_key(call, 2, row) : HR_MAX(start, length);
        from = HR_MIN(start, end);
        to = HR_MAX(start, end);
    }
    size_t first = 0;
    HR_TRY(pass_clusters(text, &first, &from, call->err));
    size_t last = first;
    to -= from;
    HR_TRY(pass_clusters(text, &last, &to, call->err));
    HR_RESULT(call, hr_bytes, row) = hr_bytes_between(text, first, last);
    return HR_OK;
}

const hr_function hr_unicode_functions[] = {
    /// # strings
    /// `nfc_normalize(s)`: The string in Unicode's normal form C.
    {"nfc_normalize", "s:s", .row = normalize},
    /// `strip_accents(s)`: The string without its accents.
    {"strip_accents", "s:s", .row = normalize, .variant = UTF8PROC_STRIPMARK},
    /// `length_grapheme(s)`, `left_grapheme`, `right_grapheme`, `substring_grapheme`: Like `length`
    ///   and so on, but they count what a reader sees as one character.
    {"length_grapheme", "s:i", .row = of_clusters, .variant = LENGTH},
    {"left_grapheme", "si:s", .row = of_clusters, .variant = LEFT},
    {"right_grapheme", "si:s", .row = of_clusters, .variant = RIGHT},
    {"substring_grapheme", "si?i:s", .row = of_clusters, .variant = SUBSTRING},
    {0},
};
