#include "base/checkpoint.h"
#include "output/format.h"

#define TEXT_BYTES_MAX (128 * HR_KIB)

static const hr_output_methods *methods_of(hr_output_format format) {
    switch (format) {
    case HR_OUTPUT_TABLE:
    case HR_OUTPUT_VERTICAL:
        return &hr_table_output;
    case HR_OUTPUT_CSV:
        return &hr_csv_output;
    case HR_OUTPUT_JSON:
    case HR_OUTPUT_JSONL:
        return &hr_json_output;
    case HR_OUTPUT_ARROW_STREAM:
    case HR_OUTPUT_ARROW_FILE:
    case HR_OUTPUT_ARROW_FILE_WIDE:
        return &hr_arrow_output;
    case HR_OUTPUT_PARQUET:
        return &hr_parquet_output;
    }
    HR_UNREACHABLE();
}

hr_status hr_output_open(const hr_output_options *options, hr_output_writer **out, hr_error *err) {
    *out = NULL;
    hr_output_writer *output = hr_alloc(options->memory, sizeof *output, err);
    if (output == NULL) {
        return HR_NO_MEMORY;
    }
    *output = (hr_output_writer){.options = *options,
                                 .methods = methods_of(options->format),
                                 .arena = hr_arena_make(options->memory),
                                 .text = hr_buffer_make(options->memory)};
    for (size_t i = 0; i < HR_OUTPUT_PARTS_MAX; i++) {
        output->parts[i] = hr_buffer_make(options->memory);
    }
    const hr_status status = output->methods->open(output, err);
    if (status != HR_OK) {
        hr_output_close(output);
        return status;
    }
    *out = output;
    return HR_OK;
}

static void release_buffer(void *buffer) {
    hr_buffer_release(buffer);
}

hr_status hr_output_own_buffer(hr_output_writer *output, hr_buffer *buffer, hr_error *err) {
    *buffer = hr_buffer_make(output->options.memory);
    return hr_arena_defer(&output->arena, release_buffer, buffer, err);
}

static hr_status send_text(hr_output_writer *output, hr_error *err) {
    HR_TRY(hr_buffer_check(&output->text, err));
    const size_t size = output->text.size;
    HR_TRY(hr_checkpoint(size, err));
    output->text.size = 0;
    return size == 0 ? HR_OK
                     : output->options.write(output->options.context, output->text.data, size, err);
}

hr_status hr_output_end_row(hr_output_writer *output, hr_error *err) {
    return output->text.size >= TEXT_BYTES_MAX || output->text.failed ? send_text(output, err)
                                                                      : HR_OK;
}

hr_status hr_output_write(hr_output_writer *output, const hr_chunk *chunk, hr_error *err) {
    HR_ASSERT(chunk->rows.index == NULL);
    HR_ASSERT(chunk->column_count == output->options.schema->field_count);
    if (chunk->rows.count == 0) {
        return HR_OK;
    }
    HR_TRY(output->methods->write(output, chunk, err));
    output->row_count += chunk->rows.count;
    return send_text(output, err);
}

hr_status hr_output_finish(hr_output_writer *output, hr_error *err) {
    if (output->methods->finish != NULL) {
        HR_TRY(output->methods->finish(output, err));
    }
    return send_text(output, err);
}

bool hr_output_outgrew_codes(const hr_output_writer *output) {
    return output->outgrew_codes;
}

void hr_output_close(hr_output_writer *output) {
    if (output == NULL) {
        return;
    }
    hr_arena_release(&output->arena);
    hr_buffer_release(&output->text);
    for (size_t i = 0; i < HR_OUTPUT_PARTS_MAX; i++) {
        hr_buffer_release(&output->parts[i]);
    }
    hr_free(output->options.memory, output, sizeof *output);
}
