// warm.h: writes the disk columns of a table ahead of the queries that will read them.
#pragma once

#include "api/front_end.h"

typedef struct {
    uint64_t file_count;
    uint64_t passed_file_count; // These have no disk columns.
    uint64_t column_count;      // Of all the files together.
    uint64_t written_count;     // Those that were not there yet.
    uint64_t size_bytes;
} hr_warmth;

// Packs the columns of the files under `path` into the disk cache. `columns` has their names,
// parted by commas, or is NULL for all.
HR_MUST_USE hr_status hr_engine_warm(hr_engine *engine, const char *path, const char *columns,
                                     hr_warmth *out, hr_error *err);
