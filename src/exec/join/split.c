// A piece is the link to the one written before it, an encoded chunk, and on the probe side its
// notes. The pieces of many partitions share one write.
#include "exec/join/split.h"

#include <string.h>

#include "spill/spill.h"
#include "vector/hash.h"

#define PARTITION_COUNT_MIN 8
#define PARTITION_COUNT_MAX 64
#define PIECE_BYTES_WANTED (32 * HR_KIB) // There are fewer partitions if pieces would be smaller.
#define STAGE_BYTES_MAX (4 * HR_MIB)
#define WRITE_BYTES_MAX (256 * HR_KIB)

struct hr_join_split {
    hr_arena arena;
    const hr_join_layout *layout;
    hr_spill *spill;
    uint32_t depth;
    uint32_t partition_count; // A power of two.
    hr_join_piece *chains;    // The newest piece: by side, then lane, then partition.
    _Atomic uint64_t row_counts[HR_SIDE_COUNT][PARTITION_COUNT_MAX];
};

typedef struct {
    hr_join_split *split;
    hr_join_side_id side;
    hr_join_piece *chains; // By partition.
    hr_vector *columns;
    uint32_t piece_rows_max;
    size_t write_bytes;
    hr_arena scratch;
    hr_buffer encoded;
    hr_buffer pending;
    uint64_t pending_partitions; // A bit for each chain whose offset is still one into `pending`.
    hr_error *err;
} writer;

// The lanes stage rows in half of the limit. The other half is room to sort and encode them.
size_t hr_join_split_stage_bytes(const hr_join_layout *layout) {
    const size_t limit_bytes = hr_grant_scale(layout->context->memory, layout->limit_bytes);
    return HR_MIN(limit_bytes / 2 / layout->context->lane_count, STAGE_BYTES_MAX);
}

static uint32_t choose_partition_count(const hr_join_layout *layout) {
    if (layout->split_key_count == 0) {
        return 1;
    }
    uint32_t count = PARTITION_COUNT_MAX;
    while (count > PARTITION_COUNT_MIN &&
           count * PIECE_BYTES_WANTED > hr_join_split_stage_bytes(layout)) {
        count /= 2;
    }
    return count;
}

hr_status hr_join_split_open(const hr_join_layout *layout, uint32_t depth, hr_join_split **out,
                             hr_error *err) {
    const hr_exec_context *context = layout->context;
    const uint32_t partition_count = choose_partition_count(layout);
    const size_t chain_count = (size_t)HR_SIDE_COUNT * context->lane_count * partition_count;
    hr_arena arena = hr_arena_make(context->memory);
    hr_join_split *split = HR_NEW(&arena, hr_join_split, 1, err);
    hr_join_piece *chains = HR_NEW(&arena, hr_join_piece, chain_count, err);
    hr_spill *spill = NULL;
    if (split == NULL || chains == NULL || hr_spill_open(context, &spill, err) != HR_OK) {
        hr_arena_release(&arena);
        return HR_NO_MEMORY;
    }
    *split = (hr_join_split){.arena = arena,
                             .layout = layout,
                             .spill = spill,
                             .depth = depth,
                             .partition_count = partition_count,
                             .chains = chains};
    *out = split;
    return HR_OK;
}

void hr_join_split_close(hr_join_split *split) {
    if (split != NULL) {
        hr_spill_close(split->spill);
        hr_arena_release(&split->arena);
    }
}

static hr_join_piece *chains_of(const hr_join_split *split, hr_join_side_id side, uint32_t lane) {
    const size_t owner = ((size_t)side * split->layout->context->lane_count) + lane;
    return &split->chains[owner * split->partition_count];
}

static hr_status write_pending(writer *job) {
    if (job->pending_partitions == 0) {
        return HR_OK;
    }
    hr_spill_extent extent;
    HR_TRY(
        hr_spill_write(job->split->spill, job->pending.data, job->pending.size, &extent, job->err));
    for (uint64_t bits = job->pending_partitions; bits != 0; bits &= bits - 1) {
        job->chains[__builtin_ctzll(bits)].offset += extent.offset;
    }
    job->pending.size = 0;
    job->pending_partitions = 0;
    return HR_OK;
}

