// input.h: the keys, arguments and filters of an AGGREGATE plan, over one chunk.
#pragma once

#include "expr/evaluator.h"
#include "expr/mask.h"
#include "plan/plan.h"

typedef struct {
    const hr_vector *arguments; // Flat, as far as the function needs.
    const hr_vector *filter;    // Flat, or NULL.
} hr_aggregate_input;

// All the vectors have the same row numbers.
typedef struct {
    const hr_vector *keys;
    const hr_aggregate_input *aggregates;
    hr_rows rows;
} hr_group_input;

// Computes the chunk's selected rows, and numbers them from 0. *out lives in `scratch` and the
// evaluator, and borrows from the chunk.
HR_MUST_USE hr_status hr_group_input_evaluate(const hr_plan *plan, const hr_chunk *chunk,
                                              hr_evaluator *evaluator, hr_arena *scratch,
                                              hr_group_input *out, hr_error *err);
// The same for all of the chunk's rows, if that is cheaper than gathering as many as are selected.
// False if it is not, or if it fails, which sets *has_failed and resets the evaluator.
bool hr_group_input_try_whole(const hr_plan *plan, const hr_chunk *chunk, hr_evaluator *evaluator,
                              hr_arena *scratch, bool *has_failed, hr_group_input *out);
// As hr_group_input_evaluate, for the keys alone.
HR_MUST_USE hr_status hr_group_input_evaluate_keys(const hr_plan *plan, const hr_chunk *chunk,
                                                   hr_evaluator *evaluator, hr_arena *scratch,
                                                   const hr_vector **out, hr_error *err);

// Sets *keep to the rows that pass the filter and in which none of the first `argument_count`
// arguments is null, up to the last of `rows`, which ascend. False, if no row can be left out.
bool hr_aggregate_input_mask(hr_aggregate_input input, uint32_t argument_count, hr_rows rows,
                             hr_mask *keep);

// What the plan does with the columns of its input. It lives in `arena`. NULL with `err` filled on
// failure.
const hr_column_uses *hr_group_input_find_uses(const hr_plan *plan, hr_arena *arena, hr_error *err);
