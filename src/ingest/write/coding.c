#include "ingest/write/coding.h"

#include <string.h>

#include "ipc/flat_writer.h"
#include "ipc/schema_writer.h"
#include "vector/string_table.h"

#define PLAIN HR_TYPE_NULL // In place of the kind of the codes.
#define SAMPLE_VALUES_MAX 65536
#define NARROWEST_EVIDENCE 1000 // Fewer values say too little of what later ingests will bring.
// Besides its bytes, which are held twice, an entry has an offset, a hash and slots in a table.
#define ENTRY_BYTES 32

struct hr_coded_field {
    const hr_field *source;
    const hr_type *values;     // The source's type without its wrappers,
    const hr_type *dictionary; // and the dictionary among those, if any.
    hr_type_kind codes;
    bool is_guessed;
    _Atomic(hr_dictionary *) categories; // Of an ordered dictionary whose type has no such place.
    hr_coded_field *children;            // One for each field of `values`.
};

struct hr_coding {
    hr_arena *arena;
    const hr_schema *source;
    hr_coded_field *columns;
    size_t field_count; // At every depth.
    bool has_strings;
    const hr_file_types *types;
};

// ---- The tree of fields ----

static bool is_extension(const hr_field *field) {
    static const char key[] = "ARROW:extension:name";
    for (uint32_t i = 0; i < field->metadata.count; i++) {
        const hr_bytes name = field->metadata.pairs[i].key;
        if (name.size == sizeof key - 1 && memcmp(name.data, key, name.size) == 0) {
            return true;
        }
    }
    return false;
}

// Strings are guessed at only in structs and lists, where every reader takes a dictionary.
static hr_coded_field *plant(hr_coding *self, const hr_field *fields, uint32_t count,
                             bool may_guess, hr_error *err) {
    hr_coded_field *nodes = HR_NEW(self->arena, hr_coded_field, count, err);
    for (uint32_t i = 0; nodes != NULL && i < count; i++) {
        const hr_type *type = fields[i].type;
        while (type->kind == HR_TYPE_RUN_END) {
            type = type->fields[1].type;
        }
        const hr_type *values = hr_type_value(type);
        const bool is_free =
            may_guess && type == values && !values->is_json && !is_extension(&fields[i]);
        nodes[i] = (hr_coded_field){.source = &fields[i],
                                    .values = values,
                                    .dictionary = type == values ? NULL : type,
                                    .codes = type == values ? PLAIN : type->index_kind,
                                    .is_guessed = is_free && values->kind == HR_TYPE_STRING};
        self->field_count++;
        self->has_strings |= nodes[i].is_guessed;
        const bool is_open = values->kind == HR_TYPE_STRUCT || values->kind == HR_TYPE_LIST;
        nodes[i].children =
            plant(self, values->fields, values->field_count, is_free && is_open, err);
        if (nodes[i].children == NULL) {
            return NULL;
        }
    }
    return nodes;
}

static const hr_type *find_type(const hr_field *fields, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(fields[i].name, name) == 0) {
            return fields[i].type;
        }
    }
    return NULL;
}

// `known` is the type that the table has for this field, or NULL.
static void follow_table(hr_coded_field *node, const hr_type *known) {
    const hr_type *values = node->values;
    if (known == NULL || hr_type_value(known)->kind != values->kind) {
        return;
    }
    const bool is_unordered = node->dictionary != NULL && !node->dictionary->ordered;
    if (values->kind == HR_TYPE_STRING && (node->is_guessed || is_unordered)) {
        node->codes = known->kind == HR_TYPE_DICTIONARY ? known->index_kind : PLAIN;
        node->is_guessed = false;
    } else if (known->kind == HR_TYPE_LIST) {
        follow_table(node->children, known->fields[0].type);
    }
    for (uint32_t i = 0; known->kind == HR_TYPE_STRUCT && i < values->field_count; i++) {
        follow_table(&node->children[i],
                     find_type(known->fields, known->field_count, values->fields[i].name));
    }
}

