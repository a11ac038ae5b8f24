// window_funnel. For each step, only the chain that started latest matters: whatever can extend an
// earlier one within the window can extend it too. Events of one time are taken together, step by
// step, so their order among themselves never shows.
#include <strings.h>

#include "aggregate/pattern_events.h"
#include "expr/typing.h"
#include "vector/compare.h"

enum {
    STRICT_ORDER = 1 << 0,
    STRICT_DEDUPLICATION = 1 << 1,
    STRICT_INCREASE = 1 << 2,
    STRICT_ONCE = 1 << 3,
    ALLOW_REENTRY = 1 << 4,
};
static const char *const mode_names[] = {"strict_order", "strict_deduplication", "strict_increase",
                                         "strict_once", "allow_reentry"};

typedef struct {
    hr_event_rules events;
    uint32_t modes;
} funnel_rules;

// A chain has at most as many rows as steps, so no step needs more rows than that to choose from.
#define CANDIDATES_MAX (HR_CONDITIONS_MAX * HR_CONDITIONS_MAX)
#define NO_STEP UINT8_MAX

// The events of one time.
typedef struct {
    uint64_t time;
    uint32_t met;      // Steps that some row meets,
    uint32_t repeated; // and that several do.
    bool has_blank;
    uint32_t candidate_count; // For strict_once: tags of the rows.
    uint32_t candidates[CANDIDATES_MAX];
    uint32_t candidate_counts[HR_CONDITIONS_MAX];
} moment;

typedef struct {
    hr_log_reader reader;
    const funnel_rules *rules;
    uint32_t depth;
    uint64_t starts[HR_CONDITIONS_MAX + 1]; // Of the latest chain of each length up to `depth`.
    moment now;
} funnel;

static hr_status take_plainly(hr_log_reader *reader, const hr_log_item *items, uint32_t count,
                              const char *records, hr_error *err) {
    (void)records;
    (void)err;
    funnel *self = HR_CONTAINER_OF(reader, funnel, reader);
    const uint64_t window = self->rules->events.window;
    const uint32_t step_count = self->rules->events.condition_count;
    uint64_t *starts = self->starts;
    uint32_t depth = self->depth;
    uint64_t time = self->now.time;
    uint32_t met = self->now.met;
    for (uint32_t i = 0; i < count && depth < step_count; i++) {
        // Taking a step again changes nothing, so a time's steps are taken anew with each row.
        met = (items[i].word == time ? met : 0) | hr_log_tag(items[i]);
        time = items[i].word;
        starts[0] = time;
        for (uint32_t rest = met; rest != 0; rest &= rest - 1) {
            const uint32_t step = (uint32_t)__builtin_ctz(rest);
            const uint64_t start = starts[step];
            const uint64_t extends = (step <= depth) & (time - start <= window);
            // Which step comes next cannot be foreseen, so this must not become a branch.
            starts[step + 1] ^= (starts[step + 1] ^ start) & (0 - extends);
            depth += (uint32_t)extends & (step == depth);
        }
    }
    self->depth = depth;
    self->now.time = time;
    self->now.met = met;
    reader->done = depth == step_count;
    return HR_OK;
}

// Finds `step` a row of its own, moving other steps to other rows if it must.
static bool seat(const moment *now, uint32_t step, uint8_t *seated, uint32_t *moved_steps) {
    *moved_steps |= UINT32_C(1) << step;
    for (uint32_t row = 0; row < now->candidate_count; row++) {
        const uint32_t holder = seated[row];
        if ((now->candidates[row] >> step & 1) != 0 &&
            (holder == NO_STEP ||
             ((*moved_steps >> holder & 1) == 0 && seat(now, holder, seated, moved_steps)))) {
            seated[row] = (uint8_t)step;
            return true;
        }
    }
    return false;
}

// The first step from which the moment alone can carry a chain through `step`, which it meets.
static uint32_t first_step_within(const funnel *self, uint32_t step) {
    const moment *now = &self->now;
    const uint32_t modes = self->rules->modes;
    if ((modes & STRICT_INCREASE) != 0) {
        return step;
    }
    uint32_t first = step + 1;
    uint8_t seated[CANDIDATES_MAX];
    memset(seated, NO_STEP, now->candidate_count);
    for (; first > 0 && (now->met >> (first - 1) & 1) != 0; first--) {
        uint32_t moved_steps = 0;
        if ((modes & STRICT_ONCE) != 0 && !seat(now, first - 1, seated, &moved_steps)) {
            break;
        }
    }
    return first;
}

