// Functions of how often each value occurs: mode, entropy, histogram and approx_top_k. All are
// exact. The rows of a chunk that share their group and value become one record in the group's log,
// followed by their number. Reading the log in order brings a value's records together.
#include <math.h>

#include "aggregate/best.h"
#include "aggregate/record.h"
#include "expr/nested.h"
#include "vector/compare.h"
#include "vector/hash.h"

#define SLOT_COUNT (2 * HR_CHUNK_ROWS)

typedef enum { MODE, ENTROPY, HISTOGRAM, TOP_K } measure;

typedef struct {
    hr_record_order order;
    uint32_t limit; // Of the most frequent values that are wanted.
} frequency_rules;

// What follows each record.
typedef struct {
    uint32_t key_bytes; // Of the value's key, with which the record starts.
    uint32_t count;
} trailer;

// Rows of one chunk with one group and value.
typedef struct {
    char *group;
    uint64_t hash;
    uint32_t first_row; // In the order that settles ties.
    uint32_t count;
} tally;

typedef struct {
    tally tallies[HR_CHUNK_ROWS];
    uint16_t slots[SLOT_COUNT]; // A tally's number from 1, or 0.
    uint32_t slot_mask;
    uint32_t count;
} tally_table;

static void count_row(tally_table *table, const hr_states *states, const hr_vector *arguments,
                      char *group, uint32_t row) {
    const uint64_t hash = hr_hash_word(hr_vector_hash_row(arguments, row) + (uintptr_t)group);
    uint32_t slot = hash & table->slot_mask;
    for (; table->slots[slot] != 0; slot = (slot + 1) & table->slot_mask) {
        tally *found = &table->tallies[table->slots[slot] - 1];
        if (found->hash == hash && found->group == group &&
            hr_vector_compare(arguments, row, arguments, found->first_row) == 0) {
            found->count++;
            if (states->aggregate->order_count > 0 &&
                hr_record_compare_rows(states, arguments, row, found->first_row) < 0) {
                found->first_row = row;
            }
            return;
        }
    }
    table->tallies[table->count++] = (tally){group, hash, row, 1};
    table->slots[slot] = (uint16_t)table->count;
}

static hr_status log_tally(const hr_states *states, const hr_vector *arguments, tally rows,
                           hr_buffer *record, hr_error *err) {
    record->size = 0;
    hr_vector_append_key(arguments, rows.first_row, record);
    const trailer end = {(uint32_t)record->size, rows.count};
    HR_TRY(hr_record_make(states, arguments, rows.first_row, record, err));
    hr_buffer_append(record, &end, sizeof end);
    HR_TRY(hr_buffer_check(record, err));
    return hr_log_add_record(states, hr_state(states, rows.group),
                             hr_record_word(states, arguments, rows.first_row),
                             (hr_bytes){record->data, record->size}, err);
}

static hr_status update(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err) {
    tally_table table;
    table.count = 0;
    table.slot_mask = 1; // A window's frame may be a few rows, which need only a few slots.
    while (table.slot_mask < HR_MIN(2 * arguments->length, SLOT_COUNT) - 1) {
        table.slot_mask = 2 * table.slot_mask + 1;
    }
    memset(table.slots, 0, (table.slot_mask + 1) * sizeof *table.slots);
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = hr_grouped_segment(rows, i);
        for (uint32_t position = segment.begin; position < segment.end; position++) {
            count_row(&table, states, arguments, segment.group, hr_grouped_row(rows, position));
        }
    }
    hr_buffer record = hr_buffer_make(states->heap->memory);
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < table.count && status == HR_OK; i++) {
        status = log_tally(states, arguments, table.tallies[i], &record, err);
    }
    hr_buffer_release(&record);
    return status;
}

// Goes through one group's values, each once and with its count.
typedef struct {
    hr_log_reader reader;
    measure wanted;
    hr_buffer record; // The first of the present value, without its trailer.
    uint32_t key_bytes;
    uint64_t count;

    // Each measure uses some of these.
    hr_arena *arena;
    hr_best *best;
    double total;
    double entropy_sum; // Of count * log2(count).
    hr_buffer packed;   // Pointers to the values of all groups, and
    hr_buffer counts;   // their counts.
} census;

