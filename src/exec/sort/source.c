// source.c: the result of a sort. Lanes take turns at cutting morsels, and merge them at once.
//
// While the runs on disk are too many for memory to hold a block of each, a turn goes instead to
// one step of merging neighbouring runs into a longer one.
//
// If the grant is cut, a turn first moves what is left of a run in memory to disk. While the result
// is not being read no lane takes turns, so the statement's shrinker does.
//
// Many lanes would spend their time waiting for turns. So if every run is in memory, they take no
// turns, but each cuts its own morsels (ranges.h).
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "exec/sort/ranges.h"
#include "exec/sort/sort.h"
#include "exec/wait_list.h"

#define MORSEL_BYTES_MIN (64 * HR_KIB)
#define MORSEL_BYTES_MAX (4 * HR_MIB)
#define TURN_LANES_MAX 4
#define SHEDDING_NS (20 * HR_NS_PER_MS) // At one call, since other statements wait for its thread.

typedef struct {
    hr_waiter waiter; // Guarded by the source's mutex.
    hr_sort_morsel morsel;
    hr_sorted_rows rows;
    bool holds_morsel; // One of `morsels_out`.
    bool begun;
} lane_state;

typedef struct {
    hr_source source;
    hr_shrinker shrinker;
    const hr_sort_order *order;
    size_t free_bytes; // Of the operator's memory, beside the runs that are in it.

    hr_sort_ranges *ranges; // Or NULL, to take turns.
    hr_arena range_arena;
    _Atomic uint64_t next_range;

    // For the lane whose turn it is.
    hr_buffer runs;
    size_t held_bytes;   // Of the runs in memory, with the rows that have been given.
    hr_sort_merge *pass; // Merges `group_count` runs from `group_start` into `merged`.
    uint32_t group_start;
    uint32_t group_count;
    hr_sort_run merged;
    hr_sort_writer writer;
    hr_sort_merge *merge; // The last pass. Others may read it once a morsel is out.

    pthread_mutex_t mutex; // Guards what follows, but for the lanes.
    hr_wait_list waiting;  // For a turn.
    bool turn_taken;
    bool ended;
    uint32_t morsels_out;
    uint64_t next_morsel;
    hr_error failure; // Given to every lane, so that none takes it for the end.

    lane_state lanes[];
} sort_source;

static hr_sort_run *runs_of(const sort_source *self) {
    return (hr_sort_run *)self->runs.data;
}

static uint32_t run_count_of(const sort_source *self) {
    return (uint32_t)(self->runs.size / sizeof(hr_sort_run));
}

// Half of the free memory holds a block of each run (choose_group). The lanes' morsels are sized
// for an eighth, since sorting one takes more memory and it keeps earlier blocks loaded.
static size_t morsel_bytes_for(const sort_source *self, uint32_t lane_count) {
    const size_t share = self->free_bytes / 8 / lane_count;
    return HR_MIN(HR_MAX(share, MORSEL_BYTES_MIN), MORSEL_BYTES_MAX);
}

static bool is_all_resident(const sort_source *self) {
    bool is_resident = true;
    for (uint32_t i = 0; i < run_count_of(self); i++) {
        is_resident &= runs_of(self)[i].spill == NULL;
    }
    return is_resident;
}

// A cut visits every run, and many lanes make many runs but get small morsels. So where no block is
// to be loaded, their morsels take that half of the memory too.
static size_t last_morsel_bytes(const sort_source *self) {
    const uint32_t lane_count = self->order->context->lane_count;
    const uint32_t fewer_count = HR_MAX(lane_count / 4, HR_MIN(lane_count, TURN_LANES_MAX));
    return morsel_bytes_for(self, is_all_resident(self) ? fewer_count : lane_count);
}

// Picks as few runs as lets the rest be merged at once, or else as many as fit. Only neighbours
// are merged, which keeps ties in order. Says whether any need to be.
static bool choose_group(sort_source *self) {
    const hr_sort_run *runs = runs_of(self);
    const uint32_t count = run_count_of(self);
    const size_t room = self->free_bytes / 2;
    size_t needed = 0;
    for (uint32_t i = 0; i < count; i++) {
        needed += runs[i].block_bytes;
    }
    if (needed <= room || count <= 2) {
        return false;
    }
    const uint32_t start = self->group_start + 2 > count ? 0 : self->group_start;
    uint32_t end = start + 2;
    size_t taken = runs[start].block_bytes + runs[start + 1].block_bytes;
    while (end < count && taken + runs[end].block_bytes <= room &&
           needed - taken + (2 * self->writer.block_bytes) > room) {
        taken += runs[end++].block_bytes;
    }
    self->group_start = start;
    self->group_count = end - start;
    return true;
}

