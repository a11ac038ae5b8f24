// intake.h: takes inputs into a table, each exactly once. Open, add, close.
// For one thread at a time, which blocks and so is never a worker.
#pragma once

#include "ingest/commit/ledger.h"
#include "ingest/commit/rejects.h"
#include "ingest/commit/rules.h"
#include "ingest/commit/shape.h"
#include "ingest/text/raw.h"
#include "ingest/write/write.h"
#include "table/partitions.h"

typedef enum {
    HR_INTAKE_TAKEN,
    HR_INTAKE_GROWN, // Only its end was new.
    HR_INTAKE_SKIPPED,
} hr_intake_outcome;

typedef struct {
    const char *name;
    hr_intake_outcome outcome;
    const char *message; // NULL if it was simply taken.
    uint64_t rows;
    uint64_t rejected_rows;
} hr_intake_report;

// Opens a feed of the Arrow file at `path`, or of what the caller has if that is NULL.
typedef hr_status hr_feed_function(void *context, const char *path, hr_memory *memory,
                                   hr_feed **out, hr_error *err);

// All of it is borrowed until the intake is closed.
typedef struct {
    const hr_store *store;
    const char *destination; // With no slash at its end.
    hr_given_rules rules;
    hr_activity *activity; // Each of these three may be NULL.
    const char *run_id;
    const char *rejects_path;
    uint64_t file_bytes_max; // Or 0.
    bool again;
    hr_raw_options text;
    uint32_t text_settings; // A hash of those, or 0 if none was given.

    // Called with `context`, on the thread that adds.
    hr_feed_function *open_feed;
    void (*report)(void *context, const hr_intake_report *report);
    void (*note)(void *context, const char *message);
    void *context;
} hr_intake_options;

// Any thread may read these.
typedef struct {
    _Atomic uint64_t inputs; // These seven count what is committed.
    _Atomic uint64_t skipped_inputs;
    _Atomic uint64_t rows;
    _Atomic uint64_t rejected_rows;
    _Atomic uint64_t repeated_rows; // That the unique key ruled out. They are among `rows`.
    _Atomic uint64_t files;
    _Atomic uint64_t written_bytes;

    _Atomic uint64_t uncommitted_rows;
    _Atomic uint64_t listed_bytes;
    _Atomic uint64_t passed_bytes; // Of the inputs before those that `text` is about.
    _Atomic uint64_t uploaded_bytes;
    hr_raw_counts text;
} hr_intake_counts;

// Must not be moved. Callers touch only `activity`, to stop the work, and `counts`.
typedef struct {
    hr_activity *activity; // That of the options, or else its own.
    hr_intake_counts counts;

    hr_activity own_activity;
    const hr_intake_options *options;
    hr_store store; // With a group of workers of its own.
    hr_memory *memory;
    hr_destination *destination;
    hr_ledger ledger;
    hr_shape shape;
    hr_table_settings rules; // With the shape's schema. They last until they are refreshed.
    bool has_failed_late;    // The last run failed when it may have been committed.
    hr_rejects rejects;
    hr_partitions partitions; // Of the command's paths; empty for a feed.
    hr_buffer spent;          // Of hashes of the batch's entries that stand for an input already.
    uint64_t unnamed_count;   // Of the inputs so far that only a run id can tell.
} hr_intake;

// `intake` is zeroed. Close it even if this fails.
HR_MUST_USE hr_status hr_intake_open(hr_intake *intake, const hr_intake_options *options,
                                     hr_error *err);
void hr_intake_close(hr_intake *intake);

// Each is a file, a pipe, a folder, a glob or "-".
HR_MUST_USE hr_status hr_intake_add_paths(hr_intake *intake, const char *const *paths, size_t count,
                                          hr_error *err);
// The rows that `open_feed` gives for no path. `name` is for messages. With `shares_memory`, a
// query makes them, and needs most of the budget.
HR_MUST_USE hr_status hr_intake_add_feed(hr_intake *intake, const char *name, bool shares_memory,
                                         hr_error *err);

// After a refresh of the ledger: reads the table's shape and settings.
HR_MUST_USE hr_status hr_intake_refresh_rules(hr_intake *intake, hr_error *err);

// Fails unless the table's columns, with those that are `added`, can keep its rules. Writing rows
// shows that, so this is for a commit that may write none, and yet would store the rules.
HR_MUST_USE hr_status hr_intake_check_rules(const hr_intake *intake, const hr_schema *added,
                                            hr_arena *arena, hr_error *err);
// Gives the record of the next commit the marks that store `settings`, unless the table has them.
HR_MUST_USE hr_status hr_intake_remember(hr_intake *intake, const hr_table_settings *settings,
                                         hr_arena *arena, hr_record *record, hr_error *err);
// Whether the writer must leave most of the budget to queries.
void hr_intake_share_memory(hr_intake *intake, bool shares);

// Fails if the work must stop. It serves as a callback.
HR_MUST_USE hr_status hr_intake_check(void *intake, hr_error *err);
HR_PRINTF(2, 3) void hr_intake_note(const hr_intake *intake, const char *format, ...);
