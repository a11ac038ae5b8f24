// Casts to structs, lists and maps, which cast the children of their source.
#include <strings.h>

#include "expr/cast.h"
#include "expr/functions/list.h"
#include "expr/functions/map.h"
#include "expr/local_time.h"
#include "expr/node.h"
#include "expr/typing.h"
#include "vector/gather.h"

// How to make one child of the result.
typedef struct {
    const hr_expr *cast; // Of a column that stands for the source's child; or a constant null.
    uint32_t source;
} child_cast;

typedef struct {
    const child_cast *children;
    bool checks_keys; // Keys that differ may become equal, or null.
} nested_cast;

// A cast in the local time zone is a tree of calls, whose one column is `value`. The evaluator
// cannot run it, as the items of a chunk's lists may be more than a chunk.
static hr_status evaluate(const hr_call *call, const hr_expr *expr, const hr_vector *value,
                          uint32_t length, hr_vector *out) {
    if (expr->kind == HR_EXPR_COLUMN) {
        *out = *value;
        return HR_OK;
    }
    if (expr->kind == HR_EXPR_CONSTANT) {
        *out = expr->value;
        out->length = length;
        return HR_OK;
    }
    const uint32_t count = hr_operand_count(expr);
    hr_vector *operands = HR_NEW(call->arena, hr_vector, count, call->err);
    if (operands == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(evaluate(call, hr_operand(expr, i), value, length, &operands[i]));
    }
    return hr_call_run(expr, operands, length, call->arena, call->text, out, call->err);
}

static hr_status apply(const hr_call *call, const hr_expr *cast, hr_vector value, uint32_t length,
                       hr_vector *out) {
    if (cast->kind == HR_EXPR_CONSTANT || length == 0) {
        return hr_vector_null(cast->type, length, call->arena, out, call->err);
    }
    return evaluate(call, cast, &value, length, out);
}

static hr_status cast_struct(hr_call *call, const hr_vector *in, hr_vector *out) {
    const child_cast *casts = ((const nested_cast *)call->state)->children;
    const uint32_t count = call->expr->type->field_count;
    hr_vector *fields = HR_NEW(call->arena, hr_vector, count, call->err);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        const hr_vector source = in->child_count > 0 ? in->children[casts[i].source] : *in;
        HR_TRY(apply(call, casts[i].cast, source, call->count, &fields[i]));
    }
    *out = *in;
    out->children = fields;
    out->child_count = count;
    return HR_OK;
}

// Fails for a list of another size than the type's; or, for TRY_CAST, makes it null.
static hr_status check_sizes(const hr_call *call, hr_vector *lists) {
    uint8_t *fits = HR_NEW(call->arena, uint8_t, hr_bits_size(call->count), call->err);
    if (fits == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        if (((const hr_list_entry *)lists->data)[row].size ==
            (uint32_t)call->expr->type->fixed_size) {
            hr_bit_set(fits, row);
        } else if (hr_vector_is_valid(lists, row) && !call->expr->routine->null_on_failure) {
            return hr_call_fail(call, row, "fails: the list has another number of items");
        }
    }
    return hr_list_add_nulls(call, fits, lists);
}

// Only the items of these rows are cast: the child may be far longer, and the rest must not fail.
static hr_status cast_list(hr_call *call, const hr_vector *in, hr_vector *out) {
    const nested_cast *how = call->state;
    hr_list_entry *packed;
    uint32_t total;
    HR_TRY(hr_list_pack_entries(call, in, &packed, &total));
    uint32_t *places = HR_NEW(call->arena, uint32_t, total, call->err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        const uint32_t first = ((const hr_list_entry *)in->data)[row].offset;
        for (uint32_t i = 0; i < packed[row].size; i++) {
            places[packed[row].offset + i] = first + i;
        }
    }
    hr_vector items;
    HR_TRY(
        hr_vector_gather(in->children, (hr_rows){places, total}, call->arena, &items, call->err));
    HR_TRY(apply(call, how->children->cast, items, total, &items));
    HR_TRY(hr_list_vector(call, packed, in->validity, &items, out));
    return how->checks_keys ? hr_map_check_keys(call, out) : HR_OK;
}

static hr_status cast_nested(hr_call *call, hr_vector *out) {
    const hr_type *type = call->expr->type;
    hr_vector in = call->arguments[0];
    if (in.storage == HR_STORAGE_BYTES) {
        HR_TRY(hr_cast_split_text(call, &in));
    }
    if (type->layout == HR_LAYOUT_FIXED) {
        HR_TRY(check_sizes(call, &in));
    }
    return type->kind == HR_TYPE_STRUCT ? cast_struct(call, &in, out) : cast_list(call, &in, out);
}

