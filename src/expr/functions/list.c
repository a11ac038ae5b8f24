#include "expr/functions/list.h"

#include "expr/local_time.h"
#include "expr/typing.h"
#include "vector/gather.h"

bool hr_site_accept_list(hr_site *site, uint32_t argument) {
    const hr_type *type = hr_site_type(site, argument);
    if (type->kind == HR_TYPE_NULL) {
        return hr_site_cast(site, argument, hr_site_list_of(site, type));
    }
    return type->kind == HR_TYPE_LIST || hr_site_mismatch(site) != NULL;
}

// Stands for any item of a list while types are worked out.
static const hr_expr *any_item(hr_site *site, uint32_t list) {
    return hr_site_accept_list(site, list)
               ? hr_expr_column(site->builder, 0, NULL, hr_site_item_type(site, list),
                                site->arguments[list]->position)
               : NULL;
}

static bool cast_items(hr_site *site, uint32_t list, const hr_type *item) {
    return item != NULL &&
           (hr_relabels_locally(site->builder, hr_site_item_type(site, list), item) ||
            hr_site_cast(site, list, hr_site_list_of(site, item)));
}

const hr_type *hr_site_unify_lists(hr_site *site) {
    const hr_expr **items =
        HR_NEW(site->builder->arena, const hr_expr *, site->count, site->builder->err);
    for (uint32_t i = 0; i < site->count; i++) {
        if (items == NULL || (items[i] = any_item(site, i)) == NULL) {
            return NULL;
        }
    }
    const hr_type *common =
        hr_expr_common_type(site->builder, items, site->count, site->function->name);
    for (uint32_t i = 0; i < site->count; i++) {
        if (!cast_items(site, i, common)) {
            return NULL;
        }
    }
    return common;
}

const hr_type *hr_site_unify_item(hr_site *site, uint32_t list, uint32_t item) {
    const hr_expr *values[] = {any_item(site, list), site->arguments[item]};
    const hr_type *common = hr_expr_common_type(site->builder, values, 2, site->function->name);
    return cast_items(site, list, common) && hr_site_cast(site, item, common) ? common : NULL;
}

const hr_expr *hr_site_finish_list(hr_site *site, hr_routine routine) {
    if (!hr_site_accept_list(site, 0)) {
        return NULL;
    }
    return hr_site_finish(site, hr_site_list_of(site, hr_site_type(site, 0)->fields[0].type),
                          routine);
}

// For flat items. Most strings that differ do so in their size or their last byte.
static uint32_t find_text(const hr_vector *items, hr_list_entry list, hr_bytes wanted) {
    const hr_bytes *texts = items->data;
    const size_t size = wanted.size;
    for (uint32_t place = list.offset; place < list.offset + list.size; place++) {
        if (texts[place].size == size && texts[place].data[size - 1] == wanted.data[size - 1] &&
            memcmp(texts[place].data, wanted.data, size) == 0 && hr_vector_is_valid(items, place)) {
            return place;
        }
    }
    return HR_NO_ITEM;
}

uint32_t hr_list_find(const hr_vector *items, hr_list_entry list, const hr_vector *wanted,
                      uint32_t row) {
    if (items->storage == HR_STORAGE_BYTES && items->encoding == HR_FLAT &&
        hr_vector_is_valid(wanted, row)) {
        uint32_t at = row;
        const hr_bytes *values = hr_vector_resolve(wanted, &at)->data;
        // Any more work than this must pass checkpoints.
        if (values[at].size > 0 && (uint64_t)values[at].size * list.size < HR_KIB) {
            return find_text(items, list, values[at]);
        }
    }
    for (uint32_t i = 0; i < list.size && !hr_vector_walk_must_stop(1); i++) {
        if (hr_vector_compare(items, list.offset + i, wanted, row) == 0) {
            return list.offset + i;
        }
    }
    return HR_NO_ITEM;
}

hr_status hr_list_add_nulls(const hr_call *call, const uint8_t *kept, hr_vector *vector) {
    if (kept == NULL) {
        return HR_OK;
    }
    const uint32_t length = vector->length;
    if (vector->encoding == HR_CONSTANT) {
        HR_TRY(hr_vector_flatten(vector, hr_rows_all(length), call->arena, vector, call->err));
    }
    uint8_t *validity = HR_NEW(call->arena, uint8_t, hr_bits_size(length), call->err);
    hr_vector *fields = HR_NEW(call->arena, hr_vector, vector->child_count, call->err);
    if (validity == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < hr_bits_size(length); i++) {
        validity[i] = kept[i] & (vector->validity != NULL ? vector->validity[i] : 0xff);
    }
    vector->validity = validity;
    if (vector->storage == HR_STORAGE_STRUCT) { // A field under a null struct is itself null.
        for (uint32_t i = 0; i < vector->child_count; i++) {
            fields[i] = vector->children[i];
            fields[i].length = length;
            HR_TRY(hr_list_add_nulls(call, kept, &fields[i]));
        }
        vector->children = fields;
    }
    return HR_OK;
}

