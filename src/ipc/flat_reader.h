// flat_reader.h: reads flatbuffers that may be damaged or hostile, at any alignment.
//
// Nothing is verified in advance. Every access checks its own bounds; one that fails sets `broken`
// and yields the default, an absent table or an empty vector. So read what is needed, and then
// look at `broken` before trusting any of it.
#pragma once

#include <string.h>

#include "base/base.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Arrow data is read in place");

// Borrows its bytes. Tables and vectors point at it, so it must not move while they are in use.
typedef struct {
    const char *data;
    size_t size;
    bool broken;
} hr_flat;

typedef struct {
    hr_flat *flat;
    bool present; // In an absent table every field is absent.
    size_t position;
    size_t slots; // The position of the vtable's first field.
    size_t slot_count;
} hr_flat_table;

typedef struct {
    hr_flat *flat;
    const char *items; // All `count` of them are in bounds.
    uint32_t count;
} hr_flat_vector;

static inline uint32_t hr_load_u32(const char *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline int32_t hr_load_i32(const char *bytes) {
    return (int32_t)hr_load_u32(bytes);
}

static inline int64_t hr_load_i64(const char *bytes) {
    int64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

hr_flat_table hr_flat_root(hr_flat *flat);

uint8_t hr_flat_get_u8(const hr_flat_table *table, uint32_t id);
int16_t hr_flat_get_i16(const hr_flat_table *table, uint32_t id, int16_t absent);
int32_t hr_flat_get_i32(const hr_flat_table *table, uint32_t id, int32_t absent);
int64_t hr_flat_get_i64(const hr_flat_table *table, uint32_t id);
hr_bytes hr_flat_get_string(const hr_flat_table *table, uint32_t id);
hr_flat_table hr_flat_get_table(const hr_flat_table *table, uint32_t id);
// Of scalars or structs that are `item_bytes` long.
hr_flat_vector hr_flat_get_vector(const hr_flat_table *table, uint32_t id, size_t item_bytes);
hr_flat_vector hr_flat_get_tables(const hr_flat_table *table, uint32_t id);
// `index` is below the count of a vector from hr_flat_get_tables.
hr_flat_table hr_flat_table_at(const hr_flat_vector *tables, uint32_t index);
