// holders.c: counts the operators among which a statement's memory is shared out.
#include "exec/compile.h"
#include "plan/recognition.h"

// An operator that never has more rows than this is not counted among those that hold memory.
#define FEW_ROWS_MAX HR_CHUNK_ROWS

// How many operators may hold much memory at one time, in a plan that is run to its end.
typedef struct {
    uint32_t peak;
    uint32_t while_giving; // From its first row on, when whatever reads it holds memory too.
    uint64_t rows_max;     // That it gives. UINT64_MAX stands for any number.
} holders;

static bool are_many(uint64_t rows_max) {
    return rows_max > FEW_ROWS_MAX;
}

// For an operator that takes all of its input, which is then freed, before it gives a row.
static holders weigh_sink(holders input, bool holds, uint64_t rows_max) {
    return (holders){HR_MAX(input.peak, input.while_giving + holds), holds, rows_max};
}

static holders weigh_aggregate(const hr_plan *plan, holders input) {
    const bool has_keys = plan->aggregate.key_count > 0;
    bool grows = has_keys;
    for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
        grows = grows || hr_aggregate_may_hold_much(&plan->aggregate.aggregates[i]);
    }
    return weigh_sink(input, grows && are_many(input.rows_max), has_keys ? input.rows_max : 1);
}

static holders weigh_join(holders probe, holders build) {
    const holders table = weigh_sink(build, are_many(build.rows_max), build.rows_max);
    const bool is_bounded = !are_many(probe.rows_max) && !are_many(build.rows_max);
    return (holders){.peak = HR_MAX(table.peak, table.while_giving + probe.peak),
                     .while_giving = table.while_giving + probe.while_giving,
                     .rows_max =
                         is_bounded ? (probe.rows_max + 1) * (build.rows_max + 1) : UINT64_MAX};
}

// A large build side is sorted and stored, and may then have the probe side sorted too.
static holders weigh_asof(holders probe, holders build) {
    const bool holds = are_many(build.rows_max);
    build = weigh_sink(build, holds, build.rows_max);
    probe.peak = HR_MAX(probe.peak, probe.while_giving + holds);
    probe.while_giving += holds;
    return weigh_join(probe, build);
}

// The rows of two iterations take one share. UNION takes another for the rows so far, and between
// two iterations may run a grouping and a join.
static holders weigh_recursion(const hr_plan *plan, holders start, holders step) {
    const uint32_t is_distinct = plan->union_all.is_distinct;
    const uint32_t inputs_peak = HR_MAX(start.peak, step.peak);
    const uint32_t peak = HR_MAX(inputs_peak, 2 * is_distinct) + 1 + is_distinct;
    return (holders){peak, peak, UINT64_MAX};
}

// A CTE's rows are held from its first use to its last, so they count in *lasting_count instead.
static holders weigh(const hr_plan *plan, uint32_t *lasting_count) {
    if (plan->kind == HR_PLAN_SCAN || plan->kind == HR_PLAN_VALUES) {
        return (holders){.rows_max = plan->kind == HR_PLAN_SCAN ? hr_provider_rows(plan->scan.table)
                                                                : plan->values.row_count};
    }
    if (plan->kind == HR_PLAN_RANGE) {
        return (holders){.rows_max = plan->range.row_count};
    }
    if (plan->kind == HR_PLAN_RECEIVE || plan->kind == HR_PLAN_WORKING_TABLE) {
        return (holders){.rows_max = UINT64_MAX};
    }
    holders first = weigh(hr_plan_input_at(plan, 0), lasting_count);
    switch (plan->kind) {
    case HR_PLAN_AGGREGATE:
        return weigh_aggregate(plan, first);
    case HR_PLAN_SORT:
        first.rows_max = HR_MIN(first.rows_max, plan->sort.keep);
        return weigh_sink(first, are_many(first.rows_max), first.rows_max);
    case HR_PLAN_WINDOW:
        return weigh_sink(first, are_many(first.rows_max),
                          hr_window_may_repeat_rows(&plan->window) ? UINT64_MAX : first.rows_max);
    case HR_PLAN_JOIN:
        return weigh_join(first, weigh(plan->join.build, lasting_count));
    case HR_PLAN_ASOF:
        return weigh_asof(first, weigh(plan->join.build, lasting_count));
    case HR_PLAN_RECURSION:
        return weigh_recursion(plan, first, weigh(plan->union_all.inputs[1], lasting_count));
    case HR_PLAN_UNNEST:
        first.rows_max = UINT64_MAX;
        return first;
    case HR_PLAN_EXPAND:
        first.rows_max =
            are_many(first.rows_max) ? UINT64_MAX : (first.rows_max + 1) * plan->expand.set_count;
        return first;
    case HR_PLAN_UNION_ALL:
        for (uint32_t i = 1; i < plan->union_all.input_count; i++) {
            const holders later = weigh(plan->union_all.inputs[i], lasting_count);
            first.peak = HR_MAX(first.peak, later.peak);
            first.while_giving = HR_MAX(first.while_giving, later.peak);
            first.rows_max += HR_MIN(later.rows_max, UINT64_MAX - first.rows_max);
        }
        return first;
    case HR_PLAN_CTE:
        *lasting_count += plan->cte.is_first_use && are_many(first.rows_max);
        return weigh_sink(first, false, first.rows_max);
    case HR_PLAN_LIMIT:
        first.rows_max = HR_MIN(first.rows_max, plan->limit.count);
        return first;
    default:
        return first;
    }
}

uint32_t hr_compile_count_holders(const hr_plan *plan) {
    uint32_t lasting_count = 0;
    const uint32_t peak = weigh(plan, &lasting_count).peak;
    return peak + lasting_count;
}
