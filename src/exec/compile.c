#include "exec/compile.h"

#include "exec/sequencer.h"
#include "exec/sources.h"
#include "exec/transforms.h"

static hr_status compile_rows(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                              hr_pipeline **out, hr_error *err);

// Sends the rows of `plan` through a sequencer.
static hr_status compile_in_order(hr_pipeline_set *set, const hr_plan *plan, uint64_t offset,
                                  uint64_t limit, uint32_t id, hr_source **out, hr_error *err) {
    const hr_demand demand = {.ordered = true, .may_stop_early = limit != HR_NO_LIMIT};
    hr_pipeline *input = NULL;
    hr_sink *sink = NULL;
    HR_TRY(compile_rows(set, plan, demand, &input, err));
    HR_TRY(hr_sequencer_open(set->context, offset, limit, &sink, err));
    *out = hr_pipeline_end(input, sink, id);
    return HR_OK;
}

static hr_status compile_blocking(hr_pipeline_set *set, const hr_plan *plan, hr_source **out,
                                  hr_error *err) {
    hr_pipeline *input = NULL;
    hr_sink *sink = NULL;
    HR_TRY(compile_rows(set, plan->input, (hr_demand){0}, &input, err));
    HR_TRY(plan->kind == HR_PLAN_SORT ? hr_sort_open(set->context, plan, &sink, err)
                                      : hr_group_open(set->context, plan, &sink, err));
    *out = hr_pipeline_end(input, sink, plan->id);
    return HR_OK;
}

// *out is a pipeline that yields the rows of `plan`, and has no sink yet.
static hr_status compile_rows(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                              hr_pipeline **out, hr_error *err) {
    hr_source *source = NULL;
    switch (plan->kind) {
    case HR_PLAN_FILTER:
    case HR_PLAN_PROJECT: {
        hr_transform *transform = NULL;
        HR_TRY(compile_rows(set, plan->input, demand, out, err));
        HR_TRY(hr_transform_open(set->context, plan, &transform, err));
        return hr_pipeline_add(*out, transform, plan->id, err);
    }
    case HR_PLAN_SCAN:
        HR_TRY(hr_scan_source_open(set->context, plan, demand, &source, err));
        break;
    case HR_PLAN_VALUES:
        HR_TRY(hr_values_source_open(set->context, plan, &source, err));
        break;
    case HR_PLAN_AGGREGATE:
    case HR_PLAN_SORT:
        HR_TRY(compile_blocking(set, plan, &source, err));
        break;
    case HR_PLAN_LIMIT:
        HR_TRY(compile_in_order(set, plan->input, plan->limit.offset, plan->limit.count, plan->id,
                                &source, err));
        break;
    }
    return hr_pipeline_open(set, source, plan->id, out, err);
}

static bool may_hold_much(const hr_plan *plan) {
    if (plan->kind == HR_PLAN_SORT) {
        return plan->sort.keep > HR_CHUNK_ROWS;
    }
    if (plan->kind != HR_PLAN_AGGREGATE) {
        return false;
    }
    bool has_distinct = false;
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        has_distinct = has_distinct || plan->aggregate.aggregates[i].distinct;
    }
    return plan->aggregate.key_count > 0 || has_distinct;
}

uint32_t hr_compile_count_holders(const hr_plan *plan) {
    uint32_t count = 0;
    for (; plan != NULL; plan = plan->input) {
        count += may_hold_much(plan);
    }
    // In a chain, an operator's memory is freed once the next has read it.
    return HR_MIN(count, 2);
}

hr_status hr_compile(hr_pipeline_set *set, const hr_plan *plan, hr_source **out, hr_error *err) {
    // A profile counts an operator's rows where the next pipeline reads them.
    if (plan->kind == HR_PLAN_LIMIT && set->profiles == NULL) {
        return compile_in_order(set, plan->input, plan->limit.offset, plan->limit.count, plan->id,
                                out, err);
    }
    return compile_in_order(set, plan, 0, HR_NO_LIMIT, HR_NO_PLAN, out, err);
}
