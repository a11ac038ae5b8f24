#include "exec/compile.h"

#include "exec/asof/asof.h"
#include "exec/materialize.h"
#include "exec/profile.h"
#include "exec/recursion/recursion.h"
#include "exec/reuse/reuse.h"
#include "exec/sequencer.h"
#include "exec/sort/sort.h"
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
    demand.may_mask = sink->takes_masks;
    demand.uses = sink->uses;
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

// Compiles the operator's inputs to run in its own pipeline. On failure none is left open.
static hr_status compile_inputs(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                                hr_source **inputs, hr_error *err) {
    for (uint32_t i = 0; hr_plan_input_at(plan, i) != NULL; i++) {
        const bool is_built = plan->kind == HR_PLAN_JOIN && i == 1;
        const destination to = {is_built ? (hr_demand){0} : demand, plan->id};
        const hr_status status =
            compile_source(set, hr_plan_input_at(plan, i), to, &inputs[i], err);
        if (status != HR_OK) {
            while (i-- > 0) {
                inputs[i]->close(inputs[i]);
            }
            return status;
        }
    }
    return HR_OK;
}

static hr_status open_scan(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                           hr_source **out, hr_error *err) {
    hr_provider_request request = {.columns = plan->scan.columns,
                                   .column_count = plan->scan.column_count,
                                   .output_count = plan->schema.field_count,
                                   .filter = plan->scan.filter,
                                   .demand = demand,
                                   .wants_extremes = plan->scan.wants_extremes,
                                   .counts_rows = plan->scan.counts_rows};
    HR_TRY(hr_filter_routes_take(&set->filters, plan, &request, err));
    return plan->scan.table->methods->open(plan->scan.table, set->context, &request, out, err);
}

static hr_status compile_join(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                              hr_source **out, hr_error *err) {
    hr_runtime_filter **filters = NULL;
    hr_source *inputs[2] = {0};
    HR_TRY(hr_filter_routes_add_join(&set->filters, plan, &filters, err));
    HR_TRY(compile_inputs(set, plan, demand, inputs, err));
    return hr_join_source_open(set->context, plan, inputs[0], inputs[1], filters, out, err);
}

static hr_status compile_sort(hr_pipeline_set *set, const hr_plan *plan, hr_source **out,
                              hr_error *err) {
    hr_runtime_filter *filter = NULL;
    if (hr_sort_can_filter(plan)) {
        HR_TRY(hr_filter_routes_add_sort(&set->filters, plan, &filter, err));
    }
    hr_sink *sink = NULL;
    HR_TRY(hr_sort_open(set->context, plan, &sink, err));
    hr_sort_set_filter(sink, filter);
    return compile_pipeline(set, plan->input, (hr_demand){0}, sink, plan->id, out, err);
}

static hr_status compile_aggregate(hr_pipeline_set *set, const hr_plan *plan, hr_source **out,
                                   hr_error *err) {
    const hr_group_cutoff cutoff = hr_filter_routes_take_cutoff(&set->filters, plan);
    uint64_t *size_note = NULL;
    HR_TRY(hr_reuse_compile(set, plan, out, &size_note, err));
    if (*out != NULL) {
        return HR_OK;
    }
    hr_sink *sink = NULL;
    HR_TRY(hr_group_open(set->context, plan, &sink, err));
    hr_group_set_cutoff(sink, cutoff);
    hr_group_report_size(sink, size_note);
    return compile_pipeline(set, plan->input, (hr_demand){0}, sink, plan->id, out, err);
}

