#include "ipc/flat_writer.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "scalars are written as they lie");

#define SCALAR_BYTES_MAX 8
#define VTABLE_HEAD_BYTES 4 // Its own size and the table's.
#define TABLE_HEAD_BYTES 4  // The distance back to its vtable.

void hr_flat_pad(hr_buffer *out, size_t alignment) {
    hr_buffer_append_repeated(out, 0, hr_align_up(out->size, alignment) - out->size);
}

static void put_scalar(hr_buffer *out, uint64_t value, size_t size_bytes) {
    hr_buffer_append(out, &value, size_bytes);
}

static void link_to_end(hr_buffer *out, size_t link) {
    if (!out->failed) {
        const uint32_t distance = (uint32_t)(out->size - link);
        memcpy(out->data + link, &distance, sizeof distance);
    }
}

size_t hr_flat_put_root(hr_buffer *out) {
    const size_t link = out->size;
    put_scalar(out, 0, HR_FLAT_REFERENCE_BYTES);
    return link;
}

void hr_flat_put_table(hr_buffer *out, size_t link, hr_flat_slot *slots, size_t slot_count) {
    size_t table_bytes = TABLE_HEAD_BYTES;
    for (size_t i = 0; i < slot_count; i++) {
        const size_t size = slots[i].size_bytes;
        slots[i].position = size == 0 ? 0 : hr_align_up(table_bytes, size);
        table_bytes = HR_MAX(table_bytes, slots[i].position + size);
    }
    hr_flat_pad(out, sizeof(uint16_t));
    const size_t vtable = out->size;
    put_scalar(out, VTABLE_HEAD_BYTES + slot_count * sizeof(uint16_t), sizeof(uint16_t));
    put_scalar(out, table_bytes, sizeof(uint16_t));
    for (size_t i = 0; i < slot_count; i++) {
        put_scalar(out, slots[i].position, sizeof(uint16_t));
    }

    hr_flat_pad(out, SCALAR_BYTES_MAX);
    link_to_end(out, link);
    put_scalar(out, out->size - vtable, TABLE_HEAD_BYTES);
    for (size_t i = 0; i < slot_count; i++) {
        if (slots[i].size_bytes != 0) {
            hr_flat_pad(out, slots[i].size_bytes);
            slots[i].position = out->size;
            put_scalar(out, (uint64_t)slots[i].value, slots[i].size_bytes);
        }
    }
}

static void put_count(hr_buffer *out, size_t link, size_t count) {
    hr_flat_pad(out, sizeof(uint32_t));
    link_to_end(out, link);
    put_scalar(out, count, sizeof(uint32_t));
}

void hr_flat_put_string(hr_buffer *out, size_t link, hr_bytes text) {
    put_count(out, link, text.size);
    hr_buffer_append(out, text.data, text.size);
    hr_buffer_append_byte(out, '\0');
}

void hr_flat_put_vector(hr_buffer *out, size_t link, size_t count) {
    hr_flat_pad(out, sizeof(uint32_t));
    if (out->size % SCALAR_BYTES_MAX == 0) {
        put_scalar(out, 0, sizeof(uint32_t));
    }
    put_count(out, link, count);
}

size_t hr_flat_put_references(hr_buffer *out, size_t link, size_t count) {
    put_count(out, link, count);
    const size_t first = out->size;
    hr_buffer_append_repeated(out, 0, count * HR_FLAT_REFERENCE_BYTES);
    return first;
}
