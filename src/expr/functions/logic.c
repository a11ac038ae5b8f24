// AND, OR, NOT, tests for null, and the ways of choosing among values.
#include "expr/function.h"
#include "expr/functions/characters.h"
#include "expr/node.h"
#include "expr/typing.h"

#define ERROR_CHARACTERS_MAX 200

static bool is_constant_truth(const hr_expr *expr, bool truth) {
    return hr_node_is_value(expr) && *(const uint8_t *)expr->value.data == truth;
}

static const hr_expr *bind_junction(hr_site *site) {
    const hr_expr_kind kind = (hr_expr_kind)site->function->variant;
    const bool decisive = kind == HR_EXPR_OR;
    size_t capacity = 0;
    for (uint32_t i = 0; i < site->count; i++) {
        const hr_expr *argument =
            hr_expr_condition(site->builder, site->arguments[i], decisive ? "OR" : "AND");
        if (argument == NULL) {
            return NULL;
        }
        site->arguments[i] = argument;
        capacity += argument->kind == kind ? argument->argument_count : 1;
    }
    const hr_expr **kept =
        HR_NEW(site->builder->arena, const hr_expr *, capacity, site->builder->err);
    if (kept == NULL) {
        return NULL;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < site->count; i++) {
        const hr_expr *argument = site->arguments[i];
        if (is_constant_truth(argument, decisive)) {
            return argument;
        }
        for (uint32_t j = 0; argument->kind == kind && j < argument->argument_count; j++) {
            kept[count++] = argument->arguments[j];
        }
        if (argument->kind != kind && !is_constant_truth(argument, !decisive)) {
            kept[count++] = argument;
        }
    }
    if (count <= 1) {
        return count == 1 ? kept[0] : hr_expr_bool(site->builder, !decisive, site->position);
    }
    return hr_node_finish(site->builder, (hr_expr){.kind = kind,
                                                   .type = hr_type_of(HR_TYPE_BOOL),
                                                   .position = site->position,
                                                   .arguments = kept,
                                                   .argument_count = count});
}

static const hr_expr *bind_form(hr_site *site) {
    const hr_form form = (hr_form)site->function->variant;
    if (form == HR_FORM_NOT) {
        site->arguments[0] = hr_expr_condition(site->builder, site->arguments[0], "NOT");
        if (site->arguments[0] == NULL) {
            return NULL;
        }
    }
    return hr_site_finish(site, hr_type_of(HR_TYPE_BOOL), (hr_routine){.form = form});
}

// IS TRUE and IS FALSE.
static const hr_expr *bind_is(hr_site *site) {
    const hr_expr *value = hr_expr_condition(site->builder, site->arguments[0], "IS");
    return hr_site_call2(site, "coalesce",
                         site->function->variant ? value : hr_site_call1(site, "not", value),
                         hr_expr_bool(site->builder, false, site->position));
}

static const hr_expr *bind_coalesce(hr_site *site) {
    const hr_type *type =
        hr_expr_common_type(site->builder, site->arguments, site->count, "coalesce");
    if (!hr_site_cast_all(site, type)) {
        return NULL;
    }
    return hr_node_finish(site->builder, (hr_expr){.kind = HR_EXPR_COALESCE,
                                                   .type = type,
                                                   .position = site->position,
                                                   .arguments = site->arguments,
                                                   .argument_count = site->count});
}

static bool is_case_result(uint32_t index, uint32_t count) {
    return index % 2 == 1 || index == count - 1;
}

