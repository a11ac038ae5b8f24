// settings.h: what a table remembers of itself, so that commands need not repeat it.
//
// A commit that changes any of it marks all of it anew, under its own number.
#pragma once

#include "ledger/format.h"
#include "ledger/location.h"
#include "vector/type.h"

#define HR_SETTINGS_FOLDER "settings" // Within the ledger.
#define HR_LEDGER_SETTINGS HR_LEDGER_FOLDER "/" HR_SETTINGS_FOLDER

// Columns are named as the user gave them, and each text may be NULL.
typedef struct {
    const char *time;     // The column that gave the latest rows their day= folders.
    const char *sort;     // As --sort takes it.
    const char *unique;   // As --unique takes it.
    uint32_t retain_days; // Or 0, for ever.
    bool has_days;
    // In every file that a run wrote, `time` lies within the day of the folder, in UTC. Otherwise
    // some files may have got their folders from another column.
    bool days_follow_time;
    bool is_untidy;   // Some files were written before `sort` or `unique` held.
    hr_schema schema; // Joins those of all files, as they are stored. It may have no fields.
} hr_table_settings;

// Gives the paths, within the ledger, that commit `number` must mark. They live in `arena`.
HR_MUST_USE hr_status hr_table_settings_encode(const hr_table_settings *settings, uint64_t number,
                                               hr_arena *arena, const char *const **marks,
                                               size_t *count, hr_error *err);

// As of commit `number`, which is decided; or later, if those have been cleared. `unsettled` is
// that commit's record, or NULL if it is settled. *out lives in `arena`, and is NULL if the table
// has none.
HR_MUST_USE hr_status hr_table_settings_read(const hr_location *place, uint64_t number,
                                             const hr_record *unsettled, hr_arena *arena,
                                             const hr_table_settings **out, hr_error *err);

// A deep copy, in `arena`.
HR_MUST_USE hr_status hr_table_settings_copy(const hr_table_settings *settings, hr_arena *arena,
                                             hr_table_settings *out, hr_error *err);
bool hr_table_settings_equal(const hr_table_settings *a, const hr_table_settings *b);
// Each may be NULL.
bool hr_setting_equal(const char *a, const char *b);
// Whether files of the two have the same columns, in the same order and of the same types.
bool hr_schemas_alike(const hr_schema *a, const hr_schema *b);

// The schema as a reader of a file that was written with it finds it. *out lives in `arena`.
HR_MUST_USE hr_status hr_schema_as_stored(const hr_schema *schema, hr_arena *arena, hr_schema *out,
                                          hr_error *err);
