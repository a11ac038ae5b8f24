// ingest.h: adds rows to a table: a folder, or a prefix in an object store, of Arrow IPC files.
//
// Open, add any number of inputs, close. Each call that adds blocks its thread until the rows are
// durable. An input is taken in whole or not at all, and those reported before a failure stay.
// For one thread at a time, except where a function says otherwise.
#pragma once

#include <stdbool.h>

#include "headrace.h"

typedef struct hr_ingest hr_ingest;

// `destination` is a folder, made when needed, or s3://bucket/prefix. `options` is NULL, or names
// and values in turn with a NULL at the end. They are the flags of `headrace ingest` without the
// leading dashes, a switch being "true" or "false": {"time", "ts", "again", "true", NULL}. A wrong
// one is HR_INVALID_ARGUMENT. Copies both, and keeps `engine` open. The caller owns *out.
HR_MUST_USE hr_status hr_ingest_open(hr_engine *engine, const char *destination,
                                     const char *const *options, hr_ingest **out, hr_error *err);

// Whether `path` can only be meant as a destination: it is s3://..., or an ingest has been there.
bool hr_is_ingest_destination(const char *path);

typedef enum {
    HR_INPUT_TAKEN,
    HR_INPUT_GROWN,   // Its start was taken in before, so only the rest is now.
    HR_INPUT_SKIPPED, // All of it was taken in before, or it is empty.
} hr_input_outcome;

typedef struct {
    const char *name;
    hr_input_outcome outcome;
    const char *message; // Unless TAKEN: a sentence for the user, that says when and as what.
    uint64_t rows;       // These two are what this call added.
    uint64_t rejected_rows;
} hr_input_report;

// Both run on the thread that adds, are lent their argument for the call, and may be NULL.
typedef struct {
    void (*input)(void *context, const hr_input_report *report); // Once it is dealt with.
    void (*note)(void *context, const char *message); // Such as that a title was passed over.
    void *context;
} hr_ingest_listener;

// Copies `listener`.
void hr_ingest_listen(hr_ingest *ingest, const hr_ingest_listener *listener);

// Each path is a file of text or Arrow, a folder or glob of them, a pipe, or "-" for standard
// input. Files are recognised by their content, and the last two by the option "run-id".
HR_MUST_USE hr_status hr_ingest_paths(hr_ingest *ingest, const char *const *paths, size_t count,
                                      hr_error *err);

// Runs `query`, in place of hr_query_stream; the caller still closes it. Recognised by "run-id".
// Without "again", it may not read the table.
HR_MUST_USE hr_status hr_ingest_query(hr_ingest *ingest, hr_query *query, hr_error *err);

// Reads `stream` on this thread and releases it, also on failure. Recognised by "run-id".
HR_MUST_USE hr_status hr_ingest_stream(hr_ingest *ingest, struct ArrowArrayStream *stream,
                                       hr_error *err);

// How a body is read if it is text.
typedef enum { HR_BODY_ANY, HR_BODY_CSV, HR_BODY_TSV, HR_BODY_JSONL } hr_body_format;

// An input that is in memory, such as the body of a request. All of it is borrowed for the call.
typedef struct {
    const char *name; // What messages call it, as in "NAME, line 17: ...".
    const void *data; // Text or Arrow, told by its content. It may be in gzip or zstd.
    size_t size_bytes;
    hr_body_format format;
    const char *key; // Makes it safe to repeat, for as long as the table lasts; or NULL.

    // The result. With HR_OK its rows are durable, and every later query sees them. A key that
    // was used for other bytes is HR_INVALID_ARGUMENT. After HR_IO, the rows may be committed.
    hr_error error;
    bool is_repeat; // Its key was known, so nothing was added.
    uint64_t rows;  // That it holds, with any that a unique key ruled out.
} hr_ingest_body;

// Adds each body whole or not at all, and sets its result. Up to 64 bodies of one format are one
// commit. One that is bad costs the others further commits, but does not fail them.
void hr_ingest_bodies(hr_ingest *ingest, hr_ingest_body *bodies, size_t count);

typedef enum {
    HR_COMPACT_ALL, // As `headrace compact` does.
    // Only merges small files and drops expired days, so it is cheap to repeat. It has no timeout.
    HR_COMPACT_SMALL_FILES,
} hr_compaction_kind;

typedef struct {
    uint64_t replaced_files;
    uint64_t files; // That it wrote.
    uint64_t bytes_written;
    uint64_t expired_rows;
    uint64_t repeated_rows;
} hr_compaction;

// Each day is a commit. *out counts those that were made, also after a failure. Fails with
// HR_UNSUPPORTED if no ingest has been there.
HR_MUST_USE hr_status hr_ingest_compact(hr_ingest *ingest, hr_compaction_kind kind,
                                        hr_compaction *out, hr_error *err);

// Visits the tables that were registered as writable, holding no lock.
typedef void hr_writable_function(void *context, const char *name, const char *path);
hr_status hr_engine_visit_writable(hr_engine *engine, hr_writable_function *visit, void *context,
                                   hr_error *err);

// Totals since the ingest was opened.
typedef struct {
    uint64_t inputs; // These seven count only what is durable.
    uint64_t skipped_inputs;
    uint64_t rows;
    uint64_t rejected_rows;
    uint64_t repeated_rows; // That the unique key ruled out.
    uint64_t files;
    uint64_t bytes_written;

    uint64_t rows_read; // These are for showing progress, and may go back.
    uint64_t bytes_read;
    uint64_t bytes_to_read; // Of the files given so far; 0 if there are none.
    uint64_t bytes_uploaded;
} hr_ingest_stats;

// From any thread, at any time.
void hr_ingest_read_stats(hr_ingest *ingest, hr_ingest_stats *out);

// Makes this and every later call that writes fail soon with HR_CANCELLED. From any thread.
void hr_ingest_cancel(hr_ingest *ingest);

// Accepts NULL.
void hr_ingest_close(hr_ingest *ingest);
