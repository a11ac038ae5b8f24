// cache_folder.h: the disk cache's files, shared by any number of threads and processes.
//
// An entry is named by a hash of what it holds, is written under another name, and appears whole by
// a rename. So it never changes, and whoever finds it may trust it. All coordination is by locks on
// single bytes of one file, which the kernel drops however their owner ends.
// docs/internals/disk-cache.md has the layout. Any thread may call anything; all calls use the
// disk.
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "io/io.h"

typedef struct hr_cache_folder hr_cache_folder;

typedef enum {
    HR_DISK_COPY,    // Any data that is read as it lies, such as an object or a range of one.
    HR_DISK_OUTLINE, // See outline.h.
    HR_DISK_COLUMN,  // See load/disk/column.h.
    HR_DISK_PART,    // An entry of another kind while it is written.
} hr_disk_entry_kind;

typedef struct {
    uint64_t hash[2];
    hr_disk_entry_kind kind;
} hr_disk_entry;

// Makes the folder if need be. A `limit_bytes` of 0 stands for half of its file system.
HR_MUST_USE hr_status hr_cache_folder_open(hr_memory *memory, const char *parent,
                                           uint64_t limit_bytes, hr_cache_folder **out,
                                           hr_error *err);
// Accepts NULL.
void hr_cache_folder_close(hr_cache_folder *folder);

typedef struct {
    uint64_t limit_bytes;
    uint64_t used_bytes; // By all processes, when this one last looked.
    uint64_t evicted_count;
} hr_cache_folder_stats;

hr_cache_folder_stats hr_cache_folder_read_stats(hr_cache_folder *folder);
// Evicts until the folder is within its limit, as far as holds allow.
void hr_cache_folder_trim(hr_cache_folder *folder);

typedef hr_status hr_disk_entry_visitor(void *context, hr_disk_entry entry, hr_error *err);
// Stops at the first failure. An entry that comes or goes meanwhile may be missed.
HR_MUST_USE hr_status hr_cache_folder_visit(const hr_cache_folder *folder,
                                            hr_disk_entry_visitor *visit, void *context,
                                            hr_error *err);

// Names a copy of something that `key` picks out of `source`, or makes from it. All such entries
// have the source's hash[1], by which they can be found.
hr_disk_entry hr_disk_entry_derive(hr_disk_entry source, const void *key, size_t key_bytes);
void hr_disk_entry_locate(const hr_cache_folder *folder, hr_disk_entry entry, char path[PATH_MAX]);
// Whether a file may be read as an entry. Another user may have left one while the folder was open.
bool hr_disk_entry_is_ours(const struct stat *status);
// Returns whether it exists.
bool hr_disk_entry_measure(const hr_cache_folder *folder, hr_disk_entry entry,
                           uint64_t *size_bytes);
bool hr_disk_entry_exists(const hr_cache_folder *folder, hr_disk_entry entry, uint64_t size_bytes);
// Opens a copy, with `name` for its errors. It can be read while it exists and is held. Release it
// before letting go, since an open file keeps its space.
HR_MUST_USE hr_status hr_disk_entry_open(const hr_cache_folder *folder, hr_disk_entry entry,
                                         uint64_t size_bytes, hr_io *io, const char *name,
                                         hr_io_file **out, hr_error *err);
// Entries with the earliest stamps are evicted first. Returns whether it exists.
bool hr_disk_entry_stamp(const hr_cache_folder *folder, hr_disk_entry entry, int64_t stamp_ns);
// The present, on the clock of stamps.
int64_t hr_disk_entry_clock_ns(void);

// Keeps an entry, which need not exist yet, from being evicted. Holds through one hr_cache_folder
// are not counted. *is_held is false for the moment in which it is being evicted.
HR_MUST_USE hr_status hr_disk_entry_hold(hr_cache_folder *folder, hr_disk_entry entry,
                                         bool *is_held, hr_error *err);
void hr_disk_entry_let_go(hr_cache_folder *folder, hr_disk_entry entry);

// Does nothing if it is held or claimed.
void hr_disk_entry_delete(hr_cache_folder *folder, hr_disk_entry entry);
// Deletes the entries, and all that were derived from them. One that is held is marked instead, so
// that whoever lets go last deletes it. Sorts `entries`.
void hr_disk_entries_forget(hr_cache_folder *folder, hr_disk_entry *entries, size_t count);

// The sole right to make an entry: claim, begin, write, publish, and end at any point.
typedef struct {
    hr_cache_folder *folder; // NULL if nothing is claimed.
    hr_disk_entry entry;
    int lock;
    int part; // -1 until it has begun.
    uint64_t size_bytes;
} hr_disk_draft;

// Leaves out->folder NULL if another has the claim.
HR_MUST_USE hr_status hr_disk_draft_claim(hr_cache_folder *folder, hr_disk_entry entry,
                                          hr_disk_draft *out, hr_error *err);

// What to do when the entries that are held leave no room.
typedef enum {
    HR_ROOM_WAIT,        // Do not begin.
    HR_ROOM_WAIT_IF_DUE, // The same if any of them is being worked on; otherwise as below.
    HR_ROOM_EXCEED,      // Pass the limit; or fail, if it is the disk that is full.
} hr_room_policy;

// Evicts to make room, and takes the space. The draft has begun if its `part` is then open.
HR_MUST_USE hr_status hr_disk_draft_begin(hr_disk_draft *draft, uint64_t size_bytes,
                                          hr_room_policy policy, hr_error *err);
// From several threads at once.
HR_MUST_USE hr_status hr_disk_draft_write(const hr_disk_draft *draft, uint64_t offset,
                                          hr_bytes bytes, hr_error *err);
// Writes a range back and drops it from the page cache, which a download would otherwise fill.
HR_MUST_USE hr_status hr_disk_draft_flush(const hr_disk_draft *draft, uint64_t offset,
                                          uint64_t size_bytes, hr_error *err);
// In place of the three calls above, for an entry whose size is not known ahead. Fails if no
// eviction makes room for the bytes within the limit.
HR_MUST_USE hr_status hr_disk_draft_append(hr_disk_draft *draft, hr_bytes bytes, hr_error *err);
// A copy is synced first. The other kinds are not, since they have checksums.
HR_MUST_USE hr_status hr_disk_draft_publish(hr_disk_draft *draft, int64_t stamp_ns, hr_error *err);
// Deletes what was not published. Does nothing if nothing is claimed.
void hr_disk_draft_end(hr_disk_draft *draft);
