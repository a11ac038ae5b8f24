// run_reader.h: the inputs of one run as one feed, be they text, Arrow or the intake's own feed.
#pragma once

#include "ingest/commit/input.h"

// Borrows the first four.
typedef struct {
    hr_intake *intake;
    hr_input *const *inputs;
    uint32_t count;
    hr_arena *arena;
    int rejects_descriptor; // At first -1; then maybe a temporary file, which the owner closes.
    const char *arrow_path; // At first NULL; then maybe the path by which a query reads an input.
} hr_run_reader;

// The caller closes *out.
HR_MUST_USE hr_status hr_run_reader_open(hr_run_reader *r, hr_feed **out, hr_error *err);
// A query knows a pipe only by the path of its copy. This puts `name` in its place in a message.
void hr_run_reader_restore_name(const hr_run_reader *r, const char *name, hr_error *err);
