#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/mapped.h"
#include "io/retired.h"
#include "io/state.h"
#include "io/writers.h"

#define TICK_MS_MAX 20 // Twice the longest tick of the kernel's coarse clock.

static hr_file_id identity_of(const struct stat *status) {
    return (hr_file_id){.device = status->st_dev,
                        .inode = status->st_ino,
                        .size_bytes = (uint64_t)status->st_size,
                        .changed_ns = hr_timespec_ns(status->st_ctim),
                        .modified_ns = hr_timespec_ns(status->st_mtim)};
}

static hr_file_attributes attributes_of(const struct stat *status, bool is_at_path) {
    return (hr_file_attributes){.link_count = status->st_nlink,
                                .mode = status->st_mode,
                                .owner = status->st_uid,
                                .group = status->st_gid,
                                .is_at_path = is_at_path};
}

bool hr_file_id_equal(const hr_file_id *a, const hr_file_id *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static hr_status identify(const char *path, const struct stat *status, hr_file_id *out,
                          hr_error *err) {
    if (!S_ISREG(status->st_mode)) {
        return hr_fail(err, HR_IO, "%s is %s, not a regular file", path,
                       S_ISDIR(status->st_mode) ? "a folder" : "a pipe, socket or device");
    }
    *out = identity_of(status);
    return HR_OK;
}

hr_status hr_io_file_identify(const char *path, hr_file_id *out, hr_error *err) {
    struct stat status;
    if (stat(path, &status) != 0 &&
        (errno != ENOENT || stat(hr_retired_path_of(path).text, &status) != 0)) {
        return hr_fail_errno(err, errno, "cannot open %s", path);
    }
    return identify(path, &status, out, err);
}

// Before Linux 6.13, file times move in ticks of a few milliseconds, so a second write within a
// tick leaves the identity as it was. Once the tick is over, every write shows.
static void outwait_tick(const hr_file_id *id) {
    for (int waited_ms = 0; waited_ms < TICK_MS_MAX; waited_ms++) {
        const uint64_t ahead_ns =
            (uint64_t)id->changed_ns - (uint64_t)hr_clock_read_ns(CLOCK_REALTIME_COARSE);
        if (ahead_ns > TICK_MS_MAX * HR_NS_PER_SECOND / 1000) {
            return; // In the past; or so far ahead that it is another machine's clock.
        }
        usleep(1000);
    }
}

// Opens without blocking, lest the path name a pipe. Returns the number, or minus an errno.
static int open_path(hr_io *io, const char *path) {
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    const int number = hr_descriptors_open_path(&io->descriptors, path, flags);
    return number != -ENOENT
               ? number
               : hr_descriptors_open_path(&io->descriptors, hr_retired_path_of(path).text, flags);
}

// Takes `number`, even on failure.
static int install(hr_io_file *file, hr_access access, int number) {
    // This also clears O_NONBLOCK, with which io_uring would give up rather than wait.
    if (fcntl(number, F_SETFL, access == HR_ACCESS_DIRECT ? O_DIRECT : 0) != 0) {
        const int code = errno;
        close(number);
        return code == EINVAL ? HR_FAILURE_NOT_DIRECT : code;
    }
    if (file->io->method == HR_IO_AUTO && access == HR_ACCESS_BUFFERED && !file->adopted) {
        // The kernel's read-ahead would fill the page cache.
        (void)posix_fadvise(number, 0, 0, POSIX_FADV_RANDOM);
    }
    hr_descriptors_install(&file->io->descriptors, &file->descriptors[access], number);
    return 0;
}

// The descriptor that a file is opened with, and so is the most likely to be open.
static hr_access first_access(const hr_io_file *file) {
    const hr_io_method method = file->io->method;
    const bool direct = !file->adopted && (method == HR_IO_URING || method == HR_IO_PREAD);
    return direct ? HR_ACCESS_DIRECT : HR_ACCESS_BUFFERED;
}

static size_t size_of_file(const char *path, const char *location) {
    return sizeof(hr_io_file) + strlen(path) + 1 + (location != NULL ? strlen(location) + 1 : 0);
}

// A copy may be away, and even its folder may be yet to be made.
static uint64_t device_of_copy(const char *location) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s", location);
    for (char *slash = strrchr(path, '/'); slash != NULL; slash = strrchr(path, '/')) {
        *slash = '\0';
        struct stat status;
        if (stat(path, &status) == 0) {
            return status.st_dev;
        }
    }
    return 0;
}

static hr_status allocate_file(hr_io *io, const char *path, const char *location,
                               const hr_file_id *id, hr_io_file **out, hr_error *err) {
    hr_io_file *const file = *out = hr_alloc(io->budget, size_of_file(path, location), err);
    if (file == NULL) {
        return HR_NO_MEMORY;
    }
    *file = (hr_io_file){.io = io,
                         .id = *id,
                         .accepted_changed_ns = id->changed_ns,
                         .attributes_lock = PTHREAD_MUTEX_INITIALIZER,
                         .references = 1};
    char *const rest = stpcpy(file->path, path) + 1;
    file->location = location != NULL ? memcpy(rest, location, strlen(location) + 1) : NULL;
    return HR_OK;
}

