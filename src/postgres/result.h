// result.h: one query in the engine, whose rows are sent as the client asks for them.
#pragma once

#include "api/client.h"
#include "postgres/rows.h"
#include "postgres/session.h"

// Makes the constant for the parameter at `index`, as the constructors of expr.h do.
typedef const hr_expr *hr_pg_parameter_function(void *context, hr_expr_builder *builder,
                                                uint32_t index);

// All of it is borrowed while the query is planned.
typedef struct {
    const char *sql;
    const char *logged_sql;
    uint32_t parameter_count;
    hr_pg_parameter_function *make_parameter;
    void *context;
    bool only_plans;
} hr_pg_request;

// Zero is closed. It must not move while it is open.
struct hr_pg_result {
    hr_pg_session *session;
    hr_query *query; // NULL while it is closed.
    void *job;
    hr_client client;
    const hr_pg_request *request;
    char time_zone[HR_PG_SETTING_BYTES];
    const hr_schema *schema;
    hr_pg_encoder *encoder;
    const hr_chunk *chunk;
    uint32_t row; // The first in the chunk that has not been sent.
    bool is_exhausted;
    uint64_t sent_bytes;
};

// Waits for a place in the engine, and plans the query. A command takes effect. Close the result
// whether or not this fails; until then, the types that planning met are still there.
HR_MUST_USE hr_status hr_pg_result_open(hr_pg_session *session, const hr_pg_request *request,
                                        hr_pg_result *result);

// Sends up to `rows_max` rows, or with a NULL `layout` passes over them, and adds them to *rows.
// `prefix` goes at the start of the first row's message.
HR_MUST_USE hr_status hr_pg_result_send(hr_pg_result *result, const hr_pg_layout *layout,
                                        hr_bytes prefix, uint64_t rows_max, uint64_t *rows);

// In place of sending, for a statement that gives the number of rows that it has changed.
HR_MUST_USE hr_status hr_pg_result_read_count(hr_pg_result *result, uint64_t *count);

// If a result of the session is unread, it gives up its place until it is read. Call this before
// any wait, or a client could keep others waiting, and even itself.
void hr_pg_set_unread_aside(hr_pg_session *session);

// Accepts a result that is closed. Unless `status` is HR_OK, the session's failure is the outcome,
// and may be reworded. Returns `status`.
hr_status hr_pg_result_close(hr_pg_result *result, hr_status status, bool is_logged);
