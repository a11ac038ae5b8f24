// Cells into strings. Those that repeat within a chunk get a dictionary here, on the workers, which
// spares the one thread that writes the table nearly all of its hashing.
#include "ingest/text/parser.h"
#include "vector/encode.h"

#define ENTRIES_MAX 512
#define REPEATS_MIN 4 // For each entry, on average.
#define ROWS_MIN 64
#define REST_CHUNKS 32

static hr_status read_strings(hr_raw_parser *parser, const hr_raw_column *column, uint32_t length,
                              hr_bytes *strings) {
    const char *text = parser->text.data;
    const hr_raw_cell *cells = column->cells;
    for (size_t row = 0; row < length; row++) {
        const hr_raw_cell cell = cells[row];
        strings[row] =
            (hr_bytes){text + cell.offset, cell.form == HR_RAW_CELL_NULL ? 0 : cell.size};
        if (HR_UNLIKELY(hr_raw_cell_needs_room(cell))) {
            char *room = hr_arena_alloc(&parser->yield.arena, cell.size, parser->err);
            if (room == NULL) {
                return HR_NO_MEMORY;
            }
            strings[row] = hr_raw_cell_text(parser, cell, room);
        }
    }
    return HR_OK;
}

// Leaves *out as it is if too few strings repeat.
static hr_status try_dictionary(hr_raw_parser *parser, hr_raw_column *column, hr_vector *out) {
    hr_vector flat = *out;
    flat.data = hr_buffer_reserve(&parser->scratch, out->length * sizeof(hr_bytes));
    HR_TRY(hr_buffer_check(&parser->scratch, parser->err));
    HR_TRY(read_strings(parser, column, out->length, (hr_bytes *)parser->scratch.data));
    const hr_encode_limits limits = {HR_MIN(out->length / REPEATS_MIN, ENTRIES_MAX),
                                     .takes_long = true};
    const hr_vector *encoded;
    HR_TRY(hr_encode_strings(&flat, 1, limits, NULL, &parser->yield.arena, &encoded, parser->err));
    if (encoded != NULL) {
        *out = *encoded;
    } else if (out->length >= HR_CHUNK_ROWS / 2) { // A short chunk, at a block's end, says little.
        column->dictionary_rest = REST_CHUNKS;
    }
    return HR_OK;
}

hr_status hr_raw_convert_strings(hr_raw_parser *parser, hr_raw_column *column, hr_vector *out) {
    if (column->dictionary_rest > 0) {
        column->dictionary_rest--;
    } else if (out->length >= ROWS_MIN) {
        HR_TRY(try_dictionary(parser, column, out));
    }
    if (out->encoding == HR_DICTIONARY) {
        return HR_OK;
    }
    hr_bytes *strings =
        hr_arena_alloc(&parser->yield.arena, out->length * sizeof *strings, parser->err);
    out->data = strings;
    return strings != NULL ? read_strings(parser, column, out->length, strings) : HR_NO_MEMORY;
}
