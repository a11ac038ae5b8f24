// A position is a place among the selected rows of the probe chunk. There are three ways to probe:
// - When no key repeats and there is no condition, the rows found are the pairs.
// - Other joins that need every match walk each position's candidates in turn. For an outer probe
//   side each position ends with a pad, which stays only if nothing before it did.
// - Joins that only ask whether there is a match try a few candidates of every open position at a
//   time, so that a position costs little more than its first match.
//
// Pairs share the bytes of their strings, but what reads them may copy or compute on each. So pairs
// whose strings are long are tested, and given out, a piece at a time.
#include "exec/join/probe.h"

#include <string.h>

#include "exec/join/lookup.h"
#include "exec/join/output.h"
#include "vector/weight.h"

#define PIECE_BYTES_MIN (2 * HR_MIB)

// What is known of a probe row, in SQL's three-valued logic. A finding is only ever replaced by a
// later one of this list.
typedef enum { FOUND_NOTHING, FOUND_UNKNOWN, FOUND_MATCH } finding;

struct hr_prober {
    hr_probe_target target;
    const hr_join_layout *layout;
    hr_evaluator *key_evaluator;
    hr_evaluator *condition_evaluator;
    hr_join_lookup lookup;
    hr_join_searcher *searcher; // Or NULL.
    hr_arena arena;             // Holds the prober and `keys`.
    hr_arena scratch;           // For one call.
    hr_vector *keys;
    hr_chunk output;
    size_t piece_bytes_max;
    bool has_long_strings; // In the build side.
    hr_rows ungiven;       // Of `output`, if it is given in pieces.

    const hr_chunk *input; // NULL once it is finished.
    bool is_direct;
    bool is_narrowed;       // The candidates come from the searcher.
    uint8_t *findings;      // By position.
    hr_join_index_id index; // The one that `candidates` come from.
    uint32_t position;      // The first with pairs still to make.
    uint32_t open_count;
    uint32_t pair_count;
    uint32_t candidates[HR_CHUNK_ROWS]; // By position: the next build row to try.
    uint32_t build_rows[HR_CHUNK_ROWS]; // By pair.
    uint32_t probe_rows[HR_CHUNK_ROWS];
    uint16_t positions[HR_CHUNK_ROWS];
    uint16_t open_positions[HR_CHUNK_ROWS];
    uint8_t passes[HR_CHUNK_ROWS]; // By pair.
    uint8_t own_findings[HR_CHUNK_ROWS];
};

static hr_status open_parts(hr_prober *self, hr_error *err) {
    const hr_exec_context *context = self->layout->context;
    self->keys = HR_NEW(&self->arena, hr_vector, self->layout->plan->key_count, err);
    if (self->keys == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_evaluator_open(context->memory, &self->key_evaluator, err));
    if (self->layout->plan->condition == NULL) {
        return HR_OK;
    }
    if (self->target.table->search != NULL) {
        HR_TRY(
            hr_join_searcher_open(self->target.table->search, &self->arena, &self->searcher, err));
    }
    return hr_evaluator_open(context->memory, &self->condition_evaluator, err);
}

