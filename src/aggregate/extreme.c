// min and max.
#include <string.h>

#include "aggregate/function.h"
#include "aggregate/pick.h"
#include "kernel/kernel.h"
#include "vector/compare.h"
#include "vector/gather.h"

// A number is kept as its rank: bits in the numbers' order, inverted for min. The largest rank
// wins either way, and a state of zeros loses to every value, so there is no branch.
typedef struct {
    uint64_t rank;
    uint64_t seen;
} number_state;

// The state of a number of up to 32 bits is one word: its rank, under this bit.
#define NARROW_SEEN (UINT64_C(1) << 32)

// Any other value without children is kept as its bytes.
typedef struct {
    hr_blob value;
    uint64_t seen;
} wide_state;

static const hr_aggregate_function min_wide;

static HR_ALWAYS_INLINE bool is_narrow(hr_storage storage) {
    return storage != HR_STORAGE_I64 && storage != HR_STORAGE_U64 && storage != HR_STORAGE_F64;
}

static HR_ALWAYS_INLINE void keep_rank(hr_storage storage, void *state, uint64_t rank) {
    if (is_narrow(storage)) {
        *(uint64_t *)state = HR_MAX(*(uint64_t *)state, (uint32_t)rank | NARROW_SEEN);
    } else {
        *(number_state *)state = (number_state){HR_MAX(((number_state *)state)->rank, rank), 1};
    }
}

static void keep_top_ranks(const hr_states *states, const hr_vector *values, hr_segments segments,
                           uint64_t flip) {
    uint64_t ranks[HR_CHUNK_ROWS];
    hr_kernels()->find_top_ranks(segments, values->storage, values->data, flip, ranks);
    for (uint32_t i = 0; i < segments.count; i++) {
        keep_rank(values->storage, hr_state(states, segments.items[i].group), ranks[i]);
    }
}

static void keep_better(number_state *state, const number_state *other) {
    state->rank = HR_MAX(state->rank, other->rank);
    state->seen |= other->seen;
}

#define HR_FOLD_STORAGES(X) HR_FOLD_INTEGERS(X) X(HR_STORAGE_F32) X(HR_STORAGE_F64)

#define HR_FOLD_ONE(storage, state, data, row)                                                     \
    keep_rank(storage, state, hr_number_order(storage, data, row))
#define HR_FOLD_SEGMENTS(...) keep_top_ranks(__VA_ARGS__, 0)
#define HR_NAME update_max
#include "aggregate/fold.inc"

#define HR_FOLD_ONE(storage, state, data, row)                                                     \
    keep_rank(storage, state, ~hr_number_order(storage, data, row))
#define HR_FOLD_SEGMENTS(...) keep_top_ranks(__VA_ARGS__, UINT64_MAX)
#define HR_FOLD_MERGE keep_better
#define HR_NAME update_min
#include "aggregate/fold.inc"

static hr_status merge_narrow(const hr_states *states, char *const *into, char *const *from,
                              uint32_t count, hr_error *err) {
    (void)err;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t *state = hr_state(states, into[i]);
        *state = HR_MAX(*state, *(const uint64_t *)hr_state(states, from[i]));
    }
    return HR_OK;
}

static HR_ALWAYS_INLINE void give_numbers(const hr_states *states, char *const *groups,
                                          uint32_t count, hr_results results, size_t width_bytes) {
    const hr_type *type = states->aggregate->type;
    const uint64_t flip = states->aggregate->function->update == update_min ? UINT64_MAX : 0;
    // Which bits differ between a number and its order depends only on the order's highest.
    const uint64_t highest = UINT64_C(1) << (8 * width_bytes - 1);
    const uint64_t differences[] = {hr_bits_of_order(type, width_bytes, 0),
                                    hr_bits_of_order(type, width_bytes, highest) ^ highest};
    for (uint32_t i = 0; i < count; i++) {
        const void *state = hr_state(states, groups[i]);
        const uint64_t rank = *(const uint64_t *)state;
        if (width_bytes < sizeof rank ? rank >= NARROW_SEEN
                                      : ((const number_state *)state)->seen != 0) {
            const uint64_t order = rank ^ flip;
            const uint64_t bits = order ^ differences[(order & highest) != 0];
            memcpy((char *)results.data + i * width_bytes, &bits, width_bytes);
        } else {
            hr_bit_clear(results.validity, i);
        }
    }
}

static hr_status finish_numbers(const hr_states *states, char *const *groups, uint32_t count,
                                hr_results results, hr_error *err) {
    (void)err;
    const size_t width_bytes = hr_storage_bytes(hr_type_storage(states->aggregate->type));
    HR_FOR_WIDTH(width_bytes, give_numbers, states, groups, count, results);
    return HR_OK;
}

static int compare_wide(hr_storage storage, hr_bytes a, hr_bytes b) {
    if (storage == HR_STORAGE_BYTES) {
        return hr_bytes_compare(a, b);
    }
    const hr_vector a_vector = {.storage = storage, .length = 1, .data = a.data};
    const hr_vector b_vector = {.storage = storage, .length = 1, .data = b.data};
    return hr_vector_compare(&a_vector, 0, &b_vector, 0);
}

static hr_bytes kept_value(const wide_state *state) {
    return (hr_bytes){state->value.size > 0 ? state->value.data : "", state->value.size};
}

