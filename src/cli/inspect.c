// inspect.c: `headrace inspect`.
#include "tools/inspect.h"
#include "cli/command.h"
#include "cli/report.h"
#include "cli/sink.h"

static int describe(hr_engine *engine, const char *path) {
    cli_sink sink;
    hr_error err;
    const bool is_done = cli_sink_open(&sink, NULL, &err) == HR_OK &&
                         hr_engine_inspect(engine, path, cli_sink_write, &sink, &err) == HR_OK;
    cli_sink_close(&sink);
    return is_done ? STATUS_OK : cli_report_error(&err);
}

static int run_inspect(const cli_arguments *arguments) {
    const char *path;
    int status = cli_arguments_operand(arguments, "the path", &path);
    if (status != STATUS_OK) {
        return status;
    }
    if (path == NULL) {
        return cli_report_usage("inspect", "give the path of a file, folder or glob");
    }
    hr_engine *engine;
    status = cli_arguments_open_engine(arguments, true, &engine);
    if (status == STATUS_OK) {
        status = describe(engine, path);
    }
    hr_engine_close(engine);
    return status;
}

const cli_command cli_inspect_command = {
    .name = "inspect",
    .summary = "describe files: schema, rows, batches, sizes",
    .help = "Usage: headrace inspect [options] PATH\n"
            "\n"
            "Describes a file, folder or glob from its metadata: schema, rows, batches, bytes\n"
            "per column and codec. A PATH of - is standard input.\n"
            "\n"
            "Examples:\n"
            "  headrace inspect events/\n"
            "  headrace inspect 'events/day=2026-09-01/*.arrow'\n",
    .tables = {&hr_engine_options},
    .run = run_inspect,
};
