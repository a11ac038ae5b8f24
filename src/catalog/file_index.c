#include "catalog/file_index.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "catalog/record_map.h"
#include "catalog/spool.h"
#include "format/record.h"
#include "load/disk/column.h"
#include "memory/buffer.h"
#include "remote/object.h"
#include "remote/outline.h"

// Opening a file is a chain of waits, on its inode and then on two or three small reads. A disk
// serves many such chains at once, however few cores there are.
#define OPENERS_MIN 16
#define CHECKS_PER_WAIT 1024 // Looking at so many known files is worth a thread, as opening one is.
#define BUDGET_BYTES_PER_OPENER (8 * HR_MIB)
// A file up to this size costs no more to read whole than its first page does.
#define SMALL_FILE_BYTES (16 * HR_KIB)

struct hr_file_index {
    hr_memory *budget;
    _Atomic uint64_t last_id;
    hr_spools spools;
    const hr_file_format *added_formats[4];
    size_t added_count;
    hr_record_map records;
};

hr_status hr_file_index_open(hr_memory *budget, hr_file_index **out, hr_error *err) {
    hr_file_index *index = *out = hr_alloc_zeroed(budget, sizeof *index, err);
    if (index == NULL) {
        return HR_NO_MEMORY;
    }
    index->budget = budget;
    pthread_mutex_init(&index->records.lock, NULL);
    hr_spools_init(&index->spools, budget);
    hr_memory_add_reclaimer(budget, hr_record_map_reclaim, &index->records);
    return HR_OK;
}

void hr_file_index_close(hr_file_index *index) {
    if (index == NULL) {
        return;
    }
    hr_memory_remove_reclaimer(index->budget, &index->records);
    hr_record_map_reclaim(&index->records, SIZE_MAX);
    HR_ASSERT(index->records.oldest == NULL);
    hr_spools_release(&index->spools);
    pthread_mutex_destroy(&index->records.lock);
    hr_free(index->budget, index, sizeof *index);
}

void hr_file_index_add_format(hr_file_index *index, const hr_file_format *format) {
    HR_ASSERT(index->added_count < HR_COUNT_OF(index->added_formats));
    index->added_formats[index->added_count++] = format;
}

// Reads the start of a new record's file, and has the format that it shows read the metadata.
static hr_status read_metadata(const hr_store *store, hr_file_opening start, hr_error *err) {
    hr_io_file *io = start.record->io;
    const uint64_t file_bytes = hr_io_file_size(io);
    char head[SMALL_FILE_BYTES];
    start.head = (hr_bytes){head, file_bytes <= sizeof head ? file_bytes : HR_PAGE_BYTES};
    if (file_bytes > 0) {
        HR_TRY(hr_io_file_read(io, 0, start.head.size, head, start.activity, err));
    }
    const hr_file_format *format = NULL;
    if (hr_file_format_find(store->files->added_formats, store->files->added_count, start.head,
                            file_bytes, &format, err) != HR_OK) {
        hr_error_prefix(err, "%s", hr_io_file_path(io));
        return err->status;
    }
    return format->open(&start, err);
}

// The clock that the kernel stamps files with, which moves only every few milliseconds.
static int64_t file_clock_ns(void) {
    return hr_clock_read_ns(CLOCK_REALTIME_COARSE);
}

// Whether a write after `now_ns` could get the change time that the file already has, and so go
// unnoticed. Opening a file waits out the clock's tick, but round stamps suggest a file system
// that counts in hundredths or in whole seconds, which is too long to wait.
static bool may_change_unseen(const hr_file_id *version, int64_t now_ns) {
    const int64_t second = (int64_t)HR_NS_PER_SECOND;
    int64_t step = version->changed_ns % (second / 100) == 0 ? second / 100 : 0;
    step = version->changed_ns % second == 0 ? 2 * second : step;
    // A stamp far in the future comes from another machine's clock, and tells nothing.
    return version->changed_ns >= now_ns - step && version->changed_ns < now_ns + 2 * second;
}

// Takes the caller's reference to `io`.
static hr_status read_record(const hr_store *store, hr_io_file *io, hr_schema_pool *pool,
                             hr_activity *activity, hr_file_record **out, hr_error *err) {
    hr_file_index *index = store->files;
    HR_TRY(hr_file_record_create(index->budget, io, out, err));
    const hr_file_opening start = {
        .record = *out,
        .limits = hr_unit_limits_make(hr_memory_limit(index->budget), store->morsel_rows),
        .schemas = pool,
        .inflaters = store->inflaters,
        .activity = activity};
    const hr_status status = read_metadata(store, start, err);
    if (status != HR_OK) {
        hr_file_record_release(*out);
        return status;
    }
    for (hr_file *part = (*out)->first_part; part != NULL; part = (hr_file *)part->next_part) {
        part->id = atomic_fetch_add(&index->last_id, 1) + 1;
    }
    return HR_OK;
}

