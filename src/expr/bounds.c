// An expression is summed up as what it may give for rows within the bounds: for a condition, some
// of true, false and null; for a value, bounds again. Whatever is not understood may give anything.
#include "expr/bounds.h"

#include "expr/functions/comparison.h"
#include "expr/node.h"

enum { MAY_BE_TRUE = 1, MAY_BE_FALSE = 2, MAY_BE_NULL = 4, MAY_BE_ANYTHING = 7 };

// Bounds, with room for the ends of a value that is computed.
typedef struct {
    hr_bounds bounds;
    hr_i256 ends[2];
} summary;

static const hr_bounds UNKNOWN = {.has_null = true, .has_nan = true, .has_value = true};

// The result of an ascending call for one value, or NULL if there is none.
static const void *apply_to_end(const hr_expr *expr, const void *end, hr_i256 *room) {
    if (end == NULL) {
        return NULL;
    }
    const hr_vector operand = {
        .storage = hr_type_storage(hr_operand(expr, 0)->type), .length = 1, .data = end};
    hr_error ignored;
    hr_i256 result = {0};
    hr_call call = {.expr = expr,
                    .state = expr->routine->state,
                    .arguments = &operand,
                    .argument_count = 1,
                    .count = 1,
                    .out = &result,
                    .err = &ignored};
    if (expr->routine->row(&call, 0) != HR_OK) {
        return NULL;
    }
    *room = result;
    return room;
}

static void summarise(const hr_expr *expr, const hr_bounds *columns, summary *out) {
    const hr_form form = expr->routine != NULL ? expr->routine->form : HR_FORM_OPAQUE;
    out->bounds = UNKNOWN;
    if (expr->kind == HR_EXPR_COLUMN && columns[expr->column].known) {
        out->bounds = columns[expr->column];
    } else if (expr->kind == HR_EXPR_CONSTANT && !hr_node_is_value(expr)) {
        out->bounds = (hr_bounds){.has_null = true};
    } else if (form == HR_FORM_RELABEL) {
        summarise(expr->arguments[0], columns, out);
    } else if (form == HR_FORM_ASCENDING) {
        summarise(hr_operand(expr, 0), columns, out);
        if (out->bounds.has_value) {
            out->bounds.min = apply_to_end(expr, out->bounds.min, &out->ends[0]);
            out->bounds.max = apply_to_end(expr, out->bounds.max, &out->ends[1]);
        }
    }
    out->bounds.has_nan &= hr_type_is_float(expr->type);
}

// The keys of the values that are neither null nor NaN.
static hr_key_range keys_within(const hr_bounds *bounds, hr_storage storage) {
    hr_key_range keys = hr_key_domain(storage);
    keys.high -= hr_storage_is_float(storage);
    keys.low = bounds->min != NULL ? hr_key_at(storage, bounds->min, 0) : keys.low;
    keys.high = bounds->max != NULL ? hr_key_at(storage, bounds->max, 0) : keys.high;
    return keys;
}

static int judge_keys(hr_key_range keys, const hr_key_range *range) {
    const bool inside = HR_MAX(keys.low, range->low) <= HR_MIN(keys.high, range->high);
    const bool outside = keys.low < range->low || keys.high > range->high;
    return ((range->negated ? outside : inside) ? MAY_BE_TRUE : 0) |
           ((range->negated ? inside : outside) ? MAY_BE_FALSE : 0);
}

static int judge_range(const hr_bounds *bounds, hr_storage storage, const hr_key_range *range) {
    const hr_i128 nan = hr_key_domain(storage).high;
    return (bounds->has_value ? judge_keys(keys_within(bounds, storage), range) : 0) |
           (bounds->has_nan ? judge_keys((hr_key_range){.low = nan, .high = nan}, range) : 0);
}

// How the values may compare with `text`.
static int text_outcomes(const hr_bounds *bounds, hr_bytes text) {
    const hr_bytes *min = bounds->min;
    const hr_bytes *max = bounds->max;
    const int least = min != NULL ? hr_bytes_compare(*min, text) : -1;
    const int most = max != NULL ? hr_bytes_compare(*max, text) : 1;
    return (least < 0 ? HR_LESS : 0) | (least <= 0 && most >= 0 ? HR_EQUAL : 0) |
           (most > 0 ? HR_GREATER : 0);
}

static int judge_text(const hr_bounds *bounds, const hr_text_order *order) {
    const int outcomes = bounds->has_value ? text_outcomes(bounds, order->constant) : 0;
    return (outcomes & order->outcomes ? MAY_BE_TRUE : 0) |
           (outcomes & ~order->outcomes ? MAY_BE_FALSE : 0);
}

