// Integers add up in 128 bits, which no number of rows can overflow. So a sum fails only if its
// true value does not fit, whatever the order of the rows.
#include "aggregate/sum_integer.h"

#include "aggregate/sum.h"
#include "expr/key.h"
#include "kernel/kernel.h"

#define WIDE_DIGITS 38

typedef hr_total sum_state;

static HR_ALWAYS_INLINE void add_one(hr_storage storage, sum_state *state, const void *data,
                                     size_t row) {
    state->sum += hr_key_at(storage, data, row);
    state->count++;
}

static void add_segments(const hr_states *states, const hr_vector *values, hr_segments segments) {
    hr_i128 sums[HR_CHUNK_ROWS];
    hr_kernels()->sum_integers(segments, values->storage, values->data, sums);
    for (uint32_t i = 0; i < segments.count; i++) {
        sum_state *state = hr_state(states, segments.items[i].group);
        state->sum += sums[i];
        state->count += segments.items[i].end - segments.items[i].begin;
    }
}

static void add_coded(const hr_states *states, const hr_vector *values,
                      const hr_coded_rows *coded) {
    hr_i128 sums[HR_CODED_GROUPS_MAX];
    hr_kernels()->sum_coded_integers(coded, values->storage, values->data, sums);
    for (uint32_t code = 0; code < coded->code_count; code++) {
        if (coded->counts[code] > 0) {
            sum_state *state = hr_state(states, coded->groups[code]);
            state->sum += sums[code];
            state->count += coded->counts[code];
        }
    }
}

static void add_state(sum_state *state, const sum_state *more) {
    state->sum += more->sum;
    state->count += more->count;
}

static void add_total(void *state, hr_total total) {
    add_state(state, &total);
}

#define HR_FOLD_STORAGES HR_FOLD_INTEGERS
#define HR_FOLD_ONE add_one
#define HR_FOLD_SEGMENTS add_segments
#define HR_FOLD_CODED add_coded
#define HR_FOLD_MERGE add_state
#define HR_NAME update
#include "aggregate/fold.inc"

static hr_status finish_sum(const hr_states *states, char *const *groups, uint32_t count,
                            hr_results results, hr_error *err) {
    const bool is_unsigned = hr_type_is_unsigned(states->aggregate->type);
    const hr_i128 largest = is_unsigned ? (hr_i128)UINT64_MAX : (hr_i128)INT64_MAX;
    uint64_t *sums = results.data;
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        if (state->sum > largest || state->sum < INT64_MIN) {
            return hr_sum_overflows(states->aggregate, err);
        }
        sums[i] = (uint64_t)state->sum;
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
        }
    }
    return HR_OK;
}

static void read_gains(const hr_states *states, char *const *groups, uint32_t count,
                       uint64_t *restrict out) {
    for (uint32_t i = 0; i < count; i++) {
        const hr_i128 sum = ((const sum_state *)hr_state(states, groups[i]))->sum;
        out[i] = (uint64_t)HR_MIN(HR_MAX(sum, 0), UINT64_MAX);
    }
}

static hr_status finish_wide_sum(const hr_states *states, char *const *groups, uint32_t count,
                                 hr_results results, hr_error *err) {
    (void)err;
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        ((hr_i128 *)results.data)[i] = state->sum;
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
        }
    }
    return HR_OK;
}

static hr_status finish_avg(const hr_states *states, char *const *groups, uint32_t count,
                            hr_results results, hr_error *err) {
    (void)err;
    const hr_i128 exact_in_double = (hr_i128)1 << 53;
    double *averages = results.data;
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
        } else if (state->sum < exact_in_double && state->sum > -exact_in_double) {
            averages[i] = (double)(int64_t)state->sum / (double)state->count;
        } else {
            averages[i] = (double)((long double)state->sum / (long double)state->count);
        }
    }
    return HR_OK;
}

static hr_status finish_avg_duration(const hr_states *states, char *const *groups, uint32_t count,
                                     hr_results results, hr_error *err) {
    (void)err;
    int64_t *averages = results.data;
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
        } else {
            averages[i] = (int64_t)(state->sum / (hr_i128)state->count);
        }
    }
    return HR_OK;
}

#define INTEGER_SUM HR_SHARED_SUM, .takes_codes = true, .takes_narrow = true, .add_total = add_total

const hr_aggregate_function hr_sum_integers = {INTEGER_SUM, .finish = finish_sum,
                                               .gains = read_gains};
const hr_aggregate_function hr_avg_integers = {INTEGER_SUM, .finish = finish_avg};
const hr_aggregate_function hr_avg_durations = {INTEGER_SUM, .finish = finish_avg_duration};

bool hr_sum_is_of_integers(const hr_aggregate *call) {
    return call->function == &hr_sum_integers && call->type->kind == HR_TYPE_INT64;
}

hr_status hr_sum_widen(hr_expr_builder *builder, hr_aggregate *sum) {
    static const hr_aggregate_function wide = {INTEGER_SUM, .finish = finish_wide_sum,
                                               .gains = read_gains};
    HR_ASSERT(hr_sum_is_of_integers(sum));
    sum->function = &wide;
    sum->type = hr_type_decimal(builder->arena, WIDE_DIGITS, 0, builder->err);
    return sum->type != NULL ? HR_OK : HR_NO_MEMORY;
}
