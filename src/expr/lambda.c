#include "expr/lambda.h"

#include "expr/node.h"

// Until a body is closed, its parameters are columns with numbers that no real column has. There is
// one set of them for each depth, and one more for the lambda that ANY and ALL make.
#define FIRST_PARAMETER (HR_MANY_COLUMNS - (HR_LAMBDA_DEPTH_MAX + 1) * HR_LAMBDA_PARAMETERS_MAX)
#define CAPTURES_MAX 4096

static uint32_t parameter_column(const hr_lambda *lambda, uint32_t index) {
    return FIRST_PARAMETER + lambda->depth * HR_LAMBDA_PARAMETERS_MAX + index;
}

const hr_expr *hr_lambda_body(hr_site *site, const hr_lambda *lambda, const hr_type *const *types,
                              uint32_t type_count) {
    HR_ASSERT(lambda->depth <= HR_LAMBDA_DEPTH_MAX);
    if (lambda->parameter_count + 1 < type_count || lambda->parameter_count > type_count) {
        return hr_site_fail(site, HR_INVALID_SQL, "the lambda of %s takes %u or %u parameters",
                            site->function->name, type_count - 1, type_count);
    }
    const hr_expr *parameters[HR_LAMBDA_PARAMETERS_MAX];
    for (uint32_t i = 0; i < lambda->parameter_count; i++) {
        parameters[i] = hr_expr_column(site->builder, parameter_column(lambda, i), lambda->names[i],
                                       types[i], site->position);
        if (parameters[i] == NULL) {
            return NULL;
        }
    }
    return lambda->build_body(lambda->context, parameters);
}

typedef struct {
    hr_site *site;
    const hr_lambda *lambda;
    uint32_t first_capture;
    uint32_t capacity; // Of the site's arguments.
} closing;

static bool is_own_parameter(const closing *job, uint32_t column) {
    return column - parameter_column(job->lambda, 0) < HR_LAMBDA_PARAMETERS_MAX;
}

// Only what cannot fail is computed ahead, since no item may ever reach it: a column, or a field of
// one. Capturing the field lets a scan leave the rest of the struct unread.
static bool is_captured(const closing *job, const hr_expr *expr) {
    if (expr == job->lambda->invariant) {
        return expr->kind != HR_EXPR_CONSTANT;
    }
    while (expr->kind == HR_EXPR_CALL && expr->routine->form == HR_FORM_FIELD) {
        expr = expr->arguments[0];
    }
    return expr->kind == HR_EXPR_COLUMN && !is_own_parameter(job, expr->column);
}

static hr_status add_capture(closing *job, const hr_expr *expr) {
    hr_site *site = job->site;
    if (site->count - job->first_capture == CAPTURES_MAX) {
        return hr_fail_at(site->builder->err, HR_UNSUPPORTED, site->position,
                          "a lambda may read at most %d columns", CAPTURES_MAX);
    }
    if (site->count == job->capacity) {
        job->capacity *= 4;
        const hr_expr **grown =
            HR_NEW(site->builder->arena, const hr_expr *, job->capacity, site->builder->err);
        if (grown == NULL) {
            return HR_NO_MEMORY;
        }
        for (uint32_t i = 0; i < site->count; i++) {
            grown[i] = site->arguments[i];
        }
        site->arguments = grown;
    }
    site->arguments[site->count++] = expr;
    return HR_OK;
}

static hr_status close_part(void *context, const hr_expr *expr, const hr_expr **out) {
    closing *job = context;
    hr_site *site = job->site;
    uint32_t column;
    if (is_captured(job, expr)) {
        uint32_t place = job->first_capture;
        while (place < site->count && !hr_expr_equal(site->arguments[place], expr)) {
            place++;
        }
        HR_TRY(place == site->count ? add_capture(job, expr) : HR_OK);
        column = job->lambda->parameter_count + place - job->first_capture;
    } else if (expr->kind == HR_EXPR_COLUMN) {
        column = expr->column - parameter_column(job->lambda, 0);
    } else {
        return HR_OK;
    }
    const char *name = hr_expr_text(expr, site->builder->arena, site->builder->err);
    *out = name != NULL ? hr_expr_column(site->builder, column, name, expr->type, expr->position)
                        : NULL;
    return *out != NULL ? HR_OK : site->builder->err->status;
}

const hr_expr *hr_site_finish_lambda(hr_site *site, const hr_lambda *lambda, const hr_expr *body,
                                     const hr_type *type, hr_vector_function *compute) {
    closing job = {site, lambda, site->count, site->count};
    const hr_closure closure = {.body = hr_expr_rewrite(site->builder, body, close_part, &job),
                                .names = lambda->names,
                                .parameter_count = lambda->parameter_count,
                                .first_capture = job.first_capture};
    if (closure.body == NULL) {
        return NULL;
    }
    return hr_site_finish_with(site, type, (hr_routine){.vector = compute, .sees_nulls = true},
                               &closure, sizeof closure);
}

hr_status hr_lambda_apply(const hr_call *call, hr_evaluator *evaluator, const hr_vector *parameters,
                          hr_rows owners, hr_arena *scratch, hr_vector *out) {
    const hr_closure *closure = call->state;
    const uint32_t count = closure->parameter_count + call->argument_count - closure->first_capture;
    hr_vector *columns = HR_NEW(scratch, hr_vector, count, call->err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_checkpoint((size_t)owners.count * count, call->err));
    memcpy(columns, parameters, closure->parameter_count * sizeof *columns);
    for (uint32_t i = closure->parameter_count, from = closure->first_capture; i < count; i++) {
        HR_TRY(hr_vector_gather(&call->arguments[from++], owners, scratch, &columns[i], call->err));
    }
    hr_evaluator_reset(evaluator);
    const hr_chunk chunk = {columns, count, owners.count, hr_rows_all(owners.count)};
    return hr_evaluate(evaluator, closure->body, &chunk, out, call->err);
}
