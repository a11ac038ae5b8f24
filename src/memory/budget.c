#include "memory/budget.h"

#include <malloc.h>
#include <stdlib.h>

#include "memory/mapping.h"

// Many workers in a large budget have several pools on each node, so that fewer share a lock. Pools
// do not join their free pages, which a small budget could not afford.
#define POOL_WORKERS 16
#define POOL_BYTES_MIN (4 * HR_GIB)
#define USUAL_WORKERS 4
#define WORKER_BYTES (256 * HR_KIB) // About what its stack and its arena of malloc keep resident.

typedef struct {
    size_t size_bytes;
    bool from_pool;
    void *pages;
    bool refused;
} room_request;

void hr_budget_init(hr_budget *budget, size_t limit_bytes) {
    *budget = (hr_budget){
        .limit_bytes = limit_bytes,
        .topology.node_count = 1,
        .pools_per_node = 1,
        .shortage_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
    };
    for (uint32_t node = 0; node < HR_NODE_COUNT_MAX; node++) {
        hr_pool_init(&budget->pools[node], &budget->gauges[HR_GAUGE_RESIDENT], &budget->topology,
                     node);
    }
}

static void empty_stocks(hr_budget *budget) {
    for (uint32_t i = 0; i < budget->stock_count; i++) {
        hr_stock_return_credit(&budget->stocks[i], budget->gauges);
        (void)hr_stock_return_pages(&budget->stocks[i]);
    }
}

static void free_stocks(hr_budget *budget) {
    empty_stocks(budget);
    for (uint32_t i = 0; i < budget->stock_count; i++) {
        hr_stock_destroy(&budget->stocks[i]);
    }
    free(budget->stocks);
}

void hr_budget_destroy(hr_budget *budget) {
    free_stocks(budget);
    for (uint32_t node = 0; node < HR_NODE_COUNT_MAX; node++) {
        hr_pool_destroy(&budget->pools[node]);
    }
    HR_ASSERT(budget->gauges[HR_GAUGE_RESIDENT].bytes == 0);
    pthread_rwlock_destroy(&budget->shortage_lock);
}

bool hr_budget_seat_workers(hr_budget *budget, const hr_topology *topology, uint32_t worker_count) {
    HR_ASSERT(topology->node_count >= budget->topology.node_count && budget->pools_per_node == 1);
    hr_stock *const stocks = aligned_alloc(_Alignof(hr_stock), worker_count * sizeof *stocks);
    if (stocks == NULL) {
        return false;
    }
    for (uint32_t i = 0; i < worker_count; i++) {
        hr_stock_init(&stocks[i], budget->limit_bytes / worker_count);
    }
    free_stocks(budget);
    budget->stocks = stocks;
    budget->stock_count = worker_count;
    budget->topology = *topology;
    const size_t pool_count = HR_MIN(HR_MIN(worker_count / POOL_WORKERS, HR_NODE_COUNT_MAX),
                                     budget->limit_bytes / POOL_BYTES_MIN);
    budget->pools_per_node = HR_MAX((uint32_t)pool_count / topology->node_count, 1);
    for (uint32_t i = 0; i < HR_NODE_COUNT_MAX; i++) {
        budget->pools[i].node = i % topology->node_count;
    }
    return true;
}

// A worker of another engine may come here too, by way of a stream that joins the two.
static hr_stock *own_stock(const hr_budget *budget) {
    const uint32_t number = hr_seat_of_thread().number;
    return number > 0 && number <= budget->stock_count ? &budget->stocks[number - 1] : NULL;
}

static uint32_t own_node(const hr_budget *budget) {
    return hr_seat_of_thread().node % budget->topology.node_count;
}

static uint32_t count_pools(const hr_budget *budget) {
    return budget->pools_per_node * budget->topology.node_count;
}

// By its distance from this thread: its own pool is 0, and the others of its node come next.
static hr_pool *nearest_pool(hr_budget *budget, uint32_t distance) {
    const hr_seat seat = hr_seat_of_thread();
    const uint32_t node_count = budget->topology.node_count;
    const uint32_t node = (seat.node + distance / budget->pools_per_node) % node_count;
    return &budget->pools[(seat.number + distance) % budget->pools_per_node * node_count + node];
}

void hr_budget_raise(hr_budget *budget, hr_gauge_name name, size_t size_bytes) {
    (void)hr_stock_raise(own_stock(budget), budget->gauges, name, size_bytes, SIZE_MAX);
}

void hr_budget_lower(hr_budget *budget, hr_gauge_name name, size_t size_bytes) {
    hr_stock_lower(own_stock(budget), budget->gauges, name, size_bytes);
}

