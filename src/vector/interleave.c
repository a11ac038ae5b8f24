#include "vector/interleave.h"

#include <string.h>

#include "vector/builder.h"
#include "vector/compare.h"
#include "vector/hash.h"

#define UNITED_ENTRIES_MAX 1024
#define UNITED_SLOTS (2 * UNITED_ENTRIES_MAX)
#define UNITED_ENTRY_BYTES_MAX 256
#define ROWS_PER_ENTRY_MIN 4 // Looking up an entry costs about as much as decoding so many rows.
#define RECENT_DICTIONARIES 256
// Longer lists are copied whole, which is quicker, and keeps the items that they share.
#define PICKED_ITEMS_PER_LIST_MAX 16

// Where a source keeps the value of a row, in a form that needs no branch on the encoding.
typedef struct {
    const char *values; // Once united, the new code of each entry, as uint16_t.
    const uint8_t *validity;
    const hr_vector *vector;
    uint32_t row_mask; // Zero for a constant, and for the fields of one.
} source;

struct hr_interleaver {
    hr_vector shape; // Of every result, but for its length, data and validity.
    source *sources;
    uint32_t source_count;
    bool has_nulls;
    bool decodes;        // Some sources are dictionaries, and the result is not.
    bool recodes;        // All are, and the result has their union.
    hr_builder *builder; // For nested values that cannot be picked child by child.
    hr_interleaver *children;
    uint32_t child_count;
};

static bool share_dictionary(const source *sources, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const hr_vector *vector = sources[i].vector;
        if (vector->encoding != HR_DICTIONARY ||
            vector->dictionary != sources->vector->dictionary ||
            vector->code_bytes != sources->vector->code_bytes) {
            return false;
        }
    }
    return count > 0;
}

static hr_status prepare(hr_interleaver *self, const hr_type *type, hr_arena *arena, hr_error *err);

static hr_status prepare_children(hr_interleaver *self, const hr_type *type, hr_arena *arena,
                                  hr_error *err) {
    const bool is_struct = self->shape.storage == HR_STORAGE_STRUCT;
    bool has_all = type->field_count > 0 && self->shape.storage != HR_STORAGE_UNION;
    for (uint32_t i = 0; i < self->source_count; i++) {
        has_all &= !self->decodes && self->sources[i].vector->child_count == type->field_count;
    }
    HR_TRY(has_all && is_struct ? HR_OK : hr_builder_open_in(arena, type, &self->builder, err));
    if (!has_all) {
        return HR_OK;
    }
    self->children = HR_NEW(arena, hr_interleaver, type->field_count, err);
    if (self->children == NULL) {
        return HR_NO_MEMORY;
    }
    self->child_count = type->field_count;
    for (uint32_t field = 0; field < type->field_count; field++) {
        hr_interleaver *child = &self->children[field];
        child->sources = HR_NEW(arena, source, self->source_count, err);
        if (child->sources == NULL) {
            return HR_NO_MEMORY;
        }
        child->source_count = self->source_count;
        for (uint32_t i = 0; i < self->source_count; i++) {
            const source *parent = &self->sources[i];
            child->sources[i] = (source){.vector = &parent->vector->children[field],
                                         .row_mask = is_struct ? parent->row_mask : UINT32_MAX};
        }
        HR_TRY(prepare(child, type->fields[field].type, arena, err));
    }
    return HR_OK;
}

// Each source has its vector, and its parent's mask.
static hr_status prepare(hr_interleaver *self, const hr_type *type, hr_arena *arena,
                         hr_error *err) {
    const bool encoded = share_dictionary(self->sources, self->source_count);
    self->shape = encoded ? *self->sources->vector : (hr_vector){.storage = hr_type_storage(type)};
    for (source *from = self->sources; from < self->sources + self->source_count; from++) {
        const hr_vector *vector = from->vector;
        const bool decodes = !encoded && vector->encoding == HR_DICTIONARY;
        from->values = decodes ? vector->dictionary->values.data : vector->data;
        from->validity = vector->validity;
        from->row_mask = vector->encoding == HR_CONSTANT ? 0 : from->row_mask;
        self->decodes |= decodes;
        self->has_nulls |= vector->validity != NULL;
    }
    return !encoded && hr_type_is_nested(type)
               ? prepare_children(self, hr_type_value(type), arena, err)
               : HR_OK;
}

