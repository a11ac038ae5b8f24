// send_source.c: turns rows into the packets of parcel.h. A lane gathers rows until it has many or
// its morsel ends, lists them by part, and gives a packet for each part and file.
#include <string.h>

#include "exec/exchange/parcel.h"
#include "exec/relay.h"
#include "exec/sources.h"
#include "vector/builder.h"
#include "vector/hash.h"

#define HELD_BYTES_MIN (64 * HR_KIB)
#define HELD_BYTES_MAX (8 * HR_MIB)
// Parts must not follow the bits by which the receiver's tables and partitions place a key.
#define PART_SALT UINT64_C(0x5851F42D4C957F2D)

typedef struct {
    uint32_t part;
    uint32_t file;
} address;

typedef struct {
    hr_builder **builders; // By column; opened at first use.
    hr_vector *columns;
    hr_buffer addresses; // By row.
    uint32_t row_count;
    bool morsel_has_ended;

    hr_buffer listed;     // The rows by part. Empty while they are still being gathered.
    uint32_t given_count; // Of those.
    hr_buffer scratch;
    hr_buffer packet;
    hr_bytes packet_view;
    hr_vector outputs[2];
    hr_chunk chunk;
} send_lane;

typedef struct {
    hr_relay relay;
    hr_arena arena;
    const hr_exec_context *context;
    const hr_send_plan *plan;
    hr_schema schema; // Of what is sent, which leaves out the file's number.
    size_t held_bytes_max;
    send_lane *lanes;
} send_source;

static void find_addresses(const send_source *self, const hr_chunk *chunk, address *out) {
    const hr_send_plan *plan = self->plan;
    memset(out, 0, chunk->rows.count * sizeof *out);
    if (plan->part_count > 1) {
        uint64_t hashes[HR_CHUNK_ROWS];
        hr_vector_hash(&chunk->columns[0], chunk->rows, hashes);
        for (uint32_t i = 1; i < plan->key_count; i++) {
            hr_vector_hash_more(&chunk->columns[i], chunk->rows, hashes);
        }
        for (uint32_t i = 0; i < chunk->rows.count; i++) {
            out[i].part =
                (uint32_t)((hr_hash_word(hashes[i] + PART_SALT) >> 32) * plan->part_count >> 32);
        }
    }
    for (uint32_t i = 0; plan->has_file && i < chunk->rows.count; i++) {
        uint32_t row = hr_rows_at(chunk->rows, i);
        const uint32_t *files =
            hr_vector_resolve(&chunk->columns[chunk->column_count - 1], &row)->data;
        out[i].file = files[row];
    }
}

static hr_status gather(const send_source *self, send_lane *lane, const hr_chunk *chunk,
                        hr_error *err) {
    address *addresses = hr_buffer_extend(&lane->addresses, chunk->rows.count * sizeof *addresses);
    if (addresses == NULL) {
        return hr_buffer_check(&lane->addresses, err);
    }
    find_addresses(self, chunk, addresses);
    for (uint32_t i = 0; i < self->schema.field_count; i++) {
        if (lane->builders[i] == NULL) {
            HR_TRY(hr_builder_open(self->context->memory, self->schema.fields[i].type,
                                   &lane->builders[i], err));
        }
        HR_TRY(hr_builder_append(lane->builders[i], &chunk->columns[i], chunk->rows, err));
    }
    lane->row_count += chunk->rows.count;
    return HR_OK;
}

static bool holds_much(const send_source *self, const send_lane *lane) {
    size_t size_bytes = lane->addresses.size;
    for (uint32_t i = 0; i < self->schema.field_count; i++) {
        size_bytes += hr_builder_size_bytes(lane->builders[i]);
    }
    return size_bytes > self->held_bytes_max;
}

// A counting sort, so the rows of a part keep their order.
static hr_status list_by_part(const send_source *self, send_lane *lane, hr_error *err) {
    const uint32_t part_count = self->plan->part_count;
    uint32_t *listed = hr_buffer_extend(&lane->listed, ((size_t)lane->row_count + part_count + 1) *
                                                           sizeof *listed);
    if (listed == NULL) {
        return hr_buffer_check(&lane->listed, err);
    }
    const address *addresses = (const address *)lane->addresses.data;
    uint32_t *starts = memset(listed + lane->row_count, 0, (part_count + 1) * sizeof *starts);
    for (uint32_t row = 0; row < lane->row_count; row++) {
        starts[addresses[row].part + 1]++;
    }
    for (uint32_t part = 1; part < part_count; part++) {
        starts[part] += starts[part - 1];
    }
    for (uint32_t row = 0; row < lane->row_count; row++) {
        listed[starts[addresses[row].part]++] = row;
    }
    for (uint32_t i = 0; i < self->schema.field_count; i++) {
        lane->columns[i] = *hr_builder_vector(lane->builders[i]);
    }
    return HR_OK;
}

