#include "exec/group/input.h"

#include "aggregate/function.h"

// With at most one row in this many left out, computing them too is cheaper than gathering.
#define DENSE_RATIO 3

typedef struct {
    const hr_chunk *chunk;
    hr_evaluator *evaluator;
    hr_arena *scratch;
    hr_error *err;
} evaluation;

// How many of its first arguments must be flat.
static uint32_t flat_count_of(const hr_aggregate *aggregate) {
    if (aggregate->function->ignores_values) {
        return 0;
    }
    return aggregate->function->takes_encoded ? aggregate->required_count
                                              : aggregate->argument_count;
}

static bool is_of_numbers(const hr_expr *expr) {
    bool holds = hr_storage_has_key(hr_type_storage(expr->type));
    for (uint32_t i = 0; holds && i < expr->argument_count; i++) {
        holds = is_of_numbers(expr->arguments[i]);
    }
    return holds;
}

// The cost of computing an expression for all of a chunk's rows, and not only the selected ones.
typedef enum { COSTS_NOTHING, COSTS_LITTLE, COSTS_MUCH } cost;

static cost cost_of(const hr_expr *expr, bool must_be_flat, const hr_chunk *chunk) {
    if (expr->kind == HR_EXPR_COLUMN) {
        return !must_be_flat || chunk->columns[expr->column].encoding == HR_FLAT ? COSTS_NOTHING
                                                                                 : COSTS_LITTLE;
    }
    const bool reads_entries = expr->sole_column < HR_MANY_COLUMNS &&
                               chunk->columns[expr->sole_column].encoding == HR_DICTIONARY;
    return reads_entries || is_of_numbers(expr) ? COSTS_LITTLE : COSTS_MUCH;
}

static cost cost_of_plan(const hr_plan *plan, const hr_chunk *chunk) {
    unsigned seen = 0; // A bit for each cost.
    for (uint32_t i = 0; i < plan->aggregate.key_count; i++) {
        seen |= 1U << cost_of(plan->aggregate.keys[i], false, chunk);
    }
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        const hr_aggregate *aggregate = &plan->aggregate.aggregates[i];
        for (uint32_t at = 0; at < aggregate->argument_count; at++) {
            seen |= 1U << cost_of(aggregate->arguments[at], at < flat_count_of(aggregate), chunk);
        }
        if (aggregate->filter != NULL) {
            seen |= 1U << cost_of(aggregate->filter, true, chunk);
        }
    }
    return seen >> COSTS_MUCH ? COSTS_MUCH : seen >> COSTS_LITTLE ? COSTS_LITTLE : COSTS_NOTHING;
}

static hr_status evaluate_all(const evaluation *job, const hr_expr *const *expressions,
                              uint32_t count, uint32_t flat_count, const hr_vector **out) {
    hr_vector *vectors = hr_arena_alloc(job->scratch, count * sizeof *vectors, job->err);
    if (vectors == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        hr_vector *vector = &vectors[i];
        HR_TRY(hr_evaluate(job->evaluator, expressions[i], job->chunk, vector, job->err));
        if (i < flat_count && vector->encoding != HR_FLAT) {
            HR_TRY(hr_vector_flatten(vector, hr_rows_all(job->chunk->rows.count), job->scratch,
                                     vector, job->err));
        }
    }
    *out = vectors;
    return HR_OK;
}

static hr_status evaluate_plan(const hr_plan *plan, evaluation job, hr_group_input *out) {
    hr_aggregate_input *inputs =
        HR_NEW(job.scratch, hr_aggregate_input, plan->aggregate.aggregate_count, job.err);
    if (inputs == NULL) {
        return HR_NO_MEMORY;
    }
    out->aggregates = inputs;
    HR_TRY(evaluate_all(&job, plan->aggregate.keys, plan->aggregate.key_count, 0, &out->keys));
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        const hr_aggregate *aggregate = &plan->aggregate.aggregates[i];
        HR_TRY(evaluate_all(&job, aggregate->arguments, aggregate->argument_count,
                            flat_count_of(aggregate), &inputs[i].arguments));
        if (aggregate->filter != NULL) {
            HR_TRY(evaluate_all(&job, &aggregate->filter, 1, 1, &inputs[i].filter));
        }
    }
    return HR_OK;
}

hr_status hr_group_input_evaluate(const hr_plan *plan, const hr_chunk *chunk,
                                  hr_evaluator *evaluator, hr_arena *scratch, hr_group_input *out,
                                  hr_error *err) {
    out->rows = hr_rows_all(chunk->rows.count);
    return evaluate_plan(plan, (evaluation){chunk, evaluator, scratch, err}, out);
}

