// arithmetic.h: the operators, whose numeric and temporal halves are in two files.
#pragma once

#include "expr/function.h"

// An operator's variant.
typedef enum {
    HR_ADD,
    HR_SUBTRACT,
    HR_MULTIPLY,
    HR_DIVIDE,
    HR_DIVIDE_WHOLE,
    HR_REMAINDER,
} hr_arithmetic;

// For an operator with a date, time, timestamp, duration or interval among its arguments.
const hr_expr *hr_bind_temporal_arithmetic(hr_site *site);

// The decimal of 128 bits, with a scale that is not negative, in which an exact number is computed.
const hr_type *hr_arithmetic_decimal(hr_site *site, const hr_type *exact);
