// front_end.h: what the front ends need beyond headrace.h. It is not installed, and may change.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "api/ingest.h"
#include "api/redefine.h"
#include "base/clock.h"
#include "base/embed.h"
#include "base/option.h"
#include "base/rights.h"
#include "headrace.h"
#include "ingest/text/option_table.h"

// What hr_engine_open takes.
extern const hr_option_table hr_engine_options;
// What hr_ingest_open takes, beside hr_ingest_text_options: for the table, for any rows, and for
// rows from files.
extern const hr_option_table hr_table_options, hr_ingest_options, hr_ingest_file_options;

// Tells the engine that no statement follows the next one, so that it fills no cache.
void hr_engine_expect_last_statement(hr_engine *engine);

// Before any query: lets DELETE change every table and path, as the command line does.
void hr_engine_allow_writes(hr_engine *engine);

typedef struct {
    size_t offset;
    size_t size;
    bool is_command; // CREATE, DROP or SET, for which hr_query_write writes nothing.
} hr_statement_span;

// Finds the statements of a script. The caller frees *spans with free().
HR_MUST_USE hr_status hr_engine_split(hr_engine *engine, const char *script,
                                      hr_statement_span **spans, size_t *count, hr_error *err);

typedef enum {
    HR_FORMAT_TABLE,
    HR_FORMAT_VERTICAL, // For people too: a line for each value.
    HR_FORMAT_CSV,
    HR_FORMAT_JSON,
    HR_FORMAT_JSONL,
    HR_FORMAT_ARROW_STREAM,
    HR_FORMAT_ARROW_FILE,
    HR_FORMAT_ARROW_FILE_WIDE, // Dictionary codes of 8 and 16 bits become int32.
    HR_FORMAT_PARQUET,
} hr_format;

// Takes all of the bytes, or fails.
typedef hr_status hr_write_function(void *context, const void *data, size_t size, hr_error *err);

// Before the query starts: gives it a session of its own, over the engine's, so that it changes
// nothing for others. Its SQL may then hold commands before its last statement.
void hr_query_isolate(hr_query *query);

// Before the query is enqueued: holds it to `rights`, which it borrows until it is closed. What
// they do not allow fails with HR_FORBIDDEN. NULL allows everything.
void hr_query_restrict(hr_query *query, const hr_rights *rights);

// Once the query has started: whether it was CREATE, DROP or SET, and so has had its effect.
bool hr_query_is_command(const hr_query *query);

// Once the query has started: whether it was a DELETE. That has had its effect too, and the one row
// of its result has *count, the number of rows that it deleted.
bool hr_query_is_deletion(const hr_query *query, uint64_t *count);

// Never blocks: gives the query a place among those that run or wait, and starts its timeout; or
// fails with HR_BUSY. Optional, since hr_query_write and hr_query_stream do it otherwise.
HR_MUST_USE hr_status hr_query_enqueue(hr_query *query, hr_error *err);

// Before hr_query_stream. If the query is a plain scan, and its unread stream holds memory for lack
// of which another would fail with HR_BUSY, it gives all of it back, once. Its next read then
// claims memory as the first did, and scans again up to where it was.
void hr_query_allow_rewind(hr_query *query);

// In place of hr_query_stream: waits for the query's turn, then plans and runs it, writing its
// result on this thread. Nothing is written before the first row, so any failure until then,
// HR_BUSY among them, leaves no output. If the query is cancelled or times out while `write`
// blocks, its memory is given back at once, and the call fails when `write` returns. A `write` that
// blocks for long gives up the query's place and its read-ahead.
HR_MUST_USE hr_status hr_query_write(hr_query *query, hr_format format, hr_write_function *write,
                                     void *context, hr_error *err);

// Before hr_query_write: a table must fit lines of this many cells. Its widest texts are cut, and
// if that is not enough its rows are written as in HR_FORMAT_VERTICAL.
void hr_query_fit_table(hr_query *query, size_t line_width);

// Whether hr_query_write failed only because an Arrow file needs one dictionary for each column,
// and the column's codes are too narrow for it. HR_FORMAT_ARROW_FILE_WIDE will then work.
bool hr_query_outgrew_codes(hr_query *query);

