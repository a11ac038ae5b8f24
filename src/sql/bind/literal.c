// literal.c: constants and parameters.
#include "sql/bind/literal.h"

#include <stdlib.h>
#include <string.h>

#include "sql/bind/expr.h"
#include "sql/bind/template.h"

const hr_expr *hr_bind_string(hr_binder *binder, const char *text, int32_t position) {
    return hr_expr_string(binder->builder, hr_bytes_of(text), position);
}

// As in DuckDB, seconds and milliseconds keep a fraction, and other units drop it.
static const hr_expr *bind_computed_interval(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const char *sql = "CAST(trunc(CAST($1 AS double)) AS bigint) * CAST('1 ' || $2 AS interval)";
    if (strcmp(node->text, "second") == 0) {
        sql = "CAST(CAST($1 AS double) * 1000000 AS bigint) * INTERVAL 1 microsecond";
    } else if (strcmp(node->text, "millisecond") == 0) {
        sql = "CAST(CAST($1 AS double) * 1000 AS bigint) * INTERVAL 1 microsecond";
    }
    const hr_ast *product =
        hr_fill_expr(binder, node, sql,
                     HR_PARTS(hr_ast_operand(node), hr_make_string(binder, node, node->text)));
    return product != NULL ? hr_bind_expr(place, product) : NULL;
}

const hr_expr *hr_bind_interval(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const hr_ast *amount = hr_ast_operand(node);
    if (amount->kind != HR_AST_NUMBER && amount->kind != HR_AST_STRING) {
        return bind_computed_interval(place, node);
    }
    const char *allowed = strcmp(node->text, "second") == 0 ? " +-0123456789." : " +-0123456789";
    if (amount->text[strspn(amount->text, allowed)] != '\0') {
        return hr_bind_failed(binder, amount->position,
                              "the amount before a unit must be a whole number; put anything else "
                              "inside the quotes, as in INTERVAL '1.5 hours'");
    }
    const char *text =
        hr_arena_printf(binder->builder->arena, binder->err, "%s %s", amount->text, node->text);
    return text != NULL
               ? hr_expr_cast(binder->builder, hr_bind_string(binder, text, amount->position),
                              hr_type_of(HR_TYPE_INTERVAL), false, node->position)
               : NULL;
}

static const hr_expr *bind_parameter(hr_binder *binder, const hr_ast *node) {
    if (node->text[strspn(node->text, "0123456789")] != '\0') {
        return hr_bind_refused(binder, node->position, "a parameter with a name");
    }
    const size_t count = binder->context->parameter_count;
    const unsigned long long number = strtoull(node->text, NULL, 10);
    if (number < 1 || number > count) {
        return hr_bind_failed(binder, node->position,
                              "this parameter has no value: they count from $1, and %zu %s given",
                              count, count == 1 ? "was" : "were");
    }
    hr_expr *value = HR_NEW(binder->builder->arena, hr_expr, 1, binder->err);
    if (value != NULL) {
        *value = *binder->context->parameters[number - 1];
        value->position = node->position;
    }
    return value;
}

const hr_expr *hr_bind_literal(hr_binder *binder, const hr_ast *node) {
    switch (node->kind) {
    case HR_AST_BOOLEAN:
        return hr_expr_bool(binder->builder, node->variant, node->position);
    case HR_AST_NUMBER:
        return hr_expr_number(binder->builder, node->text, node->position);
    case HR_AST_STRING:
        return hr_bind_string(binder, node->text, node->position);
    case HR_AST_PARAMETER:
        return bind_parameter(binder, node);
    default:
        return hr_expr_null(binder->builder, node->position);
    }
}
