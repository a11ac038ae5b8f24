// command.h: what a statement asks of a session. Those that concern only the connection, such as
// BEGIN and FETCH, are read here with the engine's tokeniser. Queries are left to the engine.
#pragma once

#include "postgres/rows.h"

typedef enum {
    HR_PG_EMPTY,
    HR_PG_QUERY,
    HR_PG_DEFINE, // CREATE or DROP, which gives no rows.
    HR_PG_WRITE,  // It changes a table.
    HR_PG_COPY,
    HR_PG_DECLARE,
    HR_PG_FETCH,
    HR_PG_MOVE,
    HR_PG_CLOSE,
    HR_PG_SHOW,
    HR_PG_SET,
    HR_PG_RESET_ALL,
    HR_PG_DEALLOCATE,
    HR_PG_DISCARD_ALL,
    HR_PG_BEGIN,
    HR_PG_COMMIT,
    HR_PG_ROLLBACK,
    HR_PG_SAVEPOINT,
    HR_PG_RELEASE,
    HR_PG_ROLLBACK_TO,
} hr_pg_command_kind;

typedef struct {
    const char *name;
    const char *value; // NULL for the default.
    bool is_local;     // Until the transaction ends.
} hr_pg_assignment;

#define HR_PG_ALL_ROWS UINT64_MAX

typedef struct {
    hr_pg_command_kind kind;
    const char *tag;      // Of CommandComplete, without any count.
    const char *query;    // For the engine; or NULL.
    int32_t query_offset; // Of that in the statement; or -1 if it is no part of it.
    uint32_t parameter_count;
    const char *name;                // Of a cursor, statement, savepoint or setting. NULL for ALL.
    uint64_t rows;                   // FETCH and MOVE.
    hr_pg_assignment assignments[2]; // SET and BEGIN. One that is not made has no name.
    hr_pg_layout layout;             // COPY.
    bool is_binary;                  // DECLARE.
    bool is_held;                    // DECLARE: WITH HOLD.
} hr_pg_command;

// `sql` is one statement with no semicolon, or is empty. *out borrows it, and lives in `arena`.
HR_MUST_USE hr_status hr_pg_command_parse(hr_arena *arena, const char *sql, hr_pg_command *out,
                                          hr_error *err);
