// column.h: one column of a join's build rows, in one piece.
#pragma once

#include "vector/builder.h"

typedef struct {
    hr_vector padded; // Its first row, HR_JOIN_NO_ROW, is null.
    hr_vector plain;  // The same, but that row is meaningless, so there may be no validity at all.
    hr_builder *builder;   // Holds the flat values; or NULL, once nothing needs them.
    hr_arena arena;        // Holds the codes and their dictionary.
    bool has_long_strings; // A chunk of its rows may weigh much more than the column does.
} hr_join_column;

// Starts a column with its row of nulls; the caller appends the rest to `builder`. Release the
// column even after a failure.
HR_MUST_USE hr_status hr_join_column_open(hr_join_column *column, hr_memory *memory,
                                          const hr_type *type, hr_error *err);
// Ends the appending, and sets the two vectors, which are flat.
void hr_join_column_seal(hr_join_column *column);
// Gives a column of few distinct strings a dictionary, so that later operators work once for each.
// The flat values are then freed, unless `keeps_flat`. `workers` may help, or be NULL.
HR_MUST_USE hr_status hr_join_column_encode(hr_join_column *column, bool keeps_flat,
                                            hr_workers *workers, hr_error *err);
// Accepts a zeroed column.
void hr_join_column_release(hr_join_column *column);
