// Functions that make maps and read them.
#include "expr/functions/map.h"

#include "expr/functions/list_make.h"
#include "expr/functions/list_sort.h"
#include "expr/node.h"
#include "expr/typing.h"
#include "vector/compare.h"

enum { KEYS, VALUES };

static const hr_type *side_type(const hr_type *map, int side) {
    return hr_type_value(hr_nested_item_type(map)->fields[side].type);
}

// Sets *sides to the keys and the values of flat maps, at the places that their entries name.
static hr_status open_sides(const hr_call *call, const hr_vector *maps, const hr_vector **sides) {
    hr_vector entries;
    HR_TRY(hr_vector_flatten(maps->children, hr_rows_all(maps->children->length), call->arena,
                             &entries, call->err));
    *sides = entries.children;
    return HR_OK;
}

// Sets *fault to what is wrong with the keys of one map, or to NULL.
static hr_status find_fault(hr_call *call, const hr_vector *keys, hr_list_entry map,
                            const char **fault) {
    const uint32_t *places;
    HR_TRY(hr_list_sort(call, keys, map, (hr_list_order){0}, &places));
    HR_TRY(hr_checkpoint(map.size, call->err));
    *fault = NULL;
    for (uint32_t i = 0; i < map.size && *fault == NULL; i++) {
        if (!hr_vector_is_valid(keys, places[i])) {
            *fault = "fails: the key of a map cannot be null";
        } else if (i > 0 && hr_vector_compare(keys, places[i - 1], keys, places[i]) == 0) {
            *fault = "fails: a map cannot have the same key twice";
        }
    }
    return HR_OK;
}

hr_status hr_map_check_keys(hr_call *call, hr_vector *maps) {
    call->scratch = NULL; // The sort keeps its state there, where a cast from JSON left its reader.
    const hr_vector *sides;
    HR_TRY(open_sides(call, maps, &sides));
    uint8_t *is_sound = HR_NEW(call->arena, uint8_t, hr_bits_size(call->count), call->err);
    if (is_sound == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        const char *fault = NULL;
        if (hr_vector_is_valid(maps, row)) {
            HR_TRY(
                find_fault(call, &sides[KEYS], ((const hr_list_entry *)maps->data)[row], &fault));
        }
        if (fault == NULL) {
            hr_bit_set(is_sound, row);
        } else if (!call->expr->routine->null_on_failure) {
            return hr_call_fail(call, row, fault);
        }
    }
    return hr_list_add_nulls(call, call->expr->routine->null_on_failure ? is_sound : NULL, maps);
}

static hr_status pair_lists(hr_call *call, hr_vector *out) {
    HR_TRY(hr_lists_zip(call, out));
    HR_TRY(hr_call_combine_validity(call, &out->validity));
    for (uint32_t row = 0; row < call->count; row++) {
        if (hr_vector_is_valid(out, row) &&
            hr_list_at(call, KEYS, row).size != hr_list_at(call, VALUES, row).size) {
            return hr_call_fail(call, row, "fails: there must be as many keys as values");
        }
    }
    return hr_map_check_keys(call, out);
}

static const hr_expr *bind_map(hr_site *site) {
    if (site->count == 0) {
        const hr_expr *empty = hr_expr_call(site->builder, "list_value", NULL, 0, site->position);
        return hr_site_call2(site, "map", empty, empty);
    }
    if (site->count == 1) {
        return hr_site_mismatch(site);
    }
    if (!hr_site_accept_list(site, KEYS) || !hr_site_accept_list(site, VALUES)) {
        return NULL;
    }
    const hr_type *type = hr_nested_map_type(site->builder, hr_site_item_type(site, KEYS),
                                             hr_site_item_type(site, VALUES), site->position);
    return hr_site_finish(site, type, (hr_routine){.vector = pair_lists});
}

// In memory, a map is the list of its entries.
static hr_status pass_entries(hr_call *call, hr_vector *out) {
    *out = call->arguments[0];
    return call->expr->type->kind == HR_TYPE_MAP ? hr_map_check_keys(call, out) : HR_OK;
}

static const hr_expr *bind_from_entries(hr_site *site) {
    if (!hr_site_accept_list(site, 0)) {
        return NULL;
    }
    const hr_type *entry = hr_site_item_type(site, 0);
    if (entry->kind == HR_TYPE_NULL) {
        return hr_site_call2(site, "map", site->arguments[0], site->arguments[0]);
    }
    if (entry->kind != HR_TYPE_STRUCT || entry->field_count != 2) {
        return hr_site_mismatch(site);
    }
    const hr_type *type = hr_nested_map_type(site->builder, entry->fields[KEYS].type,
                                             entry->fields[VALUES].type, site->position);
    return hr_site_finish(site, type, (hr_routine){.vector = pass_entries});
}

