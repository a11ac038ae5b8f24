#include "load/load.h"

#include <string.h>

#include "load/disk/filler.h"
#include "load/packer.h"

// One pinned slice. The dictionaries that a slice needs come before it.
typedef struct {
    hr_unit unit;
    const hr_type *type;
    hr_pin pin;
    hr_slice *slice;
    hr_disk_place disk;  // For a slice that it makes.
    uint32_t column;     // The column that it is of, or for.
    uint32_t first_need; // The first item that was added for that column's unit.
    uint32_t next;       // The column's next unit, or HR_NO_ITEM.
    uint32_t used_rows;
    bool is_sequential;
    bool is_new;
    bool is_from_disk; // The slice was, when it was pinned.
    bool has_asked;    // During a pass, which holds its gate until the fetch has started.
} load_item;

// What one pass over the items found.
typedef struct {
    hr_buffer extents;
    bool finish;
    bool has_moved; // Another pass may get further.
    bool has_work_left;
    bool is_spoiled;
    hr_gate *shut_gate;
    hr_fetch *shut_fetch; // Retained, if the gate is its.
} pass;

static load_item *items_of(const hr_load *load) {
    return (load_item *)load->items.data;
}

static uint32_t item_count(const hr_load *load) {
    return (uint32_t)(load->items.size / sizeof(load_item));
}

void hr_load_init(hr_load *load, hr_load_context *context) {
    const hr_buffer empty = hr_buffer_make(context->store->memory);
    *load = (hr_load){.context = context, .items = empty, .expected = empty};
}

static void stop_watching(hr_load *load) {
    hr_watcher_stop(&load->watcher);
    hr_fetch_release(load->watched);
    load->watched = NULL;
}

// Even a statement that keeps nothing keeps a unit until its morsels have used all the rows.
static void release_item(const hr_load *load, load_item *item) {
    hr_slice *slice = item->slice;
    const bool was_used = item->used_rows > 0 && slice->ready;
    if (was_used && load->context->store->keep_slices) {
        hr_packer_release(load->context->store, &item->pin, load->context->scan_id);
        return;
    }
    if (was_used) {
        const uint64_t used_before = atomic_fetch_add(&slice->used_rows, item->used_rows);
        item->pin.keep = used_before + item->used_rows < slice->row_count;
        item->pin.discard = !item->pin.keep;
    }
    hr_pin_release(&item->pin);
}

void hr_load_clear(hr_load *load) {
    stop_watching(load);
    for (uint32_t i = item_count(load); i-- > 0;) {
        release_item(load, &items_of(load)[i]);
    }
    hr_buffer_release(&load->items);
    hr_buffer_release(&load->expected);
}

// The first unit of a column, from `item` on, that is not ready; or HR_NO_ITEM.
static uint32_t find_unready(const hr_load *load, uint32_t item) {
    while (item != HR_NO_ITEM && items_of(load)[item].slice->ready) {
        item = items_of(load)[item].next;
    }
    return item;
}

bool hr_load_has_column(const hr_load *load, uint32_t item) {
    return find_unready(load, item) == HR_NO_ITEM;
}

const hr_slice *hr_load_slice(const hr_load *load, uint32_t item) {
    return items_of(load)[item].slice;
}

void hr_load_seek(const hr_load *load, hr_load_cursor *cursor, uint64_t row) {
    const load_item *item = &items_of(load)[cursor->item];
    while (row >= hr_unit_end(&item->unit)) {
        *cursor = (hr_load_cursor){.item = item->next};
        item = &items_of(load)[cursor->item];
    }
    HR_ASSERT(row - item->unit.first_row < item->slice->row_count);
    if (cursor->piece == NULL) {
        cursor->piece = item->slice->pieces;
        cursor->packed = item->slice->packed;
        cursor->first_row = item->unit.first_row;
    }
    while (row - cursor->first_row >= cursor->piece->length) {
        cursor->first_row += cursor->piece++->length;
    }
}

void hr_load_prefer_packed(const hr_load *load, uint32_t item) {
    for (; item != HR_NO_ITEM; item = items_of(load)[item].next) {
        hr_slice *slice = items_of(load)[item].slice;
        // Values of one or two bytes are read as soon as they could be unpacked.
        if (slice->awaits_packing && slice->pieces->encoding == HR_FLAT &&
            hr_vector_row_bytes(slice->pieces) > sizeof(uint16_t)) {
            slice->scans_faster_packed = true;
        }
    }
}

bool hr_load_is_mapped(const hr_load *load) {
    bool is_mapped = false;
    for (uint32_t i = 0; i < item_count(load); i++) {
        is_mapped |= items_of(load)[i].slice->is_mapped;
    }
    return is_mapped;
}

