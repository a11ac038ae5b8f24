// source.c: what each lane of a join does in each phase. round.h describes them.
#include "exec/join/output.h"
#include "exec/join/round.h"
#include "exec/sources.h"

#define CHUNKS_PER_TURN 32   // Then the lane lets other tasks run.
#define STEPS_PER_TURN 128   // The same while it probes.
#define CHUNKS_PER_MORSEL 16 // For the morsels that do not come from the probe input.

static const hr_chunk nothing_yet = {0};

// How a lane's turn ends.
typedef enum { TURN_MORSEL, TURN_YIELD, TURN_WAIT, TURN_PHASE_DONE } turn_end;

static hr_join_split *current_split(const hr_join *self) {
    return self->levels[self->depth - 1].split;
}

static void source_leave(hr_source *source, const hr_lane *lane) {
    hr_join_lane *own = &((hr_join *)source)->lanes[lane->index];
    if (own->input != NULL) {
        hr_source_leave(own->input, lane);
        own->input = NULL;
    }
    hr_prober_close(own->prober);
    own->prober = NULL;
    hr_arena_release(&own->arena);
}

static hr_status poll_input(hr_join *self, hr_join_side_id side, hr_lane *lane, turn_end *end,
                            hr_error *err) {
    static const turn_end ends[] = {[HR_SOURCE_READY] = TURN_MORSEL,
                                    [HR_SOURCE_PENDING] = TURN_WAIT,
                                    [HR_SOURCE_DONE] = TURN_PHASE_DONE};
    hr_source *input = self->inputs[side];
    hr_source_state state = HR_SOURCE_DONE;
    self->lanes[lane->index].input = input;
    HR_TRY(input->poll(input, lane, &state, err));
    *end = ends[state];
    return HR_OK;
}

static hr_status read_piece(hr_join *self, hr_join_lane *own, hr_join_side_id side, uint8_t **notes,
                            hr_error *err) {
    hr_arena_reset(&own->arena);
    return hr_join_split_read(current_split(self), &own->next_pieces[side], &own->arena,
                              &own->chunk, notes, err);
}

// ---- Reading a side into stages ----

// Lends the round's next chunk of a side; or NULL, and says in *end why.
static hr_status fetch(hr_join *self, hr_join_side_id side, hr_lane *lane, const hr_chunk **chunk,
                       turn_end *end, hr_error *err) {
    hr_join_lane *own = &self->lanes[lane->index];
    *chunk = NULL;
    if (self->depth > 0) {
        const bool block_is_full = self->next == NULL && self->overflows;
        if (own->next_pieces[side].row_count == 0 || block_is_full) {
            *end = TURN_PHASE_DONE;
            return HR_OK;
        }
        *chunk = &own->chunk;
        return read_piece(self, own, side, NULL, err);
    }
    if (!own->holds_morsel) {
        HR_TRY(poll_input(self, side, lane, end, err));
        if (*end != TURN_MORSEL) {
            return HR_OK;
        }
    }
    HR_TRY(own->input->next(own->input, lane, chunk, err));
    own->holds_morsel = *chunk != NULL;
    *end = TURN_YIELD;
    return HR_OK;
}

static void weigh_build_rows(hr_join *self, uint32_t lane, uint32_t added_count) {
    const hr_join_layout *layout = &self->layout;
    hr_join_stage *stage = &self->stages[lane];
    if (layout->plan->null_aware) {
        const uint32_t column = stage->side->key_columns[layout->plan->key_count - 1];
        self->list_has_rows = true;
        if (hr_builder_vector(stage->builders[column])->validity != NULL) {
            self->list_has_null = true;
        }
    }
    const size_t growth = hr_join_stage_size_bytes(stage) - self->lanes[lane].counted_bytes;
    self->lanes[lane].counted_bytes += growth;
    const size_t staged_bytes = atomic_fetch_add(&self->staged_bytes, growth) + growth;
    const uint64_t row_count = atomic_fetch_add(&self->staged_rows, added_count) + added_count;
    const size_t cost_bytes = hr_join_table_cost_bytes(layout, staged_bytes, row_count);
    if (!self->overflows &&
        (row_count > HR_JOIN_ROWS_MAX || !hr_join_may_hold(layout, cost_bytes))) {
        self->overflows = true;
    }
}

