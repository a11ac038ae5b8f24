// copies.h: the inside of a disk cache, for this folder only.
//
// One thread, the keeper, holds the entries that are wanted, finds room for those that are missing,
// and trims the folder. Fetchers download ranges, and publish or delete each draft.
//
//   QUEUED -> READY                      it was on disk, or another process has fetched it
//          -> FETCHING -> READY, FAILED
//                      -> QUEUED         it was given up, and then wanted again
#pragma once

#include "remote/disk_cache.h"

#define HR_FETCHERS_MAX 32
// Large enough to hide the delay of a request, and small enough that a whole file uses every
// fetcher.
#define HR_REQUEST_BYTES_MAX (8 * HR_MIB)
#define HR_COPY_BUCKETS 509

typedef enum { HR_COPY_QUEUED, HR_COPY_FETCHING, HR_COPY_READY, HR_COPY_FAILED } hr_copy_state;

// It lasts while it is wanted, is being fetched, or has a thread at work on it.
struct hr_copy {
    hr_disk_cache *cache;
    size_t allocated_bytes;
    hr_disk_entry entry;
    const char *bucket;
    hr_s3_object object;
    hr_object_range range;

    // Guarded by the cache's lock.
    hr_copy_state state;
    hr_copy *next_in_bucket;      // Unless it has failed.
    TAILQ_ENTRY(hr_copy) in_list; // In the list of its state, if that has one.
    hr_disk_want *wants;
    uint32_t thread_count;
    uint64_t urgent_since_ns; // Or 0.
    uint64_t retry_ns;        // QUEUED: when the keeper is to look at it again.
    bool is_missing;          // QUEUED: it was not on disk.
    bool lacks_room;
    uint64_t next_offset; // FETCHING: in the copy, of the first byte that no thread has taken.
    hr_error failure;     // Its status is HR_OK while there is none.

    // Changed only by a thread that is alone at work on it.
    bool is_held;
    hr_disk_draft draft;
    hr_activity transfer; // Cancelled to stop its ranges.

    char text[];
};

typedef TAILQ_HEAD(, hr_copy) hr_copy_list;

struct hr_disk_cache {
    hr_memory *memory;
    const char *parent;
    uint64_t limit_bytes;
    _Atomic uint64_t downloaded_bytes;

    pthread_mutex_t connect_lock;
    hr_s3 *s3;
    hr_cache_folder *_Atomic folder;

    pthread_mutex_t watch_lock; // Taken before a watcher's own lock, and that before the next.
    LIST_HEAD(, hr_disk_watcher) watchers;

    pthread_mutex_t lock; // Guards what follows. No file is read, written or made under it.
    pthread_cond_t keeper_woken;
    pthread_cond_t fetcher_woken;
    pthread_cond_t settled;
    hr_copy_list queued;
    hr_copy_list fetching;
    uint64_t release_count;
    bool has_keeper;
    bool keeper_must_end;
    bool fetchers_must_end;
    pthread_t keeper;
    hr_copy *buckets[HR_COPY_BUCKETS];

    // The keeper's, until it has ended.
    uint32_t fetcher_count;
    pthread_t fetchers[HR_FETCHERS_MAX];
};

// `context` is the cache.
void *hr_keeper_run(void *context);
void *hr_fetcher_run(void *context);

// ---- With the lock held ----

// Whether the fetchers have enough to do, so that only what is urgent should start.
bool hr_fetchers_are_busy(const hr_disk_cache *cache);
// Ends a thread's work on a copy, which is now in `state`, and may free it. If that settles it, the
// lock is let go for a while, to wake the watchers.
void hr_copy_leave(hr_copy *copy, hr_copy_state state);
