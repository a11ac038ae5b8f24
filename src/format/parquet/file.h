// file.h: the Parquet format, and what its parts know of an opened file.
//
//   footer.c       reads the metadata, with schema.c, element.c and statistics.c
//   page_index.c   finds the pages of a chunk that is too large to load whole
//   probe.c        rules chunks out by their Bloom filters and dictionaries
//   file.c         cuts columns into units at the borders of pages, and loads them:
//   leaf.c         pages to levels and values, with page.c, codec.c, encoding.c and convert.c
//   assemble.c     levels and values to vectors
//
// Writing starts at writer.h.
#pragma once

#include "format/format.h"
#include "format/parquet/schema.h"

extern const hr_file_format hr_parquet_format;

typedef struct {
    uint64_t offset;
    uint64_t first_row; // The number of rows that begin in earlier pages.
    bool continues_row; // It starts inside the last of those.
} hr_parquet_page_place;

// After the last data page comes one more place, for the end of the chunk.
typedef struct {
    size_t page_count;
    const hr_extremes *extremes; // For each page, from the column index; or NULL.
    hr_parquet_page_place places[];
} hr_parquet_page_index;

// Where one of the file's own indexes lies. Its size is 0 if there is none.
typedef struct {
    uint64_t offset;
    size_t size_bytes;
} hr_parquet_index_place;

// One leaf of one row group. All its offsets are inside the file.
typedef struct {
    uint64_t start;
    uint64_t data_start; // What lies before is the dictionary. A page index overrules this.
    uint64_t end;
    uint64_t value_count; // Nulls and empty lists included.
    hr_parquet_index_place offset_index;
    hr_parquet_index_place column_index; // Only if it can be trusted.
    hr_parquet_index_place bloom_filter; // Its size is only the most that it can have.
    int32_t codec;
    bool is_all_coded;           // Its dictionary is known to hold all its values.
    double load_bytes;           // About how much memory it takes to load.
    const hr_extremes *extremes; // NULL unless they are known and trusted.
    // If it needs an index, it has one from the time that a scan that may read it first opens.
    bool needs_index;
    const hr_parquet_page_index *_Atomic index;
} hr_parquet_chunk;

typedef struct hr_parquet_answers hr_parquet_answers;

typedef struct {
    hr_file common;
    hr_parquet_schema schema;
    const hr_parquet_node **nodes; // One for each of the columns in `common`.
    hr_parquet_chunk *chunks;      // By group, and then by leaf.
    hr_parquet_answers **answers;  // For each leaf: see probe.c. The record's lock guards them.
    hr_inflater_pool *inflaters;
    bool mislabels_v2_pages; // Its writer compressed them even where it says that it did not.
} hr_parquet_file;

static inline const hr_parquet_file *hr_parquet_file_of(const hr_file *file) {
    HR_ASSERT(file->format == &hr_parquet_format);
    return (const hr_parquet_file *)file;
}

static inline hr_parquet_chunk *hr_parquet_chunk_of(const hr_parquet_file *file, uint32_t group,
                                                    uint32_t leaf) {
    return &file->chunks[(size_t)group * file->schema.leaf_count + leaf];
}

// The format's `open`.
HR_MUST_USE hr_status hr_parquet_open(const hr_file_opening *opening, hr_error *err);

// Puts the file's name before an error that lacks it, and returns `status`.
HR_MUST_USE hr_status hr_parquet_name_failure(const hr_parquet_file *file, hr_status status,
                                              hr_error *err);
