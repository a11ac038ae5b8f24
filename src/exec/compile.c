#include "exec/compile.h"

#include "exec/profile.h"
#include "exec/sequencer.h"
#include "exec/sources.h"

// What an operator's output goes to.
typedef struct {
    hr_demand demand;
    uint32_t caller_id; // The operator that pulls it within the same pipeline; or HR_NO_PLAN.
} destination;

static hr_status compile_source(hr_pipeline_set *set, const hr_plan *plan, destination to,
                                hr_source **out, hr_error *err);

// Runs `input` into `sink`, which it takes even on failure. *out gives the sink's rows.
static hr_status compile_pipeline(hr_pipeline_set *set, const hr_plan *input, hr_demand demand,
                                  hr_sink *sink, uint32_t sink_id, hr_source **out, hr_error *err) {
    hr_source *source = NULL;
    const hr_status status =
        compile_source(set, input, (destination){demand, HR_NO_PLAN}, &source, err);
    if (status != HR_OK) {
        sink->close(sink);
        return status;
    }
    return hr_pipeline_open(set, source, sink, sink_id, out, err);
}

static hr_status compile_in_order(hr_pipeline_set *set, const hr_plan *input, uint64_t offset,
                                  uint64_t limit, uint32_t id, hr_source **out, hr_error *err) {
    const hr_demand demand = {.ordered = true, .may_stop_early = limit != HR_NO_LIMIT};
    hr_sink *sink = NULL;
    HR_TRY(hr_sequencer_open(set->context, offset, limit, &sink, err));
    return compile_pipeline(set, input, demand, sink, id, out, err);
}

static hr_status compile_operator(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                                  hr_source **out, hr_error *err) {
    const hr_exec_context *context = set->context;
    hr_source *input = NULL;
    hr_sink *sink = NULL;
    switch (plan->kind) {
    case HR_PLAN_SCAN:
        return hr_scan_source_open(context, plan, demand, out, err);
    case HR_PLAN_VALUES:
        return hr_values_source_open(context, plan, out, err);
    case HR_PLAN_FILTER:
    case HR_PLAN_PROJECT:
        HR_TRY(compile_source(set, plan->input, (destination){demand, plan->id}, &input, err));
        return hr_expression_source_open(context, plan, input, out, err);
    case HR_PLAN_AGGREGATE:
        HR_TRY(hr_group_open(context, plan, &sink, err));
        return compile_pipeline(set, plan->input, (hr_demand){0}, sink, plan->id, out, err);
    case HR_PLAN_SORT:
        HR_TRY(hr_sort_open(context, plan, &sink, err));
        return compile_pipeline(set, plan->input, (hr_demand){0}, sink, plan->id, out, err);
    case HR_PLAN_LIMIT:
        return compile_in_order(set, plan->input, plan->limit.offset, plan->limit.count, plan->id,
                                out, err);
    default:
        HR_UNREACHABLE();
    }
}

static hr_status compile_source(hr_pipeline_set *set, const hr_plan *plan, destination to,
                                hr_source **out, hr_error *err) {
    HR_TRY(compile_operator(set, plan, to.demand, out, err));
    if (set->profiles == NULL) {
        return HR_OK;
    }
    hr_plan_profile *caller = to.caller_id != HR_NO_PLAN ? &set->profiles[to.caller_id] : NULL;
    return hr_profile_source(*out, &set->profiles[plan->id], caller, set->arena, out, err);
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
        return compile_operator(set, plan, (hr_demand){0}, out, err);
    }
    return compile_in_order(set, plan, 0, HR_NO_LIMIT, HR_NO_PLAN, out, err);
}
