// folder.c: a table in a local folder.
//
// A draft has no name for as long as descriptors allow, so that it vanishes however the process
// ends, and no other reader of the folder trips over it. Staging names it in HR_LEDGER_STAGED, and
// publishing renames it. A key is held by a lock on one byte of HR_LEDGER_LOCKS.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "catalog/file_index.h"
#include "ingest/commit/destination.h"
#include "io/posix.h"
#include "io/retired.h"
#include "io/walk.h"
#include "io/write.h"

#define FILE_MODE 0666
#define FOLDER_MODE 0777
#define INNER_PATH_MAX 512 // The most that a path within the table adds to that of the folder.

typedef struct {
    hr_destination base;
    int lock_descriptor;    // Or -1.
    uint64_t unnamed_count; // Of drafts that are open.
    uint64_t unnamed_max;
} folder;

typedef struct {
    char text[PATH_MAX];
} full_path;

// The static functions that return a bool leave the reason for a failure in errno.

static folder *folder_of(hr_destination *to) {
    return HR_CONTAINER_OF(to, folder, base);
}

// A path that is too long comes out empty, and so cannot be opened.
HR_PRINTF(2, 3) static full_path path_in(const hr_destination *to, const char *format, ...) {
    full_path path;
    const size_t size = (size_t)snprintf(path.text, sizeof path.text, "%s/", to->name);
    va_list values;
    va_start(values, format);
    if ((size_t)vsnprintf(path.text + size, sizeof path.text - size, format, values) >=
        sizeof path.text - size) {
        path.text[0] = '\0';
    }
    va_end(values);
    return path;
}

static full_path parent_of(full_path path) {
    full_path parent;
    snprintf(parent.text, sizeof parent.text, "%s", dirname(path.text));
    return parent;
}

static hr_status fail_write(const char *path, hr_error *err) {
    return hr_fail_errno(err, errno, "cannot write %s", path);
}

static bool make_folder(const full_path *path) {
    char partial[PATH_MAX];
    if (access(path->text, F_OK) == 0) {
        return true;
    }
    for (const char *end = path->text; *end != '\0';) {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        snprintf(partial, sizeof partial, "%.*s", (int)(end - path->text), path->text);
        if (access(partial, F_OK) != 0 &&
            ((mkdir(partial, FOLDER_MODE) != 0 && errno != EEXIST) || !hr_sync_parent(partial))) {
            return false;
        }
    }
    return true;
}

// Never replaces a file. NFS cannot rename on that condition, but a link does as well.
static bool move_file(const char *from, const char *to) {
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) {
        return true;
    }
    if (errno != EINVAL && errno != ENOSYS && errno != EEXIST) {
        return false;
    }
    if (link(from, to) != 0) {
        const int code = errno;
        struct stat old;
        struct stat new;
        if (stat(from, &old) != 0) {
            return false;
        }
        if (stat(to, &new) != 0 || !hr_is_same_file(&old, &new)) {
            errno = code;
            return false;
        }
    }
    unlink(from); // A name that stays is cleared with the rest of the run's.
    return true;
}

// Syncs the folder of a data file, unless it is the one that was `synced` last.
static hr_status sync_place(const hr_destination *to, const char *inner, full_path *synced,
                            hr_error *err) {
    const full_path place = parent_of(path_in(to, "%s", inner));
    if (strcmp(place.text, synced->text) != 0 && !hr_sync_folder(place.text)) {
        return fail_write(place.text, err);
    }
    *synced = place;
    return HR_OK;
}

// ---- The ledger's files ----

static hr_status read_schema(hr_destination *to, const hr_listed_file *listed, hr_arena *arena,
                             const hr_schema **out, hr_error *err) {
    const full_path path = path_in(to, "%s", listed->name);
    const hr_file *file;
    HR_TRY(hr_files_open(to->store, to->activity, &(const char *){path.text}, 1, &file, err));
    *out = hr_schema_copy(arena, file->schema, err);
    hr_file_release(file);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

// Syncing the folder makes new names durable. Only a file that is emptied needs more.
static bool make_empty(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, FILE_MODE);
    struct stat status;
    if (descriptor < 0) {
        return errno == EACCES && stat(path, &status) == 0 && status.st_size == 0;
    }
    const bool is_empty =
        fstat(descriptor, &status) == 0 &&
        (status.st_size == 0 || (ftruncate(descriptor, 0) == 0 && fsync(descriptor) == 0));
    hr_close(&descriptor);
    return is_empty;
}

