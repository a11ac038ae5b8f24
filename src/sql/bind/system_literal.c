#include "sql/bind/system_literal.h"

#include "sql/bind/expr.h"
#include "sql/bind/system.h"
#include "sql/match.h"
#include "text/parse.h"

#define NUMERIC_DIGITS 38
#define INEXACT_NUMERIC_SCALE 12

bool hr_system_is_open_numeric(const hr_binder *binder, const hr_ast *type) {
    return hr_system_is_client_sql(binder) && type->kind == HR_AST_TYPE && type->count == 0 &&
           hr_name_is_any(type->text, (const char *[]){"numeric", "decimal", NULL});
}

const hr_type *hr_system_numeric_for(hr_binder *binder, const hr_type *source) {
    source = hr_type_value(source);
    return source->kind == HR_TYPE_DECIMAL
               ? source
               : hr_type_decimal(binder->builder->arena, NUMERIC_DIGITS,
                                 hr_type_is_integer(source) ? 0 : INEXACT_NUMERIC_SCALE,
                                 binder->err);
}

static bool is_literal(const hr_binder *binder, const hr_expr *value) {
    return binder->context->system != NULL && value->kind == HR_EXPR_CONSTANT &&
           hr_vector_is_valid(&value->value, 0);
}

// Our own spelling has \x before each byte, and PostgreSQL's only before the first.
static const hr_expr *fit_bytes(hr_binder *binder, const hr_expr *value, hr_bytes text) {
    bool is_hex = text.size >= 2 && text.size % 2 == 0 && memcmp(text.data, "\\x", 2) == 0;
    for (size_t i = 2; is_hex && i < text.size; i++) {
        is_hex = hr_hex_digit(text.data[i]) >= 0;
    }
    if (!is_hex || !hr_system_is_client_sql(binder)) {
        return value;
    }
    const hr_expr *digits =
        hr_expr_string(binder->builder, (hr_bytes){text.data + 2, text.size - 2}, value->position);
    return hr_bind_unary(binder, "unhex", digits, value->position);
}

const hr_expr *hr_system_fit_text(hr_binder *binder, const hr_expr *value, const hr_type *wanted) {
    if (!is_literal(binder, value) || value->type->kind != HR_TYPE_STRING) {
        return value;
    }
    const hr_bytes text = *(const hr_bytes *)value->value.data;
    const hr_type_kind kind = hr_type_value(wanted)->kind;
    if (kind == HR_TYPE_BINARY) {
        return fit_bytes(binder, value, text);
    }
    return kind == HR_TYPE_LIST && text.size > 0 && text.data[0] == '{'
               ? hr_expr_cast(binder->builder,
                              binder->context->system->read_array(binder->builder, text), wanted,
                              false, value->position)
               : value;
}

const hr_expr *hr_system_fit_items(hr_binder *binder, const hr_expr *value, const hr_type *item) {
    if (!is_literal(binder, value)) {
        return value;
    }
    const hr_type *list = hr_type_list(binder->builder->arena, hr_type_value(item), binder->err);
    return list != NULL ? hr_system_fit_text(binder, value, list) : NULL;
}

const hr_expr *hr_system_fit_operand(hr_binder *binder, const hr_expr *value,
                                     const hr_expr *other) {
    static const char *const functions[] = {"typanalyze", "typinput",     "typmodin",
                                            "typmodout",  "typoutput",    "typreceive",
                                            "typsend",    "typsubscript", NULL};
    if (is_literal(binder, value) && value->value.storage == HR_STORAGE_I32 &&
        *(const int32_t *)value->value.data == 0 && other->kind == HR_EXPR_COLUMN &&
        other->type->kind == HR_TYPE_STRING && other->name != NULL &&
        hr_name_is_any(other->name, functions)) {
        return hr_expr_string(binder->builder, (hr_bytes){"-", 1}, value->position);
    }
    return hr_system_fit_text(binder, value, other->type);
}

// A constant with no backslash means the same either way, so it keeps the plain call.
bool hr_system_implies_escape(const hr_binder *binder, const char *function,
                              const hr_expr *pattern) {
    if (pattern == NULL || !hr_system_is_client_sql(binder) ||
        !hr_name_is_any(function, (const char *[]){"like", "ilike", NULL})) {
        return false;
    }
    if (!is_literal(binder, pattern) || pattern->type->kind != HR_TYPE_STRING) {
        return pattern->kind != HR_EXPR_CONSTANT;
    }
    const hr_bytes text = *(const hr_bytes *)pattern->value.data;
    return text.size > 0 && memchr(text.data, '\\', text.size) != NULL;
}