size_t hr_budget_read(const hr_budget *budget, hr_gauge_name name) {
    size_t bytes = budget->gauges[name].bytes;
    for (uint32_t i = 0; i < budget->stock_count; i++) {
        const size_t credit_bytes = budget->stocks[i].credits[name];
        bytes -= HR_MIN(credit_bytes, bytes);
    }
    return bytes;
}

// While there is something to evict, the pool leaves 1/32 of the budget for blocks from malloc,
// whose total rises and falls all the time. Without that margin each rise would need a whole huge
// page emptied, which can take many evictions. A wider one would only shrink the cache.
// It also leaves room for what many workers hold outside the budget.
static size_t pool_limit(const hr_budget *budget) {
    const size_t further_count = budget->stock_count - HR_MIN(budget->stock_count, USUAL_WORKERS);
    const size_t workers_bytes = HR_MIN(further_count * WORKER_BYTES, budget->limit_bytes / 16);
    return budget->limit_bytes - budget->limit_bytes / 32 - workers_bytes;
}

// Evicting frees scattered pages, and may go on for long before a whole huge page is free. Once an
// eighth of the budget lies idle like that, it is better to break huge pages than to evict more.
static size_t fragment_limit(const hr_budget *budget) {
    return HR_MAX(budget->limit_bytes / 8, 2 * HR_HUGE_PAGE_BYTES);
}

static bool try_request(hr_budget *budget, room_request *request, hr_pool_grain grain,
                        size_t pool_limit_bytes) {
    hr_stock *const stock = own_stock(budget);
    const size_t size_bytes = request->size_bytes;
    if (!request->from_pool) {
        return hr_stock_raise(stock, budget->gauges, HR_GAUGE_RESIDENT, size_bytes,
                              budget->limit_bytes);
    }
    request->refused = false;
    request->pages = stock != NULL ? hr_stock_take_pages(stock, NULL, size_bytes) : NULL;
    if (request->pages == NULL) {
        request->pages = hr_pool_take(nearest_pool(budget, 0), size_bytes, grain, pool_limit_bytes,
                                      &request->refused);
    }
    for (uint32_t i = 1; i < count_pools(budget) && request->pages == NULL; i++) {
        request->pages = hr_pool_take_warm(nearest_pool(budget, i), size_bytes);
    }
    return request->pages != NULL;
}

static bool try_normally(hr_budget *budget, room_request *request) {
    return try_request(budget, request, HR_POOL_WHOLE_PAGES, pool_limit(budget));
}

// How much must go for the request to fit; at least 1.
static size_t shortfall(const hr_budget *budget, const room_request *request) {
    const size_t limit_bytes = request->from_pool ? pool_limit(budget) : budget->limit_bytes;
    const size_t resident_bytes = budget->gauges[HR_GAUGE_RESIDENT].bytes;
    const size_t room_bytes = limit_bytes - HR_MIN(resident_bytes, limit_bytes);
    return request->size_bytes > room_bytes ? request->size_bytes - room_bytes : 1;
}

static bool reclaim(hr_budget *budget, size_t wanted_bytes) {
    for (size_t i = 0; i < budget->reclaimer_count; i++) {
        const hr_reclaimer *const reclaimer = &budget->reclaimers[i];
        if (reclaimer->reclaim(reclaimer->context, wanted_bytes) > 0) {
            return true;
        }
    }
    return false;
}

static bool trim(hr_budget *budget, size_t wanted_bytes, hr_pool_grain grain) {
    for (uint32_t i = 0; i < count_pools(budget); i++) {
        if (hr_pool_trim(&budget->pools[i], wanted_bytes, grain) > 0) {
            return true;
        }
    }
    return false;
}

static size_t warm_bytes(hr_budget *budget) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < count_pools(budget); i++) {
        bytes += hr_pool_warm_bytes(&budget->pools[i]);
    }
    return bytes;
}

// Frees something, by the cheapest means left, or returns false.
static bool make_room(hr_budget *budget, const room_request *request) {
    hr_stock *const stock = own_stock(budget);
    const size_t wanted_bytes = shortfall(budget, request);
    if ((stock != NULL && hr_stock_return_pages(stock)) ||
        trim(budget, wanted_bytes, HR_POOL_WHOLE_PAGES)) {
        return true;
    }
    if (warm_bytes(budget) > fragment_limit(budget) && trim(budget, 1, HR_POOL_FRAGMENTS)) {
        return true;
    }
    // A worker evicts a batch, which lands in its stock, so its next requests need not come here.
    return reclaim(budget, HR_MAX(wanted_bytes, stock != NULL ? stock->span_bytes_max / 2 : 0));
}

