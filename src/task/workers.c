#include "task/workers.h"

#include <semaphore.h>
#include <stdlib.h>

#include "base/checkpoint.h"
#include "base/clock.h"
#include "base/topology.h"
#include "task/idle_set.h"
#include "task/run_queue.h"
#include "task/stand_in.h"
#include "task/thread.h"

#define SLICE_NS HR_NS_PER_MS
// A worker that has let tasks overtake for this long gives a slice to the one that has waited most.
#define OVERTAKING_NS (7 * SLICE_NS)
// A step that has run for this long gets a stand-in.
#define OVERDUE_NS (10 * SLICE_NS)
// With so many workers on their way up, further wakes are left to them.
#define RISING_COUNT_MAX 4
// A step that sees no waiting task so many times turns to another queue.
#define GLANCES_PER_QUEUE 64
// At one in so many of its checkpoints, an overdue step looks at every queue.
#define CHECKS_PER_LOOK 16

// The bits of hr_task.state. Every change is a read-modify-write, so whatever a waker wrote before
// its wake is seen by the run that follows.
enum {
    TASK_PARKED = 1 << 0, // Neither queued nor running. The first to wake it queues it.
    TASK_WOKEN = 1 << 1,  // Since its last run began.
};

typedef struct worker_pool worker_pool;

struct hr_workers {
    worker_pool *pool;
    char apart[HR_CACHE_LINE_BYTES];
    _Atomic uint64_t service_ns;
};

// A stand-in is one of these too, of which only the last group of members is used.
struct hr_worker {
    _Alignas(HR_CACHE_LINE_BYTES) hr_run_queue queue;
    // The threads that are adding a task here. The task may end before they have woken a worker,
    // so the pool waits for them before it closes.
    _Atomic uint32_t adder_count;
    sem_t wake_up; // Posted once each time that it is claimed from the idle set.
    pthread_t thread;
    uint32_t node;

    // Only its own thread writes these.
    _Alignas(HR_CACHE_LINE_BYTES) worker_pool *pool;
    hr_worker *home;    // Itself, or the worker that it stands in for.
    hr_worker *watched; // The other queue that it looks at just now.
    uint32_t glance_count;
    uint32_t check_count;
    uint64_t now_ns;
    uint64_t overtaking_ns; // Since it last ran the task that had waited longest.
    bool is_overtaking;
    bool is_overdue;
};

struct worker_pool {
    hr_workers all; // For tasks of no group. It is never charged, so they stay at level 0.
    const hr_topology *topology;
    uint32_t thread_count;
    uint32_t started_count;
    atomic_bool closing;

    _Alignas(HR_CACHE_LINE_BYTES) hr_idle_set idle;
    _Atomic uint32_t rising_count; // Workers that have been woken, and have yet to run.
    atomic_bool has_skipped_wakes;
    _Atomic uint32_t start_count; // New tasks go to the workers in turn.

    pthread_mutex_t stand_in_lock; // Guards the next two.
    uint32_t overdue_count;        // Of the steps that are running.
    uint32_t stand_in_count;
    pthread_cond_t has_no_stand_ins;

    hr_worker workers[];
};

static const hr_topology unseated = {.node_count = 1};
static _Thread_local hr_worker *this_worker;
static _Thread_local struct {
    bool is_open;
    hr_worker *first_owner; // The thread stays among its adders until the batch ends.
    uint32_t task_count;
} this_batch;

static uint32_t index_of(const hr_worker *worker) {
    return (uint32_t)(worker - worker->pool->workers);
}

// Level 0 is for less than a slice on each thread, and each level after it for twice as much.
static uint32_t level_of(const hr_workers *group) {
    const uint64_t slices = hr_workers_service_ns(group) / SLICE_NS / group->pool->thread_count;
    const uint32_t level = slices == 0 ? 0 : 64 - (uint32_t)__builtin_clzll(slices);
    return HR_MIN(level, HR_LEVEL_COUNT - 1);
}

