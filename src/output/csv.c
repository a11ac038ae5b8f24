// csv.c: RFC 4180 with a header and line feeds. A null is an empty field, and an empty string "".
#include <string.h>

#include "output/format.h"
#include "text/format.h"
#include "text/span.h"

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

// The header waits in `text` for the first rows, or for the end.
static hr_status csv_open(hr_output_writer *output, hr_error *err) {
    const hr_schema *schema = output->options.schema;
    hr_buffer *text = &output->text;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (i > 0) {
            hr_buffer_append_byte(text, ',');
        }
        append_string(text, (hr_bytes){schema->fields[i].name, strlen(schema->fields[i].name)});
    }
    hr_buffer_append_byte(text, '\n');
    return hr_buffer_check(text, err);
}

static void append_field(hr_buffer *text, const hr_type *type, const hr_vector *column,
                         uint32_t row) {
    if (type->kind == HR_TYPE_STRING) {
        const hr_bytes *values = hr_vector_resolve(column, &row)->data;
        append_string(text, values[row]);
        return;
    }
    const size_t start = text->size;
    hr_text_append_value(text, type, column, row);
    switch (column->storage) {
    case HR_STORAGE_BYTES:
    case HR_STORAGE_LIST:
    case HR_STORAGE_STRUCT:
    case HR_STORAGE_UNION:
        if (!text->failed && needs_quotes((hr_bytes){text->data + start, text->size - start})) {
            quote_field(text, start);
        }
        break;
    default: // Numbers and times never need quotes.
        break;
    }
}

static void append_row(const hr_output_writer *output, const hr_chunk *chunk, uint32_t row,
                       hr_buffer *text) {
    const hr_field *fields = output->options.schema->fields;
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        if (i > 0) {
            hr_buffer_append_byte(text, ',');
        }
        if (hr_vector_is_valid(&chunk->columns[i], row)) {
            append_field(text, fields[i].type, &chunk->columns[i], row);
        }
    }
    hr_buffer_append_byte(text, '\n');
}

static hr_status csv_write(hr_output_writer *output, const hr_chunk *chunk, hr_error *err) {
    return hr_output_write_rows(output, chunk, append_row, err);
}

const hr_output_methods hr_csv_output = {.open = csv_open, .write = csv_write};
