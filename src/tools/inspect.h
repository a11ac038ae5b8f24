// inspect.h: what `headrace inspect` reports.
#pragma once

#include "api/front_end.h"

// Describes the files under `path`: schema, rows, batches, bytes per column, codec.
HR_MUST_USE hr_status hr_engine_inspect(hr_engine *engine, const char *path,
                                        hr_write_function *write, void *context, hr_error *err);
