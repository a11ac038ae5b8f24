// flat_writer.h: writes a flatbuffer from front to back, into a buffer whose failure sticks.
//
// References point forward, so a parent is written first, with blanks for them. Each function
// takes `link`, the position of the blank that must point at what it writes. The flatbuffer starts
// at a multiple of 8 in `out`. Scalars are little-endian, as the machine is.
#pragma once

#include "memory/buffer.h"

// A table's field, whose id is its index. Zero is an absent field.
typedef struct {
    uint8_t size_bytes;
    int64_t value;
    size_t position; // Filled in when the table is written: for a reference, its link.
} hr_flat_slot;

#define HR_FLAT_REFERENCE_BYTES 4

static inline hr_flat_slot hr_flat_slot_scalar(uint8_t size_bytes, int64_t value) {
    return (hr_flat_slot){.size_bytes = size_bytes, .value = value};
}

static inline hr_flat_slot hr_flat_slot_reference(bool is_present) {
    return (hr_flat_slot){.size_bytes = is_present ? HR_FLAT_REFERENCE_BYTES : 0};
}

// Starts a flatbuffer, and returns the link to its root table.
size_t hr_flat_put_root(hr_buffer *out);

void hr_flat_put_table(hr_buffer *out, size_t link, hr_flat_slot *slots, size_t slot_count);
void hr_flat_put_string(hr_buffer *out, size_t link, hr_bytes text);

// Starts a vector of scalars or structs. The caller appends the items, which are aligned to 8.
void hr_flat_put_vector(hr_buffer *out, size_t link, size_t count);

// Writes a vector of blanks, and returns the link of the first. The others follow it.
size_t hr_flat_put_references(hr_buffer *out, size_t link, size_t count);

// Appends zeros up to a multiple of `alignment`.
void hr_flat_pad(hr_buffer *out, size_t alignment);