hr_status hr_prober_open(const hr_probe_target *target, hr_prober **out, hr_error *err) {
    const hr_join_layout *layout = target->table->layout;
    hr_memory *memory = layout->context->memory;
    hr_arena arena = hr_arena_make(memory);
    hr_prober *self = HR_NEW(&arena, hr_prober, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->target = *target;
    self->layout = layout;
    self->arena = arena;
    self->scratch = hr_arena_make(memory);
    self->piece_bytes_max =
        HR_MAX(layout->limit_bytes / 16 / layout->context->lane_count, PIECE_BYTES_MIN);
    for (uint32_t i = 0; i < layout->sides[HR_SIDE_BUILD].input_count; i++) {
        self->has_long_strings |= target->table->columns[i].has_long_strings;
    }
    self->lookup.memory = memory;
    // Remembered lookups are only for speed, so all lanes together get an eighth of the limit.
    self->lookup.allowance_bytes = layout->limit_bytes / 8 / layout->context->lane_count;
    const hr_status status = open_parts(self, err);
    if (status != HR_OK) {
        hr_prober_close(self);
        return status;
    }
    *out = self;
    return HR_OK;
}

void hr_prober_close(hr_prober *prober) {
    if (prober == NULL) {
        return;
    }
    hr_evaluator_close(prober->key_evaluator);
    hr_evaluator_close(prober->condition_evaluator);
    hr_join_lookup_release(&prober->lookup);
    hr_arena_release(&prober->scratch);
    hr_arena_release(&prober->arena);
}

static const uint32_t *current_links(const hr_prober *self) {
    return hr_join_index_links(self->target.table->indexes[self->index]);
}

static HR_ALWAYS_INLINE uint32_t follow(const uint32_t *links, uint32_t row) {
    return links != NULL ? links[row] : HR_JOIN_NO_ROW;
}

static hr_status find_candidates(hr_prober *self, hr_join_index_id id, hr_error *err) {
    const hr_join_index *index = self->target.table->indexes[id];
    const uint32_t count = self->input->rows.count;
    self->index = id;
    if (id == HR_INDEX_KEYS && self->layout->plan->key_count == 1 &&
        !self->layout->nulls_match[0]) {
        return hr_join_lookup_find(&self->lookup, index, self->keys, count, &self->scratch,
                                   self->candidates, err);
    }
    return hr_join_index_find(index, self->keys, count, &self->scratch, self->candidates, err);
}

// True if it was not marked before. Most are, and reading leaves the cache line shared.
static HR_ALWAYS_INLINE bool mark_build_row(_Atomic uint8_t *marks, uint32_t row) {
    if (atomic_load_explicit(&marks[row], memory_order_relaxed) != 0) {
        return false;
    }
    atomic_store_explicit(&marks[row], 1, memory_order_relaxed);
    return true;
}

// Without a condition all rows of a key match together, so only the first to come walks them.
static void mark_candidates(hr_prober *self) {
    _Atomic uint8_t *marks = self->target.table->marks;
    const uint32_t *links = current_links(self);
    for (uint32_t i = 0; i < self->input->rows.count; i++) {
        uint32_t row = self->candidates[i];
        while (mark_build_row(marks, row)) {
            row = follow(links, row);
        }
    }
}

static uint32_t count_pads(const uint32_t *build_rows, uint32_t count) {
    uint32_t pad_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        pad_count += build_rows[i] == HR_JOIN_NO_ROW;
    }
    return pad_count;
}

// Whether a chunk of pairs has too much text for one piece. Without repeats, the probe side's
// strings weigh no more than they did on their way in.
static bool is_heavy(const hr_prober *self, const hr_join_pairs *pairs, const hr_chunk *chunk) {
    return (self->has_long_strings || pairs->has_repeats) &&
           hr_vectors_weight(chunk->columns, chunk->column_count, chunk->rows) >
               self->piece_bytes_max;
}

// Gives `rows` an index, so that pieces can be taken from it.
static hr_status list_rows(hr_prober *self, hr_rows *rows, hr_error *err) {
    uint32_t *index = hr_arena_alloc(&self->scratch, rows->count * sizeof *index, err);
    if (index == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < rows->count; i++) {
        index[i] = hr_rows_at(*rows, i);
    }
    rows->index = index;
    return HR_OK;
}

// Takes at least one row from the front of `rest`, which are listed rows of `chunk`.
static hr_rows take_piece(const hr_prober *self, const hr_chunk *chunk, hr_rows *rest) {
    hr_rows piece = {rest->index, 0};
    for (size_t weight = 0; piece.count < rest->count && weight < self->piece_bytes_max;) {
        const hr_rows row = {&rest->index[piece.count++], 1};
        weight += hr_vectors_weight(chunk->columns, chunk->column_count, row);
    }
    *rest = (hr_rows){rest->index + piece.count, rest->count - piece.count};
    return piece;
}

