// footer_statistics.h: min/max for each range of rows, kept in the custom metadata of a file's
// footer. docs/internals/footer-statistics.md gives the format, which every later release must go
// on reading.
//
// Tools carry metadata along when they rewrite a file, so it proves nothing by being there. The
// checksum therefore also covers the header of every batch (hr_ipc_digest_header), and each of
// those carries a stamp of its own ranges. Whatever does not check out is ignored.
#pragma once

#include "format/arrow/file.h"
#include "memory/buffer.h"

#define HR_STATISTICS_KEY "headrace.statistics" // In the footer.
#define HR_STAMP_KEY "headrace.stamp"           // In a batch's header.

// Whether a column of this type can have statistics.
bool hr_footer_statistics_cover(const hr_type *type);

// ---- Writing: start; add each column of each range in turn; encode. Failures stick to `packed`.

// `fields` ascend, and are covered. Ranges lie on a grid of `range_rows` within each batch.
void hr_footer_statistics_start(hr_buffer *packed, const hr_schema *schema, const uint32_t *fields,
                                uint32_t field_count, uint32_t range_rows);
void hr_footer_statistics_add(hr_buffer *packed, const hr_type *type, const hr_extremes *extremes);
// Appends the value of HR_STATISTICS_KEY to `text`.
HR_MUST_USE hr_status hr_footer_statistics_encode(hr_buffer *packed, uint64_t header_digest,
                                                  hr_buffer *text, hr_error *err);

// ---- Reading ----

// Fills the empty `packed` from the value of HR_STATISTICS_KEY. False if that is of an unknown
// version or damaged, or if there is no memory.
bool hr_footer_statistics_decode(hr_bytes text, hr_buffer *packed);
// For a file whose batches are all known. The result lives in `arena`. NULL unless the statistics
// are those of this very file, or if there is no memory.
const hr_footer_statistics *hr_footer_statistics_open(hr_bytes packed, const hr_arrow_file *file,
                                                      uint64_t header_digest, hr_arena *arena);

// The format's `bounds`.
bool hr_footer_statistics_find(const hr_file *common, hr_row_range rows, uint32_t field,
                               hr_extremes *out);
