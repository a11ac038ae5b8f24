// bounds.h: judges a filter from what is known about its columns, without seeing the rows.
// Pure functions: they allocate nothing, and any thread may call them.
#pragma once

#include "expr/expr.h"

// What some rows of one column hold. Zero says that nothing is known.
typedef struct {
    bool known;     // When false, the other members are ignored.
    bool has_null;  // Some row may be null.
    bool has_nan;   // Some row may be NaN.
    bool has_value; // Some row may be neither.
    // Each points at one value in the column's storage (an hr_bytes for strings), or is NULL if
    // unknown. They enclose the values that are neither null nor NaN, and need not be tight.
    const void *min;
    const void *max;
} hr_bounds;

// False only if `condition` is true for no row within the bounds. `columns` has an entry for each
// column of the chunks that `condition` is evaluated on.
bool hr_bounds_may_match(const hr_expr *condition, const hr_bounds *columns);

// If `condition` compares a value with constants, and is false for no row within the bounds: that
// value. The condition then only asks that it not be null. Otherwise NULL.
const hr_expr *hr_bounds_moot_comparison(const hr_expr *condition, const hr_bounds *columns);
