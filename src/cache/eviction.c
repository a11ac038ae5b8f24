#include "cache/eviction.h"

#define SCAN_BYTES_MAX (UINT64_C(1) << 56)
#define REVIEW_SLICES_MAX 8

void hr_eviction_note_use(hr_cache_entry *entry, uint64_t scan_bytes) {
    const int64_t now =
        atomic_load_explicit(&entry->shard->cache->clock_bytes, memory_order_relaxed);
    const int64_t rank = now - 2 * (int64_t)HR_MIN(scan_bytes, SCAN_BYTES_MAX);
    entry->node.rank = HR_MAX(entry->node.rank, rank);
}

static void publish_lowest(hr_shard *shard, hr_tier tier) {
    const hr_heap_node *const lowest = shard->tiers[tier].lowest;
    shard->lowest_ranks[tier] = lowest == NULL ? INT64_MAX : lowest->rank;
}

void hr_eviction_add(hr_cache_entry *entry, hr_tier tier) {
    entry->tier = (uint8_t)tier;
    hr_heap_add(&entry->shard->tiers[tier], &entry->node);
    publish_lowest(entry->shard, tier);
}

void hr_eviction_remove(hr_cache_entry *entry) {
    hr_heap_remove(&entry->shard->tiers[entry->tier], &entry->node);
    publish_lowest(entry->shard, entry->tier);
}

static hr_cache_entry *lowest_entry(const hr_shard *shard, hr_tier tier) {
    hr_heap_node *const node = shard->tiers[tier].lowest;
    return node == NULL ? NULL : HR_CONTAINER_OF(node, hr_cache_entry, node);
}

static bool is_claimed(const hr_cache *cache, const hr_cache_entry *entry) {
    for (const hr_cache_claim *claim = cache->claims; claim != NULL; claim = claim->next) {
        if (claim->needs(claim, &entry->key)) {
            return true;
        }
    }
    return false;
}

// A claim can lapse without the slice being pinned: the scan skips it, or stops. So each eviction
// asks again about a few claimed slices of one shard.
static void review_claimed(hr_cache *cache) {
    const uint32_t turn = atomic_fetch_add_explicit(&cache->review_count, 1, memory_order_relaxed);
    hr_shard *shard = NULL;
    for (uint32_t i = 0; i < HR_SHARD_COUNT && shard == NULL; i++) {
        hr_shard *const candidate = &cache->shards[(turn + i) % HR_SHARD_COUNT];
        shard = candidate->lowest_ranks[HR_TIER_CLAIMED] == INT64_MAX ? NULL : candidate;
    }
    if (shard == NULL) {
        return;
    }
    pthread_mutex_lock(&shard->lock);
    hr_cache_entry *entries[REVIEW_SLICES_MAX];
    size_t count = 0;
    while (count < REVIEW_SLICES_MAX && lowest_entry(shard, HR_TIER_CLAIMED) != NULL) {
        entries[count] = lowest_entry(shard, HR_TIER_CLAIMED);
        hr_eviction_remove(entries[count++]);
    }
    for (size_t i = 0; i < count; i++) {
        hr_eviction_add(entries[i],
                        is_claimed(cache, entries[i]) ? HR_TIER_CLAIMED : HR_TIER_SPARE);
    }
    pthread_mutex_unlock(&shard->lock);
}

static hr_shard *shard_with_lowest(hr_cache *cache, hr_tier tier) {
    hr_shard *best = NULL;
    int64_t best_rank = INT64_MAX;
    for (uint32_t i = 0; i < HR_SHARD_COUNT; i++) {
        const int64_t rank = cache->shards[i].lowest_ranks[tier];
        if (rank < best_rank) {
            best = &cache->shards[i];
            best_rank = rank;
        }
    }
    return best;
}

// Unlinks and returns the lowest slice of a tier; or, if that is spare but proves to be claimed,
// moves it and returns NULL.
static hr_cache_entry *take_lowest(hr_shard *shard, hr_tier tier) {
    pthread_mutex_lock(&shard->lock);
    hr_cache_entry *entry = lowest_entry(shard, tier);
    if (entry != NULL) {
        hr_eviction_remove(entry);
        if (tier == HR_TIER_SPARE && is_claimed(shard->cache, entry)) {
            hr_eviction_add(entry, HR_TIER_CLAIMED);
            entry = NULL;
        } else {
            shard->stats.evictions++;
            shard->stats.evicted_bytes += entry->size_bytes;
            hr_shard_unlink(shard, entry);
        }
    }
    pthread_mutex_unlock(&shard->lock);
    return entry;
}

// NULL if every slice is pinned.
static hr_cache_entry *take_victim(hr_cache *cache) {
    pthread_rwlock_rdlock(&cache->claims_lock);
    review_claimed(cache);
    hr_cache_entry *victim = NULL;
    while (victim == NULL) {
        hr_tier tier = HR_TIER_SPARE;
        hr_shard *shard = shard_with_lowest(cache, tier);
        if (shard == NULL) {
            tier = HR_TIER_CLAIMED;
            shard = shard_with_lowest(cache, tier);
        }
        if (shard == NULL) {
            break;
        }
        victim = take_lowest(shard, tier);
    }
    pthread_rwlock_unlock(&cache->claims_lock);
    return victim;
}

size_t hr_eviction_reclaim(void *context, size_t wanted_bytes) {
    size_t freed_bytes = 0;
    while (freed_bytes < wanted_bytes) {
        hr_cache_entry *const victim = take_victim(context);
        if (victim == NULL) {
            break;
        }
        freed_bytes += sizeof *victim + victim->size_bytes;
        hr_cache_entry_free(victim);
    }
    return freed_bytes;
}

void hr_cache_add_claim(hr_cache *cache, hr_cache_claim *claim) {
    pthread_rwlock_wrlock(&cache->claims_lock);
    claim->next = cache->claims;
    cache->claims = claim;
    pthread_rwlock_unlock(&cache->claims_lock);
}

void hr_cache_remove_claim(hr_cache *cache, hr_cache_claim *claim) {
    pthread_rwlock_wrlock(&cache->claims_lock);
    hr_cache_claim **link = &cache->claims;
    while (*link != claim) {
        link = &(*link)->next;
    }
    *link = claim->next;
    pthread_rwlock_unlock(&cache->claims_lock);
}
