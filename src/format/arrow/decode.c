#include "format/arrow/decode.h"

#include <inttypes.h>
#include <string.h>

#include "format/arrow/headers.h"
#include "ipc/inflater_pool.h"

// One buffer of a compressed batch.
typedef struct {
    const uint8_t *stored;
    size_t stored_bytes;
    const uint8_t *decoded;
    uint64_t decoded_bytes;
} packed_buffer;

// The part of a unit that lies in one batch.
typedef struct {
    hr_decoder decoder;
    packed_buffer *buffers; // If the batch is compressed: one for each slot.
} piece;

typedef struct {
    hr_arrow_source source;
    piece *pieces;
    uint32_t piece_count;
} unit_state;

// ---- Where a unit lies ----

// A column, with no batches.
static hr_arrow_source column_source(const hr_arrow_file *file, uint32_t column) {
    static const hr_type validity_alone = {.kind = HR_TYPE_STRUCT};
    const hr_file_column *stored = &file->common.columns[column];
    return (hr_arrow_source){.file = file,
                             .type = stored->type->kind == HR_TYPE_STRUCT ? &validity_alone
                                                                          : stored->type,
                             .start = file->starts[column],
                             .parent = stored->parent,
                             .row_count = UINT64_MAX};
}

hr_arrow_source hr_arrow_unit_source(const hr_file *common, const hr_unit *unit) {
    const hr_arrow_file *file = hr_arrow_file_of(common);
    if (unit->kind == HR_UNIT_DICTIONARY) {
        const hr_file_dictionary *dictionary = &file->dictionaries[unit->column];
        const hr_dictionary_run run =
            unit->group == HR_NO_RUN ? (hr_dictionary_run){0} : dictionary->runs[unit->group];
        return (hr_arrow_source){.file = file,
                                 .type = dictionary->value_type,
                                 .parent = HR_NO_PARENT,
                                 .batches = run.batches,
                                 .batch_count = run.count,
                                 .row_count = UINT64_MAX};
    }
    hr_arrow_source source = column_source(file, unit->column);
    source.batches = &file->batches[common->groups[unit->group].first_batch];
    source.batch_count = common->groups[unit->group].batch_count;
    if (unit->row_count != HR_WHOLE_GROUP) {
        for (source.first_row = unit->first_row; source.first_row >= source.batches->rows;) {
            source.first_row -= source.batches++->rows;
        }
        source.row_count = unit->row_count;
        source.batch_count = 0;
        for (uint64_t rows = 0; rows < source.first_row + source.row_count;) {
            rows += source.batches[source.batch_count++].rows;
        }
    }
    return source;
}

static hr_buffer_span own_buffers(const hr_arrow_source *source, const hr_ipc_batch *batch) {
    const uint32_t first = hr_ipc_batch_locate(batch, source->start).buffer;
    const hr_ipc_cursor end = hr_ipc_skip_field(source->start, source->type);
    return (hr_buffer_span){first, hr_ipc_batch_locate(batch, end).buffer - first};
}

hr_ipc_range hr_arrow_column_range(const hr_arrow_file *file, const hr_ipc_batch *batch,
                                   uint32_t column) {
    const hr_arrow_source source = column_source(file, column);
    const hr_buffer_span own = own_buffers(&source, batch);
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    for (uint32_t i = 0; i < own.count; i++) {
        const hr_ipc_range buffer = hr_ipc_batch_buffer(batch, own.first + i);
        if (buffer.size_bytes > 0) {
            low = HR_MIN(low, buffer.offset);
            high = HR_MAX(high, buffer.offset + buffer.size_bytes);
        }
    }
    return low < high ? (hr_ipc_range){low - batch->body.offset, high - low} : (hr_ipc_range){0};
}

static uint32_t parent_of(const hr_arrow_source *source, uint32_t column) {
    return source->file->common.columns[column].parent;
}

static uint32_t validity_buffer(const hr_arrow_source *source, const hr_ipc_batch *batch,
                                uint32_t column) {
    return hr_ipc_batch_locate(batch, source->file->starts[column]).buffer;
}

uint32_t hr_arrow_slot_count(const hr_arrow_source *source, const hr_ipc_batch *batch) {
    uint32_t count = own_buffers(source, batch).count;
    for (uint32_t above = source->parent; above != HR_NO_PARENT; above = parent_of(source, above)) {
        count++;
    }
    return count;
}

uint32_t hr_arrow_slot_of(const hr_arrow_source *source, const hr_ipc_batch *batch,
                          uint32_t buffer) {
    const uint32_t first = hr_ipc_batch_locate(batch, source->start).buffer;
    if (buffer >= first) {
        return buffer - first;
    }
    uint32_t slot = own_buffers(source, batch).count;
    for (uint32_t above = source->parent; validity_buffer(source, batch, above) != buffer; slot++) {
        above = parent_of(source, above);
    }
    return slot;
}

