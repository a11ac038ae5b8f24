// decode.h: a unit of an Arrow file, from ranges of the file to vectors.
#pragma once

#include "format/arrow/file.h"
#include "ipc/decode.h"

// Where the values of a unit lie.
typedef struct {
    const hr_arrow_file *file;
    const hr_type *type; // For a struct's own column, a struct with no fields.
    hr_ipc_cursor start;
    uint32_t parent; // The column of the struct above, or HR_NO_PARENT.
    const hr_ipc_batch *batches;
    uint32_t batch_count;
    uint64_t first_row; // Within the first batch.
    uint64_t row_count; // It may reach past the last batch.
} hr_arrow_source;

hr_arrow_source hr_arrow_unit_source(const hr_file *common, const hr_unit *unit);

typedef struct {
    uint32_t first;
    uint32_t count;
} hr_buffer_span;

// Where a column's own buffers lie in the body of `batch`, from its start. It may be empty.
hr_ipc_range hr_arrow_column_range(const hr_arrow_file *file, const hr_ipc_batch *batch,
                                   uint32_t column);
// A column reads its own buffers, and the validity of each struct above it. These number them all
// from 0, in that order: how many there are, and the number of one of the batch's buffers.
uint32_t hr_arrow_slot_count(const hr_arrow_source *source, const hr_ipc_batch *batch);
uint32_t hr_arrow_slot_of(const hr_arrow_source *source, const hr_ipc_batch *batch,
                          uint32_t buffer);

// As hr_decoder_open, for a source that may lie inside structs.
HR_MUST_USE hr_status hr_arrow_open_decoder(const hr_arrow_source *source,
                                            const hr_ipc_batch *batch, uint64_t first_row,
                                            uint32_t row_count, hr_arena *scratch, hr_decoder *out,
                                            hr_error *err);
// Builds into `arena`, with the dictionaries that the loader has for `decoding`.
hr_build_options hr_arrow_build_options(hr_decoding *decoding, hr_arena *arena);

// The format's `ask`, `build` and `list_dictionaries`.
HR_MUST_USE hr_status hr_arrow_ask(hr_decoding *decoding, hr_error *err);
HR_MUST_USE hr_status hr_arrow_build(hr_decoding *decoding, hr_error *err);
HR_MUST_USE hr_status hr_arrow_list_dictionaries(const hr_file *common, const hr_unit *unit,
                                                 hr_dictionary_visitor *visit, void *context,
                                                 hr_error *err);
