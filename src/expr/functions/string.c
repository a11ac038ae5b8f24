// Functions of strings. Positions and lengths count code points, from 1. A result that is part of
// an argument borrows its bytes.
#include <utf8proc.h>

#include "expr/function.h"
#include "expr/functions/characters.h"
#include "expr/functions/list.h"
#include "expr/node.h"
#include "kernel/kernel.h"

enum { AT_START = 1, AT_END = 2 };

#define PREFETCH_ROWS 24

static hr_bytes text_at(const hr_call *call, uint32_t argument, uint32_t row) {
    return HR_ARGUMENT(call, hr_bytes, argument, row);
}

// Clamped far beyond the length of any string, so that sums of positions cannot overflow.
static int64_t count_at(const hr_call *call, uint32_t argument, uint32_t row) {
    const int64_t count = HR_ARGUMENT(call, int64_t, argument, row);
    return HR_MIN(HR_MAX(count, -INT64_MAX / 4), INT64_MAX / 4);
}

static hr_status return_part(hr_call *call, uint32_t row, hr_bytes part) {
    HR_RESULT(call, hr_bytes, row) = part;
    return HR_OK;
}

static hr_status return_integer(hr_call *call, uint32_t row, int64_t value) {
    HR_RESULT(call, int64_t, row) = value;
    return HR_OK;
}

static void append(hr_call *call, hr_bytes text) {
    hr_buffer_append(call->text, text.data, text.size);
}

static hr_status count_characters(hr_call *call, uint32_t row) {
    return return_integer(call, row, hr_character_count(text_at(call, 0, row)));
}

// A column's texts mostly lie in a row, so those of later rows are asked for ahead.
static bool count_all_characters(const hr_call *call) {
    const hr_bytes *texts = call->arguments[0].data;
    int64_t *out = call->out;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const hr_bytes later = texts[HR_MIN(row + PREFETCH_ROWS, count - 1)];
        __builtin_prefetch(later.data);
        __builtin_prefetch(later.data + later.size / 2);
        out[row] = hr_character_count(texts[row]);
    }
    return true;
}

static hr_status count_bytes(hr_call *call, uint32_t row) {
    return return_integer(call, row, (int64_t)text_at(call, 0, row).size);
}

static bool count_all_bytes(const hr_call *call) {
    const hr_bytes *texts = call->arguments[0].data;
    int64_t *out = call->out;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        out[row] = (int64_t)texts[row].size;
    }
    return true;
}

static const hr_expr *bind_length(hr_site *site) {
    const hr_type *type = hr_site_type(site, 0);
    if (hr_type_storage(type) == HR_STORAGE_LIST && site->function->row == count_characters) {
        return hr_site_call1(site, "cardinality", site->arguments[0]);
    }
    const bool binary = type->kind == HR_TYPE_BINARY;
    if (!binary && !hr_site_accept(site, 0, 's')) {
        return NULL;
    }
    const hr_routine routine =
        binary || site->function->row == count_bytes
            ? (hr_routine){.row = count_bytes, .loop = count_all_bytes}
            : (hr_routine){.row = count_characters, .loop = count_all_characters};
    return hr_site_finish(site, hr_type_of(HR_TYPE_INT64), routine);
}

static hr_status change_case(hr_call *call, uint32_t row) {
    HR_TRY(hr_append_long_in_case(call->text, text_at(call, 0, row), call->expr->function->variant,
                                  call->err));
    return hr_call_return_text(call, row);
}

// The characters from `start` to before `end`, counted from 0. Either may lie outside the text.
static hr_bytes characters_between(hr_bytes text, int64_t start, int64_t end) {
    start = HR_MAX(start, 0);
    text = hr_bytes_after(text, hr_characters_size(text, start));
    return end - start >= (int64_t)text.size
               ? text
               : hr_bytes_between(text, 0, hr_characters_size(text, end - start));
}

