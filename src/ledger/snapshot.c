#include "ledger/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "io/retired.h"
#include "io/walk.h"
#include "ledger/log.h"
#include "ledger/pin.h"
#include "ledger/sweep.h"

#define LISTINGS_MAX 100
#define PINS_SHARE 8 // Of the process's descriptors. Each pin takes one while the query runs.

typedef struct {
    const char *name;   // As hr_location has it.
    const char *prefix; // How the listing spells some folder of the table, with its slash;
    const char *inner;  // and that folder's path within the table, likewise.
    bool is_open;
    int pin;
    hr_memory *memory;
    uint64_t number;  // Of the commit that the listing is to show.
    bool is_bound;    // To that commit, by the read view.
    bool holds_start; // The listing started within it.
    const hr_table_settings *settings;
} table;

hr_snapshot hr_snapshot_make(hr_s3 *s3, const hr_activity *activity, hr_read_view *view,
                             hr_arena *arena) {
    return (hr_snapshot){.s3 = s3,
                         .activity = activity,
                         .view = view,
                         .arena = arena,
                         .scratch = hr_arena_make(arena->memory),
                         .tables = hr_buffer_make(arena->memory),
                         .hidden_runs = hr_buffer_make(arena->memory),
                         .hidden_paths = hr_buffer_make(arena->memory)};
}

void hr_snapshot_release(hr_snapshot *snapshot) {
    hr_arena_release(&snapshot->scratch);
    hr_buffer_release(&snapshot->tables);
    hr_buffer_release(&snapshot->hidden_runs);
    hr_buffer_release(&snapshot->hidden_paths);
}

static size_t count_tables(const hr_snapshot *self) {
    return self->tables.size / sizeof(table *);
}

static table *table_at(const hr_snapshot *self, size_t index) {
    return ((table **)self->tables.data)[index];
}

static hr_location place_of(const hr_snapshot *self, const char *name) {
    return (hr_location){name, self->s3, self->activity, self->arena->memory};
}

// ---- Finding the tables ----

static bool is_known(const hr_snapshot *self, hr_bytes prefix) {
    for (size_t i = count_tables(self); i-- > 0;) {
        if (hr_bytes_equal(hr_bytes_of(table_at(self, i)->prefix), prefix)) {
            return true;
        }
    }
    return false;
}

// The first listing is given up at once, since most paths name just one table.
static hr_status add_table(hr_snapshot *self, const char *name, hr_bytes prefix, const char *inner,
                           size_t start_size, hr_error *err) {
    table *found = HR_NEW(self->arena, table, 1, err);
    const char *copy = hr_arena_copy_text(self->arena, prefix.data, prefix.size, err);
    if (found == NULL || copy == NULL) {
        return HR_NO_MEMORY;
    }
    *found = (table){.name = name,
                     .prefix = copy,
                     .inner = inner,
                     .pin = -1,
                     .memory = self->arena->memory,
                     .holds_start = prefix.size == start_size};
    hr_buffer_append(&self->tables, &found, sizeof(table *));
    HR_TRY(hr_buffer_check(&self->tables, err));
    self->is_stale = true;
    return self->listing_count == 1 ? hr_fail(err, HR_BUSY, "the listing must start again") : HR_OK;
}

// `prefix` is empty, or ends in a slash. NULL with `err` filled on failure.
static char *name_folder(hr_snapshot *self, hr_bytes prefix, hr_error *err) {
    return prefix.size > 0 ? hr_arena_copy_text(self->arena, prefix.data, prefix.size - 1, err)
                           : hr_arena_copy_text(self->arena, ".", 1, err);
}

// Looks for a ledger in the folder where the listing started, and above its key=value folders.
static hr_status look_up(hr_snapshot *self, hr_bytes start, hr_error *err) {
    const char *folder = name_folder(self, start, err);
    char real[PATH_MAX];
    if (folder != NULL && self->s3 == NULL && realpath(folder, real) != NULL) {
        folder = real;
    }
    const char *whole = folder != NULL ? hr_arena_printf(self->arena, err, "%s/", folder) : NULL;
    char *name = whole != NULL ? hr_arena_printf(self->arena, err, "%s", folder) : NULL;
    if (name == NULL) {
        return HR_NO_MEMORY;
    }
    for (;;) {
        const hr_location place = place_of(self, name);
        hr_ledger_version version;
        HR_TRY(hr_ledger_read_version(&place, false, &version, err));
        if (version.has_ledger) {
            return add_table(self, name, start, whole + strlen(name) + 1, start.size, err);
        }
        char *slash = strrchr(name, '/');
        if (slash == NULL || strchr(slash, '=') == NULL) {
            return HR_OK;
        }
        *slash = '\0';
    }
}