hr_status hr_arrow_open_decoder(const hr_arrow_source *source, const hr_ipc_batch *batch,
                                uint64_t first_row, uint32_t row_count, hr_arena *scratch,
                                hr_decoder *out, hr_error *err) {
    HR_TRY(hr_decoder_open(out, batch, source->type, source->start, first_row, row_count, scratch,
                           err));
    for (uint32_t above = source->parent; above != HR_NO_PARENT; above = parent_of(source, above)) {
        HR_TRY(hr_decoder_enclose(out, source->file->starts[above], err));
    }
    return HR_OK;
}

// ---- Dictionaries ----

static hr_status list_in_type(const hr_arrow_source *source, const hr_type *type,
                              hr_dictionary_visitor *visit, void *context, hr_error *err) {
    if (type->kind != HR_TYPE_DICTIONARY) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            HR_TRY(list_in_type(source, type->fields[i].type, visit, context, err));
        }
        return HR_OK;
    }
    uint32_t last_run = 0;
    for (uint32_t i = 0; i < source->batch_count; i++) {
        const hr_unit unit =
            hr_arrow_dictionary_unit(source->file, type->dictionary_id, &source->batches[i]);
        // One that is replaced even within a unit is not likely to last.
        if (i == 0 || unit.group != last_run) {
            HR_TRY(visit(context, &unit, type->fields[0].type, i == 0, err));
        }
        last_run = unit.group;
    }
    return HR_OK;
}

hr_status hr_arrow_list_dictionaries(const hr_file *common, const hr_unit *unit,
                                     hr_dictionary_visitor *visit, void *context, hr_error *err) {
    const hr_arrow_source source = hr_arrow_unit_source(common, unit);
    return list_in_type(&source, source.type, visit, context, err);
}

static hr_code_book find_dictionary(void *context, int64_t id, const hr_ipc_batch *batch) {
    const hr_decoding *decoding = context;
    const hr_unit unit = hr_arrow_dictionary_unit(hr_arrow_file_of(decoding->file), id, batch);
    const hr_loaded_dictionary found = decoding->find_dictionary(decoding, &unit);
    return (hr_code_book){found.dictionary, found.entry_count};
}

hr_build_options hr_arrow_build_options(hr_decoding *decoding, hr_arena *arena) {
    return (hr_build_options){arena, find_dictionary, decoding};
}

// ---- Asking ----

static hr_status ask_buffer(hr_decoding *decoding, hr_ipc_range stored, packed_buffer *buffer,
                            hr_error *err) {
    buffer->stored_bytes = stored.size_bytes;
    return stored.size_bytes == 0 ? HR_OK
                                  : hr_decoding_request(decoding, stored.offset, stored.size_bytes,
                                                        HR_UNTIL_BUILT, &buffer->stored, err);
}