// Syncs the folders on the way to `path` whose own paths have at least `size_min` bytes, but for
// those on the way to `synced`.
static bool sync_folders(full_path path, size_t size_min, const full_path *synced) {
    for (char *slash; (slash = strrchr(path.text, '/')) != NULL;) {
        const size_t size = (size_t)(slash - path.text);
        if (size < size_min || strncmp(path.text, synced->text, size + 1) == 0) {
            break;
        }
        *slash = '\0';
        if (!hr_sync_folder(path.text)) {
            return false;
        }
    }
    return true;
}

// Makes the folders on the way to `path` after its first `size` bytes, and syncs none.
static bool make_way(full_path path, size_t size) {
    for (char *slash = path.text + size; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        if (mkdir(path.text, FOLDER_MODE) != 0 && errno != EEXIST) {
            return false;
        }
    }
    return true;
}

// All are made before any is synced, so that the file system's journal is written once.
static hr_status mark(hr_destination *to, const char *inner, const char *const *names, size_t count,
                      hr_error *err) {
    const full_path parent = path_in(to, "%s", inner);
    const size_t size = strlen(parent.text);
    bool is_marked = make_folder(&parent);
    for (size_t i = 0; i < count && is_marked; i++) {
        const full_path path = path_in(to, "%s/%s", inner, names[i]);
        is_marked = path.text[0] != '\0' && make_way(path, size) && make_empty(path.text);
    }
    full_path synced = {""};
    for (size_t i = 0; i < count && is_marked; i++) {
        const full_path path = path_in(to, "%s/%s", inner, names[i]);
        is_marked = sync_folders(path, size + 1, &synced);
        synced = path;
    }
    return is_marked && hr_sync_folder(parent.text) ? HR_OK : fail_write(parent.text, err);
}

// ---- Retiring ----

// What would stop the rename must show now, since a commit cannot be taken back.
static hr_status can_retire(hr_destination *to, const char *inner, bool *out, hr_error *err) {
    const full_path path = path_in(to, "%s", inner);
    *out = access(path.text, F_OK) == 0;
    const bool is_settled =
        *out ? (access(hr_retired_path_of(path.text).text, F_OK) == 0 || errno == ENOENT) &&
                   faccessat(AT_FDCWD, parent_of(path).text, W_OK | X_OK, AT_EACCESS) == 0
             : errno == ENOENT;
    return is_settled ? HR_OK : hr_fail_errno(err, errno, "cannot replace %s", path.text);
}

static hr_status retire(hr_destination *to, const char *const *paths, size_t count, hr_error *err) {
    for (size_t i = 0; i < count; i++) {
        const full_path path = path_in(to, "%s", paths[i]);
        if (rename(path.text, hr_retired_path_of(path.text).text) != 0 && errno != ENOENT) {
            return fail_write(path.text, err);
        }
    }
    full_path synced = {""};
    for (size_t i = 0; i < count; i++) {
        HR_TRY(sync_place(to, paths[i], &synced, err));
    }
    return HR_OK;
}

// ---- Drafts ----

static full_path draft_path(const hr_destination *to, const hr_draft *draft) {
    return path_in(to, HR_LEDGER_STAGED "/%s.%" PRIu32, draft->run->text, draft->number);
}

