// cache_room.h: the inside of a cache folder: its locks, its total size, and eviction. Private to
// cache_folder.c.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "remote/cache_folder.h"

#define HR_VICTIMS_MAX 2048
#define HR_DISK_NAME_BYTES 48

typedef struct {
    hr_disk_entry entry;
    int64_t stamp_ns;
} hr_victim;

struct hr_cache_folder {
    hr_memory *memory;
    uint64_t limit_bytes;
    int holds; // A description of the lock file, which has every hold.
    _Atomic uint64_t used_bytes;
    _Atomic uint64_t evicted_count;

    pthread_mutex_t lock; // Guards what follows, and is held with the room's lock.
    bool was_surveyed;
    size_t victim_count;
    size_t next_victim;
    hr_victim victims[2 * HR_VICTIMS_MAX];

    char path[PATH_MAX - HR_DISK_NAME_BYTES];
};

// A file of any other name is not ours, and is neither counted nor deleted.
bool hr_disk_entry_parse(const char *name, hr_disk_entry *out);
// An entry has two bytes of the lock file: that of its holds, and that of its claim.
off_t hr_disk_entry_lock_offset(hr_disk_entry entry);
// Never waits. Returns an errno value, which is EAGAIN if another description is in the way.
int hr_lock_bytes(int lock, short type, off_t offset, off_t count);

// The right to add, rename and delete entries, among all processes.
typedef struct {
    hr_cache_folder *folder;
    int lock;
    const hr_disk_entry *own; // Or NULL. `lock` has its claim, which therefore does not show.
    uint64_t used_bytes;      // Never less than the truth, wherever a process is killed.
    bool is_known;            // Whether `used_bytes` is.
    bool is_due;              // The last survey saw a held entry that is being worked on.
} hr_room;

// `lock` is a description of the lock file that no other thread uses.
HR_MUST_USE hr_status hr_room_enter(hr_cache_folder *folder, int lock, const hr_disk_entry *own,
                                    hr_room *out, hr_error *err);
void hr_room_leave(hr_room *room);

// Evicts until `size_bytes` more are within the limit, and says whether they are.
HR_MUST_USE hr_status hr_room_make(hr_room *room, uint64_t size_bytes, bool *fits, hr_error *err);
HR_MUST_USE hr_status hr_room_evict_one(hr_room *room, bool *found, hr_error *err);

// Makes an entry of that size, with its blocks allocated. Returns the descriptor, or minus an
// errno.
int hr_room_create(hr_room *room, hr_disk_entry entry, uint64_t size_bytes);
// Adds to the end of one that is open and has `size_bytes`. Returns an errno value.
int hr_room_grow(hr_room *room, int part, uint64_t size_bytes, uint64_t added_bytes);
// Does nothing if there is no such entry. Returns whether there was.
bool hr_room_delete(hr_room *room, hr_disk_entry entry);