// A compressed buffer decodes only from its start, so one round brings all that could be wanted.
static hr_status ask_compressed(hr_decoding *decoding, const hr_arrow_source *source, piece *part,
                                hr_error *err) {
    const hr_ipc_batch *batch = part->decoder.batch;
    packed_buffer *next = part->buffers =
        HR_NEW(decoding->scratch, packed_buffer, hr_arrow_slot_count(source, batch), err);
    if (next == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_buffer_span own = own_buffers(source, batch);
    for (uint32_t i = 0; i < own.count; i++) {
        HR_TRY(ask_buffer(decoding, hr_ipc_batch_buffer(batch, own.first + i), next++, err));
    }
    for (uint32_t above = source->parent; above != HR_NO_PARENT; above = parent_of(source, above)) {
        const uint32_t buffer = validity_buffer(source, batch, above);
        HR_TRY(ask_buffer(decoding, hr_ipc_batch_buffer(batch, buffer), next++, err));
    }
    return HR_OK;
}

static hr_status ask_plain(hr_decoding *decoding, hr_decoder *decoder, hr_error *err) {
    HR_TRY(hr_decoder_plan(decoder, err));
    for (hr_want *want = decoder->wants; want != NULL; want = want->next) {
        const hr_ipc_range buffer = hr_ipc_batch_buffer(decoder->batch, want->buffer);
        HR_TRY(hr_want_check(want, buffer.size_bytes, err));
        const hr_lifetime lifetime = want->borrowed   ? HR_UNTIL_EVICTED
                                     : want->fleeting ? HR_UNTIL_NEXT_ASK
                                                      : HR_UNTIL_BUILT;
        HR_TRY(hr_decoding_request(decoding, buffer.offset + want->offset, want->size_bytes,
                                   lifetime, &want->data, err));
    }
    return HR_OK;
}

static hr_status start(hr_decoding *decoding, hr_error *err) {
    const hr_arrow_source source = hr_arrow_unit_source(decoding->file, &decoding->unit);
    unit_state *state = HR_NEW(decoding->scratch, unit_state, 1, err);
    piece *pieces =
        state == NULL ? NULL : HR_NEW(decoding->scratch, piece, source.batch_count, err);
    if (pieces == NULL) {
        return HR_NO_MEMORY;
    }
    *state = (unit_state){.source = source, .pieces = pieces};
    decoding->state = state;
    uint64_t total_rows = 0;
    for (uint32_t i = 0; i < source.batch_count; i++) {
        const hr_ipc_batch *batch = &source.batches[i];
        const uint64_t first_row = i == 0 ? source.first_row : 0;
        const uint64_t rows = HR_MIN(batch->rows - first_row, source.row_count - total_rows);
        total_rows += rows;
        if (total_rows > INT32_MAX) { // A scan refuses such a row group before it comes to this.
            return hr_fail(err, HR_UNSUPPORTED,
                           "a dictionary has %" PRIu64 " entries; the limit is %d", total_rows,
                           INT32_MAX);
        }
        if (rows == 0) {
            continue;
        }
        piece *part = &pieces[state->piece_count++];
        HR_TRY(hr_arrow_open_decoder(&source, batch, first_row, (uint32_t)rows, decoding->scratch,
                                     &part->decoder, err));
        if (batch->codec != HR_CODEC_NONE) {
            HR_TRY(ask_compressed(decoding, &source, part, err));
        }
    }
    return HR_OK;
}

hr_status hr_arrow_ask(hr_decoding *decoding, hr_error *err) {
    if (decoding->unit.kind == HR_UNIT_HEADERS) {
        return hr_arrow_ask_headers(decoding, err);
    }
    if (decoding->state == NULL) {
        HR_TRY(start(decoding, err));
    }
    const unit_state *state = decoding->state;
    decoding->is_last_round = true;
    for (uint32_t i = 0; i < state->piece_count; i++) {
        hr_decoder *decoder = &state->pieces[i].decoder;
        if (decoder->batch->codec == HR_CODEC_NONE && !decoder->planned) {
            HR_TRY(ask_plain(decoding, decoder, err));
            decoding->is_last_round &= decoder->planned;
        }
    }
    return HR_OK;
}

// ---- Building ----

static hr_status inflate_buffer(hr_inflater_pool *pool, hr_codec codec, packed_buffer *buffer,
                                hr_arena *arena, hr_error *err) {
    const size_t stored_bytes = buffer->stored_bytes;
    hr_codec_prefix prefix;
    HR_TRY(hr_codec_read_prefix(codec, buffer->stored, stored_bytes, &prefix, err));
    if (prefix.size_bytes == 0) {
        return HR_OK;
    }
    uint8_t *output = hr_arena_alloc(arena, prefix.size_bytes, err);
    if (output == NULL) {
        return HR_NO_MEMORY;
    }
    buffer->decoded = output;
    buffer->decoded_bytes = prefix.size_bytes;
    const uint8_t *payload = buffer->stored + HR_CODEC_PREFIX_BYTES;
    if (prefix.is_raw) {
        memcpy(output, payload, prefix.size_bytes);
        return HR_OK;
    }
    hr_inflater *inflater = NULL;
    HR_TRY(hr_inflater_pool_take(pool, codec, &inflater, err));
    const hr_status status = hr_inflate_whole(
        inflater, payload, stored_bytes - HR_CODEC_PREFIX_BYTES, output, prefix.size_bytes, err);
    hr_inflater_pool_return(pool, inflater);
    return status;
}

static hr_status inflate_piece(hr_decoding *decoding, const hr_arrow_source *source, piece *part,
                               hr_error *err) {
    hr_decoder *decoder = &part->decoder;
    while (!decoder->planned) {
        HR_TRY(hr_decoder_plan(decoder, err));
        for (hr_want *want = decoder->wants; want != NULL; want = want->next) {
            packed_buffer *buffer =
                &part->buffers[hr_arrow_slot_of(source, decoder->batch, want->buffer)];
            if (buffer->decoded == NULL) {
                hr_arena *arena = want->borrowed ? decoding->arena : decoding->scratch;
                HR_TRY(inflate_buffer(source->file->inflaters, decoder->batch->codec, buffer, arena,
                                      err));
            }
            HR_TRY(hr_want_check(want, buffer->decoded_bytes, err));
            want->data = buffer->decoded + want->offset;
        }
    }
    return HR_OK;
}

hr_status hr_arrow_build(hr_decoding *decoding, hr_error *err) {
    if (decoding->unit.kind == HR_UNIT_HEADERS) {
        return hr_arrow_build_headers(decoding, err);
    }
    const unit_state *state = decoding->state;
    const hr_build_options options = hr_arrow_build_options(decoding, decoding->arena);
    hr_vector *pieces = HR_NEW(decoding->arena, hr_vector, state->piece_count, err);
    if (pieces == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < state->piece_count; i++) {
        HR_TRY(inflate_piece(decoding, &state->source, &state->pieces[i], err));
        HR_TRY(hr_decoder_build(&state->pieces[i].decoder, &options, &pieces[i], err));
    }
    decoding->pieces = pieces;
    decoding->piece_count = state->piece_count;
    return HR_OK;
}