static hr_status add_piece(writer *job, uint32_t partition, hr_rows rows) {
    const uint64_t bit = UINT64_C(1) << partition;
    if ((job->pending_partitions & bit) != 0 || job->pending.size >= job->write_bytes) {
        HR_TRY(write_pending(job));
    }
    const hr_chunk chunk = {.columns = job->columns,
                            .column_count = job->split->layout->sides[job->side].input_count,
                            .rows = rows};
    size_t loaded_bytes = 0;
    HR_TRY(hr_spill_encode(&chunk, &job->encoded, &loaded_bytes, job->err));
    hr_join_piece *newest = &job->chains[partition];
    const size_t start = job->pending.size;
    hr_buffer_append(&job->pending, newest, sizeof *newest);
    hr_buffer_append(&job->pending, job->encoded.data, job->encoded.size);
    hr_buffer_append_repeated(&job->pending, 0, job->side == HR_SIDE_PROBE ? rows.count : 0);
    *newest = (hr_join_piece){start, job->pending.size - start, rows.count};
    job->pending_partitions |= bit;
    hr_count(&job->split->row_counts[job->side][partition], rows.count);
    return hr_buffer_check(&job->pending, job->err);
}

// A row with a null key matches nothing, so such rows are dealt out evenly.
static void choose_partitions(const writer *job, hr_rows rows, uint8_t *partitions) {
    const hr_join_split *split = job->split;
    const uint32_t *key_columns = split->layout->sides[job->side].key_columns;
    const uint32_t mask = split->partition_count - 1;
    uint64_t hashes[HR_CHUNK_ROWS];
    memset(hashes, 0, rows.count * sizeof *hashes);
    for (uint32_t key = 0; key < split->layout->split_key_count; key++) {
        hr_vector_hash_more(&job->columns[key_columns[key]], rows, hashes);
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        partitions[i] = (uint8_t)(hr_hash_word(hashes[i] + split->depth) & mask);
    }
    for (uint32_t key = 0; key < split->layout->split_key_count; key++) {
        const uint8_t *validity = job->columns[key_columns[key]].validity;
        if (validity == NULL || split->layout->nulls_match[key]) {
            continue;
        }
        for (uint32_t i = 0; i < rows.count; i++) {
            if (!hr_bit_get(validity, rows.index[i])) {
                partitions[i] = (uint8_t)(rows.index[i] & mask);
            }
        }
    }
}

// `order` and `partitions` have room for `count` entries.
static hr_status write_rows(writer *job, uint32_t first, uint32_t count, uint32_t *order,
                            uint8_t *partitions) {
    for (uint32_t i = 0; i < count; i++) {
        order[i] = first + i;
    }
    for (uint32_t done = 0; done < count; done += HR_CHUNK_ROWS) {
        const hr_rows rows = {order + done, HR_MIN(count - done, HR_CHUNK_ROWS)};
        choose_partitions(job, rows, partitions + done);
    }
    uint32_t places[PARTITION_COUNT_MAX + 1] = {0};
    for (uint32_t i = 0; i < count; i++) {
        places[partitions[i] + 1]++;
    }
    for (uint32_t i = 0; i < PARTITION_COUNT_MAX; i++) {
        places[i + 1] += places[i];
    }
    for (uint32_t i = 0; i < count; i++) {
        order[places[partitions[i]]++] = first + i;
    }
    uint32_t done = 0;
    for (uint32_t partition = 0; partition < job->split->partition_count; partition++) {
        while (done < places[partition]) {
            const hr_rows rows = {order + done,
                                  HR_MIN(places[partition] - done, job->piece_rows_max)};
            HR_TRY(add_piece(job, partition, rows));
            done += rows.count;
        }
    }
    return HR_OK;
}

