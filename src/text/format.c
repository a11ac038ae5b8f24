// format.c: a value of any type as text. Numbers and times are spelt in format_number.c and
// format_time.c.
#include "text/format.h"

#include <nettle/base16.h>
#include <string.h>

#include "text/calendar.h"
#include "text/parse.h"
#include "vector/compare.h"

void hr_text_append_hex(hr_buffer *out, hr_bytes value) {
    char *digits = hr_buffer_extend(out, BASE16_ENCODE_LENGTH(value.size));
    if (digits != NULL) {
        base16_encode_update(digits, value.size, (const uint8_t *)value.data);
    }
}

// Printable ASCII as it is, and other bytes as \xFF.
static void append_binary(hr_buffer *out, hr_bytes value) {
    for (size_t i = 0; i < value.size; i++) {
        const uint8_t byte = (uint8_t)value.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '\\' && byte != '\'' && byte != '"') {
            hr_buffer_append_byte(out, (char)byte);
        } else {
            const char escape[] = {'\\', 'x', HR_UPPER_HEX_DIGITS[byte / 16],
                                   HR_UPPER_HEX_DIGITS[byte % 16]};
            hr_buffer_append(out, escape, sizeof escape);
        }
    }
}

static void append_uuid(hr_buffer *out, hr_bytes value) {
    static const size_t starts[] = {0, 4, 6, 8, 10, HR_UUID_BYTES};
    for (size_t i = 0; starts[i] < HR_MIN(value.size, HR_UUID_BYTES); i++) {
        if (i > 0) {
            hr_buffer_append_byte(out, '-');
        }
        const size_t end = HR_MIN(starts[i + 1], value.size);
        hr_text_append_hex(out, (hr_bytes){value.data + starts[i], end - starts[i]});
    }
}

static bool spells_null(const char *text, size_t size) {
    bool same = size == 4;
    for (size_t i = 0; same && i < size; i++) {
        same = (text[i] | 0x20) == "null"[i];
    }
    return same;
}

// Whether text inside a nested value could be taken for its punctuation, or for a null.
static bool needs_quotes(const char *text, size_t size) {
    if (hr_is_space(text[0]) || hr_is_space(text[size - 1]) || spells_null(text, size)) {
        return true;
    }
    for (size_t i = 0; i < size; i++) {
        if (text[i] != '\0' && strchr("\"'(),:=[\\]{}", text[i]) != NULL) {
            return true;
        }
    }
    return false;
}

// Puts single quotes round what was appended since `start`, and escapes what needs it.
static void quote_tail(hr_buffer *out, size_t start) {
    size_t from = out->size;
    size_t added = 2;
    for (size_t i = start; i < from; i++) {
        added += out->data[i] == '\'' || out->data[i] == '\\';
    }
    if (hr_buffer_extend(out, added) == NULL) {
        return;
    }
    char *to = out->data + out->size;
    *--to = '\'';
    while (from > start) {
        const char byte = out->data[--from];
        *--to = byte;
        if (byte == '\'' || byte == '\\') {
            *--to = '\\';
        }
    }
    *--to = '\'';
}

// A value inside a list, map or struct.
static void append_member(hr_buffer *out, const hr_type *type, const hr_vector *vector,
                          uint32_t row) {
    if (hr_vector_is_valid(vector, row) && vector->storage == HR_STORAGE_UNION) {
        const hr_vector *flat = hr_vector_resolve(vector, &row);
        const hr_union_entry entry = ((const hr_union_entry *)flat->data)[row];
        append_member(out, hr_type_value(type)->fields[entry.child].type,
                      &flat->children[entry.child], entry.row);
        return;
    }
    const size_t start = out->size;
    hr_text_append_value(out, type, vector, row);
    if (out->failed || !hr_vector_is_valid(vector, row) || hr_type_is_nested(type)) {
        return;
    }
    if (out->size == start || needs_quotes(out->data + start, out->size - start)) {
        quote_tail(out, start);
    }
}

static void append_map_entry(hr_buffer *out, const hr_type *type, const hr_vector *entries,
                             uint32_t row) {
    const hr_field *fields = hr_type_value(type)->fields;
    const hr_vector *flat = hr_vector_resolve(entries, &row);
    append_member(out, fields[0].type, &flat->children[0], row);
    hr_buffer_append_byte(out, '=');
    append_member(out, fields[1].type, &flat->children[1], row);
}

static void spell_list(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    const bool is_map = type->kind == HR_TYPE_MAP;
    const hr_list_entry entry = ((const hr_list_entry *)flat->data)[row];
    hr_buffer_append_byte(out, is_map ? '{' : '[');
    for (uint32_t i = 0; i < entry.size && hr_vector_walk_may_append(out); i++) {
        if (i > 0) {
            hr_buffer_append_text(out, ", ");
        }
        if (is_map) {
            append_map_entry(out, type->fields[0].type, flat->children, entry.offset + i);
        } else {
            append_member(out, type->fields[0].type, flat->children, entry.offset + i);
        }
    }
    hr_buffer_append_byte(out, is_map ? '}' : ']');
}

static void spell_struct(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    hr_buffer_append_byte(out, type->is_tuple ? '(' : '{');
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (i > 0) {
            hr_buffer_append_text(out, ", ");
        }
        if (!type->is_tuple) {
            const size_t start = out->size;
            hr_buffer_append_text(out, type->fields[i].name);
            quote_tail(out, start);
            hr_buffer_append_text(out, ": ");
        }
        append_member(out, type->fields[i].type, &flat->children[i], row);
    }
    hr_buffer_append_text(out, !type->is_tuple ? "}" : type->field_count == 1 ? ",)" : ")");
}

