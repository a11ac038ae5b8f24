// query.c: `headrace query`.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "cli/loading.h"
#include "cli/report.h"
#include "cli/script.h"
#include "cli/watch.h"
#include "tools/timeline.h"

typedef struct {
    const cli_arguments *arguments;
    const char *output_path; // NULL for standard output.
    const char *trace_path;  // Or NULL.
    bool is_ingest;          // The output is a table to add to.
    bool has_format;
    hr_format format;
    const char *stats; // NULL, "text" or "json".
    char *script;
    hr_engine *engine;
    hr_statement_span *statements;
    size_t statement_count;
    cli_sink sink;
} query_run;

typedef struct {
    const char *name;
    hr_format format;
} named_format;

static const named_format format_names[] = {
    {"table", HR_FORMAT_TABLE}, {"csv", HR_FORMAT_CSV},          {"json", HR_FORMAT_JSON},
    {"jsonl", HR_FORMAT_JSONL}, {"arrow", HR_FORMAT_ARROW_FILE}, {"parquet", HR_FORMAT_PARQUET},
};

static const named_format format_endings[] = {
    {".csv", HR_FORMAT_CSV},          {".json", HR_FORMAT_JSON},
    {".jsonl", HR_FORMAT_JSONL},      {".ndjson", HR_FORMAT_JSONL},
    {".arrow", HR_FORMAT_ARROW_FILE}, {".feather", HR_FORMAT_ARROW_FILE},
    {".ipc", HR_FORMAT_ARROW_FILE},   {".arrows", HR_FORMAT_ARROW_STREAM},
    {".parquet", HR_FORMAT_PARQUET},
};

// CSV under one of these names would mislead whoever opens it.
static const char *const foreign_endings[] = {".orc", ".avro", ".xlsx", ".xls", ".tsv", ".gz",
                                              ".bz2", ".xz",   ".zst",  ".lz4", ".zip"};

static bool find_format(const named_format *formats, size_t count, const char *name,
                        hr_format *out) {
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(formats[i].name, name) == 0) {
            *out = formats[i].format;
            return true;
        }
    }
    return false;
}

static int parse_format(const char *name, query_run *run) {
    const char *dot = run->output_path == NULL ? NULL : strrchr(run->output_path, '.');
    const char *ending = dot == NULL ? "" : dot;
    run->has_format = find_format(format_endings, COUNT_OF(format_endings), ending, &run->format);
    if (name == NULL) {
        for (size_t i = 0; i < COUNT_OF(foreign_endings); i++) {
            if (strcasecmp(foreign_endings[i], ending) == 0) {
                return cli_report_usage("query",
                                        "cannot write a %s file: end the name in .csv, .json, "
                                        ".jsonl, .arrow or .parquet, or give --format",
                                        ending);
            }
        }
        return STATUS_OK;
    }
    const bool prefers_stream =
        run->output_path == NULL || (run->has_format && run->format == HR_FORMAT_ARROW_STREAM);
    if (!find_format(format_names, COUNT_OF(format_names), name, &run->format)) {
        return cli_report_usage(
            "query", "--format is table, csv, json, jsonl, arrow or parquet, not \"%s\"", name);
    }
    run->has_format = true;
    if (run->format == HR_FORMAT_ARROW_FILE && prefers_stream) {
        run->format = HR_FORMAT_ARROW_STREAM;
    }
    return STATUS_OK;
}

static bool asks_for_ingest(const cli_arguments *arguments, const char *path) {
    bool asks = cli_arguments_value(arguments, "ingest") != NULL;
    for (size_t i = 0; i < arguments->count; i++) {
        asks |= arguments->items[i].table == &hr_ingest_options ||
                arguments->items[i].table == &hr_table_options;
    }
    return asks || (path != NULL && hr_is_ingest_destination(path));
}

static int check_ingest(const query_run *run) {
    const char *path = run->output_path;
    if (path == NULL) {
        return cli_report_usage(
            "query",
            "options such as --time and --sort add to a table: give its folder with -o DIR");
    }
    const char *format = cli_arguments_value(run->arguments, "format");
    if (format != NULL && strcasecmp(format, "arrow") != 0) {
        return cli_report_usage("query", "a table's files are Arrow, not %s", format);
    }
    const char *ending = strrchr(path, '.');
    hr_format ignored;
    struct stat status;
    if (ending != NULL && stat(path, &status) != 0 &&
        find_format(format_endings, COUNT_OF(format_endings), ending, &ignored)) {
        return cli_report_usage("query",
                                "a table is a folder, but %s reads as a file: end it in a slash, "
                                "or for one file, order the rows with ORDER BY",
                                path);
    }
    return STATUS_OK;
}