hr_status hr_snapshot_meet(hr_snapshot *snapshot, const char *path, size_t start_size,
                           hr_error *err) {
    const char *name = path + start_size;
    for (size_t size;; name += size + 1) {
        size = strcspn(name, "/");
        const hr_bytes prefix = {path, (size_t)(name - path)};
        if (size == strlen(HR_LEDGER_FOLDER) && memcmp(name, HR_LEDGER_FOLDER, size) == 0) {
            if (is_known(snapshot, prefix)) {
                return HR_OK;
            }
            const char *folder = name_folder(snapshot, prefix, err);
            return folder != NULL ? add_table(snapshot, folder, prefix, "", start_size, err)
                                  : HR_NO_MEMORY;
        }
        if (name[size] == '\0') {
            break;
        }
    }
    hr_run run;
    if (snapshot->has_looked_up || !(hr_run_of_file(name, &run) || hr_is_retired_name(name))) {
        return HR_OK;
    }
    snapshot->has_looked_up = true;
    const hr_bytes start = {path, start_size};
    return is_known(snapshot, start) ? HR_OK : look_up(snapshot, start, err);
}

// ---- Before and after a listing ----

static void release_pin(void *pinned) {
    const table *t = pinned;
    hr_commit_pin_release(t->pin);
    if (t->pin >= 0) {
        hr_sweep_after_query(&(hr_location){t->name, NULL, &(hr_activity){0}, t->memory});
    }
}

static bool may_pin(size_t pinned_count) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && pinned_count < limit.rlim_cur / PINS_SHARE;
}

static hr_status open_table(hr_snapshot *self, table *t, bool pins, hr_error *err) {
    const hr_location place = place_of(self, t->name);
    HR_TRY(hr_ledger_read_version(&place, false, &(hr_ledger_version){0}, err));
    t->is_open = true;
    t->pin = pins ? hr_commit_pin_take(t->name) : -1;
    return hr_arena_defer(self->arena, release_pin, t, err);
}

// The last commit may not yet have moved the files that it retires.
static hr_status hide_retired(hr_snapshot *self, const table *t, const hr_record *record,
                              hr_error *err) {
    for (size_t i = 0; record != NULL && i < record->retired_count; i++) {
        if (strncmp(record->retired[i], t->inner, strlen(t->inner)) == 0) {
            const char *path = hr_arena_printf(&self->scratch, err, "%s%s", t->prefix,
                                               record->retired[i] + strlen(t->inner));
            if (path == NULL) {
                return HR_NO_MEMORY;
            }
            hr_buffer_append(&self->hidden_paths, &path, sizeof path);
        }
    }
    return hr_buffer_check(&self->hidden_paths, err);
}

static hr_status choose_commit(hr_snapshot *self, table *t, hr_error *err) {
    const hr_location place = place_of(self, t->name);
    hr_commit_log log;
    HR_TRY(hr_commit_log_read(&place, &self->scratch, &log, err));
    t->number = log.last;
    t->is_bound = self->view != NULL && hr_read_view_find(self->view, t->name, &t->number);
    hr_commit_pin_advance(t->pin, t->number);
    const hr_verdict *verdict = hr_commit_log_find(&log, t->number);
    const hr_record *record = NULL;
    if (verdict != NULL && verdict->kind != HR_VERDICT_VOID) {
        HR_TRY(hr_commit_log_read_record(&place, t->number, &self->scratch, &record, err));
    }
    HR_TRY(hide_retired(self, t, record, err));
    return t->holds_start
               ? hr_table_settings_read(&place, t->number, record, self->arena, &t->settings, err)
               : HR_OK;
}

