// Functions that put lists together, from values or from other lists.
#include "expr/functions/list_make.h"

#include "expr/node.h"
#include "vector/gather.h"

static hr_status pick_arguments(hr_call *call, uint32_t row) {
    for (uint32_t i = 0; i < call->argument_count; i++) {
        hr_list_add_pick(call, i, row);
    }
    return HR_OK;
}

static hr_status make_lists(hr_call *call, hr_vector *out) {
    return hr_list_pick_rows(call, pick_arguments, call->arguments, call->argument_count, out);
}

static const hr_expr *bind_list_value(hr_site *site) {
    const hr_type *item =
        hr_expr_common_type(site->builder, site->arguments, site->count, "a list");
    if (!hr_site_cast_all(site, item)) {
        return NULL;
    }
    const hr_type *type =
        site->function->variant == HR_LAYOUT_FIXED
            ? hr_nested_array_type(site->builder, item, (int32_t)site->count, site->position)
            : hr_site_list_of(site, item);
    return hr_site_finish(site, type, (hr_routine){.vector = make_lists, .sees_nulls = true});
}

static hr_status pick_whole_lists(hr_call *call, uint32_t row) {
    for (uint32_t i = 0; i < call->argument_count; i++) {
        const hr_list_entry list = hr_list_at(call, i, row);
        HR_TRY(hr_list_add_picks(call, i, list.offset, 1, list.size));
    }
    return HR_OK;
}

hr_status hr_lists_concat(hr_call *call, hr_vector *out) {
    hr_vector *sources = HR_NEW(call->arena, hr_vector, call->argument_count, call->err);
    if (sources == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < call->argument_count; i++) {
        sources[i] = *hr_list_items(call, i);
    }
    return hr_list_pick_rows(call, pick_whole_lists, sources, call->argument_count, out);
}

// The variant says whether a null list is skipped, or else makes the result null.
static const hr_expr *bind_concat(hr_site *site) {
    bool has_type = false;
    for (uint32_t i = 0; i < site->count; i++) {
        has_type = has_type || hr_site_type(site, i)->kind != HR_TYPE_NULL;
    }
    if (!has_type) {
        return site->arguments[0];
    }
    const hr_routine routine = {.vector = hr_lists_concat, .sees_nulls = site->function->variant};
    return hr_site_finish(site, hr_site_list_of(site, hr_site_unify_lists(site)), routine);
}

typedef struct {
    uint32_t list; // Which argument it is. The other is the item.
    bool at_front;
} addition;

static const hr_expr *bind_add(hr_site *site) {
    const addition *how = site->function->detail;
    if (hr_site_unify_item(site, how->list, 1 - how->list) == NULL) {
        return NULL;
    }
    const hr_expr *list = site->arguments[how->list];
    const hr_expr *added = hr_site_call1(site, "list_value", site->arguments[1 - how->list]);
    return how->at_front ? hr_site_call2(site, "list_concat", added, list)
                         : hr_site_call2(site, "list_concat", list, added);
}

static hr_status pick_repeatedly(hr_call *call, uint32_t row) {
    const hr_list_entry list = hr_list_at(call, 0, row);
    const int64_t times = list.size > 0 ? HR_MAX(HR_ARGUMENT(call, int64_t, 1, row), 0) : 0;
    HR_TRY(hr_check_growth(0, (uint64_t)times, call->err));
    HR_TRY(hr_check_growth(0, (uint64_t)times * list.size, call->err));
    for (int64_t i = 0; i < times; i++) {
        HR_TRY(hr_list_add_picks(call, 0, list.offset, 1, list.size));
    }
    return HR_OK;
}

static hr_status repeat_lists(hr_call *call, hr_vector *out) {
    return hr_list_pick_rows(call, pick_repeatedly, hr_list_items(call, 0), 1, out);
}

static const hr_expr *bind_repeat(hr_site *site) {
    return hr_site_finish_list(site, (hr_routine){.vector = repeat_lists});
}

