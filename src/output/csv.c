// csv.c: RFC 4180 with a header and line feeds. A null is an empty field, and an empty string "".
#include <string.h>

#include "output/format.h"
#include "text/format.h"
#include "text/span.h"

typedef struct {
    const hr_type *type; // With no wrapper.
    hr_speller *spell;
} csv_column;

static inline uint64_t mark_special(uint64_t word) {
    return hr_marks_equal(word, '"') | hr_marks_equal(word, ',') | hr_marks_equal(word, '\n') |
           hr_marks_equal(word, '\r');
}

static bool needs_quotes(hr_bytes field) {
    return field.size == 0 || hr_text_span(field, mark_special) < field.size;
}

// Quotes the field that was appended since `start`.
static void quote_field(hr_buffer *text, size_t start) {
    size_t from = text->size;
    size_t quote_count = 0;
    for (size_t i = start; i < from; i++) {
        quote_count += text->data[i] == '"';
    }
    if (hr_buffer_extend(text, quote_count + 2) == NULL) {
        return;
    }
    char *const data = text->data;
    size_t to = text->size;
    data[--to] = '"';
    while (quote_count > 0) {
        const char byte = data[--from];
        data[--to] = byte;
        if (byte == '"') {
            data[--to] = '"';
            quote_count--;
        }
    }
    memmove(data + start + 1, data + start, from - start);
    data[start] = '"';
}

static void append_string(hr_buffer *text, hr_bytes value) {
    const size_t start = text->size;
    hr_buffer_append(text, value.data, value.size);
    if (needs_quotes(value)) {
        quote_field(text, start);
    }
}

static void spell_string(hr_buffer *text, const hr_type *type, const hr_vector *flat,
                         uint32_t row) {
    (void)type;
    append_string(text, ((const hr_bytes *)flat->data)[row]);
}

static void spell_quoted(hr_buffer *text, const hr_type *type, const hr_vector *flat,
                         uint32_t row) {
    const size_t start = text->size;
    hr_speller_of(type)(text, type, flat, row);
    if (!text->failed && needs_quotes((hr_bytes){text->data + start, text->size - start})) {
        quote_field(text, start);
    }
}

// Numbers and times never need quotes.
static hr_speller *choose_speller(const hr_type *type) {
    if (type->kind == HR_TYPE_STRING) {
        return spell_string;
    }
    return hr_type_is_nested(type) || hr_type_storage(type) == HR_STORAGE_BYTES
               ? spell_quoted
               : hr_speller_of(type);
}

// The header waits in `text` for the first rows, or for the end.
static hr_status csv_open(hr_output_writer *output, hr_error *err) {
    const hr_schema *schema = output->options.schema;
    hr_buffer *text = &output->text;
    csv_column *columns = HR_NEW(&output->arena, csv_column, schema->field_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    output->state = columns;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        columns[i].type = hr_type_value(schema->fields[i].type);
        columns[i].spell = choose_speller(columns[i].type);
        if (i > 0) {
            hr_buffer_append_byte(text, ',');
        }
        append_string(text, hr_bytes_of(schema->fields[i].name));
    }
    hr_buffer_append_byte(text, '\n');
    return hr_buffer_check(text, err);
}

static void append_row(const hr_output_writer *output, const hr_chunk *chunk, uint32_t row,
                       hr_buffer *text) {
    const csv_column *columns = output->state;
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        if (i > 0) {
            hr_buffer_append_byte(text, ',');
        }
        if (hr_vector_is_valid(&chunk->columns[i], row)) {
            uint32_t place = row;
            const hr_vector *flat = hr_vector_resolve(&chunk->columns[i], &place);
            columns[i].spell(text, columns[i].type, flat, place);
        }
    }
    hr_buffer_append_byte(text, '\n');
}

static hr_status csv_write(hr_output_writer *output, const hr_chunk *chunk, hr_error *err) {
    return hr_output_write_rows(output, chunk, append_row, err);
}

const hr_output_methods hr_csv_output = {.open = csv_open, .write = csv_write};
