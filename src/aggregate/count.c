#include "aggregate/function.h"

static hr_status update(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err) {
    (void)arguments;
    (void)err;
    const hr_states place = *states;
    for (uint32_t code = 0; rows->coded != NULL && code < rows->coded->code_count; code++) {
        if (rows->coded->counts[code] > 0) {
            *(int64_t *)hr_state(&place, rows->coded->groups[code]) += rows->coded->counts[code];
        }
    }
    if (rows->groups != NULL) {
        for (uint32_t i = 0; i < rows->count; i++) {
            ++*(int64_t *)hr_state(&place, rows->groups[i]);
        }
        return HR_OK;
    }
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = rows->segments[i];
        *(int64_t *)hr_state(&place, segment.group) += segment.end - segment.begin;
    }
    return HR_OK;
}

static void add_total(void *state, hr_total total) {
    *(uint64_t *)state += total.count;
}

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    (void)err;
    for (uint32_t i = 0; i < count; i++) {
        *(int64_t *)hr_state(states, into[i]) += *(const int64_t *)hr_state(states, from[i]);
    }
    return HR_OK;
}

static void read_counts(const hr_states *states, char *const *groups, uint32_t count,
                        uint64_t *restrict out) {
    for (uint32_t i = 0; i < count; i++) {
        out[i] = *(const uint64_t *)hr_state(states, groups[i]);
    }
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    (void)err;
    read_counts(states, groups, count, results.data);
    return HR_OK;
}

static hr_status bind_count(hr_expr_builder *builder, hr_aggregate *aggregate,
                            const hr_expr **arguments) {
    (void)builder;
    (void)arguments;
    static const hr_aggregate_function count = {.state_bytes = sizeof(int64_t),
                                                .ignores_values = true,
                                                .takes_codes = true,
                                                .update = update,
                                                .add_total = add_total,
                                                .merge = merge,
                                                .finish = finish,
                                                .gains = read_counts};
    aggregate->function = &count;
    aggregate->type = hr_type_of(HR_TYPE_INT64);
    return HR_OK;
}

const hr_aggregate_entry hr_count_aggregates[] = {
    /// # totals
    /// `count(*)`, `count_star()`, `count(x)`: The number of rows, or of values that are not null,
    ///   as an int64. No rows give 0.
    {"count", 0, 1, bind_count, .empty_result = HR_EMPTY_ZERO},
    {"count_star", 0, 0, bind_count, .empty_result = HR_EMPTY_ZERO},
    {0},
};
