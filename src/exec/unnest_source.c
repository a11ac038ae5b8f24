// unnest_source.c: turns each row into one for each item of its lists, or each value of its series.
// A lane remembers how far into a row it is, so a list of any length leaves a chunk at a time.
#include <string.h>

#include "exec/relay.h"
#include "exec/sources.h"
#include "expr/evaluator.h"
#include "expr/series.h"
#include "vector/interleave.h"

typedef struct {
    // For the row at hand.
    uint64_t size;
    uint32_t first_item;
    hr_series series;
    // For the chunk that is being made.
    uint32_t *items;  // Rows of the list's child.
    int64_t *numbers; // Or else the values themselves.
    uint8_t *validity;
    bool is_padded;
} generator_state;

typedef struct {
    hr_arena scratch; // Holds the chunk that was lent last.
    hr_evaluator *evaluator;
    generator_state *generators;
    const hr_chunk *input; // NULL when all its rows are done.
    uint32_t position;     // In the input's rows: the next to be started.
    uint32_t row;          // The one at hand, which gives `length` rows and has given `done`.
    uint64_t length;
    uint64_t done;
    // With a condition, a second pass over the input gives the rows that met it with no item.
    bool gives_unmatched;
    uint8_t matched[HR_CHUNK_ROWS / 8];
    hr_chunk chunk;
} unnest_lane;

typedef struct {
    hr_relay relay;
    hr_arena arena;
    const hr_exec_context *context;
    const hr_plan *plan;
    unnest_lane *lanes;
} unnest_source;

static hr_status start_generator(const hr_plan *plan, const hr_generator *generator,
                                 const unnest_lane *own, generator_state *state, hr_error *err) {
    const hr_vector *columns = own->input->columns;
    const uint32_t *at = generator->arguments;
    uint32_t row = own->row;
    if (generator->kind != HR_GENERATE_ITEMS) {
        const hr_vector *const arguments[] = {&columns[at[0]], &columns[at[1]], &columns[at[2]]};
        HR_TRY(hr_series_start(plan->input->schema.fields[at[0]].type, plan->unnest.zone, arguments,
                               row, generator->kind == HR_GENERATE_SERIES, &state->series, err));
        state->size = state->series.count;
    } else if (hr_vector_is_valid(&columns[at[0]], row)) {
        const hr_list_entry *entries = hr_vector_resolve(&columns[at[0]], &row)->data;
        state->first_item = entries[row].offset;
        state->size = entries[row].size;
    }
    return HR_OK;
}

static hr_status start_row(const hr_plan *plan, unnest_lane *own, hr_error *err) {
    const hr_unnest_plan *unnest = &plan->unnest;
    own->row = hr_rows_at(own->input->rows, own->position++);
    own->length = own->done = 0;
    for (uint32_t i = 0; i < unnest->generator_count; i++) {
        generator_state *state = &own->generators[i];
        state->size = 0;
        if (unnest->generators[i].kind == HR_GENERATE_ORDINALITY) { // It follows the others.
            state->size = own->length;
            state->series = (hr_series){.next = 1, .step = 1};
        } else if (!own->gives_unmatched) {
            HR_TRY(start_generator(plan, &unnest->generators[i], own, state, err));
        }
        own->length = HR_MAX(own->length, state->size);
    }
    if (own->gives_unmatched) {
        own->length = !hr_bit_get(own->matched, own->row);
    } else if (unnest->is_outer && unnest->condition == NULL) {
        own->length = HR_MAX(own->length, 1);
    }
    return HR_OK;
}

static hr_status start_column(const hr_generator *generator, generator_state *state,
                              hr_arena *scratch, hr_error *err) {
    const bool has_items = generator->kind == HR_GENERATE_ITEMS;
    const size_t size_bytes = HR_CHUNK_ROWS * (has_items ? sizeof(uint32_t) : sizeof(int64_t));
    uint8_t *room = hr_arena_alloc(scratch, size_bytes + HR_CHUNK_ROWS / 8, err);
    if (room == NULL) {
        return HR_NO_MEMORY;
    }
    state->items = has_items ? (void *)room : NULL;
    state->numbers = has_items ? NULL : (void *)room;
    state->validity = memset(room + size_bytes, UINT8_MAX, HR_CHUNK_ROWS / 8);
    state->is_padded = false;
    return HR_OK;
}

