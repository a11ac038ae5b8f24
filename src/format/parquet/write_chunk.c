#include "format/parquet/write_chunk.h"

#include <math.h>
#include <zlib.h>

#include "format/parquet/packing.h"
#include "ipc/flat_reader.h"
#include "vector/compare.h"

#define ZSTD_LEVEL 1
// If so many values have fewer repeats than this, they come from more than a dictionary holds.
#define TRIAL_VALUES 4096
#define TRIAL_REPEATS_MIN 16
#define GROUP 8                                     // Values are packed in groups of so many.
#define GROUPS_MAX 63                               // So many fit a header of one byte.
#define PAGE_BYTES_MAX (INT32_MAX - INT32_MAX / 64) // It leaves room for zstd to do badly.

hr_parquet_chunk_writer hr_parquet_chunk_writer_make(const hr_parquet_written_leaf *leaf,
                                                     hr_memory *memory) {
    const hr_buffer empty = hr_buffer_make(memory);
    return (hr_parquet_chunk_writer){.leaf = leaf,
                                     .repetitions = empty,
                                     .definitions = empty,
                                     .values = empty,
                                     .pages = empty,
                                     .codes = hr_string_table_make(memory),
                                     .long_keys = hr_arena_make(memory),
                                     .dictionary = empty,
                                     .has_outgrown_dictionary =
                                         leaf->leaf.physical == HR_PARQUET_BOOLEAN};
}

void hr_parquet_chunk_writer_reset(hr_parquet_chunk_writer *chunk) {
    hr_buffer_release(&chunk->repetitions);
    hr_buffer_release(&chunk->definitions);
    hr_buffer_release(&chunk->values);
    hr_buffer_release(&chunk->pages);
    hr_buffer_release(&chunk->dictionary);
    hr_string_table_release(&chunk->codes);
    hr_arena_release(&chunk->long_keys);
    *chunk = hr_parquet_chunk_writer_make(chunk->leaf, chunk->pages.memory);
}

size_t hr_parquet_chunk_writer_bytes(const hr_parquet_chunk_writer *chunk) {
    return chunk->repetitions.capacity + chunk->definitions.capacity + chunk->values.capacity +
           chunk->pages.capacity + chunk->dictionary.capacity + chunk->codes.slots.capacity +
           chunk->codes.keys.capacity + chunk->long_keys.size_bytes;
}

// The value at *at among plain `values`, which moves past it.
static HR_ALWAYS_INLINE hr_bytes next_value(const hr_parquet_chunk_writer *chunk,
                                            const char *values, size_t *at) {
    size_t size = chunk->leaf->leaf.width_bytes;
    if (chunk->leaf->leaf.physical == HR_PARQUET_BYTE_ARRAY) {
        size = hr_load_u32(values + *at);
        *at += sizeof(uint32_t);
    }
    *at += size;
    return (hr_bytes){values + *at - size, size};
}

// ---- Statistics ----

static double load_float(hr_bytes value) {
    float narrow = 0;
    double wide = 0;
    memcpy(value.size == sizeof narrow ? (void *)&narrow : (void *)&wide, value.data, value.size);
    return value.size == sizeof narrow ? narrow : wide;
}

static hr_i128 load_integer(hr_bytes value, bool is_unsigned) {
    if (value.size == sizeof(uint32_t)) {
        const uint32_t narrow = hr_load_u32(value.data);
        return is_unsigned ? (hr_i128)narrow : (hr_i128)(int32_t)narrow;
    }
    uint64_t wide = 0;
    memcpy(&wide, value.data, sizeof wide);
    return is_unsigned ? (hr_i128)wide : (hr_i128)(int64_t)wide;
}

// In the order that Parquet gives the type, with -0 before 0.
static bool is_less(const hr_parquet_leaf *leaf, hr_bytes a, hr_bytes b) {
    if (leaf->physical == HR_PARQUET_FLOAT || leaf->physical == HR_PARQUET_DOUBLE) {
        const double left = load_float(a);
        const double right = load_float(b);
        return left < right || (left == right && signbit(left) && !signbit(right));
    }
    if (leaf->physical == HR_PARQUET_INT32 || leaf->physical == HR_PARQUET_INT64) {
        const bool is_unsigned = hr_type_is_unsigned(leaf->type);
        return load_integer(a, is_unsigned) < load_integer(b, is_unsigned);
    }
    if (leaf->type->kind == HR_TYPE_DECIMAL && a.data[0] != b.data[0]) {
        return (int8_t)a.data[0] < (int8_t)b.data[0];
    }
    return hr_bytes_compare(a, b) < 0;
}