static int parse_options(const cli_arguments *arguments, query_run *run) {
    const char *path = cli_arguments_value(arguments, "output");
    if (path != NULL && path[0] == '\0') {
        return cli_report_usage("query", "--output needs the name of a file");
    }
    run->output_path = path != NULL && strcmp(path, "-") == 0 ? NULL : path;
    run->trace_path = cli_arguments_value(arguments, "trace");
    if (run->trace_path != NULL &&
        (run->trace_path[0] == '\0' || strcmp(run->trace_path, "-") == 0 ||
         (path != NULL && strcmp(run->trace_path, path) == 0))) {
        return cli_report_usage("query", "--trace needs the name of a file of its own");
    }
    run->stats = cli_arguments_value(arguments, "stats");
    if (run->stats != NULL && strcmp(run->stats, "text") != 0 && strcmp(run->stats, "json") != 0) {
        return cli_report_usage("query", "--stats is text or json, not \"%s\"", run->stats);
    }
    run->is_ingest = asks_for_ingest(arguments, run->output_path);
    return run->is_ingest ? check_ingest(run)
                          : parse_format(cli_arguments_value(arguments, "format"), run);
}

static int split_script(query_run *run) {
    hr_error err;
    if (hr_engine_split(run->engine, run->script, &run->statements, &run->statement_count, &err) !=
        HR_OK) {
        run->statements = NULL;
        return cli_report_sql_error(&err, run->script, 0);
    }
    if (run->statement_count == 0) {
        return cli_report_usage("query", "the SQL holds no statement");
    }
    size_t result_count = 0;
    for (size_t i = 0; i < run->statement_count; i++) {
        result_count += !run->statements[i].is_command;
    }
    if (result_count == 0 && run->output_path != NULL) {
        return cli_report_usage("query", "the SQL gives no result to write to %s",
                                run->output_path);
    }
    if (result_count > 1 && run->is_ingest) {
        return cli_report_usage("query", "a table takes one result at a time, not %zu",
                                result_count);
    }
    if (result_count > 1 && run->format == HR_FORMAT_PARQUET) {
        return cli_report_usage("query", "a Parquet file holds one result, not %zu", result_count);
    }
    if (result_count > 1 && run->format == HR_FORMAT_ARROW_FILE) {
        return cli_report_usage("query",
                                "an Arrow file holds one result, not %zu: run one statement, or "
                                "end the name in .arrows for one stream after another",
                                result_count);
    }
    return STATUS_OK;
}

// Settles what depends on where the output goes.
static int fit_format_to_sink(query_run *run) {
    if (!run->has_format) {
        run->format = run->sink.is_terminal ? HR_FORMAT_TABLE : HR_FORMAT_CSV;
    }
    if (run->sink.is_terminal &&
        (run->format == HR_FORMAT_ARROW_STREAM || run->format == HR_FORMAT_ARROW_FILE)) {
        return cli_report_usage("query", "Arrow is binary: send it to a pipe, or use -o FILE");
    }
    if (run->sink.is_terminal && run->format == HR_FORMAT_PARQUET) {
        return cli_report_usage("query", "Parquet is binary: send it to a pipe, or use -o FILE");
    }
    if (run->format == HR_FORMAT_ARROW_FILE && !run->sink.is_staged) {
        run->format = HR_FORMAT_ARROW_FILE_WIDE; // There can be no second try.
    }
    return STATUS_OK;
}

// Each is text, which like a quoted literal takes the type that its place in the SQL calls for.
static hr_status bind_parameters(const cli_arguments *arguments, hr_query *query, hr_error *err) {
    hr_status status = HR_OK;
    for (size_t i = 0; i < arguments->count && status == HR_OK; i++) {
        const cli_argument each = arguments->items[i];
        if (cli_argument_is(each, "param")) {
            status = hr_query_bind(query, HR_PARAMETER_STRING, each.value, strlen(each.value), err);
        }
    }
    return status;
}

static hr_status add_result(hr_ingest *ingest, void *query, hr_error *err) {
    return hr_ingest_query(ingest, query, err);
}

static hr_status try_statement(query_run *run, const char *sql, bool is_command,
                               bool *outgrew_codes, hr_error *err) {
    hr_query *query;
    hr_status status = hr_query_open(run->engine, sql, &query, err);
    if (status != HR_OK) {
        return status;
    }
    status = bind_parameters(run->arguments, query, err);
    if (status == HR_OK) {
        status = run->is_ingest && !is_command
                     ? cli_load(run->arguments, run->engine, query, add_result, query, err)
                     : cli_watch_query(query, run->format, &run->sink, err);
    }
    *outgrew_codes = status != HR_OK && hr_query_outgrew_codes(query);
    if (status == HR_OK && run->stats != NULL) {
        hr_query_stats stats;
        hr_query_read_stats(query, &stats);
        cli_report_stats(&stats, strcmp(run->stats, "json") == 0);
    }
    hr_query_close(query);
    return status;
}

static int run_statement(query_run *run, hr_statement_span span) {
    char *sql = strndup(run->script + span.offset, span.size);
    if (sql == NULL) {
        return cli_report_no_memory();
    }
    hr_error err;
    bool outgrew_codes = false;
    hr_status status = try_statement(run, sql, span.is_command, &outgrew_codes, &err);
    if (outgrew_codes && run->format == HR_FORMAT_ARROW_FILE) {
        run->format = HR_FORMAT_ARROW_FILE_WIDE;
        status = cli_sink_rewind(&run->sink, &err);
        if (status == HR_OK) {
            status = try_statement(run, sql, span.is_command, &outgrew_codes, &err);
        }
    }
    free(sql);
    if (run->is_ingest && status == HR_INVALID_ARGUMENT) {
        return cli_arguments_report_error(run->arguments, &err);
    }
    return status == HR_OK ? STATUS_OK : cli_report_sql_error(&err, run->script, span.offset);
}