static hr_status give_packet(const send_source *self, send_lane *lane, hr_error *err) {
    const address *addresses = (const address *)lane->addresses.data;
    const uint32_t *listed = (const uint32_t *)lane->listed.data + lane->given_count;
    const address *to = &addresses[listed[0]];
    hr_rows rows = {listed, 1};
    while (lane->given_count + rows.count < lane->row_count &&
           memcmp(&addresses[listed[rows.count]], to, sizeof *to) == 0) {
        rows.count++;
    }
    lane->given_count += rows.count;
    const hr_chunk chunk = {lane->columns, self->schema.field_count, lane->row_count,
                            rows.count < lane->row_count ? rows : hr_rows_all(rows.count)};
    HR_TRY(
        hr_packet_encode(&chunk, to->file, self->plan->stamp, &lane->scratch, &lane->packet, err));
    lane->packet_view = (hr_bytes){lane->packet.data, lane->packet.size};
    lane->outputs[0] = (hr_vector){.storage = HR_STORAGE_U32, .length = 1, .data = &to->part};
    lane->outputs[1] =
        (hr_vector){.storage = HR_STORAGE_BYTES, .length = 1, .data = &lane->packet_view};
    lane->chunk = (hr_chunk){lane->outputs, HR_COUNT_OF(lane->outputs), 1, hr_rows_all(1)};
    return HR_OK;
}

static void close_builders(const send_source *self, send_lane *lane) {
    for (uint32_t i = 0; i < self->schema.field_count; i++) {
        hr_builder_close(lane->builders[i]);
        lane->builders[i] = NULL;
    }
}

static void drop_rows(const send_source *self, send_lane *lane) {
    if (holds_much(self, lane)) { // A reset keeps the memory, so they would seem full at once.
        close_builders(self, lane);
    }
    for (uint32_t i = 0; i < self->schema.field_count && lane->builders[i] != NULL; i++) {
        hr_builder_reset(lane->builders[i]);
    }
    lane->addresses.size = lane->listed.size = 0;
    lane->row_count = lane->given_count = 0;
}

// Takes one chunk of the input, and lists the rows if it is time to send them.
static hr_status pull(const send_source *self, const hr_lane *lane, hr_error *err) {
    send_lane *state = &self->lanes[lane->index];
    const hr_chunk *chunk = NULL;
    HR_TRY(self->relay.input->next(self->relay.input, lane, &chunk, err));
    state->morsel_has_ended = chunk == NULL;
    if (chunk != NULL && chunk->rows.count > 0) {
        HR_TRY(gather(self, state, chunk, err));
    }
    const bool is_due = state->row_count > 0 &&
                        (chunk == NULL || state->row_count + HR_CHUNK_ROWS > HR_PACKET_ROWS_MAX ||
                         holds_much(self, state));
    return is_due ? list_by_part(self, state, err) : HR_OK;
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    const send_source *self = (send_source *)source;
    send_lane *state = &self->lanes[lane->index];
    if (state->given_count > 0 && state->given_count == state->row_count) {
        drop_rows(self, state);
    }
    if (state->listed.size == 0 && !state->morsel_has_ended) {
        HR_TRY(pull(self, lane, err));
    }
    *chunk = &state->chunk;
    if (state->listed.size > 0) {
        return give_packet(self, state, err);
    }
    state->chunk = (hr_chunk){0};
    *chunk = state->morsel_has_ended ? NULL : *chunk;
    state->morsel_has_ended = false;
    return HR_OK;
}

static void source_close(hr_source *source) {
    send_source *self = (send_source *)source;
    for (uint32_t i = 0; i < self->context->lane_count; i++) {
        send_lane *lane = &self->lanes[i];
        close_builders(self, lane);
        hr_buffer_release(&lane->addresses);
        hr_buffer_release(&lane->listed);
        hr_buffer_release(&lane->scratch);
        hr_buffer_release(&lane->packet);
    }
    self->relay.input->close(self->relay.input);
    hr_arena arena = self->arena;
    hr_arena_release(&arena);
}

hr_status hr_send_source_open(const hr_exec_context *context, const hr_plan *plan, hr_source *input,
                              hr_source **out, hr_error *err) {
    hr_schema schema = plan->input->schema;
    schema.field_count -= plan->send.has_file;
    const size_t cell_count = (size_t)context->lane_count * schema.field_count;
    hr_arena arena = hr_arena_make(context->memory);
    send_source *self = HR_NEW(&arena, send_source, 1, err);
    send_lane *lanes = HR_NEW(&arena, send_lane, context->lane_count, err);
    hr_builder **builders = HR_NEW(&arena, hr_builder *, cell_count, err);
    hr_vector *columns = HR_NEW(&arena, hr_vector, cell_count, err);
    if (self == NULL || lanes == NULL || builders == NULL || columns == NULL) {
        hr_arena_release(&arena);
        input->close(input);
        return HR_NO_MEMORY;
    }
    // A lane holds up to four times this: the builders double, and a packet is made in two steps.
    const size_t held_bytes = hr_memory_limit(context->memory) / 32 / context->lane_count;
    *self = (send_source){
        .relay = {{hr_relay_poll, source_next, hr_relay_leave, source_close}, input},
        .arena = arena,
        .context = context,
        .plan = &plan->send,
        .schema = schema,
        .held_bytes_max = HR_MIN(HR_MAX(held_bytes, HELD_BYTES_MIN), HELD_BYTES_MAX),
        .lanes = lanes,
    };
    const hr_buffer empty = hr_buffer_make(context->memory);
    for (size_t i = 0; i < context->lane_count; i++) {
        lanes[i] = (send_lane){.builders = builders + i * schema.field_count,
                               .columns = columns + i * schema.field_count,
                               .addresses = empty,
                               .listed = empty,
                               .scratch = empty,
                               .packet = empty};
    }
    *out = &self->relay.source;
    return HR_OK;
}
