// coded.inc: sums over a few groups, in one pass that adds every value to each group under a mask.

static void narrow_coded(hr_coded_rows *coded, const hr_mask *keep) {
    const size_t length = coded->length;
    for (size_t row = 0; row < length; row += REGISTER_BYTES) {
        const lanes dropped = bytes_of_bits(~keep->words[row / 64] >> row % 64);
        store(&coded->codes[row], load(&coded->codes[row]) | dropped);
    }
    for (uint32_t code = 0; code < coded->code_count; code++) {
        u8_lanes counts = {0};
        _Static_assert(HR_CHUNK_ROWS / REGISTER_BYTES <= UINT8_MAX, "a byte holds its count");
#pragma GCC unroll 4
        for (size_t row = 0; row < length; row += REGISTER_BYTES) {
            counts -= (u8_lanes)equal(1, load(&coded->codes[row]), repeat(1, code));
        }
        const lanes pairs = (lanes)(((u16_lanes)counts & 0xFF) + ((u16_lanes)counts >> 8));
        uint64_t fours = 0;
        for (size_t i = 0; i < LANE_COUNT(8); i++) {
            fours += pairs[i];
        }
        // The product adds up the word's four counts in its top 16 bits.
        coded->counts[code] = (uint32_t)(fours * UINT64_C(0x0001000100010001) >> 48);
    }
}

static void code_rows(hr_coded_rows *restrict coded, const uint16_t *restrict codes,
                      uint32_t code_count, uint32_t length, const hr_mask *keep) {
    coded->length = length;
    coded->code_count = code_count;
    coded->upcoming = (hr_bytes){0};
    if (code_count == 1) {
        uint32_t count = 0;
        for (size_t i = 0; i < HR_MASK_WORDS; i++) {
            count += (uint32_t)__builtin_popcountll(keep->words[i]);
#pragma GCC unroll 4
            for (size_t bit = 0; bit < 64; bit += REGISTER_BYTES) {
                store(&coded->codes[64 * i + bit], bytes_of_bits(~keep->words[i] >> bit));
            }
        }
        coded->counts[0] = count;
        return;
    }
    for (size_t row = 0; row < length; row++) {
        coded->codes[row] = (uint8_t)codes[row];
    }
    memset(coded->codes + length, HR_NO_ROW_CODE, HR_CHUNK_ROWS - length);
    narrow_coded(coded, keep);
}

// The width of the lanes in which a storage is read.
static HR_ALWAYS_INLINE size_t sum_width(hr_storage storage) {
    return is_float(storage) ? 8 : HR_MIN(HR_MAX(width_of(storage), 2), 8);
}

// Sums of 4 bytes are moved to wide lanes after so many steps.
#define STRETCH_STEPS 32

// Integers in a range of so many bits cannot overflow: wide lanes within a chunk, even when they
// are added together, and lanes of 4 bytes within a stretch.
static HR_ALWAYS_INLINE int safe_bits(hr_storage storage) {
    return sum_width(storage) == 8 ? 63 - __builtin_ctz(HR_CHUNK_ROWS)
                                   : 32 - __builtin_ctz(STRETCH_STEPS);
}

// What moves the safe range to start at zero.
static HR_ALWAYS_INLINE uint64_t bias_of(hr_storage storage) {
    return (uint64_t)has_sign(storage) << (safe_bits(storage) - 1);
}

#define FLOAT_REGISTERS (FLOAT_SUMS / LANE_COUNT(8))

typedef struct {
    lanes sums[HR_CODED_GROUPS_MAX][FLOAT_REGISTERS]; // Integers use one register for each code.
    lanes magnitudes;                                 // The OR of all integers, each with its bias.
    lanes misfits;                                    // Not zero if a decimal passed 64 bits.
} lane_sums;

static HR_ALWAYS_INLINE lanes load_addends(hr_storage storage, const char *at, lane_sums *state) {
    if (storage == HR_STORAGE_I128) {
        const lanes first = load(at);
        const lanes second = load(at + REGISTER_BYTES);
        const lanes low = low_words(first, second);
        state->misfits |= high_words(first, second) ^ signs_of(low);
        return in_row_order(low);
    }
    if (storage == HR_STORAGE_F32) {
        return load_as_doubles((const float *)at);
    }
    // Lanes of 2 bytes add up as signed, and bytes are widened as unsigned.
    const lanes values = width_of(storage) == 1 ? load_widened(2, (const uint8_t *)at) : load(at);
    return storage == HR_STORAGE_I8    ? values ^ repeat(2, 0x80)
           : storage == HR_STORAGE_U16 ? values ^ repeat(2, 0x8000)
                                       : values;
}

