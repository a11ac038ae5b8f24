// memory.h: the one budget. Everything whose size depends on data or SQL is allocated here.
//
// An engine opens the budget; each query opens an account under it, which measures and may cap
// that query's share. Both are an hr_memory. Any thread may use either. When the budget is full, an
// allocation takes memory back from the cache. If that is not enough it fails, unless its account
// has a grant (grant.h) and other queries can make room. A failure returns NULL and fills `err`
// with HR_NO_MEMORY. README.md has the design.
#pragma once

#include "base/error.h"
#include "base/fault.h"

#define HR_PAGE_BYTES ((size_t)4096)

typedef struct hr_memory hr_memory;

HR_MUST_USE hr_status hr_memory_open(size_t limit_bytes, hr_memory **out, hr_error *err);
// Borrows `budget`. A `limit_bytes` of SIZE_MAX leaves the budget as the only cap.
HR_MUST_USE hr_status hr_memory_open_account(hr_memory *budget, size_t limit_bytes, hr_memory **out,
                                             hr_error *err);
// Accepts NULL. Asserts that everything was freed, which turns every test into a leak check.
void hr_memory_close(hr_memory *memory);

// Aligned to 16 bytes. Large blocks come from the pool. A size of 0 gives a valid pointer.
HR_MUST_USE void *hr_alloc(hr_memory *memory, size_t size_bytes, hr_error *err);
HR_MUST_USE void *hr_alloc_zeroed(hr_memory *memory, size_t size_bytes, hr_error *err);
// Keeps the contents. Accepts a NULL `block` of size 0. On failure `block` is untouched.
HR_MUST_USE void *hr_resize(hr_memory *memory, void *block, size_t old_bytes, size_t new_bytes,
                            hr_error *err);
// Accepts NULL. `memory` and `size_bytes` are those of the allocation.
void hr_free(hr_memory *memory, void *block, size_t size_bytes);

// Aligned to HR_PAGE_BYTES and backed by reused huge pages: the target of direct reads.
HR_MUST_USE void *hr_alloc_pages(hr_memory *memory, size_t size_bytes, hr_error *err);
void hr_free_pages(hr_memory *memory, void *pages, size_t size_bytes);

// Counts memory that a library allocates for itself.
HR_MUST_USE hr_status hr_memory_charge(hr_memory *memory, size_t size_bytes, hr_error *err);
void hr_memory_uncharge(hr_memory *memory, size_t size_bytes);

// For an account in which no other thread is allocating. A share is what hr_memory_limit tells
// those who size themselves by it; it makes no allocation fail.
void hr_memory_set_share(hr_memory *account, size_t share_bytes);
// The most that an account has been asked to hold, whether or not it could.
size_t hr_memory_demand(const hr_memory *account);

// The tightest limit or share that applies.
size_t hr_memory_limit(const hr_memory *memory);
size_t hr_memory_used(const hr_memory *memory);
size_t hr_memory_peak(const hr_memory *memory);
// Of the whole budget: what is in use, plus free pages kept for reuse. Never above the limit.
size_t hr_memory_resident(const hr_memory *memory);

// Words the error of a request for `size_bytes` that did not fit, and returns HR_NO_MEMORY.
hr_status hr_memory_fail(const hr_memory *memory, size_t size_bytes, hr_error *err);

// Frees about `wanted_bytes` if it can, and returns how many it freed. It runs on the allocating
// thread, and on several at once. It may free but never allocates, and no thread may allocate
// while holding a lock that it waits for.
typedef size_t hr_reclaim_function(void *context, size_t wanted_bytes);

// Reclaimers are asked in the order added. Add and remove them while no other thread allocates.
void hr_memory_add_reclaimer(hr_memory *budget, hr_reclaim_function *reclaim, void *context);
void hr_memory_remove_reclaimer(hr_memory *budget, void *context);

// Strikes allocations and charges, in the budget and all its accounts.
hr_fault *hr_memory_fault(hr_memory *budget);
