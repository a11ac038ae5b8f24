// source.c: a window's result, made in phases.
//
// A phase is a number of items, which lanes claim one at a time, and it begins when every item of
// the phase before is done. Some items end in a morsel of the result. No phase waits for any
// particular lane.
#include "exec/window/source.h"

#include "exec/match/matcher.h"
#include "exec/sort/sort.h"
#include "exec/wait_list.h"
#include "exec/window/fold.h"
#include "exec/window/split.h"
#include "vector/spread.h"

#define ITEM_PAGES 16

typedef enum {
    PHASE_HELD,    // Morsels: some held chunks each.
    PHASE_FLUSH,   // Scatters what each lane of the buckets has left.
    PHASE_PLAN,    // Cuts the buckets into morsels.
    PHASE_BUCKETS, // Morsels: one of those each.
    PHASE_DRAIN,   // Gives the sort what is left of each table of buckets.
    PHASE_SEAL,    // Sorts what each lane of the sort has left.
    PHASE_MERGE,   // Opens the sort's result.
    PHASE_SORTED,  // Morsels: the inside of one of the sort's each.
    PHASE_INDEX,   // Indexes the page list of edges.
    PHASE_EDGES,   // Morsels: some of its pages each.
    PHASE_DONE,
} phase;

typedef struct {
    hr_waiter waiter; // Guarded by the source's mutex.
    phase phase;      // Of its item.
    size_t next;      // The held chunks or the pages that are left of its morsel.
    size_t end;
    hr_window_splitter splitter;
    hr_window_computer *computer; // One of these two is opened at first use.
    hr_matcher *matcher;
    char own_cache_line[64];
} lane_state;

typedef struct {
    hr_source source;
    const hr_window_layout *layout;
    hr_window_hold **hold;
    size_t held_count;
    hr_window_buckets *buckets;
    size_t bucket_morsel_count;
    size_t bucket_table_count;
    hr_sink *sort;
    hr_source *_Atomic sorted;
    hr_window_edges edges;

    pthread_mutex_t mutex; // Guards the next six.
    hr_wait_list waiting;  // For the next phase.
    phase phase;
    size_t item_count;
    size_t next_item;
    uint32_t items_out;
    uint64_t next_morsel;

    lane_state lanes[];
} window_source;

static size_t count_items(const window_source *self) {
    switch (self->phase) {
    case PHASE_HELD:
        return hr_divide_up(self->held_count, ITEM_PAGES);
    case PHASE_FLUSH:
    case PHASE_SEAL:
        return self->layout->context->lane_count;
    case PHASE_BUCKETS:
        return self->bucket_morsel_count;
    case PHASE_DRAIN:
        return self->bucket_table_count;
    case PHASE_SORTED:
        return SIZE_MAX; // Until the sort says that it is done.
    case PHASE_EDGES:
        return hr_divide_up(hr_page_list_count(&self->edges.page_list), ITEM_PAGES);
    default:
        return self->phase != PHASE_DONE;
    }
}

// With the mutex held, since a lane that has left must not be woken.
static void advance(window_source *self) {
    while (self->phase != PHASE_DONE && self->items_out == 0 &&
           self->next_item >= self->item_count) {
        self->phase++;
        self->item_count = count_items(self);
        self->next_item = 0;
        hr_wake_all(&self->waiting);
    }
}

// An item that fails is never done, so no later phase sees what it left.
static void end_item(window_source *self, bool was_last) {
    pthread_mutex_lock(&self->mutex);
    self->items_out--;
    self->item_count = was_last ? 0 : self->item_count;
    advance(self);
    pthread_mutex_unlock(&self->mutex);
}

// Says whether there is an item for the lane. If not, *state says why.
static bool claim_item(window_source *self, const hr_lane *lane, size_t *item,
                       hr_source_state *state) {
    lane_state *own = &self->lanes[lane->index];
    pthread_mutex_lock(&self->mutex);
    const bool claimed = self->next_item < self->item_count;
    own->phase = self->phase;
    if (!claimed && self->phase != PHASE_DONE) {
        hr_wait_join(&self->waiting, &own->waiter, lane);
    }
    *item = self->next_item;
    self->next_item += claimed;
    self->items_out += claimed;
    pthread_mutex_unlock(&self->mutex);
    *state = own->phase == PHASE_DONE ? HR_SOURCE_DONE : HR_SOURCE_PENDING;
    return claimed;
}

// The first page from `index` on at which a morsel may begin.
static size_t morsel_start(const window_source *self, size_t index) {
    const hr_page_list *page_list = &self->edges.page_list;
    if (index >= hr_page_list_count(page_list)) {
        return hr_page_list_count(page_list);
    }
    const hr_page *page = hr_page_list_items(page_list) + index;
    return !self->layout->is_serial || page->partitions.start_count > 0
               ? index
               : hr_page_list_find(page_list, page->partitions.reach.end - 1) + 1;
}