static int judge_membership(const hr_bounds *bounds, hr_storage storage, const hr_value_set *set) {
    if (bounds->has_nan || !bounds->has_value) {
        return bounds->has_nan ? MAY_BE_TRUE | MAY_BE_FALSE : 0;
    }
    const hr_key_range keys = set->keys != NULL ? keys_within(bounds, storage) : (hr_key_range){0};
    for (uint32_t slot = 0; slot < set->slot_count; slot++) {
        if (set->keys != NULL ? hr_key_range_holds(&keys, set->keys[slot])
                              : set->texts[slot].data != NULL &&
                                    (text_outcomes(bounds, set->texts[slot]) & HR_EQUAL)) {
            return MAY_BE_TRUE | MAY_BE_FALSE;
        }
    }
    return MAY_BE_FALSE;
}

// For a test of one value. Any form that is not such a test asks whether a boolean is true.
static int judge_test(const hr_expr *expr, hr_form form, const hr_expr *operand,
                      const hr_bounds *columns) {
    summary value;
    summarise(operand, columns, &value);
    const hr_bounds *bounds = &value.bounds;
    const hr_storage storage = hr_type_storage(operand->type);
    const int nulls = bounds->has_null ? MAY_BE_NULL : 0;
    const bool has_other = bounds->has_value || bounds->has_nan;
    switch (form) {
    case HR_FORM_IS_NULL:
        return (bounds->has_null ? MAY_BE_TRUE : 0) | (has_other ? MAY_BE_FALSE : 0);
    case HR_FORM_IS_NOT_NULL:
        return (bounds->has_null ? MAY_BE_FALSE : 0) | (has_other ? MAY_BE_TRUE : 0);
    case HR_FORM_RANGE:
        return nulls | judge_range(bounds, storage, expr->routine->state);
    case HR_FORM_TEXT_ORDER:
        return nulls | judge_text(bounds, expr->routine->state);
    case HR_FORM_MEMBER:
        return nulls | judge_membership(bounds, storage, expr->routine->state);
    default:
        return nulls | judge_range(bounds, storage, &(hr_key_range){.low = 1, .high = 1});
    }
}

static int negate(int outcomes) {
    return (outcomes & MAY_BE_NULL) | (outcomes & MAY_BE_TRUE ? MAY_BE_FALSE : 0) |
           (outcomes & MAY_BE_FALSE ? MAY_BE_TRUE : 0);
}

static int judge(const hr_expr *expr, const hr_bounds *columns) {
    if (hr_node_is_value(expr)) {
        return *(const uint8_t *)expr->value.data ? MAY_BE_TRUE : MAY_BE_FALSE;
    }
    if (expr->kind == HR_EXPR_AND || expr->kind == HR_EXPR_OR) {
        // a OR b is NOT (NOT a AND NOT b).
        const bool is_or = expr->kind == HR_EXPR_OR;
        int all = MAY_BE_ANYTHING;
        int any = 0;
        for (uint32_t i = 0; i < expr->step_count; i++) {
            const int step = judge(expr->steps[i], columns);
            all &= is_or ? negate(step) : step;
            any |= is_or ? negate(step) : step;
        }
        const int outcomes = (all & MAY_BE_TRUE) | (any & ~MAY_BE_TRUE);
        return is_or ? negate(outcomes) : outcomes;
    }
    const hr_form form = expr->kind == HR_EXPR_CALL ? expr->routine->form : HR_FORM_OPAQUE;
    switch (form) {
    case HR_FORM_NOT:
        return negate(judge(expr->arguments[0], columns));
    case HR_FORM_IS_NULL:
    case HR_FORM_IS_NOT_NULL:
    case HR_FORM_RANGE:
    case HR_FORM_TEXT_ORDER:
    case HR_FORM_MEMBER:
        return judge_test(expr, form, expr->arguments[0], columns);
    default:
        return judge_test(expr, HR_FORM_OPAQUE, expr, columns);
    }
}

bool hr_bounds_may_match(const hr_expr *condition, const hr_bounds *columns) {
    return (judge(condition, columns) & MAY_BE_TRUE) != 0;
}

const hr_expr *hr_bounds_moot_comparison(const hr_expr *condition, const hr_bounds *columns) {
    const hr_form form =
        condition->kind == HR_EXPR_CALL ? condition->routine->form : HR_FORM_OPAQUE;
    const bool compares = form == HR_FORM_RANGE || form == HR_FORM_TEXT_ORDER;
    return compares && (judge(condition, columns) & MAY_BE_FALSE) == 0 ? condition->arguments[0]
                                                                       : NULL;
}
