#include "sql/optimize/aggregates.h"

#include <string.h>

#include "aggregate/function.h"
#include "aggregate/sum_integer.h"
#include "expr/node.h"
#include "sql/condition.h"

// Keys and calls are compared in pairs, so an aggregate with more than this is left as it is.
#define COLUMNS_MAX 1024
// Fewer sums of one value are no slower than the calls that would replace them.
#define LINEAR_SUMS_MIN 3

typedef struct {
    hr_logical *logical;
    hr_node *node;
    hr_node *above; // The projection.
} simplifier;

static const hr_expr *key_at(const simplifier *s, uint32_t index) {
    return s->logical->columns.items[s->node->columns.items[index]].definition;
}

// Hands the aggregate's column at `index` to the projection, which computes it as `definition`.
static hr_status move_up(const simplifier *s, uint32_t index, const hr_expr *definition) {
    hr_node *node = s->node;
    if (definition == NULL) {
        return hr_logical_failure(s->logical);
    }
    uint32_t *place = &node->columns.items[index];
    const uint32_t column = *place;
    memmove(place, place + 1, (--node->columns.count - index) * sizeof *place);
    if (index < node->aggregate.key_count) {
        node->aggregate.key_count--;
    } else {
        index -= node->aggregate.key_count;
        hr_aggregate *call = &node->aggregate.calls.items[index];
        memmove(call, call + 1, (--node->aggregate.calls.count - index) * sizeof *call);
    }
    s->logical->columns.items[column].source = s->above;
    s->logical->columns.items[column].definition = definition;
    return HR_APPEND(s->logical->scratch, &s->above->columns, s->logical->err, column);
}

// ---- Keys that other keys determine ----

typedef struct {
    const simplifier *simplifier;
    const bool *is_dropped; // By key.
} key_choice;

// The column of a remaining key that is `expr`, and has one value in a group; or HR_NO_COLUMN.
static uint32_t find_key(const key_choice *choice, const hr_expr *expr) {
    const hr_node *node = choice->simplifier->node;
    for (uint32_t i = 0; i < node->aggregate.key_count; i++) {
        if (!choice->is_dropped[i] && hr_expr_equal(key_at(choice->simplifier, i), expr) &&
            hr_equal_means_identical(expr->type)) {
            return node->columns.items[i];
        }
    }
    return HR_NO_COLUMN;
}

static bool is_determined(const key_choice *choice, const hr_expr *expr) {
    if (find_key(choice, expr) != HR_NO_COLUMN) {
        return true;
    }
    bool holds = expr->kind != HR_EXPR_COLUMN;
    for (uint32_t i = 0; holds && i < expr->argument_count; i++) {
        holds = is_determined(choice, expr->arguments[i]);
    }
    return holds;
}

static hr_status read_key(void *context, const hr_expr *expr, const hr_expr **out) {
    const key_choice *choice = context;
    hr_logical *logical = choice->simplifier->logical;
    const uint32_t column = expr->kind != HR_EXPR_CONSTANT ? find_key(choice, expr) : HR_NO_COLUMN;
    if (column == HR_NO_COLUMN) {
        return HR_OK;
    }
    *out = hr_logical_read(logical, column, expr->position);
    return *out != NULL ? HR_OK : hr_logical_failure(logical);
}

// One key always stays, since an aggregate without keys gives a row even for no input.
static hr_status drop_determined_keys(const simplifier *s) {
    const uint32_t key_count = s->node->aggregate.key_count;
    bool is_dropped[COLUMNS_MAX] = {0};
    key_choice choice = {s, is_dropped};
    for (uint32_t i = key_count, left = key_count; i-- > 0 && left > 1;) {
        is_dropped[i] = true;
        is_dropped[i] = !key_at(s, i)->is_volatile && is_determined(&choice, key_at(s, i));
        left -= is_dropped[i];
    }
    for (uint32_t i = key_count; i-- > 0;) {
        if (is_dropped[i]) {
            HR_TRY(move_up(s, i,
                           hr_expr_rewrite(&s->logical->builder, key_at(s, i), read_key, &choice)));
            memmove(&is_dropped[i], &is_dropped[i + 1], key_count - i - 1);
        }
    }
    return HR_OK;
}

// ---- Sums of one integer plus, minus or times constants ----

typedef struct {
    const hr_expr *term;  // What is summed: an operator over a value and a constant.
    uint32_t value_place; // Among the arguments of `term`.
    const hr_expr *value; // Without a cast that only widens it. NULL if the sum has no such form.
    bool may_overflow;    // Whether `term` can, for some value.
} linear_sum;

