// packing.inc: bit-packs integers across the lanes of a register, and turns codes back into values.
//
// A stripe of HR_STRIPE_ROWS codes of `bits` each takes `bits` lines of 64 bytes. Code i belongs to
// lane i % (the lanes of a line), and each lane holds its codes end to end, going on in the same
// lane of the next line. So whole registers are shifted and masked, and rows stay in their order.

#define CODES_AHEAD_BYTES 4096
// clang-format off
#define FOUR_CASES(first)                                                                          \
    CASE(first, RUN) CASE((first) + 1, RUN) CASE((first) + 2, RUN) CASE((first) + 3, RUN)
// clang-format on

static HR_ALWAYS_INLINE lanes shift_right(size_t width, lanes value, uint32_t count) {
    return width == 1   ? (lanes)((u8_lanes)value >> (uint8_t)count)
           : width == 2 ? (lanes)((u16_lanes)value >> (uint16_t)count)
           : width == 4 ? (lanes)((u32_lanes)value >> count)
                        : value >> count;
}

static HR_ALWAYS_INLINE lanes shift_left(size_t width, lanes value, uint32_t count) {
    return width == 1   ? (lanes)((u8_lanes)value << (uint8_t)count)
           : width == 2 ? (lanes)((u16_lanes)value << (uint16_t)count)
           : width == 4 ? (lanes)((u32_lanes)value << count)
                        : value << count;
}

static HR_ALWAYS_INLINE void pack_stripe(size_t width, const uint64_t *restrict values,
                                         uint64_t base, uint32_t bits, char *restrict out) {
    _Alignas(LINE_BYTES) char codes[HR_STRIPE_ROWS * sizeof(uint64_t)];
    for (size_t row = 0; row < HR_STRIPE_ROWS; row++) {
        hr_word_put(codes, width, row, (values[row] - base) & low_bits(bits));
    }
    const uint32_t lane_bits = 8 * (uint32_t)width;
    for (size_t part = 0; part < LINE_BYTES; part += REGISTER_BYTES) {
        char *line = out + part;
        lanes pending = {0};
        uint32_t filled = 0;
        for (size_t step = 0; step < lane_bits; step++) {
            const lanes next = load(codes + step * LINE_BYTES + part);
            pending |= shift_left(width, next, filled);
            filled += bits;
            if (filled >= lane_bits) {
                store(line, pending);
                line += LINE_BYTES;
                filled -= lane_bits;
                pending = filled > 0 ? shift_right(width, next, bits - filled) : (lanes){0};
            }
        }
    }
}

static void pack_codes(void *out, const uint64_t *values, size_t stripe_count, uint64_t base,
                       uint32_t bits) {
    for (size_t i = 0; i < stripe_count; i++) {
#define RUN(width)                                                                                 \
    pack_stripe(width, values + i * HR_STRIPE_ROWS, base, bits, (char *)out + i * bits * LINE_BYTES)
        FOR_WIDTH(hr_code_bytes(bits), RUN)
#undef RUN
    }
}

// One register of the codes that start at bit `shift` of their lanes.
static HR_ALWAYS_INLINE lanes load_codes(size_t width, uint32_t bits, const char *line,
                                         uint32_t shift) {
    const uint32_t lane_bits = 8 * (uint32_t)width;
    lanes codes = shift_right(width, load(line), shift);
    if (shift + bits > lane_bits) {
        codes |= shift_left(width, load(line + LINE_BYTES), lane_bits - shift);
    }
    return codes & repeat(width, low_bits(bits));
}

static HR_ALWAYS_INLINE void unpack_step(size_t width, uint32_t bits, uint32_t step, lanes base,
                                         const char *restrict stripe, char *restrict out) {
    const uint32_t lane_bits = 8 * (uint32_t)width;
    const char *line = stripe + (size_t)(step * bits / lane_bits) * LINE_BYTES;
    store(out + (size_t)step * LINE_BYTES,
          add(width, load_codes(width, bits, line, step * bits % lane_bits), base));
}

