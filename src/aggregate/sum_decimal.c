// Sums of the 16-byte values: decimals and intervals. Both are exact in any order of rows.
#include <math.h>

#include "aggregate/sum.h"
#include "kernel/kernel.h"

#define DAYS_PER_MONTH 30
#define NS_PER_DAY INT64_C(86400000000000)

// A decimal sum is parts[0] + parts[1] * 2^64. An interval's parts are nanoseconds, days, months.
typedef struct {
    hr_i128 parts[3];
    uint64_t count;
} sum_state;

static HR_ALWAYS_INLINE void add_one(hr_storage storage, sum_state *state, const void *data,
                                     size_t row) {
    if (storage == HR_STORAGE_I128) {
        const hr_i128 value = ((const hr_i128 *)data)[row];
        state->parts[0] += (uint64_t)value;
        state->parts[1] += value >> 64;
    } else {
        const hr_interval value = ((const hr_interval *)data)[row];
        state->parts[0] += value.nanoseconds;
        state->parts[1] += value.days;
        state->parts[2] += value.months;
    }
    state->count++;
}

static HR_ALWAYS_INLINE void add_segment(hr_storage storage, sum_state *state, const void *data,
                                         const uint32_t *index, hr_segment segment) {
    sum_state local = *state;
    for (size_t i = segment.begin; i < segment.end; i++) {
        add_one(storage, &local, data, index != NULL ? index[i] : i);
    }
    *state = local;
}

// There is no kernel for this, since vector registers do not carry between their lanes.
static void add_segments(const hr_states *states, const hr_vector *values, hr_segments segments) {
    for (const hr_segment *at = segments.items; at < segments.items + segments.count; at++) {
        sum_state *state = hr_state(states, at->group);
        if (segments.index != NULL && segments.count > 1) {
            hr_prefetch_next_chunk(values->data, sizeof(hr_i128), *at);
        }
        if (values->storage == HR_STORAGE_I128) {
            add_segment(HR_STORAGE_I128, state, values->data, segments.index, *at);
        } else {
            add_segment(HR_STORAGE_INTERVAL, state, values->data, segments.index, *at);
        }
    }
}

static void add_coded(const hr_states *states, const hr_vector *values,
                      const hr_coded_rows *coded) {
    hr_i128 sums[HR_CODED_GROUPS_MAX];
    if (!hr_kernels()->sum_coded_decimals(coded, values->data, sums)) {
        for (size_t row = 0; row < coded->length; row++) {
            if (coded->codes[row] != HR_NO_ROW_CODE) {
                sum_state *state = hr_state(states, coded->groups[coded->codes[row]]);
                add_one(HR_STORAGE_I128, state, values->data, row);
            }
        }
        return;
    }
    for (uint32_t code = 0; code < coded->code_count; code++) {
        if (coded->counts[code] > 0) {
            sum_state *state = hr_state(states, coded->groups[code]);
            state->parts[0] += (uint64_t)sums[code];
            state->parts[1] += sums[code] >> 64;
            state->count += coded->counts[code];
        }
    }
}

#define HR_FOLD_STORAGES(X) X(HR_STORAGE_I128) X(HR_STORAGE_INTERVAL)
#define HR_FOLD_ONE add_one
#define HR_FOLD_SEGMENTS add_segments
#define HR_FOLD_CODED add_coded
#define HR_NAME update
#include "aggregate/fold.inc"

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    (void)err;
    for (uint32_t i = 0; i < count; i++) {
        sum_state *target = hr_state(states, into[i]);
        const sum_state *source = hr_state(states, from[i]);
        for (size_t part = 0; part < HR_COUNT_OF(target->parts); part++) {
            target->parts[part] += source->parts[part];
        }
        target->count += source->count;
    }
    return HR_OK;
}

// The sum's bits above the lowest 64.
static hr_i128 decimal_upper(const sum_state *state) {
    return state->parts[1] + (state->parts[0] >> 64);
}

static bool sum_decimal(const sum_state *state, hr_i128 *out) {
    const hr_i128 ten_to_19 = (hr_i128)UINT64_C(10000000000000000000);
    const hr_i128 upper = decimal_upper(state);
    const hr_i128 sum = (hr_i128)((hr_u128)upper << 64 | (uint64_t)state->parts[0]);
    *out = sum;
    return upper == (int64_t)upper && sum < ten_to_19 * ten_to_19 && sum > -ten_to_19 * ten_to_19;
}

static double avg_decimal(const sum_state *state, int32_t scale) {
    const long double sum =
        (long double)decimal_upper(state) * 0x1p64L + (long double)(uint64_t)state->parts[0];
    return (double)(sum / ((long double)state->count * powl(10, scale)));
}

// What is left over of months passes to days, and of days to time.
static bool divide_interval(const sum_state *state, hr_i128 divisor, hr_interval *out) {
    const hr_i128 months = state->parts[2] / divisor;
    const hr_i128 all_days = state->parts[1] + state->parts[2] % divisor * DAYS_PER_MONTH;
    const hr_i128 days = all_days / divisor;
    hr_i128 nanoseconds = (state->parts[0] + all_days % divisor * NS_PER_DAY) / divisor;
    // SQL's intervals count microseconds, so an average gains no digits that its values lack.
    if (state->parts[0] % 1000 == 0) {
        nanoseconds -= nanoseconds % 1000;
    }
    *out = (hr_interval){(int32_t)months, (int32_t)days, (int64_t)nanoseconds};
    return out->months == months && out->days == days && out->nanoseconds == nanoseconds;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const hr_aggregate *aggregate = states->aggregate;
    const int32_t scale = hr_type_value(aggregate->arguments[0]->type)->scale;
    for (uint32_t i = 0; i < count; i++) {
        const sum_state *state = hr_state(states, groups[i]);
        bool fits = true;
        if (state->count == 0) {
            hr_bit_clear(results.validity, i);
        } else if (aggregate->function == &hr_sum_decimals) {
            fits = sum_decimal(state, (hr_i128 *)results.data + i);
        } else if (aggregate->function == &hr_avg_decimals) {
            ((double *)results.data)[i] = avg_decimal(state, scale);
        } else {
            const uint64_t divisor = aggregate->function == &hr_avg_intervals ? state->count : 1;
            fits = divide_interval(state, divisor, (hr_interval *)results.data + i);
        }
        if (!fits) {
            return hr_sum_overflows(aggregate, err);
        }
    }
    return HR_OK;
}

#define WIDE_SUM(is_decimal)                                                                       \
    {                                                                                              \
        .state_bytes = sizeof(sum_state), .shares_state = true, .takes_codes = (is_decimal),       \
        .update = update, .merge = merge, .finish = finish                                         \
    }
const hr_aggregate_function hr_sum_decimals = WIDE_SUM(true);
const hr_aggregate_function hr_avg_decimals = WIDE_SUM(true);
const hr_aggregate_function hr_sum_intervals = WIDE_SUM(false);
const hr_aggregate_function hr_avg_intervals = WIDE_SUM(false);
