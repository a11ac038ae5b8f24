// rows.h: chunks as DataRow or CopyData messages, one for each row. For one thread at a time.
//
// The protocol goes by rows and the engine by columns. So a batch of rows is first measured, one
// column at a time; that gives each row its place, and then each column is written into all rows.
#pragma once

#include "postgres/value.h"

typedef enum { HR_PG_ROWS, HR_PG_COPY_TEXT, HR_PG_COPY_CSV, HR_PG_COPY_BINARY } hr_pg_framing;

typedef struct {
    hr_pg_framing framing;
    // For HR_PG_ROWS: none if all columns are text, one for all, or one for each.
    const bool *is_binary;
    uint32_t format_count;
    // For COPY in text and CSV.
    const char *null_text;
    char delimiter;
    char quote;
    char escape;
    bool quotes_all;
    bool has_header;
} hr_pg_layout;

bool hr_pg_layout_is_binary(const hr_pg_layout *layout, uint32_t column);

// Appends the CopyData message with the columns' names.
void hr_pg_append_header(const hr_pg_layout *layout, const hr_schema *schema, hr_buffer *out);

typedef struct hr_pg_encoder hr_pg_encoder;

// Borrows `schema`. `time_zone` is a name, or NULL for UTC.
HR_MUST_USE hr_status hr_pg_encoder_open(hr_memory *memory, const hr_schema *schema,
                                         const char *time_zone, hr_pg_encoder **out, hr_error *err);

// Encodes the chunk's rows from `first` on: at least one and at most *count, which it sets to their
// number. *out is lent until the next call, and borrows nothing from the chunk.
HR_MUST_USE hr_status hr_pg_encode(hr_pg_encoder *self, const hr_pg_layout *layout,
                                   const hr_chunk *chunk, uint32_t first, uint32_t *count,
                                   hr_bytes *out, hr_error *err);

// Accepts NULL.
void hr_pg_encoder_close(hr_pg_encoder *self);
