// deferred.h: the headers of small batches, which are read when a scan reads their data.
//
// A read for each header costs half as much again as reading the columns. So where a footer lists
// many small batches of about one size, opening the file reads only a few of them, the models.
// Each other batch is guessed to be like the model before it. A guess only sizes plans and aims
// reads: no row is decoded or counted until its own header has been read and checked.
//
// Any thread may call these. Those that take a const file accept one that defers nothing.
#pragma once

#include "format/arrow/file.h"
#include "ipc/message.h"

#define HR_MODEL_ROWS_MAX (16 * 1024)

// Sets models[i] to the model of blocks[i], or to i if that header is to be read at once. Returns
// whether deferring pays. It depends on the file alone, so that every engine guesses alike.
bool hr_deferred_choose(const hr_schema *schema, const hr_ipc_block *blocks, uint32_t count,
                        uint32_t *models);

// Completes a file that has only the batches of its models. It borrows its arguments for as long
// as the file lives. Blocks if a model turns out to be of no use, since it then reads every header.
HR_MUST_USE hr_status hr_deferred_attach(hr_arrow_file *file, const hr_ipc_shape *shape,
                                         const hr_ipc_block *blocks, const uint32_t *models,
                                         hr_activity *activity, hr_error *err);

// What is known of a batch from the start. It never changes.
typedef struct {
    const hr_ipc_batch *model; // The batch itself, unless it is deferred.
    hr_ipc_range header;       // Empty unless it is deferred.
    hr_ipc_range body;
} hr_batch_guess;

hr_batch_guess hr_deferred_guess(const hr_arrow_file *file, uint32_t batch);

// Whether so many of file->batches, from `first`, may be used.
bool hr_deferred_has_headers(const hr_arrow_file *file, uint32_t first, uint32_t count);

typedef hr_status hr_headers_reader(void *context, const hr_file_range *ranges, size_t count,
                                    hr_error *err);

// Gets the deferred headers of those batches from `read`, which also checks that the file is
// unchanged, and decodes them. Errors name the file. After a failure it may be called again.
HR_MUST_USE hr_status hr_deferred_take_headers(const hr_arrow_file *file, uint32_t first,
                                               uint32_t count, hr_headers_reader *read,
                                               void *context, hr_error *err);

// The format's `count_group` and `read_headers`.
bool hr_deferred_count_group(const hr_file *common, uint32_t group, uint64_t *rows);
HR_MUST_USE hr_status hr_deferred_read_all(const hr_file *common, hr_activity *activity,
                                           hr_error *err);
