#include "sql/parser_thread.h"

#include "task/thread.h"

// Parsing is brief, but a huge statement takes seconds, and must not hold up all the others.
#define THREADS_MAX 4

// Lives on the stack of the thread that waits for it.
typedef struct request {
    hr_parser_job *job;
    void *context;
    hr_error *err;
    hr_status status;
    bool done;
    pthread_cond_t finished;
    struct request *next;
} request;

static struct {
    pthread_mutex_t lock; // Guards all that follows, and each request's `done`.
    pthread_cond_t queued;
    request *first;
    request *last;
    unsigned unfinished_count;
    unsigned thread_count;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .queued = PTHREAD_COND_INITIALIZER};

static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;
static int fork_handlers_error;

static void lock_pool(void) {
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool.lock);
}

// A forked child has neither the threads nor the callers that were waiting for them.
static void empty_pool(void) {
    pool.first = NULL;
    pool.last = NULL;
    pool.unfinished_count = 0;
    pool.thread_count = 0;
    pthread_cond_init(&pool.queued, NULL);
    unlock_pool();
}

static void add_fork_handlers(void) {
    fork_handlers_error = pthread_atfork(lock_pool, unlock_pool, empty_pool);
}

static void *serve(void *unused) {
    (void)unused;
    lock_pool();
    for (;;) {
        while (pool.first == NULL) {
            pthread_cond_wait(&pool.queued, &pool.lock);
        }
        request *taken = pool.first;
        pool.first = taken->next;
        unlock_pool();
        taken->status = taken->job(taken->context, taken->err);
        lock_pool();
        pool.unfinished_count--;
        taken->done = true;
        pthread_cond_signal(&taken->finished);
    }
    return NULL;
}

// Succeeds if any thread is there to serve one more request.
static hr_status grow_pool(hr_error *err) {
    if (pool.unfinished_count < pool.thread_count || pool.thread_count == THREADS_MAX) {
        return HR_OK;
    }
    pthread_t thread;
    const hr_status status = hr_thread_start(&thread, "hr-parser", serve, NULL, err);
    if (status == HR_OK) {
        pthread_detach(thread);
        pool.thread_count++;
    }
    return pool.thread_count > 0 ? HR_OK : status;
}

hr_status hr_parser_thread_run(hr_parser_job *job, void *context, hr_error *err) {
    pthread_once(&fork_handlers_once, add_fork_handlers);
    if (fork_handlers_error != 0) {
        return hr_fail_errno(err, fork_handlers_error, "cannot set up the SQL parser");
    }
    lock_pool();
    const hr_status status = grow_pool(err);
    if (status != HR_OK) {
        unlock_pool();
        return status;
    }
    request mine = {.job = job, .context = context, .err = err};
    pthread_cond_init(&mine.finished, NULL);
    *(pool.first == NULL ? &pool.first : &pool.last->next) = &mine;
    pool.last = &mine;
    pool.unfinished_count++;
    pthread_cond_signal(&pool.queued);
    while (!mine.done) {
        pthread_cond_wait(&mine.finished, &pool.lock);
    }
    if (pool.last == &mine) {
        pool.last = NULL;
    }
    unlock_pool();
    pthread_cond_destroy(&mine.finished);
    return mine.status;
}
