// Variance and standard deviation. A state holds squared distances from its own mean, never the
// squares of the values, so a small spread around a large mean loses no digits.
#include <math.h>

#include "aggregate/function.h"
#include "expr/typing.h"
#include "kernel/kernel.h"

typedef struct {
    uint64_t count;
    double mean;
    double squares;
} spread;

enum { OF_SAMPLE = 1, TAKES_ROOT = 2 };

static HR_ALWAYS_INLINE void combine(spread *state, spread more) {
    if (state->count == 0) {
        *state = more;
        return;
    }
    const double distance = more.mean - state->mean;
    const double share = (double)more.count / (double)(state->count + more.count);
    state->mean += distance * share;
    state->squares += more.squares + distance * distance * share * (double)state->count;
    state->count += more.count;
}

static HR_ALWAYS_INLINE void add_one(hr_storage storage, spread *state, const void *data,
                                     size_t row) {
    (void)storage;
    const double value = ((const double *)data)[row];
    combine(state, (spread){1, value, isfinite(value) ? 0 : NAN});
}

static void add_segments(const hr_states *states, const hr_vector *values, hr_segments segments) {
    hr_moments moments[HR_CHUNK_ROWS];
    hr_kernels()->find_moments(segments, values->data, moments);
    for (uint32_t i = 0; i < segments.count; i++) {
        const hr_segment segment = segments.items[i];
        combine(hr_state(states, segment.group),
                (spread){segment.end - segment.begin, moments[i].mean, moments[i].squares});
    }
}

static void add_state(spread *state, const spread *more) {
    if (more->count > 0) {
        combine(state, *more);
    }
}

#define HR_FOLD_STORAGES(X) X(HR_STORAGE_F64)
#define HR_FOLD_ONE add_one
#define HR_FOLD_SEGMENTS add_segments
#define HR_FOLD_MERGE add_state
#define HR_NAME update
#include "aggregate/fold.inc"

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    (void)err;
    const int variant = states->aggregate->entry->variant;
    const bool is_sample = variant & OF_SAMPLE;
    for (uint32_t i = 0; i < count; i++) {
        const spread *state = hr_state(states, groups[i]);
        if (state->count <= is_sample) {
            hr_bit_clear(results.validity, i);
            continue;
        }
        const double variance = state->squares / (double)(state->count - is_sample);
        ((double *)results.data)[i] = variant & TAKES_ROOT ? sqrt(variance) : variance;
    }
    return HR_OK;
}

static hr_status bind_spread(hr_expr_builder *builder, hr_aggregate *aggregate,
                             const hr_expr **arguments) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(spread),
                                                   .shares_state = true,
                                                   .update = update,
                                                   .merge = merge,
                                                   .finish = finish};
    const hr_type *type = hr_type_value(arguments[0]->type);
    if (!hr_type_is_numeric(type) && type->kind != HR_TYPE_NULL) {
        return hr_aggregate_refuse_type(aggregate, builder->err);
    }
    aggregate->function = &function;
    aggregate->type = hr_type_of(HR_TYPE_FLOAT64);
    arguments[0] = hr_expr_convert(builder, arguments[0], aggregate->type);
    return arguments[0] != NULL ? HR_OK : builder->err->status;
}

const hr_aggregate_entry hr_variance_aggregates[] = {
    /// # statistics
    /// `var_samp(x)`, `stddev_samp(x)`: The variance and standard deviation of a sample. One row
    ///   gives null.
    {"var_samp", 1, 1, bind_spread, .adds_floats = true, .variant = OF_SAMPLE},
    /// `var_pop(x)`, `stddev_pop(x)`: The variance and standard deviation of a population.
    {"var_pop", 1, 1, bind_spread, .adds_floats = true, .variant = 0},
    {"stddev_samp", 1, 1, bind_spread, .adds_floats = true, .variant = OF_SAMPLE | TAKES_ROOT},
    {"stddev_pop", 1, 1, bind_spread, .adds_floats = true, .variant = TAKES_ROOT},
    {0},
};