static bool is_narrow_integer(const hr_type *type) {
    type = hr_type_value(type);
    return hr_type_is_integer(type) && hr_storage_bytes(hr_type_storage(type)) <= sizeof(int32_t);
}

static bool is_int64(const hr_expr *expr) {
    return hr_type_value(expr->type)->kind == HR_TYPE_INT64;
}

static linear_sum as_linear_sum(const hr_aggregate *call) {
    if (!hr_sum_is_of_integers(call) || call->distinct || call->filter != NULL) {
        return (linear_sum){0};
    }
    const hr_expr *term = call->arguments[0];
    const bool is_linear = hr_condition_calls(term, "+") || hr_condition_calls(term, "-") ||
                           hr_condition_calls(term, "*");
    if (!is_linear || term->argument_count != 2 || term->is_volatile || !is_int64(term)) {
        return (linear_sum){0};
    }
    const uint32_t place = hr_node_is_value(term->arguments[0]);
    const hr_expr *value = term->arguments[place];
    const hr_expr *constant = term->arguments[1 - place];
    if (!hr_node_is_value(constant) || !is_int64(constant) || !is_int64(value)) {
        return (linear_sum){0};
    }
    const bool is_widened =
        value->kind == HR_EXPR_CAST && is_narrow_integer(value->arguments[0]->type);
    const int64_t number = *(const int64_t *)constant->value.data;
    return (linear_sum){term, place, is_widened ? value->arguments[0] : value,
                        .may_overflow = !is_widened || number < -INT32_MAX || number > INT32_MAX};
}

// Reads the result of name(value), which is added unless it is there. A sum is given in full, as a
// decimal. NULL on failure.
static const hr_expr *read_call(const simplifier *s, const char *name, const hr_expr *value) {
    hr_logical *logical = s->logical;
    hr_node *node = s->node;
    hr_aggregate call = {
        .name = name, .arguments = &value, .argument_count = 1, .position = value->position};
    if (hr_aggregate_bind(&logical->builder, &call) != HR_OK ||
        (strcmp(name, "sum") == 0 && hr_sum_widen(&logical->builder, &call) != HR_OK)) {
        return NULL;
    }
    for (uint32_t i = 0; i < node->aggregate.calls.count; i++) {
        const hr_aggregate *known = &node->aggregate.calls.items[i];
        if (hr_aggregate_equal(known, &call) && hr_type_equal(known->type, call.type)) {
            return hr_logical_read(logical, node->columns.items[node->aggregate.key_count + i],
                                   value->position);
        }
    }
    uint32_t column = 0;
    if (HR_APPEND(logical->scratch, &node->aggregate.calls, logical->err, call) != HR_OK ||
        hr_logical_define(logical, node, name, call.type, NULL, &column) != HR_OK) {
        return NULL;
    }
    return hr_logical_read(logical, column, value->position);
}

// The sum's operator, with these in place of its value and its constant.
static const hr_expr *apply(const simplifier *s, linear_sum sum, const hr_expr *value,
                            const hr_expr *constant) {
    const hr_expr *arguments[2];
    arguments[sum.value_place] = value;
    arguments[1 - sum.value_place] = constant;
    const char *name = hr_condition_calls(sum.term, "+")   ? "+"
                       : hr_condition_calls(sum.term, "-") ? "-"
                                                           : "*";
    return hr_expr_call(&s->logical->builder, name, arguments, 2, sum.term->position);
}

// The term overflows for some row just if it does for the least value or the greatest. So `result`
// is made to compute those two first.
static const hr_expr *check_extremes(const simplifier *s, linear_sum sum, const hr_expr *result) {
    hr_expr_builder *builder = &s->logical->builder;
    const int32_t position = sum.term->position;
    const hr_expr *constant = sum.term->arguments[1 - sum.value_place];
    const hr_expr *const ends[] = {apply(s, sum, read_call(s, "min", sum.value), constant),
                                   apply(s, sum, read_call(s, "max", sum.value), constant)};
    const hr_expr *greater = hr_expr_call(builder, "greatest", ends, 2, position);
    const hr_expr *const branches[] = {hr_expr_call(builder, "is_not_null", &greater, 1, position),
                                       result, hr_expr_null(builder, position)};
    return hr_expr_case(builder, branches, HR_COUNT_OF(branches), position);
}

