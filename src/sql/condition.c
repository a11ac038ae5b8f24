#include "sql/condition.h"

#include <string.h>

#include "expr/cast.h"
#include "expr/function.h"
#include "expr/node.h"
#include "expr/typing.h"
#include "vector/decimal.h"

bool hr_condition_calls(const hr_expr *expr, const char *name) {
    return expr->kind == HR_EXPR_CALL && expr->function != NULL &&
           strcmp(expr->function->name, name) == 0;
}

static bool is_comparison(const hr_expr *expr) {
    return expr->kind == HR_EXPR_CALL && expr->function->commutator != NULL;
}

static bool is_never_true(const hr_expr *expr) {
    for (uint32_t i = 0; expr->kind == HR_EXPR_AND && i < expr->argument_count; i++) {
        if (hr_node_is_null(expr->arguments[i])) {
            return true;
        }
    }
    return hr_node_is_null(expr);
}

const hr_expr *hr_condition_simplify(const hr_expr *condition) {
    while (hr_condition_calls(condition, "not") &&
           hr_condition_calls(condition->arguments[0], "not")) {
        condition = condition->arguments[0]->arguments[0];
    }
    const bool is_pair = condition->kind == HR_EXPR_OR && condition->argument_count == 2;
    return is_pair && is_never_true(condition->arguments[1]) ? condition->arguments[0] : condition;
}

// Whether `test` is `value` IS NULL, but for casts that cannot change the answer.
static bool tests_for_null(const hr_expr *test, const hr_expr *value) {
    if (!hr_condition_calls(test, "is_null")) {
        return false;
    }
    while (!hr_expr_equal(test->arguments[0], value)) {
        if (value->kind != HR_EXPR_CAST || value->routine->null_on_failure) {
            return false;
        }
        value = value->arguments[0];
    }
    return true;
}

// a IS DISTINCT FROM b is built as coalesce(a <> b, (a IS NULL) <> (b IS NULL)).
static bool is_distinction(const hr_expr *expr) {
    if (expr->kind != HR_EXPR_COALESCE || expr->argument_count != 2 ||
        !hr_condition_calls(expr->arguments[0], "<>") ||
        !hr_condition_calls(expr->arguments[1], "<>")) {
        return false;
    }
    const hr_expr *const *values = expr->arguments[0]->arguments;
    const hr_expr *const *tests = expr->arguments[1]->arguments;
    return tests_for_null(tests[0], values[0]) && tests_for_null(tests[1], values[1]);
}

bool hr_condition_is_equality(const hr_expr *condition, hr_join_key *pair) {
    const bool nulls_match =
        hr_condition_calls(condition, "not") && is_distinction(condition->arguments[0]);
    if (!nulls_match && !hr_condition_calls(condition, "=")) {
        return false;
    }
    const hr_expr *call = nulls_match ? condition->arguments[0]->arguments[0] : condition;
    *pair = (hr_join_key){call->arguments[0], call->arguments[1], nulls_match};
    return true;
}

uint32_t hr_condition_bounded_column(const hr_expr *condition) {
    const bool is_junction = condition->kind == HR_EXPR_AND || condition->kind == HR_EXPR_OR;
    if (!is_junction && !is_comparison(condition) && !hr_condition_calls(condition, "in")) {
        return HR_NO_COLUMN;
    }
    const hr_expr *first = condition->arguments[0];
    uint32_t column = first->kind == HR_EXPR_COLUMN ? first->column : HR_NO_COLUMN;
    column = is_junction ? hr_condition_bounded_column(first) : column;
    for (uint32_t i = 1; i < condition->argument_count; i++) {
        const hr_expr *next = condition->arguments[i];
        if (is_junction ? hr_condition_bounded_column(next) != column
                        : next->kind != HR_EXPR_CONSTANT) {
            return HR_NO_COLUMN;
        }
    }
    return column;
}

// The sides that make `expr` null if all their columns are.
static unsigned sides_that_nullify(const hr_logical *logical, const hr_expr *expr) {
    if (expr->kind == HR_EXPR_COLUMN) {
        return hr_logical_side_of(logical, expr->column);
    }
    if (expr->kind == HR_EXPR_CAST || hr_condition_calls(expr, "in")) {
        return sides_that_nullify(logical, expr->arguments[0]);
    }
    unsigned sides = 0;
    const bool is_strict = expr->kind == HR_EXPR_CALL && expr->function->is_strict;
    for (uint32_t i = 0; is_strict && i < expr->argument_count; i++) {
        sides |= sides_that_nullify(logical, expr->arguments[i]);
    }
    return sides;
}

