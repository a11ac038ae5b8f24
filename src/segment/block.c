#include "segment/block.h"

#include "base/cpu.h"
#include "vector/gather.h"

// With at least one row in so many wanted, it is quicker to unpack them all.
#define GATHER_RATIO 16

const double hr_powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                   1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};
const double hr_inverse_powers_of_ten[] = {1e0,   1e-1,  1e-2,  1e-3,  1e-4,  1e-5,  1e-6,
                                           1e-7,  1e-8,  1e-9,  1e-10, 1e-11, 1e-12, 1e-13,
                                           1e-14, 1e-15, 1e-16, 1e-17, 1e-18};

// Calls `loop` with a constant width before its other arguments.
#define FOR_WIDTH(width_bytes, loop, ...)                                                          \
    ((width_bytes) == 1   ? loop(1, __VA_ARGS__)                                                   \
     : (width_bytes) == 2 ? loop(2, __VA_ARGS__)                                                   \
     : (width_bytes) == 4 ? loop(4, __VA_ARGS__)                                                   \
                          : loop(8, __VA_ARGS__))

uint32_t hr_block_count_listed(const hr_block_view *view, uint32_t row) {
    uint32_t count = view->block->list_count;
    if (count == 0 || row == 0) {
        return 0;
    }
    if (row > view->row_count) {
        return count;
    }
    uint32_t below = 0;
    for (; count > 1; count -= count / 2) {
        below += view->list_rows[below + count / 2 - 1] < row ? count / 2 : 0;
    }
    return below + (view->list_rows[below] < row);
}

void hr_block_read_list(const hr_block_view *view, uint32_t first, uint32_t end, uint64_t *out) {
    const hr_block *block = view->block;
    const char *values = view->list_values + (size_t)first * block->list_bytes;
    hr_prefetch_stream(values, (end - first) * (block->list_bytes + sizeof(uint16_t)));
    hr_kernels()->add_base(out, sizeof *out, values, block->list_bytes, end - first,
                           block->list_base);
}

static uint64_t listed_value(const hr_block_view *view, uint32_t index) {
    return view->block->list_base + hr_word_at(view->list_values, view->block->list_bytes, index);
}

const void *hr_unpack_rows(const char *stripes, uint32_t bits, uint32_t first, uint32_t count,
                           hr_block_words *room) {
    const uint32_t skipped = first % HR_STRIPE_ROWS;
    if (bits == 0) {
        return memset(room->words, 0, count);
    }
    hr_kernels()->unpack_codes(room->words, stripes + hr_stripes_size(first - skipped, bits),
                               hr_divide_up(skipped + count, HR_STRIPE_ROWS), 0, bits);
    return (const char *)room->words + skipped * hr_code_bytes(bits);
}

// ---- Ranges of rows ----

static void read_frame(const hr_block_view *view, uint32_t first, uint32_t count,
                       size_t width_bytes, void *out) {
    const hr_block *block = view->block;
    if (block->bits == 0) {
        const uint16_t end = HR_BLOCK_ROWS;
        hr_kernels()->fill_runs(out, width_bytes, &block->base, &end, 0, count);
    } else if (hr_code_bytes(block->bits) == width_bytes && (first | count) % HR_STRIPE_ROWS == 0) {
        hr_kernels()->unpack_codes(out, view->codes + hr_stripes_size(first, block->bits),
                                   count / HR_STRIPE_ROWS, block->base, block->bits);
    } else {
        hr_block_words room;
        hr_kernels()->add_base(out, width_bytes,
                               hr_unpack_rows(view->codes, block->bits, first, count, &room),
                               hr_code_bytes(block->bits), count, block->base);
    }
}

static HR_ALWAYS_INLINE void scatter(size_t width_bytes, void *restrict out, const uint64_t *values,
                                     const uint16_t *rows, size_t count, size_t first) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        hr_word_put(out, width_bytes, rows[i] - first, values[i]);
    }
}

static void patch_exceptions(const hr_block_view *view, uint32_t first, uint32_t count,
                             size_t width_bytes, void *out) {
    const uint32_t begin = hr_block_count_listed(view, first);
    const uint32_t end = first + count == view->row_count
                             ? view->block->list_count
                             : hr_block_count_listed(view, first + count);
    if (begin < end) {
        hr_block_words values;
        hr_block_read_list(view, begin, end, values.words);
        FOR_WIDTH(width_bytes, scatter, out, values.words, view->list_rows + begin, end - begin,
                  first);
    }
}

