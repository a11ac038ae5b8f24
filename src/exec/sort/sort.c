// sort.c: ORDER BY, with or without a limit.
//
// Each lane collects rows, and every so often seals them: sorts them into a run. Runs stay in
// memory until the lanes together hold all of the operator's grant but a reserve, and go to disk
// after that. The reserve is room for writing and merging. source.c merges the runs.
//
// With a limit, a lane seals as soon as it has twice the rows it needs, and carries on from the
// better half. The last row of that half is a threshold, which most later rows fail on one word.
// It is also the bound of a runtime filter, by which scans skip ranges and leave columns unread.
#include "exec/sort/sort.h"

#include "base/checkpoint.h"
#include "exec/sort/merge.h"
#include "vector/weight.h"

// A run starts small enough to be sorted in the CPU's cache, and grows with the input so that the
// runs stay few. The merge takes those of all lanes, so with fewer lanes they may grow more slowly.
#define RUN_ROWS_MIN (128 * 1024)
#define RUN_GROWTH_DIVISOR 64 // For one lane.
#define RUN_GROWTH_DIVISOR_MIN 8
#define RUN_BATCHES_MAX 2048
#define RUN_ROWS_MAX (RUN_BATCHES_MAX * HR_CHUNK_ROWS)
// Rows that share a dictionary stay encoded, which is worth a run of its own from this size on.
#define DICTIONARY_RUN_ROWS_MIN (32 * 1024)
#define LANE_BYTES_MIN (64 * HR_KIB)
// The reserve is half of a small share, an eighth of a large one, and this much in between.
#define RESERVE_BYTES (64 * HR_MIB)

typedef struct {
    hr_sort_run open;    // Not sorted yet.
    hr_sort_run sealing; // The run being written.
    hr_buffer runs;      // Of hr_sort_run, oldest first.
    size_t run_bytes;    // The memory that those hold.
    size_t counted_bytes;
    uint64_t sealed_rows;
    bool spilled;
    hr_batch *threshold; // One row; or NULL.
    hr_vector *columns;  // The chunk at hand, with its morsel.
    hr_buffer pieces;
    hr_sorted_rows sorted;
    hr_sort_writer writer;
} lane_state;

typedef struct {
    hr_sink sink;
    hr_sort_order order;
    hr_arena arena;
    hr_spill *spill;
    hr_buffer runs; // Of all lanes, on their way to the source.
    lane_state *lanes;
    uint32_t lane_count;
    size_t limit_bytes;
    size_t lane_bytes;    // A lane with less than this never spills, as its runs would be tiny.
    size_t run_bytes_max; // In memory, where sealing holds the rows twice.
    _Atomic size_t held_bytes;
    atomic_bool spilled;
    _Atomic uint64_t bound;    // The least first word of any lane's threshold.
    hr_runtime_filter *filter; // Or NULL.
    atomic_bool is_tightening; // Held by the one lane that may change the filter.
} sort_sink;

// Whether twice the limit fits well into one run.
static bool keeps_few(const sort_sink *self) {
    return self->order.keep <= RUN_ROWS_MAX / 4;
}

static size_t open_bytes(const lane_state *lane) {
    return lane->open.held_bytes + (lane->open.row_count * HR_SORT_ROW_BYTES);
}

static size_t lane_limit(const sort_sink *self, size_t whole_bytes) {
    return HR_MAX(hr_grant_scale(self->arena.memory, whole_bytes), LANE_BYTES_MIN);
}

// Brings the total up to date, and says whether this lane must spill.
static bool count_memory(sort_sink *self, lane_state *lane) {
    const size_t size = open_bytes(lane) + lane->sealing.held_bytes + lane->run_bytes;
    const size_t change = size - lane->counted_bytes; // Wraps to subtract.
    const size_t total = atomic_fetch_add(&self->held_bytes, change) + change;
    lane->counted_bytes = size;
    return !hr_grant_ask(self->arena.memory, total, self->limit_bytes) &&
           size >= lane_limit(self, self->lane_bytes);
}

