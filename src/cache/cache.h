// cache.h: keeps units in memory between queries, and lets queries share those that are loading.
//
// The cache maps a unit's name (unit.h) to a payload that it does not look into, called a slice. It
// has no size of its own. It grows into whatever the budget has free, and evicts when some other
// allocation needs the room; eviction.h says what leaves first.
//
//            pin               finish                last release
//   absent -------> loading ----------> pinned  ----------------------> unpinned
//     ^                |                  | ^------------ pin ------------' |
//     +- last release -+                  |                                 |
//     +----- last release, if not kept ---+                                 |
//     +--------------------------------- evicted ---------------------------+
//
// 1. A unit has one payload at a time, so it is loaded once however many queries want it. The
//    payload keeps its own state of loading (load/load.h).
// 2. A pinned slice is never evicted.
// 3. A slice that is not finished is freed with its last pin, so a failure is never cached.
// 4. A payload may be replaced by a smaller one of the same unit, but never under a pin.
//
// Units are spread by hash over shards, each with its own lock. Locks are taken in the order: the
// list of claims, then one shard. Eviction runs inside other threads' allocations, so nothing is
// allocated or freed under either, and callers may hold locks of their own.
//
// Any thread may call anything, but a pin is for one thread at a time.
#pragma once

#include "cache/unit.h"
#include "memory/memory.h"

typedef struct hr_cache hr_cache;
typedef struct hr_cache_entry hr_cache_entry;

// Borrows `budget`, and joins its reclaimers.
HR_MUST_USE hr_status hr_cache_open(hr_memory *budget, hr_cache **out, hr_error *err);
// Accepts NULL. Every pin must have been released, and every claim removed.
void hr_cache_close(hr_cache *cache);

// Its owner zeroes it and sets the members before `entry`. It may be moved by copying.
typedef struct {
    // About how many bytes the whole scan pins, over its life. Slices of large scans leave first.
    uint64_t scan_bytes;
    // If no pin of a slice sets this, the slice is freed with its last pin.
    bool keep;
    // If any pin sets this, the slice is freed with its last pin even so.
    bool discard;

    hr_cache_entry *entry; // NULL while nothing is pinned.
} hr_pin;

// Runs on any thread, with no lock of the cache held, perhaps inside an allocation. It may free
// memory and release files and pins, but never allocates.
typedef void hr_payload_free_function(void *payload);

// Pins the slice if it is loading or resident. Never allocates.
bool hr_cache_pin_existing(hr_cache *cache, const hr_unit *key, hr_pin *pin);
// Pins the slice, adding it with `payload` if it is absent. The cache has taken `payload` only if
// this succeeds and hr_pin_payload then returns it. It allocates, and so may evict.
HR_MUST_USE hr_status hr_cache_pin(hr_cache *cache, const hr_unit *key, hr_pin *pin, void *payload,
                                   hr_payload_free_function *free_payload, hr_error *err);
void *hr_pin_payload(const hr_pin *pin);
// Says, through any of its pins, that the slice is loaded and holds `size_bytes` of the budget.
// A later call corrects the size.
void hr_pin_finish(hr_pin *pin, size_t size_bytes);
// Does nothing if nothing is pinned. The pin may then be used again, and may lie in the payload.
void hr_pin_release(hr_pin *pin);

// Hands the cache a payload that takes the place of the pinned one once no pin is left, and is
// freed in the same way. A slice is replaced at most once.
void hr_pin_replace(hr_pin *pin, void *payload, size_t size_bytes);

// Marks put finished slices on a list of work to be done, which they leave if they are evicted.
typedef enum { HR_MARK_NONE, HR_MARK_SPARE, HR_MARK_DUE, HR_MARK_COUNT } hr_cache_mark;

// A slice has one mark, the highest that it was given.
void hr_pin_mark(hr_pin *pin, hr_cache_mark mark);
bool hr_cache_has_marks(const hr_cache *cache);
// Pins some slice that has this mark, and takes the mark off. It does not count as a use.
bool hr_cache_pin_marked(hr_cache *cache, hr_cache_mark mark, hr_pin *pin);

// Whether a slice was evicted while the last budget's worth of them was loaded.
bool hr_cache_is_evicting(const hr_cache *cache);
// The same, of slices that had been replaced by smaller ones.
bool hr_cache_is_evicting_shrunk(const hr_cache *cache);

typedef enum { HR_SLICE_ABSENT, HR_SLICE_LOADING, HR_SLICE_RESIDENT } hr_slice_presence;

// A hint for choosing the next morsel: it pins nothing, and does not count as a use.
hr_slice_presence hr_cache_probe(hr_cache *cache, const hr_unit *key);

typedef struct hr_cache_claim hr_cache_claim;

// A running scan's word on what it has yet to pin. Such slices outlast those it has done with.
// Embedded in its owner, which sets the members before `next`.
struct hr_cache_claim {
    // Asked only about slices that are next to be evicted, from any thread and under locks of the
    // cache: it reads immutable data and atomics, no more. A wrong answer only costs a read.
    bool (*needs)(const hr_cache_claim *claim, const hr_unit *key);
    uint64_t scan_bytes; // As in hr_pin.

    hr_cache_claim *next;
};

void hr_cache_add_claim(hr_cache *cache, hr_cache_claim *claim);
// `needs` is never called after this returns.
void hr_cache_remove_claim(hr_cache *cache, hr_cache_claim *claim);
// The size of the largest running scan, or 0 if none is running.
uint64_t hr_cache_largest_claim(const hr_cache *cache);

typedef struct {
    uint64_t hits; // Pins that found their slice resident, or had it loaded by another.
    uint64_t misses;
    uint64_t evictions;
    uint64_t hit_bytes;
    uint64_t loaded_bytes;
    uint64_t evicted_bytes;
    uint64_t resident_bytes;
    uint64_t pinned_bytes; // The part of the above that cannot be evicted.
    uint64_t slice_count;
} hr_cache_stats;

void hr_cache_read_stats(hr_cache *cache, hr_cache_stats *out);
