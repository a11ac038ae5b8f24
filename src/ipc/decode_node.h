// decode_node.h: what the planning half of the decoder leaves for the building half.
#pragma once

#include <string.h>

#include "ipc/decode.h"

#define HR_VIEW_BYTES 16
#define HR_VIEW_INLINE_BYTES 12

typedef enum {
    HR_NODE_NEW,
    HR_NODE_WAITING, // Its own buffers must arrive before the rest can be asked for.
    HR_NODE_PLANNED,
} hr_node_stage;

typedef struct {
    int32_t buffer;
    int32_t offset;
    int32_t size;
    uint32_t row;
} hr_view_place;

// The strings of views that lie too far apart to hold all that is between them. They are copied
// out in file order, a window of the data buffers in each round.
typedef struct {
    hr_view_place *places; // Sorted.
    uint32_t count;
    uint32_t asked_count;
    uint32_t copied_count;
    char *text; // The strings of `places`, end to end.
    size_t text_bytes;
} hr_view_harvest;

// Some rows of one array of the column's tree. A want that was not needed has a size of 0.
struct hr_decode_node {
    const hr_type *type;
    hr_ipc_cursor start;
    hr_node_stage stage;
    uint64_t first_row;
    uint32_t row_count;
    uint32_t data_count;
    hr_want validity;
    hr_want values;           // Values, codes, offsets, views, type ids or run ends.
    hr_want extra;            // String bytes, the sizes of list views, or a dense union's offsets.
    hr_want *data;            // Views: the part of each data buffer that the rows touch.
    hr_view_harvest *harvest; // Views: if set, `data` is only the latest window.
    hr_decode_node *children; // One for each field of the type. Run ends do not use the first.
    uint64_t run_low;         // Run ends: the run that holds the first row is in [low, high].
    uint64_t run_high;
};

typedef struct {
    int32_t size;
    uint32_t prefix;
    int32_t buffer; // These two mean nothing for a string that is inline.
    int32_t offset;
} hr_view;

static inline hr_view hr_view_at(const uint8_t *views, size_t index) {
    hr_view view;
    memcpy(&view, views + index * HR_VIEW_BYTES, sizeof view);
    return view;
}

// A signed integer of 2, 4 or 8 bytes, at any alignment.
static HR_ALWAYS_INLINE int64_t hr_signed_at(const uint8_t *data, uint32_t width, size_t index) {
    if (width == sizeof(int32_t)) {
        int32_t value;
        memcpy(&value, data + index * sizeof value, sizeof value);
        return value;
    }
    if (width == sizeof(int64_t)) {
        int64_t value;
        memcpy(&value, data + index * sizeof value, sizeof value);
        return value;
    }
    int16_t value;
    memcpy(&value, data + index * sizeof value, sizeof value);
    return value;
}

// By the array's own bitmap alone. `row` counts from the node's first row.
static inline bool hr_node_is_valid(const hr_decode_node *node, uint32_t row) {
    return node->validity.size_bytes == 0 ||
           hr_bit_get(node->validity.data, node->first_row % 8 + row);
}

static inline bool hr_layout_is_view(hr_layout layout) {
    return layout == HR_LAYOUT_VIEW || layout == HR_LAYOUT_LARGE_VIEW;
}

#define HR_UNION_NO_CHILD UINT8_MAX

// Sets children[id] to the position of the field with that type id, or to HR_UNION_NO_CHILD.
void hr_union_map_ids(const hr_type *type, uint8_t children[256]);

// What builds one node. `validity` is the node's own, joined with that of the structs above it.
typedef struct {
    const hr_decoder *decoder;
    const hr_build_options *options;
    const hr_decode_node *node;
    uint8_t *validity;
} hr_node_build;

// Room for one item per row of the node. NULL with `err` filled on failure.
HR_MUST_USE void *hr_node_alloc(const hr_node_build *build, size_t item_bytes, hr_error *err);
// The node's values where they lie, or a copy if they are not aligned. NULL on failure.
HR_MUST_USE const void *hr_node_aligned_values(const hr_node_build *build, hr_error *err);
// Gives `build` a bitmap if it has none, so that more rows can be marked null.
HR_MUST_USE hr_status hr_node_allow_nulls(hr_node_build *build, hr_error *err);
// Fails unless the node's offsets never decrease, and run from `first` to `first + size`.
HR_MUST_USE hr_status hr_node_check_offsets(const hr_decode_node *node, uint64_t first,
                                            uint64_t size, hr_error *err);

HR_MUST_USE hr_status hr_build_bytes(const hr_node_build *build, hr_vector *out, hr_error *err);
HR_MUST_USE hr_status hr_build_codes(hr_node_build *build, hr_vector *out, hr_error *err);
