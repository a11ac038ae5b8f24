// file.h: an opened file, as everything outside its format sees it: columns and row groups.
//
// An hr_file is counted, and what it shows here never changes: any thread may read, retain or
// release it. It describes one version of the file; a file that has changed is a different hr_file,
// with a different id.
#pragma once

#include "io/io.h"
#include "vector/type.h"

typedef struct hr_disk_slots hr_disk_slots;
typedef struct hr_file hr_file;
typedef struct hr_file_format hr_file_format;
typedef struct hr_file_record hr_file_record;

#define HR_NO_PARENT UINT32_MAX

// Something that can be read alone. The fields of the schema are the first columns, in its order.
// Each field of a struct is a further column, and is null wherever a struct above it is. So the
// struct's own column holds only which rows are null. Any other nested type is one column.
typedef struct {
    const hr_type *type;
    uint32_t field;  // The field of the schema that it is, or lies in.
    uint32_t parent; // Or HR_NO_PARENT.
    // All the columns inside a struct are neighbours, and its own fields come first, in order.
    uint32_t first_child;
    uint32_t descendant_count;
} hr_file_column;

// Rows that are stored together. No unit and no morsel reaches from one row group into the next.
typedef struct {
    uint64_t rows; // At least 1.
    uint64_t stored_bytes;
    // A format may join batches that are too small to be read one at a time. Each column then lies
    // in this many places.
    uint32_t batch_count;
    uint32_t first_batch;
    bool is_guessed; // Some of its headers are read later, so `rows` is an estimate.
} hr_row_group;

// Some rows of one row group.
typedef struct {
    uint64_t first_row;
    uint32_t row_count;
    uint32_t group;
} hr_row_range;

// A format embeds this at the start of its own description of the file.
struct hr_file {
    uint64_t id; // Never used twice in one engine, so it can key a cache.
    const char *path;
    hr_io_file *io; // Lives as long as this does.
    uint64_t size_bytes;
    const hr_file_format *format;

    const hr_schema *schema;
    const hr_file_column *columns;
    const hr_row_group *groups; // In file order.
    uint32_t column_count;
    uint32_t group_count;
    uint64_t rows; // An estimate if any group's is.

    // Streams joined end to end have schemas and dictionaries of their own, so each is a further
    // hr_file over the same bytes. They share one count: holding any of them holds all.
    const hr_file *next_part;
    hr_file_record *record;    // Private to formats, the catalog and disk columns.
    hr_disk_slots *disk_slots; // NULL if it can have no disk columns (load/disk/column.h).
};

const hr_file *hr_file_retain(const hr_file *file);
// Accepts NULL. Takes no lock that is held while allocating, so a reclaimer may call it.
void hr_file_release(const hr_file *file);

// Numbers the columns of a schema. NULL with `err` filled on failure.
HR_MUST_USE const hr_file_column *hr_file_columns_make(const hr_schema *schema, hr_arena *arena,
                                                       uint32_t *count, hr_error *err);

// Gives the true number of a group's rows; or returns false if its headers are yet to be read.
bool hr_file_count_group(const hr_file *file, uint32_t group, uint64_t *rows);
bool hr_file_has_headers(const hr_file *file);
// The true number of rows in a file that has all its headers.
uint64_t hr_file_count_rows(const hr_file *file);
// Reads the headers that are left. Blocks, so it is not for a worker.
HR_MUST_USE hr_status hr_file_read_headers(const hr_file *file, hr_activity *activity,
                                           hr_error *err);
