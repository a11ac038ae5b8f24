#include "expr/node.h"

#include "expr/frame.h"
#include "expr/lambda.h"
#include "text/parse.h"
#include "text/utf8.h"

// Running a lambda takes as much stack as so many levels of calls.
#define LAMBDA_LEVELS 8

static hr_expr *keep(hr_expr_builder *builder, hr_expr node) {
    hr_expr *kept = HR_NEW(builder->arena, hr_expr, 1, builder->err);
    if (kept != NULL) {
        *kept = node;
    }
    return kept;
}

static hr_expr *constant_of(hr_expr_builder *builder, const hr_type *type, hr_vector value,
                            int32_t position) {
    value.encoding = HR_CONSTANT;
    value.length = 1;
    return keep(builder, (hr_expr){.kind = HR_EXPR_CONSTANT,
                                   .type = type,
                                   .position = position,
                                   .value = value,
                                   .sole_column = HR_NO_COLUMN,
                                   .size = 1});
}

static hr_expr *scalar_of(hr_expr_builder *builder, const hr_type *type, const void *value,
                          int32_t position) {
    if (type == NULL) {
        return NULL;
    }
    const hr_storage storage = hr_type_storage(type);
    void *data = hr_arena_alloc(builder->arena, hr_storage_bytes(storage), builder->err);
    if (data == NULL) {
        return NULL;
    }
    memcpy(data, value, hr_storage_bytes(storage));
    return constant_of(builder, type, (hr_vector){.storage = storage, .data = data}, position);
}

static const hr_expr *literal_of(hr_expr_builder *builder, const hr_type *type, const void *value,
                                 int32_t position) {
    hr_expr *constant = scalar_of(builder, type, value, position);
    if (constant != NULL) {
        constant->literal = true;
    }
    return constant;
}

const hr_expr *hr_node_constant(hr_expr_builder *builder, const hr_type *type, const void *value,
                                int32_t position) {
    return scalar_of(builder, type, value, position);
}

const hr_expr *hr_node_null(hr_expr_builder *builder, const hr_type *type, int32_t position) {
    hr_vector value;
    if (type == NULL || hr_vector_null(type, 1, builder->arena, &value, builder->err) != HR_OK) {
        return NULL;
    }
    return constant_of(builder, type, value, position);
}

const hr_expr **hr_node_arguments(hr_expr_builder *builder, const hr_expr *const *arguments,
                                  uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (arguments[i] == NULL) {
            return NULL;
        }
    }
    const hr_expr **copy = HR_NEW(builder->arena, const hr_expr *, count, builder->err);
    for (uint32_t i = 0; copy != NULL && i < count; i++) {
        copy[i] = arguments[i];
    }
    return copy;
}

// A value that cannot be computed stays a call, and fails only if a row ever reaches it.
static const hr_expr *fold(hr_expr_builder *builder, const hr_expr *node) {
    hr_vector value;
    const hr_status status = hr_evaluate_constant(node, builder->arena, &value, builder->err);
    if (status == HR_OK) {
        return constant_of(builder, node->type, value, node->position);
    }
    return status == HR_INVALID_VALUE ? keep(builder, *node) : NULL;
}

const hr_expr *hr_node_finish(hr_expr_builder *builder, hr_expr node) {
    if (node.type == NULL || node.arguments == NULL) {
        return NULL;
    }
    uint64_t size = 1;
    bool constant = true;
    node.depth = 0;
    node.is_volatile = node.kind == HR_EXPR_CALL && node.function->is_volatile;
    node.sole_column = HR_NO_COLUMN;
    for (uint32_t i = 0; i < node.argument_count; i++) {
        const hr_expr *argument = node.arguments[i];
        size += argument->size;
        node.is_volatile = node.is_volatile || argument->is_volatile;
        constant = constant && argument->kind == HR_EXPR_CONSTANT;
        node.depth = HR_MAX(node.depth, argument->depth + 1);
        if (argument->sole_column != HR_NO_COLUMN && argument->sole_column != node.sole_column) {
            node.sole_column =
                node.sole_column == HR_NO_COLUMN ? argument->sole_column : HR_MANY_COLUMNS;
        }
    }
    const hr_closure *closure = hr_expr_closure(&node);
    if (closure != NULL) {
        size += closure->body->size;
        node.is_volatile = node.is_volatile || closure->body->is_volatile;
        node.depth = HR_MAX(node.depth, closure->body->depth + LAMBDA_LEVELS);
    }
    if (node.is_volatile) { // Neither folded, nor computed once for a dictionary's entry.
        constant = false;
        node.sole_column = HR_MANY_COLUMNS;
    }
    if (node.depth > HR_EXPR_DEPTH_MAX || size > HR_EXPR_SIZE_MAX) {
        hr_error_set(builder->err, HR_UNSUPPORTED, node.position,
                     "this expression is too complex: the limits are %d levels and %d terms",
                     HR_EXPR_DEPTH_MAX, HR_EXPR_SIZE_MAX);
        return NULL;
    }
    node.size = (uint32_t)size;
    if ((node.kind == HR_EXPR_AND || node.kind == HR_EXPR_OR) &&
        hr_node_plan_steps(builder, &node) != HR_OK) {
        return NULL;
    }
    return constant ? fold(builder, &node) : keep(builder, node);
}

