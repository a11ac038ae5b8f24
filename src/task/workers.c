#include "task/workers.h"

#include <stdlib.h>

#include "task/run_queue.h"
#include "task/thread.h"

// The bits of hr_task.state. Every change is a read-modify-write, so whatever a waker wrote before
// its wake is seen by the run that follows.
enum {
    TASK_PARKED = 1 << 0, // Neither queued nor running. The first to wake it queues it.
    TASK_WOKEN = 1 << 1,  // Since its last run began.
};

struct hr_workers {
    pthread_mutex_t lock; // Guards the next three.
    hr_run_queue queue;
    uint32_t idle_count;
    bool closing;
    pthread_cond_t has_work;

    uint32_t thread_count;
    pthread_t threads[];
};

static void enqueue(hr_workers *workers, hr_task *task) {
    pthread_mutex_lock(&workers->lock);
    hr_run_queue_push(&workers->queue, task);
    // Under the lock: once it is dropped, the task may finish and the pool be closed.
    if (workers->idle_count > 0) {
        pthread_cond_signal(&workers->has_work);
    }
    pthread_mutex_unlock(&workers->lock);
}

// Queues `yielded`, if any, and waits for a task. NULL means that the pool is closing.
static hr_task *exchange_task(hr_workers *workers, hr_task *yielded) {
    pthread_mutex_lock(&workers->lock);
    if (yielded != NULL) {
        hr_run_queue_push(&workers->queue, yielded);
    }
    hr_task *task = hr_run_queue_pop(&workers->queue);
    while (task == NULL && !workers->closing) {
        workers->idle_count++;
        pthread_cond_wait(&workers->has_work, &workers->lock);
        workers->idle_count--;
        task = hr_run_queue_pop(&workers->queue);
    }
    pthread_mutex_unlock(&workers->lock);
    return task;
}

// Returns whether the task is ready to run again. If not, it is no longer ours to touch.
static bool run_step(hr_task *task) {
    (void)atomic_exchange(&task->state, 0);
    const hr_task_step step = task->run(task);
    if (step == HR_TASK_DONE) {
        if (task->finished != NULL) {
            task->finished(task);
        }
        return false;
    }
    uint32_t undisturbed = 0;
    return step == HR_TASK_YIELD ||
           !atomic_compare_exchange_strong(&task->state, &undisturbed, TASK_PARKED);
}

static void *work(void *context) {
    hr_workers *const workers = context;
    hr_task *task = exchange_task(workers, NULL);
    while (task != NULL) {
        if (!run_step(task)) {
            task = exchange_task(workers, NULL);
        } else if (hr_run_queue_count(&workers->queue) > 0) {
            task = exchange_task(workers, task);
        }
    }
    return NULL;
}

hr_status hr_workers_open(uint32_t thread_count, hr_workers **out, hr_error *err) {
    HR_ASSERT(thread_count > 0);
    *out = NULL;
    hr_workers *const workers = malloc(sizeof *workers + thread_count * sizeof(pthread_t));
    if (workers == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory for %u threads", thread_count);
    }
    *workers = (hr_workers){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                            .has_work = PTHREAD_COND_INITIALIZER};
    for (; workers->thread_count < thread_count; workers->thread_count++) {
        pthread_t *const thread = &workers->threads[workers->thread_count];
        const hr_status status = hr_thread_start(thread, "hr-worker", work, workers, err);
        if (status != HR_OK) {
            hr_workers_close(workers);
            return status;
        }
    }
    *out = workers;
    return HR_OK;
}

void hr_workers_close(hr_workers *workers) {
    if (workers == NULL) {
        return;
    }
    pthread_mutex_lock(&workers->lock);
    workers->closing = true;
    pthread_cond_broadcast(&workers->has_work);
    pthread_mutex_unlock(&workers->lock);
    for (uint32_t i = 0; i < workers->thread_count; i++) {
        pthread_join(workers->threads[i], NULL);
    }
    pthread_cond_destroy(&workers->has_work);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

uint32_t hr_workers_count(const hr_workers *workers) {
    return workers->thread_count;
}

void hr_task_start(hr_workers *workers, hr_task *task) {
    task->workers = workers;
    enqueue(workers, task);
}

void hr_task_wake(hr_task *task) {
    if (atomic_fetch_or(&task->state, TASK_WOKEN) == TASK_PARKED) {
        enqueue(task->workers, task);
    }
}
