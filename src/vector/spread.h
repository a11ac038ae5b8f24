// spread.h: chores with memory that grow with the data, spread over the workers that come to help.
// They are for the moments between an operator's phases, when its other lanes have nothing to do.
#pragma once

#include "task/workers.h"
#include "vector/batch.h"

// As hr_alloc_zeroed. `workers` may be NULL.
void *hr_spread_alloc_zeroed(hr_memory *memory, size_t size_bytes, hr_workers *workers,
                             hr_error *err);

// Frees the batch of each of `count` items, and leaves NULL in its place. `first` is the member of
// the first item that points to its batch, and the items lie `stride_bytes` apart.
void hr_spread_free_batches(hr_batch **first, size_t count, size_t stride_bytes,
                            hr_workers *workers);
