#include "load/slice.h"

#include <string.h>

#include "load/disk/compression.h"
#include "vector/builder.h"
#include "vector/encode.h"
#include "zonemap/zone_maps.h"

#define COPY_ALIGNMENT 16
// Fewer rows than this fit the CPU's cache as they are, and a segment's padding would show.
#define PACKED_ROWS_MIN 4096
#define SAVED_SHARE_MIN 16 // A packed slice is kept if it saves one byte in so many.
// A smaller dictionary is copied, which packs its entries and leaves nothing else of its reads.
#define TAKEN_DICTIONARY_BYTES_MIN (4 * HR_MIB)

hr_slice *hr_slice_create(hr_memory *budget, uint64_t scan_id, hr_error *err) {
    hr_slice *slice = hr_alloc(budget, sizeof *slice, err);
    if (slice != NULL) {
        *slice = (hr_slice){
            .scan_id = scan_id, .arena = hr_arena_make(budget), .scratch = hr_arena_make(budget)};
        hr_gate_init(&slice->gate, 0);
    }
    return slice;
}

static void end_decoding(hr_slice *slice) {
    hr_fetch_release(slice->received);
    hr_fetch_release(slice->fetch);
    hr_arena_release(&slice->scratch);
    slice->received = slice->fetch = NULL;
    slice->decoding = NULL;
}

void hr_slice_reset(hr_slice *slice) {
    end_decoding(slice);
    hr_dictionary_release(slice->dictionary.dictionary);
    hr_arena_release(&slice->arena);
    slice->dictionary = (hr_loaded_dictionary){0};
    hr_packed_free(slice->arena.memory, slice->own_packed);
    slice->packed = slice->own_packed = NULL;
    slice->prefetched = NULL;
    slice->owns_dictionary = false;
    slice->other_bytes = 0;
}

void hr_slice_free(void *slice) {
    hr_slice *self = slice;
    hr_slice_reset(self);
    hr_gate_destroy(&self->gate);
    hr_free(self->arena.memory, self, sizeof *self);
}

hr_status hr_slice_begin(hr_slice *slice, const hr_file *file, const hr_unit *unit, hr_error *err) {
    if (slice->decoding != NULL) {
        return HR_OK;
    }
    slice->decoding = HR_NEW(&slice->scratch, hr_decoding, 1, err);
    if (slice->decoding == NULL) {
        return HR_NO_MEMORY;
    }
    *slice->decoding =
        (hr_decoding){.file = file,
                      .unit = *unit,
                      .arena = unit->kind == HR_UNIT_HEADERS ? &slice->scratch : &slice->arena,
                      .scratch = &slice->scratch,
                      .is_last_round = slice->is_from_disk};
    const hr_disk_unit *stored = slice->disk.unit;
    return slice->is_from_disk
               ? hr_decoding_request(slice->decoding, stored->offset, stored->size_bytes,
                                     hr_disk_unit_is_compressed(stored) ? HR_UNTIL_BUILT
                                                                        : HR_UNTIL_EVICTED,
                                     &slice->disk_bytes, err)
               : HR_OK;
}

hr_status hr_slice_ask(hr_slice *slice, hr_buffer *extents, hr_error *err) {
    hr_decoding *decoding = slice->decoding;
    while (!decoding->is_last_round && decoding->requests == NULL) {
        HR_TRY(decoding->file->format->ask(decoding, err));
    }
    for (hr_range_request *request = decoding->requests; request != NULL; request = request->next) {
        const hr_extent *extent = &request->extent;
        hr_buffer_append(extents, &extent, sizeof(void *));
    }
    hr_fetch_release(slice->received);
    slice->received = NULL;
    return hr_buffer_check(extents, err);
}

// ---- Receiving ----

static bool outlasts_build(const hr_slice *slice, const hr_range_request *request) {
    return request->lifetime == HR_UNTIL_EVICTED && slice->decoding->arena == &slice->arena;
}

