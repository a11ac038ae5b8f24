#include "remote/cache_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "io/walk.h"
#include "io/write.h"
#include "remote/cache_room.h"

#define FORGOTTEN_ENDING ".forgotten" // After an entry's name, for the empty file that marks it.

static hr_status fail_use(const hr_cache_folder *folder, int code, hr_error *err) {
    return hr_fail_errno(err, code, "cannot use the disk cache %s (see --disk-cache)",
                         folder->path);
}

// What is made is private, since it will hold what credentials gave access to.
static hr_status make_folders(const hr_cache_folder *folder, hr_error *err) {
    const char *whole = folder->path;
    char path[PATH_MAX];
    for (size_t size = 1; size <= strlen(whole); size++) {
        if (whole[size] == '/' || whole[size] == '\0') {
            (void)snprintf(path, sizeof path, "%.*s", (int)size, whole);
            if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST) {
                return fail_use(folder, errno, err);
            }
        }
    }
    return HR_OK;
}

// Another user could read what is put in a folder of theirs, or put other rows there. If it is a
// link, they could point that elsewhere.
static hr_status make_private(const hr_cache_folder *folder, hr_error *err) {
    struct stat name;
    if (lstat(folder->path, &name) != 0 && errno == ENOENT) {
        HR_TRY(make_folders(folder, err));
    }
    struct stat target;
    if (lstat(folder->path, &name) != 0 || stat(folder->path, &target) != 0) {
        return fail_use(folder, errno, err);
    }
    if (name.st_uid != geteuid() || target.st_uid != geteuid()) {
        return hr_fail(err, HR_IO,
                       "the disk cache %s belongs to another user; name a folder of your own with "
                       "--disk-cache",
                       folder->path);
    }
    if (!S_ISDIR(target.st_mode)) {
        return fail_use(folder, ENOTDIR, err);
    }
    const bool is_private = (target.st_mode & (S_IRWXG | S_IRWXO)) == 0;
    return is_private || chmod(folder->path, S_IRWXU) == 0 ? HR_OK : fail_use(folder, errno, err);
}

// A new description of the lock file. It makes the folder again if someone has deleted it.
static hr_status open_lock(const hr_cache_folder *folder, int *out, hr_error *err) {
    HR_TRY(make_private(folder, err));
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/lock", folder->path);
    *out = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    return *out >= 0 ? HR_OK : fail_use(folder, errno, err);
}

// A forked child shares the description, so closing it would not be enough.
static void close_lock(int lock) {
    (void)hr_lock_bytes(lock, F_UNLCK, 0, 0);
    close(lock);
}

static hr_status prepare(hr_cache_folder *folder, const char *parent, hr_error *err) {
    // The host program may change its folder later.
    char here[PATH_MAX] = "";
    if (*parent != '/' && getcwd(here, sizeof here) == NULL) {
        return hr_fail_errno(err, errno, "cannot use the disk cache %s", parent);
    }
    if ((size_t)snprintf(folder->path, sizeof folder->path, "%s%s%s/" HR_DISK_CACHE_FOLDER, here,
                         *here != '\0' ? "/" : "", parent) >= sizeof folder->path) {
        return hr_fail_errno(err, ENAMETOOLONG, "cannot use the disk cache %s", parent);
    }
    HR_TRY(open_lock(folder, &folder->holds, err));
    if (folder->limit_bytes == 0) {
        struct statvfs system;
        if (fstatvfs(folder->holds, &system) != 0) {
            return hr_fail_errno(err, errno, "cannot measure the disk of %s", folder->path);
        }
        folder->limit_bytes = (uint64_t)system.f_blocks * system.f_frsize / 2;
    }
    return HR_OK;
}

