// Exact percentiles. Numbers of up to 64 bits are selected from a bag, and other values are sorted
// in a log. Either way the values at the wanted places are picked into a vector: one for each
// discrete percentile, and two to interpolate between for each continuous one.
#include "aggregate/percentile.h"

#include <math.h>

#include "aggregate/item_log.h"
#include "aggregate/number_bag.h"
#include "aggregate/quantile.h"
#include "aggregate/record.h"
#include "expr/temporal.h"
#include "expr/typing.h"
#include "vector/compare.h"

#define NARROW_DECIMAL_DIGITS_MAX 18
#define DECIMAL_DIGITS_MAX 38

typedef enum {
    DISCRETE,
    CONTINUOUS,
    MEDIAN,      // Continuous if the type allows.
    ROUNDED_DOWN // The value at or before the place at which CONTINUOUS interpolates.
} method;

typedef struct {
    hr_record_order order;
    hr_fractions fractions;
    bool interpolates;
    bool descending;
} percentile_rules;

typedef struct {
    hr_log_reader reader;
    hr_arena *arena;
    uint32_t target_count;  // For one group.
    hr_sort_entry *targets; // Places, each with its row among the picks. Twice as long, to sort.
    double *weights;        // Of the second of each pair of picks.
    const char **packed;    // The picks from logs.
    uint64_t passed_count;  // Of the items of the present log,
    uint32_t picked_count;  // and of its targets.
} picker;

uint32_t hr_percentile_pick_count(const hr_aggregate *aggregate) {
    const percentile_rules *rules = aggregate->parameters;
    return rules->fractions.count * (rules->interpolates ? 2 : 1);
}

void hr_percentile_aim(const hr_aggregate *aggregate, uint32_t group, uint64_t count,
                       hr_sort_entry *places, double *weights) {
    const percentile_rules *rules = aggregate->parameters;
    for (uint32_t i = 0; i < rules->fractions.count; i++) {
        const double fraction = rules->fractions.values[i];
        if (rules->interpolates) {
            const double place = (double)(count - 1) * fraction;
            places[2 * (size_t)i].word = (uint64_t)floor(place);
            places[2 * (size_t)i + 1].word = (uint64_t)ceil(place);
            weights[group * rules->fractions.count + i] = place - floor(place);
        } else if (aggregate->entry->variant == ROUNDED_DOWN) {
            places[i].word = (uint64_t)((double)(count - 1) * fraction);
        } else {
            places[i].word = hr_fraction_place(fraction, count);
        }
    }
    for (uint32_t i = 0; rules->descending && i < hr_percentile_pick_count(aggregate); i++) {
        places[i].word = count - 1 - places[i].word;
    }
}

// Sets the targets and weights of a group of `count` values.
static void aim(picker *self, uint32_t group, uint64_t count) {
    hr_percentile_aim(self->reader.states->aggregate, group, count, self->targets, self->weights);
    for (uint32_t i = 0; i < self->target_count; i++) {
        self->targets[i].at.row = group * self->target_count + i;
    }
    hr_sort_by_word(self->targets, self->targets + self->target_count, self->target_count);
}

static hr_status pick_from_bags(picker *self, char *const *groups, uint32_t count,
                                uint8_t *validity, hr_vector *out, hr_error *err) {
    const hr_states *states = self->reader.states;
    const hr_bag_format format = hr_bag_format_of(states->aggregate);
    const hr_type *type = hr_type_value(states->aggregate->arguments[0]->type);
    const hr_storage storage = hr_type_storage(type);
    const size_t width_bytes = hr_storage_bytes(storage);
    const uint32_t length = count * self->target_count;
    char *picks = hr_arena_array(self->arena, length, width_bytes, err);
    if (picks == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        hr_number_bag *bag = hr_state(states, groups[i]);
        const uint64_t size = hr_bag_count(format, bag);
        if (size == 0) {
            hr_bit_clear(validity, i);
            continue;
        }
        aim(self, i, size);
        HR_TRY(hr_bag_select(states, format, bag, self->targets, self->target_count, err));
        for (const hr_sort_entry *at = self->targets; at < self->targets + self->target_count;
             at++) {
            const uint64_t bits = hr_bits_of_order(type, width_bytes, at->word);
            memcpy(picks + at->at.row * width_bytes, &bits, width_bytes);
        }
    }
    *out = (hr_vector){.storage = storage, .length = length, .data = picks};
    return HR_OK;
}

