// statistics.h: the least and greatest value of a slice, learned as it loads and kept after it is
// evicted, so that a later filter can skip the read. Any thread may call these.
#pragma once

#include "cache/cache.h"
#include "expr/bounds.h"
#include "load/store.h"

// Learns about integers, floats and the temporal types that are stored as integers. It does
// nothing for other types, or if the slice is known already.
void hr_statistics_learn(const hr_store *store, const hr_slice_key *key, const hr_vector *pieces,
                         uint32_t piece_count);

// What an hr_bounds points at: room for one value of any storage that is learned.
typedef struct {
    uint64_t min;
    uint64_t max;
} hr_extremes;

// Not `known` if nothing was learned. The result points into *extremes.
hr_bounds hr_statistics_recall(const hr_store *store, const hr_slice_key *key,
                               hr_extremes *extremes);
