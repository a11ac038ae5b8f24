// generate.h: the sample data of `headrace gen`.
#pragma once

#include "api/front_end.h"

// Writes one Arrow IPC file of sample events, the same for the same arguments. `day` counts from
// 1970.
HR_MUST_USE hr_status hr_generate_events(uint64_t rows, int32_t day, uint32_t part,
                                         hr_write_function *write, void *context, hr_error *err);
