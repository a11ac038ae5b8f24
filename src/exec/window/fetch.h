// fetch.h: the values of one column at up to HR_CHUNK_ROWS positions of a page list.
#pragma once

#include "exec/window/page_list.h"
#include "vector/builder.h"

// Appends them. A negative position gets some value of the page `near`.
HR_MUST_USE hr_status hr_fetch_append(hr_page_reader *reader, const hr_page *near, uint32_t column,
                                      const int64_t *positions, uint32_t count, hr_builder *builder,
                                      hr_error *err);
// The same values as a vector. It borrows from `builder`, or, if they all lie on `near` and that is
// in memory or pinned, from the page and `arena`.
HR_MUST_USE hr_status hr_fetch_any(hr_page_reader *reader, const hr_page *near, uint32_t column,
                                   const int64_t *positions, uint32_t count, hr_builder *builder,
                                   hr_arena *arena, hr_vector *out, hr_error *err);
// The same, with null for a negative position.
HR_MUST_USE hr_status hr_fetch(hr_page_reader *reader, uint32_t column, const hr_type *type,
                               const int64_t *positions, uint32_t count, hr_builder *builder,
                               hr_arena *arena, hr_vector *out, hr_error *err);

// Replaces the values that were not found with `defaults`, or with nulls if that is NULL.
HR_MUST_USE hr_status hr_fill_missing(const hr_type *type, const uint8_t *found,
                                      const hr_vector *defaults, hr_arena *arena, hr_vector *values,
                                      hr_error *err);
