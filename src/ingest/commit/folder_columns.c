#include "ingest/commit/folder_columns.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "ingest/write/days.h"
#include "table/listing_rules.h"
#include "vector/compare.h"

#define OTHER_NAME_PREFIX "folder_"
#define NO_PLACE UINT32_MAX

typedef struct {
    hr_feed feed;
    hr_feed *source;
    const hr_intake *intake;
    hr_input *const *inputs;
    uint32_t input_count;
    hr_arena *arena;
    hr_schema schema;
    hr_vector *values;                      // For each input, one for each key.
    uint32_t places[HR_PARTITION_KEYS_MAX]; // Of each key's column in `schema`.
    hr_vector *columns;
    hr_chunk chunk;
} widener;

hr_status hr_folder_columns_parse(const hr_input_path *paths, size_t count, hr_arena *arena,
                                  hr_partitions *out, hr_error *err) {
    const char **ends = HR_NEW(arena, const char *, count, err);
    if (ends == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        ends[i] = paths[i].path + paths[i].base_size;
    }
    return hr_partitions_parse(&(hr_listing){.paths = ends, .count = (uint32_t)count}, arena, out,
                               err);
}

static uint32_t hash_partitions(const char *path) {
    uint32_t hash = 0;
    for (hr_bytes folder; (folder = hr_listing_next_partition(&path)).size > 0;) {
        hash = XXH32(folder.data, folder.size, hash) | 1;
    }
    return hash;
}

// By the folder's real path, so that a file is one input however a command spells it. Where the
// key=value folders are only links, their own names must do.
uint32_t hr_folder_columns_hash(const hr_input_path *path) {
    const uint32_t as_spelled = hash_partitions(path->path + path->base_size);
    if (as_spelled == 0) {
        return 0;
    }
    char folder[PATH_MAX];
    char real[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%s", path->path);
    if (realpath(dirname(folder), real) == NULL) {
        return as_spelled;
    }
    memcpy(real + strlen(real), "/", sizeof "/");
    const uint32_t as_stored = hash_partitions(real);
    return as_stored != 0 ? as_stored : as_spelled;
}

static const hr_field *find_field(const hr_schema *schema, const char *name) {
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (strcasecmp(schema->fields[i].name, name) == 0) {
            return &schema->fields[i];
        }
    }
    return NULL;
}

static bool has_any_value(const widener *self, uint32_t key) {
    bool found = false;
    for (uint32_t i = 0; i < self->input_count; i++) {
        found |=
            hr_vector_is_valid(&self->intake->partitions.keys[key].values, self->inputs[i]->listed);
    }
    return found;
}

// Reads the key's values as `type`. *are_exact says whether each spells just one such value.
static hr_status read_values(widener *self, uint32_t key, const hr_type *type, bool *are_exact,
                             hr_error *err) {
    const hr_partitions *partitions = &self->intake->partitions;
    *are_exact = true;
    for (uint32_t i = 0; i < self->input_count; i++) {
        const hr_partition_key *all = &partitions->keys[key];
        const uint32_t listed = self->inputs[i]->listed;
        hr_bytes text =
            hr_vector_is_valid(&all->values, listed) ? all->texts[listed] : (hr_bytes){0};
        hr_partition_key one = {.name = all->name, .texts = &text};
        HR_TRY(hr_partition_key_read(&one, 1, type, self->arena, err));
        *are_exact &= text.data == NULL || one.claims[0] == HR_FOLDER_CERTAIN;
        one.values.encoding = HR_CONSTANT;
        self->values[(size_t)i * partitions->schema.field_count + key] = one.values;
    }
    return HR_OK;
}

// Gives the key a column after all the others, under a name that none of them has.
static hr_status add_column(widener *self, uint32_t key, bool is_name_taken, hr_field *fields,
                            hr_error *err) {
    hr_field field = self->intake->partitions.schema.fields[key];
    for (; is_name_taken; is_name_taken = find_field(&self->schema, field.name) != NULL) {
        field.name = hr_arena_printf(self->arena, err, OTHER_NAME_PREFIX "%s", field.name);
        if (field.name == NULL) {
            return HR_NO_MEMORY;
        }
    }
    const hr_field *held = find_field(&self->intake->shape.schema, field.name);
    if (held != NULL && hr_type_value(held->type)->kind == HR_TYPE_STRING) {
        field.type = hr_type_of(HR_TYPE_STRING);
    }
    self->places[key] = self->schema.field_count;
    fields[self->schema.field_count++] = field;
    return read_values(self, key, field.type, &(bool){false}, err);
}

static hr_status place_key(widener *self, uint32_t key, hr_field *fields, hr_error *err) {
    const hr_field *folder = &self->intake->partitions.schema.fields[key];
    const char *time = self->intake->rules.time;
    // --time makes the day anew, and keeps that name for it.
    const bool is_day =
        time != NULL && strcmp(folder->name, HR_DAY_KEY) == 0 && strcmp(time, HR_DAY_KEY) != 0;
    if (!has_any_value(self, key) || (is_day && folder->type->kind == HR_TYPE_DATE32)) {
        return HR_OK;
    }
    const hr_schema *rows = self->source->schema;
    const hr_field *own = is_day ? NULL : find_field(rows, folder->name);
    if (own == NULL) {
        return add_column(self, key, is_day, fields, err);
    }
    const hr_type *type = own->type->kind == HR_TYPE_NULL ? folder->type : own->type;
    bool are_exact;
    HR_TRY(read_values(self, key, hr_type_value(type), &are_exact, err));
    if (!are_exact) {
        return add_column(self, key, true, fields, err);
    }
    self->places[key] = (uint32_t)(own - rows->fields);
    fields[self->places[key]].type = type;
    return HR_OK;
}

