// files.h: the provider for a table of files. It joins table/, which plans, to scan/, which reads.
#pragma once

#include "provider/provider.h"
#include "table/table.h"

// A snapshot of the files at `path`, as hr_table_list finds them. *out lives in `arena`.
HR_MUST_USE hr_status hr_files_provider_list(const hr_store *store, hr_activity *activity,
                                             hr_read_view *view, const char *path, hr_arena *arena,
                                             hr_provider **out, hr_error *err);
// Takes over `table`, also on failure, and closes it with `arena`, in which *out lives.
HR_MUST_USE hr_status hr_files_provider_adopt(hr_table *table, hr_arena *arena, hr_provider **out,
                                              hr_error *err);

typedef struct {
    hr_provider provider;
    hr_table *table;
} hr_files_provider;

// Borrows `table`.
hr_files_provider hr_files_provider_make(hr_table *table);

// For those who divide work by file, as a cluster does. NULL if the provider is of another kind.
const hr_table *hr_provider_files(const hr_provider *provider);
// A provider in `arena` of what hr_table_choose gives.
HR_MUST_USE hr_status hr_files_provider_choose(const hr_table *table, const bool *chosen,
                                               hr_arena *arena, const hr_provider **out,
                                               hr_error *err);
