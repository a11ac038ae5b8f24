// pool.h: runs of 4 KiB pages, cut from huge pages that are kept and reused. For any thread.
//
// A free page is warm (resident, and counted in the gauge) or cold (only an address). Blocks come
// from warm pages when they can, so steady state has no page faults. Normally whole huge pages
// change sides. When fragments would otherwise fail an allocation, a huge page is broken into
// small ones; these turn cold as they are freed, so that in time it is whole again. Once so many
// are broken that the pool has to reuse them, they stay warm until all of their huge page is free.
//
// Sizes are multiples of HR_PAGE_BYTES, from one page to HR_POOL_BLOCK_BYTES_MAX.
#pragma once

#include <pthread.h>

#include "base/topology.h"
#include "memory/gauge.h"
#include "memory/runs.h"

#define HR_POOL_BLOCK_BYTES_MAX (32 * HR_MIB)

typedef struct hr_region hr_region;

typedef struct {
    _Alignas(HR_CACHE_LINE_BYTES) const hr_topology *topology; // Borrowed.
    uint32_t node;                                             // Where its pages lie.
    hr_gauge *resident;        // Borrowed. Raised and lowered as pages turn warm and cold.
    uint32_t grain_page_count; // The system's page, which is the least that can turn cold.

    pthread_mutex_t lock; // Guards what follows. Pages are never touched or dropped under it.
    hr_region *regions;
    size_t region_count;
    bool is_sprawling; // It has so many regions that it grows into broken huge pages.
    hr_runs warm;
    hr_runs cold;
} hr_pool;

typedef enum { HR_POOL_WHOLE_PAGES, HR_POOL_FRAGMENTS } hr_pool_grain;

void hr_pool_init(hr_pool *pool, hr_gauge *resident, const hr_topology *topology, uint32_t node);
// Every block must have been given back.
void hr_pool_destroy(hr_pool *pool);

// Grows by `grain` if it must, but not so that the gauge passes `limit_bytes`. On failure it
// returns NULL, and sets *refused if the cause was the system rather than the limit.
void *hr_pool_take(hr_pool *pool, size_t size_bytes, hr_pool_grain grain, size_t limit_bytes,
                   bool *refused);
// The same, but it never grows.
void *hr_pool_take_warm(hr_pool *pool, size_t size_bytes);

// These three find the pool from the block.
uint32_t hr_pool_node_of(void *pages);
// Takes the pages that follow `end`, the end of a block, if they are free.
bool hr_pool_extend(void *end, size_t size_bytes, size_t limit_bytes);
// Any part of a block may be given back.
void hr_pool_give(void *pages, size_t size_bytes);

// Turns about `wanted_bytes` of warm pages cold if it can, and returns how many.
size_t hr_pool_trim(hr_pool *pool, size_t wanted_bytes, hr_pool_grain grain);
size_t hr_pool_warm_bytes(hr_pool *pool);
