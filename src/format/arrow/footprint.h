// footprint.h: about how much memory a column takes to load, judged before it is read.
// Sizes are doubles, since they come from numbers in files that no integer sum could hold.
#pragma once

#include "format/arrow/file.h"

// Reads the few numbers that the headers lack, where a wrong guess could break the budget: how far
// compressed strings grow, and where the bulk of a very large column of strings or lists lies. The
// file remembers them, so that a query whose units are all cached reads nothing. It blocks.
HR_MUST_USE hr_status hr_footprint_prepare(const hr_file *common, uint32_t column,
                                           const bool *is_needed, hr_activity *activity,
                                           hr_error *err);

// For one column of a whole batch, in bytes, without its dictionaries.
double hr_footprint(const hr_arrow_file *file, const hr_ipc_batch *batch, uint32_t column);

// Rows of a batch over which a column's bytes are taken to be spread evenly.
typedef struct {
    uint32_t batch;
    uint64_t first_row;
    uint64_t row_count;
    double bytes;
} hr_stretch;

// The stretch that holds `row`. Unless the column is very large, that is the whole batch.
hr_stretch hr_footprint_stretch(const hr_arrow_file *file, uint32_t batch, uint32_t column,
                                uint64_t row);
