#include "load/disk/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "load/disk/layout.h"
#include "remote/disk_cache.h"

typedef struct {
    hr_cache_folder *folder;
    hr_io *io;
    const hr_listed_files *listed;
    hr_activity *activity;
} sweeping;

static int compare_versions(const void *left, const void *right) {
    return memcmp(left, right, sizeof(hr_file_id));
}

static bool is_unlisted(const hr_listed_files *listed, const char *url, const hr_file_id *version) {
    const size_t size = strlen(listed->path);
    const bool lies_under = size > 0 && strncmp(url, listed->path, size) == 0 &&
                            (url[size - 1] == '/' || url[size] == '/' || url[size] == '\0');
    return lies_under && bsearch(version, listed->versions, listed->count, sizeof *version,
                                 compare_versions) == NULL;
}

// The checksum is not tested, since the worst that a wrong path can do is to have a damaged entry
// deleted. A footer of another layout may be another release's, and is left to be evicted.
static bool names_lost_file(const sweeping *self, const char *tail, size_t size_bytes) {
    hr_disk_footer footer;
    const size_t before_bytes = size_bytes - sizeof footer;
    memcpy(&footer, tail + before_bytes, sizeof footer);
    if (memcmp(footer.magic, HR_DISK_COLUMN_MAGIC, sizeof footer.magic) != 0) {
        return false;
    }
    if (footer.path_bytes == 0 || footer.path_bytes > before_bytes ||
        tail[before_bytes - 1] != '\0') {
        return true;
    }
    const char *path = tail + before_bytes - footer.path_bytes;
    if (*path != '/') {
        return self->listed != NULL && is_unlisted(self->listed, path, &footer.source);
    }
    hr_file_id now;
    hr_error ignored;
    return hr_io_file_identify(path, &now, &ignored) != HR_OK ||
           !hr_file_id_equal(&now, &footer.source);
}

static hr_status sweep_entry(void *context, hr_disk_entry entry, hr_error *err) {
    const sweeping *self = context;
    uint64_t size_bytes = 0;
    if (entry.kind != HR_DISK_COLUMN || !hr_disk_entry_measure(self->folder, entry, &size_bytes) ||
        size_bytes <= sizeof(hr_disk_footer)) {
        return HR_OK;
    }
    char tail[PATH_MAX + sizeof(hr_disk_footer)];
    const size_t tail_bytes = HR_MIN(size_bytes, sizeof tail);
    hr_io_file *io = NULL;
    HR_TRY(hr_disk_entry_open(self->folder, entry, size_bytes, self->io, "disk column", &io, err));
    hr_error ignored; // It may just have been evicted.
    const bool is_read =
        hr_io_file_read(io, size_bytes - tail_bytes, tail_bytes, tail, NULL, &ignored) == HR_OK;
    hr_io_file_release(io);
    if (is_read && names_lost_file(self, tail, tail_bytes)) {
        hr_disk_entry_delete(self->folder, entry);
    }
    return hr_activity_check(self->activity, err);
}

hr_status hr_disk_columns_sweep(const hr_store *store, const hr_listed_files *listed,
                                hr_activity *activity, hr_error *err) {
    sweeping self = {.io = store->io, .listed = listed, .activity = activity};
    if (listed != NULL) {
        qsort(listed->versions, listed->count, sizeof *listed->versions, compare_versions);
    }
    HR_TRY(hr_disk_cache_use_folder(store->disk_cache, &self.folder, err));
    return hr_cache_folder_visit(self.folder, sweep_entry, &self, err);
}
