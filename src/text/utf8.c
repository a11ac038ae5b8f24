#include "text/utf8.h"

#include <string.h>

#include "text/quick.h"

#define HIGH_BITS UINT64_C(0x8080808080808080)
#define STRIDE_BYTES 256
#define LOOK_BACK_BYTES 3 // The most that a character has after its first byte.

bool hr_is_ascii(const char *text, size_t size) {
    size_t at = 0;
    for (; size - at >= STRIDE_BYTES; at += STRIDE_BYTES) {
        uint64_t seen = 0; // No branch within a stride, so that it is vectorised.
        for (size_t i = 0; i < STRIDE_BYTES; i += sizeof seen) {
            seen |= hr_load_word(text + at + i);
        }
        if ((seen & HIGH_BITS) != 0) {
            return false;
        }
    }
    uint64_t seen = 0;
    for (; size - at >= sizeof seen; at += sizeof seen) {
        seen |= hr_load_word(text + at);
    }
    for (; at < size; at++) {
        seen |= (uint8_t)text[at];
    }
    return (seen & HIGH_BITS) == 0;
}

// The size of the character at `text`, whose first byte is not ASCII; or 0 if it is malformed.
static size_t sequence_size(const char *text, size_t left) {
    const uint8_t lead = (uint8_t)text[0];
    const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || left < size) {
        return 0;
    }
    // The second byte's range rules out overlong forms, surrogates and what lies past Unicode.
    const uint8_t second = (uint8_t)text[1];
    const uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    const uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (second < lowest || second > highest) {
        return 0;
    }
    for (size_t i = 2; i < size; i++) {
        if (!hr_utf8_is_continuation(text[i])) {
            return 0;
        }
    }
    return size;
}

static bool is_valid_singly(const char *text, size_t size) {
    size_t at = 0;
    while (at < size) {
        if ((uint8_t)text[at] >= 0x80) {
            const size_t step = sequence_size(text + at, size - at);
            if (step == 0) {
                return false;
            }
            at += step;
        } else if (size - at >= sizeof(uint64_t) && (hr_load_word(text + at) & HIGH_BITS) == 0) {
            at += sizeof(uint64_t);
        } else {
            at++;
        }
    }
    return true;
}

typedef int8_t byte_lanes __attribute__((vector_size(16)));

// With their high bits flipped, bytes keep their order as signed numbers, which every CPU compares.
#define FLIPPED(byte) ((int8_t)((byte)-0x80))

static byte_lanes load_flipped(const char *at) {
    byte_lanes lanes;
    memcpy(&lanes, at, sizeof lanes);
    return lanes ^ INT8_MIN;
}

// The same rules, as each byte's relation to the three before it, which takes no branch.
static bool is_valid_stride(const char *text) {
    byte_lanes faults = {0};
    for (const char *at = text; at < text + STRIDE_BYTES; at += sizeof faults) {
        const byte_lanes byte = load_flipped(at);
        const byte_lanes before = load_flipped(at - 1);
        const byte_lanes must_continue = (before > FLIPPED(0xBF)) |
                                         (load_flipped(at - 2) > FLIPPED(0xDF)) |
                                         (load_flipped(at - 3) > FLIPPED(0xEF));
        faults |= must_continue ^ ((byte ^ INT8_MIN) < (int8_t)0xC0);
        faults |= ((byte & ~1) == FLIPPED(0xC0)) | (byte > FLIPPED(0xF4));
        faults |= before == (FLIPPED(0xE0) | ((byte > FLIPPED(0x9F)) & (0xED - 0xE0)));
        faults |= before == (FLIPPED(0xF0) | ((byte > FLIPPED(0x8F)) & (0xF4 - 0xF0)));
    }
    return (hr_load_word((const char *)&faults) | hr_load_word((const char *)&faults + 8)) == 0;
}

// The start of the character that `at` is in, if the text is valid.
static size_t find_start(const char *text, size_t at) {
    for (size_t back = 0; back < LOOK_BACK_BYTES && hr_utf8_is_continuation(text[at]); back++) {
        at--;
    }
    return at;
}

bool hr_utf8_is_valid(const char *text, size_t size) {
    if (size < LOOK_BACK_BYTES + STRIDE_BYTES) {
        return is_valid_singly(text, size);
    }
    size_t at = LOOK_BACK_BYTES;
    for (; size - at >= STRIDE_BYTES; at += STRIDE_BYTES) {
        if (!hr_is_ascii(text + at - LOOK_BACK_BYTES, LOOK_BACK_BYTES + STRIDE_BYTES) &&
            !is_valid_stride(text + at)) {
            return false;
        }
    }
    // The strides leave out both ends, which are checked as whole characters.
    const size_t last = find_start(text, at - 1);
    return is_valid_singly(text, find_start(text, 2 * LOOK_BACK_BYTES)) &&
           is_valid_singly(text + last, size - last);
}
