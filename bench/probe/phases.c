// phases.c: the CPU time of serial phases, in which too few tasks are ready to fill the cores.
//
// A step is cut into stretches where it starts or wakes another task. If only a few tasks are ready
// as a stretch ends, its time is divided by their number, and goes to the tally of the site that
// ended it. So the measure does not depend on how the kernel shares the cores that there are.
//
// A few cores run the last steps of a crowd one after another, where many would have run them all
// at once. So of the stretches that were ready along with a crowd, only the longest counts, in
// full.
//
// While reads are under way, tasks are few only because this machine's disk is slow, so that time
// is left out.
#include "probe.h"

#include <semaphore.h>

#include "io/schedule.h"
#include "task/workers.h"

#define FEW_TASKS 8

typedef enum { TASK_ABSENT, TASK_PARKED, TASK_READY, TASK_WOKEN } task_state;

typedef struct {
    hr_task_step (*run)(hr_task *task);
    void (*finished)(hr_task *task);
    _Atomic task_state state;
    _Atomic uint64_t crowd_number; // As it was when the task's next stretch became ready.
} task_record;

static _Atomic uintptr_t task_keys[PROBE_KEY_COUNT];
static task_record records[PROBE_KEY_COUNT];
static _Atomic uint32_t ready_count;
static _Atomic uint64_t crowd_number; // Rises with each stretch that ends among many ready tasks.
static _Atomic uint64_t longest_straggler_ns; // Since then.
static _Thread_local task_record *running;
static _Atomic size_t piece_count; // That the disk has.
_Thread_local uint64_t probe_shared_cpu_ns;
static _Thread_local uint64_t stretch_start_ns; // 0 outside a step.

static _Thread_local bool is_in_loop; // Its helpers do not count as ready, for they may come late.

static task_record *record_of(const hr_task *task) {
    return &records[probe_place(task_keys, (uintptr_t)task)];
}

// Returns by how much the stretch is the longest of its crowd's last.
static uint64_t note_straggler(uint64_t spent_ns) {
    uint64_t longest_ns = longest_straggler_ns;
    while (longest_ns < spent_ns &&
           !atomic_compare_exchange_weak(&longest_straggler_ns, &longest_ns, spent_ns)) {
    }
    return spent_ns - HR_MIN(longest_ns, spent_ns);
}

static void end_stretch(uintptr_t site) {
    if (stretch_start_ns == 0) {
        return;
    }
    const uint64_t now_ns = probe_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint32_t count = ready_count;
    const uint64_t spent_ns = now_ns - stretch_start_ns;
    const uint64_t number = crowd_number;
    const bool was_crowded = atomic_exchange(&running->crowd_number, number) != number;
    if (count > FEW_TASKS) {
        crowd_number++;
        longest_straggler_ns = 0;
    } else if (piece_count == 0) {
        probe_tally(site, site,
                    was_crowded ? note_straggler(spent_ns) : spent_ns / HR_MAX(count, 1));
    }
    stretch_start_ns = now_ns;
}

static bool change_state(task_record *record, task_state from, task_state to) {
    return atomic_compare_exchange_strong(&record->state, &from, to);
}

static hr_task_step run_step(hr_task *task) {
    task_record *const record = running = record_of(task);
    ready_count += atomic_exchange(&record->state, TASK_READY) == TASK_PARKED;
    stretch_start_ns = probe_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const hr_task_step step = record->run(task);
    end_stretch((uintptr_t)record->run);
    stretch_start_ns = 0;
    ready_count -= step == HR_TASK_PARK && change_state(record, TASK_READY, TASK_PARKED);
    return step;
}

static void finish(hr_task *task) {
    task_record *const record = running = record_of(task);
    void (*const finished)(hr_task *) = record->finished;
    record->state = TASK_ABSENT;
    task->run = record->run;
    task->finished = finished;
    if (finished != NULL) {
        stretch_start_ns = probe_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        finished(task);
        end_stretch((uintptr_t)finished);
        stretch_start_ns = 0;
    }
    ready_count--;
}

PROBE_WRAP(void, hr_task_start, hr_workers *workers, hr_task *task) {
    if (probe_measuring == PROBE_PHASES && !is_in_loop) {
        end_stretch(PROBE_SITE);
        task_record *const record = record_of(task);
        record->run = task->run;
        record->finished = task->finished;
        record->state = TASK_READY;
        record->crowd_number = crowd_number;
        task->run = run_step;
        task->finished = finish;
        ready_count++;
    }
    __real_hr_task_start(workers, task);
}

PROBE_WRAP(void, hr_task_wake, hr_task *task) {
    if (probe_measuring == PROBE_PHASES) {
        task_record *const record = record_of(task);
        if (!change_state(record, TASK_READY, TASK_WOKEN) && record->state == TASK_PARKED) {
            end_stretch(PROBE_SITE);
            record->crowd_number = crowd_number;
            ready_count += change_state(record, TASK_PARKED, TASK_WOKEN);
        }
    }
    __real_hr_task_wake(task);
}

PROBE_WRAP(size_t, hr_schedule_take, hr_io_thread *thread, hr_piece *const *pieces,
           size_t count_max) {
    const size_t count = __real_hr_schedule_take(thread, pieces, count_max);
    piece_count += count;
    return count;
}

PROBE_WRAP(void, hr_schedule_finish, hr_io_thread *thread, hr_piece *const *pieces, size_t count) {
    __real_hr_schedule_finish(thread, pieces, count);
    piece_count -= count;
}

// The caller wakes by the clock to look for a cancel, while the workers go on. A wait that ends so
// holds up nothing, and their number grows only with this machine's slowness.
PROBE_WRAP(int, sem_clockwait, sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
    const uint64_t start_ns = probe_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const int code = __real_sem_clockwait(semaphore, clock, deadline);
    if (code != 0 && probe_measuring == PROBE_PHASES) {
        probe_shared_cpu_ns += probe_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    }
    return code;
}

typedef struct {
    hr_visit_function *visit;
    void *context;
    size_t width; // How many workers it can keep busy.
    uintptr_t site;
} timed_loop;

// On a few cores a loop's caller makes most of the visits before help comes. So a visit counts by
// the width of its loop, whoever makes it.
static hr_status time_visit(void *context, size_t index, hr_error *err) {
    const timed_loop *const loop = context;
    const uint64_t start_ns = probe_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const hr_status status = loop->visit(loop->context, index, err);
    const uint64_t spent_ns = probe_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    probe_shared_cpu_ns += spent_ns;
    stretch_start_ns += stretch_start_ns != 0 ? spent_ns : 0;
    if (loop->width <= FEW_TASKS && ready_count <= FEW_TASKS) {
        probe_tally(loop->site, loop->site, spent_ns / loop->width);
    }
    return status;
}

PROBE_WRAP(hr_status, hr_workers_for_each, hr_workers *workers, size_t count,
           hr_visit_function *visit, void *context, hr_error *err) {
    if (probe_measuring != PROBE_PHASES || workers == NULL || count <= 1) {
        return __real_hr_workers_for_each(workers, count, visit, context, err);
    }
    timed_loop loop = {visit, context, HR_MIN(count, hr_workers_count(workers)), PROBE_SITE};
    is_in_loop = true;
    const hr_status status = __real_hr_workers_for_each(workers, count, time_visit, &loop, err);
    is_in_loop = false;
    return status;
}
