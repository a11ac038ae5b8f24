#include "format/parquet/file.h"

#include <string.h>

#include "format/parquet/assemble.h"
#include "format/parquet/codec.h"
#include "format/parquet/page_index.h"
#include "format/parquet/probe.h"

// The leaves that are read for a column.
typedef struct {
    uint32_t first;
    uint32_t end;
    bool has_values;
} leaf_span;

hr_status hr_parquet_name_failure(const hr_parquet_file *file, hr_status status, hr_error *err) {
    if (status == HR_CORRUPT || status == HR_UNSUPPORTED || status == HR_NO_MEMORY) {
        hr_error_prefix(err, "%s", file->common.path);
    }
    return status;
}

static hr_status recognise(hr_bytes head, uint64_t file_bytes, hr_error *err) {
    (void)file_bytes;
    return head.size >= HR_PARQUET_MAGIC_BYTES &&
                   (memcmp(head.data, HR_PARQUET_MAGIC, HR_PARQUET_MAGIC_BYTES) == 0 ||
                    memcmp(head.data, HR_PARQUET_ENCRYPTED_MAGIC, HR_PARQUET_MAGIC_BYTES) == 0)
               ? HR_OK
               : hr_fail(err, HR_UNSUPPORTED, "this is not a Parquet file");
}

// A struct's own column needs the levels of any one leaf, and none if it cannot be null.
static leaf_span leaves_of(const hr_parquet_file *file, uint32_t column) {
    const hr_parquet_node *node = file->nodes[column];
    uint32_t first = node->first_leaf;
    const uint32_t end = first + node->leaf_count;
    if (node->type->kind != HR_TYPE_STRUCT) {
        return (leaf_span){first, end, true};
    }
    while (first + 1 < end && file->schema.leaves[first].refusal != NULL) {
        first++;
    }
    return (leaf_span){first, first + (node->definition > 0), false};
}

static hr_status prepare(const hr_file *common, uint32_t column, const bool *is_needed,
                         hr_activity *activity, hr_error *err) {
    const hr_parquet_file *file = hr_parquet_file_of(common);
    const leaf_span span = leaves_of(file, column);
    for (uint32_t leaf = span.first; leaf < span.end; leaf++) {
        if (file->schema.leaves[leaf].refusal != NULL) {
            return hr_fail(err, HR_UNSUPPORTED,
                           "%s: column \"%s\" is %s, which is not supported; leave it out",
                           common->path, common->schema->fields[common->columns[column].field].name,
                           file->schema.leaves[leaf].refusal);
        }
        HR_TRY(hr_parquet_index_leaf(file, leaf, is_needed, activity, err));
    }
    return HR_OK;
}

// ---- Units ----

// A unit starts with each page that holds a multiple of `step` among its rows. So a row's unit is
// found without looking at those before it. Without an index, it starts at each multiple.
static void cut(const hr_parquet_page_index *index, uint64_t rows, uint64_t step, uint64_t row,
                hr_unit *unit) {
    if (index != NULL) {
        row = hr_parquet_find_page(index, row)[1].first_row - 1;
    }
    uint64_t first = row - row % step;
    uint64_t end = HR_MIN(first + step, rows);
    if (index != NULL) {
        first = hr_parquet_find_page(index, first)->first_row;
        end = end == rows ? rows : hr_parquet_find_page(index, end)->first_row;
    }
    unit->first_row = first;
    unit->row_count = (uint32_t)(end - first);
}

// A column of several leaves is cut at the pages of the largest.
static hr_unit_plan find_unit(const hr_file *common, uint32_t group, uint32_t column, uint64_t row,
                              const hr_unit_limits *limits) {
    const hr_parquet_file *file = hr_parquet_file_of(common);
    const leaf_span span = leaves_of(file, column);
    const uint64_t rows = common->groups[group].rows;
    hr_unit_plan plan = {.unit = {common->id, 0, HR_WHOLE_GROUP, group, column, HR_UNIT_VALUES}};
    const hr_parquet_chunk *largest = NULL;
    for (uint32_t leaf = span.first; leaf < span.end; leaf++) {
        const hr_parquet_chunk *chunk = hr_parquet_chunk_of(file, group, leaf);
        plan.bytes += chunk->load_bytes;
        largest = largest == NULL || chunk->load_bytes > largest->load_bytes ? chunk : largest;
    }
    if (largest == NULL || largest->needs_index) {
        const double row_bytes = plan.bytes / (double)rows;
        uint64_t step = limits->rows;
        while (step > 1 && row_bytes * (double)step > (double)limits->bytes) {
            step /= 2;
        }
        cut(largest == NULL ? NULL : largest->index, rows, step, row, &plan.unit);
        plan.bytes = row_bytes * plan.unit.row_count;
    }
    return plan;
}

