// shard.h: the inside of the cache, for this folder only. A key's hash picks its shard.
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "cache/cache.h"
#include "cache/heap.h"

#define HR_SHARD_BITS 6
#define HR_SHARD_COUNT (1U << HR_SHARD_BITS)
#define HR_SHARD_FIRST_BUCKETS 8

_Static_assert(HR_SHARD_COUNT <= 64, "a word has a bit for each shard");

typedef struct hr_shard hr_shard;

struct hr_cache_entry {
    hr_unit key;
    uint64_t hash;
    hr_shard *shard;
    void *payload;
    hr_payload_free_function *free_payload;

    // Guarded by the shard's lock.
    hr_cache_entry *next; // In its bucket.
    size_t size_bytes;
    size_t
        loaded_bytes; // Its size before it was replaced. A hit counts this, which is what it saves.
    uint32_t pin_count;
    uint32_t early_hit_count; // Pins that found it loading.
    bool finished;
    bool keep;
    bool discard;
    int64_t used_rank;  // The highest that its uses have earned.
    int64_t scan_bytes; // Of the use that earned it.
    hr_heap_node node;  // In the shard's heap while it has no pins.
    hr_cache_mark mark;
    LIST_ENTRY(hr_cache_entry) marked; // In the shard's list for its mark, if it has one.
    void *successor;                   // The payload that is to replace this one, or NULL.
    size_t successor_bytes;
    double shrinkage; // The share of its first size that being replaced has saved.
};

struct hr_shard {
    hr_cache *cache;
    _Atomic int64_t lowest_rank; // In its heap, or INT64_MAX. Read without the lock.

    pthread_mutex_t lock; // Guards what follows.
    hr_cache_entry **buckets;
    size_t bucket_count; // A power of two.
    hr_heap unpinned;
    LIST_HEAD(, hr_cache_entry) marked[HR_MARK_COUNT];
    hr_cache_stats stats;
    hr_cache_entry *first_buckets[HR_SHARD_FIRST_BUCKETS];
};

struct hr_cache {
    hr_memory *budget;
    _Atomic int64_t clock_bytes;          // All that has been loaded: time, as eviction sees it.
    _Atomic int64_t evicting_until_bytes; // On that clock.
    _Atomic int64_t evicting_shrunk_until_bytes;
    _Atomic uint64_t marked_shards[HR_MARK_COUNT]; // A shard's bit changes under its lock.
    pthread_rwlock_t claims_lock;
    hr_cache_claim *claims;
    _Atomic uint64_t largest_claim_bytes; // Changes under claims_lock.
    hr_shard shards[HR_SHARD_COUNT];
};

// The caller holds the shard's lock.
void hr_shard_unlink(hr_shard *shard, hr_cache_entry *entry);
// For an entry that is unlinked, with no lock held.
void hr_cache_entry_free(hr_cache_entry *entry);
