// session.h: what CREATE, DROP and SET have made: views, macros and the time zone.
//
// Sessions are layers. An engine has one for its `init` file and one over that for its statements,
// and a client of the server gets a third. Each sees those under it, and changes only itself. For
// any number of threads.
#pragma once

#include <pthread.h>

#include "sql/sql.h"

typedef struct hr_saved hr_saved;

typedef struct hr_session {
    struct hr_session *under; // Borrowed; or NULL.
    uint32_t layer;

    pthread_mutex_t lock; // Guards the rest.
    hr_saved *first;
    size_t count;
    size_t size_bytes;
    char *time_zone; // NULL for that of the session under it.
} hr_session;

void hr_session_init(hr_session *session, hr_session *under);
void hr_session_destroy(hr_session *session);

// Gives each the views and macros of the other, at once. No other thread may be using `unshared`.
void hr_session_exchange(hr_session *session, hr_session *unshared);

// Gives `context` the session as it is now, for as long as the context's arena lasts.
HR_MUST_USE hr_status hr_session_lend(hr_session *session, hr_sql_context *context, hr_error *err);
// Copies what it keeps.
HR_MUST_USE hr_status hr_session_apply(hr_session *session, const hr_command *command,
                                       hr_error *err);
// Applies the commands in a file. Its views are not checked, as no table may be registered yet.
HR_MUST_USE hr_status hr_session_load(hr_session *session, hr_memory *memory, const char *path,
                                      hr_error *err);