// With constant `bits` a stripe unrolls into fixed loads and shifts.
static HR_ALWAYS_INLINE void unpack_stripes(size_t width, uint32_t bits, const char *restrict in,
                                            size_t stripe_count, uint64_t base,
                                            char *restrict out) {
    const lanes bases = repeat(width, base);
    const size_t stripe_bytes = (size_t)bits * LINE_BYTES;
    for (size_t i = 0; i < stripe_count; i++, in += stripe_bytes, out += HR_STRIPE_ROWS * width) {
#pragma GCC unroll 1
        for (size_t part = 0; part < LINE_BYTES; part += REGISTER_BYTES) {
            if (width == 8) {
                for (uint32_t step = 0; step < 64; step++) {
                    unpack_step(width, bits, step, bases, in + part, out + part);
                }
                continue;
            }
#pragma GCC unroll 32
            for (uint32_t step = 0; step < 8 * width; step++) {
                unpack_step(width, bits, step, bases, in + part, out + part);
            }
        }
    }
}

static void unpack_codes(void *codes, const void *packed, size_t stripe_count, uint64_t base,
                         uint32_t bits) {
#define RUN(constant)                                                                              \
    unpack_stripes(hr_code_bytes(constant), constant, packed, stripe_count, base, codes)
    // clang-format off
    switch (bits) {
        FOUR_CASES(1) FOUR_CASES(5) FOUR_CASES(9) FOUR_CASES(13)
        FOUR_CASES(17) FOUR_CASES(21) FOUR_CASES(25) FOUR_CASES(29)
        default: unpack_stripes(8, bits, packed, stripe_count, base, codes);
    }
    // clang-format on
#undef RUN
}

// Asks for a line that is soon to come. Requests that leave in a burst fill the CPU's queue and
// then let it run empty, so the barrier keeps the compiler from gathering those of an unrolled
// loop.
static HR_ALWAYS_INLINE void prefetch_codes(const char *line) {
    __builtin_prefetch(line + CODES_AHEAD_BYTES);
    __asm__ volatile("" ::: "memory");
}

// A bit for each code of one line's worth that lies outside the range of `offset` and `limit`,
// which are as in integers_within. The codes start at bit `first` of their lanes. Each is moved to
// the top of its lane, where the bits that are left below it cannot change a comparison.
static HR_ALWAYS_INLINE uint64_t test_step(size_t width, const char *stripe, uint32_t first,
                                           uint32_t bits, lanes offset, lanes limit) {
    const uint32_t lane_bits = 8 * (uint32_t)width;
    const uint32_t end = first % lane_bits + bits;
    const char *line = stripe + (size_t)(first / lane_bits) * LINE_BYTES;
    prefetch_codes(line);
    lanes moved[LINE_REGISTERS];
#pragma GCC unroll 4
    for (size_t i = 0; i < LINE_REGISTERS; i++, line += REGISTER_BYTES) {
        const lanes codes =
            end <= lane_bits ? shift_left(width, load(line), lane_bits - end)
                             : shift_right(width, load(line), end - lane_bits) |
                                   shift_left(width, load(line + LINE_BYTES), 2 * lane_bits - end);
        moved[i] = add(width, codes, offset);
    }
    return line_bits_greater(width, moved, limit);
}

// With constant `bits` a stripe unrolls, as it does to be unpacked.
static HR_ALWAYS_INLINE void test_stripes(size_t width, uint32_t bits, const char *restrict in,
                                          size_t stripe_count, uint64_t low, uint64_t span,
                                          uint64_t *restrict words) {
    const uint64_t top = UINT64_C(1) << (8 * width - 1);
    const uint64_t unit = UINT64_C(1) << (8 * width - bits);
    const lanes offset = repeat(width, top - low * unit);
    const lanes limit = repeat(width, top ^ (span * unit + unit - 1));
    for (size_t i = 0; i < stripe_count; i++, in += (size_t)bits * LINE_BYTES) {
#pragma GCC unroll 8
        for (uint32_t word = 0; word < HR_STRIPE_ROWS / 64; word++) {
            uint64_t outside = 0;
#pragma GCC unroll 4
            for (uint32_t step = 0; step < width; step++) {
                outside |= test_step(width, in, (word * (uint32_t)width + step) * bits, bits,
                                     offset, limit)
                           << step * 64 / width;
            }
            *words++ = ~outside;
        }
    }
}