uint64_t hr_load_hit_bytes(const hr_load *load) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < item_count(load); i++) {
        const load_item *item = &items_of(load)[i];
        const hr_slice *slice = item->slice;
        if (item->used_rows > 0 && slice->scan_id != load->context->scan_id) {
            total += slice->stored_bytes * item->used_rows / slice->row_count;
        }
    }
    return total;
}

// ---- Pinning ----

// Looks from `end` back to `first`, since neighbouring batches mostly share their dictionaries.
static const load_item *find_item(const hr_load *load, uint32_t first, uint32_t end,
                                  const hr_unit *unit) {
    for (uint32_t i = end; i-- > first;) {
        if (memcmp(&items_of(load)[i].unit, unit, sizeof *unit) == 0) {
            return &items_of(load)[i];
        }
    }
    return NULL;
}

static hr_status pin_slice(const hr_load_context *context, load_item *added, hr_error *err) {
    const hr_store *store = context->store;
    if (added->pin.entry == NULL &&
        !hr_cache_pin_existing(store->cache, &added->unit, &added->pin)) {
        hr_slice *fresh = hr_slice_create(store->memory, context->scan_id, err);
        if (fresh == NULL) {
            return HR_NO_MEMORY;
        }
        fresh->disk = added->disk;
        fresh->is_from_disk = added->disk.unit != NULL;
        const hr_status status =
            hr_cache_pin(store->cache, &added->unit, &added->pin, fresh, hr_slice_free, err);
        added->is_new = status == HR_OK && hr_pin_payload(&added->pin) == fresh;
        if (!added->is_new) {
            hr_slice_free(fresh);
        }
        HR_TRY(status);
    }
    added->slice = hr_pin_payload(&added->pin);
    added->is_from_disk = added->slice->is_from_disk;
    return HR_OK;
}

static hr_status add_item(hr_load *load, load_item added, hr_error *err);

// A unit of a load, while its dictionaries are being added or looked for.
typedef struct {
    hr_load *load;
    const load_item *item;
} dictionary_user;

static load_item make_dictionary(const hr_load *load, const load_item *user, const hr_unit *unit,
                                 const hr_type *type, bool may_recur) {
    // Even a statement that keeps nothing keeps the dictionary of a column that has more units.
    const bool has_more_users =
        load->file->group_count > 1 || user->unit.row_count != HR_WHOLE_GROUP;
    return (load_item){
        .unit = *unit,
        .type = type,
        .pin = {.scan_bytes = user->pin.scan_bytes,
                .keep = user->pin.keep || (has_more_users && may_recur)},
        .column = user->column,
        .first_need = user->first_need,
    };
}

static hr_status add_dictionary(void *context, const hr_unit *unit, const hr_type *type,
                                bool may_recur, hr_error *err) {
    hr_load *load = ((const dictionary_user *)context)->load;
    const load_item *user = ((const dictionary_user *)context)->item;
    return find_item(load, user->first_need, item_count(load), unit) == NULL
               ? add_item(load, make_dictionary(load, user, unit, type, may_recur), err)
               : HR_OK;
}

// It is named by the checksum of its column's index, and so is none of the format's.
static hr_status add_disk_dictionary(hr_load *load, const load_item *user, hr_error *err) {
    hr_disk_column *column = user->slice->disk.column;
    const hr_disk_unit *codes = user->slice->disk.unit;
    const hr_disk_unit *entries = hr_disk_column_dictionary(column, codes);
    if (entries == NULL) {
        return HR_OK;
    }
    const hr_unit unit = {.file_id = load->file->id,
                          .first_row = column->footer.checksum,
                          .row_count = codes->dictionary,
                          .group = UINT32_MAX,
                          .column = user->column,
                          .kind = HR_UNIT_DICTIONARY};
    const bool may_recur = column->footer.dictionary_count < column->footer.unit_count;
    load_item dictionary = make_dictionary(load, user, &unit, user->type, may_recur);
    dictionary.disk = (hr_disk_place){column, entries};
    return add_item(load, dictionary, err);
}

static hr_status add_item(hr_load *load, load_item added, hr_error *err) {
    HR_TRY(pin_slice(load->context, &added, err));
    const hr_file_format *format = load->file->format;
    hr_status status = HR_OK;
    const bool has_needs = !added.slice->ready && added.unit.kind != HR_UNIT_HEADERS;
    if (has_needs && added.is_from_disk) {
        status = add_disk_dictionary(load, &added, err);
    } else if (has_needs && format->list_dictionaries != NULL) {
        dictionary_user user = {load, &added};
        status = format->list_dictionaries(load->file, &added.unit, add_dictionary, &user, err);
    }
    if (status == HR_OK) {
        added.next = HR_NO_ITEM;
        hr_buffer_append(&load->items, &added, sizeof added);
        status = hr_buffer_check(&load->items, err);
    }
    if (status != HR_OK) {
        hr_pin_release(&added.pin);
    }
    return status;
}

