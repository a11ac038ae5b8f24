// sample.h: samples of the columns of a table of files.
#pragma once

#include "provider/provider.h"
#include "table/table.h"

// As the `sample` method of a provider.
HR_MUST_USE hr_status hr_table_sample(const hr_table *table, const hr_sampler *sampler,
                                      uint32_t column, hr_column_sample *out, hr_error *err);

// Estimates a table's distinct values of an expression, from its `count` values for the rows of a
// sample. 0 if there is no memory.
uint64_t hr_sample_count_computed(const hr_vector *values, uint32_t count, uint64_t table_rows,
                                  hr_arena *scratch);