hr_status hr_coding_open(const hr_schema *source, const hr_schema *table, hr_arena *arena,
                         hr_coding **out, hr_error *err) {
    hr_coding *self = HR_NEW(arena, hr_coding, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_coding){.arena = arena, .source = source};
    self->columns = plant(self, source->fields, source->field_count, true, err);
    if (self->columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; table != NULL && i < source->field_count; i++) {
        follow_table(&self->columns[i],
                     find_type(table->fields, table->field_count, source->fields[i].name));
    }
    *out = self;
    return HR_OK;
}

hr_status hr_coding_note_categories(hr_coding *coding, const hr_vector *columns, hr_error *err) {
    for (uint32_t i = 0; i < coding->source->field_count; i++) {
        hr_coded_field *node = &coding->columns[i];
        if (node->dictionary != NULL && node->dictionary->ordered && node->categories == NULL &&
            columns[i].encoding == HR_DICTIONARY) {
            HR_TRY(hr_dictionary_hold(columns[i].dictionary, coding->arena, err));
            node->categories = columns[i].dictionary;
        }
    }
    return HR_OK;
}

bool hr_coding_has_strings(const hr_coding *coding) {
    return coding->has_strings;
}

const hr_file_types *hr_coding_types(const hr_coding *coding) {
    return coding->types;
}

// ---- Types from the tree. Run ends and list views are left out, since Polars reads neither. ----

static const hr_type *wrap(hr_arena *arena, hr_coded_field *node, const hr_type *values,
                           hr_error *err) {
    hr_type *type = HR_NEW(arena, hr_type, 1, err);
    hr_field *entry = type == NULL ? NULL : HR_NEW(arena, hr_field, 1, err);
    if (entry == NULL) {
        return NULL;
    }
    *entry = (hr_field){.name = node->source->name,
                        .type = node->dictionary == NULL ? hr_type_of(HR_TYPE_STRING) : values,
                        .nullable = true};
    *type = node->dictionary != NULL ? *node->dictionary : (hr_type){.kind = HR_TYPE_DICTIONARY};
    if (type->ordered && type->categories == NULL) {
        type->categories = &node->categories;
    }
    type->index_kind = node->codes;
    type->fields = entry;
    type->field_count = 1;
    return type;
}

// Adds the dictionaries at *next, each after those nested in its values.
static const hr_field *make_fields(hr_arena *arena, hr_coded_field *nodes, uint32_t count,
                                   hr_coded_field ***next, hr_error *err) {
    hr_field *fields = HR_NEW(arena, hr_field, count, err);
    hr_type *types = fields == NULL ? NULL : HR_NEW(arena, hr_type, count, err);
    if (types == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        hr_type *type = &types[i];
        *type = *nodes[i].values;
        if (type->kind == HR_TYPE_LIST && type->layout == HR_LAYOUT_VIEW) {
            type->layout = HR_LAYOUT_DEFAULT;
        } else if (type->layout == HR_LAYOUT_LARGE_VIEW) {
            type->layout = HR_LAYOUT_LARGE;
        }
        type->fields = make_fields(arena, nodes[i].children, type->field_count, next, err);
        fields[i] = *nodes[i].source;
        fields[i].type = type;
        if (type->fields != NULL && nodes[i].codes != PLAIN) {
            fields[i].type = wrap(arena, &nodes[i], type, err);
            *(*next)++ = &nodes[i];
        }
        if (type->fields == NULL || fields[i].type == NULL) {
            return NULL;
        }
    }
    return fields;
}

