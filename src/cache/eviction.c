#include "cache/eviction.h"

#define SCAN_BYTES_MAX (UINT64_C(1) << 56)
#define USED_WEIGHT 3
#define CLAIMED_WEIGHT 2

static int64_t rank_now(const hr_cache_entry *entry, int64_t weight, int64_t scan_bytes) {
    const hr_cache *const cache = entry->shard->cache;
    return atomic_load_explicit(&cache->clock_bytes, memory_order_relaxed) - weight * scan_bytes;
}

static int64_t shrunk(const hr_cache_entry *entry, int64_t scan_bytes) {
    return scan_bytes - (int64_t)((double)scan_bytes * entry->shrinkage);
}

void hr_eviction_note_shrinking(hr_cache_entry *entry, size_t size_bytes) {
    entry->shrinkage =
        size_bytes < entry->size_bytes ? 1 - (double)size_bytes / (double)entry->size_bytes : 0;
    const int64_t scan_bytes = shrunk(entry, entry->scan_bytes);
    entry->used_rank += USED_WEIGHT * (entry->scan_bytes - scan_bytes);
    entry->scan_bytes = scan_bytes;
}

void hr_eviction_note_use(hr_cache_entry *entry, uint64_t scan_bytes) {
    const int64_t capped_bytes = shrunk(entry, (int64_t)HR_MIN(scan_bytes, SCAN_BYTES_MAX));
    const int64_t rank = rank_now(entry, USED_WEIGHT, capped_bytes);
    if (rank > entry->used_rank) {
        entry->used_rank = rank;
        entry->scan_bytes = capped_bytes;
    }
}

static void publish_lowest(hr_shard *shard) {
    const hr_heap_node *const lowest = shard->unpinned.lowest;
    shard->lowest_rank = lowest == NULL ? INT64_MAX : lowest->rank;
}

static void add_at_rank(hr_cache_entry *entry, int64_t rank) {
    entry->node.rank = rank;
    hr_heap_add(&entry->shard->unpinned, &entry->node);
    publish_lowest(entry->shard);
}

void hr_eviction_add(hr_cache_entry *entry) {
    add_at_rank(entry, entry->used_rank);
}

void hr_eviction_remove(hr_cache_entry *entry) {
    hr_heap_remove(&entry->shard->unpinned, &entry->node);
    publish_lowest(entry->shard);
}

static bool is_claimed(const hr_cache_entry *entry) {
    const hr_cache_claim *claim = entry->shard->cache->claims;
    while (claim != NULL && !claim->needs(claim, &entry->key)) {
        claim = claim->next;
    }
    return claim != NULL;
}

// Returns the entry, unlinked; or NULL, if a claim has raised it.
static hr_cache_entry *evict_or_raise(hr_cache_entry *entry) {
    const int64_t claimed_rank = rank_now(entry, CLAIMED_WEIGHT, entry->scan_bytes);
    // A slice that is already near the rank that a claim gives has been raised once. If it is the
    // lowest again, every other slice ranks above a claimed one, and raising it would never end.
    const bool raise = claimed_rank - entry->node.rank > entry->scan_bytes / 2 && is_claimed(entry);
    hr_shard *const shard = entry->shard;
    hr_heap_remove(&shard->unpinned, &entry->node);
    if (raise) {
        add_at_rank(entry, claimed_rank);
        return NULL;
    }
    publish_lowest(shard);
    hr_cache *const cache = shard->cache;
    const int64_t until_bytes =
        rank_now(entry, 0, 0) + (int64_t)HR_MIN(hr_memory_limit(cache->budget), SCAN_BYTES_MAX);
    cache->evicting_until_bytes = until_bytes;
    if (entry->shrinkage > 0) {
        cache->evicting_shrunk_until_bytes = until_bytes;
    }
    shard->stats.evictions++;
    shard->stats.evicted_bytes += entry->size_bytes;
    hr_shard_unlink(shard, entry);
    return entry;
}

// NULL if every slice is pinned.
static hr_shard *shard_with_lowest(hr_cache *cache) {
    hr_shard *best = NULL;
    int64_t best_rank = INT64_MAX;
    for (uint32_t i = 0; i < HR_SHARD_COUNT; i++) {
        const int64_t rank = cache->shards[i].lowest_rank;
        if (rank < best_rank) {
            best = &cache->shards[i];
            best_rank = rank;
        }
    }
    return best;
}

// Returns how many bytes it freed, which is 0 if it raised a slice or lost a race.
static size_t visit_lowest(hr_shard *shard) {
    pthread_rwlock_rdlock(&shard->cache->claims_lock);
    pthread_mutex_lock(&shard->lock);
    hr_heap_node *const lowest = shard->unpinned.lowest;
    hr_cache_entry *const victim =
        lowest == NULL ? NULL : evict_or_raise(HR_CONTAINER_OF(lowest, hr_cache_entry, node));
    pthread_mutex_unlock(&shard->lock);
    pthread_rwlock_unlock(&shard->cache->claims_lock);
    if (victim == NULL) {
        return 0;
    }
    const size_t freed_bytes = sizeof *victim + victim->size_bytes;
    hr_cache_entry_free(victim);
    return freed_bytes;
}

size_t hr_eviction_reclaim(void *context, size_t wanted_bytes) {
    size_t freed_bytes = 0;
    while (freed_bytes < wanted_bytes) {
        hr_shard *const shard = shard_with_lowest(context);
        if (shard == NULL) {
            break;
        }
        freed_bytes += visit_lowest(shard);
    }
    return freed_bytes;
}

bool hr_cache_is_evicting(const hr_cache *cache) {
    return cache->clock_bytes < cache->evicting_until_bytes;
}

bool hr_cache_is_evicting_shrunk(const hr_cache *cache) {
    return cache->clock_bytes < cache->evicting_shrunk_until_bytes;
}

uint64_t hr_cache_largest_claim(const hr_cache *cache) {
    return cache->largest_claim_bytes;
}

static void find_largest_claim(hr_cache *cache) {
    uint64_t largest_bytes = 0;
    for (const hr_cache_claim *claim = cache->claims; claim != NULL; claim = claim->next) {
        largest_bytes = HR_MAX(largest_bytes, claim->scan_bytes);
    }
    cache->largest_claim_bytes = largest_bytes;
}

void hr_cache_add_claim(hr_cache *cache, hr_cache_claim *claim) {
    pthread_rwlock_wrlock(&cache->claims_lock);
    claim->next = cache->claims;
    cache->claims = claim;
    find_largest_claim(cache);
    pthread_rwlock_unlock(&cache->claims_lock);
}

void hr_cache_remove_claim(hr_cache *cache, hr_cache_claim *claim) {
    pthread_rwlock_wrlock(&cache->claims_lock);
    hr_cache_claim **link = &cache->claims;
    while (*link != claim) {
        link = &(*link)->next;
    }
    *link = claim->next;
    find_largest_claim(cache);
    pthread_rwlock_unlock(&cache->claims_lock);
}
