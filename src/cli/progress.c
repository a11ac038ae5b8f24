#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "api/front_end.h"
#include "cli/signals.h"

#define DELAY_S 0.5
#define BAR_CELLS 24

static double now_s(void) {
    return (double)hr_clock_ns() / HR_NS_PER_SECOND;
}

cli_progress cli_progress_start(void) {
    return (cli_progress){.is_enabled = isatty(STDERR_FILENO), .start_s = now_s()};
}

// A job in the background must not draw over what the user is doing.
static bool is_in_background(void) {
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

// A line that wrapped could not be drawn over.
static int fit_terminal(int width) {
    struct winsize window;
    const bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return is_known && width >= window.ws_col ? window.ws_col - 1 : width;
}

double cli_share(uint64_t done, uint64_t total) {
    return total == 0 ? 0 : (double)(done < total ? done : total) / (double)total;
}

void cli_progress_update(cli_progress *progress, uint64_t done, uint64_t total, const char *unit) {
    char text[96];
    snprintf(text, sizeof text, "%" PRIu64 " of %" PRIu64 " %s", done, total, unit);
    cli_progress_show(progress, cli_share(done, total), text);
}

void cli_progress_show(cli_progress *progress, double share, const char *text) {
    if (!progress->is_enabled) {
        return;
    }
    const double elapsed_s = now_s() - progress->start_s;
    if (elapsed_s < DELAY_S || (elapsed_s - progress->drawn_s) * 1000 < CLI_PROGRESS_INTERVAL_MS ||
        is_in_background()) {
        return;
    }
    char bar[BAR_CELLS + 1] = {0};
    memset(bar, '#', (size_t)(share * BAR_CELLS));
    char line[160];
    snprintf(line, sizeof line, "[%-*s] %3d%%  %s  %.1f s", BAR_CELLS, bar, (int)(share * 100),
             text, elapsed_s);
    const int size = (int)strlen(line);
    const int width = fit_terminal(size > progress->drawn_width ? size : progress->drawn_width);
    cli_signals_guard_line(true);
    fprintf(stderr, "\r%-*.*s", width, width, line);
    fflush(stderr);
    progress->drawn_s = elapsed_s;
    progress->drawn_width = width;
}

void cli_progress_wipe(cli_progress *progress) {
    if (progress->drawn_width > 0) {
        fprintf(stderr, "\r%*s\r", progress->drawn_width, "");
        fflush(stderr);
        cli_signals_guard_line(false);
    }
    progress->drawn_width = 0;
}

void cli_progress_stop(cli_progress *progress) {
    cli_progress_wipe(progress);
    *progress = (cli_progress){0};
}
