// open.c: checks that untrusted bytes are a segment which is safe to read.
#include "segment/block.h"

#include "base/error.h"
#include "text/utf8.h"

static bool is_width(uint32_t bytes) {
    return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

static bool has_shape(const hr_packed *packed, hr_packed_shape shape) {
    const hr_storage storage = shape.storage;
    if (packed->storage != storage || packed->row_count != shape.row_count ||
        packed->row_count == 0 || packed->row_count > INT32_MAX) {
        return false;
    }
    if (shape.entry_count > 0) {
        return is_width(packed->code_bytes) && packed->code_bytes <= sizeof(uint32_t) &&
               packed->narrow_storage == storage;
    }
    const bool can_narrow =
        storage != HR_STORAGE_BOOL && hr_storage_in(storage, HR_STORAGES_INTEGER);
    const hr_storage narrow = packed->narrow_storage;
    return packed->code_bytes == 0 && storage <= HR_STORAGE_BYTES &&
           (narrow == storage ||
            (can_narrow && narrow > HR_STORAGE_BOOL && narrow <= HR_STORAGE_U64 &&
             hr_storage_bytes(narrow) < hr_storage_bytes(storage)));
}

static bool has_ordered_parts(const hr_packed *packed) {
    size_t end = sizeof *packed + hr_packed_block_count(packed) * sizeof(hr_block);
    if (packed->validity_offset != 0) {
        if (packed->validity_offset != end) {
            return false;
        }
        end += hr_bits_size(packed->row_count);
    }
    return end <= packed->main_offset && packed->main_offset <= packed->side_offset &&
           packed->side_offset <= packed->size_bytes &&
           (packed->main_offset | packed->side_offset) % HR_PACKED_ALIGNMENT == 0;
}

static bool suits_scheme(const hr_block *block, hr_storage element) {
    const bool is_float = hr_storage_is_float(element);
    if (block->scheme != HR_SCHEME_PLAIN && !hr_storage_in(element, HR_STORAGES_NUMBER)) {
        return false;
    }
    switch (block->scheme) {
    case HR_SCHEME_PLAIN:
        return block->list_count == 0;
    case HR_SCHEME_FRAME:
    case HR_SCHEME_DELTAS:
        return true;
    case HR_SCHEME_RUNS:
        return block->bits == 0 && block->list_count > 0;
    case HR_SCHEME_DICTIONARY:
        return block->bits <= 8 && block->list_count <= HR_BLOCK_ENTRIES_MAX;
    case HR_SCHEME_ALP:
        return is_float && block->exponent <= HR_EXPONENT_MAX && block->factor <= HR_EXPONENT_MAX;
    case HR_SCHEME_SPLIT:
        return is_float && block->list_count == 0 && block->bits > 0 &&
               block->bits <= 64 - HR_HIGH_BITS;
    default:
        return false;
    }
}

static bool lies_inside(const hr_packed *packed, uint32_t index) {
    const hr_block *block = &packed->blocks[index];
    const hr_storage element = hr_packed_element(packed);
    const uint32_t row_count = HR_MIN(packed->row_count - index * HR_BLOCK_ROWS, HR_BLOCK_ROWS);
    if (block->bits > 64 || !is_width(block->list_bytes) || block->list_count > row_count ||
        block->offset % 8 != 0 || !suits_scheme(block, element)) {
        return false;
    }
    const size_t side_bytes =
        block->scheme == HR_SCHEME_SPLIT ? hr_stripes_size(row_count, block->bits) : 0;
    return block->offset + hr_block_size(block, row_count, hr_storage_bytes(element)) <=
               packed->side_offset - packed->main_offset &&
           block->side_offset + side_bytes <= packed->size_bytes - packed->side_offset;
}

static bool are_below(const void *numbers, hr_storage storage, uint32_t count, uint64_t limit) {
    hr_number_bounds bounds = {0};
    hr_kernels()->widen_bounds(&bounds, storage, numbers, count);
    return bounds.greatest < limit;
}

static bool has_sound_list(const hr_block_view *view) {
    const hr_block *block = view->block;
    if (block->scheme == HR_SCHEME_DICTIONARY) {
        hr_block_words room;
        return are_below(hr_unpack_rows(view->codes, block->bits, 0, view->row_count, &room),
                         HR_STORAGE_U8, view->row_count, block->list_count);
    }
    const uint16_t *rows = view->list_rows;
    const uint32_t count = block->list_count;
    bool ascend = true;
    for (uint32_t i = 1; i < count; i++) {
        ascend &= rows[i - 1] < rows[i];
    }
    return ascend &&
           (block->scheme == HR_SCHEME_RUNS ? rows[0] > 0 && rows[count - 1] == view->row_count
                                            : count == 0 || rows[count - 1] < view->row_count);
}

// The strings of each block must start where those of the block before end, at *side_end.
static bool has_sound_strings(const hr_packed *packed, const hr_block_view *view,
                              const uint32_t *ends, bool is_text, size_t *side_end) {
    const size_t size = ends[view->row_count - 1];
    if (view->block->side_offset != *side_end ||
        size > packed->size_bytes - packed->side_offset - *side_end) {
        return false;
    }
    *side_end += size;
    for (uint32_t row = 0, start = 0; row < view->row_count; start = ends[row++]) {
        const bool splits_character =
            is_text && start < size && ((uint8_t)view->side[start] & 0xC0) == 0x80;
        if (ends[row] < start || splits_character) {
            return false;
        }
    }
    return !is_text || hr_utf8_is_valid(view->side, size);
}

static bool has_sound_values(const hr_packed *packed, const hr_block_view *view,
                             hr_packed_shape shape, size_t *side_end) {
    const bool has_strings = hr_packed_has_strings(packed);
    if (!has_strings && shape.entry_count == 0 && shape.storage != HR_STORAGE_BOOL) {
        return true;
    }
    uint32_t elements[HR_BLOCK_ROWS + HR_RUN_SLACK_BYTES / sizeof(uint32_t)];
    hr_block_read(view, 0, view->row_count, hr_storage_bytes(view->element), elements);
    return has_strings ? has_sound_strings(packed, view, elements, shape.is_text, side_end)
                       : are_below(elements, view->element, view->row_count,
                                   shape.entry_count > 0 ? shape.entry_count : 2);
}

hr_status hr_packed_open(const void *bytes, size_t size_bytes, hr_packed_shape shape,
                         const hr_packed **out, hr_error *err) {
    HR_ASSERT((uintptr_t)bytes % _Alignof(hr_packed) == 0);
    const hr_packed *packed = bytes;
    *out = NULL;
    if (size_bytes < sizeof *packed || packed->version != HR_PACKED_VERSION ||
        packed->size_bytes != size_bytes) {
        return hr_fail(err, HR_CORRUPT, "%zu bytes are not a whole segment of version %d",
                       size_bytes, HR_PACKED_VERSION);
    }
    if (!has_shape(packed, shape) || !has_ordered_parts(packed)) {
        return hr_fail(err, HR_CORRUPT, "a segment's header does not fit its column of %u rows",
                       shape.row_count);
    }
    size_t side_end = 0;
    for (uint32_t i = 0; i < hr_packed_block_count(packed); i++) {
        if (!lies_inside(packed, i)) {
            return hr_fail(err, HR_CORRUPT, "block %u of a segment has a damaged header", i);
        }
        const hr_block_view view = hr_block_view_of(packed, i);
        if (!has_sound_list(&view) || !has_sound_values(packed, &view, shape, &side_end)) {
            return hr_fail(err, HR_CORRUPT, "block %u of a segment has damaged values", i);
        }
    }
    *out = packed;
    return HR_OK;
}
