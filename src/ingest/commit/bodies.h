// bodies.h: takes in inputs that are held in memory, such as the bodies of requests. They share a
// commit, but each is accepted or refused by itself.
#pragma once

#include "ingest/commit/intake.h"

typedef struct {
    const char *name;
    hr_bytes bytes;
    hr_raw_format format; // If it is text.
    const char *key;      // By which a retry is recognised; or NULL.

    hr_error error; // The result, with these two.
    bool is_repeat; // Its key was known, with the same bytes.
    uint64_t rows;
} hr_intake_body;

// Sets the result of each.
void hr_intake_add_bodies(hr_intake *intake, hr_intake_body *bodies, size_t count);
