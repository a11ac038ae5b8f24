// primitives.h: the steps for which CPUs have instructions that C cannot name.
//
// Each is defined here in portable C, which is also its contract. A set that can do better defines
// the function first, with a macro of the same name. In a word of bits, bit i is that of lane i.
#pragma once

#include "kernel/sets/lanes.h"

// ---- From lanes to bits, and back ----

#ifndef bits_of
// A bit for each lane, which is all ones or zero.
static HR_ALWAYS_INLINE uint64_t bits_of(size_t width, lanes flags) {
    // Each lane of a word keeps a different bit, and the product adds them up in its top lane.
    const uint64_t weights = width == 1   ? UINT64_C(0x8040201008040201)
                             : width == 2 ? UINT64_C(0x0008000400020001)
                             : width == 4 ? UINT64_C(0x0000000200000001)
                                          : 1;
    const uint64_t ones = UINT64_MAX / low_bits(8 * width);
    const lanes weighed = flags & weights;
    uint64_t bits = 0;
    for (size_t i = 0; i < LANE_COUNT(8); i++) {
        bits |= weighed[i] * ones >> (64 - 8 * width) << (i * 8 / width);
    }
    return bits;
}
#endif

#ifndef bits_equal
static HR_ALWAYS_INLINE uint64_t bits_equal(size_t width, lanes a, lanes b) {
    return bits_of(width, equal(width, a, b));
}
#endif

#ifndef bits_greater
// Compares signed integers.
static HR_ALWAYS_INLINE uint64_t bits_greater(size_t width, lanes a, lanes b) {
    return bits_of(width, greater(width, a, b));
}
#endif

#ifndef line_bits_greater
// As bits_greater, for the registers of a line against one limit.
static HR_ALWAYS_INLINE uint64_t line_bits_greater(size_t width, const lanes *line, lanes limit) {
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < LINE_REGISTERS; i++) {
        bits |= bits_greater(width, line[i], limit) << i * LANE_COUNT(width);
    }
    return bits;
}
#endif

#ifndef bits_between
// Compares floats. The ends are included, and NaN is not.
static HR_ALWAYS_INLINE uint64_t bits_between(size_t width, lanes value, lanes least, lanes most) {
    if (width == sizeof(float)) {
        return bits_of(width, (lanes)((f32_lanes)value >= (f32_lanes)least) &
                                  (lanes)((f32_lanes)value <= (f32_lanes)most));
    }
    return bits_of(width, (lanes)((f64_lanes)value >= (f64_lanes)least) &
                              (lanes)((f64_lanes)value <= (f64_lanes)most));
}
#endif

#ifndef is_zero
static HR_ALWAYS_INLINE bool is_zero(lanes value) {
    uint64_t any = 0;
    for (size_t i = 0; i < LANE_COUNT(8); i++) {
        any |= value[i];
    }
    return any == 0;
}
#endif

#ifndef bytes_of_bits
// All ones in each byte whose bit is set. Bits beyond the register's bytes are ignored.
static HR_ALWAYS_INLINE lanes bytes_of_bits(uint64_t bits) {
    const lanes own_bits = repeat(8, UINT64_C(0x8040201008040201));
    lanes copies = {0};
    for (size_t i = 0; i < LANE_COUNT(8); i++) {
        copies[i] = (bits >> 8 * i & 0xFF) * UINT64_C(0x0101010101010101);
    }
    return equal(1, copies & own_bits, own_bits);
}
#endif