static hr_status make_types(hr_coding *self, hr_error *err) {
    hr_file_types *types = HR_NEW(self->arena, hr_file_types, 1, err);
    hr_coded_field **next =
        types == NULL ? NULL : HR_NEW(self->arena, hr_coded_field *, self->field_count, err);
    if (next == NULL) {
        return HR_NO_MEMORY;
    }
    *types = (hr_file_types){.schema = *self->source, .dictionaries = next};
    types->schema.fields =
        make_fields(self->arena, self->columns, types->schema.field_count, &next, err);
    if (types->schema.fields == NULL) {
        return HR_NO_MEMORY;
    }
    hr_buffer stored = hr_buffer_make(self->arena->memory);
    const hr_status status =
        hr_ipc_put_schema(&stored, hr_flat_put_root(&stored), &types->schema, err);
    types->stored_bytes = stored.size;
    hr_buffer_release(&stored);
    self->types = types;
    return status;
}

// ---- The guess ----

// How often each of a field's first values was seen.
typedef struct {
    hr_string_table *values;
    uint8_t *counts; // By code, up to 3.
    uint32_t value_count;
    uint32_t seen_counts[4]; // The number of values that were seen 1, 2 and more times.
    uint64_t distinct_bytes;
    hr_error *err;
} census;

static hr_status count_value(census *self, hr_bytes value) {
    const uint32_t known_count = self->values->count;
    uint32_t code;
    HR_TRY(hr_string_table_intern(self->values, value, &code, self->err));
    const uint8_t before = code < known_count ? self->counts[code] : 0;
    self->counts[code] = (uint8_t)HR_MIN(before + 1, 3);
    self->seen_counts[before] -= before > 0;
    self->seen_counts[self->counts[code]]++;
    self->distinct_bytes += before == 0 ? value.size : 0;
    self->value_count++;
    return HR_OK;
}

// `path` names a child at each level down to the strings.
static hr_status count_row(census *self, const hr_vector *vector, uint32_t row,
                           const uint32_t *path) {
    if (self->value_count == SAMPLE_VALUES_MAX || !hr_vector_is_valid(vector, row)) {
        return HR_OK;
    }
    const hr_vector *flat = hr_vector_resolve(vector, &row);
    if (flat->storage == HR_STORAGE_BYTES) {
        return count_value(self, ((const hr_bytes *)flat->data)[row]);
    }
    if (flat->storage == HR_STORAGE_STRUCT) {
        return count_row(self, &flat->children[*path], row, path + 1);
    }
    const hr_list_entry list = ((const hr_list_entry *)flat->data)[row];
    for (uint32_t i = 0; i < list.size && self->value_count < SAMPLE_VALUES_MAX; i++) {
        HR_TRY(count_row(self, flat->children, list.offset + i, path + 1));
    }
    return HR_OK;
}

typedef struct {
    const hr_batch *sample;
    bool is_whole;
    double room_bytes;
    hr_string_table values;
    uint8_t *counts;
    uint32_t path[HR_TYPE_DEPTH_MAX + 1];
} guesser;

static hr_status take_census(guesser *self, census *out, hr_error *err) {
    *out = (census){.values = &self->values, .counts = self->counts, .err = err};
    HR_TRY(hr_string_table_reset(&self->values, SAMPLE_VALUES_MAX / 2, err));
    for (const hr_batch *batch = self->sample; batch != NULL; batch = batch->next) {
        for (uint32_t row = 0; row < batch->chunk.length; row++) {
            HR_TRY(count_row(out, &batch->chunk.columns[self->path[0]], row, self->path + 1));
        }
    }
    return HR_OK;
}

