// mad: the median of the distances from the median.
//
// The k + 1 values nearest to the median are neighbours in the order of the values. So the distance
// at place k is found by searching for where those start, and the bag is only asked for the values
// at a few places, which it can tell without sorting and from disk.
#include <math.h>

#include "aggregate/number_bag.h"
#include "expr/key.h"
#include "expr/node.h"
#include "expr/temporal.h"
#include "expr/typing.h"

#define PROBES_MAX 32        // Starts that one round of the search tries.
#define SCALED_DIGITS_MAX 18 // Of a decimal that is kept as an int64.

typedef struct {
    const hr_states *states;
    hr_number_bag *bag;
    uint64_t count;
    bool is_whole;      // The median and the result are whole steps of a time or decimal.
    long double median; // It holds any int64.
} sample;

// Reads the values at `places`, of which there are at most 2 * PROBES_MAX.
static hr_status read_places(const sample *of, const uint64_t *places, uint32_t count,
                             long double *out, hr_error *err) {
    hr_sort_entry targets[4 * PROBES_MAX];
    for (uint32_t i = 0; i < count; i++) {
        targets[i] = (hr_sort_entry){places[i], {.row = i}};
    }
    hr_sort_by_word(targets, targets + count, count);
    const hr_aggregate *aggregate = of->states->aggregate;
    HR_TRY(hr_bag_select(of->states, hr_bag_format_of(aggregate), of->bag, targets, count, err));
    const hr_type *type = hr_type_value(aggregate->arguments[0]->type);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t bits = hr_bits_of_order(type, sizeof bits, targets[i].word);
        double real;
        memcpy(&real, &bits, sizeof real);
        out[targets[i].at.row] = of->is_whole ? (long double)(int64_t)bits : real;
    }
    return HR_OK;
}

// The distance at place `k`, counted from 0.
static hr_status find_distance(const sample *of, uint64_t k, long double *out, hr_error *err) {
    uint64_t low = 0;
    uint64_t high = of->count - 1 - k;
    *out = NAN;
    for (;;) {
        const uint32_t probes = (uint32_t)HR_MIN(high - low + 1, PROBES_MAX);
        uint64_t places[2 * PROBES_MAX] = {0};
        long double ends[2 * PROBES_MAX] = {0};
        for (uint32_t i = 0; i < probes; i++) {
            places[i] = low + (high - low) * i / HR_MAX(probes - 1, 1);
            places[probes + i] = places[i] + k;
        }
        HR_TRY(read_places(of, places, 2 * probes, ends, err));
        const bool is_last = probes == high - low + 1;
        for (uint32_t i = 0; i < probes; i++) {
            const long double below = of->median - ends[i];
            const long double above = ends[probes + i] - of->median;
            *out = fminl(*out, below > above ? below : above);
            if (below > above) {
                low = places[i];
            } else {
                high = HR_MIN(high, places[i]);
            }
        }
        if (is_last || high - low <= 1) {
            return HR_OK;
        }
    }
}

static long double halfway(const sample *of, const long double pair[2]) {
    const long double middle = pair[0] == pair[1] ? pair[0] : pair[0] / 2 + pair[1] / 2;
    if (!of->is_whole) {
        return middle;
    }
    return of->states->aggregate->type->kind == HR_TYPE_DECIMAL ? truncl(middle) : ceill(middle);
}

static hr_status give(sample *of, uint32_t row, hr_results results, hr_error *err) {
    const uint64_t places[] = {(of->count - 1) / 2, of->count / 2};
    long double pair[2] = {0};
    HR_TRY(read_places(of, places, 2, pair, err));
    of->median = halfway(of, pair);
    HR_TRY(find_distance(of, places[0], &pair[0], err));
    pair[1] = pair[0];
    HR_TRY(places[1] > places[0] ? find_distance(of, places[1], &pair[1], err) : HR_OK);
    const long double result = halfway(of, pair);
    const hr_aggregate *aggregate = of->states->aggregate;
    if (!of->is_whole) {
        ((double *)results.data)[row] = (double)result;
    } else if (aggregate->type->kind == HR_TYPE_DECIMAL) {
        ((hr_i128 *)results.data)[row] = (hr_i128)result;
    } else {
        const hr_i128 span =
            (hr_i128)result * hr_key_nanoseconds(hr_type_value(aggregate->arguments[0]->type));
        ((hr_interval *)results.data)[row] =
            (hr_interval){0, (int32_t)(span / HR_NS_PER_DAY), (int64_t)(span % HR_NS_PER_DAY)};
    }
    return HR_OK;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    for (uint32_t i = 0; i < count; i++) {
        sample of = {states, hr_state(states, groups[i]),
                     .is_whole = !hr_type_is_float(states->aggregate->type)};
        of.count = hr_bag_count(hr_bag_format_of(states->aggregate), of.bag);
        if (of.count == 0) {
            hr_bit_clear(results.validity, i);
        } else {
            HR_TRY(give(&of, i, results, err));
        }
    }
    return HR_OK;
}

static hr_status bind_mad(hr_expr_builder *builder, hr_aggregate *aggregate,
                          const hr_expr **arguments) {
    static const hr_aggregate_function function = HR_BAG_FUNCTION(finish);
    const hr_type *type = hr_type_value(arguments[0]->type);
    aggregate->function = &function;
    if (hr_type_is_moment(type) || type->kind == HR_TYPE_TIME) {
        aggregate->type = hr_type_of(HR_TYPE_INTERVAL);
        return hr_aggregate_convert(builder, arguments, hr_type_in_fine_steps(builder, type));
    }
    if (type->kind == HR_TYPE_DECIMAL && type->precision <= SCALED_DIGITS_MAX && type->scale >= 0 &&
        type->scale <= SCALED_DIGITS_MAX) {
        const hr_type *whole = hr_type_of(HR_TYPE_INT64);
        const int64_t scale = (int64_t)hr_power_of_ten(type->scale);
        const hr_expr *factors[] = {arguments[0], hr_node_constant(builder, whole, &scale, -1)};
        aggregate->type = type;
        arguments[0] = hr_expr_call(builder, "*", factors, 2, aggregate->position);
        return hr_aggregate_convert(builder, arguments, whole);
    }
    aggregate->type = hr_type_of(HR_TYPE_FLOAT64);
    return hr_type_is_numeric(type) || type->kind == HR_TYPE_NULL
               ? hr_aggregate_convert(builder, arguments, aggregate->type)
               : hr_aggregate_refuse_type(aggregate, builder->err);
}

const hr_aggregate_entry hr_deviation_aggregates[] = {
    /// # percentiles
    /// `mad(x)`: The median distance from the median. It is a float64, a decimal, or for dates and
    ///   times an interval.
    {"mad", 1, 1, .bind = bind_mad},
    {0},
};
