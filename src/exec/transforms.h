// transforms.h: the operators that work a chunk at a time.
#pragma once

#include "exec/operator.h"

// For a FILTER or PROJECT plan. Borrows its arguments. On success the caller owns *out.
HR_MUST_USE hr_status hr_transform_open(const hr_exec_context *context, const hr_plan *plan,
                                        hr_transform **out, hr_error *err);
