// listing.h: finds the data files that a path names.
#pragma once

#include "base/activity.h"
#include "ledger/read_view.h"
#include "ledger/settings.h"
#include "remote/s3.h"

typedef struct hr_remote_file hr_remote_file;

typedef struct {
    const char *const *paths;      // In name order, without repeats.
    const hr_remote_file *remotes; // For each path; NULL if they are local.
    uint32_t count;
    bool is_pipe; // The one path is a pipe, or "-".
    // Every path starts with the same so many bytes, in which no folder makes a column.
    size_t base_size;
    // What the table remembers, if the paths all lie in one; or NULL. A query finds no paths
    // only if there is a schema here.
    const hr_table_settings *settings;
} hr_listing;

// `path` is a file, a pipe, a folder or a glob. A table that has a ledger is listed as of one
// commit, whose files stay readable for as long as `arena` holds *out. That is the commit which
// `view` has, if any. The view may be NULL.
HR_MUST_USE hr_status hr_listing_make(const char *path, hr_activity *activity, hr_read_view *view,
                                      hr_arena *arena, hr_listing *out, hr_error *err);
// The same for an s3:// URL of an object, a prefix or a glob, by the same rules.
HR_MUST_USE hr_status hr_listing_make_remote(hr_s3 *s3, const char *url, hr_activity *activity,
                                             hr_read_view *view, hr_arena *arena, hr_listing *out,
                                             hr_error *err);

// The same for a table's writer, who names it or one of its folders, with a slash at the end. That
// is never a glob, and need not have files or exist.
HR_MUST_USE hr_status hr_listing_make_table(const char *path, hr_activity *activity,
                                            hr_read_view *view, hr_arena *arena, hr_listing *out,
                                            hr_error *err);
HR_MUST_USE hr_status hr_listing_make_remote_table(hr_s3 *s3, const char *url,
                                                   hr_activity *activity, hr_read_view *view,
                                                   hr_arena *arena, hr_listing *out, hr_error *err);

// Takes exactly these local files, each followed by a NUL, without looking at them.
HR_MUST_USE hr_status hr_listing_make_named(hr_bytes names, hr_arena *arena, hr_listing *out,
                                            hr_error *err);

// Whether it stands for a table, all of whose rows may have been deleted.
static inline bool hr_listing_has_schema(const hr_listing *listing) {
    return listing->settings != NULL && listing->settings->schema.field_count > 0;
}

// Whether one part of a path names notes, checksums or scripts that lie beside data. A listing
// passes those over, and what hr_is_hidden_name does.
bool hr_listing_is_side_file(const char *name);