static hr_status write_stage(writer *job, hr_join_stage *stage) {
    // Rows do not spread quite evenly. Taking 7/8 of what would fill a piece of every partition
    // means that nearly each gets one well-filled piece, and few get a second, tiny one.
    const uint32_t full_count = job->split->partition_count * job->piece_rows_max;
    const uint32_t step = HR_MIN(full_count - (full_count / 8), stage->row_count);
    job->columns = HR_NEW(&job->scratch, hr_vector, stage->side->column_count, job->err);
    uint32_t *order = hr_arena_alloc(&job->scratch, step * sizeof *order, job->err);
    uint8_t *partitions = hr_arena_alloc(&job->scratch, step, job->err);
    if (job->columns == NULL || order == NULL || partitions == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < stage->side->column_count; i++) {
        job->columns[i] = *hr_builder_vector(stage->builders[i]);
    }
    for (uint32_t first = 0; first < stage->row_count; first += step) {
        HR_TRY(write_rows(job, first, HR_MIN(step, stage->row_count - first), order, partitions));
    }
    return write_pending(job);
}

hr_status hr_join_split_write(hr_join_split *split, hr_join_side_id side, uint32_t lane,
                              hr_join_stage *stage, hr_error *err) {
    if (stage->row_count == 0) {
        return HR_OK;
    }
    hr_memory *memory = split->arena.memory;
    const size_t write_bytes =
        HR_MIN(hr_join_split_stage_bytes(split->layout) / 4, WRITE_BYTES_MAX);
    const size_t row_bytes = hr_divide_up(hr_join_stage_size_bytes(stage), stage->row_count);
    const size_t piece_rows = HR_MAX(write_bytes, PIECE_BYTES_WANTED) / row_bytes;
    writer job = {.split = split,
                  .side = side,
                  .chains = chains_of(split, side, lane),
                  .piece_rows_max = (uint32_t)HR_MIN(piece_rows + 1, HR_CHUNK_ROWS),
                  .write_bytes = HR_MAX(write_bytes, PIECE_BYTES_WANTED),
                  .scratch = hr_arena_make(memory),
                  .encoded = hr_buffer_make(memory),
                  .pending = hr_buffer_make(memory),
                  .err = err};
    const hr_status status = write_stage(&job, stage);
    hr_arena_release(&job.scratch);
    hr_buffer_release(&job.encoded);
    hr_buffer_release(&job.pending);
    hr_join_stage_clear(stage);
    return status;
}

uint32_t hr_join_split_partition_count(const hr_join_split *split) {
    return split->partition_count;
}

uint64_t hr_join_split_rows(const hr_join_split *split, hr_join_side_id side, uint32_t partition) {
    return split->row_counts[side][partition];
}

hr_join_piece hr_join_split_first(const hr_join_split *split, hr_join_side_id side,
                                  uint32_t partition, uint32_t lane) {
    return chains_of(split, side, lane)[partition];
}

hr_status hr_join_split_read(hr_join_split *split, hr_join_piece *piece, hr_arena *arena,
                             hr_chunk *chunk, uint8_t **notes, hr_error *err) {
    uint8_t *data = hr_arena_alloc(arena, piece->size_bytes, err);
    if (data == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_spill_read(split->spill, (hr_spill_extent){piece->offset, piece->size_bytes}, data,
                         err));
    if (notes != NULL) {
        *notes = data + piece->size_bytes - piece->row_count;
    }
    memcpy(piece, data, sizeof *piece);
    hr_spill_prefetch(split->spill, (hr_spill_extent){piece->offset, piece->size_bytes});
    return hr_spill_decode(data + sizeof *piece, arena, chunk, err);
}

hr_status hr_join_split_save_notes(hr_join_split *split, hr_join_piece piece, const uint8_t *notes,
                                   hr_error *err) {
    const hr_spill_extent place = {piece.offset + piece.size_bytes - piece.row_count,
                                   piece.row_count};
    return hr_spill_overwrite(split->spill, place, notes, err);
}
