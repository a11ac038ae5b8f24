// page_index.h: where the pages of a chunk lie, and which rows they hold.
#pragma once

#include "format/parquet/file.h"

// Gives an index to each chunk of the leaf that needs one: from the file's offset index, or else by
// walking the headers of its pages. Blocks. Any thread may call it, and errors name the file.
// `is_needed` is as for the format's `prepare`.
HR_MUST_USE hr_status hr_parquet_index_leaf(const hr_parquet_file *file, uint32_t leaf,
                                            const bool *is_needed, hr_activity *activity,
                                            hr_error *err);

// The page in which a row of the chunk begins.
const hr_parquet_page_place *hr_parquet_find_page(const hr_parquet_page_index *index, uint64_t row);
