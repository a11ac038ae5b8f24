// locks.c: the CPU time for which each lock is held. There is a tally for each lock.
#include "probe.h"

#include "exec/sort/merge.h"

#define HELD_MAX 16
#define CALIBRATION_COUNT 1000
// A hold that is longer than this by the clock may include time in which the thread did not run.
#define DOUBTFUL_NS 2000

typedef struct {
    const void *lock;
    uintptr_t site;
    uint64_t start_ns;
} hold;

static _Thread_local hold holds[HELD_MAX];
static _Thread_local uint32_t hold_count;
// At the start of the outermost hold. Reading it is a system call, which no hold should include.
static _Thread_local uint64_t start_cpu_ns;

// What two readings of each clock differ by, at the least, with nothing between them.
static uint64_t wall_clock_ns;
static uint64_t cpu_clock_ns;

static uint64_t time_clock(clockid_t clock) {
    uint64_t least_ns = UINT64_MAX;
    for (int i = 0; i < CALIBRATION_COUNT; i++) {
        const uint64_t start_ns = probe_clock_ns(clock);
        const uint64_t spent_ns = probe_clock_ns(clock) - start_ns;
        least_ns = HR_MIN(least_ns, spent_ns);
    }
    return least_ns;
}

__attribute__((constructor)) static void calibrate(void) {
    wall_clock_ns = time_clock(CLOCK_MONOTONIC);
    cpu_clock_ns = time_clock(CLOCK_THREAD_CPUTIME_ID) + 2 * wall_clock_ns;
}

static uint64_t time_since(clockid_t clock, uint64_t start_ns, uint64_t overhead_ns) {
    const uint64_t spent_ns = probe_clock_ns(clock) - start_ns;
    return spent_ns - HR_MIN(spent_ns, overhead_ns);
}

// All the time of the caller's thread counts as serial anyway.
static void start_hold(const void *lock, uintptr_t site) {
    if (probe_measuring != PROBE_LOCKS || probe_is_caller) {
        return;
    }
    HR_ASSERT(hold_count < HELD_MAX);
    if (hold_count == 0) {
        start_cpu_ns = probe_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    }
    holds[hold_count++] = (hold){lock, site, probe_clock_ns(CLOCK_MONOTONIC)};
}

static void end_hold(const void *lock) {
    for (hold *each = holds; each < holds + hold_count; each++) {
        if (each->lock == lock) {
            uint64_t held_ns = time_since(CLOCK_MONOTONIC, each->start_ns, wall_clock_ns);
            if (held_ns > DOUBTFUL_NS) {
                const uint64_t cpu_ns =
                    time_since(CLOCK_THREAD_CPUTIME_ID, start_cpu_ns, cpu_clock_ns);
                held_ns = HR_MIN(held_ns, cpu_ns);
            }
            probe_tally((uintptr_t)lock, each->site, held_ns);
            *each = holds[--hold_count];
            return;
        }
    }
}

PROBE_WRAP(int, pthread_mutex_lock, pthread_mutex_t *mutex) {
    const int code = __real_pthread_mutex_lock(mutex);
    probe_note_write(mutex, PROBE_SITE);
    start_hold(mutex, PROBE_SITE);
    return code;
}

PROBE_WRAP(int, pthread_mutex_unlock, pthread_mutex_t *mutex) {
    end_hold(mutex);
    return __real_pthread_mutex_unlock(mutex);
}

PROBE_WRAP(int, pthread_cond_wait, pthread_cond_t *condition, pthread_mutex_t *mutex) {
    end_hold(mutex);
    const int code = __real_pthread_cond_wait(condition, mutex);
    start_hold(mutex, PROBE_SITE);
    return code;
}

PROBE_WRAP(int, pthread_cond_clockwait, pthread_cond_t *condition, pthread_mutex_t *mutex,
           clockid_t clock, const struct timespec *deadline) {
    end_hold(mutex);
    const int code = __real_pthread_cond_clockwait(condition, mutex, clock, deadline);
    start_hold(mutex, PROBE_SITE);
    return code;
}

PROBE_WRAP(int, pthread_mutex_destroy, pthread_mutex_t *mutex) {
    if (probe_measuring == PROBE_LOCKS) {
        probe_retire((uintptr_t)mutex);
    }
    return __real_pthread_mutex_destroy(mutex);
}

// Readers exclude no one, but they all write to the lock.
PROBE_WRAP(int, pthread_rwlock_rdlock, pthread_rwlock_t *lock) {
    probe_note_write(lock, PROBE_SITE);
    return __real_pthread_rwlock_rdlock(lock);
}

// A sort's lanes take turns at this, which makes it a lock in all but name.
PROBE_WRAP(hr_status, hr_sort_merge_cut, hr_sort_merge *merge, hr_sort_morsel *out, hr_error *err) {
    start_hold(merge, PROBE_SITE);
    const hr_status status = __real_hr_sort_merge_cut(merge, out, err);
    end_hold(merge);
    return status;
}
