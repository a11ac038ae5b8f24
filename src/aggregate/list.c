// array_agg and string_agg: every value of a group, in order.
#include "aggregate/item_log.h"
#include "aggregate/record.h"
#include "expr/typing.h"
#include "vector/builder.h"

typedef struct {
    hr_record_order order;
    hr_bytes separator;
} list_rules;

typedef struct {
    hr_log_reader reader;
    hr_builder *items;
    hr_arena scratch;
    uint32_t room; // For more items in the present list.
} list_reader;

typedef struct {
    hr_log_reader reader;
    hr_buffer *text;
    bool has_value;
} text_reader;

static hr_status explain_failure(const hr_states *states, hr_status status, hr_error *err) {
    if (status == HR_NO_MEMORY) {
        hr_error_prefix(err, "a result of %s must fit in memory", states->aggregate->name);
    }
    return status;
}

static hr_status take_items(hr_log_reader *reader, const hr_log_item *items, uint32_t count,
                            const char *records, hr_error *err) {
    list_reader *self = HR_CONTAINER_OF(reader, list_reader, reader);
    count = HR_MIN(count, self->room);
    self->room -= count;
    for (uint32_t done = 0; done < count; done += HR_CHUNK_ROWS) {
        const uint32_t size = HR_MIN(count - done, HR_CHUNK_ROWS);
        const char *packed[HR_CHUNK_ROWS];
        for (uint32_t i = 0; i < size; i++) {
            packed[i] = hr_record_value(hr_log_record(items[done + i], records)).data;
        }
        hr_vector values;
        hr_arena_reset(&self->scratch);
        HR_TRY(hr_values_unpack(reader->states->aggregate->type->fields->type, packed, size,
                                &self->scratch, &values, err));
        HR_TRY(hr_builder_append(self->items, &values, hr_rows_all(size), err));
    }
    return HR_OK;
}

hr_status hr_records_give_lists(const hr_states *states, char *const *groups, uint32_t count,
                                uint32_t limit, hr_results results, hr_error *err) {
    hr_memory *memory = states->heap->memory;
    list_reader self = {
        .reader = {.states = states, .format = hr_log_of_records(), .take = take_items},
        .scratch = hr_arena_make(memory)};
    HR_TRY(
        hr_builder_open_in(results.arena, states->aggregate->type->fields->type, &self.items, err));
    hr_status status = HR_OK;
    for (uint32_t i = 0, offset = 0; i < count && status == HR_OK; i++) {
        self.room = limit;
        status = hr_log_read(&self.reader, hr_state(states, groups[i]), err);
        const uint32_t end = status == HR_OK ? hr_builder_vector(self.items)->length : offset;
        ((hr_list_entry *)results.data)[i] = (hr_list_entry){offset, end - offset};
        if (end == offset) {
            hr_bit_clear(results.validity, i);
        }
        offset = end;
    }
    hr_log_reader_release(&self.reader);
    hr_arena_release(&self.scratch);
    HR_TRY(explain_failure(states, status, err));
    return hr_results_set_items(results, hr_builder_vector(self.items), err);
}

static hr_status finish_lists(const hr_states *states, char *const *groups, uint32_t count,
                              hr_results results, hr_error *err) {
    return hr_records_give_lists(states, groups, count, UINT32_MAX, results, err);
}

static hr_status take_texts(hr_log_reader *reader, const hr_log_item *items, uint32_t count,
                            const char *records, hr_error *err) {
    text_reader *self = HR_CONTAINER_OF(reader, text_reader, reader);
    const hr_bytes separator =
        ((const list_rules *)reader->states->aggregate->parameters)->separator;
    for (uint32_t i = 0; i < count; i++) {
        const hr_bytes value =
            hr_packed_text(hr_record_value(hr_log_record(items[i], records)).data);
        if (self->has_value) {
            hr_buffer_append(self->text, separator.data, separator.size);
        }
        hr_buffer_append(self->text, value.data, value.size);
        self->has_value = true;
    }
    return hr_buffer_check(self->text, err);
}