#ifndef lanes_of_bits
// All ones in each lane of 2 or 4 bytes whose bit is set. `bitmap` has a bit for each lane of a
// line, and the register starts at lane `first` of that line.
static HR_ALWAYS_INLINE lanes lanes_of_bits(size_t width, const uint8_t *bitmap, size_t first) {
    static const uint16_t short_bits[] = {1,   2,   4,    8,    16,   32,   64,    128,
                                          256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    static const uint32_t long_bits[] = {1,   2,   4,    8,    16,   32,   64,    128,
                                         256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    const lanes own_bits = width == 2 ? load(short_bits + first % 16) : load(long_bits + first);
    const lanes copies = repeat(2, hr_word_at(bitmap, sizeof(uint16_t), first / 16));
    return equal(width, copies & own_bits, own_bits);
}
#endif

#ifndef deposit_bits
// Moves bit i of `bits` to the place of the ith set bit of `places`.
static HR_ALWAYS_INLINE uint64_t deposit_bits(uint64_t bits, uint64_t places) {
    uint64_t deposited = 0;
    for (; places != 0; places &= places - 1, bits >>= 1) {
        deposited |= places & -places & -(bits & 1);
    }
    return deposited;
}
#endif

// ---- Loads ----

#ifndef load_widened
// Fills lanes of 2, 4 or 8 bytes from unsigned bytes.
static HR_ALWAYS_INLINE lanes load_widened(size_t width, const uint8_t *at) {
    u16_lanes shorts = {0};
    u32_lanes words = {0};
    lanes wide = {0};
    for (size_t i = 0; i < LANE_COUNT(width); i++) {
        if (width == 2) {
            shorts[i] = at[i];
        } else if (width == 4) {
            words[i] = at[i];
        } else {
            wide[i] = at[i];
        }
    }
    return width == 2 ? (lanes)shorts : width == 4 ? (lanes)words : wide;
}
#endif

#ifndef load_as_doubles
static HR_ALWAYS_INLINE lanes load_as_doubles(const float *at) {
    f64_lanes doubles = {0};
    for (size_t i = 0; i < LANE_COUNT(8); i++) {
        doubles[i] = at[i];
    }
    return (lanes)doubles;
}
#endif

#ifndef gather
// For each 32-bit lane, the 32-bit word that has that number.
static HR_ALWAYS_INLINE lanes gather(const void *words, lanes numbers) {
    u32_lanes gathered = {0};
    for (size_t i = 0; i < LANE_COUNT(4); i++) {
        uint32_t word;
        memcpy(&word, (const char *)words + ((u32_lanes)numbers)[i] * sizeof word, sizeof word);
        gathered[i] = word;
    }
    return (lanes)gathered;
}
#endif

#ifndef places_of_byte
// For a constant `size` of 16 or less.
static HR_ALWAYS_INLINE uint64_t places_in_few(const char *at, size_t size, lanes byte) {
    uint64_t words[2] = {0};
    memcpy(words, at, size);
    return bits_equal(1, (lanes){words[0], words[1]}, byte) & low_bits(size);
}

// Two loads that overlap cover any `size` up to twice their own.
static HR_ALWAYS_INLINE uint64_t places_in_two(const char *at, size_t size, size_t load_bytes,
                                               lanes byte) {
    const size_t last = size - load_bytes;
    return places_in_few(at, load_bytes, byte) | places_in_few(at + last, load_bytes, byte) << last;
}

// A bit for each of `size` bytes, from 1 to 64, that is the repeated `byte`. It reads no others.
static HR_ALWAYS_INLINE uint64_t places_of_byte(const char *at, size_t size, lanes byte) {
    if (size >= REGISTER_BYTES) {
        const size_t last = size - REGISTER_BYTES;
        uint64_t places = bits_equal(1, load(at + last), byte) << last;
        for (size_t next = 0; next + REGISTER_BYTES < 64; next += REGISTER_BYTES) {
            const size_t first = HR_MIN(next, last);
            places |= bits_equal(1, load(at + first), byte) << first;
        }
        return places;
    }
    return size >= 16  ? places_in_two(at, size, 16, byte)
           : size >= 8 ? places_in_two(at, size, 8, byte)
           : size >= 4 ? places_in_two(at, size, 4, byte)
           : size >= 2 ? places_in_two(at, size, 2, byte)
                       : places_in_few(at, 1, byte);
}
#endif

// ---- Lists. Each appends, returns the new end, and may write HR_MASK_INDEX_SLACK past it. ----

#ifndef list_places
// Appends `first` + i for each bit i that is set.
static HR_ALWAYS_INLINE uint32_t *list_places(uint32_t *end, uint64_t bits, uint32_t first) {
    lanes firsts = repeat(4, first);
#pragma GCC unroll 8
    for (size_t byte = 0; byte < 8; byte++, bits >>= 8) {
        const uint8_t *places = (const uint8_t *)&hr_bit_places[bits & 0xFF];
        for (size_t i = 0; i < 8; i += LANE_COUNT(4)) {
            store(end + i, add(4, load_widened(4, places + i), firsts));
        }
        end += __builtin_popcountll(bits & 0xFF);
        firsts = add(4, firsts, repeat(4, 8));
    }
    return end;
}
#endif

#ifndef list_picked
// Appends each of 64 rows whose bit is set.
static HR_ALWAYS_INLINE uint32_t *list_picked(uint32_t *end, uint64_t bits, const uint32_t *rows) {
    for (; bits != 0; bits &= bits - 1) {
        *end++ = rows[__builtin_ctzll(bits)];
    }
    return end;
}
#endif

// ---- Arithmetic ----

#ifndef add_where
// Adds integers of 4 or 8 bytes, or doubles, in the lanes whose code is `code`. No sum is -0.0.
static HR_ALWAYS_INLINE lanes add_where(size_t width, bool is_double, lanes sums, lanes values,
                                        lanes codes, uint32_t code) {
    // Not every CPU compares 64 bits, so both halves of a wide lane compare its low half.
    const lanes halves = width == 8 ? codes | codes << 32 : codes;
    const lanes own = values & equal(4, halves, repeat(4, code));
    return is_double ? (lanes)((f64_lanes)sums + (f64_lanes)own) : add(width, sums, own);
}
#endif

#ifndef add_pairs_where
// Adds to each lane of 4 bytes its two signed halves of `values`, where `flags` has all ones.
static HR_ALWAYS_INLINE lanes add_pairs_where(lanes sums, lanes values, lanes flags) {
    const u32_lanes own = (u32_lanes)(values & flags);
    return add(4, sums, (lanes)(((i32_lanes)own >> 16) + ((i32_lanes)(own << 16) >> 16)));
}
#endif

#ifndef multiply_small
// The products of 64-bit lanes that each hold a signed number of 32 bits.
static HR_ALWAYS_INLINE lanes multiply_small(lanes a, lanes b) {
    return a * b;
}
#endif

// ---- Values of 16 bytes. A set with registers of more than 16 bytes defines all three. ----

#ifndef low_words
// Within each 16 bytes, the low word of `a` and then that of `b`. With high_words this splits two
// registers of values into their low and high words, and the same two calls join them again.
static HR_ALWAYS_INLINE lanes low_words(lanes a, lanes b) {
    return (lanes){a[0], b[0]};
}

static HR_ALWAYS_INLINE lanes high_words(lanes a, lanes b) {
    return (lanes){a[1], b[1]};
}

// Puts words that were split so in the order of their values: all from `a`, then all from `b`.
static HR_ALWAYS_INLINE lanes in_row_order(lanes words) {
    return words;
}
#endif
