// sweep.h: deletes the disk columns of files that have been deleted or changed.
#pragma once

#include "io/io.h"
#include "load/store.h"

// All the files that a path names now.
typedef struct {
    const char *path;
    hr_file_id *versions;
    size_t count;
} hr_listed_files;

// A local file is looked for. An object is known to be gone only if it lay under `listed`, which
// may be NULL, and whose versions this sorts. Blocks, for a read of each entry.
HR_MUST_USE hr_status hr_disk_columns_sweep(const hr_store *store, const hr_listed_files *listed,
                                            hr_activity *activity, hr_error *err);