static hr_status give_pairs(hr_prober *self, const hr_join_pairs *pairs, hr_error *err) {
    if (pairs->probe_rows.count == 0) {
        return HR_OK;
    }
    HR_TRY(hr_join_output_pairs(self->target.table, pairs, &self->scratch, &self->output, err));
    if (is_heavy(self, pairs, &self->output)) {
        HR_TRY(list_rows(self, &self->output.rows, err));
        self->ungiven = self->output.rows;
        self->output.rows = take_piece(self, &self->output, &self->ungiven);
    }
    return HR_OK;
}

static hr_status probe_directly(hr_prober *self, hr_error *err) {
    const hr_rows rows = self->input->rows;
    hr_join_pairs pairs = {.probe = self->input,
                           .probe_rows = rows,
                           .build_rows = self->candidates,
                           .has_pads = count_pads(self->candidates, rows.count) > 0};
    if (pairs.has_pads && !self->layout->pads_probe) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < rows.count; i++) {
            const uint32_t row = self->candidates[i];
            self->probe_rows[count] = hr_rows_at(rows, i);
            self->build_rows[count] = row;
            count += row != HR_JOIN_NO_ROW;
        }
        pairs = (hr_join_pairs){.probe = self->input,
                                .probe_rows = {self->probe_rows, count},
                                .build_rows = self->build_rows};
    }
    self->input = NULL;
    return give_pairs(self, &pairs, err);
}

// Adds up to `quota` of a position's candidates to the pairs. True if it has no more.
static HR_ALWAYS_INLINE bool add_pairs(hr_prober *self, const uint32_t *links, uint32_t position,
                                       uint32_t quota, uint32_t *pair_count) {
    const uint32_t end = *pair_count + quota;
    uint32_t row = self->candidates[position];
    for (; row != HR_JOIN_NO_ROW && *pair_count < end;
         row = self->is_narrowed ? hr_join_searcher_next(self->searcher, position)
                                 : follow(links, row)) {
        self->positions[*pair_count] = (uint16_t)position;
        self->build_rows[(*pair_count)++] = row;
    }
    self->candidates[position] = row;
    return row == HR_JOIN_NO_ROW;
}

static hr_join_pairs view_pairs(hr_prober *self, bool has_pads) {
    const uint32_t count = self->pair_count;
    bool has_repeats = false;
    for (uint32_t i = 0; i < count; i++) {
        self->probe_rows[i] = hr_rows_at(self->input->rows, self->positions[i]);
    }
    for (uint32_t i = 1; i < count; i++) {
        has_repeats |= self->positions[i] == self->positions[i - 1];
    }
    return (hr_join_pairs){.probe = self->input,
                           .probe_rows = {self->probe_rows, count},
                           .build_rows = self->build_rows,
                           .has_repeats = has_repeats,
                           .has_pads = has_pads && count_pads(self->build_rows, count) > 0};
}

static hr_status test_rows(hr_prober *self, hr_chunk chunk, hr_error *err) {
    if (chunk.rows.count > 0) {
        hr_evaluator_reset(self->condition_evaluator);
        HR_TRY(hr_evaluate_filter(self->condition_evaluator, self->layout->plan->condition, &chunk,
                                  &chunk.rows, err));
    }
    for (uint32_t i = 0; i < chunk.rows.count; i++) {
        self->passes[hr_rows_at(chunk.rows, i)] = 1;
    }
    return HR_OK;
}

