#include "task/run_queue.h"

static void set_occupied(hr_run_queue *queue, uint32_t occupied) {
    atomic_store_explicit(&queue->occupied, occupied, memory_order_relaxed);
}

void hr_run_queue_push(hr_run_queue *queue, hr_task *task, uint32_t level) {
    task->next = NULL;
    task->turn = queue->push_count++;
    if (queue->levels[level].first == NULL) {
        queue->levels[level].first = task;
        set_occupied(queue, hr_run_queue_occupied(queue) | 1U << level);
    } else {
        queue->levels[level].last->next = task;
    }
    queue->levels[level].last = task;
}

hr_task *hr_run_queue_pop(hr_run_queue *queue, uint32_t level) {
    hr_task *const task = queue->levels[level].first;
    queue->levels[level].first = task->next;
    if (task->next == NULL) {
        set_occupied(queue, hr_run_queue_occupied(queue) & ~(1U << level));
    }
    return task;
}

uint32_t hr_run_queue_lowest_level(const hr_run_queue *queue) {
    return (uint32_t)__builtin_ctz(hr_run_queue_occupied(queue));
}

uint32_t hr_run_queue_oldest_level(const hr_run_queue *queue) {
    uint32_t oldest = hr_run_queue_lowest_level(queue);
    for (uint32_t level = oldest + 1; level < HR_LEVEL_COUNT; level++) {
        const hr_task *const first = queue->levels[level].first;
        if (first != NULL && first->turn < queue->levels[oldest].first->turn) {
            oldest = level;
        }
    }
    return oldest;
}
