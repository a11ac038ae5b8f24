// A loop that its caller runs, with a helping task for each other worker.
//
// The caller waits only for visits that are under way, and never for a helper to be given a worker.
// So a helper may start when all is over, and whoever lets go of the loop last frees it.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "task/workers.h"

typedef struct shared_loop shared_loop;

typedef struct {
    hr_task task;
    shared_loop *loop;
} helper;

struct shared_loop {
    hr_visit_function *visit;
    void *context;
    size_t count;
    hr_workers *group; // The caller's own may be closed before the helpers end.
    _Atomic size_t holder_count;
    _Atomic size_t next_index;
    _Atomic size_t unfinished_count;
    sem_t all_finished;

    pthread_mutex_t lock; // Guards the next two.
    size_t failed_index;  // `count` if none has failed.
    hr_error failure;

    helper helpers[];
};

// Every lower index has been taken already, so the failure that is reported never varies. Returns
// how many indexes will now never be visited.
static size_t fail(shared_loop *loop, size_t index, const hr_error *err) {
    pthread_mutex_lock(&loop->lock);
    if (index < loop->failed_index) {
        loop->failed_index = index;
        loop->failure = *err;
    }
    pthread_mutex_unlock(&loop->lock);
    const size_t next_index = atomic_exchange(&loop->next_index, loop->count);
    return loop->count - HR_MIN(next_index, loop->count);
}

// False if no index is left.
static bool visit_next(shared_loop *loop) {
    const size_t index = loop->next_index++;
    if (index >= loop->count) {
        return false;
    }
    hr_error err;
    err.status = loop->visit(loop->context, index, &err);
    const size_t finished_count = 1 + (err.status == HR_OK ? 0 : fail(loop, index, &err));
    if (atomic_fetch_sub(&loop->unfinished_count, finished_count) == finished_count) {
        sem_post(&loop->all_finished);
    }
    return true;
}

static void let_go(shared_loop *loop) {
    if (--loop->holder_count == 0) {
        hr_workers_close(loop->group);
        sem_destroy(&loop->all_finished);
        pthread_mutex_destroy(&loop->lock);
        free(loop);
    }
}

static hr_task_step help(hr_task *task) {
    return visit_next(HR_CONTAINER_OF(task, helper, task)->loop) ? HR_TASK_YIELD : HR_TASK_DONE;
}

static void stop_helping(hr_task *task) {
    let_go(HR_CONTAINER_OF(task, helper, task)->loop);
}

// NULL if the caller is to do it all.
static shared_loop *start_helpers(hr_workers *workers, size_t count, hr_visit_function *visit,
                                  void *context) {
    const size_t hand_count =
        count > 1 && workers != NULL ? HR_MIN(count, hr_workers_count(workers)) : 1;
    shared_loop *const loop =
        hand_count > 1 ? malloc(sizeof *loop + (hand_count - 1) * sizeof(helper)) : NULL;
    hr_workers *group = NULL;
    hr_error ignored;
    if (loop == NULL || hr_workers_open_group(workers, &group, &ignored) != HR_OK) {
        free(loop);
        return NULL;
    }
    *loop = (shared_loop){.visit = visit,
                          .context = context,
                          .count = count,
                          .group = group,
                          .holder_count = hand_count,
                          .unfinished_count = count,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .failed_index = count};
    sem_init(&loop->all_finished, 0, 0);
    hr_task_batch_begin();
    for (helper *each = loop->helpers; each < loop->helpers + hand_count - 1; each++) {
        *each = (helper){.task = {.run = help, .finished = stop_helping}, .loop = loop};
        hr_task_start(group, &each->task);
    }
    hr_task_batch_end();
    return loop;
}

hr_status hr_workers_for_each(hr_workers *workers, size_t count, hr_visit_function *visit,
                              void *context, hr_error *err) {
    shared_loop *const loop = start_helpers(workers, count, visit, context);
    if (loop == NULL) {
        for (size_t i = 0; i < count; i++) {
            HR_TRY(visit(context, i, err));
        }
        return HR_OK;
    }
    while (visit_next(loop)) {
    }
    while (sem_wait(&loop->all_finished) != 0) {
    }
    const hr_status status = loop->failure.status;
    if (status != HR_OK) {
        *err = loop->failure;
    }
    let_go(loop);
    return status;
}
