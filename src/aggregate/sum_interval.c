// Intervals add up part by part, in 128 bits, so a sum is exact in any order of rows.
#include "aggregate/sum.h"
#include "text/date_part.h"

#define DAYS_PER_MONTH 30
typedef struct {
    hr_i128 nanoseconds;
    hr_i128 days;
    hr_i128 months;
    uint64_t count;
} sum_state;

static HR_ALWAYS_INLINE void add_state(sum_state *state, const sum_state *more) {
    state->nanoseconds += more->nanoseconds;
    state->days += more->days;
    state->months += more->months;
    state->count += more->count;
}

static HR_ALWAYS_INLINE void add_one(sum_state *state, const void *data, size_t row) {
    const hr_interval value = ((const hr_interval *)data)[row];
    add_state(state, &(sum_state){value.nanoseconds, value.days, value.months, 1});
}

static void add_segments(const hr_states *states, const hr_vector *values, hr_segments segments) {
    for (const hr_segment *at = segments.items; at < segments.items + segments.count; at++) {
        sum_state sum = {0};
        for (size_t i = at->begin; i < at->end; i++) {
            add_one(&sum, values->data, segments.index != NULL ? segments.index[i] : i);
        }
        add_state(hr_state(states, at->group), &sum);
    }
}

#define HR_FOLD_STORAGES(X) X(HR_STORAGE_INTERVAL)
#define HR_FOLD_ONE(storage, ...) add_one(__VA_ARGS__)
#define HR_FOLD_SEGMENTS add_segments
#define HR_FOLD_MERGE add_state
#define HR_NAME update
#include "aggregate/fold.inc"

// What is left over of months passes to days, and of days to time.
static bool divide_interval(const sum_state *state, hr_i128 divisor, hr_interval *out) {
    const hr_i128 months = state->months / divisor;
    const hr_i128 all_days = state->days + state->months % divisor * DAYS_PER_MONTH;
    const hr_i128 days = all_days / divisor;
    hr_i128 nanoseconds = (state->nanoseconds + all_days % divisor * HR_NS_PER_DAY) / divisor;
    // SQL's intervals count microseconds, so an average gains no digits that its values lack.
    if (state->nanoseconds % 1000 == 0) {
        nanoseconds -= nanoseconds % 1000;
    }
    *out = (hr_interval){(int32_t)months, (int32_t)days, (int64_t)nanoseconds};
    return out->months == months && out->days == days && out->nanoseconds == nanoseconds;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const bool averages = states->aggregate->function == &hr_avg_intervals;
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
        } else if (!divide_interval(state, averages ? state->count : 1,
                                    (hr_interval *)results.data + i)) {
            return hr_sum_overflows(states->aggregate, err);
        }
    }
    return HR_OK;
}

const hr_aggregate_function hr_sum_intervals = {HR_SHARED_SUM, .finish = finish};
const hr_aggregate_function hr_avg_intervals = {HR_SHARED_SUM, .finish = finish};
