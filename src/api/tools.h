// tools.h: what the front ends need beyond headrace.h. It is not installed, and may change.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "headrace.h"

// Tells the engine that no statement follows the next one, so that it fills no cache.
void hr_engine_expect_last_statement(hr_engine *engine);

typedef struct {
    size_t offset;
    size_t size;
} hr_statement_span;

// Finds the statements of a script. The caller frees *spans with free().
HR_MUST_USE hr_status hr_engine_split(hr_engine *engine, const char *script,
                                      hr_statement_span **spans, size_t *count, hr_error *err);

typedef enum {
    HR_FORMAT_TABLE,
    HR_FORMAT_CSV,
    HR_FORMAT_JSON,
    HR_FORMAT_JSONL,
    HR_FORMAT_ARROW_STREAM,
    HR_FORMAT_ARROW_FILE,
    HR_FORMAT_ARROW_FILE_WIDE, // Dictionary codes of 8 and 16 bits become int32.
} hr_format;

// Takes all of the bytes, or fails.
typedef hr_status hr_write_function(void *context, const void *data, size_t size, hr_error *err);

// In place of hr_query_stream: plans and runs the query, writing its result on this thread.
HR_MUST_USE hr_status hr_query_write(hr_query *query, hr_format format, hr_write_function *write,
                                     void *context, hr_error *err);

// Whether hr_query_write failed only because an Arrow file needs one dictionary for each column,
// and the column's codes are too narrow for it. HR_FORMAT_ARROW_FILE_WIDE will then work.
bool hr_query_outgrew_codes(hr_query *query);

typedef struct {
    double wall_s;
    char io[48]; // The ways in which data came, joined by "+".
    uint64_t rows_scanned;
    uint64_t rows_to_scan;
    uint64_t rows_returned;
    uint64_t files_opened;
    uint64_t bytes_read;
    uint64_t metadata_bytes_read;
    uint64_t page_cache_bytes;
    uint64_t cache_hit_bytes;
    uint64_t spilled_bytes;
    uint64_t peak_memory_bytes; // Of the engine's budget.
    // Of the whole process, while the query ran.
    uint64_t minor_faults;
    uint64_t major_faults;
    uint64_t context_switches;
} hr_query_stats;

// From any thread, while the query runs or after it.
void hr_query_read_stats(hr_query *query, hr_query_stats *out);

// Describes the files under `path`: schema, rows, batches, bytes per column, codec.
HR_MUST_USE hr_status hr_engine_inspect(hr_engine *engine, const char *path,
                                        hr_write_function *write, void *context, hr_error *err);

// Writes one Arrow IPC file of sample events, the same for the same arguments. `day` counts from
// 1970.
HR_MUST_USE hr_status hr_generate_events(uint64_t rows, int32_t day, uint32_t part,
                                         hr_write_function *write, void *context, hr_error *err);

// A copy that is safe to show on a terminal, and its width in cells. The caller frees it. NULL if
// there is no memory.
char *hr_terminal_text(const char *text, size_t size, size_t *width);
