#include "expr/functions/comparison.h"

#include "expr/functions/list.h"
#include "expr/json.h"
#include "expr/node.h"
#include "expr/typing.h"
#include "text/parse.h"

#define PREFETCH_BYTES 4096

// The type in which a string is read to be compared with `other`: never one that would round it.
static const hr_type *reading_type(hr_expr_builder *builder, const hr_type *other) {
    switch (other->kind) {
    case HR_TYPE_TIMESTAMP:
        return hr_type_timestamp_for(builder, other, HR_UNIT_MICRO);
    case HR_TYPE_TIME:
        return hr_type_temporal(builder->arena, HR_TYPE_TIME, HR_UNIT_NANO, NULL, builder->err);
    default:
        return hr_type_nearest_in_sql(other);
    }
}

static const hr_expr *read_as(hr_expr_builder *builder, const hr_expr *text, const hr_type *other) {
    hr_numeral numeral;
    if (text->literal && hr_type_is_exact(other) &&
        hr_numeral_scan(hr_node_bytes(text), &numeral)) {
        return hr_expr_number(builder, hr_node_bytes(text).data, text->position);
    }
    return hr_expr_convert(builder, text, reading_type(builder, other));
}

static bool is_number(const hr_type *type) {
    return type->kind == HR_TYPE_BOOL || hr_type_is_numeric(type);
}

static bool convert_both(hr_site *site, const hr_expr **a, const hr_expr **b, const hr_type *type) {
    *a = hr_expr_convert(site->builder, *a, type);
    *b = *a == NULL ? NULL : hr_expr_convert(site->builder, *b, type);
    return *b != NULL;
}

static bool make_floats_comparable(hr_site *site, const hr_expr **a, const hr_expr **b) {
    const hr_type *left = hr_type_value((*a)->type);
    const bool wide =
        left->kind == HR_TYPE_FLOAT64 || hr_type_value((*b)->type)->kind == HR_TYPE_FLOAT64;
    const hr_type *type = hr_type_of(wide ? HR_TYPE_FLOAT64 : HR_TYPE_FLOAT32);
    if ((*b)->kind != HR_EXPR_CONSTANT || left->kind == HR_TYPE_DECIMAL) {
        return convert_both(site, a, b, type);
    }
    *b = hr_expr_convert(site->builder, *b, type);
    return *b != NULL && ((*b)->kind == HR_EXPR_CONSTANT || convert_both(site, a, b, type));
}

bool hr_make_comparable(hr_site *site, const hr_expr **a, const hr_expr **b, bool ordered) {
    const hr_type *left = hr_type_value((*a)->type);
    const hr_type *right = hr_type_value((*b)->type);
    if ((left->kind == HR_TYPE_STRING) != (right->kind == HR_TYPE_STRING)) {
        const hr_expr **text = left->kind == HR_TYPE_STRING ? a : b;
        const hr_type *other = text == a ? right : left;
        if (hr_type_value((*text)->type)->is_json) {
            *text =
                hr_expr_convert(site->builder, *text, hr_json_compared_as(site->builder, other));
            return *text != NULL && hr_make_comparable(site, a, b, ordered);
        }
        if ((*text)->literal || (!ordered && !hr_type_is_nested(other))) {
            *text = read_as(site->builder, *text, other);
            return *text != NULL && hr_make_comparable(site, a, b, ordered);
        }
    }
    if (is_number(left) && is_number(right)) {
        if (hr_type_is_float(left) || hr_type_is_float(right)) {
            return make_floats_comparable(site, a, b);
        }
        if (left->bit_width != 256 && right->bit_width != 256) {
            return true;
        }
    }
    if ((hr_type_is_moment(left) && hr_type_is_moment(right)) ||
        (hr_type_is_span(left) && hr_type_is_span(right)) ||
        (left->kind == HR_TYPE_TIME && right->kind == HR_TYPE_TIME)) {
        return true;
    }
    const hr_type *common;
    if (hr_type_unify_compared(site->builder, left, right, &common) != HR_OK) {
        return false;
    }
    if (common == NULL) {
        hr_error_set(site->builder->err, HR_INVALID_SQL, site->position,
                     "cannot compare %s with %s; cast one of them", hr_type_name(left).text,
                     hr_type_name(right).text);
        return false;
    }
    return convert_both(site, a, b, common);
}

