// delete.c: asks first the table and then each folder whether it has a match, and counts those of
// each file. The other rows of the files that have any are written anew, a folder at a time.
#include "ingest/upkeep/delete.h"

#include <inttypes.h>
#include <string.h>

#include "ingest/upkeep/rewrite.h"
#include "provider/files.h"
#include "table/spelling.h"

#define TARGET "rows to delete from" // The name under which the queries get some of the files.

typedef struct listed_table {
    const char *identity;
    hr_provider *snapshot;
    struct listed_table *next;
} listed_table;

typedef struct {
    hr_intake *intake;
    hr_sql_context context;
    const hr_deletion *deletion;
    hr_arena arena;
    hr_read_view view;
    listed_table *tables; // That subqueries read.
    hr_file_set files;
    bool *excluded;
    uint64_t match_count; // In the folders so far.
} deleter;

// The condition is tested many times, and its subqueries must see the same rows each time.
static hr_status list_once(void *context, const char *path, hr_provider **out, hr_error *err) {
    deleter *self = context;
    const char *identity = hr_table_identity(path, &self->arena, err);
    listed_table *found = self->tables;
    while (identity != NULL && found != NULL && strcmp(found->identity, identity) != 0) {
        found = found->next;
    }
    if (identity != NULL && found == NULL &&
        (found = HR_NEW(&self->arena, listed_table, 1, err)) != NULL) {
        *found = (listed_table){.identity = identity, .next = self->tables};
        HR_TRY(hr_files_provider_list(&self->intake->store, self->intake->activity, &self->view,
                                      path, &self->arena, &found->snapshot, err));
        self->tables = found;
    }
    *out = identity != NULL && found != NULL ? found->snapshot : NULL;
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

// What is asked of the files that are not excluded.
typedef enum { ANY_MATCH, MATCH_COUNT, OTHER_ROWS } question;

static hr_status open_rows(deleter *self, question asked, hr_arena *arena, hr_feed **out,
                           hr_error *err) {
    static const struct {
        const char *columns;
        const char *ending;
    } forms[] = {[ANY_MATCH] = {"1::BIGINT", "LIMIT 1"},
                 [MATCH_COUNT] = {"count(*)", ""},
                 [OTHER_ROWS] = {"*", "IS NOT TRUE"}};
    const hr_deletion *deletion = self->deletion;
    hr_named_table target = {.name = TARGET, .path = "", .is_public = true};
    HR_TRY(hr_file_set_choose(&self->files, self->excluded, arena, &target.provider, err));
    hr_buffer text = hr_buffer_make(arena->memory);
    hr_buffer_printf(&text, "SELECT %s FROM \"" TARGET "\" AS ", forms[asked].columns);
    hr_buffer_append_quoted(&text, hr_bytes_of(deletion->alias), '"');
    hr_buffer_append_text(&text, " WHERE (");
    const int32_t start = (int32_t)text.size;
    hr_buffer_printf(&text, "%s) %s", deletion->condition, forms[asked].ending);
    const char *sql = hr_buffer_move_text(&text, arena, err);
    const uint32_t dropped_count =
        asked == OTHER_ROWS ? hr_provider_partition_count(target.provider) : 0;
    const hr_status status = sql != NULL ? hr_sql_feed_open(self->intake, self->context, &target, 1,
                                                            sql, dropped_count, arena, out, err)
                                         : HR_NO_MEMORY;
    if (status != HR_OK && err->position >= 0) {
        err->position = deletion->condition_position + HR_MAX(err->position - start, 0);
    }
    return status;
}

static void choose_only(deleter *self, uint32_t first, uint32_t end) {
    for (uint32_t i = 0; i < self->files.listing.count; i++) {
        self->excluded[i] = i < first || i >= end;
    }
}

static hr_status count_matches(deleter *self, question asked, uint32_t first, uint32_t end,
                               uint64_t *out, hr_error *err) {
    choose_only(self, first, end);
    *out = 0;
    hr_arena arena = hr_arena_make(self->intake->memory);
    hr_feed *feed;
    hr_status status = open_rows(self, asked, &arena, &feed, err);
    if (status == HR_OK) {
        const hr_chunk *chunk;
        status = feed->next(feed, &chunk, err);
        if (status != HR_OK) {
            err->position = -1;
        } else if (chunk != NULL) {
            *out = (uint64_t)hr_feed_integer(chunk, 0);
        }
        feed->close(feed);
    }
    hr_arena_release(&arena);
    return status;
}

static hr_status rewrite_folder(deleter *self, hr_rewrite *rewrite, hr_folder_span folder,
                                hr_arena *arena, hr_error *err) {
    uint64_t *counts = HR_NEW(arena, uint64_t, folder.end - folder.first, err);
    HR_TRY(counts != NULL ? count_matches(self, ANY_MATCH, folder.first, folder.end, counts, err)
                          : HR_NO_MEMORY);
    if (counts[0] == 0) {
        return HR_OK;
    }
    for (uint32_t i = folder.first; i < folder.end; i++) {
        HR_TRY(count_matches(self, MATCH_COUNT, i, i + 1, &counts[i - folder.first], err));
        self->match_count += counts[i - folder.first];
    }
    for (uint32_t i = folder.first; i < folder.end; i++) {
        self->excluded[i] = counts[i - folder.first] == 0;
    }
    HR_TRY(hr_rewrite_retire(rewrite, &self->files, self->excluded, err));
    if (rewrite->retired_rows == rewrite->staged.rows + self->match_count) {
        return HR_OK; // No row of these files stays.
    }
    hr_feed *feed;
    HR_TRY(open_rows(self, OTHER_ROWS, arena, &feed, err));
    const hr_status status = hr_rewrite_add(rewrite, folder.name, feed, false, err);
    if (status != HR_OK) {
        err->position = -1;
        return status;
    }
    // This stands between a condition that wavers, or a fault of ours, and the loss of rows.
    return rewrite->retired_rows == rewrite->staged.rows + self->match_count
               ? HR_OK
               : hr_fail(err, HR_INVALID_VALUE,
                         "the condition first held for %" PRIu64 " rows and then for %" PRIu64
                         ", so nothing was deleted; give any LIMIT in it an ORDER BY without ties",
                         self->match_count, rewrite->retired_rows - rewrite->staged.rows);
}

static hr_status stage(deleter *self, hr_rewrite *rewrite, hr_error *err) {
    const hr_folder_span *folders;
    self->view = (hr_read_view){.arena = &self->arena};
    HR_TRY(
        hr_upkeep_list(self->intake, &self->view, "", &self->arena, &self->files, &folders, err));
    const uint32_t count = self->files.listing.count;
    self->excluded = HR_NEW(&self->arena, bool, count, err);
    uint64_t found = 0;
    self->match_count = 0;
    HR_TRY(self->excluded != NULL ? HR_OK : HR_NO_MEMORY);
    HR_TRY(hr_listing_has_schema(&self->files.listing)
               ? count_matches(self, ANY_MATCH, 0, count, &found, err)
               : HR_OK);
    hr_status status = HR_OK;
    for (; found > 0 && folders->name != NULL && status == HR_OK; folders++) {
        hr_arena arena = hr_arena_make(self->intake->memory);
        status = rewrite_folder(self, rewrite, *folders, &arena, err);
        hr_arena_release(&arena);
    }
    return status;
}

// Files that earlier commits retired may hold the rows too. This is past the commit, so it is not
// to be cancelled.
static hr_status purge(hr_intake *intake, hr_error *err) {
    intake->destination->activity = &(hr_activity){0};
    const hr_status status = hr_ledger_sweep(&intake->ledger, 0, err);
    intake->destination->activity = intake->activity;
    intake->has_failed_late = status != HR_OK;
    if (status != HR_OK) {
        hr_error_prefix(err, "the rows are deleted, but their old files are not; run the same "
                             "statement again to finish");
    }
    return status;
}

static hr_status try_to_delete(deleter *self, hr_error *err) {
    HR_TRY(hr_upkeep_refresh(self->intake, err));
    hr_rewrite rewrite;
    hr_status status = hr_rewrite_begin(self->intake, &rewrite, err);
    if (status == HR_OK) {
        status = stage(self, &rewrite, err);
    }
    hr_arena_release(&self->arena); // Or our own pins would keep the retired files.
    self->tables = NULL;
    if (status == HR_OK && rewrite.retired.size > 0) {
        status = hr_rewrite_commit(&rewrite, err);
    }
    if (status == HR_OK) {
        status = purge(self->intake, err);
    }
    hr_rewrite_end(&rewrite);
    return status;
}

hr_status hr_delete_rows(hr_intake *intake, const hr_sql_context *context,
                         const hr_deletion *deletion, uint64_t *count, hr_error *err) {
    deleter self = {.intake = intake,
                    .context = *context,
                    .deletion = deletion,
                    .arena = hr_arena_make(intake->memory)};
    self.context.now_us = hr_sql_now_us();
    self.context.list = list_once;
    self.context.lister = &self;
    self.context.run = NULL;
    hr_status status;
    uint32_t try_count = 0;
    do {
        status = try_to_delete(&self, err);
    } while (hr_upkeep_should_retry(intake, status, &try_count));
    *count = self.match_count;
    return status;
}
