// retention. The state has a bit for each condition that some row has met.
#include "aggregate/pattern_events.h"

static hr_status update(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err) {
    (void)err;
    uint32_t tags[HR_CHUNK_ROWS];
    hr_conditions_pack(arguments, states->aggregate->argument_count, tags);
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = hr_grouped_segment(rows, i);
        uint32_t met = 0;
        for (uint32_t position = segment.begin; position < segment.end; position++) {
            met |= tags[hr_grouped_row(rows, position)];
        }
        *(uint32_t *)hr_state(states, segment.group) |= met;
    }
    return HR_OK;
}

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    (void)err;
    for (uint32_t i = 0; i < count; i++) {
        *(uint32_t *)hr_state(states, into[i]) |= *(const uint32_t *)hr_state(states, from[i]);
    }
    return HR_OK;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const uint32_t size = states->aggregate->argument_count;
    uint8_t *flags = HR_NEW(results.arena, uint8_t, (size_t)count * size, err);
    if (flags == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t met = *(const uint32_t *)hr_state(states, groups[i]);
        for (uint32_t condition = 0; condition < size; condition++) {
            flags[i * size + condition] = met & (met >> condition) & 1;
        }
        ((hr_list_entry *)results.data)[i] = (hr_list_entry){i * size, size};
    }
    const hr_vector items = {.storage = HR_STORAGE_BOOL, .length = count * size, .data = flags};
    return hr_results_set_items(results, &items, err);
}

static hr_status bind_retention(hr_expr_builder *builder, hr_aggregate *aggregate,
                                const hr_expr **arguments) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(uint32_t),
                                                   .takes_encoded = true,
                                                   .ignores_repeats = true,
                                                   .update = update,
                                                   .merge = merge,
                                                   .finish = finish};
    HR_TRY(hr_conditions_bind(builder, aggregate, arguments, 0));
    aggregate->function = &function;
    aggregate->required_count = 0;
    aggregate->type = hr_type_list(builder->arena, hr_type_of(HR_TYPE_BOOL), builder->err);
    return aggregate->type != NULL ? HR_OK : HR_NO_MEMORY;
}

const hr_aggregate_entry hr_retention_aggregates[] = {
    /// # patterns
    /// `retention(c1, ..., cN)`: A list of N booleans. The kth is true if some row met `c1` and
    ///   some row met `ck`. No rows give all false.
    {"retention", 1, UINT32_MAX, bind_retention, .empty_result = HR_EMPTY_OTHER},
    {0},
};
