#include "admission/books.h"

// A thread that waits for memory asks every few milliseconds, so one that has been silent for this
// long has gone on.
#define SILENCE_NS (100 * HR_NS_PER_MS)

size_t hr_ticket_least_bytes(const hr_ticket *ticket) {
    return ticket->base_bytes + (ticket->estimate.has_blocking_operators ? ticket->floor_bytes : 0);
}

static size_t granted_bytes(const hr_ticket *ticket) {
    const size_t stream_bytes = ticket->is_lean ? 0 : ticket->estimate.stream_bytes;
    const size_t allowed_bytes = ticket->wanted_bytes > 0 ? ticket->grant.allowed_bytes : 0;
    return HR_MAX(ticket->base_bytes + HR_MAX(stream_bytes, allowed_bytes),
                  hr_ticket_least_bytes(ticket));
}

size_t hr_ticket_reserved_bytes(const hr_ticket *ticket) {
    return HR_MAX(granted_bytes(ticket), ticket->covered_bytes);
}

size_t hr_ticket_overdraft_bytes(const hr_ticket *ticket) {
    return hr_less(ticket->covered_bytes, ticket->tolerated_bytes);
}

bool hr_ticket_is_light(const hr_ticket *ticket) {
    const size_t small_bytes =
        HR_MAX(hr_eighths(ticket->admission, 1) / 2, hr_ticket_least_bytes(ticket));
    return ticket->estimate.reads_little &&
           (!ticket->is_active || hr_ticket_reserved_bytes(ticket) <= small_bytes);
}

// Planning is brief too, and until it is over nobody knows whether the query is light.
bool hr_ticket_is_ordinary(const hr_ticket *ticket) {
    return ticket->claims_memory && !hr_ticket_is_light(ticket);
}

size_t hr_ticket_free_light_bytes(const hr_ticket *ticket) {
    const hr_admission *self = ticket->admission;
    return hr_ticket_is_light(ticket) ? hr_less(hr_eighths(self, 1), self->sums.light_bytes) : 0;
}

bool hr_books_is_recent(const hr_admission *self, uint64_t time_ns) {
    return time_ns != 0 && self->now_ns < time_ns + SILENCE_NS;
}

static void enter_running(const hr_ticket *ticket, size_t reserved_bytes) {
    hr_admission *self = ticket->admission;
    hr_admission_sums *sums = &self->sums;
    const bool is_ordinary = hr_ticket_is_ordinary(ticket);
    const bool is_overdrawn = hr_books_is_recent(self, ticket->overdrawn_ns);
    const bool is_short = hr_books_is_recent(self, ticket->short_ns);
    sums->reserved_bytes += reserved_bytes;
    sums->light_bytes += hr_ticket_is_light(ticket) ? reserved_bytes : 0;
    sums->outgrown_bytes += is_ordinary && ticket->estimate.reads_little ? reserved_bytes : 0;
    sums->running_count++;
    sums->ordinary_count += is_ordinary;
    sums->asker_count += ticket->wanted_bytes > 0;
    sums->overdrawn_count += is_overdrawn;
    sums->short_count += is_short;
    sums->working_count += !is_overdrawn && !is_short;
    if (is_ordinary && ticket->estimate.has_blocking_operators) {
        sums->holder_count++;
        sums->holder_bytes +=
            ticket->base_bytes +
            (ticket->wanted_bytes > 0 ? 2 * ticket->useful_bytes : ticket->floor_bytes);
    }
    if (is_ordinary && !is_overdrawn && !is_short) {
        sums->ordinary_working++;
        sums->progress += hr_workers_service_ns(ticket->workers) + hr_memory_used(ticket->account);
    }
}

void hr_books_enter(hr_ticket *ticket) {
    hr_admission_sums *sums = &ticket->admission->sums;
    const size_t reserved_bytes = hr_ticket_reserved_bytes(ticket);
    if (ticket->claims_memory && ticket->grant.reserved_bytes != reserved_bytes) {
        ticket->grant.reserved_bytes = reserved_bytes;
    }
    sums->overdraft_bytes += ticket->may_overdraw ? 0 : hr_ticket_overdraft_bytes(ticket);
    if (!ticket->is_resting) {
        enter_running(ticket, reserved_bytes);
        return;
    }
    const size_t resting_bytes = HR_MIN(reserved_bytes, ticket->resting_bytes);
    sums->reserved_bytes += resting_bytes;
    sums->resting_bytes += resting_bytes;
    sums->resting_count++;
    sums->yielding_count += ticket->will_yield;
}

// Operators count only their rows, and need a margin in which to sort or spill them. A query whose
// grant was cut keeps that margin above what it has yet to shed.
static void follow_account(hr_ticket *ticket) {
    const size_t used_bytes = hr_memory_used(ticket->account);
    const size_t ahead_bytes = used_bytes + used_bytes / 8;
    const size_t margin_bytes = HR_MAX(ticket->useful_bytes, ticket->grant.allowed_bytes / 4);
    ticket->covered_bytes = HR_MIN(ticket->covered_bytes, ahead_bytes);
    ticket->tolerated_bytes = HR_MAX(granted_bytes(ticket) + margin_bytes,
                                     HR_MIN(ticket->tolerated_bytes, ahead_bytes + margin_bytes));
    ticket->may_overdraw &= hr_ticket_overdraft_bytes(ticket) > 0 ||
                            hr_books_is_recent(ticket->admission, ticket->overdrawn_ns);
}

void hr_books_update(hr_admission *self) {
    const uint64_t progress = self->sums.progress;
    self->sums = (hr_admission_sums){0};
    self->now_ns = hr_clock_ns();
    hr_ticket *ticket;
    TAILQ_FOREACH(ticket, &self->active, in_list) {
        if (ticket->claims_memory) {
            follow_account(ticket);
        }
        hr_books_enter(ticket);
    }
    if (self->sums.progress != progress || !hr_books_is_recent(self, self->last_wait_ns)) {
        self->quiet_since_ns = self->now_ns;
    }
}
