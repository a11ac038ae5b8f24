// format.h: the bytes of a segment, for this folder only. README.md draws them.
#pragma once

#include "kernel/kernel.h"
#include "kernel/packing.h"
#include "segment/packed.h"

#define HR_PACKED_VERSION 1
#define HR_PACKED_BYTES_MAX (2 * HR_GIB)
#define HR_PACKED_ALIGNMENT 64
#define HR_BLOCK_ROWS 2048
#define HR_BLOCK_ENTRIES_MAX 256 // Of a block's dictionary.
#define HR_HIGH_BITS 16          // Of a split float.
#define HR_EXPONENT_MAX 18       // Of ALP's powers of ten.

_Static_assert(HR_BLOCK_ROWS == HR_CHUNK_ROWS, "masks and their kernels serve for blocks");

// These numbers are stored.
typedef enum {
    HR_SCHEME_PLAIN,      // The values as they are.
    HR_SCHEME_FRAME,      // `base` + code. The list has exceptions.
    HR_SCHEME_RUNS,       // The list has each run's value, and the row after it.
    HR_SCHEME_DELTAS,     // As FRAME, of each value less the one before, or less 0 for the first.
    HR_SCHEME_DICTIONARY, // The codes number the values of the list, which has no rows.
    HR_SCHEME_ALP,        // (`base` + code) * 10^factor * 10^-exponent. The list has exceptions.
    HR_SCHEME_SPLIT,      // The high bits of floats, with their low `bits` as codes at the side.
    HR_SCHEME_COUNT,
} hr_scheme;

// HR_BLOCK_ROWS rows, or the rest. At `offset` lie its codes, and then the values and the rows of
// its list.
typedef struct {
    uint64_t base;
    uint64_t list_base;   // Is added to each value of the list.
    uint32_t offset;      // From the segment's `main_offset`.
    uint32_t side_offset; // From the segment's. Of the low bits of floats, or the bytes of strings.
    uint16_t list_count;
    uint8_t list_bytes; // Of one value: 1, 2, 4 or 8.
    uint8_t scheme;
    uint8_t bits; // Of one code. With none, every code is 0.
    uint8_t exponent;
    uint8_t factor;
    uint8_t unused;
} hr_block;

struct hr_packed {
    uint8_t version;
    uint8_t storage;        // An hr_storage.
    uint8_t code_bytes;     // Of a dictionary vector, or 0.
    uint8_t narrow_storage; // The narrowest that holds every value.
    uint32_t row_count;
    uint32_t size_bytes;
    uint32_t validity_offset; // Or 0, if no row is null. All three are from the segment's start.
    uint32_t main_offset;
    uint32_t side_offset;
    uint64_t unused;
    hr_block blocks[];
};

_Static_assert(sizeof(hr_block) == 32 && sizeof(hr_packed) == 32, "the format has no padding");
_Static_assert(HR_STORAGE_BOOL == 0 && HR_STORAGE_F64 == 10 && HR_STORAGE_BYTES == 14,
               "storages are stored by number, so a change to them needs a new version");

extern const double hr_powers_of_ten[HR_EXPONENT_MAX + 1];
extern const double hr_inverse_powers_of_ten[HR_EXPONENT_MAX + 1];

// The storage of what the blocks hold: values, a dictionary's codes, or where each string ends.
static inline hr_storage hr_packed_element(const hr_packed *packed) {
    switch (packed->code_bytes) {
    case 0:
        return packed->storage == HR_STORAGE_BYTES ? HR_STORAGE_U32 : (hr_storage)packed->storage;
    case 1:
        return HR_STORAGE_U8;
    case 2:
        return HR_STORAGE_U16;
    default:
        return HR_STORAGE_U32;
    }
}

static inline bool hr_packed_has_strings(const hr_packed *packed) {
    return packed->storage == HR_STORAGE_BYTES && packed->code_bytes == 0;
}

static inline uint32_t hr_packed_block_count(const hr_packed *packed) {
    return (uint32_t)hr_divide_up(packed->row_count, HR_BLOCK_ROWS);
}

// Those of `count` rows from `first`, at most a chunk, that are not null. The segment has nulls.
static inline hr_mask hr_packed_valid_rows(const hr_packed *packed, uint32_t first,
                                           uint32_t count) {
    hr_mask valid = {0};
    hr_bits_copy((uint8_t *)valid.words, 0, (const uint8_t *)packed + packed->validity_offset,
                 first, count);
    return valid;
}

static inline size_t hr_stripes_size(uint32_t row_count, uint32_t bits) {
    return hr_divide_up(row_count, HR_STRIPE_ROWS) * bits * (HR_STRIPE_ROWS / 8);
}

// The size of what comes before a block's list.
static inline size_t hr_block_codes_size(const hr_block *block, uint32_t row_count,
                                         size_t element_bytes) {
    return block->scheme == HR_SCHEME_PLAIN   ? hr_align_up(row_count * element_bytes, 8)
           : block->scheme == HR_SCHEME_SPLIT ? hr_stripes_size(row_count, HR_HIGH_BITS)
                                              : hr_stripes_size(row_count, block->bits);
}

static inline size_t hr_block_list_values_size(const hr_block *block) {
    return hr_align_up((size_t)block->list_count * block->list_bytes, 8);
}

static inline size_t hr_block_size(const hr_block *block, uint32_t row_count,
                                   size_t element_bytes) {
    const size_t listed_rows = block->scheme == HR_SCHEME_DICTIONARY ? 0 : block->list_count;
    return hr_block_codes_size(block, row_count, element_bytes) + hr_block_list_values_size(block) +
           hr_align_up(listed_rows * sizeof(uint16_t), 8);
}
