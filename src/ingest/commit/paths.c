#include "ingest/commit/paths.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/walk.h"
#include "table/listing_rules.h"

typedef struct {
    hr_intake *intake;
    hr_arena *arena;
    hr_buffer *found;
    struct stat table; // Zero if there is no such folder.
    size_t base_size;  // Of the folder or glob that is searched; SIZE_MAX for a file.
} finder;

static bool is_rejects(const finder *f, const struct stat *status) {
    return f->intake->rejects.descriptor >= 0 && S_ISREG(status->st_mode) &&
           hr_is_same_file(status, &f->intake->rejects.status);
}

// Beside a table, these three endings are those of notes. Here they may well hold rows.
static bool is_side_file(const char *name) {
    const char *ending = strrchr(name, '.');
    return hr_listing_is_side_file(name) &&
           (ending == NULL || strncasecmp(name, "README", strlen("README")) == 0 ||
            (strcasecmp(ending, ".json") != 0 && strcasecmp(ending, ".txt") != 0 &&
             strcasecmp(ending, ".log") != 0));
}

// The key=value folders just above a file or folder count too, as a shell's glob may have named it.
static size_t base_size_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? hr_listing_base_size(path, (size_t)(slash + 1 - path)) : 0;
}

static hr_status keep(finder *f, const char *path, const struct stat *status, hr_error *err) {
    const char *copy = hr_arena_copy_text(f->arena, path, strlen(path), err);
    if (copy == NULL) {
        return HR_NO_MEMORY;
    }
    hr_count(&f->intake->counts.listed_bytes,
             S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0);
    const hr_input_path kept = {
        copy, S_ISREG(status->st_mode) ? HR_MIN(f->base_size, base_size_of(path)) : strlen(path)};
    hr_buffer_append(f->found, &kept, sizeof kept);
    return hr_buffer_check(f->found, err);
}

static hr_status visit(void *context, const hr_walk_item *item, bool *enters, hr_error *err) {
    finder *f = context;
    struct stat status;
    *enters = false;
    if (hr_is_hidden_name(item->name)) {
        return HR_OK;
    }
    if (stat(item->path, &status) != 0) {
        return hr_fail_errno(err, errno, "cannot open %s", item->path);
    }
    if (hr_is_same_file(&status, &f->table) || is_rejects(f, &status)) {
        return HR_OK;
    }
    if (item->is_folder) {
        *enters = true;
        return HR_OK;
    }
    if (!item->is_regular || is_side_file(item->name)) {
        hr_intake_note(f->intake, "passed over %s; name it to have it read", item->path);
        return HR_OK;
    }
    return keep(f, item->path, &status, err);
}

static hr_status add_existing(finder *f, const char *path, const struct stat *status,
                              hr_error *err) {
    if (is_rejects(f, status) || hr_is_same_file(status, &f->table)) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "%s cannot be both an input and an output", path);
    }
    return S_ISDIR(status->st_mode) ? hr_walk(path, f->intake->activity, visit, f, err)
                                    : keep(f, path, status, err);
}

static hr_status add_glob(finder *f, const char *pattern, hr_error *err) {
    glob_t matches;
    const int code = glob(pattern, GLOB_ERR | GLOB_NOSORT, NULL, &matches);
    hr_status status = code == 0 || code == GLOB_NOMATCH
                           ? HR_OK
                           : hr_fail_errno(err, errno, "cannot list %s", pattern);
    for (size_t i = 0; code == 0 && i < matches.gl_pathc && status == HR_OK; i++) {
        const char *path = matches.gl_pathv[i];
        struct stat found;
        if (stat(path, &found) != 0) {
            status = hr_fail_errno(err, errno, "cannot open %s", path);
        } else if (!is_rejects(f, &found) && !hr_is_same_file(&found, &f->table)) {
            status = add_existing(f, path, &found, err);
        }
    }
    globfree(&matches);
    return status;
}

static hr_status add_path(finder *f, const char *path, hr_error *err) {
    struct stat status = {0};
    if (strcmp(path, "-") == 0) {
        return keep(f, path, &status, err);
    }
    const size_t start = f->found->size;
    if (stat(path, &status) == 0) {
        f->base_size =
            S_ISDIR(status.st_mode) ? hr_listing_base_size(path, strlen(path)) : SIZE_MAX;
        HR_TRY(add_existing(f, path, &status, err));
    } else if (strstr(path, "://") != NULL) {
        return hr_fail(err, HR_UNSUPPORTED, "%s: an input is a local file, folder or pipe", path);
    } else if (hr_glob_find(path) != NULL) {
        f->base_size = hr_listing_base_size(path, (size_t)(hr_glob_find(path) - path));
        HR_TRY(add_glob(f, path, err));
    } else {
        return hr_fail_errno(err, errno, "cannot open %s", path[0] != '\0' ? path : "''");
    }
    if (f->found->size == start) {
        return hr_fail(err, HR_IO, "no files were found at %s", path);
    }
    qsort(f->found->data + start, (f->found->size - start) / sizeof(hr_input_path),
          sizeof(hr_input_path), hr_compare_paths);
    return HR_OK;
}

hr_status hr_paths_expand(hr_intake *intake, const char *const *paths, size_t count,
                          hr_arena *arena, hr_buffer *out, hr_error *err) {
    finder f = {.intake = intake, .arena = arena, .found = out};
    if (stat(intake->options->destination, &f.table) != 0) {
        f.table = (struct stat){0};
    }
    for (size_t i = 0; i < count; i++) {
        HR_TRY(add_path(&f, paths[i], err));
    }
    return HR_OK;
}
