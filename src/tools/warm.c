#include "tools/warm.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "api/engine.h"
#include "load/disk/sweep.h"
#include "load/disk/writer.h"
#include "memory/buffer.h"
#include "remote/disk_cache.h"
#include "remote/pause.h"
#include "scan/sync.h"
#include "table/table.h"

#define CLAIM_RETRY_NS (HR_PAUSE_STEP_MS * HR_NS_PER_MS)
// A writer waits for each read, so there are more of them than cores, and far more for downloads.
#define WRITERS_PER_WORKER 2
#define DOWNLOADING_WRITERS_MIN 16
#define BUDGET_BYTES_PER_WRITER (64 * HR_MIB)

typedef struct {
    hr_disk_writing how;
    hr_cache_folder *folder;
    hr_buffer slots;
    _Atomic uint64_t written_count;
    _Atomic uint64_t size_bytes;
} warming;

// An exact name comes before one in another case.
static hr_status choose_column(const hr_schema *schema, hr_bytes name, bool *is_chosen,
                               hr_error *err) {
    for (int ignores_case = 0; ignores_case < 2; ignores_case++) {
        for (uint32_t i = 0; i < schema->field_count; i++) {
            const char *own = schema->fields[i].name;
            if (strlen(own) == name.size &&
                (ignores_case ? strncasecmp : strncmp)(own, name.data, name.size) == 0) {
                is_chosen[i] = true;
                return HR_OK;
            }
        }
    }
    return hr_fail(err, HR_INVALID_ARGUMENT, "--columns: the table has no column \"%.*s\"",
                   (int)HR_MIN(name.size, 200), name.data);
}

static hr_status choose_columns(const hr_schema *schema, const char *names, bool *is_chosen,
                                hr_error *err) {
    memset(is_chosen, names == NULL, schema->field_count);
    while (names != NULL) {
        const hr_bytes name = {names, strcspn(names, ",")};
        HR_TRY(choose_column(schema, name, is_chosen, err));
        names = names[name.size] == ',' ? names + name.size + 1 : NULL;
    }
    return HR_OK;
}

static void list_slots(const hr_table *table, const bool *is_chosen, warming *self,
                       hr_warmth *out) {
    for (uint32_t i = 0; i < hr_table_file_count(table); i++) {
        const hr_file *file = hr_table_file(table, i);
        const size_t size_before = self->slots.size;
        for (uint32_t chosen = 0; chosen < hr_table_schema(table)->field_count; chosen++) {
            const hr_column_source source = hr_table_source(table, i, chosen);
            if (!is_chosen[chosen] || source.kind != HR_SOURCE_FILE) {
                continue;
            }
            const hr_file_column *stored = &file->columns[source.field];
            for (uint32_t inner = 0; inner <= stored->descendant_count; inner++) {
                const hr_disk_slot *slot = hr_disk_slot_of(
                    file, inner == 0 ? source.field : stored->first_child + inner - 1);
                hr_buffer_append(&self->slots, (const void *)&slot,
                                 slot != NULL ? sizeof(void *) : 0);
            }
        }
        out->file_count += self->slots.size > size_before;
        out->passed_file_count += self->slots.size == size_before;
    }
}

static hr_status write_slot(void *context, size_t index, hr_error *err) {
    warming *self = context;
    hr_disk_slot *slot = ((hr_disk_slot **)self->slots.data)[index];
    hr_disk_outcome outcome = HR_DISK_CLAIMED;
    uint64_t size_bytes = 0;
    HR_TRY(hr_disk_column_write(&self->how, slot, &outcome, &size_bytes, err));
    while (outcome == HR_DISK_CLAIMED) {
        HR_TRY(hr_pause(self->how.activity, CLAIM_RETRY_NS, err));
        HR_TRY(hr_disk_column_write(&self->how, slot, &outcome, &size_bytes, err));
    }
    self->written_count += outcome == HR_DISK_WRITTEN;
    // From here on, each column would only evict an earlier one.
    const uint64_t limit_bytes = hr_cache_folder_read_stats(self->folder).limit_bytes;
    if (atomic_fetch_add(&self->size_bytes, size_bytes) + size_bytes > limit_bytes) {
        return hr_fail(err, HR_IO,
                       "the packed columns take more than the disk cache's %" PRIu64
                       " bytes; raise --disk-limit, or choose some with --columns",
                       limit_bytes);
    }
    return HR_OK;
}

