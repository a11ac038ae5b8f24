// main.c: picks the command, and answers --help and --version.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "cli/sink.h"

#define HELP_COLUMN 25 // Where what an option means starts.
#define HELP_WIDTH 80

static const cli_command *const commands[] = {
    &cli_query_command,   &cli_shell_command,  &cli_serve_command,   &cli_ingest_command,
    &cli_compact_command, &cli_warm_command,   &cli_inspect_command, &cli_gen_command,
    &cli_doctor_command,  &cli_secret_command,
};

static int print_overview(void) {
    int status = cli_print("Usage: headrace COMMAND [options]\n"
                           "\n"
                           "SQL over Parquet and Arrow files, at disk speed, in fixed memory.\n"
                           "\n"
                           "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands) && status == STATUS_OK; i++) {
        char line[128];
        snprintf(line, sizeof line, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
        status = cli_print(line);
    }
    if (status != STATUS_OK) {
        return status;
    }
    return cli_print(
        "\n"
        "Examples:\n"
        "  headrace gen events --rows 100000\n"
        "  headrace inspect events\n"
        "  headrace query -t e=events 'SELECT cdn, count(*) FROM e GROUP BY cdn'\n"
        "\n"
        "`headrace COMMAND --help` lists a command's options, and `headrace --version`\n"
        "prints the release.\n");
}

// Prints the words of `text` from HELP_COLUMN on, in as many lines as they need.
static void print_wrapped(FILE *out, int column, const char *text) {
    while (*text != '\0') {
        const int size = (int)strcspn(text, " ");
        if (column + 1 + size > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", HR_MAX(HELP_COLUMN - column, 1), "", size, text);
        text += size + (text[size] == ' ');
    }
    fputc('\n', out);
}

static void print_option(FILE *out, const hr_option *option) {
    int column = fprintf(out, "  --%s", option->name);
    if (option->has_negation) {
        column += fprintf(out, ", --no-%s", option->name);
    } else if (option->value_name != NULL) {
        column += fprintf(out, " %s", option->value_name);
    }
    char text[512];
    snprintf(text, sizeof text, "%s%s%s", option->help,
             option->by_default != NULL ? "; default: " : "",
             option->by_default != NULL ? option->by_default : "");
    print_wrapped(out, column < HELP_COLUMN - 1 ? column : HELP_WIDTH, text);
}

static int print_help(const cli_command *command) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out == NULL) {
        return cli_report_no_memory();
    }
    fputs(command->help, out);
    for (const hr_option_table *const *table = command->tables; *table != NULL; table++) {
        if ((*table)->title != NULL) {
            fprintf(out, "\n%s:\n", (*table)->title);
        }
        for (size_t i = 0; i < (*table)->count; i++) {
            const hr_option *option = &(*table)->options[i];
            if (option->help != NULL && !option->has_no_flag) {
                print_option(out, option);
            }
        }
    }
    const int status = fclose(out) == 0 ? cli_print(text) : cli_report_no_memory();
    free(text);
    return status;
}

static int print_version(void) {
    char line[64];
    snprintf(line, sizeof line, "headrace %s\n", hr_version());
    return cli_print(line);
}

// `words` starts with the command's name.
static int run_command(const cli_command *command, char **words, size_t word_count) {
    cli_arguments arguments;
    int status =
        cli_arguments_parse(words, word_count, command->options, command->tables, &arguments);
    if (status == STATUS_OK) {
        status = arguments.wants_help ? print_help(command) : command->run(&arguments);
    }
    free(arguments.items);
    return status;
}

// `words` starts with the program's name.
static int run_shell(char **words, size_t word_count) {
    words[0] = (char *)cli_shell_command.name;
    return run_command(&cli_shell_command, words, word_count);
}

// If a standard descriptor is closed, the next file opened would take its number, and get what is
// meant for it. This fills the gap with one that fails when used.
static void fill_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0) {
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv) {
    fill_standard_descriptors();
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    cli_signals_install();
    if (argc < 2) {
        return cli_shell_is_possible() ? run_shell(argv, 1)
                                       : cli_report_usage(NULL, "give a command, such as query");
    }
    if (strcmp(argv[1], "--version") == 0) {
        return print_version();
    }
    const bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
                            strcmp(argv[1], "help") == 0;
    if (wants_help && argc == 2) {
        return print_overview();
    }
    const char *name = argv[1 + wants_help];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0) {
            return wants_help ? print_help(commands[i])
                              : run_command(commands[i], argv + 1, (size_t)argc - 1);
        }
    }
    // A word that is no option and cannot be a path is more likely a command with a slip in it.
    if (!wants_help && cli_shell_is_possible() &&
        (name[0] == '-' || strpbrk(name, "/.*") != NULL || access(name, F_OK) == 0)) {
        return run_shell(argv, (size_t)argc);
    }
    return cli_report_usage(NULL, "unknown command \"%s\"", name);
}
