#include "scan/chunks.h"

#include "expr/cast.h"
#include "expr/conjunct.h"
#include "scan/filter_order.h"
#include "scan/totals.h"

// Where few rows pass, the operators above would spend more on each chunk than on its rows. So the
// matches of up to so many chunks are copied into one, as long as each has few enough to fit.
#define JOINED_CHUNKS 16
#define SPARSE_ROWS (HR_CHUNK_ROWS / JOINED_CHUNKS)
#define SMALL_BLOCK_BYTES 1280
// Totals are of at most so many chunks, so that their lane soon comes to a point where it may stop.
#define TOTALLED_CHUNKS 64
// Totals by a key visit every row, so they start only where at least one row in so many passed.
#define KEYED_SPARSENESS_MAX 4

typedef struct {
    const hr_file_column *stored; // NULL unless the load has it.
    hr_load_cursor *cursors;      // Its own, and then one for each column inside it.
    const hr_expr *cast;          // From this file's type to the table's, or NULL.
    const hr_expr *last_cast;
    const hr_vector *nulls; // Made when the column is first missing.
    bool is_tested;         // For a range.
    bool is_filled;         // Its vector is that of the chunk in hand.
} column_state;

// One condition of the filter's AND.
typedef struct {
    const hr_expr *expr;
    const hr_key_range *range; // If it only tests `column` for this range; or NULL.
    uint32_t column;
} conjunct;

struct hr_chunker {
    const hr_scan_request *request;
    const bool *in_filter;
    conjunct *conjuncts;
    uint32_t conjunct_count;
    bool *is_computed_on; // By column: the filters need its values, for more than a range.
    hr_evaluator *evaluator;
    hr_filter_order runtime_filters;
    hr_arena arena;       // For the whole scan, since the evaluator remembers expressions.
    hr_arena chunk_arena; // For one chunk.
    column_state *columns;
    hr_vector *vectors;
    hr_bytes *upcoming;
    hr_totaller *totaller; // Or NULL.
    hr_masked_chunk out;

    const hr_file *file;
    const hr_load *load;
    hr_load_cursor *cursors; // By ordinal.
    uint32_t cursor_count;
    // Rows of the group. From `next_row` to `span_end`, no column goes on to another piece.
    uint64_t next_row;
    uint64_t span_end;
    uint64_t end_row;
    bool can_total;      // In this span.
    uint32_t key_column; // Of the totals, if `code_count` is not 0.
    uint32_t code_count;
};

static hr_status study_filters(hr_chunker *chunker, hr_error *err) {
    const hr_scan_request *request = chunker->request;
    chunker->conjunct_count = request->filter != NULL ? hr_conjunct_count(request->filter) : 0;
    chunker->conjuncts = HR_NEW(&chunker->arena, conjunct, chunker->conjunct_count, err);
    chunker->is_computed_on = HR_NEW(&chunker->arena, bool, request->column_count, err);
    if (chunker->conjuncts == NULL || chunker->is_computed_on == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < chunker->conjunct_count; i++) {
        conjunct *part = &chunker->conjuncts[i];
        part->expr = hr_conjunct_at(request->filter, i);
        part->range = hr_conjunct_range(part->expr, &part->column);
        if (part->range == NULL) {
            hr_expr_mark_columns(part->expr, chunker->is_computed_on);
        } else {
            chunker->columns[part->column].is_tested = true;
        }
    }
    for (uint32_t i = 0; i < request->runtime_filter_count; i++) {
        chunker->is_computed_on[request->runtime_filters[i].column] = true;
    }
    return HR_OK;
}