hr_status hr_load_add_headers(hr_load *load, const hr_file *file, uint32_t group, bool *is_added,
                              hr_error *err) {
    HR_ASSERT(item_count(load) == 0);
    load->file = file;
    load_item headers = {.unit = {.file_id = file->id, .group = group, .kind = HR_UNIT_HEADERS}};
    // Another morsel may just have read them, and then the columns' bytes are to be had there.
    uint64_t rows = 0;
    *is_added = !hr_file_count_group(file, group, &rows) ||
                hr_cache_pin_existing(load->context->store->cache, &headers.unit, &headers.pin);
    return *is_added ? add_item(load, headers, err) : HR_OK;
}

void hr_load_expect(hr_load *load, uint32_t column) {
    if (hr_disk_column_of(load->file, column) == NULL) {
        hr_buffer_append(&load->expected, &column, sizeof column); // A failure only costs a read.
    }
}

hr_status hr_load_add(hr_load *load, const hr_file *file, const hr_unit_plan *plan,
                      uint32_t used_rows, uint32_t *item, bool *is_new, hr_error *err) {
    hr_disk_column *disk = hr_disk_column_of(file, plan->unit.column);
    const load_item values = {
        .unit = plan->unit,
        .type = file->columns[plan->unit.column].type,
        .pin = {.scan_bytes = load->context->scan_bytes, .keep = load->context->store->keep_slices},
        .disk = {disk, hr_disk_column_find(disk, &plan->unit)},
        .column = plan->unit.column,
        .first_need = item_count(load),
        .used_rows = used_rows,
        .is_sequential = plan->is_sequential,
    };
    load->file = file;
    HR_TRY(add_item(load, values, err));
    if (*item != HR_NO_ITEM) {
        items_of(load)[*item].next = item_count(load) - 1;
    }
    *item = item_count(load) - 1;
    *is_new |= items_of(load)[*item].is_new;
    return HR_OK;
}

// ---- Building ----

static hr_loaded_dictionary find_dictionary(const hr_decoding *decoding, const hr_unit *unit) {
    const dictionary_user *user = decoding->finder;
    const uint32_t end = (uint32_t)(user->item - items_of(user->load));
    const load_item *found = find_item(user->load, user->item->first_need, end, unit);
    HR_ASSERT(found != NULL);
    return found->slice->dictionary;
}

static bool has_dictionaries(const hr_load *load, const load_item *user) {
    for (const load_item *need = items_of(load) + user->first_need; need < user; need++) {
        if (!need->slice->ready) {
            return false;
        }
    }
    return true;
}

// A column's vectors point at their dictionaries, which the cache may evict first.
static hr_status hold_dictionaries(const hr_load *load, const load_item *user, hr_error *err) {
    if (user->unit.kind != HR_UNIT_VALUES) {
        return HR_OK;
    }
    for (const load_item *need = items_of(load) + user->first_need; need < user; need++) {
        HR_TRY(hr_dictionary_hold(need->slice->dictionary.dictionary, &user->slice->arena, err));
    }
    return HR_OK;
}

// A damaged slice is more likely a file being rewritten, which is the better thing to say.
static hr_status explain(const hr_load *load, const load_item *failed, hr_status status,
                         hr_error *err) {
    const hr_file *file = load->file;
    if (status == HR_CORRUPT) {
        HR_TRY(hr_io_file_check_unchanged(file->io, err));
    }
    if ((status == HR_CORRUPT || status == HR_UNSUPPORTED) &&
        failed->unit.kind != HR_UNIT_HEADERS) {
        hr_error_prefix(err, "%s: %scolumn \"%s\"", file->path,
                        failed->unit.kind == HR_UNIT_VALUES ? "" : "the dictionary of ",
                        file->schema->fields[file->columns[failed->column].field].name);
    }
    return status;
}

