#include "json/reader.h"

#include "base/checkpoint.h"
#include "text/parse.h"

hr_json_reader hr_json_reader_make(hr_memory *memory, hr_error *err) {
    const hr_buffer empty = hr_buffer_make(memory);
    return (hr_json_reader){.err = err, .copy = empty, .rooms = {empty, empty}};
}

void hr_json_reader_release(hr_json_reader *reader) {
    hr_buffer_release(&reader->copy);
    hr_buffer_release(&reader->rooms[0]);
    hr_buffer_release(&reader->rooms[1]);
}

static HR_ALWAYS_INLINE const char *skip_space(const char *at) {
    while (HR_UNLIKELY((uint8_t)*at <= ' ') &&
           (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')) {
        at++;
    }
    return at;
}

// For when the fault has been filled in.
static const char *stop(hr_json_reader *reader) {
    hr_json_note(reader, HR_INVALID_VALUE);
    return NULL;
}

static const char *fail(hr_json_reader *reader, const char *at, const char *problem) {
    hr_json_fail(&reader->fault, at, problem);
    return stop(reader);
}

const char *hr_json_load(hr_json_reader *reader, hr_bytes text) {
    reader->status = HR_OK;
    reader->source = text;
    char *copy = hr_buffer_reserve(&reader->copy, text.size + 1 + HR_JSON_PADDING_BYTES);
    if (copy == NULL) {
        reader->status = hr_buffer_check(&reader->copy, reader->err);
        return NULL;
    }
    memcpy(copy, text.data, text.size);
    memset(copy + text.size, 0, 1 + HR_JSON_PADDING_BYTES);
    return skip_space(copy);
}

hr_status hr_json_finish(hr_json_reader *reader, const char *end) {
    if (end != NULL && skip_space(end) != reader->copy.data + reader->source.size) {
        fail(reader, skip_space(end), "more after the value");
    }
    return reader->status;
}

hr_status hr_json_check(hr_json_reader *reader, hr_bytes text, hr_bytes *out) {
    const char *start = hr_json_load(reader, text);
    const char *end = start != NULL ? hr_json_skip(reader, start, 0) : NULL;
    *out = (hr_bytes){start, end != NULL ? (size_t)(end - start) : 0};
    return hr_json_finish(reader, end);
}

static const char *take_special_number(hr_json_reader *reader, const char *at) {
    hr_bytes word = {at + (*at == '-'), 0};
    while (hr_is_letter(word.data[word.size])) {
        word.size++;
    }
    const bool is_known = hr_text_is_word(word, "nan") || hr_text_is_word(word, "inf") ||
                          hr_text_is_word(word, "infinity");
    return is_known ? word.data + word.size : stop(reader);
}

static HR_ALWAYS_INLINE const char *take_key(hr_json_reader *reader, const char *at,
                                             hr_json_string *key) {
    if (HR_UNLIKELY(*at != '"')) {
        return fail(reader, at, "expected a key");
    }
    const char *end = hr_json_take_string(at, &key->has_escapes, &reader->fault);
    if (HR_UNLIKELY(end == NULL)) {
        return stop(reader);
    }
    key->inside = (hr_bytes){at + 1, (size_t)(end - at) - 2};
    end = skip_space(end);
    return HR_LIKELY(*end == ':') ? skip_space(end + 1) : fail(reader, end, "expected a colon");
}

// `at` follows a bracket or a comma.
static HR_ALWAYS_INLINE void start_member(hr_json_reader *reader, const char *at,
                                          hr_json_member *member) {
    at = skip_space(at);
    if (*at == (member->is_object ? '}' : ']')) {
        member->value = NULL;
        member->end = at + 1;
    } else {
        member->value = member->is_object ? take_key(reader, at, &member->key) : at;
    }
}

static HR_ALWAYS_INLINE void next_member(hr_json_reader *reader, const char *end,
                                         hr_json_member *member) {
    const char *start = member->value;
    member->value = NULL;
    if (HR_UNLIKELY(end == NULL)) {
        return;
    }
    reader->work += (size_t)(end - start) + member->key.inside.size;
    if (HR_UNLIKELY(reader->work >= HR_CHECKPOINT_WORK)) {
        reader->work = 0;
        if (reader->status != HR_OK ||
            !hr_json_note(reader, hr_checkpoint(HR_CHECKPOINT_WORK, reader->err))) {
            reader->work = HR_CHECKPOINT_WORK; // So every loop stops at its next member.
            return;
        }
    }
    end = skip_space(end);
    if (HR_LIKELY(*end == ',')) {
        start_member(reader, end + 1, member);
    } else if (*end == (member->is_object ? '}' : ']')) {
        member->end = end + 1;
    } else {
        fail(reader, end, member->is_object ? "expected a comma or }" : "expected a comma or ]");
    }
}

void hr_json_enter(hr_json_reader *reader, const char *at, hr_json_member *out) {
    *out = (hr_json_member){.is_object = *at == '{'};
    start_member(reader, at + 1, out);
}

void hr_json_next(hr_json_reader *reader, const char *end, hr_json_member *member) {
    next_member(reader, end, member);
}

static const char *skip_nested(hr_json_reader *reader, const char *at, uint32_t depth);

static HR_ALWAYS_INLINE const char *skip_value(hr_json_reader *reader, const char *at,
                                               uint32_t depth) {
    if (*at == '"') {
        bool has_escapes;
        const char *end = hr_json_take_string(at, &has_escapes, &reader->fault);
        return HR_LIKELY(end != NULL) ? end : stop(reader);
    }
    if (hr_json_is_nested(at)) {
        return skip_nested(reader, at, depth);
    }
    const char *end = hr_json_is_null(at) ? at + 4 : hr_json_take_atom(at, &reader->fault);
    return HR_LIKELY(end != NULL) ? end : take_special_number(reader, at);
}

static const char *skip_nested(hr_json_reader *reader, const char *at, uint32_t depth) {
    if (depth >= HR_JSON_DEPTH_MAX) {
        return fail(reader, at, "values are nested too deeply");
    }
    hr_json_member each = {.is_object = *at == '{'};
    start_member(reader, at + 1, &each);
    while (each.value != NULL) {
        next_member(reader, skip_value(reader, each.value, depth + 1), &each);
    }
    return each.end;
}

const char *hr_json_skip(hr_json_reader *reader, const char *at, uint32_t depth) {
    return skip_value(reader, at, depth);
}

int64_t hr_json_count_members(hr_json_reader *reader, const char *at, uint32_t depth) {
    int64_t count = 0;
    hr_json_member each;
    for (hr_json_enter(reader, at, &each); each.value != NULL; count++) {
        hr_json_next(reader, hr_json_skip(reader, each.value, depth + 1), &each);
    }
    return count;
}

hr_bytes hr_json_value_at(hr_json_reader *reader, const char *at) {
    const char *end = hr_json_skip(reader, at, 0);
    return (hr_bytes){at, end != NULL ? (size_t)(end - at) : 0};
}

hr_json_kind hr_json_kind_at(hr_json_reader *reader, const char *at) {
    if (hr_json_is_nested(at) || *at == '"') {
        return *at == '"' ? HR_JSON_STRING : *at == '[' ? HR_JSON_ARRAY : HR_JSON_OBJECT;
    }
    if (*at == 't' || *at == 'f' || hr_json_is_null(at)) {
        return *at == 'n' ? HR_JSON_NULL : HR_JSON_BOOL;
    }
    hr_numeral numeral;
    hr_i128 value;
    if (!hr_numeral_scan(hr_json_value_at(reader, at), &numeral) || numeral.has_point ||
        numeral.has_exponent || !hr_numeral_to_exact(&numeral, 0, &value) || value < INT64_MIN ||
        value > UINT64_MAX) {
        return HR_JSON_REAL;
    }
    return numeral.negative ? HR_JSON_SIGNED : HR_JSON_UNSIGNED;
}

const char *hr_json_kind_name(hr_json_kind kind) {
    static const char *const names[] = {"NULL",   "BOOLEAN", "UBIGINT", "BIGINT",
                                        "DOUBLE", "VARCHAR", "ARRAY",   "OBJECT"};
    return names[kind];
}

static hr_bytes text_in(hr_json_reader *reader, hr_json_string string, hr_buffer *room) {
    if (HR_LIKELY(!string.has_escapes)) {
        return string.inside;
    }
    char *to = hr_buffer_reserve(room, string.inside.size);
    if (to == NULL) {
        hr_json_note(reader, hr_buffer_check(room, reader->err));
        return string.inside;
    }
    return (hr_bytes){to, hr_json_unescape(string.inside, to)};
}

hr_bytes hr_json_string_text(hr_json_reader *reader, hr_json_string string) {
    return text_in(reader, string, &reader->rooms[0]);
}

bool hr_json_strings_equal(hr_json_reader *reader, hr_json_string a, hr_json_string b) {
    const hr_bytes left = text_in(reader, a, &reader->rooms[0]);
    const hr_bytes right = text_in(reader, b, &reader->rooms[1]);
    return hr_bytes_equal(left, right);
}