static void release_buffer(void *buffer) {
    hr_buffer_release(buffer);
}

static hr_status finish_texts(const hr_states *states, char *const *groups, uint32_t count,
                              hr_results results, hr_error *err) {
    text_reader self = {
        .reader = {.states = states, .format = hr_log_of_records(), .take = take_texts},
        .text = HR_NEW(results.arena, hr_buffer, 1, err)};
    if (self.text == NULL) {
        return HR_NO_MEMORY;
    }
    *self.text = hr_buffer_make(states->heap->memory);
    HR_TRY(hr_arena_defer(results.arena, release_buffer, self.text, err));
    hr_bytes *texts = results.data;
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < count && status == HR_OK; i++) {
        const size_t start = self.text->size;
        self.has_value = false;
        status = hr_log_read(&self.reader, hr_state(states, groups[i]), err);
        texts[i].size = self.text->size - start;
        if (!self.has_value) {
            hr_bit_clear(results.validity, i);
        }
    }
    hr_log_reader_release(&self.reader);
    HR_TRY(explain_failure(states, status, err));
    const char *at = self.text->size > 0 ? self.text->data : ""; // Now that it no longer moves.
    for (uint32_t i = 0; i < count; at += texts[i++].size) {
        texts[i].data = at;
    }
    return HR_OK;
}

#define LIST_FUNCTION(finish_function)                                                             \
    {                                                                                              \
        .state_bytes = sizeof(hr_item_log), .blob_count = 1, .collects = true,                     \
        .update = hr_records_update, .merge = hr_records_merge, .finish = (finish_function),       \
        .result_bytes = hr_log_bytes                                                               \
    }

static hr_status bind_rules(hr_expr_builder *builder, hr_aggregate *aggregate, hr_bytes separator) {
    list_rules *rules = HR_NEW(builder->arena, list_rules, 1, builder->err);
    if (rules == NULL) {
        return HR_NO_MEMORY;
    }
    // Distinct values have lost their place in the input.
    const bool by_value = aggregate->distinct && aggregate->order_count == 0;
    rules->order = by_value ? hr_record_order_by(0, false) : hr_record_order_of(aggregate);
    rules->separator = separator;
    aggregate->parameters = rules;
    return HR_OK;
}

static hr_status bind_array_agg(hr_expr_builder *builder, hr_aggregate *aggregate,
                                const hr_expr **arguments) {
    static const hr_aggregate_function function = LIST_FUNCTION(finish_lists);
    aggregate->function = &function;
    aggregate->required_count = 0;
    aggregate->type = hr_type_list(builder->arena, hr_type_value(arguments[0]->type), builder->err);
    return aggregate->type != NULL ? bind_rules(builder, aggregate, (hr_bytes){"", 0})
                                   : builder->err->status;
}

static hr_status bind_string_agg(hr_expr_builder *builder, hr_aggregate *aggregate,
                                 const hr_expr **arguments) {
    static const hr_aggregate_function function = LIST_FUNCTION(finish_texts);
    hr_bytes separator = {",", 1};
    if (aggregate->argument_count - aggregate->order_count == 2) {
        HR_TRY(hr_aggregate_take_text(builder, aggregate, arguments, 1, "separator", &separator));
    }
    aggregate->function = &function;
    aggregate->type = hr_type_of(HR_TYPE_STRING);
    arguments[0] = hr_expr_convert(builder, arguments[0], aggregate->type);
    return arguments[0] != NULL ? bind_rules(builder, aggregate, separator) : builder->err->status;
}

const hr_aggregate_entry hr_list_aggregates[] = {
    /// # collecting
    /// `array_agg(x [ORDER BY ...])`: A list of every value, including nulls.
    {"array_agg", 1, 1, bind_array_agg, .order = HR_ORDER_USED},
    /// `string_agg(x[, separator] [ORDER BY ...])`: Every value as text, joined by the separator or
    ///   by commas.
    {"string_agg", 1, 2, bind_string_agg, .order = HR_ORDER_USED},
    {0},
};
