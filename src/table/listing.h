// listing.h: finds the data files that a path names.
#pragma once

#include "base/activity.h"
#include "memory/arena.h"

typedef struct {
    const char *const *paths; // In name order, without repeats. At least one.
    uint32_t count;
    bool is_pipe; // The one path is a pipe, or "-".
    // Every path starts with the same so many bytes, in which no folder makes a column.
    size_t base_size;
} hr_listing;

// `path` is a file, a pipe, a folder or a glob. *out lives in `arena`.
HR_MUST_USE hr_status hr_listing_make(const char *path, hr_activity *activity, hr_arena *arena,
                                      hr_listing *out, hr_error *err);
