// An entry's definition level says how far down its path it is defined, and its repetition level
// which of the lists on that path it adds an item to, or 0 for a new row. So a node has a row for
// each entry that begins an item of the nearest list above it. Every leaf below a node tells the
// same story about it, and the first is asked.
#include "format/parquet/assemble.h"

#include <string.h>

#define WORD_ROWS 64

// The nearest list above a node: the levels of an entry that adds an item to it. Zero is none.
typedef struct {
    uint8_t definition;
    uint8_t repetition;
} list_levels;

typedef struct {
    const hr_parquet_entries *leaves;
    uint32_t first_leaf;
    hr_arena *arena;
    hr_error *err;
} assembler;

static hr_status fail_levels(const assembler *self) {
    return hr_fail(self->err, HR_CORRUPT, "its levels do not fit together");
}

static bool begins_row(const hr_parquet_levels *levels, uint32_t entry, list_levels above) {
    return levels->repetitions[entry] <= above.repetition &&
           levels->definitions[entry] >= above.definition;
}

// Where each entry is a row. Eight flags of a byte each are gathered by one multiplication.
static void mark_flat(const uint8_t *definitions, uint32_t count, uint8_t level, uint8_t *bits) {
    const uint64_t ones = 0x0101010101010101;
    uint32_t row = 0;
    for (; row + 8 <= count; row += 8) {
        uint64_t word;
        memcpy(&word, definitions + row, sizeof word);
        // Levels are below 128, so a byte keeps its high bit exactly if it is at least `level`.
        const uint64_t flags = (((word | ones << 7) - ones * level) >> 7) & ones;
        bits[row / 8] = (uint8_t)(flags * 0x0102040810204080 >> 56);
    }
    for (; row < count; row++) {
        bits[row / 8] |= (uint8_t)((definitions[row] >= level) << (row % 8));
    }
}

// Sets the length and validity of *out.
static hr_status mark_rows(assembler *self, const hr_parquet_node *node,
                           const hr_parquet_entries *entries, list_levels above, hr_vector *out) {
    const hr_parquet_levels *levels = &entries->levels;
    out->length = entries->entry_count;
    if (levels->repetitions == NULL && entries->value_count == entries->entry_count) {
        return HR_OK;
    }
    uint8_t *bits = HR_NEW(self->arena, uint8_t, hr_bits_size(entries->entry_count), self->err);
    if (bits == NULL) {
        return HR_NO_MEMORY;
    }
    if (levels->repetitions == NULL) {
        mark_flat(levels->definitions, entries->entry_count, node->definition, bits);
    } else {
        uint32_t row = 0;
        for (uint32_t i = 0; i < entries->entry_count; i++) {
            const bool is_row = begins_row(levels, i, above);
            bits[row / 8] |=
                (uint8_t)((is_row & (levels->definitions[i] >= node->definition)) << (row % 8));
            row += is_row;
        }
        out->length = row;
    }
    out->validity = hr_bits_count(bits, out->length) == out->length ? NULL : bits;
    return HR_OK;
}

// Moves values from the front of `data` to their rows, last first, and puts `blank` under nulls. It
// goes by words of the validity, so that a null costs only a part of one wide store.
static HR_ALWAYS_INLINE void spread_width(char *data, size_t width, const hr_vector *vector,
                                          uint32_t value_count, const void *blank) {
    for (size_t end = vector->length; end > value_count;) {
        const size_t first = (end - 1) / WORD_ROWS * WORD_ROWS;
        uint64_t word = 0;
        memcpy(&word, vector->validity + first / 8, hr_bits_size(end - first));
        hr_i256 room[WORD_ROWS];
        char *rows = (char *)room;
        for (size_t i = 0; i < WORD_ROWS; i++) {
            memcpy(rows + i * width, blank, width);
        }
        value_count -= (uint32_t)__builtin_popcountll(word);
        for (const char *next = data + value_count * width; word != 0; word &= word - 1) {
            memcpy(rows + (size_t)__builtin_ctzll(word) * width, next, width);
            next += width;
        }
        memcpy(data + first * width, rows, (end - first) * width);
        end = first;
    }
}

static void spread(char *data, const hr_vector *vector, uint32_t value_count) {
    static const hr_i256 zero;
    static const hr_bytes empty = {"", 0};
    const size_t width = hr_vector_row_bytes(vector);
    if (width == sizeof(uint8_t)) {
        spread_width(data, sizeof(uint8_t), vector, value_count, &zero);
    } else if (width == sizeof(uint16_t)) {
        spread_width(data, sizeof(uint16_t), vector, value_count, &zero);
    } else if (width == sizeof(uint32_t)) {
        spread_width(data, sizeof(uint32_t), vector, value_count, &zero);
    } else if (width == sizeof(uint64_t)) {
        spread_width(data, sizeof(uint64_t), vector, value_count, &zero);
    } else if (vector->storage == HR_STORAGE_BYTES) {
        spread_width(data, sizeof empty, vector, value_count, &empty);
    } else if (width == sizeof(hr_i128)) {
        spread_width(data, sizeof(hr_i128), vector, value_count, &zero);
    } else {
        spread_width(data, width, vector, value_count, &zero);
    }
}