static hr_status close_value(census *self, hr_error *err) {
    const uint64_t count = self->count;
    const hr_bytes record = {self->record.data, self->record.size};
    self->count = 0;
    if (count == 0) {
        return HR_OK;
    }
    if (self->wanted == ENTROPY) {
        self->total += (double)count;
        self->entropy_sum += (double)count * log2((double)count);
        return HR_OK;
    }
    if (self->wanted == HISTOGRAM) {
        const hr_bytes value = hr_record_value(record);
        const char *copy = hr_arena_copy_text(self->arena, value.data, value.size, err);
        hr_buffer_append(&self->packed, (const void *)&copy, sizeof copy);
        hr_buffer_append(&self->counts, &count, sizeof count);
        return copy != NULL ? HR_OK : HR_NO_MEMORY;
    }
    // Without its key, a record is in the order of the rows, which settles a tie for the mode.
    const size_t skipped = self->wanted == MODE ? self->key_bytes : 0;
    const frequency_rules *rules = self->reader.states->aggregate->parameters;
    return hr_best_offer(self->best, rules->limit, ~count,
                         (hr_bytes){record.data + skipped, record.size - skipped}, self->arena,
                         err);
}

static hr_status take(hr_log_reader *reader, const hr_log_item *items, uint32_t count,
                      const char *records, hr_error *err) {
    census *self = HR_CONTAINER_OF(reader, census, reader);
    for (uint32_t i = 0; i < count; i++) {
        hr_bytes record = hr_log_record(items[i], records);
        trailer end;
        record.size -= sizeof end;
        memcpy(&end, record.data + record.size, sizeof end);
        HR_TRY(hr_checkpoint(record.size, err));
        if (self->count == 0 || end.key_bytes != self->key_bytes ||
            memcmp(record.data, self->record.data, end.key_bytes) != 0) {
            HR_TRY(close_value(self, err));
            self->key_bytes = end.key_bytes;
            self->record.size = 0;
            hr_buffer_append(&self->record, record.data, record.size);
            HR_TRY(hr_buffer_check(&self->record, err));
        }
        self->count += end.count;
    }
    return HR_OK;
}

static hr_status read_group(census *self, char *group, hr_error *err) {
    HR_TRY(hr_log_read(&self->reader, hr_state(self->reader.states, group), err));
    return close_value(self, err);
}

static hr_status give_entropies(census *self, char *const *groups, uint32_t count,
                                hr_results results, hr_error *err) {
    for (uint32_t i = 0; i < count; i++) {
        self->total = self->entropy_sum = 0;
        HR_TRY(read_group(self, groups[i], err));
        const double total = self->total;
        ((double *)results.data)[i] =
            total > 0 ? (total * log2(total) - self->entropy_sum) / total : 0;
    }
    return HR_OK;
}

static hr_status give_histograms(census *self, char *const *groups, uint32_t count,
                                 hr_results results, hr_error *err) {
    uint32_t size = 0;
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(read_group(self, groups[i], err));
        HR_TRY(hr_buffer_check(&self->packed, err));
        HR_TRY(hr_buffer_check(&self->counts, err));
        const uint32_t end = (uint32_t)(self->counts.size / sizeof(uint64_t));
        ((hr_list_entry *)results.data)[i] = (hr_list_entry){size, end - size};
        if (end == size) {
            hr_bit_clear(results.validity, i);
        }
        size = end;
    }
    hr_vector keys;
    uint64_t *counts = HR_NEW(results.arena, uint64_t, size, err);
    if (counts == NULL) {
        return HR_NO_MEMORY;
    }
    if (size > 0) {
        memcpy(counts, self->counts.data, self->counts.size);
    }
    HR_TRY(hr_values_unpack(self->reader.states->aggregate->arguments[0]->type,
                            (const char **)self->packed.data, size, results.arena, &keys, err));
    return hr_results_set_counts(results, &keys, counts, err);
}