static hr_bytes bound_bytes(const hr_parquet_bound *bound) {
    return (hr_bytes){bound->data, bound->size};
}

static void set_bound(hr_parquet_chunk_writer *chunk, hr_parquet_bound *bound, hr_bytes value) {
    chunk->has_lost_bounds |= value.size > sizeof bound->data;
    bound->size = HR_MIN(value.size, sizeof bound->data);
    memcpy(bound->data, value.data, bound->size);
}

// A chunk with a NaN gets no bounds, since some readers would skip it by them.
static void widen_bounds(hr_parquet_chunk_writer *chunk, hr_bytes value) {
    const hr_parquet_leaf *leaf = &chunk->leaf->leaf;
    const bool is_float = leaf->physical == HR_PARQUET_FLOAT || leaf->physical == HR_PARQUET_DOUBLE;
    chunk->has_lost_bounds |=
        leaf->type->kind == HR_TYPE_INTERVAL || (is_float && isnan(load_float(value)));
    if (!chunk->has_bounds || is_less(leaf, value, bound_bytes(&chunk->min))) {
        set_bound(chunk, &chunk->min, value);
    }
    if (!chunk->has_bounds || is_less(leaf, bound_bytes(&chunk->max), value)) {
        set_bound(chunk, &chunk->max, value);
    }
    chunk->has_bounds = true;
}

// Each number is given a rank: an unsigned integer in the order of is_less, with NaNs at the ends.
static HR_ALWAYS_INLINE void widen_by_numbers(hr_parquet_chunk_writer *chunk, hr_bytes values,
                                              size_t width) {
    const uint32_t sign_bit = 8 * (uint32_t)width - 1;
    const uint64_t sign = hr_type_is_unsigned(chunk->leaf->leaf.type) ? 0 : UINT64_C(1) << sign_bit;
    const uint64_t magnitude = hr_type_is_float(chunk->leaf->leaf.type) ? sign - 1 : 0;
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (size_t at = 0; at < values.size; at += width) {
        uint64_t bits = 0;
        memcpy(&bits, values.data + at, width);
        const uint64_t rank = bits ^ sign ^ (magnitude & (0 - (bits >> sign_bit)));
        least = HR_MIN(least, rank);
        greatest = HR_MAX(greatest, rank);
    }
    const uint64_t ranks[] = {least, greatest};
    for (size_t i = 0; values.size > 0 && i < HR_COUNT_OF(ranks); i++) {
        const uint64_t bits = ranks[i] ^ sign ^ ((ranks[i] & sign) == 0 ? magnitude : 0);
        widen_bounds(chunk, (hr_bytes){(const char *)&bits, width});
    }
}

static void widen_by_all(hr_parquet_chunk_writer *chunk, hr_bytes values) {
    switch (chunk->leaf->leaf.physical) {
    case HR_PARQUET_INT32:
    case HR_PARQUET_FLOAT:
        widen_by_numbers(chunk, values, sizeof(uint32_t));
        break;
    case HR_PARQUET_INT64:
    case HR_PARQUET_DOUBLE:
        widen_by_numbers(chunk, values, sizeof(uint64_t));
        break;
    case HR_PARQUET_BOOLEAN:
        for (char value = 0; values.size > 0 && value <= 1; value++) {
            if (memchr(values.data, value, values.size) != NULL) {
                widen_bounds(chunk, (hr_bytes){&value, 1});
            }
        }
        break;
    default:
        for (size_t at = 0; at < values.size && !chunk->has_lost_bounds;) {
            widen_bounds(chunk, next_value(chunk, values.data, &at));
        }
    }
}

static void put_statistics(const hr_parquet_chunk_writer *chunk, hr_thrift_struct to) {
    enum { NULL_COUNT = 3, MAX = 5, MIN, IS_MAX_EXACT, IS_MIN_EXACT, NAN_COUNT };
    hr_thrift_put_i64(&to, NULL_COUNT, chunk->entry_count - chunk->value_count);
    if (chunk->has_bounds && !chunk->has_lost_bounds) {
        hr_thrift_put_binary(&to, MAX, bound_bytes(&chunk->max));
        hr_thrift_put_binary(&to, MIN, bound_bytes(&chunk->min));
        hr_thrift_put_bool(&to, IS_MAX_EXACT, true);
        hr_thrift_put_bool(&to, IS_MIN_EXACT, true);
        if (hr_type_is_float(chunk->leaf->leaf.type)) {
            hr_thrift_put_i64(&to, NAN_COUNT, 0);
        }
    }
    hr_thrift_end(&to);
}