// Makes the slice ready: from the bytes that it has received, or else with the decoders of `lease`,
// which may set *is_waiting instead.
static hr_status build_item(hr_load *load, load_item *built, hr_decoder_lease *lease,
                            bool *is_waiting, hr_error *err) {
    hr_load_context *context = load->context;
    hr_slice *slice = built->slice;
    const dictionary_user user = {load, built};
    slice->decoding->find_dictionary = find_dictionary;
    slice->decoding->finder = &user;
    const hr_status status = lease == NULL
                                 ? load->file->format->build(slice->decoding, err)
                                 : hr_decoders_run(lease, slice->decoding, &context->reader,
                                                   context->block_bytes, is_waiting, err);
    slice->decoding->finder = NULL;
    if (status != HR_OK || *is_waiting) {
        return status;
    }
    HR_TRY(hr_slice_complete(slice, context->store, built->type, err));
    HR_TRY(hold_dictionaries(load, built, err));
    if (slice->is_mapped) {
        HR_TRY(hr_io_file_check_unchanged(load->file->io, err));
    }
    hr_slice_publish(slice, context->store, &built->pin);
    if (built->unit.kind == HR_UNIT_VALUES && context->store->keep_slices) {
        hr_filler_note_read(context->store->filler, load->file, built->column, slice->row_count);
    }
    return HR_OK;
}

// The one item that it may need is its dictionary.
static hr_status build_from_disk(const hr_load *load, load_item *built, hr_error *err) {
    hr_slice *slice = built->slice;
    hr_dictionary *dictionary = slice->disk.unit->dictionary != HR_DISK_NO_DICTIONARY
                                    ? items_of(load)[built->first_need].slice->dictionary.dictionary
                                    : NULL;
    HR_TRY(hr_slice_complete_from_disk(slice, built->type, dictionary, err));
    hr_slice_publish(slice, load->context->store, &built->pin);
    return HR_OK;
}

// ---- Advancing ----

static void wait_for(pass *turn, hr_gate *gate, hr_fetch *fetch) {
    if (turn->shut_gate == NULL) {
        turn->shut_gate = gate;
        turn->shut_fetch = fetch == NULL ? NULL : hr_fetch_retain(fetch);
    }
}

// Each disk column is a file of its own, so its read joins no other.
static hr_status fetch_from_disk(const hr_load *load, hr_slice *slice, hr_error *err) {
    hr_io_file *io = NULL;
    HR_TRY(hr_disk_column_use(slice->disk.column, load->context->store->io, &io, err));
    hr_extent *extent = &slice->decoding->requests->extent;
    const hr_status status =
        hr_fetch_start(&load->context->reader, io, &extent, 1, NULL, &slice->fetch, err);
    hr_io_file_release(io);
    return status;
}

// With the slice's gate held.
static hr_status step_item(hr_load *load, load_item *stepped, pass *turn, hr_error *err) {
    hr_slice *slice = stepped->slice;
    if (slice->fetch != NULL && !hr_gate_is_open(hr_fetch_gate(slice->fetch))) {
        wait_for(turn, hr_fetch_gate(slice->fetch), slice->fetch);
        return HR_OK;
    }
    if (slice->fetch != NULL) {
        if (!turn->finish && (slice->decoding->is_last_round || hr_fetch_is_local(slice->fetch))) {
            turn->has_work_left = true;
            return HR_OK;
        }
        const hr_status status =
            hr_slice_receive(slice, load->context->store, load->context->reader.activity, err);
        if (status == HR_CANCELLED) {
            hr_slice_reset(slice); // The reads were another query's, so they are started again.
        } else {
            HR_TRY(status);
        }
    }
    const size_t asked_before = turn->extents.size;
    HR_TRY(hr_slice_begin(slice, load->file, &stepped->unit, err));
    if (stepped->is_from_disk && slice->decoding->requests != NULL) {
        turn->has_moved = true;
        return fetch_from_disk(load, slice, err);
    }
    slice->decoding->expected_columns = (const uint32_t *)load->expected.data;
    slice->decoding->expected_count = load->expected.size / sizeof(uint32_t);
    HR_TRY(hr_slice_ask(slice, &turn->extents, err));
    stepped->has_asked = turn->extents.size > asked_before;
    if (stepped->has_asked) {
        return HR_OK;
    }
    if (!turn->finish || !has_dictionaries(load, stepped)) {
        turn->has_work_left = true;
        return HR_OK;
    }
    turn->has_moved = true;
    bool is_waiting = false;
    return stepped->is_from_disk ? build_from_disk(load, stepped, err)
                                 : build_item(load, stepped, NULL, &is_waiting, err);
}