// For a new record whose identity will show any change. Exchanges references as `remember` does.
static hr_file_record *trust(const hr_store *store, hr_file_record *record) {
    for (hr_file *part = record->first_part; part != NULL; part = (hr_file *)part->next_part) {
        hr_disk_columns_allow(store, part);
    }
    return hr_record_map_remember(&store->files->records, record);
}

typedef struct {
    const hr_store *store;
    hr_activity *activity;
    bool is_remote; // Says which of the next two is set.
    const char *const *paths;
    const hr_remote_file *remotes;
    const hr_file **files;
    hr_schema_pool pool;
} opening;

static hr_status identify(const opening *o, size_t i, hr_file_id *out, hr_error *err) {
    if (!o->is_remote) {
        return hr_io_file_identify(o->paths[i], out, err);
    }
    *out = hr_remote_file_identify(o->store->disk_cache, &o->remotes[i]);
    return HR_OK;
}

// Takes the index's file if that is still what the path names.
static hr_status recall_current(void *context, size_t i, hr_error *err) {
    opening *o = context;
    HR_TRY(hr_activity_check(o->activity, err));
    hr_file_index *index = o->store->files;
    hr_file_record *record =
        hr_record_map_recall(&index->records, o->is_remote ? o->remotes[i].url : o->paths[i]);
    if (record == NULL) {
        return HR_OK;
    }
    hr_file_id version;
    const hr_status status = identify(o, i, &version, err);
    if (status == HR_OK && hr_file_record_is_version(record, &version)) {
        o->files[i] = record->first_part;
        return HR_OK;
    }
    hr_record_map_forget(&index->records, record);
    hr_file_record_release(record);
    return status;
}

static void list_columns(const hr_file *part, hr_buffer *columns) {
    for (uint32_t group = 0; part->format->locate != NULL && group < part->group_count; group++) {
        const hr_row_group *rows = &part->groups[group];
        const bool is_small = rows->stored_bytes / rows->batch_count < HR_REMOTE_BATCH_BYTES_MIN;
        for (uint32_t batch = 0; !is_small && batch < rows->batch_count; batch++) {
            for (uint32_t column = 0; column < part->column_count; column++) {
                const hr_extent extent = part->format->locate(part, group, batch, column);
                hr_buffer_append(columns, &extent, extent.size_bytes > 0 ? sizeof extent : 0);
            }
        }
    }
}

// Has the record's file read from its object, which is cut where the columns begin.
static hr_status attach_object(const hr_store *store, const hr_remote_file *remote,
                               hr_file_record *record, hr_error *err) {
    hr_buffer columns = hr_buffer_make(store->memory);
    for (const hr_file *part = record->first_part; part != NULL; part = part->next_part) {
        list_columns(part, &columns);
    }
    hr_status status = hr_buffer_check(&columns, err);
    if (status == HR_OK) {
        status = hr_remote_object_attach(store->disk_cache, store->io, remote, record->io,
                                         (hr_extent *)columns.data,
                                         columns.size / sizeof(hr_extent), &record->arena, err);
    }
    hr_buffer_release(&columns);
    return status;
}

static hr_status open_remote(opening *o, size_t i, hr_error *err) {
    const hr_store *store = o->store;
    const hr_remote_file *remote = &o->remotes[i];
    const hr_file_id version = hr_remote_file_identify(store->disk_cache, remote);
    hr_count(&o->activity->files_opened, 1);
    hr_remote_outline *outline = NULL;
    HR_TRY(
        hr_remote_outline_open(store->disk_cache, store->io, remote, o->activity, &outline, err));
    hr_io_file *io = NULL;
    hr_file_record *record = NULL;
    hr_status status = hr_io_file_open_remote(store->io, remote->url, &version, &io, err);
    if (status == HR_OK) {
        hr_io_file_divert(io, hr_remote_outline_read, outline);
        status = read_record(store, io, &o->pool, o->activity, &record, err);
    }
    hr_remote_outline_close(outline);
    HR_TRY(status);
    status = attach_object(store, remote, record, err);
    if (status != HR_OK) {
        hr_file_record_release(record);
        return status;
    }
    o->files[i] = trust(store, record)->first_part;
    return HR_OK;
}

static hr_status open_if_unknown(void *context, size_t i, hr_error *err) {
    opening *o = context;
    if (o->files[i] != NULL) {
        return HR_OK;
    }
    HR_TRY(hr_activity_check(o->activity, err));
    if (o->is_remote) {
        return open_remote(o, i, err);
    }
    hr_io_file *io = NULL;
    HR_TRY(hr_io_file_open(o->store->io, o->paths[i], o->activity, &io, err));
    const int64_t now_ns = file_clock_ns(); // Before any byte is read.
    hr_file_record *record = NULL;
    HR_TRY(read_record(o->store, io, &o->pool, o->activity, &record, err));
    if (!may_change_unseen(hr_io_file_identity(record->io), now_ns)) {
        record = trust(o->store, record);
    }
    o->files[i] = record->first_part;
    return HR_OK;
}

