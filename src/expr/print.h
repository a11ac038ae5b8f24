// print.h: a call as SQL, for errors. hr_expr_print, in expr.h, does the same for EXPLAIN.
#pragma once

#include "expr/expr.h"

// Appends a call or cast, with the value in `row` of `operands` in the place of each operand.
void hr_print_call(const hr_expr *expr, const hr_vector *operands, uint32_t row, hr_buffer *out);
