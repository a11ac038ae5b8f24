#include "exec/match/fold.h"

#include "exec/window/fold.h"

// Before a group's state.
typedef struct {
    hr_seen_values *seen; // For DISTINCT.
} group_header;

struct hr_match_fold {
    hr_match_rows *rows;
    const hr_match_term *term;
    const uint32_t *inputs;
    hr_arena heap;    // For the groups.
    hr_arena scratch; // For one turn of the queue.
    hr_states states;
    hr_vector *columns; // What the arguments read,
    bool *is_read;
    hr_builder **builders; // and a builder for each input.
    hr_vector *arguments;
    hr_builder *results;
    int64_t result_count; // With those in the queue.
    char *group;
    bool has_changed; // Since the last result was asked for.

    uint32_t row_count;
    int64_t positions[HR_CHUNK_ROWS];
    int64_t variables[HR_CHUNK_ROWS];
    int64_t numbers[HR_CHUNK_ROWS];
    char *groups[HR_CHUNK_ROWS];
    uint32_t request_count;
    char *requested_groups[HR_CHUNK_ROWS];
    uint32_t rows_before[HR_CHUNK_ROWS]; // Of each request.
};

// The rows of the queue that the aggregate takes.
typedef struct {
    uint32_t count;
    uint32_t done;
    uint32_t index[HR_CHUNK_ROWS];  // In the arguments.
    uint32_t queued[HR_CHUNK_ROWS]; // In the queue.
    char *groups[HR_CHUNK_ROWS];
} taken_rows;

static void release(void *context) {
    hr_match_fold *self = context;
    hr_arena_release(&self->heap);
    hr_arena_release(&self->scratch);
}