static hr_status create(hr_destination *to, hr_draft *draft, hr_arena *arena, hr_error *err) {
    folder *self = folder_of(to);
    const full_path staged = path_in(to, HR_LEDGER_STAGED);
    if (!make_folder(&staged)) {
        return fail_write(staged.text, err);
    }
    draft->name = to->name;
    if (self->unnamed_count < self->unnamed_max) {
        draft->descriptor = open(staged.text, O_TMPFILE | O_RDWR | O_CLOEXEC, FILE_MODE);
    }
    if (draft->descriptor >= 0) {
        self->unnamed_count++;
        draft->local_path = hr_descriptor_path(draft->descriptor, arena, err);
    } else {
        const full_path path = draft_path(to, draft);
        draft->descriptor = open(path.text, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, FILE_MODE);
        if (draft->descriptor < 0) {
            return fail_write(staged.text, err);
        }
        draft->is_named = true;
        draft->local_path = hr_arena_printf(arena, err, "%s", path.text);
    }
    return draft->local_path != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status finish(hr_destination *to, hr_draft *draft, hr_error *err) {
    if (!draft->is_named) {
        return HR_OK;
    }
    const bool is_synced = fsync(draft->descriptor) == 0;
    hr_close(&draft->descriptor);
    return is_synced ? HR_OK : fail_write(to->name, err);
}

static void drop(hr_destination *to, hr_draft *draft) {
    if (draft->is_named) {
        unlink(draft_path(to, draft).text);
    } else if (draft->descriptor >= 0) {
        folder_of(to)->unnamed_count--;
    }
    hr_close(&draft->descriptor);
    draft->is_named = false;
}

// What would stop a rename must show now, since a commit cannot be taken back.
static bool prepare_place(const full_path *staged, const full_path *place) {
    struct stat from;
    struct stat to;
    if (!make_folder(place) || faccessat(AT_FDCWD, place->text, W_OK | X_OK, AT_EACCESS) != 0 ||
        stat(parent_of(*staged).text, &from) != 0 || stat(place->text, &to) != 0) {
        return false;
    }
    errno = S_ISDIR(to.st_mode) ? EXDEV : ENOTDIR;
    return S_ISDIR(to.st_mode) && from.st_dev == to.st_dev;
}

static hr_status stage(hr_destination *to, hr_draft *draft, uint64_t size_bytes, hr_arena *arena,
                       hr_pending_file *file, hr_error *err) {
    (void)size_bytes;
    const full_path staged = draft_path(to, draft);
    const full_path place = parent_of(path_in(to, "%s", file->path));
    if (!prepare_place(&staged, &place)) {
        return fail_write(place.text, err);
    }
    if (!draft->is_named) {
        if (linkat(AT_FDCWD, draft->local_path, AT_FDCWD, staged.text, AT_SYMLINK_FOLLOW) != 0) {
            return fail_write(staged.text, err);
        }
        draft->is_named = true;
        folder_of(to)->unnamed_count--;
        HR_TRY(finish(to, draft, err));
    }
    draft->is_named = false; // The name is no longer the draft's to remove.
    file->ticket = hr_arena_printf(arena, err, "%s", strrchr(staged.text, '/') + 1);
    return file->ticket != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status unstage(hr_destination *to, const char *name, hr_error *err) {
    const full_path path = path_in(to, HR_LEDGER_STAGED "/%s", name);
    return unlink(path.text) == 0 || errno == ENOENT
               ? HR_OK
               : hr_fail_errno(err, errno, "cannot remove %s", path.text);
}

// ---- Committing ----

static bool write_file(const char *path, hr_bytes contents) {
    int descriptor = open(path, O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, FILE_MODE);
    const bool is_written = descriptor >= 0 &&
                            hr_write_all(descriptor, contents.data, contents.size) &&
                            fsync(descriptor) == 0;
    hr_close(&descriptor);
    return is_written;
}

static hr_status claim(hr_destination *to, const hr_run *run, const char *inner, hr_bytes contents,
                       bool *is_ours, hr_error *err) {
    const full_path staged = path_in(to, HR_LEDGER_STAGED);
    const full_path draft = path_in(to, HR_LEDGER_STAGED "/%s.commit", run->text);
    const full_path path = path_in(to, "%s", inner);
    const full_path commits = parent_of(path);
    // The staged files' names must be durable before the record that counts on them.
    if (!make_folder(&staged) || !make_folder(&commits) || !write_file(draft.text, contents) ||
        !hr_sync_folder(staged.text)) {
        return fail_write(staged.text, err);
    }
    *is_ours = move_file(draft.text, path.text);
    return *is_ours || errno == EEXIST ? HR_OK : fail_write(path.text, err);
}

static hr_status publish(hr_destination *to, const hr_pending_file *files, size_t count,
                         bool *is_lost, hr_error *err) {
    const full_path commits = path_in(to, HR_LEDGER_COMMITS);
    if (!hr_sync_folder(commits.text)) {
        return fail_write(commits.text, err);
    }
    for (size_t i = 0; i < count; i++) {
        const full_path staged = path_in(to, HR_LEDGER_STAGED "/%s", files[i].ticket);
        const full_path path = path_in(to, "%s", files[i].path);
        const full_path place = parent_of(path);
        if (strchr(files[i].ticket, '/') != NULL) {
            return hr_fail(err, HR_CORRUPT, "%s is not a staged file", staged.text);
        }
        if (!make_folder(&place) || (!move_file(staged.text, path.text) && errno != ENOENT)) {
            return fail_write(path.text, err);
        }
        if (access(path.text, F_OK) != 0) {
            *is_lost = true;
            return errno == ENOENT ? HR_OK : fail_write(path.text, err);
        }
    }
    // Apart from the renames, so that the files come into view within moments of each other.
    full_path synced = {""};
    for (size_t i = 0; i < count; i++) {
        HR_TRY(sync_place(to, files[i].path, &synced, err));
    }
    return HR_OK;
}

// ---- Holding keys ----

// Locks of an open file, unlike those of a process, also tell two ingests in one process apart.
static hr_status use_lock(hr_destination *to, int command, short type, uint64_t key, short *found,
                          hr_error *err) {
    folder *self = folder_of(to);
    const full_path path = path_in(to, HR_LEDGER_LOCKS);
    if (self->lock_descriptor < 0) {
        self->lock_descriptor = open(path.text, O_RDONLY | O_CLOEXEC);
    }
    struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(key >> 2), .l_len = 1};
    if (self->lock_descriptor < 0 || fcntl(self->lock_descriptor, command, &lock) != 0) {
        return hr_fail_errno(err, errno, "cannot lock %s", path.text);
    }
    *found = lock.l_type;
    return HR_OK;
}

static hr_status hold(hr_destination *to, uint64_t key, hr_error *err) {
    return use_lock(to, F_OFD_SETLK, F_RDLCK, key, &(short){0}, err);
}

static void let_go(hr_destination *to, uint64_t key) {
    hr_error ignored; // The lock then lasts until the destination is closed.
    (void)use_lock(to, F_OFD_SETLK, F_UNLCK, key, &(short){0}, &ignored);
}

static hr_status is_held(hr_destination *to, uint64_t key, bool *out, hr_error *err) {
    short found;
    HR_TRY(use_lock(to, F_OFD_GETLK, F_WRLCK, key, &found, err));
    *out = found != F_UNLCK;
    return HR_OK;
}

static void close_folder(hr_destination *to) {
    folder *self = folder_of(to);
    hr_close(&self->lock_descriptor);
    hr_free(to->memory, self, sizeof *self);
}

static const hr_destination_methods methods = {
    .list = hr_destination_list,
    .read_schema = read_schema,
    .mark = mark,
    .can_retire = can_retire,
    .retire = retire,
    .create = create,
    .finish = finish,
    .drop = drop,
    .stage = stage,
    .unstage = unstage,
    .claim = claim,
    .publish = publish,
    .hold = hold,
    .let_go = let_go,
    .is_held = is_held,
    .close = close_folder,
};

hr_status hr_folder_open(const hr_destination *base, hr_destination **out, hr_error *err) {
    if (strlen(base->name) > PATH_MAX - INNER_PATH_MAX) {
        return hr_fail_errno(err, ENAMETOOLONG, "cannot write %.200s", base->name);
    }
    struct stat status;
    if (stat(base->name, &status) == 0 && !S_ISDIR(status.st_mode)) {
        return hr_fail(err, HR_IO, "%s is a file, but a table is a folder of files", base->name);
    }
    folder *self = hr_alloc(base->memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (folder){.base = *base, .lock_descriptor = -1};
    self->base.methods = &methods;
    struct rlimit limit;
    // Without /proc, a file that has no name cannot be given one.
    if (access("/proc/self/fd", F_OK) == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        self->unnamed_max = limit.rlim_cur / 4;
    }
    *out = &self->base;
    return HR_OK;
}