// A negative position counts from the end, and a negative length reaches backwards.
static hr_status substring(hr_call *call, uint32_t row) {
    const hr_bytes text = text_at(call, 0, row);
    const int64_t position = count_at(call, 1, row);
    const int64_t start = position >= 0 ? position - 1 : hr_character_count(text) + position;
    const int64_t end = call->argument_count == 3 ? start + count_at(call, 2, row) : INT64_MAX / 2;
    return return_part(call, row, characters_between(text, HR_MIN(start, end), HR_MAX(start, end)));
}

// A negative count says how many to leave out at the other end.
static hr_status take_end(hr_call *call, uint32_t row) {
    const hr_bytes text = text_at(call, 0, row);
    const int64_t count = count_at(call, 1, row);
    if (call->expr->function->variant == AT_START) {
        const int64_t end = count >= 0 ? count : hr_character_count(text) + count;
        return return_part(call, row, characters_between(text, 0, end));
    }
    const int64_t start = count >= 0 ? hr_character_count(text) - count : -count;
    return return_part(call, row, characters_between(text, start, INT64_MAX / 2));
}

static bool is_trimmed(const hr_call *call, uint32_t row, hr_bytes character) {
    if (call->argument_count == 2) {
        return hr_bytes_find(text_at(call, 1, row), character) != HR_NOT_FOUND;
    }
    return character.size == 1
               ? character.data[0] == ' '
               : utf8proc_category(hr_first_code_point(character)) == UTF8PROC_CATEGORY_ZS;
}

static hr_status trim(hr_call *call, uint32_t row) {
    hr_bytes text = text_at(call, 0, row);
    const int ends = call->expr->function->variant;
    const size_t work = call->argument_count == 2 ? text_at(call, 1, row).size : 1;
    while ((ends & AT_START) && text.size > 0) {
        const size_t size = hr_character_end(text, 0);
        if (!is_trimmed(call, row, hr_bytes_between(text, 0, size))) {
            break;
        }
        text = hr_bytes_after(text, size);
        HR_TRY(hr_checkpoint(work, call->err));
    }
    while ((ends & AT_END) && text.size > 0) {
        const size_t start = hr_character_start(text, text.size);
        if (!is_trimmed(call, row, hr_bytes_after(text, start))) {
            break;
        }
        text.size = start;
        HR_TRY(hr_checkpoint(work, call->err));
    }
    return return_part(call, row, text);
}

static hr_status append_copies(hr_call *call, hr_bytes text, int64_t count) {
    size_t size;
    if (count <= 0 || text.size == 0) {
        return HR_OK;
    }
    // A size that cannot be had fails the buffer at once.
    size = __builtin_mul_overflow(text.size, (size_t)count, &size) ? SIZE_MAX : size;
    char *copies = hr_buffer_extend(call->text, HR_MIN(size, SIZE_MAX / 4));
    HR_TRY(hr_buffer_check(call->text, call->err));
    for (size_t at = 0; at < size;) {
        const size_t step = HR_MIN(text.size, size - at);
        memcpy(copies + at, text.data, step);
        at += step;
        if (at < HR_CHECKPOINT_WORK) { // The copies so far serve as the text, so steps double.
            text = (hr_bytes){copies, at};
        }
        HR_TRY(hr_checkpoint(step, call->err));
    }
    return HR_OK;
}

static hr_status pad(hr_call *call, uint32_t row) {
    const hr_bytes text = text_at(call, 0, row);
    const int64_t wanted = count_at(call, 1, row);
    const hr_bytes filler = call->argument_count == 3 ? text_at(call, 2, row) : (hr_bytes){" ", 1};
    const int64_t missing = wanted - hr_character_count(text);
    if (missing <= 0) {
        return return_part(call, row, characters_between(text, 0, wanted));
    }
    const int64_t filler_count = hr_character_count(filler);
    if (filler_count == 0) {
        return hr_call_fail(call, row, "fails: there is nothing to pad with");
    }
    if (call->expr->function->variant == AT_END) {
        append(call, text);
    }
    HR_TRY(append_copies(call, filler, missing / filler_count));
    append(call, characters_between(filler, 0, missing % filler_count));
    if (call->expr->function->variant == AT_START) {
        append(call, text);
    }
    return hr_call_return_text(call, row);
}

