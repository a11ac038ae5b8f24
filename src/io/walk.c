#include "io/walk.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define DEPTH_MAX 64

typedef struct {
    const hr_activity *activity;
    hr_walk_function *visit;
    void *context;
    hr_error *err;
    size_t base_size;
    struct stat above[DEPTH_MAX]; // The folders that the walk is in.
    char path[PATH_MAX];
} walker;

static hr_status walk(walker *w, uint32_t depth);

// The walker's path is that of a folder, `size` bytes long with its slash, until this extends it.
static hr_status visit_entry(walker *w, size_t size, const struct dirent *entry, uint32_t depth) {
    const size_t room = sizeof w->path - size - 1; // Leaves a byte for a further slash.
    if ((size_t)snprintf(w->path + size, room, "%s", entry->d_name) >= room) {
        return hr_fail_errno(w->err, ENAMETOOLONG, "cannot open %s", w->path);
    }
    int type = entry->d_type;
    if (type == DT_LNK || type == DT_UNKNOWN) {
        struct stat status;
        type = stat(w->path, &status) == 0 ? (int)IFTODT(status.st_mode) : DT_REG;
    }
    const hr_walk_item item = {.path = w->path,
                               .below = w->path + w->base_size,
                               .name = w->path + size,
                               .is_folder = type == DT_DIR,
                               .is_regular = type == DT_REG};
    bool enters = true;
    HR_TRY(w->visit(w->context, &item, &enters, w->err));
    return item.is_folder && enters ? walk(w, depth + 1) : HR_OK;
}

static hr_status visit_entries(walker *w, DIR *stream, uint32_t depth) {
    if (fstat(dirfd(stream), &w->above[depth]) != 0) {
        return hr_fail_errno(w->err, errno, "cannot list %s", w->path);
    }
    for (uint32_t i = 0; i < depth; i++) {
        if (hr_is_same_file(&w->above[i], &w->above[depth])) {
            return HR_OK; // A link back up.
        }
    }
    size_t size = strlen(w->path);
    if (w->path[size - 1] != '/') {
        w->path[size++] = '/';
    }
    w->base_size = depth == 0 ? size : w->base_size;
    for (;;) {
        w->path[size] = '\0';
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (entry == NULL) {
            return errno == 0 ? HR_OK : hr_fail_errno(w->err, errno, "cannot list %s", w->path);
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            HR_TRY(visit_entry(w, size, entry, depth));
        }
    }
}

static hr_status walk(walker *w, uint32_t depth) {
    if (w->activity != NULL) {
        HR_TRY(hr_activity_check(w->activity, w->err));
    }
    if (depth == DEPTH_MAX) {
        return hr_fail(w->err, HR_UNSUPPORTED, "%s: folders nest more than %d deep", w->path,
                       DEPTH_MAX);
    }
    DIR *stream = opendir(w->path);
    if (stream == NULL) {
        return errno == ENOENT ? HR_OK : hr_fail_errno(w->err, errno, "cannot list %s", w->path);
    }
    const hr_status status = visit_entries(w, stream, depth);
    closedir(stream);
    return status;
}

hr_status hr_walk(const char *folder, const hr_activity *activity, hr_walk_function *visit,
                  void *context, hr_error *err) {
    walker w = {.activity = activity, .visit = visit, .context = context, .err = err};
    if ((size_t)snprintf(w.path, sizeof w.path, "%s", folder) >= sizeof w.path - 2) {
        return hr_fail_errno(err, ENAMETOOLONG, "cannot list %.200s", folder);
    }
    return walk(&w, 0);
}

int hr_compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool hr_is_hidden_name(const char *name) {
    return name[0] == '.' || (name[0] == '_' && strchr(name, '=') == NULL) ||
           strcmp(name, "lost+found") == 0 || strcmp(name, HR_DISK_CACHE_FOLDER) == 0;
}
