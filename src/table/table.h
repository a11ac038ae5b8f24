// table.h: the files that one statement sees under a path, and their joint schema.
//
// List, prune any number of times, open, then scan. These calls block, and belong on the thread
// that plans. An open table is immutable, and any thread may read it.
#pragma once

#include "base/activity.h"
#include "expr/expr.h"
#include "format/file.h"
#include "load/store.h"
#include "table/listing.h"

typedef struct hr_table hr_table;

// Finds the files of a file, folder, glob or s3:// URL, in name order, and opens none. "-" is
// standard input. `view` may be NULL. Borrows its arguments but that and `path`. On success the
// caller owns *out.
HR_MUST_USE hr_status hr_table_list(const hr_store *store, hr_memory *memory, hr_activity *activity,
                                    hr_read_view *view, const char *path, hr_table **out,
                                    hr_error *err);
// The same for one file that is open already, and which it retains.
HR_MUST_USE hr_status hr_table_of_file(const hr_store *store, hr_memory *memory,
                                       hr_activity *activity, const hr_file *file, hr_table **out,
                                       hr_error *err);
// The same for the files that `paths` name, as hr_listing_make_named takes them.
HR_MUST_USE hr_status hr_table_of_paths(const hr_store *store, hr_memory *memory,
                                        hr_activity *activity, hr_bytes paths, hr_table **out,
                                        hr_error *err);
// The same for a listing that the caller has made, and which it borrows.
HR_MUST_USE hr_status hr_table_of_listing(const hr_store *store, hr_memory *memory,
                                          hr_activity *activity, const hr_listing *listing,
                                          hr_table **out, hr_error *err);
// Another table of the very same files, to be pruned and opened by itself. `listed` has only been
// listed, and must outlive *out, which the caller owns on success.
HR_MUST_USE hr_status hr_table_share(const hr_table *listed, hr_table **out, hr_error *err);
// Accepts NULL.
void hr_table_close(hr_table *table);

// Of a table that has only been listed: leaves out for good the files for which `excluded` is true,
// also in the tables that are then shared from it. Borrows the array, which is in listing order.
void hr_table_exclude(hr_table *table, const bool *excluded);

// The first part of the file at that place in the listing; or NULL, unless this table or one that
// shares its files has opened it.
const hr_file *hr_table_listed_file(const hr_table *table, uint32_t listed);

// The columns that `key=value` folders make. Their types may change until the table is open.
const hr_schema *hr_table_partition_schema(const hr_table *table);

// The column that the table's day= folders follow (day_folders.h); or NULL.
const struct hr_time_column *hr_table_time_column(const hr_table *table);

// Leaves out the files for which `condition`, over the partition schema and then the time column,
// is not true. This only saves work: a file for which it cannot be computed stays, so the scan must
// still filter.
// On an open table that no scan uses yet, it renumbers the files and leaves the schema alone.
HR_MUST_USE hr_status hr_table_prune(hr_table *table, const hr_expr *condition, hr_error *err);

// Reads the metadata that hr_table_open will, and gives each partition column that those files
// hold their type for it. If that changes a type it sets *retyped and undoes all pruning, which
// was judged in the old type: prune, and call this, again. Types only widen, so that ends.
HR_MUST_USE hr_status hr_table_type_partitions(hr_table *table, bool whole_schema, bool *retyped,
                                               hr_error *err);

// Reads the metadata of the files that are left, and joins their schemas. With `whole_schema`, or
// if no file is left and no schema is remembered, pruned files add their columns too, though they
// are still not scanned. It may be called again with `whole_schema`, which renumbers the columns.
// `whole_schema` also reads every header, where otherwise those of small batches are left to the
// scan.
HR_MUST_USE hr_status hr_table_open(hr_table *table, bool whole_schema, hr_error *err);
// Reads the headers that are left, so that every batch may be used. Any thread that may block can
// call it on an open table.
HR_MUST_USE hr_status hr_table_read_headers(const hr_table *table, hr_activity *activity,
                                            hr_error *err);

// The files' columns, then the partition columns. A key and a column of its name are one column.
const hr_schema *hr_table_schema(const hr_table *table);
// Fails, naming two files, if they give the column types that cannot be joined. Such a column has
// the earlier files' type in the schema, and must not be scanned: call this for each column used.
HR_MUST_USE hr_status hr_table_check_column(const hr_table *table, uint32_t column, hr_error *err);

// Adds a column, after all the others, that is field `index` of the struct in `column`. A scan of
// it reads no other field. *added is its entry in the schema until the next call; or NULL, if some
// file stores the struct in a way that does not allow this. No scan may use the table yet.
HR_MUST_USE hr_status hr_table_add_field(hr_table *table, uint32_t column, uint32_t index,
                                         const hr_field **added, hr_error *err);

uint32_t hr_table_file_count(const hr_table *table); // To be scanned.
uint32_t hr_table_pruned_count(const hr_table *table);
// Of the files to be scanned. Unless it was opened with `whole_schema` this is an estimate, which
// is the same on every engine, and must never stand in for a count.
uint64_t hr_table_rows(const hr_table *table);
// In name order, and held until the table is closed. Each part of a file counts as a file.
const hr_file *hr_table_file(const hr_table *table, uint32_t file);
// The object that a file is, the same for each of its parts; or NULL, for all files of a local
// table.
const hr_remote_file *hr_table_remote(const hr_table *table, uint32_t file);

// An open table of only those files for which `chosen` is true, with the same columns and one more:
// a uint32 that ascends with the files' paths, and is the same in every choice from one listing.
// *out lives in `arena`, borrows from `table`, and is not to be closed.
HR_MUST_USE hr_status hr_table_choose(const hr_table *table, const bool *chosen, hr_arena *arena,
                                      hr_table **out, hr_error *err);

typedef enum { HR_SOURCE_FILE, HR_SOURCE_MISSING, HR_SOURCE_PARTITION } hr_source_kind;

// Where one file's rows get one of the table's columns. A missing column is null.
typedef struct {
    hr_source_kind kind;
    // FILE: the column of the file. Its type may be narrower than the table's; unless
    // hr_type_same_values holds, cast it.
    uint32_t field;
    hr_vector value; // PARTITION: HR_CONSTANT, of length 1. Lives as long as the table.
} hr_column_source;

hr_column_source hr_table_source(const hr_table *table, uint32_t file, uint32_t column);
