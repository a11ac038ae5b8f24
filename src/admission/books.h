// books.h: what each query counts for, and how much of the budget they may fill together.
// For this folder only. The caller holds the admission's lock.
#pragma once

#include "admission/admission.h"
#include "base/clock.h"

// How long a query waits for resting ones to resume, and how long smaller ones may pass it.
#define HR_STARVATION_NS HR_NS_PER_SECOND

static inline size_t hr_less(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

static inline size_t hr_eighths(const hr_admission *self, size_t count) {
    return self->limits.budget_bytes / 8 * count;
}

// Reservations may add up to 7/8. Light queries may reserve the last eighth, whatever the others
// have. Read-ahead, metadata and planning reserve nothing, and live on what is left unused.
static inline size_t hr_reserved_max(const hr_admission *self) {
    return hr_eighths(self, 7);
}

// Operators grow past their useful size only within 6/8, so that new queries can start meanwhile.
static inline size_t hr_grown_max(const hr_admission *self) {
    return hr_eighths(self, 6);
}

// The base with the floor, if the query has use for one.
size_t hr_ticket_least_bytes(const hr_ticket *ticket);
// All that is reserved for it while it runs.
size_t hr_ticket_reserved_bytes(const hr_ticket *ticket);
size_t hr_ticket_overdraft_bytes(const hr_ticket *ticket);
bool hr_ticket_is_light(const hr_ticket *ticket);
bool hr_ticket_is_ordinary(const hr_ticket *ticket);
// What is left of the light queries' eighth, if the query is one of them.
size_t hr_ticket_free_light_bytes(const hr_ticket *ticket);
// Whether a wait that was last seen at `time_ns` still goes on.
bool hr_books_is_recent(const hr_admission *self, uint64_t time_ns);

// Adds an active ticket to the sums.
void hr_books_enter(hr_ticket *ticket);
// Makes the sums anew. Memory is freed without notice, so this is also how that is learned.
void hr_books_update(hr_admission *self);

// After any change: updates the books, starts the queries that fit, and divides the rest.
void hr_admission_dispatch(hr_admission *self);
// Sets every query's ceiling, and takes back what is above it. The queue needs `needed_bytes`.
void hr_admission_divide(hr_admission *self, size_t needed_bytes);
