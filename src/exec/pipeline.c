#include "exec/pipeline.h"

#include "base/clock.h"

typedef struct pipeline_step {
    hr_transform *transform;
    uint32_t id;
    struct pipeline_step *next;
} pipeline_step;

typedef struct {
    hr_task task;
    hr_lane lane;
    hr_pipeline *pipeline;
    bool holds_morsel;
    char own_cache_line[64];
} lane_task;

struct hr_pipeline {
    hr_source output;
    hr_pipeline_set *set;
    hr_pipeline *next;

    hr_source *source;
    uint32_t source_id;
    pipeline_step *steps;
    pipeline_step **steps_end;
    hr_sink *sink;
    uint32_t sink_id;
    lane_task *lanes;

    atomic_bool started;
    atomic_bool abandoned; // The output is closed.
    _Atomic uint32_t running_lanes;
    _Atomic uint32_t sink_users; // The run and the output. The last of them closes the sink.
    hr_source *_Atomic result;   // Set once the sink has rows to give.
    const hr_lane **readers;     // Those waiting for `result`. Guarded by the set's lock.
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

static uint64_t profile_start(const hr_pipeline *pipeline) {
    return pipeline->set->profiles != NULL ? hr_clock_ns() : 0;
}

// Charges the time since *since_ns to an operator, and restarts the clock.
static void profile(const hr_pipeline *pipeline, uint32_t id, uint32_t rows, uint64_t *since_ns) {
    if (HR_LIKELY(pipeline->set->profiles == NULL)) {
        return;
    }
    const uint64_t now_ns = hr_clock_ns();
    if (id != HR_NO_PLAN) {
        hr_plan_profile *entry = &pipeline->set->profiles[id];
        __atomic_fetch_add(&entry->rows, rows, __ATOMIC_RELAXED);
        __atomic_fetch_add(&entry->busy_ns, now_ns - *since_ns, __ATOMIC_RELAXED);
    }
    *since_ns = now_ns;
}

static hr_status push_chunk(hr_pipeline *pipeline, const hr_lane *lane, hr_chunk chunk,
                            uint64_t *since_ns, hr_error *err) {
    for (const pipeline_step *step = pipeline->steps; step != NULL; step = step->next) {
        HR_TRY(step->transform->apply(step->transform, lane, &chunk, err));
        profile(pipeline, step->id, chunk.rows.count, since_ns);
        if (chunk.rows.count == 0) {
            return HR_OK;
        }
    }
    HR_TRY(pipeline->sink->consume(pipeline->sink, lane, &chunk, err));
    profile(pipeline, pipeline->sink_id, 0, since_ns);
    return HR_OK;
}

static hr_status push_morsel(lane_task *self, hr_task_step *step, hr_error *err) {
    hr_pipeline *pipeline = self->pipeline;
    hr_sink *sink = pipeline->sink;
    uint64_t since_ns = profile_start(pipeline);
    *step = HR_TASK_YIELD;
    while (!must_stop(pipeline)) {
        if (sink->admit != NULL && !sink->admit(sink, &self->lane)) {
            *step = HR_TASK_PARK;
            break;
        }
        const hr_chunk *chunk = NULL;
        HR_TRY(pipeline->source->next(pipeline->source, &self->lane, &chunk, err));
        profile(pipeline, pipeline->source_id, chunk != NULL ? chunk->rows.count : 0, &since_ns);
        if (chunk == NULL) {
            if (sink->end_morsel != NULL) {
                sink->end_morsel(sink, &self->lane);
            }
            self->holds_morsel = false;
            break;
        }
        HR_TRY(push_chunk(pipeline, &self->lane, *chunk, &since_ns, err));
        HR_TRY(hr_activity_check(pipeline->set->context->activity, err));
    }
    return HR_OK;
}

static hr_status advance_lane(lane_task *self, hr_task_step *step, hr_error *err) {
    hr_pipeline *pipeline = self->pipeline;
    HR_TRY(hr_activity_check(pipeline->set->context->activity, err));
    if (!self->holds_morsel) {
        uint64_t since_ns = profile_start(pipeline);
        hr_source_state state = HR_SOURCE_DONE;
        HR_TRY(pipeline->source->poll(pipeline->source, &self->lane, &state, err));
        profile(pipeline, pipeline->source_id, 0, &since_ns);
        if (state == HR_SOURCE_PENDING) {
            *step = HR_TASK_PARK;
            return HR_OK;
        }
        if (state == HR_SOURCE_DONE) {
            *step = HR_TASK_DONE;
            if (pipeline->sink->finish_lane != NULL) {
                HR_TRY(pipeline->sink->finish_lane(pipeline->sink, &self->lane, err));
                profile(pipeline, pipeline->sink_id, 0, &since_ns);
            }
            return HR_OK;
        }
        self->holds_morsel = true;
    }
    return push_morsel(self, step, err);
}

static hr_task_step run_lane(hr_task *task) {
    lane_task *self = HR_CONTAINER_OF(task, lane_task, task);
    hr_pipeline *pipeline = self->pipeline;
    hr_task_step step = HR_TASK_DONE;
    hr_error error;
    if (!must_stop(pipeline) && advance_lane(self, &step, &error) != HR_OK) {
        hr_pipeline_set_fail(pipeline->set, &error);
        step = HR_TASK_DONE;
    }
    if (step == HR_TASK_DONE && pipeline->source->leave != NULL) {
        pipeline->source->leave(pipeline->source, &self->lane);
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
    if (pipeline->sink != NULL) {
        pipeline->sink->close(pipeline->sink);
    }
}

static void close_input(hr_pipeline *pipeline) {
    for (const pipeline_step *step = pipeline->steps; step != NULL; step = step->next) {
        step->transform->close(step->transform);
    }
    pipeline->source->close(pipeline->source);
}

static void finish_sink(hr_pipeline *pipeline) {
    hr_source *result = NULL;
    hr_error error;
    uint64_t since_ns = profile_start(pipeline);
    if (pipeline->sink->finish(pipeline->sink, &result, &error) != HR_OK) {
        hr_pipeline_set_fail(pipeline->set, &error);
        return;
    }
    profile(pipeline, pipeline->sink_id, 0, &since_ns);
    pthread_mutex_lock(&pipeline->set->lock);
    pipeline->result = result;
    for (uint32_t i = 0; i < lane_count(pipeline); i++) {
        if (pipeline->readers[i] != NULL) {
            hr_lane_wake(pipeline->readers[i]);
        }
    }
    pthread_mutex_unlock(&pipeline->set->lock);
}

static void on_lane_finished(hr_task *task) {
    hr_pipeline *pipeline = HR_CONTAINER_OF(task, lane_task, task)->pipeline;
    if (atomic_fetch_sub(&pipeline->running_lanes, 1) != 1) {
        return;
    }
    close_input(pipeline);
    if (!must_stop(pipeline)) {
        finish_sink(pipeline);
    }
    release_sink(pipeline);

    hr_pipeline_set *set = pipeline->set;
    pthread_mutex_lock(&set->lock);
    if (--set->running_count == 0) {
        pthread_cond_broadcast(&set->idle);
    }
    pthread_mutex_unlock(&set->lock);
}

static void start(hr_pipeline *pipeline) {
    hr_pipeline_set *set = pipeline->set;
    pthread_mutex_lock(&set->lock);
    set->running_count++;
    pthread_mutex_unlock(&set->lock);
    pipeline->running_lanes = lane_count(pipeline);
    for (uint32_t i = 0; i < lane_count(pipeline); i++) {
        hr_task_start(set->context->store->workers, &pipeline->lanes[i].task);
    }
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
        pipeline->readers[lane->index] = lane;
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
    if (result != NULL && result->leave != NULL) {
        result->leave(result, lane);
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
        close_input(pipeline);
        release_sink(pipeline);
    }
    release_sink(pipeline);
}

hr_status hr_pipeline_open(hr_pipeline_set *set, hr_source *source, uint32_t id, hr_pipeline **out,
                           hr_error *err) {
    const uint32_t count = set->context->lane_count;
    hr_pipeline *pipeline = HR_NEW(set->arena, hr_pipeline, 1, err);
    lane_task *lanes = HR_NEW(set->arena, lane_task, count, err);
    const hr_lane **readers = HR_NEW(set->arena, const hr_lane *, count, err);
    if (pipeline == NULL || lanes == NULL || readers == NULL) {
        source->close(source);
        return HR_NO_MEMORY;
    }
    *pipeline = (hr_pipeline){
        .output = {output_poll, output_next, output_leave, output_close},
        .set = set,
        .next = set->pipelines,
        .source = source,
        .source_id = id,
        .steps_end = &pipeline->steps,
        .lanes = lanes,
        .sink_users = 2,
        .readers = readers,
    };
    for (uint32_t i = 0; i < count; i++) {
        lanes[i].task.run = run_lane;
        lanes[i].task.finished = on_lane_finished;
        lanes[i].lane = (hr_lane){.index = i, .task = &lanes[i].task};
        lanes[i].pipeline = pipeline;
    }
    set->pipelines = pipeline;
    *out = pipeline;
    return HR_OK;
}

hr_status hr_pipeline_add(hr_pipeline *pipeline, hr_transform *transform, uint32_t id,
                          hr_error *err) {
    pipeline_step *step = HR_NEW(pipeline->set->arena, pipeline_step, 1, err);
    if (step == NULL) {
        transform->close(transform);
        return HR_NO_MEMORY;
    }
    *step = (pipeline_step){.transform = transform, .id = id};
    *pipeline->steps_end = step;
    pipeline->steps_end = &step->next;
    return HR_OK;
}

hr_source *hr_pipeline_end(hr_pipeline *pipeline, hr_sink *sink, uint32_t id) {
    pipeline->sink = sink;
    pipeline->sink_id = id;
    pipeline->result = sink->stream;
    return &pipeline->output;
}

void hr_pipeline_set_init(hr_pipeline_set *set) {
    pthread_mutex_init(&set->lock, NULL);
    pthread_cond_init(&set->idle, NULL);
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
