#include "table/joint_schema.h"

#include <string.h>

#include "memory/buffer.h"
#include "vector/hash.h"

#define RECENT_COUNT 256

typedef struct {
    uint32_t variant_count; // That have the column.
    uint32_t conflict;
    uint32_t place; // In the joint schema. A partition key's copy has the place of the key.
} column_state;

typedef struct {
    hr_arena *arena;
    hr_error *err;
    const hr_schema *remembered;
    hr_variant *variants; // Until the end, their `fields` go from a file's field to a column.
    uint32_t variant_count;
    uint32_t column_count;
    hr_buffer fields;
    hr_buffer states;
} builder;

// Files that were opened together share a schema's memory, so its address tells them apart. A
// schema that is missed only costs a second variant.
static void find_variants(builder *b, const hr_file *const *files, uint32_t file_count,
                          uint32_t *file_variants) {
    uint32_t recent[RECENT_COUNT] = {0};
    for (uint32_t i = 0; i < file_count; i++) {
        uint32_t *slot = &recent[hr_hash_word((uintptr_t)files[i]->schema) % RECENT_COUNT];
        if (i == 0 || b->variants[*slot].example->schema != files[i]->schema) {
            *slot = b->variant_count++;
            b->variants[*slot].example = files[i];
        }
        file_variants[i] = *slot;
    }
}

static hr_status add_column(builder *b, const hr_field *field, uint32_t variant_count) {
    const column_state state = {.variant_count = variant_count, .conflict = HR_NO_FIELD};
    hr_buffer_append(&b->fields, field, sizeof *field);
    hr_buffer_append(&b->states, &state, sizeof state);
    b->column_count++;
    HR_TRY(hr_buffer_check(&b->fields, b->err));
    return hr_buffer_check(&b->states, b->err);
}

static hr_status join_variant(builder *b, uint32_t variant) {
    const hr_schema *schema = b->variants[variant].example->schema;
    uint32_t *places = HR_NEW(b->arena, uint32_t, schema->field_count, b->err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    b->variants[variant].fields = places;
    HR_TRY(hr_drift_match((const hr_field *)b->fields.data, b->column_count, schema->fields,
                          schema->field_count, b->arena->memory, places, b->err));
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (places[i] >= b->column_count) {
            HR_TRY(add_column(b, &schema->fields[i], 1));
            continue;
        }
        column_state *state = (column_state *)b->states.data + places[i];
        state->variant_count++;
        if (state->conflict == HR_NO_FIELD) {
            bool conflict = false;
            HR_TRY((b->remembered != NULL ? hr_drift_join_or_text : hr_drift_join)(
                (hr_field *)b->fields.data + places[i], &schema->fields[i], b->arena, &conflict,
                b->err));
            state->conflict = conflict ? variant : HR_NO_FIELD;
        }
    }
    return HR_OK;
}

// The place of the partition key that a column is the files' own copy of, or HR_NO_FIELD.
static uint32_t find_key(const hr_schema *partitions, const char *name) {
    for (uint32_t i = 0; i < partitions->field_count; i++) {
        if (strcmp(partitions->fields[i].name, name) == 0) {
            return i;
        }
    }
    return HR_NO_FIELD;
}

static hr_status place_columns(builder *b, const hr_schema *partitions, hr_joint_schema *out) {
    hr_field *fields =
        HR_NEW(b->arena, hr_field, (size_t)b->column_count + partitions->field_count, b->err);
    uint32_t *conflicts = HR_NEW(b->arena, uint32_t, b->column_count, b->err);
    if (fields == NULL || conflicts == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < b->column_count; i++) {
        const hr_field *field = (const hr_field *)b->fields.data + i;
        column_state *state = (column_state *)b->states.data + i;
        state->place = find_key(partitions, field->name) != HR_NO_FIELD ? HR_NO_FIELD : count++;
        if (state->place != HR_NO_FIELD) {
            fields[state->place] = *field;
            fields[state->place].nullable |= state->variant_count < b->variant_count;
            conflicts[state->place] = state->conflict;
        }
    }
    out->file_column_count = count;
    for (uint32_t i = 0; i < b->column_count; i++) {
        column_state *state = (column_state *)b->states.data + i;
        if (state->place == HR_NO_FIELD) {
            state->place = count + find_key(partitions, ((const hr_field *)b->fields.data)[i].name);
        }
    }
    for (uint32_t i = 0; i < partitions->field_count; i++) {
        fields[count++] = partitions->fields[i];
    }
    out->schema = (hr_schema){.fields = fields, .field_count = count};
    out->conflicts = conflicts;
    return HR_OK;
}

