// activity.h: what all layers share about one statement: whether to stop, and what it has cost.
// Any thread may use it. Counters are added to once per read or morsel, never per row.
#pragma once

#include <stdatomic.h>

#include "base/base.h"

// Zero is a fresh activity.
typedef struct {
    atomic_bool cancelled;
    uint64_t deadline_ns; // On hr_clock_ns, or 0 for none. Set before any work starts.

    _Atomic uint64_t rows_scanned;
    _Atomic uint64_t rows_to_scan;        // Grows as scans open; with the above, the progress.
    _Atomic uint64_t bytes_read;          // From storage, metadata included.
    _Atomic uint64_t metadata_bytes_read; // The part of the above that is footers and headers.
    _Atomic uint64_t page_cache_bytes;    // Copied or mapped from the kernel's page cache.
    _Atomic uint64_t cache_hit_bytes;     // Found in our own cache, or loaded for another query.
    _Atomic uint64_t spilled_bytes;
    _Atomic uint64_t files_opened;
    _Atomic uint32_t io_paths; // A set of the ways in which bytes came, as io/io.h names them.
} hr_activity;

static inline void hr_count(_Atomic uint64_t *counter, uint64_t amount) {
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

// Fails if the statement was cancelled or is past its deadline. Long loops call it as they go.
HR_MUST_USE hr_status hr_activity_check(const hr_activity *activity, hr_error *err);