static void end_pass(sort_source *self) {
    hr_sort_merge_close(self->pass);
    self->pass = NULL;
    hr_sort_run *group = runs_of(self) + self->group_start;
    for (uint32_t i = 0; i < self->group_count; i++) {
        hr_sort_run_release(&group[i]);
    }
    const uint32_t later = run_count_of(self) - self->group_start - self->group_count;
    group[0] = self->merged;
    memmove(group + 1, group + self->group_count, later * sizeof *group);
    self->runs.size -= (self->group_count - 1) * sizeof *group;
    self->group_start++;
    self->merged = hr_sort_run_make(self->order->context->memory);
}

static hr_status write_morsel(sort_source *self, lane_state *lane, hr_error *err) {
    HR_TRY(hr_sort_run_spill(&self->merged, &self->writer, err));
    HR_TRY(hr_sort_morsel_sort(&lane->morsel, &lane->rows, err));
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(hr_sorted_rows_next(&lane->rows, self->order->column_count, &chunk, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        HR_TRY(hr_sort_run_append(&self->merged, &self->writer, chunk, err));
    }
}

static hr_status step_pass(sort_source *self, lane_state *lane, hr_error *err) {
    if (self->pass == NULL) {
        HR_TRY(hr_sort_merge_open(self->order, runs_of(self) + self->group_start, self->group_count,
                                  morsel_bytes_for(self, 1), &self->pass, err));
    }
    HR_TRY(hr_sort_merge_cut(self->pass, &lane->morsel, err));
    if (lane->morsel.row_count == 0) {
        hr_sort_morsel_clear(&lane->morsel);
        end_pass(self);
        return HR_OK;
    }
    return write_morsel(self, lane, err);
}

static bool must_shed(const sort_source *self) {
    const hr_exec_context *context = self->order->context;
    const size_t limit_bytes = hr_grant_scale(context->memory, context->operator_bytes);
    return self->merge != NULL && limit_bytes < HR_MIN(self->held_bytes, context->operator_bytes);
}

// The merge has taken the batches that it uses out of their runs, and reads on wherever those are.
static hr_status shed_run(sort_source *self, hr_error *err) {
    hr_sort_run *largest = runs_of(self);
    for (uint32_t i = 1; i < run_count_of(self); i++) {
        largest = runs_of(self)[i].held_bytes > largest->held_bytes ? &runs_of(self)[i] : largest;
    }
    self->held_bytes = largest->held_bytes > 0 ? self->held_bytes - largest->held_bytes : 0;
    const hr_status status = hr_sort_run_spill(largest, &self->writer, err);
    hr_sort_writer_release(&self->writer);
    return status;
}

static hr_status take_turn(sort_source *self, lane_state *lane, hr_source_state *state,
                           hr_error *err) {
    if (self->merge == NULL && (self->pass != NULL || choose_group(self))) {
        *state = HR_SOURCE_PENDING;
        return step_pass(self, lane, err);
    }
    if (self->merge == NULL) {
        hr_sort_writer_release(&self->writer);
        HR_TRY(hr_sort_merge_open(self->order, runs_of(self), run_count_of(self),
                                  last_morsel_bytes(self), &self->merge, err));
    }
    HR_TRY(must_shed(self) ? shed_run(self, err) : HR_OK);
    HR_TRY(hr_sort_merge_cut(self->merge, &lane->morsel, err));
    *state = lane->morsel.row_count == 0 ? HR_SOURCE_DONE : HR_SOURCE_READY;
    return HR_OK;
}

// Wakes one lane, which wakes the next when its turn ends or it leaves; or all, when no more turns
// are to come. With the mutex held, since a lane that has left must not be woken.
static void offer_turn(sort_source *self) {
    if (self->turn_taken) {
        return;
    }
    if (self->ended || self->failure.status != HR_OK) {
        hr_wake_all(&self->waiting);
    } else {
        hr_wake_one(&self->waiting);
    }
}

// Spilling needs a buffer, and the thread that sheds serves every statement, so it must not wait
// for one. Unlike the statement's account, the budget itself refuses at once.
static bool has_room_to_shed(const sort_source *self) {
    hr_memory *budget = self->order->context->store->memory;
    const size_t size_bytes = 4 * self->writer.block_bytes + MORSEL_BYTES_MIN;
    hr_error ignored;
    if (hr_memory_charge(budget, size_bytes, &ignored) != HR_OK) {
        return false;
    }
    hr_memory_uncharge(budget, size_bytes);
    return true;
}

static uint64_t shed_while_resting(hr_shrinker *shrinker) {
    sort_source *self = HR_CONTAINER_OF(shrinker, sort_source, shrinker);
    pthread_mutex_lock(&self->mutex);
    const bool has_turn = !self->turn_taken && !self->ended && self->failure.status == HR_OK;
    self->turn_taken |= has_turn;
    pthread_mutex_unlock(&self->mutex);
    if (!has_turn) {
        return 0;
    }
    hr_error error = {0};
    hr_status status = HR_OK;
    const uint64_t end_ns = hr_clock_ns() + SHEDDING_NS;
    while (status == HR_OK && must_shed(self) && hr_clock_ns() < end_ns && has_room_to_shed(self)) {
        status = shed_run(self, &error);
    }
    pthread_mutex_lock(&self->mutex);
    self->turn_taken = false;
    if (status != HR_OK) {
        self->failure = error;
    }
    offer_turn(self);
    pthread_mutex_unlock(&self->mutex);
    return 0;
}

static void drop_morsel(sort_source *self, lane_state *lane) {
    hr_sorted_rows_release(&lane->rows);
    hr_sort_morsel_clear(&lane->morsel);
    lane->begun = false;
    if (lane->holds_morsel) {
        lane->holds_morsel = false;
        pthread_mutex_lock(&self->mutex);
        self->morsels_out--;
        offer_turn(self);
        pthread_mutex_unlock(&self->mutex);
    }
}

// Says whether the lane has the turn. If not, *state says why.
static bool claim_turn(sort_source *self, const hr_lane *lane, hr_source_state *state) {
    // Past three quarters of the free memory, the blocks of one more morsel might not fit. The
    // morsels that are out come earlier in the result, so waiting for them cannot deadlock.
    const bool crowded =
        self->morsels_out > 0 && hr_sort_merge_loaded_bytes(self->merge) > self->free_bytes / 4 * 3;
    *state = self->ended ? HR_SOURCE_DONE : HR_SOURCE_PENDING;
    if (self->ended) {
        return false;
    }
    hr_waiter *waiter = &self->lanes[lane->index].waiter;
    if (self->turn_taken || crowded) {
        hr_wait_join(&self->waiting, waiter, lane);
        return false;
    }
    hr_wait_cancel(waiter);
    self->turn_taken = true;
    return true;
}

static hr_status poll_ranges(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    sort_source *self = (sort_source *)source;
    lane_state *own = &self->lanes[lane->index];
    drop_morsel(self, own);
    const uint64_t number = self->next_range++;
    HR_TRY(hr_sort_ranges_cut(self->ranges, number, &own->morsel, err));
    *state = own->morsel.row_count == 0 ? HR_SOURCE_DONE : HR_SOURCE_READY;
    lane->morsel = *state == HR_SOURCE_READY ? number : lane->morsel;
    return HR_OK;
}

static hr_status poll_source(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    sort_source *self = (sort_source *)source;
    lane_state *own = &self->lanes[lane->index];
    drop_morsel(self, own);
    pthread_mutex_lock(&self->mutex);
    hr_status status = self->failure.status;
    if (status != HR_OK) {
        *err = self->failure;
    }
    const bool has_turn = status == HR_OK && claim_turn(self, lane, state);
    pthread_mutex_unlock(&self->mutex);
    if (!has_turn) {
        return status;
    }

    status = take_turn(self, own, state, err);
    own->holds_morsel = status == HR_OK && *state == HR_SOURCE_READY;
    if (!own->holds_morsel) {
        drop_morsel(self, own);
    }

    pthread_mutex_lock(&self->mutex);
    self->turn_taken = false;
    if (status != HR_OK) {
        self->failure = *err;
    } else if (own->holds_morsel) {
        self->morsels_out++;
        lane->morsel = self->next_morsel++;
    }
    self->ended = status == HR_OK && *state == HR_SOURCE_DONE;
    if (status == HR_OK && *state == HR_SOURCE_PENDING) {
        hr_lane_wake(lane); // It takes the next step too, after other queries have run.
    } else {
        offer_turn(self);
    }
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static hr_status next_chunk(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                            hr_error *err) {
    sort_source *self = (sort_source *)source;
    lane_state *own = &self->lanes[lane->index];
    if (!own->begun) {
        own->begun = true;
        HR_TRY(hr_sort_morsel_sort(&own->morsel, &own->rows, err));
    }
    HR_TRY(hr_sorted_rows_next(&own->rows, self->order->schema->field_count, chunk, err));
    if (*chunk == NULL) {
        drop_morsel(self, own);
    }
    return HR_OK;
}

static void leave_source(hr_source *source, const hr_lane *lane) {
    sort_source *self = (sort_source *)source;
    drop_morsel(self, &self->lanes[lane->index]);
    pthread_mutex_lock(&self->mutex);
    hr_wait_cancel(&self->lanes[lane->index].waiter);
    offer_turn(self);
    pthread_mutex_unlock(&self->mutex);
}

static size_t source_size_bytes(const hr_exec_context *context) {
    return sizeof(sort_source) + (context->lane_count * sizeof(lane_state));
}

static hr_status release_run(void *context, size_t index, hr_error *err) {
    (void)err;
    hr_sort_run_release(&runs_of(context)[index]);
    return HR_OK;
}

static void close_source(hr_source *source) {
    sort_source *self = (sort_source *)source;
    const hr_exec_context *context = self->order->context;
    hr_activity_remove_shrinker(context->activity, &self->shrinker);
    for (uint32_t i = 0; i < context->lane_count; i++) {
        hr_sorted_rows_release(&self->lanes[i].rows);
        hr_sort_morsel_clear(&self->lanes[i].morsel);
    }
    hr_sort_merge_close(self->pass);
    hr_sort_merge_close(self->merge);
    if (self->ranges != NULL) {
        hr_error ignored;
        const hr_status status = hr_workers_for_each(context->store->workers, run_count_of(self),
                                                     release_run, self, &ignored);
        HR_ASSERT(status == HR_OK);
    }
    hr_arena_release(&self->range_arena);
    hr_sort_runs_release(&self->runs);
    hr_sort_run_release(&self->merged);
    hr_sort_writer_release(&self->writer);
    pthread_mutex_destroy(&self->mutex);
    hr_free(context->memory, self, source_size_bytes(context));
}

// Ranges free no run early, so there must be room for the reader to keep every row as well.
static hr_status divide_if_resident(sort_source *self, size_t held_bytes, hr_error *err) {
    const uint32_t lane_count = self->order->context->lane_count;
    const bool has_room = held_bytes <= self->free_bytes / 2;
    if (!has_room || !is_all_resident(self) || lane_count <= TURN_LANES_MAX) {
        return HR_OK;
    }
    self->source.poll = poll_ranges;
    const uint32_t morsel_rows = hr_sort_morsel_rows(self->order, runs_of(self), run_count_of(self),
                                                     morsel_bytes_for(self, lane_count));
    return hr_sort_ranges_open(self->order, runs_of(self), run_count_of(self), morsel_rows,
                               &self->range_arena, &self->ranges, err);
}

hr_status hr_sort_source_open(const hr_sort_order *order, hr_spill *spill, hr_buffer *runs,
                              hr_source **out, hr_error *err) {
    const hr_exec_context *context = order->context;
    sort_source *self = hr_alloc_zeroed(context->memory, source_size_bytes(context), err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->source = (hr_source){
        .poll = poll_source, .next = next_chunk, .leave = leave_source, .close = close_source};
    self->order = order;
    self->range_arena = hr_arena_make(context->memory);
    self->runs = *runs;
    *runs = hr_buffer_make(context->memory);
    self->merged = hr_sort_run_make(context->memory);
    self->writer = hr_sort_writer_make(context, spill);
    pthread_mutex_init(&self->mutex, NULL);
    for (uint32_t i = 0; i < context->lane_count; i++) {
        self->lanes[i].morsel = hr_sort_morsel_make(context->memory);
        self->lanes[i].rows = hr_sorted_rows_make(order);
    }
    size_t held_bytes = 0;
    for (uint32_t i = 0; i < run_count_of(self); i++) {
        held_bytes += runs_of(self)[i].held_bytes;
    }
    // The merge needs some memory even if the runs have taken it all, so it gets at least an
    // eighth.
    const size_t limit_bytes = hr_grant_scale(context->memory, context->operator_bytes);
    self->free_bytes = limit_bytes - HR_MIN(held_bytes, limit_bytes / 8 * 7);
    const hr_status status = divide_if_resident(self, held_bytes, err);
    if (status != HR_OK) {
        close_source(&self->source);
        return status;
    }
    self->held_bytes = held_bytes;
    self->shrinker.shed = shed_while_resting;
    hr_activity_add_shrinker(context->activity, &self->shrinker);
    *out = &self->source;
    return HR_OK;
}

hr_sort_piece hr_sort_source_previous(const hr_source *source, const hr_lane *lane) {
    return ((const sort_source *)source)->lanes[lane->index].morsel.previous;
}
