// admission.h: which queries run, and how much of the budget each may count on. For any thread.
//
// A query needs a slot (one of --max-queries) to be planned, and a slot and a base of memory to
// run. What cannot be had at once is waited for in one bounded queue, in order of arrival. The base
// is for scratch space and a morsel, and for a floor of operators' memory. Whatever operators hold
// beyond that, they ask for as they grow, and may have to give back (memory/grant.h). admission.c
// has the queue, and revocation.c decides on grants.
//
// A query's share is the budget for which it is sized. Its operators never ask for more than half
// of that, and it runs in as many lanes as its input, its share and the free memory are good for.
//
// A query is light if its plan reads little, for as long as its reservation stays small. Light
// queries have an eighth of the budget and of the slots to themselves, and pass whatever waits
// before them. They cannot starve the others, who need neither that memory nor those slots. While
// half of the budget is held by queries that began as light, those that hold rows do not pass.
//
// A query whose reader has gone away is resting: it has no slot, and reserves little.
//
//   claim --> waiting --> running <--> resting
//
// A watch's lock (watchdog.h), or an operator's, is taken before the admission's.
#pragma once

#include <sys/queue.h>

#include "memory/grant.h"
#include "task/workers.h"

typedef struct {
    size_t base_bytes;       // With one lane.
    size_t lane_bytes;       // For each further lane.
    uint32_t lane_count;     // As many as the input can keep busy.
    size_t lane_share_bytes; // The least of the query's share that makes a lane worth having.
    bool reads_little;
    size_t stream_bytes; // More for a long result, which backs up in its window and its lanes.
    bool has_blocking_operators; // A sort, a grouping or the like, which may hold much.
} hr_memory_estimate;

typedef struct hr_admission hr_admission;
typedef struct hr_ticket hr_ticket;

// One query's standing. Its owner zeroes it and sets the first three members.
struct hr_ticket {
    hr_admission *admission;
    hr_activity *activity;
    const hr_workers *workers; // The query's group, whose time shows that it gets on.

    atomic_bool can_start_over; // The owner sets it while the query runs, and has given no rows.

    // For the owner to read.
    hr_memory *account;  // After hr_ticket_open_account.
    size_t share_bytes;  // After a claim of memory: the budget for which to size the query.
    uint32_t lane_count; // The same.
    bool is_lean;        // The same: it has no room for stream_bytes, so must keep morsels small.
    atomic_bool is_waiting;
    _Atomic uint64_t waiting_since_ns;
    _Atomic uint64_t waited_ns; // In waits that are over.

    // Guarded by the admission's lock.
    hr_grant grant;
    size_t limit_bytes; // Of the account.
    bool claims_memory; // And not only a slot.
    hr_memory_estimate estimate;
    size_t base_bytes;      // Without the floor.
    size_t floor_bytes;     // What its operators are allowed from the start.
    size_t useful_bytes;    // Kept while it runs, since with less they would spill tiny pieces.
    size_t wanted_bytes;    // The most that they have asked for; or 0.
    size_t tolerated_bytes; // What the account holds beyond this is an overdraft.
    size_t covered_bytes;   // Follows the account, while that holds more than was granted.
    size_t resting_bytes;   // While it rests, it counts for no more than this.
    bool is_active;         // It has a slot, unless it rests.
    bool is_resting;
    bool will_yield; // While it rests, its owner frees it all if hr_admission_is_starved.
    bool may_overdraw;
    bool should_start_over;
    bool ran_concurrently;
    uint64_t start_number;
    uint64_t starved_since_ns;   // Since when only resting queries have been in its way; or 0.
    uint64_t overdrawn_ns;       // When it was last told to wait with an overdraft; or 0.
    uint64_t overdrawn_since_ns; // When that wait began.
    uint64_t short_ns;           // When it last found the budget full; or 0.
    uint64_t refused_ns;         // When it was told to give up, so that others could go on; or 0.
    pthread_cond_t started;
    TAILQ_ENTRY(hr_ticket) in_list; // The queue, or the active tickets.
};

typedef struct {
    uint32_t running_max;
    uint32_t queued_max;
    uint32_t lane_count;
    uint32_t morsel_rows; // If the engine's options fix them; or 0.
    size_t budget_bytes;
    size_t query_bytes; // The most for one query; no more than the budget.
} hr_admission_limits;

typedef struct {
    uint32_t running_count;
    uint32_t resting_count;
    uint32_t queued_count;
    uint64_t refused_count;
    size_t reserved_bytes;
} hr_admission_stats;

