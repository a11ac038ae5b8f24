// compact.h: merges the small files of each of a table's folders, and drops the days that are past
// its retention. Each folder is a commit of its own, so little room is needed, and a conflict or a
// crash undoes little.
#pragma once

#include "ingest/commit/intake.h"

typedef struct {
    uint64_t retired_files;
    uint64_t files; // That it wrote.
    uint64_t written_bytes;
    uint64_t expired_rows;
    uint64_t repeated_rows;
} hr_compaction_counts;

// Unless it `is_thorough`, no file is rewritten only for its schema, its order or its key. Adds to
// *counts what it commits, also if it then fails.
HR_MUST_USE hr_status hr_compact(hr_intake *intake, bool is_thorough, hr_compaction_counts *counts,
                                 hr_error *err);
