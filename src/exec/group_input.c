#include "exec/group_input.h"

#include <string.h>

#include "exec/aggregate_function.h"

typedef struct {
    const hr_chunk *chunk;
    bool in_place; // The chunk's own vectors serve, under its selection.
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

static bool are_columns(const hr_expr *const *expressions, uint32_t count, uint32_t flat_count,
                        const hr_chunk *chunk) {
    for (uint32_t i = 0; i < count; i++) {
        if (expressions[i]->kind != HR_EXPR_COLUMN ||
            (i < flat_count && chunk->columns[expressions[i]->column].encoding != HR_FLAT)) {
            return false;
        }
    }
    return true;
}

static bool needs_no_evaluation(const hr_plan *plan, const hr_chunk *chunk) {
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        const hr_aggregate *aggregate = &plan->aggregate.aggregates[i];
        if (aggregate->filter != NULL ||
            !are_columns(aggregate->arguments, aggregate->argument_count, flat_count_of(aggregate),
                         chunk)) {
            return false;
        }
    }
    return are_columns(plan->aggregate.keys, plan->aggregate.key_count, 0, chunk);
}

static hr_status evaluate_all(const evaluation *job, const hr_expr *const *expressions,
                              uint32_t count, uint32_t flat_count, const hr_vector **out) {
    hr_vector *vectors = hr_arena_alloc(job->scratch, count * sizeof *vectors, job->err);
    if (vectors == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        hr_vector *vector = &vectors[i];
        if (job->in_place) {
            *vector = job->chunk->columns[expressions[i]->column];
            continue;
        }
        HR_TRY(hr_evaluate(job->evaluator, expressions[i], job->chunk, vector, job->err));
        if (i < flat_count && vector->encoding != HR_FLAT) {
            HR_TRY(hr_vector_flatten(vector, hr_rows_all(job->chunk->rows.count), job->scratch,
                                     vector, job->err));
        }
    }
    *out = vectors;
    return HR_OK;
}

hr_status hr_group_input_evaluate(const hr_plan *plan, const hr_chunk *chunk,
                                  hr_evaluator *evaluator, hr_arena *scratch, hr_group_input *out,
                                  hr_error *err) {
    const evaluation job = {chunk, needs_no_evaluation(plan, chunk), evaluator, scratch, err};
    hr_aggregate_input *inputs =
        HR_NEW(scratch, hr_aggregate_input, plan->aggregate.aggregate_count, err);
    if (inputs == NULL) {
        return HR_NO_MEMORY;
    }
    out->aggregates = inputs;
    out->rows = job.in_place ? chunk->rows : hr_rows_all(chunk->rows.count);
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

// Clears keep[row] where `vector` is null, eight rows at a time.
static void drop_nulls(const hr_vector *vector, uint32_t length, uint8_t *keep) {
    if (vector->encoding == HR_CONSTANT) {
        if (!hr_vector_is_valid(vector, 0)) {
            memset(keep, 0, length);
        }
        return;
    }
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (size_t byte = 0; byte < hr_bits_size(length); byte++) {
        const uint64_t own_bits = (vector->validity[byte] * ones) & UINT64_C(0x8040201008040201);
        uint64_t flags = 0;
        memcpy(&flags, keep + 8 * byte, sizeof flags);
        flags &= (own_bits + 0x7F * ones) >> 7;
        memcpy(keep + 8 * byte, &flags, sizeof flags);
    }
}

hr_status hr_aggregate_input_mask(hr_aggregate_input input, uint32_t argument_count, hr_rows rows,
                                  hr_arena *scratch, const uint8_t **keep, hr_error *err) {
    bool has_nulls = false;
    for (uint32_t i = 0; i < argument_count; i++) {
        has_nulls = has_nulls || input.arguments[i].validity != NULL;
    }
    *keep = input.filter != NULL ? input.filter->data : NULL;
    if (!has_nulls && (input.filter == NULL || input.filter->validity == NULL)) {
        return HR_OK;
    }
    const uint32_t length = hr_rows_at(rows, rows.count - 1) + 1;
    uint8_t *flags = hr_arena_alloc(scratch, hr_align_up(length, 8), err);
    if (flags == NULL) {
        return HR_NO_MEMORY;
    }
    memset(flags, 1, hr_align_up(length, 8));
    if (input.filter != NULL) {
        memcpy(flags, input.filter->data, length);
        if (input.filter->validity != NULL) {
            drop_nulls(input.filter, length, flags);
        }
    }
    for (uint32_t i = 0; i < argument_count; i++) {
        if (input.arguments[i].validity != NULL) {
            drop_nulls(&input.arguments[i], length, flags);
        }
    }
    *keep = flags;
    return HR_OK;
}