// The field of that very name, or the count if there is none. `hint` is where to look first.
static uint32_t find_exactly(const hr_type *type, const char *name, uint32_t hint) {
    if (hint < type->field_count && strcmp(type->fields[hint].name, name) == 0) {
        return hint;
    }
    uint32_t place = 0;
    while (place < type->field_count && strcmp(type->fields[place].name, name) != 0) {
        place++;
    }
    return place;
}

// Letter case is ignored only for a field of `from` that has no exact partner of its own.
static uint32_t find_source(const hr_type *from, const hr_type *to, uint32_t target) {
    const char *name = to->fields[target].name;
    uint32_t source = find_exactly(from, name, target);
    for (uint32_t i = 0; source == from->field_count && i < from->field_count; i++) {
        if (strcasecmp(from->fields[i].name, name) == 0 &&
            find_exactly(to, from->fields[i].name, i) == to->field_count) {
            source = i;
        }
    }
    return source;
}

// A map's entries under the names that `to` gives them, so that they pair up by place.
static const hr_type *rename_entries(hr_expr_builder *builder, const hr_type *from,
                                     const hr_type *to) {
    hr_type *renamed = HR_NEW(builder->arena, hr_type, 1, builder->err);
    hr_field *fields = HR_NEW(builder->arena, hr_field, 2, builder->err);
    if (renamed == NULL || fields == NULL) {
        return NULL;
    }
    *renamed = *from;
    renamed->fields = fields;
    for (uint32_t i = 0; i < 2; i++) {
        fields[i] = from->fields[i];
        fields[i].name = to->fields[i].name;
    }
    return renamed;
}

// The type of what hr_cast_split_text makes for a cast to `to`.
static const hr_type *split_type(hr_expr_builder *builder, const hr_type *to, bool is_json,
                                 bool is_entry) {
    // Members are spelt as values print.
    static const hr_type member_text = {.kind = HR_TYPE_STRING, .has_escapes = true};
    hr_type *split = HR_NEW(builder->arena, hr_type, 1, builder->err);
    hr_field *fields = HR_NEW(builder->arena, hr_field, to->field_count, builder->err);
    if (split == NULL || fields == NULL) {
        return NULL;
    }
    *split = *to;
    split->fields = fields;
    for (uint32_t i = 0; i < to->field_count; i++) {
        fields[i] = to->fields[i];
        const hr_type *member = hr_type_value(to->fields[i].type);
        const bool stays_json = is_json && (member->kind != HR_TYPE_STRING || member->is_json);
        fields[i].type = to->kind == HR_TYPE_MAP ? split_type(builder, member, is_json, true)
                         : stays_json && !(is_entry && i == 0) ? hr_type_json()
                                                               : &member_text;
        if (fields[i].type == NULL) {
            return NULL;
        }
    }
    return split;
}

static child_cast plan_child(hr_expr_builder *builder, const hr_type *from, const hr_type *to,
                             uint32_t target, hr_cast_mode mode, int32_t position) {
    const hr_field *field = &to->fields[target];
    const bool by_name = to->kind == HR_TYPE_STRUCT && !from->is_tuple && !to->is_tuple;
    const uint32_t source = by_name ? find_source(from, to, target) : target;
    if (source == from->field_count) {
        return (child_cast){.cast = hr_node_null(builder, field->type, position)};
    }
    const hr_type *type = from->fields[source].type;
    if (to->kind == HR_TYPE_MAP) {
        type = rename_entries(builder, hr_type_value(type), hr_type_value(field->type));
    }
    const hr_expr *child = hr_expr_column(builder, 0, field->name, type, position);
    return (child_cast){hr_expr_cast_as(builder, child, field->type, mode, position), source};
}

// Whether keys that differ are sure to differ after the cast.
static bool keeps_keys_apart(const hr_expr_builder *builder, const hr_type *from_map,
                             const hr_type *to_map, hr_cast_mode mode) {
    const hr_type *from = hr_nested_item_type(from_map)->fields[0].type;
    const hr_type *to = hr_nested_item_type(to_map)->fields[0].type;
    return mode == HR_CAST_LOSSLESS || hr_relabels_locally(builder, from, to) ||
           (mode != HR_CAST_TRY && hr_type_is_integer(from) && hr_type_is_integer(to));
}

// Of two types of one kind.
static bool shapes_fit(const hr_type *from, const hr_type *to, hr_cast_mode mode) {
    if (from->is_tuple || to->is_tuple) {
        return from->field_count == to->field_count;
    }
    if (to->kind != HR_TYPE_STRUCT) {
        return from->layout != HR_LAYOUT_FIXED || to->layout != HR_LAYOUT_FIXED ||
               from->fixed_size == to->fixed_size;
    }
    // A file may have none of its table's fields, but a cast that keeps none is a mistake.
    bool keeps_field = mode == HR_CAST_LOSSLESS || from->field_count == 0;
    for (uint32_t i = 0; !keeps_field && i < to->field_count; i++) {
        keeps_field = find_source(from, to, i) < from->field_count;
    }
    return keeps_field;
}

