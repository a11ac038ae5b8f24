#include "format/parquet/writer.h"

#include <nettle/base64.h>
#include <stdio.h>

#include "arrow/writer.h"
#include "base/checkpoint.h"
#include "format/parquet/write_chunk.h"
#include "format/parquet/write_value.h"

#define GROUP_ROWS (256 * 1024)
#define GROUP_BYTES_MAX (128 * HR_MIB)
#define BUDGET_SHARE 8
#define PAGE_BYTES_MIN (4 * HR_KIB)
#define PAGE_BYTES_MAX (512 * HR_KIB)
#define ZSTD_CONTEXT_BYTES (1536 * HR_KIB) // More than it takes at its first level.
#define ROOM_BYTES (16 * HR_MIB)           // A group needs this much for each further thread.
#define ROOM_COUNT_MAX (GROUP_BYTES_MAX / ROOM_BYTES)
#define END_OF_STREAM_BYTES 8

struct hr_parquet_writer {
    hr_parquet_sink *sink;
    void *context;
    hr_arena *arena;
    hr_parquet_written_schema schema;
    hr_parquet_chunk_writer *chunks;
    size_t leaf_count;
    hr_workers *workers;
    hr_parquet_page_room rooms[ROOM_COUNT_MAX];
    size_t room_count;
    size_t page_bytes;
    size_t group_bytes_max;

    uint64_t offset;
    uint64_t rows; // In the groups that are written.
    uint32_t group_rows;
    size_t group_count;
    hr_buffer groups; // RowGroups, as the items of a Thrift list.
    hr_buffer piece;  // The next bytes of the file.
};

static void close_writer(void *context) {
    hr_parquet_writer *self = context;
    for (size_t i = 0; i < self->leaf_count; i++) {
        hr_parquet_chunk_writer_reset(&self->chunks[i]);
    }
    for (hr_parquet_page_room *room = self->rooms; room < self->rooms + self->room_count; room++) {
        hr_buffer_release(&room->body);
        hr_buffer_release(&room->packed);
        hr_buffer_release(&room->codes);
        ZSTD_freeCCtx(room->zstd);
        hr_memory_uncharge(self->arena->memory, ZSTD_CONTEXT_BYTES);
    }
    hr_buffer_release(&self->schema.elements);
    hr_buffer_release(&self->schema.leaves);
    hr_buffer_release(&self->groups);
    hr_buffer_release(&self->piece);
}

static hr_status open_rooms(hr_parquet_writer *self, hr_error *err) {
    const size_t thread_count = self->workers != NULL ? hr_workers_count(self->workers) : 1;
    const size_t useful_count = HR_MIN(thread_count, self->leaf_count);
    const size_t count = HR_MIN(useful_count, self->group_bytes_max / ROOM_BYTES);
    const hr_buffer empty = hr_buffer_make(self->arena->memory);
    do {
        HR_TRY(hr_memory_charge(self->arena->memory, ZSTD_CONTEXT_BYTES, err));
        hr_parquet_page_room *room = &self->rooms[self->room_count++];
        *room = (hr_parquet_page_room){ZSTD_createCCtx(), self->page_bytes, empty, empty, empty};
        HR_TRY(room->zstd != NULL ? HR_OK : hr_fail(err, HR_NO_MEMORY, "zstd has no memory"));
    } while (self->room_count < count);
    return HR_OK;
}