static hr_status make_file(hr_io *io, int number, const char *path, hr_io_file **out,
                           hr_error *err) {
    struct stat status;
    if (fstat(number, &status) != 0) {
        return hr_fail_errno(err, errno, "cannot open %s", path);
    }
    hr_file_id id;
    HR_TRY(identify(path, &status, &id, err));
    HR_TRY(allocate_file(io, path, NULL, &id, out, err));
    (*out)->volume = hr_volume_of(io, id.device);
    (*out)->attributes = attributes_of(&status, true);
    return HR_OK;
}

// Takes `number`, even on failure.
static hr_status wrap_descriptor(hr_io *io, int number, const char *path, bool adopted,
                                 hr_io_file **out, hr_error *err) {
    hr_io_file *file = NULL;
    hr_status status = make_file(io, number, path, &file, err);
    if (status != HR_OK) {
        close(number);
        return status;
    }
    file->adopted = adopted;
    outwait_tick(&file->id);
    if (!adopted && !hr_writers_expose(number)) {
        // A writer could change this file without moving its times. So it gets an identity of its
        // own, and no later query trusts what is cached under it.
        file->id.changed_ns = -(int64_t)hr_clock_ns();
    }
    status = hr_io_file_report(file, install(file, first_access(file), number), err);
    if (status != HR_OK) {
        hr_free(io->budget, file, size_of_file(path, NULL));
        return status;
    }
    if (!adopted) {
        hr_descriptor_return(&file->descriptors[first_access(file)]);
    }
    *out = file;
    return HR_OK;
}

hr_status hr_io_file_open(hr_io *io, const char *path, hr_activity *activity, hr_io_file **out,
                          hr_error *err) {
    *out = NULL;
    const int number = open_path(io, path);
    if (number < 0) {
        return hr_fail_errno(err, -number, "cannot open %s", path);
    }
    if (activity != NULL) {
        hr_count(&activity->files_opened, 1);
    }
    return wrap_descriptor(io, number, path, false, out, err);
}

hr_status hr_io_file_adopt(hr_io *io, int descriptor, const char *name, hr_io_file **out,
                           hr_error *err) {
    *out = NULL;
    return wrap_descriptor(io, descriptor, name, true, out, err);
}

hr_status hr_io_file_open_copy(hr_io *io, const char *name, const char *location,
                               uint64_t size_bytes, hr_io_file **out, hr_error *err) {
    HR_TRY(allocate_file(io, name, location, &(hr_file_id){.size_bytes = size_bytes}, out, err));
    (*out)->volume = hr_volume_of(io, device_of_copy(location));
    return HR_OK;
}

hr_status hr_io_file_open_remote(hr_io *io, const char *name, const hr_file_id *id,
                                 hr_io_file **out, hr_error *err) {
    HR_TRY(allocate_file(io, name, NULL, id, out, err));
    (*out)->is_remote = true;
    return HR_OK;
}

bool hr_io_file_is_remote(const hr_io_file *file) {
    return file->is_remote;
}

hr_io_file *hr_io_file_retain(hr_io_file *file) {
    atomic_fetch_add_explicit(&file->references, 1, memory_order_relaxed);
    return file;
}

void hr_io_file_release(hr_io_file *file) {
    if (file == NULL || atomic_fetch_sub(&file->references, 1) > 1) {
        return;
    }
    if (file->adopted) {
        hr_descriptor_return(&file->descriptors[HR_ACCESS_BUFFERED]);
    }
    for (size_t i = 0; i < HR_COUNT_OF(file->descriptors); i++) {
        hr_descriptors_close(&file->io->descriptors, &file->descriptors[i]);
    }
    HR_ASSERT(file->descriptors[0].holds == 0 && file->descriptors[1].holds == 0);
    hr_mapped_close(file);
    pthread_mutex_destroy(&file->attributes_lock);
    hr_free(file->io->budget, file, size_of_file(file->path, file->location));
}

const char *hr_io_file_path(const hr_io_file *file) {
    return file->path;
}

const hr_file_id *hr_io_file_identity(const hr_io_file *file) {
    return &file->id;
}

uint64_t hr_io_file_size(const hr_io_file *file) {
    return file->id.size_bytes;
}

static bool is_same_inode(const hr_io_file *file, const struct stat *status) {
    return status->st_dev == file->id.device && status->st_ino == file->id.inode;
}

// Compares two identities in all but the change time.
static bool is_same_version(const hr_io_file *file, const struct stat *status) {
    return is_same_inode(file, status) && (uint64_t)status->st_size == file->id.size_bytes &&
           hr_timespec_ns(status->st_mtim) == file->id.modified_ns;
}

