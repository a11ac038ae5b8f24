#include "segment/scheme.h"

// A scheme's size counts this many eighths, so one that is slower to read must save more. Split
// floats count least, since a filter reads only a part of them.
static const uint8_t weights[][HR_SCHEME_COUNT] = {
    [HR_PACK_FOR_SPEED] = {[HR_SCHEME_PLAIN] = 8,
                           [HR_SCHEME_FRAME] = 8,
                           [HR_SCHEME_RUNS] = 24,
                           [HR_SCHEME_DICTIONARY] = 24,
                           [HR_SCHEME_ALP] = 9,
                           [HR_SCHEME_SPLIT] = 7},
    [HR_PACK_FOR_SIZE] = {[HR_SCHEME_PLAIN] = 8,
                          [HR_SCHEME_FRAME] = 8,
                          [HR_SCHEME_RUNS] = 9,
                          [HR_SCHEME_DELTAS] = 9,
                          [HR_SCHEME_DICTIONARY] = 9,
                          [HR_SCHEME_ALP] = 8,
                          [HR_SCHEME_SPLIT] = 7},
};
// An exception counts for so many bytes more than it takes, for the time to patch it.
static const uint8_t patch_bytes[] = {[HR_PACK_FOR_SPEED] = 14, [HR_PACK_FOR_SIZE] = 2};
#define DICTIONARY_SLOT_BITS 10

typedef struct {
    int64_t least;
    int64_t greatest;
} number_range;

// The schemes that have been tried on a block.
typedef struct {
    hr_block_packer *packer;
    number_range range; // Of its numbers.
    hr_block_choice best;
    size_t best_cost;
} contest;

static number_range range_of(const uint64_t *numbers, uint32_t count) {
    hr_number_bounds bounds = {0};
    hr_kernels()->widen_bounds(&bounds, HR_STORAGE_I64, numbers, count);
    return (number_range){(int64_t)bounds.least, (int64_t)bounds.greatest};
}

static uint32_t bits_for(number_range range) {
    return hr_bit_width((uint64_t)range.greatest - (uint64_t)range.least);
}

// A block whose list holds `count` values of the range.
static hr_block with_list(hr_scheme scheme, uint32_t count, number_range range) {
    return (hr_block){.scheme = (uint8_t)scheme,
                      .list_count = (uint16_t)count,
                      .list_base = (uint64_t)range.least,
                      .list_bytes = (uint8_t)hr_code_bytes(bits_for(range))};
}

// Whether codes of so many bits, with no list, would beat the best so far.
static bool could_win(const contest *self, hr_scheme scheme, uint32_t bits) {
    const hr_block_packer *packer = self->packer;
    return hr_stripes_size(packer->row_count, bits) * weights[packer->goal][scheme] <
           self->best_cost;
}

static void enter(contest *self, hr_block block, uint64_t *coded, const uint64_t *listed,
                  const hr_mask *list) {
    const hr_block_packer *packer = self->packer;
    const size_t element_bytes = hr_storage_bytes(packer->element);
    size_t size = hr_block_size(&block, packer->row_count, element_bytes);
    if (block.scheme == HR_SCHEME_SPLIT) {
        size += hr_stripes_size(packer->row_count, block.bits);
    }
    const bool has_exceptions = list != NULL && block.scheme != HR_SCHEME_RUNS;
    const size_t cost =
        (size + (has_exceptions ? (size_t)block.list_count * patch_bytes[packer->goal] : 0)) *
        weights[packer->goal][block.scheme];
    if (cost < self->best_cost && size <= hr_align_up(packer->row_count * element_bytes, 8)) {
        self->best_cost = cost;
        self->best.block = block;
        self->best.coded = coded;
        self->best.listed = listed;
        self->best.list = list != NULL ? *list : (hr_mask){0};
    }
}

static void try_frame(contest *self, hr_scheme scheme, uint64_t *numbers, number_range range) {
    hr_block block = with_list(scheme, 0, (number_range){0});
    block.bits = (uint8_t)bits_for(range);
    // Codes that are the values themselves need no base added when they are read.
    const bool needs_base = range.least < 0 || hr_bit_width((uint64_t)range.greatest) > block.bits;
    block.base = needs_base ? (uint64_t)range.least : 0;
    enter(self, block, numbers, numbers, NULL);
}

