#include "ingest/commit/reading.h"

#include <string.h>

#include "base/checkpoint.h"
#include "exec/execution.h"
#include "provider/files.h"
#include "remote/disk_cache.h"

#define QUERY_SHARE 3 // Of the budget. The writer that takes the rows has as much.

// ---- Files ----

static void close_table(void *table) {
    hr_table_close(table);
}

static hr_status make_table(hr_intake *intake, hr_arena *arena, hr_file_set *files, hr_error *err) {
    files->intake = intake;
    HR_TRY(hr_table_of_listing(&intake->store, intake->memory, intake->activity, &files->listing,
                               &files->table, err));
    return hr_arena_defer(arena, close_table, files->table, err);
}

static hr_status list(hr_intake *intake, hr_read_view *view, const char *path, hr_arena *arena,
                      hr_listing *out, hr_error *err) {
    if (intake->destination->s3 == NULL) {
        return hr_listing_make_table(path, intake->activity, view, arena, out, err);
    }
    hr_s3 *s3;
    HR_TRY(hr_disk_cache_connect(intake->store.disk_cache, &s3, err));
    return hr_listing_make_remote_table(s3, path, intake->activity, view, arena, out, err);
}

hr_status hr_file_set_list(hr_intake *intake, hr_read_view *view, const char *folder,
                           const hr_table_settings *settings, hr_arena *arena, hr_file_set *out,
                           hr_error *err) {
    const char *name = intake->destination->name;
    // A listing would take a leading tilde for the home folder.
    const char *path = hr_arena_printf(arena, err, "%s%s/%s%s", name[0] == '~' ? "./" : "", name,
                                       folder, folder[0] != '\0' ? "/" : "");
    if (path == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(list(intake, view, path, arena, &out->listing, err));
    out->root_size = strlen(path) - strlen(folder) - (folder[0] != '\0');
    out->listing.base_size = out->root_size;
    out->listing.settings = settings;
    return make_table(intake, arena, out, err);
}

hr_status hr_file_set_make(hr_intake *intake, const char *const *paths, uint32_t count,
                           const hr_table_settings *settings, hr_arena *arena, hr_file_set *out,
                           hr_error *err) {
    *out = (hr_file_set){.listing = {.paths = paths, .count = count, .settings = settings}};
    return make_table(intake, arena, out, err);
}

hr_status hr_file_set_open(const hr_file_set *files, const bool *excluded, hr_error *err) {
    hr_table *table;
    HR_TRY(hr_table_share(files->table, &table, err));
    hr_table_exclude(table, excluded);
    hr_status status = hr_table_type_partitions(table, false, &(bool){false}, err);
    if (status == HR_OK) {
        status = hr_table_read_headers(table, files->intake->activity, err);
    }
    hr_table_close(table);
    return status;
}

uint64_t hr_file_set_rows(const hr_file_set *files, uint32_t listed) {
    uint64_t rows = 0;
    const hr_file *part = hr_table_listed_file(files->table, listed);
    for (; part != NULL; part = part->next_part) {
        rows += hr_file_count_rows(part);
    }
    return rows;
}

hr_status hr_file_set_choose(const hr_file_set *files, const bool *excluded, hr_arena *arena,
                             hr_provider **out, hr_error *err) {
    hr_table *table;
    HR_TRY(hr_table_share(files->table, &table, err));
    hr_table_exclude(table, excluded);
    return hr_files_provider_adopt(table, arena, out, err);
}

// ---- Feeds ----

typedef struct {
    hr_feed feed;
    hr_schema schema;
    hr_memory *memory;
    hr_execution *execution; // NULL once it has ended.
    hr_chunk chunk;
} plan_feed;

static hr_status next(hr_feed *feed, const hr_chunk **chunk, hr_error *err) {
    plan_feed *self = HR_CONTAINER_OF(feed, plan_feed, feed);
    *chunk = NULL;
    while (self->execution != NULL && (*chunk == NULL || (*chunk)->length == 0)) {
        HR_TRY(hr_execution_next(self->execution, chunk, err));
        if (*chunk == NULL) {
            hr_execution_close(self->execution); // Its memory is of use to the writer.
            self->execution = NULL;
        }
    }
    if (*chunk != NULL) {
        self->chunk = **chunk;
        self->chunk.column_count = self->schema.field_count;
        *chunk = &self->chunk;
    }
    return HR_OK;
}

static void close_feed(hr_feed *feed) {
    plan_feed *self = HR_CONTAINER_OF(feed, plan_feed, feed);
    hr_execution_close(self->execution);
    hr_memory_close(self->memory);
}

static hr_status open_plan(hr_intake *intake, const hr_plan *plan, uint32_t dropped_count,
                           hr_arena *arena, hr_feed **out, hr_error *err) {
    plan_feed *self = HR_NEW(arena, plan_feed, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->schema = plan->schema;
    // A file needs a column, even if its folder says the same.
    self->schema.field_count -= dropped_count < plan->schema.field_count ? dropped_count : 0;
    self->feed = (hr_feed){.schema = &self->schema, .next = next, .close = close_feed};
    HR_TRY(hr_memory_open_account(intake->store.memory, SIZE_MAX, &self->memory, err));
    hr_memory_set_share(self->memory, hr_memory_limit(intake->store.memory) / QUERY_SHARE);
    const hr_status status =
        hr_execution_open(&intake->store, self->memory, intake->activity, plan,
                          hr_workers_count(intake->store.workers), NULL, &self->execution, err);
    if (status != HR_OK) {
        hr_memory_close(self->memory);
        return status;
    }
    *out = &self->feed;
    return HR_OK;
}

hr_status hr_scan_feed_open(hr_intake *intake, hr_provider *files, hr_arena *arena, hr_feed **out,
                            hr_error *err) {
    for (bool retyped = true; retyped;) {
        HR_TRY(hr_provider_resolve(files, false, &retyped, err));
    }
    const uint32_t count = files->schema->field_count;
    hr_plan *plan = HR_NEW(arena, hr_plan, 1, err);
    uint32_t *columns = HR_NEW(arena, uint32_t, count, err);
    if (plan == NULL || columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        columns[i] = i;
        HR_TRY(hr_provider_check_column(files, i, err));
    }
    *plan =
        (hr_plan){.kind = HR_PLAN_SCAN,
                  .schema = *files->schema,
                  .scan = {.table = files, .name = "", .columns = columns, .column_count = count}};
    return open_plan(intake, plan, hr_provider_partition_count(files), arena, out, err);
}

hr_status hr_sql_feed_open(hr_intake *intake, hr_sql_context context, const hr_named_table *tables,
                           size_t table_count, const char *sql, uint32_t dropped_count,
                           hr_arena *arena, hr_feed **out, hr_error *err) {
    hr_named_table *all = HR_NEW(arena, hr_named_table, table_count + context.table_count, err);
    if (all == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < table_count + context.table_count; i++) {
        all[i] = i < table_count ? tables[i] : context.tables[i - table_count];
    }
    context.tables = all;
    context.table_count += table_count;
    context.store = &intake->store;
    context.arena = arena;
    context.activity = intake->activity;
    hr_statement statement;
    hr_checkpoint_enter(intake->activity, NULL); // Constants are computed as they are bound.
    const hr_status status = hr_sql_plan(&context, sql, &statement, err);
    hr_checkpoint_leave();
    HR_TRY(status);
    if (statement.is_volatile) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "the condition is tested more than once, so it cannot call a function such "
                       "as random(); use a hash of the row's key");
    }
    return open_plan(intake, statement.plan, dropped_count, arena, out, err);
}
