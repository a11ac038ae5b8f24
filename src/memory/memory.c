// A block's size alone decides where it lives, which is why callers pass it back when they free:
// small ones in malloc, most in the pool, and very large ones in mappings of their own.
#include "memory/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "memory/budget.h"
#include "memory/grant.h"
#include "memory/mapping.h"
#include "memory/poison.h"
#include "memory/seats.h"

#define POOL_BLOCK_BYTES_MIN (32 * HR_KIB)
#define MALLOC_GRAIN_BYTES 16             // Its alignment, and also its overhead for a block.
#define MAPPING_GRAIN_BYTES (64 * HR_KIB) // A multiple of any system's page.
#define BLOCK_BYTES_MAX (SIZE_MAX / 4)    // Keeps sums and rounding from overflowing.

struct hr_memory {
    hr_memory *parent; // NULL in the budget itself.
    hr_memory *root;
    hr_budget *budget;
    size_t limit_bytes;
    size_t share_bytes; // No more than the limit.
    hr_fault fault;     // Only the root's is used.

    // Only an account's are used.
    hr_grant *grant;              // Or NULL.
    _Atomic size_t refused_bytes; // What it would have held, the last time that a limit said no.
    // Every allocation writes the gauge, and many more read the members above.
    char apart[HR_CACHE_LINE_BYTES];
    hr_gauge used;
};

typedef enum { IN_HEAP, IN_POOL, IN_MAPPING } block_home;

static block_home home_of_pages(size_t size_bytes) {
    return size_bytes <= HR_POOL_BLOCK_BYTES_MAX ? IN_POOL : IN_MAPPING;
}

static block_home home_of(size_t size_bytes) {
    return size_bytes < POOL_BLOCK_BYTES_MIN ? IN_HEAP : home_of_pages(size_bytes);
}

// What a block costs the budget.
static size_t footprint(block_home home, size_t size_bytes) {
    size_bytes = HR_MIN(HR_MAX(size_bytes, 1), BLOCK_BYTES_MAX);
    if (home == IN_HEAP) {
        return hr_align_up(size_bytes, MALLOC_GRAIN_BYTES) + MALLOC_GRAIN_BYTES;
    }
    return hr_align_up(size_bytes, home == IN_POOL ? HR_PAGE_BYTES : MAPPING_GRAIN_BYTES);
}

typedef struct {
    char text[32];
} size_text;

static size_text describe_size(size_t size_bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    double amount = (double)size_bytes;
    for (; amount >= 1024; unit++) {
        amount /= 1024;
    }
    size_text size;
    (void)snprintf(size.text, sizeof size.text, "%.4g %s", amount, units[unit]);
    return size;
}

// `memory` is the budget or account whose limit was reached.
static hr_status fail_limit(const hr_memory *memory, size_t size_bytes, hr_error *err) {
    const bool is_budget = memory->parent == NULL;
    return hr_fail(
        err, HR_NO_MEMORY, "out of memory: %s more does not fit %s of %s, with %s in use; raise %s",
        describe_size(size_bytes).text,
        is_budget ? "the memory budget" : "this query's memory limit",
        describe_size(memory->limit_bytes).text, describe_size(hr_memory_used(memory)).text,
        is_budget ? "--memory" : "--query-memory");
}

static hr_status fail_system(const hr_memory *memory, size_t size_bytes, hr_error *err) {
    return hr_fail(err, HR_NO_MEMORY,
                   "out of memory: the system refused %s, with %s of the memory budget of %s in "
                   "use; free some memory, or lower --memory",
                   describe_size(size_bytes).text, describe_size(hr_memory_used(memory->root)).text,
                   describe_size(memory->root->limit_bytes).text);
}

hr_status hr_memory_fail(const hr_memory *memory, size_t size_bytes, hr_error *err) {
    while (memory->parent != NULL && memory->limit_bytes >= hr_memory_limit(memory->parent)) {
        memory = memory->parent;
    }
    return fail_limit(memory, size_bytes, err);
}

hr_status hr_memory_open(size_t limit_bytes, hr_memory **out, hr_error *err) {
    hr_memory *const memory = malloc(sizeof *memory);
    hr_budget *const budget = aligned_alloc(_Alignof(hr_budget), sizeof *budget);
    if (memory == NULL || budget == NULL) {
        free(memory);
        free(budget);
        *out = NULL;
        return hr_fail(err, HR_NO_MEMORY, "out of memory: the system refused the first bytes");
    }
    limit_bytes = HR_MIN(limit_bytes, BLOCK_BYTES_MAX - 1);
    hr_budget_init(budget, limit_bytes);
    *memory = (hr_memory){
        .root = memory, .budget = budget, .limit_bytes = limit_bytes, .share_bytes = limit_bytes};
    *out = memory;
    return HR_OK;
}