hr_status hr_cache_folder_open(hr_memory *memory, const char *parent, uint64_t limit_bytes,
                               hr_cache_folder **out, hr_error *err) {
    *out = NULL;
    hr_cache_folder *folder = hr_alloc(memory, sizeof *folder, err);
    if (folder == NULL) {
        return HR_NO_MEMORY;
    }
    *folder = (hr_cache_folder){.memory = memory,
                                .limit_bytes = limit_bytes,
                                .holds = -1,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    const hr_status status = prepare(folder, parent, err);
    if (status != HR_OK) {
        hr_cache_folder_close(folder);
        return status;
    }
    *out = folder;
    return HR_OK;
}

void hr_cache_folder_close(hr_cache_folder *folder) {
    if (folder == NULL) {
        return;
    }
    if (folder->holds >= 0) {
        close(folder->holds);
    }
    pthread_mutex_destroy(&folder->lock);
    hr_free(folder->memory, folder, sizeof *folder);
}

hr_cache_folder_stats hr_cache_folder_read_stats(hr_cache_folder *folder) {
    return (hr_cache_folder_stats){folder->limit_bytes, folder->used_bytes, folder->evicted_count};
}

void hr_cache_folder_trim(hr_cache_folder *folder) {
    hr_error ignored; // The next download meets the same fault, and reports it.
    int lock = -1;
    if (open_lock(folder, &lock, &ignored) != HR_OK) {
        return;
    }
    hr_room room;
    if (hr_room_enter(folder, lock, NULL, &room, &ignored) == HR_OK) {
        bool fits = false;
        (void)!hr_room_make(&room, 0, &fits, &ignored);
        hr_room_leave(&room);
    }
    close_lock(lock);
}

hr_status hr_cache_folder_visit(const hr_cache_folder *folder, hr_disk_entry_visitor *visit,
                                void *context, hr_error *err) {
    DIR *stream = opendir(folder->path);
    if (stream == NULL) {
        return hr_fail_errno(err, errno, "cannot list the disk cache %s", folder->path);
    }
    hr_status status = HR_OK;
    for (const struct dirent *item = readdir(stream); status == HR_OK && item != NULL;
         item = readdir(stream)) {
        hr_disk_entry entry;
        status = hr_disk_entry_parse(item->d_name, &entry) ? visit(context, entry, err) : HR_OK;
    }
    closedir(stream);
    return status;
}

// ---- Entries ----

hr_disk_entry hr_disk_entry_derive(hr_disk_entry source, const void *key, size_t key_bytes) {
    return (hr_disk_entry){{XXH3_64bits_withSeed(key, key_bytes, source.hash[0]), source.hash[1]},
                           HR_DISK_COPY};
}

bool hr_disk_entry_is_ours(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_uid == geteuid();
}

bool hr_disk_entry_measure(const hr_cache_folder *folder, hr_disk_entry entry,
                           uint64_t *size_bytes) {
    char path[PATH_MAX];
    hr_disk_entry_locate(folder, entry, path);
    struct stat status;
    const bool exists = lstat(path, &status) == 0 && hr_disk_entry_is_ours(&status);
    *size_bytes = exists ? (uint64_t)status.st_size : 0;
    return exists;
}

bool hr_disk_entry_exists(const hr_cache_folder *folder, hr_disk_entry entry, uint64_t size_bytes) {
    uint64_t found_bytes = 0;
    return hr_disk_entry_measure(folder, entry, &found_bytes) && found_bytes == size_bytes;
}

hr_status hr_disk_entry_open(const hr_cache_folder *folder, hr_disk_entry entry,
                             uint64_t size_bytes, hr_io *io, const char *name, hr_io_file **out,
                             hr_error *err) {
    char path[PATH_MAX];
    hr_disk_entry_locate(folder, entry, path);
    return hr_io_file_open_copy(io, name, path, size_bytes, out, err);
}

bool hr_disk_entry_stamp(const hr_cache_folder *folder, hr_disk_entry entry, int64_t stamp_ns) {
    char path[PATH_MAX];
    hr_disk_entry_locate(folder, entry, path);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     hr_clock_timespec((uint64_t)stamp_ns)};
    return utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) == 0;
}

