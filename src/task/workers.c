#include "task/workers.h"

#include <stdlib.h>

#include "base/checkpoint.h"
#include "base/clock.h"
#include "task/run_queue.h"
#include "task/thread.h"

#define SLICE_NS HR_NS_PER_MS
// A worker that has let tasks overtake for this long gives a slice to the one that has waited most.
#define OVERTAKING_NS (7 * SLICE_NS)
// A step that has run for this long gets a stand-in.
#define OVERDUE_NS (10 * SLICE_NS)

// The bits of hr_task.state. Every change is a read-modify-write, so whatever a waker wrote before
// its wake is seen by the run that follows.
enum {
    TASK_PARKED = 1 << 0, // Neither queued nor running. The first to wake it queues it.
    TASK_WOKEN = 1 << 1,  // Since its last run began.
};

typedef struct worker_pool worker_pool;

struct hr_workers {
    worker_pool *pool;
    _Atomic uint64_t service_ns;
};

struct worker_pool {
    hr_workers all; // For tasks of no group. It is never charged, so they stay at level 0.

    pthread_mutex_t lock; // Guards the next five.
    hr_run_queue queue;
    uint32_t idle_count;
    uint32_t overdue_count; // Of the steps that are running.
    uint32_t stand_in_count;
    bool closing;
    pthread_cond_t has_work;
    pthread_cond_t has_no_stand_ins;

    uint32_t thread_count;
    pthread_t threads[];
};

typedef struct {
    worker_pool *pool;
    uint64_t now_ns;
    uint64_t overtaking_ns; // Since it last ran the task that had waited longest.
    bool is_overtaking;
    bool is_overdue;
} worker;

// Level 0 is for less than a slice on each thread, and each level after it for twice as much.
static uint32_t level_of(const hr_workers *group) {
    const uint64_t slices = hr_workers_service_ns(group) / SLICE_NS / group->pool->thread_count;
    const uint32_t level = slices == 0 ? 0 : 64 - (uint32_t)__builtin_clzll(slices);
    return HR_MIN(level, HR_LEVEL_COUNT - 1);
}

static void enqueue(hr_task *task) {
    worker_pool *const pool = task->workers->pool;
    const uint32_t level = level_of(task->workers);
    pthread_mutex_lock(&pool->lock);
    hr_run_queue_push(&pool->queue, task, level);
    // Under the lock: once it is dropped, the task may finish and the pool be closed.
    if (pool->idle_count > 0) {
        pthread_cond_signal(&pool->has_work);
    }
    pthread_mutex_unlock(&pool->lock);
}

static hr_task *pick_task(worker *self) {
    hr_run_queue *const queue = &self->pool->queue;
    const uint32_t oldest = hr_run_queue_oldest_level(queue);
    const bool is_owed = self->overtaking_ns >= OVERTAKING_NS;
    const uint32_t level = is_owed ? oldest : hr_run_queue_lowest_level(queue);
    self->is_overtaking = level != oldest;
    if (is_owed) {
        self->overtaking_ns = 0;
    }
    hr_task *const task = hr_run_queue_pop(queue, level);
    task->step_level = is_owed ? 0 : level;
    return task;
}

// Queues `yielded`, if any, and waits for a task. NULL means that the pool is closing.
static hr_task *exchange_task(worker *self, hr_task *yielded) {
    worker_pool *const pool = self->pool;
    const uint32_t level = yielded != NULL ? level_of(yielded->workers) : 0;
    pthread_mutex_lock(&pool->lock);
    if (yielded != NULL) {
        hr_run_queue_push(&pool->queue, yielded, level);
    }
    while (hr_run_queue_occupied(&pool->queue) == 0 && !pool->closing) {
        pool->idle_count++;
        pthread_cond_wait(&pool->has_work, &pool->lock);
        pool->idle_count--;
    }
    hr_task *const task = hr_run_queue_occupied(&pool->queue) != 0 ? pick_task(self) : NULL;
    pthread_mutex_unlock(&pool->lock);
    self->now_ns = hr_clock_ns();
    return task;
}

static void charge_step(worker *self, const hr_task *task) {
    self->now_ns = hr_clock_ns();
    const uint64_t spent_ns = self->now_ns - task->step_start_ns;
    self->overtaking_ns += self->is_overtaking ? spent_ns : 0;
    if (task->workers != &self->pool->all) {
        atomic_fetch_add_explicit(&task->workers->service_ns, spent_ns, memory_order_relaxed);
    }
}

static void end_overdue_step(worker *self) {
    pthread_mutex_lock(&self->pool->lock);
    self->pool->overdue_count--;
    pthread_mutex_unlock(&self->pool->lock);
    self->is_overdue = false;
}

// Returns whether the task is ready to run again. If not, it is no longer ours to touch.
static bool run_step(worker *self, hr_task *task) {
    (void)atomic_exchange(&task->state, 0);
    task->step_start_ns = self->now_ns;
    const hr_task_step step = task->run(task);
    charge_step(self, task);
    if (step == HR_TASK_DONE && task->finished != NULL) {
        task->finished(task);
    }
    if (self->is_overdue) {
        end_overdue_step(self);
    }
    if (step == HR_TASK_DONE) {
        return false;
    }
    uint32_t undisturbed = 0;
    return step == HR_TASK_YIELD ||
           !atomic_compare_exchange_strong(&task->state, &undisturbed, TASK_PARKED);
}

