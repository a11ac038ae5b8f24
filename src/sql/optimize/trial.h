// trial.h: computes expressions on a table's sample, for the estimates of cardinality.h.
#pragma once

#include "expr/mask.h"
#include "sql/logical.h"

#define HR_TRIAL_COLUMNS_MAX 16 // In one expression.

// An expression, and the samples of the columns that it reads, as a chunk.
typedef struct {
    hr_logical *logical;
    hr_expr_builder builder;
    hr_vector vectors[HR_TRIAL_COLUMNS_MAX];
    uint32_t columns[HR_TRIAL_COLUMNS_MAX];
    uint32_t column_count;
    uint32_t row_count; // Of every sample so far, in this expression or an earlier one.
    bool is_spread;
} hr_trial;

// Of a scanned column. Has no rows if there is none.
hr_column_sample hr_trial_sample(hr_logical *logical, uint32_t column);

// Its failures only mean that nothing is learned, and go to *ignored.
hr_trial hr_trial_start(hr_logical *logical, hr_arena *arena, hr_error *ignored);

// False if the condition cannot be computed for the sample.
bool hr_trial_test(hr_trial *t, const hr_expr *condition, hr_mask *hits);

// The scan that gives all the columns that `expr` reads; or NULL.
const hr_node *hr_trial_find_scan(const hr_logical *logical, const hr_expr *expr);

// The distinct values of an expression in its whole table; or 0, if the sample does not tell.
double hr_trial_count_values(hr_logical *logical, const hr_expr *expr);
