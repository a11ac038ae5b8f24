// disk_cache.h: local copies of ranges of objects, each fetched once however many queries want it.
// They are entries of the cache folder (cache_folder.h), which may hold other data too.
//
// Connect, describe an object, want a range, wait until it is ready, read it as a local file, and
// drop the want. A copy that is wanted is never evicted. The work is done by the cache's own
// threads, which start with the first want. Any thread may call anything; only hr_disk_want_wait
// blocks for long.
#pragma once

#include <sys/queue.h>

#include "io/io.h"
#include "remote/cache_folder.h"
#include "remote/s3.h"

typedef struct hr_disk_cache hr_disk_cache;
typedef struct hr_copy hr_copy;

// Touches neither the disk nor the network. Borrows its arguments. An empty `folder` and a
// `limit_bytes` of 0 stand for the defaults.
HR_MUST_USE hr_status hr_disk_cache_open(hr_memory *budget, const char *folder,
                                         uint64_t limit_bytes, hr_disk_cache **out, hr_error *err);
// Accepts NULL. Every want must have been dropped.
void hr_disk_cache_close(hr_disk_cache *cache);

typedef struct {
    uint64_t downloaded_bytes;
    hr_cache_folder_stats folder; // Zero until it is connected.
} hr_disk_cache_stats;

hr_disk_cache_stats hr_disk_cache_read_stats(hr_disk_cache *cache);

// Opens the folder, unless that has been done, and lends it. It needs no service.
HR_MUST_USE hr_status hr_disk_cache_use_folder(hr_disk_cache *cache, hr_cache_folder **out,
                                               hr_error *err);
// Opens the folder and the client, unless that has been done, and lends the client. Every call
// below needs this first.
HR_MUST_USE hr_status hr_disk_cache_connect(hr_disk_cache *cache, hr_s3 **s3, hr_error *err);
hr_cache_folder *hr_disk_cache_folder(const hr_disk_cache *cache);

// One version of one object. Its text is borrowed.
typedef struct hr_remote_file {
    const char *url;
    const char *bucket;
    hr_s3_object object;
    bool may_come_early; // It may be fetched whole where that is cheaper than its metadata alone.
} hr_remote_file;

// The name of its whole copy, or of its outline.
hr_disk_entry hr_remote_file_entry(const hr_disk_cache *cache, const hr_remote_file *file,
                                   hr_disk_entry_kind kind);
hr_file_id hr_remote_file_identify(const hr_disk_cache *cache, const hr_remote_file *file);

// Some bytes of an object, or all. It is never empty.
typedef struct {
    uint64_t offset;
    uint64_t size_bytes;
} hr_object_range;

hr_disk_entry hr_object_range_entry(const hr_disk_cache *cache, const hr_remote_file *file,
                                    hr_object_range range);

typedef struct hr_disk_want hr_disk_want;

// Embedded in its owner, which zeroes it and sets the first member. It must not move.
struct hr_disk_want {
    hr_activity *activity; // Its downloaded_bytes grow as the copy comes.

    hr_copy *copy; // NULL while nothing is wanted.
    hr_disk_want *next;
    uint64_t downloaded_bytes; // Its share of the activity's. May be read once ready or dropped.
    bool is_urgent;
};

// Until it is urgent, the copy is fetched only if there is room within the limit. Copies `file`.
HR_MUST_USE hr_status hr_disk_want_start(hr_disk_cache *cache, const hr_remote_file *file,
                                         hr_object_range range, hr_disk_want *want, hr_error *err);
// With `is_urgent` the owner cannot go on without the copy, which then comes first, and is sure to
// come or fail: it waits for room only while those who hold the room are at work, and not for long.
// Only an urgent want reports a failure.
HR_MUST_USE hr_status hr_disk_want_poll(hr_disk_want *want, bool is_urgent, bool *is_ready,
                                        hr_error *err);
// Urges, and blocks until the copy is ready or the activity must stop.
HR_MUST_USE hr_status hr_disk_want_wait(hr_disk_want *want, hr_error *err);
// A download that nobody wants any more is given up. Does nothing if nothing is wanted.
void hr_disk_want_drop(hr_disk_want *want);

typedef struct hr_disk_watcher hr_disk_watcher;

// Embedded in its owner, which sets the first member.
struct hr_disk_watcher {
    // Some copy has become ready or has failed. Runs on a thread of the cache, and may take a lock
    // under which wants are used, but not one that is held for the two calls below.
    void (*wake)(hr_disk_watcher *watcher);

    LIST_ENTRY(hr_disk_watcher) in_list;
};

void hr_disk_cache_watch(hr_disk_cache *cache, hr_disk_watcher *watcher);
// `wake` is not running, and is never called, once this returns.
void hr_disk_cache_unwatch(hr_disk_cache *cache, hr_disk_watcher *watcher);