// A bare NULL becomes a null map.
static bool accept_map(hr_site *site, uint32_t argument) {
    const hr_type *type = hr_site_type(site, argument);
    if (type->kind == HR_TYPE_NULL) {
        return hr_site_cast(site, argument,
                            hr_nested_map_type(site->builder, type, type, site->position));
    }
    return type->kind == HR_TYPE_MAP || hr_site_mismatch(site) != NULL;
}

// Files name the two sides in many ways.
static const hr_expr *bind_entries(hr_site *site) {
    if (!accept_map(site, 0)) {
        return NULL;
    }
    const hr_type *map = hr_site_type(site, 0);
    const hr_type *sides[] = {side_type(map, KEYS), side_type(map, VALUES)};
    static const char *const NAMES[] = {"key", "value"};
    const hr_type *entry = hr_nested_struct_type(site->builder, NAMES, sides, 2, site->position);
    return hr_site_finish(site, hr_site_list_of(site, entry), (hr_routine){.vector = pass_entries});
}

static hr_status take_side(hr_call *call, hr_vector *out) {
    const hr_vector *sides;
    HR_TRY(open_sides(call, &call->arguments[0], &sides));
    *out = call->arguments[0];
    out->children = &sides[call->expr->function->variant];
    return HR_OK;
}

static const hr_expr *bind_side(hr_site *site) {
    if (!accept_map(site, 0)) {
        return NULL;
    }
    const hr_field *side = &hr_site_item_type(site, 0)->fields[site->function->variant];
    return hr_site_finish(site, hr_site_list_of(site, side->type),
                          (hr_routine){.vector = take_side});
}

// The detail is the function that gives the list to look in.
static const hr_expr *bind_contains(hr_site *site) {
    if (!accept_map(site, 0)) {
        return NULL;
    }
    const hr_expr *wanted =
        site->count == 2
            ? site->arguments[1]
            : hr_expr_struct(site->builder, NULL, site->arguments + 1, 2, site->position);
    return hr_site_call2(site, "list_contains",
                         hr_site_call1(site, site->function->detail, site->arguments[0]), wanted);
}

static hr_status find_key(const hr_call *call, const hr_vector *keys, uint32_t row,
                          uint32_t *place) {
    const hr_list_entry map = hr_list_at(call, 0, row);
    *place = hr_vector_is_valid(&call->arguments[1], row)
                 ? hr_list_find(keys, map, &call->arguments[1], row)
                 : HR_NO_ITEM;
    return hr_checkpoint(map.size, call->err);
}

static hr_status look_up_values(hr_call *call, hr_vector *out) {
    const hr_vector *sides;
    HR_TRY(open_sides(call, &call->arguments[0], &sides));
    uint32_t *places = HR_NEW(call->arena, uint32_t, call->count, call->err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        HR_TRY(find_key(call, &sides[KEYS], row, &places[row]));
    }
    return hr_list_take(call, call->expr->type, &sides[VALUES], places, call->count, out);
}

// Each list has the value, or nothing.
static hr_status look_up_lists(hr_call *call, hr_vector *out) {
    const hr_vector *sides;
    HR_TRY(open_sides(call, &call->arguments[0], &sides));
    hr_list_entry *lists = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    if (lists == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        uint32_t place;
        HR_TRY(find_key(call, &sides[KEYS], row, &place));
        lists[row] = place != HR_NO_ITEM ? (hr_list_entry){place, 1} : (hr_list_entry){0};
    }
    return hr_list_vector(call, lists, call->arguments[0].validity, &sides[VALUES], out);
}

// Casts the second argument to `type`, which it is to be looked for among. A number that the type
// cannot hold exactly becomes null, and so is not found.
static bool accept_needle(hr_site *site, const hr_type *type) {
    const hr_expr *needle = site->arguments[1];
    if (type->kind == HR_TYPE_NULL) {
        site->arguments[1] = hr_site_null(site, type);
        return site->arguments[1] != NULL;
    }
    const hr_type *common;
    if (hr_type_unify(site->builder, hr_site_type(site, 1), type, &common) != HR_OK) {
        return false;
    }
    if (common == NULL && !hr_node_is_string_literal(needle)) {
        return hr_site_mismatch(site) != NULL;
    }
    if (common == NULL || hr_type_relabels(common, type)) {
        return hr_site_cast(site, 1, type);
    }
    const hr_expr *cast = hr_expr_cast(site->builder, needle, type, true, site->position);
    const hr_expr *choice[] = {hr_site_call2(site, "=", cast, needle), cast,
                               hr_expr_null(site->builder, site->position)};
    site->arguments[1] = hr_expr_case(site->builder, choice, HR_COUNT_OF(choice), site->position);
    return site->arguments[1] != NULL;
}