static hr_status repeat(hr_call *call, uint32_t row) {
    HR_TRY(append_copies(call, text_at(call, 0, row), count_at(call, 1, row)));
    return hr_call_return_text(call, row);
}

static hr_status reverse(hr_call *call, uint32_t row) {
    const hr_bytes text = text_at(call, 0, row);
    for (size_t end = text.size; end > 0;) {
        const size_t start = hr_character_start(text, end);
        append(call, hr_bytes_between(text, start, end));
        end = start;
        HR_TRY(hr_checkpoint(1, call->err));
    }
    return hr_call_return_text(call, row);
}

static hr_status replace(hr_call *call, uint32_t row) {
    hr_bytes text = text_at(call, 0, row);
    const hr_bytes old = text_at(call, 1, row);
    size_t at = old.size > 0 ? hr_bytes_find(text, old) : HR_NOT_FOUND;
    if (at == HR_NOT_FOUND) {
        return return_part(call, row, text);
    }
    for (; at != HR_NOT_FOUND; at = hr_bytes_find(text, old)) {
        append(call, hr_bytes_between(text, 0, at));
        append(call, text_at(call, 2, row));
        text = hr_bytes_after(text, at + old.size);
        HR_TRY(hr_checkpoint(at + old.size + text_at(call, 2, row).size, call->err));
    }
    append(call, text);
    return hr_call_return_text(call, row);
}

static hr_status translate(hr_call *call, uint32_t row) {
    const hr_bytes text = text_at(call, 0, row);
    const hr_bytes old = text_at(call, 1, row);
    for (size_t at = 0; at < text.size; at = hr_character_end(text, at)) {
        hr_bytes character = hr_bytes_between(text, at, hr_character_end(text, at));
        const size_t found = hr_bytes_find(old, character);
        if (found != HR_NOT_FOUND) {
            const int64_t place = hr_character_count(hr_bytes_between(old, 0, found));
            character = characters_between(text_at(call, 2, row), place, place + 1);
        }
        append(call, character);
        HR_TRY(hr_checkpoint(1 + old.size, call->err));
    }
    return hr_call_return_text(call, row);
}

// Where the first field ends, or HR_NOT_FOUND if it is the last. With no separator, each character
// is a field.
static size_t field_end(hr_bytes text, hr_bytes separator) {
    if (separator.size == 1) {
        const char *found = memchr(text.data, separator.data[0], text.size);
        return found != NULL ? (size_t)(found - text.data) : HR_NOT_FOUND;
    }
    if (separator.size > 0) {
        return hr_bytes_find(text, separator);
    }
    const size_t end = hr_character_end(text, 0);
    return end < text.size ? end : HR_NOT_FOUND;
}

static hr_status find_field(hr_bytes text, hr_bytes separator, int64_t wanted, hr_bytes *out,
                            hr_error *err) {
    if (wanted < 0) {
        wanted += 2;
        hr_bytes rest = text;
        for (size_t end; (end = field_end(rest, separator)) != HR_NOT_FOUND; wanted++) {
            rest = hr_bytes_after(rest, end + separator.size);
            HR_TRY(hr_checkpoint(end + separator.size, err));
        }
    }
    size_t end = field_end(text, separator);
    for (; wanted > 1 && end != HR_NOT_FOUND; wanted--) {
        text = hr_bytes_after(text, end + separator.size);
        HR_TRY(hr_checkpoint(end + separator.size, err));
        end = field_end(text, separator);
    }
    *out = hr_bytes_between(text, 0, wanted == 1 ? HR_MIN(end, text.size) : 0);
    return HR_OK;
}

static hr_status return_field(hr_call *call, uint32_t row, hr_bytes separator, int64_t number) {
    return find_field(text_at(call, 0, row), separator, number, &HR_RESULT(call, hr_bytes, row),
                      call->err);
}

