// statement.h: a prepared statement. It keeps no plan: each run plans afresh, with its own values.
#pragma once

#include "postgres/command.h"
#include "postgres/session.h"

// The columns of a result, as the client is told of them.
typedef struct {
    const char **names;
    hr_pg_column_type *types;
    uint32_t count;
} hr_pg_heading;

// Copies the names into `arena`.
HR_MUST_USE hr_status hr_pg_heading_make(hr_arena *arena, const hr_schema *schema,
                                         hr_pg_heading *out, hr_error *err);
// Appends a RowDescription.
void hr_pg_put_heading(hr_buffer *out, const hr_pg_heading *heading, const hr_pg_layout *layout);

struct hr_pg_statement {
    hr_pg_statement *next;
    uint32_t references; // The session's list has one, and so has each portal.
    hr_arena arena;      // Holds all this.
    const char *name;
    const char *sql;
    int32_t characters_before; // In the message that it came in.
    hr_pg_command command;

    uint32_t parameter_count;
    uint32_t *parameter_oids; // 0 for one that is still open.

    // The types of the columns, as the client was last told. It may go by them in later runs.
    hr_buffer told_oids;
};

// Copies `name` and `sql`. The statement has one reference, and is in no list.
// It has at least `oid_count` parameters, whose types are for the caller to fill.
HR_MUST_USE hr_status hr_pg_statement_make(hr_pg_session *session, const char *name, hr_bytes sql,
                                           int32_t characters_before, uint32_t oid_count,
                                           hr_pg_statement **out);
// Accepts NULL.
void hr_pg_statement_release(hr_pg_statement *statement);

// NULL if the session has none of that name.
hr_pg_statement *hr_pg_statement_find(hr_pg_session *session, const char *name);
// Fails instead.
HR_MUST_USE hr_status hr_pg_statement_need(hr_pg_session *session, const char *name,
                                           hr_pg_statement **out);
// Takes it out of the session's list, if it is there. A NULL `name` stands for all.
void hr_pg_statement_forget(hr_pg_session *session, const char *name);

// Turns the position of the session's failure, in the statement's query, into the client's terms.
void hr_pg_statement_locate(hr_pg_session *session, const hr_pg_statement *statement);

// The query for the engine, which for SHOW is written into `room`. NULL on failure.
const char *hr_pg_statement_query(hr_pg_session *session, const hr_pg_statement *statement,
                                  hr_buffer *room);

// Plans the statement with no values, and gives each open parameter the type that its place asks
// for, or else text. Fills `heading`, in `arena`, if the statement has a query.
HR_MUST_USE hr_status hr_pg_statement_describe(hr_pg_session *session, hr_pg_statement *statement,
                                               hr_arena *arena, hr_pg_heading *heading);

// Notes that the client has been told of these columns.
HR_MUST_USE hr_status hr_pg_statement_note_heading(hr_pg_session *session,
                                                   hr_pg_statement *statement,
                                                   const hr_pg_heading *heading);
// Fails if it was told of others, since it would misread the rows.
HR_MUST_USE hr_status hr_pg_statement_check_heading(hr_pg_session *session,
                                                    const hr_pg_statement *statement,
                                                    const hr_pg_heading *heading);