static hr_status assemble_leaf(assembler *self, const hr_parquet_entries *entries, hr_vector *out) {
    const size_t valid_count =
        out->validity == NULL ? out->length : hr_bits_count(out->validity, out->length);
    if (valid_count != entries->value_count) {
        return fail_levels(self);
    }
    out->data = entries->values;
    if (entries->dictionary != NULL) {
        out->encoding = HR_DICTIONARY;
        out->dictionary = entries->dictionary;
        out->code_bytes = entries->code_bytes;
    }
    spread(entries->values, out, entries->value_count);
    return HR_OK;
}

// Sets the data of *out, and *item_count.
static hr_status measure_lists(assembler *self, const hr_parquet_node *node,
                               const hr_parquet_entries *entries, list_levels above, hr_vector *out,
                               uint32_t *item_count) {
    hr_list_entry *lists = hr_arena_alloc(self->arena, out->length * sizeof *lists, self->err);
    if (lists == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_parquet_levels *levels = &entries->levels;
    uint32_t row_count = 0;
    uint32_t offset = 0;
    for (uint32_t i = 0; i < entries->entry_count; i++) {
        const bool is_item = levels->definitions[i] > node->definition;
        if (begins_row(levels, i, above)) {
            lists[row_count++] = (hr_list_entry){offset, is_item};
            offset += is_item;
        } else if (levels->repetitions[i] == above.repetition + 1) {
            if (!is_item || row_count == 0 || lists[row_count - 1].size == 0) {
                return fail_levels(self);
            }
            lists[row_count - 1].size++;
            offset++;
        }
    }
    for (uint32_t row = 0; node->type->layout == HR_LAYOUT_FIXED && row < row_count; row++) {
        if (hr_vector_is_valid(out, row) && lists[row].size != (uint32_t)node->type->fixed_size) {
            return hr_fail(self->err, HR_CORRUPT, "a list of fixed size has another size");
        }
    }
    out->data = lists;
    *item_count = offset;
    return HR_OK;
}

static bool is_null_under_nulls(const hr_vector *parent, const hr_vector *field) {
    for (uint32_t row = 0; parent->validity != NULL && row < parent->length; row++) {
        if (!hr_vector_is_valid(parent, row) && hr_vector_is_valid(field, row)) {
            return false;
        }
    }
    return true;
}

static hr_status assemble(assembler *self, const hr_parquet_node *node, list_levels above,
                          hr_vector *out) {
    const hr_parquet_entries *entries = &self->leaves[node->first_leaf - self->first_leaf];
    *out = (hr_vector){.storage = hr_type_storage(node->type)};
    HR_TRY(mark_rows(self, node, entries, above, out));
    if (node->child_count == 0) {
        return assemble_leaf(self, entries, out);
    }
    uint32_t child_length = out->length;
    if (out->storage == HR_STORAGE_LIST) {
        HR_TRY(measure_lists(self, node, entries, above, out, &child_length));
        above = (list_levels){node->definition + 1, above.repetition + 1};
    }
    hr_vector *children = HR_NEW(self->arena, hr_vector, node->child_count, self->err);
    if (children == NULL) {
        return HR_NO_MEMORY;
    }
    out->children = children;
    out->child_count = node->child_count;
    for (uint32_t i = 0; i < node->child_count; i++) {
        HR_TRY(assemble(self, &node->children[i], above, &children[i]));
        if (children[i].length != child_length ||
            (out->storage == HR_STORAGE_STRUCT && !is_null_under_nulls(out, &children[i]))) {
            return fail_levels(self);
        }
    }
    const hr_vector *keys = node->type->kind == HR_TYPE_MAP ? children->children : NULL;
    if (keys != NULL && keys->validity != NULL) {
        return hr_fail(self->err, HR_CORRUPT, "a map has a null key");
    }
    return HR_OK;
}

hr_status hr_parquet_assemble(const hr_parquet_node *node, const hr_parquet_entries *leaves,
                              hr_arena *arena, hr_vector *out, hr_error *err) {
    assembler self = {leaves, node->first_leaf, arena, err};
    if (node->type->kind == HR_TYPE_STRUCT) {
        *out = (hr_vector){.storage = HR_STORAGE_STRUCT};
        return mark_rows(&self, node, leaves, (list_levels){0}, out);
    }
    return assemble(&self, node, (list_levels){0}, out);
}
