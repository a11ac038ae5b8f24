#include "ingest/commit/rejects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/posix.h"
#include "io/walk.h"
#include "io/write.h"
#include "table/membership.h"

#define FILE_MODE 0666

hr_status hr_rejects_open(const char *path, const char *folder, hr_rejects *out, hr_error *err) {
    *out = (hr_rejects){.path = path, .descriptor = -1};
    if (hr_folder_would_list(folder, path)) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "--rejects %s is inside the table, where queries would take it for data",
                       path);
    }
    const bool is_special = stat(path, &out->status) == 0 && !S_ISREG(out->status.st_mode);
    const int access = is_special ? O_WRONLY : O_RDWR | O_CREAT;
    out->descriptor = open(path, access | O_APPEND | O_NOCTTY | O_CLOEXEC, FILE_MODE);
    if (out->descriptor < 0 || fstat(out->descriptor, &out->status) != 0 ||
        (!is_special && !hr_sync_parent(path))) {
        return hr_fail_errno(err, errno, "cannot write %s", path);
    }
    return HR_OK;
}

// The part of a file that was read last. After a failure, the file seems to end.
typedef struct {
    int descriptor;
    int failure; // An errno value, or 0.
    uint64_t offset;
    size_t size;
    char data[16 * HR_KIB];
} window;

// Some of the bytes at `offset`; none at the end of the file.
static hr_bytes look(window *w, uint64_t offset) {
    if (offset < w->offset || offset >= w->offset + w->size) {
        w->offset = offset;
        if (w->failure != 0 ||
            !hr_read_at(w->descriptor, w->data, sizeof w->data, offset, &w->size)) {
            w->failure = w->failure != 0 ? w->failure : errno;
            w->size = 0;
        }
    }
    return (hr_bytes){w->data + (offset - w->offset), w->size - (offset - w->offset)};
}

// Moves *offset to the next line. Returns false if the file ends first.
static bool pass_line(window *w, uint64_t *offset) {
    for (hr_bytes bytes; (bytes = look(w, *offset)).size > 0; *offset += bytes.size) {
        const char *end = memchr(bytes.data, '\n', bytes.size);
        if (end != NULL) {
            *offset += (uint64_t)(end - bytes.data) + 1;
            return true;
        }
    }
    return false;
}

static void pass_lines(window *w, uint64_t count, uint64_t *offset) {
    while (count-- > 0 && pass_line(w, offset)) {
    }
}

// Finds the source's bytes from *start to `end` at the start of a line of the file, or as many of
// them as the file ends with, and moves *start past those. Returns false if, instead, the file ends
// within some other line.
static bool pass_known(window *file, window *source, uint64_t *start, uint64_t end) {
    uint64_t line = 0;
    do {
        uint64_t same = 0;
        hr_bytes known;
        while (*start + same < end && (known = look(file, line + same)).size > 0) {
            const hr_bytes fresh = look(source, *start + same);
            const size_t size = HR_MIN(HR_MIN(known.size, fresh.size), end - *start - same);
            if (size == 0 || memcmp(known.data, fresh.data, size) != 0) {
                break;
            }
            same += size;
        }
        if (*start + same == end || look(file, line + same).size == 0) {
            *start += same;
            return true;
        }
    } while (pass_line(file, &line));
    return false;
}

// Returns an errno value, or 0.
static int append(const hr_rejects *rejects, window *source, uint64_t start, uint64_t end) {
    const bool is_regular = S_ISREG(rejects->status.st_mode);
    window file = {.descriptor = rejects->descriptor};
    const bool is_at_line = !is_regular || pass_known(&file, source, &start, end);
    if (file.failure != 0) {
        return file.failure;
    }
    if (!is_at_line && !hr_write_all(file.descriptor, "\n", 1)) {
        return errno;
    }
    for (hr_bytes bytes; start < end && (bytes = look(source, start)).size > 0;
         start += bytes.size) {
        if (!hr_write_all(file.descriptor, bytes.data, HR_MIN(bytes.size, end - start))) {
            return errno;
        }
    }
    return is_regular && fsync(file.descriptor) != 0 ? errno : source->failure;
}

hr_status hr_rejects_add(const hr_rejects *rejects, int source, uint64_t *offset,
                         uint64_t old_count, uint64_t new_count, hr_error *err) {
    window lines = {.descriptor = source};
    pass_lines(&lines, old_count, offset);
    const uint64_t start = *offset;
    pass_lines(&lines, new_count, offset);
    int failure = lines.failure;
    if (failure == 0 && new_count > 0) {
        // Where there are no locks, lines may be doubled or mixed, but are still not lost.
        while (flock(rejects->descriptor, LOCK_EX) != 0 && errno == EINTR) {
        }
        failure = append(rejects, &lines, start, *offset);
        flock(rejects->descriptor, LOCK_UN);
    }
    return failure == 0 ? HR_OK : hr_fail_errno(err, failure, "cannot write %s", rejects->path);
}
