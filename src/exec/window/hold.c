#include "exec/window/hold.h"

#include "exec/sort/run.h"
#include "exec/sort/sort.h"
#include "exec/sort/word.h"
#include "task/shared_bits.h"
#include "vector/hash.h"
#include "vector/spread.h"

// A chunk's first and last runs usually continue in its neighbours, and cannot be computed in
// place. So a chunk is worth holding only if it has some more.
#define RUNS_MIN 4
#define RUN_ROWS_MIN 3 // On average. Shorter runs cost as much to note as to sort.
// If a lane could hold less than an eighth of its first so many rows, the input is not clustered by
// key, and all lanes stop looking for runs.
#define TRIAL_ROWS (256 * 1024)
#define TRIAL_HELD_DIVISOR 8
#define PREFETCH_DISTANCE 16

typedef struct {
    uint32_t hash;
    uint16_t end;
    bool is_ordered;
} run;

typedef struct {
    // NULL if on disk. A column that is used only to partition has one value for each run here.
    hr_batch *batch;
    const run *runs;
    uint32_t run_count;
    size_t borrowed_bytes;
    hr_spill_extent extent;
    uint64_t ordinal;
} held_chunk;

typedef struct {
    hr_buffer chunks;      // Of held_chunk.
    hr_buffer hashes;      // Of uint32_t, one for each run.
    hr_buffer encoded;     // For spilling.
    const hr_vector *last; // The columns of the last chunk kept in memory.
    uint64_t seen_rows;
    uint64_t held_rows;
    char own_cache_line[64];
} lane_state;

// A Bloom filter that counts to two. It may take a lone hash for a repeat, but never the reverse.
// The low half has the bits of the hashes that were seen once, and the high half of those seen
// again.
typedef uint64_t tally;

struct hr_window_hold {
    const hr_window_layout *layout;
    hr_sink *sort;
    hr_window_buckets *buckets;
    hr_spill *spill;
    hr_sort_order order; // Within a partition.
    atomic_bool given_up;
    _Atomic size_t hash_bytes;
    hr_buffer chunks; // Of all lanes, once sealed.
    tally *tallies;
    size_t tally_count;
    lane_state lanes[];
};

static size_t hold_size_bytes(const hr_exec_context *context) {
    return sizeof(hr_window_hold) + (context->lane_count * sizeof(lane_state));
}

