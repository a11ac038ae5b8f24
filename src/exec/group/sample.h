// sample.h: picks a few whole groups, for a grouping of which any few will do.
//
// They are those whose keys have the least hashes, so lanes need not agree as they go. Once a lane
// has seen enough hashes, it drops each row whose hash is above them all. No lane has dropped a row
// at or below the least of their bounds, so those groups are whole, and there are enough of them.
//
// The upper half of a hash is that of one leading key, a number if there is one. So most rows are
// dropped before their strings are looked at.
#pragma once

#include "vector/vector.h"

// A larger sample is not worth keeping in order.
#define HR_GROUP_SAMPLE_MAX 16384

// For one lane.
typedef struct {
    uint64_t bound; // UINT64_MAX until it has `size` hashes.
    uint32_t size;
    uint64_t
        *hashes; // The least so far, distinct and ascending; then some that are not sorted yet.
    uint32_t sorted_count;
    uint32_t count;
    uint32_t pause; // Chunks to let by, because the last had no new key.
} hr_group_sample;

// `size` is from 1 to HR_GROUP_SAMPLE_MAX. *out lives in `arena`.
HR_MUST_USE hr_status hr_group_sample_make(uint32_t size, hr_arena *arena, hr_group_sample *out,
                                           hr_error *err);

// These return some of `rows`, perhaps in `kept`, which has room for all and may be rows.index.

// Drops the rows that a leading number alone puts beyond the bound.
hr_rows hr_group_sample_narrow(uint64_t bound, const hr_vector *keys, uint32_t key_count,
                               hr_rows rows, uint32_t *kept);
// These keep the rows whose hash is within the bound. The first also tightens the sample's bound.
hr_rows hr_group_sample_add(hr_group_sample *sample, const hr_vector *keys, uint32_t key_count,
                            hr_rows rows, uint32_t *kept);
hr_rows hr_group_sample_select(uint64_t bound, const hr_vector *keys, uint32_t key_count,
                               hr_rows rows, uint32_t *kept);