// A null size counts as 0.
static hr_status pick_resized(hr_call *call, uint32_t row) {
    if (!hr_vector_is_valid(&call->arguments[0], row)) {
        return hr_call_return_null(call, row);
    }
    const hr_list_entry list = hr_list_at(call, 0, row);
    const int64_t size =
        hr_vector_is_valid(&call->arguments[1], row) ? HR_ARGUMENT(call, int64_t, 1, row) : 0;
    if (size < 0) {
        return hr_call_fail(call, row, "fails: a size cannot be negative");
    }
    const uint64_t kept = HR_MIN((uint64_t)size, list.size);
    HR_TRY(hr_list_add_picks(call, 0, list.offset, 1, kept));
    return hr_list_add_picks(call, call->argument_count == 3 ? 1 : HR_NO_ITEM, row, 0,
                             (uint64_t)size - kept);
}

static hr_status resize_lists(hr_call *call, hr_vector *out) {
    const hr_vector sources[] = {*hr_list_items(call, 0),
                                 call->arguments[call->argument_count - 1]};
    return hr_list_pick_rows(call, pick_resized, sources, call->argument_count - 1, out);
}

// As in DuckDB, the filler takes the type of the items, if they have one.
static const hr_expr *bind_resize(hr_site *site) {
    if (!hr_site_accept_list(site, 0) || !hr_site_cast(site, 1, hr_type_of(HR_TYPE_INT64))) {
        return NULL;
    }
    const hr_type *item = hr_site_item_type(site, 0);
    if (site->count == 3 && !(item->kind == HR_TYPE_NULL ? hr_site_unify_item(site, 0, 2) != NULL
                                                         : hr_site_cast(site, 2, item))) {
        return NULL;
    }
    return hr_site_finish(site, hr_site_list_of(site, hr_site_item_type(site, 0)),
                          (hr_routine){.vector = resize_lists, .sees_nulls = true});
}

static hr_status pick_inner_items(hr_call *call, uint32_t row) {
    const hr_list_entry outer = hr_list_at(call, 0, row);
    const hr_vector *inner = hr_list_items(call, 0);
    for (uint32_t i = 0; i < outer.size; i++) {
        uint32_t place = outer.offset + i;
        if (hr_vector_is_valid(inner, place)) {
            const hr_list_entry *lists = hr_vector_resolve(inner, &place)->data;
            HR_TRY(hr_list_add_picks(call, 0, lists[place].offset, 1, lists[place].size));
        }
    }
    return HR_OK;
}

static hr_status flatten_lists(hr_call *call, hr_vector *out) {
    const hr_vector *inner = hr_list_items(call, 0);
    inner = inner->encoding == HR_DICTIONARY ? &inner->dictionary->values : inner;
    return hr_list_pick_rows(call, pick_inner_items, inner->children, 1, out);
}

static const hr_expr *bind_flatten(hr_site *site) {
    if (!hr_site_accept_list(site, 0)) {
        return NULL;
    }
    const hr_type *inner = hr_site_item_type(site, 0);
    if (inner->kind == HR_TYPE_NULL &&
        !hr_site_cast(site, 0, hr_site_list_of(site, hr_site_list_of(site, inner)))) {
        return NULL;
    }
    inner = hr_site_item_type(site, 0);
    if (inner->kind != HR_TYPE_LIST) {
        return hr_site_mismatch(site);
    }
    return hr_site_finish(site, hr_site_list_of(site, inner->fields[0].type),
                          (hr_routine){.vector = flatten_lists});
}

static uint32_t zipped_size(const hr_call *call, uint32_t list_count, uint32_t row) {
    const bool truncates = list_count < call->argument_count &&
                           hr_vector_is_valid(&call->arguments[list_count], row) &&
                           HR_ARGUMENT(call, uint8_t, list_count, row);
    uint32_t size = hr_list_at(call, 0, row).size;
    for (uint32_t i = 1; i < list_count; i++) {
        const uint32_t next = hr_list_at(call, i, row).size;
        size = truncates ? HR_MIN(size, next) : HR_MAX(size, next);
    }
    return size;
}