hr_status hr_window_hold_open(const hr_window_layout *layout, hr_sink *sort,
                              hr_window_buckets *buckets, hr_spill *spill, hr_window_hold **out,
                              hr_error *err) {
    const hr_exec_context *context = layout->context;
    hr_window_hold *hold = *out = hr_alloc(context->memory, hold_size_bytes(context), err);
    if (hold == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_window *over = &layout->plan->over;
    const hr_buffer empty = hr_buffer_make(context->memory);
    *hold = (hr_window_hold){.layout = layout,
                             .sort = sort,
                             .buckets = buckets,
                             .spill = spill,
                             .order = *hr_sort_order_of(sort),
                             .given_up = over->partition_count == 0,
                             .chunks = empty};
    hold->order.terms += over->partition_count;
    hold->order.term_count = over->order_count;
    for (uint32_t i = 0; i < context->lane_count; i++) {
        hold->lanes[i] = (lane_state){.chunks = empty, .hashes = empty, .encoded = empty};
    }
    return HR_OK;
}

static void release_chunks(hr_buffer *chunks) {
    for (size_t i = 0; i < chunks->size / sizeof(held_chunk); i++) {
        hr_batch_free(((held_chunk *)chunks->data)[i].batch);
    }
    hr_buffer_release(chunks);
}

void hr_window_hold_close(hr_window_hold *hold) {
    if (hold == NULL) {
        return;
    }
    const hr_exec_context *context = hold->layout->context;
    for (uint32_t i = 0; i < context->lane_count; i++) {
        release_chunks(&hold->lanes[i].chunks);
        hr_buffer_release(&hold->lanes[i].hashes);
        hr_buffer_release(&hold->lanes[i].encoded);
    }
    release_chunks(&hold->chunks);
    hr_free(context->memory, hold->tallies, hold->tally_count * sizeof(tally));
    hr_free(context->memory, hold, hold_size_bytes(context));
}

// Writes the first row of each run to `starts`, and returns how many there are.
static uint32_t find_runs(const hr_window_layout *layout, const hr_chunk *chunk, uint32_t *starts,
                          run *runs) {
    uint8_t marks[HR_CHUNK_ROWS] = {HR_MARK_PARTITION};
    hr_window_mark_partitions(layout, chunk->columns, chunk->length, marks);
    const uint32_t count = hr_window_marked_rows(marks, chunk->length, HR_MARK_PARTITION, starts);
    uint64_t hashes[HR_CHUNK_ROWS];
    const hr_sort_key *keys = layout->sort.sort.keys;
    hr_vector_hash(&chunk->columns[keys[0].column], (hr_rows){starts, count}, hashes);
    for (uint32_t i = 1; i < layout->plan->over.partition_count; i++) {
        hr_vector_hash_more(&chunk->columns[keys[i].column], (hr_rows){starts, count}, hashes);
    }
    for (uint32_t i = 0; i < count; i++) {
        runs[i] = (run){.hash = (uint32_t)(hashes[i] >> 32),
                        .end = (uint16_t)(i + 1 < count ? starts[i + 1] : chunk->length),
                        .is_ordered = true};
    }
    return count;
}

// Returns the number of rows in runs that are in order.
static uint32_t check_order(const hr_sort_order *order, const hr_chunk *chunk, run *runs,
                            uint32_t count) {
    if (order->term_count == 0) {
        return chunk->length;
    }
    uint64_t words[HR_CHUNK_ROWS];
    hr_sort_words(order, &(hr_sort_piece){.columns = chunk->columns, .rows = chunk->rows}, words);
    const bool words_suffice =
        order->term_count == 1 && hr_storage_in(order->terms->storage, HR_STORAGES_WORD);
    uint32_t ordered_rows = 0;
    for (uint32_t i = 0, start = 0; i < count; start = runs[i++].end) {
        const uint32_t end = runs[i].end;
        uint32_t row = start + 1;
        while (row < end &&
               (HR_LIKELY(words[row - 1] < words[row]) ||
                (words[row - 1] == words[row] &&
                 ((words_suffice && !hr_sort_word_is_ambiguous(order->terms, words[row])) ||
                  hr_sort_compare(order, chunk->columns, row - 1, chunk->columns, row) <= 0)))) {
            row++;
        }
        runs[i].is_ordered = row == end;
        ordered_rows += row == end ? end - start : 0;
    }
    return ordered_rows;
}

static hr_status copy_chunk(const hr_window_layout *layout, const hr_chunk *chunk, hr_rows starts,
                            const run *runs, held_chunk *held, hr_error *err) {
    hr_arena *arena = &held->batch->arena;
    const size_t columns_bytes = layout->column_count * sizeof(hr_vector);
    size_t size = starts.count * sizeof(run);
    for (uint32_t i = 0; i < layout->column_count; i++) {
        size += hr_fixed_copy_bytes(&chunk->columns[i],
                                    i < layout->per_row_count ? chunk->length : starts.count);
    }
    hr_arena_expect(arena, size);
    hr_vector *columns = hr_arena_alloc(arena, columns_bytes + (starts.count * sizeof(run)), err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    held->runs = memcpy((char *)columns + columns_bytes, runs, starts.count * sizeof(run));
    held->run_count = starts.count;
    held->batch->chunk = (hr_chunk){columns, layout->column_count, chunk->length, chunk->rows};
    for (uint32_t i = 0; i < layout->column_count; i++) {
        HR_TRY(hr_vector_copy(&chunk->columns[i], i < layout->per_row_count ? chunk->rows : starts,
                              arena, &columns[i], err));
    }
    return HR_OK;
}

static hr_status keep_chunk(hr_window_hold *hold, lane_state *lane, const hr_chunk *chunk,
                            hr_rows starts, const run *runs, held_chunk *held, hr_error *err) {
    held->batch = hr_batch_create(lane->chunks.memory, err);
    if (held->batch == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(copy_chunk(hold->layout, chunk, starts, runs, held, err));
    const hr_vector *columns = held->batch->chunk.columns;
    held->borrowed_bytes = sizeof(hr_batch) + held->batch->arena.size_bytes +
                           hr_new_dictionary_bytes(columns, lane->last, chunk->column_count);
    if (hr_sort_borrow(hold->sort, held->borrowed_bytes)) {
        lane->last = columns;
        return HR_OK;
    }
    hr_batch_free(held->batch);
    *held = (held_chunk){.ordinal = held->ordinal};
    return hr_spill_write_chunk(hold->spill, chunk, &lane->encoded, &held->extent, err);
}

static hr_status note_hashes(hr_window_hold *hold, lane_state *lane, const run *runs,
                             uint32_t count, hr_error *err) {
    const size_t capacity = lane->hashes.capacity;
    uint32_t *hashes = hr_buffer_extend(&lane->hashes, count * sizeof *hashes);
    HR_TRY(hr_buffer_check(&lane->hashes, err));
    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = runs[i].hash;
    }
    const size_t growth = lane->hashes.capacity - capacity;
    const hr_exec_context *context = hold->layout->context;
    if (growth > 0 &&
        !hr_grant_ask(context->memory, atomic_fetch_add(&hold->hash_bytes, growth) + growth,
                      hr_window_own_bytes(context))) {
        hold->given_up = true;
    }
    return HR_OK;
}

hr_status hr_window_hold_add(hr_window_hold *hold, uint32_t lane, const hr_chunk *chunk,
                             uint64_t ordinal, hr_error *err) {
    lane_state *own = &hold->lanes[lane];
    if (own->seen_rows >= TRIAL_ROWS && own->held_rows < own->seen_rows / TRIAL_HELD_DIVISOR &&
        !hold->given_up) {
        hold->given_up = true;
    }
    if (hold->given_up) {
        hr_buffer_release(&own->hashes);
        return hr_window_buckets_add(hold->buckets, lane, chunk, ordinal, err);
    }
    uint32_t starts[HR_CHUNK_ROWS];
    run runs[HR_CHUNK_ROWS];
    const uint32_t count = find_runs(hold->layout, chunk, starts, runs);
    HR_TRY(note_hashes(hold, own, runs, count, err));
    own->seen_rows += chunk->length;
    if (count < RUNS_MIN || count * RUN_ROWS_MIN > chunk->length ||
        check_order(&hold->order, chunk, runs, count) < chunk->length / 2) {
        return hr_window_buckets_add(hold->buckets, lane, chunk, ordinal, err);
    }
    own->held_rows += chunk->length;
    held_chunk *held = hr_buffer_extend(&own->chunks, sizeof *held);
    HR_TRY(hr_buffer_check(&own->chunks, err));
    *held = (held_chunk){.ordinal = ordinal};
    return keep_chunk(hold, own, chunk, (hr_rows){starts, count}, runs, held, err);
}

static tally *tally_of(const hr_window_hold *hold, uint32_t hash) {
    return &hold->tallies[(size_t)(((hr_u128)hash * hold->tally_count) >> 32)];
}

static uint32_t bits_of(uint32_t hash) {
    const uint64_t mixed = hr_hash_word(hash);
    return (1U << (mixed & 31)) | (1U << ((mixed >> 8) & 31)) | (1U << ((mixed >> 16) & 31));
}

// Of two lanes that count one hash at once, one finds all the bits that the other set.
static hr_status count_lane(void *context, size_t lane, hr_error *err) {
    const hr_window_hold *hold = context;
    const bool is_shared =
        hr_workers_for_shared_bits(hold->layout->context->store->workers) != NULL;
    const uint32_t *hashes = (const uint32_t *)hold->lanes[lane].hashes.data;
    const size_t count = hold->lanes[lane].hashes.size / sizeof *hashes;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(tally_of(hold, hashes[HR_MIN(i + PREFETCH_DISTANCE, count - 1)]), 1);
        tally *at = tally_of(hold, hashes[i]);
        const uint64_t bits = bits_of(hashes[i]);
        if (hr_set_bits(at, bits, is_shared)) {
            (void)hr_set_bits(at, bits << 32, is_shared);
        }
    }
    return hr_activity_check(hold->layout->context->activity, err);
}

static hr_status count_hashes(hr_window_hold *hold, hr_error *err) {
    const hr_exec_context *context = hold->layout->context;
    size_t count = 0;
    for (uint32_t i = 0; i < context->lane_count; i++) {
        count += hold->lanes[i].hashes.size / sizeof(uint32_t);
    }
    const size_t tally_count = (count / 2) + 1; // About one lone hash in 300 passes for a repeat.
    hold->tallies = hr_spread_alloc_zeroed(context->memory, tally_count * sizeof(tally),
                                           context->store->workers, err);
    if (hold->tallies == NULL) {
        return HR_NO_MEMORY;
    }
    hold->tally_count = tally_count;
    return hr_workers_for_each(hr_workers_for_shared_bits(context->store->workers),
                               context->lane_count, count_lane, hold, err);
}

hr_status hr_window_hold_seal(hr_window_hold *hold, size_t *chunk_count, hr_error *err) {
    const uint32_t lane_count = hold->layout->context->lane_count;
    for (uint32_t i = 0; i < lane_count; i++) {
        lane_state *lane = &hold->lanes[i];
        if (lane->chunks.size > 0) {
            hr_buffer_append(&hold->chunks, lane->chunks.data, lane->chunks.size);
            HR_TRY(hr_buffer_check(&hold->chunks, err));
        }
        hr_buffer_release(&lane->chunks);
        hr_buffer_release(&lane->encoded);
    }
    *chunk_count = hold->chunks.size / sizeof(held_chunk);
    if (*chunk_count > 0 && !hold->given_up) {
        HR_TRY(count_hashes(hold, err));
    }
    for (uint32_t i = 0; i < lane_count; i++) {
        hr_buffer_release(&hold->lanes[i].hashes);
    }
    return HR_OK;
}

// The rows of a held chunk, by where they go.
typedef struct {
    uint8_t marks[HR_CHUNK_ROWS];
    uint32_t whole[HR_CHUNK_ROWS];
    uint32_t whole_count;
    uint32_t rest[HR_CHUNK_ROWS];
    uint32_t rest_runs[HR_CHUNK_ROWS]; // The run of each of `rest`.
    uint32_t rest_count;
} division;

static void divide(const hr_window_hold *hold, const run *runs, uint32_t count, division *out) {
    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch(tally_of(hold, runs[i].hash));
    }
    const uint8_t first_mark = hr_window_first_mark(hold->layout, NULL, 0, NULL);
    memset(out->marks, 0, sizeof out->marks);
    out->whole_count = out->rest_count = 0;
    for (uint32_t i = 0, start = 0; i < count; start = runs[i++].end) {
        const uint32_t bits = bits_of(runs[i].hash);
        const bool is_whole =
            runs[i].is_ordered && (*tally_of(hold, runs[i].hash) >> 32 & bits) != bits;
        const uint32_t size = runs[i].end - start;
        uint32_t *rows = is_whole ? out->whole + out->whole_count : out->rest + out->rest_count;
        for (uint32_t j = 0; j < size; j++) {
            rows[j] = start + j;
        }
        for (uint32_t j = 0; !is_whole && j < size; j++) {
            out->rest_runs[out->rest_count + j] = i;
        }
        *(is_whole ? &out->whole_count : &out->rest_count) += size;
        out->marks[start] = first_mark;
    }
}

