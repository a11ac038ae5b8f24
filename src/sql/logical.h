// logical.h: a statement between binding and planning.
//
// Every column has one number for the whole statement, given by the node that defines it, and
// expressions name columns by those numbers. So a pass can move a condition or drop a column
// without renumbering anything. The passes run in the order of their declarations below.
#pragma once

#include "plan/plan.h"
#include "sql/array.h"

#define HR_ESTIMATE_MAX 1e18

typedef struct hr_node hr_node;
typedef struct hr_cte hr_cte;

typedef struct {
    hr_field field;
    const hr_node *source;
    const hr_expr *definition; // Over the input of `source`, for a computed column or a key.
    uint32_t reader;           // The `order` of the highest node that reads it.
} hr_column;

// One term of a WHERE, ON or HAVING.
typedef struct {
    const hr_expr *condition;
    uint32_t growth; // The terms that it has gained on its way down.
    bool is_implied; // It follows from another, so it is dropped unless it gets below the joins.
    bool has_implied;
} hr_conjunct;

typedef HR_ARRAY(hr_conjunct) hr_conjuncts;

// One input of a union.
typedef struct {
    hr_node *node;
    uint32_t *columns; // One for each of the union's.
} hr_branch;

struct hr_node {
    hr_plan_kind kind;
    hr_node *input;
    uint32_t order; // From the top, counted from 1.
    uint32_t stamp; // For hr_logical_mark_sides.
    double
        rows; // An estimate from 1 to HR_ESTIMATE_MAX, once the joins of a statement are planned.
    // Those that it defines. All but AGGREGATE, UNION_ALL and RECURSION pass on their inputs' too.
    HR_ARRAY(uint32_t) columns;
    hr_conjuncts conjuncts; // SCAN, FILTER, JOIN, and an outer UNNEST.
    // The columns that an UNNEST's generators take, one after another, or an EXPAND's keys.
    HR_ARRAY(uint32_t) arguments;
    union {
        struct {
            hr_provider *table; // `columns` are in the order of its schema.
            const char *name;
            uint32_t first_partition_column; // The partition columns are numbered in a row.
        } scan;
        struct {
            const hr_expr **cells; // Row after row.
            uint32_t row_count;
        } values;
        struct {
            uint32_t key_count; // `columns` has the keys, then the aggregates.
            HR_ARRAY(hr_aggregate) calls;
            uint64_t wanted_groups; // As in the plan.
        } aggregate;
        struct {
            HR_ARRAY(hr_sort_key) keys;
            uint64_t keep;
        } sort;
        struct {
            uint64_t offset;
            uint64_t count;
            // It limits nothing, and has no operator. It keeps the user's expressions away from the
            // rows that a view hides, since an error could show their values.
            bool is_barrier;
        } limit;
        struct {
            hr_window over;
            HR_ARRAY(hr_window_call) calls; // One for each of `columns`.
        } window;
        // Until hr_logical_plan_joins, `input` is the side whose rows are kept, no kind is one of
        // the BUILD ones, and most equalities are among the conjuncts. `columns` has the mark.
        struct {
            hr_join_kind kind;
            hr_node *build;
            HR_ARRAY(hr_join_key) keys;
            bool null_aware;
            bool is_reducer;
            bool is_placed; // Its turn among the inner joins around it is settled.
            hr_asof asof;   // An ASOF has its keys and its kind from the start.
        } join;
        struct {
            HR_ARRAY(hr_branch) branches;
            // For a RECURSION. The working table has no tree, and is not among the `ctes`.
            hr_cte *working_table;
            bool is_distinct;
        };
        struct {
            hr_progression values; // Of the first column. A second counts the rows from 1.
            uint64_t row_count;
        } range;
        struct {
            HR_ARRAY(hr_generator_kind) generators; // One for each of `columns`.
            bool is_outer;
            const hr_zone *zone;
        } unnest;
        hr_expand_plan expand; // But for its `keys`.
        hr_cte *cte; // `columns` has one for each of its outputs, numbered in a row. No `input`.
    };
};

// A column under the name that some query or table gives it.
typedef struct {
    const char *name;
    uint32_t column;
} hr_output;

typedef HR_ARRAY(hr_output) hr_outputs;

typedef struct {
    hr_node *node;
    hr_outputs outputs;
} hr_query_tree;

// A materialized CTE: a tree of its own, which each pass visits once.
struct hr_cte {
    const char *name;
    hr_query_tree query;
    bool is_fence; // Written MATERIALIZED, so no condition that could fail may move into it.
    bool
        is_correlated; // It reads columns of a query around it, until hr_logical_decorrelate_joins.
    const hr_node *main_use;     // If set, the other uses need only the rows that this one wants.
    HR_ARRAY(hr_conjuncts) uses; // The conditions that reach each use, over its own outputs.
    double rows;                 // An estimate.
    hr_plan *plan;               // Once lowered.
};

// What all the nodes of a statement share.
typedef struct {
    hr_arena *scratch;       // Holds the nodes, until planning ends.
    hr_expr_builder builder; // Its arena holds what the plan keeps.
    hr_error *err;
    HR_ARRAY(hr_column) columns;
    HR_ARRAY(hr_cte *)
    ctes; // From hr_logical_decorrelate_joins on. Each follows those that it uses.
    uint32_t stamp;
    uint64_t copied_terms; // Of conditions, into the branches of unions.
    hr_sampler sampler;    // Without a store, no sample is taken.
    bool shows_estimates;  // Every node needs one, even if no choice rests on it.
    bool keeps_as_written; // The passes that only make a statement faster are left out.
} hr_logical;

