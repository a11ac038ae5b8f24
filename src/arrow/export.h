// export.h: hands results over through Arrow's C data interface, as a struct of the columns.
//
// What is exported comes from malloc, outside the budget, and borrows nothing: its consumer may
// keep it after the engine is gone, and release it on any thread. On failure out->release is NULL.
#pragma once

#include "arrow/abi.h"
#include "vector/vector.h"

HR_MUST_USE hr_status hr_export_schema(const hr_schema *schema, struct ArrowSchema *out,
                                       hr_error *err);

// Joins chunks into arrays: append, take, and so on. For one thread at a time. After a failure it
// may only be closed.
typedef struct hr_exporter hr_exporter;

// Borrows both. `memory` holds the dictionaries. On success the caller owns *out.
HR_MUST_USE hr_status hr_exporter_open(hr_memory *memory, const hr_schema *schema,
                                       hr_exporter **out, hr_error *err);
// Accepts NULL.
void hr_exporter_close(hr_exporter *exporter);

// Adds the selected rows from *position on, and moves *position past those added. It stops short
// where they are too large for one array, or too many for the type's codes, offsets or run ends:
// then take the array, which is not empty, and call again.
HR_MUST_USE hr_status hr_exporter_append(hr_exporter *exporter, const hr_chunk *chunk,
                                         uint32_t *position, hr_error *err);

// The rows added since the last take.
uint64_t hr_exporter_length(const hr_exporter *exporter);

// Whether another chunk would make those rows too many for one array. Consumers pay for each array,
// so arrays double in length up to a limit. They start short, so that the first rows come soon.
bool hr_exporter_is_full(const hr_exporter *exporter);

// Hands those rows over.
HR_MUST_USE hr_status hr_exporter_take(hr_exporter *exporter, struct ArrowArray *out,
                                       hr_error *err);