hr_status hr_interleaver_open(hr_arena *arena, const hr_type *type, const hr_vector *const *tables,
                              uint32_t table_count, uint32_t column, hr_interleaver **out,
                              hr_error *err) {
    hr_interleaver *self = HR_NEW(arena, hr_interleaver, 1, err);
    source *sources = self == NULL ? NULL : HR_NEW(arena, source, table_count, err);
    if (sources == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_interleaver){.sources = sources, .source_count = table_count};
    for (uint32_t i = 0; i < table_count; i++) {
        sources[i] = (source){.vector = &tables[i][column], .row_mask = UINT32_MAX};
    }
    *out = self;
    return prepare(self, type, arena, err);
}

// The distinct entries of some dictionaries.
typedef struct {
    hr_bytes entries[UNITED_ENTRIES_MAX];
    uint16_t slots[UNITED_SLOTS]; // One more than a code; or zero.
    uint32_t count;
} entry_set;

// Writes the code in `set` of each of `values`. Says whether they fit.
static bool add_entries(entry_set *set, const hr_vector *values, uint16_t *codes) {
    for (uint32_t i = 0; i < values->length; i++) {
        hr_bytes entry = ((const hr_bytes *)values->data)[i];
        if (entry.size == 0 || !hr_vector_is_valid(values, i)) { // Rows carry their own nulls.
            entry = (hr_bytes){.data = ""};
        }
        if (entry.size > UNITED_ENTRY_BYTES_MAX) {
            return false;
        }
        size_t at = hr_hash_bytes(entry) % UNITED_SLOTS;
        while (set->slots[at] != 0 &&
               hr_bytes_compare(set->entries[set->slots[at] - 1], entry) != 0) {
            at = (at + 1) % UNITED_SLOTS;
        }
        if (set->slots[at] == 0) {
            if (set->count == UNITED_ENTRIES_MAX) {
                return false;
            }
            set->entries[set->count++] = entry;
            set->slots[at] = (uint16_t)set->count;
        }
        codes[i] = set->slots[at] - 1;
    }
    return true;
}

// Sets codes[i] for each source, and *fit, unless that takes more than `lookups_max`.
static hr_status find_codes(const hr_interleaver *self, uint32_t lookups_max, entry_set *set,
                            const uint16_t **codes, hr_arena *arena, bool *fit, hr_error *err) {
    uint32_t recent[RECENT_DICTIONARIES] = {0}; // A source, by the hash of its dictionary.
    for (uint32_t i = 0; i < self->source_count; i++) {
        const hr_dictionary *dictionary = self->sources[i].vector->dictionary;
        uint32_t *earlier = &recent[hr_hash_word((uintptr_t)dictionary) % RECENT_DICTIONARIES];
        if (i > 0 && self->sources[*earlier].vector->dictionary == dictionary) {
            codes[i] = codes[*earlier];
            continue;
        }
        const uint32_t length = dictionary->values.length;
        if (length > HR_MIN(lookups_max, UNITED_ENTRIES_MAX)) {
            return HR_OK;
        }
        lookups_max -= length;
        uint16_t *found = HR_NEW(arena, uint16_t, length, err);
        if (found == NULL) {
            return HR_NO_MEMORY;
        }
        if (!add_entries(set, &dictionary->values, found)) {
            return HR_OK;
        }
        codes[i] = found;
        *earlier = i;
    }
    *fit = true;
    return HR_OK;
}

