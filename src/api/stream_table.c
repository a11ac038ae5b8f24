#include "api/stream_table.h"

#include <string.h>

#include "arrow/import.h"
#include "catalog/file_index.h"
#include "output/output.h"
#include "provider/files.h"
#include "spill/spill.h"

// A spill pads each write to whole pages, so only the last may be shorter than this.
#define BLOCK_BYTES (256 * HR_KIB)

typedef struct {
    hr_provider provider;
    hr_activity activity;
    hr_exec_context context;
    hr_spill *spill; // Counts the file's bytes against the limit on temporary files.
    const hr_file *file;
} stream_table;

typedef struct {
    hr_spill *file;
    char *block;
    size_t size;
} block_writer;

static hr_status write_block(block_writer *writer, hr_error *err) {
    hr_spill_extent extent;
    const size_t size = writer->size;
    writer->size = 0;
    return size > 0 ? hr_spill_write(writer->file, writer->block, size, &extent, err) : HR_OK;
}

static hr_status write_bytes(void *context, const void *data, size_t size, hr_error *err) {
    block_writer *writer = context;
    for (size_t done = 0; done < size;) {
        const size_t step = HR_MIN(size - done, BLOCK_BYTES - writer->size);
        memcpy(writer->block + writer->size, (const char *)data + done, step);
        writer->size += step;
        done += step;
        if (writer->size == BLOCK_BYTES) {
            HR_TRY(write_block(writer, err));
        }
    }
    return HR_OK;
}

static hr_status write_chunks(hr_feed *feed, hr_output_writer *output, hr_error *err) {
    const hr_chunk *chunk = NULL;
    HR_TRY(feed->next(feed, &chunk, err));
    while (chunk != NULL) {
        HR_TRY(hr_output_write(output, chunk, err));
        HR_TRY(feed->next(feed, &chunk, err));
    }
    return hr_output_finish(output, err);
}

static hr_status copy_rows(hr_feed *feed, stream_table *table, hr_error *err) {
    hr_memory *memory = table->context.memory;
    HR_TRY(hr_spill_open_file(&table->context, &table->spill, err));
    block_writer writer = {.file = table->spill, .block = hr_alloc(memory, BLOCK_BYTES, err)};
    if (writer.block == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_output_options options = {.format = HR_OUTPUT_ARROW_STREAM,
                                       .schema = feed->schema,
                                       .memory = memory,
                                       .write = write_bytes,
                                       .context = &writer};
    hr_output_writer *output = NULL;
    hr_status status = hr_output_open(&options, &output, err);
    if (status == HR_OK) {
        status = write_chunks(feed, output, err);
    }
    if (status == HR_OK) {
        status = write_block(&writer, err);
    }
    hr_output_close(output);
    hr_free(memory, writer.block, BLOCK_BYTES);
    return status;
}

static hr_status fill(stream_table *table, const char *name, hr_feed *feed, hr_error *err) {
    const hr_store *store = table->context.store;
    HR_TRY(copy_rows(feed, table, err));
    hr_io_file *io = NULL;
    HR_TRY(hr_io_file_adopt(store->io, hr_spill_take_descriptor(table->spill), name, &io, err));
    return hr_file_open_adopted(store, &table->activity, io, &table->file, err);
}

static hr_status snapshot(const hr_provider *self, const hr_store *store, hr_activity *activity,
                          hr_arena *arena, hr_provider **out, hr_error *err) {
    hr_table *table = NULL;
    HR_TRY(hr_table_of_file(store, arena->memory, activity, ((const stream_table *)self)->file,
                            &table, err));
    return hr_files_provider_adopt(table, arena, out, err);
}

static void close_table(hr_provider *self) {
    stream_table *table = (stream_table *)self;
    hr_file_release(table->file);
    hr_spill_close(table->spill);
    hr_free(table->context.memory, table, sizeof *table);
}

hr_status hr_stream_table_make(const hr_store *store, const char *name,
                               struct ArrowArrayStream *stream, hr_provider **out, hr_error *err) {
    static const hr_provider_methods methods = {.snapshot = snapshot, .close = close_table};
    hr_feed *feed = NULL;
    HR_TRY(hr_import_open(stream, store->memory, &feed, err));
    stream_table *table = hr_alloc(store->memory, sizeof *table, err);
    if (table == NULL) {
        feed->close(feed);
        return HR_NO_MEMORY;
    }
    *table = (stream_table){
        .provider = {.methods = &methods, .references = 1},
        .context = {.store = store, .memory = store->memory, .activity = &table->activity}};
    const hr_status status = fill(table, name, feed, err);
    feed->close(feed);
    if (status != HR_OK) {
        close_table(&table->provider);
        return status;
    }
    *out = &table->provider;
    return HR_OK;
}