static hr_status take(hr_log_reader *reader, const hr_log_item *items, uint32_t count,
                      const char *records, hr_error *err) {
    picker *self = HR_CONTAINER_OF(reader, picker, reader);
    for (; self->picked_count < self->target_count; self->picked_count++) {
        const hr_sort_entry target = self->targets[self->picked_count];
        if (target.word >= self->passed_count + count) {
            self->passed_count += count;
            return HR_OK;
        }
        const hr_bytes value =
            hr_record_value(hr_log_record(items[target.word - self->passed_count], records));
        self->packed[target.at.row] = hr_arena_copy_text(self->arena, value.data, value.size, err);
        if (self->packed[target.at.row] == NULL) {
            return HR_NO_MEMORY;
        }
    }
    reader->done = true;
    return HR_OK;
}

static hr_status pick_from_logs(picker *self, char *const *groups, uint32_t count,
                                uint8_t *validity, hr_vector *out, hr_error *err) {
    const hr_states *states = self->reader.states;
    const uint32_t length = count * self->target_count;
    self->packed = HR_NEW(self->arena, const char *, length, err);
    hr_status status = self->packed != NULL ? HR_OK : HR_NO_MEMORY;
    for (uint32_t i = 0; i < count && status == HR_OK; i++) {
        hr_item_log *log = hr_state(states, groups[i]);
        const uint64_t size = hr_log_count(self->reader.format, log);
        if (size == 0) {
            hr_bit_clear(validity, i);
            continue;
        }
        aim(self, i, size);
        self->passed_count = 0;
        self->picked_count = 0;
        status = hr_log_read(&self->reader, log, err);
    }
    hr_log_reader_release(&self->reader);
    HR_TRY(status);
    return hr_values_unpack(states->aggregate->arguments[0]->type, self->packed, length,
                            self->arena, out, err);
}

// As in DuckDB, for times, for decimals of up to 18 digits, and for wider ones.
typedef enum { ROUND_TO_NEAREST, ROUND_TO_ZERO, ROUND_TO_FIRST } rounding;

static hr_i128 integer_between(hr_i128 a, hr_i128 b, double weight, rounding way) {
    const hr_u128 range = (hr_u128)HR_MAX(a, b) - (hr_u128)HR_MIN(a, b);
    const double distance = (double)range * weight;
    const double whole = way == ROUND_TO_NEAREST ? round(distance) : floor(distance);
    const hr_u128 step = whole < (double)range ? (hr_u128)whole : range;
    const hr_i128 value = (hr_i128)(a <= b ? (hr_u128)a + step : (hr_u128)a - step);
    if (way != ROUND_TO_ZERO || distance == whole) {
        return value;
    }
    return a <= b ? value + (value < 0) : value - (value > 0);
}

static hr_interval interval_between(hr_interval a, hr_interval b, double weight) {
    const bool in_micros =
        a.nanoseconds % HR_NS_PER_MICRO == 0 && b.nanoseconds % HR_NS_PER_MICRO == 0;
    const int64_t step = in_micros ? HR_NS_PER_MICRO : 1;
    const hr_i128 span =
        step * integer_between(hr_interval_span(a) / step, hr_interval_span(b) / step, weight,
                               ROUND_TO_NEAREST);
    const hr_i128 days = span / HR_NS_PER_DAY;
    const hr_i128 months =
        days == (int32_t)days ? 0 : HR_MAX(HR_MIN(days / 30, INT32_MAX), INT32_MIN);
    hr_interval result;
    return hr_interval_make(months, days - 30 * months, span % HR_NS_PER_DAY, &result) ? result : a;
}

