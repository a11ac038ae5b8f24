// walk.h: visits all that lies below a folder, in no particular order.
#pragma once

#include <sys/stat.h>

#include "base/activity.h"
#include "base/error.h"

// Lent for one call. Links are followed, and one that leads nowhere counts as a regular file.
typedef struct {
    const char *path;
    const char *below; // The end of `path`: what follows the walk's folder.
    const char *name;  // Its last part.
    bool is_folder;
    bool is_regular;
} hr_walk_item;

// A folder is entered unless this clears *enters.
typedef hr_status hr_walk_function(void *context, const hr_walk_item *item, bool *enters,
                                   hr_error *err);

// A folder that does not exist is empty. `activity` may be NULL.
HR_MUST_USE hr_status hr_walk(const char *folder, const hr_activity *activity,
                              hr_walk_function *visit, void *context, hr_error *err);

static inline bool hr_is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// For qsort, over pointers to paths.
int hr_compare_paths(const void *a, const void *b);

// A later layout takes another name, so that releases can share the parent and ignore each other.
#define HR_DISK_CACHE_FOLDER "headrace-cache-1"

// Whether one part of a path is a hidden file, a marker or work folder of Hadoop and its kin, the
// folder that fsck keeps at the root of a volume, or a disk cache. `_key=value` is none of these.
bool hr_is_hidden_name(const char *name);
