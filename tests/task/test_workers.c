#include "engine_support.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/checkpoint.h"
#include "base/clock.h"
#include "task/stand_in.h"
#include "task/workers.h"
#include "topology_support.h"

typedef struct {
    hr_task task;
    sem_t *finished;
    _Atomic int posted_count;
    int run_count; // Not atomic, so ThreadSanitizer reports runs that overlap.
    char name;
    char *log;
} probe;

static void post_finished(hr_task *task) {
    sem_post(HR_CONTAINER_OF(task, probe, task)->finished);
}

static hr_workers *open_workers(uint32_t count) {
    hr_error err;
    hr_workers *workers = NULL;
    assert_ok(hr_workers_open(count, &workers, &err));
    assert_int_equal(hr_workers_count(workers), count);
    return workers;
}

enum { WAKER_COUNT = 4, WAKES_EACH = 5000, PROBE_COUNT = 8 };

static hr_task_step park_until_all_posted(hr_task *task) {
    probe *const self = HR_CONTAINER_OF(task, probe, task);
    self->run_count++;
    return self->posted_count == WAKER_COUNT * WAKES_EACH ? HR_TASK_DONE : HR_TASK_PARK;
}

static void *post_and_wake(void *context) {
    probe *const probes = context;
    for (int i = 0; i < WAKES_EACH * PROBE_COUNT; i++) {
        probes[i % PROBE_COUNT].posted_count++;
        hr_task_wake(&probes[i % PROBE_COUNT].task);
    }
    return NULL;
}

static void no_wake_is_lost_and_early_or_late_ones_do_nothing(void **state) {
    (void)state;
    hr_workers *const workers = open_workers(4);
    sem_t finished;
    sem_init(&finished, 0, 0);
    probe probes[PROBE_COUNT];
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        probes[i] = (probe){.task = {.run = park_until_all_posted, .finished = post_finished},
                            .finished = &finished};
        hr_task_wake(&probes[i].task);
        assert_int_equal(probes[i].run_count, 0);
        hr_task_start(workers, &probes[i].task);
    }
    run_on_threads(WAKER_COUNT, post_and_wake, probes);
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        sem_wait(&finished);
    }
    const int run_count = probes[0].run_count;
    hr_task_wake(&probes[0].task);
    hr_workers_close(workers);
    assert_int_equal(probes[0].run_count, run_count);
    assert_int_equal(sem_trywait(&finished), -1);
}

static hr_task_step log_three_steps(hr_task *task) {
    probe *const self = HR_CONTAINER_OF(task, probe, task);
    if (self->name == 'a' && self->run_count == 0) {
        hr_task_start(task->workers, &self[1].task);
    }
    self->log[strlen(self->log)] = self->name;
    return ++self->run_count == 3 ? HR_TASK_DONE : HR_TASK_YIELD;
}

static void yielding_tasks_take_turns(void **state) {
    (void)state;
    hr_workers *const workers = open_workers(1);
    sem_t finished;
    sem_init(&finished, 0, 0);
    char log[8] = {0};
    const hr_task task = {.run = log_three_steps, .finished = post_finished};
    probe probes[] = {{.task = task, .finished = &finished, .name = 'a', .log = log},
                      {.task = task, .finished = &finished, .name = 'b', .log = log}};
    hr_task_start(workers, &probes[0].task);
    sem_wait(&finished);
    sem_wait(&finished);
    assert_string_equal(log, "ababab");
    hr_workers_close(workers);
}

#define LONG_SERVICE_NS (200 * HR_NS_PER_MS)

typedef struct {
    hr_task task;
    sem_t *finished;
    const atomic_bool *stop;
    _Atomic int step_count;
} spinner;

static hr_task_step spin_for_a_slice(hr_task *task) {
    spinner *const self = HR_CONTAINER_OF(task, spinner, task);
    const uint64_t end_ns = hr_clock_ns() + HR_NS_PER_MS;
    while (hr_clock_ns() < end_ns && !hr_task_should_yield(task)) {
    }
    self->step_count++;
    return *self->stop ? HR_TASK_DONE : HR_TASK_YIELD;
}

static void post_spinner_finished(hr_task *task) {
    sem_post(HR_CONTAINER_OF(task, spinner, task)->finished);
}

typedef struct {
    hr_task task;
    spinner *rival;
    sem_t *finished;
    int steps_left;
    int overtaken_count; // Steps before which the rival ran.
    int seen_count;
} sprinter;

static hr_task_step sprint(hr_task *task) {
    sprinter *const self = HR_CONTAINER_OF(task, sprinter, task);
    self->overtaken_count += self->rival->step_count != self->seen_count;
    self->seen_count = self->rival->step_count;
    return --self->steps_left == 0 ? HR_TASK_DONE : HR_TASK_YIELD;
}

static void post_sprinter_finished(hr_task *task) {
    sem_post(HR_CONTAINER_OF(task, sprinter, task)->finished);
}

