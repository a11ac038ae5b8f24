// table.c: aligned columns, for people. Rows are held back a page at a time to measure them.
// Columns only ever widen, and the header is shown again when they do. The vertical form gives
// each value a line of its own, beside its column's name.
#include <inttypes.h>
#include <string.h>

#include "output/format.h"
#include "text/format.h"

#define PAGE_ROWS_MAX 4096
#define PAGE_BYTES_MAX HR_MIB
// A wider value is shown whole, but pushes its own row out of line rather than padding all others.
#define COLUMN_WIDTH_MAX 160
#define CUT_WIDTH_MIN 12 // Less of a text would say too little.
#define GAP_WIDTH 3      // Between two columns.

typedef struct {
    size_t size;
    size_t width;
} cell;

typedef struct {
    hr_bytes name; // Safe to show.
    size_t name_width;
    size_t width;       // Of its widest value so far.
    size_t shown_width; // Less than that, if the values are cut.
    bool is_right_aligned;
    bool may_be_cut; // A part of a number or a time would mislead.
} column;

typedef struct {
    column *columns;
    uint32_t column_count;
    bool needs_header;
    bool is_vertical;
    bool is_fitted; // To a line's width.
    uint64_t shown_rows;
    uint32_t page_rows;
    hr_buffer page;  // The text of the cells, end to end.
    hr_buffer cells; // Row by row.
    hr_buffer value; // One value, before it is made safe.
} table;

static size_t append_shown(const hr_output_writer *output, hr_buffer *out, hr_bytes text) {
    const size_t width_max = output->options.cell_width_max;
    return width_max != 0 ? hr_text_append_cut(out, text, width_max)
                          : hr_text_append_safe(out, text);
}

static hr_status open_column(hr_output_writer *output, const hr_field *field, column *out,
                             hr_error *err) {
    hr_buffer *name = &((table *)output->state)->value;
    name->size = 0;
    out->name_width = append_shown(output, name, (hr_bytes){field->name, strlen(field->name)});
    hr_buffer_append_byte(name, '\0');
    HR_TRY(hr_buffer_check(name, err));
    out->name.size = name->size - 1;
    out->name.data = hr_arena_copy_text(&output->arena, name->data, out->name.size, err);
    out->width = HR_MIN(out->name_width, COLUMN_WIDTH_MAX);
    out->is_right_aligned = hr_type_is_numeric(field->type);
    const hr_type *type = hr_type_value(field->type);
    out->may_be_cut =
        type->kind == HR_TYPE_STRING || type->kind == HR_TYPE_BINARY || hr_type_is_nested(type);
    return out->name.data == NULL ? HR_NO_MEMORY : HR_OK;
}