static void try_window(contest *self, hr_scheme scheme, uint64_t *numbers, number_range range,
                       hr_code_window window) {
    if (window.bits >= bits_for(range) || !could_win(self, scheme, window.bits)) {
        return;
    }
    // The window stays inside the range, so that adding a code to the base never wraps.
    const uint32_t row_count = self->packer->row_count;
    const int64_t low = HR_MIN(HR_MAX(window.low, range.least), range.greatest);
    const uint64_t span =
        HR_MIN((UINT64_C(1) << window.bits) - 1, (uint64_t)range.greatest - (uint64_t)low);
    hr_mask inside;
    hr_mask outside;
    hr_kernels()->integers_within(&inside, numbers, sizeof *numbers, row_count, (uint64_t)low,
                                  span);
    hr_mask_from_rows(&outside, hr_rows_all(row_count));
    hr_mask_minus(&outside, &outside, &inside);
    hr_block block = with_list(scheme, hr_mask_count(&outside), range);
    block.base = (uint64_t)low;
    block.bits = (uint8_t)window.bits;
    enter(self, block, numbers, numbers, &outside);
}

static void try_runs(contest *self) {
    hr_block_packer *packer = self->packer;
    hr_mask lasts;
    hr_kernels()->find_changes(&lasts, packer->numbers, sizeof(uint64_t), packer->row_count);
    for (uint32_t i = 0; i < HR_MASK_WORDS; i++) {
        lasts.words[i] =
            lasts.words[i] >> 1 | (i + 1 < HR_MASK_WORDS ? lasts.words[i + 1] << 63 : 0);
    }
    hr_bit_set((uint8_t *)lasts.words, packer->row_count - 1);
    enter(self, with_list(HR_SCHEME_RUNS, hr_mask_count(&lasts), self->range), NULL,
          packer->numbers, &lasts);
}

static void try_deltas(contest *self) {
    hr_block_packer *packer = self->packer;
    if (!could_win(self, HR_SCHEME_DELTAS, packer->hints.deltas.bits)) {
        return;
    }
    packer->deltas[0] = packer->numbers[0];
    for (size_t row = 1; row < packer->row_count; row++) {
        packer->deltas[row] = packer->numbers[row] - packer->numbers[row - 1];
    }
    const number_range range = range_of(packer->deltas, packer->row_count);
    try_frame(self, HR_SCHEME_DELTAS, packer->deltas, range);
    try_window(self, HR_SCHEME_DELTAS, packer->deltas, range, packer->hints.deltas);
}

// Numbers the block's values in the order in which they come. Returns their count, or 0 if they are
// too many.
static uint32_t make_dictionary(hr_block_packer *packer) {
    uint16_t slots[1 << DICTIONARY_SLOT_BITS] = {0}; // An entry's number plus one.
    uint32_t count = 0;
    for (uint32_t row = 0; row < packer->row_count; row++) {
        const uint64_t number = packer->numbers[row];
        size_t slot = number * UINT64_C(0x9E3779B97F4A7C15) >> (64 - DICTIONARY_SLOT_BITS);
        while (slots[slot] != 0 && packer->entries[slots[slot] - 1] != number) {
            slot = (slot + 1) % HR_COUNT_OF(slots);
        }
        if (slots[slot] == 0) {
            if (count == HR_BLOCK_ENTRIES_MAX) {
                return 0;
            }
            packer->entries[count++] = number;
            slots[slot] = (uint16_t)count;
        }
        packer->codes[row] = slots[slot] - 1U;
    }
    return count;
}

static void try_dictionary(contest *self) {
    hr_block_packer *packer = self->packer;
    // Hashing every row is worth it only if codes of a middling size would win.
    if (!packer->hints.has_few_values || !could_win(self, HR_SCHEME_DICTIONARY, 4)) {
        return;
    }
    const uint32_t count = make_dictionary(packer);
    if (count > 0) {
        hr_block block = with_list(HR_SCHEME_DICTIONARY, count, self->range);
        block.bits = (uint8_t)hr_bit_width(count - 1);
        enter(self, block, packer->codes, packer->entries, NULL);
    }
    packer->hints.has_few_values = self->best.block.scheme == HR_SCHEME_DICTIONARY;
}

// A float is an exception unless the kernel that will read it gives back its very bits.
static void try_alp(contest *self) {
    hr_block_packer *packer = self->packer;
    const hr_scheme_hints hints = packer->hints;
    const uint32_t row_count = packer->row_count;
    const size_t width_bytes = hr_storage_bytes(packer->element);
    for (uint32_t row = 0; row < row_count; row++) {
        packer->digits[row] =
            hr_alp_digits(packer->numbers[row], width_bytes, hr_powers_of_ten[hints.exponent],
                          hr_inverse_powers_of_ten[hints.factor]);
    }
    hr_kernels()->scale_to_floats(packer->scratch, width_bytes, packer->digits, row_count,
                                  hr_powers_of_ten[hints.factor],
                                  hr_inverse_powers_of_ten[hints.exponent]);
    hr_mask missed = {0};
    number_range range = {INT64_MAX, INT64_MIN};
    for (uint32_t row = 0; row < row_count; row++) {
        if (hr_word_at(packer->scratch, width_bytes, row) !=
            hr_word_at(&packer->numbers[row], width_bytes, 0)) {
            hr_bit_set((uint8_t *)missed.words, row);
            continue;
        }
        range.least = HR_MIN(range.least, (int64_t)packer->digits[row]);
        range.greatest = HR_MAX(range.greatest, (int64_t)packer->digits[row]);
    }
    if (range.least <= range.greatest) {
        hr_block block = with_list(HR_SCHEME_ALP, hr_mask_count(&missed), self->range);
        block.base = (uint64_t)range.least;
        block.bits = (uint8_t)bits_for(range);
        block.exponent = hints.exponent;
        block.factor = hints.factor;
        enter(self, block, packer->digits, packer->numbers, &missed);
    }
}