static hr_status spill_lane(sort_sink *self, lane_state *lane, hr_error *err) {
    lane->spilled = true;
    self->spilled = true;
    hr_sort_run *runs = (hr_sort_run *)lane->runs.data;
    for (size_t i = lane->runs.size / sizeof *runs; i > 0 && lane->run_bytes > 0; i--) {
        lane->run_bytes -= runs[i - 1].held_bytes;
        HR_TRY(hr_sort_run_spill(&runs[i - 1], &lane->writer, err));
    }
    return hr_sort_run_spill(&lane->sealing, &lane->writer, err);
}

// A lane that finds another at it passes, since any threshold's bound is right.
static void tighten_filter(sort_sink *self, const hr_vector *columns, uint32_t row, uint64_t word) {
    const hr_sort_term *term = self->order.terms;
    const hr_vector *key = &columns[term->column];
    if (self->filter == NULL || !hr_vector_is_valid(key, row) ||
        atomic_exchange(&self->is_tightening, true)) {
        return;
    }
    if (word == self->bound) {
        key = hr_vector_resolve(key, &row);
        const uint64_t last = hr_runtime_filter_order(term->storage, key->data, row);
        hr_runtime_filter_set_range(self->filter, term->flip != 0 ? last : 0,
                                    term->flip != 0 ? UINT64_MAX : last, term->null_word == 0);
    }
    self->is_tightening = false;
}

static hr_status set_threshold(sort_sink *self, lane_state *lane, const hr_chunk *chunk,
                               hr_error *err) {
    const uint32_t row = hr_rows_at(chunk->rows, chunk->rows.count - 1);
    hr_chunk last = *chunk;
    last.rows = (hr_rows){.index = &row, .count = 1};
    hr_batch_free(lane->threshold);
    HR_TRY(hr_batch_copy(self->arena.memory, &last, &lane->threshold, err));
    uint64_t word = 0;
    hr_sort_words(&self->order, &(hr_sort_piece){.columns = last.columns, .rows = last.rows},
                  &word);
    uint64_t bound = self->bound;
    while (word < bound && !atomic_compare_exchange_weak(&self->bound, &bound, word)) {
    }
    tighten_filter(self, last.columns, row, word);
    return HR_OK;
}

// Sorts the open rows into lane->sealing.
static hr_status sort_open_rows(sort_sink *self, lane_state *lane, hr_error *err) {
    lane->pieces.size = 0;
    for (const hr_batch *batch = lane->open.first; batch != NULL; batch = batch->next) {
        const hr_sort_piece piece = {.columns = batch->chunk.columns, .rows = batch->chunk.rows};
        hr_buffer_append(&lane->pieces, &piece, sizeof piece);
    }
    HR_TRY(hr_buffer_check(&lane->pieces, err));
    HR_TRY(hr_sorted_rows_begin(&lane->sorted, (const hr_sort_piece *)lane->pieces.data,
                                lane->open.batch_count, self->order.keep, err));
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_sorted_rows_next(&lane->sorted, self->order.column_count, &chunk, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        if (lane->sealing.spill == NULL && count_memory(self, lane)) {
            HR_TRY(spill_lane(self, lane, err));
        }
        HR_TRY(hr_sort_run_append(&lane->sealing, &lane->writer, chunk, err));
        if (lane->sealing.row_count == self->order.keep) {
            HR_TRY(set_threshold(self, lane, chunk, err));
        }
    }
}

// Unless it is the `last`, a run that is cut to the limit becomes the open rows again.
static hr_status seal(sort_sink *self, lane_state *lane, bool last, hr_error *err) {
    if (lane->open.row_count == 0) {
        return HR_OK;
    }
    HR_TRY(sort_open_rows(self, lane, err));
    hr_sorted_rows_release(&lane->sorted);
    hr_sort_writer_release(&lane->writer);
    hr_sort_run_release(&lane->open);
    const hr_sort_run run = lane->sealing;
    if (!last && keeps_few(self) && run.spill == NULL && run.batch_count <= RUN_BATCHES_MAX / 2) {
        lane->open = run;
    } else {
        hr_buffer_append(&lane->runs, &run, sizeof run);
        HR_TRY(hr_buffer_check(&lane->runs, err));
        lane->run_bytes += run.held_bytes;
        lane->sealed_rows += run.row_count;
    }
    lane->sealing = hr_sort_run_make(self->arena.memory);
    count_memory(self, lane);
    return HR_OK;
}