// The queue's own worker if it is idle, or else the nearest that is.
static void wake_one_for(worker_pool *pool, const hr_worker *owner) {
    uint32_t index = 0;
    if (hr_idle_claim(&pool->idle, pool->thread_count, (uint32_t)(owner - pool->workers), &index)) {
        pool->rising_count++;
        sem_post(&pool->workers[index].wake_up);
    }
}

// A wake is a system call, and a thread that made one for each of a pipeline's lanes would hold up
// them all. So after a few it leaves the rest to those that it has woken, who each wake two more.
static void offer_work(worker_pool *pool, const hr_worker *owner) {
    if (pool->rising_count >= RISING_COUNT_MAX) {
        if (!pool->has_skipped_wakes) {
            pool->has_skipped_wakes = true;
        }
        if (pool->rising_count > 0) {
            return;
        }
    }
    wake_one_for(pool, owner);
}

static void enqueue(hr_task *task) {
    worker_pool *const pool = task->workers->pool;
    hr_worker *const owner = task->worker;
    task->level = level_of(task->workers);
    owner->adder_count++;
    hr_run_queue_add(&owner->queue, task);
    if (this_batch.is_open && this_batch.task_count == 0) {
        this_batch.first_owner = owner;
        this_batch.task_count = 1;
        return;
    }
    if (this_batch.is_open && this_batch.first_owner->pool == pool) {
        this_batch.task_count++;
    } else {
        offer_work(pool, owner);
    }
    owner->adder_count--;
}

void hr_task_batch_begin(void) {
    HR_ASSERT(!this_batch.is_open);
    this_batch.is_open = true;
    this_batch.task_count = 0;
}

void hr_task_batch_end(void) {
    this_batch.is_open = false;
    if (this_batch.task_count == 0) {
        return;
    }
    hr_worker *const owner = this_batch.first_owner;
    if (this_batch.task_count > RISING_COUNT_MAX) {
        owner->pool->has_skipped_wakes = true;
    }
    for (uint32_t i = 0; i < HR_MIN(this_batch.task_count, RISING_COUNT_MAX); i++) {
        offer_work(owner->pool, owner);
    }
    owner->adder_count--;
}

static bool is_owed(const hr_worker *self) {
    return self->overtaking_ns >= OVERTAKING_NS;
}

// A sleeper may have passed over the queue while its arrivals were being sorted in, so what is left
// there is offered again.
static hr_task *take_from(hr_worker *self, hr_worker *owner, hr_task *yielded) {
    const bool was_owed = is_owed(self);
    hr_task *const task =
        hr_run_queue_exchange(&owner->queue, yielded, was_owed, &self->is_overtaking);
    if (task == NULL) {
        return NULL;
    }
    if (hr_run_queue_levels(&owner->queue) != 0) {
        offer_work(self->pool, owner);
    }
    if (was_owed) {
        self->overtaking_ns = 0;
        task->level = 0;
    }
    task->worker = self->home;
    return task;
}

// Looks at every queue, starting with its own.
static hr_task *take_any(hr_worker *self) {
    worker_pool *const pool = self->pool;
    const uint32_t own = index_of(self->home);
    const uint32_t node = pool->workers[own].node;
    for (uint32_t pass = 0; pass < HR_MIN(pool->topology->node_count, 2); pass++) {
        for (uint32_t i = 0; i < pool->thread_count; i++) {
            hr_worker *const owner = &pool->workers[(own + i) % pool->thread_count];
            if (hr_run_queue_levels(&owner->queue) == 0 || (pass == 0 && owner->node != node)) {
                continue;
            }
            hr_task *const task = take_from(self, owner, NULL);
            if (task != NULL) {
                return task;
            }
        }
    }
    return NULL;
}

// For a worker that has just been woken: finds a task, and makes the wakes that were left to it.
static hr_task *rise(hr_worker *self) {
    worker_pool *const pool = self->pool;
    hr_task *task = take_any(self);
    if (task == NULL && pool->has_skipped_wakes) {
        pool->has_skipped_wakes = false;
        task = take_any(self);
        if (task != NULL) { // The mark may have been for this one, and for others.
            pool->has_skipped_wakes = true;
        }
    }
    if (task != NULL && pool->has_skipped_wakes) {
        wake_one_for(pool, self);
        wake_one_for(pool, self);
    }
    return task;
}

