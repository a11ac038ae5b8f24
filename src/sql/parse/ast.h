// ast.h: the syntax tree. It says what was written; what names mean is for the binder to find.
//
// Every node is an hr_ast: a kind, perhaps a text, and an array of children. Where the children
// have roles, a struct of pointers names them, so `node->select->where` is one of
// `node->children`. A child that was not written is NULL, and so is an absent list. Nodes never
// change once they are made, so trees may share them; hr_ast_rewrite makes a changed copy.
#pragma once

#include "sql/parse/token.h"

typedef struct hr_ast hr_ast;

// The comment on a kind gives the member of hr_ast that names its children, and its other fields.
typedef enum {
    // Parts of other nodes.
    HR_AST_LIST,      // Any number of children.
    HR_AST_NAME,      // `text`: a name that is being given, or one part of a dotted one.
    HR_AST_ITEM,      // `item`: a value that may have a name.
    HR_AST_PAIR,      // `pair`: WHEN left THEN right, or left: right in a map.
    HR_AST_ORDER_KEY, // `operand`, and flags.
    HR_AST_ALL,       // The key of GROUP BY ALL or ORDER BY ALL.
    HR_AST_GROUPING,  // ROLLUP, CUBE or GROUPING SETS, by hr_grouping_variant, of its children.
    HR_AST_WINDOW,    // `window`.
    HR_AST_FRAME,     // `frame`, hr_frame_variant.
    HR_AST_BOUND,     // `operand`: its offset or NULL; hr_bound_variant.
    HR_AST_EXCLUSION, // hr_exclusion_variant.
    HR_AST_WITH,      // Its children are CTEs; flags.
    HR_AST_CTE,       // `definition`, and flags.
    HR_AST_PIVOT_KEY, // `pair`: left IN right, which is a LIST of ITEMs, a query, or NULL.
    HR_AST_MACRO,     // `lambda`: the parameters are ITEMs, whose values are their defaults; flags.
    HR_AST_PATTERN,   // hr_pattern_variant, of its children. A variable in a pattern is a NAME.
    HR_AST_SKIP,      // `operand`: a NAME, or NULL for NEXT ROW; `variant` is 1 for FIRST.

    // Types.
    HR_AST_TYPE,      // `text`, with what is in its brackets: literals; TYPEs for a map or a list;
                      // or, for a struct or a union, ITEMs whose values are types.
    HR_AST_LIST_TYPE, // `pair`: left[right], where right is NULL unless the size is fixed.

    // Expressions.
    HR_AST_NULL,
    HR_AST_BOOLEAN,       // `variant` is 0 or 1.
    HR_AST_NUMBER,        // `text`, with any minus sign.
    HR_AST_STRING,        // `text`.
    HR_AST_INTERVAL,      // INTERVAL `operand` `text`, where the unit is as "day".
    HR_AST_PARAMETER,     // `text`: a name or digits. Each ? has been given its number.
    HR_AST_COLUMN,        // a.b.c: its children are NAMEs.
    HR_AST_COLUMN_NUMBER, // #`text`.
    HR_AST_STAR,          // `star`.
    HR_AST_COLUMNS,       // COLUMNS(`operand`).
    HR_AST_UNPACK,        // UNPACK(`operand`), or *COLUMNS(...).
    HR_AST_OPERATOR,      // `text` applied to its children; see below.
    HR_AST_QUANTIFIED,    // `pair`: left `text` ANY (right) over a list; HR_SUBQUERY_ANY or _ALL.
    HR_AST_SUBQUERY,      // `subquery`, hr_subquery_variant; `text` is the comparison, or NULL.
    HR_AST_CALL,          // `call`; `text` is the function's name in lower case; flags.
    HR_AST_CASE,          // `choice`.
    HR_AST_CAST,          // `cast`, and flags. DATE '2025-03-05' is one too.
    HR_AST_FIELD,         // `pair`: left.right, where right is a NAME and left is not a bare name.
    HR_AST_SUBSCRIPT,     // `pair`: left[right].
    HR_AST_SLICE,         // `slice`.
    HR_AST_ROW,           // (a, b) or ROW(a, b), of its children; flags.
    HR_AST_ARRAY,         // [a, b] or ARRAY[a, b], of its children.
    HR_AST_STRUCT,        // {a: 1}: its children are ITEMs.
    HR_AST_MAP,           // MAP {k: v}: its children are PAIRs.
    HR_AST_LAMBDA,        // `lambda`: the parameters are NAMEs. Only as an argument.
    HR_AST_COMPREHENSION, // `comprehension`.

    // Sources: what FROM reads. Every query is one too.
    HR_AST_TABLE,          // Its children are the NAMEs of schema.table.
    HR_AST_PATH,           // `text`.
    HR_AST_TABLE_FUNCTION, // `operand`: a CALL; flags.
    HR_AST_ALIAS,          // `definition`: body AS name (columns).
    HR_AST_LATERAL,        // LATERAL `operand`.
    HR_AST_SAMPLE,         // `sample`, and flags. USING SAMPLE is one around the whole of FROM.
    HR_AST_JOIN,           // `join`, hr_join_variant, and flags. A comma is a CROSS JOIN.
    HR_AST_RECOGNIZE,      // `recognize`, hr_recognize_variant.

    // Queries. Only SELECT has WITH, ORDER BY and LIMIT; any other query that is written with one
    // of them becomes SELECT * FROM query.
    HR_AST_SELECT,        // `select`, and flags.
    HR_AST_SET_OPERATION, // `pair`, hr_set_variant, and flags.
    HR_AST_VALUES,        // Its children are LISTs, one for each row.
    HR_AST_PIVOT,         // `pivot`.
    HR_AST_UNPIVOT,       // `unpivot`, and flags.
    HR_AST_DESCRIBE,      // `operand`: a query.
    HR_AST_SUMMARIZE,     // `operand`: a query.
    HR_AST_SHOW,          // Its children are NAMEs: the words after SHOW, or a dotted name's parts.

    // Other statements.
    HR_AST_EXPLAIN,      // `operand`: a query; flags.
    HR_AST_SET,          // `item`: the value is a LIST, or NULL for RESET and DEFAULT; flags.
    HR_AST_CREATE_VIEW,  // `definition`, and flags.
    HR_AST_CREATE_MACRO, // `definition`: the body is a LIST of MACROs, its overloads; flags.
    HR_AST_DROP_VIEW,    // `operand`: a NAME; flags.
    HR_AST_DROP_MACRO,   // The same.
} hr_ast_kind;