static hr_status open_merge(window_source *self, hr_error *err) {
    hr_source *sorted = NULL;
    HR_TRY(self->sort->finish(self->sort, &sorted, err));
    self->sorted = sorted;
    const hr_exec_context *context = self->layout->context;
    self->edges.limit_bytes = hr_grant_scale(context->memory, hr_window_own_bytes(context) / 2) +
                              hr_sort_resident_bytes(self->sort);
    return HR_OK;
}

// Sets the lane's morsel, which may be empty. *sort_state is READY in all phases but one.
static hr_status start_item(window_source *self, hr_lane *lane, size_t item,
                            hr_source_state *sort_state, hr_error *err) {
    lane_state *own = &self->lanes[lane->index];
    hr_source *sorted = self->sorted;
    *sort_state = HR_SOURCE_READY;
    own->next = own->end = 0;
    switch (own->phase) {
    case PHASE_HELD:
        own->next = item * ITEM_PAGES;
        own->end = HR_MIN(own->next + ITEM_PAGES, self->held_count);
        return HR_OK;
    case PHASE_FLUSH:
        return hr_window_buckets_flush(self->buckets, (uint32_t)item, err);
    case PHASE_PLAN:
        hr_window_hold_close(*self->hold);
        *self->hold = NULL;
        return hr_window_buckets_plan(self->buckets, &self->bucket_morsel_count,
                                      &self->bucket_table_count, err);
    case PHASE_BUCKETS:
        HR_TRY(hr_window_buckets_read(self->buckets, item, &own->splitter, err));
        own->end = hr_page_list_count(&own->splitter.page_list);
        return HR_OK;
    case PHASE_DRAIN:
        return hr_window_buckets_drain(self->buckets, lane->index, item, err);
    case PHASE_SEAL:
        return self->sort->finish_lane(self->sort, &(hr_lane){.index = (uint32_t)item}, err);
    case PHASE_MERGE:
        return open_merge(self, err);
    case PHASE_SORTED:
        HR_TRY(sorted->poll(sorted, lane, sort_state, err));
        if (*sort_state == HR_SOURCE_READY) {
            HR_TRY(hr_window_split(&own->splitter, sorted, lane, err));
            own->end = hr_page_list_count(&own->splitter.page_list);
        }
        return HR_OK;
    case PHASE_INDEX:
        hr_page_list_index(&self->edges.page_list);
        return hr_fold_span_totals(self->layout, &self->edges.page_list, &own->splitter.totals,
                                   err);
    default:
        own->next = morsel_start(self, item * ITEM_PAGES);
        own->end = morsel_start(self, (item + 1) * ITEM_PAGES);
        return HR_OK;
    }
}

static const hr_page_list *page_list_of(const window_source *self, const lane_state *lane) {
    return lane->phase == PHASE_EDGES ? &self->edges.page_list : &lane->splitter.page_list;
}

static hr_status open_lane(const window_source *self, lane_state *own, hr_error *err) {
    if (own->computer != NULL || own->matcher != NULL) {
        return HR_OK;
    }
    return self->layout->plan->calls->recognition != NULL
               ? hr_matcher_open(self->layout, &own->matcher, err)
               : hr_window_computer_open(self->layout, &own->computer, err);
}

static void begin_pages(lane_state *own, const hr_page_list *page_list, size_t first, size_t end) {
    if (own->matcher != NULL) {
        hr_matcher_begin(own->matcher, page_list, first, end);
    } else {
        hr_window_computer_begin(own->computer, page_list);
    }
}

static hr_status poll_source(hr_source *source, hr_lane *lane, hr_source_state *state,
                             hr_error *err) {
    window_source *self = (window_source *)source;
    lane_state *own = &self->lanes[lane->index];
    hr_page_list_clear(&own->splitter.page_list);
    size_t item = 0;
    if (!claim_item(self, lane, &item, state)) {
        return HR_OK;
    }
    hr_source_state sort_state = HR_SOURCE_READY;
    HR_TRY(start_item(self, lane, item, &sort_state, err));
    if (own->phase != PHASE_HELD) { // That goes on to feed the buckets.
        end_item(self, sort_state == HR_SOURCE_DONE);
    }
    if (own->next == own->end) {
        if (sort_state != HR_SOURCE_PENDING) {
            hr_lane_wake(lane); // It takes another item, after other queries have run.
        }
        return HR_OK;
    }
    HR_TRY(open_lane(self, own, err));
    if (own->phase != PHASE_HELD) {
        begin_pages(own, page_list_of(self, own), own->next, own->end);
    }
    pthread_mutex_lock(&self->mutex);
    lane->morsel = self->next_morsel++;
    pthread_mutex_unlock(&self->mutex);
    *state = HR_SOURCE_READY;
    return HR_OK;
}

