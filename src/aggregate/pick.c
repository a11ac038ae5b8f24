// Functions that pick one row's value: first, last, any_value, arg_min and arg_max.
#include "aggregate/pick.h"

#include "aggregate/record.h"
#include "vector/compare.h"

enum { LAST = 1, DESCENDING = 2, SKIPS_NULL_VALUE = 4, SKIPS_NULL_KEY = 8 };

typedef struct {
    hr_record_order order;
    bool picks_last;
} pick_rules;

// The record is empty until there is a row.
typedef struct {
    hr_blob record;
    uint64_t word; // Inverted if the last row wins, so that a lower word is always better.
} pick_state;

static hr_status offer(const hr_states *states, pick_state *state, uint64_t word, hr_bytes record,
                       hr_error *err) {
    const pick_rules *rules = states->aggregate->parameters;
    if (state->record.size > 0 && word >= state->word) {
        const hr_bytes kept = {state->record.data, state->record.size};
        if (word > state->word || (hr_bytes_compare(record, kept) < 0) == rules->picks_last) {
            return HR_OK;
        }
    }
    state->record.size = 0;
    HR_TRY(hr_blob_reserve(&state->record, record.size, states->heap, err));
    memcpy(state->record.data, record.data, record.size);
    state->record.size = (uint32_t)record.size;
    state->word = word;
    return HR_OK;
}

// Only the best row of a segment becomes a record, and only if its word may win.
static hr_status offer_segment(const hr_states *states, const hr_vector *arguments,
                               const hr_grouped_rows *rows, hr_segment segment, hr_buffer *record,
                               hr_error *err) {
    const pick_rules *rules = states->aggregate->parameters;
    const uint64_t flip = rules->picks_last ? UINT64_MAX : 0;
    if (rules->order.term_count == 0) { // The rows of a segment ascend.
        segment.begin = rules->picks_last ? segment.end - 1 : segment.begin;
        segment.end = segment.begin + 1;
    }
    uint32_t best = hr_grouped_row(rows, segment.begin);
    uint64_t best_word = hr_record_word(states, arguments, best) ^ flip;
    for (uint32_t position = segment.begin + 1; position < segment.end; position++) {
        const uint32_t row = hr_grouped_row(rows, position);
        const uint64_t word = hr_record_word(states, arguments, row) ^ flip;
        if (word < best_word ||
            (word == best_word &&
             (hr_record_compare_rows(states, arguments, row, best) < 0) != rules->picks_last)) {
            best = row;
            best_word = word;
        }
    }
    pick_state *state = hr_state(states, segment.group);
    if (state->record.size > 0 && best_word > state->word) {
        return HR_OK;
    }
    HR_TRY(hr_record_make(states, arguments, best, record, err));
    return offer(states, state, best_word, (hr_bytes){record->data, record->size}, err);
}

static hr_status update(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err) {
    hr_buffer record = hr_buffer_make(states->heap->memory);
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < rows->count && status == HR_OK; i++) {
        status = offer_segment(states, arguments, rows, hr_grouped_segment(rows, i), &record, err);
    }
    hr_buffer_release(&record);
    return status;
}

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    for (uint32_t i = 0; i < count; i++) {
        const pick_state *source = hr_state(states, from[i]);
        if (source->record.size > 0) {
            HR_TRY(offer(states, hr_state(states, into[i]), source->word,
                         (hr_bytes){source->record.data, source->record.size}, err));
        }
    }
    return HR_OK;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const char **values = HR_NEW(results.arena, const char *, count, err);
    if (values == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        const hr_blob record = ((const pick_state *)hr_state(states, groups[i]))->record;
        if (record.size > 0) {
            values[i] = hr_record_value((hr_bytes){record.data, record.size}).data;
        }
    }
    return hr_values_unpack(states->aggregate->type, values, count, results.arena, results.vector,
                            err);
}

