// writer.h: writes rows as a Parquet file, with zstd, dictionaries, checksums and statistics.
// Open, write any number of chunks, finish. For one thread at a time.
#pragma once

#include "task/workers.h"
#include "vector/vector.h"

typedef struct hr_parquet_writer hr_parquet_writer;

// Takes all of the bytes, or fails.
typedef hr_status hr_parquet_sink(void *context, const void *data, size_t size, hr_error *err);

// Borrows `schema`, and writes nothing yet. The writer ends with `arena`, and holds about an eighth
// of that arena's budget. `workers`, which may be NULL, help to encode and compress its pages.
HR_MUST_USE hr_status hr_parquet_writer_open(const hr_schema *schema, hr_parquet_sink *sink,
                                             void *context, hr_workers *workers, hr_arena *arena,
                                             hr_parquet_writer **out, hr_error *err);
// All of the chunk's rows count: it has no index.
HR_MUST_USE hr_status hr_parquet_write(hr_parquet_writer *writer, const hr_chunk *chunk,
                                       hr_error *err);
HR_MUST_USE hr_status hr_parquet_writer_finish(hr_parquet_writer *writer, hr_error *err);
