#include "exec/reuse/steps.h"

#include <string.h>

#include "aggregate/partial.h"

typedef struct {
    hr_expr_builder builder;
    const hr_provider *files;
    uint32_t file_column; // In the scan.
} rewriting;

// A copy of `count` items, with room for `more` after them. NULL on failure.
static void *extend(rewriting *job, const void *items, uint32_t count, uint32_t more,
                    size_t item_bytes) {
    void *copy = hr_arena_array(job->builder.arena, count + more, item_bytes, job->builder.err);
    return copy != NULL && count > 0 ? memcpy(copy, items, count * item_bytes) : copy;
}

static const hr_expr *column_of(rewriting *job, const hr_schema *schema, uint32_t column) {
    const hr_field *field = &schema->fields[column];
    return hr_expr_column(&job->builder, column, field->name, field->type, -1);
}

static const hr_expr *last_column(rewriting *job, const hr_plan *plan) {
    return column_of(job, &plan->schema, plan->schema.field_count - 1);
}

static const hr_field *file_field(const rewriting *job) {
    return &job->files->schema->fields[job->files->schema->field_count - 1];
}

static hr_status make_way_for_file(void *context, const hr_expr *expr, const hr_expr **out) {
    rewriting *job = context;
    if (expr->kind != HR_EXPR_COLUMN || expr->column < job->file_column) {
        return HR_OK;
    }
    *out = hr_expr_column(&job->builder, expr->column + 1, expr->name, expr->type, expr->position);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

// The file's number goes between the scan's output and the columns that only its filter reads.
static bool rewrite_scan(rewriting *job, hr_plan *scan) {
    const uint32_t count = scan->scan.column_count;
    uint32_t *columns = extend(job, scan->scan.columns, count, 1, sizeof *columns);
    if (columns == NULL) {
        return false;
    }
    const uint32_t at = job->file_column = scan->schema.field_count;
    memmove(columns + at + 1, columns + at, (count - at) * sizeof *columns);
    columns[at] = job->files->schema->field_count - 1;
    scan->scan.table = job->files;
    scan->scan.columns = columns;
    scan->scan.column_count++;
    if (scan->scan.filter == NULL) {
        return true;
    }
    scan->scan.filter = hr_expr_rewrite(&job->builder, scan->scan.filter, make_way_for_file, job);
    return scan->scan.filter != NULL;
}

static bool rewrite_project(rewriting *job, hr_plan *project) {
    const uint32_t count = project->schema.field_count;
    const hr_expr **values =
        extend(job, project->project.expressions, count, 1, sizeof(const hr_expr *));
    if (values == NULL) {
        return false;
    }
    project->project.expressions = values;
    values[count] = last_column(job, project->input);
    return values[count] != NULL;
}

// A copy that reads the chosen files, and whose last column is the file's number. NULL on failure.
static const hr_plan *with_file_number(rewriting *job, const hr_plan *plan) {
    const uint32_t count = plan->schema.field_count;
    hr_plan *copy = extend(job, plan, 1, 0, sizeof *plan);
    hr_field *fields = extend(job, plan->schema.fields, count, 1, sizeof *fields);
    if (copy == NULL || fields == NULL) {
        return NULL;
    }
    bool is_done = false;
    if (plan->kind == HR_PLAN_SCAN) {
        is_done = rewrite_scan(job, copy);
    } else {
        copy->input = with_file_number(job, plan->input);
        is_done =
            copy->input != NULL && (plan->kind == HR_PLAN_FILTER || rewrite_project(job, copy));
    }
    fields[count] = *file_field(job);
    copy->schema = (hr_schema){.fields = fields, .field_count = count + 1};
    return is_done ? copy : NULL;
}

// Adds the aggregates to both steps, whose keys are set. `fields` are those of the first step.
static hr_status split_aggregates(rewriting *job, const hr_plan *plan, hr_field *fields,
                                  hr_reuse_steps *out) {
    hr_arena *arena = job->builder.arena;
    hr_error *err = job->builder.err;
    const hr_aggregate *wholes = plan->aggregate.aggregates;
    const uint32_t count = plan->aggregate.aggregate_count;
    hr_aggregate *firsts = HR_NEW(arena, hr_aggregate, count, err);
    hr_aggregate *lasts = HR_NEW(arena, hr_aggregate, count, err);
    const hr_expr **states = HR_NEW(arena, const hr_expr *, count, err);
    if (firsts == NULL || lasts == NULL || states == NULL) {
        return HR_NO_MEMORY;
    }
    hr_plan *partial = &out->partial;
    partial->aggregate.aggregates = firsts;
    out->merge.aggregate.aggregates = lasts;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t keeper = hr_aggregate_find_keeper(wholes, i);
        if (keeper == i) {
            hr_aggregate *first = &firsts[partial->aggregate.aggregate_count++];
            HR_TRY(hr_aggregate_step(&wholes[i], NULL, false, arena, first, err));
            fields[partial->schema.field_count++] =
                (hr_field){.name = first->name, .type = first->type, .nullable = true};
        }
        states[i] = keeper == i ? last_column(job, partial) : states[keeper];
        HR_TRY(states[i] != NULL
                   ? hr_aggregate_step(&wholes[i], states[i], true, arena, &lasts[i], err)
                   : HR_NO_MEMORY);
    }
    return HR_OK;
}

hr_status hr_reuse_steps_make(const hr_plan *aggregate, const hr_provider *files, hr_arena *arena,
                              hr_reuse_steps *out, hr_error *err) {
    rewriting job = {.builder = {.arena = arena, .err = err}, .files = files};
    const uint32_t key_count = aggregate->aggregate.key_count;
    const hr_plan *input = with_file_number(&job, aggregate->input);
    if (input == NULL) {
        return err->status;
    }
    const hr_expr **keys =
        extend(&job, aggregate->aggregate.keys, key_count, 1, sizeof(const hr_expr *));
    const hr_expr **merged_keys = HR_NEW(arena, const hr_expr *, key_count, err);
    hr_field *fields = extend(&job, aggregate->schema.fields, key_count,
                              1 + aggregate->aggregate.aggregate_count, sizeof *fields);
    const hr_expr *file = last_column(&job, input);
    if (keys == NULL || merged_keys == NULL || fields == NULL || file == NULL) {
        return HR_NO_MEMORY;
    }
    keys[key_count] = file;
    fields[key_count] = *file_field(&job);
    out->partial = (hr_plan){.kind = HR_PLAN_AGGREGATE,
                             .id = aggregate->id,
                             .schema = {.fields = fields, .field_count = key_count + 1},
                             .input = input,
                             .aggregate = {.keys = keys, .key_count = key_count + 1}};
    out->merge = *aggregate;
    out->merge.input = &out->partial;
    out->merge.aggregate.keys = merged_keys;
    for (uint32_t i = 0; i < key_count; i++) {
        fields[i].type = keys[i]->type;
        merged_keys[i] = column_of(&job, &out->partial.schema, i);
        HR_TRY(merged_keys[i] != NULL ? HR_OK : HR_NO_MEMORY);
    }
    return split_aggregates(&job, aggregate, fields, out);
}
