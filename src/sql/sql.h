// sql.h: from SQL text to a plan. These calls block, and may come from any thread but a worker.
//
// The text becomes a syntax tree (parse/ast.h), then a logical tree (bind/binder.h), which the
// passes of logical.h turn into the plan. limits.h bounds each step.
#pragma once

#include "base/rights.h"
#include "plan/plan.h"

typedef struct {
    const char *name;
    const char *path;
    hr_provider *provider; // Or NULL, for the files at `path`.
    bool is_writable;
    bool is_public; // Any user may read it.
} hr_named_table;

// The layer of what the engine's `init` file defines. Its SQL may always name paths.
#define HR_LAYER_INIT 0

// A view or a macro.
typedef struct {
    const char *name;
    const char *sql; // The statement that made it.
    bool is_macro;
    uint32_t layer; // It sees no definition of a higher layer, so none can change what it means.
    bool is_system; // It belongs to an hr_system, and sees nothing else.
} hr_definition;

// PostgreSQL's system schemas, for a client of that protocol. They bring a few habits of its SQL
// with them, which bind/system.h lists.
typedef struct {
    // A view of information_schema has that and a dot before its name. The rest are in pg_catalog.
    const hr_definition *definitions;
    size_t definition_count;
    const hr_named_table *tables; // What those views read.
    size_t table_count;
    // Reads text such as {a,"b c"} as a list of strings. NULL on failure.
    const hr_expr *(*read_array)(hr_expr_builder *builder, hr_bytes text);
} hr_system;

typedef hr_status hr_chunk_function(void *context, const hr_chunk *chunk, hr_error *err);

typedef struct {
    const hr_store *store;
    hr_arena *arena; // Holds the plan, and closes its tables when it is released.
    hr_activity *activity;
    const hr_named_table *tables;
    size_t table_count;
    const hr_rights *rights; // Or NULL, for all.
    bool allow_paths;        // Whether FROM 'path' may be used.
    bool keeps_as_written;   // For tests: leave out the passes that only make a statement faster.
    bool is_for_cluster;     // Other engines must make the same plan, so no rows are sampled.
    // The values of $1, $2 and so on: constants that live as long as `arena`. One that is a
    // literal, as from hr_expr_string, takes the type that its context asks for.
    const hr_expr *const *parameters;
    size_t parameter_count;
    int64_t now_us; // The value of now(); or 0, for hr_sql_now_us.

    const hr_definition *definitions; // The highest layer first. They live as long as `arena`.
    size_t definition_count;
    const hr_system *system; // Or NULL.
    uint32_t layer;          // Of the statement itself.
    const char *time_zone;   // NULL for UTC.

    // Runs a plan to its end, for a PIVOT that must know its columns; or is NULL.
    hr_status (*run)(void *runner, const hr_plan *plan, hr_chunk_function *take, void *context,
                     hr_error *err);
    void *runner;

    // Takes the place of hr_files_provider_list, so that several statements can see the same files;
    // or is NULL.
    hr_status (*list)(void *lister, const char *path, hr_provider **out, hr_error *err);
    void *lister;
} hr_sql_context;

// Microseconds since 1970.
int64_t hr_sql_now_us(void);

typedef enum { HR_RUN, HR_EXPLAIN, HR_EXPLAIN_ANALYZE } hr_statement_mode;

typedef enum {
    HR_COMMAND_NONE,
    HR_COMMAND_CREATE,
    HR_COMMAND_DROP,
    HR_COMMAND_SET_ZONE,
} hr_command_kind;

// A change to a session, which is for the caller to make.
typedef struct {
    hr_command_kind kind;
    hr_definition definition; // Without its layer; and for DROP, without SQL.
    const char *zone;         // NULL to reset it.
    int32_t position;
    bool replaces;       // OR REPLACE.
    bool is_conditional; // IF EXISTS, or IF NOT EXISTS.
} hr_command;

typedef struct {
    hr_statement_mode mode;
    hr_command command;  // If there is one, it borrows the SQL, and the plan gives no rows.
    const hr_plan *plan; // Its schema has the result's names.
    uint32_t plan_count; // One more than the largest id.
    bool is_volatile;    // It calls a function such as random().
} hr_statement;

typedef struct {
    size_t offset;
    size_t size;
    bool is_command; // It gives no result.
} hr_sql_span;

// Finds the statements of a script, leaving out empty ones. *spans lives in `arena`.
HR_MUST_USE hr_status hr_sql_split(hr_arena *arena, const char *script, hr_sql_span **spans,
                                   size_t *count, hr_error *err);

// Plans exactly one statement. Reads the metadata of its tables, but no rows, except a sample for
// its joins, and those that give a PIVOT its columns.
HR_MUST_USE hr_status hr_sql_plan(const hr_sql_context *context, const char *sql, hr_statement *out,
                                  hr_error *err);

// Reads a statement that must be a command, and looks at no table. *out lives in `arena`.
HR_MUST_USE hr_status hr_sql_read_command(hr_arena *arena, const char *sql, hr_command *out,
                                          hr_error *err);

// Appends one line for each operator. `profiles` is indexed by id, or is NULL.
void hr_sql_explain(const hr_plan *plan, const hr_plan_profile *profiles, hr_buffer *out);