typedef struct {
    hr_i128 factors[2];
    int outcomes;
} key_order;

static hr_status compare_keys(hr_call *call, uint32_t row) {
    const key_order *order = call->state;
    HR_RESULT(call, uint8_t, row) =
        hr_outcome_in(order->outcomes, hr_keys_compare(hr_call_key(call, 0, row),
                                                       hr_call_key(call, 1, row), order->factors));
    return HR_OK;
}

#define HR_T int32_t
#define HR_NAME compare_i32
#include "expr/functions/comparison.inc"
#define HR_T int64_t
#define HR_NAME compare_i64
#include "expr/functions/comparison.inc"
#define HR_T double
#define HR_NAME compare_f64
#include "expr/functions/comparison.inc"
#include "expr/local_time.h"

static hr_status compare_values(hr_call *call, uint32_t row) {
    const int order = hr_vector_compare(&call->arguments[0], row, &call->arguments[1], row);
    HR_RESULT(call, uint8_t, row) = hr_outcome_in(call->expr->function->variant, order);
    return HR_OK;
}

static bool order_text(const hr_call *call) {
    const hr_text_order *order = call->state;
    const hr_bytes *texts = call->arguments[0].data;
    uint8_t *out = call->out;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        out[row] = hr_outcome_in(order->outcomes, hr_bytes_compare(texts[row], order->constant));
    }
    return true;
}

// Empty texts are common, so a branch on the size would mispredict.
static bool equate_empty_text(const hr_call *call) {
    const hr_text_order *order = call->state;
    const hr_bytes *texts = call->arguments[0].data;
    const bool negated = order->outcomes != HR_EQUAL;
    uint8_t *restrict out = call->out;
#pragma GCC unroll 4
    for (size_t row = 0, count = call->count; row < count; row++) {
        __builtin_prefetch((const char *)&texts[row] + PREFETCH_BYTES);
        out[row] = (texts[row].size == 0) != negated;
    }
    return true;
}

// The constant is not empty. Values that differ tend to differ in their length or their last byte,
// as ids and URLs do.
static bool equate_text(const hr_call *call) {
    const hr_text_order *order = call->state;
    const hr_bytes wanted = order->constant;
    const hr_bytes *texts = call->arguments[0].data;
    const bool negated = order->outcomes != HR_EQUAL;
    uint8_t *restrict out = call->out;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const hr_bytes text = texts[row];
        const bool equal = text.size == wanted.size &&
                           text.data[text.size - 1] == wanted.data[text.size - 1] &&
                           memcmp(text.data, wanted.data, text.size) == 0;
        out[row] = equal != negated;
    }
    return true;
}

static bool is_ordered(int outcomes) {
    return outcomes != HR_EQUAL && outcomes != (HR_LESS | HR_GREATER);
}

static const hr_expr *finish_range(hr_site *site) {
    const int outcomes = site->function->variant;
    const hr_type *type = hr_site_type(site, 0);
    const hr_key_range domain = hr_key_domain(hr_type_storage(type));
    const hr_key_range equal =
        hr_keys_equal_to(type, hr_site_type(site, 1), &site->arguments[1]->value);
    hr_key_range range = equal;
    if (!is_ordered(outcomes)) {
        range.negated = outcomes != HR_EQUAL;
    } else if (outcomes & HR_LESS) {
        range.low = domain.low;
        range.high = outcomes & HR_EQUAL ? equal.high : equal.low - 1;
    } else {
        range.low = outcomes & HR_EQUAL ? equal.low : equal.high + 1;
        range.high = domain.high;
    }
    return hr_site_finish_with(site, hr_type_of(HR_TYPE_BOOL),
                               (hr_routine){.form = HR_FORM_RANGE, .operand_count = 1}, &range,
                               sizeof range);
}

