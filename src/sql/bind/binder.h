// binder.h: from the syntax tree to the logical tree: what each name means, and what is refused.
//
// This is the state of one attempt. scope.h has what passes down the recursion, which starts in
// query.h, and each file beside them binds one part of the language.
//
// A function that returns a pointer gives NULL with the binder's `err` filled on failure.
// An expression that is used twice, be it an alias or the operand of BETWEEN, is bound twice. So no
// subtree is shared (cte.c has the one exception), and counting the terms bound here bounds the
// work of every later pass. Aggregates, window functions and subqueries are columns by then, so a
// repeat just reads one.
#pragma once

#include "ledger/read_view.h"
#include "sql/logical.h"
#include "sql/parse/ast.h"
#include "sql/sql.h"

typedef struct {
    const char *text;
    int32_t position;
} hr_name;

// Of a NAME, or any other node with a text.
static inline hr_name hr_name_of(const hr_ast *node) {
    return (hr_name){node->text, node->position};
}

// A condition that skipped some of a table's files before they were opened; see partition.c.
typedef struct {
    uint32_t scan_number; // Scans are counted as they are bound.
    const hr_node *scan;
    const hr_ast *written;
    const hr_expr *condition;
} hr_guess;

typedef struct {
    hr_named_table named;
    hr_provider *snapshot;
    bool has_ledger;
} hr_listed_table;

// The definition of a view or macro, parsed for one use.
typedef struct {
    const hr_definition *definition;
    uint64_t hash; // Of the use as it is written, and of the uses around it.
    const hr_ast *root;
} hr_parsed_use;

typedef struct {
    const hr_ast *key; // A PIVOT_KEY.
    HR_ARRAY(const char *) texts;
} hr_pivot_values;

// What is found out once for a whole statement, and holds in each attempt.
typedef struct {
    hr_arena *arena; // Holds the syntax and the arrays.
    int64_t now_us;
    uint32_t token_count;
    uint32_t used_token_count;        // Of `uses`.
    HR_ARRAY(hr_listed_table) tables; // Each is listed once, so all its uses see the same files.
    hr_read_view view;
    HR_ARRAY(hr_parsed_use) uses;
    HR_ARRAY(hr_pivot_values) pivots;
} hr_memo;

typedef struct hr_expansion hr_expansion;

// What one attempt to bind a statement learns for the next.
typedef struct {
    hr_arena *arena;    // Holds the arrays.
    bool whole_schemas; // Take columns from skipped files too.
    HR_ARRAY(hr_guess) wrong_guesses;
    HR_ARRAY(uint32_t) shared_ctes; // The numbers of those that are used more than once.
    // Shared CTEs that cost more to store than to compute again, so that each use binds them.
    HR_ARRAY(const hr_ast *) repeated_ctes;
    bool has_weighed_ctes;
} hr_corrections;

// A materialized CTE that only joins tables, so that computing it again gives the same rows.
typedef struct {
    const hr_ast *written;
    const hr_cte *cte;
} hr_repeatable_cte;

typedef struct {
    const hr_sql_context *context;
    hr_memo *memo;
    hr_corrections *corrections;
    const hr_expansion *expansion; // The view or macro whose SQL is being bound; or NULL.
    hr_logical logical;
    hr_expr_builder *builder; // Of `logical`.
    hr_arena *scratch;
    hr_error *err;
    int64_t now_us; // When the statement began.

    uint32_t terms_left;
    uint32_t columns_left;
    uint32_t joins_left;
    uint32_t expression_depth;
    uint32_t query_depth;
    uint32_t query_depth_reached;
    uint32_t cte_count;        // Of those used so far.
    uint32_t first_own_column; // Those before it belong to the queries around this subquery.

    HR_ARRAY(const hr_node *) scans;
    HR_ARRAY(hr_guess) guesses;
    HR_ARRAY(hr_repeatable_cte) repeatable_ctes;
    HR_ARRAY(const hr_expr *) resolved; // See HR_COLUMN_RESOLVED.
    const char *last_name; // Of the column, alias or field bound last, in its own spelling.
    bool met_aggregate;    // An aggregate or window function was refused for its place.
    bool met_column;       // A column was named, even if it was then folded away.
} hr_binder;

#define hr_bind_fail(binder, position, ...)                                                        \
    hr_fail_at((binder)->err, HR_INVALID_SQL, position, __VA_ARGS__)
// `what` is the subject of "is not supported".
#define hr_bind_refuse(binder, position, what)                                                     \
    hr_fail_at((binder)->err, HR_UNSUPPORTED, position, "%s is not supported", what)

// The same, for functions that return a pointer.
HR_PRINTF(3, 4)
void *hr_bind_failed(hr_binder *binder, int32_t position, const char *format, ...);
void *hr_bind_refused(hr_binder *binder, int32_t position, const char *what);
// Fails for a `kind` of thing, such as "column". `nearest` may be NULL.
void *hr_bind_unknown(hr_binder *binder, const char *kind, hr_name name, const char *nearest);

static inline hr_status hr_bind_failure(const hr_binder *binder) {
    return hr_logical_failure(&binder->logical);
}

// After binding something on trial has failed: forgets the error if the SQL was at fault, and
// otherwise returns it.
HR_MUST_USE hr_status hr_bind_forgive(hr_binder *binder);
// These count towards the limits, and notice a cancelled statement.
HR_MUST_USE hr_status hr_bind_count_term(hr_binder *binder, int32_t position);
HR_MUST_USE hr_status hr_bind_count_columns(hr_binder *binder, size_t count, int32_t position);
HR_MUST_USE hr_status hr_bind_count_join(hr_binder *binder, int32_t position);
// For `levels` of queries below the current one.
HR_MUST_USE hr_status hr_bind_count_depth(hr_binder *binder, uint32_t levels, int32_t position);
// An expression or else an aggregate as SQL, to name a column that only EXPLAIN shows.
const char *hr_bind_print(hr_binder *binder, const hr_expr *value, const hr_aggregate *call);
