// types.h: the forms in which kernels and operators exchange sets and groups of a chunk's rows.
#pragma once

#include "vector/vector.h"

#define HR_MASK_WORDS (HR_CHUNK_ROWS / 64)

// A kernel that lists rows stores whole registers, so it may write this many entries past its list.
#define HR_MASK_INDEX_SLACK 16

// Its bytes are also an Arrow bitmap. Bits past the chunk's length are clear.
typedef struct {
    uint64_t words[HR_MASK_WORDS];
} hr_mask;

// The positions from `begin` up to `end`, of which there is at least one, share a group.
typedef struct {
    char *group;
    uint32_t begin;
    uint32_t end;
} hr_segment;

// At most HR_CHUNK_ROWS segments.
typedef struct {
    const hr_segment *items;
    uint32_t count;
    const uint32_t *index; // The row at each position, or NULL if positions are rows.
} hr_segments;

#define HR_CODED_GROUPS_MAX 8
#define HR_NO_ROW_CODE 0xFF

// A chunk whose rows fall into a handful of groups, as a code for each row. Sums then read each
// column once and in order, and add every value to every group under a mask. With so few groups
// that beats any way of visiting only a group's own rows.
typedef struct {
    uint32_t length;
    uint32_t code_count;
    uint32_t counts[HR_CODED_GROUPS_MAX];
    char *groups[HR_CODED_GROUPS_MAX]; // Meaningful where the count is not 0.
    // Memory for a sum to prefetch as it goes; or empty, and then it is what follows the values.
    hr_bytes upcoming;
    uint8_t codes[HR_CHUNK_ROWS]; // HR_NO_ROW_CODE for a row that is left out, or past `length`.
} hr_coded_rows;

// Some integers, added up. Nulls are not counted.
typedef struct {
    hr_i128 sum;
    uint64_t count;
} hr_total;

// Several lists of rows jump about a chunk, which hides from the CPU that the column is read in
// order. So each list asks for its share of the values that most likely come next.
static inline void hr_prefetch_next_chunk(const char *data, size_t width_bytes, hr_segment list) {
    const char *next = data + HR_CHUNK_ROWS * width_bytes;
    const size_t end = HR_MIN(list.end + list.end / 2, HR_CHUNK_ROWS) * width_bytes;
    for (size_t at = (list.begin + list.begin / 2) * width_bytes; at < end; at += 64) {
        __builtin_prefetch(next + at);
    }
}
