#include "format/parquet/write_value.h"

#include <string.h>

#include "vector/gather.h"

#define MS_PER_DAY 86400000
#define NS_PER_MS 1000000

static hr_status fail_range(const hr_parquet_written_leaf *leaf, const char *rule, hr_error *err) {
    return hr_fail(err, HR_UNSUPPORTED, "Parquet cannot hold a value of \"%s\": %s",
                   leaf->path->name, rule);
}

static hr_status write_interval(const hr_parquet_written_leaf *leaf, hr_interval value, uint8_t *to,
                                hr_error *err) {
    const int64_t ms = value.nanoseconds / NS_PER_MS;
    if (value.months < 0 || value.days < 0 || ms < 0 || ms > UINT32_MAX ||
        value.nanoseconds % NS_PER_MS != 0) {
        return fail_range(leaf,
                          "its intervals are whole milliseconds, never negative, and have under "
                          "1193 hours; cast it to text",
                          err);
    }
    const uint32_t parts[] = {(uint32_t)value.months, (uint32_t)value.days, (uint32_t)ms};
    memcpy(to, parts, sizeof parts);
    return HR_OK;
}

// Cuts or extends a little-endian integer. Returns false if that changes its value.
static HR_ALWAYS_INLINE bool resize(const uint8_t *from, size_t from_bytes, bool is_signed,
                                    uint8_t *to, size_t to_bytes) {
    const size_t kept = HR_MIN(from_bytes, to_bytes);
    const uint8_t sign = is_signed && from[kept - 1] >= 0x80 ? 0xFF : 0;
    uint8_t signs[sizeof(hr_i256)];
    memset(signs, sign, from_bytes - kept);
    memset(to, sign, to_bytes);
    memcpy(to, from, kept);
    return memcmp(from + kept, signs, from_bytes - kept) == 0;
}

static HR_ALWAYS_INLINE bool resize_all(const uint8_t *values, hr_rows rows, bool is_signed,
                                        uint8_t *to, size_t from_bytes, size_t to_bytes) {
    bool fits = true;
    for (uint32_t i = 0; i < rows.count; i++, to += to_bytes) {
        fits &=
            resize(values + hr_rows_at(rows, i) * from_bytes, from_bytes, is_signed, to, to_bytes);
    }
    return fits;
}

// Short integers and decimals are common, and with constant sizes each takes a few instructions.
static bool resize_rows(const hr_vector *flat, hr_rows rows, bool is_signed, uint8_t *to,
                        size_t to_bytes) {
    const size_t from_bytes = hr_storage_bytes(flat->storage);
    if (from_bytes <= 2 && to_bytes == 4) {
        return from_bytes == 1 ? resize_all(flat->data, rows, is_signed, to, 1, 4)
                               : resize_all(flat->data, rows, is_signed, to, 2, 4);
    }
    if (from_bytes == 16 && (to_bytes == 4 || to_bytes == 8)) {
        return to_bytes == 4 ? resize_all(flat->data, rows, is_signed, to, 16, 4)
                             : resize_all(flat->data, rows, is_signed, to, 16, 8);
    }
    return resize_all(flat->data, rows, is_signed, to, from_bytes, to_bytes);
}

// Parquet has no seconds, and counts dates in days.
static bool rescale_rows(const hr_parquet_written_leaf *leaf, const hr_vector *flat, hr_rows rows,
                         uint8_t *to) {
    const size_t width = leaf->leaf.width_bytes;
    bool fits = true;
    for (uint32_t i = 0; i < rows.count; i++, to += width) {
        const uint32_t row = hr_rows_at(rows, i);
        const int64_t value = flat->storage == HR_STORAGE_I32 ? ((const int32_t *)flat->data)[row]
                                                              : ((const int64_t *)flat->data)[row];
        const hr_i128 scaled =
            leaf->source->kind == HR_TYPE_DATE64 ? value / MS_PER_DAY : (hr_i128)value * 1000;
        fits &= resize((const uint8_t *)&scaled, sizeof scaled, true, to, width);
    }
    return fits;
}

static void reverse_each(uint8_t *values, uint32_t count, size_t width) {
    for (uint8_t *value = values; value < values + count * width; value += width) {
        for (size_t i = 0; i < width / 2; i++) {
            const uint8_t byte = value[i];
            value[i] = value[width - 1 - i];
            value[width - 1 - i] = byte;
        }
    }
}

static hr_status write_fixed(const hr_parquet_written_leaf *leaf, const hr_vector *flat,
                             hr_rows rows, uint8_t *to, hr_error *err) {
    const hr_type *source = leaf->source;
    const size_t width = leaf->leaf.width_bytes;
    if (flat->storage == HR_STORAGE_INTERVAL) {
        for (uint32_t i = 0; i < rows.count; i++, to += width) {
            const hr_interval value = ((const hr_interval *)flat->data)[hr_rows_at(rows, i)];
            HR_TRY(write_interval(leaf, value, to, err));
        }
        return HR_OK;
    }
    bool fits = true;
    if (source->kind == HR_TYPE_DATE64 || source->unit != leaf->leaf.type->unit) {
        fits = rescale_rows(leaf, flat, rows, to);
    } else if (hr_storage_bytes(flat->storage) != width) {
        fits = resize_rows(flat, rows, !hr_type_is_unsigned(source), to, width);
    } else {
        hr_gather_values(to, flat->data, width, rows);
    }
    if (leaf->leaf.physical == HR_PARQUET_FIXED_BYTES) { // Decimals in bytes are big-endian.
        reverse_each(to, rows.count, width);
    }
    return fits ? HR_OK : fail_range(leaf, "it is too large for its type", err);
}

static void write_bytes(const hr_bytes *values, hr_rows rows, bool has_lengths, hr_buffer *out) {
    size_t size = has_lengths ? rows.count * sizeof(uint32_t) : 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        size += values[hr_rows_at(rows, i)].size;
    }
    char *to = hr_buffer_extend(out, size);
    for (uint32_t i = 0; to != NULL && i < rows.count; i++) {
        const hr_bytes value = values[hr_rows_at(rows, i)];
        if (has_lengths) {
            to = mempcpy(to, &(uint32_t){(uint32_t)value.size}, sizeof(uint32_t));
        }
        to = value.size > 0 ? mempcpy(to, value.data, value.size) : to;
    }
}

hr_status hr_parquet_write_values(const hr_parquet_written_leaf *leaf, const hr_vector *flat,
                                  hr_rows rows, hr_buffer *out, hr_error *err) {
    if (rows.count == 0) {
        return HR_OK;
    }
    if (flat->storage == HR_STORAGE_BYTES) {
        write_bytes(flat->data, rows, leaf->leaf.physical == HR_PARQUET_BYTE_ARRAY, out);
        return HR_OK;
    }
    uint8_t *to = hr_buffer_extend(out, (size_t)rows.count * leaf->leaf.width_bytes);
    return to != NULL ? write_fixed(leaf, flat, rows, to, err) : hr_buffer_check(out, err);
}