hr_status hr_disk_entry_hold(hr_cache_folder *folder, hr_disk_entry entry, bool *is_held,
                             hr_error *err) {
    struct stat status;
    if (fstat(folder->holds, &status) == 0 && status.st_nlink == 0) {
        int lock = -1; // The folder was emptied, so others lock a new file.
        HR_TRY(open_lock(folder, &lock, err));
        (void)dup3(lock, folder->holds, O_CLOEXEC);
        close(lock);
    }
    const int code = hr_lock_bytes(folder->holds, F_RDLCK, hr_disk_entry_lock_offset(entry), 1);
    *is_held = code == 0;
    return code == 0 || code == EAGAIN
               ? HR_OK
               : hr_fail_errno(err, code, "cannot lock the disk cache %s", folder->path);
}

typedef struct {
    char text[PATH_MAX + sizeof FORGOTTEN_ENDING];
} mark_path;

// A part does not show whether it will be a copy or a column, so those have the same mark.
static mark_path mark_of(const hr_cache_folder *folder, hr_disk_entry entry) {
    entry.kind = entry.kind == HR_DISK_COLUMN ? HR_DISK_COPY : entry.kind;
    mark_path mark;
    hr_disk_entry_locate(folder, entry, mark.text);
    memcpy(mark.text + strlen(mark.text), FORGOTTEN_ENDING, sizeof FORGOTTEN_ENDING);
    return mark;
}

void hr_disk_entry_delete(hr_cache_folder *folder, hr_disk_entry entry) {
    hr_error ignored; // The entry is then evicted as any other is.
    int lock = -1;
    hr_room room;
    if (open_lock(folder, &lock, &ignored) != HR_OK) {
        return;
    }
    if (hr_room_enter(folder, lock, NULL, &room, &ignored) == HR_OK) {
        if (hr_lock_bytes(lock, F_WRLCK, hr_disk_entry_lock_offset(entry), 2) == 0) {
            (void)hr_room_delete(&room, entry);
            unlink(mark_of(folder, entry).text);
        }
        hr_room_leave(&room);
    }
    close_lock(lock);
}

// The mark comes first, so that a holder who lets go meanwhile either sees it or is not in the way.
static void forget(hr_cache_folder *folder, hr_disk_entry entry) {
    (void)mknod(mark_of(folder, entry).text, S_IFREG | S_IRUSR | S_IWUSR, 0);
    hr_disk_entry_delete(folder, entry);
}

static int compare_sources(const void *left, const void *right) {
    const uint64_t a = ((const hr_disk_entry *)left)->hash[1];
    const uint64_t b = ((const hr_disk_entry *)right)->hash[1];
    return (a > b) - (a < b);
}

typedef struct {
    hr_cache_folder *folder;
    const hr_disk_entry *sources; // Sorted.
    size_t count;
} forgetting;

static hr_status forget_if_derived(void *context, hr_disk_entry found, hr_error *err) {
    (void)err;
    const forgetting *self = context;
    const hr_disk_entry *source =
        bsearch(&found, self->sources, self->count, sizeof found, compare_sources);
    if (source != NULL) {
        hr_disk_entry_delete(self->folder, found);
        found.kind = found.kind == HR_DISK_PART ? source->kind : found.kind; // What it will become.
        forget(self->folder, found);
    }
    return HR_OK;
}

void hr_disk_entries_forget(hr_cache_folder *folder, hr_disk_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        forget(folder, entries[i]);
    }
    qsort(entries, count, sizeof *entries, compare_sources);
    // An entry that is renamed during a listing can be missed, but not by two.
    for (int pass = 0; pass < 2; pass++) {
        hr_error ignored; // The folder is gone, and so are the entries.
        (void)!hr_cache_folder_visit(folder, forget_if_derived,
                                     &(forgetting){folder, entries, count}, &ignored);
    }
}