// ---- Encodings ----

static size_t run_length(const uint32_t *values, size_t count) {
    size_t length = 1;
    while (length < count && values[length] == values[0]) {
        length++;
    }
    return length;
}

// Packs `count` values, and zeros to make `padded`, which is a multiple of GROUP.
static void put_packed(hr_buffer *out, const uint32_t *values, size_t count, size_t padded,
                       uint32_t width) {
    const size_t size = padded / GROUP * width;
    char *to = hr_buffer_reserve(out, size + sizeof(uint64_t));
    if (to == NULL) {
        return;
    }
    out->size += size;
    uint64_t bits = 0;
    for (size_t i = 0, bit_count = 0; i < padded; i++) {
        bits |= (uint64_t)(i < count ? values[i] : 0) << bit_count;
        bit_count += width;
        memcpy(to, &bits, sizeof bits);
        to += bit_count / 8;
        bits >>= bit_count / 8 * 8;
        bit_count %= 8;
    }
}

// The hybrid of runs and bit-packing.
static void put_hybrid(hr_buffer *out, const hr_buffer *numbers, uint32_t width) {
    const uint32_t *values = (const uint32_t *)numbers->data;
    for (size_t left = numbers->size / sizeof *values, taken = 0; left > 0; left -= taken) {
        taken = run_length(values, left);
        if (taken >= GROUP) {
            hr_thrift_append_varint(out, taken << 1);
            hr_buffer_append(out, values, (width + 7) / 8);
            values += taken;
            continue;
        }
        size_t padded = GROUP;
        while (padded < HR_MIN(left, (size_t)GROUP * GROUPS_MAX) &&
               run_length(values + padded, HR_MIN(left - padded, GROUP)) < GROUP) {
            padded += GROUP;
        }
        hr_thrift_append_varint(out, padded / GROUP << 1 | 1);
        taken = HR_MIN(padded, left);
        put_packed(out, values, taken, padded, width);
        values += taken;
    }
}

static void put_levels(hr_buffer *out, const hr_buffer *levels, uint8_t max) {
    if (max == 0) {
        return;
    }
    const size_t start = out->size;
    hr_buffer_append_repeated(out, 0, sizeof(uint32_t));
    put_hybrid(out, levels, hr_parquet_bit_width(max));
    if (!out->failed) {
        const uint32_t size = (uint32_t)(out->size - start - sizeof size);
        memcpy(out->data + start, &size, sizeof size);
    }
}

static void put_plain(const hr_parquet_chunk_writer *chunk, hr_buffer *out) {
    const hr_buffer *values = &chunk->values;
    if (chunk->leaf->leaf.physical != HR_PARQUET_BOOLEAN && values->size > 0) {
        hr_buffer_append(out, values->data, values->size);
        return;
    }
    for (size_t at = 0; at < values->size; at += 8) {
        uint32_t bits = 0;
        for (size_t i = 0; i < HR_MIN(values->size - at, 8); i++) {
            bits |= (uint32_t)values->data[at + i] << i;
        }
        hr_buffer_append_byte(out, (char)bits);
    }
}

static hr_status add_entry(hr_parquet_chunk_writer *chunk, hr_bytes value, hr_bytes plain,
                           hr_error *err) {
    if (value.size > HR_STRING_KEY_BYTES) {
        value.data = hr_arena_copy_text(&chunk->long_keys, value.data, value.size, err);
        HR_TRY(value.data == NULL ? HR_NO_MEMORY : HR_OK);
    }
    hr_buffer_append(&chunk->dictionary, plain.data, plain.size);
    return hr_string_table_add(&chunk->codes, hr_string_key_of(value), err);
}

