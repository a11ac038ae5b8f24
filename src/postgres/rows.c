#include "postgres/rows.h"

#include "base/checkpoint.h"
#include "postgres/wire.h"

// A batch stays within the CPU's cache. Rows may share long values, so this also bounds memory.
#define BATCH_BYTES (256 * HR_KIB)
#define BATCH_CELLS 32768
#define ROW_BYTES_MAX (HR_GIB - 1) // Clients refuse longer messages.
#define LENGTH_BYTES 4
#define COUNT_BYTES 2

// One column of a batch, in one of two forms.
typedef struct {
    const uint8_t *validity; // NULL where no cell is sent as a null.
    size_t word_bytes;       // Or 0.
    int64_t *words;
    const hr_bytes *cells;
    hr_buffer spelt; // What the cells point at, unless that is in the chunk.
} prepared_column;

struct hr_pg_encoder {
    hr_arena arena; // Holds all this.
    hr_arena scratch;
    hr_buffer out;
    hr_pg_speller speller;
    hr_zone zone;
    hr_pg_column *columns;
    prepared_column *prepared;
    uint32_t column_count;
    uint32_t batch_rows; // The most to try next, going by the last batch.
};

bool hr_pg_layout_is_binary(const hr_pg_layout *layout, uint32_t column) {
    return layout->framing == HR_PG_COPY_BINARY ||
           (layout->format_count > 0 && layout->is_binary[layout->format_count > 1 ? column : 0]);
}

static bool is_delimited(const hr_pg_layout *layout) {
    return layout->framing == HR_PG_COPY_TEXT || layout->framing == HR_PG_COPY_CSV;
}

// ---- COPY's escapes, for the field that was appended since `start` ----

static void escape_as_text(const hr_pg_layout *layout, hr_buffer *out, size_t start) {
    static const char controls[] = "\b\f\n\r\t\v";
    static const char letters[] = "bfnrtv";
    const char special[] = {layout->delimiter, '\\', '\b', '\f', '\n', '\r', '\t', '\v', '\0'};
    const size_t size = out->size;
    hr_pg_escape_tail(out, start, special, '\\', '\0');
    for (size_t i = start; out->size > size && i < out->size; i++) {
        const char *control = memchr(controls, out->data[i], sizeof controls - 1);
        if (control != NULL) {
            out->data[i] = letters[control - controls];
        }
    }
}

static bool tail_is(const hr_buffer *out, size_t start, const char *text) {
    const size_t size = out->size - start;
    return size == strlen(text) && (size == 0 || memcmp(out->data + start, text, size) == 0);
}

static void escape_as_csv(const hr_pg_layout *layout, hr_buffer *out, size_t start) {
    const char special[] = {layout->delimiter, layout->quote, '\n', '\r', '\0'};
    if (layout->quotes_all || hr_pg_tail_has(out, start, special) ||
        tail_is(out, start, layout->null_text) || tail_is(out, start, "\\.")) { // The end mark.
        hr_pg_escape_tail(out, start, (const char[]){layout->quote, layout->escape, '\0'},
                          layout->escape, layout->quote);
    }
}

static void escape(const hr_pg_layout *layout, hr_buffer *out, size_t start) {
    if (layout->framing == HR_PG_COPY_TEXT) {
        escape_as_text(layout, out, start);
    } else if (layout->framing == HR_PG_COPY_CSV) {
        escape_as_csv(layout, out, start);
    }
}

void hr_pg_append_header(const hr_pg_layout *layout, const hr_schema *schema, hr_buffer *out) {
    hr_pg_layout for_names = *layout;
    for_names.quotes_all = false;
    const size_t place = hr_pg_begin_message(out, 'd');
    for (uint32_t i = 0; i < schema->field_count; i++) {
        hr_buffer_append(out, &layout->delimiter, i > 0);
        const size_t start = out->size;
        hr_buffer_append_text(out, schema->fields[i].name);
        escape(&for_names, out, start);
    }
    hr_buffer_append_byte(out, '\n');
    hr_pg_end_message(out, place);
}

// ---- Preparing a column ----

