// Operators run only once, so each iteration compiles its plan afresh, into a set of pipelines of
// its own. A task, the driver, does that, and waits for the set to turn idle. It outlives the
// source if need be, since closing a source may not wait for what is still running.
#include "exec/recursion/recursion.h"

#include "base/checkpoint.h"
#include "base/clock.h"
#include "exec/materialize.h"
#include "exec/recursion/history.h"
#include "exec/wait_list.h"

// After a run as short as this, with one chunk of rows, the next has one lane. Waking more would
// cost more than they save.
#define SHORT_RUN_NS (HR_NS_PER_SECOND / 1000)

// A CTE that is the same in every iteration, and so belongs to the statement's own set.
typedef struct outer_cte {
    hr_compiled_cte compiled;
    hr_source *reader; // Keeps it alive, and says when it is complete.
    bool is_complete;
    struct outer_cte *next;
} outer_cte;

typedef struct {
    hr_waiter waiter; // Guarded by the lock.
    size_t chunk;
    bool has_lent;
    hr_batch *loaded;
} reading_lane;

typedef struct {
    hr_source source;
    hr_pipeline_set *set; // Its arena holds this.
    const hr_plan *plan;
    reading_lane *lanes;
    atomic_bool is_started;
    atomic_bool is_closed;
    _Atomic uint32_t user_count; // The source and the driver. The last frees the rows.

    // The driver's.
    hr_task task;
    hr_lane lane;
    hr_exec_context one_lane;
    outer_cte *outer_ctes;
    hr_compiled_cte working_table; // Its sink is the rows of the last iteration, or NULL.
    hr_history *history;           // NULL for UNION ALL.
    hr_arena run_arena;
    hr_pipeline_set run;
    hr_sink *made;       // Where the run's rows go. NULL if there is no run.
    hr_sink *candidates; // The rows that the run sifts, if that is what it does.
    uint64_t run_start_ns;
    bool was_short;

    pthread_mutex_t lock; // Guards the rest.
    hr_wait_list waiting;
    size_t chunk_count; // Of the working table.
    size_t next_chunk;
    uint32_t reading_count;
    uint64_t morsel_count;
    bool wants_rows; // Until the driver clears it, no lane touches the working table.
    bool has_ended;
} recursion;

static void drop_rows(hr_sink **rows) {
    if (*rows != NULL) {
        (*rows)->close(*rows);
        *rows = NULL;
    }
}

// ---- The driver ----

// A failure becomes the run's own, so there is one way to end a run.
static hr_status start_run(recursion *self, const hr_plan *plan, hr_compiled_cte *ctes,
                           hr_error *err) {
    const hr_exec_context *context = self->was_short ? &self->one_lane : self->set->context;
    HR_TRY(hr_materialize_open(context, &self->made, err));
    self->run = (hr_pipeline_set){.context = context,
                                  .arena = &self->run_arena,
                                  .profiles = self->candidates == NULL ? self->set->profiles : NULL,
                                  .ctes = ctes,
                                  .reader = &self->lane};
    hr_pipeline_set_init(&self->run);
    self->run_start_ns = hr_clock_ns();
    hr_source *output = NULL;
    hr_source_state state = HR_SOURCE_DONE;
    if (hr_compile_into(&self->run, plan, hr_materialized_retain(self->made), self->plan->id,
                        &output, err) != HR_OK ||
        output->poll(output, &self->lane, &state, err) != HR_OK) {
        hr_pipeline_set_fail(&self->run, err);
    }
    return HR_OK;
}

// The run is idle. Its rows stay in `made`.
static hr_status end_run(recursion *self, hr_error *err) {
    const bool has_failed = self->run.failed;
    if (has_failed) {
        *err = self->run.error;
    }
    self->was_short = hr_clock_ns() - self->run_start_ns < SHORT_RUN_NS &&
                      hr_materialized_row_count(self->made) <= HR_CHUNK_ROWS;
    hr_pipeline_set_close(&self->run);
    hr_arena_reset(&self->run_arena);
    return has_failed ? err->status : HR_OK;
}

static void publish(recursion *self, hr_sink *rows) {
    self->working_table.sink = rows;
    pthread_mutex_lock(&self->lock);
    self->chunk_count = hr_materialized_chunk_count(rows);
    self->next_chunk = 0;
    self->wants_rows = false;
    self->has_ended = self->chunk_count == 0;
    size_t wanted_count = self->has_ended ? SIZE_MAX : self->chunk_count;
    while (wanted_count > 0 && hr_wake_one(&self->waiting)) {
        wanted_count--;
    }
    pthread_mutex_unlock(&self->lock);
}

