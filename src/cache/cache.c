#include "cache/cache.h"

#include <string.h>
#include <xxhash.h>

#include "cache/eviction.h"

_Static_assert(sizeof(hr_unit) == 32, "a key has no padding");

#define ENTRIES_PER_BUCKET_MAX 2
#define BUCKET_GROWTH 4

hr_status hr_cache_open(hr_memory *budget, hr_cache **out, hr_error *err) {
    hr_cache *const cache = hr_alloc(budget, sizeof *cache, err);
    *out = cache;
    if (cache == NULL) {
        return HR_NO_MEMORY;
    }
    *cache = (hr_cache){.budget = budget,
                        .claims_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    for (uint32_t i = 0; i < HR_SHARD_COUNT; i++) {
        hr_shard *const shard = &cache->shards[i];
        *shard = (hr_shard){.cache = cache,
                            .lowest_rank = INT64_MAX,
                            .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                            .buckets = shard->first_buckets,
                            .bucket_count = HR_SHARD_FIRST_BUCKETS};
    }
    hr_memory_add_reclaimer(budget, hr_eviction_reclaim, cache);
    return HR_OK;
}

static void free_buckets(hr_shard *shard, hr_cache_entry **buckets, size_t count) {
    if (buckets != shard->first_buckets) {
        hr_free(shard->cache->budget, buckets, count * sizeof(hr_cache_entry *));
    }
}

void hr_cache_close(hr_cache *cache) {
    if (cache == NULL) {
        return;
    }
    HR_ASSERT(cache->claims == NULL);
    hr_memory_remove_reclaimer(cache->budget, cache);
    (void)hr_eviction_reclaim(cache, SIZE_MAX);
    for (uint32_t i = 0; i < HR_SHARD_COUNT; i++) {
        hr_shard *const shard = &cache->shards[i];
        HR_ASSERT(shard->stats.slice_count == 0);
        free_buckets(shard, shard->buckets, shard->bucket_count);
        pthread_mutex_destroy(&shard->lock);
    }
    pthread_rwlock_destroy(&cache->claims_lock);
    hr_free(cache->budget, cache, sizeof *cache);
}

static uint64_t hash_of(const hr_unit *key) {
    return XXH3_64bits(key, sizeof *key);
}

static hr_shard *shard_of(hr_cache *cache, uint64_t hash) {
    return &cache->shards[hash >> (64 - HR_SHARD_BITS)];
}

static hr_cache_entry **bucket_of(const hr_shard *shard, uint64_t hash) {
    return &shard->buckets[hash & (shard->bucket_count - 1)];
}

static hr_cache_entry *find(const hr_shard *shard, const hr_unit *key, uint64_t hash) {
    hr_cache_entry *entry = *bucket_of(shard, hash);
    while (entry != NULL && (entry->hash != hash || memcmp(&entry->key, key, sizeof *key) != 0)) {
        entry = entry->next;
    }
    return entry;
}

static void add_to_bucket(hr_shard *shard, hr_cache_entry *entry) {
    hr_cache_entry **const bucket = bucket_of(shard, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

static void set_mark(hr_cache_entry *entry, hr_cache_mark mark) {
    hr_shard *const shard = entry->shard;
    _Atomic uint64_t *const marked_shards = shard->cache->marked_shards;
    const uint64_t own_bit = UINT64_C(1) << (shard - shard->cache->shards);
    if (entry->mark != HR_MARK_NONE) {
        LIST_REMOVE(entry, marked);
        if (LIST_EMPTY(&shard->marked[entry->mark])) {
            marked_shards[entry->mark] &= ~own_bit;
        }
    }
    entry->mark = mark;
    if (mark != HR_MARK_NONE) {
        if (LIST_EMPTY(&shard->marked[mark])) {
            marked_shards[mark] |= own_bit;
        }
        LIST_INSERT_HEAD(&shard->marked[mark], entry, marked);
    }
}

void hr_shard_unlink(hr_shard *shard, hr_cache_entry *entry) {
    set_mark(entry, HR_MARK_NONE);
    hr_cache_entry **link = bucket_of(shard, entry->hash);
    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    shard->stats.slice_count--;
    shard->stats.resident_bytes -= entry->size_bytes;
}

void hr_cache_entry_free(hr_cache_entry *entry) {
    entry->free_payload(entry->payload);
    hr_free(entry->shard->cache->budget, entry, sizeof *entry);
}

// Without the memory, chains just grow longer.
static void grow_buckets(hr_shard *shard, size_t count) {
    hr_error ignored;
    hr_cache_entry **spare =
        hr_alloc_zeroed(shard->cache->budget, count * sizeof(hr_cache_entry *), &ignored);
    if (spare == NULL) {
        return;
    }
    pthread_mutex_lock(&shard->lock);
    if (shard->bucket_count < count) {
        hr_cache_entry **const old_buckets = shard->buckets;
        const size_t old_count = shard->bucket_count;
        shard->buckets = spare;
        shard->bucket_count = count;
        for (size_t i = 0; i < old_count; i++) {
            while (old_buckets[i] != NULL) {
                hr_cache_entry *const entry = old_buckets[i];
                old_buckets[i] = entry->next;
                add_to_bucket(shard, entry);
            }
        }
        spare = old_buckets;
        count = old_count;
    }
    pthread_mutex_unlock(&shard->lock);
    free_buckets(shard, spare, count);
}

static void add_pin(hr_cache_entry *entry, hr_pin *pin) {
    if (entry->pin_count++ == 0) {
        hr_eviction_remove(entry);
        entry->shard->stats.pinned_bytes += entry->size_bytes;
    }
    pin->entry = entry;
}

static void pin_found(hr_cache_entry *entry, hr_pin *pin) {
    hr_cache_stats *const stats = &entry->shard->stats;
    add_pin(entry, pin);
    stats->hits++;
    stats->hit_bytes += entry->loaded_bytes;
    entry->early_hit_count += !entry->finished;
}

bool hr_cache_pin_existing(hr_cache *cache, const hr_unit *key, hr_pin *pin) {
    HR_ASSERT(pin->entry == NULL);
    const uint64_t hash = hash_of(key);
    hr_shard *const shard = shard_of(cache, hash);
    pthread_mutex_lock(&shard->lock);
    hr_cache_entry *const entry = find(shard, key, hash);
    if (entry != NULL) {
        pin_found(entry, pin);
    }
    pthread_mutex_unlock(&shard->lock);
    return entry != NULL;
}

hr_status hr_cache_pin(hr_cache *cache, const hr_unit *key, hr_pin *pin, void *payload,
                       hr_payload_free_function *free_payload, hr_error *err) {
    HR_ASSERT(pin->entry == NULL);
    hr_cache_entry *const entry = hr_alloc(cache->budget, sizeof *entry, err);
    if (entry == NULL) {
        return HR_NO_MEMORY;
    }
    const uint64_t hash = hash_of(key);
    hr_shard *const shard = shard_of(cache, hash);
    *entry = (hr_cache_entry){.key = *key,
                              .hash = hash,
                              .shard = shard,
                              .payload = payload,
                              .free_payload = free_payload,
                              .pin_count = 1,
                              .used_rank = INT64_MIN};
    pthread_mutex_lock(&shard->lock);
    hr_cache_entry *const existing = find(shard, key, hash);
    if (existing != NULL) {
        pin_found(existing, pin);
    } else {
        add_to_bucket(shard, entry);
        shard->stats.slice_count++;
        shard->stats.misses++;
        pin->entry = entry;
    }
    const size_t bucket_count = shard->bucket_count;
    const bool crowded = shard->stats.slice_count > ENTRIES_PER_BUCKET_MAX * bucket_count;
    pthread_mutex_unlock(&shard->lock);
    if (existing != NULL) {
        hr_free(cache->budget, entry, sizeof *entry);
    } else if (crowded) {
        grow_buckets(shard, BUCKET_GROWTH * bucket_count);
    }
    return HR_OK;
}

void *hr_pin_payload(const hr_pin *pin) {
    return pin->entry->payload;
}

void hr_pin_finish(hr_pin *pin, size_t size_bytes) {
    hr_cache_entry *const entry = pin->entry;
    hr_shard *const shard = entry->shard;
    pthread_mutex_lock(&shard->lock);
    if (!entry->finished) {
        entry->finished = true;
        shard->stats.loaded_bytes += size_bytes;
        shard->stats.hit_bytes += entry->early_hit_count * size_bytes;
        atomic_fetch_add_explicit(&shard->cache->clock_bytes, (int64_t)(sizeof *entry + size_bytes),
                                  memory_order_relaxed);
    }
    shard->stats.resident_bytes += size_bytes - entry->size_bytes;
    shard->stats.pinned_bytes += size_bytes - entry->size_bytes;
    entry->size_bytes = entry->loaded_bytes = size_bytes;
    pthread_mutex_unlock(&shard->lock);
}

void hr_pin_replace(hr_pin *pin, void *payload, size_t size_bytes) {
    hr_cache_entry *const entry = pin->entry;
    pthread_mutex_lock(&entry->shard->lock);
    HR_ASSERT(entry->finished && entry->successor == NULL);
    entry->successor = payload;
    entry->successor_bytes = size_bytes;
    pthread_mutex_unlock(&entry->shard->lock);
}

// For an entry that has just lost its last pin. Returns the payload to free, or NULL.
static void *take_successor(hr_cache_entry *entry) {
    if (entry->successor == NULL) {
        return NULL;
    }
    void *const replaced = entry->payload;
    hr_eviction_note_shrinking(entry, entry->successor_bytes);
    entry->shard->stats.resident_bytes += entry->successor_bytes - entry->size_bytes;
    entry->payload = entry->successor;
    entry->size_bytes = entry->successor_bytes;
    entry->successor = NULL;
    return replaced;
}

void hr_pin_release(hr_pin *pin) {
    hr_cache_entry *const entry = pin->entry;
    if (entry == NULL) {
        return;
    }
    pin->entry = NULL;
    hr_shard *const shard = entry->shard;
    hr_payload_free_function *const free_payload = entry->free_payload;
    void *replaced = NULL;
    bool dropped = false;
    pthread_mutex_lock(&shard->lock);
    entry->keep |= pin->keep;
    entry->discard |= pin->discard;
    hr_eviction_note_use(entry, pin->scan_bytes);
    if (--entry->pin_count == 0) {
        shard->stats.pinned_bytes -= entry->size_bytes;
        replaced = take_successor(entry);
        dropped = !entry->finished || !entry->keep || entry->discard;
        if (dropped) {
            hr_shard_unlink(shard, entry);
        } else {
            hr_eviction_add(entry);
        }
    }
    pthread_mutex_unlock(&shard->lock);
    if (replaced != NULL) {
        free_payload(replaced);
    }
    if (dropped) {
        hr_cache_entry_free(entry);
    }
}

void hr_pin_mark(hr_pin *pin, hr_cache_mark mark) {
    hr_cache_entry *const entry = pin->entry;
    pthread_mutex_lock(&entry->shard->lock);
    HR_ASSERT(entry->finished);
    if (mark > entry->mark) {
        set_mark(entry, mark);
    }
    pthread_mutex_unlock(&entry->shard->lock);
}

bool hr_cache_has_marks(const hr_cache *cache) {
    return (cache->marked_shards[HR_MARK_SPARE] | cache->marked_shards[HR_MARK_DUE]) != 0;
}

bool hr_cache_pin_marked(hr_cache *cache, hr_cache_mark mark, hr_pin *pin) {
    HR_ASSERT(pin->entry == NULL);
    *pin = (hr_pin){.scan_bytes = UINT64_MAX}; // So large a scan earns the slice no rank.
    for (uint64_t shards = cache->marked_shards[mark]; shards != 0 && pin->entry == NULL;
         shards &= shards - 1) {
        hr_shard *const shard = &cache->shards[__builtin_ctzll(shards)];
        pthread_mutex_lock(&shard->lock);
        hr_cache_entry *const entry = LIST_FIRST(&shard->marked[mark]);
        if (entry != NULL) {
            set_mark(entry, HR_MARK_NONE);
            add_pin(entry, pin);
        }
        pthread_mutex_unlock(&shard->lock);
    }
    return pin->entry != NULL;
}

hr_slice_presence hr_cache_probe(hr_cache *cache, const hr_unit *key) {
    const uint64_t hash = hash_of(key);
    hr_shard *const shard = shard_of(cache, hash);
    pthread_mutex_lock(&shard->lock);
    const hr_cache_entry *const entry = find(shard, key, hash);
    hr_slice_presence presence = HR_SLICE_ABSENT;
    if (entry != NULL) {
        presence = entry->finished ? HR_SLICE_RESIDENT : HR_SLICE_LOADING;
    }
    pthread_mutex_unlock(&shard->lock);
    return presence;
}

void hr_cache_read_stats(hr_cache *cache, hr_cache_stats *out) {
    *out = (hr_cache_stats){0};
    for (uint32_t i = 0; i < HR_SHARD_COUNT; i++) {
        hr_shard *const shard = &cache->shards[i];
        pthread_mutex_lock(&shard->lock);
        const hr_cache_stats stats = shard->stats;
        pthread_mutex_unlock(&shard->lock);
        out->hits += stats.hits;
        out->misses += stats.misses;
        out->evictions += stats.evictions;
        out->hit_bytes += stats.hit_bytes;
        out->loaded_bytes += stats.loaded_bytes;
        out->evicted_bytes += stats.evicted_bytes;
        out->resident_bytes += stats.resident_bytes;
        out->pinned_bytes += stats.pinned_bytes;
        out->slice_count += stats.slice_count;
    }
}
