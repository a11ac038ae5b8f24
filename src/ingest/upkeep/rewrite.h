// rewrite.h: one commit that replaces some of a table's files, as compaction and DELETE make them.
// Begin, replace and retire any files, commit, end.
#pragma once

#include "ingest/commit/reading.h"
#include "ingest/commit/staging.h"

// The files of one folder, which are neighbours in a file set.
typedef struct {
    const char *name; // "" for the table's own.
    uint32_t first;
    uint32_t end;
} hr_folder_span;

// Refreshes the intake's ledger and shape. Fails unless ingest has made a table there.
HR_MUST_USE hr_status hr_upkeep_refresh(hr_intake *intake, hr_error *err);

// As hr_file_set_list, and finds the folders, of which *folders has one more with no name. Fails
// for a layout that ingest does not make, since its files could not be put back.
HR_MUST_USE hr_status hr_upkeep_list(hr_intake *intake, hr_read_view *view, const char *folder,
                                     hr_arena *arena, hr_file_set *files,
                                     const hr_folder_span **folders, hr_error *err);

// Must not be moved.
typedef struct {
    hr_intake *intake;
    hr_arena arena;
    hr_staged staged;
    hr_buffer retired; // Of pointers to paths within the table.
    hr_buffer copies;  // Of the hr_disk_entry from which those of each in the disk cache derive.
    uint64_t retired_rows;

    hr_table_settings rules; // As they were at the start.
    hr_schema schema;        // Joins those of the new files.
    bool has_strangers;      // Another program wrote some of the retired files.
    bool sets_schema;        // The table is to store its columns as the new files do.
    bool ends_untidiness;    // All files now keep `rules`.
} hr_rewrite;

// End it whatever the result.
HR_MUST_USE hr_status hr_rewrite_begin(hr_intake *intake, hr_rewrite *out, hr_error *err);
// Each file of the set for which `kept` is false.
HR_MUST_USE hr_status hr_rewrite_retire(hr_rewrite *rewrite, const hr_file_set *files,
                                        const bool *kept, hr_error *err);
// Writes the feed's rows into `folder`, in the table's order, and closes it. With `guesses`, it
// chooses anew which strings get a dictionary.
HR_MUST_USE hr_status hr_rewrite_add(hr_rewrite *rewrite, const char *folder, hr_feed *feed,
                                     bool guesses, hr_error *err);
// Also stores the settings that the command gave. Fails with HR_BUSY, and changes nothing, if
// another commit has retired one of the files.
HR_MUST_USE hr_status hr_rewrite_commit(hr_rewrite *rewrite, hr_error *err);
void hr_rewrite_end(hr_rewrite *rewrite);

// Whether a failure was a conflict with another writer, and is worth a further try. It then waits
// for a moment, so that two writers do not keep getting in each other's way.
bool hr_upkeep_should_retry(hr_intake *intake, hr_status status, uint32_t *try_count);
