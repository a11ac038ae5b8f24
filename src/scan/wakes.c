// wakes.c: how lanes sleep and are woken, and how news reaches a shard without its lock.
#include "scan/state.h"

#include <sched.h>

static void wake_lanes(hr_scan_shard *shard, uint32_t count) {
    uint32_t lane = 0;
    if (count == 0 ||
        !hr_idle_find(&shard->idle_lanes, shard->scan->request.lane_count, 0, &lane)) {
        return;
    }
    shard->waker_count++;
    hr_task_batch_begin();
    for (;
         count > 0 && hr_idle_claim(&shard->idle_lanes, shard->scan->request.lane_count, 0, &lane);
         count--) {
        hr_task_wake(shard->scan->lanes[lane].task);
    }
    hr_task_batch_end();
    shard->waker_count--;
}

void hr_shard_unlock(hr_scan_shard *shard) {
    const uint32_t count = shard->owed_wake_count;
    shard->owed_wake_count = 0;
    pthread_mutex_unlock(&shard->lock);
    wake_lanes(shard, count);
}

static void announce(hr_scan_shard *shard) {
    shard->has_news = true;
    wake_lanes(shard, 1);
}

void hr_wake_slot(hr_watcher *watcher) {
    hr_slot *slot = HR_CONTAINER_OF(watcher, hr_slot, load.watcher);
    hr_scan_shard *shard = slot->shard;
    if (!atomic_exchange(&slot->is_in_news, true)) {
        slot->next_woken = shard->woken_slots;
        while (!atomic_compare_exchange_weak(&shard->woken_slots, &slot->next_woken, slot)) {
        }
        announce(shard);
    }
}

void hr_wake_column(hr_watcher *watcher) {
    hr_sequence_column *column = HR_CONTAINER_OF(watcher, hr_sequence_column, lease.watcher);
    column->was_woken = true;
    announce(column->shard);
}

void hr_shard_read_news(hr_scan_shard *shard) {
    if (!shard->has_news) {
        return;
    }
    shard->has_news = false;
    for (hr_slot *next = atomic_exchange(&shard->woken_slots, NULL); next != NULL;) {
        hr_slot *slot = next;
        next = slot->next_woken;
        slot->is_in_news = false;
        hr_read_ahead_note_woken(shard, slot);
    }
}

bool hr_lane_sleep(hr_scan_shard *shard, uint32_t lane, hr_task *task) {
    shard->scan->lanes[lane].task = task;
    hr_idle_add(&shard->idle_lanes, lane);
    const bool has_news = shard->has_news;
    if (has_news) {
        (void)hr_idle_remove(&shard->idle_lanes, lane);
    }
    return !has_news;
}

void hr_lane_stop_wakes(hr_scan *scan, uint32_t lane) {
    (void)hr_idle_remove(&scan->lanes[lane].shard->idle_lanes, lane);
    for (uint32_t i = 0; i < scan->shard_count; i++) { // It may have slept in any of them.
        while (scan->shards[i].waker_count > 0) {
            sched_yield();
        }
    }
}