unsigned hr_condition_rejects_nulls(const hr_logical *logical, const hr_expr *condition) {
    if (hr_condition_calls(condition, "is_not_null")) {
        return sides_that_nullify(logical, condition->arguments[0]);
    }
    if (condition->kind != HR_EXPR_AND && condition->kind != HR_EXPR_OR) {
        return sides_that_nullify(logical, condition);
    }
    unsigned sides = hr_condition_rejects_nulls(logical, condition->arguments[0]);
    for (uint32_t i = 1; i < condition->argument_count; i++) {
        const unsigned more = hr_condition_rejects_nulls(logical, condition->arguments[i]);
        sides = condition->kind == HR_EXPR_AND ? sides | more : sides & more;
    }
    return sides;
}

static hr_status cast_key(hr_logical *logical, const hr_type *type, bool null_on_failure,
                          const hr_expr **value) {
    if (!hr_type_same_values((*value)->type, type)) {
        *value = hr_expr_cast(&logical->builder, *value, type, null_on_failure, (*value)->position);
    }
    return *value != NULL ? HR_OK : hr_logical_failure(logical);
}

hr_status hr_join_key_unify(hr_logical *logical, hr_join_key *key, bool nulls_count,
                            bool *is_usable) {
    const hr_type *type;
    HR_TRY(hr_type_unify(&logical->builder, hr_type_value(key->probe->type),
                         hr_type_value(key->build->type), &type));
    *is_usable = type != NULL;
    if (type == NULL) {
        return HR_OK;
    }
    // The type has the finer scale or unit of the two, so every value of that side fits.
    HR_TRY(cast_key(logical, type, !nulls_count, &key->probe));
    return cast_key(logical, type, !nulls_count, &key->build);
}

bool hr_equal_means_identical(const hr_type *type) {
    return !hr_type_is_float(type) && !hr_type_is_nested(type) &&
           hr_type_value(type)->kind != HR_TYPE_INTERVAL;
}

// Those before the point, which no value of an integer or decimal type has more of; otherwise -1.
static int32_t count_whole_digits(const hr_type *type) {
    if (hr_type_is_integer(type)) {
        const size_t width_bytes = hr_storage_bytes(hr_type_storage(type));
        return width_bytes == 1 ? 3 : width_bytes == 2 ? 5 : width_bytes == 4 ? 10 : 20;
    }
    return type->kind == HR_TYPE_DECIMAL ? type->precision - type->scale : -1;
}

// A cast or an operator whose result has room for whatever numbers it is given.
static bool has_room(const hr_expr *expr) {
    const hr_type *type = hr_type_value(expr->type);
    if (expr->kind == HR_EXPR_CAST) {
        const hr_type *from = hr_type_value(expr->arguments[0]->type);
        const int32_t digits = count_whole_digits(from);
        const bool rounds = from->kind == HR_TYPE_DECIMAL && type->scale < from->scale;
        return digits >= 0 &&
               (type->kind == HR_TYPE_FLOAT64 ||
                (type->kind == HR_TYPE_DECIMAL && !rounds && count_whole_digits(type) >= digits));
    }
    if (type->kind == HR_TYPE_FLOAT64) {
        return hr_condition_calls(expr, "/");
    }
    // These add digits to their result, until there are as many as a decimal can have.
    return type->kind == HR_TYPE_DECIMAL && type->precision < HR_DECIMAL_DIGITS_MAX &&
           (hr_condition_calls(expr, "+") || hr_condition_calls(expr, "-") ||
            hr_condition_calls(expr, "*"));
}

bool hr_condition_cannot_fail(const hr_expr *expr) {
    static const char *const tests[] = {
        "=", "<>", "<", "<=", ">", ">=", "in", "not", "like", "is_null", "is_not_null"};
    bool holds = (expr->kind != HR_EXPR_CALL && expr->kind != HR_EXPR_CAST) ||
                 hr_expr_widens_integer(expr) || has_room(expr);
    for (size_t i = 0; !holds && i < HR_COUNT_OF(tests); i++) {
        holds = hr_condition_calls(expr, tests[i]);
    }
    if (hr_condition_calls(expr, "like")) { // A pattern that varies may be malformed.
        holds = expr->argument_count == 2 && expr->arguments[1]->kind == HR_EXPR_CONSTANT;
    }
    for (uint32_t i = 0; holds && i < expr->argument_count; i++) {
        holds = hr_condition_cannot_fail(expr->arguments[i]);
    }
    return holds;
}