static void codes_within(hr_mask *out, const void *packed, uint32_t length, uint32_t bits,
                         uint64_t low, uint64_t span) {
    const size_t stripe_count = hr_divide_up(length, HR_STRIPE_ROWS);
#define RUN(constant)                                                                              \
    test_stripes(hr_code_bytes(constant), constant, packed, stripe_count, low, span, out->words)
    // clang-format off
    switch (bits) {
        FOUR_CASES(1) FOUR_CASES(5) FOUR_CASES(9) FOUR_CASES(13)
        default: // Wider codes take longer to fetch than their shifts do to compute.
            if (bits <= 32) {
                test_stripes(4, bits, packed, stripe_count, low, span, out->words);
            } else {
                test_stripes(8, bits, packed, stripe_count, low, span, out->words);
            }
    }
    // clang-format on
#undef RUN
    clear_from(out, length);
}

// Adds the codes of one line's worth, which start at bit `shift` of their lanes, to the sums of
// their groups. The groups are in `kept` as in hr_coded_rows; but for one group that is a bitmap.
static HR_ALWAYS_INLINE void sum_step(size_t width, uint32_t group_count, uint32_t bits,
                                      const char *line, uint32_t shift, const uint8_t *kept,
                                      lanes *sums) {
#pragma GCC unroll 4
    for (size_t part = 0; part < LINE_BYTES; part += REGISTER_BYTES) {
        const lanes codes = load_codes(width, bits, line + part, shift);
        if (group_count == 1) {
            const lanes flags = lanes_of_bits(width, kept, part / width);
            *sums =
                width == 2 ? add_pairs_where(*sums, codes, flags) : add(4, *sums, codes & flags);
            continue;
        }
        const lanes groups = load_widened(width, kept + part / width);
#pragma GCC unroll 8
        for (uint32_t group = 0; group < group_count; group++) {
            sums[group] =
                width == 2 ? add_pairs_where(sums[group], codes, equal(2, groups, repeat(2, group)))
                           : add_where(4, false, sums[group], codes, groups, group);
        }
    }
}

// This loop waits for memory more than for its shifts, so those need not be constants.
static HR_ALWAYS_INLINE void sum_stripes(size_t width, uint32_t group_count, uint32_t bits,
                                         const char *line, size_t stripe_count, const uint8_t *kept,
                                         uint64_t *out) {
    const uint32_t lane_bits = 8 * (uint32_t)width;
    const size_t step_count = stripe_count * lane_bits;
    // In so many steps no sum of 4 bytes can overflow.
    const size_t stretch = ((size_t)1 << (32 - bits)) / LINE_REGISTERS;
    lanes totals[HR_CODED_GROUPS_MAX];
    uint32_t shift = 0;
#pragma GCC unroll 8
    for (uint32_t group = 0; group < group_count; group++) {
        totals[group] = (lanes){0};
    }
    for (size_t first = 0; first < step_count; first += stretch) {
        lanes sums[HR_CODED_GROUPS_MAX] = {0};
        for (size_t left = HR_MIN(stretch, step_count - first); left > 0; left--) {
            prefetch_codes(line);
            sum_step(width, group_count, bits, line, shift, kept, sums);
            kept += LINE_BYTES / width / (group_count == 1 ? 8 : 1);
            line += (size_t)((shift + bits) / lane_bits) * LINE_BYTES;
            shift = (shift + bits) % lane_bits;
        }
#pragma GCC unroll 8
        for (uint32_t group = 0; group < group_count; group++) {
            totals[group] += widen_sums(4, sums[group]);
        }
    }
#pragma GCC unroll 8
    for (uint32_t group = 0; group < group_count; group++) {
        out[group] = 0;
        for (size_t i = 0; i < LANE_COUNT(8); i++) {
            out[group] += totals[group][i];
        }
    }
}