// An OPERATOR's text is a sign, where == is "=", != is "<>" and ** is "^", or else one of these:
//   one child:     "NOT", "IS NULL", "IS NOT NULL", "IS TRUE", "IS FALSE", "IS UNKNOWN"
//   two:           "IS DISTINCT FROM", "GLOB", "IN LIST" for x IN l, "COLLATE" with a COLUMN
//   two or three:  "LIKE", "ILIKE", "SIMILAR TO", where the third is that of ESCAPE
//   three:         "BETWEEN", "BETWEEN SYMMETRIC"
//   two or more:   "AND", "OR", "IN"
// x NOT LIKE y is NOT (x LIKE y), and so on. SQL's own forms of call are plain CALLs:
// extract(day FROM x) is date_part('day', x), x AT TIME ZONE z is timezone(z, x), x.f(y) is
// f(x, y), and current_date is current_date().

// The binder makes COLUMNs whose meaning is settled. Their `flags` index its `resolved`.
typedef enum { HR_COLUMN_WRITTEN, HR_COLUMN_RESOLVED } hr_column_variant;
typedef enum { HR_ROLLUP, HR_CUBE, HR_GROUPING_SETS } hr_grouping_variant;
typedef enum { HR_FRAME_OF_ROWS, HR_FRAME_OF_RANGE, HR_FRAME_OF_GROUPS } hr_frame_variant;
typedef enum {
    HR_AT_UNBOUNDED_PRECEDING,
    HR_AT_PRECEDING,
    HR_AT_CURRENT_ROW,
    HR_AT_FOLLOWING,
    HR_AT_UNBOUNDED_FOLLOWING,
} hr_bound_variant;
typedef enum { HR_EXCLUDES_CURRENT_ROW, HR_EXCLUDES_GROUP, HR_EXCLUDES_TIES } hr_exclusion_variant;
typedef enum {
    HR_SUBQUERY_SCALAR,
    HR_SUBQUERY_EXISTS,
    HR_SUBQUERY_ANY, // x IN (query) is x = ANY (query).
    HR_SUBQUERY_ALL,
    HR_SUBQUERY_ARRAY,
} hr_subquery_variant;
typedef enum {
    HR_INNER_JOIN,
    HR_LEFT_JOIN,
    HR_RIGHT_JOIN,
    HR_FULL_JOIN,
    HR_SEMI_JOIN,
    HR_ANTI_JOIN,
    HR_CROSS_JOIN,
    HR_POSITIONAL_JOIN,
} hr_join_variant;
typedef enum { HR_UNION, HR_INTERSECT, HR_EXCEPT } hr_set_variant;
typedef enum {
    HR_ROWS_IN_SEQUENCE,
    HR_ROWS_OF_EITHER,
    HR_ROWS_PERMUTED,
    HR_ROWS_GREEDY, // These two have a `repeat`.
    HR_ROWS_RELUCTANT,
    HR_ROWS_EXCLUDED,
    HR_ROWS_AT_BEGIN,
    HR_ROWS_AT_END,
} hr_pattern_variant;
typedef enum {
    HR_GIVES_ONE_ROW,
    HR_GIVES_ALL_ROWS,
    HR_GIVES_NO_EMPTY_MATCHES,
    HR_GIVES_UNMATCHED_ROWS,
} hr_recognize_variant;

