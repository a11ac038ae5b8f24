// A step is an aggregate function like any other, which wraps the whole one and has its state. As
// a value, a state is its bytes after its blob, and then the blob's contents.
#include "aggregate/partial.h"

#include <string.h>

#include "aggregate/function.h"

bool hr_aggregate_state_travels(const hr_aggregate *aggregate) {
    const hr_aggregate_function *function = aggregate->function;
    return aggregate->entry->merges_its_results ||
           (!function->collects && (function->blob_count == 0 ||
                                    (function->blob_count == 1 && function->is_sound != NULL)));
}

uint32_t hr_aggregate_find_keeper(const hr_aggregate *aggregates, uint32_t index) {
    const hr_aggregate *aggregate = &aggregates[index];
    for (uint32_t i = 0; aggregate->function->shares_state && i < index; i++) {
        if (aggregates[i].function->update == aggregate->function->update &&
            hr_aggregate_same_input(&aggregates[i], aggregate)) {
            return i;
        }
    }
    return index;
}

static hr_states unwrap(const hr_states *step) {
    hr_states whole = *step;
    whole.aggregate = step->aggregate->parameters;
    return whole;
}

static hr_status take_rows(const hr_states *states, const hr_vector *arguments,
                           const hr_grouped_rows *rows, hr_error *err) {
    const hr_states whole = unwrap(states);
    return whole.aggregate->function->update(&whole, arguments, rows, err);
}

// Makes `room` hold the state that `value` stands for.
static hr_status restore(const hr_aggregate *whole, hr_bytes value, hr_buffer *room,
                         hr_error *err) {
    const hr_aggregate_function *function = whole->function;
    const size_t skipped = function->blob_count * sizeof(hr_blob);
    room->size = 0;
    char *state = hr_buffer_extend(room, skipped + value.size + 1); // Never empty.
    if (state == NULL) {
        return hr_buffer_check(room, err);
    }
    memcpy(state + skipped, value.data, value.size);
    bool is_sound = value.size == function->state_bytes;
    if (function->blob_count > 0) {
        const uint32_t size = (uint32_t)(skipped + value.size - function->state_bytes);
        is_sound = skipped + value.size == (size_t)function->state_bytes + size;
        *(hr_blob *)state = (hr_blob){is_sound ? state + function->state_bytes : NULL, size, size};
        is_sound = is_sound && function->is_sound(state);
    }
    return is_sound ? HR_OK
                    : hr_fail(err, HR_CORRUPT, "a state of %s from another worker is damaged",
                              whole->name);
}

static hr_status merge_values(const hr_states *states, const hr_bytes *values,
                              const hr_grouped_rows *rows, hr_buffer *room, hr_error *err) {
    hr_states whole = unwrap(states);
    whole.offset = 0; // Each state stands for its group.
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = hr_grouped_segment(rows, i);
        char *into = hr_state(states, segment.group);
        for (uint32_t position = segment.begin; position < segment.end; position++) {
            HR_TRY(restore(whole.aggregate, values[hr_grouped_row(rows, position)], room, err));
            HR_TRY(whole.aggregate->function->merge(&whole, &into, &room->data, 1, err));
        }
    }
    return HR_OK;
}

static hr_status take_states(const hr_states *states, const hr_vector *arguments,
                             const hr_grouped_rows *rows, hr_error *err) {
    hr_buffer room = hr_buffer_make(states->heap->memory);
    const hr_status status = merge_values(states, arguments->data, rows, &room, err);
    hr_buffer_release(&room);
    return status;
}

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    const hr_states whole = unwrap(states);
    return whole.aggregate->function->merge(&whole, into, from, count, err);
}

static hr_status give_results(const hr_states *states, char *const *groups, uint32_t count,
                              hr_results results, hr_error *err) {
    const hr_states whole = unwrap(states);
    return whole.aggregate->function->finish(&whole, groups, count, results, err);
}

static hr_status give_states(const hr_states *states, char *const *groups, uint32_t count,
                             hr_results results, hr_error *err) {
    const hr_aggregate_function *function = states->aggregate->function;
    const size_t skipped = function->blob_count * sizeof(hr_blob);
    hr_bytes *values = results.data;
    for (uint32_t i = 0; i < count; i++) {
        const char *state = hr_state(states, groups[i]);
        values[i] = (hr_bytes){state + skipped, function->state_bytes - skipped};
        const hr_blob *blob = (const hr_blob *)state;
        if (function->blob_count == 0 || blob->size == 0) {
            continue;
        }
        char *joined = hr_arena_alloc(results.arena, values[i].size + blob->size, err);
        if (joined == NULL) {
            return HR_NO_MEMORY;
        }
        memcpy(mempcpy(joined, values[i].data, values[i].size), blob->data, blob->size);
        values[i] = (hr_bytes){joined, values[i].size + blob->size};
    }
    return HR_OK;
}

hr_status hr_aggregate_step(const hr_aggregate *whole, const hr_expr *states, bool is_last,
                            hr_arena *arena, hr_aggregate *out, hr_error *err) {
    *out = *whole;
    if (states != NULL) {
        const hr_expr **arguments = HR_NEW(arena, const hr_expr *, 1, err);
        if (arguments == NULL) {
            return HR_NO_MEMORY;
        }
        arguments[0] = states;
        out->arguments = arguments;
        out->argument_count = out->required_count = 1;
        out->setting_count = 0;
        out->filter = NULL;
        out->distinct = false;
    }
    if (whole->entry->merges_its_results || (states == NULL && is_last)) {
        return HR_OK;
    }
    hr_aggregate_function *step = HR_NEW(arena, hr_aggregate_function, 1, err);
    if (step == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_aggregate_function *function = whole->function;
    *step = (hr_aggregate_function){
        .state_bytes = function->state_bytes,
        .blob_count = function->blob_count,
        .ignores_values = states == NULL && function->ignores_values,
        .takes_codes = states == NULL && function->takes_codes,
        .takes_narrow = states == NULL && function->takes_narrow,
        .takes_encoded = states == NULL && function->takes_encoded,
        .update = states == NULL ? take_rows : take_states,
        .merge = merge,
        .finish = is_last ? give_results : give_states,
    };
    out->function = step;
    out->parameters = whole;
    out->type = is_last ? whole->type : hr_type_of(HR_TYPE_BINARY);
    return HR_OK;
}
