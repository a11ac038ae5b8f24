#include "admission/admission.h"

#include <inttypes.h>

#include "base/clock.h"

// Cancelling only sets a flag, so a query that waits looks this often.
#define CANCEL_POLL_NS (20 * HR_NS_PER_MS)
// How long a query waits for resting ones to resume, and how long smaller ones may pass it.
#define STARVATION_NS HR_NS_PER_SECOND
// However little memory it gets, a query can decode in one lane while it computes in another.
#define LANE_COUNT_MIN 2

// Reservations may add up to 7/8. Read-ahead, metadata and planning reserve nothing, and live on
// the last eighth and on what reservations leave unused.
static size_t reserved_max(const hr_admission *self) {
    return self->limits.budget_bytes / 8 * 7;
}

// Extras may fill 5/8. One query's operators take 4/8 at most, so even then others get an extra.
static size_t extra_max(const hr_admission *self) {
    return self->limits.budget_bytes / 8 * 5;
}

// With their bases they may fill 6/8. That leaves an eighth in which new queries can start, and
// show whether they need more.
static size_t heavy_max(const hr_admission *self) {
    return self->limits.budget_bytes / 8 * 6;
}

// Light queries may reserve the last eighth, whatever the others have.
static size_t light_max(const hr_admission *self) {
    return self->limits.budget_bytes / 8;
}

// A reservation up to this size is small. Any base is.
static size_t small_max(const hr_admission *self) {
    return self->limits.budget_bytes / 16;
}

static uint32_t ordinary_count_max(const hr_admission *self) {
    return self->limits.running_max - self->limits.running_max / 8;
}

// In less than this, operators would spill in pieces too small to be worth a read; each lane has
// buffers of its own. In a small budget it is a quarter, so that several such queries still fit.
static size_t least_share(const hr_admission *self) {
    const size_t wanted_bytes = 12 * HR_MIB + 2 * HR_MIB * self->limits.lane_count;
    return HR_MIN(HR_MIN(wanted_bytes, self->limits.budget_bytes / 4), self->limits.query_bytes);
}

