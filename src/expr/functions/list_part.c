// Functions that take parts of a list by position: an item, a slice or a selection.
#include "expr/functions/characters.h"
#include "expr/functions/list.h"
#include "expr/node.h"

static hr_status take_item(hr_call *call, hr_vector *out) {
    uint32_t *places = HR_NEW(call->arena, uint32_t, call->count, call->err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        const hr_list_entry list = hr_list_at(call, 0, row);
        const int64_t index = HR_ARGUMENT(call, int64_t, 1, row);
        const int64_t place = index < 0 ? index + list.size : index - 1;
        const bool found =
            place >= 0 && place < list.size && hr_vector_is_valid(&call->arguments[1], row);
        places[row] = found ? list.offset + (uint32_t)place : HR_NO_ITEM;
    }
    return hr_list_take(call, call->expr->type, hr_list_items(call, 0), places, call->count, out);
}

static const hr_expr *bind_subscript(hr_site *site) {
    const hr_expr *whole = site->arguments[0];
    const hr_expr *index = site->arguments[1];
    switch (hr_site_type(site, 0)->kind) {
    case HR_TYPE_NULL:
        return whole;
    case HR_TYPE_STRUCT:
        return hr_site_call2(site, "struct_extract", whole, index);
    case HR_TYPE_MAP:
        return hr_site_call2(site, "map_extract_value", whole, index);
    case HR_TYPE_STRING: {
        if (hr_site_type(site, 0)->is_json) {
            return hr_site_call2(site, "[] of JSON", whole, index);
        }
        const hr_expr *one = hr_expr_number(site->builder, "1", site->position);
        return hr_expr_call(site->builder, "substring", (const hr_expr *[]){whole, index, one}, 3,
                            site->position);
    }
    case HR_TYPE_LIST:
        return hr_site_accept(site, 1, 'i') ? hr_site_finish(site, hr_site_item_type(site, 0),
                                                             (hr_routine){.vector = take_item})
                                            : NULL;
    default:
        return hr_site_mismatch(site);
    }
}

typedef struct {
    int64_t start; // From 0.
    int64_t size;
} span;

// Both ends are included, and a negative one counts from the end.
static span span_between(int64_t first, int64_t last, int64_t size) {
    const int64_t start = HR_MAX(first < 0 ? first + size : first - 1, 0);
    const int64_t end = HR_MIN(last < 0 ? last + size + 1 : last, size);
    return start < end ? (span){start, end - start} : (span){0};
}

static span span_of_row(const hr_call *call, uint32_t row, int64_t size) {
    return span_between(HR_ARGUMENT(call, int64_t, 1, row), HR_ARGUMENT(call, int64_t, 2, row),
                        size);
}

// The slices share the items of the lists.
static hr_status slice_lists(hr_call *call, hr_vector *out) {
    hr_list_entry *lists = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    if (lists == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        const hr_list_entry list = hr_list_at(call, 0, row);
        const span part = span_of_row(call, row, list.size);
        lists[row] = (hr_list_entry){list.offset + (uint32_t)part.start, (uint32_t)part.size};
    }
    *out = call->arguments[0];
    out->data = lists;
    return hr_call_combine_validity(call, &out->validity);
}

static hr_status pick_steps(hr_call *call, uint32_t row) {
    const hr_list_entry list = hr_list_at(call, 0, row);
    const int64_t from = HR_ARGUMENT(call, int64_t, 1, row);
    const int64_t to = HR_ARGUMENT(call, int64_t, 2, row);
    const int64_t step = HR_ARGUMENT(call, int64_t, 3, row);
    if (step == 0) {
        return hr_call_fail(call, row, "fails: the step of a slice cannot be 0");
    }
    const span part =
        step > 0 ? span_between(from, to, list.size) : span_between(to, from, list.size);
    const int64_t first = step > 0 ? part.start : part.start + part.size - 1;
    const uint64_t stride = step > 0 ? (uint64_t)step : 0 - (uint64_t)step;
    return hr_list_add_picks(call, 0, list.offset + (uint32_t)first, step,
                             hr_divide_up((uint64_t)part.size, stride));
}

static hr_status step_through_lists(hr_call *call, hr_vector *out) {
    return hr_list_pick_rows(call, pick_steps, hr_list_items(call, 0), 1, out);
}

static hr_status slice_text(hr_call *call, uint32_t row) {
    hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    const span part = span_of_row(call, row, hr_character_count(text));
    text = hr_bytes_after(text, hr_characters_size(text, part.start));
    HR_RESULT(call, hr_bytes, row) = hr_bytes_between(text, 0, hr_characters_size(text, part.size));
    return HR_OK;
}

static hr_status slice_binary(hr_call *call, uint32_t row) {
    const hr_bytes bytes = HR_ARGUMENT(call, hr_bytes, 0, row);
    const span part = span_of_row(call, row, (int64_t)bytes.size);
    HR_RESULT(call, hr_bytes, row) = (hr_bytes){bytes.data + part.start, (size_t)part.size};
    return HR_OK;
}

static const hr_expr *bind_slice(hr_site *site) {
    for (uint32_t i = 1; i < site->count; i++) {
        if (!(hr_type_is_numeric(hr_site_type(site, i))
                  ? hr_site_cast(site, i, hr_type_of(HR_TYPE_INT64))
                  : hr_site_accept(site, i, 'i'))) {
            return NULL;
        }
    }
    const bool has_step = site->count == 4;
    const hr_type_kind kind = hr_site_type(site, 0)->kind;
    if (kind != HR_TYPE_STRING && kind != HR_TYPE_BINARY) {
        return hr_site_finish_list(
            site, (hr_routine){.vector = has_step ? step_through_lists : slice_lists});
    }
    if (has_step) {
        return hr_site_fail(site, HR_UNSUPPORTED, "only the slice of a list can have a step");
    }
    return hr_site_finish(site, hr_type_of(kind),
                          (hr_routine){.row = kind == HR_TYPE_STRING ? slice_text : slice_binary});
}

