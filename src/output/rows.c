// rows.c: formats a chunk's rows as text, in parts that several workers take at once.
#include "output/format.h"
#include "vector/weight.h"

#define PART_CELLS 2048    // About 100 microseconds of work.
#define PARTS_PER_WORKER 6 // So that a worker is woken for more than a moment.
// A part of long labels may take 2 MiB, and all parts together get an eighth of the budget.
#define BUDGET_BYTES_PER_PART (16 * HR_MIB)
// The parts are held whole until they are all done, so long strings go a row at a time instead.
#define ROW_STRING_BYTES_MAX 512

typedef struct {
    const hr_output_writer *output;
    const hr_chunk *chunk;
    hr_row_function *append_row;
    uint32_t first_row;
    uint32_t part_rows;
    hr_buffer *texts;
} parts;

static hr_status format_part(void *context, size_t index, hr_error *err) {
    parts *job = context;
    const uint32_t start = job->first_row + (uint32_t)index * job->part_rows;
    const uint32_t end = HR_MIN(start + job->part_rows, job->chunk->rows.count);
    hr_buffer text = job->texts[index]; // Its neighbours there are other threads'.
    for (uint32_t row = start; row < end; row++) {
        job->append_row(job->output, job->chunk, row, &text);
    }
    job->texts[index] = text;
    return hr_buffer_check(&text, err);
}

static hr_status format_parts(hr_output_writer *output, parts *job, uint32_t count, hr_error *err) {
    HR_TRY(hr_workers_for_each(output->options.workers, count, format_part, job, err));
    for (hr_buffer *text = job->texts; text < job->texts + count; text++) {
        hr_buffer_append(&output->text, text->data, text->size);
        text->size = 0;
        HR_TRY(hr_output_end_row(output, err));
    }
    return HR_OK;
}

// The text of a nested value has no bound that is quick to find.
static bool has_short_rows(const hr_output_writer *output, const hr_chunk *chunk) {
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        if (hr_type_is_nested(hr_type_value(output->options.schema->fields[i].type))) {
            return false;
        }
    }
    return hr_vectors_weight(chunk->columns, chunk->column_count, chunk->rows) <=
           (size_t)chunk->rows.count * ROW_STRING_BYTES_MAX;
}

static uint32_t count_parts_max(const hr_output_options *options) {
    const size_t worker_count = options->workers != NULL ? hr_workers_count(options->workers) : 1;
    const size_t useful = worker_count > 1 ? PARTS_PER_WORKER * worker_count : 1;
    const size_t affordable = hr_memory_limit(options->memory) / BUDGET_BYTES_PER_PART;
    return (uint32_t)HR_MIN(HR_MIN(useful, affordable), HR_OUTPUT_PARTS_MAX);
}

hr_status hr_output_write_rows(hr_output_writer *output, const hr_chunk *chunk,
                               hr_row_function *append_row, hr_error *err) {
    const uint32_t row_count = chunk->rows.count;
    parts job = {.output = output,
                 .chunk = chunk,
                 .append_row = append_row,
                 .texts = output->parts,
                 .part_rows = PART_CELLS / HR_MAX(chunk->column_count, 1) + 1};
    const uint32_t count_max = count_parts_max(&output->options);
    if (count_max < 2 || row_count <= job.part_rows || !has_short_rows(output, chunk)) {
        for (uint32_t row = 0; row < row_count; row++) {
            append_row(output, chunk, row, &output->text);
            HR_TRY(hr_output_end_row(output, err));
        }
        return HR_OK;
    }
    for (; job.first_row < row_count; job.first_row += count_max * job.part_rows) {
        const uint64_t left = hr_divide_up(row_count - job.first_row, job.part_rows);
        HR_TRY(format_parts(output, &job, (uint32_t)HR_MIN(left, count_max), err));
    }
    return HR_OK;
}
