#include "ingest/write/file.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/arrow/footer_statistics.h"
#include "ingest/write/days.h"
#include "ipc/format.h"
#include "vector/hash.h"

// A batch is one morsel of a scan, in which each column is a read large enough for the disk.
#define BATCH_ROWS (128 * 1024)
#define RANGE_ROWS (64 * 1024)
// A source's dictionary of up to this many entries is kept whole: they are a column's categories.
#define CATEGORIES_MAX 256

// Upper bounds on what Arrow puts around the values.
#define MESSAGE_BYTES 384 // A header, its padding and its block in the footer.
#define ARRAY_BYTES 24
#define BUFFER_BYTES 80 // Its entry in the header, and its padding.
#define FILE_BYTES 512

static hr_status write_bytes(void *context, const void *data, size_t size, hr_error *err) {
    hr_file_writer *self = context;
    const hr_write_target *target = &self->job->options->target;
    if (size > self->job->file_bytes_max - self->disk.size_bytes) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "a file may have %" PRIu64 " bytes, which is too few for these rows",
                       self->job->file_bytes_max);
    }
    if (self->disk.file.path == NULL) {
        HR_TRY(
            target->create(target->context, hr_day_folder(self->day).text, &self->disk.file, err));
    }
    return hr_disk_append(&self->disk, data, size, err);
}

static hr_status prepare(hr_file_writer *self, size_t batch_bytes, hr_error *err) {
    const hr_write_job *job = self->job;
    hr_memory *memory = job->options->memory;
    const hr_arrow_batch_options limits = {.size_bytes_max = batch_bytes,
                                           .whole_entries_max = CATEGORIES_MAX,
                                           .keeps_dictionaries = true};
    HR_TRY(hr_arrow_batch_open(&self->batch, memory, &self->types->schema, limits, err));
    hr_file_types_prepare(self->types, job->options->drops_unused,
                          self->batch.context.dictionaries);
    self->extremes = HR_NEW(&self->batch.context.arena, hr_extremes, job->summarised_count, err);
    if (self->extremes == NULL) {
        return HR_NO_MEMORY;
    }
    hr_footer_statistics_start(&self->statistics, &job->schema, job->summarised,
                               job->summarised_count, RANGE_ROWS);
    const hr_ipc_writer_options options = {.is_file = true,
                                           .schema = &self->types->schema,
                                           .memory = memory,
                                           .write = write_bytes,
                                           .context = self};
    return hr_ipc_writer_open(&options, &self->writer, err);
}

