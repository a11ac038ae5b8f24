// workers.h: one pool of threads that runs the tasks of all queries, a short step at a time.
// A task never blocks on another task or on a direct read: it parks, and is woken.
//
// Each query's tasks form a group, and the groups that have had the least time run first: a group
// drops one level each time that its total doubles, and tasks of one level take turns. So a short
// query overtakes long ones without anyone knowing its length. One slice in eight goes to whichever
// task has waited longest, so that none starves.
//
// Each worker has a queue of its own, and a task goes back to that of the worker that last ran it.
// A busy worker also watches one other queue, which keeps changing, and takes from it what
// is more urgent than its own tasks, or as urgent and more crowded. An idle worker takes from any,
// starting with its own NUMA node. So a step writes nothing that all workers share.
//
// A step that cannot end soon, such as one long match of a regular expression, shows that at its
// checkpoints (base/checkpoint.h). While other tasks wait, a further thread then stands in for its
// worker, and the kernel shares the cores between them. No step is ever suspended, so none can
// keep a lock from those that run.
#pragma once

#include <stdatomic.h>

#include "base/error.h"

#define HR_WORKER_COUNT_MAX 1024

typedef struct hr_topology hr_topology;
typedef struct hr_worker hr_worker;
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
    hr_worker *worker; // The last to run it, or the one that is to start it.
    hr_task *next;
    uint64_t turn;
    uint64_t step_start_ns;
    uint64_t unbilled_ns; // Of its steps, but not yet added to its group's time.
    uint32_t level; // At which it waits. As it runs, tasks of lower levels cut its step short.
    _Atomic uint32_t state;
};

// The threads block every signal but those that their own faults raise.
HR_MUST_USE hr_status hr_workers_open(uint32_t thread_count, hr_workers **out, hr_error *err);
// The same for an engine's own workers, each of which takes a seat on a node of `topology`, which
// is borrowed.
HR_MUST_USE hr_status hr_workers_open_seated(uint32_t thread_count, const hr_topology *topology,
                                             hr_workers **out, hr_error *err);
// Another handle on the same threads, whose tasks form a group. It starts with the time that
// `workers` has had, and borrows only the threads.
HR_MUST_USE hr_status hr_workers_open_group(hr_workers *workers, hr_workers **out, hr_error *err);
// Accepts NULL. Every task that was started through this handle must have finished.
void hr_workers_close(hr_workers *workers);
uint32_t hr_workers_count(const hr_workers *workers);
// How long the group's steps have taken, but for less than a slice of each task that is ready.
uint64_t hr_workers_service_ns(const hr_workers *group);

void hr_task_start(hr_workers *workers, hr_task *task);

// From any thread, any number of times, while the task's memory lives. A wake during `run` makes
// a PARK run again, so none is lost. A wake before the start or after DONE does nothing. It takes
// no lock.
void hr_task_wake(hr_task *task);

// Between these two, the tasks that this thread starts or wakes are queued at once, but sleeping
// workers are roused only at the end, by a few system calls for them all. They do not nest, and the
// thread must not wait in between.
void hr_task_batch_begin(void);
void hr_task_batch_end(void);

// During `run`: whether a more urgent task waits, or any does and this one has had its millisecond.
// Cheap enough to ask for every chunk.
bool hr_task_should_yield(const hr_task *task);
// During `run`: whether another task waits in the queues that this worker watches.
bool hr_task_others_wait(const hr_task *task);

// Calls `visit` for each index below `count`, on this thread and on the workers that come to help,
// and waits. Stops at a failure, and reports the one with the lowest index. On a worker, visits
// must be short and wait for nothing. With `workers` NULL, this thread makes them all.
typedef hr_status hr_visit_function(void *context, size_t index, hr_error *err);
HR_MUST_USE hr_status hr_workers_for_each(hr_workers *workers, size_t count,
                                          hr_visit_function *visit, void *context, hr_error *err);
