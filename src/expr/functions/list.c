// Functions that make lists, from strings or from other lists, and that join them into strings.
#include "expr/functions/list.h"

#include "expr/node.h"
#include "vector/gather.h"

static hr_vector list_vector(const hr_call *call, const hr_list_entry *lists,
                             const hr_vector *items) {
    return (hr_vector){.storage = HR_STORAGE_LIST,
                       .length = call->count,
                       .validity = call->arguments[0].validity,
                       .data = lists,
                       .children = items,
                       .child_count = 1};
}

static hr_status keep_pieces(const hr_call *call, const hr_buffer *pieces, hr_vector *out) {
    const uint32_t count = (uint32_t)(pieces->size / sizeof(hr_bytes));
    hr_bytes *kept = hr_arena_alloc(call->arena, pieces->size, call->err);
    uint8_t *validity = HR_NEW(call->arena, uint8_t, hr_bits_size(count), call->err);
    if (kept == NULL || validity == NULL) {
        return HR_NO_MEMORY;
    }
    *out = (hr_vector){.storage = HR_STORAGE_BYTES, .length = count, .data = kept};
    for (uint32_t i = 0; i < count; i++) {
        kept[i] = ((const hr_bytes *)pieces->data)[i];
        if (kept[i].data != NULL) {
            hr_bit_set(validity, i);
        } else {
            kept[i].data = "";
            out->validity = validity;
        }
    }
    return HR_OK;
}

