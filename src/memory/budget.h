// budget.h: keeps resident memory under a limit, by making room when it is short. For any thread.
//
// Resident memory is the pool's pages, in use or warm, plus whatever is reserved for blocks that
// live elsewhere. A request fails only if it does not fit beside what cannot be reclaimed.
#pragma once

#include "memory/memory.h"
#include "memory/pool.h"

#define HR_RECLAIMERS_MAX 8

typedef struct {
    hr_reclaim_function *reclaim;
    void *context;
} hr_reclaimer;

typedef struct {
    size_t limit_bytes;
    hr_gauge resident;
    hr_gauge heap; // The part that is from malloc. Its peak is that since malloc was last trimmed.
    hr_pool pool;

    // Shared by threads that are making room. A thread about to fail holds it alone for a last
    // try, so that it never overlooks memory which another is halfway through freeing.
    pthread_rwlock_t shortage_lock;
    hr_reclaimer reclaimers[HR_RECLAIMERS_MAX];
    size_t reclaimer_count;
} hr_budget;

void hr_budget_init(hr_budget *budget, size_t limit_bytes);
void hr_budget_destroy(hr_budget *budget);

// Makes room for memory from outside the pool.
bool hr_budget_reserve(hr_budget *budget, size_t size_bytes);
void hr_budget_unreserve(hr_budget *budget, size_t size_bytes);

// As hr_pool_take and hr_pool_extend. Give the pages back to the pool itself.
void *hr_budget_take_pages(hr_budget *budget, size_t size_bytes, bool *refused);
bool hr_budget_extend_pages(hr_budget *budget, void *end, size_t size_bytes);

// Call when taking memory from outside malloc, which holds on to what it was given back.
void hr_budget_trim_heap(hr_budget *budget);
