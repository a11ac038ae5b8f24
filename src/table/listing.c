#include "table/listing.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/walk.h"
#include "ledger/snapshot.h"
#include "table/lakehouse.h"
#include "table/listing_aliases.h"
#include "table/listing_rules.h"

#define FOLDER_DEPTH_MAX 128

// One of the folders above the place that the walk has reached.
typedef struct folder {
    const struct folder *parent;
    dev_t device;
    ino_t inode;
    uint32_t depth;
    bool is_linked; // The walk came to it through a symbolic link.
} folder;

// What a folder says of one name, which follows this, with a NUL.
typedef struct {
    ino_t inode;
    uint8_t type;
} entry;

typedef struct {
    hr_activity *activity;
    hr_arena *arena;
    hr_error *err;
    hr_snapshot snapshot;
    const char *glob;  // What is looked for,
    size_t start_size; // in the folder that so much of `path` names.
    hr_buffer found;   // Of hr_found_file.
    size_t passed_over_count;
    bool is_for_writer;
    size_t size; // Of `path`. The current folder is empty, and any other ends in a slash.
    char path[PATH_MAX];
} walker;

static hr_status extend_path(walker *w, const char *text, size_t size) {
    if (size >= sizeof w->path - w->size) {
        return hr_fail_errno(w->err, ENAMETOOLONG, "cannot open %s%.*s", w->path, (int)size, text);
    }
    memcpy(w->path + w->size, text, size);
    w->size += size;
    w->path[w->size] = '\0';
    return HR_OK;
}

static void cut_path(walker *w, size_t size) {
    w->size = size;
    w->path[size] = '\0';
}

static hr_status keep_path(walker *w, hr_found_file file) {
    file.path = hr_arena_copy_text(w->arena, w->path, w->size, w->err);
    if (file.path == NULL) {
        return HR_NO_MEMORY;
    }
    hr_buffer_append(&w->found, &file, sizeof file);
    return hr_buffer_check(&w->found, w->err);
}

// Appends each entry and its name. The folder is closed before any entry is
// visited, so a deep tree needs only one descriptor.
static hr_status read_entries(walker *w, const char *path, hr_buffer *entries) {
    DIR *stream = opendir(path);
    if (stream == NULL) {
        return hr_fail_errno(w->err, errno, "cannot list %s", path);
    }
    for (;;) {
        errno = 0;
        const struct dirent *next = readdir(stream);
        if (next == NULL) {
            break;
        }
        if (strcmp(next->d_name, ".") != 0 && strcmp(next->d_name, "..") != 0) {
            hr_buffer_append(entries, &(entry){next->d_ino, next->d_type}, sizeof(entry));
            hr_buffer_append(entries, next->d_name, strlen(next->d_name) + 1);
        }
    }
    const int code = errno;
    closedir(stream);
    if (code != 0) {
        return hr_fail_errno(w->err, code, "cannot list %s", path);
    }
    return hr_buffer_check(entries, w->err);
}

// What the walker's path leads to. A link to nothing counts as a file, so that opening it fails.
static int follow(const walker *w, int type) {
    struct stat status;
    if (type != DT_LNK && type != DT_UNKNOWN) {
        return type;
    }
    return stat(w->path, &status) == 0 ? (int)IFTODT(status.st_mode) : DT_REG;
}

static bool is_link(const walker *w, int type) {
    struct stat status;
    return type == DT_LNK ||
           (type == DT_UNKNOWN && lstat(w->path, &status) == 0 && S_ISLNK(status.st_mode));
}

static hr_status walk(walker *w, const char *glob, const folder *parent, bool is_linked);

// The walker's path ends in `name`.
static hr_status visit(walker *w, const char *name, entry found, const hr_glob_step *step,
                       const folder *parent) {
    HR_TRY(hr_snapshot_meet(&w->snapshot, w->path, w->start_size, w->err));
    const hr_glob_verdict verdict = hr_glob_judge(step, name);
    if (!verdict.matches && !step->any_depth) {
        return HR_OK;
    }
    const bool is_linked = parent->is_linked || is_link(w, found.type);
    const int type = follow(w, found.type);
    if (type == DT_DIR) {
        HR_TRY(extend_path(w, "/", 1));
        HR_TRY(verdict.enters_with_rest ? walk(w, step->rest, parent, is_linked) : HR_OK);
        return verdict.enters_with_whole ? walk(w, step->whole, parent, is_linked) : HR_OK;
    }
    if (type != DT_REG || !verdict.takes_file) {
        w->passed_over_count += verdict.names_file;
        return HR_OK;
    }
    return keep_path(w, (hr_found_file){NULL, parent->device, found.inode, is_linked});
}

// Finds what `glob` matches in the folder at the walker's path, which it leaves as it was.
static hr_status walk(walker *w, const char *glob, const folder *parent, bool is_linked) {
    HR_TRY(hr_activity_check(w->activity, w->err));
    const char *path = w->size == 0 ? "." : w->path;
    struct stat status;
    if (stat(path, &status) != 0) {
        return hr_fail_errno(w->err, errno, "cannot list %s", path);
    }
    const folder here = {parent, status.st_dev, status.st_ino, parent ? parent->depth + 1 : 0,
                         is_linked};
    for (const folder *above = parent; above != NULL; above = above->parent) {
        if (above->device == here.device && above->inode == here.inode) {
            return HR_OK; // A link back up, to files that are being listed already.
        }
    }
    if (here.depth > FOLDER_DEPTH_MAX) {
        return hr_fail(w->err, HR_UNSUPPORTED, "%s: folders nest more than %d deep", path,
                       FOLDER_DEPTH_MAX);
    }
    const hr_glob_step step = hr_glob_split(glob);
    const size_t size = w->size;
    hr_buffer entries = hr_buffer_make(w->arena->memory);
    hr_status result = read_entries(w, path, &entries);
    for (size_t at = 0; result == HR_OK && at < entries.size;) {
        entry found;
        memcpy(&found, entries.data + at, sizeof found);
        const char *name = entries.data + at + sizeof found;
        result = extend_path(w, name, strlen(name));
        if (result == HR_OK) {
            result = visit(w, name, found, &step, &here);
        }
        cut_path(w, size);
        at += sizeof found + strlen(name) + 1;
    }
    hr_buffer_release(&entries);
    return result;
}

