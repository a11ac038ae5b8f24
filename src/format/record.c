#include "format/record.h"

// What describes a file of a few columns and one batch. A statement holds the records of all its
// files, so unused room in each limits how many it can read.
#define SMALL_RECORD_BYTES 512

hr_status hr_file_record_create(hr_memory *budget, hr_io_file *io, hr_file_record **out,
                                hr_error *err) {
    hr_arena arena = hr_arena_make(budget);
    hr_arena_expect(&arena, SMALL_RECORD_BYTES);
    *out = HR_NEW(&arena, hr_file_record, 1, err);
    if (*out == NULL) {
        hr_io_file_release(io);
        return HR_NO_MEMORY;
    }
    **out = (hr_file_record){
        .references = 1, .arena = arena, .arena_lock = PTHREAD_MUTEX_INITIALIZER, .io = io};
    return HR_OK;
}

void hr_file_record_release(hr_file_record *record) {
    if (record != NULL && atomic_fetch_sub(&record->references, 1) == 1) {
        hr_io_file_release(record->io);
        pthread_mutex_destroy(&record->arena_lock);
        hr_arena arena = record->arena;
        hr_arena_release(&arena);
    }
}

hr_file *hr_file_record_add_part(hr_file_record *record, const hr_file_format *format,
                                 size_t size_bytes, hr_error *err) {
    hr_file *part = hr_arena_array(&record->arena, 1, size_bytes, err);
    if (part == NULL) {
        return NULL;
    }
    *part = (hr_file){.path = hr_io_file_path(record->io),
                      .io = record->io,
                      .size_bytes = hr_io_file_size(record->io),
                      .format = format,
                      .record = record};
    if (record->last_part == NULL) {
        record->first_part = part;
    } else {
        record->last_part->next_part = part;
    }
    record->last_part = part;
    return part;
}

struct hr_shared_schema {
    _Atomic size_t references;
    hr_arena arena;                                   // Holds this too.
    bool (*is_identical)(const void *, const void *); // It also tells the formats apart.
    const void *schema;
};

static void release_schema(void *context) {
    hr_shared_schema *shared = context;
    if (shared != NULL && atomic_fetch_sub(&shared->references, 1) == 1) {
        hr_arena arena = shared->arena;
        hr_arena_release(&arena);
    }
}

void hr_schema_pool_release(hr_schema_pool *pool) {
    for (size_t i = 0; i < HR_COUNT_OF(pool->schemas); i++) {
        release_schema(atomic_exchange(&pool->schemas[i], NULL));
    }
}

// Exchanges the caller's reference to `fresh` for one to an identical schema, if there is one.
static hr_shared_schema *share_schema(hr_schema_pool *pool, hr_shared_schema *fresh) {
    for (size_t i = 0; i < HR_COUNT_OF(pool->schemas); i++) {
        hr_shared_schema *known = NULL;
        if (atomic_compare_exchange_strong(&pool->schemas[i], &known, fresh)) {
            atomic_fetch_add(&fresh->references, 1); // The pool's.
            return fresh;
        }
        if (known->is_identical == fresh->is_identical &&
            known->is_identical(known->schema, fresh->schema)) {
            atomic_fetch_add(&known->references, 1);
            release_schema(fresh);
            return known;
        }
    }
    return fresh;
}

hr_status hr_schema_pool_share(hr_schema_pool *pool, hr_arena arena,
                               bool (*is_identical)(const void *, const void *),
                               hr_file_record *record, const void **schema, hr_error *err) {
    hr_shared_schema *shared = HR_NEW(&arena, hr_shared_schema, 1, err);
    if (shared == NULL) {
        hr_arena_release(&arena);
        return HR_NO_MEMORY;
    }
    *shared = (hr_shared_schema){1, arena, is_identical, *schema};
    shared = share_schema(pool, shared);
    *schema = shared->schema;
    return hr_arena_defer(&record->arena, release_schema, shared, err);
}