static hr_status make_dictionary(const entry_set *set, hr_arena *arena, hr_dictionary **out,
                                 hr_error *err) {
    hr_dictionary *dictionary = *out = hr_dictionary_create(arena->memory, err);
    if (dictionary == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_status status = hr_dictionary_hold(dictionary, arena, err);
    hr_dictionary_release(dictionary);
    HR_TRY(status);
    const hr_vector values = {
        .storage = HR_STORAGE_BYTES, .length = set->count, .data = set->entries};
    return hr_vector_copy(&values, hr_rows_all(set->count), &dictionary->arena, &dictionary->values,
                          err);
}

hr_status hr_interleaver_unite(hr_interleaver *interleaver, uint32_t row_count, hr_arena *arena,
                               hr_error *err) {
    for (uint32_t i = 0; i < interleaver->child_count; i++) {
        HR_TRY(hr_interleaver_unite(&interleaver->children[i], row_count, arena, err));
    }
    bool fit = interleaver->decodes && interleaver->shape.storage == HR_STORAGE_BYTES;
    for (uint32_t i = 0; fit && i < interleaver->source_count; i++) {
        fit = interleaver->sources[i].vector->encoding == HR_DICTIONARY;
    }
    if (!fit) {
        return HR_OK;
    }
    const uint16_t **codes = HR_NEW(arena, const uint16_t *, interleaver->source_count, err);
    if (codes == NULL) {
        return HR_NO_MEMORY;
    }
    entry_set set = {0};
    fit = false;
    HR_TRY(find_codes(interleaver, row_count / ROWS_PER_ENTRY_MIN, &set, codes, arena, &fit, err));
    if (!fit) {
        return HR_OK;
    }
    HR_TRY(make_dictionary(&set, arena, &interleaver->shape.dictionary, err));
    interleaver->shape.encoding = HR_DICTIONARY;
    interleaver->shape.code_bytes = set.count <= UINT8_MAX + 1 ? 1 : 2;
    interleaver->decodes = false;
    interleaver->recodes = true;
    for (uint32_t i = 0; i < interleaver->source_count; i++) {
        interleaver->sources[i].values = (const char *)codes[i];
    }
    return HR_OK;
}

static void pick_codes(const source *sources, const hr_pick *picks, uint32_t count, size_t width,
                       void *restrict to) {
    for (uint32_t i = 0; i < count; i++) {
        const source *from = &sources[picks[i].source];
        const uint16_t code =
            ((const uint16_t *)
                 from->values)[hr_vector_code(from->vector, picks[i].row & from->row_mask)];
        if (width == 1) {
            ((uint8_t *)to)[i] = (uint8_t)code;
        } else {
            ((uint16_t *)to)[i] = code;
        }
    }
}

static HR_ALWAYS_INLINE void pick_width(const hr_interleaver *self, const hr_pick *picks,
                                        uint32_t count, size_t width, char *restrict to) {
    const source *sources = self->sources;
    const bool decodes = self->decodes;
    for (uint32_t i = 0; i < count; i++) {
        const source *from = &sources[picks[i].source];
        uint32_t row = picks[i].row & from->row_mask;
        if (decodes && from->vector->encoding == HR_DICTIONARY) {
            row = hr_vector_code(from->vector, row);
        }
        memcpy(to + (i * width), from->values + (row * width), width);
    }
}

static void pick_values(const hr_interleaver *self, const hr_pick *picks, uint32_t count,
                        size_t width, char *to) {
    switch (width) {
    case 1:
        pick_width(self, picks, count, 1, to);
        break;
    case 2:
        pick_width(self, picks, count, 2, to);
        break;
    case 4:
        pick_width(self, picks, count, 4, to);
        break;
    case 8:
        pick_width(self, picks, count, 8, to);
        break;
    case 16:
        pick_width(self, picks, count, 16, to);
        break;
    default:
        pick_width(self, picks, count, width, to);
    }
}

// Says whether all are set.
static bool pick_bits(const source *sources, const hr_pick *picks, uint32_t count, uint8_t *to) {
    uint32_t valid_count = 0;
    uint32_t byte = 0;
    for (uint32_t i = 0; i < count; i++) {
        const source *from = &sources[picks[i].source];
        const uint32_t valid =
            from->validity == NULL || hr_bit_get(from->validity, picks[i].row & from->row_mask);
        byte = (i % 8 == 0 ? 0 : byte) | (valid << (i % 8));
        to[i / 8] = (uint8_t)byte;
        valid_count += valid;
    }
    return valid_count == count;
}

static hr_status build(hr_interleaver *self, const hr_pick *picks, uint32_t count, hr_arena *arena,
                       hr_vector *out, hr_error *err) {
    uint32_t *index = hr_arena_alloc(arena, count * sizeof *index, err);
    if (index == NULL) {
        return HR_NO_MEMORY;
    }
    hr_builder_reset(self->builder);
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        for (; end < count && picks[end].source == picks[start].source; end++) {
            index[end] = picks[end].row & self->sources[picks[end].source].row_mask;
        }
        const hr_rows rows = {.index = index + start, .count = end - start};
        HR_TRY(
            hr_builder_append(self->builder, self->sources[picks[start].source].vector, rows, err));
    }
    *out = *hr_builder_vector(self->builder);
    return HR_OK;
}