// Sums over the active tickets. An ordinary one runs, and is neither light nor being planned.
typedef struct {
    size_t reserved_bytes;
    size_t light_bytes;
    size_t outgrown_bytes; // Reserved for those that read little, but are light no longer.
    size_t resting_bytes;
    size_t holder_bytes; // What the ordinary ones with blocking operators need to be of use.
    size_t overdraft_bytes;
    uint32_t running_count;
    uint32_t resting_count;
    uint32_t ordinary_count;
    uint32_t holder_count;
    uint32_t asker_count;      // Running, with operators that have asked for more than the floor.
    uint32_t yielding_count;   // Of the resting. No query is refused while one is left.
    uint32_t overdrawn_count;  // Waiting with an overdraft.
    uint32_t short_count;      // Waiting because the budget is full.
    uint32_t working_count;    // Running, and waiting for neither.
    uint32_t ordinary_working; // The ordinary ones among those.
    uint64_t progress;         // Changes whenever one of these does anything.
} hr_admission_sums;

struct hr_admission {
    hr_admission_limits limits;
    hr_fault revocation; // Strikes operators' asks.

    pthread_mutex_t lock; // Guards what follows. Nothing is allocated under it.
    hr_admission_sums sums;
    uint64_t now_ns; // As of the sums.
    uint32_t queued_count;
    uint64_t refused_count;
    uint64_t start_count;
    uint64_t last_end_ns;     // When a query that had memory last gave it up.
    uint64_t last_refusal_ns; // When an operator was last told to spill for another query's sake.
    uint64_t last_wait_ns;    // When a running query last had to wait for memory.
    uint64_t last_served_ns;  // When a wait with an overdraft last ended well; or 0.
    uint64_t quiet_since_ns;  // Since when such a query has waited, and no other has got on.
    TAILQ_HEAD(, hr_ticket) queue; // By query id.
    TAILQ_HEAD(, hr_ticket) active;
};

void hr_admission_init(hr_admission *admission, const hr_admission_limits *limits);
void hr_admission_destroy(hr_admission *admission);
hr_admission_stats hr_admission_read_stats(hr_admission *admission);
// The lanes that a query with this share gets, unless memory for their bases is short.
uint32_t hr_admission_count_lanes(const hr_memory_estimate *estimate, size_t share_bytes);
// Whether a query waits for memory that only resting ones could give.
bool hr_admission_is_starved(hr_admission *admission);

// Once, before any claim of memory. The caller closes ticket->account, after releasing the ticket.
HR_MUST_USE hr_status hr_ticket_open_account(hr_ticket *ticket, hr_memory *budget,
                                             size_t limit_bytes, hr_error *err);
// Gives up what the ticket has, and claims anew, without waiting. `estimate` is NULL for a slot.
// Fails with HR_BUSY if the queue is full, unless the query had memory before: it has been
// accepted.
HR_MUST_USE hr_status hr_ticket_claim(hr_ticket *ticket, const hr_memory_estimate *estimate,
                                      hr_error *err);
// Waits until the claim is met. Fails if the query is cancelled or times out, or with HR_BUSY if
// the memory stays with resting queries, whose reader may be this very thread.
HR_MUST_USE hr_status hr_ticket_wait(hr_ticket *ticket, hr_error *err);
// Claims, and waits.
HR_MUST_USE hr_status hr_ticket_acquire(hr_ticket *ticket, const hr_memory_estimate *estimate,
                                        hr_error *err);
// Gives up everything, a wait too. May be called at any time.
void hr_ticket_release(hr_ticket *ticket);

// Whether any other query has run since the claim was met.
bool hr_ticket_ran_concurrently(hr_ticket *ticket);
// Whether the query was refused memory so that others which wait for some could go on. It will get
// its own if it frees all, and claims anew.
bool hr_ticket_should_start_over(hr_ticket *ticket);
// An allocation can only say HR_NO_MEMORY. If `status` is that, but the query was cancelled while
// it waited, or other queries were to blame, this says so instead.
HR_MUST_USE hr_status hr_ticket_explain(hr_ticket *ticket, hr_status status, hr_error *err);

// The query's result is not being read, so it gives up its slot, and the part of its reservation
// that it will not need. It holds `read_ahead_bytes` outside its account.
void hr_ticket_rest(hr_ticket *ticket, size_t read_ahead_bytes, bool will_yield);
// Takes both back at once, even past the limits: a query that has begun is not made to wait.
void hr_ticket_resume(hr_ticket *ticket);