static HR_ALWAYS_INLINE void sum_for_groups(uint32_t group_count, const void *packed,
                                            uint32_t length, uint32_t bits, const void *kept,
                                            uint64_t *out) {
    const size_t stripe_count = hr_divide_up(length, HR_STRIPE_ROWS);
    if (hr_code_bytes(bits) == 2) {
        sum_stripes(2, group_count, bits, packed, stripe_count, kept, out);
    } else {
        sum_stripes(4, group_count, bits, packed, stripe_count, kept, out);
    }
}

static uint64_t sum_codes(const void *packed, uint32_t length, uint32_t bits, const hr_mask *mask) {
    uint64_t sum = 0;
    sum_for_groups(1, packed, length, bits, mask->words, &sum);
    return sum;
}

static void sum_codes_by_group(const void *packed, uint32_t bits, const hr_coded_rows *coded,
                               uint64_t *sums) {
    if (coded->code_count <= 3) {
        sum_for_groups(3, packed, coded->length, bits, coded->codes, sums);
    } else if (coded->code_count <= 6) {
        sum_for_groups(6, packed, coded->length, bits, coded->codes, sums);
    } else {
        sum_for_groups(HR_CODED_GROUPS_MAX, packed, coded->length, bits, coded->codes, sums);
    }
}

static HR_ALWAYS_INLINE void add_base_as(size_t width, size_t code_width, void *restrict out,
                                         const void *restrict codes, size_t count, uint64_t base) {
    for (size_t i = 0; i < count; i++) {
        hr_word_put(out, width, i, base + hr_word_at(codes, code_width, i));
    }
}

static HR_ALWAYS_INLINE void add_base_to(size_t width, size_t code_bytes, void *out,
                                         const void *codes, size_t count, uint64_t base) {
#define RUN(code_width) add_base_as(width, code_width, out, codes, count, base)
    FOR_WIDTH(code_bytes, RUN)
#undef RUN
}

static void add_base(void *out, size_t width_bytes, const void *codes, size_t code_bytes,
                     size_t count, uint64_t base) {
#define RUN(width) add_base_to(width, code_bytes, out, codes, count, base)
    FOR_WIDTH(width_bytes, RUN)
#undef RUN
}

static HR_ALWAYS_INLINE void extend_as(size_t width, uint64_t *restrict out,
                                       const void *restrict data, size_t count, uint64_t sign) {
    for (size_t i = 0; i < count; i++) {
        out[i] = (hr_word_at(data, width, i) ^ sign) - sign;
    }
}

static void extend_integers(uint64_t *out, const void *data, size_t width_bytes, size_t count,
                            bool is_signed) {
    const uint64_t sign = (uint64_t)is_signed << (8 * width_bytes - 1);
#define RUN(width) extend_as(width, out, data, count, sign)
    FOR_WIDTH(width_bytes, RUN)
#undef RUN
}

static void extend_to_decimals(hr_i128 *restrict out, const uint64_t *restrict values,
                               size_t count) {
    uint64_t *words = (uint64_t *)out;
    for (size_t i = 0; i < count; i++) {
        words[2 * i] = values[i];
        words[2 * i + 1] = (uint64_t)((int64_t)values[i] >> 63);
    }
}

// Each run is written in whole steps, and the next one overwrites the excess.
static HR_ALWAYS_INLINE void fill_runs_as(size_t width, char *restrict out, const uint64_t *values,
                                          const uint16_t *ends, size_t first, size_t count) {
    for (size_t row = 0; row < count; values++, ends++) {
        const size_t end = HR_MIN(*ends - first, count);
        const lanes value = repeat(width, *values);
        for (size_t at = row * width; at < end * width; at += HR_RUN_SLACK_BYTES) {
            for (size_t part = 0; part < HR_RUN_SLACK_BYTES; part += REGISTER_BYTES) {
                store(out + at + part, value);
            }
        }
        row = end;
    }
}