static bool names_folder(const char *path) {
    struct stat status;
    return path != NULL &&
           (path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)));
}

static int run_statements(query_run *run) {
    hr_error err;
    if (!run->is_ingest && cli_sink_open(&run->sink, run->output_path, &err) != HR_OK) {
        return cli_report_failure("%s%s", err.message,
                                  names_folder(run->output_path)
                                      ? "; to write a table of Arrow files there, add --ingest"
                                      : "");
    }
    int status = fit_format_to_sink(run);
    for (size_t i = 0; i < run->statement_count && status == STATUS_OK; i++) {
        if (i + 1 == run->statement_count) {
            hr_engine_expect_last_statement(run->engine);
        }
        status = run_statement(run, run->statements[i]);
    }
    if (status == STATUS_OK && !run->is_ingest && cli_sink_commit(&run->sink, &err) != HR_OK) {
        return cli_report_error(&err);
    }
    return status;
}

// The trace is kept even if a statement fails: it may show why one ran out of time.
static int run_traced(query_run *run) {
    cli_sink trace;
    hr_error err;
    int status = STATUS_OK;
    bool is_written = cli_sink_open(&trace, run->trace_path, &err) == HR_OK &&
                      hr_engine_start_trace(run->engine, cli_sink_write, &trace, &err) == HR_OK;
    if (is_written) {
        status = run_statements(run);
        is_written = hr_engine_finish_trace(run->engine, &err) == HR_OK &&
                     cli_sink_commit(&trace, &err) == HR_OK;
    }
    cli_sink_close(&trace);
    return is_written ? status : cli_report_error(&err);
}

static int run_query(const cli_arguments *arguments) {
    query_run run = {.arguments = arguments, .sink = {.fd = -1}};
    int status = parse_options(arguments, &run);
    if (status == STATUS_OK) {
        status = cli_script_read(arguments, &run.script);
    }
    if (status == STATUS_OK) {
        status = cli_arguments_open_engine(arguments, true, &run.engine);
    }
    if (status == STATUS_OK) {
        hr_engine_allow_writes(run.engine);
        status = split_script(&run);
    }
    if (status == STATUS_OK) {
        status = run.trace_path == NULL ? run_statements(&run) : run_traced(&run);
    }
    cli_sink_close(&run.sink);
    free(run.statements);
    hr_engine_close(run.engine);
    free(run.script);
    return status;
}

static const cli_option options[] = {
    {.name = "table", .letter = 't'},
    {.name = "file", .letter = 'f'},
    {.name = "output", .letter = 'o'},
    {.name = "stats", .implied_value = "text"},
    {.name = "format"},
    {.name = "param"},
    {.name = "trace"},
    {.name = "ingest", .implied_value = "true"},
    {.name = NULL},
};

const cli_command cli_query_command = {
    .name = "query",
    .summary = "run SQL over Parquet and Arrow files",
    .help = "Usage: headrace query [options] 'SQL[; SQL...]'\n"
            "\n"
            "Runs SQL over Parquet and Arrow files. Without an argument or -f, the SQL is\n"
            "read from standard input. Statements run in order, up to the first error.\n"
            "\n"
            "Examples:\n"
            "  headrace query \"SELECT count(*) FROM 'events/'\"\n"
            "  headrace query -t e=events/ 'SELECT cdn, sum(bytes) FROM e GROUP BY cdn'\n"
            "  headrace query -t 'e=events/*/part-0.arrow' -f report.sql -o report.csv\n"
            "  cat rows.arrows | headrace query -t t=- --format jsonl 'SELECT * FROM t'\n"
            "\n"
            "Options:\n"
            "  -t, --table NAME=PATH  a file, folder or glob, or - for standard input;\n"
            "                         repeatable. FROM 'PATH' needs no -t\n"
            "  -f, --file FILE        read the SQL from a file\n"
            "  -o, --output FILE      appears whole or not at all; its ending sets the format\n"
            "  --format FORMAT        table, csv, json, jsonl, arrow or parquet;\n"
            "                         default: table on a terminal, else csv\n"
            "  --param VALUE          the value of $1, then of $2, and so on\n"
            "  --stats[=json]         what each statement cost, on standard error\n"
            "  --trace FILE           a timeline of reads and work, for ui.perfetto.dev\n"
            "\n"
            "With any of these, -o DIR adds the result to a table, as `headrace ingest` does:\n"
            "  --ingest               implied if DIR is such a table, or s3://BUCKET/PREFIX\n",
    .options = options,
    .tables = {&hr_table_options, &hr_ingest_options, &hr_engine_options},
    .run = run_query,
};