// sum(x + k) is sum(x) + k * count(x), and sum(x * k) is sum(x) * k. The steps are in decimals, so
// that they overflow only if the result does.
static const hr_expr *from_plain_sum(const simplifier *s, linear_sum sum) {
    hr_expr_builder *builder = &s->logical->builder;
    const int32_t position = sum.term->position;
    const hr_expr *total = read_call(s, "sum", sum.value);
    if (total == NULL) {
        return NULL;
    }
    const hr_expr *constant = hr_expr_cast(builder, sum.term->arguments[1 - sum.value_place],
                                           total->type, false, position);
    if (!hr_condition_calls(sum.term, "*")) {
        const hr_expr *const factors[] = {constant, read_call(s, "count", sum.value)};
        constant = hr_expr_call(builder, "*", factors, 2, position);
    }
    const hr_expr *result = hr_expr_cast(builder, apply(s, sum, total, constant),
                                         hr_type_of(HR_TYPE_INT64), false, position);
    return sum.may_overflow ? check_extremes(s, sum, result) : result;
}

static hr_status share_linear_sums(const simplifier *s) {
    const uint32_t count = s->node->aggregate.calls.count;
    linear_sum *sums = HR_NEW(s->logical->scratch, linear_sum, count, s->logical->err);
    if (sums == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        sums[i] = as_linear_sum(&s->node->aggregate.calls.items[i]);
    }
    for (uint32_t i = count; i-- > 0;) {
        uint32_t alike = 0;
        for (uint32_t j = 0; sums[i].value != NULL && j < count && alike < LINEAR_SUMS_MIN; j++) {
            alike += sums[j].value != NULL && hr_expr_equal(sums[i].value, sums[j].value);
        }
        if (alike == LINEAR_SUMS_MIN) {
            HR_TRY(move_up(s, s->node->aggregate.key_count + i, from_plain_sum(s, sums[i])));
        }
    }
    return HR_OK;
}

// Kept out of line, so that its locals are not part of the recursion.
__attribute__((noinline)) static hr_status simplify(hr_logical *logical, hr_node **link) {
    const simplifier s = {logical, *link, hr_logical_node(logical, HR_PLAN_PROJECT, *link)};
    if (s.above == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(drop_determined_keys(&s));
    HR_TRY(share_linear_sums(&s));
    *link = s.above->columns.count > 0 ? s.above : s.node;
    return HR_OK;
}

static void limit_groups(const hr_node *limit) {
    hr_node *node = limit->input;
    while (node->kind == HR_PLAN_PROJECT) {
        node = node->input;
    }
    if (node->kind == HR_PLAN_AGGREGATE && node->aggregate.key_count > 0 &&
        limit->limit.count < HR_NO_LIMIT - limit->limit.offset) {
        node->aggregate.wanted_groups = limit->limit.offset + limit->limit.count;
    }
}

static hr_status simplify_tree(hr_logical *logical, hr_node **link) {
    hr_node **input;
    for (uint32_t i = 0; (input = hr_node_link(*link, i)) != NULL; i++) {
        HR_TRY(simplify_tree(logical, input));
    }
    if ((*link)->kind == HR_PLAN_LIMIT) {
        limit_groups(*link);
    }
    return (*link)->kind == HR_PLAN_AGGREGATE && (*link)->columns.count <= COLUMNS_MAX
               ? simplify(logical, link)
               : HR_OK;
}

hr_status hr_logical_simplify_aggregates(hr_logical *logical, hr_query_tree *query) {
    for (uint32_t i = 0; i < logical->ctes.count; i++) {
        HR_TRY(simplify_tree(logical, &logical->ctes.items[i]->query.node));
    }
    return simplify_tree(logical, &query->node);
}

static bool is_integer_extreme(const hr_aggregate *call) {
    return (strcmp(call->name, "min") == 0 || strcmp(call->name, "max") == 0) &&
           call->argument_count == 1 && call->setting_count == 0 &&
           call->arguments[0]->kind == HR_EXPR_COLUMN &&
           hr_storage_in(hr_type_storage(call->arguments[0]->type), HR_STORAGES_INTEGER);
}

bool hr_calls_are_extremes(const hr_aggregate *calls, uint32_t count, bool *has_count) {
    bool has_extreme = false;
    *has_count = false;
    for (const hr_aggregate *call = calls; call < calls + count; call++) {
        const bool counts_rows = call->argument_count == 0 && call->function->ignores_values;
        if (call->filter != NULL || (!counts_rows && !is_integer_extreme(call))) {
            return false;
        }
        has_extreme |= !counts_rows;
        *has_count |= counts_rows;
    }
    return has_extreme;
}
