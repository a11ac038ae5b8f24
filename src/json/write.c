#include "json/write.h"

#include <float.h>
#include <math.h>

#include "base/checkpoint.h"
#include "text/format.h"
#include "text/parse.h"
#include "json/escape.h"

#define INDENT_BYTES 4

static void write_double(double value, hr_buffer *out) {
    if (isfinite(value)) {
        hr_text_append_json_f64(out, value);
    } else {
        hr_buffer_append_text(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
    }
}

// Whether a number has more digits than any double needs, from the first to the last that is not 0.
static bool is_finer_than_double(hr_bytes number) {
    size_t count = 0;
    for (size_t i = 0; i < number.size && hr_ascii_lower(number.data[i]) != 'e'; i++) {
        const char byte = number.data[i];
        count += hr_is_digit(byte) && (count > 0 || byte != '0');
        if (count > DBL_DECIMAL_DIG && byte >= '1' && byte <= '9') {
            return true;
        }
    }
    return false;
}

// A fraction gets its shortest spelling, unless a double cannot hold it.
static void write_atom(hr_bytes atom, hr_buffer *out) {
    const size_t sign = atom.data[0] == '-';
    const size_t digits = hr_quick_count_digits(atom.data + sign);
    double value;
    if (digits > 0 && sign + digits < atom.size && !is_finer_than_double(atom) &&
        hr_text_to_f64(atom, &value) && isfinite(value)) {
        write_double(value, out);
        return;
    }
    const size_t dropped = sign == 1 && atom.size == 2 && atom.data[1] == '0';
    hr_buffer_append(out, atom.data + dropped, atom.size - dropped);
}

static void write_string(hr_json_reader *reader, hr_json_string string, hr_buffer *out) {
    if (string.has_escapes) {
        hr_json_append_value_string(out, hr_json_string_text(reader, string));
    } else {
        hr_buffer_append(out, string.inside.data - 1, string.inside.size + 2);
    }
}

void hr_json_write_key(hr_json_reader *reader, hr_json_string key, hr_buffer *out) {
    write_string(reader, key, out);
    hr_buffer_append_byte(out, ':');
}

void hr_json_write_comma(hr_buffer *out) {
    if (out->size > 0 && !hr_json_is_nested(&out->data[out->size - 1])) {
        hr_buffer_append_byte(out, ',');
    }
}

static void start_line(bool is_pretty, size_t depth, hr_buffer *out) {
    if (is_pretty) {
        hr_buffer_append_byte(out, '\n');
        hr_buffer_append_repeated(out, ' ', depth * INDENT_BYTES);
    }
}

static const char *write_value(hr_json_reader *reader, const char *at, bool is_pretty, size_t depth,
                               hr_buffer *out) {
    if (!hr_json_is_nested(at)) {
        const hr_bytes value = hr_json_value_at(reader, at);
        if (*at == '"') {
            write_string(reader, hr_json_string_of(value), out);
        } else {
            write_atom(value, out);
        }
        return at + value.size;
    }
    hr_json_member each;
    hr_json_enter(reader, at, &each);
    hr_buffer_append_byte(out, *at);
    const bool has_members = each.value != NULL;
    while (each.value != NULL) {
        hr_json_write_comma(out);
        start_line(is_pretty, depth + 1, out);
        if (each.is_object) {
            hr_json_write_key(reader, each.key, out);
            hr_buffer_append_repeated(out, ' ', is_pretty);
        }
        hr_json_next(reader, write_value(reader, each.value, is_pretty, depth + 1, out), &each);
    }
    start_line(is_pretty && has_members, depth, out);
    hr_buffer_append_byte(out, each.is_object ? '}' : ']');
    return each.end;
}

const char *hr_json_write(hr_json_reader *reader, const char *at, hr_buffer *out) {
    return write_value(reader, at, false, 0, out);
}

void hr_json_write_pretty(hr_json_reader *reader, const char *at, hr_buffer *out) {
    write_value(reader, at, true, 0, out);
}

// ---- Values of SQL ----

// What a cast to text gives. Lent until the reader is next used.
static hr_bytes spell(hr_json_reader *reader, const hr_type *type, const hr_vector *vector,
                      uint32_t row) {
    hr_buffer *room = &reader->rooms[0];
    hr_text_append_value(room, type, vector, row);
    const hr_bytes text = {room->size > 0 ? room->data : "", room->size};
    room->size = 0;
    hr_json_note(reader, hr_buffer_check(room, reader->err));
    return text;
}

static void write_field(hr_json_reader *reader, const hr_field *field, bool has_name,
                        const hr_vector *vector, uint32_t row, hr_buffer *out) {
    hr_json_write_comma(out);
    if (has_name) {
        hr_json_append_value_string(out, hr_bytes_of(field->name));
        hr_buffer_append_byte(out, ':');
    }
    hr_json_write_row(reader, field->type, vector, row, out);
}

static void write_items(hr_json_reader *reader, const hr_type *type, const hr_vector *flat,
                        uint32_t row, hr_buffer *out) {
    const hr_list_entry list = ((const hr_list_entry *)flat->data)[row];
    const hr_type *item_type = hr_type_value(type->fields[0].type);
    for (uint32_t i = 0; i < list.size && reader->status == HR_OK && !out->failed; i++) {
        const size_t start = out->size;
        uint32_t item = list.offset + i;
        if (type->kind == HR_TYPE_LIST) {
            write_field(reader, type->fields, false, flat->children, item, out);
        } else {
            const hr_vector *sides = hr_vector_resolve(flat->children, &item)->children;
            hr_json_write_comma(out);
            hr_json_append_value_string(out,
                                        spell(reader, item_type->fields[0].type, &sides[0], item));
            hr_buffer_append_byte(out, ':');
            hr_json_write_row(reader, item_type->fields[1].type, &sides[1], item, out);
        }
        hr_json_note(reader, hr_checkpoint(out->size - start, reader->err));
    }
}

static void write_nested(hr_json_reader *reader, const hr_type *type, const hr_vector *flat,
                         uint32_t row, hr_buffer *out) {
    const bool is_array = type->kind == HR_TYPE_LIST || type->is_tuple;
    hr_buffer_append_byte(out, is_array ? '[' : '{');
    if (type->kind == HR_TYPE_STRUCT) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            write_field(reader, &type->fields[i], !is_array, &flat->children[i], row, out);
        }
    } else if (type->kind == HR_TYPE_UNION) {
        const hr_union_entry member = ((const hr_union_entry *)flat->data)[row];
        write_field(reader, &type->fields[member.child], true, &flat->children[member.child],
                    member.row, out);
    } else {
        write_items(reader, type, flat, row, out);
    }
    hr_buffer_append_byte(out, is_array ? ']' : '}');
}