// Puts the codes of the page's values in the room, unless the dictionary outgrows its use: by its
// size, or because the first page hardly repeats itself. Later pages are then plain too.
static hr_status find_codes(hr_parquet_chunk_writer *chunk, hr_parquet_page_room *room,
                            hr_error *err) {
    const size_t kept_bytes = chunk->dictionary.size;
    HR_TRY(chunk->dictionary_count == 0 ? hr_string_table_reset(&chunk->codes, 0, err) : HR_OK);
    room->codes.size = 0;
    uint32_t *codes = (uint32_t *)hr_buffer_reserve(&room->codes, chunk->definitions.size);
    HR_TRY(hr_buffer_check(&room->codes, err));
    const hr_bytes values = {chunk->values.data, chunk->values.size};
    size_t count = 0;
    bool is_of_use = true;
    for (size_t at = 0; at < values.size && is_of_use; count++) {
        const size_t start = at;
        const hr_bytes value = next_value(chunk, values.data, &at);
        codes[count] = hr_string_table_find(&chunk->codes, hr_string_key_of(value));
        if (codes[count] == HR_CODE_ABSENT) {
            codes[count] = chunk->codes.count;
            HR_TRY(add_entry(chunk, value, (hr_bytes){values.data + start, at - start}, err));
            const bool fails_trial = kept_bytes == 0 && count >= TRIAL_VALUES &&
                                     count - codes[count] < TRIAL_REPEATS_MIN;
            is_of_use = chunk->dictionary.size <= room->page_bytes && !fails_trial;
        }
    }
    room->codes.size = count * sizeof *codes;
    chunk->has_outgrown_dictionary =
        !is_of_use || (kept_bytes == 0 && chunk->dictionary.size > values.size / 4 * 3);
    if (chunk->has_outgrown_dictionary) {
        chunk->dictionary.size = kept_bytes;
        hr_string_table_release(&chunk->codes);
        hr_arena_release(&chunk->long_keys);
    } else {
        chunk->dictionary_count = chunk->codes.count;
    }
    return hr_buffer_check(&chunk->dictionary, err);
}

// ---- Pages ----

// Compresses `body`, and appends it with its header.
static hr_status put_page(hr_parquet_chunk_writer *chunk, hr_parquet_page_room *room,
                          const hr_buffer *body, size_t count, int32_t encoding, hr_buffer *out,
                          hr_error *err) {
    enum { KIND = 1, PLAIN_BYTES, STORED_BYTES, CHECKSUM, DATA, DICTIONARY = 7 };
    enum { VALUES = 1, ENCODING, DEFINITION_ENCODING, REPETITION_ENCODING };
    HR_TRY(hr_buffer_check(body, err));
    if (body->size > PAGE_BYTES_MAX || count > INT32_MAX) {
        return hr_fail(err, HR_UNSUPPORTED, "a value of \"%s\" is too large for a Parquet page",
                       chunk->leaf->path->name);
    }
    const size_t bound = ZSTD_compressBound(body->size);
    char *packed = hr_buffer_reserve(&room->packed, bound);
    HR_TRY(hr_buffer_check(&room->packed, err));
    const size_t size =
        ZSTD_compressCCtx(room->zstd, packed, bound, body->data, body->size, ZSTD_LEVEL);
    if (ZSTD_isError(size)) {
        return hr_fail(err, HR_NO_MEMORY, "zstd failed: %s", ZSTD_getErrorName(size));
    }
    const bool is_data = body != &chunk->dictionary;
    const size_t start = out->size;
    hr_thrift_struct header = {.out = out};
    hr_thrift_put_i32(&header, KIND, is_data ? HR_PARQUET_DATA_PAGE : HR_PARQUET_DICTIONARY_PAGE);
    hr_thrift_put_i32(&header, PLAIN_BYTES, (int32_t)body->size);
    hr_thrift_put_i32(&header, STORED_BYTES, (int32_t)size);
    hr_thrift_put_i32(&header, CHECKSUM, (int32_t)crc32_z(0, (const Bytef *)packed, size));
    hr_thrift_struct details = hr_thrift_put_struct(&header, is_data ? DATA : DICTIONARY);
    hr_thrift_put_i32(&details, VALUES, (int32_t)count);
    hr_thrift_put_i32(&details, ENCODING, encoding);
    if (is_data) {
        hr_thrift_put_i32(&details, DEFINITION_ENCODING, HR_PARQUET_RLE);
        hr_thrift_put_i32(&details, REPETITION_ENCODING, HR_PARQUET_RLE);
    }
    hr_thrift_end(&details);
    hr_thrift_end(&header);
    chunk->plain_bytes += out->size - start + body->size;
    hr_buffer_append(out, packed, size);
    return hr_buffer_check(out, err);
}

