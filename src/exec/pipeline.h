// pipeline.h: runs a source, transforms and a sink on the workers.
//
// A pipeline's output is itself a source, and the first poll of it starts the pipeline. So a
// statement is a tree of pipelines that runs on demand from the top, and closing an output stops
// and frees everything below it.
#pragma once

#include <pthread.h>

#include "exec/operator.h"

typedef struct hr_pipeline hr_pipeline;

// The pipelines of one statement, which fail and stop together.
typedef struct {
    const hr_exec_context *context;
    hr_arena *arena;           // Holds the pipelines.
    hr_plan_profile *profiles; // By plan id; or NULL, to measure nothing.
    hr_pipeline *pipelines;
    const hr_lane *reader; // Woken on a failure.
    atomic_bool failed;

    pthread_mutex_t lock;
    pthread_cond_t idle;
    uint32_t running_count;
    hr_error error; // The first. It does not change once `failed` is set.
} hr_pipeline_set;

// The caller has set the members up to `reader`, and zeroed the rest.
void hr_pipeline_set_init(hr_pipeline_set *set);
// Keeps the first error, and stops every pipeline.
void hr_pipeline_set_fail(hr_pipeline_set *set, const hr_error *error);
// Stops every pipeline, waits for its lanes, and closes all operators.
void hr_pipeline_set_close(hr_pipeline_set *set);

// The next three take ownership of the operator even when they fail. `id` is that of its plan, or
// HR_NO_PLAN. A pipeline is built from its source up, and ends with its sink.
#define HR_NO_PLAN UINT32_MAX
HR_MUST_USE hr_status hr_pipeline_open(hr_pipeline_set *set, hr_source *source, uint32_t id,
                                       hr_pipeline **out, hr_error *err);
HR_MUST_USE hr_status hr_pipeline_add(hr_pipeline *pipeline, hr_transform *transform, uint32_t id,
                                      hr_error *err);
// Returns the pipeline's output. Closing it is optional, and only frees memory sooner.
hr_source *hr_pipeline_end(hr_pipeline *pipeline, hr_sink *sink, uint32_t id);