// Each flag is a word that was written. Its comment gives the kinds that may have it.
enum {
    HR_WITH_DESC = 1 << 0,              // ORDER_KEY
    HR_WITH_NULLS_FIRST = 1 << 1,       // ORDER_KEY
    HR_WITH_DISTINCT = 1 << 2,          // CALL; SELECT, unless it is DISTINCT ON
    HR_WITH_STAR = 1 << 3,              // CALL: count(*), which has no arguments
    HR_WITH_WITHIN_GROUP = 1 << 4,      // CALL: that is where its order was written
    HR_WITH_IGNORE_NULLS = 1 << 5,      // CALL
    HR_WITH_TRY = 1 << 6,               // CAST
    HR_WITH_ROW = 1 << 7,               // ROW
    HR_WITH_RECURSIVE = 1 << 8,         // WITH
    HR_WITH_MATERIALIZED = 1 << 9,      // CTE
    HR_WITH_NOT_MATERIALIZED = 1 << 10, // CTE
    HR_WITH_ORDINALITY = 1 << 11,       // TABLE_FUNCTION
    HR_WITH_NATURAL = 1 << 12,          // JOIN
    HR_WITH_ASOF = 1 << 13,             // JOIN
    HR_WITH_PERCENT = 1 << 14,          // SAMPLE; SELECT, in its LIMIT
    HR_WITH_ROWS = 1 << 15,             // SAMPLE
    HR_WITH_ALL = 1 << 16,              // SET_OPERATION
    HR_WITH_BY_NAME = 1 << 17,          // SET_OPERATION
    HR_WITH_INCLUDE_NULLS = 1 << 18,    // UNPIVOT
    HR_WITH_ANALYZE = 1 << 19,          // EXPLAIN
    HR_WITH_LOCAL = 1 << 20,            // SET
    HR_WITH_VARIABLE = 1 << 21,         // SET
    HR_WITH_OR_REPLACE = 1 << 22,       // CREATE_VIEW, CREATE_MACRO
    HR_WITH_IF = 1 << 23,               // IF NOT EXISTS in those two; IF EXISTS in a DROP
    HR_WITH_TABLE = 1 << 24,            // MACRO: its body is a query; DROP_MACRO
    HR_WITH_RUNNING = 1 << 29,          // CALL
    HR_WITH_FINAL = 1 << 30,            // CALL
};

// The children of each kind. These structs hold nothing but pointers to nodes.

typedef struct {
    const hr_ast *value;
    const hr_ast *name;
} hr_ast_item;

typedef struct {
    const hr_ast *left;
    const hr_ast *right;
} hr_ast_pair;