// Takes the steps of a moment, and returns whether the search goes on.
static bool take_moment(funnel *self) {
    const moment *now = &self->now;
    const uint32_t modes = self->rules->modes;
    if (now->has_blank && self->depth > 0) {
        return false;
    }
    const uint32_t earlier_depth = self->depth;
    uint64_t earlier[HR_CONDITIONS_MAX + 1];
    self->starts[0] = now->time;
    memcpy(earlier, self->starts, (earlier_depth + 1) * sizeof *earlier);
    for (uint32_t rest = now->met; rest != 0; rest &= rest - 1) {
        const uint32_t step = (uint32_t)__builtin_ctz(rest);
        const bool forbids_repeats = step > 0 && (modes & STRICT_DEDUPLICATION) != 0;
        if (step < self->depth && forbids_repeats) {
            return false;
        }
        if (step > self->depth) {
            return self->depth == 0 || (modes & (STRICT_ORDER | ALLOW_REENTRY)) != STRICT_ORDER;
        }
        // A chain that joins the moment at an earlier step never started earlier.
        const uint32_t first = first_step_within(self, step);
        if (first > earlier_depth) {
            continue;
        }
        const uint64_t start = earlier[first];
        if (now->time - start > self->rules->events.window) {
            continue;
        }
        self->starts[step + 1] = step < self->depth ? HR_MAX(start, self->starts[step + 1]) : start;
        self->depth = HR_MAX(self->depth, step + 1);
        if (forbids_repeats && (now->repeated >> step & 1) != 0) {
            return false;
        }
    }
    return self->depth < self->rules->events.condition_count;
}

static void start_moment(moment *now, uint64_t time) {
    for (uint32_t rest = now->met; rest != 0; rest &= rest - 1) {
        now->candidate_counts[__builtin_ctz(rest)] = 0;
    }
    now->time = time;
    now->met = 0;
    now->repeated = 0;
    now->has_blank = false;
    now->candidate_count = 0;
}

static void offer_candidate(moment *now, uint32_t tag) {
    bool is_needed = false;
    for (uint32_t rest = tag; rest != 0; rest &= rest - 1) {
        uint32_t *count = &now->candidate_counts[__builtin_ctz(rest)];
        if (*count < HR_CONDITIONS_MAX) {
            ++*count;
            is_needed = true;
        }
    }
    if (is_needed) {
        now->candidates[now->candidate_count++] = tag;
    }
}

static hr_status take_strictly(hr_log_reader *reader, const hr_log_item *items, uint32_t count,
                               const char *records, hr_error *err) {
    (void)records;
    (void)err;
    funnel *self = HR_CONTAINER_OF(reader, funnel, reader);
    moment *now = &self->now;
    for (uint32_t i = 0; i < count; i++) {
        if (items[i].word != now->time) {
            if (!take_moment(self)) {
                reader->done = true;
                break;
            }
            start_moment(now, items[i].word);
        }
        const uint32_t tag = hr_log_tag(items[i]);
        now->repeated |= now->met & tag;
        now->met |= tag;
        now->has_blank |= tag == 0;
        if ((self->rules->modes & STRICT_ONCE) != 0) {
            offer_candidate(now, tag);
        }
    }
    return HR_OK;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const funnel_rules *rules = states->aggregate->parameters;
    funnel self = {.reader = {.states = states,
                              .format = rules->events.format,
                              .take = rules->modes == 0 ? take_plainly : take_strictly},
                   .rules = rules};
    hr_status status = HR_OK;
    for (uint32_t i = 0; i < count && status == HR_OK; i++) {
        self.depth = 0;
        start_moment(&self.now, 0);
        status = hr_log_read(&self.reader, hr_state(states, groups[i]), err);
        if (rules->modes != 0 && !self.reader.done) {
            (void)take_moment(&self);
        }
        ((int64_t *)results.data)[i] = self.depth;
    }
    hr_log_reader_release(&self.reader);
    return status;
}