hr_status hr_chunker_open(const hr_scan_request *request, const bool *in_filter,
                          uint32_t column_count_max, hr_chunker **out, hr_error *err) {
    hr_chunker *chunker = hr_alloc(request->memory, sizeof *chunker, err);
    if (chunker == NULL) {
        return HR_NO_MEMORY;
    }
    *chunker = (hr_chunker){.request = request,
                            .in_filter = in_filter,
                            .arena = hr_arena_make(request->memory),
                            .chunk_arena = hr_arena_make(request->memory)};
    chunker->columns = HR_NEW(&chunker->arena, column_state, request->column_count, err);
    chunker->vectors = HR_NEW(&chunker->arena, hr_vector, request->column_count, err);
    chunker->cursors = HR_NEW(&chunker->arena, hr_load_cursor, column_count_max, err);
    chunker->out.upcoming = chunker->upcoming =
        HR_NEW(&chunker->arena, hr_bytes, request->column_count, err);
    hr_status status = chunker->upcoming == NULL || chunker->cursors == NULL ||
                               chunker->columns == NULL || chunker->vectors == NULL
                           ? HR_NO_MEMORY
                           : hr_evaluator_open(request->memory, &chunker->evaluator, err);
    if (status == HR_OK) {
        status = hr_filter_order_init(&chunker->runtime_filters, request->runtime_filters,
                                      request->runtime_filter_count, &chunker->arena, err);
    }
    if (status == HR_OK) {
        status = study_filters(chunker, err);
    }
    if (status == HR_OK && request->uses != NULL && request->uses->takes_totals &&
        request->runtime_filter_count == 0) {
        status = hr_totaller_open(request->output_count, &chunker->arena, &chunker->totaller, err);
    }
    if (status != HR_OK) {
        hr_chunker_close(chunker);
        return status;
    }
    *out = chunker;
    return HR_OK;
}

void hr_chunker_close(hr_chunker *chunker) {
    if (chunker != NULL) {
        hr_evaluator_close(chunker->evaluator);
        hr_arena_release(&chunker->chunk_arena);
        hr_arena_release(&chunker->arena);
        hr_free(chunker->request->memory, chunker, sizeof *chunker);
    }
}

static const hr_field *table_field(const hr_chunker *chunker, uint32_t column) {
    return &hr_table_schema(chunker->request->table)->fields[chunker->request->columns[column]];
}

static hr_status fail_cast(const hr_chunker *chunker, uint32_t column, hr_error *err) {
    if (err->status != HR_NO_MEMORY) {
        hr_error_prefix(err, "%s: column \"%s\"", chunker->file->path,
                        table_field(chunker, column)->name);
    }
    return err->status;
}

static hr_status prepare_cast(hr_chunker *chunker, uint32_t column, const hr_type *stored,
                              hr_error *err) {
    column_state *state = &chunker->columns[column];
    const hr_field *field = table_field(chunker, column);
    if (stored == field->type || hr_type_same_values(stored, field->type)) {
        return HR_OK;
    }
    const hr_expr *last = state->last_cast;
    if (last == NULL || last->kind != HR_EXPR_CAST ||
        !hr_type_equal(last->arguments[0]->type, stored)) {
        hr_expr_builder builder = {.arena = &chunker->arena, .err = err};
        const hr_expr *value = hr_expr_column(&builder, 0, field->name, stored, -1);
        state->last_cast =
            hr_expr_cast_as(&builder, value, hr_type_value(field->type), HR_CAST_LOSSLESS, -1);
    }
    state->cast = state->last_cast;
    return state->cast != NULL ? HR_OK : fail_cast(chunker, column, err);
}

static hr_status use_nulls(hr_chunker *chunker, uint32_t column, hr_error *err) {
    column_state *state = &chunker->columns[column];
    if (state->nulls == NULL) {
        hr_vector *nulls = HR_NEW(&chunker->arena, hr_vector, 1, err);
        if (nulls == NULL) {
            return HR_NO_MEMORY;
        }
        HR_TRY(hr_vector_null(table_field(chunker, column)->type, 1, &chunker->arena, nulls, err));
        state->nulls = nulls;
    }
    chunker->vectors[column] = *state->nulls;
    return HR_OK;
}

static void leave_categories(const hr_type *type, const hr_vector *vector) {
    if (type->categories == NULL || *type->categories != NULL ||
        vector->encoding != HR_DICTIONARY) {
        return;
    }
    hr_dictionary *none = NULL;
    hr_dictionary *dictionary = hr_dictionary_retain(vector->dictionary);
    if (!atomic_compare_exchange_strong(type->categories, &none, dictionary)) {
        hr_dictionary_release(dictionary);
    }
}

// Whether the column's own values are in a segment, where ranges can be tested with no vector.
static bool is_flat_segment(const column_state *state) {
    return state->stored != NULL && state->cast == NULL && state->cursors->packed != NULL &&
           state->cursors->piece->encoding == HR_FLAT;
}

