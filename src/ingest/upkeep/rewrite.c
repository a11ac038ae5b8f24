#include "ingest/upkeep/rewrite.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "ingest/write/days.h"
#include "ledger/log.h"
#include "load/disk/column.h"
#include "load/disk/filler.h"
#include "remote/disk_cache.h"

#define TRIES_MAX 20
#define PAUSE_NS_MAX (50 * HR_NS_PER_MS)
#define DAY_FOLDER_CHARS "0123456789-_ABCDEFGHIJKLMNOPQRSTUVWXYZ"

hr_status hr_upkeep_refresh(hr_intake *intake, hr_error *err) {
    HR_TRY(hr_ledger_refresh(&intake->ledger, err));
    if (!intake->ledger.has_version) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "%s is not the folder of a table that ingest made, so it cannot be changed",
                       intake->destination->name);
    }
    return hr_intake_refresh_rules(intake, err);
}

bool hr_upkeep_should_retry(hr_intake *intake, hr_status status, uint32_t *try_count) {
    if (status != HR_BUSY || intake->has_failed_late || ++*try_count == TRIES_MAX) {
        return false;
    }
    const struct timespec pause = hr_clock_timespec(hr_clock_ns() % PAUSE_NS_MAX);
    nanosleep(&pause, NULL);
    return true;
}

// ---- Listing ----

// The size of the folder's name; or SIZE_MAX if the file is not where ingest would put it.
static size_t measure_folder(const char *inner, bool has_days) {
    size_t size = 0;
    if (has_days) {
        size = strlen(HR_DAY_KEY "=");
        if (strncmp(inner, HR_DAY_KEY "=", size) != 0) {
            return SIZE_MAX;
        }
        size += strspn(inner + size, DAY_FOLDER_CHARS);
    }
    return strrchr(inner, '/') == (has_days ? inner + size : NULL) ? size : SIZE_MAX;
}

// Files that other programs put there may have columns that the table does not remember.
static hr_status join_strangers(const hr_file_set *files, hr_arena *arena, hr_schema *schema,
                                hr_error *err) {
    bool *is_ours = HR_NEW(arena, bool, files->listing.count, err);
    bool has_any = false;
    for (uint32_t i = 0; i < files->listing.count && is_ours != NULL; i++) {
        is_ours[i] = hr_run_of_file(files->listing.paths[i], &(hr_run){0});
        has_any |= !is_ours[i];
    }
    HR_TRY(is_ours == NULL ? HR_NO_MEMORY
           : has_any       ? hr_file_set_open(files, is_ours, err)
                           : HR_OK);
    for (uint32_t i = 0; i < files->listing.count; i++) {
        const hr_schema *own = is_ours[i] ? schema : hr_table_listed_file(files->table, i)->schema;
        HR_TRY(own == schema || hr_schemas_alike(own, schema)
                   ? HR_OK
                   : hr_schema_widen(schema, own, arena, schema, err));
    }
    return HR_OK;
}

hr_status hr_upkeep_list(hr_intake *intake, hr_read_view *view, const char *folder, hr_arena *arena,
                         hr_file_set *files, const hr_folder_span **folders, hr_error *err) {
    // The intake's own copy lasts only until its next refresh.
    hr_table_settings *rules = HR_NEW(arena, hr_table_settings, 1, err);
    HR_TRY(rules != NULL ? hr_table_settings_copy(&intake->rules, arena, rules, err)
                         : HR_NO_MEMORY);
    HR_TRY(hr_file_set_list(intake, view, folder, rules, arena, files, err));
    hr_folder_span *spans = HR_NEW(arena, hr_folder_span, (size_t)files->listing.count + 1, err);
    *folders = spans;
    hr_folder_span *last = NULL;
    for (uint32_t i = 0; i < files->listing.count && spans != NULL; i++) {
        const char *inner = files->listing.paths[i] + files->root_size;
        const size_t size = measure_folder(inner, rules->has_days);
        if (size == SIZE_MAX) {
            return hr_fail(err, HR_UNSUPPORTED,
                           "%s is not in %s, so the table cannot be rewritten; move the file away, "
                           "and ingest it",
                           files->listing.paths[i],
                           rules->has_days ? "a day= folder" : "the table's own folder");
        }
        if (last == NULL || strlen(last->name) != size || strncmp(last->name, inner, size) != 0) {
            last = last == NULL ? spans : last + 1;
            *last = (hr_folder_span){hr_arena_copy_text(arena, inner, size, err), i, i};
            if (last->name == NULL) {
                return HR_NO_MEMORY;
            }
        }
        last->end++;
    }
    return spans != NULL ? join_strangers(files, arena, &rules->schema, err) : HR_NO_MEMORY;
}

// ---- Before the commit ----

hr_status hr_rewrite_begin(hr_intake *intake, hr_rewrite *out, hr_error *err) {
    *out = (hr_rewrite){.intake = intake,
                        .arena = hr_arena_make(intake->memory),
                        .retired = hr_buffer_make(intake->memory),
                        .copies = hr_buffer_make(intake->memory)};
    out->staged = hr_staged_make(&out->arena);
    hr_intake_share_memory(intake, true);
    HR_TRY(hr_table_settings_copy(&intake->rules, &out->arena, &out->rules, err));
    return hr_ledger_begin(&intake->ledger, 0, err);
}

// The one place where retired rows leave the disk cache. A later DELETE could not find the copies
// of files that a compaction retired, so those go too.
static void forget_copies(const hr_rewrite *self) {
    const hr_store *store = &self->intake->store;
    hr_cache_folder *folder = NULL;
    hr_error ignored; // A folder that cannot be used has no copies.
    if (self->copies.size > 0 &&
        hr_disk_cache_use_folder(store->disk_cache, &folder, &ignored) == HR_OK) {
        hr_filler_forget(store->filler, (const hr_disk_entry *)self->copies.data,
                         self->copies.size / sizeof(hr_disk_entry));
        hr_disk_entries_forget(folder, (hr_disk_entry *)self->copies.data,
                               self->copies.size / sizeof(hr_disk_entry));
    }
}