// *out has its validity, and `data` the entries of its sources if it is a list.
static hr_status pick_children(hr_interleaver *self, const hr_pick *picks, void *data,
                               hr_arena *arena, hr_vector *out, hr_error *err) {
    uint64_t count = out->length;
    if (out->storage == HR_STORAGE_LIST) {
        hr_list_entry *entries = data;
        count = 0;
        for (uint32_t i = 0; i < out->length; i++) {
            entries[i].size = hr_vector_is_valid(out, i) ? entries[i].size : 0;
            count += entries[i].size;
        }
        if (count > HR_MIN((uint64_t)out->length * PICKED_ITEMS_PER_LIST_MAX, INT32_MAX)) {
            return build(self, picks, out->length, arena, out, err);
        }
        hr_pick *items = hr_arena_alloc(arena, count * sizeof *items, err);
        if (items == NULL) {
            return HR_NO_MEMORY;
        }
        for (uint32_t i = 0, next = 0; i < out->length; i++) {
            const hr_list_entry entry = entries[i];
            entries[i].offset = next;
            for (uint32_t item = 0; item < entry.size; item++) {
                items[next++] = (hr_pick){picks[i].source, entry.offset + item};
            }
        }
        picks = items;
    }
    hr_vector *children = HR_NEW(arena, hr_vector, self->child_count, err);
    if (children == NULL) {
        return HR_NO_MEMORY;
    }
    out->children = children;
    out->child_count = self->child_count;
    for (uint32_t i = 0; i < self->child_count; i++) {
        HR_TRY(hr_interleave(&self->children[i], picks, (uint32_t)count, arena, &children[i], err));
    }
    return HR_OK;
}

hr_status hr_interleave(hr_interleaver *interleaver, const hr_pick *picks, uint32_t count,
                        hr_arena *arena, hr_vector *out, hr_error *err) {
    if (interleaver->builder != NULL && interleaver->children == NULL) {
        return build(interleaver, picks, count, arena, out, err);
    }
    const size_t width = hr_vector_row_bytes(&interleaver->shape);
    char *data = hr_arena_alloc(arena, (count * width) + hr_bits_size(count), err);
    if (data == NULL) {
        return HR_NO_MEMORY;
    }
    if (interleaver->recodes) {
        pick_codes(interleaver->sources, picks, count, width, data);
    } else if (width > 0) {
        pick_values(interleaver, picks, count, width, data);
    }
    uint8_t *bits = (uint8_t *)data + (count * width);
    const bool all_valid =
        !interleaver->has_nulls || pick_bits(interleaver->sources, picks, count, bits);
    *out = interleaver->shape;
    out->length = count;
    out->data = data;
    out->validity = all_valid ? NULL : bits;
    return interleaver->children != NULL ? pick_children(interleaver, picks, data, arena, out, err)
                                         : HR_OK;
}
