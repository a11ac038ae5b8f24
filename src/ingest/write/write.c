// write.c: holds the feed's first rows back until the types are guessed, and then passes all on.
#include "ingest/write/write.h"

#include "exec/sort/run.h"
#include "ingest/write/days.h"
#include "ingest/write/router.h"

#define SAMPLE_ROWS (64 * 1024)
// A scan holds a file's dictionaries whole, and perhaps in a smaller budget than this one.
#define DICTIONARY_BYTES_MAX (12 * HR_MIB)

typedef struct {
    hr_write_job job;
    hr_feed *feed;
    bool has_ended;
    hr_router *router;
    hr_arena scratch;
    hr_batch *sample; // Of the job's schema, and then the days if there are any.

    // The rows in hand, in the same form.
    hr_chunk chunk;
    hr_vector *columns;
    int32_t *days;
} intake;

static hr_status check_day_column(intake *self, const hr_chunk *rows, hr_error *err) {
    const hr_write_job *job = &self->job;
    int32_t days[HR_CHUNK_ROWS];
    HR_TRY(hr_days_find(&job->source->fields[job->day_column], &rows->columns[job->day_column],
                        rows->rows.count, &self->scratch, days, err));
    for (uint32_t row = 0; row < rows->rows.count; row++) {
        if (days[row] != self->days[row]) {
            return hr_fail(err, HR_INVALID_VALUE,
                           "--time puts a row in the folder %s, which would hide its own %s; use "
                           "--time day, or rename the column \"day\"",
                           hr_day_folder(self->days[row]).text,
                           days[row] == HR_NULL_DAY ? "null day" : hr_day_folder(days[row]).text);
        }
    }
    return HR_OK;
}

// Takes the feed's next rows in hand, or sets `has_ended`.
static hr_status take_rows(intake *self, hr_error *err) {
    const hr_write_job *job = &self->job;
    HR_TRY(hr_activity_check(job->options->activity, err));
    const hr_chunk *rows = NULL;
    HR_TRY(self->feed->next(self->feed, &rows, err));
    self->has_ended = rows == NULL;
    if (rows == NULL) {
        return HR_OK;
    }
    self->chunk = *rows;
    self->chunk.columns = self->columns;
    self->chunk.column_count = job->schema.field_count;
    for (uint32_t i = 0; i < job->schema.field_count; i++) {
        self->columns[i] = rows->columns[i + (i >= job->day_column)];
    }
    HR_TRY(hr_coding_note_categories(job->coding, self->columns, err));
    if (job->time_column == HR_NO_COLUMN) {
        return HR_OK;
    }
    self->columns[self->chunk.column_count++] =
        (hr_vector){.storage = HR_STORAGE_I32, .length = rows->length, .data = self->days};
    hr_arena_reset(&self->scratch);
    hr_vector times;
    HR_TRY(hr_member_values(&job->time, &rows->columns[job->time_column], &self->scratch, &times,
                            err));
    HR_TRY(
        hr_days_find(job->time.field, &times, rows->rows.count, &self->scratch, self->days, err));
    const bool has_own_day = job->day_column != HR_NO_COLUMN && job->day_column != job->time_column;
    return has_own_day ? check_day_column(self, rows, err) : HR_OK;
}

static hr_status pass_on(intake *self, hr_chunk chunk, hr_error *err) {
    const bool has_days = self->job.time_column != HR_NO_COLUMN;
    chunk.column_count -= has_days;
    return hr_router_add(self->router, &chunk,
                         has_days ? chunk.columns[chunk.column_count].data : NULL, err);
}

static hr_status take_sample(intake *self, hr_error *err) {
    hr_write_job *job = &self->job;
    hr_batch *last = NULL;
    size_t held_bytes = 0;
    uint32_t row_count = hr_coding_has_strings(job->coding) ? 0 : SAMPLE_ROWS;
    while (row_count < SAMPLE_ROWS && held_bytes < job->share_bytes / 4) {
        HR_TRY(take_rows(self, err));
        if (self->has_ended) {
            break;
        }
        hr_batch *batch = NULL;
        HR_TRY(hr_batch_copy(job->options->memory, &self->chunk, &batch, err));
        held_bytes +=
            batch->arena.size_bytes +
            hr_new_dictionary_bytes(batch->chunk.columns, last == NULL ? NULL : last->chunk.columns,
                                    batch->chunk.column_count);
        row_count += batch->chunk.rows.count;
        *(last == NULL ? &self->sample : &last->next) = batch;
        last = batch;
    }
    return hr_coding_guess(job->coding, self->sample, self->has_ended, job->dictionary_bytes_max,
                           err);
}

static void drop_sampled(intake *self) {
    hr_batch *first = self->sample;
    self->sample = first->next;
    hr_batch_free(first);
}

static hr_status write_rows(intake *self, hr_error *err) {
    HR_TRY(take_sample(self, err));
    HR_TRY(hr_router_open(&self->job, &self->router, err));
    for (; self->sample != NULL; drop_sampled(self)) {
        HR_TRY(pass_on(self, self->sample->chunk, err));
    }
    while (!self->has_ended) {
        HR_TRY(take_rows(self, err));
        if (!self->has_ended) {
            HR_TRY(pass_on(self, self->chunk, err));
        }
    }
    return hr_router_finish(self->router, err);
}

static hr_status keep_files(const hr_write_job *job, hr_error *err) {
    const hr_write_target *target = &job->options->target;
    const hr_written_file *files = (const hr_written_file *)job->files.data;
    if (target->describe != NULL && job->files.size > 0) {
        HR_TRY(target->describe(target->context, &files->types->schema, err));
    }
    for (size_t i = 0; i < job->files.size / sizeof *files; i++) {
        HR_TRY(target->keep(target->context, &files[i].file, files[i].row_count,
                            files[i].size_bytes, err));
    }
    return HR_OK;
}

static hr_status run(intake *self, hr_error *err) {
    hr_write_job *job = &self->job;
    HR_TRY(hr_write_job_bind(job, self->feed->schema, err));
    HR_TRY(hr_coding_open(&job->schema, job->options->table, &job->arena, &job->coding, err));
    self->columns = HR_NEW(&job->arena, hr_vector, job->schema.field_count + 1, err);
    self->days = HR_NEW(&job->arena, int32_t, HR_CHUNK_ROWS, err);
    if (self->columns == NULL || self->days == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_status status = write_rows(self, err);
    hr_router_close(self->router);
    HR_TRY(status);
    HR_TRY(hr_write_job_rewrite(job, err));
    return keep_files(job, err);
}

hr_status hr_write_feed(const hr_write_options *options, hr_feed *feed, hr_error *err) {
    const size_t share_bytes = hr_memory_limit(options->memory) / 2;
    const uint64_t file_bytes = options->file_bytes_max;
    intake self = {.job = {.options = options,
                           .arena = hr_arena_make(options->memory),
                           .file_bytes_max = file_bytes == 0
                                                 ? HR_WRITE_FILE_BYTES_MAX
                                                 : HR_MIN(file_bytes, HR_WRITE_FILE_BYTES_MAX),
                           .share_bytes = share_bytes,
                           .dictionary_bytes_max = HR_MIN(share_bytes / 32, DICTIONARY_BYTES_MAX),
                           .files = hr_buffer_make(options->memory)},
                   .feed = feed,
                   .scratch = hr_arena_make(options->memory)};
    const hr_status status = run(&self, err);
    while (self.sample != NULL) {
        drop_sampled(&self);
    }
    hr_arena_release(&self.scratch);
    hr_buffer_release(&self.job.files);
    hr_arena_release(&self.job.arena);
    return status;
}