void hr_rewrite_end(hr_rewrite *rewrite) {
    forget_copies(rewrite);
    hr_ledger_end(&rewrite->intake->ledger);
    hr_buffer_release(&rewrite->staged.files);
    hr_buffer_release(&rewrite->retired);
    hr_buffer_release(&rewrite->copies);
    hr_arena_release(&rewrite->arena);
}

static hr_status note_retired(hr_rewrite *self, const hr_file_set *files, uint32_t listed,
                              hr_error *err) {
    const char *path =
        hr_arena_printf(&self->arena, err, "%s", files->listing.paths[listed] + files->root_size);
    if (path == NULL) {
        return HR_NO_MEMORY;
    }
    hr_buffer_append(&self->retired, &path, sizeof path);
    self->has_strangers |= !hr_run_of_file(path, &(hr_run){0});
    if (files->listing.remotes != NULL) {
        const hr_disk_cache *cache = self->intake->store.disk_cache;
        const hr_remote_file *remote = &files->listing.remotes[listed];
        const hr_disk_entry entries[] = {hr_remote_file_entry(cache, remote, HR_DISK_COPY),
                                         hr_remote_file_entry(cache, remote, HR_DISK_OUTLINE)};
        hr_buffer_append(&self->copies, entries, sizeof entries);
    } else if (self->intake->store.caches_local_files) {
        const hr_disk_entry source =
            hr_disk_columns_source(hr_table_listed_file(files->table, listed)->io);
        hr_buffer_append(&self->copies, &source, sizeof source);
    }
    HR_TRY(hr_buffer_check(&self->copies, err));
    return hr_buffer_check(&self->retired, err);
}

hr_status hr_rewrite_retire(hr_rewrite *rewrite, const hr_file_set *files, const bool *kept,
                            hr_error *err) {
    HR_TRY(hr_file_set_open(files, kept, err));
    for (uint32_t i = 0; i < files->listing.count; i++) {
        if (!kept[i]) {
            rewrite->retired_rows += hr_file_set_rows(files, i);
            HR_TRY(note_retired(rewrite, files, i, err));
        }
    }
    return HR_OK;
}

hr_status hr_rewrite_add(hr_rewrite *rewrite, const char *folder, hr_feed *feed, bool guesses,
                         hr_error *err) {
    hr_table_settings rules = rewrite->rules;
    rules.schema = guesses ? (hr_schema){0} : rules.schema;
    const hr_staging how = {
        .name = rewrite->intake->destination->name, .rules = &rules, .folder = folder};
    const hr_status status = hr_stage_feed(rewrite->intake, feed, &how, &rewrite->staged, err);
    feed->close(feed);
    HR_TRY(status);
    return hr_schema_widen(&rewrite->schema, &rewrite->staged.stored, &rewrite->arena,
                           &rewrite->schema, err);
}

// ---- The commit ----

// What others have committed since the start stays.
static hr_status decide_settings(hr_rewrite *self, hr_table_settings *out, hr_error *err) {
    *out = self->intake->rules;
    const bool keeps_rules = hr_setting_equal(out->sort, self->rules.sort) &&
                             hr_setting_equal(out->unique, self->rules.unique);
    out->is_untidy = !keeps_rules || (out->is_untidy && !self->ends_untidiness);
    out->days_follow_time &= !self->has_strangers;
    if (self->sets_schema && self->schema.field_count > 0 &&
        hr_schemas_alike(&out->schema, &self->rules.schema)) {
        out->schema = self->schema;
        return HR_OK;
    }
    return hr_schema_widen(&out->schema, &self->schema, &self->arena, &out->schema, err);
}

static hr_status try_to_commit(hr_rewrite *self, bool *is_committed, hr_error *err) {
    hr_intake *intake = self->intake;
    hr_record record = {.retired = (const char *const *)self->retired.data,
                        .retired_count = self->retired.size / sizeof(const char *),
                        .files = (const hr_pending_file *)self->staged.files.data,
                        .file_count = self->staged.file_count};
    hr_table_settings settings;
    HR_TRY(decide_settings(self, &settings, err));
    HR_TRY(hr_intake_remember(intake, &settings, &self->arena, &record, err));
    *is_committed = record.retired_count + record.mark_count == 0;
    HR_TRY(*is_committed ? HR_OK : hr_ledger_commit(&intake->ledger, record, is_committed, err));
    if (*is_committed) {
        return HR_OK;
    }
    bool is_fenced;
    HR_TRY(hr_ledger_is_fenced(&intake->ledger, &is_fenced, err));
    return is_fenced ? hr_fail(err, HR_BUSY, "another writer of %s took this one for dead",
                               intake->destination->name)
                     : hr_intake_refresh_rules(intake, err);
}

hr_status hr_rewrite_commit(hr_rewrite *rewrite, hr_error *err) {
    hr_intake *intake = rewrite->intake;
    forget_copies(rewrite); // Also now, since the process may die after the commit.
    hr_status status = HR_OK;
    bool is_committed = false;
    while (status == HR_OK && !is_committed) {
        status = try_to_commit(rewrite, &is_committed, err);
    }
    intake->has_failed_late = status != HR_OK && intake->ledger.may_have_committed;
    if (intake->has_failed_late) {
        hr_error_prefix(err,
                        "the change %s committed, but not all of it is in place; run the same "
                        "command again to finish",
                        is_committed ? "is" : "may be");
    }
    return status;
}
