#include "base/activity.h"

#include "base/checkpoint.h"
#include "base/clock.h"
#include "base/error.h"

hr_status hr_activity_check(const hr_activity *activity, hr_error *err) {
    if (atomic_load_explicit(&activity->cancelled, memory_order_relaxed)) {
        return hr_fail(err, HR_CANCELLED, "the query was cancelled");
    }
    if (activity->deadline_ns != 0 && hr_clock_ns() >= activity->deadline_ns) {
        return hr_fail(err, HR_TIMED_OUT, "the query ran past its timeout");
    }
    hr_checkpoint_give_way();
    return HR_OK;
}

void hr_activity_add_shrinker(hr_activity *activity, hr_shrinker *shrinker) {
    pthread_mutex_lock(&activity->shrinkers_lock);
    shrinker->next = activity->shrinkers;
    activity->shrinkers = shrinker;
    pthread_mutex_unlock(&activity->shrinkers_lock);
}

void hr_activity_remove_shrinker(hr_activity *activity, hr_shrinker *shrinker) {
    pthread_mutex_lock(&activity->shrinkers_lock);
    for (hr_shrinker **link = &activity->shrinkers; *link != NULL; link = &(*link)->next) {
        if (*link == shrinker) {
            *link = shrinker->next;
            break;
        }
    }
    pthread_mutex_unlock(&activity->shrinkers_lock);
}

uint64_t hr_activity_shed(hr_activity *activity) {
    uint64_t held_bytes = 0;
    pthread_mutex_lock(&activity->shrinkers_lock);
    for (hr_shrinker *shrinker = activity->shrinkers; shrinker != NULL; shrinker = shrinker->next) {
        held_bytes += shrinker->shed(shrinker);
    }
    pthread_mutex_unlock(&activity->shrinkers_lock);
    return held_bytes;
}
