#include "cli/loading.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/progress.h"
#include "cli/report.h"
#include "cli/signals.h"

typedef struct {
    hr_ingest *ingest;
    hr_query *query;
    const char *table;
    bool sums_up;
    int stop_fd; // Becomes readable when the ingest is over, or must be.
    pthread_mutex_t lock;
    cli_progress progress; // Guarded by `lock`.
} loader;

static void draw(loader *self) {
    hr_ingest_stats stats;
    hr_ingest_read_stats(self->ingest, &stats);
    char text[96];
    const int size = snprintf(text, sizeof text, "%" PRIu64 " rows", stats.rows_read);
    if (stats.bytes_uploaded > 0) {
        snprintf(text + size, sizeof text - (size_t)size, ", %s uploaded",
                 cli_size(stats.bytes_uploaded).text);
    }
    const double share = self->query != NULL ? hr_query_progress(self->query)
                                             : cli_share(stats.bytes_read, stats.bytes_to_read);
    pthread_mutex_lock(&self->lock);
    cli_progress_show(&self->progress, share, text);
    pthread_mutex_unlock(&self->lock);
}

static void *watch(void *context) {
    loader *self = context;
    struct pollfd stop = {.fd = self->stop_fd, .events = POLLIN};
    const bool draws = isatty(STDERR_FILENO);
    while (poll(&stop, 1, draws ? CLI_PROGRESS_INTERVAL_MS : -1) <= 0) {
        draw(self);
    }
    hr_ingest_cancel(self->ingest);
    return NULL;
}

static void tell(void *context, const char *message) {
    loader *self = context;
    pthread_mutex_lock(&self->lock);
    cli_progress_wipe(&self->progress);
    cli_report_note("%s", message);
    pthread_mutex_unlock(&self->lock);
}

static void tell_of_input(void *context, const hr_input_report *report) {
    if (report->message != NULL) {
        tell(context, report->message);
    }
}

static void sum_up(hr_ingest *ingest, const cli_arguments *arguments, bool has_failed) {
    hr_ingest_stats stats;
    hr_ingest_read_stats(ingest, &stats);
    if (has_failed && stats.inputs == 0) {
        return;
    }
    char rest[PATH_MAX] = "";
    int size = 0;
    if (stats.files > 0) {
        size += snprintf(rest, sizeof rest, ", in %" PRIu64 " file%s of %s", stats.files,
                         cli_plural(stats.files), cli_size(stats.bytes_written).text);
    }
    if (stats.skipped_inputs > 0) {
        size += snprintf(rest + size, sizeof rest - (size_t)size, "; skipped %" PRIu64 " input%s",
                         stats.skipped_inputs, cli_plural(stats.skipped_inputs));
    }
    if (stats.repeated_rows > 0) {
        size += snprintf(rest + size, sizeof rest - (size_t)size,
                         "; dropped %" PRIu64 " repeated row%s", stats.repeated_rows,
                         cli_plural(stats.repeated_rows));
    }
    if (stats.rejected_rows > 0) {
        snprintf(rest + size, sizeof rest - (size_t)size, "; rejected %" PRIu64 " row%s, now in %s",
                 stats.rejected_rows, cli_plural(stats.rejected_rows),
                 cli_arguments_value(arguments, "rejects"));
    }
    cli_report_note("added %" PRIu64 " row%s to %s%s", stats.rows, cli_plural(stats.rows),
                    cli_arguments_value(arguments, "output"), rest);
}

static hr_status open_ingest(const cli_arguments *arguments, hr_engine *engine, const char *table,
                             hr_ingest **out, hr_error *err) {
    const char **pairs = cli_arguments_pairs(arguments, false);
    if (pairs == NULL) {
        return cli_fail_errno(err, ENOMEM, "cannot start");
    }
    const hr_status status = hr_ingest_open(engine, table, pairs, out, err);
    free(pairs);
    return status;
}

// An ingest keeps a descriptor for each day of its rows, if it may.
static void allow_more_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static hr_status load(loader self, const cli_arguments *arguments, hr_engine *engine,
                      cli_load_function *add, void *context, hr_error *err) {
    self.progress = cli_progress_start();
    allow_more_descriptors();
    hr_status status = open_ingest(arguments, engine, self.table, &self.ingest, err);
    if (status != HR_OK) {
        return status;
    }
    pthread_mutex_init(&self.lock, NULL);
    hr_ingest_listen(self.ingest, &(hr_ingest_listener){tell_of_input, tell, &self});
    // Without a watcher, a signal ends the process at once, which loses nothing either.
    pthread_t thread;
    self.stop_fd = eventfd(0, EFD_CLOEXEC);
    const bool is_watched = self.stop_fd >= 0 && pthread_create(&thread, NULL, watch, &self) == 0;
    cli_signals_defer(is_watched ? self.stop_fd : -1);
    status = add(self.ingest, context, err);
    if (is_watched) {
        eventfd_write(self.stop_fd, 1);
        pthread_join(thread, NULL);
    }
    cli_progress_stop(&self.progress);
    if (self.sums_up) {
        sum_up(self.ingest, arguments, status != HR_OK);
    }
    hr_ingest_close(self.ingest);
    // Once all is committed, to report an interruption would only invite a second run.
    cli_signals_resume(status == HR_CANCELLED);
    if (self.stop_fd >= 0) {
        close(self.stop_fd);
    }
    pthread_mutex_destroy(&self.lock);
    return status;
}

hr_status cli_load(const cli_arguments *arguments, hr_engine *engine, hr_query *query,
                   cli_load_function *add, void *context, hr_error *err) {
    const loader self = {
        .query = query, .table = cli_arguments_value(arguments, "output"), .sums_up = true};
    return load(self, arguments, engine, add, context, err);
}

hr_status cli_change(const cli_arguments *arguments, hr_engine *engine, const char *table,
                     cli_load_function *change, void *context, hr_error *err) {
    return load((loader){.table = table}, arguments, engine, change, context, err);
}