void hr_json_write_row(hr_json_reader *reader, const hr_type *type, const hr_vector *vector,
                       uint32_t row, hr_buffer *out) {
    if (reader->status != HR_OK || !hr_vector_is_valid(vector, row)) {
        hr_buffer_append_text(out, "null");
        return;
    }
    type = hr_type_value(type);
    const hr_vector *flat = hr_vector_resolve(vector, &row);
    hr_bytes value;
    double number;
    if (hr_type_is_nested(type)) {
        write_nested(reader, type, flat, row, out);
    } else if (type->is_json) {
        if (hr_json_check(reader, ((const hr_bytes *)flat->data)[row], &value) == HR_OK) {
            hr_json_write(reader, value.data, out);
        }
    } else if (type->kind == HR_TYPE_STRING) {
        hr_json_append_value_string(out, ((const hr_bytes *)flat->data)[row]);
    } else if (hr_type_is_float(type)) {
        write_double(flat->storage == HR_STORAGE_F32 ? ((const float *)flat->data)[row]
                                                     : ((const double *)flat->data)[row],
                     out);
    } else if (type->kind == HR_TYPE_DECIMAL && type->precision <= DBL_DIG &&
               hr_text_to_f64(spell(reader, type, flat, row), &number)) {
        write_double(number, out);
    } else if (type->kind == HR_TYPE_BOOL || hr_type_is_numeric(type)) {
        hr_text_append_value(out, type, flat, row);
    } else {
        hr_json_append_value_string(out, spell(reader, type, flat, row));
    }
}
