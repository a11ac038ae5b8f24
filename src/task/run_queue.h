// run_queue.h: ready tasks by level, and within a level in the order in which they came.
// The caller holds the lock of the pool, except where noted.
#pragma once

#include "task/workers.h"

#define HR_LEVEL_COUNT 10

// Zero is empty.
typedef struct {
    struct {
        hr_task *first;
        hr_task *last;
    } levels[HR_LEVEL_COUNT];
    uint64_t push_count;
    _Atomic uint32_t occupied; // A bit for each level that has a task.
} hr_run_queue;

void hr_run_queue_push(hr_run_queue *queue, hr_task *task, uint32_t level);
// `level` must have a task.
hr_task *hr_run_queue_pop(hr_run_queue *queue, uint32_t level);

// These two are for a queue that is not empty.
uint32_t hr_run_queue_lowest_level(const hr_run_queue *queue);
// The level of the task that has waited longest.
uint32_t hr_run_queue_oldest_level(const hr_run_queue *queue);

// Needs no lock, and so may be out of date.
static inline uint32_t hr_run_queue_occupied(const hr_run_queue *queue) {
    return atomic_load_explicit(&queue->occupied, memory_order_relaxed);
}
