// spill.c: sparse files that only grow at their ends, with holes where extents were discarded.
//
// There is a file in each folder, or several where there are many lanes, since a file system lets
// only one thread at a time write to a file. The top bits of an extent's offset name its file.
//
// Writes go through the page cache, so a small spill never reaches the disk. A large one is
// written back and dropped from the cache a fixed distance behind its end. A worker that must
// wait for the disk, for that or for a read that was not prefetched in time, calls a stand-in.
#include "spill/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "io/temporary.h"
#include "io/write.h"
#include "task/stand_in.h"

#define WINDOW_BYTES (8 * HR_MIB)
#define WINDOWS_DIRTY 4  // Writeback starts this far behind the end,
#define WINDOWS_CACHED 8 // and is waited for this far behind.

#define OFFSET_BITS 56
#define FILE_COUNT_MAX 64
#define LANES_PER_FILE 24

typedef struct {
    _Atomic int fd; // -1 until the first write.
    _Atomic uint64_t end;
} spill_file;

struct hr_spill {
    const hr_exec_context *context;
    pthread_mutex_t creation;
    _Atomic uint64_t used_bytes;  // Our part of the engine's total.
    _Atomic uint64_t write_count; // The files take writes in turn.
    uint32_t folder_count;        // Of `spill_dirs`; or 0, to use `temp_dir`.
    uint32_t file_count;
    spill_file files[];
};

typedef struct {
    char text[PATH_MAX];
} folder_name;

static uint32_t count_folders(const char *list) {
    uint32_t count = 0;
    while (list != NULL && *(list += strspn(list, ":")) != '\0') {
        list += strcspn(list, ":");
        count++;
    }
    return count;
}

static folder_name folder_of(const hr_spill *spill, const spill_file *file) {
    const char *start = spill->context->store->temp_dir;
    size_t size = strlen(start);
    if (spill->folder_count > 0) {
        start = spill->context->store->spill_dirs;
        size = 0;
        for (size_t i = 0; i <= (size_t)(file - spill->files) % spill->folder_count; i++) {
            start += size + strspn(start + size, ":");
            size = strcspn(start, ":");
        }
    }
    folder_name name;
    (void)snprintf(name.text, sizeof name.text, "%.*s", (int)size, start);
    return name;
}

static const char *option_of(const hr_spill *spill) {
    return spill->folder_count > 0 ? "--spill-dirs" : "--temp-dir";
}

static spill_file *file_of(hr_spill *spill, hr_spill_extent extent) {
    return &spill->files[extent.offset >> OFFSET_BITS];
}

static uint64_t place_of(hr_spill_extent extent) {
    return extent.offset % (UINT64_C(1) << OFFSET_BITS);
}

static size_t size_of_spill(uint32_t file_count) {
    return sizeof(hr_spill) + file_count * sizeof(spill_file);
}

static hr_status open_files(const hr_exec_context *context, uint32_t folder_count,
                            uint32_t file_count, hr_spill **out, hr_error *err) {
    hr_spill *spill = *out = hr_alloc(context->memory, size_of_spill(file_count), err);
    if (spill == NULL) {
        return HR_NO_MEMORY;
    }
    *spill = (hr_spill){.context = context,
                        .creation = PTHREAD_MUTEX_INITIALIZER,
                        .folder_count = folder_count,
                        .file_count = file_count};
    for (uint32_t i = 0; i < file_count; i++) {
        spill->files[i] = (spill_file){.fd = -1};
    }
    return HR_OK;
}

hr_status hr_spill_open(const hr_exec_context *context, hr_spill **out, hr_error *err) {
    const uint32_t folder_count = count_folders(context->store->spill_dirs);
    const uint64_t places = HR_MAX(folder_count, 1);
    const uint64_t each = HR_MAX(context->lane_count / (places * LANES_PER_FILE), 1);
    return open_files(context, folder_count, (uint32_t)HR_MIN(places * each, FILE_COUNT_MAX), out,
                      err);
}