static hr_status collect_pieces(hr_call *call, hr_cut_function *cut, hr_vector *out) {
    const hr_buffer *pieces = call->out;
    hr_list_entry *lists = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    hr_vector *items = HR_NEW(call->arena, hr_vector, 1, call->err);
    if (lists == NULL || items == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t total = 0;
    for (uint32_t row = 0; row < call->count; row++) {
        if (hr_vector_is_valid(&call->arguments[0], row)) {
            HR_TRY(cut(call, row));
            HR_TRY(hr_buffer_check(pieces, call->err));
            const size_t added = pieces->size / sizeof(hr_bytes) - total;
            HR_TRY(hr_check_growth(total, added, call->err));
            lists[row] = (hr_list_entry){total, (uint32_t)added};
            total += (uint32_t)added;
        }
    }
    *out = list_vector(call, lists, items);
    return keep_pieces(call, pieces, items);
}

hr_status hr_list_cut_rows(hr_call *call, hr_cut_function *cut, hr_vector *out) {
    hr_buffer pieces = hr_buffer_make(call->arena->memory);
    call->out = &pieces;
    const hr_status status = collect_pieces(call, cut, out);
    call->out = NULL;
    call->text->size = 0; // A failure quotes the call there.
    hr_buffer_release(&pieces);
    return status;
}

static hr_list_entry list_at(const hr_call *call, uint32_t row) {
    return hr_vector_is_valid(&call->arguments[0], row) ? HR_ARGUMENT(call, hr_list_entry, 0, row)
                                                        : (hr_list_entry){0};
}

static bool accept_list(hr_site *site) {
    const hr_type *type = hr_site_type(site, 0);
    if (type->kind == HR_TYPE_NULL) {
        return hr_site_cast(site, 0, hr_type_list(site->builder->arena, type, site->builder->err));
    }
    return type->kind == HR_TYPE_LIST || hr_site_mismatch(site) != NULL;
}

// For a result with the items of the first argument, in lists that may be of any size.
static const hr_expr *finish_list(hr_site *site, hr_vector_function *compute) {
    if (!accept_list(site)) {
        return NULL;
    }
    const hr_type *item = hr_site_type(site, 0)->fields[0].type;
    return hr_site_finish(site, hr_type_list(site->builder->arena, item, site->builder->err),
                          (hr_routine){.vector = compute});
}

// Both ends are included, and a negative one counts from the end.
static hr_status slice_lists(hr_call *call, hr_vector *out) {
    hr_list_entry *lists = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    if (lists == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        const hr_list_entry list = list_at(call, row);
        const int64_t first = HR_ARGUMENT(call, int64_t, 1, row);
        const int64_t last = HR_ARGUMENT(call, int64_t, 2, row);
        const int64_t start = HR_MAX(first < 0 ? first + list.size : first - 1, 0);
        const int64_t end = HR_MIN(last < 0 ? last + list.size + 1 : last, (int64_t)list.size);
        if (start < end) {
            lists[row] = (hr_list_entry){list.offset + (uint32_t)start, (uint32_t)(end - start)};
        }
    }
    *out = list_vector(call, lists, call->arguments[0].children);
    return hr_call_combine_validity(call, &out->validity);
}

static const hr_expr *bind_slice(hr_site *site) {
    return finish_list(site, slice_lists);
}

typedef enum { REVERSED, ASCENDING, DESCENDING, DISTINCT } arrangement;

// Nulls come last in either direction.
static bool precedes(const hr_vector *items, uint32_t a, uint32_t b, arrangement how) {
    const bool turned =
        how == DESCENDING && hr_vector_is_valid(items, a) && hr_vector_is_valid(items, b);
    return hr_vector_compare(items, turned ? b : a, items, turned ? a : b) < 0;
}

static void sift_down(const hr_vector *items, uint32_t *heap, size_t size, size_t at,
                      arrangement how) {
    const uint32_t moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && precedes(items, heap[child], heap[child + 1], how);
        if (!precedes(items, moved, heap[child], how)) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

// Writes the places of the items that the list is to have, and returns their number. Heapsort
// needs no memory.
static uint32_t arrange(const hr_vector *items, hr_list_entry list, arrangement how,
                        uint32_t *places) {
    for (uint32_t i = 0; i < list.size; i++) {
        places[i] = list.offset + list.size - 1 - i;
    }
    if (how == REVERSED) {
        return list.size;
    }
    for (uint32_t i = list.size / 2; i > 0; i--) {
        sift_down(items, places, list.size, i - 1, how);
    }
    for (uint32_t size = list.size; size > 1; size--) {
        const uint32_t largest = places[0];
        places[0] = places[size - 1];
        places[size - 1] = largest;
        sift_down(items, places, size - 1, 0, how);
    }
    if (how != DISTINCT) {
        return list.size;
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < list.size && hr_vector_is_valid(items, places[i]); i++) {
        if (kept == 0 || precedes(items, places[kept - 1], places[i], how)) {
            places[kept++] = places[i];
        }
    }
    return kept;
}

static hr_status arrange_lists(hr_call *call, hr_vector *out) {
    const hr_vector *items = call->arguments[0].children;
    uint64_t room = 0;
    for (uint32_t row = 0; row < call->count; row++) {
        room += list_at(call, row).size;
    }
    HR_TRY(hr_check_growth(0, room, call->err));
    hr_list_entry *lists = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    uint32_t *places = HR_NEW(call->arena, uint32_t, room, call->err);
    hr_vector *arranged = HR_NEW(call->arena, hr_vector, 1, call->err);
    if (lists == NULL || places == NULL || arranged == NULL) {
        return HR_NO_MEMORY;
    }
    const arrangement how = (arrangement)call->expr->function->variant;
    uint32_t total = 0;
    for (uint32_t row = 0; row < call->count; row++) {
        lists[row] =
            (hr_list_entry){total, arrange(items, list_at(call, row), how, places + total)};
        total += lists[row].size;
    }
    *out = list_vector(call, lists, arranged);
    return hr_vector_gather(items, (hr_rows){places, total}, call->arena, arranged, call->err);
}

static const hr_expr *bind_arrange(hr_site *site) {
    return finish_list(site, arrange_lists);
}

// The detail is the function that puts the wanted item first.
static const hr_expr *bind_extreme(hr_site *site) {
    return accept_list(site)
               ? hr_site_call2(site, "subscript",
                               hr_site_call1(site, site->function->detail, site->arguments[0]),
                               hr_expr_number(site->builder, "1", site->position))
               : NULL;
}

// Nulls are left out, and a list of nothing else gives null.
static hr_status join_items(hr_call *call, uint32_t row) {
    const hr_list_entry list = list_at(call, row);
    const hr_bytes separator = HR_ARGUMENT(call, hr_bytes, 1, row);
    const hr_vector *items = call->arguments[0].children;
    bool any = false;
    for (uint32_t i = 0; i < list.size; i++) {
        uint32_t place = list.offset + i;
        if (hr_vector_is_valid(items, place)) {
            const hr_bytes *texts = hr_vector_resolve(items, &place)->data;
            hr_buffer_append(call->text, separator.data, any ? separator.size : 0);
            hr_buffer_append(call->text, texts[place].data, texts[place].size);
            any = true;
        }
    }
    return any || list.size == 0 ? hr_call_return_text(call, row) : hr_call_return_null(call, row);
}

static const hr_expr *bind_join(hr_site *site) {
    return accept_list(site) && hr_site_cast(site, 0, hr_list_of_strings(site))
               ? hr_site_finish(site, hr_type_of(HR_TYPE_STRING), (hr_routine){.row = join_items})
               : NULL;
}

const hr_function hr_list_functions[] = {
    {"list_slice", ".ii", .bind = bind_slice},
    {"list_reverse", ".", .bind = bind_arrange, .variant = REVERSED},
    {"list_sort", ".", .bind = bind_arrange, .variant = ASCENDING},
    {"list_reverse_sort", ".", .bind = bind_arrange, .variant = DESCENDING},
    {"list_distinct", ".", .bind = bind_arrange, .variant = DISTINCT},
    {"list_min", ".", .bind = bind_extreme, .detail = "list_sort"},
    {"list_max", ".", .bind = bind_extreme, .detail = "list_reverse_sort"},
    {"array_to_string", ".s", .bind = bind_join},
    {0},
};
