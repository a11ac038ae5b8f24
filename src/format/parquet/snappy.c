// After the plain size come elements, each with a tag whose low two bits give its kind. A literal
// is followed by its bytes, and a copy by how far back in the output its bytes are.
#include "format/parquet/snappy.h"

#include <string.h>

#include "format/parquet/thrift.h"
#include "ipc/flat_reader.h"

enum { LITERAL, COPY_1, COPY_2, COPY_4 }; // A copy is named for the bytes of its offset.

#define SHORT_LITERAL_MAX 60 // The length of a longer one follows its tag.
#define LENGTH_MAX 64        // Of a copy.
#define BLOCK_BYTES 16
#define WINDOW_BYTES 256

typedef struct {
    const uint8_t *in;
    const uint8_t *in_end;
    uint8_t *start;
    uint8_t *out;
    uint8_t *out_end;
} cursor;

// What a tag says, in a form that needs no branch on its kind.
typedef struct {
    uint32_t offset_mask; // Of the bytes after the tag.
    uint16_t offset_base;
    uint16_t length;
} element;

// A short literal passes for a copy that does not overlap its source. The rare kinds have an offset
// of 0, which no valid copy has.
#define KIND(tag) ((tag)&3)
#define ELEMENT(tag)                                                                               \
    {                                                                                              \
        (KIND(tag) == COPY_1) * 0xFF + (KIND(tag) == COPY_2) * 0xFFFF,                             \
            (KIND(tag) == COPY_1) * ((tag) >> 5 << 8) +                                            \
                (KIND(tag) == LITERAL && (tag) >> 2 < SHORT_LITERAL_MAX) * LENGTH_MAX,             \
            KIND(tag) == COPY_1 ? ((tag) >> 2 & 7) + 4 : ((tag) >> 2) + 1                          \
    }
#define ELEMENTS_4(tag) ELEMENT(tag), ELEMENT((tag) + 1), ELEMENT((tag) + 2), ELEMENT((tag) + 3)
#define ELEMENTS_16(t) ELEMENTS_4(t), ELEMENTS_4((t) + 4), ELEMENTS_4((t) + 8), ELEMENTS_4((t) + 12)
#define ELEMENTS_64(t)                                                                             \
    ELEMENTS_16(t), ELEMENTS_16((t) + 16), ELEMENTS_16((t) + 32), ELEMENTS_16((t) + 48)
static const element ELEMENTS[] = {ELEMENTS_64(0), ELEMENTS_64(64), ELEMENTS_64(128),
                                   ELEMENTS_64(192)};

// The two may overlap.
static HR_ALWAYS_INLINE void move_block(uint8_t *to, const uint8_t *from) {
    uint8_t block[BLOCK_BYTES];
    memcpy(block, from, sizeof block);
    memcpy(to, block, sizeof block);
}

// A copy that overlaps its source repeats it. This writes up to a block past its end.
static HR_ALWAYS_INLINE void repeat(uint8_t *out, size_t offset, size_t length) {
    const uint8_t *from = out - offset;
    const uint8_t *end = out + length;
    for (; out < end && out - from < BLOCK_BYTES; out += out - from) {
        move_block(out, from);
    }
    for (; out < end; out += BLOCK_BYTES, from += BLOCK_BYTES) {
        move_block(out, from);
    }
}

// Where the next tag is depends on this one, and that chain of waits would set the pace. So every
// byte of a window is first taken for a tag, in vector instructions, which leaves one load a step.
static void measure_window(const uint8_t *restrict in, uint8_t *restrict steps) {
    for (size_t i = 0; i < WINDOW_BYTES; i++) {
        const uint8_t kind = KIND(in[i]);
        steps[i] = (uint8_t)(1 + (kind == LITERAL ? (uint8_t)((in[i] >> 2) + 1) : kind));
    }
}

// Takes the common elements for as long as both sides have room to be moved in whole blocks.
// Literals and copies alternate at random, so a branch between them would often be mispredicted.
static bool take_window(cursor *at) {
    const ptrdiff_t margin = LENGTH_MAX + BLOCK_BYTES;
    if (at->in_end - at->in <= WINDOW_BYTES + margin || at->out_end - at->out <= margin) {
        return false;
    }
    const uint8_t *const in = at->in;
    const uint8_t *const start = at->start;
    const uint8_t *const out_limit = at->out_end - margin;
    uint8_t *out = at->out;
    uint8_t steps[WINDOW_BYTES];
    measure_window(in, steps);
    size_t place = 0;
    for (; place < WINDOW_BYTES && out < out_limit; place += steps[place]) {
        const element *next = &ELEMENTS[in[place]];
        const uint8_t *const after = in + place + 1;
        const size_t length = next->length;
        const size_t offset =
            (hr_load_u32((const char *)after) & next->offset_mask) + next->offset_base;
        if (HR_UNLIKELY(offset > (size_t)(out - start))) {
            break;
        }
        if (HR_UNLIKELY(offset < length)) {
            if (offset == 0) {
                break;
            }
            repeat(out, offset, length);
        } else {
            const bool is_literal = next->offset_mask == 0;
            const uint8_t *from =
                __builtin_expect_with_probability(is_literal, 1, 0.5) ? after : out - offset;
            move_block(out, from);
            move_block(out + BLOCK_BYTES, from + BLOCK_BYTES);
            if (HR_UNLIKELY(length > 2 * BLOCK_BYTES)) {
                move_block(out + 2 * BLOCK_BYTES, from + 2 * BLOCK_BYTES);
                move_block(out + 3 * BLOCK_BYTES, from + 3 * BLOCK_BYTES);
            }
        }
        out += length;
    }
    at->in += place;
    at->out = out;
    return place >= WINDOW_BYTES;
}

// Takes one element of any kind, and writes no more than its bytes.
static bool take_one(cursor *at) {
    const size_t tag = *at->in++;
    const bool is_literal = KIND(tag) == LITERAL;
    size_t length = ELEMENTS[tag].length;
    const size_t number_bytes =
        is_literal ? length - HR_MIN(length, SHORT_LITERAL_MAX) : KIND(tag) + (KIND(tag) == COPY_4);
    if (number_bytes > (size_t)(at->in_end - at->in)) {
        return false;
    }
    size_t number = 0;
    for (size_t i = 0; i < number_bytes; i++) {
        number |= (size_t)*at->in++ << (8 * i);
    }
    length = is_literal && number_bytes > 0 ? number + 1 : length;
    if (length > (size_t)(at->out_end - at->out)) {
        return false;
    }
    if (is_literal) {
        if (length > (size_t)(at->in_end - at->in)) {
            return false;
        }
        at->out = mempcpy(at->out, at->in, length);
        at->in += length;
        return true;
    }
    const size_t offset = number + ELEMENTS[tag].offset_base;
    if (offset == 0 || offset > (size_t)(at->out - at->start)) {
        return false;
    }
    for (; length > 0; length--, at->out++) {
        *at->out = *(at->out - offset);
    }
    return true;
}

bool hr_snappy_decompress(hr_bytes stored, void *out, size_t size_bytes) {
    hr_thrift in = hr_thrift_make(stored.data, stored.size);
    if (hr_thrift_varint(&in) != size_bytes || in.failed) {
        return false;
    }
    cursor at = {in.at, in.end, out, out, (uint8_t *)out + size_bytes};
    while (at.in < at.in_end) {
        if (!take_window(&at) && !take_one(&at)) {
            return false;
        }
    }
    return at.out == at.out_end;
}
