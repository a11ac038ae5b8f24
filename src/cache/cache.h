// cache.h: who holds which slice, who loads it, and what is evicted.
//
// Pin a key, then poll the pin until it is READY, loading the slice if told to; use the payload;
// release the pin. Any thread may call anything, but a pin is for one thread at a time.
//
// 1. A pinned slice is never evicted, and a payload never changes once published.
// 2. A slice has at most one loader. Other pins wait.
// 3. A loader that fails or is cancelled just releases its pin. The waiters are woken, and the
//    first to poll becomes the loader, so a failure never passes from one query to another.
#pragma once

#include "io/io.h"

typedef struct hr_cache hr_cache;
typedef struct hr_cache_entry hr_cache_entry;

// It has no padding, and is hashed and compared as bytes.
typedef struct {
    hr_file_id file;
    uint64_t first_row;
    uint32_t row_count;
    uint32_t batch;
    uint32_t column;
    uint32_t variant; // Tells apart payloads of different kinds for the same rows.
} hr_slice_key;

// Borrows `budget`, and joins its reclaimers.
HR_MUST_USE hr_status hr_cache_open(hr_memory *budget, hr_cache **out, hr_error *err);
// Accepts NULL. Every pin must have been released, and every claim removed.
void hr_cache_close(hr_cache *cache);

typedef struct hr_pin hr_pin;

// Embedded in its owner, which zeroes it and sets the first three members. It must not move while
// it waits.
struct hr_pin {
    // Says that a poll which gave WAIT is worth repeating. Never called once hr_pin_release has
    // returned. It runs under a lock of the cache: it may use atomics and hr_task_wake, no more.
    void (*wake)(hr_pin *pin);
    // About how many bytes the whole scan pins, over its life. Slices of large scans leave first.
    uint64_t scan_bytes;
    // If no pin of a slice sets this, the slice is freed with its last pin.
    bool keep;

    uint8_t role;
    hr_cache_entry *entry; // NULL while nothing is pinned.
    hr_pin *next;
};

typedef enum {
    HR_PIN_READY, // hr_pin_payload may be called.
    HR_PIN_LOAD,  // This pin is the loader: publish, or release.
    HR_PIN_WAIT,  // `wake` will be called, perhaps even before this is returned.
} hr_pin_state;

// Pins and polls. It may allocate, and so evict. On failure nothing is held.
HR_MUST_USE hr_status hr_cache_pin(hr_cache *cache, const hr_slice_key *key, hr_pin *pin,
                                   hr_pin_state *state, hr_error *err);
// Pins the slice only if it is READY. Never allocates.
bool hr_cache_pin_resident(hr_cache *cache, const hr_slice_key *key, hr_pin *pin);
hr_pin_state hr_pin_poll(hr_pin *pin);

// Runs on any thread, with no lock of the cache held, perhaps inside an allocation. It may free
// memory and release files and pins, but never allocates.
typedef void hr_payload_free_function(void *payload);

// Gives the cache a payload that holds `size_bytes` of the budget, and makes the pin READY.
void hr_pin_publish(hr_pin *pin, void *payload, size_t size_bytes, hr_payload_free_function *free);
void *hr_pin_payload(const hr_pin *pin);
// In any state. Does nothing if nothing is pinned. The pin may then be used again.
void hr_pin_release(hr_pin *pin);

typedef enum { HR_SLICE_ABSENT, HR_SLICE_LOADING, HR_SLICE_RESIDENT } hr_slice_presence;

// A hint for choosing the next morsel: it pins nothing, and does not count as a use.
hr_slice_presence hr_cache_probe(hr_cache *cache, const hr_slice_key *key);

typedef struct hr_cache_claim hr_cache_claim;

// A running scan's word on what it has yet to pin. Such slices are evicted last. Embedded in its
// owner, which sets the first member.
struct hr_cache_claim {
    // Asked only about slices that are next to be evicted, from any thread and under locks of the
    // cache: it reads immutable data and atomics, no more. A wrong answer only costs a read.
    bool (*needs)(const hr_cache_claim *claim, const hr_slice_key *key);

    hr_cache_claim *next;
};

void hr_cache_add_claim(hr_cache *cache, hr_cache_claim *claim);
// `needs` is never called after this returns.
void hr_cache_remove_claim(hr_cache *cache, hr_cache_claim *claim);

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
