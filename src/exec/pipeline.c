#include "exec/pipeline.h"

#include "base/checkpoint.h"
#include "base/clock.h"
#include "exec/profile.h"
#include "exec/wait_list.h"

typedef struct {
    hr_task task;
    hr_lane lane;
    hr_pipeline *pipeline;
    bool holds_morsel;
    uint64_t step_rows; // Given to the sink in this step.
    char own_cache_line[64];
} lane_task;

struct hr_pipeline {
    hr_source output;
    hr_pipeline_set *set;
    hr_pipeline *next;

    hr_source *source;
    hr_sink *sink;
    uint32_t sink_id;
    lane_task *lanes;

    atomic_bool started;
    atomic_bool abandoned; // The output is closed.
    _Atomic uint32_t running_lanes;
    _Atomic uint32_t sink_users; // The run and the output. The last of them closes the sink.
    hr_source *_Atomic result;   // Set once the sink has rows to give.
    hr_wait_list waiting;        // For `result`. Guarded by the set's lock.
    hr_waiter *readers;          // By lane.
};

static uint32_t lane_count(const hr_pipeline *pipeline) {
    return pipeline->set->context->lane_count;
}

static bool must_stop(const hr_pipeline *pipeline) {
    return pipeline->abandoned || pipeline->set->failed;
}

static void wake_lanes(hr_pipeline *pipeline) {
    for (uint32_t i = 0; i < lane_count(pipeline); i++) {
        hr_task_wake(&pipeline->lanes[i].task);
    }
}

static bool is_profiled(const hr_pipeline *pipeline) {
    return pipeline->set->profiles != NULL && pipeline->sink_id != HR_NO_PLAN;
}

static uint64_t start_timing_sink(const hr_pipeline *pipeline) {
    return is_profiled(pipeline) ? hr_clock_ns() : 0;
}

static void stop_timing_sink(const hr_pipeline *pipeline, uint64_t start_ns) {
    if (is_profiled(pipeline)) {
        hr_profile_add(&pipeline->set->profiles[pipeline->sink_id], 0, hr_clock_ns() - start_ns);
    }
}

static hr_status push_morsel(lane_task *self, hr_task_step *step, hr_error *err) {
    hr_pipeline *pipeline = self->pipeline;
    hr_sink *sink = pipeline->sink;
    *step = HR_TASK_YIELD;
    while (!must_stop(pipeline)) {
        if (sink->admit != NULL && !sink->admit(sink, &self->lane)) {
            *step = HR_TASK_PARK;
            break;
        }
        const hr_chunk *chunk = NULL;
        HR_TRY(pipeline->source->next(pipeline->source, &self->lane, &chunk, err));
        if (chunk == NULL) {
            if (sink->end_morsel != NULL) {
                sink->end_morsel(sink, &self->lane);
            }
            self->holds_morsel = false;
            break;
        }
        if (chunk->rows.count > 0) {
            const uint64_t start_ns = start_timing_sink(pipeline);
            HR_TRY(sink->consume(sink, &self->lane, chunk, err));
            stop_timing_sink(pipeline, start_ns);
            self->step_rows += chunk->rows.count;
        }
        HR_TRY(hr_activity_check(pipeline->set->context->activity, err));
        if (hr_task_should_yield(&self->task)) {
            break;
        }
    }
    return HR_OK;
}

static hr_status advance_lane(lane_task *self, hr_task_step *step, hr_error *err) {
    hr_pipeline *pipeline = self->pipeline;
    HR_TRY(hr_activity_check(pipeline->set->context->activity, err));
    if (!self->holds_morsel) {
        hr_source_state state = HR_SOURCE_DONE;
        HR_TRY(pipeline->source->poll(pipeline->source, &self->lane, &state, err));
        if (state == HR_SOURCE_PENDING) {
            *step = HR_TASK_PARK;
            return HR_OK;
        }
        if (state == HR_SOURCE_DONE) {
            *step = HR_TASK_DONE;
            if (pipeline->sink->finish_lane != NULL) {
                const uint64_t start_ns = start_timing_sink(pipeline);
                HR_TRY(pipeline->sink->finish_lane(pipeline->sink, &self->lane, err));
                stop_timing_sink(pipeline, start_ns);
            }
            return HR_OK;
        }
        self->holds_morsel = true;
    }
    return push_morsel(self, step, err);
}