static void try_split(contest *self) {
    hr_block_packer *packer = self->packer;
    const size_t width_bytes = hr_storage_bytes(packer->element);
    uint64_t *ranks = packer->numbers;
    number_range range = self->range;
    if (range.least < 0) {
        ranks = packer->ranks;
        for (size_t row = 0; row < packer->row_count; row++) {
            ranks[row] = hr_flip_negative(packer->numbers[row], width_bytes);
        }
        range = range_of(ranks, packer->row_count);
    }
    // A NaN with a sign would come first here, though to a filter it comes last.
    const int64_t infinity =
        width_bytes == sizeof(float) ? HR_F32_INFINITY_KEY : HR_F64_INFINITY_KEY;
    if (range.least < -infinity - 1 || bits_for(range) <= HR_HIGH_BITS) {
        return;
    }
    // With no low bits in the base, a round constant needs none of a row's either.
    uint32_t bits = bits_for(range) - HR_HIGH_BITS;
    bits += (range.greatest >> bits) - (range.least >> bits) > UINT16_MAX;
    hr_block block = with_list(HR_SCHEME_SPLIT, 0, (number_range){0});
    block.bits = (uint8_t)bits;
    block.base = (uint64_t)range.least >> bits << bits;
    enter(self, block, ranks, NULL, NULL);
}

void hr_scheme_choose(hr_block_packer *packer, hr_block_choice *out) {
    contest self = {.packer = packer,
                    .range = range_of(packer->numbers, packer->row_count),
                    .best_cost = SIZE_MAX};
    enter(&self, with_list(HR_SCHEME_PLAIN, 0, (number_range){0}), NULL, NULL, NULL);
    try_frame(&self, HR_SCHEME_FRAME, packer->numbers, self.range);
    try_runs(&self);
    try_window(&self, HR_SCHEME_FRAME, packer->numbers, self.range, packer->hints.values);
    if (hr_storage_is_float(packer->element)) {
        if (packer->hints.has_decimal_floats) {
            try_alp(&self);
        }
        try_split(&self);
    } else if (packer->goal == HR_PACK_FOR_SIZE) {
        try_deltas(&self);
    }
    try_dictionary(&self);
    *out = self.best;
    out->least = self.range.least;
    out->greatest = self.range.greatest;
}

static void write_list(hr_block_packer *packer, const hr_block_choice *choice, char *to) {
    const hr_block *block = &choice->block;
    const uint64_t *values = choice->listed;
    if (block->scheme != HR_SCHEME_DICTIONARY) {
        uint32_t index[HR_BLOCK_ROWS + HR_MASK_INDEX_SLACK];
        uint16_t *rows = (uint16_t *)(to + hr_block_list_values_size(block));
        hr_mask_to_index(&choice->list, block->list_count, index);
        for (uint32_t i = 0; i < block->list_count; i++) {
            packer->scratch[i] = choice->listed[index[i]];
            rows[i] = (uint16_t)(index[i] + (block->scheme == HR_SCHEME_RUNS));
        }
        values = packer->scratch;
    }
    hr_kernels()->add_base(to, block->list_bytes, values, sizeof *values, block->list_count,
                           0 - block->list_base);
}

void hr_scheme_write(hr_block_packer *packer, const hr_block_choice *choice, char *to, char *side) {
    const hr_block *block = &choice->block;
    const size_t stripe_count = hr_divide_up(packer->row_count, HR_STRIPE_ROWS);
    const bool is_split = block->scheme == HR_SCHEME_SPLIT;
    if (block->bits > 0) {
        for (size_t row = packer->row_count; row < stripe_count * HR_STRIPE_ROWS; row++) {
            choice->coded[row] = block->base;
        }
        hr_kernels()->pack_codes(is_split ? side : to, choice->coded, stripe_count, block->base,
                                 block->bits);
    }
    if (is_split) {
        hr_kernels()->take_high_bits((uint16_t *)to, choice->coded, stripe_count * HR_STRIPE_ROWS,
                                     block->base, block->bits);
    }
    if (block->list_count > 0) {
        char *list = to + hr_stripes_size(packer->row_count, block->bits);
        memset(list, 0, (size_t)(to + hr_block_size(block, packer->row_count, 0) - list));
        write_list(packer, choice, list);
    }
}
