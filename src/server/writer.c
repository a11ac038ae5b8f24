#include "server/writer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "server/record.h"
#include "server/system.h"

#define BATCH_POSTS_MAX 64
// The clients that a commit has answered get this share of its time to join the next.
#define GATHER_SHARE 4
#define GATHER_NS_MAX (HR_NS_PER_SECOND / 100)
// A table is compacted after so many commits, and otherwise after so many seconds, since other
// processes may write to it too, and its days expire.
#define COMPACT_COMMITS 32
#define COMPACT_S 60
#define COMPACT_NICENESS 5 // A third of a query's share of a busy core.

typedef struct post {
    hr_ingest_body *body;
    bool is_done;
    STAILQ_ENTRY(post) link;
} post;

typedef struct writer {
    server_writers *owner;
    char *path;
    hr_ingest *adding;
    hr_ingest *compacting;
    pthread_t thread;
    pthread_cond_t has_posts;
    pthread_cond_t has_results;
    hr_error last_note;    // These two keep the log from repeating itself. Each is for the thread
    hr_error last_failure; // that logs it.

    STAILQ_HEAD(, post) posts;
    size_t post_count;
    uint32_t commit_count; // Since the last compaction began.
    uint64_t compaction_due_ns;
    SLIST_ENTRY(writer) link;
} writer;

struct server_writers {
    hr_engine *engine;
    const char *const *options;
    pthread_t compactor;

    pthread_mutex_t lock; // Guards the rest, and the last five members of each writer.
    pthread_cond_t has_chores;
    SLIST_HEAD(, writer) writers;
    bool is_stopping;
    server_write_totals totals;
};

static hr_status fail_stopping(hr_error *err) {
    return server_fail(err, HR_BUSY, "the server is shutting down");
}

// Returns false once the time has come.
static bool wait_until(server_writers *self, pthread_cond_t *condition, uint64_t time_ns) {
    const struct timespec until = hr_clock_timespec(time_ns);
    return pthread_cond_clockwait(condition, &self->lock, CLOCK_MONOTONIC, &until) == 0;
}

static void log_once(const writer *table, hr_error *last, const char *message) {
    if (strncmp(last->message, message, sizeof last->message - 1) != 0) {
        snprintf(last->message, sizeof last->message, "%s", message);
        server_log_table(table->path, message);
    }
}

// ---- Committing ----

static void log_note(void *context, const char *message) {
    writer *table = context;
    log_once(table, &table->last_note, message);
}

// Is called with the lock held, and lets go of it meanwhile. Returns how many posts it answered.
static size_t commit_batch(writer *table) {
    post *taken[BATCH_POSTS_MAX];
    hr_ingest_body bodies[BATCH_POSTS_MAX];
    size_t count = 0;
    for (; count < BATCH_POSTS_MAX && !STAILQ_EMPTY(&table->posts); count++) {
        taken[count] = STAILQ_FIRST(&table->posts);
        bodies[count] = *taken[count]->body;
        STAILQ_REMOVE_HEAD(&table->posts, link);
    }
    table->post_count -= count;
    pthread_mutex_unlock(&table->owner->lock);
    hr_ingest_bodies(table->adding, bodies, count);
    for (size_t i = 0; i < count; i++) {
        if (bodies[i].error.status == HR_CANCELLED) {
            fail_stopping(&bodies[i].error);
        } else if (bodies[i].error.status != HR_OK) {
            log_note(table, bodies[i].error.message);
        }
    }
    pthread_mutex_lock(&table->owner->lock);
    for (size_t i = 0; i < count; i++) {
        *taken[i]->body = bodies[i];
        taken[i]->is_done = true;
    }
    pthread_cond_broadcast(&table->has_results);
    if (++table->commit_count == COMPACT_COMMITS) {
        pthread_cond_signal(&table->owner->has_chores);
    }
    return count;
}

