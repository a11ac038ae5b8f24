// format.h: what each format gives to output.c, and what it gets from it.
#pragma once

#include "memory/buffer.h"
#include "output/output.h"

#define HR_OUTPUT_PARTS_MAX 32

typedef struct {
    // Sets output->state, if it needs any. It may defer its cleaning up to output->arena.
    hr_status (*open)(hr_output_writer *output, hr_error *err);
    // The chunk has at least one row.
    hr_status (*write)(hr_output_writer *output, const hr_chunk *chunk, hr_error *err);
    hr_status (*finish)(hr_output_writer *output, hr_error *err); // May be NULL.
} hr_output_methods;

struct hr_output_writer {
    hr_output_options options;
    const hr_output_methods *methods;
    void *state;
    hr_arena arena;
    hr_buffer text; // Whole rows, which output.c sends on after `write` and `finish`.
    hr_buffer parts[HR_OUTPUT_PARTS_MAX]; // For rows.c. They keep their room from chunk to chunk.
    uint64_t row_count;                   // In the chunks before this one.
    bool outgrew_codes;
};

extern const hr_output_methods hr_table_output; // Also vertical.
extern const hr_output_methods hr_csv_output;
extern const hr_output_methods hr_json_output; // Also JSON Lines.
extern const hr_output_methods hr_arrow_output;
extern const hr_output_methods hr_parquet_output;

// Appends one row of a chunk to `text`. Several threads may call it at once.
typedef void hr_row_function(const hr_output_writer *output, const hr_chunk *chunk, uint32_t row,
                             hr_buffer *text);
// The `write` of a format whose rows do not depend on each other.
HR_MUST_USE hr_status hr_output_write_rows(hr_output_writer *output, const hr_chunk *chunk,
                                           hr_row_function *append_row, hr_error *err);

// Sends `text` on if it has grown large. Call it between rows.
HR_MUST_USE hr_status hr_output_end_row(hr_output_writer *output, hr_error *err);

// Makes an empty buffer that is released with the output.
HR_MUST_USE hr_status hr_output_own_buffer(hr_output_writer *output, hr_buffer *buffer,
                                           hr_error *err);
