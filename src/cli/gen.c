// gen.c: `headrace gen`.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/sink.h"
#include "tools/generate.h"

#define FIRST_DAY 20697 // 2026-09-01.
#define SECONDS_PER_DAY 86400
#define FILES_MAX 1000
#define DAYS_MAX 100000
#define ROW_BYTES 70 // Near enough for the progress bar.
#define MEGABYTE 1000000
#define NEW_FOLDER_MODE 0777

typedef struct {
    const char *folder;
    uint64_t rows;
    uint64_t files;
    uint64_t days;
    uint64_t written_bytes;
    cli_sink sink;
    cli_progress progress;
} gen_run;

// Makes every folder on the way to the file at `path`.
static hr_status make_folders(char *path, hr_error *err) {
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, NEW_FOLDER_MODE) != 0 && errno != EEXIST) {
            return cli_fail_errno(err, errno, "cannot make the folder %s", path);
        }
        *slash = '/';
    }
    return HR_OK;
}

static hr_status write_counted(void *context, const void *data, size_t size, hr_error *err) {
    gen_run *run = context;
    run->written_bytes += size;
    const uint64_t total = run->rows * run->files * run->days / MEGABYTE * ROW_BYTES;
    cli_progress_update(&run->progress, run->written_bytes / MEGABYTE, total, "MB");
    return cli_sink_write(&run->sink, data, size, err);
}

static hr_status write_part(gen_run *run, int32_t day, uint32_t part, hr_error *err) {
    const time_t midnight = (time_t)day * SECONDS_PER_DAY;
    struct tm date;
    gmtime_r(&midnight, &date);
    char path[PATH_MAX];
    const int size =
        snprintf(path, sizeof path, "%s/day=%04d-%02d-%02d/part-%" PRIu32 ".arrow", run->folder,
                 date.tm_year + 1900, date.tm_mon + 1, date.tm_mday, part);
    if (size >= (int)sizeof path) {
        return cli_fail_errno(err, ENAMETOOLONG, "cannot write into %s", run->folder);
    }
    hr_status status = make_folders(path, err);
    if (status != HR_OK) {
        return status;
    }
    status = cli_sink_open(&run->sink, path, err);
    if (status == HR_OK) {
        status = hr_generate_events(run->rows, day, part, write_counted, run, err);
    }
    if (status == HR_OK) {
        status = cli_sink_commit(&run->sink, err);
    }
    cli_sink_close(&run->sink);
    return status;
}

static int parse_options(const cli_arguments *arguments, gen_run *run) {
    int status = cli_arguments_operand(arguments, "the folder", &run->folder);
    if (status == STATUS_OK && (run->folder == NULL || run->folder[0] == '\0')) {
        status = cli_report_usage("gen", "give the folder to write into");
    }
    if (status == STATUS_OK) {
        status = cli_arguments_number(arguments, "rows", 1, UINT32_MAX, &run->rows);
    }
    if (status == STATUS_OK) {
        status = cli_arguments_number(arguments, "files", 1, FILES_MAX, &run->files);
    }
    if (status == STATUS_OK) {
        status = cli_arguments_number(arguments, "days", 1, DAYS_MAX, &run->days);
    }
    return status;
}

static int run_gen(const cli_arguments *arguments) {
    gen_run run = {.rows = 1000000, .files = 8, .days = 1, .progress = cli_progress_start()};
    const int usage = parse_options(arguments, &run);
    if (usage != STATUS_OK) {
        return usage;
    }
    const uint64_t file_count = run.files * run.days;
    hr_error err;
    hr_status status = HR_OK;
    for (uint64_t i = 0; i < file_count && status == HR_OK; i++) {
        status =
            write_part(&run, (int32_t)(FIRST_DAY + i / run.files), (uint32_t)(i % run.files), &err);
    }
    cli_progress_stop(&run.progress);
    if (status != HR_OK) {
        return cli_report_error(&err);
    }
    char summary[128];
    snprintf(summary, sizeof summary, "Wrote %" PRIu64 " event%s in %" PRIu64 " file%s, %s.\n",
             run.rows * file_count, run.rows * file_count == 1 ? "" : "s", file_count,
             file_count == 1 ? "" : "s", cli_size(run.written_bytes).text);
    return cli_print(summary);
}

static const cli_option options[] = {
    {.name = "rows"}, {.name = "files"}, {.name = "days"}, {.name = NULL}};

const cli_command cli_gen_command = {
    .name = "gen",
    .summary = "write sample events to try queries on",
    .help = "Usage: headrace gen [options] DIR\n"
            "\n"
            "Writes sample events of a video player, about 70 bytes each, as\n"
            "DIR/day=YYYY-MM-DD/part-N.arrow, from 2026-09-01 on. The same options give the\n"
            "same files. Files of those names are replaced.\n"
            "\n"
            "Examples:\n"
            "  headrace gen events\n"
            "  headrace gen events --rows 100000 --files 2 --days 7\n"
            "\n"
            "Options:\n"
            "  --rows N     in each file; default: 1000000\n"
            "  --files N    for each day; default: 8\n"
            "  --days N     default: 1\n",
    .options = options,
    .run = run_gen,
};
