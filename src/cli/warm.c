// warm.c: `headrace warm`.
#include <inttypes.h>

#include "cli/command.h"
#include "cli/loading.h"
#include "cli/report.h"
#include "tools/warm.h"

static void sum_up(const hr_warmth *warmth) {
    cli_report_note("the disk cache has %" PRIu64 " packed column%s of %" PRIu64
                    " file%s in %s; %" PRIu64 " written now",
                    warmth->column_count, cli_plural(warmth->column_count), warmth->file_count,
                    cli_plural(warmth->file_count), cli_size(warmth->size_bytes).text,
                    warmth->written_count);
    if (warmth->passed_file_count > 0) {
        cli_report_note("passed over %" PRIu64 " file%s: too small, still being written, or with "
                        "no column to pack",
                        warmth->passed_file_count, cli_plural(warmth->passed_file_count));
    }
}

static int run_warm(const cli_arguments *arguments) {
    const char *path;
    int status = cli_arguments_operand(arguments, "the path", &path);
    if (status != STATUS_OK) {
        return status;
    }
    if (path == NULL) {
        return cli_report_usage("warm", "give the path of a file, folder or glob");
    }
    hr_engine *engine;
    status = cli_arguments_open_engine(arguments, true, &engine);
    if (status == STATUS_OK) {
        const char *columns = cli_arguments_value(arguments, "columns");
        hr_warmth warmth;
        hr_error err;
        if (hr_engine_warm(engine, path, columns, &warmth, &err) == HR_OK) {
            sum_up(&warmth);
        } else {
            status = cli_arguments_report_error(arguments, &err);
        }
    }
    hr_engine_close(engine);
    return status;
}

const cli_command cli_warm_command = {
    .name = "warm",
    .summary = "pack a table's columns into the disk cache",
    .help = "Usage: headrace warm PATH --disk-cache DIR [options]\n"
            "\n"
            "Writes packed copies of a table's columns, with their statistics, to the disk\n"
            "cache. Queries that name the same cache then read those in place of the files.\n"
            "\n"
            "Examples:\n"
            "  headrace warm events --disk-cache /var/cache/headrace\n"
            "  headrace warm s3://bucket/events --columns ts,session_id\n"
            "\n"
            "Options:\n"
            "  --columns A,B          only these columns; default: all\n",
    .options = (const cli_option[]){{.name = "columns"}, {0}},
    .tables = {&hr_engine_options},
    .run = run_warm,
};
