// wire.h: the fields of the protocol's messages. Integers are big-endian.
#pragma once

#include <endian.h>
#include <string.h>

#include "memory/buffer.h"

// Binary dates and timestamps count from 2000, and ours from 1970.
#define HR_PG_EPOCH_DAYS 10957
#define HR_PG_EPOCH_MICROSECONDS (HR_PG_EPOCH_DAYS * INT64_C(86400000000))
// A binary numeric has digits in this base, and one of these signs unless it is no number.
#define HR_PG_NUMERIC_BASE 10000
#define HR_PG_NUMERIC_PLUS 0
#define HR_PG_NUMERIC_MINUS 0x4000

// A message's type and length. The length counts itself, but not the type.
#define HR_PG_HEADER_BYTES 5

// ---- Reading. Past the end, each gives zero or nothing, and the reader stays broken. ----

typedef struct {
    hr_bytes rest;
    bool is_broken;
} hr_pg_reader;

hr_bytes hr_pg_take_bytes(hr_pg_reader *in, size_t size);
// Of 1 to 8 bytes.
uint64_t hr_pg_take_unsigned(hr_pg_reader *in, size_t size);
// Up to a NUL.
const char *hr_pg_take_text(hr_pg_reader *in);
// A length and so many bytes. For a null, `data` is NULL.
hr_bytes hr_pg_take_value(hr_pg_reader *in);

static inline uint16_t hr_pg_take_u16(hr_pg_reader *in) {
    return (uint16_t)hr_pg_take_unsigned(in, sizeof(uint16_t));
}

static inline uint32_t hr_pg_take_u32(hr_pg_reader *in) {
    return (uint32_t)hr_pg_take_unsigned(in, sizeof(uint32_t));
}

// Whether all was there, and nothing is left.
static inline bool hr_pg_took_all(const hr_pg_reader *in) {
    return !in->is_broken && in->rest.size == 0;
}

// ---- Writing ----

// Stores the low `size` bytes of `value`, and returns their end.
static HR_ALWAYS_INLINE char *hr_pg_store(char *at, uint64_t value, size_t size) {
    const uint64_t swapped = htobe64(value << (64 - 8 * size));
    return mempcpy(at, &swapped, size);
}

void hr_pg_put(hr_buffer *out, uint64_t value, size_t size);
// With its NUL.
void hr_pg_put_text(hr_buffer *out, const char *text);

// Leaves room for a length, and returns its place.
size_t hr_pg_begin_value(hr_buffer *out);
void hr_pg_end_value(hr_buffer *out, size_t place);
// The same for a whole message.
size_t hr_pg_begin_message(hr_buffer *out, char type);
void hr_pg_end_message(hr_buffer *out, size_t place);
void hr_pg_put_message(hr_buffer *out, char type, const void *body, size_t size);
