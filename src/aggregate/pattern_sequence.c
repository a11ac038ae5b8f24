// sequence_match and sequence_count, in one pass over the events and without backtracking.
//
// The matcher follows every partial match at once, as the set of places that can be filled. It
// counts the match that ends first, then starts afresh. That is also the leftmost and laziest
// match, since the place-by-place minimum of two matches is a match.
#include "aggregate/pattern_syntax.h"
#include "base/checkpoint.h"

#define QUEUE_BLOCKS_IN_WORK (4 * (size_t)HR_PLACES_MAX)

// Times at which a place was filled, too lately for the gap after it. They ascend from `front`
// through the overflow store to `back`.
typedef struct {
    hr_buffer front;
    size_t taken_bytes;
    hr_overflow_block *first;
    hr_overflow_block *last;
    hr_buffer back;
} time_queue;

typedef struct {
    time_queue waiting;
    uint64_t newest; // The last time that was queued, if `is_started`.
    uint64_t ripe;   // The latest time that has waited long enough, if `is_ripe`.
    bool is_started;
    bool is_ripe;
} timed_gap;

typedef struct {
    hr_log_reader reader;
    const hr_pattern *pattern;
    bool counts;
    int64_t match_count;
    uint64_t by_last_row; // The places that the previous row filled,
    uint64_t by_any_row;  // and that any row has filled.
    timed_gap *gaps;      // By the place before.
} matcher;

static hr_status queue_push(time_queue *queue, hr_overflow *overflow, uint64_t time,
                            hr_error *err) {
    hr_buffer *back = &queue->back;
    hr_buffer_append(back, &time, sizeof time);
    HR_TRY(hr_buffer_check(back, err));
    if (overflow == NULL ||
        back->size < HR_MAX(overflow->work_bytes / QUEUE_BLOCKS_IN_WORK, HR_PAGE_BYTES)) {
        return HR_OK;
    }
    hr_overflow_block *block = NULL;
    HR_TRY(hr_overflow_put(overflow, (hr_bytes){back->data, back->size}, &block, err));
    *(queue->first == NULL ? &queue->first : &queue->last->next) = block;
    queue->last = block;
    back->size = 0;
    return HR_OK;
}

// Replaces a front that is used up. It stays empty only if the queue is.
static hr_status queue_refill(time_queue *queue, hr_overflow *overflow, hr_error *err) {
    queue->front.size = 0;
    queue->taken_bytes = 0;
    hr_overflow_block *block = queue->first;
    if (block == NULL) {
        const hr_buffer empty = queue->front;
        queue->front = queue->back;
        queue->back = empty;
        return HR_OK;
    }
    hr_bytes times;
    HR_TRY(hr_overflow_get(overflow, block, &queue->front, &times, err));
    if (times.data == queue->front.data) {
        queue->front.size = times.size;
    } else {
        hr_buffer_append(&queue->front, times.data, times.size);
    }
    queue->first = block->next;
    hr_overflow_drop(overflow, block);
    return hr_buffer_check(&queue->front, err);
}

// Moves the gap on to `time`. Among the times that have waited enough, the latest fits if any does.
static hr_status ripen(timed_gap *gap, hr_overflow *overflow, uint64_t least, uint64_t time,
                       hr_error *err) {
    time_queue *queue = &gap->waiting;
    for (;;) {
        if (queue->taken_bytes == queue->front.size) {
            HR_TRY(queue_refill(queue, overflow, err));
            if (queue->front.size == 0) {
                return HR_OK;
            }
        }
        uint64_t oldest = 0;
        memcpy(&oldest, queue->front.data + queue->taken_bytes, sizeof oldest);
        if (time - oldest < least) {
            return HR_OK;
        }
        gap->ripe = oldest;
        gap->is_ripe = true;
        queue->taken_bytes += sizeof oldest;
    }
}

// Adds to *open the places after timed gaps that a row at `time` may fill.
static hr_status open_timed(matcher *self, uint64_t time, uint64_t *open, hr_error *err) {
    for (uint64_t rest = self->by_any_row & self->pattern->before_timed; rest != 0;
         rest &= rest - 1) {
        const int place = __builtin_ctzll(rest);
        const hr_gap bounds = self->pattern->gaps[place];
        timed_gap *gap = &self->gaps[place];
        if (bounds.least > 0) {
            HR_TRY(ripen(gap, self->reader.states->overflow, bounds.least, time, err));
        }
        *open |= (uint64_t)(gap->is_ripe && time - gap->ripe <= bounds.greatest) << (place + 1);
    }
    return HR_OK;
}

static hr_status start_timed(matcher *self, uint64_t places, uint64_t time, hr_error *err) {
    for (; places != 0; places &= places - 1) {
        const int place = __builtin_ctzll(places);
        const hr_gap bounds = self->pattern->gaps[place];
        timed_gap *gap = &self->gaps[place];
        if (bounds.least == 0) {
            gap->ripe = time;
            gap->is_ripe = true;
        } else if (!gap->is_started || (time != gap->newest && bounds.greatest < UINT64_MAX)) {
            HR_TRY(queue_push(&gap->waiting, self->reader.states->overflow, time, err));
            gap->newest = time;
            gap->is_started = true;
        }
    }
    return HR_OK;
}