void hr_disk_entry_let_go(hr_cache_folder *folder, hr_disk_entry entry) {
    (void)hr_lock_bytes(folder->holds, F_UNLCK, hr_disk_entry_lock_offset(entry), 1);
    if (access(mark_of(folder, entry).text, F_OK) == 0) {
        hr_disk_entry_delete(folder, entry);
    }
}

// ---- Drafts ----

static hr_disk_entry part_of(const hr_disk_draft *draft) {
    return (hr_disk_entry){{draft->entry.hash[0], draft->entry.hash[1]}, HR_DISK_PART};
}

static hr_status fail_write(const hr_disk_draft *draft, int code, hr_error *err) {
    return hr_fail_errno(err, code, "cannot write %" PRIu64 " bytes to the disk cache %s",
                         draft->size_bytes, draft->folder->path);
}

hr_status hr_disk_draft_claim(hr_cache_folder *folder, hr_disk_entry entry, hr_disk_draft *out,
                              hr_error *err) {
    *out = (hr_disk_draft){.entry = entry, .part = -1};
    HR_TRY(open_lock(folder, &out->lock, err));
    const int code = hr_lock_bytes(out->lock, F_WRLCK, hr_disk_entry_lock_offset(entry) + 1, 1);
    if (code == 0) {
        out->folder = folder;
        return HR_OK;
    }
    close(out->lock);
    return code == EAGAIN ? HR_OK
                          : hr_fail_errno(err, code, "cannot lock the disk cache %s", folder->path);
}

static bool should_wait(const hr_room *room, hr_room_policy policy) {
    return policy == HR_ROOM_WAIT || (policy == HR_ROOM_WAIT_IF_DUE && room->is_due);
}

static hr_status take_space(hr_disk_draft *draft, hr_room *room, hr_room_policy policy,
                            hr_error *err) {
    (void)hr_room_delete(room, part_of(draft)); // Left by a writer that was killed.
    (void)hr_room_delete(room, draft->entry);   // Damaged, or an outline that is to grow.
    bool fits = false;
    HR_TRY(hr_room_make(room, draft->size_bytes, &fits, err));
    if (!fits && should_wait(room, policy)) {
        return HR_OK;
    }
    for (;;) {
        const int part = hr_room_create(room, part_of(draft), draft->size_bytes);
        if (part >= 0) {
            draft->part = part;
            return HR_OK;
        }
        if (part != -ENOSPC && part != -EDQUOT) {
            return fail_write(draft, -part, err);
        }
        bool found = false;
        HR_TRY(hr_room_evict_one(room, &found, err));
        if (!found) {
            return should_wait(room, policy) ? HR_OK : fail_write(draft, -part, err);
        }
    }
}

hr_status hr_disk_draft_begin(hr_disk_draft *draft, uint64_t size_bytes, hr_room_policy policy,
                              hr_error *err) {
    draft->size_bytes = size_bytes;
    hr_room room;
    HR_TRY(hr_room_enter(draft->folder, draft->lock, &draft->entry, &room, err));
    const hr_status status = take_space(draft, &room, policy, err);
    hr_room_leave(&room);
    return status;
}

hr_status hr_disk_draft_write(const hr_disk_draft *draft, uint64_t offset, hr_bytes bytes,
                              hr_error *err) {
    const int code = hr_write_at(draft->part, bytes.data, bytes.size, offset);
    return code == 0 ? HR_OK : fail_write(draft, code, err);
}

hr_status hr_disk_draft_flush(const hr_disk_draft *draft, uint64_t offset, uint64_t size_bytes,
                              hr_error *err) {
    // A failure to write back is reported only once, so the final sync would not see it.
    if (sync_file_range(draft->part, (off_t)offset, (off_t)size_bytes,
                        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                            SYNC_FILE_RANGE_WAIT_AFTER) != 0 &&
        errno != ENOSYS && errno != EINVAL) {
        return fail_write(draft, errno, err);
    }
    (void)posix_fadvise(draft->part, (off_t)offset, (off_t)size_bytes, POSIX_FADV_DONTNEED);
    return HR_OK;
}

