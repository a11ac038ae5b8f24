#include "exec/sources.h"

#include "exec/relay.h"
#include "expr/evaluator.h"

typedef struct expression_source expression_source;

struct expression_source {
    hr_relay relay;
    hr_arena arena;
    const hr_exec_context *context;
    const hr_plan *plan;
    // Rewrites a chunk of the input, and may leave it empty.
    hr_status (*apply)(expression_source *self, const hr_lane *lane, hr_chunk *chunk,
                       hr_error *err);
    hr_evaluator **evaluators; // By lane, opened at first use.
    hr_chunk *chunks;          // By lane.
    hr_vector *outputs;        // By lane, then by column.
};

static hr_status fresh_evaluator(expression_source *self, const hr_lane *lane, hr_evaluator **out,
                                 hr_error *err) {
    hr_evaluator **evaluator = &self->evaluators[lane->index];
    if (*evaluator == NULL) {
        HR_TRY(hr_evaluator_open(self->context->memory, evaluator, err));
    }
    hr_evaluator_reset(*evaluator);
    *out = *evaluator;
    return HR_OK;
}

static hr_vector *lane_outputs(const expression_source *self, const hr_lane *lane) {
    return self->outputs + (size_t)lane->index * self->plan->schema.field_count;
}

static hr_status filter(expression_source *self, const hr_lane *lane, hr_chunk *chunk,
                        hr_error *err) {
    hr_evaluator *evaluator = NULL;
    HR_TRY(fresh_evaluator(self, lane, &evaluator, err));
    return hr_evaluate_filter(evaluator, self->plan->filter.condition, chunk, &chunk->rows, err);
}

static hr_status compute_columns(expression_source *self, const hr_lane *lane, hr_chunk *chunk,
                                 hr_error *err) {
    const uint32_t count = self->plan->schema.field_count;
    hr_vector *outputs = lane_outputs(self, lane);
    hr_evaluator *evaluator = NULL;
    HR_TRY(fresh_evaluator(self, lane, &evaluator, err));
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(hr_evaluate(evaluator, self->plan->project.expressions[i], chunk, &outputs[i], err));
    }
    *chunk = (hr_chunk){outputs, count, chunk->rows.count, hr_rows_all(chunk->rows.count)};
    return HR_OK;
}

// Keeps the selection, so no value is touched.
static hr_status pick_columns(expression_source *self, const hr_lane *lane, hr_chunk *chunk,
                              hr_error *err) {
    (void)err;
    const uint32_t count = self->plan->schema.field_count;
    hr_vector *outputs = lane_outputs(self, lane);
    for (uint32_t i = 0; i < count; i++) {
        outputs[i] = chunk->columns[self->plan->project.expressions[i]->column];
    }
    chunk->columns = outputs;
    chunk->column_count = count;
    return HR_OK;
}

static bool only_picks_columns(const hr_plan *plan) {
    for (uint32_t i = 0; i < plan->schema.field_count; i++) {
        if (plan->project.expressions[i]->kind != HR_EXPR_COLUMN) {
            return false;
        }
    }
    return true;
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    expression_source *self = (expression_source *)source;
    hr_chunk *result = &self->chunks[lane->index];
    for (;;) {
        HR_TRY(self->relay.input->next(self->relay.input, lane, chunk, err));
        if (*chunk == NULL || (*chunk)->rows.count == 0) {
            return HR_OK;
        }
        hr_chunk rewritten = **chunk;
        HR_TRY(self->apply(self, lane, &rewritten, err));
        if (rewritten.rows.count > 0) {
            *result = rewritten;
            *chunk = result;
            return HR_OK;
        }
        HR_TRY(hr_activity_check(self->context->activity, err));
    }
}

static void source_close(hr_source *source) {
    expression_source *self = (expression_source *)source;
    for (uint32_t i = 0; i < self->context->lane_count; i++) {
        hr_evaluator_close(self->evaluators[i]);
    }
    self->relay.input->close(self->relay.input);
    hr_arena arena = self->arena;
    hr_arena_release(&arena);
}

hr_status hr_expression_source_open(const hr_exec_context *context, const hr_plan *plan,
                                    hr_source *input, hr_source **out, hr_error *err) {
    const bool projects = plan->kind == HR_PLAN_PROJECT;
    const size_t output_count =
        projects ? (size_t)context->lane_count * plan->schema.field_count : 0;
    hr_arena arena = hr_arena_make(context->memory);
    expression_source *self = HR_NEW(&arena, expression_source, 1, err);
    hr_evaluator **evaluators = HR_NEW(&arena, hr_evaluator *, context->lane_count, err);
    hr_chunk *chunks = HR_NEW(&arena, hr_chunk, context->lane_count, err);
    hr_vector *outputs = HR_NEW(&arena, hr_vector, output_count, err);
    if (self == NULL || evaluators == NULL || chunks == NULL || outputs == NULL) {
        hr_arena_release(&arena);
        input->close(input);
        return HR_NO_MEMORY;
    }
    *self = (expression_source){
        .relay = {{hr_relay_poll, source_next, hr_relay_leave, source_close}, input},
        .arena = arena,
        .context = context,
        .plan = plan,
        .apply = filter,
        .evaluators = evaluators,
        .chunks = chunks,
        .outputs = outputs,
    };
    if (projects) {
        self->apply = only_picks_columns(plan) ? pick_columns : compute_columns;
    }
    *out = &self->relay.source;
    return HR_OK;
}
