#include "api/explain.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

static hr_status analyze(hr_runner *runner, const hr_statement *statement, hr_arena *arena,
                         hr_buffer *text, hr_error *err) {
    hr_plan_profile *profiles = HR_NEW(arena, hr_plan_profile, statement->plan_count, err);
    if (profiles == NULL) {
        return HR_NO_MEMORY;
    }
    const uint64_t start_ns = hr_clock_ns();
    hr_runner_start(runner, statement->plan);
    HR_TRY(hr_runner_profile(runner, profiles, err));
    const double elapsed_ms = (double)(hr_clock_ns() - start_ns) / 1e6;
    const hr_activity *activity = runner->ticket->activity;
    hr_sql_explain(statement->plan, profiles, text);
    hr_buffer_printf(text,
                     "Total: %.1f ms, %" PRIu64 " rows scanned, %" PRIu64 " bytes read, %" PRIu64
                     " from cache, %" PRIu64 " spilled\n",
                     elapsed_ms, (uint64_t)activity->rows_scanned, (uint64_t)activity->bytes_read,
                     (uint64_t)activity->cache_hit_bytes, (uint64_t)activity->spilled_bytes);
    return HR_OK;
}

// Every line of `text` ends with a newline.
static hr_status plan_lines(hr_arena *arena, const hr_buffer *text, const hr_plan **out,
                            hr_error *err) {
    uint32_t line_count = 0;
    for (size_t i = 0; i < text->size; i++) {
        line_count += text->data[i] == '\n';
    }
    const char *line = hr_arena_copy_text(arena, text->data, text->size, err);
    const hr_expr **cells = HR_NEW(arena, const hr_expr *, line_count, err);
    hr_field *field = HR_NEW(arena, hr_field, 1, err);
    hr_plan *plan = HR_NEW(arena, hr_plan, 1, err);
    if (line == NULL || cells == NULL || field == NULL || plan == NULL) {
        return HR_NO_MEMORY;
    }
    const char *end = line + text->size;
    hr_expr_builder builder = {.arena = arena, .err = err};
    for (uint32_t i = 0; i < line_count; i++) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        cells[i] = hr_expr_string(&builder, (hr_bytes){line, (size_t)(newline - line)}, -1);
        if (cells[i] == NULL) {
            return err->status;
        }
        line = newline + 1;
    }
    *field = (hr_field){.name = "plan", .type = hr_type_of(HR_TYPE_STRING)};
    *plan = (hr_plan){.kind = HR_PLAN_VALUES,
                      .schema = {.fields = field, .field_count = 1},
                      .values = {cells, line_count}};
    *out = plan;
    return HR_OK;
}

hr_status hr_explain(hr_runner *runner, const hr_statement *statement, hr_arena *arena,
                     const hr_plan **out, hr_error *err) {
    hr_buffer text = hr_buffer_make(arena->memory);
    hr_status status = HR_OK;
    if (statement->mode == HR_EXPLAIN_ANALYZE) {
        status = analyze(runner, statement, arena, &text, err);
    } else {
        hr_sql_explain(statement->plan, NULL, &text);
    }
    if (status == HR_OK) {
        status = hr_buffer_check(&text, err);
    }
    if (status == HR_OK) {
        status = plan_lines(arena, &text, out, err);
    }
    hr_buffer_release(&text);
    return status;
}

// A lane's step is named after its pipeline: the sink, and the table if it starts with a scan.
static const char *name_operator(const hr_plan *plan, hr_arena *arena, hr_error *err) {
    static const char *const kinds[] = {[HR_PLAN_AGGREGATE] = "aggregate",
                                        [HR_PLAN_SORT] = "sort",
                                        [HR_PLAN_LIMIT] = "limit",
                                        [HR_PLAN_WINDOW] = "window",
                                        [HR_PLAN_JOIN] = "join",
                                        [HR_PLAN_UNION_ALL] = "union",
                                        [HR_PLAN_CTE] = "cte"};
    const bool is_sink = plan->kind < HR_COUNT_OF(kinds) && kinds[plan->kind] != NULL;
    const char *kind = is_sink ? kinds[plan->kind] : "step";
    const hr_plan *source = plan->kind == HR_PLAN_JOIN ? plan->join.build : plan->input;
    while (source != NULL && (source->kind == HR_PLAN_FILTER || source->kind == HR_PLAN_PROJECT ||
                              source->kind == HR_PLAN_JOIN)) {
        source = source->input;
    }
    if (source == NULL || source->kind != HR_PLAN_SCAN) {
        return kind;
    }
    return hr_arena_printf(arena, err, "%s of %s", kind, source->scan.name);
}

static bool name_operators(const hr_plan *plan, const char **names, hr_arena *arena,
                           hr_error *err) {
    names[plan->id] = name_operator(plan, arena, err);
    bool is_named = names[plan->id] != NULL;
    for (uint32_t i = 0; is_named && hr_plan_input_at(plan, i) != NULL; i++) {
        is_named = name_operators(hr_plan_input_at(plan, i), names, arena, err);
    }
    return is_named;
}

const char *const *hr_explain_name_operators(const hr_plan *plan, uint32_t count, hr_arena *arena,
                                             hr_error *err) {
    const char **names = HR_NEW(arena, const char *, count, err);
    return names != NULL && name_operators(plan, names, arena, err) ? names : NULL;
}
