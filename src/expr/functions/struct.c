// Functions that make structs and read their fields.
#include <strings.h>

#include "expr/function.h"
#include "expr/nested.h"
#include "expr/node.h"
#include "expr/suggest.h"

// A field under a null struct is itself marked null, so the child can be used as it is.
static hr_status take_field(hr_call *call, hr_vector *out) {
    *out = call->arguments[0].children[*(const uint32_t *)call->state];
    out->length = call->count;
    return HR_OK;
}

const hr_expr *hr_expr_field_at(hr_expr_builder *builder, const hr_expr *value, uint32_t index,
                                int32_t position) {
    static const hr_function FIELD = {.name = "field"};
    hr_site site = {builder, &FIELD, hr_node_arguments(builder, &value, 1), 1, position};
    if (site.arguments == NULL) {
        return NULL;
    }
    const hr_routine routine = {.vector = take_field, .form = HR_FORM_FIELD};
    return hr_site_finish_with(&site, hr_site_type(&site, 0)->fields[index].type, routine, &index,
                               sizeof index);
}

bool hr_expr_is_field(const hr_expr *expr, uint32_t *index) {
    const bool is_field = expr->kind == HR_EXPR_CALL && expr->routine->form == HR_FORM_FIELD;
    *index = is_field ? *(const uint32_t *)expr->routine->state : 0;
    return is_field;
}

const hr_expr *hr_expr_field(hr_expr_builder *builder, const hr_expr *value, const char *name,
                             int32_t position) {
    if (value == NULL) {
        return NULL;
    }
    hr_site site = {.builder = builder, .position = position};
    const hr_type *type = hr_type_value(value->type);
    if (type->kind == HR_TYPE_MAP || type->is_json) {
        return hr_site_call2(&site, "subscript", value,
                             hr_expr_string(builder, hr_bytes_of(name), position));
    }
    if (type->kind != HR_TYPE_STRUCT) {
        return hr_site_fail(&site, HR_INVALID_SQL, "%s is not a struct, so it has no field \"%s\"",
                            hr_type_name(type).text, name);
    }
    hr_suggestion suggestion = hr_suggest_start(name);
    for (int exact = 1; exact >= 0; exact--) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            if ((exact ? strcmp : strcasecmp)(type->fields[i].name, name) == 0) {
                return hr_expr_field_at(builder, value, i, position);
            }
            hr_suggest_offer(&suggestion, type->fields[i].name);
        }
    }
    if (suggestion.best != NULL) {
        return hr_site_fail(&site, HR_INVALID_SQL, "unknown field \"%s\"; did you mean \"%s\"?",
                            name, suggestion.best);
    }
    return hr_site_fail(&site, HR_INVALID_SQL, "unknown field \"%s\" in %s", name,
                        hr_type_name(type).text);
}

static bool accept_struct(hr_site *site, uint32_t argument) {
    return hr_site_type(site, argument)->kind == HR_TYPE_STRUCT || hr_site_mismatch(site) != NULL;
}

static const hr_expr *bind_extract_at(hr_site *site) {
    if (!accept_struct(site, 0) || !hr_site_accept(site, 1, 'i')) {
        return NULL;
    }
    const uint32_t count = hr_site_type(site, 0)->field_count;
    const hr_expr *constant = site->arguments[1];
    const int64_t index = hr_node_is_value(constant) ? *(const int64_t *)constant->value.data : 0;
    if (index < 1 || index > count) {
        return hr_site_fail(site, HR_INVALID_SQL,
                            "the position of this field must be a constant from 1 to %u", count);
    }
    return hr_expr_field_at(site->builder, site->arguments[0], (uint32_t)index - 1, site->position);
}