static const hr_expr *finish_keys(hr_site *site) {
    const hr_type *left = hr_site_type(site, 0);
    const hr_type *right = hr_site_type(site, 1);
    if (hr_type_is_integer(left) && hr_type_is_integer(right) && left->kind != HR_TYPE_UINT64 &&
        right->kind != HR_TYPE_UINT64) {
        const bool narrow = HR_MAX(hr_type_whole_digits(left), hr_type_whole_digits(right)) <= 10 &&
                            left->kind != HR_TYPE_UINT32 && right->kind != HR_TYPE_UINT32;
        left = right = hr_type_of(narrow ? HR_TYPE_INT32 : HR_TYPE_INT64);
        if (!hr_site_cast_all(site, left)) {
            return NULL;
        }
    }
    key_order order = {.outcomes = site->function->variant};
    hr_key_factors(left, right, order.factors);
    hr_routine routine = {.row = compare_keys};
    const hr_storage storage = hr_type_storage(left);
    if (storage == hr_type_storage(right) && order.factors[0] == order.factors[1]) {
        routine.loop = storage == HR_STORAGE_I32   ? compare_i32
                       : storage == HR_STORAGE_I64 ? compare_i64
                       : storage == HR_STORAGE_F64 ? compare_f64
                                                   : NULL;
    }
    return hr_site_finish_with(site, hr_type_of(HR_TYPE_BOOL), routine, &order, sizeof order);
}

static const hr_expr *bind_comparison(hr_site *site) {
    const hr_type *boolean = hr_type_of(HR_TYPE_BOOL);
    const hr_expr **arguments = site->arguments;
    const int outcomes = site->function->variant;
    if (arguments[0]->kind == HR_EXPR_CONSTANT && arguments[1]->kind != HR_EXPR_CONSTANT) {
        return hr_site_call2(site, site->function->commutator, arguments[1], arguments[0]);
    }
    if (hr_node_is_null(arguments[0]) || hr_node_is_null(arguments[1])) {
        for (uint32_t i = 0; i < 2; i++) { // The cast tells a placeholder its type.
            if (arguments[i]->wanted_type != NULL &&
                hr_expr_convert(site->builder, arguments[i], hr_site_type(site, 1 - i)) == NULL) {
                return NULL;
            }
        }
        return hr_site_null(site, boolean);
    }
    if (!hr_site_align_zones(site) ||
        !hr_make_comparable(site, &arguments[0], &arguments[1], is_ordered(outcomes))) {
        return NULL;
    }
    const hr_storage storage = hr_type_storage(arguments[0]->type);
    const bool constant = hr_node_is_value(arguments[1]);
    if (hr_storage_has_key(storage)) {
        return constant ? finish_range(site) : finish_keys(site);
    }
    if (storage == HR_STORAGE_BYTES && constant) {
        const hr_text_order order = {hr_node_bytes(arguments[1]), outcomes};
        // Work that does not grow with the strings needs no checkpoint but the call's own.
        const bool reads_sizes_only = !is_ordered(outcomes) && order.constant.size == 0;
        const hr_routine routine = {.loop = is_ordered(outcomes) ? order_text
                                            : reads_sizes_only   ? equate_empty_text
                                                                 : equate_text,
                                    .loop_has_checkpoints = reads_sizes_only,
                                    .form = HR_FORM_TEXT_ORDER,
                                    .operand_count = 1};
        return hr_site_finish_with(site, boolean, routine, &order, sizeof order);
    }
    return hr_site_finish(site, boolean, (hr_routine){.row = compare_values});
}

static const hr_expr *bind_is_distinct_from(hr_site *site) {
    const hr_expr *a = site->arguments[0];
    const hr_expr *b = site->arguments[1];
    const hr_expr *differ = hr_site_call2(site, "<>", a, b);
    if (differ == NULL) {
        return NULL;
    }
    const hr_expr *one_is_null = hr_site_call2(site, "<>", hr_site_call1(site, "is_null", a),
                                               hr_site_call1(site, "is_null", b));
    return hr_site_call2(site, "coalesce", differ, one_is_null);
}

