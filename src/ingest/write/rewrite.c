// rewrite.c: headrace joins files whose types differ, but pyarrow and Polars take the first file's
// for all. So the files that were written before the types last widened are written once more.
#include <stdlib.h>

#include "exec/execution.h"
#include "ingest/write/folder.h"
#include "provider/files.h"

static int by_folder(const void *left, const void *right) {
    const hr_written_file *a = left;
    const hr_written_file *b = right;
    if (a->day != b->day) {
        return a->day < b->day ? -1 : 1;
    }
    return (a->number > b->number) - (a->number < b->number);
}

static hr_status copy_rows(hr_execution *scan, hr_folder_writer *folder, hr_error *err) {
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_execution_next(scan, &chunk, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        HR_TRY(hr_folder_write(folder, chunk, err));
    }
}

static hr_status copy_table(hr_table *table, const uint32_t *columns, hr_folder_writer *folder,
                            hr_error *err) {
    const hr_write_options *options = folder->job->options;
    HR_TRY(hr_table_open(table, true, err));
    const hr_files_provider files = hr_files_provider_make(table);
    const hr_plan plan = {.kind = HR_PLAN_SCAN,
                          .schema = *hr_table_schema(table),
                          .scan = {.table = &files.provider,
                                   .name = "",
                                   .columns = columns,
                                   .column_count = folder->job->schema.field_count}};
    hr_execution *scan = NULL;
    HR_TRY(hr_execution_open(options->store, options->memory, options->activity, &plan,
                             hr_workers_count(options->store->workers), NULL, &scan, err));
    const hr_status status = copy_rows(scan, folder, err);
    hr_execution_close(scan);
    return status;
}

// Neighbours in one folder become one file, where they fit.
static hr_status rewrite_files(const hr_written_file *files, size_t count, const uint32_t *columns,
                               hr_folder_writer *folder, hr_error *err) {
    hr_write_job *job = folder->job;
    const hr_write_options *options = job->options;
    for (const hr_written_file *each = files; each < files + count; each++) {
        if (each->types == hr_coding_types(job->coding)) {
            HR_TRY(hr_folder_finish(folder, err));
            hr_buffer_append(&job->files, each, sizeof *each);
            continue;
        }
        HR_TRY(hr_folder_turn_to(folder, each->day, err));
        hr_table *table = NULL;
        HR_TRY(hr_table_list(options->store, options->memory, options->activity, NULL,
                             each->file.path, &table, err));
        const hr_status status = copy_table(table, columns, folder, err);
        hr_table_close(table);
        HR_TRY(status);
        options->target.discard(options->target.context, &each->file);
    }
    HR_TRY(hr_folder_finish(folder, err));
    return hr_buffer_check(&job->files, err);
}

hr_status hr_write_job_rewrite(hr_write_job *job, hr_error *err) {
    if (job->files.size == 0) {
        return HR_OK;
    }
    uint32_t *columns = HR_NEW(&job->arena, uint32_t, job->schema.field_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < job->schema.field_count; i++) {
        columns[i] = i;
    }
    hr_buffer before = job->files;
    job->files = hr_buffer_make(before.memory);
    job->is_rewriting = true;
    const size_t count = before.size / sizeof(hr_written_file);
    qsort(before.data, count, sizeof(hr_written_file), by_folder);
    hr_folder_writer folder = hr_folder_writer_make(job, 0, job->share_bytes / 2);
    const hr_status status =
        rewrite_files((const hr_written_file *)before.data, count, columns, &folder, err);
    hr_folder_abandon(&folder);
    hr_buffer_release(&before);
    return status;
}
