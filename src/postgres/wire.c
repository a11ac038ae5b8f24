#include "postgres/wire.h"

#define LENGTH_BYTES 4

hr_bytes hr_pg_take_bytes(hr_pg_reader *in, size_t size) {
    in->is_broken = in->is_broken || size > in->rest.size;
    if (in->is_broken) {
        return (hr_bytes){"", 0};
    }
    const hr_bytes taken = {in->rest.data, size};
    in->rest = (hr_bytes){taken.data + size, in->rest.size - size};
    return taken;
}

uint64_t hr_pg_take_unsigned(hr_pg_reader *in, size_t size) {
    const hr_bytes bytes = hr_pg_take_bytes(in, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        value = value << 8 | (uint8_t)bytes.data[i];
    }
    return value;
}

const char *hr_pg_take_text(hr_pg_reader *in) {
    return hr_pg_take_bytes(in, strnlen(in->rest.data, in->rest.size) + 1).data;
}

hr_bytes hr_pg_take_value(hr_pg_reader *in) {
    const uint32_t size = hr_pg_take_u32(in);
    return size == UINT32_MAX ? (hr_bytes){NULL, 0} : hr_pg_take_bytes(in, size);
}

void hr_pg_put(hr_buffer *out, uint64_t value, size_t size) {
    char *at = hr_buffer_extend(out, size);
    if (at != NULL) {
        hr_pg_store(at, value, size);
    }
}

void hr_pg_put_text(hr_buffer *out, const char *text) {
    hr_buffer_append(out, text, strlen(text) + 1);
}

size_t hr_pg_begin_value(hr_buffer *out) {
    const size_t place = out->size;
    hr_pg_put(out, 0, LENGTH_BYTES);
    return place;
}

static void fill_length(hr_buffer *out, size_t place, size_t uncounted) {
    if (!out->failed) {
        hr_pg_store(out->data + place, out->size - place - uncounted, LENGTH_BYTES);
    }
}

void hr_pg_end_value(hr_buffer *out, size_t place) {
    fill_length(out, place, LENGTH_BYTES);
}

size_t hr_pg_begin_message(hr_buffer *out, char type) {
    hr_buffer_append_byte(out, type);
    return hr_pg_begin_value(out);
}

void hr_pg_end_message(hr_buffer *out, size_t place) {
    fill_length(out, place, 0);
}

void hr_pg_put_message(hr_buffer *out, char type, const void *body, size_t size) {
    const size_t place = hr_pg_begin_message(out, type);
    hr_buffer_append(out, body, size);
    hr_pg_end_message(out, place);
}