static hr_status invert_places(builder *b, hr_variant *variant, uint32_t column_count) {
    uint32_t *fields = HR_NEW(b->arena, uint32_t, column_count, b->err);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < column_count; i++) {
        fields[i] = HR_NO_FIELD;
    }
    for (uint32_t i = 0; i < variant->example->schema->field_count; i++) {
        const uint32_t place = ((const column_state *)b->states.data)[variant->fields[i]].place;
        if (fields[place] == HR_NO_FIELD) {
            fields[place] = i;
        }
    }
    variant->fields = fields;
    return HR_OK;
}

static hr_status build(builder *b, const hr_schema *partitions, hr_joint_schema *out) {
    for (uint32_t i = 0; b->remembered != NULL && i < b->remembered->field_count; i++) {
        HR_TRY(add_column(b, &b->remembered->fields[i], 0));
    }
    for (uint32_t i = 0; i < b->variant_count; i++) {
        HR_TRY(join_variant(b, i));
    }
    HR_TRY(place_columns(b, partitions, out));
    for (uint32_t i = 0; i < b->variant_count; i++) {
        HR_TRY(invert_places(b, &b->variants[i], out->schema.field_count));
    }
    return HR_OK;
}

hr_status hr_joint_schema_make(const hr_file *const *files, uint32_t file_count,
                               const hr_schema *remembered, const hr_schema *partitions,
                               hr_arena *arena, hr_joint_schema *out, hr_error *err) {
    builder b = {.arena = arena,
                 .err = err,
                 .remembered = remembered,
                 .variants = HR_NEW(arena, hr_variant, file_count, err),
                 .fields = hr_buffer_make(arena->memory),
                 .states = hr_buffer_make(arena->memory)};
    uint32_t *file_variants = HR_NEW(arena, uint32_t, file_count, err);
    if (b.variants == NULL || file_variants == NULL) {
        return HR_NO_MEMORY;
    }
    find_variants(&b, files, file_count, file_variants);
    *out = (hr_joint_schema){
        .variants = b.variants, .variant_count = b.variant_count, .file_variants = file_variants};
    const hr_status status = build(&b, partitions, out);
    hr_buffer_release(&b.fields);
    hr_buffer_release(&b.states);
    return status;
}

static const hr_field *variant_field(const hr_variant *variant, uint32_t column) {
    const uint32_t field = variant->fields[column];
    return field == HR_NO_FIELD ? NULL : &variant->example->schema->fields[field];
}

// The joint type may be wider than any file's, so look for a file that conflicts on its own. If
// only several do together, the last that has the column stands for them.
static hr_status find_opponent(const hr_joint_schema *joint, uint32_t column, hr_arena *arena,
                               const hr_variant **out, hr_error *err) {
    const hr_variant *later = &joint->variants[joint->conflicts[column]];
    bool conflict = false;
    for (const hr_variant *earlier = joint->variants; earlier < later && !conflict; earlier++) {
        if (variant_field(earlier, column) != NULL) {
            hr_field field = *variant_field(earlier, column);
            HR_TRY(hr_drift_join(&field, variant_field(later, column), arena, &conflict, err));
            *out = earlier;
        }
    }
    return HR_OK;
}

hr_status hr_joint_schema_check(const hr_joint_schema *joint, uint32_t column, hr_memory *memory,
                                hr_error *err) {
    HR_ASSERT(column < joint->file_column_count);
    if (joint->conflicts[column] == HR_NO_FIELD) {
        return HR_OK;
    }
    const hr_variant *later = &joint->variants[joint->conflicts[column]];
    const hr_variant *earlier = later;
    hr_arena arena = hr_arena_make(memory);
    const hr_status status = find_opponent(joint, column, &arena, &earlier, err);
    hr_arena_release(&arena);
    HR_TRY(status);
    if (earlier == later) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "column \"%.100s\" is %s in the table but %s in %s, and no type holds both",
                       joint->schema.fields[column].name,
                       hr_type_name(joint->schema.fields[column].type).text,
                       hr_type_name(variant_field(later, column)->type).text, later->example->path);
    }
    return hr_fail(err, HR_UNSUPPORTED,
                   "column \"%.100s\" is %s in %s but %s in %s%s, and no type holds both; leave "
                   "the column out, or query them separately",
                   joint->schema.fields[column].name,
                   hr_type_name(variant_field(earlier, column)->type).text, earlier->example->path,
                   hr_type_name(variant_field(later, column)->type).text,
                   earlier->example->io == later->example->io ? "a later stream of " : "",
                   later->example->path);
}
