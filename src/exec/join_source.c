// join_source.c: takes the lanes of a join through its phases together.
//
// A round joins some build rows to some probe rows. The first reads the two inputs:
//
//   COLLECT -> BUILD ... -> PROBE -> LEFTOVERS      when the build rows fit
//          `-> FLUSH -> SCATTER                     when they do not: both sides go to a split
//
// Each partition of a split is then a round of its own, and may be split again. One that splitting
// would not shrink, because a single key fills it or there is no key, is joined in blocks: a round
// for each tableful of its build rows, against all of its probe rows.
#include "exec/barrier.h"
#include "exec/join_output.h"
#include "exec/join_probe.h"
#include "exec/join_split.h"
#include "exec/sources.h"

#define DEPTH_MAX 12
#define CHUNKS_PER_TURN 32     // Then the lane lets other tasks run.
#define CHUNKS_PER_MORSEL 16   // For the morsels that do not come from the probe input.
#define SMALL_TABLE_ROWS 16384 // One lane builds this sooner than all could be called together.

typedef enum {
    PHASE_COLLECT,
    PHASE_FLUSH,
    PHASE_SCATTER,
    PHASE_BUILD,
    PHASE_PROBE,
    PHASE_LEFTOVERS,
    PHASE_DONE,
} join_phase;

// How a lane's turn ends.
typedef enum { TURN_MORSEL, TURN_YIELD, TURN_WAIT, TURN_PHASE_DONE } turn_end;

typedef struct {
    hr_source *input; // One that it has polled, and not left.
    bool holds_morsel;
    size_t counted_bytes; // Its stage's part of `staged_bytes`.
    hr_prober *prober;

    hr_join_piece next_pieces[HR_SIDE_COUNT];
    hr_join_piece noted_piece; // Its notes are to be saved, if it has rows.
    uint8_t *notes;
    hr_arena arena; // Holds `chunk`.
    hr_chunk chunk;
    uint32_t chunks_left; // In its morsel.
    uint32_t next_row;    // Of the leftovers.
    char own_cache_line[64];
} join_lane;

typedef struct {
    hr_join_split *split;
    uint32_t partition; // The one being joined.
    uint32_t next_partition;
} split_level;

typedef struct {
    hr_source source;
    hr_arena arena;
    hr_join_layout layout;
    hr_barrier barrier;
    join_lane *lanes;
    hr_join_stage *stages; // By lane.

    // Changed only between phases.
    join_phase phase;
    hr_source *inputs[HR_SIDE_COUNT]; // NULL once closed.
    split_level levels[DEPTH_MAX];
    uint32_t depth;      // The round reads levels[depth - 1]; or at 0, the inputs.
    hr_join_split *next; // Where it goes if it overflows; NULL when joining in blocks.
    bool has_earlier_blocks;
    hr_probe_target target;
    hr_join_table *table;
    uint32_t task_count;

    _Atomic uint64_t next_task;
    _Atomic uint64_t morsel_count;
    _Atomic size_t staged_bytes;
    _Atomic uint64_t staged_rows;
    atomic_bool overflows;
    atomic_bool list_has_rows;
    atomic_bool list_has_null;
} join_source;

static uint32_t lane_count(const join_source *self) {
    return self->layout.context->lane_count;
}

static hr_join_split *current_split(const join_source *self) {
    return self->levels[self->depth - 1].split;
}

static void source_leave(hr_source *source, const hr_lane *lane) {
    join_lane *own = &((join_source *)source)->lanes[lane->index];
    if (own->input != NULL) {
        hr_source_leave(own->input, lane);
        own->input = NULL;
    }
    hr_prober_close(own->prober);
    own->prober = NULL;
    hr_arena_release(&own->arena);
}