hr_status hr_file_writer_open(hr_write_job *job, int32_t day, size_t batch_bytes,
                              hr_file_writer **out, hr_error *err) {
    hr_memory *memory = job->options->memory;
    hr_file_writer *self = hr_alloc(memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (hr_file_writer){.job = job,
                             .types = hr_coding_types(job->coding),
                             .day = day,
                             .statistics = hr_buffer_make(memory),
                             .scratch = hr_arena_make(memory)};
    const hr_status status = prepare(self, batch_bytes, err);
    if (status != HR_OK) {
        hr_file_writer_close(self);
        return status;
    }
    *out = self;
    return HR_OK;
}

void hr_file_writer_close(hr_file_writer *file) {
    if (file == NULL) {
        return;
    }
    hr_ipc_writer_close(file->writer);
    hr_arrow_batch_close(&file->batch);
    hr_buffer_release(&file->statistics);
    hr_arena_release(&file->scratch);
    hr_free(file->job->options->memory, file, sizeof *file);
}

// ---- Sizes ----

typedef struct {
    uint64_t data_bytes;
    uint64_t framing_bytes;
    uint64_t array_count;
} measure;

static void measure_arrays(const hr_arrow_array *arrays, uint32_t count, measure *total) {
    for (uint32_t i = 0; i < count; i++) {
        hr_bytes buffers[HR_ARROW_BUFFERS_MAX];
        const uint32_t buffer_count = hr_arrow_array_buffers(&arrays[i], buffers);
        for (uint32_t buffer = 0; buffer < buffer_count; buffer++) {
            total->data_bytes += buffers[buffer].size;
        }
        total->framing_bytes += ARRAY_BYTES + buffer_count * BUFFER_BYTES;
        total->array_count++;
        measure_arrays(arrays[i].children, arrays[i].child_count, total);
    }
}

static measure measure_batch(const hr_file_writer *self) {
    measure total = {.framing_bytes = MESSAGE_BYTES};
    measure_arrays(self->batch.columns, self->batch.column_count, &total);
    return total;
}

// The most that one batch adds to the statistics, as text.
static uint64_t batch_statistics_bytes(const hr_file_writer *self) {
    return (uint64_t)BATCH_ROWS / RANGE_ROWS * self->job->summarised_count * sizeof(hr_extremes);
}

uint64_t hr_file_writer_size_bytes(const hr_file_writer *file) {
    measure total = measure_batch(file);
    for (const hr_arrow_dictionary *each = file->batch.context.dictionaries; each != NULL;
         each = each->next) {
        total.framing_bytes += MESSAGE_BYTES;
        measure_arrays(&each->values, 1, &total);
    }
    const uint64_t footer_bytes = file->batch_count * HR_IPC_BLOCK_BYTES +
                                  hr_divide_up(file->statistics.size, 3) * 4 +
                                  batch_statistics_bytes(file);
    return file->disk.size_bytes + total.data_bytes + total.framing_bytes + footer_bytes +
           2 * file->types->stored_bytes + FILE_BYTES;
}

bool hr_file_writer_has_room(const hr_file_writer *file, size_t row_bytes) {
    // A batch counts its values and new entries as it goes, but its bitmaps only after each chunk.
    const measure like = measure_batch(file);
    const uint64_t batch_bytes = 2 * file->batch.options.size_bytes_max + like.framing_bytes +
                                 like.array_count * 2 * hr_bits_size(HR_CHUNK_ROWS);
    return hr_file_writer_size_bytes(file) + batch_bytes + batch_statistics_bytes(file) +
                   row_bytes <=
               file->job->file_bytes_max &&
           file->statistics.size <= file->job->dictionary_bytes_max / 4;
}

// ---- Rows ----

static void end_range(hr_file_writer *self) {
    const hr_write_job *job = self->job;
    for (uint32_t i = 0; i < job->summarised_count && self->range_rows > 0; i++) {
        hr_footer_statistics_add(&self->statistics, job->schema.fields[job->summarised[i]].type,
                                 &self->extremes[i]);
        self->extremes[i] = (hr_extremes){0};
    }
    self->range_rows = 0;
}

// While the values are still in the CPU's cache.
static hr_status summarise(hr_file_writer *self, const hr_chunk *chunk, uint32_t first,
                           uint32_t count, hr_error *err) {
    const hr_write_job *job = self->job;
    const uint32_t *index = chunk->rows.index;
    const hr_rows rows = {.index = index == NULL ? NULL : index + first, .count = count};
    for (uint32_t i = 0; i < job->summarised_count; i++) {
        hr_arena_reset(&self->scratch);
        hr_vector values = chunk->columns[job->summarised[i]];
        if (index == NULL) {
            HR_TRY(hr_vector_slice(&values, first, count, &self->scratch, &values, err));
        }
        HR_TRY(hr_vector_flatten(&values, rows, &self->scratch, &values, err));
        hr_extremes_widen(&self->extremes[i], &values);
    }
    self->range_rows += count;
    if (self->range_rows == RANGE_ROWS) {
        end_range(self);
    }
    return HR_OK;
}

hr_status hr_file_writer_append(hr_file_writer *file, const hr_chunk *chunk, uint32_t *position,
                                hr_error *err) {
    hr_arrow_batch *batch = &file->batch;
    const uint32_t first = *position;
    hr_chunk part = *chunk;
    part.rows.count = HR_MIN(part.rows.count, first + RANGE_ROWS - file->range_rows);
    const hr_status status = hr_arrow_batch_append(batch, &part, position, err);
    file->lacks_codes = batch->context.overflow == HR_OVERFLOW_CODES;
    if (status != HR_OK) {
        return file->lacks_codes ? HR_OK : status;
    }
    file->row_count += *position - first;
    file->is_full = *position < part.rows.count || batch->length == BATCH_ROWS ||
                    measure_batch(file).data_bytes >= batch->options.size_bytes_max;
    return *position == first ? HR_OK : summarise(file, chunk, first, *position - first, err);
}

hr_status hr_file_writer_flush(hr_file_writer *file, hr_error *err) {
    end_range(file);
    HR_TRY(hr_buffer_check(&file->statistics, err));
    const hr_bytes ranges = {file->statistics.data + file->stamped_bytes,
                             file->statistics.size - file->stamped_bytes};
    file->stamped_bytes = file->statistics.size;
    char stamp[sizeof "0123456789abcdef"];
    (void)snprintf(stamp, sizeof stamp, "%016" PRIx64, hr_hash_bytes(ranges));
    const hr_key_value pair = {{HR_STAMP_KEY, sizeof HR_STAMP_KEY - 1}, {stamp, sizeof stamp - 1}};
    hr_ipc_annotate(file->writer, (hr_metadata){&pair, file->job->summarised_count > 0});
    HR_TRY(hr_ipc_write_batch(file->writer, file->batch.columns, file->batch.length, err));
    hr_arrow_batch_clear(&file->batch);
    file->batch_count++;
    file->is_full = false;
    return HR_OK;
}

static hr_status write_footer(hr_file_writer *self, hr_error *err) {
    hr_buffer text = hr_buffer_make(self->job->options->memory);
    hr_status status = hr_footer_statistics_encode(&self->statistics,
                                                   hr_ipc_writer_digest(self->writer), &text, err);
    if (status == HR_OK) {
        const hr_key_value pair = {{HR_STATISTICS_KEY, sizeof HR_STATISTICS_KEY - 1},
                                   {text.data, text.size}};
        hr_ipc_annotate(self->writer, (hr_metadata){&pair, self->job->summarised_count > 0});
        status = hr_ipc_writer_finish(self->writer, err);
    }
    hr_buffer_release(&text);
    return status;
}

// The dictionaries go before the last batch, so that a file of one batch also reads as a stream.
hr_status hr_file_writer_finish(hr_file_writer *file, hr_error *err) {
    if (file->row_count == 0) {
        return HR_OK;
    }
    const hr_arrow_dictionary *dictionary = file->batch.context.dictionaries;
    for (int64_t id = 0; dictionary != NULL; id++, dictionary = dictionary->next) {
        HR_TRY(hr_ipc_write_dictionary(file->writer, id, &dictionary->values, err));
    }
    if (file->batch.length > 0) {
        HR_TRY(hr_file_writer_flush(file, err));
    }
    HR_TRY(write_footer(file, err));
    HR_TRY(hr_disk_drain(&file->disk, err));
    const hr_write_target *target = &file->job->options->target;
    HR_TRY(target->finish(target->context, &file->disk.file, err));
    hr_buffer *files = &file->job->files;
    const hr_written_file written = {.file = file->disk.file,
                                     .types = file->types,
                                     .day = file->day,
                                     .number = (uint32_t)(files->size / sizeof written),
                                     .row_count = file->row_count,
                                     .size_bytes = file->disk.size_bytes};
    hr_buffer_append(files, &written, sizeof written);
    return hr_buffer_check(files, err);
}