// The detail is the further arguments of list_slice, and then NULL.
static const hr_expr *bind_fixed_slice(hr_site *site) {
    const hr_expr *arguments[4] = {site->arguments[0]};
    uint32_t count = 1;
    for (const char *const *number = site->function->detail; *number != NULL; number++) {
        arguments[count++] = hr_expr_number(site->builder, *number, site->position);
    }
    return hr_expr_call(site->builder, "list_slice", arguments, count, site->position);
}

// The second list has indexes or, if the variant says so, a boolean for each item.
static hr_status pick_selected(hr_call *call, uint32_t row) {
    const hr_list_entry list = hr_list_at(call, 0, row);
    const hr_list_entry choices = hr_list_at(call, 1, row);
    const bool is_mask = call->expr->function->variant == HR_TYPE_BOOL;
    for (uint32_t i = 0; i < choices.size; i++) {
        uint32_t place = choices.offset + i;
        if (!hr_vector_is_valid(hr_list_items(call, 1), place)) {
            return hr_call_fail(call, row, "fails: the second list cannot hold a null");
        }
        const void *values = hr_vector_resolve(hr_list_items(call, 1), &place)->data;
        if (!is_mask || ((const uint8_t *)values)[place]) {
            const uint64_t index = is_mask ? i : ((const uint64_t *)values)[place] - 1;
            hr_list_add_pick(call, index < list.size ? 0 : HR_NO_ITEM,
                             list.offset + (uint32_t)index);
        }
    }
    return HR_OK;
}

static hr_status select_items(hr_call *call, hr_vector *out) {
    return hr_list_pick_rows(call, pick_selected, hr_list_items(call, 0), 1, out);
}

static const hr_expr *bind_select(hr_site *site) {
    const hr_type *choice = hr_type_of((hr_type_kind)site->function->variant);
    return hr_site_accept_list(site, 1) && hr_site_cast(site, 1, hr_site_list_of(site, choice))
               ? hr_site_finish_list(site, (hr_routine){.vector = select_items})
               : NULL;
}

static hr_status count_items(hr_call *call, uint32_t row) {
    HR_RESULT(call, int64_t, row) = HR_ARGUMENT(call, hr_list_entry, 0, row).size;
    return HR_OK;
}

static const hr_expr *bind_cardinality(hr_site *site) {
    if (hr_site_type(site, 0)->kind != HR_TYPE_MAP && !hr_site_accept_list(site, 0)) {
        return NULL;
    }
    return hr_site_finish(site, hr_type_of(HR_TYPE_INT64), (hr_routine){.row = count_items});
}

// Only lists of a fixed size have a length in dimensions after the first.
static hr_status measure_dimension(hr_call *call, uint32_t row) {
    const hr_type *type = hr_type_value(call->expr->arguments[0]->type);
    int64_t dimension = HR_ARGUMENT(call, int64_t, 1, row);
    if (dimension == 1) {
        return count_items(call, row);
    }
    for (; dimension > 1 && type->kind == HR_TYPE_LIST; dimension--) {
        type = hr_nested_item_type(type);
    }
    if (dimension < 1 || type->kind != HR_TYPE_LIST || type->layout != HR_LAYOUT_FIXED) {
        return hr_call_fail(call, row, "fails: the list has no one length in that dimension");
    }
    HR_RESULT(call, int64_t, row) = type->fixed_size;
    return HR_OK;
}

static const hr_expr *bind_array_length(hr_site *site) {
    if (site->count == 1) {
        return hr_site_call1(site, "length", site->arguments[0]);
    }
    return hr_site_accept_list(site, 0) ? hr_site_finish(site, hr_type_of(HR_TYPE_INT64),
                                                         (hr_routine){.row = measure_dimension})
                                        : NULL;
}

#define FIXED_SLICE(name, ...)                                                                     \
    {                                                                                              \
        name, ".", .bind = bind_fixed_slice, .detail = (const char *const[]) {                     \
            __VA_ARGS__, NULL                                                                      \
        }                                                                                          \
    }

const hr_function hr_list_part_functions[] = {
    /// # lists
    /// `l[i]`, `list_extract(l, i)`, `list_element`, `array_extract`: The item at that position, or
    ///   null if there is none.
    {"subscript", "..", .bind = bind_subscript, .spelling = "$[$]"},
    /// `list_slice(l, first, last[, step])`, `l[first:last:step]`: The items from `first` to
    ///   `last`, inclusive. In brackets any of the three may be left out. A negative step goes
    ///   backwards. Strings take slices without a step.
    {"list_slice", "...?.", .bind = bind_slice},
    /// `list_reverse(l)`: The items in the opposite order.
    FIXED_SLICE("list_reverse", "-1", "1", "-1"),
    /// `array_pop_front(l)`, `array_pop_back(l)`: The list without its first or its last item.
    FIXED_SLICE("array_pop_front", "2", "-1"),
    FIXED_SLICE("array_pop_back", "1", "-2"),
    /// `list_select(l, positions)`, `list_where(l, booleans)`: The items that the second list
    ///   chooses.
    {"list_select", "..", .bind = bind_select, .variant = HR_TYPE_INT64},
    {"list_where", "..", .bind = bind_select, .variant = HR_TYPE_BOOL},
    /// # maps
    /// `cardinality(m)`: The number of entries.
    {"cardinality", ".", .bind = bind_cardinality},
    /// # lists
    /// `array_length(l)`, `len(l)`: The number of items.
    {"array_length", ".?i", .bind = bind_array_length},
    {0},
};
