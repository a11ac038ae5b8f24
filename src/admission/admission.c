#include "admission/admission.h"

#include <inttypes.h>

#include "admission/books.h"

// Cancelling only sets a flag, and memory is freed without notice, so a query that waits looks this
// often.
#define POLL_NS (20 * HR_NS_PER_MS)
// However little memory it gets, a query can decode in one lane while it computes in another.
#define LANE_COUNT_MIN 2
// What operators need in order to spill at all.
#define FLOOR_BYTES (2 * HR_MIB)

static uint32_t ordinary_count_max(const hr_admission *self) {
    return self->limits.running_max - self->limits.running_max / 8;
}

// Queries with blocking operators start only while 5/8 is enough for all of them to work well.
// More of them at once would only spill more.
static size_t holder_max(const hr_admission *self) {
    return hr_eighths(self, 5);
}

// In less than this, operators would spill in pieces too small to be worth a read; each lane has
// buffers of its own. In a small budget it is a quarter, so that several such queries still fit.
static size_t least_share(const hr_admission *self, uint32_t lane_count) {
    const size_t wanted_bytes = 12 * HR_MIB + 2 * HR_MIB * lane_count;
    return HR_MIN(HR_MIN(wanted_bytes, hr_eighths(self, 2)), self->limits.query_bytes);
}

uint32_t hr_admission_count_lanes(const hr_memory_estimate *estimate, size_t share_bytes) {
    const size_t affordable = share_bytes / HR_MAX(estimate->lane_share_bytes, 1);
    return (uint32_t)HR_MIN(HR_MAX(estimate->lane_count, 1), HR_MAX(affordable, LANE_COUNT_MIN));
}

static size_t base_bytes_for(const hr_ticket *ticket, uint32_t lane_count) {
    return ticket->estimate.base_bytes + (lane_count - 1) * ticket->estimate.lane_bytes;
}

// ---- The queue ----

typedef enum { FITS, NEEDS_SLOT, NEEDS_MEMORY, NEEDS_FEWER_HOLDERS, NEEDS_RESTING } verdict;

static verdict judge(const hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    const hr_admission_sums *sums = &self->sums;
    if (!ticket->claims_memory || sums->running_count + sums->resting_count == 0) {
        return FITS;
    }
    const size_t least_bytes = hr_ticket_least_bytes(ticket);
    if (sums->resting_bytes + least_bytes > hr_reserved_max(self)) {
        return NEEDS_RESTING;
    }
    const bool is_ordinary = hr_ticket_is_ordinary(ticket);
    if (is_ordinary && sums->ordinary_count >= ordinary_count_max(self)) {
        return NEEDS_SLOT;
    }
    // Each query that outgrows the light eighth frees it for another, which may do the same.
    const bool may_swell_crowd =
        ticket->estimate.has_blocking_operators && sums->outgrown_bytes > hr_eighths(self, 4);
    if (least_bytes <= hr_ticket_free_light_bytes(ticket) && !may_swell_crowd) {
        return FITS;
    }
    if (ticket->estimate.has_blocking_operators && sums->holder_bytes > 0 &&
        sums->holder_bytes + least_bytes > holder_max(self)) {
        return NEEDS_FEWER_HOLDERS;
    }
    return sums->reserved_bytes + least_bytes > hr_reserved_max(self) ? NEEDS_MEMORY : FITS;
}

// Beside other large queries, the share is what is free, or else twice the part that revocation
// would leave for its operators. A long result gets half of what is free at most.
static void size_share(hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    const hr_admission_sums *sums = &self->sums;
    const size_t whole_bytes = self->limits.query_bytes;
    const size_t least_bytes = least_share(self, self->limits.lane_count);
    const size_t free_bytes =
        hr_less(hr_grown_max(self), sums->reserved_bytes + hr_ticket_least_bytes(ticket));
    const size_t fair_bytes =
        hr_less(hr_grown_max(self), sums->holder_bytes + sums->resting_bytes) /
        (sums->asker_count + 1);
    const size_t part_bytes = HR_MAX(HR_MAX(free_bytes, 2 * fair_bytes), least_bytes);
    ticket->is_lean = sums->reserved_bytes > 0 && ticket->estimate.stream_bytes > free_bytes / 2;
    if (ticket->estimate.has_blocking_operators) {
        ticket->share_bytes = sums->asker_count > 0 ? HR_MIN(part_bytes, whole_bytes) : whole_bytes;
    } else {
        ticket->share_bytes = ticket->is_lean ? least_bytes : whole_bytes;
    }
}

