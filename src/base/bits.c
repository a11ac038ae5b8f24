#include "base/bits.h"

#include <string.h>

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
