#include "ingest/commit/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "io/walk.h"
#include "table/drift.h"
#include "table/listing.h"

#define DAY_START "day="
// Of the files in an object store that other programs wrote, since each costs a request.
#define REMOTE_STRANGERS_MAX 32

hr_shape hr_shape_make(hr_destination *destination) {
    hr_memory *memory = destination->memory;
    return (hr_shape){.destination = destination,
                      .arena = hr_arena_make(memory),
                      .fields = hr_buffer_make(memory),
                      .seen = hr_buffer_make(memory)};
}

void hr_shape_release(hr_shape *shape) {
    hr_arena_release(&shape->arena);
    hr_buffer_release(&shape->fields);
    hr_buffer_release(&shape->seen);
}

// ---- Names of files ----

static uint32_t hash_fields(const hr_field *fields, uint32_t count, uint32_t seed) {
    for (uint32_t i = 0; i < count; i++) {
        const hr_type *type = fields[i].type;
        const hr_type_text name = hr_type_name(type);
        seed = XXH32(fields[i].name, strlen(fields[i].name), seed);
        seed = XXH32(name.text, strlen(name.text), seed + type->field_count);
        seed = hash_fields(type->fields, type->field_count, seed); // A long name is cut.
    }
    return seed;
}

uint32_t hr_shape_tag(const hr_schema *schema) {
    return hash_fields(schema->fields, schema->field_count, 0);
}

const char *hr_shape_file_path(const char *folder, const hr_run *run, size_t nth, uint32_t tag,
                               hr_arena *arena, hr_error *err) {
    return hr_arena_printf(arena, err, "%s%s" HR_DATA_FILE_START "%s-%06zu-%08" PRIx32 ".arrow",
                           folder, folder[0] == '\0' ? "" : "/", run->text, nth, tag);
}

// The end of the name, from the tag on; or NULL if another program named the file.
static const char *find_tag(const char *name) {
    hr_run run;
    return hr_run_of_file(name, &run) ? strrchr(name, '-') : NULL;
}

// ---- Reading the table ----

// Adds `other` to the joint fields, and sets *clash to the first of its fields that does not fit,
// or to HR_NO_FIELD, and *place to that of its opponent.
static hr_status join(hr_buffer *fields, const hr_schema *other, hr_arena *arena, uint32_t *clash,
                      uint32_t *place, hr_error *err) {
    const uint32_t count = (uint32_t)(fields->size / sizeof(hr_field));
    uint32_t *places = HR_NEW(arena, uint32_t, other->field_count, err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_drift_match((const hr_field *)fields->data, count, other->fields, other->field_count,
                          arena->memory, places, err));
    *clash = HR_NO_FIELD;
    for (uint32_t i = 0; i < other->field_count; i++) {
        bool conflict = false;
        if (places[i] >= count) {
            hr_buffer_append(fields, &other->fields[i], sizeof(hr_field));
        } else {
            HR_TRY(hr_drift_join_or_text((hr_field *)fields->data + places[i], &other->fields[i],
                                         arena, &conflict, err));
        }
        if (conflict && *clash == HR_NO_FIELD) {
            *clash = i;
            *place = places[i];
        }
    }
    return hr_buffer_check(fields, err);
}

hr_status hr_schema_widen(const hr_schema *known, const hr_schema *other, hr_arena *arena,
                          hr_schema *out, hr_error *err) {
    hr_arena scratch = hr_arena_make(arena->memory);
    hr_buffer fields = hr_buffer_make(arena->memory);
    uint32_t clash;
    uint32_t place;
    hr_status status = join(&fields, known, &scratch, &clash, &place, err);
    if (status == HR_OK) {
        status = join(&fields, other, &scratch, &clash, &place, err);
    }
    if (status == HR_OK) {
        const hr_schema joint = {.fields = (const hr_field *)fields.data,
                                 .field_count = (uint32_t)(fields.size / sizeof(hr_field))};
        status = hr_schema_as_stored(&joint, arena, out, err);
    }
    hr_buffer_release(&fields);
    hr_arena_release(&scratch);
    return status;
}

typedef struct {
    hr_listed_file file;
    uint64_t kind;
} example;

typedef struct {
    hr_shape *shape;
    hr_arena arena;
    hr_buffer examples; // Of the kinds that are new.
    size_t stranger_count;
} reader;

static bool is_data(const char *path, const char **name) {
    char part[NAME_MAX + 1];
    for (*name = path;; *name += strlen(part) + 1) {
        const size_t size = strcspn(*name, "/");
        snprintf(part, sizeof part, "%.*s", (int)size, *name);
        if (size == 0 || size > NAME_MAX || hr_is_hidden_name(part)) {
            return false;
        }
        if ((*name)[size] == '\0') {
            return !hr_listing_is_side_file(part);
        }
    }
}

static bool is_known(const reader *r, uint64_t kind) {
    const uint64_t *seen = (const uint64_t *)r->shape->seen.data;
    for (size_t i = 0; i < r->shape->seen.size / sizeof *seen; i++) {
        if (seen[i] == kind) {
            return true;
        }
    }
    const example *examples = (const example *)r->examples.data;
    for (size_t i = 0; i < r->examples.size / sizeof *examples; i++) {
        if (examples[i].kind == kind) {
            return true;
        }
    }
    return false;
}