// The argument that wins in a row, or NULL if all are null.
static const hr_vector *find_extreme(const hr_call *call, uint32_t row) {
    const hr_vector *best = NULL;
    for (uint32_t i = 0; i < call->argument_count; i++) {
        const hr_vector *next = &call->arguments[i];
        if (hr_vector_is_valid(next, row) &&
            (best == NULL || hr_outcome_in(call->expr->function->variant,
                                           hr_vector_compare(next, row, best, row)))) {
            best = next;
        }
    }
    return best;
}

static hr_status pick_extreme(hr_call *call, uint32_t row) {
    const hr_vector *best = find_extreme(call, row);
    if (best == NULL) {
        return hr_call_return_null(call, row);
    }
    const size_t size = hr_storage_bytes(best->storage);
    memcpy((char *)call->out + row * size,
           (const char *)best->data + (best->encoding == HR_CONSTANT ? 0 : row * size), size);
    return HR_OK;
}

static hr_status pick_nested_extremes(hr_call *call, hr_vector *out) {
    hr_pick *picks = HR_NEW(call->arena, hr_pick, call->count, call->err);
    if (picks == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        const hr_vector *best = find_extreme(call, row);
        picks[row] = (hr_pick){best != NULL ? (uint32_t)(best - call->arguments) : 0, row};
        HR_TRY(hr_checkpoint(hr_list_work(call, row), call->err));
    }
    return hr_list_interleave(call, call->expr->type, call->arguments, call->argument_count, picks,
                              call->count, out);
}

static const hr_expr *bind_extreme(hr_site *site) {
    const hr_type *type =
        hr_expr_common_type(site->builder, site->arguments, site->count, site->function->name);
    if (!hr_site_cast_all(site, type)) {
        return NULL;
    }
    hr_routine routine = {.row = pick_extreme, .sees_nulls = true};
    if (hr_type_is_nested(type)) {
        routine = (hr_routine){.vector = pick_nested_extremes, .sees_nulls = true};
    }
    return hr_site_finish(site, type, routine);
}

#define COMPARISON(name, outcomes, mirror)                                                         \
    {                                                                                              \
        name, "..", .bind = bind_comparison, .variant = (outcomes), .commutator = (mirror),        \
                    .is_strict = true, .spelling = "$ " name " $"                                  \
    }

const hr_function hr_comparison_functions[] = {
    /// # logic
    /// `a = b`, `a <> b`, `a < b`, `a <= b`, `a > b`, `a >= b`, `x BETWEEN a AND b`: Integers,
    ///   decimals and times compare exactly, whatever their sign, scale or unit. Beside a float, a
    ///   number is first rounded to that float's type. Strings compare by their bytes. In an
    ///   interval, a month counts as 30 days.
    COMPARISON("=", HR_EQUAL, "="),
    COMPARISON("<>", HR_LESS | HR_GREATER, "<>"),
    COMPARISON("<", HR_LESS, ">"),
    COMPARISON("<=", HR_LESS | HR_EQUAL, ">="),
    COMPARISON(">", HR_GREATER, "<"),
    COMPARISON(">=", HR_GREATER | HR_EQUAL, "<="),
    /// `x IN (a, b, ...)`: Whether `x` equals one of the values. A long list of constants costs no
    ///   more for each row than a short one.
    {"in", "..*", .bind = hr_bind_in, .spelling = "$ IN (@)"},
    /// `a IS [NOT] DISTINCT FROM b`: A comparison in which null equals null. It is never null.
    {"is_distinct_from", "..", .bind = bind_is_distinct_from, .spelling = "$ IS DISTINCT FROM $"},
    /// `greatest(a, ...)`, `least(a, ...)`: The greatest or least argument that is not null.
    {"greatest", ".*", .bind = bind_extreme, .variant = HR_GREATER},
    {"least", ".*", .bind = bind_extreme, .variant = HR_LESS},
    {0},
};