hr_status hr_parquet_writer_open(const hr_schema *schema, hr_parquet_sink *sink, void *context,
                                 hr_workers *workers, hr_arena *arena, hr_parquet_writer **out,
                                 hr_error *err) {
    hr_parquet_writer *self = *out = HR_NEW(arena, hr_parquet_writer, 1, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_buffer empty = hr_buffer_make(arena->memory);
    *self = (hr_parquet_writer){
        .sink = sink,
        .context = context,
        .arena = arena,
        .schema = {.elements = empty, .leaves = empty},
        .workers = workers,
        .group_bytes_max = HR_MIN(hr_memory_limit(arena->memory) / BUDGET_SHARE, GROUP_BYTES_MAX),
        .groups = empty,
        .piece = empty};
    HR_TRY(hr_arena_defer(arena, close_writer, self, err));
    HR_TRY(hr_parquet_write_schema(schema, arena, &self->schema, err));
    const hr_parquet_written_leaf *leaves = (hr_parquet_written_leaf *)self->schema.leaves.data;
    const size_t count = self->schema.leaves.size / sizeof *leaves;
    self->chunks = HR_NEW(arena, hr_parquet_chunk_writer, count, err);
    if (self->chunks == NULL) {
        return HR_NO_MEMORY;
    }
    for (; self->leaf_count < count; self->leaf_count++) {
        self->chunks[self->leaf_count] =
            hr_parquet_chunk_writer_make(&leaves[self->leaf_count], arena->memory);
    }
    // The pages at hand and the dictionaries should leave most of a group's room to its pages.
    const size_t share = self->group_bytes_max / 24 / HR_MAX(count, 1);
    self->page_bytes = HR_MIN(HR_MAX(share, PAGE_BYTES_MIN), PAGE_BYTES_MAX);
    return open_rooms(self, err);
}

// ---- Rows to levels and values ----

static void add_levels(hr_parquet_chunk_writer *chunk, uint32_t repetition, uint32_t definition) {
    if (chunk->leaf->leaf.max_repetition > 0) {
        hr_buffer_append(&chunk->repetitions, &repetition, sizeof repetition);
    }
    hr_buffer_append(&chunk->definitions, &definition, sizeof definition);
}

// Records a null or an empty list in each leaf below, and moves *next past those.
static void add_gap(const hr_type *type, hr_parquet_chunk_writer **next, uint32_t repetition,
                    uint32_t definition) {
    if (type->field_count == 0) {
        add_levels((*next)++, repetition, definition);
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        add_gap(type->fields[i].type, next, repetition, definition);
    }
}

typedef struct {
    uint32_t repetition; // Of the first entry.
    uint32_t definition; // Of what holds the value.
    uint32_t depth;      // In lists.
} levels;

// Adds one value of a stored field to its leaves, which start at *next, and moves past them.
static hr_status shred(const hr_field *field, const hr_vector *vector, uint32_t row, levels at,
                       hr_parquet_chunk_writer **next, hr_error *err) {
    const hr_type *type = field->type;
    if (!hr_vector_is_valid(vector, row)) {
        add_gap(type, next, at.repetition, at.definition);
        return field->nullable ? HR_OK
                               : hr_fail(err, HR_UNSUPPORTED, "Parquet cannot hold a null map key");
    }
    at.definition += field->nullable;
    vector = hr_vector_resolve(vector, &row);
    if (type->field_count == 0) {
        hr_parquet_chunk_writer *chunk = (*next)++;
        add_levels(chunk, at.repetition, at.definition);
        chunk->value_count++;
        return hr_parquet_write_values(chunk->leaf, vector, (hr_rows){&row, 1}, &chunk->values,
                                       err);
    }
    if (type->kind == HR_TYPE_STRUCT) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            HR_TRY(shred(&type->fields[i], &vector->children[i], row, at, next, err));
        }
        return HR_OK;
    }
    const hr_list_entry list = ((const hr_list_entry *)vector->data)[row];
    if (list.size == 0) {
        add_gap(type, next, at.repetition, at.definition);
    }
    HR_TRY(hr_checkpoint(list.size, err));
    hr_parquet_chunk_writer *first = *next;
    for (uint32_t i = 0; i < list.size; i++) {
        const levels item = {i == 0 ? at.repetition : at.depth + 1, at.definition + 1,
                             at.depth + 1};
        *next = first;
        HR_TRY(shred(type->fields, vector->children, list.offset + i, item, next, err));
    }
    return HR_OK;
}

// The same for many rows of a column that is itself a leaf, and so is optional and not repeated.
static hr_status add_leaf_rows(hr_parquet_chunk_writer *chunk, const hr_vector *vector,
                               uint32_t first, uint32_t count, hr_error *err) {
    uint32_t *definitions = hr_buffer_extend(&chunk->definitions, count * sizeof *definitions);
    HR_TRY(hr_buffer_check(&chunk->definitions, err));
    uint32_t places[HR_CHUNK_ROWS];
    hr_rows valid = {places, 0};
    const hr_vector source = *vector; // No store below can change a copy.
    const hr_vector *flat = &source;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = first + i;
        const bool is_valid = hr_vector_is_valid(&source, row);
        flat = hr_vector_resolve(&source, &row);
        definitions[i] = is_valid;
        places[valid.count] = row;
        valid.count += is_valid;
    }
    chunk->value_count += valid.count;
    return hr_parquet_write_values(chunk->leaf, flat, valid, &chunk->values, err);
}

