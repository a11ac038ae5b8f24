// approx_quantile: a histogram whose buckets widen only as far as they must.
//
// A value's bucket is the leading bits of its rank as a double, so buckets grow with the values.
// The sketch drops the fewest trailing bits that leave at most BUCKETS_MAX buckets in use. That
// depends only on the set of values, so the result is the same in any order and on any threads.
#include <float.h>
#include <math.h>

#include "aggregate/quantile.h"
#include "base/checkpoint.h"
#include "vector/compare.h"
#include "vector/radix.h"

#define BUCKETS_MAX 2048
#define SLOTS_MIN 4
#define SOUND_COUNT_MAX (UINT64_C(1) << 46) // Sums of such counts do not wrap.

// Empty if the count is 0.
typedef struct {
    uint64_t key;
    uint64_t count;
} bucket;

typedef struct {
    hr_blob slots; // A hash table of buckets, at most half full.
    uint32_t bucket_count;
    uint32_t shift;
    uint64_t greatest;       // Rank.
    uint64_t inverted_least; // So that zero loses to every rank.
} sketch;

static HR_ALWAYS_INLINE void put(sketch *self, uint64_t key, uint64_t count) {
    bucket *slots = (bucket *)self->slots.data;
    const size_t mask = self->slots.size / sizeof *slots - 1;
    size_t place = ((key ^ key >> 32) * UINT64_C(0x9E3779B97F4A7C15)) >> 40 & mask;
    while (slots[place].key != key && slots[place].count != 0) {
        place = (place + 1) & mask;
    }
    self->bucket_count += slots[place].count == 0;
    slots[place] = (bucket){key, slots[place].count + count};
}

// Makes the table anew, with `slot_count` slots and `more_shift` more bits dropped.
static hr_status rebuild(sketch *self, size_t slot_count, uint32_t more_shift, hr_arena *heap,
                         hr_error *err) {
    bucket kept[BUCKETS_MAX + 1];
    uint32_t count = 0;
    for (size_t i = 0; i < self->slots.size / sizeof(bucket); i++) {
        const bucket slot = ((const bucket *)self->slots.data)[i];
        if (slot.count != 0) {
            kept[count++] = slot;
        }
    }
    self->slots.size = 0;
    HR_TRY(hr_blob_reserve(&self->slots, slot_count * sizeof(bucket), heap, err));
    self->slots.size = (uint32_t)(slot_count * sizeof(bucket));
    memset(self->slots.data, 0, self->slots.size);
    self->bucket_count = 0;
    self->shift += more_shift;
    for (uint32_t i = 0; i < count; i++) {
        put(self, kept[i].key >> more_shift, kept[i].count);
    }
    return HR_OK;
}

static hr_status make_room(sketch *self, hr_arena *heap, hr_error *err) {
    const size_t slot_count = self->slots.size / sizeof(bucket);
    if (slot_count / 2 < BUCKETS_MAX) {
        return rebuild(self, HR_MAX(2 * slot_count, SLOTS_MIN), 0, heap, err);
    }
    while (self->bucket_count > BUCKETS_MAX) {
        HR_TRY(rebuild(self, slot_count, 1, heap, err));
    }
    return HR_OK;
}

static HR_ALWAYS_INLINE hr_status add(sketch *self, uint64_t rank, uint64_t count, hr_arena *heap,
                                      hr_error *err) {
    if (HR_UNLIKELY(self->slots.size == 0)) {
        HR_TRY(make_room(self, heap, err));
    }
    put(self, rank >> self->shift, count);
    return HR_LIKELY(self->bucket_count <= self->slots.size / sizeof(bucket) / 2)
               ? HR_OK
               : make_room(self, heap, err);
}