// Adds `count` values, from the row's `done` on, to a column that has `start`.
static void generate(generator_state *state, uint64_t done, uint32_t start, uint32_t count) {
    const uint32_t real_count = (uint32_t)HR_MIN(count, state->size - HR_MIN(state->size, done));
    if (state->items != NULL) {
        for (uint32_t i = 0; i < count; i++) {
            state->items[start + i] = i < real_count ? state->first_item + (uint32_t)done + i : 0;
        }
    } else {
        hr_series_take(&state->series, real_count, state->numbers + start);
        memset(state->numbers + start + real_count, 0, (count - real_count) * sizeof(int64_t));
    }
    for (uint32_t i = real_count; i < count; i++) {
        hr_bit_clear(state->validity, start + i);
        state->is_padded = true;
    }
}

static hr_status take_items(const hr_vector *lists, const hr_type *type,
                            const generator_state *state, uint32_t count, hr_arena *scratch,
                            hr_vector *out, hr_error *err) {
    uint32_t any_row = 0;
    const hr_vector *items = hr_vector_resolve(lists, &any_row)->children;
    if (!state->is_padded) {
        return hr_vector_gather(items, (hr_rows){state->items, count}, scratch, out, err);
    }
    hr_vector *null = HR_NEW(scratch, hr_vector, 1, err);
    hr_pick *picks = null != NULL ? HR_NEW(scratch, hr_pick, count, err) : NULL;
    HR_TRY(picks != NULL ? hr_vector_null(type, 1, scratch, null, err) : HR_NO_MEMORY);
    for (uint32_t i = 0; i < count; i++) {
        picks[i] = (hr_pick){hr_bit_get(state->validity, i), state->items[i]};
    }
    const hr_vector *const tables[] = {null, items};
    hr_interleaver *interleaver = NULL;
    HR_TRY(hr_interleaver_open(scratch, type, tables, 2, 0, &interleaver, err));
    return hr_interleave(interleaver, picks, count, scratch, out, err);
}

