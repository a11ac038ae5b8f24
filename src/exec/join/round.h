// round.h: the state of a join, whose lanes go through its phases together.
//
// A round joins some build rows to some probe rows. The first reads the two inputs:
//
//   COLLECT -> BUILD ... -> PROBE -> LEFTOVERS      when the build rows fit
//          |-> FLUSH -> SCATTER                     when they do not: both sides go to a split
//          `-> PROBE                                when a reducer's do not: every row passes
//
// Each partition of a split is then a round of its own, and may be split again. One that splitting
// would not shrink, because a single key fills it or there is no key, is joined in blocks: a round
// for each tableful of its build rows, against all of its probe rows.
#pragma once

#include "exec/barrier.h"
#include "exec/join/probe.h"
#include "exec/join/split.h"

#define HR_JOIN_DEPTH_MAX 12

typedef enum {
    HR_PHASE_COLLECT,
    HR_PHASE_FLUSH,
    HR_PHASE_SCATTER,
    HR_PHASE_BUILD,
    HR_PHASE_PROBE,
    HR_PHASE_LEFTOVERS,
    HR_PHASE_DONE,
} hr_join_phase;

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
    uint32_t step_count;
    char own_cache_line[64];
} hr_join_lane;

typedef struct {
    hr_join_split *split;
    uint32_t partition; // The one being joined.
    uint32_t next_partition;
} hr_join_level;

typedef struct {
    hr_source source;
    hr_arena arena;
    hr_join_layout layout;
    hr_barrier barrier;
    hr_join_lane *lanes;
    hr_join_stage *stages;             // By lane.
    hr_runtime_filter *const *filters; // By key; any may be NULL.

    // Changed only between phases.
    hr_join_phase phase;
    hr_source *inputs[HR_SIDE_COUNT]; // NULL once closed.
    hr_join_level levels[HR_JOIN_DEPTH_MAX];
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
} hr_join;

static inline bool hr_join_has_given_up(const hr_join *self) {
    return self->layout.plan->is_reducer && self->overflows;
}

static inline bool hr_join_is_splitting(const hr_join *self) {
    return self->overflows && self->next != NULL && !self->layout.plan->is_reducer;
}

// For the last lane to finish a phase, while the others wait.
HR_MUST_USE hr_status hr_join_start_next_phase(hr_join *self, hr_error *err);
// Frees what the rounds hold, and closes the inputs. Every lane that polled has left.
void hr_join_release_rounds(hr_join *self);
