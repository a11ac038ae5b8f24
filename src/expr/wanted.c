#include "expr/wanted.h"

#include "expr/functions/comparison.h"
#include "expr/node.h"

static hr_form form_of(const hr_expr *expr) {
    return expr->routine != NULL ? expr->routine->form : HR_FORM_OPAQUE;
}

static bool is_column(const hr_expr *expr, uint32_t column) {
    return form_of(expr) == HR_FORM_RELABEL
               ? is_column(expr->arguments[0], column)
               : expr->kind == HR_EXPR_COLUMN && expr->column == column;
}

static bool add_number(hr_wanted_values *out, hr_i128 number) {
    if (out->count == HR_WANTED_VALUES_MAX) {
        return false;
    }
    out->values[out->count++].number = number;
    return true;
}

static bool add_bytes(hr_wanted_values *out, hr_bytes bytes) {
    if (out->count == HR_WANTED_VALUES_MAX) {
        return false;
    }
    out->values[out->count++].bytes = bytes;
    return true;
}

static bool add_members(const hr_value_set *set, hr_wanted_values *out) {
    bool fits = true;
    for (uint32_t slot = 0; fits && slot < set->slot_count; slot++) {
        if (set->keys != NULL) {
            fits = set->keys[slot] == HR_I128_MAX || add_number(out, set->keys[slot]);
        } else {
            fits = set->texts[slot].data == NULL || add_bytes(out, set->texts[slot]);
        }
    }
    return fits;
}

static bool add_tested(const hr_expr *test, uint32_t column, hr_wanted_values *out) {
    const hr_form form = test->kind == HR_EXPR_CALL ? form_of(test) : HR_FORM_OPAQUE;
    if ((form != HR_FORM_RANGE && form != HR_FORM_TEXT_ORDER && form != HR_FORM_MEMBER) ||
        !is_column(test->arguments[0], column) ||
        !hr_storage_in(hr_type_storage(test->arguments[0]->type),
                       HR_STORAGES_SIGNED | HR_STORAGES_UNSIGNED | HR_STORAGE_BIT(BYTES))) {
        return false;
    }
    if (form == HR_FORM_RANGE) {
        const hr_key_range *range = test->routine->state;
        return !range->negated && range->low == range->high && add_number(out, range->low);
    }
    if (form == HR_FORM_TEXT_ORDER) {
        const hr_text_order *order = test->routine->state;
        return order->outcomes == HR_EQUAL && add_bytes(out, order->constant);
    }
    return add_members(test->routine->state, out);
}

// Any one step of an AND settles it, but an OR needs the values of them all.
static bool add_values(const hr_expr *condition, uint32_t column, hr_wanted_values *out) {
    if (condition->kind != HR_EXPR_AND && condition->kind != HR_EXPR_OR) {
        return add_tested(condition, column, out);
    }
    const bool is_and = condition->kind == HR_EXPR_AND;
    const uint32_t count_before = out->count;
    for (uint32_t i = 0; i < condition->step_count; i++) {
        if (add_values(condition->steps[i], column, out) == is_and) {
            return is_and;
        }
        out->count = is_and ? count_before : out->count;
    }
    return !is_and;
}

bool hr_find_wanted_values(const hr_expr *condition, uint32_t column, hr_wanted_values *out) {
    out->count = 0;
    return add_values(condition, column, out);
}