// How many values a key column may have in the piece in hand, null among them; or UINT32_MAX, if it
// is no dictionary.
static uint32_t count_codes(const column_state *state) {
    const hr_load_cursor *cursor = state->cursors;
    if (state->cast != NULL || cursor->piece->encoding != HR_DICTIONARY) {
        return UINT32_MAX;
    }
    return cursor->piece->dictionary->values.length + (cursor->packed != NULL
                                                           ? hr_packed_has_nulls(cursor->packed)
                                                           : cursor->piece->validity != NULL);
}

// Finds out whether the span can be added up here, and by which key.
static void plan_totals(hr_chunker *chunker) {
    const hr_scan_request *request = chunker->request;
    chunker->can_total = chunker->totaller != NULL;
    chunker->code_count = 0;
    for (uint32_t i = 0; chunker->can_total && i < request->output_count; i++) {
        const column_state *state = &chunker->columns[i];
        if (!request->uses->is_key[i]) {
            chunker->can_total = is_flat_segment(state) &&
                                 hr_storage_in(state->cursors->piece->storage, HR_STORAGES_INTEGER);
        } else if (state->stored != NULL) {
            chunker->can_total =
                chunker->code_count == 0 && count_codes(state) <= HR_CODED_GROUPS_MAX;
            chunker->key_column = i;
            chunker->code_count = count_codes(state);
        }
    }
}

// Moves each column to the piece that holds the next row.
static void start_span(hr_chunker *chunker) {
    chunker->span_end = chunker->end_row;
    for (uint32_t i = 0; i < chunker->cursor_count; i++) {
        hr_load_cursor *cursor = &chunker->cursors[i];
        if (cursor->item != HR_NO_ITEM) {
            hr_load_seek(chunker->load, cursor, chunker->next_row);
            chunker->span_end =
                HR_MIN(chunker->span_end, cursor->first_row + cursor->piece->length);
        }
    }
    plan_totals(chunker);
}

static hr_status start_column(hr_chunker *chunker, uint32_t column, uint32_t file,
                              const uint32_t *items, hr_error *err) {
    const hr_scan_request *request = chunker->request;
    const hr_column_source source = hr_table_source(request->table, file, request->columns[column]);
    column_state *state = &chunker->columns[column];
    state->stored = NULL;
    state->cast = NULL;
    if (source.kind == HR_SOURCE_PARTITION) {
        chunker->vectors[column] = source.value;
        return HR_OK;
    }
    if (source.kind == HR_SOURCE_MISSING) {
        return use_nulls(chunker, column, err);
    }
    const hr_file_column *stored = &chunker->file->columns[source.field];
    state->cursors = &chunker->cursors[chunker->cursor_count];
    for (uint32_t i = 0; i <= stored->descendant_count; i++) {
        state->cursors[i] = (hr_load_cursor){.item = items[chunker->cursor_count++]};
    }
    if (state->cursors->item == HR_NO_ITEM) {
        return HR_OK;
    }
    state->stored = stored;
    HR_TRY(prepare_cast(chunker, column, stored->type, err));
    if (state->cast == NULL) {
        hr_load_seek(chunker->load, state->cursors, chunker->next_row);
        leave_categories(table_field(chunker, column)->type, state->cursors->piece);
    }
    return HR_OK;
}

// Whether the rows go to an aggregate that adds each value to a few groups under masks.
static bool has_few_groups(const hr_chunker *chunker) {
    const hr_scan_request *request = chunker->request;
    uint64_t count = request->uses != NULL ? 1 : UINT32_MAX;
    for (uint32_t i = 0; count <= HR_CODED_GROUPS_MAX && i < request->output_count; i++) {
        const column_state *state = &chunker->columns[i];
        count *= request->uses->is_key[i] && state->stored != NULL ? count_codes(state) : 1;
    }
    return count <= HR_CODED_GROUPS_MAX;
}

// Asks for those columns to be packed that are then read sooner: the ones that are summed into a
// few groups, and those that the filters only test for ranges, which may spare unpacking most rows.
static void ask_for_packing(const hr_chunker *chunker) {
    const hr_scan_request *request = chunker->request;
    const bool sums_pay = has_few_groups(chunker);
    for (uint32_t i = 0; i < request->column_count; i++) {
        const column_state *state = &chunker->columns[i];
        const bool is_summed =
            sums_pay && i < request->output_count && request->uses->may_narrow[i];
        if (state->stored != NULL && state->cast == NULL && !chunker->is_computed_on[i] &&
            (state->is_tested || is_summed)) {
            hr_load_prefer_packed(chunker->load, state->cursors->item);
        }
    }
}

