#include "ipc/flat_reader.h"

#define REFERENCE_BYTES 4
#define VTABLE_HEAD_BYTES 4 // Its own size and the table's, before the slots.
#define SLOT_BYTES 2

static bool holds(hr_flat *flat, size_t position, size_t size) {
    if (HR_UNLIKELY(position > flat->size || size > flat->size - position)) {
        flat->broken = true;
        return false;
    }
    return true;
}

static uint16_t load_u16(const char *bytes) {
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

// The table that the reference at `reference`, which is in bounds, points to.
static hr_flat_table follow_to_table(hr_flat *flat, const char *reference) {
    const hr_flat_table absent = {.flat = flat};
    const size_t position = (size_t)(reference - flat->data) + hr_load_u32(reference);
    if (!holds(flat, position, sizeof(int32_t))) {
        return absent;
    }
    // A vtable before the start wraps round to a huge position, which is refused like any other.
    const size_t vtable = (size_t)((int64_t)position - hr_load_i32(flat->data + position));
    if (!holds(flat, vtable, VTABLE_HEAD_BYTES)) {
        return absent;
    }
    const size_t vtable_bytes = load_u16(flat->data + vtable);
    if (vtable_bytes < VTABLE_HEAD_BYTES || !holds(flat, vtable, vtable_bytes)) {
        flat->broken = true;
        return absent;
    }
    return (hr_flat_table){.flat = flat,
                           .present = true,
                           .position = position,
                           .slots = vtable + VTABLE_HEAD_BYTES,
                           .slot_count = (vtable_bytes - VTABLE_HEAD_BYTES) / SLOT_BYTES};
}

// The `size` bytes of a field, or NULL if it is absent.
static const char *find_field(const hr_flat_table *table, uint32_t id, size_t size) {
    if (id >= table->slot_count) {
        return NULL;
    }
    const size_t offset = load_u16(table->flat->data + table->slots + SLOT_BYTES * (size_t)id);
    if (offset == 0 || !holds(table->flat, table->position + offset, size)) {
        return NULL;
    }
    return table->flat->data + table->position + offset;
}

hr_flat_table hr_flat_root(hr_flat *flat) {
    if (!holds(flat, 0, REFERENCE_BYTES)) {
        return (hr_flat_table){.flat = flat};
    }
    return follow_to_table(flat, flat->data);
}

uint8_t hr_flat_get_u8(const hr_flat_table *table, uint32_t id) {
    const char *field = find_field(table, id, sizeof(uint8_t));
    return field == NULL ? 0 : (uint8_t)*field;
}

int16_t hr_flat_get_i16(const hr_flat_table *table, uint32_t id, int16_t absent) {
    const char *field = find_field(table, id, sizeof(int16_t));
    return (int16_t)(field == NULL ? absent : load_u16(field));
}

int32_t hr_flat_get_i32(const hr_flat_table *table, uint32_t id, int32_t absent) {
    const char *field = find_field(table, id, sizeof(int32_t));
    return field == NULL ? absent : hr_load_i32(field);
}

int64_t hr_flat_get_i64(const hr_flat_table *table, uint32_t id) {
    const char *field = find_field(table, id, sizeof(int64_t));
    return field == NULL ? 0 : hr_load_i64(field);
}

hr_bytes hr_flat_get_string(const hr_flat_table *table, uint32_t id) {
    const hr_flat_vector bytes = hr_flat_get_vector(table, id, 1);
    return (hr_bytes){bytes.items, bytes.count};
}

hr_flat_table hr_flat_get_table(const hr_flat_table *table, uint32_t id) {
    const char *reference = find_field(table, id, REFERENCE_BYTES);
    if (reference == NULL) {
        return (hr_flat_table){.flat = table->flat};
    }
    return follow_to_table(table->flat, reference);
}

hr_flat_vector hr_flat_get_vector(const hr_flat_table *table, uint32_t id, size_t item_bytes) {
    hr_flat *flat = table->flat;
    const hr_flat_vector empty = {.flat = flat, .items = ""};
    const char *reference = find_field(table, id, REFERENCE_BYTES);
    if (reference == NULL) {
        return empty;
    }
    const size_t position = (size_t)(reference - flat->data) + hr_load_u32(reference);
    if (!holds(flat, position, sizeof(uint32_t))) {
        return empty;
    }
    const uint32_t count = hr_load_u32(flat->data + position);
    const size_t items = position + sizeof(uint32_t);
    if (!holds(flat, items, count * item_bytes)) {
        return empty;
    }
    return (hr_flat_vector){.flat = flat, .items = flat->data + items, .count = count};
}

hr_flat_vector hr_flat_get_tables(const hr_flat_table *table, uint32_t id) {
    return hr_flat_get_vector(table, id, REFERENCE_BYTES);
}

hr_flat_table hr_flat_table_at(const hr_flat_vector *tables, uint32_t index) {
    HR_ASSERT(index < tables->count);
    return follow_to_table(tables->flat, tables->items + REFERENCE_BYTES * (size_t)index);
}