hr_status hr_list_take(const hr_call *call, const hr_type *type, const hr_vector *items,
                       uint32_t *places, uint32_t count, hr_vector *out) {
    uint8_t *found = HR_NEW(call->arena, uint8_t, hr_bits_size(count), call->err);
    if (found == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t found_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (places[i] == HR_NO_ITEM) {
            places[i] = 0;
        } else {
            hr_bit_set(found, i);
            found_count++;
        }
    }
    HR_TRY(hr_checkpoint(count, call->err));
    if (found_count == 0) {
        HR_TRY(hr_vector_null(type, count, call->arena, out, call->err));
        return hr_vector_flatten(out, hr_rows_all(count), call->arena, out, call->err);
    }
    HR_TRY(hr_vector_gather(items, (hr_rows){places, count}, call->arena, out, call->err));
    return hr_list_add_nulls(call, found_count == count ? NULL : found, out);
}

hr_status hr_list_pack_entries(const hr_call *call, const hr_vector *lists, hr_list_entry **entries,
                               uint32_t *total) {
    *entries = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    if (*entries == NULL) {
        return HR_NO_MEMORY;
    }
    *total = 0;
    for (uint32_t row = 0; row < call->count; row++) {
        const uint32_t size =
            hr_vector_is_valid(lists, row) ? ((const hr_list_entry *)lists->data)[row].size : 0;
        HR_TRY(hr_check_growth(*total, size, call->err));
        (*entries)[row] = (hr_list_entry){*total, size};
        *total += size;
    }
    return HR_OK;
}

hr_status hr_list_vector(const hr_call *call, const hr_list_entry *lists, const uint8_t *validity,
                         const hr_vector *items, hr_vector *out) {
    hr_vector *child = HR_NEW(call->arena, hr_vector, 1, call->err);
    if (child == NULL) {
        return HR_NO_MEMORY;
    }
    *child = *items;
    *out = (hr_vector){.storage = HR_STORAGE_LIST,
                       .length = call->count,
                       .validity = validity,
                       .data = lists,
                       .children = child,
                       .child_count = 1};
    return HR_OK;
}

// What the rows have added, in the call's arena.
typedef struct {
    hr_list_entry *lists;
    const uint8_t *validity;
    void *items;
    uint32_t item_count;
} collection;

size_t hr_list_work(const hr_call *call, uint32_t row) {
    size_t work = 1;
    for (uint32_t i = 0; i < call->argument_count; i++) {
        work += call->arguments[i].storage == HR_STORAGE_LIST ? hr_list_at(call, i, row).size : 0;
    }
    return work;
}

static hr_status fill_rows(hr_call *call, hr_row_function *fill, size_t item_bytes,
                           collection *out) {
    const hr_buffer *added = call->out;
    for (uint32_t row = 0; row < call->count; row++) {
        if (hr_bit_get(call->validity, row)) {
            HR_TRY(fill(call, row));
            call->text->size = 0;
            HR_TRY(hr_buffer_check(added, call->err));
            const size_t size = added->size / item_bytes - out->item_count;
            HR_TRY(hr_check_growth(out->item_count, size, call->err));
            HR_TRY(hr_checkpoint(size + hr_list_work(call, row), call->err));
            out->lists[row] = (hr_list_entry){out->item_count, (uint32_t)size};
            out->item_count += (uint32_t)size;
        }
    }
    return HR_OK;
}

static void release_buffer(void *buffer) {
    hr_buffer_release(buffer);
}

// Fills the rows in the bitmap `wanted`, or all if it is NULL.
static hr_status collect(hr_call *call, hr_row_function *fill, const uint8_t *wanted,
                         size_t item_bytes, collection *out) {
    const size_t validity_bytes = hr_bits_size(call->count);
    hr_buffer *added = HR_NEW(call->arena, hr_buffer, 1, call->err);
    call->validity = hr_arena_alloc(call->arena, validity_bytes, call->err);
    *out = (collection){.lists = HR_NEW(call->arena, hr_list_entry, call->count, call->err)};
    if (added == NULL || call->validity == NULL || out->lists == NULL) {
        return HR_NO_MEMORY;
    }
    *added = hr_buffer_make(call->arena->memory);
    HR_TRY(hr_arena_defer(call->arena, release_buffer, added, call->err));
    if (wanted != NULL) {
        memcpy(call->validity, wanted, validity_bytes);
    } else {
        memset(call->validity, 0xff, validity_bytes);
    }
    call->out = added;
    const hr_status status = fill_rows(call, fill, item_bytes, out);
    call->text->size = 0; // A failure quotes the call there.
    // A vector's data is never NULL, even with no rows.
    out->items = added->data != NULL ? (void *)added->data : out->lists;
    if (hr_bits_count(call->validity, call->count) < call->count) {
        out->validity = call->validity;
    }
    return status;
}