hr_status hr_chunker_start(hr_chunker *chunker, uint32_t file, hr_row_range rows,
                           const hr_load *load, const uint32_t *items, hr_error *err) {
    chunker->file = hr_table_file(chunker->request->table, file);
    chunker->load = load;
    chunker->cursor_count = 0;
    chunker->next_row = chunker->span_end = rows.first_row;
    chunker->end_row = hr_rows_end(rows);
    for (uint32_t i = 0; i < chunker->request->column_count; i++) {
        HR_TRY(start_column(chunker, i, file, items, err));
    }
    ask_for_packing(chunker);
    return HR_OK;
}

// Some of `length` rows of a piece, counted from `row` of the group.
static hr_status view_piece(hr_chunker *chunker, const hr_load_cursor *cursor, uint64_t row,
                            uint32_t length, hr_rows rows, hr_vector *out, hr_error *err) {
    const uint32_t first = (uint32_t)(row - cursor->first_row);
    hr_arena *arena = &chunker->chunk_arena;
    if (cursor->packed != NULL) {
        return hr_packed_gather(cursor->packed, cursor->piece->dictionary, first, rows, arena, out,
                                err);
    }
    HR_TRY(hr_vector_slice(cursor->piece, first, length, arena, out, err));
    return rows.index == NULL ? HR_OK : hr_vector_gather(out, rows, arena, out, err);
}

// The same from `stored`: the column of `state`, or one inside it. A struct is put together from
// its own column, which says where it is null, and those of its fields.
static hr_status view_rows(hr_chunker *chunker, const column_state *state,
                           const hr_file_column *stored, uint64_t row, uint32_t length,
                           hr_rows rows, hr_vector *out, hr_error *err) {
    const hr_file_column *columns = chunker->file->columns;
    const hr_load_cursor *cursor = state->cursors;
    if (stored != state->stored) {
        cursor += 1 + (stored - &columns[state->stored->first_child]);
    }
    HR_TRY(view_piece(chunker, cursor, row, length, rows, out, err));
    if (stored->descendant_count == 0) {
        return HR_OK;
    }
    hr_vector *fields = HR_NEW(&chunker->chunk_arena, hr_vector, stored->type->field_count, err);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    out->children = fields;
    out->child_count = stored->type->field_count;
    for (uint32_t i = 0; i < out->child_count; i++) {
        HR_TRY(view_rows(chunker, state, &columns[stored->first_child + i], row, length, rows,
                         &fields[i], err));
    }
    return HR_OK;
}

// Makes the column's vector that of the chunk in hand, which starts at `row`.
static hr_status fill_column(hr_chunker *chunker, uint32_t column, uint64_t row, hr_error *err) {
    const uint32_t length = chunker->out.chunk.length;
    column_state *state = &chunker->columns[column];
    hr_vector *vector = &chunker->vectors[column];
    if (state->is_filled) {
        return HR_OK;
    }
    state->is_filled = true;
    if (state->stored == NULL) {
        vector->length = length;
        return HR_OK;
    }
    HR_TRY(view_rows(chunker, state, state->stored, row, length, hr_rows_all(length), vector, err));
    if (HR_UNLIKELY(state->cast != NULL)) {
        const hr_vector stored = *vector;
        const hr_chunk input = {&stored, 1, length, hr_rows_all(length)};
        if (hr_evaluate(chunker->evaluator, state->cast, &input, vector, err) != HR_OK) {
            return fail_cast(chunker, column, err);
        }
    }
    return HR_OK;
}