static hr_status add_modes(const hr_expr *setting, uint32_t *modes, hr_error *err) {
    const hr_bytes text = *(const hr_bytes *)setting->value.data;
    for (size_t begin = 0, end = 0; begin < text.size; begin = end + 1) {
        end = begin;
        while (end < text.size && text.data[end] != ',' && text.data[end] != ' ') {
            end++;
        }
        size_t mode = 0;
        while (mode < HR_COUNT_OF(mode_names) &&
               (strlen(mode_names[mode]) != end - begin ||
                strncasecmp(mode_names[mode], text.data + begin, end - begin) != 0)) {
            mode++;
        }
        if (mode < HR_COUNT_OF(mode_names)) {
            *modes |= 1U << mode;
        } else if (end > begin) {
            return hr_fail_at(
                err, HR_INVALID_SQL, setting->position,
                "window_funnel has no mode '%.*s'; its modes are strict_order, "
                "strict_deduplication, strict_increase, strict_once and allow_reentry",
                (int)(end - begin), text.data + begin);
        }
    }
    return HR_OK;
}

// A string or an interval is a length of time, and a number counts the time column's unit.
static hr_status measure_window(hr_expr_builder *builder, const hr_expr *window,
                                funnel_rules *rules) {
    const hr_type *type = hr_type_value(window->type);
    const bool is_span = hr_type_is_span(type) || type->kind == HR_TYPE_STRING;
    if (is_span ? rules->events.tick_ns == 0 : !hr_type_is_numeric(type)) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, window->position,
                          "the window of window_funnel must be %s, but this is %s",
                          rules->events.tick_ns == 0 ? "a number, since its time is an integer"
                                                     : "an interval or a number",
                          hr_type_name(type).text);
    }
    type = is_span ? hr_type_of(HR_TYPE_INTERVAL)
                   : hr_type_decimal(builder->arena, 29, 9, builder->err);
    const hr_expr *length =
        type != NULL ? hr_expr_cast(builder, window, type, false, window->position) : NULL;
    if (length == NULL) {
        return builder->err->status;
    }
    const bool is_known = length->kind == HR_EXPR_CONSTANT;
    if (is_known && is_span && ((const hr_interval *)length->value.data)->months != 0) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, window->position,
                          "months and years vary in length; give the window in days");
    }
    const hr_i128 amount = !is_known ? -1
                           : is_span ? hr_interval_span(*(const hr_interval *)length->value.data)
                                     : *(const hr_i128 *)length->value.data;
    if (amount < 0) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, window->position,
                          "the window of window_funnel must be a length of zero or more");
    }
    const hr_i128 ticks = is_span ? amount / rules->events.tick_ns
                                  : amount * rules->events.ticks_per_unit / HR_SPAN_SCALE;
    rules->events.window = (uint64_t)HR_MIN(ticks, (hr_i128)UINT64_MAX);
    return HR_OK;
}

static hr_status bind_window_funnel(hr_expr_builder *builder, hr_aggregate *aggregate,
                                    const hr_expr **arguments) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(hr_item_log),
                                                   .blob_count = 1,
                                                   .collects = true,
                                                   .takes_encoded = true,
                                                   .update = hr_events_update,
                                                   .merge = hr_events_merge,
                                                   .finish = finish};
    funnel_rules *rules = HR_NEW(builder->arena, funnel_rules, 1, builder->err);
    const hr_expr *window =
        rules != NULL ? hr_aggregate_take_setting(builder, aggregate, arguments, 0, "window")
                      : NULL;
    if (window == NULL) {
        return builder->err->status;
    }
    while (aggregate->argument_count > 1 && arguments[0]->kind == HR_EXPR_CONSTANT &&
           arguments[0]->type->kind == HR_TYPE_STRING) {
        const hr_expr *modes = hr_aggregate_take_setting(builder, aggregate, arguments, 0, "mode");
        HR_TRY(modes != NULL ? add_modes(modes, &rules->modes, builder->err)
                             : builder->err->status);
    }
    if ((rules->modes & (STRICT_ORDER | ALLOW_REENTRY)) == ALLOW_REENTRY) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, aggregate->position,
                          "the mode allow_reentry needs strict_order");
    }
    rules->events.keeps_blanks = (rules->modes & STRICT_ORDER) != 0;
    rules->events.chain_settles = rules->modes == 0;
    HR_TRY(hr_events_bind(builder, aggregate, arguments, &rules->events));
    aggregate->function = &function;
    aggregate->type = hr_type_of(HR_TYPE_INT64);
    return measure_window(builder, window, rules);
}

const hr_aggregate_entry hr_funnel_aggregates[] = {
    /// # patterns
    /// `window_funnel(window[, 'modes'], time, c1, ..., cN)`: The deepest step that was reached
    ///   within the window, from 0 to N. No rows give 0.
    {"window_funnel", 3, UINT32_MAX, bind_window_funnel, HR_ORDER_REFUSED, HR_EMPTY_ZERO,
     .settings_lead = true},
    {0},
};