// How many rows from `first` on add at most about a page to each leaf. The size of a nested value
// has no bound that is quick to find, so those go a row at a time.
static uint32_t count_step_rows(const hr_parquet_writer *self, const hr_chunk *rows,
                                uint32_t first) {
    const uint32_t left = HR_MIN(rows->rows.count - first, GROUP_ROWS - self->group_rows);
    uint32_t count = (uint32_t)HR_MIN(left, self->page_bytes / sizeof(hr_i256));
    for (uint32_t i = 0; i < rows->column_count && count > 1; i++) {
        const hr_vector *column = &rows->columns[i];
        count = self->schema.stored.fields[i].type->field_count > 0 ? 1 : count;
        size_t size = 0;
        for (uint32_t taken = 0; column->storage == HR_STORAGE_BYTES && taken < count; taken++) {
            uint32_t row = first + taken;
            const hr_bytes *values = hr_vector_resolve(column, &row)->data;
            size += values[row].size;
            count = size > self->page_bytes ? taken + 1 : count;
        }
    }
    return count;
}

// ---- Pages ----

static size_t page_size(const hr_parquet_chunk_writer *chunk) {
    return chunk->values.size + chunk->definitions.size;
}

typedef struct {
    hr_parquet_writer *writer;
    size_t least_bytes;
    _Atomic size_t next_leaf;
} page_ending;

static hr_status end_pages_in_room(void *context, size_t room, hr_error *err) {
    page_ending *job = context;
    hr_parquet_writer *self = job->writer;
    for (size_t leaf = job->next_leaf++; leaf < self->leaf_count; leaf = job->next_leaf++) {
        if (page_size(&self->chunks[leaf]) >= job->least_bytes) {
            HR_TRY(hr_parquet_end_page(&self->chunks[leaf], &self->rooms[room], err));
        }
    }
    return HR_OK;
}

// Ends each page at hand that has at least so many bytes.
static hr_status end_pages(hr_parquet_writer *self, size_t least_bytes, hr_error *err) {
    page_ending job = {.writer = self, .least_bytes = least_bytes};
    return hr_workers_for_each(self->workers, self->room_count, end_pages_in_room, &job, err);
}

// ---- The file ----

// Sends the buffer's bytes on, and empties it.
static hr_status send_on(hr_parquet_writer *self, hr_buffer *bytes, hr_error *err) {
    HR_TRY(hr_buffer_check(bytes, err));
    const size_t size = bytes->size;
    self->offset += size;
    bytes->size = 0;
    return size == 0 ? HR_OK : self->sink(self->context, bytes->data, size, err);
}

static hr_status end_group(hr_parquet_writer *self, hr_error *err) {
    enum { COLUMNS = 1, PLAIN_BYTES, ROWS };
    if (self->offset == 0) {
        hr_buffer_append_text(&self->piece, HR_PARQUET_MAGIC);
        HR_TRY(send_on(self, &self->piece, err));
    }
    if (self->group_rows == 0) {
        return HR_OK;
    }
    HR_TRY(end_pages(self, 0, err));
    uint64_t plain_bytes = 0;
    hr_thrift_struct group = {.out = &self->groups};
    hr_thrift_put_list(&group, COLUMNS, HR_THRIFT_STRUCT, self->leaf_count);
    for (size_t i = 0; i < self->leaf_count; i++) {
        hr_parquet_chunk_writer *chunk = &self->chunks[i];
        HR_TRY(hr_parquet_end_chunk(chunk, self->rooms, self->offset, &self->piece, &self->groups,
                                    err));
        HR_TRY(send_on(self, &self->piece, err));
        HR_TRY(send_on(self, &chunk->pages, err));
        plain_bytes += chunk->plain_bytes;
        hr_parquet_chunk_writer_reset(chunk);
    }
    hr_thrift_put_i64(&group, PLAIN_BYTES, plain_bytes);
    hr_thrift_put_i64(&group, ROWS, self->group_rows);
    hr_thrift_end(&group);
    self->rows += self->group_rows;
    self->group_rows = 0;
    self->group_count++;
    return hr_buffer_check(&self->groups, err);
}

static hr_status add_rows(hr_parquet_writer *self, const hr_chunk *rows, uint32_t first,
                          uint32_t count, hr_error *err) {
    hr_parquet_chunk_writer *next = self->chunks;
    for (uint32_t i = 0; i < rows->column_count; i++) {
        const hr_vector *column = &rows->columns[i];
        HR_TRY(count > 1
                   ? add_leaf_rows(next++, column, first, count, err)
                   : shred(&self->schema.stored.fields[i], column, first, (levels){0}, &next, err));
    }
    self->group_rows += count;
    return HR_OK;
}

