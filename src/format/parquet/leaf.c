#include "format/parquet/leaf.h"

#include <string.h>

#include "base/checkpoint.h"
#include "format/parquet/convert.h"
#include "format/parquet/encoding.h"
#include "format/parquet/packing.h"
#include "memory/buffer.h"
#include "vector/gather.h"

typedef struct {
    hr_decoding *decoding;
    const hr_parquet_pages *pages;
    hr_parquet_entries *out;
    size_t width_bytes; // Of each of out->values.
    hr_buffer headers;  // Of hr_parquet_page.
    hr_arena page_arena;
    hr_error *err;
} leaf_reader;

static bool holds_bytes(const hr_parquet_leaf *leaf) {
    return hr_type_storage(leaf->type) == HR_STORAGE_BYTES;
}

// Reads the header at *at, and moves past its page.
static hr_status next_page(const hr_parquet_pages *pages, size_t *at, hr_parquet_page *out,
                           hr_error *err) {
    const hr_bytes rest = {(const char *)pages->data + *at, pages->size_bytes - *at};
    if (!hr_parquet_page_read(rest, out) ||
        (size_t)out->stored_bytes > rest.size - out->header_bytes) {
        return hr_fail(err, HR_CORRUPT, "the header of a page is damaged");
    }
    *at += out->header_bytes + (size_t)out->stored_bytes;
    return HR_OK;
}

static hr_status list_pages(leaf_reader *self, uint64_t *entry_count, bool *is_all_coded) {
    const hr_parquet_pages *pages = self->pages;
    const uint64_t count_max = pages->chunk->value_count;
    for (size_t at = 0; at < pages->size_bytes && *entry_count < count_max;) {
        hr_parquet_page page;
        HR_TRY(next_page(pages, &at, &page, self->err));
        if (hr_parquet_page_has_data(&page) && page.value_count > 0) {
            hr_buffer_append(&self->headers, &page, sizeof page);
            *entry_count += (uint64_t)page.value_count;
            *is_all_coded &= hr_parquet_is_coded(page.encoding);
        }
    }
    if (*entry_count > count_max || *entry_count == 0 ||
        (pages->chunk->index == NULL && *entry_count != count_max) ||
        (pages->leaf->max_repetition == 0 && *entry_count != pages->page_rows)) {
        return hr_fail(self->err, HR_CORRUPT, "its pages hold the wrong number of values");
    }
    HR_TRY(hr_check_growth(0, *entry_count, self->err));
    return hr_buffer_check(&self->headers, self->err);
}

static hr_status decode_codes(leaf_reader *self, hr_bytes bytes, size_t count, void *values) {
    const hr_loaded_dictionary *loaded = &self->pages->dictionary;
    hr_parquet_code_target target = {NULL, loaded->entry_count, self->width_bytes, values};
    if (self->out->dictionary == NULL && loaded->dictionary != NULL) {
        target.entries = loaded->dictionary->values.data;
    }
    // The first byte is the width of the codes.
    return bytes.size > 0 && hr_parquet_decode_codes((hr_bytes){bytes.data + 1, bytes.size - 1},
                                                     (uint8_t)bytes.data[0], count, target)
               ? HR_OK
               : hr_fail(self->err, HR_CORRUPT, "the dictionary codes of a page are damaged");
}

// Strings point into their page, which is then put in `arena`. Any other is needed only briefly.
static hr_arena *arena_for(leaf_reader *self, const hr_parquet_page *page) {
    const bool is_kept =
        self->pages->wants_values && holds_bytes(self->pages->leaf) &&
        (page->kind == HR_PARQUET_DICTIONARY_PAGE || !hr_parquet_is_coded(page->encoding));
    return is_kept ? self->decoding->arena : &self->page_arena;
}

