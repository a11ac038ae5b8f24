// inspect.h: describes the files under a path for a person, from their metadata alone.
#pragma once

#include "load/store.h"
#include "memory/buffer.h"

// Appends the schema, rows, batches, bytes per column and codecs. Blocks, so not for a worker.
HR_MUST_USE hr_status hr_inspect_path(const hr_store *store, const char *path, hr_buffer *out,
                                      hr_error *err);
