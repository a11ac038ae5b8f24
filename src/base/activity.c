#include "base/activity.h"

#include "base/clock.h"
#include "base/error.h"

hr_status hr_activity_check(const hr_activity *activity, hr_error *err) {
    if (atomic_load_explicit(&activity->cancelled, memory_order_relaxed)) {
        return hr_fail(err, HR_CANCELLED, "the query was cancelled");
    }
    if (activity->deadline_ns != 0 && hr_clock_ns() >= activity->deadline_ns) {
        return hr_fail(err, HR_TIMED_OUT, "the query ran past its timeout");
    }
    return HR_OK;
}