static hr_status next_held(window_source *self, uint32_t lane, const hr_chunk **chunk,
                           hr_error *err) {
    lane_state *own = &self->lanes[lane];
    hr_page_list *page_list = &own->splitter.page_list;
    if (own->matcher != NULL) {
        HR_TRY(hr_matcher_next(own->matcher, chunk, err));
    }
    while (*chunk == NULL && own->next < own->end) {
        hr_page_list_clear(page_list);
        hr_arena_reset(&own->splitter.scratch);
        hr_chunk whole;
        HR_TRY(hr_window_hold_take(*self->hold, lane, own->next++, &own->splitter.scratch, &whole,
                                   err));
        if (whole.length > 0) {
            HR_TRY(hr_page_list_add(
                page_list, hr_page_make(self->layout, whole.columns, whole.length, 0), err));
            hr_page_list_index(page_list);
            begin_pages(own, page_list, 0, 1);
            HR_TRY(
                own->matcher != NULL
                    ? hr_matcher_next(own->matcher, chunk, err)
                    : hr_window_compute(own->computer, hr_page_list_items(page_list), chunk, err));
        }
    }
    if (*chunk == NULL) {
        end_item(self, false);
    }
    return HR_OK;
}

static hr_status next_chunk(hr_source *source, const hr_lane *lane, const hr_chunk **chunk,
                            hr_error *err) {
    window_source *self = (window_source *)source;
    lane_state *own = &self->lanes[lane->index];
    *chunk = NULL;
    if (own->phase == PHASE_HELD) {
        return next_held(self, lane->index, chunk, err);
    }
    if (own->matcher != NULL) {
        return hr_matcher_next(own->matcher, chunk, err);
    }
    if (own->next == own->end) {
        return HR_OK;
    }
    return hr_window_compute(own->computer,
                             hr_page_list_items(page_list_of(self, own)) + own->next++, chunk, err);
}

static void leave_source(hr_source *source, const hr_lane *lane) {
    window_source *self = (window_source *)source;
    hr_source *sorted = self->sorted;
    if (sorted != NULL) {
        hr_source_leave(sorted, lane);
    }
    pthread_mutex_lock(&self->mutex);
    hr_wait_cancel(&self->lanes[lane->index].waiter);
    pthread_mutex_unlock(&self->mutex);
}

static size_t source_size_bytes(const hr_exec_context *context) {
    return sizeof(window_source) + (context->lane_count * sizeof(lane_state));
}

static void close_source(hr_source *source) {
    window_source *self = (window_source *)source;
    const hr_exec_context *context = self->layout->context;
    hr_source *sorted = self->sorted;
    if (sorted != NULL) {
        sorted->close(sorted);
    }
    for (uint32_t i = 0; i < context->lane_count; i++) {
        hr_window_computer_close(self->lanes[i].computer);
        hr_matcher_close(self->lanes[i].matcher);
        hr_window_splitter_release(&self->lanes[i].splitter);
    }
    hr_page_list *edges = &self->edges.page_list;
    if (hr_page_list_count(edges) > 0) {
        hr_spread_free_batches(&hr_page_list_items(edges)->batch, hr_page_list_count(edges),
                               sizeof(hr_page), context->store->workers);
    }
    hr_buffer_release(&edges->pages);
    pthread_mutex_destroy(&self->edges.mutex);
    pthread_mutex_destroy(&self->mutex);
    hr_free(context->memory, self, source_size_bytes(context));
}

hr_status hr_window_source_open(const hr_window_layout *layout, hr_window_hold **hold,
                                hr_window_buckets *buckets, hr_sink *sort, hr_spill *spill,
                                hr_source **out, hr_error *err) {
    const hr_exec_context *context = layout->context;
    size_t held_count = 0;
    HR_TRY(hr_window_hold_seal(*hold, &held_count, err));
    window_source *self = hr_alloc(context->memory, source_size_bytes(context), err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (window_source){
        .source = {poll_source, next_chunk, leave_source, close_source},
        .layout = layout,
        .hold = hold,
        .held_count = held_count,
        .buckets = buckets,
        .sort = sort,
        .edges = {.mutex = PTHREAD_MUTEX_INITIALIZER,
                  .page_list = {.pages = hr_buffer_make(context->memory), .spill = spill}},
        .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (uint32_t i = 0; i < context->lane_count; i++) {
        self->lanes[i] = (lane_state){.splitter = hr_window_splitter_make(layout, &self->edges)};
    }
    self->item_count = count_items(self);
    advance(self);
    *out = &self->source;
    return HR_OK;
}
