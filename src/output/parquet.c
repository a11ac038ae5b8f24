// parquet.c: hands a result to the Parquet writer.
#include "format/parquet/writer.h"
#include "output/format.h"

static hr_status parquet_open(hr_output_writer *output, hr_error *err) {
    const hr_output_options *options = &output->options;
    hr_parquet_writer *writer = NULL;
    HR_TRY(hr_parquet_writer_open(options->schema, options->write, options->context,
                                  options->workers, &output->arena, &writer, err));
    output->state = writer;
    return HR_OK;
}

static hr_status parquet_write(hr_output_writer *output, const hr_chunk *chunk, hr_error *err) {
    return hr_parquet_write(output->state, chunk, err);
}

static hr_status parquet_finish(hr_output_writer *output, hr_error *err) {
    return hr_parquet_writer_finish(output->state, err);
}

const hr_output_methods hr_parquet_output = {
    .open = parquet_open, .write = parquet_write, .finish = parquet_finish};