// The variant says whether the result is a list.
static const hr_expr *bind_look_up(hr_site *site) {
    if (!accept_map(site, 0) || !accept_needle(site, side_type(hr_site_type(site, 0), KEYS))) {
        return NULL;
    }
    const hr_type *value = side_type(hr_site_type(site, 0), VALUES);
    return site->function->variant
               ? hr_site_finish(site, hr_site_list_of(site, value),
                                (hr_routine){.vector = look_up_lists, .sees_nulls = true})
               : hr_site_finish(site, value, (hr_routine){.vector = look_up_values});
}

// The argument is the maps' entries, one after another, and the state is their keys. A key stays
// where it first came, with the value that it had last.
static hr_status pick_last_entries(hr_call *call, uint32_t row) {
    const hr_vector *keys = call->state;
    const hr_list_entry all = hr_list_at(call, 0, row);
    const uint32_t *places;
    HR_TRY(hr_list_sort(call, keys, all, (hr_list_order){0}, &places));
    hr_buffer_append_repeated(call->text, (char)0xFF, all.size * sizeof(uint32_t));
    HR_TRY(hr_buffer_check(call->text, call->err));
    uint32_t *winners = (uint32_t *)call->text->data; // All start as HR_NO_ITEM.
    for (uint32_t i = 0, first = 0; i < all.size; i++) {
        first = hr_vector_compare(keys, places[first], keys, places[i]) == 0 ? first : i;
        winners[places[first] - all.offset] = places[i];
    }
    for (uint32_t i = 0; i < all.size; i++) {
        if (winners[i] != HR_NO_ITEM) {
            hr_list_add_pick(call, 0, winners[i]);
        }
    }
    return HR_OK;
}

// Null maps are skipped, unless all are.
static hr_status concat_maps(hr_call *call, hr_vector *out) {
    uint8_t *has_map = HR_NEW(call->arena, uint8_t, hr_bits_size(call->count), call->err);
    if (has_map == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < call->argument_count; i++) {
        const uint8_t *validity = call->arguments[i].validity;
        for (size_t byte = 0; byte < hr_bits_size(call->count); byte++) {
            has_map[byte] |= validity != NULL ? validity[byte] : 0xFF;
        }
    }
    hr_vector joined;
    const hr_vector *sides;
    HR_TRY(hr_lists_concat(call, &joined));
    HR_TRY(open_sides(call, &joined, &sides));
    hr_call merging = *call;
    merging.arguments = &joined;
    merging.argument_count = 1;
    merging.state = &sides[KEYS];
    HR_TRY(hr_list_pick_rows(&merging, pick_last_entries, joined.children, 1, out));
    out->validity = has_map;
    return HR_OK;
}

static const hr_expr *bind_concat(hr_site *site) {
    for (uint32_t i = 0; i < site->count; i++) {
        if (!accept_map(site, i)) {
            return NULL;
        }
    }
    const hr_type *common =
        hr_expr_common_type(site->builder, site->arguments, site->count, site->function->name);
    if (!hr_site_cast_all(site, common)) {
        return NULL;
    }
    // Not `common` itself, which may promise that its keys are sorted.
    const hr_type *type = hr_nested_map_type(site->builder, side_type(common, KEYS),
                                             side_type(common, VALUES), site->position);
    return hr_site_finish(site, type, (hr_routine){.vector = concat_maps, .sees_nulls = true});
}

const hr_function hr_map_functions[] = {
    /// # maps
    /// `map(keys, values)`, `map_from_entries(pairs)`: A map from two lists, or from a list of
    ///   pairs.
    {"map", "?..", .bind = bind_map},
    {"map_from_entries", ".", .bind = bind_from_entries},
    /// `map_concat(a, b, ...)`: The entries of all the maps that are not null. A key's last value
    ///   wins.
    {"map_concat", "..*", .bind = bind_concat},
    /// `map_entries(m)`, `map_keys(m)`, `map_values(m)`: A list of the entries, the keys or the
    ///   values.
    {"map_entries", ".", .bind = bind_entries},
    {"map_keys", ".", .bind = bind_side, .variant = KEYS},
    {"map_values", ".", .bind = bind_side, .variant = VALUES},
    /// `map_contains(m, key)`, `map_contains_value(m, value)`, `map_contains_entry(m, key, value)`:
    ///   Whether the map has that key, value or entry.
    {"map_contains", "..", .bind = bind_contains, .detail = "map_keys"},
    {"map_contains_value", "..", .bind = bind_contains, .detail = "map_values"},
    {"map_contains_entry", "...", .bind = bind_contains, .detail = "map_entries"},
    /// `map_extract(m, key)`: A list that holds the key's value, or an empty list.
    {"map_extract", "..", .bind = bind_look_up, .variant = true},
    /// `map_extract_value(m, key)`, `m[key]`, `m.key`: The key's value, or null.
    {"map_extract_value", "..", .bind = bind_look_up, .variant = false},
    {0},
};