static hr_status give_most_frequent(census *self, char *const *groups, uint32_t count,
                                    hr_results results, hr_error *err) {
    const hr_aggregate *aggregate = self->reader.states->aggregate;
    hr_best *bests = HR_NEW(results.arena, hr_best, count, err);
    char **states = HR_NEW(results.arena, char *, count, err);
    if (bests == NULL || states == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        self->best = &bests[i];
        states[i] = (char *)self->best;
        HR_TRY(read_group(self, groups[i], err));
    }
    if (self->wanted == TOP_K) {
        const uint32_t limit = ((const frequency_rules *)aggregate->parameters)->limit;
        return hr_records_give_lists(&(hr_states){.aggregate = aggregate, .heap = results.arena},
                                     states, count, limit, results, err);
    }
    // With a limit of one, a state is cut as soon as it has a second record.
    for (uint32_t i = 0; i < count; i++) {
        const hr_blob items = bests[i].log.items;
        states[i] = items.size > 0
                        ? (char *)hr_record_value((hr_bytes){items.data, items.size}).data
                        : NULL;
    }
    return hr_values_unpack(aggregate->type, (const char **)states, count, results.arena,
                            results.vector, err);
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const hr_buffer empty = hr_buffer_make(states->heap->memory);
    census self = {.reader = {states, hr_log_of_records(), .take = take},
                   .wanted = (measure)states->aggregate->entry->variant,
                   .record = empty,
                   .arena = results.arena,
                   .packed = empty,
                   .counts = empty};
    const hr_status status =
        self.wanted == ENTROPY     ? give_entropies(&self, groups, count, results, err)
        : self.wanted == HISTOGRAM ? give_histograms(&self, groups, count, results, err)
                                   : give_most_frequent(&self, groups, count, results, err);
    hr_log_reader_release(&self.reader);
    hr_buffer_release(&self.record);
    hr_buffer_release(&self.packed);
    hr_buffer_release(&self.counts);
    return status;
}

static hr_status bind_frequency(hr_expr_builder *builder, hr_aggregate *aggregate,
                                const hr_expr **arguments) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(hr_item_log),
                                                   .blob_count = 1,
                                                   .collects = true,
                                                   .update = update,
                                                   .merge = hr_records_merge,
                                                   .finish = finish};
    const measure wanted = (measure)aggregate->entry->variant;
    frequency_rules *rules = HR_NEW(builder->arena, frequency_rules, 1, builder->err);
    if (rules == NULL) {
        return HR_NO_MEMORY;
    }
    rules->limit = 1;
    HR_TRY(wanted == TOP_K ? hr_best_take_limit(builder, aggregate, arguments, 1, &rules->limit)
                           : HR_OK);
    if (aggregate->within_group) { // It means mode(x ORDER BY x).
        arguments[aggregate->argument_count++] = arguments[0];
        aggregate->within_group = false;
    }
    HR_TRY(hr_record_order_led_by(builder, aggregate, 0, false, &rules->order));
    const hr_type *type = hr_type_value(arguments[0]->type);
    aggregate->parameters = rules;
    aggregate->function = &function;
    aggregate->type =
        wanted == MODE      ? type
        : wanted == ENTROPY ? hr_type_of(HR_TYPE_FLOAT64)
        : wanted == TOP_K
            ? hr_type_list(builder->arena, type, builder->err)
            : hr_nested_map_type(builder, type, hr_type_of(HR_TYPE_UINT64), aggregate->position);
    return aggregate->type != NULL ? HR_OK : builder->err->status;
}

const hr_aggregate_entry hr_frequency_aggregates[] = {
    /// # frequencies
    /// `mode(x [ORDER BY ...])`, `mode() WITHIN GROUP (ORDER BY x)`: The most frequent value. Of
    ///   several, it is the first in that order, or else in input order.
    {"mode", 0, 0, bind_frequency, HR_ORDER_WITHIN_GROUP, .variant = MODE},
    {"mode", 1, 1, bind_frequency, HR_ORDER_USED, .variant = MODE},
    /// `entropy(x)`: The entropy of the values' frequencies, in bits. No rows give 0.
    {"entropy", 1, 1, bind_frequency, .empty_result = HR_EMPTY_ZERO, .variant = ENTROPY},
    /// `histogram(x)`: A map from each value, in ascending order, to its count.
    {"histogram", 1, 1, bind_frequency, .variant = HISTOGRAM},
    /// `approx_top_k(x, k)`: A list of the `k` most frequent values. Those that are equally
    ///   frequent ascend.
    {"approx_top_k", 2, 2, bind_frequency, .variant = TOP_K},
    {0},
};