static hr_status note_file(void *context, const hr_listed_file *file, hr_error *err) {
    reader *r = context;
    const char *name;
    if (!is_data(file->name, &name) || (file->etag != NULL && file->size_bytes == 0)) {
        return HR_OK;
    }
    r->shape->has_files = true;
    r->shape->has_days |=
        name != file->name && strncmp(file->name, DAY_START, strlen(DAY_START)) == 0;
    const char *tag = find_tag(name);
    const char *mark = tag != NULL ? tag : file->name;
    example found = {*file, XXH3_64bits(mark, strlen(mark))};
    if ((tag == NULL && file->etag != NULL && r->stranger_count++ >= REMOTE_STRANGERS_MAX) ||
        is_known(r, found.kind)) {
        return HR_OK;
    }
    found.file.name = hr_arena_printf(&r->arena, err, "%s", file->name);
    found.file.etag = hr_arena_printf(&r->arena, err, "%s", file->etag != NULL ? file->etag : "");
    if (found.file.name == NULL || found.file.etag == NULL) {
        return HR_NO_MEMORY;
    }
    hr_buffer_append(&r->examples, &found, sizeof found);
    return hr_buffer_check(&r->examples, err);
}

// Keeps a schema only if it adds something, since a table may have many files of other programs.
static hr_status read_example(hr_shape *shape, const example *file, hr_arena *scratch,
                              uint32_t *last_tag, hr_error *err) {
    hr_destination *to = shape->destination;
    const hr_schema *schema;
    HR_TRY(to->methods->read_schema(to, &file->file, scratch, &schema, err));
    const uint32_t tag = hr_shape_tag(schema);
    if (tag != *last_tag) {
        uint32_t clash; // One that the table already has is not ours to refuse.
        uint32_t place;
        schema = hr_schema_copy(&shape->arena, schema, err);
        if (schema == NULL) {
            return HR_NO_MEMORY;
        }
        HR_TRY(join(&shape->fields, schema, &shape->arena, &clash, &place, err));
        *last_tag = tag;
    }
    hr_buffer_append(&shape->seen, &file->kind, sizeof file->kind);
    return hr_buffer_check(&shape->seen, err);
}

static int compare_examples(const void *a, const void *b) {
    return strcmp(((const example *)a)->file.name, ((const example *)b)->file.name);
}

static hr_status read_examples(reader *r, hr_error *err) {
    example *examples = (example *)r->examples.data;
    const size_t count = r->examples.size / sizeof *examples;
    if (count > 0) {
        qsort(examples, count, sizeof *examples, compare_examples);
    }
    hr_arena scratch = hr_arena_make(r->arena.memory);
    hr_status status = HR_OK;
    uint32_t last_tag = 0;
    for (size_t i = 0; i < count && status == HR_OK; i++) {
        hr_arena_reset(&scratch);
        status = read_example(r->shape, &examples[i], &scratch, &last_tag, err);
    }
    hr_arena_release(&scratch);
    if (status == HR_UNSUPPORTED) {
        hr_error_prefix(err, "the folder of a table holds only Arrow files");
    }
    return status;
}

static hr_status read_files(hr_shape *shape, hr_error *err) {
    hr_destination *to = shape->destination;
    reader r = {
        .shape = shape, .arena = hr_arena_make(to->memory), .examples = hr_buffer_make(to->memory)};
    hr_status status = to->methods->list(to, "", note_file, &r, err);
    if (status == HR_OK) {
        status = read_examples(&r, err);
    }
    hr_arena_release(&r.arena);
    hr_buffer_release(&r.examples);
    shape->schema = (hr_schema){.fields = (const hr_field *)shape->fields.data,
                                .field_count = (uint32_t)(shape->fields.size / sizeof(hr_field))};
    return status;
}

hr_status hr_shape_refresh(hr_shape *shape, uint64_t number, hr_error *err) {
    hr_destination *to = shape->destination;
    const hr_location place = hr_destination_place(to);
    hr_shape_release(shape);
    *shape = hr_shape_make(to);
    HR_TRY(hr_table_settings_read(&place, number, NULL, &shape->arena, &shape->remembered, err));
    if (shape->remembered == NULL || shape->remembered->schema.field_count == 0 ||
        to->replaced.text[0] != '\0') {
        return read_files(shape, err);
    }
    shape->schema = shape->remembered->schema;
    shape->has_files = true;
    shape->has_days = shape->remembered->has_days;
    return HR_OK;
}

// ---- Checking ----

static hr_status check_days(const hr_shape *shape, bool has_days, hr_error *err) {
    if (!shape->has_files || shape->has_days == has_days) {
        return HR_OK;
    }
    return hr_fail(err, HR_UNSUPPORTED,
                   has_days ? "the files of %s are not in day= folders; leave out --time, or "
                              "start another table"
                            : "the files of %s are in day= folders; name the column that gives "
                              "the day with --time",
                   shape->destination->name);
}

hr_status hr_shape_check(const hr_shape *shape, const hr_schema *schema, bool has_days,
                         hr_error *err) {
    HR_TRY(check_days(shape, has_days, err));
    if (shape->schema.field_count == 0) {
        return HR_OK;
    }
    hr_arena arena = hr_arena_make(shape->arena.memory);
    hr_buffer fields = hr_buffer_make(shape->arena.memory);
    hr_buffer_append(&fields, shape->schema.fields, shape->schema.field_count * sizeof(hr_field));
    uint32_t clash = HR_NO_FIELD;
    uint32_t place = 0;
    hr_status status = hr_buffer_check(&fields, err);
    if (status == HR_OK) {
        status = join(&fields, schema, &arena, &clash, &place, err);
    }
    hr_buffer_release(&fields);
    hr_arena_release(&arena);
    if (status != HR_OK || clash == HR_NO_FIELD) {
        return status;
    }
    return hr_fail(err, HR_UNSUPPORTED,
                   "column \"%.100s\" is %s, but %s in the table %s, and no type holds both; give "
                   "it the table's type with --type or a cast, or start another table",
                   schema->fields[clash].name,
                   hr_type_name(hr_type_value(schema->fields[clash].type)).text,
                   hr_type_name(hr_type_value(shape->schema.fields[place].type)).text,
                   shape->destination->name);
}