typedef struct {
    const hr_ast *name;
    const hr_ast *columns; // NAMEs.
    const hr_ast *body;
} hr_ast_definition;

typedef struct {
    const hr_ast *qualifier; // What stands before .*: a COLUMN, or any other expression.
    const hr_ast *exclude;   // COLUMNs.
    const hr_ast *replace;   // ITEMs.
    const hr_ast *rename;    // ITEMs whose values are COLUMNs.
} hr_ast_star;

typedef struct {
    const hr_ast *tested; // What stands before IN, ANY or ALL.
    const hr_ast *query;
} hr_ast_subquery;

typedef struct {
    const hr_ast *arguments; // Expressions, LAMBDAs, and an ITEM for each name := value.
    const hr_ast *order;     // ORDER_KEYs.
    const hr_ast *filter;
    const hr_ast *window;
} hr_ast_call;

typedef struct {
    const hr_ast *name; // In a WINDOW clause.
    const hr_ast *base; // The NAME of the window that this one is, or adds to.
    const hr_ast *partition;
    const hr_ast *order; // ORDER_KEYs.
    const hr_ast *frame;
} hr_ast_window;

typedef struct {
    const hr_ast *start;
    const hr_ast *end; // Always there.
    const hr_ast *exclusion;
} hr_ast_frame;

typedef struct {
    const hr_ast *subject;  // CASE subject WHEN ...
    const hr_ast *branches; // PAIRs.
    const hr_ast *otherwise;
} hr_ast_choice;

typedef struct {
    const hr_ast *value;
    const hr_ast *type;
} hr_ast_cast;

typedef struct {
    const hr_ast *value;
    const hr_ast *begin;
    const hr_ast *end;
    const hr_ast *step;
} hr_ast_slice;

typedef struct {
    const hr_ast *parameters;
    const hr_ast *body;
} hr_ast_lambda;

// [value FOR parameters IN list IF condition]
typedef struct {
    const hr_ast *value;
    const hr_ast *parameters; // NAMEs.
    const hr_ast *list;
    const hr_ast *condition;
} hr_ast_comprehension;

typedef struct {
    const hr_ast *source;
    const hr_ast *size;
    const hr_ast *method; // A NAME.
    const hr_ast *seed;
} hr_ast_sample;

typedef struct {
    const hr_ast *left;
    const hr_ast *right;
    const hr_ast *on;
    const hr_ast *using; // NAMEs.
} hr_ast_join;

typedef struct {
    const hr_ast *with;
    const hr_ast *distinct_on;
    const hr_ast *items; // ITEMs. Always there: FROM t alone has a STAR.
    const hr_ast *from;  // One source.
    const hr_ast *where;
    const hr_ast *group; // Expressions, ALL and GROUPINGs. () is a ROW of nothing.
    const hr_ast *having;
    const hr_ast *windows;
    const hr_ast *qualify;
    const hr_ast *order; // ORDER_KEYs.
    const hr_ast *limit;
    const hr_ast *offset;
} hr_ast_select;

// PIVOT source ON keys USING aggregates, or source PIVOT (aggregates FOR keys).
typedef struct {
    const hr_ast *source;
    const hr_ast *keys;       // PIVOT_KEYs.
    const hr_ast *aggregates; // ITEMs.
    const hr_ast *group;
} hr_ast_pivot;

// UNPIVOT source ON columns INTO NAME name VALUE values, or
// source UNPIVOT (values FOR name IN (columns)).
typedef struct {
    const hr_ast *source;
    const hr_ast *columns; // ITEMs.
    const hr_ast *name;
    const hr_ast *values; // NAMEs.
} hr_ast_unpivot;

// source MATCH_RECOGNIZE (...)
typedef struct {
    const hr_ast *source;
    const hr_ast *partition;
    const hr_ast *order;    // ORDER_KEYs.
    const hr_ast *measures; // ITEMs.
    const hr_ast *skip;     // NULL for PAST LAST ROW.
    const hr_ast *pattern;
    const hr_ast *subsets;     // ITEMs whose values are LISTs of NAMEs.
    const hr_ast *definitions; // ITEMs.
} hr_ast_recognize;