static hr_status update(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err) {
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = hr_grouped_segment(rows, i);
        sketch *self = hr_state(states, segment.group);
        for (uint32_t position = segment.begin; position < segment.end; position++) {
            const double value = hr_number_as_double(arguments->storage, arguments->data,
                                                     hr_grouped_row(rows, position));
            if (isfinite(value)) {
                const uint64_t rank = hr_f64_order(value);
                self->greatest = HR_MAX(self->greatest, rank);
                self->inverted_least = HR_MAX(self->inverted_least, ~rank);
                HR_TRY(add(self, rank, 1, states->heap, err));
            }
        }
    }
    return HR_OK;
}

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    for (uint32_t i = 0; i < count; i++) {
        sketch *target = hr_state(states, into[i]);
        const sketch *source = hr_state(states, from[i]);
        HR_TRY(hr_checkpoint(source->slots.size, err));
        target->greatest = HR_MAX(target->greatest, source->greatest);
        target->inverted_least = HR_MAX(target->inverted_least, source->inverted_least);
        if (source->shift > target->shift) {
            HR_TRY(rebuild(target, source->slots.size / sizeof(bucket),
                           source->shift - target->shift, states->heap, err));
        }
        for (size_t at = 0; at < source->slots.size / sizeof(bucket); at++) {
            const bucket slot = ((const bucket *)source->slots.data)[at];
            if (slot.count != 0) {
                HR_TRY(add(target, slot.key << source->shift, slot.count, states->heap, err));
            }
        }
    }
    return HR_OK;
}

// Bits are dropped only once the table has its full size.
static bool is_sound(const void *state) {
    const sketch *self = state;
    const size_t full_bytes = sizeof(bucket) * 2 * BUCKETS_MAX;
    const bucket *slots = (const bucket *)self->slots.data;
    uint64_t total = 0;
    for (size_t i = 0; i < self->slots.size / sizeof *slots; i++) {
        total += HR_MIN(slots[i].count, SOUND_COUNT_MAX);
    }
    return self->shift < 64 && self->slots.size <= full_bytes && total < SOUND_COUNT_MAX &&
           (self->shift == 0 || self->slots.size == full_bytes) &&
           (total == 0 || (self->greatest <= hr_f64_order(DBL_MAX) &&
                           ~self->inverted_least >= hr_f64_order(-DBL_MAX) &&
                           ~self->inverted_least <= self->greatest));
}

