#include "table/drift.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "expr/typing.h"
#include "vector/compare.h"
#include "vector/extension.h"

#define DECIMAL128_DIGITS 38
#define DECIMAL256_DIGITS 76

typedef struct {
    const char *name;
    uint32_t place;
} placed_name;

static int by_place(const placed_name *a, const placed_name *b) {
    return (a->place > b->place) - (a->place < b->place);
}

static int compare_exactly(const void *left, const void *right) {
    const int order = strcmp(((const placed_name *)left)->name, ((const placed_name *)right)->name);
    return order != 0 ? order : by_place(left, right);
}

static int compare_in_any_case(const void *left, const void *right) {
    const int order =
        strcasecmp(((const placed_name *)left)->name, ((const placed_name *)right)->name);
    return order != 0 ? order : by_place(left, right);
}

typedef struct {
    placed_name *names;
    uint32_t count;
} name_list;

static name_list list_names(const hr_field *fields, uint32_t count, placed_name *room) {
    for (uint32_t i = 0; i < count; i++) {
        room[i] = (placed_name){fields[i].name, i};
    }
    return (name_list){room, count};
}

// Sets the places of the fresh names, and leaves in both lists only those that found no partner.
static void pair_names(name_list *known, name_list *fresh, bool any_case, uint32_t *places) {
    int (*compare)(const char *, const char *) = any_case ? strcasecmp : strcmp;
    int (*order)(const void *, const void *) = any_case ? compare_in_any_case : compare_exactly;
    qsort(known->names, known->count, sizeof(placed_name), order);
    qsort(fresh->names, fresh->count, sizeof(placed_name), order);
    uint32_t k = 0;
    uint32_t known_left = 0;
    uint32_t fresh_left = 0;
    for (uint32_t i = 0; i < fresh->count; i++) {
        const placed_name name = fresh->names[i];
        while (k < known->count && compare(known->names[k].name, name.name) < 0) {
            known->names[known_left++] = known->names[k++];
        }
        if (k < known->count && compare(known->names[k].name, name.name) == 0) {
            places[name.place] = known->names[k++].place;
        } else {
            places[name.place] = HR_NO_FIELD;
            fresh->names[fresh_left++] = name;
        }
    }
    while (k < known->count) {
        known->names[known_left++] = known->names[k++];
    }
    known->count = known_left;
    fresh->count = fresh_left;
}

hr_status hr_drift_match(const hr_field *known, uint32_t known_count, const hr_field *fields,
                         uint32_t field_count, hr_memory *memory, uint32_t *places, hr_error *err) {
    uint32_t same = 0;
    while (same < field_count &&
           (same >= known_count || strcmp(known[same].name, fields[same].name) == 0)) {
        places[same] = same;
        same++;
    }
    if (same == field_count) {
        return HR_OK;
    }
    const size_t size_bytes = ((size_t)known_count + field_count) * sizeof(placed_name);
    placed_name *room = hr_alloc(memory, size_bytes, err);
    if (room == NULL) {
        return HR_NO_MEMORY;
    }
    name_list known_names = list_names(known, known_count, room);
    name_list fresh_names = list_names(fields, field_count, room + known_count);
    pair_names(&known_names, &fresh_names, false, places);
    pair_names(&known_names, &fresh_names, true, places);
    hr_free(memory, room, size_bytes);
    for (uint32_t i = 0, next = known_count; i < field_count; i++) {
        places[i] = places[i] == HR_NO_FIELD ? next++ : places[i];
    }
    return HR_OK;
}

// ---- Types without fields. Each function returns false for a conflict. ----

// The width of the narrowest float that holds every value; or else that of float64, to which a scan
// refuses to round.
static uint32_t float_bytes_for(const hr_type *type) {
    const uint32_t bytes = hr_type_descriptors[type->kind].bytes;
    if (hr_type_is_float(type)) {
        return bytes;
    }
    return hr_type_is_integer(type) && bytes <= 2 ? sizeof(float) : sizeof(double);
}

