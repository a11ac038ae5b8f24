#include "exec/materialize.h"

#include <pthread.h>
#include <stdlib.h>

#include "exec/wait_list.h"
#include "spill/spill.h"

// Chunks that go to disk are written together, since each write takes whole pages.
#define WRITE_BYTES (64 * HR_KIB)
// Few enough that a small CTE is still read on several cores.
#define CHUNKS_PER_MORSEL 8

typedef struct {
    uint64_t morsel;
    uint64_t arrival;
    hr_batch *batch; // NULL if the rows are in `extent`.
    hr_spill_extent extent;
} stored_chunk;

typedef struct {
    hr_buffer chunks;    // Of stored_chunk.
    hr_buffer encoded;   // Scratch space for one chunk.
    hr_buffer unwritten; // The rows of the chunks from `written_count` on.
    size_t written_count;
    size_t held_bytes;
    char own_cache_line[64];
} writing_lane;

typedef struct {
    hr_waiter waiter; // Guarded by the sink's lock.
    size_t next;
    size_t end;
    hr_batch *loaded;
    char own_cache_line[64];
} reading_lane;

typedef struct {
    hr_sink sink;
    hr_source no_rows; // The pipeline's own output, since each reader is a source of its own.
    hr_arena arena;
    const hr_exec_context *context;
    hr_spill *spill;
    writing_lane *lanes;
    _Atomic uint64_t row_count;
    _Atomic uint32_t references;
    _Atomic uint32_t open_reader_count; // Of those that have a producer.

    pthread_mutex_t lock;
    hr_wait_list waiting;    // The lanes of every reader, until the rows are complete.
    atomic_bool is_complete; // The two members below are set.
    hr_buffer chunks;        // Of stored_chunk.
    size_t chunk_count;
} materialized;

typedef struct {
    hr_source source;
    materialized *rows;
    hr_source *producer;
    _Atomic uint64_t next_morsel;
    uint32_t lane_count;
    reading_lane lanes[];
} reader;

static stored_chunk *lane_chunks(const writing_lane *lane, size_t *count) {
    *count = lane->chunks.size / sizeof(stored_chunk);
    return (stored_chunk *)lane->chunks.data;
}

static hr_status flush(materialized *self, writing_lane *lane, hr_error *err) {
    if (lane->unwritten.size == 0) {
        return HR_OK;
    }
    hr_spill_extent written;
    HR_TRY(hr_spill_write(self->spill, lane->unwritten.data, lane->unwritten.size, &written, err));
    size_t count;
    stored_chunk *chunks = lane_chunks(lane, &count);
    for (; lane->written_count < count; lane->written_count++) {
        chunks[lane->written_count].extent.offset += written.offset;
    }
    lane->unwritten.size = 0;
    return HR_OK;
}

// For the chunk that the lane is about to list. A small one waits for others to be written with.
static hr_status spill_chunk(materialized *self, writing_lane *lane, const hr_chunk *chunk,
                             hr_spill_extent *out, hr_error *err) {
    size_t loaded_bytes;
    HR_TRY(hr_spill_encode(chunk, &lane->encoded, &loaded_bytes, err));
    if (lane->encoded.size < WRITE_BYTES) {
        *out = (hr_spill_extent){lane->unwritten.size, lane->encoded.size};
        hr_buffer_append(&lane->unwritten, lane->encoded.data, lane->encoded.size);
        return hr_buffer_check(&lane->unwritten, err);
    }
    HR_TRY(flush(self, lane, err));
    lane->written_count = lane->chunks.size / sizeof(stored_chunk) + 1;
    return hr_spill_write(self->spill, lane->encoded.data, lane->encoded.size, out, err);
}

static hr_status sink_consume(hr_sink *sink, const hr_lane *lane, const hr_chunk *chunk,
                              hr_error *err) {
    materialized *self = (materialized *)sink;
    const hr_exec_context *context = self->context;
    writing_lane *own = &self->lanes[lane->index];
    stored_chunk stored = {.morsel = lane->morsel, .arrival = own->chunks.size};
    // The other half of the share is for the chunks on their way to and from the disk.
    if (hr_grant_ask(context->memory, own->held_bytes + 1,
                     context->operator_bytes / 2 / context->lane_count)) {
        HR_TRY(hr_batch_copy(context->memory, chunk, &stored.batch, err));
        own->held_bytes += stored.batch->arena.size_bytes + sizeof *stored.batch;
    } else {
        HR_TRY(spill_chunk(self, own, chunk, &stored.extent, err));
    }
    hr_count(&self->row_count, chunk->rows.count);
    hr_buffer_append(&own->chunks, &stored, sizeof stored);
    if (hr_buffer_check(&own->chunks, err) != HR_OK) {
        hr_batch_free(stored.batch);
        return err->status;
    }
    return own->unwritten.size >= WRITE_BYTES ? flush(self, own, err) : HR_OK;
}

