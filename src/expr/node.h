// node.h: makes the nodes of expressions. Like the constructors in expr.h, whatever returns a
// pointer gives NULL with builder->err filled on failure, and passes on a NULL argument.
#pragma once

#include "expr/expr.h"

// A lasting copy of `node`, whose arguments already last, with its derived members filled in; or,
// if all its arguments are constants and it does not fail, its value.
const hr_expr *hr_node_finish(hr_expr_builder *builder, hr_expr node);

// A constant that copies one fixed-width value, or one hr_bytes but not what that points at.
const hr_expr *hr_node_constant(hr_expr_builder *builder, const hr_type *type, const void *value,
                                int32_t position);
const hr_expr *hr_node_null(hr_expr_builder *builder, const hr_type *type, int32_t position);

// A lasting copy of an array of arguments.
const hr_expr **hr_node_arguments(hr_expr_builder *builder, const hr_expr *const *arguments,
                                  uint32_t count);

// Fills the steps of an AND or OR.
HR_MUST_USE hr_status hr_node_plan_steps(hr_expr_builder *builder, hr_expr *node);

static inline bool hr_node_is_null(const hr_expr *expr) {
    return hr_type_value(expr->type)->kind == HR_TYPE_NULL ||
           (expr->kind == HR_EXPR_CONSTANT && !hr_vector_is_valid(&expr->value, 0));
}

// A constant that is not null.
static inline bool hr_node_is_value(const hr_expr *expr) {
    return expr->kind == HR_EXPR_CONSTANT && hr_vector_is_valid(&expr->value, 0);
}

static inline bool hr_node_is_string_literal(const hr_expr *expr) {
    return expr->literal && expr->type->kind == HR_TYPE_STRING;
}

// The value of a string or binary constant.
static inline hr_bytes hr_node_bytes(const hr_expr *expr) {
    return *(const hr_bytes *)expr->value.data;
}