// How much more than its value each row adds to a sum.
static HR_ALWAYS_INLINE int64_t surplus_of(hr_storage storage) {
    return storage == HR_STORAGE_I8    ? 0x80
           : storage == HR_STORAGE_U16 ? -0x8000
           : storage == HR_STORAGE_I32 ? (int64_t)bias_of(storage)
                                       : 0;
}

// The upper half of each lane, with its sign.
static HR_ALWAYS_INLINE lanes upper_halves(hr_storage storage, lanes values) {
    if (sum_width(storage) == 4) {
        return has_sign(storage) ? (lanes)((i32_lanes)values >> 16)
                                 : (lanes)((u32_lanes)values >> 16);
    }
    return has_sign(storage) ? (lanes)((i64_lanes)values >> 32) : values >> 32;
}

// Adds the register of values at `at`, whose codes are at `own_codes`, to sums[code][part].
static HR_ALWAYS_INLINE void add_register(hr_storage storage, uint32_t group_count, bool upper,
                                          const uint8_t *own_codes, const char *at, size_t part,
                                          lane_sums *state) {
    const size_t width = sum_width(storage);
    const lanes codes = load_widened(width, own_codes);
    lanes values = load_addends(storage, at, state);
    values = upper ? upper_halves(storage, values) : values;
    const lanes biased = add(width, values, repeat(width, bias_of(storage)));
    state->magnitudes |= biased;
#pragma GCC unroll 8
    for (uint32_t code = 0; code < group_count; code++) {
        lanes *sums = &state->sums[code][part];
        *sums = width == 2 ? add_pairs_where(*sums, values, equal(2, codes, repeat(2, code)))
                           : add_where(width, is_float(storage), *sums,
                                       width == 4 ? biased : values, codes, code);
    }
}

static HR_ALWAYS_INLINE void add_step(hr_storage storage, uint32_t group_count, bool upper,
                                      const uint8_t *codes, const char *at, lane_sums *state) {
    const size_t register_count = is_float(storage) ? FLOAT_REGISTERS : 1;
#pragma GCC unroll 4
    for (size_t i = 0; i < register_count; i++) {
        const size_t lane = i * LANE_COUNT(sum_width(storage));
        add_register(storage, group_count, upper, codes + lane, at + lane * width_of(storage), i,
                     state);
    }
}

// Turns the sums of a stretch into lanes of 8 bytes.
static HR_ALWAYS_INLINE lanes widen_sums(size_t width, lanes sums) {
    return width == 2   ? (lanes)(((i64_lanes)sums >> 32) + ((i64_lanes)(sums << 32) >> 32))
           : width == 4 ? (sums >> 32) + (sums & UINT32_MAX)
                        : sums;
}

static HR_ALWAYS_INLINE void add_column(hr_storage storage, uint32_t group_count, bool upper,
                                        const hr_coded_rows *coded, const char *data,
                                        lane_sums *out) {
    const size_t value_bytes = width_of(storage);
    const size_t width = sum_width(storage);
    const size_t register_count = is_float(storage) ? FLOAT_REGISTERS : 1;
    const size_t step = register_count * LANE_COUNT(width);
    const size_t stretch = width == 4 ? STRETCH_STEPS * step : HR_CHUNK_ROWS;
    const size_t length = coded->length;
    const size_t whole = length / step * step;
    _Alignas(8) char tail[FLOAT_SUMS * sizeof(hr_i128)] = {0};
    memcpy(tail, data + whole * value_bytes, (length - whole) * value_bytes);
    const bool is_told = coded->upcoming.size > 0;
    const char *ahead = is_told ? coded->upcoming.data : data + HR_STREAM_AHEAD_BYTES;
    const size_t ahead_bytes = // For each two steps.
        is_told ? hr_divide_up(coded->upcoming.size * 2 * step, HR_CHUNK_ROWS)
                : 2 * step * value_bytes;
    out->magnitudes = out->misfits = (lanes){0};
#pragma GCC unroll 8
    for (uint32_t code = 0; code < group_count;
         code++) { // A memset would cost a tenth of the sums.
        for (size_t i = 0; i < register_count; i++) {
            out->sums[code][i] = (lanes){0};
        }
    }
    for (size_t first = 0; first < length; first += stretch) {
        lane_sums state = {0};
        const size_t end = HR_MIN(first + stretch, length);
        size_t row = first;
        for (; row + 2 * step <= end; row += 2 * step, ahead += ahead_bytes) {
            for (size_t offset = 0; offset < 2 * step * value_bytes; offset += 64) {
                __builtin_prefetch(ahead + offset);
            }
            add_step(storage, group_count, upper, &coded->codes[row], data + row * value_bytes,
                     &state);
            add_step(storage, group_count, upper, &coded->codes[row + step],
                     data + (row + step) * value_bytes, &state);
        }
#pragma GCC unroll 1
        for (; row < end; row += step) {
            add_step(storage, group_count, upper, &coded->codes[row],
                     row < whole ? data + row * value_bytes : tail, &state);
        }
#pragma GCC unroll 8
        for (uint32_t code = 0; code < group_count; code++) {
            for (size_t i = 0; i < register_count; i++) { // Floats have one stretch, added to 0.
                out->sums[code][i] += widen_sums(width, state.sums[code][i]);
            }
        }
        out->magnitudes |= is_float(storage) || width == 2 ? (lanes){0} : state.magnitudes;
        out->misfits |= state.misfits;
    }
}

