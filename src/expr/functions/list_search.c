// Functions that look for items in a list, or treat lists as sets. A set has no nulls.
#include "expr/functions/list_sort.h"
#include "expr/node.h"
#include "vector/compare.h"
#include "vector/string_table.h"

#define SEARCH_WORK 8 // About the comparisons of one search in a set.

static uint32_t find_argument(const hr_call *call, uint32_t row) {
    return hr_list_find(hr_list_items(call, 0), hr_list_at(call, 0, row), &call->arguments[1], row);
}

static hr_status list_contains(hr_call *call, uint32_t row) {
    HR_RESULT(call, uint8_t, row) = find_argument(call, row) != HR_NO_ITEM;
    return HR_OK;
}

// As in DuckDB, this finds a null too.
static hr_status list_position(hr_call *call, uint32_t row) {
    const uint32_t place = find_argument(call, row);
    if (place == HR_NO_ITEM) {
        return hr_call_return_null(call, row);
    }
    HR_RESULT(call, int64_t, row) = place - hr_list_at(call, 0, row).offset + 1;
    return HR_OK;
}

// A text of another size is not read, and takes no branch either.
static HR_ALWAYS_INLINE bool is_short_text(const hr_vector *items, uint32_t place, hr_bytes wanted,
                                           hr_string_key wanted_key) {
    const bool is_valid = hr_vector_is_valid(items, place);
    const hr_bytes *texts = hr_vector_resolve(items, &place)->data;
    const bool has_size = texts[place].size == wanted.size;
    const char *choices[] = {wanted.data, texts[place].data};
    const hr_string_key key = hr_string_key_of((hr_bytes){choices[has_size], wanted.size});
    return is_valid & has_size & (key.head == wanted_key.head) & (key.tail == wanted_key.tail);
}

// A loop over each short list would mispredict its end. So this tries the first item of every list,
// then the second of those that are undecided, and so on.
static bool contain_short_text(const hr_call *call) {
    const hr_bytes wanted = *(const hr_bytes *)call->state;
    const hr_string_key wanted_key = hr_string_key_of(wanted);
    const hr_list_entry *lists = call->arguments[0].data;
    const hr_vector items = *hr_list_items(call, 0);
    uint8_t *restrict out = call->out;
    memset(out, 0, call->count);
    for (uint32_t row = 0, row_count = call->count; row < row_count;) {
        uint32_t undecided[HR_CHUNK_ROWS];
        uint32_t count = 0;
        for (; row < row_count && count < HR_CHUNK_ROWS; row++) {
            undecided[count] = row;
            count += lists[row].size > 0;
        }
        for (uint32_t depth = 0; count > 0; depth++) {
            uint32_t kept_count = 0;
            for (uint32_t i = 0; i < count; i++) {
                const uint32_t at = undecided[i];
                const bool is_found =
                    is_short_text(&items, lists[at].offset + depth, wanted, wanted_key);
                out[at] = is_found;
                undecided[kept_count] = at;
                kept_count += !is_found & (depth + 1 < lists[at].size);
            }
            count = kept_count;
        }
    }
    return true;
}

static const hr_expr *bind_search(hr_site *site) {
    const bool locates = site->function->row == list_position;
    if (hr_site_unify_item(site, 0, 1) == NULL) {
        return NULL;
    }
    const hr_expr *wanted = site->arguments[1];
    if (!locates && hr_node_is_value(wanted) && hr_type_storage(wanted->type) == HR_STORAGE_BYTES &&
        hr_node_bytes(wanted).size <= HR_STRING_KEY_BYTES) {
        const hr_bytes text = hr_node_bytes(wanted);
        const hr_routine routine = {.loop = contain_short_text, .operand_count = 1};
        return hr_site_finish_with(site, hr_type_of(HR_TYPE_BOOL), routine, &text, sizeof text);
    }
    return hr_site_finish(site, hr_type_of(locates ? HR_TYPE_INT64 : HR_TYPE_BOOL),
                          (hr_routine){.row = site->function->row, .sees_nulls = locates});
}

// One list's items in ascending order, with nulls last.
typedef struct {
    const hr_vector *items;
    const uint32_t *places;
    uint32_t size;
} item_set;

static hr_status open_set(hr_call *call, uint32_t argument, uint32_t row, item_set *out) {
    const hr_list_entry list = hr_list_at(call, argument, row);
    *out = (item_set){.items = hr_list_items(call, argument), .size = list.size};
    return hr_list_sort(call, out->items, list, (hr_list_order){0}, &out->places);
}

// Where the set has a row of `wanted`, or HR_NO_ITEM. Equal values get the same answer.
static uint32_t search_set(const item_set *set, const hr_vector *wanted, uint32_t row) {
    for (uint32_t low = 0, high = hr_vector_is_valid(wanted, row) ? set->size : 0; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        const int order = hr_vector_compare(set->items, set->places[middle], wanted, row);
        if (order == 0) {
            return middle;
        }
        low = order < 0 ? middle + 1 : low;
        high = order < 0 ? high : middle;
    }
    return HR_NO_ITEM;
}