static hr_status compile_union(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                               hr_source **out, hr_error *err) {
    hr_source **inputs = HR_NEW(set->arena, hr_source *, plan->union_all.input_count, err);
    if (inputs == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(compile_inputs(set, plan, demand, inputs, err));
    return hr_union_source_open(set->context, inputs, plan->union_all.input_count, out, err);
}

hr_status hr_compile_into(hr_pipeline_set *set, const hr_plan *plan, hr_sink *sink,
                          uint32_t sink_id, hr_source **out, hr_error *err) {
    return compile_pipeline(set, plan, (hr_demand){0}, sink, sink_id, out, err);
}

hr_status hr_compile_cte(hr_pipeline_set *set, const hr_plan *use, hr_sink **rows, hr_source **out,
                         hr_error *err) {
    hr_compiled_cte *cte = set->ctes;
    while (cte != NULL && cte->definition != use->input) {
        cte = cte->next;
    }
    if (cte == NULL) {
        cte = HR_NEW(set->arena, hr_compiled_cte, 1, err);
        HR_TRY(cte != NULL ? hr_materialize_open(set->context, &cte->sink, err) : HR_NO_MEMORY);
        HR_TRY(hr_compile_into(set, use->input, cte->sink, use->id, &cte->producer, err));
        cte->definition = use->input;
        cte->next = set->ctes;
        set->ctes = cte;
    }
    *rows = cte->sink;
    return hr_materialized_source_open(set->context, cte->sink, cte->producer, out, err);
}

// Opens a pipeline that sorts one side of an ASOF join. Takes *side even on failure, and replaces
// it.
static hr_status sort_side(hr_pipeline_set *set, const hr_plan *plan, bool is_build,
                           hr_source **side, hr_error *err) {
    const hr_plan *order = hr_asof_plan_sort(plan, is_build, set->arena, err);
    hr_sink *sink = NULL;
    const hr_status status =
        order != NULL ? hr_sort_open(set->context, order, &sink, err) : HR_NO_MEMORY;
    if (status != HR_OK) {
        (*side)->close(*side);
        return status;
    }
    return hr_pipeline_open(set, *side, sink, plan->id, side, err);
}

// Each source is handed to a pipeline as soon as it is made, so after a failure the set closes it.
static hr_status compile_asof(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                              hr_source **out, hr_error *err) {
    hr_asof_inputs inputs = {0};
    hr_source *build = NULL;
    HR_TRY(compile_source(set, plan->input, (destination){demand, plan->id}, &inputs.probe, err));
    inputs.sorted_probe = inputs.probe;
    HR_TRY(sort_side(set, plan, false, &inputs.sorted_probe, err));
    HR_TRY(compile_source(set, plan->join.build, (destination){{0}, HR_NO_PLAN}, &build, err));
    HR_TRY(sort_side(set, plan, true, &build, err));
    HR_TRY(hr_materialize_open(set->context, &inputs.build_rows, err));
    HR_TRY(hr_pipeline_open(set, build, inputs.build_rows, plan->id, &build, err));
    HR_TRY(hr_materialized_source_open(set->context, inputs.build_rows, build, &inputs.build, err));
    return hr_asof_source_open(set->context, plan, inputs, out, err);
}

static hr_status compile_operator(hr_pipeline_set *set, const hr_plan *plan, hr_demand demand,
                                  hr_source **out, hr_error *err) {
    const hr_exec_context *context = set->context;
    hr_source *inputs[2] = {0};
    hr_sink *sink = NULL;
    switch (plan->kind) {
    case HR_PLAN_SCAN:
        return open_scan(set, plan, demand, out, err);
    case HR_PLAN_VALUES:
        return hr_values_source_open(context, plan, out, err);
    case HR_PLAN_FILTER:
    case HR_PLAN_PROJECT:
        HR_TRY(hr_filter_routes_add_having(&set->filters, plan, err));
        HR_TRY(compile_inputs(set, plan, demand, inputs, err));
        return hr_expression_source_open(context, plan, inputs[0], out, err);
    case HR_PLAN_JOIN:
        return compile_join(set, plan, demand, out, err);
    case HR_PLAN_UNION_ALL:
        return compile_union(set, plan, demand, out, err);
    case HR_PLAN_CTE:
        return hr_compile_cte(set, plan, &sink, out, err);
    case HR_PLAN_RANGE:
        return hr_range_source_open(context, plan, out, err);
    case HR_PLAN_UNNEST:
        HR_TRY(compile_inputs(set, plan, demand, inputs, err));
        return hr_unnest_source_open(context, plan, inputs[0], out, err);
    case HR_PLAN_EXPAND:
        HR_TRY(compile_inputs(set, plan, demand, inputs, err));
        return hr_expand_source_open(context, plan, inputs[0], out, err);
    case HR_PLAN_ASOF:
        return compile_asof(set, plan, demand, out, err);
    case HR_PLAN_RECURSION:
        return hr_recursion_source_open(set, plan, out, err);
    case HR_PLAN_WORKING_TABLE: // Its recursion lists it among the CTEs that are compiled.
        break;
    case HR_PLAN_SEND:
        HR_TRY(compile_inputs(set, plan, demand, inputs, err));
        return hr_send_source_open(context, plan, inputs[0], out, err);
    case HR_PLAN_RECEIVE:
        return hr_receive_source_open(context, plan, out, err);
    case HR_PLAN_AGGREGATE:
        return compile_aggregate(set, plan, out, err);
    case HR_PLAN_SORT:
        return compile_sort(set, plan, out, err);
    case HR_PLAN_LIMIT:
        return compile_in_order(set, plan->input, plan->limit.offset, plan->limit.count, plan->id,
                                out, err);
    case HR_PLAN_WINDOW:
        HR_TRY(hr_window_open(context, plan, &sink, err));
        return compile_pipeline(set, plan->input, (hr_demand){0}, sink, plan->id, out, err);
    }
    HR_UNREACHABLE();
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

hr_status hr_compile(hr_pipeline_set *set, const hr_plan *plan, hr_source **out, hr_error *err) {
    // A profile counts an operator's rows where the next pipeline reads them.
    if (plan->kind == HR_PLAN_LIMIT && set->profiles == NULL) {
        return compile_operator(set, plan, (hr_demand){0}, out, err);
    }
    return compile_in_order(set, plan, 0, HR_NO_LIMIT, HR_NO_PLAN, out, err);
}
