#include "sql/optimize/trial.h"

#include "expr/evaluator.h"
#include "provider/sample.h"

hr_column_sample hr_trial_sample(hr_logical *logical, uint32_t column) {
    const hr_node *scan = logical->columns.items[column].source;
    return logical->sampler.store != NULL ? hr_provider_sample(scan->scan.table, &logical->sampler,
                                                               hr_logical_place(logical, column))
                                          : (hr_column_sample){0};
}

static hr_status read_sample(void *context, const hr_expr *expr, const hr_expr **out) {
    hr_trial *t = context;
    if (expr->kind != HR_EXPR_COLUMN) {
        return HR_OK;
    }
    const uint32_t column = hr_logical_original(t->logical, expr->column);
    uint32_t place = 0;
    while (place < t->column_count && t->columns[place] != column) {
        place++;
    }
    if (place == t->column_count) {
        const hr_column_sample sample = hr_trial_sample(t->logical, column);
        const uint32_t length = sample.values.length;
        if (place == HR_TRIAL_COLUMNS_MAX || length == 0 ||
            (t->row_count > 0 && length != t->row_count)) {
            return hr_fail(t->builder.err, HR_UNSUPPORTED, "%s has no sample", expr->name);
        }
        t->row_count = length;
        t->is_spread = sample.is_spread;
        t->vectors[place] = sample.values;
        t->columns[t->column_count++] = column;
    }
    *out = hr_expr_column(&t->builder, place, expr->name, expr->type, expr->position);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

hr_trial hr_trial_start(hr_logical *logical, hr_arena *arena, hr_error *ignored) {
    hr_trial t = {.logical = logical, .builder = logical->builder};
    t.builder.arena = arena;
    t.builder.err = ignored;
    return t;
}

// Gives `expr` over *chunk, and opens *evaluator, which the caller closes. NULL on failure.
static const hr_expr *prepare_trial(hr_trial *t, const hr_expr *expr, hr_chunk *chunk,
                                    hr_evaluator **evaluator) {
    t->column_count = 0;
    expr = expr->is_volatile ? NULL : hr_expr_rewrite(&t->builder, expr, read_sample, t);
    *chunk = (hr_chunk){t->vectors, t->column_count, t->row_count, hr_rows_all(t->row_count)};
    const bool is_ready =
        expr != NULL && t->column_count > 0 &&
        hr_evaluator_open(t->builder.arena->memory, evaluator, t->builder.err) == HR_OK;
    return is_ready ? expr : NULL;
}

bool hr_trial_test(hr_trial *t, const hr_expr *condition, hr_mask *hits) {
    hr_evaluator *evaluator = NULL;
    hr_chunk chunk;
    condition = prepare_trial(t, condition, &chunk, &evaluator);
    const bool is_done = condition != NULL && hr_evaluate_mask(evaluator, condition, &chunk, hits,
                                                               t->builder.err) == HR_OK;
    hr_evaluator_close(evaluator);
    return is_done;
}

typedef struct {
    const hr_logical *logical;
    const hr_node *source;
    bool has_others;
} origin;

static void note_origin(void *context, uint32_t column, int32_t position) {
    (void)position;
    origin *o = context;
    const hr_node *source =
        o->logical->columns.items[hr_logical_original(o->logical, column)].source;
    o->has_others |= o->source != NULL && o->source != source;
    o->source = source;
}

const hr_node *hr_trial_find_scan(const hr_logical *logical, const hr_expr *expr) {
    origin o = {.logical = logical};
    hr_visit_expr_reads((hr_read_visitor){note_origin, &o}, expr);
    return o.source != NULL && !o.has_others && o.source->kind == HR_PLAN_SCAN ? o.source : NULL;
}

double hr_trial_count_values(hr_logical *logical, const hr_expr *expr) {
    const hr_node *scan = hr_trial_find_scan(logical, expr);
    if (scan == NULL || logical->sampler.store == NULL) {
        return 0;
    }
    hr_error ignored;
    hr_arena arena = hr_arena_make(logical->scratch->memory);
    hr_trial t = hr_trial_start(logical, &arena, &ignored);
    hr_evaluator *evaluator = NULL;
    hr_chunk chunk;
    hr_vector values;
    uint64_t count = 0;
    expr = prepare_trial(&t, expr, &chunk, &evaluator);
    if (expr != NULL && hr_evaluate(evaluator, expr, &chunk, &values, &ignored) == HR_OK) {
        count = hr_sample_count_computed(&values, chunk.length, hr_provider_rows(scan->scan.table),
                                         &arena);
    }
    hr_evaluator_close(evaluator);
    hr_arena_release(&arena);
    return (double)count;
}