static hr_status decode_values(leaf_reader *self, const hr_parquet_page *page, int32_t encoding,
                               hr_bytes bytes, size_t count, void *values) {
    const hr_parquet_leaf *leaf = self->pages->leaf;
    hr_arena *arena = arena_for(self, page);
    const bool is_in_body =
        (uintptr_t)bytes.data - (uintptr_t)page->body <= (size_t)page->stored_bytes;
    if (holds_bytes(leaf) && is_in_body) {
        bytes.data = hr_arena_copy_text(arena, bytes.data, bytes.size, self->err);
        if (bytes.data == NULL) {
            return HR_NO_MEMORY;
        }
    }
    const void *stored = NULL;
    HR_TRY(hr_parquet_decode_values(leaf, encoding, bytes, count, arena, &self->page_arena, &stored,
                                    self->err));
    return hr_parquet_convert(leaf, stored, count, values, self->err);
}

static hr_status open_page(leaf_reader *self, const hr_parquet_page *page, hr_parquet_levels levels,
                           hr_bytes *out) {
    HR_TRY(hr_checkpoint((size_t)page->plain_bytes + (size_t)page->value_count, self->err));
    hr_arena_reset(&self->page_arena);
    return hr_parquet_page_open(hr_parquet_file_of(self->decoding->file), self->pages->leaf,
                                self->pages->chunk->codec, page, arena_for(self, page), levels, out,
                                self->err);
}

static hr_parquet_levels levels_from(hr_parquet_levels levels, size_t entry) {
    return (hr_parquet_levels){levels.repetitions == NULL ? NULL : levels.repetitions + entry,
                               levels.definitions == NULL ? NULL : levels.definitions + entry};
}

// How many of the first `count` entries have a value.
static uint32_t count_values(const leaf_reader *self, hr_parquet_levels levels, size_t count) {
    const uint8_t max = self->pages->leaf->max_definition;
    return (uint32_t)(max == 0 ? count : hr_parquet_count_level(levels.definitions, count, max));
}

static hr_status decode_page(leaf_reader *self, const hr_parquet_page *page) {
    hr_parquet_entries *out = self->out;
    const hr_parquet_levels levels = levels_from(out->levels, out->entry_count);
    hr_bytes bytes;
    HR_TRY(open_page(self, page, levels, &bytes));
    out->entry_count += (uint32_t)page->value_count;
    const uint32_t count = count_values(self, levels, (size_t)page->value_count);
    void *values = (char *)out->values + out->value_count * self->width_bytes;
    out->value_count += count;
    if (count == 0 || !self->pages->wants_values) {
        return HR_OK;
    }
    return hr_parquet_is_coded(page->encoding)
               ? decode_codes(self, bytes, count, values)
               : decode_values(self, page, page->encoding, bytes, count, values);
}

// The entry that begins a row, counting rows from the entry `from`; or else the end.
static uint32_t find_row(const hr_parquet_entries *entries, uint32_t from, uint64_t row) {
    const uint8_t *repetitions = entries->levels.repetitions;
    if (repetitions == NULL) {
        return from + (uint32_t)row;
    }
    while (from < entries->entry_count && (repetitions[from] != 0 || row-- > 0)) {
        from++;
    }
    return from;
}

// Drops the entries of the rows that share pages with those that are wanted.
static hr_status trim(leaf_reader *self) {
    const hr_parquet_pages *pages = self->pages;
    hr_parquet_entries *out = self->out;
    const uint8_t *repetitions = out->levels.repetitions;
    if (repetitions != NULL &&
        ((repetitions[0] != 0) != pages->starts_inside_row ||
         hr_parquet_count_level(repetitions, out->entry_count, 0) != pages->page_rows)) {
        return hr_fail(self->err, HR_CORRUPT, "its pages hold the wrong number of rows");
    }
    const uint32_t first = find_row(out, 0, pages->skipped_rows);
    const uint32_t count = find_row(out, first, pages->row_count) - first;
    if (count < out->entry_count) {
        out->values =
            (char *)out->values + count_values(self, out->levels, first) * self->width_bytes;
        out->levels = levels_from(out->levels, first);
        out->entry_count = count;
        out->value_count = count_values(self, out->levels, count);
    }
    return HR_OK;
}