static void await_wake(hr_worker *self) {
    while (sem_wait(&self->wake_up) != 0) {
    }
    self->pool->rising_count--;
}

// NULL means that the pool is closing.
static hr_task *wait_for_task(hr_worker *self) {
    worker_pool *const pool = self->pool;
    hr_task *task = take_any(self);
    while (task == NULL && !pool->closing) {
        hr_idle_add(&pool->idle, index_of(self));
        task = take_any(self);
        if ((task != NULL || pool->closing) && hr_idle_remove(&pool->idle, index_of(self))) {
            break;
        }
        await_wake(self);
        if (task == NULL) {
            task = rise(self);
        } else {
            wake_one_for(pool, self); // It was claimed for a task that it will not run.
        }
    }
    return task;
}

static uint32_t lowest_bit(uint32_t levels) {
    return levels & -levels;
}

// `own_levels` and `own_count` include the task that has just yielded.
static bool should_steal(const hr_worker *self, uint32_t own_levels, uint32_t own_count) {
    const hr_run_queue *const other = &self->watched->queue;
    const uint32_t levels = hr_run_queue_levels(other);
    if (levels == 0 || self->watched == self) {
        return false;
    }
    if (is_owed(self)) {
        // The slice is owed to the less urgent tasks, in whichever queue they are.
        return own_levels == 0 || __builtin_clz(levels) < __builtin_clz(own_levels);
    }
    return own_levels == 0 || lowest_bit(levels) < lowest_bit(own_levels) ||
           (lowest_bit(levels) == lowest_bit(own_levels) && hr_run_queue_count(other) >= own_count);
}

// Queues `yielded`, if any, and gives the task to run next; or NULL, if it has seen none.
static hr_task *exchange_task(hr_worker *self, hr_task *yielded) {
    const uint32_t waiting_levels = hr_run_queue_levels(&self->queue);
    uint32_t own_levels = waiting_levels;
    if (yielded != NULL) {
        yielded->level = level_of(yielded->workers);
        own_levels |= 1U << yielded->level;
    }
    const uint32_t own_count = hr_run_queue_count(&self->queue) + (yielded != NULL);
    const bool was_owed = is_owed(self);
    hr_task *const stolen =
        should_steal(self, own_levels, own_count) ? take_from(self, self->watched, NULL) : NULL;
    if (stolen != NULL) {
        self->is_overtaking |= !was_owed && own_levels >> stolen->level > 1;
        if (yielded != NULL) {
            enqueue(yielded);
        }
        return stolen;
    }
    if (waiting_levels != 0) {
        return take_from(self, self, yielded);
    }
    self->is_overtaking = hr_run_queue_levels(&self->watched->queue) > own_levels;
    self->overtaking_ns = was_owed ? 0 : self->overtaking_ns;
    return yielded;
}

static void watch_next(hr_worker *self) {
    worker_pool *const pool = self->pool;
    do {
        const bool is_last = self->watched == &pool->workers[pool->thread_count - 1];
        self->watched = is_last ? pool->workers : self->watched + 1;
    } while (self->watched == self->home && pool->thread_count > 1);
}

// The levels of the tasks that could cut this step short.
static uint32_t levels_in_sight(const hr_worker *self) {
    return hr_run_queue_levels(&self->home->queue) | hr_run_queue_levels(&self->watched->queue);
}

static void charge_step(hr_worker *self, hr_task *task, hr_task_step step) {
    self->now_ns = hr_clock_ns();
    const uint64_t spent_ns = self->now_ns - task->step_start_ns;
    self->overtaking_ns += self->is_overtaking ? spent_ns : 0;
    task->unbilled_ns += task->workers != &self->pool->all ? spent_ns : 0;
    if (task->unbilled_ns >= (step == HR_TASK_YIELD ? SLICE_NS : 1)) {
        atomic_fetch_add_explicit(&task->workers->service_ns, task->unbilled_ns,
                                  memory_order_relaxed);
        task->unbilled_ns = 0;
    }
}

