// totals.h: adds up packed columns over several chunks, for an aggregate that `takes_totals`.
//
// Handing an aggregate a chunk costs about as much as adding up a packed one. So where the rows
// fall into a few groups, the scan keeps the sums itself, and hands over only those. The groups are
// the entries of one small dictionary column and its null; or all the rows are one.
//
// Start; then for each chunk give its rows, and add each column; then finish.
#pragma once

#include "segment/packed.h"

typedef struct {
    uint32_t column_count;
    uint32_t code_count; // 0 without a key.
    uint64_t row_counts[HR_CODED_GROUPS_MAX];
    hr_total (*sums)[HR_CODED_GROUPS_MAX];
    const hr_masked_chunk *chunk;           // The one in hand.
    hr_coded_rows coded;                    // Its rows, if there is a key.
    uint8_t key_codes[HR_CODED_GROUPS_MAX]; // These two are the data of the result's key.
    uint8_t key_validity;
    hr_totals result;
} hr_totaller;

// *out lives in `arena`.
HR_MUST_USE hr_status hr_totaller_open(uint32_t column_count, hr_arena *arena, hr_totaller **out,
                                       hr_error *err);

// `code_count` is that of the key's entries, and one more if it may be null; or 0 without a key.
void hr_totaller_start(hr_totaller *totaller, uint32_t code_count);
// Borrows the chunk, whose mask has its rows, until the next. `key` is NULL if there is none.
void hr_totaller_take_rows(hr_totaller *totaller, const hr_masked_chunk *chunk,
                           const hr_vector *key);
// The chunk starts at row `first` of the segment, which has flat integers.
void hr_totaller_add(hr_totaller *totaller, uint32_t column, const hr_packed *packed,
                     uint32_t first);
// Makes `columns` those of the result, which is lent until the next start. `key` is among them, as
// it was for some chunk; or is NULL. The other key columns are constants.
const hr_totals *hr_totaller_finish(hr_totaller *totaller, hr_vector *columns, hr_vector *key);
