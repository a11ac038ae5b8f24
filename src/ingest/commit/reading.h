// reading.h: reads files for a writer's own ends: a table's, or those that it has just written.
// The work is the intake's: it has its workers, and stops with its activity.
#pragma once

#include "ingest/commit/intake.h"
#include "sql/sql.h"
#include "table/table.h"

// Some files, and the table that they make. It lives in an arena, whose release ends any pin.
typedef struct {
    hr_intake *intake;
    hr_listing listing;
    size_t root_size; // Of the paths' start that names the table, with its slash.
    hr_table *table;  // Only listed.
} hr_file_set;

// The files of the intake's table as of its last commit: all of them, or those of one `folder`.
// Their columns are joined with those of `settings`. `view` may be NULL.
HR_MUST_USE hr_status hr_file_set_list(hr_intake *intake, hr_read_view *view, const char *folder,
                                       const hr_table_settings *settings, hr_arena *arena,
                                       hr_file_set *out, hr_error *err);
// Local files in the order given, which make no partition columns. Borrows all. `settings` may be
// NULL.
HR_MUST_USE hr_status hr_file_set_make(hr_intake *intake, const char *const *paths, uint32_t count,
                                       const hr_table_settings *settings, hr_arena *arena,
                                       hr_file_set *out, hr_error *err);

// Reads all the metadata of the files for which `excluded` is not true, or of all if it is NULL.
HR_MUST_USE hr_status hr_file_set_open(const hr_file_set *files, const bool *excluded,
                                       hr_error *err);
// Of a file that is open.
uint64_t hr_file_set_rows(const hr_file_set *files, uint32_t listed);

// A provider of those files for which `excluded` is not true, or of all if it is NULL. Borrows the
// array. *out lives in `arena`.
HR_MUST_USE hr_status hr_file_set_choose(const hr_file_set *files, const bool *excluded,
                                         hr_arena *arena, hr_provider **out, hr_error *err);

// Each feed lives in `arena`, and must be closed. The first gives the stored columns of the rows of
// `files`, a provider from above, in their order.
HR_MUST_USE hr_status hr_scan_feed_open(hr_intake *intake, hr_provider *files, hr_arena *arena,
                                        hr_feed **out, hr_error *err);
// The result of `sql`, less its last `dropped_count` columns. It sees `tables` before those of
// `context`, whose store, arena and activity are passed over.
HR_MUST_USE hr_status hr_sql_feed_open(hr_intake *intake, hr_sql_context context,
                                       const hr_named_table *tables, size_t table_count,
                                       const char *sql, uint32_t dropped_count, hr_arena *arena,
                                       hr_feed **out, hr_error *err);

// That row of a feed's first column, which is a BIGINT without nulls.
static inline int64_t hr_feed_integer(const hr_chunk *chunk, uint32_t row) {
    const hr_vector *values = hr_vector_resolve(chunk->columns, &row);
    return ((const int64_t *)values->data)[row];
}
