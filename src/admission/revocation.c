// revocation.c: how running queries get more memory, and how they are made to give it back.
//
// Memory that can spill is divided max-min fairly among the queries that ask for it, after setting
// aside what the queue needs. A query above its part has its grant cut, and sheds at its next
// chunk. Its reservation falls only as its account does, so nobody is given memory that is still in
// use. An ask never waits.
//
// Memory that cannot spill shows as an overdraft: an account far past its grant. Small ones are
// covered from what is free. Beyond those, one query at a time may overdraw, and the others wait
// for it in order of age, while they still hold little. It takes nothing that is reserved for a
// query at work, but waits for that to shed or to end. No new query starts meanwhile, so each wait
// is for queries that get on.
//
// Nobody knows beforehand how large such a value will be, so the budget may all the same be full
// while every query waits. One of them then gives up its memory: if possible one that has given no
// rows, which starts over and keeps its age. Any other fails with HR_BUSY. So does one whose
// overdraft has held up the queue for too long, since the query that it waits for may run for
// hours.
#include "admission/books.h"

// A query may seem to be at work while it waits for one that waits for memory, as when it reads
// the other's result. After so long without any progress, that is taken to be so.
#define STALL_NS (10 * HR_NS_PER_SECOND)
// How long overdrafts may keep the queue closed, if none of them is served meanwhile.
#define HOLD_UP_NS (30 * HR_NS_PER_SECOND)

static hr_ticket *lock_ticket(hr_grant *grant) {
    hr_ticket *ticket = HR_CONTAINER_OF(grant, hr_ticket, grant);
    pthread_mutex_lock(&ticket->admission->lock);
    hr_books_update(ticket->admission);
    return ticket;
}

static void unlock_ticket(hr_ticket *ticket) {
    hr_admission_dispatch(ticket->admission);
    pthread_mutex_unlock(&ticket->admission->lock);
}

static bool has_grant(const hr_ticket *ticket) {
    return ticket->is_active && ticket->claims_memory;
}

// ---- Memory that can spill ----

static bool competes(const hr_ticket *ticket) {
    return ticket->wanted_bytes > 0 && !ticket->is_resting;
}

// The most that any query's operators may have, so that all who want less get what they want.
static size_t find_fair_bytes(const hr_admission *self, size_t needed_bytes) {
    if (self->sums.short_count + self->sums.overdrawn_count > 0) {
        return 0;
    }
    size_t others_bytes = self->sums.reserved_bytes + needed_bytes;
    const hr_ticket *ticket;
    TAILQ_FOREACH(ticket, &self->active, in_list) {
        if (competes(ticket)) {
            others_bytes -= hr_ticket_reserved_bytes(ticket) - ticket->base_bytes -
                            hr_ticket_overdraft_bytes(ticket);
        }
    }
    const size_t pool_bytes = hr_less(hr_grown_max(self), others_bytes);
    for (size_t fair_bytes = 0;;) {
        size_t left_bytes = pool_bytes;
        uint32_t unmet_count = 0;
        TAILQ_FOREACH(ticket, &self->active, in_list) {
            const bool is_met = ticket->wanted_bytes <= fair_bytes;
            left_bytes -= competes(ticket) && is_met ? ticket->wanted_bytes : 0;
            unmet_count += competes(ticket) && !is_met;
        }
        if (unmet_count == 0) {
            return SIZE_MAX;
        }
        if (left_bytes / unmet_count == fair_bytes) {
            return fair_bytes;
        }
        fair_bytes = left_bytes / unmet_count;
    }
}

// What the query's operators could have, if all reservations stayed within `limit_bytes`.
static size_t reach_bytes(const hr_ticket *ticket, size_t limit_bytes) {
    const size_t free_bytes = hr_less(limit_bytes, ticket->admission->sums.reserved_bytes);
    return hr_ticket_reserved_bytes(ticket) - ticket->base_bytes + free_bytes;
}

static void set_ceiling(hr_ticket *ticket, size_t ceiling_bytes) {
    hr_grant *grant = &ticket->grant;
    if (grant->ceiling_bytes != ceiling_bytes) { // Every lane reads it, for each chunk.
        grant->ceiling_bytes = ceiling_bytes;
    }
    if (grant->allowed_bytes > ceiling_bytes) {
        ticket->covered_bytes = hr_ticket_reserved_bytes(ticket);
        grant->allowed_bytes = ceiling_bytes;
    }
}

// A resting query has no use for its memory just now, so it gives way to any other that lacks some.
void hr_admission_divide(hr_admission *self, size_t needed_bytes) {
    const size_t fair_bytes = find_fair_bytes(self, needed_bytes);
    const bool is_lacking = needed_bytes > 0 || hr_books_is_recent(self, self->last_refusal_ns) ||
                            hr_books_is_recent(self, self->last_wait_ns);
    hr_ticket *ticket;
    TAILQ_FOREACH(ticket, &self->active, in_list) {
        if (ticket->claims_memory && !ticket->is_resting) {
            const size_t part_bytes = HR_MIN(fair_bytes, reach_bytes(ticket, hr_grown_max(self)));
            set_ceiling(ticket, HR_MIN(HR_MAX(part_bytes, ticket->useful_bytes),
                                       ticket->grant.whole_bytes));
        } else if (ticket->claims_memory && is_lacking) {
            set_ceiling(ticket, HR_MIN(ticket->floor_bytes, ticket->grant.whole_bytes));
        }
    }
}