static bool join_numbers(const hr_type *a, const hr_type *b, hr_type *out) {
    if (hr_type_is_float(a) || hr_type_is_float(b)) {
        out->kind = hr_number_kind(HR_CLASS_FLOAT, HR_MAX(float_bytes_for(a), float_bytes_for(b)));
        return true;
    }
    const bool integers = hr_type_is_integer(a) && hr_type_is_integer(b);
    out->kind = integers ? hr_integer_kind_for(a->kind, b->kind) : HR_TYPE_DECIMAL;
    if (out->kind != HR_TYPE_DECIMAL) {
        return true;
    }
    out->scale = HR_MAX(a->scale, b->scale);
    out->precision = (int32_t)HR_MAX(hr_type_whole_digits(a), hr_type_whole_digits(b)) + out->scale;
    const bool wide =
        out->precision > DECIMAL128_DIGITS || HR_MAX(a->bit_width, b->bit_width) > 128;
    out->bit_width = wide ? 256 : 128;
    return out->precision <= DECIMAL256_DIGITS;
}

// For strings, binaries and lists.
static void join_layouts(const hr_type *a, const hr_type *b, hr_type *out) {
    if (a->layout == b->layout && a->fixed_size == b->fixed_size) {
        out->layout = a->layout;
        out->fixed_size = a->fixed_size;
        return;
    }
    const bool large = a->layout == HR_LAYOUT_LARGE || a->layout == HR_LAYOUT_LARGE_VIEW ||
                       b->layout == HR_LAYOUT_LARGE || b->layout == HR_LAYOUT_LARGE_VIEW;
    out->layout = large ? HR_LAYOUT_LARGE : HR_LAYOUT_DEFAULT;
}

// Both are strings, binaries or UUIDs. A writer that does not know the extension leaves a UUID's
// 16 bytes, or its text.
static void join_bytes(const hr_type *a, const hr_type *b, hr_type *out) {
    const bool has_uuid = a->kind == HR_TYPE_UUID || b->kind == HR_TYPE_UUID;
    const bool has_text = a->kind == HR_TYPE_STRING || b->kind == HR_TYPE_STRING;
    join_layouts(a, b, out);
    out->is_json = a->is_json && b->is_json;
    if (has_uuid && (has_text || out->layout == HR_LAYOUT_FIXED)) {
        out->kind = has_text ? HR_TYPE_STRING : HR_TYPE_UUID;
    } else {
        out->kind = a->kind == b->kind ? a->kind : HR_TYPE_BINARY;
    }
}

static void join_instants(const hr_type *a, const hr_type *b, hr_type *out) {
    const bool is_b_finer = b->kind == HR_TYPE_TIMESTAMP || a->kind == HR_TYPE_DATE32;
    out->kind = is_b_finer ? b->kind : a->kind;
    out->unit = HR_MAX(a->unit, b->unit);
    out->timezone = a->timezone != NULL ? a->timezone : b->timezone;
    if (a->timezone != NULL && b->timezone != NULL && strcmp(a->timezone, b->timezone) != 0) {
        out->timezone = "UTC";
    }
}

static bool join_scalars(const hr_type *a, const hr_type *b, hr_type *out) {
    if (hr_type_is_numeric(a) && hr_type_is_numeric(b)) {
        return join_numbers(a, b, out);
    }
    if (hr_type_storage(a) == HR_STORAGE_BYTES && hr_type_storage(b) == HR_STORAGE_BYTES) {
        join_bytes(a, b, out);
        return true;
    }
    if (hr_type_is_moment(a) && hr_type_is_moment(b)) {
        join_instants(a, b, out);
        return true;
    }
    // Times and durations take the finer unit, and intervals the form that has every part.
    out->kind = a->kind;
    out->unit = HR_MAX(a->unit, b->unit);
    return a->kind == b->kind;
}

// ---- Types with fields ----

typedef struct {
    hr_arena *arena;
    hr_error *err;
    bool falls_back_to_text;
    bool conflict;
} joiner;

static hr_status join_field(joiner *j, hr_field *joint, const hr_field *other);

static hr_field *copy_fields(joiner *j, const hr_type *type, uint32_t spare_count) {
    hr_field *fields = HR_NEW(j->arena, hr_field, (size_t)type->field_count + spare_count, j->err);
    for (uint32_t i = 0; fields != NULL && i < type->field_count; i++) {
        fields[i] = type->fields[i];
    }
    return fields;
}

