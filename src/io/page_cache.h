// page_cache.h: asks whether the kernel's page cache holds a range. The answer is only a hint.
#pragma once

#include "io/file.h"

// No one way works for every kernel, file system and user, so each file finds its own.
typedef enum {
    HR_PROBE_UNCHOSEN,
    HR_PROBE_IN_MEMORY, // The file system has no storage behind it.
    HR_PROBE_CACHESTAT, // From Linux 6.5, for a user who owns or may write to the file.
    HR_PROBE_MINCORE,   // For the same users, on any kernel.
    HR_PROBE_NOWAIT,    // For anyone, but it only samples, and a miss fetches the page.
} hr_probe;

// True if every page is there. The range is inside the file, and not empty.
bool hr_page_cache_holds(hr_io_file *file, uint64_t offset, size_t size_bytes);

// Drops the page that asking about a range from `offset` may have fetched, which would make the
// range look cached the next time. Call it after the direct read, by when the page has arrived.
void hr_page_cache_undo_probe(hr_io_file *file, uint64_t offset);
