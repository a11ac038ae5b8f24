// rendezvous.h: lets a source end one phase on every lane before any starts the next, without
// blocking. A lane that has arrived answers its polls with PENDING until the rendezvous is open.
#pragma once

#include "exec/operator.h"

typedef struct {
    const hr_lane **arrived; // By lane.
    uint32_t lane_count;
    _Atomic uint32_t missing_count;
    atomic_bool open;
} hr_rendezvous;

HR_MUST_USE static inline hr_status
hr_rendezvous_init(hr_rendezvous *rendezvous, uint32_t lane_count, hr_arena *arena, hr_error *err) {
    *rendezvous = (hr_rendezvous){.arrived = HR_NEW(arena, const hr_lane *, lane_count, err),
                                  .lane_count = lane_count,
                                  .missing_count = lane_count};
    return rendezvous->arrived != NULL ? HR_OK : HR_NO_MEMORY;
}

// Once for each lane. True for the last, which does whatever lies between the phases, then opens.
static inline bool hr_rendezvous_arrive(hr_rendezvous *rendezvous, const hr_lane *lane) {
    rendezvous->arrived[lane->index] = lane;
    return atomic_fetch_sub(&rendezvous->missing_count, 1) == 1;
}

static inline bool hr_rendezvous_has_arrived(const hr_rendezvous *rendezvous, const hr_lane *lane) {
    return rendezvous->arrived[lane->index] != NULL;
}

// Wakes every lane, the caller's too.
static inline void hr_rendezvous_open(hr_rendezvous *rendezvous) {
    rendezvous->open = true;
    for (uint32_t i = 0; i < rendezvous->lane_count; i++) {
        hr_lane_wake(rendezvous->arrived[i]);
    }
}

static inline bool hr_rendezvous_is_open(const hr_rendezvous *rendezvous) {
    return rendezvous->open;
}
