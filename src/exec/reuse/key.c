#include "exec/reuse/key.h"

#include "provider/files.h"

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

// All above the scan.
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
}

hr_status hr_reuse_keys_open(const hr_exec_context *context, const hr_plan *aggregate,
                             const hr_plan *scan, hr_arena *arena, hr_reuse_keys **out,
                             hr_error *err) {
    hr_reuse_keys *keys = HR_NEW(arena, hr_reuse_keys, 1, err);
    if (keys == NULL) {
        return HR_NO_MEMORY;
    }
    *keys = (hr_reuse_keys){
        .context = context, .scan = scan, .table = hr_provider_files(scan->scan.table)};
    const hr_scan_request request = {.table = keys->table,
                                     .columns = scan->scan.columns,
                                     .column_count = scan->scan.column_count,
                                     .filter = scan->scan.filter,
                                     .memory = context->memory,
                                     .activity = context->activity};
    HR_TRY(
        hr_scan_keys_init(&keys->of_scan, context->store, &request, HR_KEYS_OF_GROUPS, arena, err));
    sign_operators(&keys->of_scan.signature, aggregate, scan);
    *out = hr_scan_keys_seal(&keys->of_scan) ? keys : NULL;
    return HR_OK;
}

bool hr_reuse_key_of_file(hr_reuse_keys *keys, uint32_t file, hr_bytes *out) {
    return hr_scan_key_of_file(&keys->of_scan, file, out);
}

bool hr_reuse_key_of_query(hr_reuse_keys *keys, hr_bytes *out) {
    return hr_scan_key_of_table(&keys->of_scan, keys->scan->scan.name, out);
}
