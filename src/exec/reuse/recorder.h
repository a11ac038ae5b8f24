// recorder.h: passes partial groups on, and once it has seen them all, keeps each file's as a
// parcel (exchange/parcel.h). It only saves later work, so it gives up where it would fail.
#pragma once

#include "exec/pipeline.h"
#include "exec/reuse/key.h"

#define HR_RECORDED_STAMP 0

// All of it is borrowed.
typedef struct {
    hr_reuse_keys *keys;
    const hr_schema *schema;
    uint32_t file_column; // Holds the numbers that hr_table_choose gives the files.
    // The files that are scanned: their places in the keys' table, and their numbers, which ascend.
    const uint32_t *files;
    const uint32_t *numbers;
    uint32_t file_count;
    size_t size_bytes_max; // If the groups take more, it notes that the query has too many.
} hr_recording;

// Takes ownership of `input`, even on failure. On success the caller owns *out.
HR_MUST_USE hr_status hr_recorder_open(hr_pipeline_set *set, hr_recording recording,
                                       hr_source *input, hr_source **out, hr_error *err);

// Notes how many bytes the query's groups take, for its next run to read.
void hr_recorder_note_size(hr_reuse_keys *keys, uint64_t size_bytes);
