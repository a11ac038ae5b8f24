// unpack.c: makes vectors from the rows of a segment.
#include "segment/block.h"

#include "vector/gather.h"

size_t hr_packed_size_bytes(const hr_packed *packed) {
    return packed->size_bytes;
}

uint32_t hr_packed_row_count(const hr_packed *packed) {
    return packed->row_count;
}

bool hr_packed_has_nulls(const hr_packed *packed) {
    return packed->validity_offset != 0;
}

hr_bytes hr_packed_bytes_at(const hr_packed *packed, uint32_t row) {
    if (row >= packed->row_count) {
        return (hr_bytes){0};
    }
    const hr_block_view view = hr_block_view_of(packed, row / HR_BLOCK_ROWS);
    return view.block->scheme == HR_SCHEME_SPLIT
               ? (hr_bytes){view.side, hr_stripes_size(view.row_count, view.block->bits)}
               : (hr_bytes){view.codes, hr_block_size(view.block, view.row_count,
                                                      hr_storage_bytes(view.element))};
}

// Starts *out with room for its data, at the start of a cache line, which it also returns.
static char *begin_vector(const hr_packed *packed, hr_dictionary *dictionary, hr_storage storage,
                          uint32_t count, hr_arena *arena, hr_vector *out, hr_error *err) {
    HR_ASSERT((dictionary != NULL) == (packed->code_bytes != 0));
    *out = (hr_vector){.storage = storage,
                       .encoding = dictionary != NULL ? HR_DICTIONARY : HR_FLAT,
                       .length = count,
                       .code_bytes = packed->code_bytes,
                       .dictionary = dictionary};
    char *room = hr_arena_alloc(
        arena, count * hr_vector_row_bytes(out) + HR_RUN_SLACK_BYTES + HR_PACKED_ALIGNMENT, err);
    if (room != NULL) {
        room += -(uintptr_t)room % HR_PACKED_ALIGNMENT;
    }
    out->data = room;
    return room;
}

// The validity of `count` rows from `first`.
static hr_status slice_validity(const hr_packed *packed, uint32_t first, uint32_t count,
                                hr_arena *arena, const uint8_t **out, hr_error *err) {
    *out = NULL;
    if (packed->validity_offset == 0) {
        return HR_OK;
    }
    const uint8_t *all = (const uint8_t *)packed + packed->validity_offset;
    if (first % 8 == 0) {
        *out = all + first / 8;
        return HR_OK;
    }
    uint8_t *moved = HR_NEW(arena, uint8_t, hr_bits_size(count), err);
    if (moved == NULL) {
        return HR_NO_MEMORY;
    }
    hr_bits_copy(moved, 0, all, first, count);
    *out = moved;
    return HR_OK;
}

// A block of strings holds where each ends, and each starts where the one before it ends.
static void read_strings(const hr_block_view *view, uint32_t first, uint32_t count,
                         hr_bytes *restrict out) {
    uint32_t starts[1 + HR_BLOCK_ROWS + HR_RUN_SLACK_BYTES / sizeof(uint32_t)];
    starts[0] = 0;
    const uint32_t earlier = first > 0;
    hr_block_read(view, first - earlier, count + earlier, sizeof *starts, starts + 1 - earlier);
    for (size_t i = 0; i < count; i++) {
        out[i] = (hr_bytes){view->side + starts[i], starts[i + 1] - starts[i]};
    }
}

static hr_status unpack_as(const hr_packed *packed, hr_dictionary *dictionary, hr_storage storage,
                           uint32_t first, uint32_t count, hr_arena *arena, hr_vector *out,
                           hr_error *err) {
    HR_ASSERT(first <= packed->row_count && count <= packed->row_count - first);
    char *data = begin_vector(packed, dictionary, storage, count, arena, out, err);
    if (data == NULL) {
        return HR_NO_MEMORY;
    }
    const size_t width_bytes = hr_vector_row_bytes(out);
    for (uint32_t row = first, taken = 0; row < first + count; row += taken) {
        const hr_block_view view = hr_block_view_of(packed, row / HR_BLOCK_ROWS);
        const uint32_t skipped = row % HR_BLOCK_ROWS;
        char *to = data + (row - first) * width_bytes;
        taken = HR_MIN(first + count - row, HR_BLOCK_ROWS - skipped);
        if (hr_packed_has_strings(packed)) {
            read_strings(&view, skipped, taken, (hr_bytes *)to);
        } else {
            hr_block_read(&view, skipped, taken, width_bytes, to);
        }
    }
    return slice_validity(packed, first, count, arena, &out->validity, err);
}

