#include "exec/pattern_events.h"

#include "expr/temporal.h"
#include "expr/typing.h"

#define SIGN_BIT (UINT64_C(1) << 63)

hr_status hr_conditions_bind(hr_expr_builder *builder, const hr_aggregate *aggregate,
                             const hr_expr **arguments, uint32_t first) {
    const uint32_t count = aggregate->argument_count - first;
    if (count == 0 || count > HR_CONDITIONS_MAX) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, aggregate->position,
                          "%s takes 1 to %d conditions, but has %u", aggregate->name,
                          HR_CONDITIONS_MAX, count);
    }
    for (uint32_t i = first; i < aggregate->argument_count; i++) {
        arguments[i] = hr_expr_condition(builder, arguments[i], aggregate->name);
        if (arguments[i] == NULL) {
            return builder->err->status;
        }
    }
    return HR_OK;
}

hr_status hr_events_bind(hr_expr_builder *builder, hr_aggregate *aggregate,
                         const hr_expr **arguments, hr_event_rules *rules) {
    const hr_type *type = hr_type_value(arguments[0]->type);
    rules->ticks_per_unit = 1;
    if (type->kind == HR_TYPE_TIMESTAMP || type->kind == HR_TYPE_TIME ||
        type->kind == HR_TYPE_DURATION) {
        rules->ticks_per_unit = hr_unit_per_second(type->unit);
        rules->tick_ns = HR_SECOND_NS / rules->ticks_per_unit;
    } else if (hr_type_is_date(type)) {
        rules->tick_ns = HR_NS_PER_DAY;
        arguments[0] = hr_expr_convert(builder, arguments[0], hr_type_of(HR_TYPE_DATE32));
    } else if (!hr_type_is_integer(type) && type->kind != HR_TYPE_NULL) {
        return hr_fail_at(
            builder->err, HR_INVALID_SQL, arguments[0]->position,
            "the time of %s must be a timestamp, a date or an integer, but this is %s",
            aggregate->name, hr_type_name(type).text);
    } else if (type->kind != HR_TYPE_UINT64 && type->kind != HR_TYPE_INT32) {
        arguments[0] = hr_expr_convert(builder, arguments[0], hr_type_of(HR_TYPE_INT64));
    }
    if (arguments[0] == NULL) {
        return builder->err->status;
    }
    HR_TRY(hr_conditions_bind(builder, aggregate, arguments, 1));
    rules->condition_count = aggregate->argument_count - 1;
    rules->format = hr_log_of_tags(rules->condition_count);
    aggregate->parameters = rules;
    return HR_OK;
}

// Doubles each byte, and adds 1 where the condition is true.
static void shift_in(uint8_t *restrict bytes, const hr_vector *condition) {
    const uint8_t *restrict values = condition->data;
    const uint8_t *restrict validity = condition->validity;
    const size_t length = condition->length;
    if (validity == NULL) {
        for (size_t i = 0; i < length; i++) {
            bytes[i] = (uint8_t)(2 * bytes[i] + values[i]);
        }
        return;
    }
    for (size_t i = 0; i < length; i++) {
        bytes[i] = (uint8_t)(2 * bytes[i] + (values[i] & hr_bit_get(validity, i)));
    }
}

// Eight conditions at a time go into a byte, of which a vector register holds the most.
void hr_conditions_pack(const hr_vector *conditions, uint32_t count, uint32_t *tags) {
    const size_t length = conditions->length;
    HR_ASSERT(length <= HR_CHUNK_ROWS);
    memset(tags, 0, length * sizeof *tags);
    for (uint32_t first = 0; first < count; first += 8) {
        uint8_t bytes[HR_CHUNK_ROWS];
        memset(bytes, 0, length);
        for (uint32_t i = HR_MIN(count, first + 8); i-- > first;) {
            shift_in(bytes, &conditions[i]);
        }
        for (size_t i = 0; i < length; i++) {
            tags[i] |= (uint32_t)bytes[i] << first;
        }
    }
}

// The rows of one chunk, as events.
typedef struct {
    const hr_states *states;
    hr_log_format format;
    const uint64_t *times;
    uint64_t flip; // Makes a time's bits ascend with it.
    const uint32_t *tags;
} events;

static HR_ALWAYS_INLINE hr_status log_rows(const events *chunk, char *group, const uint32_t *rows,
                                           uint32_t count, char *scratch, hr_error *err) {
    const events in = *chunk;
    hr_item_log *log = hr_state(in.states, group);
    uint64_t last_word = log->last_word;
    char *end = scratch;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t word = in.times[rows[i]] ^ in.flip;
        end = hr_log_encode(in.format, end, last_word, word, in.tags[rows[i]]);
        last_word = word;
    }
    const size_t size = (size_t)(end - scratch);
    HR_TRY(hr_blob_reserve(&log->items, size, in.states->heap, err));
    memcpy(log->items.data + log->items.size, scratch, size);
    log->items.size += (uint32_t)size;
    log->last_word = last_word;
    return hr_log_bound(in.states, in.format, log, err);
}

hr_status hr_events_update(const hr_states *states, const hr_vector *arguments,
                           const hr_grouped_rows *rows, hr_error *err) {
    const hr_event_rules *rules = states->aggregate->parameters;
    uint32_t tags[HR_CHUNK_ROWS];
    hr_conditions_pack(arguments + 1, rules->condition_count, tags);
    events chunk = {states, rules->format, arguments->data,
                    arguments->storage == HR_STORAGE_U64 ? 0 : SIGN_BIT, tags};
    uint64_t widened[HR_CHUNK_ROWS];
    if (arguments->storage == HR_STORAGE_I32) {
        for (uint32_t i = 0; i < arguments->length; i++) {
            widened[i] = (uint64_t)(int64_t)((const int32_t *)arguments->data)[i];
        }
        chunk.times = widened;
    }
    const uint32_t tag_min = rules->keeps_blanks ? 0 : 1;
    const uint32_t *index = rows->index;
    uint32_t kept[HR_CHUNK_ROWS];
    char scratch[HR_CHUNK_ROWS * HR_LOG_ITEM_ROOM_BYTES];
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = hr_grouped_segment(rows, i);
        uint32_t count = 0;
        for (uint32_t position = segment.begin; position < segment.end; position++) {
            const uint32_t row = index != NULL ? index[position] : position;
            kept[count] = row;
            count += tags[row] >= tag_min;
        }
        if (count > 0) {
            HR_TRY(log_rows(&chunk, segment.group, kept, count, scratch, err));
        }
    }
    return HR_OK;
}

hr_status hr_events_merge(const hr_states *states, char *const *into, char *const *from,
                          uint32_t count, hr_error *err) {
    const hr_event_rules *rules = states->aggregate->parameters;
    return hr_log_merge(states, rules->format, into, from, count, err);
}
