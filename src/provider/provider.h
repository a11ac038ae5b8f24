// provider.h: a table, as the planner and the executor see it: its schema, its statistics, a way to
// prune it, and a source of its rows. files.h is the provider for files. One that computes its rows
// needs only a schema, `estimate_rows` and `open`; tests/provider/test_provider.c has an example.
//
//   registered --snapshot--> one per statement --share--> one per mention of the table
//                                                           | prune and resolve, by the binder
//                                                           | add_field, statistics: the optimiser
//                                                           v
//                                                         open, each time that the plan is run
//
// Without `snapshot` or `share`, the same provider serves the next step too, so many statements use
// it at once and it must not change. All methods but `open` run on the thread that plans, and may
// block. After planning, a provider does not change. One that has `snapshot` needs nothing else but
// `close`, since the snapshot answers for it.
#pragma once

#include "scan/runtime_filter.h"
#include "spill/context.h"

typedef struct hr_provider hr_provider;
struct hr_source;      // See source.h.
struct hr_time_column; // See table/day_folders.h.

// What the sink at the pipeline's end asks of its source.
typedef struct {
    bool ordered;               // Each lane must get its morsels in ascending order.
    bool may_stop_early;        // A LIMIT is above, so do little work ahead.
    bool may_mask;              // The source feeds the sink itself, and may set hr_lane.masked.
    const hr_column_uses *uses; // Only with `may_mask`; or NULL.
} hr_demand;

// Which rows and columns a source is to give. What it points to outlives the source.
typedef struct {
    const uint32_t *columns; // Places in the schema, without repeats. May be empty.
    uint32_t column_count;
    // Unless the provider `applies_filter`, these are `column_count` and NULL.
    uint32_t output_count; // The first so many are handed out; the rest only serve the filter.
    const hr_expr *filter; // Over `columns`, by position; or NULL.
    hr_demand demand;
    // They only save work, so a provider may ignore them. One that does not retains them.
    const hr_scan_filter *runtime_filters;
    uint32_t runtime_filter_count;
    bool wants_extremes; // Any rows will do that have each column's min and max,
    bool counts_rows;    // but with this they must be as many.
} hr_provider_request;

// Estimates for the optimiser, over the rows that pruning has left. Zero means unknown.
typedef struct {
    hr_bounds bounds; // Its values live as long as the provider.
    uint64_t distinct_count;
} hr_column_statistics;

// What it takes to read a sample while a statement is planned.
typedef struct {
    const hr_store *store;
    hr_activity *activity;
    hr_arena *arena; // Keeps the samples.
} hr_sampler;

// At most a chunk of rows, which are the same ones for every column of a table. Zero is no sample.
typedef struct {
    hr_vector values;
    uint64_t distinct_count; // An estimate for the whole table.
    bool is_spread;          // It was drawn from most of the table, and not just some stretches.
} hr_column_sample;

typedef struct {
    // Never stands in for a count.
    uint64_t (*estimate_rows)(const hr_provider *self);
    // Gives the same rows in the same order each time, since a query may be started again. The
    // source has context->lane_count lanes. On success the caller owns *out.
    hr_status (*open)(const hr_provider *self, const hr_exec_context *context,
                      const hr_provider_request *request, struct hr_source **out, hr_error *err);

    // The rest are optional.

    bool applies_filter; // If not, the planner puts a filter above the scan.
    // The table as it is now, so that all of a statement sees the same rows. *out lives in `arena`.
    hr_status (*snapshot)(const hr_provider *self, const hr_store *store, hr_activity *activity,
                          hr_arena *arena, hr_provider **out, hr_error *err);
    // A copy in `arena`, for the next three methods to change. Any of them needs this one.
    hr_status (*share)(const hr_provider *self, hr_arena *arena, hr_provider **out, hr_error *err);
    // May leave out rows for which `condition`, over `partition_schema`, is not true, and says
    // whether it did. This only saves work, since the condition is applied to the rows too.
    hr_status (*prune)(hr_provider *self, const hr_expr *condition, bool *has_pruned,
                       hr_error *err);
    // Completes `schema` from what is left after pruning; or from everything, with `whole_schema`.
    // If that changes a partition column's type, it undoes all pruning and sets *retyped instead:
    // prune, and call this, again.
    hr_status (*resolve)(hr_provider *self, bool whole_schema, bool *retyped, hr_error *err);
    // Appends to the schema a column that is field `index` of the struct in `column`. *added is its
    // entry until the next call, or NULL if the field cannot be read alone.
    hr_status (*add_field)(hr_provider *self, uint32_t column, uint32_t index,
                           const hr_field **added, hr_error *err);
    // Fails if a column of the schema cannot be read. It is asked of each column that is used.
    hr_status (*check_column)(const hr_provider *self, uint32_t column, hr_error *err);
    hr_column_statistics (*column_statistics)(const hr_provider *self, uint32_t column);
    // Asked only for a statement with joins. It reads a bounded part, and may leave *out zero.
    hr_status (*sample)(const hr_provider *self, const hr_sampler *sampler, uint32_t column,
                        hr_column_sample *out, hr_error *err);
    // Appends a few words for EXPLAIN, such as "3 files".
    void (*describe)(const hr_provider *self, hr_buffer *out);
    // Frees a registered provider when its last reference is released.
    void (*close)(hr_provider *self);
} hr_provider_methods;

// An implementation embeds this.
struct hr_provider {
    const hr_provider_methods *methods;
    const hr_schema *schema;
    // The last columns of `schema`, which are known before `resolve`; or NULL if it has no `prune`.
    const hr_schema *partition_schema;
    // A stored time that the partitions bound; or NULL. It is known before `resolve` too, and a
    // condition for `prune` may read it as one more column after theirs.
    const struct hr_time_column *time;
    _Atomic uint32_t references; // Of a registered provider. It starts at 1.
};

// Keeps a registered provider until `arena` is reset or released.
HR_MUST_USE hr_status hr_provider_hold(hr_provider *provider, hr_arena *arena, hr_error *err);
// Accepts NULL.
void hr_provider_release(hr_provider *provider);

// These call a method, or do what its absence means.
HR_MUST_USE hr_status hr_provider_snapshot(hr_provider *provider, const hr_store *store,
                                           hr_activity *activity, hr_arena *arena,
                                           hr_provider **out, hr_error *err);
HR_MUST_USE hr_status hr_provider_share(hr_provider *provider, hr_arena *arena, hr_provider **out,
                                        hr_error *err);
HR_MUST_USE hr_status hr_provider_resolve(hr_provider *provider, bool whole_schema, bool *retyped,
                                          hr_error *err);
HR_MUST_USE hr_status hr_provider_add_field(hr_provider *provider, uint32_t column, uint32_t index,
                                            const hr_field **added, hr_error *err);
HR_MUST_USE hr_status hr_provider_check_column(const hr_provider *provider, uint32_t column,
                                               hr_error *err);
hr_column_statistics hr_provider_column_statistics(const hr_provider *provider, uint32_t column);
// A failure gives no sample. If it matters, the scan will meet it again.
hr_column_sample hr_provider_sample(const hr_provider *provider, const hr_sampler *sampler,
                                    uint32_t column);
void hr_provider_describe(const hr_provider *provider, hr_buffer *out);

static inline uint64_t hr_provider_rows(const hr_provider *provider) {
    return provider->methods->estimate_rows(provider);
}

static inline uint32_t hr_provider_partition_count(const hr_provider *provider) {
    return provider->partition_schema != NULL ? provider->partition_schema->field_count : 0;
}