static hr_status split_part(hr_call *call, uint32_t row) {
    return return_field(call, row, text_at(call, 1, row), count_at(call, 2, row));
}

typedef struct {
    hr_bytes separator;
    int64_t number;
} field_choice;

// What a kernel searches between two checkpoints, in well under a millisecond.
#define KERNEL_BYTES_MAX (256 * HR_KIB)

static bool split_by_constants(const hr_call *call) {
    const field_choice choice = *(const field_choice *)call->state;
    const hr_bytes *texts = call->arguments[0].data;
    for (uint32_t row = 0; row < call->count; row++) {
        if (find_field(texts[row], choice.separator, choice.number, &HR_RESULT(call, hr_bytes, row),
                       call->err) != HR_OK) {
            return false;
        }
    }
    return true;
}

// For a separator of one byte, and a field that is counted from the start.
static bool split_at_byte(const hr_call *call) {
    const field_choice choice = *(const field_choice *)call->state;
    const hr_bytes *texts = call->arguments[0].data;
    for (uint32_t row = 0; row < call->count;) {
        row += hr_kernels()->find_fields(texts + row, call->count - row, choice.separator.data[0],
                                         (uint64_t)choice.number - 1, KERNEL_BYTES_MAX,
                                         &HR_RESULT(call, hr_bytes, row));
        if (hr_checkpoint(KERNEL_BYTES_MAX, call->err) != HR_OK) {
            return false;
        }
    }
    return true;
}

static hr_status split_row_by_constants(hr_call *call, uint32_t row) {
    const field_choice *choice = call->state;
    return return_field(call, row, choice->separator, choice->number);
}

static const hr_expr *bind_split_part(hr_site *site) {
    const hr_type *type = hr_type_of(HR_TYPE_STRING);
    if (!hr_node_is_value(site->arguments[1]) || !hr_node_is_value(site->arguments[2])) {
        return hr_site_finish(site, type, (hr_routine){.row = split_part});
    }
    const field_choice choice = {hr_node_bytes(site->arguments[1]),
                                 *(const int64_t *)site->arguments[2]->value.data};
    const bool is_at_byte = choice.separator.size == 1 && choice.number > 0;
    const hr_routine routine = {.row = split_row_by_constants,
                                .loop = is_at_byte ? split_at_byte : split_by_constants,
                                .operand_count = 1,
                                .loop_has_checkpoints = is_at_byte};
    return hr_site_finish_with(site, type, routine, &choice, sizeof choice);
}

// A null separator occurs nowhere.
static hr_status cut_fields(hr_call *call, uint32_t row) {
    hr_bytes text = text_at(call, 0, row);
    if (hr_vector_is_valid(&call->arguments[1], row)) {
        const hr_bytes separator = text_at(call, 1, row);
        if (text.size == 0 && separator.size == 0) {
            return HR_OK;
        }
        for (size_t end; (end = field_end(text, separator)) != HR_NOT_FOUND;) {
            hr_list_add_piece(call, hr_bytes_between(text, 0, end));
            text = hr_bytes_after(text, end + separator.size);
            HR_TRY(hr_checkpoint(end + separator.size, call->err));
        }
    }
    HR_TRY(hr_checkpoint(text.size, call->err));
    hr_list_add_piece(call, text);
    return HR_OK;
}

static hr_status split(hr_call *call, hr_vector *out) {
    return hr_list_cut_rows(call, cut_fields, out);
}

static const hr_expr *bind_split(hr_site *site) {
    return hr_site_finish(site, hr_list_of_strings(site),
                          (hr_routine){.vector = split, .sees_nulls = true});
}

static hr_status has_part(hr_call *call, uint32_t row) {
    const hr_bytes text = text_at(call, 0, row);
    const hr_bytes part = text_at(call, 1, row);
    const int where = call->expr->function->variant;
    HR_RESULT(call, uint8_t, row) = where == AT_START ? hr_bytes_start_with(text, part)
                                    : where == AT_END ? hr_bytes_end_with(text, part)
                                                      : hr_bytes_find(text, part) != HR_NOT_FOUND;
    return HR_OK;
}

