#include "cli/shell/screen.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/report.h"

// Every system has `more`, but few people prefer it.
#define PAGER_COMMAND "exec ${PAGER:-$(command -v less || echo more)}"
#define RESERVED_ROWS 2 // For the time and the next prompt.

enum { CANNOT_RUN = 126, NOT_FOUND = 127 }; // A shell's exit statuses.

cli_screen_size cli_screen_measure(void) {
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0 ||
        window.ws_row == 0) {
        return (cli_screen_size){.columns = 80, .rows = 24};
    }
    return (cli_screen_size){.columns = window.ws_col, .rows = window.ws_row};
}

cli_screen cli_screen_open(bool may_page) {
    return (cli_screen){.size = cli_screen_measure(), .out = may_page ? NULL : stdout};
}

static hr_status send_text(cli_screen *screen, const void *data, size_t size, hr_error *err) {
    if (size == 0 || (fwrite(data, 1, size, screen->out) == size && fflush(screen->out) == 0)) {
        return HR_OK;
    }
    screen->is_dismissed = errno == EPIPE;
    clearerr(screen->out);
    return cli_fail_errno(err, errno, "cannot show the result");
}

// Counts a cell for each character, which is near enough to tell whether to page.
static bool would_overflow(cli_screen *screen, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++) {
        screen->held_cells += ((unsigned char)text[i] & 0xc0) != 0x80;
        if (text[i] == '\n' || screen->held_cells > screen->size.columns) {
            screen->held_rows++;
            screen->held_cells = text[i] != '\n';
        }
    }
    return screen->held_rows + RESERVED_ROWS > screen->size.rows;
}

hr_status cli_screen_write(void *context, const void *data, size_t size, hr_error *err) {
    cli_screen *screen = context;
    if (screen->out != NULL) {
        return send_text(screen, data, size, err);
    }
    if (!would_overflow(screen, data, size)) {
        char *grown = realloc(screen->held, screen->held_size + size);
        if (grown == NULL) {
            return cli_fail_errno(err, errno, "cannot show the result");
        }
        memcpy(grown + screen->held_size, data, size);
        screen->held = grown;
        screen->held_size += size;
        return HR_OK;
    }
    screen->out = popen(PAGER_COMMAND, "we"); // NOLINT(cert-env33-c): PAGER is a command line.
    if (screen->out == NULL) {
        return cli_fail_errno(err, errno, "cannot start the pager");
    }
    const hr_status status = send_text(screen, screen->held, screen->held_size, err);
    return status == HR_OK ? send_text(screen, data, size, err) : status;
}

void cli_screen_close(cli_screen *screen) {
    hr_error err;
    if (screen->out == NULL) {
        screen->out = stdout;
        if (send_text(screen, screen->held, screen->held_size, &err) != HR_OK) {
            cli_report_error(&err);
        }
    } else if (screen->out != stdout) {
        const int status = pclose(screen->out);
        if (WIFEXITED(status) &&
            (WEXITSTATUS(status) == CANNOT_RUN || WEXITSTATUS(status) == NOT_FOUND)) {
            cli_report_failure("the pager did not start: set PAGER, or say \\pager off");
        }
    }
    free(screen->held);
}
