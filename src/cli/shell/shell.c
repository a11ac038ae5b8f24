// shell.c: `headrace shell`, which is also what `headrace` alone or with a path starts.
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/shell/editor.h"
#include "cli/shell/screen.h"
#include "cli/shell/tables.h"
#include "cli/watch.h"
#include "tools/prompt.h"

#define SPACES " \t\r\n"

static const char commands_help[] =
    "End a statement with a semicolon. Tab completes a word, and Ctrl-R searches the history.\n"
    "Ctrl-C cancels a query, or forgets what you have typed.\n"
    "\n"
    "  \\d                list the tables and views\n"
    "  \\d NAME           list the columns of a table, a view or a 'path'\n"
    "  \\x [on|off]       show each row as a list of whole values\n"
    "  \\timing [on|off]  say how long each statement took\n"
    "  \\pager [on|off]   send long results to $PAGER\n"
    "  \\?                show this help\n"
    "  \\q                leave, as Ctrl-D does\n";

typedef struct {
    hr_engine *engine;
    cli_editor *editor;
    bool is_vertical;
    bool is_timed;
    bool is_paged;
    bool is_over;
} shell;

// The signal handler runs on this thread, or on a watcher that ends before its query is closed.
static _Atomic(hr_query *) running_query;

static void handle_signal(int number) {
    hr_query *query = running_query;
    if (number == SIGINT && query != NULL) {
        hr_query_cancel(query);
    }
}

// Ctrl-C cancels the query, and a pager that is left early only fails the write. A handler, unlike
// SIG_IGN, does not pass to the pager.
static void survive_signals(void) {
    const struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGPIPE, &action, NULL);
}

static void print_time(hr_query *query) {
    hr_query_stats stats;
    hr_query_read_stats(query, &stats);
    printf("Time: %.3f s", stats.wall_s);
    if (stats.bytes_read + stats.page_cache_bytes + stats.cache_hit_bytes > 0) {
        printf(" (%s read, %s from the cache)",
               cli_size(stats.bytes_read + stats.page_cache_bytes).text,
               cli_size(stats.cache_hit_bytes).text);
    }
    putchar('\n');
}

// The statement starts at script[offset]. False if it failed.
static bool run_query(const shell *self, hr_query *query, const char *script, size_t offset) {
    cli_screen screen = cli_screen_open(self->is_paged);
    hr_query_fit_table(query, screen.size.columns);
    const cli_outlet outlet = {cli_screen_write, &screen, .pipe_fd = -1, .is_seen = true};
    hr_error err;
    running_query = query;
    const hr_status status = cli_watch_outlet(
        query, self->is_vertical ? HR_FORMAT_VERTICAL : HR_FORMAT_TABLE, outlet, &err);
    running_query = NULL;
    cli_screen_close(&screen);
    if (status == HR_CANCELLED) {
        puts("\nCancelled.");
    } else if (status != HR_OK && !screen.is_dismissed) {
        cli_report_sql_error(&err, script, offset);
    } else if (status == HR_OK && self->is_timed) {
        print_time(query);
    }
    return status == HR_OK || screen.is_dismissed;
}

static bool run_statement(const shell *self, const char *script, hr_statement_span span) {
    char *sql = strndup(script + span.offset, span.size);
    hr_query *query = NULL;
    hr_error err;
    bool is_done = false;
    if (sql == NULL) {
        cli_report_no_memory();
    } else if (hr_query_open(self->engine, sql, &query, &err) != HR_OK) {
        cli_report_sql_error(&err, script, span.offset);
    } else {
        is_done = run_query(self, query, script, span.offset);
        hr_query_close(query);
    }
    free(sql);
    return is_done;
}

static void run_script(const shell *self, const char *script) {
    hr_statement_span *spans;
    size_t count;
    hr_error err;
    if (hr_engine_split(self->engine, script, &spans, &count, &err) != HR_OK) {
        cli_report_sql_error(&err, script, 0);
        return;
    }
    for (size_t i = 0; i < count && run_statement(self, script, spans[i]); i++) {
    }
    free(spans);
}

static void describe(const shell *self, const char *name) {
    shell quiet = *self;
    quiet.is_timed = quiet.is_vertical = false;
    char *sql;
    if (asprintf(&sql, "%s%s", *name == '\0' ? "SHOW TABLES" : "DESCRIBE ", name) < 0) {
        cli_report_no_memory();
        return;
    }
    run_script(&quiet, sql);
    free(sql);
}

static void set_switch(bool *value, const char *title, const char *word) {
    if (*word != '\0' && strcasecmp(word, "on") != 0 && strcasecmp(word, "off") != 0) {
        cli_report_failure("say on, off or nothing, not \"%s\"", word);
        return;
    }
    *value = *word == '\0' ? !*value : strcasecmp(word, "on") == 0;
    printf("%s is %s.\n", title, *value ? "on" : "off");
}