const hr_expr *hr_expr_column(hr_expr_builder *builder, uint32_t column, const char *name,
                              const hr_type *type, int32_t position) {
    if (type == NULL) {
        return NULL;
    }
    return keep(builder, (hr_expr){.kind = HR_EXPR_COLUMN,
                                   .type = type,
                                   .position = position,
                                   .column = column,
                                   .name = name,
                                   .sole_column = column,
                                   .size = 1});
}

const hr_expr *hr_expr_null(hr_expr_builder *builder, int32_t position) {
    return hr_node_null(builder, hr_type_of(HR_TYPE_NULL), position);
}

const hr_expr *hr_expr_placeholder(hr_expr_builder *builder, const hr_type **wanted_type) {
    const hr_expr *null = hr_expr_null(builder, -1);
    hr_expr *placeholder = null != NULL ? keep(builder, *null) : NULL;
    if (placeholder != NULL) {
        placeholder->wanted_type = wanted_type;
    }
    return placeholder;
}

const hr_expr *hr_expr_bool(hr_expr_builder *builder, bool value, int32_t position) {
    const uint8_t byte = value;
    return scalar_of(builder, hr_type_of(HR_TYPE_BOOL), &byte, position);
}

static const hr_expr *integer_literal(hr_expr_builder *builder, hr_i128 value, int32_t position) {
    if (value >= INT32_MIN && value <= INT32_MAX) {
        return literal_of(builder, hr_type_of(HR_TYPE_INT32), &(int32_t){(int32_t)value}, position);
    }
    if (value >= INT64_MIN && value <= INT64_MAX) {
        return literal_of(builder, hr_type_of(HR_TYPE_INT64), &(int64_t){(int64_t)value}, position);
    }
    const hr_type *type = hr_type_decimal(builder->arena, HR_DECIMAL_DIGITS_MAX, 0, builder->err);
    return literal_of(builder, type, &value, position);
}

const hr_expr *hr_expr_number(hr_expr_builder *builder, const char *text, int32_t position) {
    const hr_bytes bytes = hr_bytes_of(text);
    hr_numeral numeral;
    hr_i128 exact;
    if (hr_numeral_scan(bytes, &numeral) && !numeral.has_exponent &&
        numeral.whole_digits + numeral.fraction_digits <= HR_DECIMAL_DIGITS_MAX &&
        hr_numeral_to_exact(&numeral, numeral.fraction_digits, &exact)) {
        if (!numeral.has_point) {
            return integer_literal(builder, exact, position);
        }
        const hr_type *type = hr_type_decimal(
            builder->arena, (int32_t)(numeral.whole_digits + numeral.fraction_digits),
            (int32_t)numeral.fraction_digits, builder->err);
        return literal_of(builder, type, &exact, position);
    }
    double real;
    if (!hr_text_to_f64(bytes, &real)) {
        hr_error_set(builder->err, HR_INVALID_SQL, position, "%.100s is not a number", text);
        return NULL;
    }
    return literal_of(builder, hr_type_of(HR_TYPE_FLOAT64), &real, position);
}

const hr_expr *hr_expr_string(hr_expr_builder *builder, hr_bytes text, int32_t position) {
    if (!hr_utf8_is_valid(text.data, text.size)) {
        hr_error_set(builder->err, HR_INVALID_SQL, position, "this string is not valid UTF-8");
        return NULL;
    }
    text.data = hr_arena_copy_text(builder->arena, text.data, text.size, builder->err);
    if (text.data == NULL) {
        return NULL;
    }
    return literal_of(builder, hr_type_of(HR_TYPE_STRING), &text, position);
}
