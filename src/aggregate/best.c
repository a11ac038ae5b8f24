// min, max, arg_min and arg_max with a count, which give a list of that many values.
#include "aggregate/best.h"

#include "aggregate/record.h"
#include "expr/key.h"

#define LIMIT_MAX 999999 // As in DuckDB.

enum { DESCENDING = 1, BY_SECOND = 2, KEEPS_NULLS = 4 };

typedef struct {
    hr_record_order order;
    uint32_t limit;
} best_rules;

typedef struct {
    hr_log_reader reader;
    hr_best *best;
    uint32_t limit;
    hr_buffer kept;
} cutter;

// A log without runs gives all its items at once.
static hr_status keep_first(hr_log_reader *reader, const hr_log_item *items, uint32_t count,
                            const char *records, hr_error *err) {
    cutter *self = HR_CONTAINER_OF(reader, cutter, reader);
    uint64_t word = 0;
    for (uint32_t i = 0; i < HR_MIN(count, self->limit); i++) {
        const hr_bytes record = hr_log_record(items[i], records);
        char header[HR_LOG_ITEM_ROOM_BYTES];
        const char *end =
            hr_log_encode(reader->format, header, word, items[i].word, (uint32_t)record.size);
        hr_buffer_append(&self->kept, header, (size_t)(end - header));
        hr_buffer_append(&self->kept, record.data, record.size);
        word = items[i].word;
    }
    HR_TRY(hr_buffer_check(&self->kept, err));
    hr_blob blob = self->best->log.items;
    blob.size = 0;
    HR_TRY(hr_blob_reserve(&blob, self->kept.size, reader->states->heap, err));
    memcpy(blob.data, self->kept.data, self->kept.size);
    blob.size = (uint32_t)self->kept.size;
    *self->best = (hr_best){{blob, word, NULL}, word, self->limit, true};
    return HR_OK;
}

hr_status hr_best_offer(hr_best *best, uint32_t limit, uint64_t word, hr_bytes record,
                        hr_arena *heap, hr_error *err) {
    const hr_states in_heap = {.heap = heap};
    if (!hr_best_may_keep(best, word)) {
        return HR_OK;
    }
    HR_TRY(hr_log_add_record(&in_heap, &best->log, word, record, err));
    if (++best->count < 2 * limit) {
        return HR_OK;
    }
    cutter self = {{&in_heap, hr_log_of_records(), .take = keep_first},
                   best,
                   limit,
                   hr_buffer_make(heap->memory)};
    const hr_status status = hr_log_read(&self.reader, &best->log, err);
    hr_log_reader_release(&self.reader);
    hr_buffer_release(&self.kept);
    return status;
}

static hr_status offer_rows(const hr_states *states, const hr_vector *arguments,
                            const hr_grouped_rows *rows, hr_buffer *record, hr_error *err) {
    const uint32_t limit = ((const best_rules *)states->aggregate->parameters)->limit;
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = hr_grouped_segment(rows, i);
        hr_best *best = hr_state(states, segment.group);
        for (uint32_t position = segment.begin; position < segment.end; position++) {
            const uint32_t row = hr_grouped_row(rows, position);
            const uint64_t word = hr_record_word(states, arguments, row);
            if (hr_best_may_keep(best, word)) {
                HR_TRY(hr_record_make(states, arguments, row, record, err));
                HR_TRY(hr_best_offer(best, limit, word, (hr_bytes){record->data, record->size},
                                     states->heap, err));
            }
        }
    }
    return HR_OK;
}

static hr_status update(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err) {
    hr_buffer record = hr_buffer_make(states->heap->memory);
    const hr_status status = offer_rows(states, arguments, rows, &record, err);
    hr_buffer_release(&record);
    return status;
}

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    const uint32_t limit = ((const best_rules *)states->aggregate->parameters)->limit;
    for (uint32_t i = 0; i < count; i++) {
        const hr_blob items = ((const hr_best *)hr_state(states, from[i]))->log.items;
        HR_TRY(hr_checkpoint(items.size, err));
        uint64_t word = 0;
        for (size_t offset = 0; offset < items.size;) {
            uint32_t size = 0;
            const char *record = hr_log_decode(hr_log_of_records(), items.data + offset,
                                               items.data + items.size, &word, &size);
            HR_TRY(hr_best_offer(hr_state(states, into[i]), limit, word, (hr_bytes){record, size},
                                 states->heap, err));
            offset = (size_t)(record - items.data) + size;
        }
    }
    return HR_OK;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const best_rules *rules = states->aggregate->parameters;
    return hr_records_give_lists(states, groups, count, rules->limit, results, err);
}

hr_status hr_best_take_limit(hr_expr_builder *builder, hr_aggregate *aggregate,
                             const hr_expr **arguments, uint32_t index, uint32_t *out) {
    const hr_expr *setting =
        hr_aggregate_take_setting(builder, aggregate, arguments, index, "count");
    if (setting == NULL) {
        return builder->err->status;
    }
    const hr_i128 limit = hr_type_is_integer(setting->type)
                              ? hr_key_at(setting->value.storage, setting->value.data, 0)
                              : 0;
    *out = (uint32_t)limit;
    return limit >= 1 && limit <= LIMIT_MAX
               ? HR_OK
               : hr_fail_at(builder->err, HR_INVALID_SQL, setting->position,
                            "the count of %s must be an integer from 1 to %d", aggregate->name,
                            LIMIT_MAX);
}

static hr_status bind_best(hr_expr_builder *builder, hr_aggregate *aggregate,
                           const hr_expr **arguments) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(hr_best),
                                                   .blob_count = 1,
                                                   .update = update,
                                                   .merge = merge,
                                                   .finish = finish};
    const int variant = aggregate->entry->variant;
    const uint32_t key = (variant & BY_SECOND) != 0;
    best_rules *rules = HR_NEW(builder->arena, best_rules, 1, builder->err);
    if (rules == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_best_take_limit(builder, aggregate, arguments, key + 1, &rules->limit));
    HR_TRY(hr_record_order_led_by(builder, aggregate, key, variant & DESCENDING, &rules->order));
    aggregate->parameters = rules;
    aggregate->function = &function;
    aggregate->required_count = variant & KEEPS_NULLS ? 0 : key + 1;
    aggregate->type = hr_type_list(builder->arena, hr_type_value(arguments[0]->type), builder->err);
    return aggregate->type != NULL ? HR_OK : builder->err->status;
}

const hr_aggregate_entry hr_best_aggregates[] = {
    /// # picking
    /// `min(x, n)`, `max(x, n)`: A list of the `n` least or greatest values, where `n` is under a
    ///   million.
    {"min", 2, 2, bind_best, .variant = 0},
    {"max", 2, 2, bind_best, .variant = DESCENDING},
    /// `arg_min(x, y, n)`, `arg_max(x, y, n)`, `arg_min_nulls_last(x, y, n)`,
    ///   `arg_max_nulls_last(x, y, n)`: A list of `x` from the `n` rows with the least or greatest
    ///   `y`, where `n` is under a million.
    {"arg_min", 3, 3, bind_best, HR_ORDER_USED, .variant = BY_SECOND},
    {"arg_max", 3, 3, bind_best, HR_ORDER_USED, .variant = BY_SECOND | DESCENDING},
    {"arg_min_nulls_last", 3, 3, bind_best, HR_ORDER_USED, .variant = BY_SECOND | KEEPS_NULLS},
    {"arg_max_nulls_last", 3, 3, bind_best, HR_ORDER_USED,
     .variant = BY_SECOND | KEEPS_NULLS | DESCENDING},
    {0},
};