static void restart(matcher *self) {
    for (uint64_t rest = self->by_any_row & self->pattern->before_timed; rest != 0;
         rest &= rest - 1) {
        timed_gap *gap = &self->gaps[__builtin_ctzll(rest)];
        time_queue *queue = &gap->waiting;
        for (; queue->first != NULL; queue->first = queue->first->next) {
            hr_overflow_drop(self->reader.states->overflow, queue->first);
        }
        queue->taken_bytes = queue->front.size;
        queue->back.size = 0;
        gap->is_started = false;
        gap->is_ripe = false;
    }
    self->by_last_row = 0;
    self->by_any_row = 0;
}

static hr_status take(hr_log_reader *reader, const hr_log_item *items, uint32_t count,
                      const char *records, hr_error *err) {
    (void)records;
    matcher *self = HR_CONTAINER_OF(reader, matcher, reader);
    const hr_pattern *pattern = self->pattern;
    for (uint32_t i = 0; i < count && !reader->done; i++) {
        HR_TRY(hr_checkpoint(pattern->place_count, err));
        uint64_t suited = pattern->any_row;
        for (uint32_t rest = hr_log_tag(items[i]); rest != 0; rest &= rest - 1) {
            suited |= pattern->by_condition[__builtin_ctz(rest)];
        }
        uint64_t open = 1 | (self->by_last_row & pattern->before_nothing) << 1 |
                        (self->by_any_row & pattern->before_any) << 1;
        HR_TRY(open_timed(self, items[i].word, &open, err));
        const uint64_t filled = open & suited;
        if (filled >> (pattern->place_count - 1) != 0) {
            self->match_count++;
            reader->done = !self->counts;
            restart(self);
            continue;
        }
        self->by_last_row = filled;
        self->by_any_row |= filled;
        HR_TRY(start_timed(self, filled & pattern->before_timed, items[i].word, err));
    }
    return HR_OK;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const hr_pattern *pattern = states->aggregate->parameters;
    timed_gap gaps[HR_PLACES_MAX];
    const hr_buffer empty = hr_buffer_make(states->heap->memory);
    for (uint32_t i = 0; i < pattern->place_count; i++) {
        gaps[i] = (timed_gap){.waiting = {.front = empty, .back = empty}};
    }
    matcher self = {.reader = {.states = states, .format = pattern->events.format, .take = take},
                    .pattern = pattern,
                    .counts = states->aggregate->type->kind != HR_TYPE_BOOL,
                    .gaps = gaps};
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < count && status == HR_OK; i++) {
        self.match_count = 0;
        status = hr_log_read(&self.reader, hr_state(states, groups[i]), err);
        restart(&self);
        if (self.counts) {
            ((int64_t *)results.data)[i] = self.match_count;
        } else {
            ((uint8_t *)results.data)[i] = self.match_count > 0;
        }
    }
    for (uint32_t i = 0; i < pattern->place_count; i++) {
        hr_buffer_release(&gaps[i].waiting.front);
        hr_buffer_release(&gaps[i].waiting.back);
    }
    hr_log_reader_release(&self.reader);
    return status;
}

static hr_status bind_sequence(hr_expr_builder *builder, hr_aggregate *aggregate,
                               const hr_expr **arguments, hr_type_kind result) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(hr_item_log),
                                                   .blob_count = 1,
                                                   .collects = true,
                                                   .takes_encoded = true,
                                                   .update = hr_events_update,
                                                   .merge = hr_events_merge,
                                                   .finish = finish};
    hr_bytes text;
    const int32_t position = arguments[0]->position;
    HR_TRY(hr_aggregate_take_text(builder, aggregate, arguments, 0, "pattern", &text));
    hr_pattern *pattern = HR_NEW(builder->arena, hr_pattern, 1, builder->err);
    if (pattern == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_events_bind(builder, aggregate, arguments, &pattern->events));
    aggregate->function = &function;
    aggregate->type = hr_type_of(result);
    return hr_pattern_parse(text, position, pattern, builder->err);
}

static hr_status bind_sequence_match(hr_expr_builder *builder, hr_aggregate *aggregate,
                                     const hr_expr **arguments) {
    return bind_sequence(builder, aggregate, arguments, HR_TYPE_BOOL);
}

static hr_status bind_sequence_count(hr_expr_builder *builder, hr_aggregate *aggregate,
                                     const hr_expr **arguments) {
    return bind_sequence(builder, aggregate, arguments, HR_TYPE_INT64);
}

const hr_aggregate_entry hr_sequence_aggregates[] = {
    /// # patterns
    /// `sequence_match('pattern', time, c1, ..., cN)`: Whether the rows match the pattern. No rows
    ///   give false.
    {"sequence_match", 3, UINT32_MAX, bind_sequence_match, HR_ORDER_REFUSED, HR_EMPTY_OTHER,
     .settings_lead = true},
    /// `sequence_count('pattern', time, c1, ..., cN)`: The number of matches that do not overlap.
    ///   No rows give 0.
    {"sequence_count", 3, UINT32_MAX, bind_sequence_count, HR_ORDER_REFUSED, HR_EMPTY_ZERO,
     .settings_lead = true},
    {0},
};