static hr_status plan(widener *self, hr_error *err) {
    const hr_schema *rows = self->source->schema;
    const uint32_t key_count = self->intake->partitions.schema.field_count;
    hr_field *fields = HR_NEW(self->arena, hr_field, rows->field_count + key_count, err);
    self->columns = HR_NEW(self->arena, hr_vector, rows->field_count + key_count, err);
    self->values = HR_NEW(self->arena, hr_vector, (size_t)self->input_count * key_count, err);
    if (fields == NULL || self->columns == NULL || self->values == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < rows->field_count; i++) {
        fields[i] = rows->fields[i];
    }
    self->schema = *rows;
    self->schema.fields = fields;
    for (uint32_t key = 0; key < key_count; key++) {
        self->places[key] = NO_PLACE;
        HR_TRY(rows->field_count > 0 ? place_key(self, key, fields, err) : HR_OK);
    }
    return HR_OK;
}

// Whether every row has the folder's value or none.
static bool agrees(const hr_vector *own, uint32_t length, const hr_vector *folder) {
    for (uint32_t row = 0; row < length; row++) {
        if (hr_vector_is_valid(own, row) && hr_vector_compare(own, row, folder, 0) != 0) {
            return false;
        }
    }
    return true;
}

static hr_status fill_column(widener *self, size_t input, uint32_t key, hr_error *err) {
    const hr_partitions *partitions = &self->intake->partitions;
    const hr_vector *value = &self->values[input * partitions->schema.field_count + key];
    const uint32_t place = self->places[key];
    const hr_schema *rows = self->source->schema;
    if (place < rows->field_count && rows->fields[place].type->kind != HR_TYPE_NULL) {
        if (!hr_vector_is_valid(value, 0)) {
            return HR_OK;
        }
        if (!agrees(&self->columns[place], self->chunk.length, value)) {
            const hr_bytes text = partitions->keys[key].texts[self->inputs[input]->listed];
            return hr_fail(err, HR_INVALID_VALUE,
                           "%s lies in the folder %s=%.*s, but has rows with another value in that "
                           "column; give the folder's key another name to keep both",
                           self->inputs[input]->name, partitions->keys[key].name.data,
                           (int)text.size, text.data);
        }
    }
    self->columns[place] = *value;
    self->columns[place].length = self->chunk.length;
    return HR_OK;
}

static hr_status next(hr_feed *feed, const hr_chunk **chunk, hr_error *err) {
    widener *self = HR_CONTAINER_OF(feed, widener, feed);
    const hr_status status = self->source->next(self->source, chunk, err);
    feed->outgrew_schema = self->source->outgrew_schema;
    if (status != HR_OK || *chunk == NULL) {
        return status;
    }
    const size_t input = self->input_count > 1 ? self->intake->counts.text.input : 0;
    self->chunk = **chunk;
    memcpy(self->columns, self->chunk.columns, self->chunk.column_count * sizeof(hr_vector));
    for (uint32_t key = 0; key < self->intake->partitions.schema.field_count; key++) {
        HR_TRY(self->places[key] != NO_PLACE ? fill_column(self, input, key, err) : HR_OK);
    }
    self->chunk.columns = self->columns;
    self->chunk.column_count = self->schema.field_count;
    *chunk = &self->chunk;
    return HR_OK;
}

static hr_status rewind_feed(hr_feed *feed, hr_error *err) {
    widener *self = HR_CONTAINER_OF(feed, widener, feed);
    feed->outgrew_schema = false;
    HR_TRY(self->source->rewind(self->source, err));
    return plan(self, err);
}

static void close_feed(hr_feed *feed) {
    hr_feed *source = HR_CONTAINER_OF(feed, widener, feed)->source;
    source->close(source);
}

hr_status hr_folder_columns_add(hr_intake *intake, hr_input *const *inputs, uint32_t count,
                                hr_arena *arena, hr_feed **feed, hr_error *err) {
    if (intake->partitions.schema.field_count == 0) {
        return HR_OK;
    }
    widener *self = HR_NEW(arena, widener, 1, err);
    if (self == NULL) {
        (*feed)->close(*feed);
        return HR_NO_MEMORY;
    }
    *self = (widener){.feed = {.schema = &self->schema,
                               .next = next,
                               .rewind = (*feed)->rewind != NULL ? rewind_feed : NULL,
                               .close = close_feed},
                      .source = *feed,
                      .intake = intake,
                      .inputs = inputs,
                      .input_count = count,
                      .arena = arena};
    *feed = &self->feed;
    const hr_status status = plan(self, err);
    if (status != HR_OK) {
        close_feed(*feed);
    }
    return status;
}
