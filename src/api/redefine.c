#include "api/redefine.h"

#include <string.h>

#include "api/engine.h"
#include "sql/match.h"

static hr_status add_view(hr_session *views, hr_memory *memory, const hr_relation *view,
                          hr_error *err) {
    if (strchr(view->name, '"') != NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "its name may not hold a double quote");
    }
    hr_arena arena = hr_arena_make(memory);
    const char *sql =
        hr_arena_printf(&arena, err, "CREATE VIEW \"%s\" AS %s", view->name, view->text);
    hr_command command;
    hr_status status = sql != NULL ? hr_sql_read_command(&arena, sql, &command, err) : HR_NO_MEMORY;
    if (status == HR_OK) {
        status = hr_session_apply(views, &command, err);
    }
    hr_arena_release(&arena);
    return status;
}

static hr_status add_all(hr_catalog *tables, hr_session *views, hr_memory *memory,
                         const hr_relation *relations, size_t count, hr_error *err) {
    for (const hr_relation *each = relations; each < relations + count; each++) {
        for (const hr_relation *earlier = relations; earlier < each; earlier++) {
            if (hr_names_match(earlier->name, each->name)) {
                return hr_fail(err, HR_INVALID_ARGUMENT,
                               "two tables or views have the name \"%.100s\"", each->name);
            }
        }
        const hr_status status = each->is_view ? add_view(views, memory, each, err)
                                 : each->is_writable
                                     ? hr_catalog_put_writable(tables, each->name, each->text, err)
                                     : hr_catalog_put(tables, each->name, each->text, NULL, err);
        if (status != HR_OK) {
            hr_error_prefix(err, "the %s \"%.100s\"", each->is_view ? "view" : "table", each->name);
            err->position = -1;
            return status;
        }
    }
    return HR_OK;
}

hr_status hr_engine_redefine(hr_engine *engine, const hr_relation *relations, size_t count,
                             hr_error *err) {
    hr_catalog tables;
    hr_session views;
    hr_catalog_init(&tables);
    hr_session_init(&views, &engine->initial);
    const hr_status status = add_all(&tables, &views, engine->store.memory, relations, count, err);
    if (status == HR_OK) {
        hr_catalog_exchange(&engine->catalog, &tables);
        hr_session_exchange(&engine->session, &views);
    }
    hr_session_destroy(&views);
    hr_catalog_destroy(&tables);
    return status;
}