// Writes to[index], of the given type, from picks 2 * index and the next.
static void interpolate(const hr_vector *picks, size_t index, double weight, const hr_type *type,
                        void *to) {
    const hr_storage storage = hr_type_storage(type);
    const size_t first = 2 * index;
    if (storage == HR_STORAGE_F64 || storage == HR_STORAGE_F32) {
        const double a = hr_number_as_double(picks->storage, picks->data, first);
        const double b = hr_number_as_double(picks->storage, picks->data, first + 1);
        const double value = a == b ? a : a * (1 - weight) + b * weight;
        if (storage == HR_STORAGE_F64) {
            ((double *)to)[index] = value;
        } else {
            ((float *)to)[index] = (float)value;
        }
    } else if (storage == HR_STORAGE_I64) {
        const int64_t *pair = (const int64_t *)picks->data + first;
        ((int64_t *)to)[index] =
            (int64_t)integer_between(pair[0], pair[1], weight, ROUND_TO_NEAREST);
    } else if (storage == HR_STORAGE_I128) {
        const hr_i128 *pair = (const hr_i128 *)picks->data + first;
        ((hr_i128 *)to)[index] = integer_between(
            pair[0], pair[1], weight,
            type->precision <= NARROW_DECIMAL_DIGITS_MAX ? ROUND_TO_ZERO : ROUND_TO_FIRST);
    } else {
        const hr_interval *pair = (const hr_interval *)picks->data + first;
        ((hr_interval *)to)[index] =
            weight == 0 ? pair[0] : interval_between(pair[0], pair[1], weight);
    }
}

hr_status hr_percentile_give(const hr_aggregate *aggregate, hr_vector picks, const double *weights,
                             hr_results results, hr_error *err) {
    const percentile_rules *rules = aggregate->parameters;
    const uint32_t length = results.vector->length * rules->fractions.count;
    if (rules->interpolates) {
        const hr_type *type =
            rules->fractions.is_list ? aggregate->type->fields->type : aggregate->type;
        const hr_storage storage = hr_type_storage(type);
        void *values = hr_arena_array(results.arena, length, hr_storage_bytes(storage), err);
        if (values == NULL) {
            return HR_NO_MEMORY;
        }
        for (uint32_t i = 0; i < length; i++) {
            interpolate(&picks, i, weights[i], type, values);
        }
        picks = (hr_vector){.storage = storage, .length = length, .data = values};
    }
    return hr_fractions_give(rules->fractions, &picks, results, err);
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const hr_aggregate *aggregate = states->aggregate;
    const percentile_rules *rules = aggregate->parameters;
    const uint32_t length = count * rules->fractions.count;
    const uint32_t target_count = hr_percentile_pick_count(aggregate);
    picker self = {.reader = {.states = states, .format = hr_log_of_records(), .take = take},
                   .arena = results.arena,
                   .target_count = target_count,
                   .targets = HR_NEW(results.arena, hr_sort_entry, 2 * (size_t)target_count, err),
                   .weights = HR_NEW(results.arena, double, length, err)};
    if (self.targets == NULL || self.weights == NULL) {
        return HR_NO_MEMORY;
    }
    hr_vector picks;
    HR_TRY(aggregate->function->update == hr_bag_update
               ? pick_from_bags(&self, groups, count, results.validity, &picks, err)
               : pick_from_logs(&self, groups, count, results.validity, &picks, err));
    return hr_percentile_give(aggregate, picks, self.weights, results, err);
}

bool hr_is_exact_percentile(const hr_aggregate *aggregate) {
    return aggregate->function->finish == finish;
}

static bool has_values_between(const hr_type *type) {
    return hr_type_is_numeric(type) || hr_type_is_moment(type) || hr_type_is_span(type) ||
           type->kind == HR_TYPE_TIME || type->kind == HR_TYPE_NULL;
}

// The type in which values are interpolated. NULL on failure.
static const hr_type *continuous_type(hr_expr_builder *builder, const hr_type *type,
                                      bool is_median) {
    if (hr_type_is_date(type)) {
        return hr_type_of(HR_TYPE_TIMESTAMP);
    }
    if (hr_type_storage(type) == HR_STORAGE_I256) {
        return hr_type_decimal(builder->arena, DECIMAL_DIGITS_MAX, type->scale, builder->err);
    }
    if (type->kind == HR_TYPE_INTERVAL) {
        return hr_type_of(HR_TYPE_INTERVAL);
    }
    // As in DuckDB, coarse units give way to microseconds, but for the median of a bare timestamp.
    const bool is_timestamp = type->kind == HR_TYPE_TIMESTAMP;
    if ((is_timestamp || type->kind == HR_TYPE_TIME || type->kind == HR_TYPE_DURATION) &&
        type->unit < HR_UNIT_MICRO && !(is_median && is_timestamp && type->timezone == NULL)) {
        return hr_type_temporal(builder->arena, type->kind, HR_UNIT_MICRO, type->timezone,
                                builder->err);
    }
    return type->kind == HR_TYPE_FLOAT16 ? hr_type_of(HR_TYPE_FLOAT32) : type;
}