static hr_status sink_finish_lane(hr_sink *sink, const hr_lane *lane, hr_error *err) {
    materialized *self = (materialized *)sink;
    writing_lane *own = &self->lanes[lane->index];
    HR_TRY(flush(self, own, err));
    hr_buffer_release(&own->encoded);
    hr_buffer_release(&own->unwritten);
    return HR_OK;
}

static int compare_places(const void *left, const void *right) {
    const stored_chunk *a = left;
    const stored_chunk *b = right;
    if (a->morsel != b->morsel) {
        return a->morsel < b->morsel ? -1 : 1;
    }
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static hr_status put_in_order(materialized *self, hr_error *err) {
    self->chunks.size = 0;
    for (uint32_t i = 0; i < self->context->lane_count; i++) {
        if (self->lanes[i].chunks.size > 0) {
            hr_buffer_append(&self->chunks, self->lanes[i].chunks.data, self->lanes[i].chunks.size);
        }
    }
    HR_TRY(hr_buffer_check(&self->chunks, err));
    self->chunk_count = self->chunks.size / sizeof(stored_chunk);
    if (self->chunk_count > 1) {
        qsort(self->chunks.data, self->chunk_count, sizeof(stored_chunk), compare_places);
    }
    return HR_OK;
}

static hr_status sink_finish(hr_sink *sink, hr_source **out, hr_error *err) {
    materialized *self = (materialized *)sink;
    HR_TRY(put_in_order(self, err));
    pthread_mutex_lock(&self->lock);
    self->is_complete = true;
    hr_wake_all(&self->waiting);
    pthread_mutex_unlock(&self->lock);
    *out = &self->no_rows;
    return HR_OK;
}

hr_sink *hr_materialized_retain(hr_sink *sink) {
    ((materialized *)sink)->references++;
    return sink;
}

static void sink_close(hr_sink *sink) {
    materialized *self = (materialized *)sink;
    if (atomic_fetch_sub(&self->references, 1) != 1) {
        return;
    }
    hr_buffer_release(&self->chunks);
    for (uint32_t i = 0; i < self->context->lane_count; i++) {
        writing_lane *lane = &self->lanes[i];
        size_t count;
        const stored_chunk *chunks = lane_chunks(lane, &count);
        for (size_t chunk = 0; chunk < count; chunk++) {
            hr_batch_free(chunks[chunk].batch);
        }
        hr_buffer_release(&lane->chunks);
        hr_buffer_release(&lane->encoded);
        hr_buffer_release(&lane->unwritten);
    }
    hr_spill_close(self->spill);
    pthread_mutex_destroy(&self->lock);
    hr_arena arena = self->arena;
    hr_arena_release(&arena);
}

static hr_status no_rows_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                              hr_error *err) {
    (void)source, (void)lane, (void)err;
    *state = HR_SOURCE_DONE;
    return HR_OK;
}

static void no_rows_close(hr_source *source) {
    (void)source;
}

hr_status hr_materialize_open(const hr_exec_context *context, hr_sink **out, hr_error *err) {
    hr_arena arena = hr_arena_make(context->memory);
    materialized *self = HR_NEW(&arena, materialized, 1, err);
    writing_lane *lanes = HR_NEW(&arena, writing_lane, context->lane_count, err);
    hr_spill *spill = NULL;
    if (self == NULL || lanes == NULL || hr_spill_open(context, &spill, err) != HR_OK) {
        hr_arena_release(&arena);
        return HR_NO_MEMORY;
    }
    const hr_buffer empty = hr_buffer_make(context->memory);
    for (uint32_t i = 0; i < context->lane_count; i++) {
        lanes[i] = (writing_lane){.chunks = empty, .encoded = empty, .unwritten = empty};
    }
    *self = (materialized){.sink = {.consume = sink_consume,
                                    .finish_lane = sink_finish_lane,
                                    .finish = sink_finish,
                                    .close = sink_close},
                           .no_rows = {.poll = no_rows_poll, .close = no_rows_close},
                           .arena = arena,
                           .context = context,
                           .spill = spill,
                           .lanes = lanes,
                           .references = 1,
                           .chunks = empty};
    pthread_mutex_init(&self->lock, NULL);
    *out = &self->sink;
    return HR_OK;
}

