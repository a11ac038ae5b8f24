#include "exec/profile.h"

#include "base/clock.h"

typedef struct {
    hr_source source;
    hr_source *inner;
    hr_plan_profile *own;
    hr_plan_profile *caller;
} measured_source;

void hr_profile_add(hr_plan_profile *profile, uint64_t rows, uint64_t busy_ns) {
    __atomic_fetch_add(&profile->rows, rows, __ATOMIC_RELAXED);
    __atomic_fetch_add(&profile->busy_ns, busy_ns, __ATOMIC_RELAXED);
}

static void record(const measured_source *self, uint64_t rows, uint64_t start_ns) {
    const uint64_t elapsed_ns = hr_clock_ns() - start_ns;
    hr_profile_add(self->own, rows, elapsed_ns);
    if (self->caller != NULL) {
        hr_profile_add(self->caller, 0, 0 - elapsed_ns);
    }
}

static hr_status source_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    const measured_source *self = (measured_source *)source;
    const uint64_t start_ns = hr_clock_ns();
    const hr_status status = self->inner->poll(self->inner, lane, state, err);
    record(self, 0, start_ns);
    return status;
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    const measured_source *self = (measured_source *)source;
    const uint64_t start_ns = hr_clock_ns();
    const hr_status status = self->inner->next(self->inner, lane, chunk, err);
    record(self, status == HR_OK && *chunk != NULL ? (*chunk)->rows.count : 0, start_ns);
    return status;
}

static void source_leave(hr_source *source, const hr_lane *lane) {
    hr_source_leave(((measured_source *)source)->inner, lane);
}

static void source_close(hr_source *source) {
    hr_source *inner = ((measured_source *)source)->inner;
    inner->close(inner);
}

hr_status hr_profile_source(hr_source *source, hr_plan_profile *own, hr_plan_profile *caller,
                            hr_arena *arena, hr_source **out, hr_error *err) {
    measured_source *self = HR_NEW(arena, measured_source, 1, err);
    if (self == NULL) {
        source->close(source);
        return HR_NO_MEMORY;
    }
    *self = (measured_source){
        {source_poll, source_next, source_leave, source_close}, source, own, caller};
    *out = &self->source;
    return HR_OK;
}