static hr_status bind_percentile(hr_expr_builder *builder, hr_aggregate *aggregate,
                                 const hr_expr **arguments) {
    const method way = (method)aggregate->entry->variant;
    const bool interpolates =
        way == CONTINUOUS ||
        (way == MEDIAN && has_values_between(hr_type_value(arguments[0]->type)));
    static const double half = 0.5;
    static const hr_aggregate_function of_numbers = HR_BAG_FUNCTION(finish);
    static const hr_aggregate_function of_records = {.state_bytes = sizeof(hr_item_log),
                                                     .blob_count = 1,
                                                     .collects = true,
                                                     .update = hr_records_update,
                                                     .merge = hr_records_merge,
                                                     .finish = finish};
    percentile_rules *rules = HR_NEW(builder->arena, percentile_rules, 1, builder->err);
    if (rules == NULL) {
        return HR_NO_MEMORY;
    }
    *rules = (percentile_rules){hr_record_order_by(0, false),
                                (hr_fractions){.values = &half, .count = 1}, interpolates,
                                aggregate->within_group && aggregate->order->descending};
    const bool is_median = aggregate->argument_count == 1;
    if (!is_median) {
        HR_TRY(hr_fractions_take(builder, aggregate, arguments, aggregate->within_group ? 0 : 1,
                                 &rules->fractions));
        rules->descending ^= rules->fractions.descending;
    }
    const hr_type *type = hr_type_value(arguments[0]->type);
    if (interpolates) {
        if (!has_values_between(type)) {
            return hr_aggregate_refuse_type(aggregate, builder->err);
        }
        type = continuous_type(builder, type, is_median);
        arguments[0] = type != NULL ? hr_expr_convert(builder, arguments[0], type) : NULL;
        if (arguments[0] == NULL) {
            return builder->err->status;
        }
    }
    aggregate->parameters = rules;
    aggregate->function =
        hr_storage_in(hr_type_storage(type), HR_STORAGES_WORD) ? &of_numbers : &of_records;
    if (interpolates && (hr_type_is_integer(type) || type->kind == HR_TYPE_NULL)) {
        type = hr_type_of(HR_TYPE_FLOAT64);
    }
    return hr_fractions_set_type(builder, aggregate, rules->fractions, type);
}

// It is exact, so the size of the sample does not matter.
static hr_status bind_reservoir(hr_expr_builder *builder, hr_aggregate *aggregate,
                                const hr_expr **arguments) {
    if (aggregate->argument_count == 3 &&
        hr_aggregate_take_setting(builder, aggregate, arguments, 2, "sample size") == NULL) {
        return builder->err->status;
    }
    return bind_percentile(builder, aggregate, arguments);
}

const hr_aggregate_entry hr_percentile_aggregates[] = {
    /// # percentiles
    /// `quantile_cont(x, f)`, `percentile_cont(f) WITHIN GROUP (ORDER BY x [DESC])`: The value at
    ///   place `f * (n - 1)` among the `n` sorted values, interpolated between its neighbours.
    {"percentile_cont", 1, 1, bind_percentile, HR_ORDER_WITHIN_GROUP, .variant = CONTINUOUS},
    /// `quantile_disc(x, f)`, `percentile_disc(f) WITHIN GROUP (ORDER BY x [DESC])`: The first of
    ///   the sorted values by which the fraction `f` of them has come. It takes any type.
    {"percentile_disc", 1, 1, bind_percentile, HR_ORDER_WITHIN_GROUP, .variant = DISCRETE},
    {"quantile_cont", 2, 2, bind_percentile, HR_ORDER_OF_VALUES, .variant = CONTINUOUS},
    {"quantile_disc", 2, 2, bind_percentile, HR_ORDER_OF_VALUES, .variant = DISCRETE},
    /// `median(x)`: The same as `quantile_cont(x, 0.5)`, or as `quantile_disc` for a type that
    ///   cannot be interpolated, such as a string.
    {"median", 1, 1, bind_percentile, .variant = MEDIAN},
    /// `reservoir_quantile(x, f[, size])`: The value at place `f * (n - 1)`, rounded down. No
    ///   sample is taken.
    {"reservoir_quantile", 2, 3, bind_reservoir, .variant = ROUNDED_DOWN},
    {0},
};
