#include "remote/cache_room.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define HASH_DIGITS 32
// Writes and stamps move a file's change time. A holder that is silent for longer has stalled, or
// waits for the very scan that needs the room.
#define SILENCE_NS (3 * (int64_t)HR_NS_PER_SECOND)

static const char *const endings[] = {[HR_DISK_COPY] = ".arrow",
                                      [HR_DISK_OUTLINE] = ".outline",
                                      [HR_DISK_COLUMN] = ".column",
                                      [HR_DISK_PART] = ".part"};

void hr_disk_entry_locate(const hr_cache_folder *folder, hr_disk_entry entry, char path[PATH_MAX]) {
    (void)snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 "%s", folder->path, entry.hash[0],
                   entry.hash[1], endings[entry.kind]);
}

bool hr_disk_entry_parse(const char *name, hr_disk_entry *out) {
    if (strspn(name, "0123456789abcdef") != HASH_DIGITS) {
        return false;
    }
    for (size_t i = 0; i < HR_COUNT_OF(out->hash); i++) {
        char digits[HASH_DIGITS / 2 + 1] = {0};
        out->hash[i] =
            strtoull(memcpy(digits, name + i * HASH_DIGITS / 2, HASH_DIGITS / 2), NULL, 16);
    }
    for (size_t kind = 0; kind < HR_COUNT_OF(endings); kind++) {
        if (strcmp(name + HASH_DIGITS, endings[kind]) == 0) {
            out->kind = (hr_disk_entry_kind)kind;
            return true;
        }
    }
    return false;
}

int64_t hr_disk_entry_clock_ns(void) {
    return hr_clock_read_ns(CLOCK_REALTIME);
}

static uint64_t footprint(uint64_t size_bytes) {
    return hr_align_up(size_bytes, HR_PAGE_BYTES);
}

// ---- Locks. Byte 0 is the room's. ----

off_t hr_disk_entry_lock_offset(hr_disk_entry entry) {
    return (off_t)(2 + 2 * (entry.hash[0] >> 3));
}

static struct flock span(short type, off_t offset, off_t count) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = count};
}

int hr_lock_bytes(int lock, short type, off_t offset, off_t count) {
    struct flock wanted = span(type, offset, count);
    return fcntl(lock, F_OFD_SETLK, &wanted) == 0 ? 0 : errno == EACCES ? EAGAIN : errno;
}

static bool is_own(const hr_room *room, hr_disk_entry entry) {
    return room->own != NULL &&
           hr_disk_entry_lock_offset(*room->own) == hr_disk_entry_lock_offset(entry);
}

static bool is_in_use(const hr_room *room, hr_disk_entry entry) {
    struct flock found = span(F_WRLCK, hr_disk_entry_lock_offset(entry), 2);
    return fcntl(room->lock, F_OFD_GETLK, &found) != 0 || found.l_type != F_UNLCK;
}

hr_status hr_room_enter(hr_cache_folder *folder, int lock, const hr_disk_entry *own, hr_room *out,
                        hr_error *err) {
    *out = (hr_room){.folder = folder, .lock = lock, .own = own};
    struct flock wanted = span(F_WRLCK, 0, 1);
    if (TEMP_FAILURE_RETRY(fcntl(lock, F_OFD_SETLKW, &wanted)) != 0) {
        return hr_fail_errno(err, errno, "cannot lock the disk cache %s", folder->path);
    }
    pthread_mutex_lock(&folder->lock);
    out->is_known =
        pread(lock, &out->used_bytes, sizeof out->used_bytes, 0) == sizeof out->used_bytes &&
        out->used_bytes <= INT64_MAX;
    return HR_OK;
}

void hr_room_leave(hr_room *room) {
    if (room->is_known) {
        room->folder->used_bytes = room->used_bytes;
    }
    pthread_mutex_unlock(&room->folder->lock);
    (void)hr_lock_bytes(room->lock, F_UNLCK, 0, 1);
}

// ---- Files, and their total. It rises before one is made, and falls after one is deleted. ----

// This can fail only while the lock file is empty, and then the next to enter surveys the folder.
static void set_used(hr_room *room, uint64_t used_bytes) {
    room->used_bytes = used_bytes;
    if (room->is_known) {
        (void)!pwrite(room->lock, &used_bytes, sizeof used_bytes, 0);
    }
}

static void give_back(hr_room *room, uint64_t size_bytes) {
    set_used(room, room->used_bytes - HR_MIN(footprint(size_bytes), room->used_bytes));
}

bool hr_room_delete(hr_room *room, hr_disk_entry entry) {
    char path[PATH_MAX];
    hr_disk_entry_locate(room->folder, entry, path);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || unlink(path) != 0) {
        return false;
    }
    give_back(room, (uint64_t)status.st_size);
    return true;
}

// After a failure the total is too high until the next survey, which does no harm.
int hr_room_grow(hr_room *room, int part, uint64_t size_bytes, uint64_t added_bytes) {
    const uint64_t end = size_bytes + added_bytes;
    set_used(room, room->used_bytes + footprint(end) - footprint(size_bytes));
    const bool is_grown =
        TEMP_FAILURE_RETRY(fallocate(part, 0, (off_t)size_bytes, (off_t)added_bytes)) == 0 ||
        (errno == EOPNOTSUPP && ftruncate(part, (off_t)end) == 0);
    return is_grown ? 0 : errno;
}