hr_status hr_memory_open_account(hr_memory *budget, size_t limit_bytes, hr_memory **out,
                                 hr_error *err) {
    *out = malloc(sizeof **out); // Not from the budget: only an account can wait for room there.
    if (*out == NULL) {
        return fail_system(budget, sizeof **out, err);
    }
    **out = (hr_memory){.parent = budget,
                        .root = budget->root,
                        .budget = budget->budget,
                        .limit_bytes = limit_bytes,
                        .share_bytes = limit_bytes};
    return HR_OK;
}

void hr_memory_close(hr_memory *memory) {
    if (memory == NULL) {
        return;
    }
    HR_ASSERT(hr_memory_used(memory) == 0);
    if (memory->parent == NULL) {
        hr_budget_destroy(memory->budget);
        free(memory->budget);
    }
    free(memory);
}

// Lowers the use of `memory` and the accounts above it, up to but not including `end`.
static void lower_use(hr_memory *memory, const hr_memory *end, size_t size_bytes) {
    for (; memory != end && memory->parent != NULL; memory = memory->parent) {
        hr_gauge_lower(&memory->used, size_bytes);
    }
    if (memory != end) {
        hr_budget_lower(memory->budget, HR_GAUGE_USED, size_bytes);
    }
}

static bool raise_use(hr_memory *account, size_t size_bytes) {
    if (!hr_gauge_raise(&account->used, size_bytes, account->limit_bytes)) {
        return false;
    }
    hr_grant *const grant = account->grant;
    if (grant != NULL && HR_UNLIKELY(account->used.bytes > grant->reserved_bytes) &&
        !hr_grant_await_cover(grant)) {
        hr_gauge_lower(&account->used, size_bytes);
        return false;
    }
    return true;
}

// An allocation is booked in two steps. This one counts it in the accounts, before anything is
// evicted for its sake; then, with the room made or not, finish_booking settles it.
static hr_status start_booking(hr_memory *memory, size_t size_bytes, hr_error *err) {
    hr_memory *const root = memory->root;
    if (hr_fault_strikes(&root->fault)) {
        return fail_limit(root, size_bytes, err);
    }
    if (size_bytes > root->limit_bytes) {
        memory->refused_bytes = size_bytes;
        return fail_limit(root, size_bytes, err);
    }
    for (hr_memory *account = memory; account != root; account = account->parent) {
        if (!raise_use(account, size_bytes)) {
            account->refused_bytes = account->used.bytes + size_bytes;
            lower_use(memory, account, size_bytes);
            const bool is_own_limit = account->limit_bytes < root->limit_bytes;
            return fail_limit(is_own_limit ? account : root, size_bytes, err);
        }
    }
    return HR_OK;
}

static void finish_booking(hr_memory *memory, size_t size_bytes, bool granted) {
    if (granted) {
        hr_budget_raise(memory->budget, HR_GAUGE_USED, size_bytes);
    } else {
        lower_use(memory, memory->root, size_bytes);
    }
}

hr_status hr_memory_charge(hr_memory *memory, size_t size_bytes, hr_error *err) {
    HR_TRY(start_booking(memory, size_bytes, err));
    bool granted = hr_budget_reserve(memory->budget, size_bytes);
    while (!granted && hr_grant_await_room(memory)) {
        granted = hr_budget_reserve(memory->budget, size_bytes);
    }
    finish_booking(memory, size_bytes, granted);
    return granted ? HR_OK : fail_limit(memory->root, size_bytes, err);
}

void hr_memory_uncharge(hr_memory *memory, size_t size_bytes) {
    lower_use(memory, NULL, size_bytes);
    hr_budget_unreserve(memory->budget, size_bytes);
}

static void *take_from_pool(hr_memory *memory, size_t size_bytes, hr_error *err) {
    const size_t cost_bytes = footprint(IN_POOL, size_bytes);
    if (start_booking(memory, cost_bytes, err) != HR_OK) {
        return NULL;
    }
    bool refused = false;
    void *block = hr_budget_take_pages(memory->budget, cost_bytes, &refused);
    while (block == NULL && !refused && hr_grant_await_room(memory)) {
        block = hr_budget_take_pages(memory->budget, cost_bytes, &refused);
    }
    finish_booking(memory, cost_bytes, block != NULL);
    if (block == NULL) {
        (void)(refused ? fail_system(memory, cost_bytes, err)
                       : fail_limit(memory->root, cost_bytes, err));
        return NULL;
    }
    hr_budget_trim_heap(memory->budget);
    hr_unpoison(block, size_bytes);
    return block;
}