static void trace_step(const lane_task *self, const hr_activity *activity) {
    const uint32_t id = self->pipeline->sink_id;
    const bool is_named = id != HR_NO_PLAN && activity->operator_names != NULL;
    hr_trace_add(activity->trace, HR_EVENT_MORSEL, self->task.step_start_ns, activity->id,
                 self->lane.morsel, self->step_rows,
                 is_named ? activity->operator_names[id] : "result");
}

static hr_task_step run_lane(hr_task *task) {
    lane_task *self = HR_CONTAINER_OF(task, lane_task, task);
    hr_pipeline *pipeline = self->pipeline;
    hr_task_step step = HR_TASK_DONE;
    hr_error error;
    const hr_activity *activity = pipeline->set->context->activity;
    self->step_rows = 0;
    hr_checkpoint_enter(activity, &pipeline->set->failed);
    if (!must_stop(pipeline) && advance_lane(self, &step, &error) != HR_OK) {
        hr_pipeline_set_fail(pipeline->set, &error);
        step = HR_TASK_DONE;
    }
    if (step == HR_TASK_DONE) {
        hr_source_leave(pipeline->source, &self->lane);
    }
    hr_checkpoint_leave();
    if (activity->trace != NULL) {
        trace_step(self, activity);
    }
    return step;
}

static void release_sink(hr_pipeline *pipeline) {
    if (atomic_fetch_sub(&pipeline->sink_users, 1) != 1) {
        return;
    }
    hr_source *result = pipeline->result;
    if (result != NULL) {
        result->close(result);
    }
    pipeline->sink->close(pipeline->sink);
}

static void finish_sink(hr_pipeline *pipeline) {
    hr_source *result = NULL;
    hr_error error;
    const uint64_t start_ns = start_timing_sink(pipeline);
    if (pipeline->sink->finish(pipeline->sink, &result, &error) != HR_OK) {
        hr_pipeline_set_fail(pipeline->set, &error);
        return;
    }
    stop_timing_sink(pipeline, start_ns);
    pthread_mutex_lock(&pipeline->set->lock);
    pipeline->result = result;
    hr_wake_all(&pipeline->waiting);
    pthread_mutex_unlock(&pipeline->set->lock);
}

static void on_lane_finished(hr_task *task) {
    hr_pipeline *pipeline = HR_CONTAINER_OF(task, lane_task, task)->pipeline;
    if (atomic_fetch_sub(&pipeline->running_lanes, 1) != 1) {
        return;
    }
    pipeline->source->close(pipeline->source);
    if (!must_stop(pipeline)) {
        finish_sink(pipeline);
    }
    release_sink(pipeline);
    hr_pipeline_set_leave(pipeline->set);
}

static void start(hr_pipeline *pipeline) {
    hr_pipeline_set *set = pipeline->set;
    hr_pipeline_set_enter(set);
    pipeline->running_lanes = lane_count(pipeline);
    hr_task_batch_begin();
    for (uint32_t i = 0; i < lane_count(pipeline); i++) {
        hr_task_start(set->context->store->workers, &pipeline->lanes[i].task);
    }
    hr_task_batch_end();
}

static hr_status output_poll(hr_source *output, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    hr_pipeline *pipeline = (hr_pipeline *)output;
    if (!pipeline->started && !atomic_exchange(&pipeline->started, true)) {
        start(pipeline);
    }
    hr_source *result = pipeline->result;
    if (result == NULL) {
        pthread_mutex_lock(&pipeline->set->lock);
        result = pipeline->result;
        hr_wait_join(&pipeline->waiting, &pipeline->readers[lane->index], lane);
        pthread_mutex_unlock(&pipeline->set->lock);
    }
    if (result == NULL) {
        *state = HR_SOURCE_PENDING;
        return HR_OK;
    }
    return result->poll(result, lane, state, err);
}

static hr_status output_next(hr_source *output, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    hr_source *result = ((hr_pipeline *)output)->result;
    return result->next(result, lane, chunk, err);
}