// A top-N's bound soon drops nearly every row, at the cost of one comparison. So it goes before the
// scan's own filter, which may have to read strings.
static hr_status filter_by_bounds(hr_chunker *chunker, uint64_t row, hr_error *err) {
    const hr_scan_request *request = chunker->request;
    hr_masked_chunk *out = &chunker->out;
    for (uint32_t i = 0; i < request->runtime_filter_count; i++) {
        const hr_scan_filter *use = &request->runtime_filters[i];
        const column_state *state = &chunker->columns[use->column];
        const hr_storage storage = hr_type_storage(table_field(chunker, use->column)->type);
        hr_key_range range;
        if (!hr_runtime_filter_bound(use->filter, storage, &range)) {
            continue;
        }
        if (is_flat_segment(state)) {
            hr_packed_keep_range(state->cursors->packed,
                                 (uint32_t)(row - state->cursors->first_row), out->chunk.length,
                                 &range, &out->mask);
        } else {
            HR_TRY(fill_column(chunker, use->column, row, err));
            hr_runtime_filter_mask(use->filter, &chunker->vectors[use->column], &out->mask);
        }
    }
    return HR_OK;
}

static bool is_tested_packed(const hr_chunker *chunker, const conjunct *part) {
    return part->range != NULL && is_flat_segment(&chunker->columns[part->column]);
}

// Applies the conjuncts that segments can test themselves, and returns how many those are.
static uint32_t filter_packed(hr_chunker *chunker, uint64_t row) {
    const uint32_t length = chunker->out.chunk.length;
    uint32_t applied_count = 0;
    for (uint32_t i = 0; i < chunker->conjunct_count; i++) {
        const conjunct *part = &chunker->conjuncts[i];
        if (!is_tested_packed(chunker, part)) {
            continue;
        }
        applied_count++;
        const hr_load_cursor *cursor = chunker->columns[part->column].cursors;
        hr_packed_keep_range(cursor->packed, (uint32_t)(row - cursor->first_row), length,
                             part->range, &chunker->out.mask);
    }
    return applied_count;
}

// Applies the other conjuncts.
static hr_status filter_rest(hr_chunker *chunker, hr_error *err) {
    hr_masked_chunk *out = &chunker->out;
    for (uint32_t i = 0; i < chunker->conjunct_count && !hr_mask_is_empty(&out->mask); i++) {
        const conjunct *part = &chunker->conjuncts[i];
        if (!is_tested_packed(chunker, part)) {
            HR_TRY(hr_conjunct_apply(chunker->evaluator, part->expr, &out->chunk, &out->mask, err));
        }
    }
    return HR_OK;
}

// Fills the filters' columns, except for those that need not be unpacked. A cast is made even if no
// row is left, so that whether it fails does not depend on what the cache has packed.
static hr_status fill_filtered(hr_chunker *chunker, uint64_t row, bool has_rows, hr_error *err) {
    for (uint32_t i = 0; i < chunker->request->column_count; i++) {
        const column_state *state = &chunker->columns[i];
        const bool is_read = has_rows && (chunker->is_computed_on[i] || !is_flat_segment(state));
        if (chunker->in_filter[i] && (is_read || state->cast != NULL)) {
            HR_TRY(fill_column(chunker, i, row, err));
        }
    }
    return HR_OK;
}

static hr_status apply_filter(hr_chunker *chunker, uint64_t row, hr_error *err) {
    const hr_expr *filter = chunker->request->filter;
    hr_masked_chunk *out = &chunker->out;
    hr_mask_from_rows(&out->mask, out->chunk.rows);
    HR_TRY(filter_by_bounds(chunker, row, err));
    const uint32_t applied_count = filter != NULL ? filter_packed(chunker, row) : 0;
    const bool has_rows = !hr_mask_is_empty(&out->mask);
    HR_TRY(fill_filtered(chunker, row, has_rows, err));
    if (has_rows && filter != NULL) {
        HR_TRY(applied_count > 0
                   ? filter_rest(chunker, err)
                   : hr_conjunct_apply(chunker->evaluator, filter, &out->chunk, &out->mask, err));
    }
    out->chunk.rows.count = hr_mask_count(&out->mask);
    out->is_masked = out->chunk.rows.count < out->chunk.length;
    return HR_OK;
}

