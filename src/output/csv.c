// csv.c: RFC 4180 with a header and line feeds. A null is an empty field, and an empty string "".
#include "output/format.h"
#include "text/format.h"

// Quotes the field that was appended since `start`, if it needs it.
static void quote_field(hr_buffer *text, size_t start) {
    size_t from = text->size;
    size_t quote_count = 0;
    bool is_special = from == start;
    for (size_t i = start; i < from; i++) {
        const char byte = text->data[i];
        quote_count += byte == '"';
        is_special |= (byte == ',') | (byte == '\n') | (byte == '\r');
    }
    if ((!is_special && quote_count == 0) || hr_buffer_extend(text, quote_count + 2) == NULL) {
        return;
    }
    char *to = text->data + text->size;
    *--to = '"';
    while (from > start) {
        const char byte = text->data[--from];
        *--to = byte;
        if (byte == '"') {
            *--to = '"';
        }
    }
    *--to = '"';
}

// The header waits in `text` for the first rows, or for the end.
static hr_status csv_open(hr_output_writer *output, hr_error *err) {
    const hr_schema *schema = output->options.schema;
    hr_buffer *text = &output->text;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (i > 0) {
            hr_buffer_append_byte(text, ',');
        }
        const size_t start = text->size;
        hr_buffer_append_text(text, schema->fields[i].name);
        quote_field(text, start);
    }
    hr_buffer_append_byte(text, '\n');
    return hr_buffer_check(text, err);
}

static void append_field(hr_buffer *text, const hr_type *type, const hr_vector *column,
                         uint32_t row) {
    const size_t start = text->size;
    hr_text_append_value(text, type, column, row);
    switch (column->storage) {
    case HR_STORAGE_BYTES:
    case HR_STORAGE_LIST:
    case HR_STORAGE_STRUCT:
    case HR_STORAGE_UNION:
        quote_field(text, start);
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
