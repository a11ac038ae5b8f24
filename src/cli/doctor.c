// doctor.c: `headrace doctor`.
#include "tools/doctor.h"
#include "cli/command.h"
#include "cli/report.h"
#include "cli/sink.h"

static int run_doctor(const cli_arguments *arguments) {
    const char *path;
    const int status = cli_arguments_operand(arguments, "the path", &path);
    if (status != STATUS_OK) {
        return status;
    }
    cli_sink sink;
    hr_error err;
    uint32_t warning_count;
    const bool is_done = cli_sink_open(&sink, NULL, &err) == HR_OK &&
                         hr_doctor(path, cli_sink_write, &sink, &warning_count, &err) == HR_OK;
    cli_sink_close(&sink);
    return is_done ? STATUS_OK : cli_report_error(&err);
}

const cli_command cli_doctor_command = {
    .name = "doctor",
    .summary = "check what this machine offers: io_uring, huge pages, the disk",
    .help = "Usage: headrace doctor [PATH]\n"
            "\n"
            "Reports on io_uring, huge pages and the limits of the cgroup, with a remedy for\n"
            "each lack. With a file, folder or glob, it also tries direct reads there and\n"
            "times the disk for a few seconds. It changes nothing.\n"
            "\n"
            "Examples:\n"
            "  headrace doctor\n"
            "  headrace doctor events/\n",
    .run = run_doctor,
};