static hr_status collect_by_routine(hr_call *call, hr_row_function *fill, size_t item_bytes,
                                    collection *out) {
    const uint8_t *wanted = NULL;
    if (!call->expr->routine->sees_nulls) {
        HR_TRY(hr_call_combine_validity(call, &wanted));
    }
    return collect(call, fill, wanted, item_bytes, out);
}

hr_status hr_list_cut_rows(hr_call *call, hr_cut_function *cut, hr_vector *out) {
    collection all;
    HR_TRY(collect(call, cut, call->arguments[0].validity, sizeof(hr_bytes), &all));
    uint8_t *validity = HR_NEW(call->arena, uint8_t, hr_bits_size(all.item_count), call->err);
    if (validity == NULL) {
        return HR_NO_MEMORY;
    }
    hr_bytes *pieces = all.items;
    hr_vector items = {.storage = HR_STORAGE_BYTES, .length = all.item_count, .data = pieces};
    for (uint32_t i = 0; i < all.item_count; i++) {
        if (pieces[i].data != NULL) {
            hr_bit_set(validity, i);
        } else {
            pieces[i].data = "";
            items.validity = validity;
        }
    }
    return hr_list_vector(call, all.lists, all.validity, &items, out);
}

static void *add_items(hr_call *call, uint64_t count, size_t item_bytes) {
    hr_buffer *added = call->out;
    if (hr_check_growth(0, count, call->err) != HR_OK || hr_checkpoint(count, call->err) != HR_OK) {
        return NULL;
    }
    void *items = hr_buffer_extend(added, count * item_bytes);
    return hr_buffer_check(added, call->err) == HR_OK ? items : NULL;
}

int64_t *hr_list_add_numbers(hr_call *call, uint64_t count) {
    return add_items(call, count, sizeof(int64_t));
}

hr_status hr_list_number_rows(hr_call *call, hr_row_function *fill, hr_vector *out) {
    collection all;
    HR_TRY(collect_by_routine(call, fill, sizeof(int64_t), &all));
    const hr_vector items = {
        .storage = HR_STORAGE_I64, .length = all.item_count, .data = all.items};
    return hr_list_vector(call, all.lists, all.validity, &items, out);
}

hr_status hr_list_add_picks(hr_call *call, uint32_t source, uint32_t place, int64_t step,
                            uint64_t count) {
    hr_pick *picks = add_items(call, count, sizeof *picks);
    if (picks == NULL) {
        return call->err->status;
    }
    for (uint64_t i = 0; i < count; i++) {
        picks[i] = (hr_pick){source, place + (uint32_t)(i * (uint64_t)step)};
    }
    return HR_OK;
}

// Unlike interleaving, this keeps a dictionary, and borrows the children of nested items.
static hr_status gather_picks(const hr_call *call, const collection *all, const hr_vector *source,
                              hr_vector *out) {
    const hr_pick *picks = all->items;
    uint32_t *places = HR_NEW(call->arena, uint32_t, all->item_count, call->err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < all->item_count; i++) {
        places[i] = picks[i].source == HR_NO_ITEM ? HR_NO_ITEM : picks[i].row;
    }
    return hr_list_take(call, hr_nested_item_type(call->expr->type), source, places,
                        all->item_count, out);
}

hr_status hr_list_interleave(const hr_call *call, const hr_type *type, const hr_vector *sources,
                             uint32_t source_count, hr_pick *picks, uint32_t count,
                             hr_vector *out) {
    const hr_vector **tables = HR_NEW(call->arena, const hr_vector *, source_count + 1, call->err);
    if (tables == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < source_count; i++) {
        tables[i] = &sources[i];
    }
    hr_vector null;
    HR_TRY(hr_vector_null(type, 1, call->arena, &null, call->err));
    tables[source_count] = &null;
    bool has_null = false;
    for (hr_pick *pick = picks; pick < picks + count; pick++) {
        if (pick->source == HR_NO_ITEM) {
            *pick = (hr_pick){source_count, 0};
            has_null = true;
        }
    }
    hr_interleaver *interleaver;
    HR_TRY(hr_interleaver_open(call->arena, type, tables, source_count + has_null, 0, &interleaver,
                               call->err));
    return hr_interleave(interleaver, picks, count, call->arena, out, call->err);
}

hr_status hr_list_pick_rows(hr_call *call, hr_row_function *fill, const hr_vector *sources,
                            uint32_t source_count, hr_vector *out) {
    collection all;
    hr_vector items;
    HR_TRY(collect_by_routine(call, fill, sizeof(hr_pick), &all));
    HR_TRY(source_count == 1
               ? gather_picks(call, &all, sources, &items)
               : hr_list_interleave(call, hr_nested_item_type(call->expr->type), sources,
                                    source_count, all.items, all.item_count, &items));
    return hr_list_vector(call, all.lists, all.validity, &items, out);
}