static bool contains_constant(const hr_call *call) {
    const hr_bytes part = *(const hr_bytes *)call->state;
    const hr_bytes *texts = call->arguments[0].data;
    uint8_t *out = call->out;
    if (hr_is_short_needle(part)) {
        hr_kernels()->contain_needle(texts, call->count, part, out);
    } else {
        for (uint32_t row = 0; row < call->count; row++) {
            out[row] = hr_bytes_find(texts[row], part) != HR_NOT_FOUND;
        }
    }
    return true;
}

static const hr_expr *bind_contains(hr_site *site) {
    if (hr_site_type(site, 0)->kind == HR_TYPE_LIST) {
        return hr_site_call2(site, "list_contains", site->arguments[0], site->arguments[1]);
    }
    if (hr_site_type(site, 0)->kind == HR_TYPE_MAP) {
        return hr_site_call2(site, "map_contains", site->arguments[0], site->arguments[1]);
    }
    if (!hr_site_accept(site, 0, 's') || !hr_site_accept(site, 1, 's')) {
        return NULL;
    }
    hr_routine routine = {.row = has_part};
    if (hr_node_is_value(site->arguments[1])) {
        routine = (hr_routine){
            .loop = contains_constant, .state = site->arguments[1]->value.data, .operand_count = 1};
    }
    return hr_site_finish(site, hr_type_of(HR_TYPE_BOOL), routine);
}

static hr_status position_of(hr_call *call, uint32_t row) {
    const hr_bytes text = text_at(call, 0, row);
    const size_t at = hr_bytes_find(text, text_at(call, 1, row));
    return return_integer(
        call, row, at == HR_NOT_FOUND ? 0 : hr_character_count(hr_bytes_between(text, 0, at)) + 1);
}

static hr_status code_point_of(hr_call *call, uint32_t row) {
    const hr_bytes text = text_at(call, 0, row);
    return return_integer(
        call, row, text.size > 0 ? hr_first_code_point(text) : call->expr->function->variant);
}

static hr_status character_of(hr_call *call, uint32_t row) {
    const int64_t code_point = HR_ARGUMENT(call, int64_t, 0, row);
    if (code_point != (int32_t)code_point || !utf8proc_codepoint_valid((int32_t)code_point)) {
        return hr_call_fail(call, row, "fails: that is not a Unicode code point");
    }
    hr_append_code_point(call->text, (int32_t)code_point);
    return hr_call_return_text(call, row);
}

typedef enum { JOIN_STRICTLY, JOIN_SKIPPING_NULLS, JOIN_WITH_SEPARATOR } joining;

static hr_status join(hr_call *call, uint32_t row) {
    const bool separated = call->expr->function->variant == JOIN_WITH_SEPARATOR;
    if (separated && !hr_vector_is_valid(&call->arguments[0], row)) {
        return hr_call_return_null(call, row);
    }
    bool first = true;
    for (uint32_t i = separated; i < call->argument_count; i++) {
        if (hr_vector_is_valid(&call->arguments[i], row)) {
            if (separated && !first) {
                append(call, text_at(call, 0, row));
            }
            append(call, text_at(call, i, row));
            first = false;
        }
    }
    return hr_call_return_text(call, row);
}

static const hr_expr *bind_join(hr_site *site) {
    const bool strict = site->function->variant == JOIN_STRICTLY;
    bool binary = strict;
    for (uint32_t i = 0; i < site->count; i++) {
        if (hr_site_type(site, i)->kind == HR_TYPE_LIST) {
            return hr_site_mismatch(site);
        }
        binary = binary && hr_site_type(site, i)->kind == HR_TYPE_BINARY;
    }
    const hr_type *type = hr_type_of(binary ? HR_TYPE_BINARY : HR_TYPE_STRING);
    return hr_site_cast_all(site, type)
               ? hr_site_finish(site, type, (hr_routine){.row = join, .sees_nulls = !strict})
               : NULL;
}

