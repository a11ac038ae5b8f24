// job.h: what the parts of one hr_write_feed share. All of them run on the thread that called it.
//
// Rows go from write.c, which samples them, to router.c, and from there, directly or by way of
// sorter.c, to folder.c, file.c and disk.c. At the end, rewrite.c gives all files one schema.
#pragma once

#include "ingest/write/coding.h"
#include "ingest/write/write.h"
#include "plan/plan.h"
#include "table/member.h"

#define HR_NO_COLUMN UINT32_MAX

typedef struct {
    hr_write_file file;
    const hr_file_types *types;
    int32_t day;
    uint32_t number; // Files are numbered as they are finished.
    uint64_t row_count;
    uint64_t size_bytes;
} hr_written_file;

typedef struct {
    const hr_write_options *options;
    hr_arena arena;

    // What is written is the feed's columns but `day_column`, which the folders stand for.
    const hr_schema *source;
    hr_schema schema;
    uint32_t time_column; // These two are places in `source`, or HR_NO_COLUMN.
    uint32_t day_column;
    hr_member time;         // It is `time_column`, or lies within it.
    hr_sort_key *sort_keys; // From here on, columns are places in `schema`.
    uint32_t sort_key_count;
    hr_member *nested_keys; // Sort keys know them as further columns, after those of `schema`.
    uint32_t nested_key_count;
    uint32_t *summarised; // The columns that get min/max, ascending.
    uint32_t summarised_count;

    uint64_t file_bytes_max;
    size_t share_bytes;          // Of memory, for everything.
    size_t dictionary_bytes_max; // The cost of one file's dictionaries.

    hr_coding *coding;
    bool is_rewriting; // The types may no longer change.
    hr_buffer files;   // Of hr_written_file. Each folder's are in the order of their rows.
} hr_write_job;

// Sets the members from `source` to `summarised_count`, or says what is wrong with the options.
HR_MUST_USE hr_status hr_write_job_bind(hr_write_job *job, const hr_schema *source, hr_error *err);

// Writes again, with the present types, every file that has earlier ones.
HR_MUST_USE hr_status hr_write_job_rewrite(hr_write_job *job, hr_error *err);