static hr_status flush_stage(hr_join *self, hr_join_side_id side, uint32_t lane, hr_error *err) {
    return hr_join_split_write(self->next, side, lane, &self->stages[lane], err);
}

static hr_status stage_chunk(hr_join *self, hr_join_side_id side, const hr_lane *lane,
                             const hr_chunk *chunk, hr_error *err) {
    hr_join_stage *stage = &self->stages[lane->index];
    const uint64_t morsel = self->depth == 0 ? lane->morsel : lane->index;
    HR_TRY(hr_join_stage_append(stage, &self->layout, side, chunk, morsel, err));
    if (side == HR_SIDE_BUILD) {
        weigh_build_rows(self, lane->index, chunk->rows.count);
    }
    // Rows without columns take no room, but still need numbers.
    if (hr_join_is_splitting(self) && hr_join_stage_size_bytes(stage) + stage->row_count >=
                                          hr_join_split_stage_bytes(&self->layout)) {
        return flush_stage(self, side, lane->index, err);
    }
    return HR_OK;
}

static hr_status stage_side(hr_join *self, hr_join_side_id side, hr_lane *lane, turn_end *end,
                            hr_error *err) {
    for (uint32_t i = 0; i < CHUNKS_PER_TURN; i++) {
        const hr_chunk *chunk = NULL;
        HR_TRY(fetch(self, side, lane, &chunk, end, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        if (chunk->rows.count > 0 && !hr_join_has_given_up(self)) {
            HR_TRY(stage_chunk(self, side, lane, chunk, err));
        }
    }
    *end = TURN_YIELD;
    return HR_OK;
}

// ---- A lane's turn ----

static hr_status build_table(hr_join *self, turn_end *end, hr_error *err) {
    const uint64_t task = atomic_fetch_add(&self->next_task, 1);
    if (task >= self->task_count) {
        return HR_OK;
    }
    *end = TURN_YIELD;
    return hr_join_table_run_task(self->table, (uint32_t)task, err);
}

static void start_own_morsel(hr_join *self, hr_lane *lane, turn_end *end) {
    lane->morsel = atomic_fetch_add(&self->morsel_count, 1);
    self->lanes[lane->index].chunks_left = CHUNKS_PER_MORSEL;
    *end = TURN_MORSEL;
}

static hr_status take_probe_morsel(hr_join *self, hr_lane *lane, turn_end *end, hr_error *err) {
    hr_join_lane *own = &self->lanes[lane->index];
    if (self->depth == 0) {
        HR_TRY(poll_input(self, HR_SIDE_PROBE, lane, end, err));
        hr_count(&self->morsel_count, *end == TURN_MORSEL);
    } else if (own->next_pieces[HR_SIDE_PROBE].row_count > 0) {
        start_own_morsel(self, lane, end);
    }
    if (*end == TURN_MORSEL && own->prober == NULL && !hr_join_has_given_up(self)) {
        return hr_prober_open(&self->target, &own->prober, err);
    }
    return HR_OK;
}

static void take_leftovers(hr_join *self, hr_lane *lane, turn_end *end) {
    const uint64_t first =
        1 + (atomic_fetch_add(&self->next_task, 1) * CHUNKS_PER_MORSEL * HR_CHUNK_ROWS);
    if (first <= self->table->row_count) {
        self->lanes[lane->index].next_row = (uint32_t)first;
        start_own_morsel(self, lane, end);
    }
}

static hr_status take_turn(hr_join *self, hr_lane *lane, turn_end *end, hr_error *err) {
    *end = TURN_PHASE_DONE;
    switch (self->phase) {
    case HR_PHASE_COLLECT:
        return stage_side(self, HR_SIDE_BUILD, lane, end, err);
    case HR_PHASE_FLUSH:
        return flush_stage(self, HR_SIDE_BUILD, lane->index, err);
    case HR_PHASE_SCATTER:
        HR_TRY(stage_side(self, HR_SIDE_PROBE, lane, end, err));
        return *end == TURN_PHASE_DONE ? flush_stage(self, HR_SIDE_PROBE, lane->index, err) : HR_OK;
    case HR_PHASE_BUILD:
        return build_table(self, end, err);
    case HR_PHASE_PROBE:
        return take_probe_morsel(self, lane, end, err);
    case HR_PHASE_LEFTOVERS:
        take_leftovers(self, lane, end);
        return HR_OK;
    case HR_PHASE_DONE:
        return HR_OK;
    }
    HR_UNREACHABLE();
}

// ---- The source ----

static bool is_last_phase(const hr_join *self) {
    const hr_join_phase last = self->layout.marks_build ? HR_PHASE_LEFTOVERS : HR_PHASE_PROBE;
    return self->phase == HR_PHASE_DONE || (self->phase == last && self->depth == 0);
}

static hr_status source_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    hr_join *self = (hr_join *)source;
    *state = HR_SOURCE_PENDING;
    if (hr_barrier_holds(&self->barrier, lane)) {
        return HR_OK;
    }
    turn_end end = TURN_WAIT;
    HR_TRY(take_turn(self, lane, &end, err));
    if (end == TURN_MORSEL) {
        *state = HR_SOURCE_READY;
    } else if (end == TURN_YIELD) {
        hr_lane_wake(lane);
    } else if (end == TURN_PHASE_DONE) {
        source_leave(source, lane);
        if (is_last_phase(self)) {
            *state = HR_SOURCE_DONE;
        } else if (hr_barrier_arrive(&self->barrier, lane)) {
            HR_TRY(hr_join_start_next_phase(self, err));
            hr_barrier_open(&self->barrier);
        }
    }
    return HR_OK;
}

// Lends the next piece of the lane's morsel, or NULL.
static hr_status next_probe_piece(hr_join *self, hr_join_lane *own, const hr_chunk **chunk,
                                  hr_error *err) {
    if (own->noted_piece.row_count > 0) {
        HR_TRY(hr_join_split_save_notes(current_split(self), own->noted_piece, own->notes, err));
        own->noted_piece.row_count = 0;
    }
    if (own->chunks_left == 0 || own->next_pieces[HR_SIDE_PROBE].row_count == 0) {
        return HR_OK;
    }
    own->chunks_left--;
    own->notes = NULL;
    const bool has_notes = (self->layout.pads_probe || self->layout.judges_probe) &&
                           (self->target.has_more_blocks || self->has_earlier_blocks);
    if (has_notes && self->target.has_more_blocks) {
        own->noted_piece = own->next_pieces[HR_SIDE_PROBE];
    }
    *chunk = &own->chunk;
    return read_piece(self, own, HR_SIDE_PROBE, has_notes ? &own->notes : NULL, err);
}

static hr_status next_leftovers(hr_join *self, hr_join_lane *own, const hr_chunk **chunk,
                                hr_error *err) {
    const uint32_t first = own->next_row;
    if (own->chunks_left == 0 || first > self->table->row_count) {
        return HR_OK;
    }
    const uint32_t count = HR_MIN(self->table->row_count + 1 - first, HR_CHUNK_ROWS);
    own->chunks_left--;
    own->next_row += count;
    hr_arena_reset(&own->arena);
    *chunk = &own->chunk;
    return hr_join_output_build_rows(self->table, first, count, &own->arena, &own->chunk, err);
}

static hr_status next_unjoined(const hr_join *self, const hr_lane *lane, const hr_chunk **chunk,
                               hr_error *err) {
    hr_join_lane *own = &self->lanes[lane->index];
    HR_TRY(own->input->next(own->input, lane, chunk, err));
    if (*chunk == NULL || (*chunk)->rows.count == 0) {
        return HR_OK;
    }
    const uint32_t count = self->layout.output_count;
    hr_arena_reset(&own->arena);
    hr_vector *columns = HR_NEW(&own->arena, hr_vector, count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        columns[i] = (*chunk)->columns[self->layout.plan->columns[i]];
    }
    own->chunk = (hr_chunk){columns, count, (*chunk)->length, (*chunk)->rows};
    *chunk = &own->chunk;
    return HR_OK;
}

static hr_status next_chunk(hr_join *self, const hr_lane *lane, const hr_chunk **chunk,
                            hr_error *err) {
    hr_join_lane *own = &self->lanes[lane->index];
    *chunk = NULL;
    if (self->phase == HR_PHASE_LEFTOVERS) {
        return next_leftovers(self, own, chunk, err);
    }
    if (hr_join_has_given_up(self)) {
        return next_unjoined(self, lane, chunk, err);
    }
    HR_TRY(hr_prober_next(own->prober, chunk, err));
    if (*chunk != NULL) {
        return HR_OK;
    }
    HR_TRY(self->depth == 0 ? own->input->next(own->input, lane, chunk, err)
                            : next_probe_piece(self, own, chunk, err));
    if (*chunk == NULL || (*chunk)->rows.count == 0) {
        return HR_OK;
    }
    HR_TRY(hr_prober_start(own->prober, *chunk, own->notes, err));
    HR_TRY(hr_prober_next(own->prober, chunk, err));
    *chunk = *chunk != NULL ? *chunk : &nothing_yet;
    return HR_OK;
}

// One probe morsel can be any amount of work, so the caller is regularly given a chance to stop.
static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    hr_join *self = (hr_join *)source;
    hr_join_lane *own = &self->lanes[lane->index];
    while (++own->step_count % STEPS_PER_TURN != 0) {
        HR_TRY(next_chunk(self, lane, chunk, err));
        if (*chunk == NULL || (*chunk)->rows.count > 0) {
            return HR_OK;
        }
    }
    *chunk = &nothing_yet;
    return HR_OK;
}