static void output_leave(hr_source *output, const hr_lane *lane) {
    hr_source *result = ((hr_pipeline *)output)->result;
    if (result != NULL) {
        hr_source_leave(result, lane);
    }
}

static void output_close(hr_source *output) {
    hr_pipeline *pipeline = (hr_pipeline *)output;
    if (atomic_exchange(&pipeline->abandoned, true)) {
        return;
    }
    if (atomic_exchange(&pipeline->started, true)) {
        wake_lanes(pipeline);
    } else {
        pipeline->source->close(pipeline->source);
        release_sink(pipeline);
    }
    release_sink(pipeline);
}

hr_status hr_pipeline_open(hr_pipeline_set *set, hr_source *source, hr_sink *sink, uint32_t sink_id,
                           hr_source **out, hr_error *err) {
    const uint32_t count = set->context->lane_count;
    hr_pipeline *pipeline = HR_NEW(set->arena, hr_pipeline, 1, err);
    lane_task *lanes = HR_NEW(set->arena, lane_task, count, err);
    hr_waiter *readers = HR_NEW(set->arena, hr_waiter, count, err);
    if (pipeline == NULL || lanes == NULL || readers == NULL) {
        source->close(source);
        sink->close(sink);
        return HR_NO_MEMORY;
    }
    *pipeline = (hr_pipeline){
        .output = {output_poll, output_next, output_leave, output_close},
        .set = set,
        .next = set->pipelines,
        .source = source,
        .sink = sink,
        .sink_id = sink_id,
        .lanes = lanes,
        .sink_users = 2,
        .result = sink->stream,
        .readers = readers,
    };
    for (uint32_t i = 0; i < count; i++) {
        lanes[i].task.run = run_lane;
        lanes[i].task.finished = on_lane_finished;
        lanes[i].lane = (hr_lane){.index = i, .task = &lanes[i].task};
        lanes[i].pipeline = pipeline;
    }
    set->pipelines = pipeline;
    *out = &pipeline->output;
    return HR_OK;
}

void hr_pipeline_set_init(hr_pipeline_set *set) {
    set->filters.arena = set->arena;
    pthread_mutex_init(&set->lock, NULL);
    pthread_cond_init(&set->idle, NULL);
}

bool hr_pipeline_set_is_idle(hr_pipeline_set *set) {
    pthread_mutex_lock(&set->lock);
    const bool is_idle = set->running_count == 0;
    pthread_mutex_unlock(&set->lock);
    return is_idle;
}

void hr_pipeline_set_enter(hr_pipeline_set *set) {
    pthread_mutex_lock(&set->lock);
    set->running_count++;
    pthread_mutex_unlock(&set->lock);
}

void hr_pipeline_set_leave(hr_pipeline_set *set) {
    pthread_mutex_lock(&set->lock);
    if (--set->running_count == 0) {
        pthread_cond_broadcast(&set->idle);
        if (set->reader->task != NULL) {
            hr_lane_wake(set->reader);
        }
    }
    pthread_mutex_unlock(&set->lock);
}

void hr_pipeline_set_fail(hr_pipeline_set *set, const hr_error *error) {
    pthread_mutex_lock(&set->lock);
    const bool first = !set->failed;
    if (first) {
        set->error = *error;
        set->failed = true;
    }
    pthread_mutex_unlock(&set->lock);
    if (first) {
        for (hr_pipeline *each = set->pipelines; each != NULL; each = each->next) {
            wake_lanes(each);
        }
        hr_lane_wake(set->reader);
    }
}

void hr_pipeline_set_close(hr_pipeline_set *set) {
    hr_error closed;
    hr_error_set(&closed, HR_CANCELLED, -1, "the query was closed");
    hr_pipeline_set_fail(set, &closed);
    pthread_mutex_lock(&set->lock);
    while (set->running_count > 0) {
        pthread_cond_wait(&set->idle, &set->lock);
    }
    pthread_mutex_unlock(&set->lock);
    // Newest first, so that each reader is closed before what it reads.
    for (hr_pipeline *each = set->pipelines; each != NULL; each = each->next) {
        output_close(&each->output);
    }
    pthread_cond_destroy(&set->idle);
    pthread_mutex_destroy(&set->lock);
}
