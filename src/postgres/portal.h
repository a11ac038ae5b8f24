// portal.h: a statement with its values, and how far it has run. A cursor is a portal too.
#pragma once

#include "postgres/parameter.h"
#include "postgres/result.h"
#include "postgres/statement.h"

struct hr_pg_portal {
    hr_pg_portal *next;
    hr_arena arena; // Holds all this.
    const char *name;
    hr_pg_statement *statement;
    hr_pg_value *values;
    hr_pg_layout layout;
    bool is_simple; // It runs a statement of a Query message.
    bool is_cursor; // It runs the query of its statement, which is a DECLARE.

    bool has_started;
    bool was_described;
    bool has_run;
    bool has_failed;
    uint64_t rows_sent;
    hr_pg_heading heading; // Once a query has started.
    hr_pg_result result;   // From then until its rows end.
};

// Adds one to the session, in place of any that has no name. It copies `values`, one for each
// parameter, and `layout`.
HR_MUST_USE hr_status hr_pg_portal_open(hr_pg_session *session, const char *name,
                                        hr_pg_statement *statement, const hr_pg_value *values,
                                        const hr_pg_layout *layout, hr_pg_portal **out);

// NULL if the session has none of that name.
hr_pg_portal *hr_pg_portal_find(hr_pg_session *session, const char *name);
// Fails instead.
HR_MUST_USE hr_status hr_pg_portal_need(hr_pg_session *session, const char *name,
                                        hr_pg_portal **out);

// Plans its query, unless that has been done, and fills the heading. A command takes effect.
HR_MUST_USE hr_status hr_pg_portal_start(hr_pg_session *session, hr_pg_portal *portal);
// As hr_pg_result_send, for a portal that has started. Closes the result at its end.
HR_MUST_USE hr_status hr_pg_portal_send(hr_pg_session *session, hr_pg_portal *portal,
                                        const hr_pg_layout *layout, hr_bytes prefix,
                                        uint64_t rows_max, uint64_t *rows);

// Accepts NULL.
void hr_pg_portal_close(hr_pg_session *session, hr_pg_portal *portal);
// All but `spared`, which may be NULL; and if it `keeps_held`, but the cursors WITH HOLD.
void hr_pg_portal_close_all(hr_pg_session *session, const hr_pg_portal *spared, bool keeps_held);

// execute.c

// Appends a RowDescription; or if there are no rows, NoData, which the simple protocol leaves out.
HR_MUST_USE hr_status hr_pg_portal_describe(hr_pg_session *session, hr_pg_portal *portal);
// Runs it, and appends what ends an Execute. May close any other portal.
HR_MUST_USE hr_status hr_pg_portal_execute(hr_pg_session *session, hr_pg_portal *portal,
                                           uint64_t rows_max);
