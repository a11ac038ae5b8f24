#include "expr/gap.h"

#include <string.h>

#include "expr/key.h"
#include "expr/local_time.h"
#include "expr/node.h"

static bool is_operator(const hr_expr *expr, const char *name) {
    return expr->kind == HR_EXPR_CALL && expr->argument_count == 2 &&
           strcmp(expr->function->name, name) == 0;
}

// Sets *steps to `span` in the units of `type`. On local clocks the lengths of days vary, and the
// difference of two timestamps may count days even if `span` does not.
static bool count_steps(const hr_expr_builder *builder, const hr_type *type, const hr_expr *span,
                        bool is_difference, hr_i128 *steps) {
    if (!hr_node_is_value(span)) {
        return false;
    }
    const hr_type_kind kind = hr_type_value(span->type)->kind;
    if (type->kind == HR_TYPE_INT64 && (kind == HR_TYPE_INT64 || kind == HR_TYPE_INT32)) {
        *steps = hr_key_at(span->value.storage, span->value.data, 0);
        return true;
    }
    if (type->kind != HR_TYPE_TIMESTAMP || kind != HR_TYPE_INTERVAL) {
        return false;
    }
    const hr_interval *length = span->value.data;
    const int64_t step_ns = hr_key_nanoseconds(type);
    *steps = (((hr_i128)length->days * HR_NS_PER_DAY) + length->nanoseconds) / step_ns;
    return length->months == 0 && length->days >= 0 && length->nanoseconds >= 0 &&
           length->nanoseconds % step_ns == 0 &&
           !(hr_is_read_locally(builder, type) && (is_difference || length->days != 0));
}

bool hr_expr_gap(const hr_expr_builder *builder, const hr_expr *condition, hr_gap *out) {
    const bool is_exchanged = is_operator(condition, ">") || is_operator(condition, ">=");
    const bool is_strict = is_operator(condition, is_exchanged ? ">" : "<");
    if (!is_exchanged && !is_strict && !is_operator(condition, "<=")) {
        return false;
    }
    const hr_expr *less = condition->arguments[is_exchanged];
    const hr_expr *more = condition->arguments[!is_exchanged];
    const bool is_difference = is_operator(less, "-");
    if (!is_difference && !is_operator(more, "+")) {
        return false;
    }
    out->later = is_difference ? less->arguments[0] : less;
    out->earlier = is_difference ? less->arguments[1] : more->arguments[0];
    hr_i128 steps = 0;
    if (out->later->kind != HR_EXPR_COLUMN || out->earlier->kind != HR_EXPR_COLUMN ||
        !count_steps(builder, hr_type_value(out->earlier->type),
                     is_difference ? more : more->arguments[1], is_difference, &steps)) {
        return false;
    }
    out->steps = (int64_t)(steps - is_strict);
    return out->steps == steps - is_strict;
}
