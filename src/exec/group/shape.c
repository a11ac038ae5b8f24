#include "exec/group/shape.h"

#include <string.h>

#include "expr/mask.h"
#include "kernel/kernel.h"
#include "vector/gather.h"

#define ROWS_BETWEEN_NULLS 64

// A code or a value of up to 8 bytes, as unsigned bits.
static HR_ALWAYS_INLINE uint64_t bits_at(const void *data, size_t width_bytes, size_t row) {
    switch (width_bytes) {
    case 1:
        return ((const uint8_t *)data)[row];
    case 2:
        return ((const uint16_t *)data)[row];
    case 4:
        return ((const uint32_t *)data)[row];
    default: {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)data + row * sizeof bits, sizeof bits);
        return bits;
    }
    }
}

// The rows have an index.
static HR_ALWAYS_INLINE void flag_changed_bits(const void *restrict data, hr_rows rows,
                                               uint8_t *restrict changes, size_t width_bytes) {
    uint64_t previous = bits_at(data, width_bytes, rows.index[0]);
#pragma GCC unroll 4
    for (size_t i = 1; i < rows.count; i++) {
        uint64_t bits = bits_at(data, width_bytes, rows.index[i]);
        __asm__("" : "+r"(bits)); // Keeps the loop scalar: filling vectors lane by lane is slower.
        changes[i] = bits != previous;
        previous = bits;
    }
}

// Writes 1 for each position whose key is not null, and 0 for the others.
static void flag_valid(const hr_vector *key, hr_rows rows, uint8_t *valid) {
    if (rows.index == NULL || key->length > HR_MIN(HR_CHUNK_ROWS, 8 * rows.count)) {
        hr_gather_flags(valid, key->validity, rows);
        return;
    }
    uint8_t all[HR_CHUNK_ROWS]; // Bytes are cheaper to pick than bits.
    hr_gather_flags(all, key->validity, hr_rows_all(key->length));
    hr_gather_values(valid, all, sizeof *valid, rows);
}

static hr_bytes wide_value(const hr_vector *key, size_t width_bytes, size_t row) {
    return key->storage == HR_STORAGE_BYTES
               ? ((const hr_bytes *)key->data)[row]
               : (hr_bytes){(const char *)key->data + row * width_bytes, width_bytes};
}

// The positions whose value differs from the one before, whether null or not.
static void find_changed_values(const hr_vector *key, hr_rows rows, hr_mask *out) {
    const size_t width_bytes = hr_vector_row_bytes(key);
    if (width_bytes <= sizeof(uint64_t) && rows.index == NULL) {
        hr_kernels()->find_changes(out, key->data, width_bytes, rows.count);
        return;
    }
    uint8_t changes[HR_CHUNK_ROWS];
    changes[0] = 0;
    if (width_bytes <= sizeof(uint64_t)) {
        HR_FOR_WIDTH(width_bytes, flag_changed_bits, key->data, rows, changes);
    } else {
        for (uint32_t i = 1; i < rows.count; i++) {
            const hr_bytes a = wide_value(key, width_bytes, hr_rows_at(rows, i));
            const hr_bytes b = wide_value(key, width_bytes, hr_rows_at(rows, i - 1));
            changes[i] = a.size != b.size || memcmp(a.data, b.data, a.size) != 0;
        }
    }
    hr_mask_from_bytes(out, changes, rows.count);
}

// What lies under nulls makes no change, but going to or from a null does.
static void heed_nulls(const hr_vector *key, hr_rows rows, hr_mask *changes) {
    uint8_t flags[HR_CHUNK_ROWS];
    flag_valid(key, rows, flags);
    hr_mask valid;
    hr_mask turns;
    hr_mask_from_bytes(&valid, flags, rows.count);
    hr_kernels()->find_changes(&turns, flags, sizeof *flags, rows.count);
    hr_mask_and(changes, changes, &valid);
    hr_mask_or(changes, changes, &turns);
}

uint32_t hr_keys_find_runs(const hr_vector *keys, uint32_t key_count, hr_rows rows,
                           uint32_t *starts) {
    hr_mask firsts = {.words = {1}};
    for (uint32_t i = 0; i < key_count; i++) {
        const hr_vector *key = &keys[i];
        if (key->encoding == HR_CONSTANT) {
            continue;
        }
        hr_mask changes;
        find_changed_values(key, rows, &changes);
        if (key->validity != NULL) {
            heed_nulls(key, rows, &changes);
        }
        hr_mask_or(&firsts, &firsts, &changes);
    }
    const uint32_t count = hr_mask_count(&firsts);
    hr_mask_to_index(&firsts, count, starts);
    return count;
}

// The values of one key, as `count` numbers from `lowest` on. The bits wrap, so a range may cross
// zero.
typedef struct {
    uint64_t lowest;
    uint64_t count;
} value_range;

