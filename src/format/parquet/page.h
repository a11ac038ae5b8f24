// page.h: the header of a page, and the split of its body into levels and values.
#pragma once

#include "format/parquet/file.h"

// No number in it is negative.
typedef struct {
    int32_t kind;
    int32_t plain_bytes;
    int32_t stored_bytes;
    int32_t value_count; // Nulls and empty lists included.
    int32_t encoding;
    // Repetition first. Version 1 gives the levels' encodings, and version 2 their sizes.
    int32_t level_encodings[2];
    int32_t level_bytes[2];
    uint32_t checksum;
    bool has_checksum;
    bool is_compressed;
    size_t header_bytes;
    const char *body; // Just after the header. The caller checks that it is all there.
} hr_parquet_page;

// Returns false if `bytes` do not start with a whole and valid header.
bool hr_parquet_page_read(hr_bytes bytes, hr_parquet_page *out);

static inline bool hr_parquet_page_has_data(const hr_parquet_page *page) {
    return page->kind == HR_PARQUET_DATA_PAGE || page->kind == HR_PARQUET_DATA_PAGE_V2;
}

// No entry takes less than a bit.
static inline bool hr_parquet_page_is_dictionary(const hr_parquet_page *page) {
    return page->kind == HR_PARQUET_DICTIONARY_PAGE && page->value_count / 8 <= page->plain_bytes &&
           (page->encoding == HR_PARQUET_PLAIN || page->encoding == HR_PARQUET_PLAIN_DICTIONARY);
}

// Where the levels of a page go, a byte each. Those that the leaf does not have are left alone.
typedef struct {
    uint8_t *repetitions;
    uint8_t *definitions;
} hr_parquet_levels;

// Checks the checksum, decompresses into `arena`, and decodes the levels of a data page. *values is
// the encoded values, in `arena` or in the body.
HR_MUST_USE hr_status hr_parquet_page_open(const hr_parquet_file *file, const hr_parquet_leaf *leaf,
                                           int32_t codec, const hr_parquet_page *page,
                                           hr_arena *arena, hr_parquet_levels levels,
                                           hr_bytes *values, hr_error *err);

size_t hr_parquet_count_level(const uint8_t *levels, size_t count, uint8_t level);