hr_status hr_lists_zip(hr_call *call, hr_vector *out) {
    const hr_type *tuple = hr_nested_item_type(call->expr->type);
    hr_list_entry *lists = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    hr_vector *fields = HR_NEW(call->arena, hr_vector, tuple->field_count, call->err);
    if (lists == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t total = 0;
    for (uint32_t row = 0; row < call->count; row++) {
        lists[row] = (hr_list_entry){total, zipped_size(call, tuple->field_count, row)};
        HR_TRY(hr_check_growth(total, lists[row].size, call->err));
        total += lists[row].size;
    }
    uint32_t *places = HR_NEW(call->arena, uint32_t, total, call->err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t field = 0; field < tuple->field_count; field++) {
        for (uint32_t row = 0; row < call->count; row++) {
            const hr_list_entry list = hr_list_at(call, field, row);
            for (uint32_t i = 0; i < lists[row].size; i++) {
                places[lists[row].offset + i] = i < list.size ? list.offset + i : HR_NO_ITEM;
            }
        }
        HR_TRY(hr_list_take(call, tuple->fields[field].type, hr_list_items(call, field), places,
                            total, &fields[field]));
    }
    const hr_vector items = {.storage = HR_STORAGE_STRUCT,
                             .length = total,
                             .children = fields,
                             .child_count = tuple->field_count};
    return hr_list_vector(call, lists, NULL, &items, out);
}

static const hr_expr *bind_zip(hr_site *site) {
    const bool has_flag =
        site->count > 1 && hr_site_type(site, site->count - 1)->kind == HR_TYPE_BOOL;
    const uint32_t count = site->count - has_flag;
    const hr_type **types =
        HR_NEW(site->builder->arena, const hr_type *, count, site->builder->err);
    for (uint32_t i = 0; i < count; i++) {
        if (types == NULL || !hr_site_accept_list(site, i)) {
            return NULL;
        }
        types[i] = hr_site_item_type(site, i);
    }
    const hr_type *tuple = hr_nested_struct_type(site->builder, NULL, types, count, site->position);
    return hr_site_finish(site, hr_site_list_of(site, tuple),
                          (hr_routine){.vector = hr_lists_zip, .sees_nulls = true});
}

const hr_function hr_list_make_functions[] = {
    /// # lists
    /// `list_value(x, ...)`, `array_value(x, ...)`: A list of the values. That of `array_value` has
    ///   a fixed size.
    {"list_value", "?.*", .bind = bind_list_value},
    {"array_value", ".*", .bind = bind_list_value, .variant = HR_LAYOUT_FIXED},
    /// `list_concat(a, ...)`, `a || b`: The items of each list in turn. The function skips null
    ///   lists.
    {"list_concat", ".*", .bind = bind_concat, .variant = true},
    {"|| of lists", "..", .bind = bind_concat, .variant = false, .spelling = "$ || $"},
    /// `list_append(l, x)`, `list_prepend(x, l)`, `array_push_front(l, x)`: The list with one more
    ///   item, at its end or its start. A null list counts as empty.
    {"list_append", "..", .bind = bind_add, .detail = &(const addition){0, false}},
    {"list_prepend", "..", .bind = bind_add, .detail = &(const addition){1, true}},
    {"array_push_front", "..", .bind = bind_add, .detail = &(const addition){0, true}},
    /// `list_repeat(l, n)`, `repeat(l, n)`: The list's items, `n` times over.
    {"list_repeat", ".i", .bind = bind_repeat},
    /// `list_resize(l, size[, filler])`: The list, cut or padded to that size.
    {"list_resize", "..?.", .bind = bind_resize},
    /// `flatten(lists)`: The items of a list of lists, as one list.
    {"flatten", ".", .bind = bind_flatten},
    /// `list_zip(a, b, ...[, truncate])`: A tuple for each position of the longest list, or with
    ///   `true` of the shortest.
    {"list_zip", ".*", .bind = bind_zip},
    {0},
};