hr_status hr_parquet_end_page(hr_parquet_chunk_writer *chunk, hr_parquet_page_room *room,
                              hr_error *err) {
    HR_TRY(hr_buffer_check(&chunk->repetitions, err));
    HR_TRY(hr_buffer_check(&chunk->definitions, err));
    HR_TRY(hr_buffer_check(&chunk->values, err));
    const size_t count = chunk->definitions.size / sizeof(uint32_t);
    if (count == 0) {
        return HR_OK;
    }
    chunk->entry_count += count;
    hr_buffer *body = &room->body;
    body->size = 0;
    put_levels(body, &chunk->repetitions, chunk->leaf->leaf.max_repetition);
    put_levels(body, &chunk->definitions, chunk->leaf->leaf.max_definition);
    const bool may_code = chunk->values.size > 0 && !chunk->has_outgrown_dictionary;
    const size_t known_bytes = chunk->dictionary.size;
    HR_TRY(may_code ? find_codes(chunk, room, err) : HR_OK);
    const bool is_coded = may_code && !chunk->has_outgrown_dictionary;
    if (is_coded) {
        widen_by_all(chunk, (hr_bytes){chunk->dictionary.data + known_bytes,
                                       chunk->dictionary.size - known_bytes});
        const uint32_t width = hr_parquet_bit_width((chunk->dictionary_count - 1) | 1);
        hr_buffer_append_byte(body, (char)width);
        put_hybrid(body, &room->codes, width);
    } else {
        widen_by_all(chunk, (hr_bytes){chunk->values.data, chunk->values.size});
        put_plain(chunk, body);
    }
    chunk->repetitions.size = chunk->definitions.size = chunk->values.size = 0;
    return put_page(chunk, room, body, count,
                    is_coded ? HR_PARQUET_RLE_DICTIONARY : HR_PARQUET_PLAIN, &chunk->pages, err);
}

// Writes the field `id`, which lists the names from the top down.
static void put_path(hr_thrift_struct *to, int32_t id, const hr_parquet_path *path, size_t count) {
    if (path == NULL) {
        hr_thrift_put_list(to, id, HR_THRIFT_BINARY, count);
    } else {
        put_path(to, id, path->parent, count + 1);
        hr_thrift_append_binary(to->out, (hr_bytes){path->name, strlen(path->name)});
    }
}

hr_status hr_parquet_end_chunk(hr_parquet_chunk_writer *chunk, hr_parquet_page_room *room,
                               uint64_t offset, hr_buffer *head, hr_buffer *metadata,
                               hr_error *err) {
    const bool has_dictionary = chunk->dictionary_count > 0;
    if (has_dictionary) {
        HR_TRY(put_page(chunk, room, &chunk->dictionary, chunk->dictionary_count, HR_PARQUET_PLAIN,
                        head, err));
    }
    hr_thrift_struct column = {.out = metadata};
    hr_thrift_put_i64(&column, HR_CHUNK_FILE_OFFSET, 0);
    hr_thrift_struct to = hr_thrift_put_struct(&column, HR_CHUNK_META_DATA);
    hr_thrift_put_i32(&to, HR_COLUMN_TYPE, chunk->leaf->leaf.physical);
    hr_thrift_put_list(&to, HR_COLUMN_ENCODINGS, HR_THRIFT_I32, 2 + has_dictionary);
    hr_thrift_append_integer(metadata, HR_PARQUET_PLAIN);
    hr_thrift_append_integer(metadata, HR_PARQUET_RLE);
    if (has_dictionary) {
        hr_thrift_append_integer(metadata, HR_PARQUET_RLE_DICTIONARY);
    }
    put_path(&to, HR_COLUMN_PATH, chunk->leaf->path, 0);
    hr_thrift_put_i32(&to, HR_COLUMN_CODEC, HR_PARQUET_ZSTD);
    hr_thrift_put_i64(&to, HR_COLUMN_VALUES, chunk->entry_count);
    hr_thrift_put_i64(&to, HR_COLUMN_PLAIN_BYTES, chunk->plain_bytes);
    hr_thrift_put_i64(&to, HR_COLUMN_STORED_BYTES, head->size + chunk->pages.size);
    hr_thrift_put_i64(&to, HR_COLUMN_DATA_START, offset + head->size);
    if (has_dictionary) {
        hr_thrift_put_i64(&to, HR_COLUMN_DICTIONARY_START, offset);
    }
    put_statistics(chunk, hr_thrift_put_struct(&to, HR_COLUMN_STATISTICS));
    hr_thrift_end(&to);
    hr_thrift_end(&column);
    return hr_buffer_check(metadata, err);
}
