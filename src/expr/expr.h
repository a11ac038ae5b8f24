// expr.h: typed, immutable expressions over the columns of a chunk.
//
// The constructors hold all of SQL's typing rules: they pick the function, insert casts, give
// literals the type that their context asks for, and fold constants. Each returns NULL with
// builder->err filled, and passes on a NULL argument, so calls can nest unchecked. `position` is
// the byte of the SQL text that errors point at, or -1.
#pragma once

#include "memory/buffer.h"
#include "vector/vector.h"

// Larger expressions are refused, which bounds the stack and the time that a row can take.
#define HR_EXPR_DEPTH_MAX 2500
#define HR_EXPR_SIZE_MAX 500000

#define HR_NO_COLUMN UINT32_MAX
#define HR_MANY_COLUMNS (UINT32_MAX - 1)

typedef enum {
    HR_EXPR_COLUMN,
    HR_EXPR_CONSTANT,
    HR_EXPR_CALL,
    HR_EXPR_CAST,
    HR_EXPR_AND,
    HR_EXPR_OR,
    HR_EXPR_CASE, // Conditions and results in turn, then the ELSE result.
    HR_EXPR_COALESCE,
} hr_expr_kind;

typedef struct hr_expr hr_expr;
typedef struct hr_function hr_function;
typedef struct hr_routine hr_routine;

struct hr_expr {
    hr_expr_kind kind;
    const hr_type *type; // A column keeps its wrappers, so look through hr_type_value.
    int32_t position;
    const hr_expr *const *arguments;
    uint32_t argument_count;
    uint32_t column;             // COLUMN: its place in the chunk.
    const char *name;            // COLUMN: for EXPLAIN.
    hr_vector value;             // CONSTANT: HR_CONSTANT, of length 1.
    const hr_function *function; // CALL and CAST.
    // It calls a function such as random(), so computing it twice gives two values. The planner
    // neither copies nor moves it.
    bool is_volatile;

    // The rest is private to this folder.
    const hr_routine *routine;   // CALL and CAST: how to compute it.
    const hr_expr *const *steps; // AND and OR: the arguments, merged and in the order to try them.
    uint32_t step_count;
    uint32_t sole_column; // The one column that it reads, HR_NO_COLUMN or HR_MANY_COLUMNS.
    uint32_t depth;
    uint32_t size; // Nodes, counting a shared one each time that it is used.
    bool literal;  // CONSTANT: written in the SQL, so its type gives way to its context.
    const hr_type **wanted_type; // CONSTANT: see hr_expr_placeholder.
};

typedef struct {
    hr_arena *arena; // Holds the expressions. Types and arguments passed in are borrowed.
    hr_error *err;
    // On whose clocks timestamps with a zone are read (local_time.h), as AT TIME ZONE names it.
    // Borrowed. NULL for UTC.
    const char *time_zone;
    uint32_t volatile_count; // Of the calls to volatile functions that it has built.
} hr_expr_builder;

const hr_expr *hr_expr_column(hr_expr_builder *builder, uint32_t column, const char *name,
                              const hr_type *type, int32_t position);

// Literals. A number is given as written, with any minus: "7", "-1.50", "1e3".
const hr_expr *hr_expr_null(hr_expr_builder *builder, int32_t position);
const hr_expr *hr_expr_bool(hr_expr_builder *builder, bool value, int32_t position);
const hr_expr *hr_expr_number(hr_expr_builder *builder, const char *text, int32_t position);
const hr_expr *hr_expr_string(hr_expr_builder *builder, hr_bytes text, int32_t position);
// A null that stands for a value of a type yet unknown. The first type to which it is converted is
// written to *wanted_type, which starts as NULL.
const hr_expr *hr_expr_placeholder(hr_expr_builder *builder, const hr_type **wanted_type);

// A function by its lower-case name, or an operator: + - * / // % || = <> < <= > >= (+ and - take
// one or two arguments), "not", "is_null", "is_not_null", "is_distinct_from", "like" and "ilike"
// (text, pattern[, escape]), "in" (value, items...), "subscript" (list or map, index), and also
// "and", "or" and "coalesce" of any number. extract(part FROM x) is "date_part" (part, x).
// An unknown name fails with the nearest known one.
const hr_expr *hr_expr_call(hr_expr_builder *builder, const char *name,
                            const hr_expr *const *arguments, uint32_t argument_count,
                            int32_t position);
// Whether hr_expr_call knows the name.
bool hr_function_exists(const char *name);
// The names that can be written before a bracket, from index 0, and then NULL.
const char *hr_function_name_at(size_t index);
// `arguments` as in HR_EXPR_CASE.
const hr_expr *hr_expr_case(hr_expr_builder *builder, const hr_expr *const *arguments,
                            uint32_t argument_count, int32_t position);
// A field of a struct, matched in any letter case.
const hr_expr *hr_expr_field(hr_expr_builder *builder, const hr_expr *value, const char *name,
                             int32_t position);
// Whether `expr` is a field of its one argument, and if so which.
bool hr_expr_is_field(const hr_expr *expr, uint32_t *index);
// Also reshapes nested values: struct fields are matched by name, and missing ones are null.
// A value that does not fit fails the query, or with `null_on_failure` gives null.
const hr_expr *hr_expr_cast(hr_expr_builder *builder, const hr_expr *value, const hr_type *type,
                            bool null_on_failure, int32_t position);
// `value` as a boolean, for the named clause, such as "WHERE".
const hr_expr *hr_expr_condition(hr_expr_builder *builder, const hr_expr *value,
                                 const char *clause);

// The one type to which all of `values` convert, as the results of a CASE or a column of VALUES or
// UNION must. Literals give way to the others. `what` names the construct in the error.
const hr_type *hr_expr_common_type(hr_expr_builder *builder, const hr_expr *const *values,
                                   uint32_t value_count, const char *what);

// Rebuilds `expr` from the top down. Where `replace` sets *out, that takes the place of the whole
// subtree, and has the same value type; where it leaves *out NULL, the arguments are visited.
typedef hr_status hr_expr_replace_function(void *context, const hr_expr *expr, const hr_expr **out);
const hr_expr *hr_expr_rewrite(hr_expr_builder *builder, const hr_expr *expr,
                               hr_expr_replace_function *replace, void *context);

// The same computation, positions aside.
bool hr_expr_equal(const hr_expr *a, const hr_expr *b);
// Sets used[column] for each column that `expr` reads.
void hr_expr_mark_columns(const hr_expr *expr, bool *used);
// Appends it as SQL, for EXPLAIN.
void hr_expr_print(const hr_expr *expr, hr_buffer *out);
// The same as a string in `arena`. NULL with `err` filled on failure.
const char *hr_expr_text(const hr_expr *expr, hr_arena *arena, hr_error *err);