// Lowers *count if the values are long.
static hr_status spell_cells(hr_pg_encoder *self, const hr_pg_layout *layout, uint32_t index,
                             const hr_vector *flat, uint32_t *count, hr_error *err) {
    prepared_column *prepared = &self->prepared[index];
    hr_buffer *spelt = &prepared->spelt;
    hr_bytes *cells = hr_arena_alloc(&self->scratch, *count * sizeof *cells, err);
    if (cells == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_pg_column *column = &self->columns[index];
    const bool is_binary = hr_pg_layout_is_binary(layout, index);
    const size_t bytes_max = 4 * BATCH_BYTES / self->column_count;
    uint32_t row = 0;
    for (spelt->size = 0; row < *count && spelt->size <= bytes_max; row++) {
        const size_t start = spelt->size;
        if (hr_vector_is_valid(flat, row)) {
            HR_TRY(is_binary ? hr_pg_append_binary(&self->speller, column, flat, row, spelt)
                             : hr_pg_append_text(&self->speller, column, flat, row, spelt));
            escape(layout, spelt, start);
        } else if (is_delimited(layout)) {
            hr_buffer_append_text(spelt, layout->null_text);
        }
        cells[row].size = spelt->size - start;
    }
    *count = row;
    HR_TRY(hr_checkpoint(spelt->size, err));
    HR_TRY(hr_buffer_check(spelt, err));
    const char *at = spelt->data != NULL ? spelt->data : "";
    for (row = 0; row < *count; at += cells[row++].size) {
        cells[row].data = at;
    }
    prepared->cells = cells;
    return HR_OK;
}

static hr_status prepare(hr_pg_encoder *self, const hr_pg_layout *layout, uint32_t index,
                         const hr_vector *vector, uint32_t first, uint32_t *count, hr_error *err) {
    hr_vector flat;
    HR_TRY(hr_vector_slice(vector, first, *count, &self->scratch, &flat, err));
    HR_TRY(hr_vector_flatten(&flat, hr_rows_all(*count), &self->scratch, &flat, err));
    const hr_pg_column *column = &self->columns[index];
    prepared_column *prepared = &self->prepared[index];
    const bool is_binary = hr_pg_layout_is_binary(layout, index);
    prepared->validity = is_delimited(layout) ? NULL : flat.validity;
    prepared->word_bytes = is_binary ? hr_pg_word_bytes(column) : 0;
    if (prepared->word_bytes > 0) {
        prepared->words = hr_arena_alloc(&self->scratch, *count * sizeof(int64_t), err);
        return prepared->words != NULL
                   ? hr_pg_make_words(column, &flat, 0, *count, prepared->words, err)
                   : HR_NO_MEMORY;
    }
    if (flat.storage == HR_STORAGE_BYTES && !is_delimited(layout) &&
        (is_binary || column->type->kind == HR_TYPE_STRING)) {
        prepared->cells = flat.data;
        return HR_OK;
    }
    return spell_cells(self, layout, index, &flat, count, err);
}

// ---- Measuring and writing ----

static HR_ALWAYS_INLINE bool is_valid(const prepared_column *column, uint32_t row) {
    return column->validity == NULL || hr_bit_get(column->validity, row);
}

// Adds to `sizes` what varies from row to row, and returns what all rows have.
static size_t measure(const prepared_column *column, uint32_t count, size_t *restrict sizes) {
    if (column->word_bytes > 0 && column->validity == NULL) {
        return column->word_bytes;
    }
    for (uint32_t row = 0; row < count; row++) {
        const size_t size = column->word_bytes > 0 ? column->word_bytes : column->cells[row].size;
        sizes[row] += is_valid(column, row) ? size : 0;
    }
    return 0;
}

// The column is passed by value, so that no store can be taken to change it.
static HR_ALWAYS_INLINE void write_words(prepared_column column, size_t size, uint32_t count,
                                         char **restrict places) {
    for (uint32_t row = 0; row < count; row++) {
        places[row] = is_valid(&column, row)
                          ? hr_pg_store(hr_pg_store(places[row], size, LENGTH_BYTES),
                                        (uint64_t)column.words[row], size)
                          : hr_pg_store(places[row], UINT32_MAX, LENGTH_BYTES);
    }
}

static void write_with_lengths(prepared_column column, uint32_t count, char **restrict places) {
    switch (column.word_bytes) {
    case 1:
        write_words(column, 1, count, places);
        break;
    case 2:
        write_words(column, 2, count, places);
        break;
    case 4:
        write_words(column, 4, count, places);
        break;
    case 8:
        write_words(column, 8, count, places);
        break;
    default:
        for (uint32_t row = 0; row < count; row++) {
            const hr_bytes cell = column.cells[row];
            places[row] = is_valid(&column, row)
                              ? mempcpy(hr_pg_store(places[row], cell.size, LENGTH_BYTES),
                                        cell.data, cell.size)
                              : hr_pg_store(places[row], UINT32_MAX, LENGTH_BYTES);
        }
    }
}

static void write_with_ending(const hr_bytes *cells, char ending, uint32_t count,
                              char **restrict places) {
    for (uint32_t row = 0; row < count; row++) {
        char *end = mempcpy(places[row], cells[row].data, cells[row].size);
        *end = ending;
        places[row] = end + 1;
    }
}

// Starts the messages of as many rows as make a batch, and gives the place of each one's fields.
static hr_status lay_out(hr_pg_encoder *self, const hr_pg_layout *layout, uint32_t *count,
                         char **places, hr_error *err) {
    size_t *sizes = HR_NEW(&self->scratch, size_t, *count, err);
    if (sizes == NULL) {
        return HR_NO_MEMORY;
    }
    const bool has_lengths = !is_delimited(layout);
    size_t shared = HR_PG_HEADER_BYTES + (has_lengths ? COUNT_BYTES : 0);
    for (uint32_t i = 0; i < self->column_count; i++) {
        shared += (has_lengths ? LENGTH_BYTES : 1) + measure(&self->prepared[i], *count, sizes);
    }
    size_t total = 0;
    uint32_t row = 0;
    for (; row < *count && total < BATCH_BYTES; total += sizes[row++]) {
        sizes[row] += shared;
        if (sizes[row] > ROW_BYTES_MAX) {
            return hr_fail(err, HR_UNSUPPORTED,
                           "a row has %zu bytes, and PostgreSQL's protocol allows less than 1 GiB",
                           sizes[row]);
        }
    }
    *count = row;
    self->out.size = 0;
    char *at = hr_buffer_extend(&self->out, total);
    HR_TRY(hr_buffer_check(&self->out, err));
    for (row = 0; row < *count; at += sizes[row++]) {
        *at = layout->framing == HR_PG_ROWS ? 'D' : 'd';
        char *body = hr_pg_store(at + 1, sizes[row] - 1, LENGTH_BYTES);
        places[row] = has_lengths ? hr_pg_store(body, self->column_count, COUNT_BYTES) : body;
    }
    return HR_OK;
}

hr_status hr_pg_encode(hr_pg_encoder *self, const hr_pg_layout *layout, const hr_chunk *chunk,
                       uint32_t first, uint32_t *count, hr_bytes *out, hr_error *err) {
    HR_ASSERT(chunk->rows.index == NULL && chunk->column_count == self->column_count);
    hr_arena_reset(&self->scratch);
    self->speller.err = err;
    const uint32_t tried =
        HR_MIN(HR_MIN(*count, self->batch_rows), BATCH_CELLS / self->column_count + 1);
    *count = tried;
    for (uint32_t i = 0; i < self->column_count; i++) {
        HR_TRY(prepare(self, layout, i, &chunk->columns[i], first, count, err));
    }
    char **places = hr_arena_alloc(&self->scratch, *count * sizeof(char *), err);
    HR_TRY(places != NULL ? lay_out(self, layout, count, places, err) : HR_NO_MEMORY);
    for (uint32_t i = 0; i < self->column_count; i++) {
        if (is_delimited(layout)) {
            const char ending = (char)(i + 1 < self->column_count ? layout->delimiter : '\n');
            write_with_ending(self->prepared[i].cells, ending, *count, places);
        } else {
            write_with_lengths(self->prepared[i], *count, places);
        }
    }
    // What was prepared beyond a batch is wasted, so the next is at most a little longer.
    const uint32_t fitting = *count < tried ? *count : self->batch_rows;
    self->batch_rows = HR_MIN(fitting + fitting / 8 + 1, HR_CHUNK_ROWS);
    *out = (hr_bytes){self->out.data, self->out.size};
    return HR_OK;
}

// ---- Opening and closing ----

static hr_status set_up(hr_pg_encoder *self, const hr_schema *schema, const char *time_zone,
                        hr_error *err) {
    self->columns = HR_NEW(&self->arena, hr_pg_column, schema->field_count, err);
    self->prepared = HR_NEW(&self->arena, prepared_column, schema->field_count, err);
    if (self->columns == NULL || self->prepared == NULL) {
        return HR_NO_MEMORY;
    }
    self->column_count = schema->field_count;
    for (uint32_t i = 0; i < self->column_count; i++) {
        self->columns[i] = hr_pg_column_of(schema->fields[i].type);
        self->prepared[i].spelt = hr_buffer_make(self->arena.memory);
        if (self->columns[i].sent_as.base->oid == HR_PG_TIMESTAMPTZ && time_zone != NULL &&
            self->speller.zone == NULL) {
            HR_TRY(hr_zone_load(HR_ZONEINFO_FOLDER, hr_bytes_of(time_zone), &self->arena,
                                &self->zone, err));
            self->speller.zone = &self->zone;
            self->speller.period = hr_zone_period_at(&self->zone, 0, false);
        }
    }
    return HR_OK;
}

hr_status hr_pg_encoder_open(hr_memory *memory, const hr_schema *schema, const char *time_zone,
                             hr_pg_encoder **out, hr_error *err) {
    *out = NULL;
    hr_arena arena = hr_arena_make(memory);
    hr_pg_encoder *self = HR_NEW(&arena, hr_pg_encoder, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_pg_encoder){.arena = arena,
                            .scratch = hr_arena_make(memory),
                            .out = hr_buffer_make(memory),
                            .speller.json = hr_json_reader_make(memory, err),
                            .batch_rows = HR_CHUNK_ROWS};
    const hr_status status = set_up(self, schema, time_zone, err);
    if (status != HR_OK) {
        hr_pg_encoder_close(self);
        return status;
    }
    *out = self;
    return HR_OK;
}

void hr_pg_encoder_close(hr_pg_encoder *self) {
    if (self == NULL) {
        return;
    }
    for (uint32_t i = 0; i < self->column_count; i++) {
        hr_buffer_release(&self->prepared[i].spelt);
    }
    hr_json_reader_release(&self->speller.json);
    hr_buffer_release(&self->out);
    hr_arena_release(&self->scratch);
    hr_arena arena = self->arena;
    hr_arena_release(&arena);
}
