// masks.inc: between bitmaps, bytes and lists of rows.

static uint32_t mask_count(const hr_mask *mask) {
    uint64_t count = 0;
#pragma GCC unroll 32
    for (size_t i = 0; i < HR_MASK_WORDS; i++) {
        count += (uint64_t)__builtin_popcountll(mask->words[i]);
    }
    return (uint32_t)count;
}

static void mask_from_bytes(hr_mask *out, const uint8_t *bytes, uint32_t count) {
    *out = (hr_mask){0};
    const char *at = (const char *)bytes;
    for (size_t i = 0; i < count / 64; i++, at += 64) {
        out->words[i] = places_of_byte(at, 64, repeat(1, 1));
    }
    if (count % 64 != 0) {
        out->words[count / 64] = places_of_byte(at, count % 64, repeat(1, 1));
    }
}

static void mask_to_index(const hr_mask *mask, uint32_t count, uint32_t *index) {
    const uint32_t *end = index + count;
    // Listing a whole word costs the same for any count. Going bit by bit costs a misprediction
    // for most words that are not empty.
    if (count >= HR_MASK_WORDS) {
        for (uint32_t i = 0; i < HR_MASK_WORDS && index < end; i++) {
            index = list_places(index, mask->words[i], 64 * i);
        }
        return;
    }
    // Testing each word in turn would mispredict as often, so the empty ones are found first.
    uint64_t filled = 0;
#pragma GCC unroll 32
    for (uint32_t i = 0; i < HR_MASK_WORDS; i += LANE_COUNT(8)) {
        filled |= bits_equal(8, load(&mask->words[i]), (lanes){0}) << i;
    }
    for (filled ^= low_bits(HR_MASK_WORDS); filled != 0; filled &= filled - 1) {
        const uint32_t i = (uint32_t)__builtin_ctzll(filled);
        for (uint64_t word = mask->words[i]; word != 0; word &= word - 1) {
            *index++ = 64 * i + (uint32_t)__builtin_ctzll(word);
        }
    }
}

// The bits of `bitmap` at `count` places, which fill whole registers, and are at most 64.
static HR_ALWAYS_INLINE uint64_t gather_bits(const uint64_t *bitmap, const uint32_t *places,
                                             size_t count) {
    uint64_t bits = 0;
    for (size_t bit = 0; bit < count; bit += LANE_COUNT(4)) {
        const u32_lanes wanted = (u32_lanes)load(places + bit);
        const u32_lanes words = (u32_lanes)gather(bitmap, (lanes)(wanted >> 5));
        bits |= bits_greater(4, (lanes){0}, (lanes)(words << (~wanted & 31))) << bit;
    }
    return bits;
}

static HR_ALWAYS_INLINE void find_places(size_t width, const void *restrict data, size_t count,
                                         uint32_t low, uint32_t span, uint32_t *restrict places) {
    for (size_t i = 0; i < count; i++) {
        const uint32_t value =
            width == 4 ? ((const uint32_t *)data)[i] : (uint32_t)((const uint64_t *)data)[i];
        places[i] = HR_MIN(value - low, span);
    }
}

static void keep_in_bitmap(hr_mask *mask, const void *data, size_t width_bytes, uint32_t length,
                           uint32_t low, uint32_t span, const uint64_t *bitmap) {
    uint32_t places[64] = {0};
    for (size_t row = 0; row < length; row += 64) {
        const char *at = (const char *)data + row * width_bytes;
        if (mask->words[row / 64] == 0) {
            continue;
        }
        hr_prefetch_stream(at, 64 * width_bytes);
        if (length - row < 64) {
            find_places(width_bytes, at, length - row, low, span, places);
        } else if (width_bytes == 4) {
            find_places(4, at, 64, low, span, places);
        } else {
            find_places(8, at, 64, low, span, places);
        }
        mask->words[row / 64] &= gather_bits(bitmap, places, 64);
    }
}

static void mask_gather(hr_mask *out, const hr_mask *mask, hr_rows rows) {
    *out = (hr_mask){0};
    size_t at = 0;
    for (; at + 16 <= rows.count; at += 16) {
        const uint64_t bits = gather_bits(mask->words, rows.index + at, 16);
        memcpy((uint8_t *)out->words + at / 8, &bits, 2);
    }
    for (; at < rows.count; at++) {
        const bool is_set = hr_bit_get((const uint8_t *)mask->words, rows.index[at]);
        out->words[at / 64] |= (uint64_t)is_set << at % 64;
    }
}

static void mask_spread(hr_mask *mask, const hr_mask *places) {
    const hr_mask dense = *mask;
    uint32_t taken = 0;
    for (size_t i = 0; i < HR_MASK_WORDS; i++) {
        const uint32_t count = (uint32_t)__builtin_popcountll(places->words[i]);
        const uint32_t shift = taken % 64;
        uint64_t bits = dense.words[taken / 64] >> shift;
        if (shift + count > 64) {
            bits |= dense.words[taken / 64 + 1] << (64 - shift);
        }
        mask->words[i] = deposit_bits(bits, places->words[i]);
        taken += count;
    }
}

// One pass for each code. That is more work than a counting sort, but none of it waits for an
// earlier store, which is what makes a counting sort of few codes slow.
static void list_by_code(hr_rows rows, const uint16_t *codes, uint32_t code_count, uint32_t *lists,
                         uint32_t *ends) {
    char bytes[HR_CHUNK_ROWS];
    for (size_t at = 0; at < rows.count; at++) {
        bytes[at] = (char)codes[at];
    }
    uint32_t *end = lists;
    for (uint32_t code = 0; code < code_count; code++) {
        const lanes wanted = repeat(1, code);
        uint32_t at = 0;
        for (; at + 64 <= rows.count; at += 64) {
            const uint64_t bits = places_of_byte(bytes + at, 64, wanted);
            end = rows.index != NULL ? list_picked(end, bits, rows.index + at)
                                     : list_places(end, bits, at);
        }
        uint64_t rest = at < rows.count ? places_of_byte(bytes + at, rows.count - at, wanted) : 0;
        for (; rest != 0; rest &= rest - 1) {
            *end++ = hr_rows_at(rows, at + (uint32_t)__builtin_ctzll(rest));
        }
        ends[code] = (uint32_t)(end - lists);
    }
}

#define MASK_KERNELS                                                                               \
    KERNEL(mask_count), KERNEL(mask_from_bytes), KERNEL(mask_to_index), KERNEL(mask_gather),       \
        KERNEL(keep_in_bitmap), KERNEL(mask_spread), KERNEL(list_by_code)