static hr_status fail_to_keep_up(const table *t, hr_error *err) {
    return hr_fail(err, HR_BUSY, "%s changes faster than it can be listed; try again", t->name);
}

// What later commits added is told by its names. What they retired may have been missed.
static hr_status hide_later_commits(hr_snapshot *self, const table *t, hr_error *err) {
    const hr_location place = place_of(self, t->name);
    hr_commit_log log;
    HR_TRY(hr_commit_log_read(&place, &self->scratch, &log, err));
    for (uint64_t number = t->number + 1; number <= log.last && !self->is_stale; number++) {
        const hr_verdict *verdict = hr_commit_log_find(&log, number);
        if (verdict == NULL || verdict->kind == HR_VERDICT_REPLACED) {
            self->is_stale = true;
        } else {
            hr_buffer_append(&self->hidden_runs, &verdict->run, sizeof(hr_run));
        }
    }
    if (self->is_stale && t->is_bound) {
        self->view->is_lost = true;
        return fail_to_keep_up(t, err);
    }
    if (log.pending != NULL) {
        hr_buffer_append(&self->hidden_runs, &log.pending->run, sizeof(hr_run));
    }
    return hr_buffer_check(&self->hidden_runs, err);
}

static hr_status list_once(hr_snapshot *self, hr_listing_function *list, void *context,
                           hr_error *err) {
    hr_arena_reset(&self->scratch);
    self->hidden_runs.size = self->hidden_paths.size = 0;
    self->is_stale = false;
    self->listing_count++;
    for (size_t i = 0; i < count_tables(self); i++) {
        table *t = table_at(self, i);
        HR_TRY(t->is_open ? HR_OK : open_table(self, t, self->s3 == NULL && may_pin(i), err));
        HR_TRY(choose_commit(self, t, err));
    }
    const hr_status status = list(context, err);
    HR_TRY(status == HR_BUSY && self->is_stale ? HR_OK : status);
    for (size_t i = 0; i < count_tables(self) && !self->is_stale; i++) {
        HR_TRY(hide_later_commits(self, table_at(self, i), err));
    }
    return HR_OK;
}

static int compare_runs(const void *a, const void *b) {
    return strcmp(((const hr_run *)a)->text, ((const hr_run *)b)->text);
}

static void sort(hr_buffer *items, size_t item_bytes, int (*compare)(const void *, const void *)) {
    if (items->size > 0) {
        qsort(items->data, items->size / item_bytes, item_bytes, compare);
    }
}

static bool contains(const hr_buffer *items, const void *item, size_t item_bytes,
                     int (*compare)(const void *, const void *)) {
    return items->size > 0 &&
           bsearch(item, items->data, items->size / item_bytes, item_bytes, compare) != NULL;
}

hr_status hr_snapshot_take(hr_snapshot *snapshot, hr_listing_function *list, void *context,
                           hr_error *err) {
    do {
        if (snapshot->listing_count == LISTINGS_MAX) {
            return fail_to_keep_up(table_at(snapshot, 0), err);
        }
        HR_TRY(list_once(snapshot, list, context, err));
    } while (snapshot->is_stale);
    for (size_t i = 0; snapshot->view != NULL && i < count_tables(snapshot); i++) {
        const table *t = table_at(snapshot, i);
        HR_TRY(hr_read_view_add(snapshot->view, t->name, t->number, err));
    }
    sort(&snapshot->hidden_runs, sizeof(hr_run), compare_runs);
    sort(&snapshot->hidden_paths, sizeof(const char *), hr_compare_paths);
    return HR_OK;
}

bool hr_snapshot_has(const hr_snapshot *snapshot, const char *path) {
    hr_run run;
    if (snapshot->hidden_runs.size > 0 && hr_run_of_file(path, &run) &&
        contains(&snapshot->hidden_runs, &run, sizeof run, compare_runs)) {
        return false;
    }
    return !contains(&snapshot->hidden_paths, &path, sizeof path, hr_compare_paths);
}

const hr_table_settings *hr_snapshot_settings(const hr_snapshot *snapshot) {
    return count_tables(snapshot) == 1 ? table_at(snapshot, 0)->settings : NULL;
}