static void spell_decimal(hr_buffer *out, const hr_type *type, const hr_vector *flat,
                          uint32_t row) {
    const size_t start = out->size;
    if (flat->storage == HR_STORAGE_I256) {
        hr_text_append_decimal256(out, ((const hr_i256 *)flat->data)[row], type->scale);
    } else {
        hr_text_append_decimal128(out, ((const hr_i128 *)flat->data)[row], type->scale);
    }
    // A type with no room for a digit before the point is spelt without one: .500.
    if (type->precision == type->scale && !out->failed) {
        char *zero = out->data + start + (out->data[start] == '-');
        const size_t after = (size_t)(out->data + out->size - zero) - 1;
        if (after > 0 && zero[0] == '0' && zero[1] == '.') {
            memmove(zero, zero + 1, after);
            out->size--;
        }
    }
}

// Every integer storage but uint64.
static HR_ALWAYS_INLINE int64_t integer_at(const hr_vector *flat, uint32_t row) {
    switch (flat->storage) {
    case HR_STORAGE_I8:
        return ((const int8_t *)flat->data)[row];
    case HR_STORAGE_I16:
        return ((const int16_t *)flat->data)[row];
    case HR_STORAGE_I32:
        return ((const int32_t *)flat->data)[row];
    case HR_STORAGE_U8:
        return ((const uint8_t *)flat->data)[row];
    case HR_STORAGE_U16:
        return ((const uint16_t *)flat->data)[row];
    case HR_STORAGE_U32:
        return ((const uint32_t *)flat->data)[row];
    default:
        return ((const int64_t *)flat->data)[row];
    }
}

static void spell_bool(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    (void)type;
    const bool value = ((const uint8_t *)flat->data)[row];
    hr_buffer_append(out, value ? "true" : "false", strlen("false") - value);
}

static void spell_integer(hr_buffer *out, const hr_type *type, const hr_vector *flat,
                          uint32_t row) {
    (void)type;
    hr_text_append_i64(out, integer_at(flat, row));
}

static void spell_u64(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    (void)type;
    hr_text_append_u64(out, ((const uint64_t *)flat->data)[row]);
}

static void spell_f32(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    (void)type;
    hr_text_append_f32(out, ((const float *)flat->data)[row]);
}

static void spell_f64(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    (void)type;
    hr_text_append_f64(out, ((const double *)flat->data)[row]);
}

static void spell_date(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    const int64_t value = integer_at(flat, row);
    hr_text_append_date(out, type->kind == HR_TYPE_DATE32
                                 ? value
                                 : hr_floor_divide(value, HR_MILLISECONDS_PER_DAY));
}

static void spell_time(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    hr_text_append_time(out, integer_at(flat, row), type->unit);
}

static void spell_timestamp(hr_buffer *out, const hr_type *type, const hr_vector *flat,
                            uint32_t row) {
    hr_text_append_timestamp(out, ((const int64_t *)flat->data)[row], type->unit,
                             type->timezone != NULL);
}

static void spell_interval(hr_buffer *out, const hr_type *type, const hr_vector *flat,
                           uint32_t row) {
    (void)type;
    hr_text_append_interval(out, ((const hr_interval *)flat->data)[row]);
}

static void spell_bytes(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    const hr_bytes value = ((const hr_bytes *)flat->data)[row];
    if (type->kind == HR_TYPE_STRING) {
        hr_buffer_append(out, value.data, value.size);
    } else if (type->kind == HR_TYPE_UUID) {
        append_uuid(out, value);
    } else {
        append_binary(out, value);
    }
}

static void spell_union(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    const hr_union_entry entry = ((const hr_union_entry *)flat->data)[row];
    hr_text_append_value(out, type->fields[entry.child].type, &flat->children[entry.child],
                         entry.row);
}

static inline hr_speller *choose_speller(hr_type_kind kind, hr_storage storage) {
    switch (storage) {
    case HR_STORAGE_BOOL:
        return spell_bool;
    case HR_STORAGE_U64:
        return spell_u64;
    case HR_STORAGE_F32:
        return spell_f32;
    case HR_STORAGE_F64:
        return spell_f64;
    case HR_STORAGE_I128:
    case HR_STORAGE_I256:
        return spell_decimal;
    case HR_STORAGE_INTERVAL:
        return spell_interval;
    case HR_STORAGE_BYTES:
        return spell_bytes;
    case HR_STORAGE_LIST:
        return spell_list;
    case HR_STORAGE_STRUCT:
        return spell_struct;
    case HR_STORAGE_UNION:
        return spell_union;
    default:
        break;
    }
    switch (kind) {
    case HR_TYPE_DATE32:
    case HR_TYPE_DATE64:
        return spell_date;
    case HR_TYPE_TIME:
    case HR_TYPE_DURATION:
        return spell_time;
    case HR_TYPE_TIMESTAMP:
        return spell_timestamp;
    default:
        return spell_integer;
    }
}

hr_speller *hr_speller_of(const hr_type *type) {
    return choose_speller(type->kind, hr_type_storage(type));
}

void hr_text_append_value(hr_buffer *out, const hr_type *type, const hr_vector *vector,
                          uint32_t row) {
    if (!hr_vector_is_valid(vector, row)) {
        hr_buffer_append_text(out, "NULL");
        return;
    }
    type = hr_type_value(type);
    const hr_vector *flat = hr_vector_resolve(vector, &row);
    choose_speller(type->kind, flat->storage)(out, type, flat, row);
}