static HR_ALWAYS_INLINE value_range find_range(const void *data, hr_rows rows, size_t width_bytes) {
    const uint64_t first = bits_at(data, width_bytes, hr_rows_at(rows, 0));
    const unsigned unused_bits = 64 - 8 * (unsigned)width_bytes;
    int64_t below = 0;
    int64_t above = 0;
    for (uint32_t i = 1; i < rows.count; i++) {
        const uint64_t bits = bits_at(data, width_bytes, hr_rows_at(rows, i));
        const int64_t distance = (int64_t)((bits - first) << unused_bits) >> unused_bits;
        below = HR_MIN(below, distance);
        above = HR_MAX(above, distance);
    }
    const uint64_t span = (uint64_t)above - (uint64_t)below;
    return (value_range){first + (uint64_t)below, HR_MIN(span, HR_KEY_CODES_MAX) + 1};
}

static value_range range_of(const hr_vector *key, hr_rows rows) {
    if (key->encoding == HR_DICTIONARY) {
        return (value_range){0, key->dictionary->values.length};
    }
    const size_t width_bytes = hr_vector_row_bytes(key);
    if (width_bytes > sizeof(uint64_t)) {
        return (value_range){0, HR_KEY_CODES_MAX + 1};
    }
    return HR_FOR_WIDTH(width_bytes, find_range, key->data, rows);
}

static HR_ALWAYS_INLINE void put_digits(const void *restrict data, hr_rows rows, uint64_t lowest,
                                        uint16_t *restrict digits, size_t width_bytes) {
    const uint16_t mask = width_bytes == 1 ? UINT8_MAX : UINT16_MAX;
#pragma GCC unroll 4
    for (size_t i = 0; i < rows.count; i++) {
        digits[i] = (uint16_t)(bits_at(data, width_bytes, rows.index != NULL ? rows.index[i] : i) -
                               lowest) &
                    mask;
    }
}

static void put_null_digits(const hr_vector *key, hr_rows rows, uint16_t null_digit,
                            uint16_t *restrict digits) {
    uint8_t valid[HR_CHUNK_ROWS];
    flag_valid(key, rows, valid);
    for (size_t i = 0; i < rows.count; i++) {
        digits[i] ^= (digits[i] ^ null_digit) & (uint16_t)(valid[i] - 1);
    }
}

// A code is a number with one digit for each key, in mixed bases.
uint32_t hr_keys_make_codes(const hr_vector *keys, uint32_t key_count, hr_rows rows,
                            uint16_t *codes) {
    const uint64_t code_count_max = HR_MIN(HR_KEY_CODES_MAX, rows.count);
    uint16_t later_digits[HR_CHUNK_ROWS];
    uint16_t *digits = codes;
    uint64_t code_count = 1;
    for (const hr_vector *key = keys; key < keys + key_count; key++) {
        if (key->encoding == HR_CONSTANT) {
            continue;
        }
        const value_range range = range_of(key, rows);
        const uint64_t base = range.count + (key->validity != NULL);
        if (code_count * base > code_count_max) {
            return 0;
        }
        const size_t width_bytes = hr_vector_row_bytes(key);
        HR_FOR_WIDTH(width_bytes, put_digits, key->data, rows, range.lowest, digits);
        if (key->validity != NULL) {
            put_null_digits(key, rows, (uint16_t)range.count, digits);
        }
        for (uint32_t i = 0; digits != codes && i < rows.count; i++) {
            codes[i] = (uint16_t)(codes[i] + digits[i] * (uint16_t)code_count);
        }
        code_count *= base;
        digits = later_digits;
    }
    return digits != codes ? (uint32_t)code_count : 0;
}

// Whether nulls and values take turns often enough to cut runs short.
static bool has_scattered_nulls(const hr_vector *key, uint32_t length) {
    if (key->validity == NULL || key->encoding == HR_CONSTANT) {
        return false;
    }
    uint32_t mixed_count = 0;
    for (uint32_t byte = 0; byte < length / 8; byte++) {
        mixed_count += (uint8_t)(key->validity[byte] + 1) > 1;
    }
    return mixed_count > length / ROWS_BETWEEN_NULLS;
}

uint32_t hr_keys_code_nulls(const hr_vector *keys, uint32_t key_count, hr_rows rows,
                            uint16_t *codes) {
    const uint32_t length = hr_rows_at(rows, rows.count - 1) + 1;
    uint32_t code_count = 1;
    for (uint32_t i = 0; i < key_count && code_count < HR_LISTED_CODES_MAX; i++) {
        if (!has_scattered_nulls(&keys[i], length)) {
            continue;
        }
        uint8_t valid[HR_CHUNK_ROWS];
        flag_valid(&keys[i], rows, valid);
        for (size_t at = 0; at < rows.count; at++) {
            codes[at] = (uint16_t)((code_count > 1 ? 2 * codes[at] : 0) + valid[at]);
        }
        code_count *= 2;
    }
    return code_count;
}
