// leaf.h: decodes some rows of one leaf from its pages, into levels and values.
#pragma once

#include "format/parquet/page.h"

// Whole pages of one chunk, and the rows of them that are wanted.
typedef struct {
    const hr_parquet_leaf *leaf;
    const hr_parquet_chunk *chunk;
    const uint8_t *data;
    size_t size_bytes;
    uint64_t page_rows; // How many rows begin in the pages.
    uint64_t skipped_rows;
    uint32_t row_count;
    bool starts_inside_row;
    bool wants_values;
    hr_loaded_dictionary dictionary; // Zero if the chunk has none.
} hr_parquet_pages;

// An entry is a value, a null or an empty list, at any depth.
typedef struct {
    hr_parquet_levels levels; // Either is NULL if the leaf has none.
    uint32_t entry_count;
    // Only of the entries that have one, but with room for all. They are in the decoding's arena.
    // If there is a dictionary, they are its codes.
    void *values;
    uint32_t value_count;
    hr_dictionary *dictionary;
    uint8_t code_bytes;
} hr_parquet_entries;

HR_MUST_USE hr_status hr_parquet_decode_leaf(hr_decoding *decoding, const hr_parquet_pages *pages,
                                             hr_parquet_entries *out, hr_error *err);

// Sets the decoding's pieces to the entries of the dictionary page that `pages` start with.
HR_MUST_USE hr_status hr_parquet_decode_dictionary(hr_decoding *decoding,
                                                   const hr_parquet_pages *pages, hr_error *err);