// For types whose fields correspond whatever their names. *out starts as a copy of `a`.
static hr_status join_by_place(joiner *j, const hr_type *a, const hr_type *b, hr_type *out) {
    hr_field *fields = copy_fields(j, a, 0);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    out->fields = fields;
    out->ordered = a->ordered && b->ordered;
    for (uint32_t i = 0; i < a->field_count; i++) {
        HR_TRY(join_field(j, &fields[i], &b->fields[i]));
    }
    return HR_OK;
}

// A cast finds a struct's fields by name, so it would give two fields of one name the same values.
static hr_status refuse_repeated_names(joiner *j, const hr_type *type) {
    placed_name *room = HR_NEW(j->arena, placed_name, type->field_count, j->err);
    if (room == NULL) {
        return HR_NO_MEMORY;
    }
    const name_list list = list_names(type->fields, type->field_count, room);
    qsort(list.names, list.count, sizeof(placed_name), compare_exactly);
    for (uint32_t i = 1; i < list.count; i++) {
        j->conflict |= strcmp(list.names[i - 1].name, list.names[i].name) == 0;
    }
    return HR_OK;
}

static hr_status join_structs(joiner *j, const hr_type *a, const hr_type *b, hr_type *out) {
    hr_field *fields = copy_fields(j, a, b->field_count);
    uint32_t *places = HR_NEW(j->arena, uint32_t, b->field_count, j->err);
    bool *shared = HR_NEW(j->arena, bool, (size_t)a->field_count + b->field_count, j->err);
    if (fields == NULL || places == NULL || shared == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_drift_match(a->fields, a->field_count, b->fields, b->field_count, j->arena->memory,
                          places, j->err));
    out->fields = fields;
    bool in_place = a->field_count == b->field_count;
    for (uint32_t i = 0; i < b->field_count; i++) {
        in_place = in_place && places[i] == i;
        shared[places[i]] = places[i] < a->field_count;
        if (shared[places[i]]) {
            HR_TRY(join_field(j, &fields[places[i]], &b->fields[i]));
        } else {
            fields[out->field_count++] = b->fields[i];
        }
    }
    for (uint32_t i = 0; i < out->field_count; i++) {
        fields[i].nullable = fields[i].nullable || !shared[i];
    }
    return in_place ? HR_OK : refuse_repeated_names(j, out);
}

// Writers disagree about the names of the key and the value, so these are joined by place.
static hr_status join_maps(joiner *j, const hr_type *a, const hr_type *b, hr_type *out) {
    hr_field *entries = copy_fields(j, a, 0);
    hr_type *entry = HR_NEW(j->arena, hr_type, 1, j->err);
    if (entries == NULL || entry == NULL) {
        return HR_NO_MEMORY;
    }
    *entry = *a->fields[0].type;
    entries->type = entry;
    out->fields = entries;
    out->ordered = a->ordered && b->ordered;
    return join_by_place(j, a->fields[0].type, b->fields[0].type, entry);
}

// Binary values are not text, so they have no such way out.
static void join_as_text(joiner *j, const hr_type *a, const hr_type *b, hr_type *out) {
    j->conflict |= !j->falls_back_to_text || a->kind == HR_TYPE_BINARY || b->kind == HR_TYPE_BINARY;
    *out = (hr_type){.kind = HR_TYPE_STRING};
}

// `a` and `b` have no wrappers, and are not of the null type.
static hr_status join_values(joiner *j, const hr_type *a, const hr_type *b, hr_type *out) {
    if (!hr_type_is_nested(a) && !hr_type_is_nested(b)) {
        if (!join_scalars(a, b, out)) {
            join_as_text(j, a, b, out);
        }
        return HR_OK;
    }
    *out = *a;
    if (a->kind != b->kind || (a->kind == HR_TYPE_UNION && !hr_type_same_values(a, b))) {
        join_as_text(j, a, b, out);
        return HR_OK;
    }
    if (a->kind == HR_TYPE_STRUCT) {
        return join_structs(j, a, b, out);
    }
    if (a->kind == HR_TYPE_MAP) {
        return join_maps(j, a, b, out);
    }
    if (a->kind == HR_TYPE_LIST) {
        out->fixed_size = 0;
        join_layouts(a, b, out);
    }
    return join_by_place(j, a, b, out);
}