// Takes the rows of a run that is idle, and publishes them or starts a run that sifts them.
static hr_status take_rows(recursion *self, hr_error *err) {
    hr_status status = end_run(self, err);
    hr_sink *rows = self->made;
    self->made = NULL;
    drop_rows(&self->working_table.sink);
    const bool is_sifted = self->candidates != NULL;
    drop_rows(&self->candidates);
    if (status == HR_OK && is_sifted) {
        status = hr_history_add(self->history, rows, err);
    }
    if (status != HR_OK) {
        drop_rows(&rows);
        return status;
    }
    if (self->history != NULL && !is_sifted) {
        self->candidates = rows;
        HR_TRY(hr_history_sift(self->history, self->candidates, &rows, err));
        if (rows == NULL) {
            hr_compiled_cte *ctes = NULL;
            const hr_plan *sift = hr_history_plan_sift(self->history, self->candidates, &ctes);
            return start_run(self, sift, ctes, err);
        }
        drop_rows(&self->candidates);
    }
    publish(self, rows);
    return HR_OK;
}

static hr_status start_iteration(recursion *self, hr_error *err) {
    for (outer_cte *cte = self->outer_ctes; cte != NULL; cte = cte->next) {
        hr_source_state state = HR_SOURCE_DONE;
        HR_TRY(cte->is_complete ? HR_OK : cte->reader->poll(cte->reader, &self->lane, &state, err));
        cte->is_complete = state != HR_SOURCE_PENDING;
        if (!cte->is_complete) {
            return HR_OK;
        }
    }
    const hr_plan *input = self->plan->union_all.inputs[self->working_table.sink != NULL];
    return start_run(self, input, &self->working_table, err);
}

static bool is_asked_for_rows(recursion *self) {
    pthread_mutex_lock(&self->lock);
    const bool wants_rows = self->wants_rows;
    pthread_mutex_unlock(&self->lock);
    return wants_rows;
}

static hr_task_step drive(hr_task *task) {
    recursion *self = HR_CONTAINER_OF(task, recursion, task);
    hr_error error;
    hr_status status = HR_OK;
    // It is read once, since another thread may set it meanwhile. That thread then wakes this task.
    const bool is_closed = self->is_closed;
    if (is_closed && self->made == NULL) {
        return HR_TASK_DONE;
    }
    hr_checkpoint_enter(self->set->context->activity, &self->set->failed);
    if (is_closed) {
        hr_error_set(&error, HR_CANCELLED, -1, "the recursion is no longer read");
        hr_pipeline_set_fail(&self->run, &error);
        if (hr_pipeline_set_is_idle(&self->run)) {
            (void)end_run(self, &error);
            drop_rows(&self->made);
            hr_task_wake(task);
        }
    } else if (self->made != NULL) {
        status = hr_pipeline_set_is_idle(&self->run) ? take_rows(self, &error) : HR_OK;
    } else if (!self->set->failed && is_asked_for_rows(self)) {
        status = start_iteration(self, &error);
    }
    if (status != HR_OK) {
        hr_pipeline_set_fail(self->set, &error);
    }
    hr_checkpoint_leave();
    return HR_TASK_PARK;
}

static void release(recursion *self) {
    if (atomic_fetch_sub(&self->user_count, 1) != 1) {
        return;
    }
    for (outer_cte *cte = self->outer_ctes; cte != NULL; cte = cte->next) {
        cte->reader->close(cte->reader);
    }
    drop_rows(&self->working_table.sink);
    drop_rows(&self->candidates);
    hr_history_close(self->history);
    hr_arena_release(&self->run_arena);
    pthread_mutex_destroy(&self->lock);
}

static void on_driver_finished(hr_task *task) {
    recursion *self = HR_CONTAINER_OF(task, recursion, task);
    release(self);
    hr_pipeline_set_leave(self->set);
}

// ---- The source. Each chunk of the working table is a morsel. ----