// It gets a quarter more than it asks for, so that it seldom has to ask.
static void ask(hr_grant *grant, size_t wanted_bytes) {
    hr_ticket *ticket = lock_ticket(grant);
    hr_admission *self = ticket->admission;
    if (has_grant(ticket)) {
        const size_t ample_bytes = HR_MIN(wanted_bytes + wanted_bytes / 4, grant->whole_bytes);
        ticket->wanted_bytes = HR_MAX(ticket->wanted_bytes, ample_bytes);
        hr_admission_dispatch(ticket->admission);
        const size_t at_hand_bytes =
            HR_MAX(reach_bytes(ticket, hr_reserved_max(self)),
                   reach_bytes(ticket, 0) + hr_ticket_free_light_bytes(ticket));
        const size_t ceiling_bytes = grant->ceiling_bytes;
        const size_t allowed_bytes = HR_MIN(HR_MIN(ample_bytes, ceiling_bytes), at_hand_bytes);
        if (allowed_bytes > grant->allowed_bytes) {
            grant->allowed_bytes = allowed_bytes;
        }
        if (allowed_bytes < wanted_bytes) {
            self->last_refusal_ns = self->now_ns;
        }
    }
    unlock_ticket(ticket);
}

// It leaves less than a neighbour ever would, so that small inputs spill. The next ask undoes it.
static void revoke(hr_grant *grant) {
    hr_ticket *ticket = lock_ticket(grant);
    if (has_grant(ticket)) {
        set_ceiling(ticket, grant->whole_bytes / 64);
    }
    pthread_mutex_unlock(&ticket->admission->lock);
}

// ---- Memory that cannot ----

static bool is_blocked(const hr_ticket *ticket) {
    return hr_books_is_recent(ticket->admission, ticket->overdrawn_ns) ||
           hr_books_is_recent(ticket->admission, ticket->short_ns);
}

static bool was_just_refused(const hr_ticket *ticket) {
    return ticket->refused_ns != 0 &&
           ticket->admission->now_ns - ticket->refused_ns < HR_STARVATION_NS;
}

static void note_wait(hr_ticket *ticket, uint64_t *time_ns) {
    hr_admission *self = ticket->admission;
    *time_ns = self->last_wait_ns = self->now_ns;
}

static bool is_next_to_overdraw(const hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    const hr_ticket *other;
    TAILQ_FOREACH(other, &self->active, in_list) {
        const bool is_ahead = other->activity->id < ticket->activity->id &&
                              hr_books_is_recent(self, other->overdrawn_ns);
        if (other != ticket && !other->is_resting && (other->may_overdraw || is_ahead)) {
            return false;
        }
    }
    return true;
}

// Takes the turn to overdraw, if the query needs it and can have it.
static bool can_cover(hr_ticket *ticket, size_t used_bytes) {
    hr_admission *self = ticket->admission;
    const hr_admission_sums *sums = &self->sums;
    if (used_bytes <= ticket->tolerated_bytes) {
        return true;
    }
    const size_t added_bytes = hr_less(used_bytes, hr_ticket_reserved_bytes(ticket));
    const bool is_free = sums->reserved_bytes + added_bytes <= hr_reserved_max(self) ||
                         added_bytes <= hr_ticket_free_light_bytes(ticket);
    if (is_free && sums->overdraft_bytes + added_bytes <= hr_eighths(self, 1)) {
        return true;
    }
    if (self->now_ns - self->quiet_since_ns >= STALL_NS) {
        self->quiet_since_ns = self->now_ns;
        ticket->may_overdraw = true;
        return true;
    }
    ticket->may_overdraw = ticket->may_overdraw || is_next_to_overdraw(ticket);
    const bool is_counted =
        !ticket->is_resting && hr_ticket_is_ordinary(ticket) && !is_blocked(ticket);
    return ticket->may_overdraw && (is_free || sums->ordinary_working == is_counted);
}

static hr_grant_answer wait_for_cover(hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    if (ticket->overdrawn_ns == 0 || self->now_ns > ticket->overdrawn_ns + HR_STARVATION_NS) {
        ticket->overdrawn_since_ns = self->now_ns;
    }
    note_wait(ticket, &ticket->overdrawn_ns);
    if (self->queued_count > 0 && self->now_ns - ticket->overdrawn_since_ns >= HOLD_UP_NS &&
        (self->last_served_ns == 0 || self->now_ns - self->last_served_ns >= HOLD_UP_NS)) {
        ticket->refused_ns = self->now_ns;
    }
    return was_just_refused(ticket) ? HR_GRANT_FAIL : HR_GRANT_WAIT;
}

