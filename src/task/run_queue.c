#include "task/run_queue.h"

void hr_run_queue_push(hr_run_queue *queue, hr_task *task) {
    task->next = NULL;
    if (queue->first == NULL) {
        queue->first = task;
    } else {
        queue->last->next = task;
    }
    queue->last = task;
    atomic_store_explicit(&queue->count, hr_run_queue_count(queue) + 1, memory_order_relaxed);
}

hr_task *hr_run_queue_pop(hr_run_queue *queue) {
    hr_task *const task = queue->first;
    if (task != NULL) {
        queue->first = task->next;
        atomic_store_explicit(&queue->count, hr_run_queue_count(queue) - 1, memory_order_relaxed);
    }
    return task;
}
