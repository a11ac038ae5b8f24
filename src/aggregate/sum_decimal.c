// Decimals add up in 192 bits, which no number of rows can overflow. So a sum is exact in any order
// of rows, and fails only if its true value does not fit.
#include <math.h>

#include "aggregate/sum.h"
#include "kernel/kernel.h"

// The sum is in two's complement, so that a damaged state wraps harmlessly.
typedef struct {
    hr_u128 low;
    uint64_t high;
    uint64_t count;
} sum_state;

static HR_ALWAYS_INLINE void add_state(sum_state *state, const sum_state *more) {
    const hr_u128 low = state->low + more->low;
    state->high += more->high + (low < more->low);
    state->low = low;
    state->count += more->count;
}

static HR_ALWAYS_INLINE void add_sum(sum_state *state, hr_i128 sum, uint64_t count) {
    add_state(state, &(sum_state){(hr_u128)sum, sum < 0 ? UINT64_MAX : 0, count});
}

static HR_ALWAYS_INLINE void add_one(sum_state *state, const void *data, size_t row) {
    add_sum(state, ((const hr_i128 *)data)[row], 1);
}

// There is no kernel for this, since vector registers do not carry between their lanes.
static void add_segments(const hr_states *states, const hr_vector *values, hr_segments segments) {
    for (const hr_segment *at = segments.items; at < segments.items + segments.count; at++) {
        if (segments.index != NULL && segments.count > 1) {
            hr_prefetch_next_chunk(values->data, sizeof(hr_i128), *at);
        }
        sum_state sum = {0};
        for (size_t i = at->begin; i < at->end; i++) {
            add_one(&sum, values->data, segments.index != NULL ? segments.index[i] : i);
        }
        add_state(hr_state(states, at->group), &sum);
    }
}

static void add_coded(const hr_states *states, const hr_vector *values,
                      const hr_coded_rows *coded) {
    hr_i128 sums[HR_CODED_GROUPS_MAX];
    if (!hr_kernels()->sum_coded_decimals(coded, values->data, sums)) {
        for (size_t row = 0; row < coded->length; row++) {
            if (coded->codes[row] != HR_NO_ROW_CODE) {
                add_one(hr_state(states, coded->groups[coded->codes[row]]), values->data, row);
            }
        }
        return;
    }
    for (uint32_t code = 0; code < coded->code_count; code++) {
        if (coded->counts[code] > 0) {
            add_sum(hr_state(states, coded->groups[code]), sums[code], coded->counts[code]);
        }
    }
}

#define HR_FOLD_STORAGES(X) X(HR_STORAGE_I128)
#define HR_FOLD_ONE(storage, ...) add_one(__VA_ARGS__)
#define HR_FOLD_SEGMENTS add_segments
#define HR_FOLD_CODED add_coded
#define HR_FOLD_MERGE add_state
#define HR_NAME update
#include "aggregate/fold.inc"

static bool fits_128_bits(const sum_state *state) {
    return state->high == ((hr_i128)state->low < 0 ? UINT64_MAX : 0);
}

static hr_status finish_sum(const hr_states *states, char *const *groups, uint32_t count,
                            hr_results results, hr_error *err) {
    const hr_i128 ten_to_19 = (hr_i128)UINT64_C(10000000000000000000);
    const hr_i128 too_large = ten_to_19 * ten_to_19;
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        const hr_i128 sum = (hr_i128)state->low;
        if (!fits_128_bits(state) || sum >= too_large || sum <= -too_large) {
            return hr_sum_overflows(states->aggregate, err);
        }
        ((hr_i128 *)results.data)[i] = sum;
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
        }
    }
    return HR_OK;
}

static hr_status finish_avg(const hr_states *states, char *const *groups, uint32_t count,
                            hr_results results, hr_error *err) {
    (void)err;
    const long double unit = powl(10, hr_type_value(states->aggregate->arguments[0]->type)->scale);
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
            continue;
        }
        const hr_i128 upper = (hr_i128)((hr_u128)state->high << 64 | state->low >> 64);
        const long double sum = (long double)upper * 0x1p64L + (long double)(uint64_t)state->low;
        ((double *)results.data)[i] = (double)(sum / ((long double)state->count * unit));
    }
    return HR_OK;
}

static void read_gains(const hr_states *states, char *const *groups, uint32_t count,
                       uint64_t *restrict out) {
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        const uint64_t gain =
            state->high == 0 ? (uint64_t)HR_MIN(state->low, UINT64_MAX) : UINT64_MAX;
        out[i] = (int64_t)state->high < 0 ? 0 : gain;
    }
}

const hr_aggregate_function hr_sum_decimals = {HR_SHARED_SUM, .takes_codes = true,
                                               .finish = finish_sum, .gains = read_gains};
const hr_aggregate_function hr_avg_decimals = {HR_SHARED_SUM, .takes_codes = true,
                                               .finish = finish_avg};
