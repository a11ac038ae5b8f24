// Struct fields, list items and map lookups.
#include <strings.h>

#include "expr/function.h"
#include "expr/node.h"
#include "expr/suggest.h"
#include "expr/typing.h"
#include "vector/builder.h"

#define NO_ITEM UINT32_MAX

static const hr_type *item_type(const hr_type *list) {
    return hr_type_value(list->fields[0].type);
}

// A field under a null struct is itself marked null, so the child can be used as it is.
static hr_status take_field(hr_call *call, hr_vector *out) {
    *out = call->arguments[0].children[*(const uint32_t *)call->state];
    out->length = call->count;
    return HR_OK;
}

static const hr_function FIELD = {.name = "field"};

const hr_expr *hr_expr_field(hr_expr_builder *builder, const hr_expr *value, const char *name,
                             int32_t position) {
    hr_site site = {builder, &FIELD, hr_node_arguments(builder, &value, 1), 1, position};
    if (site.arguments == NULL) {
        return NULL;
    }
    const hr_type *type = hr_site_type(&site, 0);
    if (type->kind != HR_TYPE_STRUCT) {
        return hr_site_fail(&site, HR_INVALID_SQL, "%s is not a struct, so it has no field \"%s\"",
                            hr_type_name(type).text, name);
    }
    hr_suggestion suggestion = hr_suggest_start(name);
    for (int exact = 1; exact >= 0; exact--) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            const hr_field *field = &type->fields[i];
            if ((exact ? strcmp : strcasecmp)(field->name, name) == 0) {
                const hr_routine routine = {.vector = take_field, .form = HR_FORM_FIELD};
                return hr_site_finish_with(&site, field->type, routine, &i, sizeof i);
            }
            hr_suggest_offer(&suggestion, field->name);
        }
    }
    if (suggestion.best != NULL) {
        return hr_site_fail(&site, HR_INVALID_SQL, "unknown field \"%s\"; did you mean \"%s\"?",
                            name, suggestion.best);
    }
    return hr_site_fail(&site, HR_INVALID_SQL, "unknown field \"%s\" in %s", name,
                        hr_type_name(type).text);
}

// Makes a vector null also where `kept`, a bitmap, is clear; and so too the fields of a struct.
static hr_status add_nulls(const hr_call *call, const uint8_t *kept, hr_vector *vector) {
    if (vector->encoding == HR_CONSTANT) {
        HR_TRY(hr_vector_flatten(vector, hr_rows_all(call->count), call->arena, vector, call->err));
    }
    uint8_t *validity = HR_NEW(call->arena, uint8_t, hr_bits_size(call->count), call->err);
    hr_vector *fields = HR_NEW(call->arena, hr_vector, vector->child_count, call->err);
    if (validity == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < hr_bits_size(call->count); i++) {
        validity[i] = kept[i] & (vector->validity != NULL ? vector->validity[i] : 0xff);
    }
    vector->validity = validity;
    if (vector->storage == HR_STORAGE_STRUCT) {
        for (uint32_t i = 0; i < vector->child_count; i++) {
            fields[i] = vector->children[i];
            HR_TRY(add_nulls(call, kept, &fields[i]));
        }
        vector->children = fields;
    }
    return HR_OK;
}

// The place of the item that a row asks for, or NO_ITEM. Neither argument is null there.
typedef uint32_t item_finder(const hr_call *call, uint32_t row);

