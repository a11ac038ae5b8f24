// The sink of an AGGREGATE plan.
//
// Plain aggregates update the main grouping as rows arrive. Each DISTINCT aggregate has a grouping
// of its own, by the keys and its arguments, whose groups are replayed into the main one at the
// end.
#include "exec/barrier.h"
#include "exec/group/grouping.h"
#include "exec/group/input.h"
#include "exec/group/sample.h"
#include "vector/weight.h"

#define MORSEL_ROW_BITS 36

typedef struct {
    hr_evaluator *evaluator;
    hr_arena scratch;
    uint64_t morsel;
    uint64_t position;       // Of the next chunk in the input: the morsel, then the row within it.
    uint32_t replayed_count; // Of the aggregates.
    bool has_replayed;
    bool unselected_row_failed;
    const hr_bytes *upcoming; // Of the chunk in hand, as in hr_masked_chunk; or NULL.
    hr_group_sample sample;
    hr_chunk sampled; // Of the result.
    uint32_t *kept;   // Room for the rows of a chunk; or NULL, if every group is wanted.
    char own_cache_line[64];
} group_lane;

typedef struct {
    hr_sink sink;
    hr_source result;
    hr_arena arena;
    const hr_exec_context *context;
    const hr_plan *plan;
    group_lane *lanes;
    hr_grouping *main;
    hr_grouping **distincts; // By aggregate; NULL for a plain one.
    uint32_t distinct_count;
    bool main_takes_rows; // False if replaying alone will bring every group.
    hr_barrier replayed;
    uint64_t sample_bound; // The least of any lane.
    uint64_t *size_report; // Or NULL.
} group_sink;

static hr_status update(group_sink *self, uint32_t lane, uint32_t index, hr_aggregate_input input,
                        hr_rows rows, hr_grouped_rows grouped, hr_error *err) {
    const hr_aggregate *aggregate = &self->plan->aggregate.aggregates[index];
    hr_arena *scratch = &self->lanes[lane].scratch;
    hr_mask keep;
    if (hr_aggregate_input_mask(input, aggregate->required_count, rows, &keep)) {
        HR_TRY(hr_grouped_narrow(&grouped, &keep, scratch, &grouped, err));
    }
    const hr_bytes *upcoming = self->lanes[lane].upcoming;
    if (grouped.coded != NULL && upcoming != NULL && aggregate->argument_count > 0) {
        const hr_expr *argument = aggregate->arguments[0];
        grouped.coded->upcoming =
            argument->kind == HR_EXPR_COLUMN ? upcoming[argument->column] : (hr_bytes){0};
    }
    return hr_grouping_update(self->main, lane, index, input.arguments, &grouped,
                              self->lanes[lane].position, err);
}

// Rows with null arguments may be all that brings their group. Without keys it is there anyway.
static bool drops_null_arguments(const hr_plan *plan, const hr_aggregate *distinct) {
    return plan->aggregate.key_count == 0 && distinct->required_count == distinct->argument_count;
}

static hr_status note_distinct(group_sink *self, uint32_t lane, uint32_t index,
                               const hr_group_input *input, hr_error *err) {
    const uint32_t key_count = self->plan->aggregate.key_count;
    const hr_aggregate *aggregate = &self->plan->aggregate.aggregates[index];
    const uint32_t argument_count = aggregate->argument_count;
    hr_arena *scratch = &self->lanes[lane].scratch;
    hr_vector *keys = hr_arena_alloc(scratch, (key_count + argument_count) * sizeof *keys, err);
    uint32_t *kept = hr_arena_alloc(scratch, input->rows.count * sizeof *kept, err);
    if (keys == NULL || kept == NULL) {
        return HR_NO_MEMORY;
    }
    memcpy(keys, input->keys, key_count * sizeof *keys);
    memcpy(keys + key_count, input->aggregates[index].arguments, argument_count * sizeof *keys);

    hr_rows rows = input->rows;
    hr_mask keep;
    if (hr_aggregate_input_mask(input->aggregates[index], 0, rows, &keep)) {
        rows = (hr_rows){kept, 0};
        for (uint32_t i = 0; i < input->rows.count; i++) {
            const uint32_t row = hr_rows_at(input->rows, i);
            kept[rows.count] = row;
            rows.count += hr_bit_get((const uint8_t *)keep.words, row);
        }
    }
    for (uint32_t i = 0; drops_null_arguments(self->plan, aggregate) && i < argument_count; i++) {
        rows = hr_vector_valid_rows(&keys[i], rows, kept);
    }
    hr_grouped_rows unused;
    return rows.count == 0 ? HR_OK
                           : hr_grouping_assign(self->distincts[index], lane, keys, rows, scratch,
                                                &unused, err);
}

