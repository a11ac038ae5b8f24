// export.h: hands results over through Arrow's C data interface, as a struct of the columns.
//
// What is exported comes from malloc, outside the budget, and borrows nothing: its consumer may
// keep it after the engine is gone, and release it on any thread. On failure out->release is NULL.
#pragma once

#include "vector/arrow_abi.h"
#include "vector/vector.h"

HR_MUST_USE hr_status hr_export_schema(const hr_schema *schema, struct ArrowSchema *out,
                                       hr_error *err);

// Exports the selected rows. `scratch` is used only during the call.
HR_MUST_USE hr_status hr_export_chunk(hr_memory *scratch, const hr_schema *schema,
                                      const hr_chunk *chunk, struct ArrowArray *out, hr_error *err);

// The same for the selected rows from *position on, which it moves past those exported: at least
// one, if any are left, and all of them unless they are too many for the type's codes, offsets or
// run ends, or too large for `scratch`. Call it until *position is the count of selected rows.
HR_MUST_USE hr_status hr_export_rows(hr_memory *scratch, const hr_schema *schema,
                                     const hr_chunk *chunk, uint32_t *position,
                                     struct ArrowArray *out, hr_error *err);
