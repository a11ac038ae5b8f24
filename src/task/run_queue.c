#include "task/run_queue.h"

void hr_run_queue_init(hr_run_queue *queue) {
    *queue = (hr_run_queue){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
}

void hr_run_queue_destroy(hr_run_queue *queue) {
    pthread_mutex_destroy(&queue->lock);
}

void hr_run_queue_add(hr_run_queue *queue, hr_task *task) {
    const uint32_t level_bit = 1U << task->level;
    task->next = queue->arrivals;
    while (!atomic_compare_exchange_weak(&queue->arrivals, &task->next, task)) {
    }
    queue->arrived_levels |= level_bit;
}

static void append(hr_run_queue *queue, hr_task *task) {
    task->next = NULL;
    task->turn = queue->turn_count++;
    if (queue->levels[task->level].first == NULL) {
        queue->levels[task->level].first = task;
        queue->occupied_levels |= 1U << task->level;
    } else {
        queue->levels[task->level].last->next = task;
    }
    queue->levels[task->level].last = task;
    queue->count++;
}

// The bits are cleared first, so a task that comes meanwhile is either taken or keeps its bit.
static void sort_in_arrivals(hr_run_queue *queue) {
    if (queue->arrived_levels == 0) {
        return;
    }
    queue->arrived_levels = 0;
    hr_task *earliest = NULL;
    for (hr_task *task = atomic_exchange(&queue->arrivals, NULL); task != NULL;) {
        hr_task *const before = task->next;
        task->next = earliest;
        earliest = task;
        task = before;
    }
    while (earliest != NULL) {
        hr_task *const task = earliest;
        earliest = task->next;
        append(queue, task);
    }
}

static hr_task *pop(hr_run_queue *queue, uint32_t level) {
    hr_task *const task = queue->levels[level].first;
    queue->levels[level].first = task->next;
    if (task->next == NULL) {
        queue->occupied_levels &= ~(1U << level);
    }
    queue->count--;
    return task;
}

static uint32_t oldest_level(const hr_run_queue *queue, uint32_t lowest) {
    uint32_t oldest = lowest;
    for (uint32_t level = lowest + 1; level < HR_LEVEL_COUNT; level++) {
        const hr_task *const first = queue->levels[level].first;
        if (first != NULL && first->turn < queue->levels[oldest].first->turn) {
            oldest = level;
        }
    }
    return oldest;
}

hr_task *hr_run_queue_exchange(hr_run_queue *queue, hr_task *yielded, bool oldest,
                               bool *overtakes) {
    hr_task *task = NULL;
    pthread_mutex_lock(&queue->lock);
    sort_in_arrivals(queue);
    if (yielded != NULL) {
        append(queue, yielded);
    }
    if (queue->count > 0) {
        const uint32_t lowest = (uint32_t)__builtin_ctz(queue->occupied_levels);
        const uint32_t longest_waiting = oldest_level(queue, lowest);
        *overtakes = !oldest && lowest != longest_waiting;
        task = pop(queue, oldest ? longest_waiting : lowest);
    }
    pthread_mutex_unlock(&queue->lock);
    return task;
}