// part{min,max}, where an absent NUMBER is no bound.
typedef struct {
    const hr_ast *part;
    const hr_ast *min;
    const hr_ast *max;
} hr_ast_repeat;

struct hr_ast {
    hr_ast_kind kind;
    uint16_t variant;
    uint16_t height; // Levels of nodes other than LISTs; at most HR_SQL_SYNTAX_DEPTH_MAX.
    uint32_t flags;
    int32_t position; // Where its errors point: at its operator or keyword, or else its start.
    const char *text;
    // It was written from `first` up to `end`. Brackets around an expression are no part of it.
    const hr_token *first;
    const hr_token *end;
    uint32_t count;
    union {
        const hr_ast *const *children;
        const hr_ast_item *item;
        const hr_ast_pair *pair;
        const hr_ast_definition *definition;
        const hr_ast_star *star;
        const hr_ast_subquery *subquery;
        const hr_ast_call *call;
        const hr_ast_window *window;
        const hr_ast_frame *frame;
        const hr_ast_choice *choice;
        const hr_ast_cast *cast;
        const hr_ast_slice *slice;
        const hr_ast_lambda *lambda;
        const hr_ast_comprehension *comprehension;
        const hr_ast_sample *sample;
        const hr_ast_join *join;
        const hr_ast_select *select;
        const hr_ast_pivot *pivot;
        const hr_ast_unpivot *unpivot;
        const hr_ast_recognize *recognize;
        const hr_ast_repeat *repeat;
    };
};

// The one child of a kind that has an `operand`.
static inline const hr_ast *hr_ast_operand(const hr_ast *node) {
    return node->children[0];
}

// Accepts an absent list.
static inline uint32_t hr_ast_count(const hr_ast *list) {
    return list != NULL ? list->count : 0;
}

static inline bool hr_ast_is_constant(const hr_ast *node) {
    return node->kind >= HR_AST_NULL && node->kind <= HR_AST_STRING;
}

static inline bool hr_ast_is_query(const hr_ast *node) {
    return node->kind >= HR_AST_SELECT && node->kind <= HR_AST_SHOW;
}

bool hr_ast_is_operator(const hr_ast *node, const char *text);
// The NAME that a node is, if it is a COLUMN of one part; or NULL.
const hr_ast *hr_ast_bare_name(const hr_ast *node);
// Whether it is a NUMBER from 0 to INT32_MAX that is written with digits alone, and if so which.
bool hr_ast_is_whole_number(const hr_ast *node, int32_t *out);
// Whether two trees are the same but for spaces, brackets and the case of keywords. Accepts NULL.
bool hr_ast_equal(const hr_ast *a, const hr_ast *b);
// The node as it was written, with each run of spaces and comments as one space. NULL on failure.
const char *hr_ast_written(const hr_ast *node, hr_arena *arena, hr_error *err);

// A node with the kind, text, variant, flags and place of `like`, and a copy of `count` children,
// which may be one of the structs above. NULL on failure, as when the tree grows too high.
HR_MUST_USE hr_ast *hr_ast_make(hr_arena *arena, const hr_ast *like, const void *children,
                                uint32_t count, hr_error *err);
// The last two arguments of hr_ast_make, from one of the structs or an array.
#define HR_AST_CHILDREN(parts) &(parts), (uint32_t)(sizeof(parts) / (sizeof(const hr_ast *)))

// To put something in the place of `node`, sets *out, which starts as NULL. What it puts there is
// not visited, so setting it to `node` itself passes over that subtree.
typedef hr_status (*hr_ast_visitor)(void *context, const hr_ast *node, const hr_ast **out);

// Visits each node before its children, and sets *out to the tree with the visitor's replacements.
// It copies only the nodes above a replacement, so a search allocates nothing. Accepts a NULL tree.
HR_MUST_USE hr_status hr_ast_rewrite(hr_arena *arena, const hr_ast *tree, hr_ast_visitor visit,
                                     void *context, const hr_ast **out, hr_error *err);

// The error for a statement that passes HR_SQL_SYNTAX_DEPTH_MAX.
hr_status hr_ast_fail_too_deep(int32_t position, hr_error *err);
