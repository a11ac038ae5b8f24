// Finds and reads a zone's file. A name from SQL never becomes a path: it only chooses among the
// entries that a folder lists.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "expr/zone.h"
#include "text/cursor.h"

#define FILE_BYTES_MAX (64 * HR_KIB) // The largest has 4 KiB.
#define NAME_BYTES_MAX 100

static bool names_entry(hr_bytes name, const char *entry) {
    // "localtime" is the machine's own setting, on which no answer may depend.
    bool same =
        strlen(entry) == name.size && strchr(entry, '.') == NULL && strcmp(entry, "localtime") != 0;
    for (size_t i = 0; same && i < name.size; i++) {
        same = hr_ascii_lower(entry[i]) == hr_ascii_lower(name.data[i]);
    }
    return same;
}

// Moves `path`, a folder with no links in it, to its entry `name`. Returns an errno value.
static int descend(char path[PATH_MAX], hr_bytes name) {
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return errno;
    }
    const struct dirent *entry;
    do {
        entry = readdir(folder); // NOLINT(concurrency-mt-unsafe): no other thread has this stream.
    } while (entry != NULL && !names_entry(name, entry->d_name));
    char joined[PATH_MAX];
    const bool found =
        entry != NULL && snprintf(joined, sizeof joined, "%s/%s", path, entry->d_name) < PATH_MAX;
    closedir(folder);
    return !found ? ENOENT : realpath(joined, path) == NULL ? errno : 0;
}

// Follows links only while they stay within `root`. Returns an errno value.
static int locate(const char *root, hr_bytes name, char path[PATH_MAX]) {
    const size_t root_size = strlen(root);
    memcpy(path, root, root_size + 1);
    for (size_t start = 0, end = 0; end <= name.size; end++) {
        if (end < name.size && name.data[end] != '/') {
            continue;
        }
        const int code = descend(path, (hr_bytes){name.data + start, end - start});
        if (code != 0 || strncmp(path, root, root_size) != 0 || path[root_size] != '/') {
            return code != 0 ? code : ENOENT;
        }
        start = end + 1;
    }
    return 0;
}

// Returns an errno value.
static int read_file(const char *path, char *bytes, size_t *size) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) {
        return errno;
    }
    ssize_t got;
    *size = 0;
    do {
        got = read(file, bytes + *size, FILE_BYTES_MAX - *size);
        *size += got > 0 ? (size_t)got : 0;
    } while (got > 0 || (got < 0 && errno == EINTR));
    const int code = got < 0 ? errno : 0;
    close(file);
    return code;
}

static hr_status load_named(const char *folder, hr_bytes name, char *bytes, hr_arena *arena,
                            hr_zone *out, hr_error *err) {
    const int shown = (int)HR_MIN(name.size, NAME_BYTES_MAX);
    char root[PATH_MAX];
    char path[PATH_MAX];
    if (realpath(folder, root) == NULL) {
        return hr_fail_errno(err, errno,
                             "the time zone \"%.*s\" needs the tzdata package: cannot open %s",
                             shown, name.data, folder);
    }
    size_t size = 0;
    int code = name.size > NAME_BYTES_MAX ? ENOENT : locate(root, name, path);
    code = code != 0 ? code : read_file(path, bytes, &size);
    if (code != 0 && code != ENOENT && code != ENOTDIR && code != EISDIR) {
        return hr_fail_errno(err, code, "cannot read the time zone \"%.*s\"", shown, name.data);
    }
    if (size < 4 || memcmp(bytes, "TZif", 4) != 0) {
        return hr_fail(
            err, HR_INVALID_VALUE,
            "unknown time zone \"%.*s\"; give a name such as 'Europe/Paris' or an offset "
            "such as '+05:30' (old names such as 'US/Eastern' may need the tzdata-legacy package)",
            shown, name.data);
    }
    const hr_status status = hr_zone_parse((hr_bytes){bytes, size}, arena, out, err);
    if (status != HR_OK && status != HR_NO_MEMORY) {
        hr_error_prefix(err, "time zone \"%.*s\"", shown, name.data);
    }
    return status;
}

hr_status hr_zone_load(const char *folder, hr_bytes name, hr_arena *arena, hr_zone *out,
                       hr_error *err) {
    hr_text_cursor in = hr_text_cursor_over(name);
    int64_t offset;
    if (hr_take_offset(&in, &offset) && in.at == in.end) {
        hr_zone_change *only = HR_NEW(arena, hr_zone_change, 1, err);
        if (only == NULL) {
            return HR_NO_MEMORY;
        }
        only->offset = offset;
        *out = (hr_zone){only, 1, INT64_MAX};
        return HR_OK;
    }
    char *bytes = hr_alloc(arena->memory, FILE_BYTES_MAX, err);
    if (bytes == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_status status = load_named(folder, name, bytes, arena, out, err);
    hr_free(arena->memory, bytes, FILE_BYTES_MAX);
    return status;
}