hr_status hr_spill_open_file(const hr_exec_context *context, hr_spill **out, hr_error *err) {
    return open_files(context, 0, 1, out, err);
}

static void give_back(hr_spill *spill, uint64_t size_bytes) {
    spill->used_bytes -= size_bytes;
    *spill->context->store->temp_used_bytes -= size_bytes;
}

void hr_spill_close(hr_spill *spill) {
    if (spill == NULL) {
        return;
    }
    for (uint32_t i = 0; i < spill->file_count; i++) {
        if (spill->files[i].fd >= 0) {
            close(spill->files[i].fd);
        }
    }
    if (spill->used_bytes > 0) {
        give_back(spill, spill->used_bytes);
    }
    pthread_mutex_destroy(&spill->creation);
    hr_free(spill->context->memory, spill, size_of_spill(spill->file_count));
}

int hr_spill_take_descriptor(hr_spill *spill) {
    HR_ASSERT(spill->file_count == 1);
    return atomic_exchange(&spill->files[0].fd, -1);
}

static hr_status create_once(hr_spill *spill, spill_file *file, hr_error *err) {
    if (file->fd >= 0) {
        return HR_OK;
    }
    const folder_name folder = folder_of(spill, file);
    hr_status status = HR_OK;
    pthread_mutex_lock(&spill->creation);
    if (file->fd < 0) {
        const int fd = hr_temporary_file_create(folder.text);
        if (fd < 0) {
            status = hr_fail_errno(err, errno,
                                   "the query does not fit in --memory, and no temporary file can "
                                   "be made in %s (%s)",
                                   folder.text, option_of(spill));
        } else {
            // Neighbouring extents belong to other runs, so reading ahead would be wasted.
            posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
            file->fd = fd;
        }
    }
    pthread_mutex_unlock(&spill->creation);
    return status;
}

static hr_status reserve(hr_spill *spill, uint64_t size_bytes, hr_error *err) {
    const hr_store *store = spill->context->store;
    spill->used_bytes += size_bytes;
    if (atomic_fetch_add(store->temp_used_bytes, size_bytes) + size_bytes >
        store->temp_limit_bytes) {
        give_back(spill, size_bytes);
        return hr_fail(err, HR_IO,
                       "temporary files would pass their limit of %" PRIu64
                       " bytes; raise --temp-limit or --memory",
                       store->temp_limit_bytes);
    }
    return HR_OK;
}

static hr_status fail_write(const hr_spill *spill, const spill_file *file, int code,
                            hr_error *err) {
    const folder_name folder = folder_of(spill, file);
    if (code == ENOSPC || code == EDQUOT) {
        return hr_fail(err, HR_IO,
                       "no space left for temporary files in %s; free some, choose another "
                       "%s or raise --memory",
                       folder.text, option_of(spill));
    }
    return hr_fail_errno(err, code, "cannot write a temporary file in %s (%s)", folder.text,
                         option_of(spill));
}

// Called by the one writer whose extent reaches into `window`. Waiting for writeback also reports
// a disk that failed late, before the only good copy of the bytes is dropped.
static hr_status retire_behind(hr_spill *spill, spill_file *file, uint64_t window, hr_error *err) {
    if (window >= WINDOWS_DIRTY) {
        sync_file_range(file->fd, (off_t)((window - WINDOWS_DIRTY) * WINDOW_BYTES), WINDOW_BYTES,
                        SYNC_FILE_RANGE_WRITE);
    }
    if (window >= WINDOWS_CACHED) {
        const off_t offset = (off_t)((window - WINDOWS_CACHED) * WINDOW_BYTES);
        hr_worker_expect_wait();
        if (sync_file_range(file->fd, offset, WINDOW_BYTES, SYNC_FILE_RANGE_WRITE_AND_WAIT) != 0 &&
            (errno == EIO || errno == ENOSPC || errno == EDQUOT)) {
            return fail_write(spill, file, errno, err);
        }
        posix_fadvise(file->fd, offset, WINDOW_BYTES, POSIX_FADV_DONTNEED);
    }
    return HR_OK;
}