hr_status hr_match_fold_open(hr_match_rows *rows, const hr_match_term *term, const uint32_t *inputs,
                             hr_arena *arena, hr_match_fold **out, hr_error *err) {
    const hr_aggregate *aggregate = term->aggregate;
    const uint32_t column_count = HR_FOLDED_INPUTS + term->input_count;
    hr_match_fold *self = *out = HR_NEW(arena, hr_match_fold, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->rows = rows;
    self->term = term;
    self->inputs = inputs;
    self->heap = self->scratch = hr_arena_make(arena->memory);
    self->states =
        (hr_states){.aggregate = aggregate, .offset = sizeof(group_header), .heap = &self->heap};
    self->columns = HR_NEW(arena, hr_vector, column_count, err);
    self->is_read = HR_NEW(arena, bool, column_count, err);
    self->builders = HR_NEW(arena, hr_builder *, column_count, err);
    self->arguments = HR_NEW(arena, hr_vector, aggregate->argument_count, err);
    if (self->columns == NULL || self->is_read == NULL || self->builders == NULL ||
        self->arguments == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < aggregate->argument_count; i++) {
        hr_expr_mark_columns(aggregate->arguments[i], self->is_read);
    }
    if (aggregate->filter != NULL) {
        hr_expr_mark_columns(aggregate->filter, self->is_read);
    }
    for (uint32_t i = 0; i < term->input_count; i++) {
        HR_TRY(hr_builder_open_in(arena, term->input_types[i],
                                  &self->builders[HR_FOLDED_INPUTS + i], err));
    }
    HR_TRY(hr_arena_defer(arena, release, self, err));
    return hr_builder_open_in(arena, aggregate->type, &self->results, err);
}

static hr_status read_columns(hr_match_fold *self, hr_error *err) {
    const hr_match_term *term = self->term;
    for (uint32_t i = 0; i < HR_FOLDED_INPUTS + term->input_count; i++) {
        hr_match_term column = {.kind = HR_TERM_CLASSIFIER};
        const int64_t *targets = self->variables;
        if (i == HR_FOLDED_MATCH_NUMBER) {
            column.kind = HR_TERM_MATCH_NUMBER;
            targets = self->numbers;
        } else if (i >= HR_FOLDED_INPUTS) {
            column = (hr_match_term){.type = term->input_types[i - HR_FOLDED_INPUTS],
                                     .first_input = term->first_input + i - HR_FOLDED_INPUTS};
            targets = self->positions;
        }
        if (self->is_read[i]) {
            HR_TRY(hr_term_values(self->rows, &column, self->inputs, targets, self->row_count,
                                  self->builders[i], &self->scratch, &self->columns[i], err));
        }
    }
    return HR_OK;
}

// Computes the arguments, and leaves out the rows that FILTER, a null or DISTINCT drops.
static hr_status take_rows(hr_match_fold *self, taken_rows *out, hr_error *err) {
    const hr_aggregate *aggregate = self->term->aggregate;
    hr_evaluator *evaluator = self->rows->evaluator;
    HR_TRY(read_columns(self, err));
    hr_evaluator_reset(evaluator);
    hr_chunk chunk = {self->columns, HR_FOLDED_INPUTS + self->term->input_count, self->row_count,
                      hr_rows_all(self->row_count)};
    if (aggregate->filter != NULL) {
        HR_TRY(hr_evaluate_filter(evaluator, aggregate->filter, &chunk, &chunk.rows, err));
    }
    for (uint32_t i = 0; chunk.rows.count > 0 && i < aggregate->argument_count; i++) {
        hr_vector *argument = &self->arguments[i];
        HR_TRY(hr_evaluate(evaluator, aggregate->arguments[i], &chunk, argument, err));
        HR_TRY(hr_vector_flatten(argument, hr_rows_all(chunk.rows.count), &self->scratch, argument,
                                 err));
    }
    for (uint32_t row = 0; row < chunk.rows.count; row++) {
        const uint32_t queued = hr_rows_at(chunk.rows, row);
        bool keep = true;
        for (uint32_t i = 0; i < aggregate->required_count; i++) {
            keep &= hr_vector_is_valid(&self->arguments[i], row);
        }
        if (aggregate->distinct && keep) {
            HR_TRY(hr_seen_values_add(((group_header *)self->groups[queued])->seen, self->arguments,
                                      aggregate->argument_count, row, &keep, err));
        }
        out->index[out->count] = row;
        out->queued[out->count] = queued;
        out->groups[out->count] = self->groups[queued];
        out->count += keep;
    }
    return HR_OK;
}

// Adds the rows that lie before `end` in the queue, and have not been added yet.
static hr_status update(hr_match_fold *self, taken_rows *taken, uint32_t end, hr_error *err) {
    const uint32_t first = taken->done;
    while (taken->done < taken->count && taken->queued[taken->done] < end) {
        taken->done++;
    }
    const hr_grouped_rows rows = {.index = taken->index + first,
                                  .groups = taken->groups + first,
                                  .count = taken->done - first};
    return rows.count == 0 ? HR_OK
                           : self->term->aggregate->function->update(&self->states, self->arguments,
                                                                     &rows, err);
}

static hr_status empty_queue(hr_match_fold *self, hr_error *err) {
    taken_rows taken;
    taken.count = taken.done = 0;
    hr_arena_reset(&self->scratch);
    HR_TRY(self->row_count > 0 ? take_rows(self, &taken, err) : HR_OK);
    // Requests are answered together, as far as one whose group is about to get more rows.
    for (uint32_t i = 0, first = 0; i < self->request_count; i++) {
        const uint32_t end = self->rows_before[i];
        if (i + 1 == self->request_count ||
            (end < self->row_count && self->groups[end] == self->requested_groups[i])) {
            hr_vector results;
            HR_TRY(update(self, &taken, end, err));
            HR_TRY(hr_aggregate_finish(&self->states, self->requested_groups + first, i + 1 - first,
                                       &self->scratch, &results, err));
            HR_TRY(hr_builder_append(self->results, &results, hr_rows_all(i + 1 - first), err));
            first = i + 1;
        }
    }
    HR_TRY(update(self, &taken, self->row_count, err));
    const size_t work = self->row_count + self->request_count;
    self->states.first_position += self->row_count;
    self->row_count = self->request_count = 0;
    return hr_checkpoint(work, err);
}

hr_status hr_match_fold_restart(hr_match_fold *self, hr_error *err) {
    const hr_aggregate *aggregate = self->term->aggregate;
    self->group = hr_arena_array(&self->heap, 1,
                                 sizeof(group_header) + aggregate->function->state_bytes, err);
    self->has_changed = true;
    if (self->group == NULL) {
        return HR_NO_MEMORY;
    }
    return aggregate->distinct
               ? hr_seen_values_open(&self->heap, &((group_header *)self->group)->seen, err)
               : HR_OK;
}

hr_status hr_match_fold_add(hr_match_fold *self, const hr_row_match *match, int64_t first,
                            int64_t end, hr_error *err) {
    for (int64_t row = first; row < end; row++) {
        const uint32_t variable = hr_label_variable(match->labels[row]);
        if (!hr_match_term_sees(self->term, variable)) {
            continue;
        }
        HR_TRY(self->row_count == HR_CHUNK_ROWS ? empty_queue(self, err) : HR_OK);
        self->positions[self->row_count] = match->begin + row;
        self->variables[self->row_count] = variable;
        self->numbers[self->row_count] = match->number;
        self->groups[self->row_count++] = self->group;
        self->has_changed = true;
    }
    return HR_OK;
}

hr_status hr_match_fold_ask(hr_match_fold *self, int64_t *index, hr_error *err) {
    if (self->has_changed) {
        HR_TRY(self->request_count == HR_CHUNK_ROWS ? empty_queue(self, err) : HR_OK);
        self->rows_before[self->request_count] = self->row_count;
        self->requested_groups[self->request_count++] = self->group;
        self->result_count++;
        self->has_changed = false;
    }
    *index = self->result_count - 1;
    return HR_OK;
}

hr_status hr_match_fold_results(hr_match_fold *self, const hr_vector **out, hr_error *err) {
    HR_TRY(empty_queue(self, err));
    *out = hr_builder_vector(self->results);
    return HR_OK;
}

void hr_match_fold_clear(hr_match_fold *self, bool keeps_group) {
    hr_builder_reset(self->results);
    self->result_count = 0;
    self->has_changed = true;
    if (!keeps_group) {
        hr_arena_reset(&self->heap);
        self->row_count = self->request_count = 0;
    }
}