// With nothing left to evict, this gives up the stocks and the pool's margin, and then huge pages.
static bool try_at_any_cost(hr_budget *budget, room_request *request) {
    do {
        empty_stocks(budget);
        if (try_request(budget, request, HR_POOL_WHOLE_PAGES, budget->limit_bytes) ||
            try_request(budget, request, HR_POOL_FRAGMENTS, budget->limit_bytes)) {
            return true;
        }
    } while (make_room(budget, request) || trim(budget, 1, HR_POOL_FRAGMENTS));
    return try_request(budget, request, HR_POOL_FRAGMENTS, budget->limit_bytes);
}

static bool satisfy(hr_budget *budget, room_request *request) {
    if (HR_LIKELY(try_normally(budget, request))) {
        return true;
    }
    bool satisfied = false;
    pthread_rwlock_rdlock(&budget->shortage_lock);
    while (!satisfied && make_room(budget, request)) {
        satisfied = try_normally(budget, request);
    }
    pthread_rwlock_unlock(&budget->shortage_lock);
    if (!satisfied) {
        pthread_rwlock_wrlock(&budget->shortage_lock);
        satisfied = try_at_any_cost(budget, request);
        pthread_rwlock_unlock(&budget->shortage_lock);
    }
    return satisfied;
}

bool hr_budget_reserve(hr_budget *budget, size_t size_bytes) {
    room_request request = {.size_bytes = size_bytes};
    return satisfy(budget, &request);
}

void hr_budget_unreserve(hr_budget *budget, size_t size_bytes) {
    hr_budget_lower(budget, HR_GAUGE_RESIDENT, size_bytes);
}

// Serves a small block from the stock. If need be, and there is room to spare, it first draws pages
// for several.
static void *take_from_stock(hr_budget *budget, hr_stock *stock, size_t size_bytes) {
    const size_t batch_bytes = hr_align_down(stock->span_bytes_max / 4, HR_PAGE_BYTES);
    if (size_bytes > batch_bytes / 4) {
        return NULL;
    }
    char *pages = hr_stock_take_pages(stock, NULL, size_bytes);
    if (pages != NULL || budget->gauges[HR_GAUGE_RESIDENT].bytes > budget->limit_bytes / 8 * 7) {
        return pages;
    }
    bool refused = false;
    pages = hr_pool_take(nearest_pool(budget, 0), batch_bytes, HR_POOL_WHOLE_PAGES,
                         pool_limit(budget), &refused);
    if (pages != NULL) {
        hr_stock_give_pages(stock, pages + size_bytes, batch_bytes - size_bytes);
    }
    return pages;
}

void *hr_budget_take_pages(hr_budget *budget, size_t size_bytes, bool *refused) {
    hr_stock *const stock = own_stock(budget);
    room_request request = {.size_bytes = size_bytes,
                            .from_pool = true,
                            .pages =
                                stock != NULL ? take_from_stock(budget, stock, size_bytes) : NULL};
    *refused = request.pages == NULL && !satisfy(budget, &request) && request.refused;
    return request.pages;
}

bool hr_budget_extend_pages(hr_budget *budget, void *end, size_t size_bytes) {
    hr_stock *const stock = own_stock(budget);
    return (stock != NULL && hr_stock_take_pages(stock, end, size_bytes) != NULL) ||
           hr_pool_extend(end, size_bytes, pool_limit(budget));
}

void hr_budget_give_pages(hr_budget *budget, void *pages, size_t size_bytes) {
    hr_stock *const stock = own_stock(budget);
    if (stock != NULL && hr_pool_node_of(pages) == own_node(budget)) {
        hr_stock_give_pages(stock, pages, size_bytes);
    } else {
        hr_pool_give(pages, size_bytes);
    }
}

void hr_budget_trim_heap(hr_budget *budget) {
    hr_gauge *const heap = &budget->gauges[HR_GAUGE_HEAP];
    size_t peak_bytes = atomic_load_explicit(&heap->peak_bytes, memory_order_relaxed);
    const size_t heap_bytes = atomic_load_explicit(&heap->bytes, memory_order_relaxed);
    // What malloc keeps is outside the budget, but trimming walks the whole heap. Waiting until
    // 1/16 of the budget has been freed keeps both the excess small and the walks rare.
    const size_t slack_bytes = HR_MAX(budget->limit_bytes / 16, 2 * HR_HUGE_PAGE_BYTES);
    if (peak_bytes > heap_bytes + slack_bytes &&
        atomic_compare_exchange_strong(&heap->peak_bytes, &peak_bytes, heap_bytes)) {
        (void)malloc_trim(0);
    }
}