// Beside others, further lanes take a quarter of the free memory at most, so that each newcomer
// leaves room for the next.
static void size_base(hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    const hr_memory_estimate *estimate = &ticket->estimate;
    // Lanes cannot be taken back, so they follow the share that it would keep if all others grew.
    const uint32_t rival_count = hr_ticket_is_light(ticket) ? 0 : self->sums.holder_count;
    const size_t kept_bytes = self->limits.budget_bytes / (rival_count + 1);
    ticket->lane_count =
        hr_admission_count_lanes(estimate, HR_MIN(ticket->share_bytes, kept_bytes));
    if (self->sums.reserved_bytes > 0 && estimate->lane_bytes > 0) {
        const size_t free_bytes =
            hr_less(HR_MAX(hr_less(hr_reserved_max(self), self->sums.reserved_bytes),
                           hr_ticket_free_light_bytes(ticket)),
                    hr_ticket_reserved_bytes(ticket));
        const size_t affordable = LANE_COUNT_MIN + free_bytes / 4 / estimate->lane_bytes;
        ticket->lane_count = (uint32_t)HR_MIN(ticket->lane_count, affordable);
    }
    ticket->base_bytes = base_bytes_for(ticket, ticket->lane_count);
}

static void size_grant(hr_ticket *ticket) {
    hr_grant *grant = &ticket->grant;
    grant->whole_bytes = HR_MIN(ticket->share_bytes, ticket->limit_bytes) / 2;
    grant->allowed_bytes = ticket->floor_bytes;
    ticket->useful_bytes = least_share(ticket->admission, ticket->lane_count) / 2;
    ticket->tolerated_bytes = 0;
}

static void end_wait(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    TAILQ_REMOVE(&self->queue, ticket, in_list);
    self->queued_count--;
    ticket->waited_ns += hr_clock_ns() - ticket->waiting_since_ns;
    ticket->is_waiting = false;
}

static void start(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    if (ticket->claims_memory) {
        size_share(ticket);
        size_base(ticket);
        size_grant(ticket);
    }
    ticket->ran_concurrently = self->sums.running_count + self->sums.resting_count > 0;
    ticket->start_number = ++self->start_count;
    end_wait(ticket);
    ticket->is_active = true;
    TAILQ_INSERT_TAIL(&self->active, ticket, in_list);
    hr_books_enter(ticket);
    pthread_cond_signal(&ticket->started);
}

// Starts all that it can, and returns what the first query that lacks memory needs. One that must
// wait holds back later ones that want the same thing, and once it is overdue all ordinary ones. So
// does a running query that waits for memory. Light ones wait only if they alone are in its way.
static size_t start_queries(hr_admission *self) {
    const hr_admission_sums *sums = &self->sums;
    if (sums->short_count > 0 && sums->ordinary_working == 0) {
        return 0;
    }
    bool is_closed = sums->short_count + sums->overdrawn_count > 0; // To ordinary queries.
    bool is_closed_to_holders = false;
    size_t needed_bytes = 0;
    for (hr_ticket *ticket = TAILQ_FIRST(&self->queue), *next = NULL;
         ticket != NULL && sums->running_count < self->limits.running_max; ticket = next) {
        next = TAILQ_NEXT(ticket, in_list);
        const verdict found = judge(ticket);
        if (found != NEEDS_RESTING || ticket->starved_since_ns == 0) {
            ticket->starved_since_ns = found == NEEDS_RESTING ? self->now_ns : 0;
        }
        const bool is_behind =
            hr_ticket_is_ordinary(ticket) &&
            (is_closed || (is_closed_to_holders && ticket->estimate.has_blocking_operators));
        if (found == FITS && !is_behind) {
            start(ticket);
        }
        is_closed_to_holders |= found == NEEDS_FEWER_HOLDERS;
        if ((found == NEEDS_MEMORY || found == NEEDS_RESTING) && needed_bytes == 0) {
            needed_bytes = hr_ticket_least_bytes(ticket);
        }
        if (found == NEEDS_MEMORY && self->now_ns >= ticket->waiting_since_ns + HR_STARVATION_NS) {
            if (sums->ordinary_count == 0) {
                break;
            }
            is_closed = true;
        }
    }
    return needed_bytes;
}

