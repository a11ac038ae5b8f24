// json.c: rows as JSON objects, in one array or one to a line. Whatever JSON's own types would
// round or cannot hold is a string.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "output/format.h"
#include "text/calendar.h"
#include "text/format.h"
#include "vector/compare.h"
#include "json/escape.h"

#define SHORT_KEY_BYTES 32

// A type, with what can be worked out once for all its values.
typedef struct json_node json_node;
struct json_node {
    const hr_type *type; // With no wrapper.
    hr_speller *spell;   // NULL for a nested type.
    bool is_quoted;      // What it spells is the inside of a string, and needs no escape.
    hr_bytes key;        // In an object: the name, quoted, and a colon. Padding follows it.
    json_node *children;
};

static void spell_string(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    (void)type;
    hr_json_append_string(out, ((const hr_bytes *)flat->data)[row]);
}

static void spell_hex(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    (void)type;
    hr_text_append_hex(out, ((const hr_bytes *)flat->data)[row]);
}

static void spell_decimal(hr_buffer *out, const hr_type *type, const hr_vector *flat,
                          uint32_t row) {
    if (flat->storage == HR_STORAGE_I128) {
        hr_text_append_decimal128(out, ((const hr_i128 *)flat->data)[row], type->scale);
    } else {
        hr_text_append_decimal256(out, ((const hr_i256 *)flat->data)[row], type->scale);
    }
}

static void spell_date(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    hr_text_append_iso_date(
        out, type->kind == HR_TYPE_DATE32
                 ? ((const int32_t *)flat->data)[row]
                 : hr_floor_divide(((const int64_t *)flat->data)[row], HR_MILLISECONDS_PER_DAY));
}

static void spell_timestamp(hr_buffer *out, const hr_type *type, const hr_vector *flat,
                            uint32_t row) {
    hr_text_append_iso_timestamp(out, ((const int64_t *)flat->data)[row], type->unit,
                                 type->timezone != NULL);
}

