#include "api/writable.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/front_end.h"
#include "api/ingest_options.h"
#include "ingest/upkeep/delete.h"
#include "sql/match.h"

hr_status hr_engine_register_writable(hr_engine *engine, const char *name, const char *path,
                                      hr_error *err) {
    if (name == NULL || *name == '\0' || path == NULL || *path == '\0') {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a writable table needs a name and a folder");
    }
    return hr_catalog_put_writable(&engine->catalog, name, path, err);
}

void hr_engine_allow_writes(hr_engine *engine) {
    engine->allows_writes = true;
}

// As a query takes a path. NULL with `err` filled on failure.
static const char *expand_home(const char *path, hr_arena *arena, hr_error *err) {
    const char *home = strncmp(path, "~/", 2) == 0 ? getenv("HOME") : NULL;
    return home != NULL ? hr_arena_printf(arena, err, "%s%s", home, path + 1) : path;
}

hr_status hr_engine_visit_writable(hr_engine *engine, hr_writable_function *visit, void *context,
                                   hr_error *err) {
    hr_arena arena = hr_arena_make(engine->store.memory);
    const hr_named_table *tables;
    size_t count = 0;
    hr_status status = hr_catalog_list(&engine->catalog, &arena, &tables, &count, err);
    for (size_t i = 0; i < count && status == HR_OK; i++) {
        const char *path = expand_home(tables[i].path, &arena, err);
        status = path != NULL ? HR_OK : HR_NO_MEMORY;
        if (status == HR_OK && tables[i].is_writable) {
            visit(context, tables[i].name, path);
        }
    }
    hr_arena_release(&arena);
    return status;
}

static hr_status find_path(const hr_engine *engine, const hr_sql_context *context,
                           const hr_deletion *deletion, const char **out, hr_error *err) {
    const hr_rights *rights = context->rights;
    if (rights != NULL && (deletion->is_path || !hr_rights_may_write(rights, deletion->table) ||
                           !hr_rights_may_read(rights, deletion->table))) {
        return hr_fail_at(err, HR_FORBIDDEN, deletion->position,
                          "permission denied: the user \"%s\" may not change \"%s\"", rights->user,
                          deletion->table);
    }
    hr_named_table table = {.path = deletion->is_path ? deletion->table : NULL};
    for (size_t i = 0; i < context->table_count && !deletion->is_path; i++) {
        table =
            hr_names_match(context->tables[i].name, deletion->table) ? context->tables[i] : table;
    }
    for (size_t i = 0; i < context->definition_count && !deletion->is_path; i++) {
        const hr_definition *other = &context->definitions[i];
        if (!other->is_macro && hr_names_match(other->name, deletion->table)) {
            return hr_fail_at(err, HR_INVALID_SQL, deletion->position,
                              "\"%s\" is a view, and DELETE takes a table", deletion->table);
        }
    }
    if (table.path == NULL) {
        return hr_fail_at(err, HR_INVALID_SQL, deletion->position, "unknown table \"%s\"",
                          deletion->table);
    }
    const bool is_allowed = table.is_writable || (engine->allows_writes && context->allow_paths);
    if (!is_allowed || table.provider != NULL) {
        return hr_fail_at(
            err, HR_UNSUPPORTED, deletion->position,
            "\"%s\" is read-only: DELETE needs a table that was registered as writable",
            deletion->table);
    }
    *out = expand_home(table.path, context->arena, err);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

static hr_status delete_rows(hr_engine *engine, const hr_sql_context *context,
                             const hr_deletion *deletion, bool only_checks, uint64_t *count,
                             hr_error *err) {
    const char *path = NULL;
    HR_TRY(find_path(engine, context, deletion, &path, err));
    *count = 0;
    if (only_checks) {
        return HR_OK;
    }
    hr_intake_options options = {.store = &engine->store, .activity = context->activity};
    HR_TRY(hr_ingest_options_parse(path, NULL, context->arena, &options, err));
    hr_intake intake = {0};
    hr_status status = hr_intake_open(&intake, &options, err);
    if (status == HR_OK) {
        status = hr_delete_rows(&intake, context, deletion, count, err);
    }
    hr_intake_close(&intake);
    return status;
}

hr_status hr_deletion_run(hr_engine *engine, const hr_sql_context *context, const char *sql,
                          bool only_checks, hr_deleted *out, hr_error *err) {
    hr_deletion deletion;
    HR_TRY(hr_sql_read_deletion(context->arena, sql, &deletion, err));
    HR_TRY(delete_rows(engine, context, &deletion, only_checks, &out->row_count, err));
    out->is_deletion = true;
    (void)snprintf(out->count_sql, sizeof out->count_sql, "SELECT %" PRIu64 "::BIGINT AS count",
                   out->row_count);
    return HR_OK;
}