static hr_status take_items(hr_call *call, item_finder *find, const hr_vector *items,
                            hr_vector *out) {
    uint32_t *places = HR_NEW(call->arena, uint32_t, call->count, call->err);
    uint8_t *found = HR_NEW(call->arena, uint8_t, hr_bits_size(call->count), call->err);
    if (places == NULL || found == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t found_count = 0;
    for (uint32_t row = 0; row < call->count; row++) {
        const bool valid = hr_vector_is_valid(&call->arguments[0], row) &&
                           hr_vector_is_valid(&call->arguments[1], row);
        const uint32_t place = valid ? find(call, row) : NO_ITEM;
        if (place != NO_ITEM) {
            places[row] = place;
            hr_bit_set(found, row);
            found_count++;
        }
    }
    if (found_count == 0) {
        return hr_vector_null(call->expr->type, call->count, call->arena, out, call->err);
    }
    HR_TRY(hr_vector_gather(items, (hr_rows){places, call->count}, call->arena, out, call->err));
    return found_count == call->count ? HR_OK : add_nulls(call, found, out);
}

static uint32_t find_by_index(const hr_call *call, uint32_t row) {
    const hr_list_entry list = HR_ARGUMENT(call, hr_list_entry, 0, row);
    const int64_t index = HR_ARGUMENT(call, int64_t, 1, row);
    const int64_t place = index < 0 ? index + list.size : index - 1;
    return place >= 0 && place < list.size ? list.offset + (uint32_t)place : NO_ITEM;
}

static uint32_t find_equal(const hr_call *call, const hr_vector *items, uint32_t row) {
    const hr_list_entry list = HR_ARGUMENT(call, hr_list_entry, 0, row);
    for (uint32_t i = 0; i < list.size; i++) {
        if (hr_vector_compare(items, list.offset + i, &call->arguments[1], row) == 0) {
            return list.offset + i;
        }
    }
    return NO_ITEM;
}

static uint32_t find_by_key(const hr_call *call, uint32_t row) {
    return find_equal(call, &call->arguments[0].children->children[0], row);
}

static hr_status take_list_item(hr_call *call, hr_vector *out) {
    return take_items(call, find_by_index, call->arguments[0].children, out);
}

static hr_status take_map_value(hr_call *call, hr_vector *out) {
    hr_vector map = call->arguments[0];
    hr_vector entries;
    HR_TRY(hr_vector_flatten(map.children, hr_rows_all(map.children->length), call->arena, &entries,
                             call->err));
    map.children = &entries;
    hr_call flat = *call;
    flat.arguments = (const hr_vector[]){map, call->arguments[1]};
    return take_items(&flat, find_by_key, &entries.children[1], out);
}

// Casts the second argument to `type`, which it is to be looked for among. A number that the type
// cannot hold exactly becomes null, and so is not found.
static bool accept_needle(hr_site *site, const hr_type *type) {
    const hr_expr *needle = site->arguments[1];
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

static const hr_expr *bind_subscript(hr_site *site) {
    const hr_type *type = hr_site_type(site, 0);
    const hr_expr *index = site->arguments[1];
    if (type->kind == HR_TYPE_NULL) {
        return hr_site_null(site, type);
    }
    if (type->kind == HR_TYPE_STRUCT && hr_node_is_string_literal(index)) {
        return hr_expr_field(site->builder, site->arguments[0], hr_node_bytes(index).data,
                             site->position);
    }
    if (type->kind == HR_TYPE_MAP) {
        const hr_field *entry = item_type(type)->fields;
        return accept_needle(site, hr_type_value(entry[0].type))
                   ? hr_site_finish(site, hr_type_value(entry[1].type),
                                    (hr_routine){.vector = take_map_value})
                   : NULL;
    }
    if (type->kind == HR_TYPE_STRING) {
        const hr_expr *arguments[] = {site->arguments[0], index,
                                      hr_expr_number(site->builder, "1", site->position)};
        return hr_expr_call(site->builder, "substring", arguments, 3, site->position);
    }
    if (type->kind != HR_TYPE_LIST) {
        return hr_site_mismatch(site);
    }
    return hr_site_accept(site, 1, 'i')
               ? hr_site_finish(site, item_type(type), (hr_routine){.vector = take_list_item})
               : NULL;
}

static hr_status list_contains(hr_call *call, uint32_t row) {
    HR_RESULT(call, uint8_t, row) = find_equal(call, call->arguments[0].children, row) != NO_ITEM;
    return HR_OK;
}

// As in DuckDB, this finds a null too.
static hr_status list_position(hr_call *call, uint32_t row) {
    const uint32_t place = hr_vector_is_valid(&call->arguments[0], row)
                               ? find_equal(call, call->arguments[0].children, row)
                               : NO_ITEM;
    if (place == NO_ITEM) {
        return hr_call_return_null(call, row);
    }
    HR_RESULT(call, int64_t, row) = place - HR_ARGUMENT(call, hr_list_entry, 0, row).offset + 1;
    return HR_OK;
}

static const hr_expr *bind_list_search(hr_site *site) {
    const bool locates = site->function->row == list_position;
    const hr_type *result = hr_type_of(locates ? HR_TYPE_INT64 : HR_TYPE_BOOL);
    const hr_type *list = hr_site_type(site, 0);
    if (list->kind != HR_TYPE_LIST) {
        return list->kind == HR_TYPE_NULL ? hr_site_null(site, result) : hr_site_mismatch(site);
    }
    const hr_expr *item = hr_expr_column(site->builder, 0, NULL, item_type(list), site->position);
    const hr_type *common = hr_expr_common_type(
        site->builder, (const hr_expr *[]){item, site->arguments[1]}, 2, site->function->name);
    if (!hr_site_cast(site, 1, common) ||
        (!hr_type_relabels(item_type(list), common) &&
         !hr_site_cast(site, 0, hr_type_list(site->builder->arena, common, site->builder->err)))) {
        return NULL;
    }
    return hr_site_finish(site, result,
                          (hr_routine){.row = site->function->row, .sees_nulls = locates});
}

static const hr_expr *bind_map_contains(hr_site *site) {
    if (hr_site_type(site, 0)->kind != HR_TYPE_MAP) {
        return hr_site_mismatch(site);
    }
    return hr_site_call2(site, "list_contains", hr_site_call1(site, "map_keys", site->arguments[0]),
                         site->arguments[1]);
}

static hr_status count_items(hr_call *call, uint32_t row) {
    HR_RESULT(call, int64_t, row) = HR_ARGUMENT(call, hr_list_entry, 0, row).size;
    return HR_OK;
}

static const hr_expr *bind_cardinality(hr_site *site) {
    if (hr_type_storage(hr_site_type(site, 0)) != HR_STORAGE_LIST &&
        hr_site_type(site, 0)->kind != HR_TYPE_NULL) {
        return hr_site_mismatch(site);
    }
    return hr_site_finish(site, hr_type_of(HR_TYPE_INT64), (hr_routine){.row = count_items});
}

// The keys or the values of a map.
static hr_status take_side(hr_call *call, hr_vector *out) {
    const hr_vector *entries = call->arguments[0].children;
    hr_vector flat;
    HR_TRY(hr_vector_flatten(entries, hr_rows_all(entries->length), call->arena, &flat, call->err));
    *out = call->arguments[0];
    out->children = &flat.children[call->expr->function->variant];
    return HR_OK;
}

static const hr_expr *bind_side(hr_site *site) {
    if (hr_site_type(site, 0)->kind != HR_TYPE_MAP) {
        return hr_site_mismatch(site);
    }
    const hr_field *side = &item_type(hr_site_type(site, 0))->fields[site->function->variant];
    return hr_site_finish(site, hr_type_list(site->builder->arena, side->type, site->builder->err),
                          (hr_routine){.vector = take_side});
}

static hr_status collect_items(hr_call *call, hr_builder *all, hr_vector *items) {
    const uint32_t size = call->argument_count;
    uint32_t *places = HR_NEW(call->arena, uint32_t, (size_t)call->count * size, call->err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < size; i++) {
        HR_TRY(hr_builder_append(all, &call->arguments[i], hr_rows_all(call->count), call->err));
        for (uint32_t row = 0; row < call->count; row++) {
            places[row * size + i] = i * call->count + row;
        }
    }
    return hr_vector_copy(hr_builder_vector(all), (hr_rows){places, call->count * size},
                          call->arena, items, call->err);
}

static hr_status make_lists(hr_call *call, hr_vector *out) {
    hr_list_entry *lists = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    hr_vector *items = HR_NEW(call->arena, hr_vector, 1, call->err);
    if (lists == NULL || items == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        lists[row] = (hr_list_entry){row * call->argument_count, call->argument_count};
    }
    hr_builder *all;
    HR_TRY(hr_builder_open(call->arena->memory, item_type(call->expr->type), &all, call->err));
    const hr_status status = collect_items(call, all, items);
    hr_builder_close(all);
    *out = (hr_vector){.storage = HR_STORAGE_LIST,
                       .length = call->count,
                       .data = lists,
                       .children = items,
                       .child_count = 1};
    return status;
}

static uint32_t depth_of(const hr_type *type) {
    uint32_t deepest = 0;
    for (uint32_t i = 0; i < type->field_count; i++) {
        const uint32_t depth = depth_of(type->fields[i].type);
        deepest = HR_MAX(deepest, depth);
    }
    return deepest + 1;
}

static const hr_expr *bind_list_value(hr_site *site) {
    const hr_type *item =
        hr_expr_common_type(site->builder, site->arguments, site->count, "a list");
    if (!hr_site_cast_all(site, item)) {
        return NULL;
    }
    if (depth_of(item) >= HR_TYPE_DEPTH_MAX) {
        return hr_site_fail(site, HR_UNSUPPORTED, "lists may nest at most %d deep",
                            HR_TYPE_DEPTH_MAX);
    }
    return hr_site_finish(site, hr_type_list(site->builder->arena, item, site->builder->err),
                          (hr_routine){.vector = make_lists, .sees_nulls = true});
}

const hr_function hr_nested_functions[] = {
    {"subscript", "..", .bind = bind_subscript, .spelling = "$[$]"},
    {"list_value", "?.*", .bind = bind_list_value},
    {"list_contains", "..", .row = list_contains, .bind = bind_list_search},
    {"list_position", "..", .row = list_position, .bind = bind_list_search},
    {"map_contains", "..", .bind = bind_map_contains},
    {"cardinality", ".", .bind = bind_cardinality},
    {"map_keys", ".", .bind = bind_side, .variant = 0},
    {"map_values", ".", .bind = bind_side, .variant = 1},
    {0},
};
