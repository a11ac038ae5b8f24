// filter.c: tests a range of keys on a segment's codes, runs and high bits, without its values.
#include "segment/block.h"

// With fewer rows than this to decide, each is read alone.
#define SINGLE_ROWS_MAX 48

// Some rows of a block. Masks count them from `first`.
typedef struct {
    hr_block_view view;
    uint32_t first;
    uint32_t count;
} block_rows;

// What follows finds the rows whose key is from `low` to `high`, which lie in the storage's domain.
// Only the bits of the `active` rows need to be right.

static void test_singly(const block_rows *rows, const hr_mask *active, uint32_t active_count,
                        hr_key_range range, hr_mask *out) {
    uint32_t index[SINGLE_ROWS_MAX + HR_MASK_INDEX_SLACK];
    hr_i128 values[SINGLE_ROWS_MAX + HR_RUN_SLACK_BYTES / sizeof(hr_i128)];
    const hr_storage element = rows->view.element;
    hr_mask_to_index(active, active_count, index);
    for (uint32_t i = 0; i < active_count; i++) {
        index[i] += rows->first;
    }
    hr_block_gather(&rows->view, (hr_rows){index, active_count}, hr_storage_bytes(element), values);
    *out = (hr_mask){0};
    for (uint32_t i = 0; i < active_count; i++) {
        const uint32_t row = index[i] - rows->first;
        const bool holds = hr_key_range_holds(&range, hr_key_at(element, values, i));
        out->words[row / 64] |= (uint64_t)holds << row % 64;
    }
}

static void test_values(const block_rows *rows, const hr_mask *active, hr_key_range range,
                        hr_mask *out) {
    const hr_block_view *view = &rows->view;
    const size_t width_bytes = hr_storage_bytes(view->element);
    const uint32_t active_count = hr_mask_count(active);
    if (view->block->scheme == HR_SCHEME_PLAIN) {
        hr_mask_from_range(out, active, view->element, view->codes + rows->first * width_bytes,
                           rows->count, &range);
    } else if (active_count <= SINGLE_ROWS_MAX) {
        test_singly(rows, active, active_count, range, out);
    } else {
        hr_block_words room[2]; // For values of 16 bytes.
        hr_block_read(view, rows->first, rows->count, width_bytes, room);
        hr_mask_from_range(out, active, view->element, room, rows->count, &range);
    }
}

// Whether an integer of the block is in the range. All sums wrap at 64 bits.
static bool holds_number(hr_key_range range, uint64_t number) {
    return number - (uint64_t)range.low <= (uint64_t)(range.high - range.low);
}

static void test_frame(const block_rows *rows, hr_key_range range, hr_mask *out) {
    const hr_block_view *view = &rows->view;
    const hr_block *block = view->block;
    const hr_i128 code_max = ((hr_i128)1 << block->bits) - 1;
    const hr_i128 low = HR_MAX(range.low - (int64_t)block->base, 0);
    const hr_i128 high = HR_MIN(range.high - (int64_t)block->base, code_max);
    hr_block_words room;
    if (low > high || high - low == code_max) {
        hr_mask_from_rows(out, hr_rows_all(low > high ? 0 : rows->count));
    } else if (rows->first % HR_STRIPE_ROWS == 0) {
        hr_kernels()->codes_within(out, view->codes + hr_stripes_size(rows->first, block->bits),
                                   rows->count, block->bits, (uint64_t)low, (uint64_t)(high - low));
    } else {
        hr_kernels()->integers_within(
            out, hr_unpack_rows(view->codes, block->bits, rows->first, rows->count, &room),
            hr_code_bytes(block->bits), rows->count, (uint64_t)low, (uint64_t)(high - low));
    }
    const uint32_t begin = hr_block_count_listed(view, rows->first);
    const uint32_t end = hr_block_count_listed(view, rows->first + rows->count);
    if (begin < end) {
        hr_block_read_list(view, begin, end, room.words);
    }
    for (uint32_t i = begin; i < end; i++) {
        const uint32_t row = view->list_rows[i] - rows->first;
        const uint64_t holds = holds_number(range, room.words[i - begin]);
        uint64_t *word = &out->words[row / 64];
        *word = (*word & ~(UINT64_C(1) << row % 64)) | holds << row % 64;
    }
}

static void test_runs(const block_rows *rows, hr_key_range range, hr_mask *out) {
    const hr_block_view *view = &rows->view;
    const uint32_t run_count = view->block->list_count;
    hr_block_words values;
    hr_mask passed;
    hr_block_read_list(view, 0, run_count, values.words);
    hr_kernels()->integers_within(&passed, values.words, sizeof(uint64_t), run_count,
                                  (uint64_t)range.low, (uint64_t)(range.high - range.low));
    // Each run that passes flips a bit at both of its ends, and a running XOR fills in between.
    uint64_t flips[HR_MASK_WORDS + 1] = {0};
    const uint32_t last = rows->first + rows->count;
    for (uint32_t i = 0; i * 64 < run_count; i++) {
        for (uint64_t word = passed.words[i]; word != 0; word &= word - 1) {
            const uint32_t run = 64 * i + (uint32_t)__builtin_ctzll(word);
            const uint32_t edges[] = {run == 0 ? 0 : view->list_rows[run - 1],
                                      view->list_rows[run]};
            for (size_t side = 0; side < HR_COUNT_OF(edges); side++) {
                const uint32_t row = HR_MIN(HR_MAX(edges[side], rows->first), last) - rows->first;
                flips[row / 64] ^= UINT64_C(1) << row % 64;
            }
        }
    }
    uint64_t carried = 0;
    for (uint32_t i = 0; i < HR_MASK_WORDS; i++) {
        uint64_t word = flips[i];
        for (uint32_t shift = 1; word != 0 && shift < 64; shift *= 2) {
            word ^= word << shift;
        }
        out->words[i] = word ^ carried;
        carried = 0 - (out->words[i] >> 63);
    }
}

