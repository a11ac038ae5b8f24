// gap.h: conditions that bound how far one column lies beyond another, for operators that can act
// on them.
#pragma once

#include "expr/expr.h"

// Says that later - earlier <= steps, of the values as they are stored.
typedef struct {
    const hr_expr *later; // Both are columns. `steps` is right only if they are of one type.
    const hr_expr *earlier;
    int64_t steps;
} hr_gap;

// Whether `condition` is `later - earlier < constant` or `later < earlier + constant`, perhaps with
// <= or with its sides exchanged, for a constant of fixed length. `builder` is the one that made
// it.
bool hr_expr_gap(const hr_expr_builder *builder, const hr_expr *condition, hr_gap *out);