static hr_status poll_input(join_source *self, hr_join_side_id side, hr_lane *lane, turn_end *end,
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

static hr_status read_piece(join_source *self, join_lane *own, hr_join_side_id side,
                            uint8_t **notes, hr_error *err) {
    hr_arena_reset(&own->arena);
    return hr_join_split_read(current_split(self), &own->next_pieces[side], &own->arena,
                              &own->chunk, notes, err);
}

// ---- Reading a side into stages ----

// Lends the round's next chunk of a side; or NULL, and says in *end why.
static hr_status fetch(join_source *self, hr_join_side_id side, hr_lane *lane,
                       const hr_chunk **chunk, turn_end *end, hr_error *err) {
    join_lane *own = &self->lanes[lane->index];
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

static void weigh_build_rows(join_source *self, uint32_t lane, uint32_t added_count) {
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
    if (row_count > HR_JOIN_ROWS_MAX ||
        hr_join_table_cost_bytes(layout, staged_bytes, row_count) > layout->limit_bytes) {
        self->overflows = true;
    }
}

static bool is_splitting(const join_source *self) {
    return self->overflows && self->next != NULL;
}

static hr_status flush_stage(join_source *self, hr_join_side_id side, uint32_t lane,
                             hr_error *err) {
    return hr_join_split_write(self->next, side, lane, &self->stages[lane], err);
}

static hr_status stage_chunk(join_source *self, hr_join_side_id side, const hr_lane *lane,
                             const hr_chunk *chunk, hr_error *err) {
    hr_join_stage *stage = &self->stages[lane->index];
    const uint64_t morsel = self->depth == 0 ? lane->morsel : lane->index;
    HR_TRY(hr_join_stage_append(stage, &self->layout, side, chunk, morsel, err));
    if (side == HR_SIDE_BUILD) {
        weigh_build_rows(self, lane->index, chunk->rows.count);
    }
    // Rows without columns take no room, but still need numbers.
    if (is_splitting(self) && hr_join_stage_size_bytes(stage) + stage->row_count >=
                                  hr_join_split_stage_bytes(&self->layout)) {
        return flush_stage(self, side, lane->index, err);
    }
    return HR_OK;
}

static hr_status stage_side(join_source *self, hr_join_side_id side, hr_lane *lane, turn_end *end,
                            hr_error *err) {
    for (uint32_t i = 0; i < CHUNKS_PER_TURN; i++) {
        const hr_chunk *chunk = NULL;
        HR_TRY(fetch(self, side, lane, &chunk, end, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        if (chunk->rows.count > 0) {
            HR_TRY(stage_chunk(self, side, lane, chunk, err));
        }
    }
    *end = TURN_YIELD;
    return HR_OK;
}

// ---- A lane's turn ----

static hr_status build_table(join_source *self, turn_end *end, hr_error *err) {
    const uint64_t task = atomic_fetch_add(&self->next_task, 1);
    if (task >= self->task_count) {
        return HR_OK;
    }
    *end = TURN_YIELD;
    return hr_join_table_run_task(self->table, (uint32_t)task, err);
}

static void start_own_morsel(join_source *self, hr_lane *lane, turn_end *end) {
    lane->morsel = atomic_fetch_add(&self->morsel_count, 1);
    self->lanes[lane->index].chunks_left = CHUNKS_PER_MORSEL;
    *end = TURN_MORSEL;
}

static hr_status take_probe_morsel(join_source *self, hr_lane *lane, turn_end *end, hr_error *err) {
    join_lane *own = &self->lanes[lane->index];
    if (self->depth == 0) {
        HR_TRY(poll_input(self, HR_SIDE_PROBE, lane, end, err));
        hr_count(&self->morsel_count, *end == TURN_MORSEL);
    } else if (own->next_pieces[HR_SIDE_PROBE].row_count > 0) {
        start_own_morsel(self, lane, end);
    }
    if (*end == TURN_MORSEL && own->prober == NULL) {
        return hr_prober_open(&self->target, &own->prober, err);
    }
    return HR_OK;
}

static void take_leftovers(join_source *self, hr_lane *lane, turn_end *end) {
    const uint64_t first =
        1 + (atomic_fetch_add(&self->next_task, 1) * CHUNKS_PER_MORSEL * HR_CHUNK_ROWS);
    if (first <= self->table->row_count) {
        self->lanes[lane->index].next_row = (uint32_t)first;
        start_own_morsel(self, lane, end);
    }
}

static hr_status take_turn(join_source *self, hr_lane *lane, turn_end *end, hr_error *err) {
    *end = TURN_PHASE_DONE;
    switch (self->phase) {
    case PHASE_COLLECT:
        return stage_side(self, HR_SIDE_BUILD, lane, end, err);
    case PHASE_FLUSH:
        return flush_stage(self, HR_SIDE_BUILD, lane->index, err);
    case PHASE_SCATTER:
        HR_TRY(stage_side(self, HR_SIDE_PROBE, lane, end, err));
        return *end == TURN_PHASE_DONE ? flush_stage(self, HR_SIDE_PROBE, lane->index, err) : HR_OK;
    case PHASE_BUILD:
        return build_table(self, end, err);
    case PHASE_PROBE:
        return take_probe_morsel(self, lane, end, err);
    case PHASE_LEFTOVERS:
        take_leftovers(self, lane, end);
        return HR_OK;
    case PHASE_DONE:
        return HR_OK;
    }
    HR_UNREACHABLE();
}

// ---- Between phases, on one lane ----

static void close_input(join_source *self, hr_join_side_id side) {
    if (self->inputs[side] != NULL) {
        self->inputs[side]->close(self->inputs[side]);
        self->inputs[side] = NULL;
    }
}

static void rewind_side(join_source *self, hr_join_side_id side) {
    const split_level *level = &self->levels[self->depth - 1];
    for (uint32_t i = 0; i < lane_count(self); i++) {
        self->lanes[i].next_pieces[side] =
            hr_join_split_first(level->split, side, level->partition, i);
    }
}

static void start_collecting(join_source *self) {
    rewind_side(self, HR_SIDE_PROBE);
    for (uint32_t i = 0; i < lane_count(self); i++) {
        self->lanes[i].counted_bytes = 0;
    }
    self->staged_bytes = 0;
    self->staged_rows = 0;
    self->overflows = false;
    self->phase = PHASE_COLLECT;
}

static bool may_give_rows(const join_source *self, const split_level *level) {
    const bool has_probe = hr_join_split_rows(level->split, HR_SIDE_PROBE, level->partition) > 0;
    const bool has_build = hr_join_split_rows(level->split, HR_SIDE_BUILD, level->partition) > 0;
    return (has_probe && (has_build || self->layout.gives_unmatched[HR_SIDE_PROBE])) ||
           (has_build && self->layout.gives_unmatched[HR_SIDE_BUILD]);
}

// A partition that got most of its split's build rows would do so again.
static bool is_worth_splitting(const join_source *self, const split_level *level) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < hr_join_split_partition_count(level->split); i++) {
        total += hr_join_split_rows(level->split, HR_SIDE_BUILD, i);
    }
    const uint64_t count = hr_join_split_rows(level->split, HR_SIDE_BUILD, level->partition);
    return self->depth < DEPTH_MAX && count > HR_CHUNK_ROWS && count < total - (total / 4);
}

static hr_status start_next_partition(join_source *self, hr_error *err) {
    while (self->depth > 0) {
        split_level *level = &self->levels[self->depth - 1];
        if (level->next_partition == hr_join_split_partition_count(level->split)) {
            hr_join_split_close(level->split);
            self->depth--;
            continue;
        }
        level->partition = level->next_partition++;
        if (may_give_rows(self, level)) {
            rewind_side(self, HR_SIDE_BUILD);
            start_collecting(self);
            self->has_earlier_blocks = false;
            return is_worth_splitting(self, level)
                       ? hr_join_split_open(&self->layout, self->depth, &self->next, err)
                       : HR_OK;
        }
    }
    self->phase = PHASE_DONE;
    return HR_OK;
}

static hr_status end_round(join_source *self, hr_error *err) {
    close_input(self, HR_SIDE_PROBE);
    hr_join_table_close(self->table);
    self->table = NULL;
    if (!self->target.has_more_blocks) {
        return start_next_partition(self, err);
    }
    self->has_earlier_blocks = true;
    start_collecting(self);
    return HR_OK;
}

static hr_status continue_building(join_source *self, hr_error *err) {
    hr_join_table *table = self->table;
    HR_TRY(hr_join_table_begin_step(table, &self->task_count, err));
    while (self->task_count > 0 && table->row_count <= SMALL_TABLE_ROWS) {
        for (uint32_t task = 0; task < self->task_count; task++) {
            HR_TRY(hr_join_table_run_task(table, task, err));
        }
        HR_TRY(hr_join_table_begin_step(table, &self->task_count, err));
    }
    self->phase = self->task_count > 0 ? PHASE_BUILD : PHASE_PROBE;
    return HR_OK;
}

static hr_status end_collecting(join_source *self, hr_error *err) {
    close_input(self, HR_SIDE_BUILD);
    if (is_splitting(self)) {
        self->phase = PHASE_FLUSH;
        return HR_OK;
    }
    hr_join_split_close(self->next);
    self->next = NULL;
    // Dictionaries of one table after another would pile up in whatever keeps the output.
    HR_TRY(hr_join_table_open(&self->layout, self->stages, self->depth == 0, &self->table, err));
    self->target = (hr_probe_target){.table = self->table,
                                     .list_has_rows = self->list_has_rows,
                                     .list_has_null = self->list_has_null};
    for (uint32_t i = 0; i < lane_count(self); i++) {
        self->target.has_more_blocks |= self->lanes[i].next_pieces[HR_SIDE_BUILD].row_count > 0;
    }
    if (self->table->row_count == 0 && !self->layout.gives_unmatched[HR_SIDE_PROBE]) {
        return end_round(self, err);
    }
    return continue_building(self, err);
}

static hr_status start_next_phase(join_source *self, hr_error *err) {
    self->next_task = 0;
    switch (self->phase) {
    case PHASE_COLLECT:
        return end_collecting(self, err);
    case PHASE_FLUSH:
        self->phase = PHASE_SCATTER;
        return HR_OK;
    case PHASE_SCATTER:
        close_input(self, HR_SIDE_PROBE);
        self->levels[self->depth++] = (split_level){.split = self->next};
        self->next = NULL;
        return start_next_partition(self, err);
    case PHASE_BUILD:
        return continue_building(self, err);
    case PHASE_PROBE:
        close_input(self, HR_SIDE_PROBE);
        self->phase = PHASE_LEFTOVERS;
        return self->layout.marks_build ? HR_OK : end_round(self, err);
    case PHASE_LEFTOVERS:
        return end_round(self, err);
    case PHASE_DONE:
        break;
    }
    HR_UNREACHABLE();
}

// ---- The source ----

static bool is_last_phase(const join_source *self) {
    const join_phase last = self->layout.marks_build ? PHASE_LEFTOVERS : PHASE_PROBE;
    return self->phase == PHASE_DONE || (self->phase == last && self->depth == 0);
}

static hr_status source_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    join_source *self = (join_source *)source;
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
            HR_TRY(start_next_phase(self, err));
            hr_barrier_open(&self->barrier);
        }
    }
    return HR_OK;
}

