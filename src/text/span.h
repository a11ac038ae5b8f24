// span.h: finds the first byte of some kind in a text, eight bytes at a time. Most texts are short,
// and so this is inline and takes no loop for the last few bytes.
#pragma once

#include "text/quick.h"

// Marks are the top bits of a word's bytes. Only the lowest is sure: those above it may be false.

// `limit` is at most 128.
static inline uint64_t hr_marks_below(uint64_t word, uint8_t limit) {
    return (word - limit * HR_EACH_BYTE) & ~word & (0x80 * HR_EACH_BYTE);
}

static inline uint64_t hr_marks_equal(uint64_t word, char byte) {
    return hr_marks_below(word ^ ((uint8_t)byte * HR_EACH_BYTE), 1);
}

// Bytes from DEL up.
static inline uint64_t hr_marks_past_ascii(uint64_t word) {
    return (word | (word + HR_EACH_BYTE)) & (0x80 * HR_EACH_BYTE);
}

// From 1 to 7 bytes, in loads that overlap.
static inline uint64_t hr_load_few(const char *at, size_t size) {
    if (size < 4) {
        const uint8_t *bytes = (const uint8_t *)at;
        return bytes[0] | (uint64_t)bytes[size / 2] << (size / 2 * 8) |
               (uint64_t)bytes[size - 1] << ((size - 1) * 8);
    }
    uint32_t low = 0;
    uint32_t high = 0;
    memcpy(&low, at, sizeof low);
    memcpy(&high, at + size - sizeof high, sizeof high);
    return low | (uint64_t)high << ((size - sizeof high) * 8);
}

// The number of bytes before the first that `marks_of` marks; or all of them.
static HR_ALWAYS_INLINE size_t hr_text_span(hr_bytes text, uint64_t (*marks_of)(uint64_t word)) {
    size_t at = 0;
    for (; text.size - at >= sizeof(uint64_t); at += sizeof(uint64_t)) {
        const uint64_t marks = marks_of(hr_load_word(text.data + at));
        if (marks != 0) {
            return at + (size_t)__builtin_ctzll(marks) / 8;
        }
    }
    const size_t left = text.size - at;
    const uint64_t marks = left > 0 ? marks_of(hr_load_few(text.data + at, left)) : 0;
    return at + (size_t)__builtin_ctzll(marks | UINT64_C(0x80) << (left * 8)) / 8;
}
