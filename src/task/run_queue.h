// run_queue.h: one worker's ready tasks, by level, and within a level in the order in which they
// came. For any thread.
//
// Adding a task takes no lock, so an I/O thread never waits here: the task goes on a stack of
// arrivals, and the next thread that takes one sorts those in.
#pragma once

#include <pthread.h>

#include "task/workers.h"

#define HR_LEVEL_COUNT 10

typedef struct {
    hr_task *_Atomic arrivals;       // The latest first.
    _Atomic uint32_t arrived_levels; // A bit for each level. It may outlast its task.

    pthread_mutex_t lock; // Guards what follows. The atomic members may be read without it.
    _Atomic uint32_t occupied_levels;
    _Atomic uint32_t count;
    uint64_t turn_count;
    struct {
        hr_task *first;
        hr_task *last;
    } levels[HR_LEVEL_COUNT];
} hr_run_queue;

void hr_run_queue_init(hr_run_queue *queue);
void hr_run_queue_destroy(hr_run_queue *queue);

// At its `level`. The task may run, and end, before this returns.
void hr_run_queue_add(hr_run_queue *queue, hr_task *task);

// Adds `yielded`, if any, and takes the first task of the lowest level, or with `oldest` the one
// that has waited longest. NULL if there is none. *overtakes says whether one has waited longer.
hr_task *hr_run_queue_exchange(hr_run_queue *queue, hr_task *yielded, bool oldest, bool *overtakes);

// A bit for each level that has a task. It may be out of date.
static inline uint32_t hr_run_queue_levels(const hr_run_queue *queue) {
    return queue->arrived_levels | queue->occupied_levels;
}

// About how many tasks wait.
static inline uint32_t hr_run_queue_count(const hr_run_queue *queue) {
    return queue->count + (queue->arrived_levels != 0);
}
