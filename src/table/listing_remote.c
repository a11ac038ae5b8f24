// listing_remote.c: finds the objects that an s3:// URL names. The parts of a key count as folders.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ledger/format.h"
#include "ledger/snapshot.h"
#include "remote/disk_cache.h"
#include "table/lakehouse.h"
#include "table/listing_rules.h"

#define KEY_BYTES_MAX 1024 // The limit of S3.
#define ANY_DEPTHS_MAX 4   // Each `**` multiplies the ways in which a key can match.

typedef struct {
    hr_s3 *s3;
    hr_activity *activity;
    hr_arena *arena;
    hr_read_view *view;
    hr_s3_path path;
    hr_snapshot snapshot;
    const char *prefix; // Of the keys that are listed.
    size_t folder_size; // The glob is matched against what follows so many bytes of each key.
    const char *glob;
    hr_buffer found;    // Of hr_remote_file.
    hr_buffer log_keys; // See lakehouse.h.
    size_t passed_over_count;
    bool is_for_writer;
    char name[KEY_BYTES_MAX + 1]; // One part of a key.
} finder;

static bool is_taken(finder *self, const char *glob, const char *below) {
    const hr_glob_step step = hr_glob_split(glob);
    const size_t size = strcspn(below, "/");
    *(char *)mempcpy(self->name, below, HR_MIN(size, KEY_BYTES_MAX)) = '\0';
    const hr_glob_verdict verdict = hr_glob_judge(&step, self->name);
    if (below[size] == '\0') {
        self->passed_over_count += verdict.names_file && !verdict.takes_file;
        return verdict.takes_file;
    }
    return (verdict.enters_with_rest && is_taken(self, step.rest, below + size + 1)) ||
           (verdict.enters_with_whole && is_taken(self, step.whole, below + size + 1));
}

// Consoles and Hadoop stand in for a folder with an empty object.
static bool marks_folder(const hr_s3_object *object) {
    const char *marker = strstr(object->key, "_$folder$");
    return object->key[strlen(object->key) - 1] == '/' ||
           (marker != NULL && object->size_bytes == 0);
}

static hr_status keep(finder *self, const hr_s3_object *object, hr_error *err) {
    const char *bucket = self->path.bucket;
    const char *url = hr_arena_printf(self->arena, err, HR_S3_SCHEME "%s/%s", bucket, object->key);
    const char *etag = hr_arena_copy_text(self->arena, object->etag, strlen(object->etag), err);
    if (url == NULL || etag == NULL) {
        return HR_NO_MEMORY;
    }
    const char *key = url + strlen(url) - strlen(object->key);
    const hr_remote_file file = {url, bucket, .object = {key, etag, object->size_bytes}};
    hr_buffer_append(&self->found, &file, sizeof file);
    return hr_buffer_check(&self->found, err);
}

static hr_status visit(void *context, const hr_s3_object *object, hr_error *err) {
    finder *self = context;
    char url[PATH_MAX];
    const size_t size =
        (size_t)snprintf(url, sizeof url, HR_S3_SCHEME "%s/%s", self->path.bucket, object->key);
    if (size < sizeof url) {
        HR_TRY(hr_snapshot_meet(&self->snapshot, url,
                                size - strlen(object->key) + self->folder_size, err));
    }
    hr_lakehouse_note(&self->log_keys, object->key);
    return !marks_folder(object) && is_taken(self, self->glob, object->key + self->folder_size)
               ? keep(self, object, err)
               : HR_OK;
}

static hr_status list_anew(void *context, hr_error *err) {
    finder *self = context;
    self->found.size = self->log_keys.size = self->passed_over_count = 0;
    const hr_s3_path path = {self->path.bucket, self->prefix};
    return hr_s3_list(self->s3, self->activity, path, HR_LEDGER_FOLDER, visit, self, err);
}

static void drop_uncommitted(finder *self) {
    hr_remote_file *found = (hr_remote_file *)self->found.data;
    size_t count = 0;
    for (size_t i = 0; i < self->found.size / sizeof *found; i++) {
        if (hr_snapshot_has(&self->snapshot, found[i].url)) {
            found[count++] = found[i];
        }
    }
    self->found.size = count * sizeof *found;
}

