// client.h: a connection that keeps a session from one query to the next.
#pragma once

#include "api/session.h"

typedef struct hr_client hr_client;

// What a client brings to one query.
struct hr_client {
    hr_session *session; // Over the engine's. The query's commands change it.
    uint64_t timeout_ns; // Or 0, for no limit but the engine's.
    bool only_plans;     // The query gives its columns, but has no effect, and must not be read.
    // Called before each attempt to plan, to add the parameters to `context`, in its arena.
    hr_status (*complete)(hr_client *self, hr_sql_context *context, hr_error *err);
};

// Before the query is enqueued. Borrows `client` until the query is closed.
void hr_query_attach(hr_query *query, hr_client *client);
