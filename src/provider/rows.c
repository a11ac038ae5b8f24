#include "provider/rows.h"

#include <string.h>

#include "provider/source.h"

#define BLOCK_ROWS 256

typedef struct block {
    struct block *next;
    uint32_t length;
    void **columns; // Each has room for BLOCK_ROWS values.
} block;

typedef struct {
    hr_provider provider;
    hr_arena *arena;
    block *first;
    block *last;
    uint64_t row_count;
} rows_table;

// The whole table is one morsel, and each block a chunk.
typedef struct {
    hr_source source;
    hr_memory *memory;
    const hr_schema *schema;
    hr_provider_request request;
    atomic_bool is_taken;
    const block *next;
    hr_chunk chunk;
    hr_vector vectors[];
} rows_source;

static size_t source_size(uint32_t column_count) {
    return sizeof(rows_source) + (column_count * sizeof(hr_vector));
}

static hr_status poll_rows(hr_source *source, hr_lane *lane, hr_source_state *state,
                           hr_error *err) {
    (void)err;
    lane->morsel = 0;
    *state = atomic_exchange(&((rows_source *)source)->is_taken, true) ? HR_SOURCE_DONE
                                                                       : HR_SOURCE_READY;
    return HR_OK;
}

static hr_status next_block(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                            hr_error *err) {
    (void)lane;
    (void)err;
    rows_source *self = (rows_source *)source;
    const block *rows = self->next;
    *chunk = NULL;
    if (rows == NULL) {
        return HR_OK;
    }
    for (uint32_t i = 0; i < self->request.column_count; i++) {
        const uint32_t column = self->request.columns[i];
        self->vectors[i] =
            (hr_vector){.storage = hr_type_storage(self->schema->fields[column].type),
                        .length = rows->length,
                        .data = rows->columns[column]};
    }
    self->chunk = (hr_chunk){self->vectors, self->request.column_count, rows->length,
                             hr_rows_all(rows->length)};
    self->next = rows->next;
    *chunk = &self->chunk;
    return HR_OK;
}

static void close_rows(hr_source *source) {
    rows_source *self = (rows_source *)source;
    hr_free(self->memory, self, source_size(self->request.column_count));
}

static hr_status open_rows(const hr_provider *provider, const hr_exec_context *context,
                           const hr_provider_request *request, hr_source **out, hr_error *err) {
    rows_source *self = hr_alloc_zeroed(context->memory, source_size(request->column_count), err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->source = (hr_source){.poll = poll_rows, .next = next_block, .close = close_rows};
    self->memory = context->memory;
    self->schema = provider->schema;
    self->request = *request;
    self->next = ((const rows_table *)provider)->first;
    *out = &self->source;
    return HR_OK;
}

static uint64_t count_rows(const hr_provider *provider) {
    return ((const rows_table *)provider)->row_count;
}

hr_provider *hr_rows_provider_make(hr_arena *arena, const hr_schema *schema, hr_error *err) {
    static const hr_provider_methods methods = {.estimate_rows = count_rows, .open = open_rows};
    rows_table *self = HR_NEW(arena, rows_table, 1, err);
    if (self == NULL) {
        return NULL;
    }
    *self = (rows_table){.provider = {.methods = &methods, .schema = schema}, .arena = arena};
    return &self->provider;
}

static hr_status add_block(rows_table *self, hr_error *err) {
    const uint32_t count = self->provider.schema->field_count;
    block *added = HR_NEW(self->arena, block, 1, err);
    void **columns = HR_NEW(self->arena, void *, count, err);
    if (added == NULL || columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        columns[i] = HR_NEW(self->arena, hr_bytes, BLOCK_ROWS, err);
        if (columns[i] == NULL) {
            return HR_NO_MEMORY;
        }
    }
    added->columns = columns;
    *(self->last != NULL ? &self->last->next : &self->first) = added;
    self->last = added;
    return HR_OK;
}

hr_status hr_rows_provider_add(hr_provider *provider, const hr_cell *row, hr_error *err) {
    rows_table *self = (rows_table *)provider;
    HR_TRY(self->row_count % BLOCK_ROWS == 0 ? add_block(self, err) : HR_OK);
    block *last = self->last;
    for (uint32_t i = 0; i < provider->schema->field_count; i++) {
        if (provider->schema->fields[i].type->kind != HR_TYPE_STRING) {
            ((int64_t *)last->columns[i])[last->length] = row[i].number;
            continue;
        }
        const size_t size = strlen(row[i].text);
        const char *copy = hr_arena_copy_text(self->arena, row[i].text, size, err);
        if (copy == NULL) {
            return HR_NO_MEMORY;
        }
        ((hr_bytes *)last->columns[i])[last->length] = (hr_bytes){copy, size};
    }
    last->length++;
    self->row_count++;
    return HR_OK;
}