// The same for an item that counts on a disk column. If that is dropped, a unit of values is left
// to be read from the file; a dictionary is of no more use, and goes with its last pin.
static hr_status step_disk_item(hr_load *load, load_item *stepped, pass *turn, hr_error *err) {
    hr_slice *slice = stepped->slice;
    if (slice->is_from_disk && !slice->disk.column->is_dropped) {
        const hr_status status = step_item(load, stepped, turn, err);
        if (!hr_disk_column_drop_for(slice->disk.column, status)) {
            return status;
        }
    }
    if (slice->is_from_disk) {
        hr_slice_reset(slice);
        slice->is_from_disk = stepped->unit.kind != HR_UNIT_VALUES;
    }
    turn->is_spoiled = true;
    return HR_OK;
}

static hr_status step_items(hr_load *load, pass *turn, hr_error *err) {
    for (uint32_t i = 0; i < item_count(load); i++) {
        load_item *stepped = &items_of(load)[i];
        hr_slice *slice = stepped->slice;
        if ((stepped->is_sequential && !stepped->is_from_disk) || slice->ready) {
            continue;
        }
        if (!hr_gate_try_hold(&slice->gate)) {
            wait_for(turn, &slice->gate, NULL);
            continue;
        }
        const hr_status status = slice->ready            ? HR_OK
                                 : stepped->is_from_disk ? step_disk_item(load, stepped, turn, err)
                                                         : step_item(load, stepped, turn, err);
        if (status != HR_OK) {
            hr_slice_reset(slice);
            stepped->has_asked = false;
        }
        if (!stepped->has_asked) {
            hr_gate_let_go(&slice->gate);
        }
        HR_TRY(explain(load, stepped, status, err));
    }
    return HR_OK;
}

// Takes each slice one step, and starts one fetch for all that they ask for.
static hr_status run_pass(hr_load *load, pass *turn, hr_error *err) {
    hr_status status = step_items(load, turn, err);
    hr_fetch *fetch = NULL;
    if (status == HR_OK && turn->extents.size > 0) {
        const hr_slice *first = items_of(load)->slice;
        status =
            hr_fetch_start(&load->context->reader, load->file->io, (hr_extent **)turn->extents.data,
                           turn->extents.size / sizeof(hr_extent *),
                           first->ready ? first->prefetched : NULL, &fetch, err);
        turn->has_moved = true;
    }
    for (uint32_t i = 0; i < item_count(load); i++) {
        load_item *stepped = &items_of(load)[i];
        if (stepped->has_asked) {
            if (fetch == NULL) {
                hr_slice_reset(stepped->slice);
            } else {
                stepped->slice->fetch = hr_fetch_retain(fetch);
            }
            stepped->has_asked = false;
            hr_gate_let_go(&stepped->slice->gate);
        }
    }
    hr_fetch_release(fetch);
    hr_buffer_release(&turn->extents);
    return status;
}

hr_status hr_load_advance(hr_load *load, bool finish, hr_load_state *state, hr_error *err) {
    stop_watching(load);
    for (;;) {
        pass turn = {.extents = hr_buffer_make(load->context->store->memory), .finish = finish};
        const hr_status status = run_pass(load, &turn, err);
        const bool has_stopped = status == HR_OK && !turn.has_moved && !turn.is_spoiled;
        if (has_stopped && turn.shut_gate != NULL &&
            hr_gate_watch(turn.shut_gate, &load->watcher)) {
            load->watched = turn.shut_fetch;
            *state = HR_LOAD_WAITING;
            return HR_OK;
        }
        hr_fetch_release(turn.shut_fetch);
        HR_TRY(status);
        if (turn.is_spoiled) {
            *state = HR_LOAD_SPOILED;
            return HR_OK;
        }
        if (has_stopped && turn.shut_gate == NULL) {
            HR_ASSERT(!finish || !turn.has_work_left);
            *state = turn.has_work_left ? HR_LOAD_ARRIVED : HR_LOAD_READY;
            return HR_OK;
        }
    }
}

hr_status hr_load_decode_next(hr_load *load, uint32_t item, hr_decoder_lease *lease,
                              bool *is_waiting, hr_error *err) {
    *is_waiting = false;
    item = find_unready(load, item);
    if (item == HR_NO_ITEM) {
        return HR_OK;
    }
    load_item *next = &items_of(load)[item];
    HR_TRY(
        hr_decoders_enter(lease, load->context->store, load->file, &next->unit, is_waiting, err));
    if (*is_waiting) {
        return HR_OK;
    }
    hr_status status = HR_OK;
    if (!next->slice->ready) {
        status = hr_slice_begin(next->slice, load->file, &next->unit, err);
        status = status == HR_OK ? build_item(load, next, lease, is_waiting, err) : status;
        if (status != HR_OK) {
            hr_slice_reset(next->slice);
        }
    }
    hr_decoders_leave(lease);
    return explain(load, next, status, err);
}
