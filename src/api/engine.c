#include "api/engine.h"

#include <stdlib.h>

#include "api/front_end.h"
#include "api/stream_table.h"
#include "arrow/abi.h"
#include "cache/cache.h"
#include "cache/partials.h"
#include "catalog/file_index.h"
#include "ipc/inflater_pool.h"
#include "kernel/kernel.h"
#include "load/disk/filler.h"
#include "load/packer.h"
#include "memory/seats.h"
#include "remote/disk_cache.h"
#include "scan/sync.h"
#include "zonemap/zone_maps.h"

const char *hr_version(void) {
    return HR_VERSION;
}

// In a budget too small for a packer, the indexes of disk columns would be too large as well.
static hr_status start_packing(const hr_options *options, hr_store *store, hr_error *err) {
    if (options->packing == HR_PACKING_AUTO) {
        HR_TRY(hr_packer_open(store, &store->packer, err));
    }
    store->keeps_disk_columns = store->packer != NULL || store->packs_at_once;
    return store->packer != NULL
               ? hr_filler_open(store, &store->scans->scan_count, &store->filler, err)
               : HR_OK;
}

static hr_status open_store(hr_engine *engine, hr_error *err) {
    const hr_options *options = &engine->options;
    hr_store *store = &engine->store;
    *store = (hr_store){
        .release = HR_VERSION,
        .temp_dir = options->temp_dir,
        .spill_dirs = options->spill_dirs,
        .temp_limit_bytes = options->temp_limit_bytes,
        .temp_used_bytes = &engine->temp_used_bytes,
        .morsel_rows = options->morsel_rows,
        .packs_at_once = options->packing == HR_PACKING_ALWAYS,
        .reuses_always = options->reuse == HR_REUSE_ALWAYS,
        .caches_local_files = *options->disk_cache != '\0',
        .keep_slices = true,
    };
    hr_kernels_use(options->kernels);
    HR_TRY(hr_memory_open(options->memory_bytes, &store->memory, err));
    hr_topology topology;
    hr_topology_read(options->thread_count, &topology);
    HR_TRY(hr_memory_seat_workers(store->memory, &topology, options->thread_count, err));
    HR_TRY(hr_io_open(store->memory, &options->io, &store->io, err));
    HR_TRY(hr_zone_maps_open(store->memory, &store->zone_maps, err));
    HR_TRY(hr_inflater_pool_open(store->memory, options->thread_count, &store->inflaters, err));
    HR_TRY(hr_scan_sync_open(store->memory, &store->scans, err));
    // Each of these gives memory back when the budget is short, in this order.
    HR_TRY(hr_cache_open(store->memory, &store->cache, err));
    if (options->reuse != HR_REUSE_OFF) {
        HR_TRY(hr_partials_open(store->memory, &engine->partials, err));
    }
    HR_TRY(hr_file_index_open(store->memory, &store->files, err));
    HR_TRY(hr_disk_cache_open(store->memory, options->disk_cache, options->disk_limit_bytes,
                              &store->disk_cache, err));
    HR_TRY(hr_workers_open_seated(options->thread_count, hr_memory_topology(store->memory),
                                  &store->workers, err));
    return start_packing(options, store, err);
}

static void close_store(hr_engine *engine) {
    hr_store *store = &engine->store;
    hr_filler_close(store->filler);
    if (store->io != NULL) {
        hr_io_drain(store->io);
    }
    hr_packer_close(store->packer);
    hr_workers_close(store->workers);
    hr_disk_cache_close(store->disk_cache);
    hr_cache_close(store->cache);
    hr_partials_close(engine->partials);
    hr_scan_sync_close(store->scans);
    hr_inflater_pool_close(store->inflaters);
    hr_zone_maps_close(store->zone_maps);
    hr_file_index_close(store->files);
    hr_io_close(store->io);
    if (engine->trace != NULL) {
        engine->close_trace(engine->trace);
    }
    hr_memory_close(store->memory);
}