static hr_status grow(hr_disk_draft *draft, size_t added_bytes, bool *fits, hr_error *err) {
    hr_room room;
    HR_TRY(hr_room_enter(draft->folder, draft->lock, &draft->entry, &room, err));
    hr_status status = hr_room_make(&room, added_bytes, fits, err);
    if (status == HR_OK && *fits) {
        const int code = hr_room_grow(&room, draft->part, draft->size_bytes, added_bytes);
        draft->size_bytes += added_bytes;
        status = code == 0 ? HR_OK : fail_write(draft, code, err);
    }
    hr_room_leave(&room);
    return status;
}

hr_status hr_disk_draft_append(hr_disk_draft *draft, hr_bytes bytes, hr_error *err) {
    const uint64_t offset = draft->size_bytes;
    // An entry that could never fit evicts no more.
    bool fits = offset + bytes.size <= draft->folder->limit_bytes;
    if (fits && draft->part < 0) {
        HR_TRY(hr_disk_draft_begin(draft, bytes.size, HR_ROOM_WAIT, err));
        fits = draft->part >= 0;
    } else if (fits) {
        HR_TRY(grow(draft, bytes.size, &fits, err));
    }
    if (!fits) {
        return hr_fail(err, HR_IO,
                       "the disk cache %s has no room for an entry of %" PRIu64
                       " bytes or more (see --disk-limit)",
                       draft->folder->path, offset + bytes.size);
    }
    HR_TRY(hr_disk_draft_write(draft, offset, bytes, err));
    const uint64_t start = hr_align_down(offset, HR_PAGE_BYTES); // Only whole pages are dropped.
    return hr_disk_draft_flush(draft, start, draft->size_bytes - start, err);
}

// If the folder was emptied meanwhile, the name may now be another writer's.
static bool has_its_name(const hr_disk_draft *draft) {
    struct stat status;
    return fstat(draft->part, &status) == 0 && status.st_nlink > 0;
}

hr_status hr_disk_draft_publish(hr_disk_draft *draft, int64_t stamp_ns, hr_error *err) {
    if (draft->entry.kind == HR_DISK_COPY && fdatasync(draft->part) != 0) {
        return fail_write(draft, errno, err);
    }
    (void)hr_disk_entry_stamp(draft->folder, part_of(draft), stamp_ns);
    char from[PATH_MAX];
    char to[PATH_MAX];
    hr_disk_entry_locate(draft->folder, part_of(draft), from);
    hr_disk_entry_locate(draft->folder, draft->entry, to);
    hr_room room; // A survey could miss a file that is being renamed.
    HR_TRY(hr_room_enter(draft->folder, draft->lock, &draft->entry, &room, err));
    const int code = !has_its_name(draft) ? ENOENT : rename(from, to) == 0 ? 0 : errno;
    hr_room_leave(&room);
    if (code != 0) {
        return fail_write(draft, code, err);
    }
    close(draft->part);
    draft->part = -1;
    return HR_OK;
}

void hr_disk_draft_end(hr_disk_draft *draft) {
    if (draft->folder == NULL) {
        return;
    }
    if (draft->part >= 0) {
        hr_room room;
        hr_error ignored; // The next survey deletes it.
        if (has_its_name(draft) &&
            hr_room_enter(draft->folder, draft->lock, &draft->entry, &room, &ignored) == HR_OK) {
            (void)hr_room_delete(&room, part_of(draft));
            hr_room_leave(&room);
        }
        close(draft->part);
    }
    close_lock(draft->lock);
    *draft = (hr_disk_draft){.part = -1};
}
