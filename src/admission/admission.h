// admission.h: which queries run, and how much of the budget each may count on. For any thread.
//
// A query needs a slot (one of --max-queries) to be planned, and a slot and a reservation of memory
// to run. What cannot be had at once is waited for in one bounded queue, in order of arrival. A
// reservation is a base, which any query needs, and an extra for operators and results that hold
// much. Extras may fill only part of the budget, so small queries still start while large ones
// wait. A query's share is the budget for which it is sized. Its operators spill at half of that,
// and it runs in as many lanes as its input, its share and the free memory are good for.
//
// A query is light if its plan reads little, for as long as its reservation stays small. Light
// queries have an eighth of the budget and of the slots to themselves, and pass whatever waits
// before them. They cannot starve the others, who need neither that memory nor those slots.
//
// A plan does not say how many groups there will be, so a query starts optimistically, with no
// extra, and its reservation grows to stay at twice its use. If others have that memory, it is told
// to stop (hr_activity.outgrown) and claims again. That is safe until it commits, with its first
// row. A query whose reader has gone away is resting: it has no slot, and reserves little.
//
//   claim --> waiting --> running --> committed <--> resting
//                ^           |
//                +-----------+ short of memory, with a stronger claim
//
// A watch's lock (watchdog.h) is taken before the admission's.
#pragma once

#include <sys/queue.h>

#include "base/activity.h"
#include "memory/memory.h"

// After a failure for lack of memory, a query goes on to the next of these.
typedef enum {
    HR_CLAIM_SLOT,       // No memory.
    HR_CLAIM_OPTIMISTIC, // The base. Operators are sized for what is free now.
    HR_CLAIM_GUARANTEED, // Also an extra, for which operators are sized, so that they spill in
                         // time.
    HR_CLAIM_FULL,       // All that operators would have on an idle engine.
    HR_CLAIM_EXCLUSIVE,  // The same, with no other query running.
} hr_claim;

typedef struct {
    size_t base_bytes;       // With one lane.
    size_t lane_bytes;       // For each further lane.
    uint32_t lane_count;     // As many as the input can keep busy.
    size_t lane_share_bytes; // The least of the query's share that makes a lane worth having.
    bool reads_little;
    size_t stream_bytes; // More for a long result, which backs up in its window and its lanes.
    bool has_blocking_operators; // A sort, a grouping or the like, which may hold much.
    bool grows_late;             // One of them starts only after the first row.
} hr_memory_estimate;

typedef struct hr_admission hr_admission;
typedef struct hr_ticket hr_ticket;

// One query's standing. Its owner zeroes it and sets the first two members.
struct hr_ticket {
    hr_admission *admission;
    hr_activity *activity;
    hr_memory *account; // Set before any claim of memory.

    // For the owner to read.
    size_t share_bytes;  // After a claim of memory: the budget for which to size the query.
    uint32_t lane_count; // The same.
    bool is_lean;        // The same: it has no room for stream_bytes, so must keep morsels small.
    atomic_bool is_waiting;
    _Atomic uint64_t waiting_since_ns;
    _Atomic uint64_t waited_ns; // In waits that are over.

    // Guarded by the admission's lock.
    hr_claim claim;
    hr_memory_estimate estimate;
    size_t base_bytes;
    size_t extra_bytes;
    size_t resting_bytes; // While it rests, it counts for no more than this.
    bool is_active;       // It has a slot, unless it rests.
    bool is_resting;
    bool will_yield; // While it rests, its owner frees it all if hr_admission_is_starved.
    bool is_committed;
    bool ran_concurrently;
    uint64_t grant_number;
    uint64_t starved_since_ns; // Since when only resting queries have been in its way; or 0.
    pthread_cond_t granted;
    TAILQ_ENTRY(hr_ticket) in_queue;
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

struct hr_admission {
    hr_admission_limits limits;

    pthread_mutex_t lock; // Guards what follows. Nothing is allocated under it.
    hr_admission_stats stats;
    size_t extra_bytes;      // These five are parts of stats.reserved_bytes.
    size_t heavy_base_bytes; // Of the running queries that have an extra and are not light.
    size_t light_bytes;      // Of the running queries that are light.
    size_t resting_bytes;
    size_t resting_extra_bytes;
    uint32_t ordinary_count; // The running queries that are neither light nor being planned.
    uint32_t exclusive_count;
    uint32_t yielding_count; // Of the resting. No query is refused while one is left.
    uint64_t grant_count;
    uint64_t first_blocked; // The id of the earliest query that waits for an extra; or UINT64_MAX.
    TAILQ_HEAD(, hr_ticket) queue; // By query id.
};

void hr_admission_init(hr_admission *admission, const hr_admission_limits *limits);
void hr_admission_destroy(hr_admission *admission);
hr_admission_stats hr_admission_read_stats(hr_admission *admission);
// The lanes that a query with this share gets, unless memory for their bases is short.
uint32_t hr_admission_count_lanes(const hr_memory_estimate *estimate, size_t share_bytes);
// Whether a query waits for memory that only resting ones could give.
bool hr_admission_is_starved(hr_admission *admission);

// Gives up what the ticket has, and claims anew, without waiting. `estimate` is NULL for a slot.
// Fails with HR_BUSY if the queue is full, unless the query had memory before: it has been
// accepted.
HR_MUST_USE hr_status hr_ticket_claim(hr_ticket *ticket, hr_claim claim,
                                      const hr_memory_estimate *estimate, hr_error *err);
// Waits until the claim is granted. Fails if the query is cancelled or times out, or with HR_BUSY
// if the memory stays with resting queries, whose reader may be this very thread.
HR_MUST_USE hr_status hr_ticket_wait(hr_ticket *ticket, hr_error *err);
// Claims, and waits.
HR_MUST_USE hr_status hr_ticket_acquire(hr_ticket *ticket, hr_claim claim,
                                        const hr_memory_estimate *estimate, hr_error *err);
// Gives up everything, a wait too. May be called at any time.
void hr_ticket_release(hr_ticket *ticket);

// The first row is about to be given. Returns false if the query has been told to stop.
bool hr_ticket_commit(hr_ticket *ticket);
// Whether any other query has run since the claim was granted.
bool hr_ticket_ran_concurrently(hr_ticket *ticket);
// Fails with HR_BUSY if resting queries hold so much that a lack of memory is their doing.
HR_MUST_USE hr_status hr_ticket_blame_resting(hr_ticket *ticket, hr_error *err);

// The query's result is not being read, so it gives up its slot, and the part of its reservation
// that it will not need. It holds `read_ahead_bytes` outside its account.
void hr_ticket_rest(hr_ticket *ticket, size_t read_ahead_bytes, bool will_yield);
// Takes both back at once, even past the limits: a query that has begun is not made to wait.
void hr_ticket_resume(hr_ticket *ticket);
