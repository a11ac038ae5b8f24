#include "exec/reuse/recorder.h"

#include <stdlib.h>

#include "cache/partials.h"
#include "exec/exchange/parcel.h"
#include "exec/relay.h"
#include "vector/builder.h"

typedef struct {
    hr_relay relay;
    hr_pipeline_set *set;
    hr_recording recording;
    _Atomic uint32_t done_count; // Of the lanes.

    pthread_mutex_t lock;  // Guards what follows, until the lanes are done.
    hr_arena arena;        // Closes the builders.
    hr_builder **builders; // By column; or NULL, once it has given up.
    bool has_too_many;
} recorder;

void hr_recorder_note_size(hr_reuse_keys *keys, uint64_t size_bytes) {
    hr_bytes key;
    if (hr_reuse_key_of_query(keys, &key)) {
        hr_partials_put(keys->context->store->partials, key,
                        (hr_bytes){(const char *)&size_bytes, sizeof size_bytes});
    }
}

static hr_status source_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    recorder *self = (recorder *)source;
    HR_TRY(self->relay.input->poll(self->relay.input, lane, state, err));
    atomic_fetch_add(&self->done_count, *state == HR_SOURCE_DONE);
    return HR_OK;
}

static void gather(recorder *self, const hr_chunk *chunk) {
    hr_error ignored;
    bool is_whole = true;
    size_t size_bytes = 0;
    for (uint32_t i = 0; is_whole && i < chunk->column_count; i++) {
        hr_builder *builder = self->builders[i];
        is_whole = hr_builder_append(builder, &chunk->columns[i], chunk->rows, &ignored) == HR_OK;
        size_bytes += hr_builder_size_bytes(builder);
    }
    self->has_too_many = size_bytes > self->recording.size_bytes_max;
    if (!is_whole || self->has_too_many) {
        self->builders = NULL;
        hr_arena_release(&self->arena);
    }
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    recorder *self = (recorder *)source;
    HR_TRY(self->relay.input->next(self->relay.input, lane, chunk, err));
    pthread_mutex_lock(&self->lock);
    if (*chunk != NULL && (*chunk)->rows.count > 0 && self->builders != NULL) {
        gather(self, *chunk);
    }
    pthread_mutex_unlock(&self->lock);
    return HR_OK;
}

// The gathered rows, and room to encode them.
typedef struct {
    hr_chunk all;
    const uint32_t *numbers; // By row: that of its file.
    hr_buffer scratch;
    hr_buffer packet;
    hr_buffer parcel;
} packing;

static hr_status make_parcel(packing *job, hr_rows rows, hr_error *err) {
    job->parcel.size = 0;
    for (uint32_t first = 0; first < rows.count; first += HR_CHUNK_ROWS) {
        hr_chunk chunk = job->all;
        chunk.rows = (hr_rows){rows.index + first, HR_MIN(rows.count - first, HR_CHUNK_ROWS)};
        HR_TRY(hr_packet_encode(&chunk, 0, HR_RECORDED_STAMP, &job->scratch, &job->packet, err));
        hr_buffer_append(&job->parcel, job->packet.data, job->packet.size);
    }
    const hr_parcel_seal seal = {HR_RECORDED_STAMP, job->parcel.size};
    hr_buffer_append(&job->parcel, &seal, sizeof seal);
    return hr_buffer_check(&job->parcel, err);
}

static int compare_files(const void *left, const void *right, void *context) {
    const uint32_t *numbers = ((const packing *)context)->numbers;
    const uint32_t a = numbers[*(const uint32_t *)left];
    const uint32_t b = numbers[*(const uint32_t *)right];
    return (a > b) - (a < b);
}

static hr_status keep_files(recorder *self, packing *job, hr_error *err) {
    const hr_recording *recording = &self->recording;
    const uint32_t column_count = recording->schema->field_count;
    hr_vector *columns = HR_NEW(&self->arena, hr_vector, column_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < column_count; i++) {
        columns[i] = *hr_builder_vector(self->builders[i]);
    }
    const uint32_t row_count = columns[recording->file_column].length;
    job->all = (hr_chunk){columns, column_count, row_count, hr_rows_all(row_count)};
    job->numbers = columns[recording->file_column].data;
    uint32_t *order = HR_NEW(&self->arena, uint32_t, row_count, err);
    if (order == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < row_count; row++) {
        order[row] = row;
    }
    qsort_r(order, row_count, sizeof *order, compare_files, job);
    uint32_t end = 0;
    for (uint32_t i = 0; i < recording->file_count; i++) {
        const uint32_t first = end;
        while (end < row_count && job->numbers[order[end]] == recording->numbers[i]) {
            end++;
        }
        HR_TRY(make_parcel(job, (hr_rows){order + first, end - first}, err));
        // The scan may have learned bounds, so the key is made anew, as the next query will.
        hr_bytes key;
        if (hr_reuse_key_of_file(recording->keys, recording->files[i], &key)) {
            hr_partials_put(self->set->context->store->partials, key,
                            (hr_bytes){job->parcel.data, job->parcel.size});
        }
    }
    return HR_OK;
}

// Whatever was computed after a statement had to stop may be cut short; see vector/compare.h.
static bool has_seen_all(const recorder *self) {
    const hr_exec_context *context = self->set->context;
    hr_error ignored;
    return self->done_count == context->lane_count && !self->set->failed &&
           hr_activity_check(context->activity, &ignored) == HR_OK;
}

static void source_close(hr_source *source) {
    recorder *self = (recorder *)source;
    self->relay.input->close(self->relay.input);
    if (self->has_too_many) {
        hr_recorder_note_size(self->recording.keys, UINT64_MAX);
    } else if (self->builders != NULL && has_seen_all(self)) {
        const hr_buffer empty = hr_buffer_make(self->arena.memory);
        packing job = {.scratch = empty, .packet = empty, .parcel = empty};
        hr_error ignored;
        (void)keep_files(self, &job, &ignored);
        hr_buffer_release(&job.scratch);
        hr_buffer_release(&job.packet);
        hr_buffer_release(&job.parcel);
    }
    hr_arena_release(&self->arena);
    pthread_mutex_destroy(&self->lock);
}

static hr_status open_builders(recorder *self, hr_error *err) {
    const hr_schema *schema = self->recording.schema;
    hr_builder **builders = HR_NEW(&self->arena, hr_builder *, schema->field_count, err);
    if (builders == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < schema->field_count; i++) {
        HR_TRY(hr_builder_open_in(&self->arena, schema->fields[i].type, &builders[i], err));
    }
    self->builders = builders;
    return HR_OK;
}

hr_status hr_recorder_open(hr_pipeline_set *set, hr_recording recording, hr_source *input,
                           hr_source **out, hr_error *err) {
    recorder *self = HR_NEW(set->arena, recorder, 1, err);
    if (self == NULL) {
        input->close(input);
        return HR_NO_MEMORY;
    }
    *self = (recorder){.relay = {{source_poll, source_next, hr_relay_leave, source_close}, input},
                       .set = set,
                       .recording = recording,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .arena = hr_arena_make(set->context->memory)};
    const hr_status status = open_builders(self, err);
    if (status != HR_OK) {
        source_close(&self->relay.source);
        return status;
    }
    *out = &self->relay.source;
    return HR_OK;
}
