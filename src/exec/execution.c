#include "exec/execution.h"

#include "base/clock.h"
#include "exec/compile.h"

// Cancelling only sets a flag, so that a signal handler may do it. The reader looks this often,
// in case every lane is parked.
#define CANCEL_POLL_NS (20 * HR_NS_PER_SECOND / 1000)

struct hr_execution {
    hr_arena arena;
    hr_exec_context context;
    hr_pipeline_set pipelines;
    hr_source *result;
    hr_lane reader;
    sem_t reader_woken;
    bool holds_morsel;
};

hr_status hr_execution_open(const hr_store *store, hr_memory *memory, hr_activity *activity,
                            const hr_plan *plan, uint32_t lane_count, hr_plan_profile *profiles,
                            hr_execution **out, hr_error *err) {
    hr_execution *self = hr_alloc_zeroed(memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    const uint32_t holder_count = hr_compile_count_holders(plan);
    self->arena = hr_arena_make(memory);
    self->context = (hr_exec_context){
        .store = store,
        .memory = memory,
        .activity = activity,
        .lane_count = lane_count,
        // The other half is for read-ahead, scratch space and the result's window.
        .operator_bytes = hr_memory_limit(memory) / 2 / HR_MAX(holder_count, 1),
    };
    (void)sem_init(&self->reader_woken, 0, 0);
    self->reader.thread = &self->reader_woken;
    self->pipelines.context = &self->context;
    self->pipelines.arena = &self->arena;
    self->pipelines.profiles = profiles;
    self->pipelines.reader = &self->reader;
    hr_pipeline_set_init(&self->pipelines);

    const hr_status status = hr_compile(&self->pipelines, plan, &self->result, err);
    if (status != HR_OK) {
        hr_execution_close(self);
        return status;
    }
    *out = self;
    return HR_OK;
}

// False if the deadline has passed already.
static bool wait_for_wake(hr_execution *self, uint64_t deadline_ns) {
    const uint64_t now_ns = hr_clock_ns();
    if (now_ns >= deadline_ns) {
        return false;
    }
    const uint64_t until_ns = HR_MIN(now_ns + CANCEL_POLL_NS, deadline_ns);
    const struct timespec until = {.tv_sec = (time_t)(until_ns / HR_NS_PER_SECOND),
                                   .tv_nsec = (long)(until_ns % HR_NS_PER_SECOND)};
    (void)sem_clockwait(&self->reader_woken, CLOCK_MONOTONIC, &until);
    return true;
}

static hr_status check_running(const hr_execution *self, hr_error *err) {
    if (self->pipelines.failed) {
        *err = self->pipelines.error;
        return err->status;
    }
    return hr_activity_check(self->context.activity, err);
}

static hr_status read_chunk(hr_execution *self, uint64_t deadline_ns, const hr_chunk **chunk,
                            hr_error *err) {
    hr_source *result = self->result;
    while (*chunk == NULL) {
        HR_TRY(check_running(self, err));
        if (self->holds_morsel) {
            HR_TRY(result->next(result, &self->reader, chunk, err));
            self->holds_morsel = *chunk != NULL;
            continue;
        }
        hr_source_state state = HR_SOURCE_DONE;
        HR_TRY(result->poll(result, &self->reader, &state, err));
        if (state == HR_SOURCE_DONE ||
            (state == HR_SOURCE_PENDING && !wait_for_wake(self, deadline_ns))) {
            break;
        }
        self->holds_morsel = state == HR_SOURCE_READY;
    }
    // What was computed since the last look may have been cut short; see vector/compare.h.
    return check_running(self, err);
}

hr_status hr_execution_next(hr_execution *execution, const hr_chunk **chunk, hr_error *err) {
    return hr_execution_next_by(execution, UINT64_MAX, chunk, err);
}

hr_status hr_execution_next_by(hr_execution *execution, uint64_t deadline_ns,
                               const hr_chunk **chunk, hr_error *err) {
    *chunk = NULL;
    const hr_status status = read_chunk(execution, deadline_ns, chunk, err);
    if (status != HR_OK) {
        *chunk = NULL;
        hr_pipeline_set_fail(&execution->pipelines, err);
    }
    return status;
}

void hr_execution_close(hr_execution *execution) {
    if (execution == NULL) {
        return;
    }
    hr_pipeline_set_close(&execution->pipelines);
    (void)sem_destroy(&execution->reader_woken);
    hr_arena_release(&execution->arena);
    hr_free(execution->context.memory, execution, sizeof *execution);
}
