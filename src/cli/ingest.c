// ingest.c: `headrace ingest`.
#include <stdlib.h>

#include "cli/command.h"
#include "cli/loading.h"
#include "cli/report.h"

static const cli_option options[] = {{.name = "output", .letter = 'o'}, {.name = NULL}};

typedef struct {
    const char **paths;
    size_t count;
} input_list;

static hr_status add_inputs(hr_ingest *ingest, void *context, hr_error *err) {
    const input_list *inputs = context;
    return hr_ingest_paths(ingest, inputs->paths, inputs->count, err);
}

static int load(const cli_arguments *arguments, input_list *inputs) {
    if (inputs->count == 0) {
        return cli_report_usage("ingest", "give the files or folders to take in, or - for a pipe");
    }
    if (cli_arguments_value(arguments, "output") == NULL) {
        return cli_report_usage("ingest", "give the table's folder with -o DIR");
    }
    hr_engine *engine;
    int status = cli_arguments_open_engine(arguments, true, &engine);
    if (status == STATUS_OK) {
        hr_error err;
        hr_engine_expect_last_statement(engine);
        if (cli_load(arguments, engine, NULL, add_inputs, inputs, &err) != HR_OK) {
            status = cli_arguments_report_error(arguments, &err);
        }
    }
    hr_engine_close(engine);
    return status;
}

static int run_ingest(const cli_arguments *arguments) {
    input_list inputs = {.paths = calloc(arguments->count + 1, sizeof *inputs.paths)};
    if (inputs.paths == NULL) {
        return cli_report_no_memory();
    }
    for (size_t i = 0; i < arguments->count; i++) {
        if (arguments->items[i].option == NULL) {
            inputs.paths[inputs.count++] = arguments->items[i].value;
        }
    }
    const int status = load(arguments, &inputs);
    free(inputs.paths);
    return status;
}

const cli_command cli_ingest_command = {
    .name = "ingest",
    .summary = "add CSV, JSON Lines, Arrow or Parquet to a table",
    .help = "Usage: headrace ingest INPUT... -o DIR [options]\n"
            "\n"
            "Adds CSV, TSV, JSON Lines (plain, gzip or zstd), Arrow or Parquet to a table.\n"
            "An INPUT is a file, a folder, or - for standard input. What is in the table\n"
            "already is skipped, so after any failure, run the same command again.\n"
            "\n"
            "Examples:\n"
            "  headrace ingest raw/ -o events --time ts --sort user_id,ts\n"
            "  headrace ingest sales.csv -o sales --type zip=string --rejects bad.jsonl\n"
            "  producer | headrace ingest - -o s3://bucket/events --run-id 2026-03-01\n"
            "\n"
            "Options:\n"
            "  -o, --output DIR       the table: a folder, or s3://BUCKET/PREFIX\n",
    .options = options,
    .tables = {&hr_table_options, &hr_ingest_options, &hr_ingest_file_options,
               &hr_ingest_text_options, &hr_engine_options},
    .run = run_ingest,
};