static hr_status bind_pick(hr_expr_builder *builder, hr_aggregate *aggregate, pick_rules rules,
                           uint32_t required_count) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(pick_state),
                                                   .blob_count = 1,
                                                   .ignores_repeats = true,
                                                   .update = update,
                                                   .merge = merge,
                                                   .finish = finish};
    pick_rules *kept = HR_NEW(builder->arena, pick_rules, 1, builder->err);
    if (kept == NULL) {
        return HR_NO_MEMORY;
    }
    *kept = rules;
    aggregate->parameters = kept;
    aggregate->required_count = required_count;
    aggregate->function = &function;
    aggregate->type = hr_type_value(aggregate->arguments[0]->type);
    return HR_OK;
}

hr_status hr_bind_first_in_order(hr_expr_builder *builder, hr_aggregate *aggregate,
                                 bool descending) {
    return bind_pick(builder, aggregate, (pick_rules){hr_record_order_by(0, descending), false}, 1);
}

static hr_status bind_by_order(hr_expr_builder *builder, hr_aggregate *aggregate,
                               const hr_expr **arguments) {
    (void)arguments;
    const int variant = aggregate->entry->variant;
    return bind_pick(builder, aggregate,
                     (pick_rules){hr_record_order_of(aggregate), variant & LAST},
                     (variant & SKIPS_NULL_VALUE) != 0);
}

// The second argument is the first term. Those of ORDER BY follow it, and break its ties.
static hr_status bind_by_key(hr_expr_builder *builder, hr_aggregate *aggregate,
                             const hr_expr **arguments) {
    const int variant = aggregate->entry->variant;
    if (variant & SKIPS_NULL_KEY) {
        const hr_expr *has_key =
            hr_expr_call(builder, "is_not_null", &arguments[1], 1, aggregate->position);
        const hr_expr *const both[] = {aggregate->filter, has_key};
        aggregate->filter = aggregate->filter == NULL
                                ? has_key
                                : hr_expr_call(builder, "and", both, 2, aggregate->position);
        if (aggregate->filter == NULL) {
            return builder->err->status;
        }
    }
    pick_rules rules = {0};
    HR_TRY(hr_record_order_led_by(builder, aggregate, 1, variant & DESCENDING, &rules.order));
    return bind_pick(builder, aggregate, rules, variant & SKIPS_NULL_VALUE ? 2 : 0);
}

const hr_aggregate_entry hr_pick_aggregates[] = {
    /// # picking
    /// `first(x [ORDER BY ...])`, `last(x [ORDER BY ...])`: The value in the first or last row,
    ///   even if it is null.
    {"first", 1, 1, bind_by_order, HR_ORDER_USED, .variant = 0},
    {"last", 1, 1, bind_by_order, HR_ORDER_USED, .variant = LAST},
    /// `any_value(x [ORDER BY ...])`: The first value that is not null.
    {"any_value", 1, 1, bind_by_order, HR_ORDER_USED, .variant = SKIPS_NULL_VALUE},
    /// `arg_min(x, y)`, `arg_max(x, y)`: The `x` of the first row with the least or greatest `y`.
    ///   Rows in which either is null are skipped.
    {"arg_min", 2, 2, bind_by_key, HR_ORDER_USED, .variant = SKIPS_NULL_VALUE},
    {"arg_max", 2, 2, bind_by_key, HR_ORDER_USED, .variant = SKIPS_NULL_VALUE | DESCENDING},
    /// `arg_min_null(x, y)`, `arg_max_null(x, y)`: Like `arg_min` and `arg_max`, but a null `x` can
    ///   be picked.
    {"arg_min_null", 2, 2, bind_by_key, HR_ORDER_USED, .variant = SKIPS_NULL_KEY},
    {"arg_max_null", 2, 2, bind_by_key, HR_ORDER_USED, .variant = SKIPS_NULL_KEY | DESCENDING},
    /// `arg_min_nulls_last(x, y)`, `arg_max_nulls_last(x, y)`: Like `arg_min` and `arg_max`, but a
    ///   null `x` can be picked, and a null `y` comes last.
    {"arg_min_nulls_last", 2, 2, bind_by_key, HR_ORDER_USED, .variant = 0},
    {"arg_max_nulls_last", 2, 2, bind_by_key, HR_ORDER_USED, .variant = DESCENDING},
    {0},
};