// `parents` has the input's row for each of the chunk's.
static hr_status finish_chunk(const hr_plan *plan, unnest_lane *own, hr_rows parents,
                              hr_error *err) {
    const hr_vector *input = own->input->columns;
    hr_vector *columns = HR_NEW(&own->scratch, hr_vector, plan->schema.field_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t column = 0;
    for (uint32_t i = 0; i < plan->unnest.generator_count; i++) {
        const hr_generator *generator = &plan->unnest.generators[i];
        const generator_state *state = &own->generators[i];
        if (generator->is_given && generator->kind == HR_GENERATE_ITEMS) {
            HR_TRY(take_items(&input[generator->arguments[0]], plan->schema.fields[column].type,
                              state, parents.count, &own->scratch, &columns[column], err));
        } else if (generator->is_given) {
            columns[column] = (hr_vector){.storage = HR_STORAGE_I64,
                                          .length = parents.count,
                                          .validity = state->is_padded ? state->validity : NULL,
                                          .data = state->numbers};
        }
        column += generator->is_given;
    }
    for (uint32_t i = 0; i < plan->passed_count; i++) {
        HR_TRY(hr_vector_gather(&input[plan->passed[i]], parents, &own->scratch, &columns[column++],
                                err));
    }
    own->chunk = (hr_chunk){columns, column, parents.count, hr_rows_all(parents.count)};
    return HR_OK;
}

static hr_status keep_matches(const unnest_source *self, unnest_lane *own, const uint32_t *parents,
                              hr_error *err) {
    if (own->evaluator == NULL) {
        HR_TRY(hr_evaluator_open(self->context->memory, &own->evaluator, err));
    }
    hr_evaluator_reset(own->evaluator);
    HR_TRY(hr_evaluate_filter(own->evaluator, self->plan->unnest.condition, &own->chunk,
                              &own->chunk.rows, err));
    for (uint32_t i = 0; i < own->chunk.rows.count; i++) {
        hr_bit_set(own->matched, parents[hr_rows_at(own->chunk.rows, i)]);
    }
    return HR_OK;
}

static bool has_more(const unnest_lane *own) {
    return own->done < own->length || own->position < own->input->rows.count;
}

// Makes own->chunk, which may have no rows.
static hr_status make_chunk(const unnest_source *self, unnest_lane *own, hr_error *err) {
    const hr_unnest_plan *unnest = &self->plan->unnest;
    hr_arena_reset(&own->scratch);
    uint32_t *parents = hr_arena_alloc(&own->scratch, HR_CHUNK_ROWS * sizeof *parents, err);
    if (parents == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < unnest->generator_count; i++) {
        if (unnest->generators[i].is_given) {
            HR_TRY(start_column(&unnest->generators[i], &own->generators[i], &own->scratch, err));
        }
    }
    uint32_t filled = 0;
    while (filled < HR_CHUNK_ROWS && has_more(own)) {
        HR_TRY(own->done == own->length ? start_row(self->plan, own, err) : HR_OK);
        const uint32_t count = (uint32_t)HR_MIN(own->length - own->done, HR_CHUNK_ROWS - filled);
        for (uint32_t i = 0; i < unnest->generator_count; i++) {
            if (unnest->generators[i].is_given) {
                generate(&own->generators[i], own->done, filled, count);
            }
        }
        for (uint32_t i = 0; i < count; i++) {
            parents[filled++] = own->row;
        }
        own->done += count;
    }
    own->chunk = (hr_chunk){0};
    if (filled == 0) {
        return HR_OK;
    }
    HR_TRY(finish_chunk(self->plan, own, (hr_rows){parents, filled}, err));
    const bool is_tested = unnest->condition != NULL && !own->gives_unmatched;
    return is_tested ? keep_matches(self, own, parents, err) : HR_OK;
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    const unnest_source *self = (unnest_source *)source;
    unnest_lane *own = &self->lanes[lane->index];
    if (own->input == NULL) {
        HR_TRY(self->relay.input->next(self->relay.input, lane, chunk, err));
        if (*chunk == NULL || (*chunk)->rows.count == 0) {
            return HR_OK;
        }
        own->input = *chunk;
        memset(own->matched, 0, sizeof own->matched);
    }
    HR_TRY(make_chunk(self, own, err));
    if (!has_more(own)) {
        own->gives_unmatched = self->plan->unnest.condition != NULL && !own->gives_unmatched;
        own->position = 0;
        own->input = own->gives_unmatched ? own->input : NULL;
    }
    *chunk = &own->chunk;
    return HR_OK;
}

static void source_close(hr_source *source) {
    unnest_source *self = (unnest_source *)source;
    for (uint32_t i = 0; i < self->context->lane_count; i++) {
        hr_evaluator_close(self->lanes[i].evaluator);
        hr_arena_release(&self->lanes[i].scratch);
    }
    self->relay.input->close(self->relay.input);
    hr_arena arena = self->arena;
    hr_arena_release(&arena);
}

hr_status hr_unnest_source_open(const hr_exec_context *context, const hr_plan *plan,
                                hr_source *input, hr_source **out, hr_error *err) {
    const size_t count = plan->unnest.generator_count;
    hr_arena arena = hr_arena_make(context->memory);
    unnest_source *self = HR_NEW(&arena, unnest_source, 1, err);
    unnest_lane *lanes = HR_NEW(&arena, unnest_lane, context->lane_count, err);
    generator_state *states = HR_NEW(&arena, generator_state, count * context->lane_count, err);
    if (self == NULL || lanes == NULL || states == NULL) {
        hr_arena_release(&arena);
        input->close(input);
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < context->lane_count; i++) {
        lanes[i].scratch = hr_arena_make(context->memory);
        lanes[i].generators = states + i * count;
    }
    *self = (unnest_source){{{hr_relay_poll, source_next, hr_relay_leave, source_close}, input},
                            arena,
                            context,
                            plan,
                            lanes};
    *out = &self->relay.source;
    return HR_OK;
}