// Computes the chunk's input. If a mask gives the rows their groups at once, it fills *grouped too,
// and otherwise it lists the rows.
static hr_status evaluate(group_sink *self, uint32_t lane, const hr_chunk *chunk,
                          const hr_masked_chunk *masked, hr_group_input *input,
                          hr_grouped_rows *grouped, hr_error *err) {
    group_lane *state = &self->lanes[lane];
    hr_arena *scratch = &state->scratch;
    const bool is_masked = masked != NULL && masked->is_masked;
    const bool is_whole = (is_masked || chunk->rows.index != NULL) &&
                          hr_group_input_try_whole(self->plan, chunk, state->evaluator, scratch,
                                                   &state->unselected_row_failed, input);
    hr_chunk listed = *chunk;
    if (is_masked) {
        if (is_whole) {
            HR_TRY(hr_grouping_assign_masked(self->main, lane, input->keys, masked, scratch,
                                             grouped, err));
        }
        if (grouped->coded != NULL) {
            return HR_OK;
        }
        HR_TRY(hr_mask_list(&masked->mask, chunk->rows.count, scratch, &listed.rows, err));
    }
    if (is_whole) {
        input->rows = listed.rows;
    } else {
        HR_TRY(hr_group_input_evaluate(self->plan, &listed, state->evaluator, scratch, input, err));
    }
    return HR_OK;
}

static size_t weight_of(const group_sink *self, const hr_group_input *input) {
    size_t weight = hr_vectors_weight(input->keys, self->plan->aggregate.key_count, input->rows);
    for (uint32_t i = 0; i < self->plan->aggregate.aggregate_count; i++) {
        const hr_aggregate *aggregate = &self->plan->aggregate.aggregates[i];
        if (aggregate->distinct || !aggregate->function->ignores_values) {
            weight += hr_vectors_weight(input->aggregates[i].arguments, aggregate->argument_count,
                                        input->rows);
        }
    }
    return weight;
}

static hr_status add_rows(group_sink *self, uint32_t lane, const hr_group_input *input,
                          hr_grouped_rows grouped, hr_arena *scratch, hr_error *err) {
    if (grouped.coded == NULL && self->main_takes_rows) {
        HR_TRY(
            hr_grouping_assign(self->main, lane, input->keys, input->rows, scratch, &grouped, err));
    }
    for (uint32_t i = 0; i < self->plan->aggregate.aggregate_count; i++) {
        HR_TRY(self->distincts[i] != NULL
                   ? note_distinct(self, lane, i, input, err)
                   : update(self, lane, i, input->aggregates[i], input->rows, grouped, err));
    }
    return HR_OK;
}

static hr_status add_one_at_a_time(group_sink *self, uint32_t lane, const hr_group_input *input,
                                   hr_error *err) {
    // A nested key is copied to be looked up, and the copies of a whole chunk would not fit.
    hr_arena scratch = hr_arena_make(self->context->memory);
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < input->rows.count && status == HR_OK; i++) {
        const uint32_t row = hr_rows_at(input->rows, i);
        const hr_group_input one = {input->keys, input->aggregates, {&row, 1}};
        hr_arena_reset(&scratch);
        status = hr_checkpoint(weight_of(self, &one), err);
        if (status == HR_OK) {
            status = add_rows(self, lane, &one, (hr_grouped_rows){0}, &scratch, err);
        }
    }
    hr_arena_release(&scratch);
    return status;
}

static hr_status add_totals(group_sink *self, uint32_t lane, const hr_totals *totals,
                            hr_error *err) {
    group_lane *state = &self->lanes[lane];
    const hr_vector *keys = NULL;
    HR_TRY(hr_group_input_evaluate_keys(self->plan, &totals->groups, state->evaluator,
                                        &state->scratch, &keys, err));
    return hr_grouping_add_totals(self->main, lane, keys, totals, &state->scratch, err);
}

