// snapshot.h: makes a listing show each table that it meets as of one commit.
//
// Take it, which runs the listing as often as need be; ask which of the files count; release it.
// A listing may cover a table, a part of one or several. Which they are shows only as it goes, so
// it reports each name that it meets, and starts again when that reveals a table.
// For one thread at a time, which blocks.
#pragma once

#include "ledger/read_view.h"
#include "ledger/settings.h"

typedef struct {
    hr_s3 *s3; // NULL on a disk.
    const hr_activity *activity;
    hr_read_view *view; // Or NULL.
    hr_arena *arena;    // Retired files are kept, on a disk, until this is released.

    hr_arena scratch;
    hr_buffer tables;
    hr_buffer hidden_runs;
    hr_buffer hidden_paths;
    uint32_t listing_count;
    bool has_looked_up; // For a table above the listing's start.
    bool is_stale;
} hr_snapshot;

// Borrows all.
hr_snapshot hr_snapshot_make(hr_s3 *s3, const hr_activity *activity, hr_read_view *view,
                             hr_arena *arena);
void hr_snapshot_release(hr_snapshot *snapshot);

// Lists from nothing, and calls hr_snapshot_meet as it goes.
typedef hr_status hr_listing_function(void *context, hr_error *err);
HR_MUST_USE hr_status hr_snapshot_take(hr_snapshot *snapshot, hr_listing_function *list,
                                       void *context, hr_error *err);

// `path` is that of any file or folder that is met, hidden or not, or the URL of any object. Its
// first `start_size` bytes are the folder where the listing started, with its slash. A failure
// must end the listing, and be passed on.
HR_MUST_USE hr_status hr_snapshot_meet(hr_snapshot *snapshot, const char *path, size_t start_size,
                                       hr_error *err);

// Whether a file that the last listing found belongs to its table, or to none.
bool hr_snapshot_has(const hr_snapshot *snapshot, const char *path);

// Those of the table, if the listing started in one and met no other; or NULL. They live in the
// snapshot's arena.
const hr_table_settings *hr_snapshot_settings(const hr_snapshot *snapshot);
