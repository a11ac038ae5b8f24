// range.h: conditions that compare one value with constants, for operators that can act on them.
#pragma once

#include "expr/expr.h"
#include "expr/key.h"

// The keys of its first argument for which `condition` is true; or NULL for any other condition.
const hr_key_range *hr_expr_range(const hr_expr *condition);