static size_t less(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

static size_t free_extra_bytes(const hr_admission *self, size_t base_bytes) {
    const size_t in_all = less(reserved_max(self), self->stats.reserved_bytes + base_bytes);
    const size_t in_extras = less(extra_max(self), self->extra_bytes);
    const size_t in_heavy =
        less(heavy_max(self), self->extra_bytes + self->heavy_base_bytes + base_bytes);
    return HR_MIN(HR_MIN(in_all, in_extras), in_heavy);
}

static bool is_light(const hr_ticket *ticket) {
    return ticket->claim == HR_CLAIM_OPTIMISTIC && ticket->estimate.reads_little &&
           ticket->base_bytes + ticket->extra_bytes <= small_max(ticket->admission);
}

// Planning is brief too, and until it is over nobody knows whether the query is light.
static bool is_ordinary(const hr_ticket *ticket) {
    return ticket->claim != HR_CLAIM_SLOT && !is_light(ticket);
}

static size_t free_light_bytes(const hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    return is_light(ticket) ? less(light_max(self), self->light_bytes) : 0;
}

uint32_t hr_admission_count_lanes(const hr_memory_estimate *estimate, size_t share_bytes) {
    const size_t affordable = share_bytes / HR_MAX(estimate->lane_share_bytes, 1);
    return (uint32_t)HR_MIN(HR_MAX(estimate->lane_count, 1), HR_MAX(affordable, LANE_COUNT_MIN));
}

static size_t base_bytes_for(const hr_ticket *ticket, uint32_t lane_count) {
    return ticket->estimate.base_bytes + (lane_count - 1) * ticket->estimate.lane_bytes;
}

static size_t least_base_bytes(const hr_ticket *ticket) {
    return base_bytes_for(ticket, hr_admission_count_lanes(&ticket->estimate, 0));
}

// Adds the ticket to the sums with a `sign` of 1, or takes it out with -1, around any change to it.
static void tally(const hr_ticket *ticket, int sign) {
    hr_admission *self = ticket->admission;
    if (!ticket->is_active) {
        return;
    }
    size_t all_bytes = ticket->base_bytes + ticket->extra_bytes;
    all_bytes = ticket->is_resting ? HR_MIN(all_bytes, ticket->resting_bytes) : all_bytes;
    const size_t extra_bytes = less(all_bytes, ticket->base_bytes);
    self->stats.reserved_bytes += (size_t)sign * all_bytes;
    self->extra_bytes += (size_t)sign * extra_bytes;
    if (ticket->is_resting) {
        self->stats.resting_count += (uint32_t)sign;
        self->yielding_count += ticket->will_yield ? (uint32_t)sign : 0;
        self->resting_bytes += (size_t)sign * all_bytes;
        self->resting_extra_bytes += (size_t)sign * extra_bytes;
    } else {
        self->stats.running_count += (uint32_t)sign;
        self->ordinary_count += is_ordinary(ticket) ? (uint32_t)sign : 0;
        self->light_bytes += is_light(ticket) ? (size_t)sign * all_bytes : 0;
        self->heavy_base_bytes +=
            extra_bytes > 0 && !is_light(ticket) ? (size_t)sign * ticket->base_bytes : 0;
        self->exclusive_count += ticket->claim == HR_CLAIM_EXCLUSIVE ? (uint32_t)sign : 0;
    }
}

// ---- Growth ----

// Sets the use at which the account next calls may_grow. That is half of the reservation, so that
// the query can always double. But operators spill at half of the share, so once the extra covers
// that much, no doubling is to come, and the whole reservation may be used.
static void set_threshold(const hr_ticket *ticket) {
    const size_t all_bytes = ticket->base_bytes + ticket->extra_bytes;
    const bool is_full = ticket->extra_bytes >= ticket->share_bytes / 2;
    hr_memory_set_threshold(ticket->account, is_full ? all_bytes : all_bytes / 2);
}

static bool must_stop(const hr_ticket *ticket, size_t used_bytes, size_t extra_bytes) {
    const hr_admission *self = ticket->admission;
    const bool is_promised =
        ticket->extra_bytes >= ticket->share_bytes / 2 && used_bytes <= ticket->share_bytes;
    if (ticket->is_committed || ticket->claim >= HR_CLAIM_FULL || is_promised ||
        self->stats.running_count + self->stats.resting_count == 1) {
        return false;
    }
    // While it stays small, a query does not compete with those that wait for large extras.
    const size_t added_bytes = extra_bytes - ticket->extra_bytes;
    const size_t free_bytes = less(reserved_max(self), self->stats.reserved_bytes);
    if (ticket->base_bytes + extra_bytes <= small_max(self) &&
        added_bytes <= HR_MAX(free_bytes, free_light_bytes(ticket))) {
        return false;
    }
    // It would take more than the least extra that an older query is still waiting for.
    const bool jumps_queue =
        ticket->activity->id > self->first_blocked && extra_bytes > least_share(self) / 2;
    return jumps_queue || added_bytes > free_extra_bytes(self, 0);
}

// The reservation becomes 2.5 times the use, which can then grow by a quarter before it is half of
// that and this is called again. Past the operators' limit it stays only an eighth ahead, which is
// enough to keep most allocations off the lock.
static bool may_grow(void *context, size_t used_bytes) {
    hr_ticket *ticket = context;
    const size_t wanted = less(used_bytes / 2 * 5, ticket->base_bytes);
    const size_t least = less(used_bytes + used_bytes / 8, ticket->base_bytes);
    const size_t extra_bytes = HR_MAX(HR_MIN(wanted, ticket->share_bytes / 2), least);
    pthread_mutex_lock(&ticket->admission->lock);
    if (extra_bytes > ticket->extra_bytes && must_stop(ticket, used_bytes, extra_bytes)) {
        ticket->activity->outgrown = true;
    } else if (extra_bytes > ticket->extra_bytes) {
        tally(ticket, -1);
        ticket->extra_bytes = extra_bytes;
        tally(ticket, 1);
        set_threshold(ticket);
    }
    const bool is_allowed = !ticket->activity->outgrown;
    pthread_mutex_unlock(&ticket->admission->lock);
    return is_allowed;
}

// ---- The queue ----

typedef enum { FITS, NEEDS_SLOT, NEEDS_BASE, NEEDS_EXTRA, NEEDS_IDLE, NEEDS_RESTING } verdict;

static size_t least_extra_bytes(const hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    if (ticket->claim < HR_CLAIM_GUARANTEED) {
        return 0;
    }
    // It does not wait for what resting queries hold.
    const size_t in_all = less(reserved_max(self), self->resting_bytes + least_base_bytes(ticket));
    const size_t in_extras = less(extra_max(self), self->resting_extra_bytes);
    const size_t whole = HR_MIN(self->limits.query_bytes / 2, HR_MIN(in_all, in_extras));
    return HR_MAX(ticket->claim == HR_CLAIM_GUARANTEED ? 0 : whole, least_share(self) / 2);
}

static verdict judge(const hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    if (ticket->claim == HR_CLAIM_SLOT ||
        self->stats.running_count + self->stats.resting_count == 0) {
        return FITS;
    }
    const size_t base_bytes = least_base_bytes(ticket);
    const size_t extra_bytes = least_extra_bytes(ticket);
    if (self->resting_bytes + base_bytes + extra_bytes > reserved_max(self)) {
        return NEEDS_RESTING;
    }
    if (ticket->claim == HR_CLAIM_EXCLUSIVE && self->stats.running_count > 0) {
        return NEEDS_IDLE;
    }
    if (is_ordinary(ticket) && self->ordinary_count >= ordinary_count_max(self)) {
        return NEEDS_SLOT;
    }
    if (base_bytes <= free_light_bytes(ticket)) {
        return FITS;
    }
    if (self->stats.reserved_bytes + base_bytes > reserved_max(self)) {
        return NEEDS_BASE;
    }
    // If resting queries have all the extras, one query at a time takes the least from what is
    // left.
    const bool may_borrow =
        self->extra_bytes == self->resting_extra_bytes &&
        self->stats.reserved_bytes + base_bytes + extra_bytes <= reserved_max(self);
    return extra_bytes <= free_extra_bytes(self, base_bytes) || may_borrow ? FITS : NEEDS_EXTRA;
}

// Beside other large queries, the share is what is free. Operators then take half of that, which
// leaves some for the next query. For the same reason a long result gets half of it at most.
static void size_extra(hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    const hr_memory_estimate *estimate = &ticket->estimate;
    const size_t free_bytes = free_extra_bytes(self, least_base_bytes(ticket));
    const size_t whole_bytes = self->limits.query_bytes;
    const bool is_contended = self->extra_bytes > 0 || self->first_blocked != UINT64_MAX;
    const size_t part_bytes = HR_MIN(HR_MAX(free_bytes, least_share(self)), whole_bytes);
    ticket->is_lean = self->stats.reserved_bytes > 0 && estimate->stream_bytes > free_bytes / 2;
    if (ticket->claim >= HR_CLAIM_FULL) {
        ticket->share_bytes = HR_MIN(2 * least_extra_bytes(ticket), whole_bytes);
    } else if (estimate->has_blocking_operators) {
        ticket->share_bytes = is_contended ? part_bytes : whole_bytes;
    } else {
        ticket->share_bytes = ticket->is_lean ? least_share(self) : whole_bytes;
    }
    ticket->extra_bytes = ticket->is_lean ? 0 : estimate->stream_bytes;
    if (ticket->claim >= HR_CLAIM_GUARANTEED) {
        const size_t operator_bytes = ticket->share_bytes / 2;
        ticket->extra_bytes = HR_MAX(ticket->extra_bytes, operator_bytes);
    }
}

// Beside others, further lanes take a quarter of the free memory at most, so that each newcomer
// leaves room for the next.
static void size_base(hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    const hr_memory_estimate *estimate = &ticket->estimate;
    ticket->lane_count = hr_admission_count_lanes(estimate, ticket->share_bytes);
    if (self->stats.reserved_bytes > 0 && estimate->lane_bytes > 0) {
        const size_t free_bytes = less(
            HR_MAX(less(reserved_max(self), self->stats.reserved_bytes), free_light_bytes(ticket)),
            least_base_bytes(ticket) + ticket->extra_bytes);
        const size_t affordable = LANE_COUNT_MIN + free_bytes / 4 / estimate->lane_bytes;
        ticket->lane_count = (uint32_t)HR_MIN(ticket->lane_count, affordable);
    }
    ticket->base_bytes = base_bytes_for(ticket, ticket->lane_count);
}

static void end_wait(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    TAILQ_REMOVE(&self->queue, ticket, in_queue);
    self->stats.queued_count--;
    ticket->waited_ns += hr_clock_ns() - ticket->waiting_since_ns;
    ticket->is_waiting = false;
}

static void grant(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    if (ticket->claim != HR_CLAIM_SLOT) {
        size_extra(ticket);
        size_base(ticket);
        hr_memory_set_guard(ticket->account, may_grow, ticket);
        set_threshold(ticket);
    }
    ticket->ran_concurrently = self->stats.running_count + self->stats.resting_count > 0;
    ticket->grant_number = ++self->grant_count;
    ticket->is_active = true;
    tally(ticket, 1);
    end_wait(ticket);
    pthread_cond_signal(&ticket->granted);
}

// Grants all that it can. A query that must wait holds back later ones that want the same thing,
// and once it is overdue all ordinary ones. Light ones wait only if they alone keep it from
// running.
static void dispatch(hr_admission *self) {
    bool is_closed = false; // To ordinary queries.
    self->first_blocked = UINT64_MAX;
    const uint64_t now_ns = TAILQ_EMPTY(&self->queue) ? 0 : hr_clock_ns();
    for (hr_ticket *ticket = TAILQ_FIRST(&self->queue), *next = NULL; ticket != NULL;
         ticket = next) {
        next = TAILQ_NEXT(ticket, in_queue);
        if (self->stats.running_count >= self->limits.running_max || self->exclusive_count > 0) {
            return;
        }
        const verdict found = judge(ticket);
        if (found != NEEDS_RESTING || ticket->starved_since_ns == 0) {
            ticket->starved_since_ns = found == NEEDS_RESTING ? now_ns : 0;
        }
        const bool is_behind =
            (is_closed && is_ordinary(ticket)) ||
            (ticket->claim >= HR_CLAIM_GUARANTEED && self->first_blocked != UINT64_MAX);
        const bool is_overdue = now_ns - ticket->waiting_since_ns >= STARVATION_NS;
        if (found == FITS && !is_behind) {
            grant(ticket);
            continue;
        }
        if (found == NEEDS_EXTRA) {
            self->first_blocked = HR_MIN(self->first_blocked, ticket->activity->id);
        }
        // If extras are what it lacks, those who have them must end, and newcomers are no obstacle.
        const bool needs_fewer_bases =
            found == NEEDS_EXTRA && self->extra_bytes + self->heavy_base_bytes +
                                            least_base_bytes(ticket) + least_extra_bytes(ticket) <=
                                        extra_max(self);
        if (is_overdue && (found == NEEDS_BASE || found == NEEDS_IDLE || needs_fewer_bases)) {
            if (self->ordinary_count == 0) {
                return;
            }
            is_closed = true;
        }
    }
}

static void give_up(hr_ticket *ticket) {
    if (ticket->is_waiting) {
        end_wait(ticket);
    }
    tally(ticket, -1);
    ticket->is_active = ticket->is_resting = ticket->is_committed = false;
    ticket->base_bytes = ticket->extra_bytes = 0;
    ticket->starved_since_ns = 0;
    ticket->activity->outgrown = false;
    if (ticket->account != NULL) {
        hr_memory_set_threshold(ticket->account, SIZE_MAX);
    }
}

static void start_wait(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    hr_ticket *younger = TAILQ_FIRST(&self->queue);
    while (younger != NULL && younger->activity->id < ticket->activity->id) {
        younger = TAILQ_NEXT(younger, in_queue);
    }
    if (younger != NULL) {
        TAILQ_INSERT_BEFORE(younger, ticket, in_queue);
    } else {
        TAILQ_INSERT_TAIL(&self->queue, ticket, in_queue);
    }
    self->stats.queued_count++;
    ticket->waiting_since_ns = hr_clock_ns();
    ticket->is_waiting = true;
}

static hr_status refuse_for_resting(hr_admission *self, hr_error *err) {
    self->stats.refused_count++;
    return hr_fail(err, HR_BUSY,
                   "the memory is held by results that are not being read (%" PRIu32
                   " of them); read or close them, or raise --memory",
                   self->stats.resting_count);
}

// ---- The calls ----

void hr_admission_init(hr_admission *admission, const hr_admission_limits *limits) {
    *admission = (hr_admission){
        .limits = *limits, .lock = PTHREAD_MUTEX_INITIALIZER, .first_blocked = UINT64_MAX};
    TAILQ_INIT(&admission->queue);
}

void hr_admission_destroy(hr_admission *admission) {
    HR_ASSERT(TAILQ_EMPTY(&admission->queue) && admission->stats.reserved_bytes == 0);
    pthread_mutex_destroy(&admission->lock);
}

hr_admission_stats hr_admission_read_stats(hr_admission *admission) {
    pthread_mutex_lock(&admission->lock);
    const hr_admission_stats stats = admission->stats;
    pthread_mutex_unlock(&admission->lock);
    return stats;
}

bool hr_admission_is_starved(hr_admission *admission) {
    pthread_mutex_lock(&admission->lock);
    const hr_ticket *ticket = TAILQ_FIRST(&admission->queue);
    while (ticket != NULL && ticket->starved_since_ns == 0) {
        ticket = TAILQ_NEXT(ticket, in_queue);
    }
    pthread_mutex_unlock(&admission->lock);
    return ticket != NULL;
}

hr_status hr_ticket_claim(hr_ticket *ticket, hr_claim claim, const hr_memory_estimate *estimate,
                          hr_error *err) {
    hr_admission *self = ticket->admission;
    hr_status status = HR_OK;
    pthread_mutex_lock(&self->lock);
    const bool is_accepted = ticket->claim != HR_CLAIM_SLOT;
    give_up(ticket);
    ticket->claim = claim;
    ticket->estimate = estimate != NULL ? *estimate : (hr_memory_estimate){0};
    start_wait(ticket);
    dispatch(self);
    if (ticket->is_waiting && !is_accepted && self->stats.queued_count > self->limits.queued_max) {
        give_up(ticket);
        dispatch(self);
        self->stats.refused_count++;
        status = hr_fail(err, HR_BUSY,
                         "too many queries: %" PRIu32 " running and %" PRIu32
                         " waiting; try again later, or raise --max-queued",
                         self->stats.running_count, self->stats.queued_count);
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
        if (status == HR_OK && ticket->starved_since_ns != 0 && self->yielding_count == 0 &&
            now_ns - ticket->starved_since_ns >= STARVATION_NS) {
            status = refuse_for_resting(self, err);
        }
        if (status == HR_OK) {
            const struct timespec until = hr_clock_timespec(now_ns + CANCEL_POLL_NS);
            (void)pthread_cond_clockwait(&ticket->granted, &self->lock, CLOCK_MONOTONIC, &until);
        } else {
            give_up(ticket);
            dispatch(self);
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

hr_status hr_ticket_acquire(hr_ticket *ticket, hr_claim claim, const hr_memory_estimate *estimate,
                            hr_error *err) {
    HR_TRY(hr_ticket_claim(ticket, claim, estimate, err));
    return hr_ticket_wait(ticket, err);
}

void hr_ticket_release(hr_ticket *ticket) {
    pthread_mutex_lock(&ticket->admission->lock);
    give_up(ticket);
    dispatch(ticket->admission);
    pthread_mutex_unlock(&ticket->admission->lock);
}

bool hr_ticket_commit(hr_ticket *ticket) {
    pthread_mutex_lock(&ticket->admission->lock);
    const bool is_committed = !ticket->activity->outgrown;
    ticket->is_committed = is_committed;
    pthread_mutex_unlock(&ticket->admission->lock);
    return is_committed;
}

bool hr_ticket_ran_concurrently(hr_ticket *ticket) {
    hr_admission *self = ticket->admission;
    pthread_mutex_lock(&self->lock);
    const bool ran_concurrently =
        ticket->ran_concurrently || ticket->grant_number != self->grant_count;
    pthread_mutex_unlock(&self->lock);
    return ran_concurrently;
}

hr_status hr_ticket_blame_resting(hr_ticket *ticket, hr_error *err) {
    hr_admission *self = ticket->admission;
    pthread_mutex_lock(&self->lock);
    // A query must leave an eighth unreserved in any case, so less than that is not to blame.
    const bool is_theirs = self->resting_bytes > self->limits.budget_bytes / 8;
    const hr_status status = is_theirs ? refuse_for_resting(self, err) : HR_OK;
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void set_resting(hr_ticket *ticket, bool is_resting, size_t resting_bytes, bool will_yield) {
    pthread_mutex_lock(&ticket->admission->lock);
    tally(ticket, -1);
    ticket->is_resting = is_resting;
    ticket->resting_bytes = resting_bytes;
    ticket->will_yield = will_yield;
    tally(ticket, 1);
    dispatch(ticket->admission);
    pthread_mutex_unlock(&ticket->admission->lock);
}

void hr_ticket_rest(hr_ticket *ticket, size_t read_ahead_bytes, bool will_yield) {
    const size_t used_bytes = hr_memory_used(ticket->account);
    // Blocking operators may still grow as they merge what they hold, so they keep half as much
    // again.
    const size_t needed_bytes = used_bytes +
                                (ticket->estimate.has_blocking_operators ? used_bytes / 2 : 0) +
                                read_ahead_bytes;
    set_resting(ticket, true, ticket->estimate.grows_late ? SIZE_MAX : needed_bytes, will_yield);
}

void hr_ticket_resume(hr_ticket *ticket) {
    set_resting(ticket, false, 0, false);
}