// Moves small ranges out of the reads that brought them, so that the cache keeps no gaps.
static hr_status copy_out(hr_slice *slice, size_t total_bytes, hr_error *err) {
    uint8_t *next = hr_arena_alloc(&slice->arena, total_bytes, err);
    if (next == NULL) {
        return HR_NO_MEMORY;
    }
    for (const hr_range_request *request = slice->decoding->requests; request != NULL;
         request = request->next) {
        if (outlasts_build(slice, request) && !hr_fetch_can_adopt(slice->fetch, &request->extent)) {
            *request->data = memcpy(next, *request->data, request->extent.size_bytes);
            next += hr_align_up(request->extent.size_bytes, COPY_ALIGNMENT);
        }
    }
    return HR_OK;
}

hr_status hr_slice_receive(hr_slice *slice, const hr_store *store, hr_activity *activity,
                           hr_error *err) {
    hr_fetch *fetch = slice->fetch;
    hr_decoding *decoding = slice->decoding;
    HR_TRY(hr_fetch_settle(fetch, activity, err));
    slice->is_mapped = decoding->is_mapped = hr_fetch_is_mapped(fetch);
    size_t shared_bytes = 0;
    bool needed_for_build = false;
    for (const hr_range_request *request = decoding->requests; request != NULL;
         request = request->next) {
        *request->data = hr_fetch_data(fetch, &request->extent);
        if (!outlasts_build(slice, request)) {
            needed_for_build |= request->lifetime != HR_UNTIL_NEXT_ASK;
        } else if (hr_fetch_can_adopt(fetch, &request->extent)) {
            HR_TRY(
                hr_fetch_adopt(fetch, &request->extent, &slice->arena, &slice->other_bytes, err));
        } else {
            shared_bytes += hr_align_up(request->extent.size_bytes, COPY_ALIGNMENT);
        }
    }
    if (decoding->unit.kind == HR_UNIT_HEADERS) {
        HR_TRY(hr_fetch_hold(fetch, &slice->arena, err));
        slice->prefetched = fetch;
    } else if (needed_for_build) {
        HR_TRY(hr_fetch_hold(fetch, &slice->scratch, err));
    }
    if (shared_bytes > 0) {
        HR_TRY(store->keep_slices ? copy_out(slice, shared_bytes, err)
                                  : hr_fetch_hold(fetch, &slice->arena, err));
    }
    slice->received = fetch;
    slice->fetch = NULL;
    decoding->requests = NULL;
    return HR_OK;
}

// ---- Completing ----

// A base and its deltas become one flat vector.
static hr_status join_entries(hr_slice *slice, const hr_type *type, hr_error *err) {
    const hr_vector *pieces = slice->decoding->pieces;
    hr_dictionary *dictionary = slice->dictionary.dictionary;
    hr_builder *builder = NULL;
    HR_TRY(hr_builder_open_in(&dictionary->arena, type, &builder, err));
    for (uint32_t i = 0; i < slice->decoding->piece_count; i++) {
        HR_TRY(hr_builder_append(builder, &pieces[i], hr_rows_all(pieces[i].length), err));
        slice->dictionary.entry_count += pieces[i].length;
    }
    if (slice->dictionary.entry_count == 0) {
        HR_TRY(hr_builder_append_nulls(builder, 1, err));
    }
    dictionary->values = *hr_builder_vector(builder);
    hr_arena_release(&slice->arena);
    slice->other_bytes = hr_builder_size_bytes(builder);
    return HR_OK;
}

static void release_arena(void *arena) {
    hr_arena_release(arena);
}

// The dictionary takes the one piece as it is, with the slice's arena, which holds it.
static hr_status take_entries(hr_slice *slice, hr_error *err) {
    hr_dictionary *dictionary = slice->dictionary.dictionary;
    hr_arena *taken = HR_NEW(&dictionary->arena, hr_arena, 1, err);
    if (taken == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_arena_defer(&dictionary->arena, release_arena, taken, err));
    *taken = slice->arena;
    slice->arena = hr_arena_make(taken->memory);
    slice->other_bytes += taken->size_bytes;
    dictionary->values = *slice->decoding->pieces;
    slice->dictionary.entry_count = dictionary->values.length;
    return HR_OK;
}