// Sets `passes` for the pairs. The condition never sees a pad, whose entry means nothing.
static hr_status test_pairs(hr_prober *self, bool has_pads, hr_error *err) {
    const hr_expr *condition = self->layout->plan->condition;
    memset(self->passes, condition == NULL, self->pair_count);
    if (condition == NULL || self->pair_count == 0) {
        return HR_OK;
    }
    const hr_join_pairs pairs = view_pairs(self, false);
    hr_chunk chunk;
    HR_TRY(hr_join_condition_input(self->target.table, &pairs, &self->scratch, &chunk, err));
    uint32_t real[HR_CHUNK_ROWS];
    if (has_pads) {
        chunk.rows = (hr_rows){.index = real};
        for (uint32_t i = 0; i < self->pair_count; i++) {
            real[chunk.rows.count] = i;
            chunk.rows.count += self->build_rows[i] != HR_JOIN_NO_ROW;
        }
    }
    if (!is_heavy(self, &pairs, &chunk)) {
        return test_rows(self, chunk, err);
    }
    HR_TRY(list_rows(self, &chunk.rows, err));
    for (hr_rows rest = chunk.rows; rest.count > 0;) {
        chunk.rows = take_piece(self, &chunk, &rest);
        HR_TRY(test_rows(self, chunk, err));
    }
    return HR_OK;
}

static void make_pairs_in_order(hr_prober *self, bool pads) {
    const uint32_t *links = current_links(self);
    uint32_t position = self->position;
    uint32_t count = 0;
    for (; position < self->input->rows.count; position++) {
        if (!add_pairs(self, links, position, HR_CHUNK_ROWS - count, &count) ||
            (pads && count == HR_CHUNK_ROWS)) {
            break;
        }
        if (pads) {
            self->positions[count] = (uint16_t)position;
            self->build_rows[count++] = HR_JOIN_NO_ROW;
        }
    }
    self->position = position;
    self->pair_count = count;
}

// Keeps the pairs that match, and the pads of positions that have no match.
static hr_status sift_pairs(hr_prober *self, hr_error *err) {
    uint32_t kept = 0;
    bool has_second_match = false;
    for (uint32_t i = 0; i < self->pair_count; i++) {
        const uint16_t position = self->positions[i];
        const uint32_t row = self->build_rows[i];
        const bool had_match = self->findings[position] == FOUND_MATCH;
        const bool is_match = row != HR_JOIN_NO_ROW && self->passes[i];
        has_second_match |= is_match && had_match;
        self->findings[position] |= is_match ? FOUND_MATCH : FOUND_NOTHING;
        self->positions[kept] = position;
        self->build_rows[kept] = row;
        kept += is_match || (row == HR_JOIN_NO_ROW && !had_match);
    }
    self->pair_count = kept;
    if (has_second_match && self->layout->plan->kind == HR_JOIN_SINGLE) {
        return hr_fail(err, HR_INVALID_VALUE,
                       "a subquery that is used as a value gave more than one row; aggregate it, "
                       "or use IN or EXISTS");
    }
    return HR_OK;
}

static hr_status probe_in_order(hr_prober *self, hr_error *err) {
    const hr_join_layout *layout = self->layout;
    const bool pads = layout->pads_probe && !self->target.has_more_blocks;
    make_pairs_in_order(self, pads);
    if (layout->plan->condition != NULL || layout->pads_probe) {
        HR_TRY(test_pairs(self, pads, err));
        HR_TRY(sift_pairs(self, err));
    }
    if (layout->plan->condition != NULL && layout->marks_build) {
        for (uint32_t i = 0; i < self->pair_count; i++) {
            mark_build_row(self->target.table->marks, self->build_rows[i]);
        }
    }
    if (layout->gives_pairs) {
        const hr_join_pairs pairs = view_pairs(self, pads);
        HR_TRY(give_pairs(self, &pairs, err));
    }
    if (self->position == self->input->rows.count) {
        self->input = NULL;
    }
    return HR_OK;
}

// What a match in the current index shows.
static uint8_t finding_at_stake(const hr_prober *self) {
    return self->index == HR_INDEX_KEYS ? FOUND_MATCH : FOUND_UNKNOWN;
}