// Makes or resizes a block of the heap or a mapping. A NULL `block` has an `old_cost_bytes` of 0.
static void *resize_outside_pool(hr_memory *memory, block_home home, void *block,
                                 size_t old_cost_bytes, size_t new_bytes, hr_error *err) {
    const size_t new_cost_bytes = footprint(home, new_bytes);
    const size_t added_bytes = new_cost_bytes - HR_MIN(old_cost_bytes, new_cost_bytes);
    const size_t dropped_bytes = old_cost_bytes - HR_MIN(old_cost_bytes, new_cost_bytes);
    if (added_bytes > 0 && hr_memory_charge(memory, added_bytes, err) != HR_OK) {
        return NULL;
    }
    void *resized = NULL;
    if (home == IN_HEAP) {
        resized = realloc(block, HR_MAX(new_bytes, 1));
    } else {
        hr_budget_trim_heap(memory->budget);
        resized = block == NULL ? hr_mapping_make(new_cost_bytes, HR_HUGE_PAGE_BYTES)
                                : hr_mapping_resize(block, old_cost_bytes, new_cost_bytes);
    }
    if (resized == NULL) {
        hr_memory_uncharge(memory, added_bytes);
        (void)fail_system(memory, new_bytes, err);
        return NULL;
    }
    if (dropped_bytes > 0) {
        hr_memory_uncharge(memory, dropped_bytes);
    }
    if (home == IN_HEAP && dropped_bytes > 0) {
        hr_budget_lower(memory->budget, HR_GAUGE_HEAP, dropped_bytes);
    } else if (home == IN_HEAP) {
        hr_budget_raise(memory->budget, HR_GAUGE_HEAP, added_bytes);
    }
    return resized;
}

static void *allocate(hr_memory *memory, block_home home, size_t size_bytes, hr_error *err) {
    return home == IN_POOL ? take_from_pool(memory, size_bytes, err)
                           : resize_outside_pool(memory, home, NULL, 0, size_bytes, err);
}

static void deallocate(hr_memory *memory, block_home home, void *block, size_t size_bytes) {
    if (block == NULL) {
        return;
    }
    hr_budget *const budget = memory->budget;
    const size_t cost_bytes = footprint(home, size_bytes);
    if (home == IN_POOL) {
        lower_use(memory, NULL, cost_bytes);
        hr_budget_give_pages(budget, block, cost_bytes);
        return;
    }
    if (home == IN_HEAP) {
        free(block);
        hr_budget_lower(budget, HR_GAUGE_HEAP, cost_bytes);
    } else {
        // An arena's poison would otherwise stay on the addresses, for whatever is mapped there
        // next.
        hr_unpoison(block, size_bytes);
        hr_mapping_free(block, cost_bytes);
    }
    hr_memory_uncharge(memory, cost_bytes);
}

void *hr_alloc(hr_memory *memory, size_t size_bytes, hr_error *err) {
    return allocate(memory, home_of(size_bytes), size_bytes, err);
}

void *hr_alloc_zeroed(hr_memory *memory, size_t size_bytes, hr_error *err) {
    void *const block = hr_alloc(memory, size_bytes, err);
    if (block != NULL && home_of(size_bytes) != IN_MAPPING) {
        memset(block, 0, size_bytes);
    }
    return block;
}

void hr_free(hr_memory *memory, void *block, size_t size_bytes) {
    deallocate(memory, home_of(size_bytes), block, size_bytes);
}

void *hr_alloc_pages(hr_memory *memory, size_t size_bytes, hr_error *err) {
    return allocate(memory, home_of_pages(size_bytes), size_bytes, err);
}

void hr_free_pages(hr_memory *memory, void *pages, size_t size_bytes) {
    deallocate(memory, home_of_pages(size_bytes), pages, size_bytes);
}

