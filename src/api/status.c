// What an engine tells of itself: its counters and its tables.
#include <string.h>

#include "api/engine.h"
#include "api/front_end.h"
#include "cache/cache.h"
#include "provider/files.h"
#include "remote/disk_cache.h"

void hr_engine_read_stats(hr_engine *engine, hr_engine_stats *out) {
    const hr_store *store = &engine->store;
    const hr_admission_stats admission = hr_admission_read_stats(&engine->admission);
    hr_io_stats io;
    hr_cache_stats cache;
    hr_io_read_stats(store->io, &io);
    hr_cache_read_stats(store->cache, &cache);
    const hr_disk_cache_stats disk = hr_disk_cache_read_stats(store->disk_cache);
    *out = (hr_engine_stats){
        .running_queries = admission.running_count,
        .resting_queries = admission.resting_count,
        .queued_queries = admission.queued_count,
        .max_queries = engine->options.running_max,
        .max_queued = engine->options.queued_max,
        .refused_queries = admission.refused_count,
        .threads = engine->options.thread_count,
        .read_bytes = io.read_bytes,
        .reads = io.read_count,
        .in_flight_bytes = io.in_flight_bytes,
        .queued_reads = io.queued_count,
        .open_descriptors = io.descriptor_count,
        .cache_hits = cache.hits,
        .cache_misses = cache.misses,
        .cache_evictions = cache.evictions,
        .cache_hit_bytes = cache.hit_bytes,
        .cache_evicted_bytes = cache.evicted_bytes,
        .cache_bytes = cache.resident_bytes,
        .cache_pinned_bytes = cache.pinned_bytes,
        .memory_limit_bytes = hr_memory_limit(store->memory),
        .memory_used_bytes = hr_memory_used(store->memory),
        .memory_peak_bytes = hr_memory_peak(store->memory),
        .memory_reserved_bytes = admission.reserved_bytes,
        .temp_bytes = engine->temp_used_bytes,
        .downloaded_bytes = disk.downloaded_bytes,
        .disk_cache_bytes = disk.folder.used_bytes,
        .disk_cache_limit_bytes = disk.folder.limit_bytes,
        .disk_cache_evictions = disk.folder.evicted_count,
    };
    hr_io_name_paths(store->io, 0, out->io, sizeof out->io);
}

static hr_status describe_table(const hr_store *store, const hr_named_table *named,
                                hr_activity *activity, hr_arena *arena, hr_table_info *info,
                                hr_error *err) {
    hr_provider *table = NULL;
    HR_TRY(named->provider != NULL
               ? hr_provider_snapshot(named->provider, store, activity, arena, &table, err)
               : hr_files_provider_list(store, activity, NULL, named->path, arena, &table, err));
    HR_TRY(hr_provider_share(table, arena, &table, err));
    for (bool retyped = true; retyped;) {
        HR_TRY(hr_provider_resolve(table, true, &retyped, err));
    }
    const hr_schema *schema = table->schema;
    hr_column_info *columns = HR_NEW(arena, hr_column_info, schema->field_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const hr_field *field = &schema->fields[i];
        const char *text = hr_type_full_name(arena, field->type, err);
        if (text == NULL) {
            return HR_NO_MEMORY;
        }
        columns[i] = (hr_column_info){field->name, text, field->nullable};
    }
    info->rows = hr_provider_rows(table);
    info->file_count =
        hr_provider_files(table) != NULL ? hr_table_file_count(hr_provider_files(table)) : 0;
    info->columns = columns;
    info->column_count = schema->field_count;
    return HR_OK;
}

static hr_status visit_table(const hr_store *store, const hr_named_table *named,
                             hr_table_function *visit, void *context, hr_error *err) {
    hr_activity activity = {0};
    hr_arena arena = hr_arena_make(store->memory);
    hr_table_info info = {.name = named->name, .path = named->path};
    hr_error failure;
    if (describe_table(store, named, &activity, &arena, &info, &failure) != HR_OK) {
        info.error = &failure;
    }
    const hr_status status = visit(context, &info, err);
    hr_arena_release(&arena);
    return status;
}

hr_status hr_engine_visit_tables(hr_engine *engine, const hr_rights *rights,
                                 hr_table_function *visit, void *context, hr_error *err) {
    hr_arena arena = hr_arena_make(engine->store.memory);
    const hr_named_table *tables = NULL;
    size_t count = 0;
    hr_status status = hr_catalog_list(&engine->catalog, &arena, &tables, &count, err);
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        if (hr_rights_may_read(rights, tables[i].name)) {
            status = visit_table(&engine->store, &tables[i], visit, context, err);
        }
    }
    hr_arena_release(&arena);
    return status;
}
