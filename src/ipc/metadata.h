// metadata.h: the decoded header of a record batch or dictionary batch. Immutable.
//
// Checked when it is decoded, and trusted after:
// 1. There are exactly as many nodes, buffers and variadic counts as the schema calls for.
// 2. 0 <= null_count <= length <= HR_IPC_ROWS_MAX, and a top-level node's length is `rows`.
// 3. Every buffer lies inside the body, and the body inside the file.
// 4. The layout is that of V5: the validity buffer of a V4 union is left out.
// Not checked: that a buffer is aligned, that it is large enough for its node, or its contents.
#pragma once

#include "vector/type.h"

typedef enum { HR_CODEC_NONE, HR_CODEC_LZ4, HR_CODEC_ZSTD } hr_codec;

typedef struct {
    uint64_t length;
    uint64_t null_count;
} hr_ipc_node;

typedef struct {
    uint64_t offset; // From the start of the file.
    uint64_t size_bytes;
} hr_ipc_range;

typedef struct {
    uint64_t rows;
    hr_ipc_range body; // No two batches of a file have the same body offset.
    hr_codec codec;
    uint32_t node_count;
    uint32_t buffer_count;
    // Read these through the functions below. The numbers are two for each node, two for each
    // buffer, and then the running totals of the variadic counts. Neighbouring batches are much
    // alike, so they share `numbers` and keep only their `differences`, or NULL if there are none.
    const int64_t *numbers;
    const int16_t *differences;
} hr_ipc_batch;

// How many nodes, buffers and view fields come before some field, depth first.
typedef struct {
    uint32_t node;
    uint32_t buffer;
    uint32_t view;
} hr_ipc_cursor;

static inline uint64_t hr_ipc_batch_number(const hr_ipc_batch *batch, size_t index) {
    const int64_t difference = batch->differences == NULL ? 0 : batch->differences[index];
    return (uint64_t)(batch->numbers[index] + difference);
}

static inline hr_ipc_node hr_ipc_batch_node(const hr_ipc_batch *batch, uint32_t node) {
    const size_t at = 2 * (size_t)node;
    return (hr_ipc_node){hr_ipc_batch_number(batch, at), hr_ipc_batch_number(batch, at + 1)};
}

static inline hr_ipc_range hr_ipc_batch_buffer(const hr_ipc_batch *batch, uint32_t buffer) {
    const size_t at = 2 * ((size_t)batch->node_count + buffer);
    return (hr_ipc_range){batch->body.offset + hr_ipc_batch_number(batch, at),
                          hr_ipc_batch_number(batch, at + 1)};
}

// The data buffers of the first `view_count` string view and binary view fields together.
static inline uint32_t hr_ipc_batch_variadic_total(const hr_ipc_batch *batch, uint32_t view_count) {
    const size_t at = 2 * ((size_t)batch->node_count + batch->buffer_count);
    return view_count == 0 ? 0 : (uint32_t)hr_ipc_batch_number(batch, at + view_count - 1);
}

// The data buffers of one view field, which follow its validity and its views.
static inline uint32_t hr_ipc_batch_variadic(const hr_ipc_batch *batch, uint32_t view) {
    return hr_ipc_batch_variadic_total(batch, view + 1) - hr_ipc_batch_variadic_total(batch, view);
}

// Where a field starts in `batch`. `start` comes from the schema alone, so its `buffer` leaves
// out the data buffers of views, whose number differs from batch to batch.
static inline hr_ipc_cursor hr_ipc_batch_locate(const hr_ipc_batch *batch, hr_ipc_cursor start) {
    start.buffer += hr_ipc_batch_variadic_total(batch, start.view);
    return start;
}

// The start of the field after one of `type` that begins at `start`. Like its argument, it leaves
// out the data buffers of views. A dictionary is one node and two buffers, whatever its values.
hr_ipc_cursor hr_ipc_skip_field(hr_ipc_cursor start, const hr_type *type);
// The start of the first child of that field.
hr_ipc_cursor hr_ipc_enter_field(hr_ipc_cursor start, const hr_type *type);

// "none", "lz4" or "zstd".
const char *hr_codec_name(hr_codec codec);
