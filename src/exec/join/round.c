#include "exec/join/round.h"

#define SMALL_TABLE_ROWS 16384 // One lane builds this sooner than all could be called together.
#define FILTERED_ROWS_MAX (4 * HR_MIB) // A larger filter would be as slow to try as the table.

static void close_input(hr_join *self, hr_join_side_id side) {
    if (self->inputs[side] != NULL) {
        self->inputs[side]->close(self->inputs[side]);
        self->inputs[side] = NULL;
    }
}

static void rewind_side(hr_join *self, hr_join_side_id side) {
    const hr_join_level *level = &self->levels[self->depth - 1];
    for (uint32_t i = 0; i < self->layout.context->lane_count; i++) {
        self->lanes[i].next_pieces[side] =
            hr_join_split_first(level->split, side, level->partition, i);
    }
}

static void start_collecting(hr_join *self) {
    rewind_side(self, HR_SIDE_PROBE);
    for (uint32_t i = 0; i < self->layout.context->lane_count; i++) {
        self->lanes[i].counted_bytes = 0;
    }
    self->staged_bytes = 0;
    self->staged_rows = 0;
    self->overflows = false;
    self->phase = HR_PHASE_COLLECT;
}

static bool may_give_rows(const hr_join *self, const hr_join_level *level) {
    const bool has_probe = hr_join_split_rows(level->split, HR_SIDE_PROBE, level->partition) > 0;
    const bool has_build = hr_join_split_rows(level->split, HR_SIDE_BUILD, level->partition) > 0;
    return (has_probe && (has_build || self->layout.gives_unmatched[HR_SIDE_PROBE])) ||
           (has_build && self->layout.gives_unmatched[HR_SIDE_BUILD]);
}

// A partition with over three quarters of its split's build rows most likely holds one giant key,
// which splitting again would not divide.
static bool is_worth_splitting(const hr_join *self, const hr_join_level *level) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < hr_join_split_partition_count(level->split); i++) {
        total += hr_join_split_rows(level->split, HR_SIDE_BUILD, i);
    }
    const uint64_t count = hr_join_split_rows(level->split, HR_SIDE_BUILD, level->partition);
    return self->depth < HR_JOIN_DEPTH_MAX && count > HR_CHUNK_ROWS && count < total - (total / 4);
}

static hr_status start_next_partition(hr_join *self, hr_error *err) {
    while (self->depth > 0) {
        hr_join_level *level = &self->levels[self->depth - 1];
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
    self->phase = HR_PHASE_DONE;
    return HR_OK;
}

static hr_status end_round(hr_join *self, hr_error *err) {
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

// For the first round, whose table has all the build rows, before the probe side is first polled.
static void set_filters(const hr_join *self) {
    const hr_join_layout *layout = &self->layout;
    // With no memory a filter has only the range of the keys, which is quick to find.
    const size_t size_bytes =
        self->table->row_count <= FILTERED_ROWS_MAX ? layout->limit_bytes / 8 : 0;
    for (uint32_t i = 0; i < layout->plan->key_count; i++) {
        if (self->filters[i] != NULL) {
            hr_runtime_filter_set_keys(self->filters[i], &self->table->keys[i], HR_JOIN_NO_ROW + 1,
                                       layout->nulls_match[i], size_bytes / layout->plan->key_count,
                                       layout->context->store->workers);
        }
    }
}

static hr_status continue_building(hr_join *self, hr_error *err) {
    hr_join_table *table = self->table;
    HR_TRY(hr_join_table_begin_step(table, &self->task_count, err));
    while (self->task_count > 0 && table->row_count <= SMALL_TABLE_ROWS) {
        for (uint32_t task = 0; task < self->task_count; task++) {
            HR_TRY(hr_join_table_run_task(table, task, err));
        }
        HR_TRY(hr_join_table_begin_step(table, &self->task_count, err));
    }
    self->phase = self->task_count > 0 ? HR_PHASE_BUILD : HR_PHASE_PROBE;
    if (self->phase == HR_PHASE_PROBE && self->depth == 0) {
        set_filters(self);
    }
    return HR_OK;
}

static hr_status end_collecting(hr_join *self, hr_error *err) {
    close_input(self, HR_SIDE_BUILD);
    if (hr_join_is_splitting(self)) {
        self->phase = HR_PHASE_FLUSH;
        return HR_OK;
    }
    hr_join_split_close(self->next);
    self->next = NULL;
    if (hr_join_has_given_up(self)) {
        for (uint32_t i = 0; i < self->layout.context->lane_count; i++) {
            hr_join_stage_release(&self->stages[i]);
        }
        self->phase = HR_PHASE_PROBE;
        return HR_OK;
    }
    // Only a join that has not spilled gives its strings dictionaries. Otherwise each partition
    // would make its own, and an operator that keeps the output would hold them all.
    HR_TRY(hr_join_table_open(&self->layout, self->stages, self->depth == 0, &self->table, err));
    self->target = (hr_probe_target){.table = self->table,
                                     .list_has_rows = self->list_has_rows,
                                     .list_has_null = self->list_has_null};
    for (uint32_t i = 0; i < self->layout.context->lane_count; i++) {
        self->target.has_more_blocks |= self->lanes[i].next_pieces[HR_SIDE_BUILD].row_count > 0;
    }
    if (self->table->row_count == 0 && !self->layout.gives_unmatched[HR_SIDE_PROBE]) {
        return end_round(self, err);
    }
    return continue_building(self, err);
}

hr_status hr_join_start_next_phase(hr_join *self, hr_error *err) {
    self->next_task = 0;
    switch (self->phase) {
    case HR_PHASE_COLLECT:
        return end_collecting(self, err);
    case HR_PHASE_FLUSH:
        self->phase = HR_PHASE_SCATTER;
        return HR_OK;
    case HR_PHASE_SCATTER:
        close_input(self, HR_SIDE_PROBE);
        self->levels[self->depth++] = (hr_join_level){.split = self->next};
        self->next = NULL;
        return start_next_partition(self, err);
    case HR_PHASE_BUILD:
        return continue_building(self, err);
    case HR_PHASE_PROBE:
        close_input(self, HR_SIDE_PROBE);
        self->phase = HR_PHASE_LEFTOVERS;
        return self->layout.marks_build ? HR_OK : end_round(self, err);
    case HR_PHASE_LEFTOVERS:
        return end_round(self, err);
    case HR_PHASE_DONE:
        break;
    }
    HR_UNREACHABLE();
}

void hr_join_release_rounds(hr_join *self) {
    for (uint32_t i = 0; i < self->layout.context->lane_count; i++) {
        hr_join_stage_release(&self->stages[i]);
    }
    hr_join_table_close(self->table);
    hr_join_split_close(self->next);
    for (uint32_t i = 0; i < self->depth; i++) {
        hr_join_split_close(self->levels[i].split);
    }
    close_input(self, HR_SIDE_BUILD);
    close_input(self, HR_SIDE_PROBE);
}
