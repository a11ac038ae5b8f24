// Floats add up in a double. Values near the top of its range go, scaled down, into a second one,
// so that no partial sum overflows and the average of finite values is finite.
#include <math.h>

#include "aggregate/sum.h"
#include "kernel/kernel.h"

#define HUGE_FROM 0x1p959
#define HUGE_SCALE 0x1p64

typedef struct {
    double sum;
    double huge_sum; // Divided by HUGE_SCALE.
    uint64_t count;
} sum_state;

static HR_ALWAYS_INLINE double load(hr_storage storage, const void *data, size_t row) {
    return storage == HR_STORAGE_F32 ? ((const float *)data)[row] : ((const double *)data)[row];
}

static HR_ALWAYS_INLINE void add_one(hr_storage storage, sum_state *state, const void *data,
                                     size_t row) {
    const double value = load(storage, data, row);
    if (HR_UNLIKELY(fabs(value) >= HUGE_FROM)) {
        state->huge_sum += value / HUGE_SCALE;
    } else {
        state->sum += value;
    }
    state->count++;
}

static void add_segments(const hr_states *states, const hr_vector *values, hr_segments segments) {
    double sums[HR_CHUNK_ROWS];
    hr_kernels()->sum_floats(segments, values->storage, values->data, sums);
    for (uint32_t i = 0; i < segments.count; i++) {
        const hr_segment segment = segments.items[i];
        sum_state *state = hr_state(states, segment.group);
        if (HR_LIKELY(fabs(sums[i]) < HUGE_FROM)) {
            state->sum += sums[i];
            state->count += segment.end - segment.begin;
            continue;
        }
        for (size_t at = segment.begin; at < segment.end; at++) {
            add_one(values->storage, state, values->data,
                    segments.index != NULL ? segments.index[at] : at);
        }
    }
}

static void add_coded(const hr_states *states, const hr_vector *values,
                      const hr_coded_rows *coded) {
    double sums[HR_CODED_GROUPS_MAX];
    hr_kernels()->sum_coded_floats(coded, values->storage, values->data, sums);
    for (uint32_t code = 0; code < coded->code_count; code++) {
        if (coded->counts[code] == 0) {
            continue;
        }
        sum_state *state = hr_state(states, coded->groups[code]);
        if (HR_LIKELY(fabs(sums[code]) < HUGE_FROM)) {
            state->sum += sums[code];
            state->count += coded->counts[code];
            continue;
        }
        for (size_t row = 0; row < coded->length; row++) {
            if (coded->codes[row] == code) {
                add_one(values->storage, state, values->data, row);
            }
        }
    }
}

static void add_state(sum_state *state, const sum_state *more) {
    state->sum += more->sum;
    state->huge_sum += more->huge_sum;
    state->count += more->count;
}

#define HR_FOLD_STORAGES(X) X(HR_STORAGE_F32) X(HR_STORAGE_F64)
#define HR_FOLD_ONE add_one
#define HR_FOLD_SEGMENTS add_segments
#define HR_FOLD_CODED add_coded
#define HR_FOLD_MERGE add_state
#define HR_NAME update
#include "aggregate/fold.inc"

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    (void)err;
    const bool averages = states->aggregate->function == &hr_avg_floats;
    double *values = results.data;
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
            continue;
        }
        const double divisor = averages ? (double)state->count : 1;
        values[i] = state->huge_sum == 0
                        ? state->sum / divisor
                        : (state->huge_sum + state->sum / HUGE_SCALE) / divisor * HUGE_SCALE;
    }
    return HR_OK;
}

const hr_aggregate_function hr_sum_floats = {HR_SHARED_SUM, .takes_codes = true, .finish = finish};
const hr_aggregate_function hr_avg_floats = {HR_SHARED_SUM, .takes_codes = true, .finish = finish};