// Moves on by one chunk, and selects its rows.
static hr_status filter_next(hr_chunker *chunker, hr_error *err) {
    const hr_scan_request *request = chunker->request;
    if (chunker->next_row == chunker->span_end) {
        start_span(chunker);
    }
    const uint64_t at = chunker->next_row;
    const uint32_t length = (uint32_t)HR_MIN(chunker->span_end - at, HR_CHUNK_ROWS);
    chunker->next_row += length;
    hr_evaluator_reset(chunker->evaluator);
    hr_arena_reset(&chunker->chunk_arena);
    hr_chunk *chunk = &chunker->out.chunk;
    *chunk = (hr_chunk){chunker->vectors, request->column_count, length, hr_rows_all(length)};
    chunker->out.is_masked = false;
    for (uint32_t i = 0; i < request->column_count; i++) {
        chunker->columns[i].is_filled = false;
    }
    if (!hr_scan_is_filtered(request)) {
        return HR_OK;
    }
    HR_TRY(apply_filter(chunker, at, err));
    hr_masked_chunk *out = &chunker->out;
    HR_TRY(hr_filter_order_apply(&chunker->runtime_filters, out, &chunker->chunk_arena, err));
    const uint32_t count = chunk->rows.count;
    const bool must_list = out->is_masked && (!request->may_mask || count <= SPARSE_ROWS);
    out->is_masked &= !must_list;
    return must_list && count > 0
               ? hr_mask_list(&out->mask, count, &chunker->chunk_arena, &chunk->rows, err)
               : HR_OK;
}

hr_status hr_chunker_find_match(hr_chunker *chunker, bool *found, uint64_t *row, hr_error *err) {
    *found = false;
    while (!*found && chunker->next_row < chunker->end_row) {
        *row = chunker->next_row;
        HR_TRY(filter_next(chunker, err));
        *found = chunker->out.chunk.rows.count > 0;
    }
    return HR_OK;
}

const hr_masked_chunk *hr_chunker_output(const hr_chunker *chunker) {
    return &chunker->out;
}

// Not under a LIMIT, which may never need the later chunks, nor their errors.
static bool should_join(const hr_chunker *chunker) {
    bool holds = chunker->out.chunk.rows.count <= SPARSE_ROWS &&
                 chunker->next_row < chunker->span_end && !chunker->request->may_stop_early;
    for (uint32_t i = 0; holds && i < chunker->request->output_count; i++) {
        holds = chunker->columns[i].cast == NULL;
    }
    return holds;
}

// Lists the span's matches from the chunk in hand, which starts at `first`, onwards. They are
// counted from there.
static hr_status list_matches(hr_chunker *chunker, uint64_t first, uint32_t *index, uint32_t *count,
                              hr_error *err) {
    uint64_t at = first;
    for (uint32_t joined = 1;; joined++) {
        const hr_rows rows = chunker->out.chunk.rows;
        if (rows.count > SPARSE_ROWS) {
            chunker->next_row = at;
            return HR_OK;
        }
        for (uint32_t i = 0; i < rows.count; i++) {
            index[(*count)++] = (uint32_t)(at - first) + hr_rows_at(rows, i);
        }
        if (joined == JOINED_CHUNKS || chunker->next_row == chunker->span_end) {
            return HR_OK;
        }
        at = chunker->next_row;
        HR_TRY(filter_next(chunker, err));
    }
}

static hr_status join_matches(hr_chunker *chunker, uint64_t first, hr_error *err) {
    uint32_t index[HR_CHUNK_ROWS];
    uint32_t count = 0;
    HR_TRY(list_matches(chunker, first, index, &count, err));
    for (uint32_t i = 0; i < chunker->request->output_count; i++) {
        const column_state *state = &chunker->columns[i];
        if (state->stored != NULL) {
            HR_TRY(view_rows(chunker, state, state->stored, first,
                             (uint32_t)(chunker->next_row - first), (hr_rows){index, count},
                             &chunker->vectors[i], err));
        }
        chunker->vectors[i].length = count;
    }
    chunker->out.chunk.length = count;
    chunker->out.chunk.rows = hr_rows_all(count);
    chunker->out.is_masked = false;
    return HR_OK;
}

static hr_status fill_output(hr_chunker *chunker, uint64_t row, hr_error *err) {
    const hr_column_uses *uses = chunker->request->uses;
    for (uint32_t i = 0; i < chunker->request->output_count; i++) {
        const column_state *state = &chunker->columns[i];
        if (uses == NULL || !uses->may_narrow[i] || state->is_filled || !is_flat_segment(state)) {
            HR_TRY(fill_column(chunker, i, row, err));
            continue;
        }
        const hr_load_cursor *cursor = state->cursors;
        HR_TRY(hr_packed_unpack_narrow(cursor->packed, NULL, (uint32_t)(row - cursor->first_row),
                                       chunker->out.chunk.length, &chunker->chunk_arena,
                                       &chunker->vectors[i], err));
    }
    return HR_OK;
}

