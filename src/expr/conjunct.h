// conjunct.h: the conditions of which a filter is the AND, for a caller that tests some of them
// itself. A row passes the filter exactly when each of them is true.
#pragma once

#include "expr/evaluator.h"

uint32_t hr_conjunct_count(const hr_expr *filter);
// They come in the order in which to try them, since one may guard the next.
const hr_expr *hr_conjunct_at(const hr_expr *filter, uint32_t index);

// If the conjunct only asks whether the key of a column is in a range: that range, and *column.
// Otherwise NULL. Such a test cannot fail, so it may be made before its turn.
const hr_key_range *hr_conjunct_range(const hr_expr *conjunct, uint32_t *column);

// Keeps those of the chunk's rows in `mask` for which the conjunct is true.
HR_MUST_USE hr_status hr_conjunct_apply(hr_evaluator *evaluator, const hr_expr *conjunct,
                                        const hr_chunk *chunk, hr_mask *mask, hr_error *err);