static bool bounds(const hr_file *common, hr_row_range rows, uint32_t column, hr_extremes *out) {
    const hr_parquet_file *file = hr_parquet_file_of(common);
    const hr_parquet_node *node = file->nodes[column];
    if (node->child_count > 0 || rows.group >= common->group_count) {
        return false;
    }
    const hr_parquet_chunk *chunk = hr_parquet_chunk_of(file, rows.group, node->first_leaf);
    const hr_parquet_page_index *index = chunk->index;
    if (index == NULL || index->extremes == NULL) {
        *out = chunk->extremes != NULL ? *chunk->extremes : (hr_extremes){0};
        return chunk->extremes != NULL;
    }
    *out = (hr_extremes){0};
    const uint64_t end_row = rows.first_row + rows.row_count;
    for (size_t i = (size_t)(hr_parquet_find_page(index, rows.first_row) - index->places);
         i < index->page_count && index->places[i].first_row < end_row; i++) {
        hr_extremes_merge(out, &index->extremes[i], hr_type_storage(node->type));
    }
    return true;
}

static hr_extent locate(const hr_file *common, uint32_t group, uint32_t batch, uint32_t column) {
    (void)batch;
    const hr_parquet_file *file = hr_parquet_file_of(common);
    const leaf_span span = leaves_of(file, column);
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (uint32_t leaf = span.first; leaf < span.end; leaf++) {
        const hr_parquet_chunk *chunk = hr_parquet_chunk_of(file, group, leaf);
        if (chunk->start < chunk->end) {
            start = HR_MIN(start, chunk->start);
            end = HR_MAX(end, chunk->end);
        }
    }
    return start < end ? (hr_extent){.offset = start, .size_bytes = end - start} : (hr_extent){0};
}

// ---- Loading ----

static uint64_t data_start(const hr_parquet_chunk *chunk) {
    return chunk->needs_index ? chunk->index->places->offset : chunk->data_start;
}

// Returns false if the chunk has no dictionary. A dictionary's `column` is its leaf.
static bool find_dictionary(const hr_parquet_file *file, uint32_t group, uint32_t leaf,
                            hr_unit *out) {
    const hr_parquet_chunk *chunk = hr_parquet_chunk_of(file, group, leaf);
    *out = (hr_unit){file->common.id, 0, HR_WHOLE_GROUP, group, leaf, HR_UNIT_DICTIONARY};
    return data_start(chunk) > chunk->start;
}

static leaf_span leaves_of_unit(const hr_parquet_file *file, const hr_unit *unit) {
    return unit->kind == HR_UNIT_DICTIONARY ? (leaf_span){unit->column, unit->column + 1, true}
                                            : leaves_of(file, unit->column);
}

static hr_status list_dictionaries(const hr_file *common, const hr_unit *unit,
                                   hr_dictionary_visitor *visit, void *context, hr_error *err) {
    const hr_parquet_file *file = hr_parquet_file_of(common);
    const leaf_span span = leaves_of_unit(file, unit);
    const bool has_codes = unit->kind == HR_UNIT_VALUES && span.has_values;
    for (uint32_t leaf = span.first; has_codes && leaf < span.end; leaf++) {
        hr_unit dictionary;
        if (find_dictionary(file, unit->group, leaf, &dictionary)) {
            HR_TRY(visit(context, &dictionary, file->schema.leaves[leaf].type,
                         unit->row_count != HR_WHOLE_GROUP, err));
        }
    }
    return HR_OK;
}

static uint32_t count_rows(const hr_decoding *decoding) {
    const hr_unit *unit = &decoding->unit;
    return unit->row_count == HR_WHOLE_GROUP ? (uint32_t)decoding->file->groups[unit->group].rows
                                             : unit->row_count;
}

// Fills in which of the chunk's pages a unit needs, and returns where they start.
static uint64_t find_pages(const hr_decoding *decoding, hr_parquet_pages *pages) {
    const hr_unit *unit = &decoding->unit;
    const hr_parquet_chunk *chunk = pages->chunk;
    if (unit->kind == HR_UNIT_DICTIONARY) {
        pages->size_bytes = data_start(chunk) - chunk->start;
        return chunk->start;
    }
    const hr_parquet_page_place whole[] = {
        {.offset = chunk->data_start},
        {.offset = chunk->end, .first_row = decoding->file->groups[unit->group].rows}};
    const hr_parquet_page_place *first = &whole[0];
    const hr_parquet_page_place *end = &whole[1];
    pages->row_count = count_rows(decoding);
    if (chunk->needs_index) {
        const uint64_t end_row = unit->first_row + pages->row_count;
        first = hr_parquet_find_page(chunk->index, unit->first_row);
        end = hr_parquet_find_page(chunk->index, end_row - 1) + 1;
        while (end->continues_row && end->first_row == end_row) {
            end++;
        }
    }
    pages->size_bytes = end->offset - first->offset;
    pages->page_rows = end->first_row - first->first_row;
    pages->skipped_rows = unit->first_row - first->first_row;
    pages->starts_inside_row = first->continues_row;
    return first->offset;
}

