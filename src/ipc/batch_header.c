// batch_header.c: checks a RecordBatch flatbuffer against its schema, and packs its numbers.
#include <inttypes.h>

#include "ipc/limits.h"
#include "ipc/message.h"

typedef struct {
    const hr_ipc_shape *shape;
    hr_flat_vector nodes;
    hr_flat_vector buffers;
    hr_flat_vector variadic_counts;
    uint32_t dropped_count; // How many of the buffers V5 would not have.
    // The three parts of the unpacked numbers.
    int64_t *node_numbers;
    int64_t *buffer_numbers;
    int64_t *variadic_totals;
} header;

static hr_status decode_nodes(const header *h, int64_t rows, hr_error *err) {
    for (size_t i = 0; i < h->nodes.count; i++) {
        const int64_t length = hr_load_i64(h->nodes.items + i * HR_IPC_NODE_BYTES);
        const int64_t null_count = hr_load_i64(h->nodes.items + i * HR_IPC_NODE_BYTES + 8);
        if (length > HR_IPC_ROWS_MAX || null_count < 0 || null_count > length) {
            return hr_fail(err, HR_CORRUPT,
                           "an array claims %" PRId64 " values, %" PRId64 " of them null", length,
                           null_count);
        }
        h->node_numbers[2 * i] = length;
        h->node_numbers[2 * i + 1] = null_count;
    }
    for (uint32_t i = 0; i < h->shape->column_count; i++) {
        const int64_t length = h->node_numbers[2 * (size_t)h->shape->columns[i].node];
        if (length != rows) {
            return hr_fail(err, HR_CORRUPT,
                           "column %u has %" PRId64 " values in a batch of %" PRId64 " rows", i + 1,
                           length, rows);
        }
    }
    for (uint32_t i = 0; i < h->dropped_count; i++) {
        if (h->node_numbers[2 * (size_t)h->shape->v4_validities[i].node + 1] != 0) {
            return hr_fail(err, HR_UNSUPPORTED,
                           "a union has nulls of its own, which Arrow has not allowed since 1.0");
        }
    }
    return HR_OK;
}

static hr_status decode_variadic_counts(const header *h, hr_error *err) {
    int64_t total = 0;
    for (size_t i = 0; i < h->shape->end.view; i++) {
        const int64_t count = hr_load_i64(h->variadic_counts.items + i * sizeof(int64_t));
        if (count < 0 || count > h->buffers.count) {
            return hr_fail(err, HR_CORRUPT, "a view array claims %" PRId64 " of the %u buffers",
                           count, h->buffers.count);
        }
        total += count;
        h->variadic_totals[i] = total;
    }
    const int64_t expected = total + h->shape->end.buffer + h->dropped_count;
    if (h->buffers.count != expected) {
        return hr_fail(err, HR_CORRUPT, "there are %u buffers, but the schema needs %" PRId64,
                       h->buffers.count, expected);
    }
    return HR_OK;
}

// The place among the file's buffers of the next one to leave out.
static size_t next_to_drop(const header *h, uint32_t dropped) {
    if (dropped == h->dropped_count) {
        return SIZE_MAX;
    }
    const hr_ipc_cursor start = h->shape->v4_validities[dropped];
    const int64_t variadic = start.view == 0 ? 0 : h->variadic_totals[start.view - 1];
    return start.buffer + (size_t)variadic + dropped;
}

static hr_status decode_buffers(const header *h, int64_t body_bytes, hr_error *err) {
    int64_t *numbers = h->buffer_numbers;
    uint32_t dropped = 0;
    for (size_t i = 0; i < h->buffers.count; i++) {
        if (i == next_to_drop(h, dropped)) {
            dropped++;
            continue;
        }
        int64_t offset = hr_load_i64(h->buffers.items + i * HR_IPC_BUFFER_BYTES);
        const int64_t size = hr_load_i64(h->buffers.items + i * HR_IPC_BUFFER_BYTES + 8);
        if (offset < 0 || size < 0 || size > body_bytes - offset) {
            if (size != 0) {
                return hr_fail(err, HR_CORRUPT,
                               "%" PRId64 " bytes at %" PRId64 " do not fit a %" PRId64
                               "-byte body",
                               size, offset, body_bytes);
            }
            offset = 0; // Where an empty buffer lies is of no consequence.
        }
        *numbers++ = offset;
        *numbers++ = size;
    }
    return HR_OK;
}

// Whether `numbers` can be kept as differences from `base`. None of either is negative.
static bool lies_near(const int64_t *numbers, const int64_t *base, size_t count) {
    bool near = true;
    for (size_t i = 0; i < count; i++) {
        const int64_t difference = numbers[i] - base[i];
        near &= difference >= INT16_MIN && difference <= INT16_MAX;
    }
    return near;
}