void hr_admission_dispatch(hr_admission *self) {
    hr_books_update(self);
    hr_admission_divide(self, start_queries(self));
}

static void give_up(hr_ticket *ticket) {
    if (ticket->is_waiting) {
        end_wait(ticket);
    }
    if (ticket->is_active) {
        TAILQ_REMOVE(&ticket->admission->active, ticket, in_list);
    }
    ticket->is_active = ticket->is_resting = ticket->is_lean = ticket->may_overdraw = false;
    ticket->base_bytes = ticket->wanted_bytes = ticket->covered_bytes = 0;
    ticket->starved_since_ns = ticket->overdrawn_ns = ticket->short_ns = ticket->refused_ns = 0;
    ticket->should_start_over = false;
    ticket->grant.reserved_bytes = SIZE_MAX;
}

static void start_wait(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    hr_ticket *younger = TAILQ_FIRST(&self->queue);
    while (younger != NULL && younger->activity->id < ticket->activity->id) {
        younger = TAILQ_NEXT(younger, in_list);
    }
    if (younger != NULL) {
        TAILQ_INSERT_BEFORE(younger, ticket, in_list);
    } else {
        TAILQ_INSERT_TAIL(&self->queue, ticket, in_list);
    }
    self->queued_count++;
    ticket->waiting_since_ns = hr_clock_ns();
    ticket->is_waiting = true;
}

static hr_status refuse_for_resting(hr_admission *self, hr_error *err) {
    self->refused_count++;
    return hr_fail(err, HR_BUSY,
                   "the memory is held by results that are not being read (%" PRIu32
                   " of them); read or close them, or raise --memory",
                   self->sums.resting_count);
}

// ---- The calls ----

void hr_admission_init(hr_admission *admission, const hr_admission_limits *limits) {
    *admission = (hr_admission){.limits = *limits, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&admission->active);
    TAILQ_INIT(&admission->queue);
}

void hr_admission_destroy(hr_admission *admission) {
    HR_ASSERT(TAILQ_EMPTY(&admission->queue) && TAILQ_EMPTY(&admission->active));
    pthread_mutex_destroy(&admission->lock);
}

hr_admission_stats hr_admission_read_stats(hr_admission *admission) {
    pthread_mutex_lock(&admission->lock);
    const hr_admission_stats stats = {.running_count = admission->sums.running_count,
                                      .resting_count = admission->sums.resting_count,
                                      .queued_count = admission->queued_count,
                                      .refused_count = admission->refused_count,
                                      .reserved_bytes = admission->sums.reserved_bytes};
    pthread_mutex_unlock(&admission->lock);
    return stats;
}

bool hr_admission_is_starved(hr_admission *admission) {
    pthread_mutex_lock(&admission->lock);
    const hr_ticket *ticket = TAILQ_FIRST(&admission->queue);
    while (ticket != NULL && ticket->starved_since_ns == 0) {
        ticket = TAILQ_NEXT(ticket, in_list);
    }
    const bool is_starved = ticket != NULL || admission->sums.short_count > 0;
    pthread_mutex_unlock(&admission->lock);
    return is_starved;
}

