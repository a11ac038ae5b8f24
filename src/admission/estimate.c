#include "admission/estimate.h"

#include <math.h>

#include "exec/compile.h"

// Typical sizes. An estimate that is too low only means that the reservation grows sooner.
#define QUERY_BYTES HR_MIB
#define LANE_BYTES (512 * HR_KIB)
#define WINDOW_BYTES (16 * HR_MIB)
#define MORSEL_ROWS (128 * 1024)
#define LONG_VALUE_BYTES 32
// One core reads so much in some tens of milliseconds.
#define LITTLE_BYTES (64.0 * HR_MIB)
// Fewer rows than this are not worth a lane's buffers. But a few rows may be long, or slow to
// compute, so the input alone never cuts a query below a few lanes.
#define LANE_ROWS (2 * HR_CHUNK_ROWS)
#define LANES_FOR_ANY_INPUT 4
// What a lane needs of the query's share in order to scan, and for each operator that holds rows.
// With less, hash tables are flushed and runs are spilled while they are so small that further
// lanes only add work.
#define SCANNING_SHARE_BYTES (4 * HR_MIB)
#define HOLDING_SHARE_BYTES (16 * HR_MIB)

// Sizes are doubles, which no sum overflows.
typedef struct {
    double rows;
    double bytes;
    bool may_multiply;       // An operator may give more rows than it takes.
    uint32_t distinct_count; // The most DISTINCT aggregates in one grouping. Each has a table.
} workload;

static size_t scan_row_bytes(const hr_plan *scan) {
    const hr_field *fields = scan->scan.table->schema->fields;
    size_t size_bytes = 0;
    for (uint32_t i = 0; i < scan->scan.column_count; i++) {
        const hr_type *type = fields[scan->scan.columns[i]].type;
        if (hr_type_value(type) != type) {
            size_bytes += sizeof(int32_t); // A code.
        } else if (hr_type_is_nested(type) || hr_type_storage(type) == HR_STORAGE_BYTES) {
            size_bytes += LONG_VALUE_BYTES;
        } else {
            size_bytes += hr_storage_bytes(hr_type_storage(type));
        }
    }
    return size_bytes;
}

// What the widest scan of `plan` holds of its first `rows_max` rows.
static size_t widest_scan_bytes(const hr_plan *plan, uint64_t rows_max) {
    if (plan->kind == HR_PLAN_SCAN) {
        const uint64_t rows = hr_provider_rows(plan->scan.table);
        return HR_MIN(rows, rows_max) * scan_row_bytes(plan);
    }
    size_t widest_bytes = 0;
    for (uint32_t i = 0; hr_plan_input_at(plan, i) != NULL; i++) {
        const size_t size_bytes = widest_scan_bytes(hr_plan_input_at(plan, i), rows_max);
        widest_bytes = HR_MAX(widest_bytes, size_bytes);
    }
    return widest_bytes;
}

// Follows the operators that give rows while they take them. True if that leads to a scan.
static bool streams_scan(const hr_plan *plan) {
    bool streams = false;
    switch (plan->kind) {
    case HR_PLAN_SCAN:
        return true;
    case HR_PLAN_FILTER:
    case HR_PLAN_PROJECT:
    case HR_PLAN_JOIN:
    case HR_PLAN_ASOF:
    case HR_PLAN_UNNEST:
    case HR_PLAN_SEND:
        return streams_scan(plan->input);
    case HR_PLAN_LIMIT:
        return streams_scan(plan->input) && plan->limit.count > HR_CHUNK_ROWS;
    case HR_PLAN_UNION_ALL:
        for (uint32_t i = 0; i < plan->union_all.input_count; i++) {
            streams |= streams_scan(plan->union_all.inputs[i]);
        }
        return streams;
    default:
        return false;
    }
}

// The most rows that are read of `plan`'s input, when `rows_max` are read of `plan`.
static double input_rows_max(const hr_plan *plan, double rows_max) {
    if (plan->kind == HR_PLAN_LIMIT) {
        return (double)plan->limit.offset + HR_MIN((double)plan->limit.count, rows_max);
    }
    return plan->kind == HR_PLAN_PROJECT || plan->kind == HR_PLAN_UNION_ALL ? rows_max : INFINITY;
}