static hr_status consume(hr_sink *sink, const hr_lane *lane, const hr_chunk *chunk, hr_error *err) {
    group_sink *self = (group_sink *)sink;
    group_lane *state = &self->lanes[lane->index];
    if (state->evaluator == NULL) {
        HR_TRY(hr_evaluator_open(self->context->memory, &state->evaluator, err));
    }
    hr_evaluator_reset(state->evaluator);
    hr_arena_reset(&state->scratch);
    if (lane->masked != NULL && lane->masked->totals != NULL) {
        return add_totals(self, lane->index, lane->masked->totals, err);
    }
    if (state->morsel != lane->morsel) {
        state->morsel = lane->morsel;
        state->position = lane->morsel << MORSEL_ROW_BITS;
    }
    state->upcoming = lane->masked != NULL ? lane->masked->upcoming : NULL;
    hr_group_input input;
    hr_grouped_rows grouped = {0};
    HR_TRY(evaluate(self, lane->index, chunk, lane->masked, &input, &grouped, err));
    const uint32_t key_count = self->plan->aggregate.key_count;
    const bool samples = state->kept != NULL && grouped.coded == NULL;
    if (samples) {
        input.rows = hr_group_sample_narrow(state->sample.bound, input.keys, key_count, input.rows,
                                            state->kept);
    }
    const bool is_heavy = grouped.coded == NULL && weight_of(self, &input) > HR_HEAVY_CHUNK_BYTES;
    if (samples && !is_heavy) {
        input.rows =
            hr_group_sample_add(&state->sample, input.keys, key_count, input.rows, state->kept);
    }
    if (grouped.coded != NULL || input.rows.count > 0) {
        HR_TRY(is_heavy ? add_one_at_a_time(self, lane->index, &input, err)
                        : add_rows(self, lane->index, &input, grouped, &state->scratch, err));
    }
    state->position += chunk->length;
    return HR_OK;
}

static void release_lane(group_lane *state) {
    hr_evaluator_close(state->evaluator);
    state->evaluator = NULL;
    hr_arena_release(&state->scratch);
}

static hr_status finish_lane(hr_sink *sink, const hr_lane *lane, hr_error *err) {
    group_sink *self = (group_sink *)sink;
    group_lane *state = &self->lanes[lane->index];
    if (self->plan->aggregate.key_count == 0 && lane->index == 0) {
        // Without keys there is one group, even if there were no rows.
        hr_grouped_rows unused;
        HR_TRY(
            hr_grouping_assign(self->main, 0, NULL, hr_rows_all(1), &state->scratch, &unused, err));
    }
    release_lane(state);
    for (uint32_t i = 0; i < self->plan->aggregate.aggregate_count; i++) {
        if (self->distincts[i] != NULL) {
            HR_TRY(hr_grouping_flush(self->distincts[i], lane->index, err));
        }
    }
    return self->distinct_count == 0 ? hr_grouping_flush(self->main, lane->index, err) : HR_OK;
}

static hr_status finish(hr_sink *sink, hr_source **out, hr_error *err) {
    (void)err;
    group_sink *self = (group_sink *)sink;
    for (uint32_t i = 0; i < self->plan->aggregate.aggregate_count; i++) {
        if (self->distincts[i] != NULL) {
            hr_grouping_seal(self->distincts[i]);
        }
    }
    if (self->distinct_count == 0) {
        hr_grouping_seal(self->main);
    }
    if (self->size_report != NULL) {
        *self->size_report = hr_grouping_flushed_bytes(self->main);
    }
    self->sample_bound = UINT64_MAX;
    for (uint32_t i = 0; i < self->context->lane_count && self->lanes[i].kept != NULL; i++) {
        self->sample_bound = HR_MIN(self->sample_bound, self->lanes[i].sample.bound);
    }
    *out = &self->result;
    return HR_OK;
}

