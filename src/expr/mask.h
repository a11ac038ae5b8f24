// mask.h: sets of a chunk's rows as bitmaps, and the ways to make them. Conditions are
// combined in this form, 64 rows at a time, and become a selection only once, at the end.
#pragma once

#include "expr/key.h"
#include "kernel/types.h"

// What an aggregate does with the columns of the scan that feeds it. The arrays are by column.
typedef struct {
    const bool *is_key; // The groups depend on it.
    // It only goes into sums, so flat integers may come in a narrower storage than their type's.
    const bool *may_narrow;
    // All that is wanted of the other columns is their hr_total in each group.
    bool takes_totals;
} hr_column_uses;

// Rows that a scan has added up, in groups that agree in every key column.
typedef struct {
    hr_chunk groups;            // A row for each, in which only the key columns have values.
    const uint64_t *row_counts; // By group. None is 0.
    const hr_total (*sums)[HR_CODED_GROUPS_MAX]; // By column, then by group.
} hr_totals;

// A chunk that may leave its rows unlisted, for a consumer that can do without the list.
typedef struct {
    hr_chunk chunk;
    bool is_masked; // Then `mask` holds the rows, and chunk.rows only counts them.
    hr_mask mask;
    // By column: the bytes from which the next chunk will be unpacked, if it is. Unpacking would
    // only wait for them, so a consumer that computes does well to prefetch them meanwhile.
    const hr_bytes *upcoming;
    // If not NULL, these stand for the rows of several chunks, which `chunk` only counts.
    const hr_totals *totals;
} hr_masked_chunk;

static inline void hr_mask_and(hr_mask *out, const hr_mask *a, const hr_mask *b) {
    for (uint32_t i = 0; i < HR_MASK_WORDS; i++) {
        out->words[i] = a->words[i] & b->words[i];
    }
}

static inline void hr_mask_or(hr_mask *out, const hr_mask *a, const hr_mask *b) {
    for (uint32_t i = 0; i < HR_MASK_WORDS; i++) {
        out->words[i] = a->words[i] | b->words[i];
    }
}

static inline void hr_mask_minus(hr_mask *out, const hr_mask *a, const hr_mask *b) {
    for (uint32_t i = 0; i < HR_MASK_WORDS; i++) {
        out->words[i] = a->words[i] & ~b->words[i];
    }
}

static inline bool hr_mask_is_empty(const hr_mask *mask) {
    if (mask->words[0] != 0) {
        return false;
    }
    uint64_t any = 0;
    for (uint32_t i = 0; i < HR_MASK_WORDS; i++) {
        any |= mask->words[i];
    }
    return any == 0;
}

uint32_t hr_mask_count(const hr_mask *mask);

void hr_mask_from_rows(hr_mask *out, hr_rows rows);
// From `count` bytes, each 0 or 1.
void hr_mask_from_bytes(hr_mask *out, const uint8_t *bytes, uint32_t count);
// Clears the rows that are null in a vector of `length` rows.
void hr_mask_keep_valid(hr_mask *mask, const hr_vector *vector, uint32_t length);

// Writes the rows in ascending order. `index` has room for their count and HR_MASK_INDEX_SLACK
// more.
void hr_mask_to_index(const hr_mask *mask, uint32_t count, uint32_t *index);
// The same for the places of the ones among `count` bytes, each 0 or 1. Returns how many there are.
uint32_t hr_flags_to_index(const uint8_t *flags, uint32_t count, uint32_t *index);
// The `count` rows of the mask, with an index that lives in `arena`.
HR_MUST_USE hr_status hr_mask_list(const hr_mask *mask, uint32_t count, hr_arena *arena,
                                   hr_rows *out, hr_error *err);
// Writes 0 or 1 for each of `rows`.
void hr_mask_to_bytes(const hr_mask *mask, hr_rows rows, uint8_t *bytes);

// Sets bit i of *out, which is not `mask`, to that of the ith of `rows`. They have an index, in any
// order.
void hr_mask_gather(hr_mask *out, const hr_mask *mask, hr_rows rows);

// Moves bit i of `mask` to the place of the ith row of `places`.
void hr_mask_spread(hr_mask *mask, const hr_mask *places);

// Those of the `active` rows of `data`, which has `length` values, whose key is in `range`.
void hr_mask_from_range(hr_mask *out, const hr_mask *active, hr_storage storage, const void *data,
                        uint32_t length, const hr_key_range *range);