// Has the lane woken when the rows are complete, unless they are already.
static bool must_wait(reader *self, const hr_lane *lane) {
    materialized *rows = self->rows;
    pthread_mutex_lock(&rows->lock);
    const bool is_complete = rows->is_complete;
    if (!is_complete) {
        hr_wait_join(&rows->waiting, &self->lanes[lane->index].waiter, lane);
    }
    pthread_mutex_unlock(&rows->lock);
    return !is_complete;
}

static hr_status reader_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    reader *self = (reader *)source;
    const materialized *rows = self->rows;
    if (!rows->is_complete && must_wait(self, lane)) {
        HR_TRY(self->producer->poll(self->producer, lane, state, err)); // This starts it.
        *state = HR_SOURCE_PENDING;
        return HR_OK;
    }
    reading_lane *own = &self->lanes[lane->index];
    lane->morsel = atomic_fetch_add(&self->next_morsel, 1);
    own->next = lane->morsel * CHUNKS_PER_MORSEL;
    own->end = HR_MIN(own->next + CHUNKS_PER_MORSEL, rows->chunk_count);
    *state = own->next < own->end ? HR_SOURCE_READY : HR_SOURCE_DONE;
    return HR_OK;
}

size_t hr_materialized_chunk_count(const hr_sink *sink) {
    return ((const materialized *)sink)->chunk_count;
}

uint64_t hr_materialized_row_count(const hr_sink *sink) {
    return ((const materialized *)sink)->row_count;
}

size_t hr_materialized_size_bytes(const hr_sink *sink) {
    const materialized *rows = (const materialized *)sink;
    size_t size_bytes = 0;
    for (uint32_t i = 0; i < rows->context->lane_count; i++) {
        size_bytes += rows->lanes[i].held_bytes;
    }
    return size_bytes;
}

bool hr_materialized_has_spilled(const hr_sink *sink) {
    return hr_spill_is_written(((const materialized *)sink)->spill);
}

hr_status hr_materialized_read(const hr_sink *sink, size_t index, hr_batch **loaded,
                               const hr_chunk **chunk, hr_error *err) {
    const materialized *rows = (const materialized *)sink;
    const stored_chunk *stored = (const stored_chunk *)rows->chunks.data + index;
    hr_batch_free(*loaded);
    *loaded = NULL;
    if (stored->batch != NULL) {
        *chunk = &stored->batch->chunk;
        return HR_OK;
    }
    HR_TRY(hr_spill_read_chunk(rows->spill, stored->extent, rows->context->memory, loaded, err));
    *chunk = &(*loaded)->chunk;
    return HR_OK;
}

static hr_status reader_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    reader *self = (reader *)source;
    reading_lane *own = &self->lanes[lane->index];
    if (own->next < own->end) {
        return hr_materialized_read(&self->rows->sink, own->next++, &own->loaded, chunk, err);
    }
    hr_batch_free(own->loaded);
    own->loaded = NULL;
    *chunk = NULL;
    return HR_OK;
}

static void reader_leave(hr_source *source, const hr_lane *lane) {
    reader *self = (reader *)source;
    pthread_mutex_lock(&self->rows->lock);
    hr_wait_cancel(&self->lanes[lane->index].waiter);
    pthread_mutex_unlock(&self->rows->lock);
}

static size_t reader_size_bytes(uint32_t lane_count) {
    return sizeof(reader) + lane_count * sizeof(reading_lane);
}

static void reader_close(hr_source *source) {
    reader *self = (reader *)source;
    materialized *rows = self->rows;
    for (uint32_t i = 0; i < self->lane_count; i++) {
        hr_batch_free(self->lanes[i].loaded);
        reader_leave(source, &(hr_lane){.index = i});
    }
    if (self->producer != NULL && atomic_fetch_sub(&rows->open_reader_count, 1) == 1) {
        self->producer->close(self->producer);
    }
    hr_free(rows->context->memory, self, reader_size_bytes(self->lane_count));
    sink_close(&rows->sink);
}

hr_status hr_materialized_source_open(const hr_exec_context *context, hr_sink *sink,
                                      hr_source *producer, hr_source **out, hr_error *err) {
    materialized *rows = (materialized *)sink;
    reader *self = hr_alloc_zeroed(context->memory, reader_size_bytes(context->lane_count), err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->source = (hr_source){reader_poll, reader_next, reader_leave, reader_close};
    self->rows = (materialized *)hr_materialized_retain(sink);
    self->producer = producer;
    self->lane_count = context->lane_count;
    rows->open_reader_count += producer != NULL;
    *out = &self->source;
    return HR_OK;
}
