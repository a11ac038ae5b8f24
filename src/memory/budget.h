// budget.h: keeps resident memory under a limit, by making room when it is short. For any thread.
//
// Resident memory is the pool's pages, in use or warm, plus whatever is reserved for blocks that
// live elsewhere. A request fails only if it does not fit beside what cannot be reclaimed.
#pragma once

#include "memory/memory.h"
#include "memory/stock.h"

#define HR_RECLAIMERS_MAX 8

typedef struct {
    hr_reclaim_function *reclaim;
    void *context;
} hr_reclaimer;

typedef struct {
    size_t limit_bytes;
    hr_topology topology;
    hr_stock *stocks; // By worker.
    uint32_t stock_count;
    uint32_t pools_per_node; // The first pool of each node comes first, then the second of each.

    // Each includes the workers' credit. HEAP is the part of RESIDENT that is from malloc, and its
    // peak is that since malloc was last trimmed.
    _Alignas(HR_CACHE_LINE_BYTES) hr_gauge gauges[HR_GAUGE_COUNT];
    hr_pool pools[HR_NODE_COUNT_MAX];

    // Shared by threads that are making room. A thread about to fail holds it alone for a last
    // try, so that it never overlooks memory which another is halfway through freeing.
    pthread_rwlock_t shortage_lock;
    hr_reclaimer reclaimers[HR_RECLAIMERS_MAX];
    size_t reclaimer_count;
} hr_budget;

void hr_budget_init(hr_budget *budget, size_t limit_bytes);
void hr_budget_destroy(hr_budget *budget);

// As hr_memory_seat_workers. False if the system refuses the memory.
bool hr_budget_seat_workers(hr_budget *budget, const hr_topology *topology, uint32_t worker_count);

// These three are for USED and HEAP, which limit nothing. Reading leaves out the workers' credit.
void hr_budget_raise(hr_budget *budget, hr_gauge_name name, size_t size_bytes);
void hr_budget_lower(hr_budget *budget, hr_gauge_name name, size_t size_bytes);
size_t hr_budget_read(const hr_budget *budget, hr_gauge_name name);

// Makes room for memory from outside the pool.
bool hr_budget_reserve(hr_budget *budget, size_t size_bytes);
void hr_budget_unreserve(hr_budget *budget, size_t size_bytes);

// As hr_pool_take, hr_pool_extend and hr_pool_give. Pages come from the thread's own node while
// there is room, and then from any.
void *hr_budget_take_pages(hr_budget *budget, size_t size_bytes, bool *refused);
bool hr_budget_extend_pages(hr_budget *budget, void *end, size_t size_bytes);
void hr_budget_give_pages(hr_budget *budget, void *pages, size_t size_bytes);

// Call when taking memory from outside malloc, which holds on to what it was given back.
void hr_budget_trim_heap(hr_budget *budget);
