// condition.h: what the planner can tell about a condition from its shape.
#pragma once

#include "sql/logical.h"

// Whether `expr` is a call of the function or operator that hr_expr_call knows by `name`.
bool hr_condition_calls(const hr_expr *expr, const char *name);
// Something that is true of just the same rows, though it may be false where `condition` is null.
const hr_expr *hr_condition_simplify(const hr_expr *condition);
// Whether it is a = b or a IS NOT DISTINCT FROM b. If so, *pair has the two, in no set order.
bool hr_condition_is_equality(const hr_expr *condition, hr_join_key *pair);
// The column, if all it does is compare one with constants, which cannot fail; else HR_NO_COLUMN.
uint32_t hr_condition_bounded_column(const hr_expr *condition);
// If so, it may be computed for rows that a condition or a join would have kept from it.
bool hr_condition_cannot_fail(const hr_expr *expr);
// The sides, as last marked, for which it cannot be true if all their columns are null.
unsigned hr_condition_rejects_nulls(const hr_logical *logical, const hr_expr *condition);

// Casts the two values of an equality to one type, and sets *is_usable if they have one. A value
// that does not fit it is an error if `nulls_count`, and otherwise matches nothing.
HR_MUST_USE hr_status hr_join_key_unify(hr_logical *logical, hr_join_key *key, bool nulls_count,
                                        bool *is_usable);

// Values that are equal may still differ, as 0.0 and -0.0 do, or 1 day and 24 hours. Then a
// condition on one says nothing of the other.
bool hr_equal_means_identical(const hr_type *type);

static inline hr_join_key hr_join_key_swapped(hr_join_key key) {
    return (hr_join_key){.probe = key.build, .build = key.probe, .nulls_match = key.nulls_match};
}