// Without the wait, clients that each send again at once would split into two groups, which take
// turns and so need twice the commits.
static void commit_and_gather(writer *table) {
    const uint64_t start_ns = hr_clock_ns();
    const size_t answered_count = commit_batch(table);
    const size_t expected_count = answered_count + table->post_count;
    const uint64_t end_ns = hr_clock_ns();
    const uint64_t share_ns = (end_ns - start_ns) / GATHER_SHARE;
    const uint64_t until_ns = end_ns + HR_MIN(share_ns, GATHER_NS_MAX);
    while (table->post_count < expected_count && table->post_count < BATCH_POSTS_MAX &&
           wait_until(table->owner, &table->has_posts, until_ns)) {
    }
}

static void *commit_posts(void *context) {
    writer *table = context;
    server_writers *self = table->owner;
    pthread_mutex_lock(&self->lock);
    while (!self->is_stopping || !STAILQ_EMPTY(&table->posts)) {
        if (STAILQ_EMPTY(&table->posts)) {
            pthread_cond_wait(&table->has_posts, &self->lock);
        } else {
            commit_and_gather(table);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

// ---- The writers ----

static void free_writer(writer *table) {
    hr_ingest_close(table->adding);
    hr_ingest_close(table->compacting);
    pthread_cond_destroy(&table->has_posts);
    pthread_cond_destroy(&table->has_results);
    free(table->path);
    free(table);
}

static hr_status start_writer(writer *table, const char *path, hr_error *err) {
    server_writers *self = table->owner;
    table->path = strdup(path);
    if (table->path == NULL) {
        return server_fail(err, HR_NO_MEMORY, "out of memory");
    }
    if (hr_ingest_open(self->engine, path, self->options, &table->adding, err) != HR_OK ||
        hr_ingest_open(self->engine, path, self->options, &table->compacting, err) != HR_OK) {
        return err->status;
    }
    hr_ingest_listen(table->adding, &(hr_ingest_listener){.note = log_note, .context = table});
    return server_start_thread(&table->thread, commit_posts, table, err);
}

// With the lock held. A writer lasts until the close, whatever becomes of its table's name.
static writer *find_writer(server_writers *self, const char *path, hr_error *err) {
    if (self->is_stopping) {
        fail_stopping(err);
        return NULL;
    }
    writer *table;
    SLIST_FOREACH(table, &self->writers, link) {
        if (strcmp(table->path, path) == 0) {
            return table;
        }
    }
    table = calloc(1, sizeof *table);
    if (table == NULL) {
        server_fail(err, HR_NO_MEMORY, "out of memory");
        return NULL;
    }
    table->owner = self;
    STAILQ_INIT(&table->posts);
    pthread_cond_init(&table->has_posts, NULL);
    pthread_cond_init(&table->has_results, NULL);
    if (start_writer(table, path, err) != HR_OK) {
        free_writer(table);
        return NULL;
    }
    SLIST_INSERT_HEAD(&self->writers, table, link);
    return table;
}

typedef struct {
    server_writers *writers;
    const char *table;
    writer *found;
    hr_error *err;
} search;

static void match_table(void *context, const char *name, const char *path) {
    search *wanted = context;
    if (strcasecmp(name, wanted->table) == 0) {
        pthread_mutex_lock(&wanted->writers->lock);
        wanted->found = find_writer(wanted->writers, path, wanted->err);
        pthread_mutex_unlock(&wanted->writers->lock);
    }
}

void server_writers_post(server_writers *self, const char *table, hr_ingest_body *body) {
    search wanted = {self, table, NULL, &body->error};
    server_fail(&body->error, HR_FORBIDDEN, "no table \"%.200s\" is writable", table);
    (void)hr_engine_visit_writable(self->engine, match_table, &wanted, &body->error);
    pthread_mutex_lock(&self->lock);
    if (wanted.found != NULL && self->is_stopping) {
        fail_stopping(&body->error);
    } else if (wanted.found != NULL) {
        post waiting = {.body = body};
        STAILQ_INSERT_TAIL(&wanted.found->posts, &waiting, link);
        wanted.found->post_count++;
        pthread_cond_signal(&wanted.found->has_posts);
        while (!waiting.is_done) {
            pthread_cond_wait(&wanted.found->has_results, &self->lock);
        }
    }
    const bool is_taken = body->error.status == HR_OK;
    ++*(is_taken ? &self->totals.posts : &self->totals.failed_posts);
    self->totals.posted_rows += is_taken && !body->is_repeat ? body->rows : 0;
    pthread_mutex_unlock(&self->lock);
}

server_write_totals server_writers_totals(server_writers *self) {
    pthread_mutex_lock(&self->lock);
    const server_write_totals totals = self->totals;
    pthread_mutex_unlock(&self->lock);
    return totals;
}

// ---- Compacting ----

static void compact_if_due(void *context, const char *name, const char *path) {
    (void)name;
    server_writers *self = context;
    hr_error err;
    pthread_mutex_lock(&self->lock);
    writer *table = find_writer(self, path, &err); // A post would meet a failure too, and tell.
    const bool is_due = table != NULL && (table->commit_count >= COMPACT_COMMITS ||
                                          hr_clock_ns() >= table->compaction_due_ns);
    if (is_due) {
        table->commit_count = 0;
        table->compaction_due_ns = hr_clock_ns() + COMPACT_S * HR_NS_PER_SECOND;
    }
    pthread_mutex_unlock(&self->lock);
    if (!is_due || !hr_is_ingest_destination(path)) {
        return;
    }
    hr_compaction done;
    const hr_status status =
        hr_ingest_compact(table->compacting, HR_COMPACT_SMALL_FILES, &done, &err);
    const bool has_failed = status != HR_OK && status != HR_CANCELLED;
    if (has_failed) {
        log_once(table, &table->last_failure, err.message);
    }
    pthread_mutex_lock(&self->lock);
    self->totals.compacted_files += done.replaced_files;
    self->totals.failed_compactions += has_failed;
    pthread_mutex_unlock(&self->lock);
}

// It looks every second, since the engine's tables may change.
static void *compact_tables(void *context) {
    server_writers *self = context;
    (void)setpriority(PRIO_PROCESS, (id_t)gettid(),
                      getpriority(PRIO_PROCESS, 0) + COMPACT_NICENESS);
    for (bool is_stopping = false; !is_stopping;) {
        hr_error ignored; // There is no memory for now.
        (void)hr_engine_visit_writable(self->engine, compact_if_due, self, &ignored);
        pthread_mutex_lock(&self->lock);
        if (!self->is_stopping) {
            wait_until(self, &self->has_chores, hr_clock_ns() + HR_NS_PER_SECOND);
        }
        is_stopping = self->is_stopping;
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

// ---- Opening and closing ----

static void free_writers(server_writers *self) {
    pthread_cond_destroy(&self->has_chores);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

hr_status server_writers_open(hr_engine *engine, const char *const *options, server_writers **out,
                              hr_error *err) {
    server_writers *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return server_fail(err, HR_NO_MEMORY, "out of memory");
    }
    self->engine = engine;
    self->options = options;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->has_chores, NULL);
    if (server_start_thread(&self->compactor, compact_tables, self, err) != HR_OK) {
        free_writers(self);
        return err->status;
    }
    *out = self;
    return HR_OK;
}

void server_writers_stop(server_writers *self) {
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_cond_signal(&self->has_chores);
    writer *table;
    SLIST_FOREACH(table, &self->writers, link) {
        hr_ingest_cancel(table->adding);
        hr_ingest_cancel(table->compacting);
        pthread_cond_signal(&table->has_posts);
    }
    pthread_mutex_unlock(&self->lock);
}

void server_writers_close(server_writers *self) {
    if (self == NULL) {
        return;
    }
    server_writers_stop(self);
    pthread_join(self->compactor, NULL);
    while (!SLIST_EMPTY(&self->writers)) {
        writer *table = SLIST_FIRST(&self->writers);
        SLIST_REMOVE_HEAD(&self->writers, link);
        pthread_join(table->thread, NULL);
        free_writer(table);
    }
    free_writers(self);
}
