// sum.c: adds up a segment's integers, by their codes and runs where it can.
#include "segment/block.h"

// A value of a block's list, or a base. Blocks hold them all as 64 bits.
static hr_i128 value_of(const hr_block_view *view, uint64_t number) {
    return view->element == HR_STORAGE_U64 ? (hr_i128)number : (hr_i128)(int64_t)number;
}

// The sum of a frame is that of its codes, plus the base for each, plus what its exceptions add.
static bool is_summable_frame(const hr_block_view *view) {
    const hr_block *block = view->block;
    // Unsigned values of 64 bits may wrap around from a base that a block takes as negative.
    return block->scheme == HR_SCHEME_FRAME &&
           (block->bits == 0 || hr_can_sum_codes(block->bits)) &&
           (view->element != HR_STORAGE_U64 || (int64_t)block->base >= 0);
}

// By how much the value of an exception passes what its code, which means nothing, stands for.
static hr_i128 excess_of(const hr_block_view *view, uint32_t row, uint64_t value) {
    const uint32_t bits = view->block->bits;
    const uint64_t code =
        bits > 0 ? hr_packed_code_at(view->codes, hr_code_bytes(bits), bits, row) : 0;
    return value_of(view, value) - (int64_t)view->block->base - code;
}

static hr_i128 sum_frame(const hr_block_view *view, uint32_t length, const hr_mask *mask,
                         uint32_t kept_count) {
    const hr_block *block = view->block;
    hr_i128 sum = value_of(view, block->base) * kept_count;
    if (block->bits > 0) {
        sum += hr_kernels()->sum_codes(view->codes, length, block->bits, mask);
    }
    if (block->list_count > 0) {
        hr_block_words values;
        hr_block_read_list(view, 0, block->list_count, values.words);
        for (uint32_t i = 0; i < block->list_count; i++) {
            const uint32_t row = view->list_rows[i];
            const hr_i128 is_kept = hr_bit_get((const uint8_t *)mask->words, row);
            sum += excess_of(view, row, values.words[i]) & -is_kept;
        }
    }
    return sum;
}

// `sums` has a spare one at its end, for the exceptions that are left out.
static void sum_frame_coded(const hr_block_view *view, const hr_coded_rows *coded,
                            hr_i128 sums[HR_CODED_GROUPS_MAX + 1]) {
    const hr_block *block = view->block;
    uint64_t of_codes[HR_CODED_GROUPS_MAX] = {0};
    if (block->bits > 0) {
        hr_kernels()->sum_codes_by_group(view->codes, block->bits, coded, of_codes);
    }
    for (uint32_t code = 0; code < coded->code_count; code++) {
        sums[code] = (hr_i128)(int64_t)block->base * coded->counts[code] + of_codes[code];
    }
    if (block->list_count > 0) {
        hr_block_words values;
        hr_block_read_list(view, 0, block->list_count, values.words);
        sums[HR_CODED_GROUPS_MAX] = 0;
        for (uint32_t i = 0; i < block->list_count; i++) {
            const uint32_t row = view->list_rows[i];
            sums[HR_MIN(coded->codes[row], HR_CODED_GROUPS_MAX)] +=
                excess_of(view, row, values.words[i]);
        }
    }
}

// Each run counts as often as it has rows in the mask.
static hr_i128 sum_runs(const hr_block_view *view, const hr_mask *mask) {
    uint32_t before_word[HR_MASK_WORDS];
    for (uint32_t i = 0, count = 0; i < HR_MASK_WORDS; i++) {
        before_word[i] = count;
        count += (uint32_t)__builtin_popcountll(mask->words[i]);
    }
    hr_block_words values;
    hr_block_read_list(view, 0, view->block->list_count, values.words);
    hr_i128 sum = 0;
    for (uint32_t i = 0, before_run = 0; i < view->block->list_count; i++) {
        const uint32_t last = view->list_rows[i] - 1U;
        const uint32_t through_run =
            before_word[last / 64] +
            (uint32_t)__builtin_popcountll(mask->words[last / 64] << (63 - last % 64));
        sum += value_of(view, values.words[i]) * (through_run - before_run);
        before_run = through_run;
    }
    return sum;
}

// Other blocks are unpacked in the narrowest storage, of which a register holds most.
static void sum_unpacked(const hr_packed *packed, uint32_t first, hr_coded_rows *coded,
                         hr_i128 *sums) {
    const size_t width_bytes = hr_storage_bytes(packed->narrow_storage);
    hr_block_words room;
    for (uint32_t done = 0, taken = 0; done < coded->length; done += taken) {
        const hr_block_view view = hr_block_view_of(packed, (first + done) / HR_BLOCK_ROWS);
        const uint32_t skipped = (first + done) % HR_BLOCK_ROWS;
        taken = HR_MIN(coded->length - done, HR_BLOCK_ROWS - skipped);
        hr_block_read(&view, skipped, taken, width_bytes, (char *)room.words + done * width_bytes);
    }
    coded->upcoming = hr_packed_bytes_at(packed, first + coded->length);
    hr_kernels()->sum_coded_integers(coded, packed->narrow_storage, room.words, sums);
}

void hr_packed_sum_coded(const hr_packed *packed, uint32_t first, hr_coded_rows *coded,
                         hr_total *totals) {
    HR_ASSERT(first < packed->row_count && coded->length <= packed->row_count - first);
    hr_coded_rows narrowed;
    if (packed->validity_offset != 0) {
        const hr_mask valid = hr_packed_valid_rows(packed, first, coded->length);
        narrowed = *coded;
        coded = &narrowed;
        hr_kernels()->narrow_coded(coded, &valid);
    }
    const hr_block_view view = hr_block_view_of(packed, first / HR_BLOCK_ROWS);
    hr_i128 sums[HR_CODED_GROUPS_MAX + 1];
    if (first % HR_BLOCK_ROWS == 0 && is_summable_frame(&view)) {
        sum_frame_coded(&view, coded, sums);
    } else {
        sum_unpacked(packed, first, coded, sums);
    }
    for (uint32_t code = 0; code < coded->code_count; code++) {
        totals[code].sum += sums[code];
        totals[code].count += coded->counts[code];
    }
}

void hr_packed_sum(const hr_packed *packed, uint32_t first, const hr_masked_chunk *chunk,
                   hr_total *total) {
    const uint32_t length = chunk->chunk.length;
    HR_ASSERT(first < packed->row_count && length <= packed->row_count - first);
    const hr_mask *mask = &chunk->mask;
    uint32_t kept_count = chunk->chunk.rows.count;
    hr_mask kept;
    if (packed->validity_offset != 0) {
        kept = hr_packed_valid_rows(packed, first, length);
        hr_mask_and(&kept, &kept, mask);
        mask = &kept;
        kept_count = hr_mask_count(mask);
    }
    const hr_block_view view = hr_block_view_of(packed, first / HR_BLOCK_ROWS);
    hr_i128 sum = 0;
    if (first % HR_BLOCK_ROWS == 0 && is_summable_frame(&view)) {
        sum = sum_frame(&view, length, mask, kept_count);
    } else if (first % HR_BLOCK_ROWS == 0 && view.block->scheme == HR_SCHEME_RUNS) {
        sum = sum_runs(&view, mask);
    } else {
        hr_coded_rows coded;
        hr_kernels()->code_rows(&coded, NULL, 1, length, mask);
        sum_unpacked(packed, first, &coded, &sum);
    }
    total->sum += sum;
    total->count += kept_count;
}