// Without the Bloom filter, no run is known to be a whole partition, so all rows go to the rest.
static void divide_none(const run *runs, uint32_t count, division *out) {
    out->whole_count = out->rest_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        for (; out->rest_count < runs[i].end; out->rest_count++) {
            out->rest[out->rest_count] = out->rest_count;
            out->rest_runs[out->rest_count] = i;
        }
    }
}

static hr_status gather_rest(const hr_window_layout *layout, const hr_chunk *chunk, bool by_run,
                             const division *rows, hr_arena *scratch, hr_chunk *out,
                             hr_error *err) {
    hr_vector *columns = HR_NEW(scratch, hr_vector, layout->column_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < layout->column_count; i++) {
        const uint32_t *index = by_run && i >= layout->per_row_count ? rows->rest_runs : rows->rest;
        HR_TRY(hr_vector_gather(&chunk->columns[i], (hr_rows){index, rows->rest_count}, scratch,
                                &columns[i], err));
    }
    *out =
        (hr_chunk){columns, layout->column_count, rows->rest_count, hr_rows_all(rows->rest_count)};
    return HR_OK;
}

static hr_status gather_whole(const hr_window_layout *layout, const hr_chunk *chunk, division *rows,
                              hr_arena *scratch, hr_chunk *out, hr_error *err) {
    const uint32_t count = rows->whole_count;
    const uint32_t first = rows->whole[0];
    const bool adjacent = rows->whole[count - 1] - first == count - 1;
    hr_vector *columns = HR_NEW(scratch, hr_vector, layout->carried_count + 1, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < layout->carried_count; i++) {
        const hr_vector *column = &chunk->columns[i];
        HR_TRY(adjacent ? hr_vector_slice(column, first, count, scratch, &columns[i], err)
                        : hr_vector_gather(column, (hr_rows){rows->whole, count}, scratch,
                                           &columns[i], err));
    }
    hr_window_mark_peers(layout, chunk->columns, chunk->length, rows->marks);
    const hr_vector marks = {
        .storage = HR_STORAGE_U8, .length = count, .data = rows->marks + (adjacent ? first : 0)};
    *out = (hr_chunk){columns, layout->carried_count + 1, count, hr_rows_all(count)};
    return hr_vector_copy(&marks, (hr_rows){adjacent ? NULL : rows->whole, count}, scratch,
                          &columns[layout->carried_count], err);
}

