// output.h: writes a result in one of the formats. Open, write any number of chunks, finish,
// close. For one thread at a time.
#pragma once

#include "task/workers.h"
#include "vector/vector.h"

typedef enum {
    HR_OUTPUT_TABLE,
    HR_OUTPUT_VERTICAL,
    HR_OUTPUT_CSV,
    HR_OUTPUT_JSON,
    HR_OUTPUT_JSONL,
    HR_OUTPUT_ARROW_STREAM,
    HR_OUTPUT_ARROW_FILE,
    HR_OUTPUT_ARROW_FILE_WIDE, // Dictionary codes of 8 or 16 bits become int32.
    HR_OUTPUT_PARQUET,
} hr_output_format;

// Takes all of the bytes, or fails.
typedef hr_status hr_output_function(void *context, const void *data, size_t size, hr_error *err);

typedef struct {
    hr_output_format format;
    const hr_schema *schema; // Borrowed.
    hr_memory *memory;
    hr_workers *workers; // They help to format CSV and JSON. May be NULL.
    hr_output_function *write;
    void *context;
    size_t cell_width_max; // A table cuts wider names and values; 0 for no limit.
    size_t line_width_max; // A table cuts its widest texts to fit, or turns vertical; 0 likewise.
} hr_output_options;

typedef struct hr_output_writer hr_output_writer;

// Writes nothing yet, so that a query which fails before its first row leaves no output.
HR_MUST_USE hr_status hr_output_open(const hr_output_options *options, hr_output_writer **out,
                                     hr_error *err);
// Borrows `chunk` for the call. Its `rows` has no index.
HR_MUST_USE hr_status hr_output_write(hr_output_writer *output, const hr_chunk *chunk,
                                      hr_error *err);
// Writes what marks the result as whole.
HR_MUST_USE hr_status hr_output_finish(hr_output_writer *output, hr_error *err);
// After a failure: whether a column had more distinct values than its dictionary codes can
// number. An Arrow file holds one dictionary for each column, and its codes are written before the
// last value is known, so the remedy is to start again with HR_OUTPUT_ARROW_FILE_WIDE.
bool hr_output_outgrew_codes(const hr_output_writer *output);
// Accepts NULL. Writes nothing.
void hr_output_close(hr_output_writer *output);