hr_status hr_files_visit(const hr_store *store, size_t count, size_t waiting_count,
                         hr_status (*visit)(void *, size_t, hr_error *), void *context,
                         hr_error *err) {
    const size_t affordable = hr_memory_limit(store->memory) / BUDGET_BYTES_PER_OPENER;
    const size_t useful =
        HR_MAX(store->workers != NULL ? hr_workers_count(store->workers) : 0, OPENERS_MIN);
    const size_t opener_count = HR_MIN(waiting_count, HR_MIN(affordable, useful));
    // The openers spend their time waiting, which the engine's workers must not.
    hr_workers *openers = NULL;
    HR_TRY(opener_count > 1 ? hr_workers_open((uint32_t)opener_count, &openers, err) : HR_OK);
    const hr_status status = hr_workers_for_each(openers, count, visit, context, err);
    hr_workers_close(openers);
    return status;
}

static hr_status open_all(opening *o, size_t count, hr_error *err) {
    HR_TRY(hr_files_visit(o->store, count, count / CHECKS_PER_WAIT, recall_current, o, err));
    size_t unknown_count = 0;
    for (size_t i = 0; i < count; i++) {
        unknown_count += o->files[i] == NULL;
    }
    return hr_files_visit(o->store, count, unknown_count, open_if_unknown, o, err);
}

static hr_status open_all_or_none(opening *o, size_t count, hr_error *err) {
    const hr_file **out = o->files;
    for (size_t i = 0; i < count; i++) {
        out[i] = NULL;
    }
    const hr_status status = open_all(o, count, err);
    hr_schema_pool_release(&o->pool);
    for (size_t i = 0; i < count && status != HR_OK; i++) {
        hr_file_release(out[i]);
        out[i] = NULL;
    }
    return status;
}

hr_status hr_files_open(const hr_store *store, hr_activity *activity, const char *const *paths,
                        size_t count, const hr_file **out, hr_error *err) {
    opening o = {.store = store, .activity = activity, .paths = paths, .files = out};
    return open_all_or_none(&o, count, err);
}

hr_status hr_files_open_remote(const hr_store *store, hr_activity *activity,
                               const hr_remote_file *remotes, size_t count, const hr_file **out,
                               hr_error *err) {
    opening o = {
        .store = store, .activity = activity, .is_remote = true, .remotes = remotes, .files = out};
    return open_all_or_none(&o, count, err);
}

typedef struct {
    const hr_file *const *files;
    hr_activity *activity;
} completing;

static bool lacks_headers(const hr_file *file) {
    return file != NULL && !hr_file_has_headers(file);
}

static hr_status complete_file(void *context, size_t i, hr_error *err) {
    const completing *c = context;
    return lacks_headers(c->files[i]) ? hr_file_read_headers(c->files[i], c->activity, err) : HR_OK;
}

hr_status hr_files_read_headers(const hr_store *store, hr_activity *activity,
                                const hr_file *const *files, size_t count, hr_error *err) {
    size_t lacking_count = 0;
    for (size_t i = 0; i < count; i++) {
        lacking_count += lacks_headers(files[i]);
    }
    completing c = {files, activity};
    return hr_files_visit(store, count, lacking_count, complete_file, &c, err);
}

hr_status hr_file_open_adopted(const hr_store *store, hr_activity *activity, hr_io_file *io,
                               const hr_file **out, hr_error *err) {
    hr_file_record *record = NULL;
    hr_schema_pool pool = {.schemas = {NULL}};
    const hr_status status = read_record(store, io, &pool, activity, &record, err);
    hr_schema_pool_release(&pool);
    *out = status == HR_OK ? record->first_part : NULL;
    return status;
}

hr_status hr_file_open_pipe(const hr_store *store, hr_activity *activity, const char *path,
                            const hr_file **out, hr_error *err) {
    *out = NULL;
    hr_io_file *io = NULL;
    HR_TRY(hr_spools_open(&store->files->spools, store, activity, path, &io, err));
    hr_file_record *record = hr_record_map_recall(&store->files->records, hr_io_file_path(io));
    if (record != NULL && record->io == io) {
        hr_io_file_release(io);
        *out = record->first_part;
        return HR_OK;
    }
    hr_file_record_release(record);
    HR_TRY(hr_file_open_adopted(store, activity, io, out, err));
    *out = hr_record_map_remember(&store->files->records, (*out)->record)->first_part;
    return HR_OK;
}
