// A loop spread over the workers: a task for each, taking one index a step.
#include <pthread.h>
#include <stdlib.h>

#include "task/workers.h"

typedef struct {
    hr_visit_function *visit;
    void *context;
    size_t count;
    _Atomic size_t next_index;

    pthread_mutex_t lock; // Guards what follows.
    pthread_cond_t all_finished;
    size_t running_count;
    size_t failed_index; // `count` if none has failed.
    hr_status status;
    hr_error *err;
} shared_loop;

typedef struct {
    hr_task task;
    shared_loop *loop;
} loop_task;

static hr_task_step visit_next(hr_task *task) {
    shared_loop *const loop = HR_CONTAINER_OF(task, loop_task, task)->loop;
    const size_t index = atomic_fetch_add(&loop->next_index, 1);
    if (index >= loop->count) {
        return HR_TASK_DONE;
    }
    hr_error err;
    const hr_status status = loop->visit(loop->context, index, &err);
    if (status == HR_OK) {
        return HR_TASK_YIELD;
    }
    // Every lower index has been taken already, so the failure that is reported never varies.
    loop->next_index = loop->count;
    pthread_mutex_lock(&loop->lock);
    if (index < loop->failed_index) {
        loop->failed_index = index;
        loop->status = status;
        *loop->err = err;
    }
    pthread_mutex_unlock(&loop->lock);
    return HR_TASK_DONE;
}

static void leave_loop(hr_task *task) {
    shared_loop *const loop = HR_CONTAINER_OF(task, loop_task, task)->loop;
    pthread_mutex_lock(&loop->lock);
    if (--loop->running_count == 0) {
        pthread_cond_signal(&loop->all_finished);
    }
    pthread_mutex_unlock(&loop->lock);
}

hr_status hr_workers_for_each(hr_workers *workers, size_t count, hr_visit_function *visit,
                              void *context, hr_error *err) {
    if (count <= 1) {
        return count == 0 ? HR_OK : visit(context, 0, err);
    }
    const size_t task_count = HR_MIN(count, hr_workers_count(workers));
    loop_task *const tasks = calloc(task_count, sizeof *tasks);
    if (tasks == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory for %zu tasks", task_count);
    }
    shared_loop loop = {.visit = visit,
                        .context = context,
                        .count = count,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .all_finished = PTHREAD_COND_INITIALIZER,
                        .running_count = task_count,
                        .failed_index = count,
                        .err = err};
    for (size_t i = 0; i < task_count; i++) {
        tasks[i] = (loop_task){.task = {.run = visit_next, .finished = leave_loop}, .loop = &loop};
        hr_task_start(workers, &tasks[i].task);
    }
    pthread_mutex_lock(&loop.lock);
    while (loop.running_count > 0) {
        pthread_cond_wait(&loop.all_finished, &loop.lock);
    }
    pthread_mutex_unlock(&loop.lock);
    pthread_cond_destroy(&loop.all_finished);
    pthread_mutex_destroy(&loop.lock);
    free(tasks);
    return loop.status;
}