static void read_runs(const hr_block_view *view, uint32_t first, uint32_t count, size_t width_bytes,
                      void *out) {
    hr_block_words values;
    const uint32_t begin = first == 0 ? 0 : hr_block_count_listed(view, first + 1);
    hr_block_read_list(view, begin, view->block->list_count, values.words);
    hr_kernels()->fill_runs(out, width_bytes, values.words, view->list_rows + begin, first, count);
}

static void read_deltas(const hr_block_view *view, uint32_t first, uint32_t count,
                        size_t width_bytes, void *out) {
    hr_block_words values;
    read_frame(view, 0, first + count, sizeof(uint64_t), values.words);
    patch_exceptions(view, 0, first + count, sizeof(uint64_t), values.words);
    uint64_t sum = 0;
#pragma GCC unroll 4
    for (size_t row = 0; row < first + count; row++) {
        sum += values.words[row];
        values.words[row] = sum;
    }
    hr_kernels()->add_base(out, width_bytes, values.words + first, sizeof(uint64_t), count, 0);
}

static void read_dictionary(const hr_block_view *view, uint32_t first, uint32_t count,
                            size_t width_bytes, void *out) {
    hr_block_words room;
    uint64_t entries[HR_BLOCK_ENTRIES_MAX];
    hr_block_read_list(view, 0, view->block->list_count, entries);
    hr_kernels()->look_up_entries(
        out, width_bytes, entries,
        hr_unpack_rows(view->codes, view->block->bits, first, count, &room), count);
}

static void scale_digits(const hr_block *block, const uint64_t *digits, uint32_t count,
                         size_t width_bytes, void *out) {
    hr_kernels()->scale_to_floats(out, width_bytes, digits, count, hr_powers_of_ten[block->factor],
                                  hr_inverse_powers_of_ten[block->exponent]);
}

static void read_alp(const hr_block_view *view, uint32_t first, uint32_t count, size_t width_bytes,
                     void *out) {
    hr_block_words digits;
    read_frame(view, first, count, sizeof(uint64_t), digits.words);
    scale_digits(view->block, digits.words, count, width_bytes, out);
}

static void read_split(const hr_block_view *view, uint32_t first, uint32_t count,
                       size_t width_bytes, void *out) {
    const hr_block *block = view->block;
    hr_block_words room;
    hr_kernels()->join_floats(out, width_bytes, (const uint16_t *)view->codes + first,
                              hr_unpack_rows(view->side, block->bits, first, count, &room),
                              block->bits, count, block->base);
}

static void read_plain(const hr_block_view *view, uint32_t first, uint32_t count,
                       size_t width_bytes, void *out) {
    const size_t own_bytes = hr_storage_bytes(view->element);
    const char *values = view->codes + first * own_bytes;
    if (width_bytes == own_bytes) {
        memcpy(out, values, count * width_bytes);
    } else {
        hr_kernels()->add_base(out, width_bytes, values, own_bytes, count, 0);
    }
}

static void read_decimals(const hr_block_view *view, uint32_t first, uint32_t count, hr_i128 *out) {
    hr_block_words values;
    hr_block_read(view, first, count, sizeof(uint64_t), values.words);
    hr_kernels()->extend_to_decimals(out, values.words, count);
}

void hr_block_read(const hr_block_view *view, uint32_t first, uint32_t count, size_t width_bytes,
                   void *out) {
    if (width_bytes > sizeof(uint64_t) && view->block->scheme != HR_SCHEME_PLAIN) {
        read_decimals(view, first, count, out);
        return;
    }
    switch (view->block->scheme) {
    case HR_SCHEME_PLAIN:
        read_plain(view, first, count, width_bytes, out);
        break;
    case HR_SCHEME_FRAME:
        read_frame(view, first, count, width_bytes, out);
        patch_exceptions(view, first, count, width_bytes, out);
        break;
    case HR_SCHEME_RUNS:
        read_runs(view, first, count, width_bytes, out);
        break;
    case HR_SCHEME_DELTAS:
        read_deltas(view, first, count, width_bytes, out);
        break;
    case HR_SCHEME_DICTIONARY:
        read_dictionary(view, first, count, width_bytes, out);
        break;
    case HR_SCHEME_ALP:
        read_alp(view, first, count, width_bytes, out);
        patch_exceptions(view, first, count, width_bytes, out);
        break;
    default:
        read_split(view, first, count, width_bytes, out);
    }
}

