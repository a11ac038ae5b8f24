// compact.c: `headrace compact`.
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/loading.h"
#include "cli/report.h"

static hr_status compact(hr_ingest *ingest, void *counts, hr_error *err) {
    return hr_ingest_compact(ingest, HR_COMPACT_ALL, counts, err);
}

static void sum_up(const char *table, const hr_compaction *counts) {
    char rest[128] = "";
    int size = 0;
    if (counts->expired_rows > 0) {
        size = snprintf(rest, sizeof rest, "; dropped %" PRIu64 " expired row%s",
                        counts->expired_rows, cli_plural(counts->expired_rows));
    }
    if (counts->repeated_rows > 0) {
        snprintf(rest + size, sizeof rest - (size_t)size, "; dropped %" PRIu64 " repeated row%s",
                 counts->repeated_rows, cli_plural(counts->repeated_rows));
    }
    cli_report_note("replaced %" PRIu64 " file%s of %s with %" PRIu64 " of %s%s",
                    counts->replaced_files, cli_plural(counts->replaced_files), table,
                    counts->files, cli_size(counts->bytes_written).text, rest);
}

static int run_compact(const cli_arguments *arguments) {
    const char *table;
    int status = cli_arguments_operand(arguments, "the table", &table);
    if (status != STATUS_OK || table == NULL) {
        return status != STATUS_OK ? status
                                   : cli_report_usage("compact", "give the table's folder");
    }
    hr_engine *engine;
    status = cli_arguments_open_engine(arguments, true, &engine);
    if (status == STATUS_OK) {
        hr_error err;
        hr_compaction counts = {0};
        const bool is_done = cli_change(arguments, engine, table, compact, &counts, &err) == HR_OK;
        if (counts.replaced_files > 0) {
            sum_up(table, &counts);
        } else if (is_done) {
            cli_report_note("%s is compact already", table);
        }
        status = is_done ? STATUS_OK : cli_arguments_report_error(arguments, &err);
    }
    hr_engine_close(engine);
    return status;
}

const cli_command cli_compact_command = {
    .name = "compact",
    .summary = "merge a table's small files, and drop its expired days",
    .help = "Usage: headrace compact TABLE [options]\n"
            "\n"
            "Merges the small files of each day of a table that ingest made, in the table's\n"
            "order and under one schema. Queries and ingests may run meanwhile.\n"
            "\n"
            "Examples:\n"
            "  headrace compact events\n"
            "  headrace compact s3://bucket/events --retain '90 days' --unique event_id\n"
            "\n"
            "Options:\n",
    .tables = {&hr_table_options, &hr_engine_options},
    .run = run_compact,
};