static double value_of_rank(uint64_t rank) {
    const uint64_t bits = hr_bits_of_order(hr_type_of(HR_TYPE_FLOAT64), sizeof bits, rank);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// The middle of a bucket, or of the whole numbers in it.
static double middle_of(const sketch *self, uint64_t key, bool is_whole) {
    const uint64_t first = key << self->shift;
    const uint64_t last = first | ((UINT64_C(1) << self->shift) - 1);
    const double low = value_of_rank(HR_MAX(first, ~self->inverted_least));
    const double high = value_of_rank(HR_MIN(last, self->greatest));
    if (is_whole) {
        return floor(ceil(low) + (floor(high) - ceil(low)) / 2);
    }
    return low == 0 ? 0 : low + (high - low) / 2;
}

// `sorted` has room for twice the buckets. Writes an estimate for each fraction.
static void estimate(const sketch *self, const hr_fractions *fractions, bool is_whole,
                     hr_sort_entry *sorted, double *out) {
    const bucket *slots = (const bucket *)self->slots.data;
    uint32_t count = 0;
    uint64_t total = 0;
    for (uint32_t i = 0; i < self->slots.size / sizeof *slots; i++) {
        if (slots[i].count != 0) {
            sorted[count++] = (hr_sort_entry){slots[i].key, {.row = i}};
            total += slots[i].count;
        }
    }
    hr_sort_by_word(sorted, sorted + count, count);
    for (uint32_t i = 0; i < fractions->count; i++) {
        const uint64_t place = hr_fraction_place(fractions->values[i], total);
        const hr_sort_entry *at = sorted;
        for (uint64_t passed = slots[at->at.row].count; passed <= place;) {
            passed += slots[(++at)->at.row].count;
        }
        out[i] = place == 0           ? value_of_rank(~self->inverted_least)
                 : place == total - 1 ? value_of_rank(self->greatest)
                                      : middle_of(self, at->word, is_whole);
    }
}

// The nearest double to the largest value of an integer type may lie beyond the type.
static void store(const hr_type *type, double value, void *to) {
    const size_t width_bytes = hr_storage_bytes(hr_type_storage(type));
    if (hr_type_is_float(type)) {
        memcpy(to, &value, sizeof value);
        return;
    }
    hr_u128 limit = (hr_u128)1 << (8 * width_bytes - !hr_type_is_unsigned(type));
    if (type->kind == HR_TYPE_DECIMAL) {
        limit = 1;
        for (int32_t digit = 0; digit < type->precision; digit++) {
            limit *= 10;
        }
    }
    const hr_i128 greatest = (hr_i128)(limit - 1);
    const hr_i128 least = -greatest - (type->kind != HR_TYPE_DECIMAL);
    const hr_i128 whole = value >= (double)greatest ? greatest
                          : value <= (double)least  ? least
                                                    : (hr_i128)value;
    memcpy(to, &whole, width_bytes);
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const hr_fractions *fractions = states->aggregate->parameters;
    const hr_type *type = states->aggregate->type;
    type = fractions->is_list ? type->fields->type : type;
    const hr_storage storage = hr_type_storage(type);
    const size_t width_bytes = hr_storage_bytes(storage);
    const uint32_t length = count * fractions->count;
    char *values = hr_arena_array(results.arena, length, width_bytes, err);
    double *estimates = HR_NEW(results.arena, double, fractions->count, err);
    if (values == NULL || estimates == NULL) {
        return HR_NO_MEMORY;
    }
    hr_sort_entry sorted[2 * BUCKETS_MAX];
    for (uint32_t i = 0; i < count; i++) {
        const sketch *self = hr_state(states, groups[i]);
        if (self->bucket_count == 0) {
            hr_bit_clear(results.validity, i);
            continue;
        }
        estimate(self, fractions, !hr_type_is_float(type), sorted, estimates);
        for (size_t at = 0; at < fractions->count; at++) {
            store(type, estimates[at], values + ((size_t)i * fractions->count + at) * width_bytes);
        }
    }
    const hr_vector quantiles = {.storage = storage, .length = length, .data = values};
    return hr_fractions_give(*fractions, &quantiles, results, err);
}

static hr_status bind_approx_quantile(hr_expr_builder *builder, hr_aggregate *aggregate,
                                      const hr_expr **arguments) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(sketch),
                                                   .blob_count = 1,
                                                   .shares_state = true,
                                                   .update = update,
                                                   .merge = merge,
                                                   .finish = finish,
                                                   .is_sound = is_sound};
    hr_fractions *fractions = HR_NEW(builder->arena, hr_fractions, 1, builder->err);
    if (fractions == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_fractions_take(builder, aggregate, arguments, 1, fractions));
    if (fractions->descending) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, aggregate->settings[0]->position,
                          "the fraction of %s must be a number from 0 to 1", aggregate->name);
    }
    const hr_type *type = hr_type_value(arguments[0]->type);
    if (type->kind == HR_TYPE_BOOL || !hr_storage_in(hr_type_storage(type), HR_STORAGES_NUMBER)) {
        return hr_aggregate_refuse_type(aggregate, builder->err);
    }
    if (type->kind == HR_TYPE_DATE64) { // Between two of its days lie no dates.
        type = hr_type_of(HR_TYPE_DATE32);
        arguments[0] = hr_expr_cast(builder, arguments[0], type, false, aggregate->position);
        if (arguments[0] == NULL) {
            return builder->err->status;
        }
    }
    aggregate->parameters = fractions;
    aggregate->function = &function;
    return hr_fractions_set_type(builder, aggregate, *fractions,
                                 hr_type_is_float(type) ? hr_type_of(HR_TYPE_FLOAT64) : type);
}

const hr_aggregate_entry hr_approx_quantile_aggregates[] = {
    /// # estimates
    /// `approx_quantile(x, f)`: An estimate of `quantile_disc(x, f)` for numbers, dates and times.
    ///   It skips NaN and infinities, and has the type of `x`, or float64 for floats.
    {"approx_quantile", 2, 2, .bind = bind_approx_quantile},
    {0},
};