static const hr_expr *bind_extract(hr_site *site) {
    if (hr_site_type(site, 0)->kind == HR_TYPE_NULL) {
        return site->arguments[0];
    }
    if (hr_site_type(site, 0)->is_tuple && hr_site_type(site, 1)->kind != HR_TYPE_STRING) {
        return bind_extract_at(site);
    }
    hr_bytes text;
    if (!accept_struct(site, 0) || !hr_site_constant_text(site, 1, "field name", &text)) {
        return NULL;
    }
    const char *name =
        hr_arena_copy_text(site->builder->arena, text.data, text.size, site->builder->err);
    return name != NULL ? hr_expr_field(site->builder, site->arguments[0], name, site->position)
                        : NULL;
}

// Where a field of the result comes from: an argument, or one of its fields.
typedef struct {
    uint32_t argument;
    uint32_t field;
} field_source;

// With no state, the fields are the arguments.
static hr_status assemble(hr_call *call, hr_vector *out) {
    const field_source *sources = call->state;
    const uint32_t count = call->expr->type->field_count;
    hr_vector *fields = HR_NEW(call->arena, hr_vector, count, call->err);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        fields[i] = sources == NULL
                        ? call->arguments[i]
                        : call->arguments[sources[i].argument].children[sources[i].field];
        fields[i].length = call->count;
    }
    *out = (hr_vector){.storage = HR_STORAGE_STRUCT,
                       .length = call->count,
                       .children = fields,
                       .child_count = count};
    return HR_OK;
}

const hr_expr *hr_expr_struct(hr_expr_builder *builder, const char *const *names,
                              const hr_expr *const *values, uint32_t count, int32_t position) {
    hr_site site = {builder, hr_function_find(names != NULL ? "struct_pack" : "row"),
                    hr_node_arguments(builder, values, count), count, position};
    const hr_type **types = site.arguments != NULL
                                ? HR_NEW(builder->arena, const hr_type *, count, builder->err)
                                : NULL;
    if (types == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        types[i] = hr_site_type(&site, i);
    }
    return hr_site_finish(&site, hr_nested_struct_type(builder, names, types, count, position),
                          (hr_routine){.vector = assemble, .sees_nulls = true});
}

static const hr_expr *bind_row(hr_site *site) {
    return hr_expr_struct(site->builder, NULL, site->arguments, site->count, site->position);
}

// Names are no expressions, so whoever has them calls hr_expr_struct.
static const hr_expr *bind_pack(hr_site *site) {
    return hr_site_fail(site, HR_INVALID_SQL,
                        "each value of struct_pack needs a name, as in a := 1");
}

// The fields of the result so far.
typedef struct {
    field_source *sources;
    const char **names;
    const hr_type **types;
    uint32_t count;
} field_list;

static void add_fields(const hr_site *site, uint32_t argument, field_list *list) {
    const bool replaces = site->function->variant;
    const hr_type *type = hr_site_type(site, argument);
    const uint32_t earlier_count = list->count;
    for (uint32_t i = 0; i < type->field_count; i++) {
        uint32_t place = replaces ? 0 : earlier_count;
        while (place < earlier_count && strcasecmp(list->names[place], type->fields[i].name) != 0) {
            place++;
        }
        place = place < earlier_count ? place : list->count++;
        list->sources[place] = (field_source){argument, i};
        list->names[place] = type->fields[i].name;
        list->types[place] = type->fields[i].type;
    }
}

// The variant says whether a field replaces an earlier one of its name, or else is an error.
static const hr_expr *bind_merge(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    const bool is_tuple = hr_site_type(site, 0)->is_tuple;
    size_t room = 0;
    for (uint32_t i = 0; i < site->count; i++) {
        if (!accept_struct(site, i)) {
            return NULL;
        }
        if (hr_site_type(site, i)->is_tuple != is_tuple) {
            return hr_site_fail(site, HR_INVALID_SQL, "%s cannot mix fields with and without names",
                                site->function->name);
        }
        room += hr_site_type(site, i)->field_count;
    }
    field_list list = {.sources = HR_NEW(builder->arena, field_source, room, builder->err),
                       .names = HR_NEW(builder->arena, const char *, room, builder->err),
                       .types = HR_NEW(builder->arena, const hr_type *, room, builder->err)};
    if (list.sources == NULL || list.names == NULL || list.types == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < site->count && list.count <= HR_STRUCT_FIELDS_MAX; i++) {
        add_fields(site, i, &list);
    }
    const hr_type *type = hr_nested_struct_type(builder, is_tuple ? NULL : list.names, list.types,
                                                list.count, site->position);
    return hr_site_finish(
        site, type, (hr_routine){.vector = assemble, .state = list.sources, .sees_nulls = true});
}