// A page waits until it is well past its size, so that others can end beside it, on other threads.
static hr_status end_what_is_full(hr_parquet_writer *self, hr_error *err) {
    bool has_full_page = false;
    for (size_t i = 0; i < self->leaf_count; i++) {
        has_full_page |= page_size(&self->chunks[i]) >= self->page_bytes / 2 * 3;
    }
    HR_TRY(has_full_page ? end_pages(self, self->page_bytes / 2, err) : HR_OK);
    size_t held_bytes = 0;
    for (size_t i = 0; has_full_page && i < self->leaf_count; i++) {
        held_bytes += hr_parquet_chunk_writer_bytes(&self->chunks[i]);
    }
    return self->group_rows == GROUP_ROWS || held_bytes > self->group_bytes_max
               ? end_group(self, err)
               : HR_OK;
}

hr_status hr_parquet_write(hr_parquet_writer *writer, const hr_chunk *chunk, hr_error *err) {
    HR_ASSERT(chunk->rows.index == NULL);
    for (uint32_t first = 0, count = 0; first < chunk->rows.count; first += count) {
        count = count_step_rows(writer, chunk, first);
        HR_TRY(add_rows(writer, chunk, first, count, err));
        HR_TRY(end_what_is_full(writer, err));
    }
    return HR_OK;
}

static hr_status collect(void *context, const void *data, size_t size, hr_error *err) {
    hr_buffer_append(context, data, size);
    return hr_buffer_check(context, err);
}

// The value of ARROW:schema is the message that a stream starts with, in base64.
static hr_status encode_arrow_schema(hr_parquet_writer *self, hr_bytes *out, hr_error *err) {
    hr_buffer *stream = &self->rooms[0].body;
    stream->size = 0;
    const hr_ipc_writer_options options = {.schema = &self->schema.stored,
                                           .memory = self->arena->memory,
                                           .write = collect,
                                           .context = stream};
    hr_ipc_writer *ipc = NULL;
    HR_TRY(hr_ipc_writer_open(&options, &ipc, err));
    const hr_status status = hr_ipc_writer_finish(ipc, err);
    hr_ipc_writer_close(ipc);
    HR_TRY(status);
    const size_t size = stream->size - END_OF_STREAM_BYTES;
    char *text = hr_arena_alloc(self->arena, BASE64_ENCODE_RAW_LENGTH(size), err);
    if (text == NULL) {
        return HR_NO_MEMORY;
    }
    base64_encode_raw(text, size, (const uint8_t *)stream->data);
    *out = (hr_bytes){text, BASE64_ENCODE_RAW_LENGTH(size)};
    return HR_OK;
}

hr_status hr_parquet_writer_finish(hr_parquet_writer *writer, hr_error *err) {
    enum { KEY = 1, VALUE };
    HR_TRY(end_group(writer, err));
    hr_bytes arrow_schema;
    HR_TRY(encode_arrow_schema(writer, &arrow_schema, err));
    hr_buffer *out = &writer->piece;
    hr_thrift_struct footer = {.out = out};
    hr_thrift_put_i32(&footer, HR_METADATA_VERSION, 1);
    hr_thrift_put_list(&footer, HR_METADATA_SCHEMA, HR_THRIFT_STRUCT, writer->schema.element_count);
    hr_buffer_append(out, writer->schema.elements.data, writer->schema.elements.size);
    hr_thrift_put_i64(&footer, HR_METADATA_ROWS, writer->rows);
    hr_thrift_put_list(&footer, HR_METADATA_ROW_GROUPS, HR_THRIFT_STRUCT, writer->group_count);
    if (writer->group_count > 0) {
        hr_buffer_append(out, writer->groups.data, writer->groups.size);
    }
    hr_thrift_put_list(&footer, HR_METADATA_KEY_VALUES, HR_THRIFT_STRUCT, 1);
    hr_thrift_struct pair = {.out = out};
    hr_thrift_put_binary(&pair, KEY, hr_bytes_of(HR_PARQUET_ARROW_SCHEMA_KEY));
    hr_thrift_put_binary(&pair, VALUE, arrow_schema);
    hr_thrift_end(&pair);
    char name[64];
    snprintf(name, sizeof name, "headrace version %s", hr_version());
    hr_thrift_put_binary(&footer, HR_METADATA_CREATED_BY, hr_bytes_of(name));
    hr_thrift_put_list(&footer, HR_METADATA_COLUMN_ORDERS, HR_THRIFT_STRUCT, writer->leaf_count);
    for (size_t i = 0; i < writer->leaf_count; i++) {
        hr_thrift_struct order = {.out = out};
        hr_thrift_put_tag(&order, HR_PARQUET_TYPE_ORDER);
        hr_thrift_end(&order);
    }
    hr_thrift_end(&footer);
    hr_buffer_append(out, &(uint32_t){(uint32_t)out->size}, sizeof(uint32_t));
    hr_buffer_append_text(out, HR_PARQUET_MAGIC);
    return send_on(writer, out, err);
}