static bool repeats(const int64_t *numbers, const hr_ipc_batch *previous, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if ((uint64_t)numbers[i] != hr_ipc_batch_number(previous, i)) {
            return false;
        }
    }
    return true;
}

// Small batches differ little, and large ones are few, so either way headers stay a small part of
// the data's size.
static hr_status pack(const int64_t *numbers, size_t count, const hr_ipc_batch_context *context,
                      hr_ipc_batch *out, hr_error *err) {
    static const int64_t zeros[1024]; // The base for a small batch that has no neighbour.
    const int64_t *base = count <= HR_COUNT_OF(zeros) ? zeros : NULL;
    const hr_ipc_batch *previous = context->previous;
    if (previous != NULL && previous->buffer_count == out->buffer_count) {
        if (repeats(numbers, previous, count)) {
            out->numbers = previous->numbers;
            out->differences = previous->differences;
            return HR_OK;
        }
        base = previous->numbers;
    }
    if (base == NULL || !lies_near(numbers, base, count)) {
        int64_t *copy = hr_arena_alloc(context->arena, count * sizeof *copy, err);
        if (copy == NULL) {
            return HR_NO_MEMORY;
        }
        out->numbers = memcpy(copy, numbers, count * sizeof *copy);
        return HR_OK;
    }
    int16_t *differences = hr_arena_alloc(context->arena, count * sizeof *differences, err);
    if (differences == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        differences[i] = (int16_t)(numbers[i] - base[i]);
    }
    out->numbers = base;
    out->differences = differences;
    return HR_OK;
}

static hr_status check_counts(const header *h, int64_t rows, hr_error *err) {
    const hr_ipc_cursor end = h->shape->end;
    if (h->nodes.flat->broken) {
        return hr_fail(err, HR_CORRUPT, "the header is damaged");
    }
    if (rows < 0 || rows > HR_IPC_ROWS_MAX) {
        return hr_fail(err, HR_CORRUPT, "a batch claims %" PRId64 " rows; the limit is %" PRId64,
                       rows, HR_IPC_ROWS_MAX);
    }
    if (h->nodes.count != end.node) {
        return hr_fail(err, HR_CORRUPT, "there are %u arrays, but the schema needs %u",
                       h->nodes.count, end.node);
    }
    if (h->variadic_counts.count < end.view) {
        return hr_fail(err, HR_CORRUPT, "there are %u view arrays, but buffer counts for only %u",
                       end.view, h->variadic_counts.count);
    }
    return HR_OK;
}

hr_status hr_ipc_batch_decode(const hr_ipc_message *message, const hr_ipc_batch_context *context,
                              hr_ipc_batch *out, hr_error *err) {
    const hr_flat_table *table = &message->header;
    header h = {
        .shape = context->shape,
        .nodes = hr_flat_get_vector(table, HR_RECORD_BATCH_NODES, HR_IPC_NODE_BYTES),
        .buffers = hr_flat_get_vector(table, HR_RECORD_BATCH_BUFFERS, HR_IPC_BUFFER_BYTES),
        .variadic_counts = hr_flat_get_vector(table, HR_RECORD_BATCH_VARIADIC, sizeof(int64_t)),
        .dropped_count = message->version == HR_IPC_V4 ? context->shape->v4_validity_count : 0,
    };
    const int64_t rows = hr_flat_get_i64(table, HR_RECORD_BATCH_LENGTH);
    HR_TRY(check_counts(&h, rows, err));

    // With too few buffers this is 0, and decode_variadic_counts refuses the batch.
    const uint32_t buffer_count = h.buffers.count - HR_MIN(h.buffers.count, h.dropped_count);
    const size_t count = 2 * ((size_t)h.nodes.count + buffer_count) + h.shape->end.view;
    context->scratch->size = 0;
    int64_t *numbers = hr_buffer_extend(context->scratch, (count + 1) * sizeof *numbers);
    if (numbers == NULL) {
        return hr_buffer_check(context->scratch, err);
    }
    h.node_numbers = numbers;
    h.buffer_numbers = h.node_numbers + 2 * (size_t)h.nodes.count;
    h.variadic_totals = h.buffer_numbers + 2 * (size_t)buffer_count;
    HR_TRY(decode_nodes(&h, rows, err));
    HR_TRY(decode_variadic_counts(&h, err));
    HR_TRY(decode_buffers(&h, (int64_t)message->body_bytes, err));

    *out = (hr_ipc_batch){.rows = (uint64_t)rows,
                          .body = {context->body_offset, message->body_bytes},
                          .codec = message->codec,
                          .node_count = h.nodes.count,
                          .buffer_count = buffer_count};
    return pack(numbers, count, context, out, err);
}
