// parameter.h: the values of $1, $2 and so on, as constants. Like the constructors of expr.h, these
// return NULL with builder->err filled on failure.
#pragma once

#include "expr/expr.h"
#include "vector/postgres_type.h"

// As it came in a Bind message.
typedef struct {
    hr_bytes bytes; // For a null, `data` is NULL.
    bool is_binary;
} hr_pg_value;

// Whether a value of this type is read like a quoted literal, and so takes the type that its place
// asks for. That holds for text, and for any type that we do not know.
bool hr_pg_is_literal(uint32_t oid);

const hr_expr *hr_pg_read_parameter(hr_expr_builder *builder, uint32_t oid, hr_pg_value value);

// A value of the type, with which to plan a statement before the real one is known. It is null
// unless it `has_value`, which some functions need and others may refuse.
const hr_expr *hr_pg_sample_parameter(hr_expr_builder *builder, hr_pg_column_type type,
                                      bool has_value);