hr_status hr_ticket_claim(hr_ticket *ticket, const hr_memory_estimate *estimate, hr_error *err) {
    hr_admission *self = ticket->admission;
    hr_status status = HR_OK;
    pthread_mutex_lock(&self->lock);
    const bool is_accepted = ticket->claims_memory;
    give_up(ticket);
    ticket->claims_memory = estimate != NULL;
    ticket->estimate = estimate != NULL ? *estimate : (hr_memory_estimate){0};
    ticket->base_bytes = base_bytes_for(ticket, hr_admission_count_lanes(&ticket->estimate, 0));
    ticket->floor_bytes = HR_MIN(FLOOR_BYTES, least_share(self, 0) / 2);
    start_wait(ticket);
    hr_admission_dispatch(self);
    if (ticket->is_waiting && !is_accepted && self->queued_count > self->limits.queued_max) {
        give_up(ticket);
        hr_admission_dispatch(self);
        self->refused_count++;
        status = hr_fail(err, HR_BUSY,
                         "too many queries: %" PRIu32 " running and %" PRIu32
                         " waiting; try again later, or raise --max-queued",
                         self->sums.running_count, self->queued_count);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

hr_status hr_ticket_wait(hr_ticket *ticket, hr_error *err) {
    hr_admission *self = ticket->admission;
    hr_status status = HR_OK;
    pthread_mutex_lock(&self->lock);
    const bool waits = ticket->is_waiting;
    while (ticket->is_waiting && status == HR_OK) {
        const uint64_t now_ns = hr_clock_ns();
        status = hr_activity_check(ticket->activity, err);
        if (status == HR_OK && ticket->starved_since_ns != 0 && self->sums.yielding_count == 0 &&
            now_ns - ticket->starved_since_ns >= HR_STARVATION_NS) {
            status = refuse_for_resting(self, err);
        }
        if (status == HR_OK) {
            const struct timespec until = hr_clock_timespec(now_ns + POLL_NS);
            (void)pthread_cond_clockwait(&ticket->started, &self->lock, CLOCK_MONOTONIC, &until);
            if (ticket->is_waiting && hr_clock_ns() - self->now_ns >= POLL_NS) {
                hr_admission_dispatch(self);
            }
        } else {
            give_up(ticket);
            hr_admission_dispatch(self);
        }
    }
    pthread_mutex_unlock(&self->lock);
    const hr_activity *activity = ticket->activity;
    if (waits && activity->trace != NULL) {
        hr_trace_add(activity->trace, HR_EVENT_WAIT, ticket->waiting_since_ns, activity->id, 0, 0,
                     "");
    }
    return status;
}

hr_status hr_ticket_acquire(hr_ticket *ticket, const hr_memory_estimate *estimate, hr_error *err) {
    HR_TRY(hr_ticket_claim(ticket, estimate, err));
    return hr_ticket_wait(ticket, err);
}

void hr_ticket_release(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    pthread_mutex_lock(&self->lock);
    const bool had_memory = ticket->is_active && ticket->claims_memory;
    give_up(ticket);
    hr_admission_dispatch(self);
    self->last_end_ns = had_memory ? self->now_ns : self->last_end_ns;
    pthread_mutex_unlock(&self->lock);
}

bool hr_ticket_ran_concurrently(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    pthread_mutex_lock(&self->lock);
    const bool ran_concurrently =
        ticket->ran_concurrently || ticket->start_number != self->start_count;
    pthread_mutex_unlock(&self->lock);
    return ran_concurrently;
}

static void set_resting(hr_ticket *ticket, bool is_resting, size_t resting_bytes, bool will_yield) {
    pthread_mutex_lock(&ticket->admission->lock);
    ticket->is_resting = is_resting;
    ticket->resting_bytes = resting_bytes;
    ticket->will_yield = will_yield;
    hr_admission_dispatch(ticket->admission);
    pthread_mutex_unlock(&ticket->admission->lock);
}

void hr_ticket_rest(hr_ticket *ticket, size_t read_ahead_bytes, bool will_yield) {
    const size_t used_bytes = hr_memory_used(ticket->account);
    // Blocking operators may still grow as they merge what they hold, so they keep half as much
    // again.
    const size_t needed_bytes = used_bytes +
                                (ticket->estimate.has_blocking_operators ? used_bytes / 2 : 0) +
                                read_ahead_bytes;
    set_resting(ticket, true, needed_bytes, will_yield);
}

void hr_ticket_resume(hr_ticket *ticket) {
    set_resting(ticket, false, 0, false);
}
