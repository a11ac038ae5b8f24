// activity.h: what all layers share about one statement: whether to stop, and what it has cost.
// Any thread may use it. Counters are added to once per read or morsel, never per row.
#pragma once

#include <stdatomic.h>

#include "base/trace.h"

typedef struct hr_shrinker hr_shrinker;

// Gives back memory that a statement holds only for speed, such as read-ahead. Embedded in its
// owner, which sets the first member.
struct hr_shrinker {
    // The statement's result is not being read: lets go of what it can, and returns the bytes that
    // it still holds outside the statement's account. Runs on any thread, beside the owner's work.
    uint64_t (*shed)(hr_shrinker *shrinker);

    hr_shrinker *next;
};

// Zero is a fresh activity.
typedef struct {
    atomic_bool cancelled;

    // Set before any work starts.
    uint64_t deadline_ns; // On hr_clock_ns, or 0 for none.
    uint64_t id;
    size_t morsel_bytes_max;           // When memory is short; or 0.
    hr_trace *trace;                   // Or NULL.
    const char *const *operator_names; // By plan id, if there is a trace.

    pthread_mutex_t shrinkers_lock;
    hr_shrinker *shrinkers;

    _Atomic uint64_t rows_scanned;
    _Atomic uint64_t rows_to_scan;        // Grows as scans open; with the above, the progress.
    _Atomic uint64_t bytes_read;          // From storage, metadata included.
    _Atomic uint64_t metadata_bytes_read; // The part of the above that is footers and headers.
    _Atomic uint64_t page_cache_bytes;    // Copied or mapped from the kernel's page cache.
    _Atomic uint64_t cache_hit_bytes;     // Found in our own cache, or loaded for another query.
    _Atomic uint64_t spilled_bytes;
    _Atomic uint64_t downloaded_bytes;  // From object storage, by or for this statement.
    _Atomic uint64_t bytes_to_download; // Includes the above; ahead of it only while planning.
    _Atomic uint64_t files_opened;
    _Atomic uint32_t io_paths; // A set of the ways in which bytes came, as io/io.h names them.
} hr_activity;

static inline void hr_count(_Atomic uint64_t *counter, uint64_t amount) {
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

// Fails if the statement must stop, as when it was cancelled or is past its deadline. Long loops
// call it as they go.
HR_MUST_USE hr_status hr_activity_check(const hr_activity *activity, hr_error *err);

void hr_activity_add_shrinker(hr_activity *activity, hr_shrinker *shrinker);
// Waits for any `shed` that is running. Does nothing if the shrinker was not added.
void hr_activity_remove_shrinker(hr_activity *activity, hr_shrinker *shrinker);
// Has every shrinker shed, and returns the sum of what they still hold.
uint64_t hr_activity_shed(hr_activity *activity);
