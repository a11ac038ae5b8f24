// workers.h: one pool of threads that runs the tasks of all queries, a short step at a time.
// A task never blocks on another task or on a direct read: it parks, and is woken.
//
// Each query's tasks form a group, and the groups that have had the least time run first: a group
// drops one level each time that its total doubles, and tasks of one level take turns. So a short
// query overtakes long ones without anyone knowing its length. One slice in eight goes to whichever
// task has waited longest, so that none starves.
//
// A step that cannot end soon, such as one long match of a regular expression, shows that at its
// checkpoints (base/checkpoint.h). While other tasks wait, a further thread then stands in for its
// worker, and the kernel shares the cores between them. No step is ever suspended, so none can
// keep a lock from those that run.
#pragma once

#include <stdatomic.h>

#include "base/error.h"

typedef struct hr_workers hr_workers;
typedef struct hr_task hr_task;

typedef enum {
    HR_TASK_YIELD, // Run again, when its turn comes.
    HR_TASK_PARK,  // Run again after hr_task_wake.
    HR_TASK_DONE,
} hr_task_step;

// Embedded in its owner, which zeroes it and sets the first two members.
struct hr_task {
    // Never runs on two threads at once. It may be run without cause, so it checks its own state.
    hr_task_step (*run)(hr_task *task);
    // Called once after DONE, when the pool has let go of the task, so it may free it.
    void (*finished)(hr_task *task);

    hr_workers *workers;
    hr_task *next;
    uint64_t turn;
    uint64_t step_start_ns;
    uint32_t step_level; // Tasks of lower levels cut its step short.
    _Atomic uint32_t state;
};

// The threads block every signal but those that their own faults raise.
HR_MUST_USE hr_status hr_workers_open(uint32_t thread_count, hr_workers **out, hr_error *err);
// Another handle on the same threads, whose tasks form a group. Borrows `workers`.
HR_MUST_USE hr_status hr_workers_open_group(hr_workers *workers, hr_workers **out, hr_error *err);
// Accepts NULL. Every task that was started through this handle must have finished.
void hr_workers_close(hr_workers *workers);
uint32_t hr_workers_count(const hr_workers *workers);
// How long the group's steps have taken, in all.
uint64_t hr_workers_service_ns(const hr_workers *group);

void hr_task_start(hr_workers *workers, hr_task *task);

// From any thread, any number of times, while the task's memory lives. A wake during `run` makes
// a PARK run again, so none is lost. A wake before the start or after DONE does nothing.
void hr_task_wake(hr_task *task);

// During `run`: whether a more urgent task waits, or any does and this one has had its millisecond.
// Cheap enough to ask for every chunk.
bool hr_task_should_yield(const hr_task *task);

// During `run`: whether any other task waits for a worker. It may be out of date.
bool hr_task_others_wait(const hr_task *task);

// Calls `visit` for each index below `count`, spread over the workers, and waits. Stops at a
// failure, and reports the one with the lowest index. Not for use on a worker.
typedef hr_status hr_visit_function(void *context, size_t index, hr_error *err);
HR_MUST_USE hr_status hr_workers_for_each(hr_workers *workers, size_t count,
                                          hr_visit_function *visit, void *context, hr_error *err);
