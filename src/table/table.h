// table.h: the files that one statement sees under a path, and their joint schema.
//
// List, prune any number of times, open, then scan. These calls block, and belong on the thread
// that plans. An open table is immutable, and any thread may read it.
#pragma once

#include "base/activity.h"
#include "expr/expr.h"
#include "load/store.h"

typedef struct hr_table hr_table;

// Finds the files of a file, folder or glob, in name order, and opens none. "-" is standard
// input. Borrows its arguments but `path`. On success the caller owns *out.
HR_MUST_USE hr_status hr_table_list(const hr_store *store, hr_memory *memory, hr_activity *activity,
                                    const char *path, hr_table **out, hr_error *err);
// Accepts NULL.
void hr_table_close(hr_table *table);

// The columns that `key=value` folders make.
const hr_schema *hr_table_partition_schema(const hr_table *table);

// Leaves out the files for which `condition`, over the partition schema, is not true. This only
// saves work: a file for which it cannot be computed stays, so the scan must still filter.
HR_MUST_USE hr_status hr_table_prune(hr_table *table, const hr_expr *condition, hr_error *err);

// Reads the metadata of the files that are left, and joins their schemas. With `whole_schema`, or
// if no file is left, pruned files add their columns too, though they are still not scanned. It
// may be called again with `whole_schema`, which renumbers the columns.
HR_MUST_USE hr_status hr_table_open(hr_table *table, bool whole_schema, hr_error *err);

// The files' columns, then the partition columns. A partition key hides a column of its name.
const hr_schema *hr_table_schema(const hr_table *table);
uint32_t hr_table_file_count(const hr_table *table); // To be scanned.
uint32_t hr_table_pruned_count(const hr_table *table);