static const hr_vector *listed_value(const hr_prober *self) {
    return &self->keys[self->layout->plan->key_count - 1];
}

// Lists the positions whose finding a match in the current index would improve. If the join has no
// further condition, any candidate is a match, so it records the findings at once.
static void open_positions(hr_prober *self) {
    const uint32_t count = self->input->rows.count;
    const uint8_t at_stake = finding_at_stake(self);
    uint32_t *restrict candidates = self->candidates;
    uint8_t *restrict findings = self->findings;
    // `NULL IN (list)` is unknown if the list has any row at all, which is what this index tells.
    // For other values only a null in the list counts, so they get no candidate here.
    for (uint32_t i = 0; self->index == HR_INDEX_LISTS && i < count; i++) {
        candidates[i] = hr_vector_is_valid(listed_value(self), i) ? HR_JOIN_NO_ROW : candidates[i];
    }
    uint32_t open_count = 0;
    if (self->layout->plan->condition == NULL) {
        for (uint32_t i = 0; i < count; i++) {
            const uint8_t found = candidates[i] != HR_JOIN_NO_ROW ? at_stake : FOUND_NOTHING;
            findings[i] = HR_MAX(findings[i], found);
        }
    } else {
        for (uint32_t i = 0; i < count; i++) {
            self->open_positions[open_count] = (uint16_t)i;
            open_count += candidates[i] != HR_JOIN_NO_ROW && findings[i] < at_stake;
        }
    }
    self->open_count = open_count;
}

static hr_status try_open_positions(hr_prober *self, hr_error *err) {
    const uint32_t *links = current_links(self);
    const uint32_t quota = HR_CHUNK_ROWS / self->open_count;
    const uint8_t at_stake = finding_at_stake(self);
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->open_count; i++) {
        add_pairs(self, links, self->open_positions[i], quota, &count);
    }
    self->pair_count = count;
    HR_TRY(test_pairs(self, false, err));
    for (uint32_t i = 0; i < count; i++) {
        if (self->passes[i]) {
            self->findings[self->positions[i]] = at_stake;
        }
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < self->open_count; i++) {
        const uint16_t position = self->open_positions[i];
        self->open_positions[kept] = position;
        kept += self->candidates[position] != HR_JOIN_NO_ROW && self->findings[position] < at_stake;
    }
    self->open_count = kept;
    return HR_OK;
}

static void apply_one_list(hr_prober *self) {
    const hr_vector *value = listed_value(self);
    if (!self->target.list_has_rows || (!self->target.list_has_null && value->validity == NULL)) {
        return;
    }
    for (uint32_t i = 0; i < self->input->rows.count; i++) {
        if (self->findings[i] == FOUND_NOTHING &&
            (self->target.list_has_null || !hr_vector_is_valid(value, i))) {
            self->findings[i] = FOUND_UNKNOWN;
        }
    }
}

static hr_status make_mark(hr_prober *self, hr_vector *mark, hr_error *err) {
    const hr_chunk *input = self->input;
    uint8_t *values = HR_NEW(&self->scratch, uint8_t, input->length, err);
    uint8_t *validity = hr_arena_alloc(&self->scratch, hr_bits_size(input->length), err);
    if (values == NULL || validity == NULL) {
        return HR_NO_MEMORY;
    }
    *mark = (hr_vector){.storage = HR_STORAGE_BOOL, .length = input->length, .data = values};
    memset(validity, 0xFF, hr_bits_size(input->length));
    for (uint32_t i = 0; i < input->rows.count; i++) {
        const uint32_t row = hr_rows_at(input->rows, i);
        values[row] = self->findings[i] == FOUND_MATCH;
        if (self->findings[i] == FOUND_UNKNOWN) {
            hr_bit_clear(validity, row);
            mark->validity = validity;
        }
    }
    return HR_OK;
}

