// write.h: drains a feed into Arrow IPC files: partitioned by day, sorted, with dictionaries for
// repetitive strings and min/max in each footer. Naming and publishing them is left to the caller.
#pragma once

#include "base/activity.h"
#include "load/store.h"
#include "vector/feed.h"

#define HR_WRITE_FILE_BYTES_MAX UINT64_C(4000000000)
#define HR_WRITE_OPEN_FILES_MAX 16

typedef struct {
    int descriptor;   // Of an empty file, open for writing. Its status flags may be changed.
    const char *path; // At which it can be read, until it is discarded or hr_write_feed returns.
    const char *name; // What messages call it.
    void *handle;     // The target's own.
} hr_write_file;

// Every call comes from the thread that called hr_write_feed. The target owns the files throughout:
// it closes the descriptors, and removes whatever was not kept.
typedef struct {
    // `folder` is "" or one level, such as "day=2024-03-01", and is lent for the call. At most
    // HR_WRITE_OPEN_FILES_MAX files are unfinished at once.
    hr_status (*create)(void *context, const char *folder, hr_write_file *out, hr_error *err);
    // The file is whole, and its descriptor is not used again. Its data is on its way to the disk,
    // so a sync is short.
    hr_status (*finish)(void *context, const hr_write_file *file, hr_error *err);
    // A finished file has been written again, so that all files have one schema.
    void (*discard)(void *context, const hr_write_file *file);
    // Called last, for each file of the result. A folder's files come in the order of their rows,
    // which need not be the order in which they were made.
    hr_status (*keep)(void *context, const hr_write_file *file, uint64_t row_count,
                      uint64_t size_bytes, hr_error *err);
    void *context;
    // Is lent the schema that all files have, before they are kept. May be NULL.
    hr_status (*describe)(void *context, const hr_schema *schema, hr_error *err);
} hr_write_target;

typedef struct {
    const char *column;
    bool descending; // Nulls come last either way.
} hr_write_sort_key;

// Columns are named as member.h has it.
typedef struct {
    const hr_store *store; // For the workers, and for temporary files.
    hr_memory *memory;     // The writer holds up to half of hr_memory_limit(memory).
    hr_activity *activity; // Stops the work when it is cancelled, and counts what is spilled.
    hr_write_target target;
    const char *time_column; // A timestamp or date, whose day in UTC names the folder; or NULL.
    const hr_write_sort_key *sort_keys; // The order within each folder. Ties keep the feed's order.
    uint32_t sort_key_count;
    uint64_t file_bytes_max; // 0 for HR_WRITE_FILE_BYTES_MAX, which also caps it.
    // The joint schema of the files that the table has already, or NULL. Strings are stored as
    // they are there, for as long as they fit, since other readers want files of one schema.
    const hr_schema *table;
    // A dictionary that the feed brings keeps no entry that its rows do not use, unless it is
    // ordered.
    bool drops_unused;
} hr_write_options;

// Blocks until the feed has ended and every file is kept; so not for a worker. Borrows all its
// arguments, and holds nothing afterwards. A feed without rows gives no file.
//
// A failure of the feed is passed on. If it set `outgrew_schema`, drop every file, finished or not,
// rewind the feed and call this again.
HR_MUST_USE hr_status hr_write_feed(const hr_write_options *options, hr_feed *feed, hr_error *err);