// Lends the next piece of the lane's morsel, or NULL.
static hr_status next_probe_piece(join_source *self, join_lane *own, const hr_chunk **chunk,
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

static hr_status next_leftovers(join_source *self, join_lane *own, const hr_chunk **chunk,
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

static hr_status next_chunk(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                            hr_error *err) {
    static const hr_chunk nothing_yet = {0};
    join_source *self = (join_source *)source;
    join_lane *own = &self->lanes[lane->index];
    *chunk = NULL;
    if (self->phase == PHASE_LEFTOVERS) {
        return next_leftovers(self, own, chunk, err);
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

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    do {
        HR_TRY(hr_activity_check(((join_source *)source)->layout.context->activity, err));
        HR_TRY(next_chunk(source, lane, chunk, err));
    } while (*chunk != NULL && (*chunk)->rows.count == 0);
    return HR_OK;
}

static void source_close(hr_source *source) {
    join_source *self = (join_source *)source;
    for (uint32_t i = 0; i < lane_count(self); i++) {
        hr_join_stage_release(&self->stages[i]);
    }
    hr_join_table_close(self->table);
    hr_join_split_close(self->next);
    for (uint32_t i = 0; i < self->depth; i++) {
        hr_join_split_close(self->levels[i].split);
    }
    close_input(self, HR_SIDE_BUILD);
    close_input(self, HR_SIDE_PROBE);
    hr_arena_release(&self->arena);
}

static hr_status prepare(join_source *self, const hr_exec_context *context, const hr_plan *plan,
                         hr_arena *arena, hr_error *err) {
    self->lanes = HR_NEW(arena, join_lane, context->lane_count, err);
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
                              hr_source *build, hr_source **out, hr_error *err) {
    hr_arena arena = hr_arena_make(context->memory);
    join_source *self = HR_NEW(&arena, join_source, 1, err);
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
    *out = &self->source;
    return HR_OK;
}