static hr_status give_verdicts(hr_prober *self, hr_error *err) {
    const hr_join_layout *layout = self->layout;
    const hr_chunk *input = self->input;
    if (layout->plan->null_aware && !layout->has_many_lists) {
        apply_one_list(self);
    }
    if (layout->plan->kind == HR_JOIN_MARK) {
        hr_vector mark;
        HR_TRY(make_mark(self, &mark, err));
        return hr_join_output_probe_rows(layout, input, input->rows, &mark, &self->scratch,
                                         &self->output, err);
    }
    const uint8_t wanted = layout->plan->kind == HR_JOIN_PROBE_SEMI ? FOUND_MATCH : FOUND_NOTHING;
    const hr_rows all = input->rows;
    const uint8_t *findings = self->findings;
    uint32_t count = 0;
    for (uint32_t i = 0; i < all.count; i++) {
        self->probe_rows[count] = hr_rows_at(all, i);
        count += findings[i] == wanted;
    }
    const hr_rows rows = count == all.count ? all : (hr_rows){self->probe_rows, count};
    return hr_join_output_probe_rows(layout, input, rows, NULL, &self->scratch, &self->output, err);
}

static hr_status probe_for_any(hr_prober *self, hr_error *err) {
    if (self->open_count > 0) {
        return try_open_positions(self, err);
    }
    if (self->layout->has_many_lists && self->index + 1 < HR_INDEX_COUNT) {
        HR_TRY(find_candidates(self, (hr_join_index_id)(self->index + 1), err));
        open_positions(self);
        return HR_OK;
    }
    if (!self->target.has_more_blocks) {
        HR_TRY(give_verdicts(self, err));
    }
    self->input = NULL;
    return HR_OK;
}

hr_status hr_prober_start(hr_prober *prober, const hr_chunk *chunk, uint8_t *notes, hr_error *err) {
    const hr_join_layout *layout = prober->layout;
    const bool has_condition = layout->plan->condition != NULL;
    hr_arena_reset(&prober->scratch);
    hr_evaluator_reset(prober->key_evaluator);
    for (uint32_t i = 0; i < layout->plan->key_count; i++) {
        HR_TRY(hr_evaluate(prober->key_evaluator, layout->sides[HR_SIDE_PROBE].keys[i], chunk,
                           &prober->keys[i], err));
    }
    prober->input = chunk;
    prober->position = 0;
    HR_TRY(find_candidates(prober, HR_INDEX_KEYS, err));
    if (prober->searcher != NULL) {
        HR_TRY(hr_join_searcher_start(prober->searcher, chunk, &prober->scratch, prober->candidates,
                                      &prober->is_narrowed, err));
    }
    prober->is_direct =
        layout->gives_pairs && !has_condition && notes == NULL && current_links(prober) == NULL;
    prober->findings = notes != NULL ? notes : prober->own_findings;
    if (notes == NULL && !prober->is_direct) {
        memset(prober->own_findings, FOUND_NOTHING, chunk->rows.count);
    }
    if (layout->judges_probe) {
        open_positions(prober);
    } else if (layout->marks_build && !has_condition) {
        mark_candidates(prober);
        prober->input = layout->gives_pairs ? chunk : NULL;
    }
    return HR_OK;
}

hr_status hr_prober_next(hr_prober *prober, const hr_chunk **out, hr_error *err) {
    if (prober->ungiven.count > 0) {
        prober->output.rows = take_piece(prober, &prober->output, &prober->ungiven);
        *out = &prober->output;
        return HR_OK;
    }
    if (prober->input == NULL) {
        *out = NULL;
        return HR_OK;
    }
    hr_arena_reset(&prober->scratch);
    prober->output = (hr_chunk){0};
    *out = &prober->output;
    if (prober->is_direct) {
        return probe_directly(prober, err);
    }
    return prober->layout->judges_probe ? probe_for_any(prober, err) : probe_in_order(prober, err);
}