// Whether an item of the other list, nulls aside, is in the set of one argument (or is not).
static hr_status find_member(hr_call *call, uint32_t row, uint32_t set_argument, bool is_inside,
                             bool *found) {
    item_set set;
    HR_TRY(open_set(call, set_argument, row, &set));
    const hr_list_entry list = hr_list_at(call, 1 - set_argument, row);
    const hr_vector *items = hr_list_items(call, 1 - set_argument);
    *found = false;
    for (uint32_t i = 0; i < list.size && !*found; i++) {
        *found = hr_vector_is_valid(items, list.offset + i) &&
                 (search_set(&set, items, list.offset + i) != HR_NO_ITEM) == is_inside;
        HR_TRY(hr_checkpoint(SEARCH_WORK, call->err));
    }
    return HR_OK;
}

static hr_status has_any(hr_call *call, uint32_t row) {
    const uint32_t set_argument = call->arguments[0].encoding == HR_CONSTANT ? 0 : 1;
    bool is_shared = false;
    HR_TRY(find_member(call, row, set_argument, true, &is_shared));
    HR_RESULT(call, uint8_t, row) = is_shared;
    return HR_OK;
}

static hr_status has_all(hr_call *call, uint32_t row) {
    bool is_missing = false;
    HR_TRY(find_member(call, row, 0, false, &is_missing));
    HR_RESULT(call, uint8_t, row) = !is_missing;
    return HR_OK;
}

static const hr_expr *bind_has(hr_site *site) {
    return hr_site_unify_lists(site) != NULL
               ? hr_site_finish(site, hr_type_of(HR_TYPE_BOOL),
                                (hr_routine){.row = site->function->row})
               : NULL;
}

// The detail is the function that means the same with the sides exchanged.
static const hr_expr *bind_mirrored(hr_site *site) {
    return hr_site_call2(site, site->function->detail, site->arguments[1], site->arguments[0]);
}

static hr_status pick_distinct(hr_call *call, uint32_t row) {
    item_set set;
    HR_TRY(open_set(call, 0, row, &set));
    for (uint32_t i = 0; i < set.size && hr_vector_is_valid(set.items, set.places[i]); i++) {
        if (i == 0 ||
            hr_vector_compare(set.items, set.places[i - 1], set.items, set.places[i]) != 0) {
            hr_list_add_pick(call, 0, set.places[i]);
        }
    }
    return HR_OK;
}

static hr_status drop_repeats(hr_call *call, hr_vector *out) {
    return hr_list_pick_rows(call, pick_distinct, hr_list_items(call, 0), 1, out);
}

static const hr_expr *bind_distinct(hr_site *site) {
    return hr_site_finish_list(site, (hr_routine){.vector = drop_repeats});
}

static const hr_expr *bind_unique(hr_site *site) {
    return hr_site_call1(site, "cardinality",
                         hr_site_call1(site, "list_distinct", site->arguments[0]));
}

// In the order of the first list. As in DuckDB, a second list that is null counts as empty.
static hr_status pick_shared(hr_call *call, uint32_t row) {
    if (!hr_vector_is_valid(&call->arguments[0], row)) {
        return hr_call_return_null(call, row);
    }
    item_set set;
    HR_TRY(open_set(call, 1, row, &set));
    hr_buffer_append_repeated(call->text, 0, hr_bits_size(set.size));
    HR_TRY(hr_buffer_check(call->text, call->err));
    uint8_t *taken = (uint8_t *)call->text->data;
    const hr_list_entry list = hr_list_at(call, 0, row);
    for (uint32_t i = 0; i < list.size; i++) {
        const uint32_t member = search_set(&set, hr_list_items(call, 0), list.offset + i);
        HR_TRY(hr_checkpoint(SEARCH_WORK, call->err));
        if (member != HR_NO_ITEM && !hr_bit_get(taken, member)) {
            hr_bit_set(taken, member);
            hr_list_add_pick(call, 0, list.offset + i);
        }
    }
    return HR_OK;
}

static hr_status intersect_lists(hr_call *call, hr_vector *out) {
    return hr_list_pick_rows(call, pick_shared, hr_list_items(call, 0), 1, out);
}

static const hr_expr *bind_intersect(hr_site *site) {
    return hr_site_finish(site, hr_site_list_of(site, hr_site_unify_lists(site)),
                          (hr_routine){.vector = intersect_lists, .sees_nulls = true});
}

const hr_function hr_list_search_functions[] = {
    /// # lists
    /// `list_contains(l, x)`: Whether the list has that item.
    {"list_contains", "..", .row = list_contains, .bind = bind_search},
    /// `list_position(l, x)`: The position of the item, or null if it is absent. It finds a null
    ///   too.
    {"list_position", "..", .row = list_position, .bind = bind_search},
    /// `list_has_any(a, b)`, `a && b`: Whether the lists share an item that is not null.
    {"list_has_any", "..", .row = has_any, .bind = bind_has},
    /// `list_has_all(a, b)`, `a @> b`, `b <@ a`: Whether `a` has every item of `b` that is not
    ///   null.
    {"list_has_all", "..", .row = has_all, .bind = bind_has},
    {"<@", "..", .bind = bind_mirrored, .detail = "list_has_all", .spelling = "$ <@ $"},
    {"in_list", "..", .bind = bind_mirrored, .detail = "contains", .spelling = "$ IN $"},
    /// `list_distinct(l)`: The different items, sorted and without nulls.
    {"list_distinct", ".", .bind = bind_distinct},
    /// `list_unique(l)`: The number of different items that are not null.
    {"list_unique", ".", .bind = bind_unique},
    /// `list_intersect(a, b)`: The different items of `a` that `b` has too.
    {"list_intersect", "..", .bind = bind_intersect},
    {0},
};