// Counts from 1 within an engine.
uint64_t hr_query_id(const hr_query *query);

typedef enum {
    HR_QUERY_NEW,
    HR_QUERY_QUEUED, // For a place, or for memory.
    HR_QUERY_RUNNING,
    HR_QUERY_ENDED,
} hr_query_state;

typedef struct {
    hr_query_state state;
    double wall_s;
    double queued_s; // The part of the above spent waiting for its turn.
    double cpu_s;    // On the workers.
    char io[48];     // The ways in which data came, joined by "+".
    uint64_t rows_scanned;
    uint64_t rows_to_scan;
    uint64_t rows_returned;
    uint64_t files_opened;
    uint64_t bytes_read;
    uint64_t metadata_bytes_read;
    uint64_t page_cache_bytes;
    uint64_t cache_hit_bytes;
    uint64_t spilled_bytes;
    uint64_t downloaded_bytes; // From an object store.
    uint64_t bytes_to_download;
    uint64_t memory_bytes;      // What the query holds now, beside the cache and its read-ahead.
    uint64_t peak_memory_bytes; // Of the engine's budget.
    // Of the whole process, while the query ran.
    uint64_t minor_faults;
    uint64_t major_faults;
    uint64_t context_switches;
} hr_query_stats;

// From any thread, while the query runs or after it.
void hr_query_read_stats(hr_query *query, hr_query_stats *out);

typedef struct {
    const char *name;
    uint64_t value;
} hr_named_count;

// The counts that the C API, the CLI and Python all report. A NULL name ends them.
typedef struct {
    hr_named_count items[14];
} hr_query_counts;

hr_query_counts hr_query_counts_of(const hr_query_stats *stats);

// Counters run from when the engine was opened.
typedef struct {
    uint32_t running_queries;
    uint32_t resting_queries; // Their results are not being read, so they have no place.
    uint32_t queued_queries;
    uint32_t max_queries;
    uint32_t max_queued;
    uint64_t refused_queries; // With HR_BUSY.
    uint32_t threads;
    char io[48]; // The method that stands ready.

    uint64_t read_bytes; // From storage, metadata included.
    uint64_t reads;
    uint64_t in_flight_bytes;
    uint64_t queued_reads;
    uint32_t open_descriptors;

    uint64_t cache_hits; // These three count slices.
    uint64_t cache_misses;
    uint64_t cache_evictions;
    uint64_t cache_hit_bytes;
    uint64_t cache_evicted_bytes;
    uint64_t cache_bytes;
    uint64_t cache_pinned_bytes;

    uint64_t memory_limit_bytes;
    uint64_t memory_used_bytes; // The cache included.
    uint64_t memory_peak_bytes;
    uint64_t memory_reserved_bytes; // Promised to running queries.
    uint64_t temp_bytes;            // In temporary files now.

    uint64_t downloaded_bytes;
    uint64_t disk_cache_bytes; // These three are 0 until an s3:// table is used.
    uint64_t disk_cache_limit_bytes;
    uint64_t disk_cache_evictions;
} hr_engine_stats;

// From any thread.
void hr_engine_read_stats(hr_engine *engine, hr_engine_stats *out);

typedef struct {
    const char *name;
    const char *type; // As DESCRIBE gives it.
    bool nullable;
} hr_column_info;

typedef struct {
    const char *name;
    const char *path;
    const hr_error *error; // Why the table cannot be read now, and the rest is zero; or NULL.
    uint64_t rows;
    uint32_t file_count;
    const hr_column_info *columns;
    uint32_t column_count;
} hr_table_info;

// `table` is lent for the call.
typedef hr_status hr_table_function(void *context, const hr_table_info *table, hr_error *err);

// Calls `visit` for each registered table that `rights` may read, on this thread. NULL stands for
// all rights. Blocks while it reads their metadata.
HR_MUST_USE hr_status hr_engine_visit_tables(hr_engine *engine, const hr_rights *rights,
                                             hr_table_function *visit, void *context,
                                             hr_error *err);