// Prefetches each column's next block if it is small. A large one would stall, so it is left
// to the CPU's prefetcher, and to a consumer that heeds `upcoming`.
static void look_ahead(hr_chunker *chunker) {
    for (uint32_t i = 0; i < chunker->request->output_count; i++) {
        const column_state *state = &chunker->columns[i];
        const hr_load_cursor *cursor = state->cursors;
        hr_bytes *next = &chunker->upcoming[i];
        *next = state->stored != NULL && cursor->packed != NULL
                    ? hr_packed_bytes_at(cursor->packed,
                                         (uint32_t)(chunker->next_row - cursor->first_row))
                    : (hr_bytes){0};
        for (size_t at = 0; next->size <= SMALL_BLOCK_BYTES && at < next->size; at += 64) {
            __builtin_prefetch(next->data + at);
        }
    }
}

static bool should_total(const hr_chunker *chunker) {
    const hr_chunk *chunk = &chunker->out.chunk;
    return chunker->can_total &&
           chunk->rows.count > (chunker->code_count > 0 ? chunk->length / KEYED_SPARSENESS_MAX
                                                        : chunk->length / JOINED_CHUNKS);
}

// Adds the chunk in hand, which starts at `row`, to the totals.
static hr_status total_chunk(hr_chunker *chunker, uint64_t row, hr_vector *key, hr_error *err) {
    const hr_scan_request *request = chunker->request;
    if (!hr_scan_is_filtered(request)) {
        hr_mask_from_rows(&chunker->out.mask, chunker->out.chunk.rows);
    }
    HR_TRY(key != NULL ? fill_column(chunker, chunker->key_column, row, err) : HR_OK);
    hr_totaller_take_rows(chunker->totaller, &chunker->out, key);
    for (uint32_t i = 0; i < request->output_count; i++) {
        const hr_load_cursor *cursor = chunker->columns[i].cursors;
        if (!request->uses->is_key[i]) {
            hr_totaller_add(chunker->totaller, i, cursor->packed,
                            (uint32_t)(row - cursor->first_row));
        }
    }
    return HR_OK;
}

// Adds up the span from the chunk in hand, which starts at `first`, until one has few matches.
static hr_status total_chunks(hr_chunker *chunker, uint64_t first, hr_error *err) {
    hr_masked_chunk *out = &chunker->out;
    hr_vector *key = chunker->code_count > 0 ? &chunker->vectors[chunker->key_column] : NULL;
    uint32_t row_count = 0;
    uint64_t at = first;
    hr_totaller_start(chunker->totaller, chunker->code_count);
    for (uint32_t totalled = 1;; totalled++) {
        HR_TRY(total_chunk(chunker, at, key, err));
        row_count += out->chunk.rows.count;
        at = chunker->next_row;
        if (totalled == TOTALLED_CHUNKS || at == chunker->span_end) {
            break;
        }
        HR_TRY(filter_next(chunker, err));
        if (out->chunk.rows.count <= out->chunk.length / JOINED_CHUNKS) {
            chunker->next_row = at;
            break;
        }
    }
    out->chunk.length = (uint32_t)(at - first);
    out->chunk.rows = hr_rows_all(row_count);
    out->totals = hr_totaller_finish(chunker->totaller, chunker->vectors, key);
    return HR_OK;
}

hr_status hr_chunker_next(hr_chunker *chunker, const hr_chunk **chunk, hr_error *err) {
    bool found = false;
    uint64_t at = 0;
    *chunk = NULL;
    HR_TRY(hr_chunker_find_match(chunker, &found, &at, err));
    chunker->out.totals = NULL;
    if (!found) {
        return HR_OK;
    }
    if (should_total(chunker)) {
        HR_TRY(total_chunks(chunker, at, err));
    } else {
        HR_TRY(should_join(chunker) ? join_matches(chunker, at, err)
                                    : fill_output(chunker, at, err));
        look_ahead(chunker);
    }
    chunker->out.chunk.column_count = chunker->request->output_count;
    *chunk = &chunker->out.chunk;
    return HR_OK;
}