// Whether to seal the open rows before `chunk` joins them.
static bool run_is_complete(const sort_sink *self, const lane_state *lane, const hr_chunk *chunk) {
    const uint64_t rows = lane->open.row_count;
    if (lane->open.batch_count >= RUN_BATCHES_MAX) {
        return true;
    }
    if (keeps_few(self)) {
        return rows >= 2 * self->order.keep;
    }
    const uint32_t divisor = HR_MAX(RUN_GROWTH_DIVISOR / self->lane_count, RUN_GROWTH_DIVISOR_MIN);
    // Runs on disk should be as long as memory allows.
    return !lane->spilled && (rows >= HR_MAX(RUN_ROWS_MIN, lane->sealed_rows / divisor) ||
                              open_bytes(lane) >= lane_limit(self, self->run_bytes_max) ||
                              (rows >= DICTIONARY_RUN_ROWS_MIN &&
                               hr_sort_run_changes_dictionary(&lane->open, chunk)));
}

// Narrows chunk->rows, into `kept`, to those that could be among the first `keep`.
static hr_status reject_rows(sort_sink *self, lane_state *lane, hr_chunk *chunk, uint32_t *kept,
                             hr_error *err) {
    const uint64_t bound = atomic_load_explicit(&self->bound, memory_order_relaxed);
    hr_sort_piece piece = {.columns = chunk->columns,
                           .rows = hr_sort_select(&self->order, chunk, bound, kept)};
    if (lane->threshold != NULL && piece.rows.count > 0) {
        piece.rows =
            hr_sort_keep_earlier(&self->order, &piece, lane->threshold->chunk.columns, kept);
    }
    chunk->rows = piece.rows;
    // Input that arrives in the opposite order always passes. Copy only the best of it.
    if (piece.rows.count / 2 > self->order.keep) {
        HR_TRY(hr_sorted_rows_begin(&lane->sorted, &piece, 1, self->order.keep, err));
        chunk->rows.count = lane->sorted.count;
        for (uint32_t i = 0; i < chunk->rows.count; i++) {
            kept[i] = lane->sorted.entries[i].at.row;
        }
    }
    return HR_OK;
}

static hr_status add_rows(sort_sink *self, lane_state *own, hr_chunk chunk, hr_error *err) {
    if (run_is_complete(self, own, &chunk)) {
        HR_TRY(seal(self, own, false, err));
    }
    uint32_t kept[HR_CHUNK_ROWS];
    if (self->order.keep != HR_NO_LIMIT) {
        HR_TRY(reject_rows(self, own, &chunk, kept, err));
        if (chunk.rows.count == 0) {
            return HR_OK;
        }
    }
    HR_TRY(hr_sort_run_append(&own->open, &own->writer, &chunk, err));
    return count_memory(self, own) ? seal(self, own, false, err) : HR_OK;
}

hr_status hr_sort_add(hr_sink *sink, uint32_t lane, const hr_chunk *input, hr_error *err) {
    sort_sink *self = (sort_sink *)sink;
    if (self->order.keep == 0) {
        return HR_OK;
    }
    size_t weight = 0;
    for (uint32_t i = 0; i < self->order.term_count; i++) {
        weight += hr_vectors_weight(&input->columns[self->order.terms[i].column], 1, input->rows);
    }
    if (HR_LIKELY(weight <= HR_HEAVY_CHUNK_BYTES)) {
        return add_rows(self, &self->lanes[lane], *input, err);
    }
    for (uint32_t i = 0; i < input->rows.count; i++) {
        const uint32_t row = hr_rows_at(input->rows, i);
        hr_chunk one = *input;
        one.rows = (hr_rows){&row, 1};
        HR_TRY(hr_checkpoint(weight / input->rows.count, err));
        HR_TRY(add_rows(self, &self->lanes[lane], one, err));
    }
    return HR_OK;
}