hr_status hr_spill_overwrite(hr_spill *spill, hr_spill_extent extent, const void *data,
                             hr_error *err) {
    const spill_file *file = file_of(spill, extent);
    const int code = hr_write_at(file->fd, data, extent.size_bytes, place_of(extent));
    if (code != 0) {
        return fail_write(spill, file, code, err);
    }
    hr_count(&spill->context->activity->spilled_bytes, extent.size_bytes);
    return HR_OK;
}

hr_status hr_spill_write(hr_spill *spill, const void *data, size_t size_bytes, hr_spill_extent *out,
                         hr_error *err) {
    HR_TRY(hr_activity_check(spill->context->activity, err));
    const uint64_t index = spill->write_count++ % spill->file_count;
    spill_file *file = &spill->files[index];
    HR_TRY(create_once(spill, file, err));
    const uint64_t room = hr_align_up(size_bytes, HR_PAGE_BYTES);
    HR_TRY(reserve(spill, room, err));
    const uint64_t offset = atomic_fetch_add(&file->end, room);
    const hr_spill_extent extent = {.offset = index << OFFSET_BITS | offset,
                                    .size_bytes = size_bytes};
    HR_TRY(hr_spill_overwrite(spill, extent, data, err));
    for (uint64_t at = hr_align_up(offset, WINDOW_BYTES); at < offset + room; at += WINDOW_BYTES) {
        HR_TRY(retire_behind(spill, file, at / WINDOW_BYTES, err));
    }
    *out = extent;
    return HR_OK;
}

static void advise(hr_spill *spill, hr_spill_extent extent, int advice) {
    if (extent.size_bytes > 0) { // A size of zero would mean the rest of the file.
        posix_fadvise(file_of(spill, extent)->fd, (off_t)place_of(extent),
                      (off_t)hr_align_up(extent.size_bytes, HR_PAGE_BYTES), advice);
    }
}

// Copies the start of an extent, as far as the page cache has it, and returns how much that is.
static size_t read_cached(const spill_file *file, hr_spill_extent extent, void *data) {
    const struct iovec into = {data, extent.size_bytes};
    const ssize_t got = preadv2(file->fd, &into, 1, (off_t)place_of(extent), RWF_NOWAIT);
    if (got >= 0 ? (size_t)got < extent.size_bytes : errno == EAGAIN) {
        hr_worker_expect_wait();
    }
    return (size_t)HR_MAX(got, 0);
}

hr_status hr_spill_read(hr_spill *spill, hr_spill_extent extent, void *data, hr_error *err) {
    HR_TRY(hr_activity_check(spill->context->activity, err));
    const spill_file *file = file_of(spill, extent);
    for (size_t done = read_cached(file, extent, data); done < extent.size_bytes;) {
        const ssize_t got = pread(file->fd, (char *)data + done, extent.size_bytes - done,
                                  (off_t)(place_of(extent) + done));
        if (got > 0) {
            done += (size_t)got;
        } else if (got == 0 || errno != EINTR) {
            return hr_fail_errno(err, got == 0 ? EIO : errno, "cannot read a temporary file in %s",
                                 folder_of(spill, file).text);
        }
    }
    if (place_of(extent) + (WINDOWS_CACHED * WINDOW_BYTES) < file->end) {
        advise(spill, extent, POSIX_FADV_DONTNEED);
    }
    return HR_OK;
}

void hr_spill_prefetch(hr_spill *spill, hr_spill_extent extent) {
    advise(spill, extent, POSIX_FADV_WILLNEED);
}

void hr_spill_discard(hr_spill *spill, hr_spill_extent extent) {
    const uint64_t room = hr_align_up(extent.size_bytes, HR_PAGE_BYTES);
    // Where holes cannot be made, the space stays taken and counted until the close.
    if (room > 0 &&
        fallocate(file_of(spill, extent)->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)place_of(extent), (off_t)room) == 0) {
        give_back(spill, room);
    }
}

bool hr_spill_is_written(const hr_spill *spill) {
    return spill->write_count > 0;
}