static hr_status table_open(hr_output_writer *output, hr_error *err) {
    const hr_schema *schema = output->options.schema;
    table *state = HR_NEW(&output->arena, table, 1, err);
    column *columns =
        state == NULL ? NULL : HR_NEW(&output->arena, column, schema->field_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    *state = (table){.columns = columns,
                     .column_count = schema->field_count,
                     .needs_header = true,
                     .is_vertical = output->options.format == HR_OUTPUT_VERTICAL,
                     .is_fitted = output->options.line_width_max != 0};
    output->state = state;
    HR_TRY(hr_output_own_buffer(output, &state->page, err));
    HR_TRY(hr_output_own_buffer(output, &state->cells, err));
    HR_TRY(hr_output_own_buffer(output, &state->value, err));
    for (uint32_t i = 0; i < schema->field_count; i++) {
        HR_TRY(open_column(output, &schema->fields[i], &columns[i], err));
    }
    return HR_OK;
}

static void append_cell(hr_buffer *text, const table *state, uint32_t index, hr_bytes value,
                        size_t width) {
    const column *shape = &state->columns[index];
    size_t padding = shape->shown_width - HR_MIN(width, shape->shown_width);
    hr_buffer_append_text(text, index == 0 ? " " : " | ");
    if (shape->is_right_aligned) {
        hr_buffer_append_repeated(text, ' ', padding);
    }
    if (state->is_fitted && width > shape->shown_width) {
        // A wide character that does not fit whole leaves a cell empty.
        padding = shape->shown_width - hr_text_append_cut(text, value, shape->shown_width);
    } else {
        hr_buffer_append(text, value.data, value.size);
    }
    if (!shape->is_right_aligned && index + 1 < state->column_count) {
        hr_buffer_append_repeated(text, ' ', padding);
    }
}

static void append_header(hr_buffer *text, const table *state) {
    for (uint32_t i = 0; i < state->column_count; i++) {
        append_cell(text, state, i, state->columns[i].name, state->columns[i].name_width);
    }
    hr_buffer_append_byte(text, '\n');
    for (uint32_t i = 0; i < state->column_count; i++) {
        if (i > 0) {
            hr_buffer_append_byte(text, '+');
        }
        hr_buffer_append_repeated(text, '-', state->columns[i].shown_width + 2);
    }
    hr_buffer_append_byte(text, '\n');
}

// Cuts the columns that allow it to `width_max`, and returns the width of a line.
static size_t cut_columns(table *state, size_t width_max) {
    size_t line_width = 0;
    for (uint32_t i = 0; i < state->column_count; i++) {
        column *each = &state->columns[i];
        each->shown_width = each->may_be_cut ? HR_MIN(each->width, width_max) : each->width;
        line_width += each->shown_width + GAP_WIDTH;
    }
    return line_width;
}

// False if the columns cannot be made narrow enough.
static bool fit_columns(table *state, size_t line_width_max) {
    for (size_t width = COLUMN_WIDTH_MAX; width >= CUT_WIDTH_MIN; width--) {
        if (cut_columns(state, width) <= line_width_max + 1 || !state->is_fitted) {
            return true;
        }
    }
    return false;
}

// These two take a row's cells, and the text of the first.
static void append_row(hr_buffer *out, const table *state, const cell *cells, const char *text) {
    for (uint32_t i = 0; i < state->column_count; text += cells[i++].size) {
        append_cell(out, state, i, (hr_bytes){text, cells[i].size}, cells[i].width);
    }
    hr_buffer_append_byte(out, '\n');
}

static void append_vertical_row(hr_buffer *out, const table *state, const cell *cells,
                                const char *text) {
    size_t names_width = 0;
    for (uint32_t i = 0; i < state->column_count; i++) {
        names_width = HR_MAX(names_width, HR_MIN(state->columns[i].name_width, COLUMN_WIDTH_MAX));
    }
    hr_buffer_printf(out, "-[ row %" PRIu64 " ]-\n", state->shown_rows + 1);
    for (uint32_t i = 0; i < state->column_count; text += cells[i++].size) {
        const column *each = &state->columns[i];
        hr_buffer_append(out, each->name.data, each->name.size);
        hr_buffer_append_repeated(out, ' ', names_width - HR_MIN(each->name_width, names_width));
        hr_buffer_append_text(out, " | ");
        hr_buffer_append(out, text, cells[i].size);
        hr_buffer_append_byte(out, '\n');
    }
}

static hr_status show_page(hr_output_writer *output, hr_error *err) {
    table *state = output->state;
    if (state->needs_header && !state->is_vertical) {
        state->is_vertical = !fit_columns(state, output->options.line_width_max);
        if (!state->is_vertical) {
            append_header(&output->text, state);
        }
    }
    state->needs_header = false;
    const cell *cells = (const cell *)state->cells.data;
    const char *text = state->page.size == 0 ? "" : state->page.data;
    for (uint32_t row = 0; row < state->page_rows; row++, state->shown_rows++) {
        (state->is_vertical ? append_vertical_row : append_row)(&output->text, state, cells, text);
        for (uint32_t i = 0; i < state->column_count; i++) {
            text += cells++->size;
        }
        HR_TRY(hr_output_end_row(output, err));
    }
    state->page_rows = 0;
    state->page.size = 0;
    state->cells.size = 0;
    return HR_OK;
}

static hr_status hold_row(hr_output_writer *output, const hr_chunk *chunk, uint32_t row,
                          hr_error *err) {
    table *state = output->state;
    const hr_field *fields = output->options.schema->fields;
    for (uint32_t i = 0; i < state->column_count; i++) {
        hr_buffer *value = &state->value;
        value->size = 0;
        hr_text_append_value(value, fields[i].type, &chunk->columns[i], row);
        HR_TRY(hr_buffer_check(value, err));
        const size_t start = state->page.size;
        const size_t width =
            append_shown(output, &state->page, (hr_bytes){value->data, value->size});
        const cell held = {state->page.size - start, width};
        hr_buffer_append(&state->cells, &held, sizeof held);
        if (HR_MIN(width, COLUMN_WIDTH_MAX) > state->columns[i].width) {
            state->columns[i].width = HR_MIN(width, COLUMN_WIDTH_MAX);
            state->needs_header = true;
        }
    }
    state->page_rows++;
    HR_TRY(hr_buffer_check(&state->page, err));
    return hr_buffer_check(&state->cells, err);
}

static hr_status table_write(hr_output_writer *output, const hr_chunk *chunk, hr_error *err) {
    table *state = output->state;
    for (uint32_t row = 0; row < chunk->rows.count; row++) {
        HR_TRY(hold_row(output, chunk, row, err));
        if (state->page_rows == PAGE_ROWS_MAX ||
            state->page.size + state->cells.size >= PAGE_BYTES_MAX) {
            HR_TRY(show_page(output, err));
        }
    }
    return HR_OK;
}

static hr_status table_finish(hr_output_writer *output, hr_error *err) {
    HR_TRY(show_page(output, err));
    hr_buffer_printf(&output->text, "(%" PRIu64 " row%s)\n", output->row_count,
                     output->row_count == 1 ? "" : "s");
    return HR_OK;
}

const hr_output_methods hr_table_output = {
    .open = table_open, .write = table_write, .finish = table_finish};