// ---- Single rows ----

static HR_ALWAYS_INLINE void pick_as(size_t lane_bytes, const char *stripes, uint32_t bits,
                                     hr_rows rows, uint64_t base, uint64_t *restrict out) {
    for (uint32_t i = 0; i < rows.count; i++) {
        out[i] =
            base + (bits == 0 ? 0 : hr_packed_code_at(stripes, lane_bytes, bits, rows.index[i]));
    }
}

static void pick_codes(const char *stripes, uint32_t bits, hr_rows rows, uint64_t base,
                       uint64_t *out) {
    FOR_WIDTH(hr_code_bytes(bits), pick_as, stripes, bits, rows, base, out);
}

static void pick_exceptions(const hr_block_view *view, hr_rows rows, size_t width_bytes,
                            void *out) {
    for (uint32_t i = 0; view->block->list_count > 0 && i < rows.count; i++) {
        const uint32_t at = hr_block_count_listed(view, rows.index[i]);
        if (at < view->block->list_count && view->list_rows[at] == rows.index[i]) {
            hr_word_put(out, width_bytes, i, listed_value(view, at));
        }
    }
}

static void pick_numbers(const hr_block_view *view, hr_rows rows, uint64_t *out) {
    const hr_block *block = view->block;
    const bool is_split = block->scheme == HR_SCHEME_SPLIT;
    pick_codes(is_split ? view->side : view->codes, block->bits, rows, block->base, out);
    if (block->scheme == HR_SCHEME_FRAME) {
        pick_exceptions(view, rows, sizeof *out, out);
    } else if (block->scheme == HR_SCHEME_RUNS) {
        for (uint32_t i = 0; i < rows.count; i++) {
            out[i] = listed_value(view, hr_block_count_listed(view, rows.index[i] + 1));
        }
    } else if (block->scheme == HR_SCHEME_DICTIONARY) {
        for (uint32_t i = 0; i < rows.count; i++) {
            out[i] = listed_value(view, (uint32_t)(out[i] - block->base));
        }
    } else if (is_split) {
        const size_t width_bytes = hr_storage_bytes(view->element);
        for (uint32_t i = 0; i < rows.count; i++) {
            const uint64_t high = ((const uint16_t *)view->codes)[rows.index[i]];
            out[i] = hr_flip_negative(out[i] + (high << block->bits), width_bytes);
        }
    }
}

static void gather_many(const hr_block_view *view, hr_rows rows, size_t width_bytes, void *out) {
    hr_block_words all;
    hr_block_read(view, 0, rows.index[rows.count - 1] + 1, width_bytes, all.words);
    hr_gather_values(out, all.words, width_bytes, rows);
}

void hr_block_gather(const hr_block_view *view, hr_rows rows, size_t width_bytes, void *out) {
    const hr_scheme scheme = view->block->scheme;
    hr_block_words numbers;
    if (scheme == HR_SCHEME_PLAIN) {
        HR_ASSERT(width_bytes == hr_storage_bytes(view->element));
        hr_gather_values(out, view->codes, width_bytes, rows);
    } else if (width_bytes > sizeof(uint64_t)) {
        hr_block_gather(view, rows, sizeof(uint64_t), numbers.words);
        hr_kernels()->extend_to_decimals(out, numbers.words, rows.count);
    } else if (scheme == HR_SCHEME_DELTAS || rows.count * GATHER_RATIO >= HR_BLOCK_ROWS) {
        gather_many(view, rows, width_bytes, out);
    } else if (scheme == HR_SCHEME_ALP) {
        pick_numbers(view, rows, numbers.words);
        scale_digits(view->block, numbers.words, rows.count, width_bytes, out);
        pick_exceptions(view, rows, width_bytes, out);
    } else {
        pick_numbers(view, rows, numbers.words);
        hr_kernels()->add_base(out, width_bytes, numbers.words, sizeof(uint64_t), rows.count, 0);
    }
}