static void a_new_group_overtakes_an_old_one_which_never_starves(void **state) {
    (void)state;
    hr_error err;
    hr_workers *const workers = open_workers(1);
    hr_workers *old = NULL;
    hr_workers *young = NULL;
    assert_ok(hr_workers_open_group(workers, &old, &err));
    assert_ok(hr_workers_open_group(workers, &young, &err));
    sem_t finished;
    sem_init(&finished, 0, 0);
    atomic_bool stop = false;
    const hr_task spin = {.run = spin_for_a_slice, .finished = post_spinner_finished};
    spinner slow = {.task = spin, .finished = &finished, .stop = &stop};
    hr_task_start(old, &slow.task);
    while (hr_workers_service_ns(old) < LONG_SERVICE_NS) {
        sched_yield();
    }

    // Taking turns, the old group would run before every one of these steps.
    sprinter quick = {.task = {.run = sprint, .finished = post_sprinter_finished},
                      .rival = &slow,
                      .finished = &finished,
                      .steps_left = 100};
    hr_task_start(young, &quick.task);
    sem_wait(&finished);
    assert_true(quick.overtaken_count < 50);

    // A task of no group is always the most urgent.
    spinner greedy = {.task = spin, .finished = &finished, .stop = &stop};
    hr_task_start(workers, &greedy.task);
    for (const int before = slow.step_count; slow.step_count < before + 3;) {
        sched_yield();
    }
    stop = true;
    sem_wait(&finished);
    sem_wait(&finished);
    hr_workers_close(young);
    hr_workers_close(old);
    hr_workers_close(workers);
}

enum { MEETING_SIZE = 130, NODE_COUNT = 2 };

typedef struct {
    pthread_barrier_t all_running;
    _Atomic uint32_t counts[NODE_COUNT];
} meeting;

static hr_status meet(void *context, size_t index, hr_error *err) {
    (void)index;
    (void)err;
    meeting *const met = context;
    met->counts[hr_seat_of_thread().node]++;
    pthread_barrier_wait(&met->all_running);
    return HR_OK;
}

// No visit ends until all have begun, so one wake that is lost hangs the test.
static void a_burst_of_tasks_wakes_every_worker_of_every_node(void **state) {
    (void)state;
    enum { ROUND_COUNT = 20 };
    hr_error err;
    const hr_topology topology = make_up_topology(NODE_COUNT);
    hr_workers *workers = NULL;
    assert_ok(hr_workers_open_seated(MEETING_SIZE, &topology, &workers, &err));
    meeting met = {0};
    pthread_barrier_init(&met.all_running, NULL, MEETING_SIZE);
    for (int round = 0; round < ROUND_COUNT; round++) {
        assert_ok(hr_workers_for_each(workers, MEETING_SIZE, meet, &met, &err));
    }
    hr_workers_close(workers);
    pthread_barrier_destroy(&met.all_running);
    // This thread counts as on node 0, and stands for one worker of either node.
    assert_in_range(met.counts[1], ROUND_COUNT * (MEETING_SIZE / NODE_COUNT - 1),
                    ROUND_COUNT * MEETING_SIZE / NODE_COUNT);
}

static void nodes_get_workers_in_proportion_to_their_cpus(void **state) {
    (void)state;
    hr_topology topology = {.node_count = 2};
    for (int cpu = 0; cpu < 8; cpu++) {
        CPU_SET(cpu, &topology.nodes[cpu % 4 == 0].cpus);
    }
    for (uint32_t worker = 0; worker < 16; worker++) {
        assert_int_equal(hr_topology_node_of(&topology, worker, 16), worker >= 12);
    }
}

typedef struct {
    hr_task task;
    sem_t *begun;
    sem_t *release; // Or NULL, to keep its worker busy until `stop`, as a lane would.
    const atomic_bool *stop;
} holder;

static hr_task_step hold_worker(hr_task *task) {
    holder *const self = HR_CONTAINER_OF(task, holder, task);
    if (self->begun != NULL) {
        sem_post(self->begun);
        self->begun = NULL;
    }
    if (self->release != NULL) {
        sem_wait(self->release);
    }
    while (!*self->stop && !hr_task_should_yield(task)) {
    }
    return *self->stop ? HR_TASK_DONE : HR_TASK_YIELD;
}

static hr_task_step end_at_once(hr_task *task) {
    (void)task;
    return HR_TASK_DONE;
}

typedef struct {
    probe self;
    probe other;
} sleeper;

static hr_task_step await_other(hr_task *task) {
    probe *const other = &HR_CONTAINER_OF(task, sleeper, self.task)->other;
    hr_task_start(task->workers, &other->task);
    hr_worker_expect_wait();
    sem_wait(other->finished);
    return HR_TASK_DONE;
}

static void a_task_runs_while_the_only_worker_waits(void **state) {
    (void)state;
    hr_workers *const workers = open_workers(1);
    sem_t finished[2];
    sem_init(&finished[0], 0, 0);
    sem_init(&finished[1], 0, 0);
    sleeper both = {
        .self = {.task = {.run = await_other, .finished = post_finished}, .finished = &finished[0]},
        .other = {.task = {.run = end_at_once, .finished = post_finished},
                  .finished = &finished[1]}};
    hr_task_start(workers, &both.self.task);
    assert_int_equal(sem_wait(&finished[0]), 0);
    hr_workers_close(workers);
}

