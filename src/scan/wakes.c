// wakes.c: how lanes sleep and are woken, and how news reaches a scan without its lock.
#include "scan/state.h"

#include <sched.h>

static void wake_lanes(hr_scan *scan, uint32_t count) {
    uint32_t lane = 0;
    if (count == 0 || !hr_idle_find(&scan->idle_lanes, scan->request.lane_count, 0, &lane)) {
        return;
    }
    scan->waker_count++;
    for (; count > 0 && hr_idle_claim(&scan->idle_lanes, scan->request.lane_count, 0, &lane);
         count--) {
        hr_task_wake(scan->lanes[lane].task);
    }
    scan->waker_count--;
}

void hr_scan_unlock(hr_scan *scan) {
    const uint32_t count = scan->owed_wake_count;
    scan->owed_wake_count = 0;
    pthread_mutex_unlock(&scan->lock);
    wake_lanes(scan, count);
}

static void announce(hr_scan *scan) {
    scan->has_news = true;
    wake_lanes(scan, 1);
}

void hr_wake_slot(hr_watcher *watcher) {
    hr_slot *slot = HR_CONTAINER_OF(watcher, hr_slot, load.watcher);
    hr_scan *scan = slot->scan;
    if (!atomic_exchange(&slot->is_in_news, true)) {
        slot->next_woken = scan->woken_slots;
        while (!atomic_compare_exchange_weak(&scan->woken_slots, &slot->next_woken, slot)) {
        }
        announce(scan);
    }
}

void hr_wake_column(hr_watcher *watcher) {
    hr_sequence_column *column = HR_CONTAINER_OF(watcher, hr_sequence_column, lease.watcher);
    column->was_woken = true;
    announce(column->scan);
}

void hr_scan_read_news(hr_scan *scan) {
    if (!scan->has_news) {
        return;
    }
    scan->has_news = false;
    for (hr_slot *next = atomic_exchange(&scan->woken_slots, NULL); next != NULL;) {
        hr_slot *slot = next;
        next = slot->next_woken;
        slot->is_in_news = false;
        hr_read_ahead_note_woken(scan, slot);
    }
}

bool hr_lane_sleep(hr_scan *scan, uint32_t lane, hr_task *task) {
    scan->lanes[lane].task = task;
    hr_idle_add(&scan->idle_lanes, lane);
    const bool has_news = scan->has_news;
    if (has_news) {
        (void)hr_idle_remove(&scan->idle_lanes, lane);
    }
    return !has_news;
}

void hr_lane_stop_wakes(hr_scan *scan, uint32_t lane) {
    (void)hr_idle_remove(&scan->idle_lanes, lane);
    while (scan->waker_count > 0) {
        sched_yield();
    }
}
