// rows.h: a small table that is filled row by row, and then read as a provider. Its columns are
// strings and 64-bit integers, without nulls.
#pragma once

#include "provider/provider.h"

typedef union {
    const char *text;
    int64_t number;
} hr_cell;

// Borrows `schema`. The table lives in `arena`. NULL on failure.
HR_MUST_USE hr_provider *hr_rows_provider_make(hr_arena *arena, const hr_schema *schema,
                                               hr_error *err);
// `row` has a cell for each column. Its texts are copied.
HR_MUST_USE hr_status hr_rows_provider_add(hr_provider *provider, const hr_cell *row,
                                           hr_error *err);