static void end_overdue_step(hr_worker *self) {
    pthread_mutex_lock(&self->pool->stand_in_lock);
    self->pool->overdue_count--;
    pthread_mutex_unlock(&self->pool->stand_in_lock);
    self->is_overdue = false;
}

// Returns whether the task is ready to run again. If not, it is no longer ours to touch.
static bool run_step(hr_worker *self, hr_task *task) {
    (void)atomic_exchange(&task->state, 0);
    watch_next(self);
    task->step_start_ns = self->now_ns = hr_clock_ns();
    const hr_task_step step = task->run(task);
    charge_step(self, task, step);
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
static void call_stand_in(hr_worker *self) {
    worker_pool *const pool = self->pool;
    pthread_mutex_lock(&pool->stand_in_lock);
    pool->overdue_count += !self->is_overdue;
    self->is_overdue = true;
    uint32_t idler = 0;
    const bool is_needed = !hr_idle_find(&pool->idle, pool->thread_count, 0, &idler) &&
                           pool->stand_in_count < pool->overdue_count;
    pool->stand_in_count += is_needed;
    pthread_mutex_unlock(&pool->stand_in_lock);
    if (!is_needed) {
        return;
    }
    pthread_t thread;
    hr_error ignored;
    if (hr_thread_start(&thread, "hr-stand-in", stand_in, self->home, &ignored) == HR_OK) {
        pthread_detach(thread);
        return;
    }
    pthread_mutex_lock(&pool->stand_in_lock);
    pool->stand_in_count--; // A pool that is closing still waits for this thread.
    pthread_mutex_unlock(&pool->stand_in_lock);
}

// The other workers may all be blocked on this step, as on a lock that it holds while it waits for
// memory. So now and then an overdue step looks at their queues too.
static void give_way(void *context) {
    hr_worker *const self = context;
    const bool should_look =
        levels_in_sight(self) != 0 || ++self->check_count % CHECKS_PER_LOOK == 0;
    if (!should_look || hr_clock_ns() - self->now_ns < OVERDUE_NS) {
        return;
    }
    for (uint32_t i = 1; i < self->pool->thread_count && levels_in_sight(self) == 0; i++) {
        watch_next(self);
    }
    if (levels_in_sight(self) != 0) {
        call_stand_in(self);
    }
}

void hr_worker_expect_wait(void) {
    if (this_worker != NULL && levels_in_sight(this_worker) != 0) {
        call_stand_in(this_worker);
    }
}

static void begin_work(hr_worker *self) {
    this_worker = self;
    if (self->pool->topology != &unseated) {
        hr_seat_take(self->pool->topology, index_of(self->home), self->pool->thread_count);
    }
    hr_checkpoint_set_scheduler(give_way, self);
}

// Works for as long as tasks wait and a step is overdue. Stand-ins are not paired with overdue
// steps, so each moves on from the queue that it starts with, and serves them all in turn.
static void *stand_in(void *context) {
    hr_worker *const first_home = context;
    worker_pool *const pool = first_home->pool;
    hr_worker self = {.pool = pool, .home = first_home, .watched = first_home};
    begin_work(&self);
    pthread_mutex_lock(&pool->stand_in_lock);
    for (bool found = true; found && pool->stand_in_count <= pool->overdue_count;) {
        pthread_mutex_unlock(&pool->stand_in_lock);
        hr_task *const task = take_any(&self);
        found = task != NULL;
        if (found && run_step(&self, task)) {
            enqueue(task);
        }
        self.home = self.watched;
        pthread_mutex_lock(&pool->stand_in_lock);
    }
    if (--pool->stand_in_count == 0) {
        pthread_cond_signal(&pool->has_no_stand_ins);
    }
    pthread_mutex_unlock(&pool->stand_in_lock);
    return NULL;
}

static void *work(void *context) {
    hr_worker *const self = context;
    begin_work(self);
    for (hr_task *task = wait_for_task(self); task != NULL;) {
        task = exchange_task(self, run_step(self, task) ? task : NULL);
        task = task != NULL ? task : wait_for_task(self);
    }
    return NULL;
}

static void close_pool(worker_pool *pool) {
    pool->closing = true;
    for (uint32_t i = 0; i < pool->started_count; i++) {
        wake_one_for(pool, &pool->workers[i]);
    }
    for (uint32_t i = 0; i < pool->started_count; i++) {
        pthread_join(pool->workers[i].thread, NULL);
    }
    pthread_mutex_lock(&pool->stand_in_lock);
    while (pool->stand_in_count > 0) {
        pthread_cond_wait(&pool->has_no_stand_ins, &pool->stand_in_lock);
    }
    pthread_mutex_unlock(&pool->stand_in_lock);
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        while (pool->workers[i].adder_count > 0) {
            sched_yield();
        }
    }
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        sem_destroy(&pool->workers[i].wake_up);
        hr_run_queue_destroy(&pool->workers[i].queue);
    }
    pthread_cond_destroy(&pool->has_no_stand_ins);
    pthread_mutex_destroy(&pool->stand_in_lock);
    free(pool);
}

