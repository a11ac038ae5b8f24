// block.h: reads one block of a segment, for this folder only. Rows are counted within the block.
#pragma once

#include "segment/format.h"

typedef struct {
    const hr_block *block;
    hr_storage element;
    uint32_t row_count;
    const char *codes;
    const char *list_values;
    const uint16_t *list_rows;
    const char *side;
} hr_block_view;

// Room for the numbers of a block, and for what a kernel may write past them.
typedef struct {
    _Alignas(HR_PACKED_ALIGNMENT) uint64_t words[HR_BLOCK_ROWS + HR_RUN_SLACK_BYTES / 8];
} hr_block_words;

static inline hr_block_view hr_block_view_of(const hr_packed *packed, uint32_t index) {
    const hr_block *block = &packed->blocks[index];
    __builtin_prefetch((const char *)block +
                       4 * sizeof *block); // Too slow a stream for the CPU to see.
    hr_block_view view = {.block = block,
                          .element = hr_packed_element(packed),
                          .row_count =
                              HR_MIN(packed->row_count - index * HR_BLOCK_ROWS, HR_BLOCK_ROWS),
                          .codes = (const char *)packed + packed->main_offset + block->offset,
                          .side = (const char *)packed + packed->side_offset + block->side_offset};
    view.list_values =
        view.codes + hr_block_codes_size(block, view.row_count, hr_storage_bytes(view.element));
    view.list_rows = (const uint16_t *)(view.list_values + hr_block_list_values_size(block));
    return view;
}

// How many rows of the block's list are below `row`.
uint32_t hr_block_count_listed(const hr_block_view *view, uint32_t row);

// Writes the values of the list from `first` up to `end`.
void hr_block_read_list(const hr_block_view *view, uint32_t first, uint32_t end, uint64_t *out);

// Unpacks, into `room`, the stripes that hold some rows. Returns where the first row's code is.
const void *hr_unpack_rows(const char *stripes, uint32_t bits, uint32_t first, uint32_t count,
                           hr_block_words *room);

// These two write elements of `width_bytes`, which is their own size; a range of integers may take
// less. `out` has room for HR_RUN_SLACK_BYTES more. There is at least one row.
void hr_block_read(const hr_block_view *view, uint32_t first, uint32_t count, size_t width_bytes,
                   void *out);
void hr_block_gather(const hr_block_view *view, hr_rows rows, size_t width_bytes, void *out);