static void add_rows(workload *load, double rows, size_t row_bytes) {
    load->rows += rows;
    load->bytes += rows * (double)row_bytes;
}

static void add_workload(const hr_plan *plan, double rows_max, workload *load) {
    switch (plan->kind) {
    case HR_PLAN_SCAN:
        add_rows(load,
                 HR_MIN((double)hr_provider_rows(plan->scan.table),
                        plan->scan.filter == NULL ? rows_max : INFINITY),
                 scan_row_bytes(plan));
        break;
    case HR_PLAN_RANGE:
        add_rows(load, HR_MIN((double)plan->range.row_count, rows_max), sizeof(int64_t));
        break;
    case HR_PLAN_RECURSION:
    case HR_PLAN_RECEIVE:
        add_rows(load, INFINITY, 1);
        break;
    case HR_PLAN_JOIN:
    case HR_PLAN_UNNEST:
    case HR_PLAN_EXPAND:
        load->may_multiply = true;
        break;
    case HR_PLAN_AGGREGATE: {
        uint32_t distinct_count = 0;
        for (uint32_t i = 0; i < plan->aggregate.aggregate_count; i++) {
            distinct_count += plan->aggregate.aggregates[i].distinct;
        }
        load->distinct_count = HR_MAX(load->distinct_count, distinct_count);
        break;
    }
    default:
        break;
    }
    for (uint32_t i = 0; hr_plan_input_at(plan, i) != NULL; i++) {
        add_workload(hr_plan_input_at(plan, i), input_rows_max(plan, rows_max), load);
    }
}

static uint32_t count_busy_lanes(const workload *load, const hr_admission_limits *limits) {
    const double lane_rows =
        limits->morsel_rows != 0 ? HR_MIN(limits->morsel_rows, LANE_ROWS) : LANE_ROWS;
    const double busy = load->may_multiply ? INFINITY : ceil(load->rows / lane_rows);
    return (uint32_t)HR_MIN(HR_MAX(busy, LANES_FOR_ANY_INPUT), limits->lane_count);
}

hr_memory_estimate hr_estimate_memory(const hr_plan *plan, const hr_admission_limits *limits) {
    // Scans and operators shrink to suit a small budget. A base has two parts of at most 1/32 of
    // it, so at least 14 queries fit in the 7/8 that may be reserved.
    const size_t part_bytes_max = limits->budget_bytes / 32;
    workload load = {0};
    add_workload(plan, INFINITY, &load);
    const uint32_t lane_count = count_busy_lanes(&load, limits);
    const uint32_t holder_count = hr_compile_count_holders(plan);
    const size_t scratch_bytes = HR_MIN(QUERY_BYTES + lane_count * LANE_BYTES, part_bytes_max);
    const size_t lane_bytes = HR_MIN(LANE_BYTES, scratch_bytes / lane_count);
    const size_t morsel_bytes = widest_scan_bytes(plan, MORSEL_ROWS);
    hr_memory_estimate estimate = {
        .base_bytes =
            scratch_bytes - (lane_count - 1) * lane_bytes + HR_MIN(morsel_bytes, part_bytes_max),
        .lane_bytes = lane_bytes,
        .lane_count = lane_count,
        .lane_share_bytes = HR_MAX(HOLDING_SHARE_BYTES * (holder_count + load.distinct_count),
                                   SCANNING_SHARE_BYTES),
        .reads_little = load.bytes <= LITTLE_BYTES,
        .has_blocking_operators = holder_count > 0,
    };
    if (streams_scan(plan)) {
        const size_t lanes_bytes = widest_scan_bytes(plan, (uint64_t)lane_count * MORSEL_ROWS);
        // A morsel in each lane, up to an eighth of the budget, and the window of ordered output.
        estimate.stream_bytes = HR_MIN(lanes_bytes, 4 * part_bytes_max) +
                                HR_MIN(HR_MIN(lanes_bytes, WINDOW_BYTES), part_bytes_max);
    }
    return estimate;
}