static void free_batch(void *batch) {
    hr_batch_free(batch);
}

// Moves the chunk's batch to `scratch`.
static hr_status claim(hr_window_hold *hold, size_t index, hr_arena *scratch, hr_batch **out,
                       hr_error *err) {
    held_chunk *held = (held_chunk *)hold->chunks.data + index;
    *out = held->batch;
    held->batch = NULL;
    hr_sort_give_back(hold->sort, held->borrowed_bytes);
    if (*out == NULL) {
        if (index + PREFETCH_DISTANCE < hold->chunks.size / sizeof *held) {
            hr_spill_prefetch(hold->spill, held[PREFETCH_DISTANCE].extent);
        }
        HR_TRY(hr_spill_read_chunk(hold->spill, held->extent, scratch->memory, out, err));
        hr_spill_discard(hold->spill, held->extent);
    }
    return hr_arena_defer(scratch, free_batch, *out, err);
}

hr_status hr_window_hold_take(hr_window_hold *hold, uint32_t lane, size_t index, hr_arena *scratch,
                              hr_chunk *out, hr_error *err) {
    *out = (hr_chunk){0};
    hr_batch *batch = NULL;
    HR_TRY(claim(hold, index, scratch, &batch, err));
    const held_chunk *held = (const held_chunk *)hold->chunks.data + index;
    const hr_chunk *chunk = &batch->chunk;
    const bool was_on_disk = held->runs == NULL;
    run found[HR_CHUNK_ROWS];
    uint32_t count = held->run_count;
    if (was_on_disk) {
        uint32_t starts[HR_CHUNK_ROWS];
        count = find_runs(hold->layout, chunk, starts, found);
        check_order(&hold->order, chunk, found, count);
    }
    division rows;
    if (hold->tallies != NULL) {
        divide(hold, was_on_disk ? found : held->runs, count, &rows);
    } else {
        divide_none(was_on_disk ? found : held->runs, count, &rows);
    }
    if (rows.rest_count > 0) {
        hr_chunk rest;
        HR_TRY(gather_rest(hold->layout, chunk, !was_on_disk, &rows, scratch, &rest, err));
        HR_TRY(hr_window_buckets_add(hold->buckets, lane, &rest, held->ordinal, err));
    }
    return rows.whole_count == 0 ? HR_OK
                                 : gather_whole(hold->layout, chunk, &rows, scratch, out, err);
}