// The reservation stays an eighth ahead of the account, which keeps most allocations off the lock.
static hr_grant_answer cover(hr_grant *grant) {
    hr_ticket *ticket = lock_ticket(grant);
    hr_admission *self = ticket->admission;
    const size_t used_bytes = hr_memory_used(ticket->account);
    hr_grant_answer answer = HR_GRANT_GO;
    if (!has_grant(ticket) || used_bytes > self->limits.budget_bytes) {
        answer = has_grant(ticket) ? HR_GRANT_FAIL : HR_GRANT_GO;
    } else if (can_cover(ticket, used_bytes)) {
        ticket->covered_bytes = used_bytes + used_bytes / 8;
        self->last_served_ns = ticket->overdrawn_ns != 0 ? self->now_ns : self->last_served_ns;
        ticket->overdrawn_ns = 0;
    } else {
        answer = wait_for_cover(ticket);
    }
    unlock_ticket(ticket);
    return answer;
}

// One that can start over loses only work, and one that is being planned can claim memory instead.
// Among equals, those that wait for their turn to overdraw are the cause, and have the least to
// lose.
static int rank_as_victim(const hr_ticket *ticket) {
    const int kind = ticket->can_start_over ? 2 : !ticket->claims_memory;
    const bool awaits_turn = hr_books_is_recent(ticket->admission, ticket->overdrawn_ns);
    return 3 * kind + (ticket->may_overdraw ? 0 : 1 + awaits_turn);
}

static hr_ticket *choose_victim(hr_ticket *victim) {
    hr_ticket *other;
    TAILQ_FOREACH(other, &victim->admission->active, in_list) {
        const int lead = rank_as_victim(other) - rank_as_victim(victim);
        const bool is_younger = other->activity->id > victim->activity->id;
        victim = is_blocked(other) && (lead > 0 || (lead == 0 && is_younger)) ? other : victim;
    }
    return victim;
}

static bool make_room(hr_grant *grant) {
    hr_ticket *ticket = lock_ticket(grant);
    hr_admission *self = ticket->admission;
    const hr_admission_sums *sums = &self->sums;
    // The last neighbour may have left since the allocation was tried.
    const bool has_neighbours = sums->running_count + sums->resting_count > 1 ||
                                hr_books_is_recent(self, self->last_end_ns);
    // What does not fit into 7/8 of the budget would hardly fit on an idle engine. A query that is
    // being planned has no reservation, but waits like the rest.
    const bool has_hope =
        ticket->is_active && has_neighbours &&
        hr_memory_demand(ticket->account) <= HR_MIN(hr_reserved_max(self), ticket->limit_bytes);
    if (has_hope && !was_just_refused(ticket)) {
        note_wait(ticket, &ticket->short_ns);
        hr_books_update(self);
        const bool may_get_on = sums->working_count + sums->yielding_count > 0;
        if (self->now_ns - self->quiet_since_ns >= (may_get_on ? STALL_NS : HR_STARVATION_NS)) {
            hr_ticket *victim = choose_victim(ticket);
            victim->refused_ns = self->quiet_since_ns = self->now_ns;
            // If it waits alone, it would only come to the same place again.
            victim->should_start_over = sums->running_count - sums->working_count > 1;
        }
    }
    const bool goes_on = has_hope && !was_just_refused(ticket);
    unlock_ticket(ticket);
    return goes_on;
}

// ---- The calls ----

hr_status hr_ticket_open_account(hr_ticket *ticket, hr_memory *budget, size_t limit_bytes,
                                 hr_error *err) {
    HR_TRY(hr_memory_open_account(budget, limit_bytes, &ticket->account, err));
    ticket->limit_bytes = limit_bytes;
    hr_grant *grant = &ticket->grant;
    grant->ask = ask;
    grant->cover = cover;
    grant->make_room = make_room;
    grant->revoke = revoke;
    grant->fault = &ticket->admission->revocation;
    grant->activity = ticket->activity;
    grant->reserved_bytes = SIZE_MAX;
    hr_memory_set_grant(ticket->account, grant);
    return HR_OK;
}

bool hr_ticket_should_start_over(hr_ticket *ticket) {
    pthread_mutex_lock(&ticket->admission->lock);
    const bool should = ticket->should_start_over;
    pthread_mutex_unlock(&ticket->admission->lock);
    return should;
}

hr_status hr_ticket_explain(hr_ticket *ticket, hr_status status, hr_error *err) {
    if (status != HR_NO_MEMORY) {
        return status;
    }
    HR_TRY(hr_activity_check(ticket->activity, err));
    hr_admission *self = lock_ticket(&ticket->grant)->admission;
    // A query must leave an eighth unreserved in any case, so less than that is not to blame.
    const size_t others_bytes =
        hr_less(self->sums.reserved_bytes, hr_ticket_reserved_bytes(ticket));
    if (ticket->refused_ns != 0 &&
        HR_MAX(others_bytes, self->sums.resting_bytes) > hr_eighths(self, 1)) {
        self->refused_count++;
        status =
            hr_fail(err, HR_BUSY, "the memory is held by %s; try again later, or raise --memory",
                    self->sums.running_count > 1 ? "queries that cannot spill it"
                                                 : "results that are not being read");
    }
    unlock_ticket(ticket);
    return status;
}
