// relay.h: the start of an operator that works on the morsels of one input, lane by lane.
#pragma once

#include "provider/source.h"

typedef struct {
    hr_source source;
    hr_source *input;
} hr_relay;

// The `poll` of such a source, unless it has something to do as a morsel begins.
static inline hr_status hr_relay_poll(hr_source *source, hr_lane *lane, hr_source_state *state,
                                      hr_error *err) {
    hr_source *input = ((hr_relay *)source)->input;
    return input->poll(input, lane, state, err);
}

static inline void hr_relay_leave(hr_source *source, const hr_lane *lane) {
    hr_source_leave(((hr_relay *)source)->input, lane);
}