// A list with an item for each field, its name or its value; null where the struct is.
static const hr_expr *list_fields(hr_site *site, bool as_names) {
    hr_expr_builder *builder = site->builder;
    const hr_expr *value = site->arguments[0];
    const hr_type *type = hr_site_type(site, 0);
    if (type->kind == HR_TYPE_NULL) {
        return value;
    }
    const hr_expr **items =
        HR_NEW(builder->arena, const hr_expr *, type->field_count, builder->err);
    if (items == NULL || !accept_struct(site, 0)) {
        return NULL;
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        const char *name = type->fields[i].name;
        items[i] = as_names ? hr_expr_string(builder, hr_bytes_of(name), site->position)
                            : hr_expr_field_at(builder, value, i, site->position);
    }
    const hr_expr *choice[] = {
        hr_site_call1(site, "is_null", value), hr_expr_null(builder, site->position),
        hr_expr_call(builder, "list_value", items, type->field_count, site->position)};
    return hr_expr_case(builder, choice, HR_COUNT_OF(choice), site->position);
}

static const hr_expr *bind_keys(hr_site *site) {
    return list_fields(site, true);
}

// The detail is the function that searches a list.
static const hr_expr *bind_search(hr_site *site) {
    return hr_site_call2(site, site->function->detail, list_fields(site, false),
                         site->arguments[1]);
}

static const hr_expr *bind_values(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    const hr_type *type = hr_site_type(site, 0);
    if (type->kind == HR_TYPE_NULL) {
        return site->arguments[0];
    }
    const hr_type **types =
        HR_NEW(builder->arena, const hr_type *, type->field_count, builder->err);
    if (types == NULL || !accept_struct(site, 0)) {
        return NULL;
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        types[i] = type->fields[i].type;
    }
    return hr_expr_cast(
        builder, site->arguments[0],
        hr_nested_struct_type(builder, NULL, types, type->field_count, site->position), false,
        site->position);
}

const hr_function hr_struct_functions[] = {
    /// # structs
    /// `struct_pack(name := value, ...)`, `row(value, ...)`: A struct, or a tuple.
    {"row", "?.*", .bind = bind_row},
    {"struct_pack", "?.*", .bind = bind_pack},
    /// `struct_extract(s, 'field')`, `s.field`, `s['field']`: The field of that name, in any letter
    ///   case.
    {"struct_extract", "..", .bind = bind_extract},
    /// `struct_extract_at(s, i)`, `tuple[i]`: The field at a constant position.
    {"struct_extract_at", "..", .bind = bind_extract_at},
    /// `struct_concat(a, b, ...)`: The fields of each struct in turn.
    {"struct_concat", ".*", .bind = bind_merge, .variant = false},
    /// `struct_insert(s, name := value, ...)`, `struct_update`: The struct with further fields.
    ///   Only `struct_update` may replace a field that is there.
    {"struct_insert", "..", .bind = bind_merge, .variant = false},
    {"struct_update", "..", .bind = bind_merge, .variant = true},
    /// `struct_keys(s)`, `struct_values(s)`: A list of the names, and a tuple of the values.
    {"struct_keys", ".", .bind = bind_keys},
    {"struct_values", ".", .bind = bind_values},
    /// `struct_contains(s, x)`, `struct_position(s, x)`: Whether a field has that value, and the
    ///   position of that field.
    {"struct_contains", "..", .bind = bind_search, .detail = "list_contains"},
    {"struct_position", "..", .bind = bind_search, .detail = "list_position"},
    {0},
};