hr_status hr_workers_open_seated(uint32_t thread_count, const hr_topology *topology,
                                 hr_workers **out, hr_error *err) {
    HR_ASSERT(thread_count > 0 && thread_count <= HR_WORKER_COUNT_MAX);
    *out = NULL;
    worker_pool *const pool =
        aligned_alloc(HR_CACHE_LINE_BYTES, sizeof *pool + thread_count * sizeof(hr_worker));
    if (pool == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory for %u threads", thread_count);
    }
    *pool = (worker_pool){.all.pool = pool,
                          .topology = topology,
                          .thread_count = thread_count,
                          .stand_in_lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_no_stand_ins = PTHREAD_COND_INITIALIZER};
    for (hr_worker *each = pool->workers; each < pool->workers + thread_count; each++) {
        *each = (hr_worker){
            .pool = pool,
            .home = each,
            .watched = each,
            .node = hr_topology_node_of(topology, (uint32_t)(each - pool->workers), thread_count)};
        hr_run_queue_init(&each->queue);
        sem_init(&each->wake_up, 0, 0);
    }
    for (; pool->started_count < thread_count; pool->started_count++) {
        hr_worker *const worker = &pool->workers[pool->started_count];
        const hr_status status = hr_thread_start(&worker->thread, "hr-worker", work, worker, err);
        if (status != HR_OK) {
            close_pool(pool);
            return status;
        }
    }
    *out = &pool->all;
    return HR_OK;
}

hr_status hr_workers_open(uint32_t thread_count, hr_workers **out, hr_error *err) {
    return hr_workers_open_seated(thread_count, &unseated, out, err);
}

hr_status hr_workers_open_group(hr_workers *workers, hr_workers **out, hr_error *err) {
    *out = malloc(sizeof **out);
    if (*out == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    **out = (hr_workers){.pool = workers->pool, .service_ns = hr_workers_service_ns(workers)};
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
    worker_pool *const pool = workers->pool;
    task->workers = workers;
    task->worker = &pool->workers[pool->start_count++ % pool->thread_count];
    enqueue(task);
}

void hr_task_wake(hr_task *task) {
    if (atomic_fetch_or(&task->state, TASK_WOKEN) == TASK_PARKED) {
        enqueue(task);
    }
}

bool hr_task_others_wait(const hr_task *task) {
    (void)task;
    return levels_in_sight(this_worker) != 0;
}

bool hr_task_should_yield(const hr_task *task) {
    hr_worker *const self = this_worker;
    const uint32_t levels = levels_in_sight(self);
    if (levels == 0) {
        if (++self->glance_count % GLANCES_PER_QUEUE == 0) {
            watch_next(self);
        }
        return false;
    }
    const uint32_t lower_levels = (1U << task->level) - 1;
    return (levels & lower_levels) != 0 || hr_clock_ns() - task->step_start_ns >= SLICE_NS;
}