// One step that never ends, as when an allocation waits for memory.
static hr_task_step hold_worker_at_checkpoints(hr_task *task) {
    holder *const self = HR_CONTAINER_OF(task, holder, task);
    sem_post(self->begun);
    while (!*self->stop) {
        hr_checkpoint_give_way();
        sched_yield();
    }
    return HR_TASK_DONE;
}

// All workers but one are blocked, and that one has a task of its own which never ends.
static void run_tasks_of_blocked_workers(hr_task_step (*run_endless)(hr_task *task)) {
    enum { COUNT = 6 };
    hr_workers *const workers = open_workers(COUNT);
    sem_t begun;
    sem_t release;
    sem_init(&begun, 0, 0);
    sem_init(&release, 0, 0);
    atomic_bool stop = false;
    holder holders[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        holders[i] = (holder){{.run = hold_worker}, &begun, i + 1 < COUNT ? &release : NULL, &stop};
        holders[i].task.run = i + 1 < COUNT ? hold_worker : run_endless;
        hr_task_start(workers, &holders[i].task);
        sem_wait(&begun);
    }
    probe late[COUNT]; // One for each queue.
    for (size_t i = 0; i < COUNT; i++) {
        late[i] =
            (probe){.task = {.run = end_at_once, .finished = post_finished}, .finished = &begun};
        hr_task_start(workers, &late[i].task);
        sem_wait(&begun);
    }
    stop = true;
    for (size_t i = 0; i < COUNT; i++) {
        sem_post(&release);
    }
    hr_workers_close(workers);
}

static void a_busy_worker_takes_the_tasks_of_blocked_ones(void **state) {
    (void)state;
    run_tasks_of_blocked_workers(hold_worker);
}

static void an_overdue_step_calls_a_stand_in_for_the_tasks_of_blocked_workers(void **state) {
    (void)state;
    run_tasks_of_blocked_workers(hold_worker_at_checkpoints);
}

static hr_status count_visit(void *context, size_t index, hr_error *err) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    HR_ASSERT(gettid() == getpid() || sigismember(&blocked, SIGINT));
    ((int *)context)[index]++;
    if (index == 600) {
        sched_yield(); // Lets a later failure come first.
    }
    return index >= 600 ? hr_fail(err, HR_CORRUPT, "index %zu", index) : HR_OK;
}

static void for_each_visits_once_and_reports_the_lowest_failure(void **state) {
    (void)state;
    hr_error err;
    hr_workers *const workers = open_workers(64);
    int visits[1000] = {0};
    assert_ok(hr_workers_for_each(workers, 0, count_visit, visits, &err));
    assert_ok(hr_workers_for_each(workers, 600, count_visit, visits, &err));
    assert_int_equal(hr_workers_for_each(workers, 1000, count_visit, visits, &err), HR_CORRUPT);
    assert_string_equal(err.message, "index 600");
    for (size_t i = 0; i < 600; i++) {
        assert_int_equal(visits[i], 2);
    }
    assert_int_equal(visits[999], 0);
    hr_workers_close(workers);
}

typedef struct {
    hr_workers *workers;
    _Atomic int visit_count;
} nest;

static hr_status count_inner(void *context, size_t index, hr_error *err) {
    (void)index;
    (void)err;
    ((nest *)context)->visit_count++;
    return HR_OK;
}

// The group is closed while some of the helpers have yet to start.
static hr_status loop_within(void *context, size_t index, hr_error *err) {
    (void)index;
    hr_workers *group = NULL;
    HR_TRY(hr_workers_open_group(((nest *)context)->workers, &group, err));
    const hr_status status = hr_workers_for_each(group, 10, count_inner, context, err);
    hr_workers_close(group);
    return status;
}

static void for_each_ends_though_every_worker_runs_one(void **state) {
    (void)state;
    hr_error err;
    nest loops = {.workers = open_workers(3)};
    assert_ok(hr_workers_for_each(loops.workers, 500, loop_within, &loops, &err));
    assert_int_equal(loops.visit_count, 5000);
    hr_workers_close(loops.workers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_wake_is_lost_and_early_or_late_ones_do_nothing),
        cmocka_unit_test(yielding_tasks_take_turns),
        cmocka_unit_test(a_new_group_overtakes_an_old_one_which_never_starves),
        cmocka_unit_test(a_burst_of_tasks_wakes_every_worker_of_every_node),
        cmocka_unit_test(nodes_get_workers_in_proportion_to_their_cpus),
        cmocka_unit_test(a_task_runs_while_the_only_worker_waits),
        cmocka_unit_test(a_busy_worker_takes_the_tasks_of_blocked_ones),
        cmocka_unit_test(an_overdue_step_calls_a_stand_in_for_the_tasks_of_blocked_workers),
        cmocka_unit_test(for_each_visits_once_and_reports_the_lowest_failure),
        cmocka_unit_test(for_each_ends_though_every_worker_runs_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