static void spell_float(hr_buffer *out, const hr_type *type, const hr_vector *flat, uint32_t row) {
    (void)type;
    const double value = flat->storage == HR_STORAGE_F32 ? ((const float *)flat->data)[row]
                                                         : ((const double *)flat->data)[row];
    if (isnan(value)) {
        hr_buffer_append_text(out, "\"NaN\"");
    } else if (isinf(value)) {
        hr_buffer_append_text(out, value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
    } else if (flat->storage == HR_STORAGE_F32) {
        hr_text_append_f32(out, (float)value);
    } else {
        hr_text_append_f64(out, value);
    }
}

static hr_speller *choose_speller(const hr_type *type) {
    switch (type->kind) {
    case HR_TYPE_STRING:
        return spell_string;
    case HR_TYPE_BINARY:
        return spell_hex;
    case HR_TYPE_DECIMAL:
        return spell_decimal;
    case HR_TYPE_DATE32:
    case HR_TYPE_DATE64:
        return spell_date;
    case HR_TYPE_TIMESTAMP:
        return spell_timestamp;
    default:
        return hr_type_is_nested(type)  ? NULL
               : hr_type_is_float(type) ? spell_float
                                        : hr_speller_of(type);
    }
}

// Keys are most of the text, and a copy of a constant size is no call.
static inline void append_key(hr_buffer *out, hr_bytes key) {
    if (key.size <= SHORT_KEY_BYTES && out->capacity - out->size >= SHORT_KEY_BYTES) {
        memcpy(out->data + out->size, key.data, SHORT_KEY_BYTES);
        out->size += key.size;
    } else {
        hr_buffer_append(out, key.data, key.size);
    }
}

static void append_nested(hr_buffer *out, const json_node *node, const hr_vector *flat,
                          uint32_t row);

static HR_ALWAYS_INLINE void append_value(hr_buffer *out, const json_node *node,
                                          const hr_vector *vector, uint32_t row) {
    if (!hr_vector_is_valid(vector, row)) {
        hr_buffer_append(out, "null", strlen("null"));
        return;
    }
    const hr_vector *flat = hr_vector_resolve(vector, &row);
    if (node->spell == NULL) {
        append_nested(out, node, flat, row);
    } else if (node->is_quoted) {
        hr_buffer_append_byte(out, '"');
        node->spell(out, node->type, flat, row);
        hr_buffer_append_byte(out, '"');
    } else {
        node->spell(out, node->type, flat, row);
    }
}

// As an object, or without the keys as an array.
static void append_fields(hr_buffer *out, const json_node *node, const hr_vector *vectors,
                          uint32_t row, bool has_keys) {
    hr_buffer_append_byte(out, has_keys ? '{' : '[');
    for (uint32_t i = 0; i < node->type->field_count; i++) {
        const json_node *child = &node->children[i];
        if (i > 0) {
            hr_buffer_append_byte(out, ',');
        }
        if (has_keys) {
            append_key(out, child->key);
        }
        append_value(out, child, &vectors[i], row);
    }
    hr_buffer_append_byte(out, has_keys ? '}' : ']');
}

// A map is a list of pairs, because its keys may repeat and need not be strings.
static void append_list(hr_buffer *out, const json_node *node, const hr_vector *flat,
                        uint32_t row) {
    const hr_list_entry entry = ((const hr_list_entry *)flat->data)[row];
    hr_buffer_append_byte(out, '[');
    for (uint32_t i = 0; i < entry.size && hr_vector_walk_may_append(out); i++) {
        uint32_t item = entry.offset + i;
        if (i > 0) {
            hr_buffer_append_byte(out, ',');
        }
        if (node->type->kind == HR_TYPE_MAP) {
            const hr_vector *pairs = hr_vector_resolve(flat->children, &item);
            append_fields(out, node->children, pairs->children, item, false);
        } else {
            append_value(out, node->children, flat->children, item);
        }
    }
    hr_buffer_append_byte(out, ']');
}

static void append_nested(hr_buffer *out, const json_node *node, const hr_vector *flat,
                          uint32_t row) {
    if (flat->storage == HR_STORAGE_LIST) {
        append_list(out, node, flat, row);
    } else if (flat->storage == HR_STORAGE_STRUCT) {
        append_fields(out, node, flat->children, row, true);
    } else {
        const hr_union_entry member = ((const hr_union_entry *)flat->data)[row];
        append_value(out, &node->children[member.child], &flat->children[member.child], member.row);
    }
}

typedef struct {
    const char *name;
    uint32_t field;
} named_field;

static int compare_names(const void *a, const void *b) {
    return strcmp(((const named_field *)a)->name, ((const named_field *)b)->name);
}

static int compare_names_then_fields(const void *a, const void *b) {
    const int order = compare_names(a, b);
    const uint32_t a_field = ((const named_field *)a)->field;
    const uint32_t b_field = ((const named_field *)b)->field;
    return order != 0 ? order : (a_field > b_field) - (a_field < b_field);
}

static hr_status set_key(hr_output_writer *output, json_node *node, const char *name,
                         hr_error *err) {
    hr_buffer *text = &output->text; // Idle until the first row.
    hr_json_append_string(text, (hr_bytes){name, strlen(name)});
    hr_buffer_append_byte(text, ':');
    node->key.size = text->size;
    hr_buffer_append_repeated(text, ' ', SHORT_KEY_BYTES);
    HR_TRY(hr_buffer_check(text, err));
    node->key.data = hr_arena_copy_text(&output->arena, text->data, text->size, err);
    text->size = 0;
    return node->key.data == NULL ? HR_NO_MEMORY : HR_OK;
}

// Most readers keep one value for a key, so a name's repeats become name_1, name_2 and so on,
// passing over names that other fields have.
static hr_status set_keys(hr_output_writer *output, json_node *parent, hr_error *err) {
    const uint32_t count = parent->type->field_count;
    named_field *sorted = HR_NEW(&output->arena, named_field, count, err);
    if (sorted == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        sorted[i] = (named_field){parent->type->fields[i].name, i};
    }
    qsort(sorted, count, sizeof *sorted, compare_names_then_fields);
    size_t suffix = 0;
    for (uint32_t i = 0; i < count; i++) {
        named_field key = sorted[i];
        bool is_taken = i > 0 && compare_names(&sorted[i - 1], &key) == 0;
        suffix = is_taken ? suffix : 0;
        while (is_taken) {
            key.name = hr_arena_printf(&output->arena, err, "%s_%zu", sorted[i].name, ++suffix);
            if (key.name == NULL) {
                return HR_NO_MEMORY;
            }
            is_taken = bsearch(&key, sorted, count, sizeof *sorted, compare_names) != NULL;
        }
        HR_TRY(set_key(output, &parent->children[key.field], key.name, err));
    }
    return HR_OK;
}

static hr_status prepare_node(hr_output_writer *output, json_node *node, const hr_type *type,
                              hr_error *err) {
    type = hr_type_value(type);
    node->type = type;
    node->spell = choose_speller(type);
    node->is_quoted = type->kind != HR_TYPE_STRING && type->kind != HR_TYPE_BOOL &&
                      !hr_type_is_integer(type) && !hr_type_is_float(type);
    node->children = HR_NEW(&output->arena, json_node, type->field_count, err);
    if (node->children == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        HR_TRY(prepare_node(output, &node->children[i], type->fields[i].type, err));
    }
    return type->kind == HR_TYPE_STRUCT ? set_keys(output, node, err) : HR_OK;
}

static hr_status json_open(hr_output_writer *output, hr_error *err) {
    const hr_schema *schema = output->options.schema;
    hr_type *row_type = HR_NEW(&output->arena, hr_type, 1, err);
    json_node *root = row_type == NULL ? NULL : HR_NEW(&output->arena, json_node, 1, err);
    if (root == NULL) {
        return HR_NO_MEMORY;
    }
    *row_type = (hr_type){
        .kind = HR_TYPE_STRUCT, .fields = schema->fields, .field_count = schema->field_count};
    output->state = root;
    return prepare_node(output, root, row_type, err);
}

static void append_row(const hr_output_writer *output, const hr_chunk *chunk, uint32_t row,
                       hr_buffer *text) {
    const bool is_array = output->options.format == HR_OUTPUT_JSON;
    if (is_array) {
        hr_buffer_append_text(text, output->row_count + row == 0 ? "[" : ",\n ");
    }
    append_fields(text, output->state, chunk->columns, row, true);
    if (!is_array) {
        hr_buffer_append_byte(text, '\n');
    }
}

static hr_status json_write(hr_output_writer *output, const hr_chunk *chunk, hr_error *err) {
    return hr_output_write_rows(output, chunk, append_row, err);
}

static hr_status json_finish(hr_output_writer *output, hr_error *err) {
    if (output->options.format == HR_OUTPUT_JSON) {
        hr_buffer_append_text(&output->text, output->row_count == 0 ? "[]\n" : "]\n");
    }
    return hr_buffer_check(&output->text, err);
}

const hr_output_methods hr_json_output = {
    .open = json_open, .write = json_write, .finish = json_finish};
