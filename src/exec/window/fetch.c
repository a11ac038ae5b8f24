#include "exec/window/fetch.h"

#include "vector/interleave.h"

// Writes the rows on `page` of the positions at the start of the list, and returns how many. A
// negative position is given the page's first row.
static uint32_t find_rows(const hr_page *page, const int64_t *positions, uint32_t count,
                          uint32_t *rows) {
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t row = positions[i] < 0 ? 0 : (uint64_t)(positions[i] - page->first);
        if (row >= page->row_count) {
            return i;
        }
        rows[i] = (uint32_t)row;
    }
    return count;
}

hr_status hr_fetch_append(hr_page_reader *reader, const hr_page *near, uint32_t column,
                          const int64_t *positions, uint32_t count, hr_builder *builder,
                          hr_error *err) {
    uint32_t index[HR_CHUNK_ROWS];
    for (uint32_t done = 0; done < count;) {
        const hr_page *page =
            positions[done] < 0 ? near : hr_page_list_page_at(reader->page_list, positions[done]);
        const hr_rows rows = {index, find_rows(page, positions + done, count - done, index)};
        const hr_vector *columns = NULL;
        HR_TRY(hr_page_list_read(reader, page, &columns, err));
        HR_TRY(hr_builder_append(builder, &columns[column], rows, err));
        done += rows.count;
    }
    return HR_OK;
}

hr_status hr_fetch_any(hr_page_reader *reader, const hr_page *near, uint32_t column,
                       const int64_t *positions, uint32_t count, hr_builder *builder,
                       hr_arena *arena, hr_vector *out, hr_error *err) {
    uint32_t index[HR_CHUNK_ROWS];
    if ((near->columns != NULL || near == reader->pinned) &&
        find_rows(near, positions, count, index) == count) {
        const hr_vector *columns = NULL;
        HR_TRY(hr_page_list_read(reader, near, &columns, err));
        return hr_vector_gather(&columns[column], (hr_rows){index, count}, arena, out, err);
    }
    hr_builder_reset(builder);
    HR_TRY(hr_fetch_append(reader, near, column, positions, count, builder, err));
    *out = *hr_builder_vector(builder);
    return HR_OK;
}

hr_status hr_fetch(hr_page_reader *reader, uint32_t column, const hr_type *type,
                   const int64_t *positions, uint32_t count, hr_builder *builder, hr_arena *arena,
                   hr_vector *out, hr_error *err) {
    uint32_t first = 0;
    while (first < count && positions[first] < 0) {
        first++;
    }
    if (first == count) {
        return hr_vector_null(type, count, arena, out, err);
    }
    HR_TRY(hr_fetch_any(reader, hr_page_list_page_at(reader->page_list, positions[first]), column,
                        positions, count, builder, arena, out, err));
    int64_t signs = 0;
    for (uint32_t i = 0; i < count; i++) {
        signs |= positions[i];
    }
    if (signs >= 0) {
        return HR_OK;
    }
    uint8_t found[HR_CHUNK_ROWS / 8] = {0};
    for (uint32_t i = 0; i < count; i++) {
        found[i / 8] |= (uint8_t)((positions[i] >= 0) << (i % 8));
    }
    return hr_fill_missing(type, found, NULL, arena, out, err);
}

// For values without children, whose nulls need not be passed down.
static hr_status mask(const uint8_t *found, hr_arena *arena, hr_vector *values, hr_error *err) {
    if (values->encoding == HR_CONSTANT) {
        HR_TRY(hr_vector_flatten(values, hr_rows_all(values->length), arena, values, err));
    }
    const size_t size = hr_bits_size(values->length);
    uint8_t *validity = hr_arena_alloc(arena, size, err);
    if (validity == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < size; i++) {
        validity[i] = found[i] & (values->validity == NULL ? UINT8_MAX : values->validity[i]);
    }
    values->validity = validity;
    return HR_OK;
}

hr_status hr_fill_missing(const hr_type *type, const uint8_t *found, const hr_vector *defaults,
                          hr_arena *arena, hr_vector *values, hr_error *err) {
    const uint32_t count = values->length;
    if (defaults == NULL && !hr_type_is_nested(type)) {
        return mask(found, arena, values, err);
    }
    hr_vector sources[2] = {{0}, *values};
    if (defaults == NULL) {
        HR_TRY(hr_vector_null(type, count, arena, &sources[0], err));
    } else {
        sources[0] = *defaults;
    }
    hr_pick picks[HR_CHUNK_ROWS];
    for (uint32_t row = 0; row < count; row++) {
        picks[row] = (hr_pick){hr_bit_get(found, row), row};
    }
    hr_interleaver *interleaver = NULL;
    const hr_vector *const tables[] = {&sources[0], &sources[1]};
    HR_TRY(hr_interleaver_open(arena, type, tables, 2, 0, &interleaver, err));
    return hr_interleave(interleaver, picks, count, arena, values, err);
}