static void source_close(hr_source *source) {
    hr_join *self = (hr_join *)source;
    hr_join_release_rounds(self);
    for (uint32_t i = 0; i < self->layout.plan->key_count; i++) {
        if (self->filters[i] != NULL) {
            hr_runtime_filter_release(self->filters[i]);
        }
    }
    hr_arena_release(&self->arena);
}

static hr_status prepare(hr_join *self, const hr_exec_context *context, const hr_plan *plan,
                         hr_arena *arena, hr_error *err) {
    self->lanes = HR_NEW(arena, hr_join_lane, context->lane_count, err);
    self->stages = HR_NEW(arena, hr_join_stage, context->lane_count, err);
    if (self->lanes == NULL || self->stages == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < context->lane_count; i++) {
        self->lanes[i].arena = hr_arena_make(context->memory);
    }
    HR_TRY(hr_barrier_init(&self->barrier, context->lane_count, arena, err));
    HR_TRY(hr_join_layout_init(&self->layout, context, plan, arena, err));
    return hr_join_split_open(&self->layout, 0, &self->next, err);
}

hr_status hr_join_source_open(const hr_exec_context *context, const hr_plan *plan, hr_source *probe,
                              hr_source *build, hr_runtime_filter *const *filters, hr_source **out,
                              hr_error *err) {
    hr_arena arena = hr_arena_make(context->memory);
    hr_join *self = HR_NEW(&arena, hr_join, 1, err);
    if (self == NULL || prepare(self, context, plan, &arena, err) != HR_OK) {
        hr_arena_release(&arena);
        build->close(build);
        probe->close(probe);
        return HR_NO_MEMORY;
    }
    self->source = (hr_source){source_poll, source_next, source_leave, source_close};
    self->arena = arena;
    self->inputs[HR_SIDE_PROBE] = probe;
    self->inputs[HR_SIDE_BUILD] = build;
    self->filters = filters;
    for (uint32_t i = 0; i < plan->join.key_count; i++) {
        if (filters[i] != NULL) {
            hr_runtime_filter_retain(filters[i]);
        }
    }
    *out = &self->source;
    return HR_OK;
}
