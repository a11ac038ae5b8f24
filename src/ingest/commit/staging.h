// staging.h: turns feeds into the staged files of the ledger's run.
#pragma once

#include "ingest/commit/intake.h"

// A whole file that is no part of any commit, and can be read until its arena is released.
typedef struct {
    const char *folder;
    const char *path;
    uint64_t row_count;
} hr_held_file;

// What some feeds have given. Start with hr_staged_make. All but the buffers lives in `arena`.
typedef struct {
    hr_arena *arena;
    hr_buffer files; // Of hr_pending_file; or of hr_held_file.
    size_t file_count;
    uint64_t size_bytes;
    uint64_t rows;
    bool has_null_day;

    // These three are of the last feed.
    const hr_schema *schema; // As it turned out.
    hr_schema stored;        // As its files have it. It has no fields if there are none.
    uint64_t feed_rows;      // Those that were passed over included.
} hr_staged;

static inline hr_staged hr_staged_make(hr_arena *arena) {
    return (hr_staged){.arena = arena, .files = hr_buffer_make(arena->memory)};
}

typedef struct {
    const char *name;               // For messages.
    const hr_table_settings *rules; // Strings are stored as in its schema, for as long as they fit.
    // Where all rows go. If it is NULL they are new: they are checked against the table's shape,
    // and go to the folders of their days.
    const char *folder;
    uint64_t skipped_rows; // At the feed's start.
    bool holds;            // The files are held, in the feed's order, and not staged.
} hr_staging;

// Rewinds the feed if it asks. Fails before it writes if new rows do not fit the table. Adds to
// *out.
HR_MUST_USE hr_status hr_stage_feed(hr_intake *intake, hr_feed *feed, const hr_staging *how,
                                    hr_staged *out, hr_error *err);