hr_chunk hr_sort_number(const hr_chunk *chunk, const uint64_t *morsel, hr_vector *columns) {
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        columns[i] = chunk->columns[i];
    }
    columns[chunk->column_count] = (hr_vector){.storage = HR_STORAGE_U64,
                                               .encoding = HR_CONSTANT,
                                               .length = chunk->length,
                                               .data = morsel};
    return (hr_chunk){columns, chunk->column_count + 1, chunk->length, chunk->rows};
}

static hr_status consume(hr_sink *sink, const hr_lane *lane, const hr_chunk *input, hr_error *err) {
    const sort_sink *self = (const sort_sink *)sink;
    hr_chunk chunk = *input;
    chunk.column_count = self->order.schema->field_count;
    chunk = hr_sort_number(&chunk, &lane->morsel, self->lanes[lane->index].columns);
    return hr_sort_add(sink, lane->index, &chunk, err);
}

static hr_status finish_lane(hr_sink *sink, const hr_lane *lane, hr_error *err) {
    sort_sink *self = (sort_sink *)sink;
    lane_state *own = &self->lanes[lane->index];
    // Once runs are on disk, the memory is of more use for reading many of them at once.
    if (self->spilled) {
        HR_TRY(spill_lane(self, own, err));
    }
    HR_TRY(seal(self, own, true, err));
    hr_sorted_rows_release(&own->sorted);
    hr_sort_writer_release(&own->writer);
    return HR_OK;
}

static hr_status finish(hr_sink *sink, hr_source **out, hr_error *err) {
    sort_sink *self = (sort_sink *)sink;
    for (uint32_t i = 0; i < self->lane_count; i++) {
        lane_state *lane = &self->lanes[i];
        HR_ASSERT(lane->open.row_count == 0);
        if (lane->runs.size > 0) {
            hr_buffer_append(&self->runs, lane->runs.data, lane->runs.size);
            HR_TRY(hr_buffer_check(&self->runs, err));
            hr_buffer_release(&lane->runs);
        }
    }
    return hr_sort_source_open(&self->order, self->spill, &self->runs, out, err);
}

static void close_sink(hr_sink *sink) {
    sort_sink *self = (sort_sink *)sink;
    for (uint32_t i = 0; i < self->lane_count; i++) {
        lane_state *lane = &self->lanes[i];
        hr_sort_run_release(&lane->open);
        hr_sort_run_release(&lane->sealing);
        hr_sort_runs_release(&lane->runs);
        hr_batch_free(lane->threshold);
        hr_buffer_release(&lane->pieces);
        hr_sorted_rows_release(&lane->sorted);
        hr_sort_writer_release(&lane->writer);
    }
    hr_sort_runs_release(&self->runs);
    hr_spill_close(self->spill);
    if (self->filter != NULL) {
        hr_runtime_filter_release(self->filter);
    }
    hr_memory *memory = self->arena.memory;
    hr_arena_release(&self->arena);
    hr_free(memory, self, sizeof *self);
}

static hr_status make_order(sort_sink *self, const hr_exec_context *context, const hr_plan *plan,
                            hr_error *err) {
    const uint32_t key_count = plan->sort.key_count;
    hr_sort_term *terms = HR_NEW(&self->arena, hr_sort_term, key_count + 1, err);
    if (terms == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < key_count; i++) {
        const hr_sort_key key = plan->sort.keys[i];
        terms[i] = (hr_sort_term){.column = key.column,
                                  .storage = hr_type_storage(plan->schema.fields[key.column].type),
                                  .flip = key.descending ? UINT64_MAX : 0,
                                  .null_word = key.nulls_first ? 0 : UINT64_MAX};
    }
    terms[key_count] = (hr_sort_term){
        .column = plan->schema.field_count, .storage = HR_STORAGE_U64, .null_word = UINT64_MAX};
    self->order = (hr_sort_order){.context = context,
                                  .schema = &plan->schema,
                                  .terms = terms,
                                  .term_count = key_count + 1,
                                  .column_count = plan->schema.field_count + 1,
                                  .keep = plan->sort.keep};
    return HR_OK;
}

