// wait_list.h: the lanes that are parked until something happens. Operators wait in no other way.
//
// The operator keeps a waiter for each lane, and guards the list with the same lock as the state
// that lanes wait on. A lane that finds it cannot go on joins the list before it drops that lock,
// and then parks. Whoever changes the state wakes the list under that lock, so no wake is lost.
#pragma once

#include <sys/queue.h>

#include "provider/source.h"

// Zero is a lane that does not wait.
typedef struct hr_waiter {
    const hr_lane
        *_Atomic lane; // Set exactly while it is in a list. It may be read without the lock.
    LIST_ENTRY(hr_waiter) link;
} hr_waiter;

// Zero is empty. It must not be moved unless it is.
typedef LIST_HEAD(, hr_waiter) hr_wait_list;

// Does nothing unless the waiter is in a list.
static inline void hr_wait_cancel(hr_waiter *waiter) {
    if (waiter->lane != NULL) {
        LIST_REMOVE(waiter, link);
        waiter->lane = NULL;
    }
}

// A task may be run without cause, so a waiter may join a list that it is in already.
static inline void hr_wait_join(hr_wait_list *list, hr_waiter *waiter, const hr_lane *lane) {
    if (waiter->lane == NULL) {
        LIST_INSERT_HEAD(list, waiter, link);
    }
    waiter->lane = lane;
}

// Takes one lane off the list and wakes it. False if there is none.
static inline bool hr_wake_one(hr_wait_list *list) {
    hr_waiter *waiter = LIST_FIRST(list);
    if (waiter != NULL) {
        const hr_lane *lane = waiter->lane;
        hr_wait_cancel(waiter);
        hr_lane_wake(lane);
    }
    return waiter != NULL;
}

static inline void hr_wake_all(hr_wait_list *list) {
    hr_task_batch_begin();
    while (hr_wake_one(list)) {
    }
    hr_task_batch_end();
}