static void *stand_in(void *context);

// If no thread can be started, the waiting tasks are only late, and the next checkpoint tries
// again.
static void give_way(void *context) {
    worker *const self = context;
    worker_pool *const pool = self->pool;
    if (hr_run_queue_occupied(&pool->queue) == 0 || hr_clock_ns() - self->now_ns < OVERDUE_NS) {
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->overdue_count += !self->is_overdue;
    self->is_overdue = true;
    pthread_t thread;
    hr_error ignored;
    if (pool->idle_count == 0 && pool->stand_in_count < pool->overdue_count &&
        hr_thread_start(&thread, "hr-stand-in", stand_in, pool, &ignored) == HR_OK) {
        pthread_detach(thread);
        pool->stand_in_count++;
    }
    pthread_mutex_unlock(&pool->lock);
}

// Works for as long as tasks wait and a step is overdue.
static void *stand_in(void *context) {
    worker_pool *const pool = context;
    worker self = {.pool = pool};
    hr_checkpoint_set_scheduler(give_way, &self);
    pthread_mutex_lock(&pool->lock);
    while (hr_run_queue_occupied(&pool->queue) != 0 &&
           pool->stand_in_count <= pool->overdue_count) {
        hr_task *const task = pick_task(&self);
        pthread_mutex_unlock(&pool->lock);
        self.now_ns = hr_clock_ns();
        if (run_step(&self, task)) {
            enqueue(task);
        }
        pthread_mutex_lock(&pool->lock);
    }
    if (--pool->stand_in_count == 0) {
        pthread_cond_signal(&pool->has_no_stand_ins);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void *work(void *context) {
    worker self = {.pool = context};
    hr_checkpoint_set_scheduler(give_way, &self);
    hr_task *task = exchange_task(&self, NULL);
    while (task != NULL) {
        if (!run_step(&self, task)) {
            task = exchange_task(&self, NULL);
        } else if (hr_run_queue_occupied(&self.pool->queue) != 0) {
            task = exchange_task(&self, task);
        } else {
            self.is_overtaking = false;
            task->step_level = level_of(task->workers);
        }
    }
    return NULL;
}

static void close_pool(worker_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        pthread_join(pool->threads[i], NULL);
    }
    pthread_mutex_lock(&pool->lock);
    while (pool->stand_in_count > 0) {
        pthread_cond_wait(&pool->has_no_stand_ins, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&pool->has_no_stand_ins);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

hr_status hr_workers_open(uint32_t thread_count, hr_workers **out, hr_error *err) {
    HR_ASSERT(thread_count > 0);
    *out = NULL;
    worker_pool *const pool = malloc(sizeof *pool + thread_count * sizeof(pthread_t));
    if (pool == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory for %u threads", thread_count);
    }
    *pool = (worker_pool){.all.pool = pool,
                          .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                          .has_work = PTHREAD_COND_INITIALIZER,
                          .has_no_stand_ins = PTHREAD_COND_INITIALIZER};
    for (; pool->thread_count < thread_count; pool->thread_count++) {
        pthread_t *const thread = &pool->threads[pool->thread_count];
        const hr_status status = hr_thread_start(thread, "hr-worker", work, pool, err);
        if (status != HR_OK) {
            close_pool(pool);
            return status;
        }
    }
    *out = &pool->all;
    return HR_OK;
}

hr_status hr_workers_open_group(hr_workers *workers, hr_workers **out, hr_error *err) {
    *out = malloc(sizeof **out);
    if (*out == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    **out = (hr_workers){.pool = workers->pool};
    return HR_OK;
}

void hr_workers_close(hr_workers *workers) {
    if (workers != NULL && workers == &workers->pool->all) {
        close_pool(workers->pool);
    } else {
        free(workers);
    }
}

uint32_t hr_workers_count(const hr_workers *workers) {
    return workers->pool->thread_count;
}

uint64_t hr_workers_service_ns(const hr_workers *group) {
    return atomic_load_explicit(&group->service_ns, memory_order_relaxed);
}

void hr_task_start(hr_workers *workers, hr_task *task) {
    task->workers = workers;
    enqueue(task);
}

void hr_task_wake(hr_task *task) {
    if (atomic_fetch_or(&task->state, TASK_WOKEN) == TASK_PARKED) {
        enqueue(task);
    }
}

bool hr_task_others_wait(const hr_task *task) {
    return hr_run_queue_occupied(&task->workers->pool->queue) != 0;
}

bool hr_task_should_yield(const hr_task *task) {
    const uint32_t occupied = hr_run_queue_occupied(&task->workers->pool->queue);
    if (occupied == 0) {
        return false;
    }
    const uint32_t lower_levels = (1U << task->step_level) - 1;
    return (occupied & lower_levels) != 0 || hr_clock_ns() - task->step_start_ns >= SLICE_NS;
}