static hr_status prepare(sort_sink *self, const hr_exec_context *context, const hr_plan *plan,
                         hr_error *err) {
    HR_TRY(make_order(self, context, plan, err));
    HR_TRY(hr_spill_open(context, &self->spill, err));
    self->lanes = HR_NEW(&self->arena, lane_state, context->lane_count, err);
    if (self->lanes == NULL) {
        return HR_NO_MEMORY;
    }
    for (; self->lane_count < context->lane_count; self->lane_count++) {
        hr_vector *columns = HR_NEW(&self->arena, hr_vector, self->order.column_count, err);
        if (columns == NULL) {
            return HR_NO_MEMORY;
        }
        self->lanes[self->lane_count] =
            (lane_state){.open = hr_sort_run_make(context->memory),
                         .sealing = hr_sort_run_make(context->memory),
                         .runs = hr_buffer_make(context->memory),
                         .columns = columns,
                         .pieces = hr_buffer_make(context->memory),
                         .sorted = hr_sorted_rows_make(&self->order),
                         .writer = hr_sort_writer_make(context, self->spill)};
    }
    return HR_OK;
}

hr_status hr_sort_open(const hr_exec_context *context, const hr_plan *plan, hr_sink **out,
                       hr_error *err) {
    *out = NULL;
    sort_sink *self = hr_alloc(context->memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    const size_t share = context->operator_bytes;
    // Lanes too small to spill may together pass the limit by half of the reserve. Open runs take a
    // quarter of the share, and so half of it while they are sealed.
    const size_t reserve = HR_MIN(share / 2, HR_MAX(share / 8, RESERVE_BYTES));
    *self = (sort_sink){.sink = {.consume = consume,
                                 .finish_lane = finish_lane,
                                 .finish = finish,
                                 .close = close_sink},
                        .arena = hr_arena_make(context->memory),
                        .runs = hr_buffer_make(context->memory),
                        .limit_bytes = share - reserve,
                        .lane_bytes = reserve / 2 / context->lane_count,
                        .run_bytes_max = share / 4 / context->lane_count,
                        .bound = UINT64_MAX};
    const hr_status status = prepare(self, context, plan, err);
    if (status != HR_OK) {
        close_sink(&self->sink);
        return status;
    }
    *out = &self->sink;
    return HR_OK;
}

bool hr_sort_can_filter(const hr_plan *plan) {
    return plan->sort.filters_input && plan->sort.key_count > 0 &&
           hr_storage_in(hr_type_storage(plan->schema.fields[plan->sort.keys->column].type),
                         HR_STORAGES_INTEGER);
}

void hr_sort_set_filter(hr_sink *sink, hr_runtime_filter *filter) {
    ((sort_sink *)sink)->filter = filter;
    if (filter != NULL) {
        hr_runtime_filter_retain(filter);
    }
}

const hr_sort_order *hr_sort_order_of(const hr_sink *sink) {
    return &((const sort_sink *)sink)->order;
}

// A quarter of the limit is never lent, so that the sort can still make runs of a useful length.
bool hr_sort_borrow(hr_sink *sink, size_t size_bytes) {
    sort_sink *self = (sort_sink *)sink;
    const size_t total = atomic_fetch_add(&self->held_bytes, size_bytes) + size_bytes;
    if (hr_grant_ask(self->arena.memory, total, self->limit_bytes / 4 * 3)) {
        return true;
    }
    self->held_bytes -= size_bytes;
    return false;
}

void hr_sort_give_back(hr_sink *sink, size_t size_bytes) {
    ((sort_sink *)sink)->held_bytes -= size_bytes;
}

size_t hr_sort_resident_bytes(const hr_sink *sink) {
    const sort_sink *self = (const sort_sink *)sink;
    return self->spilled ? 0 : self->held_bytes;
}