static hr_status ask(hr_decoding *decoding, hr_error *err) {
    const hr_parquet_file *file = hr_parquet_file_of(decoding->file);
    const leaf_span span = leaves_of_unit(file, &decoding->unit);
    hr_parquet_pages *pages =
        HR_NEW(decoding->scratch, hr_parquet_pages, span.end - span.first, err);
    if (pages == NULL) {
        return HR_NO_MEMORY;
    }
    decoding->state = pages;
    decoding->is_last_round = true;
    for (uint32_t leaf = span.first; leaf < span.end; leaf++, pages++) {
        *pages = (hr_parquet_pages){.leaf = &file->schema.leaves[leaf],
                                    .chunk = hr_parquet_chunk_of(file, decoding->unit.group, leaf),
                                    .wants_values = span.has_values};
        const uint64_t offset = find_pages(decoding, pages);
        HR_TRY(hr_decoding_request(decoding, offset, pages->size_bytes, HR_UNTIL_BUILT,
                                   &pages->data, err));
    }
    return HR_OK;
}

static hr_status build_values(hr_decoding *decoding, hr_error *err) {
    const hr_parquet_file *file = hr_parquet_file_of(decoding->file);
    const leaf_span span = leaves_of(file, decoding->unit.column);
    hr_parquet_pages *pages = decoding->state;
    hr_parquet_entries *entries =
        HR_NEW(decoding->scratch, hr_parquet_entries, span.end - span.first, err);
    hr_vector *vector = HR_NEW(decoding->arena, hr_vector, 1, err);
    if (entries == NULL || vector == NULL) {
        return HR_NO_MEMORY;
    }
    decoding->pieces = vector;
    decoding->piece_count = 1;
    if (span.first == span.end) {
        *vector = (hr_vector){.storage = HR_STORAGE_STRUCT, .length = count_rows(decoding)};
        return HR_OK;
    }
    for (uint32_t i = 0; i < span.end - span.first; i++) {
        hr_unit dictionary;
        if (span.has_values &&
            find_dictionary(file, decoding->unit.group, span.first + i, &dictionary)) {
            pages[i].dictionary = decoding->find_dictionary(decoding, &dictionary);
        }
        HR_TRY(hr_parquet_decode_leaf(decoding, &pages[i], &entries[i], err));
    }
    return hr_parquet_assemble(file->nodes[decoding->unit.column], entries, decoding->arena, vector,
                               err);
}

static hr_status build(hr_decoding *decoding, hr_error *err) {
    const hr_status status = decoding->unit.kind == HR_UNIT_DICTIONARY
                                 ? hr_parquet_decode_dictionary(decoding, decoding->state, err)
                                 : build_values(decoding, err);
    // The loader names the file in the other failures. This one may come of a false size too.
    return status == HR_NO_MEMORY
               ? hr_parquet_name_failure(hr_parquet_file_of(decoding->file), status, err)
               : status;
}

// ---- Describing ----

static void summarise(const hr_file *common, hr_file_summary *summary) {
    const hr_parquet_file *file = hr_parquet_file_of(common);
    summary->batch_count += common->group_count;
    for (uint32_t group = 0; group < common->group_count; group++) {
        summary->least_rows = HR_MIN(summary->least_rows, common->groups[group].rows);
        summary->most_rows = HR_MAX(summary->most_rows, common->groups[group].rows);
        for (uint32_t leaf = 0; leaf < file->schema.leaf_count; leaf++) {
            hr_name_set_add(&summary->codecs,
                            hr_parquet_codec_name(hr_parquet_chunk_of(file, group, leaf)->codec));
        }
    }
}

static uint64_t stored_bytes(const hr_file *common, uint32_t field) {
    const hr_parquet_file *file = hr_parquet_file_of(common);
    const hr_parquet_node *node = file->nodes[field];
    uint64_t total = 0;
    for (uint32_t group = 0; group < common->group_count; group++) {
        const hr_parquet_chunk *chunks = hr_parquet_chunk_of(file, group, node->first_leaf);
        for (uint32_t i = 0; i < node->leaf_count; i++) {
            total += chunks[i].end - chunks[i].start;
        }
    }
    return total;
}

const hr_file_format hr_parquet_format = {
    .name = "Parquet",
    .recognise = recognise,
    .open = hr_parquet_open,
    .find_unit = find_unit,
    .ask = ask,
    .build = build,
    .summarise = summarise,
    .stored_bytes = stored_bytes,
    .prepare = prepare,
    .bounds = bounds,
    .probe = hr_parquet_probe,
    .locate = locate,
    .list_dictionaries = list_dictionaries,
};
