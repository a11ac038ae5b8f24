// union_source.c: UNION ALL. All lanes finish one input, which is then closed, before the next
// starts. So only one input holds memory, and its morsels are numbered on from those before it.
#include "exec/barrier.h"
#include "exec/sources.h"

typedef struct {
    hr_source source;
    hr_arena arena;
    hr_barrier barrier;
    hr_source **inputs;
    uint32_t input_count;
    uint32_t current; // Those before it are closed.
    uint64_t first_morsel;
    _Atomic uint64_t morsel_count;
    bool *is_reading; // By lane: it has polled the current input, and not left it.
} union_source;

static void source_leave(hr_source *source, const hr_lane *lane) {
    union_source *self = (union_source *)source;
    if (self->is_reading[lane->index]) {
        self->is_reading[lane->index] = false;
        hr_source_leave(self->inputs[self->current], lane);
    }
}

static hr_status source_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    union_source *self = (union_source *)source;
    if (hr_barrier_holds(&self->barrier, lane)) {
        *state = HR_SOURCE_PENDING;
        return HR_OK;
    }
    hr_source *input = self->inputs[self->current];
    self->is_reading[lane->index] = true;
    HR_TRY(input->poll(input, lane, state, err));
    if (*state == HR_SOURCE_READY) {
        lane->morsel += self->first_morsel;
        hr_count(&self->morsel_count, 1);
    } else if (*state == HR_SOURCE_DONE && self->current + 1 < self->input_count) {
        source_leave(source, lane);
        *state = HR_SOURCE_PENDING;
        if (hr_barrier_arrive(&self->barrier, lane)) {
            input->close(input);
            self->current++;
            self->first_morsel = self->morsel_count;
            hr_barrier_open(&self->barrier);
        }
    }
    return HR_OK;
}

static hr_status source_next(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                             hr_error *err) {
    union_source *self = (union_source *)source;
    hr_source *input = self->inputs[self->current];
    hr_lane inner = *lane;
    inner.morsel -= self->first_morsel;
    return input->next(input, &inner, chunk, err);
}

static void close_inputs(hr_source *const *inputs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        inputs[i]->close(inputs[i]);
    }
}

static void source_close(hr_source *source) {
    union_source *self = (union_source *)source;
    close_inputs(self->inputs + self->current, self->input_count - self->current);
    hr_arena_release(&self->arena);
}

hr_status hr_union_source_open(const hr_exec_context *context, hr_source **inputs,
                               uint32_t input_count, hr_source **out, hr_error *err) {
    hr_arena arena = hr_arena_make(context->memory);
    union_source *self = HR_NEW(&arena, union_source, 1, err);
    bool *is_reading = HR_NEW(&arena, bool, context->lane_count, err);
    if (self == NULL || is_reading == NULL ||
        hr_barrier_init(&self->barrier, context->lane_count, &arena, err) != HR_OK) {
        hr_arena_release(&arena);
        close_inputs(inputs, input_count);
        return HR_NO_MEMORY;
    }
    self->source = (hr_source){source_poll, source_next, source_leave, source_close};
    self->arena = arena;
    self->inputs = inputs;
    self->input_count = input_count;
    self->is_reading = is_reading;
    *out = &self->source;
    return HR_OK;
}
