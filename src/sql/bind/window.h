// window.h: OVER, and the WINDOW clause.
#pragma once

#include "sql/bind/scope.h"

const hr_expr *hr_bind_window_call(const hr_place *place, const hr_ast *node);
// Checks the names in a WINDOW clause.
HR_MUST_USE hr_status hr_bind_check_windows(hr_binder *binder, const hr_ast *windows);
// Binds PARTITION BY and ORDER BY.
HR_MUST_USE hr_status hr_bind_over(const hr_place *inside, const hr_ast_window *from,
                                   hr_window *out);
// A window with no calls yet.
hr_node *hr_bind_window_node(hr_binder *binder, hr_window over, hr_node *input, int32_t position);
// A window whose one column is row_number().
hr_node *hr_bind_row_numbers(hr_binder *binder, hr_window over, hr_node *input, int32_t position);