// Every slice that uses the dictionary shares it. A copy of a large one might not fit beside it.
static hr_status complete_dictionary(hr_slice *slice, const hr_type *type, hr_error *err) {
    slice->dictionary.dictionary = hr_dictionary_create(slice->arena.memory, err);
    if (slice->dictionary.dictionary == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_decoding *decoding = slice->decoding;
    const bool is_taken =
        decoding->piece_count == 1 && decoding->pieces->encoding == HR_FLAT &&
        !hr_type_is_nested(type) && !slice->is_mapped &&
        slice->arena.size_bytes + slice->other_bytes >= TAKEN_DICTIONARY_BYTES_MIN;
    return is_taken ? take_entries(slice, err) : join_entries(slice, type, err);
}

// Strings that repeat are kept as codes, and the bytes that were read are let go.
static void encode_texts(hr_slice *slice, bool is_kept) {
    hr_arena arena = hr_arena_make(slice->arena.memory);
    const hr_vector *encoded = hr_encode_texts(slice->pieces, slice->piece_count, is_kept, &arena);
    if (encoded == NULL) {
        hr_arena_release(&arena);
        return;
    }
    hr_arena_release(&slice->arena);
    slice->arena = arena;
    slice->pieces = encoded;
    slice->owns_dictionary = true;
    slice->other_bytes = encoded->dictionary->arena.size_bytes;
}

hr_status hr_slice_complete(hr_slice *slice, const hr_store *store, const hr_type *type,
                            hr_error *err) {
    const hr_decoding *decoding = slice->decoding;
    slice->stored_bytes = decoding->stored_bytes;
    if (decoding->unit.kind == HR_UNIT_DICTIONARY) {
        return complete_dictionary(slice, type, err);
    }
    slice->pieces = decoding->pieces;
    slice->piece_count = decoding->piece_count;
    slice->row_count = 0;
    bool is_plain_text = slice->piece_count > 0;
    for (uint32_t i = 0; i < slice->piece_count; i++) {
        const hr_vector *piece = &slice->pieces[i];
        slice->row_count += piece->length;
        is_plain_text &= piece->storage == HR_STORAGE_BYTES && piece->encoding == HR_FLAT;
    }
    if (is_plain_text) {
        encode_texts(slice, store->keep_slices);
    }
    return HR_OK;
}

// For a packed slice, whose rows are like those of `model`.
static void set_outline(hr_slice *slice, const hr_vector *model, uint32_t row_count) {
    slice->outline = (hr_vector){.storage = model->storage,
                                 .encoding = model->encoding,
                                 .length = row_count,
                                 .code_bytes = model->code_bytes};
    if (model->encoding == HR_DICTIONARY) {
        slice->outline.dictionary = slice->dictionary.dictionary =
            hr_dictionary_retain(model->dictionary);
    }
    slice->pieces = &slice->outline;
    slice->piece_count = 1;
    slice->row_count = row_count;
}

hr_status hr_slice_complete_from_disk(hr_slice *slice, const hr_type *type,
                                      hr_dictionary *dictionary, hr_error *err) {
    hr_decoding *decoding = slice->decoding;
    const hr_disk_unit *stored = slice->disk.unit;
    if (XXH3_64bits(slice->disk_bytes, stored->size_bytes) != stored->checksum) {
        return hr_fail(err, HR_CORRUPT, "a segment of a disk column is damaged");
    }
    const hr_packed_shape shape = {.storage = hr_type_storage(type),
                                   .row_count = stored->row_count,
                                   .entry_count =
                                       dictionary != NULL ? dictionary->values.length : 0,
                                   .is_text = hr_type_value(type)->kind == HR_TYPE_STRING};
    hr_bytes segment = {(const char *)slice->disk_bytes, stored->size_bytes};
    HR_TRY(hr_disk_unit_is_compressed(stored)
               ? hr_disk_expand(segment, &slice->arena, &segment, err)
               : HR_OK);
    const hr_packed *packed = NULL;
    HR_TRY(hr_packed_open(segment.data, segment.size, shape, &packed, err));
    slice->stored_bytes = stored->size_bytes;
    if (decoding->unit.kind == HR_UNIT_DICTIONARY) {
        decoding->pieces = &slice->outline;
        decoding->piece_count = 1;
        HR_TRY(hr_packed_unpack(packed, NULL, 0, stored->row_count, &slice->arena, &slice->outline,
                                err));
        return complete_dictionary(slice, hr_type_value(type), err);
    }
    hr_vector first;
    HR_TRY(hr_packed_unpack(packed, dictionary, 0, 1, &slice->scratch, &first, err));
    slice->packed = packed;
    set_outline(slice, &first, stored->row_count);
    return HR_OK;
}

static size_t size_of(const hr_slice *slice) {
    return sizeof *slice + slice->arena.size_bytes + slice->other_bytes +
           (slice->own_packed != NULL ? hr_packed_size_bytes(slice->own_packed) : 0);
}

// Makes `to`, which may be `from`, hold the rows of `from` packed. False if that fails.
static bool pack_rows(const hr_slice *from, hr_pack_goal goal, hr_slice *to) {
    hr_error unheeded;
    if (hr_pack(from->pieces, from->piece_count, goal, from->arena.memory, &to->own_packed,
                &unheeded) != HR_OK) {
        return false;
    }
    to->packed = to->own_packed;
    set_outline(to, from->pieces, from->row_count);
    to->stored_bytes = from->stored_bytes;
    to->owns_dictionary = from->owns_dictionary;
    to->other_bytes = from->owns_dictionary ? from->other_bytes : 0;
    hr_arena_release(&to->arena);
    return true;
}

void hr_slice_publish(hr_slice *slice, const hr_store *store, hr_pin *pin) {
    const hr_unit unit = slice->decoding->unit;
    end_decoding(slice);
    const bool has_values = unit.kind == HR_UNIT_VALUES && slice->packed == NULL;
    if (store->keep_slices && has_values) {
        hr_zone_maps_learn(store->zone_maps, &unit, slice->pieces, slice->piece_count);
    }
    // A mapped slice takes next to none of the budget, and a packed copy would.
    if (has_values && !slice->is_mapped && hr_can_pack(slice->pieces, slice->piece_count)) {
        if (store->packs_at_once) {
            (void)pack_rows(slice, unit.column % 2 == 0 ? HR_PACK_FOR_SIZE : HR_PACK_FOR_SPEED,
                            slice);
        } else {
            slice->awaits_packing = slice->row_count >= PACKED_ROWS_MIN;
        }
    }
    hr_pin_finish(pin, size_of(slice));
    slice->ready = true;
}

void hr_slice_pack(hr_pin *pin, hr_pack_goal goal) {
    hr_slice *plain = hr_pin_payload(pin);
    if (!atomic_exchange(&plain->awaits_packing, false)) {
        return;
    }
    hr_error unheeded;
    hr_slice *packed = hr_slice_create(plain->arena.memory, plain->scan_id, &unheeded);
    if (packed == NULL) {
        return;
    }
    // Split floats may save little room, but a filter reads only a part of them.
    const bool has_floats =
        plain->pieces->encoding == HR_FLAT && hr_storage_is_float(plain->pieces->storage);
    const size_t size_max = size_of(plain) - size_of(plain) / SAVED_SHARE_MIN;
    if (pack_rows(plain, goal, packed) && (has_floats || size_of(packed) <= size_max)) {
        packed->ready = true;
        hr_pin_replace(pin, packed, size_of(packed));
    } else {
        hr_slice_free(packed);
    }
}
