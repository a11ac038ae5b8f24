// statistics.h: the bounds of chunks and of their pages, where they can be trusted.
#pragma once

#include "format/parquet/schema.h"
#include "zonemap/extremes.h"

// The writers whose old versions have faults that a reader must know of.
typedef struct {
    enum { HR_WRITER_UNNAMED, HR_WRITER_JAVA, HR_WRITER_CPP, HR_WRITER_OTHER } family;
    uint64_t version; // As HR_WRITER_VERSION makes it; 0 if it is not given.
} hr_parquet_writer;

#define HR_WRITER_VERSION(major, minor, patch) (((major)*1000ULL + (minor)) * 1000 + (patch))

hr_parquet_writer hr_parquet_writer_parse(hr_bytes created_by);

// `in` is at the Statistics of a chunk with `rows`. `has_order` says that the footer gives the leaf
// an order that this reader knows. Returns false if nothing can be relied on.
bool hr_parquet_statistics_read(hr_thrift in, const hr_parquet_leaf *leaf, uint64_t rows,
                                hr_parquet_writer writer, bool has_order, hr_extremes *out);

// Whether the bounds of pages may be used, in a chunk whose own `extremes` are trusted.
bool hr_parquet_trusts_column_index(const hr_extremes *extremes, hr_parquet_writer writer,
                                    bool has_order);

// Gives extremes to each page from a ColumnIndex. A page for which that has no valid bounds gets
// those of its chunk.
void hr_parquet_column_index_read(hr_bytes bytes, const hr_parquet_leaf *leaf,
                                  const hr_extremes *chunk, size_t page_count, hr_extremes *pages);