static bool starts_with_word(const char *line, const char *word) {
    const size_t size = strcspn(line, SPACES ";");
    return size == strlen(word) && strncasecmp(line, word, size) == 0;
}

// False if the line is not one of the shell's own commands. It has no spaces around it.
static bool run_command(shell *self, char *line) {
    char *rest = line + strcspn(line, SPACES ";");
    rest += strspn(rest, SPACES ";");
    const bool is_alone = *rest == '\0';
    if (starts_with_word(line, "\\q") ||
        (is_alone && (starts_with_word(line, "exit") || starts_with_word(line, "quit")))) {
        self->is_over = true;
    } else if (starts_with_word(line, "\\?") || (is_alone && starts_with_word(line, "help"))) {
        fputs(commands_help, stdout);
    } else if (starts_with_word(line, "\\d") || starts_with_word(line, "\\dt")) {
        describe(self, rest);
    } else if (starts_with_word(line, "\\x")) {
        set_switch(&self->is_vertical, "The vertical mode", rest);
    } else if (starts_with_word(line, "\\timing")) {
        set_switch(&self->is_timed, "Timing", rest);
    } else if (starts_with_word(line, "\\pager")) {
        set_switch(&self->is_paged, "The pager", rest);
    } else if (line[0] == '\\' || line[0] == '.') {
        cli_report_failure("unknown command %.*s; \\? lists the commands",
                           (int)strcspn(line, SPACES), line);
    } else {
        return false;
    }
    return true;
}

// Acts on the lines so far, and says whether they are done with.
static bool take_lines(shell *self, const char *lines) {
    const hr_typed typed = hr_prompt_classify(lines);
    if (typed == HR_TYPED_NOTHING) {
        return true;
    }
    const char *start = lines + strspn(lines, SPACES);
    size_t size = strlen(start);
    while (strchr(SPACES, start[size - 1]) != NULL) {
        size--;
    }
    char *text = strndup(start, size);
    if (text == NULL) {
        cli_report_no_memory();
        return true;
    }
    const bool is_command = strchr(text, '\n') == NULL && run_command(self, text);
    const bool is_done = is_command || typed == HR_TYPED_FINISHED;
    if (is_done && !self->is_over) {
        cli_editor_remember(self->editor, text);
    }
    if (is_done && !is_command) {
        run_script(self, text);
    }
    free(text);
    return is_done;
}

static int converse(shell *self) {
    char *earlier = NULL;
    while (!self->is_over) {
        const char *line;
        const char *so_far = earlier != NULL ? earlier : "";
        const cli_editor_event event = cli_editor_read(self->editor, so_far, &line);
        char *lines = NULL;
        if (event != CLI_EDITOR_LINE) {
            putchar('\n');
            self->is_over = event == CLI_EDITOR_ENDED;
        } else if (asprintf(&lines, "%s%s", so_far, line) < 0) {
            free(earlier);
            return cli_report_no_memory();
        } else if (take_lines(self, lines)) {
            free(lines);
            lines = NULL;
        }
        fflush(stdout);
        free(earlier);
        earlier = lines;
    }
    free(earlier);
    return STATUS_OK;
}

bool cli_shell_is_possible(void) {
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static int run_shell(const cli_arguments *arguments) {
    if (!cli_shell_is_possible()) {
        return cli_report_usage("shell", "the shell needs a terminal; `headrace query` runs "
                                         "scripts, and writes to pipes and files");
    }
    cli_editor_prepare();
    shell self = {.is_timed = true, .is_paged = true};
    int status = cli_arguments_open_engine(arguments, true, &self.engine);
    if (status == STATUS_OK) {
        hr_engine_allow_writes(self.engine);
        printf("headrace %s. Type \\? for help, and \\q to leave.\n", hr_version());
        status = cli_shell_add_tables(arguments, self.engine);
    }
    if (status == STATUS_OK) {
        survive_signals();
        self.editor = cli_editor_open(self.engine);
        status = self.editor != NULL ? converse(&self) : cli_report_no_memory();
    }
    cli_editor_close(self.editor);
    hr_engine_close(self.engine);
    return status;
}

static const cli_option options[] = {{.name = "table", .letter = 't'}, {.name = NULL}};

const cli_command cli_shell_command = {
    .name = "shell",
    .summary = "explore files at a prompt; `headrace [PATH...]` does the same",
    .help = "Usage: headrace [shell] [options] [PATH...]\n"
            "\n"
            "Runs the SQL that you type, on one engine that stays warm. Each PATH is a file,\n"
            "folder or glob, and becomes a table with the name of its file or folder.\n"
            "\n"
            "Options:\n"
            "  -t, --table NAME=PATH  a table with a name of your choice; repeatable\n",
    .options = options,
    .tables = {&hr_engine_options},
    .run = run_shell,
};