const hr_function hr_string_functions[] = {
    /// # strings
    /// `length(s)`: The number of characters.
    {"length", ".", .row = count_characters, .bind = bind_length},
    /// `octet_length(s)`: The number of bytes.
    {"octet_length", ".", .row = count_bytes, .bind = bind_length},
    /// `lower(s)`, `upper(s)`: The string in lower or upper case, character by character, in any
    ///   script.
    {"lower", "s:s", .row = change_case, .variant = false},
    {"upper", "s:s", .row = change_case, .variant = true},
    /// `substring(s, start[, length])`, `s[i]`: A part of the string. A negative start counts from
    ///   the end.
    {"substring", "si?i:s", .row = substring},
    /// `left(s, n)`, `right(s, n)`: The first or last `n` characters. A negative `n` leaves out
    ///   that many at the other end.
    {"left", "si:s", .row = take_end, .variant = AT_START},
    {"right", "si:s", .row = take_end, .variant = AT_END},
    /// `trim(s[, characters])`, `ltrim`, `rtrim`: The string without those characters at both ends,
    ///   its start or its end. By default it loses spaces, but not tabs or newlines.
    {"trim", "s?s:s", .row = trim, .variant = AT_START | AT_END},
    {"ltrim", "s?s:s", .row = trim, .variant = AT_START},
    {"rtrim", "s?s:s", .row = trim, .variant = AT_END},
    /// `lpad(s, length[, filler])`, `rpad`: The string padded to that length on the left or the
    ///   right, or cut to it.
    {"lpad", "si?s:s", .row = pad, .variant = AT_START},
    {"rpad", "si?s:s", .row = pad, .variant = AT_END},
    /// `repeat(s, n)`: The string, `n` times over.
    {"repeat", "si:s", .row = repeat},
    /// `reverse(s)`: The characters in the opposite order.
    {"reverse", "s:s", .row = reverse},
    /// `replace(s, old, new)`: The string with every `old` replaced by `new`.
    {"replace", "sss:s", .row = replace},
    /// `translate(s, from, to)`: The string with each character of `from` replaced by the one at
    ///   its place in `to`, or dropped if there is none.
    {"translate", "sss:s", .row = translate},
    /// `string_split(s, separator)`: A list of the fields. An empty separator gives the characters.
    {"string_split", "ss", .bind = bind_split},
    /// `split_part(s, separator, n)`: Field `n`, or an empty string if there is none. A negative
    ///   `n` counts from the end.
    {"split_part", "ssi", .bind = bind_split_part},
    /// # matching
    /// `starts_with(s, part)`, `ends_with(s, part)`, `contains(s, part)`: Whether the string has
    ///   that part at its start, at its end, or anywhere.
    {"starts_with", "ss:b", .row = has_part, .variant = AT_START},
    {"ends_with", "ss:b", .row = has_part, .variant = AT_END},
    {"contains", "..", .bind = bind_contains},
    /// `strpos(s, part)`, `position(part IN s)`: The position of the part, or 0 if it is absent.
    {"strpos", "ss:i", .row = position_of},
    /// # encodings
    /// `ascii(s)`, `unicode(s)`: The code point of the first character.
    // The variant is the result for an empty string.
    {"ascii", "s:i", .row = code_point_of, .variant = 0},
    {"unicode", "s:i", .row = code_point_of, .variant = -1},
    /// `chr(n)`: The character with that code point.
    {"chr", "i:s", .row = character_of},
    /// # strings
    /// `concat(a, ...)`, `concat_ws(separator, a, ...)`, `a || b`: The values joined as text. The
    ///   two functions skip nulls.
    {"||", "..", .bind = bind_join, .variant = JOIN_STRICTLY, .spelling = "$ || $"},
    {"concat", ".*", .bind = bind_join, .variant = JOIN_SKIPPING_NULLS},
    {"concat_ws", "s.*", .bind = bind_join, .variant = JOIN_WITH_SEPARATOR},
    {0},
};
