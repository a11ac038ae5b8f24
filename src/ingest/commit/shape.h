// shape.h: the columns and folders that a table has, which new rows must fit.
#pragma once

#include "ingest/commit/destination.h"
#include "ledger/settings.h"

typedef struct {
    hr_destination *destination; // Borrowed.
    hr_arena arena;
    hr_buffer fields;
    hr_buffer seen;   // A hash for each kind of file that has been read.
    hr_schema schema; // Of all the files together. It has no fields if there are none.
    bool has_files;
    bool has_days;                       // Some file is in a day= folder.
    const hr_table_settings *remembered; // Or NULL.
} hr_shape;

hr_shape hr_shape_make(hr_destination *destination);
void hr_shape_release(hr_shape *shape);

// As of commit `number`, which is settled, or later. If the table remembers no schema, or a run's
// files are being replaced, it lists the table and reads one file of each schema.
HR_MUST_USE hr_status hr_shape_refresh(hr_shape *shape, uint64_t number, hr_error *err);

// Joins two schemas as a query does. *out lives in `arena`, and borrows nothing. It may be `known`.
HR_MUST_USE hr_status hr_schema_widen(const hr_schema *known, const hr_schema *other,
                                      hr_arena *arena, hr_schema *out, hr_error *err);

// Fails if a query could not join files of `schema` with the table's, or if it would miss some of
// either when it filters by day.
HR_MUST_USE hr_status hr_shape_check(const hr_shape *shape, const hr_schema *schema, bool has_days,
                                     hr_error *err);

// What a file's name says of its schema, so that files need not be opened to tell them apart.
uint32_t hr_shape_tag(const hr_schema *schema);
// The path of a run's nth file. NULL with `err` filled on failure.
HR_MUST_USE const char *hr_shape_file_path(const char *folder, const hr_run *run, size_t nth,
                                           uint32_t tag, hr_arena *arena, hr_error *err);