static void fill_runs(void *out, size_t width_bytes, const uint64_t *values, const uint16_t *ends,
                      size_t first, size_t count) {
#define RUN(width) fill_runs_as(width, out, values, ends, first, count)
    FOR_WIDTH(width_bytes, RUN)
#undef RUN
}

static HR_ALWAYS_INLINE void look_up_as(size_t width, void *restrict out,
                                        const uint64_t *restrict entries,
                                        const uint8_t *restrict codes, size_t count) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        hr_word_put(out, width, i, entries[codes[i]]);
    }
}

static void look_up_entries(void *out, size_t width_bytes, const uint64_t *entries,
                            const uint8_t *codes, size_t count) {
#define RUN(width) look_up_as(width, out, entries, codes, count)
    FOR_WIDTH(width_bytes, RUN)
#undef RUN
}

static void take_high_bits(uint16_t *restrict highs, const uint64_t *restrict values, size_t count,
                           uint64_t base, uint32_t low_bit_count) {
    for (size_t i = 0; i < count; i++) {
        highs[i] = (uint16_t)((values[i] - base) >> low_bit_count);
    }
}

static HR_ALWAYS_INLINE void join_floats_as(size_t width, size_t low_width, void *restrict out,
                                            const uint16_t *restrict highs,
                                            const void *restrict lows, uint32_t low_bit_count,
                                            size_t count, uint64_t base) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t rank =
            base + ((uint64_t)highs[i] << low_bit_count) + hr_word_at(lows, low_width, i);
        hr_word_put(out, width, i, hr_flip_negative(rank, width));
    }
}

static void join_floats(void *out, size_t width_bytes, const uint16_t *highs, const void *lows,
                        uint32_t low_bit_count, size_t count, uint64_t base) {
    hr_prefetch_stream(highs, count * sizeof *highs);
#define RUN(low_width)                                                                             \
    (width_bytes == sizeof(float)                                                                  \
         ? join_floats_as(sizeof(float), low_width, out, highs, lows, low_bit_count, count, base)  \
         : join_floats_as(sizeof(double), low_width, out, highs, lows, low_bit_count, count,       \
                          base))
    FOR_WIDTH(hr_code_bytes(low_bit_count), RUN)
#undef RUN
}

// Adding an integer to the bits of HR_ROUNDING_BIAS converts it, which not every set can do at
// once.
static HR_ALWAYS_INLINE double scale_one(uint64_t digits, double up, double down) {
    const double bias = HR_ROUNDING_BIAS;
    uint64_t bits;
    memcpy(&bits, &bias, sizeof bits);
    bits += digits;
    double biased;
    memcpy(&biased, &bits, sizeof biased);
    return (biased - bias) * up * down;
}

static void scale_to_floats(void *restrict out, size_t width_bytes, const uint64_t *restrict digits,
                            size_t count, double up, double down) {
    if (width_bytes == sizeof(float)) {
        for (size_t i = 0; i < count; i++) {
            const float value = (float)scale_one(digits[i], up, down);
            memcpy((char *)out + i * sizeof value, &value, sizeof value);
        }
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const double value = scale_one(digits[i], up, down);
        memcpy((char *)out + i * sizeof value, &value, sizeof value);
    }
}

#define PACKING_KERNELS                                                                            \
    KERNEL(pack_codes), KERNEL(unpack_codes), KERNEL(codes_within), KERNEL(sum_codes),             \
        KERNEL(sum_codes_by_group), KERNEL(add_base), KERNEL(extend_integers),                     \
        KERNEL(extend_to_decimals), KERNEL(fill_runs), KERNEL(look_up_entries),                    \
        KERNEL(take_high_bits), KERNEL(join_floats), KERNEL(scale_to_floats)
