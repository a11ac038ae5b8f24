// write_chunk.h: gathers one leaf of a row group as compressed pages, with its dictionary and its
// statistics. Buffers keep their failures until a page ends.
#pragma once

#include <zstd.h>

#include "format/parquet/thrift_writer.h"
#include "format/parquet/write_schema.h"
#include "vector/string_table.h"

#define HR_PARQUET_BOUND_BYTES 64 // A longer string is not kept as a bound.

// What it takes to end a page. The leaves of a file share one for each thread.
typedef struct {
    ZSTD_CCtx *zstd;
    size_t page_bytes; // Pages have about this size, and no dictionary is larger.
    hr_buffer body;
    hr_buffer packed;
    hr_buffer codes;
} hr_parquet_page_room;

typedef struct {
    char data[HR_PARQUET_BOUND_BYTES];
    size_t size;
} hr_parquet_bound;

typedef struct {
    const hr_parquet_written_leaf *leaf;
    // The caller adds to the page at hand: levels of 32 bits, and values as write_value.h has them.
    hr_buffer repetitions;
    hr_buffer definitions;
    hr_buffer values;
    uint64_t value_count; // In all of the pages.

    hr_buffer pages;
    uint64_t plain_bytes; // Of `pages`, were they not compressed.
    uint64_t entry_count;

    hr_string_table codes;
    hr_arena long_keys; // Those that `codes` borrows.
    hr_buffer dictionary;
    uint32_t dictionary_count;
    bool has_outgrown_dictionary;

    hr_parquet_bound min;
    hr_parquet_bound max;
    bool has_bounds;
    bool has_lost_bounds; // To a NaN, or to a long string.
} hr_parquet_chunk_writer;

hr_parquet_chunk_writer hr_parquet_chunk_writer_make(const hr_parquet_written_leaf *leaf,
                                                     hr_memory *memory);
// Frees its memory. It is then ready for the next row group.
void hr_parquet_chunk_writer_reset(hr_parquet_chunk_writer *chunk);
size_t hr_parquet_chunk_writer_bytes(const hr_parquet_chunk_writer *chunk);

// Call it between rows.
HR_MUST_USE hr_status hr_parquet_end_page(hr_parquet_chunk_writer *chunk,
                                          hr_parquet_page_room *room, hr_error *err);

// Call it once the last page has ended.
// Appends the dictionary page, if there is one, to `head`. That must be written at `offset`, and
// then `pages`. Appends the ColumnChunk that says so to `metadata`.
HR_MUST_USE hr_status hr_parquet_end_chunk(hr_parquet_chunk_writer *chunk,
                                           hr_parquet_page_room *room, uint64_t offset,
                                           hr_buffer *head, hr_buffer *metadata, hr_error *err);