hr_status hr_cast_nested_routine(hr_expr_builder *builder, const hr_type *from, const hr_type *to,
                                 hr_cast_mode mode, int32_t position, hr_routine *out) {
    *out = (hr_routine){0};
    const bool is_from_text = from->kind == HR_TYPE_STRING;
    if (to->kind == HR_TYPE_UNION || (!is_from_text && !shapes_fit(from, to, mode))) {
        return HR_OK;
    }
    from = is_from_text ? split_type(builder, to, from->is_json, false) : from;
    nested_cast *how = HR_NEW(builder->arena, nested_cast, 1, builder->err);
    child_cast *casts = HR_NEW(builder->arena, child_cast, to->field_count, builder->err);
    if (from == NULL || how == NULL || casts == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < to->field_count; i++) {
        casts[i] = plan_child(builder, from, to, i, mode, position);
        if (casts[i].cast == NULL) {
            return builder->err->status;
        }
    }
    how->children = casts;
    how->checks_keys =
        to->kind == HR_TYPE_MAP && (is_from_text || !keeps_keys_apart(builder, from, to, mode));
    *out = (hr_routine){.vector = cast_nested, .state = how};
    return HR_OK;
}

// The state is a cast for each field, and after them the list of the keys, as a constant.
static hr_status cast_struct_to_map(hr_call *call, hr_vector *out) {
    const hr_expr *const *parts = call->state;
    const hr_vector *in = &call->arguments[0];
    const uint32_t size = in->child_count;
    HR_TRY(hr_check_growth(0, (uint64_t)size * call->count, call->err));
    const uint32_t total = size * call->count;
    hr_vector *fields = HR_NEW(call->arena, hr_vector, size + 2, call->err);
    hr_list_entry *maps = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    hr_pick *picks = HR_NEW(call->arena, hr_pick, total, call->err);
    uint32_t *key_places = HR_NEW(call->arena, uint32_t, total, call->err);
    if (fields == NULL || maps == NULL || picks == NULL || key_places == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_vector *keys = &parts[size]->value;
    for (uint32_t i = 0; i < size; i++) {
        HR_TRY(apply(call, parts[i], in->children[i], call->count, &fields[i]));
        for (uint32_t row = 0; row < call->count; row++) {
            maps[row] = (hr_list_entry){row * size, size};
            picks[row * size + i] = (hr_pick){i, row};
            key_places[row * size + i] = ((const hr_list_entry *)keys->data)->offset + i;
        }
    }
    hr_vector *sides = fields + size;
    const hr_field *types = hr_nested_item_type(call->expr->type)->fields;
    HR_TRY(hr_list_take(call, types[0].type, keys->children, key_places, total, &sides[0]));
    HR_TRY(hr_list_interleave(call, types[1].type, fields, size, picks, total, &sides[1]));
    const hr_vector entries = {
        .storage = HR_STORAGE_STRUCT, .length = total, .children = sides, .child_count = 2};
    HR_TRY(hr_list_vector(call, maps, in->validity, &entries, out));
    return hr_map_check_keys(call, out);
}

hr_status hr_cast_struct_to_map_routine(hr_expr_builder *builder, const hr_type *from,
                                        const hr_type *to, hr_cast_mode mode, int32_t position,
                                        hr_routine *out) {
    const hr_field *sides = hr_nested_item_type(to)->fields;
    const uint32_t count = from->field_count;
    const hr_expr **parts = HR_NEW(builder->arena, const hr_expr *, count + 1, builder->err);
    if (parts == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        const char *name = from->fields[i].name;
        parts[i] = hr_expr_string(builder, hr_bytes_of(name), position);
    }
    parts[count] =
        hr_expr_cast_as(builder, hr_expr_call(builder, "list_value", parts, count, position),
                        hr_nested_list_type(builder, sides[0].type, position), mode, position);
    // A cast of a constant is left standing only when it failed, and said why.
    if (parts[count] == NULL || parts[count]->kind != HR_EXPR_CONSTANT) {
        return builder->err->status;
    }
    for (uint32_t i = 0; i < count; i++) {
        const hr_field *field = &from->fields[i];
        parts[i] =
            hr_expr_cast_as(builder, hr_expr_column(builder, 0, field->name, field->type, position),
                            sides[1].type, mode, position);
        if (parts[i] == NULL) {
            return builder->err->status;
        }
    }
    *out = (hr_routine){.vector = cast_struct_to_map, .state = parts};
    return HR_OK;
}