static hr_status source_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    (void)err;
    recursion *self = (recursion *)source;
    reading_lane *own = &self->lanes[lane->index];
    pthread_mutex_lock(&self->lock);
    *state = self->next_chunk < self->chunk_count ? HR_SOURCE_READY
             : self->has_ended                    ? HR_SOURCE_DONE
                                                  : HR_SOURCE_PENDING;
    if (*state == HR_SOURCE_PENDING) {
        hr_wait_join(&self->waiting, &own->waiter, lane);
    } else {
        hr_wait_cancel(&own->waiter);
    }
    if (*state == HR_SOURCE_READY) {
        own->chunk = self->next_chunk++;
        own->has_lent = false;
        lane->morsel = self->morsel_count++;
        self->reading_count++;
    }
    const bool asks = *state == HR_SOURCE_PENDING && self->reading_count == 0 && !self->wants_rows;
    self->wants_rows |= asks;
    pthread_mutex_unlock(&self->lock);
    if (asks && !atomic_exchange(&self->is_started, true)) {
        self->user_count++;
        hr_pipeline_set_enter(self->set);
        hr_task_start(self->one_lane.store->workers, &self->task);
    } else if (asks) {
        hr_task_wake(&self->task);
    }
    return HR_OK;
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    recursion *self = (recursion *)source;
    reading_lane *own = &self->lanes[lane->index];
    if (!own->has_lent) {
        own->has_lent = true;
        return hr_materialized_read(self->working_table.sink, own->chunk, &own->loaded, chunk, err);
    }
    pthread_mutex_lock(&self->lock);
    self->reading_count--;
    pthread_mutex_unlock(&self->lock);
    *chunk = NULL;
    return HR_OK;
}

static void source_leave(hr_source *source, const hr_lane *lane) {
    recursion *self = (recursion *)source;
    pthread_mutex_lock(&self->lock);
    hr_wait_cancel(&self->lanes[lane->index].waiter);
    pthread_mutex_unlock(&self->lock);
}

static void source_close(hr_source *source) {
    recursion *self = (recursion *)source;
    for (uint32_t i = 0; i < self->set->context->lane_count; i++) {
        hr_batch_free(self->lanes[i].loaded);
    }
    self->is_closed = true;
    hr_task_wake(&self->task);
    release(self);
}

// ---- Opening ----

// The recursions that lie between some plan and one of its inputs.
typedef struct recursions {
    const hr_plan *plan;
    const struct recursions *outer;
} recursions;

static bool is_among(const recursions *list, const hr_plan *working_table) {
    while (list != NULL && list->plan->union_all.working_table != working_table) {
        list = list->outer;
    }
    return list != NULL;
}

static bool reads_working_table(const hr_plan *plan, const recursions *of) {
    bool reads = is_among(of, plan);
    for (uint32_t i = 0; !reads && hr_plan_input_at(plan, i) != NULL; i++) {
        reads = reads_working_table(hr_plan_input_at(plan, i), of);
    }
    return reads;
}

// Finds the CTEs that read no working table of this recursion, or of one `inside` it.
static hr_status find_outer_ctes(recursion *self, const hr_plan *plan, const recursions *inside,
                                 hr_error *err) {
    if (plan->kind == HR_PLAN_CTE && !reads_working_table(plan, inside)) {
        outer_cte *cte = HR_NEW(self->set->arena, outer_cte, 1, err);
        HR_TRY(cte != NULL ? hr_compile_cte(self->set, plan, &cte->compiled.sink, &cte->reader, err)
                           : HR_NO_MEMORY);
        cte->compiled.definition = plan->input;
        cte->compiled.next = self->working_table.next;
        self->working_table.next = &cte->compiled;
        cte->next = self->outer_ctes;
        self->outer_ctes = cte;
        return HR_OK;
    }
    const recursions deeper = {plan, inside};
    for (uint32_t i = 0; hr_plan_input_at(plan, i) != NULL; i++) {
        HR_TRY(find_outer_ctes(self, hr_plan_input_at(plan, i),
                               plan->kind == HR_PLAN_RECURSION ? &deeper : inside, err));
    }
    return HR_OK;
}

hr_status hr_recursion_source_open(hr_pipeline_set *set, const hr_plan *plan, hr_source **out,
                                   hr_error *err) {
    recursion *self = HR_NEW(set->arena, recursion, 1, err);
    reading_lane *lanes = HR_NEW(set->arena, reading_lane, set->context->lane_count, err);
    if (self == NULL || lanes == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (recursion){.source = {source_poll, source_next, source_leave, source_close},
                        .set = set,
                        .plan = plan,
                        .lanes = lanes,
                        .user_count = 1,
                        .task = {.run = drive, .finished = on_driver_finished},
                        .lane.task = &self->task,
                        .one_lane = *set->context,
                        .working_table.definition = plan->union_all.working_table,
                        .run_arena = hr_arena_make(set->context->memory)};
    self->one_lane.lane_count = 1;
    pthread_mutex_init(&self->lock, NULL);
    hr_status status = find_outer_ctes(self, plan, NULL, err);
    if (status == HR_OK && plan->union_all.is_distinct) {
        status = hr_history_open(&self->one_lane, plan, set->arena, &self->history, err);
    }
    if (status != HR_OK) {
        release(self);
        return status;
    }
    *out = &self->source;
    return HR_OK;
}