static hr_status join_types(joiner *j, const hr_type *a, const hr_type *b, const hr_type **out) {
    if (b->kind == HR_TYPE_NULL || hr_type_equal(a, b)) {
        *out = a;
        return HR_OK;
    }
    if (a->kind == HR_TYPE_NULL) {
        *out = b;
        return HR_OK;
    }
    // A dictionary stays one only if no file's entries need a cast.
    const bool dictionaries =
        a->kind == HR_TYPE_DICTIONARY && b->kind == HR_TYPE_DICTIONARY && hr_type_same_values(a, b);
    if (!dictionaries && (hr_type_value(a) != a || hr_type_value(b) != b)) {
        return join_types(j, hr_type_value(a), hr_type_value(b), out);
    }
    hr_type *joint = HR_NEW(j->arena, hr_type, 1, j->err);
    if (joint == NULL) {
        return HR_NO_MEMORY;
    }
    *out = joint;
    if (!dictionaries) {
        return join_values(j, a, b, joint);
    }
    *joint = *a;
    joint->index_kind = hr_integer_kind_for(a->index_kind, b->index_kind);
    joint->index_kind = joint->index_kind == HR_TYPE_DECIMAL ? HR_TYPE_INT64 : joint->index_kind;
    return join_by_place(j, a, b, joint);
}

// An extension type is a claim about every value, and about the type that stores them.
static bool extension_holds(const hr_field *joint, const hr_field *other) {
    static const char *const keys[] = {HR_EXTENSION_NAME_KEY, HR_EXTENSION_METADATA_KEY};
    if (hr_metadata_find(joint->metadata, keys[0]).size == 0) {
        return true;
    }
    for (size_t i = 0; i < HR_COUNT_OF(keys); i++) {
        if (hr_bytes_compare(hr_metadata_find(joint->metadata, keys[i]),
                             hr_metadata_find(other->metadata, keys[i])) != 0) {
            return false;
        }
    }
    return hr_type_equal(joint->type, other->type);
}

static hr_status join_field(joiner *j, hr_field *joint, const hr_field *other) {
    const bool joint_is_null = hr_type_value(joint->type)->kind == HR_TYPE_NULL;
    const bool other_is_null = hr_type_value(other->type)->kind == HR_TYPE_NULL;
    joint->nullable = joint->nullable || other->nullable || joint_is_null != other_is_null;
    if (joint_is_null && !other_is_null) {
        joint->metadata = other->metadata;
    } else if (!other_is_null && !extension_holds(joint, other)) {
        joint->metadata = (hr_metadata){0};
    }
    return join_types(j, joint->type, other->type, &joint->type);
}

static hr_status widen(joiner j, hr_field *joint, const hr_field *other, bool *conflict) {
    hr_field widened = *joint;
    HR_TRY(join_field(&j, &widened, other));
    *conflict = j.conflict;
    if (!j.conflict) {
        *joint = widened;
    }
    return HR_OK;
}

hr_status hr_drift_join(hr_field *joint, const hr_field *other, hr_arena *arena, bool *conflict,
                        hr_error *err) {
    return widen((joiner){.arena = arena, .err = err}, joint, other, conflict);
}

hr_status hr_drift_join_or_text(hr_field *joint, const hr_field *other, hr_arena *arena,
                                bool *conflict, hr_error *err) {
    return widen((joiner){.arena = arena, .err = err, .falls_back_to_text = true}, joint, other,
                 conflict);
}

hr_status hr_drift_find_parts(const hr_type *type, const hr_type *joint, hr_arena *arena,
                              uint32_t **places, hr_error *err) {
    uint32_t *found = *places = HR_NEW(arena, uint32_t, type->field_count, err);
    if (found == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_drift_match(joint->fields, joint->field_count, type->fields, type->field_count,
                          arena->memory, found, err));
    for (uint32_t i = 0; i < type->field_count; i++) {
        // The parts of lists and maps are joined by place, whatever their names.
        found[i] = found[i] < joint->field_count ? found[i] : i;
    }
    return HR_OK;
}