hr_status hr_packed_unpack(const hr_packed *packed, hr_dictionary *dictionary, uint32_t first,
                           uint32_t count, hr_arena *arena, hr_vector *out, hr_error *err) {
    return unpack_as(packed, dictionary, packed->storage, first, count, arena, out, err);
}

hr_status hr_packed_unpack_narrow(const hr_packed *packed, hr_dictionary *dictionary,
                                  uint32_t first, uint32_t count, hr_arena *arena, hr_vector *out,
                                  hr_error *err) {
    return unpack_as(packed, dictionary, packed->narrow_storage, first, count, arena, out, err);
}

static void gather_strings(const hr_block_view *view, hr_rows rows, hr_bytes *out) {
    uint32_t before[HR_BLOCK_ROWS];
    uint32_t starts[HR_BLOCK_ROWS + HR_RUN_SLACK_BYTES / sizeof(uint32_t)];
    uint32_t ends[HR_COUNT_OF(starts)];
    for (uint32_t i = 0; i < rows.count; i++) {
        before[i] = rows.index[i] - (rows.index[i] > 0);
    }
    hr_block_gather(view, (hr_rows){before, rows.count}, sizeof *starts, starts);
    hr_block_gather(view, rows, sizeof *ends, ends);
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint32_t start = rows.index[i] > 0 ? starts[i] : 0;
        out[i] = (hr_bytes){view->side + start, ends[i] - start};
    }
}

hr_status hr_packed_gather(const hr_packed *packed, hr_dictionary *dictionary, uint32_t first,
                           hr_rows rows, hr_arena *arena, hr_vector *out, hr_error *err) {
    if (rows.index == NULL || rows.count == 0) {
        return hr_packed_unpack(packed, dictionary, first, rows.count, arena, out, err);
    }
    HR_ASSERT((uint64_t)first + rows.index[rows.count - 1] < packed->row_count);
    char *data = begin_vector(packed, dictionary, packed->storage, rows.count, arena, out, err);
    uint8_t *validity = packed->validity_offset != 0 && data != NULL
                            ? hr_arena_alloc(arena, hr_bits_size(rows.count), err)
                            : NULL;
    if (data == NULL || (packed->validity_offset != 0 && validity == NULL)) {
        return HR_NO_MEMORY;
    }
    const size_t width_bytes = hr_vector_row_bytes(out);
    bool is_all_valid = true;
    for (uint32_t done = 0; done < rows.count;) {
        const uint32_t index = (first + rows.index[done]) / HR_BLOCK_ROWS;
        const hr_block_view view = hr_block_view_of(packed, index);
        const uint32_t shift = first - index * HR_BLOCK_ROWS; // Wraps, as the sums below do.
        uint32_t own[HR_BLOCK_ROWS];
        hr_rows taken = {own, 0};
        const uint32_t *wanted = rows.index + done;
        const uint32_t count_max = HR_MIN(rows.count - done, HR_BLOCK_ROWS);
        for (; taken.count < count_max && wanted[taken.count] + shift < HR_BLOCK_ROWS;
             taken.count++) {
            own[taken.count] = wanted[taken.count] + shift;
        }
        if (hr_packed_has_strings(packed)) {
            gather_strings(&view, taken, (hr_bytes *)data + done);
        } else {
            hr_block_gather(&view, taken, width_bytes, data + done * width_bytes);
        }
        if (validity != NULL) {
            const uint8_t *all = (const uint8_t *)packed + packed->validity_offset;
            is_all_valid &=
                hr_gather_bits(validity, done, all + (size_t)index * (HR_BLOCK_ROWS / 8), taken);
        }
        done += taken.count;
    }
    out->validity = is_all_valid ? NULL : validity;
    return HR_OK;
}
