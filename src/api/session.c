#include "api/session.h"

#include <stdlib.h>
#include <string.h>

#include "sql/array.h"
#include "sql/limits.h"
#include "sql/match.h"

// Never changes but for `next`, so a statement may use it after it has been dropped.
struct hr_saved {
    hr_saved *next;
    _Atomic uint32_t references;
    size_t size_bytes;
    hr_definition definition;
    char texts[];
};

static void release(void *context) {
    hr_saved *saved = context;
    if (saved != NULL && atomic_fetch_sub(&saved->references, 1) == 1) {
        free(saved);
    }
}

void hr_session_init(hr_session *session, hr_session *under) {
    *session = (hr_session){.under = under,
                            .layer = under != NULL ? under->layer + 1 : HR_LAYER_INIT,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
}

void hr_session_destroy(hr_session *session) {
    while (session->first != NULL) {
        hr_saved *saved = session->first;
        session->first = saved->next;
        release(saved);
    }
    free(session->time_zone);
    pthread_mutex_destroy(&session->lock);
}

static void take_definitions(hr_session *to, const hr_session *from) {
    to->first = from->first;
    to->count = from->count;
    to->size_bytes = from->size_bytes;
}

void hr_session_exchange(hr_session *session, hr_session *unshared) {
    hr_session last;
    pthread_mutex_lock(&session->lock);
    take_definitions(&last, session);
    take_definitions(session, unshared);
    pthread_mutex_unlock(&session->lock);
    take_definitions(unshared, &last);
}

typedef HR_ARRAY(hr_definition) definitions;

static hr_status lend_layer(const hr_session *session, hr_sql_context *context, definitions *list,
                            hr_error *err) {
    for (hr_saved *saved = session->first; saved != NULL; saved = saved->next) {
        atomic_fetch_add(&saved->references, 1);
        HR_TRY(hr_arena_defer(context->arena, release, saved, err));
        HR_TRY(HR_APPEND(context->arena, list, err, saved->definition));
    }
    if (context->time_zone == NULL && session->time_zone != NULL) {
        context->time_zone = hr_arena_printf(context->arena, err, "%s", session->time_zone);
        return context->time_zone != NULL ? HR_OK : HR_NO_MEMORY;
    }
    return HR_OK;
}

hr_status hr_session_lend(hr_session *session, hr_sql_context *context, hr_error *err) {
    definitions list = {0};
    context->layer = session->layer;
    for (; session != NULL; session = session->under) {
        pthread_mutex_lock(&session->lock);
        const hr_status status = lend_layer(session, context, &list, err);
        pthread_mutex_unlock(&session->lock);
        HR_TRY(status);
    }
    context->definitions = list.items;
    context->definition_count = list.count;
    return HR_OK;
}

// The link to the one of this name and kind, or else the last link.
static hr_saved **find(hr_session *session, const hr_definition *wanted) {
    hr_saved **link = &session->first;
    while (*link != NULL && ((*link)->definition.is_macro != wanted->is_macro ||
                             !hr_names_match((*link)->definition.name, wanted->name))) {
        link = &(*link)->next;
    }
    return link;
}

static bool is_inherited(const hr_session *session, const hr_definition *wanted) {
    bool is_found = false;
    for (hr_session *under = session->under; under != NULL && !is_found; under = under->under) {
        pthread_mutex_lock(&under->lock);
        is_found = *find(under, wanted) != NULL;
        pthread_mutex_unlock(&under->lock);
    }
    return is_found;
}

static void unlink_saved(hr_session *session, hr_saved **link) {
    hr_saved *saved = *link;
    *link = saved->next;
    session->count--;
    session->size_bytes -= saved->size_bytes;
    release(saved);
}

static const char *name_kind(const hr_command *command) {
    return command->definition.is_macro ? "macro" : "view";
}

static hr_status create(hr_session *session, const hr_command *command, hr_error *err) {
    const hr_definition *wanted = &command->definition;
    hr_saved **link = find(session, wanted);
    if (!command->replaces && (*link != NULL || is_inherited(session, wanted))) {
        return command->is_conditional
                   ? HR_OK
                   : hr_fail_at(err, HR_INVALID_SQL, command->position,
                                "the %s \"%s\" exists already; use CREATE OR REPLACE",
                                name_kind(command), wanted->name);
    }
    const size_t name_size = strlen(wanted->name) + 1;
    const size_t size = name_size + strlen(wanted->sql) + 1;
    const size_t freed = *link != NULL ? (*link)->size_bytes : 0;
    if ((*link == NULL && session->count == HR_SQL_DEFINITIONS_MAX) ||
        session->size_bytes - freed + size > HR_SQL_SCRIPT_BYTES_MAX) {
        return hr_fail_at(err, HR_UNSUPPORTED, command->position,
                          "there are too many views and macros: the limit is %d, and %zu bytes",
                          HR_SQL_DEFINITIONS_MAX, HR_SQL_SCRIPT_BYTES_MAX);
    }
    hr_saved *saved = malloc(sizeof *saved + size);
    if (saved == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    if (*link != NULL) {
        unlink_saved(session, link);
    }
    *saved = (hr_saved){*link,
                        1,
                        size,
                        {.name = saved->texts,
                         .sql = saved->texts + name_size,
                         .is_macro = wanted->is_macro,
                         .layer = session->layer}};
    memcpy(mempcpy(saved->texts, wanted->name, name_size), wanted->sql, size - name_size);
    *link = saved;
    session->count++;
    session->size_bytes += size;
    return HR_OK;
}

static hr_status drop(hr_session *session, const hr_command *command, hr_error *err) {
    hr_saved **link = find(session, &command->definition);
    if (*link != NULL) {
        unlink_saved(session, link);
        return HR_OK;
    }
    if (is_inherited(session, &command->definition)) {
        return hr_fail_at(err, HR_INVALID_SQL, command->position,
                          "the %s \"%s\" was loaded at the start, so it cannot be dropped; CREATE "
                          "OR REPLACE hides it",
                          name_kind(command), command->definition.name);
    }
    return command->is_conditional
               ? HR_OK
               : hr_fail_at(err, HR_INVALID_SQL, command->position, "unknown %s \"%s\"",
                            name_kind(command), command->definition.name);
}

static hr_status set_zone(hr_session *session, const char *zone, hr_error *err) {
    char *copy = zone != NULL ? strdup(zone) : NULL;
    if (zone != NULL && copy == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    free(session->time_zone);
    session->time_zone = copy;
    return HR_OK;
}

hr_status hr_session_apply(hr_session *session, const hr_command *command, hr_error *err) {
    HR_ASSERT(command->kind != HR_COMMAND_NONE);
    pthread_mutex_lock(&session->lock);
    const hr_status status = command->kind == HR_COMMAND_CREATE ? create(session, command, err)
                             : command->kind == HR_COMMAND_DROP
                                 ? drop(session, command, err)
                                 : set_zone(session, command->zone, err);
    pthread_mutex_unlock(&session->lock);
    return status;
}