static hr_status make_levels(leaf_reader *self, uint8_t max, size_t count, uint8_t **out) {
    *out = max == 0 ? NULL : hr_arena_alloc(self->decoding->scratch, count, self->err);
    return max == 0 || *out != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status decode_pages(leaf_reader *self) {
    const hr_parquet_leaf *leaf = self->pages->leaf;
    hr_parquet_entries *out = self->out;
    uint64_t count = 0;
    bool is_all_coded = true;
    HR_TRY(list_pages(self, &count, &is_all_coded));
    // Numbers are looked up at once, since kernels and zone maps do best with them flat.
    if (is_all_coded && holds_bytes(leaf)) {
        out->dictionary = self->pages->dictionary.dictionary;
    }
    if (out->dictionary != NULL) {
        const uint32_t entry_count = out->dictionary->values.length;
        out->code_bytes = entry_count <= UINT16_MAX + 1 ? 1 + (entry_count > UINT8_MAX + 1) : 4;
        self->width_bytes = out->code_bytes;
    } else if (self->pages->wants_values) {
        self->width_bytes = hr_storage_bytes(hr_type_storage(leaf->type));
    }
    out->values = hr_arena_alloc(self->decoding->arena, count * self->width_bytes, self->err);
    if (out->values == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(make_levels(self, leaf->max_repetition, count, &out->levels.repetitions));
    HR_TRY(make_levels(self, leaf->max_definition, count, &out->levels.definitions));
    for (size_t at = 0; at < self->headers.size; at += sizeof(hr_parquet_page)) {
        HR_TRY(decode_page(self, (const hr_parquet_page *)(self->headers.data + at)));
    }
    return trim(self);
}

static hr_status decode_entries(leaf_reader *self) {
    hr_decoding *decoding = self->decoding;
    size_t at = 0;
    hr_parquet_page page;
    HR_TRY(next_page(self->pages, &at, &page, self->err));
    if (!hr_parquet_page_is_dictionary(&page)) {
        return hr_fail(self->err, HR_CORRUPT, "the header of its page is damaged");
    }
    hr_bytes bytes;
    HR_TRY(open_page(self, &page, (hr_parquet_levels){0}, &bytes));
    const uint32_t count = (uint32_t)page.value_count;
    if (count == 0) {
        return HR_OK;
    }
    const hr_storage storage = hr_type_storage(self->pages->leaf->type);
    hr_vector *entries = HR_NEW(decoding->arena, hr_vector, 1, self->err);
    void *values = hr_arena_alloc(decoding->arena, count * hr_storage_bytes(storage), self->err);
    if (entries == NULL || values == NULL) {
        return HR_NO_MEMORY;
    }
    *entries = (hr_vector){.storage = storage, .length = count, .data = values};
    decoding->pieces = entries;
    decoding->piece_count = 1;
    return decode_values(self, &page, HR_PARQUET_PLAIN, bytes, count, values);
}

static hr_status run(hr_status (*job)(leaf_reader *), leaf_reader self) {
    self.headers = hr_buffer_make(self.decoding->scratch->memory);
    self.page_arena = hr_arena_make(self.decoding->scratch->memory);
    const hr_status status = job(&self);
    hr_buffer_release(&self.headers);
    hr_arena_release(&self.page_arena);
    return status;
}

hr_status hr_parquet_decode_leaf(hr_decoding *decoding, const hr_parquet_pages *pages,
                                 hr_parquet_entries *out, hr_error *err) {
    *out = (hr_parquet_entries){0};
    return run(decode_pages, (leaf_reader){decoding, pages, out, .err = err});
}

hr_status hr_parquet_decode_dictionary(hr_decoding *decoding, const hr_parquet_pages *pages,
                                       hr_error *err) {
    return run(decode_entries, (leaf_reader){decoding, pages, .err = err});
}