static hr_status replay_claim(group_sink *self, uint32_t lane, uint32_t index, hr_error *err) {
    hr_arena *scratch = &self->lanes[lane].scratch;
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_grouping_next(self->distincts[index], lane, &chunk, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        const hr_aggregate_input input = {chunk->columns + self->plan->aggregate.key_count, NULL};
        hr_grouped_rows grouped;
        hr_arena_reset(scratch);
        HR_TRY(hr_grouping_assign(self->main, lane, chunk->columns, chunk->rows, scratch, &grouped,
                                  err));
        HR_TRY(update(self, lane, index, input, chunk->rows, grouped, err));
    }
}

// Replays one partition and wakes the lane for more. The last lane to run out wakes all.
static hr_status replay_step(group_sink *self, const hr_lane *lane, hr_error *err) {
    const uint32_t aggregate_count = self->plan->aggregate.aggregate_count;
    group_lane *state = &self->lanes[lane->index];
    for (; state->replayed_count < aggregate_count; state->replayed_count++) {
        hr_grouping *distinct = self->distincts[state->replayed_count];
        uint64_t number = 0;
        if (distinct != NULL && hr_grouping_claim(distinct, lane->index, &number)) {
            hr_lane_wake(lane);
            return replay_claim(self, lane->index, state->replayed_count, err);
        }
    }
    release_lane(state);
    HR_TRY(hr_grouping_flush(self->main, lane->index, err));
    state->has_replayed = true;
    if (hr_barrier_arrive(&self->replayed, lane)) {
        for (uint32_t i = 0; i < aggregate_count; i++) {
            if (self->distincts[i] != NULL) {
                hr_grouping_discard(self->distincts[i]);
            }
        }
        hr_grouping_seal(self->main);
        hr_barrier_open(&self->replayed);
    }
    return HR_OK;
}

static hr_status result_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    group_sink *self = HR_CONTAINER_OF(source, group_sink, result);
    const group_lane *own = &self->lanes[lane->index];
    if (self->distinct_count > 0 &&
        (!own->has_replayed || hr_barrier_holds(&self->replayed, lane))) {
        *state = HR_SOURCE_PENDING;
        return own->has_replayed ? HR_OK : replay_step(self, lane, err);
    }
    const bool claimed = hr_grouping_claim(self->main, lane->index, &lane->morsel);
    *state = claimed ? HR_SOURCE_READY : HR_SOURCE_DONE;
    return HR_OK;
}

static hr_status result_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    const group_sink *self = HR_CONTAINER_OF(source, group_sink, result);
    group_lane *state = &self->lanes[lane->index];
    do {
        HR_TRY(hr_grouping_next(self->main, lane->index, chunk, err));
        if (*chunk != NULL && state->kept != NULL) {
            state->sampled = **chunk;
            state->sampled.rows = hr_group_sample_select(self->sample_bound, (*chunk)->columns,
                                                         self->plan->aggregate.key_count,
                                                         (*chunk)->rows, state->kept);
            *chunk = &state->sampled;
        }
    } while (*chunk != NULL && (*chunk)->rows.count == 0);
    return HR_OK;
}

static void result_close(hr_source *source) {
    hr_grouping_discard(HR_CONTAINER_OF(source, group_sink, result)->main);
}

static void sink_close(hr_sink *sink) {
    group_sink *self = (group_sink *)sink;
    for (uint32_t i = 0; i < self->context->lane_count; i++) {
        release_lane(&self->lanes[i]);
    }
    hr_arena arena = self->arena;
    hr_arena_release(&arena);
}

static hr_status open_distinct(group_sink *self, uint32_t index, size_t memory_bytes,
                               hr_error *err) {
    const hr_aggregate *aggregate = &self->plan->aggregate.aggregates[index];
    const uint32_t key_count = self->plan->aggregate.key_count;
    hr_grouping_request request = {.key_count = key_count + aggregate->argument_count,
                                   .memory_bytes = memory_bytes,
                                   .has_no_null_keys = drops_null_arguments(self->plan, aggregate)};
    const hr_expr **keys = HR_NEW(&self->arena, const hr_expr *, request.key_count, err);
    if (keys == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < request.key_count; i++) {
        keys[i] =
            i < key_count ? self->plan->aggregate.keys[i] : aggregate->arguments[i - key_count];
    }
    request.keys = keys;
    return hr_grouping_open(self->context, &request, &self->arena, &self->distincts[index], err);
}

