// scheme.h: picks the scheme of one block of numbers, and writes the block. For this folder only.
#pragma once

#include "segment/block.h"

// The numbers from `low` that fit codes of `bits`. Others are exceptions.
typedef struct {
    int64_t low;
    uint32_t bits;
} hr_code_window;

// What a sample has shown to be worth trying, on its own block and on the next few.
typedef struct {
    hr_code_window values;
    hr_code_window deltas;
    bool has_few_values;
    bool has_decimal_floats;
    uint8_t exponent;
    uint8_t factor;
} hr_scheme_hints;

// It is too large for a stack. Its owner sets the members up to `numbers`.
typedef struct {
    hr_storage element;
    hr_pack_goal goal;
    uint32_t row_count;
    // The block's elements as signed integers of 64 bits; for floats, their bits with their sign.
    uint64_t numbers[HR_BLOCK_ROWS];

    hr_scheme_hints hints;
    uint64_t deltas[HR_BLOCK_ROWS];
    uint64_t digits[HR_BLOCK_ROWS]; // Of ALP.
    uint64_t ranks[HR_BLOCK_ROWS];  // Of split floats.
    uint64_t codes[HR_BLOCK_ROWS];  // Of a dictionary.
    uint64_t entries[HR_BLOCK_ENTRIES_MAX];
    uint64_t scratch[HR_BLOCK_ROWS];
} hr_block_packer;

// The scheme of a block, before it is written. It borrows from the packer.
typedef struct {
    hr_block block;         // All but the offsets.
    uint64_t *coded;        // What the codes are made from.
    const uint64_t *listed; // By row, what the list takes its values from.
    hr_mask list;           // The rows of the exceptions, or the last row of each run.
    int64_t least;          // Of the numbers.
    int64_t greatest;
} hr_block_choice;

// Samples the packer's numbers, and renews its hints.
void hr_scheme_sample(hr_block_packer *packer);

// Its block is never larger than a plain one, which is for the caller to write.
void hr_scheme_choose(hr_block_packer *packer, hr_block_choice *out);

// Writes hr_block_size bytes to `to`, and the low bits of split floats to `side`.
void hr_scheme_write(hr_block_packer *packer, const hr_block_choice *choice, char *to, char *side);

// ALP's integer for the float with these bits. One that has none gets any below 2^51.
static inline uint64_t hr_alp_digits(uint64_t bits, size_t width_bytes, double up, double down) {
    const uint32_t low_half = (uint32_t)bits;
    float narrow;
    double wide;
    memcpy(&narrow, &low_half, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    const double scaled = (width_bytes == sizeof narrow ? (double)narrow : wide) * up * down;
    const double rounded = (scaled + HR_ROUNDING_BIAS) - HR_ROUNDING_BIAS;
    return fabs(scaled) < 0x1p50 ? (uint64_t)(int64_t)rounded : 0;
}

static inline uint32_t hr_bit_width(uint64_t value) {
    return value == 0 ? 0 : 64 - (uint32_t)__builtin_clzll(value);
}
