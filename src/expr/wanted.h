// wanted.h: the few values that a filter lets a column have, as in `id = 7` or `name IN (...)`.
// A Bloom filter or a dictionary can be asked for those. Nothing here allocates or fails.
#pragma once

#include "expr/expr.h"

#define HR_WANTED_VALUES_MAX 64

typedef struct hr_wanted_values {
    uint32_t count;
    union {
        hr_i128 number;
        hr_bytes bytes; // Borrowed from the filter.
    } values[HR_WANTED_VALUES_MAX];
} hr_wanted_values;

// Returns true only if `condition` is true for no row in which `column` is null or has a value
// other than those in *out. That is known only of integer storages and of bytes.
bool hr_find_wanted_values(const hr_expr *condition, uint32_t column, hr_wanted_values *out);