// Sets *resized unless the pages after the block are taken.
static hr_status resize_in_pool(hr_memory *memory, char *block, size_t old_bytes, size_t new_bytes,
                                bool *resized, hr_error *err) {
    const size_t old_cost_bytes = footprint(IN_POOL, old_bytes);
    const size_t new_cost_bytes = footprint(IN_POOL, new_bytes);
    *resized = true;
    if (new_cost_bytes < old_cost_bytes) {
        deallocate(memory, IN_POOL, block + new_cost_bytes, old_cost_bytes - new_cost_bytes);
    } else if (new_cost_bytes > old_cost_bytes) {
        const size_t added_bytes = new_cost_bytes - old_cost_bytes;
        HR_TRY(start_booking(memory, added_bytes, err));
        *resized = hr_budget_extend_pages(memory->budget, block + old_cost_bytes, added_bytes);
        finish_booking(memory, added_bytes, *resized);
    }
    if (*resized) {
        hr_unpoison(block, new_bytes);
        hr_poison(block + new_bytes, new_cost_bytes - new_bytes);
    }
    return HR_OK;
}

void *hr_resize(hr_memory *memory, void *block, size_t old_bytes, size_t new_bytes, hr_error *err) {
    if (block == NULL) {
        return hr_alloc(memory, new_bytes, err);
    }
    const block_home home = home_of(old_bytes);
    if (home == home_of(new_bytes)) {
        if (home != IN_POOL) {
            return resize_outside_pool(memory, home, block, footprint(home, old_bytes), new_bytes,
                                       err);
        }
        bool resized = false;
        if (resize_in_pool(memory, block, old_bytes, new_bytes, &resized, err) != HR_OK) {
            return NULL;
        }
        if (resized) {
            return block;
        }
    }
    void *const moved = hr_alloc(memory, new_bytes, err);
    if (moved != NULL) {
        memcpy(moved, block, HR_MIN(old_bytes, new_bytes));
        hr_free(memory, block, old_bytes);
    }
    return moved;
}

void hr_memory_set_share(hr_memory *account, size_t share_bytes) {
    account->share_bytes = HR_MIN(share_bytes, account->limit_bytes);
}

void hr_memory_set_grant(hr_memory *account, hr_grant *grant) {
    account->grant = grant;
}

hr_grant *hr_memory_grant(const hr_memory *account) {
    return account->grant;
}

size_t hr_memory_demand(const hr_memory *account) {
    const size_t peak_bytes = hr_memory_peak(account);
    const size_t refused_bytes = account->refused_bytes;
    return HR_MAX(peak_bytes, refused_bytes);
}

size_t hr_memory_limit(const hr_memory *memory) {
    size_t limit_bytes = SIZE_MAX;
    for (; memory != NULL; memory = memory->parent) {
        limit_bytes = HR_MIN(limit_bytes, memory->share_bytes);
    }
    return limit_bytes;
}

size_t hr_memory_used(const hr_memory *memory) {
    return memory->parent == NULL ? hr_budget_read(memory->budget, HR_GAUGE_USED)
                                  : memory->used.bytes;
}

size_t hr_memory_peak(const hr_memory *memory) {
    if (memory->parent != NULL) {
        return memory->used.peak_bytes;
    }
    const size_t peak_bytes = memory->budget->gauges[HR_GAUGE_USED].peak_bytes; // With credit.
    return HR_MIN(peak_bytes, memory->limit_bytes);
}

size_t hr_memory_resident(const hr_memory *memory) {
    return memory->budget->gauges[HR_GAUGE_RESIDENT].bytes;
}

hr_status hr_memory_seat_workers(hr_memory *budget, const hr_topology *topology,
                                 uint32_t worker_count, hr_error *err) {
    return hr_budget_seat_workers(budget->budget, topology, worker_count)
               ? HR_OK
               : hr_fail(err, HR_NO_MEMORY, "out of memory for %u threads", worker_count);
}

const hr_topology *hr_memory_topology(const hr_memory *memory) {
    return &memory->budget->topology;
}

void hr_memory_add_reclaimer(hr_memory *budget, hr_reclaim_function *reclaim, void *context) {
    hr_budget *const books = budget->budget;
    HR_ASSERT(books->reclaimer_count < HR_RECLAIMERS_MAX);
    books->reclaimers[books->reclaimer_count++] = (hr_reclaimer){reclaim, context};
}

void hr_memory_remove_reclaimer(hr_memory *budget, void *context) {
    hr_budget *const books = budget->budget;
    size_t kept_count = 0;
    for (size_t i = 0; i < books->reclaimer_count; i++) {
        if (books->reclaimers[i].context != context) {
            books->reclaimers[kept_count++] = books->reclaimers[i];
        }
    }
    books->reclaimer_count = kept_count;
}

hr_fault *hr_memory_fault(hr_memory *budget) {
    return &budget->root->fault;
}
