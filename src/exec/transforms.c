#include "exec/transforms.h"

#include "expr/evaluator.h"

typedef struct {
    hr_transform transform;
    hr_arena arena;
    const hr_exec_context *context;
    const hr_plan *plan;
    hr_evaluator **evaluators; // By lane, opened at first use.
    hr_vector *outputs;        // By lane, then by column.
} expression_transform;

static hr_status fresh_evaluator(expression_transform *self, const hr_lane *lane,
                                 hr_evaluator **out, hr_error *err) {
    hr_evaluator **evaluator = &self->evaluators[lane->index];
    if (*evaluator == NULL) {
        HR_TRY(
            hr_evaluator_open(self->context->memory, self->context->store->simd, evaluator, err));
    }
    hr_evaluator_reset(*evaluator);
    *out = *evaluator;
    return HR_OK;
}

static hr_vector *lane_outputs(const expression_transform *self, const hr_lane *lane) {
    return self->outputs + (size_t)lane->index * self->plan->schema.field_count;
}

static hr_status filter(hr_transform *transform, const hr_lane *lane, hr_chunk *chunk,
                        hr_error *err) {
    expression_transform *self = (expression_transform *)transform;
    hr_evaluator *evaluator = NULL;
    HR_TRY(fresh_evaluator(self, lane, &evaluator, err));
    return hr_evaluate_filter(evaluator, self->plan->filter.condition, chunk, &chunk->rows, err);
}

static hr_status compute_columns(hr_transform *transform, const hr_lane *lane, hr_chunk *chunk,
                                 hr_error *err) {
    expression_transform *self = (expression_transform *)transform;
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
static hr_status pick_columns(hr_transform *transform, const hr_lane *lane, hr_chunk *chunk,
                              hr_error *err) {
    (void)err;
    const expression_transform *self = (expression_transform *)transform;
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

static void transform_close(hr_transform *transform) {
    expression_transform *self = (expression_transform *)transform;
    for (uint32_t i = 0; i < self->context->lane_count; i++) {
        hr_evaluator_close(self->evaluators[i]);
    }
    hr_arena arena = self->arena;
    hr_arena_release(&arena);
}

hr_status hr_transform_open(const hr_exec_context *context, const hr_plan *plan, hr_transform **out,
                            hr_error *err) {
    const bool projects = plan->kind == HR_PLAN_PROJECT;
    const size_t output_count =
        projects ? (size_t)context->lane_count * plan->schema.field_count : 0;
    hr_arena arena = hr_arena_make(context->memory);
    expression_transform *self = HR_NEW(&arena, expression_transform, 1, err);
    hr_evaluator **evaluators = HR_NEW(&arena, hr_evaluator *, context->lane_count, err);
    hr_vector *outputs = HR_NEW(&arena, hr_vector, output_count, err);
    if (self == NULL || evaluators == NULL || outputs == NULL) {
        hr_arena_release(&arena);
        return HR_NO_MEMORY;
    }
    *self = (expression_transform){
        {filter, transform_close}, arena, context, plan, evaluators, outputs};
    if (projects) {
        self->transform.apply = only_picks_columns(plan) ? pick_columns : compute_columns;
    }
    *out = &self->transform;
    return HR_OK;
}
