// Functions that sort a list.
#include "expr/functions/list_sort.h"

#include "expr/node.h"
#include "text/parse.h"
#include "vector/compare.h"

#define CHECKED_ITEMS 256 // Merged between two checkpoints.

typedef struct {
    const hr_vector *items;
    hr_list_order order;
    hr_list_entry list; // That which `places` has in order.
    uint32_t *places;
    uint32_t *spare;
    size_t capacity; // Of each of the two.
} sorter;

static bool precedes(const sorter *self, uint32_t a, uint32_t b) {
    const bool has_null =
        !hr_vector_is_valid(self->items, a) || !hr_vector_is_valid(self->items, b);
    const int order = hr_vector_compare(self->items, a, self->items, b);
    return (has_null ? self->order.nulls_first : self->order.descending) ? order > 0 : order < 0;
}

// Merges the runs of `places` that lie before and after `middle` into `spare`.
static hr_status merge(const sorter *self, size_t start, size_t middle, size_t end, hr_error *err) {
    const uint32_t *from = self->places;
    for (size_t to = start, left = start, right = middle; to < end; to++) {
        const bool takes_right =
            left == middle || (right < end && precedes(self, from[right], from[left]));
        self->spare[to] = from[takes_right ? right++ : left++];
        if (to % CHECKED_ITEMS == CHECKED_ITEMS - 1) {
            HR_TRY(hr_checkpoint(CHECKED_ITEMS, err));
        }
    }
    return HR_OK;
}

static hr_status sort(hr_call *call, sorter *self, hr_list_entry list) {
    if (list.size > self->capacity) {
        self->capacity = HR_MAX(list.size, 2 * self->capacity);
        self->places = HR_NEW(call->arena, uint32_t, 2 * self->capacity, call->err);
        if (self->places == NULL) {
            return HR_NO_MEMORY;
        }
        self->spare = self->places + self->capacity;
    }
    self->list = list;
    for (uint32_t i = 0; i < list.size; i++) {
        self->places[i] = list.offset + i;
    }
    for (size_t width = 1; width < list.size; width *= 2) {
        for (size_t start = 0; start < list.size; start += 2 * width) {
            HR_TRY(merge(self, start, HR_MIN(start + width, list.size),
                         HR_MIN(start + 2 * width, list.size), call->err));
        }
        uint32_t *merged = self->spare;
        self->spare = self->places;
        self->places = merged;
    }
    return HR_OK;
}

hr_status hr_list_sort(hr_call *call, const hr_vector *items, hr_list_entry list,
                       hr_list_order order, const uint32_t **out) {
    if (call->scratch == NULL) {
        call->scratch = HR_NEW(call->arena, sorter, 1, call->err);
    }
    sorter *self = call->scratch;
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->items = items;
    self->order = order;
    if (list.offset != self->list.offset || list.size != self->list.size) {
        HR_TRY(sort(call, self, list));
    }
    *out = self->places;
    return HR_OK;
}

static hr_status sort_row(hr_call *call, uint32_t row, const uint32_t **places) {
    return hr_list_sort(call, hr_list_items(call, 0), hr_list_at(call, 0, row),
                        *(const hr_list_order *)call->state, places);
}

static hr_status pick_sorted(hr_call *call, uint32_t row) {
    const uint32_t *places;
    HR_TRY(sort_row(call, row, &places));
    for (uint32_t i = 0, size = hr_list_at(call, 0, row).size; i < size; i++) {
        hr_list_add_pick(call, 0, places[i]);
    }
    return HR_OK;
}

static hr_status sort_lists(hr_call *call, hr_vector *out) {
    return hr_list_pick_rows(call, pick_sorted, hr_list_items(call, 0), 1, out);
}

static hr_status add_grades(hr_call *call, uint32_t row) {
    const hr_list_entry list = hr_list_at(call, 0, row);
    const uint32_t *places;
    HR_TRY(sort_row(call, row, &places));
    int64_t *indexes = hr_list_add_numbers(call, list.size);
    if (indexes == NULL) {
        return call->err->status;
    }
    for (uint32_t i = 0; i < list.size; i++) {
        indexes[i] = (int64_t)(places[i] - list.offset) + 1;
    }
    return HR_OK;
}

static hr_status grade_lists(hr_call *call, hr_vector *out) {
    return hr_list_number_rows(call, add_grades, out);
}

// A setting has two spellings that turn it off, and then two that turn it on.
static bool read_setting(hr_site *site, uint32_t argument, const char *const spellings[4],
                         bool *out) {
    if (argument >= site->count || hr_node_is_null(site->arguments[argument])) {
        return true; // A null makes the result null.
    }
    hr_bytes text;
    if (!hr_site_constant_text(site, argument, "order", &text)) {
        return false;
    }
    for (int i = 0; i < 4; i++) {
        if (hr_text_is_word(text, spellings[i])) {
            *out = i >= 2;
            return true;
        }
    }
    hr_error_set(site->builder->err, HR_INVALID_SQL, site->arguments[argument]->position,
                 "%s expects '%s' or '%s' here", site->function->name, spellings[0], spellings[2]);
    return false;
}

typedef enum { SORT, REVERSE_SORT, GRADE } sort_variant;

static const hr_expr *bind_sort(hr_site *site) {
    static const char *const DIRECTIONS[] = {"asc", "ascending", "desc", "descending"};
    static const char *const NULLS[] = {"nulls last", "nulls_last", "nulls first", "nulls_first"};
    const bool is_reversed = site->function->variant == REVERSE_SORT;
    hr_list_order *order = HR_NEW(site->builder->arena, hr_list_order, 1, site->builder->err);
    if (order == NULL || !hr_site_accept_list(site, 0)) {
        return NULL;
    }
    order->descending = is_reversed;
    if ((!is_reversed && !read_setting(site, 1, DIRECTIONS, &order->descending)) ||
        !read_setting(site, is_reversed ? 1 : 2, NULLS, &order->nulls_first)) {
        return NULL;
    }
    if (site->function->variant == GRADE) {
        return hr_site_finish(site, hr_site_list_of(site, hr_type_of(HR_TYPE_INT64)),
                              (hr_routine){.vector = grade_lists, .state = order});
    }
    return hr_site_finish_list(site, (hr_routine){.vector = sort_lists, .state = order});
}

const hr_function hr_list_sort_functions[] = {
    /// # lists
    /// `list_sort(l[, 'desc'[, 'nulls first']])`, `list_reverse_sort(l[, 'nulls first'])`: The
    ///   items in order, or in descending order. Nulls come last by default.
    {"list_sort", ".?..", .bind = bind_sort, .variant = SORT},
    {"list_reverse_sort", ".?.", .bind = bind_sort, .variant = REVERSE_SORT},
    /// `list_grade_up(l[, 'desc'[, 'nulls first']])`: The positions of the items, in the order that
    ///   `list_sort` would give.
    {"list_grade_up", ".?..", .bind = bind_sort, .variant = GRADE},
    {0},
};