const hr_expr *hr_expr_case(hr_expr_builder *builder, const hr_expr *const *arguments,
                            uint32_t argument_count, int32_t position) {
    HR_ASSERT(argument_count % 2 == 1);
    const hr_expr **converted = hr_node_arguments(builder, arguments, argument_count);
    if (converted == NULL) {
        return NULL;
    }
    uint32_t result_count = 0;
    for (uint32_t i = 0; i < argument_count; i++) {
        if (is_case_result(i, argument_count)) {
            converted[result_count++] = arguments[i];
        }
    }
    const hr_type *type = hr_expr_common_type(builder, converted, result_count, "CASE");
    for (uint32_t i = 0; type != NULL && i < argument_count; i++) {
        converted[i] = is_case_result(i, argument_count)
                           ? hr_expr_convert(builder, arguments[i], type)
                           : hr_expr_condition(builder, arguments[i], "WHEN");
        if (converted[i] == NULL) {
            return NULL;
        }
    }
    return hr_node_finish(builder, (hr_expr){.kind = HR_EXPR_CASE,
                                             .type = type,
                                             .position = position,
                                             .arguments = converted,
                                             .argument_count = argument_count});
}

static const hr_expr *bind_if(hr_site *site) {
    return hr_expr_case(site->builder, site->arguments, site->count, site->position);
}

static const hr_expr *bind_nullif(hr_site *site) {
    const hr_expr *value = site->arguments[0];
    const hr_expr *arguments[] = {hr_site_call2(site, "=", value, site->arguments[1]),
                                  hr_expr_null(site->builder, site->position), value};
    return hr_expr_case(site->builder, arguments, HR_COUNT_OF(arguments), site->position);
}

static hr_status raise_error(hr_call *call, uint32_t row) {
    const hr_bytes message = HR_ARGUMENT(call, hr_bytes, 0, row);
    const hr_bytes start = {message.data, hr_characters_size(message, ERROR_CHARACTERS_MAX)};
    return hr_fail_at(call->err, HR_INVALID_VALUE, call->expr->position, "%.*s", (int)start.size,
                      start.data);
}

// Its type is that of NULL, which goes with any other.
static const hr_expr *bind_error(hr_site *site) {
    return hr_site_finish(site, hr_type_of(HR_TYPE_NULL), (hr_routine){.row = raise_error});
}

static const hr_expr *bind_try(hr_site *site) {
    return hr_site_finish(site, hr_site_type(site, 0), (hr_routine){.form = HR_FORM_TRY});
}

const hr_function hr_logic_functions[] = {
    /// # logic
    /// `a AND b`, `a OR b`, `NOT a`: Three-valued logic. Comparisons of a column with a constant
    ///   run first. The other terms run in written order, each on the rows that are still
    ///   undecided.
    {"and", "?.*", .bind = bind_junction, .variant = HR_EXPR_AND, .spelling = "$ AND $"},
    {"or", "?.*", .bind = bind_junction, .variant = HR_EXPR_OR, .spelling = "$ OR $"},
    {"not", ".", .bind = bind_form, .variant = HR_FORM_NOT, .spelling = "NOT $", .is_strict = true},
    /// `x IS [NOT] NULL`, `x IS [NOT] TRUE`, `x IS [NOT] FALSE`: Tests that are never null.
    {"is_null", ".", .bind = bind_form, .variant = HR_FORM_IS_NULL, .spelling = "$ IS NULL"},
    {"is_not_null", ".", .bind = bind_form, .variant = HR_FORM_IS_NOT_NULL,
     .spelling = "$ IS NOT NULL"},
    {"is_true", ".", .bind = bind_is, .variant = true, .spelling = "$ IS TRUE"},
    {"is_false", ".", .bind = bind_is, .variant = false, .spelling = "$ IS FALSE"},
    /// `coalesce(a, ...)`: The first argument that is not null.
    {"coalesce", ".*", .bind = bind_coalesce},
    /// `if(condition, a, b)`: Short for `CASE WHEN condition THEN a ELSE b END`.
    {"if", "...", .bind = bind_if},
    /// `error(message)`: Fails the query. It can stand beside any type in a `CASE`.
    {"error", "s", .bind = bind_error, .never_returns = true},
    /// `try(x)`: The value, or null in a row where computing it fails, as a cast or an overflow
    ///   can. It does not guard an aggregate, window function or subquery inside it.
    {"try", ".", .bind = bind_try},
    /// `nullif(a, b)`: Null if `a = b`, and otherwise `a`.
    {"nullif", "..", .bind = bind_nullif},
    {0},
};