static hr_status write_slots(warming *self, bool downloads, size_t count, hr_error *err) {
    const hr_store *store = self->how.store;
    const size_t useful = HR_MAX((size_t)WRITERS_PER_WORKER * hr_workers_count(store->workers),
                                 downloads ? DOWNLOADING_WRITERS_MIN : 0);
    const size_t affordable = hr_memory_limit(store->memory) / BUDGET_BYTES_PER_WRITER;
    const size_t writer_count = HR_MIN(HR_MIN(useful, affordable), HR_WORKER_COUNT_MAX);
    hr_workers *helpers = NULL; // Of this thread, which writes too.
    HR_TRY(writer_count > 1 ? hr_workers_open((uint32_t)writer_count - 1, &helpers, err) : HR_OK);
    const hr_status status = hr_workers_for_each(helpers, count, write_slot, self, err);
    hr_workers_close(helpers);
    return status;
}

static hr_status sweep(const warming *self, const hr_table *table, const char *path,
                       hr_arena *arena, hr_error *err) {
    const uint32_t count = hr_table_file_count(table);
    const hr_listed_files listed = {path, HR_NEW(arena, hr_file_id, count, err), count};
    if (listed.versions == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        listed.versions[i] = *hr_io_file_identity(hr_table_file(table, i)->io);
    }
    return hr_disk_columns_sweep(self->how.store, &listed, self->how.activity, err);
}

static hr_status warm_table(hr_table *table, const char *path, const char *columns, hr_arena *arena,
                            warming *self, hr_warmth *out, hr_error *err) {
    const hr_store *store = self->how.store;
    HR_TRY(hr_table_open(table, true, err));
    const bool is_remote = hr_table_file_count(table) > 0 && hr_table_remote(table, 0) != NULL;
    if (!store->keeps_disk_columns) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "packed columns need a --memory of at least 32M");
    }
    if (!is_remote && !store->caches_local_files) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "name the folder for a local table's packed columns with --disk-cache");
    }
    const hr_schema *schema = hr_table_schema(table);
    bool *is_chosen = HR_NEW(arena, bool, schema->field_count, err);
    HR_TRY(is_chosen != NULL ? choose_columns(schema, columns, is_chosen, err) : HR_NO_MEMORY);
    HR_TRY(hr_disk_cache_use_folder(store->disk_cache, &self->folder, err));
    HR_TRY(sweep(self, table, path, arena, err));
    list_slots(table, is_chosen, self, out);
    HR_TRY(hr_buffer_check(&self->slots, err));
    out->column_count = self->slots.size / sizeof(void *);
    return write_slots(self, is_remote, out->column_count, err);
}

hr_status hr_engine_warm(hr_engine *engine, const char *path, const char *columns, hr_warmth *out,
                         hr_error *err) {
    const hr_store *store = &engine->store;
    const uint64_t timeout_ns = engine->options.timeout_ns;
    hr_activity activity = {.deadline_ns = timeout_ns != 0 ? hr_clock_ns() + timeout_ns : 0};
    hr_table *table = NULL;
    *out = (hr_warmth){0};
    HR_TRY(hr_table_list(store, store->memory, &activity, NULL, path, &table, err));
    hr_arena arena = hr_arena_make(store->memory);
    warming self = {.how = {store, &activity, &store->scans->fetch_count, NULL},
                    .slots = hr_buffer_make(store->memory)};
    const hr_status status = warm_table(table, path, columns, &arena, &self, out, err);
    out->written_count = self.written_count;
    out->size_bytes = self.size_bytes;
    hr_buffer_release(&self.slots);
    hr_arena_release(&arena);
    hr_table_close(table);
    return status;
}