// The rows whose high bits are from `low` to `high`.
static void test_highs(const block_rows *rows, hr_i128 low, hr_i128 high, hr_mask *out) {
    low = HR_MAX(low, 0);
    high = HR_MIN(high, UINT16_MAX);
    if (low > high) {
        *out = (hr_mask){0};
        return;
    }
    hr_kernels()->integers_within(out, (const uint16_t *)rows->view.codes + rows->first,
                                  sizeof(uint16_t), rows->count, (uint64_t)low,
                                  (uint64_t)(high - low));
}

// The high bits decide every row but those that share them with an end of the range.
static void test_split(const block_rows *rows, const hr_mask *active, hr_key_range range,
                       hr_mask *out) {
    const hr_block *block = rows->view.block;
    // Keys have one zero and one NaN. Here -0.0 comes before 0.0, and NaNs are many and come last.
    const bool has_nan = range.high == hr_key_domain(rows->view.element).high;
    const hr_i128 low = range.low - (range.low <= 0) - (int64_t)block->base;
    const hr_i128 high =
        (has_nan ? INT64_MAX : range.high - (range.high < 0)) - (int64_t)block->base;
    const hr_i128 step = (hr_i128)1 << block->bits;
    const hr_i128 sure_low = (low + step - 1) >> block->bits;
    const hr_i128 sure_high = ((high + 1) >> block->bits) - 1;
    test_highs(rows, sure_low, sure_high, out);
    if ((low <= 0 || sure_low == low >> block->bits) &&
        (sure_high >= UINT16_MAX || sure_high == high >> block->bits)) {
        return;
    }
    hr_mask unsure;
    test_highs(rows, low >> block->bits, high >> block->bits, &unsure);
    hr_mask_minus(&unsure, &unsure, out);
    hr_mask_and(&unsure, &unsure, active);
    if (!hr_mask_is_empty(&unsure)) {
        hr_mask decided;
        test_values(rows, &unsure, range, &decided);
        hr_mask_or(out, out, &decided);
    }
}

// Most masks show in their first words that they have more.
static bool has_very_few(const hr_mask *mask) {
    const bool starts_dense = mask->words[0] && mask->words[1] && mask->words[2] && mask->words[3];
    return !starts_dense && hr_mask_count(mask) <= SINGLE_ROWS_MAX / 4;
}

static void test_block(const block_rows *rows, const hr_mask *active, hr_key_range range,
                       hr_mask *out) {
    const hr_storage element = rows->view.element;
    const hr_block *block = rows->view.block;
    if (block->scheme == HR_SCHEME_SPLIT) {
        test_split(rows, active, range, out);
        return;
    }
    // Blocks take their integers as signed, of 64 bits, which the largest unsigned ones are not.
    const bool is_frame = block->scheme == HR_SCHEME_FRAME &&
                          (element != HR_STORAGE_U64 || (int64_t)block->base >= 0) &&
                          !has_very_few(active);
    if (hr_storage_is_float(element) || (!is_frame && block->scheme != HR_SCHEME_RUNS)) {
        test_values(rows, active, range, out);
        return;
    }
    if (element == HR_STORAGE_I128) {
        range.low = HR_MAX(range.low, INT64_MIN);
        range.high = HR_MIN(range.high, INT64_MAX);
    }
    if (range.low > range.high) {
        *out = (hr_mask){0};
    } else if (is_frame) {
        test_frame(rows, range, out);
    } else {
        test_runs(rows, range, out);
    }
}

// Keeps the rows of one block.
static void keep_rows(const block_rows *rows, const hr_key_range *range, hr_mask *mask) {
    const hr_key_range domain = hr_key_domain(rows->view.element);
    const hr_key_range within = {HR_MAX(range->low, domain.low), HR_MIN(range->high, domain.high),
                                 false};
    hr_mask inside;
    if (within.low <= within.high && !hr_mask_is_empty(mask)) {
        test_block(rows, mask, within, &inside);
    } else {
        inside = (hr_mask){0};
    }
    if (range->negated) {
        hr_mask_minus(mask, mask, &inside);
    } else {
        hr_mask_and(mask, mask, &inside);
    }
}

void hr_packed_keep_range(const hr_packed *packed, uint32_t first, uint32_t count,
                          const hr_key_range *range, hr_mask *mask) {
    HR_ASSERT(packed->code_bytes == 0 && count > 0 && count <= HR_CHUNK_ROWS);
    HR_ASSERT(first < packed->row_count && count <= packed->row_count - first);
    if (packed->validity_offset != 0) {
        const hr_mask valid = hr_packed_valid_rows(packed, first, count);
        hr_mask_and(mask, mask, &valid);
    }
    const uint32_t index = first / HR_BLOCK_ROWS;
    const uint32_t skipped = first % HR_BLOCK_ROWS;
    const block_rows head = {hr_block_view_of(packed, index), skipped,
                             HR_MIN(count, HR_BLOCK_ROWS - skipped)};
    if (head.count == count) {
        keep_rows(&head, range, mask);
        return;
    }
    const block_rows tail = {hr_block_view_of(packed, index + 1), 0, count - head.count};
    hr_mask of_tail = {0};
    hr_bits_copy((uint8_t *)of_tail.words, 0, (const uint8_t *)mask->words, head.count, tail.count);
    hr_bits_fill((uint8_t *)mask->words, head.count, tail.count, false);
    keep_rows(&head, range, mask);
    keep_rows(&tail, range, &of_tail);
    hr_bits_copy((uint8_t *)mask->words, head.count, (const uint8_t *)of_tail.words, 0, tail.count);
}