static hr_type_kind guess_codes(guesser *self, census seen) {
    const double once = seen.seen_counts[1];
    const double distinct = once + seen.seen_counts[2] + seen.seen_counts[3];
    const bool is_whole = self->is_whole && seen.value_count < SAMPLE_VALUES_MAX;
    // Chao's estimate of the values yet to come, from those that came once and twice.
    const double unseen = is_whole ? 0 : once * (once - 1) / (2 * (seen.seen_counts[2] + 1));
    const double expected = distinct + unseen;
    if (distinct == 0 || expected > seen.value_count * (is_whole ? 0.5 : 2)) {
        return PLAIN;
    }
    // Room to spare saves rewriting files, and lets one table's ingests agree on a width.
    const double cost_bytes =
        2 * expected * (ENTRY_BYTES + 2 * (double)seen.distinct_bytes / distinct);
    if (cost_bytes > self->room_bytes) {
        return PLAIN;
    }
    self->room_bytes -= cost_bytes;
    if (4 * expected <= INT8_MAX + 1 && seen.value_count >= NARROWEST_EVIDENCE) {
        return HR_TYPE_INT8;
    }
    return 2 * expected <= INT16_MAX + 1 ? HR_TYPE_INT16 : HR_TYPE_INT32;
}

static hr_status guess_fields(guesser *self, hr_coded_field *nodes, uint32_t count, uint32_t depth,
                              hr_error *err) {
    for (uint32_t i = 0; i < count && depth + 1 < HR_TYPE_DEPTH_MAX; i++) {
        self->path[depth] = i;
        if (nodes[i].is_guessed) {
            census seen;
            HR_TRY(take_census(self, &seen, err));
            nodes[i].codes = guess_codes(self, seen);
        }
        HR_TRY(guess_fields(self, nodes[i].children, nodes[i].values->field_count, depth + 1, err));
    }
    return HR_OK;
}

hr_status hr_coding_guess(hr_coding *coding, const hr_batch *sample, bool is_whole,
                          size_t cost_bytes_max, hr_error *err) {
    hr_memory *memory = coding->arena->memory;
    guesser self = {.sample = sample,
                    .is_whole = is_whole,
                    .room_bytes = (double)cost_bytes_max,
                    .values = hr_string_table_make(memory),
                    .counts = hr_alloc(memory, SAMPLE_VALUES_MAX, err)};
    if (self.counts == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_status status =
        guess_fields(&self, coding->columns, coding->source->field_count, 0, err);
    hr_string_table_release(&self.values);
    hr_free(memory, self.counts, SAMPLE_VALUES_MAX);
    return status == HR_OK ? make_types(coding, err) : status;
}

void hr_file_types_prepare(const hr_file_types *types, bool drops_unused,
                           hr_arrow_dictionary *dictionaries) {
    hr_coded_field *const *node = types->dictionaries;
    for (hr_arrow_dictionary *each = dictionaries; each != NULL; each = each->next, node++) {
        const hr_type *given = (*node)->dictionary;
        each->takes_only_used = given == NULL || (drops_unused && !given->ordered);
    }
}

// ---- Second thoughts ----

static size_t cost_bytes(const hr_arrow_dictionary *dictionary) {
    const size_t count = (size_t)dictionary->values.length;
    return dictionary->field->type->ordered ? 0 : 2 * dictionary->key_bytes + count * ENTRY_BYTES;
}

size_t hr_coding_cost_bytes(const hr_arrow_dictionary *dictionaries) {
    size_t total = 0;
    for (const hr_arrow_dictionary *each = dictionaries; each != NULL; each = each->next) {
        total += cost_bytes(each);
    }
    return total;
}

hr_status hr_coding_widen(hr_coding *coding, const hr_arrow_dictionary *dictionaries,
                          hr_error *err) {
    hr_coded_field *const *node = coding->types->dictionaries;
    hr_coded_field *costliest = *node;
    size_t most_bytes = 0;
    bool has_widened = false;
    for (const hr_arrow_dictionary *each = dictionaries; each != NULL; each = each->next, node++) {
        if (each->values.length == each->count_max) {
            (*node)->codes = each->count_max <= UINT8_MAX + 1 ? HR_TYPE_INT16 : HR_TYPE_INT32;
            has_widened = true;
        }
        if (cost_bytes(each) > most_bytes) {
            most_bytes = cost_bytes(each);
            costliest = *node;
        }
    }
    if (!has_widened) {
        costliest->codes = PLAIN;
    }
    return make_types(coding, err);
}