static hr_status open_samples(group_sink *self, hr_error *err) {
    const uint64_t size = self->plan->aggregate.wanted_groups;
    for (uint32_t i = 0; size > 0 && size <= HR_GROUP_SAMPLE_MAX && i < self->context->lane_count;
         i++) {
        group_lane *state = &self->lanes[i];
        state->kept = HR_NEW(&self->arena, uint32_t, HR_CHUNK_ROWS, err);
        HR_TRY(state->kept != NULL
                   ? hr_group_sample_make((uint32_t)size, &self->arena, &state->sample, err)
                   : HR_NO_MEMORY);
    }
    return HR_OK;
}

static hr_status open_groupings(group_sink *self, hr_error *err) {
    hr_grouping_request request = {.keys = self->plan->aggregate.keys,
                                   .key_count = self->plan->aggregate.key_count,
                                   .aggregates = self->plan->aggregate.aggregates,
                                   .aggregate_count = self->plan->aggregate.aggregate_count};
    bool replay_brings_all = false;
    for (uint32_t i = 0; i < request.aggregate_count; i++) {
        const hr_aggregate *aggregate = &request.aggregates[i];
        self->distinct_count += aggregate->distinct;
        replay_brings_all = replay_brings_all || (aggregate->distinct && aggregate->filter == NULL);
    }
    self->main_takes_rows = self->distinct_count < request.aggregate_count || !replay_brings_all;
    self->sink.takes_masks = self->plan->input->kind == HR_PLAN_SCAN && self->distinct_count == 0;
    if (self->sink.takes_masks) {
        self->sink.uses = hr_group_input_find_uses(self->plan, &self->arena, err);
        HR_TRY(self->sink.uses != NULL ? HR_OK : HR_NO_MEMORY);
    }
    request.memory_bytes = self->context->operator_bytes / (1 + self->distinct_count);
    for (uint32_t i = 0; i < request.aggregate_count; i++) {
        if (request.aggregates[i].distinct) {
            HR_TRY(open_distinct(self, i, request.memory_bytes, err));
        }
    }
    HR_TRY(open_samples(self, err));
    HR_TRY(hr_barrier_init(&self->replayed, self->context->lane_count, &self->arena, err));
    return hr_grouping_open(self->context, &request, &self->arena, &self->main, err);
}

bool hr_group_takes_cutoff(const hr_aggregate *aggregate) {
    const hr_storage storage = hr_type_storage(aggregate->type);
    return aggregate->function->gains != NULL &&
           (storage == HR_STORAGE_I64 || storage == HR_STORAGE_I128);
}

void hr_group_set_cutoff(hr_sink *sink, hr_group_cutoff cutoff) {
    hr_grouping_set_cutoff(((group_sink *)sink)->main, cutoff);
}

void hr_group_report_size(hr_sink *sink, uint64_t *size_bytes) {
    ((group_sink *)sink)->size_report = size_bytes;
}

hr_status hr_group_open(const hr_exec_context *context, const hr_plan *plan, hr_sink **out,
                        hr_error *err) {
    hr_arena arena = hr_arena_make(context->memory);
    group_sink *self = HR_NEW(&arena, group_sink, 1, err);
    group_lane *lanes = HR_NEW(&arena, group_lane, context->lane_count, err);
    hr_grouping **distincts = HR_NEW(&arena, hr_grouping *, plan->aggregate.aggregate_count, err);
    if (self == NULL || lanes == NULL || distincts == NULL) {
        hr_arena_release(&arena);
        return HR_NO_MEMORY;
    }
    *self = (group_sink){
        .sink = {.consume = consume,
                 .finish_lane = finish_lane,
                 .finish = finish,
                 .close = sink_close},
        .result = {.poll = result_poll, .next = result_next, .close = result_close},
        .arena = arena,
        .context = context,
        .plan = plan,
        .lanes = lanes,
        .distincts = distincts,
    };
    for (uint32_t i = 0; i < context->lane_count; i++) {
        lanes[i].scratch = hr_arena_make(context->memory);
    }
    const hr_status status = open_groupings(self, err);
    if (status != HR_OK) {
        sink_close(&self->sink);
        return status;
    }
    *out = &self->sink;
    return HR_OK;
}