// The sums stay in registers only if their number is a constant.
static HR_ALWAYS_INLINE void add_for_groups(hr_storage storage, bool upper,
                                            const hr_coded_rows *coded, const char *data,
                                            lane_sums *out) {
    if (coded->code_count == 1) {
        add_column(storage, 1, upper, coded, data, out);
    } else if (coded->code_count <= 3) {
        add_column(storage, 3, upper, coded, data, out);
    } else if (coded->code_count <= 6) {
        add_column(storage, 6, upper, coded, data, out);
    } else {
        add_column(storage, HR_CODED_GROUPS_MAX, upper, coded, data, out);
    }
}

// The sum of one code. It wraps.
static HR_ALWAYS_INLINE int64_t add_lanes(hr_storage storage, const hr_coded_rows *coded,
                                          const lane_sums *state, uint32_t code) {
    uint64_t sum = (uint64_t)(-surplus_of(storage) * coded->counts[code]);
    for (size_t i = 0; i < LANE_COUNT(8); i++) {
        sum += state->sums[code][0][i];
    }
    return (int64_t)sum;
}

// Says whether the sums are right, as they are unless some value is large.
static HR_ALWAYS_INLINE bool sum_wrapping(hr_storage storage, const hr_coded_rows *coded,
                                          const char *data, hr_i128 *sums) {
    lane_sums whole;
    add_for_groups(storage, false, coded, data, &whole);
    for (uint32_t code = 0; code < coded->code_count; code++) {
        sums[code] = add_lanes(storage, coded, &whole, code);
    }
    const lanes excess =
        whole.magnitudes & repeat(sum_width(storage), UINT64_MAX << safe_bits(storage));
    return width_of(storage) < 4 || is_zero(excess | whole.misfits);
}

// Large values take a second pass over their upper halves, which tells how often a sum wrapped.
static HR_ALWAYS_INLINE void sum_exactly(hr_storage storage, const hr_coded_rows *coded,
                                         const char *data, hr_i128 *sums) {
    if (sum_wrapping(storage, coded, data, sums)) {
        return;
    }
    const size_t width = sum_width(storage);
    lane_sums halves;
    add_for_groups(storage, true, coded, data, &halves);
    for (uint32_t code = 0; code < coded->code_count; code++) {
        const hr_i128 upper =
            (hr_i128)add_lanes(storage, coded, &halves, code) * (INT64_C(1) << 4 * width);
        sums[code] = upper + ((uint64_t)(sums[code] - upper) & low_bits(8 * width));
    }
}

static void sum_coded_integers(const hr_coded_rows *coded, hr_storage storage, const void *data,
                               hr_i128 *sums) {
#define RUN(constant) sum_exactly(constant, coded, data, sums)
    FOR_INTEGER(storage, RUN)
#undef RUN
}

static bool sum_coded_decimals(const hr_coded_rows *coded, const hr_i128 *values, hr_i128 *sums) {
    return sum_wrapping(HR_STORAGE_I128, coded, (const char *)values, sums);
}

static void sum_coded_floats(const hr_coded_rows *coded, hr_storage storage, const void *data,
                             double *sums) {
    lane_sums state;
#define RUN(constant) add_for_groups(constant, false, coded, data, &state)
    FOR_FLOAT(storage, RUN)
#undef RUN
    for (uint32_t code = 0; code < coded->code_count; code++) {
        double partial[FLOAT_SUMS];
        memcpy(partial, state.sums[code], sizeof partial);
        sums[code] = add_float_sums(partial);
    }
}

#define CODED_KERNELS                                                                              \
    KERNEL(code_rows), KERNEL(narrow_coded), KERNEL(sum_coded_integers),                           \
        KERNEL(sum_coded_decimals), KERNEL(sum_coded_floats)
