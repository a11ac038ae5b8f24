#include "cli/watch.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/progress.h"
#include "cli/report.h"
#include "cli/signals.h"

// A reader such as `head` may leave as soon as it has the last row, while the query is still
// tidying up. That is no failure, so the query gets this long to finish.
#define UNREAD_GRACE_MS 100

typedef struct {
    hr_query *query;
    cli_outlet outlet;
    int stop_fd; // Becomes readable when the query is over.
    pthread_mutex_t lock;
    cli_progress progress; // Guarded by `lock`.
} watcher;

static void draw(watcher *self) {
    hr_query_stats stats;
    hr_query_read_stats(self->query, &stats);
    pthread_mutex_lock(&self->lock);
    if (stats.downloaded_bytes < stats.bytes_to_download) {
        char text[64];
        snprintf(text, sizeof text, "%s of %s downloaded", cli_size(stats.downloaded_bytes).text,
                 cli_size(stats.bytes_to_download).text);
        cli_progress_show(&self->progress,
                          cli_share(stats.downloaded_bytes, stats.bytes_to_download), text);
    } else {
        cli_progress_update(&self->progress, stats.rows_scanned, stats.rows_to_scan, "rows");
    }
    pthread_mutex_unlock(&self->lock);
}

static void *watch(void *context) {
    watcher *self = context;
    // With no events asked for, poll reports only errors and hang-ups.
    struct pollfd fds[] = {{.fd = self->stop_fd, .events = POLLIN}, {.fd = self->outlet.pipe_fd}};
    const bool draws = isatty(STDERR_FILENO);
    for (;;) {
        if (poll(fds, 2, draws ? CLI_PROGRESS_INTERVAL_MS : -1) > 0) {
            if (fds[0].revents != 0 || poll(fds, 1, UNREAD_GRACE_MS) > 0) {
                return NULL;
            }
            cli_signals_end_unread();
        }
        draw(self);
    }
}

static hr_status write_watched(void *context, const void *data, size_t size, hr_error *err) {
    watcher *self = context;
    if (self->outlet.is_seen) {
        pthread_mutex_lock(&self->lock);
        cli_progress_stop(&self->progress);
        pthread_mutex_unlock(&self->lock);
    }
    return self->outlet.write(self->outlet.context, data, size, err);
}

static bool is_pipe(int fd) {
    struct stat file;
    return fstat(fd, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

hr_status cli_watch_outlet(hr_query *query, hr_format format, cli_outlet outlet, hr_error *err) {
    watcher self = {.query = query,
                    .outlet = outlet,
                    .stop_fd = -1,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .progress = cli_progress_start()};
    if (outlet.pipe_fd >= 0 || self.progress.is_enabled) {
        self.stop_fd = eventfd(0, EFD_CLOEXEC);
    }
    // The answer does not depend on the watcher, so the query also runs if that cannot start.
    pthread_t thread;
    const bool is_watched = self.stop_fd >= 0 && pthread_create(&thread, NULL, watch, &self) == 0;
    const hr_status status = hr_query_write(query, format, write_watched, &self, err);
    if (is_watched) {
        eventfd_write(self.stop_fd, 1);
        pthread_join(thread, NULL);
    }
    if (self.stop_fd >= 0) {
        close(self.stop_fd);
    }
    cli_progress_stop(&self.progress);
    pthread_mutex_destroy(&self.lock);
    return status;
}

hr_status cli_watch_query(hr_query *query, hr_format format, cli_sink *sink, hr_error *err) {
    const int pipe_fd = is_pipe(sink->fd) ? sink->fd : -1;
    const cli_outlet outlet = {cli_sink_write, sink, pipe_fd, sink->is_terminal || pipe_fd >= 0};
    return cli_watch_outlet(query, format, outlet, err);
}