hr_status hr_engine_open(const char *const *options, hr_engine **out, hr_error *err) {
    *out = NULL;
    hr_engine *engine = calloc(1, sizeof *engine);
    if (engine == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    engine->references = 1;
    hr_catalog_init(&engine->catalog);
    hr_session_init(&engine->initial, NULL);
    hr_session_init(&engine->session, &engine->initial);
    hr_status status = hr_options_parse(options, &engine->options, err);
    if (status == HR_OK) {
        status = open_store(engine, err);
    }
    if (status == HR_OK && engine->options.init_path != NULL) {
        status =
            hr_session_load(&engine->initial, engine->store.memory, engine->options.init_path, err);
    }
    if (status != HR_OK) {
        hr_engine_close(engine);
        return status;
    }
    const hr_admission_limits limits = {
        .running_max = engine->options.running_max,
        .queued_max = engine->options.queued_max,
        .lane_count = engine->options.thread_count,
        .morsel_rows = engine->store.morsel_rows,
        .budget_bytes = hr_memory_limit(engine->store.memory),
        .query_bytes =
            HR_MIN(engine->options.query_memory_bytes, hr_memory_limit(engine->store.memory))};
    hr_admission_init(&engine->admission, &limits);
    *out = engine;
    return HR_OK;
}

hr_engine *hr_engine_retain(hr_engine *engine) {
    atomic_fetch_add(&engine->references, 1);
    return engine;
}

void hr_engine_close(hr_engine *engine) {
    if (engine == NULL || atomic_fetch_sub(&engine->references, 1) != 1) {
        return;
    }
    hr_watchdog_close(&engine->watchdog);
    hr_admission_destroy(&engine->admission);
    hr_session_destroy(&engine->session);
    hr_session_destroy(&engine->initial);
    hr_catalog_destroy(&engine->catalog);
    close_store(engine);
    free(engine);
}

hr_status hr_engine_register(hr_engine *engine, const char *name, const char *path, hr_error *err) {
    if (name == NULL || *name == '\0' || path == NULL || *path == '\0') {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a table needs a name and a path");
    }
    return hr_catalog_put(&engine->catalog, name, path, NULL, err);
}

hr_status hr_engine_register_stream(hr_engine *engine, const char *name,
                                    struct ArrowArrayStream *stream, hr_error *err) {
    if (name == NULL || *name == '\0') {
        if (stream != NULL && stream->release != NULL) {
            stream->release(stream);
        }
        return hr_fail(err, HR_INVALID_ARGUMENT, "a table needs a name");
    }
    hr_provider *rows = NULL;
    HR_TRY(hr_stream_table_make(&engine->store, name, stream, &rows, err));
    return hr_catalog_put(&engine->catalog, name, "", rows, err);
}

hr_status hr_engine_unregister(hr_engine *engine, const char *name, hr_error *err) {
    if (name == NULL || !hr_catalog_remove(&engine->catalog, name)) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "no table is named \"%.200s\"",
                       name != NULL ? name : "");
    }
    return HR_OK;
}

void hr_engine_expect_last_statement(hr_engine *engine) {
    engine->expects_last_statement = true;
}

hr_status hr_engine_split(hr_engine *engine, const char *script, hr_statement_span **spans,
                          size_t *count, hr_error *err) {
    hr_arena arena = hr_arena_make(engine->store.memory);
    hr_sql_span *found = NULL;
    hr_status status = hr_sql_split(&arena, script, &found, count, err);
    *spans = status == HR_OK ? calloc(*count + 1, sizeof **spans) : NULL;
    if (status == HR_OK && *spans == NULL) {
        status = hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    for (size_t i = 0; status == HR_OK && i < *count; i++) {
        (*spans)[i] = (hr_statement_span){found[i].offset, found[i].size, found[i].is_command};
    }
    hr_arena_release(&arena);
    return status;
}
