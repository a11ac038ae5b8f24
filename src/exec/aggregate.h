// aggregate.h: the aggregate functions, as the planner sees them.
#pragma once

#include "expr/expr.h"

typedef struct hr_aggregate_function hr_aggregate_function;

typedef struct {
    const char *name;
    const hr_aggregate_function *function;
    const hr_expr *const *arguments; // Over the input's columns. count(*) has none.
    uint32_t argument_count;
    const hr_expr *filter; // FILTER (WHERE ...), or NULL.
    bool distinct;
    const hr_type *type; // Of the result.
    int32_t position;
} hr_aggregate;

// Takes a lower-case name.
bool hr_aggregate_exists(const char *name);
// For suggestions: each name in turn, then NULL.
const char *hr_aggregate_name_at(size_t index);

// Given all the other members, sets `function` and `type`, and casts the arguments as needed.
HR_MUST_USE hr_status hr_aggregate_bind(hr_expr_builder *builder, hr_aggregate *aggregate);