static hr_status offer(const hr_states *states, hr_storage storage, char *group, hr_bytes value,
                       hr_error *err) {
    wide_state *state = hr_state(states, group);
    if (state->seen) {
        const int order = compare_wide(storage, value, kept_value(state));
        if (states->aggregate->function == &min_wide ? order >= 0 : order <= 0) {
            return HR_OK;
        }
    }
    state->value.size = 0;
    HR_TRY(hr_blob_reserve(&state->value, value.size, states->heap, err));
    memcpy(state->value.data, value.data, value.size);
    state->value.size = (uint32_t)value.size;
    state->seen = 1;
    return HR_OK;
}

static hr_status update_wide(const hr_states *states, const hr_vector *arguments,
                             const hr_grouped_rows *rows, hr_error *err) {
    const hr_storage storage = arguments->storage;
    const size_t width_bytes = hr_storage_bytes(storage);
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = hr_grouped_segment(rows, i);
        for (uint32_t position = segment.begin; position < segment.end; position++) {
            const size_t row = rows->index != NULL ? rows->index[position] : position;
            const hr_bytes value =
                storage == HR_STORAGE_BYTES
                    ? ((const hr_bytes *)arguments->data)[row]
                    : (hr_bytes){(const char *)arguments->data + row * width_bytes, width_bytes};
            HR_TRY(offer(states, storage, segment.group, value, err));
        }
    }
    return HR_OK;
}

static hr_status merge_wide(const hr_states *states, char *const *into, char *const *from,
                            uint32_t count, hr_error *err) {
    const hr_storage storage = hr_type_storage(states->aggregate->type);
    for (uint32_t i = 0; i < count; i++) {
        const wide_state *source = hr_state(states, from[i]);
        if (source->seen) {
            HR_TRY(offer(states, storage, into[i], kept_value(source), err));
        }
    }
    return HR_OK;
}

static hr_status finish_wide(const hr_states *states, char *const *groups, uint32_t count,
                             hr_results results, hr_error *err) {
    (void)err;
    const hr_storage storage = hr_type_storage(states->aggregate->type);
    for (uint32_t i = 0; i < count; i++) {
        const wide_state *state = hr_state(states, groups[i]);
        const hr_bytes value = kept_value(state);
        if (storage == HR_STORAGE_BYTES) {
            ((hr_bytes *)results.data)[i] = value;
        } else {
            memcpy((char *)results.data + i * value.size, value.data, value.size);
        }
        if (!state->seen) {
            hr_bit_clear(results.validity, i);
        }
    }
    return HR_OK;
}

#define NUMBER_EXTREME(state, update_function, merge_function)                                     \
    {                                                                                              \
        .state_bytes = sizeof(state), .ignores_repeats = true, .update = (update_function),        \
        .merge = (merge_function), .finish = finish_numbers                                        \
    }
#define WIDE_EXTREME                                                                               \
    {                                                                                              \
        .state_bytes = sizeof(wide_state), .blob_count = 1, .ignores_repeats = true,               \
        .update = update_wide, .merge = merge_wide, .finish = finish_wide                          \
    }
static const hr_aggregate_function min_narrow = NUMBER_EXTREME(uint64_t, update_min, merge_narrow);
static const hr_aggregate_function max_narrow = NUMBER_EXTREME(uint64_t, update_max, merge_narrow);
static const hr_aggregate_function min_number = NUMBER_EXTREME(number_state, update_min, merge);
static const hr_aggregate_function max_number = NUMBER_EXTREME(number_state, update_max, merge);
static const hr_aggregate_function min_wide = WIDE_EXTREME;
static const hr_aggregate_function max_wide = WIDE_EXTREME;

static hr_status bind_extreme(hr_expr_builder *builder, hr_aggregate *aggregate, bool is_max) {
    aggregate->type = hr_type_value(aggregate->arguments[0]->type);
    if (hr_type_is_nested(aggregate->type)) {
        return hr_bind_first_in_order(builder, aggregate, is_max);
    }
    const hr_storage storage = hr_type_storage(aggregate->type);
    if (!hr_storage_in(storage, HR_STORAGES_WORD)) {
        aggregate->function = is_max ? &max_wide : &min_wide;
    } else if (is_narrow(storage)) {
        aggregate->function = is_max ? &max_narrow : &min_narrow;
    } else {
        aggregate->function = is_max ? &max_number : &min_number;
    }
    return HR_OK;
}

static hr_status bind_min(hr_expr_builder *builder, hr_aggregate *aggregate,
                          const hr_expr **arguments) {
    (void)arguments;
    return bind_extreme(builder, aggregate, false);
}

static hr_status bind_max(hr_expr_builder *builder, hr_aggregate *aggregate,
                          const hr_expr **arguments) {
    (void)arguments;
    return bind_extreme(builder, aggregate, true);
}

// The variant says whether one true value is enough.
static hr_status bind_truth(hr_expr_builder *builder, hr_aggregate *aggregate,
                            const hr_expr **arguments) {
    arguments[0] = hr_expr_condition(builder, arguments[0], aggregate->name);
    if (arguments[0] == NULL) {
        return builder->err->status;
    }
    return (aggregate->entry->variant ? bind_max : bind_min)(builder, aggregate, arguments);
}

const hr_aggregate_entry hr_extreme_aggregates[] = {
    /// # totals
    /// `min(x)`, `max(x)`: The least or greatest value, of any type. NaN is the greatest number.
    {"min", 1, 1, bind_min, .merges_its_results = true},
    {"max", 1, 1, bind_max, .merges_its_results = true},
    /// `bool_and(condition)`, `bool_or(condition)`: Whether the condition is true of every row, or
    ///   of any.
    {"bool_and", 1, 1, bind_truth, .merges_its_results = true, .variant = false},
    {"bool_or", 1, 1, bind_truth, .merges_its_results = true, .variant = true},
    {0},
};
