// builder.h: collects rows of many vectors into one that it owns. For one thread at a time.
#pragma once

#include "vector/vector.h"

typedef struct hr_builder hr_builder;
typedef struct hr_workers hr_workers;

// Borrows `memory`, but not `type`. On success the caller owns *out.
HR_MUST_USE hr_status hr_builder_open(hr_memory *memory, const hr_type *type, hr_builder **out,
                                      hr_error *err);
// Accepts NULL.
void hr_builder_close(hr_builder *builder);
// Opens one in the arena's memory, which is closed when the arena is reset or released.
HR_MUST_USE hr_status hr_builder_open_in(hr_arena *arena, const hr_type *type, hr_builder **out,
                                         hr_error *err);

// Copies values of any encoding, with their bytes and children. After a failure the builder may
// only be reset or closed.
HR_MUST_USE hr_status hr_builder_append(hr_builder *builder, const hr_vector *vector, hr_rows rows,
                                        hr_error *err);
HR_MUST_USE hr_status hr_builder_append_nulls(hr_builder *builder, uint32_t count, hr_error *err);

typedef struct {
    hr_builder *from;
    uint32_t first_row;
    uint32_t row_count;
} hr_builder_stretch;

// Appends rows of other builders of the same type and memory, which may then only be closed: it
// takes over their strings. Rows without children are copied on `workers`, unless that is NULL.
HR_MUST_USE hr_status hr_builder_splice(hr_builder *builder, const hr_builder_stretch *stretches,
                                        size_t count, hr_workers *workers, hr_error *err);

// Flat at every depth. Lent until the builder next changes.
const hr_vector *hr_builder_vector(hr_builder *builder);
// The memory held, which a reset keeps for reuse.
size_t hr_builder_size_bytes(const hr_builder *builder);
void hr_builder_reset(hr_builder *builder);
