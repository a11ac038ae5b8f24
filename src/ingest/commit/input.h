// input.h: one file, pipe or feed on its way in.
#pragma once

#include "ingest/commit/intake.h"
#include "ingest/commit/likeness.h"
#include "io/pipe.h"

#define HR_INPUT_HEAD_BYTES 8

typedef struct {
    const char *name;
    int descriptor; // Or -1, for a feed.
    bool is_file;   // It is known by its content, and can be read again.
    bool is_pipe;   // It can be read only once,
    bool is_spent;  // and has been.
    bool is_body;   // It was in memory, and is whole.
    bool is_text;
    bool is_packed; // With gzip or zstd.
    bool is_empty;
    hr_raw_format format; // What a body is said to be.
    char head[HR_INPUT_HEAD_BYTES];
    size_t taken_size; // Of the head, if reading it took it out of a pipe.
    bool has_copy;
    hr_pipe_copy copy;
    hr_fingerprint print;
    hr_likeness likeness; // Of a text file that is not skipped.
    uint32_t listed;      // Its place among the command's paths.
    uint32_t folders;     // As in its entry.
    bool has_run_id;
    hr_digest run_id;
    const char *run_name; // As it was given.

    hr_intake_outcome outcome;
    hr_entry earlier; // What it starts with; zero if it is all new.
    // Its commit retires that of `earlier`, which was cut short. The counts there are then of what
    // stays.
    bool replaces;
    uint64_t replaced_rows;
    hr_raw_tally tally;
} hr_input;

// Opens a file or pipe, and looks at its start. Borrows `path`. Close it even after a failure.
HR_MUST_USE hr_status hr_input_open(hr_intake *intake, const char *path, hr_input *out,
                                    hr_error *err);
// The same for a body, whose `name` and `descriptor` are set. `key` may be NULL.
HR_MUST_USE hr_status hr_input_open_body(hr_intake *intake, const char *key, hr_input *input,
                                         hr_error *err);
hr_input hr_input_of_feed(hr_intake *intake, const char *name);
void hr_input_close(hr_input *input);

// With the members set that a caller of hr_fingerprint_open sets.
hr_fingerprint hr_input_blank_print(hr_intake *intake, const hr_input *input);

// These read a pipe to its end, and do nothing to any other input. The first drops the bytes. The
// second keeps them in a temporary file, which takes the pipe's place.
HR_MUST_USE hr_status hr_input_drain(hr_intake *intake, const hr_input *input, hr_error *err);
HR_MUST_USE hr_status hr_input_spool(hr_intake *intake, hr_input *input, hr_error *err);

// Once it has been read: its entry, but for the run and the index.
HR_MUST_USE hr_status hr_input_describe(const hr_intake *intake, hr_input *input, hr_entry *out,
                                        hr_error *err);
// Counts it, and tells the intake's owner what became of it.
void hr_input_report(hr_intake *intake, const hr_input *input);