int hr_room_create(hr_room *room, hr_disk_entry entry, uint64_t size_bytes) {
    char path[PATH_MAX];
    hr_disk_entry_locate(room->folder, entry, path);
    const int part = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (part < 0) {
        return -errno;
    }
    const int code = hr_room_grow(room, part, 0, size_bytes);
    if (code == 0) {
        return part;
    }
    close(part);
    unlink(path);
    give_back(room, size_bytes);
    return -code;
}

// ---- Eviction ----

static bool has_data(hr_disk_entry entry) {
    return entry.kind == HR_DISK_COPY || entry.kind == HR_DISK_COLUMN;
}

// Deletes the entry unless it is held or claimed, or has been stamped since it was chosen.
static bool evict(hr_room *room, hr_victim victim) {
    const off_t offset = hr_disk_entry_lock_offset(victim.entry);
    if (is_own(room, victim.entry) || hr_lock_bytes(room->lock, F_WRLCK, offset, 2) != 0) {
        return false;
    }
    char path[PATH_MAX];
    hr_disk_entry_locate(room->folder, victim.entry, path);
    struct stat status;
    const bool is_evicted = lstat(path, &status) == 0 &&
                            hr_timespec_ns(status.st_mtim) == victim.stamp_ns &&
                            hr_room_delete(room, victim.entry);
    (void)hr_lock_bytes(room->lock, F_UNLCK, offset, 2);
    room->folder->evicted_count += is_evicted && has_data(victim.entry);
    return is_evicted;
}

static int compare_stamps(const void *left, const void *right) {
    const int64_t a = ((const hr_victim *)left)->stamp_ns;
    const int64_t b = ((const hr_victim *)right)->stamp_ns;
    return (a > b) - (a < b);
}

static void keep_oldest(hr_cache_folder *folder, size_t count) {
    qsort(folder->victims, folder->victim_count, sizeof *folder->victims, compare_stamps);
    folder->victim_count = HR_MIN(folder->victim_count, HR_MIN(count, HR_VICTIMS_MAX));
}

// Returns the bytes that the entry goes on taking.
static uint64_t survey_entry(hr_room *room, hr_disk_entry entry, const struct stat *status) {
    hr_cache_folder *folder = room->folder;
    const hr_victim victim = {entry, hr_timespec_ns(status->st_mtim)};
    if (is_in_use(room, entry)) {
        room->is_due |= hr_timespec_ns(status->st_ctim) > hr_disk_entry_clock_ns() - SILENCE_NS;
    } else if (entry.kind == HR_DISK_PART && evict(room, victim)) {
        return 0; // Its writer was killed.
    } else {
        if (folder->victim_count == HR_COUNT_OF(folder->victims)) {
            keep_oldest(folder, HR_VICTIMS_MAX);
        }
        folder->victims[folder->victim_count++] = victim;
    }
    return footprint((uint64_t)status->st_size);
}

// Adds up the folder, and chooses the next victims. They are few, so that they do not outlast
// entries with earlier stamps that come later.
static hr_status survey(hr_room *room, hr_error *err) {
    hr_cache_folder *folder = room->folder;
    DIR *stream = opendir(folder->path);
    if (stream == NULL) {
        return hr_fail_errno(err, errno, "cannot list the disk cache %s", folder->path);
    }
    folder->victim_count = folder->next_victim = 0;
    room->is_due = false;
    uint64_t used_bytes = 0;
    size_t count = 0;
    for (const struct dirent *item = readdir(stream); item != NULL; item = readdir(stream)) {
        hr_disk_entry entry;
        struct stat status;
        if (hr_disk_entry_parse(item->d_name, &entry) &&
            fstatat(dirfd(stream), item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode)) {
            used_bytes += survey_entry(room, entry, &status);
            count += has_data(entry);
        }
    }
    closedir(stream);
    keep_oldest(folder, count / 8 + 1);
    folder->was_surveyed = room->is_known = true;
    set_used(room, used_bytes);
    return HR_OK;
}

static bool evict_chosen(hr_room *room) {
    hr_cache_folder *folder = room->folder;
    while (folder->next_victim < folder->victim_count) {
        if (evict(room, folder->victims[folder->next_victim++])) {
            return true;
        }
    }
    return false;
}

hr_status hr_room_evict_one(hr_room *room, bool *found, hr_error *err) {
    *found = evict_chosen(room);
    if (!*found) {
        HR_TRY(survey(room, err));
        *found = evict_chosen(room);
    }
    return HR_OK;
}

hr_status hr_room_make(hr_room *room, uint64_t size_bytes, bool *fits, hr_error *err) {
    // The total is not synced, so after a power cut it may be too low. Each process checks it once.
    bool is_fresh = !room->is_known || (size_bytes > 0 && !room->folder->was_surveyed);
    HR_TRY(is_fresh ? survey(room, err) : HR_OK);
    while (!(*fits = room->used_bytes + footprint(size_bytes) <= room->folder->limit_bytes)) {
        if (evict_chosen(room)) {
            is_fresh = false;
        } else if (is_fresh) {
            break;
        } else {
            HR_TRY(survey(room, err));
            is_fresh = true;
        }
    }
    return HR_OK;
}
