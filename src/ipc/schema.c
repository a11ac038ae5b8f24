#include "ipc/schema.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ipc/fields.h"
#include "ipc/format.h"

// This and find_dictionaries count what they find, and also store it unless `out` is NULL.
static hr_ipc_cursor find_v4_validities(hr_ipc_cursor start, const hr_type *type,
                                        hr_ipc_cursor *out, uint32_t *count) {
    if (type->kind == HR_TYPE_UNION || type->kind == HR_TYPE_RUN_END) {
        if (out != NULL) {
            out[*count] = start;
        }
        ++*count;
    }
    hr_ipc_cursor next = hr_ipc_enter_field(start, type);
    for (uint32_t i = 0; type->kind != HR_TYPE_DICTIONARY && i < type->field_count; i++) {
        next = find_v4_validities(next, type->fields[i].type, out, count);
    }
    return next;
}

static void find_dictionaries(const hr_field *fields, uint32_t field_count, hr_ipc_dictionary *out,
                              uint32_t *count) {
    for (uint32_t i = 0; i < field_count; i++) {
        const hr_type *type = fields[i].type;
        if (type->kind == HR_TYPE_DICTIONARY) {
            if (out != NULL) {
                out[*count].id = type->dictionary_id;
                out[*count].value_type = type->fields[0].type;
            }
            ++*count;
        }
        find_dictionaries(type->fields, type->field_count, out, count);
    }
}

static hr_status make_shape(const hr_field *fields, uint32_t field_count, hr_arena *arena,
                            hr_ipc_shape *out, hr_error *err) {
    hr_ipc_cursor *columns = HR_NEW(arena, hr_ipc_cursor, field_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    *out = (hr_ipc_shape){.columns = columns, .column_count = field_count};
    uint32_t validity_count = 0;
    for (uint32_t i = 0; i < field_count; i++) {
        columns[i] = out->end;
        out->end = find_v4_validities(out->end, fields[i].type, NULL, &validity_count);
    }
    hr_ipc_cursor *validities = HR_NEW(arena, hr_ipc_cursor, validity_count, err);
    if (validities == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; out->v4_validity_count < validity_count; i++) {
        find_v4_validities(columns[i], fields[i].type, validities, &out->v4_validity_count);
    }
    out->v4_validities = validities;
    return HR_OK;
}

static int compare_ids(const void *left, const void *right) {
    const int64_t a = ((const hr_ipc_dictionary *)left)->id;
    const int64_t b = ((const hr_ipc_dictionary *)right)->id;
    return (a > b) - (a < b);
}

static hr_status list_dictionaries(hr_ipc_schema *out, hr_arena *arena, hr_error *err) {
    uint32_t count = 0;
    find_dictionaries(out->schema.fields, out->schema.field_count, NULL, &count);
    hr_ipc_dictionary *found = HR_NEW(arena, hr_ipc_dictionary, count, err);
    if (found == NULL) {
        return HR_NO_MEMORY;
    }
    count = 0;
    find_dictionaries(out->schema.fields, out->schema.field_count, found, &count);
    qsort(found, count, sizeof *found, compare_ids);

    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (kept == 0 || found[i].id != found[kept - 1].id) {
            found[kept] = found[i];
            const hr_field values = {.type = found[kept].value_type};
            HR_TRY(make_shape(&values, 1, arena, &found[kept++].shape, err));
        } else if (!hr_type_equal(found[i].value_type, found[kept - 1].value_type)) {
            // This also rules out a dictionary that holds itself.
            return hr_fail(err, HR_CORRUPT, "dictionary %" PRId64 " is said to hold both %s and %s",
                           found[i].id, hr_type_name(found[kept - 1].value_type).text,
                           hr_type_name(found[i].value_type).text);
        }
    }
    out->dictionaries = found;
    out->dictionary_count = kept;
    return HR_OK;
}

hr_status hr_ipc_schema_decode(const hr_flat_table *table, hr_arena *arena, hr_ipc_schema *out,
                               hr_error *err) {
    *out = (hr_ipc_schema){0};
    const int16_t endianness = hr_flat_get_i16(table, HR_SCHEMA_ENDIANNESS, HR_IPC_LITTLE_ENDIAN);
    if (endianness == HR_IPC_BIG_ENDIAN) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "this Arrow file is big-endian, and headrace reads only little-endian ones; "
                       "read it with pyarrow, which converts it, and write it again");
    }
    const hr_flat_vector fields = hr_flat_get_tables(table, HR_SCHEMA_FIELDS);
    const hr_status status = hr_ipc_fields_decode(&fields, arena, &out->schema, err);
    // Broken offsets read as defaults, so any other complaint would be about a symptom.
    if (table->flat->broken || !table->present || endianness != HR_IPC_LITTLE_ENDIAN) {
        return hr_fail(err, HR_CORRUPT, "the schema is damaged");
    }
    HR_TRY(status);
    HR_TRY(make_shape(out->schema.fields, out->schema.field_count, arena, &out->shape, err));
    return list_dictionaries(out, arena, err);
}

// Compares what hr_type_equal may overlook, in fields whose types are equal.
static bool details_equal(const hr_field *a, const hr_field *b) {
    if (strcmp(a->name, b->name) != 0 || a->nullable != b->nullable ||
        a->metadata.count != b->metadata.count || a->type->ordered != b->type->ordered ||
        a->type->dictionary_id != b->type->dictionary_id) {
        return false;
    }
    for (uint32_t i = 0; i < a->metadata.count; i++) {
        if (!hr_bytes_equal(a->metadata.pairs[i].key, b->metadata.pairs[i].key) ||
            !hr_bytes_equal(a->metadata.pairs[i].value, b->metadata.pairs[i].value)) {
            return false;
        }
    }
    for (uint32_t i = 0; i < a->type->field_count; i++) {
        if (!details_equal(&a->type->fields[i], &b->type->fields[i])) {
            return false;
        }
    }
    return true;
}

bool hr_ipc_schema_identical(const hr_ipc_schema *a, const hr_ipc_schema *b) {
    if (a->schema.field_count != b->schema.field_count) {
        return false;
    }
    for (uint32_t i = 0; i < a->schema.field_count; i++) {
        const hr_field *left = &a->schema.fields[i];
        const hr_field *right = &b->schema.fields[i];
        if (!hr_type_equal(left->type, right->type) || !details_equal(left, right)) {
            return false;
        }
    }
    return true;
}

const hr_ipc_dictionary *hr_ipc_schema_dictionary(const hr_ipc_schema *schema, int64_t id) {
    const hr_ipc_dictionary key = {.id = id};
    return bsearch(&key, schema->dictionaries, schema->dictionary_count, sizeof key, compare_ids);
}
