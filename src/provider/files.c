#include "provider/files.h"

#include <inttypes.h>

#include "provider/sample.h"
#include "provider/source.h"
#include "scan/disk_columns.h"
#include "scan/scan.h"

typedef struct {
    hr_source source;
    hr_scan_request request;
    hr_scan *scan;
} scan_source;

static hr_status source_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    static const hr_source_state states[] = {[HR_SCAN_READY] = HR_SOURCE_READY,
                                             [HR_SCAN_PENDING] = HR_SOURCE_PENDING,
                                             [HR_SCAN_DONE] = HR_SOURCE_DONE};
    hr_scan_state scan_state = HR_SCAN_DONE;
    hr_scan *scan = ((scan_source *)source)->scan;
    HR_TRY(hr_scan_poll(scan, lane->index, lane->task, &scan_state, &lane->morsel, err));
    *state = states[scan_state];
    lane->masked = scan_state == HR_SCAN_READY ? hr_scan_masked_chunk(scan, lane->index) : NULL;
    return HR_OK;
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    return hr_scan_next_chunk(((scan_source *)source)->scan, lane->index, chunk, err);
}

static void source_leave(hr_source *source, const hr_lane *lane) {
    hr_scan_leave(((scan_source *)source)->scan, lane->index);
}

static void source_close(hr_source *source) {
    scan_source *self = (scan_source *)source;
    hr_scan_close(self->scan);
    hr_free(self->request.memory, self, sizeof *self);
}

static hr_table *table_of(const hr_provider *self) {
    return ((const hr_files_provider *)self)->table;
}

static hr_status open_scan(const hr_provider *provider, const hr_exec_context *context,
                           const hr_provider_request *request, hr_source **out, hr_error *err) {
    scan_source *self = hr_alloc(context->memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (scan_source){
        .source = {source_poll, source_next, source_leave, source_close},
        .request = {.table = table_of(provider),
                    .columns = request->columns,
                    .column_count = request->column_count,
                    .output_count = request->output_count,
                    .filter = request->filter,
                    .runtime_filters = request->runtime_filters,
                    .runtime_filter_count = request->runtime_filter_count,
                    .ordered = request->demand.ordered,
                    .may_stop_early = request->demand.may_stop_early,
                    .may_mask = request->demand.may_mask,
                    .uses = request->demand.uses,
                    .wants_extremes = request->wants_extremes,
                    .counts_rows = request->counts_rows,
                    .lane_count = context->lane_count,
                    .memory = context->memory,
                    .activity = context->activity},
    };
    const hr_status status = hr_scan_open(context->store, &self->request, &self->scan, err);
    if (status != HR_OK) {
        hr_free(context->memory, self, sizeof *self);
        return status;
    }
    *out = &self->source;
    return HR_OK;
}

static uint64_t estimate_rows(const hr_provider *self) {
    return hr_table_rows(table_of(self));
}

static hr_status share(const hr_provider *self, hr_arena *arena, hr_provider **out, hr_error *err) {
    hr_table *table = NULL;
    HR_TRY(hr_table_share(table_of(self), &table, err));
    return hr_files_provider_adopt(table, arena, out, err);
}

static hr_status prune(hr_provider *self, const hr_expr *condition, bool *has_pruned,
                       hr_error *err) {
    const uint32_t count_before = hr_table_pruned_count(table_of(self));
    HR_TRY(hr_table_prune(table_of(self), condition, err));
    *has_pruned = hr_table_pruned_count(table_of(self)) > count_before;
    return HR_OK;
}

static hr_status resolve(hr_provider *self, bool whole_schema, bool *retyped, hr_error *err) {
    HR_TRY(hr_table_type_partitions(table_of(self), whole_schema, retyped, err));
    return *retyped ? HR_OK : hr_table_open(table_of(self), whole_schema, err);
}

static hr_status add_field(hr_provider *self, uint32_t column, uint32_t index,
                           const hr_field **added, hr_error *err) {
    return hr_table_add_field(table_of(self), column, index, added, err);
}

static hr_status check_column(const hr_provider *self, uint32_t column, hr_error *err) {
    return hr_table_check_column(table_of(self), column, err);
}

static hr_status sample(const hr_provider *self, const hr_sampler *sampler, uint32_t column,
                        hr_column_sample *out, hr_error *err) {
    HR_TRY(hr_table_sample(table_of(self), sampler, column, out, err));
    return hr_table_count_distinct(sampler->store, sampler->activity, table_of(self), column,
                                   &out->distinct_count, err);
}

static void describe(const hr_provider *self, hr_buffer *out) {
    const uint32_t count = hr_table_file_count(table_of(self));
    const uint32_t pruned_count = hr_table_pruned_count(table_of(self));
    hr_buffer_printf(out, "%" PRIu32 " file%s", count, count == 1 ? "" : "s");
    if (pruned_count > 0) {
        hr_buffer_printf(out, " (%" PRIu32 " skipped)", pruned_count);
    }
}

static const hr_provider_methods methods = {
    .estimate_rows = estimate_rows,
    .open = open_scan,
    .applies_filter = true,
    .share = share,
    .prune = prune,
    .resolve = resolve,
    .add_field = add_field,
    .check_column = check_column,
    .sample = sample,
    .describe = describe,
};

hr_files_provider hr_files_provider_make(hr_table *table) {
    return (hr_files_provider){{.methods = &methods,
                                .schema = hr_table_schema(table),
                                .partition_schema = hr_table_partition_schema(table),
                                .time = hr_table_time_column(table)},
                               table};
}

static hr_provider *wrap(hr_table *table, hr_arena *arena, hr_error *err) {
    hr_files_provider *self = HR_NEW(arena, hr_files_provider, 1, err);
    if (self == NULL) {
        return NULL;
    }
    *self = hr_files_provider_make(table);
    return &self->provider;
}

static void close_table(void *table) {
    hr_table_close(table);
}

hr_status hr_files_provider_adopt(hr_table *table, hr_arena *arena, hr_provider **out,
                                  hr_error *err) {
    HR_TRY(hr_arena_defer(arena, close_table, table, err));
    *out = wrap(table, arena, err);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

hr_status hr_files_provider_list(const hr_store *store, hr_activity *activity, hr_read_view *view,
                                 const char *path, hr_arena *arena, hr_provider **out,
                                 hr_error *err) {
    hr_table *table = NULL;
    HR_TRY(hr_table_list(store, arena->memory, activity, view, path, &table, err));
    return hr_files_provider_adopt(table, arena, out, err);
}

const hr_table *hr_provider_files(const hr_provider *provider) {
    return provider->methods == &methods ? table_of(provider) : NULL;
}

hr_status hr_files_provider_choose(const hr_table *table, const bool *chosen, hr_arena *arena,
                                   const hr_provider **out, hr_error *err) {
    hr_table *choice = NULL;
    HR_TRY(hr_table_choose(table, chosen, arena, &choice, err));
    *out = wrap(choice, arena, err);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}
