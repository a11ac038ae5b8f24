#include "base/bits.h"

#include <string.h>

#define PLACE(byte, bit)                                                                           \
    ((uint64_t)((byte) >> (bit)&1) * (bit) << 8 * __builtin_popcount((byte) & ((1 << (bit)) - 1)))
#define PLACES_1(byte)                                                                             \
    (PLACE(byte, 1) | PLACE(byte, 2) | PLACE(byte, 3) | PLACE(byte, 4) | PLACE(byte, 5) |          \
     PLACE(byte, 6) | PLACE(byte, 7))
#define PLACES_4(at) PLACES_1(at), PLACES_1((at) + 1), PLACES_1((at) + 2), PLACES_1((at) + 3)
#define PLACES_16(at) PLACES_4(at), PLACES_4((at) + 4), PLACES_4((at) + 8), PLACES_4((at) + 12)
#define PLACES_64(at)                                                                              \
    PLACES_16(at), PLACES_16((at) + 16), PLACES_16((at) + 32), PLACES_16((at) + 48)
const uint64_t hr_bit_places[256] = {PLACES_64(0), PLACES_64(64), PLACES_64(128), PLACES_64(192)};

static void put_bit(uint8_t *bits, size_t index, bool value) {
    if (value) {
        hr_bit_set(bits, index);
    } else {
        hr_bit_clear(bits, index);
    }
}

size_t hr_bits_count(const uint8_t *bits, size_t count) {
    size_t set = 0;
    size_t index = 0;
    for (; index + 64 <= count; index += 64) {
        uint64_t word;
        memcpy(&word, bits + index / 8, sizeof word);
        set += (size_t)__builtin_popcountll(word);
    }
    for (; index < count; index++) {
        set += hr_bit_get(bits, index);
    }
    return set;
}

void hr_bits_copy(uint8_t *to, size_t to_index, const uint8_t *from, size_t from_index,
                  size_t count) {
    for (; count > 0 && to_index % 8 != 0; count--) {
        put_bit(to, to_index++, hr_bit_get(from, from_index++));
    }
    const size_t whole_bytes = count / 8;
    const unsigned shift = from_index % 8;
    for (size_t i = 0; i < whole_bytes; i++) {
        const uint8_t *source = from + from_index / 8 + i;
        to[to_index / 8 + i] =
            shift == 0 ? source[0] : (uint8_t)(source[0] >> shift | source[1] << (8 - shift));
    }
    for (size_t i = whole_bytes * 8; i < count; i++) {
        put_bit(to, to_index + i, hr_bit_get(from, from_index + i));
    }
}

void hr_bits_fill(uint8_t *bits, size_t index, size_t count, bool value) {
    for (; count > 0 && index % 8 != 0; count--) {
        put_bit(bits, index++, value);
    }
    if (count >= 8) {
        memset(bits + index / 8, value ? 0xFF : 0, count / 8);
    }
    for (size_t i = count / 8 * 8; i < count; i++) {
        put_bit(bits, index + i, value);
    }
}