hr_status hr_group_input_evaluate_keys(const hr_plan *plan, const hr_chunk *chunk,
                                       hr_evaluator *evaluator, hr_arena *scratch,
                                       const hr_vector **out, hr_error *err) {
    const evaluation job = {chunk, evaluator, scratch, err};
    return evaluate_all(&job, plan->aggregate.keys, plan->aggregate.key_count, 0, out);
}

static bool suits_all_rows(const hr_plan *plan, const hr_chunk *chunk, bool has_failed) {
    const cost found = cost_of_plan(plan, chunk);
    return found == COSTS_NOTHING ||
           (found == COSTS_LITTLE && !has_failed &&
            (chunk->length - chunk->rows.count) * DENSE_RATIO <= chunk->length);
}

bool hr_group_input_try_whole(const hr_plan *plan, const hr_chunk *chunk, hr_evaluator *evaluator,
                              hr_arena *scratch, bool *has_failed, hr_group_input *out) {
    if (!suits_all_rows(plan, chunk, *has_failed)) {
        return false;
    }
    hr_chunk whole = *chunk;
    whole.rows = hr_rows_all(chunk->length);
    hr_error unheeded; // It may be about a row that is not selected.
    if (hr_group_input_evaluate(plan, &whole, evaluator, scratch, out, &unheeded) == HR_OK) {
        return true;
    }
    *has_failed = true;
    hr_evaluator_reset(evaluator);
    return false;
}

static bool takes_totals(const hr_plan *plan, const bool *is_key) {
    bool holds = true;
    for (uint32_t i = 0; holds && i < plan->aggregate.key_count; i++) {
        holds = !plan->aggregate.keys[i]->is_volatile;
    }
    for (uint32_t i = 0; holds && i < plan->aggregate.aggregate_count; i++) {
        const hr_aggregate *aggregate = &plan->aggregate.aggregates[i];
        const hr_expr *argument = aggregate->argument_count > 0 ? aggregate->arguments[0] : NULL;
        holds =
            aggregate->function->add_total != NULL && !aggregate->distinct &&
            aggregate->filter == NULL && aggregate->argument_count <= 1 &&
            (argument == NULL || (argument->kind == HR_EXPR_COLUMN && !is_key[argument->column]));
    }
    return holds;
}

const hr_column_uses *hr_group_input_find_uses(const hr_plan *plan, hr_arena *arena,
                                               hr_error *err) {
    const uint32_t column_count = plan->input->schema.field_count;
    hr_column_uses *uses = HR_NEW(arena, hr_column_uses, 1, err);
    bool *is_key = HR_NEW(arena, bool, column_count, err);
    bool *columns = HR_NEW(arena, bool, column_count, err); // At first, those that may not narrow.
    if (uses == NULL || is_key == NULL || columns == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < plan->aggregate.key_count; i++) {
        hr_expr_mark_columns(plan->aggregate.keys[i], is_key);
    }
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        const hr_aggregate *aggregate = &plan->aggregate.aggregates[i];
        for (uint32_t at = 0; at < aggregate->argument_count; at++) {
            if (!aggregate->function->takes_narrow || aggregate->distinct ||
                aggregate->arguments[at]->kind != HR_EXPR_COLUMN) {
                hr_expr_mark_columns(aggregate->arguments[at], columns);
            }
        }
        if (aggregate->filter != NULL) {
            hr_expr_mark_columns(aggregate->filter, columns);
        }
    }
    for (uint32_t i = 0; i < column_count; i++) {
        columns[i] = !columns[i] && !is_key[i];
    }
    *uses = (hr_column_uses){is_key, columns, takes_totals(plan, is_key)};
    return uses;
}

bool hr_aggregate_input_mask(hr_aggregate_input input, uint32_t argument_count, hr_rows rows,
                             hr_mask *keep) {
    bool drops = input.filter != NULL;
    for (uint32_t i = 0; i < argument_count; i++) {
        drops = drops || input.arguments[i].validity != NULL;
    }
    if (!drops) {
        return false;
    }
    const uint32_t length = hr_rows_at(rows, rows.count - 1) + 1;
    if (input.filter != NULL) {
        hr_mask_from_bytes(keep, input.filter->data, length);
        hr_mask_keep_valid(keep, input.filter, length);
    } else {
        hr_mask_from_rows(keep, hr_rows_all(length));
    }
    for (uint32_t i = 0; i < argument_count; i++) {
        hr_mask_keep_valid(keep, &input.arguments[i], length);
    }
    return true;
}