static hr_status walk_anew(void *context, hr_error *err) {
    (void)err; // The walker has it.
    walker *w = context;
    w->found.size = w->passed_over_count = 0;
    return walk(w, w->glob, NULL, false);
}

static hr_status search(walker *w, const char *glob, hr_listing *out) {
    if (w->size > 0 && w->path[w->size - 1] != '/') {
        HR_TRY(extend_path(w, "/", 1));
    }
    out->base_size = hr_listing_base_size(w->path, w->size);
    w->glob = glob;
    w->start_size = w->size;
    return hr_snapshot_take(&w->snapshot, walk_anew, w, w->err);
}

static hr_status search_glob(walker *w, const char *path, hr_listing *out) {
    const char *glob = hr_glob_find(path);
    cut_path(w, w->size - strlen(glob));
    return search(w, glob, out);
}

static hr_status find_paths(walker *w, const char *path, hr_listing *out) {
    const char *home = strncmp(path, "~/", 2) == 0 ? getenv("HOME") : NULL;
    if (home != NULL) {
        HR_TRY(extend_path(w, home, strlen(home)));
        path++;
    }
    HR_TRY(extend_path(w, path, strlen(path)));
    out->base_size = w->size;
    struct stat status = {.st_mode = S_IFIFO};
    // A name that exists is taken as it is, even if it looks like a glob.
    if (strcmp(path, "-") != 0 && stat(w->path, &status) != 0) {
        const int code = errno;
        if (w->is_for_writer) {
            return code == ENOENT ? HR_OK : hr_fail_errno(w->err, code, "cannot open %s", path);
        }
        if (strstr(path, "://") != NULL) {
            return hr_fail(w->err, HR_UNSUPPORTED, "%s: only local paths can be read%s", path,
                           hr_s3_is_url(path) ? " here" : ", and s3:// URLs");
        }
        return hr_glob_find(path) != NULL
                   ? search_glob(w, path, out)
                   : hr_fail_errno(w->err, code, "cannot open %s", path[0] ? path : "''");
    }
    out->is_pipe = S_ISFIFO(status.st_mode);
    return S_ISDIR(status.st_mode) ? search(w, "", out) : keep_path(w, (hr_found_file){0});
}

static hr_status sort_paths(walker *w, const char *path, hr_listing *out) {
    hr_found_file *found = (hr_found_file *)w->found.data;
    size_t found_count = w->found.size / sizeof *found;
    // Beside links, a glob with `**` twice can reach one file in two ways.
    HR_TRY(hr_listing_drop_aliases(found, &found_count, out->base_size, w->activity, w->err));
    const char **paths = HR_NEW(w->arena, const char *, found_count, w->err);
    if (paths == NULL) {
        return HR_NO_MEMORY;
    }
    size_t count = 0;
    for (size_t i = 0; i < found_count; i++) {
        if (hr_snapshot_has(&w->snapshot, found[i].path)) {
            paths[count++] = found[i].path;
        }
    }
    out->settings = hr_snapshot_settings(&w->snapshot);
    const bool is_emptied = hr_listing_has_schema(out) && w->glob != NULL && *w->glob == '\0';
    if (count > 0 || !(is_emptied || w->is_for_writer)) {
        HR_TRY(hr_listing_check_count(path, count, w->passed_over_count, w->err));
    }
    qsort(paths, count, sizeof *paths, hr_compare_paths);
    out->paths = paths;
    out->count = (uint32_t)count;
    return w->glob == NULL || count == 0 ? HR_OK : hr_lakehouse_check(paths, count, w->err);
}

static hr_status make(const char *path, bool is_for_writer, hr_activity *activity,
                      hr_read_view *view, hr_arena *arena, hr_listing *out, hr_error *err) {
    *out = (hr_listing){0};
    walker w = {.activity = activity,
                .arena = arena,
                .err = err,
                .is_for_writer = is_for_writer,
                .snapshot = hr_snapshot_make(NULL, activity, view, arena),
                .found = hr_buffer_make(arena->memory)};
    hr_status status = find_paths(&w, path, out);
    if (status == HR_OK && (w.found.size > 0 || !is_for_writer)) {
        status = sort_paths(&w, path, out);
    }
    hr_buffer_release(&w.found);
    hr_snapshot_release(&w.snapshot);
    return status;
}

hr_status hr_listing_make(const char *path, hr_activity *activity, hr_read_view *view,
                          hr_arena *arena, hr_listing *out, hr_error *err) {
    return make(path, false, activity, view, arena, out, err);
}

hr_status hr_listing_make_table(const char *path, hr_activity *activity, hr_read_view *view,
                                hr_arena *arena, hr_listing *out, hr_error *err) {
    return make(path, true, activity, view, arena, out, err);
}
