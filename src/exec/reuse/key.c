#include "exec/reuse/key.h"

#include <sys/stat.h>

#include "expr/conjunct.h"
#include "expr/range.h"
#include "expr/typing.h"
#include "provider/files.h"

enum { FOR_QUERY, FOR_FILE, FOR_FILE_RULED_OUT };
enum { CONJUNCT_WHOLE, CONJUNCT_WITHOUT_CONSTANTS };

static void sign_aggregate(hr_signature *out, const hr_aggregate *aggregate) {
    hr_sign_number(out, (uintptr_t)aggregate->entry);
    hr_sign_type(out, aggregate->type);
    hr_sign_exprs(out, aggregate->arguments, aggregate->argument_count);
    hr_sign_exprs(out, aggregate->settings, aggregate->setting_count);
    hr_sign_expr(out, aggregate->filter);
    hr_sign_number(out, aggregate->order_count);
    for (uint32_t i = 0; i < aggregate->order_count; i++) {
        hr_sign_number(out, aggregate->order[i].descending);
        hr_sign_number(out, aggregate->order[i].nulls_first);
    }
}

// A new release of the zone rules replaces files in their folder, which changes its time.
static void sign_zone(hr_signature *out, const char *time_zone) {
    struct stat folder = {0};
    (void)stat(HR_ZONEINFO_FOLDER, &folder);
    hr_sign_number(out, (uint64_t)folder.st_ctim.tv_sec);
    hr_sign_text(out, time_zone);
}

// All but the scan's filter.
static void sign_operators(hr_signature *out, const hr_plan *aggregate, const hr_plan *scan) {
    hr_sign_exprs(out, aggregate->aggregate.keys, aggregate->aggregate.key_count);
    hr_sign_number(out, aggregate->aggregate.aggregate_count);
    for (uint32_t i = 0; i < aggregate->aggregate.aggregate_count; i++) {
        sign_aggregate(out, &aggregate->aggregate.aggregates[i]);
    }
    for (const hr_plan *plan = aggregate->input; plan != scan; plan = plan->input) {
        hr_sign_number(out, plan->kind);
        if (plan->kind == HR_PLAN_FILTER) {
            hr_sign_expr(out, plan->filter.condition);
        } else {
            hr_sign_exprs(out, plan->project.expressions, plan->schema.field_count);
        }
    }
    hr_sign_number(out, scan->kind);
    hr_sign_number(out, scan->scan.column_count);
    for (uint32_t i = 0; i < scan->scan.column_count; i++) {
        const hr_field *field = &scan->scan.table->schema->fields[scan->scan.columns[i]];
        hr_sign_text(out, field->name);
        hr_sign_type(out, field->type);
    }
}

static void release_bytes(void *buffer) {
    hr_buffer_release(buffer);
}

static bool lend(const hr_reuse_keys *keys, hr_bytes *out) {
    *out = (hr_bytes){keys->signature.bytes.data, keys->signature.bytes.size};
    return !keys->signature.is_refused && !keys->signature.bytes.failed;
}

hr_status hr_reuse_keys_open(const hr_exec_context *context, const hr_plan *aggregate,
                             const hr_plan *scan, hr_arena *arena, hr_reuse_keys **out,
                             hr_error *err) {
    const uint32_t count = scan->scan.column_count;
    hr_reuse_keys *keys = HR_NEW(arena, hr_reuse_keys, 1, err);
    if (keys == NULL) {
        return HR_NO_MEMORY;
    }
    *keys = (hr_reuse_keys){.context = context,
                            .scan = scan,
                            .table = hr_provider_files(scan->scan.table),
                            .signature = {.bytes = hr_buffer_make(context->memory)},
                            .in_filter = HR_NEW(arena, bool, count, err),
                            .bounds = HR_NEW(arena, hr_bounds, count, err),
                            .rooms = HR_NEW(arena, hr_bounds_room, count, err)};
    if (keys->in_filter == NULL || keys->bounds == NULL || keys->rooms == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_arena_defer(arena, release_bytes, &keys->signature.bytes, err));
    if (scan->scan.filter != NULL) {
        hr_expr_mark_columns(scan->scan.filter, keys->in_filter);
    }
    sign_zone(&keys->signature, context->store->time_zone);
    sign_operators(&keys->signature, aggregate, scan);
    keys->common_bytes = keys->signature.bytes.size;
    hr_sign_expr(&keys->signature, scan->scan.filter); // Only to learn whether it is refused.
    hr_bytes unused;
    *out = lend(keys, &unused) ? keys : NULL;
    return HR_OK;
}

static void restart(hr_reuse_keys *keys, uint64_t purpose) {
    keys->signature.bytes.size = keys->common_bytes;
    hr_sign_number(&keys->signature, purpose);
}

// Gives the value that a conjunct compares, if its constants are to be left out; or NULL.
typedef const hr_expr *operand_finder(const hr_expr *conjunct, const hr_bounds *columns);

static void sign_filter(hr_reuse_keys *keys, operand_finder *find_operand) {
    const hr_expr *filter = keys->scan->scan.filter;
    const uint32_t count = filter != NULL ? hr_conjunct_count(filter) : 0;
    hr_sign_number(&keys->signature, count);
    for (uint32_t i = 0; i < count; i++) {
        const hr_expr *conjunct = hr_conjunct_at(filter, i);
        const hr_expr *operand = find_operand(conjunct, keys->bounds);
        hr_sign_number(&keys->signature,
                       operand != NULL ? CONJUNCT_WITHOUT_CONSTANTS : CONJUNCT_WHOLE);
        hr_sign_expr(&keys->signature, operand != NULL ? operand : conjunct);
    }
}

static const hr_expr *find_bounded_time(const hr_expr *conjunct, const hr_bounds *columns) {
    (void)columns;
    const hr_expr *operand = hr_expr_range(conjunct) != NULL ? conjunct->arguments[0] : NULL;
    return operand != NULL && hr_type_is_moment(hr_type_value(operand->type)) ? operand : NULL;
}

bool hr_reuse_key_of_query(hr_reuse_keys *keys, hr_bytes *out) {
    restart(keys, FOR_QUERY);
    hr_sign_text(&keys->signature, keys->scan->scan.name);
    sign_filter(keys, find_bounded_time);
    return lend(keys, out);
}

bool hr_reuse_key_of_file(hr_reuse_keys *keys, uint32_t file, hr_bytes *out) {
    const hr_exec_context *context = keys->context;
    const hr_plan *scan = keys->scan;
    for (uint32_t i = 0; i < scan->scan.column_count; i++) {
        if (keys->in_filter[i]) {
            keys->bounds[i] = hr_table_file_bounds(context->store, context->activity, keys->table,
                                                   file, scan->scan.columns[i], &keys->rooms[i]);
        }
    }
    if (scan->scan.filter != NULL && !hr_bounds_may_match(scan->scan.filter, keys->bounds)) {
        restart(keys, FOR_FILE_RULED_OUT); // It has no groups, whatever the filter is.
    } else {
        restart(keys, FOR_FILE);
        sign_filter(keys, hr_bounds_moot_comparison);
    }
    hr_sign_number(&keys->signature, hr_table_file(keys->table, file)->id);
    for (uint32_t i = 0; i < scan->scan.column_count; i++) {
        const hr_column_source source = hr_table_source(keys->table, file, scan->scan.columns[i]);
        hr_sign_number(&keys->signature, (uint64_t)source.kind << 32 | source.field);
        if (source.kind == HR_SOURCE_PARTITION) {
            hr_sign_value(&keys->signature, &source.value, 0);
        }
    }
    return lend(keys, out);
}
