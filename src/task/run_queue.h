// run_queue.h: decides which ready task runs next: the one that has waited longest.
// The caller holds the lock of the pool, except where noted.
#pragma once

#include "task/workers.h"

// Zero is empty.
typedef struct {
    hr_task *first;
    hr_task *last;
    _Atomic size_t count;
} hr_run_queue;

void hr_run_queue_push(hr_run_queue *queue, hr_task *task);
// NULL if it is empty.
hr_task *hr_run_queue_pop(hr_run_queue *queue);

// Needs no lock, and so may be out of date.
static inline size_t hr_run_queue_count(const hr_run_queue *queue) {
    return atomic_load_explicit(&queue->count, memory_order_relaxed);
}