// NULL on failure.
hr_node *hr_logical_node(hr_logical *logical, hr_plan_kind kind, hr_node *input);
hr_node *hr_logical_join(hr_logical *logical, hr_join_kind kind, hr_node *input, hr_node *build);
hr_node *hr_logical_use_cte(hr_logical *logical, hr_cte *cte);
// Where a node keeps each of its inputs in turn, then NULL.
hr_node **hr_node_link(hr_node *node, uint32_t index);
// Numbers a new column. It belongs to no node yet.
HR_MUST_USE hr_status hr_logical_declare(hr_logical *logical, hr_field field, uint32_t *column);
// Adds a new column to `node`. A `definition` that is just a column lends it its field.
HR_MUST_USE hr_status hr_logical_define(hr_logical *logical, hr_node *node, const char *name,
                                        const hr_type *type, const hr_expr *definition,
                                        uint32_t *column);
// Adds a column for `value` to `projection`, and returns a read of it. NULL on failure, or if
// `value` is.
const hr_expr *hr_logical_project(hr_logical *logical, hr_node *projection, const hr_expr *value);
// Adds a key to an aggregate, which may already have calls.
HR_MUST_USE hr_status hr_logical_add_key(hr_logical *logical, hr_node *node, const hr_expr *value,
                                         const char *name, uint32_t *column);
// An expression that reads a column. NULL on failure.
const hr_expr *hr_logical_read(hr_logical *logical, uint32_t column, int32_t position);
// The column that this one only renames, or else itself. Projections pass on their input, so
// whatever can read the one can read the other.
uint32_t hr_logical_original(const hr_logical *logical, uint32_t column);
// Where a column is among those of the node that defines it.
uint32_t hr_logical_place(const hr_logical *logical, uint32_t column);
// Appends the terms of a condition's top AND, leaving out those that are always true.
HR_MUST_USE hr_status hr_conjuncts_add(hr_logical *logical, hr_conjuncts *conjuncts,
                                       hr_conjunct conjunct);

// `expr` with the columns that `node` defines replaced by their definitions. NULL on failure.
const hr_expr *hr_logical_inline(hr_logical *logical, const hr_node *node, const hr_expr *expr);

// The same as a step of a rewrite, whose context is an hr_inlining.
typedef struct {
    const hr_logical *logical;
    const hr_node *node;
} hr_inlining;
hr_status hr_inline_column(void *context, const hr_expr *expr, const hr_expr **out);

typedef struct {
    void (*visit)(void *context, uint32_t column, int32_t position);
    void *context;
} hr_read_visitor;

// These report each column that is read. The first accepts NULL. With `only_wanted`, the second
// leaves aside what goes into columns that have no reader.
void hr_visit_expr_reads(hr_read_visitor visitor, const hr_expr *expr);
void hr_visit_node_reads(hr_read_visitor visitor, const hr_logical *logical, const hr_node *node,
                         bool only_wanted);

// A set of these says where columns come from, as of the last hr_logical_mark_sides.
enum { HR_SIDE_LEFT = 1, HR_SIDE_RIGHT = 2, HR_SIDE_NEITHER = 4 };

void hr_logical_mark_sides(hr_logical *logical, hr_node *left, hr_node *right);
unsigned hr_logical_side_of(const hr_logical *logical, uint32_t column);
unsigned hr_logical_sides_read(const hr_logical *logical, const hr_expr *expr);

// Leaves no join whose build side reads columns of its other side.
HR_MUST_USE hr_status hr_logical_decorrelate_joins(hr_logical *logical, hr_query_tree *query);
// Moves each condition as far down as it can go, into a scan if possible.
HR_MUST_USE hr_status hr_logical_push_filters(hr_logical *logical, hr_query_tree *query);
// Orders the joins, gives each its keys, and has it build the side that seems smaller.
HR_MUST_USE hr_status hr_logical_plan_joins(hr_logical *logical, hr_query_tree *query);
// Has scans give the fields of structs that are used, as columns of their own.
HR_MUST_USE hr_status hr_logical_prune_structs(hr_logical *logical, hr_query_tree *query);
// Sets each node's `order` and each column's `reader`, and drops nodes that add only unread ones.
void hr_logical_find_readers(hr_logical *logical, hr_query_tree *query);
// Makes the plan, with only the columns that have a reader. *plan_count is one more than its
// largest id.
HR_MUST_USE hr_status hr_logical_lower(hr_logical *logical, const hr_query_tree *query,
                                       const hr_plan **plan, uint32_t *plan_count);

#define HR_NO_READER UINT32_MAX

// Whether the result, or a node above `node`, reads a column that `node` could give.
static inline bool hr_logical_is_wanted(const hr_logical *logical, const hr_node *node,
                                        uint32_t column) {
    return logical->columns.items[column].reader < node->order;
}

// The status of a failure that a function reported by returning NULL.
static inline hr_status hr_logical_failure(const hr_logical *logical) {
    HR_ASSERT(logical->err->status != HR_OK);
    return logical->err->status;
}
