// fields.h: decodes the Field flatbuffers of a schema into types. For schema.c.
#pragma once

#include "ipc/flat_reader.h"
#include "vector/type.h"

// *out lives in `arena`, and borrows nothing.
HR_MUST_USE hr_status hr_ipc_fields_decode(const hr_flat_vector *tables, hr_arena *arena,
                                           hr_schema *out, hr_error *err);
