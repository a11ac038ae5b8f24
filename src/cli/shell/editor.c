#include "cli/shell/editor.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "api/front_end.h"
#include "cli/report.h"
#include "cli/shell/screen.h"
#include "tools/prompt.h"
#include "tools/terminal.h"

#define HISTORY_FILE ".headrace_history"
#define HISTORY_ENTRIES 1000
#define LISTED_CHOICES_MAX 100

struct cli_editor {
    hr_engine *engine;
    EditLine *line;
    History *history;
    char *history_path; // NULL for a user without a home.
    const char *earlier;
    bool is_interrupted;
};

static cli_editor *editor_of(EditLine *line) {
    void *editor;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *prompt(EditLine *line) {
    return editor_of(line)->earlier[0] == '\0' ? "headrace> " : "       -> ";
}

// Names come from files, so they are made safe for the terminal.
static void list_choices(const hr_completion *found) {
    const size_t columns = cli_screen_measure().columns;
    size_t used = columns;
    for (size_t i = 0; i < found->count && i < LISTED_CHOICES_MAX; i++) {
        size_t width;
        char *safe = hr_terminal_text(found->choices[i], strlen(found->choices[i]), &width);
        const bool wraps = used + 2 + width >= columns;
        printf("%s%s", wraps ? "\n" : "  ", safe != NULL ? safe : "");
        used = (wraps ? 0 : used + 2) + width;
        free(safe);
    }
    if (found->count > LISTED_CHOICES_MAX) {
        printf("\nand %zu more", found->count - LISTED_CHOICES_MAX);
    }
    putchar('\n');
}

// In bytes. The choices are sorted, so the first and the last differ soonest.
static size_t shared_size(const hr_completion *found) {
    const char *first = found->choices[0];
    const char *last = found->choices[found->count - 1];
    size_t size = 0;
    while (first[size] != '\0' && strncasecmp(first + size, last + size, 1) == 0) {
        size++;
    }
    while (size > 0 && cli_continues_character(first[size])) {
        size--;
    }
    return size;
}

// `word` is what has been typed of it, and ends at the cursor.
static unsigned char apply_choices(EditLine *line, const hr_completion *found, const char *word,
                                   size_t word_size) {
    const size_t size = shared_size(found);
    if (found->count > 1 && size <= word_size) {
        list_choices(found);
        return CC_REDISPLAY;
    }
    int characters = 0;
    for (size_t i = 0; i < word_size; i++) {
        characters += !cli_continues_character(word[i]);
    }
    found->choices[0][size] = '\0';
    el_deletestr(line, characters);
    return el_insertstr(line, found->choices[0]) == 0 ? CC_REFRESH : CC_ERROR;
}

// A tab that other keys follow at once was pasted, and one that starts a line indents it.
static bool is_tab_text(const LineInfo *typed) {
    int waiting = 0;
    const char *at = typed->buffer;
    while (at < typed->cursor && (*at == ' ' || *at == '\t')) {
        at++;
    }
    return at == typed->cursor || (ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0);
}

static unsigned char complete(EditLine *line, int key) {
    (void)key;
    const cli_editor *editor = editor_of(line);
    const LineInfo *typed = el_line(line);
    if (is_tab_text(typed)) {
        return el_insertstr(line, "\t") == 0 ? CC_REFRESH : CC_ERROR;
    }
    char *text;
    if (asprintf(&text, "%s%.*s", editor->earlier, (int)(typed->lastchar - typed->buffer),
                 typed->buffer) < 0) {
        return CC_ERROR;
    }
    const size_t line_start = strlen(editor->earlier);
    const size_t cursor = line_start + (size_t)(typed->cursor - typed->buffer);
    hr_completion found = hr_prompt_complete(editor->engine, text, cursor);
    const unsigned char outcome =
        found.count == 0 || found.start < line_start
            ? CC_REFRESH_BEEP
            : apply_choices(line, &found, text + found.start, cursor - found.start);
    hr_completion_release(&found);
    free(text);
    return outcome;
}

static unsigned char interrupt(EditLine *line, int key) {
    (void)key;
    editor_of(line)->is_interrupted = true;
    return CC_EOF;
}

// SQL is UTF-8 whatever the user's locale, and libedit decodes keys by the locale.
void cli_editor_prepare(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
}

cli_editor *cli_editor_open(hr_engine *engine) {
    cli_editor *editor = malloc(sizeof *editor);
    if (editor == NULL) {
        return NULL;
    }
    *editor = (cli_editor){.engine = engine,
                           .line = el_init("headrace", stdin, stdout, stderr),
                           .history = history_init(),
                           .earlier = ""};
    if (editor->line == NULL || editor->history == NULL) {
        cli_editor_close(editor);
        return NULL;
    }
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(editor->history, &event, H_SETUNIQUE, 1);
    const char *home = getenv("HOME");
    char *path;
    if (home != NULL && asprintf(&path, "%s/" HISTORY_FILE, home) >= 0) {
        editor->history_path = path;
        history(editor->history, &event, H_LOAD, path);
    }
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_PROMPT, prompt);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_set(editor->line, EL_SIGNAL, 1); // It follows the window's size, and restores the modes.
    el_set(editor->line, EL_HIST, history, editor->history);
    // The narrow form of this call copies the texts, and never frees them.
    el_wset(editor->line, EL_ADDFN, L"complete", L"Complete the word", complete);
    el_set(editor->line, EL_BIND, "^I", "complete", NULL);
    // Ctrl-C is read as a key, since a signal that came just before a read would go unseen.
    el_set(editor->line, EL_SETTY, "-d", "-intr", NULL);
    el_wset(editor->line, EL_ADDFN, L"interrupt", L"Forget the statement", interrupt);
    el_set(editor->line, EL_BIND, "^C", "interrupt", NULL);
    el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor->line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(editor->line, NULL); // The user's ~/.editrc.
    return editor;
}

cli_editor_event cli_editor_read(cli_editor *editor, const char *earlier, const char **line) {
    editor->earlier = earlier;
    editor->is_interrupted = false;
    el_resize(editor->line); // The window may have changed while a query ran.
    int count = 0;
    *line = el_gets(editor->line, &count);
    if (*line != NULL) {
        return CLI_EDITOR_LINE;
    }
    return editor->is_interrupted || (count < 0 && errno == EINTR) ? CLI_EDITOR_INTERRUPTED
                                                                   : CLI_EDITOR_ENDED;
}

// The file is read again first, so that two shells keep each other's statements.
void cli_editor_remember(cli_editor *editor, const char *statement) {
    HistEvent event;
    const char *path = editor->history_path;
    if (path != NULL && access(path, R_OK | W_OK) == 0) {
        history(editor->history, &event, H_CLEAR);
        history(editor->history, &event, H_LOAD, path);
    }
    history(editor->history, &event, H_ENTER, statement);
    if (path != NULL) {
        history(editor->history, &event, H_SAVE, path); // Only its owner may read it.
    }
}

void cli_editor_close(cli_editor *editor) {
    if (editor == NULL) {
        return;
    }
    if (editor->line != NULL) {
        el_end(editor->line);
    }
    if (editor->history != NULL) {
        history_end(editor->history);
    }
    free(editor->history_path);
    free(editor);
}