// A change time that moves alone may be all that shows of a write after which the modification
// time was put back. So it is accepted only if a link, a rename, chmod or chown is seen to explain
// it.
static bool explain_change_time(hr_io_file *file, int number) {
    pthread_mutex_lock(&file->attributes_lock);
    struct stat named;
    struct stat status;
    const bool is_at_path = stat(file->path, &named) == 0 && is_same_inode(file, &named);
    bool is_explained = fstat(number, &status) == 0 && is_same_version(file, &status);
    if (is_explained && hr_timespec_ns(status.st_ctim) != file->accepted_changed_ns) {
        const hr_file_attributes now = attributes_of(&status, is_at_path);
        is_explained = memcmp(&now, &file->attributes, sizeof now) != 0;
        if (is_explained) {
            file->attributes = now;
            file->accepted_changed_ns = hr_timespec_ns(status.st_ctim);
        }
    }
    pthread_mutex_unlock(&file->attributes_lock);
    return is_explained;
}

static int compare_identity(hr_io_file *file, int number) {
    struct stat status;
    if (fstat(number, &status) != 0) {
        return errno == ESTALE ? HR_FAILURE_CHANGED : errno;
    }
    if (file->location != NULL) {
        return (uint64_t)status.st_size == file->id.size_bytes ? 0 : HR_FAILURE_CHANGED;
    }
    if (!is_same_version(file, &status)) {
        return HR_FAILURE_CHANGED;
    }
    // Being deleted or replaced moves the change time, but leaves an open file's bytes alone.
    if (HR_LIKELY(hr_timespec_ns(status.st_ctim) == file->accepted_changed_ns) ||
        status.st_nlink == 0 || explain_change_time(file, number)) {
        return 0;
    }
    usleep(1000); // The kernel moves the time a moment before the attribute, so look again.
    return explain_change_time(file, number) ? 0 : HR_FAILURE_CHANGED;
}

int hr_io_file_borrow(hr_io_file *file, hr_access access, hr_descriptor **out) {
    *out = &file->descriptors[access];
    if (HR_LIKELY(hr_descriptor_borrow(*out))) {
        return 0;
    }
    const int number = open_path(file->io, file->location != NULL ? file->location : file->path);
    if (number < 0) {
        return number == -ENOENT || number == -ENOTDIR ? HR_FAILURE_CHANGED : -number;
    }
    const int failure = compare_identity(file, number);
    if (failure != 0) {
        close(number);
        return failure;
    }
    return install(file, access, number);
}

bool hr_io_file_fall_back(hr_io_file *file) {
    if (file->io->method != HR_IO_AUTO) {
        return false;
    }
    file->direct_refused = true;
    return true;
}

int hr_io_file_borrow_best(hr_io_file *file, hr_access *access, hr_descriptor **out) {
    if (!file->adopted && !file->direct_refused) {
        *access = HR_ACCESS_DIRECT;
        const int failure = hr_io_file_borrow(file, *access, out);
        // A file that has left its path cannot be opened again, but may still be open buffered.
        const bool may_fall_back = failure == HR_FAILURE_NOT_DIRECT ||
                                   (failure == HR_FAILURE_CHANGED && file->location == NULL);
        if (!may_fall_back || !hr_io_file_fall_back(file)) {
            return failure;
        }
    }
    *access = HR_ACCESS_BUFFERED;
    return hr_io_file_borrow(file, *access, out);
}

hr_status hr_io_file_check_range(const hr_io_file *file, uint64_t offset, size_t size_bytes,
                                 hr_error *err) {
    if (offset > file->id.size_bytes || size_bytes > file->id.size_bytes - offset) {
        return hr_fail(err, HR_CORRUPT,
                       "%s: %zu bytes at %" PRIu64 " lie past its end at %" PRIu64
                       "; the file may be truncated",
                       file->path, size_bytes, offset, file->id.size_bytes);
    }
    return HR_OK;
}

hr_status hr_io_file_report(const hr_io_file *file, int failure, hr_error *err) {
    switch (failure) {
    case 0:
        return HR_OK;
    case HR_FAILURE_CHANGED:
        return hr_fail(err, HR_IO, "%s: the file changed while it was being read; try again",
                       file->path);
    case HR_FAILURE_ENDED:
        return hr_fail(err, HR_IO, "cannot read %s: its data ends before its size of %" PRIu64,
                       file->path, file->id.size_bytes);
    case HR_FAILURE_NOT_DIRECT:
        return hr_fail(err, HR_IO, "%s: its file system refuses direct reads; use --io auto",
                       file->path);
    case HR_FAILURE_CANCELLED:
        return hr_fail(err, HR_CANCELLED, "%s: the read was cancelled", file->path);
    default:
        return hr_fail_errno(err, failure, "cannot read %s", file->path);
    }
}

hr_status hr_io_file_conclude(hr_io_file *file, int failure, hr_error *err) {
    if (failure == HR_FAILURE_CANCELLED || file->is_remote) {
        return hr_io_file_report(file, failure, err);
    }
    hr_descriptor *descriptor = NULL;
    int change = hr_io_file_borrow(file, first_access(file), &descriptor);
    if (change == 0) {
        change = compare_identity(file, descriptor->number);
        hr_descriptor_return(descriptor);
    }
    return hr_io_file_report(file, change != 0 ? change : failure, err);
}

hr_status hr_io_file_check_unchanged(hr_io_file *file, hr_error *err) {
    return hr_io_file_conclude(file, 0, err);
}