// Lists the keys that could match `glob` in the folder at the start of the path's key.
static hr_status search(finder *self, size_t folder_size, const char *glob, hr_listing *out,
                        hr_error *err) {
    const char *slash = folder_size > 0 && self->path.key[folder_size - 1] != '/' ? "/" : "";
    const char *prefix = hr_arena_printf(self->arena, err, "%.*s%s%.*s", (int)folder_size,
                                         self->path.key, slash, (int)strcspn(glob, "*?[\\"), glob);
    if (prefix == NULL) {
        return HR_NO_MEMORY;
    }
    self->folder_size = folder_size + strlen(slash);
    self->glob = glob;
    out->base_size = hr_listing_base_size(prefix, self->folder_size);
    self->prefix = prefix;
    self->snapshot = hr_snapshot_make(self->s3, self->activity, self->view, self->arena);
    const hr_status status = hr_snapshot_take(&self->snapshot, list_anew, self, err);
    if (status == HR_OK) {
        drop_uncommitted(self);
        out->settings = hr_snapshot_settings(&self->snapshot);
    }
    hr_snapshot_release(&self->snapshot);
    HR_TRY(status);
    return hr_lakehouse_check_remote(self->s3, self->activity, (hr_remote_file *)self->found.data,
                                     self->found.size / sizeof(hr_remote_file), self->folder_size,
                                     &self->log_keys, err);
}

static size_t count_any_depths(const char *glob) {
    size_t count = 0;
    for (hr_glob_step step = {.rest = glob}; *step.rest != '\0'; count += step.any_depth) {
        step = hr_glob_split(step.rest);
    }
    return count;
}

// As on a disk, a name that exists is taken as it is, even if it looks like a glob. Leaves
// out->base_size counting from the start of the key.
static hr_status find_objects(finder *self, hr_listing *out, hr_error *err) {
    const char *key = self->path.key;
    const size_t size = strlen(key);
    HR_TRY(search(self, size, "", out, err));
    if (self->found.size > 0 || size == 0 || hr_listing_has_schema(out) || self->is_for_writer) {
        return HR_OK;
    }
    hr_s3_object object;
    bool exists = false;
    if (key[size - 1] != '/') {
        HR_TRY(
            hr_s3_find(self->s3, self->activity, self->path, self->arena, &object, &exists, err));
    }
    if (exists) {
        out->base_size = size;
        return keep(self, &object, err);
    }
    const char *glob = hr_glob_find(key);
    if (glob != NULL && count_any_depths(glob) > ANY_DEPTHS_MAX) {
        return hr_fail(err, HR_UNSUPPORTED, "an s3:// glob may have ** at most %d times",
                       ANY_DEPTHS_MAX);
    }
    return glob != NULL ? search(self, (size_t)(glob - key), glob, out, err) : HR_OK;
}

static int compare_urls(const void *a, const void *b) {
    return strcmp(((const hr_remote_file *)a)->url, ((const hr_remote_file *)b)->url);
}

// Not every service lists in order.
static hr_status sort_objects(finder *self, const char *url, hr_listing *out, hr_error *err) {
    hr_remote_file *found = (hr_remote_file *)self->found.data;
    const size_t count = self->found.size / sizeof *found;
    if (count == 0 &&
        (self->is_for_writer || (hr_listing_has_schema(out) && *self->glob == '\0'))) {
        return HR_OK;
    }
    HR_TRY(hr_listing_check_count(url, count, self->passed_over_count, err));
    hr_remote_file *remotes = HR_NEW(self->arena, hr_remote_file, count, err);
    const char **paths = HR_NEW(self->arena, const char *, count, err);
    if (remotes == NULL || paths == NULL) {
        return HR_NO_MEMORY;
    }
    qsort(found, count, sizeof *found, compare_urls);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_urls(&found[i], &found[i - 1]) != 0) {
            remotes[out->count] = found[i];
            paths[out->count++] = found[i].url;
        }
    }
    out->paths = paths;
    out->remotes = remotes;
    out->base_size += (size_t)(found->object.key - found->url);
    return HR_OK;
}

static hr_status make(hr_s3 *s3, const char *url, bool is_for_writer, hr_activity *activity,
                      hr_read_view *view, hr_arena *arena, hr_listing *out, hr_error *err) {
    *out = (hr_listing){0};
    finder self = {s3,
                   activity,
                   arena,
                   view,
                   .found = hr_buffer_make(arena->memory),
                   .log_keys = hr_buffer_make(arena->memory),
                   .is_for_writer = is_for_writer};
    HR_TRY(hr_s3_parse_url(url, arena, &self.path, err));
    hr_status status = find_objects(&self, out, err);
    if (status == HR_OK) {
        status = sort_objects(&self, url, out, err);
    }
    hr_buffer_release(&self.found);
    hr_buffer_release(&self.log_keys);
    return status;
}

hr_status hr_listing_make_remote(hr_s3 *s3, const char *url, hr_activity *activity,
                                 hr_read_view *view, hr_arena *arena, hr_listing *out,
                                 hr_error *err) {
    return make(s3, url, false, activity, view, arena, out, err);
}

hr_status hr_listing_make_remote_table(hr_s3 *s3, const char *url, hr_activity *activity,
                                       hr_read_view *view, hr_arena *arena, hr_listing *out,
                                       hr_error *err) {
    return make(s3, url, true, activity, view, arena, out, err);
}
